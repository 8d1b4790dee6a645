//! The hazards of RDNA 1, most of them a write that overtakes another unit's read.

use amd_isa::{Class, Reg, op};

use super::hazard;
use super::rdna::{Sgprs, all_sgprs};
use crate::amd::control::Control;
use crate::amd::instruction::{Instruction, InstructionId, Marks, Operation, Unit};
use crate::amd::wave::EXEC;
use crate::stop::Stop;

const EXEC_BITS: Sgprs = 3 << EXEC;
/// A branch over this many dwords goes wrong.
const BAD_DISTANCE: u16 = 0x3f;

/// SGPRs that a unit may still have to read, and its last instruction.
#[derive(Clone, Copy, Default)]
struct Reads(Sgprs, InstructionId);

impl Reads {
    fn check(self, writes: Sgprs, name: &str, rule: &str) -> Result<(), Stop> {
        if self.0 & writes == 0 { Ok(()) } else { Err(hazard(name, rule, self.1)) }
    }
}

#[derive(Default)]
pub struct History {
    by_vector_access: Reads,
    by_scalar_load: Reads,
    exec_by_salu: Reads,
    /// The last access to LDS or to vector memory, and whether a branch has come since.
    access: Option<(InstructionId, bool)>,
}

impl History {
    pub fn step(&mut self, id: InstructionId, all: &[Instruction]) -> Result<(), Stop> {
        let Instruction { facts, operation, decoded, .. } = &all[id];
        let (reads, writes) = (all_sgprs(&facts.reads), all_sgprs(&facts.writes));
        if facts.unit.is_valu() {
            let rule = "an SGPR that a scalar load reads needs a scalar instruction, or lgkmcnt(0), before the VALU writes it";
            self.by_scalar_load.check(writes, "smem-then-valu-write", rule)?;
            let rule = "after the scalar unit has read exec, the VALU needs sa_sdst(0) to write it";
            self.exec_by_salu.check(writes, "salu-exec-then-vcmpx", rule)?;
            self.by_vector_access = Reads::default();
            self.exec_by_salu.0 &= if writes == 0 { EXEC_BITS } else { 0 };
        } else if facts.unit.is_vector_access() {
            // Cache invalidations read no register, and are not among the accesses.
            if facts.unit == Unit::Lds || facts.marks.intersects(Marks::LOAD | Marks::STORE) {
                self.by_vector_access = Reads(self.by_vector_access.0 | reads | EXEC_BITS, id);
                self.follow_access(id, all)?;
            }
        } else if facts.opcode.class() != Class::Control {
            let rule = "an SGPR that a vector access reads needs a VALU instruction, or vm_vsrc(0), before the scalar unit writes it";
            // The write of `exec` that an instruction does not name is in order.
            let is_named = decoded.dst[0].reg().is_some_and(|reg| reg.overlaps(Reg::EXEC));
            self.by_vector_access.check(
                if is_named { writes } else { writes & !EXEC_BITS },
                "vmem-then-scalar-write",
                rule,
            )?;
            self.exec_by_salu = Reads(self.exec_by_salu.0 | reads & EXEC_BITS, id);
            match operation {
                Operation::Control(Control::Wait(_)) => {}
                _ if facts.unit == Unit::ScalarMemory => {
                    self.by_scalar_load = Reads(self.by_scalar_load.0 | reads, id)
                }
                _ => self.by_scalar_load = Reads::default(),
            }
        }
        match *operation {
            Operation::Control(Control::Branch { .. }) if decoded.mods.imm == BAD_DISTANCE => {
                return Err(hazard("branch-3f", "a branch must not go 0x3f dwords ahead", id));
            }
            Operation::Control(Control::Branch { .. }) => {
                self.access = self.access.map(|(access, _)| (access, true))
            }
            Operation::Control(Control::WaitForAlu(counts)) => {
                self.by_vector_access.0 *= Sgprs::from(counts.vm_vsrc != 0);
                self.exec_by_salu.0 *= Sgprs::from(counts.sa_sdst != 0);
            }
            Operation::Control(Control::Wait([_, stores, lds, _])) => {
                let is_full = facts.opcode == op::S_WAITCNT && decoded.mods.imm == 0;
                self.by_vector_access.0 *= Sgprs::from(!is_full);
                self.by_scalar_load.0 *= Sgprs::from(lds != Some(0));
                self.access = self.access.filter(|_| stores != Some(0));
            }
            _ => {}
        }
        Ok(())
    }

    fn follow_access(&mut self, id: InstructionId, all: &[Instruction]) -> Result<(), Stop> {
        match self.access.replace((id, false)) {
            Some((last, true)) if all[last].facts.unit != all[id].facts.unit => {
                let rule =
                    "LDS and vector memory accesses with a branch between them need vscnt(0)";
                Err(hazard("lds-branch-vmem", rule, last))
            }
            _ => Ok(()),
        }
    }
}
