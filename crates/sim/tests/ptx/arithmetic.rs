//! Each row is some instructions and the bits that they leave in `%r0`, worked out from the manual.

use crate::kernel;

/// A result in `%h0` or `%d0` is widened or cut to a word, and `%p0` becomes 0 or 1.
#[track_caller]
fn check(rows: &[(&str, u32)]) {
    for &(code, expected) in rows {
        let last = code.rsplit("; ").next().unwrap().split(' ').nth(1).unwrap();
        let result = match &last[..3] {
            "%h0" => "cvt.u32.u16 %r0, %h0;",
            "%d0" => "cvt.u32.u64 %r0, %d0;",
            "%d1" => "mov.b64 {_, %r0}, %d1;",
            "%p0" => "selp.b32 %r0, 1, 0, %p0;",
            _ => "",
        };
        kernel(&format!("{code}; {result}")).lanes(1).gives(|_| expected);
    }
}

#[test]
fn integers() {
    check(&[
        ("add.sat.s32 %r0, 0x7fffffff, 5", 0x7fff_ffff),
        ("sub.sat.s32 %r0, -0x7fffffff, 5", 0x8000_0000),
        ("add.s16x2 %r0, 0x0001ffff, 0x00010001", 0x0002_0000),
        ("min.relu.s16x2 %r0, 0x0005ffff, 0x00030001", 0x0003_0000),
        ("max.u16x2 %r0, 0x0005ffff, 0x00030001", 0x0005_ffff),
        ("mul.hi.s32 %r0, -2, 3", u32::MAX),
        ("mul.hi.u64 %d0, -1, -1", 0xffff_fffe),
        ("mul.wide.s16 %r0, -2, 300", -600i32 as u32),
        ("mad.wide.u32 %d1, -1, 2, 2", 2),
        ("mul24.hi.u32 %r0, 0x1800000, 0x400", 0x2_0000),
        ("mad24.lo.s32 %r0, 0xffffff, 3, 10", 7),
        ("sad.u32 %r0, 3, 10, 100", 107),
        ("div.s32 %r0, -7, 2", -3i32 as u32),
        ("rem.s16 %h0, -7, 2", 0xffff),
        ("abs.s32 %r0, -0x80000000", 0x8000_0000),
        ("dp4a.s32.u32 %r0, 0xff0201fe, 0xff010203, 1000", 1000 - 6 + 2 + 2 - 255),
        ("dp2a.hi.s32.s32 %r0, 0xffff0002, 0x03040000, 0", 5),
        ("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0", 6),
        ("sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 5, 0", 4),
        ("mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", u32::MAX),
    ]);
}

#[test]
fn bits() {
    check(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shr.s32 %r0, -8, 99", u32::MAX),
        ("shr.u16 %h0, 0x8000, 15", 1),
        ("shf.l.wrap.b32 %r0, 0xf0000000, 1, 36", 0x1f),
        ("shf.r.clamp.b32 %r0, 1, 2, 36", 2),
        ("bfe.s32 %r0, 0x0f00, 8, 4", u32::MAX),
        ("bfe.s32 %r0, 0x80000000, 40, 4", u32::MAX),
        ("bfe.u32 %r0, -1, 28, 8", 15),
        ("bfi.b32 %r0, 0xab, -1, 4, 4", 0xffff_ffbf),
        ("bfind.s32 %r0, -5", 2),
        ("bfind.shiftamt.u64 %r0, 1", 63),
        ("bfind.u32 %r0, 0", u32::MAX),
        ("clz.b32 %r0, 0", 32),
        ("popc.b64 %r0, -1", 64),
        ("brev.b32 %r0, 6", 0x6000_0000),
        ("fns.b32 %r0, 0xaaaaaaaa, 3, 2", 5),
        ("fns.b32 %r0, 0xaaaaaaaa, 2, -1", 1),
        ("szext.wrap.s32 %r0, 0x18, 36", -8i32 as u32),
        ("bmsk.clamp.b32 %r0, 28, 40", 0xf000_0000),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x96", 0x96),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8075", 0xff80_7755),
        ("prmt.b32.f4e %r0, 0x33221100, 0x77665544, 3", 0x6655_4433),
        ("prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1", 0x6677_0011),
        ("prmt.b32.rc8 %r0, 0x33221100, 0, 2", 0x2222_2222),
        ("prmt.b32.ecl %r0, 0x33221100, 0, 1", 0x3322_1111),
        ("prmt.b32.ecr %r0, 0x33221100, 0, 2", 0x2222_1100),
        ("prmt.b32.rc16 %r0, 0x33221100, 0, 1", 0x3322_3322),
        (".reg .b128 %q; mov.b128 %q, {5, 7}; mov.b128 {%d2, %d3}, %q; sub.s64 %d0, %d3, %d2", 2),
    ]);
}

