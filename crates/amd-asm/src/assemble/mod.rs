//! The assembler: text to a relocatable object.
//!
//! Sizes seldom depend on later lines, so one pass reads each statement and appends its bytes.
//! What names a symbol becomes a fixup, resolved when the source has ended. The few sizes that do depend on later
//! lines make the pass repeat: see [`layout`].
//!
//! After an error it goes on with the next line, so that one run reports them all.

mod counts;
mod cursor;
mod data;
mod directive;
mod evaluate;
mod expression;
mod finish;
mod fragment;
mod frames;
mod instruction;
mod kernel;
mod layout;
mod lines;
mod macros;
mod metadata;
mod source;
mod symbols;
mod target;

use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use amd_isa::Target;
use amd_object::{Abi, Limits, Object, Os, Section};
use cursor::Cursor;
pub(crate) use cursor::is_name_byte;
pub(crate) use data::{SECTION_FLAGS, SECTION_TYPES};
pub(crate) use expression::parse_integer;
use expression::{Expression, Node};
pub use fragment::{Fragment, Placed, Reference, Scope};
use layout::passes;
use rustc_hash::FxHashMap;
use source::{Position, Result, Source, fault};
use symbols::{Definition, SymbolId, Symbols};

use crate::Error;

/// After so many, the file is most likely not assembly, or is for another processor.
const MAX_ERRORS: usize = 1000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// By default, what the file's `.amdgcn_target` says.
    pub target: Option<Target>,
    /// A list such as `+wavefrontsize64`. Without a wave size, the file's descriptors decide it.
    pub features: &'a str,
    /// By default, what the file's directives imply, or else HSA.
    pub os: Option<Os>,
    /// By default, what the file says, or else 6.
    pub code_object_version: Option<u8>,
    /// Where `.include` also looks. `None` forbids reading files.
    pub include_directories: Option<&'a [PathBuf]>,
    /// Symbols that are set before the first line.
    pub definitions: &'a [(String, i64)],
    /// Whether to fill [`Assembly::listing`].
    pub listing: bool,
}

#[derive(Debug)]
pub struct Assembly {
    pub object: Result<Object<'static>, Vec<Error>>,
    /// Every statement that had no error, instructions with their encodings, as `llvm-mc -show-encoding` has it.
    pub listing: String,
    /// What `.warning` and `.print` said.
    pub messages: Vec<String>,
}

