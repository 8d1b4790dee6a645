//! The dependencies of one block.
//!
//! A node is an instruction, or the run from one that sets SCC or M0 to the last that reads it.
//! Such a run stays together, so these registers need no edges. An instruction that changes
//! EXEC, a mode or the priority, and a scheduling barrier, is a region of its own that nothing crosses.

use std::ops::Range;

use amd_isa::op;
use cranelift_entity::EntityRef;

use super::aliasing::{Access, Accesses};
use super::timing::{Cost, Timings};
use crate::mir::{
    Bank, BlockId, Effects, Exit, Function, Inst, Memory, MemoryFlags, Op, OperandFlags, Temp,
};
use crate::regalloc::liveness::{LiveSet, Liveness, phi_sources, refill};

pub const NONE: u32 = u32::MAX;

/// Live registers, for each bank.
pub type Pressure = [i32; 2];

/// The value of an edge that carries none.
pub const NO_VALUE: u32 = 0;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The node that must come first. `NONE` for a temp from before the block.
    pub from: u32,
    /// Numbers the temp within the block.
    pub value: u32,
    /// Whether the result must have arrived. A load into the other half of a register need not wait.
    pub waits: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    first_inst: u32,
    first_edge: u32,
    /// The edges from it.
    pub successors: u32,
    /// The temps that it defines and something uses.
    pub results: [u16; 2],
    /// The registers that it needs while it runs, beyond those that are live before it.
    pub early: u8,
    pub cost: Cost,
    /// The most memory waits on a path to it.
    pub level: u8,
    pub is_live_out: bool,
}

#[derive(Clone, Copy, Debug)]
struct Value {
    def: u32,
    last_user: u32,
    temp: Temp,
}

/// How an instruction is bound to its place.
#[derive(Clone, Copy, Debug, Default)]
struct Link {
    /// The next instruction belongs to the same node.
    goes_on: bool,
    is_fixed: bool,
}

#[derive(Debug, Default)]
pub struct Graph {
    /// Ends with a sentinel.
    pub nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// The first node of each region.
    pub regions: Vec<u32>,
    /// For each value, the registers that making it live takes: none if it is live out.
    pub weights: Vec<[u8; 2]>,
    pub highest_level: u8,
    pub has_hints: bool,
    pub live_out: Pressure,
    /// The part of `live_out` that the block neither defines nor uses.
    pub untouched: Pressure,
    values: Vec<Value>,
    value_of: Vec<u32>,
    links: Vec<Link>,
    accesses: Accesses,
    live: LiveSet,
}

impl Graph {
    pub fn reset(&mut self, func: &Function) {
        refill(&mut self.value_of, func.temps.len(), NO_VALUE);
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - 1
    }

    pub fn insts(&self, node: u32) -> Range<usize> {
        self.nodes[node as usize].first_inst as usize
            ..self.nodes[node as usize + 1].first_inst as usize
    }

    #[inline]
    pub fn edges(&self, node: u32) -> &[Edge] {
        &self.edges[self.nodes[node as usize].first_edge as usize
            ..self.nodes[node as usize + 1].first_edge as usize]
    }

    pub fn build(&mut self, func: &Function, id: BlockId, liveness: &Liveness, timings: &Timings) {
        let block = &func.blocks[id];
        self.nodes.clear();
        self.edges.clear();
        (self.highest_level, self.has_hints) = (0, false);
        self.accesses.clear();
        refill(&mut self.regions, 1, 0);
        refill(&mut self.weights, 1, [0; 2]);
        refill(&mut self.values, 1, Value { def: NONE, last_user: NONE, temp: Temp::new(0) });
        self.find_runs(func, id);
        let mut first = 0;
        while first < block.insts.len() {
            let length = 1 + self.links[first..].iter().take_while(|link| link.goes_on).count();
            let length = length.min(block.insts.len() - first);
            self.add_node(func, &block.insts, first..first + length, timings);
            first += length;
        }
        self.nodes.push(Node {
            first_inst: first as u32,
            first_edge: self.edges.len() as u32,
            ..Node::default()
        });
        for bank in Bank::ALL {
            self.find_live_out(func, id, bank, liveness);
        }
        for value in &self.values[1..] {
            self.value_of[value.temp.index()] = NO_VALUE;
        }
    }

    /// Marks each instruction after which SCC or M0 is live.
    fn find_runs(&mut self, func: &Function, id: BlockId) {
        let block = &func.blocks[id];
        refill(&mut self.links, block.insts.len(), Link::default());
        let (mut scc, mut m0) = (block.exit == Exit::IfScc, false);
        // The run that feeds the exit stays last.
        let mut pinned = scc;
        for (inst, link) in block.insts.iter().zip(&mut self.links).rev() {
            let effects = func.effects(inst);
            let is_barrier = effects.contains(Effects::CHANGES_STATE)
                || matches!(inst.op, Op::SchedBarrier | Op::Machine(op::S_SETPRIO));
            self.has_hints |= inst.op == Op::SchedGroup;
            *link =
                Link { goes_on: scc || m0, is_fixed: std::mem::take(&mut pinned) || is_barrier };
            scc = effects.contains(Effects::READS_SCC)
                || (scc && !effects.contains(Effects::WRITES_SCC));
            m0 = effects.contains(Effects::READS_M0)
                || (m0 && !effects.contains(Effects::WRITES_M0));
        }
    }

