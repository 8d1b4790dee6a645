//! Where each lane of a memory instruction goes.

use super::Place;
use crate::amd::wave::{FLAT_SCRATCH, RegisterId, Scalar, Wave};
use crate::memory::Flat;
use crate::stop::{Stop, fault, unsupported};
use crate::value::set_bits;

/// Where scratch memory seems to lie, for processors that reach it through a buffer resource.
pub const SCRATCH_BASE: u64 = 0x7000_0000_0000;
/// What such a wave must add to the base.
pub const SCRATCH_WAVE_OFFSET: u64 = 0x100_0000;
const WAVE_SCRATCH: u64 = SCRATCH_BASE + SCRATCH_WAVE_OFFSET;

pub enum Addressing {
    /// From a register, or else from M0 and the lane's number.
    Lds {
        address: Option<RegisterId>,
        m0: Scalar,
    },
    /// A 64-bit address, or a 32-bit one (or else four times the lane's number) after a base.
    Global {
        address: Option<RegisterId>,
        base: Option<Scalar>,
    },
    Flat {
        address: RegisterId,
        needs_scratch_base: bool,
    },
    Scratch {
        address: Option<RegisterId>,
        base: Scalar,
        rules: ScratchRules,
    },
    Buffer(Buffer),
}

#[derive(Clone, Copy)]
pub struct ScratchRules {
    /// Before GFX12 the registers are unsigned, so a negative one is far out of range.
    pub signed: bool,
    /// GFX11 swizzles wrongly if the vector offset's low two bits carry into the rest's.
    pub loses_carry: bool,
    pub needs_base: bool,
}

pub struct Buffer {
    pub resource: RegisterId,
    pub index: Option<RegisterId>,
    pub offset: Option<RegisterId>,
    pub scalar_offset: Scalar,
    /// From GFX10 on, the resource says how to check its range.
    pub selects_check: bool,
    /// GFX11 has two bits for swizzling where others have one.
    pub wide_swizzle: bool,
}

#[cold]
fn undefined_address(lane: usize) -> Stop {
    fault(format!("lane {lane}: the address is undefined"))
}

/// Each lane's value of an address register, or zeros if there is none.
#[inline(always)]
fn words(wave: &Wave, id: Option<RegisterId>) -> Result<[u32; 64], Stop> {
    let mut words = [0; 64];
    let Some(id) = id else { return Ok(words) };
    for (half, words) in words.as_chunks_mut().0.iter_mut().enumerate().take(wave.halves()) {
        let row = wave.row(id, half);
        match row.tainted & (wave.exec() >> (32 * half)) as u32 {
            0 => *words = row.bits,
            lanes => return Err(undefined_address(32 * half + lanes.trailing_zeros() as usize)),
        }
    }
    Ok(words)
}

fn check_scratch_base(wave: &Wave) -> Result<(), Stop> {
    match wave.scalar(Scalar::Pair(FLAT_SCRATCH)).get() {
        Some(WAVE_SCRATCH) => Ok(()),
        _ => Err(fault("flat_scratch does not point to the wave's scratch memory")),
    }
}

