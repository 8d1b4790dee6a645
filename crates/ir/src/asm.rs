//! The templates of inline assembly.

use crate::AsmData;

/// A part of a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsmPiece<'a> {
    Text(&'a str),
    /// `$1` or `${1:modifier}`. Outputs are numbered first, then inputs.
    Operand {
        index: usize,
        modifier: &'a str,
    },
    /// `${:uid}` and the like, by name.
    Special(&'a str),
}

impl AsmData {
    /// Whether it does nothing but compute its outputs, as far as its author says.
    pub fn is_pure(&self) -> bool {
        !self.has_side_effects
            && !self.outputs.is_empty()
            && !self.clobbers.iter().any(|clobber| clobber == "memory")
    }

    /// Divides the template at its `$` signs. Of the dialects in `$(a$|b$)`, the first is kept.
    pub fn pieces(&self) -> Result<Vec<AsmPiece<'_>>, String> {
        self.pieces_among(self.outputs.len() + self.inputs.len())
    }

    /// The same, for a template that may name `count` things.
    pub fn pieces_among(&self, count: usize) -> Result<Vec<AsmPiece<'_>>, String> {
        let operand = |number: &str, modifier| match number.parse() {
            Ok(index) if index < count => Ok(AsmPiece::Operand { index, modifier }),
            Ok(_) => Err(format!("the assembly names `${number}`, but has {count} operands")),
            Err(_) => Err("a `$` in assembly needs an operand's number; `$$` is a dollar".into()),
        };
        let (mut pieces, mut rest, mut dialect) = (Vec::new(), self.template.as_str(), None);
        loop {
            let is_kept = dialect.is_none_or(|dialect| dialect == 0);
            let (text, after) = rest.split_once('$').unzip();
            if is_kept {
                pieces.push(AsmPiece::Text(text.unwrap_or(rest)));
            }
            let Some(after) = after else { return Ok(pieces) };
            let (piece, length) = match after.bytes().next() {
                Some(b'$') => (AsmPiece::Text("$"), 1),
                Some(b'|') if dialect.is_none() => (AsmPiece::Text("|"), 1),
                Some(mark @ (b'(' | b'|' | b')')) => {
                    dialect = (mark != b')').then_some(u8::from(mark == b'|'));
                    (AsmPiece::Text(""), 1)
                }
                Some(b'{') => {
                    let end = after.find('}').ok_or("no `}` closes a `${` in the assembly")?;
                    match after[1..end].split_once(':').unwrap_or((&after[1..end], "")) {
                        ("", name) => (AsmPiece::Special(name), end + 1),
                        (number, modifier) => (operand(number, modifier)?, end + 1),
                    }
                }
                _ => {
                    let digits = after.bytes().take_while(u8::is_ascii_digit).count();
                    (operand(&after[..digits], "")?, digits)
                }
            };
            pieces.extend(is_kept.then_some(piece));
            rest = &after[length..];
        }
    }
}
