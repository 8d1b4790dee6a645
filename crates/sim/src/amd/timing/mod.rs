//! Counts the clocks that a launch takes on one compute unit (on RDNA, one workgroup processor).
//!
//! As many workgroups are resident as the occupancy allows, and the next starts when one ends. Each
//! SIMD issues the oldest wave that is ready and whose port is free. The model pulls each wave's
//! executed instructions from its [`Group`] as it needs them, and so also decides the order in which
//! waves run.

mod figures;
mod scoreboard;

use amd_isa::op;
use figures::{Figures, Port};
use scoreboard::Scoreboard;

use super::control::Control;
use super::group::{Group, Machine, Step};
use super::instruction::{Operation, Unit};
use crate::Error;

/// One resident wave.
struct Runner {
    /// Its workgroup's place among the resident ones, and its own in the workgroup.
    place: usize,
    index: usize,
    simd: usize,
    steps: Vec<Step>,
    next: usize,
    scoreboard: Scoreboard,
    signalled: u64,
    /// It waits at a barrier.
    parked: bool,
    ended: bool,
}

/// What the arbiter knows of a wave.
#[derive(Clone, Copy)]
struct Candidate {
    /// When it can issue its next instruction.
    ready: u64,
    port: Port,
    /// 0 is the most urgent.
    patience: u8,
    runner: usize,
}

/// Later than any run ends.
const NEVER: u64 = 1 << 52;

#[derive(Default)]
struct Simd {
    /// Oldest first.
    candidates: Vec<Candidate>,
    /// When each port is free.
    free: [u64; Port::COUNT],
    /// When the next instruction issues, and of which candidate.
    choice: (u64, usize),
}

impl Simd {
    #[inline]
    fn choose(&mut self) {
        let rank = |(age, candidate): (usize, &Candidate)| {
            let start = candidate.ready.max(self.free[candidate.port as usize]);
            start << 10 | u64::from(candidate.patience) << 8 | age as u64
        };
        let best = self.candidates.iter().enumerate().map(rank).fold(NEVER << 10, u64::min);
        self.choice = (best >> 10, best as usize & 0xff);
    }
}

struct Resident {
    group: Group,
    barriers: u64,
    /// When the last of them opened.
    opened: u64,
    finish: u64,
}

struct Clock<'a, 'b> {
    machine: &'a mut Machine<'b>,
    figures: &'static Figures,
    simds: Vec<Simd>,
    /// When the cache and LDS of each compute unit are free.
    memories: [[u64; 2]; 2],
    /// The waves of each resident workgroup in turn.
    runners: Vec<Runner>,
    residents: Vec<Resident>,
    waiting: Box<dyn Iterator<Item = [u32; 3]>>,
    end: u64,
}

/// Runs every workgroup, and gives the clocks until the last one has ended.
pub fn run(machine: &mut Machine) -> Result<u64, Error> {
    let mut clock = Clock {
        figures: Figures::of(&machine.dispatch.target),
        simds: (0..machine.dispatch.limits.simds).map(|_| Simd::default()).collect(),
        memories: [[0; 2]; 2],
        runners: Vec::new(),
        residents: Vec::new(),
        waiting: Box::new(machine.dispatch.launch.group_ids()),
        end: 0,
        machine,
    };
    for place in 0..clock.machine.dispatch.resident_groups {
        clock.start_group(place, 0)?;
    }
    clock.simds.iter_mut().for_each(Simd::choose);
    loop {
        let first =
            clock.simds.iter().enumerate().map(|(index, simd)| simd.choice.0 << 2 | index as u64);
        match first.min().filter(|first| first >> 2 < NEVER) {
            Some(first) => clock.issue(first as usize & 3)?,
            None => return Ok(clock.end),
        }
    }
}

/// Sets `items[index]`, which is at most one past the end.
fn replace<T>(items: &mut Vec<T>, index: usize, item: T) {
    match items.get_mut(index) {
        Some(old) => *old = item,
        None => items.push(item),
    }
}

impl Clock<'_, '_> {
    fn runners_of(&self, place: usize) -> std::ops::Range<usize> {
        let count = self.machine.dispatch.waves_per_group;
        place * count..(place + 1) * count
    }

    /// Starts the next workgroup, if one is left.
    fn start_group(&mut self, place: usize, now: u64) -> Result<(), Error> {
        let Some(id) = self.waiting.next() else { return Ok(()) };
        let group = Group::new(&self.machine.dispatch, id);
        replace(
            &mut self.residents,
            place,
            Resident { group, barriers: 0, opened: 0, finish: now },
        );
        for (index, slot) in self.runners_of(place).enumerate() {
            let simd = (0..self.simds.len())
                .min_by_key(|&simd| self.simds[simd].candidates.len())
                .unwrap_or(0);
            let (steps, scoreboard) =
                (Vec::new(), Scoreboard::new(self.machine.dispatch.registers));
            let runner = Runner {
                place,
                index,
                simd,
                steps,
                next: 0,
                scoreboard,
                signalled: 0,
                parked: false,
                ended: false,
            };
            replace(&mut self.runners, slot, runner);
            self.simds[simd].candidates.push(Candidate {
                ready: NEVER,
                port: Port::None,
                patience: 3,
                runner: slot,
            });
            self.resume(slot, now)?;
        }
        Ok(())
    }

