//! Code as instructions, with labels at branch targets and `.loc` lines.

use std::fmt::{self, Write};
use std::ops::Range;

use amd_isa::{Inst, PrintOptions, Target, Traits, decode, encode, op, print};
use amd_object::{Binding, NOP, Relocation, RelocationKind, Section};

use super::data::relocations_in;
use super::names::LABEL_PREFIX;
use super::recent::Recent;
use super::{KERNEL_ALIGNMENT, PIECE_BYTES, Printer, line_base};

/// `000102`...`FF`
const HEX_PAIRS: &str = {
    const BYTES: [u8; 512] = {
        let (mut bytes, mut index) = ([0; 512], 0);
        while index < 512 {
            bytes[index] =
                b"0123456789ABCDEF"[if index % 2 == 0 { index / 32 } else { index / 2 % 16 }];
            index += 1;
        }
        bytes
    };
    match str::from_utf8(&BYTES) {
        Ok(text) => text,
        Err(_) => unreachable!(),
    }
};
/// How many equal words outside any function are shown as one `.fill`.
const SHORTEST_FILL: usize = 4;

/// The bits that `s_set_vgpr_msb` adds to the VGPR numbers of the instructions after it.
#[derive(Clone, Copy, Default)]
pub struct VgprMsb(pub u8);

impl VgprMsb {
    /// Nothing is known of the code that a branch comes from, but compilers clear the bits before each.
    pub fn update(&mut self, inst: &Inst) {
        if inst.op == op::S_SET_VGPR_MSB {
            self.0 = inst.mods.imm as u8;
        } else if inst.op.is(Traits::BRANCH | Traits::ENDS_FLOW) {
            self.0 = 0;
        }
    }
}

/// Appends `address` and the words of `bytes` as a comment, to the line that starts at `line`.
pub fn write_hex(out: &mut String, line: usize, address: u64, bytes: &[u8]) {
    const BLANKS: &str = "                                                            ";
    out.push_str(BLANKS.get(out.len() - line..).unwrap_or_default());
    out.push_str(" ; ");
    let digits = |out: &mut String, bytes: &[u8]| {
        for &byte in bytes {
            out.push_str(&HEX_PAIRS[2 * usize::from(byte)..][..2]);
        }
    };
    digits(out, &(address as u32).to_be_bytes()[usize::from(address >> 24 == 0)..]);
    out.push(':');
    for &[a, b, c, d] in bytes.as_chunks().0 {
        out.push(' ');
        digits(out, &[d, c, b, a]);
    }
}

/// Where the branch at `offset` goes, if that is within `size` bytes.
fn branch_target(inst: &Inst, offset: usize, size: usize) -> Option<usize> {
    let target = (offset + 4).checked_add_signed(4 * isize::from(inst.mods.imm as i16));
    target.filter(|&target| inst.op.is(Traits::BRANCH) && target <= size)
}

/// The branches among the instructions from `start` on, with their offsets, found without decoding the rest.
fn branches(target: &Target, code: &[u8], start: usize) -> Vec<(usize, Inst)> {
    /// Every branch is a SOPP or SOPK word, and those start with these bits.
    const SCALAR_WITH_CONSTANT: u8 = 0b1011;
    const LONGEST: usize = 24;
    let size_at = |offset: usize| decode(target, &code[offset..]).map_or(4, |decoded| decoded.size);
    let (mut found, mut boundary) = (Vec::new(), start);
    for offset in (start..code.len().saturating_sub(3))
        .step_by(4)
        .filter(|offset| code[offset + 3] >> 4 == SCALAR_WITH_CONSTANT)
    {
        let word = decode(target, &code[offset..offset + 4]);
        let Some(branch) =
            word.filter(|decoded| offset >= boundary && decoded.inst.op.is(Traits::BRANCH))
        else {
            continue;
        };
        // The word may be a literal. Decoding resumes at the nearest one that no instruction could reach over.
        let reached_over = |at: usize| {
            (boundary.max(at.saturating_sub(LONGEST - 4))..at)
                .step_by(4)
                .any(|from| from + size_at(from) > at)
        };
        boundary = (boundary..offset + 4)
            .step_by(4)
            .rev()
            .find(|&at| !reached_over(at))
            .unwrap_or(boundary);
        while boundary < offset {
            boundary += size_at(boundary);
        }
        found.extend((boundary == offset).then_some((offset, branch.inst)));
    }
    found
}

/// What stands between the instructions of a section.
pub struct Notes {
    section: usize,
    /// The branch targets not yet printed, the nearest last.
    labels: Vec<usize>,
    /// The entries of the line table not yet printed.
    lines: Range<usize>,
    is_stmt: Option<bool>,
}

