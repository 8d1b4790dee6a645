//! Chooses what to evict.
//!
//! Follows Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs":
//! evict the temp whose next use is farthest, where leaving a loop counts as very far. Unlike the
//! paper, distances come from the layout, so no block needs a map of them, and a temp that costs
//! no store, or no load either, counts as farther.
//!
//! The tables are built on the first eviction.

use cranelift_entity::EntityRef;

use super::Assigner;
use super::file::Resident;
use crate::mir::Temp;
use crate::regalloc::lifetimes::{Loop, NONE, Position, Span};
use crate::regalloc::liveness::refill;
use crate::regalloc::moves::Place;
use crate::regalloc::register_set::RegisterSet;
use crate::regalloc::slots::WIDEST_ACCESS;

/// The length of an edge that leaves a loop.
pub const LOOP_EXIT: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, Default)]
struct TempFacts {
    /// Its run of [`Spills::uses`] starts here.
    first_use: u32,
    constant: Option<u32>,
    /// A loop before which it is stored.
    stored_around: Span,
    /// The position of the next use as if the loops were unrolled. It holds before `known_until`.
    next_use: u64,
    known_until: Position,
}

#[derive(Debug, Default)]
pub struct Spills {
    /// Empty until the first eviction. Then one longer than the temps.
    facts: Vec<TempFacts>,
    uses: Vec<Position>,
    found: Vec<(Temp, Position)>,
}

impl Spills {
    pub fn reset(&mut self) {
        self.facts.clear();
    }

    pub fn has_begun(&self) -> bool {
        !self.facts.is_empty()
    }
}

impl<'a> Assigner<'a> {
    #[inline]
    fn facts(&mut self, temp: Temp) -> &mut TempFacts {
        if !self.spills.has_begun() {
            self.gather_facts();
        }
        &mut self.spills.facts[temp.index()]
    }

    #[cold]
    fn gather_facts(&mut self) {
        let Spills { facts, uses, found } = &mut *self.spills;
        refill(facts, self.file.temp_count() + 1, TempFacts::default());
        found.clear();
        let kind = self.bank.kind();
        for (id, block) in self.blocks.iter() {
            let span = self.lifetimes.block_span(id);
            for (position, inst) in (span.start + 1..).zip(&block.insts) {
                let used = self.operands[inst.uses()].iter().filter(|operand| operand.kind == kind);
                found.extend(used.map(|operand| (Temp::from_u32(operand.value), position)));
                if let Some((temp, bits)) = inst.as_constant(self.operands) {
                    facts[temp.index()].constant = Some(bits);
                }
            }
            let edge = self.liveness.edge_index(id, self.bank);
            for phi in block.succs(self.bank).iter().flat_map(|&succ| &self.blocks[succ].phis) {
                if self.operands[phi.defs().start].kind == kind {
                    found.extend(
                        self.operands[phi.uses().start + edge]
                            .temp()
                            .map(|temp| (temp, span.end - 1)),
                    );
                }
            }
        }
        for (temp, _) in found.iter() {
            facts[temp.index()].first_use += 1;
        }
        let mut total = 0;
        for facts in facts.iter_mut() {
            total += facts.first_use;
            facts.first_use = total;
        }
        refill(uses, found.len(), 0);
        for &(temp, position) in found.iter().rev() {
            facts[temp.index()].first_use -= 1;
            uses[facts[temp.index()].first_use as usize] = position;
        }
    }

    /// The loops around the current block, innermost first.
    pub(super) fn enclosing_loops(&self) -> impl Iterator<Item = &'a Loop> + use<'a> {
        let state = self.bank_lifetimes();
        let innermost = state.loops.get(state.loop_of[self.block.index()] as usize);
        std::iter::successors(innermost, |inner| state.loops.get(inner.parent as usize))
    }

    #[inline]
    pub(super) fn distance_to_next_use(&mut self, temp: Temp) -> u64 {
        if self.facts(temp).known_until <= self.position {
            self.find_next_use(temp);
        }
        self.spills.facts[temp.index()].next_use - u64::from(self.position)
    }

    fn find_next_use(&mut self, temp: Temp) {
        let Spills { facts, uses, .. } = &*self.spills;
        let uses = &uses
            [facts[temp.index()].first_use as usize..facts[temp.index() + 1].first_use as usize];
        let first_from =
            |from| uses.get(uses.partition_point(|&at| at < from)).copied().unwrap_or(NONE);
        let next = first_from(self.position);
        let defined = self.lifetimes.life(temp).hull.start;
        let mut next_use = u64::from(next);
        let mut exits = 0;
        for Loop { span, .. } in self.enclosing_loops().take_while(|around| next >= around.span.end)
        {
            let again = first_from(span.start);
            if defined < span.start && again < span.end {
                next_use = u64::from(span.end + (again - span.start));
                break;
            }
            exits += LOOP_EXIT;
        }
        let known_until = next.saturating_add(1).min(self.lifetimes.block_span(self.block).end);
        let facts = &mut self.spills.facts[temp.index()];
        (facts.next_use, facts.known_until) = (next_use + exits, known_until);
    }

