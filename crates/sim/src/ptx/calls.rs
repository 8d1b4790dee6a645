//! Calls. Lanes with the same chain of calls share a frame, and so can meet again inside it.

use std::ops::{Index, IndexMut};

use super::group::Machine;
use super::paths::{Path, Wait};
use super::program::{Action, Call, Function, Preload, Slot};
use super::registers::{LANES, Registers, Row, each, those};
use super::runtime;
use super::warp::Warp;
use crate::stop::{Stop, fault};
use crate::value::Value;

const MAX_DEPTH: usize = 1024;

pub struct Frame<'p> {
    pub function: &'p Function<'p>,
    pub registers: Registers<'p>,
    /// The calling frame, and the call.
    pub caller: Option<(usize, usize)>,
    /// The lanes that are in it, or in what it calls.
    lanes: u32,
    /// Each lane's stack pointer before the call, and the address of its variables.
    tops: [u64; LANES],
    pub bases: [u64; LANES],
}

#[derive(Default)]
pub struct Frames<'p>(Vec<Frame<'p>>);

impl<'p> Index<usize> for Frames<'p> {
    type Output = Frame<'p>;

    fn index(&self, index: usize) -> &Frame<'p> {
        &self.0[index]
    }
}

impl IndexMut<usize> for Frames<'_> {
    fn index_mut(&mut self, index: usize) -> &mut Self::Output {
        &mut self.0[index]
    }
}

impl<'p> Frames<'p> {
    /// The frame for a call: the one that other lanes are in, else one that has been left, else a
    /// new one.
    fn find(
        &mut self,
        function: &'p Function,
        caller: Option<(usize, usize)>,
        constants: &'p [Row],
    ) -> usize {
        let same =
            || self.0.iter().enumerate().filter(|(_, it)| std::ptr::eq(it.function, function));
        let occupied = same().find(|(_, frame)| frame.lanes != 0 && frame.caller == caller);
        let found = occupied.or_else(|| same().find(|(_, frame)| frame.lanes == 0));
        let index = found.map_or(self.0.len(), |(index, _)| index);
        if index == self.0.len() {
            let rows = vec![Row::ZERO; function.register_widths.len()];
            let registers = Registers { rows, constants, flights: Default::default() };
            self.0.push(Frame {
                function,
                registers,
                caller,
                lanes: 0,
                tops: [0; LANES],
                bases: [0; LANES],
            });
        }
        self.0[index].caller = caller;
        index
    }
}

impl<'p> Warp<'p> {
    /// Gives the lanes undefined registers and variables, and returns their frame.
    fn enter(
        &mut self,
        function: &'p Function,
        caller: Option<(usize, usize)>,
        lanes: u32,
        machine: &Machine<'p>,
    ) -> Result<usize, Stop> {
        let index = self.frames.find(function, caller, &machine.program.constants);
        let frame = &mut self.frames[index];
        frame.lanes |= lanes;
        for (row, &width) in frame.registers.rows.iter_mut().zip(&function.register_widths) {
            row.forget(lanes, width);
        }
        for lane in each(lanes) {
            let (stack, thread) = (&mut self.own.stacks[lane], self.own.index * LANES + lane);
            frame.tops[lane] = stack.top();
            frame.bases[lane] = stack.push(function.frame_size, function.frame_align)?;
            for &(register, preload) in &function.preloads {
                let value = match preload {
                    Preload::Special(special) => {
                        special.value(machine.launch, machine.group, thread as u32)
                    }
                    Preload::Frame(offset) => {
                        Value::defined(frame.bases[lane].wrapping_add(offset))
                    }
                };
                frame.registers.set(register, lane, value);
            }
        }
        Ok(index)
    }

    pub fn start_kernel(&mut self, machine: &Machine<'p>) -> Result<(), Stop> {
        let frame = self.enter(&machine.program.functions[0], None, self.live, machine)?;
        let (lanes, wait) = (self.live, Wait::Nothing);
        self.paths.add(Path { lanes, frame, depth: 0, next: 0, progress: 0, wait, yielded: 0 });
        Ok(())
    }

    /// Eight bytes of a slot from `offset` on, or as many as it has left.
    fn get(&self, (frame, slot): (usize, Slot), lane: usize, offset: usize) -> Result<Value, Stop> {
        let frame = &self.frames[frame];
        Ok(match slot {
            Slot::Constant(bits) => Value::defined(bits),
            Slot::Register(register) => frame.registers.get(register.into(), lane),
            Slot::Frame { offset: start, size } => {
                let address = frame.bases[lane] + start + offset as u64;
                Value::load(self.own.stacks[lane].span(address, (size - offset).min(8))?)
            }
        })
    }

