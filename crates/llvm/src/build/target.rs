//! The architecture and the data layout that a module is read with.

use crate::{Architecture, Layout, Module};

/// What a reader is told about the target, apart from the module.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    /// For a module that says nothing.
    pub assumed: Architecture,
    /// Replaces the module's own, unless it is empty.
    pub triple: &'a str,
    pub short_pointers: bool,
}

/// Gives a module its triple and its architecture, and finds its layout.
pub fn set_target(
    module: &mut Module,
    triple: &str,
    data_layout: &[u8],
    given: Given<'_>,
) -> Layout {
    let triple = if given.triple.is_empty() { triple } else { given.triple };
    let (architecture, mut layout) = target(triple, data_layout, given.assumed);
    if given.short_pointers && architecture == Architecture::Nvptx {
        layout.pointer_bits[3..8].fill(32);
    }
    (module.triple, module.architecture) = (module.add_string(triple), architecture);
    layout
}

pub fn target(triple: &str, data_layout: &[u8], assumed: Architecture) -> (Architecture, Layout) {
    describe_target(architecture_name(triple, data_layout, assumed), data_layout)
}

/// The name at the start of a triple for which a module is read.
fn architecture_name<'t>(triple: &'t str, data_layout: &[u8], assumed: Architecture) -> &'t str {
    match (triple.split('-').next(), assumed) {
        (Some(name), _) if !name.is_empty() => name,
        // Triton names no triple. No other GPU has 16-bit integers as native.
        _ if data_layout.ends_with(b"-n16:32:64") => "nvptx64",
        (_, Architecture::Nvptx) => "nvptx64",
        (_, Architecture::R600) => "r600",
        (_, Architecture::Spir) => "spir64",
        _ => "amdgcn",
    }
}

/// Like llc, takes AMD's layout as fixed, whatever the module says, and most of NVIDIA's.
fn describe_target(name: &str, data_layout: &[u8]) -> (Architecture, Layout) {
    let architecture = match name {
        "amdgcn" => return (Architecture::Amdgcn, Layout::default()),
        "r600" => Architecture::R600,
        "nvptx" | "nvptx64" => Architecture::Nvptx,
        "spir64" | "spirv64" => Architecture::Spir,
        _ => Architecture::Other,
    };
    let is_nvptx = architecture == Architecture::Nvptx;
    let pointer = if matches!(name, "r600" | "nvptx" | "spir" | "spirv32") { 32 } else { 64 };
    let mut layout = Layout { pointer_bits: [pointer; _], max_int_align: 8 };
    if is_nvptx {
        // Tensor memory.
        layout.pointer_bits[6] = 32;
        layout.max_int_align = 32;
    }
    for part in data_layout.split(|&byte| byte == b'-') {
        match *part {
            [b'p', b'0'..=b'2', ..] if is_nvptx => {}
            [b'p', space @ b'0'..=b'9', b':', b'3', b'2', ..] => {
                layout.pointer_bits[usize::from(space - b'0')] = 32
            }
            [b'i', b'2', b'5', b'6', b':', b'2', b'5', b'6', ..] => layout.max_int_align = 32,
            _ => {}
        }
    }
    (architecture, layout)
}
