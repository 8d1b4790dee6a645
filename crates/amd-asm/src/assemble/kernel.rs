//! `.amdhsa_kernel` and `.amd_kernel_code_t`. Their values may name later symbols, so both are filled in at the end.

use std::ops::Range;

use amd_object::{Binding, Descriptor, RelocationKind, Visibility};

use super::cursor::Cursor;
use super::expression::Expression;
use super::finish::{Field, Fixup};
use super::source::{Position, Result, fault};
use super::symbols::Definition;
use super::{Assembler, Lines};
use crate::Error;
use crate::descriptor::{self, Directive, PREFIX, Refusal};
use amd_object::kernel_code::{self, KernelCode};

/// A header whose bytes have been reserved.
pub struct Header<'a> {
    section: usize,
    offset: usize,
    opened: Position<'a>,
    entries: Entries<'a>,
}

enum Entries<'a> {
    Descriptor { entries: Vec<(Directive, Expression, Position<'a>)>, open: bool },
    KernelCode(Vec<(&'static kernel_code::Field, Expression, Position<'a>)>),
}

impl<'a> Assembler<'a> {
    fn reserve_header(
        &mut self,
        size: usize,
        opened: Position<'a>,
        entries: Entries<'a>,
    ) -> Result<()> {
        if self.sections[self.section].is_zero_filled() {
            return fault(opened.span, "this section can hold only zeros");
        }
        let (section, offset) = (self.section, self.offset() as usize);
        self.emit_repeated(&[0], size as u64, opened.span.clone())?;
        self.headers.push(Header { section, offset, opened, entries });
        Ok(())
    }

    /// The block's lines are ordinary statements, so that conditions and macros work among them.
    pub fn open_kernel(&mut self, cursor: &mut Cursor<'_>, lines: &Lines<'a>) -> Result<()> {
        let start = cursor.start();
        let (name, span) = (cursor.name()?, cursor.since(start));
        let (here, section, offset) = (self.here(), self.section, self.offset());
        self.reserve_header(
            Descriptor::SIZE,
            lines.position(span.clone()),
            Entries::Descriptor { entries: Vec::new(), open: true },
        )?;

        let (code, descriptor) =
            (self.symbols.named(&name), self.symbols.named(&format!("{name}.kd")));
        self.define_variable(descriptor, here, Descriptor::SIZE as u64, span.clone())?;
        let symbols = &mut self.symbols.all;
        let external = (symbols[code].definition == Definition::None).then_some(Binding::Global);
        symbols[descriptor].binding = symbols[code].binding.or(external);
        symbols[descriptor].visibility = symbols[code].visibility;
        // The distance to the code is fixed when linking, so nothing may replace the code later.
        symbols[code].visibility = symbols[code].visibility.max(Visibility::Protected);
        symbols[code].referenced = true;

        let entry = Descriptor::entry_relocation(offset, code);
        let field = Field::Relocated(RelocationKind::Rel64, entry.addend);
        let (expression, position) = (Expression::Symbol(code), lines.position(span));
        self.fixups.push(Fixup { section, offset: entry.offset, field, expression, position });
        Ok(())
    }

    /// Whether there was a block to close.
    pub fn close_kernel(&mut self) -> bool {
        match self.headers.last_mut() {
            Some(Header { entries: Entries::Descriptor { open, .. }, .. }) => std::mem::take(open),
            _ => false,
        }
    }

    /// Reads the directive `name` if it is one of an `.amdhsa_kernel` block's.
    pub fn header_entry(
        &mut self,
        name: &str,
        span: Range<usize>,
        cursor: &mut Cursor<'_>,
        lines: &Lines<'a>,
    ) -> Result<bool> {
        let Some(name) = name
            .strip_prefix(PREFIX)
            .filter(|name| !["kernel", "code_object_version"].contains(name))
        else {
            return Ok(false);
        };
        let mut named = Directive::all().filter(|directive| directive.name() == name);
        let Some(directive) = named.clone().find(|directive| directive.exists(&self.limits)) else {
            let Some(elsewhere) = named.next() else {
                let known: Vec<_> = Directive::all()
                    .map(Directive::name)
                    .chain(["kernel"])
                    .map(|name| [PREFIX, name].concat())
                    .collect();
                let near =
                    crate::suggest(&[PREFIX, name].concat(), known.iter().map(String::as_str));
                return fault(span, format!("unknown directive `{PREFIX}{name}`{near}"));
            };
            return fault(
                span,
                format!("{} lacks this field: it needs {}", self.target, elsewhere.requirement()),
            );
        };
        let start = cursor.start();
        let value = self.expression(cursor)?;
        let Some(Header { entries: Entries::Descriptor { entries, open: true }, .. }) =
            self.headers.last_mut()
        else {
            return fault(span, "this belongs between `.amdhsa_kernel` and `.end_amdhsa_kernel`");
        };
        if let Some((_, _, earlier)) = entries.iter().find(|entry| entry.0 == directive) {
            return fault(span, format!("this was given already, at {}", earlier.describe()));
        }
        entries.push((directive, value, lines.position(cursor.since(start))));
        Ok(true)
    }

    /// `.amd_kernel_code_t`, then lines of `name = value`.
    pub fn kernel_code(&mut self, span: Range<usize>, lines: &mut Lines<'a>) -> Result<()> {
        let source = lines.source.clone();
        let mut body = Lines::over(source.clone(), lines.block(&[], &[".end_amd_kernel_code_t"])?);
        let mut entries = Vec::new();
        while body.advance() {
            let mut cursor = Cursor::new(&source.text, body.statement.clone());
            let start = cursor.start();
            let name = if cursor.peek().is_some() { cursor.name()? } else { continue };
            // The header no longer has this field, but older files set it.
            if name == "max_scratch_backing_memory_byte_size" {
                continue;
            }
            let Some(field) = kernel_code::Field::named(&name) else {
                let near = crate::suggest(
                    &name,
                    kernel_code::FIELDS.iter().flat_map(|field| [field.name, field.alias]),
                );
                return fault(
                    cursor.since(start),
                    format!("amd_kernel_code_t has no field `{name}`{near}"),
                );
            };
            cursor.expect("=")?;
            let start = cursor.start();
            entries.push((
                field,
                self.expression(&mut cursor)?,
                body.position(cursor.since(start)),
            ));
            cursor.expect_end()?;
        }
        self.reserve_header(kernel_code::SIZE, lines.position(span), Entries::KernelCode(entries))
    }

    pub fn fill_headers(&mut self) {
        for header in std::mem::take(&mut self.headers) {
            match self.header_bytes(&header) {
                Ok(bytes) => self.sections[header.section].data.to_mut()[header.offset..]
                    [..bytes.len()]
                    .copy_from_slice(&bytes),
                Err(error) => self.errors.push(*error),
            }
        }
    }

    fn header_bytes(&self, header: &Header<'a>) -> Result<Vec<u8>, Box<Error>> {
        match &header.entries {
            Entries::Descriptor { open: true, .. } => {
                Err(header.opened.error("no `.end_amdhsa_kernel` closes this").into())
            }
            Entries::Descriptor { entries, .. } => {
                let values = entries
                    .iter()
                    .map(|(directive, value, at)| Ok((*directive, self.final_number(*value, at)?)));
                let values: Vec<_> = values.collect::<Result<_, Box<Error>>>()?;
                let descriptor = descriptor::build(&self.target, &values).map_err(
                    |Refusal(index, message)| {
                        index.map_or(&header.opened, |index| &entries[index].2).error(message)
                    },
                )?;
                Ok(descriptor.bytes().to_vec())
            }
            Entries::KernelCode(entries) => {
                let mut code = KernelCode::new(&self.target);
                for (field, value, position) in entries {
                    code.set(field, self.final_number(*value, position)? as u64);
                    if let Some(objection) = field.objection(code.get(field), &self.target) {
                        return Err(position.error(objection).into());
                    }
                }
                Ok(code.0.to_vec())
            }
        }
    }
}
