//! The arithmetic that takes other instructions on GFX6 to GFX8.

use amd_isa::{Modifiers, Opcode, op};
use ir::Op;

use super::Selector;
use super::value::Val;
use crate::mir::{Bank, Operand, OperandFlags};

impl Selector<'_> {
    /// The instruction that stands for a vector one which the processor lacks, if one does.
    pub(super) fn older_valu<const N: usize>(
        &mut self,
        opcode: Opcode,
        mut uses: [Val; N],
        modifiers: Modifiers,
    ) -> Option<Val> {
        let (older, is_reversed) = match opcode {
            op::V_ADD_NC_U32 => (op::V_ADD_CO_U32, false),
            op::V_SUB_NC_U32 => (op::V_SUB_CO_U32, false),
            op::V_FMA_F16 => (op::V_FMA_LEGACY_F16, false),
            op::V_DIV_FIXUP_F16 => (op::V_DIV_FIXUP_LEGACY_F16, false),
            op::V_LSHLREV_B64 => (op::V_LSHL_B64, true),
            op::V_LSHRREV_B64 => (op::V_LSHR_B64, true),
            op::V_ASHRREV_I64 => (op::V_ASHR_I64, true),
            _ => return None,
        };
        if !self.target.has(older) {
            return None;
        } else if is_reversed {
            uses.reverse();
        }
        if older.dst(1).is_none() {
            return Some(self.valu_with(older, uses, modifiers));
        }
        let sources = self.sources(older, uses);
        let (sum, unused) = (self.temps(Bank::Vector, false), self.new_mask());
        self.emit(older, &[sum, unused.with(OperandFlags::PREFERS_VCC)], &sources).modifiers =
            modifiers;
        Some(sum)
    }

    /// The high dword of a product. Before GFX9 only the vector unit gives it.
    pub(super) fn multiply_high(&mut self, signed: bool, factors: [Operand; 2]) -> Operand {
        let opcodes = match signed {
            true => [op::S_MUL_HI_I32, op::V_MUL_HI_I32],
            false => [op::S_MUL_HI_U32, op::V_MUL_HI_U32],
        };
        if !self.is_older || factors.iter().any(|factor| factor.is_vector()) {
            return self.alu(opcodes, factors);
        }
        let high = self.valu(opcodes[1], factors);
        self.scalar(high).lo
    }

    /// Sets SCC to whether two scalar pairs are equal, or else to whether they differ.
    pub(super) fn compare_pairs(&mut self, equal: bool, [a, b]: [Val; 2]) {
        if !self.is_older || self.target.has(op::S_CMP_EQ_U64) {
            return self.salu_into(
                if equal { op::S_CMP_EQ_U64 } else { op::S_CMP_LG_U64 },
                &[],
                [a, b],
            );
        }
        let (low, high) = (self.logic(Op::Xor, a.lo, b.lo), self.logic(Op::Xor, a.hi, b.hi));
        let difference = self.logic(Op::Or, low, high);
        self.salu_into(
            if equal { op::S_CMP_EQ_U32 } else { op::S_CMP_LG_U32 },
            &[],
            [difference.into(), 0.into()],
        );
    }

    pub(super) fn swap_bytes(&mut self, x: Operand) -> Operand {
        if self.target.has(op::V_PERM_B32) {
            return self.valu(op::V_PERM_B32, [x, x, Operand::constant(0x0001_0203)]);
        }
        let [even, odd] =
            [24, 8].map(|by| self.valu(op::V_ALIGNBIT_B32, [x, x, Operand::constant(by)]));
        self.valu(op::V_BFI_B32, [Operand::constant(0x00ff_00ff), even, odd])
    }
}
