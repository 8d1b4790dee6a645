//! Running a kernel on the CPU.

use amd_object::CodeObject;
use sim::amd::Trace;
use sim::{Launch, Outcome, interp};

use crate::{Diagnostic, Input};

#[derive(Default)]
pub struct RunOptions<'a> {
    /// Lanes in a wave, for IR. A code object says so itself.
    pub wave: Option<u32>,
    /// For a code object.
    pub trace: Option<Trace<'a>>,
}

/// Runs an AMD object in the simulator, or LLVM IR in the reference interpreter.
pub fn run(
    input: Input<'_>,
    launch: &Launch,
    options: RunOptions<'_>,
) -> Result<Outcome, Diagnostic> {
    let outcome = if amd_object::is_elf(input.bytes) {
        let object = CodeObject::parse(input.bytes).map_err(|error| input.error(error))?;
        sim::amd::run_loaded(&object, launch, options.trace)
    } else if options.trace.is_some() {
        return Err(input.error("only machine code can be traced: give a target"));
    } else {
        let mut reader = llvm::Reader::default();
        let module = reader.parse(input.bytes, false).map_err(|error| {
            input.error_at(error.offset() as usize..error.offset() as usize, error.message())
        })?;
        interp::run(
            module,
            input.bytes,
            launch,
            interp::Options { wave: options.wave, contrary: false },
        )
    };
    outcome.map_err(|error| input.error(error))
}
