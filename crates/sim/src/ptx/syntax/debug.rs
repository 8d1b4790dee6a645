//! `.file`, `.loc` and the debug sections.
//!
//! The address of code is its line in the text. That of a variable stands for its name.

use rustc_hash::FxHashMap;

use super::lexer::Token;
use super::parser::Parser;
use crate::debugger::Row;
use crate::stop::Stop;

/// The address of a variable has its index above this many bits, counted from past all apertures.
const SYMBOL_SHIFT: u32 = 48;

#[derive(Default)]
pub struct Debug<'a> {
    /// Where each of these directives starts.
    pub files: Vec<usize>,
    pub locs: Vec<usize>,
    pub sections: Vec<usize>,
    pub labels: Vec<(&'a str, usize)>,
}

/// What a `.loc` says. Where its line is not that of the code, a comment `// from FILE LINE` does.
struct Loc {
    own: (u64, u32),
    code: (u64, u32),
}

fn loc_at(text: &str, offset: usize) -> Option<Loc> {
    let line = text[offset..].lines().next()?;
    let pair = |text: &str| {
        let mut numbers = text.split_whitespace().skip(1);
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    };
    let own = pair(line)?;
    let comment = line.split_once("// ").map(|it| it.1).filter(|it| it.starts_with("from "));
    Some(Loc { own, code: comment.and_then(pair).unwrap_or(own) })
}

/// The sections, read.
pub struct Sections<'a> {
    pub info: dwarf::Info,
    symbols: Vec<&'a str>,
    line_ends: Vec<usize>,
}

impl<'a> Sections<'a> {
    pub fn address(&self, offset: usize) -> u64 {
        1 + self.line_ends.partition_point(|&end| end < offset) as u64
    }

    /// The variable and the offset for which an address stands, if any.
    pub fn symbol(&self, address: u64) -> Option<(&'a str, u64)> {
        let name = self.symbols.get(((address >> SYMBOL_SHIFT) as usize).checked_sub(0x100)?)?;
        Some((name, address & ((1 << SYMBOL_SHIFT) - 1)))
    }
}

impl<'a> Debug<'a> {
    /// Each file's number and path.
    fn files(&self, text: &'a str) -> Vec<(u64, &'a str)> {
        let file = |&offset: &usize| {
            let mut parser = Parser::at(text, offset);
            parser.lexer.advance();
            let (number, Token::Text(path)) = (parser.integer().ok()?, parser.lexer.token) else {
                return None;
            };
            Some((number, path))
        };
        self.files.iter().filter_map(file).collect()
    }

    /// The file and the line that the instruction at `offset` comes from.
    pub fn source(&self, text: &'a str, offset: usize) -> Option<(&'a str, u32)> {
        let last = *self.locs[..self.locs.partition_point(|&it| it < offset)].last()?;
        let (number, line) =
            loc_at(text, last).filter(|_| !text[last..offset].contains("\n}"))?.code;
        Some((self.files(text).into_iter().find(|file| file.0 == number)?.1, line))
            .filter(|_| line != 0)
    }

    /// The paths, and a row at the first of `instructions` after each `.loc`. They are offsets in
    /// the text, in order.
    pub fn rows(
        &self,
        text: &'a str,
        sections: &Sections<'_>,
        instructions: &[usize],
    ) -> (Vec<String>, Vec<Row>) {
        let (files, mut rows) = (self.files(text), Vec::new());
        for (index, &offset) in self.locs.iter().enumerate() {
            let next = instructions.get(instructions.partition_point(|&it| it < offset));
            let next = next.filter(|&&it| self.locs.get(index + 1).is_none_or(|&later| it < later));
            let Some((&next, loc)) = next.zip(loc_at(text, offset)) else { continue };
            for ((number, line), is_stmt) in [(loc.own, true), (loc.code, false)] {
                let file = files.iter().position(|file| file.0 == number).unwrap_or(files.len());
                rows.push(Row { address: sections.address(next), file, line, is_stmt });
            }
        }
        (files.into_iter().map(|file| file.1.to_owned()).collect(), rows)
    }

    pub fn read(&self, text: &'a str) -> Result<Sections<'a>, String> {
        let line_ends = text.match_indices('\n').map(|it| it.0).collect();
        let mut out = Sections { info: dwarf::Info::default(), symbols: Vec::new(), line_ends };
        let mut names: FxHashMap<_, _> =
            self.labels.iter().map(|&(name, offset)| (name, out.address(offset))).collect();
        let mut sections = FxHashMap::<&str, Vec<u8>>::default();
        for &offset in &self.sections {
            let mut parser = Parser::at(text, offset);
            parser.lexer.advance();
            let bytes = sections.entry(parser.lexer.dotted().unwrap_or_default()).or_default();
            parser.section(bytes, &mut names, &mut out.symbols).map_err(|stop| {
                format!("{}\n  at {}", stop.text, super::describe(text, parser.lexer.offset))
            })?;
        }
        let section =
            |name: &str| sections.get(name.trim_start_matches('.')).map_or(&[][..], Vec::as_slice);
        out.info = dwarf::Info::read(section)
            .map_err(|error| format!("the debug sections are corrupt: {error}"))?;
        Ok(out)
    }
}

impl<'a> Parser<'a> {
    fn section(
        &mut self,
        bytes: &mut Vec<u8>,
        names: &mut FxHashMap<&'a str, u64>,
        symbols: &mut Vec<&'a str>,
    ) -> Result<(), Stop> {
        self.lexer.expect("{")?;
        while !self.lexer.eat("}") {
            let size = match self.lexer.advance() {
                Token::Dotted("b8") => 1,
                Token::Dotted("b16") => 2,
                Token::Dotted("b32") => 4,
                Token::Dotted("b64") => 8,
                Token::Word(label) if self.lexer.eat(":") => {
                    names.insert(label, bytes.len() as u64);
                    continue;
                }
                _ => return Err(self.lexer.expected("data")),
            };
            let (mut sum, mut is_negative) = (0u64, self.lexer.eat("-"));
            loop {
                let term = match self.lexer.token {
                    Token::Word(name) => {
                        self.lexer.advance();
                        *names.entry(name).or_insert_with(|| {
                            symbols.push(name);
                            (0xff + symbols.len() as u64) << SYMBOL_SHIFT
                        })
                    }
                    // A section starts at zero.
                    Token::Dotted(_) => self.lexer.dotted().map_or(0, |_| 0),
                    _ => self.integer()?,
                };
                sum = sum.wrapping_add(if is_negative { term.wrapping_neg() } else { term });
                is_negative = self.lexer.eat("-");
                if !is_negative && !self.lexer.eat("+") {
                    bytes.extend_from_slice(&std::mem::take(&mut sum).to_le_bytes()[..size]);
                    if !self.lexer.eat(",") {
                        break;
                    }
                    is_negative = self.lexer.eat("-");
                }
            }
        }
        Ok(())
    }
}
