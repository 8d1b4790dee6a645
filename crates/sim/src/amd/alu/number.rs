//! Operand types, and the way into and out of the 64-bit form that kernels compute in.

use crate::float::{BF16, F16, F32, Format, Rounding};
use crate::value::{low_bits, sign_extend};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Unsigned(u32),
    Signed(u32),
    F16,
    F32,
    F64,
    /// bfloat16 and the formats of 8 bits and fewer, which the denormal mode leaves alone.
    Small(&'static Format),
}

/// The MODE register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    /// Single precision has the low two bits of each field, double and half the high two.
    fn field(self, first: u32, ty: Type) -> u32 {
        self.0 >> (first + if ty == Type::F32 { 0 } else { 2 }) & 3
    }

    pub fn rounding(self, ty: Type) -> Rounding {
        let modes = [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero];
        modes[self.field(0, ty) as usize]
    }

    pub fn flushes_inputs(self, ty: Type) -> bool {
        self.field(4, ty) & 1 == 0
    }

    pub fn flushes_results(self, ty: Type) -> bool {
        self.field(4, ty) & 2 == 0
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 >> 8 & 1 != 0
    }

    pub fn ieee(self) -> bool {
        self.0 >> 9 & 1 != 0
    }

    /// Overflow of half precision and smaller formats gives the largest number.
    pub fn saturates(self) -> bool {
        self.0 >> 23 & 1 != 0
    }
}

#[inline(always)]
pub fn flush_single(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }
}

/// Rounds a value that does not overflow to half precision. Adding a power of two whose last bit is
/// worth the result's makes the host do the rounding, and unlike [`Format::encode`] this vectorizes.
#[inline(always)]
fn nearest_half(value: f64) -> u64 {
    let (magnitude, least) = (value.abs(), F16.min_normal());
    let binade = if magnitude > least { magnitude } else { least }.to_bits() & 0x7ff << 52;
    let power = binade + (42 << 52);
    let significand = (magnitude + f64::from_bits(power)).to_bits() - power;
    value.to_bits() >> 48 & 0x8000 | (((binade - least.to_bits()) >> 42) + significand)
}

#[inline(always)]
pub fn map(values: &mut [u64], f: impl Fn(u64) -> u64) {
    for value in values {
        *value = f(*value);
    }
}

impl Type {
    pub const BIT: Self = Self::Unsigned(1);
    pub const U8: Self = Self::Unsigned(8);
    pub const U16: Self = Self::Unsigned(16);
    pub const I16: Self = Self::Signed(16);
    pub const U32: Self = Self::Unsigned(32);
    pub const I32: Self = Self::Signed(32);
    pub const U64: Self = Self::Unsigned(64);
    pub const I64: Self = Self::Signed(64);
    pub const BF16: Self = Self::Small(&BF16);

    /// The type of a mnemonic's suffix, such as `u16` or `f32`.
    pub fn named(suffix: &str) -> Option<Self> {
        let bits = || suffix[1..].parse().ok().filter(|bits| (1..=64).contains(bits));
        match (suffix, suffix.bytes().next()?) {
            ("f16", _) => Some(Self::F16),
            ("f32", _) => Some(Self::F32),
            ("f64", _) => Some(Self::F64),
            ("bf16", _) => Some(Self::BF16),
            (_, b'b' | b'u') => bits().map(Self::Unsigned),
            (_, b'i') => bits().map(Self::Signed),
            _ => None,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::F16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::Small(format) => format.bits(),
        }
    }

    #[inline]
    pub fn is_float(self) -> bool {
        !matches!(self, Self::Unsigned(_) | Self::Signed(_))
    }

    /// The format of a float narrower than `f64`.
    pub fn format(self) -> Option<&'static Format> {
        match self {
            Self::F16 => Some(&F16),
            Self::F32 => Some(&F32),
            Self::Small(format) => Some(format),
            _ => None,
        }
    }

    /// The smallest positive float that is not denormal.
    pub fn min_normal(self) -> f64 {
        self.format().map_or(f64::MIN_POSITIVE, |format| format.min_normal())
    }

    /// The least and the greatest integer.
    pub fn range(self) -> (i64, i64) {
        match self {
            Self::Signed(bits) => (!(low_bits(bits) >> 1) as i64, (low_bits(bits) >> 1) as i64),
            _ => (0, low_bits(self.bits().min(63)) as i64),
        }
    }

    /// Widens values that have no bits beyond the type's. A signalling `f32` NaN becomes quiet
    /// unless `signalling` is set, which is slower.
    #[inline(always)]
    pub fn widen(self, values: &mut [u64], signalling: bool) {
        match self {
            Self::Unsigned(_) | Self::F64 => {}
            Self::Signed(bits) => map(values, |value| sign_extend(value, bits)),
            Self::F32 => {
                let is_nan = |&value: &u64| f32::from_bits(value as u32).is_nan();
                if signalling && values.iter().fold(false, |any, value| any | is_nan(value)) {
                    map(values, |value| F32.decode(value).to_bits());
                } else {
                    map(values, |value| f64::from(f32::from_bits(value as u32)).to_bits());
                }
            }
            Self::F16 => map(values, |value| F16.decode(value).to_bits()),
            Self::Small(format) => map(values, |value| format.decode(value).to_bits()),
        }
    }

    /// Rounds widened floats, and cuts integers, to the type's bits.
    #[inline(always)]
    pub fn narrow(self, values: &mut [u64], rounding: Rounding) {
        let float = f64::from_bits;
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => map(values, |v| v & low_bits(bits)),
            Self::F64 => {}
            Self::F32 if rounding == Rounding::NearestEven => {
                map(values, |value| (float(value) as f32).to_bits().into());
            }
            Self::F32 => map(values, |value| F32.encode(float(value), rounding)),
            Self::F16
                if rounding == Rounding::NearestEven
                    && values.iter().fold(true, |all, &v| all & (float(v).abs() < 65520.0)) =>
            {
                map(values, |value| nearest_half(float(value)));
            }
            Self::F16 => map(values, |value| F16.encode(float(value), rounding)),
            Self::Small(format) => map(values, |value| format.encode(float(value), rounding)),
        }
    }

    /// Turns denormals of the type's own bits into zeros of the same sign.
    #[inline(always)]
    pub fn flush(self, values: &mut [u64]) {
        let (exponent, sign): (u64, u64) = match self {
            Self::F16 => (0x7c00, 1 << 15),
            Self::F32 => return map(values, |value| flush_single(value as u32).into()),
            Self::F64 => (0x7ff << 52, 1 << 63),
            _ => return,
        };
        map(values, |value| if value & exponent == 0 { value & sign } else { value });
    }

    /// One value, widened.
    pub fn decode(self, bits: u64) -> u64 {
        let mut value = [bits & low_bits(self.bits())];
        self.widen(&mut value, true);
        value[0]
    }

    /// One float, rounded to nearest.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        let mut value = [value.to_bits()];
        self.narrow(&mut value, Rounding::NearestEven);
        value[0]
    }
}

#[cfg(test)]
mod tests {
    use super::nearest_half;
    use crate::float::{F16, Rounding};

    #[test]
    fn the_quick_rounding_to_half_is_the_general_one() {
        for bits in 0..0x7bff {
            let (low, high) = (F16.decode(bits), F16.decode(bits + 1));
            let middle = (low + high) / 2.0;
            for value in [low, middle.next_down(), middle, -middle.next_up()] {
                assert_eq!(
                    nearest_half(value),
                    F16.encode(value, Rounding::NearestEven),
                    "{value}"
                );
            }
        }
    }
}
