//! The hazards between two instructions, one row each.

use amd_isa::{Feature, Generation, Inst, Target, Traits, op, slot};

use super::{Distance, MOST_EXEC_WRITES, Recent, gfx908, matrix};
use crate::late::program::{Kind, Node, Prefix, Program, Remedy, Span, overlap};

pub struct Hazard {
    pub applies: fn(&Target) -> bool,
    /// The first instruction has all of these kinds, and the second any of those.
    pub first: Kind,
    pub second: Kind,
    pub when: fn(&Pair<'_>) -> bool,
    pub cure: Cure,
}

impl Hazard {
    /// The rarest kind that the first instruction has.
    pub fn telling_kind(&self) -> Kind {
        Kind::from_bits_retain(1 << self.first.bits().ilog2())
    }
}

/// What must come between the two instructions.
#[derive(Clone, Copy)]
pub enum Cure {
    WaitStates(u8),
    /// Wait states that depend on the pair. The row's `when` is not asked.
    Table {
        most: u8,
        needs: fn(&Pair<'_>) -> u8,
    },
    /// Any vector instruction, or else this one.
    Valu(Remedy),
    /// Vector instructions, or else `v_nop`s, whose number depends on the pair. `when` is not asked.
    Valus {
        most: u8,
        needs: fn(&Pair<'_>) -> u8,
    },
    /// More than so many vector or transcendental instructions, or else a wait for all results.
    Drain {
        valus: u8,
        transcendentals: u8,
    },
}

impl Cure {
    #[inline]
    pub(super) fn is_past(self, distance: Distance) -> bool {
        match self {
            Self::WaitStates(most) | Self::Table { most, .. } => distance.wait_states >= most,
            Self::Valu(_) => distance.valus > 0,
            Self::Valus { most, .. } => distance.valus >= most,
            Self::Drain { valus, transcendentals } => {
                distance.valus > valus || distance.transcendentals > transcendentals
            }
        }
    }

    pub fn apply_in_full(self, prefix: &mut Prefix) {
        match self {
            Self::WaitStates(most) | Self::Table { most, .. } => {
                prefix.wait_states = prefix.wait_states.max(most);
            }
            Self::Valu(remedy) => prefix.remedy |= remedy,
            Self::Valus { most, .. } => prefix.idle_valus = prefix.idle_valus.max(most),
            Self::Drain { .. } => prefix.remedy |= Remedy::VA_VDST,
        }
    }
}

pub struct Pair<'a> {
    pub program: &'a Program,
    pub target: &'a Target,
    pub first: &'a Node,
    pub second: &'a Node,
    pub(super) distance: Distance,
    pub(super) recent: &'a [Recent],
}

impl Pair<'_> {
    pub fn written(&self) -> &[Span] {
        self.program.spans.defs(self.first)
    }

    /// Whether the second reads what the first writes.
    pub fn reads(&self) -> bool {
        overlap(self.written(), self.program.spans.uses(self.second))
    }

    pub fn overwrites(&self) -> bool {
        overlap(self.written(), self.program.spans.defs(self.second))
    }

    pub fn reads_in_bank(&self, vector: bool) -> bool {
        let uses = self.program.spans.uses(self.second);
        self.written().iter().any(|&def| def.is_vector() == vector && overlap(&[def], uses))
    }

    /// Whether the first writes one source of the second.
    pub fn feeds(&self, slot: usize) -> bool {
        source(self.program.inst(self.second), slot)
            .is_some_and(|span| overlap(self.written(), &[span]))
    }

