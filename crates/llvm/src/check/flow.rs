//! Orders a function's blocks, and checks its phis and that definitions dominate their uses.
//!
//! Dominators follow Georgiadis's Semi-NCA, with every walk a loop, so depth cannot exhaust the stack.
//!
//! Cost: nearly linear in blocks and edges, plus one look at each operand outside the entry block.

use crate::{Body, Function, List, Module, Op, Value, ValueKind};

const NONE: u32 = u32::MAX;

pub struct FlowError {
    /// The offset of the instruction at fault.
    pub user: u32,
    /// The offset of the definition that it uses, if that is the fault.
    pub definition: Option<u32>,
    pub message: &'static str,
}

#[derive(Clone, Copy)]
struct BlockFacts {
    /// In `Flow::predecessors`, one for each edge.
    predecessors: List,
    /// Its number in depth-first preorder, or `NONE` if nothing reaches it.
    preorder: u32,
    /// The places of the blocks that it dominates, itself first, in a preorder of the dominator tree.
    dominated: List,
    /// While a phi is checked: the edges from this block that it has not listed yet.
    unlisted: u32,
    /// And the value that it gave last for this block, or else `Value::METADATA`.
    incoming: Value,
}

/// A reachable block. All fields but `block` and `size` are preorder numbers.
#[derive(Clone, Copy)]
struct Vertex {
    block: u32,
    /// First the parent in the depth-first tree, then the immediate dominator.
    dominator: u32,
    ancestor: u32,
    /// The least semidominator on the path up to `ancestor`.
    least: u32,
    semidominator: u32,
    size: u32,
}

#[derive(Default)]
pub struct Flow {
    blocks: Vec<BlockFacts>,
    predecessors: Vec<u32>,
    vertices: Vec<Vertex>,
    /// The block of each instruction.
    homes: Vec<u32>,
    order: Vec<u32>,
    stack: Vec<(u32, u32)>,
}

impl Flow {
    /// Also gives the function its reverse post-order.
    pub fn check(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        has_forward_uses: bool,
    ) -> Result<(), FlowError> {
        let body = module.body(function);
        let entry = &body.insts[body.blocks[0].insts.start as usize];
        if entry.op == Op::Phi {
            return Err(FlowError {
                user: entry.offset,
                definition: None,
                message: "the entry block cannot have a phi",
            });
        }
        self.find_predecessors(module, body)?;
        self.search(module, body);
        self.find_dominators();
        self.homes.clear();
        for (index, block) in body.blocks.iter().enumerate() {
            self.homes.resize(block.insts.range().end, index as u32);
        }
        for block in usize::from(!has_forward_uses)..body.blocks.len() {
            self.check_block(module, body, block)?;
        }
        function.order =
            List { start: module.block_order.len() as u32, len: self.order.len() as u32 };
        module.block_order.extend(self.order.iter().rev());
        Ok(())
    }

    fn find_predecessors(&mut self, module: &Module, body: Body<'_>) -> Result<(), FlowError> {
        let blank = BlockFacts {
            predecessors: List::default(),
            preorder: NONE,
            dominated: List::default(),
            unlisted: 0,
            incoming: Value::METADATA,
        };
        self.blocks.clear();
        self.blocks.resize(body.blocks.len(), blank);
        for block in 0..body.blocks.len() {
            for target in module.successors(body, block) {
                if target == 0 {
                    let user = body.insts[body.blocks[block].insts.range().end - 1].offset;
                    return Err(FlowError {
                        user,
                        definition: None,
                        message: "nothing may branch to the entry block",
                    });
                }
                self.blocks[target].predecessors.len += 1;
            }
        }
        let mut end = 0;
        for facts in &mut self.blocks {
            end += facts.predecessors.len;
            facts.predecessors.start = end;
        }
        self.predecessors.resize(end as usize, 0);
        for block in 0..body.blocks.len() {
            for target in module.successors(body, block) {
                let start = &mut self.blocks[target].predecessors.start;
                *start -= 1;
                self.predecessors[*start as usize] = block as u32;
            }
        }
        Ok(())
    }

    /// Numbers the blocks in preorder and lists them in post-order. The last successor is searched first, which
    /// puts the first one first in the reverse order.
    fn search(&mut self, module: &Module, body: Body<'_>) {
        self.vertices.clear();
        self.order.clear();
        self.stack.clear();
        self.stack.push((0, 0));
        while let Some((block, parent)) = self.stack.pop() {
            if parent == NONE {
                self.order.push(block);
            } else if self.blocks[block as usize].preorder == NONE {
                let number = self.vertices.len() as u32;
                self.blocks[block as usize].preorder = number;
                let (least, semidominator) = (number, number);
                self.vertices.push(Vertex {
                    block,
                    dominator: parent,
                    ancestor: parent,
                    least,
                    semidominator,
                    size: 1,
                });
                self.stack.push((block, NONE));
                self.stack.extend(
                    module.successors(body, block as usize).map(|target| (target as u32, number)),
                );
            }
        }
    }

