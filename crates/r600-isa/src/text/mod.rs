//! Assembly text. Unlike what llc prints, it says every bit.

mod assemble;
mod disassemble;
mod forms;
mod operand;
mod walk;

use std::fmt::Write;

pub use assemble::{Assembly, SyntaxError, assemble, named_target};
pub use disassemble::{disassemble, disassemble_code};
use forms::Form;
use operand::{Address, number};
use rustc_hash::FxHashMap;
pub use walk::{Counts, count_instructions};

use crate::fields::alu;
use crate::{Generation, Word};

/// The same bits mean different things in the control-flow program and in each kind of clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flow,
    Alu,
    Fetch,
}

impl Kind {
    pub fn bytes(self) -> usize {
        if self == Self::Fetch { 16 } else { 8 }
    }
}

/// The printer and parser of one generation's instructions.
pub struct Syntax {
    generation: Generation,
    forms: Vec<Form>,
    by_name: FxHashMap<&'static str, usize>,
}

/// What is wrong with an instruction, and the part of its text that is.
type Mistake<'t> = (&'t str, String);

/// Splits at blanks and commas.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c.is_whitespace()).filter(|token| !token.is_empty())
}

impl Syntax {
    pub fn new(generation: Generation) -> Self {
        let forms = forms::all(generation);
        let by_name = forms.iter().enumerate().map(|(index, form)| (form.name, index)).collect();
        Self { generation, forms, by_name }
    }

    /// The text of an instruction, unless it has bits that no text says.
    pub fn print(&self, kind: Kind, word: Word) -> Option<String> {
        self.print_with(kind, word, &|_| false)
    }

    /// Names the addresses that have a label `L` and their number.
    fn print_with(
        &self,
        kind: Kind,
        word: Word,
        has_label: &dyn Fn(u32) -> bool,
    ) -> Option<String> {
        let form =
            self.forms.iter().find(|form| form.kind == kind && word & form.mask == form.bits)?;
        let mut text = form.name.to_owned();
        if kind == Kind::Alu && alu::LAST.is_set(word) {
            text += " *";
        }
        for (index, operand) in form.operands.iter().enumerate() {
            text += if index == 0 { " " } else { ", " };
            text += &operand.print(self.generation, word, has_label);
        }
        for modifier in form.modifiers.iter().filter(|it| it.field.get(word) != it.default) {
            write!(text, " {}:{}", modifier.name, modifier.field.get(word)).ok()?;
        }
        let address = |label: &str| label.strip_prefix('L')?.parse().ok();
        (self.parse(&text, &address).ok()? == word).then_some(text)
    }

    fn form<'t>(&self, mnemonic: &'t str) -> Result<&Form, Mistake<'t>> {
        let index = self.by_name.get(mnemonic).ok_or_else(|| {
            (mnemonic, format!("this processor has no instruction `{}`", mnemonic.escape_debug()))
        });
        Ok(&self.forms[*index?])
    }

    fn parse<'t>(&self, text: &'t str, address: Address<'_>) -> Result<Word, Mistake<'t>> {
        let mut tokens = tokens(text).peekable();
        let form = self.form(tokens.next().unwrap_or(text))?;
        let mut word =
            form.modifiers.iter().fold(form.bits, |word, it| word | it.field.of(it.default));
        if form.kind == Kind::Alu && tokens.next_if_eq(&"*").is_some() {
            word |= alu::LAST.mask();
        }
        for operand in &form.operands {
            let token = tokens.next().unwrap_or(&text[text.len()..]);
            let bits = operand.parse(self.generation, token, address);
            word |= bits.ok_or_else(|| (token, format!("expected {}", operand.description())))?;
        }
        for token in tokens {
            let (name, value) = token.split_once(':').unwrap_or((token, "1"));
            let Some(modifier) = form.modifiers.iter().find(|modifier| modifier.name == name)
            else {
                let names: Vec<_> = form.modifiers.iter().map(|modifier| modifier.name).collect();
                return Err((token, format!("expected one of the modifiers {}", names.join(", "))));
            };
            let most = modifier.field.max();
            let value = number(value).filter(|&value| value <= most);
            let value = value.ok_or_else(|| (token, format!("expected a number up to {most}")))?;
            word = word & !modifier.field.mask() | modifier.field.of(value);
        }
        Ok(word)
    }
}
