//! Splits an expression into operations, and prints it.

use std::fmt::Write;

use gimli::constants::{self as dw, DwOp};
use gimli::{EndianSlice, LittleEndian, Reader};
use smallvec::SmallVec;

use super::{amd, intel};
use crate::Error;

pub(super) struct Operation<'a> {
    pub op: DwOp,
    /// Signed ones are extended. One of AMD's operations has its own number first.
    pub operands: SmallVec<[u64; 3]>,
    pub block: &'a [u8],
    /// Where the next operation starts.
    pub end: usize,
}

#[derive(Clone, Copy)]
enum Operand {
    Unsigned(usize),
    Signed(usize),
    Uleb,
    Sleb,
    Block,
}

fn operands_of(op: DwOp) -> Option<&'static [Operand]> {
    use Operand::{Block, Signed, Sleb, Uleb, Unsigned};
    Some(match op {
        dw::DW_OP_const1u
        | dw::DW_OP_pick
        | dw::DW_OP_deref_size
        | dw::DW_OP_xderef_size
        | intel::REGVAL_BITS => &[Unsigned(1)],
        dw::DW_OP_const2u => &[Unsigned(2)],
        dw::DW_OP_const4u => &[Unsigned(4)],
        dw::DW_OP_const8u | dw::DW_OP_addr => &[Unsigned(8)],
        dw::DW_OP_const1s => &[Signed(1)],
        dw::DW_OP_const2s | dw::DW_OP_skip | dw::DW_OP_bra => &[Signed(2)],
        dw::DW_OP_const4s => &[Signed(4)],
        dw::DW_OP_const8s => &[Signed(8)],
        dw::DW_OP_constu
        | dw::DW_OP_plus_uconst
        | dw::DW_OP_regx
        | dw::DW_OP_piece
        | dw::DW_OP_addrx
        | dw::DW_OP_constx
        | dw::DW_OP_convert
        | dw::DW_OP_reinterpret
        | amd::USER => &[Uleb],
        dw::DW_OP_consts | dw::DW_OP_fbreg | DwOp(0x70..=0x8f) => &[Sleb],
        dw::DW_OP_bregx => &[Uleb, Sleb],
        dw::DW_OP_bit_piece | dw::DW_OP_regval_type => &[Uleb, Uleb],
        dw::DW_OP_deref_type => &[Unsigned(1), Uleb],
        dw::DW_OP_implicit_pointer => &[Unsigned(4), Sleb],
        dw::DW_OP_implicit_value | dw::DW_OP_entry_value | dw::DW_OP_GNU_entry_value => &[Block],
        dw::DW_OP_deref
        | dw::DW_OP_nop
        | dw::DW_OP_call_frame_cfa
        | dw::DW_OP_stack_value
        | DwOp(0x12..=0x6f | 0xeb..=0xef) => &[],
        _ => return None,
    })
}

/// The name and the operands of one of AMD's operations.
fn amd_operation(number: u64) -> Option<(&'static str, &'static [Operand])> {
    use Operand::{Sleb, Uleb};
    Some(match number {
        amd::NOP => ("nop", &[]),
        amd::FORM_ASPACE_ADDRESS => ("form_aspace_address", &[]),
        amd::PUSH_LANE => ("push_lane", &[]),
        amd::OFFSET => ("offset", &[]),
        amd::OFFSET_UCONST => ("offset_uconst", &[Uleb]),
        amd::BIT_OFFSET => ("bit_offset", &[]),
        amd::CALL_FRAME_ENTRY_REG => ("call_frame_entry_reg", &[Uleb]),
        amd::UNDEFINED => ("undefined", &[]),
        amd::ASPACE_BREGX => ("aspace_bregx", &[Uleb, Sleb]),
        amd::PIECE_END => ("piece_end", &[]),
        amd::EXTEND => ("extend", &[Uleb, Uleb]),
        amd::SELECT_BIT_PIECE => ("select_bit_piece", &[Uleb, Uleb]),
        _ => return None,
    })
}

impl<'a> Operation<'a> {
    pub fn decode(expression: &'a [u8], at: usize) -> Result<Self, Error> {
        let mut input = EndianSlice::new(&expression[at..], LittleEndian);
        let op = DwOp(input.read_u8()?);
        let mut operation = Self { op, operands: SmallVec::new(), block: &[], end: 0 };
        operation.read(&mut input, operands_of(op).ok_or(Error::Operation(op.0))?)?;
        if op == amd::USER {
            let (_, operands) =
                amd_operation(operation.operands[0]).ok_or(Error::Operation(op.0))?;
            operation.read(&mut input, operands)?;
        }
        operation.end = expression.len() - input.len();
        Ok(operation)
    }

    fn read(
        &mut self,
        input: &mut EndianSlice<'a, LittleEndian>,
        operands: &[Operand],
    ) -> Result<(), Error> {
        for &operand in operands {
            let value = match operand {
                Operand::Unsigned(size) => input.read_uint(size)?,
                Operand::Signed(size) => {
                    let unused = 64 - 8 * size;
                    ((input.read_uint(size)? << unused) as i64 >> unused) as u64
                }
                Operand::Uleb => input.read_uleb128()?,
                Operand::Sleb => input.read_sleb128()? as u64,
                Operand::Block => {
                    let size = input.read_uleb128()?;
                    self.block = input.split(size as usize)?.slice();
                    continue;
                }
            };
            self.operands.push(value);
        }
        Ok(())
    }

    fn print(&self, out: &mut String) {
        let mut operands = &self.operands[..];
        out.push_str(match self.op {
            intel::REGS => "INTEL_regs",
            intel::PUSH_BIT_PIECE_STACK => "INTEL_push_bit_piece_stack",
            intel::PUSH_SIMD_LANE => "INTEL_push_simd_lane",
            intel::PIECE_STACK => "INTEL_piece_stack",
            intel::BIT_PIECE_STACK => "INTEL_bit_piece_stack",
            intel::REGVAL_BITS => "INTEL_regval_bits",
            amd::USER => "LLVM_",
            op => op.static_string().unwrap_or_default().trim_start_matches("DW_OP_"),
        });
        if self.op == amd::USER {
            out.extend(amd_operation(operands[0]).map(|(name, _)| name));
            operands = &operands[1..];
        }
        for &operand in operands {
            let _ = write!(out, " {}", operand as i64);
        }
        for byte in self.block {
            let _ = write!(out, " {byte:#04x}");
        }
    }
}

/// The operations by their names without `DW_OP_`, such as `regx 2560, LLVM_push_lane`.
pub fn describe(expression: &[u8]) -> String {
    let mut out = String::new();
    let mut at = 0;
    while at < expression.len() {
        if at > 0 {
            out.push_str(", ");
        }
        let Ok(operation) = Operation::decode(expression, at) else {
            let _ = write!(out, "unknown {:#04x}", expression[at]);
            break;
        };
        operation.print(&mut out);
        at = operation.end;
    }
    out
}
