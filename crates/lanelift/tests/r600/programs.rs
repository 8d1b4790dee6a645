//! Whole programs, in the interpreter and on each processor, against values computed here.

use fuzz::{Case, Setup, check, generate, reference};
use lanelift::{Arg, Array, Element, Launch};
use r600_isa::Processor;

use crate::{MATMUL, SHADERS, compile, run};

const LANES: usize = 70;

/// Small whole numbers, whose sums and products are exact.
fn numbers(seed: u64, count: usize, range: std::ops::Range<i8>) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| rng.i8(range.clone()).into()).collect()
}

fn array(values: &[f32]) -> Array {
    Array::from_words(Element::F32, values.iter().map(|value| value.to_bits()))
}

fn buffer(values: &[f32]) -> Arg {
    Arg::Buffer(array(values))
}

fn assert_gives(text: &str, launch: &Launch, argument: usize, expected: &[f32]) {
    let is_fit = |processor: &&Processor| text == SHADERS || processor.runs_kernels();
    let objects = Processor::all().iter().filter(is_fit).map(|processor| {
        (processor.name, compile(text, processor.name).unwrap_or_else(|error| panic!("{error}")))
    });
    for (name, code) in objects.chain([("the interpreter", text.into())]) {
        let outcome = run(&code, launch).unwrap_or_else(|error| panic!("{name}: {error}"));
        let output = &outcome.buffers[&argument];
        assert!(output.undefined.iter().all(|&bits| bits == 0), "{name}");
        let got: Vec<f32> = output.array.bits().map(|bits| f32::from_bits(bits as u32)).collect();
        assert_eq!(got, expected, "{name}");
    }
}

#[test]
fn a_tiled_matrix_product_goes_through_lds() {
    const SIDE: usize = 16;
    let [a, b] = [1, 2].map(|seed| numbers(seed, SIDE * SIDE, -9..10));
    let product =
        |at: usize| (0..SIDE).map(|k| a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE]).sum();
    let expected: Vec<f32> = (0..SIDE * SIDE).map(product).collect();
    let args = vec![buffer(&[0.0; SIDE * SIDE]), buffer(&a), buffer(&b)];
    assert_gives(MATMUL, &Launch::new("matmul", [2, 2, 1], [8, 8, 1], args), 0, &expected);
}

#[test]
fn a_minimum_reads_a_denormal_as_zero() {
    let text = r#"target triple = "r600--"
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {
          %x = load float, ptr addrspace(1) %p
          %least = call float @llvm.minimum.f32(float 0.0, float %x)
          store float %least, ptr addrspace(1) %p
          ret void
        }"#;
    assert_gives(text, &Launch::new("k", [1; 3], [1; 3], vec![buffer(&[1e-40])]), 0, &[0.0]);
}

fn shader_launch(name: &str, args: Vec<Arg>) -> Launch {
    Launch::new(name, [1; 3], [LANES as u32, 1, 1], args)
}

#[test]
fn a_vertex_shader_exports_a_position_and_a_colour() {
    let (inputs, constants) = (numbers(3, 12 * LANES, -9..10), numbers(4, 64, -9..10));
    let mut expected = vec![0.0; 20 * LANES];
    for (vertex, exports) in inputs.chunks(12).zip(expected.chunks_mut(20)) {
        let light = &constants[4 * (vertex[4].to_bits() >> 30) as usize..];
        for at in 0..4 {
            let dot = (0..4).map(|k| constants[4 * at + k] * vertex[k]).sum();
            exports[at] = if at == 3 { 1.0 } else { dot };
            exports[16 + at] = vertex[8 + at] * light[at];
        }
    }
    let args = vec![buffer(&inputs), buffer(&[0.0; 20 * LANES]), buffer(&constants)];
    assert_gives(SHADERS, &shader_launch("vertex", args), 1, &expected);
}

#[test]
fn a_pixel_shader_samples_loops_and_kills() {
    let (places, texels) = (numbers(5, 4 * LANES, 0..4), numbers(6, 64, 1..10));
    // Blue is the largest component, so the direction meets the cube's face of positive Z.
    let mut colours = numbers(7, 4 * LANES, -3..9);
    colours.chunks_mut(4).for_each(|colour| colour[2] = 10.0);
    let (mut inputs, mut expected) = (vec![], vec![]);
    for (place, colour) in places.chunks(4).zip(colours.chunks(4)) {
        inputs.extend([place, colour].concat());
        let texel = &texels[(16.0 * place[1] + 4.0 * place[0]) as usize..];
        let scale = [2.0, 4.0, 8.0, 16.0].into_iter().find(|scale| scale * texel[0] >= 16.0);
        let shaded = [0, 1, 2, 3].map(|at| scale.unwrap() * texel[at] * colour[at]);
        let exports = [shaded, [-colour[1], colour[0], 20.0, 4.0]];
        expected.extend(if colour[3] < 0.0 { [[0.0; 4]; 2] } else { exports }.concat());
    }
    let texture = Arg::Buffer(Array { shape: vec![4, 4, 4], ..array(&texels) });
    let args = vec![buffer(&inputs), buffer(&[0.0; 8 * LANES]), texture];
    assert_gives(SHADERS, &shader_launch("pixel", args), 1, &expected);
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    for (seed, processor) in (0..).zip(Processor::all()) {
        let (text, setup) = (generate(seed, processor.name, &[]), &Setup::all(processor.name)[0]);
        let case = Case::parse(&text).unwrap();
        let verdict =
            reference(&case, setup.wave).and_then(|expected| check(&case, setup, &expected));
        assert_eq!(verdict, Ok(()), "seed {seed} on {}", processor.name);
    }
}
