//! What an instruction does besides reading and writing temps.

use amd_isa::{Class, Traits, op};
use bitflags::bitflags;

use super::{Function, Inst, Kind, MemoryFlags, Op, Operand, Temp};

/// The operand encoding of SCC.
const SRC_SCC: u32 = 253;

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        const READS_SCC = 1;
        const WRITES_SCC = 1 << 1;
        const READS_M0 = 1 << 2;
        const WRITES_M0 = 1 << 3;
        /// It stays even if nothing uses its results.
        const KEEP = 1 << 4;
        /// It changes EXEC, a mode or another state that any instruction may depend on.
        const CHANGES_STATE = 1 << 5;
    }
}

impl Function {
    #[inline]
    pub fn effects(&self, inst: &Inst) -> Effects {
        let changes_state = Effects::KEEP | Effects::CHANGES_STATE;
        let opcode = match inst.op {
            Op::Machine(opcode) => opcode,
            Op::Phi => return Effects::empty(),
            Op::Address(_) | Op::FunctionAddress(_) => return Effects::WRITES_SCC,
            Op::Wait(_) | Op::SchedBarrier | Op::SchedGroup => return Effects::KEEP,
            Op::Start | Op::LeaveEdge => return changes_state,
            Op::Asm(index) if self.asm.list[index as usize].is_free => return Effects::WRITES_SCC,
            Op::EnterEdge { .. }
            | Op::Asm(_)
            | Op::Call(_)
            | Op::Return
            | Op::Widen { .. }
            | Op::Narrow
            | Op::ScratchBase => {
                return changes_state | Effects::WRITES_SCC;
            }
        };
        let traits = opcode.traits();
        let mut effects = Effects::empty();
        effects.set(Effects::READS_SCC, traits.contains(Traits::READS_SCC));
        effects.set(Effects::WRITES_SCC, traits.contains(Traits::WRITES_SCC));
        // With three sources, an interpolation finds the attribute in a register.
        let is_in_quad = opcode.class() == amd_isa::Class::Interp
            && matches!(self.uses(inst), [_, second, _] if second.kind != Kind::Off);
        effects.set(Effects::READS_M0, traits.contains(Traits::READS_M0) && !is_in_quad);
        let is_access = inst.memory.flags.intersects(MemoryFlags::WRITES | MemoryFlags::ORDERED);
        if is_access || traits.contains(Traits::STORE) {
            effects |= Effects::KEEP;
        }
        // With no result and no access to show for it, it is there for some other effect.
        let is_mute = inst.def_count == 0 && !is_access && !traits.contains(Traits::WRITES_SCC);
        if is_mute
            || matches!(opcode, op::S_SETREG_B32 | op::S_SETREG_IMM32_B32)
            || traits.intersects(Traits::WRITES_EXEC | Traits::CALL)
            || opcode.class() == Class::Export
        {
            effects |= changes_state;
        }
        let operands = &self.operands[inst.operands()];
        if operands
            .iter()
            .any(|operand| matches!(operand.kind, Kind::Exec | Kind::M0 | Kind::Special))
        {
            for (index, operand) in operands.iter().enumerate() {
                effects |= match (operand.kind, index < inst.def_count.into()) {
                    (Kind::Exec | Kind::Special, true) => changes_state,
                    (Kind::M0, true) => Effects::WRITES_M0 | Effects::KEEP,
                    (Kind::M0, false) => Effects::READS_M0,
                    (Kind::Special, false) if operand.value == SRC_SCC => Effects::READS_SCC,
                    _ => Effects::empty(),
                };
            }
        }
        effects
    }
}

impl Inst {
    /// The temp and its bits, if the instruction only moves a constant.
    #[inline]
    pub fn as_constant(&self, operands: &[Operand]) -> Option<(Temp, u32)> {
        match (self.op, &operands[self.operands()]) {
            (Op::Machine(op::S_MOV_B32 | op::V_MOV_B32), [def, source])
                if source.kind == Kind::Const && self.modifiers == Default::default() =>
            {
                Some((def.temp()?, source.value))
            }
            _ => None,
        }
    }
}
