//! Registers: a row of 32 lanes each, with undefined bits.

use rustc_hash::FxHashMap;

use super::memory::FlightId;
use crate::stop::{Stop, fault};
use crate::value::{Value, low_bits, set_bits};

pub const LANES: usize = 32;
pub type Lanes = [u64; LANES];

/// The lanes of a mask, lowest first.
#[inline]
pub fn each(mask: u32) -> impl Iterator<Item = usize> {
    set_bits(mask.into())
}

/// The mask of those of `lanes` for which `f` holds.
#[inline]
pub fn those(lanes: u32, f: impl Fn(usize) -> bool) -> u32 {
    each(lanes).fold(0, |mask, lane| mask | u32::from(f(lane)) << lane)
}

#[derive(Clone)]
pub struct Row {
    pub bits: Lanes,
    /// The lanes that have undefined bits. For the others, `undefined` is stale.
    pub doubtful: u32,
    undefined: Lanes,
}

impl Row {
    pub const ZERO: Self = Self::constant(0);

    pub const fn constant(bits: u64) -> Self {
        Self { bits: [bits; LANES], doubtful: 0, undefined: [0; LANES] }
    }

    /// Makes `lanes` undefined.
    pub fn forget(&mut self, lanes: u32, width: u32) {
        let value = Value::UNDEFINED.map(|bits| bits & low_bits(width));
        if lanes == u32::MAX {
            *self = Self {
                bits: [value.bits; LANES],
                doubtful: lanes,
                undefined: [value.undefined; LANES],
            };
        } else {
            each(lanes).for_each(|lane| self.set(lane, value));
        }
    }

    #[inline]
    pub fn get(&self, lane: usize) -> Value {
        let undefined = if self.doubtful >> lane & 1 == 0 { 0 } else { self.undefined[lane] };
        Value { bits: self.bits[lane], undefined }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, value: Value) {
        (self.bits[lane], self.undefined[lane]) = (value.bits, value.undefined);
        self.doubtful = self.doubtful & !(1 << lane) | u32::from(value.undefined != 0) << lane;
    }
}

/// A register to write. One of 128 bits is two of 64.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Register {
    pub index: usize,
    pub width: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Register(usize),
    /// An index into the program's constants.
    Constant(usize),
}

impl From<Register> for Source {
    fn from(register: Register) -> Self {
        Self::Register(register.index)
    }
}

/// A predicate, which may be negated.
#[derive(Debug, Clone, Copy)]
pub struct Condition {
    pub source: Source,
    pub negated: bool,
}

/// What the instructions of one call can name. A register holds no bits beyond its width.
pub struct Registers<'p> {
    pub rows: Vec<Row>,
    pub constants: &'p [Row],
    /// The `wgmma` whose result each register holds.
    pub flights: FxHashMap<usize, FlightId>,
}

impl Registers<'_> {
    #[inline]
    pub fn row(&self, source: Source) -> &Row {
        match source {
            Source::Register(index) => &self.rows[index],
            Source::Constant(index) => &self.constants[index],
        }
    }

    #[inline]
    pub fn get(&self, source: Source, lane: usize) -> Value {
        self.row(source).get(lane)
    }

    /// The bits of a value on which behaviour depends.
    #[inline]
    pub fn require(&self, source: Source, lane: usize, what: &str) -> Result<u64, Stop> {
        let bits = self.get(source, lane).get();
        bits.ok_or_else(|| fault(format!("{what} is undefined in lane {lane}")))
    }

    /// The same, for a value that all of `lanes` must agree on.
    pub fn uniform(&self, source: Source, lanes: u32, what: &str) -> Result<u64, Stop> {
        let first = self.require(source, lanes.trailing_zeros() as usize, what)?;
        for lane in each(lanes) {
            if self.require(source, lane, what)? != first {
                return Err(fault(format!("{what} differs between the lanes of a warp")));
            }
        }
        Ok(first)
    }

    /// Those of `lanes` in which the condition holds.
    pub fn holds(&self, condition: Condition, lanes: u32, what: &str) -> Result<u32, Stop> {
        let row = self.row(condition.source);
        if let Some(lane) = each(row.doubtful & lanes).next() {
            self.require(condition.source, lane, what)?;
        }
        Ok(those(lanes, |lane| (row.bits[lane] != 0) != condition.negated))
    }

    #[inline]
    pub fn set(&mut self, register: Register, lane: usize, value: Value) {
        self.rows[register.index].set(lane, value.map(|bits| bits & low_bits(register.width)));
    }

    pub fn set_row(&mut self, register: Register, lanes: u32, from: &Row) {
        let (row, mask) = (&mut self.rows[register.index], low_bits(register.width));
        if lanes == u32::MAX {
            row.bits = from.bits.map(|bits| bits & mask);
        } else {
            each(lanes).for_each(|lane| row.bits[lane] = from.bits[lane] & mask);
        }
        row.doubtful &= !lanes;
        for lane in each(from.doubtful & lanes) {
            self.set(register, lane, from.get(lane));
        }
    }
}
