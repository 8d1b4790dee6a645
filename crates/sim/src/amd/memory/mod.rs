//! Loads, stores and atomics of every address space.
//!
//! An access takes effect as it issues; [`waits`](super::waits) makes sure that nothing relies on
//! that. [`address`] finds each lane's [`Place`], and one loop then moves the data.

mod address;
mod alignment;
mod atomic;
mod cost;
mod decode;
mod scalar;

use address::{Addressing, ScratchBase};
pub use address::{FLAT_SCRATCH_BASE, SCRATCH_BASE, SCRATCH_QUEUE_OFFSET, SCRATCH_WAVE_OFFSET};
use alignment::Alignment;
use atomic::Atomic;
pub use scalar::ScalarLoad;
use smallvec::SmallVec;

use super::visibility::Visibility;
use super::wave::{M0, RegisterId, Row, Scalar, Wave};
use crate::memory::{Bytes, Memory, Span, SpanMut};
use crate::stop::{Stop, fault};
use crate::value::{Value, low_bits, set_bits};

/// Where a lane's access starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Global(u64),
    Shared(u64),
    /// In the stack of a lane.
    Private(u8, u64),
}

impl Place {
    pub fn offset(self) -> u64 {
        let (Self::Global(offset) | Self::Shared(offset) | Self::Private(_, offset)) = self;
        offset
    }

    pub fn with_offset(self, offset: u64) -> Self {
        match self {
            Self::Global(_) => Self::Global(offset),
            Self::Shared(_) => Self::Shared(offset),
            Self::Private(lane, _) => Self::Private(lane, offset),
        }
    }
}

/// The memory that a wave can reach.
pub struct Storage<'a> {
    pub global: &'a mut Memory,
    pub shared: &'a mut Bytes,
    /// The size of each lane's stack.
    pub private_bytes: u64,
    pub visibility: &'a mut Visibility,
    /// The wave's number in its workgroup.
    pub wave: usize,
}

pub struct Access {
    addressing: Addressing,
    alignment: Option<Alignment>,
    action: Action,
    /// The size of each piece.
    bytes: usize,
    /// Two for the LDS instructions with two addresses.
    pieces: SmallVec<[Piece; 2]>,
    /// The bytes that LDS, or a cache, serves in a clock.
    width: u64,
}

#[derive(Debug, Clone, Copy)]
struct Piece {
    offset: i64,
    data: [Option<RegisterId>; 2],
    result: Option<RegisterId>,
}

/// The bits of a register that a load of less than a dword fills.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fill {
    Whole,
    /// From this bit on; the flag tells whether the other half survives.
    Half(u32, bool),
}

#[derive(Clone, Copy)]
enum Action {
    Load {
        signed: bool,
        fill: Fill,
    },
    /// Transposes items of `bits` among groups of `span` lanes.
    LoadTransposed {
        bits: u32,
        span: usize,
    },
    /// Writes to LDS at M0 plus the offset, each lane after the one before.
    LoadToLds {
        signed: bool,
        offset: u64,
    },
    Store {
        shift: u32,
    },
    Atomic(Atomic),
}

/// Buffers that every access reuses.
pub struct Staging {
    /// For each piece, each lane's place and how many bytes of it are in range.
    places: [[(Place, usize); 64]; 2],
    /// The data of 32 lanes, on its way.
    rows: [Row; 4],
}

impl Default for Staging {
    fn default() -> Self {
        Self { places: [[(Place::Global(0), 0); 64]; 2], rows: [Row::ZERO; 4] }
    }
}

/// Up to 16 bytes, and their undefined bits.
#[derive(Clone, Copy, Default)]
struct Data {
    bytes: [u8; 16],
    undefined: [u8; 16],
}

impl Data {
    #[inline(always)]
    fn word(&self, n: usize) -> (u32, u32) {
        let word = |bytes: &[u8; 16]| u32::from_le_bytes(bytes.as_chunks().0[n]);
        (word(&self.bytes), word(&self.undefined))
    }

    #[inline(always)]
    fn set_word(&mut self, n: usize, (bits, undefined): (u32, u32)) {
        self.bytes.as_chunks_mut().0[n] = bits.to_le_bytes();
        self.undefined.as_chunks_mut().0[n] = undefined.to_le_bytes();
    }

