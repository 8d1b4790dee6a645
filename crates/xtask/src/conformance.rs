//! Compares the parser, encoder, decoder and printer with `llvm-mc` on LLVM's own MC tests.
//!
//! Each test's instruction lines are run once for every processor and feature list that its `RUN`
//! lines name. The tests' `CHECK` lines are not used: `llvm-mc` itself gives the expected result.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use amd_isa::{Generation, PlainNumbers, PrintOptions, Style, Target, decode, parse, print};

use crate::oracle::{self, Answer, Oracle, Run};

/// The columns of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Check {
    /// The same bytes and text.
    Assembled,
    /// The same text.
    Disassembled,
    /// Lines that `llvm-mc` refuses to assemble, or to disassemble.
    Rejected,
    Undecodable,
    /// `llvm-mc`'s bytes disassemble to text that assembles to them again.
    RoundTrip,
}

const CHECKS: [Check; 5] =
    [Check::Assembled, Check::Disassembled, Check::Rejected, Check::Undecodable, Check::RoundTrip];

#[derive(Default)]
struct Tally {
    /// Passes and attempts.
    counts: BTreeMap<(String, Check), (u32, u32)>,
    differences: String,
    unanswered: usize,
}

pub fn check(llvm: &Path, oracle: &Oracle, differences: Option<&Path>) -> crate::Result<()> {
    let mut tally = Tally::default();
    for directory in ["test/MC/AMDGPU", "test/MC/Disassembler/AMDGPU"].map(|own| llvm.join(own)) {
        let entries = std::fs::read_dir(&directory)
            .map_err(|error| format!("{}: {error}", directory.display()))?;
        let paths: BTreeSet<_> =
            entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
        for path in paths.iter().filter(|path| path.is_file()) {
            let test = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
            for run in runs(&test) {
                tally.run(
                    &path.file_name().unwrap_or_default().to_string_lossy(),
                    &test,
                    &run,
                    oracle,
                )?;
            }
        }
    }
    if let Some(path) = differences {
        std::fs::write(path, &tally.differences)?;
    }
    tally.report()
}

/// The first `llvm-mc` command of each `RUN` line.
fn runs(test: &str) -> BTreeSet<Run> {
    let commands = test.lines().filter_map(|line| line.split_once("RUN:")?.1.split('|').next());
    let run = |command: &str| {
        let options = |name: &'static str| {
            command
                .split_whitespace()
                .filter_map(move |word| word.trim_start_matches('-').strip_prefix(name))
        };
        Run {
            processor: options("mcpu=").next().unwrap_or("gfx600").into(),
            // `llvm-mc` ignores a feature that it does not know.
            features: Vec::from_iter(
                options("mattr=")
                    .flat_map(|list| list.trim_matches('"').split(','))
                    .filter(is_feature),
            )
            .join(","),
            disassemble: command.contains("-disassemble"),
        }
    };
    commands
        .filter(|command| {
            command.contains("llvm-mc") && command.contains("amdgcn") && command.contains("%s")
        })
        .map(run)
        .collect()
}

fn is_feature(entry: &&str) -> bool {
    entry.get(1..).and_then(amd_isa::Feature::from_name).is_some()
}

fn is_assignment(line: &str) -> bool {
    line.starts_with(".set ")
        || line.split_once('=').is_some_and(|(name, _)| !name.trim().contains([' ', ',']))
}

/// A test's instructions, and the assignments to symbols among them. Macro bodies are left out.
fn assembly_lines(test: &str) -> Vec<String> {
    const UNITS: [&str; 14] = [
        "s_", "v_", "ds_", "buffer_", "tbuffer_", "image_", "flat_", "global_", "scratch_", "exp",
        "lds_", "tensor_", "cluster_", "S_",
    ];
    let statements = test.lines().map(|line| {
        line.split("//").next().unwrap_or(line).split(';').next().unwrap_or(line).trim()
    });
    let wanted = |line: &&str| {
        let instruction = UNITS.iter().any(|unit| line.starts_with(unit)) && !line.ends_with(':')
            || line.contains(", ") && line.ends_with(':');
        !line.contains('\\') && (is_assignment(line) || instruction)
    };
    statements.filter(wanted).map(String::from).collect()
}

