//! Carries a fact from where a pointer is made to the pointers derived from it.
//!
//! Cost: one walk, and one more each time that a back edge proves a guess wrong, up to a bound.

use ir::{Cfg, EntityRef, Function, Op, Value};

/// After this many walks, nothing is known of loop-carried pointers.
const MAX_WALKS: u32 = 4;

/// The default fact is that nothing is known.
#[derive(Default)]
pub(crate) struct Origins<T>(Vec<T>);

impl<T: Copy + Default + PartialEq> Origins<T> {
    pub(crate) fn of(&self, pointer: Value) -> T {
        self.0.get(pointer.index()).copied().unwrap_or_default()
    }

    /// `seed` gives the fact of a value that makes a pointer, and `None` for any other.
    pub(crate) fn compute(
        &mut self,
        func: &Function,
        cfg: &Cfg,
        seed: impl Fn(Value) -> Option<T>,
    ) {
        self.0.clear();
        self.0.resize(func.insts.len(), T::default());
        for value in func.floating_values() {
            self.0[value.index()] = seed(value).unwrap_or_default();
        }
        // A header's phi is guessed to be what it is on entry, until that proves wrong.
        let mut mixed = vec![false; if cfg.loops.is_empty() { 0 } else { func.insts.len() }];
        for walk in 1.. {
            for (block, data) in &func.blocks {
                let is_header = cfg.loop_headed_by(block).is_some();
                for &phi in &data.phis {
                    self.0[phi.index()] = match is_header {
                        true if mixed[phi.index()] || walk > MAX_WALKS => T::default(),
                        true => self.of(func.args(phi)[0]),
                        false => self.common(func.args(phi)),
                    };
                }
                for &value in &data.insts {
                    self.0[value.index()] = seed(value).unwrap_or_else(|| match func[value].op {
                        Op::PtrAdd | Op::SpaceCast { .. } | Op::Freeze => {
                            self.of(func.args(value)[0])
                        }
                        Op::Select => self.common(&func.args(value)[1..]),
                        _ => T::default(),
                    });
                }
            }
            let mut settled = true;
            for &phi in cfg.loops.values().flat_map(|data| &func[data.header].phis) {
                if self.of(phi) != T::default() && self.of(phi) != self.of(func.args(phi)[1]) {
                    mixed[phi.index()] = true;
                    settled = false;
                }
            }
            if settled {
                break;
            }
        }
    }

    fn common(&self, pointers: &[Value]) -> T {
        let first = self.of(pointers[0]);
        if pointers.iter().all(|&other| self.of(other) == first) { first } else { T::default() }
    }
}
