//! Dominators and natural loops of any graph.
//!
//! Dominators follow Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm". A reducible
//! graph takes one sweep, and a mark keeps the predecessors of one block from walking the same path.

use super::Subtree;
use crate::{Block, EntityRef, Function};

pub(crate) const NONE: u32 = u32::MAX;

/// A reachable block. Nodes are numbered in reverse post-order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub block: Block,
    pub idom: u32,
    pub subtree: Subtree,
    /// The header of the innermost loop that holds the node, which may be the node itself.
    pub header: u32,
    /// For a header, that of the loop around its own, and the number of blocks in its own.
    pub outer: u32,
    pub loop_size: u32,
    /// Each step's own.
    pub scratch: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Analysis {
    pub nodes: Vec<Node>,
    /// By block; `NONE` for an unreachable one.
    pub numbers: Vec<u32>,
    stack: Vec<(Block, u32)>,
}

impl Analysis {
    pub fn number(&self, block: Block) -> u32 {
        self.numbers[block.index()]
    }

    pub fn node(&self, number: u32) -> &Node {
        &self.nodes[number as usize]
    }

    pub fn node_mut(&mut self, number: u32) -> &mut Node {
        &mut self.nodes[number as usize]
    }

    pub fn dominates(&self, dominator: u32, node: u32) -> bool {
        self.node(dominator).subtree.contains(self.node(node).subtree)
    }

    /// Numbers the reachable blocks. The first successor of a branch comes before the second.
    pub fn order(&mut self, func: &Function) {
        self.nodes.clear();
        self.numbers.clear();
        self.numbers.resize(func.blocks.len(), NONE);
        self.numbers[0] = 0;
        self.stack.push((Block::ENTRY, func[Block::ENTRY].succs.len() as u32));
        while let Some((block, left)) = self.stack.last_mut() {
            if *left == 0 {
                self.nodes.push(Node {
                    block: *block,
                    idom: NONE,
                    subtree: Subtree::ALONE,
                    header: NONE,
                    outer: NONE,
                    loop_size: 0,
                    scratch: NONE,
                });
                self.stack.pop();
                continue;
            }
            *left -= 1;
            let next = func[*block].succs[*left as usize];
            if self.numbers[next.index()] == NONE {
                self.numbers[next.index()] = 0;
                self.stack.push((next, func[next].succs.len() as u32));
            }
        }
        self.nodes.reverse();
        for (number, node) in self.nodes.iter().enumerate() {
            self.numbers[node.block.index()] = number as u32;
        }
    }

    /// Finds the dominator tree, and says whether the graph is reducible.
    pub fn dominators(&mut self, func: &Function) -> bool {
        self.nodes[0].idom = 0;
        self.sweep(func);
        self.number_tree();
        let reducible = (0..).zip(&self.nodes).all(|(from, node)| {
            let mut targets = func[node.block].succs.iter().map(|&to| self.number(to));
            targets.all(|to| to > from || self.dominates(to, from))
        });
        if !reducible {
            while self.sweep(func) {}
            self.number_tree();
        }
        reducible
    }

    fn sweep(&mut self, func: &Function) -> bool {
        let mut changed = false;
        self.nodes.iter_mut().for_each(|node| node.scratch = NONE);
        for number in 1..self.nodes.len() as u32 {
            let mut idom = NONE;
            for &pred in &func[self.node(number).block].preds {
                let mut finger = self.number(pred);
                if finger == NONE || self.node(finger).idom == NONE {
                    continue;
                }
                if idom == NONE {
                    idom = finger;
                }
                // A marked node is below the candidate already.
                while finger != idom && self.node(finger).scratch != number {
                    let deeper = if finger > idom { &mut finger } else { &mut idom };
                    self.nodes[*deeper as usize].scratch = number;
                    *deeper = self.nodes[*deeper as usize].idom;
                }
            }
            changed |= std::mem::replace(&mut self.node_mut(number).idom, idom) != idom;
        }
        changed
    }

    fn number_tree(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.subtree = Subtree::ALONE);
        for index in (1..self.nodes.len()).rev() {
            let Node { idom, subtree, .. } = self.nodes[index];
            self.node_mut(idom).subtree.size += subtree.size;
        }
        self.nodes[0].scratch = 1;
        for index in 1..self.nodes.len() {
            let Node { idom, subtree, .. } = self.nodes[index];
            let first = self.node(idom).scratch;
            self.node_mut(idom).scratch += subtree.size;
            self.nodes[index].subtree.first = first;
            self.nodes[index].scratch = first + 1;
        }
    }

    /// Finds the loops of a reducible graph, inner ones first, by walking back from their latches.
    pub fn loops(&mut self, func: &Function) {
        // The scratch field leads from a node to the outermost header found around it so far.
        (0..).zip(&mut self.nodes).for_each(|(number, node)| node.scratch = number);
        let mut work = Vec::new();
        for header in (0..self.nodes.len() as u32).rev() {
            let preds = func[self.node(header).block].preds.iter();
            work.extend(preds.map(|&pred| self.number(pred)).filter(|&pred| pred >= header));
            if work.is_empty() {
                continue;
            }
            self.node_mut(header).header = header;
            let mut size = 1;
            while let Some(mut member) = work.pop() {
                while self.node(member).scratch != member {
                    let above = self.node(self.node(member).scratch).scratch;
                    self.node_mut(member).scratch = above;
                    member = above;
                }
                if member == header {
                    continue;
                }
                let node = self.node_mut(member);
                node.scratch = header;
                if node.header == member {
                    node.outer = header;
                } else {
                    node.header = header;
                }
                size += node.loop_size.max(1);
                let block = node.block;
                work.extend(func[block].preds.iter().map(|&pred| self.number(pred)));
            }
            self.node_mut(header).loop_size = size;
        }
    }
}
