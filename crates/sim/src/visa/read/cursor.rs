//! Takes words, numbers and signs off one line.

use crate::stop::{Stop, fault};

#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub fn new(line: &'a str) -> Self {
        Self(line.trim_start())
    }

    pub fn is_at_end(&self) -> bool {
        self.0.is_empty() || self.0.starts_with("//")
    }

    pub fn expected(&self, what: &str) -> Stop {
        let found: String = self.0.chars().take_while(|c| !c.is_whitespace()).take(24).collect();
        match self.is_at_end() {
            true => fault(format!("expected {what}, but the line ends")),
            false => fault(format!("expected {what}, found `{found}`")),
        }
    }

    pub fn finish(&self) -> Result<(), Stop> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub fn eat(&mut self, sign: &str) -> bool {
        self.0.strip_prefix(sign).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    pub fn expect(&mut self, sign: &str) -> Result<(), Stop> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    fn take(&mut self, what: &str, belongs: impl Fn(u8) -> bool) -> Result<&'a str, Stop> {
        let end = self.0.bytes().position(|byte| !belongs(byte)).unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(end);
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.0 = rest.trim_start();
        Ok(word)
    }

    pub fn name(&mut self) -> Result<&'a str, Stop> {
        self.take("a name", |byte| byte.is_ascii_alphanumeric() || b"_%$@?".contains(&byte))
    }

    /// A name or a number, with its dots.
    pub fn word(&mut self) -> Result<&'a str, Stop> {
        self.take("a word", |byte| byte.is_ascii_alphanumeric() || b"_%$@?.+-".contains(&byte))
    }

    /// A word, or any text in quotes. Escapes stay as they are.
    pub fn symbol(&mut self) -> Result<&'a str, Stop> {
        let Some(inside) = self.0.strip_prefix('"') else { return self.word() };
        let mut is_escaped = false;
        let end = inside.find(|c| {
            let closes = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            closes
        });
        let end = end.ok_or_else(|| fault("the quotes are not closed"))?;
        self.0 = inside[end + 1..].trim_start();
        Ok(&inside[..end])
    }

    pub fn is_at_number(&self) -> bool {
        self.0.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
    }

    /// An offset, a size or a stride. All of them are small, so their products cannot overflow.
    pub fn number(&mut self) -> Result<u32, Stop> {
        let before = *self;
        let number = u32::try_from(self.signed()?).ok().filter(|&number| number < 1 << 20);
        number.ok_or_else(|| before.expected("a number from 0 to 2^20"))
    }

    pub fn signed(&mut self) -> Result<i64, Stop> {
        let (before, sign) = (*self, if self.eat("-") { -1 } else { 1 });
        let digits = self.take("a number", |byte| byte.is_ascii_alphanumeric())?;
        let number = integer(digits).and_then(|number| u32::try_from(number).ok());
        number.map(|number| sign * i64::from(number)).ok_or_else(|| before.expected("a number"))
    }

    /// `(a, b)`, without the first parenthesis.
    pub fn pair(&mut self) -> Result<(u32, u32), Stop> {
        let first = self.number()?;
        self.expect(",")?;
        let second = self.number()?;
        self.expect(")").map(|()| (first, second))
    }
}

/// A decimal or hexadecimal number, in two's complement.
pub fn integer(text: &str) -> Option<u64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let number = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if digits.len() == text.len() { number } else { number.wrapping_neg() })
}
