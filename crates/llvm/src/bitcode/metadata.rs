//! Metadata nodes, attachments and debug locations.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::stream::{Bits, Block, Extent, Fields, Records, text, utf8};
use super::{Importer, corrupt};
use crate::build::{self, Item, Items, Nodes, Use};
use crate::error::Result;
use crate::{Function, GlobalId, Location, Module, Scope, SourceFile, Str};

/// Once read, a string's operands are where it starts and ends in the file.
const STRING: u64 = 35;
/// Before LLVM 3.9. The same, but in `Metadata::characters`.
const OLD_STRING: u64 = 1;
pub const VALUE: u64 = 2;
pub const TUPLE: u64 = 3;
pub const DISTINCT_TUPLE: u64 = 5;
pub const LOCATION: u64 = 7;
const FILE: u64 = 16;

#[derive(Default)]
pub struct Metadata {
    /// By id. An operand that is a node is one more than its id, or 0.
    pub nodes: Records,
    characters: Vec<u8>,
    /// Named lists of ids.
    lists: Vec<(String, Vec<u64>)>,
    kinds: FxHashMap<u64, String>,
    /// A global's number, a kind and a node.
    attached: Vec<[u64; 3]>,
}

impl Metadata {
    /// The nodes of a named list.
    pub fn list(&self, name: &str) -> &[u64] {
        self.lists.iter().find(|list| list.0 == name).map_or(&[], |list| &list.1)
    }

    /// The number and the node of each global that has `!dbg`.
    pub fn described(&self) -> Vec<(u64, u64)> {
        let is_debug = |kind| self.kinds.get(kind).is_some_and(|name| name == "dbg");
        self.attached
            .iter()
            .filter(|[_, kind, _]| is_debug(kind))
            .map(|&[global, _, node]| (global, node))
            .collect()
    }

    pub fn read(&mut self, bytes: &[u8], mut cursor: Block<'_>) -> Result<()> {
        let (mut name, mut fields) = (String::new(), Vec::new());
        while let Some(code) = cursor.record(&mut fields)? {
            match (code, &fields[..]) {
                (4, _) => name = text(&fields)?,
                (10, _) => self.lists.push((std::mem::take(&mut name), fields.clone())),
                (6, [id, name @ ..]) => drop(self.kinds.insert(*id, text(name)?)),
                (36, &[global, ref pairs @ ..]) => {
                    self.attached.extend(pairs.chunks_exact(2).map(|it| [global, it[0], it[1]]))
                }
                // An index for lazy readers.
                (36 | 38 | 39, _) => {}
                (OLD_STRING, _) => {
                    let start = self.characters.len() as u64;
                    self.characters.extend(fields.iter().map(|&byte| byte as u8));
                    self.nodes.push(code, [start, self.characters.len() as u64]);
                }
                // The blob holds all the lengths, and from `offset` all the characters.
                (STRING, &[count, offset]) if count <= 2 * cursor.blob.len() as u64 => {
                    let mut lengths = Bits::new(&bytes[cursor.blob.clone()]);
                    let mut start = offset.wrapping_add(cursor.blob.start as u64);
                    for _ in 0..count {
                        let end = start.wrapping_add(lengths.variable(6));
                        self.nodes.push(code, [start, end]);
                        start = end;
                    }
                }
                (STRING, _) => return Err(corrupt("the metadata's strings are malformed")),
                _ => self.nodes.push(code, fields.iter().copied()),
            }
        }
        Ok(())
    }
}

impl<'a> Nodes<'a> for Importer<'a> {
    type Node = u64;

    fn module(&mut self) -> &mut Module {
        self.module
    }

    fn items(&mut self, node: u64) -> Result<Items<'a, u64>> {
        let fields: SmallVec<[u64; 8]> = match self.node(node)? {
            (TUPLE | DISTINCT_TUPLE, fields) => fields.0.into(),
            (STRING | OLD_STRING, _) => [node + 1][..].into(),
            _ => return Ok(Items::new()),
        };
        fields.into_iter().map(|field| self.item(field)).collect()
    }

    fn string(&mut self, text: &[u8], _: u64) -> Result<Str> {
        Ok(self.module.add_string(utf8(text)?))
    }

    fn scope(&mut self, node: u64) -> Result<u32> {
        if let Some(&scope) = self.map.scopes.get(&node) {
            return Ok(scope);
        }
        let (file, line) = match self.node(node)? {
            (FILE, _) => (node + 1, 0),
            // A compile unit, and a block of another file.
            (20 | 23, Fields(&[_, _, file, ..])) => (file, 0),
            // A subprogram, and a lexical block.
            (21, Fields(&[_, _, _, _, file, line, ..])) | (22, Fields(&[_, _, file, line, ..])) => {
                (file, line)
            }
            _ => (0, 0),
        };
        let file = self.file(file)?;
        self.module.scopes.push(Scope { file, line: line as u32, node: node as u32 });
        Ok(*self.map.scopes.entry(node).or_insert(self.module.scopes.len() as u32 - 1))
    }
}

