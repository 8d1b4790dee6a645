//! AMD's own intrinsics: matrices, buffers, loads into LDS and reductions over a wave.

use lanelift::{CompileOptions, Input};
use sim::{Arg, Array, Element, Launch, interp};

use crate::{Target, run};

const EVERY_FAMILY: [Target; 5] =
    [("gfx1100", 32), ("gfx1100", 64), ("gfx1201", 32), ("gfx90a", 64), ("gfx942", 64)];

/// `%in` and `%out` point to 128 bytes for each lane, from `%input` and `%output` on.
pub fn kernel(body: &str) -> String {
    let text = format!(
        "@lds = internal addrspace(3) global [512 x i32] undef, align 16
        define amdgpu_kernel void @k(GLOBAL %input, GLOBAL %output) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %in = getelementptr [32 x i32], GLOBAL %input, i32 %id
          %out = getelementptr [32 x i32], GLOBAL %output, i32 %id
          {body}
          ret void
        }}"
    );
    text.replace("GLOBAL", "ptr addrspace(1)")
}

fn launch(word: impl Fn(u32) -> u32) -> Launch {
    let buffer = |words: Vec<u32>| Arg::Buffer(Array::from_words(Element::U32, words));
    Launch::new(
        "k",
        [1; 3],
        [64, 1, 1],
        vec![buffer((0..64 * 32).map(word).collect()), buffer(vec![0; 64 * 32])],
    )
}

/// The first word of each lane's output, where each input word holds its own index.
pub fn first_words(body: &str, target: &Target) -> Vec<u32> {
    let outcome = run(&kernel(body), target, &launch(|index| index));
    outcome.buffers[&1].array.bits().step_by(32).map(|word| word as u32).collect()
}

pub fn refusal(body: &str, (processor, wave): Target) -> String {
    let options =
        CompileOptions { target: Some(processor.into()), wave: Some(wave), ..Default::default() };
    let text = kernel(body);
    lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options)
        .unwrap_err()
        .to_string()
}

/// Two products in a chain, of small whole numbers so that every sum is exact.
fn products(name: &str, factors: u32, sums: u32, rest: &str) -> String {
    let (integers, factor, sum) =
        (format!("<{factors} x i8>"), format!("<{factors} x half>"), format!("<{sums} x float>"));
    // On GFX11 all groups of 16 lanes must hold the same factors.
    let lane_mask = if factors == 16 { 15 } else { 63 };
    format!(
        "%row = and i32 %id, {lane_mask}
        %p = getelementptr [32 x i32], GLOBAL %input, i32 %row
        %q = getelementptr i8, GLOBAL %p, i32 32
        %x = load {integers}, GLOBAL %p
        %y = load {integers}, GLOBAL %q
        %a = sitofp {integers} %x to {factor}
        %b = sitofp {integers} %y to {factor}
        %c = call {sum} @llvm.amdgcn.{name}({factor} %a, {factor} %b, {sum} zeroinitializer{rest})
        %d = call {sum} @llvm.amdgcn.{name}({factor} %b, {factor} %b, {sum} %c{rest})
        %e = fadd {sum} %c, %d
        store {sum} %e, GLOBAL %out, align 16"
    )
}

#[test]
fn matrix_products_agree_with_the_interpreter() {
    let (wmma, broadcasts) = ("wmma.f32.16x16x16.f16", ", i32 0, i32 0, i32 0");
    for (target, body) in [
        (("gfx1100", 32), products(wmma, 16, 8, "")),
        (("gfx1100", 64), products(wmma, 16, 4, "")),
        (("gfx1201", 32), products(wmma, 8, 8, "")),
        (("gfx90a", 64), products("mfma.f32.16x16x16f16", 4, 4, broadcasts)),
        (("gfx942", 64), products("mfma.f32.32x32x8f16", 4, 16, broadcasts)),
    ] {
        let (text, launch) = (kernel(&body), launch(|index| index.wrapping_mul(0x9e37_79b9)));
        let mut reader = llvm::Reader::default();
        let module = reader.parse(text.as_bytes(), false).unwrap();
        let options = interp::Options { wave: Some(target.1), ..Default::default() };
        let expected = interp::run(module, text.as_bytes(), &launch, options).unwrap();
        assert!(
            run(&text, &target, &launch).buffers[&1].array == expected.buffers[&1].array,
            "{target:?}"
        );
    }
}

