//! The subcommands, one file each: its `Args`, and a `run` that calls the library.

mod assemble;
mod breakpoint;
mod compile;
mod disassemble;
mod files;
mod info;
mod link;
mod llc;
mod run;
mod sources;
mod target;
mod targets;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser};
use lanelift::Diagnostic;

const EXAMPLES: &str = "\
Examples:
  lanelift compile kernel.ll --target gfx1100 -o kernel.hsaco
  lanelift compile variants/*.bc --target sm_90 --lib libdevice.10.bc --out-dir out
  lanelift run kernel.hsaco --launch kernel.launch.json
  lanelift run add.ll --kernel add --groups 4 --group-size 128 --arg @x.npy --arg i32:5 --save .
  lanelift llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj kernel.ll";

/// A GPU compiler back end: LLVM IR in, loadable code objects out.
#[derive(clap::Parser)]
#[command(name = "lanelift", version, after_help = EXAMPLES)]
enum Command {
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
    /// Compile with llc's flags; so does this program under the name llc
    #[command(disable_help_flag = true)]
    Llc {
        #[arg(allow_hyphen_values = true)]
        flags: Vec<OsString>,
    },
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// Gives the exit status: 0, or 1 for bad input or a failed run. Bad usage exits with 2.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let program = arguments.first().and_then(|path| Path::new(path).file_stem()?.to_str());
    let command = match program.and_then(|name| name.split('-').next()) {
        Some("llc") => Command::Llc { flags: arguments[1..].to_vec() },
        _ => Command::parse_from(arguments),
    };
    command.run().inspect_err(|error| files::report(&format!("{error}\n"))).is_err().into()
}

impl Command {
    fn run(self) -> Result<(), Diagnostic> {
        match self {
            Self::Compile(args) => compile::run(&args),
            Self::Run(args) => run::run(&args),
            Self::As(args) => assemble::run(&args),
            Self::Dis(args) => disassemble::run(&args),
            Self::Link(args) => link::run(&args),
            Self::Info(args) => info::run(&args),
            Self::Targets(args) => targets::run(&args),
            Self::Llc { flags } => llc::run(flags),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "lanelift", &mut script);
                files::print(script)
            }
        }
    }
}
