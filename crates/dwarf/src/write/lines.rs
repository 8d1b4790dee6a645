//! Writes `.debug_line` (DWARF 5, section 6.2).

use gimli::constants as dw;

use crate::{FixupTarget, Section, write_sleb128, write_uleb128};

const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
const OPCODE_BASE: u64 = 13;
const STANDARD_OPCODE_LENGTHS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];

/// A source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct File<'a> {
    pub directory: &'a str,
    pub name: &'a str,
}

impl File<'_> {
    pub fn path(self) -> String {
        match self.directory {
            directory if directory.is_empty() || self.name.starts_with('/') => self.name.to_owned(),
            directory => format!("{}/{}", directory.trim_end_matches('/'), self.name),
        }
    }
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
    pub size: u64,
    pub rows: &'a [Row],
}

/// The table's format, which decides the number that debug entries use for the first file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// Files are numbered from 1.
    Four,
    /// Files are numbered from 0.
    Five,
}

/// Writes one line table that covers all `sequences`.
pub fn write_line_table(
    version: Version,
    files: &[File<'_>],
    sequences: &[Sequence<'_>],
) -> Section {
    let rows: usize = sequences.iter().map(|sequence| sequence.rows.len()).sum();
    let mut out = Section::named(".debug_line");
    out.bytes.reserve(256 + 6 * rows);
    let unit = out.begin_length();
    out.bytes.extend_from_slice(match version {
        Version::Four => &[4, 0],
        Version::Five => &[5, 0, 8, 0],
    });
    let header = out.begin_length();
    out.bytes.extend_from_slice(&[1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]);
    out.bytes.extend_from_slice(&STANDARD_OPCODE_LENGTHS);
    match version {
        Version::Four => write_files_v4(&mut out, files),
        Version::Five => write_files_v5(&mut out, files),
    }
    out.end_length(header);

    let first_file = u32::from(version == Version::Four);
    for (index, sequence) in
        sequences.iter().enumerate().filter(|(_, sequence)| !sequence.rows.is_empty())
    {
        out.bytes.extend_from_slice(&[0, 9, dw::DW_LNE_set_address.0]);
        out.fixup(FixupTarget::Code { function: index, offset: 0 });
        write_rows(&mut out.bytes, sequence, first_file);
    }
    out.end_length(unit);
    out
}

/// Each file gets a directory entry of its own, which spares a search for equal ones.
fn write_files_v4(out: &mut Section, files: &[File<'_>]) {
    // An empty string ends either list.
    let is_empty = |text: &str| text.bytes().next().is_none_or(|first| first == 0);
    for file in files.iter().filter(|file| !is_empty(file.directory)) {
        out.string(file.directory);
    }
    out.bytes.push(0);
    let mut directories = 0;
    for file in files {
        out.string(if is_empty(file.name) { "<unknown>" } else { file.name });
        directories += u64::from(!is_empty(file.directory));
        write_uleb128(&mut out.bytes, if is_empty(file.directory) { 0 } else { directories });
        out.bytes.extend_from_slice(&[0, 0]);
    }
    out.bytes.push(0);
}

fn write_files_v5(out: &mut Section, files: &[File<'_>]) {
    let path = [dw::DW_LNCT_path.0 as u8, dw::DW_FORM_string.0 as u8];
    out.bytes.extend_from_slice(&[1, path[0], path[1]]);
    write_uleb128(&mut out.bytes, files.len() as u64);
    for file in files {
        out.string(file.directory);
    }
    out.bytes.extend_from_slice(&[
        2,
        path[0],
        path[1],
        dw::DW_LNCT_directory_index.0 as u8,
        dw::DW_FORM_udata.0 as u8,
    ]);
    write_uleb128(&mut out.bytes, files.len() as u64);
    for (index, file) in files.iter().enumerate() {
        out.string(file.name);
        write_uleb128(&mut out.bytes, if file.directory.is_empty() { 0 } else { index as u64 });
    }
}

fn write_rows(out: &mut Vec<u8>, sequence: &Sequence<'_>, first_file: u32) {
    let mut state = Row { file: 1 - first_file, line: 1, is_stmt: true, ..Row::default() };
    for row in sequence.rows {
        if row.file != state.file {
            out.push(dw::DW_LNS_set_file.0);
            write_uleb128(out, u64::from(row.file) + u64::from(first_file));
        }
        if row.column != state.column {
            out.push(dw::DW_LNS_set_column.0);
            write_uleb128(out, row.column.into());
        }
        if row.is_stmt != state.is_stmt {
            out.push(dw::DW_LNS_negate_stmt.0);
        }
        if row.prologue_end {
            out.push(dw::DW_LNS_set_prologue_end.0);
        }
        let mut lines = i64::from(row.line) - i64::from(state.line);
        if !(LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&lines) {
            out.push(dw::DW_LNS_advance_line.0);
            write_sleb128(out, lines);
            lines = 0;
        }
        let special = OPCODE_BASE + (lines - LINE_BASE) as u64;
        let mut bytes = u64::from(row.offset.saturating_sub(state.offset));
        if special + bytes * LINE_RANGE > 255 {
            out.push(dw::DW_LNS_advance_pc.0);
            write_uleb128(out, bytes);
            bytes = 0;
        }
        out.push((special + bytes * LINE_RANGE) as u8);
        state = *row;
    }
    out.push(dw::DW_LNS_advance_pc.0);
    write_uleb128(out, sequence.size.saturating_sub(state.offset.into()));
    out.extend_from_slice(&[0, 1, dw::DW_LNE_end_sequence.0]);
}
