//! Recognizes the count of set bits by sums of ever wider fields, which front ends spell out.

use crate::{Builder, Op, Type, Value};

impl Builder<'_> {
    #[inline]
    pub(super) fn fold_population(&mut self, ty: Type, product: Value, by: Value) -> Option<Value> {
        if ty.bits() < 32 || self.bits(by)? != u64::from(ty.bits() - 8) {
            return None;
        }
        let count = self.emit(Op::PopCount, Type::I32, &[self.counted_by(ty, product)?]);
        Some(self.resize(Op::ZExt, ty, count))
    }

    /// What the top byte of `product` is the population count of.
    fn counted_by(&self, ty: Type, product: Value) -> Option<Value> {
        let masked = |op, value, byte: u64| {
            let (inner, bits) = self.with_constant(op, value)?;
            (bits == ty.mask() / 0xff * byte).then_some(inner)
        };
        let lowered =
            |value, by| self.shifted(Op::LShr, value).filter(|it| it.1 == by).map(|it| it.0);
        // A sum of a value's even fields and its odd ones, in either order.
        let summed = |sum, even: &dyn Fn(Value) -> Option<Value>, width| {
            let (a, b) = self.operands_of(Op::Add, sum)?;
            let (a, b) = (even(a)?, even(b)?);
            [(a, b), (b, a)]
                .into_iter()
                .find(|it| lowered(it.1, width) == Some(it.0))
                .map(|it| it.0)
        };
        let bytes = masked(Op::And, masked(Op::Mul, product, 0x01)?, 0x0f)?;
        let nibbles = summed(bytes, &Some, 4)?;
        let pairs = summed(nibbles, &|value| masked(Op::And, value, 0x33), 2)?;
        let (bits, odd) = self.operands_of(Op::Sub, pairs)?;
        (lowered(masked(Op::And, odd, 0x55)?, 1)? == bits).then_some(bits)
    }
}
