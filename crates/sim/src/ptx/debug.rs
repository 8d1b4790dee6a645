//! A thread as a debugger sees it. The DWARF number of a register is its name, read as a number.

use super::decode::Name;
use super::group::Machine;
use super::memory::Place;
use super::paths::Path;
use super::syntax::Sections;
use super::types::Space;
use super::warp::Warp;
use crate::debugger::{Callers, show, show_register};

struct Stopped<'a, 'p> {
    machine: &'a Machine<'p>,
    sections: &'a Sections<'p>,
    warp: &'a Warp<'p>,
    frame: usize,
    lane: usize,
}

impl<'p> Machine<'p> {
    /// Shows the debugger the lanes that are about to run an instruction.
    #[cold]
    pub fn look(&mut self, warp: &Warp<'p>, path: Path) {
        let Some((mut debugger, sections)) = self.debugger.take() else { return };
        let address =
            |instruction: usize| sections.address(self.program.instructions[instruction].offset);
        let lanes =
            (self.group, (warp.own.index * super::registers::LANES) as u32, path.lanes.into());
        debugger.step(address(path.next), lanes, |lane, see| {
            let calls = std::iter::successors(warp.frames[path.frame].caller, |&(frame, _)| {
                warp.frames[frame].caller
            });
            let callers =
                Callers::Known(calls.take(path.depth).map(|(_, call)| address(call)).collect());
            see(
                &Stopped { machine: self, sections: &sections, warp, frame: path.frame, lane },
                callers,
            );
        });
        self.debugger = Some((debugger, sections));
    }
}

impl Stopped<'_, '_> {
    fn register(&self, number: u64) -> Option<super::registers::Register> {
        let bytes = number.to_be_bytes();
        let name = str::from_utf8(&bytes).ok()?.trim_start_matches('\0');
        match self.warp.frames[self.frame].function.names.get(name)? {
            Name::Registers { first, count: 1 } => Some(*first),
            _ => None,
        }
    }

    fn place(&self, class: u64, address: u64) -> Option<Place> {
        let (frame, lane) = (&self.warp.frames[self.frame], self.lane);
        let Some((name, offset)) = self.sections.symbol(address) else {
            let space = match class {
                4 => Space::Const,
                5 => Space::Global,
                6 => Space::Local,
                7 => Space::Param,
                8 => Space::Shared,
                _ => Space::Generic,
            };
            return Some(Place::new(space, address, lane));
        };
        let (space, start) = match frame.function.names.get(name) {
            Some(Name::Frame { offset, .. }) => (Space::Local, frame.bases[lane] + offset),
            Some(&Name::Placed(space, address)) => (space, address),
            _ => *self.machine.program.symbols.get(name)?,
        };
        Some(Place { space, address: start.wrapping_add(offset), lane })
    }
}

impl dwarf::Machine for Stopped<'_, '_> {
    fn lane(&self) -> u64 {
        self.lane as u64
    }

    fn register_size(&self, register: u64) -> Option<u64> {
        self.register(register).map(|it| it.width.div_ceil(8).into())
    }

    fn read_register(&self, register: u64, offset: u64, bytes: &mut [u8]) -> bool {
        let registers = &self.warp.frames[self.frame].registers;
        self.register(register).is_some_and(|it| {
            show_register(offset, bytes, 8, |_| registers.get(it.into(), self.lane))
        })
    }

    fn read_memory(&self, class: u64, address: u64, bytes: &mut [u8]) -> bool {
        let (memories, len) = (&*self.machine.memories, bytes.len());
        let span =
            self.place(class, address).and_then(|Place { space, address, lane }| match space {
                Space::Shared => memories.shared.span(address, len).ok(),
                Space::Local => self.warp.own.stacks[lane].span(address, len).ok(),
                Space::Const | Space::Param => memories.constant.span(address, len).ok(),
                _ => memories.global.span(address, len).ok(),
            });
        show(span, bytes)
    }
}
