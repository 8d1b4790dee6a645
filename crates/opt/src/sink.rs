//! Moves an instruction down to the block that needs it, unless its operands would then take more
//! registers on the way than it does. It never enters or leaves a loop.
//!
//! Cost: one backward walk with a bounded climb of the dominator tree for each use, and one walk
//! over the blocks that receive something.

use ir::{Block, Cfg, EntityRef, Function, Type, Value};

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

/// The function must have no dead code.
pub(crate) fn sink(
    func: &mut Function,
    cfg: &Cfg,
    homes: &mut Homes,
    divergence: &Divergence,
    counts: &[u32],
) {
    let mut uses: Vec<Option<Uses>> = vec![None; func.insts.len()];
    let note = |uses: &mut [Option<Uses>], value: Value, block: Block| {
        let known = uses[value.index()].get_or_insert(Uses { dominator: block, last: block });
        if known.dominator != block {
            let mut above = std::iter::successors(Some(known.dominator), |&it| Some(cfg.idom(it)))
                .take(MAX_CLIMB);
            let common = if cfg.dominates(block, known.dominator) {
                Some(block)
            } else {
                above.find(|&it| cfg.dominates(it, block))
            };
            *known =
                Uses { dominator: common.unwrap_or(Block::ENTRY), last: known.last.max(block) };
        }
    };
    for data in func.blocks.values() {
        for &phi in &data.phis {
            func.args(phi)
                .iter()
                .zip(&data.preds)
                .for_each(|(&arg, &pred)| note(&mut uses, arg, pred));
        }
    }

    // By value: the block to which it is on its way.
    let mut bound: Vec<Option<Block>> = vec![None; func.insts.len()];
    let mut arrivals: Vec<(Block, Value)> = Vec::new();
    for block in func.blocks.keys().rev() {
        let before = arrivals.len();
        for &value in func[block].insts.iter().rev() {
            let args = func.args(value).iter().copied().filter(|&arg| !func[arg].op.is_floating());
            let mut target = uses[value.index()].map_or(block, |uses| uses.dominator).max(block);
            if target != block {
                target = cfg
                    .loops_left(target, block)
                    .last()
                    .map_or(target, |id| cfg.loops[id].preheader);
                // A register is shared among its users, and a lane's is dearer than any of a wave's.
                let is_lane = |value| divergence.of(value) && func[value].ty != Type::I1;
                let weight = |it| {
                    if is_lane(it) || !divergence.of(value) {
                        registers(func, it) * WHOLE
                    } else {
                        0
                    }
                };
                let prolonged = args
                    .clone()
                    .filter(|arg| uses[arg.index()].is_none_or(|uses| uses.last < target));
                let burden: i32 =
                    prolonged.map(|arg| weight(arg) / counts[arg.index()] as i32).sum();
                let pays = burden <= weight(value) + WHOLE / 2;
                let can_move = is_speculable(func, value)
                    && !func.args(value).is_empty()
                    && cfg.loop_of(target) == cfg.loop_of(block);
                if target != block && pays && can_move {
                    bound[value.index()] = Some(target);
                    arrivals.push((target, value));
                    homes.set(value, target);
                } else {
                    target = block;
                }
            }
            args.for_each(|arg| note(&mut uses, arg, target));
        }
        if arrivals.len() > before {
            func[block].insts.retain(|value| bound[value.index()].is_none());
        }
    }

    // Each one goes before its first user, or else at the end.
    arrivals.reverse();
    arrivals.sort_by_key(|&(block, _)| block);
    let mut stack = Vec::new();
    for group in arrivals.chunk_by(|a, b| a.0 == b.0) {
        let block = group[0].0;
        let mut old = std::mem::take(&mut func[block].insts);
        let terminator = old.pop();
        let own = old.into_iter().map(|value| (value, false));
        let arriving = group.iter().map(|&(_, value)| (value, true));
        for (next, is_arriving) in own.chain(arriving) {
            if is_arriving && bound[next.index()].take().is_none() {
                continue;
            }
            stack.push(next);
            while let Some(&value) = stack.last() {
                let is_due = |arg: &&Value| bound[arg.index()] == Some(block);
                if let Some(&arg) = func.args(value).iter().find(is_due) {
                    bound[arg.index()] = None;
                    stack.push(arg);
                } else {
                    func[block].insts.push(value);
                    stack.pop();
                }
            }
        }
        func[block].insts.extend(terminator);
    }
}
