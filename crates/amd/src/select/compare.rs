//! Comparisons and selects.

use amd_isa::{Feature, Opcode, op};
use ir::{FloatCmp, IntCmp, Op, Type, Value};

use super::Selector;
use super::mask::MaskOp;
use super::value::Val;
use crate::mir::Operand;

/// The scalar instruction, and the vector ones for 16, 32 and 64 bits.
#[rustfmt::skip]
fn integer_opcodes(cmp: IntCmp) -> [Opcode; 4] {
    match cmp {
        IntCmp::Eq => [op::S_CMP_EQ_U32, op::V_CMP_EQ_U16, op::V_CMP_EQ_U32, op::V_CMP_EQ_U64],
        IntCmp::Ne => [op::S_CMP_LG_U32, op::V_CMP_NE_U16, op::V_CMP_NE_U32, op::V_CMP_NE_U64],
        IntCmp::Ult => [op::S_CMP_LT_U32, op::V_CMP_LT_U16, op::V_CMP_LT_U32, op::V_CMP_LT_U64],
        IntCmp::Ule => [op::S_CMP_LE_U32, op::V_CMP_LE_U16, op::V_CMP_LE_U32, op::V_CMP_LE_U64],
        IntCmp::Ugt => [op::S_CMP_GT_U32, op::V_CMP_GT_U16, op::V_CMP_GT_U32, op::V_CMP_GT_U64],
        IntCmp::Uge => [op::S_CMP_GE_U32, op::V_CMP_GE_U16, op::V_CMP_GE_U32, op::V_CMP_GE_U64],
        IntCmp::Slt => [op::S_CMP_LT_I32, op::V_CMP_LT_I16, op::V_CMP_LT_I32, op::V_CMP_LT_I64],
        IntCmp::Sle => [op::S_CMP_LE_I32, op::V_CMP_LE_I16, op::V_CMP_LE_I32, op::V_CMP_LE_I64],
        IntCmp::Sgt => [op::S_CMP_GT_I32, op::V_CMP_GT_I16, op::V_CMP_GT_I32, op::V_CMP_GT_I64],
        IntCmp::Sge => [op::S_CMP_GE_I32, op::V_CMP_GE_I16, op::V_CMP_GE_I32, op::V_CMP_GE_I64],
    }
}

/// By the bits of [`FloatCmp`], from 1: for half, float and double.
const FLOAT_OPCODES: [[Opcode; 3]; 14] = [
    [op::V_CMP_EQ_F16, op::V_CMP_EQ_F32, op::V_CMP_EQ_F64],
    [op::V_CMP_GT_F16, op::V_CMP_GT_F32, op::V_CMP_GT_F64],
    [op::V_CMP_GE_F16, op::V_CMP_GE_F32, op::V_CMP_GE_F64],
    [op::V_CMP_LT_F16, op::V_CMP_LT_F32, op::V_CMP_LT_F64],
    [op::V_CMP_LE_F16, op::V_CMP_LE_F32, op::V_CMP_LE_F64],
    [op::V_CMP_LG_F16, op::V_CMP_LG_F32, op::V_CMP_LG_F64],
    [op::V_CMP_O_F16, op::V_CMP_O_F32, op::V_CMP_O_F64],
    [op::V_CMP_U_F16, op::V_CMP_U_F32, op::V_CMP_U_F64],
    [op::V_CMP_NLG_F16, op::V_CMP_NLG_F32, op::V_CMP_NLG_F64],
    [op::V_CMP_NLE_F16, op::V_CMP_NLE_F32, op::V_CMP_NLE_F64],
    [op::V_CMP_NLT_F16, op::V_CMP_NLT_F32, op::V_CMP_NLT_F64],
    [op::V_CMP_NGE_F16, op::V_CMP_NGE_F32, op::V_CMP_NGE_F64],
    [op::V_CMP_NGT_F16, op::V_CMP_NGT_F32, op::V_CMP_NGT_F64],
    [op::V_CMP_NEQ_F16, op::V_CMP_NEQ_F32, op::V_CMP_NEQ_F64],
];

