//! Where instructions come from.

use cranelift_entity::{PrimaryMap, entity_impl};

/// An entry of [`Locations`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Loc(u32);
entity_impl!(Loc, "loc");

#[derive(Clone, Copy, Debug, Default)]
pub struct Location {
    /// The byte of the input at which errors point.
    pub offset: u32,
    /// Filled in only when debug information is asked for.
    pub source: SourceLine,
}

/// A place in the front end's source. Line 0 is no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceLine {
    /// An index into [`Locations::files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFile {
    pub directory: String,
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Locations {
    pub table: PrimaryMap<Loc, Location>,
    /// The compile unit's own file comes first. Empty without debug information.
    pub files: Vec<SourceFile>,
    /// Only where the module has more than line tables.
    pub debug: Option<Box<crate::debug::Tables>>,
}
