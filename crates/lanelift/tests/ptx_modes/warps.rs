//! What the lanes of a warp do together.

use crate::{LANES, Lane, Warp, compile};

#[test]
fn shuffles() {
    type Source = fn(usize) -> Option<usize>;
    let warp = Warp::random();
    let modes: [(_, _, Source); 4] = [
        ("up", 0, |lane| lane.checked_sub(5)),
        ("down", 31, |lane| Some(lane + 5).filter(|&source| source < LANES)),
        ("bfly", 31, |lane| Some(lane ^ 5)),
        ("idx", 31, |_| Some(5)),
    ];
    for (mode, limit, source) in modes {
        let (name, instruction) = (format!("@llvm.nvvm.shfl.sync.{mode}"), format!(".{mode}.b32"));
        let value = |lane: Lane| warp.0[source(lane.index).unwrap_or(lane.index)].a;
        let body = format!("%f = call float {name}.f32(i32 -1, float %x, i32 5, i32 {limit})");
        warp.check(&body, &instruction, value);
        let body = format!(
            "%both = call {{i32, i1}} {name}.i32p(i32 -1, i32 %a, i32 5, i32 {limit})
             %value = extractvalue {{i32, i1}} %both, 0
             %valid = extractvalue {{i32, i1}} %both, 1
             %r = select i1 %valid, i32 %value, i32 7"
        );
        warp.check(&body, &instruction, |lane| source(lane.index).map_or(7, |_| value(lane)));
    }
}

#[test]
fn votes_and_barriers_that_count() {
    for ballot in [0, u32::MAX, 0x8421_0f00] {
        let warp = Warp::new(|lane| [ballot >> lane & 1, 0, 0]);
        let (all, any) = (u32::from(ballot == u32::MAX), u32::from(ballot != 0));
        for (call, instruction, expected) in [
            ("i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %p)", "vote.sync.ballot", ballot),
            ("i1 @llvm.nvvm.vote.all.sync(i32 -1, i1 %p)", "vote.sync.all", all),
            ("i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 %p)", "vote.sync.any", any),
            ("i1 @llvm.nvvm.vote.uni.sync(i32 -1, i1 %p)", "vote.sync.uni", (all == any).into()),
            ("i1 @llvm.nvvm.barrier.cta.red.or.all(i32 1, i1 %p)", "barrier.red.or", any),
            ("i32 @llvm.nvvm.barrier0.and(i32 %a)", "bar.red.and", all),
            ("i32 @llvm.nvvm.barrier0.popc(i32 %a)", "bar.red.popc", ballot.count_ones()),
        ] {
            let widen = if call.starts_with("i1") { "zext i1" } else { "bitcast i32" };
            let body = format!("%p = icmp ne i32 %a, 0\n%v = call {call}\n%r = {widen} %v to i32");
            warp.check(&body, instruction, |_| expected);
        }
    }
}

#[test]
fn matches_and_elections() {
    let warp = Warp::new(|lane| [lane as u32 % 4, 0, 0]);
    let body = "%r = call i32 @llvm.nvvm.match.any.sync.i32(i32 -1, i32 %a)";
    warp.check(body, "match.any.sync.b32", |lane| 0x1111_1111 << lane.a);
    let body = "%both = call {i32, i1} @llvm.nvvm.elect.sync(i32 -1)
                %elected = extractvalue {i32, i1} %both, 1
                %leaders = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %elected)
                %r = call i32 @llvm.ctpop.i32(i32 %leaders)";
    warp.check(body, "elect.sync", |_| 1);
}

