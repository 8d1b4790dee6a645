//! Inputs of the kinds on which other GPU back ends are reported to fail. Divisions, remainders and
//! exponentials are among the expansions, and a missing target among the errors.

use sim::{Arg, Array, Element, Launch};

use crate::intrinsics::{first_words, kernel, refusal};
use crate::{Target, run};

const BOTH_VENDORS: [Target; 2] = [("gfx1100", 32), ("sm_90", 32)];

#[test]
fn a_product_of_fp128_needs_no_library() {
    // The square of 2^55 + id needs 111 bits, and its lowest are those of the id's square.
    let body = "%low = zext i32 %id to i64
        %whole = or i64 %low, 36028797018963968
        %x = uitofp i64 %whole to fp128
        %square = fmul fp128 %x, %x
        %exact = fptoui fp128 %square to i128
        %r = trunc i128 %exact to i32
        store i32 %r, GLOBAL %out";
    for target in &BOTH_VENDORS {
        assert_eq!(first_words(body, target), (0..64).map(|id| id * id).collect::<Vec<_>>());
    }
}

#[test]
fn an_internal_kernel_is_launched_by_its_alias() {
    let text = kernel("store i32 7, GLOBAL %output")
        .replace("define amdgpu_kernel void @k", "@k = alias void (ptr addrspace(1), ptr addrspace(1)), ptr @body\ndefine internal amdgpu_kernel void @body");
    let buffer = || Arg::Buffer(Array::from_words(Element::U32, [0]));
    for target in &BOTH_VENDORS {
        let outcome =
            run(&text, target, &Launch::new("k", [1; 3], [1; 3], vec![buffer(), buffer()]));
        assert_eq!(outcome.buffers[&1].array.bits().collect::<Vec<_>>(), [7]);
    }
}

#[test]
fn a_vector_far_wider_than_the_registers() {
    let body = "%p = getelementptr i32, GLOBAL %input, i32 %id
        %a = load <512 x i32>, GLOBAL %p, align 4
        store volatile i32 0, GLOBAL %input
        %b = mul <512 x i32> %a, %a
        %r = call i32 @llvm.vector.reduce.xor(<512 x i32> %b)
        store i32 %r, GLOBAL %out";
    let expected = (0..64u32).map(|id| (id..id + 512).fold(0, |all, it| all ^ (it * it)));
    assert_eq!(first_words(body, &("gfx1100", 32)), expected.collect::<Vec<_>>());
}

#[test]
fn a_retired_cache_instruction_is_not_dropped() {
    let error = refusal("call void @llvm.amdgcn.buffer.wbinvl1()", ("gfx1100", 32));
    assert!(
        ["buffer.wbinvl1", "gfx1100 lacks", "test.ll:7"].iter().all(|it| error.contains(it)),
        "{error}"
    );
}

#[test]
fn a_shaders_callee_has_no_launch() {
    let compile = |body: &str| {
        let text = format!(
            "target triple = \"amdgcn--amdpal\"
            define amdgpu_gfx void @f(ptr inreg %p, i64 inreg %x) {{\n{body}\nret void\n}}"
        );
        let options =
            lanelift::CompileOptions { target: Some("gfx704".into()), ..Default::default() };
        let input = lanelift::Input { name: "test.ll", bytes: text.as_bytes() };
        lanelift::compile(input, &options).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(compile("%old = atomicrmw xchg ptr %p, i64 %x seq_cst"), Ok(()));
    let reads = "%id = call i32 @llvm.amdgcn.workgroup.id.x()\nstore i32 %id, ptr %p";
    assert!(compile(reads).is_err_and(|error| error.contains("no ids")));
}
