//! Division in fewer bits, and by constants.
//!
//! Follows Granlund and Montgomery, "Division by Invariant Integers using Multiplication". Known
//! bits of the dividend allow smaller multipliers.

use crate::{Builder, Flags, IntCmp, KnownBits, Op, Type, Value};

/// The `m` for which `n * m >> shift` is `n / divisor` whenever `n <= max`, if there is one.
fn multiplier(divisor: u64, max: u64, shift: u32) -> Option<u128> {
    let m = (1u128 << shift).div_ceil(divisor.into());
    let excess = m * u128::from(divisor) - (1 << shift);
    (excess * u128::from(max) < 1 << shift).then_some(m)
}

impl Builder<'_> {
    fn in_dwords(&mut self, op: Op, extend: Op, ty: Type, args: [Value; 2]) -> Value {
        let args = args.map(|arg| self.resize(extend, Type::I32, arg));
        let result = self.emit(op, Type::I32, &args);
        self.resize(extend, ty, result)
    }

    fn remainder(&mut self, ty: Type, quotient: Value, a: Value, b: Value) -> Value {
        let multiple = self.emit(Op::Mul, ty, &[quotient, b]);
        self.emit(Op::Sub, ty, &[a, multiple])
    }

    pub(super) fn fold_unsigned_division(
        &mut self,
        op: Op,
        ty: Type,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let (dividend, divisor) = (self.func.known(a), self.func.known(b));
        if op == Op::URem && dividend.max() < divisor.min() {
            return Some(a);
        }
        if self.func.legalized {
            return None;
        }
        if ty != Type::I32 && dividend.fits(32) && divisor.fits(32) {
            return Some(self.in_dwords(op, Op::ZExt, ty, [a, b]));
        }
        // A divisor of more than 32 bits is then greater than the dividend.
        if ty == Type::I64 && dividend.fits(32) {
            let [low, high] = [0, 32].map(|offset| self.extract(Type::I32, offset, b));
            let is_small = self.immediate(Op::ICmp(IntCmp::Eq), Type::I1, high, 0);
            let (zero, one) = (self.constant(ty, 0), self.constant(Type::I32, 1));
            let low = self.emit(Op::Select, Type::I32, &[is_small, low, one]);
            let result = self.in_dwords(op, Op::ZExt, ty, [a, low]);
            return Some(self.emit(
                Op::Select,
                ty,
                &[is_small, result, if op == Op::UDiv { zero } else { a }],
            ));
        }
        let divisor = self.bits(b).filter(|&divisor| divisor != 0)?;
        if op == Op::UDiv {
            return Some(self.unsigned_quotient(ty, a, divisor));
        }
        if divisor.is_power_of_two() {
            return Some(self.immediate(Op::And, ty, a, divisor - 1));
        }
        let quotient = self.unsigned_quotient(ty, a, divisor);
        let remainder = self.remainder(ty, quotient, a, b);
        self.func.assume(remainder, KnownBits::at_most(divisor - 1));
        Some(remainder)
    }

    fn unsigned_quotient(&mut self, ty: Type, a: Value, divisor: u64) -> Value {
        let (width, max) = (ty.bits(), self.func.known(a).max());
        let log2 = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.immediate(Op::LShr, ty, a, log2.into());
        }
        let scale = |this: &mut Self, op, m: u128, shift: u32| {
            let product = this.immediate(op, ty, a, m as u64);
            this.immediate(Op::LShr, ty, product, shift.into())
        };
        for shift in log2 + 1..width {
            if let Some(m) = multiplier(divisor, max, shift)
                && m * u128::from(max) <= ty.mask().into()
            {
                return scale(self, Op::Mul, m, shift);
            }
        }
        for shift in 0..=log2 {
            if let Some(m) = multiplier(divisor, max, width + shift) {
                return scale(self, Op::UMulHigh, m, shift);
            }
        }
        if divisor.is_multiple_of(2) && max > ty.mask() / 2 {
            let twos = divisor.trailing_zeros();
            let halved = self.immediate(Op::LShr, ty, a, twos.into());
            return self.unsigned_quotient(ty, halved, divisor >> twos);
        }
        // The multiplier has one bit too many, which is added without overflow.
        let m = (((2u128 << log2) - u128::from(divisor)) << width) / u128::from(divisor) + 1;
        let high = self.immediate(Op::UMulHigh, ty, a, m as u64);
        let rest = self.emit(Op::Sub, ty, &[a, high]);
        let half = self.immediate(Op::LShr, ty, rest, 1);
        let sum = self.emit(Op::Add, ty, &[half, high]);
        self.immediate(Op::LShr, ty, sum, log2.into())
    }

    pub(super) fn fold_signed_division(
        &mut self,
        op: Op,
        ty: Type,
        a: Value,
        b: Value,
        flags: Flags,
    ) -> Option<Value> {
        if self.func.legalized {
            return None;
        }
        if [a, b].iter().all(|&arg| self.func.known(arg).is_non_negative(ty)) {
            return Some(self.emit(if op == Op::SDiv { Op::UDiv } else { Op::URem }, ty, &[a, b]));
        }
        let divisor = ty.signed(self.bits(b).filter(|&divisor| divisor != 0)?);
        let fits_dword = self.op(a) == Op::SExt && i32::try_from(divisor).is_ok() && divisor != -1;
        if ty.bits() < 32 || ty == Type::I64 && fits_dword {
            return Some(self.in_dwords(op, Op::SExt, ty, [a, b]));
        }
        let magnitude = divisor.unsigned_abs();
        let quotient = self.signed_quotient(ty, a, magnitude, flags.contains(Flags::EXACT));
        if op == Op::SRem {
            let magnitude = self.constant(ty, magnitude);
            return Some(self.remainder(ty, quotient, a, magnitude));
        }
        Some(self.immediate(Op::Mul, ty, quotient, divisor.signum() as u64))
    }

    fn signed_quotient(&mut self, ty: Type, a: Value, divisor: u64, is_exact: bool) -> Value {
        let (width, log2) = (ty.bits(), divisor.ilog2());
        if divisor.is_power_of_two() {
            let mut biased = a;
            if !is_exact && log2 > 0 {
                let sign = self.immediate(Op::AShr, ty, a, (log2 - 1).into());
                let bias = self.immediate(Op::LShr, ty, sign, (width - log2).into());
                biased = self.emit(Op::Add, ty, &[a, bias]);
            }
            return self.immediate(Op::AShr, ty, biased, log2.into());
        }
        let (shift, m) = (0..=log2)
            .find_map(|shift| Some((shift, multiplier(divisor, ty.sign_bit(), width + shift)?)))
            .expect("the excess is less than the divisor, so the last shift is enough");
        let mut high = self.immediate(Op::SMulHigh, ty, a, m as u64);
        if m >= ty.sign_bit().into() {
            high = self.emit(Op::Add, ty, &[high, a]);
        }
        let floor = self.immediate(Op::AShr, ty, high, shift.into());
        let is_negative = self.immediate(Op::LShr, ty, a, (width - 1).into());
        self.emit(Op::Add, ty, &[floor, is_negative])
    }
}