    fn find_dominators(&mut self) {
        for number in (1..self.vertices.len()).rev() {
            let mut semidominator = self.vertices[number].dominator;
            for edge in self.blocks[self.vertices[number].block as usize].predecessors.range() {
                let from = self.blocks[self.predecessors[edge] as usize].preorder;
                if from != NONE {
                    semidominator = semidominator.min(self.least_above(from, number as u32));
                }
            }
            (self.vertices[number].semidominator, self.vertices[number].least) =
                (semidominator, semidominator);
        }
        for number in 1..self.vertices.len() {
            let Vertex { mut dominator, semidominator, .. } = self.vertices[number];
            while dominator > semidominator {
                dominator = self.vertices[dominator as usize].dominator;
            }
            self.vertices[number].dominator = dominator;
        }
        for number in (1..self.vertices.len()).rev() {
            let Vertex { dominator, size, .. } = self.vertices[number];
            self.vertices[dominator as usize].size += size;
        }
        // From here on, `least` is the next free place among the blocks that a vertex dominates.
        self.vertices[0].least = 0;
        for number in 0..self.vertices.len() {
            let Vertex { block, dominator, size, .. } = self.vertices[number];
            let start = self.vertices[dominator as usize].least;
            self.vertices[dominator as usize].least += size;
            self.vertices[number].least = start + 1;
            self.blocks[block as usize].dominated = List { start, len: size };
        }
    }

    /// The least semidominator on the tree path to `from`, among the vertices after `done`. Compresses that path.
    fn least_above(&mut self, from: u32, done: u32) -> u32 {
        if from <= done {
            return from;
        }
        let mut at = from;
        while self.vertices[at as usize].ancestor > done {
            let ancestor = self.vertices[at as usize].ancestor;
            self.stack.push((at, ancestor));
            at = ancestor;
        }
        while let Some((child, parent)) = self.stack.pop() {
            let Vertex { ancestor, least, .. } = self.vertices[parent as usize];
            let child = &mut self.vertices[child as usize];
            (child.ancestor, child.least) = (ancestor, child.least.min(least));
        }
        self.vertices[from as usize].least
    }

    /// Whether `definition`'s block dominates `block`. Everything dominates an unreachable block.
    #[inline]
    fn reaches(&self, definition: u32, block: &BlockFacts) -> bool {
        let dominated = self.blocks[self.homes[definition as usize] as usize].dominated;
        block.dominated.start.wrapping_sub(dominated.start) < dominated.len
            || block.preorder == NONE
    }

    fn check_block(
        &mut self,
        module: &Module,
        body: Body<'_>,
        block: usize,
    ) -> Result<(), FlowError> {
        let (insts, facts) = (body.blocks[block].insts, self.blocks[block]);
        let too_early = |user: usize, definition: u32| FlowError {
            user: body.insts[user].offset,
            definition: Some(body.insts[definition as usize].offset),
            message: "the definition does not dominate this use",
        };
        for index in insts.range() {
            let inst = &body.insts[index];
            let operands = module.operands(inst.operands);
            if matches!(inst.op, Op::Phi) {
                if let Some(message) = self.phi_fault(module, operands, facts.predecessors) {
                    return Err(FlowError { user: inst.offset, definition: None, message });
                }
                for pair in operands.chunks_exact(2) {
                    if let ValueKind::Local(definition) = pair[0].kind()
                        && !self.reaches(definition, &self.blocks[pair[1].index()])
                    {
                        return Err(too_early(index, definition));
                    }
                }
            } else if facts.preorder != NONE {
                for operand in operands {
                    if let ValueKind::Local(definition) = operand.kind()
                        && ((index..insts.range().end).contains(&(definition as usize))
                            || !self.reaches(definition, &facts))
                    {
                        return Err(too_early(index, definition));
                    }
                }
            }
        }
        Ok(())
    }

    fn phi_fault(
        &mut self,
        module: &Module,
        operands: &[Value],
        predecessors: List,
    ) -> Option<&'static str> {
        for &from in &self.predecessors[predecessors.range()] {
            let facts = &mut self.blocks[from as usize];
            (facts.unlisted, facts.incoming) = (facts.unlisted + 1, Value::METADATA);
        }
        for pair in operands.chunks_exact(2) {
            let facts = &mut self.blocks[pair[1].index()];
            if facts.unlisted == 0 {
                return Some(
                    "this phi lists a block that is no predecessor, or lists one too often",
                );
            }
            facts.unlisted -= 1;
            let earlier = std::mem::replace(&mut facts.incoming, pair[0]);
            let may_be_equal = match (earlier.kind(), pair[0].kind()) {
                (ValueKind::Metadata, _) => true,
                (ValueKind::Constant(_), ValueKind::Constant(_)) => {
                    module.literal(earlier).zip(module.literal(pair[0])).is_none_or(|(a, b)| a == b)
                }
                _ => earlier == pair[0],
            };
            if !may_be_equal {
                return Some("this phi has different values for one predecessor");
            }
        }
        (operands.len() / 2 != predecessors.len as usize)
            .then_some("this phi has no value for one of its block's predecessors")
    }
}
