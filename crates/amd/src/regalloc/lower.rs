//! Turns batches of moves into instructions, none of which changes SCC.
//!
//! A batch becomes its stores, then its copies, then its loads and constants, so that nothing is
//! overwritten before it is read.

use amd_isa::{Feature, Opcode, Target, offset_range, op};
use smallvec::SmallVec;

use super::budget::Alignment;
use super::frame::Frame;
use super::lifetimes::Lifetimes;
use super::moves::{Batch, Move, Moves, Place};
use super::prefetch::Prefetch;
use super::register_set::{MAX_REGISTERS, NO_REG, Reg};
use super::slots::WIDEST_ACCESS;
use crate::calls::prologue::too_many_spills;
use crate::mir::{Bank, Function, Inst, Kind, MemoryFlags, Op, Operand, OperandFlags};

use crate::stand_ins::{scratch_needs_register, scratch_scale};

pub const SCRATCH_LOADS: [Opcode; WIDEST_ACCESS] =
    [op::SCRATCH_LOAD_B32, op::SCRATCH_LOAD_B64, op::SCRATCH_LOAD_B96, op::SCRATCH_LOAD_B128];
pub const SCRATCH_STORES: [Opcode; WIDEST_ACCESS] =
    [op::SCRATCH_STORE_B32, op::SCRATCH_STORE_B64, op::SCRATCH_STORE_B96, op::SCRATCH_STORE_B128];

#[derive(Debug, Default)]
pub struct Buffers {
    order: Vec<(Batch, Bank)>,
    insts: Vec<Inst>,
    copies: Copies,
    prefetch: Prefetch,
}

#[derive(Debug, Default)]
struct Copies {
    /// For each register, the one that it still has to be copied from.
    source: Vec<Reg>,
    readers: Vec<u16>,
    /// The destinations and sources of the copies that can be made, in order.
    ready: Vec<(Reg, Reg)>,
}

struct Lowering<'a> {
    func: &'a mut Function,
    target: &'a Target,
    frame: &'a mut Frame,
    out: &'a mut Vec<Inst>,
    bank: Bank,
    loc: ir::Loc,
    /// The scratch offset that the spare SGPR holds.
    far_base: Option<u32>,
}

pub fn lower(
    func: &mut Function,
    target: &Target,
    lifetimes: &Lifetimes,
    moves: &mut [Moves; 3],
    frame: &mut Frame,
    Buffers { order, insts, copies, prefetch }: &mut Buffers,
) -> Result<(), ir::Error> {
    let added_from = frame.added_from;
    order.clear();
    for &bank in func.banks() {
        order.extend(moves[bank as usize].batches.iter().map(|batch| (batch.clone(), bank)));
    }
    order.sort_by_key(|(batch, _)| (batch.block, batch.position, batch.stage));
    copies.source.resize(MAX_REGISTERS, NO_REG);
    copies.readers.resize(MAX_REGISTERS, 0);
    let mut loc = func.first_loc();
    for batches in order.chunk_by(|(a, _), (b, _)| a.block == b.block) {
        let block = batches[0].0.block;
        let mut original = std::mem::take(&mut func.blocks[block].insts);
        let first = lifetimes.block_span(block).start + 1;
        insts.clear();
        let mut copied = 0;
        for (batch, bank) in batches {
            let index = (batch.position - first) as usize;
            insts.extend_from_slice(&original[std::mem::replace(&mut copied, index)..index]);
            loc = original.get(index).or(original.last()).map_or(loc, |inst| inst.loc);
            let Moves { moves, slots, .. } = &mut moves[*bank as usize];
            let mut lowering =
                Lowering { func, target, frame, out: insts, bank: *bank, loc, far_base: None };
            lowering.batch(&mut moves[batch.range()], *slots, copies)?;
        }
        insts.extend_from_slice(&original[copied..]);
        let is_reload = |inst: &Inst| {
            inst.first_operand >= added_from && inst.memory.flags.contains(MemoryFlags::READS)
        };
        if insts.iter().any(is_reload) {
            prefetch.reorder(func, insts, added_from, &mut original);
        } else {
            std::mem::swap(insts, &mut original);
        }
        func.blocks[block].insts = original;
    }
    Ok(())
}

