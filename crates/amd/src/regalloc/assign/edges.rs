//! Decides where temps are when a block starts, and adds the moves that get them there.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::EntityRef;

use super::Assigner;
use super::file::Resident;
use super::spill::LOOP_EXIT;
use crate::mir::{BlockId, Kind, OperandFlags, Temp};
use crate::regalloc::lifetimes::{Loop, NONE};
use crate::regalloc::liveness::{LiveSet, refill};
use crate::regalloc::moves::{Place, Stage};
use crate::regalloc::register_set::{NO_REG, RegisterSet};

/// Past this many temps live into a loop, none is reloaded ahead of it: finding them would make
/// the time quadratic.
const MAX_RELOAD_SEARCH: u32 = 1024;

/// A temp that should be in a register when the block starts.
#[derive(Clone, Copy, Debug)]
struct Arrival {
    /// With the register that it, or the phi's source, has in the predecessor.
    resident: Resident,
    /// The index of a phi's definition.
    phi: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Boundaries {
    /// For each join, a run of `residents` without the phis.
    entry: Vec<Range<u32>>,
    exit: Vec<Range<u32>>,
    residents: Vec<Resident>,
    live_in: LiveSet,
    arrivals: Vec<Arrival>,
    ranked: Vec<(Reverse<u64>, u32)>,
    absent: Vec<Temp>,
}

impl Boundaries {
    pub fn reset(&mut self, blocks: usize) {
        refill(&mut self.entry, blocks, 0..0);
        refill(&mut self.exit, blocks, 0..0);
        self.residents.clear();
    }

    /// Makes every edge into `block` leave `temp` in its slot.
    pub fn require_saved(&mut self, block: BlockId, temp: Temp) {
        let residents = &mut self.residents[indices(&self.entry[block.index()])];
        if let Some(resident) = residents.iter_mut().find(|resident| resident.temp == temp) {
            resident.saved = true;
        }
    }
}

fn indices(run: &Range<u32>) -> Range<usize> {
    run.start as usize..run.end as usize
}

impl Assigner<'_> {
    pub(super) fn enter(&mut self, id: BlockId) {
        let previous = std::mem::replace(&mut self.block, id);
        self.position = self.lifetimes.block_span(id).start;
        let block = &self.blocks[id];
        let preds = block.preds(self.bank);
        // The block starts as one predecessor ends, which so gets the fewest moves. An empty one
        // can be left out if it gets none.
        let forward = preds.iter().copied().enumerate().filter(|&(_, pred)| pred < id);
        let cost =
            |pred: BlockId| (self.blocks[pred].loop_depth, self.blocks[pred].insts.is_empty());
        let Some((edge, pred)) = forward.max_by_key(|&(_, pred)| cost(pred)) else {
            return self.file.clear();
        };
        self.liveness.load_live_in(id, self.bank, &mut self.boundaries.live_in);
        if pred != previous {
            self.load_exit(pred);
        }
        let mut arrivals = std::mem::take(&mut self.boundaries.arrivals);
        arrivals.clear();
        for phi in &block.phis {
            let def = &mut self.operands[phi.defs().start];
            if def.kind == self.bank.kind() {
                def.reg = NO_REG;
                let temp = Temp::from_u32(def.value);
                let source = self.operands[phi.uses().start + edge].temp();
                let reg = source.and_then(|source| self.file.register(source)).unwrap_or(NO_REG);
                arrivals.push(Arrival {
                    resident: Resident { temp, reg, saved: false },
                    phi: Some(phi.first_operand),
                });
            }
        }
        let is_join = preds.len() > 1 || !arrivals.is_empty();
        let live =
            |resident: &Resident| self.liveness.contains(&self.boundaries.live_in, resident.temp);
        if let Some(this_loop) = self.enclosing_loops().next().filter(|inner| inner.header == id) {
            let survivors = self.file.residents(RegisterSet::ALL).filter(live);
            arrivals.extend(survivors.map(|resident| Arrival { resident, phi: None }));
            self.choose_for_loop(this_loop, &mut arrivals);
            self.file.clear();
            self.seat(&mut arrivals, this_loop.span.end);
        } else {
            let mut dead = RegisterSet::EMPTY;
            self.file
                .residents(RegisterSet::ALL)
                .filter(|resident| !live(resident))
                .for_each(|gone| dead.insert(gone.reg));
            self.file.free |= dead;
            if is_join {
                self.file.forget_copies();
                self.seat(&mut arrivals, self.position);
            }
        }
        self.boundaries.arrivals = arrivals;
        if is_join {
            self.record_entry();
        }
    }

