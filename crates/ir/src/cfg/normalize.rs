//! Brings a function's control flow into the normal form.
//!
//! Cost: one analysis, and one more for each kind of repair that the function needs.

use smallvec::{SmallVec, smallvec};

use super::analysis::{NONE, Node};
use super::{Cfg, LoopData, Subtree, irreducible};
use crate::{Block, BlockData, EntityRef, Function, Op, Type, Value};

impl Cfg {
    /// Predecessor lists may still name edges that successor lists have dropped.
    pub fn normalize(&mut self, func: &mut Function) {
        if func.blocks.len() == 1 {
            self.loops.clear();
            self.idoms.clear();
            self.idoms.push(Block::ENTRY);
            self.preorder.clone_from(&self.idoms);
            self.subtrees.clear();
            self.subtrees.push(Subtree::ALONE);
            self.innermost.clear();
            return self.innermost.push(None);
        }
        loop {
            self.analysis.order(func);
            func.prune_edges(|block| self.analysis.number(block) != NONE);
            if merge_returns(func, &self.analysis.nodes) {
                continue;
            }
            if !self.analysis.dominators(func) {
                irreducible::add_dispatch_headers(func, &self.analysis);
                continue;
            }
            self.analysis.loops(func);
            self.lay_out(func);
            if !self.repair_headers(func) && !self.dedicate_exits(func) {
                return;
            }
        }
    }

    /// Renumbers the blocks, drops the unreachable ones, and fills in the tables.
    fn lay_out(&mut self, func: &mut Function) {
        let analysis = &mut self.analysis;
        let count = analysis.nodes.len();
        let mut preorder = vec![0; count];
        for (number, node) in (0..).zip(&analysis.nodes) {
            preorder[node.subtree.first as usize] = number;
        }
        // A header's scratch field is the next free place in its loop.
        let mut places = vec![Block::ENTRY; count];
        let mut next_outside = 0;
        for &number in &preorder {
            let Node { header, outer, loop_size, .. } = *analysis.node(number);
            let next = match if header == number { outer } else { header } {
                NONE => &mut next_outside,
                around => &mut analysis.node_mut(around).scratch,
            };
            let place = *next;
            *next += loop_size.max(1);
            places[number as usize] = Block::from_u32(place);
            analysis.node_mut(number).scratch = place + 1;
        }
        self.preorder.clear();
        self.preorder.extend(preorder.iter().map(|&number| places[number as usize]));
        let mut layout = preorder;
        for (number, place) in (0..).zip(&places) {
            layout[place.index()] = number;
        }

        self.loops.clear();
        self.idoms.clear();
        self.subtrees.clear();
        self.innermost.clear();
        for (place, &number) in layout.iter().enumerate() {
            let node = analysis.node(number);
            let idom = places[node.idom as usize];
            let loop_at =
                |header| places.get(header as usize).and_then(|b| self.innermost[b.index()]);
            let innermost = if node.header == number {
                let parent = loop_at(node.outer);
                let depth = parent.map_or(1, |parent| {
                    self.loops[parent].is_innermost = false;
                    self.loops[parent].depth + 1
                });
                Some(self.loops.push(LoopData {
                    preheader: idom,
                    header: Block::new(place),
                    latch: Block::new(place + node.loop_size as usize - 1),
                    parent,
                    depth,
                    is_innermost: true,
                }))
            } else {
                loop_at(node.header)
            };
            self.idoms.push(idom);
            self.subtrees.push(node.subtree);
            self.innermost.push(innermost);
        }

        let in_place = |(node, place): (&Node, &Block)| node.block == *place;
        if count == func.blocks.len() && analysis.nodes.iter().zip(&places).all(in_place) {
            return;
        }
        let moved = layout.iter().map(|&number| {
            let mut data = std::mem::take(&mut func[analysis.node(number).block]);
            for block in data.preds.iter_mut().chain(&mut data.succs) {
                *block = places[analysis.number(*block) as usize];
            }
            data
        });
        func.blocks = moved.collect();
    }

    /// Gives each loop a preheader and one latch. Says whether that took new blocks.
    fn repair_headers(&self, func: &mut Function) -> bool {
        let before = func.blocks.len();
        for data in self.loops.values() {
            let header = data.header;
            let preds = &func[header].preds;
            let inside = preds.iter().filter(|&&pred| data.contains(pred)).count();
            if preds.len() - inside > 1 || func[data.preheader].succs.len() > 1 {
                func.split_preds(header, |pred| !data.contains(pred));
            }
            if inside > 1 {
                func.split_preds(header, |pred| data.contains(pred));
            }
            if func[header].preds[0] == data.latch {
                func[header].preds.swap(0, 1);
                for index in 0..func[header].phis.len() {
                    func.args_mut(func[header].phis[index]).swap(0, 1);
                }
            }
        }
        func.blocks.len() > before
    }

