//! Floats.

use ir::{AmdOp, Flags, FloatCmp, Type, Value};

use super::Selector;
use super::operand::Home;
use crate::mir::{Modifier, Op, Source, Ty};

impl Selector<'_> {
    /// With the negations and absolute values that lead to it as modifiers.
    fn real(&mut self, mut value: Value, ty: Type) -> Source {
        let mut modifier = Modifier::default();
        while self.func[value].ty == ty
            && let op @ (ir::Op::FNeg | ir::Op::FAbs) = self.func[value].op
        {
            modifier.negates ^= op == ir::Op::FNeg && !modifier.is_absolute;
            modifier.is_absolute |= op == ir::Op::FAbs;
            value = self.func.args(value)[0];
        }
        match self.bits(value).cast(Ty::float(ty)) {
            Source::Region(region, _) => Source::Region(region, modifier),
            Source::Immediate(bits, own) => {
                let bits = if modifier.is_absolute { bits & !ty.sign_bit() } else { bits };
                Source::Immediate(if modifier.negates { bits ^ ty.sign_bit() } else { bits }, own)
            }
            other => other,
        }
    }

    pub(super) fn float(&mut self, value: Value) -> Home {
        use ir::Op::*;
        let (inst, args) = (&self.func[value], self.func.args(value));
        let (mut from, mut to) = (inst.ty, Ty::float(inst.ty));
        let op = match inst.op {
            FNeg | FAbs => return self.change_sign(value),
            SignedToF | UnsignedToF => {
                let number = self.number(args[0], inst.op == SignedToF);
                return Home::One(self.compute(Op::Mov, to, [number]));
            }
            FAdd | FSub => return Home::One(self.float_sum(value)),
            Fma => {
                let sources = [0, 1, 2].map(|at| self.real(args[at], from));
                return Home::One(self.compute(Op::Alu("mad"), to, sources));
            }
            FConvert(ty) => {
                from = ty;
                Op::Mov
            }
            FToSigned(ty) | FToUnsigned(ty) => {
                (from, to) = (ty, Ty::integer(4, inst.op == FToSigned(ty)));
                Op::Mov
            }
            Canonicalize => {
                let zero = Source::Immediate(from.sign_bit(), to);
                let number = self.real(args[0], from);
                return Home::One(self.compute(Op::Add, to, [number, zero]));
            }
            FMul => Op::Mul,
            FDiv => Op::Alu("divm"),
            Sqrt => Op::Alu("sqrtm"),
            FMin => Op::Alu("min"),
            FMax => Op::Alu("max"),
            Floor => Op::Alu("rndd"),
            Ceil => Op::Alu("rndu"),
            RoundToZero => Op::Alu("rndz"),
            RoundToEven => Op::Alu("rnde"),
            Sin => Op::Alu("sin"),
            Cos => Op::Alu("cos"),
            Amd(AmdOp::Rcp) => Op::Alu("inv"),
            Amd(AmdOp::Rsq) => Op::Alu("rsqrt"),
            Amd(AmdOp::Sqrt) => Op::Alu("sqrt"),
            Amd(AmdOp::Exp2) => Op::Alu("exp"),
            _ => Op::Alu("log"),
        };
        let sources =
            [0, 1].map(|at| args.get(at).map_or(Source::None, |&arg| self.real(arg, from)));
        Home::One(self.compute(op, to, sources))
    }

    fn float_sum(&mut self, value: Value) -> Source {
        let (inst, args) = (&self.func[value], self.func.args(value));
        let [a, mut b] = [args[0], args[1]].map(|arg| self.real(arg, inst.ty));
        let subtracts = inst.op == ir::Op::FSub;
        b = if subtracts { b.negated() } else { b };
        let fuses = |arg: Value| {
            let product = &self.func[arg];
            (product.op, product.ty) == (ir::Op::FMul, inst.ty)
                && (product.flags & inst.flags).contains(Flags::CONTRACT)
                && self.prepared.uses(arg) == 1
                && self.prepared.block_of(arg) == self.prepared.block_of(value)
        };
        let Some(at) = args.iter().position(|&arg| fuses(arg)) else {
            return self.compute(Op::Add, a.ty(), [a, b]);
        };
        let [x, y] = [0, 1].map(|factor| self.real(self.func.args(args[at])[factor], inst.ty));
        let x = if at == 1 && subtracts { x.negated() } else { x };
        self.compute(Op::Alu("mad"), a.ty(), [x, y, [b, a][at]])
    }

    /// On the bits, since a move with a modifier may change a NaN or flush a denormal.
    fn change_sign(&mut self, value: Value) -> Home {
        let (inst, arg) = (&self.func[value], self.func.args(value)[0]);
        let (op, flip) = if inst.op == ir::Op::FNeg { (Op::Xor, 0) } else { (Op::And, u64::MAX) };
        if inst.ty == Type::F64 {
            let [low, high] = self.halves(arg);
            let high = self.on_dwords(op, high, Source::dword(1 << 31 ^ flip as u32));
            return Home::Two([low, high]);
        }
        let (bits, sign) = (self.bits(arg), inst.ty.element().sign_bit());
        let signs = if inst.ty.is_packed() { sign << 16 | sign } else { sign };
        Home::One(self.compute(
            op,
            bits.ty(),
            [bits, Source::Immediate(signs ^ flip, Ty::Uq).cast(bits.ty())],
        ))
    }

    /// Only `ne` is true of a NaN, so the other unordered tests are negations.
    pub(super) fn compare_floats(&mut self, cmp: FloatCmp, ty: Type, value: Value) -> Home {
        let (args, is_unordered) = (self.func.args(value), cmp.contains(FloatCmp::UNORDERED));
        let [a, b] = [args[0], args[1]].map(|arg| self.real(arg, ty));
        let mut test = |name, a, b| self.predicate(Op::Alu(name), [a, b]);
        let holds = match if is_unordered { !cmp } else { cmp }.bits() {
            0 => return Home::Truth(is_unordered),
            1 if is_unordered => return Home::Condition(test("cmp.ne", a, b)),
            1 => test("cmp.eq", a, b),
            2 => test("cmp.gt", a, b),
            3 => test("cmp.ge", a, b),
            4 => test("cmp.lt", a, b),
            5 => test("cmp.le", a, b),
            6 => {
                let (is_less, is_greater) = (test("cmp.lt", a, b), test("cmp.gt", a, b));
                self.either(is_less, is_greater)
            }
            _ if a == b || b.constant().is_some_and(|bits| bits & !ty.sign_bit() == 0) => {
                test("cmp.eq", a, a)
            }
            _ => {
                let (first, second) = (test("cmp.eq", a, a), test("cmp.eq", b, b));
                self.both(first, second)
            }
        };
        Home::Condition(if is_unordered { !holds } else { holds })
    }
}
