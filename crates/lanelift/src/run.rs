//! Running a kernel on the CPU.

use std::borrow::Cow;

use amd_object::CodeObject;
use sim::{Launch, Outcome, Trace, interp, ptx, visa};

use crate::compile::read_error;
use crate::{CompileOptions, Diagnostic, Input, compile};

#[derive(Default)]
pub struct RunOptions<'a> {
    /// With a target, IR is compiled and then simulated. Without one it is interpreted, and only
    /// the wave size and the libraries count.
    pub compile: CompileOptions,
    pub trace: Option<Trace<'a>>,
}

/// Runs an object, PTX or vISA in its simulator, or LLVM IR there or in the reference interpreter.
pub fn run(
    input: Input<'_>,
    launch: &Launch,
    options: RunOptions<'_>,
) -> Result<Outcome, Diagnostic> {
    let RunOptions { compile: mut settings, trace } = options;
    // It changes no code, and lets errors name their lines.
    settings.debug_info = true;
    let is_compiled =
        [amd_object::is_elf, ptx::is_ptx, visa::is_visa].iter().any(|is| is(input.bytes));
    let code = match (is_compiled, &settings.target) {
        (true, None) if settings.wave.or(settings.simd).is_none() => Cow::Borrowed(input.bytes),
        (true, _) => {
            return Err(input.error("compiled code has its own target and wave size: give neither"));
        }
        (false, Some(_)) => Cow::Owned(compile(input, &settings)?),
        (false, None) if trace.is_some() => {
            return Err(input.error("only machine code can be traced: give a target"));
        }
        (false, None) => return interpret(input, launch, &settings),
    };
    if !amd_object::is_elf(&code) {
        Input { bytes: &code, ..input }.check_text()?;
    }
    if ptx::is_ptx(&code) {
        let text = String::from_utf8_lossy(&code);
        return ptx::run(&text, launch, trace).map_err(|error| input.error(error));
    }
    if visa::is_visa(&code) {
        let text = String::from_utf8_lossy(&code);
        return visa::run(&text, launch, trace).map_err(|error| input.error(error));
    }
    if r600_isa::is_object(&code) {
        let object = r600_isa::Object::from_elf(&code).map_err(|error| input.error(error))?;
        return sim::r600::run(&object, launch, trace).map_err(|error| input.error(error));
    }
    let object = CodeObject::parse(&code).map_err(|error| input.error(error))?;
    sim::amd::run_loaded(&object, launch, trace).map_err(|error| input.error(error))
}

fn interpret(
    input: Input<'_>,
    launch: &Launch,
    settings: &CompileOptions,
) -> Result<Outcome, Diagnostic> {
    let mut reader = llvm::Reader::default();
    reader.parse(input.bytes, true).map_err(|error| read_error(input, &error))?;
    if !settings.libraries.is_empty() {
        let control = crate::compile::interpreter_controls(reader.module(), settings);
        reader.link(&settings.libraries, &control).map_err(|error| input.error(error))?;
    }
    let (module, wave) = (reader.module(), settings.wave.or(settings.simd));
    let options = interp::Options { wave, ..interp::Options::default() };
    interp::run(module, input.bytes, launch, options).map_err(|error| input.error(error))
}
