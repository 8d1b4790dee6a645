//! Floating-point operations, computed in `f64` so that narrowing the result rounds it once.
//!
//! Transcendental results are correctly rounded, where hardware is within an ulp or so.

use std::f64::consts::TAU;

use super::number::Type;
use super::{Context, Function, Kernel, Rate, Wide, kernel};
use crate::float::{Rounding, narrow_sum, power_of_two, scaled_fma};

/// A kernel that adds two terms. Rounding a plain sum to nearest a second time goes wrong only if it
/// lies exactly between two results, so only such sums need care.
macro_rules! summing {
    (|$($name:ident),*| ($left:expr, $right:expr)) => {
        |inputs, out, cx| {
            let [plain, careful]: [Kernel; 2] = [
                kernel!(|$($name: f64),*| $left + $right),
                kernel!(cx, |$($name: f64),*| narrow_sum($left, $right, cx.rounding)),
            ];
            plain(inputs, out, cx);
            if cx.rounding != Rounding::NearestEven || may_be_tie(cx.ty, out) {
                careful(inputs, out, cx);
            }
        }
    };
}

/// Whether any sum could lie halfway between two numbers of the type.
#[inline(always)]
fn may_be_tie(ty: Type, sums: &Wide) -> bool {
    let least_normal = (ty.min_normal().to_bits() >> 32) as u32;
    let half_step = 1u64 << (51 - ty.format().map_or(0, |format| format.mantissa_bits()));
    let words = |bits: u64| [bits as u32, (bits >> 32) as u32];
    let (tie, dropped) = (words(half_step), words(2 * half_step - 1));
    let suspect = |&sum: &u64| {
        let [low, high] = words(sum);
        let is_denormal = (high & !(1 << 31)).wrapping_sub(1) < least_normal;
        (low & dropped[0] == tie[0]) & (high & dropped[1] == tie[1]) | is_denormal
    };
    sums.iter().fold(false, |any, sum| any | suspect(sum))
}

fn sum_of_doubles(rounding: Rounding, a: f64, b: f64) -> f64 {
    if rounding == Rounding::NearestEven { a + b } else { scaled_fma([a, 1.0, b], 0, rounding) }
}

fn fma_of_doubles(cx: &Context, a: f64, b: f64, c: f64) -> f64 {
    match cx.rounding {
        Rounding::NearestEven => a.mul_add(b, c),
        rounding => scaled_fma([a, b, c], 0, rounding),
    }
}

/// The zero that changes nothing when it is added.
fn neutral_zero(cx: &Context) -> f64 {
    if cx.rounding == Rounding::Down { 0.0 } else { -0.0 }
}

fn ldexp(cx: &Context, value: f64, exponent: i32) -> f64 {
    match cx.ty {
        Type::F64 => {
            scaled_fma([value, 1.0, neutral_zero(cx)], exponent.clamp(-4000, 4000), cx.rounding)
        }
        _ => value * power_of_two(exponent.clamp(-400, 400)),
    }
}

/// The mantissa in [0.5, 1) and its exponent. Zeros, infinities and NaNs stay, with exponent 0.
pub(super) fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let lift = if value.is_normal() { 0 } else { 64 };
    let bits = (value * power_of_two(lift)).to_bits();
    let mantissa = f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52);
    (mantissa, (bits >> 52 & 0x7ff) as i32 - 1022 - lift)
}

/// The exponent field that a finite value has in the context's type.
fn exponent_field(cx: &Context, value: f64) -> i32 {
    let field = |value: f64| (value.abs().to_bits() >> 52) as i32;
    (field(value) - field(cx.ty.min_normal()) + 1).max(0)
}

const QUIET: u64 = 1 << 51;

fn is_signalling(value: f64) -> bool {
    value.is_nan() && value.to_bits() & QUIET == 0
}

fn quiet(value: f64) -> f64 {
    f64::from_bits(value.to_bits() | QUIET)
}

