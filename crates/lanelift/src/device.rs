//! Running a kernel on an NVIDIA GPU.

use std::borrow::Cow;
use std::path::PathBuf;

use cuda::Device;
use sim::{Arg, Array, Launch, Outcome, Output, ptx};

use crate::{CompileOptions, Diagnostic, Input, compile};

#[derive(Default)]
pub struct CudaOptions {
    /// For IR. Without a target, it is the GPU's own.
    pub compile: CompileOptions,
    /// The driver's library, if not the system's.
    pub driver: Option<PathBuf>,
    /// Launches after the first, each from the same buffers. If there are any, only they are timed.
    pub repeat: u32,
}

/// What the driver says of a run.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Measurement {
    pub device: String,
    /// The median of the timed launches.
    pub microseconds: f64,
    /// For each lane.
    pub registers: u32,
    pub local_bytes: u32,
}

/// Runs PTX, or LLVM IR after compiling it. The outcome is the last launch's, and has no
/// statistics.
pub fn run_on_cuda(
    input: Input<'_>,
    launch: &Launch,
    options: CudaOptions,
) -> Result<(Outcome, Measurement), Diagnostic> {
    let CudaOptions { compile: mut settings, driver, repeat } = options;
    let is_ptx = ptx::is_ptx(input.bytes);
    if amd_object::is_elf(input.bytes)
        || settings.target.as_ref().is_some_and(|it| is_ptx || !it.starts_with("sm_"))
    {
        return Err(
            input.error("CUDA runs PTX, which has its own target, or LLVM IR for an `sm_` target")
        );
    }
    let device = Device::open(driver.as_deref()).map_err(Diagnostic::new)?;
    let code = if is_ptx {
        Cow::Borrowed(input.bytes)
    } else {
        let sm = device.sm().map_err(Diagnostic::new)?;
        settings.target.get_or_insert(format!("sm_{sm}{}", if sm >= 90 { "a" } else { "" }));
        Cow::Owned(compile(input, &settings)?)
    };
    let text = String::from_utf8_lossy(&code);
    let text = text.trim_start_matches('\u{feff}');
    let places = ptx::parameter_places(text, launch).map_err(|error| input.error(error))?;
    if launch.args.iter().any(|arg| matches!(arg, Arg::Shared(_))) {
        return Err(input.error("CUDA has no `shared:` arguments; give `--shared`"));
    }
    execute(&device, text, launch, &places, repeat).map_err(|error| input.error(error))
}

fn execute(
    device: &Device,
    text: &str,
    launch: &Launch,
    places: &[std::ops::Range<usize>],
    repeat: u32,
) -> Result<(Outcome, Measurement), cuda::Error> {
    let kernel = device.load(text, &launch.kernel)?;
    let (mut parameters, mut buffers) = (vec![0; places.last().map_or(0, |last| last.end)], vec![]);
    for (index, (arg, place)) in launch.args.iter().zip(places).enumerate() {
        match arg {
            Arg::Value(bytes) => parameters[place.clone()].copy_from_slice(bytes),
            Arg::Buffer(array) => {
                let buffer = device.allocate(array.bytes.len())?;
                parameters[place.clone()].copy_from_slice(&buffer.address().to_le_bytes());
                buffers.push((index, array, buffer));
            }
            Arg::Null | Arg::Shared(_) => {}
        }
    }
    let time = |_| {
        buffers.iter().try_for_each(|(_, array, buffer)| buffer.write(&array.bytes))?;
        kernel.run(launch.groups, launch.group_size, launch.shared, &parameters)
    };
    let mut times = (0..=repeat).map(time).collect::<Result<Vec<_>, _>>()?;
    let timed = &mut times[usize::from(repeat > 0)..];
    timed.sort();

    let mut outcome = Outcome::default();
    for (index, before, buffer) in &buffers {
        let array =
            Array { element: before.element, shape: before.shape.clone(), bytes: buffer.read()? };
        outcome.buffers.insert(*index, Output { undefined: vec![0; array.bytes.len()], array });
    }
    let measurement = Measurement {
        device: device.name()?,
        microseconds: timed[timed.len() / 2].as_nanos() as f64 / 1e3,
        registers: kernel.registers()?,
        local_bytes: kernel.local_bytes()?,
    };
    Ok((outcome, measurement))
}
