//! Arranges the blocks under the only control flow that the hardware has: `if`, and loops with
//! `break`.
//!
//! In: control flow in normal form. Out: each block once, among controls.
//!
//! A block with one predecessor goes inside that one's `if`. Any other follows the code of its
//! immediate dominator, or of the loop that this lies in. Where lanes that are bound for different
//! blocks pass the same place, their edges are *marked*: they record the target in a variable,
//! and a guard lets in only those whose target it is. Nothing is duplicated.
//!
//! Cost: one walk. An edge that leaves several loops is looked at once for each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ir::{Block, Cfg, EntityRef, Error, Function, Loop, Op};
use smallvec::SmallVec;

use crate::mir::Control;

/// Past this many `if`s, blocks follow one another under guards, so that the stack stays small.
const MAX_NESTED_BRANCHES: u32 = 16;
const MAX_NESTED_LOOPS: u32 = 100;

#[derive(Clone, Copy, Debug)]
pub enum Item {
    /// A block's instructions, and what its edges pass on.
    Block(Block),
    /// Opens an `if` for the lanes that take this edge of the block before.
    IfEdge(Edge),
    /// Opens an `if` for the lanes whose recorded target is this block.
    IfTarget(Block),
    /// The same, for any block after this one.
    IfTargetPast(Block),
    Control(Control),
}

/// A block and the index of a successor. A block that ends the lane has edge 0, to no block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: Block,
    pub index: usize,
}

pub struct Plan {
    pub items: Vec<Item>,
    /// By block and successor.
    pub marked: Vec<[bool; 2]>,
    positions: Vec<[u32; 2]>,
}

impl Plan {
    /// Where a block stands among the predecessors of one of its successors.
    pub fn position(&self, from: Block, successor: usize) -> usize {
        self.positions[from.index()][successor] as usize
    }
}

type Waiting = BinaryHeap<Reverse<Block>>;

struct Planner<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    plan: Plan,
    /// By block: those that follow its code, and for a header, those that follow its loop.
    followers: Vec<SmallVec<[Block; 2]>>,
    loop_followers: Vec<SmallVec<[Block; 2]>>,
    /// How many edges have been passed whose target has not, in all and by target. One that leaves
    /// a loop counts only after the loop.
    open: u32,
    open_to: Vec<u32>,
    /// Open edges that are not marked yet, and some that have closed since.
    unmarked: Vec<Edge>,
    /// The edges that leave the loops being planned.
    exits: Vec<Edge>,
    is_placed: Vec<bool>,
    depth: u32,
}

pub fn plan(func: &Function, cfg: &Cfg) -> Result<Plan, Error> {
    if let Some(deep) = cfg.loops.values().find(|data| data.depth > MAX_NESTED_LOOPS) {
        let loc = func[func.terminator(deep.header)].loc;
        return Err(Error::new(loc, format!("loops nest more than {MAX_NESTED_LOOPS} deep")));
    }
    let count = func.blocks.len();
    let mut positions = vec![[0; 2]; count];
    for (block, data) in &func.blocks {
        for (position, &pred) in (0..).zip(&data.preds) {
            positions[pred.index()][usize::from(func[pred].succs[0] != block)] = position;
        }
    }
    let mut planner = Planner {
        func,
        cfg,
        plan: Plan {
            items: Vec::with_capacity(3 * count),
            marked: vec![[false; 2]; count],
            positions,
        },
        followers: vec![SmallVec::new(); count],
        loop_followers: vec![SmallVec::new(); count],
        open: 0,
        open_to: vec![0; count],
        unmarked: Vec::new(),
        exits: Vec::new(),
        is_placed: vec![false; count],
        depth: 0,
    };
    for block in func.blocks.keys().skip(1) {
        match cfg.loops_left(cfg.idom(block), block).last() {
            Some(id) => planner.loop_followers[cfg.loops[id].header.index()].push(block),
            None => planner.followers[cfg.idom(block).index()].push(block),
        }
    }
    planner.region(Block::ENTRY, Planner::node);
    Ok(planner.plan)
}

