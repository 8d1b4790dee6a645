//! Builds the decoder's two-step index.

use super::rows::Row;
use super::source::{Source, Table, strings};

/// The first step looks at the bits from here up.
const TOP: u32 = 23;

/// The rows, by number, that a word can match if its bits under `mask` are `bits`.
fn matching<'a>(rows: &[(usize, &'a Row<'a>)], bits: u32, mask: u32) -> Vec<(usize, &'a Row<'a>)> {
    let agrees = |row: &Row| (row.layout.fixed as u32 ^ bits) & row.layout.mask as u32 & mask == 0;
    rows.iter().copied().filter(|entry| agrees(entry.1)).collect()
}

/// The shift and width of the field that tells rows apart best, which is their opcode.
fn best_key(rows: &[(usize, &Row)]) -> (u32, u32) {
    let cost = |&(shift, width): &(u32, u32)| {
        let mask = ((1u32 << width) - 1) << shift;
        let mut buckets = vec![0usize; 1 << width];
        let mut loose = 0;
        for (_, row) in rows {
            if row.layout.mask as u32 & mask == mask {
                buckets[((row.layout.fixed as u32 & mask) >> shift) as usize] += 1;
            } else {
                loose += 1;
            }
        }
        8 * (buckets.iter().map(|size| size * size).sum::<usize>() + loose * rows.len())
            + buckets.len()
    };
    let keys = (0..=9).flat_map(|width| (0..=TOP - width).map(move |shift| (shift, width)));
    keys.min_by_key(cost).unwrap_or_default()
}

/// Takes each family's decodable rows with their numbers.
pub fn write<'a>(families: Vec<Vec<(usize, &'a Row<'a>)>>) -> crate::Result<()> {
    let (mut branches, mut buckets, mut candidates) =
        (Vec::new(), Table::default(), Table::default());
    for mut rows in families {
        rows.sort_by_key(|entry| entry.1.decoding_order());
        for top in 0..1 << (32 - TOP) {
            let under = matching(&rows, top << TOP, u32::MAX << TOP);
            let (shift, width) = best_key(&under);
            let spans = (0..1 << width).map(|key| {
                let bucket = matching(&under, key << shift, ((1 << width) - 1) << shift);
                candidates.span(&strings(bucket.iter().map(|entry| entry.0)))
            });
            branches.push(format!("Branch({shift},{width},{})", buckets.run(&strings(spans))));
        }
    }
    Source::new("The decoder's index.", "use crate::schema::{Branch, Span};")
        .array("BRANCHES", "Branch", 8, &branches)
        .array("BUCKETS", "Span", 8, buckets.entries())
        .array("CANDIDATES", "u16", 16, candidates.entries())
        .write("decoder")
}
