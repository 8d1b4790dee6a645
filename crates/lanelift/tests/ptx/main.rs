//! The PTX back end: whole programs in the simulator, and what only the text can show.

mod arguments;
mod errors;
mod text;

use lanelift::{CompileOptions, Diagnostic, Input};
use sim::{Arg, Array, Element, Launch, Outcome};

fn options(target: &str) -> CompileOptions {
    CompileOptions { target: Some(target.into()), ..Default::default() }
}

fn try_compile(text: &str, options: &CompileOptions) -> Result<String, Diagnostic> {
    let ptx = lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, options)?;
    Ok(String::from_utf8(ptx).unwrap())
}

fn compile(text: &str, options: &CompileOptions) -> String {
    try_compile(text, options).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs one lane of `@k`, whose first argument is a buffer of `words` dwords.
fn run(ptx: &str, words: usize, rest: impl IntoIterator<Item = Arg>) -> (Vec<u64>, Outcome) {
    let buffer = Arg::Buffer(Array::from_words(Element::U32, vec![0; words]));
    let launch = Launch::new("k", [1; 3], [1; 3], [buffer].into_iter().chain(rest).collect());
    let outcome =
        sim::ptx::run(ptx, &launch, None).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
    (outcome.buffers[&0].array.bits().collect(), outcome)
}

fn dwords(words: &[u32]) -> Arg {
    Arg::Value(words.iter().flat_map(|word| word.to_le_bytes()).collect())
}

/// Each has a kernel `@k(ptr %out, i32 %one)`, and a line with the dwords that it must write.
#[test]
fn programs_give_what_they_expect() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ptx/programs");
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        let expected = text.lines().find_map(|line| line.strip_prefix("; expect: ")).unwrap();
        let expected: Vec<u64> = expected.split(' ').map(|word| word.parse().unwrap()).collect();
        for (short_pointers, skip) in [(false, vec![]), (true, vec![]), (false, vec!["all".into()])]
        {
            let mut options = CompileOptions { short_pointers, ..options("sm_90") };
            options.inspect.skip = skip;
            let ptx = compile(&text, &options);
            let (got, _) = run(&ptx, expected.len(), [dwords(&[1])]);
            assert_eq!(got, expected, "{}\n{ptx}", path.display());
        }
    }
}

#[test]
fn printing_goes_through_the_driver() {
    let text = r#"@format = private constant [10 x i8] c"%d, %.1f\0A\00"
        declare i32 @vprintf(ptr, ptr)
        define ptx_kernel void @k(ptr %out) {
          %values = alloca { i32, double }
          store { i32, double } { i32 -3, double 2.5 }, ptr %values
          call i32 @vprintf(ptr @format, ptr %values)
          ret void
        }"#;
    let (_, outcome) = run(&compile(text, &options("sm_70")), 1, []);
    assert_eq!(outcome.printed, "-3, 2.5\n");
}

#[test]
fn reflection_answers_for_the_target_and_the_module() {
    let text = r#"@arch = private constant [12 x i8] c"__CUDA_ARCH\00"
        @ftz = private addrspace(4) constant [11 x i8] c"__CUDA_FTZ\00"
        @other = private constant [2 x i8] c"x\00"
        declare i32 @__nvvm_reflect(ptr)
        define ptx_kernel void @k(ptr %out) {
          %a = call i32 @__nvvm_reflect(ptr @arch)
          %b = call i32 @llvm.nvvm.reflect(ptr addrspacecast (ptr addrspace(4) @ftz to ptr))
          %c = call i32 @__nvvm_reflect(ptr @other)
          %first = insertelement <3 x i32> poison, i32 %a, i32 0
          %second = insertelement <3 x i32> %first, i32 %b, i32 1
          %all = insertelement <3 x i32> %second, i32 %c, i32 2
          store <3 x i32> %all, ptr %out
          ret void
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 4, !"nvvm-reflect-ftz", i32 1}"#;
    assert_eq!(run(&compile(text, &options("sm_86")), 3, []).0, [860, 1, 0]);
}
