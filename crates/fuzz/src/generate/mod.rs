//! Writes a random kernel that has exactly one right result.
//!
//! The kernel has no undefined behaviour and no races, and depends on nothing that LLVM leaves
//! open. Each seed first draws a subset of the features, as in Groce and others, "Swarm Testing":
//! that reaches corners which an even mix of everything would crowd out.

mod calls;
mod control;
mod emit;
mod expression;
mod family;
mod float;
mod function;
mod index;
mod integer;
mod lanes;
mod memory;
pub(crate) mod numbers;
mod nvidia;
mod opencl;
mod shader;
mod source;
pub(crate) mod types;

use std::collections::BTreeSet;
use std::ops::Range;

use clap::ValueEnum;
use fastrand::Rng;

use control::{Loop, Place};
pub use family::Family;
pub(crate) use family::missing_from;
use function::Function;
use index::Bounded;
use memory::{AREA, COUNTER_BYTES};
use types::{GLOBAL, I32, Ty, Value, list};

const INPUT_BYTES: u32 = 8192;
/// The read-only buffers, by parameter name and element type.
const INPUTS: [(&str, &str); 5] = [
    ("%ints", "i32"),
    ("%halves", "f16"),
    ("%bfloats", "bf16"),
    ("%floats", "f32"),
    ("%doubles", "f64"),
];

/// Something that a kernel may use.
#[derive(Clone, Copy, PartialEq, Eq, Debug, ValueEnum)]
pub enum Feature {
    Branches,
    Loops,
    Switches,
    /// `break`, `continue` and early returns.
    Jumps,
    /// Unstructured branches.
    Gotos,
    Irreducible,
    /// `i8` and `i16`.
    Narrow,
    I64,
    I128,
    OddWidths,
    Float,
    Half,
    #[value(name = "bfloat")]
    BFloat,
    Double,
    Vectors,
    /// Division, remainder and square root.
    Division,
    Frem,
    Intrinsics,
    TargetIntrinsics,
    Allocas,
    /// Variables kept in allocas, as front ends write them.
    Slots,
    Tables,
    GlobalAreas,
    Flat,
    Unaligned,
    /// Pointers into LDS or scratch that leave their object and come back.
    StrayPointers,
    Lds,
    Barriers,
    Atomics,
    Buffers,
    CrossLane,
    /// DPP, `ds_bpermute` and `v_perm`, which came with GFX8.
    Permutes,
    /// The cross-lane operations that came with RDNA.
    RdnaLanes,
    Helpers,
    /// Values that are poison along paths where nothing uses them.
    Poison,
    /// Enough live values to run out of registers.
    Pressure,
    /// NVIDIA's `redux`.
    WarpReductions,
    /// Recursive and indirect calls of helpers, with a struct passed by value.
    Recursion,
}

/// How a value may differ between lanes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
enum Spread {
    /// The same in the whole workgroup.
    Uniform,
    /// Computed from uniform values, but divergent control flow may have told the lanes apart.
    Mostly,
    #[default]
    Divergent,
}

#[derive(Clone)]
struct Variable {
    ty: Ty,
    spread: Spread,
    /// Its alloca, if it is not kept in SSA form.
    slot: Option<Value>,
    /// Expressions may read it.
    is_defined: bool,
}

#[derive(Clone)]
struct Helper {
    name: String,
    parameters: Vec<Ty>,
    result: Ty,
}

/// The function being written.
#[derive(Default)]
struct Body {
    function: Function,
    is_kernel: bool,
    /// What a helper returns beside its checksum.
    result: Option<Ty>,
    /// The first is the checksum, and loop counters come last.
    variables: Vec<Variable>,
    assignable: Range<usize>,
    /// Results that dominate the current block.
    known: Vec<(Value, Spread)>,
    /// The ids, and the counters of the loops around the current block.
    bounded: Vec<Bounded>,
    areas: Vec<Value>,
    loops: Vec<Loop>,
    place: Place,
    some_lanes_returned: bool,
    /// Statements left to write.
    fuel: u32,
    /// Limits on the expression being built.
    spread: Spread,
    depth: u32,
}

