//! Picks the instruction at which each statement of a block stops.
//!
//! Any instruction would give true values. The best is one of the statement's own, at which memory
//! is as the statement finds it, and most of its variables have been computed and not overwritten.

use std::collections::BTreeSet;
use std::ops::Range;

use ir::debug::trace::{Event, Statement};
use ir::{EntityRef, Function, Loc, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::contents::Contents;
use crate::homes::Facts;
use crate::{Instruction, Label, Step};

/// How many of its own instructions a statement tries.
const MAX_CANDIDATES: usize = 6;

/// The block's instructions are told by the indices of their steps.
pub struct Placer<'a> {
    facts: &'a Facts<'a>,
    /// Those that can stop, and are no stop yet.
    free: BTreeSet<usize>,
    /// The same at first, with their locations, in the order of those.
    by_loc: Vec<(usize, usize)>,
    /// When some place holds each label that the block makes or loses.
    lifetimes: FxHashMap<Label, Range<usize>>,
    start: &'a Contents,
    /// By statement: where all writes, and where those to private memory, are as it finds them.
    windows: Vec<[Range<usize>; 2]>,
    /// By statement: between the calls around its start. A callee may stop at the same line.
    bounds: Vec<Range<usize>>,
}

pub struct Stop {
    pub step: usize,
    pub shows_private_memory: bool,
}

fn instructions<'a>(
    facts: &Facts<'a>,
    steps: Range<usize>,
) -> impl Iterator<Item = (usize, Instruction)> + use<'a> {
    let all = &facts.code.steps;
    steps.filter_map(
        |index| if let Step::Instruction(it) = all[index] { Some((index, it)) } else { None },
    )
}

impl<'a> Placer<'a> {
    pub fn new(
        facts: &'a Facts<'a>,
        steps: Range<usize>,
        start: &'a Contents,
        events: &[Event],
    ) -> Self {
        let usable = || instructions(facts, steps.clone()).filter(|(_, it)| it.can_stop);
        let own = usable().filter(|(_, it)| !it.loc.is_moved());
        let mut by_loc: Vec<_> = own.map(|(index, it)| (it.loc.index(), index)).collect();
        by_loc.sort_unstable();
        let (mut contents, mut lifetimes) = (start.clone(), FxHashMap::default());
        for index in steps.clone() {
            let step = facts.code.steps[index];
            if let Step::Set(_, label) | Step::Define(_, label) = step
                && contents.holders(label).is_empty()
            {
                lifetimes.insert(label, index..usize::MAX);
            }
            contents.apply(step, |_, label, is_lost| {
                if is_lost {
                    lifetimes.entry(label).or_insert(0..0).end = index;
                }
            });
        }
        let windows = windows(facts, steps.clone(), events);
        Self {
            facts,
            free: usable().map(|it| it.0).collect(),
            by_loc,
            lifetimes,
            start,
            windows,
            bounds: bounds(facts, steps.clone(), events),
        }
    }

    /// The instructions of a statement, in order.
    pub fn own(&self, statement: &Statement) -> Vec<usize> {
        let [first, last] = statement.locs.map(Loc::index);
        let rest = &self.by_loc[self.by_loc.partition_point(|it| it.0 < first)..];
        let mut own: Vec<_> = rest.iter().take_while(|it| it.0 <= last).map(|it| it.1).collect();
        own.sort_unstable();
        own
    }

