//! What the timing model must get the right way round.

use crate::{Kernel, gfx1100, on};

fn cycles(kernel: &Kernel) -> u64 {
    kernel.run().unwrap().statistics.cycles.unwrap()
}

/// The clocks that each repetition of `block` adds.
fn each(kernel: Kernel, block: &str) -> u64 {
    let with = |count| {
        cycles(&Kernel {
            body: format!("{}; {}", kernel.body, format!("{block}; ").repeat(count)),
            ..kernel.clone()
        })
    };
    (with(40) - with(20)) / 20
}

#[test]
fn rates_and_latencies() {
    assert_eq!(each(gfx1100(""), "v_add_f32 v2, v0, v0"), 1);
    assert_eq!(each(gfx1100(""), "v_add_f32 v2, v2, v0"), 5);
    assert_eq!(each(gfx1100("").wave64(), "v_add_f32 v2, v0, v0"), 2);
    assert_eq!(each(gfx1100(""), "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v1"), 1);
    assert_eq!(each(gfx1100(""), "v_mul_lo_u32 v2, v0, v0"), 4);
    assert_eq!(
        each(gfx1100(""), "v_exp_f32 v2, v0; v_mov_b32 v3, 0; v_mov_b32 v4, 0; v_mov_b32 v5, 0"),
        4
    );
    assert_eq!(each(gfx1100(""), "v_wmma_f32_16x16x16_f16 v[8:15], v[16:23], v[24:31], 0"), 32);
    assert_eq!(each(on("gfx942", ""), "v_add_f32 v2, v2, v0"), 4);
    assert_eq!(
        each(
            on("gfx942", ""),
            "v_mfma_f32_32x32x8_f16 v[16:31], v[2:3], v[4:5], v[16:31]; v_mov_b32 v6, 0"
        ),
        32
    );
}

#[test]
fn lds_banks_conflict() {
    let strided = |shift: u32| {
        each(
            Kernel { lds: 4096, ..gfx1100(&format!("v_lshlrev_b32 v2, {shift}, v0")) },
            "ds_store_b32 v2, v0",
        )
    };
    assert_eq!([2, 3, 4, 7].map(strided), [1, 2, 4, 32]);
    assert_eq!(each(Kernel { lds: 4, ..gfx1100("v_mov_b32 v2, 0") }, "ds_load_b32 v3, v2"), 1);
}

#[test]
fn more_resident_waves_hide_latency() {
    let body =
        "global_load_b32 v2, v1, s[0:1]; s_waitcnt vmcnt(0); v_add_f32 v3, v2, v2; ".repeat(8);
    let with = |vgprs, lds| cycles(&Kernel { vgprs, lds, groups: 64, ..gfx1100(&body) });
    let (full, by_registers, by_lds) = (with(64, 0), with(256, 0), with(64, 32768));
    // 64, 20 and 4 waves are resident, so the grid takes 1, 4 and 16 rounds.
    assert_eq!(
        [by_registers, by_lds].map(|cycles| (cycles as f64 / full as f64).round()),
        [4.0, 16.0]
    );
}

#[test]
fn a_delay_hint_lets_other_waves_use_the_valu() {
    let chain = |hint: &str| {
        cycles(&Kernel {
            lanes: 512,
            ..gfx1100(&format!("{hint}; v_add_f32 v2, v2, v0; ").repeat(100))
        })
    };
    let (stalled, hinted) = (chain(""), chain("s_delay_alu instid0(VALU_DEP_1)"));
    assert!(hinted < 600 && stalled > 2 * hinted, "{stalled} and {hinted}");
}
