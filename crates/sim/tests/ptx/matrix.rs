use half::f16;

use crate::{Kernel, kernel};

fn a(row: u32, k: u32) -> i32 {
    ((row * 7 + k * 3) % 11) as i32 - 5
}

fn b(k: u32, column: u32) -> i32 {
    ((k * 5 + column * 2) % 7) as i32 - 3
}

fn product(row: u32, column: u32, depth: u32) -> i32 {
    (0..depth).map(|k| a(row, k) * b(k, column)).sum()
}

fn halves(numbers: impl Iterator<Item = i32>) -> Vec<u32> {
    let bits: Vec<u32> = numbers.map(|n| f16::from_f32(n as f32).to_bits().into()).collect();
    bits.chunks(2).map(|pair| pair[1] << 16 | pair[0]).collect()
}

/// Copies the buffer to the tile, whose address it leaves in `%r10`, and then runs `body`.
fn staged(mut buffer: Vec<u32>, lanes: u32, body: &str) -> Kernel {
    buffer.resize(4096, 0);
    let stage = format!(
        "mov.u32 %r10, tile; shl.b32 %r11, %lane, 2;
        stage: cvt.u64.u32 %d1, %r11; add.s64 %d1, %d1, %buffer; ld.global.b32 %r12, [%d1];
        add.s32 %r13, %r10, %r11; st.shared.b32 [%r13], %r12;
        add.s32 %r11, %r11, {}; setp.lt.u32 %p0, %r11, 16384; @%p0 bra stage; bar.sync 0;\n",
        4 * lanes
    );
    Kernel { buffer, lanes, ..kernel(&(stage + body)) }
}

/// The row and the column of a lane's accumulator, as the manual draws them.
fn position(lane: u32, index: u32) -> (u32, u32) {
    (
        lane / 32 * 16 + lane % 32 / 4 + 8 * (index / 2 % 2),
        8 * (index / 4) + 2 * (lane % 4) + index % 2,
    )
}

#[test]
fn loaded_fragments_multiply() {
    // A is 16 by 16 and B, after it, 16 by 8. Both are stored by rows.
    let numbers = (0..256).map(|n| a(n / 16, n % 16)).chain((0..128).map(|n| b(n / 8, n % 8)));
    let buffer = halves(numbers);
    for index in 0..4 {
        let body = format!(
            "and.b32 %r1, %lane, 15; mad.lo.s32 %r2, %r1, 32, %r10; and.b32 %r3, %lane, 16; add.s32 %r2, %r2, %r3;
            ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{%r20, %r21, %r22, %r23}}, [%r2];
            mad.lo.s32 %r2, %r1, 16, %r10; ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {{%r24, %r25}}, [%r2+512];
            mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{%r30, %r31, %r32, %r33}}, {{%r20, %r21, %r22, %r23}}, {{%r24, %r25}}, {{0.5, 0.5, 0.5, 0.5}};
            mov.b32 %r0, %r3{index};"
        );
        staged(buffer.clone(), 32, &body).gives(|lane| {
            let (row, column) = position(lane, index);
            (product(row, column, 16) as f32 + 0.5).to_bits()
        });
    }
}

#[test]
fn opaque_fragments_multiply() {
    // A is 32 by 16, by rows. B is 16 by 8, by columns that lie 24 apart. D is stored by columns.
    let numbers = (0..512).map(|n| a(n / 16, n % 16)).chain((0..192).map(|n| b(n % 24, n / 24)));
    let [left, right, sum] = [20, 28, 2]
        .map(|first| (first..first + 8).map(|n| format!("%r{n}")).collect::<Vec<_>>().join(", "));
    let body = format!(
        "wmma.load.a.sync.aligned.row.m32n8k16.shared.f16 {{{left}}}, [%r10];
        wmma.load.b.sync.aligned.col.m32n8k16.f16 {{{right}}}, [%buffer+1024], 24;
        wmma.mma.sync.aligned.row.col.m32n8k16.f32.f16 {{{sum}}}, {{{left}}}, {{{right}}}, {{0, 0, 0, 0}};
        wmma.store.d.sync.aligned.col.m32n8k16.global.f32 [%buffer], {{{sum}}}; exit;"
    );
    let expected: Vec<_> =
        (0..256).map(|n| Some((product(n % 32, n / 32, 16) as f32).to_bits())).collect();
    assert_eq!(staged(halves(numbers), 32, &body).buffer()[..256], expected);
}

