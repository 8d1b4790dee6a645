//! On GFX12.5, `s_set_vgpr_msb` gives each operand the two high bits of its VGPR's number. They are
//! zero wherever control can come from elsewhere.

use amd_isa::{Inst, Traits, op, vgpr_msb};
use ir::Error;

use super::Writer;
use crate::late::program::{Kind, Node};

impl Writer<'_> {
    pub(super) fn reach_vgprs(&mut self, inst: &Inst, node: &Node) -> Result<(), Error> {
        let leaves =
            node.is(Kind::OPAQUE) || node.op.is(Traits::BRANCH | Traits::CALL | Traits::ENDS_FLOW);
        let (bits, mask) = if leaves || writes_mode(inst) { (0, u8::MAX) } else { vgpr_msb(inst) };
        self.set_high_bits(self.high_bits & !mask | bits)
    }

    /// The bits lie in the hardware register `MODE`, and a constant written to any part of that
    /// replaces them.
    pub(super) fn restore_high_bits(&mut self, inst: &Inst) -> Result<(), Error> {
        let amd_isa::Operand::Imm(bits) = inst.src[0] else { return Ok(()) };
        let is_changed = writes_mode(inst) && bits >> 12 & 0xff != 0;
        if is_changed && self.target.has(amd_isa::Feature::Has1024AddressableVGPRs) {
            self.put(&Inst::new(op::S_NOP))?;
            self.put(&Inst::new(op::S_SET_VGPR_MSB))?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn set_high_bits(&mut self, bits: u8) -> Result<(), Error> {
        match std::mem::replace(&mut self.high_bits, bits) {
            old if old == bits => Ok(()),
            // A trap handler finds the old bits beside the new.
            old => self.put(&Inst::new(op::S_SET_VGPR_MSB).imm(u16::from_le_bytes([bits, old]))),
        }
    }
}

fn writes_mode(inst: &Inst) -> bool {
    matches!(inst.op, op::S_SETREG_B32 | op::S_SETREG_IMM32_B32) && inst.mods.imm & 63 == 1
}
