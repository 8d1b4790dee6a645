//! Compiling LLVM IR: what all targets share. Each family of them has a module of its own.

mod amdgcn;
mod intel;
mod nvptx;
mod pool;
mod rocm;
mod vliw;

use std::fmt::Display;
use std::time::Duration;

pub use self::pool::CompilerPool;
pub(crate) use self::rocm::interpreter_controls;
use crate::{Diagnostic, Input, Library};

/// What a compilation gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    /// What the runtime loads: a code object for AMD, PTX text for NVIDIA, and vISA text for Intel.
    #[default]
    Loadable,
    /// A relocatable object, for [`link`](crate::link).
    Object,
    /// That object's disassembly; with `hex`, each instruction's address and words stand beside it.
    Assembly { hex: bool },
    /// lanelift's own IR after the middle end, as text for reading.
    Ir,
    /// On Intel, native code for the runtime. It needs Intel's finalizer, `GenX_IR`, on the path.
    Zebin,
}

#[derive(Clone, Debug, Default)]
pub struct CompileOptions {
    /// A processor or target ID, such as `gfx1100`. By default, the kernels' `target-cpu`.
    pub target: Option<String>,
    /// 32 or 64. By default, what each kernel's `target-features` say, or else the processor's own.
    pub wave: Option<u32>,
    /// On Intel, the lanes of a thread: 8, 16 or 32. By default, as many as the registers hold.
    pub simd: Option<u32>,
    /// Replaces the module's own triple.
    pub triple: Option<String>,
    /// On NVIDIA, gives shared, constant and local pointers 32 bits, whatever the data layout says.
    pub short_pointers: bool,
    /// Changes to the target's features, as llc's `-mattr` takes them: `+cumode,-xnack`.
    pub features: String,
    pub emit: Emit,
    /// Where to find what the module only declares. The first that has a name gives it.
    pub libraries: Vec<Library>,
    /// Lets any product and sum become one operation with one rounding, as if all had `contract`.
    pub fp_fusion: bool,
    /// Writes the debug information that the module has: line tables, or variables too. It never changes the code.
    pub debug_info: bool,
    /// 4, 5 or 6. By default the module's, or else 5, or 6 for a generic processor.
    pub code_object_version: Option<u8>,
    /// For a module that names none.
    pub default_code_object_version: Option<u8>,
    /// Such as `8.7`. By default, the `+ptx87` of the module's `target-features`, or else the
    /// lowest that serves.
    pub ptx_version: Option<String>,
    pub inspect: Inspect,
}

/// Switches for looking into the compiler. The names of passes may change between releases.
#[derive(Clone, Debug, Default)]
pub struct Inspect {
    /// Fills [`Compiler::timings`].
    pub time_passes: bool,
    /// Checks the code after each pass, and the register allocation. Debug builds always do.
    pub verify: bool,
    /// The passes after which the code is added to [`Compiler::dumps`], or `all`.
    pub dump_after: Vec<String>,
    /// Adds to [`Compiler::dumps`] a line for each AMD function, with what it and its callees take.
    pub remarks: bool,
    /// The optional passes to leave out, or `all`.
    pub skip: Vec<String>,
    /// Spills to stay within these many registers.
    pub max_sgprs: Option<u32>,
    pub max_vgprs: Option<u32>,
}

