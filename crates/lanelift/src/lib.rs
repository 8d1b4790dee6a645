//! The public API of lanelift. The command line is a thin layer on it.
//!
//! Nothing here prints, exits or panics on input: a failure is a [`Diagnostic`].

mod assembly;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compile;
mod device;
mod diagnostic;
mod info;
mod library;
mod link;
mod run;
mod targets;

// The command line sees only what any other program sees.
extern crate self as lanelift;

pub use amd_isa::Target;
pub use amd_object::{Os, Undefined};
pub use assembly::{
    AssembleOptions, Assembled, DisassembleOptions, assemble, assemble_for, assemble_named,
    disassemble, disassemble_bytes, disassemble_in_pieces,
};
pub use compile::{CompileOptions, Compiler, CompilerPool, Emit, Inspect, compile};
pub use device::{CudaOptions, Measurement, run_on_cuda};
pub use diagnostic::{Diagnostic, Location};
pub use dwarf::Value as Variable;
pub use info::{
    ArgumentInfo, Info, KernelInfo, ObjectInfo, ParameterInfo, PayloadInfo, PtxInfo, PtxKernelInfo,
    R600Info, R600KernelInfo, VariableInfo, VariableLocation, Variables, ZebinInfo,
    ZebinKernelInfo, info, variables,
};
pub use library::Library;
pub use link::link;
pub use run::{RunOptions, run};
pub use sim::debugger::{Breakpoints, Hit};
pub use sim::{Arg, Array, Element, Launch, Outcome, Output, Statistics};
pub use targets::{TargetInfo, Tested, targets};

/// The contents of a file, and the name that diagnostics call it by.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

impl Input<'_> {
    /// An error about the file as a whole.
    pub fn error(&self, cause: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(cause).in_file(self.name)
    }

    /// Refuses a text whose encoding or line ends would be misread.
    fn check_text(&self) -> Result<(), Diagnostic> {
        llvm::wrongly_saved(self.bytes).map_or(Ok(()), |cause| Err(self.error(cause)))
    }

    /// An error about the bytes `span` of a text file.
    pub fn error_at(
        &self,
        span: std::ops::Range<usize>,
        cause: impl std::fmt::Display,
    ) -> Diagnostic {
        Diagnostic::new(cause).at(self.name, self.bytes, span)
    }
}
