//! Inline assembly, run in the simulator, which also faults on a missing wait or hazard fix.

mod errors;
mod operands;
mod random;
mod text;

use lanelift::{CompileOptions, Emit, Input};
use sim::{Arg, Array, Element, Launch};

use crate::{TARGETS, Target, run};

const CDNA: &[Target] = &[("gfx90a", 64), ("gfx942", 64)];
const LANES: u32 = 64;
/// The kernel's uniform argument.
const N: u32 = 1000;

fn input(lane: u32) -> u32 {
    lane * 7 + 3
}

/// `body` makes `%y` from `%x`, which it finds at `%at`, and from `%n`.
fn kernel(body: &str) -> String {
    format!(
        r#"define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) "amdgpu-flat-work-group-size"="1,64" {{
        entry:
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %at = getelementptr i32, ptr addrspace(1) %p, i32 %lane
          %x = load i32, ptr addrspace(1) %at
          {body}
          store i32 %y, ptr addrspace(1) %at
          ret void
        }}"#
    )
}

fn words(word: impl Fn(u32) -> u32) -> Array {
    Array::from_words(Element::U32, (0..LANES).map(|lane| word(input(lane))))
}

fn launch() -> Launch {
    let args = vec![Arg::Buffer(words(|x| x)), Arg::Value(N.to_le_bytes().into())];
    Launch::new("k", [1; 3], [LANES, 1, 1], args)
}

#[track_caller]
fn check_module(targets: &[Target], text: &str, expected: impl Fn(u32) -> u32) {
    for target in targets {
        assert_eq!(run(text, target, &launch()).buffers[&0].array, words(&expected), "{target:?}");
    }
}

#[track_caller]
fn check_on(targets: &[Target], body: &str, expected: impl Fn(u32) -> u32) {
    check_module(targets, &kernel(body), expected);
}

#[track_caller]
fn check(body: &str, expected: impl Fn(u32) -> u32) {
    check_on(TARGETS, body, expected);
}

fn try_compile(text: &str, processor: &str, emit: Emit) -> Result<Vec<u8>, lanelift::Diagnostic> {
    let options = CompileOptions { target: Some(processor.into()), emit, ..Default::default() };
    lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options)
}

fn listing(body: &str, processor: &str) -> String {
    let listing = try_compile(&kernel(body), processor, Emit::Assembly { hex: false });
    String::from_utf8(listing.unwrap()).unwrap()
}
