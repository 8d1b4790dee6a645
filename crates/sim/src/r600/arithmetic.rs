//! What one slot computes for one lane. Arithmetic reads and writes a denormal as zero.
//!
//! The hardware's reciprocals and roots are good to one unit in the last place. Here they round
//! toward zero, so that code which needs more shows it.

use std::f64::consts::TAU;

use r600_isa::AluOp::{self, *};
use r600_isa::Generation;

use crate::float::{F16, F32, Rounding};
use crate::shader::{flushed, legacy_product};

pub fn number(bits: u32) -> f32 {
    flushed(f32::from_bits(bits))
}

fn estimate(exact: f64) -> f32 {
    f32::from_bits(F32.encode(exact, Rounding::TowardZero) as u32)
}

fn clamped(number: f32) -> f32 {
    number.clamp(f32::MIN, f32::MAX)
}

/// The outcome of a comparison, whatever is made of it.
pub fn condition(op: AluOp, [a, b, _]: [u32; 3]) -> Option<bool> {
    let (x, y) = (number(a), number(b));
    Some(match op {
        SETE | SETE_DX10 | PRED_SETE | KILLE => x == y,
        SETGT | SETGT_DX10 | PRED_SETGT | KILLGT => x > y,
        SETGE | SETGE_DX10 | PRED_SETGE | KILLGE => x >= y,
        SETNE | SETNE_DX10 | PRED_SETNE | KILLNE => x != y,
        SETE_INT | PRED_SETE_INT => a == b,
        SETNE_INT | PRED_SETNE_INT => a != b,
        SETGT_INT | PRED_SETGT_INT => a as i32 > b as i32,
        SETGE_INT | PRED_SETGE_INT => a as i32 >= b as i32,
        SETGT_UINT | PRED_SETGT_UINT => a > b,
        SETGE_UINT | PRED_SETGE_UINT => a >= b,
        _ => return None,
    })
}

fn float(op: AluOp, generation: Generation, bits: [u32; 3]) -> Option<f32> {
    let [a, b, c] = bits.map(number);
    let angle = f64::from(a) * if generation == Generation::R600 { 1.0 } else { TAU };
    Some(match op {
        ADD => a + b,
        MUL => legacy_product(a, b),
        MUL_IEEE => a * b,
        MULADD => legacy_product(a, b) + c,
        MULADD_IEEE => flushed(a * b) + c,
        FMA => a.mul_add(b, c),
        MAX => {
            if a >= b {
                a
            } else {
                b
            }
        }
        MIN => {
            if a < b {
                a
            } else {
                b
            }
        }
        MAX_DX10 if a == b => f32::from_bits(a.to_bits() & b.to_bits()),
        MIN_DX10 if a == b => f32::from_bits(a.to_bits() | b.to_bits()),
        MAX_DX10 => {
            if a > b || b.is_nan() {
                a
            } else {
                b
            }
        }
        MIN_DX10 => {
            if a < b || b.is_nan() {
                a
            } else {
                b
            }
        }
        SETE | SETGT | SETGE | SETNE => u8::from(condition(op, bits)?).into(),
        FRACT => a - a.floor(),
        TRUNC => a.trunc(),
        CEIL => a.ceil(),
        FLOOR => a.floor(),
        RNDNE => a.round_ties_even(),
        EXP_IEEE => f64::from(a).exp2() as f32,
        LOG_IEEE => f64::from(a).log2() as f32,
        LOG_CLAMPED => (f64::from(a).log2() as f32).max(f32::MIN),
        RECIP_IEEE => estimate(f64::from(a).recip()),
        RECIP_CLAMPED => clamped(estimate(f64::from(a).recip())),
        RECIPSQRT_IEEE => estimate(f64::from(a).sqrt().recip()),
        RECIPSQRT_CLAMPED => clamped(estimate(f64::from(a).sqrt().recip())),
        SQRT_IEEE => estimate(f64::from(a).sqrt()),
        SIN => angle.sin() as f32,
        COS => angle.cos() as f32,
        INT_TO_FLT => bits[0] as i32 as f32,
        UINT_TO_FLT => bits[0] as f32,
        FLT16_TO_FLT32 => F16.decode((bits[0] & 0xffff).into()) as f32,
        _ => return None,
    })
}

