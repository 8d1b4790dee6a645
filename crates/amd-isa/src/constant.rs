//! Inline constants: the values that fit in a source's own field.

use crate::{Feature, Generation, Target, Type};

/// The source code that stands for a 32-bit literal, and for a 64-bit one.
pub(crate) const LITERAL: u32 = 255;
pub(crate) const LITERAL64: u32 = 254;

/// The code of the first inline float.
pub(crate) const FLOATS: u32 = 240;

/// The inline floats in the order of their codes; the last is 1/(2π).
pub(crate) const FLOAT_TEXT: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
pub(crate) const HALVES: [u64; 9] =
    [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const BRAIN_FLOATS: [u64; 9] =
    [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
const SPLAT_HALVES: [u64; 9] = {
    let (mut splats, mut index) = (HALVES, 0);
    while index < splats.len() {
        splats[index] *= 0x1_0001;
        index += 1;
    }
    splats
};
const SINGLES: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const DOUBLES: [u64; 9] = [
    0.5f64.to_bits(),
    (-0.5f64).to_bits(),
    1f64.to_bits(),
    (-1f64).to_bits(),
    2f64.to_bits(),
    (-2f64).to_bits(),
    4f64.to_bits(),
    (-4f64).to_bits(),
    0x3fc4_5f30_6dc9_c882,
];

fn floats(target: &Target, ty: Type) -> &'static [u64] {
    let all = match ty {
        Type::V2F16Splat if target.since(Generation::Gfx11) => &SPLAT_HALVES,
        Type::F16 | Type::V2F16 | Type::V2F16Splat => &HALVES,
        Type::Bf16 | Type::V2Bf16 => &BRAIN_FLOATS,
        Type::B64 | Type::F64 => &DOUBLES,
        // 16-bit integer operands get the low half of a single-precision constant.
        _ => &SINGLES,
    };
    &all[..8 + usize::from(target.has(Feature::Inv2PiInlineImm))]
}

/// Whether an operand of type `ty` can hold the constant without a literal.
#[inline]
pub fn is_inline(target: &Target, ty: Type, bits: u64) -> bool {
    inline_code(target, ty, bits).is_some()
}

#[inline]
pub(crate) fn inline_code(target: &Target, ty: Type, bits: u64) -> Option<u32> {
    let (signed, bits) = match ty {
        Type::B64 | Type::F64 => (bits as i64, bits),
        Type::F16 | Type::Bf16 => ((bits as i16).into(), bits & 0xffff),
        Type::B16 if bits <= 0xffff => ((bits as i16).into(), bits),
        _ => ((bits as i32).into(), bits & 0xffff_ffff),
    };
    match signed {
        0..=64 => Some(128 + signed as u32),
        -16..=-1 => Some((192 - signed) as u32),
        _ => floats(target, ty).iter().position(|&own| own == bits).map(|at| FLOATS + at as u32),
    }
}

pub(crate) fn inline_value(target: &Target, ty: Type, code: u32) -> Option<u64> {
    match code {
        128..=192 => Some(u64::from(code - 128)),
        193..=208 if ty.is_64_bit() => Some(192u64.wrapping_sub(code.into())),
        193..=208 => Some(192u32.wrapping_sub(code).into()),
        _ => floats(target, ty).get(code.checked_sub(FLOATS)? as usize).copied(),
    }
}

/// The 32-bit literal that stands for a constant, if one does.
#[inline]
pub(crate) fn literal_word(ty: Type, bits: u64) -> Option<u32> {
    match ty {
        Type::F64 => (bits as u32 == 0).then_some((bits >> 32) as u32),
        Type::B64 => u32::try_from(bits).ok(),
        Type::F16 | Type::Bf16 => Some(bits as u32 & 0xffff),
        _ => Some(bits as u32),
    }
}

/// Whether a constant takes a 64-bit literal in an encoding that has them. An integer with bit 31
/// set does, so that it means the same to signed and unsigned operations.
#[inline]
pub(crate) fn prefers_literal64(ty: Type, bits: u64) -> bool {
    match ty {
        Type::F64 => bits as u32 != 0,
        Type::B64 => bits >> 31 != 0,
        _ => false,
    }
}
