//! The bitstream container: blocks of records, which abbreviations compress.

use std::sync::Arc;

use super::corrupt;
use crate::error::Result;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[derive(Clone, Copy, Debug)]
enum Scalar {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
}

#[derive(Clone, Copy, Debug)]
enum Tail {
    None,
    Array(Scalar),
    Blob,
}

#[derive(Clone, Debug)]
struct Abbreviation {
    fields: Arc<[Scalar]>,
    tail: Tail,
}

/// The abbreviations with which each kind of block starts.
#[derive(Default)]
pub struct BlockInfo(Vec<(u64, Vec<Abbreviation>)>);

impl BlockInfo {
    pub const BLOCK: u64 = 0;

    fn of(&self, id: u64) -> &[Abbreviation] {
        self.0.iter().find(|row| row.0 == id).map_or(&[], |row| &row.1)
    }

    pub fn read(bytes: &[u8], extent: Extent) -> Result<Self> {
        const SET_BLOCK: u64 = 1;
        const MAX_KINDS: usize = 64;
        let (mut info, mut fields) = (Self::default(), Vec::new());
        let none = Self::default();
        let mut block = Block::new(bytes, extent, &none);
        loop {
            let entry = block.next(&mut fields)?;
            if let Some(last) = info.0.last_mut() {
                last.1.append(&mut block.own);
            }
            match (entry, &fields[..]) {
                (Entry::End, _) => return Ok(info),
                (Entry::Record(SET_BLOCK), &[id]) if info.0.len() < MAX_KINDS => {
                    info.0.push((id, Vec::new()));
                }
                _ => {}
            }
        }
    }
}

/// Where a block lies, in bits.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub id: u64,
    start: usize,
    end: usize,
    code_width: u32,
}

impl Extent {
    /// What follows the magic number, which is read like a block that has no end mark.
    pub fn of_file(bytes: &[u8]) -> Self {
        Self { id: u64::MAX, start: 32, end: bytes.len() / 4 * 32, code_width: 2 }
    }
}

pub enum Entry {
    End,
    /// The cursor is past it already.
    Block(Extent),
    /// With this code.
    Record(u64),
}

/// A cursor in one block.
pub struct Block<'a> {
    bits: Bits<'a>,
    code_width: u32,
    inherited: &'a [Abbreviation],
    own: Vec<Abbreviation>,
    /// Where the last record's blob lies in the file.
    pub blob: std::ops::Range<usize>,
}

impl<'a> Block<'a> {
    pub fn new(bytes: &'a [u8], extent: Extent, info: &'a BlockInfo) -> Self {
        Self {
            bits: Bits { bytes, at: extent.start, end: extent.end },
            code_width: extent.code_width,
            inherited: info.of(extent.id),
            own: Vec::new(),
            blob: 0..0,
        }
    }

    /// Whether too little is left for another block.
    pub fn is_spent(&self) -> bool {
        self.bits.left() <= 64
    }

    /// The next record's code, past any inner blocks.
    pub fn record(&mut self, fields: &mut Vec<u64>) -> Result<Option<u64>> {
        loop {
            match self.next(fields)? {
                Entry::End => return Ok(None),
                Entry::Block(_) => {}
                Entry::Record(code) => return Ok(Some(code)),
            }
        }
    }

    /// A record's operands replace `fields`.
    #[inline]
    pub fn next(&mut self, fields: &mut Vec<u64>) -> Result<Entry> {
        fields.clear();
        let entry = loop {
            match self.bits.fixed(self.code_width) {
                END_BLOCK => break Entry::End,
                ENTER_BLOCK => break Entry::Block(self.inner_block()?),
                DEFINE_ABBREVIATION => self.define()?,
                UNABBREVIATED => {
                    let code = self.bits.variable(6);
                    self.bits.array(Scalar::Variable(6), fields)?;
                    break Entry::Record(code);
                }
                number => break Entry::Record(self.abbreviated(number as usize - 4, fields)?),
            }
        };
        if self.bits.at > self.bits.end {
            return Err(corrupt("a block goes on past its end"));
        }
        Ok(entry)
    }

    fn inner_block(&mut self) -> Result<Extent> {
        let bits = &mut self.bits;
        let (id, code_width) = (bits.variable(8), bits.variable(4));
        bits.align();
        let len = bits.fixed(32) as usize * 32;
        if len > bits.left() {
            return Err(super::truncated());
        }
        if !(2..=32).contains(&code_width) {
            return Err(corrupt("a block has a bad header"));
        }
        bits.at += len;
        Ok(Extent { id, start: bits.at - len, end: bits.at, code_width: code_width as u32 })
    }

    #[inline]
    fn abbreviated(&mut self, number: usize, fields: &mut Vec<u64>) -> Result<u64> {
        let known = self.inherited.get(number);
        let Some(abbreviation) = known.or_else(|| self.own.get(number - self.inherited.len()))
        else {
            return Err(corrupt("a record uses an undefined abbreviation"));
        };
        let bits = &mut self.bits;
        let code = bits.scalar(abbreviation.fields[0]);
        fields.extend(abbreviation.fields[1..].iter().map(|&field| bits.scalar(field)));
        match abbreviation.tail {
            Tail::None => {}
            Tail::Array(element) => bits.array(element, fields)?,
            Tail::Blob => {
                let len = bits.count()?;
                bits.align();
                self.blob = bits.at / 8..bits.at / 8 + len;
                bits.at += 8 * len;
                bits.align();
            }
        }
        Ok(code)
    }

