//! Roots, remainders, and the error and gamma functions.

use std::f64::consts::{FRAC_1_PI, FRAC_2_SQRT_PI};

use ir::{AmdOp, Op, Type};

use super::exponential::{long_exp, long_log};
use super::number::{Long, Number};
use super::trigonometric::of_half_turns;
use super::{alternating, factorial};

/// `(1 + 2x) * erfc(x) * exp(x^2)` as a polynomial in `(x - 4) / (x + 4)`, which is Shepherd and
/// Laframboise's form. These interpolate it at Chebyshev's nodes, for `x` up to 11 and up to 28.
#[rustfmt::skip]
const SCALED_ERFC_FLOAT: [f64; 11] = [
    1.232995135, -0.1396209362, 0.01537759265, 0.06808839902, -0.1010014298, 0.09386348787,
    -0.06650937819, 0.03638347371, -0.01629235708, 0.006598002504, 0.0007428427849,
];
#[rustfmt::skip]
const SCALED_ERFC_DOUBLE: [f64; 23] = [
    1.2329951186255526, -0.1396211168405629, 0.01537965210262074,
    0.06809705425473732, -0.10103906603635213, 0.09373283499679412,
    -0.06633036581152939, 0.03716751556249286, -0.016197734059115006,
    0.005031969755895426, -0.00075777334141333, -0.00019925550755614952,
    0.000150622243948303, -2.4403169244974074e-05, -1.1224789135154701e-05,
    5.7178872846321855e-06, 3.0135049944875397e-07, -8.351619688696847e-07,
    6.270727157198311e-08, 1.1534943745754157e-07, -7.71541861441783e-09,
    -1.3670989863347383e-08, -1.8206098680308682e-09,
];

const LN_SQRT_2_PI: [f64; 2] = [0.918_938_533_204_672_8, -3.878_294_158_067_241_4e-17];
/// Stirling's series: Bernoulli's number `2k`, over `2k * (2k - 1)`.
const STIRLING: [f64; 8] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360_360.0,
    1.0 / 156.0,
    -3617.0 / 122_400.0,
];

pub fn cbrt(x: Number<'_>) -> Number<'_> {
    let (mantissa, exponent) = x.abs().frexp();
    let third = (exponent.to_float(Type::F32) * (1.0 / 3.0)).nearest().to_dword();
    let cube = mantissa.ldexp(exponent - third * 3.0);
    let rough = (cube.convert(Type::F32).estimate(AmdOp::Log2) * (1.0 / 3.0)).estimate(AmdOp::Exp2);
    let root = (0..x.by_type(1, 2)).fold(rough.convert(x.ty), |root, _| {
        let square = root * root;
        root - square.fma(root, -cube) / (square * 3.0)
    });
    (x.abs().gt(0.0) & x.is_finite()).pick(root.ldexp(third).with_sign_of(x), x)
}

pub fn hypot<'m>(x: Number<'m>, y: Number<'m>) -> Number<'m> {
    let (most, (bound, shift)) = (x.abs().max(y.abs()), x.by_type((50, 90), (480, 600)));
    let [there, back] = [shift, -shift].map(|shift| {
        let factor = x.constant(1.0).except(most.lt(2f64.powi(-bound)), 2f64.powi(shift));
        factor.except(most.gt(2f64.powi(bound)), 2f64.powi(-shift))
    });
    let (x, y) = (x * there, y * there);
    let square = x.fma(x, y * y);
    let root = if x.ty == Type::F32 { square.estimate(AmdOp::Sqrt) } else { square.sqrt() };
    (root * back).except(most.eq(f64::INFINITY), f64::INFINITY)
}

/// What IEEE 754's `remainder` leaves, and the low seven bits of its quotient, with their sign.
pub fn remainder_and_quotient<'m>(x: Number<'m>, y: Number<'m>) -> [Number<'m>; 2] {
    let divisor = y.abs();
    let dividend = x.abs().apply(Op::FRem, [divisor * 128.0]);
    let rest = dividend.apply(Op::FRem, [divisor]);
    let quotient = (dividend - rest).lax_over(divisor).nearest();
    let lacking = divisor - rest;
    let is_past = rest.gt(lacking) | rest.eq(lacking) & quotient.to_dword().has_bits(1);
    let quotient = (is_past.pick(quotient + 1.0, quotient).to_dword() & 127).to_float(x.ty);
    [
        is_past.pick(-lacking, rest).negated_if(x.has_sign()),
        quotient.negated_if(x.has_sign() ^ y.has_sign()),
    ]
}

