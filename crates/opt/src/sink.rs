//! Moves an instruction down to the block that needs it, unless its operands would then take more
//! registers on the way than it does. It never enters a loop. Loads of shared memory,
//! which are quick, move too if nothing on the way may write.
//!
//! Cost: one backward walk with a bounded climb of the dominator tree for each use, and one walk
//! over the blocks that receive something.

use ir::{Block, Cfg, Effects, EntityRef, Function, Op, Space, Type, Value};

use crate::cost::{is_speculable, registers};
use crate::divergence::Divergence;
use crate::homes::Homes;

const MAX_CLIMB: usize = 16;
/// The weight of one register.
const WHOLE: i32 = 64;

#[derive(Clone, Copy)]
struct Uses {
    /// A block that dominates all of them, and the last block that has one.
    dominator: Block,
    last: Block,
}

struct Planner<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    divergence: &'a Divergence,
    counts: &'a [u32],
    uses: Vec<Option<Uses>>,
}

fn is_shared_load(func: &Function, value: Value) -> bool {
    matches!(func[value].op, Op::Load(access) if access.space == Space::Shared)
        && func[value].effects() == Effects::READS
}

fn may_write_shared(func: &Function, value: Value) -> bool {
    let inst = &func[value];
    match inst.op {
        Op::Store(access) if inst.effects() == Effects::WRITES => {
            matches!(access.space, Space::Shared | Space::Cluster | Space::Flat)
        }
        op => inst.effects().intersects(Effects::WRITES | Effects::ORDERED) && !op.is_terminator(),
    }
}

/// The function must have no dead code.
pub(crate) fn sink(
    func: &mut Function,
    cfg: &Cfg,
    homes: &mut Homes,
    divergence: &Divergence,
    counts: &[u32],
) {
    let mut planner = Planner { func, cfg, divergence, counts, uses: vec![None; func.insts.len()] };
    for data in func.blocks.values() {
        for &phi in &data.phis {
            func.args(phi)
                .iter()
                .zip(&data.preds)
                .for_each(|(&arg, &pred)| planner.note(arg, pred));
        }
    }

    // Each instruction that moves, with its target. A tuple's results follow it.
    let mut arrivals: Vec<(Block, Value)> = Vec::new();
    let mut next_write = None;
    for (block, data) in func.blocks.iter().rev() {
        for (position, &value) in data.insts.iter().enumerate().rev() {
            let args = func.args(value);
            if let Op::Result(_) = func[value].op {
                let uses = planner.uses[value.index()].map_or(block, |uses| uses.dominator);
                planner.note(args[0], uses);
                continue;
            }
            if may_write_shared(func, value) {
                next_write = Some(block);
            }
            let target = planner.target(value, block, next_write).unwrap_or(block);
            if target != block {
                let is_result = |next: &&Value| matches!(func[**next].op, Op::Result(_));
                let results = data.insts[position + 1..].iter().take_while(is_result).count();
                arrivals.extend(
                    data.insts[position..=position + results].iter().rev().map(|&it| (target, it)),
                );
            }
            args.iter().for_each(|&arg| planner.note(arg, target));
        }
    }
    if arrivals.is_empty() {
        return;
    }

    arrivals.reverse();
    arrivals.sort_by_key(|&(block, _)| block);
    // By value: its place among the arrivals, until it is in its new block.
    let mut waiting = vec![None; func.insts.len()];
    for (index, &(block, value)) in (0..).zip(&arrivals) {
        waiting[value.index()] = Some(index);
        func.mark_moved(value);
        homes.set(value, block);
    }
    for data in func.blocks.values_mut() {
        data.insts.retain(|value| waiting[value.index()].is_none());
    }
    let mut placer = Placer { arrivals: &arrivals, waiting, stack: Vec::new() };
    arrivals.chunk_by(|a, b| a.0 == b.0).for_each(|group| placer.fill(func, group));
}

