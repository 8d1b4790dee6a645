//! Binary operations, comparisons, selects and casts.

use ir::{FloatCmp, IntCmp, Op, Type};

use super::emit::flags;
use super::{Int, Lowerer, Part, Row, Values};
use crate::error::Result;
use crate::{BinaryOp, CastOp, Flags, FloatPredicate, Inst, IntPredicate};

pub fn int_cmp(predicate: IntPredicate) -> IntCmp {
    match predicate {
        IntPredicate::Eq => IntCmp::Eq,
        IntPredicate::Ne => IntCmp::Ne,
        IntPredicate::Ugt => IntCmp::Ugt,
        IntPredicate::Uge => IntCmp::Uge,
        IntPredicate::Ult => IntCmp::Ult,
        IntPredicate::Ule => IntCmp::Ule,
        IntPredicate::Sgt => IntCmp::Sgt,
        IntPredicate::Sge => IntCmp::Sge,
        IntPredicate::Slt => IntCmp::Slt,
        IntPredicate::Sle => IntCmp::Sle,
    }
}

impl Lowerer<'_> {
    pub(super) fn binary(&mut self, kind: BinaryOp, inst: &Inst) -> Result<Row> {
        let op = match kind {
            BinaryOp::Add => Op::Add,
            BinaryOp::Sub => Op::Sub,
            BinaryOp::Mul => Op::Mul,
            BinaryOp::UDiv => Op::UDiv,
            BinaryOp::SDiv => Op::SDiv,
            BinaryOp::URem => Op::URem,
            BinaryOp::SRem => Op::SRem,
            BinaryOp::And => Op::And,
            BinaryOp::Or => Op::Or,
            BinaryOp::Xor => Op::Xor,
            BinaryOp::Shl => return Ok(self.shift_instruction(Op::Shl, inst)),
            BinaryOp::LShr => return Ok(self.shift_instruction(Op::LShr, inst)),
            BinaryOp::AShr => return Ok(self.shift_instruction(Op::AShr, inst)),
            BinaryOp::FAdd => Op::FAdd,
            BinaryOp::FSub => Op::FSub,
            BinaryOp::FMul => Op::FMul,
            BinaryOp::FDiv => Op::FDiv,
            BinaryOp::FRem => Op::FRem,
        };
        if kind.is_float() {
            self.float_operation::<2>(op, inst)
        } else {
            Ok(self.integer_operation(op, inst))
        }
    }

    #[inline]
    pub(super) fn integer_operation(&mut self, op: Op, inst: &Inst) -> Row {
        let shape = self.shapes[inst.ty];
        if shape.is_native && shape.is_dense {
            return self.elementwise::<2>(op, inst, flags(inst.flags));
        }
        self.map_operands(inst, |this, ints| this.int_op(op, &ints[0], &ints[1]))
    }

    #[inline]
    pub(super) fn float_operation<const N: usize>(&mut self, op: Op, inst: &Inst) -> Result<Row> {
        match self.shapes[inst.ty].is_native {
            true => Ok(self.elementwise::<N>(op, inst, self.float_flags(inst))),
            false => self.quad_operation(op, inst),
        }
    }

    fn shift_instruction(&mut self, op: Op, inst: &Inst) -> Row {
        let (shape, operands, flags) =
            (self.shapes[inst.ty], self.operands(inst), flags(inst.flags));
        let is_native = shape.is_native && shape.is_dense;
        if is_native && shape.lanes == 1 {
            let value = self.scalar(operands[0], shape.part);
            let amount = match self.module.literal(operands[1]) {
                Some(amount) => self.dword(amount.min(64) as u32),
                None => {
                    let amount = self.scalar(operands[1], shape.part);
                    self.resize_value(amount, Type::I32, false)
                }
            };
            let shifted = self.ir.emit_with(op, shape.part, &[value, amount], flags);
            return self.push(shifted);
        }
        if shape.part == Type::I16 && shape.lanes.is_multiple_of(2) {
            let (values, amounts) = (self.row(operands[0]), self.row(operands[1]));
            let row = self.next_row();
            for at in (0..shape.lanes).step_by(2) {
                let args = [values, amounts].map(|row| self.get_chunk(row + at, Type::V2I16, 2));
                let shifted = self.emit(op, Type::V2I16, &args);
                self.push_chunk(shifted, 2);
            }
            return row;
        }
        self.map_operands(inst, |this, ints| {
            let amount = this.resize(&ints[1], 32, false).value();
            match is_native {
                true => Int::single(
                    this.ir.emit_with(op, shape.part, &[ints[0].value(), amount], flags),
                    shape.bits,
                ),
                false => this.shift(op, &ints[0], amount),
            }
        })
    }

    pub(super) fn compare_integers(&mut self, predicate: IntPredicate, inst: &Inst) -> Row {
        let (cmp, operands) = (int_cmp(predicate), self.operands(inst));
        let shape = self.shapes[self.type_of(operands[0])];
        if shape.parts == 1 && shape.is_dense {
            let args = [self.scalar(operands[0], shape.part), self.scalar(operands[1], shape.part)];
            let result = self.emit(Op::ICmp(cmp), Type::I1, &args);
            return self.push(result);
        }
        self.map_operands(inst, |this, ints| Int::single(this.compare(cmp, &ints[0], &ints[1]), 1))
    }

    pub(super) fn compare_floats(&mut self, predicate: FloatPredicate, inst: &Inst) -> Row {
        let (cmp, flags) = (FloatCmp::from_bits_retain(predicate as u8), self.float_flags(inst));
        let shape = self.shapes[self.type_of(self.operands(inst)[0])];
        self.map_operands(inst, |this, ints| {
            let result = if cmp.is_empty() || cmp.is_all() {
                this.ir.constant(Type::I1, cmp.is_all().into())
            } else if shape.is_native {
                this.ir.emit_with(
                    Op::FCmp(cmp, shape.part),
                    Type::I1,
                    &[ints[0].value(), ints[1].value()],
                    flags,
                )
            } else {
                this.quad_compare(cmp, &ints[0], &ints[1])
            };
            Int::single(result, 1)
        })
    }

    pub(super) fn select_instruction(&mut self, inst: &Inst) -> Row {
        let (shape, operands) = (self.shapes[inst.ty], self.operands(inst));
        let flags = if shape.part.is_float() { self.float_flags(inst) } else { ir::Flags::empty() };
        if self.type_of(operands[0]) != crate::Type::I1 {
            let [conditions, yes, no] = [0, 1, 2].map(|index| self.row(operands[index]));
            let row = self.next_row();
            for at in 0..shape.parts {
                let condition = self.get(conditions + at / shape.limbs, Type::I1);
                let args =
                    [condition, self.get(yes + at, shape.part), self.get(no + at, shape.part)];
                let chosen = self.ir.emit_with(Op::Select, shape.part, &args, flags);
                self.push(chosen);
            }
            return row;
        }
        let condition = self.scalar(operands[0], Type::I1);
        if shape.parts == 1 && shape.lanes == 1 {
            let args = [
                condition,
                self.scalar(operands[1], shape.part),
                self.scalar(operands[2], shape.part),
            ];
            let chosen = self.ir.emit_with(Op::Select, shape.part, &args, flags);
            return self.push(chosen);
        }
        let mut chunks = Values::new();
        for &operand in &operands[1..] {
            let row = self.row(operand);
            self.get_chunks(row, inst.ty, &mut chunks);
        }
        let (mut index, count) = (0, chunks.len() / 2);
        self.push_chunks(inst.ty, |this, ty| {
            index += 1;
            this.ir.emit_with(
                Op::Select,
                ty,
                &[condition, chunks[index - 1], chunks[count + index - 1]],
                flags,
            )
        })
    }

    pub(super) fn freeze(&mut self, inst: &Inst) -> Row {
        let from = self.row(self.operands(inst)[0]);
        self.join_leaves(inst.ty, |this, leaf| {
            let (shape, row) = (leaf.shape, this.next_row());
            for (at, width) in (from + leaf.first..).zip(shape.part_widths()) {
                let mut frozen = if this.parts[at as usize] == Part::UNDEF {
                    this.ir.constant(shape.part, 0)
                } else {
                    let value = this.get(at, shape.part);
                    this.emit(Op::Freeze, shape.part, &[value])
                };
                if width != shape.part.bits() {
                    frozen = this.with_constant(Op::And, shape.part, frozen, (1 << width) - 1);
                }
                this.push(frozen);
            }
            row
        })
    }

    pub(super) fn cast(&mut self, op: CastOp, inst: &Inst) -> Result<Row> {
        let operand = self.operands(inst)[0];
        let ((row, from), to) = (self.input(operand), self.shapes[inst.ty]);
        let is_native = from.is_native && to.is_native;
        let from_int = is_native && from.bits >= 32;
        let single = match op {
            CastOp::Bitcast if from.bits == to.bits && from.limbs == to.limbs => return Ok(row),
            CastOp::Bitcast => return Ok(self.reshape(row, from, to)),
            CastOp::AddrSpaceCast => return self.space_cast(inst, (row, from)),
            CastOp::PtrToInt | CastOp::IntToPtr
                if from.bits == to.bits && from.limbs == to.limbs =>
            {
                return Ok(row);
            }
            CastOp::ZExt if is_native => Some(Op::ZExt),
            CastOp::SExt if is_native => Some(Op::SExt),
            CastOp::Trunc if is_native && to.bits > 1 => Some(Op::Extract(0)),
            CastOp::FpExt | CastOp::FpTrunc if is_native => Some(Op::FConvert(from.part)),
            CastOp::SiToFp if from_int => Some(Op::SignedToF),
            CastOp::UiToFp if from_int => Some(Op::UnsignedToF),
            _ => None,
        };
        if let Some(op) = single {
            let flags = match op {
                Op::FConvert(_) => self.float_flags(inst),
                Op::Extract(_) => flags(inst.flags & Flags::NUW),
                _ => flags(inst.flags),
            };
            let result = self.next_row();
            for at in row..row + to.lanes {
                let value = self.get(at, from.part);
                let converted = self.ir.emit_with(op, to.part, &[value], flags);
                self.push(converted);
            }
            return Ok(result);
        }
        Ok(self.map(&[(row, from)], to, |this, ints| match op {
            CastOp::FpExt | CastOp::FpTrunc => this.soft_convert(&ints[0], from, to),
            CastOp::FpToSi | CastOp::FpToUi => {
                this.float_to_int(&ints[0], from, to.bits, op == CastOp::FpToSi)
            }
            CastOp::SiToFp | CastOp::UiToFp => {
                this.int_to_float(&ints[0], to, op == CastOp::SiToFp)
            }
            _ => this.resize(&ints[0], to.bits, op == CastOp::SExt),
        }))
    }

    pub(super) fn float_to_int(
        &mut self,
        float: &Int,
        from: super::Shape,
        bits: u32,
        signed: bool,
    ) -> Int {
        if !from.is_native || bits > 64 {
            return self.soft_to_int(float, from, bits);
        }
        let ty = if bits > 32 { Type::I64 } else { Type::I32 };
        let op = if signed { Op::FToSigned(from.part) } else { Op::FToUnsigned(from.part) };
        let whole = Int::single(self.emit(op, ty, &[float.value()]), ty.bits());
        self.resize(&whole, bits, false)
    }

    pub(super) fn int_to_float(&mut self, int: &Int, to: super::Shape, signed: bool) -> Int {
        if !to.is_native || int.bits > 64 {
            return self.soft_from_int(int, to, signed);
        }
        let whole = self.resize(int, if int.bits > 32 { 64 } else { 32 }, signed);
        let op = if signed { Op::SignedToF } else { Op::UnsignedToF };
        Int::single(self.emit(op, to.part, &whole.limbs), to.bits)
    }
}