    /// Whether the second writes one source of the first.
    pub fn clobbers(&self, slot: usize) -> bool {
        let defs = self.program.spans.defs(self.second);
        source(self.program.inst(self.first), slot).is_some_and(|span| overlap(defs, &[span]))
    }
}

pub fn source(inst: &Inst, slot: usize) -> Option<Span> {
    inst.src[slot].reg().map(Span::of)
}

const fn both(one: Kind, other: Kind) -> Kind {
    one.union(other)
}

const VALU_TO_EXEC: Kind = both(Kind::VALU, Kind::WRITES_EXEC);

fn needs_wait_states(target: &Target) -> bool {
    !target.since(Generation::Gfx10)
}

/// From gfx940 on, two vector instructions can be in the pipeline together.
fn overlaps_valus(target: &Target) -> bool {
    target.has(Feature::GFX940Insts)
}

/// A transcendental's result is not forwarded, and the reader is not held back.
const TRANS_THEN_USE: Hazard = Hazard {
    applies: |target| target.has(Feature::VALUTransUseHazard),
    first: Kind::TRANS,
    second: Kind::VALU,
    when: |pair| pair.reads_in_bank(true),
    cure: Cure::Drain { valus: 5, transcendentals: 1 },
};

/// In wave64, of two forwarded operands written on either side of a change of EXEC, the earlier is
/// forwarded under the later's lanes.
const PARTIAL_FORWARDING: Hazard = Hazard {
    applies: |target| target.generation() == Generation::Gfx11 && target.wave_size() == 64,
    first: Kind::VALU,
    second: Kind::VALU,
    when: |pair| {
        let is_partner = |later: &Recent| {
            let first = &pair.program.nodes[later.node as usize];
            (later.distance.exec_writes < pair.distance.exec_writes
                || later.distance.exec_writes == MOST_EXEC_WRITES)
                && later.distance.valus <= 4
                && (1..=3).contains(&pair.distance.valus.wrapping_sub(later.distance.valus))
                && Pair { first, ..*pair }.reads_in_bank(true)
        };
        pair.distance.exec_writes > 0
            && pair.reads_in_bank(true)
            && pair.recent.iter().any(is_partner)
    },
    cure: Cure::Drain { valus: 8, transcendentals: 8 },
};

/// A permutation right after `v_cmpx` sees the old EXEC.
const CMPX_THEN_PERMLANE: Hazard = Hazard {
    applies: |target| target.has(Feature::VcmpxPermlaneHazard),
    first: VALU_TO_EXEC,
    second: Kind::PERMLANE,
    when: |_| true,
    cure: Cure::Valu(Remedy::V_MOV),
};

/// A matrix product reads its factors, and its sparsity index, before the last one's result is in.
const WMMA_THEN_FACTOR: Hazard = Hazard {
    applies: |_| true,
    first: Kind::WMMA,
    second: Kind::WMMA,
    when: |pair| {
        pair.feeds(0) || pair.feeds(1) || (pair.second.op.is(Traits::ACCUMULATES) && pair.feeds(2))
    },
    cure: Cure::Valu(Remedy::V_NOP),
};

/// Vector memory does not wait for an SGPR that a vector instruction is still writing.
const VALU_SGPR_THEN_VMEM: Hazard = Hazard {
    applies: needs_wait_states,
    first: Kind::VALU_TO_SCALAR,
    second: Kind::VMEM,
    when: |pair| pair.reads_in_bank(false) || pair.first.is(Kind::WRITES_EXEC),
    cure: Cure::WaitStates(5),
};

/// The lane select is read ahead of the other operands.
const VALU_SGPR_THEN_LANE_SELECT: Hazard = Hazard {
    applies: needs_wait_states,
    first: Kind::VALU_TO_SCALAR,
    second: Kind::LANE,
    when: |pair| pair.feeds(1),
    cure: Cure::WaitStates(4),
};

/// `v_div_fmas` reads VCC ahead of its other operands.
const VALU_VCC_THEN_DIV_FMAS: Hazard = Hazard {
    applies: needs_wait_states,
    first: Kind::VALU_TO_SCALAR,
    second: Kind::VALU,
    when: |pair| pair.second.op.is(Traits::READS_VCC) && overlap(pair.written(), &[Span::VCC]),
    cure: Cure::WaitStates(4),
};

/// DPP reads other lanes' registers, to which nothing is forwarded.
const VGPR_THEN_DPP: Hazard = Hazard {
    applies: needs_wait_states,
    first: Kind::VALU,
    second: Kind::DPP,
    when: |pair| pair.reads_in_bank(true) || pair.overwrites(),
    cure: Cure::WaitStates(2),
};

/// DPP would pick its lanes by the old EXEC.
const VALU_EXEC_THEN_DPP: Hazard = Hazard {
    applies: needs_wait_states,
    first: VALU_TO_EXEC,
    second: Kind::DPP,
    when: |_| true,
    cure: Cure::WaitStates(5),
};

/// A store of more than two dwords reads the last of them after the next instruction has issued.
const WIDE_STORE_THEN_OVERWRITE: Hazard = Hazard {
    applies: needs_wait_states,
    first: both(Kind::VMEM, Kind::STORE),
    second: Kind::VALU,
    when: |_| true,
    cure: Cure::Table {
        most: 2,
        needs: |pair| {
            let store = pair.program.inst(pair.first);
            let is_wide = store.src[slot::VDATA].reg().is_some_and(|data| data.count > 2);
            let is_late = is_wide && store.src[slot::SOFFSET].reg().is_none();
            if is_late && pair.clobbers(slot::VDATA) {
                1 + u8::from(overlaps_valus(pair.target))
            } else {
                0
            }
        },
    },
};

/// Messages, indexed moves and loads into LDS read M0 without waiting for the scalar unit.
const M0_THEN_IMPLIED_READ: Hazard = Hazard {
    applies: needs_wait_states,
    first: Kind::SALU,
    second: Kind::READS_M0,
    when: |pair| overlap(pair.written(), &[Span::M0]),
    cure: Cure::WaitStates(1),
};

/// A hardware register takes its new value late.
const SETREG_THEN_ACCESS: Hazard = Hazard {
    applies: needs_wait_states,
    first: Kind::HWREG,
    second: Kind::HWREG,
    when: |pair| pair.first.op != op::S_GETREG_B32,
    cure: Cure::WaitStates(2),
};

/// A transcendental's result is forwarded only to another one.
const TRANS_THEN_VALU: Hazard = Hazard {
    applies: overlaps_valus,
    first: Kind::TRANS,
    second: Kind::VALU,
    when: |pair| !pair.second.is(Kind::TRANS) && pair.reads(),
    cure: Cure::WaitStates(1),
};

/// A result that goes into part of a register is forwarded before it has been shifted there.
const PARTIAL_RESULT_THEN_VALU: Hazard = Hazard {
    applies: overlaps_valus,
    first: Kind::SHIFTS_RESULT,
    second: Kind::VALU,
    when: |pair| pair.reads() || pair.overwrites(),
    cure: Cure::WaitStates(1),
};

/// A vector instruction reads its scalar operands before an earlier one has written them.
const VALU_SGPR_THEN_VALU: Hazard = Hazard {
    applies: overlaps_valus,
    first: Kind::VALU_TO_SCALAR,
    second: Kind::VALU,
    when: |pair| pair.reads_in_bank(false),
    cure: Cure::WaitStates(2),
};

/// Nothing is forwarded to `v_readlane` and `v_readfirstlane`.
const VGPR_THEN_READLANE: Hazard = Hazard {
    applies: overlaps_valus,
    first: Kind::VALU,
    second: Kind::LANE,
    when: |pair| pair.second.op != op::V_WRITELANE_B32 && pair.feeds(0),
    cure: Cure::WaitStates(1),
};

/// Lane accesses, matrix products and swaps would run under the old EXEC.
const VALU_EXEC_THEN_WHOLE_WAVE: Hazard = Hazard {
    applies: |target| target.has(Feature::GFX90AInsts),
    first: VALU_TO_EXEC,
    second: Kind::LANE.union(Kind::MFMA).union(Kind::PERMLANE),
    when: |_| true,
    cure: Cure::WaitStates(4),
};

/// Nothing is forwarded to a matrix product or a swap of lanes.
const VGPR_THEN_MFMA: Hazard = Hazard {
    applies: |target| target.has(Feature::GFX90AInsts),
    first: Kind::VALU,
    second: both(Kind::MFMA, Kind::PERMLANE),
    when: |pair| !pair.first.is(Kind::MFMA) && pair.reads(),
    cure: Cure::WaitStates(2),
};

/// A dot product's result is forwarded only to the addend of the same operation.
const DOT_THEN_OTHER: Hazard = Hazard {
    applies: |target| target.has(Feature::GFX90AInsts),
    first: Kind::DOT,
    second: Kind::VECTOR,
    when: |pair| match pair.first.op == pair.second.op {
        true => pair.feeds(0) || pair.feeds(1),
        false => pair.reads() || pair.overwrites(),
    },
    cure: Cure::WaitStates(3),
};

/// Nothing waits for a matrix product by itself.
const MFMA_THEN_ANY: Hazard = Hazard {
    applies: |_| true,
    first: Kind::MFMA,
    second: Kind::VECTOR,
    when: |_| true,
    cure: Cure::Table { most: matrix::MOST_WAIT_STATES, needs: matrix::wait_states },
};

/// On gfx90a, a double-precision product between them hides a result from the access that reads it.
const VGPR_THEN_DGEMM_THEN_ACCESS: Hazard = Hazard {
    applies: |target| target.has(Feature::GFX90AInsts) && !overlaps_valus(target),
    first: Kind::VALU,
    second: both(Kind::VMEM, Kind::LDS),
    when: |pair| {
        let is_dgemm = |entry: &Recent| {
            let node = &pair.program.nodes[entry.node as usize];
            entry.distance.wait_states < 2 && node.is(Kind::MFMA) && node.op.is(Traits::DOUBLE)
        };
        pair.reads_in_bank(true) && pair.recent.iter().any(is_dgemm)
    },
    cure: Cure::WaitStates(2),
};

/// Nothing is forwarded to or from gfx908's matrix unit.
const VALU_THEN_AGPR_UNIT: Hazard = Hazard {
    applies: crate::stand_ins::has_separate_agprs,
    first: Kind::VALU,
    second: Kind::VECTOR,
    when: |_| true,
    cure: Cure::Table { most: 4, needs: gfx908::after_valu },
};

/// On GFX6 a scalar load does not wait for an address that a vector instruction is still writing.
const VALU_SGPR_THEN_SMEM: Hazard = Hazard {
    applies: |target| target.generation() == Generation::Gfx6,
    first: Kind::VALU_TO_SCALAR,
    second: Kind::SMEM,
    when: |pair| pair.reads(),
    cure: Cure::WaitStates(4),
};

/// Nor for a resource that a scalar one is.
const SALU_THEN_SCALAR_BUFFER: Hazard = Hazard {
    first: Kind::SALU,
    when: |pair| pair.second.op.is(Traits::SCALAR_BUFFER) && pair.reads(),
    ..VALU_SGPR_THEN_SMEM
};

/// On GFX12.5 the next vector instruction runs beside a transcendental, and they do not interlock.
const TRANS_BESIDE_VALU: Hazard = Hazard {
    applies: |target| target.has(Feature::GFX1250Insts),
    first: Kind::TRANS,
    second: Kind::VALU,
    when: |pair| !pair.second.is(Kind::TRANS) && (pair.reads() || pair.clobbers(0)),
    cure: Cure::Valu(Remedy::V_NOP),
};

/// Likewise beside a matrix product, which takes twice as long on 8-bit integers, or on 8-bit floats among other formats.
const WMMA_BESIDE_VALU: Hazard = Hazard {
    applies: |target| target.has(Feature::GFX1250Insts),
    first: Kind::WMMA,
    second: Kind::VALU,
    when: |_| true,
    cure: Cure::Valus {
        most: 9,
        needs: |pair| {
            let name = pair.first.op.name();
            let mods = &pair.program.inst(pair.first).mods;
            let has_bytes =
                name.ends_with("f8f6f4") && mods.matrix_a_fmt.min(mods.matrix_b_fmt) < 2;
            let slots = if name.ends_with("iu8") || has_bytes { 8 } else { 4 };
            let is_sparse = |node: &Node| node.op.is(Traits::ACCUMULATES);
            if pair.second.is(Kind::WMMA) {
                (slots + 1)
                    * u8::from(
                        pair.feeds(0) || pair.feeds(1) || is_sparse(pair.second) && pair.feeds(2),
                    )
            } else {
                let clobbers = pair.clobbers(0)
                    || pair.clobbers(1)
                    || is_sparse(pair.first) && pair.clobbers(2);
                slots * u8::from(pair.reads() || pair.overwrites() || clobbers)
            }
        },
    },
};

pub static RULES: [Hazard; 26] = [
    WMMA_BESIDE_VALU,
    VALU_THEN_AGPR_UNIT,
    VALU_SGPR_THEN_SMEM,
    SALU_THEN_SCALAR_BUFFER,
    TRANS_BESIDE_VALU,
    TRANS_THEN_USE,
    PARTIAL_FORWARDING,
    CMPX_THEN_PERMLANE,
    WMMA_THEN_FACTOR,
    VALU_SGPR_THEN_VMEM,
    VALU_SGPR_THEN_LANE_SELECT,
    VALU_VCC_THEN_DIV_FMAS,
    VGPR_THEN_DPP,
    VALU_EXEC_THEN_DPP,
    WIDE_STORE_THEN_OVERWRITE,
    M0_THEN_IMPLIED_READ,
    SETREG_THEN_ACCESS,
    TRANS_THEN_VALU,
    PARTIAL_RESULT_THEN_VALU,
    VALU_SGPR_THEN_VALU,
    VGPR_THEN_READLANE,
    VALU_EXEC_THEN_WHOLE_WAVE,
    VGPR_THEN_MFMA,
    DOT_THEN_OTHER,
    MFMA_THEN_ANY,
    VGPR_THEN_DGEMM_THEN_ACCESS,
];
