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
    Constant, ConstantId, ConstantKind, Debug, Flags, FloatPredicate, Function, Global, GlobalId,
    GlobalKind, InlineAsm, Inst, IntPredicate, Intrinsic, Layout, Linkage, List, Location, Mark,
    Module, Op, OpenClArgument, Ordering, Param, ParamFlags, Record, Scope, SourceFile, Step, Str,
    SyncScope, Type, TypeKind, Types, Value, ValueKind, Variable, Visibility,
};

/// How much debug information to read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    None,
    Lines,
    Variables,
}
pub use text::wrongly_saved;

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
    /// Of an AMD target, its major and minor version as one number: 125 for gfx1250.
    pub amd_generation: u32,
    /// Why some or all of the last module's debug information was dropped.
    pub warning: Option<Error>,
    module: Module,
    text: text::Scratch,
    bitcode: bitcode::Scratch,
    lower: lower::Scratch,
}

impl Reader {
    /// Parses and checks text or bitcode. Debug information is read only if `debug_locations` is set.
    pub fn parse(&mut self, file: &[u8], debug_locations: bool) -> Result<&Module, Error> {
        let &mut Self { assumed, ref triple, short_pointers, ref mut module, .. } = self;
        let given = build::Given { assumed, triple, short_pointers };
        let mut detail = if debug_locations { Detail::Variables } else { Detail::None };
        self.warning = None;
        loop {
            let result = match is_bitcode(file) {
                true => bitcode::parse(file, detail, given, module, &mut self.bitcode),
                false => text::parse(file, detail, given, module, &mut self.text),
            };
            let Err(error) = result else { return Ok(module) };
            // A fault that a reading with less detail does not meet lies in the debug information.
            let (less, lost) = match detail {
                Detail::Variables => (Detail::Lines, "variables are"),
                Detail::Lines => (Detail::None, "all of it is"),
                Detail::None => {
                    module.clear();
                    self.warning = None;
                    return Err(error);
                }
            };
            let message = format!("the debug information is broken, so {lost} left out: {error}");
            (detail, self.warning) = (less, Some(Error::new(error.offset(), message)));
        }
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
        self.lower.amd_generation = self.amd_generation;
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
