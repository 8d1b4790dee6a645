//! For how many clocks an access keeps LDS or the vector cache busy.

use super::Place;
use crate::amd::value::set_bits;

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
            let conflicts = |lanes| {
                deepest_bank(offsets(lanes).map(|offset| offset >> (2 + dwords.ilog2())), per_phase)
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

/// The most different words that fall on one of `banks`. Lanes that want the same word share it.
fn deepest_bank(words: impl Iterator<Item = u64> + Clone, banks: u64) -> u32 {
    let (mut first, mut used, mut conflicted) = ([0; 64], 0u64, 0u64);
    for word in words.clone() {
        let bank = (word & (banks - 1)) as usize;
        if used >> bank & 1 == 0 {
            (first[bank], used) = (word, used | 1 << bank);
        }
        conflicted |= u64::from(first[bank] != word) << bank;
    }
    let depth =
        |bank: usize| distinct(words.clone().filter(|word| word & (banks - 1) == bank as u64));
    set_bits(conflicted).map(depth).max().unwrap_or((used != 0).into())
}
