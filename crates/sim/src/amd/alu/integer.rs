//! Integer and bit operations. Kernels give the exact result, which `clamp` then saturates.

use super::number::Type;
use super::{Context, Function, Kernel, Rate, Taint, kernel};
use crate::value::{low_bits, sign_extend};

const U32: Type = Type::U32;
const I32: Type = Type::I32;
/// A shift count or bit position.
const COUNT: Type = Type::Unsigned(5);

fn median(a: i64, b: i64, c: i64) -> i64 {
    a.min(b).max(a.max(b).min(c))
}

fn saturated_sum(cx: &Context, a: i64, b: i64) -> i64 {
    let (least, most) = cx.ty.range();
    (a + b).clamp(least, most)
}

/// The operations that come in several widths.
pub fn arithmetic(stem: &str, ty: Type) -> Option<Function> {
    let of = |count: usize, kernel: Kernel| Function::new(ty, &[ty; 3][..count], kernel);
    let shift = |kernel: Kernel| {
        let function = Function::new(ty, &[Type::Unsigned(ty.bits().ilog2()), ty], kernel);
        function.at(if ty.bits() == 64 { Rate::Shift64 } else { Rate::Full })
    };
    Some(match stem {
        "mov" => Function::copy(ty, ty),
        "cndmask" => {
            let select: Kernel = kernel!(|a: u64, b: u64, c: u64| a ^ (a ^ b) & c.wrapping_neg());
            Function::new(ty, &[ty, ty, Type::BIT], select)
        }
        "not" => of(1, kernel!(|a: u64| !a)),
        "and" => of(2, kernel!(|a: u64, b: u64| a & b)),
        "or" => of(2, kernel!(|a: u64, b: u64| a | b)),
        "xor" => of(2, kernel!(|a: u64, b: u64| a ^ b)),
        "xnor" => of(2, kernel!(|a: u64, b: u64| !(a ^ b))),
        "or3" => of(3, kernel!(|a: u64, b: u64, c: u64| a | b | c)),
        "xor3" => of(3, kernel!(|a: u64, b: u64, c: u64| a ^ b ^ c)),
        "and_or" => of(3, kernel!(|a: u64, b: u64, c: u64| a & b | c)),
        "bfi" => of(3, kernel!(|a: u64, b: u64, c: u64| a & b | !a & c)),
        "bitop3" => of(3, kernel!(cx, |a: u64, b: u64, c: u64| truth_table(cx, [c, b, a]))),
        "add" | "add_nc" => of(2, kernel!(|a: i64, b: i64| a.wrapping_add(b))),
        "sub" | "sub_nc" => of(2, kernel!(|a: i64, b: i64| a.wrapping_sub(b))),
        "subrev" | "subrev_nc" => of(2, kernel!(|a: i64, b: i64| b.wrapping_sub(a))),
        "add3" => of(3, kernel!(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c))),
        "xad" => of(3, kernel!(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c))),
        "mul_lo" => {
            let rate = if ty.bits() == 32 { Rate::Multiply } else { Rate::Full };
            of(2, kernel!(|a: u32, b: u32| u64::from(a) * u64::from(b))).at(rate)
        }
        "mul_hi" => of(2, MUL_HI).at(Rate::Multiply),
        "mul" => of(2, MUL).at(Rate::Multiply),
        "mad" => of(3, MAD),
        "min" if ty == Type::U64 => of(2, kernel!(|a: u64, b: u64| a.min(b))),
        "max" if ty == Type::U64 => of(2, kernel!(|a: u64, b: u64| a.max(b))),
        "add_min" => of(3, kernel!(cx, |a: i64, b: i64, c: i64| saturated_sum(cx, a, b).min(c))),
        "add_max" => of(3, kernel!(cx, |a: i64, b: i64, c: i64| saturated_sum(cx, a, b).max(c))),
        "min" => of(2, kernel!(|a: i64, b: i64| a.min(b))),
        "max" => of(2, kernel!(|a: i64, b: i64| a.max(b))),
        "min3" => of(3, kernel!(|a: i64, b: i64, c: i64| a.min(b).min(c))),
        "max3" => of(3, kernel!(|a: i64, b: i64, c: i64| a.max(b).max(c))),
        "med3" => of(3, kernel!(|a: i64, b: i64, c: i64| median(a, b, c))),
        "minmax" => of(3, kernel!(|a: i64, b: i64, c: i64| a.min(b).max(c))),
        "maxmin" => of(3, kernel!(|a: i64, b: i64, c: i64| a.max(b).min(c))),
        "lshlrev" => shift(kernel!(|n: u32, a: u64| a.wrapping_shl(n))),
        "lshrrev" => shift(kernel!(|n: u32, a: u64| a.wrapping_shr(n))),
        "ashrrev" => shift(kernel!(|n: u32, a: i64| a.wrapping_shr(n))),
        "lshl_add" => {
            let count = if ty.bits() == 64 { Type::Unsigned(3) } else { COUNT };
            let add: Kernel = kernel!(|a: u64, n: u32, c: u64| a.wrapping_shl(n).wrapping_add(c));
            Function::new(ty, &[ty, count, ty], add)
        }
        "bfe" => {
            let extract: Kernel = kernel!(cx, |a: i64, first: u32, width: u32| {
                let field = a.wrapping_shr(first) as u64;
                match (width, cx.ty) {
                    (0, _) => 0,
                    (_, Type::Signed(_)) => sign_extend(field, width),
                    _ => field & low_bits(width),
                }
            });
            Function::new(ty, &[ty, COUNT, COUNT], extract)
        }
        _ => return None,
    })
}

