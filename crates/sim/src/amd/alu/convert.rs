//! Conversions between number types, and dot products of packed operands.

use super::number::Type;
use super::{Context, Function, Kernel, Taint, kernel};
use crate::float::{E4M3, E5M2, Rounding, add_to_odd, power_of_two};
use crate::value::sign_extend;

/// Cuts off the fraction and saturates; NaN gives 0.
fn to_integer(cx: &Context, value: f64) -> i64 {
    let (least, most) = cx.ty.range();
    (value as i64).clamp(least, most)
}

/// The plain conversion between two types.
pub fn conversion(result: Type, source: Type) -> Function {
    let kernel: Kernel = match (result.is_float(), source.is_float()) {
        (true, true) if source == Type::BF16 => {
            return Function { flushes: Some(false), ..Function::copy(result, source) };
        }
        (true, true) => return Function::copy(result, source),
        (true, false) => kernel!(|a: i64| a as f64),
        (false, true) => kernel!(cx, |a: f64| to_integer(cx, a)),
        (false, false) => kernel!(cx, |a: i64| a.clamp(cx.ty.range().0, cx.ty.range().1)),
    };
    Function::new(result, &[source], kernel)
}

/// Converts from a small format and multiplies, or divides and converts to one, by the power of
/// two whose biased exponent is the second operand.
pub fn scaled_conversion(result: Type, source: Type) -> Function {
    let kernel: Kernel = kernel!(cx, |a: f64, exponent: i32| match (exponent, cx.ty.bits()) {
        (0xff, _) => f64::NAN,
        (_, ..=8) => a * power_of_two(127 - exponent),
        _ => a * power_of_two(exponent - 127),
    });
    Function {
        rounding: Some(Rounding::NearestEven),
        ..Function::new(result, &[source, Type::U8], kernel)
    }
}

/// Adds the top bits of a random number below the last bit that fits, and cuts off the rest.
pub fn stochastic_conversion(result: Type) -> Function {
    let kernel: Kernel = kernel!(cx, |a: f64, random: u32| {
        let mantissa_bits = cx.ty.format().map_or(0, |format| format.mantissa_bits());
        let binade = f64::from_bits(a.abs().max(cx.ty.min_normal()).to_bits() & 0x7ff << 52);
        let step = binade * power_of_two(-(mantissa_bits as i32));
        let noise =
            f64::from(random >> (9 + mantissa_bits)) * power_of_two(mantissa_bits as i32 - 23);
        if a.is_finite() { ((a.abs() / step + noise).floor() * step).copysign(a) } else { a }
    });
    Function {
        rounding: Some(Rounding::NearestEven),
        ..Function::new(result, &[Type::F32, Type::U32], kernel)
    }
}

pub fn irregular(name: &str) -> Option<Function> {
    let (f32, i32) = (Type::F32, Type::I32);
    let name = name.strip_prefix("cvt_")?;
    let types = |names: &str| {
        let (result, source) = names.split_once('_')?;
        Type::named(result).zip(Type::named(source))
    };
    if let Some((result, source)) = name.strip_prefix("norm_").and_then(types) {
        let normalize: Kernel = kernel!(cx, |a: f64| {
            let most = cx.ty.range().1;
            to_integer(cx, (a * most as f64).round_ties_even()).max(-most)
        });
        return Some(Function::new(result, &[source], normalize));
    }
    if let Some((result, source)) = name.strip_prefix("rtz_").and_then(types) {
        let rounding = Some(Rounding::TowardZero);
        return Some(Function { rounding, ..conversion(result, source) });
    }
    Some(match name {
        "nearest_i32_f32" => {
            Function::new(i32, &[f32], kernel!(cx, |a: f64| to_integer(cx, (a + 0.5).floor())))
        }
        "floor_i32_f32" => {
            Function::new(i32, &[f32], kernel!(cx, |a: f64| to_integer(cx, a.floor())))
        }
        "off_f32_i4" => Function::new(f32, &[Type::Signed(4)], kernel!(|a: i64| a as f64 / 16.0)),
        "pk_u8_f32" => Function::new(
            Type::U32,
            &[f32, Type::Unsigned(2), Type::U32],
            kernel!(|a: f64, n: u32, c: u32| {
                c & !(0xff << (8 * n)) | u32::from(a.round_ties_even() as u8) << (8 * n)
            }),
        ),
        _ => types(name).map(|(result, source)| conversion(result, source))?,
    })
}

/// A sum of products of packed fields, added to a third operand. Bits 0 and 1 of the context's
/// control mark the factors that are signed, or that are bf8 and not fp8.
pub fn dot_product(result: Type, factor: Type) -> Function {
    let kernel: Kernel = match factor.is_float() {
        true if factor.bits() == 8 => kernel!(cx, |a: u64, b: u64, c: f64| {
            let field = |word: u64, n: u32, bf8: u32| {
                [E4M3, E5M2][bf8 as usize & 1].decode(word >> (8 * n))
            };
            add_to_odd(
                (0..4).map(|n| field(a, n, cx.control) * field(b, n, cx.control >> 1)).sum(),
                c,
            )
        }),
        true => kernel!(cx, |a: u64, b: u64, c: f64| {
            let field = |word: u64, n: u32| f64::from_bits(cx.ty.decode(word >> n));
            add_to_odd(add_to_odd(field(a, 0) * field(b, 0), field(a, 16) * field(b, 16)), c)
        }),
        false => kernel!(cx, |a: u64, b: u64, c: i64| {
            let bits = cx.ty.bits();
            let field = |word: u64, n: u32, signed: u32| match signed & 1 {
                0 => cx.ty.decode(word >> (n * bits)) as i64,
                _ => sign_extend(word >> (n * bits), bits) as i64,
            };
            let product = |n| field(a, n, cx.control) * field(b, n, cx.control >> 1);
            (0..32 / bits).map(product).sum::<i64>() + c
        }),
    };
    Function {
        ty: if factor.is_float() { factor } else { Type::Unsigned(factor.bits()) },
        taint: Taint::Whole,
        flushes: Some(false),
        rounding: Some(Rounding::NearestEven),
        ..Function::new(result, &[Type::U32, Type::U32, result], kernel)
    }
}
