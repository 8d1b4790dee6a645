//! What the kernels of a compiled file use.

mod amdgcn;
mod intel;
mod nvptx;
mod variables;
mod vliw;

use std::fmt;

use serde::Serialize;

pub use self::amdgcn::{ArgumentInfo, KernelInfo, ObjectInfo};
pub use self::intel::{PayloadInfo, ZebinInfo, ZebinKernelInfo};
pub use self::nvptx::{ParameterInfo, PtxInfo, PtxKernelInfo};
pub use self::variables::{VariableInfo, VariableLocation, Variables, variables};
pub use self::vliw::{R600Info, R600KernelInfo};
use crate::{Diagnostic, Input};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Info {
    Amd(ObjectInfo),
    Ptx(PtxInfo),
    R600(R600Info),
    Zebin(ZebinInfo),
}

/// Describes an object or PTX text. `dynamic_lds_bytes` is the LDS that a launch adds, which counts
/// against occupancy.
pub fn info(input: Input<'_>, dynamic_lds_bytes: u32) -> Result<Info, Diagnostic> {
    if sim::ptx::is_ptx(input.bytes) {
        return nvptx::info(input).map(Info::Ptx);
    }
    if r600_isa::is_object(input.bytes) {
        return vliw::info(input).map(Info::R600);
    }
    if zebin::is_zebin(input.bytes) {
        return intel::info(input).map(Info::Zebin);
    }
    amdgcn::info(input, dynamic_lds_bytes).map(Info::Amd)
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amd(info) => info.fmt(f),
            Self::Ptx(info) => info.fmt(f),
            Self::R600(info) => info.fmt(f),
            Self::Zebin(info) => info.fmt(f),
        }
    }
}
