//! Moves and reductions across the lanes of a wave, of values of any type.

use ir::{AmdOp, IntCmp, Op, Type};

use crate::Inst;
use crate::error::Result;
use crate::lower::{Int, Lowerer, Row, Values};

impl Lowerer<'_> {
    /// Moves a value of any type dword by dword. `data` lists the operands that have its type.
    pub(super) fn across_lanes(&mut self, op: AmdOp, data: &[usize], inst: &Inst) -> Row {
        let operands = self.operands(inst);
        let mut args = Values::new();
        // `mov.dpp` is `update.dpp` with no old value.
        let lead = usize::from(op == AmdOp::UpdateDpp && data.len() == 1);
        args.extend((0..lead).map(|_| self.undef(Type::I32)));
        for (position, &operand) in operands.iter().enumerate() {
            let ty = self.shapes[self.type_of(operand)].part;
            args.push(if data.contains(&position) {
                ir::Value::from_u32(0)
            } else {
                self.scalar(operand, ty)
            });
        }
        let rows: smallvec::SmallVec<[Row; 2]> =
            data.iter().map(|&position| self.row(operands[position])).collect();
        self.join_leaves(inst.ty, |this, leaf| {
            let (mut dwords, mut moved) = (Values::new(), Values::new());
            rows.iter().for_each(|&row| this.get_dwords(row + leaf.first, leaf.shape, &mut dwords));
            let count = dwords.len() / rows.len();
            for index in 0..count {
                for (which, &position) in data.iter().enumerate() {
                    args[lead + position] = dwords[which * count + index];
                }
                moved.push(this.emit(Op::Amd(op), Type::I32, &args));
            }
            this.push_dwords(&moved, leaf.shape)
        })
    }

    /// Gives each lane the dword of the lane that it names. `ds_bpermute` does that, except between
    /// the halves of a wave on GFX10 and GFX11. There a loop serves the rest, one source a round.
    pub(super) fn shuffle_wave(&mut self, inst: &Inst) -> Row {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        let (value, source) =
            (self.scalar(operands[0], shape.part), self.scalar(operands[1], Type::I32));
        let address = self.with_constant(Op::Shl, Type::I32, source, 2);
        let near = self.emit(Op::Amd(AmdOp::Bpermute), Type::I32, &[address, value]);
        if !(100..120).contains(&self.linker.amd_generation) {
            return self.push_dwords(&[near], shape);
        }
        let ballot =
            |this: &mut Self, holds| this.emit(Op::Amd(AmdOp::Ballot), Type::I64, &[holds]);
        let counted = [u32::MAX, 0].map(|bits| self.dword(bits));
        // Bit 5 of it tells the lane's half.
        let lane = self.emit(Op::Amd(AmdOp::MbcntLo), Type::I32, &counted);
        let apart = self.emit(Op::Xor, Type::I32, &[lane, source]);
        let apart = self.with_constant(Op::And, Type::I32, apart, 32);
        let is_far = self.test(IntCmp::Ne, apart, 0);
        // The loop runs at least once, so it needs a lane to serve.
        let first = self.emit(Op::Amd(AmdOp::ReadFirstLane), Type::I32, &[lane]);
        let is_first = self.emit(Op::ICmp(IntCmp::Eq), Type::I1, &[lane, first]);
        let waits = self.emit(Op::Or, Type::I1, &[is_far, is_first]);
        let waiting = ballot(self, waits);
        let state = self.repeat(&[waiting, near], |this, state| {
            let next =
                this.ir.emit_with(Op::TrailingZeros, Type::I32, &state[..1], ir::Flags::NON_ZERO);
            let wanted = this.emit(Op::Amd(AmdOp::ReadLane), Type::I32, &[source, next]);
            let found = this.emit(Op::Amd(AmdOp::ReadLane), Type::I32, &[value, wanted]);
            let is_other = this.emit(Op::ICmp(IntCmp::Ne), Type::I1, &[source, wanted]);
            let others = ballot(this, is_other);
            let left = this.emit(Op::And, Type::I64, &[state[0], others]);
            let result = this.select(is_other, Type::I32, state[1], found);
            (this.test(IntCmp::Ne, left, 0), vec![left, result])
        });
        self.push_dwords(&state[1..], shape)
    }

    pub(super) fn reduce_wave(&mut self, op: Op, inst: &Inst) -> Row {
        let input = self.input(self.operands(inst)[0]);
        self.reduce_wave_value(op, input)
    }

    /// A difference takes each lane's value from zero.
    pub(super) fn reduce_wave_floats(&mut self, inst: &Inst) -> Result<Row> {
        let shape = self.shapes[inst.ty];
        if shape.lanes != 1 || !matches!(shape.part, Type::F32 | Type::F64) || shape.limbs != 1 {
            return Err(self.unsupported(inst, "on this type"));
        }
        let ops = [(".fadd", Op::FAdd), (".fsub", Op::FSub), (".fmin", Op::FMin)];
        let op = ops.into_iter().find(|it| self.short_name(inst).contains(it.0));
        Ok(self.reduce_wave(op.map_or(Op::FMax, |it| it.1), inst))
    }

    /// Visits the enabled lanes one by one, in a loop that is the same for all of them.
    pub(super) fn reduce_wave_value(
        &mut self,
        op: Op,
        (row, shape): (Row, crate::lower::Shape),
    ) -> Row {
        let (bits, mut dwords) = (shape.bits, Values::new());
        self.get_dwords(row, shape, &mut dwords);
        let identity = match op {
            // All ones are a NaN, which a minimum or maximum passes over.
            Op::And | Op::UMin | Op::FMin | Op::FMax => self.int_constant(bits, -1),
            Op::SMin => self.int_mask(bits, 0..bits - 1),
            Op::SMax | Op::FAdd => self.sign_bit(bits),
            _ => self.int_constant(bits, 0),
        };
        let all = self.ir.constant(Type::I1, 1);
        let lanes = self.emit(Op::Amd(AmdOp::Ballot), Type::I64, &[all]);
        let state = self.repeat(&[&[lanes], &identity.limbs[..]].concat(), |this, state| {
            let lane =
                this.ir.emit_with(Op::TrailingZeros, Type::I32, &state[..1], ir::Flags::NON_ZERO);
            let read =
                |&dword: &ir::Value| this.emit(Op::Amd(AmdOp::ReadLane), Type::I32, &[dword, lane]);
            let read: Values = dwords.iter().map(read).collect();
            let row = this.push_dwords(&read, shape);
            let (so_far, next) = (Int { bits, limbs: state[1..].into() }, this.get_int(row, shape));
            let total = match shape.part {
                ty if ty.is_float() => {
                    Int::single(this.emit(op, ty, &[so_far.value(), next.value()]), bits)
                }
                _ => this.int_op(op, &so_far, &next),
            };
            let below = this.with_constant(Op::Sub, Type::I64, state[0], 1);
            let left = this.emit(Op::And, Type::I64, &[state[0], below]);
            (this.test(IntCmp::Ne, left, 0), [&[left], &total.limbs[..]].concat())
        });
        self.map(&[], shape, |_, _| Int { bits, limbs: state[1..].into() })
    }
}
