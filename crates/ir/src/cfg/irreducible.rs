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
            let mut is_entry = false;
            for &pred in &func[block].preds {
                match sibling_above(pred, member) {
                    Some(source) if component[source as usize] == NONE => {
                        component[source as usize] = root;
                        work.push(source);
                    }
                    Some(source) => is_entry |= component[source as usize] != root,
                    None => is_entry = true,
                }
            }
            if is_entry {
                // An entry's own back edges stay, so that its loop is kept.
                let outside = |&pred: &Block| !analysis.dominates(member, analysis.number(pred));
                entries.push((block, func[block].preds.iter().map(outside).collect()));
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

/// Each entry comes with a flag for each predecessor, set on the edges to lead through the header.
fn dispatch(func: &mut Function, entries: &[(Block, Vec<bool>)]) {
    let header = func.blocks.push(BlockData::default());
    let loc = func[func.terminator(entries[0].0)].loc;
    let mut choices = Vec::new();
    let mut test = header;
    for (index, (entry, chosen)) in entries.iter().enumerate() {
        let entry = *entry;
        let preds = func[entry].preds.iter().zip(chosen).filter(|(_, chosen)| **chosen);
        let mut preds: Vec<Block> = preds.map(|(&pred, _)| pred).collect();
        preds.sort_unstable();
        func.split_preds(entry, |pred| preds.binary_search(&pred).is_ok());
        let last = func[entry].preds.len() - 1;
        let gather = func[entry].preds[last];
        func.retarget(gather, entry, header);
        func[header].preds.push(gather);
        choices.push(func.integer(Type::I32, index as u64));

        for position in 0..func[entry].phis.len() {
            let phi = func[entry].phis[position];
            let ty = func[phi].ty;
            let mut incoming: Vec<Value> = vec![func.floating(Op::Undef, ty); entries.len()];
            incoming[index] = func.args(phi)[last];
            func.args_mut(phi)[last] = func.add_phi(header, ty, &incoming, loc);
        }
        func[entry].preds[last] = test;
        func[test].succs.push(entry);
        if index + 1 < entries.len() {
            let next = func.blocks.push(BlockData { preds: smallvec![test], ..Default::default() });
            func[test].succs.push(next);
            test = next;
        }
    }
    let choice = func.add_phi(header, Type::I32, &choices, loc);
    let mut test = header;
    for &index in &choices[..choices.len() - 1] {
        let is_chosen = func.add_inst(test, Op::ICmp(IntCmp::Eq), Type::I1, &[choice, index], loc);
        func.add_inst(test, Op::Branch, Type::Void, &[is_chosen], loc);
        test = func[test].succs[1];
    }
    func.add_inst(test, Op::Jump, Type::Void, &[], loc);
}
