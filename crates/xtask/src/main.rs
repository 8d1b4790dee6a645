//! Maintenance commands that need LLVM's sources or tools.

mod tables;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
enum Command {
    /// Regenerate the AMD instruction tables
    Tables {
        /// The output of `llvm-tblgen --dump-json` for AMDGPU.td
        records: PathBuf,
        /// LLVM's `llvm` source directory
        llvm: PathBuf,
    },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Tables { records, llvm } => tables::generate(&records, &llvm),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
