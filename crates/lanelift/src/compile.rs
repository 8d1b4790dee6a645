//! Compiling LLVM IR.

use std::time::Duration;

use amd_isa::Target;

use crate::{Diagnostic, DisassembleOptions, Input, disassemble};

/// What a compilation gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    /// A code object that the runtime can load.
    #[default]
    Loadable,
    /// A relocatable object, for [`link`](crate::link).
    Object,
    /// That object's disassembly; with `hex`, each instruction's address and words stand beside it.
    Assembly { hex: bool },
    /// lanelift's own IR after the middle end, as text for reading.
    Ir,
}

#[derive(Clone, Debug, Default)]
pub struct CompileOptions {
    /// A processor or target ID, such as `gfx1100`. By default, the kernels' `target-cpu`.
    pub target: Option<String>,
    /// 32 or 64. By default, what each kernel's `target-features` say, or else the processor's own.
    pub wave: Option<u32>,
    pub emit: Emit,
    /// Writes line tables. It never changes the code.
    pub debug_info: bool,
    /// 5, the default, or 6.
    pub code_object_version: Option<u8>,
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
    /// The optional passes to leave out, or `all`.
    pub skip: Vec<String>,
    /// Spills to stay within these many registers.
    pub max_sgprs: Option<u32>,
    pub max_vgprs: Option<u32>,
}

/// Compiles one module after another. It keeps memory between them, and nothing else.
#[derive(Default)]
pub struct Compiler {
    reader: llvm::Reader,
    module: ir::Module,
    amd: amd::Context,
    passes: ir::Passes,
}

/// Compiles LLVM IR text. To compile many modules, keep a [`Compiler`].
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
        let Self { reader, module, amd, passes } = self;
        let at =
            |offset: u32, message: &str| input.error_at(offset as usize..offset as usize, message);
        let read_error = |error: llvm::Error| at(error.offset(), error.message());

        let parsed = passes.timed("parse", || reader.parse(input.bytes, options.debug_info));
        let settings = settings(input, parsed.map_err(read_error)?, options)?;
        passes.timed("read", || reader.lower(module)).map_err(read_error)?;
        let output = match options.emit {
            Emit::Loadable | Emit::Object | Emit::Assembly { .. } => {
                amd::compile(module, &settings, amd, passes)
            }
            Emit::Ir => optimized_text(module, passes).map(String::into_bytes),
        };
        let output = output.map_err(|error| match module.locations.table.get(error.loc) {
            Some(location) => at(location.offset, &error.message),
            None => input.error(error),
        })?;
        let Emit::Assembly { hex } = options.emit else { return Ok(output) };
        let style = DisassembleOptions { hex, features: "" };
        disassemble(Input { bytes: &output, ..input }, style).map(String::into_bytes)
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

    /// What the last compilation dumped, even if it failed.
    pub fn dumps(&self) -> &str {
        &self.passes.dumps
    }
}

fn optimized_text(module: &mut ir::Module, passes: &mut ir::Passes) -> Result<String, ir::Error> {
    let (mut text, mut cx) = (String::new(), opt::Context::default());
    for id in module.functions.keys() {
        if module.functions[id].kernel.is_some() {
            opt::optimize(module, id, &mut cx, passes)?;
            opt::prepare(&mut module.functions[id], &mut cx, passes)?;
            text += &module.functions[id].to_string();
        }
    }
    Ok(text)
}

fn settings(
    input: Input<'_>,
    module: &llvm::Module,
    options: &CompileOptions,
) -> Result<amd::Settings, Diagnostic> {
    let named = || {
        let mut functions = module.globals.iter().filter_map(|global| match &global.kind {
            llvm::GlobalKind::Function(function) => Some(function),
            _ => None,
        });
        functions.find_map(|function| module.attribute(function, "target-cpu"))
    };
    let name = options.target.as_deref().or_else(named).ok_or_else(|| {
        input
            .error("no target is given, and the module has no `target-cpu`")
            .with_note("name one with --target; `lanelift targets` lists them")
    })?;
    let mut target: Target = name.parse().map_err(|error| input.error(error))?;
    if !amd::can_compile_for(&target) {
        return Err(input
            .error(format_args!("there is no code generation for {target} yet"))
            .with_note("`lanelift targets` lists what each target supports"));
    }
    let triple = &module[module.triple];
    let mut parts = triple.split('-');
    if !triple.is_empty()
        && (parts.next() != Some("amdgcn") || parts.any(|os| matches!(os, "amdpal" | "mesa3d")))
    {
        return Err(input.error(format_args!(
            "the module is for `{triple}`, but {target} needs `amdgcn-amd-amdhsa`"
        )));
    }
    if let Some(lanes) = options.wave {
        target = target.with_wave_size(lanes).map_err(|error| input.error(error))?;
    }
    if module.code_object_version.is_some_and(|version| version < 500) {
        return Err(input.error(
            "the module is for a code object version before 5, whose hidden arguments differ",
        ));
    }
    if !module.assembly.is_empty() {
        return Err(input.error("module-level assembly is not supported yet"));
    }
    Ok(amd::Settings {
        target,
        forces_wave_size: options.wave.is_some(),
        version: options.code_object_version.unwrap_or(5),
        opencl_version: module.opencl_version,
        relocatable: options.emit != Emit::Loadable,
    })
}
