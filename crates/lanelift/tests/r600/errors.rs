//! What R600 cannot do is an error with a place.

use crate::compile;

/// The line at fault ends in `; here`.
fn assert_refused(target: &str, text: &str, message: &str) {
    let error = compile(text, target).unwrap_err();
    assert!(error.message.contains(message), "{error}");
    let line = text.lines().position(|line| line.ends_with("; here")).unwrap() + 1;
    assert_eq!(error.location.as_ref().map(|location| location.line), Some(line), "{error}");
}

#[test]
fn operations_that_the_processor_lacks() {
    let rows = [
        ("cypress", "double", "fadd double %x, %x", "`double`"),
        ("cayman", "i64", "atomicrmw add ptr addrspace(1) %p, i64 %x monotonic", "64 bits"),
        ("cedar", "float", "call float @llvm.fma.f32(float %x, float %x, float %x)", "fused"),
        ("cayman", "i32", "call i32 @llvm.amdgcn.readfirstlane(i32 %x)", "on R600"),
        ("cayman", "i32", "call i32 asm sideeffect \"NOP\", \"=r\"()", "assembly"),
    ];
    for (target, ty, operation, message) in rows {
        let text = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %p, {ty} %x) {{
               %y = {operation} ; here
               store {ty} %y, ptr addrspace(1) %p
               ret void
             }}"
        );
        assert_refused(target, &text, message);
    }
}

#[test]
fn recursion() {
    let text = "define void @again() {
          call void @again() ; here
          ret void
        }
        define amdgpu_kernel void @k() {
          call void @again()
          ret void
        }";
    assert_refused("cypress", text, "recurs");
}

#[test]
fn kernels_before_evergreen() {
    let text = "define amdgpu_kernel void @k() { ; here\n ret void\n }";
    assert_refused("rv770", text, "runs only vertex and pixel shaders");
}

#[test]
fn more_private_memory_than_registers() {
    let text = "define amdgpu_kernel void @k(i32 %i) { ; here
          %array = alloca [1000 x i32], addrspace(5)
          %place = getelementptr i32, ptr addrspace(5) %array, i32 %i
          store volatile i32 1, ptr addrspace(5) %place
          ret void
        }";
    assert_refused("cayman", text, "private");
}
