//! How many registers of a bank a function may take, and what each costs in occupancy.

use amd_isa::{Feature, Target, Traits};
use amd_object::Limits;

use super::register_set::{MAX_REGISTERS, Reg};
use crate::mir::{Bank, Function, Op};
use crate::stand_ins::{SCRATCH_RESOURCE, has_separate_agprs};

/// Kept out of allocation, to break cycles of copies and to address far spill slots.
pub const SPARE_SGPRS: u32 = 1;
/// Likewise, to break cycles of copies.
pub const SPARE_AGPRS: u32 = 1;
/// Left to a function for saving its caller's SGPRs, in VGPRs that its own callees preserve.
pub const SAVE_VGPRS: u32 = 3;
/// How many AGPRs scheduling takes at a time, and how many such steps there are.
const AGPR_STEP: Reg = 56;
const AGPR_STEPS: Reg = 4;

/// The alignment of a bank's widest tuples. Pairs need at most 2.
#[derive(Clone, Copy, Debug)]
pub struct Alignment(Reg);

impl Alignment {
    pub fn new(target: &Target, bank: Bank) -> Self {
        Self(match bank {
            Bank::Scalar => 4,
            _ if target.has(Feature::RequiresAlignedVGPRs) => 2,
            _ => 1,
        })
    }

    #[inline]
    pub fn of(self, width: Reg) -> Reg {
        self.0.min(if width > 2 { 4 } else { width })
    }
}

/// AGPRs share a file with the VGPRs, so they add something only where one wave may have it all.
/// On GFX12.5 they stand for the VGPRs from 256 on. gfx908 has a file for each.
pub fn available_agprs(func: &Function, target: &Target) -> u32 {
    let limits = Limits::of(target);
    let shared = if has_separate_agprs(target) { 0 } else { MAX_REGISTERS as u32 };
    let beyond = limits.vgprs_for_waves(func.min_waves).saturating_sub(shared);
    // Assembly that names AGPRs often keeps values in them from one statement to the next.
    if func.asm.named[Bank::Accumulator as usize] == 0 && !func.stack.is_used() {
        beyond
    } else {
        0
    }
}

/// The AGPRs for a function whose temps need some, with these VGPRs and AGPRs live.
pub fn share_of_agprs(func: &Function, target: &Target, [vgprs, agprs]: [u32; 2]) -> u32 {
    let file = Limits::of(target).vgprs_for_waves(func.min_waves);
    if !target.has(Feature::GFX90AInsts) {
        let shared = if has_separate_agprs(target) { 0 } else { MAX_REGISTERS as u32 };
        return file.saturating_sub(shared + SPARE_AGPRS);
    }
    let vgprs = (vgprs + vgprs / 8 + 4).next_multiple_of(8).min(MAX_REGISTERS as u32);
    // Where both do not fit, each gets its part.
    let vgprs = vgprs.min(file * vgprs / (vgprs + agprs)).next_multiple_of(4);
    file.saturating_sub(vgprs + SPARE_AGPRS)
}

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The registers in use. It grows to the ceiling before anything is spilled.
    pub limit: Reg,
    pub ceiling: Reg,
    pub alignment: Alignment,
    bank: Bank,
    limits: Limits,
    reserved: u32,
    /// What inline assembly takes of the file that VGPRs and AGPRs share.
    agprs: u32,
    /// What the waves that the function needs leave to each.
    most: Reg,
}

