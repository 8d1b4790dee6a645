//! Which scalar registers a target has, and their codes.

use std::fmt;

use crate::schema::Takes;
use crate::{Feature, Generation, Operand, Reg, Setting, Target};

/// Named scalar registers. A pair's halves add `_lo` and `_hi`.
pub(crate) const NAMED: [(&str, Reg); 18] = [
    ("vcc", Reg::VCC),
    ("exec", Reg::EXEC),
    ("m0", Reg::M0),
    ("flat_scratch", Reg::FLAT_SCRATCH),
    ("xnack_mask", Reg::XNACK_MASK),
    ("tba", Reg::TBA),
    ("tma", Reg::TMA),
    ("src_flat_scratch_base_lo", Reg::FLAT_SCRATCH_BASE_LO),
    ("src_flat_scratch_base_hi", Reg::FLAT_SCRATCH_BASE_HI),
    ("src_shared_base", Reg::SHARED_BASE),
    ("src_shared_limit", Reg::SHARED_LIMIT),
    ("src_private_base", Reg::PRIVATE_BASE),
    ("src_private_limit", Reg::PRIVATE_LIMIT),
    ("src_pops_exiting_wave_id", Reg::POPS_EXITING_WAVE_ID),
    ("src_vccz", Reg::VCCZ),
    ("src_execz", Reg::EXECZ),
    ("src_scc", Reg::SCC),
    ("src_lds_direct", Reg::LDS_DIRECT),
];

#[inline]
pub(crate) fn null_code(target: &Target) -> u32 {
    if target.since(Generation::Gfx11) { 124 } else { 125 }
}

/// The multiple that a scalar tuple must start at.
#[inline]
fn alignment(count: u8) -> u16 {
    if count > 2 { 4 } else { count.max(1).into() }
}

/// A scalar register's code and its kind, or the rule that it breaks.
#[inline]
pub(crate) fn scalar_code(target: &Target, reg: Reg) -> Result<(u32, Takes), &'static str> {
    if reg.end() > target.named_sgprs() {
        return named_code(target, reg);
    }
    if reg.index & (alignment(reg.count) - 1) != 0 {
        return Err(MISALIGNED);
    }
    Ok((reg.index.into(), Takes::SGPR))
}

const MISALIGNED: &str =
    "a scalar pair must start at an even register, and a wider tuple at a multiple of 4";

fn named_code(target: &Target, reg: Reg) -> Result<(u32, Takes), &'static str> {
    use Generation::{Gfx7, Gfx8, Gfx9, Gfx10, Gfx11};
    let (generation, index) = (target.generation(), u32::from(reg.index));
    let half = index & 1;
    let (code, kind, exists) = match reg.index {
        0..106 => return Err("the register is past the processor's last SGPR"),
        106 | 107 => (index, Takes::SGPR, true),
        108..=123 if generation >= Gfx9 => (index, Takes::SGPR, reg.end() <= 124),
        108..=123 => (index + 4, Takes::SGPR, reg.end() <= 120),
        125 => (if generation >= Gfx11 { 125 } else { 124 }, Takes::M0, true),
        126 if reg.count == 1 => (index, Takes::EXEC_LO, true),
        126 | 127 => (index, Takes::EXEC_HI, true),
        128 | 129 if generation == Gfx7 => (104 + half, Takes::SGPR, true),
        128 | 129 => (102 + half, Takes::SGPR, matches!(generation, Gfx8 | Gfx9)),
        130 | 131 => {
            let exists =
                matches!(generation, Gfx8 | Gfx9) && target.xnack() != Setting::Unsupported;
            (104 + half, Takes::SGPR, exists)
        }
        132..136 => (index - 24, Takes::SGPR, generation < Gfx9),
        230 | 231 => (index, Takes::READ_ONLY, target.has(Feature::GloballyAddressableScratch)),
        235..239 => (index, Takes::READ_ONLY, generation >= Gfx9),
        239 => (index, Takes::READ_ONLY, matches!(generation, Gfx9 | Gfx10)),
        251 | 252 => (index, Takes::READ_ONLY, generation < Gfx11),
        253 => (index, Takes::READ_ONLY, true),
        254 => (index, Takes::LDS_DIRECT, generation < Gfx11 && !target.has(Feature::GFX90AInsts)),
        _ => (0, Takes::empty(), false),
    };
    let temporary = (108..124).contains(&reg.index);
    if !exists || reg.count > 2 && !temporary {
        return Err("the processor does not have this register");
    }
    if !reg.is_read_only() && reg.index & (alignment(reg.count) - 1) != 0 {
        return Err(MISALIGNED);
    }
    Ok((code, kind))
}

/// The inverse of [`scalar_code`]. Hardware ignores the low bits of a tuple's code.
#[inline]
pub(crate) fn scalar_from_code(target: &Target, code: u32, count: u8) -> Option<Operand> {
    let (code, generation) = (code as u16, target.generation());
    let aligned = code & !(alignment(count) - 1);
    if code < target.named_sgprs() {
        return Some(Reg::sgprs(aligned, count).into())
            .filter(|_| aligned + u16::from(count) <= 106);
    }
    let index = match code {
        _ if u32::from(code) == null_code(target) => return Some(Operand::Null),
        104 | 105 if generation == Generation::Gfx7 => code + 24,
        102..106 => code + 26,
        108..112 if generation < Generation::Gfx9 => code + 24,
        108..124 if generation < Generation::Gfx9 => aligned - 4,
        108..124 => aligned,
        124 | 125 => Reg::M0.index,
        106..128 | 230.. => code,
        _ => return None,
    };
    let reg = Reg::sgprs(index, count);
    // LLVM's disassembler names `xnack_mask` whether or not the processor supports it.
    let mask = reg.overlaps(Reg::XNACK_MASK)
        && generation >= Generation::Gfx8
        && index & 1 < 3 - u16::from(count.min(3));
    (mask || named_code(target, reg).is_ok()).then_some(reg.into())
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        crate::print::register(&mut text, *self);
        f.write_str(&text)
    }
}
