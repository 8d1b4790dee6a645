//! Float quotients, remainders and square roots: correctly rounded, unless flags allow less.

use ir::{AmdOp, Flags, FloatCmp, IntCmp, Op, Type, Value};
use opt::expand::power_of_two;

use super::{Expander, Request};

use Type::{F16, F32, F64, I1, I32};

pub(super) fn divide(x: &mut Expander<'_, '_>, request: Request) -> Value {
    quotient(x, request, true)
}

/// For where `v_div_scale` does not tell whether it has scaled only one operand.
pub(super) fn divide_without_flag(x: &mut Expander<'_, '_>, request: Request) -> Value {
    quotient(x, request, false)
}

fn quotient(x: &mut Expander<'_, '_>, request: Request, has_flag: bool) -> Value {
    let Request { ty, args: [a, b, _], .. } = request;
    if let Some(quotient) = approximate_quotient(x, request) {
        return quotient;
    }
    let denormals = x.builder.func.denormals;
    let quotient = if ty == F16 {
        // One correction leaves a float closer to the quotient than any midpoint between halves.
        let [a, b] = [a, b].map(|half| x.convert(F16, F32, half));
        let reciprocal = x.amd(AmdOp::Rcp, F32, &[b]);
        let rough = x.op(Op::FMul, F32, &[a, reciprocal]);
        let residual = x.residual(F32, b, rough, a);
        let quotient = x.fma(F32, residual, reciprocal, rough);
        x.convert(F32, F16, quotient)
    } else if if ty == F32 { denormals.flush_f32 } else { denormals.flush_others } {
        // The hardware's scaling can leave a denormal residual. Mantissas never do, and so need no
        // change of mode.
        let [(a, a_exponent), (b, b_exponent)] = [a, b].map(|number| frexp(x, ty, number));
        let [residual, reciprocal, rough] = last_step(x, ty, a, b);
        let mantissa = x.fma(ty, residual, reciprocal, rough);
        let exponent = x.binary(Op::Sub, a_exponent, b_exponent);
        x.op(Op::Ldexp, ty, &[mantissa, exponent])
    } else {
        let [[divisor, _], [dividend, mut scaled]] = [b, a].map(|operand| {
            let tuple = x.amd(AmdOp::DivScale(ty), Type::Tuple, &[operand, b, a]);
            [x.op(Op::Result(0), ty, &[tuple]), x.op(Op::Result(1), I1, &[tuple])]
        });
        if !has_flag {
            let [first, second] = [[a, dividend], [b, divisor]].map(|both| {
                let [before, after] = both.map(|double| x.split(double)[1]);
                x.compare(IntCmp::Eq, before, after)
            });
            scaled = x.binary(Op::Xor, first, second);
        }
        let [residual, reciprocal, rough] = last_step(x, ty, dividend, divisor);
        x.amd(AmdOp::DivFmas, ty, &[residual, reciprocal, rough, scaled])
    };
    x.amd(AmdOp::DivFixup, ty, &[quotient, b, a])
}

fn frexp(x: &mut Expander<'_, '_>, ty: Type, number: Value) -> (Value, Value) {
    (x.op(Op::FrexpMantissa, ty, &[number]), x.op(Op::FrexpExponent(ty), I32, &[number]))
}

fn refined_reciprocal(x: &mut Expander<'_, '_>, ty: Type, divisor: Value, steps: u32) -> Value {
    let one = x.float(ty, 1.0);
    (0..steps).fold(x.amd(AmdOp::Rcp, ty, &[divisor]), |reciprocal, _| {
        let error = x.residual(ty, divisor, reciprocal, one);
        x.fma(ty, error, reciprocal, reciprocal)
    })
}

/// Markstein's iteration, up to the operands of the fused multiply-add that rounds the quotient.
fn last_step(x: &mut Expander<'_, '_>, ty: Type, a: Value, b: Value) -> [Value; 3] {
    let reciprocal = refined_reciprocal(x, ty, b, if ty == F64 { 2 } else { 1 });
    let mut quotient = x.op(Op::FMul, ty, &[a, reciprocal]);
    if ty == F32 {
        let residual = x.residual(ty, b, quotient, a);
        quotient = x.fma(ty, residual, reciprocal, quotient);
    }
    [x.residual(ty, b, quotient, a), reciprocal, quotient]
}

