//! What messages do: loads, stores and atomics, on buffers and on images.

use std::cmp::Ordering;

use super::alu::{decode, encode, extremum};
use super::frame::{Row, require};
use super::group::Machine;
use super::program::{
    Access, AccessKind, Atomic, ImageAccess, ImageKind, MAX_LANES, Region, Space,
};
use super::thread::Thread;
use super::types::Type;
use crate::float::{F16, F32, Rounding};
use crate::memory::{Bytes, Span, SpanMut};
use crate::stop::{Stop, fault, unsupported};
use crate::value::{Value, low_bits, probe, set_bits, sign_extend};

/// Intel's compiler sets this bit in shared addresses, so that none is null. Hardware ignores it.
const SHARED_MARK: u64 = 1 << 28;
/// The index of shared memory in every binding table.
const SHARED_INDEX: u64 = 254;
/// Private memory lies around this address, far from every buffer.
pub const PRIVATE_MIDDLE: u64 = 0x7000_0000_0000;

/// Memory that takes room only as far as it is used.
#[derive(Clone, Default)]
pub struct Area {
    name: &'static str,
    size: u64,
    bytes: Bytes,
}

impl Area {
    pub fn new(name: &'static str, size: u64) -> Self {
        Self { name, size, bytes: Bytes::default() }
    }

    /// `None` beyond the last byte that was used.
    pub fn written(&self, offset: u64, len: usize) -> Option<Span<'_>> {
        self.bytes.span(offset, len)
    }

    pub fn span(&mut self, offset: u64, len: u32) -> Result<SpanMut<'_>, Stop> {
        let Self { name, size, .. } = *self;
        let end = offset.checked_add(len.into()).filter(|&end| end <= size).unwrap_or(0);
        if end as usize > self.bytes.len() {
            self.bytes.resize(end as usize);
        }
        self.bytes.span_mut(offset, len as usize).ok_or_else(|| {
            let offset = offset as i64;
            fault(format!(
                "out-of-bounds access of {len} bytes at offset {offset} of {name}, which has {size}"
            ))
        })
    }
}

/// The memory that is one thread's alone.
pub struct Own {
    pub private_start: u64,
    pub private: Area,
    pub scratch: Area,
}

/// Where an address leads.
#[derive(Clone, Copy)]
enum Target {
    Global(u64),
    Shared(u64),
    Private(u64),
    Scratch(u64),
}

impl<'p> Thread<'p> {
    fn target(&self, access: &Access, lane: usize, machine: &Machine) -> Result<Target, Stop> {
        let base = access.base.map_or(Ok(0), |base| self.frame.number(&base, "the address"))?;
        let own = match &access.addresses {
            Some(addresses) => require(self.frame.element(addresses, lane)?, "the address", lane)?,
            None => 0,
        };
        let address = (base.wrapping_mul(access.unit).wrapping_add(own.wrapping_mul(access.scale)))
            .wrapping_add_signed(access.offset);
        if !address.is_multiple_of(access.alignment.into()) {
            let alignment = access.alignment;
            return Err(fault(format!(
                "lane {lane}'s address {address:#x} is not aligned to {alignment}"
            )));
        }
        let offset = address & low_bits(32);
        Ok(match access.space {
            Space::Flat if address.abs_diff(PRIVATE_MIDDLE) < 1 << 40 => {
                Target::Private(address.wrapping_sub(self.own.private_start))
            }
            Space::Flat => Target::Global(address),
            Space::Shared => Target::Shared(offset & !SHARED_MARK),
            Space::Scratch => Target::Scratch(offset),
            Space::Bound(ref index) => match self.frame.number(index, "the surface")? {
                SHARED_INDEX => Target::Shared(offset & !SHARED_MARK),
                index => Target::Global(machine.bindings.buffer(index)? + offset),
            },
        })
    }

