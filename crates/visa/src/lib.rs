//! The back end for Intel: `ir` in, vISA text out.

mod program;
mod target;

pub use program::{
    Argument, ArgumentKind, Function, Image, ImageShape, Input, InputKind, Kernel, Program,
    VERSION, Variable, VariableAddress,
};
pub use target::Target;
