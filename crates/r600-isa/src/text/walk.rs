//! Tells what each word of a function is, by following its control-flow program.

use super::Kind;
use crate::fields::alu::{self, select};
use crate::fields::{clause, flow};
use crate::{AluOp, CfOp, Generation, LdsOp, Word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Unreached,
    Start(Kind),
    Literals,
    /// The second half of a fetch.
    Rest,
}

pub fn word_at(code: &[u8], address: usize, kind: Kind) -> Word {
    let mut bytes = [0; 16];
    bytes[..kind.bytes()].copy_from_slice(&code[8 * address..][..kind.bytes()]);
    Word::from_le_bytes(bytes)
}

/// The clause that a control-flow instruction runs: its kind, address and words.
pub fn clause_of(generation: Generation, word: Word) -> Option<(Kind, usize, usize)> {
    if clause::IS_CLAUSE.is_set(word) {
        return Some((
            Kind::Alu,
            clause::ADDRESS.get(word) as usize,
            clause::COUNT.get(word) as usize + 1,
        ));
    }
    let words = 2 * (flow::count(generation, word) as usize + 1);
    CfOp::decode(generation, word)?.runs_fetch_clause().then_some((
        Kind::Fetch,
        flow::ADDRESS.get(word) as usize,
        words,
    ))
}

/// How many words of literals an instruction needs after its bundle.
fn literal_words(generation: Generation, word: Word) -> usize {
    let count = AluOp::decode(generation, word).map(AluOp::sources);
    let count = count.or_else(|| LdsOp::decode(generation, word).map(LdsOp::sources));
    let literals = alu::SOURCES[..count.unwrap_or(0)]
        .iter()
        .filter(|it| it.select.get(word) == select::LITERAL);
    literals.map(|source| source.channel.get(word) as usize / 2 + 1).max().unwrap_or(0)
}

/// A role for each whole word of `code`.
pub fn roles(generation: Generation, code: &[u8]) -> Vec<Role> {
    let roles = walk(generation, code, false);
    let count = roles.iter().take_while(|&&role| role == Role::Start(Kind::Flow)).count();
    let ends = (count.saturating_sub(2)..count).any(|address| {
        let word = word_at(code, address, Kind::Flow);
        let has_end = |op| op == CfOp::CF_END || flow::END.is_set(word);
        flow::BARRIER.is_set(word) && CfOp::decode(generation, word).is_some_and(has_end)
    });
    // llc never lays out a function that ends in an ALU clause: each clause stays where it stood.
    if ends { roles } else { walk(generation, code, true) }
}

fn walk(generation: Generation, code: &[u8], clauses_are_inline: bool) -> Vec<Role> {
    let mut roles = vec![Role::Unreached; code.len() / 8];
    let (mut next, mut end) = (0, roles.len());
    while next < end {
        roles[next] = Role::Start(Kind::Flow);
        let clause = clause_of(generation, word_at(code, next, Kind::Flow));
        next += 1;
        let Some((kind, mut start, len)) = clause else { continue };
        if clauses_are_inline {
            (start, next) = (next, next + len);
        } else if start >= next {
            end = end.min(start);
        }
        let Some(words) = roles.get_mut(start..start + len) else { continue };
        if words.iter().any(|&role| role != Role::Unreached) {
            continue;
        }
        let (mut wanted, mut due) = (0, 0);
        for (index, role) in words.iter_mut().enumerate() {
            *role = match kind {
                Kind::Fetch if index % 2 == 1 => Role::Rest,
                Kind::Alu if due > 0 => {
                    due -= 1;
                    Role::Literals
                }
                Kind::Alu => {
                    let word = word_at(code, start + index, kind);
                    wanted = literal_words(generation, word).max(wanted);
                    if alu::LAST.is_set(word) {
                        due = std::mem::take(&mut wanted);
                    }
                    Role::Start(kind)
                }
                _ => Role::Start(kind),
            };
        }
    }
    roles
}

/// The instructions that a function holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub control_flow: u32,
    pub bundles: u32,
    /// The filled slots of all bundles.
    pub alu: u32,
    pub fetches: u32,
}

pub fn count_instructions(generation: Generation, code: &[u8]) -> Counts {
    let mut counts = Counts::default();
    for (address, role) in roles(generation, code).into_iter().enumerate() {
        match role {
            Role::Start(Kind::Flow) => {
                counts.control_flow += u32::from(word_at(code, address, Kind::Flow) != 0)
            }
            Role::Start(Kind::Fetch) => counts.fetches += 1,
            Role::Start(Kind::Alu) => {
                counts.alu += 1;
                counts.bundles += alu::LAST.get(word_at(code, address, Kind::Alu));
            }
            _ => {}
        }
    }
    counts
}