/// Assembles the file `name`, whose contents are `bytes`.
pub fn assemble(name: &str, bytes: &[u8], options: &Options<'_>) -> Assembly {
    let source = Source::file(name, crate::decode_text(bytes), None);
    match target::choose(&source, options) {
        Ok((target, abi)) => passes(&source, || Assembler::new(target, abi, *options)).finish(name),
        Err(error) => {
            Assembly { object: Err(vec![*error]), listing: String::new(), messages: Vec::new() }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Continue,
    LeaveMacro,
    End,
}

struct Assembler<'a> {
    options: Options<'a>,
    target: Target,
    limits: Limits,
    abi: Abi,
    errors: Vec<Error>,
    listing: String,
    messages: Vec<String>,

    sections: Vec<Section<'static>>,
    section_by_name: FxHashMap<String, usize>,
    section: usize,
    previous_section: usize,
    section_stack: Vec<(usize, usize)>,
    emitted_bytes: u64,

    symbols: Symbols,
    nodes: Vec<Node>,
    register_counts: counts::RegisterCounts,
    /// Whether the whole source has been read.
    ended: bool,
    fixups: Vec<finish::Fixup<'a>>,
    sizes: Vec<(SymbolId, Expression, Position<'a>)>,
    /// The values that this pass took for expressions that it could not evaluate yet, and the last pass's results.
    guesses: Vec<layout::Guess<'a>>,
    last_pass: Vec<i64>,

    flow: Flow,
    conditions: Vec<macros::Condition<'a>>,
    macros: FxHashMap<String, Rc<macros::Macro<'a>>>,
    macro_calls: u64,
    open_macros: u32,
    nesting: u32,
    expanded_bytes: u64,

    headers: Vec<kernel::Header<'a>>,
    pal: metadata::Pal,
    line_rows: lines::LineRows,
    frames: frames::Frames,
    /// The instructions so far, if a compiler asks.
    placed: Option<Vec<Placed>>,
}

/// A place in some lines of a source.
struct Lines<'a> {
    source: Rc<Source<'a>>,
    statement: Range<usize>,
    /// The lines after the statement's.
    rest: Range<usize>,
}

impl<'a> Lines<'a> {
    #[inline]
    fn advance(&mut self) -> bool {
        let more = !self.rest.is_empty();
        if more {
            (self.statement, self.rest.start) =
                source::statement(&self.source.text.as_bytes()[..self.rest.end], self.rest.start);
        }
        more
    }

    fn position(&self, span: Range<usize>) -> Position<'a> {
        Position { source: self.source.clone(), span }
    }

    fn over(source: Rc<Source<'a>>, span: Range<usize>) -> Self {
        Self { source, statement: span.start..span.start, rest: span }
    }

    /// Consumes the lines up to the directive that closes the current one, and returns those in between.
    fn block(&mut self, openers: &[&str], closers: &[&str]) -> Result<Range<usize>> {
        let (opening, start) = (self.statement.clone(), self.rest.start);
        let mut depth = 1;
        while depth > 0 && self.advance() {
            let word = Cursor::new(&self.source.text, self.statement.clone()).word();
            let among = |names: &[&str]| {
                i32::from(names.iter().any(|name| name.eq_ignore_ascii_case(word)))
            };
            depth += among(openers) - among(closers);
        }
        let closing = std::mem::replace(&mut self.statement, opening);
        if depth > 0 {
            let mut cursor = Cursor::new(&self.source.text, self.statement.clone());
            return fault(
                cursor.start()..self.statement.end,
                format!("no `{}` closes this", closers[0]),
            );
        }
        Ok(start..closing.start)
    }
}

impl<'a> Assembler<'a> {
    fn new(target: Target, abi: Abi, options: Options<'a>) -> Self {
        let mut symbols = Symbols::default();
        let register_counts = counts::RegisterCounts::new(&mut symbols);
        target::predefine(&mut symbols, &target);
        for (name, value) in options.definitions {
            let id = symbols.named(name);
            symbols.assign(id, Expression::Constant(*value));
        }
        let mut assembler = Self {
            options,
            target,
            limits: Limits::of(&target),
            abi,
            errors: Vec::new(),
            listing: String::new(),
            messages: Vec::new(),
            sections: Vec::new(),
            section_by_name: FxHashMap::default(),
            section: 0,
            previous_section: 0,
            section_stack: Vec::new(),
            emitted_bytes: 0,
            symbols,
            nodes: Vec::new(),
            register_counts,
            ended: false,
            fixups: Vec::new(),
            sizes: Vec::new(),
            guesses: Vec::new(),
            last_pass: Vec::new(),
            flow: Flow::Continue,
            conditions: Vec::new(),
            macros: FxHashMap::default(),
            macro_calls: 0,
            open_macros: 0,
            nesting: 0,
            expanded_bytes: 0,
            headers: Vec::new(),
            pal: metadata::Pal::default(),
            line_rows: lines::LineRows::default(),
            frames: frames::Frames::default(),
            placed: None,
        };
        assembler.switch_to(Section { alignment: 4, ..Section::named(".text") });
        assembler
    }

    fn run(&mut self, source: Rc<Source<'a>>, span: Range<usize>) {
        let mut lines = Lines::over(source.clone(), span);
        while self.flow == Flow::Continue && lines.advance() {
            let mut cursor = Cursor::new(&source.text, lines.statement.clone());
            if let Err(fault) = self.statement(&mut cursor, &mut lines) {
                self.errors.push(lines.position(fault.span).error(fault.message));
                // A listing is wanted for every statement, however many are wrong.
                if self.errors.len() >= MAX_ERRORS && !self.options.listing {
                    self.flow = Flow::End;
                }
            }
        }
    }

