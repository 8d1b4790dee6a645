//! The types that operations work on, and their hard values.

use std::fmt;

use fastrand::Rng;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Fp128,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

fn convert<A: FloatConvert<B>, B: Float>(number: A) -> B {
    number.convert(&mut false).value
}

impl Type {
    pub const FLOATS: [Self; 5] =
        [Self::Half, Self::BFloat, Self::Float, Self::Double, Self::Fp128];

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::Fp128 => 128,
        }
    }

    /// `None` for an integer.
    fn fraction_bits(self) -> Option<u32> {
        Self::FLOATS.iter().position(|&ty| ty == self).map(|index| [10, 7, 23, 52, 112][index])
    }

    pub fn is_float(self) -> bool {
        self.fraction_bits().is_some()
    }

    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.bits() - 1)
    }

    pub fn signed(self, bits: u128) -> i128 {
        (bits << (128 - self.bits())) as i128 >> (128 - self.bits())
    }

    /// The bits of the least normal float.
    pub fn least_normal(self) -> u128 {
        1 << self.fraction_bits().unwrap_or_default()
    }

    fn infinity(self) -> u128 {
        self.sign_bit() - self.least_normal()
    }

    pub fn magnitude(self, bits: u128) -> u128 {
        bits & (self.sign_bit() - 1)
    }

    pub fn is_nan(self, bits: u128) -> bool {
        self.is_float() && self.magnitude(bits) > self.infinity()
    }

    pub fn is_signalling(self, bits: u128) -> bool {
        self.is_nan(bits) && bits & self.least_normal() >> 1 == 0
    }

    pub fn is_infinite(self, bits: u128) -> bool {
        self.is_float() && self.magnitude(bits) == self.infinity()
    }

    /// Every float is exact in the widest format.
    pub fn widen(self, bits: u128) -> Quad {
        match self {
            Self::Half => convert(Half::from_bits(bits)),
            Self::BFloat => convert(BFloat::from_bits(bits)),
            Self::Float => convert(Single::from_bits(bits)),
            Self::Double => convert(Double::from_bits(bits)),
            Self::Fp128 | Self::Int(_) => Quad::from_bits(bits),
        }
    }

    /// Rounds to the nearest float of this type.
    pub fn round(self, number: Quad) -> u128 {
        match self {
            Self::Half => convert::<_, Half>(number).to_bits(),
            Self::BFloat => convert::<_, BFloat>(number).to_bits(),
            Self::Float => convert::<_, Single>(number).to_bits(),
            Self::Double => convert::<_, Double>(number).to_bits(),
            Self::Fp128 | Self::Int(_) => number.to_bits(),
        }
    }

    pub fn nearest(self, number: f64) -> u128 {
        self.round(Self::Double.widen(number.to_bits().into()))
    }

    /// The values at which operations change their behaviour.
    pub fn edges(self) -> Vec<u128> {
        let (top, bits) = (self.sign_bit(), u128::from(self.bits()));
        let mut edges = if self.is_float() {
            let (normal, infinity) = (self.least_normal(), self.infinity());
            let mut sizes = vec![0, 1, normal - 1, normal, infinity - 1, infinity];
            sizes.extend([infinity + 1, infinity + normal / 2, self.nearest(0.5) - 1]);
            sizes.extend([0.5, 1.0, 2.5, 3.0].map(|number| self.nearest(number)));
            sizes.into_iter().flat_map(|size| [size, size | top]).collect()
        } else {
            let root = 1 << (bits / 2);
            let mut edges = vec![0, 1, 2, 3, 7, 31, 32, 33, 64, bits - 1, bits, root - 1, root];
            edges.extend([top - 1, top, top + 1, !0, !1, !6]);
            edges.into_iter().map(|edge| edge & self.mask()).collect::<Vec<_>>()
        };
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    /// Integers of every length, and floats of every size. Many have long runs of equal bits,
    /// which puts them at or beside a power of two, a whole number or a tie.
    pub fn random(self, rng: &mut Rng) -> u128 {
        let mut bits = match (self.is_float(), rng.u8(..4)) {
            (false, 0) => rng.u128(..=u128::from(self.bits())),
            (false, _) => rng.u128(..) >> rng.u32(128 - self.bits()..128),
            (true, 0) => rng.u128(..4 * self.least_normal()),
            (true, 1) => rng.u128(..),
            (true, _) => {
                let exponent = if rng.bool() { rng.i32(-26..26) } else { rng.i32(-150..130) };
                self.nearest(2f64.powi(exponent)) | rng.u128(..self.least_normal())
            }
        };
        if rng.bool() {
            let dropped = rng.u32(..=self.fraction_bits().unwrap_or(self.bits() - 1));
            bits = (bits >> dropped << dropped).wrapping_add(rng.u128(..3)).wrapping_sub(1);
        }
        let negated = if self.is_float() { bits ^ self.sign_bit() } else { !bits };
        (if rng.u8(..3) == 0 { negated } else { bits }) & self.mask()
    }
}
