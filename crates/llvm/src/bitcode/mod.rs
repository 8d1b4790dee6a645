//! Reads LLVM bitcode into a [`Module`], under the same rules as text.
//!
//! In: what LLVM 15 to 22 write, and what LLVM 3.8 wrote for NVIDIA's libdevice.
//! Out: a well-typed module, or the first fault and the global that has it.
//!
//! A file is first indexed, which skips function bodies. An `Importer` then brings definitions into
//! a module one by one, with the types, constants and declarations that they use. A whole module
//! and a library differ only in which definitions are asked for.
//!
//! Cost: one pass over the module-level records, and one over each body that is imported.

mod attribute;
mod constant;
mod function;
mod global;
mod index;
mod instruction;
mod library;
mod metadata;
mod operation;
mod stream;
mod types;
mod variables;

use rustc_hash::FxHashMap;

use self::index::Index;
pub use self::library::{Library, link};
use crate::build::{self, Calls};
use crate::check::Flow;
use crate::error::{Error, Result};
use crate::{ConstantId, Detail, GlobalId, List, Module, Type, limits};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// The buffers that outlive one module.
#[derive(Default)]
pub struct Scratch {
    local: function::Local,
    calls: Calls,
    flow: Flow,
    /// The globals that libraries can see.
    names: FxHashMap<String, GlobalId>,
}

/// What the ids of one file have become in the module.
#[derive(Default)]
struct Map {
    types: Vec<Option<Type>>,
    constants: Vec<Option<ConstantId>>,
    globals: Vec<Option<GlobalId>>,
    /// The symbols that have been declared and are the file's alone to define.
    pending: Vec<usize>,
    string_attributes: FxHashMap<u64, List>,
    scopes: FxHashMap<u64, u32>,
    files: FxHashMap<u64, u32>,
    locations: FxHashMap<u64, u32>,
    alloca_space: u32,
    /// Only while full debug information is read.
    debug: Option<Box<build::debug::Builder>>,
}

impl Map {
    fn new(index: &Index) -> Self {
        let alloca_space =
            index.data_layout.split('-').find_map(|it| it.strip_prefix('A')?.parse().ok());
        Self {
            types: vec![None; index.types.len()],
            constants: vec![None; index.symbols.len() + index.constants.len()],
            globals: vec![None; index.symbols.len()],
            alloca_space: alloca_space.unwrap_or(0),
            ..Self::default()
        }
    }
}

/// Its errors have no place, so their offset means nothing.
struct Importer<'a> {
    bytes: &'a [u8],
    index: &'a Index,
    map: &'a mut Map,
    module: &'a mut Module,
    local: &'a mut function::Local,
    calls: &'a mut Calls,
    flow: &'a mut Flow,
    names: &'a mut FxHashMap<String, GlobalId>,
    is_library: bool,
    wants_locations: bool,
    depth: u32,
}

pub fn parse(
    file: &[u8],
    detail: Detail,
    given: build::Given<'_>,
    module: &mut Module,
    scratch: &mut Scratch,
) -> Result<()> {
    let index = Index::read(file)?;
    module.clear();
    module.source_name = module.add_string(&index.source_name);
    for line in index.assembly.lines() {
        let line = module.add_string(line);
        module.assembly.push((line, 0));
    }
    let layout = build::set_target(module, &index.triple, index.data_layout.as_bytes(), given);
    module.types.reset(layout);
    scratch.calls.clear();

    let mut map = Map::new(&index);
    let wants_locations = detail != Detail::None;
    scratch.local.clear();
    let mut importer =
        Importer { wants_locations, ..Importer::new(file, &index, &mut map, module, scratch) };
    // In the order in which LLVM prints them, which also numbers those that have no name.
    let mut order: Vec<_> = (0..index.symbols.len()).collect();
    order.sort_by_key(|&number| index.symbols[number].kind);
    let mut unnamed = 0..;
    for &number in &order {
        let symbol = &index.symbols[number];
        let made = symbol.name.is_empty().then(|| unnamed.next().unwrap_or(0u32).to_string());
        let id = importer.declare(symbol, made.as_ref().unwrap_or(&symbol.name))?;
        importer.bind(number, id)?;
    }
    if wants_locations {
        importer.compile_unit()?;
    }
    if detail == Detail::Variables {
        importer.begin_variables()?;
    }
    for (id, number) in (0..).map(GlobalId).zip(order) {
        importer.define(number, id)?;
    }
    importer.named_lists()?;
    importer.finish_variables()?;
    build::finish(module)
}

impl<'a> Importer<'a> {
    fn new(
        file: &'a [u8],
        index: &'a Index,
        map: &'a mut Map,
        module: &'a mut Module,
        Scratch { local, calls, flow, names }: &'a mut Scratch,
    ) -> Self {
        let bytes = &file[index.stream.clone()];
        let (is_library, wants_locations) = (false, false);
        Self {
            bytes,
            index,
            map,
            module,
            local,
            calls,
            flow,
            names,
            is_library,
            wants_locations,
            depth: 0,
        }
    }

    /// Runs `read` one level deeper, so that no input can exhaust the stack.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > limits::NESTING {
            return Err(Error::new(0, build::too_deep()));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}

#[cold]
fn corrupt(what: &str) -> Error {
    Error::new(0, format!("this bitcode is corrupt: {what}"))
}

#[cold]
fn truncated() -> Error {
    Error::new(0, "this bitcode is truncated")
}

#[cold]
fn unknown_feature() -> Error {
    Error::new(
        0,
        "this bitcode is corrupt, or has a record that LLVM 15 to 22 do not write for GPUs",
    )
}
