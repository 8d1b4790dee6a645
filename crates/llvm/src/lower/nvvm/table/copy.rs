//! Asynchronous copies, and the tensor maps that describe them.

use super::{Row, ordered, writes};

// The rows of tensor copies share these. Group 1 is the mode, and group 2 the dimensions.

/// Takes the destination, a barrier, the map, coordinates, offsets, a mask of blocks and a cache
/// policy, then whether to use those two, and the size of the group of blocks.
const TO_CLUSTER: &str = "cp.async.bulk.tensor.#2d.shared::cluster.global.#1\
    .mbarrier::complete_tx::bytes@8(|.multicast::cluster)@9(|.L2::cache_hint)@10(|.cta_group::$10) \
    $1, [&3, $4], $2, $5@8(|, &6)@9(|, &7)";
const TO_BLOCK: &str = "cp.async.bulk.tensor.#2d.shared::cta.global.#1\
    .mbarrier::complete_tx::bytes@7(|.L2::cache_hint) $1, [&3, $4], $2, $5@7(|, &6)";
const PREFETCH: &str =
    "cp.async.bulk.prefetch.tensor.#2d.L2.global.#1@5(|.L2::cache_hint) [&1, $2], $3@5(|, &4)";
const TO_GLOBAL: &str = "cp.async.bulk.tensor.#2d.global.shared::cta.#1.bulk_group\
    @5(|.L2::cache_hint) [&2, $3], $1@5(|, &4)";
