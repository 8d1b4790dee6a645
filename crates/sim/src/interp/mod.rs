//! The reference interpreter: runs LLVM IR as written, by the Language Reference.
//!
//! It shares only the parser with the compiler. `poison` and `undef` are tracked bit by bit, and
//! undefined behaviour ends the run with an error that names the instruction and the lane.
//! Workgroups run one after another, and a workgroup's waves take turns.

mod access;
mod arguments;
mod debug;
mod frame;
mod integer;
mod lanes;
mod matrix;
mod memory;
mod nvvm;
mod order;
mod program;
mod pure;
mod r600;
mod real;
mod spir;
#[cfg(test)]
mod tests;
mod value;
mod wave;
mod wide;

use std::borrow::Cow;

use llvm::{Architecture, CallingConvention, Function, Intrinsic, Module, Op, Position};

use crate::shader::Pipeline;
use crate::{Error, Launch, Outcome, Statistics};
use arguments::Arguments;
use memory::Segment;
use program::{Program, Routine};
use value::Scalar;
use wave::{Machine, State, Wave};

/// A wave yields after this many instructions, so that one may spin on another's store.
const TURN: u64 = 4096;
/// More than any GPU has; the compiler knows each one's limit.
const MAX_LDS_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Lanes in a wave: 32 or 64, or for spir64 8, 16 or 32. By default, what the module was written for.
    pub wave: Option<u32>,
    /// Makes the other choice wherever LLVM leaves one open: the order of workgroups, waves and
    /// lanes, the bits of a NaN, the result of `freeze`, whether to fuse a multiply and an add,
    /// and whether a broken `nnan` or `ninf` gives poison or IEEE's result.
    /// A kernel whose results then change has more than one right answer.
    pub contrary: bool,
}

