//! LLVM IR as it was written: nothing folded, vectors and odd widths intact.
//!
//! Everything lies in a few flat arrays of the [`Module`], named by `u32` ids. A module that a reader
//! hands out is well typed, and every use is dominated by its definition.

mod debug;
mod global;
mod inst;
mod intrinsic;
mod types;

pub use debug::{Debug, Mark, Record, Step};
pub use global::{
    Attributes, CallingConvention, Function, Global, GlobalId, GlobalKind, Linkage, OpenClArgument,
    Param, ParamFlags, Variable, Visibility,
};
pub use inst::{
    Access, AtomicOp, BinaryOp, CastOp, Flags, FloatPredicate, Inst, IntPredicate, Op, Ordering,
    SyncScope,
};
pub use intrinsic::Intrinsic;
pub(crate) use intrinsic::stems;
pub use types::{Layout, Type, TypeKind, Types};

use std::ops::{Index, Range};

/// A run of entries in one of the module's arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct List {
    pub start: u32,
    pub len: u32,
}

impl List {
    #[inline]
    pub(crate) fn between(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// Text in the module's pool: `&module[text]`. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Str(pub(crate) List);

impl Str {
    pub fn is_empty(self) -> bool {
        self.0.len == 0
    }
}

/// An operand, packed into 32 bits; see [`Value::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// A parameter or the result of an instruction: an index into [`Body::insts`].
    Local(u32),
    Constant(ConstantId),
    /// An index into [`Body::blocks`].
    Block(u32),
    /// An argument of type `metadata`. Its content is not kept.
    Metadata,
}

impl Value {
    pub(crate) const METADATA: Self = Self(3);

    #[inline]
    pub fn local(index: u32) -> Self {
        Self(index << 2)
    }

    #[inline]
    pub fn constant(id: ConstantId) -> Self {
        Self(id.0 << 2 | 1)
    }

    #[inline]
    pub fn block(index: u32) -> Self {
        Self(index << 2 | 2)
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 & 3 {
            0 => ValueKind::Local(self.0 >> 2),
            1 => ValueKind::Constant(ConstantId(self.0 >> 2)),
            2 => ValueKind::Block(self.0 >> 2),
            _ => ValueKind::Metadata,
        }
    }

    /// The index of an operand whose kind follows from its place, such as a branch's block.
    #[inline]
    pub fn index(self) -> usize {
        (self.0 >> 2) as usize
    }
}

/// An index into [`Module::constants`]. Equal constants may have different ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConstantId(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

/// A constant refers only to constants with lower ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstantKind {
    /// The bits of an integer or a float of up to 64 bits, zero-extended.
    Bits(u64),
    /// The bits of a wider integer or float in [`Module::words`], lowest first, zero-extended to whole words.
    Wide(List),
    /// All bits zero: `null`, `zeroinitializer`, `none`.
    Zero,
    Undef,
    Poison,
    /// The elements of a vector, array or struct, in [`Module::operands`].
    Aggregate(List),
    /// A vector with this constant in every element.
    Splat(ConstantId),
    /// An array of `i8`, in [`Module::bytes`].
    Bytes(List),
    /// The address of a variable, function or alias.
    Global(GlobalId),
    /// An index into [`Module::expressions`]: an instruction whose operands are all constants.
    Expression(u32),
}

/// A basic block: its phis come first, and its last instruction is its only terminator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// Indices into [`Body::insts`].
    pub insts: List,
}

/// The code of one function.
#[derive(Clone, Copy, Debug)]
pub struct Body<'m> {
    /// One [`Op::Param`] for each parameter, then the instructions in the order written.
    pub insts: &'m [Inst],
    /// In the order written. The first is the entry, and nothing branches to it.
    pub blocks: &'m [Block],
    /// The blocks that the entry reaches, in reverse post-order.
    pub order: &'m [u32],
}

#[derive(Clone, Copy, Debug)]
pub struct InlineAsm {
    pub text: Str,
    pub constraints: Str,
    pub side_effects: bool,
}

