//! Floating-point formats narrower than `f64`, and rounding into them.
//!
//! `f64` holds every value of these formats exactly. To round an operation once, compute it in
//! `f64` with [`add_to_odd`] or [`fma_to_odd`] (products are exact already) and [`Format::encode`] it.

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl From<Rounding> for Round {
    fn from(rounding: Rounding) -> Self {
        match rounding {
            Rounding::NearestEven => Self::NearestTiesToEven,
            Rounding::Up => Self::TowardPositive,
            Rounding::Down => Self::TowardNegative,
            Rounding::TowardZero => Self::TowardZero,
        }
    }
}

/// How a format spells what is not a finite number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// The top exponent holds infinities and NaNs.
    Ieee,
    /// No infinity; all ones is NaN.
    NanOnly,
    /// No infinity and no negative zero, whose pattern is the one NaN.
    NanForNegativeZero,
    /// Every pattern is a number.
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

pub const F32: Format = Format::new(8, 23, 127, Specials::Ieee);
/// NVIDIA's TensorFloat-32.
pub const TF32: Format = Format::new(8, 10, 127, Specials::Ieee);
pub const F16: Format = Format::new(5, 10, 15, Specials::Ieee);
pub const BF16: Format = Format::new(8, 7, 127, Specials::Ieee);
/// OCP's fp8.
pub const E4M3: Format = Format::new(4, 3, 7, Specials::NanOnly);
/// OCP's bf8.
pub const E5M2: Format = Format::new(5, 2, 15, Specials::Ieee);
/// CDNA 3's fp8.
pub const E4M3_FNUZ: Format = Format::new(4, 3, 8, Specials::NanForNegativeZero);
/// CDNA 3's bf8.
pub const E5M2_FNUZ: Format = Format::new(5, 2, 16, Specials::NanForNegativeZero);
/// fp6.
pub const E2M3: Format = Format::new(2, 3, 1, Specials::None);
/// bf6.
pub const E3M2: Format = Format::new(3, 2, 3, Specials::None);
/// fp4.
pub const E2M1: Format = Format::new(2, 1, 1, Specials::None);

/// `2^exponent`, for the exponents of normal `f64` values.
#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    const fn new(exponent_bits: u32, mantissa_bits: u32, bias: i32, specials: Specials) -> Self {
        Self { exponent_bits, mantissa_bits, bias, specials }
    }

    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits + self.mantissa_bits
    }

    pub const fn mantissa_bits(self) -> u32 {
        self.mantissa_bits
    }

    const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The pattern of the largest finite number.
    const fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign() - (1 << self.mantissa_bits) - 1,
            Specials::NanOnly => self.sign() - 2,
            Specials::NanForNegativeZero | Specials::None => self.sign() - 1,
        }
    }

    /// The largest finite number.
    pub fn max(self) -> f64 {
        self.decode(self.largest())
    }

    /// The smallest positive number that is not denormal.
    #[inline]
    pub fn min_normal(self) -> f64 {
        power_of_two(1 - self.bias)
    }

    /// The number in the low bits of `bits`. An IEEE NaN keeps its sign and payload.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        let (negative, magnitude) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        let mantissa = magnitude & ((1 << self.mantissa_bits) - 1);
        let value = if magnitude > self.largest() {
            f64::from_bits(f64::INFINITY.to_bits() | mantissa << (52 - self.mantissa_bits))
        } else if negative && magnitude == 0 && self.specials == Specials::NanForNegativeZero {
            f64::NAN
        } else {
            // Read as an `f64`, the pattern is off by a power of two, even if it is denormal.
            f64::from_bits(magnitude << (52 - self.mantissa_bits)) * power_of_two(1023 - self.bias)
        };
        if negative { -value } else { value }
    }

    /// Rounds to the format. What overflows becomes infinity; in a format without one, NaN; in a
    /// format with neither, the largest number. To saturate, clamp to [`Self::max`] first.
    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        let negative = value.is_sign_negative();
        let sign = if negative { self.sign() } else { 0 };
        let beyond = match self.specials {
            Specials::Ieee | Specials::NanOnly => sign | (self.largest() + 1),
            Specials::NanForNegativeZero => self.sign(),
            Specials::None => sign | self.largest(),
        };
        let fraction = value.to_bits() & ((1 << 52) - 1);
        if !value.is_finite() {
            let payload = fraction >> (52 - self.mantissa_bits) | 1 << (self.mantissa_bits - 1);
            let has_payload = value.is_nan() && self.specials == Specials::Ieee;
            return if has_payload { beyond | payload } else { beyond };
        }

        let field = (value.abs().to_bits() >> 52) as i32;
        let significand = fraction | u64::from(field != 0) << 52;
        let exponent = field.max(1) - 1023 + self.bias;
        let shift = (52 - self.mantissa_bits + (1 - exponent).max(0) as u32).min(63);
        let (kept, dropped) = (significand >> shift, significand & ((1 << shift) - 1));
        let outward = match rounding {
            Rounding::NearestEven => true,
            Rounding::Up => !negative,
            Rounding::Down => negative,
            Rounding::TowardZero => false,
        };
        let increment = match rounding {
            Rounding::NearestEven => dropped + (kept & 1) > 1 << (shift - 1),
            _ => outward && dropped != 0,
        };
        // The leading one of a normal significand carries into the exponent field.
        let magnitude =
            (((exponent.max(1) - 1) as u64) << self.mantissa_bits) + kept + u64::from(increment);
        if magnitude > self.largest() {
            if outward { beyond } else { sign | self.largest() }
        } else if magnitude == 0 && self.specials == Specials::NanForNegativeZero {
            0
        } else {
            sign | magnitude
        }
    }
}

