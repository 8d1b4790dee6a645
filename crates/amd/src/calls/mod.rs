//! Functions and their calls, in the convention that llc has.
//!
//! [`graph`] decides what is written and in which order. For each function, [`lower`] takes the
//! arguments apart into dwords and puts on the stack those that get no register, selection pins the
//! rest to their registers, and after allocation [`prologue`] saves what the caller relies on.
//!
//! Callees go first, so a caller knows which inputs each one reads and which registers it leaves
//! alone.

pub mod convention;
pub mod graph;
pub mod lower;
pub mod prologue;
pub mod shared;
pub mod summary;
