//! Writes one compile unit.
//!
//! In: the module's tables, and for each function its line rows, the scope of each stretch of code, and where
//! variables are. Out: the debug sections, with their addresses as fixups.
//!
//! Cost: a walk up the scopes for each span, and a sort of each function's variable locations.

mod entry;
mod frames;
mod lines;
mod lists;
mod pieces;
mod scopes;
mod types;

use std::ops::Range;

use gimli::constants as dw;
use ir::debug::{Context, Instance, Scope, Tables};

use crate::{Expression, FixupTarget, Section};
use entry::Entries;
use lists::Lists;

pub use frames::FrameRule;
pub use lines::{File, Row, Sequence, Version, write_line_table};

/// The DWARF that a target's tools expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Version 5.
    Amd,
    /// Version 4.
    Intel,
    /// Version 2. An offset in code is the number of a label, and only their order matters. The assembler makes the
    /// line table, whose files count from 1.
    Ptx,
}

/// Where a value is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Home {
    pub expression: Expression,
    /// `DW_AT_address_class`, by which PTX and Intel name the space of plain addresses; or 0. A variable has only one,
    /// so any home that disagrees with its first is left out.
    pub address_class: u8,
}

impl From<Expression> for Home {
    fn from(expression: Expression) -> Self {
        Self { expression, address_class: 0 }
    }
}

/// Where a variable, or some bits of it, is over a stretch of code.
#[derive(Clone, Debug)]
pub struct Live {
    pub instance: Instance,
    /// `None` for all of it. Of two that hold the same bits at once, the lower or else the earlier one is taken.
    pub bits: Option<Range<u32>>,
    pub code: Range<u32>,
    pub home: Home,
}

/// Contiguous code. Offsets count from its start.
#[derive(Clone, Debug, Default)]
pub struct Function<'a> {
    /// The symbol's name, which stands in where there is no `scope`.
    pub name: &'a str,
    pub scope: Option<Scope>,
    pub size: u32,
    pub rows: &'a [Row],
    /// The context of the code from each offset up to the next, in order. Any other code is the function's own.
    pub spans: &'a [(u32, Context)],
    /// In any order.
    pub variables: &'a [Live],
    /// What `DW_OP_fbreg` counts from.
    pub frame_base: Expression,
    /// How to find the caller from each offset on, in order.
    pub frame: &'a [(u32, FrameRule)],
    /// The wave size or SIMD width, or 0.
    pub lanes: u32,
}

/// Finds a global, plus an offset, for the whole unit or as one function sees it. Shared memory is laid out for each
/// kernel, so a global that the unit cannot place is repeated in each function that can.
pub type LocateGlobal<'a> = &'a dyn Fn(ir::Global, u64, Option<usize>) -> Option<Home>;

#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub format: Format,
    /// The unit is named after the first.
    pub files: &'a [File<'a>],
    /// `None` for line tables only.
    pub tables: Option<&'a Tables>,
    pub functions: &'a [Function<'a>],
    pub locate_global: LocateGlobal<'a>,
    /// The register whose [`FrameRule`] gives the address to return to.
    pub return_register: u64,
}

struct Writer<'a> {
    unit: Unit<'a>,
    entries: Entries,
    lists: Lists,
}