impl Lowering<'_> {
    /// Slots from `unused` on are free for staging.
    fn batch(
        &mut self,
        moves: &mut [Move],
        mut unused: u32,
        copies: &mut Copies,
    ) -> Result<(), ir::Error> {
        moves.sort_unstable();
        let (to_registers, to_slots) =
            moves.split_at_mut(moves.partition_point(|step| step.to < Place::Slot(0)));
        let mut indirect = Vec::new();
        if !to_slots.is_empty() {
            let written: Vec<Place> = to_slots.iter().map(|step| step.to).collect();
            for step in to_registers.iter_mut().chain(to_slots.iter_mut()) {
                if written.binary_search(&step.from).is_ok() {
                    indirect.push(Move { to: Place::Slot(unused), from: step.from });
                    step.from = Place::Slot(unused);
                    unused += 1;
                }
            }
        }
        indirect.extend(to_slots.iter().filter(|step| !matches!(step.from, Place::Register(_))));
        if !indirect.is_empty() {
            self.move_through_register(&indirect, unused)?;
        }
        self.access_slots(to_slots.iter().map(|step| (step.from, step.to)), true)?;
        self.copy(to_registers, copies)?;
        self.access_slots(to_registers.iter().map(|step| (step.to, step.from)), false)?;
        self.set_constants(to_registers);
        Ok(())
    }

    /// No VGPR need be free, so one is borrowed and parked in the slot `unused`.
    fn move_through_register(&mut self, moves: &[Move], unused: u32) -> Result<(), ir::Error> {
        let via = if self.bank == Bank::Vector { 0 } else { self.spare(self.bank) };
        if self.bank == Bank::Vector {
            self.access(via, unused, 1, true)?;
        }
        for step in moves {
            match step.from {
                Place::Slot(slot) => self.access(via, slot, 1, false)?,
                _ => self.set_constants(&[Move { to: Place::Register(via), ..*step }]),
            }
            if let Place::Slot(slot) = step.to {
                self.access(via, slot, 1, true)?;
            }
        }
        if self.bank == Bank::Vector {
            self.access(via, unused, 1, false)?;
        }
        Ok(())
    }

    /// Stores or loads the pairs that name a register and a slot, neighbours together.
    fn access_slots(
        &mut self,
        pairs: impl Iterator<Item = (Place, Place)>,
        store: bool,
    ) -> Result<(), ir::Error> {
        let mut pairs = pairs
            .filter_map(|pair| match pair {
                (Place::Register(reg), Place::Slot(slot)) => Some((reg, slot)),
                _ => None,
            })
            .peekable();
        while let Some((reg, slot)) = pairs.next() {
            let can_widen = self.bank != Bank::Scalar
                && slot >= self.frame.first_scratch_slot(self.bank)
                && self.target.has(Feature::FlatScratchInsts)
                && reg % Alignment::new(self.target, self.bank).of(2) == 0;
            let mut width = 1;
            while can_widen
                && usize::from(width) < WIDEST_ACCESS
                && pairs.next_if_eq(&(reg + width, slot + u32::from(width))).is_some()
            {
                width += 1;
            }
            self.access(reg, slot, width, store)?;
        }
        Ok(())
    }

    fn access(&mut self, reg: Reg, slot: u32, width: Reg, store: bool) -> Result<(), ir::Error> {
        let used = &mut self.frame.slots[self.bank as usize];
        *used = (*used).max(slot + u32::from(width));
        let data = group(self.bank, reg, width);
        if self.bank == Bank::Scalar {
            let lanes = self.target.wave_size();
            let vgpr = Operand::register(
                Bank::Vector,
                self.func.stack.lane_vgprs[(slot / lanes) as usize],
            );
            let lane = Operand::constant(slot % lanes);
            if store {
                self.emit(
                    op::V_WRITELANE_B32,
                    &[vgpr],
                    &[data[0], lane, vgpr.with(OperandFlags::TIED)],
                );
            } else {
                self.emit(op::V_READLANE_B32, &data, &[vgpr, lane]);
            }
            return Ok(());
        }
        if slot < self.frame.first_scratch_slot(self.bank) {
            let agpr = group(Bank::Accumulator, self.frame.first_slot_agpr() + slot as Reg, 1);
            if store {
                self.emit(op::V_ACCVGPR_WRITE_B32, &agpr, &data);
            } else {
                self.emit(op::V_ACCVGPR_READ_B32, &data, &agpr);
            }
            return Ok(());
        }
        let opcode = if store { SCRATCH_STORES } else { SCRATCH_LOADS }[usize::from(width) - 1];
        let (base, offset) = self.scratch_address(self.frame.scratch_address(self.bank, slot))?;
        let inst = if store {
            let uses: SmallVec<[Operand; 6]> =
                [Operand::OFF].into_iter().chain(data).chain([base]).collect();
            self.emit(opcode, &[], &uses)
        } else {
            self.emit(opcode, &data, &[Operand::OFF, Operand::OFF, base])
        };
        inst.modifiers.offset = offset as i32;
        inst.memory.flags =
            MemoryFlags::PRIVATE | if store { MemoryFlags::WRITES } else { MemoryFlags::READS };
        Ok(())
    }

    /// The scalar base and the immediate offset.
    fn scratch_address(&mut self, address: u32) -> Result<(Operand, u32), ir::Error> {
        let reach = *offset_range(self.target, op::SCRATCH_LOAD_B32).end() as u32 + 1;
        let offset = address % reach;
        match self.func.stack.base() {
            // A sum would change SCC.
            Some(_) if offset != address => return Err(too_many_spills(self.loc, reach)),
            Some(base) => return Ok((Operand::register(Bank::Scalar, base), offset)),
            None => {}
        }
        if offset == address && !scratch_needs_register(self.target) {
            return Ok((Operand::OFF, offset));
        }
        let base = Operand::register(Bank::Scalar, self.spare(Bank::Scalar));
        if self.far_base.replace(address - offset) != Some(address - offset) {
            let far = (address - offset) * scratch_scale(self.target);
            self.emit(op::S_MOV_B32, &[base], &[Operand::constant(far)]);
        }
        Ok((base, offset))
    }

    fn copy(
        &mut self,
        moves: &[Move],
        Copies { source, readers, ready }: &mut Copies,
    ) -> Result<(), ir::Error> {
        let copies = moves.iter().filter_map(|step| match *step {
            Move { to: Place::Register(to), from: Place::Register(from) } => Some((to, from)),
            _ => None,
        });
        for (to, from) in copies.clone() {
            source[usize::from(to)] = from;
            readers[usize::from(from)] += 1;
        }
        ready.clear();
        ready.extend(copies.clone().filter(|&(to, _)| readers[usize::from(to)] == 0));
        let mut done = 0;
        while let Some(&(to, from)) = ready.get(done) {
            source[usize::from(to)] = NO_REG;
            readers[usize::from(from)] -= 1;
            if readers[usize::from(from)] == 0 && source[usize::from(from)] != NO_REG {
                ready.push((from, source[usize::from(from)]));
            }
            done += 1;
        }
        let mut acyclic = ready.iter().copied().peekable();
        while let Some((to, from)) = acyclic.next() {
            let pair = self.moves_pairs()
                && (to | from) % 2 == 0
                && acyclic.next_if_eq(&(to + 1, from + 1)).is_some();
            self.mov(to, &group(self.bank, from, 1 + Reg::from(pair)), pair);
        }
        // What is left is cycles.
        let mut outcome = Ok(());
        for (first, _) in copies {
            let mut cycle: SmallVec<[Reg; 8]> = SmallVec::new();
            let mut reg = first;
            while source[usize::from(reg)] != NO_REG {
                cycle.push(reg);
                readers[usize::from(reg)] = 0;
                reg = std::mem::replace(&mut source[usize::from(reg)], NO_REG);
            }
            if !cycle.is_empty() {
                outcome = outcome.and(self.rotate(&cycle));
            }
        }
        outcome
    }

    /// Gives each register the content of the next, and the last that of the first.
    fn rotate(&mut self, cycle: &[Reg]) -> Result<(), ir::Error> {
        let bank = self.bank;
        let register = |reg| Operand::register(bank, reg);
        if bank == Bank::Vector {
            for pair in cycle.windows(2) {
                let (a, b) = (register(pair[0]), register(pair[1]));
                self.emit(op::V_SWAP_B32, &[a, b], &[b, a]);
            }
        } else {
            let spare = self.spare(bank);
            let mut to = spare;
            for &from in cycle.iter().chain([&spare]) {
                self.mov(std::mem::replace(&mut to, from), &[register(from)], false);
            }
        }
        Ok(())
    }

    fn set_constants(&mut self, moves: &[Move]) {
        let mut constants = moves
            .iter()
            .filter_map(|step| match *step {
                Move { to: Place::Register(to), from: Place::Constant(bits) } => Some((to, bits)),
                _ => None,
            })
            .peekable();
        while let Some((to, bits)) = constants.next() {
            let is_inline = (-16..=64).contains(&(bits as i32));
            let high = (to + 1, (bits as i32 >> 31) as u32);
            let pair = self.moves_pairs()
                && to % 2 == 0
                && is_inline
                && constants.next_if_eq(&high).is_some();
            self.mov(
                to,
                &[Operand::new(if pair { Kind::Const64 } else { Kind::Const }, bits)],
                pair,
            );
        }
    }

    fn moves_pairs(&self) -> bool {
        self.bank == Bank::Scalar || (self.bank == Bank::Vector && self.target.has(op::V_MOV_B64))
    }

    fn mov(&mut self, to: Reg, source: &[Operand], pair: bool) {
        let opcode = match self.bank {
            Bank::Scalar => [op::S_MOV_B32, op::S_MOV_B64][usize::from(pair)],
            Bank::Vector => [op::V_MOV_B32, op::V_MOV_B64][usize::from(pair)],
            Bank::Accumulator if source[0].kind == Kind::Const => op::V_ACCVGPR_WRITE_B32,
            Bank::Accumulator => op::V_ACCVGPR_MOV_B32,
        };
        self.emit(opcode, &group(self.bank, to, 1 + Reg::from(pair)), source);
    }

    fn spare(&mut self, bank: Bank) -> Reg {
        self.frame.uses_spare[bank as usize] = true;
        self.frame.top(bank)
    }

    fn emit(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> &mut Inst {
        self.out.push_mut(self.func.inst(Op::Machine(opcode), defs, uses, self.loc))
    }
}

fn group(bank: Bank, base: Reg, width: Reg) -> SmallVec<[Operand; WIDEST_ACCESS]> {
    let member = |offset| Operand {
        width: if offset == 0 { width as u8 } else { 0 },
        ..Operand::register(bank, base + offset)
    };
    (0..width).map(member).collect()
}
