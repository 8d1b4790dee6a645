//! One walk over a bitcode file. It keeps the module-level records, and only where each function lies.

use std::ops::Range;

use super::attribute::AttributeTable;
use super::metadata::Metadata;
use super::stream::{Block, BlockInfo, Entry, Extent, Fields, Records, text, utf8};
use super::{MAGIC, corrupt};
use crate::error::{Error, Result};
use crate::limits;

/// The last release whose records are known. A later one may give old codes new meanings.
const NEWEST_LLVM: u32 = 22;

/// The ids of blocks.
pub mod block {
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
    pub const SYNC_SCOPES: u64 = 26;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SymbolKind {
    Variable,
    Alias,
    Function,
}

/// A global of the file. Its index is its value id.
pub struct Symbol {
    pub kind: SymbolKind,
    pub name: String,
    /// Its record, after the name.
    pub fields: Vec<u64>,
    pub is_defined: bool,
    pub body: Option<Extent>,
}

#[derive(Default)]
pub struct Index {
    /// Where the bitstream lies in the file.
    pub stream: Range<usize>,
    pub info: BlockInfo,
    pub triple: String,
    pub data_layout: String,
    pub source_name: String,
    pub assembly: String,
    pub sections: Vec<String>,
    pub sync_scopes: Vec<String>,
    pub types: Records,
    pub attributes: AttributeTable,
    pub symbols: Vec<Symbol>,
    /// The values after the symbols. The first operand of each is its type.
    pub constants: Records,
    pub metadata: Metadata,
}

impl Index {
    pub fn read(file: &[u8]) -> Result<Self> {
        if file.len() > limits::TEXT_BYTES {
            return Err(Error::new(0, "the bitcode is longer than the limit of 512 MiB"));
        }
        let stream = unwrap(file)?;
        let (bytes, none) = (&file[stream.clone()], BlockInfo::default());
        let (mut top, mut fields) = (Block::new(bytes, Extent::of_file(bytes), &none), Vec::new());
        let (mut module, mut strings) = (None, 0..0);
        while !top.is_spent() {
            let Entry::Block(extent) = top.next(&mut fields)? else { break };
            let mut inner = Block::new(bytes, extent, &none);
            match extent.id {
                block::IDENTIFICATION => check_producer(inner)?,
                block::MODULE if module.replace(extent).is_some() => {
                    return Err(Error::new(0, "this bitcode holds more than one module"));
                }
                block::STRINGS if inner.record(&mut fields)?.is_some() => strings = inner.blob,
                _ => {}
            }
        }
        let module = module.ok_or_else(super::truncated)?;
        let sync_scopes = vec!["singlethread".to_owned(), String::new()];
        let mut index = Self { stream, sync_scopes, ..Self::default() };
        index.module(bytes, module, &bytes[strings])?;
        Ok(index)
    }

    fn module(&mut self, bytes: &[u8], extent: Extent, strings: &[u8]) -> Result<()> {
        let (none, mut fields) = (BlockInfo::default(), Vec::new());
        let mut cursor = Block::new(bytes, extent, &none);
        let (mut version, mut bodies) = (0, Vec::new());
        loop {
            let code = match cursor.next(&mut fields)? {
                Entry::End => break,
                Entry::Record(code) => code,
                Entry::Block(extent) => {
                    match extent.id {
                        BlockInfo::BLOCK => self.info = BlockInfo::read(bytes, extent)?,
                        block::FUNCTION => bodies.push(extent),
                        _ => self.inner_block(bytes, extent, version)?,
                    }
                    continue;
                }
            };
            // Names moved from a block of their own to the string table with version 2.
            let strings = (version >= 2).then_some(strings);
            match code {
                1 => version = Fields(&fields).take()?,
                2 => self.triple = text(&fields)?,
                3 => self.data_layout = text(&fields)?,
                4 => self.assembly = text(&fields)?,
                5 => self.sections.push(text(&fields)?),
                7 => self.symbol(SymbolKind::Variable, Fields(&fields), strings)?,
                8 => self.symbol(SymbolKind::Function, Fields(&fields), strings)?,
                14 => self.symbol(SymbolKind::Alias, Fields(&fields), strings)?,
                9 | 18 => return Err(super::unknown_feature()),
                16 => {
                    let name: Vec<u8> = fields.iter().map(|&byte| byte as u8).collect();
                    self.source_name = String::from_utf8_lossy(&name).into_owned();
                }
                _ => {}
            }
        }
        if !(1..=2).contains(&version) {
            return Err(super::unknown_feature());
        }
        let mut bodies = bodies.into_iter();
        for symbol in &mut self.symbols {
            if symbol.kind == SymbolKind::Function && symbol.is_defined {
                symbol.body = Some(bodies.next().ok_or_else(|| corrupt("a body is missing"))?);
            }
        }
        Ok(())
    }

