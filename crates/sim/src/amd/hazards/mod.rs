//! The dependencies that hardware does not resolve, and that code must therefore avoid.
//!
//! The rules follow the path that a wave really takes. They come from the manuals and from what
//! LLVM's hazard recognizer works around, and share nothing with the compiler's.

mod gcn;
mod gfx908;
mod operands;
mod rdna;
mod rdna1;

use amd_isa::{Generation, Target};
pub use operands::check_operands;

use super::instruction::{Instruction, InstructionId};
use crate::stop::{Stop, conflict};

/// What one wave has done lately.
pub enum Hazards {
    Gcn(gcn::History),
    Rdna(Box<rdna::History>),
}

#[cold]
fn hazard(name: &str, rule: &str, earlier: InstructionId) -> Stop {
    conflict(format!("hazard {name}: {rule}"), earlier)
}

impl Hazards {
    pub fn new(target: &Target, registers: usize) -> Self {
        match target.since(Generation::Gfx10) {
            false => Self::Gcn(gcn::History::new(target, registers)),
            true => Self::Rdna(Box::new(rdna::History::new(target, registers))),
        }
    }

    /// Checks the wave's next instruction against the earlier ones, and records it.
    #[inline]
    pub fn step(&mut self, id: InstructionId, all: &[Instruction]) -> Result<(), Stop> {
        match self {
            Self::Gcn(history) => history.step(id, all),
            Self::Rdna(history) => history.step(id, all),
        }
    }
}
