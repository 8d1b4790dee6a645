//! Shaders and kernels for PAL and Mesa, run in the simulator.

use lanelift::{CompileOptions, Input};
use sim::{Arg, Array, Element, Launch};

use crate::{Target, compile};

const TARGETS: &[Target] = &[
    ("gfx600", 64),
    ("gfx803", 64),
    ("gfx900", 64),
    ("gfx1030", 64),
    ("gfx1100", 64),
    ("gfx1201", 64),
];
/// The last quad is not full.
const LANES: u32 = 22;
const UNWRITTEN: f32 = -1.0;

fn floats(values: impl IntoIterator<Item = f32>) -> Array {
    Array::from_words(Element::F32, values.into_iter().map(f32::to_bits))
}

fn for_each_lane<const N: usize>(row: impl Fn(u32) -> [f32; N]) -> Array {
    floats((0..LANES).flat_map(row))
}

/// `rest` is the attributes and the SGPRs. `exports` is told whether the target is GFX11 or later.
#[track_caller]
fn check(text: &str, name: &str, inputs: Array, rest: &[Arg], exports: impl Fn(bool) -> Array) {
    let blank = floats(exports(false).bits().map(|_| UNWRITTEN));
    let args = [&[Arg::Buffer(inputs), Arg::Buffer(blank)], rest].concat();
    let launch = Launch::new(name, [1; 3], [LANES, 1, 1], args);
    for (os, target) in
        ["amdpal", "mesa3d"].iter().flat_map(|os| TARGETS.iter().map(move |it| (os, it)))
    {
        let is_recent = target.0.starts_with("gfx11") || target.0.starts_with("gfx12");
        let other = if is_recent { "; before GFX11" } else { "; from GFX11" };
        let lines: Vec<_> = text.lines().filter(|line| !line.ends_with(other)).collect();
        let code =
            compile(&format!("target triple = \"amdgcn--{os}\"\n{}", lines.join("\n")), target);
        let outcome = sim::amd::run(&code, &launch)
            .unwrap_or_else(|error| panic!("{os}, {target:?}: {error}"));
        let output = &outcome.buffers[&1];
        assert!(output.undefined.iter().all(|&bits| bits == 0), "{os}, {target:?}");
        assert_eq!(output.array, exports(is_recent), "{os}, {target:?}");
    }
}

#[test]
fn a_vertex_shader_exports_its_position_and_a_parameter() {
    let inputs = for_each_lane(|lane| [lane as f32, 3.0, f32::from_bits(100 + lane), 0.0]);
    let rest = [Arg::Null, Arg::Buffer(floats([2.0])), Arg::Value(7f32.to_le_bytes().into())];
    let exports = |is_recent| {
        for_each_lane(|lane| {
            let mut rows = [UNWRITTEN; 20];
            rows[..4].copy_from_slice(&[2.0 * lane as f32, 6.0, 0.5, 7.0]);
            rows[16] = if is_recent { UNWRITTEN } else { 100.0 + lane as f32 };
            rows
        })
    };
    check(include_str!("../shaders/vertex.ll"), "vs", inputs, &rest, exports);
}

fn weights(lane: u32) -> [f32; 2] {
    [(lane % 4) as f32 / 4.0, (lane / 4) as f32 / 8.0]
}

fn pixel_inputs() -> Array {
    for_each_lane(|lane| {
        let mut inputs = [9.0; 24];
        inputs[2..4].copy_from_slice(&weights(lane));
        inputs
    })
}

#[test]
fn helper_and_demoted_lanes_serve_a_sample_and_export_nothing() {
    let attribute = [0.125, 0.5, 0.25].into_iter().flat_map(|value| [0.0, value, 0.0, 0.0]);
    let image = Array { shape: vec![8, 8, 4], ..floats((0..256).map(|it| it as f32)) };
    let rest = [Arg::Buffer(floats(attribute)), Arg::Buffer(image), Arg::Value(vec![0; 20])];
    let exports = |_| {
        for_each_lane(|lane| {
            let [i, j] = weights(lane);
            let u = 0.125 + 0.5 * i + 0.25 * j;
            let texel = 4.0 * (8.0 * (8.0 * j).floor() + (8.0 * u).floor());
            if i == 0.25 { [UNWRITTEN; 4] } else { [texel, u, 1.0, texel + 3.0] }
        })
    };
    check(include_str!("../shaders/pixel.ll"), "ps", pixel_inputs(), &rest, exports);
}

