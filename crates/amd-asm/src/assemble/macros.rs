//! Directives that choose or repeat source text: conditions, macros, repeats and includes.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use super::cursor::{Cursor, is_name_byte};
use super::source::{Position, Result, Source, fault, quoted_length};
use super::symbols::Definition;
use super::{Assembler, Flow, Lines};

const MAX_NESTING: u32 = 100;
/// How much text repeats, macros and includes may add.
const MAX_EXPANDED_BYTES: u64 = 1 << 29;
/// A repeat that has given this much is refused at once if its pace would take it far past the limit.
const FORECAST_FROM_BYTES: u64 = 1 << 25;
/// What arguments may add to one expansion. An argument that doubles in each call soon gets here.
const MAX_SUBSTITUTED_BYTES: usize = 1 << 22;
/// What one expansion counts for at least.
const EXPANSION_COST: u64 = 256;
/// Likewise for one round of `.rept`.
const REPEAT_COST: u64 = 64;

pub struct Macro<'a> {
    parameters: Vec<Parameter>,
    body: Body<'a>,
    /// How often it has been expanded: the value of `\+`.
    uses: std::cell::Cell<u64>,
}

#[derive(Default)]
struct Parameter {
    name: String,
    default: String,
    required: bool,
    takes_rest: bool,
}

/// The lines between a directive and its end.
struct Body<'a> {
    source: Rc<Source<'a>>,
    span: Range<usize>,
    first_line: usize,
}

/// An open `.if`.
pub struct Condition<'a> {
    pub opened: Position<'a>,
    pub active: bool,
    /// Whether an arm has been chosen, or none may be.
    decided: bool,
    in_else: bool,
}