    #[inline]
    fn add_node(&mut self, func: &Function, insts: &[Inst], run: Range<usize>, timings: &Timings) {
        let id = self.nodes.len() as u32;
        let mut node = Node {
            first_inst: run.start as u32,
            first_edge: self.edges.len() as u32,
            ..Node::default()
        };
        let mut access = Access { node: id, memory: Memory::default(), inst: None };
        let mut is_region = false;
        for (inst, link) in insts[run.clone()].iter().zip(&self.links[run.clone()]) {
            is_region |= link.is_fixed;
            access.memory.flags |=
                if matches!(inst.op, Op::Wait(_)) { MemoryFlags::all() } else { inst.memory.flags };
            if let Op::Machine(opcode) = inst.op {
                let cost = timings.cost(opcode, &inst.modifiers);
                let issue = node.cost.issue.saturating_add(cost.issue);
                node.cost = Cost {
                    issue,
                    ..if cost.latency > node.cost.latency { cost } else { node.cost }
                };
            }
        }
        for inst in &insts[run.clone()] {
            self.add_operands(func, inst, id, &mut node);
        }
        if !access.memory.flags.is_empty() {
            if run.len() == 1 {
                (access.inst, access.memory.object) =
                    (Some(run.start as u32), insts[run.start].memory.object);
            }
            self.accesses.add(func, insts, access, |from| {
                self.edges.push(Edge { from, value: NO_VALUE, waits: false });
                self.nodes[from as usize].successors += 1;
                node.level = node.level.max(self.nodes[from as usize].level);
            });
        }
        if is_region {
            self.regions.extend([id, id + 1]);
        }
        self.highest_level = self.highest_level.max(node.level);
        self.nodes.push(node);
    }

    #[inline]
    fn add_operands(&mut self, func: &Function, inst: &Inst, id: u32, node: &mut Node) {
        let mut shares = false;
        for operand in func.uses(inst) {
            let Some((temp, bank)) = operand.temp_and_bank() else { continue };
            shares |= operand.flags.intersects(OperandFlags::TIED | OperandFlags::ACCUMULATES);
            let index = match self.value_of[temp.index()] {
                NO_VALUE => self.new_value(temp, bank, NONE),
                known => known,
            };
            let value = &mut self.values[index as usize];
            if value.def == id || value.last_user == id {
                continue;
            }
            let is_first_use = std::mem::replace(&mut value.last_user, id) == NONE;
            let is_merged = node.cost.is_in_order && operand.flags.contains(OperandFlags::TIED);
            let source = self.nodes.get_mut(value.def as usize);
            let waits = !(is_merged
                && source.as_ref().is_some_and(|source| source.cost.wait == node.cost.wait));
            self.edges.push(Edge { from: value.def, value: index, waits });
            if let Some(source) = source {
                source.successors += 1;
                source.results[bank as usize] += u16::from(is_first_use);
                node.level =
                    node.level.max(source.level.saturating_add(source.cost.wait * u8::from(waits)));
            }
        }
        for def in func.defs(inst) {
            let Some((temp, bank)) = def.temp_and_bank() else { continue };
            self.new_value(temp, bank, id);
            if def.flags.contains(OperandFlags::EARLY) && bank == Bank::Vector && !shares {
                node.early = def.width;
            }
        }
    }

    #[inline]
    fn new_value(&mut self, temp: Temp, bank: Bank, def: u32) -> u32 {
        let index = self.values.len() as u32;
        self.values.push(Value { def, last_user: NONE, temp });
        self.weights.push([u8::from(bank == Bank::Scalar), u8::from(bank == Bank::Vector)]);
        self.value_of[temp.index()] = index;
        index
    }

    fn find_live_out(&mut self, func: &Function, id: BlockId, bank: Bank, liveness: &Liveness) {
        liveness.load_live_out(func, id, bank, &mut self.live);
        let mut total = self.live.len() as i32;
        let mut touched = 0;
        if total > 0 {
            for index in 1..self.values.len() {
                if self.weights[index][bank as usize] > 0
                    && liveness.contains(&self.live, self.values[index].temp)
                {
                    self.make_live_out(index, bank);
                    touched += 1;
                }
            }
        }
        for source in phi_sources(func, id, bank, liveness.edge_index(id, bank))
            .filter_map(|index| func.operands[index].temp())
        {
            let index = self.value_of[source.index()] as usize;
            if self.weights[index][bank as usize] > 0 {
                self.make_live_out(index, bank);
                (total, touched) = (total + 1, touched + 1);
            } else if index == NO_VALUE as usize && !liveness.contains(&self.live, source) {
                total += 1;
            }
        }
        self.live_out[bank as usize] = total;
        self.untouched[bank as usize] = total - touched;
    }

    fn make_live_out(&mut self, index: usize, bank: Bank) {
        self.weights[index] = [0; 2];
        let Value { def, last_user, .. } = self.values[index];
        if let Some(node) = self.nodes.get_mut(def as usize) {
            node.results[bank as usize] += u16::from(last_user == NONE);
            node.is_live_out = true;
        }
    }
}
