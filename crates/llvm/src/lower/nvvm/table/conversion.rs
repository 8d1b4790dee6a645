//! Conversions between number formats.

use super::{Row, pure};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    pure("f2(i=s32|ui=u32|ll=s64|ull=u64).(rn|rz|rm|rp)[.ftz]", "#1: f32", "cvt.#2i#3.#1.f32"),
    pure("d2(i=s32|ui=u32|ll=s64|ull=u64).(rn|rz|rm|rp)", "#1: f64", "cvt.#2i.#1.f64"),
    pure("(i=s32|ui=u32|ll=s64|ull=u64)2(f=f32|d=f64).(rn|rz|rm|rp)", "#2: #1", "cvt.#3.#2.#1"),
    pure("d2f.(rn|rz|rm|rp)[.ftz]", "f32: f64", "cvt.#1#2.f32.f64"),

    pure("f2h.rn[.ftz]", "b16: f32", "cvt.rn#1.f16.f32"),
    pure("bf2h.rn", "b16: bf16", "cvt.rn.f16.bf16").needs("sm_90"),
    pure("f2(f16|bf16).(rn|rz)[.relu][.satfinite]", "#1: f32", "cvt.#2#3#4.#1.f32")
        .needs("sm_80 #4(|8.1)"),
    pure("ff2(f16x2|bf16x2).(rn|rz)[.relu][.satfinite]", "#1: f32 f32", "cvt.#2#3#4.#1.f32")
        .needs("sm_80 #4(|8.1)"),
    pure("f2tf32.rna[.satfinite]", "b32: f32", "cvt.rna#1.tf32.f32").needs("sm_80 #1(|8.1)"),
    pure("f2tf32.(rn|rz)[.relu][.satfinite]", "b32: f32", "cvt.#1#2#3.tf32.f32")
        .needs("sm_90 #3(|sm_100)"),

    // Eight, six and four bits. A pair of four-bit numbers lies in a byte register.
    pure("ff.to.(e4m3x2|e5m2x2).rn[.relu]", "b16: f32 f32", "cvt.rn.satfinite#2.#1.f32")
        .needs("sm_89 sm_89:8.1"),
    pure("f16x2.to.(e4m3x2|e5m2x2).rn[.relu]", "b16: f16x2", "cvt.rn.satfinite#2.#1.f16x2")
        .needs("sm_89 sm_89:8.1"),
    pure("(e4m3x2|e5m2x2|e2m3x2|e3m2x2).to.f16x2.rn[.relu]", "f16x2: b16",
        "cvt.rn#2.f16x2.#1 $0, &1").needs("sm_89 sm_89:8.1 #1(||blackwell)"),
    pure("ff.to.(e2m3x2|e3m2x2).rn[.relu].satfinite", "b16: f32 f32", "cvt.rn.satfinite#2.#1.f32")
        .needs("blackwell"),
    pure("ff.to.e2m1x2.rn[.relu].satfinite", "b16: f32 f32",
        "{ .reg .b8 pair; cvt.rn.satfinite#1.e2m1x2.f32 pair, $1, $2; cvt.u16.u8 $0, pair; }")
        .needs("blackwell"),
    pure("e2m1x2.to.f16x2.rn[.relu]", "f16x2: b16",
        "{ .reg .b8 pair; cvt.u8.u16 pair, &1; cvt.rn#1.f16x2.e2m1x2 $0, pair; }")
        .needs("blackwell"),
    pure("(ff=f32|bf16x2).to.ue8m0x2.(rz|rp)[.satfinite]", "b16: #1 #1(f32|)",
        "cvt.#2#3.ue8m0x2.#1").needs("blackwell"),
    pure("ue8m0x2.to.bf16x2", "bf16x2: b16", "cvt.rn.bf16x2.ue8m0x2 $0, &1").needs("blackwell"),

    // Stochastic rounding, whose last operand is the random bits
    pure("ff2(f16x2|bf16x2).rs[.relu][.satfinite]", "#1: f32 f32 b32",
        "cvt.rs#2#3.#1.f32 $0, $1, $2, &3").needs("specific-100 8.7"),
    pure("f32x4.to.(e2m1|e4m3|e5m2|e2m3|e3m2)x4.rs[.relu].satfinite", "#1(b16|b8x4): f32x4 b32",
        "cvt.rs#2.satfinite.#1x4.f32 $0, $1, &2").needs("specific-100 8.7"),
];
