//! Loads, atomic operations, address spaces and caches.

use ir::Effects;

use super::{Action, Row, general, ordered, pure, writes};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    general("(ldg|ldu).global.(i|f|p)", "any: anyptr b32", Action::InvariantLoad),
    writes("st.bulk[.shared.cta=.shared::cta]", ": ptr#1 b64 b64=0..0", "st.bulk#1").needs("sm_100"),

    writes("atomic.add.gen.i.(cta|sys)<|.global|.shared><s32|u64>", "#3: ptr#2 #3",
        "atom.#1#2.add.#3").needs("sm_60"),
    writes("atomic.add.gen.f.(cta|sys)<|.global|.shared><f32|f64|f16|f16x2|bf16|bf16x2>",
        "#3: ptr#2 #3", "atom.#1#2.add#3(||.noftz).#3")
        .needs("sm_60 #3(||sm_70 6.3|6.2|sm_90)"),
    writes("atomic.(min|max).gen.i.(cta|sys)<|.global|.shared><s32|s64>", "#4: ptr#3 #4",
        "atom.#2#3.#1.#4").needs("sm_60"),
    writes("atomic.(inc|dec).gen.i.(cta|sys)<|.global|.shared>", "b32: ptr#3 b32",
        "atom.#2#3.#1.u32").needs("sm_60"),
    writes("atomic.(and|or|xor|exch).gen.i.(cta|sys)<|.global|.shared><b32|b64>", "#4: ptr#3 #4",
        "atom.#2#3.#1.#4").needs("sm_60"),
    writes("atomic.cas.gen.i.(cta|sys)<|.global|.shared><b16|b32|b64>", "#3: ptr#2 #3 #3",
        "atom.#1#2.cas.#3").needs("#3(sm_70 6.3|sm_60)"),

    pure("isspacep.(shared.cluster=shared::cluster|const|global|local|shared)", "pred: ptr",
        "isspacep.#1 $0, &1").needs("#1(sm_90|)"),
    pure("mapa", "ptr: ptr b32", "mapa.u64 $0, &1, $2").needs("sm_90"),
    pure("mapa.shared.cluster", "ptr.shared::cluster: ptr.shared b32",
        "mapa.shared::cluster.u32 $0, &1, $2").needs("sm_90"),
    pure("getctarank[.shared.cluster=.shared::cluster]", "b32: #1(ptr|ptr.shared)",
        "getctarank#1.#1(u64|u32) $0, &1").needs("sm_90"),
    general("internal.addrspace.wrap", "anyptr: anyptr", Action::Cast),

    pure("prefetch[.global|.local].(L1|L2)", ": ptr#1", "prefetch#1.#2").with(Effects::ORDERED),
    pure("prefetchu.L1", ": ptr", "prefetchu.L1").with(Effects::ORDERED),
    ordered("prefetch.global.L2.evict.(normal|last)", ": ptr.global",
        "prefetch.global.L2::evict_#1").needs("sm_80 7.4"),
    ordered("prefetch.tensormap<|.const|.param>", ": ptr#1", "prefetch#1.tensormap")
        .needs("sm_90 8.0"),
    ordered("applypriority[.global].L2.evict.normal", ": ptr#1 b64=128..128",
        "applypriority#1.L2::evict_normal").needs("sm_80 7.4"),
    writes("discard[.global].L2", ": ptr#1 b64=128..128", "discard#1.L2").needs("sm_80 7.4"),

    general("compiler.(warn|error)", ": anyptr", Action::Nothing),
];
