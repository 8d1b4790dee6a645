//! Matrix operations of a warp or a group of warps.
//!
//! A lane holds one part in 32 of each matrix, and half as much of a sparse one. The exceptions
//! are halves in `wmma`, which always take eight registers, and in `mma.m8n8k4`.

use ir::Effects;

use super::{Row, collective, ordered, reads, writes};

/// The groups are the shape, the matrix, its layout, whether it has a stride, its type and its space.
const fn load(name: &'static str, signature: &'static str) -> Row {
    reads(name, signature, "wmma.load.#2.sync${:aligned}.#3.#1#6.#5").with(Effects::CONVERGENT)
}

const fn store(name: &'static str, signature: &'static str) -> Row {
    writes(name, signature, "wmma.store.#2.sync${:aligned}.#3.#1#6.#5")
}

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    ordered("wgmma.(fence|commit_group|wait_group).sync.aligned", ": #1(||b64=)",
        "wgmma.#1.sync.aligned").needs("wgmma"),

    reads("ldmatrix.sync.aligned.m8n8.x(1|2|4)[.trans].b16<|.shared>", "#1*b32: ptr#3",
        "ldmatrix.sync.aligned.m8n8.x#1#2#3.b16").with(Effects::CONVERGENT).needs("sm_75 6.5"),
    reads("ldmatrix.sync.aligned.m16n16.x(1|2).trans.(b8x16.b6x16_p32|b8x16.b4x16_p64|b8)\
        <|.shared>", "#1(2|4)*b32: ptr#3", "ldmatrix.sync.aligned.m16n16.x#1.trans#3.#2")
        .with(Effects::CONVERGENT).needs("blackwell"),
    reads("ldmatrix.sync.aligned.m8n16.x(1|2|4).b8x16.(b6x16_p32|b4x16_p64)<|.shared>",
        "#1*b32: ptr#3", "ldmatrix.sync.aligned.m8n16.x#1#3.b8x16.#2")
        .with(Effects::CONVERGENT).needs("blackwell"),
    ordered("stmatrix.sync.aligned.m8n8.x(1|2|4)[.trans].b16<|.shared>", ": ptr#3 #1*b32",
        "stmatrix.sync.aligned.m8n8.x#1#2#3.b16").needs("sm_90"),
    ordered("stmatrix.sync.aligned.m16n8.x(1|2|4).trans.b8<|.shared>", ": ptr#2 #1*b32",
        "stmatrix.sync.aligned.m16n8.x#1.trans#2.b8").needs("blackwell"),

    load("wmma.(m16n16k16|m32n8k16|m8n32k16).load.(a|b).(row|col)[.stride].(f16|bf16|s8|u8)\
        <|.global|.shared>",
        "#5(8*f16x2|#1(4|#2(8|2)|#2(2|8))*b32|#1(2|#2(4|1)|#2(1|4))*b32): ptr#6 #4(|b32)")
        .needs("#1(|6.1) #5(sm_70|sm_80|sm_72 6.3)"),
    load("wmma.(m16n16k16|m32n8k16|m8n32k16).load.(c).(row|col)[.stride].(f16|f32|s32)\
        <|.global|.shared>", "#5(4*f16x2|8*#5): ptr#6 #4(|b32)")
        .needs("#1(|6.1) #5(sm_70|sm_70|sm_72 6.3)"),
    store("wmma.(m16n16k16|m32n8k16|m8n32k16).store.(d).(row|col)[.stride].(f16|f32|s32)\
        <|.global|.shared>", ": ptr#6 #5(4*f16x2|8*#5) #4(|b32)")
        .needs("#1(|6.1) #5(sm_70|sm_70|sm_72 6.3)"),
    load("wmma.(m16n16k8).load.(a|b).(row|col)[.stride].(tf32)<|.global|.shared>",
        "4*b32: ptr#6 #4(|b32)").needs("sm_80"),
    load("wmma.(m16n16k8).load.(c).(row|col)[.stride].(f32)<|.global|.shared>",
        "8*f32: ptr#6 #4(|b32)").needs("sm_80"),
    store("wmma.(m16n16k8).store.(d).(row|col)[.stride].(f32)<|.global|.shared>",
        ": ptr#6 8*f32 #4(|b32)").needs("sm_80"),
    load("wmma.(m8n8k4).load.(a|b|c).(row|col)[.stride].(f64)<|.global|.shared>",
        "#2(1|1|2)*f64: ptr#6 #4(|b32)").needs("sm_80"),
    store("wmma.(m8n8k4).store.(d).(row|col)[.stride].(f64)<|.global|.shared>",
        ": ptr#6 2*f64 #4(|b32)").needs("sm_80"),
    reads("wmma.m8n8k32.load.(a.row|b.col)[.stride].(s4|u4)<|.global|.shared>",
        "1*b32: ptr#4 #2(|b32)", "wmma.load.#1(a|b).sync.aligned.#1(row|col).m8n8k32#4.#3")
        .with(Effects::CONVERGENT).needs("sm_75"),
    reads("wmma.m8n8k128.load.(a.row|b.col)[.stride].b1<|.global|.shared>",
        "1*b32: ptr#3 #2(|b32)", "wmma.load.#1(a|b).sync.aligned.#1(row|col).m8n8k128#3.b1")
        .with(Effects::CONVERGENT).needs("sm_75"),
    load("wmma.(m8n8k32|m8n8k128).load.(c).(row|col)[.stride].(s32)<|.global|.shared>",
        "2*b32: ptr#6 #4(|b32)").needs("sm_75"),
    store("wmma.(m8n8k32|m8n8k128).store.(d).(row|col)[.stride].(s32)<|.global|.shared>",
        ": ptr#6 2*b32 #4(|b32)").needs("sm_75"),

    collective("wmma.(m16n16k16|m32n8k16|m8n32k16).mma.(row|col).(row|col).(f16|f32).(f16|f32)\
        [.satfinite]", "#4(4*f16x2|8*f32): 8*f16x2 8*f16x2 #5(4*f16x2|8*f32)",
        "wmma.mma.sync${:aligned}.#2.#3.#1.#4.#5#6").needs("sm_70 #1(|6.1) #6(|before-6.5)"),
    collective("wmma.(m16n16k16|m32n8k16|m8n32k16).mma.(row|col).(row|col).(s8|u8)[.satfinite]",
        "8*b32: #1(2|4|1)*b32 #1(2|1|4)*b32 8*b32", "wmma.mma.sync.aligned.#2.#3.#1.s32.#4.#4.s32#5")
        .needs("sm_72 6.3"),
    collective("wmma.(m16n16k16|m32n8k16|m8n32k16).mma.(row|col).(row|col).bf16",
        "8*f32: #1(4|8|2)*b32 #1(4|2|8)*b32 8*f32",
        "wmma.mma.sync.aligned.#2.#3.#1.f32.bf16.bf16.f32").needs("sm_80"),
    collective("wmma.m16n16k8.mma.(row|col).(row|col).tf32", "8*f32: 4*b32 4*b32 8*f32",
        "wmma.mma.sync.aligned.#1.#2.m16n16k8.f32.tf32.tf32.f32").needs("sm_80"),
    collective("wmma.m8n8k4.mma.(row|col).(row|col)[.rn|.rz|.rm|.rp].f64",
        "2*f64: 1*f64 1*f64 2*f64", "wmma.mma.sync.aligned.#1.#2.m8n8k4#3.f64.f64.f64.f64")
        .needs("sm_80"),
    collective("wmma.m8n8k32.mma.row.col.(s4|u4)[.satfinite]", "2*b32: 1*b32 1*b32 2*b32",
        "wmma.mma.sync.aligned.row.col.m8n8k32.s32.#1.#1.s32#2").needs("sm_75"),
    collective("wmma.m8n8k128.mma.(xor|and).popc.row.col.b1", "2*b32: 1*b32 1*b32 2*b32",
        "wmma.mma.#1.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32").needs("#1(sm_75|sm_80 7.1)"),

    collective("mma.m8n8k4.(row|col).(row|col).(f16.f16|f32.f16|f32.f32)",
        "#3(4*f16x2|8*f32): 2*f16x2 2*f16x2 #3(4*f16x2|4*f16x2|8*f32)",
        "mma.sync.aligned.m8n8k4.#1.#2.#3(f16|f32).f16.f16.#3(f16|f16|f32)").needs("sm_70 6.4"),
    collective("mma.m16n8k(8|16).row.col.(f16|f32).#2",
        "#2(2*f16x2|4*f32): #1(2|4)*f16x2 #1(1|2)*f16x2 #2(2*f16x2|4*f32)",
        "mma.sync.aligned.m16n8k#1.row.col.#2.f16.f16.#2").needs("#1(sm_75 6.5|sm_80)"),
    collective("mma.m16n8k(8|16).row.col.bf16", "4*f32: #1(2|4)*b32 #1(1|2)*b32 4*f32",
        "mma.sync.aligned.m16n8k#1.row.col.f32.bf16.bf16.f32").needs("sm_80"),
    collective("mma.m16n8k(4|8).row.col.tf32", "4*f32: #1(2|4)*b32 #1(1|2)*b32 4*f32",
        "mma.sync.aligned.m16n8k#1.row.col.f32.tf32.tf32.f32").needs("sm_80"),
    collective("mma.(m8n8k4|m16n8k4|m16n8k8|m16n8k16).row.col.f64",
        "#1(2|4)*f64: #1(1|2|4|8)*f64 #1(1|1|2|4)*f64 #1(2|4)*f64",
        "mma.sync.aligned.#1.row.col.f64.f64.f64.f64").needs("#1(sm_80|sm_90)"),
    collective("mma.(m8n8k16|m16n8k16|m16n8k32).row.col[.satfinite]\
        .(s8.u8|u8.s8|s8=s8.s8|u8=u8.u8)", INTEGERS, INTEGER_PRODUCT).needs("#1(sm_75 6.5|sm_80)"),
    collective("mma.(m8n8k32|m16n8k32|m16n8k64).row.col[.satfinite]\
        .(s4.u4|u4.s4|s4=s4.s4|u4=u4.u4)", INTEGERS, INTEGER_PRODUCT).needs("#1(sm_75 6.5|sm_80)"),
    collective("mma.(xor|and).popc.(m8n8k128|m16n8k128|m16n8k256).row.col.b1",
        "#2(2|4)*b32: #2(1|2|4)*b32 #2(1|1|2)*b32 #2(2|4)*b32",
        "mma.sync.aligned.#2.row.col.s32.b1.b1.s32.#1.popc")
        .needs("#2(sm_75 7.0|sm_80) #1(|sm_80 7.1)"),
    collective("mma.m16n8k(16|32).row.col.(f16|f32).(e4m3|e5m2).(e4m3|e5m2).#2",
        "#2(2*f16x2|4*f32): #1(2|4)*b32 #1(1|2)*b32 #2(2*f16x2|4*f32)",
        "mma.sync.aligned.m16n8k#1.row.col.#2.#3.#4.#2").needs("sm_89 #1(8.7|8.4) #2(8.7|)"),
    collective("mma.m16n8k32.row.col.kind.f8f6f4.(f16|f32).(e4m3|e5m2|e3m2|e2m3|e2m1)\
        .(e4m3|e5m2|e3m2|e2m3|e2m1).#1", "#1(2*f16x2|4*f32): 4*b32 2*b32 #1(2*f16x2|4*f32)",
        "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.#1.#2.#3.#1").needs("family-120"),

    // Sparse products also take the pattern of `a`, and which lanes hold that.
    collective("mma.sp[.ordered.metadata=::ordered_metadata].m16n8k(16|32).row.col.(f16|f32).#3",
        "#3(2*f16x2|4*f32): #2(2|4)*f16x2 #2(2|4)*f16x2 #3(2*f16x2|4*f32) b32 b32=0..#2(3|1)",
        "mma.sp#1.sync.aligned.m16n8k#2.row.col.#3.f16.f16.#3 $0, $1, $2, $3, &4, $5").needs(SPARSE),
    collective("mma.sp[.ordered.metadata=::ordered_metadata].m16n8k(16|32).row.col.(bf16)",
        SPARSE_FLOATS, SPARSE_FLOAT_PRODUCT).needs(SPARSE),
    collective("mma.sp[.ordered.metadata=::ordered_metadata].m16n8k(8|16).row.col.(tf32)",
        SPARSE_FLOATS, SPARSE_FLOAT_PRODUCT).needs(SPARSE),
    collective("mma.sp[.ordered.metadata=::ordered_metadata].m16n8k(32|64).row.col[.satfinite]\
        .(s8.u8|u8.s8|s8=s8.s8|u8=u8.u8)", SPARSE_INTEGERS, SPARSE_INTEGER_PRODUCT).needs(SPARSE),
    collective("mma.sp[.ordered.metadata=::ordered_metadata].m16n8k(64|128).row.col[.satfinite]\
        .(s4.u4|u4.s4|s4=s4.s4|u4=u4.u4)", SPARSE_INTEGERS, SPARSE_INTEGER_PRODUCT).needs(SPARSE),
    collective("mma.sp[.ordered.metadata=::ordered_metadata].m16n8k64.row.col.f32.(e4m3|e5m2)\
        .(e4m3|e5m2).f32", "4*f32: 4*b32 4*b32 4*f32 b32 b32=0..0",
        "mma.sp#1.sync.aligned.m16n8k64.row.col.f32.#2.#3.f32 $0, $1, $2, $3, &4, $5")
        .needs("sm_89 #1(8.4|8.5)"),
    collective("mma.sp.ordered.metadata.m16n8k64.row.col.kind.f8f6f4.(f16|f32)\
        .(e4m3|e5m2|e3m2|e2m3|e2m1).(e4m3|e5m2|e3m2|e2m3|e2m1).#1",
        "#1(2*f16x2|4*f32): 4*b32 4*b32 #1(2*f16x2|4*f32) b32 b32=0..0",
        "mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.kind::f8f6f4.#1.#2.#3.#1 \
        $0, $1, $2, $3, &4, $5").needs("family-120"),

    // Scaled products also take, for `a` and `b`, the factors and which bytes and lanes hold them.
    collective("mma.block.scale.m16n8k(32).row.col.(mxf8f6f4)[.scale.1x=.scale_vec::1X].f32\
        .(e4m3|e5m2|e3m2|e2m3|e2m1).(e4m3|e5m2|e3m2|e2m3|e2m1).f32.(ue8m0)", SCALED, SCALED_PRODUCT)
        .needs("family-120"),
    collective("mma.block.scale.m16n8k(64).row.col.(mxf4)[.scale.2x=.scale_vec::2X].f32\
        .(e2m1).(e2m1).f32.(ue8m0)", SCALED, SCALED_PRODUCT).needs("family-120"),
    collective("mma.block.scale.m16n8k(64).row.col.(mxf4nvf4)(.scale.2x=.scale_vec::2X).f32\
        .(e2m1).(e2m1).f32.(ue8m0)", SCALED, SCALED_PRODUCT).needs("family-120"),
    collective("mma.block.scale.m16n8k(64).row.col.(mxf4nvf4)(.scale.4x=.scale_vec::4X).f32\
        .(e2m1).(e2m1).f32.(ue4m3)", SCALED, SCALED_PRODUCT).needs("family-120"),
    collective("mma.sp.ordered.metadata.block.scale.m16n8k(64).row.col.(mxf8f6f4)\
        [.scale.1x=.scale_vec::1X].f32.(e4m3|e5m2|e3m2|e2m3|e2m1).(e4m3|e5m2|e3m2|e2m3|e2m1).f32\
        .(ue8m0)", SPARSE_SCALED, SPARSE_SCALED_PRODUCT).needs("family-120"),
    collective("mma.sp.ordered.metadata.block.scale.m16n8k(128).row.col.(mxf4)\
        [.scale.2x=.scale_vec::2X].f32.(e2m1).(e2m1).f32.(ue8m0)",
        SPARSE_SCALED, SPARSE_SCALED_PRODUCT).needs("specific-120"),
    collective("mma.sp.ordered.metadata.block.scale.m16n8k(128).row.col.(mxf4nvf4)\
        (.scale.2x=.scale_vec::2X).f32.(e2m1).(e2m1).f32.(ue8m0)",
        SPARSE_SCALED, SPARSE_SCALED_PRODUCT).needs("specific-120"),
    collective("mma.sp.ordered.metadata.block.scale.m16n8k(128).row.col.(mxf4nvf4)\
        (.scale.4x=.scale_vec::4X).f32.(e2m1).(e2m1).f32.(ue4m3)",
        SPARSE_SCALED, SPARSE_SCALED_PRODUCT).needs("specific-120"),
];

