//! Reads vISA text, and refuses what can be told to be wrong without running it.
//!
//! A file is first cut into its kernels and functions. Only those that a launch reaches are read.

mod arithmetic;
mod control;
pub mod cursor;
mod declarations;
mod images;
mod lsc;
mod messages;
mod operands;

use rustc_hash::FxHashMap;

use self::cursor::Cursor;
use super::platform::Platform;
use super::program::{Action, Instruction, Lanes, Origin, Unit};
use crate::Error;
use crate::stop::{Stop, fault, unsupported};

/// The lines of one kernel or function.
pub struct Section<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub lines: Vec<Origin<'a>>,
}

impl Origin<'_> {
    pub fn describe(&self) -> String {
        let code = self.text.split("///").next().unwrap_or_default();
        let words: Vec<&str> = code.split_whitespace().take(40).collect();
        let code: String = words.join(" ").chars().take(160).collect();
        match self.source_line {
            0 => format!("line {}: {code}", self.line),
            source => format!("line {}: {code}\n  from {}:{source}", self.line, self.file),
        }
    }

    pub fn locate<T>(&self, result: Result<T, Stop>) -> Result<T, Error> {
        result.map_err(|stop| stop.at(self.describe()))
    }
}

pub fn lines(text: &str) -> impl Iterator<Item = Origin<'_>> {
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    lines.map(|(text, line)| Origin { line, text, ..Origin::default() })
}

pub fn sections(text: &str) -> Result<Vec<Section<'_>>, Error> {
    let mut sections: Vec<Section> = vec![];
    for origin in lines(text) {
        let mut cursor = Cursor::new(origin.text);
        if cursor.is_at_end() {
            continue;
        }
        match (cursor.word().unwrap_or_default(), sections.last_mut()) {
            (".version", _) => {}
            (word @ (".kernel" | ".global_function"), _) => {
                let (name, is_kernel) = (origin.locate(cursor.symbol())?, word == ".kernel");
                sections.push(Section { name, is_kernel, lines: vec![origin] });
            }
            (_, Some(section)) => section.lines.push(origin),
            (_, None) => origin.locate(Err(fault("expected `.kernel` or `.global_function`")))?,
        }
    }
    Ok(sections)
}

#[derive(Clone, Copy)]
struct Label {
    instruction: usize,
    /// Counts the `.function` lines before it.
    subroutine: usize,
}

struct Reader<'a> {
    platform: Platform,
    unit: Unit<'a>,
    labels: FxHashMap<&'a str, Label>,
    subroutine: usize,
    is_kernel: bool,
    cursor: Cursor<'a>,
    /// Of the instruction that is being read.
    lanes: Lanes,
}

enum Line<'a> {
    Directive,
    Subroutine,
    Label(&'a str),
    Instruction,
}

fn classify(text: &str) -> Line<'_> {
    let mut cursor = Cursor::new(text);
    match cursor.symbol() {
        Ok(".function") => Line::Subroutine,
        Ok(name) if cursor.eat(":") && cursor.is_at_end() => Line::Label(name),
        Ok(word) if word.starts_with('.') => Line::Directive,
        _ => Line::Instruction,
    }
}

pub fn read<'a>(section: &Section<'a>, platform: Platform) -> Result<Unit<'a>, Error> {
    let mut reader = Reader {
        platform,
        unit: Unit { name: section.name, ..Unit::default() },
        labels: FxHashMap::default(),
        subroutine: 0,
        is_kernel: section.is_kernel,
        cursor: Cursor::new(""),
        lanes: Lanes::SCALAR,
    };
    reader.predefine();
    let (mut last, mut body) = (section.lines[0], vec![]);
    for &origin in &section.lines[1..] {
        match classify(origin.text) {
            Line::Directive => {
                reader.cursor = Cursor::new(origin.text);
                origin.locate(reader.directive())?;
                continue;
            }
            Line::Subroutine if body.is_empty() => continue,
            Line::Subroutine => reader.subroutine += 1,
            Line::Label(name) => {
                let label = Label { instruction: body.len(), subroutine: reader.subroutine };
                if reader.labels.insert(name, label).is_some() {
                    return origin.locate(Err(fault(format!("`{name}` is defined twice"))));
                }
            }
            Line::Instruction => {}
        }
        body.push(origin);
    }

    reader.subroutine = 0;
    for origin in body {
        (last.line, last.text) = (origin.line, origin.text);
        (reader.cursor, reader.lanes) = (Cursor::new(origin.text), Lanes::SCALAR);
        let instruction = match classify(origin.text) {
            Line::Instruction => origin.locate(reader.instruction(&mut last))?,
            Line::Subroutine => {
                reader.subroutine += 1;
                plain(last, Action::End)
            }
            _ => plain(last, Action::Nothing),
        };
        reader.unit.instructions.push(instruction);
    }
    reader.unit.instructions.push(plain(last, Action::End));
    Ok(reader.unit)
}

fn plain<'a>(origin: Origin<'a>, action: Action<'a>) -> Instruction<'a> {
    Instruction { origin, lanes: Lanes::SCALAR, predicate: None, action }
}

impl<'a> Reader<'a> {
    fn instruction(&mut self, origin: &mut Origin<'a>) -> Result<Instruction<'a>, Stop> {
        let guard = self.guard()?;
        let mnemonic = self.cursor.word()?.to_ascii_lowercase();
        let words: Vec<&str> = mnemonic.split('.').collect();
        if self.is_at_lanes() {
            self.lanes = self.execution_size()?;
        }
        let predicate = guard.map(|guard| self.predicate(guard)).transpose()?;
        let action = match words[..] {
            ["file"] => {
                self.cursor.symbol().map(|file| origin.file = file).map(|()| Action::Nothing)
            }
            ["loc"] => self.cursor.signed().map(|line| {
                origin.source_line = line as u32;
                Action::Nothing
            }),
            ["sel", ..] if predicate.is_none() => Err(fault("`sel` needs a predicate")),
            _ => self.action(&words),
        }?;
        self.cursor.finish()?;
        Ok(Instruction { origin: *origin, lanes: self.lanes, predicate, action })
    }

    fn action(&mut self, words: &[&str]) -> Result<Action<'a>, Stop> {
        let families = [Self::arithmetic, Self::control, Self::lsc, Self::message, Self::image];
        for family in families {
            if let Some(action) = family(self, words)? {
                return Ok(action);
            }
        }
        Err(unsupported(format!("`{}`", words.join("."))))
    }

    fn lacks(&self, what: &str) -> Stop {
        fault(format!("{} has no {what}", self.platform.name))
    }
}
