//! Reads registers and constants, with their source modifiers.

use std::ops::Range;

use super::cursor::in_word;
use super::{Parse, Parser, fail};
use crate::registers::{NAMED, scalar_code};
use crate::{Addresses, Bank, Generation, Reg};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Token {
    #[default]
    Off,
    Null,
    Reg(Reg),
    /// A VGPR's low or, if true, high half.
    Half(Reg, bool),
    Integer(i64),
    Float(f64),
    Symbolic,
}

/// An operand as written, before any row has given it a type.
#[derive(Clone, Copy, Default)]
pub(super) struct Written {
    pub token: Token,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// The words of literal that `lit` or `lit64` asks for.
    pub literal: u8,
    pub start: u32,
    pub end: u32,
}

impl Written {
    #[inline]
    pub fn new(token: Token) -> Written {
        Written { token, ..Written::default() }
    }

    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A register file's name, bank, first index and size.
const FILES: [(&str, Bank, u16, i64); 5] = [
    ("v", Bank::Vgpr, 0, 256),
    ("s", Bank::Sgpr, 0, 106),
    ("ttmp", Bank::Sgpr, Reg::TTMP0.index, 16),
    ("acc", Bank::Agpr, 0, 256),
    ("a", Bank::Agpr, 0, 256),
];

impl Reg {
    /// Reads `v1`, `s[2:3]`, `vcc` and the like, with plain numbers and whatever the target.
    pub fn from_name(name: &str) -> Option<Reg> {
        let numbered = |&(file, bank, base, size): &(&str, Bank, u16, i64)| {
            let digits = name.strip_prefix(file)?;
            let range = digits.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let (first, last) =
                range.map_or((digits, digits), |r| r.split_once(':').unwrap_or((r, r)));
            let (first, last) = (first.parse::<u8>().ok()?, last.parse::<u8>().ok()?);
            let count = last.checked_sub(first)?.checked_add(1)?;
            (i64::from(last) < size).then(|| Reg::new(bank, base + u16::from(first), count))
        };
        FILES.iter().find_map(numbered).or_else(|| named_register(name))
    }
}

fn named_register(word: &str) -> Option<Reg> {
    NAMED.iter().find_map(|&(name, reg)| match word.strip_prefix(name) {
        Some("") => Some(reg),
        Some("_lo") if reg.count == 2 => Some(reg.with_count(1)),
        Some("_hi") if reg.count == 2 => Some(Reg::sgpr(reg.index + 1)),
        _ => (name.strip_prefix("src_") == Some(word) && reg.index >= Reg::SHARED_BASE.index)
            .then_some(reg),
    })
}

impl Parser<'_> {
    /// Takes the usual spellings of a general register, `v1` and `s[2:3]`, if they are in range.
    #[inline]
    pub(super) fn plain_register(&mut self) -> Option<Written> {
        let cursor = &mut self.cursor;
        let (bank, size) = match cursor.peek() {
            b'v' => (Bank::Vgpr, 256),
            b's' => (Bank::Sgpr, 106),
            _ => return None,
        };
        let (first, last, end) = if cursor.byte(1) == b'[' {
            let (first, colon) = cursor.small_number(2).filter(|own| cursor.byte(own.1) == b':')?;
            let (last, close) =
                cursor.small_number(colon + 1).filter(|own| cursor.byte(own.1) == b']')?;
            // A leading zero makes an expression octal.
            if cursor.byte(2) == b'0' && colon > 3
                || cursor.byte(colon + 1) == b'0' && close > colon + 2
            {
                return None;
            }
            (first, last, close + 1)
        } else {
            let (index, end) = cursor.small_number(1)?;
            (index, index, end)
        };
        if in_word(cursor.byte(end)) || last >= size || last.wrapping_sub(first) >= 32 {
            return None;
        }
        cursor.advance(end);
        Some(Written::new(Token::Reg(Reg::new(bank, first, (last - first + 1) as u8))))
    }

