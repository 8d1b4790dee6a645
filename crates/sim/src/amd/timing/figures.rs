//! Issue rates and latencies, in clocks. docs/simulator.md gives their sources.

use amd_isa::{Generation, Speed, Target};

use crate::amd::alu::Rate;
use crate::amd::instruction::{Instruction, Operation, Unit};

/// What an instruction occupies in its SIMD.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Port {
    None,
    Salu,
    Valu,
    Transcendental,
    Matrix,
    Lds,
    Cache,
}

impl Port {
    pub const COUNT: usize = 7;
}

pub struct Figures {
    /// The clocks between a wave's instructions: CDNA visits each SIMD every fourth.
    pub beat: u64,
    pub scalar: u64,
    scalar_float: u64,
    /// By [`Rate`]: for how long an instruction holds its port, and when its result is ready.
    vector: [(u64, u64); 6],
    transcendental_port: Port,
    matrix_port: Port,
    /// RDNA runs a wave64 as two halves, takes an instruction into the VALU before its sources are
    /// ready, and has two compute units behind one workgroup.
    pub is_rdna: bool,
    pub jump: u64,
}

const SCALAR_MEMORY_LATENCY: u64 = 20;
const LDS_LATENCY: u64 = 20;
const VECTOR_MEMORY_LATENCY: u64 = 320;

const RDNA: Figures = Figures {
    beat: 1,
    scalar: 2,
    scalar_float: 4,
    vector: [(1, 5), (2, 6), (4, 8), (32, 38), (4, 10), (32, 40)],
    transcendental_port: Port::Transcendental,
    matrix_port: Port::Valu,
    is_rdna: true,
    jump: 10,
};

const CDNA: Figures = Figures {
    beat: 4,
    scalar: 4,
    scalar_float: 4,
    vector: [(4, 4), (4, 4), (4, 4), (4, 4), (16, 16), (16, 16)],
    transcendental_port: Port::Valu,
    matrix_port: Port::Matrix,
    is_rdna: false,
    jump: 16,
};

/// With double precision at a quarter of the rate, and at a sixteenth.
const GCN_FULL: Figures =
    Figures { vector: [(4, 4), (8, 8), (16, 16), (16, 16), (16, 16), (16, 16)], ..CDNA };
const GCN_QUARTER: Figures =
    Figures { vector: [(4, 4), (8, 8), (16, 16), (64, 64), (16, 16), (64, 64)], ..CDNA };

/// The clocks from an instruction's issue until each of these is free or ready.
pub struct Cost {
    pub port: u64,
    pub wave: u64,
    pub result: u64,
}

impl Figures {
    pub fn of(target: &Target) -> &'static Self {
        match target.processor().speed {
            Speed::GcnFull => &GCN_FULL,
            Speed::GcnQuarter => &GCN_QUARTER,
            _ if target.since(Generation::Gfx10) => &RDNA,
            _ => &CDNA,
        }
    }

    #[inline]
    pub fn port(&self, unit: Unit) -> Port {
        match unit {
            Unit::Control => Port::None,
            Unit::Salu | Unit::ScalarFloat | Unit::ScalarMemory => Port::Salu,
            Unit::Valu(Rate::Transcendental) => self.transcendental_port,
            Unit::Valu(_) => Port::Valu,
            Unit::Matrix => self.matrix_port,
            Unit::Lds => Port::Lds,
            Unit::VectorMemory => Port::Cache,
        }
    }

    /// `halves` is how many halves of the wave have active lanes.
    #[inline]
    pub fn cost(&self, instruction: &Instruction, halves: u64) -> Cost {
        let (unit, beat) = (instruction.facts.unit, self.beat);
        let halves = if self.is_rdna { halves.max(1) } else { 1 };
        let (port, result) = match (unit, &instruction.operation) {
            (_, Operation::Matrix(matrix)) => {
                (4 * u64::from(matrix.passes), 4 * u64::from(matrix.passes))
            }
            (Unit::Valu(rate), _) => {
                let (issue, latency) = self.vector[rate as usize];
                (issue * halves, latency + issue * (halves - 1))
            }
            (Unit::ScalarFloat, _) => (beat, self.scalar_float),
            (Unit::ScalarMemory, _) => (beat, SCALAR_MEMORY_LATENCY),
            (Unit::Lds, _) => (beat, LDS_LATENCY),
            (Unit::VectorMemory, _) => (beat, VECTOR_MEMORY_LATENCY),
            _ => (beat, self.scalar),
        };
        let wave = match self.port(unit) {
            Port::Valu => port,
            Port::Transcendental => beat * halves,
            _ => beat,
        };
        Cost { port, wave, result }
    }
}
