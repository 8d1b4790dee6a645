//! Textures and surfaces.
//!
//! A `unified` texture holds its own sampler. Three coordinates are padded to four.

use ir::Effects;

use super::{Action, Row, general, pure, reads, writes};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    reads("tex[.unified].(1d|2d|3d|1d.array=a1d|2d.array=a2d).v4(f32|s32|u32).s32",
        "4*#3: #1(2|1)*b64 #2(0|0|0|1)*b32 #2(1|2|3|1|2)*b32",
        "tex.#2.v4.#3.s32 $0, [&1, #2($3|$3|{&3, 0}|{&2, &3}|{&2, &3, 0})]").needs("#1(4.3|)"),
    reads("tex[.unified].(1d|2d|3d|cube|1d.array=a1d|2d.array=a2d|cube.array=acube)[.level|.grad]\
        .v4(f32|s32|u32).f32",
        "4*#4: #1(2|1)*b64 #2(0|0|0|0|1)*b32 #2(1|2|3|3|1|2|3)*f32 \
        #3(|f32|#2(1|2|3|3|1|2|3)*f32 #2(1|2|3|3|1|2|3)*f32)",
        "tex#3.#2.v4.#4.f32 $0, [&1, \
        #2($3|$3|{&3, 0f00000000}|{&3, 0f00000000}|{&2, &3}|{&2, &3, 0f00000000}|{&2, &3})]\
        #3(|, &4|, #2($4, $5|$4, $5|{&4, 0f00000000}, {&5, 0f00000000}\
        |{&4, 0f00000000}, {&5, 0f00000000}|$4, $5|$4, $5|{&4, 0f00000000}, {&5, 0f00000000}))")
        .needs("#1(4.3|#3(||#2(|||4.3|||4.3)))"),
    reads("tld4[.unified].(r|g|b|a).2d.v4(f32|s32|u32).f32", "4*#3: #1(2|1)*b64 2*f32",
        "tld4.#2.2d.v4.#3.f32 $0, [&1, $2]").needs("#1(4.3|)"),

    // An access out of bounds may trap.
    reads("suld.(1d|2d|3d|1d.array=a1d|2d.array=a2d).[v2=.v2|v4=.v4]i(8|16|32).(clamp|zero|trap)",
        "#2(1|2|4)*b#3(16|16|32): b64 #1(1|2|3|2|3)*b32", LOAD).with(Effects::ORDERED),
    reads("suld.(1d|2d|3d|1d.array=a1d|2d.array=a2d).[v2=.v2]i(64).(clamp|zero|trap)",
        "#2(1|2)*b64: b64 #1(1|2|3|2|3)*b32", LOAD).with(Effects::ORDERED),
    writes("sust.b.(1d|2d|3d|1d.array=a1d|2d.array=a2d).[v2=.v2|v4=.v4]i(8|16|32).(clamp|zero|trap)",
        ": b64 #1(1|2|3|2|3)*b32 #2(1|2|4)*b#3(16|16|32)", STORE),
    writes("sust.b.(1d|2d|3d|1d.array=a1d|2d.array=a2d).[v2=.v2]i(64).(clamp|zero|trap)",
        ": b64 #1(1|2|3|2|3)*b32 #2(1|2)*b64", STORE),
    writes("sust.p.(1d|2d|3d|1d.array=a1d|2d.array=a2d).[v2=.v2|v4=.v4]i32.trap",
        ": b64 #1(1|2|3|2|3)*b32 #2(1|2|4)*b32",
        "sust.p.#1#2.b32.trap [&1, #1($2|$2|{&2, 0}|$2|{&2, 0})], $3").needs("#1(|||4.1)"),

    // The address of a texture or surface is its handle.
    general("texsurf.handle[.internal]", "b64: #1(any|) anyptr", Action::Same),
    reads("(txq|suq).(array.size=array_size|width|height|depth|channel.order=channel_order\
        |channel.data.type=channel_data_type)", "b32: b64", "#1.#2.b32 $0, [&1]").needs("#2(4.1|)"),
    reads("txq.num.(samples|mipmap.levels=mipmap_levels)", "b32: b64", "txq.num_#1.b32 $0, [&1]")
        .needs("4.1"),
    pure("istypep.(texture=tex|sampler|surface=surf)", "pred: b64", "istypep.#1ref $0, &1"),
];

const LOAD: &str = "suld.b.#1#2.b#3.#4 $0, [&1, #1($2|$2|{&2, 0}|$2|{&2, 0})]";
const STORE: &str = "sust.b.#1#2.b#3.#4 [&1, #1($2|$2|{&2, 0}|$2|{&2, 0})], $3";
