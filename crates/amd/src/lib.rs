//! The back end for AMD processors. [`pipeline`] lists its passes.

pub mod asm;
mod calls;
mod debug;
mod emit;
pub mod late;
pub mod legalize;
pub mod mir;
mod output;
mod pair_floats;
pub mod pipeline;
mod preload;
pub mod regalloc;
mod report;
pub mod schedule;
mod select;
mod shader;
mod shared_bound;
mod stand_ins;
mod sub_dword;
mod symbols;
mod widen;

pub use output::{Settings, compile};
pub use pipeline::{Context, optimized_text};
