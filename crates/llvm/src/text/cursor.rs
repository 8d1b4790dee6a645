//! Reads tokens straight from the bytes.
//!
//! Between calls the position is at the start of a token: whatever consumes one also skips the blanks and
//! comments after it. Past the end, the text reads as zeros.

use std::fmt::Display;

use super::Parser;
use super::keyword::Keyword;
use crate::error::{Error, Result};
use crate::{List, Str};

const BLANK: u8 = 1;
const WORD: u8 = 2;

static CLASS: [u8; 256] = {
    let mut class = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        class[byte] = match byte as u8 {
            b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/' => BLANK,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-' => WORD,
            _ => 0,
        };
        byte += 1;
    }
    class
};

#[inline]
pub fn is_word(byte: u8) -> bool {
    CLASS[usize::from(byte)] == WORD
}

#[inline]
fn is_blank(byte: u8) -> bool {
    CLASS[usize::from(byte)] == BLANK
}

/// Ones in the first `len` bytes.
#[inline]
pub fn byte_mask(len: usize) -> u128 {
    static MASKS: [u128; 17] = {
        let mut masks = [u128::MAX; 17];
        let mut len = 0;
        while len < 16 {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    MASKS[len.min(16)]
}

pub const EACH_BYTE: u128 = u128::MAX / 255;

/// How many of the first bytes are lowercase letters.
#[inline]
fn leading_letters(bytes: u64) -> usize {
    const EACH: u64 = EACH_BYTE as u64;
    let ascii = bytes & (EACH * 0x7f);
    let below = !(ascii + EACH * u64::from(0x80 - b'a'));
    let above = ascii + EACH * u64::from(0x7f - b'z');
    ((below | above | bytes) & (EACH * 0x80)).trailing_zeros() as usize / 8
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn byte_at(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn peek(&self) -> u8 {
        self.byte_at(self.at)
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    #[inline]
    pub(super) fn offset(&self) -> u32 {
        self.at as u32
    }

    /// The next 16 bytes, the first one lowest.
    #[inline]
    pub(super) fn window(&self) -> u128 {
        match self.rest().first_chunk() {
            Some(&bytes) => u128::from_le_bytes(bytes),
            None => self.last_window(),
        }
    }

    #[cold]
    fn last_window(&self) -> u128 {
        self.rest().iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte))
    }

    #[inline]
    pub(super) fn looking_at<const N: usize>(&self, bytes: &[u8; N]) -> bool {
        self.rest().first_chunk() == Some(bytes)
    }

    /// Moves to the first token at or after `at`.
    #[inline(always)]
    pub(super) fn seek(&mut self, at: usize) {
        // Each caller gets its own branches, which predict well, so the position never waits for a load.
        self.at = match self.text.get(at..at + 2) {
            Some(&[b' ', next]) if !is_blank(next) => at + 1,
            Some(&[first, _]) if !is_blank(first) => at,
            _ => self.after_blanks(at),
        };
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, len: usize) {
        self.seek(self.at + len);
    }

    #[inline(never)]
    fn after_blanks(&self, mut at: usize) -> usize {
        if let Some(&[b'\n', b' ', b' ', next]) = self.text.get(at..at + 4)
            && !is_blank(next)
        {
            return at + 3;
        }
        loop {
            match self.byte_at(at) {
                b' ' if self.text[at..].starts_with(b"        ") => at += 8,
                b' ' | b'\t' | b'\r' | b'\n' => at += 1,
                b';' => at = self.line_end(at),
                b'/' if self.byte_at(at + 1) == b'*' => {
                    match memchr::memmem::find(&self.text[at + 2..], b"*/") {
                        Some(len) => at += len + 4,
                        None => break,
                    }
                }
                _ => break,
            }
        }
        at
    }

    pub(super) fn line_end(&self, from: usize) -> usize {
        memchr::memchr(b'\n', &self.text[from..]).map_or(self.text.len(), |len| from + len)
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(format_args!("`{}`", char::from(byte)))
    }

    /// Consumes `bytes`, which end in punctuation or a blank, if they come next.
    #[inline(always)]
    pub(super) fn eat_bytes<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        let found = self.looking_at(bytes);
        if found {
            self.advance(N);
        }
        found
    }

    #[inline]
    pub(super) fn word_end(&self, mut at: usize) -> usize {
        while is_word(self.byte_at(at)) {
            at += 1;
        }
        at
    }

    /// The next word and its length. It is not consumed.
    #[inline]
    pub(super) fn keyword(&self) -> (Keyword, usize) {
        let window = self.window();
        let len = match leading_letters(window as u64) {
            8 => 8 + leading_letters((window >> 64) as u64),
            len => len,
        };
        if len == 16 || is_word(self.byte_at(self.at + len)) {
            return self.long_keyword(window, len);
        }
        (Keyword::find(window & byte_mask(len), |_| true), len)
    }

    /// A word that goes on past its first `letters` lowercase letters.
    #[inline(never)]
    fn long_keyword(&self, window: u128, letters: usize) -> (Keyword, usize) {
        let word = &self.text[self.at..self.word_end(self.at + letters)];
        let is_word = |known: &str| word.len() < 16 || known.as_bytes() == word;
        (Keyword::find(window & byte_mask(word.len()), is_word), word.len())
    }

    pub(super) fn eat_keyword(&mut self, keyword: Keyword) -> bool {
        let (found, len) = self.keyword();
        if found == keyword {
            self.advance(len);
        }
        found == keyword
    }

    /// Consumes the next word if `meaning` gives it one.
    #[inline]
    pub(super) fn eat_one_of<T>(
        &mut self,
        meaning: impl FnOnce(Keyword) -> Option<T>,
    ) -> Option<T> {
        let (keyword, len) = self.keyword();
        let found = meaning(keyword)?;
        self.advance(len);
        Some(found)
    }

    pub(super) fn expect_keyword(&mut self, keyword: Keyword, text: &str) -> Result<()> {
        if self.eat_keyword(keyword) {
            Ok(())
        } else {
            Err(self.expected(format_args!("`{text}`")))
        }
    }

    /// The decimal digits from `start`, as a number that wraps, and where they end.
    #[inline]
    pub(super) fn digits(&self, start: usize) -> (u64, usize) {
        let (mut number, mut at) = (0u64, start);
        while let digit @ 0..10 = self.byte_at(at).wrapping_sub(b'0') {
            number = number.wrapping_mul(10).wrapping_add(u64::from(digit));
            at += 1;
        }
        (number, at)
    }

    #[inline]
    pub(super) fn number(&mut self) -> Result<u64> {
        let (number, end) = self.digits(self.at);
        if !(1..20).contains(&(end - self.at)) {
            return Err(self.expected("a number below 10^19"));
        }
        self.seek(end);
        Ok(number)
    }

    #[inline]
    pub(super) fn small_number(&mut self) -> Result<u32> {
        let start = self.offset();
        u32::try_from(self.number()?)
            .map_err(|_| Error::new(start, "this number does not fit in 32 bits"))
    }

    /// The bytes between the quotes at `start`, as written.
    #[inline]
    pub(super) fn quoted_at(&self, start: usize) -> Result<&'a [u8]> {
        let content = &self.text[start + 1..];
        match memchr::memchr(b'"', content) {
            Some(len) => Ok(&content[..len]),
            None => Err(Error::new(start as u32, "this string has no closing quote")),
        }
    }

    #[inline]
    pub(super) fn quoted(&mut self) -> Result<&'a [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let content = self.quoted_at(self.at)?;
        self.advance(content.len() + 2);
        Ok(content)
    }

    /// Reads a string into the module's pool.
    pub(super) fn string(&mut self) -> Result<Str> {
        let offset = self.offset();
        let written = self.quoted()?;
        self.add_string(written, offset)
    }

    pub(super) fn add_string(&mut self, written: &[u8], offset: u32) -> Result<Str> {
        let mut bytes = written;
        if written.iter().fold(false, |any, byte| any | matches!(byte, b'\\' | b'\r')) {
            self.scratch.unescaped.clear();
            unescape(written, &mut self.scratch.unescaped);
            bytes = &self.scratch.unescaped;
        }
        let text = str::from_utf8(bytes)
            .map_err(|_| Error::new(offset, "this name or string is not UTF-8"))?;
        Ok(self.module.add_string(text))
    }

    /// Skips from an opening bracket of any kind to just past its match.
    pub(super) fn skip_brackets(&mut self) -> Result<()> {
        let (mut at, mut depth) = (self.at, 0u32);
        loop {
            match self.text.get(at) {
                Some(b'(' | b'{' | b'[') => depth += 1,
                Some(b')' | b'}' | b']') if depth <= 1 => break,
                Some(b')' | b'}' | b']') => depth -= 1,
                Some(b'"') => at += self.quoted_at(at)?.len() + 1,
                Some(b';') => at = self.line_end(at),
                Some(_) => {}
                None => return Err(self.error("this bracket is never closed")),
            }
            at += 1;
        }
        self.seek(at + 1);
        Ok(())
    }

    /// Skips a word of `len` bytes and any arguments in parentheses.
    pub(super) fn skip_word_and_arguments(&mut self, len: usize) -> Result<()> {
        self.advance(len);
        if self.peek() == b'(' { self.skip_brackets() } else { Ok(()) }
    }

    /// Reads items with commas between them, up to and including `close`.
    #[inline]
    pub(super) fn list(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }

    /// Runs `read` at another place in the text, and comes back.
    pub(super) fn visit<T>(
        &mut self,
        at: u32,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let back = std::mem::replace(&mut self.at, at as usize);
        let result = read(self);
        self.at = back;
        result
    }

    pub(super) fn source(&self, span: List) -> &'a [u8] {
        &self.text[span.range()]
    }

    #[cold]
    pub(super) fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.offset(), message)
    }

    #[cold]
    pub(super) fn expected(&self, what: impl Display) -> Error {
        const SHOWN: usize = 40;
        let rest = self.rest();
        let len = match rest.first() {
            None => return self.error(format!("expected {what}, but the text ends here")),
            Some(&byte) if is_word(byte) || b"%@!#".contains(&byte) => {
                self.word_end(self.at + 1) - self.at
            }
            Some(_) => 1,
        };
        let found = &rest[..len.min(SHOWN)];
        match (self.keyword().0, found) {
            (Keyword::Unsupported, _) => {
                self.error(format!("`{}` is not supported on GPUs", found.escape_ascii()))
            }
            (_, b"\"") => self.error(format!("expected {what}, found a string")),
            _ => self.error(format!("expected {what}, found `{}`", found.escape_ascii())),
        }
    }
}

/// Undoes `\\` and `\XX`. A line break inside the quotes is one line feed, however the file was saved.
pub fn unescape(mut written: &[u8], out: &mut Vec<u8>) {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    while let Some((&first, rest)) = written.split_first() {
        let (byte, len) = match (first, rest) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', [high, low, ..]) => match (hex(high), hex(low)) {
                (Some(high), Some(low)) => ((high << 4 | low) as u8, 3),
                _ => (first, 1),
            },
            (b'\r', [b'\n', ..]) => (b'\n', 2),
            _ => (first, 1),
        };
        out.push(byte);
        written = &written[len..];
    }
}
