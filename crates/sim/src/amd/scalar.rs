//! The scalar unit's integer operations. Its floating-point ones run as vector ones of one lane.

use amd_isa::{Operand, Reg};

use super::alu::number::Type;
use super::decode::{Decoder, extend_literal};
use super::instruction::{Marks, Role, Unit};
use super::wave::{SCC, Scalar, Wave};
use crate::stop::Stop;
use crate::value::{Value, low_bits, probe, sign_extend};

/// Of the two sources, extended by their sign if the type has one, SCC, and the type's bits.
type Compute = fn(u64, u64, u64, u32) -> u64;

/// What SCC becomes.
#[derive(Clone, Copy)]
enum Flag {
    Kept,
    NonZero,
    Equal(bool),
    Of(Compute),
}

pub struct ScalarOperation {
    compute: Compute,
    flag: Flag,
    ty: Type,
    sources: [Scalar; 3],
    result: Scalar,
    /// `s_*_saveexec` and `s_*_wrexec` also write here: source 1 if it is to be saved, or else the result.
    copy: Option<(Scalar, bool)>,
}

fn found(count: u32, bits: u32) -> u64 {
    if count >= bits { u64::MAX } else { count.into() }
}

fn overflows(exact: u64) -> u64 {
    (exact != sign_extend(exact, 32)).into()
}

fn bit_field(a: u64, b: u64, bits: u32, signed: bool) -> u64 {
    let (first, width) = (b as u32 & (bits - 1), (b as u32 >> 16 & 0x7f).min(bits));
    match width {
        0 => 0,
        _ if signed => sign_extend((a as i64 >> first) as u64, width),
        _ => a >> first & low_bits(width),
    }
}

/// Joins `f` of each group of four bits: whether any is set, and its number.
fn quads(a: u64, f: fn(u64, u32) -> u64) -> u64 {
    (0..16).fold(0, |result, quad| result | f((a >> (4 * quad) & 0xf != 0).into(), quad))
}

fn logic(stem: &str) -> Option<Compute> {
    Some(match stem {
        "and" => |a, b, _, _| a & b,
        "or" => |a, b, _, _| a | b,
        "xor" => |a, b, _, _| a ^ b,
        "nand" => |a, b, _, _| !(a & b),
        "nor" => |a, b, _, _| !(a | b),
        "xnor" => |a, b, _, _| !(a ^ b),
        "and_not0" => |a, b, _, _| !a & b,
        "and_not1" => |a, b, _, _| a & !b,
        "or_not0" => |a, b, _, _| !a | b,
        "or_not1" => |a, b, _, _| a | !b,
        "not" => |a, _, _, _| !a,
        _ => return None,
    })
}

fn comparison(stem: &str) -> Option<Flag> {
    Some(match stem {
        "cmp_eq" => Flag::Equal(true),
        "cmp_lg" => Flag::Equal(false),
        "cmp_lt" => Flag::Of(|a, b, _, _| ((a as i64) < b as i64).into()),
        "cmp_le" => Flag::Of(|a, b, _, _| (a as i64 <= b as i64).into()),
        "cmp_gt" => Flag::Of(|a, b, _, _| (a as i64 > b as i64).into()),
        "cmp_ge" => Flag::Of(|a, b, _, _| (a as i64 >= b as i64).into()),
        "bitcmp0" => Flag::Of(|a, b, _, bits| !a >> (b as u32 & (bits - 1)) & 1),
        "bitcmp1" => Flag::Of(|a, b, _, bits| a >> (b as u32 & (bits - 1)) & 1),
        _ => return None,
    })
}

