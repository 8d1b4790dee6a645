//! One call of a function by some lanes of a wave.

use std::collections::BTreeMap;

use llvm::{Inst, Op, Value, ValueKind};
use smallvec::SmallVec;

use super::program::{Program, Routine};
use super::value::{Datum, Scalar, Shape, View, copy_bytes, mask, read_bits, write_bits};
use crate::memory::Span;

/// A set of lanes of one wave.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Lanes(pub u64);

impl Lanes {
    pub fn contains(self, lane: usize) -> bool {
        lane < 64 && self.0 >> lane & 1 == 1
    }
}

impl Iterator for Lanes {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

impl DoubleEndedIterator for Lanes {
    fn next_back(&mut self) -> Option<usize> {
        let lane = self.0.checked_ilog2()?;
        self.0 ^= 1 << lane;
        Some(lane as usize)
    }
}

/// One operand of at most 128 bits in all lanes.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    span: Span<'a>,
    /// In bits, and 0 for a constant.
    stride: usize,
    width: u32,
}

impl Column<'_> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Scalar {
        Scalar {
            bits: read_bits(self.span.data, lane * self.stride, self.width),
            undefined: read_bits(self.span.undefined, lane * self.stride, self.width),
        }
    }
}

pub struct Frame<'p> {
    pub routine: &'p Routine<'p>,
    constants: &'p [Datum],
    /// The lanes that made the call, each with the depth of its stack before it.
    pub callers: Vec<(usize, usize)>,
    /// Lanes up to the last caller have room for values.
    width: usize,
    data: Vec<u8>,
    undefined: Vec<u8>,
    /// The lanes that wait at each place of the routine's order.
    waiting: BTreeMap<u32, Lanes>,
    pub active: Lanes,
    pub block: u32,
    /// The instruction that the active lanes run next.
    pub next: usize,
    /// At a call: the active lanes that have made it already.
    pub called: Lanes,
    pub variables: super::debug::Variables,
}

impl<'p> Frame<'p> {
    pub fn new(program: &'p Program, routine: &'p Routine, callers: Vec<(usize, usize)>) -> Self {
        let active = Lanes(callers.iter().fold(0, |lanes, (lane, _)| lanes | 1 << lane));
        let width = callers.last().map_or(0, |(lane, _)| lane + 1);
        let size = routine.lane_bytes * width;
        Self {
            routine,
            constants: &program.constants,
            callers,
            width,
            data: vec![0; size],
            undefined: vec![0; size],
            waiting: BTreeMap::new(),
            active,
            block: 0,
            next: routine.body.blocks[0].insts.start as usize,
            called: Lanes::default(),
            variables: Default::default(),
        }
    }

    /// The lanes that have not returned.
    pub fn present(&self) -> Lanes {
        Lanes(self.waiting.values().fold(self.active.0, |all, lanes| all | lanes.0))
    }

