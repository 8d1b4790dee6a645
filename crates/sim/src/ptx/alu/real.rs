//! Floating-point arithmetic. Narrow types compute in `f64`, so that their results round once.
//!
//! An approximation that has an exact twin, such as `div.approx`, rounds toward zero. That is
//! within its stated error, and shows up a compiler that takes it for exact. In the same spirit, a
//! product and a sum that name no rounding are fused, as `ptxas` may do.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use super::{Lanewise, copy};
use crate::float::{Rounding, narrow_sum, power_of_two, scaled_fma};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::registers::{Register, Source};
use crate::ptx::types::{Kind, Type};
use crate::stop::Stop;
use crate::value::{Value, low_bits};

/// A float type, with the modifiers that say how numbers go into it and come out.
#[derive(Clone, Copy)]
pub struct Real {
    pub ty: Type,
    pub rounding: Rounding,
    pub flushes: bool,
    /// To [0, 1].
    pub saturates: bool,
    pub relu: bool,
    /// To the largest finite number.
    pub stays_finite: bool,
}

pub fn rounding_named(name: &str) -> Option<Rounding> {
    Some(match name {
        "rn" => Rounding::NearestEven,
        "rz" => Rounding::TowardZero,
        "rm" => Rounding::Down,
        "rp" => Rounding::Up,
        _ => return None,
    })
}

impl Real {
    pub fn plain(ty: Type) -> Self {
        let rounding = Rounding::NearestEven;
        Self { ty, rounding, flushes: false, saturates: false, relu: false, stays_finite: false }
    }

    pub fn with_modifiers(d: &mut Decoder, ty: Type) -> Self {
        Self {
            ty,
            rounding: d.take(rounding_named).unwrap_or(Rounding::NearestEven),
            flushes: d.flag("ftz"),
            saturates: d.flag("sat"),
            relu: d.flag("relu"),
            stays_finite: d.flag("satfinite"),
        }
    }

    /// The bits below a `tf32`'s own in its register.
    #[inline]
    fn padding(self) -> u32 {
        match self.ty.kind {
            Kind::Float(format) if self.ty.width == 32 => 32 - format.bits(),
            _ => 0,
        }
    }

    #[inline]
    fn sign(self) -> u64 {
        1 << (self.ty.width - 1)
    }

    #[inline]
    fn flush(self, bits: u64) -> u64 {
        let mantissa_bits = match self.ty.kind {
            _ if !self.flushes => return bits,
            Kind::Float(format) => format.mantissa_bits(),
            _ => 52,
        };
        if (bits & (self.sign() - 1)) >> mantissa_bits == 0 { bits & self.sign() } else { bits }
    }

