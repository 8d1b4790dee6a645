//! Instructions: `amd-isa` reads them, and asks here for the value of each expression.

use std::fmt::Write;
use std::ops::Range;

use amd_isa::{Bank, Expressions, FixupKind, Inst, ParseError, Parsed, PrintOptions, Style, Value};

use super::cursor::Cursor;
use super::expression::Expression;
use super::finish::{Field, Fixup};
use super::source::{Result, fault};
use super::symbols::{Definition, SymbolId, Symbols};
use super::{Assembler, Lines, Placed};

const COMMENT_COLUMN: usize = 40;

/// The variables that count the registers named so far. A file may set them too.
pub struct RegisterCounts {
    next_free_sgpr: SymbolId,
    next_free_vgpr: SymbolId,
    /// `.kernel.sgpr_count` and the like, by bank, which start again with each `.amdgpu_hsa_kernel`.
    kernel: [SymbolId; 3],
    /// The kernel's VGPRs without its AGPRs.
    kernel_vgprs: u32,
}

impl RegisterCounts {
    pub fn new(symbols: &mut Symbols) -> Self {
        Self {
            next_free_sgpr: symbols.predefine(".amdgcn.next_free_sgpr", 0),
            next_free_vgpr: symbols.predefine(".amdgcn.next_free_vgpr", 0),
            kernel: [".kernel.sgpr_count", ".kernel.vgpr_count", ".kernel.agpr_count"]
                .map(|name| symbols.predefine(name, 0)),
            kernel_vgprs: 0,
        }
    }

    pub fn start_kernel(&mut self, symbols: &mut Symbols) {
        self.kernel_vgprs = 0;
        self.kernel.iter().for_each(|&id| symbols.assign(id, Expression::Constant(0)));
    }
}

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
        let parsed = match amd_isa::parse(&target, text, self) {
            Ok(parsed) => parsed,
            Err(error) => {
                return fault(within(&error.span), error.message + &self.macro_suggestion(text));
            }
        };
        let section = &mut self.sections[self.section];
        if section.is_zero_filled() {
            return fault(span, format!("section `{}` can hold only zeros", section.name));
        }
        let offset = section.data.len();
        parsed.encoded.append_to(section.data.to_mut());
        self.count_registers(&parsed.inst);

        if let Some(fixup) = &parsed.fixup {
            let field = match fixup.kind {
                FixupKind::Branch => Field::Branch,
                FixupKind::Literal32 => Field::Literal(4),
                FixupKind::Literal64 => Field::Literal(8),
            };
            let (offset, position) =
                ((offset + fixup.offset) as u64, lines.position(within(&fixup.span)));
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
            self.list_instruction(&parsed, text);
        }
        Ok(())
    }

    #[cold]
    fn macro_suggestion(&self, text: &str) -> String {
        let mut names: Vec<_> = self.macros.keys().map(String::as_str).collect();
        names.sort_unstable();
        crate::suggest(Cursor::new(text, 0..text.len()).word(), names.into_iter())
    }

    #[inline]
    fn count_registers(&mut self, inst: &Inst) {
        let mut ends = [0; 3];
        for register in inst.dst.iter().chain(&inst.src).filter_map(|operand| operand.reg()) {
            if register.bank != Bank::Sgpr || register.index < self.target.named_sgprs() {
                ends[register.bank as usize] = ends[register.bank as usize].max(register.end());
            }
        }
        let [sgprs, mut vgprs, agprs] = ends.map(u32::from);
        vgprs = inst
            .more_addresses
            .vgprs()
            .iter()
            .map(|&index| u32::from(index) + 1)
            .fold(vgprs, u32::max);

        let mut raise = |id: SymbolId, count: u32| match &mut self.symbols.all[id].definition {
            Definition::Variable(Expression::Constant(value)) => {
                *value = (*value).max(count.into());
                *value as u32
            }
            _ => count,
        };
        let counts = &mut self.register_counts;
        raise(counts.next_free_sgpr, sgprs);
        raise(counts.next_free_vgpr, vgprs);
        raise(counts.kernel[0], sgprs);
        let agprs = raise(counts.kernel[2], agprs);
        counts.kernel_vgprs = counts.kernel_vgprs.max(vgprs);
        raise(counts.kernel[1], self.limits.total_vgprs(counts.kernel_vgprs, agprs));
    }

    fn list_instruction(&mut self, parsed: &Parsed<Expression>, text: &str) {
        const TAB: usize = 8;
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
            COMMENT_COLUMN.saturating_sub(TAB + out.len() - start).max(1),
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
