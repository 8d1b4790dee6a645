//! Finds the rows that a mnemonic stands for.

use std::ops::Range;

use super::cursor::Cursor;
use super::{Parse, fail};
use crate::schema::{Meaning, Name, Row, Shape, name, rows_of};
use crate::tables::names::{MEANINGS, NAMES, TEXT};
use crate::target::{nearest, suggestion};
use crate::{Opcode, Processor, Target};

const SLOTS: usize = 1 << 14;

/// Mixes the length with eight bytes from each of the start, the middle and the end.
const fn hash(text: &[u8]) -> usize {
    const fn chunk(text: &[u8], at: usize) -> u64 {
        match text.split_at(at).1.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => 0,
        }
    }
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let last = text.len().saturating_sub(8);
    let mut mixed = match text {
        [.., a, b, c] if text.len() < 8 => u64::from_le_bytes([*a, *b, *c, 0, 0, 0, 0, 0]),
        _ => chunk(text, 0),
    };
    mixed = (mixed.wrapping_mul(ODD).rotate_left(29) ^ chunk(text, last / 2)).wrapping_mul(ODD);
    mixed = (mixed.rotate_left(29) ^ chunk(text, last) ^ text.len() as u64).wrapping_mul(ODD);
    (mixed >> (64 - SLOTS.ilog2())) as usize
}

/// Indices into `NAMES`, by hash with linear probing.
static BY_HASH: [u16; SLOTS] = {
    let (mut table, mut index) = ([u16::MAX; SLOTS], 0);
    while index < NAMES.len() {
        let Name(start, length, _) = NAMES[index];
        let mut slot = hash(TEXT.as_bytes().split_at(start as usize).1.split_at(length as usize).0);
        while table[slot] != u16::MAX {
            slot = (slot + 1) % SLOTS;
        }
        table[slot] = index as u16;
        index += 1;
    }
    table
};

#[inline]
fn find(text: &str) -> Option<u16> {
    let first = hash(text.as_bytes());
    let probes = (first..).map(|slot| BY_HASH[slot % SLOTS]);
    probes.take_while(|&index| index != u16::MAX).find(|&index| name(index) == text)
}

#[inline]
fn rows(target: &Target, written: u16) -> impl Iterator<Item = &'static Row> {
    let meanings = NAMES[usize::from(written)]
        .2
        .of(&MEANINGS)
        .iter()
        .filter(|meaning| target.meets(meaning.0));
    meanings.flat_map(move |&Meaning(_, op, mnemonic)| {
        let rows = rows_of(target.family(), Opcode(op)).iter();
        rows.filter(move |row| row.mnemonic() == mnemonic && target.meets(row.condition()))
    })
}

const SUFFIXES: [(&str, Shape); 5] = [
    ("_e32", Shape::ASKED_E32),
    ("_e64", Shape::ASKED_E64),
    ("_e64_dpp", Shape::ASKED_E64_DPP),
    ("_dpp", Shape::ASKED_DPP),
    ("_sdwa", Shape::ASKED_SDWA),
];

pub(super) struct Mnemonic {
    written: u16,
    /// The encoding that a suffix asks for.
    asked: Option<Shape>,
    /// The first of its rows.
    pub guide: &'static Row,
    pub span: Range<usize>,
}

impl Mnemonic {
    #[inline]
    pub fn read(target: &Target, cursor: &mut Cursor) -> Parse<Mnemonic> {
        let word = cursor.word();
        let span = cursor.at..cursor.at + word.len();
        if word.is_empty() {
            return fail(cursor.token(), "expected an instruction");
        }
        cursor.advance(word.len());
        Mnemonic::resolve(target, word, span)
    }

    #[inline]
    fn resolve(target: &Target, word: &str, span: Range<usize>) -> Parse<Mnemonic> {
        let suffixed = SUFFIXES
            .iter()
            .find_map(|&(suffix, shape)| Some((word.strip_suffix(suffix)?, Some(shape))));
        let (stem, asked) = suffixed.unwrap_or((word, None));
        let written = find(stem);
        match written
            .and_then(|written| Some((written, Mnemonic::rows_of(target, written, asked).next()?)))
        {
            Some((written, guide)) => Ok(Mnemonic { written, asked, guide, span }),
            None => Mnemonic::unusual(target, word, stem, written, span),
        }
    }

    #[cold]
    fn unusual(
        target: &Target,
        word: &str,
        stem: &str,
        written: Option<u16>,
        span: Range<usize>,
    ) -> Parse<Mnemonic> {
        if word.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Mnemonic::resolve(target, &word.to_ascii_lowercase(), span);
        }
        let exists = |target: &Target, written| rows(target, written).next().is_some();
        let processor = target.processor().name;
        let Some(written) = written else {
            let known = (0..NAMES.len() as u16).filter(|&index| exists(target, index)).map(name);
            return fail(
                span,
                format!("unknown instruction `{word}`{}", suggestion(nearest(stem, known))),
            );
        };
        if exists(target, written) {
            return fail(
                span,
                format!("`{stem}` has no `{}` encoding on {processor}", &word[stem.len()..]),
            );
        }
        let lanes = 96 - target.wave_size();
        if target.with_wave_size(lanes).is_ok_and(|other| exists(&other, written)) {
            return fail(span, format!("`{stem}` needs wave{lanes}"));
        }
        let mut elsewhere =
            Processor::all().iter().flat_map(|other| rows(&Target::new(other), written).next());
        let renamed =
            elsewhere.find_map(|row| target.rows(row.op()).next()).map(|row| name(row.mnemonic()));
        fail(
            span,
            format!(
                "{processor} has no instruction `{stem}`{}",
                suggestion(renamed.filter(|other| *other != stem))
            ),
        )
    }

    /// Reads the mnemonic of a pair's Y half.
    pub fn second(cursor: &mut Cursor) -> Parse<u16> {
        let (span, word) = (cursor.token(), cursor.word());
        cursor.advance(word.len());
        if let Some(written) = find(word).filter(|_| word.starts_with("v_dual_")) {
            return Ok(written);
        }
        let halves = (0..NAMES.len() as u16).map(name).filter(|name| name.starts_with("v_dual_"));
        fail(span, format!("expected a `v_dual_` instruction{}", suggestion(nearest(word, halves))))
    }

    #[inline]
    fn rows_of(
        target: &Target,
        written: u16,
        asked: Option<Shape>,
    ) -> impl Iterator<Item = &'static Row> {
        rows(target, written).filter(move |row| {
            let signature = row.signature();
            !signature.is(Shape::DECODE_ONLY) && asked.is_none_or(|shape| signature.is(shape))
        })
    }

    #[inline]
    pub fn rows(&self, target: &Target) -> impl Iterator<Item = &'static Row> {
        Mnemonic::rows_of(target, self.written, self.asked)
    }
}
