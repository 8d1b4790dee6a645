//! What GFX6 to GFX10 and GFX12.5 refuse, and what they do differently.

use crate::{Kernel, on};

/// `s[4:7]` is a resource for the buffer.
fn gfx600(body: &str) -> Kernel {
    let resource = "s_mov_b64 s[4:5], s[0:1]; s_mov_b32 s6, -1; s_mov_b32 s7, 0xf000";
    on("gfx600", &format!("{resource}; {body}"))
}

fn with_lds(kernel: Kernel) -> Kernel {
    Kernel { lds: 1024, ..kernel }
}

#[test]
fn gfx6_stores_read_their_data_late() {
    let store = "buffer_store_dword v0, v1, s[4:7], 0 offen";
    gfx600(&format!("{store}; FIX; v_mov_b32 v0, 0")).assert_needs(
        "s_waitcnt expcnt(0)",
        "s_waitcnt expcnt(1)",
        "expcnt",
    );
    gfx600(&format!("{store}; FIX; v_mov_b32 v0, 0")).assert_needs(
        "s_waitcnt vmcnt(0)",
        "s_nop 7",
        "expcnt",
    );
}

#[test]
fn gfx6_adds_a_whole_address_and_counts_scalar_offsets_in_dwords() {
    let body = "s_load_dword s8, s[0:1], 3; s_waitcnt 0; v_mov_b32 v2, 0; v_mov_b32 v3, s8; s_mov_b32 s6, 0; \
                buffer_store_dword v3, v[1:2], s[4:7], 0 addr64 offset:1024";
    let words = Kernel { buffer: (0..1024).collect(), ..gfx600(body) }.words();
    assert_eq!(words[319..=320], [Some(3), Some(320)]);
}

#[test]
fn gfx6_scalar_loads_do_not_wait_for_the_valu() {
    gfx600("v_readfirstlane_b32 s8, v0; FIX; s_load_dword s9, s[0:1], s8").assert_needs(
        "s_nop 3",
        "s_nop 2",
        "sgpr-then-smem",
    );
}

#[test]
fn before_gfx9_m0_bounds_lds_and_accesses_must_be_aligned() {
    with_lds(on("gfx803", "FIX; ds_write_b32 v1, v0")).assert_needs(
        "s_mov_b32 m0, -1",
        "s_mov_b32 m0, 252",
        "m0",
    );
    with_lds(on("gfx803", "s_mov_b32 m0, -1; ds_write_b64 v1, v[0:1]")).assert_fails("misaligned");
    with_lds(on("gfx1010", "ds_write_b64 v1, v[0:1]")).assert_fails("misaligned");
    with_lds(on("gfx1030", "ds_write_b64 v1, v[0:1]")).words();
    let negative = "s_mov_b32 m0, -1; v_mov_b32 v2, -4; ds_write_b32 v2, v0 offset:4";
    with_lds(on("gfx600", negative)).assert_fails("beyond the bound");
    with_lds(on("gfx700", negative)).words();
}

#[test]
fn three_exclusive_ors_swap_undefined_bits_too() {
    let swap = "v_xor_b32 v1, v1, v2; v_xor_b32 v2, v1, v2; v_xor_b32 v1, v1, v2";
    let words = gfx600(&format!("{swap}; buffer_store_dword v1, v2, s[4:7], 0 offen")).words();
    assert_eq!(words[63..=64], [None, Some(0)]);
}

