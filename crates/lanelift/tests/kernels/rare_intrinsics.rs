//! Intrinsics that few front ends use. Those that the simulator lacks are checked in the assembly.

use crate::hardware_rules::assert_spelled;
use crate::intrinsics::{first_words, refusal};
use crate::{OTHER_GENERATIONS, TARGETS};

#[track_caller]
fn assert_gives(body: &str, expected: impl Fn(u32, u32) -> u32) {
    for target in TARGETS.iter().chain(OTHER_GENERATIONS) {
        let expected: Vec<_> = (0..64).map(|lane| expected(lane, target.1)).collect();
        let body = format!("{body}\nstore i32 %r, GLOBAL %out");
        assert_eq!(first_words(&body, target), expected, "{target:?}");
    }
}

#[test]
fn fields_of_64_bits() {
    const BITS: u64 = 0x9e37_79b9_7f4a_7c15;
    for (name, is_signed) in [("ubfe", false), ("sbfe", true)] {
        let body = format!(
            "%width = and i32 %id, 15
            %field = call i64 @llvm.amdgcn.{name}.i64(i64 {}, i32 %id, i32 %width)
            %r = trunc i64 %field to i32",
            BITS as i64
        );
        assert_gives(&body, |lane, _| match 64 - lane % 16 {
            64 => 0,
            spare if is_signed => (BITS as i64 >> lane << spare >> spare) as u32,
            spare => (BITS >> lane << spare >> spare) as u32,
        });
    }
}

#[test]
fn differences_and_floats_over_a_wave() {
    let wave = |lane: u32, size: u32| (lane / size * size..).take(size as usize);
    assert_gives("%r = call i32 @llvm.amdgcn.wave.reduce.sub(i32 %id, i32 0)", |lane, size| {
        wave(lane, size).sum::<u32>().wrapping_neg()
    });
    type Step = fn(f32, f32) -> f32;
    let steps: [(&str, f32, Step); 4] = [
        ("fadd", 0.0, |a, b| a + b),
        ("fsub", 0.0, |a, b| a - b),
        ("fmin", f32::NAN, f32::min),
        ("fmax", f32::NAN, f32::max),
    ];
    for (name, start, step) in steps {
        let body = format!(
            "%x = uitofp i32 %id to float
            %total = call float @llvm.amdgcn.wave.reduce.{name}(float %x, i32 0)
            %r = bitcast float %total to i32"
        );
        assert_gives(&body, |lane, size| {
            wave(lane, size).map(|it| it as f32).fold(start, step).to_bits()
        });
    }
}

#[test]
fn a_clamped_root_is_finite() {
    let body = "%bit = and i32 %id, 4
        %x = uitofp i32 %bit to float
        %root = call float @llvm.amdgcn.rsq.clamp(float %x)
        %r = bitcast float %root to i32";
    assert_gives(body, |lane, _| if lane & 4 == 0 { f32::MAX } else { 0.5 }.to_bits());
}

#[test]
fn short_vectors_in_long_ones() {
    let body = "%steps = call <8 x i32> @llvm.stepvector()
        %pair = insertelement <2 x i32> <i32 0, i32 100>, i32 %id, i32 0
        %long = call <8 x i32> @llvm.vector.insert(<8 x i32> %steps, <2 x i32> %pair, i64 6)
        %half = call <4 x i32> @llvm.vector.extract(<8 x i32> %long, i64 4)
        %r = call i32 @llvm.vector.reduce.add(<4 x i32> %half)";
    assert_gives(body, |lane, _| 4 + 5 + lane + 100);
}

#[test]
fn a_register_is_read_by_its_name() {
    assert_gives("%r = call i32 @llvm.read_register.i32(metadata !{!\"exec_lo\"})", |_, _| {
        u32::MAX
    });
    let error =
        refusal("%r = call i32 @llvm.read_register.i32(metadata !{!\"s5\"})", ("gfx1100", 32));
    assert!(error.contains("`s5`"), "{error}");
}

#[test]
fn atomics_that_a_buffer_lacks_are_loops() {
    let on_buffer = |update: &str| {
        format!(
            "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(GLOBAL %output, i16 0, i64 8192, i32 822243328)
            %start = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)
            %x = uitofp i32 %id to float
            %short = trunc i32 %id to i16
            %upper = getelementptr i8, ptr addrspace(7) %start, i32 2
            %old = atomicrmw {update} monotonic"
        )
    };
    for target in TARGETS {
        let first = |update| first_words(&on_buffer(update), target)[0];
        assert_eq!(first("fsub ptr addrspace(7) %start, float %x"), (-2016f32).to_bits());
        assert_eq!(first("fmax ptr addrspace(7) %start, float %x"), 63f32.to_bits());
        assert_eq!(first("add ptr addrspace(7) %upper, i16 %short"), 2016 << 16);
        assert_eq!(first("fadd ptr addrspace(7) %start, double 0x3FF0000000001000"), 0x1000);
    }
}

#[test]
fn a_function_s_wide_atomic_reaches_its_caller_s_private_memory() {
    let text = "define i64 @bump(ptr %p) noinline {
      %old = atomicrmw add ptr %p, i64 5 monotonic
      ret i64 %old
    }";
    assert!(crate::hardware_rules::assembly(text, "gfx942").contains("src_private_base"));
    let promised = text.replace("monotonic", "monotonic, !noalias.addrspace !{i32 5, i32 6}");
    assert!(!crate::hardware_rules::assembly(&promised, "gfx942").contains("src_private_base"));
}