    /// Takes an instruction for the statement with this index, from `least` on. `near` is where it
    /// would follow its neighbour, and `labels` are those of its variables.
    pub fn place(
        &mut self,
        index: usize,
        own: &[usize],
        [least, near]: [usize; 2],
        labels: &[Label],
    ) -> Option<Stop> {
        let lifetime = |label: &Label| match self.lifetimes.get(label) {
            None if self.start.holders(*label).is_empty()
                && !self.facts.defined.contains_key(label) =>
            {
                None
            }
            known => Some(known.cloned().unwrap_or(0..usize::MAX)),
        };
        let lifetimes: Vec<_> = labels.iter().filter_map(lifetime).collect();
        let [all, private] = &self.windows[index];
        let (least, end) = (least.max(self.bounds[index].start), self.bounds[index].end);
        let computed = lifetimes.iter().map(|it| it.start).max().unwrap_or(0);
        let overwritten = lifetimes.iter().map(|it| it.end).min().unwrap_or(usize::MAX);
        let from = |step: usize| self.free.range(step.max(least)..).next().copied();
        let before = |step: usize| self.free.range(least..step.max(least)).next_back().copied();
        let mut candidates: SmallVec<[usize; 16]> = own
            .iter()
            .copied()
            .filter(|step| *step >= least && self.free.contains(step))
            .take(MAX_CANDIDATES)
            .collect();
        let own_count = candidates.len();
        let others = [
            from(near),
            from(computed),
            before(overwritten),
            from(all.start),
            before(all.end),
            from(private.start),
        ];
        candidates
            .extend(others.into_iter().chain([before(near), from(least), before(end)]).flatten());
        let score = |&(at, step): &(usize, &usize)| {
            let shown = lifetimes.iter().filter(|it| it.contains(step)).count();
            (
                private.contains(step),
                all.contains(step),
                shown,
                std::cmp::Reverse(at.min(own_count)),
                std::cmp::Reverse(at),
            )
        };
        let step = *candidates.iter().enumerate().filter(|it| *it.1 < end).max_by_key(score)?.1;
        self.free.remove(&step);
        Some(Stop { step, shows_private_memory: private.contains(&step) })
    }
}

/// Calls keep their order, so they are found in the code by counting.
fn bounds(facts: &Facts<'_>, steps: Range<usize>, events: &[Event]) -> Vec<Range<usize>> {
    let calls: Vec<_> =
        instructions(facts, steps).filter(|(_, it)| it.is_call).map(|(step, _)| step + 1).collect();
    let (mut done, mut bounds) = (0usize, Vec::new());
    for event in events {
        match *event {
            Event::Write(value) => {
                done +=
                    usize::from(matches!(facts.func[value].op, Op::Call(_) | Op::CallIndirect(_)))
            }
            Event::Statement(_) => bounds.push(
                *calls.get(done.wrapping_sub(1)).unwrap_or(&0)
                    ..*calls.get(done).unwrap_or(&usize::MAX),
            ),
            _ => {}
        }
    }
    bounds
}

/// A write is found in the code by its location. One that shares it with others, or that has been
/// merged into another, may be any of those.
fn windows(facts: &Facts<'_>, steps: Range<usize>, events: &[Event]) -> Vec<[Range<usize>; 2]> {
    let func: &Function = facts.func;
    let mut spans = FxHashMap::<usize, (usize, usize, bool)>::default();
    let mut hull = (usize::MAX, 0);
    for (step, it) in instructions(facts, steps).filter(|(_, it)| it.writes) {
        spans.entry(it.loc.index()).or_insert((step, step, false)).1 = step;
        hull = (hull.0.min(step), step);
    }
    // By statement, and first for what precedes them all: the first and the last of its writes.
    let mut writes = vec![[(usize::MAX, 0); 2]];
    let widen =
        |span: &mut (usize, usize), (first, last)| *span = (span.0.min(first), span.1.max(last));
    for event in events {
        match (*event, writes.last_mut()) {
            (Event::Statement(_), _) => writes.push([(usize::MAX, 0); 2]),
            (Event::Write(value), Some(own)) => {
                let span = spans.get_mut(&func[value].loc.index()).map_or(hull, |span| {
                    span.2 = true;
                    (span.0, span.1)
                });
                own.iter_mut()
                    .take(1 + usize::from(func[value].may_write_private()))
                    .for_each(|it| widen(it, span));
            }
            _ => {}
        }
    }
    for &(first, last, _) in spans.values().filter(|span| !span.2) {
        writes[0].iter_mut().for_each(|it| widen(it, (first, last)));
    }
    let mut windows = vec![[0..0, 0..0]; writes.len() - 1];
    for kind in 0..2 {
        let (mut start, mut end) = (0, usize::MAX - 1);
        for (window, earlier) in windows.iter_mut().zip(&writes) {
            start = start.max(if earlier[kind].0 == usize::MAX { 0 } else { earlier[kind].1 + 1 });
            window[kind].start = start;
        }
        for (window, own) in windows.iter_mut().zip(&writes[1..]).rev() {
            end = end.min(own[kind].0);
            window[kind].end = end + 1;
        }
    }
    windows
}
