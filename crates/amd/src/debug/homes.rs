//! AMD's DWARF numbers of registers and address spaces, and the expressions made of them.

use amd_isa::Target;
use debug::{Place, View, Word, Words};
use dwarf::{Expression, Home, dw};
use ir::{AmdOp, EntityRef, Op, Space, Symbol, Type, Value};

use super::steps::{Account, CONSTANT, FRAME};
use super::{Finished, Spot};
use crate::calls::convention::frame_shift;
use crate::mir::{Bank, Operand, VCC};

pub const PC: u64 = 16;
pub const LOCAL: u64 = 3;
const PRIVATE: u64 = 5;
pub const PRIVATE_WAVE: u64 = 6;
const GENERIC: u64 = 1;

pub fn exec(target: &Target) -> u64 {
    if target.wave_size() == 64 { 17 } else { 1 }
}

/// `None` for the high half of VCC, which has no number of its own.
pub fn number(target: &Target, bank: Bank, reg: u16) -> Option<u64> {
    let is_wide = target.wave_size() == 64;
    let first = match (bank, reg) {
        (Bank::Scalar, ..64) => 32,
        (Bank::Scalar, ..VCC) => 1088 - 64,
        (Bank::Scalar, _) => return (reg == VCC).then_some(if is_wide { 768 } else { 512 }),
        (Bank::Vector, 512..) => 3584 - 512,
        (Bank::Vector, _) => [1536, 2560][usize::from(is_wide)],
        (Bank::Accumulator, _) => [2048, 3072][usize::from(is_wide)],
    };
    Some(first + u64::from(reg))
}

/// Where a register's dword is for the lane in focus.
pub fn register(target: &Target, spot: Spot) -> Option<Expression> {
    let (out, number) = (Expression::new(), |bank, reg| number(target, bank, reg));
    Some(match spot {
        Spot::Register(Bank::Scalar, reg) if reg == VCC + 1 && target.wave_size() == 64 => {
            out.register(number(Bank::Scalar, VCC)?).amd_offset_by(4)
        }
        Spot::Register(Bank::Scalar, reg) => out.register(number(Bank::Scalar, reg)?),
        Spot::Register(bank, reg) => out.amd_lane_of(number(bank, reg)?),
        Spot::Lane { vgpr, lane } => {
            out.register(number(Bank::Vector, vgpr)?).amd_offset_by(4 * u64::from(lane))
        }
        Spot::Scratch(_) => return None,
    })
}

/// Pushes a private address from an SGPR that holds it shifted.
pub fn address_in(target: &Target, sgpr: u16, shift: u32) -> Option<Expression> {
    let value = Expression::new().register_value(number(target, Bank::Scalar, sgpr)?, 0);
    Some(if shift == 0 { value } else { value.constant(shift.into()).op(dw::DW_OP_shr) })
}

pub struct Homes<'a> {
    pub finished: &'a Finished<'a>,
    pub account: &'a Account<'a>,
}

impl Homes<'_> {
    /// Pushes the private address of an offset from the base of the frame.
    fn in_frame(&self, offset: i64, view: &mut View<'_>) -> Option<Expression> {
        let Finished { machine, target, .. } = *self.finished;
        let Some(base) = machine.stack.base() else {
            return Some(Expression::new().constant(offset as u64));
        };
        view.holder(FRAME).filter(|&place| {
            self.account.spots[place as usize] == Spot::Register(Bank::Scalar, base)
        })?;
        Some(address_in(target, base, frame_shift(target))?.plus(offset))
    }
}

impl debug::Target for Homes<'_> {
    fn words(&self, value: Value) -> Option<Words> {
        let Finished { func, trail, .. } = *self.finished;
        let (dwords, ty) = (trail.values.get(value.index())?, func[value].ty);
        let word = |dword: &Operand| match dword.temp() {
            Some(temp) => Some(self.account.labels[temp.index()])
                .filter(|&it| it != CONSTANT)
                .map(Word::Label),
            None => dword.bits().map(|bits| Word::Constant(bits.into())),
        };
        let count =
            if ty == Type::I1 { self.finished.target.wave_size() } else { ty.bits() }.div_ceil(32);
        let words = dwords[..count as usize].iter().map(word).collect::<Option<_>>()?;
        (count > 0).then_some(Words { words, bits: 32, is_lane_mask: ty == Type::I1 })
    }

    fn home(&self, place: Place, view: &mut View<'_>) -> Option<Home> {
        match self.account.spots[place as usize] {
            Spot::Scratch(offset) => {
                self.memory(Space::Private, self.in_frame(offset.into(), view)?, view)
            }
            spot => register(self.finished.target, spot).map(Home::from),
        }
    }

    fn read(&self, place: Place, view: &mut View<'_>) -> Option<Expression> {
        match self.account.spots[place as usize] {
            Spot::Register(Bank::Scalar, reg @ ..VCC) => address_in(self.finished.target, reg, 0),
            _ => Some(self.home(place, view)?.expression.load(4)),
        }
    }

    fn compute(&self, op: Op, view: &mut View<'_>) -> Option<Expression> {
        let Finished { func, frame, machine, .. } = *self.finished;
        let offset = match op {
            Op::Amd(AmdOp::FrameBase) => {
                return self.in_frame(-i64::from(machine.stack.bias), view);
            }
            Op::SlotAddress(slot) if func.slots[slot].size > 0 && !machine.stack.is_callee => {
                frame.slot_offset(slot)
            }
            Op::Address(Symbol::Global(global)) => frame.shared_offset(global)?,
            _ => return None,
        };
        Some(Expression::new().constant(offset.into()))
    }

    fn memory(&self, space: Space, address: Expression, _: &mut View<'_>) -> Option<Home> {
        Some(Home::from(match space {
            Space::Global | Space::Constant => address,
            Space::Flat => address.amd_in_space(GENERIC),
            Space::Shared => address.amd_in_space(LOCAL),
            Space::Private => address.amd_in_space(PRIVATE),
            Space::Cluster | Space::Parameter => return None,
        }))
    }

    fn lane(&self) -> Option<Expression> {
        Some(Expression::new().amd_lane())
    }

    fn is_divergent(&self, id: ir::Loop) -> bool {
        self.finished.prepared.is_divergent_loop(id)
    }
}
