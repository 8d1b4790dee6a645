//! Makes room for an instruction whose operands are not in place, with one parallel copy.
//!
//! Each group first chooses the window of registers that costs the fewest moves. Then the temps
//! that are in a window's way, and live on, move out.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Assigner;
use super::file::Resident;
use crate::mir::{Inst, Op, OperandFlags, Temp, VCC};
use crate::regalloc::moves::{Place, Stage};
use crate::regalloc::register_set::{MAX_REGISTERS, NO_REG, Reg, RegisterSet};

const COPY: u32 = 4;
/// Dearer than a copy, since the temp may have to move back.
const DISPLACE: u32 = 6;
/// For a temp that has a home and lands elsewhere.
const AWAY: u32 = 3;

#[derive(Clone, Copy, Debug)]
struct Request {
    first: usize,
    width: Reg,
    flags: OperandFlags,
    is_def: bool,
    base: Reg,
}

#[derive(Debug, Default)]
pub struct Shuffle {
    requests: Vec<Request>,
    /// The uses that die.
    last: Vec<Temp>,
    /// The temp that each register of `read` must hold. Nothing for an undefined operand.
    wanted: Vec<Option<Temp>>,
    displaced: Vec<Resident>,
    read: RegisterSet,
    /// The part of `read` that no further use may share.
    exclusive: RegisterSet,
    written: RegisterSet,
    /// The definitions whose registers are given, and the early ones among them.
    fixed: RegisterSet,
    clobbered: RegisterSet,
    /// The registers of the temps that will be live after the instruction, where they are now.
    surviving: RegisterSet,
    /// The registers of the uses.
    pinned: RegisterSet,
}

