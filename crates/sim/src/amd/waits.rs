//! Finds uses of a load's destination before the wait that covers the load.
//!
//! A wait for at most `n` operations proves that all but the last `n` of a counter's ordered ones
//! are complete. Unordered ones, such as scalar loads, are complete only after a wait for none.

use super::decode::Budget;
use super::instruction::{Counters, Facts, InstructionId};
use super::wave::RegisterId;
use crate::stop::{Stop, conflict};

/// One operation that was issued.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ticket {
    serial: u64,
    pub instruction: InstructionId,
    counters: Counters,
    ordered: bool,
}

/// No counter counts higher: issue stalls until an older operation completes.
const DEPTH: usize = 64;

#[derive(Clone)]
struct Counter {
    /// The serial numbers of the latest ordered operations.
    recent: [u64; DEPTH],
    issued: usize,
    /// The last unordered and the last ordered operation that are known to be complete.
    complete: [u64; 2],
}

pub struct Waits {
    serial: u64,
    counters: [Counter; Counters::COUNT],
    /// By register: the halves that a load may yet write.
    busy: Vec<u8>,
    loads: Vec<[Ticket; 2]>,
}

impl Waits {
    pub fn new(registers: usize) -> Self {
        let counters =
            std::array::from_fn(|_| Counter { recent: [0; DEPTH], issued: 0, complete: [0; 2] });
        Self {
            serial: 0,
            counters,
            busy: vec![0; registers],
            loads: vec![Default::default(); registers],
        }
    }

    /// The counters in which the operation may still be in flight.
    fn open_counters(&self, ticket: &Ticket) -> Counters {
        let complete =
            |counter: usize| self.counters[counter].complete[usize::from(ticket.ordered)];
        let open = ticket.counters.indices().filter(|&counter| ticket.serial > complete(counter));
        Counters::from_bits_retain(open.map(|counter| 1 << counter).sum())
    }

    pub fn is_complete(&self, ticket: &Ticket) -> bool {
        self.open_counters(ticket).is_empty()
    }

    pub fn wait(&mut self, counts: &[Option<u8>; Counters::COUNT]) {
        for (counter, count) in self.counters.iter_mut().zip(counts) {
            match count.map(usize::from) {
                Some(0) => counter.complete = [self.serial; 2],
                Some(count) if count < counter.issued => {
                    counter.complete[1] = counter.complete[1]
                        .max(counter.recent[(counter.issued - count - 1) % DEPTH]);
                }
                _ => {}
            }
        }
    }

    /// Records an instruction that raises a counter.
    pub fn issue(&mut self, instruction: InstructionId, facts: &Facts) -> Ticket {
        self.serial += 1;
        let ticket = Ticket {
            serial: self.serial,
            instruction,
            counters: facts.counters,
            ordered: facts.ordered,
        };
        for index in facts.counters.indices().filter(|_| facts.ordered) {
            let counter = &mut self.counters[index];
            let oldest =
                std::mem::replace(&mut counter.recent[counter.issued % DEPTH], self.serial);
            counter.complete[1] = counter.complete[1].max(oldest);
            counter.issued += 1;
        }
        for write in &facts.writes {
            for id in write.ids() {
                self.busy[id] |= write.halves;
                for half in (0..2).filter(|half| write.halves >> half & 1 != 0) {
                    self.loads[id][half] = ticket;
                }
            }
        }
        ticket
    }

    /// `loads_keep_order` tells whether vector loads write their registers in the order of issue.
    #[inline]
    pub fn check(
        &mut self,
        facts: &Facts,
        budget: &Budget,
        loads_keep_order: bool,
    ) -> Result<(), Stop> {
        for (uses, writes) in [(&facts.reads[..], false), (&facts.writes[..], true)] {
            for register in uses {
                for id in register.ids() {
                    if self.busy[id] != 0
                        && let Some(load) =
                            self.blocker(id, register.halves, facts, writes, loads_keep_order)
                    {
                        let verb = if writes { "overwritten" } else { "read" };
                        let text = format!(
                            "missing wait: {} is {verb} before its load is complete",
                            budget.name(id)
                        );
                        return Err(conflict(text, load));
                    }
                }
            }
        }
        Ok(())
    }

    fn blocker(
        &mut self,
        id: RegisterId,
        halves: u8,
        facts: &Facts,
        writes: bool,
        loads_keep_order: bool,
    ) -> Option<InstructionId> {
        for half in 0..2 {
            let load = self.loads[id][half];
            if self.is_complete(&load) {
                self.busy[id] &= !(1 << half);
                continue;
            }
            // A 16-bit load rewrites the whole register, so the ALU must keep off both halves.
            let touches = halves >> half & 1 != 0 || facts.unit.is_valu();
            let open = self.open_counters(&load);
            let same_queue = load.ordered && facts.ordered && open == facts.counters;
            let follows = match open {
                Counters::LDS => same_queue,
                Counters::LOAD => same_queue && loads_keep_order,
                _ => false,
            };
            if touches && !(writes && follows) {
                return Some(load.instruction);
            }
        }
        None
    }
}
