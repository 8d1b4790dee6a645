//! The pieces of PTX's syntax.

pub use ir::text::Piece;

/// Pieces with commas between them.
#[derive(Clone, Copy)]
pub struct List<I>(pub I);

impl<I: IntoIterator<Item: Piece>> Piece for List<I> {
    #[inline]
    fn put(self, out: &mut String) {
        for (index, piece) in self.0.into_iter().enumerate() {
            put!(out, (index > 0).then_some(", "), piece);
        }
    }
}

/// A list in braces.
#[derive(Clone, Copy)]
pub struct Vector<I>(pub I);

impl<I: IntoIterator<Item: Piece>> Piece for Vector<I> {
    #[inline]
    fn put(self, out: &mut String) {
        put!(out, "{", List(self.0), "}");
    }
}

/// What is added to an address: nothing for zero.
#[derive(Clone, Copy)]
pub struct Offset(pub i64);

impl Piece for Offset {
    #[inline]
    fn put(self, out: &mut String) {
        if self.0 != 0 {
            put!(out, "+", self.0);
        }
    }
}

/// Any text as a string. PTX has no escapes, so what it cannot hold is percent-encoded.
pub struct Quoted<'a>(pub &'a str);

impl Piece for Quoted<'_> {
    fn put(self, out: &mut String) {
        out.push('"');
        for (index, byte) in self.0.bytes().enumerate() {
            let would_end = byte == b'"' || byte == b'\\' && index + 1 == self.0.len();
            match byte {
                b' '..=b'~' if !would_end => out.push(byte.into()),
                _ => out.push_str(&format!("%{byte:02X}")),
            }
        }
        out.push('"');
    }
}

/// The operands of an instruction, as a tuple of pieces.
pub trait Operands {
    fn put(self, out: &mut String);
}

macro_rules! operands {
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: Piece, $($rest: Piece),*> Operands for ($first, $($rest,)*) {
            #[inline]
            fn put(self, out: &mut String) {
                let ($first, $($rest,)*) = self;
                put!(out, " ", $first, $(", ", $rest,)* ";\n");
            }
        }
        operands!($($rest)*);
    };
    () => {
        impl Operands for () {
            fn put(self, out: &mut String) {
                out.push_str(";\n");
            }
        }
    };
}

operands!(A B C D);