    /// The first eight bytes.
    fn value(&self) -> Value {
        let low = |bytes: [u8; 16]| u128::from_le_bytes(bytes) as u64;
        Value { bits: low(self.bytes), undefined: low(self.undefined) }
    }

    fn set_value(&mut self, value: Value) {
        self.bytes[..8].copy_from_slice(&value.bits.to_le_bytes());
        self.undefined[..8].copy_from_slice(&value.undefined.to_le_bytes());
    }

    /// Extends the sign of the first `bytes` to a dword.
    #[inline(always)]
    fn extend(&mut self, bytes: usize) {
        let ((bits, undefined), unused) = (self.word(0), 32 - 8 * bytes.min(4));
        let extend = |word: u32| ((word << unused) as i32 >> unused) as u32;
        self.set_word(0, (extend(bits), extend(undefined)));
    }

    #[inline(always)]
    fn copy_to(&self, span: SpanMut, len: usize) {
        span.data[..len].copy_from_slice(&self.bytes[..len]);
        span.undefined[..len].copy_from_slice(&self.undefined[..len]);
    }
}

impl Storage<'_> {
    #[cold]
    fn beyond(what: &str, offset: u64, len: usize, size: u64) -> Stop {
        let offset = offset as i64;
        fault(format!(
            "out-of-bounds access of {len} bytes at offset {offset} of {what}, of which the kernel has {size}"
        ))
    }

    #[inline(always)]
    fn span_mut<'a>(
        &'a mut self,
        wave: &'a mut Wave,
        place: Place,
        len: usize,
    ) -> Result<SpanMut<'a>, Stop> {
        match place {
            Place::Global(address) => Ok(self.global.span_mut(address, len)?),
            Place::Shared(offset) => {
                let size = self.shared.len() as u64;
                self.shared
                    .span_mut(offset, len)
                    .ok_or_else(|| Self::beyond("LDS", offset, len, size))
            }
            Place::Private(lane, offset) => {
                let (stack, end) =
                    (&mut wave.private[usize::from(lane)], offset.saturating_add(len as u64));
                if (stack.len() as u64) < end && end <= self.private_bytes {
                    stack.resize(end.next_power_of_two().min(self.private_bytes) as usize);
                }
                stack
                    .span_mut(offset, len)
                    .ok_or_else(|| Self::beyond("scratch", offset, len, self.private_bytes))
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, wave: &mut Wave, place: Place, len: usize) -> Result<Data, Stop> {
        let mut data = Data::default();
        if len != 0 {
            self.visibility.check_read(self.wave, place, len)?;
            let span = match place {
                Place::Global(address) => self.global.span(address, len)?,
                _ => {
                    let SpanMut { data, undefined } = self.span_mut(wave, place, len)?;
                    Span { data, undefined }
                }
            };
            data.bytes[..len].copy_from_slice(&span.data[..len]);
            data.undefined[..len].copy_from_slice(&span.undefined[..len]);
        }
        Ok(data)
    }

    #[inline(always)]
    fn write(
        &mut self,
        wave: &mut Wave,
        place: Place,
        len: usize,
        data: &Data,
    ) -> Result<(), Stop> {
        if len != 0 {
            data.copy_to(self.span_mut(wave, place, len)?, len);
            self.visibility.note_write(place, len);
        }
        Ok(())
    }
}

/// Calls `f` for each active lane of one half of the wave, and names the lane that fails.
#[inline(always)]
fn each_lane(
    active: u32,
    half: usize,
    mut f: impl FnMut(usize) -> Result<(), Stop>,
) -> Result<(), Stop> {
    for lane in set_bits(active.into()).map(|lane| 32 * half + lane % 32) {
        f(lane).map_err(|mut stop| {
            stop.text = format!("lane {lane}: {}", stop.text);
            stop
        })?;
    }
    Ok(())
}

impl Access {
    /// Whether it writes LDS though it counts as a load.
    pub fn loads_to_lds(&self) -> bool {
        matches!(self.action, Action::LoadToLds { .. })
    }