impl Notes {
    /// Prints the labels and source lines of the `size` bytes at `offset`.
    #[inline]
    pub fn print(&mut self, printer: &mut Printer<'_>, offset: usize, size: usize) -> fmt::Result {
        while let Some(label) = self.labels.pop_if(|label| *label < offset + size) {
            match label as isize - offset as isize {
                0 => writeln!(printer.out, "{LABEL_PREFIX}{}_{label:x}:", self.section),
                inside => writeln!(
                    printer.out,
                    "\t.set {LABEL_PREFIX}{}_{label:x}, . + {inside}",
                    self.section
                ),
            }?;
        }
        while !self.lines.is_empty() {
            let entry = printer.lines.entries()[self.lines.start];
            if entry.address - line_base(printer.object, self.section) > offset as u64 {
                break;
            }
            self.lines.start += 1;
            write!(
                printer.out,
                "\t.loc {} {} {}",
                printer.lines.file_number(entry.file),
                entry.line,
                entry.column
            )?;
            if entry.prologue_end {
                printer.out.push_str(" prologue_end");
            }
            if self.is_stmt.replace(entry.is_stmt) != Some(entry.is_stmt) {
                printer.out.push_str(if entry.is_stmt { " is_stmt 1" } else { " is_stmt 0" });
            }
            printer.out.push('\n');
        }
        Ok(())
    }
}

/// The state of printing one code section.
pub struct Walk<'a> {
    index: usize,
    section: &'a Section<'a>,
    target: Target,
    msb: VgprMsb,
    recent: Recent,
    pub notes: Notes,
}

impl<'a> Walk<'a> {
    /// No instruction reaches over one of `stops`.
    pub fn new(printer: &Printer<'a>, index: usize, stops: &[usize]) -> Self {
        let section = &printer.object.sections[index];
        let (base, entries) = (line_base(printer.object, index), printer.lines.entries());
        let before = |address| entries.partition_point(|entry| entry.address < address);
        let lines = before(base)..before(base + section.size());
        let mut walk = Self {
            index,
            section,
            target: printer.target,
            msb: VgprMsb(0),
            recent: Recent::new(),
            notes: Notes { section: index, labels: Vec::new(), lines, is_stmt: None },
        };

        let mut start = 0_usize;
        for &stop in stops.iter().filter(|_| !section.is_zero_filled()) {
            walk.enter(printer, start);
            for (offset, inst) in
                branches(&walk.target, &section.data[..stop], start.next_multiple_of(4))
            {
                let target = branch_target(&inst, offset, section.data.len());
                let relocated = !relocations_in(section, &(offset..offset + 4)).is_empty();
                let unnamed =
                    target.filter(|&to| !relocated && walk.named_label(printer, to).is_none());
                walk.notes.labels.extend(unnamed);
            }
            start = stop;
        }
        walk.notes.labels.sort_unstable_by(|a, b| b.cmp(a));
        walk.notes.labels.dedup();
        walk.target = printer.target;
        walk
    }

    /// A kernel's wave size holds from its entry to the next kernel's.
    fn enter(&mut self, printer: &Printer<'_>, offset: usize) {
        if let Some(&target) = printer.kernels.get(&(self.index, offset)) {
            if target != self.target {
                self.recent.clear();
            }
            self.target = target;
        }
    }

    /// A local symbol at `offset`. A branch to a global one would be left to the linker.
    fn named_label(&self, printer: &Printer<'_>, offset: usize) -> Option<usize> {
        let (symbols, all) = (&printer.symbols[self.index], &printer.object.symbols);
        let first =
            symbols.get(symbols.partition_point(|&symbol| all[symbol].value < offset as u64))?;
        (all[*first].value == offset as u64 && all[*first].binding == Binding::Local)
            .then_some(*first)
    }

    /// Prints `range`. `between` tells that no function covers it, and `before_kernel` that an alignment follows.
    pub fn print(
        &mut self,
        printer: &mut Printer<'_>,
        range: Range<usize>,
        between: bool,
        before_kernel: bool,
    ) -> fmt::Result {
        self.enter(printer, range.start);
        let (section, end) = (self.section, range.end);
        let mut offset = range.start.next_multiple_of(4).min(end);
        printer.data(section, range.start..offset)?;
        let mut relocations = relocations_in(section, &(offset..end));
        while let Some(&word) = section.data[offset..end].first_chunk() {
            let word = u32::from_le_bytes(word);
            if between && is_padding(word) {
                self.notes.print(printer, offset, 4)?;
                let next_label = self.notes.labels.last().copied().unwrap_or(end);
                let plain_end = relocations
                    .first()
                    .map_or(end, |relocation| relocation.offset as usize)
                    .min(next_label)
                    .max(offset);
                let count = section.data[offset..plain_end.min(end)]
                    .as_chunks()
                    .0
                    .iter()
                    .take_while(|other| **other == word.to_le_bytes())
                    .count();
                if before_kernel
                    && word == NOP
                    && offset + 4 * count == end
                    && end - offset < KERNEL_ALIGNMENT
                {
                    return Ok(());
                }
                if count >= SHORTEST_FILL {
                    writeln!(printer.out, "\t.fill {count}, 4, {word:#010x}")?;
                    offset += 4 * count;
                    continue;
                }
            }
            offset += self.instruction(printer, offset..end, &mut relocations)?;
            if printer.out.len() >= PIECE_BYTES {
                (printer.sink)(&printer.out);
                printer.out.clear();
            }
        }
        printer.data(section, offset..end)
    }

