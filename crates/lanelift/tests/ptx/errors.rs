//! What cannot become PTX.

use lanelift::CompileOptions;

use crate::{options, try_compile};

fn refused(text: &str, options: &CompileOptions, line: u32, message: &str) {
    let error = try_compile(text, options).expect_err(message).to_string();
    assert!(error.contains(&format!("test.ll:{line}:")) && error.contains(message), "{error}");
}

fn kernel(body: &str) -> String {
    format!("define ptx_kernel void @k(ptr %p, i32 %n, float %x) {{\n{body}\nret void\n}}")
}

#[test]
fn a_later_target_or_version_is_named() {
    let cluster = kernel("fence syncscope(\"cluster\") seq_cst");
    refused(&cluster, &options("sm_80"), 2, "the scope of a cluster needs sm_90 or later");
    let stack = kernel("%a = alloca i8, i32 %n\nstore ptr %a, ptr %p");
    let old = CompileOptions { ptx_version: Some("7.0".into()), ..options("sm_80") };
    refused(&stack, &old, 2, "needs PTX 7.3 or later");
    let by_feature = stack.replacen('{', "\"target-features\"=\"+ptx42,+ptx71\" {", 1);
    refused(&by_feature, &options("sm_80"), 2, "needs PTX 7.3 or later");
    let wide = kernel("atomicrmw xchg ptr %p, i128 0 monotonic");
    refused(&wide, &options("sm_89"), 2, "needs sm_90 or later");
}

#[test]
fn options_must_fit_the_target() {
    let cases = [
        (options("sm_91"), "`sm_91` is not an NVIDIA target"),
        (options("sm_80a"), "`sm_80a` is not an NVIDIA target"),
        (CompileOptions { ptx_version: Some("7.8".into()), ..options("sm_90a") }, "needs PTX 8.0"),
        (
            CompileOptions { ptx_version: Some("7.9".into()), ..options("sm_70") },
            "not a PTX version",
        ),
        (CompileOptions { wave: Some(64), ..options("sm_70") }, "only waves of 32"),
        (
            CompileOptions { triple: Some("nvptx-nvidia-cuda".into()), ..options("sm_70") },
            "nvptx64",
        ),
    ];
    for (options, message) in cases {
        let error = try_compile(&kernel(""), &options).expect_err(message).to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn what_ptx_lacks_is_located() {
    let cases = [
        (
            kernel("%y = call float @llvm.sin.f32(float %x)\nstore float %y, ptr %p"),
            2,
            "`__nv_sinf`",
        ),
        (kernel("call void asm sideeffect \"// $0\", \"v\"(i32 %n)"), 2, "no constraint `v`"),
        (kernel("call void asm sideeffect \"// $0\", \"n\"(i32 %n)"), 2, "needs a constant"),
        (kernel("call void asm sideeffect \"// $0\", \"q\"(i32 %n)"), 2, "does not fit"),
        (kernel("call void asm sideeffect \"// $0\", \"3\"(i32 %n)"), 2, "tied"),
        (kernel("call void @llvm.amdgcn.s.barrier()"), 2, "not supported on NVIDIA"),
        (kernel("store i32 0, ptr addrspace(4) null"), 2, "cannot be written"),
        ("\n@a.b = addrspace(1) global i32 0".into(), 2, "a name in PTX"),
        ("@a = global ptr @b\n@b = global ptr @a".into(), 2, "form a cycle"),
        (
            "define ptx_kernel void @k(ptr byval([40000 x i8]) %a) { ret void }".into(),
            1,
            "the limit of 32764",
        ),
        (
            "define ptx_kernel void @k() \"nvvm.maxntid\"=\"1,x\" { ret void }".into(),
            1,
            "cannot have the value",
        ),
    ];
    for (text, line, message) in cases {
        refused(&text, &options("sm_90"), line, message);
    }
}