impl Planner<'_> {
    #[inline]
    fn note(&mut self, value: Value, block: Block) {
        let known = self.uses[value.index()].get_or_insert(Uses { dominator: block, last: block });
        if known.dominator == block || known.dominator == Block::ENTRY {
            known.last = known.last.max(block);
            return;
        }
        let cfg = self.cfg;
        let mut above =
            std::iter::successors(Some(known.dominator), |&it| Some(cfg.idom(it))).take(MAX_CLIMB);
        let common = if cfg.dominates(block, known.dominator) {
            Some(block)
        } else {
            above.find(|&it| cfg.dominates(it, block))
        };
        *known = Uses { dominator: common.unwrap_or(Block::ENTRY), last: known.last.max(block) };
    }

    /// `next_write` is the first block from here on that may write shared memory.
    #[inline]
    fn target(&self, value: Value, home: Block, next_write: Option<Block>) -> Option<Block> {
        let (func, cfg) = (self.func, self.cfg);
        let users = Some(self.uses[value.index()]?.dominator).filter(|&users| users > home)?;
        let target = cfg.loops_left(users, home).last().map_or(users, |id| cfg.loops[id].preheader);
        let leaves_loop = cfg.loop_of(target) != cfg.loop_of(home);
        if is_shared_load(func, value) {
            let is_safe = !leaves_loop && next_write.is_none_or(|write| write >= target);
            return is_safe.then_some(target);
        }
        // A register is shared among its users, and a lane's is dearer than any of a wave's.
        let weight = |it| {
            let counts =
                self.divergence.of(it) && func[it].ty != Type::I1 || !self.divergence.of(value);
            if counts { registers(func, it) * WHOLE } else { 0 }
        };
        let is_prolonged = |arg: &&Value| {
            !func[**arg].op.is_floating()
                && self.uses[arg.index()].is_none_or(|uses| uses.last < target)
        };
        let prolonged = func.args(value).iter().filter(is_prolonged);
        let burden: i32 = prolonged.map(|&arg| weight(arg) / self.counts[arg.index()] as i32).sum();
        let can_move = is_speculable(func, value) && !func.args(value).is_empty();
        (can_move && burden <= weight(value) + WHOLE / 2).then_some(target)
    }
}

struct Placer<'a> {
    arrivals: &'a [(Block, Value)],
    waiting: Vec<Option<u32>>,
    stack: Vec<Value>,
}

impl Placer<'_> {
    /// Each arrival goes before its first user, or else at the end. Loads precede the first write.
    fn fill(&mut self, func: &mut Function, group: &[(Block, Value)]) {
        let block = group[0].0;
        let mut has_written = false;
        for value in std::mem::take(&mut func[block].insts) {
            let is_last = func[value].op.is_terminator();
            if is_last || !has_written && may_write_shared(func, value) {
                has_written = true;
                for &(_, arrival) in group {
                    if self.waiting[arrival.index()].is_some()
                        && (is_last || is_shared_load(func, arrival))
                    {
                        self.place(func, block, arrival);
                    }
                }
            }
            self.place(func, block, value);
        }
    }

    fn place(&mut self, func: &mut Function, block: Block, value: Value) {
        self.stack.push(value);
        while let Some(&value) = self.stack.last() {
            if let Some(&arg) =
                func.args(value).iter().find(|arg| self.waiting[arg.index()].is_some())
            {
                self.stack.push(if let Op::Result(_) = func[arg].op {
                    func.args(arg)[0]
                } else {
                    arg
                });
                continue;
            }
            self.stack.pop();
            func[block].insts.push(value);
            let Some(index) = self.waiting[value.index()].take() else { continue };
            for &(_, next) in &self.arrivals[index as usize + 1..] {
                if !matches!(func[next].op, Op::Result(_)) {
                    break;
                }
                self.waiting[next.index()] = None;
                func[block].insts.push(next);
            }
        }
    }
}
