//! Cleans up the wave's control flow, and turns it into branch instructions.
//!
//! Jumps are threaded through empty blocks, a branch that skips little is dropped, blocks that
//! follow each other in a line are merged, and conditions are inverted to fall through. Blocks keep
//! their order.
//!
//! Cost: a few walks over the blocks, and one copy of the nodes.

use std::ops::Range;

use amd_isa::{Inst, op};
use ir::Loc;

use super::program::{self, Counts, Kind, Node, Program};

/// A skip is dropped if what it skips costs no more than this, in ALU instructions.
const CHEAP: usize = 10;
/// What an access costs when no lane makes it.
const ACCESS_COST: usize = 3;
/// How many blocks one skip is followed through.
const LONGEST_SKIP: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Scc,
    NoLanes { optional: bool },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    End,
    Jump(usize),
    Branch { condition: Condition, taken: usize, other: usize },
}

impl Exit {
    pub fn succs(self) -> impl Iterator<Item = usize> {
        match self {
            Self::End => [None, None],
            Self::Jump(to) => [Some(to), None],
            Self::Branch { taken, other, .. } => [Some(taken), Some(other)],
        }
        .into_iter()
        .flatten()
    }

    fn map(self, map: impl Fn(usize) -> usize) -> Self {
        match self {
            Self::End => self,
            Self::Jump(to) => Self::Jump(map(to)),
            Self::Branch { taken, other, .. } if map(taken) == map(other) => Self::Jump(map(taken)),
            Self::Branch { condition, taken, other } => {
                Self::Branch { condition, taken: map(taken), other: map(other) }
            }
        }
    }
}

pub struct Block {
    pub nodes: Range<usize>,
    pub exit: Exit,
}

#[derive(Clone, Copy, Default)]
struct Entries {
    forward: u32,
    backward: u32,
}

/// The blocks of a [`Program`] before layout.
#[derive(Default)]
pub struct Flow {
    pub blocks: Vec<Block>,
    /// A block for each of the machine IR's, or one of the program's for each of these.
    renamed: Vec<usize>,
    entries: Vec<Entries>,
    nodes: Vec<Node>,
}

