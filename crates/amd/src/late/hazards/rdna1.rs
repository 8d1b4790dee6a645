//! The hazards of RDNA 1. No distance cures them, so they are tracked as sets.

use super::super::dataflow::State;
use crate::late::program::{Counter, Kind, Node, Program, Remedy, Span};

const EXEC: u128 = 3 << Span::EXEC.first;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Reads {
    /// The SGPRs that a vector access may still read, until a VALU instruction has issued. A scalar
    /// write does not wait for it.
    by_vector_access: u128,
    /// Likewise for a scalar load and a vector write, until a scalar instruction has issued.
    by_scalar_load: u128,
    /// `v_cmpx` does not wait for another unit's read of EXEC.
    of_exec: bool,
    /// The bits of [`Kind::LDS`] and [`Kind::VMEM`] for the last access, and for one that a branch has
    /// followed. The other kind of access can overtake that one.
    last_access: u32,
    before_branch: u32,
}

impl State for Reads {
    fn reset(&mut self) {
        *self = Self::default();
    }

    fn merge(&mut self, other: &Self) -> bool {
        let before = *self;
        self.by_vector_access |= other.by_vector_access;
        self.by_scalar_load |= other.by_scalar_load;
        self.of_exec |= other.of_exec;
        self.last_access |= other.last_access;
        self.before_branch |= other.before_branch;
        before != *self
    }

    fn widen(&mut self) {
        (self.by_vector_access, self.by_scalar_load) = (u128::MAX, u128::MAX);
    }
}

const ACCESS: Kind = Kind::LDS.union(Kind::VMEM);

impl Reads {
    /// Passes a node, and adds to its prefix what it needs.
    pub fn step(&mut self, program: &mut Program, at: usize) {
        let node @ Node { mut prefix, .. } = program.nodes[at];
        if prefix.wait.get(Counter::Shared).min(prefix.wait.get(Counter::Scalar)) == 0 {
            self.by_scalar_load = 0;
        }
        if node.is(Kind::MARKER) {
            return;
        }
        let set = |spans: &[Span]| spans.iter().fold(0, |set, span| set | span.scalar_bits());
        let (uses, defs) = (set(program.spans.uses(&node)), set(program.spans.defs(&node)));
        let is_opaque = node.is(Kind::OPAQUE);
        let writes = |kind: Kind| {
            if is_opaque {
                u128::MAX
            } else if node.is(kind) {
                defs
            } else {
                0
            }
        };
        if writes(Kind::SALU | Kind::SMEM) & self.by_vector_access != 0 {
            (prefix.remedy, self.by_vector_access) = (prefix.remedy | Remedy::VM_VSRC, 0);
        }
        if writes(Kind::VALU) & self.by_scalar_load != 0 {
            (prefix.remedy, self.by_scalar_load) = (prefix.remedy | Remedy::S_MOV, 0);
        }
        if writes(Kind::VALU) & EXEC != 0 && self.of_exec {
            prefix.remedy |= Remedy::SA_SDST;
        }
        let is_access =
            node.is(Kind::LDS) || node.op.is(amd_isa::Traits::LOAD | amd_isa::Traits::STORE);
        let own = if is_access { (node.kind & ACCESS).bits() } else { 0 };
        if (own != 0 || is_opaque) && self.before_branch & !own != 0 {
            prefix.wait.limit(Counter::Store, 0);
        }
        program.nodes[at].prefix = prefix;

        if is_opaque {
            self.widen();
            (self.of_exec, self.last_access, self.before_branch) =
                (true, ACCESS.bits(), ACCESS.bits());
        } else if own != 0 {
            self.by_vector_access |= uses | EXEC;
            (self.of_exec, self.last_access, self.before_branch) = (true, own, 0);
        } else if node.is(Kind::VALU) {
            self.by_vector_access = 0;
            self.of_exec &= !node.is(Kind::VALU_TO_SCALAR);
        } else {
            self.of_exec |= uses & EXEC != 0;
            if node.is(Kind::SMEM) {
                self.by_scalar_load |= uses;
            } else if node.is(Kind::SALU) {
                self.by_scalar_load = 0;
            } else if node.is(Kind::BRANCH) {
                self.before_branch |= self.last_access;
            }
        }
    }
}
