//! Walks one bank's graph in layout order and gives every operand a register.
//!
//! A temp keeps its name when it moves: the walk tracks where each one is. It takes its home if it
//! has one. An instruction whose operands are not where it needs them gets a parallel copy
//! (`shuffle`), one that needs more registers than there are evicts (`spill`), and edges get
//! the moves that reconcile their two ends (`edges`). So spilling and splitting need no SSA repair.
//!
//! Cost: constant for each operand that is in place, and linear in the registers for each block,
//! shuffle and eviction.

mod edges;
mod file;
mod shuffle;
mod spill;

use cranelift_entity::PrimaryMap;

use self::edges::Boundaries;
use self::file::RegisterFile;
use self::shuffle::Shuffle;
use self::spill::Spills;
use super::budget::Budget;
use super::lifetimes::{BankLifetimes, Lifetimes, NONE, Position};
use super::liveness::Liveness;
use super::merge::MergeSets;
use super::moves::Moves;
use super::plan::Plan;
use super::register_set::{NO_REG, Reg, RegisterSet};
use crate::mir::{Bank, Block, BlockId, Function, Inst, Op, Operand, OperandFlags, Temp, VCC};

#[derive(Debug, Default)]
pub struct Buffers {
    file: RegisterFile,
    boundaries: Boundaries,
    shuffle: Shuffle,
    spills: Spills,
}

/// The analyses that assignment reads, and what it writes.
pub struct Inputs<'a> {
    pub liveness: &'a Liveness,
    pub lifetimes: &'a Lifetimes,
    pub sets: &'a mut MergeSets,
    pub plan: &'a mut Plan,
    pub moves: &'a mut Moves,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// One past the highest register, not counting VCC.
    pub registers: Reg,
    pub vcc: bool,
}

struct Assigner<'a> {
    bank: Bank,
    budget: Budget,
    blocks: &'a PrimaryMap<BlockId, Block>,
    operands: &'a mut [Operand],
    liveness: &'a Liveness,
    lifetimes: &'a Lifetimes,
    sets: &'a mut MergeSets,
    plan: &'a mut Plan,
    moves: &'a mut Moves,
    file: &'a mut RegisterFile,
    boundaries: &'a mut Boundaries,
    shuffle: &'a mut Shuffle,
    spills: &'a mut Spills,
    /// The registers below the budget's limit.
    usable: RegisterSet,
    reserved_sgprs: u64,
    /// Those of them that short-lived temps rotate through.
    rotation: RegisterSet,
    cursor: Reg,
    block: BlockId,
    position: Position,
}

pub fn assign(
    func: &mut Function,
    bank: Bank,
    budget: Budget,
    inputs: Inputs,
    buffers: &mut Buffers,
) -> Result<Usage, ir::Error> {
    let Inputs { liveness, lifetimes, sets, plan, moves } = inputs;
    let Buffers { file, boundaries, shuffle, spills } = buffers;
    let reserved = plan.obstacles.reserved;
    file.reset(func.temps.len(), reserved);
    boundaries.reset(func.blocks.len());
    spills.reset();
    let pressure = lifetimes.banks[bank as usize].pressure;
    let rotation = budget.enough(pressure).max(plan.top).min(budget.limit);
    let mut assigner = Assigner {
        bank,
        budget,
        blocks: &func.blocks,
        operands: &mut func.operands,
        liveness,
        lifetimes,
        sets,
        plan,
        moves,
        file,
        boundaries,
        shuffle,
        spills,
        usable: RegisterSet::below(budget.limit) - reserved,
        reserved_sgprs: if bank == Bank::Scalar { func.reserved_sgprs } else { 0 },
        rotation: RegisterSet::below(rotation),
        cursor: 0,
        block: BlockId::from_u32(0),
        position: 0,
    };
    for (id, block) in func.blocks.iter().filter(|(_, block)| block.is_in_graph(bank)) {
        assigner.enter(id);
        for inst in &block.insts {
            assigner.position += 1;
            let clobbers = matches!(inst.op, Op::Asm(_) | Op::Call(_) | Op::Return);
            if !clobbers && !lifetimes.names(assigner.position, bank) {
                continue;
            }
            let free = assigner.file.free;
            if clobbers || !assigner.try_in_place(inst) {
                assigner.file.free = free;
                assigner.shuffle(inst)?;
            }
            assigner.commit_defs(inst);
        }
        assigner.leave();
    }
    assigner.resolve_edges();
    let vcc = if bank == Bank::Scalar { RegisterSet::window(VCC, 2) } else { RegisterSet::EMPTY };
    let registers = (file.touched - vcc).last().map_or(0, |reg| reg + 1);
    Ok(Usage { registers, vcc: !(file.touched & vcc).is_empty() })
}

