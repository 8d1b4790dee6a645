//! Floating-point operations on the bits of any format. `None` is poison.
//!
//! Formats up to `float` are computed in `f64`, which is wide enough that rounding twice does no
//! harm; `fp128` is computed in software.

use std::cmp::Ordering;

use llvm::{BinaryOp, Flags, Intrinsic, Type};
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::integer::signed_range;
use super::value::mask;
use crate::float::{BF16, F16, F32, Format, Rounding, fma_to_odd};

/// A format, with the mode of the function that computes in it.
#[derive(Clone, Copy)]
pub struct Real {
    pub ty: Type,
    /// Denormals count as zero.
    pub flushes: bool,
    /// See [`Options::contrary`](super::Options::contrary).
    pub contrary: bool,
}

impl Real {
    fn narrow(self) -> Option<Format> {
        match self.ty {
            Type::HALF => Some(F16),
            Type::BFLOAT => Some(BF16),
            Type::FLOAT => Some(F32),
            _ => None,
        }
    }

    /// The widths of the whole and of the fraction.
    fn widths(self) -> (u32, u32) {
        match self.narrow() {
            Some(format) => (format.bits(), format.mantissa_bits()),
            None if self.ty == Type::DOUBLE => (64, 52),
            None => (128, 112),
        }
    }

    pub fn sign(self) -> u128 {
        1 << (self.widths().0 - 1)
    }

    fn infinity(self) -> u128 {
        self.sign() - (1 << self.widths().1)
    }

    fn quiet_bit(self) -> u128 {
        1 << (self.widths().1 - 1)
    }

    fn is_nan(self, bits: u128) -> bool {
        bits & !self.sign() > self.infinity()
    }

    /// The bit that stands for the value's class in `llvm.is.fpclass`.
    pub fn class(self, bits: u128) -> u32 {
        let rank = match bits & !self.sign() {
            nan if nan > self.infinity() => return u32::from(nan & self.quiet_bit() != 0),
            0 => 0,
            magnitude if magnitude & self.infinity() == 0 => 1,
            magnitude if magnitude < self.infinity() => 2,
            _ => 3,
        };
        if bits & self.sign() == 0 { 6 + rank } else { 5 - rank }
    }

    /// Whether the value breaks the promise of `nnan` or `ninf`.
    pub fn breaks(self, flags: Flags, bits: u128) -> bool {
        flags.contains(Flags::NNAN) && self.is_nan(bits)
            || flags.contains(Flags::NINF) && bits & !self.sign() == self.infinity()
    }

