//! The types of operands.

use crate::float::{BF16, F16, F32, Format};
use crate::value::{low_bits, sign_extend};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Unsigned(u32),
    Signed(u32),
    Float(Format),
    Double,
    /// One lane of a predicate, which takes a byte here.
    Bool,
    /// An offset in its low 16 bits, and above them which variable it points into.
    Address,
}

impl Type {
    pub const UD: Self = Self::Unsigned(32);
    pub const UQ: Self = Self::Unsigned(64);

    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "ub" => Self::Unsigned(8),
            "uw" => Self::Unsigned(16),
            "ud" => Self::UD,
            "uq" => Self::UQ,
            "b" => Self::Signed(8),
            "w" => Self::Signed(16),
            "d" => Self::Signed(32),
            "q" => Self::Signed(64),
            "hf" => Self::Float(F16),
            "bf" => Self::Float(BF16),
            "f" => Self::Float(F32),
            "df" => Self::Double,
            _ => return None,
        })
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::Float(format) => format.bits(),
            Self::Double | Self::Address => 64,
            Self::Bool => 1,
        }
    }

    #[inline]
    pub fn size(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::Double)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Unsigned(_) | Self::Signed(_))
    }

    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        match self {
            Self::Signed(width) => (sign_extend(bits, width) as i64).into(),
            _ => (bits & low_bits(self.bits())).into(),
        }
    }

    /// The nearest number that an integer type holds.
    pub fn saturate(self, number: i128) -> i128 {
        match self {
            Self::Signed(width) => number.clamp(-1 << (width - 1), (1 << (width - 1)) - 1),
            _ => number.clamp(0, low_bits(self.bits()).into()),
        }
    }
}
