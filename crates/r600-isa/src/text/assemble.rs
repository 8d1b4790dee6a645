//! Assembles a file, in two passes: the first finds the labels.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::operand::{number, value_of};
use super::{Kind, Mistake, Syntax, tokens};
use crate::{Object, Processor, Relocation, Symbol, SymbolKind, config};

/// A clause's address has 22 bits, and counts words.
const MAX_TEXT_BYTES: usize = 1 << 25;
const MAX_ERRORS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// Bytes of the source.
    pub span: Range<usize>,
    pub message: String,
}

pub struct Assembly {
    pub object: Result<Object, Vec<SyntaxError>>,
    /// Each instruction beside its bytes.
    pub listing: String,
}

/// The lines, without their comments and outer blanks.
fn statements(source: &str) -> impl Iterator<Item = &str> {
    let lines = source.trim_start_matches('\u{feff}').lines();
    lines.map(|line| line.split(';').next().unwrap_or(line).trim()).filter(|line| !line.is_empty())
}

/// The processor of a file that begins with `.target`.
pub fn named_target(source: &[u8]) -> Option<&'static Processor> {
    let source = source.utf8_chunks().next()?.valid();
    Processor::named(statements(source).next()?.strip_prefix(".target")?.trim())
}

struct Assembler<'t> {
    syntax: &'t Syntax,
    object: Object,
    /// Whether the last symbol is yet to end.
    is_open: bool,
    /// By the number of symbols begun, and name. The first pass leaves them to the second.
    labels: FxHashMap<(usize, &'t str), u32>,
    is_first_pass: bool,
    names: FxHashMap<String, usize>,
    /// Each one's offset, the text of that, and its symbol.
    relocations: Vec<(u32, &'t str, String)>,
    aliases: Vec<(Symbol, &'t str)>,
    listing: String,
}

pub fn assemble(processor: &'static Processor, source: &str) -> Assembly {
    let syntax = Syntax::new(processor.generation);
    let mut first = Assembler::new(processor, &syntax);
    statements(source).for_each(|statement| drop(first.statement(statement)));
    let mut second = Assembler {
        labels: first.labels,
        is_first_pass: false,
        ..Assembler::new(processor, &syntax)
    };
    let mistakes = statements(source).filter_map(|statement| second.statement(statement).err());
    let mut mistakes: Vec<_> = mistakes.take(MAX_ERRORS).collect();
    if mistakes.is_empty() {
        mistakes.extend(second.finish().err());
    }
    let locate = |(part, message): Mistake<'_>| {
        let start = part.as_ptr() as usize - source.as_ptr() as usize;
        SyntaxError { span: start..start + part.len(), message }
    };
    let object = if mistakes.is_empty() {
        Ok(second.object)
    } else {
        Err(mistakes.into_iter().map(locate).collect())
    };
    Assembly { object, listing: second.listing }
}

fn unescaped(token: &str) -> Result<String, Mistake<'_>> {
    let bad = || {
        (token, "expected a name, with `%` and two hexadecimal digits for any odd byte".to_owned())
    };
    let mut pieces = token.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces.filter(|_| token != "%") {
        let (digits, rest) = piece.split_at_checked(2).ok_or_else(bad)?;
        bytes.push(u8::from_str_radix(digits, 16).ok().filter(|&byte| byte != 0).ok_or_else(bad)?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).map_err(|_| bad())
}

fn integer<T: TryFrom<u64>>(token: &str) -> Result<T, Mistake<'_>> {
    number(token)
        .ok_or_else(|| (token, format!("expected a number of {} bits", 8 * size_of::<T>())))
}

/// An integer of either sign, or a float.
fn literal(token: &str) -> Result<u32, Mistake<'_>> {
    let float = || token.parse().ok().filter(|_| token.contains('.')).map(f32::to_bits);
    token
        .parse::<i32>()
        .ok()
        .map(|value| value as u32)
        .or_else(float)
        .map_or_else(|| integer(token), Ok)
}

fn is_global(token: &str) -> Result<bool, Mistake<'_>> {
    match token {
        "global" | "local" => Ok(token == "global"),
        _ => Err((token, "expected `global` or `local`".into())),
    }
}

impl<'t> Assembler<'t> {
    fn new(processor: &'static Processor, syntax: &'t Syntax) -> Self {
        Self {
            syntax,
            object: Object::new(processor),
            is_open: false,
            labels: FxHashMap::default(),
            is_first_pass: true,
            names: FxHashMap::default(),
            relocations: Vec::new(),
            aliases: Vec::new(),
            listing: String::new(),
        }
    }

    /// Bytes since the start of the last symbol.
    fn position(&self) -> u32 {
        self.object.text.len() as u32 - self.object.symbols.last().map_or(0, |symbol| symbol.offset)
    }

