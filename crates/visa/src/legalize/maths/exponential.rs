//! Exponentials, logarithms, powers and the hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LN_10, LOG2_E, LOG10_2, LOG10_E};

use ir::{IntCmp, Op};

use super::factorial;
use super::number::{Long, Number};

const LONG_LN_2: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];
const LONG_LN_10: [f64; 2] = [LN_10, -2.170_756_223_382_249_4e-16];
const LONG_LOG10_2: [f64; 2] = [LOG10_2, -2.803_728_127_785_170_4e-18];
const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700_743_415_417_188e-17];

/// Past this, a number's square swallows 1, and its exponential the reciprocal.
const LARGE: f64 = 268_435_456.0;
const LARGE_EXPONENT: f64 = 20.0;

/// `exp(r) - 1`, up to `ln(2) / 2`.
fn small_expm1(r: Number<'_>) -> Number<'_> {
    (r * r).fma(r.series(0.35, 0.35, |k| 1.0 / factorial(k + 2)), r)
}

/// Two to a power that the type holds.
fn power<'m>(like: Number<'m>, exponent: Number<'m>) -> Number<'m> {
    let field = (exponent + like.by_type(127.0, 1023.0)).convert(like.ty.as_int());
    (field << (like.digits() as u64 - 1)).as_type(like.ty)
}

/// In two steps, so that the exponent may be twice what the type holds.
fn scaled<'m>(number: Number<'m>, exponent: Number<'m>) -> Number<'m> {
    let half = exponent.apply(Op::AShr, [exponent.integer(1)]);
    number * power(number, half) * power(number, exponent - half)
}

/// Gives `n`, and `m` for which `exp(x)` is `(1 + m) * 2^n`.
fn reduce<'m>(high: Number<'m>, low: Option<Number<'m>>) -> (Number<'m>, Number<'m>) {
    let limit = high.by_type(120.0, 800.0);
    let is_far = high.abs().gt(limit);
    let high = is_far.pick(high.constant(limit).with_sign_of(high), high);
    let (whole, ln_2) = ((high * LOG2_E).nearest(), Long::constant(high, LONG_LN_2));
    let rest = (-whole).fma(ln_2.low, (-whole).fma(ln_2.high, high));
    (whole.to_dword(), small_expm1(low.map_or(rest, |low| rest + low.except(is_far, 0.0))))
}

