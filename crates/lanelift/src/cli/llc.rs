//! `lanelift llc`: llc's flags. One that would change the program's meaning is honoured or refused.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueEnum};
use lanelift::{CompileOptions, Diagnostic, Emit};

use super::files;

/// Flags that choose among correct outputs, or ask for checks and statistics. Any value will do.
#[rustfmt::skip]
const HINTS: &[&str] = &[
    "amdgpu-early-inline-all", "amdgpu-enable-delay-alu", "amdgpu-enable-vopd",
    "amdgpu-function-calls", "amdgpu-sched-strategy", "amdgpu-use-amdgpu-trackers", "asm-verbose",
    "disable-verify", "enable-misched", "enable-new-pm", "enable-post-misched", "fast-isel",
    "frame-pointer", "global-isel", "global-isel-abort", "new-reg-bank-select", "nvptx-mad-wide-opt",
    "nvptx-sched4reg", "opaque-pointers", "verify-machineinstrs",
    // Permissions, which need not be used.
    "enable-no-infs-fp-math", "enable-no-nans-fp-math", "enable-no-signed-zeros-fp-math",
    "enable-no-trapping-fp-math", "enable-unsafe-fp-math",
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FileType {
    Asm,
    Obj,
    Null,
}

/// Compiles LLVM IR as llc does. Flags take one dash or two
#[derive(Parser)]
#[command(name = "llc", version, args_override_self = true)]
struct Args {
    /// LLVM IR, as text or bitcode
    #[arg(default_value = "-")]
    input: PathBuf,
    /// [default: the input's name with a new extension, or standard output]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    #[arg(long, value_name = "ARCHITECTURE")]
    march: Option<String>,
    #[arg(long, value_name = "PROCESSOR")]
    mcpu: Option<String>,
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Every level gives the same code
    #[arg(short = 'O', value_parser = ["0", "1", "2", "3"])]
    _level: Option<String>,
    #[arg(long, value_enum, default_value = "asm")]
    filetype: FileType,
    #[arg(long, value_parser = ["fast", "on"])]
    fp_contract: Option<String>,
    #[arg(long, value_name = "N")]
    amdhsa_code_object_version: Option<u8>,
    /// All code is independent of its position
    #[arg(long = "relocation-model", value_parser = ["pic", "static"])]
    _relocation_model: Option<String>,
    /// Shared, constant and local pointers have 32 bits
    #[arg(long)]
    nvptx_short_ptr: bool,
    /// Do all the work N times, for timing
    #[arg(long, value_name = "N", default_value_t = 1)]
    time_compilations: u32,
}

/// Gives long flags their second dash, and drops the hints.
fn normalize(flag: OsString) -> Option<OsString> {
    let Some(body) = flag.to_str().and_then(|flag| flag.strip_prefix('-')) else {
        return Some(flag);
    };
    let body = body.strip_prefix('-').unwrap_or(body);
    let name = body.split('=').next().unwrap_or(body);
    if HINTS.contains(&name) {
        return None;
    }
    let is_long = name.len() > 1 && !name.starts_with('O');
    Some(if is_long { format!("--{body}").into() } else { flag })
}

impl Args {
    /// With `-march`, the architecture of `-mtriple` is replaced.
    fn triple(&self) -> Option<String> {
        let Some(architecture) = &self.march else { return self.mtriple.clone() };
        let rest = self.mtriple.as_ref().and_then(|triple| triple.split_once('-'));
        Some(
            rest.map_or_else(|| architecture.clone(), |(_, rest)| format!("{architecture}-{rest}")),
        )
    }

    fn output(&self) -> PathBuf {
        let extension = if self.filetype == FileType::Obj { "o" } else { "s" };
        match &self.output {
            Some(output) => output.clone(),
            None if self.input.as_os_str() == "-" => "-".into(),
            None if self.input.extension().is_some_and(|it| it == "ll" || it == "bc") => {
                self.input.with_extension(extension)
            }
            None => self.input.with_added_extension(extension),
        }
    }
}

pub fn run(flags: Vec<OsString>) -> Result<(), Diagnostic> {
    let args =
        Args::parse_from(["llc".into()].into_iter().chain(flags.into_iter().filter_map(normalize)));
    if args.mcpu.as_deref() == Some("help") {
        Args::command()
            .error(ErrorKind::InvalidValue, "`lanelift targets` lists the processors")
            .exit();
    }
    let file = files::read_ir(&args.input)?;
    let options = CompileOptions {
        target: args.mcpu.clone(),
        triple: args.triple(),
        short_pointers: args.nvptx_short_ptr,
        features: args.mattr.join(","),
        emit: if args.filetype == FileType::Obj {
            Emit::Object
        } else {
            Emit::Assembly { hex: false }
        },
        fp_fusion: args.fp_contract.as_deref() == Some("fast"),
        debug_info: true,
        default_code_object_version: args.amdhsa_code_object_version,
        ..CompileOptions::default()
    };
    let mut compiler = lanelift::Compiler::default();
    for _ in 1..args.time_compilations {
        compiler.compile(file.input(), &options)?;
    }
    let output = compiler.compile(file.input(), &options)?;
    files::warn(compiler.warning(file.input()));
    if args.filetype == FileType::Null { Ok(()) } else { files::write(&args.output(), &output) }
}
