//! `as`, `dis`, `link`, `info` and `targets` on the command line.

use std::fs;

use crate::command_line::{lanelift, succeeds};

#[test]
fn as_reports_every_error_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.s"), "s_nop 0\n  s_mov_b32 s0, v1\n.byte 256\n").unwrap();
    let output = lanelift(folder.path(), "as bad.s --target gfx1100 --show-encoding -o bad.o");
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(errors.contains("bad.s:2:17") && errors.contains("bad.s:3:7"), "{errors}");
    assert!(String::from_utf8(output.stdout).unwrap().ends_with("[0x00,0x00,0x80,0xbf]\n"));
    assert_eq!((output.status.code(), folder.path().join("bad.o").exists()), (Some(1), false));
}

#[test]
fn a_code_object_disassembles_to_one_that_runs() {
    let folder = tempfile::tempdir().unwrap();
    for line in [
        "compile EXAMPLES/saxpy.ll --target gfx1100 --wave 64 -g",
        "dis saxpy.hsaco --hex -o again.s",
        "as again.s",
        "link again.o -o again.hsaco",
        "run again.hsaco --launch EXAMPLES/saxpy.launch.json",
    ] {
        succeeds(folder.path(), line);
    }
    let info = |file| succeeds(folder.path(), &format!("info {file} --json"));
    assert_eq!(info("saxpy.hsaco"), info("again.hsaco"));
    let info: serde_json::Value = serde_json::from_str(&info("again.o")).unwrap();
    assert_eq!(info["kernels"][0]["wave_size"], 64);
}

#[test]
fn bytes_need_a_target() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bytes"), "0x00,0x00,0x81,0xbf\n").unwrap();
    assert_eq!(succeeds(folder.path(), "dis --target gfx600 --bytes bytes"), "\ts_endpgm\n");
    assert_eq!(lanelift(folder.path(), "dis --bytes bytes").status.code(), Some(2));
    assert_eq!(lanelift(folder.path(), "dis bytes").status.code(), Some(1));
}

#[test]
fn every_listed_amdgcn_target_assembles() {
    for target in lanelift::targets().iter().filter(|target| target.commands.contains(&"link")) {
        let options =
            lanelift::AssembleOptions { target: target.name.parse().ok(), ..Default::default() };
        let object =
            lanelift::assemble(lanelift::Input { name: "a.s", bytes: b"s_endpgm" }, &options)
                .object
                .unwrap();
        let info = lanelift::info(lanelift::Input { name: "a.o", bytes: &object }, 0).unwrap();
        assert_eq!(serde_json::to_value(info).unwrap()["target"], target.name);
    }
}
