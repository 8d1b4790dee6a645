//! Extensions, and taking values apart and putting them together.

use crate::{Builder, Flags, Op, Type, Value};

impl Builder<'_> {
    /// The bits of a value from an offset, which may be all of it.
    pub fn extract(&mut self, ty: Type, offset: u32, value: Value) -> Value {
        if self.width(value) == ty.bits() {
            return value;
        }
        self.emit(Op::Extract(offset as u8), ty, &[value])
    }

    pub(super) fn fold_extract(&mut self, ty: Type, offset: u32, a: Value) -> Option<Value> {
        let width = ty.bits();
        match self.op(a) {
            Op::Undef => Some(self.emit(Op::Undef, ty, &[])),
            Op::Pack => {
                let half = self.width(a) / 2;
                let part = self.func.args(a)[(offset / half) as usize];
                Some(self.extract(ty, offset % half, part))
            }
            Op::Extract(inner) => {
                Some(self.extract(ty, offset + u32::from(inner), self.func.args(a)[0]))
            }
            extend @ (Op::ZExt | Op::SExt) => {
                let x = self.func.args(a)[0];
                if offset + width <= self.width(x) {
                    return Some(self.extract(ty, offset, x));
                }
                (offset == 0).then(|| self.emit(extend, ty.as_int(), &[x]))
            }
            Op::LShr | Op::AShr => {
                let (x, by) = self.shifted(self.op(a), a)?;
                let start = offset + by;
                if start + width > self.width(a) {
                    return None;
                }
                if start.is_multiple_of(width) {
                    return Some(self.extract(ty, start, x));
                }
                if width != 32 {
                    return None;
                }
                let [high, low] = [32, 0].map(|offset| self.extract(Type::I32, offset, x));
                let by = self.constant(Type::I32, start.into());
                Some(self.emit(Op::FunnelRight, Type::I32, &[high, low, by]))
            }
            _ => {
                if let Some(x) = self.without_unused_bits(a, ty.mask() << offset) {
                    return Some(self.extract(ty, offset, x));
                }
                if let Some((x, by)) = self.shifted(Op::Shl, a)
                    && by <= offset
                    && by.is_multiple_of(width)
                {
                    return Some(self.extract(ty, offset - by, x));
                }
                if width == 32 && offset == 0 { self.narrow(a) } else { None }
            }
        }
    }

    /// The low dword of 64-bit arithmetic, computed in 32 bits.
    fn narrow(&mut self, wide: Value) -> Option<Value> {
        let op = self.op(wide);
        if op == Op::PtrAdd {
            return self.narrow_pointer(wide);
        }
        if !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl) {
            return None;
        }
        let (a, b) = self.operands_of(op, wide)?;
        if op == Op::Shl {
            return self.func.known(b).fits(5).then(|| {
                let a = self.extract(Type::I32, 0, a);
                self.emit(op, Type::I32, &[a, b])
            });
        }
        // The high half of a product or sum of two dwords may be wanted too, and comes with it.
        let is_narrow = |value| matches!(self.op(value), Op::ZExt | Op::SExt | Op::Const(_));
        let is_offset = |value| self.func.known(value).fits(32);
        if !(is_offset(wide) || op != Op::Mul && (is_narrow(a) || is_narrow(b))) {
            return None;
        }
        let args = [a, b].map(|value| self.extract(Type::I32, 0, value));
        Some(self.emit_with(op, Type::I32, &args, self.func[wide].flags & Flags::DISJOINT))
    }

    /// Redoes the steps from a shared or private pointer that was widened, as for a call, so that
    /// its origin comes back in sight.
    fn narrow_pointer(&mut self, wide: Value) -> Option<Value> {
        const MAX_STEPS: usize = 4;
        let step = |&pointer: &Value| self.operand_of(Op::PtrAdd, pointer);
        let root = std::iter::successors(Some(wide), step).take(MAX_STEPS + 1).last()?;
        self.operand_of(Op::ZExt, root)?;
        let args = <[Value; 2]>::from(self.operands_of(Op::PtrAdd, wide)?);
        let args = args.map(|value| self.extract(Type::I32, 0, value));
        Some(self.emit(Op::PtrAdd, Type::I32, &args))
    }

    pub(super) fn fold_pack(&mut self, ty: Type, low: Value, high: Value) -> Option<Value> {
        let half = ty.bits() / 2;
        let part = |value| match self.op(value) {
            Op::Extract(offset) => Some((self.func.args(value)[0], u32::from(offset))),
            _ => None,
        };
        let (whole, offset) = match (self.op(low), self.op(high)) {
            (Op::Undef, Op::Undef) => return Some(self.emit(Op::Undef, ty, &[])),
            (Op::Const(bits), Op::Undef) | (Op::Undef, Op::Const(bits)) => {
                return Some(self.constant(ty, bits << half | bits));
            }
            (_, Op::Const(0)) => return Some(self.emit(Op::ZExt, ty.as_int(), &[low])),
            (_, Op::Undef) => part(low)?,
            (Op::Undef, _) => part(high).and_then(|(x, at)| Some((x, at.checked_sub(half)?)))?,
            _ => part(low).filter(|&(x, at)| part(high) == Some((x, at + half)))?,
        };
        offset.is_multiple_of(ty.bits()).then(|| self.extract(ty, offset, whole))
    }

    pub(super) fn fold_zero_extend(&mut self, ty: Type, a: Value) -> Option<Value> {
        match self.op(a) {
            Op::Undef => Some(self.constant(ty, 0)),
            Op::ZExt if ty != Type::I64 || self.width(a) != 32 => {
                Some(self.emit(Op::ZExt, ty, &[self.func.args(a)[0]]))
            }
            // Wide values come from dwords, where the other rules can see them.
            _ if ty == Type::I64 && self.width(a) < 32 => {
                let dword = self.emit(Op::ZExt, Type::I32, &[a]);
                Some(self.emit(Op::ZExt, ty, &[dword]))
            }
            Op::Extract(0) if ty == Type::I32 => {
                let x = self.func.args(a)[0];
                let fits = self.width(x) == 32 && self.func.known(x).fits(self.width(a));
                fits.then_some(x)
            }
            _ => None,
        }
    }

    pub(super) fn fold_sign_extend(&mut self, ty: Type, a: Value) -> Option<Value> {
        if self.op(a) == Op::Undef || self.func.known(a).is_non_negative(self.func[a].ty) {
            return Some(self.emit(Op::ZExt, ty, &[a]));
        }
        if ty == Type::I64 && self.width(a) < 32 {
            let dword = self.emit(Op::SExt, Type::I32, &[a]);
            return Some(self.emit(Op::SExt, ty, &[dword]));
        }
        let x = self.operand_of(Op::SExt, a).filter(|_| ty != Type::I64)?;
        Some(self.emit(Op::SExt, ty, &[x]))
    }
}
