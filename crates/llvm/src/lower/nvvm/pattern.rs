//! The notation in which one row of the table stands for a family of intrinsics.
//!
//! A row's name has groups, numbered from 1. They do not nest.
//!
//! | In a name | Matches |
//! |---|---|
//! | `(a\|b)` | One of the alternatives |
//! | `[a\|b]` | The same as `(\|a\|b)` |
//! | `(a=x\|b)` | The same, but the group's text is `x` where the name has `a` |
//! | `<a\|b>` | Nothing. The first alternative with which the signature fits is taken |
//! | `#1` | The text of group 1 |
//!
//! | In the rest of a row | Becomes |
//! |---|---|
//! | `#1` | The text of group 1 |
//! | `#1(x\|y)` | `x` if group 1 took its first alternative, and so on. These nest |
//! | `@1(x\|y)` | `x` if the constant that is operand 1 is 0, and so on |

use smallvec::SmallVec;

/// The alternative that a group took.
#[derive(Clone, Copy)]
pub struct Choice {
    index: usize,
    text: &'static str,
}

pub type Choices = SmallVec<[Choice; 9]>;

/// Each alternative of the group that starts a pattern, as a name spells it, and the pattern's rest.
pub fn alternatives(
    pattern: &'static str,
) -> Option<(impl Iterator<Item = (&'static str, Choice)>, &'static str)> {
    let close = match pattern.bytes().next()? {
        b'(' => ')',
        b'[' => ']',
        b'<' => '>',
        _ => return None,
    };
    let (group, rest) = pattern[1..].split_once(close).expect("a group is closed");
    let alternative = move |(index, written): (usize, &'static str)| {
        let (spelling, text) = written.split_once('=').unwrap_or((written, written));
        (if close == '>' { "" } else { spelling }, Choice { index, text })
    };
    let absent = (close == ']').then_some("");
    Some((absent.into_iter().chain(group.split('|')).enumerate().map(alternative), rest))
}

/// Offers `accept` each way in which the pattern matches a start of `name`, with the rest of that.
pub fn find<T>(
    pattern: &'static str,
    name: &str,
    choices: &mut Choices,
    accept: &mut impl FnMut(&Choices, &str) -> Option<T>,
) -> Option<T> {
    let same = pattern.bytes().zip(name.bytes()).take_while(|(a, b)| a == b && !is_special(*a));
    let same = same.count();
    let (pattern, name) = (&pattern[same..], &name[same..]);
    match pattern.as_bytes() {
        [] => accept(choices, name),
        [b'#', group, ..] => {
            let name = name.strip_prefix(choices[usize::from(group - b'1')].text)?;
            find(&pattern[2..], name, choices, accept)
        }
        _ => {
            let (mut alternatives, rest) = alternatives(pattern)?;
            alternatives.find_map(|(spelling, choice)| {
                let name = name.strip_prefix(spelling)?;
                choices.push(choice);
                let found = find(rest, name, choices, accept);
                choices.pop();
                found
            })
        }
    }
}

/// The letters with which the names of a pattern start, as a set of bits. It spares most rows a
/// search. The pattern must not start with `[` or `<`.
pub const fn initials(pattern: &str) -> u32 {
    let (bytes, mut at, mut set) = (pattern.as_bytes(), 0, 0);
    if !matches!(bytes, [b'(', ..]) {
        return 1 << (bytes[0] % 32);
    }
    while bytes[at] != b')' {
        if matches!(bytes[at], b'(' | b'|') {
            set |= 1 << (bytes[at + 1] % 32);
        }
        at += 1;
    }
    set
}

pub fn is_special(byte: u8) -> bool {
    matches!(byte, b'(' | b'[' | b'<' | b'#')
}

/// Replaces each `#` and `@`. `constants` has a number for each operand, from operand 1 on.
pub fn expand(text: &str, choices: &[Choice], constants: &[u64]) -> String {
    let mut out = String::with_capacity(text.len());
    append(text, choices, constants, &mut out);
    out
}

fn append(mut text: &str, choices: &[Choice], constants: &[u64], out: &mut String) {
    while let Some(at) = memchr::memchr2(b'#', b'@', text.as_bytes()) {
        out.push_str(&text[..at]);
        let index = if text.as_bytes()[at] == b'#' {
            let choice = choices[usize::from(text.as_bytes()[at + 1] - b'1')];
            text = &text[at + 2..];
            if !text.starts_with('(') {
                out.push_str(choice.text);
                continue;
            }
            choice.index
        } else {
            let operand;
            (operand, text) = leading_number(&text[at + 1..]);
            constants[operand - 1] as usize
        };
        let chosen;
        (chosen, text) = choose(text, index);
        append(chosen, choices, constants, out);
    }
    out.push_str(text);
}

/// The number that starts a text, and the rest.
pub fn leading_number(text: &str) -> (usize, &str) {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (digits.parse().expect("the table has a number here"), rest)
}

/// One alternative of the list that starts a text, and what follows the list. The last alternative
/// stands for any later ones.
fn choose(text: &str, index: usize) -> (&str, &str) {
    let (mut depth, mut passed, mut start, mut end) = (0, 0, 1, None);
    for (at, byte) in text.bytes().enumerate() {
        match (byte, depth) {
            (b')', 1) => return (&text[start..end.unwrap_or(at)], &text[at + 1..]),
            (b'(', _) => depth += 1,
            (b')', _) => depth -= 1,
            (b'|', 1) if passed < index => (passed, start) = (passed + 1, at + 1),
            (b'|', 1) => end = end.or(Some(at)),
            _ => {}
        }
    }
    unreachable!("a list is closed")
}
