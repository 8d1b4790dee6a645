//! `lanelift info`

use std::path::PathBuf;

use lanelift::Diagnostic;

use super::files;

#[derive(clap::Args)]
pub struct Args {
    /// A code object, a relocatable object or PTX
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// LDS that the launch adds, to count against occupancy
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Instead, list where each source variable is, over which code
    #[arg(long, conflicts_with = "shared")]
    variables: bool,
}

pub fn run(args: &Args) -> Result<(), Diagnostic> {
    if args.variables {
        let all = lanelift::variables(files::read(&args.file)?.input())?;
        return if args.json { files::print_json(&all) } else { files::print(all.to_string()) };
    }
    let info = lanelift::info(files::read(&args.file)?.input(), args.shared)?;
    if args.json { files::print_json(&info) } else { files::print(info.to_string()) }
}
