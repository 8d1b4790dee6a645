//! Line rows.

use dwarf::Row;
use ir::{Loc, Locations, SourceLine};
use rustc_hash::FxHashSet;

/// Builds rows in the order of their offsets.
#[derive(Default)]
pub(crate) struct Rows {
    pub rows: Vec<Row>,
    last: Option<SourceLine>,
    has_stopped: bool,
}

impl Rows {
    #[inline]
    pub fn add(&mut self, offset: u32, source: SourceLine, is_stmt: bool) {
        if self.last.replace(source) != Some(source) || is_stmt {
            let SourceLine { file, line, column } = source;
            self.rows.push(Row {
                offset,
                file,
                line,
                column,
                is_stmt,
                prologue_end: is_stmt && !self.has_stopped,
            });
            self.has_stopped |= is_stmt;
        }
    }
}

pub fn files(locations: &Locations) -> Vec<dwarf::File<'_>> {
    locations
        .files
        .iter()
        .map(|file| dwarf::File { directory: &file.directory, name: &file.name })
        .collect()
}

/// The rows of code that has no events, from the offset at which each location starts. A statement
/// starts where the line changes, unless the instruction there has been moved.
pub fn line_rows(locations: &Locations, starts: impl IntoIterator<Item = (u32, Loc)>) -> Vec<Row> {
    let (mut rows, mut statement) = (Rows::default(), None);
    if locations.files.is_empty() {
        return rows.rows;
    }
    for (offset, loc) in starts {
        let source = locations.table[loc].source;
        let line = Some((source.file, source.line)).filter(|_| !loc.is_moved());
        rows.add(
            offset,
            source,
            std::mem::replace(&mut statement, line) != line && line.is_some() && source.line != 0,
        );
    }
    rows.rows
}

/// The lines that a lane may run for the first time without passing a stop.
///
/// A breakpoint on such a line would seem to be the first visit when it is a later one, so the line
/// gets no stop at all.
#[derive(Debug, Default)]
pub struct Missed(pub(crate) FxHashSet<(u32, u32)>);

impl Missed {
    /// Adds what the middle end has found, once it is done with the module.
    pub fn complete(&mut self, locations: &Locations) {
        self.0.extend(
            locations.debug.iter().flat_map(|tables| &tables.unseen).map(|it| (it.file, it.line)),
        );
    }

    /// Call it once every function of the module has been described.
    pub fn strike(&self, rows: &mut [Row]) {
        if self.0.is_empty() {
            return;
        }
        let mut has_stopped = false;
        for row in rows {
            row.is_stmt &= !self.0.contains(&(row.file, row.line));
            row.prologue_end = row.is_stmt && !std::mem::replace(&mut has_stopped, true);
        }
    }
}
