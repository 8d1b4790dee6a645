//! Atomic accesses of 128 bits. PTX can load, store, exchange and compare them; other updates are loops.

use ir::{AtomicOp, IntCmp, Needs, Op, Ordering, Scope, Space, Type};

use crate::error::{Error, Result};
use crate::lower::memory::Place;
use crate::lower::{Int, Lowerer, Row, Shape};
use crate::{Inst, Value};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Load,
    Store,
    Exchange,
    CompareExchange,
}

impl Lowerer<'_> {
    pub(in crate::lower) fn is_wide_atomic(&self, ty: crate::Type, place: &Place) -> bool {
        self.is_nvptx() && self.types.bits(ty) == 128 && place.access.align_log2 >= 4
    }

    fn wide_operand(&mut self, value: Value) -> Int {
        let (row, shape) = self.input(value);
        let row = self.reshape(row, shape, Shape::integer(128));
        self.get_int(row, Shape::integer(128))
    }

    fn push_wide(&mut self, int: &Int, ty: crate::Type) -> Row {
        let row = self.map(&[], Shape::integer(128), |_, _| int.clone());
        self.reshape(row, Shape::integer(128), self.shapes[ty])
    }

    fn wide_access(&mut self, kind: Kind, place: Place, operands: &[&Int]) -> Int {
        let ir::Access { ordering, scope, space, .. } = place.access;
        if ordering == Ordering::Sequential {
            self.emit(Op::Fence { ordering, scope, shared: true, global: true }, Type::Void, &[]);
        }
        let order = match (
            ordering.acquires() && kind != Kind::Store,
            ordering.releases() && kind != Kind::Load,
        ) {
            (true, true) => "acq_rel",
            (true, false) => "acquire",
            (false, true) => "release",
            (false, false) => "relaxed",
        };
        let (scope_name, sm, version) = match scope {
            Scope::Lane | Scope::Wave | Scope::Group => ("cta", 70, 83),
            Scope::Cluster => ("cluster", 90, 83),
            Scope::Device => ("gpu", 70, 83),
            Scope::System => ("sys", 70, 84),
        };
        let mode =
            format!("{order}.{scope_name}{}", if space == Space::Global { ".global" } else { "" });
        let (first, second, result) =
            ("mov.b128 a, {$3, $4};", "mov.b128 b, {$5, $6};", "mov.b128 {$0, $1}, a;");
        let (body, sm) = match kind {
            Kind::Load => (format!("ld.{mode}.b128 a, [$2]; {result}"), sm),
            Kind::Store => (format!("mov.b128 a, {{$1, $2}}; st.{mode}.b128 [$0], a;"), sm),
            Kind::Exchange => (format!("{first} atom.{mode}.exch.b128 a, [$2], a; {result}"), 90),
            Kind::CompareExchange => {
                (format!("{first} {second} atom.{mode}.cas.b128 a, [$2], a, b; {result}"), 90)
            }
        };
        let mut args = vec![self.flat_pointer(place.address, space)];
        args.extend(operands.iter().flat_map(|int| int.limbs.iter().copied()));
        let (text, needs) =
            (format!("{{ .reg .b128 a, b; {body} }}"), Needs { sm, version, ..Needs::default() });
        let limbs = self.ordered_ptx(text, needs, if kind == Kind::Store { 0 } else { 2 }, &args);
        Int { limbs: limbs.into(), bits: 128 }
    }

    pub(in crate::lower) fn wide_load(&mut self, place: Place, ty: crate::Type) -> Row {
        let loaded = self.wide_access(Kind::Load, place, &[]);
        self.push_wide(&loaded, ty)
    }

    pub(in crate::lower) fn wide_store(&mut self, place: Place, value: Value) {
        let stored = self.wide_operand(value);
        self.wide_access(Kind::Store, place, &[&stored]);
    }

    /// Gives the old value, and then whether it was the one expected.
    pub(in crate::lower) fn wide_compare_exchange(&mut self, place: Place, data: &[Value]) -> Row {
        let [expected, new] = [data[0], data[1]].map(|value| self.wide_operand(value));
        let old = self.wide_access(Kind::CompareExchange, place, &[&expected, &new]);
        let succeeded = self.compare(IntCmp::Eq, &old, &expected);
        let row = self.next_row();
        for &part in old.limbs.iter().chain([&succeeded]) {
            self.push(part);
        }
        row
    }

    pub(in crate::lower) fn wide_update(
        &mut self,
        place: Place,
        op: AtomicOp,
        value: Value,
        inst: &Inst,
    ) -> Result<Row> {
        let operand = self.wide_operand(value);
        if op == AtomicOp::Exchange {
            let old = self.wide_access(Kind::Exchange, place, &[&operand]);
            return Ok(self.push_wide(&old, inst.ty));
        }
        if inst.ty != crate::Type::I128 {
            let ty = self.types.display(inst.ty);
            return Err(Error::new(
                inst.offset,
                format!("there is no atomic arithmetic on `{ty}`"),
            ));
        }
        // The first guess is zero. A wrong one costs what a load would.
        let guess = self.int_constant(128, 0);
        let limbs = self.repeat(&guess.limbs, |this, limbs| {
            let expected = Int { limbs: limbs.into(), bits: 128 };
            let new = this.updated(op, &expected, &operand);
            let found = this.wide_access(Kind::CompareExchange, place, &[&expected, &new]);
            (this.compare(IntCmp::Ne, &found, &expected), found.limbs.to_vec())
        });
        Ok(self.push_wide(&Int { limbs: limbs.into(), bits: 128 }, inst.ty))
    }

    fn updated(&mut self, op: AtomicOp, old: &Int, operand: &Int) -> Int {
        let plain = match op {
            AtomicOp::Add => Op::Add,
            AtomicOp::Sub => Op::Sub,
            AtomicOp::And => Op::And,
            AtomicOp::Or => Op::Or,
            AtomicOp::Xor => Op::Xor,
            AtomicOp::SMin => Op::SMin,
            AtomicOp::SMax => Op::SMax,
            AtomicOp::UMin => Op::UMin,
            AtomicOp::UMax => Op::UMax,
            AtomicOp::Nand => {
                let both = self.int_op(Op::And, old, operand);
                return self.int_op_constant(Op::Xor, &both, -1);
            }
            AtomicOp::DecWrap => {
                let previous = self.int_op_constant(Op::Sub, old, 1);
                return self.int_op(Op::UMin, &previous, operand);
            }
            _ => {
                let (zero, is_less) =
                    (self.int_constant(128, 0), self.compare(IntCmp::Ult, old, operand));
                let (less, otherwise) = match op {
                    AtomicOp::IncWrap => (self.int_op_constant(Op::Add, old, 1), zero),
                    AtomicOp::USubCond => (old.clone(), self.int_op(Op::Sub, old, operand)),
                    _ => (zero, self.int_op(Op::Sub, old, operand)),
                };
                return self.choose(is_less, &less, &otherwise);
            }
        };
        self.int_op(plain, old, operand)
    }
}
