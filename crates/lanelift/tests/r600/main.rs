//! The R600 family: programs in the simulator, its strictness, the assembler and the errors.

mod assembly;
mod errors;
mod programs;
mod strictness;

use lanelift::{CompileOptions, Diagnostic, Input, Launch, Outcome, RunOptions};

const MATMUL: &str = include_str!("matmul.ll");
const SHADERS: &str = include_str!("shaders.ll");

fn input(bytes: &[u8]) -> Input<'_> {
    Input { name: "test", bytes }
}

fn compile(text: &str, target: &str) -> Result<Vec<u8>, Diagnostic> {
    let options = CompileOptions { target: Some(target.into()), ..Default::default() };
    lanelift::compile(input(text.as_bytes()), &options)
}

fn assemble(text: &str) -> Result<Vec<u8>, Diagnostic> {
    lanelift::assemble_for(input(text.as_bytes()), None, "")
}

/// Runs an object or IR.
fn run(code: &[u8], launch: &Launch) -> Result<Outcome, Diagnostic> {
    lanelift::run(input(code), launch, RunOptions::default())
}