impl Selector<'_> {
    pub(super) fn integer_compare(&mut self, cmp: IntCmp, a: Value, b: Value) -> Val {
        if self.compare_on_scalar_unit(cmp, a, b) {
            return self.mask_from_scc();
        }
        let [_, short, dword, long] = integer_opcodes(cmp);
        let vals = [self.get(a), self.get(b)];
        match self.func[a].ty.bits() {
            bits @ (8 | 16) if bits == 8 || !self.target.has(Feature::Has16BitInsts) => {
                let dwords = [a, b].map(|value| self.extend(value, cmp.is_signed()).into());
                self.valu_vals(dword, dwords)
            }
            16 => self.valu_vals(short, vals),
            64 if !self.have_equal_high_dwords(cmp, a, b) => self.valu_vals(long, vals),
            _ => self.valu_vals(dword, vals.map(|val| val.lo.into())),
        }
    }

    /// Whether two 64-bit values compare as their low dwords do.
    fn have_equal_high_dwords(&self, cmp: IntCmp, a: Value, b: Value) -> bool {
        let bits = if cmp.is_signed() { 31 } else { 32 };
        self.func.known(a).fits(bits) && self.func.known(b).fits(bits)
    }

    pub(super) fn mask_from_scc(&mut self) -> Val {
        self.mask_op(MaskOp::Choose, self.mask_constant(true), self.mask_constant(false))
    }

    /// Sets SCC, if the scalar unit can make the comparison.
    fn compare_on_scalar_unit(&mut self, cmp: IntCmp, a: Value, b: Value) -> bool {
        let vals = [self.get(a), self.get(b)];
        if vals.iter().any(|val| val.is_vector()) {
            return false;
        }
        if !vals[0].is_wide() || self.have_equal_high_dwords(cmp, a, b) {
            let dwords = [a, b].map(|value| self.extend(value, cmp.is_signed()).into());
            self.salu_into(integer_opcodes(cmp)[0], &[], dwords);
            return true;
        }
        match cmp {
            IntCmp::Eq | IntCmp::Ne => self.compare_pairs(cmp == IntCmp::Eq, vals),
            _ => return false,
        }
        true
    }

    /// Puts a uniform condition in SCC. Gives whether SCC holds its inverse.
    pub(super) fn condition_to_scc(&mut self, condition: Value) -> bool {
        let (value, inverted) = self.peel_not(condition);
        if self.scc != Some(value) {
            let is_compared = match self.func[value].op {
                Op::ICmp(cmp) => {
                    let [a, b] = self.args(value);
                    self.compare_on_scalar_unit(cmp, a, b)
                }
                Op::FCmp(cmp, ty) => self.scalar_float_compare(cmp, ty, self.args(value)),
                _ => false,
            };
            if !is_compared {
                let mask = self.get(value);
                self.mask_op(MaskOp::And, mask, Val::EXEC);
            }
            self.scc = Some(value);
        }
        inverted
    }

    pub(super) fn float_compare(
        &mut self,
        cmp: FloatCmp,
        ty: Type,
        a: Value,
        b: Value,
    ) -> Option<Val> {
        let Some(&opcodes) = FLOAT_OPCODES.get(usize::from(cmp.bits()).wrapping_sub(1)) else {
            return Some(self.mask_constant(!cmp.is_empty()));
        };
        if self.scalar_float_compare(cmp, ty, [a, b]) {
            return Some(self.mask_from_scc());
        }
        self.float_op(opcodes, ty, [a, b])
    }

    pub(super) fn select_value(&mut self, value: Value) -> Val {
        let [condition, yes, no] = self.args(value);
        let vals = [self.get(yes), self.get(no)];
        if self.func[value].ty == Type::I1 {
            return self.select_mask(condition, vals[0], vals[1]);
        }
        let is_signed = |v: Value| {
            matches!(self.func[v].op, Op::FNeg | Op::FAbs)
                && self.func[v].ty == Type::F32
                && self.can_absorb(v)
        };
        if is_signed(yes) || is_signed(no) {
            let (mask, inverted) = self.lane_condition(condition);
            let order = if inverted { [yes, no] } else { [no, yes] };
            let ([clear, set], modifiers) = self.float_sources(Type::F32, order);
            return self.valu_with(op::V_CNDMASK_B32, [clear, set, mask], modifiers);
        }
        let lo = self.choose(condition, vals[0].lo, vals[1].lo);
        Val { lo, hi: self.choose(condition, vals[0].hi, vals[1].hi) }
    }

    pub(super) fn choose(&mut self, condition: Value, yes: Operand, no: Operand) -> Operand {
        if yes == no {
            return yes;
        }
        if !self.prepared.is_divergent(condition) && !yes.is_vector() && !no.is_vector() {
            let inverted = self.condition_to_scc(condition);
            return self.salu(op::S_CSELECT_B32, if inverted { [no, yes] } else { [yes, no] });
        }
        let (mask, inverted) = self.lane_condition(condition);
        if inverted {
            self.choose_by_lane(mask, no, yes)
        } else {
            self.choose_by_lane(mask, yes, no)
        }
    }

    pub(super) fn choose_by_lane(&mut self, mask: Val, yes: Operand, no: Operand) -> Operand {
        self.valu_vals(op::V_CNDMASK_B32, [no.into(), yes.into(), mask]).lo
    }

    /// `same` where `a` equals `b`, and otherwise `other`, dword by dword.
    pub(super) fn choose_if_equal(&mut self, [a, b]: [Val; 2], same: Val, other: Val) -> Val {
        let is_vector = [a, b, same, other].iter().any(|val| val.is_vector());
        let mut mask = Val::NONE;
        match (is_vector, a.is_wide()) {
            (false, false) => self.salu_into(op::S_CMP_EQ_U32, &[], [a, b]),
            (false, true) => self.compare_pairs(true, [a, b]),
            (true, false) => mask = self.valu_vals(op::V_CMP_NE_U32, [a, b]),
            (true, true) => mask = self.valu_vals(op::V_CMP_NE_U64, [a, b]),
        }
        let mut pick = |same: Operand, other: Operand| match is_vector {
            _ if same == other => same,
            true => self.choose_by_lane(mask, other, same),
            false => self.salu(op::S_CSELECT_B32, [same, other]),
        };
        Val { lo: pick(same.lo, other.lo), hi: pick(same.hi, other.hi) }
    }
}