impl Assigner<'_> {
    #[inline(never)]
    pub(super) fn shuffle(&mut self, inst: &Inst) -> Result<(), ir::Error> {
        self.list_requests(inst);
        self.make_room(inst);
        // Windows that are cheap one by one can leave no gap for the last. Packed ones do.
        while !self.choose_windows(inst, false) && !self.choose_windows(inst, true) {
            if !self.grow() {
                self.budget.exceed().ok_or_else(|| {
                    ir::Error::new(
                        inst.loc,
                        "this operation needs more registers than the processor has",
                    )
                })?;
                self.usable = RegisterSet::below(self.budget.limit) - self.file.reserved;
            }
        }
        if let Op::Call(index) = inst.op {
            let clobbered = self.plan.obstacles.clobbers[index as usize];
            self.shuffle.written |= clobbered;
            self.move_into_windows();
            self.file.forget(clobbered);
        } else {
            self.move_into_windows();
        }
        self.moves.seal(self.block, self.position, Stage::Instruction);
        Ok(())
    }

    fn list_requests(&mut self, inst: &Inst) {
        let state = &mut *self.shuffle;
        state.requests.clear();
        state.last.clear();
        state.wanted.resize(MAX_REGISTERS, None);
        (state.pinned, state.fixed, state.clobbered) = Default::default();
        for first in inst.defs().start..inst.uses().end {
            let operand = self.operands[first];
            if operand.bank() != Some(self.bank) {
                continue;
            }
            let is_def = first < inst.defs().end;
            if operand.width > 0 {
                let (width, flags) = (operand.width.into(), operand.flags);
                state.requests.push(Request { first, width, flags, is_def, base: NO_REG });
                if is_def && flags.contains(OperandFlags::FIXED) {
                    state.fixed |= RegisterSet::window(operand.reg, width);
                    if flags.contains(OperandFlags::EARLY) {
                        state.clobbered |= RegisterSet::window(operand.reg, width);
                    }
                }
            }
            if let Some(temp) = operand.temp().filter(|_| !is_def) {
                if let Some(reg) = self.file.register(temp) {
                    state.pinned.insert(reg);
                }
                if operand.flags.contains(OperandFlags::LAST) {
                    state.last.push(temp);
                }
            }
        }
        state.requests.sort_by_key(|request| {
            let constrained = request.flags.intersects(OperandFlags::IN_VCC | OperandFlags::TIED);
            (
                request.is_def,
                !request.flags.contains(OperandFlags::FIXED),
                !constrained,
                Reverse(request.width),
            )
        });
    }

    /// Evicts until the count of registers is enough, wherever they are.
    fn make_room(&mut self, inst: &Inst) {
        let state = &*self.shuffle;
        let mut absent: SmallVec<[Temp; 16]> = SmallVec::new();
        for operand in
            self.operands[inst.uses()].iter().filter(|operand| operand.kind == self.bank.kind())
        {
            let temp = Temp::from_u32(operand.value);
            if self.file.register(temp).is_none() && !absent.contains(&temp) {
                absent.push(temp);
            }
        }
        let defs = state.requests.iter().filter(|request| request.is_def);
        let written: u32 = defs.clone().map(|request| u32::from(request.width)).sum();
        let freed = if defs.clone().any(|request| request.flags.contains(OperandFlags::EARLY)) {
            let shared = OperandFlags::TIED | OperandFlags::ACCUMULATES;
            let partners = state.requests.iter().filter(|request| request.flags.intersects(shared));
            let members = partners
                .flat_map(|request| &self.operands[request.first..][..request.width.into()]);
            members.filter(|operand| operand.flags.contains(OperandFlags::LAST)).count()
        } else {
            state.last.len()
        };
        let needed = absent.len() as u32 + written.saturating_sub(freed as u32);
        let pinned = state.pinned;
        if (self.file.free & self.usable).len() < needed {
            self.evict_squatters(inst);
        }
        while (self.file.free & self.usable).len() < needed
            && (self.grow() || self.evict_farthest(!pinned))
        {}
    }

    /// Evicts the surplus temps from the homes of the instruction's definitions and absent uses.
    fn evict_squatters(&mut self, inst: &Inst) {
        for index in inst.operands() {
            let operand = self.operands[index];
            let Some(temp) = operand.temp().filter(|_| operand.kind == self.bank.kind()) else {
                continue;
            };
            let Some(column) = self.sets.get(temp).map(|id| &self.sets.columns[id as usize]) else {
                continue;
            };
            let is_due = column.planned && self.file.register(temp).is_none();
            if is_due
                && !(self.file.free | self.shuffle.pinned).contains(column.home)
                && let Some(squatter) = self
                    .file
                    .resident(column.home)
                    .filter(|squatter| self.is_surplus(squatter.temp))
            {
                self.evict(squatter);
            }
        }
    }

    fn choose_windows(&mut self, inst: &Inst, packed: bool) -> bool {
        let state = &mut *self.shuffle;
        (state.read, state.exclusive, state.written) = Default::default();
        state.surviving = !self.file.free;
        for reg in state.last.iter().filter_map(|&temp| self.file.register(temp)) {
            state.surviving.remove(reg);
        }
        // Each definition group that has a use to lie on.
        let mut partners = SmallVec::<[(usize, Request); 2]>::new();
        for index in 0..self.shuffle.requests.len() {
            let request = self.shuffle.requests[index];
            let shares = request.flags.intersects(OperandFlags::TIED | OperandFlags::ACCUMULATES);
            let def =
                shares.then(|| inst.partner_of(request.first, self.operands)).and_then(|first| {
                    let mut defs =
                        self.shuffle.requests.iter().filter(|other| other.is_def).copied();
                    defs.find(|def| def.first == first && def.width == request.width)
                });
            let base = if request.flags.contains(OperandFlags::FIXED) {
                Some(self.operands[request.first].reg)
            } else if request.is_def {
                let partner = partners.iter().find(|partner| partner.0 == request.first);
                self.choose_def_window(request, partner.map(|partner| partner.1), packed)
            } else {
                self.choose_use_window(request, def, packed)
            };
            let Some(base) = base else { return false };
            let state = &mut *self.shuffle;
            state.requests[index].base = base;
            let window = RegisterSet::window(base, request.width);
            if request.is_def {
                state.written |= window;
                continue;
            }
            if let Some(def) = def {
                let early = def.flags.contains(OperandFlags::EARLY);
                if !early || (state.read & window).is_empty() {
                    partners.push((def.first, state.requests[index]));
                }
                if early {
                    state.exclusive |= window;
                }
            }
            state.read |= window;
            for (reg, operand) in (base..base + request.width).zip(&self.operands[request.first..])
            {
                state.wanted[usize::from(reg)] = operand.temp();
            }
        }
        true
    }

    /// `def` is the definition group that must, or should, lie on this one.
    fn choose_use_window(
        &mut self,
        request: Request,
        def: Option<Request>,
        packed: bool,
    ) -> Option<Reg> {
        let Request { first, width, flags, .. } = request;
        if flags.contains(OperandFlags::IN_VCC) {
            return self.use_cost(request, None, VCC).map(|_| VCC);
        }
        // A scalar that is read from two registers would take two places on the constant bus.
        let values = |request: &Request| {
            self.operands[request.first..][..request.width.into()]
                .iter()
                .map(|operand| operand.temp())
        };
        let mut placed = self.shuffle.requests.iter().take_while(|other| other.first != first);
        if let Some(twin) = placed.find(|other| {
            values(other).eq(values(&request)) && self.use_cost(request, None, other.base).is_some()
        }) && def.is_none()
        {
            return Some(twin.base);
        }
        let def_home =
            def.map(|def| self.sets.home(Temp::from_u32(self.operands[def.first].value)));
        let cost = |this: &Self, base| this.use_cost(request, def_home, base);
        if packed {
            return self.bases(width).find(|&base| cost(self, base).is_some());
        }
        let mut hints: SmallVec<[Reg; 8]> = def_home.into_iter().collect();
        let mut end = self.position;
        for (offset, operand) in (0..width).zip(&self.operands[first..]) {
            let Some(temp) = operand.temp() else { continue };
            let reg = self.file.register(temp);
            if reg.is_none() {
                end = end.max(self.lifetimes.life(temp).hull.end);
            }
            for base in [reg.unwrap_or(NO_REG), self.sets.home(temp)]
                .into_iter()
                .filter(|&reg| reg != NO_REG)
            {
                if let Some(base) = base.checked_sub(offset).filter(|base| !hints.contains(base)) {
                    hints.push(base);
                }
            }
        }
        self.cheapest(&hints, self.file.free - self.shuffle.read, width, end, cost)
    }

    fn use_cost(&self, request: Request, def_home: Option<Reg>, base: Reg) -> Option<u32> {
        let state = &*self.shuffle;
        let tied = request.flags.contains(OperandFlags::TIED);
        let mut cost = 0;
        for (reg, operand) in (base..base + request.width).zip(&self.operands[request.first..]) {
            let temp = operand.temp();
            if if tied { &state.fixed } else { &state.clobbered }.contains(reg) {
                return None;
            }
            if state.read.contains(reg) {
                if tied || state.exclusive.contains(reg) || state.wanted[usize::from(reg)] != temp {
                    return None;
                }
                continue;
            }
            let is_written = temp.is_some() && self.file.content(reg) != temp;
            cost += COPY * u32::from(is_written);
            if (tied && state.surviving.contains(reg))
                || (is_written && !self.file.free.contains(reg))
            {
                cost += if state.surviving.contains(reg) { DISPLACE } else { 1 };
            }
            if let Some(home) = def_home {
                cost += if tied { AWAY } else { 1 } * u32::from(home != base);
            } else if let Some(temp) = temp.filter(|_| is_written) {
                cost += u32::from(self.sets.home(temp) != reg);
            }
        }
        Some(cost)
    }

    fn choose_def_window(
        &mut self,
        request: Request,
        partner: Option<Request>,
        packed: bool,
    ) -> Option<Reg> {
        let Request { first, width, flags, .. } = request;
        if let Some(tied) = partner.filter(|partner| partner.flags.contains(OperandFlags::TIED)) {
            return Some(tied.base);
        }
        let state = &*self.shuffle;
        let temp = Temp::from_u32(self.operands[first].value);
        let beside = partner.map_or(NO_REG, |partner| partner.base);
        let mut barred = state.written;
        if flags.contains(OperandFlags::EARLY) {
            barred |= state.read;
        }
        for tied in
            state.requests.iter().filter(|request| request.flags.contains(OperandFlags::TIED))
        {
            barred |= RegisterSet::window(tied.base, tied.width);
        }
        // What the uses overwrite is displaced anyway. What they reload had better stay.
        let mut occupied = state.surviving;
        for reg in state.read.iter() {
            if let Some(wanted) =
                state.wanted[usize::from(reg)].filter(|&temp| self.file.register(temp) != Some(reg))
            {
                occupied.set(
                    reg,
                    self.file.register(wanted).is_none() && !state.last.contains(&wanted),
                );
            }
        }
        let column = self.sets.get(temp).map(|id| &self.sets.columns[id as usize]);
        let home = column.map_or(NO_REG, |column| column.home);
        // Away from home, a phi's source costs a copy now, and more to clear the way for it later.
        let away = if column.is_some_and(|column| column.shared && column.planned) {
            DISPLACE + 1
        } else {
            AWAY
        };
        let vcc =
            if flags.contains(OperandFlags::PREFERS_VCC) && home == NO_REG { VCC } else { NO_REG };
        let written = state.written;
        let cost = |_: &Self, base| {
            let window = RegisterSet::window(base, width);
            (window & if base == beside { written } else { barred }).is_empty().then(|| {
                DISPLACE * (window & occupied).len()
                    + away * u32::from(width) * u32::from(home != NO_REG && base != home)
            })
        };
        if packed {
            return self.bases(width).find(|&base| cost(self, base).is_some());
        }
        let base = self.cheapest(
            &[home, beside, vcc],
            !(occupied | barred),
            width,
            self.end_of(temp),
            cost,
        )?;
        self.adopt(temp, base);
        Some(base)
    }

    /// Tries the hints and one free window, or every window if none is free.
    fn cheapest(
        &mut self,
        hints: &[Reg],
        free: RegisterSet,
        width: Reg,
        end: u32,
        cost: impl Fn(&Self, Reg) -> Option<u32>,
    ) -> Option<Reg> {
        let rate = |this: &Self, base: Reg| Some((cost(this, base)?, base));
        let legal = hints.iter().filter(|&&base| self.is_legal(base, width));
        let hinted = legal.filter_map(|&base| rate(self, base)).min_by_key(|&(cost, _)| cost);
        if let Some((0, base)) = hinted {
            return Some(base);
        }
        let other = match self.pick_window(free, width, end) {
            Some(base) => rate(self, base),
            None => self.bases(width).filter_map(|base| rate(self, base)).min(),
        };
        hinted.into_iter().chain(other).min_by_key(|&(cost, _)| cost).map(|(_, base)| base)
    }

    fn bases(&self, width: Reg) -> impl Iterator<Item = Reg> + use<> {
        (self.usable.runs(width) & RegisterSet::aligned(self.budget.alignment.of(width), 0)).iter()
    }

    fn move_into_windows(&mut self) {
        let Shuffle { read, written, .. } = *self.shuffle;
        for request in &self.shuffle.requests {
            for (reg, operand) in (request.base..request.base + request.width)
                .zip(&mut self.operands[request.first..])
            {
                operand.reg = reg;
            }
        }
        let mut filled = RegisterSet::EMPTY;
        let mut overwritten = written;
        for reg in read.iter() {
            let Some(temp) = self.shuffle.wanted[usize::from(reg)] else { continue };
            filled.insert(reg);
            if self.file.content(reg) != Some(temp) {
                let source = self.place_of(temp);
                self.moves.push(Place::Register(reg), source);
                overwritten.insert(reg);
            }
        }
        let mut displaced = std::mem::take(&mut self.shuffle.displaced);
        displaced.clear();
        displaced.extend(self.file.residents(overwritten & self.shuffle.surviving));
        self.file.free |= !self.shuffle.surviving;
        for &resident in &displaced {
            self.file.remove(resident);
        }
        // A use that lives on keeps its copy if it has no other register, or if this is its home.
        let mut moved = RegisterSet::EMPTY;
        for reg in filled.iter() {
            let Some(temp) = self.shuffle.wanted[usize::from(reg)] else { continue };
            let current = self.file.register(temp).and_then(|reg| self.file.resident(reg));
            self.file.put_copy(reg, temp);
            if written.contains(reg) || self.shuffle.last.contains(&temp) {
                continue;
            }
            let saved = match current {
                Some(current) if current.reg == reg || self.sets.home(temp) != reg => continue,
                Some(current) => {
                    self.file.remove(current);
                    current.saved
                }
                None => match displaced.iter().position(|resident| resident.temp == temp) {
                    Some(index) => displaced.swap_remove(index).saved,
                    None => true,
                },
            };
            self.file.put(reg, temp, saved);
            moved.insert(reg);
        }
        let windows = filled | written;
        for &resident in &displaced {
            if let Some(reg) = self.find_refuge(resident, windows, moved) {
                self.moves.push(Place::Register(reg), Place::Register(resident.reg));
                self.file.put(reg, resident.temp, resident.saved);
                moved.insert(reg);
            } else {
                self.save(resident);
            }
        }
        self.shuffle.displaced = displaced;
        self.file.touched |= read;
    }

    /// A register outside the windows for a displaced temp, unless it is the best one to evict.
    fn find_refuge(
        &mut self,
        resident: Resident,
        windows: RegisterSet,
        moved: RegisterSet,
    ) -> Option<Reg> {
        let home = self.sets.home(resident.temp);
        loop {
            let free = self.file.free - windows;
            if free.contains(home) {
                return Some(home);
            }
            if let Some(reg) = self.pick_for(resident.temp, 1, free) {
                return Some(reg);
            }
            if !self.grow() {
                let (distance, victim) = self.farthest(!(windows | moved))?;
                if distance <= self.eviction_merit(resident) {
                    return None;
                }
                self.evict(victim);
            }
        }
    }
}
