//! Exponentials and logarithms of doubles, for which no processor has an instruction. They are sums
//! of power series, right to about one unit in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LN_10, LOG2_E, LOG10_2, LOG10_E};

use ir::{FloatCmp, Op, Type, Value};

use super::Expander;

use Type::{F64, I32};

/// Logarithms about one base, each as the nearest double and what that lacks.
struct Base {
    natural_logarithm: [f64; 2],
    of_two: [f64; 2],
    of_e: [f64; 2],
}

const ONE: [f64; 2] = [1.0, 0.0];
const NATURAL_OF_TWO: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];
const E: Base = Base { natural_logarithm: ONE, of_two: NATURAL_OF_TWO, of_e: ONE };
const TWO: Base = Base {
    natural_logarithm: NATURAL_OF_TWO,
    of_two: ONE,
    of_e: [LOG2_E, 2.035_527_374_093_103_3e-17],
};
const TEN: Base = Base {
    natural_logarithm: [LN_10, -2.170_756_223_382_249_4e-16],
    of_two: [LOG10_2, -2.803_728_127_785_170_4e-18],
    of_e: [LOG10_E, 1.098_319_650_216_765e-17],
};

/// `None` for any other operation.
pub fn evaluate(x: &mut Expander<'_, '_>, op: Op, value: Value) -> Option<Value> {
    Some(match op {
        Op::Exp => exponential(x, &E, value),
        Op::Exp2 => exponential(x, &TWO, value),
        Op::Exp10 => exponential(x, &TEN, value),
        Op::Log => logarithm(x, &E, value),
        Op::Log2 => logarithm(x, &TWO, value),
        Op::Log10 => logarithm(x, &TEN, value),
        _ => return None,
    })
}

fn add_product(x: &mut Expander<'_, '_>, value: Value, factor: f64, addend: Value) -> Value {
    if factor == 0.0 {
        return addend;
    }
    let factor = x.float(F64, factor);
    x.fma(F64, value, factor, addend)
}

/// The coefficients start with that of the power zero.
fn polynomial(x: &mut Expander<'_, '_>, value: Value, coefficients: &[f64]) -> Value {
    let (&last, rest) = coefficients.split_last().expect("a series has terms");
    rest.iter().rfold(x.float(F64, last), |sum, &coefficient| {
        let coefficient = x.float(F64, coefficient);
        x.fma(F64, sum, value, coefficient)
    })
}

fn replace_if(
    x: &mut Expander<'_, '_>,
    (tested, cmp, bound): (Value, FloatCmp, f64),
    new: f64,
    old: Value,
) -> Value {
    let (holds, new) = (x.float_compare_to(cmp, F64, tested, bound), x.float(F64, new));
    x.select(holds, new, old)
}

/// A power of two, times e to a power of at most half the logarithm of two.
fn exponential(x: &mut Expander<'_, '_>, base: &Base, value: Value) -> Value {
    // Beyond this, the result is zero or infinite.
    let limit = 1100.0 * base.of_two[0];
    let value = replace_if(x, (value, FloatCmp::GREATER, limit), limit, value);
    let value = replace_if(x, (value, FloatCmp::LESS, -limit), -limit, value);
    let binary = x.times(F64, value, 1.0 / base.of_two[0]);
    let whole = x.op(Op::RoundToEven, F64, &[binary]);
    let rest = base.of_two.iter().fold(value, |rest, &part| add_product(x, whole, -part, rest));
    let [head, tail] = base.natural_logarithm;
    let rest = if tail == 0.0 {
        rest
    } else {
        let small = x.times(F64, rest, tail);
        add_product(x, rest, head, small)
    };
    let coefficients: [f64; 14] =
        std::array::from_fn(|power| 1.0 / (1..=power as u64).product::<u64>() as f64);
    let mantissa = polynomial(x, rest, &coefficients);
    // For a NaN the conversion is poison, but the mantissa is a NaN already.
    let exponent = x.op(Op::FToSigned(F64), I32, &[whole]);
    let exponent = x.op(Op::Freeze, I32, &[exponent]);
    x.op(Op::Ldexp, F64, &[mantissa, exponent])
}

/// With the mantissa `1 + f` near one, its logarithm is twice the inverse hyperbolic tangent of
/// `s = f / (2 + f)`. That is `f`, which is exact, less a small correction.
fn logarithm(x: &mut Expander<'_, '_>, base: &Base, value: Value) -> Value {
    let mantissa = x.op(Op::FrexpMantissa, F64, &[value]);
    let exponent = x.op(Op::FrexpExponent(F64), I32, &[value]);
    let is_low = x.float_compare_to(FloatCmp::LESS, F64, mantissa, FRAC_1_SQRT_2);
    let doubled = x.times(F64, mantissa, 2.0);
    let (mantissa, borrowed) = (x.select(is_low, doubled, mantissa), x.word_if(is_low, 1));
    let exponent = x.binary(Op::Sub, exponent, borrowed);
    let exponent = x.op(Op::SignedToF, F64, &[exponent]);

    let one = x.float(F64, 1.0);
    let [f, sum] = [Op::FSub, Op::FAdd].map(|op| x.op(op, F64, &[mantissa, one]));
    let s = x.op(Op::FDiv, F64, &[f, sum]);
    let square = x.op(Op::FMul, F64, &[s, s]);
    let coefficients: [f64; 11] = std::array::from_fn(|power| 2.0 / (2 * power + 3) as f64);
    let series = polynomial(x, square, &coefficients);
    let factor = x.residual(F64, square, series, f);
    let correction = x.op(Op::FMul, F64, &[s, factor]);

    let small = x.times(F64, correction, -base.of_e[0]);
    let terms = [
        (f, base.of_e[1]),
        (exponent, base.of_two[1]),
        (f, base.of_e[0]),
        (exponent, base.of_two[0]),
    ];
    let result =
        terms.into_iter().fold(small, |sum, (value, factor)| add_product(x, value, factor, sum));
    let result = replace_if(x, (value, FloatCmp::EQUAL, f64::INFINITY), f64::INFINITY, result);
    let result = replace_if(x, (value, FloatCmp::EQUAL, 0.0), f64::NEG_INFINITY, result);
    replace_if(x, (value, FloatCmp::LESS | FloatCmp::UNORDERED, 0.0), f64::NAN, result)
}
