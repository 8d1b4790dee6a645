//! The pressure that the rest of a block would reach if it followed a known order.
//!
//! With it, the scheduler can leave that order wherever this costs nothing later. A segment tree
//! holds what each remaining node would add, and the highest running total.

use super::graph::{Graph, NONE, Pressure};
use crate::regalloc::liveness::refill;

#[derive(Clone, Copy, Debug, Default)]
struct Stretch {
    growth: Pressure,
    /// At least zero.
    peak: Pressure,
}

impl Stretch {
    #[inline]
    fn then(self, next: Self) -> Self {
        Self {
            growth: [0, 1].map(|bank| self.growth[bank] + next.growth[bank]),
            peak: [0, 1].map(|bank| self.peak[bank].max(self.growth[bank] + next.peak[bank])),
        }
    }

    #[inline]
    fn of(growth: Pressure) -> Self {
        Self { growth, peak: growth.map(|growth| growth.max(0)) }
    }
}

#[derive(Debug, Default)]
pub struct Forecast {
    leaves: usize,
    tree: Vec<Stretch>,
    /// For each value, the step that would make it live.
    first_step: Vec<u32>,
}

impl Forecast {
    /// `order` has the last node first. A step is an index into it.
    pub fn reset(&mut self, graph: &Graph, order: &[u32]) {
        self.leaves = order.len().next_power_of_two();
        refill(&mut self.tree, 2 * self.leaves, Stretch::default());
        refill(&mut self.first_step, graph.weights.len(), NONE);
        for (step, &node) in (0..).zip(order) {
            let mut growth = graph.nodes[node as usize].results.map(|count| -i32::from(count));
            for edge in graph.edges(node) {
                if self.first_step[edge.value as usize] == NONE {
                    self.first_step[edge.value as usize] = step;
                    growth = [0, 1].map(|bank| {
                        growth[bank] + i32::from(graph.weights[edge.value as usize][bank])
                    });
                }
            }
            self.tree[self.leaves + step as usize] = Stretch::of(growth);
        }
        for node in (1..self.leaves).rev() {
            self.tree[node] = self.tree[2 * node].then(self.tree[2 * node + 1]);
        }
    }

    /// The most that the remaining steps before `step` would add.
    #[inline]
    pub fn peak_before(&self, step: u32) -> Pressure {
        let mut total = Stretch::default();
        let mut node = self.leaves + step as usize;
        while node > 1 {
            // Node 0 is empty.
            total = self.tree[(node - 1) * (node & 1)].then(total);
            node /= 2;
        }
        total.peak
    }

    #[inline]
    pub fn remove(&mut self, step: u32) {
        self.set(step, [0; 2]);
    }

    /// Notes that `step` has made a value live.
    #[inline]
    pub fn make_live(&mut self, value: u32, weight: [u8; 2], step: u32) {
        let first = self.first_step[value as usize];
        if first != step {
            let growth = self.tree[self.leaves + first as usize].growth;
            self.set(first, [0, 1].map(|bank| growth[bank] - i32::from(weight[bank])));
        }
    }

    #[inline]
    fn set(&mut self, step: u32, growth: Pressure) {
        let mut node = self.leaves + step as usize;
        if self.tree[node].growth == growth {
            return;
        }
        self.tree[node] = Stretch::of(growth);
        while node > 1 {
            node /= 2;
            self.tree[node] = self.tree[2 * node].then(self.tree[2 * node + 1]);
        }
    }
}
