//! The moves that assignment asks for, before they become instructions.

use std::ops::Range;

use super::lifetimes::Position;
use super::register_set::Reg;
use crate::mir::{BlockId, Temp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Register(Reg),
    /// Names a column during assignment, and a dword of the bank's spill area after it.
    Slot(u32),
    /// Only as a source.
    Constant(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    pub to: Place,
    pub from: Place,
}

/// Moves that happen at once: each reads what was there before any of them.
#[derive(Clone, Debug)]
pub struct Batch {
    pub block: BlockId,
    /// They come just before this position, which may be the block's end.
    pub position: Position,
    pub stage: Stage,
    pub moves: Range<u32>,
}

/// Orders the batches of one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    EdgeIn,
    Instruction,
    EdgeOut,
}

#[derive(Debug, Default)]
pub struct Moves {
    pub moves: Vec<Move>,
    pub batches: Vec<Batch>,
    /// The phis that start life in a slot.
    pub spilled_phis: Vec<(Temp, u32)>,
    /// The size of the spill area, in dwords.
    pub slots: u32,
}

impl Moves {
    pub fn clear(&mut self) {
        self.moves.clear();
        self.batches.clear();
        self.spilled_phis.clear();
        self.slots = 0;
    }

    #[inline]
    pub fn push(&mut self, to: Place, from: Place) {
        if to != from {
            self.moves.push(Move { to, from });
        }
    }

    pub fn names_slots(&self) -> bool {
        !self.spilled_phis.is_empty()
            || self.moves.iter().any(|step| matches!(step.to, Place::Slot(_)))
    }

    /// A bound on the slots after lowering, which sets aside the slots that a batch reads and
    /// also writes. Only an edge's batch can.
    pub fn slots_with_staging(&self) -> u32 {
        let edges = self
            .batches
            .iter()
            .filter(|batch| batch.stage != Stage::Instruction && !self.spilled_phis.is_empty());
        let loads = |batch: &Batch| {
            self.moves[batch.range()]
                .iter()
                .filter(|step| matches!(step.from, Place::Slot(_)))
                .count()
        };
        self.slots + edges.map(loads).max().unwrap_or(0) as u32
    }

    /// Makes a batch of the moves pushed since the last.
    pub fn seal(&mut self, block: BlockId, position: Position, stage: Stage) {
        let moves = self.batches.last().map_or(0, |batch| batch.moves.end)..self.moves.len() as u32;
        if !moves.is_empty() {
            self.batches.push(Batch { block, position, stage, moves });
        }
    }
}

impl Batch {
    pub fn range(&self) -> Range<usize> {
        self.moves.start as usize..self.moves.end as usize
    }
}