impl<'a> Assembler<'a> {
    pub fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| !condition.active)
    }

    /// Handles `name` if it is a conditional directive, whether or not lines are being skipped.
    pub fn conditional(
        &mut self,
        name: &str,
        cursor: &mut Cursor<'_>,
        lines: &Lines<'a>,
    ) -> Option<Result<()>> {
        let span = cursor.at - name.len()..cursor.at;
        if let Some(test) = name.strip_prefix(".if") {
            let skipping = self.is_skipping();
            let holds = if skipping { Ok(false) } else { self.test(test, cursor, span.clone()) };
            let active = matches!(holds, Ok(true));
            let decided = skipping || !matches!(holds, Ok(false));
            self.conditions.push(Condition {
                opened: lines.position(span),
                active,
                decided,
                in_else: false,
            });
            return Some(holds.map(drop));
        }
        if !matches!(name, ".else" | ".elseif" | ".endif") {
            return None;
        }
        let Some(mut condition) = self.conditions.pop() else {
            return Some(fault(span, format!("`{name}` without `.if`")));
        };
        let holds = match name {
            ".endif" => return Some(cursor.expect_end()),
            _ if condition.in_else => fault(span, format!("`{name}` after `.else`")),
            _ if condition.decided => Ok(false),
            ".else" => cursor.expect_end().map(|()| true),
            _ => self.test("", cursor, span),
        };
        condition.active = matches!(holds, Ok(true));
        condition.decided |= condition.active;
        condition.in_else |= name == ".else";
        self.conditions.push(condition);
        Some(holds.map(drop))
    }

    fn test(&mut self, test: &str, cursor: &mut Cursor<'_>, span: Range<usize>) -> Result<bool> {
        let holds = match test {
            "" | "ne" => self.number(cursor)? != 0,
            "eq" => self.number(cursor)? == 0,
            "ge" => self.number(cursor)? >= 0,
            "gt" => self.number(cursor)? > 0,
            "le" => self.number(cursor)? <= 0,
            "lt" => self.number(cursor)? < 0,
            "b" | "nb" => cursor.take_rest().is_empty() == (test == "b"),
            "def" | "ndef" | "notdef" => {
                let symbol = self.symbols.find(&cursor.name()?);
                symbol.is_some_and(|id| self.symbols.all[id].definition != Definition::None)
                    == (test == "def")
            }
            "c" | "nc" => {
                let first = cursor.take_while(|byte| byte != b',').trim_end();
                cursor.expect(",")?;
                (first == cursor.take_rest()) == (test == "c")
            }
            "eqs" | "nes" => {
                let first = cursor.string()?;
                cursor.expect(",")?;
                (first == cursor.string()?) == (test == "eqs")
            }
            _ => return fault(span, format!("unknown directive `.if{test}`")),
        };
        cursor.expect_end().map(|()| holds)
    }

    pub fn define_macro(&mut self, cursor: &mut Cursor<'_>, lines: &mut Lines<'a>) -> Result<()> {
        let body = Body::read(lines, &[".macro"], &[".endm", ".endmacro"])?;
        let start = cursor.start();
        let name = cursor.name()?;
        if self.macros.contains_key(&*name) {
            return fault(cursor.since(start), format!("macro `{name}` is already defined"));
        }
        let mut parameters: Vec<Parameter> = Vec::new();
        while cursor.eat(",") || cursor.peek().is_some() {
            let start = cursor.start();
            let mut parameter =
                Parameter { name: cursor.name()?.into_owned(), ..Parameter::default() };
            if parameters.iter().any(|other| other.name == parameter.name || other.takes_rest) {
                return fault(
                    cursor.since(start),
                    "this parameter repeats a name, or follows a `:vararg` one",
                );
            }
            if cursor.eat(":") {
                parameter.required = cursor.eat("req");
                parameter.takes_rest = !parameter.required && cursor.eat("vararg");
                if !parameter.required && !parameter.takes_rest {
                    return cursor.expected("`req` or `vararg`");
                }
            }
            if cursor.eat("=") {
                parameter.default = argument(cursor).to_owned();
            }
            parameters.push(parameter);
        }
        self.macros.insert(name.into_owned(), Rc::new(Macro { parameters, body, uses: 0.into() }));
        Ok(())
    }

    pub fn purge_macro(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.start();
        let name = cursor.name()?;
        self.macros.remove(&*name).map_or_else(
            || fault(cursor.since(start), format!("`{name}` is not a macro")),
            |_| Ok(()),
        )
    }

    pub fn call_macro(
        &mut self,
        called: &Macro<'a>,
        cursor: &mut Cursor<'_>,
        lines: &Lines<'a>,
    ) -> Result<()> {
        let parameters = &called.parameters;
        let mut values: Vec<(&str, &str)> =
            parameters.iter().map(|parameter| (&*parameter.name, "")).collect();
        let mut next = 0;
        while cursor.peek().is_some() {
            let (start, mut ahead) = (cursor.at, cursor.clone());
            let name = ahead.word();
            if !name.is_empty() && !ahead.eat("==") && ahead.eat("=") {
                let Some(index) = parameters.iter().position(|parameter| parameter.name == name)
                else {
                    let near =
                        crate::suggest(name, parameters.iter().map(|parameter| &*parameter.name));
                    return fault(
                        start..start + name.len(),
                        format!("the macro has no parameter `{name}`{near}"),
                    );
                };
                (next, *cursor) = (index, ahead);
            }
            let Some(parameter) = parameters.get(next) else {
                return fault(
                    start..lines.statement.end,
                    format!("the macro takes {} arguments", parameters.len()),
                );
            };
            values[next].1 =
                if parameter.takes_rest { cursor.take_rest() } else { argument(cursor) };
            next += 1;
            cursor.eat(",");
        }
        for ((name, value), parameter) in
            values.iter_mut().zip(parameters).filter(|((_, value), _)| value.is_empty())
        {
            if parameter.required {
                return fault(
                    lines.statement.clone(),
                    format!("the macro's parameter `{name}` needs a value"),
                );
            }
            *value = &parameter.default;
        }
        self.expand(
            &called.body,
            &values,
            called.uses.replace(called.uses.get() + 1),
            true,
            lines,
        )?;
        if self.flow == Flow::LeaveMacro {
            self.flow = Flow::Continue;
        }
        Ok(())
    }

    /// `.rept`, `.irp` and `.irpc`.
    pub fn repeat(
        &mut self,
        name: &str,
        cursor: &mut Cursor<'_>,
        lines: &mut Lines<'a>,
    ) -> Result<()> {
        let body = Body::read(lines, &[".rept", ".rep", ".irp", ".irpc"], &[".endr"])?;
        let errors = self.errors.len();
        let stopped =
            |assembler: &Self| assembler.errors.len() > errors || assembler.flow != Flow::Continue;
        if name.starts_with(".rep") {
            let count = self.number_in(cursor, 0..=MAX_EXPANDED_BYTES, "the count")?;
            cursor.expect_end()?;
            self.charge(count * REPEAT_COST.max(body.span.len() as u64), lines)?;
            let before = self.expanded_bytes;
            let counts = body.source.text[body.span.clone()].contains("\\+");
            for iteration in 0..if body.span.is_empty() { 0 } else { count } {
                if counts {
                    self.expand(&body, &[], iteration, false, lines)?;
                } else {
                    self.run_nested(body.source.clone(), body.span.clone(), lines)?;
                }
                if stopped(self) {
                    break;
                }
                let given = self.expanded_bytes - before;
                // Rounds that shrink evenly give half of what the first ones suggest.
                if given > FORECAST_FROM_BYTES
                    && given / (iteration + 1) * count / 2 > MAX_EXPANDED_BYTES
                {
                    return self.charge(MAX_EXPANDED_BYTES, lines);
                }
            }
            return Ok(());
        }

        let parameter = cursor.name()?;
        cursor.eat(",");
        let mut values = vec![argument(cursor)];
        while cursor.eat(",") || cursor.peek().is_some() {
            values.push(argument(cursor));
        }
        if name == ".irpc" {
            values = values.iter().flat_map(|value| value.split_inclusive(|_| true)).collect();
        }
        for (iteration, value) in values.into_iter().enumerate() {
            self.expand(&body, &[(&parameter, value)], iteration as u64, false, lines)?;
            if stopped(self) {
                break;
            }
        }
        Ok(())
    }

    pub fn include(&mut self, cursor: &mut Cursor<'_>, lines: &Lines<'a>) -> Result<()> {
        let (name, bytes) = self.read_named_file(cursor, lines)?;
        cursor.expect_end()?;
        let text = crate::decode_text(&bytes).into_owned();
        let source =
            Source::file(&name, text.into(), Some(lines.position(lines.statement.clone())));
        self.run_nested(source.clone(), 0..source.text.len(), lines)
    }

    /// Reads the file whose name comes next: from the working directory, an include directory, or beside this source.
    pub fn read_named_file(
        &mut self,
        cursor: &mut Cursor<'_>,
        lines: &Lines<'a>,
    ) -> Result<(String, Vec<u8>)> {
        let start = cursor.start();
        let name = cursor.text()?;
        let Some(directories) = self.options.include_directories else {
            return fault(cursor.since(start), "other files cannot be read from here");
        };
        let directories = [Path::new("")].into_iter().chain(directories.iter().map(Path::new));
        let mut paths = directories
            .chain(Path::new(&*lines.source.file).parent())
            .map(|directory| directory.join(&name));
        let Some(path) = paths.find(|path| path.is_file()) else {
            return fault(
                cursor.since(start),
                format!("cannot find `{name}`; add its directory with -I"),
            );
        };
        self.charge(
            path.metadata().map_or(0, |metadata| metadata.len()) + 16 * EXPANSION_COST,
            lines,
        )?;
        match std::fs::read(&path) {
            Ok(bytes) => Ok((path.display().to_string(), bytes)),
            Err(error) => {
                fault(cursor.since(start), format!("cannot read `{}`: {error}", path.display()))
            }
        }
    }

    fn expand(
        &mut self,
        body: &Body<'a>,
        values: &[(&str, &str)],
        iteration: u64,
        is_macro: bool,
        lines: &Lines<'a>,
    ) -> Result<()> {
        let mut rest = &body.source.text[body.span.clone()];
        self.charge(rest.len() as u64 + EXPANSION_COST, lines)?;
        let mut text = String::with_capacity(rest.len() + 32);
        while let Some((before, after)) = rest.split_once('\\') {
            text.push_str(before);
            let name = &after[..after.bytes().take_while(|&byte| is_name_byte(byte)).count()];
            rest = if let Some((_, value)) = values.iter().find(|value| value.0 == name) {
                self.charge(value.len() as u64, lines)?;
                if text.len() + value.len() > body.span.len() + MAX_SUBSTITUTED_BYTES {
                    self.flow = Flow::End;
                    let limit = MAX_SUBSTITUTED_BYTES >> 20;
                    let cause = format!("arguments add more than {limit} MiB to one expansion");
                    return fault(lines.statement.clone(), cause);
                }
                text.push_str(value);
                &after[name.len()..]
            } else if let Some(rest) = after.strip_prefix(['@', '+']) {
                let _ = write!(
                    text,
                    "{}",
                    if after.starts_with('@') { self.macro_calls } else { iteration }
                );
                rest
            } else {
                after.strip_prefix("()").unwrap_or_else(|| {
                    text.push('\\');
                    after
                })
            };
        }
        text.push_str(rest);
        self.macro_calls += u64::from(is_macro);

        let length = text.len();
        let source = Source::expansion(
            text,
            body.source.file.clone(),
            body.first_line,
            lines.position(lines.statement.clone()),
        );
        let conditions = self.conditions.len();
        self.open_macros += u32::from(is_macro);
        let result = self.run_nested(source, 0..length, lines);
        self.open_macros -= u32::from(is_macro);
        if self.flow != Flow::Continue {
            self.conditions.truncate(conditions);
        }
        result
    }

    fn run_nested(
        &mut self,
        source: Rc<Source<'a>>,
        span: Range<usize>,
        lines: &Lines<'a>,
    ) -> Result<()> {
        if self.nesting == MAX_NESTING {
            self.flow = Flow::End;
            return fault(
                lines.statement.clone(),
                format!("macros, repeats and includes nest more than {MAX_NESTING} deep"),
            );
        }
        self.nesting += 1;
        self.run(source, span);
        self.nesting -= 1;
        Ok(())
    }

    fn charge(&mut self, bytes: u64, lines: &Lines<'a>) -> Result<()> {
        self.expanded_bytes = self.expanded_bytes.saturating_add(bytes);
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            self.flow = Flow::End;
            let limit = MAX_EXPANDED_BYTES >> 20;
            return fault(
                lines.statement.clone(),
                format!("macros, repeats and includes give more than {limit} MiB of text"),
            );
        }
        Ok(())
    }
}

