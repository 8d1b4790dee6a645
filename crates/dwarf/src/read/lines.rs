//! Reads every line table of `.debug_line` into one list ordered by address.

use gimli::{
    AttributeValue, ColumnType, DebugLine, DebugLineOffset, DebugLineStr, DebugStr, LittleEndian,
};

use super::Slice;
use crate::File;

/// The sections that line tables draw on, already relocated. A missing one is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sections<'a> {
    pub debug_line: &'a [u8],
    pub debug_line_str: &'a [u8],
    pub debug_str: &'a [u8],
}

/// The source position of the code from `address` up to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub address: u64,
    pub end: u64,
    /// An index for [`LineTable::file`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub is_stmt: bool,
    pub prologue_end: bool,
}

#[derive(Clone, Debug, Default)]
pub struct LineTable {
    /// Directory and name.
    files: Vec<(String, String)>,
    entries: Vec<Entry>,
    first_file_number: u32,
}

impl LineTable {
    pub fn read(sections: Sections<'_>) -> Result<Self, gimli::Error> {
        let debug_line = DebugLine::new(sections.debug_line, LittleEndian);
        let mut table = Self::default();
        let mut offset = 0;
        while offset < sections.debug_line.len() {
            let program = debug_line.program(DebugLineOffset(offset), 8, None, None)?;
            let header = program.header();
            offset += usize::from(header.format().initial_length_size()) + header.unit_length();

            let files_before = table.files.len();
            let file_count = header.file_names().len() as u64;
            let first_file = u64::from(header.version() < 5);
            if files_before == 0 {
                table.first_file_number = first_file as u32;
            }
            for file in header.file_names() {
                let directory =
                    file.directory(header).map(|value| string(sections, value)).transpose()?;
                table
                    .files
                    .push((directory.unwrap_or_default(), string(sections, file.path_name())?));
            }

            let mut rows = program.rows();
            let mut open: Option<Entry> = None;
            while let Some((_, row)) = rows.next_row()? {
                table
                    .entries
                    .extend(open.take().map(|entry| Entry { end: row.address(), ..entry }));
                let file = row.file_index().wrapping_sub(first_file);
                open = (!row.end_sequence() && file < file_count).then(|| Entry {
                    address: row.address(),
                    end: row.address(),
                    file: files_before as u32 + file as u32,
                    line: row.line().map_or(0, |line| line.get() as u32),
                    column: match row.column() {
                        ColumnType::LeftEdge => 0,
                        ColumnType::Column(column) => column.get() as u32,
                    },
                    is_stmt: row.is_stmt(),
                    prologue_end: row.prologue_end(),
                });
            }
        }
        table.entries.sort_by_key(|entry| entry.address);
        Ok(table)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn files(&self) -> impl Iterator<Item = File<'_>> {
        self.files.iter().map(|(directory, name)| File { directory, name })
    }

    /// The number by which debug entries name the file with this index, if there was one table.
    pub fn file_number(&self, index: u32) -> u32 {
        self.first_file_number + index
    }

    /// The file of one of this table's entries.
    pub fn file(&self, entry: &Entry) -> File<'_> {
        let (directory, name) = &self.files[entry.file as usize];
        File { directory, name }
    }

    /// The entry that covers `address`.
    pub fn find(&self, address: u64) -> Option<&Entry> {
        let after = self.entries.partition_point(|entry| entry.address <= address);
        self.entries[..after].last().filter(|entry| address < entry.end)
    }
}

fn string(
    sections: Sections<'_>,
    value: AttributeValue<Slice<'_>>,
) -> Result<String, gimli::Error> {
    let text = match value {
        AttributeValue::String(text) => text,
        AttributeValue::DebugStrRef(offset) => {
            DebugStr::new(sections.debug_str, LittleEndian).get_str(offset)?
        }
        AttributeValue::DebugLineStrRef(offset) => {
            DebugLineStr::new(sections.debug_line_str, LittleEndian).get_str(offset)?
        }
        _ => return Err(gimli::Error::ExpectedStringAttributeValue),
    };
    Ok(text.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::{LineTable, Sections};
    use crate::{File, Row, Sequence, Version, write_line_table};

    #[test]
    fn rows_read_back_as_written() {
        let files =
            [File { directory: "src", name: "a.cl" }, File { directory: "include", name: "b.h" }];
        let mut rows = vec![Row::default()];
        // Steps on both sides of what a special opcode can hold.
        for step in 1..400_u32 {
            rows.push(Row {
                offset: rows[rows.len() - 1].offset + step % 7 * 4 + 4,
                file: step / 3 % 2,
                line: step * step % 23 + step / 100 * 1000,
                column: step % 5 * 50,
                is_stmt: step % 3 == 0,
                prologue_end: step == 2,
            });
        }
        let size = u64::from(rows[rows.len() - 1].offset) + 4;
        for version in [Version::Four, Version::Five] {
            let written = write_line_table(version, &files, &[Sequence { size, rows: &rows }]);
            let table =
                LineTable::read(Sections { debug_line: &written.bytes, ..Sections::default() })
                    .unwrap();
            assert_eq!(table.entries().len(), rows.len());
            for row in &rows {
                let entry = table.find(u64::from(row.offset) + 2).unwrap();
                assert_eq!(table.file(entry), files[row.file as usize]);
                assert_eq!(
                    (entry.line, entry.column, entry.is_stmt, entry.prologue_end),
                    (row.line, row.column, row.is_stmt, row.prologue_end)
                );
            }
            assert_eq!(table.find(size), None);
        }
    }
}
