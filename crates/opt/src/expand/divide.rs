//! Integer division. The folder has already dealt with constant divisors.
//!
//! Every form estimates the quotient from below with a float reciprocal, and corrects it by the
//! remainder. Each gives both results: the one that nothing uses is dead, and a second division of
//! the same operands finds the first one's instructions. The bounds in the comments need only the
//! accuracy that the manuals promise.

use ir::{AmdOp, IntCmp, KnownBits, Op, Type, Value};

use super::build::power_of_two;
use super::{Expander, Request};

use Type::{F32, I32, I64};

/// An unsigned value, and a bound on it.
#[derive(Clone, Copy)]
struct Bounded {
    value: Value,
    max: u64,
}

#[derive(Clone, Copy)]
pub(super) struct WideDivision {
    operands: (bool, Value, Value),
    results: [Value; 2],
}

pub fn divide(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let signed = matches!(request.op, Op::SDiv | Op::SRem);
    let extension = if signed { Op::SExt } else { Op::ZExt };
    let [a, b, _] = request.args;
    let signed = signed && ![a, b].iter().all(|&v| x.known(v).is_non_negative(request.ty));
    let fits = |v| x.known(v).fits(32);
    let ty = if request.ty == I64 && (signed || !fits(a) || !fits(b)) { I64 } else { I32 };
    let [a, b] = [a, b].map(|value| x.resize(extension, value, ty));
    let results =
        if ty == I64 { with_cheap_path(x, signed, a, b) } else { with_signs(x, signed, a, b) };
    let result = results[usize::from(matches!(request.op, Op::URem | Op::SRem))];
    x.resize(Op::ZExt, result, request.ty)
}

/// Most 64-bit operands are small, so test for that first.
fn with_cheap_path(x: &mut Expander<'_, '_>, signed: bool, a: Value, b: Value) -> [Value; 2] {
    let extended = |value| signed && sign_extended(x, value).is_some();
    let is_wide = |value| x.known(value).min() > u32::MAX.into();
    if !signed && x.known(a).fits(32) {
        return small_dividend(x, a, b);
    }
    if (extended(a) && extended(b)) || is_wide(a) || is_wide(b) {
        return with_signs(x, signed, a, b);
    }
    if let Some(last) = *x.last_division
        && last.operands == (signed, a, b)
    {
        return last.results;
    }
    let ([a_low, a_high], [b_low, b_high]) = (x.split(a), x.split(b));
    let high = x.binary(Op::Or, a_high, b_high);
    let wide = x.compare_to(IntCmp::Ne, high, 0);
    let results = x.either(wide, I64, |x, wide| {
        if wide {
            return with_signs(x, signed, a, b);
        }
        with_signs(x, false, a_low, b_low).map(|result| x.resize(Op::ZExt, result, I64))
    });
    *x.last_division = Some(WideDivision { operands: (signed, a, b), results });
    results
}

/// A divisor that is wider than the dividend leaves all of it.
fn small_dividend(x: &mut Expander<'_, '_>, a: Value, b: Value) -> [Value; 2] {
    let ([a_low, _], [b_low, b_high]) = (x.split(a), x.split(b));
    let [quotient, remainder] = unsigned_32(x, a_low, b_low, x.known(a).max());
    let (is_narrow, zero) = (x.compare_to(IntCmp::Eq, b_high, 0), x.word(0));
    [(quotient, zero), (remainder, a_low)].map(|(narrow, wide)| {
        let result = x.select(is_narrow, narrow, wide);
        x.resize(Op::ZExt, result, I64)
    })
}

fn sign_extended(x: &Expander<'_, '_>, value: Value) -> Option<Value> {
    let func = &*x.builder.func;
    (func[value].op == Op::SExt).then(|| func.args(value)[0])
}

fn with_signs(x: &mut Expander<'_, '_>, signed: bool, a: Value, b: Value) -> [Value; 2] {
    let ty = x.width_of(a);
    let [dividend, divisor] = [a, b].map(|value| magnitude(x, signed, value));
    let [quotient, remainder] = if dividend.max.max(divisor.max) > u32::MAX.into() {
        unsigned_64(x, dividend.value, divisor.value)
    } else {
        let [a, b] = [dividend, divisor].map(|operand| x.resize(Op::ZExt, operand.value, I32));
        let results = unsigned_32(x, a, b, dividend.max);
        results.map(|result| x.resize(Op::ZExt, result, ty))
    };
    if !signed {
        return [quotient, remainder];
    }
    let [a_sign, b_sign] = [a, b].map(|value| x.sign_mask(value));
    let sign = x.binary(Op::Xor, a_sign, b_sign);
    [x.apply_sign(quotient, sign), x.apply_sign(remainder, a_sign)]
}

