//! Interleaves a scheduled region as `sched_group_barrier` and `iglp_opt` ask.
//!
//! Each group in turn takes the earliest nodes of its kinds that are left. What such a node depends
//! on comes along, and so does what is ready, came before it and is of no group's kind.
//!
//! Cost: for a region with hints, a walk for each kind and a sort of what comes along.

use amd_isa::{Class, Traits};
use bitflags::bitflags;

use super::graph::Graph;
use crate::mir::{Function, Inst, Op};
use crate::regalloc::liveness::refill;

bitflags! {
    /// As in the masks of the intrinsics.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    struct Kinds: u16 {
        const ALU = 1;
        const VALU = 1 << 1;
        const SALU = 1 << 2;
        const MATRIX = 1 << 3;
        const VMEM = 1 << 4;
        const VMEM_READ = 1 << 5;
        const VMEM_WRITE = 1 << 6;
        const LDS = 1 << 7;
        const LDS_READ = 1 << 8;
        const LDS_WRITE = 1 << 9;
        const TRANS = 1 << 10;
    }
}

impl Kinds {
    fn of(inst: &Inst) -> Self {
        let Op::Machine(opcode) = inst.op else { return Self::empty() };
        let by_direction = |read, write| if opcode.is(Traits::STORE) { write } else { read };
        match opcode.class() {
            _ if opcode.is(Traits::MFMA | Traits::WMMA) => Self::ALU | Self::MATRIX,
            _ if opcode.is(Traits::TRANSCENDENTAL) => Self::ALU | Self::TRANS,
            Class::Valu => Self::ALU | Self::VALU,
            Class::Salu => Self::ALU | Self::SALU,
            Class::Ds => Self::LDS | by_direction(Self::LDS_READ, Self::LDS_WRITE),
            class if class.is_vector_memory() => {
                Self::VMEM | by_direction(Self::VMEM_READ, Self::VMEM_WRITE)
            }
            _ => Self::empty(),
        }
    }
}

/// Nodes go by their places in the old order of the region.
#[derive(Debug, Default)]
pub struct Pipeliner {
    groups: Vec<(Kinds, u32)>,
    old: Vec<u32>,
    kinds: Vec<Kinds>,
    /// By node. `DONE` once it is in the new order, and outside the region.
    places: Vec<u32>,
    needed: Vec<(u32, u32)>,
    new: Vec<u32>,
}

const DONE: u32 = u32::MAX;

impl Pipeliner {
    /// `order` has the last node first.
    pub fn run(&mut self, func: &Function, insts: &[Inst], graph: &Graph, order: &mut [u32]) {
        refill(&mut self.places, graph.len(), DONE);
        order.reverse();
        let ends = graph.regions[1..].iter().copied().chain([graph.len() as u32]);
        for (&start, end) in graph.regions.iter().zip(ends) {
            let region = &mut order[start as usize..end as usize];
            self.kinds.clear();
            let kinds =
                |&node: &u32| insts[graph.insts(node)].iter().map(Kinds::of).collect::<Kinds>();
            self.kinds.extend(region.iter().map(kinds));
            self.groups.clear();
            for inst in (start..end).flat_map(|node| &insts[graph.insts(node)]) {
                self.read_hint(func, inst);
            }
            if !self.groups.is_empty() {
                self.interleave(graph, region);
            }
        }
        order.reverse();
    }

    fn read_hint(&mut self, func: &Function, inst: &Inst) {
        match (inst.op, func.uses(inst)) {
            (Op::SchedGroup, [mask, size]) => {
                self.groups.push((Kinds::from_bits_truncate(mask.value as u16), size.value));
            }
            (Op::SchedGroup, [strategy]) if self.groups.is_empty() => {
                // The first two strategies are for matrix products, and the others for attention.
                let between = if strategy.value < 2 { Kinds::LDS } else { Kinds::TRANS };
                let count = |kind| self.kinds.iter().filter(|kinds| kinds.contains(kind)).count();
                let products = count(Kinds::MATRIX);
                let each = count(between).div_ceil(products.max(1)).max(2) as u32;
                self.groups
                    .extend((0..products).flat_map(|_| [(between, each), (Kinds::MATRIX, 1)]));
            }
            _ => {}
        }
    }

    fn interleave(&mut self, graph: &Graph, region: &mut [u32]) {
        self.old.clear();
        self.old.extend_from_slice(region);
        self.new.clear();
        (0..).zip(&self.old).for_each(|(place, &node)| self.places[node as usize] = place);
        let hinted: Kinds = self.groups.iter().map(|group| group.0).collect();
        let (mut cursors, mut passed) = ([0; u16::BITS as usize], 0);
        for index in 0..self.groups.len() {
            let (kinds, size) = self.groups[index];
            for _ in 0..size {
                let firsts = kinds.iter().map(|kind| {
                    let cursor = &mut cursors[kind.bits().ilog2() as usize];
                    *cursor = self.first_left(*cursor, kind);
                    *cursor
                });
                let Some(place) = firsts.min().filter(|&place| place < region.len()) else { break };
                for other in passed..place {
                    if !self.kinds[other].intersects(hinted)
                        && self.is_ready(graph, self.old[other])
                    {
                        self.emit(graph, self.old[other]);
                    }
                }
                passed = passed.max(place);
                self.emit(graph, self.old[place]);
            }
        }
        (0..region.len()).for_each(|place| self.emit(graph, self.old[place]));
        region.copy_from_slice(&self.new);
    }

    fn is_done(&self, node: u32) -> bool {
        self.places.get(node as usize).is_none_or(|&place| place == DONE)
    }

    fn is_ready(&self, graph: &Graph, node: u32) -> bool {
        graph.edges(node).iter().all(|edge| self.is_done(edge.from))
    }

    fn first_left(&self, from: usize, kind: Kinds) -> usize {
        let fits =
            |&place: &usize| self.kinds[place].contains(kind) && !self.is_done(self.old[place]);
        (from..self.old.len()).find(fits).unwrap_or(self.old.len())
    }

    /// Appends a node that is left, after all that it depends on.
    fn emit(&mut self, graph: &Graph, node: u32) {
        self.needed.clear();
        self.need(node);
        let mut visited = 0;
        while let Some(&(_, node)) = self.needed.get(visited) {
            graph.edges(node).iter().for_each(|edge| self.need(edge.from));
            visited += 1;
        }
        self.needed.sort_unstable();
        self.new.extend(self.needed.iter().map(|&(_, node)| node));
    }

    fn need(&mut self, node: u32) {
        if !self.is_done(node) {
            self.needed.push((std::mem::replace(&mut self.places[node as usize], DONE), node));
        }
    }
}
