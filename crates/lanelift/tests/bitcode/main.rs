//! Bitcode and libraries. Each `.bc` here is what llvm-as makes of the `.ll` beside it.

use lanelift::{
    Arg, Array, CompileOptions, CompilerPool, Diagnostic, Element, Input, Launch, Library,
    RunOptions,
};

const WHOLE: &[u8] = include_bytes!("whole.bc");
const LIBRARY: &[u8] = include_bytes!("library.bc");

fn input(bytes: &[u8]) -> Input<'_> {
    Input { name: "test", bytes }
}

fn options(target: &str) -> CompileOptions {
    CompileOptions { target: Some(target.into()), debug_info: true, ..Default::default() }
}

fn with_library(target: &str) -> CompileOptions {
    let library = Library::new(Input { name: "library.bc", bytes: LIBRARY }).unwrap();
    CompileOptions { libraries: vec![library], ..options(target) }
}

/// Runs four lanes on an array of four words, and gives those.
fn run(bytes: &[u8], kernel: &str, compile: CompileOptions) -> Result<Vec<u32>, Diagnostic> {
    let args =
        vec![Arg::Buffer(Array::from_words(Element::U32, [0; 4])), Arg::Value(vec![4, 0, 0, 0])];
    let launch = Launch::new(kernel, [1; 3], [4, 1, 1], args);
    let outcome =
        lanelift::run(input(bytes), &launch, RunOptions { compile, ..Default::default() })?;
    let words = outcome.buffers[&0].array.bytes.as_chunks().0;
    Ok(words.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

fn caller(callee: &str) -> String {
    format!(
        "@table = addrspace(1) global i32 5
         declare i32 @{callee}(i32)
         define amdgpu_kernel void @k(ptr addrspace(1) %out, i32) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %index = and i32 %lane, 1
           %value = call i32 @{callee}(i32 %index)
           %at = getelementptr i32, ptr addrspace(1) %out, i32 %lane
           store i32 %value, ptr addrspace(1) %at
           ret void
         }}"
    )
}

#[test]
fn bitcode_means_what_its_text_means() {
    for target in ["gfx1100", "gfx942"] {
        let compile = |bytes| lanelift::compile(input(bytes), &options(target)).unwrap();
        assert!(compile(WHOLE) == compile(include_bytes!("whole.ll")), "{target}");
    }
    for compile in [options("gfx1100"), CompileOptions::default()] {
        assert_eq!(run(WHOLE, "whole", compile).unwrap(), [506, 1410, 1411, 412]);
    }
}

#[test]
fn damaged_bitcode_is_refused_or_compiles() {
    let rounds = std::env::var("LANELIFT_ROUNDS").map_or(1, |text| text.parse().unwrap());
    let (mut random, mut compiler) = (fastrand::Rng::with_seed(1), lanelift::Compiler::default());
    let mut refused = 0;
    for round in 0..1500 * rounds {
        let mut bytes = WHOLE.to_vec();
        for _ in 0..random.usize(1..3) {
            bytes[random.usize(4..WHOLE.len())] ^= 1 << random.u8(..8);
        }
        let compile = || compiler.compile(input(&bytes), &options("gfx1100")).is_err();
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(compile));
        refused += usize::from(result.unwrap_or_else(|_| panic!("round {round}")));
    }
    assert!(refused > 100);
}

#[test]
fn truncated_and_newer_bitcode_say_so() {
    let error =
        |bytes: &[u8]| lanelift::compile(input(bytes), &options("gfx1100")).unwrap_err().message;
    for len in (4..WHOLE.len() - 4).step_by(37) {
        assert!(error(&WHOLE[..len]).contains("truncated"), "{len}: {}", error(&WHOLE[..len]));
    }
    // The producer's name follows the magic number, in characters of six bits.
    let newer = (8 * 12..8 * 32).any(|bit| {
        let mut bytes = WHOLE.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let error = lanelift::compile(input(&bytes), &options("gfx1100")).err();
        error.is_some_and(|it| it.message.starts_with("this bitcode is from LLVM23."))
    });
    assert!(newer);
}

#[test]
fn a_library_gives_what_is_used_and_learns_the_target() {
    let text = caller("describe");
    assert_eq!(
        run(text.as_bytes(), "k", with_library("gfx1100")).unwrap()[..2],
        [111_000, 211_000]
    );
    assert_eq!(run(text.as_bytes(), "k", with_library("gfx90a")).unwrap()[..2], [109_011, 209_011]);
    let interpreted = CompileOptions { target: None, ..with_library("") };
    assert_eq!(run(text.as_bytes(), "k", interpreted).unwrap()[..2], [111_000, 211_000]);
}

#[test]
fn threads_share_a_library_and_a_compiler() {
    let (text, options, pool) = (caller("describe"), with_library("gfx1201"), CompilerPool::new());
    let alone = lanelift::compile(input(text.as_bytes()), &options).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..5).for_each(|_| {
                    assert!(pool.compile(input(text.as_bytes()), &options).unwrap() == alone)
                })
            });
        }
    });
}

#[test]
fn faults_with_libraries_name_their_cause() {
    let error = |text: &str, target| {
        lanelift::compile(input(text.as_bytes()), &with_library(target)).unwrap_err().to_string()
    };
    let broken =
        caller("broken").replace("@broken(i32)", "@broken()").replace("(i32 %index)", "()");
    assert!(error(&broken, "gfx1100").contains("missing"));
    assert!(error(&caller("target"), "gfx1100").contains("types other than"));
    let other =
        "target triple = \"nvptx64-nvidia-cuda\"\ndefine ptx_kernel void @k() {\nret void\n}";
    assert!(error(other, "sm_90").contains("library.bc is for `amdgcn-amd-amdhsa`"));
    assert!(
        Library::new(input(other.as_bytes())).unwrap_err().message.contains("must be LLVM bitcode")
    );
}

/// `checks/examples.py` looks here for the manual's example, letter for letter.
#[test]
fn the_example_of_embedding_runs() -> Result<(), lanelift::Diagnostic> {
    let bitcode = LIBRARY.to_vec();
    let text = include_bytes!("../../../../examples/saxpy.ll");
    use lanelift::{CompileOptions, CompilerPool, Input, Library};

    let ocml = Library::new(Input { name: "ocml.bc", bytes: &bitcode })?;
    let options = CompileOptions {
        target: Some("gfx1100".into()),
        libraries: vec![ocml],
        ..Default::default()
    };
    let compiler = CompilerPool::new();
    let code_object: Vec<u8> =
        compiler.compile(Input { name: "kernel.ll", bytes: text }, &options)?;
    assert!(code_object.starts_with(b"\x7fELF"));
    Ok(())
}