impl Budget {
    /// Starts at the function's best occupancy. `reserved` registers are set aside.
    pub fn new(
        func: &Function,
        target: &Target,
        bank: Bank,
        reserved: u32,
        cap: Option<u32>,
    ) -> Self {
        let (limits, alignment) = (Limits::of(target), Alignment::new(target, bank));
        let agprs = func.registers.agprs.next_multiple_of(4);
        let mut budget =
            Self { limit: 0, ceiling: 0, most: 0, alignment, bank, limits, reserved, agprs };
        let given = func
            .start_values()
            .iter()
            .filter(|def| def.kind == bank.kind())
            .map(|def| def.reg + 1)
            .chain([func.asm.named[bank as usize].max(1), func.stack.pinned[bank as usize]])
            .max();
        budget.most = budget.registers_for(func.min_waves);
        let cap = cap.map_or(budget.most, |cap| cap.min(budget.most.into()) as Reg);
        budget.ceiling = cap.max(given.unwrap_or(1));
        budget.limit =
            budget.registers_for(func.max_waves).max(given.unwrap_or(1)).min(budget.ceiling);
        budget
    }

    /// For scheduling: lets the vector bank stand for the AGPRs too, if products can work on those.
    #[must_use]
    pub fn with_accumulators(mut self, func: &Function, target: &Target) -> Self {
        let mut insts = func.blocks.values().flat_map(|block| &block.insts);
        if available_agprs(func, target) > 0
            && (func.asm.uses_agprs
                || insts
                    .any(|inst| matches!(inst.op, Op::Machine(opcode) if opcode.is(Traits::MFMA))))
        {
            self.ceiling += AGPR_STEPS * AGPR_STEP;
        }
        self
    }

    fn registers_for(&self, waves: u32) -> Reg {
        let limits = &self.limits;
        let all = match self.bank {
            Bank::Scalar if limits.sgpr_file.is_none() => limits.addressable_sgprs,
            // The resource for scratch memory goes above the others, if it turns out to be needed.
            Bank::Scalar if limits.major < 9 => {
                let all = limits.sgprs_for_waves(waves) - limits.reserved_sgprs(true, true);
                let all = all.min(
                    limits.addressable_sgprs
                        - if limits.fixed_sgprs { limits.reserved_sgprs(true, true) } else { 0 },
                );
                (all & !3) - u32::from(SCRATCH_RESOURCE)
            }
            Bank::Scalar => (limits.sgprs_for_waves(waves) - limits.reserved_sgprs(true, true))
                .min(limits.addressable_sgprs),
            Bank::Vector => {
                limits.vgprs_for_waves(waves).saturating_sub(self.agprs).min(MAX_REGISTERS as u32)
            }
            Bank::Accumulator => MAX_REGISTERS as u32,
        };
        all.saturating_sub(self.reserved) as Reg
    }

    /// The registers of each occupancy, fewest first.
    fn steps(&self) -> impl Iterator<Item = Reg> {
        (1..=self.limits.max_waves).rev().map(|waves| self.registers_for(waves))
    }

    /// The occupancy that the limit allows.
    pub fn waves(&self) -> u32 {
        (1..=self.limits.max_waves)
            .rev()
            .find(|&waves| self.registers_for(waves) >= self.limit)
            .unwrap_or(1)
    }

    /// Raises the limit by one step of occupancy, unless it is at the ceiling.
    pub fn grow(&mut self) -> bool {
        if self.limit >= self.ceiling {
            return false;
        }
        let next = self.steps().find(|&step| step > self.limit);
        self.limit = next.unwrap_or(self.limit + AGPR_STEP).min(self.ceiling);
        true
    }

    /// The registers worth using at this pressure. A few more than it needs keep tuples apart,
    /// and leave the scheduler that runs after allocation some freedom. They cost no wave.
    pub fn enough(&self, pressure: u32) -> Reg {
        let step = self.steps().find(|&step| u32::from(step) >= pressure).unwrap_or(self.limit);
        (pressure + pressure / 8 + 4).next_multiple_of(8).min(step.min(self.limit).into()) as Reg
    }

    /// Grows as far toward `pressure` as is allowed.
    pub fn cover(&mut self, pressure: u32) {
        while u32::from(self.limit) < pressure && self.grow() {}
    }

    /// Passes a cap that is too low for a single instruction.
    pub fn exceed(&mut self) -> Option<()> {
        (self.ceiling < self.most).then(|| {
            self.ceiling += 1;
            self.limit = self.ceiling;
        })
    }
}
