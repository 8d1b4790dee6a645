//! Runs the waves of one workgroup, instruction by instruction, under every check.

use std::fmt::Write;

use amd_isa::Generation;

use super::control::Control;
use super::dispatch::Dispatch;
use super::graphics::Late;
use super::hazards::Hazards;
use super::instruction::{Counters, Facts, Instruction, InstructionId, Marks, Operation};
use super::memory::{Staging, Storage};
use super::program::Program;
use super::sources::Sources;
use super::swaps::{Swaps, restore};
use super::vector::Workspace;
use super::visibility::Visibility;
use super::waits::{Ticket, Waits};
use super::wave::{EXEC, Scalar, Wave};
use crate::debugger::{Callers, Debugger};
use crate::memory::{Bytes, Memory};
use crate::stop::{Cause, Stop, conflict, fault};
use crate::value::Value;
use crate::{Error, Trace};

/// An executed instruction, as the timing model needs it.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub instruction: u32,
    /// For a memory access, the clocks for which it keeps its memory busy; for a vector
    /// instruction, the halves of the wave that have active lanes; for a branch, whether it jumped.
    pub work: u32,
}

/// What all workgroups share.
pub struct Machine<'a> {
    pub dispatch: Dispatch<'a>,
    pub program: Program<'a>,
    pub memory: Memory,
    pub workspace: Workspace,
    pub staging: Staging,
    pub executed: u64,
    pub trace: Option<Trace<'a>>,
    pub debugger: Option<Debugger>,
}

struct Member {
    wave: Wave,
    waits: Waits,
    sources: Option<Sources>,
    swaps: Option<Swaps>,
    late: Late,
    hazards: Hazards,
    /// The barriers that it has signalled and waited at.
    signalled: u64,
    waited: u64,
    last_scratch_store: Option<Ticket>,
    released_vgprs: Option<InstructionId>,
    ended: bool,
}

pub struct Group {
    id: [u32; 3],
    members: Vec<Member>,
    shared: Bytes,
    visibility: Visibility,
    /// The barriers that every wave has reached.
    barriers: u64,
}

/// How many instructions a wave runs in a row, at most.
const BURST: usize = 256;

impl Group {
    pub fn new(dispatch: &Dispatch, id: [u32; 3]) -> Self {
        let member = |index| Member {
            wave: dispatch.wave(id, index),
            waits: Waits::new(dispatch.registers),
            sources: Sources::new(&dispatch.target),
            swaps: (!dispatch.target.since(Generation::Gfx9)).then(Swaps::default),
            late: Late::default(),
            hazards: Hazards::new(&dispatch.target, dispatch.registers),
            signalled: 0,
            waited: 0,
            last_scratch_store: None,
            released_vgprs: None,
            ended: false,
        };
        let (waves, limits) = (dispatch.waves_per_group, &dispatch.limits);
        Self {
            id,
            members: (0..waves).map(member).collect(),
            shared: Bytes::undefined(dispatch.shared_bytes as usize),
            visibility: Visibility::new(waves, !limits.cu_mode || limits.split_workgroups),
            barriers: 0,
        }
    }

    /// Runs wave `index` for a while, up to and including its next barrier instruction or its end.
    /// The caller resumes a wave that waits at a barrier only when all have reached it.
    pub fn run(
        &mut self,
        machine: &mut Machine,
        index: usize,
        steps: &mut Vec<Step>,
    ) -> Result<(), Error> {
        for _ in 0..BURST {
            let pc = self.members[index].wave.pc;
            if machine.executed == machine.dispatch.launch.step_limit {
                return Err(Error::StepLimit {
                    place: self.place(machine, index, pc),
                    limit: machine.executed,
                });
            }
            machine.executed += 1;
            if machine.debugger.is_some() {
                self.look(machine, index);
            }
            let step =
                self.step(machine, index).map_err(|stop| self.error(machine, index, pc, *stop))?;
            steps.push(step);
            let instruction = &machine.program.instructions[step.instruction as usize];
            if let Some(trace) =
                machine.trace.as_mut().filter(|trace| (trace.group, trace.wave) == (self.id, index))
            {
                (trace.line)(&trace_line(&machine.program, instruction, &self.members[index].wave));
            }
            if let Operation::Control(Control::Barrier { .. } | Control::End) =
                instruction.operation
            {
                break;
            }
        }
        Ok(())
    }

