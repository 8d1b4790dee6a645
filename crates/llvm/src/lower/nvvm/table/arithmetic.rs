//! Arithmetic with a stated rounding, flushing or clamping, and operations on bits.

use ir::Op;

use super::{Action, Row, general, operation, pure};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    pure("add.(rn|rz|rm|rp)[.ftz][.sat].f", "f32: f32 f32", "add.#1#2#3.f32"),
    pure("(mul|div).(rn|rz|rm|rp)[.ftz].f", "f32: f32 f32", "#1.#2#3.f32"),
    pure("(add|mul|div).(rn|rz|rm|rp).d", "f64: f64 f64", "#1.#2.f64"),
    pure("div.approx[.ftz].f", "f32: f32 f32", "div.approx#1.f32"),
    pure("div.full[.ftz]", "f32: f32 f32", "div.full#1.f32"),
    pure("fma.(rn|rz|rm|rp)[.ftz][.sat].f", "f32: f32 f32 f32", "fma.#1#2#3.f32"),
    pure("fma.(rn|rz|rm|rp).d", "f64: f64 f64 f64", "fma.#1.f64"),
    pure("fma.rn[.ftz][.sat|.relu].(f16x2|f16)", "#3: #3 #3 #3", "fma.rn#1#2.#3")
        .needs("#2(sm_53|sm_53|sm_80)"),
    pure("fma.rn[.relu].(bf16x2|bf16)", "#2: #2 #2 #2", "fma.rn#1.#2").needs("sm_80"),

    pure("f(min|max)[.ftz][.nan=.NaN][.xorsign.abs].(f=f32|f16x2|f16)", "#5: #5 #5", "#1#2#3#4.#5")
        .needs("#3(|sm_80) #4(|sm_86 7.2) #5(|sm_80)"),
    pure("f(min|max)[.nan=.NaN][.xorsign.abs].(bf16x2|bf16)", "#4: #4 #4", "#1#2#3.#4")
        .needs("sm_80 #3(|sm_86 7.2)"),
    pure("f(min|max).d", "f64: f64 f64", "#1.f64"),
    pure("fabs[.ftz]<f32|f16|f16x2>", "#2: #2", "abs#1.#2").needs("#2(|sm_53 6.5)"),
    pure("fabs<f64|bf16|bf16x2>", "#1: #1", "abs.#1").needs("#1(|sm_80)"),
    pure("neg.(bf16x2|bf16)", "#1: #1", "neg.#1").needs("sm_80"),
    pure("(floor=rmi|ceil=rpi|round=rni|trunc=rzi)[.ftz].f", "f32: f32", "cvt.#1#2.f32.f32"),
    pure("(floor=rmi|ceil=rpi|round=rni|trunc=rzi).d", "f64: f64", "cvt.#1.f64.f64"),
    pure("saturate[.ftz].f", "f32: f32", "cvt#1.sat.f32.f32"),
    pure("saturate.d", "f64: f64", "cvt.sat.f64.f64"),

    operation("sqrt.f", "f32: f32", Op::Sqrt, &[1]),
    pure("(rcp|sqrt).(rn|rz|rm|rp)[.ftz].f", "f32: f32", "#1.#2#3.f32"),
    pure("(rcp|sqrt).(rn|rz|rm|rp).d", "f64: f64", "#1.#2.f64"),
    pure("(ex2|lg2|sin|cos|sqrt|rsqrt).approx[.ftz].f", "f32: f32", "#1.approx#2.f32"),
    pure("rcp.approx.ftz.(f=f32|d=f64)", "#1: #1", "rcp.approx.ftz.#1"),
    pure("rsqrt.approx[.ftz].d", "f64: f64", "rsqrt.approx#1.f64"),
    pure("ex2.approx<f32|f16|f16x2>", "#1: #1", "ex2.approx.#1").needs("#1(|sm_75 7.0)"),
    pure("ex2.approx.ftz<f32|bf16|bf16x2>", "#1: #1", "ex2.approx.ftz.#1").needs("#1(|sm_90)"),
    general("llvm.tanh<f32|f16|f16x2|bf16|bf16x2>", "#1: #1", Action::Approximation("tanh.approx.#1"))
        .needs("sm_75 7.0 #1(|||sm_90)"),

    operation("mulhi.(i=b32|ll=b64)", "#1: #1 #1", Op::SMulHigh, &[1, 2]),
    operation("mulhi.(ui=b32|ull=b64)", "#1: #1 #1", Op::UMulHigh, &[1, 2]),
    pure("mulhi.(s=s16|us=u16)", "b16: b16 b16", "mul.hi.#1"),
    pure("mul24.(i=s32|ui=u32)", "b32: b32 b32", "mul24.lo.#1"),
    pure("sad.(s=s16|us=u16|i=s32|ui=u32|ll=s64|ull=u64)", "#1: #1 #1 #1", "sad.#1"),
    pure("idp4a.(s|u).(s|u)", "b32: b32 b32 b32", "dp4a.#132.#232").needs("sm_61"),
    pure("idp2a.(s|u).(s|u)", "b32: b32 b32 pred= b32", "dp2a.@3(lo|hi).#132.#232 $0, $1, $2, $4")
        .needs("sm_61"),

    pure("prmt[.f4e|.b4e]", "b32: b32 b32 b32", "prmt.b32#1"),
    pure("prmt.(rc8|ecl|ecr|rc16)", "b32: b32 b32", "prmt.b32.#1 $0, $1, 0, $2"),
    pure("fsh(l|r).clamp<32>", "b32: b32 b32 b32", "shf.#1.clamp.b32 $0, $2, $1, $3"),
    pure("flo.(s|u)<32|64>", "b32: b#2 pred=", "bfind@2(|.shiftamt).#1#2 $0, $1"),
    pure("(sext=s32|zext=u32).(wrap|clamp)", "b32: b32 b32", "szext.#2.#1").needs("sm_70 7.6"),
    pure("bmsk.(wrap|clamp)", "b32: b32 b32", "bmsk.#1.b32").needs("sm_70 7.6"),
    pure("fns", "b32: b32 b32 b32", "fns.b32").needs("6.0"),
    operation("lohi.i2d", "f64: b32 b32", Op::Pack, &[1, 2]),
    operation("d2i.lo", "b32: f64", Op::Extract(0), &[1]),
    operation("d2i.hi", "b32: f64", Op::Extract(32), &[1]),
    general("move.(i16=b16|i32=b32|i64=b64|float=f32|double=f64|ptr=anyptr)", "#1: #1",
        Action::Same),
];
