//! Files and names as users make them give the same results as clean ones.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use lanelift::{Arg, Array, CompileOptions, Element, Emit, Input, Launch, RunOptions};

/// Each could be taken for a comment, a register, a number or YAML's own syntax.
const NAMES: [&str; 16] = [
    "a b", "é核", "a\"b", "a\\nb", "a\nb", "a\rb", "a;b", "a//b", "a/*b", "a: #b", "-1.5", "true",
    "~", "v0", "[a]", "a.kd",
];

/// Stores 6, by way of a table and a function.
fn module(convention: &str, linkage: &str, kernel: &str, other: &str) -> String {
    let [kernel, other] = [kernel, other].map(|name| {
        name.bytes().fold(String::new(), |mut text, byte| {
            let _ = write!(text, "\\{byte:02X}");
            text
        })
    });
    format!(
        r#"@"{other}t" = {linkage} addrspace(4) constant [2 x i32] [i32 5, i32 6]
           define {linkage} i32 @"{other}f"(i32 %i) noinline {{
             %at = getelementptr i32, ptr addrspace(4) @"{other}t", i32 %i
             %value = load i32, ptr addrspace(4) %at
             ret i32 %value
           }}
           define {convention} void @"{kernel}"(ptr addrspace(1) %"{other}", i32 %i) {{
             %value = call i32 @"{other}f"(i32 %i)
             store i32 %value, ptr addrspace(1) %"{other}"
             ret void
           }}"#
    )
}

fn input(bytes: &[u8]) -> Input<'_> {
    Input { name: "test", bytes }
}

fn compile(text: &str, target: &str, emit: Emit) -> Result<Vec<u8>, lanelift::Diagnostic> {
    let options = CompileOptions { target: Some(target.into()), emit, ..Default::default() };
    lanelift::compile(input(text.as_bytes()), &options)
}

#[track_caller]
fn assert_runs(code: &[u8], kernel: &str) {
    let json = serde_json::to_string(&lanelift::info(input(code), 0).unwrap()).unwrap();
    let info: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(info["kernels"][0]["name"], kernel);
    let args =
        vec![Arg::Buffer(Array::from_words(Element::U32, [0])), Arg::Value(vec![1, 0, 0, 0])];
    let launch = Launch::new(kernel, [1; 3], [1; 3], args);
    let outcome = lanelift::run(input(code), &launch, RunOptions::default()).unwrap();
    assert_eq!(outcome.buffers[&0].array.bytes, [6, 0, 0, 0], "{kernel:?}");
}

#[test]
fn odd_names_survive_assembly() {
    for (name, target) in NAMES.iter().flat_map(|name| [(name, "gfx1100"), (name, "cypress")]) {
        let text = module("amdgpu_kernel", "hidden", name, name);
        assert_runs(&compile(&text, target, Emit::Loadable).unwrap(), name);
        let assembly = compile(&text, target, Emit::Assembly { hex: false }).unwrap();
        assert_runs(&lanelift::assemble_for(input(&assembly), Some(target), "").unwrap(), name);
    }
}

#[test]
fn ptx_renames_what_is_internal_and_refuses_the_rest() {
    for name in NAMES {
        let ptx = |kernel| {
            compile(&module("ptx_kernel", "internal", kernel, name), "sm_90", Emit::Loadable)
        };
        assert_runs(&ptx("k").unwrap(), "k");
        match ptx(name) {
            Ok(code) => assert_runs(&code, name),
            Err(error) => assert!(error.message.contains("a name in PTX"), "{error}"),
        }
    }
}

#[test]
fn every_text_reads_the_same_however_it_was_saved() {
    let kinds =
        [("gfx1100", "amdgpu_kernel"), ("cypress", "amdgpu_kernel"), ("sm_90", "ptx_kernel")];
    for (target, convention) in kinds {
        let text = module(convention, "internal", "k", "p");
        let clean = compile(&text, target, Emit::Assembly { hex: false }).unwrap();
        let clean = String::from_utf8(clean).unwrap();
        let saved = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"));
        let bare = clean.replace('\n', "\r");
        let refusal = if target == "sm_90" {
            assert_runs(saved.as_bytes(), "k");
            lanelift::info(input(bare.as_bytes()), 0).unwrap_err()
        } else {
            let assemble =
                |text: &str| lanelift::assemble_for(input(text.as_bytes()), None, "").unwrap();
            assert_eq!(assemble(&saved), assemble(&clean), "{target}");
            lanelift::assemble_for(input(bare.as_bytes()), None, "").unwrap_err()
        };
        assert!(refusal.message.contains("carriage returns"), "{refusal}");
    }
}

#[test]
fn paths_may_hold_spaces_and_any_letters() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("mes noyaux é核");
    fs::create_dir(&folder).unwrap();
    let array = |word| Array::from_words(Element::U32, [word]).to_npy().unwrap();
    let launch = r#"{"kernel": "k é", "groups": [1, 1, 1], "group_size": [1, 1, 1],
                     "args": ["@à b.npy", "i32:1"], "expect": {"0": "résultat, 1.npy"}}"#;
    fs::write(folder.join("le 核.v2.ll"), module("amdgpu_kernel", "internal", "k é", "p")).unwrap();
    fs::write(folder.join("à b.npy"), array(0)).unwrap();
    fs::write(folder.join("résultat, 1.npy"), array(6)).unwrap();
    fs::write(folder.join("l é.json"), launch).unwrap();
    let commands: [&[&str]; 2] = [
        &["compile", "le 核.v2.ll", "--target", "gfx1100", "-g", "--out-dir", "o ü"],
        &["run", "o ü/le 核.v2.hsaco", "--launch", "l é.json", "--save", "s ü"],
    ];
    for args in commands {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lanelift"));
        let output = command.args(args).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!(fs::read(folder.join("s ü/arg0.npy")).unwrap(), array(6));
}
