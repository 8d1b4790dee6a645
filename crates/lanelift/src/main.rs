//! The `lanelift` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    lanelift::cli::main(std::env::args_os().collect()).into()
}
