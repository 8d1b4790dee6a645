//! Integer operations on up to 128 bits. `None` is poison.

use std::cmp::Ordering;

use llvm::{AtomicOp, BinaryOp, CastOp, Flags, IntPredicate, Intrinsic};

use super::Stop;
use super::value::{Scalar, mask, signed};

/// The wrapped result, and whether it overflowed as unsigned and as signed.
#[inline]
pub fn overflowing(op: BinaryOp, width: u32, a: u128, b: u128) -> (u128, bool, bool) {
    let (x, y) = (signed(a, width), signed(b, width));
    let ((bits, carry), (exact, overflow)) = match op {
        BinaryOp::Add => (a.overflowing_add(b), x.overflowing_add(y)),
        BinaryOp::Sub => (a.overflowing_sub(b), x.overflowing_sub(y)),
        _ if width <= 64 => ((a.wrapping_mul(b), false), (x.wrapping_mul(y), false)),
        _ => (a.overflowing_mul(b), x.overflowing_mul(y)),
    };
    (bits & mask(width), carry || bits > mask(width), overflow || exact != signed(bits, width))
}

#[inline]
pub fn binary(
    op: BinaryOp,
    flags: Flags,
    width: u32,
    a: Scalar,
    b: Scalar,
) -> Result<Scalar, Stop> {
    let keeps = |flag: Flags, broken: bool| !(broken && flags.contains(flag));
    Ok(match op {
        BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem => {
            return divide(op, flags, width, a, b);
        }
        _ if a.is_poison() || b.is_poison() => Scalar::POISON,
        BinaryOp::Or if !keeps(Flags::DISJOINT, a.bits & b.bits != 0) => Scalar::POISON,
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
            let either = a.undefined | b.undefined;
            let (bits, undefined) = match op {
                BinaryOp::And => {
                    (a.bits & b.bits, either & (a.bits | a.undefined) & (b.bits | b.undefined))
                }
                BinaryOp::Or => (a.bits | b.bits, either & !(a.bits | b.bits)),
                _ => ((a.bits ^ b.bits) & !either, either),
            };
            Scalar { bits, undefined }
        }
        BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
            let Some(amount) = b.defined().filter(|&amount| amount < width.into()) else {
                return Ok(Scalar::POISON);
            };
            let result = a.rearranged(|bits| match op {
                BinaryOp::Shl => bits << amount & mask(width),
                BinaryOp::LShr => bits >> amount,
                _ => (signed(bits, width) >> amount) as u128,
            });
            let kept = keeps(Flags::NUW, result.bits >> amount != a.bits)
                && keeps(Flags::NSW, signed(result.bits, width) >> amount != signed(a.bits, width))
                && keeps(Flags::EXACT, a.bits & mask(amount as u32) != 0);
            if kept { result } else { Scalar::POISON }
        }
        _ => Scalar::strict([a, b], |[a, b]| {
            let (bits, carry, overflow) = overflowing(op, width, a, b);
            (keeps(Flags::NUW, carry) && keeps(Flags::NSW, overflow)).then_some(bits)
        }),
    })
}

fn divide(op: BinaryOp, flags: Flags, width: u32, a: Scalar, b: Scalar) -> Result<Scalar, Stop> {
    let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
    let divisor = super::require(b, "the divisor")?;
    if divisor == 0 {
        return Err(Stop::DIVISION_BY_ZERO);
    }
    if is_signed && divisor == mask(width) && a.defined().is_none_or(|a| a == 1 << (width - 1)) {
        return Err(Stop::DIVISION_OVERFLOWS);
    }
    Ok(Scalar::strict([a], |[a]| {
        let (x, y) = (signed(a, width), signed(divisor, width));
        let (quotient, remainder) =
            if is_signed { ((x / y) as u128, (x % y) as u128) } else { (a / divisor, a % divisor) };
        match op {
            BinaryOp::URem | BinaryOp::SRem => Some(remainder),
            _ => (remainder == 0 || !flags.contains(Flags::EXACT)).then_some(quotient),
        }
    }))
}

/// Whether `predicate` holds, given the operands' order as unsigned and as signed numbers.
pub fn holds(
    predicate: IntPredicate,
    flags: Flags,
    unsigned: Ordering,
    signed: Ordering,
) -> Option<bool> {
    // The two orders differ exactly when the signs do.
    (unsigned == signed || !flags.contains(Flags::SAME_SIGN)).then_some(match predicate {
        IntPredicate::Eq => unsigned.is_eq(),
        IntPredicate::Ne => unsigned.is_ne(),
        IntPredicate::Ugt => unsigned.is_gt(),
        IntPredicate::Uge => unsigned.is_ge(),
        IntPredicate::Ult => unsigned.is_lt(),
        IntPredicate::Ule => unsigned.is_le(),
        IntPredicate::Sgt => signed.is_gt(),
        IntPredicate::Sge => signed.is_ge(),
        IntPredicate::Slt => signed.is_lt(),
        IntPredicate::Sle => signed.is_le(),
    })
}

pub fn compare(predicate: IntPredicate, flags: Flags, width: u32, a: Scalar, b: Scalar) -> Scalar {
    Scalar::strict([a, b], |[a, b]| {
        holds(predicate, flags, a.cmp(&b), signed(a, width).cmp(&signed(b, width))).map(u128::from)
    })
}

/// Truncates or extends.
pub fn resize(op: CastOp, flags: Flags, from: u32, to: u32, a: Scalar) -> Scalar {
    let broken = flags.contains(Flags::NUW) && a.bits > mask(to)
        || flags.contains(Flags::NSW) && signed(a.bits, to) != signed(a.bits, from)
        || flags.contains(Flags::NNEG) && signed(a.bits, from) < 0;
    match op {
        _ if broken => Scalar::POISON,
        CastOp::SExt => a.rearranged(|bits| signed(bits, from) as u128),
        _ => a.rearranged(|bits| bits),
    }
}

