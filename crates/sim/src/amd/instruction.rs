//! An instruction made ready to run: what it does, and what the checks and the clock need of it.

use std::ops::Range;

use amd_isa::{Inst, Opcode};
use bitflags::bitflags;
use smallvec::SmallVec;

use super::alu::Rate;
use super::control::Control;
use super::lanes::LaneOperation;
use super::matrix::Matrix;
use super::memory::{Access, ScalarLoad};
use super::scalar::ScalarOperation;
use super::vector::VectorOperation;
use super::wave::{RegisterId, VECTORS};

/// An index into the instructions decoded so far.
pub type InstructionId = usize;

pub struct Instruction {
    pub operation: Operation,
    pub facts: Facts,
    pub address: u64,
    pub size: u64,
    pub decoded: Inst,
}

pub enum Operation {
    Control(Control),
    Scalar(ScalarOperation),
    Vector(VectorOperation),
    Lanes(LaneOperation),
    Matrix(Box<Matrix>),
    Memory(Box<Access>),
    ScalarLoad(ScalarLoad),
    Graphics(Box<super::graphics::Graphics>),
}

/// The part of the hardware that an instruction occupies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Branches, waits, barriers and hints.
    Control,
    Salu,
    ScalarFloat,
    Valu(Rate),
    Matrix,
    ScalarMemory,
    Lds,
    VectorMemory,
}

impl Unit {
    pub fn is_valu(self) -> bool {
        matches!(self, Self::Valu(_) | Self::Matrix)
    }

    pub fn is_salu(self) -> bool {
        matches!(self, Self::Salu | Self::ScalarFloat)
    }

    pub fn is_transcendental(self) -> bool {
        matches!(self, Self::Valu(Rate::Transcendental | Rate::DoubleTranscendental))
    }

    /// Whether it moves data between vector registers and memory.
    pub fn is_vector_access(self) -> bool {
        matches!(self, Self::Lds | Self::VectorMemory)
    }
}

bitflags! {
    /// What hazard rules tell instructions apart by.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Marks: u16 {
        const DPP = 1 << 0;
        const PERMLANE = 1 << 1;
        /// `v_readlane`, `v_readfirstlane` or `v_writelane`.
        const ONE_LANE = 1 << 2;
        const DOT = 1 << 3;
        /// Moves its result to another place in the register than the low bits.
        const SHIFTS_RESULT = 1 << 4;
        const WRITES_EXEC = 1 << 5;
        /// A store of more than 8 bytes that reads its data after it has issued.
        const LATE_DATA = 1 << 6;
        /// Its registers depend on M0.
        const INDEXED = 1 << 7;
        const LOAD = 1 << 8;
        const STORE = 1 << 9;
    }

    /// The counters of operations in flight.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Counters: u8 {
        const LOAD = 1 << 0;
        const STORE = 1 << 1;
        const LDS = 1 << 2;
        const SCALAR = 1 << 3;
    }
}

impl Counters {
    pub const COUNT: usize = 4;

    pub fn indices(self) -> impl Iterator<Item = usize> {
        crate::value::set_bits(self.bits().into())
    }
}

/// What a register is to the instruction that reads it, where a hazard rule cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Read without being named in the instruction.
    Implied,
    LaneMask,
    LaneSelect,
    Accumulator,
    StoreData,
}

/// Consecutive registers that an instruction reads or writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Use {
    pub first: u16,
    pub count: u8,
    /// Bit 0 for the low 16 bits of each, bit 1 for the high.
    pub halves: u8,
    pub role: Role,
}

impl Use {
    #[inline]
    pub fn ids(self) -> Range<RegisterId> {
        self.first.into()..usize::from(self.first) + usize::from(self.count)
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        usize::from(self.first) >= VECTORS
    }

    pub fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.ids(), other.ids());
        a.start < b.end && b.start < a.end && self.halves & other.halves != 0
    }
}

#[derive(Debug, Clone)]
pub struct Facts {
    pub opcode: Opcode,
    pub unit: Unit,
    pub marks: Marks,
    pub reads: SmallVec<[Use; 6]>,
    pub writes: SmallVec<[Use; 3]>,
    /// The counters that it raises until it completes.
    pub counters: Counters,
    /// It completes in order with the other ordered operations of its counters.
    pub ordered: bool,
}
