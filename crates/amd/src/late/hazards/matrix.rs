//! The wait states after a matrix product on gfx90a, gfx942 and gfx950: section 7.5 of the CDNA 3
//! manual, and its counterparts.

use amd_isa::{Feature, Traits, op};

use super::rules::{Pair, source};
use crate::late::program::{Kind, Span};
use crate::mir::matrix::{Unit, passes, unit};

pub const MOST_WAIT_STATES: u8 = 20;

pub fn wait_states(pair: &Pair<'_>) -> u8 {
    if crate::stand_ins::has_separate_agprs(pair.target) {
        return super::gfx908::after_product(pair);
    }
    let (reads, overwrites, clobbers) = (pair.reads(), pair.overwrites(), pair.clobbers(2));
    let first = unit(pair.first.op, pair.target);
    if first == Unit::Double
        && matches!(pair.second.op, op::V_FMA_F64 | op::V_FMAC_F64)
        && !reads
        && !overwrites
    {
        return 2;
    }
    if !reads && !overwrites && !clobbers {
        return 0;
    }
    let passes = passes(pair.first.op, &pair.program.inst(pair.first).mods, pair.target);
    let gfx950 = pair.target.has(Feature::GFX950Insts);
    let is_small = pair.first.op == op::V_MFMA_F64_4X4X4_4B_F64;
    // Until the result can be read like any other.
    let result = match first {
        Unit::Xdl => passes + 3 + u8::from(gfx950 && passes > 2),
        Unit::Single => passes + 2,
        Unit::Double if is_small => 6,
        Unit::Double if gfx950 => 19,
        Unit::Double => 11,
    };
    if pair.second.is(Kind::MFMA) {
        let is_sparse = pair.second.op.is(Traits::ACCUMULATES);
        return if pair.feeds(0) || pair.feeds(1) || (is_sparse && pair.feeds(2)) {
            result
        } else if reads {
            accumulate(pair, first, passes, is_small)
        } else {
            0
        };
    }
    if reads && first == Unit::Double && !pair.second.is(Kind::VALU) {
        if is_small { 9 } else { 18 }
    } else if reads || overwrites {
        result
    } else if first == Unit::Xdl {
        // The addend is read until the last pass.
        passes - 1
    } else {
        0
    }
}

/// The second product adds to some of the first one's result.
fn accumulate(pair: &Pair<'_>, first: Unit, passes: u8, is_small: bool) -> u8 {
    let inst = pair.program.inst(pair.second);
    let addend = if inst.op.is(Traits::ACCUMULATES) {
        inst.dst[0].reg().map(Span::of)
    } else {
        source(inst, 2)
    };
    let second = unit(inst.op, pair.target);
    let (gfx940, gfx950) =
        (pair.target.has(Feature::GFX940Insts), pair.target.has(Feature::GFX950Insts));
    if addend == pair.written().first().copied() {
        // Exactly the same registers are forwarded.
        return if is_small && inst.op == pair.first.op {
            4
        } else if gfx940 && passes == 2 {
            2
        } else {
            0
        };
    }
    match (first, second) {
        (Unit::Double | Unit::Single, Unit::Xdl) => 0,
        (Unit::Double, _) if is_small => 4,
        (Unit::Double, _) => {
            if gfx950 {
                17
            } else {
                9
            }
        }
        (Unit::Single, _) => passes,
        (Unit::Xdl, Unit::Xdl) if !gfx940 => passes,
        (Unit::Xdl, _) => passes + 1 + u8::from(gfx950 && (passes > 2 || second == Unit::Xdl)),
    }
}
