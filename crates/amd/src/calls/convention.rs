//! Which registers carry what across a call, and which survive it.

use amd_isa::{Feature, Target};
use amd_object::Inputs;
use ir::{Convention, Parameter, Passing, PrototypeData, Type};

use crate::mir::{Bank, VCC};

/// A pair.
pub const RETURN_ADDRESS: u16 = 30;
pub const STACK_POINTER: u16 = 32;
pub const FRAME_POINTER: u16 = 33;
/// Where the launch's shared memory starts. llc has a kernel's number there, for the same purpose.
pub const DYNAMIC_LDS: u16 = 15;
/// The VGPR with the three work-item ids, of ten bits each.
pub const ITEM_IDS: u16 = 31;
pub const STACK_ALIGNMENT: u32 = 16;

/// The first SGPR of each of the launch's values. In place of the kernel's arguments, a function
/// gets the address of the hidden ones.
pub const INPUTS: [(Inputs, u16); 7] = [
    (Inputs::DISPATCH_PTR, 4),
    (Inputs::QUEUE_PTR, 6),
    (Inputs::KERNARG_SEGMENT_PTR, 8),
    (Inputs::DISPATCH_ID, 10),
    (Inputs::WORKGROUP_ID_X, 12),
    (Inputs::WORKGROUP_ID_Y, 13),
    (Inputs::WORKGROUP_ID_Z, 14),
];

/// Whether s0 to s3 hold the resource of the scratch memory, and the stack pointer counts the bytes
/// of the whole wave.
pub fn has_scratch_resource(target: &Target) -> bool {
    let is_asked = target.has(Feature::EnableFlatScratch) && target.has(Feature::FlatScratchInsts);
    !is_asked && !target.has(Feature::ArchitectedFlatScratch)
}

/// By how many bits the stack pointer is shifted against a private address.
pub fn stack_shift(target: &Target) -> u32 {
    if has_scratch_resource(target) { target.wave_size().ilog2() } else { 0 }
}

/// Likewise for the register that a function's spills are relative to.
pub fn frame_shift(target: &Target) -> u32 {
    if target.has(amd_isa::op::SCRATCH_LOAD_B32) { 0 } else { stack_shift(target) }
}

/// A bit for each SGPR that allocation leaves alone where there is a stack.
pub fn reserved_sgprs(target: &Target) -> u64 {
    0xf << RETURN_ADDRESS | if has_scratch_resource(target) { 0xf } else { 0 }
}

/// Whether a callee must leave a register as it found it. No AGPR is counted on to survive.
pub fn is_preserved(convention: Convention, bank: Bank, reg: u16) -> bool {
    match (bank, convention) {
        (Bank::Accumulator, _) => false,
        (Bank::Vector, _) => reg >= 40 && reg & 8 != 0,
        (Bank::Scalar, Convention::Gfx) => matches!(reg, 4..34 | 64..VCC),
        (Bank::Scalar, _) => matches!(reg, 30..40 | 48..56 | 64..72 | 80..88 | 96..VCC),
    }
}

/// Where one dword of an argument or a result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Bank, u16),
    /// From the stack pointer at the call. For a `byval` argument, the place of all its bytes.
    Stack(u32),
    /// An input of a pixel shader that the hardware is not asked for.
    Absent,
}

/// How many places a value takes. Without 16-bit instructions, each half of a pair has its own.
pub fn dwords(ty: Type, target: &Target) -> usize {
    1 + usize::from(ty.bits() == 64 || ty.is_packed() && !target.has(Feature::Has16BitInsts))
}

/// Where a shader's arguments differ from those of its convention.
#[derive(Debug, Default)]
pub struct Entry {
    pub first_sgpr: u16,
    pub first_vgpr: u16,
    /// By parameter, as far as any takes no place.
    pub is_absent: Vec<bool>,
    pub pixel_inputs: amd_object::PixelInputs,
}

/// The places of a call's values, in their order.
#[derive(Debug, Default)]
pub struct Layout {
    pub arguments: Vec<Place>,
    pub results: Vec<Place>,
    pub stack_bytes: u32,
}

impl Layout {
    /// It is an error if registers run out where no stack can stand in.
    pub fn new(
        prototype: &PrototypeData,
        target: &Target,
        entry: &Entry,
    ) -> Result<Self, &'static str> {
        let convention = prototype.convention;
        let first = if has_scratch_resource(target) { 4 } else { 0 };
        let (sgprs, mut vgprs) = match convention {
            Convention::C => ([first..4, 16..RETURN_ADDRESS], 0..ITEM_IDS),
            Convention::Gfx => ([0..0, 4..RETURN_ADDRESS], 0..32),
            Convention::Shader => {
                ([0..0, entry.first_sgpr..SHADER_SGPRS], entry.first_vgpr..SHADER_VGPRS)
            }
        };
        let mut sgprs = sgprs.into_iter().flatten();
        let mut layout = Self::default();
        for (index, parameter) in prototype.parameters.iter().enumerate() {
            let Parameter { size, align_log2, passing, .. } = *parameter;
            if passing == Passing::Copied {
                let place = layout.on_stack(size, align_log2)?;
                layout.arguments.push(place);
                continue;
            }
            for _ in 0..parameter.types().map(|ty| dwords(ty, target)).sum() {
                let is_uniform = passing == Passing::Uniform;
                let register = match is_uniform.then(|| sgprs.next()).flatten() {
                    _ if entry.is_absent.get(index) == Some(&true) => Some(Place::Absent),
                    Some(reg) => Some(Place::Register(Bank::Scalar, reg)),
                    None if is_uniform && convention != Convention::C => None,
                    None => vgprs.next().map(|reg| Place::Register(Bank::Vector, reg)),
                };
                let place = register.map_or_else(|| layout.on_stack(4, 2), Ok)?;
                layout.arguments.push(place);
            }
        }
        if convention == Convention::Shader && layout.stack_bytes > 0 {
            return Err("a shader's arguments must fit in 44 SGPRs and 136 VGPRs");
        }

        let (mut sgprs, mut vgprs) = (0..SHADER_SGPRS, 0..convention.result_vgprs() as u16);
        for ty in prototype.result.iter().flat_map(Parameter::types) {
            let is_scalar = convention == Convention::Shader && (!ty.is_float() || ty == Type::F64);
            let (bank, free) =
                if is_scalar { (Bank::Scalar, &mut sgprs) } else { (Bank::Vector, &mut vgprs) };
            for _ in 0..dwords(ty, target) {
                let reg = free.next().ok_or("the result does not fit in its registers")?;
                layout.results.push(Place::Register(bank, reg));
            }
        }
        Ok(layout)
    }

    fn on_stack(&mut self, size: u32, align_log2: u8) -> Result<Place, &'static str> {
        let offset = u64::from(self.stack_bytes).next_multiple_of(1 << align_log2.clamp(2, 32));
        let end = offset + u64::from(size).max(1).next_multiple_of(4);
        if end > MOST_STACK_BYTES {
            return Err("the arguments take more than 16 MiB of the stack");
        }
        self.stack_bytes = end as u32;
        Ok(Place::Stack(offset as u32))
    }
}

const SHADER_SGPRS: u16 = 44;
const SHADER_VGPRS: u16 = 136;
const MOST_STACK_BYTES: u64 = 1 << 24;

/// The registers among `places`.
pub fn registers(places: &[Place]) -> impl Iterator<Item = (Bank, u16)> {
    places.iter().filter_map(|place| match *place {
        Place::Register(bank, reg) => Some((bank, reg)),
        _ => None,
    })
}
