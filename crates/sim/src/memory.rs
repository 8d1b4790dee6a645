//! Memory whose every access is checked, and whose every bit is either defined or not.

use std::ops::Range;

/// The first flat address of the window onto a workgroup's shared memory.
pub const SHARED_APERTURE: u64 = 0x0001_0000_0000_0000;
/// The first flat address of the window onto a lane's private memory.
pub const PRIVATE_APERTURE: u64 = 0x0002_0000_0000_0000;

/// What a program's own variables may take in all. Each byte costs the host several.
pub const MAX_VARIABLE_BYTES: u64 = 256 << 20;
/// What is not simulated past that.
pub(crate) const TOO_MANY_VARIABLES: &str = "a program with more than 256 MiB of variables";

/// What a flat address points into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flat {
    Global(u64),
    Shared(u32),
    Private(u32),
}

impl Flat {
    pub fn of(address: u64) -> Self {
        match address & !u64::from(u32::MAX) {
            SHARED_APERTURE => Self::Shared(address as u32),
            PRIVATE_APERTURE => Self::Private(address as u32),
            _ => Self::Global(address),
        }
    }
}

/// Up to eight bytes as a little-endian number.
#[inline]
pub fn from_le_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Storage: a global buffer, a workgroup's shared memory or a lane's stack.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bytes {
    data: Vec<u8>,
    /// For each byte of `data`, its bits that hold no defined value.
    undefined: Vec<u8>,
}

/// Some bytes to read, and which of their bits are undefined.
#[derive(Debug, Clone, Copy)]
pub struct Span<'a> {
    pub data: &'a [u8],
    pub undefined: &'a [u8],
}

/// Some bytes to write, and which of their bits are undefined.
#[derive(Debug)]
pub struct SpanMut<'a> {
    pub data: &'a mut [u8],
    pub undefined: &'a mut [u8],
}

impl Bytes {
    pub fn defined(data: Vec<u8>) -> Self {
        Self { undefined: vec![0; data.len()], data }
    }

    pub fn undefined(len: usize) -> Self {
        let mut bytes = Self::default();
        bytes.resize(len);
        bytes
    }

    /// Shrinks, or grows by undefined bytes.
    pub fn resize(&mut self, len: usize) {
        self.data.resize(len, 0xa5);
        self.undefined.resize(len, 0xff);
    }

    pub fn len(&self) -> usize {
        self.data.len()
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// The data, then the undefined bits.
    pub fn into_parts(self) -> (Vec<u8>, Vec<u8>) {
        (self.data, self.undefined)
    }

    #[inline]
    fn range(offset: u64, len: usize) -> Option<Range<usize>> {
        let start = usize::try_from(offset).ok()?;
        Some(start..start.checked_add(len)?)
    }

    /// `None` if any of the bytes is out of bounds.
    #[inline]
    pub fn span(&self, offset: u64, len: usize) -> Option<Span<'_>> {
        let range = Self::range(offset, len)?;
        Some(Span { data: self.data.get(range.clone())?, undefined: self.undefined.get(range)? })
    }

    /// `None` if any of the bytes is out of bounds.
    #[inline]
    pub fn span_mut(&mut self, offset: u64, len: usize) -> Option<SpanMut<'_>> {
        let range = Self::range(offset, len)?;
        let data = self.data.get_mut(range.clone())?;
        Some(SpanMut { data, undefined: self.undefined.get_mut(range)? })
    }
}

/// An access that global memory refuses.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AccessError {
    #[error("out-of-bounds access of {len} bytes at {address:#x}, where no buffer is")]
    Unmapped { address: u64, len: usize },
    #[error("out-of-bounds access of {len} bytes at offset {offset} of {name}, which has {size}")]
    OutOfBounds { name: String, offset: i64, len: usize, size: usize },
    #[error("write to {name}, which is read-only")]
    ReadOnly { name: String },
}

#[derive(Debug, Clone)]
struct Buffer {
    name: String,
    base: u64,
    /// The bytes before this offset are read-only.
    writable_from: u64,
    bytes: Bytes,
}

/// Global memory. Each buffer has a window of 16 GiB to itself, so that a stray address hits no
/// other, and lies across a multiple of 4 GiB, so that a lost carry in an address shows.
#[derive(Debug, Clone, Default)]
pub struct Memory {
    buffers: Vec<Buffer>,
}

const WINDOW_BITS: u32 = 34;

/// A 32-bit address has a buffer's number above this many bits.
const SHORT_WINDOW_BITS: u32 = 23;

