//! The back end for Intel: `ir` in, vISA text out.
//!
//! vISA has unlimited variables and a `goto` for each lane, and Intel's finalizer schedules it,
//! allocates its registers and joins its lanes. What is left here is to keep uniform values as
//! scalars, to do what the processor lacks, and to choose the messages and the width.

mod calls;
mod coalesce;
mod combine;
mod dead_code;
pub mod debug;
mod legalize;
mod listing;
mod mir;
mod names;
mod payload;
mod pipeline;
mod print;
mod program;
mod select;
mod surfaces;
mod target;
mod width;

pub use ir::{Image, ImageShape};
pub use pipeline::{Context, Settings, compile, optimized_text};
pub use program::{
    Argument, ArgumentKind, Function, Input, InputKind, Kernel, Program, VERSION, Variable,
    VariableAddress, image_type,
};
pub use target::Target;