impl Flow {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.renamed.clear();
    }

    /// Says that the next block of the machine IR is part of the one to be added next.
    pub fn alias_next_block(&mut self) {
        self.renamed.push(self.blocks.len());
    }

    /// `exit` names blocks of the machine IR, until [`Self::resolve_aliases`].
    pub fn add_block(&mut self, nodes: Range<usize>, exit: Exit) {
        self.blocks.push(Block { nodes, exit });
    }

    pub fn resolve_aliases(&mut self) {
        for block in &mut self.blocks {
            block.exit = block.exit.map(|to| self.renamed[to]);
        }
    }

    /// Takes the edges of one block past empty blocks. Later blocks must have had their turn.
    fn thread(&mut self, index: usize) {
        let exit = self.blocks[index].exit.map(|to| match self.blocks[to] {
            Block { ref nodes, exit: Exit::Jump(beyond) } if nodes.is_empty() => beyond,
            _ => to,
        });
        let ends =
            |to: usize| self.blocks[to].nodes.is_empty() && self.blocks[to].exit == Exit::End;
        self.blocks[index].exit = match exit {
            Exit::Jump(to) if ends(to) => Exit::End,
            _ => exit,
        };
    }

    /// Inner skips come later, and go first, so that outer ones find straight code.
    pub fn drop_skips(&mut self, program: &Program) {
        for index in (0..self.blocks.len()).rev() {
            self.thread(index);
            if let Exit::Branch { condition: Condition::NoLanes { optional: true }, taken, other } =
                self.blocks[index].exit
                && self.is_cheap(program, other, taken)
            {
                self.blocks[index].exit = Exit::Jump(other);
            }
        }
    }

    /// Whether straight and short code that needs no lane leads from `start` to `end`.
    fn is_cheap(&self, program: &Program, start: usize, end: usize) -> bool {
        let (mut at, mut cost) = (start, 0);
        for _ in 0..LONGEST_SKIP {
            for node in &program.nodes[self.blocks[at].nodes.clone()] {
                cost += if node.is(Kind::ALU) { 1 } else { ACCESS_COST };
                if cost > CHEAP || node.is(Kind::FENCE | Kind::SMEM | Kind::MFMA | Kind::WMMA) {
                    return false;
                }
            }
            match self.blocks[at].exit {
                Exit::Jump(to) if to == end => return true,
                Exit::Jump(to) if to > at => at = to,
                Exit::End => {
                    return self.blocks[end].nodes.is_empty() && self.blocks[end].exit == Exit::End;
                }
                _ => return false,
            }
        }
        false
    }

    /// Fills in the program's blocks.
    pub fn lay_out(&mut self, program: &mut Program) {
        let count = self.blocks.len();
        (0..count).rev().for_each(|index| self.thread(index));
        self.count_entries();
        std::mem::swap(&mut self.nodes, &mut program.nodes);
        program.nodes.clear();
        self.renamed.resize(count, 0);
        let is_reached =
            |index: usize| self.entries[index].forward + self.entries[index].backward > 0;
        let mut live = (0..count).filter(|&index| is_reached(index)).peekable();
        let mut out = Layout { program, start: 0, loc: Loc::default() };
        while let Some(index) = live.next() {
            self.renamed[index] = out.program.blocks.len();
            let nodes = &self.nodes[self.blocks[index].nodes.clone()];
            out.program.nodes.extend_from_slice(nodes);
            out.loc = nodes.last().map_or(out.loc, |node| node.loc);
            let next = live.peek().copied();
            let Some(next) = out.exit(self.blocks[index].exit, next) else { continue };
            let Entries { forward, backward } = self.entries[next];
            if backward > 0 {
                let marker =
                    out.program.marker(Counts::NO_WAIT, Kind::PREHEADER | Kind::FENCE, out.loc);
                out.program.nodes.push(marker);
            }
            if forward + backward > 1 && out.start < out.program.nodes.len() {
                out.close(None, true);
            }
        }
        for block in &mut program.blocks {
            block.target = block.target.map(|target| self.renamed[target]);
        }
    }

    /// Threading can leave a loop that is entered in its middle, so reach is followed by a stack.
    fn count_entries(&mut self) {
        self.entries.clear();
        self.entries.resize(self.blocks.len(), Entries::default());
        self.entries[0].forward = 1;
        let stack = &mut self.renamed;
        stack.clear();
        stack.push(0);
        while let Some(index) = stack.pop() {
            for succ in self.blocks[index].exit.succs() {
                let entries = &mut self.entries[succ];
                if entries.forward + entries.backward == 0 {
                    stack.push(succ);
                }
                *if succ > index { &mut entries.forward } else { &mut entries.backward } += 1;
            }
        }
    }
}

struct Layout<'p> {
    program: &'p mut Program,
    /// The first node of the open block.
    start: usize,
    loc: Loc,
}

impl Layout<'_> {
    /// Emits what leaves a block. Gives `next` back if the wave can fall into it.
    fn exit(&mut self, exit: Exit, next: Option<usize>) -> Option<usize> {
        let to = match exit {
            Exit::End => {
                let returns = |last: &Node| {
                    !last.is(Kind::MARKER) && self.program.returns.contains(&last.detail)
                };
                if !self.program.nodes[self.start..].last().is_some_and(returns) {
                    self.push(Inst::new(op::S_ENDPGM));
                }
                self.close(None, false);
                return None;
            }
            Exit::Jump(to) => to,
            Exit::Branch { condition, taken, other } => {
                // Where neither follows, the one that goes back is the likelier.
                let inverted = Some(other) != next && (Some(taken) == next || other < taken);
                self.push(Inst::new(match (condition, inverted) {
                    (Condition::Scc, false) => op::S_CBRANCH_SCC1,
                    (Condition::Scc, true) => op::S_CBRANCH_SCC0,
                    (Condition::NoLanes { .. }, false) => op::S_CBRANCH_EXECZ,
                    (Condition::NoLanes { .. }, true) => op::S_CBRANCH_EXECNZ,
                }));
                self.close(Some(if inverted { other } else { taken }), true);
                if inverted { taken } else { other }
            }
        };
        if Some(to) == next {
            return next;
        }
        self.push(Inst::new(op::S_BRANCH));
        self.close(Some(to), false);
        None
    }

    fn push(&mut self, inst: Inst) {
        let node = self.program.node(inst, self.loc);
        self.program.nodes.push(node);
    }

    fn close(&mut self, target: Option<usize>, falls_through: bool) {
        let nodes = self.start..self.program.nodes.len();
        self.start = nodes.end;
        self.program.blocks.push(program::Block { nodes, target, falls_through });
    }
}
