//! What `.AMDGPU.config` tells the driver about a function: pairs of a register and its value.

use crate::Processor;

pub type Setting = [u32; 2];

const EARLY_PIXEL: u32 = 0x28850;
const EARLY_VERTEX: u32 = 0x28868;
const PIXEL: u32 = 0x28844;
const VERTEX: u32 = 0x28860;
const GEOMETRY: u32 = 0x28878;
const COMPUTE: u32 = 0x288d4;
const SHADER_CONTROL: u32 = 0x2880c;
const KILL_ENABLE: u32 = 1 << 6;
const LDS_DWORDS: u32 = 0x288e8;

pub(crate) const NAMES: [(u32, &str); 8] = [
    (EARLY_PIXEL, "R600_SQ_PGM_RESOURCES_PS"),
    (EARLY_VERTEX, "R600_SQ_PGM_RESOURCES_VS"),
    (PIXEL, "SQ_PGM_RESOURCES_PS"),
    (VERTEX, "SQ_PGM_RESOURCES_VS"),
    (GEOMETRY, "SQ_PGM_RESOURCES_GS"),
    (COMPUTE, "SQ_PGM_RESOURCES_LS"),
    (SHADER_CONTROL, "DB_SHADER_CONTROL"),
    (LDS_DWORDS, "SQ_LDS_ALLOC"),
];

/// Whether a register is the first of a function's.
pub(crate) fn starts_function(register: u32) -> bool {
    matches!(register, EARLY_PIXEL | EARLY_VERTEX | PIXEL | VERTEX | GEOMETRY | COMPUTE)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Kernel,
    Vertex,
    Pixel,
    Geometry,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Vertex => "vertex shader",
            Self::Pixel => "pixel shader",
            Self::Geometry => "geometry shader",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub stage: Stage,
    /// Of four channels each.
    pub registers: u8,
    /// In rows of four pushes.
    pub stack_size: u8,
    pub kills_pixels: bool,
    pub lds_bytes: u32,
}

impl Config {
    pub fn from_settings(settings: &[Setting]) -> Self {
        let mut config = Self::default();
        for &[register, value] in settings {
            if starts_function(register) {
                [config.registers, config.stack_size] = [value as u8, (value >> 8) as u8];
            }
            match register {
                EARLY_PIXEL | PIXEL => config.stage = Stage::Pixel,
                EARLY_VERTEX | VERTEX => config.stage = Stage::Vertex,
                GEOMETRY => config.stage = Stage::Geometry,
                SHADER_CONTROL => config.kills_pixels = value & KILL_ENABLE != 0,
                LDS_DWORDS => {
                    (config.stage, config.lds_bytes) = (Stage::Kernel, value.saturating_mul(4))
                }
                _ => {}
            }
        }
        config
    }

    pub fn settings(self, processor: &Processor) -> Vec<Setting> {
        let resources = match (self.stage, processor.runs_kernels()) {
            (Stage::Pixel, false) => EARLY_PIXEL,
            (_, false) => EARLY_VERTEX,
            (Stage::Kernel, _) => COMPUTE,
            (Stage::Vertex, _) => VERTEX,
            (Stage::Pixel, _) => PIXEL,
            (Stage::Geometry, _) => GEOMETRY,
        };
        let settings = [
            [resources, u32::from(self.registers) | u32::from(self.stack_size) << 8],
            [SHADER_CONTROL, if self.kills_pixels { KILL_ENABLE } else { 0 }],
            [LDS_DWORDS, self.lds_bytes.div_ceil(4)],
        ];
        settings[..if self.stage == Stage::Kernel { 3 } else { 2 }].to_vec()
    }
}
