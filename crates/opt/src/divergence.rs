//! Finds the values that can differ between the lanes of a wave, and the loops that lanes can leave
//! at different times.
//!
//! A value is divergent if it reads the lane's identity or a divergent operand, if it is a phi at
//! a join of a divergent branch, or if it reads a value of a divergent loop from outside.
//!
//! Joins need no search for disjoint paths. Each block knows the last divergent branch that is
//! still *open* there, meaning that its lanes may not all have met again. A block is a divergent
//! join if such a branch lies at or past its immediate dominator. Those branches close at the
//! block if no edge from there on jumps over it. Both tests err on the side of divergence.
//!
//! Cost: one walk, and at most [`MAX_SWEEPS`] + 1 over each outermost loop.

use ir::{AmdOp, Block, Cfg, EntityRef, Flags, Function, Loop, Op, Ordering, Space, Value};

use crate::close_loops::close_loops;
use crate::homes::Homes;

/// After this many, all the phis of a nest's headers are taken as divergent.
const MAX_SWEEPS: u32 = 12;

#[derive(Default)]
pub(crate) struct Divergence {
    values: Vec<bool>,
    loops: Vec<bool>,
    has_divergent_loop: bool,
    is_ignored: bool,
    /// By block: the last open branch on its outgoing edges, and at its start.
    open_after: Vec<Option<Block>>,
    open_before: Vec<Option<Block>>,
    /// By block: the last one before it with an edge to a later one.
    jumpers: Vec<Option<Block>>,
}

/// Whether an instruction's result is divergent, if its operands have no say.
fn intrinsic_divergence(op: Op, flags: Flags) -> Option<bool> {
    match op {
        Op::WorkItemId(_) | Op::Atomic(..) | Op::Call(_) | Op::CallIndirect(_) | Op::Asm(_) => {
            Some(true)
        }
        Op::Amd(AmdOp::StackPointer | AmdOp::GrowStack { .. } | AmdOp::Discard) => Some(false),
        Op::Amd(AmdOp::SignalFirst | AmdOp::ExitingWave) => Some(false),
        Op::Amd(AmdOp::Instruction(it))
            if matches!(it.row.family().kind, ir::amd::Kind::Control | ir::amd::Kind::Scalar) =>
        {
            Some(false)
        }
        Op::Result(_) if flags.contains(Flags::UNIFORM) => Some(false),
        Op::Load(access) => (matches!(access.space, Space::Private | Space::Flat)
            || access.ordering != Ordering::NotAtomic
            || flags.contains(Flags::VOLATILE))
        .then_some(true),
        Op::Amd(AmdOp::Ballot | AmdOp::ReadFirstLane | AmdOp::ReadLane) => Some(false),
        // A resource can add the lane's index to the address.
        Op::Amd(AmdOp::MbcntLo | AmdOp::MbcntHi | AmdOp::BufferLoad { .. }) => Some(true),
        Op::Ptx(_) | Op::R600(ir::R600Op::Input(_)) => Some(true),
        Op::Intel(op) => op.is_divergent(),
        Op::Amd(op) if !op.effects().is_empty() => Some(true),
        _ => None,
    }
}