/// The greater operand, or NaN if either is; +0 is greater than -0.
#[inline]
fn maximum(a: f64, b: f64) -> f64 {
    if a > b {
        a
    } else if b > a {
        b
    } else if a == b {
        f64::from_bits(a.to_bits() & b.to_bits())
    } else {
        quiet(if a.is_nan() { a } else { b })
    }
}

#[inline]
fn minimum(a: f64, b: f64) -> f64 {
    -maximum(-a, -b)
}

/// As [`maximum`], but a NaN counts as missing, unless it signals in IEEE mode.
#[inline]
pub fn max_number(ieee: bool, a: f64, b: f64) -> f64 {
    let missing = |value: f64| value.is_nan() && !(ieee && is_signalling(value));
    if missing(b) {
        maximum(a, a)
    } else if missing(a) {
        maximum(b, b)
    } else {
        maximum(a, b)
    }
}

#[inline]
fn max(cx: &Context, a: f64, b: f64) -> f64 {
    max_number(cx.ieee, a, b)
}

#[inline]
fn min(cx: &Context, a: f64, b: f64) -> f64 {
    -max(cx, -a, -b)
}

fn median(cx: &Context, a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(cx, min(cx, a, b), c)
    } else {
        maximum(minimum(a, b), minimum(maximum(a, b), c))
    }
}

/// `value - floor(value)`, which stays below 1.
fn fract(cx: &Context, value: f64) -> f64 {
    let below_one =
        1.0 - power_of_two(-1 - cx.ty.format().map_or(52, |f| f.mantissa_bits() as i32));
    minimum(value - value.floor(), below_one)
}

pub(super) fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round_ties_even()).abs())
}

/// The sine of `turns` whole turns, exact at the quarters.
pub(super) fn sine(turns: f64) -> f64 {
    let near = turns - turns.round_ties_even();
    let folded = if near.abs() > 0.25 { 0.5f64.copysign(near) - near } else { near };
    if turns == 0.0 { turns } else { (folded * TAU).sin() }
}

/// By what power of two `v_div_scale` and `v_div_fmas` scale.
fn division_scale(cx: &Context) -> i32 {
    if cx.ty == Type::F64 { 128 } else { 64 }
}

/// The powers of two by which to scale a denominator and a numerator, so that no step of the
/// division meets a denormal or overflows. Where they differ, `v_div_fmas` scales back.
fn division_scales(cx: &Context, denominator: f64, numerator: f64) -> (i32, i32) {
    let (scale, tiny) = (division_scale(cx), cx.ty.min_normal());
    let (huge_quotient, small_numerator) = if cx.ty == Type::F64 { (768, 53) } else { (96, 23) };
    let tiny_reciprocal = 1.0 / denominator.abs() < tiny;
    let tiny_quotient = (numerator / denominator).abs() < tiny;
    if numerator == 0.0 || denominator == 0.0 {
        (0, 0)
    } else if exponent_field(cx, numerator) - exponent_field(cx, denominator) >= huge_quotient {
        (scale, 0)
    } else if denominator.abs() < tiny {
        (scale, scale)
    } else if tiny_reciprocal {
        (-scale, if tiny_quotient { 0 } else { -scale })
    } else if tiny_quotient {
        (0, scale)
    } else if exponent_field(cx, numerator) <= small_numerator {
        (scale, scale)
    } else {
        (0, 0)
    }
}

fn div_scale(cx: &Context, value: f64, denominator: f64, numerator: f64) -> f64 {
    if numerator == 0.0 || denominator == 0.0 {
        return f64::NAN;
    }
    let scales = division_scales(cx, denominator, numerator);
    value * power_of_two(if value == denominator { scales.0 } else { scales.1 })
}