impl<'a> Unit<'a> {
    /// A unit that has line tables only.
    pub fn new(format: Format, files: &'a [File<'a>], functions: &'a [Function<'a>]) -> Self {
        Self {
            format,
            files,
            tables: None,
            functions,
            locate_global: &|_, _, _| None,
            return_register: 0,
        }
    }

    /// The sections that have contents.
    pub fn write(self) -> Vec<Section> {
        let mut writer = Writer {
            unit: self,
            entries: Entries::new(self.format),
            lists: Lists::new(self.format),
        };
        writer.unit_entry();
        match self.tables {
            Some(tables) => {
                types::write(&mut writer.entries, tables);
                scopes::write(&mut writer, tables);
            }
            None => (0..self.functions.len()).for_each(|index| writer.plain_function(index)),
        }
        writer.entries.end_children();

        let mut sections = Vec::with_capacity(6);
        sections.extend(writer.entries.finish());
        sections.extend(writer.lists.finish());
        sections.extend(frames::write(self.functions, self.return_register));
        sections.extend(self.line_table());
        sections
    }

    fn line_table(&self) -> Option<Section> {
        let version = match self.format {
            Format::Amd => Version::Five,
            Format::Intel => Version::Four,
            Format::Ptx => return None,
        };
        let sequence =
            |function: &Function<'a>| Sequence { size: function.size.into(), rows: function.rows };
        Some(write_line_table(
            version,
            self.files,
            &self.functions.iter().map(sequence).collect::<Vec<_>>(),
        ))
    }
}

impl Writer<'_> {
    fn unit_entry(&mut self) {
        let Unit { format, files, tables, functions, .. } = self.unit;
        let file = files.first().copied().unwrap_or_default();
        let entries = &mut self.entries;
        entries.begin(dw::DW_TAG_compile_unit);
        match tables.filter(|tables| !tables.producer.is_empty()) {
            Some(tables) => {
                entries.string(dw::DW_AT_producer, &format!("{}; lanelift", tables.producer))
            }
            None => entries.string(dw::DW_AT_producer, "lanelift"),
        }
        entries.nonzero(dw::DW_AT_language, tables.map_or(0, |tables| tables.language.into()));
        entries.string(dw::DW_AT_name, file.name);
        entries.string(dw::DW_AT_comp_dir, file.directory);
        entries.section_offset(
            dw::DW_AT_stmt_list,
            FixupTarget::Section { name: ".debug_line", offset: 0 },
        );
        // The addresses in PTX's lists are absolute, which they are only in a unit that has no address.
        match functions {
            _ if format == Format::Ptx => {}
            [] => {}
            [only] => self.code_ranges(0, std::slice::from_ref(&(0..only.size))),
            _ => {
                let all =
                    functions.iter().enumerate().map(|(index, function)| (index, 0..function.size));
                entries.section_offset(dw::DW_AT_ranges, self.lists.ranges(all));
            }
        }
        self.entries.end(true);
    }

    /// A function of which only the name is known.
    fn plain_function(&mut self, index: usize) {
        self.entries.begin(dw::DW_TAG_subprogram);
        self.entries.string(dw::DW_AT_name, self.unit.functions[index].name);
        self.function_code(index);
        self.entries.end(false);
    }

    fn function_code(&mut self, index: usize) {
        let function = &self.unit.functions[index];
        self.code_ranges(index, std::slice::from_ref(&(0..function.size)));
        if !function.frame_base.is_empty() {
            self.entries.expression(dw::DW_AT_frame_base, &function.frame_base);
        }
        const DW_AT_LLVM_LANES: dw::DwAt = dw::DwAt(0x3e11);
        const DW_AT_INTEL_SIMD_WIDTH: dw::DwAt = dw::DwAt(0x2400);
        match self.unit.format {
            Format::Amd => self.entries.nonzero(DW_AT_LLVM_LANES, function.lanes.into()),
            Format::Intel => self.entries.nonzero(DW_AT_INTEL_SIMD_WIDTH, function.lanes.into()),
            Format::Ptx => {}
        }
    }

    fn code_ranges(&mut self, function: usize, ranges: &[Range<u32>]) {
        let [only] = ranges else {
            let list = self.lists.ranges(ranges.iter().map(|range| (function, range.clone())));
            return self.entries.section_offset(dw::DW_AT_ranges, list);
        };
        self.entries.address(dw::DW_AT_low_pc, FixupTarget::Code { function, offset: only.start });
        match self.unit.format {
            Format::Ptx => self
                .entries
                .address(dw::DW_AT_high_pc, FixupTarget::Code { function, offset: only.end }),
            _ => self.entries.number(dw::DW_AT_high_pc, only.len() as u64),
        }
    }
}
