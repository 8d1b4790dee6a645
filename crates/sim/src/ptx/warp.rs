//! One warp: its state, and how it executes an instruction.

use super::calls::Frames;
use super::group::Machine;
use super::memory::{Groups, Memories, Stack};
use super::paths::{Path, Paths, Wait};
use super::program::{Action, Effect, Instruction};
use super::registers::{LANES, Registers, Row, Source, each, those};
use crate::stop::{Stop, conflict, fault};

/// A path gives way after this many instructions that may be polling, so that a lane can wait for
/// a lock that its neighbour holds.
const POLLS_PER_TURN: u64 = 256;

/// What a warp has besides its registers.
#[derive(Default)]
pub struct Own {
    /// In its workgroup.
    pub index: usize,
    pub stacks: [Stack; LANES],
    pub copies: [Groups; LANES],
    pub bulk_copies: [Groups; LANES],
    pub products: Groups,
    pub is_fenced: bool,
}

/// What an instruction works on.
pub struct Step<'s, 'p> {
    pub index: usize,
    pub lanes: u32,
    pub registers: &'s mut Registers<'p>,
    pub memories: &'s mut Memories,
    pub own: &'s mut Own,
    /// It found that what it waits for has not happened.
    pub is_idle: bool,
}

pub struct Warp<'p> {
    /// The lanes that have not exited.
    pub live: u32,
    pub paths: Paths,
    pub frames: Frames<'p>,
    pub own: Own,
    polls: u64,
    /// Its last instruction was a wait that failed.
    pub is_idle: bool,
}

impl<'p> Warp<'p> {
    pub fn new(index: usize, machine: &Machine<'p>) -> Result<Self, Stop> {
        let count = (machine.launch.group_lanes() as usize - index * LANES).min(LANES);
        let (live, own) = (u32::MAX >> (LANES - count), Own { index, ..Own::default() });
        let (paths, frames) = Default::default();
        let mut warp = Self { live, paths, frames, own, polls: 0, is_idle: false };
        warp.start_kernel(machine)?;
        Ok(warp)
    }

    /// Executes the next instruction of a path that has been taken out, and puts back what is left.
    pub fn step(&mut self, mut path: Path, machine: &mut Machine<'p>) -> Result<(), Stop> {
        let instruction = &machine.program.instructions[path.next];
        let registers = &mut self.frames[path.frame].registers;
        let lanes = match instruction.guard {
            Some(guard) => registers.holds(guard, path.lanes, "the predicate")?,
            None => path.lanes,
        };
        if !registers.flights.is_empty() && lanes != 0 {
            check_products(instruction, registers, machine.memories)?;
        }
        self.polls += u64::from(instruction.polls);
        if instruction.polls && self.polls.is_multiple_of(POLLS_PER_TURN) {
            path.yielded = self.polls;
        }
        let (waiting, skipping) =
            (|wait| Path { lanes, wait, ..path }, path.advanced(path.lanes & !lanes));
        match &instruction.action {
            _ if lanes == 0 => {}
            Action::Compute(results) => {
                machine.results.resize(machine.results.len().max(results.len()), Row::ZERO);
                for (result, row) in results.iter().zip(&mut machine.results) {
                    result.evaluate(registers, lanes, row);
                }
                for (result, row) in results.iter().zip(&machine.results) {
                    registers.set_row(result.result, lanes, row);
                }
                self.paths.add(path.advanced(path.lanes));
                return Ok(());
            }
            Action::Effect(effect) => return self.apply(effect, path, lanes, machine),
            Action::Aligned(effect) => match self.join(waiting(Wait::Warp)) {
                Some(whole) => self.apply(effect, whole, whole.lanes, machine)?,
                None => self.paths.add(waiting(Wait::Warp)),
            },
            Action::Collective(_) => {
                self.paths.add(waiting(Wait::Members));
                self.meet(instruction, machine)?;
            }
            Action::Barrier(_) => self.paths.add(waiting(Wait::Barrier)),
            Action::Branch { index, targets, uniform } => {
                let ways = self.branch(Path { lanes, ..path }, *index, targets, machine)?;
                if *uniform && (ways > 1 || skipping.lanes != 0) {
                    return Err(fault("the lanes of a warp part at a branch marked `.uni`"));
                }
            }
            Action::Call(call) => self.call(Path { lanes, ..path }, call, machine)?,
            Action::Return if path.depth > 0 => self.leave(Path { lanes, ..path }, machine)?,
            Action::Return | Action::Exit => self.exit(lanes, machine)?,
        }
        self.paths.add(skipping);
        Ok(())
    }

