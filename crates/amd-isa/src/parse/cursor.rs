//! A position in a line, always past blanks and comments.

use std::ops::Range;

use super::{Parse, fail};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    line: &'a str,
    pub at: usize,
    /// Where the last token ended.
    end: usize,
}

static IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'@');
        byte += 1;
    }
    table
};

#[inline]
pub(super) fn in_word(byte: u8) -> bool {
    IN_WORD[usize::from(byte)]
}

impl<'a> Cursor<'a> {
    pub fn new(line: &'a str) -> Cursor<'a> {
        let mut cursor = Cursor { line, at: 0, end: 0 };
        cursor.advance(0);
        cursor
    }

    pub fn line(&self) -> &'a str {
        self.line
    }

    /// The byte `ahead` bytes on, or zero past the end.
    #[inline]
    pub fn byte(&self, ahead: usize) -> u8 {
        self.line.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(0)
    }

    #[inline]
    pub fn at_end(&self) -> bool {
        self.at >= self.line.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a str {
        self.line.get(self.at..).unwrap_or_default()
    }

    #[inline]
    pub fn advance(&mut self, length: usize) {
        self.at += length;
        self.end = self.at;
        if self.peek() == b' ' {
            self.at += 1;
        }
        if matches!(self.peek(), b' ' | b'\t' | b'\r' | b'\n' | b'/' | b';') {
            self.skip_blanks();
        }
    }

    fn skip_blanks(&mut self) {
        loop {
            match (self.peek(), self.byte(1)) {
                (b' ' | b'\t' | b'\r' | b'\n', _) => self.at += 1,
                (b';', _) | (b'/', b'/') => self.at = self.line.len(),
                (b'/', b'*') => match self.rest()[2..].find("*/") {
                    Some(length) => self.at += length + 4,
                    None => return,
                },
                _ => return,
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    pub fn expect(&mut self, byte: u8) -> Parse<()> {
        if self.eat(byte) {
            Ok(())
        } else {
            fail(self.token(), format!("expected `{}`", char::from(byte)))
        }
    }

    /// The name or number that starts here, if any.
    #[inline]
    pub fn word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.bytes().position(|byte| !in_word(byte)).unwrap_or(rest.len())]
    }

    /// The first byte after the word that starts here and its blanks.
    pub fn after_word(&self) -> u8 {
        let mut next = *self;
        next.advance(self.word().len());
        next.peek()
    }

    /// Takes `name(`.
    pub fn eat_call(&mut self, name: &str) -> bool {
        let found = self.word() == name && self.after_word() == b'(';
        if found {
            self.advance(name.len());
            self.advance(1);
        }
        found
    }

    /// The span of the word or character that starts here.
    pub fn token(&self) -> Range<usize> {
        let character = self.rest().chars().next().map_or(0, char::len_utf8);
        self.at..self.at + self.word().len().max(character)
    }

    /// The span from `start` to the end of the last token.
    #[inline]
    pub fn since(&self, start: usize) -> Range<usize> {
        start..self.end.max(start)
    }

    /// Reads up to four decimal digits `ahead` bytes on. Returns their value and where they end.
    #[inline]
    pub fn small_number(&self, ahead: usize) -> Option<(u16, usize)> {
        let (mut value, mut end) = (0, ahead);
        while let digit @ b'0'..=b'9' = self.byte(end) {
            if end - ahead == 4 {
                return None;
            }
            value = 10 * value + u16::from(digit - b'0');
            end += 1;
        }
        (end > ahead).then_some((value, end))
    }

    /// Takes a decimal or hexadecimal integer, perhaps negative, that no operator follows.
    #[inline]
    pub fn lone_integer(&mut self, before_bar: bool) -> Option<i64> {
        let mut next = *self;
        let negative = next.eat(b'-');
        let word = next.word();
        let magnitude = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&word[2..], 16).ok()?,
            [b'0'] | [b'1'..=b'9', ..] => word.parse().ok()?,
            _ => return None,
        };
        next.advance(word.len());
        let continues = matches!(
            next.peek(),
            b'+' | b'-' | b'*' | b'/' | b'%' | b'<' | b'>' | b'&' | b'|' | b'^' | b'=' | b'!'
        );
        if continues && !before_bar {
            return None;
        }
        *self = next;
        Some(if negative { (magnitude as i64).wrapping_neg() } else { magnitude as i64 })
    }

    /// Takes a floating-point number, perhaps negative.
    pub fn float(&mut self) -> Option<f64> {
        let mut next = *self;
        let sign = if next.eat(b'-') { -1.0 } else { 1.0 };
        let mut word = next.word();
        let hex = word.starts_with("0x") || word.starts_with("0X");
        let marks: &[char] = if hex { &['p', 'P'] } else { &['e', 'E'] };
        if !word.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            || !word.contains('.') && !word.contains(marks)
        {
            return None;
        }
        if word.ends_with(marks) && matches!(next.byte(word.len()), b'+' | b'-') {
            let exponent = Cursor { at: next.at + word.len() + 1, ..next }.word();
            word = &next.rest()[..word.len() + 1 + exponent.len()];
        }
        let magnitude = if hex { hex_float(&word[2..])? } else { word.parse().ok()? };
        next.advance(word.len());
        *self = next;
        Some(sign * magnitude)
    }
}

/// Reads the `1.8p3` of `0x1.8p3`.
fn hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut digits = whole.chars().chain(fraction.chars());
    let mantissa = digits.try_fold(0u128, |sum, digit| {
        sum.checked_mul(16).zip(digit.to_digit(16)).map(|(sum, digit)| sum + u128::from(digit))
    })?;
    let scale = exponent.parse::<i16>().ok().map(i32::from)? - 4 * fraction.len().min(9999) as i32;
    // Two steps, since the scale alone may be out of range where the result is not.
    Some(mantissa as f64 * 2f64.powi(scale / 2) * 2f64.powi(scale - scale / 2))
}