#[test]
fn a_product_negates_both_halves_of_its_factors() {
    let body = "%a = load <16 x half>, GLOBAL %in
        %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16(i1 1, <16 x half> %a, i1 0, <16 x half> %a, i16 0, <8 x float> zeroinitializer, i1 0, i1 0)
        store <8 x float> %d, GLOBAL %out";
    assert_spelled("gfx1250", body, &["neg_lo:[1,0,0] neg_hi:[1,0,0]"]);
}

#[test]
fn a_copy_s_offset_is_only_its_own() {
    let body = "%from = getelementptr i8, GLOBAL %in, i32 64
        call void @llvm.amdgcn.global.load.async.to.lds.b32(GLOBAL %from, ptr addrspace(3) @lds, i32 16, i32 0)
        call void @llvm.amdgcn.s.wait.asynccnt(i16 0)";
    assert_spelled(
        "gfx1250",
        body,
        &["global_load_async_to_lds_b32", " offset:16\n", "s_wait_asynccnt 0x0"],
    );
}

#[test]
fn the_global_wave_sync_is_awaited_and_before_gfx9_repeated() {
    let body = "call void @llvm.amdgcn.ds.gws.barrier(i32 %id, i32 3)";
    let sync = [
        "s_mov_b32 m0, 0x30000",
        "ds_gws_barrier",
        "gds\n\ts_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)",
    ];
    assert_spelled("gfx90a", body, &sync);
    assert_spelled(
        "gfx803",
        body,
        &[&["TRAPSTS, 8, 1), 0"], &sync[..], &["s_getreg", "s_cbranch"]].concat(),
    );
}

#[test]
fn named_barriers_are_numbered_and_counted() {
    let text = "@first = addrspace(3) global [4 x target(\"amdgcn.named.barrier\", 0)] poison
    @second = addrspace(3) global target(\"amdgcn.named.barrier\", 0) poison
    define amdgpu_kernel void @k() {
      call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) @first)
      call void @llvm.amdgcn.s.barrier.init(ptr addrspace(3) @second, i32 2)
      ret void
    }";
    let code = crate::hardware_rules::assembly(text, "gfx1250");
    for piece in [
        "s_mov_b32 m0, 1\n",
        "s_mov_b32 m0, 0x20005",
        "named_barrier_count 2",
        "group_segment_fixed_size 0",
    ] {
        assert!(code.contains(piece), "no `{piece}` in\n{code}");
    }
    let cluster = [
        "s_barrier_signal_isfirst -1",
        "s_wait_kmcnt 0x0",
        "s_barrier_wait",
        "s_barrier_signal -3",
        "s_barrier_wait",
    ];
    assert_spelled("gfx1250", "call void @llvm.amdgcn.s.cluster.barrier()", &cluster);
}

#[test]
fn the_rounding_mode_has_c_s_numbers() {
    // Toward zero, to nearest, upward and downward.
    for (number, bits) in [(0, 15), (1, 0), (2, 5), (3, 10)] {
        let body = format!("call void @llvm.set.rounding(i32 {number})");
        assert_spelled("gfx900", &body, &[&format!("hwreg(HW_REG_MODE, 0, 4), {bits}\n")]);
    }
    let body = "call void @llvm.set.rounding(i32 0)
        %x = call float @llvm.experimental.constrained.fadd.f32(float 1.0, float 0x3E70000000000000, metadata !\"round.dynamic\", metadata !\"fpexcept.ignore\")";
    assert!(refusal(body, ("gfx1100", 32)).contains("constrained"));
}

#[test]
fn narrowing_in_each_direction() {
    const VALUES: [f64; 8] = [0.1, 0.7, 1.0, 1e-42, 1e-60, 1e60, f32::MAX as f64 + 1e30, 0.0];
    let value = |lane: u32| VALUES[lane as usize % 8] * if lane & 8 == 0 { 1.0 } else { -1.0 };
    let list: Vec<_> =
        (0..16).map(|lane| format!("double {:#018x}", value(lane).to_bits())).collect();
    for mode in ["tonearest", "towardzero", "upward", "downward"] {
        let body = format!(
            "%which = and i32 %id, 15
            %x = extractelement <16 x double> <{}>, i32 %which
            %y = call float @llvm.fptrunc.round.f32.f64(double %x, metadata !\"round.{mode}\")
            %r = bitcast float %y to i32",
            list.join(", ")
        );
        assert_gives(&body, |lane, _| {
            let (x, near) = (value(lane), value(lane) as f32);
            let below = if f64::from(near) > x { near.next_down() } else { near };
            let above = if f64::from(near) < x { near.next_up() } else { near };
            match mode {
                "tonearest" => near,
                "upward" => above,
                "towardzero" if x < 0.0 => above,
                _ => below,
            }
            .to_bits()
        });
    }
}

#[test]
fn a_shuffle_reaches_the_whole_wave() {
    for target in TARGETS {
        let body = format!(
            "%wide = mul i32 %id, 13
            %source = and i32 %wide, {}
            %r = call i32 @llvm.amdgcn.wave.shuffle(i32 %id, i32 %source)
            store i32 %r, GLOBAL %out",
            target.1 - 1
        );
        let expected: Vec<_> =
            (0..64).map(|lane| lane / target.1 * target.1 + lane * 13 % target.1).collect();
        assert_eq!(first_words(&body, target), expected, "{target:?}");
    }
}
