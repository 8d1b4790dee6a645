//! Orders, scopes and spaces of accesses, wide and non-coherent loads, and asynchronous copies.

use crate::{Warp, compile};

/// The names of the instructions that a body becomes, without those that pass parameters.
fn accesses(body: &str, space: u32, target: &str) -> String {
    let body = body.replace("%p", &format!("ptr addrspace({space}) %p"));
    let text = format!("define i32 @f(ptr addrspace({space}) %p, i32 %v) {{\n{body}\n}}");
    let ptx = compile(&text, target);
    let is_access = |word: &&str| {
        ["ld.", "st.", "atom.", "red.", "fence.", "membar."].iter().any(|it| word.starts_with(it))
            && !word.contains(".param")
    };
    ptx.split([' ', ';', '\n']).filter(is_access).collect::<Vec<_>>().join(" ")
}

const SCOPES: [(&str, &str); 4] = [
    ("syncscope(\"block\")", "cta"),
    ("syncscope(\"cluster\")", "cluster"),
    ("syncscope(\"device\")", "gpu"),
    ("", "sys"),
];

#[test]
fn orders_scopes_and_spaces() {
    for (number, space) in [(0, ""), (1, ".global"), (3, ".shared"), (7, ".shared::cluster")] {
        for (scope, name) in SCOPES {
            let check = |body: &str, order: &str, expected: &str| {
                let body = body.replace("ORDER", &format!("{scope} {order}"));
                let expected = expected.replace('@', name).replace('$', space);
                assert_eq!(accesses(&body, number, "sm_90"), expected, "{body}");
            };
            let load = "%r = load atomic i32, %p ORDER, align 4\nret i32 %r";
            check(load, "monotonic", "ld.relaxed.@$.b32");
            check(load, "acquire", "ld.acquire.@$.b32");
            check(load, "seq_cst", "fence.sc.@ ld.acquire.@$.b32");
            let store = "store atomic i32 %v, %p ORDER, align 4\nret i32 0";
            check(store, "monotonic", "st.relaxed.@$.b32");
            check(store, "release", "st.release.@$.b32");
            check(store, "seq_cst", "fence.sc.@ st.release.@$.b32");
            let update = "%r = atomicrmw xor %p, i32 %v ORDER\nret i32 %r";
            check(update, "monotonic", "atom.relaxed.@$.xor.b32");
            check(update, "acquire", "atom.acquire.@$.xor.b32");
            check(update, "release", "atom.release.@$.xor.b32");
            check(update, "acq_rel", "atom.acq_rel.@$.xor.b32");
            check(update, "seq_cst", "fence.sc.@ atom.acq_rel.@$.xor.b32");
            check("fence ORDER\nret i32 0", "acq_rel", "fence.acq_rel.@");
            check("fence ORDER\nret i32 0", "seq_cst", "fence.sc.@");
        }
        let volatile = "%r = load volatile i32, %p\nstore volatile i32 %v, %p\nret i32 %r";
        let expected = format!("ld.volatile{space}.b32 st.volatile{space}.b32");
        assert_eq!(accesses(volatile, number, "sm_90"), expected);
    }
    let load = "%r = load i32, %p\nret i32 %r";
    assert_eq!(accesses(load, 4, "sm_90"), "ld.const.b32");
    assert_eq!(accesses(load, 5, "sm_90"), "ld.local.b32");
}

#[test]
fn volatile_atomics_reach_devices() {
    let body = "%r = load atomic volatile i32, %p monotonic, align 4
                store atomic volatile i32 %v, %p monotonic, align 4\nret i32 %r";
    let expected = "ld.mmio.relaxed.sys.global.b32 st.mmio.relaxed.sys.global.b32";
    assert_eq!(accesses(body, 1, "sm_90 8.2"), expected);
    assert_eq!(accesses(body, 1, "sm_90 8.1"), "ld.volatile.global.b32 st.volatile.global.b32");
}

#[test]
fn atomics_give_the_old_value() {
    let warp = Warp::random();
    for (scope, name) in SCOPES {
        let body = format!(
            "%old = atomicrmw add ptr addrspace(1) %at, i32 %b {scope} acq_rel
             %new = load atomic i32, ptr addrspace(1) %at {scope} seq_cst, align 4
             %r = xor i32 %old, %new"
        );
        warp.check(&body, &format!("acq_rel.{name}"), |lane| lane.a ^ lane.a.wrapping_add(lane.b));
    }
    let body = "call i32 @llvm.nvvm.atomic.max.gen.i.cta.i32.p1(ptr addrspace(1) %at, i32 %b)
                %r = load i32, ptr addrspace(1) %at";
    warp.check(body, "atom.cta.global.max.s32", |lane| (lane.a as i32).max(lane.b as i32) as u32);
}