    /// The number in the low bits.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        let bits = self.flush(bits);
        match self.ty.kind {
            _ if self.ty.is_single() => f32::from_bits(bits as u32).into(),
            Kind::Float(format) => format.decode(bits >> self.padding()),
            Kind::Scale if bits as u8 == 0xff => f64::NAN,
            Kind::Scale => power_of_two(i32::from(bits as u8) - 127),
            _ => f64::from_bits(bits),
        }
    }

    /// A narrow NaN is the canonical one: all ones but for the sign.
    #[inline]
    pub fn encode(self, mut number: f64) -> u64 {
        if self.saturates {
            number = if number > 0.0 { number.min(1.0) } else { 0.0 };
        } else if self.relu && number <= 0.0 {
            number = 0.0;
        }
        self.flush(match self.ty.kind {
            Kind::Float(format) if number.is_nan() => low_bits(format.bits() - 1) << self.padding(),
            _ if self.ty.is_single() && self.rounding == Rounding::NearestEven => {
                (number as f32).to_bits().into()
            }
            Kind::Float(format) => {
                let most = if self.stays_finite { format.max() } else { f64::INFINITY };
                format.encode(number.clamp(-most, most), self.rounding) << self.padding()
            }
            Kind::Scale => self.encode_scale(number.abs()),
            _ => number.to_bits(),
        })
    }

    fn encode_scale(self, number: f64) -> u64 {
        let is_inexact = number.to_bits() & low_bits(52) != 0;
        let exponent =
            (number.to_bits() >> 52) + u64::from(is_inexact && self.rounding == Rounding::Up);
        let most = if self.stays_finite && !number.is_nan() { 0xfe } else { 0xff };
        exponent.saturating_sub(1023 - 127).min(most)
    }

    #[inline]
    pub fn sum(self, a: f64, b: f64) -> f64 {
        match (self.ty.kind, self.rounding) {
            (Kind::Double, Rounding::NearestEven) => a + b,
            (Kind::Double, rounding) => scaled_fma([a, 1.0, b], 0, rounding),
            (_, rounding) => narrow_sum(a, b, rounding),
        }
    }

    #[inline]
    fn multiply_add(self, a: f64, b: f64, c: f64) -> f64 {
        match (self.ty.kind, self.rounding) {
            (Kind::Double, Rounding::NearestEven) => a.mul_add(b, c),
            (Kind::Double, rounding) => scaled_fma([a, b, c], 0, rounding),
            (_, rounding) => narrow_sum(a * b, c, rounding),
        }
    }

    /// Whether the host's result, rounded to nearest, will not do.
    #[inline]
    fn is_directed_double(self) -> bool {
        self.ty.kind == Kind::Double && self.rounding != Rounding::NearestEven
    }

    #[inline]
    fn product(self, a: f64, b: f64) -> f64 {
        if self.is_directed_double() {
            self.multiply_add(a, b, 0f64.copysign(a * b))
        } else {
            a * b
        }
    }

    fn quotient(self, a: f64, b: f64) -> f64 {
        if !self.is_directed_double() {
            return a / b;
        }
        let [a, b] = [a, b].map(|number| Double::from_bits(number.to_bits().into()));
        f64::from_bits(a.div_r(b, self.rounding.into()).value.to_bits() as u64)
    }

    fn root(self, a: f64) -> f64 {
        let root = a.sqrt();
        if !self.is_directed_double() {
            return root;
        }
        // Scaled, so that the remainder does not underflow.
        let scale = power_of_two(if a < 1.0 { 200 } else { 0 });
        let excess = (root * scale).mul_add(root * scale, -a * scale * scale);
        match self.rounding {
            Rounding::Up if excess < 0.0 => root.next_up(),
            Rounding::Down | Rounding::TowardZero if excess > 0.0 => root.next_down(),
            _ => root,
        }
    }

    /// Rounds a result of this type as its approximation does.
    fn approximate(self, exact: f64) -> f64 {
        match self.ty.kind {
            Kind::Float(format) if exact.abs() <= format.max() => {
                format.decode(format.encode(exact, Rounding::TowardZero))
            }
            Kind::Double => f64::from_bits(exact.to_bits() & !low_bits(32)),
            _ => exact,
        }
    }
}

/// The lesser or the greater of two numbers, -0 being less than +0. A NaN wins only if asked to.
#[inline]
pub fn extreme(a: f64, b: f64, greater: bool, nan_wins: bool) -> f64 {
    let takes_a = match (a.is_nan(), b.is_nan()) {
        (false, false) => a.total_cmp(&b).is_gt() == greater,
        (a_is_nan, _) => a_is_nan == nan_wins,
    };
    if takes_a { a } else { b }
}

/// An operation on each element. An undefined bit spoils all of its element's result.
fn elementwise<const N: usize>(
    d: &mut Decoder,
    real: Real,
    f: impl Fn([f64; N]) -> f64 + Copy + 'static,
) -> Result<Action, Stop> {
    let (result, sources) = (d.result(real.ty)?, d.each_source([real.ty; N])?);
    Ok(on_elements(real, result, sources, f).into())
}

fn on_elements<const N: usize>(
    real: Real,
    result: Register,
    sources: [Source; N],
    f: impl Fn([f64; N]) -> f64 + Copy + 'static,
) -> Lanewise {
    let ty = real.ty;
    let packed = move |values: [Value; N]| {
        let any = values.iter().fold(0, |any, value| any | value.undefined);
        let numbers = |index| values.map(|value| real.decode(ty.element(value.bits, index)));
        Value {
            bits: ty.pack(|index| real.encode(f(numbers(index)))),
            undefined: ty.pack(|index| u64::from(ty.element(any, index) != 0).wrapping_neg()),
        }
    };
    Lanewise::of_values(result, sources, packed)
}

fn multiply(d: &mut Decoder, real: Real, may_fuse: bool) -> Result<Action, Stop> {
    let (result, factors) = (d.result(real.ty)?, d.each_source([real.ty; 2])?);
    let mut results = vec![on_elements(real, result, factors, move |[a, b]| real.product(a, b))];
    if may_fuse && !real.saturates {
        let copies = [d.scopes.temporary(), d.scopes.temporary()];
        results.extend([copy(copies[0], factors[0]), copy(copies[1], factors[1])]);
        d.product = Some((real.ty, copies));
    }
    Ok(Action::Compute(results))
}

