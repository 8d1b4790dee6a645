//! What PTX text declares. Registers, spills and occupancy are decided later, by NVIDIA's assembler.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::{Diagnostic, Input};

#[derive(Clone, Debug, Serialize)]
pub struct PtxInfo {
    pub target: String,
    pub ptx_version: String,
    pub kernels: Vec<PtxKernelInfo>,
}

/// Sizes and counts include the functions that the kernel reaches, once each.
#[derive(Clone, Debug, Serialize)]
pub struct PtxKernelInfo {
    pub name: String,
    pub instructions: u64,
    pub shared_bytes: u64,
    /// The launch adds shared memory.
    pub dynamic_shared: bool,
    /// For each lane.
    pub local_bytes: u64,
    /// Such as `reqntid`, with its numbers.
    pub bounds: BTreeMap<String, Vec<u64>>,
    pub arguments: Vec<ParameterInfo>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ParameterInfo {
    pub offset: u64,
    pub size: u64,
    pub name: String,
}

pub(super) fn info(input: Input<'_>) -> Result<PtxInfo, Diagnostic> {
    input.check_text()?;
    let text = String::from_utf8_lossy(input.bytes);
    let kernels = sim::ptx::summarize(&text).map_err(|error| input.error(error))?;
    let directive = |name: &str| {
        let rest = text
            .lines()
            .find_map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix(name));
        let mut words = rest.unwrap_or_default().split([' ', '\t', ',', '/']);
        words.find(|word| !word.is_empty()).unwrap_or_default().to_owned()
    };
    let kernels = kernels.into_iter().map(describe).collect();
    Ok(PtxInfo { target: directive(".target"), ptx_version: directive(".version"), kernels })
}

fn describe(kernel: sim::ptx::KernelSummary) -> PtxKernelInfo {
    let mut end = 0u64;
    let place = |(name, size, align): (String, u64, u64)| {
        let offset = end.checked_next_multiple_of(align).unwrap_or(end);
        end = offset.saturating_add(size);
        ParameterInfo { offset, size, name }
    };
    PtxKernelInfo {
        name: kernel.name,
        instructions: kernel.instructions,
        shared_bytes: kernel.shared_bytes,
        dynamic_shared: kernel.has_dynamic_shared,
        local_bytes: kernel.local_bytes,
        bounds: kernel.directives.into_iter().collect(),
        arguments: kernel.parameters.into_iter().map(place).collect(),
    }
}

impl fmt::Display for PtxInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}, PTX {}", self.target, self.ptx_version)?;
        self.kernels.iter().try_for_each(|kernel| write!(f, "\n{kernel}"))?;
        writeln!(f, "\nFor registers and spills, ask `ptxas -v`.")
    }
}

impl fmt::Display for PtxKernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel {}", self.name)?;
        let added = if self.dynamic_shared { ", and what the launch adds" } else { "" };
        writeln!(f, "  shared     {} bytes{added}", self.shared_bytes)?;
        writeln!(f, "  local      {} bytes a lane", self.local_bytes)?;
        writeln!(f, "  code       {} instructions", self.instructions)?;
        for (name, numbers) in &self.bounds {
            let numbers: Vec<_> = numbers.iter().map(u64::to_string).collect();
            writeln!(f, "  {}", format!("{name:<10} {}", numbers.join(", ")).trim_end())?;
        }
        let size = self.arguments.last().map_or(0, |last| last.offset.saturating_add(last.size));
        writeln!(f, "  arguments  {size} bytes")?;
        for ParameterInfo { offset, size, name } in &self.arguments {
            writeln!(f, "    at {offset:>4}  {size:>3} bytes  {name}")?;
        }
        Ok(())
    }
}