/// A `!DILocation`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    /// An index into [`Module::scopes`].
    pub scope: u32,
    /// The call that this code was inlined into, numbered as [`Inst::location`] is.
    pub inlined_at: u32,
}

/// A subprogram or a lexical block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope {
    /// An index into [`Module::files`].
    pub file: u32,
    pub line: u32,
    /// As its reader knows it.
    pub(crate) node: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SourceFile {
    pub name: Str,
    pub directory: Str,
}

/// The kind of machine that a module is for. It decides the data layout, what the numbers of
/// address spaces mean, and the calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Architecture {
    #[default]
    Amdgcn,
    R600,
    Nvptx,
    /// `spir64` or `spirv64`. Spaces 0 to 4 are private, global, constant, local and generic.
    Spir,
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// By the triple; without one, NVPTX if the data layout is NVPTX's; or else what the reader assumes.
    pub architecture: Architecture,
    pub source_name: Str,
    /// Empty if the module names none.
    pub triple: Str,
    /// The lines of `module asm`.
    pub assembly: Vec<(Str, u32)>,
    /// The `amdhsa_code_object_version` flag, such as 500.
    pub code_object_version: Option<u32>,
    /// `!opencl.ocl.version`, major and minor.
    pub opencl_version: Option<[u32; 2]>,
    /// `!llvm.printf.fmts`.
    pub printf_formats: Vec<Str>,
    /// `!amdgpu.pal.metadata.msgpack`, and whether there is the list of registers that it replaced.
    pub pal_metadata: Vec<u8>,
    pub has_pal_registers: bool,
    /// The `nvvm-reflect-ftz` and `nvvm-reflect-prec-sqrt` flags.
    pub reflect_flush: u32,
    pub reflect_precise_root: u32,
    /// The keys and numbers of `!nvvm.annotations`, sorted by global.
    pub annotations: Vec<(GlobalId, Str, u32)>,
    pub types: Types,
    /// Variables, functions and aliases, in the order of their first mention.
    pub globals: Vec<Global>,
    pub params: Vec<Param>,
    pub opencl_arguments: Vec<OpenClArgument>,
    /// The `"key"="value"` attributes of defined functions; see [`Module::attribute`].
    pub string_attributes: Vec<(Str, Str)>,
    pub insts: Vec<Inst>,
    pub blocks: Vec<Block>,
    pub block_order: Vec<u32>,
    pub operands: Vec<Value>,
    pub constants: Vec<Constant>,
    pub expressions: Vec<Inst>,
    /// Shuffle masks and aggregate indices; see [`Module::indices`].
    pub indices: Vec<u32>,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    pub inline_asm: Vec<InlineAsm>,
    /// What `!llvm.loop` asks of a back edge: the offset of its branch, in rising order, and an unroll
    /// count, where 1 forbids unrolling and `u32::MAX` asks for all of it.
    pub unroll_hints: Vec<(u32, u32)>,
    /// In order: the offsets of calls that name a register or a symbol in metadata, and those names.
    pub named_arguments: Vec<(u32, Str)>,
    /// The offset of a call, in rising order, and the logarithms of the `align` attributes of its
    /// first two arguments.
    pub argument_alignments: Vec<(u32, [u8; 2])>,
    /// What a call says about how an argument is passed: the call's offset, in rising order, the
    /// argument's number from 1 or 0 for the result, and its attributes.
    pub call_attributes: Vec<(u32, u32, Param)>,
    /// The offset of a call with a variadic type, in rising order, and how many arguments are fixed.
    pub variadic_calls: Vec<(u32, u32)>,
    /// Empty unless the reader was asked for debug locations.
    pub locations: Vec<Location>,
    pub scopes: Vec<Scope>,
    /// The compile unit's own file comes first.
    pub files: Vec<SourceFile>,
    /// Only if the module has more than line tables.
    pub debug: Option<Box<Debug>>,
    pub(crate) strings: String,
    /// The highest offset so far. What comes from bitcode is numbered on from the end of any text.
    pub(crate) end: u32,
}

