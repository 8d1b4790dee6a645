//! The Intel back end: whole programs in the simulator, and what only the text can show.

mod errors;
mod text;
#[cfg(unix)]
mod zebin;

use lanelift::{CompileOptions, Diagnostic, Input, RunOptions};
use sim::{Arg, Array, Element, Launch};

/// Two workgroups, whose last thread is not full at any width.
const LANES: u32 = 36;
const WORDS: u32 = 16;

fn options(target: &str, simd: Option<u32>) -> CompileOptions {
    CompileOptions { target: Some(target.into()), simd, ..Default::default() }
}

fn module(text: &str) -> String {
    format!("target triple = \"spir64\"\n{text}")
}

fn try_compile(text: &str, options: &CompileOptions) -> Result<String, Diagnostic> {
    let input = Input { name: "test.ll", bytes: text.as_bytes() };
    Ok(String::from_utf8(lanelift::compile(input, options)?).unwrap())
}

fn run(text: &str, compile: CompileOptions) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    let words = || 0..2 * LANES * WORDS;
    let out = Array::from_words(Element::U32, words().map(|_| 0));
    let given = Array::from_words(Element::U32, words().map(|_| random.u32(..)));
    let record = Arg::Value((1..=24).collect());
    let args = [Arg::Buffer(out), Arg::Buffer(given)].into_iter();
    let args = args.chain(text.contains("byval").then_some(record)).collect();
    let (input, launch) = (
        Input { name: "test.ll", bytes: text.as_bytes() },
        Launch::new("k", [2, 1, 1], [LANES, 1, 1], args),
    );
    let outcome = lanelift::run(input, &launch, RunOptions { compile, trace: None });
    outcome.unwrap_or_else(|error| panic!("{error}")).buffers[&0].array.bits().collect()
}

/// Each has a kernel `@k` that takes a buffer to write and one of random bits.
fn agrees_with_the_interpreter(text: &str) {
    let text = module(text);
    let settings = [("tgllp", 16), ("dg2", 8), ("dg2", 16), ("dg2", 32), ("pvc", 16), ("pvc", 32)];
    for (target, simd) in settings {
        let expected = run(&text, CompileOptions { simd: Some(simd), ..Default::default() });
        assert!(expected.iter().any(|&word| word != 0));
        let mut options = options(target, Some(simd));
        if simd == 16 {
            options.inspect.skip = vec!["all".into()];
        }
        assert_eq!(run(&text, options), expected, "{target}, SIMD{simd}");
    }
}

macro_rules! programs {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            agrees_with_the_interpreter(include_str!(concat!("programs/", stringify!($name), ".ll")));
        }
    )*};
}

programs!(calls_by_address, generic_pointers, loops, recursion, spirv_built_ins, unaligned);