    fn register(&mut self) -> Parse<Option<Token>> {
        if let Some(written) = self.plain_register() {
            return Ok(Some(written.token));
        }
        let (start, word) = (self.cursor.at, self.cursor.word());
        if word.is_empty() {
            return if self.cursor.peek() == b'[' {
                self.register_list().map(Some)
            } else {
                Ok(None)
            };
        }
        if !word.starts_with(|c: char| c.is_ascii_lowercase()) {
            return Ok(None);
        }
        for (name, bank, base, size) in FILES {
            let Some(rest) = word.strip_prefix(name) else { continue };
            let digits = rest.strip_suffix(".l").or(rest.strip_suffix(".h")).unwrap_or(rest);
            let (first, last, half) = if let Ok(index) = digits.parse::<u32>() {
                self.cursor.advance(word.len());
                (index.into(), index.into(), &rest[digits.len()..])
            } else if rest.is_empty() && self.cursor.after_word() == b'[' {
                self.cursor.advance(word.len());
                self.index_range()?
            } else {
                continue;
            };
            let span = self.cursor.since(start);
            if first > last {
                return fail(span, "a register range must not run backwards");
            }
            // On GFX12.5 a tuple may run on into the registers that `s_set_vgpr_msb` reaches.
            if first >= size || last >= size && bank != Bank::Vgpr || last - first >= 32 {
                return fail(
                    span,
                    format!(
                        "the registers are {name}0 to {name}{}, at most 32 at a time",
                        size - 1
                    ),
                );
            }
            let reg = Reg::new(bank, base + first as u16, (last - first + 1) as u8);
            return match half {
                "" => Ok(Some(Token::Reg(reg))),
                _ if bank == Bank::Vgpr && reg.count == 1 => {
                    Ok(Some(Token::Half(reg, half == ".h")))
                }
                _ => fail(span, "only a single VGPR has halves"),
            };
        }
        let token =
            if word == "null" { Some(Token::Null) } else { named_register(word).map(Token::Reg) };
        if token.is_some() {
            self.cursor.advance(word.len());
        }
        Ok(token)
    }

    /// Reads `[first:last]` or `[index]`, and a half's suffix.
    fn index_range(&mut self) -> Parse<(i64, i64, &'static str)> {
        self.cursor.expect(b'[')?;
        let first = self.integer("a register's index", 0..=1023)?;
        let last = if self.cursor.eat(b':') {
            self.integer("a register's index", 0..=1023)?
        } else {
            first
        };
        self.cursor.expect(b']')?;
        let half =
            [".l", ".h"].into_iter().find(|half| *half == self.cursor.word()).unwrap_or_default();
        if !half.is_empty() {
            self.cursor.advance(half.len());
        }
        Ok((first, last, half))
    }

    /// Reads `[a, b, ...]`, and gives each register to `each`.
    fn each_listed(&mut self, mut each: impl FnMut(Reg) -> Result<(), &'static str>) -> Parse<()> {
        self.cursor.expect(b'[')?;
        loop {
            // Brackets nest only to spell out one tuple of an address list.
            let depth = self
                .cursor
                .rest()
                .bytes()
                .take_while(|byte| b"[ \t".contains(byte))
                .filter(|&byte| byte == b'[')
                .count();
            let token = self.cursor.token();
            if depth > 2 {
                return fail(token, "register lists nest too deeply");
            }
            let Some(Token::Reg(reg)) = self.register()? else {
                return fail(token, "expected a register");
            };
            each(reg).or_else(|rule| fail(self.cursor.since(token.start), rule))?;
            if !self.cursor.eat(b',') {
                return self.cursor.expect(b']');
            }
        }
    }

    /// Reads `[s0, s1]` as a tuple.
    fn register_list(&mut self) -> Parse<Token> {
        let (target, mut tuple) = (self.target, None::<Reg>);
        self.each_listed(|reg| {
            let next = tuple.map_or(reg, |tuple| tuple.with_count(tuple.count + 1));
            let follows =
                tuple.is_none_or(|tuple| tuple.bank == reg.bank && tuple.end() == reg.index);
            let crosses = reg.bank == Bank::Sgpr && reg.index >= 106 && next.index < 106;
            if reg.bank == Bank::Sgpr {
                scalar_code(target, reg)?;
            }
            if reg.count != 1
                || !follows
                || crosses
                || next.count > 32
                || next.count > 1 && reg.is_read_only()
            {
                return Err("a list must hold single registers of one kind, in order");
            }
            tuple = Some(next);
            Ok(())
        })?;
        Ok(tuple.map_or(Token::Off, Token::Reg))
    }

