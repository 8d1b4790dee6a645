//! The wait states around gfx908's AGPRs, which only matrix products and two moves can name.

use amd_isa::op;

use super::gcn::{NOTHING, Need, matrix};
use crate::amd::instruction::{Facts, Instruction, Role, Unit, Use};

fn is_write(facts: &Facts) -> bool {
    facts.opcode == op::V_ACCVGPR_WRITE_B32
}

fn is_read(facts: &Facts) -> bool {
    facts.opcode == op::V_ACCVGPR_READ_B32
}

/// Whether it takes VGPRs into the matrix unit.
pub fn enters_matrix_unit(facts: &Facts) -> bool {
    facts.unit == Unit::Matrix || is_write(facts)
}

pub fn is_move(facts: &Facts) -> bool {
    is_read(facts) || is_write(facts)
}

/// What reading a vector register needs after the ALU instruction that wrote it. `after_move`
/// tells whether the last instruction was a move to or from an AGPR.
pub fn after_write(earlier: &Instruction, this: &Facts, read: Use, after_move: bool) -> Need {
    let (first, is_addend) =
        (&earlier.facts, this.unit == Unit::Matrix && read.role == Role::Accumulator);
    match matrix(earlier) {
        Some(producer) if is_read(this) => ("mfma-then-read", producer.passes + 2),
        Some(_) if read.ids() == first.writes[0].ids() => NOTHING,
        Some(_) if is_addend => ("mfma-then-addend", 2),
        Some(_) => ("mfma-then-read", 4),
        None if is_write(first) => ("agpr-write-then-read", if is_addend { 1 } else { 3 }),
        None if enters_matrix_unit(this) => ("valu-then-mfma", 2),
        None if this.unit.is_vector_access() && (is_read(first) || after_move) => {
            ("agpr-move-then-access", 2)
        }
        None => NOTHING,
    }
}

/// What writing an AGPR needs after a product of `passes` that wrote it, or read it as its addend.
pub fn before_overwrite(passes: u32, was_written: bool, this: &Facts) -> Need {
    match was_written {
        _ if !is_write(this) => NOTHING,
        true => ("mfma-then-write", passes - 1),
        false => ("mfma-addend-then-write", passes.saturating_sub(3)),
    }
}
