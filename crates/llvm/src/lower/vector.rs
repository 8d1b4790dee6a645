//! Moves of elements and fields. With constant indices they only rearrange parts, and emit nothing.

use ir::{IntCmp, Type};

use super::{Lowerer, Part, Row};
use crate::{ConstantKind, Inst, Module, Op, Value, ValueKind};

/// A row of more parts than this is changed in place where it can be, so that a chain of inserts is linear.
const CHEAP_COPY: u32 = 64;

impl Lowerer<'_> {
    pub(super) fn extract_element(&mut self, inst: &Inst) -> Row {
        let operands = self.operands(inst);
        let (vector, shape) = self.input(operands[0]);
        match self.module.literal(operands[1]) {
            Some(index) if index < shape.lanes.into() => {
                return vector + index as u32 * shape.limbs;
            }
            Some(_) => return self.fill(Part::UNDEF, shape.limbs),
            None => self.locate(inst),
        }
        let index = self.element_index(operands[1]);
        let row = self.copy(vector, shape.limbs);
        for lane in 1..shape.lanes {
            let hit = self.test(IntCmp::Eq, index, lane.into());
            self.replace_if(hit, row, vector + lane * shape.limbs, shape);
        }
        row
    }

    pub(super) fn insert_element(&mut self, inst: &Inst) -> Row {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        let element = self.row(operands[1]);
        let row = self.row_to_change(operands[0], shape.parts);
        match self.module.literal(operands[2]) {
            Some(index) if index < shape.lanes.into() => {
                self.overwrite(row + index as u32 * shape.limbs, element, shape.limbs)
            }
            Some(_) => {}
            None => {
                self.locate(inst);
                let index = self.element_index(operands[2]);
                for lane in 0..shape.lanes {
                    let hit = self.test(IntCmp::Eq, index, lane.into());
                    self.replace_if(hit, row + lane * shape.limbs, element, shape);
                }
            }
        }
        row
    }

    fn element_index(&mut self, index: Value) -> ir::Value {
        let index = self.int(index);
        self.resize(&index, Type::I32.bits(), false).value()
    }

    fn replace_if(&mut self, condition: ir::Value, at: Row, element: Row, shape: super::Shape) {
        for limb in 0..shape.limbs {
            let (new, old) =
                (self.get(element + limb, shape.part), self.get(at + limb, shape.part));
            self.parts[(at + limb) as usize] =
                Part::whole(self.select(condition, shape.part, new, old));
        }
    }

    fn is_undefined(&self, value: Value) -> bool {
        matches!(value.kind(), ValueKind::Constant(id) if matches!(self.module[id].kind, ConstantKind::Undef | ConstantKind::Poison))
    }

    /// A row with the operand's parts, which nothing else reads.
    #[inline]
    fn row_to_change(&mut self, operand: Value, parts: u32) -> Row {
        if self.is_undefined(operand) {
            return self.fill(Part::UNDEF, parts);
        }
        let row = self.row(operand);
        if parts > CHEAP_COPY && self.is_sole_insert(operand) { row } else { self.copy(row, parts) }
    }

    /// Whether the operand is an insert, which has a row of its own, and is used only here.
    fn is_sole_insert(&mut self, operand: Value) -> bool {
        let ValueKind::Local(index) = operand.kind() else { return false };
        let uses = &mut self.scratch.use_counts;
        if uses.is_empty() {
            uses.resize(self.body.insts.len(), 0);
            for operand in
                self.body.insts.iter().flat_map(|inst| self.module.operands(inst.operands))
            {
                if let ValueKind::Local(used) = operand.kind() {
                    uses[used as usize] = uses[used as usize].saturating_add(1);
                }
            }
        }
        uses[index as usize] == 1
            && matches!(
                self.body.insts[index as usize].op,
                Op::InsertElement | Op::InsertValue { .. }
            )
    }

    pub(super) fn shuffle(&mut self, inst: &Inst) -> Row {
        let (operands, mask) = (self.operands(inst), self.module.indices(inst));
        let (first, shape) = self.input(operands[0]);
        // Indices from here on give undefined elements.
        let (second, end) = match self.is_undefined(operands[1]) {
            true => (first, shape.lanes),
            false => (self.row(operands[1]), 2 * shape.lanes),
        };
        const { assert!(Module::NO_ELEMENT == u32::MAX) };
        let row = self.fill(Part::UNDEF, mask.len() as u32 * shape.limbs);
        for (lane, &index) in (0..).zip(mask).filter(|&(_, &index)| index < end) {
            let from = if index < shape.lanes {
                first + index * shape.limbs
            } else {
                second + (index - shape.lanes) * shape.limbs
            };
            self.overwrite(row + lane * shape.limbs, from, shape.limbs);
        }
        row
    }

    pub(super) fn extract_value(&mut self, inst: &Inst) -> Row {
        let aggregate = self.operands(inst)[0];
        self.row(aggregate)
            + self.shapes.member_start(
                self.types,
                self.type_of(aggregate),
                self.module.indices(inst),
            )
    }

    pub(super) fn insert_value(&mut self, inst: &Inst) -> Row {
        let operands = self.operands(inst);
        let (field, shape) = self.input(operands[1]);
        let row = self.row_to_change(operands[0], self.shapes[inst.ty].parts);
        self.overwrite(
            row + self.shapes.member_start(self.types, inst.ty, self.module.indices(inst)),
            field,
            shape.parts,
        );
        row
    }
}