#[test]
fn floats_round_and_flush_as_asked() {
    check(&[
        ("add.rp.f32 %r0, 1.0, 1e-20", 0x3f80_0001),
        ("add.rz.f32 %r0, 1.0, -1e-20", 0x3f7f_ffff),
        ("sub.rm.f32 %r0, 1.0, 1.0", 0x8000_0000),
        ("add.rp.f64 %d0, 1.0, 1e-300", 1),
        ("mul.rz.f32 %r0, 3e38, 2.0", 0x7f7f_ffff),
        ("mul.ftz.f32 %r0, -1e-20, 1e-20", 0x8000_0000),
        ("add.ftz.f32 %r0, 0f00400000, 0f00400000", 0),
        ("fma.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002", 0x2880_0000),
        ("fma.rn.sat.f32 %r0, 2.0, 2.0, 0.0", 0x3f80_0000),
        ("add.sat.f32 %r0, 0f7fc00000, 0.0", 0),
        ("mul.f32 %r0, 0f7f800000, 0.0", 0x7fff_ffff),
        ("div.rn.f32 %r0, 1.0, 3.0", 0x3eaa_aaab),
        ("div.full.f32 %r0, 1.0, 3.0", 0x3eaa_aaaa),
        ("div.approx.f32 %r0, 3e38, 2e38", 0),
        ("div.rp.f64 %d0, 1.0, 3.0", 0x5555_5556),
        ("sqrt.rn.f64 %d0, 2.0", 0x667f_3bcd),
        ("sqrt.rz.f64 %d0, 2.0", 0x667f_3bcc),
        ("rcp.approx.ftz.f64 %d0, 3.0", 0),
        ("ex2.approx.f32 %r0, -1.0", 0x3f00_0000),
        ("min.f32 %r0, 0.0, -0.0", 0x8000_0000),
        ("max.f32 %r0, 0f7fc00000, -1.0", 0xbf80_0000),
        ("max.NaN.f32 %r0, 1.0, 0fffc00000", 0x7fff_ffff),
        ("max.xorsign.abs.f32 %r0, -2.0, 1.0", 0xc000_0000),
        ("min.f32 %r0, 3.0, 2.0, 1.0", 0x3f80_0000),
        ("copysign.f32 %r0, -1.0, 2.0", 0xc000_0000),
        ("add.f16x2 %r0, 0x3c004000, 0x3c003c00", 0x4000_4200),
        ("fma.rn.relu.bf16x2 %r0, 0xbf804000, 0x40004000, 0", 0x0000_4080),
        ("mul.ftz.f16 %h0, 0x0400, 0x3800", 0),
        ("neg.bf16x2 %r0, 0x3f80bf80", 0xbf80_3f80),
        ("neg.f32 %r0, 0f7fc00001", 0x7fff_ffff),
    ]);
}

#[test]
fn a_product_and_a_sum_fuse_unless_one_names_its_rounding() {
    let (fused, apart) = (0xa880_0000, 0);
    let rows = [("", "", fused), (".rn", "", apart), ("", ".rn", apart)];
    for (product, sum, expected) in rows {
        let code = format!(
            "mov.b32 %r1, 0f3f800001; mul{product}.f32 %r1, %r1, %r1; sub{sum}.f32 %r0, 0f3f800002, %r1"
        );
        check(&[(&code, expected)]);
    }
}

