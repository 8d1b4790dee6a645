//! What full debug information means, in text and in bitcode alike.
//!
//! A reader describes one node at a time, and only those that variables and statements reach are
//! asked for. An error here costs the module its variables, and nothing else.

mod expression;
mod tables;

use ir::debug::{Context, Frame, FrameData, Instance};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::tables::Known;
use crate::error::{Error, Result};
use crate::{Debug, Function, GlobalId, Intrinsic, Mark, Module, Op, Record, Value};

/// A node, however its reader tells nodes apart.
pub type Node = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Other,
    Tuple,
    Unit,
    Subprogram,
    Block,
    /// The same block, going on in another file.
    BlockFile,
    BasicType,
    DerivedType,
    CompositeType,
    FunctionType,
    Subrange,
    Enumerator,
    LocalVariable,
    GlobalVariable,
    GlobalExpression,
    Expression,
}

/// The fields that matter, of any kind of node.
#[derive(Debug, Default)]
pub struct Description {
    pub kind: Kind,
    pub tag: u16,
    /// Or a unit's producer.
    pub name: String,
    pub linkage_name: String,
    pub scope: Option<Node>,
    pub file: Option<Node>,
    pub line: u32,
    pub column: u32,
    /// A type or base type, or the variable of a global's expression.
    pub base: Option<Node>,
    /// Elements, types, retained nodes, a unit's globals, or the expression of a global.
    pub list: Option<Node>,
    pub size: u64,
    pub offset: u64,
    pub flags: u32,
    /// An encoding, a count, a value, an argument's number, an address space or a language.
    pub number: Option<u64>,
    pub is_local: bool,
    /// A unit has more than line tables.
    pub is_full: bool,
    pub items: Vec<Option<Node>>,
    pub operations: Vec<u64>,
}

/// LLVM's flags.
pub const ARTIFICIAL: u32 = 1 << 6;
pub const VECTOR: u32 = 1 << 11;
pub const STATIC_MEMBER: u32 = 1 << 12;
pub const BIT_FIELD: u32 = 1 << 19;

pub use expression::operation_named;

/// A reader's view of its debug metadata.
pub trait Describe {
    fn target(&mut self) -> &mut Module;

    fn describe(&mut self, node: Node) -> Result<Description>;

    /// The node's index in [`Module::files`].
    fn file_index(&mut self, node: Node) -> Result<u32>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Value,
    Declare,
    Assign,
}

impl Purpose {
    /// By what follows `#dbg_` or `llvm.dbg.`.
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"value" | b"declare_value" => Some(Self::Value),
            b"declare" => Some(Self::Declare),
            b"assign" => Some(Self::Assign),
            _ => None,
        }
    }

    pub fn of_call(module: &Module, op: Op) -> Option<Self> {
        let Op::Intrinsic(Intrinsic::Nothing, id) = op else { return None };
        Self::named(module[module[id].name].strip_prefix("llvm.dbg.")?.as_bytes())
    }
}

/// Values and an expression over them.
pub type Operands = (SmallVec<[Value; 1]>, Node);

/// A record as it is written.
pub struct Written {
    /// The index in the module of the instruction that follows.
    pub before: u32,
    pub purpose: Purpose,
    pub variable: Node,
    pub value: Operands,
    /// Of an assignment.
    pub address: Option<Operands>,
    /// Numbered as [`Inst::location`](crate::Inst::location) is.
    pub location: u32,
}

#[derive(Default)]
pub struct Builder {
    debug: Debug,
    known: Known,
    /// By the location of the call, and the callee.
    frames: FxHashMap<(u32, ir::debug::Scope), Frame>,
    contexts: FxHashMap<u32, Context>,
}

#[cold]
fn broken(at: u32, what: &str) -> Error {
    Error::new(at, what)
}

impl Builder {
    /// `None` if the units have only line tables.
    pub fn new(nodes: &mut dyn Describe, units: &[Node]) -> Result<Option<Box<Self>>> {
        for &unit in units {
            let unit = nodes.describe(unit)?;
            if unit.kind == Kind::Unit && unit.is_full {
                let mut this = Box::new(Self::default());
                this.debug.tables.producer = unit.name;
                this.debug.tables.language = unit.number.unwrap_or(0) as u16;
                return Ok(Some(this));
            }
        }
        Ok(None)
    }

    /// Functions must come in the order of their instructions, and so must the records.
    pub fn function(
        &mut self,
        nodes: &mut dyn Describe,
        id: GlobalId,
        records: &[Written],
    ) -> Result<()> {
        let module = nodes.target();
        let Some(&function) = module.function(id) else { return Ok(()) };
        let Some(node) = function.scope.map(|scope| module.scopes[scope as usize].node) else {
            return Ok(());
        };
        let own = self.scope(nodes, node)?;
        self.debug.functions.insert(id, own);
        let mut records = records.iter().peekable();
        let mut last = None;
        for index in function.insts.range() {
            let inst = nodes.target().insts[index];
            if matches!(inst.op, Op::Phi | Op::Param) {
                continue;
            }
            while let Some(written) = records.next_if(|it| it.before as usize <= index) {
                let record = self.record(nodes, (&function, own), written)?;
                self.debug.marks.push((index as u32, Mark::Record(record)));
            }
            if inst.location != 0
                && !matches!(inst.op, Op::Jump | Op::Intrinsic(Intrinsic::Nothing, _))
            {
                let context = self.context(nodes, own, inst.location, inst.offset)?;
                let source = nodes.target().source_line(inst.location);
                let line = Some((source.file, source.line, context.frame));
                if source.line != 0 && std::mem::replace(&mut last, line) != line {
                    self.debug.marks.push((index as u32, Mark::Statement(source, context)));
                }
            }
            last = last.filter(|_| !inst.op.is_terminator());
        }
        self.contexts.clear();
        self.complete_types(nodes)
    }

