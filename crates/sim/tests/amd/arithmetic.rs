//! ALU results, against values worked out by the host or by hand.

use crate::{Kernel, gfx1100, on};

#[test]
fn vector_results() {
    for (body, expected) in [
        ("v_sub_nc_u32 v2, 1, 2 clamp", 0),
        ("v_add_nc_i32 v2, 0x7fffffff, 9 clamp", 0x7fff_ffff),
        ("v_mul_hi_i32 v2, -2, 0x40000000", u32::MAX),
        ("v_mul_i32_i24 v2, 0x1ffffff, 3", -3i32 as u32),
        ("v_bfe_i32 v2, 0xf00, 8, 4", u32::MAX),
        ("v_alignbit_b32 v2, 0x12345678, 0, 36", 0x8000_0000),
        ("v_cls_i32 v2, -4", 30),
        ("v_med3_i32 v2, -5, 9, 3", 3),
        ("v_cvt_i32_f32 v2, 0xcf800000", 0x8000_0000),
        ("v_cvt_u32_f32 v2, 0x7fc00000", 0),
        ("v_cvt_pk_rtz_f16_f32 v2, 0x477fff00, -1.0", 0xbc00_7bff),
        ("v_mov_b32 v2, 0; v_cvt_f16_f32 v2.h, 0x477fff00", 0x7c00_0000),
        ("v_fma_f32 v2, -|0.5|, 4.0, 1.0", 0xbf80_0000),
        ("v_mul_f32 v2, 4.0, 0.5 clamp", 0x3f80_0000),
        ("v_min_f32 v2, 0, 0x80000000", 0x8000_0000),
        ("v_max_f32 v2, 0x7fc00000, 1.0", 0x3f80_0000),
        ("v_max_f32 v2, 0x7f800001, 1.0", 0x7fc0_0001),
        ("v_fract_f32 v2, 0xb0000000", 0x3f7f_ffff),
        ("v_cos_f32 v2, 0.5", 0xbf80_0000),
        ("v_mov_b32 v3, 0x40003c00; v_pk_add_f16 v2, v3, v3 op_sel:[1,0] neg_hi:[0,1]", 0x4200),
        (
            "v_mov_b32 v3, 0x40003c00; v_fma_mix_f32 v2, v3, 2.0, v3 op_sel:[1,0,0] op_sel_hi:[1,0,1]",
            0x40a0_0000,
        ),
        ("v_mov_b32 v3, 0x40003c00; v_dot2_f32_f16 v2, v3, v3, 1.0", 0x40c0_0000),
        ("v_mov_b32 v3, 0xff02; v_dot4_i32_iu8 v2, v3, v3, 1 neg_lo:[1,0,0]", -250i32 as u32),
        (
            "v_mov_b32 v2, 1; v_mov_b32 v3, 2; v_dual_mov_b32 v3, v2 :: v_dual_add_nc_u32 v2, 5, v3",
            7,
        ),
        ("v_mov_b32 v5, 9; s_mov_b32 m0, 2; v_movrels_b32 v2, v3", 9),
        ("s_mov_b32 s4, 0x40001; s_bfe_i32 s4, 0x1c, s4; v_mov_b32 v2, s4", -2i32 as u32),
        ("s_add_u32 s4, -1, 1; s_addc_u32 s4, 3, 3; v_mov_b32 v2, s4", 7),
    ] {
        gfx1100(body).assert_lanes("v2", |_| expected);
    }
}

