//! Removes the instructions and phis that nothing with an effect depends on, cycles included.
//!
//! Cost: marks from the effects, visiting each live operand once, then sweeps.

use amd_isa::{Generation, Target};
use cranelift_entity::EntityRef;

use super::lifetimes::NONE;
use super::liveness::refill;
use crate::mir::{Effects, Exit, Function, Inst, Kind, Op, Operand, OperandFlags};

#[derive(Clone, Copy, Debug)]
struct Node {
    first_use: u32,
    use_count: u32,
    /// The node whose SCC it reads.
    scc_from: u32,
    live: bool,
}

#[derive(Debug, Default)]
pub struct DeadCode {
    /// Phis and instructions, in layout order.
    nodes: Vec<Node>,
    /// For each temp, its definition, until a live use is seen.
    unmarked: Vec<u32>,
    work: Vec<u32>,
}

impl DeadCode {
    pub fn remove(&mut self, func: &mut Function, target: &Target) {
        self.find_roots(func);
        self.mark(func);
        let has_null = target.generation() >= Generation::Gfx10;
        let mut nodes = self.nodes.iter();
        for block in func.blocks.values_mut() {
            block.phis.retain(|_| nodes.next().is_some_and(|node| node.live));
            block.insts.retain_mut(|inst| {
                if has_null && inst.def_count > 1 && matches!(inst.op, Op::Machine(_)) {
                    self.discard_carry(inst, &mut func.operands);
                }
                nodes.next().is_some_and(|node| node.live)
            });
        }
    }

    fn find_roots(&mut self, func: &Function) {
        refill(&mut self.unmarked, func.temps.len(), NONE);
        self.nodes.clear();
        for block in func.blocks.values() {
            let mut scc = NONE;
            for inst in block.phis.iter().chain(&block.insts) {
                let (id, effects) = (self.nodes.len() as u32, func.effects(inst));
                for temp in func.defs(inst).iter().filter_map(|def| def.temp()) {
                    self.unmarked[temp.index()] = id;
                }
                let scc_from = if effects.contains(Effects::READS_SCC) { scc } else { NONE };
                self.nodes.push(Node {
                    first_use: inst.uses().start as u32,
                    use_count: inst.use_count,
                    scc_from,
                    live: false,
                });
                if effects.contains(Effects::WRITES_SCC) {
                    scc = id;
                }
                if effects.contains(Effects::KEEP) {
                    self.keep(id);
                }
            }
            if block.exit == Exit::IfScc {
                self.keep(scc);
            }
        }
    }

    #[inline]
    fn keep(&mut self, id: u32) {
        if let Some(node) = self.nodes.get_mut(id as usize).filter(|node| !node.live) {
            node.live = true;
            self.work.push(id);
        }
    }

    fn mark(&mut self, func: &Function) {
        while let Some(id) = self.work.pop() {
            let Node { first_use, use_count, scc_from, .. } = self.nodes[id as usize];
            self.keep(scc_from);
            for temp in func.operands[first_use as usize..][..use_count as usize]
                .iter()
                .filter_map(|used| used.temp())
            {
                let def = std::mem::replace(&mut self.unmarked[temp.index()], NONE);
                self.keep(def);
            }
        }
    }

    /// Sends an unused carry-out to `null`, unless VCC would allow a shorter encoding.
    fn discard_carry(&self, inst: &mut Inst, operands: &mut [Operand]) {
        let defs = &mut operands[inst.defs()];
        let result = usize::from(defs[0].width);
        let Some(carry) = defs.get(result) else { return };
        if defs[0].kind == Kind::Vgpr
            && carry.kind == Kind::Sgpr
            && !carry.flags.contains(OperandFlags::PREFERS_VCC)
            && defs[result..].iter().all(|def| self.unmarked[def.value as usize] != NONE)
        {
            let surplus = defs.len() - result - 1;
            defs.copy_within(..result, surplus);
            defs[result + surplus] = Operand::OFF;
            inst.first_operand += surplus as u32;
            inst.def_count -= surplus as u16;
        }
    }
}
