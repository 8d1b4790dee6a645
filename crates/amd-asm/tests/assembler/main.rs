//! The assembler, the disassembler and the linker, on whole files.

mod bad_input;
mod linking;
mod round_trip;
mod syntax;

use amd_object::Object;
use lanelift_amd_asm::{Error, Options, Style, assemble, disassemble};

/// A kernel that calls a function and reads a table, with a line table and metadata.
const KERNEL: &str = include_str!("kernel.s");
/// What [`KERNEL`] calls.
const LIBRARY: &str = "
    .globl scale
    .hidden scale
    .type scale,@function
scale:
    v_mul_f32 v0, 2.0, v0
    s_setpc_b64 s[30:31]
    .size scale, .-scale
    .data
    .globl counter
counter: .long 7
";

fn try_assemble(target: &str, text: &str) -> Result<Object<'static>, Vec<Error>> {
    let options = Options { target: Some(target.parse().unwrap()), ..Options::default() };
    assemble("test.s", text.as_bytes(), &options).object
}

#[track_caller]
fn object(target: &str, text: &str) -> Object<'static> {
    try_assemble(target, text).unwrap_or_else(|errors| panic!("{errors:#?}"))
}

/// The bytes of `.text`, assembled for gfx1100.
#[track_caller]
fn bytes(text: &str) -> Vec<u8> {
    object("gfx1100", text).sections[0].data.to_vec()
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

fn text_of(file: &[u8]) -> String {
    let mut text = String::new();
    disassemble(Object::parse(file).unwrap(), Style::default(), &mut |piece| text += piece)
        .unwrap();
    text
}

/// Links gfx1100 sources, which errors call `0.o`, `1.o` and so on.
fn link(sources: &[&str]) -> Result<Vec<u8>, amd_object::Error> {
    let files: Vec<_> =
        sources.iter().map(|text| object("gfx1100", text).write_relocatable().unwrap()).collect();
    let inputs: Vec<_> = ["0.o", "1.o", "2.o"]
        .into_iter()
        .zip(files.iter().map(|file| Object::parse(file).unwrap()))
        .collect();
    amd_object::link(&inputs, amd_object::Undefined::Refuse)?.write_loadable()
}
