//! Spells out the stretches of code that enable more lanes.
//!
//! In and out: allocated code. Allocation takes a VGPR for free when the enabled lanes have nothing
//! in it, though lanes that wait elsewhere may. So the disabled lanes of each VGPR that such a stretch
//! writes are kept meanwhile in a VGPR above all others.
//!
//! Cost: one walk.

use amd_isa::{Opcode, Target, op};
use ir::Error;

use crate::mir::{self, Bank, Function, Inst, Kind, MemoryFlags, Op, Operand};

/// `most` is how many VGPRs the function may have.
pub fn expand(func: &mut Function, target: &Target, most: u32) -> Result<(), Error> {
    let wide = usize::from(target.wave_size() == 64);
    let (mov, not) = ([op::S_MOV_B32, op::S_MOV_B64][wide], [op::S_NOT_B32, op::S_NOT_B64][wide]);
    let (first_spare, vgpr) =
        (func.registers.vgprs as u16, |reg| Operand::register(Bank::Vector, reg));
    for (index, id) in func.blocks.keys().enumerate() {
        let insts = std::mem::take(&mut func.blocks[id].insts);
        let mut kept = Vec::new();
        for (at, inst) in insts.iter().enumerate() {
            let emit = |func: &mut Function, opcode: Opcode, defs: &[Operand], uses: &[Operand]| {
                let made = func.inst(Op::Machine(opcode), defs, uses, inst.loc);
                func.blocks[id].insts.push(made);
            };
            match inst.op {
                Op::Widen { quads } => {
                    let stretch =
                        insts[at..].split(|inst| inst.op == Op::Narrow).next().unwrap_or_default();
                    // At an entry point's start, no lane waits elsewhere.
                    kept = if index == 0 && !func.stack.is_callee {
                        Vec::new()
                    } else {
                        written(func, stretch)?
                    };
                    func.registers.vgprs =
                        func.registers.vgprs.max(u32::from(first_spare) + kept.len() as u32);
                    if !kept.is_empty() && func.registers.vgprs > most.min(256) {
                        return Err(too_crowded(inst));
                    }
                    let enabled = mir::mask_register(func.defs(inst)[0].reg, target);
                    emit(func, mov, &enabled, &[Operand::EXEC]);
                    if !kept.is_empty() {
                        emit(func, not, &[Operand::EXEC], &enabled);
                    }
                    (first_spare..).zip(&kept).for_each(|(spare, &reg)| {
                        emit(func, op::V_MOV_B32, &[vgpr(spare)], &[vgpr(reg)])
                    });
                    match quads {
                        true => emit(
                            func,
                            [op::S_WQM_B32, op::S_WQM_B64][wide],
                            &[Operand::EXEC],
                            &enabled,
                        ),
                        false => emit(
                            func,
                            mov,
                            &[Operand::EXEC],
                            &[Operand::new([Kind::Const, Kind::Const64][wide], u32::MAX)],
                        ),
                    }
                }
                Op::Narrow => {
                    let enabled = mir::mask_register(func.uses(inst)[0].reg, target);
                    if !kept.is_empty() {
                        emit(func, not, &[Operand::EXEC], &enabled);
                    }
                    (first_spare..).zip(&kept).for_each(|(spare, &reg)| {
                        emit(func, op::V_MOV_B32, &[vgpr(reg)], &[vgpr(spare)])
                    });
                    emit(func, mov, &[Operand::EXEC], &enabled);
                }
                _ => func.blocks[id].insts.push(*inst),
            }
        }
    }
    func.stack.lane_vgprs.extend(first_spare..func.registers.vgprs as u16);
    Ok(())
}

fn written(func: &Function, stretch: &[Inst]) -> Result<Vec<u16>, Error> {
    let mut registers = Vec::new();
    for inst in stretch {
        if inst.memory.flags.contains(MemoryFlags::WRITES)
            || func.defs(inst).iter().any(|def| def.kind == Kind::Agpr)
        {
            return Err(too_crowded(inst));
        }
        registers.extend(func.defs(inst).iter().filter(|def| def.is_vector()).map(|def| def.reg));
    }
    registers.retain(|reg| !func.stack.lane_vgprs.contains(reg));
    registers.sort_unstable();
    registers.dedup();
    Ok(registers)
}

fn too_crowded(inst: &Inst) -> Error {
    Error::new(inst.loc, "too few VGPRs are left here to compute in disabled lanes")
}
