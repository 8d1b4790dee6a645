//! When one wave's results are ready, and so when its next instruction can issue.

use amd_isa::{Delay, DelayAlu};

use super::figures::Figures;
use crate::amd::control::Control;
use crate::amd::instruction::{Counters, Facts, Instruction, Operation};
use crate::amd::wave::EXEC;

/// The clocks at which a counter's latest operations complete.
struct Queue {
    completions: [u64; 64],
    issued: usize,
}

impl Queue {
    /// When at most `count` operations are left.
    fn down_to(&self, count: usize) -> u64 {
        self.issued.checked_sub(count + 1).map_or(0, |index| self.completions[index % 64])
    }

    fn push(&mut self, completion: u64) {
        self.completions[self.issued % 64] = completion.max(self.down_to(0));
        self.issued += 1;
    }
}

pub struct Scoreboard {
    /// When each register's latest ALU result is ready.
    results: Vec<u64>,
    queues: [Queue; Counters::COUNT],
    /// When the latest VALU and transcendental results are ready, newest first.
    recent: [[u64; 4]; 2],
    last_scalar: u64,
    /// What `s_delay_alu` makes an instruction wait for, and how many come before it.
    delays: [(u8, Delay); 2],
    /// When the sources of the next instruction are ready.
    pub sources: u64,
}

impl Scoreboard {
    pub fn new(registers: usize) -> Self {
        Self {
            results: vec![0; registers],
            queues: std::array::from_fn(|_| Queue { completions: [0; 64], issued: 0 }),
            recent: [[0; 4]; 2],
            last_scalar: 0,
            delays: [(0, Delay::None); 2],
            sources: 0,
        }
    }

    pub fn hint(&mut self, delay: DelayAlu) {
        self.delays = [(0, delay.first), (delay.skip, delay.second)];
    }

    /// When all of the wave's memory operations are complete.
    pub fn drained(&self) -> u64 {
        self.queues.iter().map(|queue| queue.down_to(0)).fold(0, u64::max)
    }

    /// When the wave offers `instruction` to the arbiter. Call it once for each.
    #[inline]
    pub fn ready(&mut self, instruction: &Instruction, figures: &Figures) -> u64 {
        let facts = &instruction.facts;
        self.sources = if facts.unit.is_valu() || facts.unit.is_vector_access() {
            self.results[EXEC]
        } else {
            0
        };
        for id in facts.reads.iter().flat_map(|read| read.ids()) {
            self.sources = self.sources.max(self.results[id]);
        }
        let sources = if facts.unit.is_valu() && figures.is_rdna { 0 } else { self.sources };
        let waited = match instruction.operation {
            Operation::Control(Control::Wait(counts)) => {
                let waits = self.queues.iter().zip(counts);
                waits
                    .filter_map(|(queue, count)| Some(queue.down_to(count?.into())))
                    .fold(0, u64::max)
            }
            Operation::Control(Control::WaitForAlu(counts)) => {
                let vector = [counts.va_vdst, counts.va_sdst, counts.va_vcc].contains(&0);
                let vector = if vector { self.recent[0][0].max(self.recent[1][0]) } else { 0 };
                vector.max(if counts.sa_sdst == 0 { self.last_scalar } else { 0 })
            }
            // A full counter stalls the wave.
            _ => facts
                .counters
                .indices()
                .map(|counter| self.queues[counter].down_to(62))
                .fold(0, u64::max),
        };
        sources.max(waited).max(self.hinted())
    }

    #[inline]
    fn hinted(&mut self) -> u64 {
        let mut ready = 0;
        for (skip, delay) in &mut self.delays {
            if *skip > 0 {
                *skip -= 1;
                continue;
            }
            ready = ready.max(match std::mem::take(delay) {
                Delay::Valu(back) => self.recent[0][usize::from(back - 1)],
                Delay::Trans(back) => self.recent[1][usize::from(back - 1)],
                Delay::Salu(_) => self.last_scalar,
                Delay::None | Delay::FmaAccumulator => 0,
            });
        }
        ready
    }

    /// A carry is ready at `carry`, before the sum that it belongs to.
    #[inline]
    pub fn record(&mut self, facts: &Facts, done: u64, carry: u64) {
        if !facts.counters.is_empty() {
            return facts.counters.indices().for_each(|counter| self.queues[counter].push(done));
        }
        let has_sum = facts.writes.first().is_some_and(|write| write.is_vector());
        for write in &facts.writes {
            for id in write.ids() {
                self.results[id] = if has_sum && !write.is_vector() { carry } else { done };
            }
        }
        if facts.unit.is_valu() {
            let recent = &mut self.recent[usize::from(facts.unit.is_transcendental())];
            *recent = [done, recent[0], recent[1], recent[2]];
        } else if facts.unit.is_salu() {
            self.last_scalar = done;
        }
    }
}
