//! Shorthands for single instructions, and the branches and loops that expansions need.

use ir::{FloatCmp, IntCmp, Op, Type, Value};

use super::Lowerer;
use crate::Flags;

/// The flag of `ir` for each bit of [`Flags`].
static FLAGS: [ir::Flags; 32] = {
    let pairs = [
        (Flags::NUW, ir::Flags::NO_UNSIGNED_WRAP),
        (Flags::NSW, ir::Flags::NO_SIGNED_WRAP),
        (Flags::EXACT, ir::Flags::EXACT),
        (Flags::DISJOINT, ir::Flags::DISJOINT),
        (Flags::NNEG, ir::Flags::NON_NEGATIVE),
        (Flags::NNAN, ir::Flags::NO_NAN),
        (Flags::NINF, ir::Flags::NO_INFINITY),
        (Flags::NSZ, ir::Flags::NO_SIGNED_ZERO),
        (Flags::ARCP, ir::Flags::RECIPROCAL),
        (Flags::CONTRACT, ir::Flags::CONTRACT),
        (Flags::AFN, ir::Flags::APPROXIMATE),
        (Flags::REASSOC, ir::Flags::REASSOCIATE),
        (Flags::ULP_1, ir::Flags::ULP_1),
        (Flags::ULP_2, ir::Flags::ULP_2),
        (Flags::ULP_2_5, ir::Flags::ULP_2_5),
        (Flags::VOLATILE, ir::Flags::VOLATILE),
        (Flags::NONTEMPORAL, ir::Flags::NON_TEMPORAL),
        (Flags::INVARIANT_LOAD, ir::Flags::INVARIANT),
        (Flags::NO_CLOBBER, ir::Flags::NOT_CLOBBERED),
        (Flags::NO_FINE_GRAINED_MEMORY, ir::Flags::COARSE_GRAINED),
        (Flags::NO_REMOTE_MEMORY, ir::Flags::NOT_REMOTE),
        (Flags::NOT_PRIVATE, ir::Flags::NOT_PRIVATE),
        (Flags::IGNORE_DENORMAL_MODE, ir::Flags::ANY_DENORMALS),
    ];
    let (mut table, mut index) = ([ir::Flags::empty(); 32], 0);
    while index < pairs.len() {
        table[pairs[index].0.bits().trailing_zeros() as usize] = pairs[index].1;
        index += 1;
    }
    table
};

#[inline]
pub fn flags(flags: Flags) -> ir::Flags {
    let (mut bits, mut result) = (flags.bits(), ir::Flags::empty());
    while bits != 0 {
        result |= FLAGS[bits.trailing_zeros() as usize % 32];
        bits &= bits - 1;
    }
    result
}

impl Lowerer<'_> {
    /// An instruction's own flags, and those that its function's attributes give all float operations.
    #[inline]
    pub(super) fn float_flags(&self, inst: &crate::Inst) -> ir::Flags {
        flags(inst.flags) | self.implied_flags
    }

    #[inline]
    pub(super) fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.ir.emit(op, ty, args)
    }

    pub(super) fn undef(&mut self, ty: Type) -> Value {
        self.emit(Op::Undef, ty.as_int(), &[])
    }

    pub(super) fn dword(&mut self, bits: u32) -> Value {
        self.ir.constant(Type::I32, bits.into())
    }

    pub(super) fn with_constant(&mut self, op: Op, ty: Type, a: Value, b: u64) -> Value {
        let b = self
            .ir
            .constant(if matches!(op, Op::Shl | Op::LShr | Op::AShr) { Type::I32 } else { ty }, b);
        self.emit(op, ty, &[a, b])
    }

    pub(super) fn test(&mut self, cmp: IntCmp, a: Value, b: u64) -> Value {
        let b = self.ir.constant(self.ir.func[a].ty, b);
        self.emit(Op::ICmp(cmp), Type::I1, &[a, b])
    }

    pub(super) fn test_floats(&mut self, cmp: FloatCmp, ty: Type, a: Value, b: Value) -> Value {
        self.emit(Op::FCmp(cmp, ty), Type::I1, &[a, b])
    }

    pub(super) fn select(
        &mut self,
        condition: Value,
        ty: Type,
        if_true: Value,
        if_false: Value,
    ) -> Value {
        self.emit(Op::Select, ty, &[condition, if_true, if_false])
    }

    pub(super) fn both(&mut self, a: Value, b: Value) -> Value {
        self.emit(Op::And, Type::I1, &[a, b])
    }

    pub(super) fn either(&mut self, a: Value, b: Value) -> Value {
        self.emit(Op::Or, Type::I1, &[a, b])
    }

    pub(super) fn not(&mut self, a: Value) -> Value {
        self.with_constant(Op::Xor, Type::I1, a, 1)
    }

    /// Runs `body` at least once, and again while it gives true. Gives the last state that it gave.
    pub(super) fn repeat(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Value, Vec<Value>),
    ) -> Vec<Value> {
        let (header, exit) = (self.ir.new_block(), self.ir.new_block());
        self.ir.jump(header);
        self.ir.switch_to(header);
        let phis: Vec<_> =
            initial.iter().map(|&value| self.ir.phi(self.ir.func[value].ty)).collect();
        let (again, next) = body(self, &phis);
        self.ir.branch(again, header, exit);
        for ((&phi, &first), &later) in phis.iter().zip(initial).zip(&next) {
            self.ir.func.set_args(phi, &[first, later]);
        }
        self.ir.switch_to(exit);
        next
    }

    /// Gives what `body` gives where `condition` holds, and `otherwise` where it does not run.
    pub(super) fn when(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        body: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        match self.ir.func.constant(condition) {
            Some(0) => return otherwise.to_vec(),
            Some(_) => return body(self),
            None => {}
        }
        let (taken, join) = (self.ir.new_block(), self.ir.new_block());
        self.ir.branch(condition, taken, join);
        self.ir.switch_to(taken);
        let results = body(self);
        self.ir.jump(join);
        self.ir.switch_to(join);
        let merge = |(&skipped, result): (&Value, Value)| {
            let phi = self.ir.phi(self.ir.func[result].ty);
            self.ir.func.set_args(phi, &[skipped, result]);
            phi
        };
        otherwise.iter().zip(results).map(merge).collect()
    }

    pub(super) fn only_if(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        self.when(condition, &[], |this| {
            body(this);
            Vec::new()
        });
    }
}