    fn define(&mut self) -> Result<()> {
        // Literals take no bits, so without a bound a short file could spell a huge one.
        const MAX_FIELDS: usize = 64;
        let bad = || corrupt("an abbreviation is malformed");
        let count = self.bits.variable(5) as usize;
        let (mut fields, mut tail) = (Vec::new(), Tail::None);
        while matches!(tail, Tail::None) && fields.len() < count.min(MAX_FIELDS) {
            match self.field() {
                Ok(scalar) => fields.push(scalar),
                Err(3) => tail = Tail::Array(self.field().map_err(|_| bad())?),
                Err(5) => tail = Tail::Blob,
                Err(_) => return Err(bad()),
            }
        }
        let in_tail = match tail {
            Tail::None => 0,
            Tail::Blob => 1,
            Tail::Array(Scalar::Literal(_)) => return Err(bad()),
            Tail::Array(_) => 2,
        };
        if fields.is_empty() || fields.len() + in_tail != count {
            return Err(bad());
        }
        self.own.push(Abbreviation { fields: fields.into(), tail });
        Ok(())
    }

    /// Fails with the number of an encoding that is no scalar's.
    fn field(&mut self) -> std::result::Result<Scalar, u64> {
        if self.bits.fixed(1) == 1 {
            return Ok(Scalar::Literal(self.bits.variable(8)));
        }
        match self.bits.fixed(3) {
            encoding @ (1 | 2) => match (encoding, self.bits.variable(5)) {
                (_, 0) => Ok(Scalar::Literal(0)),
                (1, width @ ..=32) => Ok(Scalar::Fixed(width as u32)),
                (2, width @ 2..=32) => Ok(Scalar::Variable(width as u32)),
                _ => Err(0),
            },
            4 => Ok(Scalar::Char6),
            other => Err(other),
        }
    }
}

/// Past the end of the file it reads zeros, so that one check after each record is enough.
pub struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
    end: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, end: 8 * bytes.len() }
    }

    fn left(&self) -> usize {
        self.end.saturating_sub(self.at)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    #[inline]
    fn fixed(&mut self, width: u32) -> u64 {
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let window = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rev().fold(0, |window, &byte| window << 8 | u64::from(byte)),
        };
        let value = window >> (self.at % 8) & ((1 << width) - 1);
        self.at += width as usize;
        value
    }

    /// In chunks whose top bit says that another follows.
    #[inline]
    pub fn variable(&mut self, width: u32) -> u64 {
        let (more, mut value, mut shift) = (1 << (width - 1), 0, 0);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += width - 1;
            if chunk & more == 0 || shift >= 64 {
                return value;
            }
        }
    }

    #[inline]
    fn scalar(&mut self, encoding: Scalar) -> u64 {
        match encoding {
            Scalar::Literal(value) => value,
            Scalar::Fixed(width) => self.fixed(width),
            Scalar::Variable(width) => self.variable(width),
            Scalar::Char6 => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    /// The length of an array or a blob.
    #[inline]
    fn count(&mut self) -> Result<usize> {
        let count = self.variable(6) as usize;
        if count > self.left() {
            Err(corrupt("a record is longer than its block"))
        } else {
            Ok(count)
        }
    }

    #[inline]
    fn array(&mut self, element: Scalar, fields: &mut Vec<u64>) -> Result<()> {
        let count = self.count()?;
        fields.extend((0..count).map(|_| self.scalar(element)));
        Ok(())
    }
}

/// The operands of a record that are still to be read.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn take(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_short)
    }

    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    pub fn several(&mut self, count: u64) -> Result<&'a [u64]> {
        self.0.split_off(..count as usize).ok_or_else(too_short)
    }

    /// Takes an index into `table`, and gives the entry.
    pub fn one_of<T: Copy>(&mut self, table: &[T]) -> Result<T> {
        table.get(self.take()? as usize).copied().ok_or_else(super::unknown_feature)
    }
}

#[cold]
fn too_short() -> crate::Error {
    corrupt("a record is too short")
}

/// A record's operands as characters.
pub fn text(fields: &[u64]) -> Result<String> {
    utf8(&fields.iter().map(|&byte| byte as u8).collect::<Vec<_>>()).map(str::to_owned)
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| crate::Error::new(0, "a name or string is not UTF-8"))
}

/// Undoes the coding of a signed number that puts its sign in the lowest bit.
pub fn signed(field: u64) -> u64 {
    match (field >> 1, field & 1) {
        (magnitude, 0) => magnitude,
        (0, _) => 1 << 63,
        (magnitude, _) => magnitude.wrapping_neg(),
    }
}

/// Records that are kept to be read out of order.
#[derive(Default)]
pub struct Records {
    /// The code, and where the operands end.
    heads: Vec<(u32, u32)>,
    fields: Vec<u64>,
}

impl Records {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn clear(&mut self) {
        self.heads.clear();
        self.fields.clear();
    }

    pub fn push(&mut self, code: u64, fields: impl IntoIterator<Item = u64>) {
        self.fields.extend(fields);
        self.heads.push((u32::try_from(code).unwrap_or(u32::MAX), self.fields.len() as u32));
    }

    pub fn get(&self, index: usize) -> Option<(u64, Fields<'_>)> {
        let &(code, end) = self.heads.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.heads[before].1);
        Some((code.into(), Fields(&self.fields[start as usize..end as usize])))
    }
}