impl<'a> Importer<'a> {
    pub(super) fn node(&self, id: u64) -> Result<(u64, Fields<'_>)> {
        let shared = &self.index.metadata.nodes;
        let local = || self.local.metadata.nodes.get(id as usize - shared.len());
        shared
            .get(id as usize)
            .or_else(local)
            .ok_or_else(|| corrupt("a metadata node is undefined"))
    }

    pub(super) fn item(&mut self, field: u64) -> Result<Item<'a, u64>> {
        let Some(id) = field.checked_sub(1) else { return Ok(Item::Other) };
        Ok(match self.node(id)? {
            (code @ (STRING | OLD_STRING), Fields(&[start, end])) => {
                let pool =
                    if code == STRING { self.bytes } else { &self.index.metadata.characters };
                pool.get(start as usize..end as usize).map_or(Item::Other, Item::Text)
            }
            (VALUE, Fields(&[_, value])) => {
                let constant = self.constant(value)?;
                Item::of_constant(self.module[constant])
            }
            _ => Item::Node(id),
        })
    }

    pub(super) fn file(&mut self, field: u64) -> Result<u32> {
        if let Some(&file) = self.map.files.get(&field) {
            return Ok(file);
        }
        let mut file = SourceFile::default();
        if field != 0
            && let (FILE, Fields(&[_, name, directory, ..])) = self.node(field - 1)?
        {
            for (place, field) in [(&mut file.name, name), (&mut file.directory, directory)] {
                if let Item::Text(text) = self.item(field)? {
                    *place = self.string(text, field)?;
                }
            }
        }
        self.module.files.push(file);
        Ok(*self.map.files.entry(field).or_insert(self.module.files.len() as u32 - 1))
    }

    /// Enters an instruction's location, and gives its number.
    pub(super) fn location(&mut self, mut fields: Fields<'_>) -> Result<u32> {
        let (line, column) = (fields.take()?, fields.take()?);
        let (scope, mut outer) = (fields.take()?.wrapping_sub(1), fields.take()?);
        let own = self.add_location(line, column, scope)?;
        let mut inner = own;
        while outer != 0 {
            let known = self.map.locations.get(&outer).copied();
            let (LOCATION, Fields(&[_, line, column, scope, next, ..])) = self.node(outer - 1)?
            else {
                return Err(corrupt("code is inlined at something that is no location"));
            };
            let number = known.map_or_else(|| self.add_location(line, column, scope), Ok)?;
            self.map.locations.insert(outer, number);
            self.module.locations[inner as usize - 1].inlined_at = number;
            (inner, outer) = (number, if known.is_some() { 0 } else { next });
        }
        Ok(own)
    }

    fn add_location(&mut self, line: u64, column: u64, scope: u64) -> Result<u32> {
        let (line, column, scope) = (line as u32, column as u32, self.scope(scope)?);
        self.module.locations.push(Location { line, column, scope, inlined_at: 0 });
        Ok(self.module.locations.len() as u32)
    }

    pub(super) fn attachments(
        &mut self,
        extent: Extent,
        id: GlobalId,
        function: &Function,
    ) -> Result<()> {
        let (mut cursor, mut fields) =
            (Block::new(self.bytes, extent, &self.index.info), Vec::new());
        while cursor.record(&mut fields)?.is_some() {
            // Pairs of a kind and a node, after an instruction's number unless they are the function's.
            let (number, pairs) = fields.split_at(fields.len() % 2);
            let mut insts = function.insts.range().skip(function.params.len as usize);
            let inst = number.first().and_then(|&number| insts.nth(number as usize));
            for pair in pairs.chunks(2) {
                let name =
                    self.index.metadata.kinds.get(&pair[0]).map_or(&b""[..], String::as_bytes);
                let purpose = match inst {
                    Some(at) => Use::on_instruction(name, at, &mut self.module.insts[at]),
                    None => Use::on_function(name, id, self.wants_locations),
                };
                purpose.map_or(Ok(()), |purpose| build::apply(self, purpose, pair[1]))?;
            }
        }
        Ok(())
    }

    /// Forgets the ids that the next function will use again.
    pub(super) fn forget_local_nodes(&mut self) {
        self.map.scopes.clear();
        self.map.locations.clear();
        self.map.files.retain(|&field, _| field as usize <= self.index.metadata.nodes.len());
    }

    /// The compile unit's own file must come first.
    pub(super) fn compile_unit(&mut self) -> Result<()> {
        self.index
            .metadata
            .list("llvm.dbg.cu")
            .first()
            .map_or(Ok(()), |&unit| self.scope(unit).map(drop))
    }

    pub(super) fn named_lists(&mut self) -> Result<()> {
        for (name, nodes) in &self.index.metadata.lists {
            if let Some(purpose) = Use::of_module(name.as_bytes()) {
                nodes.iter().try_for_each(|&node| build::apply(self, purpose, node))?;
            }
        }
        Ok(())
    }
}
