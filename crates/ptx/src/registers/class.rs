//! Virtual registers and their classes.

use ir::Type;

use crate::text::Piece;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Predicate,
    /// Also holds a byte, with anything above it.
    B16,
    B32,
    B64,
    B128,
}

impl Class {
    pub const ALL: [Self; 5] = [Self::Predicate, Self::B16, Self::B32, Self::B64, Self::B128];

    #[inline]
    pub fn of(ty: Type) -> Self {
        Self::with_bits(ty.bits())
    }

    #[inline]
    pub fn with_bits(bits: u32) -> Self {
        match bits {
            1 => Self::Predicate,
            ..=16 => Self::B16,
            17..=32 => Self::B32,
            33..=64 => Self::B64,
            _ => Self::B128,
        }
    }

    pub fn bits(self) -> u32 {
        [1, 16, 32, 64, 128][self as usize]
    }

    /// The number at the end of a type, as in `.s32`.
    #[inline]
    pub fn width(self) -> &'static str {
        ["1", "16", "32", "64", "128"][self as usize]
    }

    /// The type of its bits.
    #[inline]
    pub fn name(self) -> &'static str {
        [".pred", ".b16", ".b32", ".b64", ".b128"][self as usize]
    }

    #[inline]
    pub fn prefix(self) -> &'static str {
        ["%p", "%rs", "%r", "%rd", "%rq"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub class: Class,
    pub(super) number: u32,
}

impl Piece for Register {
    #[inline]
    fn put(self, out: &mut String) {
        put!(out, self.class.prefix(), self.number);
    }
}
