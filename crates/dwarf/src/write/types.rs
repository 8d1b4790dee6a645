//! Writes the entries of types.

use gimli::constants::{self as dw, DwTag};
use ir::debug::{Member, Tables, TypeData, TypeKind};

use super::Format;
use super::entry::Entries;
use crate::Expression;

/// Clang's number for OpenCL's `local` on SPIR, and Intel's class for it.
const SPIR_LOCAL: u32 = 3;
const INTEL_LOCAL_CLASS: u64 = 1;

pub(super) fn write(entries: &mut Entries, tables: &Tables) {
    for (ty, data) in &tables.types {
        entries.type_offsets[ty] = entries.begin(tag(&data.kind));
        entries.string(dw::DW_AT_name, &data.name);
        if !matches!(data.kind, TypeKind::Alias { .. }) {
            entries.nonzero(dw::DW_AT_byte_size, data.bits.div_ceil(8));
        }
        attributes(entries, data);
        entries.end(has_children(&data.kind));
        if has_children(&data.kind) {
            children(entries, &data.kind);
            entries.end_children();
        }
    }
}

fn tag(kind: &TypeKind) -> DwTag {
    match *kind {
        TypeKind::Unspecified => dw::DW_TAG_unspecified_type,
        TypeKind::Base { .. } => dw::DW_TAG_base_type,
        TypeKind::Pointer { tag, .. }
        | TypeKind::Alias { tag, .. }
        | TypeKind::Record { tag, .. } => DwTag(tag),
        TypeKind::Array { .. } => dw::DW_TAG_array_type,
        TypeKind::Enumeration { .. } => dw::DW_TAG_enumeration_type,
        TypeKind::Function { .. } => dw::DW_TAG_subroutine_type,
    }
}

fn attributes(entries: &mut Entries, data: &TypeData) {
    match data.kind {
        TypeKind::Unspecified => {}
        TypeKind::Base { encoding } => entries.number(dw::DW_AT_encoding, encoding.into()),
        TypeKind::Pointer { to, space, .. } => {
            entries.ty(to);
            let class = match entries.format {
                Format::Intel => (space == Some(SPIR_LOCAL)).then_some(INTEL_LOCAL_CLASS),
                _ => space.map(u64::from),
            };
            entries.nonzero(dw::DW_AT_address_class, class.unwrap_or(0));
        }
        TypeKind::Alias { of, .. }
        | TypeKind::Enumeration { of, .. }
        | TypeKind::Function { result: of, .. } => entries.ty(of),
        TypeKind::Array { element, is_vector, .. } => {
            entries.ty(element);
            entries.flag(dw::DW_AT_GNU_vector, is_vector);
        }
        TypeKind::Record { ref members, .. } => {
            entries.flag(dw::DW_AT_declaration, data.bits == 0 && members.is_empty());
        }
    }
}

fn has_children(kind: &TypeKind) -> bool {
    match kind {
        TypeKind::Array { counts, .. } => !counts.is_empty(),
        TypeKind::Record { members, .. } => !members.is_empty(),
        TypeKind::Enumeration { enumerators, .. } => !enumerators.is_empty(),
        TypeKind::Function { parameters, .. } => !parameters.is_empty(),
        _ => false,
    }
}

fn children(entries: &mut Entries, kind: &TypeKind) {
    match kind {
        TypeKind::Array { counts, .. } => {
            for count in counts {
                entries.begin(dw::DW_TAG_subrange_type);
                count.iter().for_each(|&count| entries.number(dw::DW_AT_count, count));
                entries.end(false);
            }
        }
        TypeKind::Record { members, .. } => members.iter().for_each(|data| member(entries, data)),
        TypeKind::Enumeration { enumerators, .. } => {
            for (name, value) in enumerators {
                entries.begin(dw::DW_TAG_enumerator);
                entries.string(dw::DW_AT_name, name);
                entries.signed(dw::DW_AT_const_value, *value);
                entries.end(false);
            }
        }
        TypeKind::Function { parameters, .. } => {
            for &ty in parameters {
                entries.begin(if ty.is_some() {
                    dw::DW_TAG_formal_parameter
                } else {
                    dw::DW_TAG_unspecified_parameters
                });
                entries.ty(ty);
                entries.end(false);
            }
        }
        _ => {}
    }
}

fn member(entries: &mut Entries, member: &Member) {
    entries.begin(if member.is_inherited { dw::DW_TAG_inheritance } else { dw::DW_TAG_member });
    entries.string(dw::DW_AT_name, &member.name);
    entries.ty(member.ty);
    let bytes = member.offset / 8;
    match (member.width, entries.format) {
        (Some(width), _) => {
            entries.number(dw::DW_AT_bit_size, width);
            entries.number(dw::DW_AT_data_bit_offset, member.offset);
        }
        (None, Format::Ptx) if bytes == 0 => {}
        (None, Format::Ptx) => {
            entries
                .expression(dw::DW_AT_data_member_location, &Expression::new().plus(bytes as i64));
        }
        (None, _) => entries.number(dw::DW_AT_data_member_location, bytes),
    }
    entries.end(false);
}
