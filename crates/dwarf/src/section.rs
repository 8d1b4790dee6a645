//! A written section, whose addresses an object file or an assembler has yet to fill in.

use std::fmt::Write;

use crate::Expression;

/// A debug section's contents, and the fields in them that must be relocated.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// Such as `.debug_info`.
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// In order of offset.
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
    /// An address in the function or sequence with this index.
    Code { function: usize, offset: u32 },
    /// The address of what [`Expression::address_of`] named.
    Symbol(u32),
    /// A place in another debug section.
    Section { name: &'static str, offset: u32 },
}

impl FixupTarget {
    /// The bytes in the field.
    pub const fn size(self) -> usize {
        if matches!(self, Self::Section { .. }) { 4 } else { 8 }
    }
}

/// Appends `value` as unsigned LEB128.
pub fn write_uleb128(out: &mut impl Extend<u8>, mut value: u64) {
    while value >= 0x80 {
        out.extend([value as u8 | 0x80]);
        value >>= 7;
    }
    out.extend([value as u8]);
}

/// Appends `value` as signed LEB128.
pub fn write_sleb128(out: &mut impl Extend<u8>, mut value: i64) {
    while !(-64..64).contains(&value) {
        out.extend([value as u8 | 0x80]);
        value >>= 7;
    }
    out.extend([value as u8 & 0x7f]);
}

impl Section {
    pub(crate) fn named(name: &'static str) -> Self {
        Self { name, ..Self::default() }
    }

    /// The contents with every field filled in, for a file that has one unit and whose addresses are known.
    pub fn resolve(
        mut self,
        function: impl Fn(usize) -> u64,
        symbol: impl Fn(u32) -> u64,
    ) -> Vec<u8> {
        for Fixup { offset: at, target } in self.fixups {
            let value = match target {
                FixupTarget::Code { function: index, offset } => {
                    function(index) + u64::from(offset)
                }
                FixupTarget::Symbol(number) => symbol(number),
                FixupTarget::Section { offset, .. } => offset.into(),
            };
            self.bytes[at..at + target.size()]
                .copy_from_slice(&value.to_le_bytes()[..target.size()]);
        }
        self.bytes
    }

    /// Appends the section as PTX's `.section` directive. `label` appends the name of a place in code or of a symbol.
    pub fn write_ptx(&self, out: &mut String, mut label: impl FnMut(&mut String, FixupTarget)) {
        let data = |out: &mut String, bytes: &[u8]| {
            for line in bytes.chunks(40) {
                out.push_str(".b8 ");
                for &byte in line {
                    out.push_str(itoa::Buffer::new().format(byte));
                    out.push(',');
                }
                out.pop();
                out.push('\n');
            }
        };
        let _ = writeln!(out, ".section {}\n{{", self.name);
        let mut done = 0;
        for &Fixup { offset, target } in &self.fixups {
            data(out, &self.bytes[done..offset]);
            let _ = match target {
                FixupTarget::Section { name, offset: 0 } => writeln!(out, ".b32 {name}"),
                FixupTarget::Section { name, offset } => writeln!(out, ".b32 {name}+{offset}"),
                _ => {
                    out.push_str(".b64 ");
                    label(out, target);
                    writeln!(out)
                }
            };
            done = offset + target.size();
        }
        data(out, &self.bytes[done..]);
        out.push_str("}\n");
    }

    /// A reference to what is appended next.
    pub(crate) fn end(&self) -> FixupTarget {
        FixupTarget::Section { name: self.name, offset: self.bytes.len() as u32 }
    }

    pub(crate) fn fixup(&mut self, target: FixupTarget) {
        let offset = self.bytes.len();
        self.fixups.push(Fixup { offset, target });
        self.bytes.resize(offset + target.size(), 0);
    }

    pub(crate) fn unsigned(&mut self, value: u64) {
        write_uleb128(&mut self.bytes, value);
    }

    /// A DWARF string ends at its first zero byte, so one inside the text cuts it there.
    pub(crate) fn string(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.split('\0').next().unwrap_or_default().as_bytes());
        self.bytes.push(0);
    }

    /// Without its length.
    pub(crate) fn expression(&mut self, expression: &Expression) {
        let start = self.bytes.len();
        self.fixups.extend(expression.symbols.iter().map(|&(at, symbol)| Fixup {
            offset: start + at as usize,
            target: FixupTarget::Symbol(symbol),
        }));
        self.bytes.extend_from_slice(&expression.bytes);
    }

    pub(crate) fn counted_expression(&mut self, expression: &Expression) {
        self.unsigned(expression.bytes.len() as u64);
        self.expression(expression);
    }

    /// Starts a 32-bit length field, which [`Self::end_length`] fills.
    pub(crate) fn begin_length(&mut self) -> usize {
        self.bytes.extend_from_slice(&[0; 4]);
        self.bytes.len()
    }

    pub(crate) fn end_length(&mut self, start: usize) {
        self.patch(start - 4, (self.bytes.len() - start) as u32);
    }

    pub(crate) fn patch(&mut self, at: usize, value: u32) {
        self.bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
    }
}