fn magnitude(x: &mut Expander<'_, '_>, signed: bool, value: Value) -> Bounded {
    let ty = x.width_of(value);
    let known: KnownBits = x.known(value);
    if !signed || known.is_non_negative(ty) {
        return Bounded { value, max: known.max() };
    }
    let source = sign_extended(x, value).unwrap_or(value);
    let bits = x.width_of(source).bits();
    let narrow = if bits <= 32 { I32 } else { I64 };
    let source = x.resize(Op::SExt, source, narrow);
    let absolute = x.op(Op::Abs, narrow, &[source]);
    Bounded { value: x.resize(Op::ZExt, absolute, ty), max: 1 << (bits - 1) }
}

fn unsigned_32(x: &mut Expander<'_, '_>, a: Value, b: Value, a_max: u64) -> [Value; 2] {
    let divisor = x.op(Op::UnsignedToF, F32, &[b]);
    let reciprocal = x.amd(AmdOp::Rcp, F32, &[divisor]);
    let (mut quotient, corrections) = if a_max <= 1 << 21 {
        // (a + 1/2) / b is at least 1 / 2b from any integer, and the error is under
        // 2^21 * 1.5 * 2^-23 / b.
        let dividend = x.op(Op::UnsignedToF, F32, &[a]);
        let half = x.float(F32, 0.5);
        let centred = x.op(Op::FAdd, F32, &[dividend, half]);
        let ratio = x.op(Op::FMul, F32, &[centred, reciprocal]);
        (x.op(Op::FToUnsigned(F32), I32, &[ratio]), 0)
    } else {
        // Rodeheffer, "Software Integer Division": one Newton step from below leaves the inverse
        // less than 2 under 2^32 / b, so the estimate is less than a / 2^31 under a / b.
        let scaled = x.times(F32, reciprocal, power_of_two(32) - power_of_two(11));
        let rough = x.op(Op::FToUnsigned(F32), I32, &[scaled]);
        let negated = x.negate(b);
        let error = x.binary(Op::Mul, negated, rough);
        let step = x.binary(Op::UMulHigh, rough, error);
        let inverse = x.binary(Op::Add, rough, step);
        (x.binary(Op::UMulHigh, a, inverse), if a_max <= 1 << 31 { 1 } else { 2 })
    };
    let product = x.binary(Op::Mul, quotient, b);
    let mut remainder = x.binary(Op::Sub, a, product);
    for _ in 0..corrections {
        [quotient, remainder] = correct(x, quotient, remainder, b);
    }
    [quotient, remainder]
}

/// Long division in four overlapping digits. Rounding errs by at most 8 parts in 2^24, and the
/// reciprocal is low by 10, so each digit is low, and leaves at most 2^-19.8 of the quotient beside
/// what it cannot hold: under 2^45, then 2^25, then 2^5, then 2.
fn unsigned_64(x: &mut Expander<'_, '_>, a: Value, b: Value) -> [Value; 2] {
    let roughly = |x: &mut Expander<'_, '_>, value| {
        let [low, high] = x.split(value).map(|word| x.op(Op::UnsignedToF, F32, &[word]));
        let weight = x.float(F32, power_of_two(32));
        x.add_exact_product(F32, high, weight, low)
    };
    let divisor = roughly(x, b);
    let reciprocal = x.amd(AmdOp::Rcp, F32, &[divisor]);
    let mut remainder = a;
    let [first, second, third, fourth] = [32, 16, 0, 0].map(|place| {
        let scale = (1.0 - 10.0 * power_of_two(-24)) * power_of_two(-place);
        let (dividend, factor) = (roughly(x, remainder), x.times(F32, reciprocal, scale));
        let ratio = x.op(Op::FMul, F32, &[dividend, factor]);
        let digit = x.op(Op::FToUnsigned(F32), I32, &[ratio]);
        remainder = if place == 32 {
            let ([low, high], [b_low, _]) = (x.split(remainder), x.split(b));
            let product = x.binary(Op::Mul, digit, b_low);
            let high = x.binary(Op::Sub, high, product);
            x.op(Op::Pack, I64, &[low, high])
        } else {
            let (digit, unit) =
                (x.resize(Op::ZExt, digit, I64), x.immediate(Op::Shl, b, place as u64));
            let product = x.binary(Op::Mul, digit, unit);
            x.binary(Op::Sub, remainder, product)
        };
        digit
    });
    let last = x.binary(Op::Add, third, fourth);
    let [last, remainder] = correct(x, last, remainder, b);
    let outer = x.op(Op::Pack, I64, &[last, first]);
    let second = x.resize(Op::ZExt, second, I64);
    let second = x.immediate(Op::Shl, second, 16);
    [x.binary(Op::Add, outer, second), remainder]
}

/// Takes the divisor out of the remainder once more if it fits.
fn correct(x: &mut Expander<'_, '_>, quotient: Value, remainder: Value, b: Value) -> [Value; 2] {
    let fits = x.compare(IntCmp::Uge, remainder, b);
    let step = x.op(Op::ZExt, I32, &[fits]);
    let less = x.binary(Op::Sub, remainder, b);
    let remainder = if x.width_of(b) == I32 {
        x.binary(Op::UMin, remainder, less)
    } else {
        x.select(fits, less, remainder)
    };
    [x.binary(Op::Add, quotient, step), remainder]
}
