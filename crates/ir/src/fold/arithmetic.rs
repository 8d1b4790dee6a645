//! Sums, products, shifts and extremes.

use super::NO_WRAP;
use crate::{Builder, Flags, Function, IntCmp, Op, Type, Value};

impl Function {
    /// The terms of an `Add` or of an `Or` that is one, and its flags against wrapping.
    #[inline]
    pub fn as_sum(&self, value: Value) -> Option<(Value, Value, Flags)> {
        let inst = &self[value];
        let flags = match inst.op {
            Op::Add if !inst.ty.is_packed() => inst.flags & NO_WRAP,
            Op::Or if inst.flags.contains(Flags::DISJOINT) => NO_WRAP,
            _ => return None,
        };
        let args = self.args(value);
        Some((args[0], args[1], flags))
    }

    /// A product with a constant, or a left shift by one, with the flags that the product has.
    #[inline]
    pub fn as_multiple(&self, value: Value) -> Option<(Value, u64, Flags)> {
        let inst = &self[value];
        if !matches!(inst.op, Op::Mul | Op::Shl) || inst.ty.is_packed() {
            return None;
        }
        let args = self.args(value);
        let (bits, flags) = (self.constant(args[1])?, inst.flags & NO_WRAP);
        if inst.op == Op::Mul {
            return Some((args[0], bits, flags));
        }
        (bits + 1 < inst.ty.bits().into()).then(|| (args[0], 1 << bits, flags))
    }
}

/// The flags of two steps that survive when their constants become one, whose true value is given.
fn merged_flags(ty: Type, flags: Flags, signed: i128) -> Flags {
    let fits = i128::from(ty.signed(signed as u64)) == signed;
    flags & if fits { NO_WRAP } else { Flags::NO_UNSIGNED_WRAP }
}

