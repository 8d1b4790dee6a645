//! Names that LLVM has dropped since version 15, or that libdevice still has.

use ir::{Op, Type};

use super::{Action, Row, general, operation, ordered, pure, writes};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    operation("abs.(i=b32|ll=b64)", "#1: #1", Op::Abs, &[1]),
    operation("min.(s=b16|i=b32|ll=b64)", "#1: #1 #1", Op::SMin, &[1, 2]),
    operation("max.(s=b16|i=b32|ll=b64)", "#1: #1 #1", Op::SMax, &[1, 2]),
    operation("min.(us=b16|ui=b32|ull=b64)", "#1: #1 #1", Op::UMin, &[1, 2]),
    operation("max.(us=b16|ui=b32|ull=b64)", "#1: #1 #1", Op::UMax, &[1, 2]),
    operation("clz.(i=b32|ll=b64)", "b32: #1", Op::LeadingZeros, &[1]),
    operation("popc.(i=b32|ll=b64)", "b32: #1", Op::PopCount, &[1]),
    pure("brev(32|64)", "b#1: b#1", "brev.b#1"),
    operation("rotate.(b32|b64)", "#1: #1 b32", Op::FunnelLeft, &[1, 1, 2]),
    operation("rotate.right.b64", "b64: b64 b32", Op::FunnelRight, &[1, 1, 2]),
    pure("swap.lo.hi.b64", "b64: b64",
        "{ .reg .b32 low, high; mov.b64 {low, high}, &1; mov.b64 $0, {high, low}; }"),
    general("bitcast.(f2i|i2f|d2ll|ll2d)", "#1(b32|f32|b64|f64): #1(f32|b32|f64|b64)", Action::Same),
    operation("h2f", "f32: b16", Op::FConvert(Type::F16), &[1]),
    pure("fabs[.ftz].f", "f32: f32", "abs#1.f32"),
    pure("fabs.d", "f64: f64", "abs.f64"),
    pure("tanh.approx.f32", "f32: f32", "tanh.approx.f32").needs("sm_75 7.0"),
    pure("abs.(bf16x2|bf16)", "#1: #1", "abs.#1").needs("sm_80"),

    general("ptr.gen.to.(global|shared|local|constant=const|param)", "ptr.#1: ptr", Action::Cast),
    general("ptr.(global|shared|local|constant=const|param).to.gen", "ptr: ptr.#1", Action::Cast),
    writes("atomic.load.add.(f32|f64)<|.global|.shared>", "#1: ptr#2 #1", "atom#2.add.#1")
        .needs("#1(|sm_60)"),
    writes("atomic.load.(inc|dec).32<|.global|.shared>", "b32: ptr#2 b32", "atom#2.#1.u32"),

    ordered("barrier", ": b32 b32", "bar.sync"),
    ordered("barrier.sync[.cnt]", ": b32 #1(|b32)", "barrier.sync").needs("6.0"),
    ordered("barrier0.popc", "b32: b32",
        "{ .reg .pred vote; setp.ne.b32 vote, $1, 0; bar.red.popc.u32 $0, 0, vote; }"),
    ordered("barrier0.(and|or)", "b32: b32",
        "{ .reg .pred vote; setp.ne.b32 vote, $1, 0; bar.red.#1.pred vote, 0, vote; \
        selp.b32 $0, 1, 0, vote; }"),
];