    fn set(
        &mut self,
        (frame, slot): (usize, Slot),
        lane: usize,
        offset: usize,
        value: Value,
    ) -> Result<(), Stop> {
        let frame = &mut self.frames[frame];
        match slot {
            Slot::Constant(_) => return Err(fault("a constant cannot take a result")),
            Slot::Register(register) => frame.registers.set(register, lane, value),
            Slot::Frame { offset: start, size } => {
                let address = frame.bases[lane] + start + offset as u64;
                value.store(self.own.stacks[lane].span_mut(address, (size - offset).min(8))?);
            }
        }
        Ok(())
    }

    /// Copies arguments or results from one frame to another.
    fn pass(
        &mut self,
        (from, sources): (usize, &[Slot]),
        (to, targets): (usize, &[Slot]),
        lanes: u32,
    ) -> Result<(), Stop> {
        let pairs = sources.iter().copied().zip(targets.iter().copied());
        let fits = |(source, target): (Slot, Slot)| {
            source.size().is_none() || source.size() == target.size()
        };
        if sources.len() != targets.len() || !pairs.clone().all(fits) {
            let sizes =
                |slots: &[Slot]| slots.iter().filter_map(|slot| slot.size()).collect::<Vec<_>>();
            let (given, wanted) = (sizes(sources), sizes(targets));
            return Err(fault(format!(
                "values of {given:?} bytes are passed, but {wanted:?} are declared"
            )));
        }
        for (source, target) in pairs {
            for offset in (0..target.size().unwrap_or(8)).step_by(8) {
                for lane in each(lanes) {
                    let value = self.get((from, source), lane, offset)?;
                    self.set((to, target), lane, offset, value)?;
                }
            }
        }
        Ok(())
    }

    pub fn call(&mut self, path: Path, call: &Call, machine: &mut Machine<'p>) -> Result<(), Stop> {
        if path.depth == MAX_DEPTH {
            return Err(fault(format!("calls nest more than {MAX_DEPTH} deep")));
        }
        let mut rest = path.lanes;
        while let Some(lane) = each(rest).next() {
            let registers = &self.frames[path.frame].registers;
            let address = registers.require(call.callee, lane, "the function's address")?;
            let lanes = those(rest, |lane| registers.get(call.callee, lane).get() == Some(address));
            rest &= !lanes;
            let Some(function) = machine.program.function_at(address) else {
                return Err(fault(format!("lane {lane} calls {address:#x}, where no function is")));
            };
            let Some(entry) = function.entry else {
                self.call_runtime(Path { lanes, ..path }, function.name, call, machine)?;
                continue;
            };
            let frame = self.enter(function, Some((path.frame, path.next)), lanes, machine)?;
            self.pass((path.frame, &call.arguments), (frame, &function.parameters), lanes)?;
            self.paths.add(Path { frame, depth: path.depth + 1, ..path.moved(lanes, entry) });
        }
        Ok(())
    }

    fn call_runtime(
        &mut self,
        path: Path,
        name: &str,
        call: &Call,
        machine: &mut Machine,
    ) -> Result<(), Stop> {
        for lane in each(path.lanes) {
            let argument = |&slot| {
                self.get((path.frame, slot), lane, 0)?
                    .get()
                    .ok_or_else(|| fault("an argument is undefined"))
            };
            let arguments = call.arguments.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
            let step = &mut self.context(path, machine.memories);
            let result = runtime::call(name, &arguments, step, lane, &mut machine.printed)?;
            for &slot in &call.results {
                self.set((path.frame, slot), lane, 0, Value::defined(result))?;
            }
        }
        self.paths.add(path.advanced(path.lanes));
        Ok(())
    }

    pub fn leave(&mut self, path: Path, machine: &Machine) -> Result<(), Stop> {
        let Frame { function, caller, tops, .. } = self.frames[path.frame];
        let (frame, site) = caller.expect("only the kernel has no caller");
        if let Action::Call(call) = &machine.program.instructions[site].action {
            self.pass((path.frame, &function.results), (frame, &call.results), path.lanes)?;
        }
        each(path.lanes).try_for_each(|lane| self.own.stacks[lane].pop_to(tops[lane]))?;
        self.frames[path.frame].lanes &= !path.lanes;
        self.paths.add(Path { frame, depth: path.depth - 1, ..path.moved(path.lanes, site + 1) });
        Ok(())
    }
}