    /// When a wave that is free from `now` on can issue its next instruction, and to which port.
    #[inline]
    fn advance(&mut self, slot: usize, now: u64) -> Result<(u64, Port), Error> {
        let runner = &mut self.runners[slot];
        loop {
            if runner.next == runner.steps.len() {
                runner.steps.clear();
                runner.next = 0;
                self.residents[runner.place].group.run(
                    self.machine,
                    runner.index,
                    &mut runner.steps,
                )?;
            }
            let instruction =
                &self.machine.program.instructions[runner.steps[runner.next].instruction as usize];
            // A hint takes no clock of its own.
            let Operation::Control(Control::Delay(delay)) = instruction.operation else {
                let ready = runner.scoreboard.ready(instruction, self.figures);
                return Ok((now.max(ready), self.figures.port(instruction.facts.unit)));
            };
            runner.scoreboard.hint(delay);
            runner.next += 1;
        }
    }

    fn resume(&mut self, slot: usize, now: u64) -> Result<(), Error> {
        let next = self.advance(slot, now)?;
        let candidates = &mut self.simds[self.runners[slot].simd].candidates;
        for candidate in candidates.iter_mut().filter(|candidate| candidate.runner == slot) {
            (candidate.ready, candidate.port) = next;
        }
        Ok(())
    }

    /// Issues the instruction that a SIMD has chosen.
    #[inline]
    fn issue(&mut self, index: usize) -> Result<(), Error> {
        let (figures, simd) = (self.figures, &mut self.simds[index]);
        let (offered, chosen) = simd.choice;
        let Candidate { port, runner: slot, .. } = simd.candidates[chosen];
        let runner = &mut self.runners[slot];
        let step = runner.steps[runner.next];
        runner.next += 1;
        let instruction = &self.machine.program.instructions[step.instruction as usize];
        let (facts, work) = (&instruction.facts, u64::from(step.work));

        // An instruction that came too early holds its port until its sources are ready.
        let now = offered.max(runner.scoreboard.sources);
        let mut cost = figures.cost(instruction, work);
        if facts.unit.is_valu() {
            // The other vector ports take their operands through the VALU.
            let valu = &mut simd.free[Port::Valu as usize];
            *valu = now.max(*valu) + cost.wave;
        } else if facts.unit.is_vector_access() {
            let unit = if figures.is_rdna && self.machine.dispatch.limits.simds == 4 {
                index % 2
            } else {
                0
            };
            let free = &mut self.memories[unit][usize::from(facts.unit == Unit::Lds)];
            *free = now.max(*free) + work;
            cost.result += (*free - now).saturating_sub(1);
        }
        if port != Port::None {
            simd.free[port as usize] = now + cost.port;
        }
        runner.scoreboard.record(facts, now + cost.result, now + figures.scalar);

        if let Operation::Control(control) = instruction.operation {
            match control {
                Control::Idle(slots) if facts.opcode == op::S_NOP => cost.wave *= u64::from(slots),
                Control::Idle(clocks) => cost.wave += u64::from(clocks),
                Control::Branch { .. } | Control::Jump { .. } if work != 0 => {
                    cost.wave = figures.jump
                }
                Control::Priority(priority) => simd.candidates[chosen].patience = 3 - priority,
                Control::Barrier { .. } | Control::End => {
                    return self.synchronize(slot, chosen, control, now + cost.wave);
                }
                _ => {}
            }
        }
        let next = self.advance(slot, now + cost.wave)?;
        let simd = &mut self.simds[index];
        (simd.candidates[chosen].ready, simd.candidates[chosen].port) = next;
        simd.choose();
        Ok(())
    }

    /// A wave reaches a barrier or its end, which may let other waves go on or start.
    fn synchronize(
        &mut self,
        slot: usize,
        chosen: usize,
        control: Control,
        now: u64,
    ) -> Result<(), Error> {
        let runner = &mut self.runners[slot];
        let (place, candidates) = (runner.place, &mut self.simds[runner.simd].candidates);
        let resident = &mut self.residents[place];
        if let Control::Barrier { signals, waits, .. } = control {
            runner.signalled += u64::from(signals);
            runner.parked = waits && runner.signalled > resident.barriers;
            candidates[chosen].ready = NEVER;
            if !runner.parked {
                let free = if waits { now.max(resident.opened) } else { now };
                self.resume(slot, free)?;
            }
        } else {
            // A workgroup keeps its place until its stores are done.
            resident.finish = resident.finish.max(now).max(runner.scoreboard.drained());
            runner.ended = true;
            candidates.remove(chosen);
        }

        let slots = self.runners_of(place);
        let (runners, resident) = (&self.runners[slots.clone()], &mut self.residents[place]);
        if runners.iter().all(|runner| runner.ended) {
            let finish = resident.finish;
            self.end = self.end.max(finish);
            self.start_group(place, finish)?;
        } else if runners.iter().all(|runner| runner.ended || runner.signalled > resident.barriers)
        {
            (resident.barriers, resident.opened) = (resident.barriers + 1, now);
            for slot in slots {
                if std::mem::take(&mut self.runners[slot].parked) {
                    self.resume(slot, now)?;
                }
            }
        }
        self.simds.iter_mut().for_each(Simd::choose);
        Ok(())
    }
}
