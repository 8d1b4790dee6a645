//! Writes range lists and location lists, in the form of each version.

use std::ops::Range;

use gimli::constants as dw;

use super::Format;
use crate::{Expression, FixupTarget, Section};

/// The length, the version, the sizes of an address and a segment, and no table of offsets.
const HEADER: [u8; 12] = [0, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0];

pub(super) struct Lists {
    ranges: List,
    locations: List,
}

struct List {
    format: Format,
    section: Section,
    /// The kind of entry that sets the base address, in DWARF 5.
    set_base: u8,
    /// The function that offsets in the open list count from.
    base: Option<usize>,
}

impl Lists {
    pub fn new(format: Format) -> Self {
        let list = |new, old, set_base| {
            let section = Section::named(if format == Format::Amd { new } else { old });
            List { format, section, set_base, base: None }
        };
        Self {
            ranges: list(".debug_rnglists", ".debug_ranges", dw::DW_RLE_base_address.0),
            locations: list(".debug_loclists", ".debug_loc", dw::DW_LLE_base_address.0),
        }
    }

    /// Each range is in the function with that index.
    pub fn ranges(&mut self, ranges: impl Iterator<Item = (usize, Range<u32>)>) -> FixupTarget {
        let start = self.ranges.begin();
        for (function, range) in ranges.filter(|(_, range)| !range.is_empty()) {
            self.ranges.range(function, &range);
        }
        self.ranges.end();
        start
    }

    pub fn locations(
        &mut self,
        function: usize,
        locations: &[(Range<u32>, Expression)],
    ) -> FixupTarget {
        let list = &mut self.locations;
        let start = list.begin();
        for (range, expression) in locations {
            if list.format == Format::Amd {
                list.range(function, range);
                list.section.counted_expression(expression);
            } else if let Ok(size) = u16::try_from(expression.bytes.len()) {
                list.range(function, range);
                list.section.bytes.extend_from_slice(&size.to_le_bytes());
                list.section.expression(expression);
            }
        }
        list.end();
        start
    }

    pub fn finish(self) -> impl Iterator<Item = Section> {
        [self.ranges, self.locations].into_iter().filter(|list| !list.section.bytes.is_empty()).map(
            |mut list| {
                if list.format == Format::Amd {
                    list.section.end_length(4);
                }
                list.section
            },
        )
    }
}

impl List {
    fn begin(&mut self) -> FixupTarget {
        if self.format == Format::Amd && self.section.bytes.is_empty() {
            self.section.bytes.extend_from_slice(&HEADER);
        }
        self.base = None;
        self.section.end()
    }

    fn range(&mut self, function: usize, range: &Range<u32>) {
        let out = &mut self.section;
        let code = |offset| FixupTarget::Code { function, offset };
        let is_new_base = self.base.replace(function) != Some(function);
        match self.format {
            Format::Amd => {
                if is_new_base {
                    out.bytes.push(self.set_base);
                    out.fixup(code(0));
                }
                // Both kinds of list give a pair of offsets the same number.
                out.bytes.push(dw::DW_LLE_offset_pair.0);
                out.unsigned(range.start.into());
                out.unsigned(range.end.into());
            }
            Format::Intel => {
                if is_new_base {
                    out.bytes.extend_from_slice(&[0xff; 8]);
                    out.fixup(code(0));
                }
                out.bytes.extend_from_slice(&u64::from(range.start).to_le_bytes());
                out.bytes.extend_from_slice(&u64::from(range.end).to_le_bytes());
            }
            Format::Ptx => {
                out.fixup(code(range.start));
                out.fixup(code(range.end));
            }
        }
    }

    fn end(&mut self) {
        self.section.bytes.extend_from_slice(if self.format == Format::Amd {
            &[0]
        } else {
            &[0; 16]
        });
    }
}
