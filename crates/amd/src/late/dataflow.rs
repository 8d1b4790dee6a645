//! Carries a state forward over the wave's graph, to a fixed point.
//!
//! A block's entry state only grows, and the block is visited again whenever it does. So its last
//! visit sees a state that covers every path, and what that visit wrote on the nodes is right.
//!
//! Cost: a state that has grown [`PATIENCE`] times is widened, which bounds the visits of a block.

use super::program::Program;

const PATIENCE: u8 = 6;

pub trait State: Default {
    /// Becomes the state in which nothing has happened.
    fn reset(&mut self);

    /// Takes in another path's state, and says whether that changed anything.
    fn merge(&mut self, other: &Self) -> bool;

    /// Grows to a state that later merges can hardly change.
    fn widen(&mut self);
}

#[derive(Default)]
struct Entry<S> {
    state: S,
    stale: bool,
    visits: u8,
}

#[derive(Default)]
pub struct Dataflow<S> {
    entries: Vec<Entry<S>>,
    exit: S,
}

impl<S: State> Dataflow<S> {
    /// `visit` takes a block and its entry state, and overwrites its last argument with the exit state.
    pub fn solve(
        &mut self,
        program: &mut Program,
        mut visit: impl FnMut(&mut Program, usize, &S, &mut S),
    ) {
        let count = program.blocks.len();
        if self.entries.len() < count {
            self.entries.resize_with(count, Entry::default);
        }
        for entry in &mut self.entries[..count] {
            entry.state.reset();
            (entry.stale, entry.visits) = (true, 0);
        }
        let mut next = 0;
        while next < count {
            let index = next;
            next += 1;
            let entry = &mut self.entries[index];
            if !std::mem::take(&mut entry.stale) {
                continue;
            }
            entry.visits = entry.visits.saturating_add(1);
            visit(program, index, &entry.state, &mut self.exit);
            for succ in program.blocks[index].succs(index) {
                let entry = &mut self.entries[succ];
                if entry.state.merge(&self.exit) {
                    if entry.visits >= PATIENCE {
                        entry.state.widen();
                    }
                    entry.stale = true;
                    next = next.min(succ);
                }
            }
        }
    }
}
