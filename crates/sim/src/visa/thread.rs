//! One hardware thread, which runs 8, 16 or 32 lanes: its instructions, masks and calls.
//!
//! `goto` turns lanes off, and they wait at a later instruction until the thread gets there. The
//! thread goes on with the next instruction while any lane is on, and else at the first place where
//! some wait.

use super::alu::Mode;
use super::frame::{Frame, Row};
use super::group::Machine;
use super::memory::Own;
use super::program::{
    Action, Callee, Computation, Instruction, Lanes, MAX_LANES, Op, Unit, predefined,
};
use crate::stop::{Stop, fault, unsupported};
use crate::value::{Value, low_bits, set_bits};

const MAX_CALL_DEPTH: usize = 1024;
/// Of the variables of all the calls that one thread is in.
const MAX_THREAD_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Finished,
}

/// Where the lanes of one call are.
#[derive(Default)]
pub struct Paths {
    pub next: usize,
    pub active: u64,
    /// Later instructions, the nearest last, with the lanes that wait there.
    waiting: Vec<(usize, u64)>,
}

impl Paths {
    fn park(&mut self, lanes: u64, at: usize) {
        self.active &= !lanes;
        match self.waiting.binary_search_by(|entry| at.cmp(&entry.0)) {
            Ok(index) => self.waiting[index].1 |= lanes,
            Err(index) if lanes != 0 => self.waiting.insert(index, (at, lanes)),
            Err(_) => {}
        }
    }

    /// Turns on the lanes that wait at the next instruction, skipping to them if none is on.
    fn join(&mut self) {
        let (next, is_idle) = (self.next, self.active == 0);
        if let Some((at, lanes)) = self.waiting.pop_if(|entry| is_idle || entry.0 == next) {
            (self.next, self.active) = (at, self.active | lanes);
        }
    }

    fn goto(&mut self, taken: u64, target: usize) {
        if target >= self.next {
            self.park(taken, target);
        } else if taken != 0 {
            self.park(self.active & !taken, self.next);
            self.next = target;
        }
    }

    fn jump(&mut self, target: usize) -> Result<(), Stop> {
        self.next = target;
        match self.waiting.last() {
            Some(&(at, lanes)) if at < target => {
                Err(fault(format!("the jump passes a label at which lanes {lanes:#x} wait")))
            }
            _ => Ok(()),
        }
    }
}

struct Call<'p> {
    paths: Paths,
    target: usize,
    /// Only a stack call leaves its frame. It also has a number of result registers.
    frame: Option<(Frame<'p>, u32)>,
}

pub struct Thread<'p> {
    pub index: usize,
    pub state: State,
    pub frame: Frame<'p>,
    pub paths: Paths,
    pub own: Own,
    calls: Vec<Call<'p>>,
    frame_bytes: usize,
}

impl<'p> Thread<'p> {
    pub fn new(index: usize, frame: Frame<'p>, active: u64, own: Own) -> Self {
        let paths = Paths { active, ..Paths::default() };
        Self { index, state: State::Running, frame, paths, own, calls: vec![], frame_bytes: 0 }
    }

    pub fn next_instruction(&self) -> &'p Instruction<'p> {
        &self.frame.unit.instructions[self.paths.next]
    }

    /// The calls that have led here, the latest first.
    pub fn call_sites(&self) -> impl Iterator<Item = &'p Instruction<'p>> {
        let mut unit = self.frame.unit;
        self.calls.iter().rev().map(move |call| {
            unit = call.frame.as_ref().map_or(unit, |(caller, _)| caller.unit);
            &unit.instructions[call.paths.next - 1]
        })
    }

    /// Of a thread that waits at one.
    pub fn barrier(&self) -> &'p Instruction<'p> {
        &self.frame.unit.instructions[self.paths.next.saturating_sub(1)]
    }

    /// The instruction's lanes that the mask lets run, from its first.
    pub fn unmasked(&self, lanes: Lanes) -> u64 {
        let mask = if lanes.ignores_mask { u64::MAX } else { self.paths.active >> lanes.first };
        mask & low_bits(lanes.count)
    }

    pub fn step(&mut self, machine: &mut Machine<'p>) -> Result<(), Stop> {
        let &Instruction { lanes, predicate, ref action, .. } = self.next_instruction();
        self.paths.next += 1;
        let (unmasked, holds) = (self.unmasked(lanes), self.frame.holds(predicate, lanes));
        let settled = |among: u64| match holds.undefined & among {
            0 => Ok(holds.bits & among),
            unknown => Err(fault(format!("the predicate is undefined in lanes {unknown:#x}"))),
        };
        // A branch of one lane decides for all that are on.
        let taken = |active: u64| match lanes.count {
            1 => settled(1).map(|bit| bit * active),
            count => settled(active >> lanes.first & low_bits(count)).map(|it| it << lanes.first),
        };
        let mut row = [Value::default(); MAX_LANES];
        match *action {
            Action::Nothing => {}
            Action::Compute(ref computation) => {
                self.compute(computation, unmasked, holds, &mut row)?
            }
            Action::Unpack(ref to, ref from) => {
                let value = self.frame.read(from, 0)?;
                row = std::array::from_fn(|lane| value.map(|bits| bits >> lane));
                self.frame.write(to, settled(unmasked)?, &row)?;
            }
            Action::Pack(ref to, from) => {
                row[0] = self.frame.packed(from.start, from.size);
                self.frame.write(to, settled(unmasked)?, &row)?;
            }
            Action::AddressOf(name, ref to) => {
                row[0] = Value::defined(machine.program.address_of(name)?);
                self.frame.write(to, 1, &row)?;
            }
            Action::Access(ref access) => self.access(access, settled(unmasked)?, machine)?,
            Action::Image(ref access) => self.access_image(access, settled(unmasked)?, machine)?,
            Action::Barrier => self.state = State::AtBarrier,
            Action::Goto(target) => self.paths.goto(taken(self.paths.active)?, target),
            Action::Jump(_) | Action::Switch(..) if settled(1)? == 0 => {}
            Action::Jump(target) => self.paths.jump(target)?,
            Action::Switch(ref index, ref targets) => {
                let index = self.frame.number(index, "the index")?;
                let target = targets.get(index as usize);
                self.paths
                    .jump(*target.ok_or_else(|| fault(format!("there is no label {index}")))?)?;
            }
            Action::Call(_) | Action::StackCall { .. } if taken(self.paths.active)? == 0 => {}
            Action::Call(target) => {
                let subroutines = self.calls.iter().rev().take_while(|call| call.frame.is_none());
                if subroutines.into_iter().any(|call| call.target == target) {
                    return Err(fault("a subroutine cannot be recursive"));
                }
                self.enter(taken(self.paths.active)?, target, None)?;
            }
            Action::StackCall { ref callee, arguments, results } => {
                let address = match *callee {
                    Callee::Named(name) => machine.program.address_of(name)?,
                    Callee::At(ref address) => self.frame.number(address, "the callee")?,
                };
                let callee = machine.program.function_at(address)?;
                let caller = self.replace_frame(callee, [arguments, results], machine)?;
                self.enter(taken(self.paths.active)?, 0, Some((caller, results)))?;
            }
            Action::Return => self.leave(taken(self.paths.active)?, lanes, machine)?,
            Action::End => return Err(fault("the thread runs past the end of its code")),
        }
        self.paths.join();
        Ok(())
    }

