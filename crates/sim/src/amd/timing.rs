//! Counts the clocks that a launch takes on one compute unit (on RDNA, one workgroup processor).
//!
//! As many workgroups are resident as the occupancy allows, and the next starts when one ends. Each
//! SIMD issues the oldest wave that is ready and whose unit is free. The model pulls each wave's
//! executed instructions from its [`Group`] as it needs them, and so also decides the order in which
//! waves run. docs/simulator.md lists its figures and their sources.

use amd_isa::{Delay, Feature, Generation, Target, op};

use super::alu::Rate;
use super::control::Control;
use super::group::{Group, Machine, Step};
use super::instruction::{Counters, Instruction, Operation, Unit};
use super::wave::EXEC;
use crate::Error;

/// What an instruction occupies. The last two are shared by the SIMDs of a compute unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Port {
    None,
    Salu,
    Valu,
    Transcendental,
    Matrix,
    Lds,
    Cache,
}

/// A generation's figures, in clocks.
struct Figures {
    /// GCN visits each SIMD every fourth clock, and has no hints for dependent instructions.
    cadence: u64,
    scalar: u64,
    scalar_float: u64,
    /// By [`Rate`]: for how long an instruction holds its unit, and when its result is ready.
    vector: [(u64, u64); 6],
    /// Whether transcendentals run beside the other vector instructions.
    transcendental_unit: bool,
    jump: u64,
}

const SCALAR_MEMORY_LATENCY: u64 = 20;
const LDS_LATENCY: u64 = 20;
const VECTOR_MEMORY_LATENCY: u64 = 320;

const RDNA: Figures = Figures {
    cadence: 1,
    scalar: 2,
    scalar_float: 4,
    vector: [(1, 5), (2, 6), (4, 8), (32, 38), (4, 10), (32, 40)],
    transcendental_unit: true,
    jump: 10,
};

const CDNA: Figures = Figures {
    cadence: 4,
    scalar: 4,
    scalar_float: 4,
    vector: [(4, 4), (4, 4), (4, 4), (4, 4), (16, 16), (16, 16)],
    transcendental_unit: false,
    jump: 16,
};

/// The clocks at which a counter's latest operations complete.
#[derive(Clone)]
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

/// One resident wave.
struct Runner {
    /// Its workgroup's place among the resident ones, and its own in the workgroup.
    group: usize,
    index: usize,
    steps: Vec<Step>,
    next: usize,
    /// When each register's latest ALU result is ready.
    results: Vec<u64>,
    queues: [Queue; Counters::COUNT],
    /// When the latest VALU and transcendental results are ready, newest first, and the latest scalar one.
    recent: [[u64; 4]; 2],
    last_scalar: u64,
    /// What `s_delay_alu` has the next instruction wait for, and one after so many more.
    delays: [(u8, Delay); 2],
    signalled: u64,
    ended: bool,
}

/// What the arbiter knows of a wave.
#[derive(Clone, Copy)]
struct Candidate {
    /// When it can issue its next instruction, or `PARKED`.
    ready: u64,
    port: Port,
    priority: u8,
    runner: usize,
}

const PARKED: u64 = u64::MAX;

#[derive(Default)]
struct Simd {
    /// Oldest first.
    candidates: Vec<Candidate>,
    /// When each [`Port`] is free.
    free: [u64; 7],
    /// When the next instruction issues, and of which candidate.
    choice: (u64, usize),
}

impl Simd {
    fn choose(&mut self) {
        let mut best = (u64::MAX, 0);
        for (index, candidate) in self.candidates.iter().enumerate() {
            let start = candidate.ready.max(self.free[candidate.port as usize]);
            let rank = start.saturating_mul(4).saturating_add(u64::from(3 - candidate.priority));
            best = if rank < best.0 { (rank, index) } else { best };
        }
        self.choice = (if best.0 == u64::MAX { PARKED } else { best.0 / 4 }, best.1);
    }
}

struct Resident {
    group: Group,
    /// Each wave's runner and SIMD.
    waves: Vec<(usize, usize)>,
    barriers: u64,
    /// When the last of them opened.
    opened: u64,
    /// The waves that wait at the next.
    parked: Vec<usize>,
    finish: u64,
}

