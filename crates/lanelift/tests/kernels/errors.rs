//! Bad input gives an error with its place and cause.

use lanelift::{CompileOptions, Diagnostic, Input};

fn error(text: &str, target: Option<&str>) -> Diagnostic {
    let options = CompileOptions { target: target.map(Into::into), ..Default::default() };
    lanelift::compile(Input { name: "bad.ll", bytes: text.as_bytes() }, &options).unwrap_err()
}

#[track_caller]
fn assert_located(text: &str, line: usize, cause: &str) {
    let error = error(text, Some("gfx1100"));
    assert!(error.message.contains(cause), "{error}");
    assert_eq!(error.location.as_ref().map(|place| place.line), Some(line), "{error}");
    assert_eq!(error.file.as_deref(), Some("bad.ll"));
}

fn kernel(body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {{\n{body}\nret void\n}}\n")
}

#[test]
fn malformed_and_ill_typed_ir() {
    assert_located(&kernel("%x = add i32 %n, 1\n%y = frobnicate i32 %x"), 3, "frobnicate");
    assert_located(&kernel("%x = fadd float %n, 1.0"), 2, "i32");
    assert_located(&kernel("store i32 %missing, ptr addrspace(1) %p"), 2, "missing");
}

#[test]
fn missing_and_unknown_targets() {
    assert!(error(&kernel(""), None).message.contains("no target"));
    assert!(error(&kernel(""), Some("gfx110O")).message.contains("did you mean `gfx1100`"));

    let for_nvidia = format!("target triple = \"nvptx64-nvidia-cuda\"\n{}", kernel(""));
    assert!(error(&for_nvidia, Some("gfx1100")).message.contains("nvptx64"));
}

#[test]
fn an_intrinsic_that_the_target_lacks() {
    let body = "%x = call i32 @llvm.amdgcn.permlanex16.i32(i32 0, i32 %n, i32 0, i32 0, i1 0, i1 0)
                store i32 %x, ptr addrspace(1) %p";
    let error = error(&kernel(body), Some("gfx942"));
    assert!(error.message.contains("gfx942") && error.message.contains("permlanex16"), "{error}");
    assert_eq!(error.location.unwrap().line, 2);
}

#[test]
fn undefined_functions_and_variables() {
    assert_located(&(kernel("call void @helper()") + "declare void @helper()"), 2, "helper");
    let body = "%x = load i32, ptr addrspace(1) @far\nstore i32 %x, ptr addrspace(1) %p";
    assert_located(
        &(kernel(body) + "@far = external addrspace(1) global i32"),
        6,
        "`far` is not defined",
    );
}

#[test]
fn more_memory_than_exists() {
    let body = "%at = getelementptr i32, ptr addrspace(3) @tile, i32 %n
                %x = load volatile i32, ptr addrspace(3) %at";
    assert_located(
        &(kernel(body) + "@tile = addrspace(3) global [16385 x i32] undef"),
        6,
        "65540 bytes of LDS",
    );
    let body = "%stack = alloca [100000 x i32], addrspace(5)
                %at = getelementptr i32, ptr addrspace(5) %stack, i32 %n
                store volatile i32 1, ptr addrspace(5) %at";
    assert_located(&kernel(body), 1, "400000 bytes of private memory");
}
