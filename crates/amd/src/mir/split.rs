//! Groups that are allocated as one, and that the encoding names in parts.

use amd_isa::{Addresses, Class, Feature, Flags, Generation, Inst, Opcode, Reg, Target, op, slot};

/// Spreads such a group of an instruction, which has its registers, over the operands that it takes.
/// Says whether it has one.
#[inline]
pub fn split_groups(target: &Target, inst: &mut Inst) -> bool {
    if matches!(inst.op, op::V_PERMLANE16_SWAP_B32 | op::V_PERMLANE32_SWAP_B32) {
        if let Some(pair) = inst.dst[0].reg() {
            (inst.dst[0], inst.src[0]) =
                (Reg::vgpr(pair.index).into(), Reg::vgpr(pair.index + 1).into());
        }
    } else if needs_even_register(target, inst.op)
        && let Some(pair) = inst.src[slot::VDATA].reg()
    {
        inst.src[slot::VDATA] = Reg::vgpr(pair.index).into();
    } else {
        return inst.op.class() == Class::Image && split_image(target, inst);
    }
    true
}

fn split_image(target: &Target, inst: &mut Inst) -> bool {
    // Assembly counts the status among the data only with `tfe`.
    let hides_status = inst.mods.has(Flags::LWE) && !inst.mods.has(Flags::TFE);
    if let Some(data) = inst.dst[0].reg().filter(|_| hides_status) {
        inst.dst[0] = data.with_count(data.count - 1).into();
    }
    let address = inst.src[slot::VADDR].reg().filter(|_| target.since(Generation::Gfx12));
    let Some(address) = address else { return hides_status };
    // The last part holds all the rest.
    let parts = address.count.min(if inst.src[slot::SAMPLER].is_none() { 5 } else { 4 });
    let more = [1, 2, 3, 4].map(|part| (address.index + part) as u8);
    inst.src[slot::VADDR] = Reg::vgpr(address.index).into();
    inst.more_addresses = Addresses::new(&more[..usize::from(parts) - 1]).unwrap_or_default();
    true
}

/// Whether an instruction's one dword of data is allocated as the first of a pair, to align it.
#[inline]
pub fn needs_even_register(target: &Target, opcode: Opcode) -> bool {
    matches!(opcode, op::DS_GWS_INIT | op::DS_GWS_BARRIER | op::DS_GWS_SEMA_BR)
        && target.has(Feature::GFX90AInsts)
}

/// An asynchronous load into LDS reads its address there from the field of the result.
#[inline]
pub fn place_shared_address(inst: &mut Inst) {
    if inst.op.class() == Class::Global
        && inst.dst[0].is_none()
        && inst.op.src(slot::VDATA).is_none()
    {
        inst.dst[0] = std::mem::replace(&mut inst.src[slot::VDATA], amd_isa::Operand::None);
    }
}