    fn statement(&mut self, cursor: &mut Cursor<'_>, lines: &mut Lines<'a>) -> Result<()> {
        while let Some(first) = cursor.peek() {
            let start = cursor.at;
            let word = cursor.word();
            if first == b'.' && !matches!(cursor.clone().peek(), Some(b':' | b'=')) {
                let name = if word.bytes().any(|byte| byte.is_ascii_uppercase()) {
                    &word.to_ascii_lowercase()
                } else {
                    word
                };
                if let Some(result) = self.conditional(name, cursor, lines) {
                    return result;
                }
            }
            if self.is_skipping() {
                return Ok(());
            }
            let name = if first == b'"' { cursor.name()? } else { word.into() };
            let span = start..cursor.at;
            match cursor.rest().as_bytes() {
                _ if span.is_empty() => {
                    return cursor.expected("an instruction, a directive or a label");
                }
                [b':', rest @ ..] if !rest.starts_with(b":") => {
                    cursor.at += 1;
                    self.label(&name, first.is_ascii_digit(), span.clone())?;
                    self.list_statement("", &lines.source.text[span], ":");
                    continue;
                }
                [b'=', rest @ ..] if !rest.starts_with(b"=") => {
                    cursor.at += 1;
                    self.assignment(&name, span, true, cursor)?;
                    cursor.expect_end()?;
                    self.list_statement("", &lines.source.text[start..lines.statement.end], "");
                    return Ok(());
                }
                _ => {}
            }
            if !self.macros.is_empty()
                && let Some(called) = self.macros.get(word).cloned()
            {
                return self.call_macro(&called, cursor, lines);
            }
            if first == b'.' {
                return self.directive(span, cursor, lines);
            }
            return self.instruction(start..lines.statement.end, lines);
        }
        Ok(())
    }

    fn list_statement(&mut self, before: &str, text: &str, after: &str) {
        if self.options.listing {
            self.listing.extend([before, text, after, "\n"]);
        }
    }

    fn label(&mut self, name: &str, numbered: bool, span: Range<usize>) -> Result<()> {
        let id = match name.parse() {
            Ok(number) if numbered => self.symbols.define_numbered(number),
            _ if numbered => return fault(span, "a label is a name or a decimal number"),
            _ => self.symbols.named(name),
        };
        self.define(id, self.here(), span)
    }

    fn define(&mut self, id: SymbolId, definition: Definition, span: Range<usize>) -> Result<()> {
        let symbol = &mut self.symbols.all[id];
        // The name of a section, or of a constant that the assembler offers, gives way to the file's own.
        if symbol.definition != Definition::None && !symbol.predefined {
            return fault(span, format!("`{}` is already defined", symbol.name));
        }
        (symbol.definition, symbol.predefined) = (definition, false);
        Ok(())
    }

    fn assignment(
        &mut self,
        name: &str,
        span: Range<usize>,
        may_change: bool,
        cursor: &mut Cursor<'_>,
    ) -> Result<()> {
        if name == "." {
            return self.origin(cursor);
        }
        let value = self.expression(cursor)?;
        self.register_counts.update(&mut self.symbols, &self.limits);
        let id = self.symbols.named(name);
        match self.symbols.all[id].definition {
            Definition::None => {}
            Definition::Variable(_) if may_change => {}
            _ => return fault(span, format!("`{name}` is already defined")),
        }
        // A variable that counts in steps of a label distance would otherwise grow a chain of its earlier values.
        let value = match self.symbols.all[id].definition {
            Definition::None => value,
            _ => self.absolute(value).map_or(value, Expression::Constant),
        };
        self.symbols.assign(id, value);
        Ok(())
    }
}
