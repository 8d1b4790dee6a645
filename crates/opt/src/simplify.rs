//! Folds and numbers every instruction again, now with dominance and with known bits for phis.
//! Removes trivial phis, selections that a phi has already made, and the edges of branches whose outcome is known.
//!
//! Cost: one walk. A loop whose back edge dies keeps phis of one operand for the next walk.

use ir::{Block, Builder, Cfg, EntityRef, Function, KnownBits, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::induction;
use crate::rewrite::Forwarding;

/// Says whether another walk would find more. Unless `everything` is asked for, only what depends
/// on a phi or on the address of a global is folded again: the builder has seen the rest as it is.
pub(crate) fn simplify(func: &mut Function, cfg: &Cfg, everything: bool) -> bool {
    // By value: more is known of it than when its users were built.
    let mut is_news = vec![false; func.insts.len()];
    for value in func.floating_values() {
        is_news[value.index()] = matches!(func[value].op, Op::Address(_));
    }
    let mut live = vec![false; func.blocks.len()];
    let mut forwarding = Forwarding::default();
    // The block from which on a condition is known to be false, and true.
    let mut decided: FxHashMap<(Value, bool), Block> = FxHashMap::default();
    let mut insts = Vec::new();
    let mut builder = Builder::resume(func, cfg);
    for &block in cfg.preorder() {
        let func = &mut *builder.func;
        func.prune_preds(block, |pred| pred >= block || live[pred.index()]);
        if block != Block::ENTRY && func[block].preds.iter().all(|&pred| pred >= block) {
            continue;
        }
        live[block.index()] = true;
        if let [pred] = func[block].preds[..]
            && let &[condition] = func.args(func.terminator(pred))
        {
            decided.insert((condition, func[pred].succs[0] == block), block);
        }
        simplify_phis(func, cfg, block, &mut forwarding);
        for &phi in &func[block].phis {
            is_news[phi.index()] = func.known(phi) != KnownBits::unknown(func[phi].ty);
        }

        let mut join = func[block].phis.first().and_then(|_| Join::of(func, cfg, block));
        insts.clear();
        insts.append(&mut func[block].insts);
        builder.enter(block, block);
        for &value in &insts {
            let changed = forwarding.apply(builder.func, value);
            if let Some(phi) = join.as_mut().and_then(|join| join.absorb(builder.func, value)) {
                forwarding.set(value, phi);
                continue;
            }
            let has_news = |arg: &Value| is_news[arg.index()];
            if everything || changed || builder.func.args(value).iter().any(has_news) {
                let before = builder.func.known(value);
                forwarding.set(value, builder.reemit(value));
                is_news[value.index()] = builder.func.known(value) != before;
            } else {
                builder.append(value);
            }
        }
        simplify_branch(builder.func, block, |condition, outcome| {
            decided.get(&(condition, outcome)).is_some_and(|&from| cfg.dominates(from, block))
        });
    }

    forwarding.record(func);
    let mut again = false;
    for data in cfg.loops.values().filter(|data| live[data.header.index()]) {
        func.prune_preds(data.header, |pred| live[pred.index()]);
        for index in 0..func[data.header].phis.len() {
            let phi = func[data.header].phis[index];
            forwarding.apply(func, phi);
            again |= only_operand(func, phi).is_some();
        }
        // Only now are the counters' increments folded.
        induction::describe_phis(func, data);
    }
    again
}

fn only_operand(func: &Function, phi: Value) -> Option<Value> {
    let mut others = func.args(phi).iter().copied().filter(|&arg| arg != phi);
    // An instruction need not dominate the edges that bring an undefined value.
    let first = others.clone().find(|&arg| func[arg].op != Op::Undef).or(others.clone().next())?;
    let takes_undefined = func[first].op.is_floating();
    others.all(|arg| arg == first || takes_undefined && func[arg].op == Op::Undef).then_some(first)
}

fn simplify_phis(func: &mut Function, cfg: &Cfg, block: Block, forwarding: &mut Forwarding) {
    for index in 0..func[block].phis.len() {
        forwarding.apply(func, func[block].phis[index]);
    }
    let headed = cfg.loop_headed_by(block).map(|id| &cfg.loops[id]);
    if let Some(data) = headed {
        induction::describe_phis(func, data);
    }
    let mut phis = std::mem::take(&mut func[block].phis);
    phis.retain(|&phi| {
        let known = func.args(phi).iter().map(|&arg| func.known(arg)).reduce(KnownBits::either);
        known.filter(|_| headed.is_none()).into_iter().for_each(|known| func.assume(phi, known));
        let constant = func.known(phi).constant().map(|bits| func.integer(func[phi].ty, bits));
        let only = constant.or_else(|| only_operand(func, phi));
        only.inspect(|&only| forwarding.set(phi, only)).is_none()
    });
    func[block].phis = phis;
}

/// A block whose two edges are taken on the two outcomes of a condition.
struct Join {
    block: Block,
    condition: Value,
    /// The edges for true and for false.
    edges: [usize; 2],
    /// Filled when first needed.
    phis: FxHashSet<Value>,
}

impl Join {
    fn of(func: &Function, cfg: &Cfg, block: Block) -> Option<Self> {
        let preds = Some(&func[block].preds).filter(|it| it.len() == 2 && it[1] < block)?;
        let head = cfg.idom(block);
        let &[condition] = func.args(func.terminator(head)) else { return None };
        let edge = |succ: Block| {
            preds.iter().position(|&pred| match succ == block {
                true => pred == head,
                false => func[succ].preds[..] == [head] && cfg.dominates(succ, pred),
            })
        };
        let edges = [edge(*func[head].succs.first()?)?, edge(*func[head].succs.get(1)?)?];
        Some(Self { block, condition, edges, phis: FxHashSet::default() })
    }

    /// The phi that stands for a selection on the same condition.
    fn absorb(&mut self, func: &mut Function, select: Value) -> Option<Value> {
        let (Op::Select, &[condition, yes, no]) = (func[select].op, func.args(select)) else {
            return None;
        };
        if condition != self.condition || ![yes, no].iter().any(|&arm| func[arm].op == Op::Phi) {
            return None;
        }
        if self.phis.is_empty() {
            self.phis.extend(&func[self.block].phis);
        }
        let mut args = [yes; 2];
        for (arm, other, edge) in [(yes, no, self.edges[0]), (no, yes, self.edges[1])] {
            let is_at_hand = || {
                func[arm].op.is_floating()
                    || self.phis.contains(&other) && func.args(other)[edge] == arm
            };
            args[edge] = match self.phis.contains(&arm) {
                true => func.args(arm)[edge],
                false => is_at_hand().then_some(arm)?,
            };
        }
        let same =
            [yes, no].into_iter().find(|it| self.phis.contains(it) && func.args(*it) == args);
        Some(same.unwrap_or_else(|| {
            let phi = func.add_phi(self.block, func[select].ty, &args, func[select].loc);
            func.assume(phi, func.known(select));
            self.phis.insert(phi);
            phi
        }))
    }
}

fn simplify_branch(func: &mut Function, block: Block, is_decided: impl Fn(Value, bool) -> bool) {
    let branch = func.terminator(block);
    if func[branch].op != Op::Branch {
        return;
    }
    let mut condition = func.args(branch)[0];
    if func[condition].op == Op::Xor
        && let &[inverse, one] = func.args(condition)
        && func.constant(one) == Some(1)
    {
        condition = inverse;
        func.args_mut(branch)[0] = inverse;
        func[block].succs.swap(0, 1);
    }
    for (outcome, taken, other) in [(false, 1, 0), (true, 0, 1)] {
        let (taken, other) = (func[block].succs[taken], func[block].succs[other]);
        if func.constant(condition) == Some(outcome.into())
            || func[func[other].insts[0]].op == Op::Unreachable
            || is_decided(condition, outcome)
        {
            return func.make_jump(block, taken);
        }
    }
}