/// Here group 1 is the operation.
const REDUCE: &str = "cp.reduce.async.bulk.tensor.#3d.global.shared::cta.#1.#2.bulk_group\
    @5(|.L2::cache_hint) [&2, $3], $1@5(|, &4)";

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    ordered("cp.async.ca.shared.global.(4|8|16)[.s]", ": ptr.shared ptr.global #2(0*b32|b32)",
        "cp.async.ca.shared.global $1, $2, #1, &3").needs("sm_80"),
    ordered("cp.async.cg.shared.global.16[.s]", ": ptr.shared ptr.global #1(0*b32|b32)",
        "cp.async.cg.shared.global $1, $2, 16, &3").needs("sm_80"),
    ordered("cp.async.mbarrier.arrive[.noinc][.shared]", ": ptr#2",
        "cp.async.mbarrier.arrive#1#2.b64").needs("sm_80"),
    ordered("cp.async[.bulk].commit.group", ":", "cp.async#1.commit_group")
        .needs("#1(sm_80|sm_90 8.0)"),
    ordered("cp.async.wait.group", ": b32=", "cp.async.wait_group").needs("sm_80"),
    ordered("cp.async.wait.all", ":", "cp.async.wait_all").needs("sm_80"),
    ordered("cp.async.bulk.wait.group[.read]", ": b32=", "cp.async.bulk.wait_group#1")
        .needs("sm_90 8.0"),

    ordered("cp.async.bulk.global.to.shared.cluster",
        ": ptr.shared::cluster ptr.shared ptr.global b32 b16 b64 pred= pred=",
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes\
        @7(|.multicast::cluster)@8(|.L2::cache_hint) $1, $3, $4, $2@7(|, &5)@8(|, &6)")
        .needs("sm_90 8.0"),
    ordered("cp.async.bulk.global.to.shared.cta", ": ptr.shared ptr.shared ptr.global b32 b64 pred=",
        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes@6(|.L2::cache_hint) \
        $1, $3, $4, $2@6(|, &5)").needs("sm_90 8.6"),
    ordered("cp.async.bulk.shared.cta.to.cluster", ": ptr.shared::cluster ptr.shared ptr.shared b32",
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes $1, $3, $4, $2")
        .needs("sm_90 8.0"),
    writes("cp.async.bulk.shared.cta.to.global[.bytemask=.cp_mask]",
        ": ptr.global ptr.shared b32 b64 pred= #1(0*b16|b16)",
        "cp.async.bulk.global.shared::cta.bulk_group@5(|.L2::cache_hint)#1 $1, $2, $3@5(|, &4), &6")
        .needs("sm_90 8.0 #1(|sm_100)"),
    ordered("cp.async.bulk.prefetch.L2", ": ptr.global b32 b64 pred=",
        "cp.async.bulk.prefetch.L2.global@4(|.L2::cache_hint) $1, $2@4(|, &3)").needs("sm_90 8.0"),

    // Before LLVM 21 there was no operand for the group of blocks.
    ordered("cp.async.bulk.tensor.g2s.(tile).(1|2|3|4|5)d<1|0>",
        ": ptr.shared::cluster ptr.shared ptr #2*b32 0*b16 b16 b64 pred= pred= #3*b32=0..2",
        TO_CLUSTER).needs("sm_90 8.0 @10(|tcgen05)"),
    ordered("cp.async.bulk.tensor.g2s.(im2col|im2col.w=im2col::w|im2col.w.128=im2col::w::128)\
        .(3|4|5)d<1|0>",
        ": ptr.shared::cluster ptr.shared ptr #2*b32 #1(#2(1|2|3)|2)*b16 b16 b64 pred= pred= \
        #3*b32=0..2", TO_CLUSTER).needs("sm_90 8.0 #1(|tcgen05) @10(|tcgen05)"),
    ordered("cp.async.bulk.tensor.g2s.(tile.gather4=tile::gather4).(2)d",
        ": ptr.shared::cluster ptr.shared ptr 5*b32 0*b16 b16 b64 pred= pred= b32=0..2",
        TO_CLUSTER).needs("tcgen05"),

    ordered("cp.async.bulk.tensor.g2s.cta.(tile).(1|2|3|4|5)d",
        ": ptr.shared ptr.shared ptr #2*b32 0*b16 b64 pred=", TO_BLOCK).needs("sm_90 8.6"),
    ordered("cp.async.bulk.tensor.g2s.cta.(im2col|im2col.w=im2col::w|im2col.w.128=im2col::w::128)\
        .(3|4|5)d", ": ptr.shared ptr.shared ptr #2*b32 #1(#2(1|2|3)|2)*b16 b64 pred=", TO_BLOCK)
        .needs("sm_90 8.6 #1(|sm_100|tcgen05)"),
    ordered("cp.async.bulk.tensor.g2s.cta.(tile.gather4=tile::gather4).(2)d",
        ": ptr.shared ptr.shared ptr 5*b32 0*b16 b64 pred=", TO_BLOCK).needs("sm_100"),

    ordered("cp.async.bulk.tensor.prefetch.(tile).(1|2|3|4|5)d", ": ptr #2*b32 0*b16 b64 pred=",
        PREFETCH).needs("sm_90 8.0"),
    ordered("cp.async.bulk.tensor.prefetch.(im2col|im2col.w=im2col::w|im2col.w.128=im2col::w::128)\
        .(3|4|5)d", ": ptr #2*b32 #1(#2(1|2|3)|2)*b16 b64 pred=", PREFETCH)
        .needs("sm_90 8.0 #1(|tcgen05)"),
    ordered("cp.async.bulk.tensor.prefetch.(tile.gather4=tile::gather4).(2)d",
        ": ptr 5*b32 0*b16 b64 pred=", PREFETCH).needs("tcgen05"),

    writes("cp.async.bulk.tensor.s2g.(tile).(1|2|3|4|5)d", ": ptr.shared ptr #2*b32 b64 pred=",
        TO_GLOBAL).needs("sm_90 8.0"),
    writes("cp.async.bulk.tensor.s2g.(im2col=im2col_no_offs).(3|4|5)d",
        ": ptr.shared ptr #2*b32 b64 pred=", TO_GLOBAL).needs("sm_90 8.0"),
    writes("cp.async.bulk.tensor.s2g.(tile.scatter4=tile::scatter4).(2)d",
        ": ptr.shared ptr 5*b32 b64 pred=", TO_GLOBAL).needs("tcgen05"),
    writes("cp.async.bulk.tensor.reduce.(add|min|max|inc|dec|and|or|xor).(tile).(1|2|3|4|5)d",
        ": ptr.shared ptr #3*b32 b64 pred=", REDUCE).needs("sm_90 8.0"),
    writes("cp.async.bulk.tensor.reduce.(add|min|max|inc|dec|and|or|xor).(im2col=im2col_no_offs)\
        .(3|4|5)d", ": ptr.shared ptr #3*b32 b64 pred=", REDUCE).needs("sm_90 8.0"),

    writes("tensormap.replace.(global.address=global_address|rank)<.global|.shared::cta>",
        ": ptr#2 #1(b64|b32)", "tensormap.replace.tile.#1#2.b1024.#1(b64|b32)").needs("hopper 8.3"),
    writes("tensormap.replace.(global.stride=global_stride|box.dim=box_dim|global.dim=global_dim\
        |element.stride=element_stride)<.global|.shared::cta>", ": ptr#2 b32=0..4 #1(b64|b32)",
        "tensormap.replace.tile.#1#2.b1024.#1(b64|b32)").needs("hopper 8.3"),
    writes("tensormap.replace.elemtype<.global|.shared::cta>", ": ptr#1 b32=0..15",
        "tensormap.replace.tile.elemtype#1.b1024.b32")
        .needs("hopper 8.3 @2(|||||||||||||blackwell 8.7)"),
    writes("tensormap.replace.(interleave.layout=interleave_layout|fill.mode=fill_mode\
        |swizzle.mode=swizzle_mode|swizzle.atomicity=swizzle_atomicity)<.global|.shared::cta>",
        ": ptr#2 b32=0..#1(2|1|4|3)", "tensormap.replace.tile.#1#2.b1024.b32")
        .needs("hopper 8.3 #1(||@2(||||specific-103)|blackwell 8.7)"),
];
