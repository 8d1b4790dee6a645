//! Parses LLVM's text form into a [`Module`], checking types as it goes.
//!
//! In: what LLVM 15 to 22 print, and what front ends write by hand.
//! Out: a well-typed module, or the first fault with its place.
//!
//! There is no token stream: recursive descent reads the bytes, and tries the printer's own spelling first.
//!
//! Cost: one pass over the text, with no allocation once the buffers have grown.

mod attribute;
mod body;
mod call;
mod constant;
mod cursor;
mod debug;
mod global;
mod keyword;
mod memory;
mod metadata;
mod names;
mod operation;
mod types;
mod variables;

use self::keyword::Keyword;
use crate::build::Given;
use crate::check::Flow;
use crate::error::{BYTE_ORDER_MARK, Error, Result};
use crate::{Detail, GlobalId, List, Module, Type, Value, build, limits};

/// The buffers that outlive one module.
#[derive(Default)]
pub struct Scratch {
    types: types::TypeTables,
    locals: body::Locals,
    metadata: metadata::Metadata,
    flow: Flow,
    global_names: names::NameTable<GlobalId>,
    /// For each global, whether it has been defined or declared.
    defined: Vec<bool>,
    /// Each use of a global as a constant, with the type that it is given there and its offset.
    addresses: Vec<(GlobalId, Type, u32)>,
    groups: Vec<attribute::Group>,
    group_uses: Vec<(GlobalId, u32)>,
    /// Operands whose list is not complete: a constant among them may have a list of its own.
    stack: Vec<Value>,
    calls: build::Calls,
    /// For each metadata node, its index as a scope.
    debug_indices: Vec<u32>,
    /// The index of each file, by where its node starts.
    files: rustc_hash::FxHashMap<u32, u32>,
    unescaped: Vec<u8>,
    records: variables::Records,
}

impl Scratch {
    fn clear(&mut self) {
        self.types.clear();
        self.metadata.clear();
        self.global_names.clear();
        self.defined.clear();
        self.addresses.clear();
        self.groups.clear();
        self.group_uses.clear();
        self.stack.clear();
        self.calls.clear();
        self.debug_indices.clear();
        self.files.clear();
        self.records.clear();
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    module: &'a mut Module,
    scratch: &'a mut Scratch,
    wants_variables: bool,
    wants_locations: bool,
    given: Given<'a>,
    /// Inside a constant expression, where no local may appear.
    in_constant: bool,
    depth: u32,
    /// The result of the last function type read.
    function_type_result: Type,
    /// How many parameters it has before `...`, if it is variadic.
    fixed_parameters: Option<u32>,
    /// The spelling of the last global that was called.
    last_global: (List, GlobalId),
}

pub fn parse(
    text: &[u8],
    detail: Detail,
    given: Given<'_>,
    module: &mut Module,
    scratch: &mut Scratch,
) -> Result<()> {
    module.clear();
    let layout = build::set_target(module, "", b"", given);
    module.types.reset(layout);
    scratch.clear();
    let refusal = match text {
        _ if text.len() > limits::TEXT_BYTES => "the text is longer than the limit of 512 MiB",
        _ if text.trim_ascii_start().is_empty() => "the file is empty",
        _ => wrongly_saved(text).unwrap_or_default(),
    };
    if !refusal.is_empty() {
        return Err(Error::new(0, refusal));
    }
    module.end = text.len() as u32;
    let mut parser = Parser {
        text,
        at: 0,
        module,
        scratch,
        wants_locations: detail != Detail::None,
        wants_variables: detail == Detail::Variables,
        given,
        fixed_parameters: None,
        in_constant: false,
        depth: 0,
        function_type_result: Type::OPAQUE,
        last_global: (List::default(), GlobalId(0)),
    };
    parser.seek(if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    parser.entities()?;
    parser.resolve_metadata()?;
    parser.check_globals()?;
    for index in 0..parser.scratch.group_uses.len() {
        let (function, group) = parser.scratch.group_uses[index];
        parser.apply_group(function, group)?;
    }
    Ok(())
}

/// Whether the first line ends in CR without LF. A comment would then swallow the whole text.
/// Why a text of any language cannot be read as it was saved.
pub fn wrongly_saved(text: &[u8]) -> Option<&'static str> {
    if let [0xff, 0xfe, ..]
    | [0xfe, 0xff, ..]
    | [1..=255, 0, 1..=255, 0, ..]
    | [0, 1..=255, 0, 1..=255, ..] = text
    {
        return Some("this text is in UTF-16; save it as UTF-8");
    }
    // A comment would take in the rest of the file.
    let rest = memchr::memchr2(b'\r', b'\n', text).map(|end| &text[end..]);
    matches!(rest, Some([b'\r', next, ..]) if *next != b'\n')
        .then_some("the lines end in carriage returns alone; save them with LF or CRLF")
}

impl<'a> Parser<'a> {
    fn entities(&mut self) -> Result<()> {
        let mut data_layout = None;
        while self.at < self.text.len() {
            match self.peek() {
                b'!' => self.metadata_definition()?,
                b'@' => self.variable_or_alias()?,
                b'%' => self.type_definition()?,
                // Comdats and summaries matter only to a linker of IR.
                b'$' | b'^' => self.seek(self.line_end(self.at)),
                _ => self.keyword_entity(&mut data_layout)?,
            }
        }
        Ok(())
    }

    fn keyword_entity(&mut self, data_layout: &mut Option<&'a [u8]>) -> Result<()> {
        let (start, (keyword, len)) = (self.at, self.keyword());
        self.advance(len);
        match keyword {
            Keyword::Define => self.function(true)?,
            Keyword::Declare => self.function(false)?,
            Keyword::Attributes => self.group_definition()?,
            Keyword::Target => self.target_line(start as u32, data_layout)?,
            Keyword::SourceFilename => {
                self.expect(b'=')?;
                let mut name = std::mem::take(&mut self.scratch.unescaped);
                name.clear();
                cursor::unescape(self.quoted()?, &mut name);
                self.module.source_name = self.module.add_string(&String::from_utf8_lossy(&name));
                self.scratch.unescaped = name;
            }
            Keyword::Module => {
                self.expect_keyword(Keyword::Asm, "asm")?;
                let line = self.string()?;
                self.module.assembly.push((line, start as u32));
            }
            Keyword::UseListOrder => self.seek(self.line_end(start)),
            _ => {
                self.at = start;
                return Err(self.expected("a definition or declaration of LLVM IR"));
            }
        }
        Ok(())
    }

    fn target_line(&mut self, offset: u32, data_layout: &mut Option<&'a [u8]>) -> Result<()> {
        if self.eat_keyword(Keyword::Triple) {
            self.expect(b'=')?;
            self.module.triple = self.string()?;
        } else {
            self.expect_keyword(Keyword::DataLayout, "triple` or `datalayout")?;
            self.expect(b'=')?;
            *data_layout = Some(self.quoted()?);
        }
        let triple = self.module[self.module.triple].to_owned();
        let layout =
            build::set_target(self.module, &triple, data_layout.unwrap_or_default(), self.given);
        if layout != *self.module.types.layout() {
            if !self.module.globals.is_empty() || self.scratch.types.has_names() {
                return Err(Error::new(
                    offset,
                    "the target must come before all types, variables and functions",
                ));
            }
            self.module.types.reset(layout);
        }
        Ok(())
    }

    /// Runs `read` one level deeper, so that no input can exhaust the stack.
    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    #[cold]
    fn too_deep(&self) -> Error {
        self.error(build::too_deep())
    }
}