    fn load_exit(&mut self, block: BlockId) {
        self.file.clear();
        for resident in &self.boundaries.residents[indices(&self.boundaries.exit[block.index()])] {
            self.file.put(resident.reg, resident.temp, resident.saved);
        }
    }

    /// Leaves in `arrivals` what should be in registers when an iteration starts: no more than
    /// the loop can keep, and what it uses if there is room.
    fn choose_for_loop(&mut self, this_loop: &Loop, arrivals: &mut Vec<Arrival>) {
        let live = self.boundaries.live_in.len();
        let absent = live - arrivals.iter().filter(|arrival| arrival.phi.is_none()).count() as u32;
        let needed = this_loop.pressure.saturating_sub(absent);
        while needed > self.budget.limit.into() && self.grow() {}
        let limit = u32::from(self.budget.limit);
        if absent == 0 && needed <= limit {
            return;
        }
        let mut needed = needed;
        if absent > 0 && live <= MAX_RELOAD_SEARCH {
            let mut temps = std::mem::take(&mut self.boundaries.absent);
            temps.clear();
            let none = LiveSet::default();
            let live = self.liveness.difference(self.bank, &self.boundaries.live_in, &none);
            temps.extend(live.filter(|&temp| self.file.register(temp).is_none()));
            for &temp in &temps {
                if self.distance_to_next_use(temp) < LOOP_EXIT {
                    arrivals.push(Arrival {
                        resident: Resident { temp, reg: NO_REG, saved: true },
                        phi: None,
                    });
                    needed += 1;
                }
            }
            self.boundaries.absent = temps;
        }
        let mut ranked = std::mem::take(&mut self.boundaries.ranked);
        ranked.clear();
        for (index, arrival) in (0..).zip(arrivals.iter()) {
            // A phi in memory costs a store in every iteration as well as a load.
            let invariant = u64::from(arrival.phi.is_none()) * (LOOP_EXIT / 2);
            ranked.push((Reverse(self.eviction_merit(arrival.resident) + invariant), index));
        }
        ranked.sort_unstable();
        ranked.truncate(needed.saturating_sub(limit) as usize);
        ranked.sort_unstable_by_key(|&(_, index)| index);
        let mut evicted = ranked.iter().map(|&(_, index)| index).peekable();
        let mut indices = 0..;
        arrivals.retain(|arrival| {
            let index = indices.next();
            let stays = evicted.next_if(|&evicted| Some(evicted) == index).is_none();
            if !stays && arrival.phi.is_none() && self.needs_store(arrival.resident) {
                self.store_before_loop(arrival.resident.temp);
            }
            stays
        });
        self.boundaries.ranked = ranked;
    }

    /// Gives the arrivals registers: their homes, or where they are if the plan leaves that alone
    /// before `until`, or any. Those that get none start in their slots.
    fn seat(&mut self, arrivals: &mut Vec<Arrival>, until: u32) {
        arrivals.retain(|&arrival| {
            let column =
                self.sets.get(arrival.resident.temp).map(|id| &self.sets.columns[id as usize]);
            let home = column.filter(|column| column.planned).map_or(NO_REG, |column| column.home);
            !self.try_seat(arrival, home)
        });
        arrivals.retain(|&arrival| {
            let Resident { temp, reg, .. } = arrival.resident;
            let in_row =
                self.sets.get(temp).is_some_and(|id| self.sets.columns[id as usize].row != NONE);
            let stays = if in_row {
                arrival.phi.is_none()
            } else {
                reg != NO_REG && self.is_unreserved(reg, until)
            };
            let seated = stays && self.try_seat(arrival, reg);
            if seated && !in_row {
                self.adopt(temp, reg);
            }
            !seated
        });
        for &arrival in arrivals.iter() {
            let temp = arrival.resident.temp;
            if self.try_seat(arrival, self.sets.home(temp)) {
                continue;
            }
            if (self.file.free & self.usable).is_empty() {
                self.grow();
            }
            if let Some(reg) = self.pick_for(temp, 1, self.file.free) {
                self.try_seat(arrival, reg);
            }
        }
    }

