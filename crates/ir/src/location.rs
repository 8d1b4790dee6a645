//! Where instructions come from.

use cranelift_entity::{EntityRef, PrimaryMap};

/// An entry of [`Locations`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Loc(u32);

impl Loc {
    const MOVED: u32 = 1 << 31;

    /// The same entry, for an instruction that runs when its statement might not. No breakpoint
    /// stops at it.
    #[must_use]
    pub const fn moved(self) -> Self {
        Self(self.0 | Self::MOVED)
    }

    pub const fn is_moved(self) -> bool {
        self.0 & Self::MOVED != 0
    }
}

impl EntityRef for Loc {
    #[inline]
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline]
    fn index(self) -> usize {
        (self.0 & !Self::MOVED) as usize
    }
}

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
