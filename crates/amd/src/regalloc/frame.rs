//! Where the spare registers and the spill areas are.
//!
//! Scalar slots are lanes of reserved VGPRs. Vector slots are the AGPRs that are left over, and then
//! scratch memory, where they follow the slots of the accumulators.

use super::register_set::Reg;
use crate::debug::Spot;
use crate::mir::{Bank, Function};

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// Instructions whose operands lie from here on are moves that allocation has added.
    pub added_from: u32,
    /// For each bank, one past the registers that hold temps. For scalars and accumulators that one
    /// is spare, and the VGPRs from there on hold scalars.
    pub tops: [Reg; 3],
    pub uses_spare: [bool; 3],
    /// For each bank, the slots in use.
    pub slots: [u32; 3],
    /// How many vector slots can be AGPRs.
    pub agpr_slots: u32,
    /// For each bank, the address of its first slot that is in scratch memory.
    pub scratch_bases: [u32; 3],
}

impl Frame {
    pub fn top(&self, bank: Bank) -> Reg {
        self.tops[bank as usize]
    }

    /// The AGPR of vector slot 0.
    pub fn first_slot_agpr(&self) -> Reg {
        let top = self.top(Bank::Accumulator);
        top + Reg::from(top > 0)
    }

    pub fn first_scratch_slot(&self, bank: Bank) -> u32 {
        if bank == Bank::Vector { self.agpr_slots } else { 0 }
    }

    pub fn scratch_address(&self, bank: Bank, slot: u32) -> u32 {
        let offset = slot.saturating_sub(self.first_scratch_slot(bank)).saturating_mul(4);
        self.scratch_bases[bank as usize].saturating_add(offset)
    }

    /// One past the highest register of the bank, with its spare.
    pub fn registers(&self, bank: Bank) -> u32 {
        u32::from(self.top(bank)) + u32::from(self.uses_spare[bank as usize])
    }

    /// With those that are slots.
    pub fn agprs(&self) -> u32 {
        match self.slots[Bank::Vector as usize].min(self.agpr_slots) {
            0 => self.registers(Bank::Accumulator),
            slots => u32::from(self.first_slot_agpr()) + slots,
        }
    }

    /// Keeps what debug information needs to know of the allocation.
    #[cold]
    pub fn leave_trail(
        &self,
        func: &mut Function,
        target: &amd_isa::Target,
        moves: &[super::Moves; 3],
    ) {
        let (Some(trail), lanes) = (&mut func.trail, target.wave_size()) else { return };
        (trail.added_from, trail.spills_from) =
            (self.added_from, self.scratch_bases[Bank::Accumulator as usize]);
        trail.phis = func.blocks.values().map(|block| block.phis.clone()).collect();
        for bank in [Bank::Scalar, Bank::Vector, Bank::Accumulator] {
            let spot = |slot: u32| {
                Some(match bank {
                    Bank::Scalar => Spot::Lane {
                        vgpr: *func.stack.lane_vgprs.get((slot / lanes) as usize)?,
                        lane: slot % lanes,
                    },
                    _ if slot < self.first_scratch_slot(bank) => {
                        Spot::Register(Bank::Accumulator, self.first_slot_agpr() + slot as Reg)
                    }
                    _ => Spot::Scratch(self.scratch_address(bank, slot)),
                })
            };
            trail.spilled_phis.extend(
                moves[bank as usize]
                    .spilled_phis
                    .iter()
                    .filter_map(|&(temp, slot)| Some((temp, spot(slot)?))),
            );
        }
    }

    /// Where the slots end in scratch memory, if any is there.
    pub fn scratch_end(&self) -> Option<u32> {
        let mut banks = [Bank::Vector, Bank::Accumulator].into_iter();
        let last = banks.find(|&bank| self.slots[bank as usize] > self.first_scratch_slot(bank))?;
        Some(self.scratch_address(last, self.slots[last as usize]))
    }
}