#[test]
fn reductions() {
    type Combine = fn(u32, u32) -> u32;
    let warp = Warp::random();
    let operations: [(_, _, Combine); 8] = [
        ("add", "add.s32", u32::wrapping_add),
        ("min", "min.s32", |a, b| (a as i32).min(b as i32) as u32),
        ("max", "max.s32", |a, b| (a as i32).max(b as i32) as u32),
        ("umin", "min.u32", u32::min),
        ("umax", "max.u32", u32::max),
        ("and", "and.b32", |a, b| a & b),
        ("or", "or.b32", |a, b| a | b),
        ("xor", "xor.b32", |a, b| a ^ b),
    ];
    for (name, instruction, combine) in operations {
        let total = warp.0.iter().map(|lane| lane.a).reduce(combine).unwrap();
        let body = format!("%r = call i32 @llvm.nvvm.redux.sync.{name}(i32 %a, i32 -1)");
        warp.check(&body, instruction, |_| total);
    }
}

#[test]
fn matrix_loads() {
    let warp = Warp::random();
    let body = "store <4 x i32> %inputs, ptr addrspace(3) %row
        call void @llvm.nvvm.barrier0()
        %m = call {i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.b16.p3(ptr addrspace(3) %row)
        %r = extractvalue {i32, i32} %m, 1";
    // The second matrix has the rows of lanes 8 to 15.
    let dword = |row: usize, at: usize| {
        let lane = warp.0[8 + row];
        [lane.a, lane.b, lane.c, 0][at]
    };
    warp.check(body, "x2.shared.b16", |lane| dword(lane.index / 4, lane.index % 4));
    warp.check(&body.replace(".b16", ".trans.b16"), "x2.trans.shared.b16", |lane| {
        let (row, column) = (lane.index % 4 * 2, lane.index / 4);
        let half = |row| dword(row, column / 2) >> (column % 2 * 16) & 0xffff;
        half(row) | half(row + 1) << 16
    });
}

#[test]
fn matrix_product() {
    let warp = Warp::random();
    let body = "%d = call {i32, i32, i32, i32} @llvm.nvvm.mma.m16n8k16.row.col.s8.u8(
                  i32 %a, i32 %b, i32 %c, i32 0, i32 0, i32 %lane, i32 0)
                %r = extractvalue {i32, i32, i32, i32} %d, 2";
    warp.check(body, "m16n8k16.row.col.s32.s8.u8.s32", |lane| {
        // The third result is in the lower half, whose rows the second register of `a` holds.
        let (row, column) = (&warp.0[lane.index / 4 * 4..][..4], &warp.0[lane.index % 4 * 8..]);
        let left = row.iter().flat_map(|lane| lane.b.to_le_bytes());
        let right = column.iter().flat_map(|lane| lane.c.to_le_bytes());
        let products = left.zip(right).map(|(a, b)| i32::from(a as i8) * i32::from(b));
        (products.sum::<i32>() + lane.index as i32) as u32
    });
}

#[test]
fn only_pure_instructions_merge_or_go() {
    let text = "define i32 @f(i32 %a, ptr addrspace(3) %p) {
        %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
        %known = and i32 %lane, 31
        %u = call i32 @llvm.nvvm.sad.i(i32 %a, i32 %known, i32 1)
        %v = call i32 @llvm.nvvm.sad.i(i32 %a, i32 %lane, i32 1)
        call i32 @llvm.nvvm.fns(i32 %a, i32 1, i32 1)
        call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %a, i32 0, i32 31)
        %t0 = call i32 @llvm.nvvm.read.ptx.sreg.clock()
        %before = load i32, ptr addrspace(3) %p
        call void @llvm.nvvm.bar.warp.sync(i32 -1)
        %after = load i32, ptr addrspace(3) %p
        %t1 = call i32 @llvm.nvvm.read.ptx.sreg.clock()
        %r = call i32 @use(i32 %u, i32 %v, i32 %t0, i32 %t1, i32 %before, i32 %after)
        ret i32 %r
    }
    declare i32 @use(i32, i32, i32, i32, i32, i32)";
    let ptx = compile(text, "sm_90");
    let counts = ["sad.", "and.", "fns.", "shfl.", "%clock", "ld.shared"];
    assert_eq!(counts.map(|word| ptx.matches(word).count()), [1, 0, 0, 1, 2, 2], "{ptx}");
}
