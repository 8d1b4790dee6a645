//! Compiles kernels, runs them in the simulator, and checks the values that they give.

mod cases;
mod command_line;
mod cuda;
mod errors;
mod expansions;
mod inline_asm;
mod intrinsics;
mod llc;
mod long_branches;
mod matrix_loops;
mod modifiers;
mod tools;

use lanelift::{CompileOptions, Input};
use sim::{Launch, Outcome};

/// A processor and a wave size.
type Target = (&'static str, u32);

const TARGETS: &[Target] = &[("gfx1100", 32), ("gfx1100", 64), ("gfx1201", 32), ("gfx942", 64)];

fn compile(text: &str, &(processor, wave): &Target) -> Vec<u8> {
    let options =
        CompileOptions { target: Some(processor.into()), wave: Some(wave), ..Default::default() };
    lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options)
        .unwrap_or_else(|error| panic!("{processor}, wave{wave}: {error}\n{text}"))
}

fn run(text: &str, target: &Target, launch: &Launch) -> Outcome {
    sim::amd::run(&compile(text, target), launch)
        .unwrap_or_else(|error| panic!("{target:?}: {error}\n{text}"))
}
