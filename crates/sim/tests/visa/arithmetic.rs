use crate::kernel;

#[test]
fn integers_are_widened_by_their_own_types() {
    for (body, expected) in [
        ("add ALL d0> 0xffff:w 0xffff:uw", 0xfffe),
        ("add.sat ALL u0> 0xfffffff0:ud 0x20:ud", u32::MAX),
        ("mulh ALL d0> -2:d 0x40000000:d", u32::MAX),
        ("mulh ALL u0> 0xfffffffe:ud 0x40000000:ud", 0x3fff_ffff),
        ("shl ALL u0> 1:ud 33:ud", 2),
        ("asr ALL d0> 0x8000:w 4:ud", 0xffff_f800),
        ("addc ALL u1> u0> 0xffffffff:ud 2:ud", 1),
        ("subb ALL u1> u0> 1:ud 2:ud", 1),
        ("bfn.xd8 ALL u0> 0xff00:ud 0x1234:ud 0xabcd:ud", 0x12cd),
        ("bfe ALL d0> 4:d 8:d 0xa00:d", -6i32 as u32),
        ("bfi ALL u0> 4:ud 8:ud 0xff:ud 0x1001:ud", 0x1f01),
        ("rol ALL u0> 0x8001:uw 1:uw", 3),
        ("fbh ALL u0> -1:d", u32::MAX),
        ("cmp.lt ALL d0> -1:d 0:ud", u32::MAX),
    ] {
        kernel(body).gives(|_| expected);
    }
}

#[test]
fn floats_follow_the_control_register() {
    let mode = |bits: u32| format!("or (M1_NM, 1) %cr0> %cr0(0,0)<0;1,0> {bits}:ud\n");
    for (bits, body, expected) in [
        (0, "mul ALL f0> 0x00400000:f 1.0:f", 0),
        (0x80, "mul ALL f0> 0x00400000:f 1.0:f", 0x0040_0000),
        (0, "mov ALL f0> 0x00400000:f", 0x0040_0000),
        (0, "add ALL f0> 1.0:f 1e-10:f", 0x3f80_0000),
        (0x10, "add ALL f0> 1.0:f 1e-10:f", 0x3f80_0001),
        (0x30, "mov ALL f0> 0xffffffff:ud", 0x4f7f_ffff),
        (0, "mov ALL d0> -1e20:f", 0x8000_0000),
        (0, "mov.sat ALL f0> 0x7fc00000:f", 0),
        (0, "min ALL f0> 0x7fc00000:f 2.0:f", 0x4000_0000),
        (0, "divm ALL f0> 1.0:f 3.0:f", 0x3eaa_aaab),
        (0, "inv ALL f0> 3.0:f", 0x3eaa_aaaa),
    ] {
        kernel(&(mode(bits) + body)).gives(|_| expected);
    }
}

#[test]
fn regions_pick_their_elements() {
    kernel("mov ALL u0> lane(0,1)<4;4,0>").gives(|lane| lane / 4 * 4 + 1);
    kernel("mov ALL u0> 0:ud\n mov ALL w0(0,1)<2> lane<").gives(|lane| lane << 16);
    kernel("mov (M1, 8) d0> 0xfedc3210:v\n mov (M3, 8) u0(1,0)<1> 0xfedc3210:uv").gives(|lane| {
        if lane % 8 < 4 {
            lane % 8
        } else if lane < 8 {
            lane.wrapping_sub(8)
        } else {
            lane
        }
    });
    kernel("xor ALL w1> own< 4:uw\n addr_add ALL a(0)<1> &own w1<\n mov ALL u0> r[a(0),0]<1,0>:ud")
        .gives(|lane| 4 * (lane ^ 1));
}

#[test]
fn regions_stay_inside_their_variables() {
    kernel("mov ALL u0> own(0,1)<1;1,0>").fails("bytes 4 to 67 of `own`, which has 64");
    kernel("mov ALL u0(0,0)<2> 0:ud").fails("out-of-bounds region");
    kernel("mov ALL u0> own(0,0)<3;1,0>").fails("illegal region");
    kernel("lsc_load.ugm ALL u0:d32x2 bti(0)[own]:a32").fails("out-of-bounds region");
    kernel("addr_add (M1_NM, 1) a(0)<1> &own 4:uw\n mov ALL u0> r[a(0),0]<1;1,0>:ud")
        .fails("lane 15 reaches 4 bytes at offset 64");
}

#[test]
fn a_platform_runs_only_what_it_has() {
    let wide = "shl ALL q> lane< 40:uq\n shr ALL u0> q< 39:uq";
    kernel(wide).on("pvc").gives(|lane| 2 * lane);
    kernel(wide).fails("dg2 has no 64-bit integer arithmetic");
    let doubles = "mov ALL x> lane<\n mul ALL x> x< 2.5:df\n mov ALL u0> x<";
    kernel(doubles).on("pvc").gives(|lane| 5 * lane / 2);
    kernel(doubles).on("tgllp").fails("tgllp has no doubles");
    kernel("div ALL u0> own< 3:ud").on("tgllp").gives(|lane| 4 * lane / 3);
    kernel("div ALL u0> own< 3:ud").fails("dg2 has no division of integers");
    kernel("add3 ALL u0> own< own< own<").on("tgllp").fails("no `add3`");
    kernel("lsc_load.ugm ALL u0:d32 bti(0)[own]:a32").on("tgllp").fails("no LSC");
    kernel("mov ALL u0> %hw_id(0,0)<0;1,0>").fails("`%sr0` does");
}

#[test]
fn undefined_bits_spread_until_they_matter() {
    assert_eq!(kernel("add ALL u0> u1< 1:ud").words(), [None; 16]);
    kernel("and ALL u0> u1< 0:ud").gives(|_| 0);
    kernel("setp (M1_NM, 16) p 0:ud\n (p) sel ALL u0> u1< own<").gives(|lane| 4 * lane);
    kernel("cmp.eq ALL p u1< 5:ud\n (p) goto ALL out\n out:").fails("predicate is undefined");
    kernel("gather4_scaled.R ALL buffer 0:ud u1.0 u0.0").fails("address is undefined in lane 0");
}
