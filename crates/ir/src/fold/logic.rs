//! And, or and exclusive or.

use crate::{Builder, Flags, FloatCmp, Op, Type, Value};

impl Builder<'_> {
    /// An operand that equals a value in the bits that are used.
    pub(super) fn without_unused_bits(&self, value: Value, used: u64) -> Option<Value> {
        let op = self.op(value);
        let neutral = |operand| {
            let known = self.func.known(operand);
            match op {
                Op::And => used & !known.ones == 0,
                // A carry reaches every bit above it.
                Op::Add => known.trailing_zeros() >= 64 - used.leading_zeros(),
                _ => used & known.max() == 0,
            }
        };
        if !matches!(op, Op::And | Op::Or | Op::Xor | Op::Add) {
            return None;
        }
        let (a, b) = self.operands_of(op, value)?;
        if neutral(b) { Some(a) } else { neutral(a).then_some(b) }
    }

    fn are_complements(&self, ty: Type, a: Value, b: Value) -> bool {
        self.with_constant(Op::Xor, b) == Some((a, ty.mask()))
            || self.with_constant(Op::Xor, a) == Some((b, ty.mask()))
    }

    /// Whether `value` is an `op` of `operand` and something else.
    fn has_operand(&self, op: Op, value: Value, operand: Value) -> bool {
        self.operands_of(op, value).is_some_and(|(x, y)| x == operand || y == operand)
    }

    pub(super) fn fold_and(&mut self, ty: Type, a: Value, b: Value) -> Option<Value> {
        for (a, b) in [(a, b), (b, a)] {
            if a == b
                || self.func.known(a).max() & !self.func.known(b).ones == 0
                || self.has_operand(Op::Or, b, a)
                || self.has_operand(Op::And, a, b)
            {
                return Some(a);
            }
        }
        if let Some(mask) = self.bits(b) {
            if let Some((x, inner)) = self.with_constant(Op::And, a) {
                return Some(self.immediate(Op::And, ty, x, inner & mask));
            }
            if let Some(x) = self.without_unused_bits(a, mask) {
                return Some(self.emit(Op::And, ty, &[x, b]));
            }
            if ty == Type::I64 && mask >> 32 == 0 {
                let low = self.emit(Op::Extract(0), Type::I32, &[a]);
                let masked = self.immediate(Op::And, Type::I32, low, mask);
                return Some(self.emit(Op::ZExt, ty, &[masked]));
            }
        } else if self.are_complements(ty, a, b) {
            return Some(self.constant(ty, 0));
        }
        self.on_halves(Op::And, ty, a, b)
    }

    pub(super) fn fold_or(&mut self, ty: Type, a: Value, b: Value, flags: Flags) -> Option<Value> {
        for (a, b) in [(a, b), (b, a)] {
            if a == b
                || self.func.known(b).max() & !self.func.known(a).ones == 0
                || self.has_operand(Op::And, b, a)
                || self.has_operand(Op::Or, a, b)
            {
                return Some(a);
            }
        }
        if let Some(outer) = self.bits(b) {
            if let Some((x, inner)) = self.with_constant(Op::Or, a) {
                let flags = flags & self.func[a].flags;
                return Some(self.emit_immediate(Op::Or, ty, x, inner | outer, flags));
            }
        } else if self.are_complements(ty, a, b) {
            return Some(self.constant(ty, u64::MAX));
        } else if let Some((x, first)) = self.with_constant(Op::And, a)
            && let Some((y, second)) = self.with_constant(Op::And, b)
            && x == y
        {
            return Some(self.immediate(Op::And, ty, x, first | second));
        }
        self.join_parts(ty, a, b).or_else(|| self.on_halves(Op::Or, ty, a, b))
    }

    pub(super) fn fold_xor(&mut self, ty: Type, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(self.constant(ty, 0));
        }
        if self.func.known(a).max() & self.func.known(b).max() == 0 {
            return Some(self.emit(Op::Or, ty, &[a, b]));
        }
        for (a, b) in [(a, b), (b, a)] {
            if let Some((x, y)) = self.operands_of(Op::Xor, a)
                && (x == b || y == b)
            {
                return Some(if x == b { y } else { x });
            }
        }
        if let Some(outer) = self.bits(b) {
            if let Some((x, inner)) = self.with_constant(Op::Xor, a) {
                return Some(self.immediate(Op::Xor, ty, x, inner ^ outer));
            }
            let inverse = match self.op(a) {
                Op::ICmp(cmp) => Op::ICmp(cmp.inverse()),
                Op::FCmp(cmp, from) => Op::FCmp(FloatCmp::all() - cmp, from),
                _ => return self.on_halves(Op::Xor, ty, a, b),
            };
            let (x, y) = self.operands_of(self.op(a), a)?;
            return Some(self.emit_with(inverse, ty, &[x, y], self.func[a].flags));
        }
        self.on_halves(Op::Xor, ty, a, b)
    }

    /// Works on the dwords of two 64-bit values that were put together from them.
    fn on_halves(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        let is_split = |value| matches!(self.op(value), Op::Pack | Op::ZExt | Op::Const(_));
        if ty.bits() != 64 || !is_split(a) || !is_split(b) {
            return None;
        }
        // A constant that is added to an offset must stay in sight.
        if op == Op::Or && self.bits(b).is_some() && self.op(a) == Op::Pack {
            return None;
        }
        let halves = [0, 32].map(|offset| {
            let args = [a, b].map(|value| self.emit(Op::Extract(offset), Type::I32, &[value]));
            self.emit(op, Type::I32, &args)
        });
        Some(self.emit(Op::Pack, ty, &halves))
    }

    /// The sum of a high and a low part that is a funnel shift, or two halves side by side.
    pub(super) fn join_parts(&mut self, ty: Type, a: Value, b: Value) -> Option<Value> {
        for (high, low) in [(a, b), (b, a)] {
            if ty == Type::I64 {
                if let Some((zero, high)) = self.operands_of(Op::Pack, high)
                    && self.bits(zero) == Some(0)
                    && self.func.known(low).fits(32)
                {
                    let low = self.emit(Op::Extract(0), Type::I32, &[low]);
                    return Some(self.emit(Op::Pack, ty, &[low, high]));
                }
            } else if ty == Type::I32
                && let Some((x, left)) = self.shifted(Op::Shl, high)
                && let Some((y, right)) = self.shifted(Op::LShr, low)
                && left + right == 32
            {
                let by = self.constant(Type::I32, right.into());
                return Some(self.emit(Op::FunnelRight, ty, &[x, y, by]));
            }
        }
        None
    }
}