impl Planner<'_> {
    fn target(&self, edge: Edge) -> Option<Block> {
        self.func[edge.from].succs.get(edge.index).copied()
    }

    fn control(&mut self, control: Control) {
        self.plan.items.push(Item::Control(control));
    }

    fn open_edge(&mut self, edge: Edge) {
        self.open += 1;
        if let Some(target) = self.target(edge) {
            self.open_to[target.index()] += 1;
        }
        self.unmarked.push(edge);
    }

    fn mark(&mut self, edge: Edge) {
        self.plan.marked[edge.from.index()][edge.index] = true;
    }

    /// Places `first`, at which all active lanes are, and then what it dominates.
    fn region(&mut self, first: Block, place: fn(&mut Self, Block, &mut Waiting)) {
        let (open, start) = (self.open - self.open_to[first.index()], self.unmarked.len());
        let mut waiting = Waiting::new();
        place(self, first, &mut waiting);
        while let Some(Reverse(block)) = waiting.pop() {
            if self.open - open == self.open_to[block.index()] {
                self.node(block, &mut waiting);
                continue;
            }
            for edge in self.unmarked.split_off(start) {
                if self.target(edge).is_none_or(|target| !self.is_placed[target.index()]) {
                    self.mark(edge);
                }
            }
            self.plan.items.push(Item::IfTarget(block));
            self.depth += 1;
            if self.depth < MAX_NESTED_BRANCHES {
                self.region(block, Self::node);
            } else {
                self.node(block, &mut waiting);
            }
            self.depth -= 1;
            self.control(Control::EndIf);
        }
    }

    /// Places a block, or the loop that it heads.
    fn node(&mut self, block: Block, waiting: &mut Waiting) {
        self.open -= std::mem::take(&mut self.open_to[block.index()]);
        self.is_placed[block.index()] = true;
        let Some(id) = self.cfg.loop_headed_by(block) else { return self.block(block, waiting) };
        let first_exit = self.exits.len();
        self.control(Control::Loop);
        self.region(block, Self::block);
        self.control(Control::EndLoop);
        self.pass_on_exits(id, first_exit);
        waiting.extend(self.loop_followers[block.index()].iter().copied().map(Reverse));
    }

    /// Opens the edges that left a loop. Those that leave the next one too break again.
    fn pass_on_exits(&mut self, id: Loop, first: usize) {
        let exits = self.exits.split_off(first);
        let parent = self.cfg.loops[id].parent.map(|parent| self.cfg.loops[parent]);
        for &edge in &exits {
            match (parent, self.target(edge)) {
                (Some(parent), Some(target)) if !parent.contains(target) => self.exits.push(edge),
                _ => self.open_edge(edge),
            }
        }
        if let Some(parent) = parent.filter(|_| self.exits.len() > first) {
            exits.into_iter().for_each(|edge| self.mark(edge));
            self.plan.items.push(Item::IfTargetPast(parent.latch));
            self.control(Control::Break);
            self.control(Control::EndIf);
        }
    }

    fn block(&mut self, block: Block, waiting: &mut Waiting) {
        let (func, succs) = (self.func, &self.func[block].succs);
        self.plan.items.push(Item::Block(block));
        let ends_lane = || {
            func[func.terminator(block)].op == Op::Return
                || func[block].insts.iter().any(|&value| func[value].op == Op::Trap)
        };
        if succs.is_empty() && ends_lane() {
            self.open_edge(Edge { from: block, index: 0 });
        }
        let leaves = |to| self.cfg.loops_left(block, to).next().is_some();
        let may_nest = succs.len() == 2
            && self.depth < MAX_NESTED_BRANCHES
            && !succs.iter().any(|&to| leaves(to));
        let mut arms: SmallVec<[Edge; 2]> = SmallVec::new();
        for (index, &to) in succs.iter().enumerate().filter(|&(_, &to)| to > block) {
            let edge = Edge { from: block, index };
            if self.cfg.loops_left(block, to).next().is_some() {
                self.exits.push(edge);
                self.plan.items.push(Item::IfEdge(edge));
                self.control(Control::Break);
                self.control(Control::EndIf);
            } else if may_nest && func[to].preds.len() == 1 {
                arms.push(edge);
            } else {
                self.open_edge(edge);
            }
        }
        for (position, &edge) in arms.iter().enumerate() {
            self.plan.items.push(if position == 0 {
                Item::IfEdge(edge)
            } else {
                Item::Control(Control::Else)
            });
            self.depth += 1;
            self.region(succs[edge.index], Self::node);
            self.depth -= 1;
        }
        if !arms.is_empty() {
            self.control(Control::EndIf);
        }
        let followers = self.followers[block.index()].iter().copied();
        waiting.extend(followers.filter(|follower| !self.is_placed[follower.index()]).map(Reverse));
    }
}
