//! Integer comparisons and selections.

use crate::{Builder, Flags, FloatCmp, IntCmp, KnownBits, Op, Type, Value};

impl Builder<'_> {
    pub(super) fn fold_compare(&mut self, cmp: IntCmp, a: Value, b: Value) -> Option<Value> {
        let ty = self.func[a].ty.as_int();
        let (known_a, known_b) = (self.func.known(a), self.func.known(b));
        let zero = KnownBits::exactly(0);
        let outcome =
            if a == b { zero.compare(cmp, zero, ty) } else { known_a.compare(cmp, known_b, ty) };
        if let Some(outcome) = outcome {
            return Some(self.constant(Type::I1, outcome.into()));
        }
        if ty == Type::I64 {
            let is_signed_dword = |value| {
                self.op(value) == Op::SExt
                    || self.func.known(value).fits(31)
                    || self.bits(value).is_some_and(|bits| i32::try_from(bits as i64).is_ok())
            };
            let cmp = match () {
                () if known_a.fits(32) && known_b.fits(32) => cmp.unsigned(),
                () if is_signed_dword(a) && is_signed_dword(b) => cmp,
                () => return None,
            };
            let args = [a, b].map(|value| self.extract(Type::I32, 0, value));
            return Some(self.emit(Op::ICmp(cmp), Type::I1, &args));
        }
        match self.bits(b) {
            Some(bits) => self.compare_with_constant(cmp, ty, a, bits),
            None if known_a.fits(1) && known_b.fits(1) && ty != Type::I1 => {
                self.compare_bits(cmp, a, b)
            }
            None => None,
        }
    }

    /// Keeps a condition that is compared with a number of one bit a condition.
    fn compare_bits(&mut self, cmp: IntCmp, a: Value, b: Value) -> Option<Value> {
        let (condition, number) = [(a, b), (b, a)].into_iter().find_map(|(a, b)| {
            Some((self.operand_of(Op::ZExt, a).filter(|&bit| self.width(bit) == 1)?, b))
        })?;
        matches!(cmp, IntCmp::Eq | IntCmp::Ne).then(|| {
            let other = self.immediate(Op::ICmp(cmp), Type::I1, number, 0);
            self.emit(Op::Xor, Type::I1, &[condition, other])
        })
    }

    fn compare_with_constant(
        &mut self,
        cmp: IntCmp,
        ty: Type,
        a: Value,
        bits: u64,
    ) -> Option<Value> {
        let is_equality = matches!(cmp, IntCmp::Eq | IntCmp::Ne);
        let choice = match (self.op(a), self.func.args(a)) {
            (Op::ZExt, &[x]) if self.width(x) == 1 => Some((x, 1, 0)),
            (Op::SExt, &[x]) if self.width(x) == 1 => Some((x, ty.mask(), 0)),
            (Op::Select, &[x, yes, no]) => {
                self.bits(yes).zip(self.bits(no)).map(|(y, n)| (x, y, n))
            }
            _ => None,
        };
        if let Some((condition, yes, no)) = choice {
            let test = |arm| KnownBits::exactly(arm).compare(cmp, KnownBits::exactly(bits), ty);
            let [yes, no] = [test(yes)?, test(no)?].map(|arm| self.constant(Type::I1, arm.into()));
            return Some(self.emit(Op::Select, Type::I1, &[condition, yes, no]));
        }
        if is_equality
            && bits == 0
            && let Some((x, y)) =
                self.operands_of(Op::Sub, a).or_else(|| self.operands_of(Op::Xor, a))
        {
            return Some(self.emit(Op::ICmp(cmp), Type::I1, &[x, y]));
        }
        // A counter's old value would have to outlive its increment.
        let (x, addend, flags) = self.func.as_sum(a).filter(|&(x, ..)| self.op(x) != Op::Phi)?;
        let addend = self.bits(addend)?;
        let difference = bits.wrapping_sub(addend);
        let is_exact = if cmp.is_signed() {
            flags.contains(Flags::NO_SIGNED_WRAP)
                && ty.signed(bits).checked_sub(ty.signed(addend)) == Some(ty.signed(difference))
        } else {
            is_equality || flags.contains(Flags::NO_UNSIGNED_WRAP) && bits >= addend
        };
        is_exact.then(|| self.immediate(Op::ICmp(cmp), Type::I1, x, difference))
    }

    pub(super) fn fold_select(
        &mut self,
        ty: Type,
        condition: Value,
        yes: Value,
        no: Value,
        flags: Flags,
    ) -> Option<Value> {
        if let Some(bit) = self.bits(condition) {
            return Some(if bit == 1 { yes } else { no });
        }
        if yes == no || self.op(no) == Op::Undef {
            return Some(yes);
        }
        if self.op(yes) == Op::Undef || self.op(condition) == Op::Undef {
            return Some(no);
        }
        if let Some((inverse, _)) = self.with_constant(Op::Xor, condition) {
            return Some(self.emit_with(Op::Select, ty, &[inverse, no, yes], flags));
        }
        for (index, arm) in [(1, yes), (2, no)] {
            if self.op(arm) == Op::Select && self.func.args(arm)[0] == condition {
                let mut args = [condition, yes, no];
                args[index] = self.func.args(arm)[index];
                return Some(self.emit_with(Op::Select, ty, &args, flags));
            }
        }
        match (self.bits(yes), self.bits(no)) {
            (Some(1), _) if ty == Type::I1 => Some(self.emit(Op::Or, ty, &[condition, no])),
            (_, Some(0)) if ty == Type::I1 => Some(self.emit(Op::And, ty, &[condition, yes])),
            (Some(_), _) | (_, Some(_)) if ty == Type::I1 => {
                let inverse = self.not(condition);
                let (op, arm) =
                    if self.bits(yes).is_some() { (Op::And, no) } else { (Op::Or, yes) };
                Some(self.emit(op, ty, &[inverse, arm]))
            }
            (Some(1), Some(0)) => Some(self.emit(Op::ZExt, ty.as_int(), &[condition])),
            (Some(yes), Some(no))
                if ty == Type::I32
                    && let Some(scaled) = self.scale_bit(condition, yes, no) =>
            {
                Some(scaled)
            }
            _ if ty == Type::I64 && [yes, no].iter().all(|&arm| self.func.known(arm).fits(32)) => {
                let [yes, no] = [yes, no].map(|arm| self.extract(Type::I32, 0, arm));
                let low = self.emit(Op::Select, Type::I32, &[condition, yes, no]);
                Some(self.emit(Op::ZExt, ty, &[low]))
            }
            _ => self.select_extreme(condition, yes, no, flags),
        }
    }

    /// A constant where one bit of a number is set and zero where not, as a shift or a small multiple.
    fn scale_bit(&mut self, condition: Value, yes: u64, no: u64) -> Option<Value> {
        let wanted = match (self.op(condition), yes, no) {
            (Op::ICmp(IntCmp::Eq), 0, wanted) | (Op::ICmp(IntCmp::Ne), wanted, 0) => wanted,
            _ => return None,
        };
        let (number, 0) = self.with_constant(self.op(condition), condition)? else { return None };
        let bit = self.func.known(number).max();
        if self.width(number) != 32 || !bit.is_power_of_two() {
            return None;
        }
        let scaled = if wanted.is_power_of_two() && wanted < bit {
            self.immediate(Op::LShr, Type::I32, number, (bit / wanted).ilog2().into())
        } else if wanted.is_multiple_of(bit) && (wanted.is_power_of_two() || wanted < 1 << 24) {
            self.immediate(Op::Mul, Type::I32, number, wanted / bit)
        } else {
            return None;
        };
        self.func.assume(scaled, KnownBits { zeros: !wanted, ones: 0 });
        Some(scaled)
    }

    /// A selection between the two operands of its comparison.
    fn select_extreme(
        &mut self,
        condition: Value,
        yes: Value,
        no: Value,
        flags: Flags,
    ) -> Option<Value> {
        let op = match *self.func.args(condition) {
            [a, b] if (a, b) == (yes, no) => self.op(condition),
            [a, b] if (a, b) == (no, yes) => self.op(condition).commuted()?,
            _ => return None,
        };
        let (extreme, ty) = match op {
            _ if self.func.legalized => return None,
            Op::ICmp(_) if self.width(yes) != 32 => return None,
            Op::ICmp(IntCmp::Slt | IntCmp::Sle) => (Op::SMin, Type::I32),
            Op::ICmp(IntCmp::Sgt | IntCmp::Sge) => (Op::SMax, Type::I32),
            Op::ICmp(IntCmp::Ult | IntCmp::Ule) => (Op::UMin, Type::I32),
            Op::ICmp(IntCmp::Ugt | IntCmp::Uge) => (Op::UMax, Type::I32),
            Op::FCmp(cmp, ty)
                if flags.contains(Flags::NO_NAN | Flags::NO_SIGNED_ZERO)
                    && !self.func.denormals.flushes(ty) =>
            {
                match cmp & (FloatCmp::LESS | FloatCmp::GREATER) {
                    FloatCmp::LESS => (Op::FMin, ty),
                    FloatCmp::GREATER => (Op::FMax, ty),
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(self.emit_with(extreme, ty, &[yes, no], flags))
    }
}
