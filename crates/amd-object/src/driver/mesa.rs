//! Mesa's `.AMDGPU.config` section, and the header before each of its kernels.

use super::{Described, PIXEL_INPUTS_ENABLED, PIXEL_INPUTS_PLACED, Role, Stage, scratch_granule};
use crate::kernel_code::{Field, KernelCode};

pub const SECTION: &str = ".AMDGPU.config";
pub const COMPUTE_SCRATCH: u32 = 0x2e18;
pub const GRAPHICS_SCRATCH: u32 = 0xa1ba;
/// No registers: they count spills, and end a function's list.
const SPILLED_SGPRS: u32 = 1;
pub const SPILLED_VGPRS: u32 = 2;

/// Appends a function's pairs of register and value.
pub fn configure(out: &mut Vec<u8>, function: &Described<'_>) {
    let Described { kernel, metadata, limits, .. } = function;
    let mut put = |register: u32, value: u32| {
        out.extend([4 * register, value].into_iter().flat_map(u32::to_le_bytes))
    };
    let ([first, second], stage) = (function.compute_registers(), function.stage());
    let scratch =
        (metadata.scratch_bytes * limits.wave_size).div_ceil(scratch_granule(limits)) << 12;
    if stage == Stage::Compute && !matches!(kernel.role, Role::Callee { for_shaders: true, .. }) {
        put(stage.register(), first);
        put(stage.register() + 1, second);
        put(COMPUTE_SCRATCH, scratch);
    } else {
        // Only the counts of registers: the driver chooses the modes.
        put(stage.register(), first & 0x3ff);
        put(GRAPHICS_SCRATCH, scratch);
    }
    if let Role::Shader(Stage::Pixel, inputs) = kernel.role {
        put(stage.register() + 1, function.extra_lds_blocks() << 8);
        put(PIXEL_INPUTS_ENABLED, inputs.enabled);
        put(PIXEL_INPUTS_PLACED, inputs.placed);
    }
    put(SPILLED_SGPRS, metadata.sgpr_spills);
    put(SPILLED_VGPRS, metadata.vgpr_spills);
}

pub fn header(function: &Described<'_>) -> KernelCode {
    let Described { kernel, metadata, descriptor, limits } = function;
    let mut header = KernelCode::new(&kernel.target);
    let registers = function.compute_registers().into_iter().flat_map(u32::to_le_bytes);
    // The resource registers and the inputs lie where a descriptor has them.
    let shared = registers.chain([descriptor.bytes()[56] & 0x7f]);
    header.0[48..].iter_mut().zip(shared).for_each(|(byte, own)| *byte = own);
    for (name, value) in [
        ("private_element_size", 1),
        ("is_ptr64", 1),
        ("is_dynamic_callstack", metadata.dynamic_stack.into()),
        ("is_xnack_enabled", limits.xnack.into()),
        ("workitem_private_segment_byte_size", metadata.scratch_bytes),
        ("workgroup_group_segment_byte_size", metadata.lds_bytes),
        ("kernarg_segment_byte_size", metadata.kernarg_size),
        ("kernarg_segment_alignment", metadata.kernarg_alignment.ilog2().max(4)),
        ("wavefront_sgpr_count", metadata.sgprs),
        ("workitem_vgpr_count", metadata.vgprs),
    ] {
        header.set(Field::named(name).expect("the name is in the table"), value.into());
    }
    header
}
