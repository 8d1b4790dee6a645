//! Exponentials, logarithms, powers, sines and cosines, over the hardware's base-two instructions.
//! In `F32` those know no denormals, so operands are scaled where the function's mode keeps them.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, TAU};

use ir::{AmdOp, Flags, FloatCmp, Op, Type, Value};

use super::{Expander, Request, power_of_two};

use Type::{F16, F32, I1, I32};

pub fn evaluate(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op, ty, args: [value, exponent, _], .. } = request;
    if ty == Type::F64 {
        if let Some(result) = super::series::evaluate(x, op, value) {
            return result;
        }
        let name = format!("{op:?}").to_lowercase();
        let message = format!(
            "`llvm.{name}` has no instruction on double; call a device library's `{name}` instead"
        );
        return x.refuse(ty, message);
    }
    match op {
        Op::Sin | Op::Cos => {
            let turns = x.times(ty, value, 1.0 / TAU);
            x.amd(if op == Op::Sin { AmdOp::Sin } else { AmdOp::Cos }, ty, &[turns])
        }
        Op::Exp2 => exp2(x, ty, value),
        Op::Exp => exp(x, request, LOG2_E),
        Op::Exp10 => exp(x, request, LOG2_10),
        Op::Log2 => log(x, request, 1.0),
        Op::Log => log(x, request, LN_2),
        Op::Log10 => log(x, request, LOG10_2),
        _ => power(x, request, value, exponent),
    }
}

pub fn may_be_denormal(x: &Expander<'_, '_>, value: Value) -> bool {
    let inst = x.builder.func[value];
    let is_normal =
        matches!(inst.op, Op::FConvert(F16) | Op::SignedToF | Op::UnsignedToF | Op::FrexpMantissa)
            || matches!(inst.op, Op::Amd(AmdOp::Sqrt | AmdOp::Rsq | AmdOp::Rcp | AmdOp::Exp2));
    !(is_normal && inst.ty == F32)
}

fn exp2(x: &mut Expander<'_, '_>, ty: Type, exponent: Value) -> Value {
    if ty == F16 || x.builder.func.denormals.flush_f32 {
        return x.amd(AmdOp::Exp2, ty, &[exponent]);
    }
    let tiny = x.float_compare_to(FloatCmp::LESS, F32, exponent, -126.0);
    let raise = x.float_if(tiny, 64.0);
    let raised = x.op(Op::FAdd, F32, &[exponent, raise]);
    let result = x.amd(AmdOp::Exp2, F32, &[raised]);
    let lower = x.word_if(tiny, -64);
    x.op(Op::Ldexp, F32, &[result, lower])
}

/// `value * factor` as a rounded product and what that lacks.
fn precise_product(x: &mut Expander<'_, '_>, value: Value, factor: f64) -> (Value, Value) {
    if !x.rules.has_fma() {
        // Twelve digits of each make an exact product.
        let head = f64::from(f32::from_bits((factor as f32).to_bits() & !0xfff));
        let high = x.immediate(Op::And, value, !0xfff);
        let low = x.op(Op::FSub, F32, &[value, high]);
        let rest = [x.times(F32, high, factor - head), x.times(F32, low, factor)];
        return (x.times(F32, high, head), x.op(Op::FAdd, F32, &rest));
    }
    let head = f64::from(factor as f32);
    let [head, tail] = [head, factor - head].map(|part| x.float(F32, part));
    let product = x.op(Op::FMul, F32, &[value, head]);
    let negated = x.op(Op::FNeg, F32, &[product]);
    let lost = x.fma(F32, value, head, negated);
    (product, x.fma(F32, value, tail, lost))
}