impl Module {
    /// In a shuffle mask, an element that is `poison` or `undef`.
    pub const NO_ELEMENT: u32 = u32::MAX;

    /// Whether an AMD module is for HSA, PAL or Mesa. One without a triple is for HSA.
    pub fn names_runtime(&self) -> bool {
        let triple = &self[self.triple];
        triple.is_empty()
            || triple.split('-').any(|part| matches!(part, "amdhsa" | "amdpal" | "mesa3d"))
    }

    /// Empties the module and keeps its allocations.
    pub(crate) fn clear(&mut self) {
        self.source_name = Str::default();
        self.triple = Str::default();
        self.code_object_version = None;
        self.opencl_version = None;
        self.printf_formats.clear();
        self.pal_metadata.clear();
        self.has_pal_registers = false;
        (self.reflect_flush, self.reflect_precise_root) = (0, 0);
        self.annotations.clear();
        self.call_attributes.clear();
        self.variadic_calls.clear();
        self.assembly.clear();
        self.globals.clear();
        self.params.clear();
        self.opencl_arguments.clear();
        self.string_attributes.clear();
        self.insts.clear();
        self.blocks.clear();
        self.block_order.clear();
        self.operands.clear();
        self.constants.clear();
        self.expressions.clear();
        self.indices.clear();
        self.words.clear();
        self.bytes.clear();
        self.inline_asm.clear();
        self.unroll_hints.clear();
        self.named_arguments.clear();
        self.argument_alignments.clear();
        self.locations.clear();
        self.scopes.clear();
        self.files.clear();
        self.debug = None;
        self.strings.clear();
        self.end = 0;
    }

    #[inline]
    pub(crate) fn next_offset(&mut self) -> u32 {
        self.end += 1;
        self.end
    }

    /// The name of the global from bitcode whose definition has this offset.
    pub fn owner(&self, offset: u32) -> Option<&str> {
        let earlier =
            self.globals.iter().filter(|global| global.offset <= offset && offset <= self.end);
        let is_defined = |global: &&Global| {
            !matches!(global.kind, GlobalKind::Intrinsic(_)) && !global.is_undefined()
        };
        earlier
            .filter(is_defined)
            .max_by_key(|global| global.offset)
            .map(|global| &self[global.name])
    }

    #[inline]
    pub(crate) fn add_operands(&mut self, operands: impl IntoIterator<Item = Value>) -> List {
        let start = self.operands.len();
        self.operands.extend(operands);
        List::between(start, self.operands.len())
    }

    pub(crate) fn update_function(&mut self, id: GlobalId, update: impl FnOnce(&mut Function)) {
        if let GlobalKind::Function(function) = &mut self.globals[id.0 as usize].kind {
            update(function);
        }
    }

    pub(crate) fn add_string(&mut self, text: &str) -> Str {
        let start = self.strings.len();
        self.strings.push_str(text);
        Str(List::between(start, self.strings.len()))
    }

    #[inline]
    pub(crate) fn add_constant(&mut self, ty: Type, kind: ConstantKind) -> ConstantId {
        self.constants.push(Constant { ty, kind });
        ConstantId(self.constants.len() as u32 - 1)
    }

    /// The blocks to which `block` may branch, once for each edge.
    pub fn successors(
        &self,
        body: Body<'_>,
        block: usize,
    ) -> impl DoubleEndedIterator<Item = usize> {
        let terminator = &body.insts[body.blocks[block].insts.range().end - 1];
        self.operands(terminator.operands).iter().filter_map(|operand| match operand.kind() {
            ValueKind::Block(target) => Some(target as usize),
            _ => None,
        })
    }

    #[inline]
    pub fn operands(&self, list: List) -> &[Value] {
        &self.operands[list.range()]
    }

    /// The mask of a `shufflevector`, or the path of an `extractvalue` or `insertvalue`; empty for the rest.
    #[inline]
    pub fn indices(&self, inst: &Inst) -> &[u32] {
        let (start, len) = match inst.op {
            Op::ShuffleVector { mask } => (mask, self.types.lanes(inst.ty)),
            Op::ExtractValue { path, depth } | Op::InsertValue { path, depth } => {
                (path, u32::from(depth))
            }
            _ => (0, 0),
        };
        &self.indices[List { start, len }.range()]
    }

