//! The intrinsics that all targets share: their dispatch, and those on integers.

use ir::{IntCmp, Op, Type};

use super::{Int, Lowerer, Part, Row};
use crate::error::Result;
use crate::{Inst, Intrinsic};

impl Lowerer<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        Ok(match intrinsic {
            Intrinsic::SMin => self.integer_operation(Op::SMin, inst),
            Intrinsic::SMax => self.integer_operation(Op::SMax, inst),
            Intrinsic::UMin => self.integer_operation(Op::UMin, inst),
            Intrinsic::UMax => self.integer_operation(Op::UMax, inst),
            Intrinsic::Abs if shape.is_native && shape.is_dense => {
                self.elementwise::<1>(Op::Abs, inst, ir::Flags::empty())
            }
            Intrinsic::Abs => self.map_operands(inst, |this, ints| {
                let negative = this.is_negative(&ints[0]);
                this.negate_if(negative, &ints[0])
            }),
            Intrinsic::SCmp => self.three_way(IntCmp::Slt, inst),
            Intrinsic::UCmp => self.three_way(IntCmp::Ult, inst),
            Intrinsic::Ctpop => self.bit_count(Op::PopCount, inst),
            Intrinsic::Ctlz => self.bit_count(Op::LeadingZeros, inst),
            Intrinsic::Cttz => self.bit_count(Op::TrailingZeros, inst),
            Intrinsic::BitReverse => {
                self.map_operands(inst, |this, ints| this.reverse(Op::BitReverse, &ints[0]))
            }
            Intrinsic::ByteSwap if !shape.bits.is_multiple_of(16) => {
                return Err(self.unsupported(inst, "on an odd number of bytes"));
            }
            Intrinsic::ByteSwap => {
                self.map_operands(inst, |this, ints| this.reverse(Op::ByteSwap, &ints[0]))
            }
            Intrinsic::Fshl => self.funnel(Op::FunnelLeft, inst),
            Intrinsic::Fshr => self.funnel(Op::FunnelRight, inst),
            Intrinsic::SAddSat => self.saturating(Op::SAddSat, Op::Add, true, inst),
            Intrinsic::UAddSat => self.saturating(Op::UAddSat, Op::Add, false, inst),
            Intrinsic::SSubSat => self.saturating(Op::SSubSat, Op::Sub, true, inst),
            Intrinsic::USubSat => self.saturating(Op::USubSat, Op::Sub, false, inst),
            Intrinsic::SShlSat => {
                self.map_operands(inst, |this, ints| this.saturate(Op::Shl, true, ints))
            }
            Intrinsic::UShlSat => {
                self.map_operands(inst, |this, ints| this.saturate(Op::Shl, false, ints))
            }
            Intrinsic::SAddOverflow => self.with_overflow(Op::Add, true, inst),
            Intrinsic::UAddOverflow => self.with_overflow(Op::Add, false, inst),
            Intrinsic::SSubOverflow => self.with_overflow(Op::Sub, true, inst),
            Intrinsic::USubOverflow => self.with_overflow(Op::Sub, false, inst),
            Intrinsic::SMulOverflow => self.with_overflow(Op::Mul, true, inst),
            Intrinsic::UMulOverflow => self.with_overflow(Op::Mul, false, inst),
            Intrinsic::ReduceAdd => self.reduce_integers(Op::Add, inst),
            Intrinsic::ReduceMul => self.reduce_integers(Op::Mul, inst),
            Intrinsic::ReduceAnd => self.reduce_integers(Op::And, inst),
            Intrinsic::ReduceOr => self.reduce_integers(Op::Or, inst),
            Intrinsic::ReduceXor => self.reduce_integers(Op::Xor, inst),
            Intrinsic::ReduceSMin => self.reduce_integers(Op::SMin, inst),
            Intrinsic::ReduceSMax => self.reduce_integers(Op::SMax, inst),
            Intrinsic::ReduceUMin => self.reduce_integers(Op::UMin, inst),
            Intrinsic::ReduceUMax => self.reduce_integers(Op::UMax, inst),

            Intrinsic::MemCpy | Intrinsic::MemMove | Intrinsic::MemSet => {
                self.bulk(intrinsic, inst).map(|()| 0)?
            }
            Intrinsic::MaskedLoad
            | Intrinsic::MaskedStore
            | Intrinsic::MaskedGather
            | Intrinsic::MaskedScatter => self.masked(intrinsic, inst)?,
            Intrinsic::PtrMask => self.map_operands(inst, |this, ints| {
                let cleared = this.int_op_constant(Op::Xor, &ints[1], -1);
                let cleared = this.resize(&cleared, shape.bits, false);
                let kept = this.int_op_constant(Op::Xor, &cleared, -1);
                this.int_op(Op::And, &ints[0], &kept)
            }),

            Intrinsic::StackSave
            | Intrinsic::StackRestore
            | Intrinsic::VaStart
            | Intrinsic::VaCopy
            | Intrinsic::Reflect
                if self.is_nvptx() =>
            {
                self.nvptx_intrinsic(intrinsic, inst)?
            }
            Intrinsic::VaStart if self.is_amdgcn() => self.start_variadic(inst)?,
            Intrinsic::VaCopy if self.is_amdgcn() => self.copy_variadic(inst)?,
            Intrinsic::StackSave if self.is_amdgcn() && self.may_grow_stack() => {
                self.save_amd_stack(inst)?
            }
            Intrinsic::StackRestore if self.is_amdgcn() && self.may_grow_stack() => {
                self.restore_amd_stack(inst)
            }
            Intrinsic::Assume | Intrinsic::Nothing | Intrinsic::StackRestore => 0,
            Intrinsic::Expect | Intrinsic::Identity => self.row(operands[0]),
            Intrinsic::Token | Intrinsic::StackSave => self.fill(Part::UNDEF, shape.parts),
            Intrinsic::AllowCheck => self.map(&[], shape, |this, _| this.int_constant(1, 1)),
            // Null stands for an address that cannot be told.
            Intrinsic::ReturnAddress => {
                self.map(&[], shape, |this, _| this.int_constant(shape.bits, 0))
            }
            Intrinsic::StepVector => {
                let mut lanes = 0..;
                self.map(&[], shape, |this, _| {
                    this.int_constant(shape.bits, lanes.next().unwrap_or(0))
                })
            }
            Intrinsic::VectorInsert | Intrinsic::VectorExtract => self.subvector(inst)?,
            Intrinsic::IsConstant => {
                let is_literal = self.module.literal(operands[0]).is_some();
                self.map(&[], shape, |this, _| this.int_constant(1, is_literal.into()))
            }
            Intrinsic::ObjectSize => {
                let unknown = if self.module.literal(operands[1]) == Some(1) { 0 } else { -1 };
                self.map(&[], shape, |this, _| this.int_constant(shape.bits, unknown))
            }
            Intrinsic::Trap => self.direct(Op::Trap, inst),
            // With no debugger attached, execution goes on.
            Intrinsic::DebugTrap => 0,
            _ => return self.float_intrinsic(intrinsic, inst),
        })
    }

    /// Inserts a short vector into a long one, or extracts it.
    fn subvector(&mut self, inst: &Inst) -> Result<Row> {
        let operands = self.operands(inst);
        let (whole, inserts) = (self.type_of(operands[0]), operands.len() == 3);
        let piece = if inserts { self.type_of(operands[1]) } else { inst.ty };
        let first = self.module.literal(operands[operands.len() - 1]).unwrap_or(u64::MAX);
        let (long, short) = (self.shapes[whole], self.shapes[piece]);
        if ![whole, piece].iter().all(|&ty| self.types.is_vector(ty))
            || self.types.scalar(whole) != self.types.scalar(piece)
            || first.saturating_add(short.lanes.into()) > long.lanes.into()
        {
            return Err(self.unsupported(inst, "with these operands"));
        }
        let (row, start) = (self.row(operands[0]), first as u32 * long.limbs);
        if !inserts {
            return Ok(row + start);
        }
        let new = self.row(operands[1]);
        let result = self.copy(row, long.parts);
        self.overwrite(result + start, new, short.parts);
        Ok(result)
    }

    fn three_way(&mut self, less: IntCmp, inst: &Inst) -> Row {
        let bits = self.shapes[inst.ty].bits;
        self.map_operands(inst, |this, ints| {
            let (below, above) =
                (this.compare(less, &ints[0], &ints[1]), this.compare(less, &ints[1], &ints[0]));
            let (minus_one, rest) =
                (this.int_constant(bits, -1), this.resize(&Int::single(above, 1), bits, false));
            this.choose(below, &minus_one, &rest)
        })
    }

    fn bit_count(&mut self, op: Op, inst: &Inst) -> Row {
        let zero_is_poison =
            self.operands(inst).get(1).is_some_and(|&flag| self.module.literal(flag) == Some(1));
        let flags = if zero_is_poison { ir::Flags::NON_ZERO } else { ir::Flags::empty() };
        self.map_operands(inst, |this, ints| {
            let count = Int::single(this.count(op, &ints[0], flags), 32);
            this.resize(&count, ints[0].bits, false)
        })
    }

    fn funnel(&mut self, op: Op, inst: &Inst) -> Row {
        let (shape, operands) = (self.shapes[inst.ty], self.operands(inst));
        let (bits, is_native) = (shape.bits, matches!(shape.bits, 32 | 64));
        if is_native
            && shape.lanes == 1
            && let Some(amount) = self.module.literal(operands[2])
        {
            let args = [
                self.scalar(operands[0], shape.part),
                self.scalar(operands[1], shape.part),
                self.dword(amount as u32 % bits),
            ];
            let result = self.emit(op, shape.part, &args);
            return self.push(result);
        }
        self.map_operands(inst, |this, ints| {
            if is_native {
                let amount = this.resize(&ints[2], 32, false).value();
                return Int::single(
                    this.emit(op, shape.part, &[ints[0].value(), ints[1].value(), amount]),
                    bits,
                );
            }
            let amount = match bits.is_power_of_two() {
                true => this.int_op_constant(Op::And, &ints[2], i64::from(bits - 1)),
                false => this.int_op_constant(Op::URem, &ints[2], bits.into()),
            };
            let amount = this.resize(&amount, 32, false).value();
            let (high, low) =
                (this.resize(&ints[0], 2 * bits, false), this.resize(&ints[1], 2 * bits, false));
            let high = this.shift_by(Op::Shl, &high, bits);
            let mut joined = this.int_op(Op::Or, &high, &low);
            if op == Op::FunnelLeft {
                joined = this.shift(Op::Shl, &joined, amount);
                joined = this.shift_by(Op::LShr, &joined, bits);
            } else {
                joined = this.shift(Op::LShr, &joined, amount);
            }
            this.resize(&joined, bits, false)
        })
    }

    /// The wrapped result of a sum, difference, product or left shift, and whether it wrapped.
    fn overflowing(&mut self, op: Op, signed: bool, a: &Int, b: &Int) -> (Int, ir::Value) {
        if op == Op::Shl {
            let amount = self.resize(b, 32, false).value();
            let result = self.shift(op, a, amount);
            let back = self.shift(if signed { Op::AShr } else { Op::LShr }, &result, amount);
            return (result, self.compare(IntCmp::Ne, &back, a));
        }
        let result = self.int_op(op, a, b);
        let wrapped = match (op, signed) {
            (Op::Add, false) => self.compare(IntCmp::Ult, &result, a),
            (Op::Sub, false) => self.compare(IntCmp::Ult, a, b),
            (Op::Add | Op::Sub, true) => {
                let moved =
                    self.compare(if op == Op::Add { IntCmp::Slt } else { IntCmp::Sgt }, &result, a);
                let negative = self.is_negative(b);
                self.emit(Op::Xor, Type::I1, &[moved, negative])
            }
            _ if matches!(a.bits, 32 | 64) => {
                let high = self.emit(
                    if signed { Op::SMulHigh } else { Op::UMulHigh },
                    a.ty(),
                    &[a.value(), b.value()],
                );
                let expected = if signed {
                    self.shift_by(Op::AShr, &result, a.bits - 1)
                } else {
                    self.int_constant(a.bits, 0)
                };
                self.compare(IntCmp::Ne, &Int::single(high, a.bits), &expected)
            }
            _ => {
                let [a, b, extended] =
                    [a, b, &result].map(|int| self.resize(int, 2 * int.bits, signed));
                let exact = self.int_op(op, &a, &b);
                self.compare(IntCmp::Ne, &exact, &extended)
            }
        };
        (result, wrapped)
    }

    fn with_overflow(&mut self, op: Op, signed: bool, inst: &Inst) -> Row {
        let inputs = self.inputs(self.operands(inst));
        let mut wrapped = Vec::new();
        let results = self.map(&inputs, inputs[0].1, |this, ints| {
            let (result, flag) = this.overflowing(op, signed, &ints[0], &ints[1]);
            wrapped.push(Part::whole(flag));
            result
        });
        let row = self.copy(results, inputs[0].1.parts);
        self.parts.append(&mut wrapped);
        row
    }

    fn saturating(&mut self, native: Op, op: Op, signed: bool, inst: &Inst) -> Row {
        let shape = self.shapes[inst.ty];
        if shape.is_native && shape.is_dense {
            return self.elementwise::<2>(native, inst, ir::Flags::empty());
        }
        self.map_operands(inst, |this, ints| this.saturate(op, signed, ints))
    }

    fn saturate(&mut self, op: Op, signed: bool, ints: &[Int]) -> Int {
        let (result, wrapped) = self.overflowing(op, signed, &ints[0], &ints[1]);
        let bits = result.bits;
        let limit = if signed {
            // A result that wraps lies beyond the limit on the first operand's side.
            let (negative, least, most) =
                (self.is_negative(&ints[0]), self.sign_bit(bits), self.int_mask(bits, 0..bits - 1));
            self.choose(negative, &least, &most)
        } else {
            self.int_constant(bits, if op == Op::Sub { 0 } else { -1 })
        };
        self.choose(wrapped, &limit, &result)
    }

    fn reduce_integers(&mut self, op: Op, inst: &Inst) -> Row {
        self.reduce(inst, false, |this, a, b| this.int_op(op, a, b))
    }

    /// Combines the elements of all operands: strictly from the first on, or else in pairs.
    pub(super) fn reduce(
        &mut self,
        inst: &Inst,
        in_order: bool,
        mut combine: impl FnMut(&mut Self, &Int, &Int) -> Int,
    ) -> Row {
        let mut elements = Vec::new();
        for (row, shape) in self.inputs(self.operands(inst)) {
            elements
                .extend((0..shape.lanes).map(|lane| self.get_int(row + lane * shape.limbs, shape)));
        }
        while !in_order && elements.len() > 2 {
            let upper = elements.split_off(elements.len().div_ceil(2));
            for (low, high) in elements.iter_mut().zip(&upper) {
                *low = combine(self, low, high);
            }
        }
        let total = elements
            .into_iter()
            .reduce(|a, b| combine(self, &a, &b))
            .expect("a vector has an element");
        self.map(&[], self.shapes[inst.ty], |_, _| total.clone())
    }
}
