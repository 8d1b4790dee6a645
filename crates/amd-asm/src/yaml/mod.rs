//! Metadata as the YAML that LLVM reads and writes, in which a scalar's spelling decides its type.

mod read;
mod write;

pub use read::{Problem, read, sort_keys};
pub use write::{is_writable, write};