struct Generator {
    rng: Rng,
    family: Family,
    has_fma: bool,
    /// 64-bit atomics in shared memory.
    has_wide_lds_atomics: bool,
    is_shader: bool,
    features: Vec<Feature>,
    uniform_percent: u32,
    /// The kinds of statement to prefer.
    favourites: Range<u32>,
    groups: u32,
    group_size: u32,
    /// Bytes of results for each lane so far.
    output_bytes: u32,
    globals: Vec<String>,
    declarations: BTreeSet<String>,
    helpers: Vec<Helper>,
    body: Body,
    /// Between functions.
    source: Option<source::Source>,
}

/// The text of the case for `seed`, with its launch in comments (see [`crate::Case`]).
pub fn generate(seed: u64, target: &str, without: &[Feature]) -> String {
    generate_case(seed, target, without, false)
}

/// The same case, with full debug information.
pub fn generate_described(seed: u64, target: &str, without: &[Feature]) -> String {
    generate_case(seed, target, without, true)
}

fn generate_case(seed: u64, target: &str, without: &[Feature], is_described: bool) -> String {
    let without = [without, missing_from(target), family::missing_from_shaders(target)].concat();
    let mut rng = Rng::with_seed(seed);
    let percent = [35, 50, 70, 90][rng.usize(..4)];
    let features = Feature::value_variants().iter().copied().filter(|feature| {
        let share = match feature {
            Feature::Branches
            | Feature::Loops
            | Feature::Jumps
            | Feature::Float
            | Feature::Intrinsics => 50 + percent / 2,
            Feature::Helpers if Family::of(target) == Family::Intel => 100,
            Feature::Pressure | Feature::Slots | Feature::I128 | Feature::Frem => percent / 3,
            _ => percent,
        };
        rng.u32(..100) < share && !without.contains(feature)
    });
    let features = features.collect();
    let (groups, group_size) =
        [(1, 64), (1, 64), (2, 64), (1, 128), (2, 40), (1, 70)][rng.usize(..6)];
    let processor = r600_isa::Processor::named(target);
    let generator = Generator {
        favourites: [0..36, 0..14, 0..14, 14..26, 26..29][rng.usize(..5)].clone(),
        uniform_percent: [15, 40, 40, 75][rng.usize(..4)],
        rng,
        family: Family::of(target),
        has_fma: processor.is_none_or(|processor| processor.has_fma),
        has_wide_lds_atomics: visa::Target::named(target).is_none_or(|intel| intel.has_lsc),
        is_shader: processor.is_some_and(|processor| !processor.runs_kernels()),
        features,
        groups,
        group_size,
        output_bytes: 0,
        globals: vec![],
        declarations: BTreeSet::new(),
        helpers: vec![],
        body: Body::default(),
        source: is_described.then(|| source::Source::new(seed % 2 == 1)),
    };
    generator.module()
}

