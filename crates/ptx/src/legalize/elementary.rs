//! Exponentials, logarithms, powers, sines and cosines. PTX has only approximations, in `F32`.
//! All but that of `exp2` are too rough to use without the `afn` flag, so exponentials and
//! logarithms are then computed as doubles.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use ir::{Flags, Op, Type, Value};
use opt::expand::{Expander, Request, series};

use Type::{F32, F64};

pub(super) fn evaluate(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op, ty, args: [value, ..], .. } = request;
    // A logarithm gives no power of a negative base.
    if ty == F64 || op == Op::Pow || op != Op::Exp2 && !request.approximate() {
        let wide = x.convert(ty, F64, value);
        if let Some(result) = series::evaluate(x, op, wide) {
            return x.convert(F64, ty, result);
        }
        let name = format!("{op:?}").to_lowercase();
        let suffix = if ty == F64 { "" } else { "f" };
        let when = match op {
            Op::Pow => "",
            _ if ty == F64 => " on double",
            _ => " without the `afn` flag",
        };
        let message = format!(
            "`llvm.{name}` has no instruction{when}; call libdevice's `__nv_{name}{suffix}` instead"
        );
        return x.refuse(ty, message);
    }
    let value = x.convert(ty, F32, value);
    let rough =
        |x: &mut Expander<'_, '_>, op, value| x.op_with(op, F32, &[value], Flags::APPROXIMATE);
    let result = match op {
        Op::Exp | Op::Exp10 => {
            let exponent = x.times(F32, value, if op == Op::Exp { LOG2_E } else { LOG2_10 });
            rough(x, Op::Exp2, exponent)
        }
        Op::Log | Op::Log10 => {
            let binary = rough(x, Op::Log2, value);
            x.times(F32, binary, if op == Op::Log { LN_2 } else { LOG10_2 })
        }
        _ => rough(x, op, value),
    };
    x.convert(F32, ty, result)
}
