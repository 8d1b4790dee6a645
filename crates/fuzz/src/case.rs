//! A test in one file: LLVM text whose comments say how to launch its kernel, `@k`.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `; groups: 2`, `; group-size: 64` | The grid, along X. The defaults are 1 and 64 |
//! | `; arg: zeros 256` | A buffer of this many zero bytes |
//! | `; arg: words 1 -2 0x3f800000` | A buffer of these 32-bit words |
//! | `; arg: random 256 f32 7` | 256 bytes of `i32`, `f16`, `bf16`, `f32` or `f64` from seed 7 |
//! | `; arg: bits16 0xff 7`, `; arg: f32:1.5` | A value, by its elements' bits or as `lanelift run` takes it |
//! | `; expect 0 at 16: 5 6 7` | Words that argument 0 must hold, from word 16 on |
//! | `; expect wave64 0 at 0: 5` | The same, for one wave size only |

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use sim::{Arg, Array, Element, Launch, Outcome};

use crate::generate::numbers;
use crate::generate::types::{Scalar, Ty};

/// Far more than any generated kernel runs, and soon reached by one that never ends.
const STEP_LIMIT: u64 = 20_000_000;
const WORDS_PER_LINE: usize = 8;

struct Expected {
    wave: Option<u32>,
    argument: usize,
    start: usize,
    words: Vec<u32>,
}

pub struct Case<'a> {
    pub text: &'a str,
    pub launch: Launch,
    expected: Vec<Expected>,
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse::<i64>().ok().map(|value| value as u64),
    }
}

fn words(texts: &[&str]) -> Option<Vec<u32>> {
    texts.iter().map(|text| number(text).map(|word| word as u32)).collect()
}

fn argument(fields: &[&str]) -> Option<Arg> {
    let buffer = |bytes| Arg::Buffer(Array::flat(Element::U32, bytes));
    let size = |text: &str| {
        text.parse::<u32>().ok().filter(|size| size.is_multiple_of(4)).map(|size| size as usize)
    };
    Some(match *fields {
        ["zeros", bytes] => buffer(vec![0; size(bytes)?]),
        ["words", ref rest @ ..] => Arg::Buffer(Array::from_words(Element::U32, words(rest)?)),
        ["random", bytes, name, seed] => {
            let types =
                [Scalar::Int(32), Scalar::Half, Scalar::BFloat, Scalar::Float, Scalar::Double]
                    .map(Ty::of);
            let (ty, mut rng) =
                (types.into_iter().find(|ty| ty.suffix() == name)?, Rng::with_seed(number(seed)?));
            let elements =
                std::iter::repeat_with(|| numbers::bits(&mut rng, ty.scalar).to_le_bytes());
            buffer(
                elements
                    .flat_map(|bytes| bytes.into_iter().take(ty.bytes() as usize))
                    .take(size(bytes)?)
                    .collect(),
            )
        }
        [kind, ref elements @ ..] if let Some(width) = kind.strip_prefix("bits") => {
            let size = width.parse::<usize>().ok()? / 8;
            let bytes = |text: &&str| Some(number(text)?.to_le_bytes().get(..size)?.to_vec());
            Arg::Value(elements.iter().map(bytes).collect::<Option<Vec<_>>>()?.concat())
        }
        [value] => Arg::parse(value, Path::new("")).ok()?,
        _ => return None,
    })
}

impl<'a> Case<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let launch =
            Launch { step_limit: STEP_LIMIT, ..Launch::new("k", [1; 3], [64, 1, 1], vec![]) };
        let mut case = Self { text, launch, expected: vec![] };
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            if let Some((key, value)) =
                line.strip_prefix("; ").and_then(|comment| comment.split_once(':'))
            {
                let [key, value] =
                    [key, value].map(|part| part.split_whitespace().collect::<Vec<_>>());
                case.directive(&key, &value)
                    .ok_or_else(|| format!("line {}: cannot read `{line}`", index + 1))?;
            }
        }
        Ok(case)
    }

    fn directive(&mut self, key: &[&str], value: &[&str]) -> Option<()> {
        match (key, value) {
            (["groups"], _) => self.launch.groups[0] = value.concat().parse().ok()?,
            (["group-size"], _) => self.launch.group_size[0] = value.concat().parse().ok()?,
            (["arg"], _) => self.launch.args.push(argument(value)?),
            (["expect", wave @ .., argument, "at", start], _) => {
                let wave = match wave {
                    [] => None,
                    ["wave32"] => Some(32),
                    ["wave64"] => Some(64),
                    _ => return None,
                };
                let (argument, start) = (argument.parse().ok()?, start.parse().ok()?);
                self.expected.push(Expected { wave, argument, start, words: words(value)? });
            }
            (["expect", ..], _) => return None,
            _ => {}
        }
        Some(())
    }

    pub fn has_expectations(&self) -> bool {
        !self.expected.is_empty()
    }

    /// The first expected word that `outcome` lacks.
    pub fn unmet_expectation(&self, outcome: &Outcome, wave: u32) -> Option<String> {
        self.expected.iter().filter(|each| each.wave.is_none_or(|only| only == wave)).find_map(
            |each| {
                let buffer = outcome.buffers.get(&each.argument);
                let mut held =
                    buffer.into_iter().flat_map(|output| output.array.bits()).skip(each.start);
                (each.start..).zip(&each.words).find_map(|(index, &word)| {
                    let found = held.next();
                    let shown = found.map_or("missing".to_owned(), |found| format!("{found:#x}"));
                    (found != Some(word.into())).then(|| {
                        format!(
                            "word {index} of argument {} is {shown}, expected {word:#x}",
                            each.argument
                        )
                    })
                })
            },
        )
    }

    /// `expect` comments for the rows of words that a run with this wave size changed.
    pub fn expectations(&self, outcome: &Outcome, wave: Option<u32>) -> String {
        let (mut lines, wave) =
            (String::new(), wave.map_or(String::new(), |size| format!("wave{size} ")));
        for (&index, output) in &outcome.buffers {
            let Arg::Buffer(before) = &self.launch.args[index] else { continue };
            let [before, after] =
                [before, &output.array].map(|array| array.bits().collect::<Vec<_>>());
            let rows = before.chunks(WORDS_PER_LINE).zip(after.chunks(WORDS_PER_LINE)).enumerate();
            for (row, (_, after)) in rows.filter(|(_, (before, after))| before != after) {
                let show =
                    |&word: &u64| if word < 1000 { word.to_string() } else { format!("{word:#x}") };
                let words: Vec<String> = after.iter().map(show).collect();
                let _ = writeln!(
                    lines,
                    "; expect {wave}{index} at {}: {}",
                    row * WORDS_PER_LINE,
                    words.join(" ")
                );
            }
        }
        lines
    }
}