/// Why a wave cannot go on.
#[derive(Debug)]
enum Stop {
    Fault(Cow<'static, str>),
    Unsupported(Cow<'static, str>),
    StepLimit(u64),
}

impl Stop {
    const DIVISION_BY_ZERO: Self = Self::Fault(Cow::Borrowed("division by zero"));
    const DIVISION_OVERFLOWS: Self = Self::Fault(Cow::Borrowed("signed division overflows"));

    fn fault(cause: impl Into<Cow<'static, str>>) -> Self {
        Self::Fault(cause.into())
    }

    fn unsupported(what: impl Into<Cow<'static, str>>) -> Self {
        Self::Unsupported(what.into())
    }

    fn at(self, place: String) -> Error {
        match self {
            Self::Fault(cause) => Error::Fault { place, cause: cause.into_owned() },
            Self::Unsupported(what) => Error::Unsupported { place, what: what.into_owned() },
            Self::StepLimit(limit) => Error::StepLimit { place, limit },
        }
    }
}

/// The bits of a value on which behaviour depends.
fn require(scalar: Scalar, what: &str) -> Result<u128, Stop> {
    scalar.defined().ok_or_else(|| {
        Stop::fault(format!(
            "{what} is {}",
            if scalar.is_poison() { "poison" } else { "undefined" }
        ))
    })
}

/// Runs a kernel of `module`. `text` is what the module was read from, and serves to locate errors.
pub fn run(
    module: &Module,
    text: &[u8],
    launch: &Launch,
    options: Options,
) -> Result<Outcome, Error> {
    launch.check_grid()?;
    let is_kernel = |id| {
        module.function(id).is_some_and(|f| {
            f.is_defined()
                && (f.convention == CallingConvention::Kernel || is_r600_shader(module, f))
        })
    };
    let Some(id) = module.find_global(&launch.kernel).filter(|&id| is_kernel(id)) else {
        let kernels =
            (0..).zip(&module.globals).filter(|&(index, _)| is_kernel(llvm::GlobalId(index)));
        let names: Vec<&str> = kernels.map(|(_, global)| &module[global.name]).collect();
        return Err(Error::Launch(format!(
            "there is no kernel `{}`; the module has [{}]",
            launch.kernel,
            names.join(", ")
        )));
    };
    let at_start = |stop: Stop| stop.at(format!("the start of `@{}`", launch.kernel));

    let (mut global, addresses) = launch.allocate();
    let mut lds = Segment::new("shared memory", MAX_LDS_BYTES);
    let dynamic_lds = lds.allocate(launch.shared.into(), 1 << 16).map_err(at_start)?;
    let program = Program::load(module, options.contrary, &mut global, &mut lds, dynamic_lds)
        .map_err(at_start)?;
    let kernel = program.routine(id).map_err(at_start)?;
    let (arguments, pipeline) = if is_r600_shader(module, kernel.function) {
        (Arguments::default(), Some(Pipeline::new(launch, &addresses)?))
    } else {
        let params = module.params(kernel.function);
        (Arguments::new(module, params, launch, &addresses, &mut global, &mut lds)?, None)
    };
    let wave_size = match options
        .wave
        .unwrap_or_else(|| intended_wave_size(module, kernel.function))
    {
        64 if module.architecture == Architecture::Nvptx => {
            return Err(Error::Launch("a warp has 32 lanes, not 64".into()));
        }
        size @ (8 | 16 | 32) if module.architecture == Architecture::Spir => size as usize,
        size if module.architecture == Architecture::Spir => {
            return Err(Error::Launch(format!("a sub-group has 8, 16 or 32 lanes, not {size}")));
        }
        16 if module.architecture == Architecture::R600 => 16,
        size @ (32 | 64) => size as usize,
        size => return Err(Error::Launch(format!("a wave has 32 or 64 lanes, not {size}"))),
    };

    let contrary = options.contrary;
    let mut machine = Machine {
        program: &program,
        launch,
        arguments,
        pipeline,
        wave_size,
        contrary,
        global,
        lds: lds.clone(),
        group: [0; 3],
        votes: [0; 2],
        contributions: vec![],
        printed: Default::default(),
    };
    let mut statistics = Statistics::default();
    let mut watch = debug::Watch::new(module, launch)?;
    for group in launch.group_ids() {
        machine.group = std::array::from_fn(|axis| {
            if contrary { launch.groups[axis] - 1 - group[axis] } else { group[axis] }
        });
        machine.lds.clone_from(&lds);
        run_group(&mut machine, kernel, text, (&mut statistics.instructions, &mut watch))?;
    }
    let hits = watch.map(|watch| watch.visits.hits).unwrap_or_default();
    Ok(Outcome {
        printed: machine.printed.0,
        hits,
        ..Outcome::new(launch, machine.global, statistics)
    })
}

fn is_r600_shader(module: &Module, function: &Function) -> bool {
    module.architecture == Architecture::R600
        && matches!(function.convention, CallingConvention::AmdVertex | CallingConvention::AmdPixel)
}

fn run_group<'p>(
    machine: &mut Machine<'p>,
    kernel: &'p Routine,
    text: &[u8],
    (steps, watch): (&mut u64, &mut Option<debug::Watch>),
) -> Result<(), Error> {
    let firsts = (0..machine.launch.group_lanes()).step_by(machine.wave_size);
    let waves: Result<Vec<Wave>, Stop> =
        firsts.map(|first| Wave::new(machine, kernel, first)).collect();
    let mut waves = waves.map_err(|stop| stop.at(format!("the start of `@{}`", kernel.name)))?;
    if machine.contrary {
        waves.reverse();
    }
    let limit = machine.launch.step_limit;
    while !waves.is_empty() {
        for wave in &mut waves {
            let end = *steps + TURN;
            while wave.state == State::Running && *steps < end {
                *steps += 1;
                if let Some(watch) = watch {
                    watch.step(wave, machine);
                }
                let stepped =
                    if *steps > limit { Err(Stop::StepLimit(limit)) } else { wave.step(machine) };
                stepped.map_err(|stop| stop.at(place(wave, machine, text)))?;
            }
        }
        // As on hardware, a barrier does not wait for waves that have ended.
        waves.retain(|wave| wave.state != State::Finished);
        if waves.iter().all(|wave| wave.state == State::AtBarrier) {
            let votes = std::mem::take(&mut machine.votes);
            let mut contributions = std::mem::take(&mut machine.contributions);
            contributions.sort_unstable_by_key(|&(lane, _)| lane);
            for wave in &mut waves {
                wave.state = State::Running;
                if std::mem::take(&mut wave.awaits_votes) {
                    let ended = match contributions.is_empty() {
                        true => wave.take_votes(votes),
                        false => wave.take_contributions(&contributions, machine.launch),
                    };
                    ended.map_err(|stop| stop.at(place(wave, machine, text)))?;
                }
            }
        }
    }
    Ok(())
}

fn place(wave: &Wave, machine: &Machine, text: &[u8]) -> String {
    let lane = format!("lane {} of workgroup {:?}", wave.first as usize + wave.lane, machine.group);
    let Some(frame) = wave.frames.last() else { return lane };
    let (module, offset) = (machine.program.module, frame.inst().offset);
    let at = module.source_line(frame.inst().location);
    let file = module.files.get(at.file as usize).filter(|_| at.line != 0);
    let path = file
        .map(|it| dwarf::File { directory: &module[it.directory], name: &module[it.name] }.path());
    let from = path.map_or(String::new(), |path| format!("\n  from {path}:{}", at.line));
    if offset as usize > text.len() || llvm::is_bitcode(text) {
        return format!("in `@{}`, {lane}{from}", frame.routine.name);
    }
    let Position { line, column } = Position::of(text, offset);
    let source =
        text.get(offset as usize..).and_then(|rest| rest.split(|&byte| byte == b'\n').next());
    let source: String =
        String::from_utf8_lossy(source.unwrap_or_default()).trim().chars().take(160).collect();
    format!("line {line}, column {column}, in `@{}`, {lane}: {source}{from}", frame.routine.name)
}

/// 64 if the kernel's attributes say so, or if the module uses what only such waves have; else 32.
fn intended_wave_size(module: &Module, kernel: &Function) -> u32 {
    let features = module.attribute(kernel, "target-features").unwrap_or_default();
    let generation =
        module.attribute(kernel, "target-cpu").and_then(|name| name.strip_prefix("gfx"));
    let needs_64 = |inst: &llvm::Inst| {
        let literal = |at: usize| {
            module.operands(inst.operands).get(at).and_then(|&value| module.literal(value))
        };
        match inst.op {
            Op::Intrinsic(Intrinsic::Matrix, id) => module[module[id].name].contains("mfma"),
            Op::Intrinsic(Intrinsic::UpdateDpp, _) => {
                literal(2).is_some_and(|control| lanes::spans_the_wave(control as usize))
            }
            Op::Intrinsic(Intrinsic::ReadLane, _) => literal(1).is_some_and(|lane| lane >= 32),
            _ => false,
        }
    };
    let is_64 = match generation {
        _ if features.contains("+wavefrontsize") => features.contains("+wavefrontsize64"),
        Some(number) => number.starts_with(['6', '7', '8', '9']),
        None => module.insts.iter().any(needs_64),
    };
    if is_64 { 64 } else { 32 }
}
