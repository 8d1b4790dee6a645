//! Names the words that the IR's values consist of, and the places that hold them.
//!
//! A *label* is a word of a variable as selection made it, and a *place* is the same word of the variable that
//! coalescing made of that. Only words that some value has get either.

use debug::{Graph, Label, Place, Word, Words};
use ir::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::trail::Printed;
use super::{PAYLOAD, Reading, Storage};
use crate::mir::{Class, Region, Source, Unit, Var};
use crate::select::Home;

/// Some bytes of each lane's element, counted through the components.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Part {
    pub offset: u32,
    pub bytes: u32,
    pub reading: Reading,
}

pub struct Labels<'a> {
    unit: &'a Unit,
    printed: &'a Printed,
    leaders: &'a [Var],
    /// By variable: the one that it is a mere copy of, or itself.
    originals: Vec<Var>,
    /// By leader, each with the index of its storage.
    parts: SecondaryMap<Var, SmallVec<[(Part, usize); 2]>>,
    pub storage: Vec<Storage>,
    /// By the variable, its part, and for a carrier the block that writes it.
    labels: FxHashMap<(Var, Part, Option<usize>), Label>,
    count: Label,
}

impl<'a> Labels<'a> {
    pub fn new(
        unit: &'a Unit,
        printed: &'a Printed,
        leaders: &'a [Var],
        originals: Vec<Var>,
    ) -> Self {
        let (parts, storage, labels) = Default::default();
        Self { unit, printed, leaders, originals, parts, storage, labels, count: 0 }
    }

    pub fn leader(&self, var: Var) -> Var {
        self.leaders.get(var.index()).copied().unwrap_or(var)
    }

    pub fn parts_of(&self, var: Var) -> SmallVec<[(Part, usize); 2]> {
        self.parts[self.leader(var)].clone()
    }

    pub fn label(&mut self, var: Var, part: Part, block: Option<usize>) -> Label {
        let label =
            *self.labels.entry((self.originals[var.index()], part, block)).or_insert(self.count);
        self.count += Label::from(label == self.count);
        label
    }

    /// `None` if the code has lost the variable.
    fn word(&mut self, source: Source, offset: u32, bytes: u32, reading: Reading) -> Option<Word> {
        let Region { var, offset: start, .. } = match source {
            Source::Region(region, _) => region,
            Source::Immediate(bits, _) if reading == Reading::Plain => {
                return Some(Word::Constant(bits >> (8 * offset) & u64::MAX >> (64 - 8 * bytes)));
            }
            _ => return None,
        };
        self.word_of(var, Part { offset: u32::from(start) + offset, bytes, reading })
    }

    fn word_of(&mut self, var: Var, part: Part) -> Option<Word> {
        let leader = self.leader(var);
        if self.parts[leader].iter().all(|it| it.0 != part) {
            let storage = self.storage_of(leader, part)?;
            self.parts[leader].push((part, self.storage.len()));
            self.storage.push(storage);
        }
        Some(Word::Label(self.label(var, part, None)))
    }

    fn storage_of(&self, var: Var, Part { offset, bytes, reading }: Part) -> Option<Storage> {
        let (data, variables) =
            (self.unit.vars[var], self.printed.declarations[var.index()].clone());
        let run_lanes = self.printed.width.checked_div(variables.len() as u32)?;
        let element = u32::from(data.bytes);
        let (run_lanes, offset, stride) = match data.class {
            Class::Uniform => (1, offset, 0),
            Class::Predicate | Class::UniformPredicate => (run_lanes, 0, 1),
            _ if offset % element + bytes > element => return None,
            _ => (run_lanes, offset / element * run_lanes * element + offset % element, element),
        };
        Some(Storage { variables, run_lanes, offset, stride, bytes, reading })
    }

    /// A dword of what the runtime puts in a thread's registers, and the index of its storage.
    pub fn payload(&mut self, offset: u32, reading: Reading) -> (usize, Label) {
        self.storage.push(Storage {
            variables: smallvec![PAYLOAD],
            run_lanes: 1,
            offset,
            stride: 0,
            bytes: 4,
            reading,
        });
        self.count += 1;
        (self.storage.len() - 1, self.count - 1)
    }

    /// A pointer into a `surface` has only its low half in the code.
    pub fn words(&mut self, home: Home, bits: u32, surface: Option<u8>) -> Option<Words> {
        let (source, bytes) = match home {
            Home::None => return None,
            Home::Truth(truth) => return Some(words(smallvec![Word::Constant(truth.into())], 1)),
            Home::Condition(condition) => {
                let reading = if condition.is_negated { Reading::Negated } else { Reading::Plain };
                return Some(words(
                    smallvec![self.word_of(condition.var, Part { offset: 0, bytes: 1, reading })?],
                    1,
                ));
            }
            Home::One(source) | Home::Two([source, _]) => (source, bits / 8),
        };
        let (parts, bytes): (SmallVec<[_; 2]>, _) = match (home, surface) {
            (_, Some(surface)) => (
                [false, true]
                    .map(|is_high| (source, 0, Reading::Pointer { surface, is_high }))
                    .into(),
                4,
            ),
            (Home::Two(halves), _) => {
                (halves.map(|half| (half, 0, Reading::Plain)).into(), bytes / 2)
            }
            _ => (
                (0..bytes).step_by(4).map(|offset| (source, offset, Reading::Plain)).collect(),
                bytes.min(4),
            ),
        };
        // A half that nothing holds gets a label all the same, so that the other can be found.
        let found = parts.into_iter().map(|(source, offset, reading)| {
            self.word(source, offset, bytes, reading).unwrap_or(Word::Label(Label::MAX - 1))
        });
        (bytes > 0).then(|| words(found.collect(), bytes))
    }

    pub fn pair(&mut self, home: Home) -> Option<[Word; 2]> {
        self.words(home, 64, None)?.words[..].try_into().ok()
    }

    /// Numbers the places so that those which follow a graph come first. Gives the place of each storage.
    pub fn number_places(
        &mut self,
        graph_of: impl Fn(Var) -> Option<Graph>,
    ) -> (Vec<Place>, Vec<Graph>) {
        let mut graphs = vec![None; self.storage.len()];
        for (var, parts) in self.parts.iter() {
            parts.iter().for_each(|&(_, index)| graphs[index] = graph_of(var));
        }
        let mut order: Vec<_> = std::mem::take(&mut self.storage).into_iter().enumerate().collect();
        order.sort_by_key(|&(index, _)| graphs[index].is_none());
        let mut places = vec![0; order.len()];
        (0..).zip(&order).for_each(|(place, &(index, _))| places[index] = place);
        self.storage = order.into_iter().map(|(_, storage)| storage).collect();
        (places, graphs.into_iter().flatten().collect())
    }
}

fn words(words: SmallVec<[Word; 2]>, bytes: u32) -> Words {
    Words { words, bits: 8 * bytes, is_lane_mask: false }
}