fn div_fmas(cx: &Context, [a, b, c]: [f64; 3], scaled: bool) -> f64 {
    let scale = match scaled {
        false => 0,
        true if c.abs() >= 2.0 => division_scale(cx),
        true => -division_scale(cx),
    };
    match cx.ty {
        Type::F64 if scale == 0 => fma_of_doubles(cx, a, b, c),
        Type::F64 => scaled_fma([a, b, c], scale, cx.rounding),
        _ => narrow_sum(a * b, c, cx.rounding) * power_of_two(scale),
    }
}

fn div_fixup(cx: &Context, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let plain = numerator / denominator;
    let ordinary = |value: f64| value.is_finite() && value != 0.0;
    if !ordinary(numerator) || !ordinary(denominator) {
        return plain;
    }
    let distance = exponent_field(cx, numerator) - exponent_field(cx, denominator);
    let magnitude = match cx.ty {
        Type::F16 => quotient,
        Type::F32 if distance < -150 => 0.0,
        Type::F64 if distance < -1075 => 0.0,
        _ if quotient.is_finite() => quotient,
        _ => f64::INFINITY,
    };
    magnitude.copysign(plain)
}

/// The bits of 2/pi after the point.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// A 53-bit segment of 2/pi, scaled for reducing `argument`.
fn trig_preop(cx: &Context, argument: f64, segment: i32) -> f64 {
    let exponent = exponent_field(cx, argument);
    let skipped = segment * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    let scale = -53 - skipped + if exponent >= 1968 { 128 } else { 0 };
    scaled_fma([(window >> 75) as f64, 1.0, 0.0], scale, Rounding::TowardZero)
}

/// A cube map's face number, S and T coordinates, and doubled major axis.
fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    let face = |positive: f64, axis: f64| positive + f64::from(axis < 0.0);
    let mirror = |value: f64, axis: f64| if axis < 0.0 { -value } else { value };
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        [face(4.0, z), mirror(x, z), -y, 2.0 * z]
    } else if y.abs() >= x.abs() {
        [face(2.0, y), x, mirror(z, y), 2.0 * y]
    } else {
        [face(0.0, x), mirror(-z, x), -y, 2.0 * x]
    }
}

