//! The list of directives, and those that describe symbols.

use std::ops::Range;

use amd_object::{Binding, MAX_IMAGE_BYTES, Os, Section, SymbolKind, Visibility};

use super::cursor::Cursor;
use super::expression::Expression;
use super::source::{Result, fault};
use super::symbols::{Definition, Symbol, SymbolId};
use super::{Assembler, Flow, Lines};

#[derive(Clone, Copy)]
enum Directive {
    Integers(usize),
    Reals {
        double: bool,
    },
    Strings {
        terminated: bool,
    },
    Leb128 {
        signed: bool,
    },
    Fill {
        has_size: bool,
    },
    Align {
        logarithm: bool,
        size: usize,
    },
    Origin,
    IncludeBytes,
    Identify,
    StandardSection,
    Section,
    PushSection,
    PopSection,
    PreviousSection,
    Bind(Binding),
    Show(Visibility),
    Type,
    Size,
    Set {
        may_change: bool,
    },
    Common {
        local: bool,
    },
    Lds,
    File,
    Location,
    Target,
    IsaName,
    CodeObjectVersion,
    Kernel,
    KernelCode,
    KernelSymbol,
    HsaMetadata,
    PalMetadata,
    PalRegisters,
    /// Hints for optimizations that linking here does not make.
    Ignored,
    Control(Control),
}

