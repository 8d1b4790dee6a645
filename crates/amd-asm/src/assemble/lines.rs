//! `.file` and `.loc`, which become `.debug_line`.

use std::collections::BTreeMap;

use amd_object::{RelocationKind, Section};
use dwarf::{FixupTarget, Row, Sequence, Version};

use super::Assembler;
use super::cursor::Cursor;
use super::finish::Output;
use super::source::{Result, fault};

const MAX_FILE_NUMBER: u64 = 1 << 20;

#[derive(Default)]
pub struct LineRows {
    /// Directory and name, by file number.
    files: BTreeMap<u32, (String, String)>,
    /// By section. A row's file is its number.
    rows: BTreeMap<usize, Vec<Row>>,
    not_statement: bool,
}

impl LineRows {
    /// A `.loc` before an alignment is about the instruction after it.
    pub fn skip_padding(&mut self, section: usize, offset: u64, padding: u64) {
        let last = self.rows.get_mut(&section).and_then(|rows| rows.last_mut());
        if let Some(row) = last.filter(|row| u64::from(row.offset) == offset) {
            row.offset += padding as u32;
        }
    }
}

impl Assembler<'_> {
    /// `.file number "directory" "name"`. A checksum or source text after that is not kept.
    pub fn numbered_file(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.start();
        let number = self.number_in(cursor, 0..=MAX_FILE_NUMBER, "the file number")? as u32;
        let span = cursor.since(start);
        let first = cursor.text()?;
        let file = if cursor.peek() == Some(b'"') {
            (first, cursor.text()?)
        } else {
            (String::new(), first)
        };
        if cursor.eat("md5") {
            cursor.word();
        }
        if cursor.eat("source") {
            cursor.string()?;
        }
        if *self.line_rows.files.entry(number).or_insert_with(|| file.clone()) != file {
            return fault(span, format!("number {number} names another file already"));
        }
        Ok(())
    }

    /// `.loc file line column options`
    pub fn location_directive(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.start();
        let any = 0..=u32::MAX.into();
        let file = self.number_in(cursor, any.clone(), "the file number")? as u32;
        if !self.line_rows.files.contains_key(&file) {
            return fault(cursor.since(start), format!("no `.file` has given the number {file}"));
        }
        let mut row = Row { offset: self.offset() as u32, file, ..Row::default() };
        for number in [&mut row.line, &mut row.column] {
            if cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) {
                *number = self.number_in(cursor, any.clone(), "a line or column")? as u32;
            }
        }
        while cursor.peek().is_some() {
            let before = cursor.clone();
            match cursor.word() {
                "is_stmt" => {
                    self.line_rows.not_statement = self.number_in(cursor, 0..=1, "is_stmt")? == 0
                }
                "prologue_end" => row.prologue_end = true,
                "epilogue_begin" | "basic_block" => {}
                "discriminator" | "isa" => drop(self.number(cursor)?),
                _ => {
                    return before.clone().expected(
                        "`is_stmt`, `prologue_end`, `epilogue_begin` or `discriminator`",
                    );
                }
            }
        }
        row.is_stmt = !self.line_rows.not_statement;
        self.line_rows.rows.entry(self.section).or_default().push(row);
        Ok(())
    }

    pub fn write_line_table(&mut self, output: &mut Output) {
        let LineRows { files, mut rows, .. } = std::mem::take(&mut self.line_rows);
        let Some(&last) = files.keys().next_back() else { return };
        // Only DWARF 5 has a file 0.
        let (version, first) =
            if files.contains_key(&0) { (Version::Five, 0) } else { (Version::Four, 1) };
        let named = (first..=last).map(|number| {
            files.get(&number).map(|(directory, name)| dwarf::File { directory, name })
        });
        let files: Vec<_> = named.map(Option::unwrap_or_default).collect();
        rows.values_mut().flatten().for_each(|row| row.file -= first);
        let sequences = rows
            .iter()
            .map(|(&section, rows)| Sequence { size: self.sections[section].size(), rows });
        let table = dwarf::write_line_table(version, &files, &sequences.collect::<Vec<_>>());

        let sections: Vec<_> = rows.into_keys().collect();
        let index = self.find_or_add_section(Section::named(".debug_line"));
        let section = &mut self.sections[index];
        for fixup in table.fixups {
            if let FixupTarget::Code { function: sequence, .. } = fixup.target {
                let offset = (section.data.len() + fixup.offset) as u64;
                section.relocations.push(output.against_section(
                    offset,
                    RelocationKind::Abs64,
                    sections[sequence],
                    0,
                ));
            }
        }
        section.data.to_mut().extend(table.bytes);
    }
}
