//! Asks `llvm-mc` about lines of a test, and keeps its answers on disk.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

/// How a test runs `llvm-mc`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Run {
    pub processor: String,
    pub features: String,
    pub disassemble: bool,
}

/// What `llvm-mc` made of a line: each instruction's text and encoding, or `None` if it refused.
pub type Answer = Option<Vec<(String, String)>>;

/// An instruction that every generation encodes alike and no test holds. One follows each line, to
/// tell the lines' output apart.
const MARK_TEXT: &str = "s_movk_i32 s99, 0x7abc";
const MARK_BYTES: &str = "[0xbc,0x7a,0x63,0xb0]";

pub struct Oracle {
    pub program: String,
    pub cache: PathBuf,
}

impl Oracle {
    /// Gives fewer answers than lines if `llvm-mc` crashes.
    pub fn ask(&self, run: &Run, lines: &[String]) -> crate::Result<Vec<Answer>> {
        let mut hasher = rustc_hash::FxHasher::default();
        (&self.program, run, lines).hash(&mut hasher);
        let path = self.cache.join(format!("{:016x}", hasher.finish()));
        if !path.exists() {
            std::fs::create_dir_all(&self.cache)?;
            std::fs::write(&path, self.transcript(run, lines)?)?;
        }
        Ok(answers(&std::fs::read_to_string(path)?))
    }

    fn transcript(&self, run: &Run, lines: &[String]) -> crate::Result<String> {
        let input = self.cache.join("input");
        std::fs::write(&input, marked(run, lines))?;
        let mut command = Command::new(&self.program);
        command.args(["-triple=amdgcn", "-show-encoding"]).arg(format!("-mcpu={}", run.processor));
        command
            .arg(format!("-mattr={}", run.features))
            .args(run.disassemble.then_some("-disassemble"));
        let output =
            command.arg(&input).output().map_err(|error| format!("{}: {error}", self.program))?;
        let refusal = |line: &str| {
            let place = line
                .split_once(": error:")
                .or(line.split_once(": warning: invalid instruction"))?
                .0;
            place.rsplit(':').nth(1)?.parse().ok()
        };
        let errors = String::from_utf8_lossy(&output.stderr);
        Ok(transcript(&String::from_utf8_lossy(&output.stdout), errors.lines().filter_map(refusal)))
    }
}

/// The lines as a file, each followed by the mark.
pub fn marked(run: &Run, lines: &[String]) -> String {
    let mark = |line| {
        if run.disassemble {
            format!("[{line}]\n{MARK_BYTES}\n")
        } else {
            format!("{line}\n{MARK_TEXT}\n")
        }
    };
    lines.iter().map(mark).collect()
}

/// Sums up the listing of a marked file and the numbers of its bad lines. Each answer is a line:
/// `!`, or `text#encoding` for each instruction with tabs between.
pub fn transcript(listing: &str, errors: impl Iterator<Item = usize>) -> String {
    let refused: BTreeSet<usize> =
        errors.filter_map(|number| Some(number.checked_sub(1)? / 2)).collect();
    let (mut transcript, mut current, mut index) = (String::new(), Vec::new(), 0);
    for line in listing.lines() {
        let Some((text, encoding)) = line.split_once("; encoding: ") else { continue };
        if text.trim() != MARK_TEXT {
            current.push(format!("{}#{}", text.trim().replace('\t', " "), encoding.trim()));
            continue;
        }
        transcript +=
            &if refused.contains(&index) { "!\n".into() } else { current.join("\t") + "\n" };
        current.clear();
        index += 1;
    }
    transcript
}

pub fn answers(transcript: &str) -> Vec<Answer> {
    let instruction =
        |text: &str| text.split_once('#').map(|(text, bytes)| (text.into(), bytes.into()));
    let answer =
        |line: &str| (line != "!").then(|| line.split('\t').filter_map(instruction).collect());
    transcript.lines().map(answer).collect()
}
