//! Joins the parts of a variable, each with a lifetime of its own, into one expression for each stretch of code.
//!
//! Cost: a sweep over the ends of the lifetimes, at each of which the parts then alive are written out.

use std::ops::Range;

use super::Live;
use crate::Expression;

/// Its buffers are reused from one variable to the next.
#[derive(Default)]
pub(super) struct Pieces<'a> {
    alive: Vec<&'a Live>,
    /// In order, and without overlap.
    pub locations: Vec<(Range<u32>, Expression)>,
    pub address_class: u8,
}

fn first_bit(live: &Live) -> u32 {
    live.bits.as_ref().map_or(0, |bits| bits.start)
}

impl<'a> Pieces<'a> {
    /// `lives` are those of one variable of `size` bits, not empty, in the order in which they start.
    pub fn join(&mut self, lives: &[&'a Live], size: u64) {
        self.locations.clear();
        self.alive.clear();
        let class =
            lives.iter().map(|live| live.home.address_class).find(|&class| class != 0).unwrap_or(0);
        self.address_class = class;
        let mut waiting = lives
            .iter()
            .copied()
            .filter(|live| [0, class].contains(&live.home.address_class))
            .peekable();
        let mut here = 0;
        loop {
            self.alive.retain(|live| live.code.end > here);
            while let Some(live) = waiting.next_if(|live| live.code.start <= here) {
                let at = self.alive.partition_point(|other| first_bit(other) <= first_bit(live));
                self.alive.insert(at, live);
            }
            let ends = self.alive.iter().map(|live| live.code.end);
            let Some(next) = ends.chain(waiting.peek().map(|live| live.code.start)).min() else {
                return;
            };
            let expression = self.expression(size);
            match self.locations.last_mut() {
                _ if expression.is_empty() => {}
                Some((range, last)) if range.end == here && *last == expression => range.end = next,
                _ => self.locations.push((here..next, expression)),
            }
            here = next;
        }
    }

    fn expression(&self, size: u64) -> Expression {
        let mut joined = Expression::new();
        let mut done = 0;
        for live in &self.alive {
            let (start, end) = live
                .bits
                .as_ref()
                .map_or((0, u64::MAX), |bits| (bits.start.into(), bits.end.into()));
            let end = if size == 0 { end } else { end.min(size) };
            if start < done || start >= end {
                continue;
            }
            if start == 0 && (end == size || live.bits.is_none()) {
                return live.home.expression.clone();
            }
            if start > done {
                joined = joined.piece(start - done);
            }
            joined = joined.then(&live.home.expression).piece(end - start);
            done = end;
        }
        joined
    }
}
