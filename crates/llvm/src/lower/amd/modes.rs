//! The wave's hardware registers, and the float environment in them.

use ir::{IntCmp, Op, Type, Value};

use crate::error::Result;
use crate::lower::{Lowerer, Row};
use crate::{Inst, Intrinsic};

const MODE: u32 = 1;
const TRAP_STATUS: u32 = 3;

/// The operand that names the low bits of a hardware register.
const fn low_bits(register: u32, count: u32) -> u32 {
    register | (count - 1) << 11
}

/// Two bits for `float`, and two for `half` and `double`.
const ROUNDING: u32 = low_bits(MODE, 4);
const ENVIRONMENT: [u32; 2] = [low_bits(MODE, 23), low_bits(TRAP_STATUS, 5)];

/// For each value of [`ROUNDING`], four bits: C's number for it if both directions are the same, and
/// otherwise four less than the number that LLVM's guide gives the pair.
const NUMBERS: u64 = 0x0c96_f385_eb24_da71;
const MODES: u64 = {
    let (mut modes, mut mode) = (0, 0);
    while mode < 16 {
        modes |= mode << (4 * (NUMBERS >> (4 * mode) & 15));
        mode += 1;
    }
    modes
};

impl Lowerer<'_> {
    pub(super) fn wave_mode(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let args = self.flatten(self.operands(inst));
        let value = match intrinsic {
            Intrinsic::GetFpMode => self.get_register(low_bits(MODE, 19)),
            Intrinsic::GetFpEnv => {
                let halves = ENVIRONMENT.map(|field| self.get_register(field));
                self.emit(Op::Pack, Type::I64, &halves)
            }
            Intrinsic::GetRounding => {
                let mode = self.get_register(ROUNDING);
                let entry = self.look_up(NUMBERS, mode);
                let is_standard = self.test(IntCmp::Ult, entry, 4);
                let mixed = self.with_constant(Op::Add, Type::I32, entry, 4);
                self.select(is_standard, Type::I32, entry, mixed)
            }
            Intrinsic::SetRounding => {
                let mixed = self.with_constant(Op::Sub, Type::I32, args[0], 4);
                let entry = self.emit(Op::UMin, Type::I32, &[args[0], mixed]);
                let mode = self.look_up(MODES, entry);
                return self.set_register(ROUNDING, mode, inst);
            }
            Intrinsic::SetFpEnv => {
                for (field, offset) in ENVIRONMENT.into_iter().zip([0, 32]) {
                    let half = self.emit(Op::Extract(offset), Type::I32, &args);
                    self.set_register(field, half, inst)?;
                }
                return Ok(0);
            }
            _ => {
                let field = self.ir.func.constant(args[0]).unwrap_or(0) as u32 & 0xffff;
                return self.set_register(field, args[1], inst);
            }
        };
        Ok(self.push(value))
    }

    /// A register, or a constant that the linker fills in. The assembler knows both.
    pub(super) fn read_by_name(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let (name, ty) = (self.named_argument(inst), self.shapes[inst.ty].part);
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
        let source = match (name, self.types.bits(inst.ty)) {
            ("", _) => None,
            _ if intrinsic == Intrinsic::RelocatedConstant => {
                name.bytes().all(is_word).then(|| format!("\"{name}\"@abs32@lo"))
            }
            ("exec_lo" | "exec_hi", 32) | ("exec", 64) => {
                let all = self.ir.constant(Type::I1, 1);
                let lanes = self.emit(Op::Amd(ir::AmdOp::Ballot), Type::I64, &[all]);
                let part = self.ir.extract(ty, if name == "exec_hi" { 32 } else { 0 }, lanes);
                return Ok(self.push(part));
            }
            ("m0" | "flat_scratch_lo" | "flat_scratch_hi", 32) | ("flat_scratch", 64) => {
                Some(name.to_owned())
            }
            _ => None,
        };
        let source =
            source.ok_or_else(|| self.unsupported(inst, &format!("with the name `{name}`")))?;
        let statement = self.linker.out.asms.push(ir::AsmData {
            template: format!("s_mov_b{} $0, {source}", ty.bits()),
            outputs: vec![ir::AsmOperand { constraint: "s".into(), parts: vec![ty] }],
            inputs: Vec::new(),
            clobbers: Vec::new(),
            has_side_effects: intrinsic == Intrinsic::ReadRegister,
            needs: ir::Needs::default(),
        });
        let tuple = self.emit(Op::Asm(statement), Type::Tuple, &[]);
        let value = self.ir.emit_with(Op::Result(0), ty, &[tuple], ir::Flags::UNIFORM);
        Ok(self.push(value))
    }

    fn look_up(&mut self, table: u64, index: Value) -> Value {
        let table = self.ir.constant(Type::I64, table);
        let index = self.with_constant(Op::And, Type::I32, index, 15);
        let offset = self.with_constant(Op::Shl, Type::I32, index, 2);
        let shifted = self.emit(Op::LShr, Type::I64, &[table, offset]);
        let low = self.emit(Op::Extract(0), Type::I32, &[shifted]);
        self.with_constant(Op::And, Type::I32, low, 15)
    }

    pub(super) fn get_register(&mut self, field: u32) -> Value {
        let field = self.dword(field);
        self.machine("s.getreg", &[field], 1)
    }

    /// Constrained operations have become plain ones, which would not keep to their side of a change
    /// of the rounding or the denormals.
    fn set_register(&mut self, field: u32, value: Value, inst: &Inst) -> Result<Row> {
        let changes_floats = field & 63 == MODE && field >> 6 & 31 < 8;
        if changes_floats && self.linker.has_constrained_floats() {
            return Err(self.unsupported(inst, "in a module with constrained float operations"));
        }
        let field = self.dword(field);
        self.machine("s.setreg", &[field, value], 0);
        Ok(0)
    }
}
