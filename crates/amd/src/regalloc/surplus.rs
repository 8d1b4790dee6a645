//! Where more temps are live than there are registers, marks merge sets as surplus until the rest
//! fit. The plan leaves them for last and eviction prefers them, so the others can stay at home.
//!
//! Those with the fewest uses for their length go first. It is only advice: assignment decides
//! what is spilled, and when. Cost: a walk over the operands, a sort, and for each set a pass over
//! at most [`STRETCHES`] counts.

use super::lifetimes::{Lifetimes, Position};
use super::liveness::refill;
use super::merge::{ColumnId, MergeSets};
use crate::mir::{Bank, Function};

/// Time is cut into at most this many parts.
const STRETCHES: u32 = 512;
/// A temp that lives no longer is not worth a spill.
const SHORT: Position = 16;

#[derive(Debug, Default)]
pub struct Surplus {
    /// For each position, and then for each stretch, by how much the pressure is too high.
    excess: Vec<i32>,
    /// For each column, its definitions and uses, weighted by frequency.
    costs: Vec<f32>,
    /// A column, or the first of a row, and its cost for each position that it is live.
    candidates: Vec<(f32, ColumnId)>,
}

impl Surplus {
    pub fn mark(
        &mut self,
        func: &Function,
        bank: Bank,
        lifetimes: &Lifetimes,
        sets: &mut MergeSets,
        limit: u32,
    ) {
        let length = lifetimes.end().div_ceil(STRETCHES).max(4);
        self.measure(func, bank, lifetimes, sets, limit, length);
        self.rank(func, bank, sets);
        for &(_, first) in &self.candidates {
            // The stretches that a span covers whole.
            let covered = |sets: &MergeSets, id: ColumnId| {
                let spans = sets.columns[id as usize].spans.clone().into_iter();
                spans
                    .map(|span| span.start.div_ceil(length) as usize..(span.end / length) as usize)
                    .filter(|run| !run.is_empty())
            };
            let members: smallvec::SmallVec<[ColumnId; 16]> = sets.members(&first).into();
            if members
                .iter()
                .flat_map(|&id| covered(sets, id))
                .any(|run| self.excess[run].iter().any(|&excess| excess > 0))
            {
                for &id in &members {
                    sets.columns[id as usize].surplus = true;
                    covered(sets, id).for_each(|run| {
                        self.excess[run].iter_mut().for_each(|excess| *excess -= 1)
                    });
                }
            }
        }
    }

    /// Also gives each temp that is not short a column.
    fn measure(
        &mut self,
        func: &Function,
        bank: Bank,
        lifetimes: &Lifetimes,
        sets: &mut MergeSets,
        limit: u32,
        length: u32,
    ) {
        refill(&mut self.excess, lifetimes.end() as usize + 2, 0);
        for (temp, _) in func.temps.iter().filter(|&(_, &its_bank)| its_bank == bank) {
            for span in lifetimes.spans(temp) {
                self.excess[span.start as usize] += 1;
                self.excess[span.end as usize] -= 1;
            }
            let hull = lifetimes.life(temp).hull;
            if hull.end - hull.start > SHORT {
                sets.column(temp, lifetimes);
            }
        }
        let mut excess = -(limit as i32);
        for position in 0..self.excess.len() {
            excess += self.excess[position];
            let stretch = position / length as usize;
            self.excess[stretch] = if position % length as usize == 0 {
                excess
            } else {
                self.excess[stretch].max(excess)
            };
        }
    }

    fn rank(&mut self, func: &Function, bank: Bank, sets: &MergeSets) {
        refill(&mut self.costs, sets.columns.len(), 0.0);
        for block in func.blocks.values() {
            let frequency = block.frequency();
            for inst in &block.insts {
                // A constant is neither stored nor loaded.
                let constant = inst.as_constant(&func.operands).is_some();
                for operand in func.operands[inst.operands()]
                    .iter()
                    .filter(|operand| operand.kind == bank.kind() && !constant)
                {
                    if let Some(id) = operand.temp().and_then(|temp| sets.get(temp)) {
                        self.costs[id as usize] += frequency;
                    }
                }
            }
        }
        self.candidates.clear();
        for first in sets.leaders() {
            let members = sets.members(&first);
            let spans = members.iter().flat_map(|&id| &sets.columns[id as usize].spans);
            let area: u64 = spans.map(|span| u64::from(span.end - span.start)).sum();
            if area > u64::from(SHORT) * members.len() as u64 {
                let cost: f32 = members.iter().map(|&id| self.costs[id as usize]).sum();
                self.candidates.push((cost / area as f32, first));
            }
        }
        self.candidates.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    }
}
