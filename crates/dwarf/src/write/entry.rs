//! Appends entries to `.debug_info`, and makes an abbreviation for each new shape.

use cranelift_entity::SecondaryMap;
use gimli::constants::{self as dw, DwAt, DwForm, DwTag};
use ir::SourceLine;
use ir::debug::Type;
use rustc_hash::FxHashMap;

use super::Format;
use crate::{Expression, FixupTarget, Section, write_sleb128, write_uleb128};

pub(super) struct Entries {
    pub format: Format,
    info: Section,
    abbreviations: Section,
    codes: FxHashMap<Box<[u8]>, u64>,
    /// The tag and the attributes of the open entry.
    tag: DwTag,
    shape: Vec<u8>,
    start: usize,
    pub type_offsets: SecondaryMap<Type, u32>,
    /// Fields that wait for the offset of a type.
    type_references: Vec<(usize, Type)>,
}

impl Entries {
    pub fn new(format: Format) -> Self {
        let (mut info, abbreviations) =
            (Section::named(".debug_info"), Section::named(".debug_abbrev"));
        info.bytes.reserve(256);
        info.begin_length();
        info.bytes.extend_from_slice(match format {
            Format::Amd => &[5, 0, dw::DW_UT_compile.0, 8],
            Format::Intel => &[4, 0],
            Format::Ptx => &[2, 0],
        });
        info.fixup(abbreviations.end());
        info.bytes.extend((format != Format::Amd).then_some(8));
        Self {
            format,
            info,
            abbreviations,
            codes: FxHashMap::default(),
            tag: dw::DW_TAG_null,
            shape: Vec::with_capacity(32),
            start: 0,
            type_offsets: SecondaryMap::new(),
            type_references: Vec::new(),
        }
    }

    /// Opens an entry, and returns the offset by which others refer to it.
    pub fn begin(&mut self, tag: DwTag) -> u32 {
        self.tag = tag;
        self.shape.clear();
        self.start = self.info.bytes.len();
        self.info.bytes.push(0);
        self.start as u32
    }

    pub fn end(&mut self, has_children: bool) {
        let attributes = self.shape.len();
        write_uleb128(&mut self.shape, self.tag.0.into());
        self.shape.push(has_children.into());
        let code = self.codes.get(&self.shape[..]).copied().unwrap_or_else(|| {
            let code = self.codes.len() as u64 + 1;
            self.codes.insert(self.shape[..].into(), code);
            self.abbreviations.unsigned(code);
            let (attributes, head) = self.shape.split_at(attributes);
            self.abbreviations.bytes.extend(head.iter().chain(attributes).chain(&[0, 0]));
            code
        });
        match u8::try_from(code) {
            Ok(code @ ..0x80) => self.info.bytes[self.start] = code,
            _ => self.make_room_for(code),
        }
    }

    /// Moves the open entry's attributes along, behind a code of more than one byte.
    fn make_room_for(&mut self, code: u64) {
        let (start, mut encoded) = (self.start, Vec::new());
        write_uleb128(&mut encoded, code);
        let fixups = self.info.fixups.iter_mut().rev().map(|fixup| &mut fixup.offset);
        let references = self.type_references.iter_mut().rev().map(|(at, _)| at);
        let fields =
            fixups.take_while(|at| **at > start).chain(references.take_while(|at| **at > start));
        fields.for_each(|at| *at += encoded.len() - 1);
        self.info.bytes.splice(start..=start, encoded);
    }

    pub fn end_children(&mut self) {
        self.info.bytes.push(0);
    }

    pub fn finish(mut self) -> [Section; 2] {
        for (at, ty) in self.type_references {
            self.info.patch(at, self.type_offsets[ty]);
        }
        self.info.end_length(4);
        self.abbreviations.bytes.push(0);
        [self.abbreviations, self.info]
    }

    /// Adds an attribute to the shape. `before_four` is its form in versions before DWARF 4.
    fn attribute(&mut self, name: DwAt, form: DwForm, before_four: DwForm) {
        write_uleb128(&mut self.shape, name.0.into());
        self.shape.push(if self.format == Format::Ptx { before_four } else { form }.0 as u8);
    }

    /// An empty string is left out.
    pub fn string(&mut self, name: DwAt, text: &str) {
        if !text.is_empty() {
            self.attribute(name, dw::DW_FORM_string, dw::DW_FORM_string);
            self.info.string(text);
        }
    }

    pub fn linkage_name(&mut self, text: &str) {
        let is_old = self.format == Format::Ptx;
        self.string(
            if is_old { dw::DW_AT_MIPS_linkage_name } else { dw::DW_AT_linkage_name },
            text,
        );
    }

    pub fn number(&mut self, name: DwAt, value: u64) {
        self.attribute(name, dw::DW_FORM_udata, dw::DW_FORM_udata);
        self.info.unsigned(value);
    }

    /// Zero is left out.
    pub fn nonzero(&mut self, name: DwAt, value: u64) {
        if value != 0 {
            self.number(name, value);
        }
    }

    pub fn signed(&mut self, name: DwAt, value: i64) {
        self.attribute(name, dw::DW_FORM_sdata, dw::DW_FORM_sdata);
        write_sleb128(&mut self.info.bytes, value);
    }

    pub fn flag(&mut self, name: DwAt, is_set: bool) {
        if is_set {
            self.attribute(name, dw::DW_FORM_flag_present, dw::DW_FORM_flag);
            self.info.bytes.extend((self.format == Format::Ptx).then_some(1));
        }
    }

    pub fn address(&mut self, name: DwAt, target: FixupTarget) {
        self.attribute(name, dw::DW_FORM_addr, dw::DW_FORM_addr);
        self.info.fixup(target);
    }

    pub fn section_offset(&mut self, name: DwAt, target: FixupTarget) {
        self.attribute(name, dw::DW_FORM_sec_offset, dw::DW_FORM_data4);
        self.info.fixup(target);
    }

    pub fn expression(&mut self, name: DwAt, expression: &Expression) {
        self.attribute(name, dw::DW_FORM_exprloc, dw::DW_FORM_block);
        self.info.counted_expression(expression);
    }

    pub fn reference(&mut self, name: DwAt, entry: u32) {
        self.attribute(name, dw::DW_FORM_ref4, dw::DW_FORM_ref4);
        self.info.bytes.extend_from_slice(&entry.to_le_bytes());
    }

    /// `void` is left out.
    pub fn ty(&mut self, ty: Option<Type>) {
        if let Some(ty) = ty {
            self.type_references.push((self.info.bytes.len(), ty));
            self.reference(dw::DW_AT_type, 0);
        }
    }

    pub fn declared_at(&mut self, source: SourceLine) {
        self.source([dw::DW_AT_decl_file, dw::DW_AT_decl_line], source);
    }

    pub fn called_at(&mut self, source: SourceLine) {
        self.source([dw::DW_AT_call_file, dw::DW_AT_call_line], source);
        self.nonzero(dw::DW_AT_call_column, source.column.into());
    }

    fn source(&mut self, [file, line]: [DwAt; 2], source: SourceLine) {
        if source.line != 0 {
            self.number(file, u64::from(source.file) + u64::from(self.format != Format::Amd));
            self.number(line, source.line.into());
        }
    }
}
