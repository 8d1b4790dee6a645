//! The back end for AMD processors.

pub mod emit;
pub mod late;
pub mod legalize;
pub mod mir;
pub mod regalloc;
pub mod schedule;
