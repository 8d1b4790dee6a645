//! Undefined bits do harm only where they reach an address, a branch or a result.

use crate::{Kernel, gfx1100};

#[test]
fn harmless_uses_of_undefined_registers() {
    for (body, expected) in [
        ("v_and_b32 v2, 0, v9", 0),
        ("v_mul_lo_u32 v2, v9, 0", 0),
        ("s_mov_b32 vcc_lo, -1; v_cndmask_b32 v2, v9, 7, vcc_lo", 7),
        ("v_mov_b16 v3.l, 5; v_add_nc_u32 v3, 2, v3; v_and_b32 v2, 0xffff, v3", 7),
        ("v_mov_b16 v3.h, 0x3c00; v_cvt_f32_f16 v2, v3.h", 0x3f80_0000),
        ("v_mov_b32 v4, 3; v_mad_u64_u32 v[2:3], null, 2, 2, v[4:5]", 7),
        ("v_mov_b16 v3.l, 5; v_perm_b32 v2, v9, v3, 0x0c0c0100", 5),
        ("v_or_b32 v3, 1, v9; v_cmp_ne_u32 vcc_lo, 0, v3; v_cndmask_b32 v2, 0, 7, vcc_lo", 7),
        // Each lane of a mask is merged under its own `exec`.
        (
            "s_mov_b32 exec_lo, 1; s_or_b32 s4, s9, exec_lo; s_and_saveexec_b32 s5, s4; s_mov_b32 exec_lo, -1; v_mov_b32 v2, s5",
            1,
        ),
    ] {
        gfx1100(body).assert_lanes("v2", |_| expected);
    }
}

#[test]
fn undefined_values_reach_results_lane_by_lane() {
    let lanes = gfx1100(
        "s_mov_b32 exec_lo, 1; v_mov_b32 v2, 1.0; s_mov_b32 exec_lo, 3; v_mul_f32 v3, 0, v2",
    )
    .register("v3");
    assert_eq!(lanes[..3], [Some(0), None, None]);
    assert_eq!(Kernel { lds: 128, ..gfx1100("ds_load_b32 v2, v1") }.register("v2")[0], None);
    assert_eq!(
        Kernel { scratch: 4, ..gfx1100("scratch_load_b32 v2, off, off") }.register("v2")[0],
        None
    );
}

#[test]
fn addresses_branches_and_masks_must_be_defined() {
    gfx1100("global_load_b32 v2, v9, s[0:1]").assert_fails("lane 0: the address is undefined");
    gfx1100("s_load_b32 s4, s[8:9], 0").assert_fails("the address is undefined");
    for relation in ["eq_u32", "lt_i32", "gt_u32"] {
        gfx1100(&format!("s_cmp_{relation} s9, 5; s_cbranch_scc1 0"))
            .assert_fails("the branch depends on an undefined");
        gfx1100(&format!("v_cmpx_{relation} 5, v9"))
            .assert_fails("the mask of active lanes is undefined");
    }
}
