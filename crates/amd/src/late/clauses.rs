//! Marks runs of vector loads from one base as clauses, so that other waves' accesses do not come
//! between them and push their lines out of the cache.
//!
//! Cost: one walk.

use amd_isa::{Class, slot, vgpr_msb};

use super::program::{Kind, Node, Prefix, Program};

/// `s_clause` costs an issue slot, which two loads do not repay.
const SHORTEST: usize = 3;
/// Longer clauses starve other waves, and some processors fail on them.
const LONGEST: usize = 32;

pub fn mark(program: &mut Program) {
    for index in 0..program.blocks.len() {
        let mut rest = program.blocks[index].nodes.clone();
        while let Some(start) = rest.next() {
            let first = &program.nodes[start];
            if !is_load(first) {
                continue;
            }
            let followers = program.nodes[rest.clone()].iter().take(LONGEST - 1);
            let more = followers.take_while(|node| continues(program, first, node)).count();
            if 1 + more >= SHORTEST {
                program.nodes[start].prefix.clause = 1 + more as u8;
            }
            rest.start += more;
        }
    }
}

fn is_load(node: &Node) -> bool {
    node.is(Kind::VMEM)
        && !node.is(Kind::STORE | Kind::VERBATIM)
        && node.op.is(amd_isa::Traits::LOAD)
}

fn continues(program: &Program, first: &Node, node: &Node) -> bool {
    let base = |node| {
        let sources = &program.inst(node).src;
        sources[slot::SBASE].reg().or(sources[slot::VADDR].reg())
    };
    is_load(node)
        && node.prefix == Prefix::NONE
        && node.op.class() == first.op.class()
        && node.op.class() != Class::Image
        && base(node) == base(first)
        && (!program.has_high_vgprs
            || vgpr_msb(program.inst(node)) == vgpr_msb(program.inst(first)))
}
