//! What differs between the kinds of GPU that a kernel is written for.

use super::Feature;
use super::types::{CONSTANT, FLAT};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Family {
    Amd,
    Nvidia,
    R600,
    Intel,
}

/// How a family's modules spell what every kernel needs.
pub(crate) struct Dialect {
    pub triple: &'static str,
    pub kernel_convention: &'static str,
    /// Instructions that define `%lane` and `%group`, and the declarations that they need.
    pub ids: &'static [&'static str],
    pub declarations: &'static [&'static str],
    /// The attribute that bounds a workgroup's lanes, with `{}` for the bound.
    pub group_bound: &'static str,
    /// Scopes at which the whole grid sees an atomic operation.
    pub grid_scopes: &'static [&'static str],
    /// The pointer type that an `alloca` gives, and what asks for it.
    pub stack: (&'static str, &'static str),
    /// Address spaces.
    pub flat: u32,
    pub constant: u32,
}

const AMD: Dialect = Dialect {
    triple: "amdgcn-amd-amdhsa",
    kernel_convention: "amdgpu_kernel",
    ids: &[
        "%lane = call i32 @llvm.amdgcn.workitem.id.x()",
        "%group = call i32 @llvm.amdgcn.workgroup.id.x()",
    ],
    declarations: &[
        "declare i32 @llvm.amdgcn.workitem.id.x()",
        "declare i32 @llvm.amdgcn.workgroup.id.x()",
    ],
    group_bound: "\"amdgpu-flat-work-group-size\"=\"1,{}\"",
    grid_scopes: &["", "syncscope(\"agent\") ", "syncscope(\"agent-one-as\") "],
    stack: ("ptr addrspace(5)", ", addrspace(5)"),
    flat: FLAT,
    constant: CONSTANT,
};

const NVIDIA: Dialect = Dialect {
    triple: "nvptx64-nvidia-cuda",
    kernel_convention: "ptx_kernel",
    ids: &[
        "%lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
        "%group = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()",
    ],
    declarations: &[
        "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
        "declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()",
    ],
    group_bound: "\"nvvm.maxntid\"=\"{}\"",
    grid_scopes: &["", "syncscope(\"device\") "],
    stack: ("ptr", ""),
    ..AMD
};

const R600: Dialect = Dialect {
    triple: "r600--",
    ids: &[
        "%lane = call i32 @llvm.r600.read.tidig.x()",
        "%group = call i32 @llvm.r600.read.tgid.x()",
    ],
    declarations: &[
        "declare i32 @llvm.r600.read.tidig.x()",
        "declare i32 @llvm.r600.read.tgid.x()",
    ],
    ..AMD
};

const INTEL: Dialect = Dialect {
    triple: "spir64-unknown-unknown",
    kernel_convention: "spir_kernel",
    ids: &[
        "%lane.wide = call spir_func i64 @_Z12get_local_idj(i32 0)",
        "%lane = trunc i64 %lane.wide to i32",
        "%group.wide = call spir_func i64 @_Z12get_group_idj(i32 0)",
        "%group = trunc i64 %group.wide to i32",
    ],
    declarations: &[
        "declare spir_func i64 @_Z12get_local_idj(i32)",
        "declare spir_func i64 @_Z12get_group_idj(i32)",
    ],
    group_bound: "",
    flat: 4,
    constant: 2,
    ..NVIDIA
};

/// Triton's, in which shared, constant and local pointers have 32 bits.
pub(super) const SHORT_POINTERS: &str = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";

impl Family {
    pub fn of(target: &str) -> Self {
        match r600_isa::Processor::named(target) {
            Some(_) => Self::R600,
            None if target.starts_with("sm_") => Self::Nvidia,
            None if visa::Target::named(target).is_some() => Self::Intel,
            None => Self::Amd,
        }
    }

    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Amd => &AMD,
            Self::Nvidia => &NVIDIA,
            Self::R600 => &R600,
            Self::Intel => &INTEL,
        }
    }
}

/// What else the R600 processors that run only shaders cannot compile.
pub(super) fn missing_from_shaders(target: &str) -> &'static [Feature] {
    match r600_isa::Processor::named(target).filter(|processor| !processor.runs_kernels()) {
        Some(processor) if processor.indexing == r600_isa::Indexing::Unusable => {
            &[Feature::Half, Feature::Tables, Feature::Allocas]
        }
        Some(_) => &[Feature::Half, Feature::Tables],
        None => &[],
    }
}

/// What a target cannot compile.
pub(crate) fn missing_from(target: &str) -> &'static [Feature] {
    match Family::of(target) {
        Family::Amd => match target.parse::<amd_isa::Target>() {
            Ok(amd) if !amd.has(amd_isa::Feature::FlatAddressSpace) => {
                &[Feature::Flat, Feature::Permutes, Feature::RdnaLanes]
            }
            Ok(amd) if !amd.has(amd_isa::Feature::DPP) => &[Feature::Permutes, Feature::RdnaLanes],
            Ok(amd) if amd.generation() < amd_isa::Generation::Gfx10 => &[Feature::RdnaLanes],
            _ => &[],
        },
        Family::R600 => &[
            Feature::Double,
            Feature::BFloat,
            Feature::Flat,
            Feature::Buffers,
            Feature::CrossLane,
            Feature::TargetIntrinsics,
            Feature::Recursion,
        ],
        Family::Intel => match visa::Target::named(target) {
            Some(intel) if intel.has_doubles => &[Feature::BFloat, Feature::Buffers],
            _ => &[Feature::BFloat, Feature::Buffers, Feature::Double],
        },
        Family::Nvidia => match target[3..].trim_end_matches(['a', 'f']).parse() {
            Ok(..80u32) => &[Feature::Buffers, Feature::WarpReductions],
            _ => &[Feature::Buffers],
        },
    }
}