    /// Whether a flat access that has just run is one of a processor without global instructions, and
    /// reached no LDS. Then it keeps its place among the other vector accesses.
    pub fn counted_as_global(&self, staging: &Staging, exec: u64) -> bool {
        matches!(self.addressing, Addressing::Flat { scratch: ScratchBase::SizeAndOffset, .. })
            && set_bits(exec).all(|lane| !matches!(staging.places[0][lane].0, Place::Shared(_)))
    }

    pub fn stores_to_scratch(&self) -> bool {
        matches!(
            (&self.addressing, self.action),
            (Addressing::Scratch { .. }, Action::Store { .. })
        )
    }

    /// Gives the clocks for which the access keeps its memory busy.
    pub fn execute(
        &self,
        wave: &mut Wave,
        storage: &mut Storage,
        staging: &mut Staging,
    ) -> Result<u32, Stop> {
        // Every address is found before a result can overwrite its register.
        for (piece, places) in self.pieces.iter().zip(&mut staging.places) {
            self.addressing.resolve(wave, piece.offset, self.bytes, places)?;
            self.alignment.map_or(Ok(()), |alignment| alignment.check(places, wave.exec()))?;
        }
        let mut clocks = 0;
        for (piece, places) in self.pieces.iter().zip(&staging.places) {
            let in_all_lanes = match self.bytes {
                1 => Self::in_all_lanes::<1>,
                2 => Self::in_all_lanes::<2>,
                4 => Self::in_all_lanes::<4>,
                8 => Self::in_all_lanes::<8>,
                12 => Self::in_all_lanes::<12>,
                _ => Self::in_all_lanes::<16>,
            };
            in_all_lanes(self, wave, storage, piece, places, &mut staging.rows)?;
            clocks += cost::clocks(&places[..wave.lanes], wave.exec(), self.bytes, self.width);
        }
        if let (Action::LoadTransposed { bits, span }, Some(result)) =
            (self.action, self.pieces[0].result)
        {
            self.transpose(wave, result, bits, span)?;
        }
        Ok(clocks)
    }

    /// Compiled for each size, so that the common case is straight-line code. A place has fewer than
    /// `BYTES` where a buffer's range check cuts it short.
    fn in_all_lanes<const BYTES: usize>(
        &self,
        wave: &mut Wave,
        storage: &mut Storage,
        piece: &Piece,
        places: &[(Place, usize); 64],
        rows: &mut [Row; 4],
    ) -> Result<(), Stop> {
        let dwords = BYTES.div_ceil(4);
        for half in 0..wave.halves() {
            let (active, mut undefined) = ((wave.exec() >> (32 * half)) as u32, 0);
            let mut keep = |lane: usize, data: Data| {
                for (n, row) in rows.iter_mut().enumerate().take(dwords) {
                    (row.bits[lane % 32], row.undefined[lane % 32]) = data.word(n);
                    undefined |= data.word(n).1;
                }
            };
            match self.action {
                Action::Load { .. } | Action::LoadTransposed { .. } => {
                    each_lane(active, half, |lane| {
                        let mut data = match places[lane % 64] {
                            (place, len) if len == BYTES => storage.read(wave, place, BYTES)?,
                            (place, len) => storage.read(wave, place, len)?,
                        };
                        if BYTES < 4 && matches!(self.action, Action::Load { signed: true, .. }) {
                            data.extend(BYTES);
                        }
                        keep(lane, data);
                        Ok(())
                    })?
                }
                Action::Store { shift } => {
                    for (n, id) in
                        piece.data[0].into_iter().flat_map(|id| id..id + dwords).enumerate()
                    {
                        rows[n].clone_from(wave.row(id, half));
                    }
                    each_lane(active, half, |lane| {
                        let (mut data, shift) =
                            (Data::default(), if BYTES < 4 { shift } else { 0 });
                        for (n, row) in rows.iter().enumerate().take(dwords) {
                            data.set_word(
                                n,
                                (row.bits[lane % 32] >> shift, row.undefined[lane % 32] >> shift),
                            );
                        }
                        match places[lane % 64] {
                            (place, len) if len == BYTES => {
                                storage.write(wave, place, BYTES, &data)
                            }
                            (place, len) => storage.write(wave, place, len, &data),
                        }
                    })?;
                }
                Action::LoadToLds { signed, offset } => each_lane(active, half, |lane| {
                    self.load_to_lds(wave, storage, lane, places[lane], signed, offset)
                })?,
                Action::Atomic(atomic) => each_lane(active, half, |lane| {
                    keep(lane, self.update(wave, storage, piece, lane, places[lane], atomic)?);
                    Ok(())
                })?,
            }
            if let Some(result) = piece.result.filter(|_| active != 0) {
                self.write_back(wave, result, half, &mut rows[..dwords], undefined != 0);
            }
        }
        Ok(())
    }