fn field(value: u32, offset: u32, width: u32, signed: bool) -> u32 {
    let (offset, width) = (offset % 32, width % 32);
    let (top, spare) = if offset + width < 32 {
        (value << ((32 - offset - width) % 32), 32 - width)
    } else {
        (value, offset)
    };
    match (width, signed) {
        (0, _) => 0,
        (_, true) => (top as i32 >> spare) as u32,
        (_, false) => top >> spare,
    }
}

/// `None` for an operation that is not simulated, or not by one slot alone.
pub fn evaluate(op: AluOp, generation: Generation, operands: [u32; 3]) -> Option<u32> {
    let [a, b, c] = operands;
    let unsigned = |x: u32| u64::from(x & 0xff_ffff);
    let signed = |x: u32| i64::from((x << 8) as i32 >> 8);
    let pick = |holds: bool| if holds { b } else { c };
    let whole = || {
        if generation >= Generation::Evergreen { number(a).round_ties_even() } else { number(a) }
    };
    let position = |found: u32| if found == 32 { u32::MAX } else { found };
    Some(match op {
        MOV | MOVA_INT => a,
        NOP | GROUP_BARRIER => 0,
        AND_INT => a & b,
        OR_INT => a | b,
        XOR_INT => a ^ b,
        NOT_INT => !a,
        ADD_INT => a.wrapping_add(b),
        SUB_INT => a.wrapping_sub(b),
        ADDC_UINT => a.overflowing_add(b).1.into(),
        SUBB_UINT => (a < b).into(),
        MAX_INT => (a as i32).max(b as i32) as u32,
        MIN_INT => (a as i32).min(b as i32) as u32,
        MAX_UINT => a.max(b),
        MIN_UINT => a.min(b),
        LSHL => a.wrapping_shl(b),
        LSHR => a.wrapping_shr(b),
        ASHR => (a as i32).wrapping_shr(b) as u32,
        MULLO_INT | MULLO_UINT => a.wrapping_mul(b),
        MULHI_INT => ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
        MULHI_UINT => ((u64::from(a) * u64::from(b)) >> 32) as u32,
        MUL_UINT24 => (unsigned(a) * unsigned(b)) as u32,
        MULHI_UINT24 => ((unsigned(a) * unsigned(b)) >> 32) as u32,
        MULADD_UINT24 => (unsigned(a) * unsigned(b) + u64::from(c)) as u32,
        MUL_INT24 => (signed(a) * signed(b)) as u32,
        MULHI_INT24 => ((signed(a) * signed(b)) >> 32) as u32,
        MULADD_INT24 => (signed(a) * signed(b) + i64::from(c)) as u32,
        RECIP_UINT => u32::MAX.checked_div(a).unwrap_or(u32::MAX),
        BFREV_INT => a.reverse_bits(),
        BCNT_INT => a.count_ones(),
        FFBH_UINT => position(a.leading_zeros()),
        FFBH_INT => position(a.leading_zeros().max(a.leading_ones())),
        FFBL_INT => position(a.trailing_zeros()),
        BFM_INT => (1u32.wrapping_shl(a) - 1).wrapping_shl(b),
        BFE_UINT | BFE_INT => field(a, b, c, op == BFE_INT),
        BFI_INT => a & b | !a & c,
        BIT_ALIGN_INT => ((u64::from(a) << 32 | u64::from(b)) >> (c % 32)) as u32,
        BYTE_ALIGN_INT => ((u64::from(a) << 32 | u64::from(b)) >> (8 * (c % 4))) as u32,
        CNDE => pick(number(a) == 0.0),
        CNDGT => pick(number(a) > 0.0),
        CNDGE => pick(number(a) >= 0.0),
        CNDE_INT => pick(a == 0),
        CNDGT_INT => pick(a as i32 > 0),
        CNDGE_INT => pick(a as i32 >= 0),
        FLT_TO_INT => whole() as i32 as u32,
        FLT_TO_UINT => whole() as u32,
        FLT32_TO_FLT16 => F16.encode(number(a).into(), Rounding::NearestEven) as u32,
        _ => match float(op, generation, operands) {
            Some(result) => flushed(result).to_bits(),
            None => u32::from(condition(op, operands)?).wrapping_neg(),
        },
    })
}
