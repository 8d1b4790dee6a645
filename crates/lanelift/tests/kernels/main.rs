//! Compiles kernels, runs them in the simulator, and checks the values that they give.

mod calls;
mod cases;
mod command_line;
mod cuda;
mod debugging;
mod errors;
mod expansions;
mod generations;
mod hardware_rules;
mod inline_asm;
mod intrinsics;
mod llc;
mod long_branches;
mod matrix_formats;
mod matrix_loops;
mod memory_setup;
mod modifiers;
mod rare_intrinsics;
mod reported_faults;
mod saved_files;
mod shaders;
mod tools;

use lanelift::{CompileOptions, Input};
use sim::{Launch, Outcome};

/// A processor and a wave size.
type Target = (&'static str, u32);

const TARGETS: &[Target] = &[("gfx1100", 32), ("gfx1100", 64), ("gfx1201", 32), ("gfx942", 64)];
/// Those whose instructions differ most from the above, oldest first.
const OTHER_GENERATIONS: &[Target] =
    &[("gfx600", 64), ("gfx803", 64), ("gfx1010", 32), ("gfx1250", 32)];

fn compile(text: &str, &(processor, wave): &Target) -> Vec<u8> {
    let options =
        CompileOptions { target: Some(processor.into()), wave: Some(wave), ..Default::default() };
    lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options)
        .unwrap_or_else(|error| panic!("{processor}, wave{wave}: {error}\n{text}"))
}

/// Each has instructions that the one before lacks.
const NVIDIA_TARGETS: &[Target] = &[("sm_50", 32), ("sm_70", 32), ("sm_80", 32), ("sm_90", 32)];

/// The same kernel, in NVIDIA's words.
fn for_nvidia(text: &str) -> String {
    let words = [
        ("amdgpu_kernel", "ptx_kernel"),
        ("amdgcn.workitem.id", "nvvm.read.ptx.sreg.tid"),
        ("amdgcn.workgroup.id", "nvvm.read.ptx.sreg.ctaid"),
        ("amdgcn.s.barrier()", "nvvm.barrier.cta.sync.aligned.all(i32 0)"),
        ("\"workgroup\"", "\"block\""),
    ];
    words.iter().fold(text.to_owned(), |text, (amd, nvidia)| text.replace(amd, nvidia))
}

fn run(text: &str, target: &Target, launch: &Launch) -> Outcome {
    if target.0.starts_with("sm_") {
        let ptx = String::from_utf8(compile(&for_nvidia(text), target)).unwrap();
        return sim::ptx::run(&ptx, launch, None).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
    }
    sim::amd::run(&compile(text, target), launch)
        .unwrap_or_else(|error| panic!("{target:?}: {error}\n{text}"))
}
