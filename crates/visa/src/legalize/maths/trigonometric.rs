//! Sines, cosines and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use ir::{Op, Type};

use super::number::{Long, Number};
use super::{alternating, factorial};

use Type::{I32, I64};

const LONG_PI: [f64; 2] = [PI, 1.224_646_799_147_353_2e-16];
/// What half of [`LONG_PI`] lacks of half of pi.
const HALF_PI_TAIL: f64 = -1.497_384_904_859_169_8e-33;

/// The bits of 2 / pi, after a dword of zeros.
#[rustfmt::skip]
const TWO_OVER_PI: [u32; 38] = [
    0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
    0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5,
    0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff,
    0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7,
    0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046,
];

/// Gives a rest within an eighth of a turn of zero, and how many quarter turns lie before it.
fn reduce(size: Number<'_>) -> [Number<'_>; 2] {
    // Cody and Waite: a quarter turn in three parts.
    let mut tail = [FRAC_PI_2, LONG_PI[1] / 2.0, HALF_PI_TAIL];
    if size.ty == Type::F32 {
        let first = f64::from(FRAC_PI_2 as f32);
        let second = f64::from((FRAC_PI_2 - first) as f32);
        tail = [first, second, FRAC_PI_2 - first - second + tail[1]];
    }
    let quarters = (size * FRAC_2_PI).nearest();
    let rest = tail.into_iter().fold(size, |rest, part| (-quarters).fma(part, rest));
    let is_large = size.gt(2f64.powi(size.by_type(16, 30)));
    is_large.then([rest, quarters.to_dword()], || reduce_large(size))
}

/// Payne and Hanek: the digits times those bits of 2 / pi that neither make whole turns nor are too small.
fn reduce_large(size: Number<'_>) -> [Number<'_>; 2] {
    let (count, fraction_bits, bits) =
        (size.by_type(3, 6), size.digits() as u64 - 1, size.to_bits());
    let field = (bits >> fraction_bits).convert(I32);
    let first_bit = field - (size.by_type(127.0, 1023.0) + fraction_bits as f64 - 30.0);
    let mut window: Vec<_> = TWO_OVER_PI.iter().map(|&word| field.integer(word.into())).collect();
    for step in (0..size.by_type(3, 5)).rev().map(|place| 1 << place) {
        let is_far = first_bit.has_bits(32 * step as u64);
        window = (0..count + step).map(|at| is_far.pick(window[at + step], window[at])).collect();
    }
    let digits = bits & ((1 << fraction_bits) - 1) | 1 << fraction_bits;
    // From the lowest dword up.
    let mut product = vec![field.integer(0); count];
    for place in 0..size.by_type(1, 2) {
        let factor = (digits >> (32 * place as u64)).convert(I32).convert(I64);
        let mut carry = factor.integer(0);
        for at in 0..count - place {
            let word =
                window[count - 1 - at].apply(Op::FunnelLeft, [window[count - at], first_bit]);
            let sum = word.convert(I64) * factor + product[at + place].convert(I64) + carry;
            (product[at + place], carry) = (sum.convert(I32), sum >> 32);
        }
    }
    // The top two bits count quarter turns. Past the middle of one, count back from the next.
    let top = product[count - 1];
    let (is_past, quarters) = (top.has_bits(1 << 29), (top + f64::from(1 << 29)) >> 30);
    product.iter_mut().for_each(|word| *word = is_past.pick(!*word, *word));
    product[count - 1] = product[count - 1] & 0x3fff_ffff;
    let floats = product.iter().map(|word| word.give(Op::UnsignedToF, size.ty, []));
    let fraction =
        floats.reduce(|lower, word| lower.fma(2f64.powi(-32), word)).expect("there are words");
    let unit = Long::constant(size, LONG_PI.map(|part| part * 2f64.powi(-31)));
    let rest = fraction.fma(unit.high, fraction * unit.low).negated_if(is_past);
    [rest.except(!size.is_finite(), f64::NAN), quarters]
}

