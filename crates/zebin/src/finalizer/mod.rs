//! Runs `GenX_IR` on one kernel, and gathers what it leaves.
//!
//! It writes no relocations and no metadata, so those come from its listing and its debug data.

pub mod debug_data;
pub mod listing;
pub mod source;

use std::path::Path;
use std::process::{Command, Stdio};

use rustc_hash::FxHashMap;
use visa::{Kernel, Program};

use crate::Error;
use crate::container::RelocationKind;
use crate::debug::{Describer, Finalized};
use crate::device::{COMMON_OPTIONS, Device};
use listing::Listing;
use source::Source;

const PROGRAM: &str = "GenX_IR";
const INPUT: &str = "kernel.visaasm";
/// A kernel that spills gets these lines and a status of 1, although its code is whole.
const ADVICE: [&str; 3] =
    ["[vISA Finalizer Messages]", "Spill memory used = ", "Compiling kernel with spill code"];

/// The native code of a kernel and the functions that it calls.
pub struct Code {
    pub bytes: Vec<u8>,
    pub registers: u32,
    /// Of each thread, for spills and the frames of stack calls.
    pub scratch_bytes: u32,
    /// Where the code starts that has the local ids in place, and where that which has all inputs.
    pub after_local_ids: u32,
    pub entry: u32,
    /// The index in [`Program::functions`] and the bytes of each, in order of address.
    pub functions: Vec<(usize, std::ops::Range<u32>)>,
    pub relocations: Vec<Relocation>,
}

pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: String,
}

struct Files {
    code: Vec<u8>,
    listing: String,
    debug_data: Vec<u8>,
}

/// Finalizes the kernel with this index, and tells `describer` of its code.
pub fn finalize<'a>(
    program: &'a Program,
    index: usize,
    describer: Option<&mut Describer<'a>>,
) -> Result<Code, Error> {
    let kernel = &program.kernels[index];
    let failed = |cause: String| Error::Finalizer { kernel: kernel.name.clone(), cause };
    let mut text = String::from(visa::VERSION);
    let texts = [&kernel.text]
        .into_iter()
        .chain(kernel.functions.iter().map(|&index| &program.functions[index].text));
    let sources: Vec<_> =
        texts.map(|it| Source::write(it, program.target.register_bytes, &mut text)).collect();
    let files = run(program, kernel, &text, describer.is_some() || !kernel.functions.is_empty())?
        .map_err(failed)?;
    let code = gather(program, index, &sources, files, describer)
        .map_err(|cause| failed(cause.to_owned()))?;
    match Device::of(program.target).most_scratch {
        most if code.scratch_bytes > most => Err(Error::Unsupported(format!(
            "`{}` spills {} bytes in each thread, but {} allows {most}",
            kernel.name, code.scratch_bytes, program.target.name
        ))),
        _ => Ok(code),
    }
}

/// The inner error is what the finalizer said.
fn run(
    program: &Program,
    kernel: &Kernel,
    text: &str,
    debug_data: bool,
) -> Result<Result<Files, String>, Error> {
    let device = Device::of(program.target);
    let directory = tempfile::tempdir()?;
    std::fs::write(directory.path().join(INPUT), text)?;
    let has_calls = kernel.has_stack_calls || !kernel.functions.is_empty();
    let options = (COMMON_OPTIONS.iter().chain(device.options).copied())
        .chain((has_calls && device.has_fused_units).then_some("-fusedCallWA 1"))
        .chain(debug_data.then_some("-generateDebugInfo -useFriendlyNameInDbg"));
    let output = Command::new(find_program()?)
        .args([INPUT, "-platform", program.target.platform, "-binary", "-output"])
        .args(options.flat_map(str::split_whitespace))
        .current_dir(directory.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let lines = said.lines().map(str::trim).filter(|line| !line.is_empty());
    let (advice, faults): (Vec<_>, Vec<_>) =
        lines.partition(|line| ADVICE.iter().any(|it| line.starts_with(it)));
    let has_only_spilled = output.status.code() == Some(1) && faults.is_empty() && advice.len() > 1;
    if !output.status.success() && !has_only_spilled {
        let status = output.status.to_string();
        return Ok(Err(faults
            .into_iter()
            .take(4)
            .chain([status.as_str()])
            .collect::<Vec<_>>()
            .join("; ")));
    }
    Ok(Ok(Files {
        code: read_output(directory.path(), ".dat")?,
        listing: String::from_utf8_lossy(&read_output(directory.path(), ".asm")?).into_owned(),
        debug_data: read_output(directory.path(), ".dbg")?,
    }))
}

/// An absolute path, since the finalizer runs in a directory of its own.
fn find_program() -> Result<std::path::PathBuf, Error> {
    let name = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path)
        .map(|directory| directory.join(&name))
        .find(|file| file.is_file());
    Ok(std::path::absolute(found.ok_or(Error::NoFinalizer)?)?)
}

/// The files are named after the input, unless it has functions. A missing one is empty.
fn read_output(directory: &Path, suffix: &str) -> std::io::Result<Vec<u8>> {
    let paths = [format!("kernel{suffix}"), suffix.to_owned()].map(|name| directory.join(name));
    paths.iter().find(|path| path.exists()).map_or(Ok(Vec::new()), std::fs::read)
}

/// `sources` are the kernel's and then those of its functions.
fn gather<'a>(
    program: &'a Program,
    index: usize,
    sources: &[Source<'_>],
    mut files: Files,
    mut describer: Option<&mut Describer<'a>>,
) -> Result<Code, &'static str> {
    let (kernel, listing) = (&program.kernels[index], Listing::parse(&files.listing, &files.code)?);
    let objects = debug_data::parse(&files.debug_data).ok_or("its debug data is not understood")?;
    let by_name: FxHashMap<_, _> =
        objects.iter().skip(1).map(|object| (&object.name, object)).collect();
    let missing = debug_data::Object::default();
    let mut parts = vec![(objects.first().unwrap_or(&missing), None, &sources[0])];
    for (&function, source) in kernel.functions.iter().zip(&sources[1..]) {
        let object =
            by_name.get(&program.functions[function].symbol).ok_or("it left out a function")?;
        parts.push((object, Some(function), source));
    }
    parts.sort_by_key(|part| part.0.start);
    let ends = parts.iter().skip(1).map(|part| part.0.start).chain([files.code.len() as u32]);
    let (mut functions, mut relocations) = (Vec::new(), Vec::new());
    for (&(object, function, source), end) in parts.iter().zip(ends) {
        let instructions = listing.within(object.start..end);
        functions.extend(function.map(|function| (function, object.start..end)));
        source.restore_truth_tables(instructions, &mut files.code);
        relocations.extend(source.relocations(instructions, &files.code));
        if let Some(describer) = &mut describer {
            let bodies =
                function.map_or(&kernel.bodies, |function| &program.functions[function].bodies);
            let entry = function.is_none().then_some(listing.entry);
            let unit = Finalized {
                source,
                object,
                instructions,
                entry,
                simd: kernel.simd,
                registers: listing.registers,
            };
            describer.add(index, bodies, &unit);
        }
    }
    Ok(Code {
        registers: listing.registers,
        scratch_bytes: listing.scratch_bytes,
        after_local_ids: listing.after_local_ids,
        entry: listing.entry,
        functions,
        relocations,
        bytes: files.code,
    })
}
