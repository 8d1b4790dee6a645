//! The back end for AMD processors.

pub mod mir;
