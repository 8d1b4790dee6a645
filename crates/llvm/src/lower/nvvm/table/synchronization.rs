//! Barriers and fences.

use ir::Op;

use super::{Action, Row, operation, ordered, pure};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    operation("barrier0", ":", Op::Barrier, &[]),
    Row {
        action: Action::Barrier("bar.sync"),
        ..ordered("(barrier.cta.sync.aligned.all|bar.sync|barrier.n)", ": b32", "")
    },
    ordered("barrier.cta.sync.all", ": b32", "barrier.sync").needs("6.0"),
    ordered("barrier.cta.(sync|arrive)[.aligned].count", ": b32 b32", "#2(barrier|bar).#1")
        .needs("#2(6.0|)"),
    ordered("barrier.cta.red.(popc|and|or)[.aligned].(all|count)",
        "#1(b32|pred): b32 #3(0*b32|b32) pred", "#2(barrier|bar).red.#1.#1(u32|pred)")
        .needs("#2(6.0|)"),
    ordered("bar.warp.sync", ": b32", "bar.warp.sync").needs("6.0"),
    ordered("barrier.cluster.(arrive|wait|arrive.relaxed)[.aligned]", ":", "barrier.cluster.#1#2")
        .needs("sm_90 #1(||8.0)"),
    ordered("griddepcontrol.(wait|launch.dependents=launch_dependents)", ":", "griddepcontrol.#1")
        .needs("sm_90"),

    ordered("membar.(cta|gl|sys)", ":", "membar.#1"),
    ordered("fence.sc.cluster", ":", "fence.sc.cluster").needs("sm_90"),
    ordered("fence.mbarrier_init.release.cluster", ":", "fence.mbarrier_init.release.cluster")
        .needs("sm_90 8.0"),
    ordered("fence[.proxy.async_generic=.proxy.async::generic].acquire.sync_restrict\
        .space.cluster.scope.cluster", ":", "fence#1.acquire.sync_restrict::shared::cluster.cluster")
        .needs("sm_90 8.6"),
    ordered("fence[.proxy.async_generic=.proxy.async::generic].release.sync_restrict\
        .space.cta.scope.cluster", ":", "fence#1.release.sync_restrict::shared::cta.cluster")
        .needs("sm_90 8.6"),
    ordered("fence.proxy.alias", ":", "fence.proxy.alias").needs("sm_70 7.5"),
    ordered("fence.proxy.async[.global|.shared_cta=.shared::cta|.shared_cluster=.shared::cluster]",
        ":", "fence.proxy.async#1").needs("sm_90 8.0"),
    ordered("fence.proxy.tensormap_generic.(release|acquire).(cta|cluster|gpu|sys)",
        ": #1(|ptr b32=128..128)", "fence.proxy.tensormap::generic.#1.#2").needs("sm_90 8.3"),

    // Barrier objects in shared memory
    ordered("mbarrier.init[.shared]", ": ptr#1 b32", "mbarrier.init#1.b64").needs("sm_80"),
    ordered("mbarrier.inval[.shared]", ": ptr#1", "mbarrier.inval#1.b64").needs("sm_80"),
    ordered("mbarrier.arrive[.drop=_drop][.noComplete][.shared]", "b64: ptr#3 #2(|b32)",
        "mbarrier.arrive#1#2#3.b64").needs("sm_80"),
    ordered("mbarrier.test.wait[.shared]", "pred: ptr#1 b64", "mbarrier.test_wait#1.b64")
        .needs("sm_80"),
    pure("mbarrier.pending.count", "b32: b64", "mbarrier.pending_count.b64").needs("sm_80"),
    ordered("mbarrier.(expect|complete).tx.scope.(cta|cluster)\
        .space.(cta=.shared|cluster=.shared::cluster)", ": ptr#3 b32",
        "mbarrier.#1_tx.relaxed.#2#3.b64").needs("sm_90 8.0"),
    ordered("mbarrier.arrive[.drop=_drop][.expect.tx=.expect_tx][.relaxed].scope.(cta|cluster)\
        .space.(cta=.shared|cluster=.shared::cluster)", "#5(b64|): ptr#5 b32",
        "mbarrier.arrive#1#2#3(#4(|.release.cluster)|.relaxed.#4)#5.b64 #5($0|_), $1, $2")
        .needs("sm_90 #2(|8.0) #3(|8.6) #4(|8.0) #5(|8.0)"),
    ordered("mbarrier.test.wait[.parity][.relaxed].scope.(cta|cluster).space.cta",
        "pred: ptr.shared #1(b64|b32)",
        "mbarrier.test_wait#1#2(#3(|.acquire.cluster)|.relaxed.#3).shared.b64 $0, $1, &2")
        .needs("sm_80 #1(|7.1) #2(|sm_90 8.6) #3(|sm_90 8.0)"),
    ordered("mbarrier.try.wait[.parity][.tl][.relaxed].scope.(cta|cluster).space.cta",
        "pred: ptr.shared #1(b64|b32) #2(0*b32|b32)",
        "mbarrier.try_wait#1#3(#4(|.acquire.cluster)|.relaxed.#4).shared.b64 $0, $1, &2, $3")
        .needs("sm_90 #3(|8.6) #4(|8.0)"),

    ordered("clusterlaunchcontrol.try_cancel.async[.multicast=.multicast::cluster::all].shared",
        ": ptr.shared ptr.shared",
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes#1.b128")
        .needs("sm_100 #1(|blackwell)"),
    pure("clusterlaunchcontrol.query_cancel.is_canceled", "pred: b128",
        "{ .reg .b128 response; mov.b128 response, $1; \
        clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 $0, response; }").needs("sm_100"),
    pure("clusterlaunchcontrol.query_cancel.get_first_ctaid.(x|y|z)", "b32: b128",
        "{ .reg .b128 response; mov.b128 response, $1; \
        clusterlaunchcontrol.query_cancel.get_first_ctaid::#1.b32.b128 $0, response; }")
        .needs("sm_100"),
];
