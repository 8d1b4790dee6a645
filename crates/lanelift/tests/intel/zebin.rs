//! The container, around code from a script that stands in for Intel's finalizer.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use lanelift::{Info, Input};

const KERNEL: &str = r#"target triple = "spir64"
@table = addrspace(1) global [2 x i32] [i32 7, i32 9]
define spir_kernel void @k(ptr addrspace(1) %out, i32 %at) {
  %from = getelementptr i32, ptr addrspace(1) @table, i32 %at
  %word = load i32, ptr addrspace(1) %from
  store i32 %word, ptr addrspace(1) %out
  ret void
}"#;

/// Writes a move for the high half of the first `faddr`, and then one for its low half.
const FINALIZER: &str = r#"line=0
while read -r word rest; do
  case $word in .*) ;; faddr) break ;; *) line=$((line + 1)) ;; esac
done < kernel.visaasm
for half in high low; do printf '\0\0\0\0\0\0\0\0\0\0\0\0\56\312\20\156'; done > kernel.dat
echo "//.thread_config numGRF=128
//.spill size 96
mov (1|M0) r2.0<1>:d 0x6E10CA2E:d // \$$((line + 1))
mov (1|M0) r3.1<1>:d 0x6E10CA2E:d // \$$line" > kernel.asm
"#;

/// Also gives the file, if there is one.
fn compile(finalizer: Option<&str>) -> (Output, Option<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("k.ll"), KERNEL).unwrap();
    if let Some(script) = finalizer {
        fs::write(folder.join("GenX_IR"), format!("#!/bin/sh\n{script}")).unwrap();
        fs::set_permissions(folder.join("GenX_IR"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanelift"));
    command.args("compile k.ll --target dg2 --simd 16 --emit zebin".split(' '));
    let output = command.env("PATH", folder).current_dir(folder).output().unwrap();
    (output, fs::read(folder.join("k.zebin")).ok())
}

/// One test, since a script cannot run while another thread's child has it open for writing.
#[test]
fn the_finalizer_gives_code_or_a_clear_error() {
    let spills =
        format!("{FINALIZER}echo '[vISA Finalizer Messages]\nSpill memory used = 96' >&2; exit 1");
    let (output, file) = compile(Some(&spills));
    let file = file.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let Ok(Info::Zebin(info)) = lanelift::info(Input { name: "k.zebin", bytes: &file }, 0) else {
        panic!("no zebin")
    };
    let kernel = &info.kernels[0];
    assert_eq!((info.target, &kernel.name[..], kernel.simd), (Some("dg2"), "k", 16));
    assert_eq!((kernel.scratch_bytes, kernel.code_bytes, kernel.native_instructions), (96, 32, 2));
    let payload: Vec<_> =
        kernel.payload.iter().map(|it| (&it.kind[..], it.index, it.binding)).collect();
    assert!(payload.contains(&("arg_byvalue", Some(1), None)), "{payload:?}");
    assert!(payload.contains(&("arg_bypointer", Some(0), Some(0))), "{payload:?}");
    // The offset, the type and the symbol of each relocation, and the data.
    for words in [&[12, 0, 3, 3, 28, 0, 2, 3][..], &[7, 9]] {
        let bytes: Vec<_> = words.iter().copied().flat_map(u32::to_le_bytes).collect();
        assert!(file.windows(bytes.len()).any(|window| window == bytes), "{words:?}");
    }
    for at in (0..file.len()).step_by(3) {
        let mut damaged = file.clone();
        damaged[at] ^= 0xa5;
        let input = Input { name: "k.zebin", bytes: &damaged };
        drop((lanelift::info(input, 0), lanelift::variables(input)));
    }

    for (finalizer, cause) in [
        (None, "install `libigc-tools`"),
        (Some("echo syntax error >&2; exit 1"), "failed on `k`: syntax error"),
        (Some(&format!("{FINALIZER}echo nop >> kernel.asm")[..]), "does not match its code"),
        (Some(&FINALIZER.replace("size 96", "size 999999")[..]), "dg2 allows 262144"),
    ] {
        let (output, file) = compile(finalizer);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            said.contains(cause) && output.status.code() == Some(1) && file.is_none(),
            "{said}"
        );
    }
}
