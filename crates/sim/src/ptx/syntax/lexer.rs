//! Splits PTX into tokens, one at a time.

use crate::stop::{Stop, fault};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// A directive or a modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    /// Without its quotes.
    Text(&'a str),
    /// Punctuation, or a character that PTX has no use for.
    Sign(&'a str),
    End,
}

pub struct Lexer<'a> {
    pub text: &'a str,
    pub token: Token<'a>,
    /// Where `token` starts.
    pub offset: usize,
    /// Where the token before it ended.
    pub previous_end: usize,
    end: usize,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

/// What follows white space and comments.
pub fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '\u{feff}');
        rest = match rest.as_bytes() {
            [b'/', b'/', ..] | [b'#', ..] => rest.split_once('\n').map_or("", |(_, rest)| rest),
            [b'/', b'*', ..] => rest[2..].split_once("*/").map_or("", |(_, rest)| rest),
            _ => return rest,
        };
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let is_decimal = !matches!(bytes, [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D', ..]);
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => is_decimal && matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte == b'.' || is_word(byte),
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

fn scan(rest: &str) -> (Token<'_>, usize) {
    let bytes = rest.as_bytes();
    let word_end = |from: usize| from + bytes[from..].iter().take_while(|&&b| is_word(b)).count();
    match bytes {
        [] => (Token::End, 0),
        [b'0'..=b'9', ..] => {
            let end = number_length(bytes);
            (Token::Number(&rest[..end]), end)
        }
        [b'.', next, ..] if is_word(*next) => {
            let mut end = word_end(1);
            while bytes[end..].starts_with(b"::") {
                end = word_end(end + 2);
            }
            (Token::Dotted(&rest[1..end]), end)
        }
        [first, ..] if is_word(*first) || *first == b'%' => {
            let end = word_end(1);
            (Token::Word(&rest[..end]), end)
        }
        [b'"', ..] if let Some(length) = rest[1..].find('"') => {
            (Token::Text(&rest[1..=length]), length + 2)
        }
        [b'<', b'<', ..] | [b'>', b'>', ..] => (Token::Sign(&rest[..2]), 2),
        _ => {
            let end = rest.ceil_char_boundary(1);
            (Token::Sign(&rest[..end]), end)
        }
    }
}

impl<'a> Lexer<'a> {
    pub fn at(text: &'a str, offset: usize) -> Self {
        let mut lexer = Self { text, token: Token::End, offset, previous_end: offset, end: offset };
        lexer.advance();
        lexer
    }

    /// Moves on, and gives the token that was current.
    pub fn advance(&mut self) -> Token<'a> {
        let rest = skip_blanks(&self.text[self.end..]);
        let (token, length) = scan(rest);
        (self.previous_end, self.offset) = (self.end, self.text.len() - rest.len());
        self.end = self.offset + length;
        std::mem::replace(&mut self.token, token)
    }

    /// Moves to the first token of a later line.
    pub fn skip_line(&mut self) {
        self.end = self.text[self.offset..].find('\n').map_or(self.text.len(), |n| self.offset + n);
        self.advance();
    }

    pub fn eat(&mut self, sign: &str) -> bool {
        let found = self.token == Token::Sign(sign);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, sign: &str) -> Result<(), Stop> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    pub fn word(&mut self) -> Result<&'a str, Stop> {
        let Token::Word(word) = self.token else { return Err(self.expected("a name")) };
        self.advance();
        Ok(word)
    }

    pub fn dotted(&mut self) -> Option<&'a str> {
        let Token::Dotted(name) = self.token else { return None };
        self.advance();
        Some(name)
    }

    pub fn expected(&self, what: &str) -> Stop {
        fault(match self.token {
            Token::End => format!("expected {what}, but the file ends"),
            _ => {
                let found: String = self.text[self.offset..self.end].chars().take(40).collect();
                format!("expected {what}, found `{}`", found.escape_debug())
            }
        })
    }
}