#[test]
fn wide_and_non_coherent_loads() {
    let sum = |load: &str, lanes: u32| {
        let ty = format!("<{lanes} x i32>");
        let load = load.replace('V', &ty);
        format!("%w = {load}\n%r = call i32 @llvm.vector.reduce.add({ty} %w)\nret i32 %r")
    };
    let (plain, invariant) = ("load V, %p", "load V, %p, !invariant.load !{}");
    assert_eq!(accesses(&sum(plain, 2), 3, "sm_90"), "ld.shared.v2.b32");
    assert_eq!(accesses(&sum(invariant, 4), 1, "sm_90"), "ld.global.nc.v4.b32");
    assert_eq!(accesses(&sum(plain, 8), 1, "sm_90"), "ld.global.v4.b32 ld.global.v4.b32");
    assert_eq!(accesses(&sum(plain, 8), 1, "sm_100 8.8"), "ld.global.v8.b32");
    let retired = "call V @llvm.nvvm.ldg.global.i(%p, i32 16)";
    assert_eq!(accesses(&sum(retired, 4), 0, "sm_90"), "ld.global.nc.v4.b32");
}

#[test]
fn a_load_with_gaps_names_the_bytes_that_it_uses() {
    let text = "define <4 x i32> @f(ptr addrspace(1) %p) {
        %r = call <4 x i32> @llvm.masked.load.v4i32.p1(ptr addrspace(1) align 16 %p,
            <4 x i1> <i1 true, i1 false, i1 true, i1 true>, <4 x i32> poison)
        ret <4 x i32> %r
    }";
    let ptx = compile(text, "sm_90 8.3");
    let (_, rest) = ptx.split_once(".pragma \"used_bytes_mask 0xff0f\";").expect(&ptx);
    assert!(rest.trim_start().starts_with("ld.global.v4.b32"), "{ptx}");
    assert!(!compile(text, "sm_90 8.2").contains("used_bytes_mask"));
}

/// Reads the second dword of the next lane's row.
const READ_NEIGHBOR: &str = "%other = xor i32 %lane, 1
    %from = getelementptr <4 x i32>, ptr addrspace(3) @shared, i32 %other, i32 1
    %r = load i32, ptr addrspace(3) %from";

#[test]
fn asynchronous_copies() {
    let warp = Warp::random();
    for (name, size, kept) in
        [("ca.shared.global.8", "", !0), ("cg.shared.global.16.s", ", i32 6", 0xffff)]
    {
        let body = format!(
            "call void @llvm.nvvm.cp.async.{name}(ptr addrspace(3) %row, ptr addrspace(1) %at{size})
             call void @llvm.nvvm.cp.async.commit.group()
             call void @llvm.nvvm.cp.async.wait.group(i32 0)
             call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
             {READ_NEIGHBOR}"
        );
        warp.check(&body, &name[..16], |lane| warp.0[lane.index ^ 1].b & kept);
    }
}

#[test]
fn bulk_copies_complete_a_barrier() {
    let warp = Warp::random();
    let body = format!(
        "%bar = getelementptr <4 x i32>, ptr addrspace(3) @shared, i32 32
         %first = icmp eq i32 %lane, 0
         br i1 %first, label %prepare, label %copy
       prepare:
         call void @llvm.nvvm.mbarrier.init.shared(ptr addrspace(3) %bar, i32 32)
         br label %copy
       copy:
         call void @llvm.nvvm.barrier0()
         call i64 @llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta(
           ptr addrspace(3) %bar, i32 16)
         call void @llvm.nvvm.cp.async.bulk.global.to.shared.cta(ptr addrspace(3) %row,
           ptr addrspace(3) %bar, ptr addrspace(1) %at, i32 16, i64 0, i1 false)
         br label %wait
       wait:
         %done = call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta(
           ptr addrspace(3) %bar, i32 0)
         br i1 %done, label %read, label %wait
       read:
         {READ_NEIGHBOR}"
    );
    warp.check(&body, "mbarrier.try_wait.parity", |lane| warp.0[lane.index ^ 1].b);
}
