//! The normal form of control flow, with its dominators and loops.
//!
//! - Every block is reachable, at most one returns, and every cycle is a natural loop.
//! - The predecessors of a loop's header are its preheader, which ends in a jump, and then its
//!   one latch. All the predecessors of a loop's exit block are in that loop.
//! - Blocks are numbered in layout order: a pre-order walk of the dominator tree, with children
//!   in reverse post-order, stably partitioned so that each loop is contiguous. All edges but
//!   those from latch to header go forward.

pub(crate) mod analysis;
mod irreducible;
mod normalize;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Block, EntityRef};

/// Loops are numbered in the order of their headers, so outer ones come first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    pub preheader: Block,
    /// The loop's first block.
    pub header: Block,
    /// The loop's last block.
    pub latch: Block,
    pub parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
}

impl LoopData {
    pub fn contains(&self, block: Block) -> bool {
        self.header <= block && block <= self.latch
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (self.header.index()..self.latch.index() + 1).map(Block::new)
    }
}

/// A block's descendants in the dominator tree, as a range of pre-order numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Subtree {
    first: u32,
    size: u32,
}

impl Subtree {
    pub(crate) const ALONE: Self = Self { first: 0, size: 1 };

    pub(crate) fn contains(self, other: Self) -> bool {
        other.first.wrapping_sub(self.first) < self.size
    }
}

/// Describes a function from [`Cfg::normalize`] until its edges next change.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    pub loops: PrimaryMap<Loop, LoopData>,
    idoms: Vec<Block>,
    preorder: Vec<Block>,
    subtrees: Vec<Subtree>,
    innermost: Vec<Option<Loop>>,
    analysis: analysis::Analysis,
}

impl Cfg {
    /// The immediate dominator. The entry is its own.
    pub fn idom(&self, block: Block) -> Block {
        self.idoms[block.index()]
    }

    /// The blocks in a pre-order of the dominator tree, in which only back edges go backward.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.subtrees[dominator.index()].contains(self.subtrees[block.index()])
    }

    /// The innermost loop that holds a block.
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        self.innermost[block.index()]
    }

    /// The loops that hold a block, from the inside out.
    pub fn loops_of(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.loop_of(block), |&inner| self.loops[inner].parent)
    }

    /// The loops that hold one block and not another, from the inside out.
    pub fn loops_left(&self, from: Block, to: Block) -> impl Iterator<Item = Loop> {
        self.loops_of(from).take_while(move |&id| !self.loops[id].contains(to))
    }

    pub fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.loop_of(block).filter(|&id| self.loops[id].header == block)
    }

    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |id| self.loops[id].depth)
    }

    pub(crate) fn subtrees(&self) -> &[Subtree] {
        &self.subtrees
    }
}
