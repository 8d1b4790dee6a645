//! Tensor memory, and the products that accumulate in it.

use super::{Row, ordered};

/// The groups are the shape and the repetitions.
const LOAD: &str = "tcgen05.ld.sync.aligned.#1.x#2@3(|.pack::16b).b32 $0, $1, $2";
const STORE: &str = "tcgen05.st.sync.aligned.#1.x#2@4(|.unpack::16b).b32 $1, $2, $3";

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    ordered("tcgen05.alloc[.shared=.shared::cta].cg(1|2)", ": ptr#1 b32",
        "tcgen05.alloc.cta_group::#2.sync.aligned#1.b32").needs("tcgen05"),
    ordered("tcgen05.dealloc.cg(1|2)", ": ptr.tensor b32",
        "tcgen05.dealloc.cta_group::#1.sync.aligned.b32 &1, $2").needs("tcgen05"),
    ordered("tcgen05.relinq.alloc.permit.cg(1|2)", ":",
        "tcgen05.relinquish_alloc_permit.cta_group::#1.sync.aligned").needs("tcgen05"),
    ordered("tcgen05.commit[.mc=.multicast::cluster][.shared].cg(1|2)", ": ptr#2 #1(0*b16|b16)",
        "tcgen05.commit.cta_group::#3.mbarrier::arrive::one.shared::cluster#1.b64 $1, &2")
        .needs("tcgen05"),
    ordered("tcgen05.wait.(ld|st)", ":", "tcgen05.wait::#1.sync.aligned").needs("tcgen05"),
    ordered("tcgen05.fence.(before|after).thread.sync", ":", "tcgen05.fence::#1_thread_sync")
        .needs("tcgen05"),
    ordered("tcgen05.shift.down.cg(1|2)", ": ptr.tensor", "tcgen05.shift.cta_group::#1.down")
        .needs("tcgen05-specific"),
    ordered("tcgen05.cp.(128x256b|4x256b|128x128b|64x128b_warpx2_02_13=64x128b.warpx2::02_13\
        |64x128b_warpx2_01_23=64x128b.warpx2::01_23|32x128b_warpx4=32x128b.warpx4)\
        [.b6x16_p32|.b4x16_p64].cg(1|2)", ": ptr.tensor b64",
        "tcgen05.cp.cta_group::#3.#1#2(|.b8x16)#2 $1, &2").needs("tcgen05"),

    ordered("tcgen05.ld.(16x32bx2|16x64b|32x32b).x(1|2|4|8|16|32|64|128)",
        "b32x#2: ptr.tensor #1(b64=|0*b64) pred=", LOAD).needs("tcgen05"),
    ordered("tcgen05.ld.(16x128b).x(1|2|4|8|16|32|64)",
        "b32x#2(2|4|8|16|32|64|128): ptr.tensor 0*b64 pred=", LOAD).needs("tcgen05"),
    ordered("tcgen05.ld.(16x256b).x(1|2|4|8|16|32)",
        "b32x#2(4|8|16|32|64|128): ptr.tensor 0*b64 pred=", LOAD).needs("tcgen05"),
    ordered("tcgen05.st.(16x32bx2|16x64b|32x32b).x(1|2|4|8|16|32|64|128)",
        ": ptr.tensor #1(b64=|0*b64) b32x#2 pred=", STORE).needs("tcgen05"),
    ordered("tcgen05.st.(16x128b).x(1|2|4|8|16|32|64)",
        ": ptr.tensor 0*b64 b32x#2(2|4|8|16|32|64|128) pred=", STORE).needs("tcgen05"),
    ordered("tcgen05.st.(16x256b).x(1|2|4|8|16|32)",
        ": ptr.tensor 0*b64 b32x#2(4|8|16|32|64|128) pred=", STORE).needs("tcgen05"),

    // Each takes `d`, `a`, `b`, a description of the product, whether to add `d`, and the pattern
    // of a sparse `a`. The constants at the end name the types and the use of the collector.
    ordered("tcgen05.mma[.sp].(shared=b64|tensor=ptr.tensor)[.scale_d]",
        ": ptr.tensor #2 b64 b32 pred #1(0|1)*ptr.tensor #3(0|1)*b64=0..15 \
        b32=0..#3(3|1) b32=1..2 b32=0..3", PRODUCT).needs(PRODUCT_NEEDS),
    ordered("tcgen05.mma[.sp].(tensor=ptr.tensor)[.scale_d].ashift",
        ": ptr.tensor #2 b64 b32 pred #1(0|1)*ptr.tensor #3(0|1)*b64=0..15 \
        b32=0..#3(3|1) b32=1..2 b32=0..1",
        "tcgen05.mma#1.cta_group::$9.kind::@8(f16|tf32|f8f6f4|i8).ashift\
        .collector::a::@10(discard|lastuse) $1, $2, &3, $6, &4, $5, $7").needs(PRODUCT_NEEDS),
    ordered("tcgen05.mma[.sp].(shared|tensor)[.scale_d].disable_output_lane.cg(1|2)",
        ": ptr.tensor #2(b64|ptr.tensor) b64 b32 pred #1(0|1)*ptr.tensor #3(0|1)*b64=0..15 \
        b32x#4(4|8) b32=0..#3(3|1) b32=0..3",
        "tcgen05.mma#1.cta_group::#4.kind::@9(f16|tf32|f8f6f4|i8)\
        .collector::a::@10(discard|lastuse|fill|use) $1, #2(&2|$2), &3, $6, &4, $8, $5, $7")
        .needs(MASKED_PRODUCT_NEEDS),
    ordered("tcgen05.mma[.sp].(tensor)[.scale_d].disable_output_lane.cg(1|2).ashift",
        ": ptr.tensor ptr.tensor b64 b32 pred #1(0|1)*ptr.tensor #3(0|1)*b64=0..15 \
        b32x#4(4|8) b32=0..#3(3|1) b32=0..1",
        "tcgen05.mma#1.cta_group::#4.kind::@9(f16|tf32|f8f6f4|i8).ashift\
        .collector::a::@10(discard|lastuse) $1, $2, &3, $6, &4, $8, $5, $7")
        .needs(MASKED_PRODUCT_NEEDS),
    ordered("tcgen05.mma[.sp].(shared|tensor).(mxf8f6f4|mxf4).block_scale[.block32]",
        SCALED, SCALED_PRODUCT).needs("tcgen05 #4(|8.8) #1(|#3(|tcgen05-specific))"),
    ordered("tcgen05.mma[.sp].(shared|tensor).(mxf4nvf4).block_scale(.block16|.block32)",
        SCALED, SCALED_PRODUCT).needs("tcgen05 8.8 #1(|tcgen05-specific)"),
    ordered("tcgen05.mma.ws[.sp].(shared|tensor)[.zero_col_mask]",
        ": ptr.tensor #2(b64|ptr.tensor) b64 b32 pred #1(0|1)*ptr.tensor #3(0|1)*b64 \
        b32=0..3 b32=0..3 b32=0..3",
        "tcgen05.mma.ws#1.cta_group::1.kind::@8(f16|tf32|f8f6f4|i8)\
        .collector::b$9::@10(discard|lastuse|fill|use) $1, #2(&2|$2), &3, $6, &4, $5, &7")
        .needs("tcgen05 @8(|||tcgen05-integer)"),
];

const PRODUCT: &str = "tcgen05.mma#1.cta_group::$9.kind::@8(f16|tf32|f8f6f4|i8)\
    .collector::a::@10(discard|lastuse|fill|use) $1, #2(&2|$2), &3, $6, &4, $5, $7";
const PRODUCT_NEEDS: &str = "tcgen05 #3(|family-100) @8(|||tcgen05-integer)";
const MASKED_PRODUCT_NEEDS: &str = "tcgen05 #3(|family-100) @9(|||tcgen05-integer)";

const SCALED: &str = ": ptr.tensor #2(b64|ptr.tensor) b64 b32 pred #1(0|1)*ptr.tensor \
    ptr.tensor ptr.tensor b32=1..2 b32=0..3";
const SCALED_PRODUCT: &str = "tcgen05.mma#1.cta_group::$9.kind::#3.block_scale#4\
    .collector::a::@10(discard|lastuse|fill|use) $1, #2(&2|$2), &3, $6, &4, $7, $8, $5";
