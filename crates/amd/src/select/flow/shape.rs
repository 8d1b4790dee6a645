//! Facts about the input's graph that linearization asks for.

use ir::{Block, EntityRef, Function, Op};
use opt::Prepared;
use smallvec::SmallVec;

#[derive(Clone, Default)]
struct BlockShape {
    same_lanes_as: Option<Block>,
    is_rejoined: bool,
    may_run_without_lanes: bool,
    /// The block's place among the predecessors of each successor.
    pred_index: [u32; 2],
    /// For the header of a divergent loop, the blocks by which lanes leave it.
    exits: SmallVec<[Block; 4]>,
}

#[derive(Default)]
pub(super) struct Shape {
    blocks: Vec<BlockShape>,
    /// The edges that pass over the block being analysed, as source and target.
    open_edges: Vec<(Block, usize)>,
}

impl Shape {
    pub fn analyze(&mut self, func: &Function, prepared: &Prepared) {
        let cfg = &prepared.cfg;
        self.blocks.clear();
        self.blocks.resize(func.blocks.len(), BlockShape::default());
        self.open_edges.clear();
        for (block, data) in &func.blocks {
            for (index, &pred) in data.preds.iter().enumerate() {
                let successor = usize::from(func[pred].succs[0] != block);
                self.blocks[pred.index()].pred_index[successor] = index as u32;
            }
            while self.open_edges.pop_if(|edge| edge.1 <= block.index()).is_some() {}

            // All between a dominator and this block is dominated by it. If no edge from there
            // passes over this block, every lane arrives.
            let idom = cfg.idom(block);
            let source =
                cfg.loops_left(idom, block).last().map_or(idom, |l| cfg.loops[l].preheader);
            if block != Block::ENTRY
                && cfg.loop_headed_by(block).is_none()
                && self.open_edges.last().is_none_or(|edge| edge.0 < source)
            {
                self.blocks[block.index()].same_lanes_as = Some(source);
                self.blocks[source.index()].is_rejoined = true;
            }

            let last_target = data.succs.iter().max().map_or(usize::MAX, |target| target.index());
            self.open_edges.push((block, last_target));
            for &target in &data.succs {
                for left in cfg.loops_left(block, target) {
                    if prepared.is_divergent_loop(left) {
                        self.blocks[cfg.loops[left].header.index()].exits.push(target);
                    }
                }
            }
        }
        for (block, data) in &func.blocks {
            let shape = &mut self.blocks[block.index()];
            shape.exits.sort_unstable();
            shape.exits.dedup();
            // Such a block must not assign a uniform phi, end the wave, or go round a loop.
            let is_plain = |&value: &ir::Value| {
                !matches!(
                    func[value].op,
                    Op::Trap
                        | Op::Asm(_)
                        | Op::Call(_)
                        | Op::CallIndirect(_)
                        | Op::Amd(
                            ir::AmdOp::SetStackPointer
                                | ir::AmdOp::Export { .. }
                                | ir::AmdOp::Whole { .. }
                        )
                )
            };
            let is_per_lane = |&phi: &ir::Value| prepared.is_divergent(phi);
            shape.may_run_without_lanes = matches!(data.succs[..], [target]
                if target > block && func[target].phis.iter().all(is_per_lane))
                && data.insts.iter().all(is_plain);
        }
    }

    /// An earlier block that runs with exactly the lanes of this one.
    pub fn same_lanes_as(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].same_lanes_as
    }

    /// Whether a later block has the same lanes.
    pub fn is_rejoined(&self, block: Block) -> bool {
        self.blocks[block.index()].is_rejoined
    }

    pub fn may_run_without_lanes(&self, block: Block) -> bool {
        self.blocks[block.index()].may_run_without_lanes
    }

    pub fn pred_index(&self, func: &Function, block: Block, target: Block) -> usize {
        let successor = usize::from(func[block].succs[0] != target);
        self.blocks[block.index()].pred_index[successor] as usize
    }

    /// Empty unless the loop is divergent.
    pub fn divergent_exits(&self, header: Block) -> SmallVec<[Block; 4]> {
        self.blocks[header.index()].exits.clone()
    }
}