fn arithmetic(stem: &str, ty: Type) -> Option<(Compute, Flag)> {
    let signed = matches!(ty, Type::Signed(_));
    let carrying = |compute: Compute, carry: Compute| (compute, Flag::Of(carry));
    let kept = |compute: Compute| (compute, Flag::Kept);
    let tested = |compute: Compute| (compute, Flag::NonZero);
    let add: Compute = |a, b, _, _| a.wrapping_add(b);
    let sub: Compute = |a, b, _, _| a.wrapping_sub(b);
    Some(match stem {
        "add" if signed => carrying(add, |a, b, _, _| overflows(a.wrapping_add(b))),
        "sub" if signed => carrying(sub, |a, b, _, _| overflows(a.wrapping_sub(b))),
        "add" => carrying(add, |a, b, _, _| (a + b) >> 32),
        "sub" => carrying(sub, |a, b, _, _| (a < b).into()),
        "addc" => carrying(|a, b, c, _| a + b + c, |a, b, c, _| (a + b + c) >> 32),
        "subb" => carrying(|a, b, c, _| a.wrapping_sub(b + c), |a, b, c, _| (a < b + c).into()),
        "add_nc" => kept(add),
        "sub_nc" => kept(sub),
        "lshl1_add" => {
            carrying(|a, b, _, _| 2 * a + b, |a, b, _, _| (2 * a + b > 0xffff_ffff).into())
        }
        "lshl2_add" => {
            carrying(|a, b, _, _| 4 * a + b, |a, b, _, _| (4 * a + b > 0xffff_ffff).into())
        }
        "lshl3_add" => {
            carrying(|a, b, _, _| 8 * a + b, |a, b, _, _| (8 * a + b > 0xffff_ffff).into())
        }
        "lshl4_add" => {
            carrying(|a, b, _, _| 16 * a + b, |a, b, _, _| (16 * a + b > 0xffff_ffff).into())
        }
        "min" => carrying(
            |a, b, _, _| (a as i64).min(b as i64) as u64,
            |a, b, _, _| ((a as i64) < b as i64).into(),
        ),
        "max" => carrying(
            |a, b, _, _| (a as i64).max(b as i64) as u64,
            |a, b, _, _| (a as i64 >= b as i64).into(),
        ),
        "mul" => kept(|a, b, _, _| a.wrapping_mul(b)),
        "mul_hi" => kept(|a, b, _, _| a.wrapping_mul(b) >> 32),
        "abs" => tested(|a, _, _, _| (a as i32).unsigned_abs().into()),
        "absdiff" => tested(|a, b, _, _| (a.wrapping_sub(b) as i32).unsigned_abs().into()),
        "mov" | "movrels" | "movreld" | "movrelsd_2" | "sext_i32" => kept(|a, _, _, _| a),
        "cselect" | "cmov" => kept(|a, b, c, _| if c != 0 { a } else { b }),
        "lshl" => tested(|a, b, _, bits| a << (b as u32 & (bits - 1))),
        "lshr" => tested(|a, b, _, bits| a >> (b as u32 & (bits - 1))),
        "ashr" => tested(|a, b, _, bits| (a as i64 >> (b as u32 & (bits - 1))) as u64),
        "bfe" if signed => tested(|a, b, _, bits| bit_field(a, b, bits, true)),
        "bfe" => tested(|a, b, _, bits| bit_field(a, b, bits, false)),
        "bfm" => {
            kept(|a, b, _, bits| ((1 << (a as u32 & (bits - 1))) - 1) << (b as u32 & (bits - 1)))
        }
        "bitset0" => kept(|a, b, _, bits| b & !(1 << (a as u32 & (bits - 1)))),
        "bitset1" => kept(|a, b, _, bits| b | 1 << (a as u32 & (bits - 1))),
        "brev" => kept(|a, _, _, bits| a.reverse_bits() >> (64 - bits)),
        "bcnt0_i32" => tested(|a, _, _, bits| (bits - a.count_ones()).into()),
        "bcnt1_i32" => tested(|a, _, _, _| a.count_ones().into()),
        "ctz_i32" => kept(|a, _, _, bits| found(a.trailing_zeros(), bits)),
        "ff0_i32" => kept(|a, _, _, bits| found(a.trailing_ones(), bits)),
        "clz_i32" => kept(|a, _, _, bits| found((a << (64 - bits)).leading_zeros(), bits)),
        "cls" | "cls_i32" => kept(|a, _, _, bits| {
            found(((a ^ (a as i64 >> 63) as u64) << (64 - bits)).leading_zeros(), bits)
        }),
        "wqm" => tested(|a, _, _, _| quads(a, |any, quad| (any * 0xf) << (4 * quad))),
        "quadmask" => tested(|a, _, _, _| quads(a, |any, quad| any << quad)),
        "bitreplicate_b64" => {
            kept(|a, _, _, _| (0..32).map(|n| ((a >> n & 1) * 3) << (2 * n)).sum())
        }
        "pack_ll_b32" => kept(|a, b, _, _| a & 0xffff | b << 16),
        "pack_lh_b32" => kept(|a, b, _, _| a & 0xffff | b & 0xffff_0000),
        "pack_hl_b32" => kept(|a, b, _, _| a >> 16 | b << 16),
        "pack_hh_b32" => kept(|a, b, _, _| a >> 16 | b & 0xffff_0000),
        _ => (logic(stem)?, Flag::NonZero),
    })
}

