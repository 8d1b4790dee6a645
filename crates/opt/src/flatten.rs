//! Makes control flow smaller: joins chains of blocks, bypasses empty ones, and turns small
//! triangles and diamonds into selections.
//!
//! Blocks are visited in layout order, so what lies before a join is already as flat as it gets.
//! The function's edges may have been pruned since the loops were found. Cost: one walk.

use ir::{Block, Cfg, EntityRef, Flags, Function, Op, Value};
use smallvec::SmallVec;

use crate::cost::{cost, is_speculable};
use crate::rewrite::Forwarding;

/// What the arms and the selections may cost. Masking lanes off and on again takes three.
const MAX_COST: u32 = 6;
const MAX_ARM_LENGTH: usize = 16;
/// Among more predecessors, no pairs are sought.
const MAX_JOIN: usize = 8;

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
        if let [pred] = func[block].preds[..]
            && func[pred].succs.len() == 1
        {
            let data = std::mem::take(&mut func[block]);
            data.phis.iter().for_each(|&phi| forwarding.set(phi, func.args(phi)[0]));
            func[pred].insts.pop();
            func[pred].insts.extend(data.insts);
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
        let mut body = std::mem::take(&mut func[arm]).insts;
        body.pop();
        func[head].insts.extend(body);
    }
    for index in 0..func[join].phis.len() {
        let phi = func[join].phis[index];
        let mut args = SmallVec::<[Value; MAX_JOIN]>::from_slice(func.args(phi));
        let operands = [condition, args[yes], args[no]];
        args[yes] = func.create(Op::Select, func[phi].ty, &operands, Flags::empty(), func[phi].loc);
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
