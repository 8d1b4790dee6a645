//! Prints and parses single operands.

use crate::fields::alu::{self, select};
use crate::fields::{clause, flow};
use crate::{Field, Generation, Word};

/// Gives the address of a label.
pub type Address<'a> = &'a dyn Fn(&str) -> Option<u32>;

pub enum Operand {
    /// `T1.X`, or with the address register added, `T1[AR].X`.
    Destination,
    Source {
        index: usize,
        negates: bool,
        has_absolute: bool,
    },
    /// `T1`, or `T1.XY0_` with a letter for each field.
    Register(Field, &'static [Field]),
    /// `@label` or `@12`.
    Address(Field),
    Number(Field),
    /// A number, or the name that it has.
    Named(Field, Vec<(u32, &'static str)>),
    FetchCount,
    /// `KC0[]`, or `KC0[CB1:32-64]` for constants 32 to 63 of buffer 1.
    Lock(usize),
}

const LETTERS: &str = "XYZW01?_";
const INDEXED: &str = "[AR]";
/// The sources that have no channel.
const SCALARS: [(u32, &str); 9] = [
    (select::POP_LDS, "OQAP"),
    (select::WAVE_ID, "HW_WAVE_ID"),
    (select::ENGINE_ID, "SE_ID"),
    (select::INLINE[0].0, "0.0"),
    (select::INLINE[1].0, "1.0"),
    (select::INLINE[2].0, "1"),
    (select::INLINE[3].0, "-1"),
    (select::INLINE[4].0, "0.5"),
    (select::PREVIOUS_SCALAR, "PS"),
];
const VECTORS: [(u32, &str); 2] = [(select::LITERAL, "literal"), (select::PREVIOUS_VECTOR, "PV")];

/// In decimal, or after `0x` in hexadecimal.
pub fn number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()?.try_into().ok()
}

fn fitted(field: Field, value: u32) -> Option<Word> {
    (value <= field.max()).then(|| field.of(value))
}

fn letter(value: u32) -> char {
    LETTERS.as_bytes()[value as usize].into()
}

fn letters(fields: &[Field], text: &str) -> Option<Word> {
    let each = |(&field, letter): (&Field, char)| {
        fitted(field, LETTERS.find(letter.to_ascii_uppercase())? as u32)
    };
    (text.len() == fields.len()).then(|| fields.iter().zip(text.chars()).map(each).sum())?
}

pub fn name_of(names: &[(u32, &'static str)], value: u32) -> Option<&'static str> {
    names.iter().find(|row| row.0 == value).map(|row| row.1)
}

pub fn value_of(names: &[(u32, &str)], name: &str) -> Option<u32> {
    names.iter().find(|row| row.1 == name).map(|row| row.0)
}

fn print_place(select: u32, is_indexed: bool, channel: u32) -> String {
    if let Some(name) = name_of(&SCALARS, select).filter(|_| channel == 0 && !is_indexed) {
        return name.to_owned();
    }
    let name = match select {
        0..128 => format!("T{select}"),
        128..192 => format!("KC{}[{}]", select / 32 - 4, select % 32),
        _ => name_of(&VECTORS, select).map_or_else(|| format!("SEL[{select}]"), str::to_owned),
    };
    let channel = letter(channel);
    let channel = if select == select::LITERAL { channel.to_ascii_lowercase() } else { channel };
    format!("{name}{}.{channel}", if is_indexed { INDEXED } else { "" })
}

fn parse_place(text: &str, [select, indexed, channel]: [Field; 3]) -> Option<Word> {
    if let Some(code) = value_of(&SCALARS, text) {
        return fitted(select, code);
    }
    let (name, suffix) = text.rsplit_once('.')?;
    let (name, is_indexed) = name.strip_suffix(INDEXED).map_or((name, 0), |name| (name, 1));
    let element = |prefix, count: u32| {
        number::<u32>(name.strip_prefix(prefix)?.strip_suffix(']')?).filter(|&index| index < count)
    };
    let code = value_of(&VECTORS, name)
        .or_else(|| number(name.strip_prefix('T')?).filter(|&register| register < 128))
        .or_else(|| Some(select::CONSTANTS[0] + element("KC0[", 32)?))
        .or_else(|| Some(select::CONSTANTS[1] + element("KC1[", 32)?))
        .or_else(|| element("SEL[", 512))?;
    Some(fitted(select, code)? | indexed.of(is_indexed) | letters(&[channel], suffix)?)
}

impl Operand {
    pub fn description(&self) -> String {
        match self {
            Self::Destination => "a register and a channel, such as `T1.X`".into(),
            Self::Source { .. } => {
                "a source, such as `T1.X`, `KC0[2].Y`, `PV.W` or `literal.x`".into()
            }
            Self::Register(_, fields) => {
                format!("a register, such as `T1{}`", ["", ".X", "", "", ".XYZW"][fields.len()])
            }
            Self::Address(_) => "`@` and a number or a label of this function".into(),
            Self::Number(field) => format!("a number up to {}", field.max()),
            Self::Named(field, names) => {
                format!("a name such as `{}`, or a number up to {}", names[0].1, field.max())
            }
            Self::FetchCount => "a number up to 15".into(),
            Self::Lock(index) => format!("`KC{index}[]`, or a lock such as `KC{index}[CB0:0-32]`"),
        }
    }

    pub fn print(
        &self,
        generation: Generation,
        word: Word,
        has_label: &dyn Fn(u32) -> bool,
    ) -> String {
        match *self {
            Self::Destination => print_place(
                alu::REGISTER.get(word),
                alu::INDEXED.is_set(word),
                alu::CHANNEL.get(word),
            ),
            Self::Source { index, negates, has_absolute } => {
                let alu::Source { select, indexed, channel, negate } = alu::SOURCES[index];
                let place = print_place(select.get(word), indexed.is_set(word), channel.get(word));
                let bar = if has_absolute && alu::ABSOLUTE[index].is_set(word) { "|" } else { "" };
                format!(
                    "{}{bar}{place}{bar}",
                    if negates && negate.is_set(word) { "-" } else { "" }
                )
            }
            Self::Register(register, []) => format!("T{}", register.get(word)),
            Self::Register(register, fields) => {
                let letters: String = fields.iter().map(|field| letter(field.get(word))).collect();
                format!("T{}.{letters}", register.get(word))
            }
            Self::Address(field) => {
                format!("@{}{}", if has_label(field.get(word)) { "L" } else { "" }, field.get(word))
            }
            Self::Number(field) => field.get(word).to_string(),
            Self::Named(field, ref names) => name_of(names, field.get(word))
                .map_or_else(|| field.get(word).to_string(), str::to_owned),
            Self::FetchCount => flow::count(generation, word).to_string(),
            Self::Lock(index) => {
                let clause::Lock { buffer, lines, first_line } = clause::LOCKS[index];
                let (first, count) = (16 * first_line.get(word), 16 * lines.get(word));
                match count {
                    0 => format!("KC{index}[]"),
                    _ => format!("KC{index}[CB{}:{first}-{}]", buffer.get(word), first + count),
                }
            }
        }
    }

    pub fn parse(&self, generation: Generation, text: &str, address: Address<'_>) -> Option<Word> {
        match *self {
            Self::Destination => parse_place(text, [alu::REGISTER, alu::INDEXED, alu::CHANNEL]),
            Self::Source { index, negates, has_absolute } => {
                let alu::Source { select, indexed, channel, negate } = alu::SOURCES[index];
                let (text, sign) = match text.strip_prefix('-') {
                    Some(rest) if negates && rest != "1" => (rest, negate.mask()),
                    _ => (text, 0),
                };
                let (text, absolute) = match text.strip_prefix('|') {
                    Some(rest) if has_absolute => {
                        (rest.strip_suffix('|')?, alu::ABSOLUTE[index].mask())
                    }
                    _ => (text, 0),
                };
                Some(sign | absolute | parse_place(text, [select, indexed, channel])?)
            }
            Self::Register(register, fields) => {
                let (name, suffix) = text.split_once('.').unwrap_or((text, ""));
                Some(fitted(register, number(name.strip_prefix('T')?)?)? | letters(fields, suffix)?)
            }
            Self::Address(field) => {
                let target = text.strip_prefix('@')?;
                fitted(field, number(target).or_else(|| address(target))?)
            }
            Self::Number(field) => fitted(field, number(text)?),
            Self::Named(field, ref names) => {
                fitted(field, value_of(names, text).or_else(|| number(text))?)
            }
            Self::FetchCount => {
                Some(flow::with_count(generation, number(text).filter(|&count| count < 16)?))
            }
            Self::Lock(index) => {
                let clause::Lock { buffer, lines, first_line } = clause::LOCKS[index];
                let inner = text.strip_prefix(["KC0[", "KC1["][index])?.strip_suffix(']')?;
                if inner.is_empty() {
                    return Some(0);
                }
                let (bank, range) = inner.strip_prefix("CB")?.split_once(':')?;
                let line = |text| {
                    number::<u32>(text).filter(|first| first % 16 == 0).map(|first| first / 16)
                };
                let (first, end) = range.split_once('-')?;
                let (first, end) = (line(first)?, line(end)?);
                Some(
                    fitted(buffer, number(bank)?)?
                        | fitted(first_line, first)?
                        | fitted(lines, end.checked_sub(first)?)?,
                )
            }
        }
    }
}