fn positive_erfc(size: Number<'_>) -> Number<'_> {
    let x = size.at_most(size.by_type(11.0, 28.0));
    let coefficients = x.by_type(&SCALED_ERFC_FLOAT[..], &SCALED_ERFC_DOUBLE);
    let scaled = ((x - 4.0) / (x + 4.0)).polynomial(coefficients) / x.fma(2.0, 1.0);
    scaled * long_exp(Long::product(x, -x))
}

pub fn erfc(x: Number<'_>) -> Number<'_> {
    let tail = positive_erfc(x.abs());
    x.lt(0.0).pick(-tail + 2.0, tail)
}

pub fn erf(x: Number<'_>) -> Number<'_> {
    let term = |k: i32| FRAC_2_SQRT_PI * alternating(k) / factorial(k) / f64::from(2 * k + 1);
    let small = x * (x * x).series(1.0, 1.0, term);
    x.abs().lt(1.0).pick(small, (-positive_erfc(x.abs()) + 1.0).with_sign_of(x))
}

fn log_of_long(x: Long<'_>) -> Long<'_> {
    long_log(x.high).plus(x.low.lax_over(x.high))
}

/// The logarithm of the factorial of a positive number. A small one is first raised to where
/// Stirling's series holds.
fn log_factorial(x: Number<'_>) -> Long<'_> {
    let steps = x.by_type(5, 9);
    let is_small = x.lt(f64::from(steps));
    let factors = (1..=steps).map(|step| Long::sum(x, x.constant(step.into())));
    let product = factors.reduce(|product, factor| product * factor).expect("there are steps");
    let product =
        Long { high: is_small.pick(product.high, 1.0), low: is_small.pick(product.low, 0.0) };
    let shift = is_small.pick(x.constant(f64::from(steps + 1)), 1.0);
    let z = Long::sum(x, shift);
    let inverse = x.constant(1.0).lax_over(z.high);
    let series = inverse * (inverse * inverse).polynomial(&STIRLING[..x.by_type(4, 8)]);
    let negative = (z + log_of_long(product)).map(|it| -it);
    Long::sum(x, shift - 0.5) * log_of_long(z)
        + negative
        + Long::constant(x, LN_SQRT_2_PI)
        + Long::exact(series)
}

/// `gamma(x) = x! / x`, and `gamma(-x) = -pi / sin(pi x) / x!`. Where that overflows, the high part is infinite.
fn log_gamma(x: Number<'_>) -> Long<'_> {
    let (size, is_negative) = (x.abs(), x.lt(0.0));
    let divisor = is_negative.pick(of_half_turns(size)[0].abs() * FRAC_1_PI, size);
    let Long { high, low } =
        log_factorial(size).map(|it| it.negated_if(is_negative)) + long_log(divisor).map(|it| -it);
    Long { high: x.is_nan().pick(x, high.except(high.is_nan(), f64::INFINITY)), low }
}

pub fn lgamma(x: Number<'_>) -> Number<'_> {
    log_gamma(x).high.except(x.eq(1.0) | x.eq(2.0), 0.0)
}

pub fn tgamma(x: Number<'_>) -> Number<'_> {
    let sine = of_half_turns(x)[0];
    let signed = long_exp(log_gamma(x)).negated_if(x.has_sign() & sine.has_sign());
    signed.except(x.lt(0.0) & x.floor().eq(x), f64::NAN)
}
