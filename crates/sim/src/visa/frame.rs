//! The variables of one running kernel or function, and how operands reach them.

use super::program::{Combine, Lanes, MAX_LANES, Predicate, Region, Source, Start, Unit};
use super::types::Type;
use crate::memory::Bytes;
use crate::stop::{Stop, fault};
use crate::value::{Value, low_bits, set_bits, sign_extend};

pub type Row = [Value; MAX_LANES];

pub struct Frame<'p> {
    pub unit: &'p Unit<'p>,
    pub bytes: Bytes,
}

impl<'p> Frame<'p> {
    pub fn new(unit: &'p Unit<'p>) -> Self {
        Self { unit, bytes: Bytes::undefined(unit.frame_bytes() as usize) }
    }

    #[inline]
    pub fn get(&self, at: u32, size: u32) -> Value {
        self.bytes.span(at.into(), size as usize).map_or(Value::UNDEFINED, Value::load)
    }

    #[inline]
    pub fn set(&mut self, at: u32, size: u32, value: Value) {
        if let Some(span) = self.bytes.span_mut(at.into(), size as usize) {
            value.store(span);
        }
    }

    pub fn copy(&mut self, to: u32, source: &Bytes, from: u32, len: u32) {
        let spans =
            (self.bytes.span_mut(to.into(), len as usize), source.span(from.into(), len as usize));
        if let (Some(to), Some(from)) = spans {
            to.data.copy_from_slice(from.data);
            to.undefined.copy_from_slice(from.undefined);
        }
    }

    #[inline]
    fn place(&self, region: &Region, lane: u32) -> Result<u32, Stop> {
        let (address, offset, is_by_row) = match region.start {
            Start::Direct(start) => return Ok(start + region.step(lane)),
            Start::Indirect { address, offset, is_by_row } => (address, offset, is_by_row),
        };
        let row = if is_by_row { lane / region.width } else { 0 };
        let address = self.get(address + row * Type::Address.size(), Type::Address.size());
        let address = require(address, "the indirect operand's address", lane as usize)?;
        let storage = self.unit.storage.get((address >> 16) as usize).cloned().unwrap_or_default();
        let offset = i64::from(address as u16) + i64::from(offset) + i64::from(region.step(lane));
        let (size, room) = (region.ty.size(), storage.len());
        match u32::try_from(offset) {
            Ok(offset) if (offset + size) as usize <= room && offset.is_multiple_of(size) => {
                Ok(storage.start + offset)
            }
            _ => Err(fault(format!(
                "out-of-bounds or misaligned region: lane {lane} reaches {size} bytes at offset \
                 {offset} of a variable that has {room}"
            ))),
        }
    }

    #[inline]
    pub fn element(&self, region: &Region, lane: usize) -> Result<Value, Stop> {
        let value = self.get(self.place(region, lane as u32)?, region.ty.size());
        Ok(if region.ty == Type::Bool { value.map(|bits| bits & 1) } else { value })
    }

    #[inline]
    pub fn read(&self, source: &Source, lane: usize) -> Result<Value, Stop> {
        Ok(Value::defined(match *source {
            Source::Region(ref region, _) => return self.element(region, lane),
            Source::Immediate(_, bits) => bits,
            Source::Packed(Type::Signed(_), bits) => {
                sign_extend(u64::from(bits) >> (4 * lane), 4) & 0xffff
            }
            Source::Packed(_, bits) => u64::from(bits) >> (4 * lane) & 15,
        }))
    }

    /// A scalar on which behaviour depends.
    pub fn number(&self, source: &Source, what: &str) -> Result<u64, Stop> {
        self.read(source, 0)?.get().ok_or_else(|| fault(format!("{what} is undefined")))
    }

    #[inline]
    pub fn write(&mut self, region: &Region, enabled: u64, values: &Row) -> Result<(), Stop> {
        for lane in set_bits(enabled) {
            self.set(self.place(region, lane as u32)?, region.ty.size(), values[lane]);
        }
        Ok(())
    }

    /// The first `count` lanes of a predicate, as bits.
    pub fn packed(&self, start: u32, count: u32) -> Value {
        let lane = |lane| self.get(start + lane, 1).map(|bits| (bits & 1) << lane);
        (0..count).map(lane).fold(Value::default(), Value::or)
    }

    /// A bit for each of the instruction's lanes.
    pub fn holds(&self, predicate: Option<Predicate>, lanes: Lanes) -> Value {
        let all = low_bits(lanes.count);
        let Some(Predicate { start, combine, is_inverted }) = predicate else {
            return Value::defined(all);
        };
        let each = self.packed(start, lanes.count);
        let spread = |truth| Value::from_truth(truth).map(|bit| bit * all);
        let value = match combine {
            Combine::Each => each,
            Combine::Any => spread(each.is_nonzero()),
            Combine::All => spread(each.differs(Value::defined(all)).map(|differs| !differs)),
        };
        Value { bits: if is_inverted { value.bits ^ all } else { value.bits }, ..value }
    }
}

/// The bits of a value on which behaviour depends. `lane` counts from the instruction's first.
#[inline]
pub fn require(value: Value, what: &str, lane: usize) -> Result<u64, Stop> {
    value.get().ok_or_else(|| fault(format!("{what} is undefined in lane {lane}")))
}
