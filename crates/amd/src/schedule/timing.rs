//! The little that scheduling needs to know about time.

use amd_isa::{Class, Generation, Opcode, Target, Timing};

/// In issue slots of one wave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub issue: u8,
    pub latency: u16,
    /// How far ahead of its use to put it. For a load this is more than the usual latency: being
    /// early costs only registers that are spare.
    pub lead: u16,
    /// How much a wait for it weighs against other waits for memory. 0 if it is no access.
    pub wait: u8,
    pub is_matrix: bool,
    /// Whether loads of its kind write their registers in order.
    pub is_in_order: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// Before GFX10 an ALU result is ready for the wave's next instruction.
    is_pipelined: bool,
    loads_in_order: bool,
}

impl Timings {
    pub fn new(target: &Target) -> Self {
        Self {
            loads_in_order: target.generation() < Generation::Gfx12,
            is_pipelined: target.generation() >= Generation::Gfx10,
        }
    }

    #[inline]
    pub fn cost(&self, opcode: Opcode) -> Cost {
        let alu = |issue: u8, latency| {
            let latency = if self.is_pipelined { latency } else { issue.into() };
            Cost { issue, latency, lead: latency, ..Cost::default() }
        };
        let access = |issue, latency, lead, wait| Cost {
            issue,
            latency,
            lead,
            wait,
            is_matrix: false,
            is_in_order: true,
        };
        match opcode.timing() {
            Timing::Vmem => Cost { is_in_order: self.loads_in_order, ..access(2, 320, 1000, 4) },
            Timing::Lds => access(2, 32, 128, 1),
            Timing::Smem => access(1, 32, 128, 1),
            Timing::Matrix => {
                Cost { is_matrix: true, ..alu(if self.is_pipelined { 32 } else { 8 }, 36) }
            }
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
