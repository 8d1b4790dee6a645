//! Location expressions: built, decoded and evaluated.
//!
//! gimli knows neither Intel's operations nor AMD's, and takes Intel's lane for an operation of WebAssembly, so
//! this is ours.

mod decode;
mod evaluate;

use gimli::constants::{self as dw, DwOp};
use smallvec::SmallVec;

use crate::{write_sleb128, write_uleb128};

pub use decode::describe;
pub use evaluate::{Bits, Machine};
pub(crate) use evaluate::{Context, Place};

/// Intel's operations.
mod intel {
    use gimli::constants::DwOp;

    pub const REGS: DwOp = DwOp(0xeb);
    pub const PUSH_BIT_PIECE_STACK: DwOp = DwOp(0xec);
    pub const PUSH_SIMD_LANE: DwOp = DwOp(0xed);
    pub const PIECE_STACK: DwOp = DwOp(0xee);
    pub const BIT_PIECE_STACK: DwOp = DwOp(0xef);
    pub const REGVAL_BITS: DwOp = DwOp(0xfe);
}

/// AMD's operations, each of which is `USER` and then its number.
mod amd {
    use gimli::constants::DwOp;

    pub const USER: DwOp = DwOp(0xe9);
    pub const NOP: u64 = 1;
    pub const FORM_ASPACE_ADDRESS: u64 = 2;
    pub const PUSH_LANE: u64 = 3;
    pub const OFFSET: u64 = 4;
    pub const OFFSET_UCONST: u64 = 5;
    pub const BIT_OFFSET: u64 = 6;
    pub const CALL_FRAME_ENTRY_REG: u64 = 7;
    pub const UNDEFINED: u64 = 8;
    pub const ASPACE_BREGX: u64 = 9;
    pub const PIECE_END: u64 = 10;
    pub const EXTEND: u64 = 11;
    pub const SELECT_BIT_PIECE: u64 = 12;
}

/// A DWARF expression. Each method appends operations: `Expression::new().register_value(7, 16).op(DW_OP_deref)`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expression {
    pub(crate) bytes: SmallVec<[u8; 32]>,
    /// Where the addresses of symbols go, and the symbols.
    pub(crate) symbols: SmallVec<[(u32, u32); 1]>,
}

impl Expression {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The encoding, with zeros for the addresses of symbols.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Any operation that has no operand.
    pub fn op(mut self, op: DwOp) -> Self {
        self.bytes.push(op.0);
        self
    }

    pub fn then(mut self, other: &Self) -> Self {
        let start = self.bytes.len() as u32;
        self.symbols.extend(other.symbols.iter().map(|&(at, symbol)| (start + at, symbol)));
        self.bytes.extend_from_slice(&other.bytes);
        self
    }

    pub fn constant(self, value: u64) -> Self {
        match value {
            0..32 => self.op(DwOp(dw::DW_OP_lit0.0 + value as u8)),
            _ if (value as i64) < 0 => self.op(dw::DW_OP_consts).signed(value as i64),
            _ => self.op(dw::DW_OP_constu).unsigned(value),
        }
    }

    /// Adds to the top of the stack.
    pub fn plus(self, value: i64) -> Self {
        match value {
            0 => self,
            1.. => self.op(dw::DW_OP_plus_uconst).unsigned(value as u64),
            _ => self.constant(value.unsigned_abs()).op(dw::DW_OP_minus),
        }
    }

    /// Multiplies the top of the stack.
    pub fn times(self, factor: u64) -> Self {
        if factor == 1 { self } else { self.constant(factor).op(dw::DW_OP_mul) }
    }

    /// Pushes the address of a symbol, whose number comes back in [`crate::FixupTarget::Symbol`].
    pub fn address_of(mut self, symbol: u32) -> Self {
        self.bytes.push(dw::DW_OP_addr.0);
        self.symbols.push((self.bytes.len() as u32, symbol));
        self.bytes.extend_from_slice(&[0; 8]);
        self
    }

    /// The location that is this register.
    pub fn register(self, number: u64) -> Self {
        match number {
            0..32 => self.op(DwOp(dw::DW_OP_reg0.0 + number as u8)),
            _ => self.op(dw::DW_OP_regx).unsigned(number),
        }
    }

