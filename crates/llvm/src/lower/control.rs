//! Blocks, phis and terminators.

use ir::{EntityRef, IntCmp, Op, Type};

use super::{Int, Lowerer, Values};
use crate::error::Result;
use crate::{Inst, Value};

const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub struct Blocks {
    /// The place of each LLVM block in reverse post-order, which is also the index of its first block of `ir`.
    places: Vec<u32>,
    /// The LLVM block that each block of `ir` is part of.
    origins: Vec<u32>,
    /// While a phi is completed: its operand for each LLVM block.
    incoming: Vec<Value>,
    /// For each place, how many back edges span it. Empty until an `alloca` needs it.
    spans: Vec<i32>,
    current: usize,
}

/// Cases from `low` to `high` that go to one block.
#[derive(Clone, Copy)]
struct Range {
    low: u64,
    high: u64,
    target: ir::Block,
}

impl Lowerer<'_> {
    pub(super) fn blocks(&mut self) -> Result<()> {
        let (body, blocks) = (self.body, &mut self.scratch.blocks);
        blocks.places.clear();
        blocks.places.resize(body.blocks.len(), UNREACHED);
        blocks.origins.clear();
        blocks.spans.clear();
        for (place, &block) in (0..).zip(body.order) {
            blocks.places[block as usize] = place;
            blocks.origins.push(block);
            if place != 0 {
                self.ir.new_block();
            }
        }
        // Parameters come after the blocks are numbered, since copying one may need a loop.
        self.parameters()?;
        for (place, &block) in body.order.iter().enumerate() {
            self.scratch.blocks.current = place;
            if place != 0 {
                self.ir.switch_to(ir::Block::new(place));
            }
            for index in body.blocks[block as usize].insts.range() {
                if self.ir.func.trace.is_some() {
                    self.note_events(index);
                }
                self.lower(index)?;
            }
            self.scratch.blocks.origins.resize(self.ir.func.blocks.len(), block);
        }
        (1..body.order.len()).try_for_each(|place| self.complete_phis(place))
    }

    /// Gives the phis of a block their operands. Packing code goes at the end of the predecessors.
    fn complete_phis(&mut self, place: usize) -> Result<()> {
        let (body, block) = (self.body, ir::Block::new(place));
        let insts = &body.insts[body.blocks[body.order[place] as usize].insts.range()];
        let (mut first, mut chunks, mut args) = (0, Values::new(), Values::new());
        for phi in insts.iter().take_while(|inst| matches!(inst.op, crate::Op::Phi)) {
            let incoming = &mut self.scratch.blocks.incoming;
            incoming.resize(incoming.len().max(body.blocks.len()), Value::METADATA);
            for pair in self.module.operands(phi.operands).chunks_exact(2) {
                incoming[pair[1].index()] = pair[0];
            }
            chunks.clear();
            let edges = self.ir.func[block].preds.len();
            for edge in 0..edges {
                let from = self.ir.func[block].preds[edge];
                let blocks = &self.scratch.blocks;
                let value = blocks.incoming[blocks.origins[from.index()] as usize];
                self.chunks_at_end(from, value, phi, &mut chunks)?;
            }
            let count = chunks.len() / edges;
            for chunk in 0..count {
                args.clear();
                args.extend(chunks[chunk..].iter().step_by(count).copied());
                self.ir.func.set_args(self.ir.func[block].phis[first + chunk], &args);
            }
            first += count;
        }
        Ok(())
    }

    fn chunks_at_end(
        &mut self,
        block: ir::Block,
        value: Value,
        phi: &Inst,
        out: &mut Values,
    ) -> Result<()> {
        let terminator =
            self.ir.func[block].insts.pop().expect("a predecessor ends in a terminator");
        self.ir.switch_to(block);
        self.ir.loc = self.ir.func[terminator].loc;
        let row = self.row(value);
        self.get_chunks(row, phi.ty, out);
        if self.ir.block() != block {
            return Err(crate::Error::new(phi.offset, "this constant is too complex for a phi"));
        }
        self.ir.append(terminator);
        self.check_progress(phi)
    }

    /// False only if the current block lies in no cycle: each has a back edge that spans all its blocks' places.
    pub(super) fn may_be_in_loop(&mut self) -> bool {
        let (body, blocks) = (self.body, &mut self.scratch.blocks);
        if blocks.current != 0 && blocks.spans.is_empty() {
            blocks.spans.resize(body.order.len() + 1, 0);
            for (place, &block) in body.order.iter().enumerate() {
                for target in self
                    .module
                    .successors(body, block as usize)
                    .map(|target| blocks.places[target] as usize)
                {
                    if target <= place {
                        blocks.spans[target] += 1;
                        blocks.spans[place + 1] -= 1;
                    }
                }
            }
            for place in 1..blocks.spans.len() {
                blocks.spans[place] += blocks.spans[place - 1];
            }
        }
        blocks.current != 0 && blocks.spans[blocks.current] != 0
    }

    fn target(&self, block: Value) -> ir::Block {
        ir::Block::from_u32(self.scratch.blocks.places[block.index()])
    }

    pub(super) fn branch(&mut self, inst: &Inst) {
        let targets = match *self.operands(inst) {
            [condition, if_true, if_false] => {
                let (condition, targets) = (
                    self.scalar(condition, Type::I1),
                    [self.target(if_true), self.target(if_false)],
                );
                self.ir.branch(condition, targets[0], targets[1]);
                targets
            }
            ref operands => {
                let target = self.target(operands[0]);
                self.ir.jump(target);
                [target; 2]
            }
        };
        let hints = &self.module.unroll_hints;
        if let Ok(found) = hints.binary_search_by_key(&inst.offset, |&(offset, _)| offset)
            && let Some(header) = targets
                .into_iter()
                .filter(|target| target.index() <= self.scratch.blocks.current)
                .max()
        {
            self.ir.func[header].unroll = Some(hints[found].1);
        }
    }

    pub(super) fn ret(&mut self, inst: &Inst) {
        let mut results = Values::new();
        if let &[value] = self.operands(inst) {
            let (row, ty) = (self.row(value), self.type_of(value));
            if self.is_nvptx() {
                self.get_pieces(row, &super::nvptx::result_of(self.function), &mut results);
            } else if self.is_amdgcn() {
                self.send_amd_result(value, &mut results);
            } else {
                self.get_chunks(row, ty, &mut results);
            }
        }
        self.emit(Op::Return, Type::Void, &results);
    }

    /// Lowers to a balanced tree of comparisons over ranges of cases.
    pub(super) fn switch(&mut self, inst: &Inst) {
        let operands = self.operands(inst);
        let (value, default) = (self.int(operands[0]), self.target(operands[1]));
        let cases = operands[2..].chunks_exact(2);
        if value.bits > 64 {
            for case in cases {
                let constant = self.int(case[0]);
                let matches = self.compare(IntCmp::Eq, &value, &constant);
                self.branch_or_go_on(matches, self.target(case[1]));
            }
            return self.ir.jump(default);
        }
        let range = |case: &[Value]| {
            let low = self.module.literal(case[0]).expect("the reader checked the cases");
            Range { low, high: low, target: self.target(case[1]) }
        };
        let mut ranges: Vec<_> = cases.map(range).filter(|range| range.target != default).collect();
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, range| {
            let joins = range.target == next.target && range.high + 1 == next.low;
            if joins {
                range.high = next.high;
            }
            joins
        });
        let bounds = [0, u64::MAX >> (64 - value.bits)];
        let value = self.resize(&value, if value.bits > 32 { 64 } else { 32 }, false);
        self.search(&value, &ranges, bounds, default);
    }

    /// Branches on a value that is known to lie between `least` and `most`.
    fn search(
        &mut self,
        value: &Int,
        ranges: &[Range],
        [mut least, most]: [u64; 2],
        default: ir::Block,
    ) {
        const CHAIN: usize = 3;
        if ranges.len() > CHAIN {
            let (below, above) = ranges.split_at(ranges.len() / 2);
            let (pivot, left, right) = (above[0].low, self.ir.new_block(), self.ir.new_block());
            let is_below = self.test(IntCmp::Ult, value.value(), pivot);
            self.ir.branch(is_below, left, right);
            self.ir.switch_to(left);
            self.search(value, below, [least, pivot - 1], default);
            self.ir.switch_to(right);
            return self.search(value, above, [pivot, most], default);
        }
        for (index, &Range { low, high, target }) in ranges.iter().enumerate() {
            let hit = if (low, high) == (least, most) {
                if !self.ir.func[default].preds.is_empty() {
                    return self.ir.jump(target);
                }
                // The default block is lowered in any case, so it needs an edge.
                self.ir.constant(Type::I1, 1)
            } else if low == high {
                self.test(IntCmp::Eq, value.value(), low)
            } else if low == least {
                self.test(IntCmp::Ule, value.value(), high)
            } else {
                let distance = self.with_constant(Op::Sub, value.ty(), value.value(), low);
                self.test(IntCmp::Ule, distance, high - low)
            };
            if index + 1 == ranges.len() {
                return self.ir.branch(hit, target, default);
            }
            self.branch_or_go_on(hit, target);
            if low == least {
                least = high + 1;
            }
        }
        self.ir.jump(default);
    }

    fn branch_or_go_on(&mut self, condition: ir::Value, target: ir::Block) {
        let next = self.ir.new_block();
        self.ir.branch(condition, target, next);
        self.ir.switch_to(next);
    }
}
