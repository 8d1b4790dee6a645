//! Which label each place holds: what all paths to a point agree on.
//!
//! No path from the entry to a loop's header passes a definition inside the loop. So a label that
//! holds is always that of the latest run of its definition.
//!
//! Cost: blocks times places, for each round that a loop needs to settle.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Code, Graph, Label, Place, Step};

const UNKNOWN: Label = Label::MAX;

/// The places at one point.
#[derive(Clone, Default)]
pub struct Contents {
    labels: Vec<Label>,
    holders: FxHashMap<Label, SmallVec<[Place; 2]>>,
}

/// The places that a step writes, with their new labels.
fn writes(step: Step, labels: &[Label]) -> impl Iterator<Item = (Place, Label)> + use<> {
    let held = |place: Place| labels[place as usize];
    let both = match step {
        Step::Set(place, label) => [Some((place, label)), None],
        Step::Copy { to, from } => [Some((to, held(from))), None],
        Step::Swap(a, b) => [Some((a, held(b))), Some((b, held(a)))],
        Step::Clobber(place) => [Some((place, UNKNOWN)), None],
        Step::Instruction(_) | Step::Define(..) => [None; 2],
    };
    both.into_iter().flatten()
}

impl Contents {
    fn new(labels: Vec<Label>) -> Self {
        let mut holders = FxHashMap::<_, SmallVec<_>>::default();
        for (place, &label) in (0..).zip(&labels).filter(|it| *it.1 != UNKNOWN) {
            holders.entry(label).or_default().push(place);
        }
        Self { labels, holders }
    }

    pub fn holders(&self, label: Label) -> &[Place] {
        self.holders.get(&label).map_or(&[], |places| places)
    }

    /// Tells `changed` of each place that loses a label, and of whether that was its last holder.
    pub fn apply(&mut self, step: Step, mut changed: impl FnMut(Place, Label, bool)) {
        for (place, label) in writes(step, &self.labels) {
            let old = std::mem::replace(&mut self.labels[place as usize], label);
            if old == label {
                continue;
            }
            if label != UNKNOWN {
                self.holders.entry(label).or_default().push(place);
            }
            if let Some(places) = self.holders.get_mut(&old) {
                places.retain(|&mut it| it != place);
                changed(place, old, places.is_empty());
            }
        }
    }
}

/// The labels at the end of each block.
pub struct Solution(Vec<Option<Vec<Label>>>);

impl Solution {
    pub fn of(code: &Code) -> Self {
        let mut this = Self(vec![None; code.blocks.len()]);
        let mut succs = vec![SmallVec::<[usize; 4]>::new(); code.blocks.len()];
        for (index, block) in code.blocks.iter().enumerate() {
            block.preds.iter().flatten().for_each(|&pred| succs[pred as usize].push(index));
        }
        let (mut is_stale, mut next) = (vec![true; code.blocks.len()], 0);
        while let Some(block) = code.blocks.get(next) {
            let index = next;
            next += 1;
            if !std::mem::take(&mut is_stale[index]) {
                continue;
            }
            let mut labels = this.entry(code, index);
            for &step in &code.steps[block.steps.clone()] {
                writes(step, &labels).for_each(|(place, label)| labels[place as usize] = label);
            }
            // A place only ever loses its label, which bounds the rounds.
            if let Some(earlier) = &this.0[index] {
                meet(&mut labels, earlier, |_| true);
            }
            if this.0[index].as_ref() != Some(&labels) {
                this.0[index] = Some(labels);
                for &succ in &succs[index] {
                    (is_stale[succ], next) = (true, next.min(succ));
                }
            }
        }
        this
    }

    pub fn at_start(&self, code: &Code, block: usize) -> Contents {
        Contents::new(self.entry(code, block))
    }

    fn entry(&self, code: &Code, index: usize) -> Vec<Label> {
        let (block, mut labels) = (&code.blocks[index], vec![UNKNOWN; code.places.len()]);
        let exits = |graph: Graph| {
            block.preds[graph as usize].iter().map(|&pred| self.0[pred as usize].as_ref())
        };
        for graph in [Graph::Lane, Graph::Wave] {
            let (mut exits, follows) =
                (exits(graph).flatten(), |place: usize| code.places[place] == graph);
            if let Some(first) = exits.next() {
                (0..labels.len())
                    .filter(|&place| follows(place))
                    .for_each(|place| labels[place] = first[place]);
            }
            exits.for_each(|exit| meet(&mut labels, exit, follows));
        }
        for merge in &block.merges {
            let place = merge.place as usize;
            let mut edges = exits(code.places[place]).zip(&merge.inputs);
            let holds = edges.all(|(exit, input)| {
                exit.zip(*input).is_none_or(|(exit, input)| exit[place] == input)
            });
            labels[place] = if holds { merge.label } else { UNKNOWN };
        }
        labels
    }
}

fn meet(labels: &mut [Label], others: &[Label], is_chosen: impl Fn(usize) -> bool) {
    for (place, (label, other)) in labels.iter_mut().zip(others).enumerate() {
        if label != other && is_chosen(place) {
            *label = UNKNOWN;
        }
    }
}