    fn try_seat(&mut self, arrival: Arrival, reg: u16) -> bool {
        let free = self.file.free.contains(reg);
        if free {
            self.file.put(reg, arrival.resident.temp, arrival.resident.saved);
            if let Some(def) = arrival.phi {
                self.operands[def as usize].reg = reg;
            }
        }
        free
    }

    fn record_entry(&mut self) {
        let (mut others, mut unused) = (RegisterSet::ALL, RegisterSet::EMPTY);
        for phi in &self.blocks[self.block].phis {
            let def = self.operands[phi.defs().start];
            let temp = Temp::from_u32(def.value);
            if def.kind != self.bank.kind() {
                continue;
            } else if def.reg == NO_REG {
                self.moves.spilled_phis.push((temp, self.sets.column(temp, self.lifetimes)));
            } else {
                others.remove(def.reg);
                unused.set(def.reg, def.flags.contains(OperandFlags::LAST));
            }
        }
        self.boundaries.entry[self.block.index()] = self.record(others);
        self.file.free |= unused;
    }

    pub(super) fn leave(&mut self) {
        // A block that only falls into the next one hands over the register file as it is.
        let falls_through = match *self.blocks[self.block].succs(self.bank) {
            [] => true,
            [succ] => {
                let next = &self.blocks[succ];
                succ.index() == self.block.index() + 1
                    && next.preds(self.bank).len() == 1
                    && next.phis.is_empty()
            }
            _ => false,
        };
        if !falls_through {
            self.boundaries.exit[self.block.index()] = self.record(RegisterSet::ALL);
        }
    }

    fn record(&mut self, among: RegisterSet) -> Range<u32> {
        let residents = &mut self.boundaries.residents;
        let start = residents.len() as u32;
        residents.extend(self.file.residents(among));
        start..residents.len() as u32
    }

    pub(super) fn resolve_edges(&mut self) {
        for (id, block) in self.blocks.iter() {
            let preds = block.preds(self.bank);
            let has_phis = block
                .phis
                .iter()
                .any(|phi| self.operands[phi.defs().start].kind == self.bank.kind());
            if preds.len() < 2 && !has_phis {
                continue;
            }
            self.liveness.load_live_in(id, self.bank, &mut self.boundaries.live_in);
            for (edge, &pred) in preds.iter().enumerate() {
                self.resolve_edge(pred, id, edge);
                if preds.len() > 1 {
                    self.moves.seal(pred, self.lifetimes.block_span(pred).end, Stage::EdgeOut);
                } else {
                    self.moves.seal(id, self.lifetimes.block_span(id).start + 1, Stage::EdgeIn);
                }
            }
        }
    }

    fn resolve_edge(&mut self, pred: BlockId, succ: BlockId, edge: usize) {
        self.position = self.lifetimes.block_span(pred).end - 1;
        self.load_exit(pred);
        // The registers whose temps stay in a register, and may be lost from their slots.
        let mut kept = RegisterSet::EMPTY;
        let entry = indices(&self.boundaries.entry[succ.index()]);
        let all_arrive = entry.len() as u32 == self.boundaries.live_in.len();
        let mut any_saved = false;
        for index in entry {
            let Resident { temp, reg, saved } = self.boundaries.residents[index];
            let source = self.place_of(temp);
            self.moves.push(Place::Register(reg), source);
            any_saved |= saved;
            if let Place::Register(source) = source {
                kept.set(source, !saved);
            }
        }
        if any_saved || !all_arrive {
            for reg in (!(kept | self.file.free)).iter() {
                if let Some(resident) = self.file.resident(reg)
                    && self.liveness.contains(&self.boundaries.live_in, resident.temp)
                    && self.needs_store(resident)
                {
                    let slot = self.slot_of(resident.temp);
                    self.moves.push(slot, Place::Register(reg));
                }
            }
        }
        for phi in &self.blocks[succ].phis {
            let def = self.operands[phi.defs().start];
            if def.kind != self.bank.kind() {
                continue;
            }
            let source = self.operands[phi.uses().start + edge];
            let from = match source.temp() {
                Some(temp) => self.place_of(temp),
                None if source.kind == Kind::Const => Place::Constant(source.value),
                None => continue,
            };
            let to = if def.reg == NO_REG {
                self.slot_of(Temp::from_u32(def.value))
            } else {
                Place::Register(def.reg)
            };
            self.moves.push(to, from);
        }
    }
}
