//! The back end for NVIDIA: `ir` in, PTX text out.
//!
//! PTX has unlimited registers and plain branches, and NVIDIA's assembler optimizes it again. So
//! there is no scheduling, allocation or structurization here, and text goes straight into a buffer.

#[macro_use(put)]
extern crate ir;

mod asm_version;
mod debug;
mod legalize;
mod module;
mod names;
mod pipeline;
mod registers;
mod select;
mod signature;
mod target;
mod text;
mod variables;

pub use pipeline::{Context, Settings, compile, optimized_text};
pub use target::{Target, UnknownTarget, UnknownVersion, Version};
