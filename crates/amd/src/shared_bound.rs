//! Before GFX9, M0 bounds every LDS address. All ones leave that to the allocation's own bound.
//!
//! Where nothing else writes M0, one move at the start serves the whole function. Otherwise each
//! access names M0, which keeps it behind the move that it needs.
//!
//! Cost: one scan, and a walk if M0 has other uses.

use amd_isa::{Class, Traits, op};
use ir::EntityRef;

use crate::mir::{BlockId, Effects, Function, Inst, Op, Operand};

fn is_bounded(inst: &Inst) -> bool {
    matches!(inst.op, Op::Machine(opcode) if opcode.class() == Class::Ds && opcode.is(Traits::LOAD | Traits::STORE) && !opcode.is(Traits::READS_M0))
}

fn changes_m0(func: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Machine(opcode) => {
            opcode.is(Traits::CALL) || func.effects(inst).contains(Effects::WRITES_M0)
        }
        Op::Phi
        | Op::Start
        | Op::Address(_)
        | Op::FunctionAddress(_)
        | Op::Return
        | Op::Widen { .. }
        | Op::Narrow
        | Op::Wait(_) => false,
        Op::EnterEdge { .. } | Op::LeaveEdge | Op::SchedBarrier | Op::SchedGroup => false,
        _ => true,
    }
}

fn lift(func: &mut Function, loc: ir::Loc) -> Inst {
    func.inst(Op::Machine(op::S_MOV_B32), &[Operand::M0], &[Operand::constant(u32::MAX)], loc)
}

/// Comes before scheduling. Says whether [`lift_at_start`] is still to do the work.
pub fn lift_before_accesses(func: &mut Function) -> bool {
    let insts = || func.blocks.values().flat_map(|block| &block.insts);
    let has_accesses = insts().any(is_bounded);
    if !has_accesses || !insts().any(|inst| changes_m0(func, inst)) {
        return has_accesses;
    }
    for id in func.blocks.keys() {
        let mut is_lifted = false;
        for mut inst in std::mem::take(&mut func.blocks[id].insts) {
            is_lifted &= !changes_m0(func, &inst);
            if is_bounded(&inst) {
                if !std::mem::replace(&mut is_lifted, true) {
                    let lift = lift(func, inst.loc);
                    func.blocks[id].insts.push(lift);
                }
                let old = inst.operands();
                (inst.first_operand, inst.use_count) =
                    (func.operands.len() as u32, inst.use_count + 1);
                func.operands.extend_from_within(old);
                func.operands.push(Operand::M0);
            }
            func.blocks[id].insts.push(inst);
        }
    }
    false
}

/// Comes after allocation.
pub fn lift_at_start(func: &mut Function) {
    let lift = lift(func, func.first_loc());
    func.blocks[BlockId::new(0)].insts.insert(0, lift);
}
