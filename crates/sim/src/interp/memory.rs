//! The address spaces as the IR sees them: separate objects, so that leaving one is an error.

use llvm::Types;

use super::Stop;
use crate::memory::{
    Bytes, Flat, Memory, PRIVATE_APERTURE, SHARED_APERTURE, Span, SpanMut, lengthen, shorten,
};

pub const LDS: u32 = 3;
const CONSTANT_32_BIT: u32 = 6;
pub const PRIVATE: u32 = 5;
/// What a null pointer becomes in LDS and private memory, where 0 is an address like any other.
const SEGMENT_NULL: u128 = u32::MAX as u128;
/// The unused addresses between two objects, and their least alignment.
const GAP: u64 = 4096;

fn aperture(space: u32) -> Option<u64> {
    match space {
        LDS => Some(SHARED_APERTURE),
        PRIVATE => Some(PRIVATE_APERTURE),
        _ => None,
    }
}

/// The flat address of a pointer into `space`.
pub fn flatten(pointer: u128, space: u32) -> u64 {
    aperture(space).unwrap_or(0) | pointer as u64
}

/// Whether pointers into `space` reach global memory with 32 bits.
pub fn is_short(types: &Types, space: u32) -> bool {
    types.layout().pointer_bits(space) == 32
        && aperture(space).is_none()
        && space != CONSTANT_32_BIT
}

/// Whether a flat pointer points into LDS or private memory, as `space` says.
pub fn is_in(pointer: u128, space: u32) -> bool {
    aperture(space) == Some(pointer as u64 & !u64::from(u32::MAX))
}

/// `addrspacecast`. `None` is poison.
pub fn cast_pointer(types: &Types, pointer: u128, from: u32, to: u32) -> Option<u128> {
    let flat = if aperture(from).is_some() && pointer == SEGMENT_NULL {
        0
    } else if is_short(types, from) {
        lengthen(pointer as u32).into()
    } else {
        flatten(pointer, from).into()
    };
    match aperture(to) {
        Some(_) if flat == 0 => Some(SEGMENT_NULL),
        Some(_) => is_in(flat, to).then_some(flat & SEGMENT_NULL),
        None if is_short(types, to) => shorten(flat as u64).map(u128::from),
        None => (to != CONSTANT_32_BIT || flat <= u32::MAX.into()).then_some(flat),
    }
}

/// `len` bytes of `undef`.
pub fn uninitialized(len: usize) -> Bytes {
    let mut bytes = Bytes::undefined(len);
    if let Some(span) = bytes.span_mut(0, len) {
        span.data.fill(0);
    }
    bytes
}

/// A workgroup's LDS or a lane's stack.
#[derive(Clone)]
pub struct Segment {
    name: &'static str,
    limit: u64,
    /// By rising address, each with the bytes in use up to and including it.
    objects: Vec<(u32, u64, Bytes)>,
}

impl Segment {
    pub fn new(name: &'static str, limit: u64) -> Self {
        Self { name, limit, objects: vec![] }
    }

    pub fn used(&self) -> u64 {
        self.objects.last().map_or(0, |&(_, used, _)| used)
    }

    pub fn allocate(&mut self, size: u64, align: u64) -> Result<u32, Stop> {
        let end =
            self.objects.last().map_or(0, |(base, _, bytes)| u64::from(*base) + bytes.len() as u64);
        let (base, used) =
            ((end + GAP).next_multiple_of(align.max(GAP)), self.used().saturating_add(size));
        if used > self.limit || base + size > i32::MAX as u64 {
            return Err(Stop::fault(format!(
                "the kernel needs more than {} bytes of {}",
                self.limit, self.name
            )));
        }
        self.objects.push((base as u32, used, uninitialized(size as usize)));
        Ok(base as u32)
    }

    pub fn depth(&self) -> usize {
        self.objects.len()
    }

    /// Frees what was allocated since the segment had this depth.
    pub fn release(&mut self, depth: usize) {
        self.objects.truncate(depth);
    }

    fn span_mut(&mut self, address: u32, len: usize) -> Result<SpanMut<'_>, Stop> {
        let name = self.name;
        let after = self.objects.partition_point(|&(base, ..)| base <= address);
        let Some((base, _, bytes)) = self.objects[..after].last_mut() else {
            return Err(Stop::fault(format!(
                "out-of-bounds access at {address:#x} of {name}, where no object is"
            )));
        };
        let (offset, size) = (address - *base, bytes.len());
        bytes.span_mut(offset.into(), len).ok_or_else(|| {
            Stop::fault(format!("out-of-bounds access of {len} bytes at offset {offset} of an object in {name}, which has {size}"))
        })
    }
}

/// The memory that one lane can reach.
pub struct Reach<'a> {
    pub global: &'a mut Memory,
    pub lds: &'a mut Segment,
    pub stack: &'a mut Segment,
}

impl Reach<'_> {
    pub fn read(&mut self, address: u64, len: usize) -> Result<Span<'_>, Stop> {
        let SpanMut { data, undefined } = match Flat::of(address) {
            Flat::Global(address) => {
                return self
                    .global
                    .span(address, len)
                    .map_err(|error| Stop::fault(error.to_string()));
            }
            _ => self.writable(address, len)?,
        };
        Ok(Span { data, undefined })
    }

    pub fn writable(&mut self, address: u64, len: usize) -> Result<SpanMut<'_>, Stop> {
        match Flat::of(address) {
            Flat::Global(address) => {
                self.global.span_mut(address, len).map_err(|error| Stop::fault(error.to_string()))
            }
            Flat::Shared(address) => self.lds.span_mut(address, len),
            Flat::Private(address) => self.stack.span_mut(address, len),
        }
    }

    pub fn write(&mut self, address: u64, from: Span) -> Result<(), Stop> {
        let to = self.writable(address, from.data.len())?;
        to.data.copy_from_slice(from.data);
        to.undefined.copy_from_slice(from.undefined);
        Ok(())
    }
}
