//! Directives that choose a section or put bytes in it.

use std::ops::Range;

use amd_object::{MAX_ALIGNMENT, MAX_IMAGE_BYTES, Section};
use object::elf;

use super::cursor::Cursor;
use super::expression::{Expression, real_text};
use super::finish::{Field, Fixup, fits};
use super::source::{Result, fault};
use super::symbols::{Definition, SymbolId};
use super::{Assembler, Lines};

/// The letters of `.section`'s flags.
pub const SECTION_FLAGS: [(char, u32); 8] = [
    ('a', elf::SHF_ALLOC),
    ('e', elf::SHF_EXCLUDE),
    ('x', elf::SHF_EXECINSTR),
    ('w', elf::SHF_WRITE),
    ('M', elf::SHF_MERGE),
    ('S', elf::SHF_STRINGS),
    ('T', elf::SHF_TLS),
    ('R', elf::SHF_GNU_RETAIN),
];

pub const SECTION_TYPES: [(&str, u32); 5] = [
    ("progbits", elf::SHT_PROGBITS),
    ("nobits", elf::SHT_NOBITS),
    ("note", elf::SHT_NOTE),
    ("init_array", elf::SHT_INIT_ARRAY),
    ("fini_array", elf::SHT_FINI_ARRAY),
];

impl<'a> Assembler<'a> {
    pub fn offset(&self) -> u64 {
        self.sections[self.section].size()
    }

    pub fn here(&self) -> Definition {
        Definition::Label { section: self.section, offset: self.offset() }
    }

    pub fn label_here(&mut self) -> SymbolId {
        self.symbols.unnamed(self.here())
    }

    /// The index of the section called like `section`, which is added if there is none.
    pub fn find_or_add_section(&mut self, section: Section<'static>) -> usize {
        if let Some(&index) = self.section_by_name.get(&*section.name) {
            return index;
        }
        let index = self.sections.len();
        self.section_by_name.insert(section.name.to_string(), index);
        // A section's name stands for its start.
        let id = self.symbols.named(&section.name);
        let symbol = &mut self.symbols.all[id];
        if symbol.definition == Definition::None {
            (symbol.definition, symbol.predefined) =
                (Definition::Label { section: index, offset: 0 }, true);
        }
        self.sections.push(section);
        index
    }

    pub fn switch_to(&mut self, section: Section<'static>) {
        let index = self.find_or_add_section(section);
        self.previous_section = std::mem::replace(&mut self.section, index);
    }

    /// `.section name, "flags", @type, ...`
    pub fn section_directive(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let name = match cursor.peek() {
            Some(b'"') => cursor.text()?,
            Some(byte) if byte != b',' => {
                cursor.take_while(|byte| !matches!(byte, b',' | b' ' | b'\t')).to_owned()
            }
            _ => return cursor.expected("a section name"),
        };
        let mut section = Section::named(name);
        if cursor.eat(",") {
            let start = cursor.start();
            let letters =
                if cursor.peek() == Some(b'#') { sun_flags(cursor)? } else { cursor.text()? };
            // Weak symbols choose among the copies of a group, so the group itself is not kept.
            for letter in letters.chars().filter(|letter| !"Go?".contains(*letter)) {
                match SECTION_FLAGS.iter().find(|row| row.0 == letter) {
                    Some(row) => section.flags |= u64::from(row.1),
                    None => {
                        return fault(
                            cursor.since(start),
                            format!("unknown section flag `{letter}`"),
                        );
                    }
                }
            }
            if cursor.eat(",") {
                let _ = cursor.eat("@") || cursor.eat("%");
                let mut ahead = cursor.clone();
                let name = ahead.name().unwrap_or_default();
                match SECTION_TYPES.iter().find(|row| row.0 == name) {
                    Some(row) => (section.kind, *cursor) = (row.1, ahead),
                    None if name.is_empty() => {
                        section.kind =
                            self.number_in(cursor, 1..=u32::MAX.into(), "the type")? as u32
                    }
                    None => return cursor.expected("a section type, such as `@progbits`"),
                }
            }
            if letters.contains('M') {
                cursor.expect(",")?;
                section.entry_size =
                    self.number_in(cursor, 1..=MAX_IMAGE_BYTES, "the entry size")?;
            }
            while cursor.eat(",") {
                if cursor.word().is_empty() {
                    cursor.name()?;
                }
            }
        }
        self.switch_to(section);
        Ok(())
    }

