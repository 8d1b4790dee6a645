//! The wait states around gfx908's AGPRs: section 7.2 of the CDNA 1 manual.

use amd_isa::op;

use super::Recent;
use super::rules::{Pair, source};
use crate::late::program::{Kind, Node};
use crate::mir::matrix::passes;

fn is_move(node: &Node) -> bool {
    matches!(node.op, op::V_ACCVGPR_READ_B32 | op::V_ACCVGPR_WRITE_B32)
}

pub fn after_product(pair: &Pair<'_>) -> u8 {
    let product = pair.program.inst(pair.first);
    let passes = passes(product.op, &product.mods, pair.target);
    match pair.second.op {
        op::V_ACCVGPR_READ_B32 if pair.reads() => passes + 2,
        op::V_ACCVGPR_WRITE_B32 if pair.overwrites() => passes - 1,
        op::V_ACCVGPR_WRITE_B32 if pair.clobbers(2) => passes.saturating_sub(3),
        _ if !pair.second.is(Kind::MFMA) => 0,
        _ if pair.feeds(0) || pair.feeds(1) => 4,
        // Exactly the same registers are forwarded.
        _ if source(pair.program.inst(pair.second), 2) == pair.written().first().copied() => 0,
        _ => 2 * u8::from(pair.reads()),
    }
}

/// After any other vector instruction.
pub fn after_valu(pair: &Pair<'_>) -> u8 {
    let Pair { first, second, .. } = *pair;
    let enters_unit = second.is(Kind::MFMA) || second.op == op::V_ACCVGPR_WRITE_B32;
    let follows_move = || {
        pair.recent.iter().any(|entry: &Recent| {
            entry.distance.wait_states == 0 && is_move(&pair.program.nodes[entry.node as usize])
        })
    };
    match first.op {
        _ if enters_unit && first.is(Kind::WRITES_EXEC) => 4,
        _ if first.is(Kind::MFMA) || !pair.reads_in_bank(true) => 0,
        op::V_ACCVGPR_WRITE_B32 if second.is(Kind::MFMA) && !pair.feeds(0) && !pair.feeds(1) => 1,
        op::V_ACCVGPR_WRITE_B32 => 3,
        _ if enters_unit => 2,
        _ if second.is(Kind::VALU) => 0,
        op::V_ACCVGPR_READ_B32 => 2,
        _ => 2 * u8::from(follows_move()),
    }
}