impl Divergence {
    pub(crate) fn of(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    pub(crate) fn of_loop(&self, id: Loop) -> bool {
        self.loops[id.index()]
    }

    /// Takes every value as uniform, for a target that has one kind of register.
    pub(crate) fn ignore(&mut self, func: &Function) {
        self.is_ignored = true;
        self.values.clear();
        self.extend(func);
    }

    pub(crate) fn compute(&mut self, func: &Function, cfg: &Cfg, homes: &Homes) {
        self.values.clear();
        self.values.resize(func.insts.len(), false);
        (self.has_divergent_loop, self.is_ignored) = (false, false);
        self.loops.clear();
        self.loops.resize(cfg.loops.len(), false);
        self.open_after.resize(func.blocks.len(), None);
        self.open_before.resize(func.blocks.len(), None);
        if !func.params.is_empty() {
            for value in func.floating_values() {
                self.values[value.index()] = matches!(func[value].op, Op::Param(_))
                    && !func[value].flags.contains(Flags::UNIFORM);
            }
        }
        self.find_jumpers(func);

        let mut next = 0;
        while next < func.blocks.len() {
            let block = Block::new(next);
            let Some(nest) = cfg.loop_of(block).map(|id| cfg.loops[id]) else {
                self.visit(func, cfg, homes, block);
                next += 1;
                continue;
            };
            for sweep in 1.. {
                nest.blocks().for_each(|block| self.visit(func, cfg, homes, block));
                let mut changed = false;
                for header in nest.blocks().filter(|&block| cfg.loop_headed_by(block).is_some()) {
                    for &phi in &func[header].phis {
                        let carried = func.args(phi)[1];
                        if !self.of(phi)
                            && (sweep == MAX_SWEEPS || self.as_seen(cfg, homes, carried, header))
                        {
                            self.values[phi.index()] = true;
                            changed = true;
                        }
                    }
                }
                if !changed {
                    break;
                }
            }
            next = nest.latch.index() + 1;
        }
    }

    /// Covers the values made since, by their operands alone. That is good enough to guide a pass.
    #[inline]
    pub(crate) fn extend(&mut self, func: &Function) {
        if self.is_ignored {
            return self.values.resize(func.insts.len(), false);
        }
        for value in (self.values.len()..func.insts.len()).map(Value::new) {
            let by_operands =
                || func.args(value).iter().any(|arg| self.values.get(arg.index()) != Some(&false));
            let divergent =
                intrinsic_divergence(func[value].op, func[value].flags).unwrap_or_else(by_operands);
            self.values.push(divergent);
        }
    }

    pub(crate) fn copy(&mut self, from: Value, to: Value) {
        self.values[to.index()] = self.of(from);
    }

    /// Gives the values that leave divergent loops their phis.
    pub(crate) fn close_loops(&mut self, func: &mut Function, cfg: &Cfg, homes: &mut Homes) {
        close_loops(func, cfg, homes, |id| self.of_loop(id));
        self.values.resize(func.insts.len(), true);
    }

    fn find_jumpers(&mut self, func: &Function) {
        self.jumpers.clear();
        let mut pending: Vec<(Block, Block)> = Vec::new();
        for (block, data) in &func.blocks {
            while pending.last().is_some_and(|&(_, target)| target <= block) {
                pending.pop();
            }
            self.jumpers.push(pending.last().map(|&(jumper, _)| jumper));
            pending.extend(data.succs.iter().max().map(|&target| (block, target)));
        }
    }

    /// Whether a value is divergent for a user in a block.
    #[inline]
    pub(crate) fn as_seen(&self, cfg: &Cfg, homes: &Homes, value: Value, from: Block) -> bool {
        self.of(value) || cfg.loops_left(homes.of(value), from).any(|id| self.of_loop(id))
    }

    fn visit(&mut self, func: &Function, cfg: &Cfg, homes: &Homes, block: Block) {
        let data = &func[block];
        let mut open = None;
        let mut leaves_divergent_loop = false;
        for &pred in data.preds.iter().filter(|&&pred| pred < block) {
            open = open.max(self.open_after[pred.index()]);
            // Every exit of a divergent loop is taken by only some of the lanes.
            for id in cfg.loops_left(pred, block).filter(|&id| self.of_loop(id)) {
                leaves_divergent_loop = true;
                open = open.max(Some(cfg.loops[id].latch));
            }
        }
        let idom = cfg.idom(block);
        let is_join = data.preds.len() > 1 && cfg.loop_headed_by(block).is_none();
        let mixes_lanes = leaves_divergent_loop || is_join && open >= Some(idom);
        let start = cfg.loops_left(idom, block).last().map_or(idom, |id| cfg.loops[id].header);
        if block != Block::ENTRY && self.jumpers[block.index()] < Some(start) {
            open = self.open_before[start.index()];
        }
        self.open_before[block.index()] = open;

        for &phi in &data.phis {
            self.values[phi.index()] |= mixes_lanes
                || func.args(phi).iter().any(|&arg| self.as_seen(cfg, homes, arg, block));
        }
        for &value in &data.insts {
            let inst = &func[value];
            self.values[value.index()] =
                intrinsic_divergence(inst.op, inst.flags).unwrap_or_else(|| {
                    let mut args = func.args(value).iter();
                    if self.has_divergent_loop {
                        args.any(|&arg| self.as_seen(cfg, homes, arg, block))
                    } else {
                        args.any(|&arg| self.of(arg))
                    }
                });
        }

        if data.succs.len() > 1 && self.of(func.terminator(block)) {
            open = Some(block);
        }
        self.open_after[block.index()] = open;
        for &succ in &data.succs {
            for id in cfg.loops_left(block, succ) {
                self.loops[id.index()] |= open >= Some(cfg.loops[id].header);
                self.has_divergent_loop |= self.of_loop(id);
            }
        }
        // Lanes that leave a divergent loop and its parent at once part from the others.
        if let Some(id) = cfg.loop_of(block)
            && cfg.loops[id].latch == block
            && self.of_loop(id)
            && let Some(parent) = cfg.loops[id].parent
        {
            let mut targets = cfg.loops[id].blocks().flat_map(|member| &func[member].succs);
            self.loops[parent.index()] |= targets.any(|&to| !cfg.loops[parent].contains(to));
        }
    }
}