impl ScalarOperation {
    /// `None` if it is no integer operation.
    pub fn decode(d: &mut Decoder) -> Result<Option<Self>, Stop> {
        let Some((stem, suffix)) = d.name[2..].rsplit_once('_') else { return Ok(None) };
        let Some(mut ty) = Type::named(suffix).filter(|ty| !ty.is_float()) else { return Ok(None) };
        if stem.starts_with("cvt_") {
            return Ok(None);
        }
        if stem.starts_with("pack_") {
            ty = Type::U32;
        }
        let ([mut a, mut b, ..], [mut result, _]) = (d.inst.src, d.inst.dst);
        let constant = Operand::Imm(match ty {
            Type::Signed(_) => d.inst.mods.imm as i16 as u64,
            _ => d.inst.mods.imm.into(),
        });
        let mut copy = None;
        let stem = match stem.rsplit_once('_').unwrap_or(("", stem)) {
            ("", "movk" | "cmovk" | "addk" | "mulk") => {
                (a, b) = (constant, if stem == "movk" { Operand::None } else { result });
                stem.replace('k', "")
            }
            ("cmpk", relation) => {
                b = constant;
                format!("cmp_{relation}")
            }
            ("", "cmov" | "bitset0" | "bitset1") => {
                b = result;
                stem.into()
            }
            (operation, kind @ ("saveexec" | "wrexec")) => {
                copy = Some((d.write_scalar(result)?, kind == "saveexec"));
                result = Reg::EXEC.with_count(ty.bits() as u8 / 32).into();
                b = result;
                operation.into()
            }
            _ => stem.into(),
        };
        let compare = comparison(&stem).map(|flag| ((|_, _, _, _| 0) as Compute, flag));
        let Some((compute, flag)) = compare.or_else(|| arithmetic(&stem, ty)) else {
            return Ok(None);
        };

        let carry = match &*stem {
            "addc" | "subb" | "cselect" | "cmov" => d.read_scalar(Reg::SCC, Role::Implied)?,
            _ => Scalar::NULL,
        };
        let mut sources = [d.read_scalar(a, Role::Plain)?, d.read_scalar(b, Role::Plain)?, carry];
        if ty == Type::I64 {
            sources[0] = extend_literal(sources[0]);
        }
        if !matches!(flag, Flag::Kept) {
            d.write_scalar(Reg::SCC)?;
        }
        if stem.starts_with("movrel") {
            d.read_scalar(Reg::M0, Role::Implied)?;
            d.facts.marks |= Marks::INDEXED;
        }
        d.facts.unit = Unit::Salu;
        Ok(Some(Self { compute, flag, ty, sources, result: d.write_scalar(result)?, copy }))
    }

    #[inline]
    pub fn execute(&self, wave: &mut Wave) {
        let bits = self.ty.bits();
        let operands = self.sources.map(|source| wave.scalar(source).map(|v| v & low_bits(bits)));
        let apply = |compute: Compute| {
            probe(operands, |[a, b, c]| match self.ty {
                Type::Signed(_) => compute(sign_extend(a, bits), sign_extend(b, bits), c, bits),
                _ => compute(a, b, c, bits),
            })
        };
        let result = apply(self.compute);
        let flag = match self.flag {
            Flag::Kept => None,
            Flag::NonZero => {
                Some(Value::from_truth(result.map(|v| v & low_bits(bits)).is_nonzero()))
            }
            Flag::Equal(equal) => Some(Value::from_truth(
                operands[0].differs(operands[1]).map(|differs| differs != equal),
            )),
            Flag::Of(compute) => Some(apply(compute)),
        };
        if let Some(flag) = flag {
            wave.set_scalar(Scalar::Register(SCC), flag);
        }
        wave.set_scalar(self.result, result);
        if let Some((copy, saves)) = self.copy {
            wave.set_scalar(copy, if saves { operands[1] } else { result });
        }
    }
}
