//! Makes the values that leave chosen loops do so through phis in the loops' exit blocks.
//!
//! Of the blocks that dominate a use, the first one past the loop is an exit or a join of exits.
//! A phi there is all that the use needs; a join's phi then has uses of its own to close.
//!
//! Cost: one walk, and for each use past a loop, a search among the blocks that the loop dominates
//! directly.

use ir::{Block, Cfg, EntityRef, Function, Loop, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::homes::Homes;

pub(crate) fn close_loops(
    func: &mut Function,
    cfg: &Cfg,
    homes: &mut Homes,
    chosen: impl Fn(Loop) -> bool,
) {
    let Some(first) = cfg.loops.keys().find(|&id| chosen(id)) else { return };
    let mut beyond = vec![SmallVec::<[Block; 4]>::new(); cfg.loops.len()];
    for block in func.blocks.keys() {
        cfg.loops_left(cfg.idom(block), block).for_each(|id| beyond[id.index()].push(block));
    }
    let mut phis: FxHashMap<(Value, Block), Value> = FxHashMap::default();
    let mut work = Vec::new();
    let nest = cfg.loops_of(cfg.loops[first].header).last().unwrap_or(first);
    for block in func.blocks.keys().skip(cfg.loops[nest].header.index()) {
        work.extend(func[block].phis.iter().chain(&func[block].insts).map(|&user| (user, block)));
        while let Some((user, block)) = work.pop() {
            for index in 0..func.args(user).len() {
                let place = if func[user].op == Op::Phi { func[block].preds[index] } else { block };
                let mut value = func.args(user)[index];
                while let Some(id) = cfg.loops_left(homes.of(value), place).find(|&id| chosen(id)) {
                    let exit = beyond[id.index()].iter().find(|&&exit| cfg.dominates(exit, place));
                    let exit = *exit.expect("a definition dominates its uses");
                    value = *phis.entry((value, exit)).or_insert_with(|| {
                        let args: SmallVec<[Value; 4]> =
                            func[exit].preds.iter().map(|_| value).collect();
                        let phi = func.add_phi(exit, func[value].ty, &args, func[value].loc);
                        func.assume(phi, func.known(value));
                        homes.set(phi, exit);
                        work.push((phi, exit));
                        phi
                    });
                    func.args_mut(user)[index] = value;
                }
            }
        }
    }
}
