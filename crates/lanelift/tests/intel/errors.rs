//! What cannot be compiled is refused at its line.

use crate::{module, options, try_compile};

/// The kernel's body starts on line 4.
fn refusal(declarations: &str, body: &str, target: &str) -> String {
    let text = format!(
        "{declarations}\ndefine spir_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}"
    );
    try_compile(&module(&text), &options(target, None)).unwrap_err().to_string()
}

#[test]
fn an_unknown_built_in_is_named_at_its_call() {
    let error =
        refusal("declare float @_Z5frobsf(float)", "call float @_Z5frobsf(float 1.0)", "dg2");
    assert!(error.contains("`frobs`") && error.contains("test.ll:4"), "{error}");
}

#[test]
fn a_built_in_with_other_operands_is_refused() {
    for (result, name, operands) in [
        ("i32", "_Z3sinf", "i32 1"),
        ("float", "_Z3powff", "float 1.0"),
        ("void", "_Z13get_global_idj", "i32 0"),
        ("i32", "_Z10atomic_addPU3AS1Vii", "i32 1, i32 2"),
        ("<4 x float>", "_Z6vload4mPKf", "i64 0"),
        ("float", "_Z3dotDv2_fS_", "<2 x float> zeroinitializer, float 1.0"),
        ("i32", "_Z20sub_group_reduce_addi", ""),
        ("i32", "_Z99", ""),
    ] {
        let types: Vec<_> =
            operands.split(", ").map(|it| it.rsplit_once(' ').map_or("", |it| it.0)).collect();
        let declaration = format!("declare {result} @{name}({})", types.join(", "));
        let error = refusal(&declaration, &format!("call {result} @{name}({operands})"), "dg2");
        assert!(error.contains("no supported built-in") && error.contains("test.ll:4"), "{error}");
    }
}

#[test]
fn doubles_need_a_processor_that_has_them() {
    let body = "%x = load double, ptr addrspace(1) %p\n%y = fadd double %x, %x\nstore double %y, ptr addrspace(1) %p";
    let error = refusal("", body, "dg2");
    assert!(error.contains("no arithmetic on doubles") && error.contains("test.ll:5"), "{error}");
}

#[test]
fn shared_and_private_memory_have_limits() {
    let variable = "@s = internal addrspace(3) global [65540 x i8] undef";
    let error = refusal(variable, "store volatile i8 1, ptr addrspace(3) @s", "dg2");
    assert!(error.contains("65540 bytes, but dg2 has 65536"), "{error}");
    let error = refusal("", "%a = alloca [2000000 x i8]\nstore volatile i8 1, ptr %a", "pvc");
    assert!(error.contains("bytes of private memory"), "{error}");
}

#[test]
fn the_width_must_suit_the_target_and_the_kernel() {
    let text =
        module("define spir_kernel void @k() !intel_reqd_sub_group_size !{i32 8} { ret void }");
    let error = |target, simd| try_compile(&text, &options(target, simd)).unwrap_err().to_string();
    assert!(error("pvc", Some(8)).contains("pvc has no threads of 8 lanes"));
    assert!(error("pvc", None).contains("pvc has no sub-groups of 8 lanes"));
    assert!(error("dg2", Some(16)).contains("requires sub-groups of 8 lanes, not 16"));
    assert!(error("gfx1100", Some(16)).contains("only for Intel"));
    assert!(try_compile(&text, &options("dg2", None)).unwrap().contains("SimdSize=8"));
}
