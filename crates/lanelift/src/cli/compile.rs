//! `lanelift compile`

use std::collections::HashSet;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use clap::CommandFactory;
use clap::error::ErrorKind;
use indicatif::ProgressBar;
use lanelift::{CompileOptions, Compiler, Diagnostic, Emit, Inspect};

use super::files::{self, report};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// What the runtime loads: a code object, PTX, or vISA
    #[value(alias = "hsaco", alias = "ptx", alias = "visa")]
    Loadable,
    /// A relocatable object
    Obj,
    /// Assembly, which `lanelift as` and llvm-mc take
    Asm,
    /// lanelift's own IR, after the middle end
    Ir,
    /// Intel's native code, for which its finalizer, `GenX_IR`, must be on the path
    Zebin,
}

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR, as text or bitcode; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    target: super::target::Args,
    /// The file to write; `-` is standard output [default: the input's name with a new extension]
    #[arg(short, long, value_name = "FILE", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// The folder for the outputs [default: the current one]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "loadable")]
    emit: Kind,
    /// With --emit asm, show each instruction's address and words beside it
    #[arg(long)]
    hex: bool,
    /// Write the debug information that the module has: line tables, or variables too
    #[arg(short = 'g')]
    debug_info: bool,
    /// For HSA [default: the module's, or else 5]
    #[arg(long, value_name = "4|5|6")]
    code_object_version: Option<u8>,
    /// Print the registers, memory and occupancy of each AMD function, with all that it calls
    #[arg(long)]
    remarks: bool,
    /// The PTX version to write, such as 8.7 [default: the module's +ptx feature, or the lowest that serves]
    #[arg(long, value_name = "X.Y")]
    ptx_version: Option<String>,
    /// How many files to compile at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Do all the work N times, for timing
    #[arg(long, value_name = "N", default_value = "1", help_heading = INSPECTING)]
    repeat: NonZeroU32,
    /// Print the time that each pass takes
    #[arg(long, help_heading = INSPECTING)]
    time_passes: bool,
    /// Check the code after each pass, and the register allocation
    #[arg(long, help_heading = INSPECTING)]
    verify: bool,
    /// Print the code after these passes, or `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',', help_heading = INSPECTING)]
    dump_after: Vec<String>,
    /// Leave out these optional passes, or `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',', help_heading = INSPECTING)]
    skip: Vec<String>,
    /// Spill to stay within N scalar registers
    #[arg(long, value_name = "N", help_heading = INSPECTING)]
    max_sgprs: Option<u32>,
    /// Spill to stay within N vector registers
    #[arg(long, value_name = "N", help_heading = INSPECTING)]
    max_vgprs: Option<u32>,
}

const INSPECTING: &str = "Inspecting the compiler";

impl Args {
    fn options(&self) -> Result<CompileOptions, Diagnostic> {
        Ok(CompileOptions {
            emit: self.format().0,
            debug_info: self.debug_info,
            code_object_version: self.code_object_version,
            ptx_version: self.ptx_version.clone(),
            inspect: Inspect {
                time_passes: self.time_passes,
                verify: self.verify,
                remarks: self.remarks,
                dump_after: self.dump_after.clone(),
                skip: self.skip.clone(),
                max_sgprs: self.max_sgprs,
                max_vgprs: self.max_vgprs,
            },
            ..self.target.options()?
        })
    }

    fn format(&self) -> (Emit, &'static str) {
        match self.emit {
            Kind::Loadable => (Emit::Loadable, "hsaco"),
            Kind::Obj => (Emit::Object, "o"),
            Kind::Asm => (Emit::Assembly { hex: self.hex }, "s"),
            Kind::Ir => (Emit::Ir, "lir"),
            Kind::Zebin => (Emit::Zebin, "zebin"),
        }
    }

    /// `content` is empty until it is known.
    fn output_of(&self, input: &Path, content: &[u8]) -> PathBuf {
        let extension = match content {
            _ if content.starts_with(b".version 4.1\n//@") => "visaasm",
            _ if content.starts_with(b".version") => "ptx",
            // Only R600 has ELF files of 32 bits.
            _ if content.starts_with(b"\x7fELF\x01") => "o",
            _ => self.format().1,
        };
        match (&self.output, input.file_name()) {
            (Some(output), _) => output.clone(),
            (None, Some(name)) if name != "-" => {
                self.out_dir.clone().unwrap_or_default().join(name).with_extension(extension)
            }
            _ => "-".into(),
        }
    }
}

pub fn run(args: &Args) -> Result<(), Diagnostic> {
    let mut outputs = HashSet::new();
    if let Some(output) =
        args.inputs.iter().map(|it| args.output_of(it, &[])).find(|it| !outputs.insert(it.clone()))
    {
        let message = format!("more than one input would be written to `{}`", output.display());
        super::Command::command().error(ErrorKind::ArgumentConflict, message).exit();
    }
    if let Some(folder) = &args.out_dir {
        std::fs::create_dir_all(folder).map_err(|error| {
            Diagnostic::new(format_args!("cannot create: {error}")).in_file(folder.display())
        })?;
    }

    let (options, next) = (args.options()?, AtomicUsize::new(0));
    // It draws only on a terminal.
    let progress = (args.inputs.len() > 1).then(|| ProgressBar::new(args.inputs.len() as u64));
    let work = || {
        let mut compiler = Compiler::default();
        let mut failures = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(input) = args.inputs.get(index) else { break };
            failures.extend(
                compile_file(args, input, &options, &mut compiler)
                    .err()
                    .map(|error| (index, error)),
            );
            progress.iter().for_each(|bar| bar.inc(1));
        }
        report(&timing_table(compiler.timings(), args.repeat.get()));
        failures
    };
    let jobs = match args.inputs.len() {
        1 => 1,
        files => args
            .jobs
            .or_else(|| thread::available_parallelism().ok())
            .map_or(1, |jobs| files.min(jobs.get())),
    };
    let mut failures = thread::scope(|scope| {
        let workers: Vec<_> = (1..jobs).map(|_| scope.spawn(work)).collect();
        let mut failures = work();
        for worker in workers {
            failures.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        failures
    });
    progress.iter().for_each(ProgressBar::finish_and_clear);
    failures.sort_by_key(|failure| failure.0);
    files::report_all(failures.into_iter().map(|(_, error)| error).collect())
}

fn compile_file(
    args: &Args,
    path: &Path,
    options: &CompileOptions,
    compiler: &mut Compiler,
) -> Result<(), Diagnostic> {
    let file = files::read_ir(path)?;
    for _ in 1..args.repeat.get() {
        compiler.compile(file.input(), options)?;
    }
    let output = compiler.compile(file.input(), options);
    report(compiler.dumps());
    files::warn(compiler.warning(file.input()));
    let output = output?;
    files::write(&args.output_of(path, &output), &output)
}

fn timing_table(timings: &[(&str, Duration)], repeats: u32) -> String {
    let total: Duration = timings.iter().map(|timing| timing.1).sum();
    let total_row = (!timings.is_empty()).then_some(("total", total));
    let row = |(name, spent): (&str, Duration)| {
        let micros = spent.as_secs_f64() * 1e6 / f64::from(repeats);
        format!("{micros:12.1} µs {:5.1}%  {name}\n", 100.0 * spent.div_duration_f64(total))
    };
    timings.iter().copied().chain(total_row).map(row).collect()
}
