//! A set of the registers of one bank.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Sub};

/// The size of the largest bank. Nothing else in the allocator knows it.
pub const MAX_REGISTERS: usize = 256;
const WORDS: usize = MAX_REGISTERS / 64;

pub type Reg = u16;
pub const NO_REG: Reg = MAX_REGISTERS as Reg;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

impl RegisterSet {
    pub const EMPTY: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    #[inline]
    pub fn below(end: Reg) -> Self {
        Self(std::array::from_fn(|word| {
            let count = u32::from(end).saturating_sub(64 * word as u32);
            !u64::MAX.unbounded_shl(count)
        }))
    }

    #[inline]
    pub fn window(base: Reg, width: Reg) -> Self {
        Self::below(base + width) - Self::below(base)
    }

    /// The registers whose number leaves `phase` when divided by `align`, a power of two under 64.
    #[inline]
    pub fn aligned(align: Reg, phase: Reg) -> Self {
        const PATTERNS: [u64; 6] = [!0, !0 / 3, !0 / 0xf, !0 / 0xff, !0 / 0xffff, !0 / 0xffff_ffff];
        Self([PATTERNS[align.trailing_zeros() as usize] << phase; WORDS])
    }

    /// False for a number past the bank.
    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        self.0.get(usize::from(reg / 64)).is_some_and(|word| word >> (reg % 64) & 1 != 0)
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.0[usize::from(reg / 64) % WORDS] |= 1 << (reg % 64);
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.0[usize::from(reg / 64) % WORDS] &= !(1 << (reg % 64));
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, present: bool) {
        if present { self.insert(reg) } else { self.remove(reg) }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn first(&self) -> Option<Reg> {
        self.next_from(0)
    }

    #[inline]
    pub fn last(&self) -> Option<Reg> {
        let index = self.0.iter().rposition(|&word| word != 0)?;
        Some((64 * index as u32 + self.0[index].ilog2()) as Reg)
    }

    /// The lowest member that is at least `reg`.
    #[inline]
    pub fn next_from(&self, reg: Reg) -> Option<Reg> {
        let mut index = usize::from(reg / 64);
        let mut word = self.0.get(index)? & u64::MAX << (reg % 64);
        while word == 0 {
            index += 1;
            word = *self.0.get(index)?;
        }
        Some((64 * index as u32 + word.trailing_zeros()) as Reg)
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        let (mut index, mut word) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let reg = 64 * index as u32 + word.trailing_zeros();
            word &= word - 1;
            Some(reg as Reg)
        })
    }

    /// Holds `reg` where `self` holds `reg + by`, for `by` under 64.
    #[inline]
    pub fn shifted_down(self, by: Reg) -> Self {
        Self(std::array::from_fn(|index| {
            let above = self.0.get(index + 1).copied().unwrap_or(0);
            self.0[index] >> by | (above << 1) << (63 - by)
        }))
    }

    /// The first registers of the runs of `width` members.
    #[inline]
    pub fn runs(mut self, width: Reg) -> Self {
        let mut found = 1;
        while found < width {
            let step = found.min(width - found).min(32);
            self = self & self.shifted_down(step);
            found += step;
        }
        self
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & !other.0[index]))
    }
}

impl Not for RegisterSet {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}
