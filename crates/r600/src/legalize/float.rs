//! Float operations that work on the digits as integers, so that they need no fused multiply-add.
//! The hardware reads and writes a denormal as zero, and so do these.

use ir::{AmdOp, Flags, FloatCmp, IntCmp, Op, Type, Value};
use opt::expand::{Expander, Request, power_of_two};

use Type::{F32, I1, I32};

const FRACTION: u64 = 0x007f_ffff;
const HIDDEN_BIT: u64 = 0x0080_0000;
const ONE: u64 = 0x3f80_0000;

fn biased_exponent(x: &mut Expander<'_, '_>, number: Value) -> Value {
    let top = x.immediate(Op::LShr, number, 23);
    x.immediate(Op::And, top, 0xff)
}

/// Whether a number is neither zero, denormal, infinite nor a NaN.
fn is_normal(x: &mut Expander<'_, '_>, number: Value) -> Value {
    let exponent = biased_exponent(x, number);
    let above = x.immediate(Op::Sub, exponent, 1);
    x.compare_to(IntCmp::Ult, above, 254)
}

/// The bits of `number` under `kept`, and those of `added`.
fn masked(x: &mut Expander<'_, '_>, number: Value, kept: u64, added: u64) -> Value {
    let part = x.immediate(Op::And, number, kept);
    x.immediate(Op::Or, part, added)
}

fn multiply(x: &mut Expander<'_, '_>, a: Value, b: Value) -> Value {
    x.op(Op::FMul, F32, &[a, b])
}

pub fn mantissa(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [number, ..] = request.args;
    let (normal, mantissa) =
        (is_normal(x, number), masked(x, number, 1 << 31 | FRACTION, ONE - HIDDEN_BIT));
    let special = x.op(Op::Canonicalize, F32, &[number]);
    x.select(normal, mantissa, special)
}

pub fn exponent(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [number, ..] = request.args;
    let (normal, biased) = (is_normal(x, number), biased_exponent(x, number));
    let (exponent, zero) = (x.immediate(Op::Sub, biased, 126), x.word(0));
    x.select(normal, exponent, zero)
}

/// Up to three steps in the same direction, each by a power of two that a float holds.
pub fn scale(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [mut number, mut rest, _] = request.args;
    let known = x.known(rest);
    let reach = known.signed_min(I32).unsigned_abs().max(known.signed_max(I32).unsigned_abs());
    for _ in 0..reach.div_ceil(126).clamp(1, 3) {
        let mut step = rest;
        if reach > 126 {
            step = x.immediate(Op::SMax, step, -126i64 as u64);
            step = x.immediate(Op::SMin, step, 126);
        }
        let biased = x.immediate(Op::Add, step, 127);
        let factor = x.immediate(Op::Shl, biased, 23);
        (number, rest) = (multiply(x, number, factor), x.binary(Op::Sub, rest, step));
    }
    number
}

/// Each class is a range of magnitudes, of one sign or, for NaNs, of both.
pub fn classify(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op: Op::FClass(ty), args: [number, classes, _], .. } = request else {
        unreachable!("the rule is for classes")
    };
    let Some(classes) = x.builder.func.constant(classes) else {
        return x.refuse(I1, "the classes to test for must be a constant on R600".into());
    };
    let least_normal: u64 = 1
        << match ty {
            Type::F16 => 10,
            Type::BF16 => 7,
            F32 => 23,
            _ => 52,
        };
    let (sign, infinity) = (ty.sign_bit(), ty.sign_bit() - least_normal);
    let starts = [0, 1, least_normal, infinity, infinity + 1, infinity + least_normal / 2, sign];
    let (positive, negative) = ([6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]);
    let is_wanted = |bits: [u64; 6], index: usize| classes >> bits[index] & 1 != 0;
    let is_symmetric = (0..6).all(|index| is_wanted(positive, index) == is_wanted(negative, index));
    let tested = if is_symmetric { x.immediate(Op::And, number, sign - 1) } else { number };
    let mut ranges: Vec<[u64; 2]> = Vec::new();
    for (bits, offset) in
        [(positive, 0), (negative, sign)].into_iter().take(2 - usize::from(is_symmetric))
    {
        for index in (0..6).filter(|&index| is_wanted(bits, index)) {
            let (first, last) = (starts[index] + offset, starts[index + 1] - 1 + offset);
            match ranges.last_mut() {
                Some(range) if range[1] + 1 == first => range[1] = last,
                _ => ranges.push([first, last]),
            }
        }
    }
    ranges.into_iter().fold(x.int(I1, 0), |found, [first, last]| {
        let distance = x.immediate(Op::Sub, tested, first);
        let is_within = x.compare_to(IntCmp::Ule, distance, last - first);
        x.binary(Op::Or, found, is_within)
    })
}

