//! LLVM IR, read without LLVM.

mod bitcode;
mod build;
mod check;
mod error;
pub mod limits;
mod lower;
mod module;
mod text;

pub use bitcode::{Library, is_bitcode};
pub use error::{Error, Position};
pub use module::{
    Access, Architecture, AtomicOp, Attributes, BinaryOp, Block, Body, CallingConvention, CastOp,
    Constant, ConstantId, ConstantKind, Flags, FloatPredicate, Function, Global, GlobalId,
    GlobalKind, InlineAsm, Inst, IntPredicate, Intrinsic, Layout, Linkage, List, Location, Module,
    Op, OpenClArgument, Ordering, Param, ParamFlags, Scope, SourceFile, Str, SyncScope, Type,
    TypeKind, Types, Value, ValueKind, Variable, Visibility,
};

/// Reads modules one after another, and keeps its buffers between them.
#[derive(Default)]
pub struct Reader {
    /// The architecture of a module that does not say.
    pub assumed: Architecture,
    /// Replaces the module's own, unless it is empty.
    pub triple: String,
    /// On NVPTX, gives shared, constant and local pointers 32 bits, whatever the data layout says.
    pub short_pointers: bool,
    /// The number in the name of the NVIDIA target, for `__nvvm_reflect`.
    pub compute_capability: u32,
    /// Gives every floating-point operation the flag `contract`.
    pub contracts: bool,
    /// Lays buffer resources out as GFX12.5 does.
    pub wide_resources: bool,
    module: Module,
    text: text::Scratch,
    bitcode: bitcode::Scratch,
    lower: lower::Scratch,
}

impl Reader {
    /// Parses and checks text or bitcode. `!dbg` attachments are read only if `debug_locations` is set.
    pub fn parse(&mut self, file: &[u8], debug_locations: bool) -> Result<&Module, Error> {
        let &mut Self { assumed, ref triple, short_pointers, ref mut module, .. } = self;
        let given = build::Given { assumed, triple, short_pointers };
        let result = match is_bitcode(file) {
            true => bitcode::parse(file, debug_locations, given, module, &mut self.bitcode),
            false => text::parse(file, debug_locations, given, module, &mut self.text),
        };
        result.inspect_err(|_| module.clear())?;
        Ok(module)
    }

    /// Defines what the last module read only declares, from the first library that has it. An
    /// integer variable that none has gets the value that `control` gives for its name.
    pub fn link<L: AsRef<Library>>(
        &mut self,
        libraries: &[L],
        control: &dyn Fn(&str) -> Option<u64>,
    ) -> Result<(), Error> {
        let result = bitcode::link(&mut self.module, libraries, control, &mut self.bitcode);
        result.inspect_err(|_| self.module.clear())
    }

    /// Replaces `out` with the last module read: its kernels, what it exports and all that they reach.
    pub fn lower(&mut self, out: &mut ir::Module) -> Result<(), Error> {
        self.lower.contracts = self.contracts;
        self.lower.wide_resources = self.wide_resources;
        lower::lower(&self.module, self.compute_capability, out, &mut self.lower)
    }

    /// The last module read, which is empty after an error.
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn into_module(self) -> Module {
        self.module
    }
}