/// Directives that choose what is read. They leave no trace in the listing.
#[derive(Clone, Copy)]
enum Control {
    Macro,
    Purge,
    LeaveMacro,
    Repeat,
    Include,
    Unopened,
    Error,
    Message(&'static str),
    End,
}

macro_rules! directives {
    ($($($name:literal)|+ => $directive:expr,)*) => {
        const NAMES: &[&str] = &[$($($name,)+)*];

        fn find(name: &str) -> Option<Directive> {
            match name {
                $($($name)|+ => Some($directive),)*
                _ => None,
            }
        }
    };
}

directives! {
    ".loc" => Directive::Location,
    ".byte" | ".dc.b" => Directive::Integers(1),
    ".short" | ".2byte" | ".value" | ".dc.w" => Directive::Integers(2),
    ".long" | ".int" | ".4byte" | ".dc.l" => Directive::Integers(4),
    ".quad" | ".8byte" | ".dc.a" => Directive::Integers(8),
    ".float" | ".single" => Directive::Reals { double: false },
    ".double" => Directive::Reals { double: true },
    ".ascii" => Directive::Strings { terminated: false },
    ".asciz" | ".string" => Directive::Strings { terminated: true },
    ".uleb128" => Directive::Leb128 { signed: false },
    ".sleb128" => Directive::Leb128 { signed: true },
    ".fill" => Directive::Fill { has_size: true },
    ".zero" | ".space" | ".skip" => Directive::Fill { has_size: false },
    ".p2align" => Directive::Align { logarithm: true, size: 1 },
    ".p2alignw" => Directive::Align { logarithm: true, size: 2 },
    ".p2alignl" => Directive::Align { logarithm: true, size: 4 },
    ".align" | ".balign" => Directive::Align { logarithm: false, size: 1 },
    ".balignw" => Directive::Align { logarithm: false, size: 2 },
    ".balignl" | ".align32" => Directive::Align { logarithm: false, size: 4 },
    ".org" => Directive::Origin,
    ".incbin" => Directive::IncludeBytes,
    ".ident" => Directive::Identify,
    ".text" | ".data" | ".bss" | ".rodata" => Directive::StandardSection,
    ".section" => Directive::Section,
    ".pushsection" => Directive::PushSection,
    ".popsection" => Directive::PopSection,
    ".previous" => Directive::PreviousSection,
    ".globl" | ".global" => Directive::Bind(Binding::Global),
    ".weak" => Directive::Bind(Binding::Weak),
    ".local" => Directive::Bind(Binding::Local),
    ".protected" => Directive::Show(Visibility::Protected),
    ".hidden" => Directive::Show(Visibility::Hidden),
    ".internal" => Directive::Show(Visibility::Internal),
    ".type" => Directive::Type,
    ".size" => Directive::Size,
    ".set" | ".equ" => Directive::Set { may_change: true },
    ".equiv" => Directive::Set { may_change: false },
    ".comm" | ".common" => Directive::Common { local: false },
    ".lcomm" => Directive::Common { local: true },
    ".amdgpu_lds" => Directive::Lds,
    ".file" => Directive::File,
    ".amdgcn_target" => Directive::Target,
    ".amd_amdgpu_isa" => Directive::IsaName,
    ".amdhsa_code_object_version" => Directive::CodeObjectVersion,
    ".amdhsa_kernel" => Directive::Kernel,
    ".amd_kernel_code_t" => Directive::KernelCode,
    ".amdgpu_hsa_kernel" => Directive::KernelSymbol,
    ".amdgpu_metadata" => Directive::HsaMetadata,
    ".amdgpu_pal_metadata" => Directive::PalMetadata,
    ".amd_amdgpu_pal_metadata" => Directive::PalRegisters,
    ".addrsig" | ".addrsig_sym" | ".cg_profile" | ".no_dead_strip" | ".extern" => Directive::Ignored,
    ".macro" => Directive::Control(Control::Macro),
    ".purgem" => Directive::Control(Control::Purge),
    ".exitm" => Directive::Control(Control::LeaveMacro),
    ".rept" | ".rep" | ".irp" | ".irpc" => Directive::Control(Control::Repeat),
    ".include" => Directive::Control(Control::Include),
    ".endm" | ".endmacro" | ".endr" | ".end_amdhsa_kernel" | ".end_amd_kernel_code_t" | ".end_amdgpu_metadata"
    | ".end_amdgpu_pal_metadata" => Directive::Control(Control::Unopened),
    ".err" | ".error" | ".abort" => Directive::Control(Control::Error),
    ".warning" => Directive::Control(Control::Message("warning: ")),
    ".print" => Directive::Control(Control::Message("")),
    ".end" => Directive::Control(Control::End),
}

impl<'a> Assembler<'a> {
    pub fn directive(
        &mut self,
        span: Range<usize>,
        cursor: &mut Cursor<'_>,
        lines: &mut Lines<'a>,
    ) -> Result<()> {
        let source = lines.source.clone();
        let name = &source.text[span.clone()];
        let next_line = lines.rest.start;
        match find(name).or_else(|| find(&name.to_ascii_lowercase())) {
            Some(Directive::Control(control)) => return self.control(control, span, cursor, lines),
            _ if self.header_entry(name, span.clone(), cursor, lines)? => {}
            Some(directive) => self.apply(directive, span.clone(), cursor, lines)?,
            None if name.starts_with(".cfi_") => {
                self.frame_directive(name, span.clone(), cursor)?
            }
            None => {
                let near = crate::suggest(
                    name,
                    NAMES.iter().copied().chain([".if", ".ifdef", ".else", ".elseif", ".endif"]),
                );
                return fault(span, format!("unknown directive `{name}`{near}"));
            }
        }
        cursor.expect_end()?;
        let end =
            if lines.rest.start == next_line { lines.statement.end } else { lines.rest.start - 1 };
        self.list_statement("\t", &source.text[span.start..end], "");
        Ok(())
    }

