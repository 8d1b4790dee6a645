use crate::kernel;

const ODD: &str = "and.b32 %r1, %lane, 1; setp.eq.b32 %p1, %r1, 1;";

#[test]
fn shuffles() {
    let shuffle =
        |rest: &str| kernel(&format!("shfl.sync.{rest}, -1; @!%p0 add.s32 %r0, %r0, 100;"));
    shuffle("up.b32 %r0|%p0, %lane, 3, 0x1800").gives(|n| if n % 8 < 3 { n + 100 } else { n - 3 });
    shuffle("down.b32 %r0|%p0, %lane, 3, 0x101f")
        .gives(|n| if n % 16 > 12 { n + 100 } else { n + 3 });
    shuffle("bfly.b32 %r0|%p0, %lane, 5, 31").gives(|n| n ^ 5);
    shuffle("idx.b32 %r0|%p0, %lane, 6, 0x1c1f").gives(|n| n / 4 * 4 + 2);
    assert_eq!(shuffle("idx.b32 %r0|%p0, %lane, 20, 31").lanes(8).buffer()[0], None);
}

#[test]
fn votes_matches_and_reductions() {
    let on_odd = |code: &str| kernel(&format!("{ODD} {code}"));
    on_odd("vote.sync.ballot.b32 %r0, !%p1, -1;")
        .lanes(40)
        .gives(|n| if n < 32 { 0x5555_5555 } else { 0x55 });
    on_odd("vote.sync.uni.pred %p0, %p1, -1; selp.b32 %r0, 1, 0, %p0;").gives(|_| 0);
    on_odd("match.any.sync.b32 %r0, %r1, -1;").gives(|n| 0x5555_5555 << (n % 2));
    on_odd("match.all.sync.b32 %r0|%p0, %r1, -1;").gives(|_| 0);
    on_odd("selp.b32 %r2, 0xaaaaaaaa, 0x55555555, %p1; redux.sync.add.u32 %r0, %lane, %r2;")
        .gives(|n| 240 + 16 * (n % 2));
    on_odd("neg.s32 %r2, %lane; redux.sync.min.s32 %r0, %r2, -1;").gives(|_| -31i32 as u32);
    on_odd("elect.sync _|%p0, -1; selp.b32 %r0, 1, 0, %p0;").gives(|n| (n == 0).into());
}

#[test]
fn lanes_meet_again_where_their_ways_join() {
    let looping =
        "mov.b32 %r1, 0; again: add.s32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, %lane; @%p0 bra again;";
    kernel(&format!("{looping} activemask.b32 %r0;")).gives(|_| u32::MAX);
    kernel(&format!("{ODD} mov.b32 %r0, 0; @%p1 activemask.b32 %r0;"))
        .gives(|n| n % 2 * 0xaaaa_aaaa);
}

#[test]
fn members_may_be_at_different_instructions_or_have_exited() {
    kernel(&format!(
        "{ODD} @%p1 bra odd; shfl.sync.bfly.b32 %r0, 7, 1, 31, -1; bra done;
        odd: shfl.sync.bfly.b32 %r0, %lane, 1, 31, -1; done:"
    ))
    .gives(|n| if n % 2 == 0 { n + 1 } else { 7 });
    kernel(&format!(
        "{ODD} @%p1 bra late; redux.sync.add.u32 %r0, 1, -1; bra done; late: exit; done:"
    ))
    .gives(|n| if n % 2 == 0 { 16 } else { n });
}

#[test]
fn a_lane_can_wait_for_its_neighbours_lock() {
    let locked = kernel(
        "lock: atom.global.cas.b32 %r1, [%buffer], 0, 1; setp.ne.b32 %p0, %r1, 0; @%p0 bra lock;
        ld.volatile.global.b32 %r0, [%buffer+400]; add.s32 %r0, %r0, 1; st.volatile.global.b32 [%buffer+400], %r0;
        atom.global.exch.b32 %r1, [%buffer], 0; bar.sync 0;",
    );
    assert_eq!(locked.lanes(40).buffer()[100], Some(140));
}

#[test]
fn an_indexed_branch_sends_each_lane_its_own_way() {
    let table = "ways: .branchtargets way<3>; brx.idx %r1, ways;
        way0: mov.b32 %r0, 10; bra done; way1: mov.b32 %r0, 20; bra done; way2: mov.b32 %r0, 30; done:";
    kernel(&format!("rem.u32 %r1, %lane, 3; {table}")).gives(|n| 10 + 10 * (n % 3));
    kernel(&format!("mov.b32 %r1, %lane; {table}")).fails("lane 3 asks for target 3 of 3");
}

#[test]
fn barriers_order_warps_and_reduce() {
    let own = "mov.u32 %r1, tile; mad.lo.s32 %r2, %lane, 4, %r1; st.shared.b32 [%r2], %lane;";
    let other = "xor.b32 %r2, %r2, 128; ld.shared.b32 %r0, [%r2];";
    kernel(&format!("{own} bar.sync 0; {other}")).lanes(64).gives(|n| n ^ 32);
    assert_eq!(kernel(&format!("{own} {other}")).lanes(64).buffer()[0], None);
    kernel(&format!("{ODD} bar.red.popc.u32 %r0, 3, %p1;")).lanes(70).gives(|_| 35);

    // The second warp produces, the first consumes, and the third takes no part.
    kernel(&format!(
        "{own} mov.b32 %r0, 0; setp.ge.u32 %p0, %lane, 64; @%p0 bra done; setp.ge.u32 %p0, %lane, 32;
        @%p0 bar.arrive 5, 64; @%p0 bra done; bar.sync 5, 64; {other} done:"
    ))
    .lanes(96)
    .gives(|n| if n < 32 { n + 32 } else { 0 });
}

#[test]
fn what_would_hang_or_diverge_is_an_error() {
    let apart = |even: &str, odd: &str| {
        kernel(&format!(
            "{ODD} mov.b32 %r0, 0; @%p1 bra odd;\n{even}; bra done;\nodd: {odd}; done:"
        ))
    };
    apart("barrier.sync 0", "barrier.sync 0").gives(|_| 0);
    apart("bar.sync 0", "bar.sync 0").fails("divergent barrier|line 10|line 11");
    apart("bar.warp.sync -1", "bar.sync 0").fails("deadlock|line 10|line 11");
    apart("wgmma.fence.sync.aligned", "wgmma.fence.sync.aligned").fails("deadlock");
    kernel("bar.sync 1, 64;").fails("deadlock|bar.sync 1, 64|warp 0");
    kernel("bar.warp.sync 1;").fails("lane 1 is not in its member mask");
    kernel(&format!("{ODD} @%p1 bra.uni done; done:")).fails("`.uni`");
    kernel("again: bra again;").fails("did not finish within 200000 steps");
    kernel("trap;").fails("lane 0 traps");
}
