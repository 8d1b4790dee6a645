//! Writes `.debug_info`: a DWARF 4 compile unit with one subprogram per function, by which tools find the line table.

use gimli::constants as dw;

use crate::{File, FixupTarget, Section, Sequence};

const UNIT: u8 = 1;
const SUBPROGRAM: u8 = 2;

/// The contents of `.debug_abbrev` for [`write_unit`].
#[rustfmt::skip]
pub const ABBREVIATIONS: &[u8] = &[
    UNIT, dw::DW_TAG_compile_unit.0 as u8, dw::DW_CHILDREN_yes.0,
    dw::DW_AT_producer.0 as u8, dw::DW_FORM_string.0 as u8,
    dw::DW_AT_name.0 as u8, dw::DW_FORM_string.0 as u8,
    dw::DW_AT_stmt_list.0 as u8, dw::DW_FORM_sec_offset.0 as u8,
    dw::DW_AT_low_pc.0 as u8, dw::DW_FORM_addr.0 as u8,
    dw::DW_AT_high_pc.0 as u8, dw::DW_FORM_data4.0 as u8,
    0, 0,
    SUBPROGRAM, dw::DW_TAG_subprogram.0 as u8, dw::DW_CHILDREN_no.0,
    dw::DW_AT_name.0 as u8, dw::DW_FORM_string.0 as u8,
    dw::DW_AT_low_pc.0 as u8, dw::DW_FORM_addr.0 as u8,
    dw::DW_AT_high_pc.0 as u8, dw::DW_FORM_data4.0 as u8,
    0, 0,
    0,
];

/// Writes the unit for `functions`, which lie in one section in order of address. It is named after `main_file`.
pub fn write_unit(main_file: File<'_>, functions: &[Sequence<'_>]) -> Section {
    let (Some(first), Some(last)) = (functions.first(), functions.last()) else {
        return Section::default();
    };
    let mut out =
        Section { bytes: Vec::with_capacity(256), fixups: Vec::with_capacity(3 + functions.len()) };
    let unit = out.begin_length();
    out.bytes.extend_from_slice(&[4, 0]);
    out.fixup(FixupTarget::Abbreviations);
    out.bytes.extend_from_slice(&[8, UNIT]);
    out.string("lanelift");
    out.string(main_file.name);
    out.fixup(FixupTarget::LineTable);
    out.fixup(FixupTarget::Sequence(0));
    out.bytes.extend_from_slice(&((last.start + last.size - first.start) as u32).to_le_bytes());
    for (index, function) in functions.iter().enumerate() {
        out.bytes.push(SUBPROGRAM);
        out.string(function.name);
        out.fixup(FixupTarget::Sequence(index));
        out.bytes.extend_from_slice(&(function.size as u32).to_le_bytes());
    }
    out.bytes.push(0);
    out.end_length(unit);
    out
}
