//! Groups that are allocated as one, and that the encoding names in parts.

use amd_isa::{Addresses, Class, Generation, Inst, Reg, Target, op, slot};

/// Spreads such a group of an instruction, which has its registers, over the operands that it takes.
/// Says whether it has one.
#[inline]
pub fn split_groups(target: &Target, inst: &mut Inst) -> bool {
    if matches!(inst.op, op::V_PERMLANE16_SWAP_B32 | op::V_PERMLANE32_SWAP_B32) {
        if let Some(pair) = inst.dst[0].reg() {
            (inst.dst[0], inst.src[0]) =
                (Reg::vgpr(pair.index).into(), Reg::vgpr(pair.index + 1).into());
        }
    } else if inst.op.class() == Class::Image
        && target.since(Generation::Gfx12)
        && let Some(address) = inst.src[slot::VADDR].reg()
    {
        // The last part holds all the rest.
        let parts = address.count.min(if inst.src[slot::SAMPLER].is_none() { 5 } else { 4 });
        let more = [1, 2, 3, 4].map(|part| (address.index + part) as u8);
        inst.src[slot::VADDR] = Reg::vgpr(address.index).into();
        inst.more_addresses = Addresses::new(&more[..usize::from(parts) - 1]).unwrap_or_default();
    } else {
        return false;
    }
    true
}