    /// The scope and the inlined call of a location in the function `own`.
    fn context(
        &mut self,
        nodes: &mut dyn Describe,
        own: ir::debug::Scope,
        location: u32,
        at: u32,
    ) -> Result<Context> {
        let mut missing = SmallVec::<[(u32, Node, u32); 4]>::new();
        let (module, mut next) = (nodes.target(), location);
        while next != 0 && !self.contexts.contains_key(&next) {
            let data = module
                .locations
                .get(next as usize - 1)
                .filter(|_| missing.len() <= module.locations.len());
            let data =
                data.ok_or_else(|| broken(at, "a location is undefined, or inlined at itself"))?;
            missing.push((next, module.scopes[data.scope as usize].node, data.inlined_at));
            next = data.inlined_at;
        }
        for (number, node, call) in missing.into_iter().rev() {
            let scope = self.scope(nodes, node).map_err(|error| broken(at, error.message()))?;
            let (tables, source) = (&mut self.debug.tables, nodes.target().source_line(call));
            let callee = tables.function_of(scope);
            let frame = self.contexts.get(&call).map(|&caller| {
                let new = || tables.frames.push(FrameData { callee, caller, call: source });
                *self.frames.entry((call, callee)).or_insert_with(new)
            });
            if frame.is_none() && callee != own {
                return Err(broken(at, "a location lies in another function"));
            }
            self.contexts.insert(number, Context { frame, scope });
        }
        self.contexts.get(&location).copied().ok_or_else(|| broken(at, "a record has no location"))
    }

    fn record(
        &mut self,
        nodes: &mut dyn Describe,
        (function, own): (&Function, ir::debug::Scope),
        written: &Written,
    ) -> Result<Record> {
        let at = nodes.target().insts[written.before as usize].offset;
        let context = self.context(nodes, own, written.location, at)?;
        let variable = self.variable(nodes, written.variable)?;
        self.complete_types(nodes)?;
        let tables = &self.debug.tables;
        let data = &tables.variables[variable];
        if tables.function_of(data.scope) != tables.function_of(context.scope) {
            return Err(broken(at, "a record names a variable of another function"));
        }
        let whole = u32::try_from(tables.bits(data.ty)).unwrap_or(0);
        let mut operations = expression::read(nodes, written.value.1)?;
        let (offset, bits) = operations.fragment.unwrap_or((0, whole.into()));
        if offset.saturating_add(bits) > whole.into() {
            return Err(broken(written.variable, "a fragment lies outside this variable"));
        }
        let (mut values, mut is_address) =
            (&written.value.0[..], written.purpose == Purpose::Declare);
        if let Some((address, expression)) = &written.address
            && !expression::is_gone(nodes.target(), address)
        {
            // While the variable has memory, only that is sure to be current, and only if the
            // store that the record tells of is still there.
            let before = nodes.target().insts[..written.before as usize].last().map(|inst| inst.op);
            let is_stored = matches!(
                before,
                Some(
                    Op::Alloca { .. }
                        | Op::Store(_)
                        | Op::Intrinsic(Intrinsic::MemCpy | Intrinsic::MemSet, _)
                )
            );
            operations = expression::read(nodes, *expression)?;
            (values, is_address) = (if is_stored { &address[..] } else { &[] }, true);
        }
        let (steps, space) =
            operations.steps(nodes.target(), function, values, is_address).unwrap_or_default();
        let instance = Instance { frame: context.frame, variable };
        Ok(Record { instance, offset: offset as u32, bits: bits as u32, steps, space })
    }

    /// `attached` has the `!dbg` attachments of the module's variables.
    pub fn finish(
        mut self,
        nodes: &mut dyn Describe,
        units: &[Node],
        attached: &[(GlobalId, Node)],
    ) -> Result<()> {
        let mut globals: Vec<_> = attached.iter().map(|&(id, node)| (Some(id), node)).collect();
        for &unit in units {
            let list = nodes.describe(unit)?.list;
            globals
                .extend(tables::items(nodes, list)?.into_iter().flatten().map(|node| (None, node)));
        }
        let mut seen = rustc_hash::FxHashSet::default();
        for (id, node) in globals {
            let pair = nodes.describe(node)?;
            let (Kind::GlobalExpression, Some(variable), Some(expression)) =
                (pair.kind, pair.base, pair.list)
            else {
                return Err(broken(node, "this is not the description of a global"));
            };
            if seen.insert(variable) {
                self.global(nodes, variable, expression, id)?;
            }
        }
        self.complete_types(nodes)?;
        let tables = &mut self.debug.tables;
        for scope in tables.scopes.values_mut() {
            scope.variables.sort_by_key(|&it| tables.variables[it].parameter.wrapping_sub(1));
        }
        nodes.target().debug = Some(Box::new(self.debug));
        Ok(())
    }

    /// Forgets the nodes from `first` on, whose ids the next function will use again.
    pub fn forget_nodes(&mut self, first: Node) {
        self.known.forget(first);
    }
}
