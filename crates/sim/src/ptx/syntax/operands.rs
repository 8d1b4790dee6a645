//! Reads operands and constant expressions.

use super::Operand;
use super::lexer::Token;
use super::parser::Parser;
use crate::stop::{Stop, fault};

/// Binary operators, from the loosest.
const PRECEDENCE: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/"]];

fn literal(text: &str) -> Option<Operand<'static>> {
    let integer = |digits: &str, radix| {
        let bits = u64::from_str_radix(digits.trim_end_matches('U'), radix).ok()?;
        Some(Operand::Integer(bits as i64))
    };
    match text.split_at_checked(2).unwrap_or_default() {
        ("0f" | "0F", bits) => u32::from_str_radix(bits, 16).ok().map(Operand::Single),
        ("0d" | "0D", bits) => {
            Some(Operand::Double(f64::from_bits(u64::from_str_radix(bits, 16).ok()?)))
        }
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Operand::Double),
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}

fn combine<'a>(left: Operand<'a>, sign: &str, right: Operand<'a>) -> Option<Operand<'a>> {
    use Operand::{Generic, Integer, Name};
    Some(match (left, sign, right) {
        (Integer(a), _, Integer(b)) => Integer(match sign {
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "<<" => a.wrapping_shl(b as u32),
            ">>" => a.wrapping_shr(b as u32),
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            _ => a.checked_div(b)?,
        }),
        (Name { name, component, offset }, "+" | "-", Integer(b)) => {
            let step = if sign == "+" { b } else { b.wrapping_neg() };
            Name { name, component, offset: offset.wrapping_add(step) }
        }
        (Generic(name), _, right) => Generic(Box::new(combine(*name, sign, right)?)),
        (first @ Name { .. }, "|", second @ Name { .. }) => Operand::Pair([first, second].into()),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub fn operand(&mut self) -> Result<Operand<'a>, Stop> {
        self.binary(0)
    }

    pub fn integer(&mut self) -> Result<u64, Stop> {
        match self.unary()? {
            Operand::Integer(number) if number >= 0 => Ok(number as u64),
            _ => Err(fault("expected a whole number")),
        }
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, Stop>,
    ) -> Result<Vec<T>, Stop> {
        let mut items = vec![];
        while !self.lexer.eat(close) {
            if !items.is_empty() && !self.lexer.eat(",") {
                return Err(self.lexer.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn binary(&mut self, loosest: usize) -> Result<Operand<'a>, Stop> {
        let mut left = self.unary()?;
        while let Token::Sign(sign) = self.lexer.token
            && let Some(level) = PRECEDENCE.iter().position(|signs| signs.contains(&sign))
            && level >= loosest
        {
            self.lexer.advance();
            left = combine(left, sign, self.binary(level + 1)?)
                .ok_or_else(|| fault(format!("`{sign}` cannot join these operands")))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Operand<'a>, Stop> {
        let starts = matches!(
            self.lexer.token,
            Token::Word(_)
                | Token::Number(_)
                | Token::Sign("+" | "-" | "!" | "~" | "(" | "[" | "{")
        );
        if !starts {
            return Err(self.lexer.expected("an operand"));
        }
        self.nested(|this| match this.lexer.advance() {
            Token::Word("generic") if this.lexer.eat("(") => {
                Ok(Operand::Generic(Box::new(this.parenthesized()?)))
            }
            Token::Word("WARP_SZ") => Ok(Operand::Integer(32)),
            Token::Word(name) => {
                Ok(Operand::Name { name, component: this.lexer.dotted(), offset: 0 })
            }
            Token::Number(text) => match literal(text) {
                Some(Operand::Integer(mask)) if this.lexer.eat("(") => {
                    Ok(Operand::Masked(mask as u64, Box::new(this.parenthesized()?)))
                }
                number => number.ok_or_else(|| fault(format!("`{text}` is no number"))),
            },
            Token::Sign("(") => this.parenthesized(),
            Token::Sign("[") => this.list("]", Self::operand).map(Operand::Address),
            Token::Sign("{") => this.list("}", Self::operand).map(Operand::Vector),
            sign => Ok(match (sign, this.unary()?) {
                (Token::Sign("+"), operand) => operand,
                (Token::Sign("-"), Operand::Integer(n)) => Operand::Integer(n.wrapping_neg()),
                (Token::Sign("-"), Operand::Single(bits)) => Operand::Single(bits ^ 1 << 31),
                (Token::Sign("-"), Operand::Double(number)) => Operand::Double(-number),
                (Token::Sign("~"), Operand::Integer(n)) => Operand::Integer(!n),
                (Token::Sign("!"), Operand::Integer(n)) => Operand::Integer((n == 0).into()),
                (Token::Sign("!"), name @ Operand::Name { .. }) => Operand::Not(Box::new(name)),
                _ => return Err(fault("this sign needs a number after it")),
            }),
        })
    }

    fn parenthesized(&mut self) -> Result<Operand<'a>, Stop> {
        let operand = self.operand()?;
        self.lexer.expect(")")?;
        Ok(operand)
    }
}
