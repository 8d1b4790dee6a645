//! Operands, constants among them, and the walks over their elements.

use ir::{Op, Type};
use smallvec::SmallVec;

use super::{Int, Lowerer, Part, Row, Shape};
use crate::{ConstantId, ConstantKind, Inst, Value, ValueKind};

/// An operand's parts and their shape.
pub type Input = (Row, Shape);

impl<'a> Lowerer<'a> {
    #[inline]
    pub(super) fn operands(&self, inst: &Inst) -> &'a [Value] {
        self.module.operands(inst.operands)
    }

    /// The string in a call's argument of type `metadata`.
    pub(super) fn named_argument(&self, inst: &Inst) -> &'a str {
        let names = &self.module.named_arguments;
        let found = names.binary_search_by_key(&inst.offset, |it| it.0);
        found.map_or("", |at| &self.module[names[at].1])
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> crate::Type {
        self.module.type_of(self.body, value)
    }

    /// An operand's parts. A constant's are appended to the pool, so get all before starting a row.
    #[inline]
    pub(super) fn row(&mut self, value: Value) -> Row {
        match value.kind() {
            ValueKind::Constant(id) => self.constant_row(id),
            _ => self.rows[value.index()],
        }
    }

    #[inline]
    pub(super) fn input(&mut self, value: Value) -> Input {
        (self.row(value), self.shapes[self.type_of(value)])
    }

    pub(super) fn inputs(&mut self, values: &[Value]) -> SmallVec<[Input; 4]> {
        values.iter().map(|&value| self.input(value)).collect()
    }

    /// An operand that is one part, of type `ty`.
    #[inline]
    pub(super) fn scalar(&mut self, value: Value, ty: Type) -> ir::Value {
        if let Some(bits) = self.module.literal(value) {
            return self.ir.constant(ty, bits);
        }
        let row = self.row(value);
        self.get(row, ty)
    }

    /// An operand that is one element.
    pub(super) fn int(&mut self, value: Value) -> Int {
        let (row, shape) = self.input(value);
        self.get_int(row, shape)
    }

    fn constant_row(&mut self, id: ConstantId) -> Row {
        let constant = self.module[id];
        let shape = self.shapes[constant.ty];
        let row = self.next_row();
        match constant.kind {
            ConstantKind::Undef | ConstantKind::Poison => {
                return self.fill(Part::UNDEF, shape.parts);
            }
            ConstantKind::Bits(bits) => self.push_constant(shape.part, bits),
            ConstantKind::Wide(words) => {
                self.module.words[words.range()]
                    .iter()
                    .for_each(|&word| self.push_constant(Type::I64, word));
            }
            ConstantKind::Bytes(bytes) => {
                self.module.bytes[bytes.range()]
                    .iter()
                    .for_each(|&byte| self.push_constant(Type::I8, byte.into()));
            }
            ConstantKind::Zero => self.shapes.for_each_leaf(self.types, constant.ty, |leaf| {
                let zero = self.ir.constant(leaf.shape.part, 0);
                self.fill(Part::whole(zero), leaf.shape.parts);
            }),
            ConstantKind::Splat(element) => {
                let element = self.constant_row(element);
                return self.splat(element, shape);
            }
            ConstantKind::Aggregate(members) => {
                let mut at = self.fill(Part::UNDEF, shape.parts);
                for &member in self.module.operands(members) {
                    let (from, shape) = self.input(member);
                    self.overwrite(at, from, shape.parts);
                    at += shape.parts;
                }
            }
            // Each use of a constant would otherwise have to pass on the rare failure.
            ConstantKind::Global(global) => {
                return self
                    .global_address(global)
                    .unwrap_or_else(|error| self.postpone(error, shape));
            }
            ConstantKind::Expression(index) => {
                let expression = &self.module.expressions[index as usize];
                let lowered =
                    self.check_sizes(expression).and_then(|()| self.instruction(expression));
                return lowered.unwrap_or_else(|error| self.postpone(error, shape));
            }
        }
        row
    }

    #[cold]
    fn postpone(&mut self, error: crate::Error, shape: Shape) -> Row {
        self.postponed.get_or_insert(error);
        self.fill(Part::UNDEF, shape.parts)
    }

    fn push_constant(&mut self, ty: Type, bits: u64) {
        let value = self.ir.constant(ty, bits);
        self.push(value);
    }

    pub(super) fn splat(&mut self, element: Row, shape: Shape) -> Row {
        let row = self.next_row();
        for _ in 0..shape.lanes {
            self.copy(element, shape.limbs);
        }
        row
    }

    /// A row of `result`'s elements, each computed from the same element of every input. A scalar
    /// input serves all elements.
    pub(super) fn map(
        &mut self,
        inputs: &[Input],
        result: Shape,
        mut compute: impl FnMut(&mut Self, &[Int]) -> Int,
    ) -> Row {
        let row = self.fill(Part::UNDEF, result.parts);
        for lane in 0..result.lanes {
            if self.is_too_large() {
                break;
            }
            let element = |&(row, shape): &Input| {
                self.get_int(row + lane.min(shape.lanes - 1) * shape.limbs, shape)
            };
            let elements: SmallVec<[Int; 3]> = inputs.iter().map(element).collect();
            let value = compute(self, &elements);
            self.set_int(row + lane * result.limbs, result, &value);
        }
        row
    }

    /// [`Self::map`] over an instruction's operands.
    pub(super) fn map_operands(
        &mut self,
        inst: &Inst,
        compute: impl FnMut(&mut Self, &[Int]) -> Int,
    ) -> Row {
        let inputs = self.inputs(self.operands(inst));
        self.map(&inputs, self.shapes[inst.ty], compute)
    }

    /// Applies one operation of `ir` to operands of the result's shape, whose elements are one part each.
    /// Narrow elements stay packed where the operation allows.
    #[inline]
    pub(super) fn elementwise<const N: usize>(
        &mut self,
        op: Op,
        inst: &Inst,
        flags: ir::Flags,
    ) -> Row {
        let (shape, operands) = (self.shapes[inst.ty], &self.operands(inst)[..N]);
        if shape.lanes == 1 {
            let args: [_; N] =
                std::array::from_fn(|index| self.scalar(operands[index], shape.part));
            let value = self.ir.emit_with(op, shape.part, &args, flags);
            return self.push(value);
        }
        let rows: [_; N] = std::array::from_fn(|index| self.row(operands[index]));
        self.vector_operation(op, shape, &rows, flags)
    }

    fn vector_operation(&mut self, op: Op, shape: Shape, rows: &[Row], flags: ir::Flags) -> Row {
        let (row, mut at) = (self.next_row(), 0);
        let is_logic = matches!(op, Op::And | Op::Or | Op::Xor);
        let is_packed = packs(op, shape.part, self.is_nvptx()) && (is_logic || !self.is_spir());
        let mut apply = |(ty, count): (Type, u32)| {
            let args: SmallVec<[_; 4]> =
                rows.iter().map(|&row| self.get_chunk(row + at, ty, count)).collect();
            // An undefined half is filled with whatever lies there, so promises about integers lapse.
            let flags = if count > 1 && !ty.is_float() { ir::Flags::empty() } else { flags };
            let value = self.ir.emit_with(op, ty, &args, flags);
            self.push_chunk(value, count);
            at += count;
        };
        if is_packed {
            shape.chunks().for_each(apply);
        } else {
            (0..shape.parts).for_each(|_| apply((shape.part, 1)));
        }
        row
    }
}

/// Whether `op` can work on a dword of such elements at once.
fn packs(op: Op, element: Type, has_bfloat: bool) -> bool {
    match op {
        Op::And | Op::Or | Op::Xor | Op::FNeg | Op::FAbs => true,
        Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMin | Op::FMax | Op::Canonicalize => {
            element == Type::F16 || element == Type::BF16 && has_bfloat
        }
        Op::Add | Op::Sub | Op::Mul | Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
            element == Type::I16
        }
        Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => element == Type::I16,
        _ => false,
    }
}