    /// Prints the instruction that `range` starts with, and returns its size.
    fn instruction(
        &mut self,
        printer: &mut Printer<'_>,
        range: Range<usize>,
        relocations: &mut &[Relocation],
    ) -> Result<usize, fmt::Error> {
        let (offset, bytes) = (range.start, &self.section.data[range.clone()]);
        // Then the text depends on the bytes alone.
        let is_plain = self.msb.0 == 0
            && relocations.first().is_none_or(|next| next.offset >= offset as u64 + 8);
        if is_plain && let Some((size, text)) = self.recent.find(bytes) {
            self.notes.print(printer, offset, size)?;
            let line = printer.out.len();
            printer.out.push_str(text);
            return Ok(self.end_line(printer, line, offset..offset + size));
        }
        let decoded = decode(&self.target, bytes);
        let mut size = decoded.as_ref().map_or(4, |decoded| decoded.size);
        let own = relocations
            .iter()
            .take_while(|relocation| (relocation.offset as usize) < offset + size)
            .count();
        let own = relocations.split_off(..own).unwrap_or_default();
        self.notes.print(printer, offset, size)?;

        let line = printer.out.len();
        let exact = decoded.as_ref().filter(|decoded| decoded.is_canonical(&self.target, bytes));
        match exact.and_then(|decoded| {
            Some((decoded, self.operand_text(printer, &decoded.inst, offset, own)?))
        }) {
            Some((decoded, label)) => {
                printer.out.push('\t');
                let options = PrintOptions {
                    label: label.as_deref(),
                    vgpr_msb: self.msb.0,
                    ..PrintOptions::default()
                };
                print(&self.target, &decoded.inst, &options, &mut printer.out);
                if is_plain {
                    self.recent.add(decoded, bytes, &printer.out[line..]);
                }
            }
            None => {
                size = own
                    .iter()
                    .map(|own| own.offset as usize + own.kind.size() - offset)
                    .fold(size, usize::max)
                    .next_multiple_of(4)
                    .min(range.len());
                printer.data(self.section, offset..offset + size)?;
                printer.out.pop();
                if let Some(decoded) = &decoded {
                    printer.out.push_str(" ; ");
                    print(&self.target, &decoded.inst, &PrintOptions::default(), &mut printer.out);
                }
            }
        }
        if let Some(decoded) = &decoded {
            self.msb.update(&decoded.inst);
        }
        Ok(self.end_line(printer, line, offset..offset + size))
    }

    /// Ends the line that starts at `line` and shows `range`, whose length it gives back.
    #[inline]
    fn end_line(&self, printer: &mut Printer<'_>, line: usize, range: Range<usize>) -> usize {
        if printer.hex {
            let address = self.section.address + range.start as u64;
            write_hex(&mut printer.out, line, address, &self.section.data[range.clone()]);
        }
        printer.out.push('\n');
        range.len()
    }

    /// The text for a branch's target or a relocated literal, if there is one; `None` if no text gives `relocations`.
    fn operand_text(
        &self,
        printer: &Printer<'_>,
        inst: &Inst,
        offset: usize,
        relocations: &[Relocation],
    ) -> Option<Option<String>> {
        let relocation = match relocations {
            [] => {
                return Some(branch_target(inst, offset, self.section.data.len()).map(|target| {
                    match self.named_label(printer, target) {
                        Some(symbol) => printer.names.operand(symbol).into_owned(),
                        None => format!("{LABEL_PREFIX}{}_{target:x}", self.index),
                    }
                }));
            }
            [relocation] => relocation,
            _ => return None,
        };
        let field = match relocation.kind {
            RelocationKind::Rel16 => inst.op.is(Traits::BRANCH).then_some(0)?,
            _ => encode(&self.target, inst).ok()?.literal_offset()?,
        };
        let text = printer.reference(relocation);
        // Without a specifier, only a difference is absolute.
        let text = if relocation.kind == RelocationKind::Abs32 { text + "-0" } else { text };
        (relocation.offset as usize == offset + field).then_some(Some(text))
    }
}

/// `s_nop 0`, `s_code_end` or zero.
fn is_padding(word: u32) -> bool {
    matches!(word, NOP | amd_object::CODE_END | 0)
}
