//! Missing waits, and descriptors that ask for too little.

use crate::{Kernel, gfx1100, on};

const TWO_LOADS: &str = "global_load_b32 v2, v1, s[0:1]; global_load_b32 v3, v1, s[0:1]";

#[test]
fn a_deleted_wait_names_both_instructions() {
    let error = gfx1100("global_load_b32 v2, v1, s[0:1]; v_add_f32 v3, v2, v2").run().unwrap_err();
    let lines: Vec<_> = error.to_string().lines().map(str::to_owned).collect();
    assert_eq!(lines[0], "missing wait: v2 is read before its load is complete");
    assert!(
        lines[1].starts_with("  at k+0x18 ") && lines[1].ends_with(": v_add_f32_e32 v3, v2, v2"),
        "{error}"
    );
    assert_eq!(lines[2], "  in wave 0 of workgroup [0, 0, 0]");
    assert!(lines[3].ends_with(": global_load_b32 v2, v1, s[0:1]"), "{error}");
}

#[test]
fn vector_loads_complete_in_order() {
    let kernel = gfx1100(&format!("{TWO_LOADS}; FIX; v_mov_b32 v4, v2"));
    kernel.assert_needs("s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2) lgkmcnt(0)", "v2 is read");
    let kernel = gfx1100(&format!("{TWO_LOADS}; FIX; v_mov_b32 v3, 0"));
    kernel.assert_needs("s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)", "v3 is overwritten");
}

#[test]
fn scalar_loads_complete_in_any_order() {
    let kernel =
        gfx1100("s_load_b32 s4, s[0:1], 0; s_load_b32 s5, s[0:1], 0; FIX; s_mov_b32 s6, s4");
    kernel.assert_needs("s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)", "s4 is read");
    // So a scalar load after an LDS load proves nothing about it.
    let kernel = Kernel {
        lds: 128,
        ..gfx1100("ds_load_b32 v2, v1; s_load_b32 s4, s[0:1], 0; FIX; v_mov_b32 v3, v2")
    };
    kernel.assert_needs("s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)", "v2 is read");
}

#[test]
fn a_flat_load_counts_twice() {
    let kernel = gfx1100(
        "v_mov_b32 v2, s0; v_mov_b32 v3, s1; flat_load_b32 v4, v[2:3]; FIX; v_mov_b32 v5, v4",
    );
    kernel.assert_needs("s_waitcnt vmcnt(0) lgkmcnt(0)", "s_waitcnt vmcnt(0)", "v4 is read");
}

#[test]
fn each_generation_has_its_own_counters() {
    let body =
        "global_load_b32 v2, v1, s[0:1]; global_store_b32 v1, v0, s[0:1]; FIX; v_mov_b32 v3, v2";
    gfx1100(body).assert_needs("s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)", "v2 is read");
    on("gfx1201", body).assert_needs("s_wait_loadcnt 0", "s_wait_storecnt 0", "v2 is read");
    on("gfx942", &body.replace("_b32 v2, v1", "_dword v2, v1").replace("store_b32", "store_dword"))
        .assert_needs("s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)", "v2 is read");

    let twice = "global_load_b32 v2, v1, s[0:1]; FIX; global_load_b32 v2, v1, s[0:1]";
    gfx1100(&twice.replace("FIX", "")).words();
    on("gfx1201", twice).assert_needs("s_wait_loadcnt 0", "s_wait_kmcnt 0", "v2 is overwritten");
}

#[test]
fn a_barrier_does_not_wait_for_stores() {
    let body = "ds_store_b32 v1, v0; FIX; s_barrier; v_xor_b32 v2, 128, v1; ds_load_b32 v3, v2";
    let kernel = Kernel { lanes: 64, lds: 256, ..gfx1100(body) };
    kernel.assert_needs(
        "s_waitcnt lgkmcnt(0)",
        "s_waitcnt vmcnt(0)",
        "did not wait for at the barrier",
    );
    Kernel { body: body.replace("FIX", "s_waitcnt lgkmcnt(0)"), ..kernel }
        .assert_lanes("v3", |lane| lane ^ 32);

    let body = "global_store_b32 v1, v0, s[0:1]; FIX; s_barrier; v_xor_b32 v2, 128, v1; global_load_b32 v3, v2, s[0:1]";
    let kernel = Kernel { lanes: 64, ..gfx1100(body) };
    kernel.assert_needs(
        "s_waitcnt_vscnt null, 0",
        "s_waitcnt 0",
        "did not wait for at the barrier",
    );
}

#[test]
fn a_load_into_lds_needs_a_wait_of_its_own_wave() {
    let body = "s_mov_b32 m0, 16; s_nop 0; global_load_lds_dword v1, s[0:1]; FIX; ds_read_b32 v2, v1 offset:16";
    let kernel = Kernel { lds: 272, buffer: (100..164).collect(), ..on("gfx942", body) };
    kernel.assert_needs("s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)", "LDS is read before");
    Kernel { body: body.replace("FIX", "s_waitcnt vmcnt(0)"), ..kernel }
        .assert_lanes("v2", |lane| 100 + lane);
}

#[test]
fn a_split_barrier_must_be_signalled() {
    let kernel = Kernel { lanes: 96, ..on("gfx1201", "FIX; s_barrier_wait -1") };
    kernel.assert_needs("s_barrier_signal -1", "s_nop 0", "deadlock");
}

#[test]
fn an_endless_loop_meets_the_step_limit() {
    gfx1100("again: s_branch again").assert_fails("did not finish within 100000 steps");
}

#[test]
fn understated_resources_are_errors() {
    Kernel { vgprs: 16, ..gfx1100("v_mov_b32 v15, 0") }.words();
    Kernel { vgprs: 8, ..gfx1100("v_mov_b32 v15, 0") }.assert_fails("v15 is beyond the 8 VGPRs");
    on("gfx942", "s_mov_b32 s40, 0").assert_fails("s40 is beyond the 26 SGPRs");
    Kernel { vgprs: 72, ..on("gfx942", "v_accvgpr_write_b32 a8, 0") }
        .assert_fails("a8 is beyond the 8 AGPRs");
    Kernel { lds: 124, ..gfx1100("ds_store_b32 v1, v0") }
        .assert_fails("lane 31: out-of-bounds access of 4 bytes at offset 124 of LDS");
    Kernel { scratch: 16, ..gfx1100("scratch_store_b32 off, v0, off offset:16") }
        .assert_fails("offset 16 of scratch");
}