fn turned<'m>([rest, quarters]: [Number<'m>; 2]) -> [Number<'m>; 2] {
    let square = rest * rest;
    let series = |first| square.series(0.64, 0.8, |k| -alternating(k) / factorial(2 * k + first));
    let (sine, cosine) = ((square * rest).fma(series(3), rest), square.fma(series(2), 1.0));
    [quarters, quarters + 1.0]
        .map(|it| it.has_bits(1).pick(cosine, sine).negated_if(it.has_bits(2)))
}

pub fn sine_and_cosine(x: Number<'_>) -> [Number<'_>; 2] {
    let [sine, cosine] = turned(reduce(x.abs()));
    [sine.negated_if(x.has_sign()), cosine]
}

/// The sine and the cosine of pi times a number.
pub fn of_half_turns(x: Number<'_>) -> [Number<'_>; 2] {
    let within = (x.abs() * 0.5).floor().fma(-2.0, x.abs());
    let (quarters, pi) = ((within * 2.0).nearest(), Long::constant(x, LONG_PI));
    let rest = quarters.fma(-0.5, within);
    let results = turned([rest.fma(pi.high, rest * pi.low), quarters.to_dword()]);
    let [sine, cosine] = results.map(|it| it.except(it.eq(0.0), 0.0));
    [sine.negated_if(x.has_sign()), cosine]
}

/// A multiple of pi plus a number.
fn half_turns_plus(halves: f64, angle: Number<'_>) -> Number<'_> {
    let start = Long::constant(angle, LONG_PI.map(|part| part * halves));
    start.high + (start.low + angle)
}

/// Whether a number is past a half, and the arcsine of it, or if so, half of its arccosine.
fn reduced_asin(size: Number<'_>) -> (Number<'_>, Number<'_>) {
    let is_large = size.gt(0.5);
    let square = is_large.pick(size.fma(-0.5, 0.5), size * size);
    let sine = is_large.pick(square.sqrt(), size);
    let central = |k: i32| (1..=k).map(|at| 1.0 - 0.5 / f64::from(at)).product::<f64>();
    let series = square.series(0.25, 0.25, |k| central(k + 1) / f64::from(2 * k + 3));
    (is_large, (sine * square).fma(series, sine))
}

pub fn asin(x: Number<'_>) -> Number<'_> {
    let (is_large, angle) = reduced_asin(x.abs());
    is_large.pick(half_turns_plus(0.5, angle * -2.0), angle).with_sign_of(x)
}

pub fn acos(x: Number<'_>) -> Number<'_> {
    let (is_large, angle) = reduced_asin(x.abs());
    let outer = x.lt(0.0).pick(half_turns_plus(1.0, angle * -2.0), angle * 2.0);
    is_large.pick(outer, half_turns_plus(0.5, -angle.with_sign_of(x)))
}

pub fn atan2<'m>(y: Number<'m>, x: Number<'m>) -> Number<'m> {
    const EIGHTH: f64 = 0.414_213_562_373_095;
    let (less, greater) = (x.abs().min(y.abs()), x.abs().max(y.abs()));
    let slope = less.lax_over(greater).except(less.eq(greater), 1.0).except(less.eq(0.0), 0.0);
    let is_steep = slope.gt(EIGHTH);
    let rest = is_steep.pick((slope - 1.0) / (slope + 1.0), slope);
    let square = rest * rest;
    let series = square.series(0.172, 0.172, |k| -alternating(k) / f64::from(2 * k + 3));
    let angle = (square * rest).fma(series, rest);
    let angle = is_steep.pick(half_turns_plus(0.25, angle), angle);
    let angle = y.abs().gt(x.abs()).pick(half_turns_plus(0.5, -angle), angle);
    let angle = x.has_sign().pick(half_turns_plus(1.0, -angle), angle);
    angle.with_sign_of(y).except(x.is_nan() | y.is_nan(), f64::NAN)
}
