//! Loads into scalar registers.

use amd_isa::{Cache, Generation, slot};

use super::{Place, Storage};
use crate::amd::control::Control;
use crate::amd::decode::Decoder;
use crate::amd::instruction::{Counters, Operation, Role, Unit};
use crate::amd::wave::{RegisterId, Scalar, Wave};
use crate::memory::from_le_bytes;
use crate::stop::{Stop, fault};
use crate::value::{Value, sign_extend};

pub struct ScalarLoad {
    /// An address, or a buffer resource.
    base: RegisterId,
    is_buffer: bool,
    scalar_offset: Scalar,
    /// What the scalar offset counts, in bytes.
    scale: u64,
    offset: i64,
    bytes: usize,
    signed: bool,
    result: Option<RegisterId>,
}

/// Compilers widen an aligned scalar load past the end of its object, which cannot fault. Within a
/// block of this size, the bytes past the end read as undefined.
const WIDENING_BLOCK: u64 = 64;

impl ScalarLoad {
    pub fn decode(d: &mut Decoder) -> Result<Operation, Stop> {
        let inst = d.inst;
        d.facts.unit = Unit::ScalarMemory;
        if d.name.contains("prefetch") {
            return Ok(Operation::Control(Control::Hint));
        }
        d.count(Counters::SCALAR, false);
        if matches!(d.name, "s_dcache_inv" | "s_dcache_inv_vol" | "s_dcache_wb" | "s_gl1_inv") {
            return Ok(Operation::Control(Control::Hint));
        }
        if matches!(d.name, "s_memtime" | "s_memrealtime") {
            let to = d.write_scalar(inst.dst[0])?;
            return Ok(Operation::Control(Control::Copy {
                from: Scalar::Constant(Value::UNDEFINED),
                to,
            }));
        }
        let ty = d.name.strip_prefix("s_load_").or(d.name.strip_prefix("s_buffer_load_"));
        let (ty, bits) = ty
            .and_then(|ty| Some((ty, ty[1..].parse::<usize>().ok()?)))
            .ok_or_else(|| d.unknown())?;
        Ok(Operation::ScalarLoad(Self {
            base: d.read(inst.src[slot::SBASE], Role::Plain)?.ok_or_else(|| d.unknown())?,
            is_buffer: d.name.starts_with("s_buffer"),
            scalar_offset: d.read_scalar(inst.src[slot::SOFFSET], Role::Plain)?,
            scale: if inst.mods.cache.contains(Cache::SCALE_OFFSET) { bits as u64 / 8 } else { 1 },
            offset: match d.since(Generation::Gfx8) {
                true => inst.mods.offset.into(),
                false => 4 * i64::from(inst.mods.offset as u32),
            },
            bytes: bits / 8,
            signed: ty.starts_with('i'),
            result: d.write(inst.dst[0], 3)?,
        }))
    }

    pub fn execute(&self, wave: &mut Wave, storage: &mut Storage) -> Result<(), Stop> {
        let mut base = wave.decisive(Scalar::Pair(self.base), "the address")?;
        let scalar_offset =
            (wave.decisive(self.scalar_offset, "the offset")? & 0xffff_ffff) * self.scale;
        let Some(offset) = scalar_offset.checked_add_signed(self.offset) else {
            return Err(fault("the offsets of a scalar load must not add up to less than zero"));
        };
        let (mut len, mut beyond) = (self.bytes as u64, Value::default());
        if self.is_buffer {
            let records = wave.decisive(Scalar::Register(self.base + 2), "the buffer resource")?;
            let room = (records * (base >> 48 & 0x3fff).max(1)).saturating_sub(offset);
            (base, len) = (base & 0xffff_ffff_ffff, len.min(room.next_multiple_of(4)));
        }
        let address = base.wrapping_add(offset);
        if !(base | scalar_offset | offset).is_multiple_of(self.bytes.min(4) as u64) {
            return Err(fault(format!(
                "misaligned scalar load from {base:#x} + {offset}: the low bits of each part are ignored"
            )));
        }
        if let Some(bounds) =
            storage.global.bounds(address).filter(|bounds| bounds.contains(&address))
            && (bounds.end..=bounds.end.next_multiple_of(WIDENING_BLOCK)).contains(&(address + len))
        {
            (len, beyond) = (bounds.end - address, Value::UNDEFINED);
        }

        let mut words = [beyond; 16];
        if len != 0 {
            storage.visibility.check_read(storage.wave, Place::Global(address), len as usize)?;
            let span = storage.global.span(address, len as usize)?;
            for ((word, bits), undefined) in
                words.iter_mut().zip(span.data.chunks(4)).zip(span.undefined.chunks(4))
            {
                *word = Value { bits: from_le_bytes(bits), undefined: from_le_bytes(undefined) };
            }
        }
        if len % 4 != 0 && len < self.bytes as u64 {
            words[len as usize / 4].undefined |= beyond.undefined << (8 * (len % 4));
        }
        if self.signed {
            words[0] = words[0].map(|bits| sign_extend(bits, 8 * self.bytes as u32));
        }
        for (n, &word) in words.iter().enumerate().take(self.bytes.div_ceil(4)) {
            wave.set_scalar(self.result.map_or(Scalar::NULL, |id| Scalar::Register(id + n)), word);
        }
        Ok(())
    }
}