/// `a + b`, with the last bit set if it is inexact, so that rounding it again to a narrower format
/// gives what rounding the exact sum would.
#[inline]
pub fn add_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    // Without branches, so that loops over lanes vectorize. An infinite sum has a NaN error.
    let inexact = u64::from(error.abs() > 0.0);
    let overshot = (error.to_bits() ^ sum.to_bits()) >> 63;
    f64::from_bits(sum.to_bits().wrapping_sub(inexact & overshot) | inexact)
}

/// `a * b + c` as [`add_to_odd`] gives it, for factors of at most 26 significant bits.
#[inline]
pub fn fma_to_odd(a: f64, b: f64, c: f64) -> f64 {
    add_to_odd(a * b, c)
}

/// `a + b` for a result narrower than `f64`. An exact zero is negative when rounding down, which
/// negating everything brings about.
#[inline(always)]
pub fn narrow_sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sign = u64::from(rounding == Rounding::Down) << 63;
    let flip = |value: f64| f64::from_bits(value.to_bits() ^ sign);
    flip(add_to_odd(flip(a), flip(b)))
}

/// `(a * b + c) * 2^scale`, rounded once to `f64`.
#[cold]
pub fn scaled_fma([a, b, c]: [f64; 3], scale: i32, rounding: Rounding) -> f64 {
    let round = rounding.into();
    let [a, b, c]: [Quad; 3] =
        [a, b, c].map(|x| Double::from_bits(x.to_bits().into()).convert(&mut false).value);
    let cut = a.mul_add_r(b, c, Round::TowardZero);
    let odd = match cut.status.contains(Status::INEXACT) {
        true => Quad::from_bits(cut.value.to_bits() | 1),
        false => a.mul_add_r(b, c, round).value,
    };
    let result: Double = odd.scalbn(scale).convert_r(round, &mut false).value;
    f64::from_bits(result.to_bits() as u64)
}

/// An integer as an `f64` that rounds to a narrower format as the integer itself would.
pub fn integer_to_odd(value: i128) -> f64 {
    let magnitude = value.unsigned_abs();
    let shift = (128 - magnitude.leading_zeros()).saturating_sub(53);
    let sticky = u128::from(magnitude & ((1 << shift) - 1) != 0);
    let rounded = (magnitude >> shift | sticky) as f64 * power_of_two(shift as i32);
    if value < 0 { -rounded } else { rounded }
}

#[cfg(test)]
mod tests {
    use super::Rounding::{Down, NearestEven, TowardZero, Up};
    use super::{
        BF16, E2M1, E2M3, E3M2, E4M3, E4M3_FNUZ, E5M2, E5M2_FNUZ, F16, F32, fma_to_odd,
        integer_to_odd,
    };

    #[test]
    fn every_number_encodes_to_its_own_pattern() {
        let formats = [F16, BF16, E4M3, E5M2, E4M3_FNUZ, E5M2_FNUZ, E2M3, E3M2, E2M1];
        let largest =
            [65504.0, 3.3895313892515355e38, 448.0, 57344.0, 240.0, 57344.0, 7.5, 28.0, 6.0];
        for (format, largest) in formats.into_iter().zip(largest) {
            assert_eq!(format.max(), largest);
            for bits in 0..1 << format.bits() {
                let value = format.decode(bits);
                let again = format.encode(value, NearestEven);
                assert!(again == bits || value.is_nan() && format.decode(again).is_nan());
            }
        }
    }

    #[test]
    fn rounding_agrees_with_the_half_crate_and_the_host() {
        for bits in (0..u32::MAX).step_by(0x8800).filter(|&bits| !f32::from_bits(bits).is_nan()) {
            let value = f32::from_bits(bits);
            let wide = f64::from(value);
            assert_eq!(F16.encode(wide, NearestEven) as u16, half::f16::from_f32(value).to_bits());
            assert_eq!(
                BF16.encode(wide, NearestEven) as u16,
                half::bf16::from_f32(value).to_bits()
            );
            assert_eq!(F32.encode(wide * 1.1, NearestEven) as u32, ((wide * 1.1) as f32).to_bits());
        }
    }

    #[test]
    fn directed_rounding_brackets_the_value() {
        let encode = |value| [Up, Down, TowardZero].map(|rounding| F16.encode(value, rounding));
        assert_eq!(encode(1.0001), [0x3c01, 0x3c00, 0x3c00]);
        assert_eq!(encode(-1e-30), [0x8000, 0x8001, 0x8000]);
        assert_eq!(encode(-1e9), [0xfbff, 0xfc00, 0xfbff]);
    }

    #[test]
    fn rounding_to_odd_avoids_double_rounding() {
        let tie = 1.0 + 2f64.powi(-24);
        assert_eq!(fma_to_odd(2f64.powi(-40), 2f64.powi(-40), tie) as f32, 1.0 + f32::EPSILON);
        let value = (1i64 << 62) + (1 << 38) + 1;
        assert_eq!(integer_to_odd(value.into()) as f32, value as f32);
    }
}
