//! `lanelift as`

use std::path::{Path, PathBuf};

use lanelift::{AssembleOptions, Diagnostic, Os};

use super::files;

#[derive(clap::Args)]
pub struct Args {
    /// Assembly in LLVM's syntax; `-` is standard input
    file: PathBuf,
    /// The processor or target ID [default: the file's .amdgcn_target, or .target for R600]
    #[arg(long)]
    target: Option<String>,
    /// The object to write; `-` is standard output [default: the input's name with .o]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print each instruction with its bytes, as llvm-mc does, and write an object only with -o
    #[arg(long)]
    show_encoding: bool,
    /// Features to turn on or off, such as +wavefrontsize64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The runtime, such as amdgcn-amd-amdpal [default: what the file implies, or else amdgcn-amd-amdhsa]
    #[arg(long, value_parser = parse_triple)]
    triple: Option<Os>,
    /// For a file that does not say [default: 6]
    #[arg(long, value_name = "4|5|6", value_parser = clap::value_parser!(u8).range(4..=6))]
    code_object_version: Option<u8>,
    /// A folder in which .include and .incbin also look
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Set a symbol before the first line
    #[arg(long, value_name = "NAME=NUMBER", value_parser = parse_definition)]
    defsym: Vec<(String, i64)>,
}

fn parse_triple(text: &str) -> Result<Os, &'static str> {
    Os::from_triple(text).ok_or("expected a triple that starts with `amdgcn`")
}

fn parse_definition(text: &str) -> Result<(String, i64), &'static str> {
    let number = |text: &str| {
        text.strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| i64::from_str_radix(digits, 16))
            .ok()
    };
    text.split_once('=')
        .and_then(|(name, value)| Some((name.to_owned(), number(value)?)))
        .ok_or("expected NAME=NUMBER")
}

pub fn run(args: &Args) -> Result<(), Diagnostic> {
    let options = AssembleOptions {
        target: None,
        features: &args.mattr.join(","),
        os: args.triple,
        code_object_version: args.code_object_version,
        include_directories: Some(&args.include),
        definitions: &args.defsym,
        listing: args.show_encoding,
    };
    let assembled = lanelift::assemble_named(
        files::read(&args.file)?.input(),
        args.target.as_deref(),
        options,
    )?;
    assembled.messages.iter().for_each(|message| files::report(&format!("{message}\n")));
    files::print(assembled.listing)?;
    let object = match assembled.object {
        Ok(object) => object,
        Err(errors) => return files::report_all(errors),
    };
    match (&args.output, args.file.file_name()) {
        (Some(output), _) => files::write(output, &object),
        _ if args.show_encoding => Ok(()),
        (_, Some(name)) if name != "-" => {
            files::write(&Path::new(name).with_extension("o"), &object)
        }
        _ => files::print(object),
    }
}
