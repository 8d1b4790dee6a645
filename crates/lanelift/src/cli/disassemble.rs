//! `lanelift dis`

use std::path::PathBuf;

use lanelift::{Diagnostic, DisassembleOptions};

use super::files;

#[derive(clap::Args)]
pub struct Args {
    /// A code object or a relocatable object; `-` is standard input
    file: PathBuf,
    /// Read the file as text that lists bytes, such as `0x00,0x00,0x80,0xbf`
    #[arg(long, requires = "target")]
    bytes: bool,
    /// The processor or target ID of the bytes; an object names its own
    #[arg(long, requires = "bytes")]
    target: Option<String>,
    /// Features to turn on or off, such as +wavefrontsize64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Show each instruction's address and words beside it
    #[arg(long)]
    hex: bool,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<(), Diagnostic> {
    let options = DisassembleOptions { hex: args.hex, features: &args.mattr.join(",") };
    let file = files::read(&args.file)?;
    if let Some(target) = &args.target {
        let text = lanelift::disassemble_bytes(file.input(), target, options)?;
        return files::write(&args.output, text.as_bytes());
    }
    let mut sources = super::sources::Sources::default();
    files::write_in_pieces(&args.output, |sink| {
        lanelift::disassemble_in_pieces(file.input(), options, &mut |text| {
            sources.interleave(text, sink)
        })
    })
}