    fn statement(&mut self, mut text: &'t str) -> Result<(), Mistake<'t>> {
        if self.object.text.len() > MAX_TEXT_BYTES {
            return Err((text, format!("the text takes more than {MAX_TEXT_BYTES} bytes")));
        }
        let scope = self.object.symbols.len();
        if let Some(label) = tokens(text).next().and_then(|token| token.strip_suffix(':')) {
            let address = self.position() / 8;
            if *self.labels.entry((scope, label)).or_insert(address) != address {
                return Err((label, "this function has another label of this name".into()));
            }
            text = text.split_once(':').map_or(text, |(_, rest)| rest.trim_start());
        }
        let Some(mnemonic) = tokens(text).next() else { return Ok(()) };
        if mnemonic.starts_with('.') {
            return self.directive(text);
        }
        let (kind, word) = match tokens(text).collect::<Vec<_>>()[..] {
            ["LITERALS", low, high] => {
                (Kind::Alu, (|| Ok(u128::from(literal(low)?) | u128::from(literal(high)?) << 32))())
            }
            ["LITERALS", ..] => (Kind::Alu, Err((text, "expected two numbers".into()))),
            _ if self.is_first_pass => (self.syntax.form(mnemonic)?.kind, Ok(0)),
            _ => {
                let address = |label: &str| self.labels.get(&(scope, label)).copied();
                (self.syntax.form(mnemonic)?.kind, self.syntax.parse(text, &address))
            }
        };
        // One that is wrong takes its room too, so that labels stay where they were found.
        let is_aligned = self.position().is_multiple_of(8);
        let bytes = &word.clone().unwrap_or(0).to_le_bytes()[..kind.bytes()];
        self.object.text.extend(bytes);
        word?;
        if !is_aligned {
            return Err((mnemonic, "an instruction must start at a multiple of 8 bytes".into()));
        }
        if !self.is_first_pass {
            let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
            let _ = writeln!(self.listing, "\t{text:40} ; encoding: [{}]", bytes.join(","));
        }
        Ok(())
    }

    fn close(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.object.end();
        }
    }

    fn directive(&mut self, text: &'t str) -> Result<(), Mistake<'t>> {
        match tokens(text).collect::<Vec<_>>()[..] {
            [".target", name] if name == self.object.processor.name => {}
            [".target", name] => {
                return Err((name, format!("the target is {}", self.object.processor.name)));
            }
            [directive @ (".function" | ".data"), token, binding] => {
                self.close();
                let (name, is_global) = (unescaped(token)?, is_global(binding)?);
                if self.names.insert(name.clone(), self.object.symbols.len()).is_some() {
                    return Err((token, "another symbol has this name".into()));
                }
                let kind = if directive == ".data" {
                    SymbolKind::Data
                } else {
                    SymbolKind::Function(vec![])
                };
                self.object.begin(name, kind, is_global);
                self.is_open = true;
            }
            [".end"] => self.close(),
            [".alias", name, binding, offset, size] => {
                let (name, kind, is_global) =
                    (unescaped(name)?, SymbolKind::Data, is_global(binding)?);
                let (offset, size) = (integer(offset)?, integer(size)?);
                self.aliases.push((Symbol { name, kind, is_global, offset, size }, text));
            }
            [".config", register, value] => {
                let register =
                    value_of(&config::NAMES, register).map_or_else(|| integer(register), Ok)?;
                match self.object.symbols.last_mut().map(|symbol| &mut symbol.kind) {
                    Some(SymbolKind::Function(settings))
                        if settings.is_empty() == config::starts_function(register) =>
                    {
                        settings.push([register, integer(value)?])
                    }
                    _ => {
                        let message = "settings follow `.function`, and only the first is a `SQ_PGM_RESOURCES` register";
                        return Err((text, message.into()));
                    }
                }
            }
            [".p2align", log2] => {
                let log2 = number(log2)
                    .filter(|&log2| log2 <= 12)
                    .ok_or((log2, "expected a number up to 12".into()))?;
                self.object.align(log2);
            }
            [".byte", ref values @ ..] => {
                for value in values {
                    self.object.text.push(integer(value)?);
                }
            }
            [".long", ref values @ ..] => {
                for value in values {
                    self.object.text.extend(literal(value)?.to_le_bytes());
                }
            }
            [".quad", ref values @ ..] => {
                for value in values {
                    self.object.text.extend(integer::<u64>(value)?.to_le_bytes());
                }
            }
            [".reloc", offset, name] => {
                self.relocations.push((integer(offset)?, offset, unescaped(name)?))
            }
            _ => return Err((text, "unknown directive, or the wrong number of operands".into())),
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Mistake<'t>> {
        self.close();
        let Object { text, symbols, relocations, .. } = &mut self.object;
        for (alias, place) in self.aliases.drain(..) {
            if alias.offset as usize + alias.size as usize > text.len() {
                return Err((place, "this lies outside the text".into()));
            }
            symbols.push(alias);
        }
        symbols.sort_by_key(|symbol| (symbol.offset, symbol.size));
        self.names = symbols
            .iter()
            .enumerate()
            .map(|(index, symbol)| (symbol.name.clone(), index))
            .collect();
        self.relocations.sort_by_key(|relocation| relocation.0);
        for (offset, place, name) in self.relocations.drain(..) {
            if offset as usize + 4 > text.len() {
                return Err((place, "this lies outside the text".into()));
            }
            let symbol = (name != ".text").then(|| {
                *self.names.entry(name.clone()).or_insert_with(|| {
                    symbols.push(Symbol {
                        name,
                        kind: SymbolKind::Undefined,
                        is_global: true,
                        offset: 0,
                        size: 0,
                    });
                    symbols.len() - 1
                })
            });
            relocations.push(Relocation { offset, symbol });
        }
        Ok(())
    }
}