impl Addressing {
    /// Gives each active lane's place, and how many of its `bytes` are in range.
    pub fn resolve(
        &self,
        wave: &Wave,
        offset: i64,
        bytes: usize,
        places: &mut [(Place, usize); 64],
    ) -> Result<(), Stop> {
        // Inactive lanes get a place too, which nothing looks at.
        let lanes = 0..wave.lanes.min(64);
        if wave.exec() == 0 {
            return Ok(());
        }
        match *self {
            Self::Lds { address, m0 } => {
                let (base, step) = (
                    wave.decisive(m0, "the address in m0")? & 0xffff,
                    4 * u64::from(address.is_none()),
                );
                let low = words(wave, address)?;
                for lane in lanes {
                    let sum = u64::from(low[lane]) + base + step * lane as u64;
                    places[lane] =
                        (Place::Shared(sum.wrapping_add_signed(offset) & 0xffff_ffff), bytes);
                }
            }
            Self::Global { address, base } => {
                let (low, step) = (words(wave, address)?, 4 * u64::from(address.is_none()));
                let high = words(wave, address.filter(|_| base.is_none()).map(|id| id + 1))?;
                let base = wave
                    .decisive(base.unwrap_or(Scalar::NULL), "the base address")?
                    .wrapping_add_signed(offset);
                for lane in lanes {
                    let own =
                        u64::from(high[lane]) << 32 | u64::from(low[lane]) | step * lane as u64;
                    places[lane] = (Place::Global(base.wrapping_add(own)), bytes);
                }
            }
            Self::Flat { address, needs_scratch_base } => {
                let [low, high] = [words(wave, Some(address))?, words(wave, Some(address + 1))?];
                for lane in set_bits(wave.exec()) {
                    // The aperture is chosen before the offset is added.
                    let place = match Flat::of(u64::from(high[lane]) << 32 | u64::from(low[lane])) {
                        Flat::Global(address) => Place::Global(address),
                        Flat::Shared(address) => Place::Shared(address.into()),
                        Flat::Private(address) => Place::Private(lane as u8, address.into()),
                    };
                    if needs_scratch_base && matches!(place, Place::Private(..)) {
                        check_scratch_base(wave)?;
                    }
                    places[lane] =
                        (place.with_offset(place.offset().wrapping_add_signed(offset)), bytes);
                }
            }
            Self::Scratch { address, base, rules } => {
                if rules.needs_base {
                    check_scratch_base(wave)?;
                }
                let base = wave.decisive(base, "the base address")?.wrapping_add_signed(offset);
                let addresses = words(wave, address)?;
                for lane in set_bits(wave.exec()) {
                    let address = u64::from(addresses[lane]);
                    if rules.loses_carry && address % 4 + base % 4 >= 4 {
                        return Err(fault(
                            "hazard scratch-swizzle: the low two bits of the offsets must not carry",
                        ));
                    }
                    let sum = base.wrapping_add(address);
                    places[lane] = (
                        Place::Private(
                            lane as u8,
                            if rules.signed { sum as i32 as u64 } else { sum },
                        ),
                        bytes,
                    );
                }
            }
            Self::Buffer(ref buffer) => buffer.resolve(wave, offset as u64, bytes, places)?,
        }
        Ok(())
    }
}

impl Buffer {
    fn resolve(
        &self,
        wave: &Wave,
        constant: u64,
        bytes: usize,
        places: &mut [(Place, usize); 64],
    ) -> Result<(), Stop> {
        let [low, high] = [0, 2]
            .map(|word| wave.decisive(Scalar::Pair(self.resource + word), "the buffer resource"));
        let (low, high) = (low?, high?);
        let scalar_offset = wave.decisive(self.scalar_offset, "the scalar offset")? & 0xffff_ffff;
        let (base, stride, records) =
            (low & 0xffff_ffff_ffff, low >> 48 & 0x3fff, high & 0xffff_ffff);
        let element = match (low >> 62, self.wide_swizzle) {
            (3, true) => Some(16),
            (1.., true) | (2.., false) => Some(4),
            _ => None,
        };
        let (adds_lane, index_stride) = (high >> 55 & 1, 8 << (high >> 53 & 3));
        // A resource without a data format is unbound.
        let unbound = adds_lane == 0
            && if self.selects_check { high >> 44 & 0x3f == 0 } else { high >> 47 & 0xf == 0 };

        let [indices, offsets] = [words(wave, self.index)?, words(wave, self.offset)?];
        for lane in set_bits(wave.exec()) {
            let index = u64::from(indices[lane]) + adds_lane * lane as u64;
            let offset = (u64::from(offsets[lane]) + constant) & 0xffff_ffff;
            let indexed = |room: u64| if index < records { room } else { 0 };
            let raw = records.saturating_sub(offset + scalar_offset);
            let room = match (self.selects_check, high >> 60 & 3) {
                _ if unbound => 0,
                (true, 0) => indexed(stride.saturating_sub(offset)),
                (true, 1) => indexed(u64::MAX),
                (true, 2) => {
                    if records == 0 {
                        0
                    } else {
                        u64::MAX
                    }
                }
                (true, _) if element.is_some() && stride != 0 => {
                    indexed(stride.saturating_sub(offset))
                }
                (true, _) => raw,
                (false, _) if adds_lane != 0 && self.index.is_none() => u64::MAX,
                (false, _) if stride != 0 && self.index.is_some() => indexed(u64::MAX),
                (false, _) => raw,
            };
            let within = match element {
                None => index * stride + offset,
                Some(size) => {
                    let row = index / index_stride * stride + offset / size * size;
                    row * index_stride + index % index_stride * size + offset % size
                }
            };
            let (address, lanes) = (base + scalar_offset + within, wave.lanes as u64);
            let place = match address.checked_sub(WAVE_SCRATCH) {
                Some(at) => Place::Private((at / 4 % lanes) as u8, at / (4 * lanes) * 4 + at % 4),
                None if element.is_some_and(|size| offset % size + bytes as u64 > size) => {
                    return Err(unsupported("an access across the elements of a swizzled buffer"));
                }
                None => Place::Global(address),
            };
            // Each dword is checked by itself.
            places[lane] = (place, if room >= bytes as u64 { bytes } else { room as usize & !3 });
        }
        Ok(())
    }
}
