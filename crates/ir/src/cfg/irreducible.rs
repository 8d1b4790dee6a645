//! Gives each cycle with several entries one header, which dispatches on a phi. No code is copied.
//!
//! The entries of such a cycle are children of one node in the dominator tree, and form a strongly
//! connected component of the graph whose edges lead from one child's subtree to another child
//! (Tarjan, "Testing Flow Graph Reducibility"). Only the children that are entered from outside
//! the component go behind the header; a cycle that is left among the others waits for the next call.

use smallvec::smallvec;

use super::analysis::{Analysis, NONE};
use crate::{Block, BlockData, Function, IntCmp, Op, Type, Value};

pub(super) fn add_dispatch_headers(func: &mut Function, analysis: &Analysis) {
    let count = analysis.nodes.len();
    // Children come in reverse post-order, which is also the order of their subtrees.
    let mut children = vec![Vec::new(); count];
    for (number, node) in (0..).zip(&analysis.nodes).skip(1) {
        children[node.idom as usize].push(number);
    }
    let sibling_above = |pred: Block, of: u32| {
        let siblings: &[u32] = &children[analysis.node(of).idom as usize];
        let place = analysis.node(analysis.number(pred)).subtree.first;
        let after = siblings.partition_point(|&child| analysis.node(child).subtree.first <= place);
        after.checked_sub(1).map(|index| siblings[index])
    };

    // Kosaraju's second phase: in reverse post-order, walk the edges backward.
    let mut component = vec![NONE; count];
    let mut cycles = Vec::new();
    for root in 1..count as u32 {
        if component[root as usize] != NONE {
            continue;
        }
        component[root as usize] = root;
        let (mut work, mut entries) = (vec![root], Vec::new());
        while let Some(member) = work.pop() {
            let block = analysis.node(member).block;
            let mut edges = Vec::new();
            for &pred in &func[block].preds {
                let source = sibling_above(pred, member);
                if let Some(source) = source.filter(|&source| component[source as usize] == NONE) {
                    component[source as usize] = root;
                    work.push(source);
                }
                // An entry's own back edges stay, so that its loop is kept.
                if source != Some(member) {
                    edges.push((pred, source.is_some_and(|it| component[it as usize] == root)));
                }
            }
            if edges.iter().any(|&(_, is_inside)| !is_inside) {
                edges.sort_unstable();
                entries.push((block, edges));
            }
        }
        if entries.len() > 1 {
            cycles.push(entries);
        }
    }
    for entries in cycles {
        dispatch(func, &entries);
    }
}

/// Each entry comes with its sorted predecessors, and whether each is in the cycle.
fn dispatch(func: &mut Function, entries: &[(Block, Vec<(Block, bool)>)]) {
    let header = func.blocks.push(BlockData::default());
    let loc = func[func.terminator(entries[0].0)].loc;
    let mut choices = Vec::new();
    let mut test = header;
    for (index, (entry, edges)) in entries.iter().enumerate() {
        let entry = *entry;
        // The last two predecessors now gather the edges from outside and those from inside.
        func.group_preds(entry, |pred| {
            edges.binary_search_by_key(&pred, |edge| edge.0).ok().map(|at| edges[at].1)
        });
        let kept = func[entry].preds.len() - 2;
        for gather in func[entry].preds.drain(kept..).collect::<Vec<_>>() {
            func.retarget(gather, entry, header);
            func[header].preds.push(gather);
            choices.push(func.integer(Type::I32, index as u64));
        }
        for position in 0..func[entry].phis.len() {
            let phi = func[entry].phis[position];
            let ty = func[phi].ty;
            let mut incoming: Vec<Value> = vec![func.floating(Op::Undef, ty); entries.len() * 2];
            let mut args = func.args(phi).to_vec();
            incoming[index * 2..][..2].copy_from_slice(&args.split_off(kept));
            args.push(func.add_phi(header, ty, &incoming, loc));
            func.set_args(phi, &args);
        }
        func[entry].preds.push(test);
        func[test].succs.push(entry);
        if index + 1 < entries.len() {
            let next = func.blocks.push(BlockData { preds: smallvec![test], ..Default::default() });
            func[test].succs.push(next);
            test = next;
        }
    }
    let choice = func.add_phi(header, Type::I32, &choices, loc);
    let mut test = header;
    for &index in choices.iter().step_by(2).take(entries.len() - 1) {
        let is_chosen = func.add_inst(test, Op::ICmp(IntCmp::Eq), Type::I1, &[choice, index], loc);
        func.add_inst(test, Op::Branch, Type::Void, &[is_chosen], loc);
        test = func[test].succs[1];
    }
    func.add_inst(test, Op::Jump, Type::Void, &[], loc);
}
