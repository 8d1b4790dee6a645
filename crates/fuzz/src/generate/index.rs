//! Indices that are in bounds by construction, as real kernels' are: sums of multiples of lane
//! ids and loop counters. They feed address splitting, strength reduction and load merging.

use super::types::{I32, I64, Ty, Value};
use super::{Generator, Spread};

/// A value that lies in `0..=most`.
#[derive(Clone)]
pub struct Bounded {
    pub value: Value,
    pub most: u32,
    pub spread: Spread,
}

impl Generator {
    /// An index of type `ty` below `bound`.
    pub(super) fn affine(&mut self, ty: Ty, bound: u32) -> Value {
        let (mut sum, mut room) = (None::<Value>, bound - 1);
        let mut terms = self.body.bounded.clone();
        terms.retain(|term| term.spread <= self.body.spread);
        self.rng.shuffle(&mut terms);
        for term in terms {
            let greatest = room / term.most.max(1);
            if greatest == 0 || self.one_in(4) {
                continue;
            }
            let scale = self.rng.u32(1..=greatest.min(40));
            let extension = self.pick(&["zext", "sext", "zext nneg"]);
            let mut value = self.resize(extension, &term.value, ty.width());
            if self.one_in(6) {
                value = self.promising("sub", &ty.constant(term.most), &value);
            }
            let (product, scale) = match self.rng.u32(..3) {
                0 => (value, 1),
                1 => (self.promising("mul", &value, &ty.constant(scale)), scale),
                _ => {
                    (self.promising("shl", &value, &ty.constant(scale.ilog2())), 1 << scale.ilog2())
                }
            };
            room -= scale * term.most;
            sum = Some(match sum {
                Some(sum) => self.promising("add", &sum, &product),
                None => product,
            });
        }
        let offset = ty.constant(self.rng.u32(..=room));
        sum.map_or(offset.clone(), |sum| self.promising("add", &sum, &offset))
    }

    /// An operation that does not overflow, and may say so.
    fn promising(&mut self, opcode: &str, a: &Value, b: &Value) -> Value {
        let flags = self.pick(&["", " nsw", " nuw", " nuw nsw"]);
        self.binary(&format!("{opcode}{flags}"), a, b)
    }

    /// Loads neighbouring elements of the integer input in any order, and reports them.
    pub(super) fn input_run(&mut self, base: &Value, bytes: u32) {
        let ty = Ty::int(self.int_width().next_power_of_two().clamp(8, 64));
        let (count, stride) = (self.rng.u32(2..10), self.pick(&[1, 1, 1, 2, 16]));
        let spread = self.any_spread();
        let outer = std::mem::replace(&mut self.body.spread, spread);
        let index_type = self.pick(&[I32, I64]);
        let start = self.affine(index_type, bytes / ty.bytes() - count * stride);
        self.body.spread = outer;
        let first = self.element_at(ty, base, &start);
        let mut steps: Vec<u32> = (0..count).map(|step| step * stride).collect();
        self.rng.shuffle(&mut steps);
        let adds_to_index = self.rng.bool();
        for step in steps {
            let pointer = if adds_to_index {
                let index = self.promising("add", &start, &index_type.constant(step));
                self.element_at(ty, base, &index)
            } else {
                self.element_at(ty, &first, &index_type.constant(step))
            };
            let value = self.load(ty, &pointer, ty.bytes());
            self.remember(&value, spread);
            self.observe(&value);
        }
    }
}