impl<'a> Assigner<'a> {
    fn bank_lifetimes(&self) -> &'a BankLifetimes {
        &self.lifetimes.banks[self.bank as usize]
    }

    /// Fills in the registers of an instruction that needs no moves, and frees those of the uses
    /// that die. On failure only `file.free` has changed.
    #[inline]
    fn try_in_place(&mut self, inst: &Inst) -> bool {
        const CONSTRAINTS: OperandFlags =
            OperandFlags::TIED.union(OperandFlags::ACCUMULATES).union(OperandFlags::IN_VCC);
        let kind = self.bank.kind();
        // The use group that the first definition group must, or should, lie on.
        let mut partner = None;
        let mut uses = inst.uses();
        while !uses.is_empty() {
            let head = &mut self.operands[uses.start];
            let width = usize::from(head.width);
            if head.kind == kind && width == 1 && !head.flags.intersects(CONSTRAINTS) {
                let Some(reg) = self.file.register(Temp::from_u32(head.value)) else {
                    return false;
                };
                head.reg = reg;
                if head.flags.contains(OperandFlags::LAST) {
                    self.file.free.insert(reg);
                }
            } else if head.bank() == Some(self.bank) {
                if head.flags.intersects(OperandFlags::TIED | OperandFlags::ACCUMULATES) {
                    partner = Some(uses.start);
                }
                if !self.try_use_group(uses.start, width) {
                    return false;
                }
            }
            uses.start += width;
        }
        let mut defs = inst.defs();
        while !defs.is_empty() {
            let head = self.operands[defs.start];
            let width = Reg::from(head.width);
            if head.kind == kind {
                let partner = partner.filter(|_| defs.start == inst.first_operand as usize);
                let Some(base) = self.try_def_group(inst, defs.start, partner) else {
                    return false;
                };
                for (operand, reg) in self.operands[defs.start..].iter_mut().zip(base..base + width)
                {
                    operand.reg = reg;
                    self.file.free.remove(reg);
                }
            }
            defs.start += usize::from(width);
        }
        true
    }

    fn try_use_group(&mut self, first: usize, width: usize) -> bool {
        let group = &self.operands[first..first + width];
        let anchor = (0..).zip(group).find_map(|(offset, operand)| Some((offset, operand.temp()?)));
        let Some(base) =
            anchor.and_then(|(offset, temp)| self.file.register(temp)?.checked_sub(offset))
        else {
            return false;
        };
        if !self.is_legal(base, width as Reg)
            || (group[0].flags.contains(OperandFlags::IN_VCC) && base != VCC)
        {
            return false;
        }
        for (reg, operand) in (base..).zip(&mut self.operands[first..first + width]) {
            operand.reg = reg;
            match operand.temp() {
                Some(temp) if self.file.register(temp) != Some(reg) => return false,
                Some(_) if operand.flags.contains(OperandFlags::LAST) => self.file.free.insert(reg),
                Some(_) => {}
                None => self.file.touched.insert(reg),
            }
        }
        true
    }

    #[inline]
    fn is_legal(&self, base: Reg, width: Reg) -> bool {
        let in_vcc = self.bank == Bank::Scalar && base >= VCC && base + width <= VCC + 2;
        base & (self.budget.alignment.of(width) - 1) == 0
            && (base + width <= self.budget.limit || in_vcc)
            && (self.reserved_sgprs == 0
                || self.reserved_sgprs.unbounded_shr(base.into()).trailing_zeros() >= width.into())
    }

    /// Free registers for a definition group, unless others should make way for it.
    #[inline]
    fn try_def_group(&mut self, inst: &Inst, first: usize, partner: Option<usize>) -> Option<Reg> {
        let head = self.operands[first];
        if inst.op == Op::Start {
            return Some(head.reg);
        }
        let (temp, width) = (Temp::from_u32(head.value), Reg::from(head.width));
        let mut free = self.file.free;
        // What an early definition may take: free registers that nothing reads, or its partner's.
        let mut shareable = free;
        if head.flags.contains(OperandFlags::EARLY) {
            let partner = partner
                .map_or(0..0, |first| first..first + usize::from(self.operands[first].width));
            for index in inst.uses().filter(|&index| self.operands[index].bank() == Some(self.bank))
            {
                free.remove(self.operands[index].reg);
                if !partner.contains(&index) {
                    shareable.remove(self.operands[index].reg);
                }
            }
        }
        let fits = |set: &RegisterSet, base: Reg| (base..base + width).all(|reg| set.contains(reg));
        let mut beside = NO_REG;
        if let Some(partner) = partner.map(|first| self.operands[first]) {
            if partner.width == head.width && fits(&shareable, partner.reg) {
                beside = partner.reg;
            }
            if partner.flags.contains(OperandFlags::TIED) {
                return (beside != NO_REG).then_some(beside);
            }
        }
        let column = self.sets.get(temp).map(|id| &self.sets.columns[id as usize]);
        if head.flags.contains(OperandFlags::PREFERS_VCC)
            && column.is_none_or(|column| !column.global && !column.shared)
            && self.is_legal(VCC, width)
            && fits(&free, VCC)
        {
            return Some(VCC);
        }
        if let Some(column) = column {
            if column.home != NO_REG && (column.home == beside || fits(&free, column.home)) {
                return Some(column.home);
            }
            // Each temp that lives in the wrong register costs a copy, so the squatter moves.
            if column.planned && (column.row != NONE || column.shared) {
                return None;
            }
        }
        if beside != NO_REG && (width > 1 || self.is_unreserved(beside, self.end_of(temp))) {
            self.adopt(temp, beside);
            return Some(beside);
        }
        self.pick_for(temp, width, free)
    }

    #[inline]
    fn commit_defs(&mut self, inst: &Inst) {
        for def in self.operands[inst.defs()].iter().filter(|def| def.kind == self.bank.kind()) {
            self.file.put(def.reg, Temp::from_u32(def.value), false);
            if def.flags.contains(OperandFlags::LAST) {
                self.file.free.insert(def.reg);
            }
        }
    }

    /// How long a register that the temp takes now should stay free for it and its column.
    #[inline]
    fn end_of(&self, temp: Temp) -> Position {
        match self.sets.get(temp).map(|id| &self.sets.columns[id as usize]) {
            Some(column) if !column.global && !column.planned => column.end(),
            _ => self.lifetimes.life(temp).hull.end,
        }
    }

    #[inline]
    fn is_unreserved(&mut self, reg: Reg, end: Position) -> bool {
        self.plan.reservations.next(reg, self.position) >= end
    }

    /// Chooses among `free` for a group that starts with `temp` and cannot go home. If the plan has
    /// no place for its set, the set's home follows.
    #[inline]
    fn pick_for(&mut self, temp: Temp, width: Reg, free: RegisterSet) -> Option<Reg> {
        let end = self.end_of(temp);
        let Some(column) = self.sets.get(temp).map(|id| &self.sets.columns[id as usize]) else {
            return self.pick_single(free, end);
        };
        let (offset, homeless) = (column.offset, !column.planned);
        let whole_row =
            self.sets.rows.get(column.row as usize).copied().filter(|_| homeless).and_then(|row| {
                let bases = (free & self.usable).runs(row.width)
                    & RegisterSet::aligned(row.align, row.phase);
                Some(self.pick_among(bases, row.width, end)? + offset)
            });
        let base = whole_row.or_else(|| self.pick_window(free, width, end))?;
        self.adopt(temp, base);
        Some(base)
    }

    /// Moves the home of an unplanned set to where `temp` now is.
    fn adopt(&mut self, temp: Temp, reg: Reg) {
        let Some(column) = self.sets.get(temp).map(|id| &mut self.sets.columns[id as usize]) else {
            return;
        };
        if column.planned || reg >= self.budget.limit {
            return;
        }
        let (id, offset) = (column.row, column.offset);
        match self.sets.rows.get(id as usize) {
            None => column.home = reg,
            Some(row) => {
                let fits = |base: &Reg| {
                    base % row.align == row.phase && base + row.width <= self.budget.limit
                };
                if let Some(base) = reg.checked_sub(offset).filter(fits) {
                    self.sets.set_row_home(id, base);
                }
            }
        }
    }

    fn pick_window(&mut self, free: RegisterSet, width: Reg, end: Position) -> Option<Reg> {
        if width == 1 {
            return self.pick_single(free, end);
        }
        let bases = (free & self.usable).runs(width)
            & RegisterSet::aligned(self.budget.alignment.of(width), 0);
        self.pick_among(bases, width, end)
    }

    /// The lowest base that the plan leaves alone until `end`, or else the one that it leaves longest.
    fn pick_among(&mut self, bases: RegisterSet, width: Reg, end: Position) -> Option<Reg> {
        let mut best = None;
        for base in bases.iter() {
            let until = (base..base + width)
                .map(|reg| self.plan.reservations.next(reg, self.position))
                .min()?;
            if until >= end {
                return Some(base);
            }
            if best.is_none_or(|(latest, _)| until > latest) {
                best = Some((until, base));
            }
        }
        best.map(|(_, base)| base)
    }

    /// Rotating gives neighbouring results different parities and banks, which dual issue needs.
    #[inline]
    fn pick_single(&mut self, free: RegisterSet, end: Position) -> Option<Reg> {
        let candidates = free & self.rotation;
        for (mut from, to) in [(self.cursor, NO_REG), (0, self.cursor)] {
            while let Some(reg) = candidates.next_from(from).filter(|&reg| reg < to) {
                from = reg + 1;
                if self.is_unreserved(reg, end) {
                    self.cursor = from;
                    return Some(reg);
                }
            }
        }
        self.pick_among(free & self.usable, 1, end)
    }

    /// Gives up a step of occupancy, if that is allowed.
    fn grow(&mut self) -> bool {
        let grown = self.budget.grow();
        self.usable = RegisterSet::below(self.budget.limit) - self.file.reserved;
        grown
    }
}
