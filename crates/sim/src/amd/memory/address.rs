//! Where each lane of a memory instruction goes.

use amd_isa::Generation;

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
/// On GFX7 and GFX8, where the queue's scratch memory starts among that of all queues.
pub const SCRATCH_QUEUE_OFFSET: u64 = 0x4_0000;
/// On GFX12.5, the flat address of the first lane's scratch memory. Bits 52 to 56 pick the lane.
pub const FLAT_SCRATCH_BASE: u64 = 0x2000_0001_ffff_ff00;

/// How the hardware finds a wave's scratch memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScratchBase {
    /// `flat_scratch` holds a lane's size, and the wave's offset in units of 256 bytes.
    SizeAndOffset,
    /// It holds the address.
    Address,
    Architected,
    /// A flat address has it all.
    InAddress,
}

/// What a register means beside a scalar base.
#[derive(Clone, Copy)]
pub struct LaneOffset {
    pub scale: u64,
    pub signed: bool,
}

impl LaneOffset {
    #[inline(always)]
    fn of(self, word: u32) -> u64 {
        self.scale.wrapping_mul(if self.signed { word as i32 as u64 } else { word.into() })
    }
}

#[derive(Clone, Copy)]
pub enum ResourceLayout {
    Of(Generation),
    /// GFX12.5: 57 bits of address and 45 of size.
    Wide,
}

