//! Runs GPU kernels on the CPU, as a judge of the compiler.
//!
//! Every executor takes a [`Launch`] and gives an [`Outcome`], over one model of [`memory`] and
//! of number formats ([`float`]). None shares semantics with the compiler.

pub mod amd;
mod array;
pub mod debugger;
mod error;
pub mod file;
pub mod float;
mod image;
pub mod interp;
mod launch;
pub mod memory;
mod outcome;
mod printf;
pub mod ptx;
pub mod r600;
mod shader;
mod stop;
mod value;
pub mod visa;

pub use array::{Array, Element};
pub use error::Error;
pub use launch::{Arg, Expectation, Launch, LaunchFile, Trace};
pub use outcome::{Outcome, Output, Statistics};
