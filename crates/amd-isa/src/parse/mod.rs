//! Reads one instruction in LLVM's assembly syntax.
//!
//! The line is read once into operands and modifiers, with no regard to the encoding. Then each
//! row of the mnemonic is tried in turn, through the encoder, so the two enforce the same rules.

mod cursor;
mod mnemonic;
mod modifiers;
mod operands;
mod select;
mod values;

use std::ops::Range;

use cursor::Cursor;
use mnemonic::Mnemonic;
use modifiers::Named;
use operands::Written;
pub use values::version_symbol;

use crate::schema::{Item, Modifier, Row};
use crate::{Addresses, Class, Encoded, Inst, Target};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// The bytes of the line that are at fault.
    pub span: Range<usize>,
    pub message: String,
}

/// The value of an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<S> {
    Absolute(i64),
    /// It depends on an address, or on a symbol that is not defined yet.
    Symbolic(S),
}

/// Evaluates the expressions in operands. Plain numbers do not come here.
pub trait Expressions {
    type Symbolic;

    /// Reads the expression that `text` starts with, and returns its value and its length in bytes.
    /// With `primary_only`, it stops before any binary operator. An error's span is within `text`.
    fn expression(
        &mut self,
        text: &str,
        primary_only: bool,
    ) -> Result<(Value<Self::Symbolic>, usize), ParseError>;
}

/// For text with no symbols or operators.
pub struct PlainNumbers;

impl Expressions for PlainNumbers {
    type Symbolic = std::convert::Infallible;

    fn expression(
        &mut self,
        text: &str,
        _: bool,
    ) -> Result<(Value<Self::Symbolic>, usize), ParseError> {
        let length = text.find([',', ' ']).unwrap_or(text.len());
        Err(ParseError { span: 0..length, message: "expected a register or a number".into() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    /// 16 bits: the signed distance in dwords from the next instruction.
    Branch,
    Literal32,
    Literal64,
}

/// A field, encoded as zero, that waits for a symbolic value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fixup<S> {
    pub kind: FixupKind,
    /// Where the field starts in the instruction, in bytes.
    pub offset: usize,
    pub value: S,
    /// The expression's bytes in the line.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed<S> {
    pub inst: Inst,
    pub encoded: Encoded,
    pub fixup: Option<Fixup<S>>,
}

/// Parses and encodes a line that holds one instruction, and perhaps comments.
pub fn parse<E: Expressions>(
    target: &Target,
    line: &str,
    expressions: &mut E,
) -> Result<Parsed<E::Symbolic>, ParseError> {
    let mut evaluator = Evaluator { expressions, symbolic: None };
    let mut parser = Parser {
        target,
        cursor: Cursor::new(line),
        expressions: &mut evaluator,
        line: Line::default(),
    };
    let (inst, encoded) = parser.instruction().map_err(|error| *error)?;
    let span = parser.line.symbolic.clone();
    let fixup = span.zip(evaluator.symbolic).map(|(span, value)| {
        let (kind, offset) = match encoded.literal_offset() {
            None => (FixupKind::Branch, 0),
            Some(offset) if encoded.size() - offset == 8 => (FixupKind::Literal64, offset),
            Some(offset) => (FixupKind::Literal32, offset),
        };
        Fixup { kind, offset, value, span }
    });
    Ok(Parsed { inst, encoded, fixup })
}

/// [`Expressions`] without its type, so that the parser is compiled once.
trait Evaluate {
    /// Gives `None` for a symbolic value, and keeps that.
    fn evaluate(
        &mut self,
        text: &str,
        primary_only: bool,
    ) -> Result<(Option<i64>, usize), ParseError>;
}

struct Evaluator<'a, E: Expressions> {
    expressions: &'a mut E,
    symbolic: Option<E::Symbolic>,
}

impl<E: Expressions> Evaluate for Evaluator<'_, E> {
    fn evaluate(
        &mut self,
        text: &str,
        primary_only: bool,
    ) -> Result<(Option<i64>, usize), ParseError> {
        Ok(match self.expressions.expression(text, primary_only)? {
            (Value::Absolute(value), length) => (Some(value), length),
            (Value::Symbolic(value), length) => {
                self.symbolic = Some(value);
                (None, length)
            }
        })
    }
}

/// The error is boxed to keep results small.
type Parse<T> = Result<T, Box<ParseError>>;

