//! `lanelift llc`, and the options that front ends pass through it.

use std::fs;

use lanelift::{Arg, Array, Element, Input, Launch};

use crate::command_line::{lanelift, succeeds};

/// The product needs 25 bits, so rounding it before the sum loses the answer's last one.
const FUSABLE: &str = "define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, i8 inreg, float inreg %x, <16 x float> inreg %v) {
  %y = extractelement <16 x float> %v, i32 15
  %product = fmul float %x, %x
  %sum = fadd float %product, %y
  store float %sum, ptr addrspace(1) %out
  ret void
}";

fn result(object: &[u8]) -> f32 {
    let out = Arg::Buffer(Array::from_words(Element::F32, [0]));
    let floats = |value: f32, count| Arg::Value(value.to_le_bytes().repeat(count));
    let args = vec![out, Arg::Value(vec![1]), floats(4097.0, 1), floats(-16_785_408.0, 16)];
    let launch = Launch::new("k", [1; 3], [1; 3], args);
    let outcome = lanelift::run(Input { name: "k.o", bytes: object }, &launch, Default::default());
    f32::from_le_bytes(outcome.unwrap().buffers[&0].array.bytes[..].try_into().unwrap())
}

#[test]
fn flags_that_change_meaning_are_honoured() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ll"), FUSABLE).unwrap();
    let llc = |flags: &str| {
        succeeds(folder.path(), &format!("llc -mtriple=amdgcn-amd-amdhsa k.ll {flags}"))
    };
    let object = |flags: &str| {
        llc(&format!("-filetype=obj {flags}"));
        fs::read(folder.path().join("k.o")).unwrap()
    };
    assert_eq!(result(&object("-mcpu gfx1100 -O3 -verify-machineinstrs")), 0.0);
    assert_eq!(result(&object("--mcpu=gfx1100 -O=0 -fp-contract=fast")), 1.0);

    let text = llc("-mcpu=gfx1100 -mattr=+wavefrontsize64,-real-true16 -mattr +cumode -o -");
    assert!(text.contains("wavefront_size32 0") && text.contains("workgroup_processor_mode 0"));
    assert!(llc("-mcpu=gfx942 -mattr=-xnack -o -").contains("gfx942:xnack-"));
    assert_eq!(llc("-mcpu=gfx942 -filetype=null"), "");
    assert!(!folder.path().join("k.s").exists());
}

#[test]
fn the_module_s_code_object_version_comes_before_the_flag_s() {
    let folder = tempfile::tempdir().unwrap();
    let flag =
        "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdhsa_code_object_version\", i32 600}";
    for (module, version) in [("", 4), (flag, 6)] {
        fs::write(folder.path().join("k.ll"), format!("{FUSABLE}\n{module}")).unwrap();
        let text =
            succeeds(folder.path(), "llc -mcpu=gfx942 -amdhsa-code-object-version=4 k.ll -o -");
        assert!(text.contains(&format!(".amdhsa_code_object_version {version}")), "{text}");
    }
}

#[test]
fn other_flags_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let status = |flags: &str| {
        lanelift(folder.path(), &format!("llc EXAMPLES/saxpy.ll -o - {flags}")).status.code()
    };
    assert_eq!(status("-mcpu=gfx1100"), Some(0));
    assert_eq!(status("-mcpu=gfx1100 -denormal-fp-math=preserve-sign"), Some(2));
    assert_eq!(status("-mcpu=gfx1100 -fp-contract=off"), Some(2));
    assert_eq!(status("-mcpu=gfx942 -mattr=-mai-insts"), Some(1));
    assert_eq!(status("-mcpu=gfx1100 -march=nvptx64"), Some(1));
}

#[test]
fn preloaded_arguments_arrive_with_old_firmware_and_new() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ll"), FUSABLE).unwrap();
    let text = succeeds(folder.path(), "compile k.ll --target gfx942 --fp-fusion --emit asm -o -");
    let request = "kernarg_preload_length 4";
    assert!(text.contains(request), "{text}");
    for text in [&text, &text.replace(request, "kernarg_preload_length 0")] {
        let object =
            lanelift::assemble_for(Input { name: "k.s", bytes: text.as_bytes() }, None, "");
        assert_eq!(result(&object.unwrap()), 1.0);
    }
}

#[cfg(unix)]
#[test]
fn the_name_llc_is_enough() {
    let folder = tempfile::tempdir().unwrap();
    let llc = folder.path().join("llc-22");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_lanelift"), &llc).unwrap();
    fs::write(folder.path().join("k.ll"), FUSABLE).unwrap();
    let input = fs::File::open(folder.path().join("k.ll")).unwrap();
    let output = std::process::Command::new(llc)
        .args(["-mcpu=gfx1201", "-filetype=obj"])
        .stdin(input)
        .output();
    assert_eq!(result(&output.unwrap().stdout), 0.0);
}