pub fn divide(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { flags, args: [a, b, _], .. } = request;
    let dividend = x.float_constant(F32, a);
    let is_reciprocal = dividend.is_some_and(|dividend| dividend.abs() == 1.0);
    let may_invert = is_reciprocal || flags.contains(Flags::RECIPROCAL);
    if let Some(divisor) = x.float_constant(F32, b)
        && flags.intersects(Flags::APPROXIMATE | Flags::RECIPROCAL | Flags::ULP_2)
        && (power_of_two(-126)..=power_of_two(126)).contains(&divisor.abs())
    {
        return x.times(F32, a, 1.0 / divisor);
    }
    if request.approximate() || may_invert && flags.contains(Flags::ULP_1) {
        let reciprocal = x.amd(AmdOp::Rcp, F32, &[b]);
        return if dividend == Some(1.0) { reciprocal } else { multiply(x, a, reciprocal) };
    }
    if flags.contains(Flags::ULP_2_5) {
        // The reciprocal of a huge divisor would be flushed.
        let size = x.op(Op::FAbs, F32, &[b]);
        let is_huge = x.float_compare_to(FloatCmp::GREATER, F32, size, power_of_two(96));
        let [small, one] = [power_of_two(-32), 1.0].map(|factor| x.float(F32, factor));
        let factor = x.select(is_huge, small, one);
        let [a, b] = [a, b].map(|number| multiply(x, number, factor));
        let reciprocal = x.amd(AmdOp::Rcp, F32, &[b]);
        return multiply(x, a, reciprocal);
    }
    exact_quotient(x, a, b)
}

/// The quotient of the mantissas is estimated to 27 bits, with an error of at most 32, so the
/// remainder fits a dword. A second estimate from that leaves less than 1, and the sign of what
/// then remains is all that rounding needs.
fn exact_quotient(x: &mut Expander<'_, '_>, a: Value, b: Value) -> Value {
    let [a_digits, b_digits] = [a, b].map(|number| masked(x, number, FRACTION, HIDDEN_BIT));
    let (a_float, b_float) =
        (masked(x, a, FRACTION, ONE + (26 << 23)), masked(x, b, FRACTION, ONE));
    let reciprocal = x.amd(AmdOp::Rcp, F32, &[b_float]);
    let ratio = multiply(x, a_float, reciprocal);
    let rough = x.op(Op::FToSigned(F32), I32, &[ratio]);
    let (dividend, product) =
        (x.immediate(Op::Shl, a_digits, 26), x.binary(Op::Mul, rough, b_digits));
    let remainder = x.binary(Op::Sub, dividend, product);

    let (lacking, unit) =
        (x.op(Op::SignedToF, F32, &[remainder]), x.times(F32, reciprocal, power_of_two(-23)));
    let ratio = multiply(x, lacking, unit);
    let ratio = x.op(Op::RoundToEven, F32, &[ratio]);
    let step = x.op(Op::FToSigned(F32), I32, &[ratio]);
    let (quotient, product) = (x.binary(Op::Add, rough, step), x.binary(Op::Mul, step, b_digits));
    let remainder = x.binary(Op::Sub, remainder, product);
    let side = x.immediate(Op::SMin, remainder, 1);
    let side = x.immediate(Op::SMax, side, u64::MAX);
    let doubled = x.immediate(Op::Shl, quotient, 1);
    let digits = x.binary(Op::Add, doubled, side);
    let size = x.op(Op::SignedToF, F32, &[digits]);

    // Half of the exponents' difference twice. Where that is too far to hold, so is the result.
    let [a_exponent, b_exponent] = [a, b].map(|number| biased_exponent(x, number));
    let difference = x.binary(Op::Sub, a_exponent, b_exponent);
    let difference = x.immediate(Op::SMax, difference, -200i64 as u64);
    let biased = x.immediate(Op::Add, difference, 2 * 127 - 27);
    let first = x.immediate(Op::LShr, biased, 1);
    let second = x.binary(Op::Sub, biased, first);
    let [first, second] = [first, second].map(|exponent| x.immediate(Op::Shl, exponent, 23));
    let signs = x.binary(Op::Xor, a, b);
    let second = x.op(Op::CopySign, F32, &[second, signs]);
    let partly = multiply(x, size, first);
    let ordinary = multiply(x, partly, second);

    // Beside a zero, an infinity or a NaN, only the sign of a normal divisor counts.
    let [a_normal, b_normal] = [a, b].map(|number| is_normal(x, number));
    let unit = x.op(Op::CopySign, F32, &[b_float, b]);
    let divisor = x.select(b_normal, unit, b);
    let reciprocal = x.amd(AmdOp::Rcp, F32, &[divisor]);
    let (special, both) = (multiply(x, a, reciprocal), x.binary(Op::And, a_normal, b_normal));
    x.select(both, ordinary, special)
}

