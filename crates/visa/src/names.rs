//! Names in vISA text.

use ir::text::Piece;
use ir::{Module, Symbol, put};

/// The symbol of a function or a variable. Its number keeps it apart from the others, and from
/// the language's words.
#[derive(Clone, Copy)]
pub struct Name<'a>(pub &'a Module, pub Symbol);

impl Piece for Name<'_> {
    fn put(self, out: &mut String) {
        const MAX_LETTERS: usize = 64;
        let (kind, number, name) = match self.1 {
            Symbol::Func(id) => ("f", id.as_u32(), &self.0.functions[id].name),
            Symbol::Global(id) => ("g", id.as_u32(), &self.0.globals[id].name),
        };
        put!(out, kind, number, "_");
        out.extend(
            name.chars()
                .take(MAX_LETTERS)
                .map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }),
        );
    }
}

impl From<Name<'_>> for String {
    fn from(name: Name<'_>) -> Self {
        let mut text = Self::new();
        name.put(&mut text);
        text
    }
}

/// A kernel's name, with what the finalizer would not take in a file's name percent-encoded.
pub struct Quoted<'a>(pub &'a str);

impl Piece for Quoted<'_> {
    fn put(self, out: &mut String) {
        out.push('"');
        for byte in self.0.bytes() {
            match byte {
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' => {
                    out.push(byte.into())
                }
                _ => out.push_str(&format!("%{byte:02X}")),
            }
        }
        out.push('"');
    }
}