struct Clock<'a, 'b> {
    machine: &'a mut Machine<'b>,
    figures: &'static Figures,
    /// Whether a matrix instruction leaves the VALU free.
    matrix_unit: bool,
    simds: Vec<Simd>,
    /// When LDS and the cache of each compute unit are free.
    memories: [[u64; 2]; 2],
    runners: Vec<Runner>,
    residents: Vec<Resident>,
}

/// Runs every workgroup, and gives the clocks until the last one has ended.
pub fn run(machine: &mut Machine) -> Result<u64, Error> {
    let (target, launch): (Target, _) = (machine.dispatch.target, machine.dispatch.launch);
    let mut clock = Clock {
        figures: if target.generation() >= Generation::Gfx10 { &RDNA } else { &CDNA },
        matrix_unit: target.has(Feature::MAIInsts),
        simds: (0..machine.dispatch.limits.simds).map(|_| Simd::default()).collect(),
        memories: [[0; 2]; 2],
        runners: Vec::new(),
        residents: Vec::new(),
        machine,
    };
    let mut ids = launch.group_ids();
    for (place, id) in ids.by_ref().take(clock.machine.dispatch.resident_groups).enumerate() {
        clock.start(place, id, 0)?;
    }
    clock.simds.iter_mut().for_each(Simd::choose);
    let mut end = 0;
    loop {
        let simd =
            (0..clock.simds.len()).min_by_key(|&simd| clock.simds[simd].choice.0).unwrap_or(0);
        if clock.simds[simd].choice.0 == PARKED {
            return Ok(end);
        }
        if let Some(place) = clock.issue(simd)? {
            let finish = clock.residents[place].finish;
            end = end.max(finish);
            if let Some(id) = ids.next() {
                clock.start(place, id, finish)?;
            }
            clock.simds.iter_mut().for_each(Simd::choose);
        }
    }
}

impl Clock<'_, '_> {
    fn start(&mut self, place: usize, id: [u32; 3], now: u64) -> Result<(), Error> {
        let dispatch = &self.machine.dispatch;
        let (count, registers) = (dispatch.waves_per_group, dispatch.registers);
        let group = Group::new(dispatch, id);
        let resident = Resident {
            group,
            waves: Vec::new(),
            barriers: 0,
            opened: 0,
            parked: Vec::new(),
            finish: now,
        };
        replace(&mut self.residents, place, resident);
        for index in 0..count {
            let runner = Runner {
                group: place,
                index,
                steps: Vec::new(),
                next: 0,
                results: vec![0; registers],
                queues: std::array::from_fn(|_| Queue { completions: [0; 64], issued: 0 }),
                recent: [[0; 4]; 2],
                last_scalar: 0,
                delays: [(0, Delay::None); 2],
                signalled: 0,
                ended: false,
            };
            let slot = place * count + index;
            replace(&mut self.runners, slot, runner);
            // Neighbouring waves go to different compute units.
            let emptiest = (0..self.simds.len())
                .min_by_key(|&simd| self.simds[simd].candidates.len())
                .unwrap_or(0);
            let (ready, port) = self.prepare(slot, now)?;
            self.simds[emptiest].candidates.push(Candidate {
                ready,
                port,
                priority: 0,
                runner: slot,
            });
            self.residents[place].waves.push((slot, emptiest));
        }
        Ok(())
    }