    /// Higher for a temp that is better to evict.
    #[inline]
    pub(super) fn eviction_merit(&mut self, resident: Resident) -> u64 {
        let distance = self.distance_to_next_use(resident.temp)
            * if self.is_surplus(resident.temp) { 8 } else { 1 };
        let outer =
            |around: &Loop| self.lifetimes.life(resident.temp).hull.start < around.span.start;
        if self.spills.facts[resident.temp.index()].constant.is_some() {
            distance * 16
        } else if resident.saved || self.enclosing_loops().next().is_some_and(outer) {
            distance * 2
        } else {
            distance
        }
    }

    pub(super) fn is_surplus(&self, temp: Temp) -> bool {
        self.sets.get(temp).is_some_and(|id| self.sets.columns[id as usize].surplus)
    }

    pub(super) fn farthest(&mut self, among: RegisterSet) -> Option<(u64, Resident)> {
        let mut best = None;
        for reg in ((among & self.usable) - self.file.free).iter() {
            let resident = self.file.resident(reg)?;
            let merit = self.eviction_merit(resident);
            if best.is_none_or(|(highest, _)| merit > highest) {
                best = Some((merit, resident));
            }
        }
        best
    }

    /// Also evicts the rest of the victim's tuple if it is next used with it: one store takes all.
    pub(super) fn evict_farthest(&mut self, among: RegisterSet) -> bool {
        let Some((merit, victim)) = self.farthest(among) else { return false };
        self.evict(victim);
        for reg in victim.reg + 1..victim.reg + WIDEST_ACCESS as u16 {
            let neighbour =
                (among - self.file.free).contains(reg).then(|| self.file.resident(reg)).flatten();
            match neighbour {
                Some(neighbour)
                    if self.follows_in_row(victim, neighbour)
                        && self.eviction_merit(neighbour) == merit =>
                {
                    self.evict(neighbour);
                }
                _ => break,
            }
        }
        true
    }

    fn follows_in_row(&self, first: Resident, second: Resident) -> bool {
        let seat = |resident: Resident| {
            let column = &self.sets.columns[self.sets.get(resident.temp)? as usize];
            let chunk = usize::from(column.offset) / WIDEST_ACCESS;
            (column.row != NONE).then_some((
                column.row,
                chunk,
                resident.reg.wrapping_sub(column.offset),
            ))
        };
        seat(first).is_some() && seat(first) == seat(second)
    }

    pub(super) fn evict(&mut self, resident: Resident) {
        self.file.remove(resident);
        self.save(resident);
    }

    /// Sees to it that the temp can be had without its register.
    pub(super) fn save(&mut self, resident: Resident) {
        if self.needs_store(resident) && !self.store_before_loop(resident.temp) {
            let slot = self.slot_of(resident.temp);
            self.moves.push(slot, Place::Register(resident.reg));
        }
    }

    pub(super) fn needs_store(&mut self, resident: Resident) -> bool {
        let position = self.position;
        let TempFacts { constant, stored_around, .. } = *self.facts(resident.temp);
        !resident.saved
            && constant.is_none()
            && !(stored_around.start..stored_around.end).contains(&position)
    }

    /// Has the temp stored on the way into the outermost loop that does not define it, if any.
    pub(super) fn store_before_loop(&mut self, temp: Temp) -> bool {
        let defined = self.lifetimes.life(temp).hull.start;
        // The loop whose header is being entered has no state to amend yet.
        let entered = self.enclosing_loops().filter(|around| around.span.start < self.position);
        let Some(outermost) = entered.take_while(|around| defined < around.span.start).last()
        else {
            return false;
        };
        self.boundaries.require_saved(outermost.header, temp);
        self.facts(temp).stored_around = outermost.span;
        true
    }

    pub(super) fn slot_of(&mut self, temp: Temp) -> Place {
        Place::Slot(self.sets.column(temp, self.lifetimes))
    }

    /// Where a live temp can be read.
    #[inline]
    pub(super) fn place_of(&mut self, temp: Temp) -> Place {
        match self.file.register(temp) {
            Some(reg) => Place::Register(reg),
            None => match self.facts(temp).constant {
                Some(bits) => Place::Constant(bits),
                None => self.slot_of(temp),
            },
        }
    }
}
