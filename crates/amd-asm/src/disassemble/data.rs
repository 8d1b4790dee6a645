//! Bytes as data directives.

use std::fmt::{self, Write};
use std::ops::Range;

use amd_object::{Relocation, RelocationKind, Section};
use object::elf;

use super::Printer;
use super::names::Quoted;

/// The relocations whose fields start in `range`.
pub fn relocations_in<'a>(section: &'a Section<'_>, range: &Range<usize>) -> &'a [Relocation] {
    let before = |offset: usize| {
        section.relocations.partition_point(|relocation| relocation.offset < offset as u64)
    };
    &section.relocations[before(range.start)..before(range.end)]
}

impl Printer<'_> {
    pub fn data(&mut self, section: &Section<'_>, range: Range<usize>) -> fmt::Result {
        if range.is_empty() {
            return Ok(());
        }
        if section.is_zero_filled() {
            return writeln!(self.out, "\t.zero {}", range.len());
        }
        let is_text = section.flags & u64::from(elf::SHF_STRINGS) != 0;
        let mut offset = range.start;
        for relocation in relocations_in(section, &range) {
            let field =
                relocation.offset as usize..relocation.offset as usize + relocation.kind.size();
            if field.start < offset || field.end > range.end {
                return Err(fmt::Error);
            }
            write_bytes(&mut self.out, &section.data[offset..field.start], is_text)?;
            let (directive, suffix) = match relocation.kind {
                RelocationKind::Rel16 => return Err(fmt::Error),
                RelocationKind::Rel32 => ("long", "-."),
                _ => (if field.len() == 8 { "quad" } else { "long" }, ""),
            };
            let reference = self.reference(relocation);
            writeln!(self.out, "\t.{directive} {}{suffix}", reference.replace("@abs64", ""))?;
            offset = field.end;
        }
        write_bytes(&mut self.out, &section.data[offset..range.end], is_text)
    }
}

pub fn write_bytes(out: &mut String, mut bytes: &[u8], is_text: bool) -> fmt::Result {
    const LINE: usize = 16;
    while !bytes.is_empty() {
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        let terminator = if is_text { memchr::memchr(0, bytes) } else { None };
        let length = if zeros >= LINE || zeros == bytes.len() && zeros > 4 {
            let zeros = if zeros == bytes.len() { zeros } else { zeros - zeros % 4 };
            write!(out, "\t.zero {zeros}")?;
            zeros
        } else if let Some(length) = terminator {
            write!(out, "\t.asciz {}", Quoted(&bytes[..length]))?;
            length + 1
        } else if let (words @ [_, ..], _) = bytes[..bytes.len().min(LINE)].as_chunks() {
            for (index, word) in words.iter().enumerate() {
                write!(
                    out,
                    "{}{:#010x}",
                    if index == 0 { "\t.long " } else { ", " },
                    u32::from_le_bytes(*word)
                )?;
            }
            4 * words.len()
        } else {
            for (index, byte) in bytes.iter().enumerate() {
                write!(out, "{}{byte:#04x}", if index == 0 { "\t.byte " } else { ", " })?;
            }
            bytes.len()
        };
        out.push('\n');
        bytes = &bytes[length..];
    }
    Ok(())
}
