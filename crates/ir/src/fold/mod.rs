//! The rules by which the builder simplifies an instruction before it makes one.
//!
//! A rule sees no use counts, so it never trades one instruction for dearer ones, even if an
//! operand would then die. Constants come last among the operands of a commutative operation.
//! A result whose bits are all known has become a constant before any rule is tried.

mod arithmetic;
mod compare;
mod divide;
mod evaluate;
mod float;
mod logic;
mod population;
mod width;

use crate::{Builder, Flags, Op, Type, Value};

/// Rules emit instructions, which are folded in turn, to this depth.
const MAX_DEPTH: u32 = 8;

const NO_WRAP: Flags = Flags::NO_UNSIGNED_WRAP.union(Flags::NO_SIGNED_WRAP);

impl Builder<'_> {
    pub(crate) fn fold(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Option<Value> {
        if self.bits(*args.first()?).is_some()
            && let Some(bits) = evaluate::evaluate(self.func, op, ty, args)
        {
            return Some(self.constant(ty, bits));
        }
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let simpler = self.apply_rules(op, ty, args, flags);
        self.depth -= 1;
        simpler
    }

    fn apply_rules(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Option<Value> {
        match (op, args) {
            (Op::Select, &[condition, yes, no]) => self.fold_select(ty, condition, yes, no, flags),
            (Op::Extract(offset), &[a]) => self.fold_extract(ty, offset.into(), a),
            (Op::Pack, &[low, high]) => self.fold_pack(ty, low, high),
            (Op::ZExt, &[a]) => self.fold_zero_extend(ty, a),
            (Op::SExt, &[a]) => self.fold_sign_extend(ty, a),
            (Op::And, &[a, b]) => self.fold_and(ty, a, b),
            (Op::Or, &[a, b]) => self.fold_or(ty, a, b, flags),
            (Op::Xor, &[a, b]) => self.fold_xor(ty, a, b),
            (Op::ICmp(cmp), &[a, b]) => self.fold_compare(cmp, a, b),
            (Op::Freeze, &[a]) => match self.op(a) {
                Op::Undef => Some(self.constant(ty, 0)),
                Op::Const(_) | Op::Freeze | Op::WorkItemId(_) | Op::WorkGroupId(_) => Some(a),
                _ => None,
            },
            (Op::SpaceCast { from, to }, &[a]) => {
                self.operand_of(Op::SpaceCast { from: to, to: from }, a).filter(|_| ty == Type::I32)
            }
            (Op::FCmp(cmp, from), &[a, b]) => self.fold_float_compare(cmp, from, a, b, flags),
            (Op::Load(_) | Op::Amd(_) | Op::Ptx(_) | Op::R600(_) | Op::Intel(_), _) => None,
            _ if ty.is_float() => self.fold_float(op, ty, args, flags),
            _ if ty.is_packed() => None,
            (Op::Add, &[a, b]) => self.fold_add(ty, a, b, flags),
            (Op::PtrAdd, &[a, b]) => self.fold_pointer_add(ty, a, b, flags),
            (Op::Sub, &[a, b]) => self.fold_sub(ty, a, b, flags),
            (Op::Mul, &[a, b]) => self.fold_mul(ty, a, b, flags),
            (Op::Shl, &[a, b]) => self.fold_shift_left(ty, a, b, flags),
            (Op::LShr, &[a, b]) => {
                self.fold_population(ty, a, b).or_else(|| self.fold_shift_right(ty, a, b))
            }
            (Op::AShr, &[a, b]) => self.fold_signed_shift(ty, a, b, flags),
            (Op::FunnelLeft | Op::FunnelRight, &[a, b, by]) => self.fold_funnel(op, ty, a, b, by),
            (Op::UDiv | Op::URem, &[a, b]) => self.fold_unsigned_division(op, ty, a, b),
            (Op::SDiv | Op::SRem, &[a, b]) => self.fold_signed_division(op, ty, a, b, flags),
            (Op::SMin | Op::SMax | Op::UMin | Op::UMax, &[a, b]) => self.fold_extreme(op, ty, a, b),
            (Op::Abs, &[a]) => self.func.known(a).is_non_negative(ty).then_some(a),
            _ => None,
        }
    }

    fn op(&self, value: Value) -> Op {
        self.func[value].op
    }

    fn width(&self, value: Value) -> u32 {
        self.func[value].ty.bits()
    }

    fn bits(&self, value: Value) -> Option<u64> {
        self.func.constant(value)
    }

    #[inline]
    fn operand_of(&self, op: Op, value: Value) -> Option<Value> {
        (self.op(value).is(op) && self.op(value) == op).then(|| self.func.args(value)[0])
    }

    /// The operands of a binary operation on the whole of a value, not on its halves.
    #[inline]
    fn operands_of(&self, op: Op, value: Value) -> Option<(Value, Value)> {
        let inst = &self.func[value];
        if !inst.op.is(op)
            || inst.ty.is_packed() && !matches!(op, Op::Pack | Op::And | Op::Or | Op::Xor)
        {
            return None;
        }
        let args = self.func.args(value);
        Some((args[0], args[1]))
    }

    /// The same, if the second is a constant.
    fn with_constant(&self, op: Op, value: Value) -> Option<(Value, u64)> {
        let (a, b) = self.operands_of(op, value)?;
        Some((a, self.bits(b)?))
    }

    /// The same for a shift, if its amount is in range.
    fn shifted(&self, op: Op, value: Value) -> Option<(Value, u32)> {
        let (a, by) = self.with_constant(op, value)?;
        (by < self.width(value).into()).then_some((a, by as u32))
    }

    /// Emits a binary operation with a constant, which is an `I32` for a shift.
    pub fn emit_immediate(&mut self, op: Op, ty: Type, a: Value, bits: u64, flags: Flags) -> Value {
        let operand = match op {
            Op::Shl | Op::LShr | Op::AShr => Type::I32,
            _ => self.func[a].ty,
        };
        let b = self.constant(operand, bits);
        self.emit_with(op, ty, &[a, b], flags)
    }

    fn immediate(&mut self, op: Op, ty: Type, a: Value, bits: u64) -> Value {
        self.emit_immediate(op, ty, a, bits, Flags::empty())
    }

    /// Truncates, or extends with `extend`, unless the widths are equal.
    pub fn resize(&mut self, extend: Op, ty: Type, value: Value) -> Value {
        match self.width(value).cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.emit(extend, ty.as_int(), &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.emit(Op::Extract(0), ty, &[value]),
        }
    }

    fn not(&mut self, condition: Value) -> Value {
        self.immediate(Op::Xor, Type::I1, condition, 1)
    }
}