fn byte_lines(test: &str) -> Vec<String> {
    let statements = test
        .lines()
        .map(|line| line.split('#').next().unwrap_or(line).trim().trim_matches(['[', ']']));
    statements.filter(|line| line.starts_with("0x")).map(String::from).collect()
}

/// Reads `0x01,0x02`. Gives `None` if a fixup stands among the bytes.
fn bytes_of(text: &str) -> Option<Vec<u8>> {
    let words = text.split([',', ' ', '\t', '[', ']']).filter(|word| !word.is_empty());
    words.map(|word| u8::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect()
}

/// What our assembler makes of the lines.
fn assemble(run: &Run, lines: &[String]) -> Vec<Answer> {
    let options = amd_asm::Options {
        target: run.processor.parse().ok(),
        features: &run.features,
        listing: true,
        ..Default::default()
    };
    let assembly = amd_asm::assemble("test", oracle::marked(run, lines).as_bytes(), &options);
    // A symbol that stays undefined is an error only when an object file is written.
    let errors = assembly
        .object
        .err()
        .into_iter()
        .flatten()
        .filter(|error| !error.message.contains("not defined"));
    oracle::answers(&oracle::transcript(&assembly.listing, errors.map(|error| error.line)))
}

fn disassemble(target: &Target, mut bytes: &[u8], style: Style) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    while !bytes.is_empty() {
        let decoded = decode(target, bytes)?;
        print(
            target,
            &decoded.inst,
            &PrintOptions { style, ..Default::default() },
            lines.push_mut(String::new()),
        );
        bytes = &bytes[decoded.size..];
    }
    Some(lines)
}

fn same_text(a: &str, b: &str) -> bool {
    a.split_whitespace().eq(b.split_whitespace())
}

impl Tally {
    fn run(&mut self, name: &str, test: &str, run: &Run, oracle: &Oracle) -> crate::Result<()> {
        let lines = if run.disassemble { byte_lines(test) } else { assembly_lines(test) };
        if lines.iter().all(|line| is_assignment(line)) {
            return Ok(());
        }
        let Ok(target) =
            run.processor.parse().and_then(|target: Target| target.with_features(&run.features))
        else {
            self.differences += &format!("Target\t{name} {} {}\n", run.processor, run.features);
            self.unanswered += lines.len();
            return Ok(());
        };
        let answers = oracle.ask(run, &lines)?;
        if let Some(line) = lines.get(answers.len()) {
            self.differences += &format!("Unanswered\t{name} {}\t{line}\n", run.processor);
            self.unanswered += lines.len() - answers.len();
        }
        let mut case = Case {
            tally: self,
            target,
            place: format!("{name} {} {}", run.processor, run.features),
        };
        let ours = if run.disassemble { Vec::new() } else { assemble(run, &lines) };
        for (index, (line, answer)) in lines.iter().zip(&answers).enumerate() {
            if run.disassemble {
                case.bytes(line, answer);
            } else if !is_assignment(line) {
                case.assembly(line, answer, ours.get(index));
            }
        }
        Ok(())
    }

