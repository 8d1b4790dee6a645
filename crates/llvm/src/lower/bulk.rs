//! `memcpy`, `memmove`, `memset` and masked accesses.

use ir::{IntCmp, Op, Space, Type, Value};

use super::memory::Place;
use super::{Lowerer, Part, Row, Shape, Values};
use crate::error::Result;
use crate::{Access, Inst, Intrinsic};

/// The bytes that one round of a loop moves.
const STEP: u64 = 16;

/// Up to this many bytes move with no loop, so that a slot which is only copied can dissolve.
const UNROLLED: u64 = 1024;

/// Where the bytes come from.
#[derive(Clone, Copy)]
pub enum Source {
    Memory(Place),
    /// An `I8`.
    Byte(Value),
}

impl Lowerer<'_> {
    /// The `align` attribute of a call's first or second argument, as a logarithm.
    fn argument_alignment(&self, inst: &Inst, argument: usize) -> u8 {
        let all = &self.module.argument_alignments;
        all.binary_search_by_key(&inst.offset, |&(offset, _)| offset)
            .map_or(0, |found| all[found].1[argument])
    }

    pub(super) fn bulk(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<()> {
        let operands = self.operands(inst);
        let place = |this: &mut Self, argument: usize| {
            let access =
                Access { align_log2: this.argument_alignment(inst, argument), ..Access::default() };
            let mut place = this.place(operands[argument], access, inst)?;
            place.flags.set(
                ir::Flags::VOLATILE,
                this.module.literal(operands[operands.len() - 1]) == Some(1),
            );
            Ok(place)
        };
        let to = place(self, 0)?;
        let from = match intrinsic {
            Intrinsic::MemSet => Source::Byte(self.scalar(operands[1], Type::I8)),
            _ => Source::Memory(place(self, 1)?),
        };
        let len = self.int(operands[2]);
        let is_narrow = len.bits <= 32 || self.ir.func[to.address].ty.bits() == 32;
        let len = self.resize(&len, if is_narrow { 32 } else { 64 }, false).value();
        match from {
            Source::Memory(from) if intrinsic == Intrinsic::MemMove => {
                self.move_bytes(to, from, len)
            }
            _ => self.copy_bytes(to, from, len),
        }
        Ok(())
    }

    /// Copies from the first byte to the last.
    pub(super) fn copy_bytes(&mut self, to: Place, from: Source, len: Value) {
        let ty = self.ir.func[len].ty.as_int();
        let (zero, whole) =
            (self.ir.constant(ty, 0), self.with_constant(Op::And, ty, len, !(STEP - 1)));
        let Some(len) = self.ir.func.constant(len) else {
            self.sweep(to, from, [zero, whole], STEP, false);
            return self.sweep(to, from, [whole, len], 1, false);
        };
        let mut done = 0;
        if len > UNROLLED {
            self.sweep(to, from, [zero, whole], STEP, false);
            done = len & !(STEP - 1);
        }
        for offset in (done..len).step_by(STEP as usize) {
            let from = match from {
                Source::Memory(place) => Source::Memory(self.further(place, offset)),
                byte => byte,
            };
            let to = self.further(to, offset);
            self.transfer(to, from, STEP.min(len - offset));
        }
    }

    fn move_bytes(&mut self, to: Place, from: Place, len: Value) {
        if let Some(len @ 1..=256) = self.ir.func.constant(len) {
            return self.transfer(to, Source::Memory(from), len);
        }
        let (mut target, mut source) = (to.address, from.address);
        let spaces = [to.access.space, from.access.space];
        if self.ir.func[target].ty.bits() != self.ir.func[source].ty.bits()
            && spaces.contains(&Space::Flat)
        {
            (target, source) =
                (self.flat_pointer(target, spaces[0]), self.flat_pointer(source, spaces[1]));
        }
        // Between different memories either direction is right.
        source = self.resize_value(source, self.ir.func[target].ty, false);
        let ascends = self.emit(Op::ICmp(IntCmp::Ule), Type::I1, &[target, source]);
        let ty = self.ir.func[len].ty.as_int();
        let (zero, whole) =
            (self.ir.constant(ty, 0), self.with_constant(Op::And, ty, len, !(STEP - 1)));
        let (from, descends) = (Source::Memory(from), self.not(ascends));
        self.only_if(ascends, |this| this.copy_bytes(to, from, len));
        self.only_if(descends, |this| {
            this.sweep(to, from, [whole, len], 1, true);
            this.sweep(to, from, [zero, whole], STEP, true);
        });
    }

    /// Moves the bytes from `start` to `end` in a loop. Both are multiples of `step`.
    fn sweep(
        &mut self,
        to: Place,
        from: Source,
        [start, end]: [Value; 2],
        step: u64,
        descends: bool,
    ) {
        let ty = self.ir.func[end].ty.as_int();
        let (first, last) = if descends { (end, start) } else { (start, end) };
        let any = self.emit(Op::ICmp(IntCmp::Ne), Type::I1, &[start, end]);
        self.only_if(any, |this| {
            this.repeat(&[first], |this, state| {
                let next = this.with_constant(
                    if descends { Op::Sub } else { Op::Add },
                    ty,
                    state[0],
                    step,
                );
                let mut moved = |mut place: Place| {
                    let pointer = this.ir.func[place.address].ty.as_int();
                    let offset =
                        this.resize_value(if descends { next } else { state[0] }, pointer, false);
                    place.address = this.emit(Op::PtrAdd, pointer, &[place.address, offset]);
                    place.access.align_log2 = place.access.align_log2.min(step.ilog2() as u8);
                    place
                };
                let from = if let Source::Memory(place) = from {
                    Source::Memory(moved(place))
                } else {
                    from
                };
                let to = moved(to);
                this.transfer(to, from, step);
                (this.emit(Op::ICmp(IntCmp::Ne), Type::I1, &[next, last]), vec![next])
            });
        });
    }

    /// Loads `len` bytes, and then stores them.
    fn transfer(&mut self, to: Place, from: Source, len: u64) {
        let shape = Shape::bytes(len as u32);
        let input = match from {
            Source::Memory(place) => (self.load_leaf(place, shape), shape),
            Source::Byte(byte) => {
                (self.fill(Part::whole(byte), len as u32), Shape::integer(8).vector(len as u32))
            }
        };
        self.store_leaf(to, input);
    }

    /// Accesses each element under its own branch.
    pub(super) fn masked(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let operands = self.operands(inst);
        let loads = matches!(intrinsic, Intrinsic::MaskedLoad | Intrinsic::MaskedGather);
        let (position, last) = (usize::from(!loads), operands.len() - 1);
        let (data, mask) = if loads {
            (operands[last], operands[last - 1])
        } else {
            (operands[0], operands[last])
        };
        let align_log2 =
            match self.module.literal(operands[position + 1]).filter(|_| operands.len() == 4) {
                Some(align) => align.max(1).trailing_zeros().min(31) as u8,
                None => self.argument_alignment(inst, position),
            };
        let ((pointers, pointer_shape), (data, shape), mask) =
            (self.input(operands[position]), self.input(data), self.row(mask));
        let is_contiguous = matches!(intrinsic, Intrinsic::MaskedLoad | Intrinsic::MaskedStore);
        if shape.lanes == 0
            || is_contiguous && !shape.bits.is_multiple_of(8)
            || !is_contiguous && pointer_shape.lanes != shape.lanes
        {
            return Err(self.unsupported(inst, "on this type"));
        }
        let (row, element) = (self.copy(data, shape.parts), shape.vector(1));
        let enabled: Values = (mask..mask + shape.lanes).map(|at| self.get(at, Type::I1)).collect();
        let constant = |lane: &Value| self.ir.func.constant(*lane);
        // An aligned vector lies in one page, and PTX has a way to say which of its bytes count.
        if self.is_nvptx()
            && intrinsic == Intrinsic::MaskedLoad
            && shape.is_native
            && shape.bits >= 32
            && (64..=8 << align_log2.min(5)).contains(&shape.total_bits())
            && let Some(mask) = enabled.iter().map(constant).collect::<Option<Vec<_>>>()
        {
            let access = Access { align_log2, ..Access::default() };
            let mut place = self.place_at(pointers, self.type_of(operands[0]), access, inst)?;
            place.flags |= ir::Flags::SPARSE;
            let loaded = self.load_leaf(place, shape);
            for (lane, _) in (0..).zip(mask).filter(|&(_, bit)| bit != 0) {
                self.overwrite(row + lane, loaded + lane, 1);
            }
            return Ok(row);
        }
        for lane in 0..shape.lanes {
            let pointer = pointers + if is_contiguous { 0 } else { lane * pointer_shape.limbs };
            let access = Access { align_log2, ..Access::default() };
            let place = self.place_at(pointer, self.type_of(operands[position]), access, inst)?;
            let (at, enabled) = (row + lane * shape.limbs, enabled[lane as usize]);
            let offset = if is_contiguous { u64::from(lane * shape.bits / 8) } else { 0 };
            let kept: Values = (at..at + shape.limbs)
                .filter(|_| loads)
                .map(|at| self.get(at, shape.part))
                .collect();
            let loaded = self.when(enabled, &kept, |this| {
                // Elements that are masked off may lie outside the object, so the offset promises nothing.
                let mut place = Place {
                    address: this.offset_pointer(
                        place.address,
                        this.ir.func[place.address].ty.as_int(),
                        offset,
                        ir::Flags::empty(),
                    ),
                    ..place
                };
                place.access.align_log2 = align_log2.min(offset.trailing_zeros() as u8);
                if !loads {
                    this.store_leaf(place, (at, element));
                    return Vec::new();
                }
                let from = this.load_leaf(place, element);
                (from..from + shape.limbs).map(|at| this.get(at, shape.part)).collect()
            });
            for (at, value) in (at as usize..).zip(loaded) {
                self.parts[at] = Part::whole(value);
            }
        }
        Ok(row)
    }
}
