//! The `lanelift` command. Exits with 0, with 1 for bad input or a failed run, or with 2 for bad usage.

mod cli;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::Command::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(diagnostic) => {
            cli::report(&format!("{diagnostic}\n"));
            ExitCode::FAILURE
        }
    }
}
