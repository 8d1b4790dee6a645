//! `lanelift run`

use std::io::Write;
use std::path::{Path, PathBuf};

use lanelift::{CudaOptions, Diagnostic, RunOptions};
use sim::{Arg, Expectation, Launch, LaunchFile, Outcome, Trace};

use super::files;

#[derive(clap::Args)]
pub struct Args {
    /// A code object, PTX, vISA, or LLVM IR. With --target, IR is compiled first; without, it is interpreted
    file: PathBuf,
    /// A JSON file with the kernel, the grid, the arguments and the expected results
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kernel", "groups", "group_size", "shared", "args"])]
    launch: Option<PathBuf>,
    /// The kernel to run, where there is no launch file
    #[arg(long, value_name = "NAME", required_unless_present = "launch")]
    kernel: Option<String>,
    /// Workgroups in the grid
    #[arg(long, value_name = "X,Y,Z", default_value = "1", value_parser = size)]
    groups: [u32; 3],
    /// Lanes in a workgroup
    #[arg(long, value_name = "X,Y,Z", default_value = "1", value_parser = size)]
    group_size: [u32; 3],
    /// Dynamic shared memory for each workgroup
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// The next argument: @FILE.npy, null, shared:BYTES, or a number such as i32:5 or f32:0.5
    #[arg(long = "arg", value_name = "VALUE")]
    args: Vec<String>,
    /// Where the arrays lie [default: beside the launch file]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Write each buffer argument there afterwards, as arg<index>.npy
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    target: super::target::Args,
    #[command(flatten)]
    breakpoint: super::breakpoint::Args,
    /// Give up after this many wave instructions
    #[arg(long, value_name = "N", default_value_t = Launch::DEFAULT_STEP_LIMIT)]
    step_limit: u64,
    /// Print to standard error each instruction of this wave, with what it wrote
    #[arg(long, value_name = "WAVE")]
    trace: Option<usize>,
    /// The workgroup of the wave to trace
    #[arg(long, value_name = "X,Y,Z", default_value = "0", value_parser = id, requires = "trace")]
    trace_group: [u32; 3],
    /// Run on a GPU, and time the kernel
    #[arg(long, conflicts_with_all = ["trace", "step_limit"])]
    device: Option<Device>,
    /// The driver's library [default: the system's]
    #[arg(long, value_name = "FILE", requires = "device")]
    driver: Option<PathBuf>,
    /// After a first launch, time this many more and give the median
    #[arg(long, value_name = "N", default_value_t = 0, requires = "device")]
    repeat: u32,
    /// Print the counts of instructions and cycles, or the GPU's time, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    statistics: sim::Statistics,
    #[serde(flatten)]
    stop: Option<super::breakpoint::Report<'a>>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Device {
    /// An NVIDIA GPU
    Cuda,
}

/// Up to three numbers, the missing ones being `fill`.
fn triple(text: &str, fill: u32) -> Result<[u32; 3], String> {
    let mut numbers = [fill; 3];
    for (index, number) in text.split(',').enumerate() {
        let slot = numbers.get_mut(index).ok_or("there are only three axes")?;
        *slot = number.trim().parse().map_err(|error| format!("`{number}`: {error}"))?;
    }
    Ok(numbers)
}

fn size(text: &str) -> Result<[u32; 3], String> {
    triple(text, 1)
}

fn id(text: &str) -> Result<[u32; 3], String> {
    triple(text, 0)
}

fn launch_file(args: &Args) -> Result<LaunchFile, sim::Error> {
    if let Some(path) = &args.launch {
        return LaunchFile::read(path, args.data.as_deref());
    }
    let data = args.data.as_deref().unwrap_or(Path::new(""));
    let values = args.args.iter().map(|arg| Arg::parse(arg, data)).collect::<Result<_, _>>()?;
    let launch = Launch::new(
        args.kernel.as_deref().unwrap_or_default(),
        args.groups,
        args.group_size,
        values,
    );
    Ok(LaunchFile {
        launch: Launch { shared: args.shared, ..launch },
        expectation: Expectation::default(),
    })
}

fn save(outcome: &Outcome, dir: &Path) -> Result<(), Diagnostic> {
    let failed =
        |error| Diagnostic::new(format_args!("cannot write: {error}")).in_file(dir.display());
    std::fs::create_dir_all(dir).map_err(failed)?;
    for (index, output) in &outcome.buffers {
        files::write(
            &dir.join(format!("arg{index}.npy")),
            &output.array.to_npy().map_err(failed)?,
        )?;
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<(), Diagnostic> {
    let file = files::read(&args.file)?;
    let LaunchFile { mut launch, expectation } = launch_file(args).map_err(Diagnostic::new)?;
    launch.step_limit = args.step_limit;
    launch.breakpoints = args.breakpoint.breakpoints();
    // With standard error closed, the run goes on without its trace.
    let line = Box::new(|line: &str| drop(writeln!(std::io::stderr(), "{line}")));
    let trace = args.trace.map(|wave| Trace { group: args.trace_group, wave, line });
    let compile = args.target.options()?;
    let (outcome, measurement) = match args.device {
        None => (lanelift::run(file.input(), &launch, RunOptions { compile, trace })?, None),
        Some(Device::Cuda) => {
            let options = CudaOptions { compile, driver: args.driver.clone(), repeat: args.repeat };
            let (outcome, measurement) = lanelift::run_on_cuda(file.input(), &launch, options)?;
            (outcome, Some(measurement))
        }
    };

    if !outcome.printed.is_empty() {
        // Standard output is the JSON's alone.
        match args.json {
            true => drop(write!(std::io::stderr(), "{}", outcome.printed)),
            false => files::print(&outcome.printed)?,
        }
    }
    // Wrong values are saved too: that is when they are wanted most.
    if let Some(dir) = &args.save {
        save(&outcome, dir)?;
    }
    let stop = args.breakpoint.report(&outcome.hits).map_err(|error| file.input().error(error))?;
    let checked = outcome.check(&expectation).map_err(|error| file.input().error(error));
    // So are the variables.
    match &stop {
        Some(stop) if !args.json => files::print(stop.to_string())?,
        Some(stop) if checked.is_err() => files::report(&stop.to_string()),
        _ => {}
    }
    checked?;
    let mut summary = match (measurement, args.json) {
        (Some(measurement), true) => return files::print_json(&measurement),
        (None, true) => {
            return files::print_json(&Summary { statistics: outcome.statistics, stop });
        }
        (Some(it), false) => {
            format!("{}: {:.1} µs on {}", launch.kernel, it.microseconds, it.device)
        }
        (None, false) => {
            format!("{}: {} instructions", launch.kernel, outcome.statistics.instructions)
        }
    };
    if let Some(cycles) = outcome.statistics.cycles {
        summary += &format!(", {cycles} cycles");
    }
    if !expectation.arrays.is_empty() {
        summary += "; the results are as expected";
    }
    for (index, _) in
        outcome.buffers.iter().filter(|(_, output)| output.undefined.iter().any(|&bits| bits != 0))
    {
        summary += &format!("\nargument {index} holds undefined values");
    }
    files::print(summary + "\n")
}
