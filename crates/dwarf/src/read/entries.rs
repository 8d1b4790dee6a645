//! Walks `.debug_info` once, and keeps what [`Info`] answers with.

use gimli::constants::{self as dw, DwAt};
use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitOffset};

use super::types::{Member, Type};
use super::{Info, Location, Scope, Slice, Variable};
use crate::{Error, Expression, Version, write_line_table};

type Entry<'a, 'b> = gimli::DebuggingInformationEntry<'a, 'a, Slice<'b>>;

/// How many entries may each name the next as their origin.
const MOST_ORIGINS: usize = 4;

/// What the children of an entry belong to.
#[derive(Clone, Copy)]
enum Parent {
    Unit,
    Scope(usize),
    Type(usize),
    /// An entry that has no code, such as the abstract form of an inlined function.
    Abstract,
}

pub(super) fn read<'a>(info: &mut Info, section: &dyn Fn(&str) -> &'a [u8]) -> Result<(), Error> {
    // PTX names a line table that only its assembler makes.
    let no_lines = write_line_table(Version::Four, &[], &[]).bytes;
    let dwarf = gimli::Dwarf::load(|id| {
        let is_missing = id == gimli::SectionId::DebugLine && section(id.name()).is_empty();
        let bytes = if is_missing { &no_lines } else { section(id.name()) };
        Ok::<_, Error>(EndianSlice::new(bytes, LittleEndian))
    })?;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let reader = Reader { unit: unit.unit_ref(&dwarf) };
        let mut parents: Vec<Parent> = Vec::new();
        let mut cursor = unit.entries();
        while let Some((deeper, entry)) = cursor.next_dfs()? {
            parents.truncate(parents.len().saturating_add_signed(deeper - 1));
            let parent = parents.last().copied().unwrap_or(Parent::Unit);
            parents.push(reader.entry(info, entry, parent)?);
        }
    }
    Ok(())
}

struct Reader<'a, 'b> {
    unit: gimli::UnitRef<'a, Slice<'b>>,
}

