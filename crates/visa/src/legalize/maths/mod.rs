//! OpenCL's mathematical functions, to its accuracy, on floats and doubles alike.
//!
//! Each reduces its argument and sums a power series, with as many terms as the type needs. Only
//! the reciprocal and the roots of the hardware are trusted; its other functions serve `native_*`.

mod exponential;
mod number;
mod special;
mod trigonometric;

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use ir::{AmdOp, Flags, IntelOp, Maths, Op, Type, Value};
use opt::expand::{Expander, Request};

pub use self::number::{Number, formula};

use Type::{F16, F32, I32};

fn factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// One or minus one, by turns.
fn alternating(k: i32) -> f64 {
    if k % 2 == 0 { 1.0 } else { -1.0 }
}

pub fn through_float(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let mut args = request.args;
    for arg in &mut args[..request.count] {
        *arg = if x.width_of(*arg) == I32 { *arg } else { x.convert(F16, F32, *arg) };
    }
    let result = x.op_with(request.op, F32, &args[..request.count], request.flags);
    x.convert(F32, F16, result)
}

pub fn evaluate(x: &mut Expander<'_, '_>, request: Request) -> Value {
    formula(x, request, |[a, b]| {
        let is_rough = request.flags.contains(Flags::APPROXIMATE) && a.ty == F32;
        is_rough
            .then(|| roughly(request.op, a, b))
            .flatten()
            .unwrap_or_else(|| precisely(request.op, a, b))
    })
}

fn roughly<'m>(op: Op, a: Number<'m>, b: Number<'m>) -> Option<Number<'m>> {
    let (exp2, log2) =
        (|it: Number<'m>| it.estimate(AmdOp::Exp2), |it: Number<'m>| it.estimate(AmdOp::Log2));
    Some(match op {
        Op::Exp2 => exp2(a),
        Op::Exp => exp2(a * LOG2_E),
        Op::Exp10 => exp2(a * LOG2_10),
        Op::Log2 => log2(a),
        Op::Log => log2(a) * LN_2,
        Op::Log10 => log2(a) * LOG10_2,
        Op::Intel(IntelOp::Maths(Maths::Powr)) => exp2(log2(a) * b),
        _ => return None,
    })
}

fn precisely<'m>(op: Op, a: Number<'m>, b: Number<'m>) -> Number<'m> {
    let function = match op {
        Op::Exp => return exponential::exp(a),
        Op::Exp2 => return exponential::exp2(a),
        Op::Exp10 => return exponential::exp10(a),
        Op::Log | Op::Log2 | Op::Log10 => return exponential::log(op, a),
        Op::Pow => return exponential::pow(a, b),
        Op::Sin => return trigonometric::sine_and_cosine(a)[0],
        Op::Cos => return trigonometric::sine_and_cosine(a)[1],
        Op::Intel(IntelOp::Maths(function)) => function,
        _ => unreachable!("the rule is for these functions"),
    };
    match function {
        Maths::Tan => {
            let [sine, cosine] = trigonometric::sine_and_cosine(a);
            (sine / cosine).with_sign_of(sine * cosine)
        }
        Maths::SinPi => trigonometric::of_half_turns(a)[0],
        Maths::CosPi => trigonometric::of_half_turns(a)[1],
        Maths::TanPi => {
            let [sine, cosine] = trigonometric::of_half_turns(a);
            sine.over(cosine)
        }
        Maths::Asin => trigonometric::asin(a),
        Maths::Acos => trigonometric::acos(a),
        Maths::Atan => trigonometric::atan2(a, a.constant(1.0)),
        Maths::Atan2 => trigonometric::atan2(a, b),
        Maths::Sinh => exponential::sinh(a),
        Maths::Cosh => exponential::cosh(a),
        Maths::Tanh => exponential::tanh(a),
        Maths::Asinh => exponential::asinh(a),
        Maths::Acosh => exponential::acosh(a),
        Maths::Atanh => exponential::atanh(a),
        Maths::Expm1 => exponential::expm1(a),
        Maths::Log1p => exponential::log1p(a),
        Maths::Powr => exponential::powr(a, b),
        Maths::Pown => exponential::pown(a, b.as_type(I32)),
        Maths::Rootn => exponential::rootn(a, b.as_type(I32)),
        Maths::Rsqrt if a.ty == F32 => a.estimate(AmdOp::Rsq),
        Maths::Rsqrt => a.constant(1.0).over(a.sqrt()),
        Maths::Cbrt => special::cbrt(a),
        Maths::Hypot => special::hypot(a, b),
        Maths::Erf => special::erf(a),
        Maths::Erfc => special::erfc(a),
        Maths::Tgamma => special::tgamma(a),
        Maths::Lgamma => special::lgamma(a),
        Maths::Remainder => special::remainder_and_quotient(a, b)[0],
        Maths::Quotient => special::remainder_and_quotient(a, b)[1],
    }
}
