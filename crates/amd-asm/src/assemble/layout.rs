//! Sizes that depend on later lines: each pass guesses them from the last, until the guesses hold.

use std::rc::Rc;

use amd_isa::Feature;

use super::cursor::Cursor;
use super::expression::Expression;
use super::source::{Position, Result, Source};
use super::symbols::Definition;
use super::{Assembler, Lines};

const MAX_PASSES: usize = 64;
/// GFX10.1 can take a branch over exactly this many words to the wrong place.
const FAULTY_BRANCH_WORDS: u64 = 0x3f;

pub struct Guess<'a> {
    value: i64,
    expression: Expression,
    /// For a branch, its section and where it ends. The guess is then whether an `s_nop` must follow it.
    branch: Option<(usize, u64)>,
    position: Position<'a>,
}

pub fn passes<'a>(source: &Rc<Source<'a>>, start: impl Fn() -> Assembler<'a>) -> Assembler<'a> {
    let (mut last_pass, mut pass) = (Vec::new(), 0);
    loop {
        let mut assembler = Assembler { last_pass, ..start() };
        assembler.run(source.clone(), 0..source.text.len());
        assembler.ended = true;
        pass += 1;
        match assembler.better_guesses(pass == MAX_PASSES) {
            Some(values) => last_pass = values,
            None => return assembler,
        }
    }
}

impl<'a> Assembler<'a> {
    fn guess(
        &mut self,
        expression: Expression,
        branch: Option<(usize, u64)>,
        position: Position<'a>,
    ) -> i64 {
        let value = self.last_pass.get(self.guesses.len()).copied().unwrap_or(0);
        self.guesses.push(Guess { value, expression, branch, position });
        value
    }

    /// A number that decides how many bytes follow.
    pub fn layout_number(&mut self, cursor: &mut Cursor<'_>, lines: &Lines<'a>) -> Result<i64> {
        let start = cursor.start();
        let expression = self.expression(cursor)?;
        Ok(self
            .absolute(expression)
            .unwrap_or_else(|_| self.guess(expression, None, lines.position(cursor.since(start)))))
    }

    /// Follows the branch just emitted with an `s_nop`, if its distance would be the faulty one.
    pub fn pad_branch(&mut self, target: Expression, position: Position<'a>) -> Result<()> {
        let span = position.span.clone();
        if self.target.has(Feature::Offset3fBug)
            && self.guess(target, Some((self.section, self.offset())), position) != 0
        {
            self.emit(&amd_object::NOP.to_le_bytes(), span)?;
        }
        Ok(())
    }

    fn is_faulty_branch(&self, target: Expression, section: usize, end: u64) -> bool {
        let Ok(value) = self.evaluate(target) else { return false };
        let offset = (end + 4 * FAULTY_BRANCH_WORDS).wrapping_sub(value.constant as u64);
        value.plus.is_some_and(|id| {
            self.symbols.all[id].definition == Definition::Label { section, offset }
        })
    }

    /// The values for another pass; `None` if this one's held, or if there is an error.
    fn better_guesses(&mut self, last: bool) -> Option<Vec<i64>> {
        let (mut values, mut wrong) = (Vec::new(), None);
        for guess in &self.guesses {
            let value =
                match guess.branch {
                    // Padding is never taken back, so that it settles.
                    Some((section, end)) => Ok(guess.value
                        | i64::from(self.is_faulty_branch(guess.expression, section, end))),
                    None => self.final_number(guess.expression, &guess.position),
                };
            match value {
                Ok(value) => {
                    wrong = wrong.or((value != guess.value).then_some(&guess.position));
                    values.push(value);
                }
                Err(error) => self.errors.push(*error),
            }
        }
        if last {
            self.errors.extend(wrong.map(|position| {
                position.error("this size depends on itself, and does not settle")
            }));
        }
        (wrong.is_some() && self.errors.is_empty()).then_some(values)
    }
}
