//! Roundings, flushing, clamping, comparisons, byte permutations and packed floats.

use half::{bf16, f16};

use crate::{Lane, Warp};

const FRACTIONS: [f32; 8] = [-2.5, -1.5, -0.25, 0.5, 0.75, 1.5, 2.5, 1e9];

/// Rounds a number that a `double` holds exactly.
fn round(exact: f64, mode: &str) -> u32 {
    let nearest = exact as f32;
    let below = if f64::from(nearest) > exact { nearest.next_down() } else { nearest };
    let above = if f64::from(nearest) < exact { nearest.next_up() } else { nearest };
    let rounded = match mode {
        "rn" => nearest,
        "rm" => below,
        "rp" => above,
        _ if exact < 0.0 => above,
        _ => below,
    };
    rounded.to_bits()
}

#[test]
fn rounding_to_integers() {
    type Rounding = fn(f32) -> f32;
    let warp = Warp::of_floats(&FRACTIONS);
    let modes: [(_, _, Rounding); 4] = [
        ("rn", "round", f32::round_ties_even),
        ("rz", "trunc", f32::trunc),
        ("rm", "floor", f32::floor),
        ("rp", "ceil", f32::ceil),
    ];
    for (mode, name, rounded) in modes {
        let body = format!("%r = call i32 @llvm.nvvm.f2i.{mode}(float %x)");
        let instruction = format!("cvt.{mode}i.s32.f32");
        warp.check(&body, &instruction, |lane| rounded(lane.floats()[0]) as i32 as u32);
        let body = format!("%f = call float @llvm.nvvm.{name}.f(float %x)");
        let instruction = format!("cvt.{mode}i.f32.f32");
        warp.check(&body, &instruction, |lane| rounded(lane.floats()[0]).to_bits());
    }
}

#[test]
fn rounding_to_floats() {
    let (integers, floats) = (Warp::random(), Warp::of_floats(&[-0.7, 0.1, 1.0 / 3.0, 1e7, -3.3]));
    for mode in ["rn", "rz", "rm", "rp"] {
        let body = format!("%f = call float @llvm.nvvm.i2f.{mode}(i32 %a)");
        let instruction = format!("cvt.{mode}.f32.s32");
        integers.check(&body, &instruction, |lane| round((lane.a as i32).into(), mode));
        let body = format!("%f = call float @llvm.nvvm.ui2f.{mode}(i32 %a)");
        integers.check(&body, &format!("cvt.{mode}.f32.u32"), |lane| round(lane.a.into(), mode));
        let body = format!("%f = call float @llvm.nvvm.mul.{mode}.f(float %x, float %y)");
        floats.check(&body, &format!("mul.{mode}.f32"), |lane| {
            let [x, y, _] = lane.floats().map(f64::from);
            round(x * y, mode)
        });
    }
}

#[test]
fn rounding_ties_away() {
    let ties = Warp::new(|lane| [0x3f80_0000 + 0x800 * lane as u32, 0, 0]);
    let body = "%r = call i32 @llvm.nvvm.f2tf32.rna(float %x)";
    ties.check(body, "cvt.rna.tf32.f32", |lane| (lane.a + 0x1000) & !0x1fff);
}

#[test]
fn flushing() {
    let warp = Warp::of_floats(&[1e-40, 3e-39, 2e-38, 1.0]);
    let flush = |x: f32| if x.is_subnormal() { 0.0 } else { x };
    let sum = |lane: Lane, read: &dyn Fn(f32) -> f32| {
        (read(lane.floats()[0]) + read(lane.floats()[1])).to_bits()
    };
    let body = "%f = call float @llvm.nvvm.add.rn.ftz.f(float %x, float %y)";
    warp.check(body, "add.rn.ftz.f32", |lane| sum(lane, &flush));
    warp.check(&body.replace(".ftz", ""), "add.rn.f32", |lane| sum(lane, &|x| x));
}