pub fn exp(x: Number<'_>) -> Number<'_> {
    let (exponent, excess) = reduce(x, None);
    scaled(excess + 1.0, exponent)
}

pub fn long_exp(x: Long<'_>) -> Number<'_> {
    let (exponent, excess) = reduce(x.high, Some(x.low));
    scaled(excess + 1.0, exponent)
}

pub fn exp2(x: Number<'_>) -> Number<'_> {
    let x = x.abs().at_most(x.by_type(160.0, 1100.0)).with_sign_of(x);
    let whole = x.nearest();
    scaled(small_expm1((x - whole) * LN_2) + 1.0, whole.to_dword())
}

pub fn exp10(x: Number<'_>) -> Number<'_> {
    long_exp(Long::exact(x) * Long::constant(x, LONG_LN_10))
}

pub fn expm1(x: Number<'_>) -> Number<'_> {
    let (exponent, excess) = reduce(x, None);
    let unit = power(x, exponent);
    let moderate = x.eq(0.0).pick(x, unit.fma(excess, unit - 1.0));
    x.abs().gt(2.0 * LARGE_EXPONENT).pick(exp(x) - 1.0, moderate)
}

/// Gives `e` as a float, and `f` within 0.42 of zero, for which a positive number is `(1 + f) * 2^e`.
fn split(x: Number<'_>) -> (Number<'_>, Number<'_>) {
    let is_tiny = x.lt(x.by_type(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
    let (lift, fraction_bits) = (x.digits(), x.digits() as u64 - 1);
    let bits = is_tiny.pick(x * 2f64.powi(lift), x).to_bits();
    let above = bits - x.constant(FRAC_1_SQRT_2).to_bits();
    let exponent = above.apply(Op::AShr, [above.convert(ir::Type::I32).integer(fraction_bits)]);
    let mantissa = (bits - (exponent << fraction_bits)).as_type(x.ty);
    let exponent = exponent.convert(ir::Type::I32).to_float(x.ty);
    (is_tiny.pick(exponent - f64::from(lift), exponent), mantissa - 1.0)
}

/// The series of `2 * atanh(s)` in the square of `s`, from its term in `s^first`.
fn odd_series(square: Number<'_>, first: i32, weight: f64) -> Number<'_> {
    square.series(0.03, weight, |k| 2.0 / f64::from(2 * k + first))
}

/// `ln(1 + f)`, as `f` less a small correction.
fn small_log1p(f: Number<'_>) -> Number<'_> {
    let s = f / (f + 2.0);
    let square = s * s;
    (-s).fma((-square).fma(odd_series(square, 3, 0.015), f), f)
}

/// The logarithm of `x`, given what it is for a positive finite number.
fn with_limits<'m>(x: Number<'m>, ordinary: Number<'m>) -> Number<'m> {
    let other = x.except(x.lt(0.0), f64::NAN).except(x.eq(0.0), f64::NEG_INFINITY);
    (x.gt(0.0) & x.is_finite()).pick(ordinary, other)
}

pub fn log(op: Op, x: Number<'_>) -> Number<'_> {
    let (exponent, f) = split(x);
    let (unit, part) = match op {
        Op::Log2 => return with_limits(x, small_log1p(f).fma(LOG2_E, exponent)),
        Op::Log => (Long::constant(x, LONG_LN_2), small_log1p(f)),
        _ => (Long::constant(x, LONG_LOG10_2), small_log1p(f) * LOG10_E),
    };
    with_limits(x, exponent.fma(unit.high, exponent.fma(unit.low, part)))
}

pub fn log1p(x: Number<'_>) -> Number<'_> {
    let sum = Long::sum(x, x.constant(1.0));
    let lost = (sum.low / sum.high).except(!(x.gt(-1.0) & x.lt(LARGE * LARGE)), 0.0);
    x.eq(0.0).pick(x, log(Op::Log, sum.high) + lost)
}

/// With about ten more digits than the type has.
pub fn long_log(x: Number<'_>) -> Long<'_> {
    let (exponent, f) = split(x);
    let divisor = Long::sum(f, f.constant(2.0));
    let high = f / divisor.high;
    let s =
        Long { high, low: (-high).fma(divisor.low, (-high).fma(divisor.high, f)) / divisor.high };
    let (square, cube) = (s * s, s * s * s);
    let series = Long::constant(x, TWO_THIRDS).plus(square.high * odd_series(square.high, 5, 1e-1));
    let whole = Long::exact(exponent) * Long::constant(x, LONG_LN_2);
    let Long { high, low } = whole + (s.map(|it| it * 2.0) + cube * series);
    Long { high: with_limits(x, high), low }
}

pub fn powr<'m>(x: Number<'m>, y: Number<'m>) -> Number<'m> {
    long_exp(long_log(x) * Long::exact(y))
}

pub fn pow<'m>(x: Number<'m>, y: Number<'m>) -> Number<'m> {
    let (is_whole, half) = (y.floor().eq(y), y * 0.5);
    let size = powr(x.abs(), y).except(x.abs().eq(1.0) & !y.is_nan(), 1.0);
    size.negated_if(x.has_sign() & is_whole & !half.floor().eq(half))
        .except(x.lt(0.0) & x.is_finite() & !is_whole, f64::NAN)
        .except(y.eq(0.0) | x.eq(1.0), 1.0)
}

pub fn pown<'m>(x: Number<'m>, n: Number<'m>) -> Number<'m> {
    let exponent = Long::sum((n & !0xff).to_float(x.ty), (n & 0xff).to_float(x.ty));
    let size = long_exp(long_log(x.abs()) * exponent);
    size.negated_if(x.has_sign() & n.has_bits(1)).except(n.compare(IntCmp::Eq, 0.0), 1.0)
}

pub fn rootn<'m>(x: Number<'m>, n: Number<'m>) -> Number<'m> {
    let (degree, is_odd) = (n.to_float(x.ty), n.has_bits(1));
    let high = x.constant(1.0) / degree;
    let size = long_exp(long_log(x.abs()) * Long { high, low: (-high).fma(degree, 1.0) * high });
    size.negated_if(x.has_sign() & is_odd).except(degree.eq(0.0) | x.lt(0.0) & !is_odd, f64::NAN)
}

/// Half of the exponential, which may be finite where the whole is not.
fn half_exp(x: Number<'_>) -> Number<'_> {
    let (exponent, excess) = reduce(x, None);
    scaled(excess + 1.0, exponent - 1.0)
}

pub fn sinh(x: Number<'_>) -> Number<'_> {
    let (size, excess) = (x.abs(), expm1(x.abs()));
    let moderate = (excess + excess / (excess + 1.0)) * 0.5;
    size.gt(LARGE_EXPONENT).pick(half_exp(size), moderate).with_sign_of(x)
}

pub fn cosh(x: Number<'_>) -> Number<'_> {
    let half = half_exp(x.abs());
    x.abs().gt(LARGE_EXPONENT).pick(half, half + x.constant(0.25) / half)
}

pub fn tanh(x: Number<'_>) -> Number<'_> {
    let excess = expm1(x.abs().at_most(LARGE_EXPONENT) * 2.0);
    (excess / (excess + 2.0)).with_sign_of(x)
}

/// `ln(1 + excess)`, or where `x` is large, `ln(2 * x)`.
fn inverse_hyperbolic<'m>(x: Number<'m>, excess: Number<'m>) -> Number<'m> {
    let is_large = x.gt(LARGE);
    let logarithm = log1p(is_large.pick(x - 1.0, excess));
    is_large.pick(logarithm + LN_2, logarithm)
}

pub fn asinh(x: Number<'_>) -> Number<'_> {
    inverse_hyperbolic(x.abs(), x.abs() + x * x / (x.fma(x, 1.0).sqrt() + 1.0)).with_sign_of(x)
}

pub fn acosh(x: Number<'_>) -> Number<'_> {
    let t = x - 1.0;
    inverse_hyperbolic(x, t + t.fma(t, t * 2.0).sqrt()).except(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Number<'_>) -> Number<'_> {
    let size = x.abs();
    let result = log1p(size * 2.0 / (-size + 1.0)) * 0.5;
    result.except(size.eq(1.0), f64::INFINITY).except(size.gt(1.0), f64::NAN).with_sign_of(x)
}
