//! Blocks, branches, and the copies that phis need on edges.

use ir::{Block, Cfg, EntityRef, Op, Value};
use smallvec::SmallVec;

use super::Selector;
use super::operand::Operand;
use crate::names::LOCAL;
use crate::registers::Register;
use crate::signature::Numbered;

type Copies = SmallVec<[(Register, Operand); 8]>;

fn label(block: Block) -> Numbered<'static> {
    Numbered(LOCAL, "BB", block.as_u32())
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self, cfg: &Cfg) {
        let func = self.func;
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
            }
            if data.unroll == Some(1) && cfg.loop_headed_by(block).is_some() {
                emit!(self, ".pragma"; "\"nounroll\"");
            }
            let (&terminator, mut rest) =
                data.insts.split_last().expect("a block has a terminator");
            while let Some((&value, after)) = rest.split_first() {
                let count =
                    after.iter().take_while(|&&it| matches!(func[it].op, Op::Result(_))).count();
                rest = &after[count..];
                if self.registers.is_needed(func, value) {
                    self.locate(func[value].loc);
                    self.instruction(value, &after[..count]);
                }
            }
            self.locate(func[terminator].loc);
            self.terminator(block, terminator, places[block.index()]);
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
                // NVIDIA's assembler serializes `wgmma` if an edge around its loop sets accumulators.
                let is_early = |&side: &usize| {
                    let is_free = |&phi: &Value| {
                        let is_constant = self.constant(func.args(phi)[places[side]]).is_some();
                        !is_constant || self.registers.is_free_after(phi, block)
                    };
                    !copies[side].is_empty() && succs[side] > block && func[succs[side]].phis.iter().all(is_free)
                };
                if let Some(side) = [0, 1].into_iter().find(is_early) {
                    copies[side].retain(|&mut (to, from)| {
                        let stays = matches!(from, Operand::Register(_));
                        if !stays {
                            self.copy(to, from);
                        }
                        stays
                    });
                }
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
            let (to, from) = (self.result(phi), self.operand(source));
            if from != to.into() && !matches!(func[source].op, Op::Undef) {
                copies.push((to, from));
            }
        }
        copies
    }
}
