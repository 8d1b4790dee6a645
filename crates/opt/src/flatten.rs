//! Makes control flow smaller: joins chains of blocks, bypasses empty ones, turns small triangles
//! and diamonds into selections, and fuses successive triangles that have one condition.
//!
//! Blocks are visited in layout order, so what lies before a join is already as flat as it gets.
//! The function's edges may have been pruned since the loops were found. Cost: one walk.

use ir::debug::trace::Event;
use ir::{Block, Cfg, EntityRef, Flags, Function, Op, Value};
use smallvec::SmallVec;

use crate::cost::{cost, is_speculable};
use crate::events;
use crate::rewrite::Forwarding;

/// What the arms and the selections may cost. Masking lanes off and on again takes three.
const MAX_COST: u32 = 6;
const MAX_ARM_LENGTH: usize = 16;
/// Among more predecessors, no pairs are sought.
const MAX_JOIN: usize = 8;
/// The most phis and instructions that may stand between two triangles that are fused.
const MAX_BETWEEN: usize = 96;

/// Says whether it made selections, which are not yet folded.
pub(crate) fn flatten(func: &mut Function, cfg: &Cfg) -> bool {
    // The block that holds each one's terminator, if it is reachable.
    let mut hosts: Vec<Option<Block>> = vec![None; func.blocks.len()];
    hosts[0] = Some(Block::ENTRY);
    let mut forwarding = Forwarding::default();
    let mut selected = false;
    for block in func.blocks.keys().skip(1) {
        let mut is_reachable = false;
        for pred in func[block].preds.iter_mut().filter(|pred| **pred < block) {
            is_reachable |= hosts[pred.index()].is_some();
            *pred = hosts[pred.index()].unwrap_or(*pred);
        }
        if !is_reachable {
            continue;
        }
        hosts[block.index()] = Some(block);
        if func[block].preds.iter().any(|&pred| pred >= block) {
            continue;
        }
        while let Some(pair) = find_pair(func, block) {
            selected |= select(func, block, pair);
        }
        for index in 0..func[block].preds.len() {
            bypass(func, cfg, block, index);
        }
        fuse(func, cfg, block, &forwarding);
        if let [pred] = func[block].preds[..]
            && func[pred].succs.len() == 1
        {
            let data = std::mem::take(&mut func[block]);
            data.phis.iter().for_each(|&phi| forwarding.set(phi, func.args(phi)[0]));
            func[pred].insts.pop();
            func[pred].insts.extend(data.insts);
            func[pred].events.extend(data.events);
            func[pred].succs = data.succs;
            hosts[block.index()] = Some(pred);
        }
    }
    for data in cfg.loops.values() {
        if let [_, latch] = &mut func[data.header].preds[..]
            && *latch == data.latch
            && let Some(host) = hosts[latch.index()]
        {
            *latch = host;
            if func[host].preds.first().and_then(|&pred| cfg.loop_of(pred))
                == cfg.loop_of(data.header)
            {
                bypass(func, cfg, data.header, 1);
            }
        }
    }
    forwarding.apply_everywhere(func);
    selected
}

/// Leads an edge past its source, if that is empty and is not needed as the exit of a loop.
fn bypass(func: &mut Function, cfg: &Cfg, block: Block, index: usize) {
    let empty = func[block].preds[index];
    let data = &func[empty];
    if let ([source], [_], [], [_]) =
        (&data.preds[..], &data.succs[..], &data.phis[..], &data.insts[..])
        && !func[*source].succs.contains(&block)
        && cfg.loops_left(*source, block).next().is_none()
    {
        let source = *source;
        func.retarget(source, empty, block);
        func[block].preds[index] = source;
        if func.trace.is_some() {
            let skipped = std::mem::take(&mut func[empty].events);
            func[block].events.splice(..0, skipped.into_iter().map(Event::skipped));
        }
    }
}

/// A branch and the positions among a join's predecessors of its two sides.
type Pair = (Block, [usize; 2]);

fn find_pair(func: &Function, join: Block) -> Option<Pair> {
    let preds = &func[join].preds;
    if !(2..=MAX_JOIN).contains(&preds.len()) {
        return None;
    }
    let is_arm = |block: Block| {
        let data = &func[block];
        data.preds.len() == 1
            && data.succs.len() == 1
            && data.phis.is_empty()
            && data.insts.len() <= MAX_ARM_LENGTH
    };
    preds.iter().filter(|&&arm| is_arm(arm)).find_map(|&arm| {
        let head = func[arm].preds[0];
        let mut total = 0;
        let mut sides = [0; 2];
        for (side, &succ) in sides.iter_mut().zip(func[head].succs.get(..2)?) {
            *side =
                preds.iter().position(|&pred| pred == if succ == join { head } else { succ })?;
            if succ != join {
                let (_, body) = func[succ].insts.split_last().filter(|_| is_arm(succ))?;
                for &value in body {
                    total += is_speculable(func, value).then(|| cost(func, value))?;
                }
            }
        }
        for &phi in &func[join].phis {
            let [yes, no] = sides.map(|side| func.args(phi)[side]);
            if yes != no && func[yes].op != Op::Undef && func[no].op != Op::Undef {
                total += func[phi].ty.bits().div_ceil(32);
            }
        }
        (total <= MAX_COST).then_some((head, sides))
    })
}

