//! Blocks, branches, and the copies that phis need on edges.

use ir::{Block, Cfg, EntityRef, LoopData, Op, Value};
use smallvec::SmallVec;

use super::Selector;
use super::operand::Operand;
use crate::names::LOCAL;
use crate::registers::Register;
use crate::signature::Numbered;
use crate::text::Quoted;

type Copies = SmallVec<[(Register, Operand); 8]>;

fn label(block: Block) -> Numbered<'static> {
    Numbered(LOCAL, "BB", block.as_u32())
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self, cfg: &Cfg) {
        let func = self.func;
        cfg.loops.values().for_each(|data| self.add_shadows(data));
        // For each edge, its place among the predecessors of its target.
        let mut places = vec![[0; 2]; func.blocks.len()];
        for (block, data) in &func.blocks {
            for (place, &pred) in data.preds.iter().enumerate() {
                places[pred.index()][usize::from(func[pred].succs[0] != block)] = place;
            }
        }
        for (block, data) in &func.blocks {
            if block != Block::ENTRY {
                put!(self.out, label(block), ":\n");
                if let Some(written) = &mut self.written {
                    written.push(crate::debug::Written::Block(block));
                }
            }
            if cfg.loop_headed_by(block).is_some() {
                self.begin_loop(block);
            }
            let (&terminator, mut rest) =
                data.insts.split_last().expect("a block has a terminator");
            while let Some((&value, after)) = rest.split_first() {
                let count =
                    after.iter().take_while(|&&it| matches!(func[it].op, Op::Result(_))).count();
                rest = &after[count..];
                if self.registers.is_needed(func, value) {
                    self.locate(func[value].loc);
                    self.noted(Some(value), &after[..count], |this| {
                        this.instruction(value, &after[..count])
                    });
                }
            }
            self.locate(func[terminator].loc);
            self.noted(Some(terminator), &[], |this| {
                this.terminator(block, terminator, places[block.index()])
            });
        }
    }

    /// Gives a second register to each phi whose own is still in use when the latch branches back.
    /// The edges write that one, and the header copies it.
    fn add_shadows(&mut self, data: &LoopData) {
        let func = self.func;
        if func[data.latch].succs.len() == 1 {
            return;
        }
        for &phi in &func[data.header].phis {
            let own = self.result(phi);
            if self.operand(func.args(phi)[1]) != own.into()
                && !self.registers.is_free_after(phi, data.latch)
            {
                self.shadows.insert(phi, self.registers.temporary(own.class));
            }
        }
    }

    fn begin_loop(&mut self, header: Block) {
        if self.func[header].unroll == Some(1) {
            emit!(self, ".pragma"; Quoted("nounroll"));
        }
        for &phi in &self.func[header].phis {
            if let Some(&shadow) = self.shadows.get(&phi) {
                let own = self.result(phi);
                self.noted(None, &[phi], |this| this.copy(own, shadow.into()));
            }
        }
    }

    fn terminator(&mut self, block: Block, terminator: Value, places: [usize; 2]) {
        let (func, next) = (self.func, Block::new(block.index() + 1));
        let succs = &func[block].succs;
        match func[terminator].op {
            Op::Return => self.ret(terminator),
            // The assembler would otherwise see a path into the next block, and join lanes too late.
            Op::Unreachable => emit!(self, "exit";),
            Op::Jump => {
                let copies = self.edge_copies(succs[0], places[0]);
                self.go(&copies, succs[0], next);
            }
            _ => {
                let condition = self.register(func.args(terminator)[0]);
                let mut copies = [0, 1].map(|side| self.edge_copies(succs[side], places[side]));
                self.copy_early(block, places, &mut copies);
                // The branch takes an edge without copies, and if it can, leaves the other to fall through.
                let rank = |side: usize| (!copies[side].is_empty(), succs[side] == next);
                let (taken, other) = if rank(0) <= rank(1) { (0, 1) } else { (1, 0) };
                let guard = ["@", "@!"][taken];
                if copies[taken].is_empty() {
                    emit!(self, guard, condition, " bra"; label(succs[taken]));
                    return self.go(&copies[other], succs[other], next);
                }
                let edge = self.new_label("edge");
                emit!(self, ["@!", "@"][taken], condition, " bra"; edge);
                self.copy_all(&copies[taken]);
                emit!(self, "bra.uni"; label(succs[taken]));
                put!(self.out, edge, ":\n");
                self.go(&copies[other], succs[other], next);
            }
        }
    }

    /// Makes before a branch the copies that NVIDIA's assembler takes badly on an edge.
    fn copy_early(&mut self, block: Block, places: [usize; 2], copies: &mut [Copies; 2]) {
        let (func, succs) = (self.func, &self.func[block].succs);
        // With code on the back edge, it sees a loop that tests in the middle, and doubles the body.
        if let Some(side) = succs.iter().position(|&succ| succ <= block) {
            return self.copy_all(&std::mem::take(&mut copies[side]));
        }
        // It serializes `wgmma` if an edge around the loop clears the accumulators.
        let is_early = |&side: &usize| {
            let is_free = |&phi: &Value| {
                self.constant(func.args(phi)[places[side]]).is_none()
                    || self.registers.is_free_after(phi, block)
            };
            !copies[side].is_empty() && func[succs[side]].phis.iter().all(is_free)
        };
        if let Some(side) = [0, 1].into_iter().find(is_early) {
            let is_constant = |copy: &(Register, Operand)| !matches!(copy.1, Operand::Register(_));
            let early: Copies;
            (early, copies[side]) = copies[side].iter().copied().partition(is_constant);
            self.copy_all(&early);
        }
    }

    fn go(&mut self, copies: &Copies, target: Block, next: Block) {
        self.copy_all(copies);
        if target != next {
            emit!(self, "bra.uni"; label(target));
        }
    }

    fn edge_copies(&mut self, target: Block, place: usize) -> Copies {
        let (func, mut copies) = (self.func, Copies::new());
        for &phi in &func[target].phis {
            let source = func.args(phi)[place];
            let to = self.shadows.get(&phi).copied().unwrap_or_else(|| self.result(phi));
            let from = self.operand(source);
            if from != to.into() && !matches!(func[source].op, Op::Undef) {
                copies.push((to, from));
            }
        }
        copies
    }
}