/// Raises the base whose binary logarithm is `scale`.
fn exp(x: &mut Expander<'_, '_>, request: Request, scale: f64) -> Value {
    let [value, ..] = request.args;
    if request.approximate() && request.op == Op::Exp {
        let exponent = x.times(F32, value, scale);
        return exp2(x, F32, exponent);
    }
    let (product, lost) = precise_product(x, value, scale);
    let whole = x.op(Op::RoundToEven, F32, &[product]);
    let fraction = x.op(Op::FSub, F32, &[product, whole]);
    let fraction = x.op(Op::FAdd, F32, &[fraction, lost]);
    let mantissa = x.amd(AmdOp::Exp2, F32, &[fraction]);
    let whole = x.op(Op::FToSigned(F32), I32, &[whole]);
    // Out of range, the conversion is poison, but a NaN must come through.
    let whole = x.op(Op::Freeze, I32, &[whole]);
    let mut result = x.op(Op::Ldexp, F32, &[mantissa, whole]);
    let limits = [(FloatCmp::LESS, -160.0, 0.0), (FloatCmp::GREATER, 130.0, f64::INFINITY)];
    let count = if request.flags.contains(Flags::NO_INFINITY) { 1 } else { 2 };
    for &(cmp, bound, limit) in &limits[..count] {
        let within = x.float_compare_to(!cmp, F32, product, bound);
        let limit = x.float(F32, limit);
        result = x.select(within, result, limit);
    }
    result
}

/// The binary logarithm times `scale`.
fn log(x: &mut Expander<'_, '_>, request: Request, scale: f64) -> Value {
    let Request { ty, flags, args: [mut value, ..], .. } = request;
    let mut excess = None;
    if ty == F32 && !x.builder.func.denormals.flush_f32 && may_be_denormal(x, value) {
        let tiny = x.float_compare_to(FloatCmp::LESS, F32, value, power_of_two(-126));
        let up = x.word_if(tiny, 32);
        value = x.op(Op::Ldexp, F32, &[value, up]);
        excess = Some(x.float_if(tiny, 32.0 * scale));
    }
    let binary = x.amd(AmdOp::Log2, ty, &[value]);
    let result = if request.op == Op::Log2 {
        binary
    } else if ty == F16 || request.approximate() {
        let factor = x.float(ty, scale);
        let Some(excess) = excess else { return x.op(Op::FMul, ty, &[binary, factor]) };
        let negated = x.op(Op::FNeg, F32, &[excess]);
        return x.fma(F32, binary, factor, negated);
    } else {
        let (product, lost) = precise_product(x, binary, scale);
        let sum = x.op(Op::FAdd, F32, &[product, lost]);
        if flags.contains(Flags::NO_NAN | Flags::NO_INFINITY) {
            sum
        } else {
            let size = x.op(Op::FAbs, F32, &[binary]);
            let is_finite = x.float_compare_to(FloatCmp::LESS, F32, size, f64::INFINITY);
            x.select(is_finite, sum, binary)
        }
    };
    excess.map_or(result, |excess| x.op(Op::FSub, F32, &[result, excess]))
}

/// The legacy product, in which zero wins, makes `pow(1, y)` and `pow(x, 0)` one.
fn power(x: &mut Expander<'_, '_>, request: Request, base: Value, exponent: Value) -> Value {
    const NEGATIVE_FINITE: i32 = 0x18;
    let size = x.op(Op::FAbs, F32, &[base]);
    let logarithm = x.op_with(Op::Log2, F32, &[size], request.flags);
    let product = x.amd(AmdOp::MulLegacy, F32, &[exponent, logarithm]);
    let result = exp2(x, F32, product);
    if x.known(base).is_non_negative(I32) {
        return result;
    }
    let half = x.times(F32, exponent, 0.5);
    let [is_whole, is_even] = [exponent, half].map(|number| {
        let whole = x.op(Op::RoundToZero, F32, &[number]);
        x.float_compare(FloatCmp::EQUAL, F32, whole, number)
    });
    let not_even = x.immediate(Op::Xor, is_even, 1);
    let is_odd = x.binary(Op::And, is_whole, not_even);
    let signed = x.op(Op::CopySign, F32, &[result, base]);
    let result = x.select(is_odd, signed, result);
    if request.flags.contains(Flags::NO_NAN) {
        return result;
    }
    let classes = x.word(NEGATIVE_FINITE);
    let is_negative = x.op(Op::FClass(F32), I1, &[base, classes]);
    let is_fraction = x.immediate(Op::Xor, is_whole, 1);
    let is_complex = x.binary(Op::And, is_negative, is_fraction);
    let nan = x.float(F32, f64::NAN);
    x.select(is_complex, nan, result)
}