#[test]
fn other_generations() {
    for (target, body, expected) in [
        (
            "gfx942",
            "v_mov_b32 v3, 0x8100; v_add_u32_sdwa v2, sext(v3), v3 src0_sel:BYTE_1 src1_sel:BYTE_0",
            -127i32 as u32,
        ),
        ("gfx942", "v_mov_b32 v2, -1; v_add_u16 v2, 2, v2", 1),
        ("gfx942", "v_mov_b32 v2, 0; v_cvt_pk_fp8_f32 v2, 1.0, -2.0", 0xc840),
        ("gfx950", "v_mov_b32 v2, 0; v_cvt_pk_fp8_f32 v2, 1.0, -2.0", 0xc038),
        ("gfx950", "v_mov_b32 v2, 0; v_cvt_scalef32_pk_fp4_f32 v2, 4.0, -1.0, 2.0", 0x94),
        ("gfx950", "v_bitop3_b32 v2, 12, 10, 0 bitop3:0x3c", 6),
        (
            "gfx942",
            "v_mov_b32 v5, 9; s_set_gpr_idx_on 2, gpr_idx(SRC0); v_mov_b32 v2, v3; s_set_gpr_idx_off",
            9,
        ),
        ("gfx1201", "s_mov_b32 s4, 1.0; s_fmac_f32 s4, 2.0, 4.0; v_mov_b32 v2, s4", 0x4110_0000),
        ("gfx1201", "v_max_num_f32 v2, 0x7f800001, 1.0", 0x3f80_0000),
        ("gfx1201", "v_mov_b32 v3, 0x3800; v_cvt_f32_fp8_e64 v2, v3 byte_sel:1", 0x3f80_0000),
    ] {
        on(target, body).assert_lanes("v2", |_| expected);
    }
}

#[test]
fn the_mode_decides_rounding_and_denormals() {
    let tiny = "v_mul_f32 v2, 0x00800000, 0.5";
    gfx1100(tiny).assert_lanes("v2", |_| 0);
    let keeping = |body| Kernel { directives: ".amdhsa_float_denorm_mode_32 3", ..gfx1100(body) };
    keeping(tiny).assert_lanes("v2", |_| 0x0040_0000);
    keeping("v_rcp_f32 v2, 0x7f000000").assert_lanes("v2", |_| 0);
    gfx1100(&format!("s_denorm_mode 15; {tiny}")).assert_lanes("v2", |_| 0x0040_0000);
    gfx1100("s_round_mode 1; v_add_f32 v2, 0x10000000, 1.0").assert_lanes("v2", |_| 0x3f80_0001);
    gfx1100("s_round_mode 2; v_sub_f32 v2, 1.0, 1.0").assert_lanes("v2", |_| 0x8000_0000);
    gfx1100("s_round_mode 4; v_add_f64 v[2:3], 0x10000000, 1.0").assert_lanes("v2", |_| 1);
}

#[test]
fn the_division_sequence_is_exact_over_the_whole_range() {
    let body = "global_load_b32 v2, v1, s[0:1]; global_load_b32 v3, v1, s[0:1] offset:2048; s_waitcnt vmcnt(0); \
        v_div_scale_f32 v4, null, v3, v3, v2; v_div_scale_f32 v5, vcc_lo, v2, v3, v2; v_rcp_f32 v6, v4; \
        s_waitcnt_depctr 0xfff; v_fma_f32 v7, -v4, v6, 1.0; v_fmac_f32 v6, v7, v6; v_mul_f32 v7, v5, v6; \
        v_fma_f32 v8, -v4, v7, v5; v_fmac_f32 v7, v8, v6; v_fma_f32 v4, -v4, v7, v5; \
        v_div_fmas_f32 v4, v4, v6, v7; v_div_fixup_f32 v4, v4, v3, v2";
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..16 {
        let mut number = || {
            let exponent = [0, 1, random.u32(..24), random.u32(..255), random.u32(230..255), 254]
                [random.usize(..6)];
            exponent << 23 | random.u32(1..1 << 23) >> (random.u32(..2) * random.u32(..23)) | 1
        };
        let buffer: Vec<_> = (0..1024).map(|_| number()).collect();
        let quotient = |lane: u32| {
            let [a, b] = [lane, lane + 512].map(|index| f32::from_bits(buffer[index as usize]));
            (a / b).to_bits()
        };
        Kernel {
            directives: ".amdhsa_float_denorm_mode_32 3",
            lanes: 512,
            buffer: buffer.clone(),
            ..gfx1100(body)
        }
        .assert_lanes("v4", quotient);
    }
}

#[test]
fn calls_return() {
    let body = "s_call_b64 s[4:5], callee; v_add_nc_u32 v2, 1, v2; s_branch done; \
                callee: v_mov_b32 v2, 6; s_setpc_b64 s[4:5]; done:";
    gfx1100(body).assert_lanes("v2", |_| 7);
}

#[test]
fn what_is_not_modelled_is_named() {
    gfx1100("image_load v2, v0, s[4:11] dmask:1 dim:SQ_RSRC_IMG_1D")
        .assert_fails("an image access that is not of two dimensions and 32 bits is not simulated");
}
