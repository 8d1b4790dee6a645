//! Quotients, roots and roundings.

use ir::{AmdOp, Flags, IntCmp, Op, Type, Value};
use opt::expand::{Expander, Request, power_of_two};

use super::maths::{Number, formula};

use Type::F32;

pub fn refuse_double(x: &mut Expander<'_, '_>, request: Request) -> Value {
    x.refuse(request.ty, "this processor has no arithmetic on doubles".into())
}

pub fn copy_sign(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, args: [magnitude, sign, _], .. } = request;
    let magnitude = x.immediate(Op::And, magnitude, !ty.sign_bit());
    let sign = x.immediate(Op::And, sign, ty.sign_bit());
    x.binary(Op::Or, magnitude, sign)
}

/// A sum with 2^52 has no room for a fraction.
pub fn round_double(x: &mut Expander<'_, '_>, request: Request) -> Value {
    formula(x, request, |[number, _]| {
        let (size, limit) = (number.abs(), power_of_two(52));
        let nearest = size.lt(limit).pick(size + limit - limit, size);
        let signed = nearest.with_sign_of(number);
        let whole = match request.op {
            Op::RoundToEven => return signed,
            Op::RoundToZero => nearest.gt(size).pick(nearest - 1.0, nearest),
            Op::Floor => signed.gt(number).pick(signed - 1.0, signed),
            _ => signed.lt(number).pick(signed + 1.0, signed),
        };
        whole.with_sign_of(number)
    })
}

/// Within 2.5 units in the last place.
pub fn lax_quotient(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let is_moderate = |it: &f64| (power_of_two(-126)..=power_of_two(126)).contains(&it.abs());
    let divisor = x.float_constant(F32, request.args[1]).filter(is_moderate);
    let is_reciprocal = x.float_constant(F32, request.args[0]).is_some_and(|it| it.abs() == 1.0);
    formula(x, request, |[a, b]| {
        if let Some(divisor) = divisor {
            return a * (1.0 / divisor);
        }
        if is_reciprocal || request.flags.contains(Flags::APPROXIMATE) {
            return a * b.estimate(AmdOp::Rcp);
        }
        // The reciprocal of a huge or a tiny number is not a normal one.
        let for_small = b.abs().lt(power_of_two(-96)).pick(b.constant(power_of_two(32)), 1.0);
        let factor = b.abs().gt(power_of_two(96)).pick(b.constant(power_of_two(-32)), for_small);
        a * (b * factor).estimate(AmdOp::Rcp) * factor
    })
}

pub fn lax_root(x: &mut Expander<'_, '_>, request: Request) -> Value {
    x.amd(AmdOp::Sqrt, F32, &request.args[..1])
}

/// Markstein's iteration, for operands whose remainders cannot underflow.
fn moderate_quotient<'m>(a: Number<'m>, b: Number<'m>) -> Number<'m> {
    let rough = b.estimate(AmdOp::Rcp);
    let inverse = (-b).fma(rough, 1.0).fma(rough, rough);
    let improve = |quotient: Number<'m>| (-b).fma(quotient, a).fma(inverse, quotient);
    improve(improve(a * inverse))
}

pub fn exact_quotient(x: &mut Expander<'_, '_>, request: Request) -> Value {
    formula(x, request, |[a, b]| {
        let [a_size, b_size] = [a, b].map(Number::abs);
        let is_extreme =
            !(a_size.max(b_size).lt(power_of_two(60)) & a_size.min(b_size).gt(power_of_two(-60)));
        let [quotient] = is_extreme.then([moderate_quotient(a, b)], || [extreme_quotient(a, b)]);
        quotient
    })
}

/// Divides the mantissas. Scaling to a denormal rounds a second time, which is wrong only if the
/// first rounding gave a tie, so such a one is undone.
fn extreme_quotient<'m>(a: Number<'m>, b: Number<'m>) -> Number<'m> {
    let ((a_digits, a_exponent), (b_digits, b_exponent)) = (a.frexp(), b.frexp());
    let (dividend, divisor) = (a_digits.abs(), b_digits.abs());
    let quotient = moderate_quotient(dividend, divisor);
    let (rest, exponent) = ((-divisor).fma(quotient, dividend), a_exponent - b_exponent);
    let bits = quotient.to_bits();
    let kept = (bits >> 23) + exponent + 31.0;
    let dropped =
        (bits & 0x7f_ffff | 0x80_0000).apply(Op::Shl, [kept.apply(Op::UMin, [kept.integer(31)])]);
    let is_tie = dropped.compare(IntCmp::Eq, dropped.integer(1 << 31))
        & kept.compare(IntCmp::Ult, kept.integer(32));
    let step = rest.gt(0.0).pick(bits.integer(1), rest.lt(0.0).pick(bits.integer(u64::MAX), 0.0));
    let size = is_tie.pick(bits + step, bits).as_type(F32).ldexp(exponent);
    // A zero, an infinity or a NaN among the operands gives the same by any way.
    let rough = a_digits * b_digits.estimate(AmdOp::Rcp);
    (rough.abs().gt(0.0) & rough.is_finite()).pick(size.with_sign_of(rough), rough)
}

/// Goldschmidt's iteration, and a last step by the exact remainder.
pub fn exact_root(x: &mut Expander<'_, '_>, request: Request) -> Value {
    formula(x, request, |[square, _]| {
        let is_small = square.lt(power_of_two(-96));
        let scaled = is_small.pick(square * power_of_two(64), square);
        let inverse = scaled.estimate(AmdOp::Rsq);
        let (root, half) = (scaled * inverse, inverse * 0.5);
        let error = (-half).fma(root, 0.5);
        let (root, half) = (root.fma(error, root), half.fma(error, half));
        let root = (-root).fma(root, scaled).fma(half, root);
        let root = is_small.pick(root * power_of_two(-32), root);
        (square.eq(0.0) | square.eq(f64::INFINITY)).pick(scaled, root)
    })
}