fn add(d: &mut Decoder, real: Real, may_fuse: bool) -> Result<Action, Stop> {
    let (result, terms) = (d.result(real.ty)?, d.each_source([real.ty; 2])?);
    let signs = [1.0, if d.opcode == "sub" { -1.0 } else { 1.0 }];
    let product = (0..2).find_map(|side| match terms[side] {
        Source::Register(index) if may_fuse => Some((side, *d.scopes.products.get(&index)?)),
        _ => None,
    });
    let sum = match product {
        Some((side, (ty, [a, b]))) if ty == real.ty => {
            let fused = move |[a, b, c]: [f64; 3]| {
                real.multiply_add(signs[side] * a, b, signs[1 - side] * c)
            };
            on_elements(real, result, [a.into(), b.into(), terms[1 - side]], fused)
        }
        _ => on_elements(real, result, terms, move |[a, b]| real.sum(a, signs[1] * b)),
    };
    Ok(sum.into())
}

pub fn decode(d: &mut Decoder, ty: Type) -> Result<Action, Stop> {
    if d.has(|name| Type::named(name).is_some()) {
        return Err(d.unknown());
    }
    let may_fuse = !d.has(|name| rounding_named(name).is_some());
    let real = Real::with_modifiers(d, ty);
    let approximation = d.one_of(&["approx", "full"]);
    let inexact =
        move |exact| if approximation.is_some() { real.approximate(exact) } else { exact };
    match d.opcode {
        "add" | "sub" => add(d, real, may_fuse),
        "mul" => multiply(d, real, may_fuse),
        "fma" | "mad" => elementwise(d, real, move |[a, b, c]| real.multiply_add(a, b, c)),
        "div" => elementwise(d, real, move |[a, b]| {
            let reciprocal_underflows =
                approximation == Some("approx") && b.abs() > power_of_two(126);
            inexact(if reciprocal_underflows { a * 0f64.copysign(b) } else { real.quotient(a, b) })
        }),
        "rcp" => elementwise(d, real, move |[a]| inexact(real.quotient(1.0, a))),
        "sqrt" => elementwise(d, real, move |[a]| inexact(real.root(a))),
        "min" | "max" => extremes(d, real),
        "neg" | "abs" => {
            let keeps = if d.opcode == "neg" { u64::MAX } else { !real.sign() };
            // A NaN gives an unspecified one, except that `abs.f64` passes it through.
            let passes_nan = d.opcode == "abs" && ty.kind == Kind::Double;
            d.compute(ty, [ty], move |[a]| {
                ty.pack(|index| match ty.element(a, index) {
                    bits if !real.decode(bits).is_nan() => (real.flush(bits) ^ real.sign()) & keeps,
                    bits if passes_nan => bits,
                    _ => real.encode(f64::NAN),
                })
            })
        }
        "copysign" => d.compute(ty, [ty; 2], move |[a, b]| a & real.sign() | b & !real.sign()),
        name => {
            let function: fn(f64) -> f64 = match name {
                "rsqrt" => |a| a.sqrt().recip(),
                "sin" => f64::sin,
                "cos" => f64::cos,
                "lg2" => f64::log2,
                "ex2" => f64::exp2,
                "tanh" => f64::tanh,
                _ => return Err(d.unknown()),
            };
            let is_coarse = ty.kind == Kind::Double && real.flushes;
            elementwise(
                d,
                real,
                move |[a]| if is_coarse { inexact(function(a)) } else { function(a) },
            )
        }
    }
}

fn extremes(d: &mut Decoder, real: Real) -> Result<Action, Stop> {
    let (greater, nan_wins) = (d.opcode == "max", d.flag("NaN"));
    let (by_magnitude, mixes_signs) = (d.flag("abs"), d.flag("xorsign"));
    let pick = move |a: f64, b: f64| match by_magnitude {
        true => extreme(a.abs(), b.abs(), greater, nan_wins),
        false => extreme(a, b, greater, nan_wins),
    };
    if d.remaining().len() == 4 {
        return elementwise(d, real, move |[a, b, c]| pick(pick(a, b), c));
    }
    elementwise(d, real, move |[a, b]| {
        let flips = mixes_signs && a.is_sign_negative() != b.is_sign_negative();
        if flips { -pick(a, b) } else { pick(a, b) }
    })
}