const INTEGERS: &str = "#1(2|4)*b32: #1(1|2|4)*b32 #1(1|1|2)*b32 #1(2|4)*b32";
const INTEGER_PRODUCT: &str = "mma.sync.aligned.#1.row.col#2.s32.#3.s32";

const SPARSE: &str = "sm_80 #1(7.1|8.5)";
const SPARSE_FLOATS: &str = "4*f32: #2(2|4)*b32 #2(2|4)*b32 4*f32 b32 b32=0..#2(3|1)";
const SPARSE_FLOAT_PRODUCT: &str =
    "mma.sp#1.sync.aligned.m16n8k#2.row.col.f32.#3.#3.f32 $0, $1, $2, $3, &4, $5";
const SPARSE_INTEGERS: &str = "4*b32: #2(2|4)*b32 #2(2|4)*b32 4*b32 b32 b32=0..#2(1|0)";
const SPARSE_INTEGER_PRODUCT: &str =
    "mma.sp#1.sync.aligned.m16n8k#2.row.col#3.s32.#4.s32 $0, $1, $2, $3, &4, $5";

const SCALED: &str = "4*f32: 4*b32 2*b32 4*f32 b32 2*b16 b32 2*b16";
const SCALED_PRODUCT: &str = "mma.sync.aligned.m16n8k#1.row.col.kind::#2.block_scale#3\
    .f32.#4.#5.f32.#6 $0, $1, $2, $3, &4, $5, &6, $7";
const SPARSE_SCALED: &str = "4*f32: 4*b32 4*b32 4*f32 b32 b32=0..0 b32 2*b16 b32 2*b16";
const SPARSE_SCALED_PRODUCT: &str = "mma.sp::ordered_metadata.sync.aligned.m16n8k#1.row.col\
    .kind::#2.block_scale#3.f32.#4.#5.f32.#6 $0, $1, $2, $3, &4, $5, &6, $7, &8, $9";
