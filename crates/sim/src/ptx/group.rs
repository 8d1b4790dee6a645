//! Runs one workgroup. Its warps take turns.

use super::barriers::Barriers;
use super::memory::Memories;
use super::paths::{Path, Wait};
use super::program::Program;
use super::registers::{LANES, Row};
use super::syntax::describe;
use super::warp::Warp;
use crate::printf::Printed;
use crate::stop::{Cause, conflict, fault};
use crate::value::Value;
use crate::{Error, Launch, Trace};

/// A warp yields after this many instructions, so that one may spin on another's store.
const TURN: u64 = 4096;
/// This many turns in a row that end in a failed wait for an mbarrier are taken for a deadlock.
const IDLE_TURNS: u32 = 20_000;

pub struct Machine<'p> {
    pub text: &'p str,
    pub program: &'p Program<'p>,
    pub launch: &'p Launch,
    pub memories: &'p mut Memories,
    pub group: [u32; 3],
    pub executed: u64,
    pub printed: Printed,
    /// Room for the results of one instruction.
    pub results: Vec<Row>,
    pub debug: &'p super::syntax::Debug<'p>,
    pub debugger: Option<(crate::debugger::Debugger, super::syntax::Sections<'p>)>,
}

#[derive(PartialEq)]
enum Turn {
    Blocked,
    Idle,
    Busy,
}

impl<'p> Machine<'p> {
    fn place(&self, instruction: usize, warp: usize) -> String {
        let offset = self.program.instructions[instruction].offset;
        let source = self
            .debug
            .source(self.text, offset)
            .map(|(path, line)| format!("\n  from {path}:{line}"));
        let line = describe(self.text, offset) + &source.unwrap_or_default();
        format!("{line}\n  in warp {warp} of workgroup {:?}", self.group)
    }

    fn error(&self, stop: Cause, instruction: usize, warp: usize) -> Error {
        let mut place = self.place(instruction, warp);
        if let Some(earlier) = stop.earlier {
            place += &format!(
                "\n  after {}",
                describe(self.text, self.program.instructions[earlier].offset)
            );
        }
        stop.at(place)
    }

    pub fn run_group(&mut self, trace: &mut Option<Trace>) -> Result<(), Error> {
        let count = (self.launch.group_lanes() as usize).div_ceil(LANES);
        let start = |index| Warp::new(index, self).map_err(|stop| self.error(*stop, 0, index));
        let mut warps = (0..count).map(start).collect::<Result<Vec<_>, _>>()?;
        let (mut barriers, mut idle_turns) = (Barriers::default(), 0);
        while let Some(first) = warps.iter().position(|warp| warp.live != 0) {
            let mut is_blocked = true;
            for index in first..count {
                let traced = trace.as_mut().filter(|it| (it.group, it.wave) == (self.group, index));
                let turn = self.turn(&mut warps[index], &mut barriers, traced)?;
                barriers.release(&mut warps, self.program);
                is_blocked &= turn == Turn::Blocked;
                idle_turns =
                    if turn == Turn::Busy { 0 } else { idle_turns + u32::from(turn == Turn::Idle) };
                if idle_turns == IDLE_TURNS {
                    let stop = fault("deadlock: the phase of this mbarrier never completes");
                    let wait = warps[index].paths.0.iter().max_by_key(|path| path.yielded);
                    return Err(self.error(*stop, wait.map_or(0, |path| path.next - 1), index));
                }
            }
            if is_blocked {
                let stop = fault("deadlock: the warps that this barrier counts never arrive");
                return Err(self.error(*stop, warps[first].paths.0[0].next, first));
            }
        }
        Ok(())
    }

    fn turn(
        &mut self,
        warp: &mut Warp<'p>,
        barriers: &mut Barriers,
        mut trace: Option<&mut Trace>,
    ) -> Result<Turn, Error> {
        let (start, index) = (self.executed, warp.own.index);
        while self.executed - start < TURN {
            let Some(path) = warp.paths.take_next() else {
                let has_arrived = self.settle(warp, barriers)?;
                return Ok(if has_arrived || self.executed > start {
                    Turn::Busy
                } else {
                    Turn::Blocked
                });
            };
            if self.executed == self.launch.step_limit {
                return Err(Error::StepLimit {
                    place: self.place(path.next, index),
                    limit: self.executed,
                });
            }
            self.executed += 1;
            if self.debugger.is_some() {
                self.look(warp, path);
            }
            warp.step(path, self).map_err(|stop| self.error(*stop, path.next, index))?;
            if let Some(trace) = &mut trace {
                self.show(warp, path, trace);
            }
            if std::mem::take(&mut warp.is_idle) {
                return Ok(Turn::Idle);
            }
        }
        Ok(Turn::Busy)
    }

    /// Deals with a warp in which no lane can run. Tells whether it has just reached a barrier.
    fn settle(&self, warp: &mut Warp, barriers: &mut Barriers) -> Result<bool, Error> {
        let (Some(&first), index) = (warp.paths.0.first(), warp.own.index) else {
            return Ok(false);
        };
        if first.wait == Wait::Group {
            return Ok(false);
        }
        let result = match warp.paths.0.get(1) {
            _ if warp.paths.lanes(Wait::Barrier) == warp.live => {
                barriers.arrive(warp, self.program)
            }
            Some(Path { lanes, next, .. }) => {
                let text = format!(
                    "deadlock: lanes {:#x} wait here, and lanes {lanes:#x} elsewhere",
                    first.lanes
                );
                Err(conflict(text, *next))
            }
            None => Err(fault("deadlock: the lanes' member masks do not agree")),
        };
        result.map(|()| true).map_err(|stop| self.error(*stop, first.next, index))
    }

    fn show(&self, warp: &Warp, path: Path, trace: &mut Trace) {
        let instruction = &self.program.instructions[path.next];
        (trace.line)(&describe(self.text, instruction.offset));
        for &(register, name) in &instruction.writes {
            let digits = register.width.div_ceil(4) as usize;
            let cell =
                |lane: usize| match warp.frames[path.frame].registers.get(register.into(), lane) {
                    _ if path.lanes >> lane & 1 == 0 => " -".to_owned(),
                    Value { bits, undefined } => {
                        format!(" {bits:0digits$x}{}", if undefined == 0 { "" } else { "?" })
                    }
                };
            (trace.line)(&format!("    {name} ={}", (0..LANES).map(cell).collect::<String>()));
        }
    }
}
