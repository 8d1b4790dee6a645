//! Writes out an instruction as the slots that it fills.

use cranelift_entity::EntityRef;
use r600_isa::AluOp::{self, *};
use r600_isa::Units;
use r600_isa::fields::alu::select;
use smallvec::{SmallVec, smallvec};

use super::bundle::{Destination, Opcode, Part, least_crowded};
use super::{NO_CHANNEL, Run};
use crate::mir::{Action, Inst, Operand, Source, Var};

pub type Parts = SmallVec<[Part; 4]>;

/// The sources of each slot of `CUBE`, among X, Y and Z.
const CUBE_SOURCES: [[usize; 2]; 4] = [[2, 1], [2, 0], [0, 2], [1, 2]];

impl Run<'_> {
    /// The result of the bundle just before needs no read port.
    fn forwarded(&self, operand: Operand) -> Operand {
        match operand.var().map(|var| self.state.produced[var.index()]) {
            Some((bundle, slot)) if bundle + 1 == self.bundle_number => {
                Operand { source: Source::Previous(slot), ..operand }
            }
            _ => operand,
        }
    }

    fn writing(&self, part: Part, result: Option<Var>) -> Part {
        let Some(var) = result else { return part };
        let channel = Some(self.state.schedule.channels[var.index()])
            .filter(|&channel| channel != NO_CHANNEL);
        Part { destination: Destination::Var(var), channel: part.channel.or(channel), ..part }
    }

    /// An operation that is written out in several slots, of which one writes the result.
    fn repeated(&self, result: Option<Var>, slots: u8, part: impl Fn(u8) -> Part) -> Parts {
        let wanted = self.writing(part(0), result).channel;
        let channel = wanted.unwrap_or_else(|| least_crowded(self.crowding, (1 << slots) - 1));
        let slot =
            |slot| self.writing(part(slot).in_slot(slot), result.filter(|_| slot == channel));
        (0..slots.max(channel + 1)).map(slot).collect()
    }

    fn operation(&self, op: AluOp, result: Option<Var>, operands: &[Operand]) -> Parts {
        let part = |units| Part::new(Opcode::Alu(op), units, operands);
        match op.units(self.processor.generation) {
            Units::Three => self.repeated(result, 3, |_| part(Units::Vector)),
            Units::Four => self.repeated(result, 4, |_| part(Units::Vector)),
            Units::Disputed => smallvec![self.writing(part(Units::Vector), result)],
            units => {
                debug_assert_ne!(units, Units::Absent, "{op:?}");
                smallvec![self.writing(part(units), result)]
            }
        }
    }

    pub(super) fn set_index(&self, index: Operand) -> Part {
        Part::new(Opcode::Alu(MOVA_INT), Units::Vector, &[self.forwarded(index)]).in_slot(0)
    }

    pub(super) fn pop(&self, inst: &Inst) -> Part {
        let queue = Operand::new(Source::Special(select::POP_LDS as u16));
        self.writing(Part::new(Opcode::Alu(MOV), Units::Vector, &[queue]), inst.results[0])
    }

    pub(super) fn parts_of(&self, inst: &Inst) -> Parts {
        let operands: SmallVec<[Operand; 8]> =
            self.func.operands_of(inst).iter().map(|&it| self.forwarded(it)).collect();
        let [result, ..] = inst.results;
        let vector = |op, operands: &[Operand]| Part::new(Opcode::Alu(op), Units::Vector, operands);
        match inst.action {
            Action::Alu(op) => self.operation(op, result, &operands),
            Action::Predicate(op) => {
                smallvec![Part::new(Opcode::Predicate(op), Units::Any, &operands)]
            }
            Action::Kill => smallvec![vector(KILLGT, &operands)],
            Action::Barrier => smallvec![vector(GROUP_BARRIER, &[]).in_slot(0)],
            Action::Lds(op) => {
                smallvec![Part::new(Opcode::Lds(op), Units::Vector, &operands).in_slot(0)]
            }
            Action::ReadPrivate(cell) => {
                self.operation(MOV, result, &[Operand::new(Source::Cell(cell))])
            }
            Action::WritePrivate(cell) => {
                let part = vector(MOV, &operands[..1]).in_slot(cell.channel);
                smallvec![Part { destination: Destination::Cell(cell), ..part }]
            }
            Action::Dot4 => self
                .repeated(result, 4, |slot| vector(DOT4, &operands[2 * usize::from(slot)..][..2])),
            Action::Cube => {
                let slot = |slot: usize| {
                    vector(CUBE, &CUBE_SOURCES[slot].map(|index| operands[index]))
                        .in_slot(slot as u8)
                };
                (0..4).map(|index| self.writing(slot(index), inst.results[index])).collect()
            }
            Action::LaneIndex => {
                let [low, high] = [MBCNT_32LO_ACCUM_PREV_INT, MBCNT_32HI_INT]
                    .map(|op| vector(op, &[Operand::ONES]));
                smallvec![self.writing(low.in_slot(0), result), high.in_slot(1)]
            }
            _ => unreachable!("this is no ALU instruction"),
        }
    }
}