impl<'a> Body<'a> {
    /// Consumes the lines up to the directive that closes the current one.
    fn read(lines: &mut Lines<'a>, openers: &[&str], closers: &[&str]) -> Result<Self> {
        let span = lines.block(openers, closers)?;
        Ok(Self {
            source: lines.source.clone(),
            first_line: lines.source.line_at(span.start),
            span,
        })
    }
}

/// One argument of a macro. A comma ends it, or a blank with no operator beside it; quotes around it are dropped.
fn argument<'t>(cursor: &mut Cursor<'t>) -> &'t str {
    let is_operator = |byte: &u8| b"+-~/*=|^&!<>".contains(byte);
    let rest = cursor.rest();
    let bytes = rest.as_bytes();
    let (mut length, mut depth) = (0, 0_u32);
    while let Some(&byte) = bytes.get(length) {
        length += match byte {
            b',' if depth == 0 => break,
            b' ' | b'\t' if depth == 0 => {
                let blanks = bytes[length..].len() - bytes[length..].trim_ascii_start().len();
                if !is_operator(&bytes[length - 1])
                    && !bytes.get(length + blanks).is_some_and(is_operator)
                {
                    break;
                }
                blanks
            }
            b'"' => quoted_length(&bytes[length..]).unwrap_or(1),
            b'(' | b')' => {
                depth = if byte == b'(' { depth + 1 } else { depth.saturating_sub(1) };
                1
            }
            _ => 1,
        };
    }
    cursor.at += length;
    let text = rest[..length].trim_end();
    if text.starts_with('"') && quoted_length(text.as_bytes()) == Some(text.len()) {
        &text[1..text.len() - 1]
    } else {
        text
    }
}
