//! Moves the test of a loop from its top to its bottom, and guards the loop with a copy.
//!
//! Cost: one walk over each loop that is rotated.

use ir::debug::trace::{Event, Term};
use ir::{Block, Cfg, Effects, Function, LoopData, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::close_loops::close_loops;
use crate::cost::{cost, is_speculable};
use crate::events;
use crate::homes::Homes;

/// What the copy of a header may cost.
const MAX_COST: u32 = 16;
/// Each level walks the levels inside it.
const MAX_DEPTH: u32 = 16;

/// Says whether it rotated a loop.
pub(crate) fn rotate(func: &mut Function, cfg: &Cfg, homes: &mut Homes) -> bool {
    let exits =
        |data: &LoopData, block: Block| func[block].succs.iter().any(|&to| !data.contains(to));
    let is_chosen = |data: &LoopData| {
        let insts = &func[data.header].insts;
        data.depth <= MAX_DEPTH
            && exits(data, data.header)
            && !exits(data, data.latch)
            && insts.iter().all(|&value| !func[value].effects().contains(Effects::CONVERGENT))
            && insts.iter().map(|&value| cost(func, value)).sum::<u32>() <= MAX_COST
    };
    let chosen: Vec<bool> = cfg.loops.values().map(is_chosen).collect();
    if !chosen.contains(&true) {
        return false;
    }
    homes.compute(func);
    close_loops(func, cfg, homes, |id| chosen[id.as_u32() as usize]);
    events::close_loops(func, cfg, homes, |id| chosen[id.as_u32() as usize]);
    for (data, _) in cfg.loops.values().zip(chosen).filter(|(_, chosen)| *chosen) {
        rotate_loop(func, data);
    }
    true
}

fn edge(func: &Function, from: Block, to: Block) -> usize {
    func[to].preds.iter().position(|&pred| pred == from).expect("predecessors mirror successors")
}

fn rotate_loop(func: &mut Function, data: &LoopData) {
    let (guard, header) = (data.preheader, data.header);
    let succs = func[header].succs.clone();
    let (body, exit) =
        if data.contains(succs[0]) { (succs[0], succs[1]) } else { (succs[1], succs[0]) };
    let exit_edge = edge(func, header, exit);

    // What the test and the exit can do without goes to the body, and needs no copy.
    let mut needed: FxHashSet<Value> =
        func[exit].phis.iter().map(|&phi| func.args(phi)[exit_edge]).collect();
    needed.extend(func[body].phis.iter().map(|&phi| func.args(phi)[0]));
    for &value in func[header].insts.iter().rev() {
        if needed.contains(&value) || !is_speculable(func, value) {
            needed.insert(value);
            needed.extend(func.args(value));
        }
    }
    let (kept, lowered): (Vec<_>, Vec<Value>) =
        func[header].insts.iter().partition(|value| needed.contains(value));
    lowered.iter().for_each(|&value| func.mark_moved(value));
    func[body].insts.splice(..0, lowered.iter().copied());

    let phis = func[header].phis.clone();
    let mut first: FxHashMap<Value, Value> =
        phis.iter().map(|&phi| (phi, func.args(phi)[0])).collect();
    func[guard].insts.pop();
    for &value in &kept {
        let args: SmallVec<[Value; 4]> =
            func.args(value).iter().map(|arg| *first.get(arg).unwrap_or(arg)).collect();
        let copy = func.copy(func[value], func.known(value), &args);
        func[guard].insts.push(copy);
        first.insert(value, copy);
    }
    func[guard].succs = succs;
    for (block, edge) in [(exit, exit_edge), (body, 0)] {
        func[block].preds.push(guard);
        for phi in func[block].phis.clone() {
            let mut args = func.args(phi).to_vec();
            args.push(*first.get(&args[edge]).unwrap_or(&args[edge]));
            func.set_args(phi, &args);
        }
    }
    func[header].preds.remove(0);
    phis.iter().for_each(|&phi| func.set_args(phi, &[func.args(phi)[1]]));
    func[header].insts = kept;
    func[body].unroll = func[header].unroll.take();

    // In the rest of the loop, a value of the header now comes from one of two places.
    let mut merged: FxHashMap<Value, Value> = FxHashMap::default();
    let mut update = |func: &mut Function, user: Value, index: usize| {
        let arg = func.args(user)[index];
        if let Some(&copy) = first.get(&arg) {
            let phi = || func.add_phi(body, func[arg].ty, &[arg, copy], func[arg].loc);
            let phi = *merged.entry(arg).or_insert_with(phi);
            func.assume(phi, func.known(arg));
            func.args_mut(user)[index] = phi;
        }
    };
    for block in data.blocks().skip(1) {
        let own_phis = if block == body { &[][..] } else { &func[block].phis };
        for user in [own_phis, &func[block].insts].concat() {
            (0..func.args(user).len()).for_each(|index| update(func, user, index));
        }
        for to in
            func[block].succs.clone().into_iter().filter(|&to| to == header || !data.contains(to))
        {
            let index = edge(func, block, to);
            func[to].phis.clone().into_iter().for_each(|phi| update(func, phi, index));
        }
    }
    if func.trace.is_some() {
        rotate_events(func, data, (body, &lowered), [&first, &merged]);
    }
}

/// `first` has the guard's copy of each value of the header, and `merged` the body's phi of both.
fn rotate_events(
    func: &mut Function,
    data: &LoopData,
    (body, lowered): (Block, &[Value]),
    [first, merged]: [&FxHashMap<Value, Value>; 2],
) {
    // Two edges bring the body different values for the header's variables, so it binds them anew.
    let own = func[data.header].events.clone();
    let binds = own.iter().filter(|event| matches!(event, Event::Bind(..)));
    func[body].events.splice(..0, binds.copied());
    let mut done = Default::default();
    func.rewrite_events(data.header, &mut done, |it| {
        if lowered.contains(&it) { Term::Unknown } else { Term::Value(it) }
    });
    let own = func[data.header].events.clone();
    let mut earlier = std::mem::replace(&mut func[data.preheader].events, own);
    events::copy(func, data.preheader, &mut Default::default(), |it| {
        *first.get(&it).unwrap_or(&it)
    });
    earlier.append(&mut func[data.preheader].events);
    func[data.preheader].events = earlier;
    done.clear();
    for block in data.blocks().skip(1) {
        func.rewrite_events(block, &mut done, |value| match merged.get(&value) {
            Some(&phi) => Term::Value(phi),
            None if first.contains_key(&value) => Term::Unknown,
            None => Term::Value(value),
        });
    }
}