const MUL: Kernel = kernel!(|a: i64, b: i64| a.wrapping_mul(b));
const MUL_HI: Kernel = kernel!(|a: i64, b: i64| a.wrapping_mul(b) >> 32);
const MAD: Kernel = kernel!(|a: i64, b: i64, c: i64| a.wrapping_mul(b).wrapping_add(c));

/// Bit `n` of the table is the result where the operands' bits spell `n`.
fn truth_table(cx: &Context, operands: [u64; 3]) -> u64 {
    let term = |row: u32| {
        let literal = |bit: usize| if row >> bit & 1 == 1 { operands[bit] } else { !operands[bit] };
        literal(0) & literal(1) & literal(2)
    };
    (0..8).filter(|row| cx.control >> row & 1 == 1).fold(0, |result, row| result | term(row))
}

fn permute_bytes(high: u64, low: u64, selectors: u32) -> u32 {
    let bytes = (high << 32 | low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        index @ 0..8 => bytes[index],
        index @ 8..12 => (bytes[2 * (index - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

/// The sum of absolute differences of `bits`-wide fields. `masked` skips where `b`'s is zero.
fn differences(a: u64, b: u64, bits: u32, masked: bool) -> u64 {
    let fields = (0..32 / bits).map(|n| [a, b].map(|word| word >> (n * bits) & low_bits(bits)));
    fields.filter(|&[_, b]| !masked || b != 0).map(|[a, b]| a.abs_diff(b)).sum()
}

/// Four sums of differences, over windows of `a` a byte apart.
fn sliding_differences(a: u64, b: u64, sums: u64, masked: bool) -> u64 {
    let sum = |n: u64| differences(a >> (8 * n), b, 8, masked) + (sums >> (16 * n) & 0xffff);
    (0..4).fold(0, |result, n| result | (sum(n) & 0xffff) << (16 * n))
}

/// A count of bits, or -1 if it ran off the end.
fn found(count: u32) -> u32 {
    if count == 32 { u32::MAX } else { count }
}

/// The operations that come in one width, or mix widths.
pub fn irregular(name: &str) -> Option<Function> {
    let (u24, i24, bit) = (Type::Unsigned(24), Type::Signed(24), Type::BIT);
    let of = |sources: &[Type], kernel: Kernel| Function::new(U32, sources, kernel);
    let carrying = |function: Function, carry: Kernel| Function { carry: Some(carry), ..function };
    Some(match name {
        "add_co_u32" => {
            carrying(arithmetic("add", U32)?, kernel!(|a: u64, b: u64| a.wrapping_add(b) >> 32))
        }
        "sub_co_u32" => carrying(arithmetic("sub", U32)?, kernel!(|a: u32, b: u32| a < b)),
        "subrev_co_u32" => carrying(arithmetic("subrev", U32)?, kernel!(|a: u32, b: u32| b < a)),
        "add_co_ci_u32" => carrying(
            of(&[U32, U32, bit], kernel!(|a: u64, b: u64, c: u64| a + b + c)),
            kernel!(|a: u64, b: u64, c: u64| (a + b + c) >> 32),
        ),
        "sub_co_ci_u32" => carrying(
            of(&[U32, U32, bit], kernel!(|a: i64, b: i64, c: i64| a - b - c)),
            kernel!(|a: i64, b: i64, c: i64| a < b + c),
        ),
        "subrev_co_ci_u32" => carrying(
            of(&[U32, U32, bit], kernel!(|a: i64, b: i64, c: i64| b - a - c)),
            kernel!(|a: i64, b: i64, c: i64| b < a + c),
        ),
        "mad_u64_u32" => carrying(
            Function::new(Type::U64, &[U32, U32, Type::U64], MAD).at(Rate::Multiply),
            kernel!(|a: u64, b: u64, c: u64| (a * b).overflowing_add(c).1),
        ),
        "mad_i64_i32" => carrying(
            Function::new(Type::I64, &[I32, I32, Type::I64], MAD).at(Rate::Multiply),
            kernel!(|a: i64, b: i64, c: i64| i128::from(a) * i128::from(b) + i128::from(c) < 0),
        ),
        "mad_nc_u64_u32" | "mad_nc_i64_i32" => {
            Function { carry: None, ..irregular(&name.replace("_nc", ""))? }
        }
        "mul_u32_u24" => of(&[u24, u24], MUL),
        "mul_i32_i24" => Function::new(I32, &[i24, i24], MUL),
        "mul_hi_u32_u24" => of(&[u24, u24], MUL_HI),
        "mul_hi_i32_i24" => Function::new(I32, &[i24, i24], MUL_HI),
        "mad_u32_u24" => of(&[u24, u24, U32], MAD),
        "mad_i32_i24" => Function::new(I32, &[i24, i24, I32], MAD),
        "mad_u32_u16" => of(&[Type::U16, Type::U16, U32], MAD),
        "mad_i32_i16" => Function::new(I32, &[Type::I16, Type::I16, I32], MAD),
        "add_lshl_u32" => {
            of(&[U32, U32, COUNT], kernel!(|a: u32, b: u32, n: u32| a.wrapping_add(b) << n))
        }
        "lshl_or_b32" => of(&[U32, COUNT, U32], kernel!(|a: u32, n: u32, c: u32| a << n | c)),
        "bfm_b32" => of(&[COUNT, COUNT], kernel!(|width: u32, n: u32| ((1u32 << width) - 1) << n)),
        "alignbit_b32" => {
            of(&[U32, U32, COUNT], kernel!(|a: u64, b: u64, n: u32| (a << 32 | b) >> n))
        }
        "alignbyte_b32" => of(
            &[U32, U32, Type::Unsigned(2)],
            kernel!(|a: u64, b: u64, n: u32| (a << 32 | b) >> (8 * n)),
        ),
        "perm_b32" => of(&[U32; 3], kernel!(|a: u64, b: u64, c: u32| permute_bytes(a, b, c))),
        "bfrev_b32" => of(&[U32], kernel!(|a: u32| a.reverse_bits())),
        "clz_i32_u32" => of(&[U32], kernel!(|a: u32| found(a.leading_zeros()))),
        "ctz_i32_b32" => of(&[U32], kernel!(|a: u32| found(a.trailing_zeros()))),
        "cls_i32" => of(&[U32], kernel!(|a: i32| found((a ^ a >> 31).leading_zeros()))),
        "bcnt_u32_b32" => of(&[U32; 2], kernel!(|a: u32, b: u64| u64::from(a.count_ones()) + b)),
        // The third operand has a bit for each lane below this one.
        "mbcnt_lo_u32_b32" | "mbcnt_hi_u32_b32" => of(
            &[U32; 3],
            kernel!(|a: u32, b: u64, below: u32| u64::from((a & below).count_ones()) + b),
        ),
        "prng_b32" => of(&[U32], kernel!(|a: u32| a << 1 ^ ((a >> 31) * 197))),
        "lerp_u8" => of(
            &[U32; 3],
            kernel!(|a: u32, b: u32, c: u32| {
                let mean = |n: u32| ((a >> n & 0xff) + (b >> n & 0xff) + (c >> n & 1)) >> 1 << n;
                mean(0) | mean(8) | mean(16) | mean(24)
            }),
        ),
        "sad_u8" => {
            of(&[U32; 3], kernel!(|a: u64, b: u64, c: u64| differences(a, b, 8, false) + c))
        }
        "msad_u8" => {
            of(&[U32; 3], kernel!(|a: u64, b: u64, c: u64| differences(a, b, 8, true) + c))
        }
        "sad_hi_u8" => {
            of(&[U32; 3], kernel!(|a: u64, b: u64, c: u64| (differences(a, b, 8, false) << 16) + c))
        }
        "sad_u16" => {
            of(&[U32; 3], kernel!(|a: u64, b: u64, c: u64| differences(a, b, 16, false) + c))
        }
        "sad_u32" => of(&[U32; 3], kernel!(|a: u64, b: u64, c: u64| a.abs_diff(b) + c)),
        "qsad_pk_u16_u8" => Function::new(
            Type::U64,
            &[Type::U64, U32, Type::U64],
            kernel!(|a: u64, b: u64, c: u64| sliding_differences(a, b, c, false)),
        ),
        "mqsad_pk_u16_u8" => Function::new(
            Type::U64,
            &[Type::U64, U32, Type::U64],
            kernel!(|a: u64, b: u64, c: u64| sliding_differences(a, b, c, true)),
        ),
        "sat_pk_u8_i16" => Function::new(
            Type::U16,
            &[U32],
            kernel!(|a: i32| (a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8),
        ),
        "ashr_pk_i8_i32" | "ashr_pk_u8_i32" => Function {
            ty: Type::named(&name[8..10])?,
            ..Function::new(
                Type::U16,
                &[I32, I32, COUNT],
                kernel!(cx, |a: i64, b: i64, n: u32| {
                    let (least, most) = cx.ty.range();
                    (a >> n).clamp(least, most) & 0xff | (b >> n).clamp(least, most) << 8
                }),
            )
        },
        _ => return None,
    })
}

pub fn comparison(relation: &str, ty: Type) -> Option<Function> {
    /// Maps unsigned order onto signed order.
    fn key(cx: &Context, value: i64) -> i64 {
        value ^ i64::from(cx.ty == Type::U64) << 63
    }
    let (kernel, taint): (Kernel, _) = match relation {
        "f" => (kernel!(|_a: u64| false), Taint::Probe),
        "t" => (kernel!(|_a: u64| true), Taint::Probe),
        "eq" => (kernel!(|a: u64, b: u64| a == b), Taint::Equality),
        "ne" => (kernel!(|a: u64, b: u64| a != b), Taint::Equality),
        "lt" => (kernel!(cx, |a: i64, b: i64| key(cx, a) < key(cx, b)), Taint::Probe),
        "le" => (kernel!(cx, |a: i64, b: i64| key(cx, a) <= key(cx, b)), Taint::Probe),
        "gt" => (kernel!(cx, |a: i64, b: i64| key(cx, a) > key(cx, b)), Taint::Probe),
        "ge" => (kernel!(cx, |a: i64, b: i64| key(cx, a) >= key(cx, b)), Taint::Probe),
        _ => return None,
    };
    let rate = if ty.bits() == 64 { Rate::Shift64 } else { Rate::Full };
    Some(Function { taint, rate, ..Function::new(Type::BIT, &[ty, ty], kernel) })
}
