//! Conversions that take more than one instruction. Each rounds once, in effect: a step through a
//! narrower type either is exact or rounds to odd.

use ir::{AmdOp, Flags, FloatCmp, IntCmp, Op, Type, Value};

use super::build::power_of_two;
use super::{Expander, Request};

use Type::{BF16, F16, F32, F64, I16, I32, I64};

pub fn between_floats(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op: Op::FConvert(from), ty, flags, args: [value, ..], .. } = request else {
        unreachable!("the rule is for conversions")
    };
    let float = match (from, ty) {
        _ if from == ty => return value,
        (BF16, F32) => {
            let zero = x.int(I16, 0);
            return x.op(Op::Pack, I32, &[zero, value]);
        }
        (F32, _) => return to_bfloat(x, value, flags),
        (F64, _) if !request.approximate() => {
            let nearest = x.convert(F64, F32, value);
            let back = x.convert(F32, F64, nearest);
            let inexact = x.float_compare(FloatCmp::LESS | FloatCmp::GREATER, F64, back, value);
            let [back, exact] = [back, value].map(|number| x.op(Op::FAbs, F64, &[number]));
            let too_large = x.float_compare(FloatCmp::GREATER, F64, back, exact);
            make_odd(x, nearest, inexact, too_large)
        }
        _ => x.convert(from, F32, value),
    };
    x.op_with(Op::FConvert(F32), ty, &[float], flags & Flags::NO_NAN)
}

/// Turns a float that was rounded to nearest into one that was rounded to odd.
pub fn make_odd(
    x: &mut Expander<'_, '_>,
    nearest: Value,
    inexact: Value,
    too_large: Value,
) -> Value {
    let ty = x.width_of(nearest);
    let [sticky, excess] = [inexact, too_large].map(|bit| x.op(Op::ZExt, ty, &[bit]));
    let truncated = x.binary(Op::Sub, nearest, excess);
    x.binary(Op::Or, truncated, sticky)
}

fn to_bfloat(x: &mut Expander<'_, '_>, value: Value, flags: Flags) -> Value {
    let kept = x.immediate(Op::LShr, value, 16);
    let odd = x.immediate(Op::And, kept, 1);
    let biased = x.binary(Op::Add, value, odd);
    let mut rounded = x.immediate(Op::Add, biased, 0x7fff);
    if !flags.contains(Flags::NO_NAN) {
        let is_number = x.float_compare(!FloatCmp::UNORDERED, F32, value, value);
        let nan = x.word(0x7fc0_0000);
        rounded = x.select(is_number, rounded, nan);
    }
    x.op(Op::Extract(16), I16, &[rounded])
}

pub fn to_integer(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [value, ..] = request.args;
    let (from, convert, extension): (_, fn(Type) -> Op, _) = match request.op {
        Op::FToSigned(from) => (from, Op::FToSigned, Op::SExt),
        Op::FToUnsigned(from) => (from, Op::FToUnsigned, Op::ZExt),
        _ => unreachable!("the rule is for conversions"),
    };
    if from.bits() == 16 {
        let float = x.convert(from, F32, value);
        let integer = x.op(convert(F32), if from == F16 { I32 } else { request.ty }, &[float]);
        return x.resize(extension, integer, request.ty);
    }
    let signed = extension == Op::SExt;
    if signed && from == F32 {
        // The low dword of a negative number has more digits than a float.
        let magnitude = x.op(Op::FAbs, F32, &[value]);
        let integer = x.op(Op::FToUnsigned(F32), I64, &[magnitude]);
        let sign = x.sign_mask(value);
        let sign = x.op(Op::Pack, I64, &[sign, sign]);
        return x.apply_sign(integer, sign);
    }
    let value = if signed { x.op(Op::RoundToZero, from, &[value]) } else { value };
    let scaled = x.times(from, value, power_of_two(-32));
    let high = x.op(if signed { Op::Floor } else { Op::RoundToZero }, from, &[scaled]);
    let weight = x.float(from, -power_of_two(32));
    let low = x.add_exact_product(from, high, weight, value);
    let words = [x.op(Op::FToUnsigned(from), I32, &[low]), x.op(convert(from), I32, &[high])];
    x.op(Op::Pack, I64, &words)
}

