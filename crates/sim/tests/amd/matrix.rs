//! Matrix layouts. A holds its row's number and B its column's, so each product shows where both came from.

use crate::{Kernel, gfx1100, on};

/// Fills `count` registers from `first` on with `v2`.
fn fill(first: u32, count: u32) -> String {
    (first..first + count).map(|register| format!("v_mov_b32 v{register}, v2; ")).collect()
}

/// Every byte of the lane's A and B is one more than its row or column.
fn factors(size: u32) -> String {
    format!(
        "v_and_b32 v2, {}, v0; v_mad_u32_u24 v2, v2, 1, 1; v_perm_b32 v2, v2, v2, 0; {}s_nop 1",
        size - 1,
        fill(8, 8)
    )
}

#[track_caller]
fn assert_products(
    kernel: Kernel,
    registers: u32,
    depth: u32,
    size: u32,
    row: impl Fn(u32, u32) -> u32,
) {
    for register in [0, 1, registers - 1] {
        kernel.assert_lanes(&format!("v{}", 16 + register), |lane| {
            depth * (row(register, lane) + 1) * (lane % size + 1)
        });
    }
}

#[test]
fn dense_layouts() {
    let body = |size, instruction: &str| format!("{}; {instruction}", factors(size));
    let kernel = gfx1100(&body(16, "v_wmma_i32_16x16x16_iu8 v[16:23], v[8:11], v[12:15], 0"));
    assert_products(kernel, 8, 16, 16, |register, lane| 2 * register + lane / 16);
    let kernel =
        gfx1100(&body(16, "v_wmma_i32_16x16x16_iu8 v[16:19], v[8:11], v[12:15], 0")).wave64();
    assert_products(kernel, 4, 16, 16, |register, lane| 4 * register + lane / 16);
    let kernel = on("gfx1201", &body(16, "v_wmma_i32_16x16x16_iu8 v[16:23], v[8:9], v[12:13], 0"));
    assert_products(kernel, 8, 16, 16, |register, lane| register + lane / 16 * 8);
    let kernel = on("gfx1201", &body(16, "v_wmma_i32_16x16x16_iu8 v[16:19], v8, v12, 0")).wave64();
    assert_products(kernel, 4, 16, 16, |register, lane| {
        register + [0, 8, 4, 12][lane as usize / 16]
    });
    let kernel = on("gfx942", &body(32, "v_mfma_i32_32x32x16_i8 v[16:31], v[8:9], v[12:13], 0"));
    assert_products(kernel, 16, 16, 32, |register, lane| {
        register / 4 * 8 + lane / 32 * 4 + register % 4
    });
    let kernel = on("gfx90a", &body(4, "v_mfma_i32_4x4x4i8 v[16:19], v8, v12, 0"));
    assert_products(kernel, 4, 4, 4, |register, _| register);
}

#[test]
fn sparse_indices_pick_from_b() {
    // A is all ones and each four of B are 1, 2, 4, 8; the indices pick the second and the fourth.
    let start = format!(
        "v_mov_b32 v2, 0x01010101; {}v_mov_b32 v2, 0x08040201; {}v_mov_b32 v2, 0; {}v_mov_b32 v3, 0xdddd4444; s_nop 1",
        fill(8, 2),
        fill(12, 4),
        fill(16, 8)
    );
    on(
        "gfx942",
        &format!("{start}; v_smfmac_i32_16x16x64_i8 v[16:19], v[8:9], v[12:15], v3 abid:1"),
    )
    .assert_lanes("v17", |_| 16 * 10);
    on("gfx1201", &format!("{start}; v_swmmac_i32_16x16x32_iu8 v[16:23], v[8:9], v[12:15], v3"))
        .assert_lanes("v17", |_| 8 * 3);
}

#[test]
fn scales_multiply_each_block_of_32() {
    // fp4 ones, with A's blocks scaled by 1, 2, 4 and 8, and B's by a half.
    let body = format!(
        "v_mov_b32 v2, 0x22222222; {}v_lshrrev_b32 v3, 4, v0; v_add_u32 v3, 127, v3; v_mov_b32 v4, 126; s_nop 1; \
         v_mfma_scale_f32_16x16x128_f8f6f4 v[16:19], v[8:11], v[12:15], 0, v3, v4 op_sel_hi:[0,0,0] cbsz:4 blgp:4",
        fill(8, 8)
    );
    on("gfx950", &body).assert_lanes("v18", |_| 240f32.to_bits());
}
