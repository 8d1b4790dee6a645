//! The back end for AMD processors. [`pipeline`] lists its passes.

pub mod asm;
mod calls;
mod emit;
pub mod late;
pub mod legalize;
pub mod mir;
mod output;
mod pair_floats;
pub mod pipeline;
mod preload;
pub mod regalloc;
pub mod schedule;
mod select;
mod symbols;

pub use output::{Settings, compile};
pub use pipeline::{Context, can_compile_for, optimized_text};
