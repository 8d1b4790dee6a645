//! Operations that become modifiers of another instruction: the values, and that they do.

use lanelift::{CompileOptions, Emit, Input};
use sim::{Arg, Array, Element, Launch};

use crate::{TARGETS, run};

const INPUTS: [f32; 8] = [-3.0, -0.25, 0.125, 0.25, 0.75, 1.0, 2.5, 1e9];

/// Checks a kernel whose `body` makes `%y` from `%x`.
fn check(body: &str, attributes: &str, spelled: &str, expected: impl Fn(f32) -> f32) {
    let text = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) {attributes} {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %at = getelementptr float, ptr addrspace(1) %p, i32 %lane
           %x = load float, ptr addrspace(1) %at
           {body}
           store float %y, ptr addrspace(1) %at
           ret void
         }}"
    );
    let options = CompileOptions {
        target: Some("gfx1100".into()),
        emit: Emit::Assembly { hex: false },
        ..Default::default()
    };
    let listing =
        lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options).unwrap();
    let listing = String::from_utf8(listing).unwrap();
    assert!(listing.contains(spelled), "{listing}");

    let array = |values: [f32; 8]| Array::from_words(Element::F32, values.map(f32::to_bits));
    let launch = Launch::new("k", [1; 3], [8, 1, 1], vec![Arg::Buffer(array(INPUTS))]);
    for target in TARGETS {
        let outcome = run(&text, target, &launch);
        assert_eq!(outcome.buffers[&0].array, array(INPUTS.map(&expected)), "{target:?}");
    }
}

#[test]
fn sign_operations() {
    let body = "%a = call float @llvm.fabs.f32(float %x)
                %n = fneg float %a
                %y = call float @llvm.fma.f32(float %n, float %x, float %x)";
    check(body, "", "-|v", |x| (-x.abs()).mul_add(x, x));
}

#[test]
fn clamp() {
    let body = "%s = fadd float %x, 0.5
                %l = call float @llvm.maxnum.f32(float %s, float 0.0)
                %y = call float @llvm.minnum.f32(float %l, float 1.0)";
    check(body, "", " clamp", |x| (x + 0.5).clamp(0.0, 1.0));
}

#[test]
fn output_scale_only_where_the_hardware_applies_it() {
    let body = "%s = fadd float %x, 1.0\n%y = fmul nsz float %s, 4.0";
    let modes = r#""amdgpu-ieee"="false" "denormal-fp-math-f32"="preserve-sign""#;
    check(body, modes, " mul:4", |x| (x + 1.0) * 4.0);
    check(body, "", "v_mul_f32", |x| (x + 1.0) * 4.0);
}

#[test]
fn packing_toward_zero() {
    let body = "%h = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float 7.0, float %x)
                %e = extractelement <2 x half> %h, i32 1
                %y = fpext half %e to float";
    check(body, "", "v_cvt_pk_rtz_f16_f32", |x| x.min(65504.0));
}

#[test]
fn a_constant_addend_beside_a_uniform_factor() {
    let body = "%first = call float @llvm.amdgcn.readfirstlane(float %x)
                %y = call float @llvm.fma.f32(float %first, float %x, float 2.0)";
    check(body, "", "v_fmaak_f32", |x| INPUTS[0].mul_add(x, 2.0));
}