#[test]
fn a_missing_instruction_names_the_processors_that_have_it() {
    let mfma = products("mfma.f32.16x16x16f16", 4, 4, ", i32 0, i32 0, i32 0");
    let error = refusal(&mfma, ("gfx1100", 32));
    assert!(
        error.contains("gfx1100 lacks the intrinsic `llvm.amdgcn.mfma")
            && error.contains("gfx90a, gfx942"),
        "{error}"
    );
    let error = refusal(&products("wmma.f32.16x16x16.f16", 16, 8, ""), ("gfx1100", 64));
    assert!(error.contains("needs waves of 32 lanes"), "{error}");
    let error = refusal(&products("wmma.f32.16x16x16.f16", 6, 8, ""), ("gfx1100", 32));
    assert!(error.contains("cannot take these operands"), "{error}");
    let image = "%t = call float @llvm.amdgcn.image.load.1d(i32 1, i32 %id, <8 x i32> zeroinitializer, i32 0, i32 0)
        store float %t, GLOBAL %out";
    let error = refusal(image, ("gfx942", 64));
    assert!(error.contains("gfx942 lacks") && error.contains("gfx1100"), "{error}");
    let halves = "call void @llvm.amdgcn.image.store.1d(<4 x half> zeroinitializer, i32 15, i32 %id, <8 x i32> zeroinitializer, i32 0, i32 0)";
    let error = refusal(halves, ("gfx810", 64));
    assert!(error.contains("gfx810 lacks") && error.contains("gfx900"), "{error}");
}

/// The last dword of a resource for untyped accesses.
fn resource_flags(target: &Target) -> u32 {
    if target.0.starts_with("gfx9") { 0x2_7000 } else { 0x3102_7000 }
}

#[test]
fn a_resource_may_differ_among_lanes() {
    for target in EVERY_FAMILY {
        let flags = resource_flags(&target);
        let body = format!(
            "%group = urem i32 %id, 5
            %base = getelementptr [100 x i32], GLOBAL %input, i32 %group
            %from = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(GLOBAL %base, i16 0, i32 1000, i32 {flags})
            %to = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(GLOBAL %out, i16 0, i32 1000, i32 {flags})
            %offset = mul i32 %id, 4
            %shift = and i32 %id, 8
            %pair = call <2 x i32> @llvm.amdgcn.raw.ptr.buffer.load(ptr addrspace(8) %from, i32 %offset, i32 %shift, i32 0)
            %sum = call i32 @llvm.vector.reduce.add(<2 x i32> %pair)
            %pointer = addrspacecast ptr addrspace(8) %to to ptr addrspace(7)
            store i32 %sum, ptr addrspace(7) %pointer"
        );
        let expected: Vec<_> =
            (0..64).map(|id| 2 * (id % 5 * 100 + id + (id & 8) / 4) + 1).collect();
        assert_eq!(first_words(&body, &target), expected, "{target:?}");
    }
}

#[test]
fn lds_is_read_only_after_the_loads_into_it() {
    for target in [("gfx90a", 64), ("gfx942", 64), ("gfx950", 64)] {
        let body = format!(
            "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(GLOBAL %input, i16 0, i32 8192, i32 {})
            %offset = mul i32 %id, 8
            %further = getelementptr i8, GLOBAL %in, i32 12
            call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %resource, ptr addrspace(3) @lds, i32 4, i32 %offset, i32 0, i32 256, i32 0)
            call void @llvm.amdgcn.load.to.lds(GLOBAL %further, ptr addrspace(3) @lds, i32 4, i32 0, i32 0)
            %mirror = sub i32 63, %id
            %p = getelementptr i32, ptr addrspace(3) @lds, i32 %mirror
            %q = getelementptr i32, ptr addrspace(3) %p, i32 64
            %a = load i32, ptr addrspace(3) %p
            %b = load i32, ptr addrspace(3) %q
            %high = shl i32 %b, 16
            %both = or i32 %a, %high
            store i32 %both, GLOBAL %out",
            resource_flags(&target)
        );
        let expected: Vec<_> =
            (0..64).rev().map(|lane| (32 * lane + 3) | (64 + 2 * lane) << 16).collect();
        assert_eq!(first_words(&body, &target), expected, "{target:?}");
    }
}