/// The 32-bit form of a global address, for targets with such pointers. The first 511 buffers have
/// one, if they hold at most 8 MiB.
pub fn shorten(address: u64) -> Option<u32> {
    let middle = (address >> WINDOW_BITS << SHORT_WINDOW_BITS) + (1 << (SHORT_WINDOW_BITS - 1));
    let offset = (address % (1 << WINDOW_BITS)).wrapping_sub(1 << (WINDOW_BITS - 1));
    let short = if address == 0 { 0 } else { middle.wrapping_add(offset) as u32 };
    (lengthen(short) == address).then_some(short)
}

/// The reverse of [`shorten`].
pub fn lengthen(short: u32) -> u64 {
    let (window, offset) =
        (u64::from(short >> SHORT_WINDOW_BITS), short % (1 << SHORT_WINDOW_BITS));
    let start = (window << WINDOW_BITS) + (1 << (WINDOW_BITS - 1)) - (1 << (SHORT_WINDOW_BITS - 1));
    u64::from(offset) + if window == 0 { 0 } else { start }
}

impl Memory {
    /// Adds a buffer and gives its address. `align` is a power of two.
    pub fn allocate(&mut self, name: String, bytes: Bytes, align: u64, writable: bool) -> u64 {
        let window = (self.buffers.len() as u64 + 1) << WINDOW_BITS;
        let middle = window + (1 << (WINDOW_BITS - 1));
        let base = middle - ((bytes.len() as u64 / 2) & !(align - 1));
        let writable_from = if writable { 0 } else { u64::MAX };
        self.buffers.push(Buffer { name, base, writable_from, bytes });
        base
    }

    /// Makes the buffer at `address` read-only.
    pub fn protect(&mut self, address: u64) {
        self.protect_start(address, u64::MAX);
    }

    /// Makes the first `len` bytes of the buffer at `address` read-only.
    pub fn protect_start(&mut self, address: u64, len: u64) {
        if let Some(buffer) = self.buffers.get_mut(Self::window(address)) {
            buffer.writable_from = len;
        }
    }

    #[inline]
    fn window(address: u64) -> usize {
        ((address >> WINDOW_BITS) as usize).wrapping_sub(1)
    }

    /// The addresses of the buffer whose window holds `address`.
    pub fn bounds(&self, address: u64) -> Option<Range<u64>> {
        let buffer = self.buffers.get(Self::window(address))?;
        Some(buffer.base..buffer.base + buffer.bytes.len() as u64)
    }

    #[inline]
    pub fn span(&self, address: u64, len: usize) -> Result<Span<'_>, AccessError> {
        let buffer = self.buffers.get(Self::window(address));
        buffer
            .and_then(|buffer| buffer.bytes.span(address.wrapping_sub(buffer.base), len))
            .ok_or_else(|| self.refusal(address, len))
    }

    #[inline]
    pub fn span_mut(&mut self, address: u64, len: usize) -> Result<SpanMut<'_>, AccessError> {
        self.span(address, len)?;
        let Buffer { name, base, writable_from, bytes } = &mut self.buffers[Self::window(address)];
        let span =
            bytes.span_mut(address - *base, len).filter(|_| address - *base >= *writable_from);
        span.ok_or_else(|| AccessError::ReadOnly { name: name.clone() })
    }

    #[cold]
    fn refusal(&self, address: u64, len: usize) -> AccessError {
        match self.buffers.get(Self::window(address)) {
            None => AccessError::Unmapped { address, len },
            Some(buffer) => AccessError::OutOfBounds {
                name: buffer.name.clone(),
                offset: address.wrapping_sub(buffer.base) as i64,
                len,
                size: buffer.bytes.len(),
            },
        }
    }

    /// The contents of every buffer, in the order of allocation.
    pub(crate) fn into_buffers(self) -> impl Iterator<Item = Bytes> {
        self.buffers.into_iter().map(|buffer| buffer.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::{AccessError, Bytes, Memory};

    #[test]
    fn accesses_stay_inside_their_buffer() {
        let mut memory = Memory::default();
        let a = memory.allocate("a".into(), Bytes::defined(vec![7; 1000]), 256, true);
        let b = memory.allocate("b".into(), Bytes::undefined(4), 256, false);
        assert_eq!((a % 256, (a + 999) >> 32), (0, (a >> 32) + 1));
        assert_eq!(memory.span(a + 996, 4).unwrap().data, [7; 4]);
        assert_eq!(memory.span(b, 1).unwrap().undefined, [0xff]);
        assert_eq!(
            memory.span(a - 1, 4).unwrap_err().to_string(),
            "out-of-bounds access of 4 bytes at offset -1 of a, which has 1000"
        );
        assert!(matches!(memory.span_mut(a + 997, 4), Err(AccessError::OutOfBounds { .. })));
        assert!(matches!(memory.span(0, 4), Err(AccessError::Unmapped { .. })));
        assert!(matches!(memory.span_mut(b, 4), Err(AccessError::ReadOnly { .. })));
    }
}
