//! Memory with 32-bit addresses. It does not start at 0, so a null pointer reaches nothing.

use std::ops::Range;

use crate::memory::{Bytes, Span, SpanMut};
use crate::ptx::decode::MAX_STACK_BYTES;
use crate::stop::{Stop, fault};

const ORIGIN: u64 = 1024;
/// Bytes between two variables, which belong to neither.
const GAP: u64 = 64;

/// Shared or constant memory. An access must lie within one variable.
#[derive(Clone)]
pub struct Segment {
    name: &'static str,
    limit: u64,
    used: u64,
    /// By address.
    variables: Vec<(u64, String, Bytes)>,
}

impl Segment {
    pub fn new(name: &'static str, limit: u64) -> Self {
        Self { name, limit, used: 0, variables: vec![] }
    }

    fn end(&self) -> u64 {
        self.variables.last().map_or(ORIGIN, |(start, _, bytes)| start + bytes.len() as u64)
    }

    pub fn place(&mut self, name: &str, bytes: Bytes, align: u64) -> Result<u64, Stop> {
        let gap = if self.used == 0 { 0 } else { GAP };
        let address = (self.end() + gap).next_multiple_of(align);
        self.used += bytes.len() as u64;
        if self.used > self.limit {
            return Err(fault(format!("{} holds at most {} bytes", self.name, self.limit)));
        }
        self.variables.push((address, name.to_owned(), bytes));
        Ok(address)
    }

    /// The index of the last variable that starts at or before `address`, and the offset in it.
    #[inline]
    fn find(&self, address: u64, len: usize) -> Result<(usize, u64), Stop> {
        let after = self.variables.partition_point(|(start, ..)| *start <= address);
        let Some((start, name, bytes)) = after.checked_sub(1).map(|index| &self.variables[index])
        else {
            return Err(out_of_bounds(len, format!("{address:#x} of {}", self.name)));
        };
        let (offset, size) = (address - start, bytes.len());
        if offset + len as u64 > size as u64 {
            return Err(out_of_bounds(len, format!("offset {offset} of {name}, which has {size}")));
        }
        Ok((after - 1, offset))
    }

    #[inline]
    pub fn span(&self, address: u64, len: usize) -> Result<Span<'_>, Stop> {
        let (index, offset) = self.find(address, len)?;
        Ok(self.variables[index].2.span(offset, len).expect("the range was checked"))
    }

    #[inline]
    pub fn span_mut(&mut self, address: u64, len: usize) -> Result<SpanMut<'_>, Stop> {
        let (index, offset) = self.find(address, len)?;
        Ok(self.variables[index].2.span_mut(offset, len).expect("the range was checked"))
    }
}

#[cold]
fn out_of_bounds(len: usize, place: String) -> Stop {
    fault(format!("out-of-bounds access of {len} bytes at {place}"))
}

/// One lane's local memory.
#[derive(Default)]
pub struct Stack(Bytes);

impl Stack {
    fn extent(&self) -> Range<u64> {
        ORIGIN..self.top()
    }

    pub fn top(&self) -> u64 {
        ORIGIN + self.0.len() as u64
    }

    /// Adds undefined bytes, and gives their address.
    pub fn push(&mut self, size: u64, align: u64) -> Result<u64, Stop> {
        let address = self.top().next_multiple_of(align);
        let len = (address - ORIGIN).saturating_add(size);
        if len > MAX_STACK_BYTES {
            return Err(fault(format!("the stack grows beyond {MAX_STACK_BYTES} bytes")));
        }
        self.0.resize(len as usize);
        Ok(address)
    }

    pub fn pop_to(&mut self, top: u64) -> Result<(), Stop> {
        if !(ORIGIN..=self.top()).contains(&top) {
            return Err(fault(format!("{top:#x} is no earlier stack pointer")));
        }
        self.0.resize((top - ORIGIN) as usize);
        Ok(())
    }

    #[cold]
    fn refusal(extent: Range<u64>, address: u64, len: usize) -> Stop {
        out_of_bounds(len, format!("{address:#x} of local memory, which is {extent:#x?}"))
    }

    #[inline]
    pub fn span(&self, address: u64, len: usize) -> Result<Span<'_>, Stop> {
        let span = self.0.span(address.wrapping_sub(ORIGIN), len);
        span.ok_or_else(|| Self::refusal(self.extent(), address, len))
    }

    #[inline]
    pub fn span_mut(&mut self, address: u64, len: usize) -> Result<SpanMut<'_>, Stop> {
        let extent = self.extent();
        let span = self.0.span_mut(address.wrapping_sub(ORIGIN), len);
        span.ok_or_else(|| Self::refusal(extent, address, len))
    }
}