    fn compute(
        &mut self,
        computation: &Computation,
        unmasked: u64,
        holds: Value,
        row: &mut Row,
    ) -> Result<(), Stop> {
        self.frame.set(predefined::CE0, 4, Value::defined(self.paths.active));
        let mode = Mode(self.frame.get(predefined::CR0, 4).bits as u32);
        let selects = computation.op == Op::Select;
        let enabled = if selects { unmasked } else { unmasked & (holds.bits | holds.undefined) };
        for lane in set_bits(enabled) {
            let (mut operands, choice) =
                ([Value::default(); 4], holds.map(|bits| bits >> lane & 1));
            if selects {
                operands[3] = choice;
            }
            for (operand, source) in operands.iter_mut().zip(&computation.sources) {
                *operand = self.frame.read(source, lane)?;
            }
            row[lane] = match choice.undefined {
                0 => computation.lane(operands, mode),
                _ => Value::UNDEFINED,
            };
        }
        if let Some(to) = &computation.destination {
            self.frame.write(to, enabled, row)?;
        }
        if let Some(to) = &computation.second {
            self.frame.write(to, enabled, &row.map(|value| value.map(|bits| bits >> 32)))?;
        }
        Ok(())
    }

    /// Gives the callee a frame with the arguments in it, and returns the caller's.
    fn replace_frame(
        &mut self,
        callee: &'p Unit<'p>,
        sizes @ [arguments, _]: [u32; 2],
        machine: &Machine,
    ) -> Result<Frame<'p>, Stop> {
        let attribute = |name| callee.attributes.get(name).copied();
        let declared = ["ArgSize", "RetValSize"].map(|name| attribute(name).unwrap_or(0));
        if declared != sizes || attribute("SimdSize").is_some_and(|it| it != machine.program.width)
        {
            return Err(fault(format!(
                "the call does not fit `{}`, which takes {} registers and returns {}, or its width",
                callee.name, declared[0], declared[1]
            )));
        }
        self.frame_bytes += callee.frame_bytes() as usize;
        if self.frame_bytes > MAX_THREAD_BYTES {
            return Err(unsupported("more than 64 MiB of variables in one thread's calls"));
        }
        let caller = std::mem::replace(&mut self.frame, Frame::new(callee));
        let len = predefined::ARGUMENTS + arguments * machine.program.platform.register_bytes;
        self.frame.copy(0, &caller.bytes, 0, len);
        Ok(caller)
    }

    fn enter(
        &mut self,
        active: u64,
        target: usize,
        frame: Option<(Frame<'p>, u32)>,
    ) -> Result<(), Stop> {
        let paths =
            std::mem::replace(&mut self.paths, Paths { next: target, active, waiting: vec![] });
        self.calls.push(Call { paths, target, frame });
        match self.calls.len() > MAX_CALL_DEPTH {
            true => Err(fault(format!("calls nest more than {MAX_CALL_DEPTH} deep"))),
            false => Ok(()),
        }
    }

    fn leave(&mut self, taken: u64, lanes: Lanes, machine: &Machine) -> Result<(), Stop> {
        self.paths.active &= !taken;
        match self.paths.waiting.last() {
            _ if self.paths.active != 0 => return Ok(()),
            Some((_, waiting)) if lanes.count == 1 => {
                return Err(fault(format!("the thread returns while lanes {waiting:#x} wait")));
            }
            Some(_) => return Ok(()),
            None => {}
        }
        let Some(Call { paths, frame, .. }) = self.calls.pop() else {
            self.state = State::Finished;
            return Ok(());
        };
        self.paths = paths;
        if let Some((caller, results)) = frame {
            let callee = std::mem::replace(&mut self.frame, caller);
            self.frame_bytes -= callee.bytes.len();
            let [kept, all] = [results, predefined::ARGUMENT_REGISTERS].map(|count| {
                predefined::ARGUMENTS + count * machine.program.platform.register_bytes
            });
            self.frame.copy(0, &callee.bytes, 0, kept);
            (kept..all).step_by(8).for_each(|at| self.frame.set(at, 8, Value::UNDEFINED));
        }
        Ok(())
    }
}
