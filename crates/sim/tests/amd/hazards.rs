//! Each hazard rule: code that keeps it runs, and code that falls just short of it does not.

use crate::{Kernel, gfx1100, on};

#[test]
fn rdna3_transcendental_results_come_late() {
    let kernel = gfx1100("v_exp_f32 v2, v0; FIX; v_add_f32 v3, v2, v2");
    kernel.assert_needs("s_waitcnt_depctr 0xfff", "s_nop 7", "trans-use");
    kernel.assert_needs(
        &"v_mov_b32 v4, 0; ".repeat(6),
        &"v_mov_b32 v4, 0; ".repeat(5),
        "trans-use",
    );
    kernel.assert_needs("v_log_f32 v4, v0; v_log_f32 v5, v0", "v_log_f32 v4, v0", "trans-use");
}

#[test]
fn rdna_permlane_and_wmma_need_a_gap() {
    let kernel = gfx1100("v_cmpx_eq_u32 v0, v0; FIX; v_permlane16_b32 v2, v0, 0, 0");
    kernel.assert_needs("v_mov_b32 v3, 0", "v_nop", "vcmpx-permlane");
    let wmma = "v_wmma_f16_16x16x16_f16 v[8:15], v[16:23], v[24:31], v[8:15]; FIX; \
                v_wmma_f16_16x16x16_f16 v[32:39], v[8:15], v[24:31], v[32:39]";
    gfx1100(wmma).assert_needs("v_nop", "s_nop 7", "wmma-result-as-factor");
}

#[test]
fn rdna3_wave64_forwards_in_halves() {
    let body = "v_mov_b32 v2, 0; s_mov_b64 exec, -1; v_mov_b32 v3, 0; FIX; v_add_f32 v4, v2, v3";
    let (enough, short) = ("v_mov_b32 v5, 0; ".repeat(5), "v_mov_b32 v5, 0; ".repeat(4));
    gfx1100(body).wave64().assert_needs(&enough, &short, "partial-forwarding");
    gfx1100(&body.replace("FIX", "")).words();

    let body = "s_mov_b64 s[4:5], 1; v_cndmask_b32 v2, 0, 1, s[4:5]; s_mov_b64 s[4:5], 2; FIX; s_mov_b32 s6, s4";
    gfx1100(body).wave64().assert_needs(
        "s_waitcnt_depctr 0xfffe",
        "s_waitcnt_depctr 0xfff",
        "valu-mask-write",
    );
}

#[test]
fn rdna4_keeps_copies_of_sgprs() {
    let kernel = on("gfx1201", "v_mov_b32 v2, s4; s_mov_b32 s5, 1; FIX; v_mov_b32 v3, s5");
    kernel.assert_needs("s_wait_alu 0xfffe", "s_wait_alu 0xf1ff", "valu-read-sgpr");
    let kernel =
        on("gfx1201", "v_mov_b32 v2, s4; v_readfirstlane_b32 s4, v0; FIX; v_mov_b32 v3, s4");
    kernel.assert_needs("s_wait_alu 0xf1ff", "s_wait_alu 0xfffe", "valu-read-sgpr");
}

#[test]
fn rdna_rules_on_sequences_and_operands() {
    gfx1100("s_clause 1; global_load_b32 v2, v1, s[0:1]; global_store_b32 v1, v0, s[0:1]")
        .assert_fails("clause");
    gfx1100("FIX; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)").assert_needs(
        "s_nop 0",
        "v_nop",
        "release-vgprs",
    );
    gfx1100("v_mad_u64_u32 v[2:3], null, v2, v0, 0").assert_fails("mad-forwarding");
    let body = "s_mov_b32 s4, 2; v_mov_b32 v2, 2; scratch_store_b8 v2, v0, s4";
    Kernel { scratch: 16, ..gfx1100(body) }.assert_fails("scratch-swizzle");
    // `v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v4` and `v_fma_f32 v2, s0, s1, s2`, which no assembler takes.
    gfx1100(".long 0xca100100, 0x02020104").assert_fails("v0 and v4 need the same read port");
    gfx1100(".long 0xd6130002, 0x00080200").assert_fails("constant-bus");
}

#[test]
fn cdna_wait_states() {
    let mfma = "v_mfma_f32_32x32x8_f16 v[16:31], v[2:3], v[4:5], v[32:47]";
    let rules = [
        (
            "v_readfirstlane_b32 s4, v0",
            "buffer_load_dword v2, off, s[8:11], s4",
            5,
            "valu-sgpr-then-vmem",
        ),
        (
            "v_readfirstlane_b32 s4, v0",
            "v_readlane_b32 s5, v0, s4",
            4,
            "valu-sgpr-then-lane-select",
        ),
        ("v_cmp_eq_u32 vcc, v0, v0", "v_div_fmas_f32 v2, v0, v0, v0", 4, "valu-vcc-then-div-fmas"),
        ("v_cmp_eq_u32 vcc, v0, v0", "v_cndmask_b32 v2, v0, v0, vcc", 2, "valu-sgpr-then-valu"),
        ("v_mov_b32 v2, v0", "v_mov_b32_dpp v3, v2 row_shr:1", 2, "valu-then-dpp"),
        ("v_cmpx_eq_u32 vcc, v0, v0", "v_mov_b32_dpp v3, v0 row_shr:1", 5, "valu-exec-then-dpp"),
        ("v_dot4_i32_i8 v2, v0, v0, 0", "v_mov_b32 v3, v2", 3, "dot-then-read"),
        ("global_store_dwordx4 v1, v[4:7], s[0:1]", "v_mov_b32 v5, 0", 2, "wide-store-then-write"),
        ("v_mov_b32 v2, 0", mfma, 2, "valu-then-mfma"),
        (mfma, "v_mov_b32 v6, v16", 11, "mfma-then-read"),
        (mfma, "v_mov_b32 v16, 0", 11, "mfma-then-write"),
        (mfma, "v_mov_b32 v32, 0", 7, "mfma-addend-then-write"),
        (mfma, "v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[4:5], v[16:19]", 9, "mfma-then-addend"),
    ];
    for (first, second, states, rule) in rules {
        let kernel = on(
            "gfx942",
            &format!("s_mov_b64 s[8:9], 0; s_mov_b64 s[10:11], 0; {first}; FIX; {second}"),
        );
        kernel.assert_needs(
            &format!("s_nop {}", states - 1),
            &format!("s_nop {}", states - 2),
            rule,
        );
    }
    on("gfx942", "v_exp_f32 v2, v0; FIX; v_mov_b32 v3, v2").assert_needs(
        "s_nop 0",
        "",
        "trans-forwarding",
    );
    on("gfx90a", "v_exp_f32 v2, v0; v_mov_b32 v3, v2").words();
    on("gfx950", &format!("{mfma}; FIX; v_mov_b32 v6, v16")).assert_needs(
        "s_nop 11",
        "s_nop 10",
        "mfma-then-read",
    );
}

#[test]
fn a_replayed_run_must_keep_its_addresses() {
    let body =
        "v_mov_b32 v2, v1; global_load_dword v3, v2, s[0:1]; FIX; global_load_dword v2, v1, s[0:1]";
    on("gfx942", body).assert_needs("s_nop 0", "", "xnack-replay");
    on("gfx942:xnack-", &body.replace("FIX", "")).words();
}
