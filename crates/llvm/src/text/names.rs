//! Names after `%` and `@`, and tables keyed by them.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use super::Parser;
use crate::List;
use crate::error::Result;

/// A name as it is spelt, without its sigil or quotes.
#[derive(Clone, Copy)]
pub struct Name {
    pub span: List,
    /// Its value, if it is a number.
    pub number: Option<u32>,
}

impl Parser<'_> {
    /// Reads the name that starts at `start`.
    #[inline]
    pub(super) fn name_at(&mut self, start: usize) -> Result<Name> {
        let (number, digits_end) = self.digits(start);
        let end = self.word_end(digits_end);
        if end == start {
            return self.quoted_name_at(start);
        }
        self.seek(end);
        let is_number = end == digits_end && end - start < 10;
        Ok(Name { span: List::between(start, end), number: is_number.then_some(number as u32) })
    }

    #[cold]
    fn quoted_name_at(&mut self, start: usize) -> Result<Name> {
        self.at = start;
        if self.peek() != b'"' {
            return Err(self.expected("a name"));
        }
        let len = self.quoted()?.len();
        Ok(Name { span: List::between(start + 1, start + 1 + len), number: None })
    }

    /// Reads a sigil and a name.
    #[inline]
    pub(super) fn name(&mut self) -> Result<Name> {
        self.name_at(self.at + 1)
    }

    pub(super) fn spell(&self, name: Name) -> String {
        String::from_utf8_lossy(self.source(name.span)).into_owned()
    }
}

/// Most names fit in `head`, so that comparing them does not touch the text.
#[derive(Clone, Copy)]
struct Key {
    head: u64,
    span: List,
}

impl Key {
    #[inline]
    fn new(text: &[u8], span: List) -> Self {
        let name = &text[span.start as usize..];
        let head = match name.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => name.iter().rev().fold(0, |head, &byte| head << 8 | u64::from(byte)),
        };
        Self { head: head & super::cursor::byte_mask(span.len as usize) as u64, span }
    }

    #[inline]
    fn hash(self, text: &[u8]) -> u64 {
        if self.span.len <= 8 {
            let product = u128::from(self.head) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        } else {
            FxBuildHasher.hash_one(&text[self.span.range()])
        }
    }

    #[inline]
    fn equals(self, other: Self, text: &[u8]) -> bool {
        self.head == other.head
            && self.span.len == other.span.len
            && (self.span.len <= 8 || text[self.span.range()] == text[other.span.range()])
    }
}

pub struct NameTable<T>(HashTable<(Key, T)>);

impl<T> Default for NameTable<T> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<T: Copy> NameTable<T> {
    /// Costs time in step with what the table held, not with the most that it ever held.
    pub fn clear(&mut self) {
        if self.0.capacity() > 4096 + 64 * self.0.len() {
            self.0 = HashTable::new();
        }
        self.0.clear();
    }

    #[inline]
    pub fn get(&self, text: &[u8], name: Name) -> Option<T> {
        let key = Key::new(text, name.span);
        self.0.find(key.hash(text), |(other, _)| key.equals(*other, text)).map(|&(_, value)| value)
    }

    /// Enters `value`, unless the name has one already, which is then returned.
    #[inline]
    pub fn insert(&mut self, text: &[u8], name: Name, value: T) -> Option<T> {
        let key = Key::new(text, name.span);
        match self.0.entry(
            key.hash(text),
            |(other, _)| key.equals(*other, text),
            |(other, _)| other.hash(text),
        ) {
            Entry::Occupied(entry) => Some(entry.get().1),
            Entry::Vacant(entry) => {
                entry.insert((key, value));
                None
            }
        }
    }
}