#[test]
fn gfx908_waits_around_agprs() {
    let gfx908 = |body| on("gfx908", body);
    gfx908("v_mov_b32 v2, 0; FIX; v_accvgpr_write_b32 a0, v2").assert_needs(
        "s_nop 1",
        "s_nop 0",
        "valu-then-mfma",
    );
    gfx908("v_accvgpr_write_b32 a0, 1; FIX; v_accvgpr_read_b32 v2, a0").assert_needs(
        "s_nop 2",
        "s_nop 1",
        "agpr-write-then-read",
    );
    gfx908("s_nop 1; v_mfma_f32_16x16x4f32 a[0:3], v0, v0, a[4:7]; FIX; v_accvgpr_read_b32 v2, a0")
        .assert_needs("s_nop 9", "s_nop 8", "mfma-then-read");
    gfx908("s_nop 1; v_mfma_f32_16x16x4f32 a[0:3], v0, v0, a[4:7]; FIX; v_accvgpr_write_b32 a4, 0")
        .assert_needs("s_nop 4", "s_nop 3", "mfma-addend-then-write");
    gfx908("v_accvgpr_read_b32 v2, a0; FIX; global_store_dword v1, v2, s[0:1]").assert_needs(
        "s_nop 1",
        "s_nop 0",
        "agpr-move-then-access",
    );
}

#[test]
fn rdna1_writes_overtake_reads() {
    let gfx1010 = |body: &str| with_lds(on("gfx1010", body));
    let store = "global_store_dword v1, v0, s[0:1]";
    gfx1010(&format!("{store}; FIX; s_mov_b32 s0, 0")).assert_needs(
        "s_waitcnt_depctr 0xffe3",
        "s_nop 7",
        "vmem-then-scalar-write",
    );
    gfx1010("s_load_dword s4, s[0:1], 0; FIX; v_readfirstlane_b32 s0, v0").assert_needs(
        "s_mov_b32 null, 0",
        "s_nop 7",
        "smem-then-valu-write",
    );
    gfx1010("s_mov_b32 s4, exec_lo; FIX; v_cmpx_eq_u32 v0, v0").assert_needs(
        "s_waitcnt_depctr 0xfffe",
        "v_nop",
        "salu-exec-then-vcmpx",
    );
    gfx1010(&format!("ds_write_b32 v1, v0; s_branch 0; FIX; {store}")).assert_needs(
        "s_waitcnt_vscnt null, 0",
        "s_waitcnt 0",
        "lds-branch-vmem",
    );
    let far = format!("s_branch 0x3f; {}", "s_nop 0; ".repeat(0x3f));
    gfx1010(&far).assert_fails("branch-3f");
    on("gfx1030", &far).words();
}

#[test]
fn gfx1250_replays_read_their_sources_again() {
    let store = "global_store_b32 v1, v0, s[0:1]";
    for write in ["v_mov_b32 v1, 0", "s_mov_b32 s1, 0", "s_mov_b32 exec_lo, 0"] {
        on("gfx1250", &format!("{store}; FIX; {write}")).assert_needs(
            "s_wait_xcnt 0",
            "s_wait_xcnt 1",
            "xcnt",
        );
    }
    on("gfx1250", "v_exp_f32 v2, v0; FIX; v_mov_b32 v0, 0").assert_needs(
        "v_nop",
        "s_nop 7",
        "trans-coexecution",
    );
    let product = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], 0; FIX; v_mov_b32 v16, 0";
    on("gfx1250", product).assert_needs(
        &"v_nop; ".repeat(4),
        &"v_nop; ".repeat(3),
        "wmma-coexecution",
    );
}

#[test]
fn gfx1250_takes_the_high_bits_of_vgprs_from_a_mode() {
    // v770 = 7; v2 = 1; v3 = v770 + v2
    let body = "s_set_vgpr_msb 0xc0; v_mov_b32 v2, 7; s_set_vgpr_msb 0; v_mov_b32 v2, 1; \
                s_set_vgpr_msb 3; v_add_nc_u32 v3, v2, v2; s_set_vgpr_msb 0; global_store_b32 v1, v3, s[0:1]";
    assert_eq!(Kernel { vgprs: 1024, ..on("gfx1250", body) }.words()[5], Some(8));
    Kernel { vgprs: 768, ..on("gfx1250", body) }.assert_fails("v770 is beyond");
}
