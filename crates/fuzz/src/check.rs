//! Runs a case in the interpreter and, compiled, in the simulator, and compares every buffer.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use lanelift::{CompileOptions, Emit, Input, Inspect, RunOptions};
use sim::{Expectation, Outcome, interp};

use crate::raise::raise;
use crate::{Case, Family};

const FEW_SGPRS: u32 = 32;
const FEW_VGPRS: u32 = 24;

/// How to compile a case.
#[derive(Clone, Debug)]
pub struct Setup {
    pub target: String,
    pub wave: u32,
    /// Few enough registers that most kernels spill.
    pub tight: bool,
    /// Optional passes to leave out.
    pub skipped_passes: Vec<String>,
    pub compiler: Compiler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Compiler {
    /// All of lanelift
    Whole,
    /// Only the reader and the middle end, whose result the interpreter runs
    MiddleEnd,
    /// All of lanelift as far as assembly, and then llvm-mc-22
    LlvmMc,
    /// llc-22 and ld.lld-22, which tests the judges instead
    Llc,
}

impl Setup {
    /// Each wave size that the target has, with all registers and with few.
    pub fn all(target: &str) -> Vec<Self> {
        let setup = |(wave, tight)| Self {
            target: target.to_owned(),
            wave,
            tight,
            skipped_passes: vec![],
            compiler: Compiler::Whole,
        };
        if Family::of(target) == Family::Nvidia {
            return vec![setup((32, false))];
        }
        if let Some(intel) = visa::Target::named(target) {
            return intel.simd_widths.iter().map(|&width| setup((width, false))).collect();
        }
        if let Some(processor) = r600_isa::Processor::named(target) {
            return vec![setup((processor.wave_size, false))];
        }
        // An unknown target is the compiler's to refuse.
        let lacks = |wave| {
            target.parse::<amd_isa::Target>().is_ok_and(|it| it.with_wave_size(wave).is_err())
        };
        let all = [(32, false), (64, false), (32, true), (64, true)];
        all.into_iter().filter(|&(wave, _)| !lacks(wave)).map(setup).collect()
    }
}

/// Prints as the flags of `lanelift-fuzz`.
impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "--wave {} --registers {}", self.wave, if self.tight { "few" } else { "all" })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The case is malformed, or has not exactly one right result.
    #[error("invalid case: {0}")]
    Invalid(String),
    #[error("panic: {0}")]
    Panic(String),
    #[error("not compiled: {0}")]
    Refused(String),
    #[error("the run stopped: {0}")]
    Fault(String),
    #[error("wrong result: {0}")]
    Wrong(String),
    #[error("wrong debug information: {0}")]
    Variable(String),
}

impl Failure {
    /// R600 spills nothing, and the generator cannot know how many registers a kernel will take.
    pub fn is_beyond_r600(&self) -> bool {
        matches!(self, Self::Refused(cause) if cause.contains("registers of four dwords"))
    }

