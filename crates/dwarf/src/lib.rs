//! DWARF for every target, written and read: line tables, scopes, types, variables and call frames.
//!
//! Writing appends bytes directly, since it is part of every compilation with `-g`: no tree of entries and no table
//! of strings. Reading is gimli's, except for expressions.

mod expression;
mod read;
mod section;
mod write;

pub use expression::{Bits, Expression, Machine, describe};
pub use gimli::constants as dw;
pub use read::{Entry, Frame, Info, LineTable, Location, Sections, Value, Variable};
pub use section::{Fixup, FixupTarget, Section, write_sleb128, write_uleb128};
pub use write::{
    File, Format, FrameRule, Function, Home, Live, LocateGlobal, Row, Sequence, Unit, Version,
    write_line_table,
};

/// Why debug information cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Section(#[from] gimli::Error),
    #[error("a location uses the unsupported operation {0:#04x}")]
    Operation(u8),
    #[error("a location {0}")]
    Expression(&'static str),
}
