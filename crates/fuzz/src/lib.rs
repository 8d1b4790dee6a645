//! Checks the compiler against the reference interpreter.
//!
//! [`generate`] writes a random [`Case`], [`check`] runs a case both ways and compares, and
//! [`reduce`] shrinks one that fails. [`edges`] checks single operations instead, and [`Parser`]
//! takes damaged files.

mod case;
mod check;
pub mod edges;
mod generate;
mod parsers;
mod raise;
mod reduce;
mod text;
mod variables;

pub use case::Case;
pub use check::{Compiler, Failure, Setup, check, reference};
pub use generate::{Family, Feature, generate, generate_described};
pub use parsers::Parser;
pub use reduce::reduce;
pub use variables::{Tally, check_variables};
