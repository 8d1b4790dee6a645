//! Reads the tokens of one statement.

use std::borrow::Cow;
use std::ops::Range;

use super::source::{Result, fault, quoted_length};

#[derive(Clone)]
pub struct Cursor<'t> {
    /// The source up to the end of the statement, so that offsets are the source's.
    text: &'t str,
    pub at: usize,
}

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut index) = ([false; 256], 0);
        while index < 256 {
            let byte = index as u8;
            table[index] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'?');
            index += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str, span: Range<usize>) -> Self {
        Self { text: &text[..span.end], at: span.start }
    }

    /// Skips blanks, and returns where the next token starts.
    #[inline]
    pub fn start(&mut self) -> usize {
        while matches!(self.text.as_bytes().get(self.at), Some(b' ' | b'\t' | b'\r')) {
            self.at += 1;
        }
        self.at
    }

    /// What is left of the statement, from its next token.
    #[inline]
    pub fn rest(&mut self) -> &'t str {
        let start = self.start();
        &self.text[start..]
    }

    /// Consumes what is left.
    pub fn take_rest(&mut self) -> &'t str {
        let rest = self.rest();
        self.at = self.text.len();
        rest
    }

    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        let start = self.start();
        self.text.as_bytes().get(start).copied()
    }

    /// From `start` to the last thing consumed.
    pub fn since(&self, start: usize) -> Range<usize> {
        start..start + self.text.as_bytes()[start..self.at].trim_ascii_end().len()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub fn expect_end(&mut self) -> Result<()> {
        if self.peek().is_none() { Ok(()) } else { self.expected("the end of the line") }
    }

    pub fn expected<T>(&mut self, what: &str) -> Result<T> {
        let start = self.start();
        if self.rest().starts_with("/*") {
            return fault(start..start + 2, "this comment is never closed");
        }
        let length = self.clone().word().len();
        fault(start..start + length, format!("expected {what}"))
    }

    /// A run of the bytes that names and numbers are made of; it may be empty.
    #[inline]
    pub fn word(&mut self) -> &'t str {
        self.take_while(is_name_byte)
    }

    /// `accept` takes either every byte above ASCII or none.
    #[inline]
    pub fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'t str {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| !accept(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// A symbol's name, bare or in quotes.
    pub fn name(&mut self) -> Result<Cow<'t, str>> {
        match self.peek() {
            Some(b'"') => {
                // In a name, a backslash escapes only a quote, another backslash or a line break.
                let quoted = self.quoted()?;
                let mut name = String::new();
                let mut characters = quoted.chars().peekable();
                while let Some(character) = characters.next() {
                    let is_escape = |next: &char| character == '\\' && "\"\\nr".contains(*next);
                    name.push(match characters.next_if(is_escape) {
                        Some('n') => '\n',
                        Some('r') => '\r',
                        escaped => escaped.unwrap_or(character),
                    });
                }
                Ok(name.into())
            }
            Some(byte) if is_name_byte(byte) && !byte.is_ascii_digit() => Ok(self.word().into()),
            _ => self.expected("a name"),
        }
    }

    /// The text between the quotes that come next, as written.
    fn quoted(&mut self) -> Result<&'t str> {
        let rest = self.rest();
        let Some(length) = quoted_length(rest.as_bytes()) else {
            return fault(self.at..self.text.len(), "the closing quote is missing");
        };
        self.at += length;
        Ok(&rest[1..length - 1])
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        if self.peek() != Some(b'"') {
            return self.expected("a string in double quotes");
        }
        self.unescaped()
    }

    /// A string that names something.
    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    /// The bytes between the single or double quotes that come next.
    pub fn unescaped(&mut self) -> Result<Vec<u8>> {
        let start = self.start() + 1;
        let text = self.quoted()?.as_bytes();
        let (mut bytes, mut index) = (Vec::with_capacity(text.len()), 0);
        while let Some(&byte) = text.get(index) {
            index += 1;
            if byte != b'\\' {
                bytes.push(byte);
                continue;
            }
            let digits = |from: usize, radix, most| {
                let digits = text[from..]
                    .iter()
                    .take(most)
                    .map_while(|&digit| char::from(digit).to_digit(radix));
                digits.fold((0_u32, from), |(value, end), digit| {
                    (value.wrapping_mul(radix) | digit, end + 1)
                })
            };
            let (value, end) = match text[index] {
                b'0'..=b'7' => digits(index, 8, 3),
                b'x' | b'X' if text.get(index + 1).is_some_and(u8::is_ascii_hexdigit) => {
                    digits(index + 1, 16, usize::MAX)
                }
                b'b' => (8, index + 1),
                b't' => (9, index + 1),
                b'n' => (10, index + 1),
                b'f' => (12, index + 1),
                b'r' => (13, index + 1),
                same @ (b'"' | b'\'' | b'\\') => (same.into(), index + 1),
                _ => return fault(start + index - 1..start + index, "unknown escape sequence"),
            };
            bytes.push(value as u8);
            index = end;
        }
        Ok(bytes)
    }
}