fn approximate_quotient(x: &mut Expander<'_, '_>, request: Request) -> Option<Value> {
    let Request { ty, flags, args: [a, b, _], .. } = request;
    let approximate = request.approximate();
    let product = |x: &mut Expander<'_, '_>, reciprocal| match x.float_constant(ty, a) {
        Some(1.0) => reciprocal,
        _ => x.op_with(Op::FMul, ty, &[a, reciprocal], flags & Flags::CONTRACT),
    };
    if flags.intersects(Flags::APPROXIMATE | Flags::RECIPROCAL | Flags::ULP_2)
        && let Some(divisor) = x.float_constant(ty, b)
        && let range = if ty == F16 { 14 } else { 126 }
        && (power_of_two(-range)..=power_of_two(range)).contains(&divisor.abs())
    {
        let reciprocal = x.float(ty, 1.0 / divisor);
        return Some(product(x, reciprocal));
    }
    if ty == F64 {
        return approximate.then(|| {
            let [residual, reciprocal, rough] = last_step(x, F64, a, b);
            x.fma(F64, residual, reciprocal, rough)
        });
    }
    let flushes = x.builder.func.denormals.flush_f32;
    let is_reciprocal = x.float_constant(ty, a).is_some_and(|dividend| dividend.abs() == 1.0);
    let may_invert = is_reciprocal || flags.contains(Flags::RECIPROCAL);
    let loose = flags.contains(Flags::ULP_1);
    if approximate || (may_invert && loose && (ty == F16 || flushes)) {
        let reciprocal = match root_operand(x, ty, b) {
            Some(square) if approximate && flags.contains(Flags::CONTRACT) => {
                x.amd(AmdOp::Rsq, ty, &[square])
            }
            _ => x.amd(AmdOp::Rcp, ty, &[b]),
        };
        return Some(product(x, reciprocal));
    }
    if ty == F16 {
        return flags.contains(Flags::RECIPROCAL).then(|| {
            let reciprocal = x.amd(AmdOp::Rcp, F16, &[b]);
            product(x, reciprocal)
        });
    }
    if flushes && flags.contains(Flags::ULP_2_5) {
        // The reciprocal of a huge divisor would be flushed.
        let magnitude = x.op(Op::FAbs, F32, &[b]);
        let huge = x.float_compare_to(FloatCmp::GREATER, F32, magnitude, power_of_two(96));
        let scale = x.word_if(huge, -16);
        let divisor = x.op(Op::Ldexp, F32, &[b, scale]);
        let reciprocal = x.amd(AmdOp::Rcp, F32, &[divisor]);
        let quotient = x.op(Op::FMul, F32, &[a, reciprocal]);
        return Some(x.op(Op::Ldexp, F32, &[quotient, scale]));
    }
    // The instruction knows no denormals, so it works on the mantissa.
    ((may_invert && loose) || flags.contains(Flags::ULP_2)).then(|| {
        let (mantissa, exponent) = frexp(x, F32, b);
        let reciprocal = x.amd(AmdOp::Rcp, F32, &[mantissa]);
        if may_invert {
            let exponent = x.negate(exponent);
            let reciprocal = x.op(Op::Ldexp, F32, &[reciprocal, exponent]);
            return product(x, reciprocal);
        }
        let (a_mantissa, a_exponent) = frexp(x, F32, a);
        let quotient = x.op(Op::FMul, F32, &[a_mantissa, reciprocal]);
        let exponent = x.binary(Op::Sub, a_exponent, exponent);
        x.op(Op::Ldexp, F32, &[quotient, exponent])
    })
}

/// The number of which `value` is the hardware's square root.
fn root_operand(x: &Expander<'_, '_>, ty: Type, value: Value) -> Option<Value> {
    let func = &*x.builder.func;
    (func[value].op == Op::Amd(AmdOp::Sqrt) && func[value].ty == ty).then(|| func.args(value)[0])
}