    /// The function's code. All of it is empty for a declaration.
    #[inline]
    pub fn body(&self, function: &Function) -> Body<'_> {
        Body {
            insts: &self.insts[function.insts.range()],
            blocks: &self.blocks[function.blocks.range()],
            order: &self.block_order[function.order.range()],
        }
    }

    pub fn params(&self, function: &Function) -> &[Param] {
        &self.params[function.params.range()]
    }

    /// The type of an operand in `body`.
    #[inline]
    pub fn type_of(&self, body: Body<'_>, value: Value) -> Type {
        match value.kind() {
            ValueKind::Local(index) => body.insts[index as usize].ty,
            ValueKind::Constant(id) => self[id].ty,
            ValueKind::Block(_) => Type::LABEL,
            ValueKind::Metadata => Type::METADATA,
        }
    }

    /// The bits of an operand that is a scalar literal of up to 64 bits, as every `immarg` is.
    #[inline]
    pub fn literal(&self, value: Value) -> Option<u64> {
        let ValueKind::Constant(id) = value.kind() else { return None };
        match self[id].kind {
            ConstantKind::Bits(bits) => Some(bits),
            _ => None,
        }
    }

    /// The place that a location names, numbered as [`Inst::location`] is.
    #[inline]
    pub fn source_line(&self, location: u32) -> ir::SourceLine {
        match self.locations.get((location as usize).wrapping_sub(1)) {
            Some(&Location { line, column, scope, .. }) => {
                ir::SourceLine { file: self.scopes[scope as usize].file, line, column }
            }
            None => ir::SourceLine::default(),
        }
    }

    pub fn find_global(&self, name: &str) -> Option<GlobalId> {
        self.globals
            .iter()
            .position(|global| &self[global.name] == name)
            .map(|index| GlobalId(index as u32))
    }

    /// The function that `id` is, or is an alias of.
    pub fn function(&self, mut id: GlobalId) -> Option<&Function> {
        loop {
            match &self[id].kind {
                GlobalKind::Function(function) => return Some(function),
                GlobalKind::Alias(target) => match self[*target].kind {
                    ConstantKind::Global(next) => id = next,
                    _ => return None,
                },
                GlobalKind::Variable(_) | GlobalKind::Intrinsic(_) => return None,
            }
        }
    }

    /// A defined function's `"key"="value"` attributes. A key without a value has the empty one.
    pub fn attributes(&self, function: &Function) -> impl Iterator<Item = (&str, &str)> {
        let attributes = &self.string_attributes[function.string_attributes.range()];
        attributes.iter().map(|&(key, value)| (&self[key], &self[value]))
    }

    /// What `!nvvm.annotations` say of a global.
    pub fn annotations(&self, id: GlobalId) -> impl Iterator<Item = (&str, u32)> {
        let first = self.annotations.partition_point(|entry| entry.0.0 < id.0);
        let own = self.annotations[first..].iter().take_while(move |entry| entry.0 == id);
        own.map(|&(_, key, number)| (&self[key], number))
    }

    pub fn attribute(&self, function: &Function, key: &str) -> Option<&str> {
        self.attributes(function).filter(|&(name, _)| name == key).last().map(|(_, value)| value)
    }
}

impl Index<Str> for Module {
    type Output = str;

    #[inline]
    fn index(&self, text: Str) -> &str {
        &self.strings[text.0.range()]
    }
}

impl Index<ConstantId> for Module {
    type Output = Constant;

    #[inline]
    fn index(&self, id: ConstantId) -> &Constant {
        &self.constants[id.0 as usize]
    }
}

impl Index<GlobalId> for Module {
    type Output = Global;

    #[inline]
    fn index(&self, id: GlobalId) -> &Global {
        &self.globals[id.0 as usize]
    }
}
