//! PTX's types and state spaces, by the names that instructions and declarations give them.

use crate::float::{BF16, E2M1, E2M3, E3M2, E4M3, E5M2, F16, F32, Format, TF32};
use crate::value::{low_bits, sign_extend};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Double,
    Float(&'static Format),
    /// `ue8m0`: an exponent alone.
    Scale,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// The bits that one element takes up.
    pub width: u32,
    /// Elements packed in one register.
    pub count: u32,
}

impl Type {
    pub const PRED: Self = Self::bits(1);
    pub const B16: Self = Self::bits(16);
    pub const B32: Self = Self::bits(32);
    pub const B64: Self = Self::bits(64);
    pub const F16: Self = Self { kind: Kind::Float(&F16), width: 16, count: 1 };
    pub const F32: Self = Self { kind: Kind::Float(&F32), width: 32, count: 1 };

    pub const fn bits(width: u32) -> Self {
        Self { kind: Kind::Bits, width, count: 1 }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (element, count) = match name.split_once('x') {
            None => (name, 1),
            Some((element, "2")) => (element, 2),
            Some(_) => return None,
        };
        let (kind, width) = match element {
            "pred" => (Kind::Bits, 1),
            "f64" => (Kind::Double, 64),
            "f32" => (Kind::Float(&F32), 32),
            "tf32" => (Kind::Float(&TF32), 32),
            "f16" => (Kind::Float(&F16), 16),
            "bf16" => (Kind::Float(&BF16), 16),
            "e4m3" => (Kind::Float(&E4M3), 8),
            "e5m2" => (Kind::Float(&E5M2), 8),
            "e2m3" => (Kind::Float(&E2M3), 8),
            "e3m2" => (Kind::Float(&E3M2), 8),
            "e2m1" => (Kind::Float(&E2M1), 4),
            "ue8m0" => (Kind::Scale, 8),
            "b128" if count == 1 => (Kind::Bits, 128),
            _ => {
                let (letter, digits) = element.split_at_checked(1)?;
                let kind = match letter {
                    "b" => Kind::Bits,
                    "u" => Kind::Unsigned,
                    "s" => Kind::Signed,
                    _ => return None,
                };
                (kind, digits.parse().ok().filter(|&n: &u32| n.is_power_of_two() && n <= 64)?)
            }
        };
        (count == 1 || width <= 32).then_some(Self { kind, width, count })
    }

    pub fn size(self) -> u32 {
        self.width * self.count
    }

    pub fn bytes(self) -> usize {
        self.size().div_ceil(8) as usize
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Double | Kind::Float(_) | Kind::Scale)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn is_single(self) -> bool {
        self.kind == Self::F32.kind
    }

    /// The bits of one element.
    #[inline]
    pub fn element(self, bits: u64, index: u32) -> u64 {
        bits >> (index * self.width) & low_bits(self.width)
    }

    /// The lowest element, extended to 64 bits by its sign if it has one.
    #[inline]
    pub fn extend(self, bits: u64) -> u64 {
        if self.is_signed() { sign_extend(bits, self.width) } else { self.element(bits, 0) }
    }

    /// The number that the lowest element of an integer type stands for.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let wide = self.extend(bits);
        if self.is_signed() { (wide as i64).into() } else { wide.into() }
    }

    /// The bits of the integer of this type that is nearest to `number`.
    #[inline]
    pub fn saturate(self, number: i128) -> u64 {
        let least = if self.is_signed() { -1 << (self.width - 1) } else { 0 };
        number.clamp(least, least + i128::from(low_bits(self.width))) as u64
    }

    /// Packs what `f` gives for each element's index.
    #[inline]
    pub fn pack(self, f: impl Fn(u32) -> u64) -> u64 {
        let placed = |index| self.element(f(index), 0) << (index * self.width);
        if self.count == 1 { placed(0) } else { placed(0) | placed(1) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Generic,
    Register,
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl Space {
    /// A cluster has one workgroup here, so its shared memory is the workgroup's.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "global" => Self::Global,
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Const,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}