    /// Pushes a register's contents plus `offset`.
    pub fn register_value(self, number: u64, offset: i64) -> Self {
        match number {
            0..32 => self.op(DwOp(dw::DW_OP_breg0.0 + number as u8)).signed(offset),
            _ => self.op(dw::DW_OP_bregx).unsigned(number).signed(offset),
        }
    }

    /// Pushes the function's frame base plus `offset`.
    pub fn frame_base(self, offset: i64) -> Self {
        self.op(dw::DW_OP_fbreg).signed(offset)
    }

    /// Replaces an address or a location by the `size` bytes there, eight at most.
    pub fn load(mut self, size: u8) -> Self {
        match size {
            8 => self.bytes.push(dw::DW_OP_deref.0),
            _ => self.bytes.extend_from_slice(&[dw::DW_OP_deref_size.0, size]),
        }
        self
    }

    /// Says that the top of the stack is the value, not its address.
    pub fn stack_value(self) -> Self {
        self.op(dw::DW_OP_stack_value)
    }

    /// A constant of any size.
    pub fn implicit_value(self, bytes: &[u8]) -> Self {
        let mut this = self.op(dw::DW_OP_implicit_value).unsigned(bytes.len() as u64);
        this.bytes.extend_from_slice(bytes);
        this
    }

    /// Ends one part of a location that has several.
    pub fn piece(self, bits: u64) -> Self {
        if bits.is_multiple_of(8) {
            self.op(dw::DW_OP_piece).unsigned(bits / 8)
        } else {
            self.bit_piece(bits, 0)
        }
    }

    pub fn bit_piece(self, bits: u64, offset: u64) -> Self {
        self.op(dw::DW_OP_bit_piece).unsigned(bits).unsigned(offset)
    }

    /// Pops a condition, and goes on with one of two expressions.
    pub fn select(self, if_not_zero: &Self, if_zero: &Self) -> Self {
        self.jump(dw::DW_OP_bra, if_zero.bytes.len() + 3)
            .then(if_zero)
            .jump(dw::DW_OP_skip, if_not_zero.bytes.len())
            .then(if_not_zero)
    }

    /// AMD: pushes the number of the lane in focus.
    pub fn amd_lane(self) -> Self {
        self.op(amd::USER).unsigned(amd::PUSH_LANE)
    }

    /// AMD: pops a number of bytes, and moves the location below it by as many.
    pub fn amd_offset(self) -> Self {
        self.op(amd::USER).unsigned(amd::OFFSET)
    }

    /// AMD: moves the location on top of the stack.
    pub fn amd_offset_by(self, bytes: u64) -> Self {
        if bytes == 0 {
            self
        } else {
            self.op(amd::USER).unsigned(amd::OFFSET_UCONST).unsigned(bytes)
        }
    }

    /// AMD: the dword of a vector register that belongs to the lane in focus.
    pub fn amd_lane_of(self, register: u64) -> Self {
        self.register(register).amd_lane().times(4).amd_offset()
    }

    /// AMD: makes the address on top of the stack a location in an address space.
    pub fn amd_in_space(self, space: u64) -> Self {
        self.constant(space).op(amd::USER).unsigned(amd::FORM_ASPACE_ADDRESS)
    }

    /// AMD: keeps those dwords of the location on top of the stack that a mask register chooses.
    pub fn amd_masked_by(self, mask: u64, lanes: u64) -> Self {
        let others = self.op(amd::USER).unsigned(amd::UNDEFINED).op(dw::DW_OP_swap);
        let select = others.register_value(mask, 0).op(amd::USER).unsigned(amd::SELECT_BIT_PIECE);
        select.unsigned(32).unsigned(lanes)
    }

    /// Intel: pushes the number of the lane in focus.
    pub fn intel_lane(self) -> Self {
        self.op(intel::PUSH_SIMD_LANE)
    }

    /// Intel: pops a bit offset and then a register's number, and pushes `bits` bits of that register.
    pub fn intel_register_bits(mut self, bits: u8) -> Self {
        self.bytes.extend_from_slice(&[intel::REGVAL_BITS.0, bits]);
        self
    }

    fn jump(mut self, op: DwOp, distance: usize) -> Self {
        self.bytes.push(op.0);
        self.bytes.extend_from_slice(&(distance as i16).to_le_bytes());
        self
    }

    fn unsigned(mut self, value: u64) -> Self {
        write_uleb128(&mut self.bytes, value);
        self
    }

    fn signed(mut self, value: i64) -> Self {
        write_sleb128(&mut self.bytes, value);
        self
    }
}
