//! Turns the lanes' control flow into the wave's.
//!
//! In: a reducible graph in the layout order of `opt::prepare`.
//! Out: the two graphs of [`crate::mir`], and the code that keeps EXEC right.
//!
//! Follows Moll and Hack, "Partial Control-Flow Linearization". The wave carries a set of blocks at
//! which lanes are waiting, and always goes on to the earliest. A uniform branch stays a branch. A
//! divergent one leaves lanes waiting at both its targets. A *gate* before such a target enables
//! the lanes that wait there, and skips ahead if there are none. No block is duplicated and no
//! flow block is added, so vector phis stay as the input has them.
//!
//! Unlike the paper, we collect no mask for a block that all the lanes of an earlier block must
//! reach: its gate restores that block's EXEC.
//!
//! Cost: for each edge, the number of blocks at which lanes wait.

mod path;
mod phis;
mod shape;

use amd_isa::op;
use ir::{Block, EntityRef, Op, Value};
use smallvec::{SmallVec, smallvec};

use self::path::{Lanes, Path, Waiting};
use self::shape::Shape;
use super::Selector;
use super::mask::MaskOp;
use super::value::Val;
use crate::mir::{self, BlockId, Exit, Operand};

/// One way in which the wave reaches a block.
struct Arrival {
    from: BlockId,
    /// Which of the wave successors of `from` this is.
    successor: usize,
    path: Path,
}

/// One edge of the lane graph, and where its operands for vector phis lie.
#[derive(Clone, Copy)]
struct LaneEdge {
    from: BlockId,
    first_operand: usize,
}

/// A loop whose back edge is still to come.
pub(super) struct OpenLoop {
    header: BlockId,
    /// Loop-invariant code goes at the end of this block.
    pub preheader: BlockId,
    /// Earlier temps are defined outside the loop.
    pub first_temp: u32,
    /// The header's phis from this index carry what waits at the loop's exits.
    first_exit_phi: usize,
    latch: Block,
}

#[derive(Default)]
pub(super) struct Flow {
    shape: Shape,
    arrivals: Vec<SmallVec<[Arrival; 1]>>,
    lane_edges: Vec<SmallVec<[LaneEdge; 2]>>,
    phi_operands: Vec<Operand>,
    /// EXEC as it was in each block whose lanes all meet again.
    saved: Vec<Val>,
    pub loops: Vec<OpenLoop>,
    path: Path,
}

