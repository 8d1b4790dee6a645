//! Instructions: `amd-isa` reads them, and asks here for the value of each expression.

use std::fmt::Write;
use std::ops::Range;

use amd_isa::{Expressions, FixupKind, ParseError, Parsed, PrintOptions, Style, Value};

use super::cursor::Cursor;
use super::expression::Expression;
use super::finish::{Field, Fixup};
use super::source::{Result, fault};
use super::{Assembler, Lines, Placed};

const COMMENT_COLUMN: usize = 40;

impl Expressions for Assembler<'_> {
    type Symbolic = Expression;

    fn expression(
        &mut self,
        text: &str,
        primary_only: bool,
    ) -> Result<(Value<Expression>, usize), ParseError> {
        let mut cursor = Cursor::new(text, 0..text.len());
        let expression =
            if primary_only { self.operand(&mut cursor, 0) } else { self.expression(&mut cursor) };
        let expression =
            expression.map_err(|fault| ParseError { span: fault.span, message: fault.message })?;
        // LLVM knows no distances yet while it reads, so one takes a literal even if it is small.
        let known = self
            .evaluate(expression)
            .ok()
            .filter(|value| !value.measured && value.specifier.is_none());
        let value = known
            .and_then(|value| value.number())
            .map_or(Value::Symbolic(expression), Value::Absolute);
        Ok((value, cursor.since(0).end))
    }
}

impl<'a> Assembler<'a> {
    #[inline]
    pub fn instruction(&mut self, span: Range<usize>, lines: &Lines<'a>) -> Result<()> {
        let (target, text) = (self.target, &lines.source.text[span.clone()]);
        let within = |inner: &Range<usize>| span.start + inner.start..span.start + inner.end;
        let result = amd_isa::parse(&target, text, self);
        let parsed = match &result {
            Ok(parsed) => parsed,
            Err(error) => {
                return fault(
                    within(&error.span),
                    error.message.clone() + &self.macro_suggestion(text),
                );
            }
        };
        let section = &mut self.sections[self.section];
        if section.is_zero_filled() {
            return fault(span, format!("section `{}` can hold only zeros", section.name));
        }
        let offset = section.data.len();
        parsed.encoded.append_to(section.data.to_mut());
        self.register_counts.note(&parsed.inst, &target);

        if let Some(fixup) = &parsed.fixup {
            let field = match fixup.kind {
                FixupKind::Branch => Field::Branch,
                FixupKind::Literal32 => Field::Literal(4),
                FixupKind::Literal64 => Field::Literal(8),
            };
            let (offset, position) =
                ((offset + fixup.offset) as u64, lines.position(within(&fixup.span)));
            if field == Field::Branch {
                self.pad_branch(fixup.value, position.clone())?;
            }
            self.fixups.push(Fixup {
                section: self.section,
                offset,
                field,
                expression: fixup.value,
                position,
            });
        }
        if let Some(placed) = &mut self.placed {
            placed.push(Placed {
                offset: offset as u32,
                size: parsed.encoded.size() as u32,
                inst: parsed.inst,
            });
        }
        if self.options.listing {
            self.list_instruction(parsed, text);
        }
        Ok(())
    }

    #[cold]
    fn macro_suggestion(&self, text: &str) -> String {
        let mut names: Vec<_> = self.macros.keys().map(String::as_str).collect();
        names.sort_unstable();
        crate::suggest(Cursor::new(text, 0..text.len()).word(), names.into_iter())
    }

    fn list_instruction(&mut self, parsed: &Parsed<Expression>, text: &str) {
        let fixup = parsed.fixup.as_ref().map(|fixup| {
            let (size, kind) = match (fixup.kind, self.is_pc_relative(fixup.value)) {
                (FixupKind::Branch, _) => (2, "fixup_si_sopp_br"),
                (FixupKind::Literal32, true) => (4, "FK_PCRel_4"),
                (FixupKind::Literal32, false) => (4, "FK_Data_4"),
                (FixupKind::Literal64, true) => (8, "FK_PCRel_8"),
                (FixupKind::Literal64, false) => (8, "FK_Data_8"),
            };
            (fixup.offset..fixup.offset + size, &text[fixup.span.clone()], kind)
        });
        let out = &mut self.listing;
        out.push('\t');
        let start = out.len();
        let options = PrintOptions {
            label: fixup.as_ref().map(|fixup| fixup.1),
            vgpr_msb: 0,
            style: Style::LlvmAssembler,
        };
        amd_isa::print(&self.target, &parsed.inst, &options, out);
        out.extend(std::iter::repeat_n(
            ' ',
            COMMENT_COLUMN.saturating_sub(out.len() - start).max(1),
        ));
        out.push_str("; encoding: [");
        for (index, byte) in
            parsed.encoded.words().iter().flat_map(|word| word.to_le_bytes()).enumerate()
        {
            if fixup.as_ref().is_some_and(|fixup| fixup.0.contains(&index)) {
                out.push_str("A,");
            } else {
                let [high, low] = [byte >> 4, byte & 15]
                    .map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)]));
                out.extend(['0', 'x', high, low, ',']);
            }
        }
        out.pop();
        out.push_str("]\n");
        if let Some((field, value, kind)) = fixup {
            let _ = writeln!(
                out,
                "{:COMMENT_COLUMN$};   fixup A - offset: {}, value: {value}, kind: {kind}",
                "", field.start
            );
        }
    }
}