    fn span<'m>(
        &'m mut self,
        target: Target,
        (offset, len): (u32, u32),
        machine: &'m mut Machine,
    ) -> Result<SpanMut<'m>, Stop> {
        let at = |start: u64| start.wrapping_add(offset.into());
        match target {
            Target::Global(address) => Ok(machine.global.span_mut(at(address), len as usize)?),
            Target::Shared(start) => machine.shared.span(at(start), len),
            Target::Private(start) => self.own.private.span(at(start), len),
            Target::Scratch(start) => self.own.scratch.span(at(start), len),
        }
    }

    fn load(
        &mut self,
        target: Target,
        part: (u32, u32),
        machine: &mut Machine,
    ) -> Result<Value, Stop> {
        if let Target::Global(address) = target {
            let address = address.wrapping_add(part.0.into());
            return Ok(Value::load(machine.global.span(address, part.1 as usize)?));
        }
        let SpanMut { data, undefined } = self.span(target, part, machine)?;
        Ok(Value::load(Span { data, undefined }))
    }

    pub(super) fn access(
        &mut self,
        access: &Access,
        enabled: u64,
        machine: &mut Machine,
    ) -> Result<(), Stop> {
        let (mut targets, size) = ([Target::Global(0); MAX_LANES], access.size);
        for lane in set_bits(enabled) {
            targets[lane] = self.target(access, lane, machine)?;
        }
        let mut row = [Value::default(); MAX_LANES];
        if let AccessKind::Atomic(op, operands) = &access.kind {
            for lane in set_bits(enabled) {
                let [a, b] = operands.map(|it| self.optional(it, lane));
                row[lane] = self.load(targets[lane], (0, size), machine)?;
                let new = probe([row[lane], a?, b?], |bits| atomic(*op, 8 * size, bits));
                new.store(self.span(targets[lane], (0, size), machine)?);
            }
        }
        for (offset, region) in &access.elements {
            for lane in set_bits(enabled) {
                match access.kind {
                    AccessKind::Load { pads } => {
                        row[lane] = self.load(targets[lane], (*offset, size), machine)?;
                        if !pads {
                            row[lane] =
                                row[lane].or(Value::UNDEFINED.map(|it| it & !low_bits(8 * size)));
                        }
                    }
                    AccessKind::Store => {
                        let value = self.frame.element(region, lane)?;
                        value.store(self.span(targets[lane], (*offset, size), machine)?);
                    }
                    AccessKind::Atomic(..) => {}
                }
            }
            if !matches!(access.kind, AccessKind::Store) {
                self.frame.write(region, enabled, &row)?;
            }
        }
        Ok(())
    }

    /// An operand that is left out is zero.
    fn optional(&self, region: Option<Region>, lane: usize) -> Result<Value, Stop> {
        region.map_or(Ok(Value::default()), |region| self.frame.element(&region, lane))
    }

    pub(super) fn access_image(
        &mut self,
        access: &ImageAccess,
        enabled: u64,
        machine: &mut Machine,
    ) -> Result<(), Stop> {
        let image = machine.bindings.image(self.frame.number(&access.surface, "the surface")?)?;
        let mut rows: [Row; 4] = [[Value::default(); MAX_LANES]; 4];
        for lane in set_bits(enabled) {
            let number = |region| require(self.optional(region, lane)?, "a coordinate", lane);
            if number(access.level)? != 0 {
                return Err(unsupported("a level of detail other than 0"));
            }
            let [u, v, r] = access.coordinates.map(number);
            let place = [u?, v?, r?].map(|bits| bits as u32);
            let mut texel = [Value::UNDEFINED; 4];
            match &access.kind {
                ImageKind::Read => {
                    texel = image.read(&machine.global, place.map(|it| it as i32))?
                }
                ImageKind::Sample(index) => {
                    let sampler =
                        machine.bindings.sampler(self.frame.number(index, "the sampler")?)?;
                    texel = image.sample(&machine.global, sampler, place.map(f32::from_bits))?;
                }
                ImageKind::Write => {
                    for (channel, region) in &access.channels {
                        texel[*channel] = self.frame.element(region, lane)?;
                    }
                    image.write(&mut machine.global, place.map(|it| it as i32), texel)?;
                }
            }
            rows.iter_mut().zip(texel).for_each(|(row, value)| row[lane] = value);
        }
        if !matches!(access.kind, ImageKind::Write) {
            for (channel, region) in &access.channels {
                self.frame.write(region, enabled, &rows[*channel])?;
            }
        }
        Ok(())
    }
}

/// What an atomic leaves in memory.
fn atomic(op: Atomic, width: u32, operands: [u64; 3]) -> u64 {
    let [old, a, b] = operands.map(|bits| bits & low_bits(width));
    let signed = |bits: &u64| sign_extend(*bits, width) as i64;
    let ty = match width {
        16 => Type::Float(F16),
        32 => Type::Float(F32),
        _ => Type::Double,
    };
    let (x, y) = (decode(ty, old), decode(ty, a));
    let float = |number| encode(ty, number, Rounding::NearestEven);
    match op {
        Atomic::Increment => old.wrapping_add(1),
        Atomic::Decrement => old.wrapping_sub(1),
        Atomic::Exchange => a,
        Atomic::Add => old.wrapping_add(a),
        Atomic::Subtract => old.wrapping_sub(a),
        Atomic::SignedMinimum => std::cmp::min_by_key(old, a, signed),
        Atomic::SignedMaximum => std::cmp::max_by_key(old, a, signed),
        Atomic::Minimum => old.min(a),
        Atomic::Maximum => old.max(a),
        Atomic::And => old & a,
        Atomic::Or => old | a,
        Atomic::Xor => old ^ a,
        Atomic::FloatAdd => float(x + y),
        Atomic::FloatSubtract => float(x - y),
        Atomic::FloatMinimum => float(extremum(x, y, Ordering::Less)),
        Atomic::FloatMaximum => float(extremum(x, y, Ordering::Greater)),
        Atomic::Swap if old == a => b,
        Atomic::FloatSwap if x == y => b,
        Atomic::Load | Atomic::Swap | Atomic::FloatSwap => old,
    }
}
