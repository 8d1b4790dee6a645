//! What each kernel of a zebin uses.

use std::fmt;

use serde::Serialize;
use zebin::Zebin;

use crate::{Diagnostic, Input};

#[derive(Clone, Debug, Serialize)]
pub struct ZebinInfo {
    /// `None` for a processor that is no target of ours.
    pub target: Option<&'static str>,
    pub kernels: Vec<ZebinKernelInfo>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ZebinKernelInfo {
    pub name: String,
    pub simd: u32,
    pub registers: u32,
    pub slm_bytes: u32,
    /// Of each thread, for spills and stack calls.
    pub scratch_bytes: u32,
    /// Of each lane.
    pub private_bytes: u32,
    pub barriers: u32,
    /// In the file. Debug information has it as the code's address.
    pub code_offset: u64,
    pub code_bytes: u64,
    pub native_instructions: u64,
    pub payload: Vec<PayloadInfo>,
}

/// Something that the runtime gives a kernel.
#[derive(Clone, Debug, Serialize)]
pub struct PayloadInfo {
    /// Such as `arg_bypointer` or `local_size`.
    pub kind: String,
    /// The argument that it is, or that it tells of.
    pub index: Option<u32>,
    pub name: Option<String>,
    pub offset: u32,
    /// 0 for what is only in a table.
    pub size: u32,
    pub space: Option<String>,
    /// Its index in the binding table, or in the table of samplers.
    pub binding: Option<u32>,
}

pub(super) fn info(input: Input<'_>) -> Result<ZebinInfo, Diagnostic> {
    let Zebin { target, kernels, .. } =
        Zebin::parse(input.bytes).map_err(|error| input.error(error))?;
    let payload = |zebin::Argument { kind, index, name, offset, size, space, binding }| {
        PayloadInfo { kind, index, name, offset, size, space, binding }
    };
    let kernels = kernels.into_iter().map(|kernel| ZebinKernelInfo {
        name: kernel.name,
        simd: kernel.simd,
        registers: kernel.registers,
        slm_bytes: kernel.shared_bytes,
        scratch_bytes: kernel.scratch_bytes,
        private_bytes: kernel.private_bytes,
        barriers: kernel.barriers,
        code_offset: kernel.offset,
        code_bytes: kernel.code_bytes,
        native_instructions: kernel.instructions,
        payload: kernel.arguments.into_iter().map(payload).collect(),
    });
    Ok(ZebinInfo { target, kernels: kernels.collect() })
}

impl fmt::Display for ZebinInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "zebin for {}", self.target.unwrap_or("an unknown processor"))?;
        self.kernels.iter().try_for_each(|kernel| write!(f, "\n{kernel}"))
    }
}

impl fmt::Display for ZebinKernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel {}, SIMD{}", self.name.escape_debug(), self.simd)?;
        writeln!(f, "  registers  {}", self.registers)?;
        writeln!(f, "  SLM        {} bytes", self.slm_bytes)?;
        writeln!(f, "  scratch    {} bytes a thread", self.scratch_bytes)?;
        writeln!(f, "  private    {} bytes a lane", self.private_bytes)?;
        writeln!(f, "  barriers   {}", self.barriers)?;
        writeln!(
            f,
            "  code       {} bytes at {:#x}, {} instructions",
            self.code_bytes, self.code_offset, self.native_instructions
        )?;
        self.payload.iter().try_for_each(|entry| writeln!(f, "  {entry}"))
    }
}

impl fmt::Display for PayloadInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.binding {
            Some(binding) => write!(f, "binding {binding:<3}")?,
            None => write!(
                f,
                "{:<11}",
                format!("{}..{}", self.offset, u64::from(self.offset) + u64::from(self.size))
            )?,
        }
        write!(f, "{}", self.kind.escape_debug())?;
        self.index.iter().try_for_each(|index| write!(f, " {index}"))?;
        self.name.iter().try_for_each(|name| write!(f, " `{}`", name.escape_debug()))?;
        self.space.iter().try_for_each(|space| write!(f, ", {}", space.escape_debug()))
    }
}