    /// Appends `count` copies of `bytes`.
    pub fn emit_repeated(&mut self, bytes: &[u8], count: u64, span: Range<usize>) -> Result<()> {
        let size = count.saturating_mul(bytes.len() as u64);
        if size > MAX_IMAGE_BYTES - self.emitted_bytes {
            return fault(
                span,
                format!("the sections would take more than {MAX_IMAGE_BYTES} bytes"),
            );
        }
        self.emitted_bytes += size;
        let section = &mut self.sections[self.section];
        if section.is_zero_filled() {
            if bytes.iter().any(|&byte| byte != 0) {
                return fault(span, format!("section `{}` can hold only zeros", section.name));
            }
            section.zeros += size;
        } else if count == 1 {
            section.data.to_mut().extend_from_slice(bytes);
        } else if size > 0 {
            let data = section.data.to_mut();
            if data.try_reserve(size as usize).is_err() {
                return fault(span, format!("there is no memory for {size} more bytes"));
            }
            let (start, end) = (data.len(), data.len() + size as usize);
            data.extend_from_slice(bytes);
            while data.len() < end {
                data.extend_from_within(start..data.len().min(start + end - data.len()));
            }
        }
        Ok(())
    }

    pub fn emit(&mut self, bytes: &[u8], span: Range<usize>) -> Result<()> {
        self.emit_repeated(bytes, 1, span)
    }

