//! Hazards of three steps on a scalar register: a vector instruction reads it, something writes it,
//! and a later reader gets the old value from the vector unit's cache. Only `s_waitcnt_depctr`
//! between the last two cures it.

use amd_isa::{Feature, Generation, Reg, Target, Traits, Type};

use super::rules::source;
use crate::late::program::{Kind, Node, Program, Remedy, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScalarRule {
    /// GFX11 in wave64: the first read is of a lane mask, and one write ends its effect.
    MaskWrite,
    /// GFX12: any read counts, for both registers of its pair, and for good.
    AnyRead,
}

impl ScalarRule {
    pub fn of(target: &Target) -> Option<Self> {
        match target.generation() {
            Generation::Gfx11 if target.wave_size() == 64 => Some(Self::MaskWrite),
            Generation::Gfx12 if !target.has(Feature::GFX1250Insts) => Some(Self::AnyRead),
            _ => None,
        }
    }
}

const VCC: u128 = 3 << Span::VCC.first;
/// Not M0 or EXEC.
const AFFECTED: u128 = (1 << 124) - 1;
const EVEN: u128 = u128::MAX / 3;

/// Sets of scalar registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Scalars {
    cached: u128,
    written_by_salu: u128,
    written_by_valu: u128,
}

fn set_of(spans: &[Span]) -> u128 {
    spans.iter().fold(0, |set, span| set | span.scalar_bits()) & AFFECTED
}

impl Scalars {
    pub fn merge(&mut self, other: Self) {
        self.cached |= other.cached;
        self.written_by_salu |= other.written_by_salu;
        self.written_by_valu |= other.written_by_valu;
    }

    /// Passes one instruction, and gives what must precede it.
    pub fn step(&mut self, rule: ScalarRule, program: &Program, node: &Node) -> Remedy {
        let (uses, defs) = (set_of(program.spans.uses(node)), set_of(program.spans.defs(node)));
        let mut remedy = Remedy::empty();
        if node.is(Kind::OPAQUE) {
            let is_settled = self.written_by_salu | self.written_by_valu == 0;
            *self = Self { cached: AFFECTED, written_by_salu: AFFECTED, written_by_valu: AFFECTED };
            return if is_settled { remedy } else { Remedy::DEPCTR };
        }
        if rule == ScalarRule::AnyRead && !node.is(Kind::ALU) {
            // These wait for every scalar result themselves.
            if node.is(Kind::SMEM) || node.op.class() == amd_isa::Class::Buffer {
                (self.written_by_salu, self.written_by_valu) = (0, 0);
            }
            return remedy;
        }
        if uses & self.written_by_salu != 0 {
            (remedy, self.written_by_salu) = (Remedy::SA_SDST, 0);
        }
        for (registers, wait) in [(VCC, Remedy::VA_VCC), (!VCC, Remedy::VA_SDST)] {
            if uses & registers & self.written_by_valu != 0 {
                self.written_by_valu &= !registers;
                // On GFX12 the scalar unit waits for what it reads.
                remedy.set(wait, node.is(Kind::VALU) || rule == ScalarRule::MaskWrite);
            }
        }
        if node.is(Kind::VALU) {
            self.cached |= match rule {
                ScalarRule::MaskWrite => mask_read(program, node),
                ScalarRule::AnyRead => ((uses | uses >> 1) & EVEN) * 3,
            };
        }
        if node.is(Kind::ALU) {
            let written = if node.is(Kind::SALU) {
                &mut self.written_by_salu
            } else {
                &mut self.written_by_valu
            };
            *written |= defs & self.cached;
            if rule == ScalarRule::MaskWrite {
                self.cached &= !defs;
            }
        }
        remedy
    }
}

/// On GFX12.5, a recent write of `s102` or `s103` is forwarded in place of the scratch base.
pub fn settle_before_scratch_base(program: &mut Program) {
    let base = [Span::of(Reg::FLAT_SCRATCH_BASE_LO.with_count(2))];
    for node in &mut program.nodes {
        if crate::late::program::overlap(program.spans.uses(node), &base) {
            node.prefix.remedy |= Remedy::SA_SDST | Remedy::VA_SDST;
        }
    }
}

fn mask_read(program: &Program, node: &Node) -> u128 {
    if node.op.is(Traits::READS_VCC) {
        return VCC;
    }
    let takes_mask = node.op.src(2).is_some_and(|info| info.ty == Type::Mask);
    let mask = source(program.inst(node), 2).filter(|_| takes_mask);
    set_of(mask.as_slice())
}