    /// When a wave that is free from `now` on can issue its next instruction, and to which port.
    #[inline]
    fn prepare(&mut self, slot: usize, mut now: u64) -> Result<(u64, Port), Error> {
        let (runner, figures) = (&mut self.runners[slot], self.figures);
        let instruction = loop {
            if runner.next == runner.steps.len() {
                runner.steps.clear();
                runner.next = 0;
                self.residents[runner.group].group.run(
                    self.machine,
                    runner.index,
                    &mut runner.steps,
                )?;
            }
            let instruction =
                &self.machine.program.instructions[runner.steps[runner.next].instruction as usize];
            // A hint takes no clock of its own.
            let Operation::Control(Control::Delay(delay)) = instruction.operation else {
                break instruction;
            };
            runner.delays = [(0, delay.first), (delay.skip, delay.second)];
            runner.next += 1;
        };
        for (skip, delay) in &mut runner.delays {
            if *skip > 0 {
                *skip -= 1;
                continue;
            }
            now = now.max(match std::mem::take(delay) {
                Delay::Valu(back) => runner.recent[0][usize::from(back - 1)],
                Delay::Trans(back) => runner.recent[1][usize::from(back - 1)],
                Delay::Salu(_) => runner.last_scalar,
                Delay::None | Delay::FmaAccumulator => 0,
            });
        }
        let facts = &instruction.facts;
        let port = match facts.unit {
            Unit::Control => Port::None,
            Unit::Salu | Unit::ScalarFloat | Unit::ScalarMemory => Port::Salu,
            Unit::Valu(Rate::Transcendental) if figures.transcendental_unit => Port::Transcendental,
            Unit::Matrix if self.matrix_unit => Port::Matrix,
            Unit::Valu(_) | Unit::Matrix => Port::Valu,
            Unit::Lds => Port::Lds,
            Unit::VectorMemory => Port::Cache,
        };
        // RDNA's VALU takes an instruction whose sources are not ready, and then stalls.
        if !facts.unit.is_valu() || figures.cadence > 1 {
            now = now.max(runner.sources_ready(instruction));
        }
        match instruction.operation {
            Operation::Control(Control::Wait(counts)) => {
                let waits = runner.queues.iter().zip(counts);
                now = waits
                    .filter_map(|(queue, count)| Some(queue.down_to(count?.into())))
                    .fold(now, u64::max);
            }
            Operation::Control(Control::WaitForAlu(counts)) => {
                let vector = [counts.va_vdst, counts.va_sdst, counts.va_vcc].contains(&0);
                now =
                    now.max(if vector { runner.recent[0][0].max(runner.recent[1][0]) } else { 0 });
                now = now.max(if counts.sa_sdst == 0 { runner.last_scalar } else { 0 });
            }
            _ => {
                now = facts
                    .counters
                    .indices()
                    .map(|counter| runner.queues[counter].down_to(62))
                    .fold(now, u64::max)
            }
        }
        Ok((now, port))
    }

    /// Issues the SIMD's chosen instruction, and tells which resident workgroup ends with it.
    #[inline]
    fn issue(&mut self, simd_index: usize) -> Result<Option<usize>, Error> {
        let (figures, simd) = (self.figures, &mut self.simds[simd_index]);
        let (mut now, chosen) = simd.choice;
        let Candidate { port, runner: slot, .. } = simd.candidates[chosen];
        let runner = &mut self.runners[slot];
        let step = runner.steps[runner.next];
        runner.next += 1;
        let instruction = &self.machine.program.instructions[step.instruction as usize];
        let (facts, work) = (&instruction.facts, u64::from(step.work));

        // The clocks for which it holds its port and its wave, and until its result is ready.
        let beat = figures.cadence;
        let (mut held, mut paused) = (beat, beat);
        let latency = match facts.unit {
            Unit::Control => 0,
            Unit::Salu => figures.scalar,
            Unit::ScalarFloat => figures.scalar_float,
            Unit::ScalarMemory => SCALAR_MEMORY_LATENCY,
            Unit::Valu(_) | Unit::Matrix => {
                now = now.max(runner.sources_ready(instruction));
                let halves = if beat == 1 { work.max(1) } else { 1 };
                let (issue, latency) = match (facts.unit, &instruction.operation) {
                    (_, Operation::Matrix(matrix)) => {
                        let clocks = 4 * u64::from(matrix.passes);
                        (clocks, clocks + if self.matrix_unit { 0 } else { 4 })
                    }
                    (Unit::Valu(rate), _) => {
                        let (issue, latency) = figures.vector[rate as usize];
                        (issue * halves, latency + issue * (halves - 1))
                    }
                    _ => (beat, beat),
                };
                held = issue;
                paused = if port == Port::Valu { issue } else { beat * halves };
                // The other vector units take their operands through the VALU.
                let valu = &mut simd.free[Port::Valu as usize];
                *valu = now.max(*valu) + paused;
                latency
            }
            Unit::Lds | Unit::VectorMemory => {
                let is_lds = facts.unit == Unit::Lds;
                let unit = if beat == 1 { simd_index % 2 } else { 0 };
                let free = &mut self.memories[unit][usize::from(is_lds)];
                *free = now.max(*free) + work;
                *free - now + if is_lds { LDS_LATENCY } else { VECTOR_MEMORY_LATENCY } - 1
            }
        };
        if port != Port::None {
            simd.free[port as usize] = now + held;
        }
        runner.record(instruction, now + latency);

        let (place, resident) = (runner.group, &mut self.residents[runner.group]);
        match instruction.operation {
            Operation::Control(Control::Idle(slots)) => {
                paused = u64::from(slots) * if facts.opcode == op::S_NOP { beat } else { 1 };
            }
            Operation::Control(Control::Branch { .. } | Control::Jump { .. }) if work != 0 => {
                paused = figures.jump
            }
            Operation::Control(Control::Priority(priority)) => {
                simd.candidates[chosen].priority = priority
            }
            Operation::Control(Control::Barrier { signals, waits, .. }) => {
                runner.signalled += u64::from(signals);
                if waits && runner.signalled > resident.barriers {
                    resident.parked.push(runner.index);
                    simd.candidates[chosen].ready = PARKED;
                } else {
                    let free = if waits { resident.opened.max(now + paused) } else { now + paused };
                    let candidate = self.prepare(slot, free)?;
                    self.set_candidate(simd_index, slot, candidate);
                }
                self.open_barrier(place, now + beat)?;
                self.simds.iter_mut().for_each(Simd::choose);
                return Ok(None);
            }
            Operation::Control(Control::End) => {
                // A workgroup keeps its place until its stores are done.
                runner.ended = true;
                resident.finish = resident
                    .finish
                    .max(now + beat)
                    .max(runner.queues.iter().map(|q| q.down_to(0)).fold(0, u64::max));
                simd.candidates.remove(chosen);
                self.open_barrier(place, now + beat)?;
                self.simds.iter_mut().for_each(Simd::choose);
                return Ok(self.residents[place]
                    .waves
                    .iter()
                    .all(|&(slot, _)| self.runners[slot].ended)
                    .then_some(place));
            }
            _ => {}
        }

        let (ready, port) = self.prepare(slot, now + paused)?;
        let simd = &mut self.simds[simd_index];
        (simd.candidates[chosen].ready, simd.candidates[chosen].port) = (ready, port);
        simd.choose();
        Ok(None)
    }