    /// Says whether some exit was shared with blocks outside the loop that it leaves.
    fn dedicate_exits(&self, func: &mut Function) -> bool {
        let before = func.blocks.len();
        if self.loops.is_empty() {
            return false;
        }
        for block in (0..before).map(Block::new) {
            let left = |pred| self.loop_of(pred).filter(|&id| !self.loops[id].contains(block));
            let preds = &func[block].preds;
            if preds.iter().any(|&pred| left(pred) != left(preds[0])) {
                func.group_preds(block, left);
            }
        }
        func.blocks.len() > before
    }
}

fn merge_returns(func: &mut Function, nodes: &[Node]) -> bool {
    let returns = |&block: &Block| {
        func[block].succs.is_empty() && func[func.terminator(block)].op == Op::Return
    };
    let preds: SmallVec<[Block; 4]> = nodes.iter().map(|node| node.block).filter(returns).collect();
    if preds.len() < 2 {
        return false;
    }
    let exit = func.blocks.push(BlockData { preds: preds.clone(), ..BlockData::default() });
    let first = func.terminator(preds[0]);
    let loc = func[first].loc;
    let mut results = Vec::new();
    for index in 0..func.args(first).len() {
        let result = |&pred: &Block| func.args(func.terminator(pred))[index];
        let incoming: Vec<Value> = preds.iter().map(result).collect();
        results.push(func.add_phi(exit, func[incoming[0]].ty, &incoming, loc));
    }
    func.add_inst(exit, Op::Return, Type::Void, &results, loc);
    for pred in preds {
        func.make_jump(pred, exit);
    }
    true
}

impl Function {
    /// Ends a block with a jump in place of its terminator. Predecessor lists stay as they are.
    pub fn make_jump(&mut self, block: Block, to: Block) {
        let terminator = self.terminator(block);
        self[terminator].op = Op::Jump;
        self.set_args(terminator, &[]);
        self[block].succs = smallvec![to];
    }

    /// Changes one successor. Predecessor lists stay as they are.
    pub fn retarget(&mut self, block: Block, old: Block, new: Block) {
        self[block].succs.iter_mut().filter(|succ| **succ == old).for_each(|succ| *succ = new);
    }

    /// Drops the predecessors, and their operands of phis, that are dead or lead elsewhere now.
    pub fn prune_edges(&mut self, is_live: impl Fn(Block) -> bool) {
        for block in self.blocks.keys().filter(|&block| is_live(block)) {
            self.prune_preds(block, &is_live);
        }
    }

    /// [`Self::prune_edges`] for one block.
    pub fn prune_preds(&mut self, block: Block, is_live: impl Fn(Block) -> bool) {
        let stays = |&pred: &Block| is_live(pred) && self[pred].succs.contains(&block);
        if self[block].preds.iter().all(stays) {
            return;
        }
        let keep: SmallVec<[bool; 16]> = self[block].preds.iter().map(stays).collect();
        for index in 0..self[block].phis.len() {
            let phi = self[block].phis[index];
            let kept = self.args(phi).iter().zip(&keep).filter(|(_, keep)| **keep);
            let args: SmallVec<[Value; 8]> = kept.map(|(&arg, _)| arg).collect();
            self.set_args(phi, &args);
        }
        let mut keep = keep.into_iter();
        self[block].preds.retain(|_| keep.next() == Some(true));
    }

    /// Leads the chosen edges into a block through a new one, its last predecessor.
    pub fn split_preds(&mut self, block: Block, chosen: impl Fn(Block) -> bool) {
        self.group_preds(block, |pred| chosen(pred).then_some(()));
    }

    /// Leads the edges into a block through one new block for each key, if they have one.
    pub(super) fn group_preds<K: Ord + Copy>(
        &mut self,
        block: Block,
        key: impl Fn(Block) -> Option<K>,
    ) {
        let old_preds = std::mem::take(&mut self[block].preds);
        let mut edges: Vec<_> = old_preds.iter().map(|&pred| key(pred)).zip(0..).collect();
        edges.sort_unstable();
        let groups = || edges.chunk_by(|a, b| a.0.is_some() && a.0 == b.0);
        for group in groups() {
            let preds: SmallVec<_> = group.iter().map(|&(_, at)| old_preds[at]).collect();
            let mut pred = preds[0];
            if group[0].0.is_some() {
                let loc = self[self.terminator(pred)].loc;
                pred = self.blocks.next_key();
                preds.iter().for_each(|&from| self.retarget(from, block, pred));
                self.blocks.push(BlockData {
                    preds,
                    succs: smallvec![block],
                    ..BlockData::default()
                });
                self.add_inst(pred, Op::Jump, Type::Void, &[], loc);
            }
            self[block].preds.push(pred);
        }
        let (mut args, mut incoming) = (Vec::new(), Vec::new());
        for index in 0..self[block].phis.len() {
            let phi = self[block].phis[index];
            args.clear();
            for (position, group) in groups().enumerate() {
                incoming.clear();
                incoming.extend(group.iter().map(|&(_, at)| self.args(phi)[at]));
                args.push(if incoming.iter().all(|&arg| arg == incoming[0]) {
                    incoming[0]
                } else {
                    let (pred, inst) = (self[block].preds[position], self[phi]);
                    self.add_phi(pred, inst.ty, &incoming, inst.loc)
                });
            }
            self.set_args(phi, &args);
        }
    }
}