/// Direct3D 9's product, where zero times anything is zero.
fn legacy_product(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// `v_fma_mix*` rounds to single precision, and then to its result.
pub const MIXED_FMA: Kernel =
    kernel!(cx, |a: f64, b: f64, c: f64| f64::from(narrow_sum(a * b, c, cx.rounding) as f32));

fn of_doubles(stem: &str) -> Option<(usize, Kernel)> {
    Some(match stem {
        "add" => (2, kernel!(cx, |a: f64, b: f64| sum_of_doubles(cx.rounding, a, b))),
        "mul" => (2, kernel!(cx, |a: f64, b: f64| fma_of_doubles(cx, a, b, neutral_zero(cx)))),
        "fma" => (3, kernel!(cx, |a: f64, b: f64, c: f64| fma_of_doubles(cx, a, b, c))),
        _ => return None,
    })
}

fn ordering(stem: &str) -> Option<(usize, Kernel)> {
    Some(match stem {
        "min" => (2, kernel!(cx, |a: f64, b: f64| min(cx, a, b))),
        "max" => (2, kernel!(cx, |a: f64, b: f64| max(cx, a, b))),
        "min3" => (3, kernel!(cx, |a: f64, b: f64, c: f64| min(cx, min(cx, a, b), c))),
        "max3" => (3, kernel!(cx, |a: f64, b: f64, c: f64| max(cx, max(cx, a, b), c))),
        "minmax" => (3, kernel!(cx, |a: f64, b: f64, c: f64| max(cx, min(cx, a, b), c))),
        "maxmin" => (3, kernel!(cx, |a: f64, b: f64, c: f64| min(cx, max(cx, a, b), c))),
        "med3" => (3, kernel!(cx, |a: f64, b: f64, c: f64| median(cx, a, b, c))),
        "minimum" => (2, kernel!(|a: f64, b: f64| minimum(a, b))),
        "maximum" => (2, kernel!(|a: f64, b: f64| maximum(a, b))),
        "minimum3" => (3, kernel!(|a: f64, b: f64, c: f64| minimum(minimum(a, b), c))),
        "maximum3" => (3, kernel!(|a: f64, b: f64, c: f64| maximum(maximum(a, b), c))),
        "minimummaximum" => (3, kernel!(|a: f64, b: f64, c: f64| maximum(minimum(a, b), c))),
        "maximumminimum" => (3, kernel!(|a: f64, b: f64, c: f64| minimum(maximum(a, b), c))),
        _ => return None,
    })
}

fn transcendental(stem: &str) -> Option<Kernel> {
    Some(match stem {
        "rcp" | "rcp_iflag" => kernel!(|a: f64| 1.0 / a),
        "rsq" => kernel!(|a: f64| 1.0 / a.sqrt()),
        "sqrt" => kernel!(|a: f64| a.sqrt()),
        "exp" => kernel!(|a: f64| a.exp2()),
        "log" => kernel!(|a: f64| a.log2()),
        "sin" => kernel!(|a: f64| sine(a)),
        "cos" => kernel!(|a: f64| cosine(a)),
        "tanh" => kernel!(|a: f64| a.tanh()),
        _ => return None,
    })
}

pub fn arithmetic(stem: &str, ty: Type) -> Option<Function> {
    let of = |count: usize, kernel: Kernel| Function::new(ty, &[ty; 3][..count], kernel);
    if let Some((count, kernel)) = of_doubles(stem).filter(|_| ty == Type::F64) {
        return Some(of(count, kernel));
    }
    if let Some((count, kernel)) = ordering(stem) {
        return Some(Function { signalling: true, ..of(count, kernel) });
    }
    if let Some(kernel) = transcendental(stem) {
        return Some(Function {
            rate: if ty == Type::F64 { Rate::DoubleTranscendental } else { Rate::Transcendental },
            flushes: (ty == Type::F32 && !matches!(stem, "sin" | "cos")).then_some(true),
            rounding: Some(Rounding::NearestEven),
            ..of(1, kernel)
        });
    }
    Some(match stem {
        "add" => of(2, summing!(|a, b| (a, b))),
        "sub" => of(2, summing!(|a, b| (a, -b))),
        "subrev" => of(2, summing!(|a, b| (b, -a))),
        "mul" => of(2, kernel!(|a: f64, b: f64| a * b)),
        "fma" => of(3, summing!(|a, b, c| (a * b, c))),
        "mul_dx9_zero" => of(2, kernel!(|a: f64, b: f64| legacy_product(a, b))),
        "fma_dx9_zero" => of(
            3,
            kernel!(cx, |a: f64, b: f64, c: f64| narrow_sum(legacy_product(a, b), c, cx.rounding)),
        ),
        "mad" => {
            let unfused: Kernel = kernel!(cx, |a: f64, b: f64, c: f64| {
                let mut product = [(a * b).to_bits()];
                cx.ty.narrow(&mut product, cx.rounding);
                cx.ty.flush(&mut product);
                narrow_sum(f64::from_bits(cx.ty.decode(product[0])), c, cx.rounding)
            });
            Function { flushes: Some(true), ..of(3, unfused) }
        }
        "trunc" => of(1, kernel!(|a: f64| a.trunc())),
        "ceil" => of(1, kernel!(|a: f64| a.ceil())),
        "floor" => of(1, kernel!(|a: f64| a.floor())),
        "rndne" => of(1, kernel!(|a: f64| a.round_ties_even())),
        "fract" => of(1, kernel!(cx, |a: f64| fract(cx, a))),
        "frexp_mant" => of(1, kernel!(|a: f64| frexp(a).0)),
        "frexp_exp_i32" => Function::new(Type::I32, &[ty], kernel!(|a: f64| frexp(a).1)),
        "frexp_exp_i16" => Function::new(Type::I16, &[ty], kernel!(|a: f64| frexp(a).1)),
        "ldexp" => {
            let exponent = Type::Signed(ty.bits().min(32));
            Function::new(ty, &[ty, exponent], kernel!(cx, |a: f64, n: i32| ldexp(cx, a, n)))
        }
        "div_scale" => Function {
            carry: Some(kernel!(cx, |_a: f64, b: f64, c: f64| {
                let (denominator, numerator) = division_scales(cx, b, c);
                denominator != numerator
            })),
            ..of(3, kernel!(cx, |a: f64, b: f64, c: f64| div_scale(cx, a, b, c)))
        },
        "div_fmas" => Function::new(
            ty,
            &[ty, ty, ty, Type::BIT],
            kernel!(cx, |a: f64, b: f64, c: f64, scaled: bool| div_fmas(cx, [a, b, c], scaled)),
        ),
        "div_fixup" => of(3, kernel!(cx, |a: f64, b: f64, c: f64| div_fixup(cx, a, b, c))),
        "trig_preop" => Function::new(
            ty,
            &[ty, Type::Unsigned(5)],
            kernel!(cx, |a: f64, n: i32| trig_preop(cx, a, n)),
        ),
        "cubeid" => of(3, kernel!(|x: f64, y: f64, z: f64| cube(x, y, z)[0])),
        "cubesc" => of(3, kernel!(|x: f64, y: f64, z: f64| cube(x, y, z)[1])),
        "cubetc" => of(3, kernel!(|x: f64, y: f64, z: f64| cube(x, y, z)[2])),
        "cubema" => of(3, kernel!(|x: f64, y: f64, z: f64| cube(x, y, z)[3])),
        _ => return None,
    })
}

/// The bit of a `v_cmp_class` mask that stands for the value.
fn class(cx: &Context, value: f64) -> u32 {
    let magnitude = value.abs();
    let rank = match magnitude {
        _ if value.is_nan() => return u32::from(!is_signalling(value)),
        f64::INFINITY => 3,
        0.0 => 0,
        _ => 1 + u32::from(magnitude >= cx.ty.min_normal()),
    };
    if value.is_sign_negative() { 5 - rank } else { 6 + rank }
}

#[expect(clippy::neg_cmp_op_on_partial_ord, reason = "these relations hold for NaN")]
pub fn comparison(relation: &str, ty: Type) -> Option<Function> {
    let kernel: Kernel = match relation {
        "class" => {
            let test: Kernel = kernel!(cx, |a: f64, mask: u32| mask >> class(cx, a) & 1);
            let function = Function::new(Type::BIT, &[ty, Type::Unsigned(10)], test);
            return Some(Function { signalling: true, ..function });
        }
        "f" => kernel!(|_a: f64| false),
        "t" | "tru" => kernel!(|_a: f64| true),
        "lt" => kernel!(|a: f64, b: f64| a < b),
        "eq" => kernel!(|a: f64, b: f64| a == b),
        "le" => kernel!(|a: f64, b: f64| a <= b),
        "gt" => kernel!(|a: f64, b: f64| a > b),
        "ge" => kernel!(|a: f64, b: f64| a >= b),
        "lg" => kernel!(|a: f64, b: f64| a.partial_cmp(&b).is_some_and(|order| order.is_ne())),
        "nlg" => kernel!(|a: f64, b: f64| a.partial_cmp(&b).is_none_or(|order| order.is_eq())),
        "o" => kernel!(|a: f64, b: f64| !a.is_nan() && !b.is_nan()),
        "u" => kernel!(|a: f64, b: f64| a.is_nan() || b.is_nan()),
        "nlt" => kernel!(|a: f64, b: f64| !(a < b)),
        "neq" => kernel!(|a: f64, b: f64| a != b),
        "nle" => kernel!(|a: f64, b: f64| !(a <= b)),
        "ngt" => kernel!(|a: f64, b: f64| !(a > b)),
        "nge" => kernel!(|a: f64, b: f64| !(a >= b)),
        _ => return None,
    };
    Some(Function::new(Type::BIT, &[ty, ty], kernel))
}
