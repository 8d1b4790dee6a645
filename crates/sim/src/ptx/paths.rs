//! Independent thread scheduling: where the lanes of a warp are, and which of them run next.
//!
//! Lanes at one instruction of one call are a path. The path that is furthest behind runs first, so
//! lanes meet again where their ways join, as they mostly do on hardware. Nothing rests on that:
//! an operation that needs other lanes waits for them.

use std::cmp::Reverse;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Nothing,
    /// For the members of a collective operation.
    Members,
    /// For the rest of the warp, at this very instruction.
    Warp,
    /// For the rest of the warp, at any barrier.
    Barrier,
    /// For other warps.
    Group,
}

#[derive(Debug, Clone, Copy)]
pub struct Path {
    pub lanes: u32,
    pub frame: usize,
    /// Calls below the kernel.
    pub depth: usize,
    pub next: usize,
    /// How far along it counts as being. Lanes that have gone round a loop wait at its end for the
    /// rest.
    pub progress: usize,
    pub wait: Wait,
    /// When it last gave way to the others.
    pub yielded: u64,
}

impl Path {
    /// Some of the lanes, ready to run another instruction.
    pub fn moved(self, lanes: u32, next: usize) -> Self {
        Self { lanes, next, progress: next, wait: Wait::Nothing, ..self }
    }

    pub fn advanced(self, lanes: u32) -> Self {
        self.moved(lanes, self.next + 1)
    }
}

#[derive(Default)]
pub struct Paths(pub Vec<Path>);

impl Paths {
    #[inline]
    pub fn add(&mut self, path: Path) {
        let is_beside =
            |it: &&mut Path| (it.frame, it.next, it.wait) == (path.frame, path.next, path.wait);
        match self.0.iter_mut().find(is_beside) {
            _ if path.lanes == 0 => {}
            None => self.0.push(path),
            Some(other) => {
                other.lanes |= path.lanes;
                other.progress = other.progress.max(path.progress);
                other.yielded = other.yielded.min(path.yielded);
            }
        }
    }

    /// Removes the path that should run, if any can.
    #[inline]
    pub fn take_next(&mut self) -> Option<Path> {
        let ready = self.0.iter().enumerate().filter(|(_, path)| path.wait == Wait::Nothing);
        let (index, _) =
            ready.min_by_key(|(_, it)| (it.yielded, Reverse(it.depth), it.progress, it.next))?;
        Some(self.0.swap_remove(index))
    }

    pub fn take_all(&mut self, wanted: impl Fn(&Path) -> bool) -> Vec<Path> {
        self.0.extract_if(.., |path| wanted(path)).collect()
    }

    pub fn lanes(&self, wait: Wait) -> u32 {
        self.0.iter().filter(|path| path.wait == wait).fold(0, |all, path| all | path.lanes)
    }
}
