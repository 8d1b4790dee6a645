//! DWARF line tables, written and read.
//!
//! Writing appends bytes directly, since it is part of every compilation with `-g`: one pass over the rows and no
//! table of strings. Reading is gimli's.

mod line;
mod read;
mod unit;

pub use line::{Version, write_line_table};
pub use read::{Entry, LineTable, Sections};
pub use unit::{ABBREVIATIONS, write_unit};

/// A source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct File<'a> {
    pub directory: &'a str,
    pub name: &'a str,
}

/// The source position of the code from `offset` up to the next row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// Bytes from the start of the sequence.
    pub offset: u32,
    /// An index into the list of files.
    pub file: u32,
    /// 0 for code that belongs to no line.
    pub line: u32,
    pub column: u32,
    /// Whether a breakpoint on the line should stop here.
    pub is_stmt: bool,
    /// Whether a breakpoint on the function should stop here.
    pub prologue_end: bool,
}

/// Contiguous code, usually one function, with its rows in order of offset.
#[derive(Clone, Copy, Debug)]
pub struct Sequence<'a> {
    pub name: &'a str,
    /// Bytes from the start of the code section.
    pub start: u64,
    pub size: u64,
    pub rows: &'a [Row],
}

/// A debug section's contents, and the fields in them that the object writer must relocate.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
}

/// A field, left as zero, at `offset` in a [`Section`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    pub offset: usize,
    pub target: FixupTarget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupTarget {
    /// Eight bytes: the address of the sequence with this index.
    Sequence(usize),
    /// Four bytes: where the line table starts in `.debug_line`.
    LineTable,
    /// Four bytes: where [`ABBREVIATIONS`] start in `.debug_abbrev`.
    Abbreviations,
}

/// Appends `value` as unsigned LEB128.
pub fn write_uleb128(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends `value` as signed LEB128.
pub fn write_sleb128(out: &mut Vec<u8>, mut value: i64) {
    while !(-64..64).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

impl Section {
    fn fixup(&mut self, target: FixupTarget) {
        let offset = self.bytes.len();
        self.fixups.push(Fixup { offset, target });
        self.bytes
            .resize(offset + if matches!(target, FixupTarget::Sequence(_)) { 8 } else { 4 }, 0);
    }

    /// A DWARF string ends at its first zero byte, so one inside the text cuts it there.
    fn string(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.split('\0').next().unwrap_or_default().as_bytes());
        self.bytes.push(0);
    }

    /// Starts a 32-bit length field, which [`Self::end_length`] fills.
    fn begin_length(&mut self) -> usize {
        self.bytes.extend_from_slice(&[0; 4]);
        self.bytes.len()
    }

    fn end_length(&mut self, start: usize) {
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }
}
