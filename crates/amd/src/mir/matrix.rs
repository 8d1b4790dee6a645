//! Where CDNA runs a matrix product, and for how long.

use amd_isa::{Feature, Modifiers, Opcode, Target, Traits};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// The matrix cores proper.
    Xdl,
    /// From gfx940 on, single-precision factors go through the vector unit.
    Single,
    Double,
}

pub fn unit(op: Opcode, target: &Target) -> Unit {
    if op.is(Traits::DOUBLE) {
        Unit::Double
    } else if op.name().ends_with("_f32") && target.has(Feature::GFX940Insts) {
        Unit::Single
    } else {
        Unit::Xdl
    }
}

/// How many times four cycles a product that is not of doubles keeps its unit busy.
pub fn passes(op: Opcode, modifiers: &Modifiers, target: &Target) -> u8 {
    let name = op.name();
    let (full, block) = match name.as_bytes().array_windows().find(|[_, next]| *next == b'x') {
        Some(b"2x") => (16, 16),
        Some(b"6x") => (8, 4),
        _ => return 2,
    };
    // Formats 0 and 1 have eight bits.
    let has_bytes = name.ends_with("f8f6f4") && modifiers.cbsz.min(modifiers.blgp) < 2;
    let is_one_block = op.dst(0).is_some_and(|result| result.count == block);
    let is_doubled = target.has(Feature::GFX940Insts) && unit(op, target) == Unit::Xdl;
    if is_doubled && is_one_block && !has_bytes { full / 2 } else { full }
}
