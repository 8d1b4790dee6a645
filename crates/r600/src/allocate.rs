//! Gives each variable a register. Its channel is the scheduler's choice.
//!
//! A variable lives from its first write to its last read in the order of the program, and on to
//! the end of any loop that it enters from outside. A write changes only the active lanes, so that
//! covers every path that a lane can take. Each variable, or group of them, gets the first register
//! that is free as it starts. Nothing is spilled: llc's conventions provide no scratch memory.
//!
//! Cost: two walks, with a scan of the registers for each variable.

use cranelift_entity::EntityRef;
use r600_isa::MAX_REGISTERS;
use r600_isa::config::Stage;
use smallvec::SmallVec;

use crate::frame::{COLUMN_CHANNEL, Frame};
use crate::mir::{Control, Engine, Function, Var};
use crate::schedule::{Destination, Opcode, Schedule, Step};

const NONE: u8 = u8::MAX;

pub struct Registers {
    by_var: Vec<u8>,
    /// How many the program needs.
    pub count: u8,
}

impl Registers {
    /// `None` for a result that only the next bundle reads, and that need not be written.
    pub fn of(&self, var: Var) -> Option<u8> {
        Some(self.by_var[var.index()]).filter(|&register| register != NONE)
    }
}

/// Step `n` reads at time `2n + 2` and writes just after.
fn read_time(step: usize) -> u32 {
    2 * step as u32 + 2
}

#[derive(Clone, Copy, Default)]
struct Life {
    /// Both are 0 if it needs no register. An input starts at 0.
    start: u32,
    end: u32,
}

fn lives(func: &Function, schedule: &Schedule) -> Vec<Life> {
    let (mut loop_ends, mut open) = (vec![0; schedule.steps.len()], Vec::new());
    for (index, step) in schedule.steps.iter().enumerate() {
        match step {
            Step::Control(Control::Loop) => open.push(index),
            Step::Control(Control::EndLoop) => {
                loop_ends[open.pop().expect("loops nest")] = read_time(index)
            }
            _ => {}
        }
    }
    let mut lives = vec![Life::default(); func.vars.len()];
    for (index, step) in schedule.steps.iter().enumerate() {
        let now = read_time(index);
        let read = |life: &mut Life| {
            let entered = open.get(open.partition_point(|&start| read_time(start) < life.start));
            life.end = life.end.max(entered.map_or(now, |&start| loop_ends[start]));
        };
        let write = |life: &mut Life, needs_register: bool| {
            life.start = if life.start == 0 { now + 1 } else { life.start };
            life.end = life.end.max(if needs_register || life.end != 0 { now + 1 } else { 0 });
        };
        match step {
            Step::Bundle(parts, _) => {
                let parts = schedule.parts(parts);
                parts
                    .iter()
                    .flat_map(|part| part.sources())
                    .filter_map(|it| it.var())
                    .for_each(|var| read(&mut lives[var.index()]));
                for part in parts {
                    if let (Destination::Var(var), Opcode::Alu(op)) =
                        (part.destination, part.opcode)
                    {
                        write(&mut lives[var.index()], op.sources() == 3);
                    }
                }
            }
            Step::Inst(inst) => {
                let inst = &func.insts[*inst as usize];
                func.used_by(inst).for_each(|var| read(&mut lives[var.index()]));
                inst.defined().for_each(|var| write(&mut lives[var.index()], true));
            }
            Step::Control(Control::Loop) => open.push(index),
            Step::Control(Control::EndLoop) => drop(open.pop()),
            _ => {}
        }
    }
    lives
}

struct Allocator<'a> {
    func: &'a Function,
    schedule: &'a Schedule,
    lives: Vec<Life>,
    members: Vec<SmallVec<[Var; 4]>>,
    /// By register and channel: until when it is taken.
    taken: [[u32; 4]; MAX_REGISTERS as usize],
    registers: Registers,
}

impl Allocator<'_> {
    fn put(&mut self, var: Var, register: u8) {
        self.taken[usize::from(register)][usize::from(self.schedule.channels[var.index()])] =
            self.lives[var.index()].end;
        self.registers.by_var[var.index()] = register;
        self.registers.count = self.registers.count.max(register + 1);
    }

    /// Places a variable that is being written, and the rest of its group. `shunned` is a set of
    /// registers to pass over if there is a choice.
    fn place(&mut self, var: Var, shunned: u128) -> Option<()> {
        let life = self.lives[var.index()];
        if life.end == 0 || self.registers.of(var).is_some() {
            return Some(());
        }
        let group = self.func.vars[var].group;
        let members = group.map_or_else(
            || SmallVec::from_elem(var, 1),
            |group| std::mem::take(&mut self.members[group.index()]),
        );
        let channels: SmallVec<[usize; 4]> =
            members.iter().map(|var| self.schedule.channels[var.index()].into()).collect();
        let is_free = |&register: &usize| {
            channels.iter().all(|&channel| self.taken[register][channel] < life.start)
        };
        let mut free = (0..MAX_REGISTERS as usize).filter(is_free);
        let register =
            free.clone().find(|register| shunned >> register & 1 == 0).or_else(|| free.next())?;
        members.into_iter().for_each(|member| self.put(member, register as u8));
        Some(())
    }

    /// A clause of fetches must not read a register that it has written, in any channel.
    fn read_by_later_fetches(&self, step: usize) -> u128 {
        let insts = self.schedule.steps[step + 1..].iter().take(15).map_while(|step| match step {
            Step::Inst(inst) => Some(&self.func.insts[*inst as usize])
                .filter(|inst| inst.action.engine() == Engine::Fetch),
            _ => None,
        });
        let sources =
            insts.flat_map(|inst| self.func.used_by(inst)).filter_map(|var| self.registers.of(var));
        sources.fold(0, |set, register| set | 1 << register)
    }
}

/// `None` if there are too few registers.
pub fn allocate(func: &Function, schedule: &Schedule, frame: &Frame) -> Option<Registers> {
    let private = usize::from(frame.input_registers)
        ..usize::from(frame.input_registers + frame.private_registers);
    let count = (private.end as u8).max(1 + u8::from(frame.stage == Stage::Kernel));
    let mut allocator = Allocator {
        func,
        schedule,
        lives: lives(func, schedule),
        members: vec![SmallVec::new(); func.groups.len()],
        taken: [[0; 4]; _],
        registers: Registers { by_var: vec![NONE; func.vars.len()], count },
    };
    for register in &mut allocator.taken[private] {
        let first = if frame.is_interleaved { 0 } else { usize::from(COLUMN_CHANNEL) };
        register[first..].fill(u32::MAX);
    }
    for (var, data) in &func.vars {
        let Some(group) = data.group.filter(|_| allocator.lives[var.index()].end != 0) else {
            continue;
        };
        match func.groups[group].register {
            Some(register) => allocator.put(var, register),
            None => allocator.members[group.index()].push(var),
        }
    }
    for (index, step) in schedule.steps.iter().enumerate() {
        match step {
            Step::Bundle(parts, _) => {
                for part in schedule.parts(parts) {
                    if let Destination::Var(var) = part.destination {
                        allocator.place(var, 0)?;
                    }
                }
            }
            Step::Inst(inst) => {
                for var in func.insts[*inst as usize].defined() {
                    allocator.place(var, allocator.read_by_later_fetches(index))?;
                }
            }
            _ => {}
        }
    }
    Some(allocator.registers)
}
