//! The accesses that older processors get wrong, by their size and alignment.

use amd_isa::{Feature, Generation, Target};

use super::Place;
use crate::stop::{Stop, fault};
use crate::value::set_bits;

/// What the address must be a multiple of, in each memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Alignment {
    global: u64,
    shared: u64,
    /// `None` if the access is too wide: the lanes' dwords are interleaved, and it does not skip.
    private: Option<u64>,
}

impl Alignment {
    /// `None` if anything goes.
    pub fn of(target: &Target, bytes: usize) -> Option<Self> {
        let (natural, has) = (bytes.next_power_of_two() as u64, |feature| target.has(feature));
        let is_buggy = has(Feature::LdsMisalignedBug) && !has(Feature::CuMode) && bytes > 4;
        let alignment = Self {
            global: if has(Feature::UnalignedBufferAccess) { 1 } else { natural.min(4) },
            shared: if has(Feature::UnalignedDSAccess) && !is_buggy { 1 } else { natural },
            private: match target.generation() < Generation::Gfx9 {
                true => (bytes <= 4).then_some(natural),
                false => Some(1),
            },
        };
        Some(alignment).filter(|it| *it != Self { global: 1, shared: 1, private: Some(1) })
    }

    pub fn check(self, places: &[(Place, usize); 64], exec: u64) -> Result<(), Stop> {
        for (place, _) in set_bits(exec).map(|lane| places[lane]).filter(|place| place.1 != 0) {
            let needed = match place {
                Place::Global(_) => self.global,
                Place::Shared(_) => self.shared,
                Place::Private(..) => self
                    .private
                    .ok_or_else(|| fault("an access to scratch memory is wider than a dword"))?,
            };
            if !place.offset().is_multiple_of(needed) {
                let at = place.offset();
                return Err(fault(format!(
                    "misaligned access at {at:#x}: it needs a multiple of {needed}"
                )));
            }
        }
        Ok(())
    }
}