    pub fn context<'s>(&'s mut self, path: Path, memories: &'s mut Memories) -> Step<'s, 'p> {
        let (registers, own) = (&mut self.frames[path.frame].registers, &mut self.own);
        Step { index: path.next, lanes: path.lanes, registers, memories, own, is_idle: false }
    }

    fn apply(
        &mut self,
        effect: &Effect,
        mut path: Path,
        lanes: u32,
        machine: &mut Machine,
    ) -> Result<(), Stop> {
        let mut step = self.context(Path { lanes, ..path }, machine.memories);
        effect(&mut step)?;
        if step.is_idle {
            self.polls += 1;
            (self.is_idle, path.yielded) = (true, self.polls);
        }
        self.paths.add(path.advanced(path.lanes));
        Ok(())
    }

    /// The whole warp, if `path` is all that was missing at its instruction.
    fn join(&mut self, path: Path) -> Option<Path> {
        let is_beside =
            |it: &Path| (it.frame, it.next, it.wait) == (path.frame, path.next, path.wait);
        let beside = self.paths.0.iter().find(|it| is_beside(it)).map_or(0, |it| it.lanes);
        (path.lanes | beside == self.live).then(|| {
            self.paths.0.clear();
            Path { lanes: self.live, yielded: 0, ..path }
        })
    }

    /// Sends each lane to its target, and counts the targets.
    fn branch(
        &mut self,
        path: Path,
        index: Option<Source>,
        targets: &[usize],
        machine: &Machine,
    ) -> Result<usize, Stop> {
        let registers = &self.frames[path.frame].registers;
        let (mut rest, mut ways) = (path.lanes, 0);
        while let Some(lane) = each(rest).next() {
            let (choice, lanes) = match index {
                None => (0, rest),
                Some(index) => {
                    let choice = registers.require(index, lane, "the branch's index")?;
                    (choice, those(rest, |lane| registers.get(index, lane).get() == Some(choice)))
                }
            };
            let Some(&target) = targets.get(choice as usize) else {
                return Err(fault(format!(
                    "lane {lane} asks for target {choice} of {}",
                    targets.len()
                )));
            };
            let progress = if target <= path.next {
                machine.program.instructions[target].loop_end + 1
            } else {
                target
            };
            self.paths.add(Path { progress, ..path.moved(lanes, target) });
            (rest, ways) = (rest & !lanes, ways + 1);
        }
        Ok(ways)
    }

    /// Completes what can be completed of the collective operations that are like `kind`.
    fn meet(&mut self, kind: &Instruction, machine: &Machine) -> Result<(), Stop> {
        let instructions = &machine.program.instructions;
        let collective = |path: &Path| match &instructions[path.next] {
            Instruction { action: Action::Collective(it), mnemonic, .. }
                if *mnemonic == kind.mnemonic =>
            {
                Some(it)
            }
            _ => None,
        };
        let mut paths =
            self.paths.take_all(|it| it.wait == Wait::Members && collective(it).is_some());
        let (mut operands, mut masks, mut unsorted) = ([Row::ZERO; 3], [0; LANES], 0);
        for (path, it) in paths.iter().filter_map(|path| Some((path, collective(path)?))) {
            let registers = &self.frames[path.frame].registers;
            for lane in each(path.lanes) {
                let mask = it.members.map(|mask| registers.require(mask, lane, "the member mask"));
                masks[lane] = mask.transpose()?.map_or(path.lanes, |mask| mask as u32);
                if masks[lane] >> lane & 1 == 0 {
                    return Err(fault(format!(
                        "lane {lane} is not in its member mask {:#x}",
                        masks[lane]
                    )));
                }
                for (row, &source) in operands.iter_mut().zip(&it.operands) {
                    row.set(lane, registers.get(source, lane));
                }
            }
            unsorted |= path.lanes;
        }
        while let Some(first) = each(unsorted).next() {
            let members = those(unsorted, |lane| masks[lane] == masks[first]);
            unsorted &= !members;
            if members != masks[first] & self.live {
                continue;
            }
            let meeting = super::lanes::Meeting { operands: &operands, members };
            for path in &mut paths {
                let (Some(it), lanes) = (collective(path), path.lanes & members) else { continue };
                for lane in each(lanes) {
                    for (result, value) in it.results.into_iter().zip((it.outcome)(&meeting, lane))
                    {
                        self.frames[path.frame].registers.set(result, lane, value);
                    }
                }
                self.paths.add(Path { yielded: 0, ..path.advanced(lanes) });
                path.lanes &= !lanes;
            }
        }
        paths.into_iter().for_each(|path| self.paths.add(path));
        Ok(())
    }

    /// Nothing waits for a lane that has exited.
    fn exit(&mut self, lanes: u32, machine: &mut Machine) -> Result<(), Stop> {
        self.live &= !lanes;
        for path in self.paths.take_all(|path| path.wait == Wait::Warp) {
            self.paths.add(Path { wait: Wait::Nothing, ..path });
        }
        let waiting = self.paths.0.iter().filter(|path| path.wait == Wait::Members);
        for next in waiting.map(|path| path.next).collect::<Vec<_>>() {
            self.meet(&machine.program.instructions[next], machine)?;
        }
        Ok(())
    }
}

/// Refuses to read the result of a `wgmma` before its wait. A `mov` may pass it on, since `ptxas`
/// gives both registers one place.
fn check_products(
    instruction: &Instruction,
    registers: &mut Registers,
    memories: &Memories,
) -> Result<(), Stop> {
    let mut read = instruction.reads.iter().filter_map(|index| registers.flights.get(index));
    let open = read.find_map(|&flight| Some((flight, memories.flights.origin(flight)?)));
    if let Some((_, earlier)) = open.filter(|_| !instruction.mnemonic.starts_with("mov.")) {
        return Err(conflict(
            "missing wait: a result of `wgmma` is read before it is complete",
            earlier,
        ));
    }
    for (register, _) in &instruction.writes {
        match open {
            Some((flight, _)) => registers.flights.insert(register.index, flight),
            None => registers.flights.remove(&register.index),
        };
    }
    Ok(())
}