    /// Shows the debugger a wave that is about to run an instruction.
    #[cold]
    fn look(&self, machine: &mut Machine, index: usize) {
        let (Machine { debugger: Some(debugger), program, memory: global, .. }, wave) =
            (machine, &self.members[index].wave)
        else {
            return;
        };
        let (budget, base) = (&program.budget, program.base);
        debugger.step(
            wave.pc.wrapping_sub(base),
            (self.id, (index * wave.lanes) as u32, wave.exec()),
            |lane, see| {
                let image = (base, program.object.image_bytes());
                see(
                    &super::debug::Stopped {
                        wave,
                        lane,
                        budget,
                        global,
                        shared: &self.shared,
                        image,
                    },
                    Callers::Unwound { base },
                );
            },
        );
    }

    #[inline]
    fn step(&mut self, machine: &mut Machine, index: usize) -> Result<Step, Stop> {
        let Machine { dispatch, program, memory, workspace, staging, .. } = machine;
        let Member {
            wave,
            waits,
            sources,
            swaps,
            late,
            hazards,
            last_scratch_store,
            released_vgprs,
            ..
        } = &mut self.members[index];
        let mut id = match wave.high_vgpr_bits {
            0 => program.fetch(wave.pc)?,
            bits => program.fetch_widened(wave.pc, bits)?,
        };
        let facts = &program.instructions[id].facts;
        let loads_keep_order = dispatch.target.generation() < Generation::Gfx12;
        if facts.marks.contains(Marks::INDEXED) || wave.index_mode != 0 && facts.unit.is_valu() {
            id = program.displace(id, wave)?;
        }
        let Instruction { operation, facts, size, .. } = &program.instructions[id];
        if let Some(release) =
            released_vgprs.filter(|_| facts.unit.is_valu() || facts.unit.is_vector_access())
        {
            return Err(conflict("the wave has released its VGPRs", release));
        }
        waits.check(facts, &program.budget, loads_keep_order)?;
        if dispatch.shader.is_some() {
            late.step(id, &program.instructions, &dispatch.target)?;
        }
        hazards.step(id, &program.instructions)?;
        if let Some(sources) = sources {
            sources.check(&program.instructions[id], &program.instructions, waits)?;
        }

        let swapped = swaps.as_mut().and_then(|swaps| swaps.step(&program.instructions[id], wave));
        wave.pc += size;
        let exec = wave.exec();
        let mut work = u32::from(exec as u32 != 0) + u32::from(exec >> 32 != 0);
        let (shared, visibility, private_bytes) =
            (&mut self.shared, &mut self.visibility, dispatch.private_bytes);
        let storage =
            &mut Storage { global: memory, shared, private_bytes, visibility, wave: index };
        match operation {
            Operation::Control(control) => work = control.execute(wave)?.into(),
            Operation::Scalar(scalar) => scalar.execute(wave),
            Operation::Vector(vector) => vector.execute(wave, workspace),
            Operation::Lanes(lanes) => lanes.execute(wave),
            Operation::Matrix(matrix) => matrix.execute(wave),
            Operation::Memory(access) => work = access.execute(wave, storage, staging)?,
            Operation::ScalarLoad(load) => load.execute(wave, storage)?,
            Operation::Graphics(graphics) => graphics.execute(
                wave,
                dispatch.shader.as_ref(),
                storage.global,
                (self.id, index),
            )?,
        }
        if let Some(swapped) = swapped {
            restore(wave, swapped);
        }
        if facts.marks.contains(Marks::WRITES_EXEC) {
            wave.decisive(wave.mask(EXEC), "the mask of active lanes")?;
        }
        if !facts.counters.is_empty() {
            let ticket = match operation {
                Operation::Memory(access) if access.counted_as_global(staging, exec) => waits
                    .issue(id, &Facts { counters: Counters::LOAD, ordered: true, ..facts.clone() }),
                _ => waits.issue(id, facts),
            };
            if let Some(sources) = sources {
                sources.issue(ticket, facts);
            }
            if let Operation::Memory(access) = operation {
                visibility.issue(index, ticket, access.loads_to_lds(), waits);
                *last_scratch_store =
                    access.stores_to_scratch().then_some(ticket).or(*last_scratch_store);
            }
        }
        if let Operation::Control(control) = operation {
            self.synchronize(index, id, control)?;
        }
        Ok(Step { instruction: id as u32, work })
    }

