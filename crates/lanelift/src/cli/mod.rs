//! The subcommands, one file each: its `Args`, and a `run` that calls the library.

mod assemble;
mod compile;
mod disassemble;
mod files;
mod info;
mod link;
mod run;
mod targets;

pub use files::report;
use lanelift::Diagnostic;

/// A GPU compiler back end: LLVM IR in, loadable code objects out.
#[derive(clap::Parser)]
#[command(name = "lanelift", version)]
pub enum Command {
    /// Compile LLVM IR to a code object
    Compile(compile::Args),
    /// Run a kernel on the CPU: a code object in the simulator, or IR in the reference interpreter
    Run(run::Args),
    /// Assemble AMD assembly to a relocatable object
    As(assemble::Args),
    /// Disassemble an AMD object to text that assembles back
    Dis(disassemble::Args),
    /// Link AMD objects into a loadable code object
    Link(link::Args),
    /// Report each kernel's registers, memory, occupancy and arguments
    Info(info::Args),
    /// List every target and how far it is tested
    Targets(targets::Args),
}

impl Command {
    pub fn run(self) -> Result<(), Diagnostic> {
        match self {
            Self::Compile(args) => compile::run(&args),
            Self::Run(args) => run::run(&args),
            Self::As(args) => assemble::run(&args),
            Self::Dis(args) => disassemble::run(&args),
            Self::Link(args) => link::run(&args),
            Self::Info(args) => info::run(&args),
            Self::Targets(args) => targets::run(&args),
        }
    }
}
