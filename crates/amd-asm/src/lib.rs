//! AMD assembly files in LLVM's syntax, to and from [`amd_object::Object`].
//!
//! `amd-isa` parses and prints single instructions. This crate adds what makes a file of them: symbols, expressions,
//! macros, sections, data, relocations, kernel descriptors, metadata and line tables.

mod assemble;
mod descriptor;
mod disassemble;
mod yaml;

use std::borrow::Cow;
use std::ops::Range;

pub use assemble::{Assembly, Fragment, Options, Placed, Reference, Scope, assemble};
pub use disassemble::{Style, disassemble, disassemble_bytes, parse_bytes, symbol_operand};

/// An error in assembly text. It carries its line, which may come from an included file or a macro.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct Error {
    pub message: String,
    pub file: String,
    /// Counted from 1; 0 for an error about the file as a whole.
    pub line: usize,
    /// The line, after macro arguments have been put in.
    pub text: String,
    /// The bytes of `text` at fault.
    pub span: Range<usize>,
    /// The macro calls and includes that led there, innermost first.
    pub notes: Vec<String>,
}

impl Error {
    fn in_file(file: &str, message: impl ToString) -> Self {
        let (message, file) = (message.to_string(), file.to_owned());
        Self { message, file, line: 0, text: String::new(), span: 0..0, notes: Vec::new() }
    }
}

fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // The strict check is several times faster, and nearly always enough.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// The end of a message that offers the candidate nearest to `text`, or nothing.
fn suggest<'a>(text: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    amd_isa::suggestion(amd_isa::nearest(text, candidates))
}