/// Long division of the digits, eight bits a round.
pub fn remainder(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { flags, args: [a, b, _], .. } = request;
    if request.approximate() {
        let ratio = x.op_with(Op::FDiv, F32, &[a, b], flags);
        let whole = x.op(Op::RoundToZero, F32, &[ratio]);
        let product = multiply(x, whole, b);
        return x.op(Op::FSub, F32, &[a, product]);
    }
    let [a_digits, b_digits] = [a, b].map(|number| masked(x, number, FRACTION, HIDDEN_BIT));
    let [a_exponent, b_exponent] = [a, b].map(|number| biased_exponent(x, number));
    let bits = x.binary(Op::USubSat, a_exponent, b_exponent);
    let [rest, _] = x.repeat([a_digits, bits], |x, [rest, bits]| {
        let step = x.immediate(Op::UMin, bits, 8);
        let (raised, bits) = (x.binary(Op::Shl, rest, step), x.binary(Op::Sub, bits, step));
        ([x.binary(Op::URem, raised, b_digits), bits], x.compare_to(IntCmp::Ne, bits, 0))
    });
    let digits = x.op(Op::SignedToF, F32, &[rest]);
    let (fraction, unit) =
        (x.times(F32, digits, power_of_two(-23)), x.immediate(Op::And, b, 0x7f80_0000));
    let size = multiply(x, fraction, unit);
    let [a_size, b_size] = [a, b].map(|number| x.op(Op::FAbs, F32, &[number]));
    let (is_smaller, whole) = (
        x.float_compare(FloatCmp::LESS, F32, a_size, b_size),
        x.op(Op::Canonicalize, F32, &[a_size]),
    );
    let size = x.select(is_smaller, whole, size);
    let signed = x.op(Op::CopySign, F32, &[size, a]);
    let is_finite = x.float_compare_to(FloatCmp::LESS, F32, a_size, f64::INFINITY);
    let divides = x.float_compare_to(FloatCmp::GREATER, F32, b_size, 0.0);
    let (is_number, nan) = (x.binary(Op::And, is_finite, divides), x.float(F32, f64::NAN));
    x.select(is_number, signed, nan)
}

/// The root of the digits is estimated to within 1, and the remainder shows whether the true one
/// lies past the halfway point on either side.
pub fn square_root(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [square, ..] = request.args;
    let near = x.amd(AmdOp::Sqrt, F32, &[square]);
    if request.flags.intersects(Flags::APPROXIMATE | Flags::ULP_1) {
        return near;
    }
    // Scaled by an even power of two, the number lies from 2^46 to 2^48.
    let flipped = x.immediate(Op::Xor, square, HIDDEN_BIT);
    let low = x.immediate(Op::And, flipped, HIDDEN_BIT | FRACTION);
    let scaled = x.immediate(Op::Add, low, ONE + (46 << 23));
    let estimate = x.amd(AmdOp::Sqrt, F32, &[scaled]);
    let rough = x.op(Op::FToSigned(F32), I32, &[estimate]);
    let (digits, is_upper) =
        (masked(x, square, FRACTION, HIDDEN_BIT), x.immediate(Op::LShr, low, 23));
    let shift = x.immediate(Op::Add, is_upper, 23);
    let (whole, product) = (x.binary(Op::Shl, digits, shift), x.binary(Op::Mul, rough, rough));
    let remainder = x.binary(Op::Sub, whole, product);
    let negated = x.negate(rough);
    let steps = [(IntCmp::Sgt, rough, Op::Add), (IntCmp::Sle, negated, Op::Sub)];
    let root = steps.into_iter().fold(rough, |root, (cmp, bound, op)| {
        let is_past = x.compare(cmp, remainder, bound);
        let step = x.op(Op::ZExt, I32, &[is_past]);
        x.binary(op, root, step)
    });
    // The root's hidden bit adds one to the exponent.
    let biased = x.immediate(Op::Add, square, 125 << 23);
    let halved = x.immediate(Op::LShr, biased, 1);
    let exponent = x.immediate(Op::And, halved, 0x7f80_0000);
    let ordinary = x.binary(Op::Add, exponent, root);
    let above = x.immediate(Op::Sub, square, HIDDEN_BIT);
    let is_ordinary = x.compare_to(IntCmp::Ult, above, 0x7f00_0000);
    x.select(is_ordinary, ordinary, near)
}
