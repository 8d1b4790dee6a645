//! Special registers, and what a thread does on its own or with its warp.

use ir::{Effects, Op};

use super::{Row, operation, ordered, pure};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    operation("read.ptx.sreg.tid.x", "b32:", Op::WorkItemId(0), &[]),
    operation("read.ptx.sreg.tid.y", "b32:", Op::WorkItemId(1), &[]),
    operation("read.ptx.sreg.tid.z", "b32:", Op::WorkItemId(2), &[]).bits(6),
    operation("read.ptx.sreg.ctaid.x", "b32:", Op::WorkGroupId(0), &[]).bits(31),
    operation("read.ptx.sreg.ctaid.y", "b32:", Op::WorkGroupId(1), &[]).bits(16),
    operation("read.ptx.sreg.ctaid.z", "b32:", Op::WorkGroupId(2), &[]).bits(16),
    operation("read.ptx.sreg.warpsize", "b32:", Op::Const(32), &[]),
    pure("read.ptx.sreg.ntid.(x|y)", "b32:", "mov.u32 $0, %ntid.#1").bits(11),
    pure("read.ptx.sreg.ntid.z", "b32:", "mov.u32 $0, %ntid.z").bits(7),
    pure("read.ptx.sreg.nctaid.x", "b32:", "mov.u32 $0, %nctaid.x").bits(31),
    pure("read.ptx.sreg.nctaid.(y|z)", "b32:", "mov.u32 $0, %nctaid.#1").bits(16),
    pure("read.ptx.sreg.laneid", "b32:", "mov.u32 $0, %laneid").bits(5),
    pure("read.ptx.sreg.[n](tid|ctaid).w", "b32:", "mov.u32 $0, %#1#2.w"),
    pure("read.ptx.sreg.(warpid|nwarpid|smid|nsmid|gridid)", "b32:", "mov.u32 $0, %#1"),
    pure("read.ptx.sreg.lanemask.(eq|le|lt|ge|gt)", "b32:", "mov.u32 $0, %lanemask_#1"),
    pure("read.ptx.sreg.envreg[1|2](0|1|2|3|4|5|6|7|8|9)", "b32:", "mov.b32 $0, %envreg#1#2"),
    pure("read.ptx.sreg.envreg(30|31)", "b32:", "mov.b32 $0, %envreg#1"),
    pure("read.ptx.sreg.(dynamic|total|aggr)_smem_size", "b32:", "mov.u32 $0, %#1_smem_size")
        .needs("4.1 #1(||sm_90 8.1)"),
    pure("read.ptx.sreg.[n]clusterid.(x|y|z|w)", "b32:", "mov.u32 $0, %#1clusterid.#2")
        .needs("sm_90").bits(31),
    pure("read.ptx.sreg.cluster.[n](ctaid.x|ctaid.y|ctaid.z|ctaid.w|ctarank)", "b32:",
        "mov.u32 $0, %cluster_#1#2").needs("sm_90").bits(31),
    pure("is_explicit_cluster", "pred:", "mov.pred $0, %is_explicit_cluster").needs("sm_90"),
    pure("read.ptx.sreg.(clock|globaltimer.lo=globaltimer_lo|pm0|pm1|pm2|pm3)", "b32:",
        "mov.u32 $0, %#1").with(Effects::ORDERED),
    pure("read.ptx.sreg.(clock64|globaltimer)", "b64:", "mov.u64 $0, %#1").with(Effects::ORDERED),
    pure("llvm.read(cycle=clock64|steady=globaltimer)counter", "b64:", "mov.u64 $0, %#1")
        .with(Effects::ORDERED),

    // A lane whose result is unused must still take part.
    ordered("shfl.sync.(up|down|bfly|idx).(i32=b32|f32)[p]", "#2 #3(|pred): b32 #2 b32 b32",
        "shfl.sync.#1.b32 $0, &2, $3, $4, $1").needs("6.0"),
    ordered("shfl.(up|down|bfly|idx).(i32=b32|f32)[p]", "#2 #3(|pred): #2 b32 b32",
        "shfl.#1.b32 $0, &1, $2, $3").needs("before-6.4"),
    ordered("vote.(ballot|all|any|uni).sync", "#1(b32|pred): b32 pred",
        "vote.sync.#1.#1(b32|pred) $0, $2, $1").needs("6.0"),
    ordered("vote.(ballot|all|any|uni)", "#1(b32|pred): pred", "vote.#1.#1(b32|pred)")
        .needs("before-6.4"),
    ordered("activemask", "b32:", "activemask.b32").needs("6.2"),
    ordered("match.any.sync.i(32|64)", "b32: b32 b#1", "match.any.sync.b#1 $0, $2, $1")
        .needs("sm_70 6.0"),
    ordered("match.all.sync.i(32|64)p", "b32 pred: b32 b#1", "match.all.sync.b#1 $0, $2, $1")
        .needs("sm_70 6.0"),
    ordered("elect.sync", "b32 pred: b32", "elect.sync").needs("sm_90 8.0"),
    ordered("redux.sync.(add|min|max)", "b32: b32 b32", "redux.sync.#1.s32").needs("sm_80"),
    ordered("redux.sync.u(min|max)", "b32: b32 b32", "redux.sync.#1.u32").needs("sm_80"),
    ordered("redux.sync.(and|or|xor)", "b32: b32 b32", "redux.sync.#1.b32").needs("sm_80"),
    ordered("redux.sync.f(min|max)[.abs][.NaN]", "f32: f32 b32", "redux.sync.#1#2#3.f32")
        .needs("family-100"),

    ordered("nanosleep", ": b32", "nanosleep.u32").needs("sm_70 6.3"),
    ordered("pm.event.mask", ": b16=", "pmevent.mask"),
    ordered("setmaxnreg.(inc|dec).sync.aligned.u32", ": b32=24..256/8",
        "setmaxnreg.#1.sync.aligned.u32").needs("hopper"),
    ordered("llvm.debugtrap", ":", "brkpt"),
    ordered("exit", ":", "exit"),
];
