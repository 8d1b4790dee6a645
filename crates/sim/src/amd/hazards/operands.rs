//! Rules on the operands of a single instruction, which its encoding does not enforce.

use amd_isa::{Bank, Feature, Form, Generation, Inst, Operand, Reg, op};

use crate::amd::decode::Decoder;
use crate::amd::instruction::{Marks, Role, Unit, Use};
use crate::amd::wave::{M0, SCC};
use crate::stop::{Stop, fault};

fn broken(name: &str, rule: &str) -> Result<(), Stop> {
    Err(fault(format!("hazard {name}: {rule}")))
}

/// `has_literal` tells whether a literal follows the instruction's words.
pub fn check_operands(d: &Decoder, has_literal: bool) -> Result<(), Stop> {
    let (facts, inst) = (&d.facts, &d.inst);
    if !facts.unit.is_valu() {
        return Ok(());
    }

    let mut scalars: Vec<_> = facts.reads.iter().filter(|read| !read.is_vector()).collect();
    // Before GFX10, `v_writelane` reads M0 by a path of its own.
    scalars.retain(|read| read.role != Role::LaneSelect || usize::from(read.first) != M0);
    scalars.sort_by_key(|read| read.first);
    scalars.dedup_by_key(|read| read.first);
    let shift64 = matches!(inst.op, op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64);
    let is_agpr = |operand: Operand| operand.reg().is_some_and(|reg| reg.bank == Bank::Agpr);
    if facts.unit == Unit::Matrix
        && d.target.has(Feature::MFMAInlineLiteralBug)
        && !is_agpr(inst.src[2])
    {
        return broken("mfma-constant", "the addend must be in AGPRs");
    }
    let limit = if shift64 || !d.since(Generation::Gfx10) { 1 } else { 2 };
    if scalars.len() + usize::from(has_literal) > limit
        && scalars.iter().all(|read| usize::from(read.first) != SCC)
    {
        return broken(
            "constant-bus",
            &format!("it can read at most {limit} of SGPRs and literals"),
        );
    }

    if let Form::Dual(_) = inst.form {
        check_pair(d, has_literal)?;
    }
    let overlaps_result = |roles: fn(Role) -> bool| {
        let sources = facts.reads.iter().filter(|read| read.is_vector() && roles(read.role));
        sources.copied().find(|&read| facts.writes.iter().any(|write| write.overlaps(read)))
    };
    // The addend's high half is let off: llc puts it there when only the low result is wanted.
    let low_words = || inst.src.iter().filter_map(|source| Some(source.reg()?.with_count(1)));
    if matches!(inst.op, op::V_MAD_U64_U32 | op::V_MAD_I64_I32)
        && d.target.has(Feature::MADIntraFwdBug)
        && inst.dst[0].reg().is_some_and(|result| low_words().any(|source| source.overlaps(result)))
    {
        return broken(
            "mad-forwarding",
            "the result of a 64-bit multiply-add must not overlap its sources",
        );
    }
    // A result of four registers or fewer is written after all sources are read, on CDNA.
    if facts.unit == Unit::Matrix && (d.since(Generation::Gfx11) || facts.writes[0].count > 4) {
        let partly = |read: Use| read.ids() != facts.writes[0].ids();
        if overlaps_result(|role| role != Role::Accumulator).is_some()
            || overlaps_result(|role| role == Role::Accumulator).is_some_and(partly)
        {
            return broken(
                "matrix-overlap",
                "the result may overlap no source, but for being the accumulator",
            );
        }
    }
    if facts.marks.contains(Marks::DPP)
        && inst.src[0].reg().is_none_or(|reg| reg.bank == Bank::Sgpr)
    {
        return broken("dpp-source", "source 0 must be a VGPR");
    }
    let last_of_block = |reg: Reg| {
        reg.bank == Bank::Vgpr
            && reg.index % 8 == 7
            && usize::from(reg.end()) == d.budget.vgprs + d.budget.agprs
    };
    let shift_bug = d.target.has(Feature::GFX90AInsts) && !d.target.has(Feature::GFX940Insts);
    if shift64 && shift_bug && inst.src[0].reg().is_some_and(last_of_block) {
        return broken("shift64-high-register", "the count must not be in the last allocated VGPR");
    }
    Ok(())
}

/// The two halves of a dual instruction share the register file's read ports.
fn check_pair(d: &Decoder, has_literal: bool) -> Result<(), Stop> {
    let Some(halves) = d.inst.halves().filter(|_| d.lanes() == 32) else {
        return broken("dual-issue", "a wave64 skips dual instructions");
    };
    let ports = |half: Inst| {
        let accumulates = half.op.name().contains("fmac") || half.op.name().contains("acc_");
        let sources =
            [half.src[0], half.src[1], if accumulates { half.dst[0] } else { half.src[2] }];
        sources.map(|source: Operand| {
            source.reg().filter(|reg| reg.bank == Bank::Vgpr).map(|reg| reg.index)
        })
    };
    let [x, mut y] = halves.map(ports);
    // On GFX12 the second of two moves reads through the port of source 2.
    if d.since(Generation::Gfx12) && halves.iter().all(|half| half.op == op::V_MOV_B32) {
        y.swap(0, 2);
    }
    // The long encoding of GFX12.5 has no literal, and four banks for source 2.
    let is_long = d.size == 12 && !has_literal;
    for (port, banks) in [4, 4, if is_long { 4 } else { 2 }].into_iter().enumerate() {
        if let (Some(x), Some(y)) = (x[port], y[port])
            && x % banks == y % banks
            && !(x == y && d.since(Generation::Gfx12))
        {
            return broken("dual-issue", &format!("v{x} and v{y} need the same read port"));
        }
    }
    Ok(())
}