/// The targets that share a back end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Amd,
    Intel(&'static visa::Target),
    Nvidia,
    R600(&'static r600_isa::Processor),
}

impl Family {
    /// A name that no family knows is left for AMD's to refuse.
    fn of(target: &str) -> Self {
        match r600_isa::Processor::named(target) {
            Some(processor) => Self::R600(processor),
            None if target.starts_with("sm_") => Self::Nvidia,
            None => visa::Target::named(target).map_or(Self::Amd, Self::Intel),
        }
    }

    fn architecture(self) -> llvm::Architecture {
        match self {
            Self::Amd => llvm::Architecture::Amdgcn,
            Self::Intel(_) => llvm::Architecture::Spir,
            Self::Nvidia => llvm::Architecture::Nvptx,
            Self::R600(_) => llvm::Architecture::R600,
        }
    }
}

/// Compiles one module after another. It keeps memory between them, and nothing else.
#[derive(Default)]
pub struct Compiler {
    reader: llvm::Reader,
    module: ir::Module,
    amd: amd::Context,
    ptx: ptx::Context,
    r600: r600::Context,
    visa: visa::Context,
    passes: ir::Passes,
}

/// Compiles LLVM IR, as text or bitcode. To compile many modules, keep a [`Compiler`].
pub fn compile(input: Input<'_>, options: &CompileOptions) -> Result<Vec<u8>, Diagnostic> {
    Compiler::default().compile(input, options)
}

impl Compiler {
    pub fn compile(
        &mut self,
        input: Input<'_>,
        options: &CompileOptions,
    ) -> Result<Vec<u8>, Diagnostic> {
        self.configure(&options.inspect);
        let family = self.parse(input, options)?;
        match family {
            Family::Intel(target) => self.compile_visa(input, target, options),
            _ if options.simd.is_some() => Err(input.error("--simd is only for Intel's targets")),
            _ if options.emit == Emit::Zebin => {
                Err(input.error("a zebin is only for Intel's targets"))
            }
            Family::Amd => self.compile_amd(input, options),
            Family::Nvidia => self.compile_ptx(input, options),
            Family::R600(processor) => self.compile_r600(input, processor, options),
        }
    }

    /// Reads the module as one for the target, and gives the target's family.
    fn parse(&mut self, input: Input<'_>, options: &CompileOptions) -> Result<Family, Diagnostic> {
        let mut family = options.target.as_deref().map_or(Family::Amd, Family::of);
        options.triple.as_deref().unwrap_or_default().clone_into(&mut self.reader.triple);
        self.reader.short_pointers = options.short_pointers;
        loop {
            self.reader.assumed = family.architecture();
            let parse = || self.reader.parse(input.bytes, options.debug_info).map(drop);
            self.passes.timed("parse", parse).map_err(|error| read_error(input, &error))?;
            let module = self.reader.module();
            // The module's own `target-cpu` may show that the guess was wrong.
            let named = Family::of(target_name(input, module, options)?);
            if std::mem::replace(&mut family, named) == named
                || module.architecture == named.architecture()
            {
                return Ok(family);
            }
        }
    }

    /// Links the libraries into the module that was parsed, and lowers it. `control` gives the
    /// values of the variables through which libraries ask about the target.
    fn lower(
        &mut self,
        input: Input<'_>,
        options: &CompileOptions,
        control: &dyn Fn(&str) -> Option<u64>,
    ) -> Result<(), Diagnostic> {
        if !options.libraries.is_empty() {
            let link = || self.reader.link(&options.libraries, control);
            self.passes.timed("link", link).map_err(|error| input.error(error))?;
        }
        self.reader.contracts = options.fp_fusion;
        let lower = || self.reader.lower(&mut self.module);
        let lowered = self.passes.timed("read", lower);
        lowered.map_err(|error| self.error_at(input, error.offset(), error))
    }

    fn locate(&self, input: Input<'_>, error: ir::Error) -> Diagnostic {
        match self.module.locations.table.get(error.loc) {
            Some(location) => self.error_at(input, location.offset, error),
            None => input.error(error),
        }
    }

    /// Bitcode has no lines, so there the place is a function.
    fn error_at(&self, input: Input<'_>, offset: u32, cause: impl Display) -> Diagnostic {
        let at = offset as usize;
        match self.reader.module().owner(offset) {
            _ if at <= input.bytes.len() && !llvm::is_bitcode(input.bytes) => {
                input.error_at(at..at, cause)
            }
            Some(name) => input.error(format_args!("in `@{name}`: {cause}")),
            None => input.error(cause),
        }
    }

    fn configure(&mut self, inspect: &Inspect) {
        let verify = inspect.verify || cfg!(debug_assertions);
        (self.passes.time, self.passes.verify) = (inspect.time_passes, verify);
        self.passes.dump_after.clone_from(&inspect.dump_after);
        self.passes.skip.clone_from(&inspect.skip);
        self.passes.dumps.clear();
        self.amd.regalloc.options = amd::regalloc::Options {
            max_sgprs: inspect.max_sgprs,
            max_vgprs: inspect.max_vgprs,
            check: verify,
        };
    }

    /// The time in each pass, over all the compilations that asked for it.
    pub fn timings(&self) -> &[(&'static str, Duration)] {
        &self.passes.timings
    }

    /// What the last compilation, of this input, has passed over: debug information that is broken.
    pub fn warning(&self, input: Input<'_>) -> Option<Diagnostic> {
        self.reader.warning.as_ref().map(|error| read_error(input, error))
    }

    /// What the last compilation dumped, even if it failed.
    pub fn dumps(&self) -> &str {
        &self.passes.dumps
    }
}

pub(crate) fn read_error(input: Input<'_>, error: &llvm::Error) -> Diagnostic {
    let at = error.offset() as usize;
    if llvm::is_bitcode(input.bytes) { input.error(error) } else { input.error_at(at..at, error) }
}

/// The value that the first function with an attribute gives it.
fn first_attribute<'m>(module: &'m llvm::Module, key: &str) -> Option<&'m str> {
    module.globals.iter().find_map(|global| match &global.kind {
        llvm::GlobalKind::Function(function) => module.attribute(function, key),
        _ => None,
    })
}

fn target_name<'a>(
    input: Input<'_>,
    module: &'a llvm::Module,
    options: &'a CompileOptions,
) -> Result<&'a str, Diagnostic> {
    options.target.as_deref().or_else(|| first_attribute(module, "target-cpu")).ok_or_else(|| {
        input
            .error("no target is given, and the module has no `target-cpu`")
            .with_note("name one with --target; `lanelift targets` lists them")
    })
}