#[test]
fn conversions() {
    check(&[
        ("cvt.rni.s32.f32 %r0, 2.5", 2),
        ("cvt.rmi.s32.f32 %r0, -2.5", -3i32 as u32),
        ("cvt.rpi.ftz.s32.f32 %r0, 0f00000001", 0),
        ("cvt.rzi.u16.f32 %h0, 1e9", 0xffff),
        ("cvt.rzi.s8.f32 %r0, -1e9", -128i32 as u32),
        ("cvt.rzi.s32.f32 %r0, 0f7fc00000", 0),
        ("cvt.rzi.u32.f64 %r0, 0d7ff8000000000000", 0x8000_0000),
        ("cvt.rpi.f32.f32 %r0, 1.25", 0x4000_0000),
        ("cvt.sat.u8.s32 %r0, -4", 0),
        ("cvt.s32.s8 %r0, 0x80", -128i32 as u32),
        ("cvt.rz.f32.u32 %r0, -1", 0x4f7f_ffff),
        ("cvt.rp.f64.s64 %d0, 0x20000000000001", 1),
        ("cvt.rm.f64.u32 %d1, 0", 0),
        ("cvt.rz.f16.f32 %h0, 1e6", 0x7bff),
        ("cvt.rn.satfinite.f16.f32 %h0, 0f7f800000", 0x7bff),
        ("cvt.rn.relu.f16x2.f32 %r0, 1.0, -1.0", 0x3c00_0000),
        ("cvt.rn.bf16x2.f32 %r0, 0f3f808000, 0f3f818000", 0x3f80_3f82),
        ("cvt.rs.bf16x2.f32 %r0, 0f3f804000, 0f3f804000, 0xc000bfff", 0x3f81_3f80),
        ("cvt.rna.tf32.f32 %r0, 0f3f801000", 0x3f80_2000),
        ("cvt.rn.tf32.f32 %r0, 0f3f801000", 0x3f80_0000),
        ("cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.0", 0x7eb8),
        ("cvt.rn.satfinite.e5m2x2.f16x2 %h0, 0x7c007e00", 0x7b7f),
        ("cvt.rn.f16x2.e4m3x2 %r0, 0x38c0", 0x3c00_c000),
        ("cvt.rn.satfinite.e2m3x2.f32 %h0, -100.0, 1.0", 0x3f08),
        ("cvt.rn.satfinite.e2m1x2.f32 %h0, 6.0, -0.5", 0x79),
        ("cvt.rp.ue8m0x2.f32 %h0, 3.0, 0.5", 0x817e),
        ("cvt.pack.sat.s8.s32.b32 %r0, 300, -300, 0x1234", 0x1234_7f80),
    ]);
}

#[test]
fn every_comparison_of_floats() {
    // The outcomes for less, equal, greater and unordered operands.
    let relations = [
        ("eq", 0b0100),
        ("ne", 0b1010),
        ("lt", 0b1000),
        ("le", 0b1100),
        ("gt", 0b0010),
        ("ge", 0b0110),
        ("equ", 0b0101),
        ("neu", 0b1011),
        ("ltu", 0b1001),
        ("leu", 0b1101),
        ("gtu", 0b0011),
        ("geu", 0b0111),
        ("num", 0b1110),
        ("nan", 0b0001),
    ];
    for (name, outcomes) in relations {
        for (place, left) in ["0f7fc00000", "2.0", "1.0", "0.0"].into_iter().enumerate() {
            check(&[(&format!("setp.{name}.f32 %p0, {left}, 1.0"), outcomes >> place & 1)]);
        }
    }
}

#[test]
fn comparisons_and_selections() {
    check(&[
        ("setp.lt.s32 %p0, -1, 0", 1),
        ("setp.lo.u32 %p0, -1, 0", 0),
        ("setp.eq.ftz.f32 %p0, 0f00000001, 0.0", 1),
        ("setp.eq.s32 %p1|%p2, 1, 2; setp.eq.and.s32 %p0, 1, 1, !%p2", 0),
        ("setp.lt.f16x2 %p1|%p2, 0x00003c00, 0x3c000000; xor.pred %p0, %p1, %p2", 1),
        ("set.gt.f32.s32 %r0, 2, 1", 0x3f80_0000),
        ("set.lt.u32.f16x2 %r0, 0x00003c00, 0x3c000000", 0xffff_0000),
        ("slct.b32.f32 %r0, 1, 2, -0.0", 1),
        ("testp.normal.f32 %p0, 0.0", 1),
        ("testp.subnormal.f64 %p0, 1e-310", 1),
    ]);
}

#[test]
fn undefined_bits_go_only_where_they_matter() {
    let harmless = [
        "and.b32 %r0, %r9, 0",
        "setp.eq.b32 %p0, 0, 0; selp.b32 %r0, 0, %r9, %p0",
        "mov.b32 %r1, {0, %h1}; add.f16x2 %r1, %r1, %r1; and.b32 %r0, %r1, 0xffff",
        "and.b32 %r1, %r9, 7; setp.gt.u32 %p0, %r1, 7; selp.b32 %r0, 1, 0, %p0",
    ];
    for code in harmless {
        kernel(&format!("{code};")).gives(|_| 0);
    }
    let harmful = [
        "mul.f32 %r0, %r9, 0.0",
        "setp.eq.b32 %p0, %r9, 12345; selp.b32 %r0, 1, 0, %p0",
        "div.u32 %r0, 1, 0",
        "mov.u32 %r0, %clock",
    ];
    for code in harmful {
        assert_eq!(kernel(&format!("{code};")).buffer()[0], None, "{code}");
    }
    kernel("@%p1 bra away;\naway:")
        .fails("the predicate is undefined in lane 0|line 9: @%p1 bra away;");
    kernel("ld.global.b32 %r0, [%d1];").fails("the address is undefined");
}