impl Selector<'_> {
    pub(super) fn begin_flow(&mut self) {
        let blocks = self.func.blocks.len();
        let flow = &mut self.flow;
        flow.shape.analyze(self.func, self.prepared);
        flow.arrivals.clear();
        flow.arrivals.resize_with(blocks, SmallVec::new);
        flow.lane_edges.clear();
        flow.lane_edges.resize_with(blocks, SmallVec::new);
        flow.phi_operands.clear();
        flow.saved.resize(blocks, Val::NONE);
        flow.loops.clear();
        flow.path = Path::default();
        self.open_block(true);
    }

    /// Opens the machine block for the body of `block`, behind a gate if lanes may be waiting.
    pub(super) fn enter(&mut self, block: Block) {
        if block == Block::ENTRY {
            return;
        }
        let mut arrivals = std::mem::take(&mut self.flow.arrivals[block.index()]);
        let is_header = self.prepared.cfg.loop_headed_by(block).is_some();
        while self.flow.loops.last().is_some_and(|open| open.latch < block) {
            self.flow.loops.pop();
        }
        let mut path;
        if arrivals.iter().all(|arrival| arrival.path.next().lanes == Lanes::Current) {
            path = self.join(&mut arrivals, true);
        } else {
            path = self.gate(block, &mut arrivals);
        }
        let Some(waiting) = path.waiting.pop() else { return };
        self.flow.path = path;
        for edge in &self.flow.lane_edges[block.index()] {
            self.out.blocks[edge.from].lane_succs.push(self.block);
            self.out.blocks[self.block].lane_preds.push(edge.from);
        }
        if is_header {
            self.open_loop(block, &waiting);
        } else {
            self.define_phis(block, &waiting);
        }
    }

    fn gate(&mut self, block: Block, arrivals: &mut [Arrival]) -> Path {
        let source = self.flow.shape.same_lanes_as(block);
        for arrival in arrivals.iter_mut().filter(|a| a.path.next().lanes == Lanes::Current) {
            self.move_to(arrival.from);
            let lanes = match source {
                Some(_) => Lanes::Implied,
                None => Lanes::Saved(self.save_exec()),
            };
            arrival.path.next_mut().lanes = lanes;
        }
        let mut path = match arrivals {
            [only] if self.is_open_wave_block(only.from) => std::mem::take(&mut only.path),
            _ => self.join(arrivals, false),
        };
        let lanes = source.map_or(path.next().lanes, |b| Lanes::Saved(self.flow.saved[b.index()]));
        self.enable(lanes);
        path.exec = None;
        let gate = self.block;
        if source.is_none() && (path.waiting.len() > 1 || path.some_ended) {
            let optional = self.flow.shape.may_run_without_lanes(block);
            self.out.blocks[gate].exit = Exit::IfNoLanes { optional };
            let mut skipping = path.clone();
            skipping.waiting.pop();
            self.follow(gate, false);
            self.go_on(skipping);
        } else {
            self.out.blocks[gate].exit = Exit::Jump;
        }
        self.follow(gate, true);
        if let Lanes::Saved(exec) = lanes {
            path.exec = Some(exec).filter(|_| source.is_some());
        }
        path
    }

    /// Ends the body of `block` with its terminator.
    pub(super) fn leave(&mut self, block: Block, terminator: Value) {
        let func = self.func;
        let mut path = std::mem::take(&mut self.flow.path);
        let condition = func.args(terminator).first().copied();
        let condition = condition.filter(|_| func[terminator].op == Op::Branch);
        if let Some(condition) = condition.filter(|&c| self.prepared.is_divergent(c)) {
            return self.fork(block, condition, path);
        }
        if self.flow.shape.is_rejoined(block) {
            self.flow.saved[block.index()] = path.exec.unwrap_or_else(|| self.save_exec());
        }
        match (condition, &func[block].succs[..]) {
            (Some(condition), _) => self.branch(block, condition, path),
            (None, &[target]) => self.jump(block, target, path),
            _ => {
                path.some_ended = true;
                self.go_on(path);
            }
        }
    }

    /// All the enabled lanes take one edge, from the current block.
    fn jump(&mut self, block: Block, target: Block, mut path: Path) {
        let operands = self.vector_phi_inputs(block, target, false);
        if target <= block {
            let from = self.block;
            return self.close_loop(
                block,
                target,
                LaneEdge { from, first_operand: operands },
                &path,
            );
        }
        let edge = LaneEdge { from: self.block, first_operand: operands };
        self.flow.lane_edges[target.index()].push(edge);
        let is_next = path.waiting.last().is_none_or(|next| target < next.target);
        self.scalar_phi_inputs(block, target, &mut path);
        let waiting = path.entry(target);
        waiting.lanes = match waiting.lanes {
            Lanes::Empty if is_next => Lanes::Current,
            _ if self.flow.shape.same_lanes_as(target).is_some() => Lanes::Implied,
            Lanes::Empty => Lanes::Saved(self.save_exec()),
            earlier => {
                let earlier = self.mask_of(earlier);
                Lanes::Saved(self.mask_op(MaskOp::Or, earlier, Val::EXEC))
            }
        };
        self.go_on(path);
    }

    fn branch(&mut self, block: Block, condition: Value, path: Path) {
        let inverted = self.condition_to_scc(condition);
        let from = self.block;
        self.out.blocks[from].exit = Exit::IfScc;
        self.out.blocks[from].wave_succs = smallvec![from, from];
        let succs = &self.func[block].succs;
        // The back edge goes first, so that it stays inside the loop.
        let order = if succs[1] < succs[0] { [1, 0] } else { [0, 1] };
        for index in order {
            let (target, successor) = (succs[index], index ^ usize::from(inverted));
            let is_next = path.waiting.last().is_none_or(|next| target < next.target);
            let mut path = path.clone();
            if is_next && self.func[target].preds.len() == 1 && self.func[target].phis.is_empty() {
                path.entry(target).lanes = Lanes::Current;
                self.flow.lane_edges[target.index()].push(LaneEdge { from, first_operand: 0 });
                self.flow.arrivals[target.index()].push(Arrival { from, successor, path });
            } else {
                let edge = self.open_block(true);
                self.out.blocks[edge].loop_depth =
                    self.prepared.cfg.loop_depth(target).min(self.prepared.cfg.loop_depth(block))
                        as u16;
                self.out.blocks[edge].wave_preds.push(from);
                self.out.blocks[from].wave_succs[successor] = edge;
                self.link_lanes(from, edge);
                self.jump(block, target, path);
            }
        }
    }

    /// The enabled lanes part between the two successors of `block`.
    fn fork(&mut self, block: Block, condition: Value, mut path: Path) {
        let (condition, inverted) = self.lane_condition(condition);
        let succs = &self.func[block].succs;
        let edges = [(succs[0], inverted), (succs[1], !inverted)];
        let body = self.block;
        let operands = edges.map(|(target, _)| self.vector_phi_inputs(block, target, true));
        for (target, _) in edges.into_iter().filter(|&(target, _)| target > block) {
            self.scalar_phi_inputs(block, target, &mut path);
        }
        let back_inputs = edges.iter().find(|edge| edge.0 <= block).map(|edge| edge.0);
        if let Some(header) = back_inputs {
            self.close_scalar_phis(block, header);
        }
        self.chain(false);

        let mut back_edge = None;
        for ((target, inverted), first_operand) in edges.into_iter().zip(operands) {
            if target <= block {
                back_edge = Some((target, inverted, first_operand));
                continue;
            }
            let mut from = body;
            if self.func[target].preds.len() > 1 {
                from = self.edge_block(body, condition, inverted);
            }
            self.flow.lane_edges[target.index()].push(LaneEdge { from, first_operand });
        }

        let base = path.exec.unwrap_or_else(|| self.new_mask());
        for (target, inverted) in edges.into_iter().filter(|&(target, _)| target > block) {
            let waiting = path.entry(target);
            waiting.lanes = match waiting.lanes {
                _ if self.flow.shape.same_lanes_as(target).is_some() => Lanes::Implied,
                Lanes::Empty => Lanes::Where { base, condition, inverted },
                earlier => {
                    let earlier = self.mask_of(earlier);
                    let taken = self.mask_op(MaskOp::and(inverted), Val::EXEC, condition);
                    Lanes::Saved(self.mask_op(MaskOp::Or, earlier, taken))
                }
            };
        }
        if path.exec.is_none() {
            self.mask_move(base, Val::EXEC);
        }
        self.flow.saved[block.index()] = base;
        path.exec = None;

        if let Some((header, inverted, first_operand)) = back_edge {
            self.mask_op_into(Val::EXEC, MaskOp::and(inverted), Val::EXEC, condition);
            let from = self.chain(true);
            self.link_lanes(body, from);
            let test = self.chain(false);
            self.out.blocks[test].exit = Exit::IfNoLanes { optional: false };
            self.follow(test, false);
            self.close_back_edge(header, LaneEdge { from, first_operand }, &path);
            let done = self.follow(test, false);
            self.out.blocks[done].loop_depth = self.out.blocks[done].loop_depth.saturating_sub(1);
            self.out.blocks[test].wave_succs.reverse();
        }
        self.go_on(path);
    }

    /// Makes a place for the vector copies of one edge of a fork.
    fn edge_block(&mut self, body: BlockId, condition: Val, inverted: bool) -> BlockId {
        let saved = self.new_mask();
        self.pseudo(mir::Op::EnterEdge { inverted }, &[saved], &[condition]);
        let edge = self.chain(true);
        self.link_lanes(body, edge);
        self.chain(false);
        self.pseudo(mir::Op::LeaveEdge, &[], &[saved]);
        edge
    }

    /// Leaves the current block for the earliest at which lanes wait, or ends the program.
    fn go_on(&mut self, path: Path) {
        let from = self.block;
        let Some(next) = path.waiting.last() else { return };
        self.out.blocks[from].exit = Exit::Jump;
        self.out.blocks[from].wave_succs.push(from);
        self.flow.arrivals[next.target.index()].push(Arrival { from, successor: 0, path });
    }

    /// Sets EXEC.
    fn enable(&mut self, lanes: Lanes) {
        let Lanes::Where { base, condition, inverted } = lanes else {
            let mask = self.mask_of(lanes);
            return self.mask_move(Val::EXEC, mask);
        };
        let last = self.out.blocks[self.block].insts.last();
        let is_save = |inst: &mir::Inst| {
            matches!(inst.op, mir::Op::Machine(op::S_MOV_B32 | op::S_MOV_B64))
                && self.out.defs(inst)[0].temp() == base.lo.temp()
                && self.out.uses(inst)[0] == Operand::EXEC
        };
        if last.is_some_and(is_save) && !(inverted && self.is_older) {
            self.out.blocks[self.block].insts.pop();
            self.save_and_narrow_exec(base, condition, inverted);
        } else {
            self.mask_op_into(Val::EXEC, MaskOp::and(inverted), base, condition);
        }
    }

    fn save_exec(&mut self) -> Val {
        let saved = self.new_mask();
        self.mask_move(saved, Val::EXEC);
        saved
    }

    /// Computes a set of lanes in the current block.
    fn mask_of(&mut self, lanes: Lanes) -> Val {
        match lanes {
            Lanes::Empty | Lanes::Implied => self.mask_constant(false),
            Lanes::Current => self.save_exec(),
            Lanes::Saved(mask) => mask,
            Lanes::Where { base, condition, inverted } => {
                self.mask_op(MaskOp::and(inverted), base, condition)
            }
        }
    }

    fn open_block(&mut self, in_lane_graph: bool) -> BlockId {
        let loop_depth = self.flow.loops.len() as u16;
        let block =
            self.out.blocks.push(mir::Block { in_lane_graph, loop_depth, ..mir::Block::default() });
        self.move_to(block);
        block
    }

    /// Opens the next wave successor of `from`.
    fn follow(&mut self, from: BlockId, in_lane_graph: bool) -> BlockId {
        let block = self.open_block(in_lane_graph);
        self.out.blocks[from].wave_succs.push(block);
        self.out.blocks[block].wave_preds.push(from);
        block
    }

    /// Ends the current block with a jump to a new one.
    fn chain(&mut self, in_lane_graph: bool) -> BlockId {
        self.out.blocks[self.block].exit = Exit::Jump;
        self.follow(self.block, in_lane_graph)
    }

    fn link_lanes(&mut self, from: BlockId, to: BlockId) {
        self.out.blocks[from].lane_succs.push(to);
        self.out.blocks[to].lane_preds.push(from);
    }

    /// Whether a gate can go at the end of `block`. If so, reopens it.
    fn is_open_wave_block(&mut self, block: BlockId) -> bool {
        let data = &self.out.blocks[block];
        let is_open = !data.in_lane_graph
            && block.index() + 1 == self.out.blocks.len()
            && usize::from(data.loop_depth) == self.flow.loops.len();
        if is_open {
            self.out.blocks[block].wave_succs.clear();
            self.move_to(block);
        }
        is_open
    }

    fn open_loop(&mut self, header: Block, entry: &Waiting) {
        let block = self.block;
        let preheader = self.out.blocks[block].wave_preds[0];
        let first_temp = self.out.temps.len() as u32;
        self.out.blocks[block].loop_depth += 1;
        self.open_header_phis(header, entry);
        let first_exit_phi = self.out.blocks[block].phis.len();
        self.open_exit_phis(header, preheader);
        self.flow.path.exec = None;
        let latch = self.func[header].preds[1];
        self.flow.loops.push(OpenLoop {
            header: block,
            preheader,
            first_temp,
            first_exit_phi,
            latch,
        });
    }

    fn close_loop(&mut self, latch: Block, header: Block, edge: LaneEdge, path: &Path) {
        self.close_scalar_phis(latch, header);
        self.close_back_edge(header, edge, path);
    }

    /// Ends the current block with the wave's back edge, and adds the lanes'.
    fn close_back_edge(&mut self, header: Block, edge: LaneEdge, path: &Path) {
        let Some(&OpenLoop { header: to, first_exit_phi, .. }) = self.flow.loops.last() else {
            return;
        };
        self.close_vector_phis(to, edge.first_operand);
        self.close_exit_phis(header, to, first_exit_phi, path);
        self.link_lanes(edge.from, to);
        self.out.blocks[self.block].exit = Exit::Jump;
        self.out.blocks[self.block].wave_succs.push(to);
        self.out.blocks[to].wave_preds.push(self.block);
    }
}
