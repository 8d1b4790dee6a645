//! AMD code objects: kernel descriptors, metadata, ELF and linking.
//!
//! Everything passes through one in-memory form, [`Object`]:
//!
//! ```text
//! compiler ── Program ──┐            ┌── write_relocatable
//! assembler ────────────┼─▶ Object ──┼── write_loadable ──▶ CodeObject ──▶ simulator, info
//! Object::parse, link ──┘            └── disassembler
//! ```

mod code_object;
pub mod descriptor;
mod driver;
mod elf;
pub mod kernel_code;
mod limits;
mod link;
pub mod metadata;
pub mod note;
mod object;
mod program;
mod relocation;

pub use code_object::{CodeObject, LoadedKernel, Segment};
pub use descriptor::{Descriptor, Inputs};
pub use driver::{PixelInputs, Role, Stage};
pub use elf::{is_elf, merge_targets};
pub use limits::{Limiter, Limits, Occupancy, Usage};
pub use link::{Undefined, link};
pub use object::{Abi, Binding, Object, Os, Place, Section, Symbol, SymbolKind, Visibility};
pub use program::{
    Alias, Contents, FloatMode, Function, Global, Item, Kernel, Linkage, Program, Reference,
    Resources, code_padding,
};
pub use relocation::{Relocation, RelocationKind};

/// Why an object cannot be read, linked or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not an AMD GPU object: {0}")]
    Foreign(String),
    #[error("truncated or corrupt object: {0}")]
    Corrupt(String),
    #[error("bad metadata: {0}")]
    Metadata(String),
    /// Valid in form, but it cannot be linked or loaded as it stands.
    #[error("{0}")]
    Refused(String),
}

impl From<::object::Error> for Error {
    fn from(error: ::object::Error) -> Self {
        Self::Corrupt(error.to_string())
    }
}

/// `s_nop 0`, the same on every generation, with which code is padded.
pub const NOP: u32 = 0xbf80_0000;
/// `s_code_end`, with which code ends from GFX10 on.
pub const CODE_END: u32 = 0xbf9f_0000;
/// The most memory that a code object may take when loaded, and the most that a section may hold.
pub const MAX_IMAGE_BYTES: u64 = 1 << 31;
/// The strictest alignment that a section may ask for.
pub const MAX_ALIGNMENT: u64 = 1 << 24;
