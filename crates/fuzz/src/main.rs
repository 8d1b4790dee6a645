//! The command line of the generator, the differential check and the reducer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use lanelift_fuzz::edges::{self, Coverage, Form};
use lanelift_fuzz::{
    Case, Compiler, Failure, Family, Feature, Setup, Tally, check, check_variables, generate,
    generate_described, reduce, reference,
};

/// Compares the compiler's code, in the simulator, with the reference interpreter.
#[derive(Parser)]
#[command(name = "lanelift-fuzz")]
enum Command {
    /// Checks random kernels, and sums up the failures by kind
    Run {
        /// The first seed
        #[arg(long, default_value_t = 0)]
        first: u64,
        /// How many seeds
        #[arg(long, default_value_t = 100)]
        count: u64,
        #[command(flatten)]
        options: Options,
    },
    /// Checks seeds or case files
    Check {
        #[arg(required = true)]
        cases: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Prints the case of a seed
    Print {
        seed: u64,
        #[command(flatten)]
        options: Options,
    },
    /// Shrinks a failing seed or case file, and adds the right values to it
    Reduce {
        case: String,
        /// Where to write the result, instead of standard output
        #[arg(short)]
        output: Option<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
    /// Prints the interpreter's results for a seed or a case file, as `expect` comments
    Expect {
        case: String,
        #[command(flatten)]
        options: Options,
    },
    /// Checks each operation at each width on its hard values, against the host's arithmetic
    Edges {
        /// Random operands for each operation, beside all pairs of edges
        #[arg(long, default_value_t = 512)]
        samples: usize,
        /// Instead, all operands of the operations on 16 bits or fewer
        #[arg(long)]
        exhaustive: bool,
        /// How the operands arrive [default: in every way]
        #[arg(long, value_delimiter = ',')]
        form: Vec<Form>,
        /// Only the operations whose IR holds this text
        #[arg(long, default_value = "")]
        only: String,
        #[arg(long, default_value_t = 0)]
        seed: u64,
        #[command(flatten)]
        options: Options,
    },
    /// Gives files to a parser as checks/parsers.py does, to repeat a finding
    Feed { parser: lanelift_fuzz::Parser, files: Vec<PathBuf> },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Registers {
    All,
    Few,
}

#[derive(Args)]
struct Options {
    #[arg(long, default_value = "gfx1100")]
    target: String,
    /// Only this wave size, or SIMD width
    #[arg(long, alias = "simd", value_parser = ["8", "16", "32", "64"])]
    wave: Option<String>,
    /// Only this register budget
    #[arg(long)]
    registers: Option<Registers>,
    /// Features that generated kernels must not use
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    /// Put generated kernels through opt-22 -O3 first, for the idioms that LLVM makes
    #[arg(long)]
    through_opt: bool,
    /// Give kernels debug information, and check their variables at every line
    #[arg(long)]
    variables: bool,
    /// Optional passes to leave out
    #[arg(long, value_delimiter = ',')]
    skip_pass: Vec<String>,
    #[arg(long, default_value = "whole")]
    compiler: Compiler,
}

impl Options {
    fn setups(&self) -> impl Iterator<Item = Setup> {
        let registers =
            self.registers.or((self.compiler != Compiler::Whole).then_some(Registers::All));
        let wanted = move |setup: &Setup| {
            self.wave.as_ref().is_none_or(|wave| *wave == setup.wave.to_string())
                && registers.is_none_or(|registers| setup.tight == (registers == Registers::Few))
        };
        let setups = Setup::all(&self.target).into_iter().filter(wanted);
        setups.map(|setup| Setup {
            compiler: self.compiler,
            skipped_passes: self.skip_pass.clone(),
            ..setup
        })
    }

    /// The text of a seed or a file.
    fn text(&self, case: &str) -> Result<String, String> {
        let generate = if self.variables { generate_described } else { generate };
        match case.parse() {
            Ok(seed) if self.through_opt => {
                optimized_by_llvm(&generate(seed, &self.target, &self.without), &self.target)
            }
            Ok(seed) => Ok(generate(seed, &self.target, &self.without)),
            Err(_) => std::fs::read_to_string(case).map_err(|error| format!("{case}: {error}")),
        }
    }

    fn first_failure(
        &self,
        text: &str,
        tally: &mut Tally,
    ) -> Result<Option<(Setup, Failure)>, String> {
        if self.setups().next().is_none() {
            return Err(format!("{} has no such wave size", self.target));
        }
        let (case, mut references) = (Case::parse(text)?, BTreeMap::new());
        Ok(self.setups().find_map(|setup| {
            if self.variables {
                return check_variables(&case, &setup, tally).err().map(|failure| (setup, failure));
            }
            let expected =
                references.entry(setup.wave).or_insert_with(|| reference(&case, setup.wave));
            let result = expected
                .as_ref()
                .map_err(Failure::clone)
                .and_then(|expected| check(&case, &setup, expected));
            result.err().map(|failure| (setup, failure))
        }))
    }

    fn check_all(&self, cases: impl Iterator<Item = String>) -> Result<(), String> {
        let (mut total, mut kinds) = (0, BTreeMap::<String, Vec<String>>::new());
        let mut tally = Tally::default();
        for name in cases {
            let verdict = self.first_failure(&self.text(&name)?, &mut tally)?;
            if verdict.as_ref().is_some_and(|(_, failure)| failure.is_beyond_r600()) {
                println!("{name} is not counted: it does not fit R600's registers");
                continue;
            }
            total += 1;
            if let Some((setup, failure)) = verdict {
                println!("{name} {setup}: {failure}");
                kinds.entry(failure.signature()).or_default().push(name);
            }
        }
        for (signature, names) in &kinds {
            println!("{:5} x {signature} ({})", names.len(), names[..names.len().min(8)].join(" "));
        }
        let failed: usize = kinds.values().map(Vec::len).sum();
        if self.variables {
            println!("{tally}");
        }
        println!("{} of {total} cases agree", total - failed);
        if failed == 0 { Ok(()) } else { Err(format!("{failed} failed")) }
    }

    fn check_edges(
        &self,
        only: &str,
        forms: &[Form],
        coverage: Coverage,
        seed: u64,
    ) -> Result<(), String> {
        let setup = self.setups().next().ok_or("the target has no such wave size")?;
        let mut operations = edges::operations(&self.target);
        operations.retain(|it| it.to_string().contains(only));
        operations.retain(|it| it.is_narrow() || !matches!(coverage, Coverage::Exhaustive));
        let (mut rows, mut failed) = (0, 0);
        for operation in &operations {
            for &form in if forms.is_empty() { Form::value_variants() } else { forms } {
                match operation.check(form, coverage, &setup, seed) {
                    Ok(count) => rows += count,
                    Err(failure) => {
                        println!("{operation}, {form:?}: {failure}");
                        failed += 1;
                    }
                }
            }
        }
        println!("{} operations, {rows} results are right", operations.len());
        if failed == 0 { Ok(()) } else { Err(format!("{failed} failed")) }
    }

    fn reduce(&self, text: &str) -> Result<String, String> {
        let lines = text.lines().filter(|line| !line.starts_with("; expect "));
        let text: String = lines.flat_map(|line| [line, "\n"]).collect();
        let (setup, mut failure) =
            self.first_failure(&text, &mut Tally::default())?.ok_or("the case does not fail")?;
        let (signature, whole) = (failure.signature(), Case::parse(&text)?);
        // An edit may make a loop endless.
        let steps = reference(&whole, setup.wave)
            .map_or(whole.launch.step_limit, |outcome| 2 * outcome.statistics.instructions);
        // An edit may also bring in a race that the interpreter cannot see. That fails without the
        // optional passes too, so a case that was right without them must stay so.
        let plain = Setup { skipped_passes: vec!["all".into()], ..setup.clone() };
        let needs_passes = reference(&whole, setup.wave)
            .is_ok_and(|expected| check(&whole, &plain, &expected).is_ok());
        std::panic::set_hook(Box::new(|_| {}));
        let reduced = reduce(&text, |text| {
            let Ok(mut case) = Case::parse(text) else { return false };
            let simulator_steps = std::mem::replace(&mut case.launch.step_limit, steps);
            let result = reference(&case, setup.wave).and_then(|expected| {
                case.launch.step_limit =
                    simulator_steps.min(10_000 + 1000 * expected.statistics.instructions);
                let result = check(&case, &setup, &expected);
                let is_race = || needs_passes && check(&case, &plain, &expected).is_err();
                if matches!(result, Err(Failure::Wrong(_))) && is_race() { Ok(()) } else { result }
            });
            result
                .err()
                .filter(|new| new.signature() == signature)
                .map(|new| failure = new)
                .is_some()
        });
        eprintln!("{} lines, {setup}: {failure}", reduced.lines().count());
        Ok(reduced.clone() + &expectations(&reduced).unwrap_or_default())
    }
}

/// Keeps the comments, which hold the launch.
fn optimized_by_llvm(text: &str, target: &str) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?;
    std::fs::write(&file, text).map_err(|error| error.to_string())?;
    // For a wave of 32, LLVM would narrow ballots, and the kernel would suit only that size.
    let wave =
        if Family::of(target) == Family::Amd { "-mattr=+wavefrontsize64" } else { "-mattr=" };
    let flags = ["-O3", "-S", "-o", "-", "-mcpu", target, wave];
    let output = std::process::Command::new("opt-22").args(flags).arg(file.path()).output();
    let output = output.map_err(|error| format!("opt-22: {error}"))?;
    let comments = text.lines().filter(|line| line.starts_with(';')).flat_map(|line| [line, "\n"]);
    // A crash leaves no kernel, which makes the case invalid.
    Ok(comments.collect::<String>() + &String::from_utf8_lossy(&output.stdout))
}

fn expectations(text: &str) -> Result<String, String> {
    let case = Case::parse(text)?;
    let waves: &[u32] = match () {
        () if text.contains("ptx_kernel") => &[32],
        () if text.contains("spir_kernel") => &[8, 16, 32],
        () => &[32, 64],
    };
    let outcomes = waves.iter().map(|&wave| reference(&case, wave).map_err(|it| it.to_string()));
    let outcomes = outcomes.collect::<Result<Vec<_>, _>>()?;
    if outcomes.iter().all(|outcome| outcome.buffers == outcomes[0].buffers) {
        return Ok(case.expectations(&outcomes[0], None));
    }
    Ok(outcomes.iter().zip(waves).map(|(it, &wave)| case.expectations(it, Some(wave))).collect())
}

fn execute(command: Command) -> Result<(), String> {
    match command {
        Command::Run { first, count, options } => {
            options.check_all((first..first.saturating_add(count)).map(|seed| seed.to_string()))?
        }
        Command::Check { cases, options } => options.check_all(cases.into_iter())?,
        Command::Print { seed, options } => print!("{}", options.text(&seed.to_string())?),
        Command::Expect { case, options } => print!("{}", expectations(&options.text(&case)?)?),
        Command::Edges { samples, exhaustive, form, only, seed, options } => {
            let coverage =
                if exhaustive { Coverage::Exhaustive } else { Coverage::Sample(samples) };
            options.check_edges(&only, &form, coverage, seed)?;
        }
        Command::Feed { parser, files } => {
            for path in files {
                let bytes = std::fs::read(&path);
                parser.feed(&bytes.map_err(|error| format!("{}: {error}", path.display()))?);
            }
        }
        Command::Reduce { case, output, options } => {
            let reduced = options.reduce(&options.text(&case)?)?;
            match output {
                Some(path) => std::fs::write(&path, reduced)
                    .map_err(|error| format!("{}: {error}", path.display()))?,
                None => print!("{reduced}"),
            }
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    execute(Command::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
