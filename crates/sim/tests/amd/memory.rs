//! Addressing, range checks and atomics.

use crate::{Kernel, gfx1100, on};

fn counting(kernel: Kernel) -> Kernel {
    Kernel { buffer: (0..1024).collect(), ..kernel }
}

#[test]
fn bad_accesses_are_errors() {
    gfx1100("global_load_b32 v2, v1, s[0:1] offset:-4")
        .assert_fails("offset -4 of argument 0, which has 4096");
    gfx1100("global_atomic_add_u32 v1, v0, s[0:1] offset:2").assert_fails("misaligned atomic");
    gfx1100("s_load_b32 s4, s[0:1], 2").assert_fails("misaligned scalar load");
    gfx1100("s_getpc_b64 s[4:5]; global_store_b32 v1, v0, s[4:5]")
        .assert_fails("the code object, which is read-only");
}

#[test]
fn a_buffer_checks_each_dword_against_its_range() {
    let resource = "s_mov_b32 s2, 18; s_mov_b32 s3, 0x31027000";
    let kernel =
        counting(gfx1100(&format!("{resource}; buffer_load_b64 v[2:3], v1, s[0:3], 0 offen")));
    kernel.assert_lanes("v2", |lane| if lane < 4 { lane } else { 0 });
    kernel.assert_lanes("v3", |lane| if lane < 3 { lane + 1 } else { 0 });
    let words = counting(gfx1100(&format!(
        "{resource}; v_mov_b32 v2, 9; buffer_store_b32 v2, v1, s[0:3], 0 offen"
    )))
    .words();
    assert_eq!(words[2..6], [9, 9, 4, 5].map(Some));
}

#[test]
fn narrow_loads_extend_or_merge() {
    let kernel = |body: &str| Kernel { buffer: vec![0x8182_8384; 64], ..gfx1100(body) };
    kernel("global_load_i8 v2, v1, s[0:1]").assert_lanes("v2", |_| 0xffff_ff84);
    kernel("v_mov_b32 v2, 7; global_load_d16_hi_i8 v2, v1, s[0:1] offset:1")
        .assert_lanes("v2", |_| 0xff83_0007);
}

#[test]
fn flat_addresses_find_their_aperture() {
    let through = |aperture: &str| {
        format!(
            "s_mov_b64 s[4:5], {aperture}; v_mov_b32 v2, v1; v_mov_b32 v3, s5; flat_store_b32 v[2:3], v0"
        )
    };
    Kernel { lds: 128, ..gfx1100(&(through("src_shared_base") + "; ds_load_b32 v4, v1")) }
        .assert_lanes("v4", |lane| lane);
    Kernel {
        scratch: 128,
        ..gfx1100(&(through("src_private_base") + "; scratch_load_b32 v4, v1, off"))
    }
    .assert_lanes("v4", |lane| lane);
}

#[test]
fn atomics_go_lane_by_lane() {
    gfx1100("v_mov_b32 v2, 0; v_mov_b32 v3, 4; global_atomic_inc_u32 v4, v2, v3, s[0:1] glc")
        .assert_lanes("v4", |lane| lane % 5);
    // The two generations take the operands of compare-and-swap in opposite orders.
    let start = "v_mov_b32 v2, 7; v_mov_b32 v3, 9";
    let rdna = gfx1100(&format!(
        "{start}; ds_store_b32 v1, v2; ds_cmpstore_b32 v1, v3, v2; ds_load_b32 v4, v1"
    ));
    let cdna = on(
        "gfx942",
        &format!("{start}; ds_write_b32 v1, v2; ds_cmpst_b32 v1, v2, v3; ds_read_b32 v4, v1"),
    );
    for kernel in [rdna, cdna] {
        Kernel { lds: 256, ..kernel }.assert_lanes("v4", |_| 9);
    }
}

#[test]
fn a_transposing_load_gives_each_lane_a_column() {
    let body = "v_lshlrev_b32 v2, 3, v0; v_mul_u32_u24 v4, 0x40004, v0; v_add_u32 v4, 0x10000, v4; \
                v_add_u32 v5, 0x20002, v4; ds_write_b64 v2, v[4:5]; ds_read_b64_tr_b16 v[6:7], v2";
    let first = |lane: u32| lane / 16 * 64 + lane % 16;
    Kernel { lds: 512, ..on("gfx950", body) }
        .assert_lanes("v7", |lane| (first(lane) + 32) | ((first(lane) + 48) << 16));
}
