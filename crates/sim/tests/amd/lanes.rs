//! Moves between lanes.

use crate::{gfx1100, on};

#[test]
fn dpp() {
    let shift =
        |options: &str| gfx1100(&format!("v_mov_b32 v2, 99; v_mov_b32_dpp v2, v0 {options}"));
    shift("row_shr:2").assert_lanes("v2", |lane| if lane % 16 < 2 { 99 } else { lane - 2 });
    shift("row_shl:1 bound_ctrl:1")
        .assert_lanes("v2", |lane| if lane % 16 == 15 { 0 } else { lane + 1 });
    shift("row_xmask:3 row_mask:2 bank_mask:1")
        .assert_lanes("v2", |lane| if lane / 4 == 4 { lane ^ 3 } else { 99 });
    shift("dpp8:[7,6,5,4,3,2,1,0]").assert_lanes("v2", |lane| lane ^ 7);
    on("gfx942", "v_mov_b32 v2, 99; s_nop 1; v_mov_b32_dpp v2, v0 row_bcast:31 row_mask:0xc")
        .assert_lanes("v2", |lane| if lane < 32 { 99 } else { 31 });
}

#[test]
fn permutes() {
    gfx1100("s_mov_b32 s4, 0x76543210; v_permlanex16_b32 v2, v0, s4, 0xfedcba98")
        .assert_lanes("v2", |lane| lane ^ 16);
    gfx1100("v_permlane64_b32 v2, v0").wave64().assert_lanes("v2", |lane| lane ^ 32);
    gfx1100("ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,4)").assert_lanes("v2", |lane| lane ^ 4);
    gfx1100("ds_permute_b32 v2, v1, v0 offset:4").assert_lanes("v2", |lane| (lane + 31) % 32);
    on("gfx950", "v_add_u32 v2, 100, v0; v_mov_b32 v3, v0; s_nop 1; v_permlane32_swap_b32 v2, v3")
        .assert_lanes("v2", |lane| if lane < 32 { 100 + lane } else { lane - 32 });
}

#[test]
fn only_rdna3_splits_a_wave64_permute() {
    let body = "ds_bpermute_b32 v2, v1, v0 offset:4";
    gfx1100(body).wave64().assert_lanes("v2", |lane| lane & 32 | (lane + 1) & 31);
    on("gfx1201", body).wave64().assert_lanes("v2", |lane| (lane + 1) % 64);
    on("gfx942", body).assert_lanes("v2", |lane| (lane + 1) % 64);
}

#[test]
fn one_lane_ignores_the_mask() {
    let body = "v_mov_b32 v2, 0; s_mov_b32 exec_lo, 0x10; v_readfirstlane_b32 s4, v0; v_writelane_b32 v2, s4, 9";
    gfx1100(body).assert_lanes("v2", |lane| if lane == 9 { 4 } else { 0 });
    gfx1100("v_mbcnt_lo_u32_b32 v2, -1, 0; v_mbcnt_hi_u32_b32 v2, -1, v2")
        .wave64()
        .assert_lanes("v2", |lane| lane);
}