    pub fn inst(&self) -> &'p Inst {
        &self.routine.body.insts[self.next]
    }

    pub fn operands(&self) -> &'p [Value] {
        self.routine.evaluator.module.operands(self.inst().operands)
    }

    pub fn result_shape(&self) -> Shape {
        self.routine.slots[self.next].0
    }

    #[inline(always)]
    fn range(&self, index: usize, lane: usize) -> std::ops::Range<usize> {
        let (shape, offset) = self.routine.slots[index];
        let start = offset * self.width + lane * shape.bytes;
        start..start + shape.bytes
    }

    #[inline(always)]
    pub fn view(&self, value: Value, lane: usize) -> View<'_> {
        match value.kind() {
            ValueKind::Local(index) => {
                let range = self.range(index as usize, lane);
                let span =
                    Span { data: &self.data[range.clone()], undefined: &self.undefined[range] };
                View { shape: self.routine.slots[index as usize].0, span }
            }
            ValueKind::Constant(id) => self.constants[id.0 as usize].view(),
            _ => View { shape: Shape::default(), span: Span { data: &[], undefined: &[] } },
        }
    }

    /// One lane's operands of the next instruction.
    #[inline]
    pub fn args(&self, lane: usize) -> SmallVec<[View<'_>; 4]> {
        let view = |value| self.view(value, lane);
        match *self.operands() {
            [a] => SmallVec::from_buf_and_len([view(a); 4], 1),
            [a, b] => {
                let (a, b) = (view(a), view(b));
                SmallVec::from_buf_and_len([a, b, b, b], 2)
            }
            ref operands => operands.iter().copied().map(view).collect(),
        }
    }

    #[inline]
    pub fn set(&mut self, index: usize, lane: usize, value: Span) {
        let range = self.range(index, lane);
        copy_bytes(&mut self.data[range.clone()], value.data);
        copy_bytes(&mut self.undefined[range], value.undefined);
    }

    /// An operand that is one [`Scalar`], in all lanes.
    pub fn column(&self, value: Value) -> Column<'_> {
        match value.kind() {
            ValueKind::Local(index) => {
                let (shape, start) =
                    (self.routine.slots[index as usize].0, self.range(index as usize, 0).start);
                let span = Span { data: &self.data[start..], undefined: &self.undefined[start..] };
                Column { span, stride: 8 * shape.bytes, width: shape.width }
            }
            _ => {
                let View { shape, span } = self.view(value, 0);
                Column { span, stride: 0, width: shape.width }
            }
        }
    }

    /// Gives the next instruction, whose result is one [`Scalar`], its value in the active lanes.
    pub fn set_column(&mut self, results: &[Scalar]) {
        let (shape, start) = (self.result_shape(), self.range(self.next, 0).start);
        let (bits, kept) = (8 * shape.bytes, mask(shape.width));
        for (lane, result) in self.active.zip(results) {
            let at = 8 * start + lane * bits;
            write_bits(&mut self.data, at, bits as u32, result.bits & kept);
            write_bits(&mut self.undefined, at, bits as u32, result.undefined & kept);
        }
    }

    /// Sends `lanes` along the edge to `to`, whose phis all take their values at once.
    pub fn branch(&mut self, lanes: Lanes, to: u32) {
        let (body, module) = (self.routine.body, self.routine.evaluator.module);
        let phis = body.blocks[to as usize]
            .insts
            .range()
            .take_while(|&index| body.insts[index].op == Op::Phi);
        let (mut data, mut undefined, mut sources) = (vec![], vec![], vec![]);
        for index in phis.clone() {
            let mut edges = module.operands(body.insts[index].operands).chunks_exact(2);
            let value = edges
                .find(|edge| edge[1].index() == self.block as usize)
                .map_or(Value::local(index as u32), |edge| edge[0]);
            // The values of all lanes lie side by side.
            if let ValueKind::Local(_) = value.kind() {
                let (Column { span, .. }, size) =
                    (self.column(value), self.range(index, 0).len() * self.width);
                data.extend_from_slice(&span.data[..size]);
                undefined.extend_from_slice(&span.undefined[..size]);
            } else {
                let span = self.view(value, 0).span;
                data.extend_from_slice(span.data);
                undefined.extend_from_slice(span.undefined);
            }
            sources.push((data.len(), matches!(value.kind(), ValueKind::Local(_))));
        }
        let mut start = 0;
        for (index, (end, differs)) in phis.zip(sources) {
            let bytes = self.routine.slots[index].0.bytes;
            for lane in lanes {
                let at = if differs { start + lane * bytes } else { start };
                let (data, undefined) = (&data[at..at + bytes], &undefined[at..at + bytes]);
                self.set(index, lane, Span { data, undefined });
            }
            start = end;
        }
        self.waiting.entry(self.routine.order.after(self.block, to)).or_default().0 |= lanes.0;
    }

    /// Moves on to the earliest waiting lanes. False if every lane has returned.
    pub fn resume(&mut self) -> bool {
        let Some((place, lanes)) = self.waiting.pop_first() else { return false };
        let body = self.routine.body;
        (self.active, self.block) = (lanes, self.routine.order.blocks[place as usize]);
        let mut insts = body.blocks[self.block as usize].insts.range();
        self.next = insts.find(|&index| body.insts[index].op != Op::Phi).unwrap_or_default();
        true
    }
}
