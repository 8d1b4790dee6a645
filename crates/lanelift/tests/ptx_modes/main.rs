//! The modes of PTX instructions: their values in the simulator, or else their spelling.

mod arithmetic;
mod errors;
mod memory;
mod spelling;
mod warps;

use lanelift::{CompileOptions, Diagnostic, Input};
use sim::{Arg, Array, Element, Launch};

const LANES: usize = 32;

/// A target is a processor, and then perhaps a PTX version: `sm_90 8.2`.
fn try_compile(text: &str, target: &str) -> Result<String, Diagnostic> {
    let mut words = target.split(' ').map(str::to_owned);
    let options =
        CompileOptions { target: words.next(), ptx_version: words.next(), ..Default::default() };
    let ptx = lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options)?;
    Ok(String::from_utf8(ptx).unwrap().replace('\t', " "))
}

fn compile(text: &str, target: &str) -> String {
    try_compile(text, target).unwrap_or_else(|error| panic!("{target}: {error}\n{text}"))
}

/// What one lane reads.
#[derive(Clone, Copy)]
struct Lane {
    index: usize,
    a: u32,
    b: u32,
    c: u32,
}

impl Lane {
    fn floats(self) -> [f32; 3] {
        [self.a, self.b, self.c].map(f32::from_bits)
    }
}

/// One warp and its inputs.
struct Warp(Vec<Lane>);

impl Warp {
    fn new(mut inputs: impl FnMut(usize) -> [u32; 3]) -> Self {
        let lane = |index| {
            let [a, b, c] = inputs(index);
            Lane { index, a, b, c }
        };
        Self((0..LANES).map(lane).collect())
    }

    fn random() -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        Self::new(|_| [(); 3].map(|()| random.u32(..)))
    }

    /// Lane by lane, pairs of these and a third.
    fn of_floats(values: &[f32]) -> Self {
        let count = values.len();
        Self::new(|lane| [lane, lane / count, lane + 2].map(|at| values[at % count].to_bits()))
    }

    /// Runs a `body` that makes the `i32` `%r`, or the `float` `%f`, and checks that its PTX has
    /// `instruction`. The inputs are `%a`, `%b` and `%c`, which are also the floats `%x`, `%y` and
    /// `%z`, and lie at `%at`. `@shared` has 32 rows of 16 bytes, and the lane's is `%row`.
    fn check(&self, body: &str, instruction: &str, expected: impl Fn(Lane) -> u32) {
        let result = if body.contains("%r =") { "i32 %r" } else { "float %f" };
        let text = format!(
            "@shared = internal addrspace(3) global [33 x <4 x i32>] undef
             define ptx_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
             entry:
               %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
               %at = getelementptr <4 x i32>, ptr addrspace(1) %in, i32 %lane
               %row = getelementptr <4 x i32>, ptr addrspace(3) @shared, i32 %lane
               %inputs = load <4 x i32>, ptr addrspace(1) %at
               %a = extractelement <4 x i32> %inputs, i32 0
               %b = extractelement <4 x i32> %inputs, i32 1
               %c = extractelement <4 x i32> %inputs, i32 2
               %x = bitcast i32 %a to float
               %y = bitcast i32 %b to float
               %z = bitcast i32 %c to float
               {body}
               %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
               store {result}, ptr addrspace(1) %to
               ret void
             }}"
        );
        let ptx = compile(&text, "sm_90");
        assert!(ptx.contains(instruction), "no `{instruction}` in\n{ptx}");
        let inputs = self.0.iter().flat_map(|lane| [lane.a, lane.b, lane.c, 0]);
        let buffers =
            [Array::from_words(Element::U32, inputs), Array::from_words(Element::U32, [0; LANES])];
        let launch =
            Launch::new("k", [1; 3], [LANES as u32, 1, 1], buffers.map(Arg::Buffer).into());
        let outcome =
            sim::ptx::run(&ptx, &launch, None).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
        let expected: Vec<u64> = self.0.iter().map(|&lane| expected(lane).into()).collect();
        assert_eq!(outcome.buffers[&1].array.bits().collect::<Vec<_>>(), expected, "{body}");
    }
}
