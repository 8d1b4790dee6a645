//! Float arithmetic, with negations and absolute values taken into its operands.

use std::f32::consts::TAU;

use ir::{AmdOp, Flags, Op, Type, Value};
use r600_isa::AluOp::*;
use r600_isa::Generation;

use super::{Parts, Selector, single};
use crate::mir::Operand;

const SIGN: u32 = 1 << 31;

fn number(value: f32) -> Operand {
    Operand::of(value.to_bits())
}

fn negated(operand: Operand) -> Operand {
    match operand.bits() {
        Some(bits) => Operand::of(bits ^ SIGN),
        None => Operand { negate: !operand.negate, ..operand },
    }
}

impl Selector<'_> {
    /// The operand of an operation on floats that has up to two.
    pub(super) fn modified(&self, value: Value) -> Operand {
        let inner = |value: Value, op: Op| {
            (self.func[value].op == op && self.func[value].ty == Type::F32)
                .then(|| self.func.args(value)[0])
        };
        let (positive, negate) =
            inner(value, Op::FNeg).map_or((value, false), |inner| (inner, true));
        let (plain, absolute) =
            inner(positive, Op::FAbs).map_or((positive, false), |inner| (inner, true));
        match self.get(plain) {
            operand if operand.bits().is_some() => self.get(value),
            operand => Operand { negate, absolute, ..operand },
        }
    }

    /// The same for one that has three, and so no absolute values.
    fn signed(&self, value: Value) -> Operand {
        Some(self.modified(value))
            .filter(|operand| !operand.absolute)
            .unwrap_or_else(|| self.get(value))
    }

    pub(super) fn float(&mut self, value: Value) -> Option<Parts> {
        let (inst, args) = (self.func[value], self.func.args(value));
        let unary = match inst.op {
            Op::FNeg | Op::FAbs | Op::CopySign => {
                return Some(self.change_sign(inst.op, inst.ty, args));
            }
            Op::Floor => FLOOR,
            Op::Ceil => CEIL,
            Op::RoundToZero => TRUNC,
            Op::RoundToEven => RNDNE,
            Op::FConvert(Type::F32) => FLT32_TO_FLT16,
            Op::Amd(AmdOp::Rcp) => RECIP_IEEE,
            Op::Amd(AmdOp::Rsq) if inst.ty == Type::F32 => RECIPSQRT_IEEE,
            Op::Amd(AmdOp::Sqrt) => SQRT_IEEE,
            Op::Amd(AmdOp::Exp2) => EXP_IEEE,
            Op::Amd(AmdOp::Log2) => LOG_IEEE,
            _ => return self.composed(value).map(single),
        };
        Some(single(self.alu(unary, [self.modified(args[0])])))
    }

    fn change_sign(&mut self, op: Op, ty: Type, args: &[Value]) -> Parts {
        let (half, sign) = match ty.element().bits() {
            64 => (1, SIGN),
            16 if ty.is_packed() => (0, 0x8000_8000),
            bits => (0, 1 << (bits - 1)),
        };
        let mut parts = self.parts(args[0]);
        parts[half] = match op {
            Op::FNeg => {
                match self.absorbed(args[0], Op::FAbs).filter(|_| self.func[args[0]].ty == ty) {
                    Some(inner) => self.immediate(OR_INT, self.parts(inner[0])[half], sign),
                    None => self.immediate(XOR_INT, parts[half], sign),
                }
            }
            Op::FAbs => self.immediate(AND_INT, parts[half], !sign),
            _ => self.blend(Operand::of(sign), self.parts(args[1])[half], parts[half]),
        };
        parts
    }

    fn composed(&mut self, value: Value) -> Option<Operand> {
        let (inst, args) = (self.func[value], self.func.args(value));
        let both = || [self.modified(args[0]), self.modified(args[1])];
        Some(match inst.op {
            Op::FAdd | Op::FSub => self.float_sum(args[0], args[1], inst.op == Op::FSub),
            Op::FMul => self.alu(MUL_IEEE, both()),
            Op::FMin => self.alu(MIN_DX10, both()),
            Op::FMax => self.alu(MAX_DX10, both()),
            Op::Amd(AmdOp::MulLegacy) => self.alu(MUL, both()),
            Op::Canonicalize => self.alu(MUL_IEEE, [self.modified(args[0]), number(1.0)]),
            Op::Fma => {
                let fuses = self.processor.has_fma && !inst.flags.contains(Flags::UNFUSED);
                self.alu(
                    if fuses { FMA } else { MULADD_IEEE },
                    [0, 1, 2].map(|index| self.signed(args[index])),
                )
            }
            Op::FConvert(_) => {
                let half = self.extended(args[0], false);
                self.alu(FLT16_TO_FLT32, [half])
            }
            Op::FToSigned(_) | Op::FToUnsigned(_) => {
                // From Evergreen on, the conversion itself rounds to nearest.
                let mut whole = self.modified(args[0]);
                if !matches!(
                    self.func[args[0]].op,
                    Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven
                ) {
                    whole = self.alu(TRUNC, [whole]);
                }
                self.alu(
                    if matches!(inst.op, Op::FToSigned(_)) { FLT_TO_INT } else { FLT_TO_UINT },
                    [whole],
                )
            }
            Op::SignedToF => self.alu(INT_TO_FLT, [self.get(args[0])]),
            Op::UnsignedToF => self.alu(UINT_TO_FLT, [self.get(args[0])]),
            Op::Amd(op @ (AmdOp::Sin | AmdOp::Cos)) => {
                // The angle must lie within half a turn of zero.
                let turns = self.modified(args[0]);
                let whole = self.alu(RNDNE, [turns]);
                let mut angle = self.alu(ADD, [turns, negated(whole)]);
                if self.processor.generation == Generation::R600 {
                    angle = self.alu(MUL_IEEE, [angle, number(TAU)]);
                }
                self.alu(if op == AmdOp::Sin { SIN } else { COS }, [angle])
            }
            _ => return None,
        })
    }

    /// `MULADD_IEEE` rounds its product, and so is just what a product and a sum give.
    fn float_sum(&mut self, a: Value, b: Value, subtracts: bool) -> Operand {
        let with_sign = |operand, negate: bool| if negate { negated(operand) } else { operand };
        for (product, other, negates_product) in [(b, a, subtracts), (a, b, false)] {
            if let Some(&[x, y]) =
                self.absorbed(product, Op::FMul).filter(|_| self.func[product].ty == Type::F32)
                && [x, y, other].iter().all(|&operand| !self.modified(operand).absolute)
            {
                let other = with_sign(self.signed(other), subtracts && !negates_product);
                return self.alu(
                    MULADD_IEEE,
                    [with_sign(self.signed(x), negates_product), self.signed(y), other],
                );
            }
        }
        self.alu(ADD, [self.modified(a), with_sign(self.modified(b), subtracts)])
    }
}
