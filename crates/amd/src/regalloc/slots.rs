//! Lays out a bank's spill area.
//!
//! A column keeps one slot from its first store to its end. Up to four neighbours in a row get
//! consecutive slots, so that one access can move them all.
//!
//! Cost: a linear scan over the spilled columns.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lifetimes::{NONE, Position, Span};
use super::liveness::refill;
use super::merge::{ColumnId, MergeSets};
use super::moves::{Moves, Place};

pub const WIDEST_ACCESS: usize = 4;

#[derive(Clone, Copy, Debug)]
struct Chunk {
    span: Span,
    columns: [ColumnId; WIDEST_ACCESS],
    width: usize,
}

#[derive(Debug, Default)]
pub struct Slots {
    /// For each column, when it needs its slot. Both ends count.
    needed: Vec<Option<Span>>,
    slot: Vec<u32>,
    chunks: Vec<Chunk>,
    /// The end, slot and width of each chunk in use.
    active: BinaryHeap<Reverse<(Position, u32, usize)>>,
    /// Indexed by width.
    free: [Vec<u32>; WIDEST_ACCESS + 1],
}

impl Slots {
    /// Replaces the columns in `moves` by slots.
    pub fn lay_out(&mut self, moves: &mut Moves, sets: &MergeSets, wide: bool) {
        refill(&mut self.needed, sets.columns.len(), None);
        let mut need = |column: ColumnId, position: Position| {
            let end = sets.columns[column as usize].end().max(position);
            let span = self.needed[column as usize].get_or_insert(Span { start: position, end });
            *span = Span { start: span.start.min(position), end: span.end.max(end) };
        };
        for batch in &moves.batches {
            for place in moves.moves[batch.range()].iter().flat_map(|step| [step.to, step.from]) {
                if let Place::Slot(column) = place {
                    need(column, batch.position);
                }
            }
        }
        // Where a phi's source is undefined, no store opens its slot.
        for &(_, column) in &moves.spilled_phis {
            need(column, sets.columns[column as usize].spans[0].start);
        }
        self.form_chunks(sets, wide);
        moves.slots = self.scan(sets.columns.len());
        let places = moves.moves.iter_mut().flat_map(|step| [&mut step.to, &mut step.from]);
        for place in places {
            if let Place::Slot(column) = place {
                *column = self.slot[*column as usize];
            }
        }
        for (_, column) in &mut moves.spilled_phis {
            *column = self.slot[*column as usize];
        }
    }

    fn form_chunks(&mut self, sets: &MergeSets, wide: bool) {
        self.chunks.clear();
        let mut add = |needed: &mut [Option<Span>], columns: &[ColumnId]| {
            let mut chunk = None;
            for &id in columns {
                match needed[id as usize].take() {
                    Some(span) => {
                        let chunk = chunk.get_or_insert(Chunk {
                            span,
                            columns: [NONE; WIDEST_ACCESS],
                            width: 0,
                        });
                        chunk.span = Span {
                            start: chunk.span.start.min(span.start),
                            end: chunk.span.end.max(span.end),
                        };
                        chunk.columns[chunk.width] = id;
                        chunk.width += 1;
                    }
                    None => self.chunks.extend(chunk.take()),
                }
            }
            self.chunks.extend(chunk);
        };
        for row in (0..sets.rows.len() as u32).filter(|_| wide) {
            sets.cells(row)
                .chunks(WIDEST_ACCESS)
                .for_each(|columns| add(&mut self.needed, columns));
        }
        for id in 0..sets.columns.len() as ColumnId {
            add(&mut self.needed, &[id]);
        }
        self.chunks.sort_by_key(|chunk| chunk.span.start);
    }

    fn scan(&mut self, columns: usize) -> u32 {
        refill(&mut self.slot, columns, NONE);
        self.active.clear();
        self.free.iter_mut().for_each(Vec::clear);
        let mut size = 0;
        for chunk in &self.chunks {
            while let Some(&Reverse((end, slot, width))) = self.active.peek()
                && end < chunk.span.start
            {
                self.active.pop();
                self.free[width].push(slot);
            }
            let reused = (chunk.width..=WIDEST_ACCESS)
                .find_map(|width| Some((self.free[width].pop()?, width)));
            let first = match reused {
                Some((slot, width)) => {
                    if width > chunk.width {
                        self.free[width - chunk.width].push(slot + chunk.width as u32);
                    }
                    slot
                }
                None => {
                    size += chunk.width as u32;
                    size - chunk.width as u32
                }
            };
            self.active.push(Reverse((chunk.span.end, first, chunk.width)));
            for (slot, &id) in (first..).zip(&chunk.columns[..chunk.width]) {
                self.slot[id as usize] = slot;
            }
        }
        size
    }
}
