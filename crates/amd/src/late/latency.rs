//! How long ALU results take, in cycles of issue.

use amd_isa::{Generation, Target, Timing};

use super::program::{Kind, Node};

#[derive(Clone, Copy)]
pub struct Cost {
    /// Until the wave can issue its next instruction of the kind.
    pub issue: u8,
    /// Until an instruction that reads the result can issue.
    pub latency: u8,
}

#[derive(Clone, Copy)]
pub struct Model {
    /// Whether the pipeline's depth shows. Before GFX10 only hazards do.
    is_exposed: bool,
    /// How many times a vector instruction is issued.
    passes: u8,
}

impl Model {
    pub fn new(target: &Target) -> Self {
        let is_exposed = target.since(Generation::Gfx10);
        Self { is_exposed, passes: if is_exposed && target.wave_size() == 64 { 2 } else { 1 } }
    }

    #[inline]
    pub fn cost(self, node: &Node) -> Cost {
        if !node.is(Kind::ALU) {
            return Cost { issue: 1, latency: 1 };
        }
        if !self.is_exposed {
            let latency =
                if node.is(Kind::VALU_TO_SCALAR) { 3 } else { 1 + u8::from(node.is(Kind::TRANS)) };
            return Cost { issue: 1, latency };
        }
        let (issue, latency) = match node.op.timing() {
            Timing::Salu => return Cost { issue: 1, latency: 2 },
            Timing::ScalarFloat => return Cost { issue: 1, latency: 4 },
            Timing::Valu64 => (2, 6),
            Timing::IntMul | Timing::QuarterRate => (4, 8),
            Timing::Trans32 | Timing::ScalarTrans => (1, 10),
            Timing::Double | Timing::DoubleAdd | Timing::DoubleConvert | Timing::Trans64 => {
                (32, 38)
            }
            Timing::Matrix => (32, 36),
            _ => (1, 5),
        };
        Cost { issue: issue * self.passes, latency: latency + issue * (self.passes - 1) }
    }
}
