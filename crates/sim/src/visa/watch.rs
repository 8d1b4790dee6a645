//! What a debugger sees of a thread that is about to run an instruction.

use super::group::Machine;
use super::program::Instruction;
use super::thread::Thread;
use crate::memory::Span;

/// Called before each instruction and label.
pub type Watch<'w> = &'w mut dyn FnMut(&Paused);

pub struct Paused<'a, 'p> {
    pub(super) thread: &'a Thread<'p>,
    pub(super) machine: &'a Machine<'p>,
}

/// An instruction of a kernel or function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place<'p> {
    /// The kernel or function, as the file spells it.
    pub unit: &'p str,
    /// Counts its instructions and labels from 0, as the finalizer does.
    pub index: u32,
}

impl<'p> Paused<'_, 'p> {
    /// The instruction, and then each call that has led to it.
    pub fn places(&self) -> impl Iterator<Item = Place<'p>> {
        let place = |(unit, it): (&'p str, &Instruction)| Place { unit, index: it.origin.index };
        self.thread.backtrace().map(place)
    }

    /// The workgroup, the index there of the thread's lane 0, and the lanes that are on.
    pub fn lanes(&self) -> ([u32; 3], u32, u64) {
        let first = self.thread.index as u32 * self.machine.program.width;
        (self.machine.group, first, self.thread.paths.active)
    }

    /// The variable with this number among the declarations of the kernel or function.
    pub fn variable(&self, number: usize) -> Option<Span<'_>> {
        let variable = self.thread.frame.unit.declared.get(number)?;
        self.thread.frame.bytes.span(variable.start.into(), variable.size as usize)
    }

    /// Global or private memory, by its 64-bit address.
    pub fn memory(&self, address: u64, len: usize) -> Option<Span<'_>> {
        let own = &self.thread.own;
        (own.private.written(address.wrapping_sub(own.private_start), len))
            .or_else(|| self.machine.global.span(address, len).ok())
    }

    pub fn shared(&self, offset: u64, len: usize) -> Option<Span<'_>> {
        self.machine.shared.written(offset, len)
    }

    /// Where the buffer at this index of the binding table starts.
    pub fn surface(&self, index: u64) -> Option<u64> {
        self.machine.bindings.buffer(index).ok()
    }

    /// The address of a variable of the module.
    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.machine.program.address_of(name).ok()
    }
}
