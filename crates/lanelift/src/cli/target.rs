//! The flags that say how IR is compiled, which `compile` and `run` share.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lanelift::{CompileOptions, Diagnostic, Library};

use super::files;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The processor or target ID; `lanelift targets` lists them
    #[arg(long)]
    target: Option<String>,
    /// Lanes in a wave [default: the kernel's target-features, or the processor's own]
    #[arg(long, value_parser = PossibleValuesParser::new(["32", "64"]).try_map(|lanes| lanes.parse::<u32>()))]
    wave: Option<u32>,
    /// Lanes in a thread, on Intel [default: as many as the registers hold]
    #[arg(long, value_parser = PossibleValuesParser::new(["8", "16", "32"]).try_map(|lanes| lanes.parse::<u32>()))]
    simd: Option<u32>,
    /// Features to turn on or off, such as +cumode,-xnack
    #[arg(
        long,
        value_name = "FEATURES",
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    mattr: String,
    /// A library of bitcode that defines what the IR only declares; may be repeated
    #[arg(long = "lib", value_name = "FILE")]
    libraries: Vec<PathBuf>,
    /// Let any product and sum become one operation, as if all had the flag `contract`
    #[arg(long)]
    fp_fusion: bool,
}

impl Args {
    /// Reads the libraries.
    pub fn options(&self) -> Result<CompileOptions, Diagnostic> {
        let libraries =
            self.libraries.iter().map(|path| Library::new(files::read_ir(path)?.input()));
        Ok(CompileOptions {
            target: self.target.clone(),
            wave: self.wave,
            simd: self.simd,
            features: self.mattr.clone(),
            libraries: libraries.collect::<Result<_, _>>()?,
            fp_fusion: self.fp_fusion,
            ..CompileOptions::default()
        })
    }
}
