//! Generated data. [`schema`](crate::schema) describes it, and `docs/instruction-tables.md` says
//! how to regenerate it.

#[rustfmt::skip]
pub mod decoder;
#[rustfmt::skip]
pub mod features;
#[rustfmt::skip]
pub mod layouts;
#[rustfmt::skip]
pub mod names;
#[rustfmt::skip]
pub mod op;
#[rustfmt::skip]
pub mod operations;
#[rustfmt::skip]
pub mod processors;
#[rustfmt::skip]
pub mod rows;
#[rustfmt::skip]
pub mod signatures;
