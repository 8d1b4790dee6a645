//! What must come before what within a section.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::mir::{Action, Engine, Function, state};

const NONE: u32 = u32::MAX;
/// In bundles. The wait is far longer, but other waves fill it; this only puts addresses first.
const FETCH_LATENCY: u32 = 8;

#[derive(Clone, Copy, Default)]
pub struct Node {
    /// How many edges still lead here.
    pub waiting: u32,
    /// The bundles on the longest way from here to the section's end.
    pub height: u32,
    /// Whether a fetch is among what depends on it.
    pub leads_to_fetch: bool,
    pub is_done: bool,
    first_edge: u32,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: u32,
    /// The later instruction only overwrites what the earlier reads, so one bundle can hold both.
    pub is_weak: bool,
    next: u32,
}

/// The last write to something, and the list of its reads since. They count only if they lie in
/// the current section.
#[derive(Clone, Copy)]
struct Uses {
    writer: u32,
    readers: u32,
}

const UNUSED: Uses = Uses { writer: NONE, readers: NONE };

#[derive(Default)]
pub struct Graph {
    /// By instruction.
    pub nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// The kinds of state, and then the variables.
    uses: Vec<Uses>,
    /// Each read, and the one before it.
    reads: Vec<(u32, u32)>,
    start: u32,
}

impl Graph {
    pub fn reset(&mut self, func: &Function) {
        self.nodes.clear();
        self.nodes.resize(func.insts.len(), Node { first_edge: NONE, ..Node::default() });
        self.uses.clear();
        self.uses.resize(state::COUNT + func.vars.len(), UNUSED);
        self.reads.clear();
    }

    pub fn first_edge(&self, from: u32) -> Option<Edge> {
        self.edges.get(self.nodes[from as usize].first_edge as usize).copied()
    }

    pub fn next_edge(&self, edge: Edge) -> Option<Edge> {
        self.edges.get(edge.next as usize).copied()
    }

    fn add_edge(&mut self, from: u32, to: u32, is_weak: bool) {
        if (self.start..to).contains(&from) {
            let next = std::mem::replace(
                &mut self.nodes[from as usize].first_edge,
                self.edges.len() as u32,
            );
            self.edges.push(Edge { to, is_weak, next });
            self.nodes[to as usize].waiting += 1;
        }
    }

    fn read(&mut self, thing: usize, reader: u32) {
        let before = std::mem::replace(&mut self.uses[thing].readers, self.reads.len() as u32);
        self.reads.push((reader, before));
    }

    fn write(&mut self, thing: usize, writer: u32) {
        let Uses { writer: before, mut readers } =
            std::mem::replace(&mut self.uses[thing], Uses { writer, ..UNUSED });
        self.add_edge(before, writer, false);
        while let Some(&(reader, earlier)) = self.reads.get(readers as usize) {
            self.add_edge(reader, writer, thing >= state::COUNT);
            readers = earlier;
        }
    }

    pub fn build(&mut self, func: &Function, section: Range<usize>) {
        self.edges.clear();
        self.start = section.start as u32;
        for (index, inst) in (self.start..).zip(&func.insts[section.clone()]) {
            for var in func.used_by(inst) {
                let thing = state::COUNT + var.index();
                self.add_edge(self.uses[thing].writer, index, false);
                if func.vars[var].role != crate::mir::Role::Plain {
                    self.read(thing, index);
                }
            }
            inst.defined().for_each(|var| self.write(state::COUNT + var.index(), index));
            for kind in (0..state::COUNT)
                .filter(|kind| (inst.order.sees | inst.order.reads) >> kind & 1 != 0)
            {
                if inst.order.writes >> kind & 1 != 0 {
                    self.write(kind, index);
                    continue;
                }
                if inst.order.sees >> kind & 1 != 0 {
                    self.add_edge(self.uses[kind].writer, index, false);
                }
                self.read(kind, index);
            }
        }
        for index in section.rev() {
            let (mut height, mut leads_to_fetch) = (0, false);
            for edge in
                std::iter::successors(self.first_edge(index as u32), |&edge| self.next_edge(edge))
            {
                let later = self.nodes[edge.to as usize];
                height = height.max(later.height.saturating_sub(edge.is_weak.into()));
                leads_to_fetch |= later.leads_to_fetch
                    || func.insts[edge.to as usize].action.engine() == Engine::Fetch;
            }
            let action = func.insts[index].action;
            self.nodes[index].leads_to_fetch = leads_to_fetch;
            self.nodes[index].height = height
                + match action {
                    Action::Nothing => 0,
                    Action::Lds(op) => 1 + u32::from(op.returns()),
                    Action::ReadPrivate(cell) | Action::WritePrivate(cell) => {
                        1 + u32::from(cell.is_indexed)
                    }
                    _ => [1, FETCH_LATENCY, 0][action.engine() as usize],
                };
        }
    }
}