#[test]
fn a_lane_killed_in_a_branch_stays_dead() {
    let text = "define amdgpu_ps void @ps(<2 x float> %sample, <2 x float> %center) {
        entry:
          %i = extractelement <2 x float> %center, i32 0
          %j = extractelement <2 x float> %center, i32 1
          %is_left = fcmp olt float %i, 0.5
          br i1 %is_left, label %left, label %end
        left:
          %stays = fcmp olt float %j, 0.25
          call void @llvm.amdgcn.kill(i1 %stays)
          br label %end
        end:
          call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %i, float %j, float %i, float %j, i1 true, i1 true)
          ret void
        }";
    let exports = |_| {
        for_each_lane(|lane| match weights(lane) {
            [i, j] if i < 0.5 && j >= 0.25 => [UNWRITTEN; 4],
            [i, j] => [i, j, i, j],
        })
    };
    check(text, "ps", pixel_inputs(), &[Arg::Null], exports);
}

#[test]
fn whole_wave_mode_reaches_the_lanes_that_a_branch_left_out() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {
        entry:
          %x = call i32 @llvm.amdgcn.workitem.id.x()
          %kept = mul i32 %x, 3
          %is_low = icmp ult i32 %x, 5
          br i1 %is_low, label %low, label %end
        low:
          %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 1000)
          %more = add i32 %all, 1
          %next = call i32 @llvm.amdgcn.ds.swizzle(i32 %more, i32 1055)
          %wide = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %next)
          br label %end
        end:
          %y = phi i32 [ %kept, %entry ], [ %wide, %low ]
          %at = getelementptr i32, ptr addrspace(1) %p, i32 %x
          store i32 %y, ptr addrspace(1) %at
          ret void
        }";
    let words = |word: fn(u32) -> u32| Array::from_words(Element::U32, (0..64).map(word));
    let launch = Launch::new("k", [1; 3], [64, 1, 1], vec![Arg::Buffer(words(|_| 0))]);
    let expected = words(|x| match x {
        ..4 => (x ^ 1) + 1,
        4 => 1001,
        _ => 3 * x,
    });
    for target in TARGETS {
        assert_eq!(crate::run(text, target, &launch).buffers[&0].array, expected, "{target:?}");
    }
}

#[test]
fn version_4_finds_the_workgroup_size_in_the_dispatch_packet() {
    let text = r#"define amdgpu_kernel void @k(ptr addrspace(1) %p) {
          %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
          %at = getelementptr i8, ptr addrspace(4) %packet, i32 4
          %size = load i32, ptr addrspace(4) %at
          %slot = alloca i32, addrspace(5)
          %flat = addrspacecast ptr addrspace(5) %slot to ptr
          store volatile i32 %size, ptr %flat
          %back = load volatile i32, ptr addrspace(5) %slot
          store i32 %back, ptr addrspace(1) %p
          ret void
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"amdhsa_code_object_version", i32 400}"#;
    let word = |word| Array::from_words(Element::U32, [word]);
    let launch = Launch::new("k", [1; 3], [3, 2, 1], vec![Arg::Buffer(word(0))]);
    for target in &TARGETS[1..] {
        assert_eq!(compile(text, target)[8], 2, "the ELF header's ABI version");
        assert_eq!(crate::run(text, target, &launch).buffers[&0].array, word(0x2_0003));
    }
}

#[test]
fn what_the_system_or_the_processor_lacks_is_an_error_with_a_place() {
    let export = "call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float 0.0, float 0.0, float 0.0, float 0.0, i1 true, i1 true)";
    for (os, processor, body, words) in
        [("amdhsa", "gfx1100", "", "2:"), ("amdpal", "gfx942", export, "3:")]
    {
        let text = format!(
            "target triple = \"amdgcn-amd-{os}\"\ndefine amdgpu_ps void @ps() {{\n{body}\nret void\n}}"
        );
        let options = CompileOptions { target: Some(processor.into()), ..Default::default() };
        let error = lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options);
        let error = error.unwrap_err().to_string();
        assert!(error.contains(&format!("test.ll:{words}")), "{error}");
    }
}
