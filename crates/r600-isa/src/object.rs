//! An object in memory: one section of code and constants, and the symbols in it.

use crate::Processor;
use crate::config::Setting;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ObjectError(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function(Vec<Setting>),
    Data,
    /// Named by a relocation, and not in the text.
    Undefined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub is_global: bool,
    pub offset: u32,
    pub size: u32,
}

/// Adds a symbol's offset to the dword at `offset`. Without a symbol, it adds the text's own: zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub symbol: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub processor: &'static Processor,
    pub text: Vec<u8>,
    /// By rising offset, with the undefined ones last. Each lies within the text.
    pub symbols: Vec<Symbol>,
    /// By rising offset.
    pub relocations: Vec<Relocation>,
    /// The debug sections, by name. Their addresses are offsets in the text.
    pub debug: Vec<(String, Vec<u8>)>,
}

/// Functions start on a line of the instruction cache.
const FUNCTION_ALIGN_LOG2: u32 = 8;
/// What LLVM puts between symbols.
const FILLER: u32 = 0xbf80_0000;

/// The bytes that take `offset` to a multiple of two to a power.
pub(crate) fn padding(offset: usize, align_log2: u32) -> impl Iterator<Item = u8> {
    let len = offset.next_multiple_of(1 << align_log2) - offset;
    std::iter::repeat_n(0, len % 4)
        .chain(std::iter::repeat_n(FILLER.to_le_bytes(), len / 4).flatten())
}

impl Object {
    pub fn new(processor: &'static Processor) -> Self {
        Self {
            processor,
            text: Vec::new(),
            symbols: Vec::new(),
            relocations: Vec::new(),
            debug: Vec::new(),
        }
    }

    pub fn align(&mut self, align_log2: u32) {
        self.text.extend(padding(self.text.len(), align_log2));
    }

    /// Starts a symbol where the text ends, or for a function, where one may next start.
    pub fn begin(&mut self, name: String, kind: SymbolKind, is_global: bool) {
        if matches!(kind, SymbolKind::Function(_)) {
            self.align(FUNCTION_ALIGN_LOG2);
        }
        self.symbols.push(Symbol {
            name,
            kind,
            is_global,
            offset: self.text.len() as u32,
            size: 0,
        });
    }

    /// Ends the last symbol where the text ends.
    pub fn end(&mut self) {
        if let Some(symbol) = self.symbols.last_mut() {
            symbol.size = self.text.len() as u32 - symbol.offset;
        }
    }

    /// Empty if there is none, or it is corrupt.
    pub fn line_table(&self) -> dwarf::LineTable {
        let data = |name| {
            self.debug
                .iter()
                .find(|section| section.0 == name)
                .map_or(&[][..], |section| &section.1)
        };
        let (debug_line, debug_line_str, debug_str) =
            (data(".debug_line"), data(".debug_line_str"), data(".debug_str"));
        dwarf::LineTable::read(dwarf::Sections { debug_line, debug_line_str, debug_str })
            .unwrap_or_default()
    }

    pub fn bytes_of(&self, symbol: &Symbol) -> &[u8] {
        &self.text[symbol.offset as usize..][..symbol.size as usize]
    }

    pub fn functions(&self) -> impl Iterator<Item = (&Symbol, &[Setting])> {
        self.symbols.iter().filter_map(|symbol| match &symbol.kind {
            SymbolKind::Function(settings) => Some((symbol, &settings[..])),
            _ => None,
        })
    }

    /// The text as a driver loads it.
    pub fn relocated_text(&self) -> Result<Vec<u8>, ObjectError> {
        let mut text = self.text.clone();
        for relocation in &self.relocations {
            let Some(symbol) = relocation.symbol.map(|index| &self.symbols[index]) else {
                continue;
            };
            if symbol.kind == SymbolKind::Undefined {
                return Err(ObjectError(format!("`{}` is undefined", symbol.name.escape_debug())));
            }
            if let Some(dword) = text[relocation.offset as usize..].first_chunk_mut() {
                *dword = u32::from_le_bytes(*dword).wrapping_add(symbol.offset).to_le_bytes();
            }
        }
        Ok(text)
    }
}
