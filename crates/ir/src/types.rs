//! Value types.

/// How an instruction interprets the bits of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// No result.
    Void,
    /// Several results, read through [`Op::Result`](crate::Op::Result).
    Tuple,
    I1,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
    /// Two `I16`, the first in the low half.
    V2I16,
    V2F16,
    V2BF16,
}

impl Type {
    /// The width, which is 0 for `Void` and `Tuple`.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Void | Self::Tuple => 0,
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::F32 | Self::V2I16 | Self::V2F16 | Self::V2BF16 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The integer type of a width, if there is one.
    pub const fn int(bits: u32) -> Option<Self> {
        match bits {
            1 => Some(Self::I1),
            8 => Some(Self::I8),
            16 => Some(Self::I16),
            32 => Some(Self::I32),
            64 => Some(Self::I64),
            _ => None,
        }
    }

    /// The integer type of the same width.
    pub const fn as_int(self) -> Self {
        match Self::int(self.bits()) {
            Some(int) => int,
            None => self,
        }
    }

    /// Ones in all the bits of the type.
    pub const fn mask(self) -> u64 {
        match self.bits() {
            64 => u64::MAX,
            bits => (1 << bits) - 1,
        }
    }

    pub const fn sign_bit(self) -> u64 {
        self.mask() ^ self.mask() >> 1
    }

    /// Reads `bits` as a signed number of this width.
    pub const fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }

    pub const fn is_packed(self) -> bool {
        matches!(self, Self::V2I16 | Self::V2F16 | Self::V2BF16)
    }

    /// The type of one half of a packed pair; any other type is its own element.
    pub const fn element(self) -> Self {
        match self {
            Self::V2I16 => Self::I16,
            Self::V2F16 => Self::F16,
            Self::V2BF16 => Self::BF16,
            other => other,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self.element(), Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }
}