/// The least and greatest signed numbers.
pub fn signed_range(width: u32) -> (i128, i128) {
    let greatest = mask(width - 1) as i128;
    (-greatest - 1, greatest)
}

/// An elementwise intrinsic whose operands have `width` bits. The outer `None` says that it is no such one.
pub fn intrinsic(intrinsic: Intrinsic, width: u32, [a, b, c]: [u128; 3]) -> Option<Option<u128>> {
    let (x, y) = (signed(a, width), signed(b, width));
    let (least, greatest) = signed_range(width);
    let reversed = a.reverse_bits() >> (128 - width);
    let funnel = |left: u32| a.unbounded_shl(left) | b.unbounded_shr(width - left);
    let amount = (c % u128::from(width)) as u32;
    let (low_24, signed_24) = (|bits: u128| bits & mask(24), |bits: u128| signed(bits, 24));
    Some(Some(match intrinsic {
        Intrinsic::Abs if b == 1 && x == least => return Some(None),
        Intrinsic::Ctlz | Intrinsic::Cttz if b == 1 && a == 0 => return Some(None),
        Intrinsic::SShlSat | Intrinsic::UShlSat if b >= width.into() => return Some(None),
        Intrinsic::Abs => x.unsigned_abs(),
        Intrinsic::SMin => x.min(y) as u128,
        Intrinsic::SMax => x.max(y) as u128,
        Intrinsic::UMin => a.min(b),
        Intrinsic::UMax => a.max(b),
        Intrinsic::SCmp => x.cmp(&y) as i128 as u128,
        Intrinsic::UCmp => a.cmp(&b) as i128 as u128,
        Intrinsic::Ctpop => a.count_ones().into(),
        Intrinsic::Ctlz => reversed.trailing_zeros().min(width).into(),
        Intrinsic::Cttz => a.trailing_zeros().min(width).into(),
        Intrinsic::BitReverse => reversed,
        Intrinsic::ByteSwap => a.swap_bytes() >> (128 - width),
        Intrinsic::Fshl => funnel(amount),
        Intrinsic::Fshr => funnel(width - amount),
        Intrinsic::SAddSat => x.saturating_add(y).clamp(least, greatest) as u128,
        Intrinsic::SSubSat => x.saturating_sub(y).clamp(least, greatest) as u128,
        Intrinsic::UAddSat => a.saturating_add(b).min(mask(width)),
        Intrinsic::USubSat => a.saturating_sub(b),
        Intrinsic::SShlSat if signed(a << b, width) >> b != x => {
            (if x < 0 { least } else { greatest }) as u128
        }
        Intrinsic::UShlSat if (a << b & mask(width)) >> b != a => mask(width),
        Intrinsic::SShlSat | Intrinsic::UShlSat => a << b,
        Intrinsic::PtrMask => a & b,
        Intrinsic::AlignByte => (a << 32 | b) >> (8 * (c & 3)),
        Intrinsic::Ubfe | Intrinsic::Sbfe => {
            let (offset, size) = (b as u32 % width, c as u32 % width);
            match intrinsic {
                Intrinsic::Sbfe if size > 0 => signed((x >> offset) as u128, size) as u128,
                _ => a >> offset & mask(size),
            }
        }
        Intrinsic::MulU24 => low_24(a) * low_24(b),
        Intrinsic::MulI24 => (signed_24(a) * signed_24(b)) as u128,
        Intrinsic::MulHiU24 => (low_24(a) * low_24(b)) >> 32,
        Intrinsic::MulHiI24 => ((signed_24(a) * signed_24(b)) >> 32) as u128,
        _ => return None,
    }))
}

/// `llvm.amdgcn.perm`. Bytes that it does not select may be undefined.
pub fn permute_bytes(high: Scalar, low: Scalar, selectors: Scalar) -> Scalar {
    let Some(selectors) = selectors.defined() else { return Scalar::POISON };
    let plane = |bytes: u128, ones: u128| {
        (0..4).fold(0, |result, index| {
            let byte = match selectors >> (8 * index) & 0xff {
                source @ 0..=7 => bytes >> (8 * source) & 0xff,
                sign @ 8..=11 => (bytes >> (16 * (sign - 8) + 15) & 1) * 0xff,
                12 => 0,
                _ => ones,
            };
            result | byte << (8 * index)
        })
    };
    Scalar {
        bits: plane(high.bits << 32 | low.bits, 0xff),
        undefined: plane(high.undefined << 32 | low.undefined, 0),
    }
}

/// What an integer `atomicrmw` stores.
pub fn atomic(op: AtomicOp, width: u32, old: u128, value: u128) -> u128 {
    match op {
        AtomicOp::Add => old.wrapping_add(value),
        AtomicOp::Sub => old.wrapping_sub(value),
        AtomicOp::And => old & value,
        AtomicOp::Nand => !(old & value),
        AtomicOp::Or => old | value,
        AtomicOp::Xor => old ^ value,
        AtomicOp::Max => signed(old, width).max(signed(value, width)) as u128,
        AtomicOp::Min => signed(old, width).min(signed(value, width)) as u128,
        AtomicOp::UMax => old.max(value),
        AtomicOp::UMin => old.min(value),
        AtomicOp::UIncWrap if old >= value => 0,
        AtomicOp::UIncWrap => old + 1,
        AtomicOp::UDecWrap if old != 0 && old <= value => old - 1,
        AtomicOp::USubCond => old.checked_sub(value).unwrap_or(old),
        AtomicOp::USubSat => old.saturating_sub(value),
        _ => value,
    }
}
