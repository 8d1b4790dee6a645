//! Booleans, as lane masks.

use amd_isa::op;
use ir::{Op, Value};

use super::Selector;
use super::value::Val;
use crate::mir::Bank;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MaskOp {
    And,
    AndNot,
    Or,
    OrNot,
    Xor,
    XorNot,
    /// The first mask if SCC is set, and otherwise the second.
    Choose,
}

impl MaskOp {
    pub fn and(inverted: bool) -> Self {
        if inverted { Self::AndNot } else { Self::And }
    }
}

impl Selector<'_> {
    pub(super) fn new_mask(&mut self) -> Val {
        self.temps(Bank::Scalar, self.wave64)
    }

    pub(super) fn mask_constant(&self, value: bool) -> Val {
        let bits = if value { u64::MAX } else { 0 };
        if self.wave64 { Val::constant64(bits) } else { (bits as u32).into() }
    }

    pub(super) fn mask_move(&mut self, to: Val, from: Val) {
        self.salu_into(if self.wave64 { op::S_MOV_B64 } else { op::S_MOV_B32 }, &[to], [from]);
    }

    pub(super) fn mask_op_into(&mut self, to: Val, operation: MaskOp, a: Val, b: Val) {
        let opcodes = match operation {
            MaskOp::And => [op::S_AND_B32, op::S_AND_B64],
            MaskOp::AndNot => [op::S_AND_NOT1_B32, op::S_AND_NOT1_B64],
            MaskOp::Or => [op::S_OR_B32, op::S_OR_B64],
            MaskOp::OrNot => [op::S_OR_NOT1_B32, op::S_OR_NOT1_B64],
            MaskOp::Xor => [op::S_XOR_B32, op::S_XOR_B64],
            MaskOp::XorNot => [op::S_XNOR_B32, op::S_XNOR_B64],
            MaskOp::Choose => [op::S_CSELECT_B32, op::S_CSELECT_B64],
        };
        self.salu_into(opcodes[usize::from(self.wave64)], &[to], [a, b]);
    }

    pub(super) fn mask_op(&mut self, operation: MaskOp, a: Val, b: Val) -> Val {
        let mask = self.new_mask();
        self.mask_op_into(mask, operation, a, b);
        mask
    }

    pub(super) fn save_and_narrow_exec(&mut self, saved: Val, condition: Val, inverted: bool) {
        let opcodes = match inverted {
            false => [op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64],
            true => [op::S_AND_NOT0_SAVEEXEC_B32, op::S_AND_NOT0_SAVEEXEC_B64],
        };
        self.salu_into(opcodes[usize::from(self.wave64)], &[saved], [condition]);
    }

    /// A boolean without its negation, and whether it had one.
    pub(super) fn peel_not(&self, value: Value) -> (Value, bool) {
        match self.binary(value, Op::Xor) {
            Some([inner, one]) if self.func.constant(one) == Some(1) => (inner, true),
            _ => (value, false),
        }
    }

    /// A condition as a mask, and whether the mask is its inverse.
    pub(super) fn lane_condition(&mut self, value: Value) -> (Val, bool) {
        let (value, inverted) = self.peel_not(value);
        (self.get(value), inverted)
    }

    pub(super) fn mask_logic(&mut self, value: Value) -> Val {
        let [mut a, mut b] = self.args(value);
        if self.peel_not(a).1 {
            (a, b) = (b, a);
        }
        let (b, inverted) = self.lane_condition(b);
        let operation = match (self.func[value].op, inverted) {
            (Op::And, _) => MaskOp::and(inverted),
            (Op::Or, false) => MaskOp::Or,
            (Op::Or, true) => MaskOp::OrNot,
            (_, false) => MaskOp::Xor,
            (_, true) => MaskOp::XorNot,
        };
        let a = self.get(a);
        self.mask_op(operation, a, b)
    }

    pub(super) fn select_mask(&mut self, condition: Value, yes: Val, no: Val) -> Val {
        let (mask, inverted) = self.lane_condition(condition);
        let (set, clear) = if inverted { (no, yes) } else { (yes, no) };
        match (set.constant(), clear.constant()) {
            (_, Some(0)) => self.mask_op(MaskOp::And, set, mask),
            (_, Some(_)) => self.mask_op(MaskOp::OrNot, set, mask),
            (Some(0), _) => self.mask_op(MaskOp::AndNot, clear, mask),
            (Some(_), _) => self.mask_op(MaskOp::Or, clear, mask),
            _ if !self.prepared.is_divergent(condition) => match self.condition_to_scc(condition) {
                false => self.mask_op(MaskOp::Choose, yes, no),
                true => self.mask_op(MaskOp::Choose, no, yes),
            },
            _ => {
                let set = self.mask_op(MaskOp::And, set, mask);
                let clear = self.mask_op(MaskOp::AndNot, clear, mask);
                self.mask_op(MaskOp::Or, set, clear)
            }
        }
    }
}
