//! What the graphics drivers are told in place of descriptors: PAL's metadata, and Mesa's list of
//! register values. Both come from the descriptor that HSA would get.

pub(crate) mod mesa;
pub(crate) mod pal;
pub(crate) mod read;

use crate::descriptor::Field;
use crate::metadata::KernelMetadata;
use crate::{Descriptor, Kernel, Limits};

/// A stage of the hardware's pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Pixel,
    Vertex,
    Geometry,
    Export,
    Hull,
    Local,
    Compute,
}

/// Who starts a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Kernel,
    Shader(Stage, PixelInputs),
    /// Other code calls it. `for_shaders` tells `amdgpu_gfx` from the C convention.
    Callee {
        for_shaders: bool,
        frame_bytes: u32,
    },
}

/// A bit for each of the 16 inputs that the hardware can give a pixel shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PixelInputs {
    /// Those that it computes.
    pub enabled: u32,
    /// Those that take VGPRs.
    pub placed: u32,
}

// Registers, by their index. Mesa names them by their byte.
const PIXEL_INPUTS_ENABLED: u32 = 0xa1b3;
const PIXEL_INPUTS_PLACED: u32 = 0xa1b4;

impl Stage {
    const ALL: [Self; 7] = [
        Self::Pixel,
        Self::Vertex,
        Self::Geometry,
        Self::Export,
        Self::Hull,
        Self::Local,
        Self::Compute,
    ];

    pub fn name(self) -> &'static str {
        ["ps", "vs", "gs", "es", "hs", "ls", "cs"][self as usize]
    }

    /// The first of its two resource registers.
    fn register(self) -> u32 {
        if self == Self::Compute { 0x2e12 } else { 0x2c0a + 0x40 * self as u32 }
    }
}

/// A function with all that is known of it.
pub(crate) struct Described<'a> {
    pub kernel: &'a Kernel<'a>,
    pub metadata: KernelMetadata<'a>,
    pub descriptor: Descriptor,
    pub limits: Limits,
}

impl Described<'_> {
    fn stage(&self) -> Stage {
        if let Role::Shader(stage, _) = self.kernel.role { stage } else { Stage::Compute }
    }

    /// The two resource registers, as the compute stage has them.
    fn compute_registers(&self) -> [u32; 2] {
        let [first, second] = self.descriptor.resource_registers();
        [first, second | self.lds_blocks() << 15]
    }

    fn lds_blocks(&self) -> u32 {
        self.metadata.lds_bytes.div_ceil(self.limits.lds_granule)
    }

    /// A pixel shader's LDS beyond its attributes.
    fn extra_lds_blocks(&self) -> u32 {
        self.lds_blocks().div_ceil(if self.limits.major >= 11 { 2 } else { 1 })
    }

    fn has_scratch(&self) -> bool {
        self.descriptor.is_set(Field::ENABLE_SCRATCH)
    }
}

/// The bytes of a wave's scratch memory that the driver counts as one.
fn scratch_granule(limits: &Limits) -> u32 {
    if limits.major >= 11 { 256 } else { 1024 }
}
