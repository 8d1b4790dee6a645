//! What each kernel of a code object uses, and how many of its waves run at once.

use std::fmt;

use amd_object::descriptor::Field;
use amd_object::metadata::Argument;
use amd_object::{CodeObject, Limits, LoadedKernel, Usage};
use serde::Serialize;

use crate::{Diagnostic, Input};

#[derive(Clone, Debug, Serialize)]
pub struct ObjectInfo {
    pub target: String,
    pub code_object_version: u8,
    pub kernels: Vec<KernelInfo>,
}

/// Register counts are the metadata's, or without metadata the descriptor's, which are rounded up.
#[derive(Clone, Debug, Serialize)]
pub struct KernelInfo {
    pub name: String,
    pub wave_size: u32,
    /// With the AGPRs, where both share one register file.
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: Option<u32>,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    pub dynamic_stack: bool,
    pub code_bytes: u64,
    pub max_workgroup_size: u32,
    /// Waves on a SIMD, for the largest workgroup.
    pub occupancy: u32,
    pub max_occupancy: u32,
    pub limited_by: String,
    pub kernarg_bytes: u32,
    pub arguments: Vec<ArgumentInfo>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ArgumentInfo {
    pub offset: u32,
    pub size: u32,
    pub kind: &'static str,
    pub hidden: bool,
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub address_space: Option<&'static str>,
}

pub(super) fn info(input: Input<'_>, dynamic_lds_bytes: u32) -> Result<ObjectInfo, Diagnostic> {
    let object = CodeObject::parse(input.bytes).map_err(|error| input.error(error))?;
    Ok(ObjectInfo {
        target: object.target.to_string(),
        code_object_version: object.abi.version,
        kernels: object.kernels.iter().map(|kernel| describe(kernel, dynamic_lds_bytes)).collect(),
    })
}

fn describe(kernel: &LoadedKernel, dynamic_lds_bytes: u32) -> KernelInfo {
    let (descriptor, limits) = (&kernel.descriptor, Limits::of(&kernel.target));
    let metadata = kernel.metadata.clone().unwrap_or_default();
    let lds_bytes = descriptor.get(Field::LDS_BYTES);
    let max_workgroup_size = metadata.attributes.max_flat_workgroup_size;
    let sgprs =
        kernel.metadata.as_ref().map(|metadata| metadata.sgprs).or(descriptor.sgprs(&limits));
    // The hardware allocates what the descriptor asks for, whatever the metadata says.
    let occupancy = limits.occupancy(Usage {
        vgprs: descriptor.vgprs(&limits),
        sgprs: sgprs.unwrap_or(0),
        lds_bytes: lds_bytes.saturating_add(dynamic_lds_bytes),
        workgroup_size: max_workgroup_size,
    });
    KernelInfo {
        name: kernel.name.clone(),
        wave_size: limits.wave_size,
        vgprs: if kernel.metadata.is_some() { metadata.vgprs } else { descriptor.vgprs(&limits) },
        agprs: metadata.agprs.unwrap_or(0),
        sgprs,
        vgpr_spills: metadata.vgpr_spills,
        sgpr_spills: metadata.sgpr_spills,
        lds_bytes,
        scratch_bytes: descriptor.get(Field::SCRATCH_BYTES),
        dynamic_stack: descriptor.is_set(Field::DYNAMIC_STACK),
        code_bytes: kernel.code_size,
        max_workgroup_size,
        occupancy: occupancy.waves,
        max_occupancy: limits.max_waves,
        limited_by: occupancy.limiter.to_string(),
        kernarg_bytes: descriptor.get(Field::KERNARG_BYTES).max(metadata.kernarg_size),
        arguments: metadata.arguments.iter().map(ArgumentInfo::new).collect(),
    }
}

impl ArgumentInfo {
    fn new(argument: &Argument<'_>) -> Self {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Self {
            offset: argument.offset,
            size: argument.size,
            kind: argument.kind.name(),
            hidden: argument.kind.is_hidden(),
            name: given(&argument.name),
            type_name: given(&argument.type_name),
            address_space: argument.address_space.map(|space| space.name()),
        }
    }
}

impl fmt::Display for ObjectInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.target)?;
        if self.code_object_version != 0 {
            write!(f, ", code object version {}", self.code_object_version)?;
        }
        writeln!(f, "{}", if self.kernels.is_empty() { ", no kernel descriptors" } else { "" })?;
        self.kernels.iter().try_for_each(|kernel| write!(f, "\n{kernel}"))
    }
}

impl fmt::Display for KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spilled = |count| if count > 0 { format!(", {count} spilled") } else { String::new() };
        writeln!(f, "kernel {}", self.name.escape_debug())?;
        writeln!(f, "  VGPRs      {}{}", self.vgprs, spilled(self.vgpr_spills))?;
        if self.agprs > 0 {
            writeln!(f, "  AGPRs      {}", self.agprs)?;
        }
        if let Some(sgprs) = self.sgprs {
            writeln!(f, "  SGPRs      {sgprs}{}", spilled(self.sgpr_spills))?;
        }
        writeln!(f, "  LDS        {} bytes", self.lds_bytes)?;
        let stack = if self.dynamic_stack { ", and a dynamic stack" } else { "" };
        writeln!(f, "  scratch    {} bytes a lane{stack}", self.scratch_bytes)?;
        writeln!(f, "  code       {} bytes", self.code_bytes)?;
        writeln!(
            f,
            "  workgroup  up to {} lanes, in waves of {}",
            self.max_workgroup_size, self.wave_size
        )?;
        let (waves, most) = (self.occupancy, self.max_occupancy);
        writeln!(f, "  occupancy  {waves} of {most} waves a SIMD, limited by {}", self.limited_by)?;
        writeln!(f, "  arguments  {} bytes", self.kernarg_bytes)?;
        for argument in &self.arguments {
            write!(
                f,
                "    at {:>4}  {:>3} bytes  {}",
                argument.offset, argument.size, argument.kind
            )?;
            for text in [&argument.type_name, &argument.name].into_iter().flatten() {
                write!(f, " {}", text.escape_debug())?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
