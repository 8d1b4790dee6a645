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
        let (bits, mask) = if leaves { (0, u8::MAX) } else { vgpr_msb(inst) };
        self.set_high_bits(self.high_bits & !mask | bits)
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
