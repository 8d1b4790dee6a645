//! `lanelift link`

use std::path::PathBuf;

use lanelift::{Diagnostic, Undefined};

use super::files::{self, File};

#[derive(clap::Args)]
pub struct Args {
    /// Relocatable objects for one target
    #[arg(required = true)]
    objects: Vec<PathBuf>,
    /// The code object to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Leave undefined symbols for the host program to define
    #[arg(long)]
    allow_undefined: bool,
}

pub fn run(args: &Args) -> Result<(), Diagnostic> {
    let objects =
        args.objects.iter().map(|path| files::read(path)).collect::<Result<Vec<_>, _>>()?;
    let inputs: Vec<_> = objects.iter().map(File::input).collect();
    let undefined = if args.allow_undefined { Undefined::LeaveToLoader } else { Undefined::Refuse };
    files::write(&args.output, &lanelift::link(&inputs, undefined)?)
}