    fn control(
        &mut self,
        control: Control,
        span: Range<usize>,
        cursor: &mut Cursor<'_>,
        lines: &mut Lines<'a>,
    ) -> Result<()> {
        let name = lines.source.text[span.clone()].to_ascii_lowercase();
        match control {
            Control::Macro => self.define_macro(cursor, lines)?,
            Control::Purge => self.purge_macro(cursor)?,
            Control::LeaveMacro if self.open_macros > 0 => self.flow = Flow::LeaveMacro,
            Control::Repeat => self.repeat(&name, cursor, lines)?,
            Control::Include => self.include(cursor, lines)?,
            Control::Unopened if name == ".end_amdhsa_kernel" && self.close_kernel() => {
                self.list_statement("\t", &name, "")
            }
            Control::LeaveMacro | Control::Unopened => {
                return fault(span, format!("there is nothing for `{name}` to end"));
            }
            Control::Error if cursor.peek() == Some(b'"') => return fault(span, cursor.text()?),
            Control::Error => return fault(span, format!("`{name}` was reached")),
            Control::Message(kind) => self.messages.push(format!(
                "{}: {kind}{}",
                lines.position(span).describe(),
                cursor.text()?
            )),
            Control::End => {
                self.flow = Flow::End;
                self.conditions.clear();
            }
        }
        cursor.expect_end()
    }

    fn apply(
        &mut self,
        directive: Directive,
        span: Range<usize>,
        cursor: &mut Cursor<'_>,
        lines: &mut Lines<'a>,
    ) -> Result<()> {
        match directive {
            Directive::Integers(size) => self.integers(size, cursor, lines)?,
            Directive::Reals { double } => self.reals(double, cursor)?,
            Directive::Strings { terminated } => self.strings(terminated, cursor)?,
            Directive::Leb128 { signed } => self.leb128(signed, cursor, lines)?,
            Directive::Fill { has_size } => self.fill(has_size, cursor, lines)?,
            Directive::Align { logarithm, size } => self.align(logarithm, size, cursor)?,
            Directive::Origin => self.origin(cursor)?,
            Directive::IncludeBytes => self.include_bytes(cursor, lines)?,
            Directive::Identify => self.identify(cursor)?,
            Directive::StandardSection => {
                self.switch_to(Section::named(lines.source.text[span].to_ascii_lowercase()))
            }
            Directive::Section => self.section_directive(cursor)?,
            Directive::PushSection => {
                self.section_stack.push((self.section, self.previous_section));
                self.section_directive(cursor)?;
            }
            Directive::PopSection => match self.section_stack.pop() {
                Some(saved) => (self.section, self.previous_section) = saved,
                None => return fault(span, "`.popsection` without `.pushsection`"),
            },
            Directive::PreviousSection => {
                std::mem::swap(&mut self.section, &mut self.previous_section)
            }
            Directive::Bind(binding) => self.each_symbol(cursor, |symbol| {
                // `.globl` leaves a weak symbol weak.
                symbol.binding =
                    symbol.binding.filter(|&old| old == Binding::Weak).or(Some(binding));
            })?,
            Directive::Show(visibility) => {
                self.each_symbol(cursor, |symbol| symbol.visibility = visibility)?
            }
            Directive::Type => self.symbol_type(cursor)?,
            Directive::Size => {
                let (id, _) = self.symbol_and_comma(cursor)?;
                let start = cursor.start();
                let size = self.expression(cursor)?;
                self.sizes.push((id, size, lines.position(cursor.since(start))));
            }
            Directive::Set { may_change } => {
                let start = cursor.start();
                let (name, span) = (cursor.name()?, cursor.since(start));
                cursor.expect(",")?;
                self.assignment(&name, span, may_change, cursor)?;
            }
            Directive::Common { local } => self.common(local, cursor)?,
            Directive::Lds => {
                let (id, span) = self.symbol_and_comma(cursor)?;
                let size = self.number_in(cursor, 0..=self.limits.lds_total.into(), "the size")?;
                let alignment = if cursor.eat(",") { self.alignment(cursor)? } else { 4 };
                self.define_variable(id, Definition::Lds { alignment }, size, span)?;
            }
            Directive::File => self.file_directive(cursor)?,
            Directive::Location => self.location_directive(cursor)?,
            Directive::Target => self.check_target(cursor)?,
            Directive::IsaName => self.isa_name(cursor)?,
            Directive::CodeObjectVersion => {
                let version = self.number_in(cursor, 4..=6, "the code object version")?;
                self.abi.version = if self.abi.os == Os::Hsa { version as u8 } else { 0 };
            }
            Directive::Kernel => self.open_kernel(cursor, lines)?,
            Directive::KernelCode => self.kernel_code(span, lines)?,
            Directive::KernelSymbol => {
                self.each_symbol(cursor, |symbol| symbol.kind = SymbolKind::HsaKernel)?;
                self.register_counts.start_kernel(&mut self.symbols, &self.limits);
            }
            Directive::HsaMetadata => self.hsa_metadata(span, lines)?,
            Directive::PalMetadata => self.pal_metadata(span, lines)?,
            Directive::PalRegisters => self.pal_registers(cursor)?,
            Directive::Ignored | Directive::Control(_) => drop(cursor.take_rest()),
        }
        Ok(())
    }

