//! 16-bit operations done in `F32`, and packed ones done a half at a time.

use ir::{AmdOp, Flags, FloatCmp, IntCmp, Op, Type, Value};

use super::{Expander, Request};

use Type::{BF16, F16, F32, F64};

pub fn halves(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let results = [0, 16].map(|offset| {
        let mut args = request.args.map(|arg| x.op(Op::Extract(offset), Type::I16, &[arg]));
        if matches!(request.op, Op::Shl | Op::LShr | Op::AShr) {
            args[1] = x.op(Op::ZExt, Type::I32, &[args[1]]);
        }
        x.op_with(request.op, request.ty.element(), &args[..request.count], request.flags)
    });
    x.op(Op::Pack, request.ty, &results)
}

/// `F32` has more than twice the digits of either type, so rounding a sum, product, quotient or root
/// twice gives the same as rounding it once.
pub fn through_float(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op, ty, flags, count, .. } = request;
    if op == Op::Fma && !flags.intersects(Flags::APPROXIMATE | Flags::UNFUSED) {
        return fused(x, ty, request.args);
    }
    let mut args = request.args;
    for arg in &mut args[..if op == Op::Ldexp { 1 } else { count }] {
        *arg = x.convert(ty, F32, *arg);
    }
    let result = match op {
        // What is too small for the instruction is zero as a half.
        Op::Exp | Op::Exp10 if ty == F16 => {
            let scale =
                if op == Op::Exp { std::f64::consts::LOG2_E } else { std::f64::consts::LOG2_10 };
            let exponent = x.times(F32, args[0], scale);
            x.amd(AmdOp::Exp2, F32, &[exponent])
        }
        _ => x.op_with(op, F32, &args[..count], flags),
    };
    let is_exact = matches!(
        op,
        Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven | Op::FMin | Op::FMax
    ) || matches!(op, Op::Canonicalize | Op::FrexpMantissa | Op::FRem);
    if ty == BF16 && is_exact {
        return x.op(Op::Extract(16), Type::I16, &[result]);
    }
    x.op_with(Op::FConvert(F32), ty, &[result], flags & Flags::NO_NAN)
}

/// The product is exact in the wider type. The sum is rounded to odd, by Knuth's two-sum.
fn fused(x: &mut Expander<'_, '_>, ty: Type, args: [Value; 3]) -> Value {
    let wide = if ty == F16 { F32 } else { F64 };
    let [a, b, c] = args.map(|arg| x.convert(ty, wide, arg));
    let product = x.op(Op::FMul, wide, &[a, b]);
    let sum = x.op(Op::FAdd, wide, &[product, c]);
    let c_part = x.op(Op::FSub, wide, &[sum, product]);
    let product_part = x.op(Op::FSub, wide, &[sum, c_part]);
    let product_lost = x.op(Op::FSub, wide, &[product, product_part]);
    let c_lost = x.op(Op::FSub, wide, &[c, c_part]);
    let lost = x.op(Op::FAdd, wide, &[product_lost, c_lost]);
    let inexact = x.float_compare_to(FloatCmp::LESS | FloatCmp::GREATER, wide, lost, 0.0);
    let signs = x.binary(Op::Xor, sum, lost);
    let too_large = x.compare_to(IntCmp::Slt, signs, 0);
    let too_large = x.binary(Op::And, too_large, inexact);
    let odd = super::convert::make_odd(x, sum, inexact, too_large);
    x.convert(wide, ty, odd)
}

/// Comparisons, classes and exponents of a `BF16` are those of the same number as an `F32`. So are
/// those of an `F16`, but for its classes.
pub fn test_as_float(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let (op, from, floats) = match request.op {
        Op::FCmp(cmp, from) => (Op::FCmp(cmp, F32), from, 2),
        Op::FClass(from) => (Op::FClass(F32), from, 1),
        Op::FrexpExponent(from) => (Op::FrexpExponent(F32), from, 1),
        _ => unreachable!("the rule is for tests"),
    };
    let mut args = request.args;
    args[..floats].iter_mut().for_each(|arg| *arg = x.convert(from, F32, *arg));
    x.op_with(op, request.ty, &args[..request.count], request.flags)
}