pub fn from_integer(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op, ty, args: [value, ..], .. } = request;
    let (width, known) = (x.width_of(value), x.known(value));
    let signed = op == Op::SignedToF && !known.is_non_negative(width);
    let op = if signed { op } else { Op::UnsignedToF };
    let func = &*x.builder.func;
    let bits = match func[value].op {
        Op::SExt if signed => func[func.args(value)[0]].ty.bits(),
        _ if signed => width.bits(),
        _ => 64 - known.max().leading_zeros(),
    };
    if width == I64 && bits <= 32 {
        let [low, _] = x.split(value);
        return x.op(op, ty, &[low]);
    }
    match ty {
        F32 => wide_to_float(x, signed, value),
        F64 => {
            let [low, high] = x.split(value);
            let (low, high) = (x.op(Op::UnsignedToF, F64, &[low]), x.op(op, F64, &[high]));
            let weight = x.float(F64, power_of_two(32));
            x.add_exact_product(F64, high, weight, low)
        }
        _ => {
            // What a float would round is infinite as a half.
            let float = if ty == F16 || bits <= 24 {
                x.op(op, F32, &[value])
            } else {
                to_odd_float(x, signed, value)
            };
            x.op_with(Op::FConvert(F32), ty, &[float], Flags::NO_NAN)
        }
    }
}

/// Shifts the leading digits into the high dword, and keeps one sticky bit of the rest.
fn wide_to_float(x: &mut Expander<'_, '_>, signed: bool, value: Value) -> Value {
    let [low, high] = x.split(value);
    let shift = if signed {
        // A high dword of sign bits alone may all go, if the low one starts with the sign too.
        let signs = x.binary(Op::Xor, low, high);
        let differ = x.sign_mask(signs);
        let most = x.immediate(Op::Add, differ, 32);
        let leading = x.op(Op::Amd(AmdOp::LeadingSignBits), I32, &[high]);
        let spare = x.immediate(Op::Sub, leading, 1);
        x.binary(Op::UMin, spare, most)
    } else {
        x.op(Op::LeadingZeros, I32, &[high])
    };
    let normal = x.binary(Op::Shl, value, shift);
    let [rest, digits] = x.split(normal);
    let sticky = x.immediate(Op::UMin, rest, 1);
    let digits = x.binary(Op::Or, digits, sticky);
    let float = x.op(if signed { Op::SignedToF } else { Op::UnsignedToF }, F32, &[digits]);
    let width = x.word(32);
    let exponent = x.binary(Op::Sub, width, shift);
    x.op(Op::Ldexp, F32, &[float, exponent])
}

/// Keeps 16 leading digits, and makes the last one sticky.
fn to_odd_float(x: &mut Expander<'_, '_>, signed: bool, value: Value) -> Value {
    let ty = x.width_of(value);
    let magnitude = if signed { x.op(Op::Abs, ty, &[value]) } else { value };
    let zeros = x.op(Op::LeadingZeros, I32, &[magnitude]);
    let spare = x.int(I32, (ty.bits() - 16).into());
    let dropped = x.binary(Op::USubSat, spare, zeros);
    let digits = x.binary(Op::LShr, magnitude, dropped);
    let restored = x.binary(Op::Shl, digits, dropped);
    let inexact = x.compare(IntCmp::Ne, restored, magnitude);
    let [digits, sticky] = [digits, inexact].map(|part| x.resize(Op::ZExt, part, I32));
    let digits = x.binary(Op::Or, digits, sticky);
    let float = x.op(Op::UnsignedToF, F32, &[digits]);
    let float = x.op(Op::Ldexp, F32, &[float, dropped]);
    if !signed {
        return float;
    }
    let top = if ty == I64 { x.split(value)[1] } else { value };
    x.op(Op::CopySign, F32, &[float, top])
}