    /// What stays the same while a case shrinks: the kind of failure and the start of its message, without names and numbers.
    pub fn signature(&self) -> String {
        if let Self::Wrong(_) = self {
            return "wrong result".to_owned();
        }
        let message = self.to_string();
        let words = message.lines().next().unwrap_or_default().split_whitespace();
        words
            .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
            .take(14)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub(crate) fn interpret(
    text: &str,
    case: &Case,
    wave: u32,
    contrary: bool,
) -> Result<Outcome, String> {
    let (mut reader, text) = (llvm::Reader::default(), text.as_bytes());
    let module = reader
        .parse(text, case.launch.breakpoints.is_some())
        .map_err(|error| located(text, &error))?;
    let options = interp::Options { wave: Some(wave), contrary };
    interp::run(module, text, &case.launch, options).map_err(|error| error.to_string())
}

fn located(text: &[u8], error: &llvm::Error) -> String {
    format!("line {}: {error}", llvm::Position::of(text, error.offset()).line)
}

fn same_as(outcome: &Outcome) -> Expectation {
    let arrays = outcome.buffers.iter().map(|(&index, output)| (index, output.array.clone()));
    Expectation { arrays: arrays.collect(), ..Expectation::default() }
}

/// The right result of a case, provided that it is defined and does not hang on any free choice.
pub fn reference(case: &Case, wave: u32) -> Result<Outcome, Failure> {
    let outcome = interpret(case.text, case, wave, false).map_err(Failure::Invalid)?;
    if let Some(unmet) = case.unmet_expectation(&outcome, wave) {
        return Err(Failure::Invalid(format!("in the interpreter, {unmet}")));
    }
    let expectation = same_as(&outcome);
    outcome.check(&expectation).map_err(|error| Failure::Invalid(error.to_string()))?;
    let contrary =
        interpret(case.text, case, wave, true).map_err(Failure::Invalid)?.check(&expectation);
    contrary
        .map_err(|error| Failure::Invalid(format!("it has more than one right result: {error}")))?;
    Ok(outcome)
}

/// Compiles and simulates a case, and compares what it leaves with the interpreter's `expected`.
pub fn check(case: &Case, setup: &Setup, expected: &Outcome) -> Result<(), Failure> {
    let outcome = execute(case, setup)?;
    outcome.check(&same_as(expected)).map_err(|error| Failure::Wrong(error.to_string()))
}

pub(crate) fn execute(case: &Case, setup: &Setup) -> Result<Outcome, Failure> {
    let outcome = catch_unwind(AssertUnwindSafe(|| match setup.compiler {
        Compiler::Whole => {
            simulate(&compile(case, setup, Emit::Loadable, false).map_err(Failure::Refused)?, case)
        }
        Compiler::LlvmMc => {
            simulate(&assemble_with_llvm(case, setup).map_err(Failure::Refused)?, case)
        }
        Compiler::Llc => simulate(&compile_with_llc(case, setup).map_err(Failure::Refused)?, case),
        Compiler::MiddleEnd => {
            let text = run_middle_end(case, setup).map_err(Failure::Refused)?;
            interpret(&text, case, setup.wave, false).map_err(Failure::Fault)
        }
    }));
    outcome.map_err(|payload| {
        let message = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        Failure::Panic(message.unwrap_or_default().to_owned())
    })?
}

pub(crate) fn simulate(object: &[u8], case: &Case) -> Result<Outcome, Failure> {
    let input = Input { name: "case", bytes: object };
    lanelift::run(input, &case.launch, RunOptions::default())
        .map_err(|diagnostic| Failure::Fault(diagnostic.message.clone()))
}

pub(crate) fn compile(
    case: &Case,
    setup: &Setup,
    emit: Emit,
    debug_info: bool,
) -> Result<Vec<u8>, String> {
    let inspect = Inspect {
        verify: true,
        skip: setup.skipped_passes.clone(),
        max_sgprs: setup.tight.then_some(FEW_SGPRS),
        max_vgprs: setup.tight.then_some(FEW_VGPRS),
        ..Inspect::default()
    };
    let (target, width) = (Some(setup.target.clone()), Some(setup.wave));
    let (wave, simd) =
        if Family::of(&setup.target) == Family::Intel { (None, width) } else { (width, None) };
    let options = CompileOptions {
        target,
        wave,
        simd,
        inspect,
        emit,
        debug_info,
        ..CompileOptions::default()
    };
    let input = Input { name: "case", bytes: case.text.as_bytes() };
    lanelift::compile(input, &options).map_err(|diagnostic| diagnostic.message.clone())
}

fn run_middle_end(case: &Case, setup: &Setup) -> Result<String, String> {
    let (mut reader, text, mut module) =
        (llvm::Reader::default(), case.text.as_bytes(), ir::Module::default());
    reader.parse(text, false).map_err(|error| located(text, &error))?;
    reader.lower(&mut module).map_err(|error| located(text, &error))?;
    let mut kernels = module.functions.iter().filter(|(_, func)| func.name == case.launch.kernel);
    let (id, _) = kernels.next().ok_or("there is no kernel")?;
    let mut passes =
        ir::Passes { verify: true, skip: setup.skipped_passes.clone(), ..ir::Passes::default() };
    let mut cx = opt::Context::default();
    opt::optimize(&mut module, id, &mut cx, &mut passes).map_err(|error| error.message)?;
    let prepared = opt::prepare(&mut module.functions[id], &mut cx, &mut passes)
        .map_err(|error| error.message)?;
    raise(&module, &module.functions[id], prepared)
}

fn assemble_with_llvm(case: &Case, setup: &Setup) -> Result<Vec<u8>, String> {
    let text = compile(case, setup, Emit::Assembly { hex: false }, false)?;
    let [processor, wave] = llvm_flags(setup);
    let flags =
        ["-triple=amdgcn-amd-amdhsa", &processor, &wave, "-filetype=obj", "k.s", "-o", "code"];
    run_tools(("k.s", &text), &[("llvm-mc-22", &flags)])
}

fn llvm_flags(setup: &Setup) -> [String; 2] {
    [format!("-mcpu={}", setup.target), format!("-mattr=+wavefrontsize{}", setup.wave)]
}

fn compile_with_llc(case: &Case, setup: &Setup) -> Result<Vec<u8>, String> {
    // For R600, llc aborts on a fence.
    let family = Family::of(&setup.target);
    let is_kept = |line: &&str| family != Family::R600 || !line.trim_start().starts_with("fence ");
    let text: String = case.text.split_inclusive('\n').filter(is_kept).collect();
    let [processor, wave] = llvm_flags(setup);
    let llc = ["-O3", "-mtriple=amdgcn-amd-amdhsa", &processor, &wave, "-filetype=obj", "k.ll"];
    let steps: &[(&str, &[&str])] = match family {
        Family::Nvidia => {
            &[("llc-22", &["-O3", &processor, "-mattr=+ptx87", "k.ll", "-o", "code"])]
        }
        // It never ends on some kernels.
        Family::R600 => &[(
            "prlimit",
            &["--cpu=10", "llc-22", "-O3", &processor, "-filetype=obj", "k.ll", "-o", "code"],
        )],
        Family::Intel => return Err("llc makes no vISA".to_owned()),
        Family::Amd => &[("llc-22", &llc), ("ld.lld-22", &["-shared", "k.o", "-o", "code"])],
    };
    run_tools(("k.ll", text.as_bytes()), steps)
}

/// Runs programs in a folder that holds one file, and gives the file `code` that they leave.
fn run_tools((name, input): (&str, &[u8]), steps: &[(&str, &[&str])]) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    std::fs::write(folder.path().join(name), input).map_err(|error| error.to_string())?;
    for &(tool, args) in steps {
        let output = Command::new(tool)
            .args(args)
            .current_dir(&folder)
            .output()
            .map_err(|error| format!("{tool}: {error}"))?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr)
                .lines()
                .take(3)
                .collect::<Vec<_>>()
                .join("\n"));
        }
    }
    std::fs::read(folder.path().join("code")).map_err(|error| error.to_string())
}
