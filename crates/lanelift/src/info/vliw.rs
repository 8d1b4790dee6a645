//! What each kernel and shader of an R600 object uses.

use std::fmt;

use r600_isa::config::Config;
use r600_isa::{Object, count_instructions};
use serde::Serialize;

use crate::{Diagnostic, Input};

#[derive(Clone, Debug, Serialize)]
pub struct R600Info {
    pub target: &'static str,
    pub wave_size: u32,
    pub kernels: Vec<R600KernelInfo>,
}

#[derive(Clone, Debug, Serialize)]
pub struct R600KernelInfo {
    pub name: String,
    pub stage: &'static str,
    /// Of four dwords each.
    pub registers: u8,
    /// Entries of the control-flow stack.
    pub stack_size: u8,
    pub lds_bytes: u32,
    pub kills_pixels: bool,
    pub code_bytes: u32,
    pub control_flow_instructions: u32,
    pub alu_instructions: u32,
    pub bundles: u32,
    pub fetches: u32,
}

pub(super) fn info(input: Input<'_>) -> Result<R600Info, Diagnostic> {
    let object = Object::from_elf(input.bytes).map_err(|error| input.error(error))?;
    let processor = object.processor;
    let kernels = object.functions().map(|(symbol, settings)| {
        let config = Config::from_settings(settings);
        let counts = count_instructions(processor.generation, object.bytes_of(symbol));
        R600KernelInfo {
            name: symbol.name.clone(),
            stage: config.stage.name(),
            registers: config.registers,
            stack_size: config.stack_size,
            lds_bytes: config.lds_bytes,
            kills_pixels: config.kills_pixels,
            code_bytes: symbol.size,
            control_flow_instructions: counts.control_flow,
            alu_instructions: counts.alu,
            bundles: counts.bundles,
            fetches: counts.fetches,
        }
    });
    Ok(R600Info {
        target: processor.name,
        wave_size: processor.wave_size,
        kernels: kernels.collect(),
    })
}

impl fmt::Display for R600Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}, in waves of {}", self.target, self.wave_size)?;
        self.kernels.iter().try_for_each(|kernel| write!(f, "\n{kernel}"))
    }
}

impl fmt::Display for R600KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kills = if self.kills_pixels { ", which kills pixels" } else { "" };
        writeln!(f, "{} {}{kills}", self.stage, self.name.escape_debug())?;
        writeln!(f, "  registers     {} of four dwords", self.registers)?;
        writeln!(f, "  stack         {} entries", self.stack_size)?;
        writeln!(f, "  LDS           {} bytes", self.lds_bytes)?;
        writeln!(f, "  code          {} bytes", self.code_bytes)?;
        writeln!(f, "  control flow  {} instructions", self.control_flow_instructions)?;
        writeln!(
            f,
            "  ALU           {} instructions in {} bundles",
            self.alu_instructions, self.bundles
        )?;
        writeln!(f, "  fetches       {}", self.fetches)
    }
}