    pub fn flushed(self, bits: u128) -> u128 {
        if self.flushes && bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// What an operation gives for this result: a NaN's sign and payload are our choice.
    pub fn finished(self, bits: u128) -> u128 {
        match (self.is_nan(bits), self.contrary) {
            (true, false) => self.infinity() | self.quiet_bit(),
            (true, true) => self.sign() | self.infinity() | self.quiet_bit() | 1,
            (false, _) => self.flushed(bits),
        }
    }

    /// Exact, except for `fp128`.
    pub fn decode(self, bits: u128) -> f64 {
        let bits = self.flushed(bits);
        match self.narrow() {
            Some(format) => format.decode(bits as u64),
            None if self.ty == Type::DOUBLE => f64::from_bits(bits as u64),
            None => nearest_double(Quad::from_bits(bits), Round::NearestTiesToEven).0,
        }
    }

    pub fn encode(self, value: f64) -> u128 {
        self.finished(match self.narrow() {
            Some(format) => format.encode(value, Rounding::NearestEven).into(),
            None if self.ty == Type::DOUBLE => value.to_bits().into(),
            None => exact_quad(value).to_bits(),
        })
    }

    fn quad(self, bits: u128) -> Quad {
        if self.ty == Type::FP128 { Quad::from_bits(bits) } else { exact_quad(self.decode(bits)) }
    }

    fn round_quad(self, value: Quad) -> u128 {
        match self.ty {
            Type::FP128 => self.finished(value.to_bits()),
            Type::DOUBLE => self.encode(nearest_double(value, Round::NearestTiesToEven).0),
            _ => {
                let (truncated, inexact) = nearest_double(value, Round::TowardZero);
                self.encode(f64::from_bits(truncated.to_bits() | u64::from(inexact)))
            }
        }
    }

    pub fn convert(self, from: Self, bits: u128) -> u128 {
        if from.ty == Type::FP128 {
            self.round_quad(from.quad(bits))
        } else {
            self.encode(from.decode(bits))
        }
    }

    pub fn integer(self, negative: bool, magnitude: u128) -> u128 {
        let bits = if magnitude < 1 << 53 {
            self.encode(magnitude as u64 as f64)
        } else if self.ty == Type::FP128 {
            Quad::from_u128(magnitude).value.to_bits()
        } else {
            // Keeps what a quad cannot hold as a sticky bit.
            let dropped = (128 - magnitude.leading_zeros()).saturating_sub(Quad::PRECISION as u32);
            let sticky = u128::from(magnitude & mask(dropped) != 0);
            self.round_quad(Quad::from_u128((magnitude >> dropped | sticky) << dropped).value)
        };
        if negative { bits | self.sign() } else { bits }
    }

    /// The value rounded toward zero and saturated, and whether it fits.
    pub fn to_integer(self, bits: u128, width: u32, is_signed: bool) -> (u128, bool) {
        if self.is_nan(bits) {
            return (0, false);
        }
        let converted = self.quad(bits).abs().to_u128(128);
        let negative = bits & self.sign() != 0;
        let (least, greatest) = signed_range(width);
        let limit = match (is_signed, negative) {
            (true, true) => least.unsigned_abs(),
            (true, false) => greatest as u128,
            (false, true) => 0,
            (false, false) => mask(width),
        };
        let fits = !converted.status.contains(Status::INVALID_OP) && converted.value <= limit;
        let magnitude = if fits { converted.value } else { limit };
        (if negative { magnitude.wrapping_neg() } else { magnitude }, fits)
    }

    pub fn compare(self, a: u128, b: u128) -> Option<Ordering> {
        let key = |bits: u128| {
            let magnitude = (self.flushed(bits) & !self.sign()) as i128;
            (!self.is_nan(bits)).then_some(if bits & self.sign() == 0 {
                magnitude
            } else {
                -magnitude
            })
        };
        Some(key(a)?.cmp(&key(b)?))
    }

    /// `outcomes` is a `FloatPredicate` as a number.
    pub fn holds(self, outcomes: u8, a: u128, b: u128) -> bool {
        let outcome = match self.compare(a, b) {
            Some(Ordering::Equal) => 1,
            Some(Ordering::Greater) => 2,
            Some(Ordering::Less) => 4,
            None => 8,
        };
        outcomes & outcome != 0
    }

    pub fn binary(self, op: BinaryOp, flags: Flags, a: u128, b: u128) -> u128 {
        if self.ty == Type::FP128 {
            let (a, b) = (self.quad(a), self.quad(b));
            let result = match op {
                BinaryOp::FAdd => a + b,
                BinaryOp::FSub => a - b,
                BinaryOp::FMul => a * b,
                BinaryOp::FDiv => a / b,
                _ => a.c_fmod(b),
            };
            return self.round_quad(result.value);
        }
        let (a, b) = (self.decode(a), self.decode(b));
        let result = self.encode(match op {
            BinaryOp::FAdd => a + b,
            BinaryOp::FSub => a - b,
            BinaryOp::FMul => a * b,
            BinaryOp::FDiv => a / b,
            _ => a % b,
        });
        let may_stay_unrounded =
            self.contrary && op == BinaryOp::FMul && flags.contains(Flags::CONTRACT);
        result ^ u128::from(may_stay_unrounded && a.mul_add(b, -self.decode(result)) != 0.0)
    }

    fn fma(self, a: u128, b: u128, c: u128) -> u128 {
        match self.ty {
            Type::FP128 => self.round_quad(self.quad(a).mul_add(self.quad(b), self.quad(c)).value),
            Type::DOUBLE => self.encode(self.decode(a).mul_add(self.decode(b), self.decode(c))),
            _ => self.encode(fma_to_odd(self.decode(a), self.decode(b), self.decode(c))),
        }
    }

    /// Any of the six minima and maxima. All of them put -0 below +0.
    pub fn extremum(self, intrinsic: Intrinsic, a: u128, b: u128) -> u128 {
        let (a, b) = (self.flushed(a), self.flushed(b));
        let wants_less =
            matches!(intrinsic, Intrinsic::MinNum | Intrinsic::Minimum | Intrinsic::MinimumNum);
        let nan_wins = match intrinsic {
            Intrinsic::Minimum | Intrinsic::Maximum => true,
            // Any operation may quiet a signalling NaN on its way here, or not.
            Intrinsic::MinNum | Intrinsic::MaxNum => {
                self.contrary && (self.class(a) == 0 || self.class(b) == 0)
            }
            _ => false,
        };
        let takes_first = match self.compare(a, b) {
            None => self.is_nan(a) == nan_wins,
            Some(Ordering::Equal) => (a & self.sign() != 0) == wants_less,
            Some(order) => order.is_lt() == wants_less,
        };
        self.finished(if takes_first { a } else { b })
    }

    pub fn ldexp(self, a: u128, exponent: i128) -> u128 {
        self.round_quad(self.quad(a).scalbn(exponent.clamp(-40_000, 40_000) as i32))
    }

    pub fn frexp(self, a: u128) -> (u128, i32) {
        let (value, mut exponent) = (self.quad(a), 0);
        let fraction = value.frexp(&mut exponent);
        (self.round_quad(fraction), if value.is_finite() { exponent } else { self.contrary.into() })
    }

    pub fn round(self, a: u128, direction: Round) -> u128 {
        self.round_quad(self.quad(a).round_to_integral(direction).value)
    }

    /// An elementwise intrinsic whose operands and result are all of this format, if it is one.
    pub fn intrinsic(self, intrinsic: Intrinsic, [a, b, c]: [u128; 3]) -> Option<u128> {
        let unary = |function: fn(f64) -> f64| {
            (self.ty != Type::FP128).then(|| self.encode(function(self.decode(a))))
        };
        // The hardware's `float` approximations know no denormals.
        let hardware = |function: fn(f64) -> f64| {
            let real = Self { flushes: self.flushes || self.ty == Type::FLOAT, ..self };
            real.encode(function(real.decode(a)))
        };
        Some(match intrinsic {
            Intrinsic::FAbs => a & !self.sign(),
            Intrinsic::CopySign => a & !self.sign() | b & self.sign(),
            Intrinsic::Canonicalize => self.finished(a),
            Intrinsic::FMulAdd if self.contrary => self.binary(
                BinaryOp::FAdd,
                Flags::empty(),
                self.binary(BinaryOp::FMul, Flags::empty(), a, b),
                c,
            ),
            Intrinsic::Fma | Intrinsic::FMulAdd => self.fma(a, b, c),
            Intrinsic::MinNum
            | Intrinsic::MaxNum
            | Intrinsic::Minimum
            | Intrinsic::Maximum
            | Intrinsic::MinimumNum
            | Intrinsic::MaximumNum => self.extremum(intrinsic, a, b),
            Intrinsic::Floor => self.round(a, Round::TowardNegative),
            Intrinsic::Ceil => self.round(a, Round::TowardPositive),
            Intrinsic::Trunc => self.round(a, Round::TowardZero),
            Intrinsic::Rint => self.round(a, Round::NearestTiesToEven),
            Intrinsic::Round => self.round(a, Round::NearestTiesToAway),
            Intrinsic::Sqrt => unary(f64::sqrt)?,
            Intrinsic::Exp => unary(f64::exp)?,
            Intrinsic::Exp2 => unary(f64::exp2)?,
            Intrinsic::Exp10 => unary(|x| 10f64.powf(x))?,
            Intrinsic::Log => unary(f64::ln)?,
            Intrinsic::Log2 => unary(f64::log2)?,
            Intrinsic::Log10 => unary(f64::log10)?,
            Intrinsic::Sin => unary(f64::sin)?,
            Intrinsic::Cos => unary(f64::cos)?,
            Intrinsic::Pow if self.ty != Type::FP128 => {
                self.encode(self.decode(a).powf(self.decode(b)))
            }
            Intrinsic::FMed3 => {
                let (min, max) = (
                    |a, b| self.extremum(Intrinsic::MinNum, a, b),
                    |a, b| self.extremum(Intrinsic::MaxNum, a, b),
                );
                let any_nan = [a, b, c].into_iter().any(|bits| self.is_nan(bits));
                if any_nan { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
            }
            Intrinsic::Fract => {
                let fraction = self.encode(self.decode(a) - self.decode(a).floor());
                if fraction == self.encode(1.0) { fraction - 1 } else { fraction }
            }
            Intrinsic::FrexpMant => self.frexp(a).0,
            Intrinsic::AmdRcp => hardware(f64::recip),
            Intrinsic::AmdRsq => hardware(|x| x.sqrt().recip()),
            Intrinsic::AmdSqrt => hardware(f64::sqrt),
            Intrinsic::AmdExp2 => hardware(f64::exp2),
            Intrinsic::AmdLog2 => hardware(f64::log2),
            Intrinsic::AmdSin => hardware(|turns| (turns.fract() * std::f64::consts::TAU).sin()),
            Intrinsic::AmdCos => hardware(|turns| (turns.fract() * std::f64::consts::TAU).cos()),
            _ => return None,
        })
    }
}

fn exact_quad(value: f64) -> Quad {
    Double::from_bits(value.to_bits().into()).convert(&mut false).value
}

/// Also says whether it is inexact.
fn nearest_double(value: Quad, direction: Round) -> (f64, bool) {
    let mut inexact = false;
    let double: Double = value.convert_r(direction, &mut inexact).value;
    (f64::from_bits(double.to_bits() as u64), inexact)
}
