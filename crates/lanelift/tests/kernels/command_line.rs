//! The `lanelift` command, as the README uses it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

const SAXPY: &str = include_str!("../../../../examples/saxpy.ll");

pub fn lanelift(folder: &Path, line: &str) -> Output {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    let args = line.split(' ').map(|arg| arg.replace("EXAMPLES", examples));
    Command::new(env!("CARGO_BIN_EXE_lanelift")).args(args).current_dir(folder).output().unwrap()
}

#[track_caller]
pub fn succeeds(folder: &Path, line: &str) -> String {
    let output = lanelift(folder, line);
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
fn the_example_is_right_by_every_route() {
    let folder = tempfile::tempdir().unwrap();
    let run = |file: &str| {
        succeeds(folder.path(), &format!("run {file} --launch EXAMPLES/saxpy.launch.json"))
    };
    run("EXAMPLES/saxpy.ll");
    run("EXAMPLES/saxpy.ll --target gfx1100");
    succeeds(folder.path(), "compile EXAMPLES/saxpy.ll --target gfx1100");
    run("saxpy.hsaco");
    assert!(succeeds(folder.path(), "info saxpy.hsaco").contains("saxpy"));

    succeeds(folder.path(), "compile EXAMPLES/saxpy.ll --target gfx942 --emit asm");
    succeeds(folder.path(), "as saxpy.s --target gfx942 -o saxpy.o");
    succeeds(folder.path(), "link saxpy.o -o linked.hsaco");
    run("linked.hsaco");
}

#[test]
fn the_same_module_gives_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let saved = [
        ("clean", SAXPY.to_owned()),
        ("crlf", SAXPY.replace('\n', "\r\n")),
        ("mark", format!("\u{feff}{SAXPY}")),
        ("unended", SAXPY.trim_end().to_owned()),
    ];
    for (name, text) in &saved {
        fs::write(folder.path().join(name).with_extension("ll"), text).unwrap();
    }
    succeeds(folder.path(), "compile clean.ll --target gfx1100 --repeat 3 -o alone");
    succeeds(
        folder.path(),
        "compile clean.ll crlf.ll mark.ll unended.ll --target gfx1100 --jobs 2 --out-dir out",
    );
    let alone = fs::read(folder.path().join("alone")).unwrap();
    for (name, _) in saved {
        assert_eq!(
            fs::read(folder.path().join(format!("out/{name}.hsaco"))).unwrap(),
            alone,
            "{name}"
        );
    }
}

#[test]
fn a_failure_keeps_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.ll"), SAXPY.replace("%x.i, float", "%x.j, float")).unwrap();
    fs::write(folder.path().join("bad.hsaco"), "old").unwrap();
    let output = lanelift(folder.path(), "compile bad.ll --target gfx1100");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("bad.ll:22:"));
    assert_eq!(fs::read(folder.path().join("bad.hsaco")).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    assert_eq!(lanelift(folder.path(), "compile bad.ll bad.ll -o one").status.code(), Some(2));
}

#[test]
fn a_kernel_prints_the_same_in_the_interpreter_and_as_ptx() {
    let folder = tempfile::tempdir().unwrap();
    let text = r#"target triple = "nvptx64-nvidia-cuda"
        @format = constant [12 x i8] c"%d and %#x\0A\00"
        declare i32 @vprintf(ptr, ptr)
        define ptx_kernel void @k(ptr byval([2 x i32]) align 4 %pair) {
          %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          store i32 %lane, ptr %pair
          call i32 @vprintf(ptr @format, ptr %pair)
          ret void
        }"#;
    fs::write(folder.path().join("k.ll"), text).unwrap();
    succeeds(folder.path(), "compile k.ll --target sm_80");
    for file in ["k.ll", "k.ll --target sm_90", "k.ptx"] {
        let line = format!("run {file} --kernel k --group-size 2 --arg i32:9,255");
        assert!(
            succeeds(folder.path(), &line).starts_with("0 and 0xff\n1 and 0xff\nk: "),
            "{file}"
        );
    }
}