    fn write_back(
        &self,
        wave: &mut Wave,
        result: RegisterId,
        half: usize,
        rows: &mut [Row],
        mut tainted: bool,
    ) {
        let (active, mut changed) = ((wave.exec() >> (32 * half)) as u32, u32::MAX);
        if let Action::Load { fill: Fill::Half(first, keeps), .. } = self.action {
            let own = 0xffff << first;
            (changed, tainted) = if keeps { (own, tainted) } else { (u32::MAX, true) };
            for (bits, undefined) in rows[0].bits.iter_mut().zip(&mut rows[0].undefined) {
                (*bits, *undefined) = (*bits << first, *undefined << first | !own);
            }
        }
        for (n, row) in rows.iter().enumerate() {
            wave.row_mut(result + n, half).write(
                active,
                changed,
                &row.bits,
                tainted.then_some(&row.undefined),
            );
        }
    }

    fn load_to_lds(
        &self,
        wave: &mut Wave,
        storage: &mut Storage,
        lane: usize,
        (place, len): (Place, usize),
        signed: bool,
        offset: u64,
    ) -> Result<(), Stop> {
        let (mut data, dwords) = (storage.read(wave, place, len)?, self.bytes.div_ceil(4));
        if signed {
            data.extend(self.bytes);
        }
        let base = wave.decisive(Scalar::Register(M0), "the LDS address in m0")? & 0x3_ffff;
        let to =
            base.wrapping_add(offset).wrapping_add((4 * dwords.next_power_of_two() * lane) as u64);
        storage.write(wave, Place::Shared(to), 4 * dwords, &data)
    }

    /// One lane's atomic. Gives the old value.
    fn update(
        &self,
        wave: &mut Wave,
        storage: &mut Storage,
        piece: &Piece,
        lane: usize,
        (place, len): (Place, usize),
        atomic: Atomic,
    ) -> Result<Data, Stop> {
        if len < self.bytes {
            return Ok(Data::default());
        }
        if !place.offset().is_multiple_of(len as u64) {
            return Err(fault(format!(
                "misaligned atomic of {len} bytes at {:#x}",
                place.offset()
            )));
        }
        let (old, mut new) = (storage.read(wave, place, len)?, Data::default());
        let operand = |id| wave.field(id, lane, 0, 8 * len as u32);
        let [data, other] = piece.data.map(|id| id.map(operand).unwrap_or_default());
        new.set_value(atomic.apply([old.value(), data, other], wave.mode));
        new.copy_to(storage.span_mut(wave, place, len)?, len);
        Ok(old)
    }

    /// Each group of lanes has loaded the rows of a matrix that is `span` items wide, and each lane
    /// is to get a column.
    fn transpose(
        &self,
        wave: &mut Wave,
        id: RegisterId,
        bits: u32,
        span: usize,
    ) -> Result<(), Stop> {
        match wave.exec() {
            0 => return Ok(()),
            exec if exec == low_bits(wave.lanes as u32) => {}
            _ => return Err(fault("a transposing load needs every lane to be active")),
        }
        let items = 8 * self.bytes / bits as usize;
        let first = |index: usize| (index % items) as u32 * bits;
        let before: Vec<_> =
            (0..wave.lanes * items).map(|n| wave.field(id, n / items, first(n), bits)).collect();
        for index in 0..before.len() {
            let (lane, row) = (index / items, index % items);
            let value = before[lane / span * span * items + row * span + lane % span];
            wave.set_field(id, lane, first(index), bits, value);
        }
        Ok(())
    }
}
