use crate::kernel;

/// `%r2` is the lane's word of the tile, and `%r3` a barrier after 1 KiB.
const PLACES: &str = "mov.u32 %r1, tile; mad.lo.s32 %r2, %lane, 4, %r1; add.s32 %r3, %r1, 1024; setp.eq.b32 %p1, %lane, 0;\n";
const WAIT: &str = "{ .reg .pred done; wait: mbarrier.try_wait.parity.shared.b64 done, [%r3], 0; @!done bra wait; }";

#[test]
fn a_copy_must_be_waited_for() {
    let copies = |rest: &str| {
        kernel(&format!(
            "{PLACES} cp.async.ca.shared.global [%r2], [%own+400], 4; cp.async.commit_group;
            cp.async.ca.shared.global [%r2+128], [%own+1200], 4, 1; cp.async.commit_group;
            {rest}"
        ))
    };
    copies("cp.async.wait_group 1; ld.shared.b32 %r0, [%r2];").gives(|n| n + 100);
    copies("cp.async.wait_all; ld.shared.b32 %r0, [%r2+128];").gives(|n| (n + 300) & 0xff);
    copies("cp.async.wait_group 1; ld.shared.b32 %r0, [%r2+128];")
        .fails("missing wait|at line 12|after line 11");
    copies("st.shared.b32 [%r2], 0;").fails("written before the copy");
}

#[test]
fn a_copy_of_no_bytes_reads_nothing() {
    kernel(&format!("{PLACES} cp.async.ca.shared.global [%r2], [%d1], 4, 0; cp.async.wait_all; ld.shared.b32 %r0, [%r2];")).gives(|_| 0);
}

#[test]
fn an_mbarrier_counts_arrivals() {
    let counting = |count: u32| {
        kernel(&format!(
            "{PLACES} @%p1 mbarrier.init.shared.b64 [%r3], {count}; bar.sync 0;
            cp.async.ca.shared.global [%r2], [%own+400], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [%r3];
            {WAIT} xor.b32 %r2, %r2, 128; ld.shared.b32 %r0, [%r2];"
        ))
        .lanes(64)
    };
    counting(64).gives(|n| (n ^ 32) + 100);
    counting(65).fails("deadlock|mbarrier.try_wait");
    kernel(&format!("{PLACES} mbarrier.arrive.shared.b64 _, [%r3];")).fails("not initialized");
    kernel(&format!(
        "{PLACES} @%p1 mbarrier.init.shared.b64 [%r3], 40; mbarrier.arrive.noComplete.shared.b64 %d1, [%r3], 1;
        mbarrier.pending_count.b64 %r0, %d1; mbarrier.test_wait.shared.b64 %p0, [%r3], %d1; @%p0 trap;"
    ))
    .gives(|n| 40 - n);
}

#[test]
fn a_bulk_copy_ends_with_its_barriers_phase() {
    let copy = format!(
        "{PLACES} @%p1 mbarrier.init.shared.b64 [%r3], 1; @%p1 mbarrier.arrive.expect_tx.shared.b64 _, [%r3], 128;
        @%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [%buffer+400], 128, [%r3];"
    );
    kernel(&format!("{copy} {WAIT} ld.shared.b32 %r0, [%r2];")).gives(|n| n + 100);
    kernel(&format!("{copy} ld.shared.b32 %r0, [%r2];")).fails("missing wait");
    kernel(&format!(
        "{copy} {WAIT} @%p1 cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%buffer], [%r1], 128;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ld.global.b32 %r0, [%own];"
    ))
    .gives(|n| 2 * n + 100);
}

#[test]
fn a_tile_of_a_tensor_is_filled_with_zeros_outside_it() {
    let fields = [
        "global_address.b64 %buffer",
        "rank.b32 1",
        "elemtype.b32 2",
        "global_stride.b64 0, 400",
        "global_dim.b32 0, 100",
        "global_dim.b32 1, 10",
        "box_dim.b32 0, 8",
        "box_dim.b32 1, 4",
        "element_stride.b32 0, 1",
        "element_stride.b32 1, 1",
        "interleave_layout.b32 0",
        "swizzle_mode.b32 0",
        "fill_mode.b32 0",
    ];
    let replace = |field: &str| {
        format!("tensormap.replace.tile.global.b1024.{};", field.replacen(' ', " [map], ", 1))
    };
    kernel(&format!(
        "{PLACES} {} @%p1 mbarrier.init.shared.b64 [%r3], 1; @%p1 mbarrier.arrive.expect_tx.shared.b64 _, [%r3], 128;
        @%p1 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [map, {{96, 7}}], [%r3];
        {WAIT} ld.shared.b32 %r0, [%r2];",
        fields.map(replace).concat()
    ))
    .after(".global .align 128 .b8 map[128];")
    .gives(|n| if n % 8 < 4 && n / 8 < 3 { (7 + n / 8) * 100 + 96 + n % 8 } else { 0 });
}
