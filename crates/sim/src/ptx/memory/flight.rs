//! Asynchronous operations on shared memory.
//!
//! Each takes effect when it is issued, and stays *in flight* until a wait covers it. Meanwhile
//! nothing may touch the bytes that it writes, or write those that it reads.

use std::collections::VecDeque;

use crate::stop::{Stop, conflict};

/// The unit in which memory is marked.
const WORD: u64 = 4;

pub type FlightId = usize;

struct Flight {
    instruction: usize,
    is_open: bool,
}

/// What one workgroup has in flight.
#[derive(Default)]
pub struct Flights {
    all: Vec<Flight>,
    open: usize,
    /// For each word, one more than the last flight to write it, and the last to read it.
    writers: Vec<u32>,
    readers: Vec<u32>,
    /// Flights that end once a wait sees that a phase of an mbarrier has: its address and parity.
    pub awaited: Vec<(u64, bool, FlightId)>,
}

fn words(address: u64, len: usize) -> std::ops::Range<usize> {
    (address / WORD) as usize..(address + len as u64).div_ceil(WORD) as usize
}

impl Flights {
    pub fn start(&mut self, instruction: usize) -> FlightId {
        self.all.push(Flight { instruction, is_open: true });
        self.open += 1;
        self.all.len() - 1
    }

    pub fn finish(&mut self, flight: FlightId) {
        self.open -= usize::from(std::mem::take(&mut self.all[flight].is_open));
    }

    /// The instruction that started a flight, if it has not ended.
    pub fn origin(&self, flight: FlightId) -> Option<usize> {
        self.all.get(flight).filter(|it| it.is_open).map(|it| it.instruction)
    }

    pub fn is_calm(&self) -> bool {
        self.open == 0
    }

    /// Notes that a flight reads or writes bytes, which are in bounds.
    pub fn mark(&mut self, flight: FlightId, address: u64, len: usize, writes: bool) {
        let (marks, words) =
            (if writes { &mut self.writers } else { &mut self.readers }, words(address, len));
        if marks.len() < words.end {
            marks.resize(words.end, 0);
        }
        marks[words].fill(flight as u32 + 1);
    }

    #[inline]
    fn check(&self, marks: &[u32], address: u64, len: usize, text: &str) -> Result<(), Stop> {
        if self.is_calm() {
            return Ok(());
        }
        let mut marks = words(address, len).map_while(|word| marks.get(word));
        match marks.find_map(|&mark| self.origin((mark as usize).wrapping_sub(1))) {
            Some(earlier) => {
                Err(conflict(format!("missing wait: shared memory is {text}"), earlier))
            }
            None => Ok(()),
        }
    }

    #[inline]
    pub fn check_read(&self, address: u64, len: usize) -> Result<(), Stop> {
        self.check(&self.writers, address, len, "read before the copy into it is complete")
    }

    /// Two copies may have one destination: Triton's lanes repeat each other in small tiles.
    #[inline]
    pub fn check_copy(&self, address: u64, len: usize) -> Result<(), Stop> {
        self.check(&self.readers, address, len, "written while an asynchronous operation reads it")
    }

    #[inline]
    pub fn check_write(&self, address: u64, len: usize) -> Result<(), Stop> {
        self.check(&self.writers, address, len, "written before the copy into it is complete")?;
        self.check_copy(address, len)
    }
}

/// The flights of one lane or warp, as `commit_group` batches them.
#[derive(Default)]
pub struct Groups {
    uncommitted: Vec<FlightId>,
    committed: VecDeque<Vec<FlightId>>,
}

impl Groups {
    pub fn add(&mut self, flight: FlightId) {
        self.uncommitted.push(flight);
    }

    pub fn commit(&mut self) {
        self.committed.push_back(std::mem::take(&mut self.uncommitted));
    }

    /// Ends all but the latest `kept` groups.
    pub fn wait(&mut self, kept: usize, flights: &mut Flights) {
        let done = self.committed.len().saturating_sub(kept);
        self.committed.drain(..done).flatten().for_each(|flight| flights.finish(flight));
    }

    pub fn all(&self) -> impl Iterator<Item = FlightId> {
        self.committed.iter().flatten().chain(&self.uncommitted).copied()
    }
}
