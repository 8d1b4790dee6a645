//! Waits before a register is overwritten that an access has yet to read.
//!
//! On GFX6 those are the data of stores, and the counter is `expcnt`. On GFX12.5 they are all
//! sources and EXEC, which a replay after a page fault reads again, and the counter is `xcnt`. Vector
//! accesses leave either counter in order. Exports count in `expcnt` on all processors, in any order.
//!
//! Cost: a forward fixed point; for each instruction, the few accesses that are still counted.

use amd_isa::{Class, Feature, Generation, Target, Traits, op, slot};

use super::dataflow::{Dataflow, State};
use super::program::{Counter, Counts, Kind, Node, Program, Span, overlap};

/// With more accesses than this, we wait for the oldest. On GFX6 the full counter does that itself.
const MOST_REPLAYED: u8 = 32;
const MOST_STORES: u8 = 7;
/// More than this meet only where very many paths do. Then we wait for all.
const MOST_READERS: usize = 96;

#[derive(Default)]
struct Readers {
    /// The node of each, and how many have come after it.
    list: Vec<(u32, u8)>,
    is_unknown: bool,
}

impl State for Readers {
    fn reset(&mut self) {
        self.list.clear();
        self.is_unknown = false;
    }

    fn merge(&mut self, other: &Self) -> bool {
        if self.is_unknown {
            return false;
        }
        let mut changed = other.is_unknown;
        for &(node, later) in &other.list {
            match self.list.iter_mut().find(|entry| entry.0 == node) {
                Some(entry) if entry.1 <= later => continue,
                Some(entry) => entry.1 = later,
                None => self.list.push((node, later)),
            }
            changed = true;
        }
        if other.is_unknown || self.list.len() > MOST_READERS {
            self.widen();
        }
        changed
    }

    fn widen(&mut self) {
        self.list.clear();
        self.is_unknown = true;
    }
}

#[derive(Default)]
pub struct Sources {
    dataflow: Dataflow<Readers>,
}

fn is_export(node: &Node) -> bool {
    node.op == amd_isa::op::EXP
}

pub fn are_read_late(program: &Program, target: &Target) -> bool {
    program.has_exports || target.generation() == Generation::Gfx6 || target.has(Feature::WaitXcnt)
}

impl Sources {
    pub fn run(&mut self, program: &mut Program, target: &Target) {
        let replays = target.has(Feature::WaitXcnt);
        let counts_stores = target.generation() == Generation::Gfx6;
        self.dataflow.solve(program, |program, index, entry, readers| {
            readers.reset();
            readers.merge(entry);
            for at in program.blocks[index].nodes.clone() {
                program.nodes[at].prefix.sources =
                    readers.step(program, at, replays, counts_stores);
            }
        });
    }
}

impl Readers {
    /// Passes a node, and gives the count that it must wait for.
    fn step(&mut self, program: &Program, at: usize, replays: bool, counts_stores: bool) -> u8 {
        let node = &program.nodes[at];
        let reader = |entry: &(u32, u8)| &program.nodes[entry.0 as usize];
        if node.prefix.wait != Counts::NO_WAIT {
            self.complete(program, node.prefix.wait, replays);
        }
        if node.is(Kind::MARKER) {
            return Counts::ANY;
        }
        let unit = node.kind & (Kind::SMEM | Kind::VMEM);
        let is_access = !unit.is_empty() && node.op.is(Traits::LOAD | Traits::STORE);
        let is_counted =
            is_export(node) || is_access && (replays || counts_stores && node.is(Kind::STORE));
        if replays && is_access {
            // A change of unit waits by itself.
            self.list.retain(|entry| reader(entry).is(unit));
        }
        let mut wait = Counts::ANY;
        let is_opaque =
            node.is(Kind::OPAQUE) || node.op.is(Traits::CALL) || node.op == op::S_SETPC_B64;
        // What must happen once may not share a replay with an earlier access.
        if self.is_unknown || !self.list.is_empty() && (is_opaque || replays && node.is(Kind::ONCE))
        {
            wait = 0;
        } else if !(replays && node.is(Kind::VMEM)) {
            let clobbered =
                self.list.iter().filter(|entry| clobbers(program, node, reader(entry), replays));
            wait =
                clobbered
                    .map(|entry| {
                        if reader(entry).is(Kind::SMEM) || program.has_exports {
                            0
                        } else {
                            entry.1
                        }
                    })
                    .min()
                    .unwrap_or(wait);
        }
        if is_counted && replays && self.list.iter().any(|entry| entry.1 >= MOST_REPLAYED) {
            wait = wait.min(if node.is(Kind::SMEM) { 0 } else { MOST_REPLAYED / 2 });
        }
        self.list.retain(|entry| entry.1 < wait);
        self.is_unknown = is_opaque;
        if is_counted {
            self.list.iter_mut().for_each(|entry| entry.1 = (entry.1 + 1).min(Counts::ANY - 1));
            self.list.retain(|entry| {
                entry.0 != at as u32 && (replays || program.has_exports || entry.1 < MOST_STORES)
            });
            self.list.push((at as u32, 0));
        }
        wait
    }

    /// An access that is complete has read its sources.
    fn complete(&mut self, program: &Program, wait: Counts, replays: bool) {
        let reader = |entry: &(u32, u8)| &program.nodes[entry.0 as usize];
        let is_plain_load = |node: &Node| !node.is(Kind::STORE) && node.op.class() != Class::Flat;
        let in_order = !replays || self.list.iter().map(reader).all(is_plain_load);
        self.list.retain(|entry| match reader(entry).is(Kind::SMEM) {
            true => wait.get(Counter::Scalar) != 0,
            false => is_export(reader(entry)) || !in_order || entry.1 < wait.get(Counter::Load),
        });
    }
}

fn clobbers(program: &Program, node: &Node, reader: &Node, replays: bool) -> bool {
    let defs = program.spans.defs(node);
    if replays {
        overlap(defs, program.spans.uses(reader))
            || reader.is(Kind::VMEM) && node.is(Kind::WRITES_EXEC)
    } else if is_export(reader) {
        // It reads EXEC late too.
        overlap(defs, program.spans.uses(reader))
    } else {
        overlap(defs, program.inst(reader).src[slot::VDATA].reg().map(Span::of).as_slice())
    }
}
