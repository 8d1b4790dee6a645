//! Operations that the back end expands, run in the simulator and compared with the host's
//! arithmetic. `LANELIFT_SAMPLES` sets how many random operands each gets.

mod atomics;
mod conversions;
mod floats;
mod integers;

use sim::float::{self, Rounding};
use sim::{Arg, Array, Element, Launch};

use crate::{NVIDIA_TARGETS, OTHER_GENERATIONS, TARGETS, run};

const GROUP: usize = 64;

type Operands = [u64; 3];

fn samples() -> usize {
    std::env::var("LANELIFT_SAMPLES").map_or(128, |count| count.parse().expect("a number"))
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// Every pair of edges, then random operands.
fn operands(edges: &[u64], mut random: impl FnMut(&mut fastrand::Rng) -> u64) -> Vec<Operands> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut all = Vec::new();
    for &a in edges {
        all.extend(edges.iter().map(|&b| [a, b, edges[rng.usize(..edges.len())]]));
    }
    all.extend((0..samples()).map(|_| [(); 3].map(|()| random(&mut rng))));
    all
}

/// Numbers of every length and either sign, many with long runs of equal bits.
fn integers(bits: u32) -> Vec<Operands> {
    let top = 1 << (bits - 1);
    let edges = [
        0,
        1,
        2,
        3,
        top - 1,
        top,
        top + 1,
        u64::MAX,
        u64::MAX - 1,
        mask(bits / 2),
        1 << (bits / 2),
    ];
    operands(&edges.map(|edge| edge & mask(bits)), |rng| {
        let mut value = rng.u64(..) >> rng.u32(64 - bits..64);
        if rng.bool() {
            value = (value << rng.u32(..bits)).wrapping_add(rng.u64(..3)).wrapping_sub(1);
        }
        (if rng.u8(..4) == 0 { !value } else { value }) & mask(bits)
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Float {
    Half,
    Bfloat,
    Single,
    Double,
}

impl Float {
    const ALL: [Self; 4] = [Self::Half, Self::Bfloat, Self::Single, Self::Double];

    fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double"][self as usize]
    }

    fn suffix(self) -> &'static str {
        ["f16", "bf16", "f32", "f64"][self as usize]
    }

    fn bits(self) -> u32 {
        [16, 16, 32, 64][self as usize]
    }

    fn mantissa_bits(self) -> u32 {
        [10, 7, 23, 52][self as usize]
    }

    fn format(self) -> Option<float::Format> {
        [Some(float::F16), Some(float::BF16), Some(float::F32), None][self as usize]
    }

    fn decode(self, bits: u64) -> f64 {
        self.format().map_or(f64::from_bits(bits), |format| format.decode(bits))
    }

    fn encode(self, number: f64) -> u64 {
        self.format()
            .map_or(number.to_bits(), |format| format.encode(number, Rounding::NearestEven))
    }

    /// Whether two numbers are at most so many places apart, or are both NaNs.
    fn is_within(self, places: u64, got: u64, expected: u64) -> bool {
        match [got, expected].map(|bits| self.decode(bits).is_nan()) {
            [false, false] => got.abs_diff(expected) <= places,
            [one, other] => one == other,
        }
    }

    /// Numbers of every size, of ordinary sizes, and with few digits.
    fn operands(self) -> Vec<Operands> {
        let (infinity, normal) = (self.encode(f64::INFINITY), 1 << self.mantissa_bits());
        let mut edges = vec![1, normal - 1, normal, infinity - 1, infinity + 1];
        edges.extend(
            [0.0, -0.0, 1.0, -1.0, 3.0, f64::INFINITY, -f64::INFINITY, f64::NAN]
                .map(|edge| self.encode(edge)),
        );
        operands(&edges, |rng| {
            let bits = match rng.u8(..8) {
                0..3 => self.encode((rng.f64() - 0.5) * f64::from(1 << rng.u32(..10))),
                3 => rng.u64(..2 * normal),
                _ => rng.u64(..) & mask(self.bits()),
            };
            let dropped = if rng.u8(..3) == 0 { rng.u32(..self.mantissa_bits()) } else { 0 };
            (bits >> dropped << dropped) ^ u64::from(rng.u8(..8) == 0)
        })
    }
}

/// IR that makes `%r` from `%a`, `%b` and `%c`.
struct Operation<'a> {
    /// The type of the operands and of the result, each with its width.
    from: (&'a str, u32),
    to: (&'a str, u32),
    body: &'a str,
    attributes: &'a str,
}

impl<'a> Operation<'a> {
    fn on(name: &'a str, bits: u32, body: &'a str) -> Self {
        Self { from: (name, bits), to: (name, bits), body, attributes: "" }
    }

    fn text(&self, uniform: bool) -> String {
        let Self { from: (from, _), to: (to, _), body, attributes } = self;
        let index = if uniform { "add i32 %group, 0" } else { "add i32 %first, %lane" };
        let loads = ["a", "b", "c"].iter().enumerate().map(|(field, name)| {
            format!(
                "%{name}.at = getelementptr [3 x i64], ptr addrspace(1) %in, i32 %index, i32 {field}
                 %{name} = load {from}, ptr addrspace(1) %{name}.at, align 8\n"
            )
        });
        let loads: String = loads.collect();
        format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %in) {attributes} {{
               %lane = call i32 @llvm.amdgcn.workitem.id.x()
               %group = call i32 @llvm.amdgcn.workgroup.id.x()
               %first = mul i32 %group, {GROUP}
               %index = {index}
               {loads}
               {body}
               %r.at = getelementptr i64, ptr addrspace(1) %out, i32 %index
               store {to} %r, ptr addrspace(1) %r.at, align 8
               ret void
             }}
             !0 = !{{float 1.0}}
             !1 = !{{float 2.5}}"
        )
    }

    /// PTX has only rough forms of these.
    fn needs_libdevice(&self) -> bool {
        let names = ["pow.", "sin.", "cos."];
        !self.body.contains(" afn ")
            && names.iter().any(|name| self.body.contains(&format!("llvm.{name}")))
    }

    /// Runs it with a lane for each of `operands`, and on the scalar unit for a few of them.
    /// `is_right` judges each result.
    fn check(&self, operands: &[Operands], is_right: impl Fn(Operands, u64) -> bool) {
        let spread: Vec<_> = operands.iter().copied().step_by(7).collect();
        let runs = TARGETS
            .iter()
            .chain(&OTHER_GENERATIONS[..2])
            .flat_map(|target| [(target, false, operands), (target, true, &spread)]);
        let on_nvidia = NVIDIA_TARGETS.iter().filter(|_| !self.needs_libdevice());
        for (target, uniform, operands) in runs.chain(on_nvidia.map(|it| (it, false, operands))) {
            let lanes = if uniform { 1 } else { GROUP };
            let count = operands.len().next_multiple_of(lanes);
            let input =
                operands.iter().cycle().take(count).flatten().flat_map(|bits| bits.to_le_bytes());
            let buffers = [vec![0; 8 * count], input.collect()];
            let args = buffers.map(|bytes| Arg::Buffer(Array::flat(Element::U64, bytes)));
            let launch =
                Launch::new("k", [(count / lanes) as u32, 1, 1], [lanes as u32, 1, 1], args.into());
            let outcome = run(&self.text(uniform), target, &launch);
            let output = &outcome.buffers[&0];
            let context =
                format!("{target:?}, uniform {uniform}: {} {}", self.body, self.attributes);
            assert!(output.undefined.iter().all(|&bits| bits == 0), "{context}: undefined result");
            for (&operands, got) in operands.iter().zip(output.array.bits()) {
                assert!(
                    is_right(operands, got & mask(self.to.1)),
                    "{context}: {operands:x?} gave {got:x}"
                );
            }
        }
    }

    /// Checks the operands for which `expected` has a result.
    fn check_exact(&self, operands: &[Operands], expected: impl Fn(Operands) -> Option<u64>) {
        let defined: Vec<_> =
            operands.iter().copied().filter(|&all| expected(all).is_some()).collect();
        self.check(&defined, |all, got| {
            expected(all).map(|bits| bits & mask(self.to.1)) == Some(got)
        });
    }
}
