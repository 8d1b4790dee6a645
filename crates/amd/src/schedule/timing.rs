//! The little that scheduling needs to know about time.

use amd_isa::{Class, Generation, Modifiers, Opcode, Target, Timing};

use crate::mir::matrix::passes;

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
    /// For how long it keeps a matrix unit busy that works beside the others.
    pub passes: u8,
    /// Whether loads of its kind write their registers in order.
    pub is_in_order: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    target: Target,
    /// Before GFX10 an ALU result is ready for the wave's next instruction.
    is_pipelined: bool,
    loads_in_order: bool,
}

impl Timings {
    pub fn new(target: &Target) -> Self {
        Self {
            target: *target,
            loads_in_order: target.generation() < Generation::Gfx12,
            is_pipelined: target.generation() >= Generation::Gfx10,
        }
    }

    #[inline]
    pub fn cost(&self, opcode: Opcode, modifiers: &Modifiers) -> Cost {
        let alu = |issue, latency| Cost { issue, latency, lead: latency, ..Cost::default() };
        let access = |issue, latency: u16, lead: u16, wait| {
            // CDNA's slots are longer, though not so much longer that a wave has them all.
            let [latency, lead] =
                [latency, lead].map(|slots| slots >> u8::from(!self.is_pipelined));
            Cost { issue, latency, lead, wait, is_in_order: true, ..Cost::default() }
        };
        match opcode.timing() {
            Timing::Vmem => Cost { is_in_order: self.loads_in_order, ..access(2, 320, 1000, 4) },
            Timing::Lds => access(2, 32, 256, 1),
            // Scalar loads are waited for all at once, so they had better all come first.
            Timing::Smem => access(1, 32, 2000, 1),
            Timing::Matrix if self.is_pipelined => Cost { is_matrix: true, ..alu(32, 36) },
            Timing::Matrix => {
                let passes = passes(opcode, modifiers, &self.target);
                let latency = u16::from(passes) + 3;
                Cost {
                    issue: 1,
                    latency,
                    lead: latency,
                    is_matrix: true,
                    passes,
                    ..Cost::default()
                }
            }
            Timing::Trans32 | Timing::Trans64 if !self.is_pipelined => alu(4, 4),
            _ if !self.is_pipelined => alu(1, 1),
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