impl Builder<'_> {
    pub(super) fn fold_add(&mut self, ty: Type, a: Value, b: Value, flags: Flags) -> Option<Value> {
        if let Some(outer) = self.bits(b) {
            if outer == 0 {
                return Some(a);
            }
            if let Some((x, inner, inner_flags)) = self.func.as_sum(a)
                && let Some(inner) = self.bits(inner)
            {
                let sum = i128::from(ty.signed(inner)) + i128::from(ty.signed(outer));
                let flags = merged_flags(ty, flags & inner_flags, sum);
                return Some(self.emit_immediate(Op::Add, ty, x, sum as u64, flags));
            }
            let (minuend, x) = match self.with_constant(Op::Xor, a) {
                Some((x, ones)) if ones == ty.mask() => (ones, x),
                _ => self.operands_of(Op::Sub, a).and_then(|(c, x)| Some((self.bits(c)?, x)))?,
            };
            let minuend = self.constant(ty, minuend.wrapping_add(outer));
            return Some(self.emit(Op::Sub, ty, &[minuend, x]));
        }
        for (a, b) in [(a, b), (b, a)] {
            if let Some((x, y)) = self.operands_of(Op::Sub, b) {
                if y == a {
                    return Some(x);
                }
                if self.bits(x) == Some(0) {
                    let flags = flags & self.func[b].flags & Flags::NO_SIGNED_WRAP;
                    return Some(self.emit_with(Op::Sub, ty, &[a, y], flags));
                }
            }
        }
        self.join_parts(ty, a, b)
    }

    pub(super) fn fold_pointer_add(
        &mut self,
        ty: Type,
        pointer: Value,
        offset: Value,
        flags: Flags,
    ) -> Option<Value> {
        let outer = self.bits(offset)?;
        if outer == 0 {
            return Some(pointer);
        }
        let (base, inner) = self.with_constant(Op::PtrAdd, pointer)?;
        if self.func[pointer].flags.contains(Flags::BASE) {
            return None;
        }
        let sum = i128::from(ty.signed(inner)) + i128::from(ty.signed(outer));
        let flags = merged_flags(ty, flags & self.func[pointer].flags, sum);
        Some(self.emit_immediate(Op::PtrAdd, ty, base, sum as u64, flags))
    }

    pub(super) fn fold_sub(&mut self, ty: Type, a: Value, b: Value, flags: Flags) -> Option<Value> {
        if a == b {
            return Some(self.constant(ty, 0));
        }
        if let Some(bits) = self.bits(b) {
            let flags =
                merged_flags(ty, flags & Flags::NO_SIGNED_WRAP, -i128::from(ty.signed(bits)));
            return Some(self.emit_immediate(Op::Add, ty, a, bits.wrapping_neg(), flags));
        }
        if let Some((x, y, _)) = self.func.as_sum(a)
            && (x == b || y == b)
        {
            return Some(if x == b { y } else { x });
        }
        if let Some((base, offset)) = self.operands_of(Op::PtrAdd, a)
            && base == b
        {
            return Some(offset);
        }
        if let Some((x, mask)) = self.with_constant(Op::And, b)
            && x == a
        {
            return Some(self.immediate(Op::And, ty, a, !mask));
        }
        let (x, y) = self.operands_of(Op::Sub, b)?;
        if x == a {
            return Some(y);
        }
        (self.bits(x)? == 0).then(|| self.emit(Op::Add, ty, &[a, y]))
    }

    pub(super) fn fold_mul(&mut self, ty: Type, a: Value, b: Value, flags: Flags) -> Option<Value> {
        let Some(factor) = self.bits(b) else {
            for (a, b) in [(a, b), (b, a)] {
                if let Some(bit) = self.operand_of(Op::ZExt, a).filter(|&x| self.width(x) == 1) {
                    let zero = self.constant(ty, 0);
                    return Some(self.emit(Op::Select, ty, &[bit, b, zero]));
                }
            }
            return None;
        };
        if factor.is_power_of_two() {
            let flags = merged_flags(ty, flags, factor.into());
            return Some(self.emit_immediate(Op::Shl, ty, a, factor.ilog2().into(), flags));
        }
        if factor == ty.mask() {
            let zero = self.constant(ty, 0);
            return Some(self.emit_with(Op::Sub, ty, &[zero, a], flags & Flags::NO_SIGNED_WRAP));
        }
        self.merge_factors(ty, a, factor, flags)
    }

    fn merge_factors(&mut self, ty: Type, a: Value, outer: u64, flags: Flags) -> Option<Value> {
        let (x, inner, inner_flags) = self.func.as_multiple(a)?;
        let product = i128::from(ty.signed(inner)) * i128::from(ty.signed(outer));
        let flags = merged_flags(ty, flags & inner_flags, product);
        Some(self.emit_immediate(Op::Mul, ty, x, product as u64, flags))
    }

    fn amount(&self, ty: Type, by: Value) -> Option<u32> {
        self.bits(by).filter(|&by| by < ty.bits().into()).map(|by| by as u32)
    }

    pub(super) fn fold_shift_left(
        &mut self,
        ty: Type,
        a: Value,
        by: Value,
        flags: Flags,
    ) -> Option<Value> {
        let by = self.amount(ty, by)?;
        if by == 0 {
            return Some(a);
        }
        if by >= 32 {
            let low = self.emit(Op::Extract(0), Type::I32, &[a]);
            let high = self.immediate(Op::Shl, Type::I32, low, (by - 32).into());
            let zero = self.constant(Type::I32, 0);
            return Some(self.emit(Op::Pack, ty, &[zero, high]));
        }
        if let Some((x, right)) = self.shifted(Op::LShr, a).or_else(|| self.shifted(Op::AShr, a))
            && right == by
        {
            return Some(self.immediate(Op::And, ty, x, ty.mask() << by));
        }
        // A second multiplication would cost more than this shift.
        if self.op(a) == Op::Shl && by + 1 < ty.bits() {
            return self.merge_factors(ty, a, 1 << by, flags);
        }
        None
    }

    pub(super) fn fold_shift_right(&mut self, ty: Type, a: Value, by: Value) -> Option<Value> {
        let by = self.amount(ty, by)?;
        if by == 0 {
            return Some(a);
        }
        if ty == Type::I64 && (by >= 32 || self.func.known(a).fits(32)) {
            let half = self.emit(Op::Extract(by as u8 & 32), Type::I32, &[a]);
            let shifted = self.immediate(Op::LShr, Type::I32, half, (by % 32).into());
            return Some(self.emit(Op::ZExt, ty, &[shifted]));
        }
        if let Some((x, inner)) = self.shifted(Op::LShr, a)
            && inner + by < ty.bits()
        {
            return Some(self.immediate(Op::LShr, ty, x, (inner + by).into()));
        }
        if let Some((x, left)) = self.shifted(Op::Shl, a) {
            if self.func[a].flags.contains(Flags::NO_UNSIGNED_WRAP) {
                let op = if left > by { Op::Shl } else { Op::LShr };
                return Some(self.immediate(op, ty, x, left.abs_diff(by).into()));
            }
            return (left == by).then(|| self.immediate(Op::And, ty, x, ty.mask() >> by));
        }
        let x = self.without_unused_bits(a, ty.mask() >> by << by)?;
        Some(self.immediate(Op::LShr, ty, x, by.into()))
    }

    pub(super) fn fold_signed_shift(
        &mut self,
        ty: Type,
        a: Value,
        by: Value,
        flags: Flags,
    ) -> Option<Value> {
        if self.func.known(a).is_non_negative(ty) {
            return Some(self.emit_with(Op::LShr, ty, &[a, by], flags));
        }
        let by = self.amount(ty, by)?;
        if by == 0 {
            return Some(a);
        }
        if by >= 32 {
            let high = self.emit(Op::Extract(32), Type::I32, &[a]);
            let shifted = self.immediate(Op::AShr, Type::I32, high, (by - 32).into());
            return Some(self.emit(Op::SExt, ty, &[shifted]));
        }
        if let Some((x, inner)) = self.shifted(Op::AShr, a) {
            return Some(self.immediate(Op::AShr, ty, x, (inner + by).min(ty.bits() - 1).into()));
        }
        // Of a dword shifted into the high half.
        if let Some((low, high)) = self.operands_of(Op::Pack, a)
            && ty == Type::I64
            && self.bits(low) == Some(0)
        {
            let wide = self.emit(Op::SExt, ty, &[high]);
            return Some(self.emit_immediate(
                Op::Shl,
                ty,
                wide,
                (32 - by).into(),
                Flags::NO_SIGNED_WRAP,
            ));
        }
        let (x, left) = self.shifted(Op::Shl, a)?;
        (left == by && self.func[a].flags.contains(Flags::NO_SIGNED_WRAP)).then_some(x)
    }

    pub(super) fn fold_funnel(
        &mut self,
        op: Op,
        ty: Type,
        high: Value,
        low: Value,
        by: Value,
    ) -> Option<Value> {
        (self.bits(by)? % u64::from(ty.bits()) == 0).then_some(if op == Op::FunnelLeft {
            high
        } else {
            low
        })
    }

    pub(super) fn fold_extreme(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        let picks_first = match op {
            Op::SMin => IntCmp::Sle,
            Op::SMax => IntCmp::Sge,
            Op::UMin => IntCmp::Ule,
            _ => IntCmp::Uge,
        };
        let picks =
            |a, b| self.func.known(a).compare(picks_first, self.func.known(b), ty) == Some(true);
        if a == b || picks(a, b) { Some(a) } else { picks(b, a).then_some(b) }
    }
}