    fn symbol(
        &mut self,
        kind: SymbolKind,
        mut fields: Fields<'_>,
        strings: Option<&[u8]>,
    ) -> Result<()> {
        let mut name = "";
        if let Some(strings) = strings {
            let (start, len) = (fields.take()? as usize, fields.take()? as usize);
            let written = strings.get(start..).and_then(|rest| rest.get(..len));
            name = utf8(written.ok_or_else(super::truncated)?)?;
        }
        // Names may overlap in the table, so only this keeps their sum in step with the file.
        if self.constants.len() != 0 || fields.0.len() < 4 || name.len() > limits::NAME_BYTES {
            return Err(corrupt("a global is malformed"));
        }
        let is_defined = match kind {
            SymbolKind::Variable => fields.0[2] != 0,
            SymbolKind::Function => fields.0[2] == 0,
            SymbolKind::Alias => true,
        };
        let (name, fields) = (name.to_owned(), fields.0.to_vec());
        self.symbols.push(Symbol { kind, name, fields, is_defined, body: None });
        Ok(())
    }

    fn inner_block(&mut self, bytes: &[u8], extent: Extent, version: u64) -> Result<()> {
        let (mut cursor, mut fields) = (Block::new(bytes, extent, &self.info), Vec::new());
        match extent.id {
            block::CONSTANTS => return read_constants(cursor, &mut self.constants),
            block::METADATA | block::METADATA_KINDS => return self.metadata.read(bytes, cursor),
            block::SYNC_SCOPES => self.sync_scopes.clear(),
            block::TYPES | block::ATTRIBUTE_LISTS | block::ATTRIBUTE_GROUPS => {}
            block::NAMES if version < 2 => {}
            _ => return Ok(()),
        }
        while let Some(code) = cursor.record(&mut fields)? {
            match (extent.id, code) {
                (block::SYNC_SCOPES, _) => self.sync_scopes.push(text(&fields)?),
                // The count of types, and a struct's name.
                (block::TYPES, 1 | 19) => {}
                (block::TYPES, _) => self.types.push(code, fields.iter().copied()),
                (block::ATTRIBUTE_LISTS, _) => self.attributes.add_list(&fields),
                (block::ATTRIBUTE_GROUPS, _) => self.attributes.add_group(Fields(&fields))?,
                (block::NAMES, 1 | 3) => {
                    let mut fields = Fields(&fields);
                    let symbol = self.symbols.get_mut(fields.take()? as usize);
                    // A function's entry says where its body lies, too.
                    fields.several(code / 2)?;
                    symbol.ok_or_else(|| corrupt("a name is of nothing"))?.name = text(fields.0)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn read_constants(mut cursor: Block<'_>, out: &mut Records) -> Result<()> {
    const SET_TYPE: u64 = 1;
    let (mut ty, mut fields) = (u64::MAX, Vec::new());
    while let Some(code) = cursor.record(&mut fields)? {
        match code {
            SET_TYPE => ty = Fields(&fields).take()?,
            _ => out.push(code, [ty].into_iter().chain(fields.iter().copied())),
        }
    }
    Ok(())
}

/// Finds the bitstream, which a header of five words may wrap.
fn unwrap(file: &[u8]) -> Result<Range<usize>> {
    let word = |index: usize| Some(u32::from_le_bytes(*file.get(4 * index..)?.first_chunk()?));
    let range = match word(2).zip(word(3)) {
        Some((start, len)) if !file.starts_with(MAGIC) => {
            start as usize..start as usize + len as usize
        }
        _ => 0..file.len(),
    };
    file.get(range.clone()).filter(|it| it.starts_with(MAGIC)).ok_or_else(super::truncated)?;
    Ok(range)
}

fn check_producer(mut cursor: Block<'_>) -> Result<()> {
    const PRODUCER: u64 = 1;
    const EPOCH: u64 = 2;
    let (mut producer, mut is_newer, mut fields) = (String::new(), false, Vec::new());
    while let Some(code) = cursor.record(&mut fields)? {
        match code {
            PRODUCER => producer = text(&fields)?,
            EPOCH => is_newer = fields != [0],
            _ => {}
        }
    }
    let major = producer.strip_prefix("LLVM").and_then(|rest| rest.split('.').next()?.parse().ok());
    if is_newer || major.is_some_and(|major: u32| major > NEWEST_LLVM) {
        let producer = producer.escape_debug();
        return Err(Error::new(
            0,
            format!(
                "this bitcode is from {producer}; the newest that can be read is LLVM {NEWEST_LLVM}'s"
            ),
        ));
    }
    Ok(())
}
