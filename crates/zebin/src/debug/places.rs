//! Where the finalizer put the words of vISA variables, and which native instructions write them.
//!
//! Variables that share registers and a layout share a place, so there are few places however long the code is.

use std::ops::Range;

use dwarf::{Expression, dw};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use visa::debug::{PAYLOAD, Reading, Storage};

use super::native::{Effect, FRAME, SCRATCH, Target};
use super::registers::Registers;

/// The granule by which places are looked up.
const LINE_BYTES: u32 = 32;

/// A word in each lane, or one for the thread.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    /// The address of the first lane of each run of lanes.
    pub runs: SmallVec<[u32; 2]>,
    pub run_lanes: u32,
    /// 0 if it is uniform.
    pub stride: u32,
    pub bytes: u32,
    pub reading: Reading,
}

impl Spot {
    fn lane_count(&self) -> u32 {
        self.run_lanes * self.runs.len() as u32
    }

    /// A bit for each lane.
    pub fn all_lanes(&self) -> u32 {
        u32::MAX >> (32 - self.lane_count())
    }

    fn word(&self, lane: u32) -> Range<u32> {
        let start =
            self.runs[(lane / self.run_lanes) as usize] + lane % self.run_lanes * self.stride;
        start..start + self.bytes
    }

    fn extents(&self) -> impl Iterator<Item = Range<u32>> {
        self.runs
            .iter()
            .map(|&start| start..start + (self.run_lanes - 1) * self.stride + self.bytes)
    }

    fn lanes_where(&self, holds: impl Fn(u32, Range<u32>) -> bool) -> u32 {
        (0..self.lane_count())
            .filter(|&lane| holds(lane, self.word(lane)))
            .fold(0, |mask, lane| mask | 1 << lane)
    }

    /// How a write meets each lane's word.
    pub fn meet(&self, effect: &Effect) -> Meeting {
        let extent = effect.extent();
        let (start, stride, bytes) = match effect.target {
            Target::Elements { start, stride, bytes } => (start, stride, bytes),
            _ => {
                let touched = self.lanes_where(|_, word| overlap(&word, &extent));
                let is_block =
                    matches!(effect.target, Target::Block(_)) && extent.len() < SCRATCH as usize;
                return Meeting {
                    touched,
                    filled: self.lanes_where(|_, word| is_block && holds(&extent, &word)),
                    own: 0,
                };
            }
        };
        let element = |index: u32| start + index * stride..start + index * stride + bytes;
        // The elements that reach into a word.
        let near = |word: &Range<u32>| {
            let first = (word.start + 1).saturating_sub(start + bytes).div_ceil(stride.max(1));
            let end = word.end.saturating_sub(start).div_ceil(stride.max(1));
            first..end.min(effect.lanes.len() as u32)
        };
        let is_own = |lane: u32, word: &Range<u32>| {
            near(word).all(|index| effect.lanes.start + index == lane)
        };
        let is_masked = self.stride != 0 && !effect.ignores_mask;
        Meeting {
            touched: self.lanes_where(|_, word| !near(&word).is_empty()),
            filled: self.lanes_where(|lane, word| {
                near(&word).any(|index| holds(&element(index), &word))
                    && (!is_masked || is_own(lane, &word))
            }),
            own: self.lanes_where(|lane, word| is_masked && is_own(lane, &word)),
        }
    }

    /// The lanes for which an instruction computes something that does not go into this variable.
    pub fn bypassed(&self, effect: &Effect) -> u32 {
        let extent = effect.extent();
        let is_near =
            |run: Range<u32>| overlap(&(run.start & !7..run.end.next_multiple_of(8)), &extent);
        match effect.target {
            Target::Nothing => 0,
            Target::Elements { .. } if self.extents().any(is_near) => 0,
            Target::Block(_) => 0,
            _ if self.stride == 0 => 1,
            _ => self.lanes_where(|lane, _| effect.lanes.contains(&lane)),
        }
    }

    /// Pushes the word of the lane in focus.
    pub fn read(&self, registers: &Registers) -> Expression {
        let bits = self.bytes as u8 * 8;
        visa::debug::by_run(self.runs.len(), self.run_lanes, &|run, lane| {
            let start = self.runs[run];
            // In bytes, or with a unit of 8 in bits.
            let within = |offset: u32, unit: u32| match self.stride {
                0 => Expression::new().constant((offset * unit).into()),
                stride => lane.clone().times((stride * unit).into()).plus((offset * unit).into()),
            };
            if start >= SCRATCH {
                let base = if start >= FRAME { registers.frame() } else { registers.scratch() };
                return base.then(&within(start % SCRATCH, 1)).op(dw::DW_OP_plus).load(bits / 8);
            }
            let size = registers.register_bytes;
            let (number, offset) = (registers.general(start / size), start % size);
            if offset + (self.run_lanes - 1) * self.stride < size {
                return Expression::new()
                    .constant(number)
                    .then(&within(offset, 8))
                    .intel_register_bits(bits);
            }
            let register = within(offset, 1)
                .constant(size.ilog2().into())
                .op(dw::DW_OP_shr)
                .plus(number as i64);
            let bit = within(offset, 8).constant((8 * size - 1).into()).op(dw::DW_OP_and);
            register.then(&bit).intel_register_bits(bits)
        })
    }
}

/// A bit for each lane.
pub struct Meeting {
    pub touched: u32,
    /// All of the word is written.
    pub filled: u32,
    /// Nothing but the lane itself writes its word, so the lane keeps it while it is disabled.
    pub own: u32,
}

fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start < b.end && b.start < a.end
}

fn holds(outer: &Range<u32>, inner: &Range<u32>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[derive(Default)]
pub struct Places {
    pub spots: Vec<Spot>,
    /// By the place of the vISA code.
    pub of_storage: Vec<Option<u32>>,
    by_line: std::collections::BTreeMap<u32, Vec<u32>>,
}

impl Places {
    /// `addresses` are by the number of the variable. Predicates have none: flags never keep one for long.
    pub fn new(storage: &[Storage], addresses: &[Option<u32>]) -> Self {
        let (mut places, mut known) = (Self::default(), FxHashMap::default());
        for it in storage {
            let runs = it.variables.iter().map(|&variable| {
                Some(
                    it.offset + if variable == PAYLOAD { 0 } else { addresses[variable as usize]? },
                )
            });
            let spot = runs.collect::<Option<_>>().map(|runs| Spot {
                runs,
                run_lanes: it.run_lanes,
                stride: it.stride,
                bytes: it.bytes,
                reading: it.reading,
            });
            let place =
                spot.map(|spot| *known.entry(spot).or_insert_with_key(|spot| places.add(spot)));
            places.of_storage.push(place);
        }
        places
    }

    fn add(&mut self, spot: &Spot) -> u32 {
        let place = self.spots.len() as u32;
        for line in
            spot.extents().flat_map(|run| run.start / LINE_BYTES..run.end.div_ceil(LINE_BYTES))
        {
            self.by_line.entry(line).or_default().push(place);
        }
        self.spots.push(spot.clone());
        place
    }

    /// Appends those that may have bytes in a range, each once.
    pub fn near(&self, bytes: Range<u32>, found: &mut Vec<u32>) {
        let lines = self.by_line.range(bytes.start / LINE_BYTES..bytes.end.div_ceil(LINE_BYTES));
        found.extend(lines.flat_map(|(_, places)| places));
        found.sort_unstable();
        found.dedup();
    }
}
