//! The bundle being filled, and the rules of what one can hold.

use r600_isa::fields::alu::select;
use r600_isa::{AluOp, LdsOp, Processor, Units};
use smallvec::SmallVec;

use super::ports::assign_swizzles;
use crate::mir::{Cell, Operand, Source, Var};

/// The fifth slot.
pub const TRANS: u8 = 4;
/// A vector slot that is yet to be chosen.
const SOME_VECTOR: u8 = 5;
/// Five instructions and two words of literals.
pub const MAX_WORDS: usize = 7;
/// A lock holds two lines of 16 vectors.
pub const LOCK_DWORDS: u16 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Alu(AluOp),
    /// Updates the active lanes.
    Predicate(AluOp),
    Lds(LdsOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    None,
    Var(Var),
    Cell(Cell),
}

/// What fills one slot.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub opcode: Opcode,
    pub destination: Destination,
    pub operands: [Operand; 3],
    /// `Any`, `Vector` or `Trans`.
    pub units: Units,
    /// Of the destination. In a finished bundle every part has one.
    pub channel: Option<u8>,
    pub slot: u8,
    pub swizzle: u8,
}

impl Part {
    pub fn new(opcode: Opcode, units: Units, operands: &[Operand]) -> Self {
        let operands =
            std::array::from_fn(|index| operands.get(index).copied().unwrap_or(Operand::ZERO));
        Self {
            opcode,
            destination: Destination::None,
            operands,
            units,
            channel: None,
            slot: 0,
            swizzle: 0,
        }
    }

    pub fn in_slot(self, channel: u8) -> Self {
        Self { units: Units::Vector, channel: Some(channel), ..self }
    }

    pub fn sources(&self) -> &[Operand] {
        &self.operands[..match self.opcode {
            Opcode::Alu(op) | Opcode::Predicate(op) => op.sources(),
            Opcode::Lds(op) => op.sources(),
        }]
    }

    /// A bundle has at most one that uses LDS or its queue, kills or sets the predicate.
    fn is_exclusive(&self) -> bool {
        !matches!(self.opcode, Opcode::Alu(op) if op != AluOp::KILLGT)
            || self.operands[0].source == Source::Special(select::POP_LDS as u16)
    }

    pub fn writes_indexed(&self) -> bool {
        matches!(self.destination, Destination::Cell(cell) if cell.is_indexed)
    }

    fn is_indexed(&self) -> bool {
        self.writes_indexed()
            || matches!(self.operands[0].source, Source::Cell(cell) if cell.is_indexed)
    }
}

/// The select of a number that needs no literal.
pub fn inline_select(bits: u32) -> Option<u32> {
    select::INLINE.iter().find(|row| row.1 == bits).map(|row| row.0)
}

/// A constant buffer, and which [`LOCK_DWORDS`] of it.
pub type Lock = (u8, u16);

/// Up to `N` different things.
#[derive(Clone, Copy)]
pub struct Few<T, const N: usize> {
    items: [T; N],
    len: usize,
}

impl<T: Copy + Default, const N: usize> Default for Few<T, N> {
    fn default() -> Self {
        Self { items: [T::default(); N], len: 0 }
    }
}

impl<T: PartialEq, const N: usize> Few<T, N> {
    pub fn as_slice(&self) -> &[T] {
        &self.items[..self.len]
    }

