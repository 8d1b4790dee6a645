//! Finds reads of memory that a store may not have reached yet.
//!
//! A barrier orders the waves but waits for no memory: another wave may read what a wave stored
//! only if that wave waited for the store before it reached the barrier. Data that is loaded
//! straight into LDS is not there even for the wave itself until it has waited.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::instruction::InstructionId;
use super::memory::Place;
use super::waits::{Ticket, Waits};
use crate::stop::{Stop, conflict};

struct Store {
    ticket: Ticket,
    ranges: Vec<(Place, usize)>,
    /// A load into LDS.
    hidden_from_own_wave: bool,
}

/// The wave and instruction that wrote some bytes of a dword, and a bit for each byte.
type Writer = (usize, InstructionId, u8);

/// The stores of one workgroup.
pub struct Visibility {
    /// By wave: those that it has not waited for.
    in_flight: Vec<VecDeque<Store>>,
    /// What the instruction now running has written.
    written: Vec<(Place, usize)>,
    /// By dword: what was in flight at the last barrier, and will be at the next.
    unsettled: [FxHashMap<Place, Writer>; 2],
    /// By dword: what loads are still writing into LDS.
    arriving: FxHashMap<Place, Writer>,
    /// Whether stores to global memory need a wait: the waves may sit behind different caches.
    tracks_global: bool,
}

/// The dwords of a range, each with a bit for the bytes that the range covers.
fn dwords(place: Place, len: usize) -> impl Iterator<Item = (Place, u8)> {
    let start = place.offset();
    let bytes = (u128::MAX >> (128 - len)) << (start % 4);
    (0..(start % 4 + len as u64).div_ceil(4)).map(move |n| {
        (place.with_offset((start / 4).wrapping_add(n)), (bytes >> (4 * n)) as u8 & 0xf)
    })
}

impl Store {
    fn dwords(&self) -> impl Iterator<Item = (Place, u8)> {
        self.ranges.iter().flat_map(|&(place, len)| dwords(place, len))
    }
}

impl Visibility {
    pub fn new(waves: usize, tracks_global: bool) -> Self {
        Self {
            in_flight: (0..waves).map(|_| VecDeque::new()).collect(),
            written: Vec::new(),
            unsettled: Default::default(),
            arriving: FxHashMap::default(),
            tracks_global: tracks_global && waves > 1,
        }
    }

    #[inline]
    pub fn note_write(&mut self, place: Place, len: usize) {
        match (place, self.written.last_mut()) {
            (Place::Private(..), _) => {}
            (Place::Global(_), _) if !self.tracks_global => {}
            (_, Some((last, size)))
                if last.with_offset(last.offset() + *size as u64) == place && *size + len <= 64 =>
            {
                *size += len;
            }
            _ => self.written.push((place, len)),
        }
    }

    /// Files what was written since the last call under the instruction's ticket.
    pub fn issue(
        &mut self,
        wave: usize,
        ticket: Ticket,
        hidden_from_own_wave: bool,
        waits: &Waits,
    ) {
        if self.written.is_empty() {
            return;
        }
        let store =
            Store { ticket, ranges: std::mem::take(&mut self.written), hidden_from_own_wave };
        if hidden_from_own_wave {
            self.arriving.extend(
                store.dwords().map(|(dword, bytes)| (dword, (wave, ticket.instruction, bytes))),
            );
        }
        self.in_flight[wave].push_back(store);
        if self.in_flight[wave].len() > 256 {
            self.retire(wave, waits);
        }
    }

    /// Forgets the wave's stores that are known to be complete.
    pub fn retire(&mut self, wave: usize, waits: &Waits) {
        self.in_flight[wave].retain(|store| {
            let complete = waits.is_complete(&store.ticket);
            if complete && store.hidden_from_own_wave {
                for (dword, _) in store.dwords() {
                    self.arriving.remove(&dword);
                }
            }
            !complete
        });
    }

    /// The wave has reached a barrier.
    pub fn signal(&mut self, wave: usize) {
        for store in &self.in_flight[wave] {
            for (dword, bytes) in store.dwords() {
                let writer =
                    self.unsettled[1].entry(dword).or_insert((wave, store.ticket.instruction, 0));
                writer.2 |= if writer.0 == wave { bytes } else { 0 };
            }
        }
    }

    /// Every wave has reached the barrier.
    pub fn release(&mut self) {
        self.unsettled.swap(0, 1);
        self.unsettled[1].clear();
    }

    #[inline]
    pub fn check_read(&self, wave: usize, place: Place, len: usize) -> Result<(), Stop> {
        if self.unsettled[0].is_empty() && self.arriving.is_empty() {
            Ok(())
        } else {
            self.search(wave, place, len)
        }
    }

    #[cold]
    fn search(&self, wave: usize, place: Place, len: usize) -> Result<(), Stop> {
        for (dword, bytes) in dwords(place, len) {
            let find = |writers: &FxHashMap<Place, Writer>| {
                writers.get(&dword).copied().filter(|w| w.2 & bytes != 0)
            };
            if let Some((_, load, _)) = find(&self.arriving) {
                return Err(conflict(
                    "missing wait: LDS is read before the load into it is complete",
                    load,
                ));
            }
            if let Some((writer, store, _)) =
                find(&self.unsettled[0]).filter(|writer| writer.0 != wave)
            {
                let text = format!(
                    "missing wait: this reads a store that wave {writer} did not wait for at the barrier"
                );
                return Err(conflict(text, store));
            }
        }
        Ok(())
    }
}