/// Long division of the mantissas, as many bits a round as the reciprocal is good for. Each partial
/// remainder is smaller than the divisor and a multiple of its last place, and so is exact.
/// Infinities, NaNs and a zero divisor give NaN by themselves.
pub(super) fn remainder(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, flags, args: [a, b, _], .. } = request;
    if request.approximate() {
        let ratio = x.op_with(Op::FDiv, ty, &[a, b], flags);
        let whole = x.op(Op::RoundToZero, ty, &[ratio]);
        return x.residual(ty, whole, b, a);
    }
    let [a_size, b_size] = [a, b].map(|number| x.op(Op::FAbs, ty, &[number]));
    let [(dividend, a_exponent), (divisor, b_exponent)] =
        [a_size, b_size].map(|number| frexp(x, ty, number));
    let reciprocal = refined_reciprocal(x, ty, divisor, u32::from(ty == F64));
    let bits = x.binary(Op::Sub, a_exponent, b_exponent);
    let [rest, _] = x.repeat([dividend, bits], |x, [rest, bits]| {
        let step = x.immediate(Op::SMin, bits, if ty == F64 { 40 } else { 20 });
        let rest = x.op(Op::Ldexp, ty, &[rest, step]);
        let ratio = x.op(Op::FMul, ty, &[rest, reciprocal]);
        let digit = x.op(Op::RoundToEven, ty, &[ratio]);
        let (rest, bits) = (x.residual(ty, digit, divisor, rest), x.binary(Op::Sub, bits, step));
        ([rest, bits], x.compare_to(IntCmp::Ne, bits, 0))
    });
    let negative = x.float_compare_to(FloatCmp::LESS, ty, rest, 0.0);
    let restored = x.op(Op::FAdd, ty, &[rest, divisor]);
    let rest = x.select(negative, restored, rest);
    let size = x.op(Op::Ldexp, ty, &[rest, b_exponent]);
    let signed = x.op(Op::CopySign, ty, &[size, a]);
    let is_smaller = x.float_compare(FloatCmp::LESS, ty, a_size, b_size);
    x.select(is_smaller, a, signed)
}

pub(super) fn square_root(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, flags, args: [square, ..], .. } = request;
    let loose = flags.contains(Flags::ULP_1);
    let is_normal =
        x.builder.func.denormals.flush_f32 || !opt::expand::elementary::may_be_denormal(x, square);
    if ty == F16 || (ty == F32 && (request.approximate() || (loose && is_normal))) {
        return x.amd(AmdOp::Sqrt, ty, &[square]);
    }
    // Scale a small number up, so that neither it nor a residual is denormal.
    let (threshold, scale) = if ty == F64 { (-767, 256) } else { (-64, 64) };
    let small = x.float_compare_to(FloatCmp::LESS, ty, square, power_of_two(threshold));
    let up = x.word_if(small, scale);
    let square = x.op(Op::Ldexp, ty, &[square, up]);
    let root = match ty {
        F64 => double_root(x, square),
        _ if loose => x.amd(AmdOp::Sqrt, F32, &[square]),
        _ => float_root(x, square),
    };
    let down = x.word_if(small, -scale / 2);
    x.op(Op::Ldexp, ty, &[root, down])
}

/// Tuckerman's test picks the instruction's result or a neighbour. With a zero, an infinity or a
/// NaN, both comparisons fail.
fn float_root(x: &mut Expander<'_, '_>, square: Value) -> Value {
    let near = x.amd(AmdOp::Sqrt, F32, &[square]);
    let tests = [(u64::MAX, FloatCmp::LESS | FloatCmp::EQUAL), (1, FloatCmp::GREATER)];
    tests.into_iter().fold(near, |root, (step, cmp)| {
        let neighbour = x.immediate(Op::Add, near, step);
        let residual = x.residual(F32, neighbour, near, square);
        let is_closer = x.float_compare_to(cmp, F32, residual, 0.0);
        x.select(is_closer, neighbour, root)
    })
}

/// One step of Goldschmidt's iteration, then two of Newton's.
fn double_root(x: &mut Expander<'_, '_>, square: Value) -> Value {
    const ZERO_OR_INFINITY: i32 = 0x260;
    let inverse = x.amd(AmdOp::Rsq, F64, &[square]);
    let root = x.op(Op::FMul, F64, &[square, inverse]);
    let half_inverse = x.times(F64, inverse, 0.5);
    let half = x.float(F64, 0.5);
    let error = x.residual(F64, half_inverse, root, half);
    let [root, half_inverse] = [root, half_inverse].map(|rough| x.fma(F64, rough, error, rough));
    let root = (0..2).fold(root, |root, _| {
        let residual = x.residual(F64, root, root, square);
        x.fma(F64, residual, half_inverse, root)
    });
    let classes = x.word(ZERO_OR_INFINITY);
    let is_own_root = x.op(Op::FClass(F64), I1, &[square, classes]);
    x.select(is_own_root, square, root)
}