    /// The item's position, unless it is new and there is no room.
    pub fn insert(&mut self, item: T) -> Option<usize> {
        self.as_slice().iter().position(|known| *known == item).or_else(|| {
            *self.items.get_mut(self.len)? = item;
            self.len += 1;
            Some(self.len - 1)
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Shared {
    literals: Few<u32, 4>,
    constant_pairs: Few<(u8, u16), 2>,
    /// These are the whole clause's.
    locks: Few<Lock, 2>,
    has_exclusive: bool,
    sets_index: bool,
    uses_index: bool,
}

impl Shared {
    fn add(&mut self, part: &Part) -> Option<()> {
        for operand in part.sources() {
            match operand.source {
                Source::Bits(bits) if inline_select(bits).is_none() => {
                    self.literals.insert(bits)?;
                }
                Source::Constant { buffer, dword } => {
                    self.constant_pairs.insert((buffer, dword / 2))?;
                    self.locks.insert((buffer, dword / LOCK_DWORDS))?;
                }
                _ => {}
            }
        }
        let is_second = part.is_exclusive() && std::mem::replace(&mut self.has_exclusive, true);
        self.sets_index |= part.opcode == Opcode::Alu(AluOp::MOVA_INT);
        self.uses_index |= part.is_indexed();
        (!(is_second || self.sets_index && self.uses_index)).then_some(())
    }
}

#[derive(Default)]
pub struct Bundle {
    pub parts: SmallVec<[Part; 9]>,
    shared: Shared,
}

/// Says which part goes in the fifth slot. The hardware puts one there only if it must.
fn assign_slots(parts: &mut [Part], has_trans: bool) -> bool {
    let mut taken = if has_trans { 0u8 } else { 1 << TRANS };
    let mut take = |slot: u8| {
        let is_free = taken >> slot & 1 == 0;
        taken |= 1 << slot;
        is_free.then_some(slot)
    };
    let mut floating = 0;
    for is_second_round in [false, true] {
        for part in parts.iter_mut().filter(|part| (part.units == Units::Any) == is_second_round) {
            let slot = match (part.units, part.channel) {
                (Units::Trans, _) => take(TRANS),
                (Units::Any, Some(channel)) => take(channel).or_else(|| take(TRANS)),
                (_, Some(channel)) => take(channel),
                (_, None) => Some(SOME_VECTOR),
            };
            let Some(slot) = slot else { return false };
            floating += u32::from(slot == SOME_VECTOR);
            part.slot = slot;
        }
    }
    match (floating + (taken & 15).count_ones()).saturating_sub(4) {
        0 => true,
        1 if taken >> TRANS == 0 => {
            let movable = parts
                .iter_mut()
                .filter(|part| part.slot == SOME_VECTOR && part.units == Units::Any);
            movable.min_by_key(|part| part.sources().len()).map(|part| part.slot = TRANS).is_some()
        }
        _ => false,
    }
}

impl Bundle {
    pub fn locks(&self) -> Few<Lock, 2> {
        self.shared.locks
    }

    pub fn words(&self) -> usize {
        self.parts.len() + self.shared.literals.len.div_ceil(2)
    }

    pub fn start_clause(&mut self) {
        self.shared = Shared::default();
    }

    pub fn clear(&mut self) {
        self.parts.clear();
        self.shared = Shared { locks: self.shared.locks, ..Shared::default() };
    }

    /// Adds all the parts of an instruction, or none. `channels` are the variables'.
    pub fn add(&mut self, new: &[Part], processor: &Processor, channels: &[u8]) -> bool {
        let (count, has_trans, mut shared) =
            (self.parts.len(), processor.has_trans_slot(), self.shared);
        if count + new.len() > 4 + usize::from(has_trans)
            || new.iter().any(|part| shared.add(part).is_none())
        {
            return false;
        }
        let slots: [u8; 5] =
            std::array::from_fn(|index| self.parts.get(index).map_or(0, |part| part.slot));
        self.parts.extend_from_slice(new);
        if assign_slots(&mut self.parts, has_trans) && assign_swizzles(&mut self.parts, channels) {
            self.shared = shared;
            return true;
        }
        self.parts.truncate(count);
        self.parts.iter_mut().zip(slots).for_each(|(part, slot)| part.slot = slot);
        false
    }

    /// Gives each part without a channel the least crowded that it can have, and orders the parts.
    pub fn finish(&mut self, crowding: [u32; 4]) {
        let mut free = self.parts.iter().fold(15u8, |free, part| free & !(1 << part.slot));
        for part in self.parts.iter_mut().filter(|part| part.channel.is_none()) {
            let choices = if part.slot == TRANS { 15 } else { free };
            let channel = least_crowded(crowding, choices);
            if part.slot != TRANS {
                (part.slot, free) = (channel, free & !(1 << channel));
            }
            part.channel = Some(channel);
        }
        self.parts.sort_unstable_by_key(|part| part.slot);
    }
}

/// Of a set of channels. X comes last, since stores need it.
pub fn least_crowded(crowding: [u32; 4], choices: u8) -> u8 {
    let choices = (0..4).rev().filter(|channel| choices >> channel & 1 != 0);
    choices.min_by_key(|&channel| crowding[usize::from(channel)]).expect("slots were counted")
}
