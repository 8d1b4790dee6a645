//! For how many clocks an access keeps LDS or the vector cache busy.

use super::Place;
use crate::value::set_bits;

/// LDS and the cache each serve `width` bytes in a clock: LDS a dword from each bank, and the cache
/// one line. Scratch memory is interleaved by lane, so equal offsets lie side by side.
pub fn clocks(places: &[(Place, usize)], exec: u64, bytes: usize, width: u64) -> u32 {
    let Some(first) = set_bits(exec).next() else { return 1 };
    let dwords = bytes.div_ceil(4) as u64;
    let offsets = |lanes: u64| {
        set_bits(lanes).filter(|&lane| places[lane].1 != 0).map(|lane| places[lane].0.offset())
    };
    let clocks = match places[first].0 {
        Place::Global(_) => {
            distinct(offsets(exec).map(|address| address >> width.trailing_zeros()))
        }
        Place::Private(..) => {
            let lines = (4 * places.len() as u64).div_ceil(width) * dwords;
            (distinct(offsets(exec).map(|offset| offset / 4)) * lines as u32)
                .min(exec.count_ones() * dwords as u32)
        }
        Place::Shared(_) => {
            // The lanes go in phases, each of as many as could be served at once.
            let dwords = dwords.next_power_of_two();
            let per_phase = width / 4 / dwords;
            let phase = |n: u64| exec & (u64::MAX >> (64 - per_phase)) << (n * per_phase);
            let (mut words, mut served, shift) = ([0; 64], [0; 64], 2 + dwords.ilog2());
            let mut conflicts = |lanes: u64| {
                let mut count = 0;
                for offset in offsets(lanes) {
                    (words[count % 64], count) = (offset >> shift, count + 1);
                }
                rounds(&mut words[..count], per_phase, &mut served)
            };
            (0..(places.len() as u64).div_ceil(per_phase)).map(|n| conflicts(phase(n))).sum()
        }
    };
    clocks.max(1)
}

fn distinct(values: impl Iterator<Item = u64>) -> u32 {
    let (mut seen, mut count, mut greatest) = ([0; 64], 0, 0);
    for value in values {
        if value > greatest || !seen[..count].iter().rev().any(|&other| other == value) {
            (seen[count], count, greatest) = (value, count + 1, greatest.max(value));
        }
    }
    count as u32
}

/// How many rounds `words` need if each round serves one word from each of `banks`. Lanes that want
/// the same word share it. `served` is room for the word of each bank.
#[inline]
fn rounds(words: &mut [u64], banks: u64, served: &mut [u64; 64]) -> u32 {
    let (mut left, mut rounds) = (words.len(), 0);
    while left > 0 {
        let mut used = 0u64;
        for index in 0..std::mem::take(&mut left) {
            let (word, bank) = (words[index], (words[index] & (banks - 1)) as usize % 64);
            if used >> bank & 1 == 0 {
                (served[bank], used) = (word, used | 1 << bank);
            } else if served[bank] != word {
                (words[left], left) = (word, left + 1);
            }
        }
        rounds += 1;
    }
    rounds
}
