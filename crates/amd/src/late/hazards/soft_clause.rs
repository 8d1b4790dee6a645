//! With XNACK, a run of scalar or of vector memory instructions is replayed from its start after a
//! page fault. So none may overwrite what any of them reads, and no store may follow a load.

use crate::late::program::{Kind, Prefix, Program, overlap};

/// A longer run is broken, which bounds the search.
const LONGEST: usize = 32;

pub fn break_unsafe(program: &mut Program, units: Kind) {
    let Program { nodes, spans, .. } = program;
    let (mut start, mut unit) = (0, Kind::empty());
    for at in 0..nodes.len() {
        let node = nodes[at];
        if node.is(Kind::MARKER) {
            continue;
        }
        let own = node.kind & units;
        if own.is_empty() || own != unit || node.prefix != Prefix::NONE {
            (start, unit) = (at, own);
            continue;
        }
        let run = &nodes[start..=at];
        let has_loads = run[..run.len() - 1].iter().any(|other| !spans.defs(other).is_empty());
        let clashes = |other| {
            overlap(spans.defs(other), spans.uses(&node))
                || overlap(spans.defs(&node), spans.uses(other))
                || overlap(spans.defs(other), spans.uses(other))
        };
        if !has_loads {
            // Replaying stores is harmless, but they count among the readers.
            start = start.max(at.saturating_sub(LONGEST));
        } else if node.is(Kind::STORE) || run.len() > LONGEST || run.iter().any(clashes) {
            nodes[at].prefix.wait_states = 1;
            start = at;
        }
    }
}
