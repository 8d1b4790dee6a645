//! Rules of the hardware and the drivers that no simulator enforces, checked in the assembly.

use lanelift::{CompileOptions, Emit, Input};

use crate::intrinsics::kernel;

/// A setting is a processor, and then any features and a runtime.
pub fn assembly(text: &str, setting: &str) -> String {
    let mut words = setting.split(' ');
    let target = words.next().map(Into::into);
    let (features, runtime): (Vec<_>, Vec<_>) = words.partition(|it| it.starts_with(['+', '-']));
    let options = CompileOptions {
        target,
        features: features.join(","),
        triple: runtime.first().map(|os| format!("amdgcn-amd-{os}")),
        emit: Emit::Assembly { hex: false },
        ..Default::default()
    };
    let output = lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options);
    String::from_utf8(output.unwrap_or_else(|error| panic!("{setting}: {error}"))).unwrap()
}

/// The code of a kernel with this body has these pieces, in this order.
#[track_caller]
pub fn assert_spelled(setting: &str, body: &str, pieces: &[&str]) {
    let code = assembly(&kernel(body), setting);
    pieces.iter().fold(&code[..], |rest, piece| {
        rest.split_once(piece).unwrap_or_else(|| panic!("{setting}: no `{piece}` in\n{code}")).1
    });
}

#[test]
fn an_acquire_invalidates_what_the_driver_and_the_workgroup_s_layout_need() {
    let acquire =
        |scope| format!("%x = load atomic i32, GLOBAL %in syncscope(\"{scope}\") acquire, align 4");
    assert_spelled("gfx900", &acquire("agent"), &["glc", "vmcnt(0)", "buffer_wbinvl1_vol"]);
    assert_spelled("gfx900 amdpal", &acquire("agent"), &["buffer_wbinvl1\n"]);
    assert_spelled("gfx803 mesa3d", &acquire("agent"), &["buffer_wbinvl1\n"]);
    assert_spelled(
        "gfx90a +tgsplit",
        &acquire("workgroup"),
        &["glc", "vmcnt(0)", "wbinvl1_vol", "tg_split 1"],
    );
    assert_spelled(
        "gfx942 +tgsplit",
        &acquire("workgroup"),
        &["sc0", "vmcnt(0)", "buffer_inv sc0\n"],
    );
}

#[test]
fn a_buffer_s_accesses_have_their_scope_and_its_waits() {
    let resource = "%r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(GLOBAL %output, i16 0, i64 64, i32 0)";
    let store = format!(
        "store i32 1, GLOBAL %in
        {resource}
        call void @llvm.amdgcn.raw.ptr.buffer.store(i32 2, ptr addrspace(8) %r, i32 0, i32 0, i32 24)"
    );
    assert_spelled(
        "gfx1200",
        &store,
        &["global_store", "s_wait_storecnt 0x0", "buffer_store", "SCOPE_SYS"],
    );
    let update = format!(
        "{resource}
        %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(7)
        %x = atomicrmw add ptr addrspace(7) %p, i32 1 syncscope(\"agent\") monotonic"
    );
    assert_spelled("gfx1200", &update, &["buffer_atomic_add_u32", "SCOPE_DEV"]);
}

#[test]
fn only_hsa_promises_misaligned_accesses() {
    let copy = "%x = load i32, GLOBAL %in, align 1\nstore i32 %x, GLOBAL %out, align 2";
    assert_spelled("gfx1100", copy, &["global_load_b32", "global_store_b32"]);
    assert_spelled("gfx1100 amdpal +unaligned-access-mode", copy, &["global_load_b32"]);
    for setting in ["gfx1100 amdpal", "gfx1100 -unaligned-access-mode"] {
        assert_spelled(setting, copy, &["global_load_u8", "global_store_b16"]);
    }
}

#[test]
fn a_trap_stops_the_wave_where_the_instruction_may_do_nothing() {
    let trap = "call void @llvm.trap()";
    assert_spelled(
        "gfx1100",
        trap,
        &[
            "s_trap 2",
            "MSG_RTN_GET_DOORBELL",
            "lgkmcnt(0)",
            "0x400",
            "MSG_INTERRUPT",
            "s_sethalt 5",
        ],
    );
    assert!(!assembly(&kernel(trap), "gfx1200").contains("s_sethalt"));
}

#[test]
fn conversions_of_8_bit_floats_avoid_cdna_3_s_faults() {
    let body = "%w = call i32 @llvm.amdgcn.cvt.sr.fp8.f32(float 1.0, i32 %id, i32 %id, i32 1)
        %f = call float @llvm.amdgcn.cvt.f32.fp8(i32 %w, i32 0)
        store float %f, GLOBAL %output";
    let code = assembly(&kernel(body), "gfx942");
    let after: Vec<_> =
        code.lines().skip_while(|line| !line.contains("v_cvt_sr_fp8_f32")).collect();
    assert!(!after[1].contains("v_cvt_f32_fp8"), "{code}");
    assert!(after.iter().any(|line| line.contains("v_cvt_f32_fp8_sdwa")), "{code}");
}

#[test]
fn waits_use_the_counter_of_the_access() {
    let flush = "call void @llvm.amdgcn.s.dcache.wb()\ncall void @llvm.amdgcn.s.waitcnt(i32 127)";
    assert_spelled("gfx803", flush, &["s_dcache_wb", "lgkmcnt(0)"]);
    let samples = "%t = call <4 x float> @llvm.amdgcn.image.msaa.load.2dmsaa(i32 1, i32 %id, i32 %id, i32 %id, <8 x i32> zeroinitializer, i32 0, i32 0)
        store <4 x float> %t, GLOBAL %out";
    assert_spelled(
        "gfx1200",
        samples,
        &["image_msaa_load", "s_wait_samplecnt 0x0", "global_store"],
    );
}

#[test]
fn assembly_for_a_graphics_driver_has_the_wave_s_size() {
    let body =
        "%c = icmp eq i32 %id, 3\n%x = select i1 %c, i32 %id, i32 9\nstore i32 %x, GLOBAL %out";
    assert!(!assembly(&kernel(body), "gfx1100 mesa3d +wavefrontsize64").contains("vcc_lo"));
}

#[test]
fn a_result_that_no_path_defines_still_has_its_register() {
    let text = "define amdgpu_ps <{ i32, float }> @main(float %x) {
      %c = fcmp olt float %x, 0.0
      br i1 %c, label %done, label %never
    never:
      store volatile i32 8, ptr addrspace(3) null
      unreachable
    done:
      ret <{ i32, float }> poison
    }";
    assert!(assembly(text, "gfx900 mesa3d").contains("s_mov_b32 s0, 0"));
}