    /// Reads an image instruction's separate addresses, and returns the first.
    pub(super) fn address_list(&mut self) -> Parse<Written> {
        if !self.target.since(Generation::Gfx10) {
            return self.operand();
        }
        let (mut first, mut count, mut vgprs, mut widths) = (None, 0, [0; 12], [0; 12]);
        self.each_listed(|reg| {
            if reg.bank != Bank::Vgpr {
                return Err("an address must be a VGPR");
            }
            if first.is_none() {
                first = Some(reg);
                return Ok(());
            }
            *vgprs.get_mut(count).ok_or("there are too many addresses")? = reg.index as u8;
            widths[count] = reg.count;
            count += 1;
            Ok(())
        })?;
        self.line.addresses = Addresses::new(&vgprs[..count]).unwrap_or_default();
        self.line.address_widths = widths;
        Ok(Written::new(first.map_or(Token::Off, Token::Reg)))
    }

    /// A minus negates a register or an absolute value. Before anything else it is arithmetic.
    fn eat_negation(&mut self) -> Parse<bool> {
        let before = self.cursor;
        if !self.cursor.eat(b'-') {
            return Ok(false);
        }
        let after = self.cursor;
        if after.peek() == b'-' {
            return fail(before.at..after.at + 1, "write `neg(-1)` to negate a negative constant");
        }
        let negates = after.peek() == b'|' || after.word() == "abs" || self.register()?.is_some();
        self.cursor = if negates { after } else { before };
        Ok(negates)
    }

    pub(super) fn operand(&mut self) -> Parse<Written> {
        let start = self.cursor.at;
        if self.cursor.word() == "off" {
            self.cursor.advance(3);
            return Ok(Written::new(Token::Off));
        }
        let minus = self.eat_negation()?;
        let mut written = Written { neg: minus, ..Written::default() };
        let mut open = 0;
        if self.cursor.peek().is_ascii_lowercase() && self.cursor.after_word() == b'(' {
            let mut call = |name| {
                let found = self.cursor.eat_call(name);
                open += usize::from(found);
                found
            };
            written.sext = call("sext");
            written.neg |= !minus && call("neg");
            written.abs = call("abs");
            written.literal = if call("lit") { 1 } else { 2 * u8::from(call("lit64")) };
        }
        let bars = !written.abs && self.cursor.eat(b'|');
        written.abs |= bars;
        written.token = match self.register()? {
            Some(register) => register,
            None => self.constant(bars)?,
        };
        if bars {
            self.cursor.expect(b'|')?;
        }
        (0..open).try_for_each(|_| self.cursor.expect(b')'))?;
        let number = matches!(written.token, Token::Integer(_) | Token::Float(_));
        if written.literal != 0 && !number || written.token == Token::Symbolic && (bars || open > 0)
        {
            return fail(self.cursor.since(start), "this modifier needs an absolute expression");
        }
        Ok(written)
    }

    pub(super) fn constant(&mut self, between_bars: bool) -> Parse<Token> {
        let start = self.cursor.at;
        if let Some(value) = self.cursor.lone_integer(between_bars) {
            return Ok(Token::Integer(value));
        }
        if let Some(value) = self.cursor.float() {
            return Ok(Token::Float(value));
        }
        if let Some(value) = self.expression(between_bars)? {
            return Ok(Token::Integer(value));
        }
        let span = self.cursor.since(start);
        match self.line.symbolic.replace(span.clone()) {
            Some(_) => fail(span, "an instruction has room for only one symbolic value"),
            None => Ok(Token::Symbolic),
        }
    }
}