    /// Calls `item` for each entry of a list that commas divide and that may be empty.
    pub fn list(
        &mut self,
        cursor: &mut Cursor<'_>,
        mut item: impl FnMut(&mut Self, &mut Cursor<'_>, usize) -> Result<()>,
    ) -> Result<()> {
        let mut more = cursor.peek().is_some();
        while more {
            let start = cursor.start();
            item(self, cursor, start)?;
            more = cursor.eat(",");
        }
        Ok(())
    }

    pub fn integers(
        &mut self,
        size: usize,
        cursor: &mut Cursor<'_>,
        lines: &Lines<'a>,
    ) -> Result<()> {
        self.list(cursor, |this, cursor, start| {
            let expression = this.expression(cursor)?;
            let span = cursor.since(start);
            let Expression::Constant(value) = expression else {
                if this.sections[this.section].is_zero_filled() {
                    return fault(span, "this section can hold only zeros");
                }
                let (section, offset, position) =
                    (this.section, this.offset(), lines.position(span.clone()));
                this.emit(&[0; 8][..size], span)?;
                this.fixups.push(Fixup {
                    section,
                    offset,
                    field: Field::Data(size),
                    expression,
                    position,
                });
                return Ok(());
            };
            if !fits(value, size) {
                return fault(span, format!("{value} does not fit in {} bits", 8 * size));
            }
            this.emit(&value.to_le_bytes()[..size], span)
        })
    }

    pub fn reals(&mut self, double: bool, cursor: &mut Cursor<'_>) -> Result<()> {
        self.list(cursor, |this, cursor, start| {
            let negative = !cursor.eat("+") && cursor.eat("-");
            let text = real_text(cursor);
            // NaN has every payload bit set.
            let bits = match (double, text.eq_ignore_ascii_case("nan")) {
                (_, true) => Ok(u64::MAX >> if double { 1 } else { 33 }),
                (true, _) => text.parse().map(f64::to_bits),
                (false, _) => text.parse().map(|real: f32| real.to_bits().into()),
            };
            let Ok(bits) = bits else {
                return fault(cursor.since(start), "expected a decimal real number");
            };
            let size = if double { 8 } else { 4 };
            this.emit(
                &(bits | u64::from(negative) << (8 * size - 1)).to_le_bytes()[..size],
                cursor.since(start),
            )
        })
    }

    pub fn strings(&mut self, terminated: bool, cursor: &mut Cursor<'_>) -> Result<()> {
        self.list(cursor, |this, cursor, start| {
            let mut bytes = cursor.string()?;
            while !terminated && cursor.peek() == Some(b'"') {
                bytes.extend(cursor.string()?);
            }
            bytes.extend(terminated.then_some(0));
            this.emit(&bytes, cursor.since(start))
        })
    }

    pub fn leb128(
        &mut self,
        signed: bool,
        cursor: &mut Cursor<'_>,
        lines: &Lines<'a>,
    ) -> Result<()> {
        self.list(cursor, |this, cursor, start| {
            let value = this.layout_number(cursor, lines)?;
            let mut bytes = Vec::new();
            if signed {
                dwarf::write_sleb128(&mut bytes, value);
            } else {
                dwarf::write_uleb128(&mut bytes, value as u64);
            }
            this.emit(&bytes, cursor.since(start))
        })
    }

    /// The next operand of a directive, if it is given.
    fn optional(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<i64>> {
        let given = cursor.eat(",") && !matches!(cursor.peek(), None | Some(b','));
        given.then(|| self.number(cursor)).transpose()
    }

    /// `.fill count, size, value`, or without a size `.space count, value`.
    pub fn fill(
        &mut self,
        has_size: bool,
        cursor: &mut Cursor<'_>,
        lines: &Lines<'a>,
    ) -> Result<()> {
        let start = cursor.start();
        let count = self.layout_number(cursor, lines)?;
        let size = if has_size && cursor.eat(",") {
            self.number_in(cursor, 0..=8, "the size")?
        } else {
            1
        };
        // Only the low four bytes of the value are used.
        let value = u64::from(self.optional(cursor)?.unwrap_or(0) as u32);
        if count < 0 {
            return fault(cursor.since(start), format!("the count is negative: {count}"));
        }
        self.emit_repeated(&value.to_le_bytes()[..size as usize], count as u64, cursor.since(start))
    }

    /// `.org offset, value`
    pub fn origin(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.start();
        let expression = self.expression(cursor)?;
        let span = cursor.since(start);
        let value = self
            .evaluate(expression)
            .or_else(|unknown| fault(span.clone(), self.explain(unknown)))?;
        let base = match (value.plus.map(|id| self.symbols.all[id].definition), value.minus) {
            (None, None) => 0,
            (Some(Definition::Label { section, offset }), None) if section == self.section => {
                offset
            }
            _ => return fault(span, "expected a place in this section"),
        };
        let Some(count) = base.saturating_add_signed(value.constant).checked_sub(self.offset())
        else {
            return fault(
                span,
                format!("cannot move back: the section has {} bytes already", self.offset()),
            );
        };
        let fill = self.optional(cursor)?.unwrap_or(0);
        self.emit_repeated(&[fill as u8], count, span)
    }

    /// An alignment in bytes, which must be a power of two.
    pub fn alignment(&mut self, cursor: &mut Cursor<'_>) -> Result<u64> {
        let start = cursor.start();
        let alignment = self.number_in(cursor, 0..=MAX_ALIGNMENT, "the alignment")?.max(1);
        if !alignment.is_power_of_two() {
            return fault(cursor.since(start), "the alignment must be a power of two");
        }
        Ok(alignment)
    }

    /// An alignment given as its logarithm.
    pub fn power_of_two(&mut self, cursor: &mut Cursor<'_>) -> Result<u64> {
        Ok(1 << self.number_in(cursor, 0..=MAX_ALIGNMENT.ilog2().into(), "the power of two")?)
    }

    /// `.p2align` or `.balign`, padding with values of `size` bytes: `alignment, value, most bytes`.
    pub fn align(&mut self, logarithm: bool, size: usize, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.start();
        let alignment = if logarithm { self.power_of_two(cursor) } else { self.alignment(cursor) }?;
        let (value, most) = (self.optional(cursor)?, self.optional(cursor)?);
        let section = &mut self.sections[self.section];
        section.alignment = section.alignment.max(alignment);
        let mut padding = section.size().next_multiple_of(alignment) - section.size();
        if most.is_some_and(|most| most > 0 && padding > most as u64) {
            padding = 0;
        }
        self.line_rows.skip_padding(self.section, section.size(), padding);
        let (value, size) = match value {
            None if section.is_code() => (amd_object::NOP.into(), 4),
            _ if !padding.is_multiple_of(size as u64) => {
                return fault(
                    cursor.since(start),
                    format!("{padding} bytes of padding are no multiple of {size}"),
                );
            }
            _ => (value.unwrap_or(0), size),
        };
        self.emit_repeated(&[0], padding % size as u64, cursor.since(start))?;
        self.emit_repeated(&value.to_le_bytes()[..size], padding / size as u64, cursor.since(start))
    }

    /// `.incbin "file", skip, count`
    pub fn include_bytes(&mut self, cursor: &mut Cursor<'_>, lines: &Lines<'a>) -> Result<()> {
        let start = cursor.start();
        let (name, bytes) = self.read_named_file(cursor, lines)?;
        let (skip, count) =
            (self.optional(cursor)?.unwrap_or(0), self.optional(cursor)?.unwrap_or(i64::MAX));
        match bytes.get(skip as usize..).filter(|_| count >= 0) {
            Some(rest) => self.emit(&rest[..rest.len().min(count as usize)], cursor.since(start)),
            None => fault(
                cursor.since(start),
                format!("`{name}` has {} bytes, and this is no part of them", bytes.len()),
            ),
        }
    }

    /// `.ident "text"`
    pub fn identify(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let text = cursor.string()?;
        let flags = (elf::SHF_MERGE | elf::SHF_STRINGS).into();
        let index = self.find_or_add_section(Section {
            flags,
            entry_size: 1,
            ..Section::named(".comment")
        });
        let data = self.sections[index].data.to_mut();
        data.extend(data.is_empty().then_some(0).into_iter().chain(text).chain([0]));
        Ok(())
    }
}

/// `#alloc, #write` and the like, as flag letters.
fn sun_flags(cursor: &mut Cursor<'_>) -> Result<String> {
    let mut letters = String::new();
    while cursor.eat("#") {
        let known = [("alloc", 'a'), ("write", 'w'), ("execinstr", 'x')]
            .into_iter()
            .find(|row| cursor.eat(row.0));
        letters.push(
            known.map_or_else(
                || cursor.expected("`alloc`, `write` or `execinstr`"),
                |row| Ok(row.1),
            )?,
        );
        cursor.eat(",");
    }
    Ok(letters)
}
