//! `lanelift targets`

use lanelift::{Diagnostic, Tested};

use super::files;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<(), Diagnostic> {
    let targets = lanelift::targets();
    if args.json {
        return files::print_json(&targets);
    }
    let row = |[name, waves, settings, commands, tested]: [&str; 5]| {
        format!("{name:<17}{waves:<9}{settings:<15}{commands:<30}{tested}\n")
    };
    let mut text = row(["target", "waves", "settings", "commands", "tested"]);
    for target in targets {
        let waves: Vec<_> = target.wave_sizes.iter().map(u32::to_string).collect();
        text += &row([
            &target.name,
            &waves.join(" "),
            &target.settings.join(" "),
            &target.commands.join(" "),
            target.tested.name(),
        ]);
    }
    text.push('\n');
    text.extend(Tested::ALL.map(|tested| format!("{:<14}{}\n", tested.name(), tested.meaning())));
    files::print(text + "\nNo output of lanelift has run on a GPU.\n")
}