    /// What a control instruction does to the counters and to the other waves.
    #[inline]
    fn synchronize(
        &mut self,
        index: usize,
        id: InstructionId,
        control: &Control,
    ) -> Result<(), Stop> {
        let member = &mut self.members[index];
        match *control {
            Control::Wait(ref counts) => {
                member.waits.wait(counts);
                self.visibility.retire(index, &member.waits);
            }
            Control::Barrier { signals, waits, tells_first } => {
                if signals && member.signalled > self.barriers.min(member.waited) {
                    return Err(fault(
                        "the wave signals the barrier again before it has waited for it",
                    ));
                }
                member.signalled += u64::from(signals);
                member.waited += u64::from(waits);
                if member.waited > member.signalled {
                    return Err(fault(
                        "deadlock: the wave waits for a barrier that it has not signalled",
                    ));
                }
                if tells_first {
                    let first = self
                        .members
                        .iter()
                        .filter(|member| member.signalled > self.barriers)
                        .count()
                        == 1;
                    Control::tell_first(&mut self.members[index].wave, first);
                }
                if signals {
                    self.visibility.signal(index);
                    self.release_barrier();
                }
            }
            Control::ReleaseVgprs => {
                if let Some(store) =
                    member.last_scratch_store.filter(|store| !member.waits.is_complete(store))
                {
                    return Err(conflict(
                        "missing wait: VGPRs are released during a store to scratch",
                        store.instruction,
                    ));
                }
                member.released_vgprs = Some(id);
            }
            Control::End => {
                member.ended = true;
                member.waits.wait(&[Some(0); 4]);
                self.visibility.retire(index, &member.waits);
                self.release_barrier();
            }
            _ => {}
        }
        Ok(())
    }

    fn release_barrier(&mut self) {
        if self.members.iter().all(|member| member.ended || member.signalled > self.barriers) {
            self.barriers += 1;
            self.visibility.release();
        }
    }

    fn place(&self, machine: &Machine, index: usize, pc: u64) -> String {
        let (program, id) = (&machine.program, self.id);
        let lines = program.object.line_table().unwrap_or_default();
        let source = crate::debugger::source_at(&lines, pc.wrapping_sub(program.base));
        format!("{}{source}\n  in wave {index} of workgroup {id:?}", program.describe(pc))
    }

    #[cold]
    fn error(&self, machine: &Machine, index: usize, pc: u64, stop: Cause) -> Error {
        let (program, mut place) = (&machine.program, self.place(machine, index, pc));
        if let Some(earlier) = stop.earlier {
            place +=
                &format!("\n  after {}", program.describe(program.instructions[earlier].address));
        }
        stop.at(place)
    }
}

/// An instruction and what it wrote, in hexadecimal. `?` marks a value with undefined bits, and `-`
/// an inactive lane.
fn trace_line(program: &Program, instruction: &Instruction, wave: &Wave) -> String {
    let mut line = program.describe(instruction.address);
    let show =
        |value: Value| format!(" {:x}{}", value.bits, if value.undefined == 0 { "" } else { "?" });
    for write in &instruction.facts.writes {
        for id in write.ids() {
            let lane = |lane: usize| {
                if wave.exec() >> lane & 1 != 0 { show(wave.lane(id, lane)) } else { " -".into() }
            };
            let values = match write.is_vector() {
                true => (0..wave.lanes).map(lane).collect(),
                false => show(wave.scalar(Scalar::Register(id))),
            };
            let _ = write!(line, "\n    {} ={values}", program.budget.name(id));
        }
    }
    line
}
