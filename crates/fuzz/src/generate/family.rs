//! What differs between the kinds of GPU that a kernel is written for.

use super::Feature;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Family {
    Amd,
}

/// How a family's modules spell what every kernel needs.
pub(super) struct Dialect {
    pub triple: &'static str,
    pub kernel_convention: &'static str,
    /// Intrinsics, without `llvm.`.
    pub lane_id: &'static str,
    pub group_id: &'static str,
    /// The attribute that bounds a workgroup's lanes, with `{}` for the bound.
    pub group_bound: &'static str,
    /// Scopes at which the whole grid sees an atomic operation.
    pub grid_scopes: &'static [&'static str],
}

const AMD: Dialect = Dialect {
    triple: "amdgcn-amd-amdhsa",
    kernel_convention: "amdgpu_kernel",
    lane_id: "amdgcn.workitem.id.x",
    group_id: "amdgcn.workgroup.id.x",
    group_bound: "\"amdgpu-flat-work-group-size\"=\"1,{}\"",
    grid_scopes: &["", "syncscope(\"agent\") ", "syncscope(\"agent-one-as\") "],
};

impl Family {
    pub fn of(_target: &str) -> Self {
        Self::Amd
    }

    pub(super) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Amd => &AMD,
        }
    }
}

/// What a target cannot compile.
pub(super) fn missing_from(target: &str) -> &'static [Feature] {
    match Family::of(target) {
        Family::Amd => match target.parse::<amd_isa::Target>() {
            Ok(amd) if amd.generation() < amd_isa::Generation::Gfx10 => &[Feature::RdnaLanes],
            _ => &[],
        },
    }
}