    fn each_symbol(&mut self, cursor: &mut Cursor<'_>, change: impl Fn(&mut Symbol)) -> Result<()> {
        self.list(cursor, |this, cursor, _| {
            let id = this.symbols.named(&cursor.name()?);
            change(&mut this.symbols.all[id]);
            Ok(())
        })
    }

    fn symbol_and_comma(&mut self, cursor: &mut Cursor<'_>) -> Result<(SymbolId, Range<usize>)> {
        let start = cursor.start();
        let (id, span) = (self.symbols.named(&cursor.name()?), cursor.since(start));
        cursor.expect(",").map(|()| (id, span))
    }

    /// `.type name, @function`
    fn symbol_type(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let id = self.symbols.named(&cursor.name()?);
        cursor.eat(",");
        let start = cursor.start();
        let _ = cursor.eat("@") || cursor.eat("%");
        self.symbols.all[id].kind = match &*cursor.name()? {
            "function" | "STT_FUNC" => SymbolKind::Function,
            "object" | "STT_OBJECT" | "common" | "STT_COMMON" | "gnu_unique_object" => {
                SymbolKind::Object
            }
            "notype" | "STT_NOTYPE" => SymbolKind::None,
            _ => return fault(cursor.since(start), "expected `@function`, `@object` or `@notype`"),
        };
        Ok(())
    }

    /// `.comm name, size, power of two`. A local one is allocated at once, in `.bss`.
    fn common(&mut self, local: bool, cursor: &mut Cursor<'_>) -> Result<()> {
        let (id, span) = self.symbol_and_comma(cursor)?;
        let size = self.number_in(cursor, 0..=MAX_IMAGE_BYTES, "the size")?;
        let alignment = if cursor.eat(",") { self.power_of_two(cursor)? } else { 1 };
        if !local && *self.symbols.all[id].binding.get_or_insert(Binding::Global) != Binding::Local
        {
            return self.define_variable(id, Definition::Common { alignment }, size, span);
        }
        let bss = self.find_or_add_section(Section::named(".bss"));
        let offset = self.sections[bss].align_end(alignment);
        let current = std::mem::replace(&mut self.section, bss);
        let emitted = self.emit_repeated(&[0], size, span.clone());
        self.section = current;
        emitted.and_then(|()| {
            self.define_variable(id, Definition::Label { section: bss, offset }, size, span)
        })
    }

    pub fn define_variable(
        &mut self,
        id: SymbolId,
        definition: Definition,
        size: u64,
        span: Range<usize>,
    ) -> Result<()> {
        self.define(id, definition, span)?;
        (self.symbols.all[id].kind, self.symbols.all[id].size) = (SymbolKind::Object, size);
        Ok(())
    }

    /// `.file "name"`, or with a number an entry of the line table.
    fn file_directive(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        if cursor.peek() != Some(b'"') {
            return self.numbered_file(cursor);
        }
        let id = self.symbols.unnamed(Definition::Variable(Expression::Constant(0)));
        (self.symbols.all[id].name, self.symbols.all[id].kind) =
            (cursor.text()?.into(), SymbolKind::File);
        Ok(())
    }
}
