//! Instructions on integers of more than 128 bits, by their definition on unbounded numbers.

use llvm::{BinaryOp, CastOp, Flags, Inst, Op};
use num_bigint::BigInt;

use super::value::{Datum, SCALAR_BITS, Scalar, View, mask};
use super::{Stop, integer};

/// An element read as unsigned and as signed.
struct Wide {
    unsigned: BigInt,
    signed: BigInt,
}

impl Wide {
    fn wrapping(value: &BigInt, width: u32) -> Self {
        let modulus = BigInt::from(1) << width;
        let unsigned: BigInt = value & (&modulus - 1);
        let signed =
            if unsigned.bit(u64::from(width) - 1) { &unsigned - modulus } else { unsigned.clone() };
        Self { unsigned, signed }
    }

    fn read(view: &View, index: u32) -> Option<Self> {
        let width = view.shape.width;
        let mut value = BigInt::ZERO;
        for at in (0..width).step_by(SCALAR_BITS as usize) {
            let offset = index as usize * width as usize + at as usize;
            value |=
                BigInt::from(view.field(offset, (width - at).min(SCALAR_BITS)).defined()?) << at;
        }
        Some(Self::wrapping(&value, width))
    }
}

pub fn evaluate(inst: &Inst, args: &[View], out: &mut Datum) -> Result<(), Stop> {
    for index in 0..out.shape.count {
        let operands: Option<Vec<Wide>> = args.iter().map(|arg| Wide::read(arg, index)).collect();
        match operands
            .map(|operands| element(inst, out.shape.width, &operands))
            .transpose()?
            .flatten()
        {
            Some(value) => out.set_chunks(index, |at, width| {
                Scalar::of(
                    u128::try_from(&value >> at & BigInt::from(mask(width))).unwrap_or_default(),
                )
            }),
            None => out.set(index, Scalar::POISON),
        }
    }
    Ok(())
}

fn element(inst: &Inst, width: u32, operands: &[Wide]) -> Result<Option<BigInt>, Stop> {
    let has = |flag| inst.flags.contains(flag);
    // Takes the exact result for either reading of the operands.
    let wrapped = |unsigned: BigInt, signed: BigInt| {
        let result = Wide::wrapping(&unsigned, width);
        let broken = has(Flags::NUW) && result.unsigned != unsigned
            || has(Flags::NSW) && result.signed != signed;
        (!broken).then_some(unsigned)
    };
    Ok(match (inst.op, operands) {
        (Op::Cast(CastOp::SExt), [a]) => Some(a.signed.clone()),
        (Op::Cast(CastOp::ZExt), [a]) if has(Flags::NNEG) && a.signed != a.unsigned => None,
        (Op::Cast(CastOp::ZExt | CastOp::Trunc | CastOp::PtrToInt | CastOp::IntToPtr), [a]) => {
            wrapped(a.unsigned.clone(), a.signed.clone())
        }
        (Op::ICmp(predicate), [a, b]) => integer::holds(
            predicate,
            inst.flags,
            a.unsigned.cmp(&b.unsigned),
            a.signed.cmp(&b.signed),
        )
        .map(BigInt::from),
        (Op::Binary(op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)), [a, b]) => {
            let Some(amount) = u32::try_from(&b.unsigned).ok().filter(|&amount| amount < width)
            else {
                return Ok(None);
            };
            match op {
                BinaryOp::Shl => wrapped(&a.unsigned << amount, &a.signed << amount),
                _ if has(Flags::EXACT) && (&a.unsigned >> amount) << amount != a.unsigned => None,
                BinaryOp::LShr => Some(&a.unsigned >> amount),
                _ => Some(&a.signed >> amount),
            }
        }
        (Op::Binary(op), [a, b]) => match op {
            BinaryOp::Add => wrapped(&a.unsigned + &b.unsigned, &a.signed + &b.signed),
            BinaryOp::Sub => wrapped(&a.unsigned - &b.unsigned, &a.signed - &b.signed),
            BinaryOp::Mul => wrapped(&a.unsigned * &b.unsigned, &a.signed * &b.signed),
            BinaryOp::And => Some(&a.unsigned & &b.unsigned),
            BinaryOp::Or if has(Flags::DISJOINT) && &a.unsigned & &b.unsigned != BigInt::ZERO => {
                None
            }
            BinaryOp::Or => Some(&a.unsigned | &b.unsigned),
            BinaryOp::Xor => Some(&a.unsigned ^ &b.unsigned),
            _ if b.unsigned == BigInt::ZERO => return Err(Stop::DIVISION_BY_ZERO),
            _ => {
                let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
                let (a, b) =
                    if is_signed { (&a.signed, &b.signed) } else { (&a.unsigned, &b.unsigned) };
                let (quotient, remainder) = (a / b, a % b);
                if is_signed && Wide::wrapping(&quotient, width).signed != quotient {
                    return Err(Stop::DIVISION_OVERFLOWS);
                }
                match op {
                    BinaryOp::URem | BinaryOp::SRem => Some(remainder),
                    _ => (remainder == BigInt::ZERO || !has(Flags::EXACT)).then_some(quotient),
                }
            }
        },
        _ => return Err(Stop::unsupported("this operation on more than 128 bits")),
    })
}
