//! Evaluates operations on constants. What the target may decide is left to it: division by zero,
//! the bits of a NaN, and denormals where they are flushed.

use half::{bf16, f16};

use crate::{FloatCmp, Function, KnownBits, Op, Type, Value};

pub(super) fn evaluate(func: &Function, op: Op, ty: Type, args: &[Value]) -> Option<u64> {
    let mut bits = [0; 3];
    for (index, &arg) in args.iter().enumerate() {
        *bits.get_mut(index)? = func.constant(arg)?;
    }
    if ty.is_packed() {
        let half =
            |at: u32| scalar(func, op, ty.element(), Type::I16, bits.map(|x| x >> at & 0xffff));
        return Some(half(0)? & 0xffff | half(16)? << 16);
    }
    scalar(func, op, ty, func[args[0]].ty, bits)
}

fn scalar(func: &Function, op: Op, ty: Type, from: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    let read = |ty, bits| read_float(func, ty, bits);
    match op {
        Op::FNeg => Some(a ^ ty.sign_bit()),
        Op::FAbs => Some(a & !ty.sign_bit()),
        Op::CopySign => Some(a & !ty.sign_bit() | b & ty.sign_bit()),
        Op::FCmp(cmp, from) => {
            let outcome = match read(from, a)?.partial_cmp(&read(from, b)?)? {
                std::cmp::Ordering::Less => FloatCmp::LESS,
                std::cmp::Ordering::Equal => FloatCmp::EQUAL,
                std::cmp::Ordering::Greater => FloatCmp::GREATER,
            };
            Some(cmp.contains(outcome).into())
        }
        Op::FToSigned(from) => {
            let whole = read(from, a)? as i128;
            (i128::from(ty.signed(whole as u64)) == whole).then_some(whole as u64)
        }
        Op::FToUnsigned(from) => {
            u64::try_from(read(from, a)? as i128).ok().filter(|&x| x <= ty.mask())
        }
        Op::FConvert(from) => write_float(func, ty, read(from, a)?),
        Op::SignedToF | Op::UnsignedToF => {
            let whole = if op == Op::SignedToF { from.signed(a).into() } else { i128::from(a) };
            write_float(func, ty, (whole.abs() < 1 << 53).then_some(whole as f64)?)
        }
        _ if ty.is_float() => float(func, op, ty, [a, b, c]),
        _ => integer(op, from, [a, b, c]),
    }
}

/// A number that is neither a NaN nor a denormal that would be flushed.
pub(super) fn read_float(func: &Function, ty: Type, bits: u64) -> Option<f64> {
    let (number, least_normal) = match ty {
        Type::F16 => (f16::from_bits(bits as u16).into(), f16::MIN_POSITIVE.into()),
        Type::BF16 => (bf16::from_bits(bits as u16).into(), bf16::MIN_POSITIVE.into()),
        Type::F32 => (f32::from_bits(bits as u32).into(), f32::MIN_POSITIVE.into()),
        Type::F64 => (f64::from_bits(bits), f64::MIN_POSITIVE),
        _ => return None,
    };
    // The least normal number may have been rounded up from a denormal.
    let is_flushed = func.denormals.flushes(ty) && number != 0.0 && number.abs() <= least_normal;
    (!number.is_nan() && !is_flushed).then_some(number)
}

/// Rounds a number once.
pub(super) fn write_float(func: &Function, ty: Type, number: f64) -> Option<u64> {
    let single = number as f32;
    let bits = match ty {
        Type::F64 => number.to_bits(),
        Type::F32 => single.to_bits().into(),
        _ if f64::from(single) != number => return None,
        Type::F16 => f16::from_f32(single).to_bits().into(),
        _ => bf16::from_f32(single).to_bits().into(),
    };
    read_float(func, ty, bits).map(|_| bits)
}

fn float(func: &Function, op: Op, ty: Type, bits: [u64; 3]) -> Option<u64> {
    let arg = |index: usize| read_float(func, ty, bits[index]);
    // A double has over twice the precision of the others, so these round as if only once.
    let number = match op {
        Op::FAdd => arg(0)? + arg(1)?,
        Op::FSub => arg(0)? - arg(1)?,
        Op::FMul => arg(0)? * arg(1)?,
        Op::FDiv => arg(0)? / arg(1)?,
        Op::Sqrt => arg(0)?.sqrt(),
        Op::Fma if ty == Type::F64 => arg(0)?.mul_add(arg(1)?, arg(2)?),
        Op::Fma if ty == Type::F32 => {
            (arg(0)? as f32).mul_add(arg(1)? as f32, arg(2)? as f32).into()
        }
        Op::FMin => std::cmp::min_by(arg(0)?, arg(1)?, f64::total_cmp),
        Op::FMax => std::cmp::max_by(arg(0)?, arg(1)?, f64::total_cmp),
        Op::Canonicalize => arg(0)?,
        Op::Floor => arg(0)?.floor(),
        Op::Ceil => arg(0)?.ceil(),
        Op::RoundToZero => arg(0)?.trunc(),
        Op::RoundToEven => arg(0)?.round_ties_even(),
        _ => return None,
    };
    write_float(func, ty, number)
}

/// `ty` is the type of the first operand.
fn integer(op: Op, ty: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    let width = ty.bits();
    let (x, y) = (i128::from(ty.signed(a)), i128::from(ty.signed(b)));
    let saturate =
        |n: i128| n.clamp(-i128::from(ty.sign_bit()), i128::from(ty.sign_bit()) - 1) as u64;
    let amount = (b < width.into()).then_some(b);
    let joined = u128::from(a) << width | u128::from(b);
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Op::SMulHigh => ((x * y) >> width) as u64,
        Op::UDiv => a.checked_div(b)?,
        Op::URem => a.checked_rem(b)?,
        Op::SDiv => x.checked_div(y)? as u64,
        Op::SRem => x.checked_rem(y)? as u64,
        Op::Shl => a << amount?,
        Op::LShr => a >> amount?,
        Op::AShr => (x >> amount?) as u64,
        Op::FunnelLeft => (joined << (c as u32 % width) >> width) as u64,
        Op::FunnelRight => (joined >> (c as u32 % width)) as u64,
        Op::SMin => x.min(y) as u64,
        Op::SMax => x.max(y) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::Abs => x.unsigned_abs() as u64,
        Op::UAddSat => a.saturating_add(b).min(ty.mask()),
        Op::USubSat => a.saturating_sub(b),
        Op::SAddSat => saturate(x + y),
        Op::SSubSat => saturate(x - y),
        Op::LeadingZeros => (a.leading_zeros() - (64 - width)).into(),
        Op::TrailingZeros => a.trailing_zeros().min(width).into(),
        Op::PopCount => a.count_ones().into(),
        Op::BitReverse => (a as u32).reverse_bits().into(),
        Op::ByteSwap => (a as u32).swap_bytes().into(),
        Op::ICmp(cmp) => KnownBits::exactly(a).compare(cmp, KnownBits::exactly(b), ty)?.into(),
        _ => return None,
    })
}
