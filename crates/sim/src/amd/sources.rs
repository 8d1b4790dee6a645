//! Finds writes to a register that an access may still have to read.
//!
//! On GFX6 a store reads its data long after it has issued, and `expcnt` counts those that have
//! yet to. On GFX12.5 an access reads all its sources again after a page fault, and `xcnt` counts
//! those whose address is not yet translated.

use std::collections::VecDeque;

use amd_isa::{Feature, Generation, Target, Waitcnt, op};

use super::instruction::{Facts, Instruction, Marks, Role, Unit};
use super::waits::{Ticket, Waits};
use crate::stop::{Stop, conflict};

pub struct Sources {
    target: Target,
    replays: bool,
    /// The accesses that are counted, oldest first. All are of one unit.
    readers: VecDeque<Ticket>,
}

impl Sources {
    /// `None` where every access reads its registers as it issues.
    pub fn new(target: &Target) -> Option<Self> {
        let replays = target.has(Feature::WaitXcnt);
        (replays || target.generation() == Generation::Gfx6).then(|| Self {
            target: *target,
            replays,
            readers: VecDeque::new(),
        })
    }

    /// Comes before each instruction.
    pub fn check(
        &mut self,
        this: &Instruction,
        all: &[Instruction],
        waits: &Waits,
    ) -> Result<(), Stop> {
        let Some(oldest) = self.readers.front() else { return Ok(()) };
        let (facts, unit) = (&this.facts, all[oldest.instruction].facts.unit);
        let imm = this.decoded.mods.imm;
        match facts.opcode {
            op::S_WAITCNT if !self.replays => {
                self.keep(Waitcnt::unpack(&self.target, imm).exp.into())
            }
            // Scalar loads are translated in any order.
            op::S_WAIT_XCNT if imm == 0 || unit == Unit::VectorMemory => self.keep(imm.into()),
            // LLVM counts on a jump to another function to outlast every translation.
            op::S_SWAPPC_B64 | op::S_SETPC_B64 if self.replays => self.keep(0),
            // A change of unit waits by itself.
            _ if self.replays && is_access(facts) && facts.unit != unit => self.keep(0),

            _ => {}
        }
        for (index, ticket) in self.readers.iter().enumerate().rev() {
            let reader = &all[ticket.instruction].facts;
            let late =
                reader.reads.iter().filter(|read| self.replays || read.role == Role::StoreData);
            let clobbers =
                late.copied().any(|read| facts.writes.iter().any(|write| write.overlaps(read)));
            let masks = self.replays
                && unit == Unit::VectorMemory
                && facts.marks.contains(Marks::WRITES_EXEC);
            if clobbers && self.replays && facts.unit == Unit::VectorMemory {
                // It is translated after that one.
                self.readers.drain(..=index);
                break;
            } else if clobbers || masks {
                let mut covering = self.readers.range(index..);
                if covering.any(|later| waits.is_complete(later)) {
                    break;
                }
                let counter = if self.replays { "xcnt" } else { "expcnt" };
                let text = format!(
                    "missing wait: a register that an access reads is overwritten before {counter} covers it"
                );
                return Err(conflict(text, ticket.instruction));
            }
        }
        Ok(())
    }

    pub fn issue(&mut self, ticket: Ticket, facts: &Facts) {
        let is_store = facts.unit == Unit::VectorMemory && facts.marks.contains(Marks::STORE);
        if is_store || self.replays && is_access(facts) {
            self.readers.push_back(ticket);
            // A full counter stalls the wave.
            self.keep(if self.replays { 63 } else { 7 });
        }
    }

    fn keep(&mut self, count: usize) {
        self.readers.drain(..self.readers.len().saturating_sub(count));
    }
}

fn is_access(facts: &Facts) -> bool {
    facts.unit == Unit::ScalarMemory
        || facts.marks.intersects(Marks::LOAD | Marks::STORE) && facts.unit == Unit::VectorMemory
}