pub enum Addressing {
    /// From a register, or else from M0 and the lane's number.
    Lds {
        address: Option<RegisterId>,
        m0: Scalar,
    },
    /// Before GFX9, M0 bounds the address. GFX6 `checks_base` before it adds the offset.
    BoundedLds {
        address: Option<RegisterId>,
        limit: Scalar,
        checks_base: bool,
    },
    /// A 64-bit address, or a 32-bit one (or else four times the lane's number) after a base.
    Global {
        address: Option<RegisterId>,
        base: Option<Scalar>,
        lane_offset: LaneOffset,
    },
    Flat {
        address: RegisterId,
        base: Option<Scalar>,
        lane_offset: LaneOffset,
        scratch: ScratchBase,
        /// RDNA 1 ignores the offset where the address is a global one.
        drops_offset: bool,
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
    pub base: ScratchBase,
    pub scale: u64,
}

pub struct Buffer {
    pub resource: RegisterId,
    pub index: Option<RegisterId>,
    pub offset: Option<RegisterId>,
    pub scalar_offset: Scalar,
    /// `addr64`: a whole address to add, and no range check.
    pub address: Option<RegisterId>,
    pub layout: ResourceLayout,
}

/// Each dword is checked by itself.
fn in_range(room: u64, bytes: usize) -> usize {
    if room >= bytes as u64 { bytes } else { room as usize & !3 }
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

fn check_scratch_base(wave: &Wave, kind: ScratchBase) -> Result<(), Stop> {
    const OFFSET: u64 = (SCRATCH_QUEUE_OFFSET + SCRATCH_WAVE_OFFSET) >> 8;
    match (kind, wave.scalar(Scalar::Pair(FLAT_SCRATCH)).get()) {
        (ScratchBase::Architected | ScratchBase::InAddress, _)
        | (ScratchBase::Address, Some(WAVE_SCRATCH)) => Ok(()),
        (ScratchBase::SizeAndOffset, Some(both)) if both >> 32 == OFFSET && both as u32 != 0 => {
            Ok(())
        }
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
            Self::BoundedLds { address, limit, checks_base } => {
                let (limit, low) =
                    (wave.decisive(limit, "the bound of LDS in m0")?, words(wave, address)?);
                for lane in set_bits(wave.exec()) {
                    let sum = u64::from(low[lane]).wrapping_add_signed(offset) & 0xffff_ffff;
                    if sum + bytes as u64 > limit || checks_base && (low[lane] as i32) < 0 {
                        return Err(fault(format!(
                            "lane {lane}: the LDS address {:#x} + {offset} is beyond the bound in m0",
                            low[lane]
                        )));
                    }
                    places[lane] = (Place::Shared(sum), bytes);
                }
            }
            Self::Global { address, base, lane_offset } => {
                let has_base = base.is_some();
                let (low, step) = (words(wave, address)?, 4 * u64::from(address.is_none()));
                let high = words(wave, address.filter(|_| base.is_none()).map(|id| id + 1))?;
                let base = wave
                    .decisive(base.unwrap_or(Scalar::NULL), "the base address")?
                    .wrapping_add_signed(offset);
                for lane in lanes {
                    let own = match has_base {
                        true => lane_offset.of(low[lane]) | (step * lane as u64),
                        false => u64::from(high[lane]) << 32 | u64::from(low[lane]),
                    };
                    places[lane] = (Place::Global(base.wrapping_add(own)), bytes);
                }
            }
            Self::Flat { address, base, lane_offset, scratch, drops_offset } => {
                let [low, high] = [
                    words(wave, Some(address))?,
                    words(wave, base.is_none().then_some(address + 1))?,
                ];
                let base = base.map(|base| wave.decisive(base, "the base address")).transpose()?;
                // Before GFX12.5 the aperture is chosen before the offset is added.
                let (early, offset) =
                    if scratch == ScratchBase::InAddress { (offset, 0) } else { (0, offset) };
                for lane in set_bits(wave.exec()) {
                    let whole = u64::from(high[lane]) << 32 | u64::from(low[lane]);
                    let address = base
                        .map_or(whole, |base| base.wrapping_add(lane_offset.of(low[lane])))
                        .wrapping_add_signed(early);
                    let place = match Flat::of(address) {
                        _ if scratch == ScratchBase::InAddress
                            && address >> 58 == FLAT_SCRATCH_BASE >> 58 =>
                        {
                            let within = address.wrapping_sub(FLAT_SCRATCH_BASE);
                            Place::Private((within >> 52 & 31) as u8, within & !(31 << 52))
                        }
                        Flat::Private(_) if scratch == ScratchBase::InAddress => {
                            Place::Global(address)
                        }
                        Flat::Global(_) if drops_offset => {
                            Place::Global(address.wrapping_sub(offset as u64))
                        }
                        Flat::Global(address) => Place::Global(address),
                        Flat::Shared(address) => Place::Shared(address.into()),
                        Flat::Private(address) => Place::Private(lane as u8, address.into()),
                    };
                    if let Place::Private(..) = place {
                        check_scratch_base(wave, scratch)?;
                    }
                    places[lane] =
                        (place.with_offset(place.offset().wrapping_add_signed(offset)), bytes);
                }
            }
            Self::Scratch { address, base, rules } => {
                check_scratch_base(wave, rules.base)?;
                let base = wave.decisive(base, "the base address")?.wrapping_add_signed(offset);
                let addresses = words(wave, address)?;
                for lane in set_bits(wave.exec()) {
                    let address = u64::from(addresses[lane]) * rules.scale;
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
    fn resolve_wide(
        &self,
        wave: &Wave,
        resource: u128,
        constant: u64,
        bytes: usize,
        places: &mut [(Place, usize); 64],
    ) -> Result<(), Stop> {
        let field = |first: u32, width: u32| (resource >> first) as u64 & ((1 << width) - 1);
        if field(124, 1) != 0 {
            return Err(unsupported("a swizzled buffer of GFX12.5"));
        }
        let stride = field(108, 14) * [1, 4, 8, 32][field(122, 2) as usize];
        let [indices, offsets] = [words(wave, self.index)?, words(wave, self.offset)?];
        for lane in set_bits(wave.exec()) {
            let within = u64::from(indices[lane]) * stride + u64::from(offsets[lane]) + constant;
            let room = field(57, 45).saturating_sub(within);
            places[lane] = (Place::Global(field(0, 57) + within), in_range(room, bytes));
        }
        Ok(())
    }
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
        let ResourceLayout::Of(generation) = self.layout else {
            return self.resolve_wide(
                wave,
                u128::from(high) << 64 | u128::from(low),
                constant + scalar_offset,
                bytes,
                places,
            );
        };
        let (base, stride, records) =
            (low & 0xffff_ffff_ffff, low >> 48 & 0x3fff, high & 0xffff_ffff);
        // From GFX10 on the resource says how to check its range, and from GFX11 on two bits swizzle.
        let selects_check = generation >= Generation::Gfx10;
        let element = match (low >> 62, generation >= Generation::Gfx11) {
            (3, true) => Some(16),
            (1.., true) | (2.., false) => Some(4),
            _ => None,
        };
        let (adds_lane, index_stride) = (high >> 55 & 1, 8 << (high >> 53 & 3));
        // A resource without a data format is unbound.
        let unbound = adds_lane == 0
            && if selects_check { high >> 44 & 0x3f == 0 } else { high >> 47 & 0xf == 0 };

        let [indices, offsets] = [words(wave, self.index)?, words(wave, self.offset)?];
        let [lows, highs] =
            [words(wave, self.address)?, words(wave, self.address.map(|id| id + 1))?];
        for lane in set_bits(wave.exec()) {
            let index = u64::from(indices[lane]) + adds_lane * lane as u64;
            let offset = (u64::from(offsets[lane]) + constant) & 0xffff_ffff;
            let indexed = |room: u64| if index < records { room } else { 0 };
            let raw = records.saturating_sub(offset + scalar_offset);
            let room = match (selects_check, high >> 60 & 3) {
                _ if unbound => 0,
                _ if self.address.is_some() => u64::MAX,
                // Before GFX9 even scratch memory checks the register by itself.
                (false, _)
                    if adds_lane != 0
                        && generation < Generation::Gfx9
                        && (offsets[lane] as i32) < 0 =>
                {
                    0
                }
                (false, _) if generation == Generation::Gfx8 && element.is_none() => {
                    raw.saturating_sub(index * stride)
                }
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
            let own = u64::from(highs[lane]) << 32 | u64::from(lows[lane]);
            let address = (base + scalar_offset + within).wrapping_add(own) & 0xffff_ffff_ffff;
            let lanes = wave.lanes as u64;
            let place = match address.checked_sub(WAVE_SCRATCH) {
                Some(at) => Place::Private((at / 4 % lanes) as u8, at / (4 * lanes) * 4 + at % 4),
                None if element.is_some_and(|size| offset % size + bytes as u64 > size) => {
                    return Err(unsupported("an access across the elements of a swizzled buffer"));
                }
                None => Place::Global(address),
            };
            places[lane] = (place, in_range(room, bytes));
        }
        Ok(())
    }
}
