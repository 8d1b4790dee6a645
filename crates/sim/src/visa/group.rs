//! Runs one workgroup. Its threads take turns.

use super::dispatch::{Bindings, Dispatch};
use super::interface::Interface;
use super::load::Program;
use super::memory::Area;
use super::program::{Action, Instruction, Region};
use super::thread::{State, Thread};
use crate::debugger::Debugger;
use crate::memory::Memory;
use crate::stop::fault;
use crate::value::Value;
use crate::{Error, Launch, Trace};

/// A thread yields after this many instructions, so that one may spin on another's store.
const TURN: u64 = 4096;

pub struct Machine<'p> {
    pub program: &'p Program<'p>,
    pub launch: &'p Launch,
    pub bindings: &'p Bindings,
    pub global: Memory,
    /// Of the workgroup that runs.
    pub shared: Area,
    pub group: [u32; 3],
    pub executed: u64,
    pub interface: &'p Interface<'p>,
    pub debugger: Option<Debugger>,
}

impl<'p> Machine<'p> {
    fn place(&self, instruction: &Instruction, thread: &Thread) -> String {
        let source = super::debug::source_of(self.interface, instruction.origin.line);
        let line = instruction.origin.describe() + &source.unwrap_or_default();
        format!("{line}\n  in thread {} of workgroup {:?}", thread.index, self.group)
    }

    pub fn run_group(
        &mut self,
        dispatch: &Dispatch<'p>,
        trace: &mut Option<Trace>,
    ) -> Result<(), Error> {
        self.shared = Area::new("shared memory", dispatch.shared_bytes);
        let count = self.launch.group_lanes().div_ceil(self.program.width) as usize;
        let mut threads: Vec<Thread> =
            (0..count).map(|index| dispatch.thread(self.group, index)).collect();
        loop {
            for thread in &mut threads {
                let traced =
                    trace.as_mut().filter(|it| (it.group, it.wave) == (self.group, thread.index));
                self.turn(dispatch, thread, traced)?;
            }
            let first = |state| threads.iter().find(|thread| thread.state == state);
            match (first(State::Running), first(State::AtBarrier), first(State::Finished)) {
                (Some(_), ..) => {}
                (None, None, _) => return Ok(()),
                (None, Some(_), None) => {
                    threads.iter_mut().for_each(|it| it.state = State::Running)
                }
                // The hardware counts every thread of the workgroup.
                (None, Some(waiting), Some(ended)) => {
                    let stop = fault(format!(
                        "deadlock: thread {} ends without this barrier",
                        ended.index
                    ));
                    return Err(stop.at(self.place(waiting.barrier(), waiting)));
                }
            }
        }
    }

    fn turn(
        &mut self,
        dispatch: &Dispatch<'p>,
        thread: &mut Thread<'p>,
        mut trace: Option<&mut Trace>,
    ) -> Result<(), Error> {
        let end = self.executed + TURN;
        while thread.state == State::Running && self.executed < end {
            let instruction = thread.next_instruction();
            if !matches!(instruction.action, Action::Nothing) {
                if self.executed == self.launch.step_limit {
                    let place = self.place(instruction, thread);
                    return Err(Error::StepLimit { place, limit: self.executed });
                }
                self.executed += 1;
            }
            if self.debugger.is_some() {
                self.look(dispatch, thread);
            }
            let unmasked = thread.unmasked(instruction.lanes);
            thread.step(self).map_err(|stop| stop.at(self.place(instruction, thread)))?;
            if let Some(trace) = &mut trace {
                show(instruction, thread, unmasked, trace);
            }
        }
        Ok(())
    }
}

fn show(instruction: &Instruction, thread: &Thread, unmasked: u64, trace: &mut Trace) {
    (trace.line)(instruction.origin.describe().lines().next().unwrap_or_default());
    let regions: Vec<Region> = match &instruction.action {
        Action::Compute(it) => it.destination.into_iter().chain(it.second).collect(),
        Action::Unpack(to, _) | Action::Pack(to, _) | Action::AddressOf(_, to) => vec![*to],
        Action::Access(access) => access.elements.iter().map(|element| element.1).collect(),
        Action::Image(access) => access.channels.iter().map(|channel| channel.1).collect(),
        _ => vec![],
    };
    for region in regions {
        let digits = region.ty.bits().div_ceil(4) as usize;
        let cell = |lane: u32| match thread.frame.element(&region, lane as usize) {
            Ok(Value { bits, undefined }) if unmasked >> lane & 1 == 1 => {
                format!(" {bits:0digits$x}{}", if undefined == 0 { "" } else { "?" })
            }
            _ => " -".to_owned(),
        };
        (trace.line)(&format!(
            "    ={}",
            (0..instruction.lanes.count).map(cell).collect::<String>()
        ));
    }
}
