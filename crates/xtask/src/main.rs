//! Maintenance commands that need LLVM's sources or tools.

#[cfg(feature = "checks")]
mod conformance;
#[cfg(feature = "checks")]
mod oracle;
#[cfg(feature = "checks")]
mod speed;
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
    /// Compare instruction parsing, encoding, decoding and printing with llvm-mc on LLVM's tests
    #[cfg(feature = "checks")]
    Conformance {
        /// LLVM's `llvm` source directory
        llvm: PathBuf,
        #[arg(long, default_value = "llvm-mc-22")]
        llvm_mc: String,
        /// Where to keep llvm-mc's answers between runs
        #[arg(long, default_value = "target/llvm-mc")]
        cache: PathBuf,
        /// Write every line that differs to this file
        #[arg(long)]
        differences: Option<PathBuf>,
    },
    /// Time the parser, encoder, decoder and printer on the instructions of assembly files
    #[cfg(feature = "checks")]
    Speed { target: amd_isa::Target, files: Vec<PathBuf> },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Tables { records, llvm } => tables::generate(&records, &llvm),
        #[cfg(feature = "checks")]
        Command::Conformance { llvm, llvm_mc, cache, differences } => {
            let oracle = oracle::Oracle { program: llvm_mc, cache };
            conformance::check(&llvm, &oracle, differences.as_deref())
        }
        #[cfg(feature = "checks")]
        Command::Speed { target, files } => speed::measure(&target, &files),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