#[test]
fn integer_and_double_products() {
    let bytes = |f: &dyn Fn(u32) -> i32| u32::from_le_bytes([0, 1, 2, 3].map(|n| f(n) as u8));
    let left = (0..32).map(|lane| bytes(&|n| a(lane / 4, lane % 4 * 4 + n)));
    let right = (0..32).map(|lane| bytes(&|n| b(lane % 4 * 4 + n, lane / 4)));
    let body = "ld.global.b32 %r1, [%own]; ld.global.b32 %r2, [%own+128];
        mma.sync.aligned.m8n8k16.row.col.satfinite.s32.s8.s8.s32 {%r3, %r0}, {%r1}, {%r2}, {0, 0x7ffffff0};";
    Kernel { buffer: left.chain(right).collect(), ..kernel(body) }.gives(|lane| {
        0x7fff_fff0i32.saturating_add(product(lane / 4, lane % 4 * 2 + 1, 16)) as u32
    });

    kernel(
        "cvt.rn.f64.u32 %d1, %lane; mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%d2, %d3}, {%d1}, {2.0}, {1.0, 1.0};
        cvt.rzi.u32.f64 %r0, %d2;",
    )
    .gives(|lane| 1 + 2 * (16 * (lane / 4) + 6));
}

#[test]
fn a_stored_matrix_is_transposed_as_a_moved_one() {
    let value = "mul.lo.s32 %r1, %lane, 0x20002; add.s32 %r1, %r1, 0x10000;";
    let transposed = |lane: u32| (16 * (lane % 4) + lane / 4) * 0x1_0001 + 0x8_0000;
    kernel(&format!("{value} movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;")).gives(transposed);
    kernel(&format!(
        "{value} mov.u32 %r10, tile; mad.lo.s32 %r2, %lane, 16, %r10; stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r2], {{%r1}};
        mad.lo.s32 %r2, %lane, 4, %r10; ld.shared.b32 %r0, [%r2];"
    ))
    .gives(transposed);
    kernel("movmatrix.sync.aligned.m8n8.trans.b16 %r0, %lane;")
        .lanes(31)
        .fails("needs all 32 lanes");
}

/// A of 64 by 16 at the tile's start, and B of 16 by 8 at 8 KiB, in rows of `width` bytes. A runs along
/// K; B does too, unless it is transposed.
fn warpgroup(width: u32, is_transposed: bool, rest: &str) -> Kernel {
    let mut numbers = vec![0; 8192];
    let mut put = |start: u32, line: u32, byte: u32, number| {
        let plain = match width {
            16 => line / 8 * 256 + byte / 16 * 128 + line % 8 * 16 + byte % 16,
            _ => line * width + byte,
        };
        numbers[(start + (plain ^ (plain >> 7 & (width / 16 - 1)) << 4)) as usize / 2] = number;
    };
    for k in 0..16 {
        (0..64).for_each(|row| put(0, row, 2 * k, a(row, k)));
        for column in 0..8 {
            let (line, along) = if is_transposed { (k, column) } else { (column, k) };
            put(8192, line, 2 * along, b(k, column));
        }
    }
    let descriptor = |leading: u64, stride: u64| {
        let mode = [16, 128, 64, 32].iter().position(|&it| it == width).unwrap() as u64;
        mode << 62 | (stride / 16) << 32 | (leading / 16) << 16
    };
    let of_a =
        if width == 16 { descriptor(128, 256) } else { descriptor(16, 8 * u64::from(width)) };
    let of_b = if width == 16 && is_transposed { descriptor(256, 16) } else { of_a };
    let body = format!(
        "shr.u32 %r1, %r10, 4; cvt.u64.u32 %d1, %r1; add.s64 %d2, %d1, {of_a}; add.s64 %d3, %d1, {};
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r30, %r31, %r32, %r33}}, %d2, %d3, 0, 1, -1, 0, {};
        wgmma.commit_group.sync.aligned;
        {rest}",
        of_b + 512,
        u8::from(is_transposed)
    );
    staged(halves(numbers.into_iter()), 128, &body)
}

#[test]
fn a_warpgroup_reads_every_layout() {
    for (width, is_transposed, index) in [16, 32, 64, 128]
        .into_iter()
        .zip(0..)
        .flat_map(|(width, n)| [(width, false, n), (width, true, 3 - n)])
    {
        let rest = format!(
            "mov.b32 %r4, %r3{index}; wgmma.wait_group.sync.aligned 0; cvt.rni.s32.f32 %r0, %r4;"
        );
        warpgroup(width, is_transposed, &rest).gives(|lane| {
            let (row, column) = position(lane, index);
            -product(row, column, 16) as u32
        });
    }
}

#[test]
fn a_warpgroups_product_must_be_waited_for() {
    let early = "wgmma.wait_group.sync.aligned 1; mov.b32 %r0, %r30;";
    warpgroup(128, false, early)
        .fails("a result of `wgmma` is read before|st.global|after line 15");
    warpgroup(128, false, "st.shared.b32 [%r10], 0;")
        .fails("written while an asynchronous operation reads it");
    let mut unfenced = warpgroup(128, false, "");
    unfenced.body = unfenced.body.replace("wgmma.fence.sync.aligned;", "");
    unfenced.fails("no `wgmma.fence`");
}
