//! Floating-point rules. One that can change a result needs the flags that allow it.

use super::evaluate::{read_float, write_float};
use crate::{Builder, Flags, FloatCmp, Op, Type, Value};

impl Builder<'_> {
    /// A constant, which is the same in both halves of a pair.
    fn number(&self, ty: Type, value: Value) -> Option<f64> {
        let bits = self.bits(value)?;
        if ty.is_packed() && bits >> 16 != bits & 0xffff {
            return None;
        }
        read_float(self.func, ty.element(), bits)
    }

    fn float_constant(&mut self, ty: Type, number: f64) -> Option<Value> {
        let bits = write_float(self.func, ty.element(), number)?;
        Some(self.constant(ty, if ty.is_packed() { bits << 16 | bits } else { bits }))
    }

    /// The first operand of an operation on this very type.
    fn float_operand(&self, op: Op, ty: Type, value: Value) -> Option<Value> {
        self.operand_of(op, value).filter(|_| self.func[value].ty == ty)
    }

    pub(super) fn fold_float(
        &mut self,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
    ) -> Option<Value> {
        // Arithmetic that changes no other number still flushes denormals.
        let keeps_denormals = !self.func.denormals.flushes(ty.element());
        let any_zero = flags.contains(Flags::NO_SIGNED_ZERO);
        let is_neutral = |zero: f64| zero == 0.0 && (zero.is_sign_negative() || any_zero);
        match (op, args) {
            (Op::FNeg, &[a]) => self.float_operand(Op::FNeg, ty, a),
            (Op::FAbs, &[a]) => {
                let signed = [Op::FNeg, Op::FAbs, Op::CopySign];
                let x = signed.iter().find_map(|&op| self.float_operand(op, ty, a))?;
                Some(self.emit_with(op, ty, &[x], flags))
            }
            (Op::FAdd, &[a, b]) => {
                if is_neutral(self.number(ty, b)?) && keeps_denormals {
                    return Some(a);
                }
                self.merge_constants(op, ty, a, b, flags)
            }
            (Op::FSub, &[a, b]) if keeps_denormals => {
                if self.number(ty, b).is_some_and(|zero| is_neutral(-zero)) {
                    return Some(a);
                }
                (is_neutral(self.number(ty, a)?) && !self.func.legalized)
                    .then(|| self.emit_with(Op::FNeg, ty, &[b], flags))
            }
            (Op::FMul, &[a, b]) => match self.number(ty, b)? {
                1.0 if keeps_denormals => Some(a),
                -1.0 if keeps_denormals && !self.func.legalized => {
                    Some(self.emit_with(Op::FNeg, ty, &[a], flags))
                }
                0.0 if any_zero && flags.contains(Flags::NO_NAN) => Some(b),
                _ => self.merge_constants(op, ty, a, b, flags),
            },
            (Op::FDiv, &[a, b]) => {
                let divisor = self.number(ty, b)?;
                let reciprocal = self.float_constant(ty, 1.0 / divisor)?;
                let rounded = self.number(ty, reciprocal).filter(|number| number.is_normal())?;
                let is_exact = divisor.to_bits() << 12 == 0 && rounded * divisor == 1.0;
                let is_allowed =
                    flags.contains(Flags::RECIPROCAL) && (rounded * divisor - 1.0).abs() < 1e-7;
                (is_exact || is_allowed)
                    .then(|| self.emit_with(Op::FMul, ty, &[a, reciprocal], flags))
            }
            (Op::Fma, &[a, b, c]) if !self.func.legalized => {
                if self.number(ty, c).is_some_and(is_neutral) {
                    return Some(self.emit_with(Op::FMul, ty, &[a, b], flags - Flags::CONTRACT));
                }
                let (other, _) = [(a, b), (b, a)]
                    .into_iter()
                    .find(|&(_, one)| self.number(ty, one) == Some(1.0))?;
                Some(self.emit_with(Op::FAdd, ty, &[other, c], flags - Flags::CONTRACT))
            }
            (Op::FConvert(from), &[a]) if from.bits() > ty.bits() && keeps_denormals => self
                .float_operand(Op::FConvert(ty), from, a)
                .filter(|_| !self.func.denormals.flushes(from)),
            (Op::SignedToF | Op::UnsignedToF, &[a])
                if self.width(a) == 64 && !self.func.legalized =>
            {
                let op = match self.op(a) {
                    Op::SExt if op == Op::SignedToF => op,
                    _ if self.func.known(a).fits(32) => Op::UnsignedToF,
                    _ => return None,
                };
                let low = self.extract(Type::I32, 0, a);
                Some(self.emit(op, ty, &[low]))
            }
            _ => None,
        }
    }

    /// `(x op c) op b`, for a constant `b`.
    fn merge_constants(
        &mut self,
        op: Op,
        ty: Type,
        a: Value,
        b: Value,
        flags: Flags,
    ) -> Option<Value> {
        let x = self.float_operand(op, ty, a)?;
        let (c, flags) = (self.func.args(a)[1], flags & self.func[a].flags);
        if !flags.contains(Flags::REASSOCIATE | Flags::NO_SIGNED_ZERO) {
            return None;
        }
        let (b, c) = (self.number(ty, b)?, self.number(ty, c)?);
        let merged = self.float_constant(ty, if op == Op::FAdd { b + c } else { b * c })?;
        self.number(ty, merged)?.is_normal().then(|| self.emit_with(op, ty, &[x, merged], flags))
    }

    pub(super) fn fold_float_compare(
        &mut self,
        cmp: FloatCmp,
        ty: Type,
        a: Value,
        b: Value,
        flags: Flags,
    ) -> Option<Value> {
        let mut possible =
            if a == b { FloatCmp::EQUAL | FloatCmp::UNORDERED } else { FloatCmp::all() };
        if flags.contains(Flags::NO_NAN) {
            possible -= FloatCmp::UNORDERED;
        }
        match self.number(ty, b) {
            Some(f64::INFINITY) => possible -= FloatCmp::GREATER,
            Some(f64::NEG_INFINITY) => possible -= FloatCmp::LESS,
            _ => {}
        }
        let is_decided = cmp.contains(possible) || !cmp.intersects(possible);
        is_decided.then(|| self.constant(Type::I1, cmp.contains(possible).into()))
    }
}
