//! `run --device cuda`, against a mock of the driver.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use sim::{Array, Element};

const ADD: &str = "target triple = \"nvptx64-nvidia-cuda\"
define ptx_kernel void @add(i8 %amount, ptr %words) {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %place = getelementptr [4 x i8], ptr %words, i32 %id
  %old = load i8, ptr %place
  %new = add i8 %old, %amount
  store i8 %new, ptr %place
  ret void
}";
const LAUNCH: &str = r#"{"kernel": "add", "groups": [1, 1, 1], "group_size": [3, 1, 1],
    "shared": 200000, "args": ["i8:5", "@before.npy"], "expect": {"1": "after.npy"}}"#;
const SPELLED_OUT: &str = "add.ll --kernel add --arg i8:1 --arg @before.npy";

/// A folder with the driver, a kernel and its launch.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("cuda");
    std::fs::create_dir_all(&folder).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../cuda/mock/driver.rs");
    let mut rustc = Command::new(std::env::var("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", source, "-o"]).arg(folder.join("mock.so"));
    assert!(rustc.status().unwrap().success());

    let words = |words: [u32; 3]| Array::from_words(Element::U32, words).to_npy().unwrap();
    let ptx = lanelift::compile(
        lanelift::Input { name: "add.ll", bytes: ADD.as_bytes() },
        &lanelift::CompileOptions { target: Some("sm_90a".into()), ..Default::default() },
    );
    let ptx = String::from_utf8(ptx.unwrap()).unwrap();
    let files = [
        ("add.ll", ADD.into()),
        ("add.ptx", format!("\u{feff}{}", ptx.replace('\n', "\r\n")).into()),
        ("add.json", LAUNCH.into()),
        ("wrong.json", LAUNCH.replace("i8:5", "i8:6").into()),
        ("before.npy", words([1, 2, 3])),
        ("after.npy", words([6, 7, 8])),
    ];
    files.into_iter().for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes).unwrap());
    folder
});

/// Standard output, or standard error if the status is 1.
fn run_failing(function: &str, driver: &str, line: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanelift"));
    command.args(["run", "--device", "cuda", "--driver", driver]).args(line.split(' '));
    let output = command.current_dir(&*FOLDER).env("MOCK_FAIL", function).output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    match output.status.code() {
        Some(0) => Ok(out),
        Some(1) => Err(error),
        status => panic!("{line}: status {status:?}: {error}"),
    }
}

fn run(line: &str) -> Result<String, String> {
    run_failing("", "./mock.so", line)
}

#[track_caller]
fn says(result: Result<String, String>, words: &[&str]) {
    let error = result.unwrap_err();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

#[test]
fn a_launch_reaches_the_driver_and_is_checked() {
    for file in ["add.ll", "add.ptx"] {
        let summary = run(&format!("{file} --launch add.json")).unwrap();
        assert_eq!(summary, "add: 1.0 µs on Mock GPU; the results are as expected\n");
    }
    says(run("add.ll --launch wrong.json"), &["element 0 is 7, expected 6"]);
}

#[test]
fn repeats_start_from_the_same_buffers_and_give_the_median() {
    let json = run("add.ll --launch add.json --repeat 3 --json").unwrap();
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let expected = serde_json::json!({"device": "Mock GPU", "microseconds": 9.0, "registers": 32, "local_bytes": 24});
    assert_eq!(json, expected);
}

#[test]
fn the_drivers_complaints_reach_the_user() {
    says(
        run_failing("", "./missing.so", SPELLED_OUT),
        &["cannot load NVIDIA's driver", "missing.so"],
    );
    says(run_failing("cuInit", "./mock.so", SPELLED_OUT), &["no device (CUDA_ERROR_NO_DEVICE)"]);
    says(
        run(&format!("{SPELLED_OUT} --target sm_80")),
        &["INVALID_PTX", "ptxas fatal : this is no"],
    );
    says(run(&format!("{SPELLED_OUT} --groups 9")), &["illegal address"]);
    says(run(&format!("{SPELLED_OUT} --shared 300000")), &["cuFuncSetAttribute"]);
}

/// The mock aborts on a leak.
#[test]
fn a_failure_anywhere_gives_everything_back() {
    let functions = [
        "cuCtxPushCurrent_v2",
        "cuModuleGetFunction",
        "cuMemAlloc_v2",
        "cuEventRecord",
        "cuLaunchKernel",
        "cuMemcpyDtoH_v2",
    ];
    for function in functions {
        says(run_failing(function, "./mock.so", SPELLED_OUT), &[function]);
    }
}

#[test]
fn a_launch_that_does_not_fit_is_refused_first() {
    says(run("add.ll --kernel add --arg i32:1 --arg null"), &["argument 0 has 4 bytes"]);
    says(run("add.ll --kernel add --arg i8:1 --arg shared:4"), &["no `shared:` arguments"]);
    says(run("add.ptx --kernel other"), &["no kernel `other`"]);
    says(run(&format!("{SPELLED_OUT} --target gfx1100")), &["an `sm_` target"]);
}