#[test]
fn a_reduction_covers_the_enabled_lanes() {
    let body = "%third = urem i32 %id, 3
        %skip = icmp eq i32 %third, 0
        br i1 %skip, label %end, label %reduce
      reduce:
        %sum = call i32 @llvm.amdgcn.wave.reduce.add(i32 %id, i32 0)
        %least = call i32 @llvm.amdgcn.wave.reduce.umin(i32 %id, i32 0)
        %lane = and i32 %least, 7
        %product = mul i32 %sum, %least
        %r = call i32 @llvm.amdgcn.writelane(i32 %sum, i32 %lane, i32 %product)
        store i32 %r, GLOBAL %out
        br label %end
      end:";
    for target in [("gfx1100", 64), ("gfx942", 64)] {
        let sum: u32 = (0..64).filter(|id| id % 3 != 0).sum();
        let expected: Vec<_> = (0..64).map(|id| if id % 3 == 0 { 0 } else { sum }).collect();
        assert_eq!(first_words(body, &target), expected, "{target:?}");
    }
}

#[test]
fn clocks_do_not_run_backward() {
    for (target, name) in
        EVERY_FAMILY.iter().flat_map(|target| ["cycle", "steady"].map(|name| (target, name)))
    {
        let body = format!(
            "%before = call i64 @llvm.read{name}counter()
            %after = call i64 @llvm.read{name}counter()
            %ordered = icmp ule i64 %before, %after
            %r = zext i1 %ordered to i32
            store i32 %r, GLOBAL %out"
        );
        assert_eq!(first_words(&body, target), [1; 64], "{target:?}");
    }
}

#[test]
fn a_kernel_may_end_in_an_instruction_without_operands() {
    let body = "store i32 %id, GLOBAL %out
        call void @llvm.amdgcn.s.sleep(i32 1)";
    for target in EVERY_FAMILY {
        assert_eq!(first_words(body, &target), Vec::from_iter(0..64), "{target:?}");
    }
}

#[test]
fn fp8_conversions_read_the_byte_asked_for() {
    // The bytes are 1, 2, 4 and 8 with the exponent's bias at 7, and half of that with it at 8.
    let body = "%zero = lshr i32 %id, 8
        %noise = call i32 @llvm.amdgcn.readfirstlane(i32 %zero)
        %bytes = or i32 %noise, u0x50484038
        %one = call float @llvm.amdgcn.cvt.f32.fp8(i32 %bytes, i32 1)
        %pair = call <2 x float> @llvm.amdgcn.cvt.pk.f32.fp8(i32 %bytes, i1 true)
        %sum = call float @llvm.vector.reduce.fadd(float %one, <2 x float> %pair)
        store float %sum, GLOBAL %out";
    for (target, sum) in [(("gfx942", 64), 7f32), (("gfx950", 64), 14.0), (("gfx1201", 32), 14.0)] {
        assert_eq!(first_words(body, &target), [sum.to_bits(); 64], "{target:?}");
    }
}

#[test]
fn a_scan_takes_in_moves_whose_old_value_is_neutral() {
    let steps = [("add", 0), ("umin", -1), ("smax", i32::MIN), ("add", 1), ("umin", 0)];
    for (target, (name, old)) in EVERY_FAMILY.iter().flat_map(|it| steps.map(|step| (it, step))) {
        let combine = match name {
            "add" => "add i32 %moved, %x".into(),
            _ => format!("call i32 @llvm.{name}(i32 %moved, i32 %x)"),
        };
        // Shifts each row up by two lanes, and leaves its last four alone.
        let body = format!(
            "%x = load i32, GLOBAL %in
            %moved = call i32 @llvm.amdgcn.update.dpp(i32 {old}, i32 %x, i32 274, i32 15, i32 7, i1 false)
            %r = {combine}
            store i32 %r, GLOBAL %out"
        );
        let expected = (0..64).map(|lane| {
            let moved = if (2..12).contains(&(lane % 16)) { 32 * (lane - 2) } else { old };
            match name {
                "add" => (moved + 32 * lane) as u32,
                "umin" => (moved as u32).min(32 * lane as u32),
                _ => moved.max(32 * lane) as u32,
            }
        });
        assert_eq!(first_words(&body, target), Vec::from_iter(expected), "{target:?}: {name}");
    }
}

#[test]
fn a_constant_byte_count_has_five_bits() {
    let body = "%x = load i32, GLOBAL %in
        %r = call i32 @llvm.amdgcn.alignbyte(i32 %id, i32 %x, i32 15361)
        store i32 %r, GLOBAL %out";
    for target in EVERY_FAMILY {
        let expected = Vec::from_iter((0..64).map(|id| id << 24 | (32 * id) >> 8));
        assert_eq!(first_words(body, &target), expected, "{target:?}");
    }
}