    fn set_candidate(&mut self, simd: usize, slot: usize, (ready, port): (u64, Port)) {
        for candidate in
            self.simds[simd].candidates.iter_mut().filter(|candidate| candidate.runner == slot)
        {
            (candidate.ready, candidate.port) = (ready, port);
        }
    }

    /// Lets the waves at a workgroup's barrier go on, if all have signalled it.
    fn open_barrier(&mut self, place: usize, now: u64) -> Result<(), Error> {
        let resident = &mut self.residents[place];
        let mut runners = resident.waves.iter().map(|&(slot, _)| &self.runners[slot]);
        if runners.all(|runner| runner.ended || runner.signalled > resident.barriers) {
            (resident.barriers, resident.opened) = (resident.barriers + 1, now);
            for index in std::mem::take(&mut resident.parked) {
                let (slot, simd) = self.residents[place].waves[index];
                let candidate = self.prepare(slot, now)?;
                self.set_candidate(simd, slot, candidate);
            }
        }
        Ok(())
    }
}

/// Sets `items[index]`, which is at most one past the end.
fn replace<T>(items: &mut Vec<T>, index: usize, item: T) {
    match items.get_mut(index) {
        Some(old) => *old = item,
        None => items.push(item),
    }
}

impl Runner {
    #[inline]
    fn sources_ready(&self, instruction: &Instruction) -> u64 {
        let facts = &instruction.facts;
        let mut ready = if facts.unit.is_valu() || facts.unit.is_vector_access() {
            self.results[EXEC]
        } else {
            0
        };
        for read in &facts.reads {
            ready = self.results[read.ids()].iter().copied().fold(ready, u64::max);
        }
        ready
    }

    #[inline]
    fn record(&mut self, instruction: &Instruction, done: u64) {
        let facts = &instruction.facts;
        for counter in facts.counters.indices() {
            self.queues[counter].push(done);
        }
        if !facts.counters.is_empty() {
            return;
        }
        for write in &facts.writes {
            self.results[write.ids()].fill(done);
        }
        if facts.unit.is_valu() {
            let recent = &mut self.recent[usize::from(facts.unit.is_transcendental())];
            *recent = [done, recent[0], recent[1], recent[2]];
        } else if facts.unit.is_salu() {
            self.last_scalar = done;
        }
    }
}