#[cold]
fn fail<T>(span: Range<usize>, message: impl Into<String>) -> Parse<T> {
    Err(Box::new(ParseError { span, message: message.into() }))
}

/// What a line says after its mnemonic.
#[derive(Default)]
struct Line {
    operands: [Written; 10],
    count: usize,
    /// The Y half's mnemonic, and how many operands come before it.
    second: Option<(u16, usize)>,
    named: Named,
    symbolic: Option<Range<usize>>,
    addresses: Addresses,
    /// The width of each of `addresses`.
    address_widths: [u8; 12],
}

struct Parser<'a> {
    target: &'a Target,
    cursor: Cursor<'a>,
    expressions: &'a mut dyn Evaluate,
    line: Line,
}

impl Parser<'_> {
    fn instruction(&mut self) -> Parse<(Inst, Encoded)> {
        let mnemonic = Mnemonic::read(self.target, &mut self.cursor)?;
        while !self.cursor.at_end() {
            self.piece(mnemonic.guide)?;
            self.cursor.eat(b',');
        }
        self.select(&mnemonic)
    }

    /// Reads an operand, a modifier or `::` with its mnemonic. The `guide` row tells where a field
    /// with a syntax of its own is due.
    #[inline]
    fn piece(&mut self, guide: &'static Row) -> Parse<()> {
        let start = self.cursor.at;
        let special =
            !matches!(guide.op().class(), Class::Valu | Class::Ds | Class::Global | Class::Smem);
        let due = if special { guide.signature().items().get(self.line.count) } else { None };
        let operand = if let Some(&Item::Value(value)) = due {
            self.value(value)?
        } else if due == Some(&Item::Addresses) && self.cursor.peek() == b'[' {
            self.address_list()?
        } else if let Some(register) = self.plain_register() {
            register
        } else if self.cursor.rest().starts_with("::") {
            self.cursor.advance(2);
            let second = Mnemonic::second(&mut self.cursor)?;
            if self.line.second.replace((second, self.line.count)).is_some() {
                return fail(start..start + 2, "a pair has only two halves");
            }
            return Ok(());
        } else if self.modifier(guide.op())? {
            return Ok(());
        } else {
            self.operand()?
        };
        let span = self.cursor.since(start);
        if self.line.named.any_besides(Modifier::Format) {
            return fail(span, "expected a modifier: operands come before modifiers");
        }
        let Some(place) = self.line.operands.get_mut(self.line.count) else {
            return fail(span, "too many operands");
        };
        *place = Written { start: span.start as u32, end: span.end as u32, ..operand };
        self.line.count += 1;
        Ok(())
    }

    /// An expression's value, or `None` if it is symbolic.
    fn expression(&mut self, primary_only: bool) -> Parse<Option<i64>> {
        if let Some(value) = self.cursor.lone_integer(primary_only) {
            return Ok(Some(value));
        }
        let start = self.cursor.at;
        if self.cursor.at_end() {
            return fail(start..start, "expected an expression");
        }
        match self.expressions.evaluate(self.cursor.rest(), primary_only) {
            Ok((value, length)) if length > 0 && self.cursor.rest().is_char_boundary(length) => {
                self.cursor.advance(length);
                Ok(value)
            }
            Ok(_) => fail(self.cursor.token(), "expected an expression"),
            Err(error) => fail(start + error.span.start..start + error.span.end, error.message),
        }
    }

    /// An absolute expression within a range. `what` names it in errors.
    fn integer(&mut self, what: &str, range: std::ops::RangeInclusive<i64>) -> Parse<i64> {
        let start = self.cursor.at;
        match self.expression(false)? {
            Some(value) if range.contains(&value) => Ok(value),
            Some(_) => fail(
                self.cursor.since(start),
                format!("{what} must be from {} to {}", range.start(), range.end()),
            ),
            None => {
                fail(self.cursor.since(start), format!("{what} must be an absolute expression"))
            }
        }
    }

    /// One of `names`, by its index.
    fn choice(&mut self, what: &str, names: &[&str]) -> Parse<usize> {
        let (span, word) = (self.cursor.token(), self.cursor.word());
        let Some(index) = names.iter().position(|name| !name.is_empty() && *name == word) else {
            let names: Vec<&str> = names.iter().copied().filter(|name| !name.is_empty()).collect();
            return fail(span, format!("{what} must be one of {}", names.join(", ")));
        };
        self.cursor.advance(word.len());
        Ok(index)
    }
}