#[test]
fn saturation() {
    let warp = Warp::of_floats(&FRACTIONS);
    let body = "%f = call float @llvm.nvvm.saturate.f(float %x)";
    warp.check(body, "cvt.sat.f32.f32", |lane| lane.floats()[0].clamp(0.0, 1.0).to_bits());
    let body = "%f = call float @llvm.nvvm.fma.rn.sat.f(float %x, float %y, float %z)";
    warp.check(body, "fma.rn.sat.f32", |lane| {
        let [x, y, z] = lane.floats();
        x.mul_add(y, z).clamp(0.0, 1.0).to_bits()
    });
}

/// A type's names in LLVM and PTX, and how it rounds a number.
type Narrow = (&'static str, &'static str, fn(f32) -> u16);

const NARROW: [Narrow; 2] = [
    ("half", "f16", |x| f16::from_f32(x).to_bits()),
    ("bfloat", "bf16", |x| bf16::from_f32(x).to_bits()),
];

fn pair(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

#[test]
fn narrowing_puts_the_first_operand_high() {
    let warp = Warp::of_floats(&FRACTIONS);
    for (ty, name, narrow) in NARROW {
        for (relu, least) in [("", f32::MIN), (".relu", 0.0)] {
            let body = format!(
                "%p = call <2 x {ty}> @llvm.nvvm.ff2{name}x2.rn{relu}(float %x, float %y)
                 %r = bitcast <2 x {ty}> %p to i32"
            );
            warp.check(&body, &format!("cvt.rn{relu}.{name}x2.f32"), |lane| {
                let [x, y, _] = lane.floats().map(|value| narrow(value.max(least)));
                pair(y, x)
            });
        }
    }
}

#[test]
fn narrowing_to_eight_bits() {
    let (values, codes) = ([1.0, -2.0, 0.5, 1e9], [0x38, 0xc0, 0x30, 0x7e]);
    let body = "%p = call i16 @llvm.nvvm.ff.to.e4m3x2.rn(float %x, float %y)
                %r = zext i16 %p to i32";
    Warp::of_floats(&values).check(body, "cvt.rn.satfinite.e4m3x2.f32", |lane| {
        codes[lane.index % 4] << 8 | codes[lane.index / 4 % 4]
    });
}

#[test]
fn packed_arithmetic() {
    type Operation = fn([f32; 3]) -> f32;
    // Small multiples of a half, so that every result is exact.
    let inputs = |lane: usize, half: usize| {
        [lane + half, 3 * lane + 5 * half, 7 * lane].map(|n| (n % 8) as f32 - 3.5)
    };
    let operations: [(_, _, Operation); 6] = [
        ("fadd V %u, %v", "add", |[x, y, _]| x + y),
        ("fsub V %u, %v", "sub", |[x, y, _]| x - y),
        ("fmul V %u, %v", "mul", |[x, y, _]| x * y),
        ("call V @llvm.fma(V %u, V %v, V %w)", "fma", |[x, y, z]| x * y + z),
        ("call V @llvm.nvvm.fmax.N(V %u, V %v)", "max", |[x, y, _]| x.max(y)),
        ("call V @llvm.nvvm.fma.rn.relu.N(V %u, V %v, V %w)", "fma", |[x, y, z]| {
            (x * y + z).max(0.0)
        }),
    ];
    for (ty, name, narrow) in NARROW {
        let warp = Warp::new(|lane| {
            [0, 1, 2].map(|at| pair(narrow(inputs(lane, 0)[at]), narrow(inputs(lane, 1)[at])))
        });
        for (operation, instruction, value) in operations {
            let body = format!(
                "%u = bitcast i32 %a to V\n%v = bitcast i32 %b to V\n%w = bitcast i32 %c to V
                 %p = {operation}\n%r = bitcast V %p to i32"
            );
            let body = body.replace('V', &format!("<2 x {ty}>")).replace('N', &format!("{name}x2"));
            let expected = |lane: Lane| {
                let [low, high] = [0, 1].map(|half| narrow(value(inputs(lane.index, half))));
                pair(low, high)
            };
            warp.check(&body, &format!("{instruction}."), expected);
            warp.check(&body, &format!(".{name}x2 "), expected);
        }
    }
}

#[test]
fn float_comparisons() {
    let warp = Warp::of_floats(&[-1.0, 0.0, -0.0, f32::INFINITY, f32::NAN]);
    // From 1 on, a predicate's bits say whether it holds if equal, greater, less and unordered.
    let names = "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une".split(' ');
    let spellings = "eq gt ge lt le ne num nan equ gtu geu ltu leu neu".split(' ');
    for (bits, (name, spelling)) in (1..).zip(names.zip(spellings)) {
        let expected = |lane: Lane| {
            let order = lane.floats()[0].partial_cmp(&lane.floats()[1]);
            bits >> order.map_or(3, |order| [2, 0, 1][(order as i8 + 1) as usize]) & 1
        };
        for (cast, ty, suffix) in [
            ("bitcast", "float", "f32"),
            ("fpext", "double", "f64"),
            ("fptrunc", "half", "f16"),
            ("fptrunc", "bfloat", "bf16"),
        ] {
            let body = format!(
                "%u = {cast} float %x to {ty}\n%v = {cast} float %y to {ty}
                 %p = fcmp {name} {ty} %u, %v\n%r = zext i1 %p to i32"
            );
            // Extended floats may be compared as they were.
            let suffix = if suffix == "f64" { "f" } else { suffix };
            warp.check(&body, &format!(".{spelling}.{suffix}"), expected);
        }
    }
}

#[test]
fn byte_permutations() {
    let warp = Warp::random();
    // The source byte of a result's byte, given the selector.
    type Source = fn(u32, u32) -> u32;
    let modes: [(_, Source); 6] = [
        ("f4e", |byte, by| byte + by),
        ("b4e", |byte, by| (by + 8 - byte) % 8),
        ("rc8", |_, by| by),
        ("ecl", |byte, by| byte.max(by)),
        ("ecr", |byte, by| byte.min(by)),
        ("rc16", |byte, by| by % 2 * 2 + byte % 2),
    ];
    let gather = |lane: Lane, source: &dyn Fn(u32) -> u32| {
        let bytes = (u64::from(lane.b) << 32 | u64::from(lane.a)).to_le_bytes();
        u32::from_le_bytes([0, 1, 2, 3].map(|byte| bytes[source(byte) as usize]))
    };
    for (mode, source) in modes {
        let second = if mode.ends_with("4e") { "i32 %b, " } else { "" };
        let body = format!("%r = call i32 @llvm.nvvm.prmt.{mode}(i32 %a, {second}i32 %c)");
        let instruction = format!("prmt.b32.{mode}");
        warp.check(&body, &instruction, |lane| gather(lane, &|byte| source(byte, lane.c % 4)));
    }
    let body = "%s = and i32 %c, 30583\n%r = call i32 @llvm.nvvm.prmt(i32 %a, i32 %b, i32 %s)";
    warp.check(body, "prmt.b32 ", |lane| gather(lane, &|byte| lane.c >> (4 * byte) & 7));
}

#[test]
fn operands_in_another_order_than_the_instruction_has() {
    let warp = Warp::random();
    let body = "%n = and i32 %c, 63\n%r = call i32 @llvm.nvvm.fshr.clamp(i32 %a, i32 %b, i32 %n)";
    warp.check(body, "shf.r.clamp", |lane| {
        ((u64::from(lane.a) << 32 | u64::from(lane.b)) >> (lane.c % 64).min(32)) as u32
    });
    let body = "%r = call i32 @llvm.nvvm.rotate.b32(i32 %a, i32 %c)";
    warp.check(body, "shf.l", |lane| lane.a.rotate_left(lane.c));
    let body = "%d = call double @llvm.nvvm.lohi.i2d(i32 %a, i32 %b)
                %r = call i32 @llvm.nvvm.d2i.hi(double %d)";
    warp.check(body, "st.", |lane| lane.b);
}