fn select(func: &mut Function, join: Block, (head, [yes, no]): Pair) -> bool {
    let branch = func.terminator(head);
    let condition = func.args(branch)[0];
    func[head].insts.pop();
    for arm in func[head].succs.clone().into_iter().filter(|&arm| arm != join) {
        let ir::BlockData { insts: mut body, events, .. } = std::mem::take(&mut func[arm]);
        body.pop();
        body.iter().for_each(|&value| func.mark_moved(value));
        func[head].events.extend(events.into_iter().map(Event::skipped));
        func[head].insts.extend(body);
    }
    for index in 0..func[join].phis.len() {
        let phi = func[join].phis[index];
        let mut args = SmallVec::<[Value; MAX_JOIN]>::from_slice(func.args(phi));
        let operands = [condition, args[yes], args[no]];
        args[yes] =
            func.create(Op::Select, func[phi].ty, &operands, Flags::empty(), func[phi].loc.moved());
        func[head].insts.push(args[yes]);
        args.remove(no);
        func.set_args(phi, &args);
    }
    func[join].preds[yes] = head;
    func[join].preds.remove(no);
    func[head].insts.push(branch);
    func.make_jump(head, join);
    !func[join].phis.is_empty()
}

/// The branch of the triangle that ends in a block, its arm, and the arm's edge into the block.
fn triangle(func: &Function, join: Block) -> Option<(Block, Block, usize)> {
    let [a, b] = func[join].preds[..] else { return None };
    [(a, b, 1), (b, a, 0)].into_iter().find(|&(head, arm, _)| {
        func[arm].preds[..] == [head] && func[arm].succs.len() == 1 && func[arm].phis.is_empty()
    })
}

/// `if c { first } between; if c { second }` becomes `between; if c { first; second }`.
fn fuse(func: &mut Function, cfg: &Cfg, join: Block, forwarding: &Forwarding) -> Option<()> {
    let (between, second, second_edge) = triangle(func, join)?;
    let (head, first, first_edge) = triangle(func, between)?;
    let test = |branch: Block, arm: Block| {
        (forwarding.get(func.args(func.terminator(branch))[0]), func[branch].succs[0] == arm)
    };
    let data = &func[between];
    let is_free = |&value: &Value| {
        is_speculable(func, value)
            && func.args(value).iter().all(|&arg| !data.phis.contains(&forwarding.get(arg)))
    };
    if cfg.loop_headed_by(between).is_some()
        || test(head, first) != test(between, second)
        || data.phis.len() + data.insts.len() > MAX_BETWEEN
        || !data.insts[..data.insts.len() - 1].iter().all(is_free)
    {
        return None;
    }

    let mut data = std::mem::take(&mut func[between]);
    data.insts.pop();
    data.insts.iter().for_each(|&value| func.mark_moved(value));
    if func.trace.is_some() {
        let last = std::mem::take(&mut func[second].events);
        func[join].events.splice(..0, events::rejoined(&data.events, &last));
        func[first].events.extend(data.events.into_iter().chain(last));
    }
    let end = func[head].insts.len() - 1;
    func[head].insts.splice(end..end, data.insts);
    let resolve = |func: &mut Function, user: Value, index: usize, edge: usize| {
        let arg = forwarding.get(func.args(user)[index]);
        if data.phis.contains(&arg) {
            func.args_mut(user)[index] = func.args(arg)[edge];
        }
    };
    func[first].insts.pop();
    for value in std::mem::take(&mut func[second]).insts {
        (0..func.args(value).len()).for_each(|index| resolve(func, value, index, first_edge));
        func[first].insts.push(value);
    }
    for phi in func[join].phis.clone() {
        resolve(func, phi, second_edge, first_edge);
        resolve(func, phi, 1 - second_edge, 1 - first_edge);
    }
    if first_edge != second_edge {
        data.phis.iter().for_each(|&phi| func.args_mut(phi).swap(0, 1));
    }
    func[join].phis.extend(data.phis);
    func[join].preds[second_edge] = first;
    func[join].preds[1 - second_edge] = head;
    func.retarget(head, between, join);
    func.retarget(first, between, join);
    Some(())
}