    fn report(&self) -> crate::Result<()> {
        let mut table = String::from(
            "| Generation | Assembled | Disassembled | Rejected | Undecodable | Round trip |\n|---|---|---|---|---|---|\n",
        );
        let mut totals = [(0, 0); CHECKS.len()];
        let cell = |(passed, all): (u32, u32)| match all {
            0 => " |".into(),
            _ => format!(
                " {:.2}% of {all} |",
                (f64::from(passed) * 1e4 / f64::from(all)).floor() / 100.0
            ),
        };
        for generation in
            ["GFX6", "GFX7", "GFX8", "GFX9", "CDNA", "GFX10", "GFX11", "GFX12", "GFX12.5"]
        {
            write!(table, "| {generation} |")?;
            for (check, total) in CHECKS.iter().zip(&mut totals) {
                let counts =
                    self.counts.get(&(generation.into(), *check)).copied().unwrap_or_default();
                *total = (total.0 + counts.0, total.1 + counts.1);
                table += &cell(counts);
            }
            table.push('\n');
        }
        println!("{table}| All |{}", totals.map(cell).concat());
        println!("\nLines that llvm-mc did not answer: {}", self.unanswered);
        let share = |(passed, all): (u32, u32)| f64::from(passed) / f64::from(all.max(1));
        if share(totals[0]).min(share(totals[1])) < 0.995 || share(totals[2]) < 0.95 {
            return Err("fewer than 99.5% of the lines agree, or fewer than 95% of the bad ones are rejected".into());
        }
        Ok(())
    }
}

/// One run of one test.
struct Case<'a> {
    tally: &'a mut Tally,
    target: Target,
    place: String,
}

impl Case<'_> {
    fn record(&mut self, check: Check, passed: bool, detail: impl FnOnce() -> String) {
        let generation = match self.target.generation() {
            _ if self.target.has(amd_isa::Feature::GFX1250Insts) => "GFX12.5".into(),
            Generation::Gfx9 if self.target.has(amd_isa::Feature::MAIInsts) => "CDNA".into(),
            generation => format!("GFX{}", generation as u8),
        };
        let counts = self.tally.counts.entry((generation, check)).or_default();
        *counts = (counts.0 + u32::from(passed), counts.1 + 1);
        if !passed {
            self.tally.differences += &format!("{check:?}\t{}\t{}\n", self.place, detail());
        }
    }

    fn assembly(&mut self, line: &str, answer: &Answer, ours: Option<&Answer>) {
        let target = self.target;
        let Some([(text, encoding)]) = answer.as_deref() else {
            return self
                .record(Check::Rejected, ours == Some(answer), || format!("{line}\t{ours:?}"));
        };
        let ours = ours.and_then(Option::as_deref);
        let same = matches!(ours, Some([ours]) if same_text(&ours.0, text) && ours.1 == *encoding);
        self.record(Check::Assembled, same, || format!("{line}\t{text} {encoding}\t{ours:?}"));
        let Some(bytes) = bytes_of(encoding) else { return };
        if target.generation() < Generation::Gfx8 {
            let ours = disassemble(&target, &bytes, Style::LlvmAssembler);
            // An image address's width is not in the bytes.
            let known = |text: &str| {
                let words = text.split_whitespace().enumerate();
                Vec::from_iter(
                    words
                        .filter(|word| word.0 != 2 || !text.starts_with("image_"))
                        .map(|word| word.1),
                )
                .join(" ")
            };
            let same = matches!(ours.as_deref(), Some([ours]) if known(ours) == known(text));
            self.record(Check::Disassembled, same, || format!("{encoding}\t{text}\t{ours:?}"));
        }
        let exact = disassemble(&target, &bytes, Style::Exact).unwrap_or_default().concat();
        let mut again = Vec::new();
        let parsed = parse(&target, &exact, &mut PlainNumbers)
            .map(|parsed| parsed.encoded.append_to(&mut again));
        self.record(Check::RoundTrip, again == bytes, || {
            format!("{line}\t{exact} {encoding}\t{parsed:?} {again:02x?}")
        });
    }

    fn bytes(&mut self, line: &str, answer: &Answer) {
        let ours = bytes_of(line)
            .and_then(|bytes| disassemble(&self.target, &bytes, Style::LlvmDisassembler));
        let Some(theirs) = answer else {
            return self.record(Check::Undecodable, ours.is_none(), || format!("{line}\t{ours:?}"));
        };
        let agree = |ours: &Vec<String>| {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| same_text(a, &b.0))
        };
        let texts = || Vec::from_iter(theirs.iter().map(|own| own.0.as_str())).join("; ");
        self.record(Check::Disassembled, ours.as_ref().is_some_and(agree), || {
            format!("{line}\t{}\t{ours:?}", texts())
        });
    }
}