impl<'b> Reader<'_, 'b> {
    fn entry(
        &self,
        info: &mut Info,
        entry: &Entry<'_, 'b>,
        parent: Parent,
    ) -> Result<Parent, Error> {
        let scope = if let Parent::Scope(scope) = parent { Some(scope) } else { None };
        match (entry.tag(), parent) {
            (dw::DW_TAG_compile_unit | dw::DW_TAG_namespace, _) => return Ok(Parent::Unit),
            (dw::DW_TAG_subprogram, _) => return self.scope(info, entry, None),
            (dw::DW_TAG_inlined_subroutine | dw::DW_TAG_lexical_block, Parent::Scope(_)) => {
                return self.scope(info, entry, scope);
            }
            (
                dw::DW_TAG_variable | dw::DW_TAG_formal_parameter,
                Parent::Unit | Parent::Scope(_),
            ) => {
                if let Some(scope) = scope {
                    info.scopes[scope].variables.push(info.variables.len());
                }
                info.variables.push(self.variable(entry, scope)?);
            }
            (dw::DW_TAG_member | dw::DW_TAG_inheritance, Parent::Type(owner)) => {
                let member = self.member(entry)?;
                if entry.attr_value(dw::DW_AT_declaration)?.is_none() {
                    info.types.entry(owner).members.push(member);
                }
            }
            (dw::DW_TAG_subrange_type, Parent::Type(owner)) => {
                let from_bound =
                    self.number(entry, dw::DW_AT_upper_bound)?.map(|last| last.wrapping_add(1));
                let count = self.number(entry, dw::DW_AT_count)?.or(from_bound);
                info.types.entry(owner).counts.push(count.unwrap_or(0));
            }
            (tag, _) if Type::is_tag(tag) => {
                let id = self.id(entry.offset());
                *info.types.entry(id) = Type {
                    tag,
                    name: self.name(entry)?,
                    size: self.number(entry, dw::DW_AT_byte_size)?,
                    encoding: dw::DwAte(self.number(entry, dw::DW_AT_encoding)?.unwrap_or(0) as u8),
                    of: self.ty(entry)?,
                    ..Type::default()
                };
                return Ok(Parent::Type(id));
            }
            _ => {}
        }
        Ok(Parent::Abstract)
    }

    fn scope(
        &self,
        info: &mut Info,
        entry: &Entry<'_, 'b>,
        parent: Option<usize>,
    ) -> Result<Parent, Error> {
        let mut scope = Scope { parent, ..Scope::default() };
        let mut ranges = self.unit.die_ranges(entry)?;
        while let Some(range) = ranges.next()? {
            scope.ranges.push(range.begin..range.end);
        }
        if scope.ranges.is_empty() {
            return Ok(Parent::Abstract);
        }
        if entry.tag() != dw::DW_TAG_lexical_block {
            scope.function = Some(self.name(entry)?);
        }
        if entry.tag() == dw::DW_TAG_inlined_subroutine {
            scope.call_line = Some(self.number(entry, dw::DW_AT_call_line)?.unwrap_or(0) as u32);
        }
        scope.frame_base = self.locations(entry.attr_value(dw::DW_AT_frame_base)?)?;
        info.scopes.push(scope);
        Ok(Parent::Scope(info.scopes.len() - 1))
    }

    fn variable(&self, entry: &Entry<'_, 'b>, scope: Option<usize>) -> Result<Variable, Error> {
        let mut locations = self.locations(entry.attr_value(dw::DW_AT_location)?)?;
        let constant = match self.inherited(entry, dw::DW_AT_const_value)? {
            Some(AttributeValue::Block(bytes)) => Some(bytes.to_vec()),
            Some(AttributeValue::Sdata(value)) => Some(i128::from(value).to_le_bytes().to_vec()),
            value => {
                value.and_then(|v| v.udata_value()).map(|v| u128::from(v).to_le_bytes().to_vec())
            }
        };
        locations.extend(constant.map(|bytes| Location {
            range: None,
            expression: Expression::new().implicit_value(&bytes).bytes().to_vec(),
        }));
        Ok(Variable {
            name: self.name(entry)?,
            line: self.number(entry, dw::DW_AT_decl_line)?.unwrap_or(0) as u32,
            is_parameter: entry.tag() == dw::DW_TAG_formal_parameter,
            locations,
            address_class: self.number(entry, dw::DW_AT_address_class)?.unwrap_or(0),
            ty: self.ty(entry)?,
            scope,
        })
    }

    fn member(&self, entry: &Entry<'_, 'b>) -> Result<Member, Error> {
        let bytes = match entry.attr_value(dw::DW_AT_data_member_location)? {
            // DWARF 2 has only the expression `DW_OP_plus_uconst N`.
            Some(AttributeValue::Exprloc(expression)) => gimli::leb128::read::unsigned(
                &mut expression.0.range_from(expression.0.len().min(1)..),
            )?,
            value => value.and_then(|value| value.udata_value()).unwrap_or(0),
        };
        let bit_size = self.number(entry, dw::DW_AT_bit_size)?;
        let mut offset =
            self.number(entry, dw::DW_AT_data_bit_offset)?.unwrap_or(bytes.wrapping_mul(8));
        // The older form counts from the top of a unit of storage.
        if let Some(from_top) = self.number(entry, dw::DW_AT_bit_offset)? {
            let unit = self.number(entry, dw::DW_AT_byte_size)?.unwrap_or(0).wrapping_mul(8);
            offset = offset
                .wrapping_add(unit)
                .wrapping_sub(from_top)
                .wrapping_sub(bit_size.unwrap_or(0));
        }
        Ok(Member { name: self.name(entry)?, ty: self.ty(entry)?, offset, bit_size })
    }

    fn locations(&self, value: Option<AttributeValue<Slice<'b>>>) -> Result<Vec<Location>, Error> {
        let Some(value) = value else { return Ok(Vec::new()) };
        if let Some(expression) = value.exprloc_value() {
            return Ok(vec![Location { range: None, expression: expression.0.to_vec() }]);
        }
        let mut locations = Vec::new();
        if let Some(mut list) = self.unit.attr_locations(value)? {
            while let Some(entry) = list.next()? {
                let range = Some(entry.range.begin..entry.range.end);
                locations.push(Location { range, expression: entry.data.0.to_vec() });
            }
        }
        Ok(locations)
    }

    /// An attribute of the entry, or of the declaration or abstract entry that it completes.
    fn inherited(
        &self,
        entry: &Entry<'_, 'b>,
        name: DwAt,
    ) -> Result<Option<AttributeValue<Slice<'b>>>, Error> {
        let mut offset = entry.offset();
        for _ in 0..MOST_ORIGINS {
            let entry = self.unit.entry(offset)?;
            if let Some(attribute) = entry.attr(name)? {
                let is_plain = name == dw::DW_AT_encoding || name == dw::DW_AT_address_class;
                return Ok(Some(if is_plain { attribute.raw_value() } else { attribute.value() }));
            }
            let origin = entry.attr_value(dw::DW_AT_abstract_origin)?;
            match origin.or(entry.attr_value(dw::DW_AT_specification)?) {
                Some(AttributeValue::UnitRef(origin)) => offset = origin,
                _ => break,
            }
        }
        Ok(None)
    }

    fn name(&self, entry: &Entry<'_, 'b>) -> Result<String, Error> {
        let Some(name) = self.inherited(entry, dw::DW_AT_name)? else { return Ok(String::new()) };
        Ok(self.unit.attr_string(name)?.to_string_lossy().into_owned())
    }

    fn number(&self, entry: &Entry<'_, 'b>, name: DwAt) -> Result<Option<u64>, Error> {
        Ok(self.inherited(entry, name)?.and_then(|value| value.udata_value()))
    }

    fn ty(&self, entry: &Entry<'_, 'b>) -> Result<Option<usize>, Error> {
        Ok(match self.inherited(entry, dw::DW_AT_type)? {
            Some(AttributeValue::UnitRef(offset)) => Some(self.id(offset)),
            Some(AttributeValue::DebugInfoRef(offset)) => Some(offset.0),
            _ => None,
        })
    }

    /// An entry's offset in the section.
    fn id(&self, offset: UnitOffset) -> usize {
        let start = self.unit.header.offset().as_debug_info_offset().map_or(0, |start| start.0);
        start.wrapping_add(offset.0)
    }
}
