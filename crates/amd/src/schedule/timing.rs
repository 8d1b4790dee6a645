//! The little that scheduling needs to know about time.

use amd_isa::{Class, Generation, Opcode, Target, Timing};

/// In issue slots of one wave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub issue: u8,
    pub latency: u16,
    /// How much later than its operands a result counts as arriving, if it comes from memory.
    pub wait: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// Before GFX10 an ALU result is ready for the wave's next instruction.
    is_pipelined: bool,
}

impl Timings {
    pub fn new(target: &Target) -> Self {
        Self { is_pipelined: target.generation() >= Generation::Gfx10 }
    }

    /// Memory latencies are generous: a load that is early costs only registers that are spare.
    #[inline]
    pub fn cost(&self, opcode: Opcode) -> Cost {
        let alu = |issue: u8, latency| Cost {
            issue,
            latency: if self.is_pipelined { latency } else { issue.into() },
            wait: 0,
        };
        match opcode.timing() {
            Timing::Vmem => Cost { issue: 1, latency: 1000, wait: 4 },
            Timing::Lds => Cost { issue: 2, latency: 160, wait: 1 },
            Timing::Smem => Cost { issue: 1, latency: 200, wait: 1 },
            Timing::Matrix => Cost { issue: 16, latency: 40, wait: 0 },
            Timing::Trans32 | Timing::ScalarTrans => alu(1, 10),
            Timing::Valu64 => alu(2, 6),
            Timing::IntMul | Timing::QuarterRate => alu(4, 8),
            Timing::Double | Timing::DoubleAdd | Timing::DoubleConvert | Timing::Trans64 => {
                alu(16, 38)
            }
            _ if opcode.class() == Class::Valu => alu(1, 5),
            _ => alu(1, 2),
        }
    }
}