impl Generator {
    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn sometimes(&mut self, feature: Feature, one_in: u32) -> bool {
        self.has(feature) && self.one_in(one_in)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn lanes(&self) -> u32 {
        self.groups * self.group_size
    }

    fn module(mut self) -> String {
        let helpers = if self.has(Feature::Helpers) { self.rng.u32(1..=3) } else { 0 };
        let mut functions: Vec<String> = (0..helpers).map(|_| self.helper()).collect();
        if self.is_shader {
            return self.shader(&functions.join("\n"));
        }
        let scalars: Vec<Value> = (0..self.rng.u32(1..10))
            .map(|index| {
                Value::new(
                    Some(self.any_type())
                        .filter(|ty| {
                            ty.fills_bytes() && ty.width().is_power_of_two() && ty.width() <= 64
                        })
                        .unwrap_or(I32),
                    format!("%arg{index}"),
                )
            })
            .collect();
        functions.push(self.kernel(&scalars));

        let mut lines = vec![
            format!("; groups: {}", self.groups),
            format!("; group-size: {}", self.group_size),
        ];
        let written = [
            self.output_bytes.max(4) * self.lanes(),
            AREA * self.lanes(),
            16 * self.lanes(),
            COUNTER_BYTES,
        ];
        lines.extend(written.map(|bytes| format!("; arg: zeros {bytes}")));
        lines.extend(
            INPUTS.map(|(_, ty)| format!("; arg: random {INPUT_BYTES} {ty} {}", self.rng.u16(..))),
        );
        for scalar in &scalars {
            let bits = (0..scalar.ty.count().next_power_of_two())
                .map(|_| format!(" {:#x}", numbers::bits(&mut self.rng, scalar.ty.scalar)));
            lines.push(format!("; arg: bits{}{}", scalar.ty.width(), bits.collect::<String>()));
        }
        if self.family == Family::Nvidia && self.one_in(2) {
            lines.push(format!("target datalayout = \"{}\"", family::SHORT_POINTERS));
        }
        lines.push(format!("target triple = \"{}\"", self.family.dialect().triple));
        lines.extend(self.globals.into_iter().chain(functions).chain(self.declarations));
        lines.extend(self.source.into_iter().flat_map(source::Source::finish));
        lines.join("\n") + "\n"
    }

    fn kernel(&mut self, scalars: &[Value]) -> String {
        let place = Place { uniform: true, convergent: true, nesting: 0 };
        self.body =
            Body { is_kernel: true, place, fuel: self.pick(&[4, 10, 20, 40]), ..Body::default() };
        let attachment = self.begin_function("k");
        let dialect = self.family.dialect();
        dialect.ids.iter().for_each(|&line| self.line(line.to_owned()));
        self.declarations.extend(dialect.declarations.iter().map(|&line| line.to_owned()));
        self.line(format!("%first = mul i32 %group, {}", self.group_size));
        self.line("%id = add i32 %first, %lane".to_owned());
        for scalar in scalars {
            self.remember(scalar, Spread::Uniform);
        }
        self.remember(&Value::new(I32, "%lane"), Spread::Divergent);
        let ids = [
            ("%lane", self.group_size, Spread::Divergent),
            ("%id", self.lanes(), Spread::Divergent),
            ("%group", self.groups, Spread::Uniform),
        ];
        let bounded = |(name, count, spread): (&str, u32, _)| Bounded {
            value: Value::new(I32, name),
            most: count - 1,
            spread,
        };
        self.body.bounded = ids.map(bounded).to_vec();
        let blocks = self.blocks();

        let buffers = ["%out", "%areas", "%exchange", "%counters"]
            .into_iter()
            .chain(INPUTS.map(|(name, _)| name));
        let promise = self.pick(&["", "noalias "]);
        let buffers = buffers.map(|name| format!("ptr addrspace(1) {promise}{name}"));
        let parameters = list(buffers.chain(scalars.iter().map(Value::to_string)));
        let most = self.pick(&[self.group_size, self.group_size, 256, 1024]);
        let bound = dialect.group_bound.replace("{}", &most.to_string());
        format!(
            "define {} void @k({parameters}) {bound} {attachment}{{\n{blocks}}}",
            dialect.kernel_convention
        )
    }

    /// What every helper receives, so that it can read the inputs as the kernel does.
    fn environment() -> impl Iterator<Item = Value> {
        let inputs = INPUTS.map(|(name, _)| Value::new(Ty::ptr(GLOBAL), name));
        inputs.into_iter().chain(["%id", "%group"].map(|name| Value::new(I32, name)))
    }

    fn helper(&mut self) -> String {
        // So many do not fit in the registers.
        let most = if self.sometimes(Feature::Recursion, 6) { 24 } else { 4 };
        let parameters: Vec<Ty> = (0..self.rng.u32(..most)).map(|_| self.any_type()).collect();
        let helper = Helper {
            name: format!("@helper{}", self.helpers.len()),
            parameters,
            result: self.any_type(),
        };
        self.body =
            Body { result: Some(helper.result), fuel: self.rng.u32(1..8), ..Body::default() };
        // Loops in helpers that loops call would multiply the running time.
        self.body.place.nesting = 3;
        let attachment = self.begin_function(&helper.name[1..]);
        let named = helper.parameters.iter().enumerate();
        let own: Vec<Value> =
            named.map(|(index, &ty)| Value::new(ty, format!("%arg{index}"))).collect();
        for parameter in &own {
            self.remember(parameter, Spread::Divergent);
        }
        let (blocks, attribute) =
            (self.blocks(), self.pick(&["", "", "alwaysinline ", "noinline "]));
        // Intel has two kinds of call, so each of its kernels keeps at least one.
        let attribute = if self.family == Family::Intel && self.helpers.is_empty() {
            "noinline "
        } else {
            attribute
        };
        let (result, parameters) = (helper.result, list(Self::environment().chain(own)));
        let mut text = format!(
            "define internal {{ {result}, i32 }} {}({parameters}) {attribute}{attachment}{{\n{blocks}}}",
            helper.name
        );
        if self.has(Feature::Recursion) {
            text = text + "\n" + &self.recursive_pair(&helper, &parameters);
        }
        self.helpers.push(helper);
        text
    }

    fn call_helper(&mut self) -> Option<()> {
        let helper = self.rng.choice(&self.helpers)?.clone();
        self.call(&helper);
        Some(())
    }

    fn call(&mut self, helper: &Helper) {
        let args: Vec<Value> = helper.parameters.iter().map(|&ty| self.second(ty)).collect();
        let (callee, first) = match self.sometimes(Feature::Recursion, 2) {
            true => self.enter_recursion(helper),
            false => (helper.name.clone(), String::new()),
        };
        let call = format!(
            "call {{ {}, i32 }} {callee}({first}{})",
            helper.result,
            list(Self::environment().chain(args))
        );
        for result in self.pair(helper.result, I32, &call) {
            self.remember(&result, Spread::Divergent);
            self.observe(&result);
        }
    }

    /// Gives the attachment of the function whose body is new.
    fn begin_function(&mut self, name: &str) -> String {
        self.body.function.source = self.source.take();
        self.body
            .function
            .source
            .as_mut()
            .map_or(String::new(), |source| format!("!dbg !{} ", source.begin_function(name)))
    }

    fn blocks(&mut self) -> String {
        let in_kernel = self.body.is_kernel;
        self.declare(I32.constant(0), Spread::Divergent);
        self.declare_areas(in_kernel);
        let crowded = in_kernel && self.has(Feature::Pressure);
        let count = if crowded {
            // R600 does not spill.
            self.pick(if self.family == Family::R600 { &[15, 30] } else { &[30, 60, 120, 220] })
        } else {
            self.rng.u32(2..if in_kernel { 12 } else { 4 })
        };
        for _ in 0..count {
            self.declare_variable();
        }
        self.body.assignable = 1..self.body.variables.len();
        (self.body.spread, self.body.depth) = (Spread::Divergent, 1);
        while self.body.fuel > 0 {
            self.statement();
        }
        if let Some(kept) =
            self.helpers.first().filter(|_| in_kernel && self.family == Family::Intel)
        {
            self.call(&kept.clone());
        }
        self.leave(true);
        self.source = self.body.function.source.take();
        std::mem::take(&mut self.body.function).finish(&mut self.rng)
    }

    fn declare_variable(&mut self) {
        let pointer = if self.one_in(8) { self.area_type() } else { None };
        let spread = if pointer.is_some() { Spread::Divergent } else { self.any_spread() };
        self.body.spread = spread;
        let start = match pointer {
            Some(ty) => self.area(ty),
            None => {
                let ty = if self.one_in(4) { I32 } else { self.any_type() };
                self.fresh(ty)
            }
        };
        let index = self.declare(start.clone(), spread);
        if self.sometimes(Feature::Slots, 2) {
            let slot = self.alloca(&start.ty.to_string());
            self.body.variables[index].slot = Some(slot.clone());
            self.write(index, start.clone());
            self.body.function.records(|source| source.bind(index, &start, Some(&slot)));
            self.body.function.next_line();
        }
    }

    fn declare(&mut self, start: Value, spread: Spread) -> usize {
        self.body.variables.push(Variable {
            ty: start.ty,
            spread,
            slot: None,
            is_defined: !matches!(start.name.as_str(), "poison" | "undef"),
        });
        let is_local = !self.body.assignable.is_empty();
        self.body.function.records(|source| source.declare(&start, is_local));
        self.body.function.variables.push(start);
        self.body.variables.len() - 1
    }

    fn read(&mut self, index: usize) -> Value {
        match self.body.variables[index].clone() {
            Variable { ty, slot: Some(slot), .. } => self.load(ty, &slot, 16),
            _ => self.body.function.variables[index].clone(),
        }
    }

    fn write(&mut self, index: usize, value: Value) {
        match self.body.variables[index].slot.clone() {
            Some(slot) => self.store(&value, &slot, 16),
            None => {
                self.body.function.records(|source| source.bind(index, &value, None));
                self.body.function.variables[index] = value;
            }
        }
    }

    /// Reports the variables, all of them or a few, and returns.
    fn leave(&mut self, all: bool) {
        for index in self.body.assignable.clone() {
            if !self.body.variables[index].ty.is_ptr()
                && (all || self.rng.usize(..self.body.assignable.len()) < 2)
            {
                self.body.function.next_line();
                let value = self.read(index);
                self.observe(&value);
            }
        }
        self.body.function.next_line();
        if all {
            self.observe_areas();
        }
        let checksum = self.read(0);
        let Some(ty) = self.body.result else {
            self.output(&checksum);
            return self.line("ret void".to_owned());
        };
        let (result, pair) = (self.operand(ty), format!("{{ {ty}, i32 }}"));
        let first = self.body.function.named(&format!("insertvalue {pair} poison, {result}, 0"));
        let both = self.body.function.named(&format!("insertvalue {pair} {first}, {checksum}, 1"));
        self.line(format!("ret {pair} {both}"));
    }

    fn mixed(&mut self, sum: &Value, word: &Value) -> Value {
        let scaled = self.with_constant("mul", sum, 33);
        self.binary("add", &scaled, word)
    }

    /// Makes the results depend on every bit of `value`.
    fn observe(&mut self, value: &Value) {
        let value = self.settled(value);
        let width = value.ty.width();
        // A store in a loop would keep only the last trip's value.
        if self.body.is_kernel && self.body.loops.is_empty() && !self.one_in(4) {
            let whole = if value.ty.fills_bytes() {
                value
            } else {
                let extension = self.pick(&["zext", "sext"]);
                self.resize(extension, &value, width.next_power_of_two().max(8))
            };
            return self.output(&whole);
        }
        let bits = self.cast("bitcast", &value, value.ty.with_width(width));
        let mut sum = self.read(0);
        for index in 0..bits.ty.count() {
            let element = if bits.ty.length.is_some() {
                self.extract(&bits, &I32.constant(index))
            } else {
                bits.clone()
            };
            for shift in (0..width).step_by(32) {
                let part = if shift == 0 {
                    element.clone()
                } else {
                    self.with_constant("lshr", &element, shift)
                };
                let word = self.resize("zext", &part, 32);
                sum = self.mixed(&sum, &word);
            }
        }
        self.write(0, sum);
    }

    /// Stores to a new row of the results, which has a place for each lane.
    fn output(&mut self, value: &Value) {
        let stride = value.ty.bytes().next_power_of_two();
        let start = self.output_bytes.next_multiple_of(16);
        self.output_bytes = start + stride;
        let row = self.byte_at(&Value::new(Ty::ptr(GLOBAL), "%out"), start * self.lanes());
        let place = self.emit(row.ty, format!("getelementptr [{stride} x i8], {row}, i32 %id"));
        self.store(value, &place, stride.min(16));
    }
}
