//! Loads, stores and atomics of every address space.
//!
//! An access takes effect as it issues; [`waits`](super::waits) makes sure that nothing relies on
//! that. [`address`] finds each lane's [`Place`], and one loop then moves the data.

mod address;
mod atomic;
mod cost;
mod decode;
mod scalar;

use address::Addressing;
pub use address::{SCRATCH_BASE, SCRATCH_WAVE_OFFSET};
use atomic::Atomic;
pub use scalar::ScalarLoad;
use smallvec::SmallVec;

use super::alu::number::{low_bits, sign_extend};
use super::error::{Stop, fault};
use super::value::{Value, set_bits};
use super::visibility::Visibility;
use super::wave::{M0, RegisterId, Scalar, Wave};
use crate::memory::{Bytes, Memory, SpanMut};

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

/// For each piece of an access, each lane's place and how many bytes of it are in range. Every
/// access reuses it.
pub struct Places([[(Place, usize); 64]; 2]);

impl Default for Places {
    fn default() -> Self {
        Self([[(Place::Global(0), 0); 64]; 2])
    }
}

/// Up to 16 bytes as dwords.
type Data = [Value; 4];

#[inline(always)]
fn read_words(data: &[u8], undefined: &[u8], words: &mut [Value]) {
    let (whole, marks) = (data.as_chunks::<4>(), undefined.as_chunks::<4>());
    for ((word, bits), undefined) in words.iter_mut().zip(whole.0).zip(marks.0) {
        *word = Value {
            bits: u32::from_le_bytes(*bits).into(),
            undefined: u32::from_le_bytes(*undefined).into(),
        };
    }
    if !whole.1.is_empty() {
        let [bits, undefined] = [whole.1, marks.1].map(crate::memory::from_le_bytes);
        words[whole.0.len()] = Value { bits, undefined };
    }
}

#[inline(always)]
fn write_words(span: SpanMut, words: &Data) {
    let (whole, marks) = (span.data.as_chunks_mut::<4>(), span.undefined.as_chunks_mut::<4>());
    let count = whole.0.len();
    for ((word, bits), undefined) in words.iter().zip(whole.0).zip(marks.0) {
        (*bits, *undefined) =
            ((word.bits as u32).to_le_bytes(), (word.undefined as u32).to_le_bytes());
    }
    for (n, (byte, undefined)) in whole.1.iter_mut().zip(marks.1).enumerate() {
        let word = words[count].map(|bits| bits >> (8 * n));
        (*byte, *undefined) = (word.bits as u8, word.undefined as u8);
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
        let mut words = Data::default();
        if len == 0 {
            return Ok(words);
        }
        self.visibility.check_read(self.wave, place, len)?;
        if let Place::Global(address) = place {
            let span = self.global.span(address, len)?;
            read_words(span.data, span.undefined, &mut words);
        } else {
            let span = self.span_mut(wave, place, len)?;
            read_words(span.data, span.undefined, &mut words);
        }
        Ok(words)
    }

    #[inline(always)]
    fn write(
        &mut self,
        wave: &mut Wave,
        place: Place,
        len: usize,
        words: &Data,
    ) -> Result<(), Stop> {
        if len != 0 {
            write_words(self.span_mut(wave, place, len)?, words);
            self.visibility.note_write(place, len);
        }
        Ok(())
    }
}

impl Access {
    /// Whether it writes LDS though it counts as a load.
    pub fn loads_to_lds(&self) -> bool {
        matches!(self.action, Action::LoadToLds { .. })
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
        workspace: &mut Places,
    ) -> Result<u32, Stop> {
        // Every address is found before a result can overwrite its register.
        for (piece, places) in self.pieces.iter().zip(&mut workspace.0) {
            self.addressing.resolve(wave, piece.offset, self.bytes, places)?;
        }
        let mut clocks = 0;
        for (piece, places) in self.pieces.iter().zip(&workspace.0) {
            let in_all_lanes = match self.bytes {
                1 => Self::in_all_lanes::<1>,
                2 => Self::in_all_lanes::<2>,
                4 => Self::in_all_lanes::<4>,
                8 => Self::in_all_lanes::<8>,
                12 => Self::in_all_lanes::<12>,
                _ => Self::in_all_lanes::<16>,
            };
            in_all_lanes(self, wave, storage, piece, places)?;
            clocks += cost::clocks(&places[..wave.lanes], wave.exec(), self.bytes, self.width);
        }
        if let (Action::LoadTransposed { bits, span }, Some(result)) =
            (self.action, self.pieces[0].result)
        {
            self.transpose(wave, result, bits, span)?;
        }
        Ok(clocks)
    }

    /// Compiled for each size, so that the common case is straight-line code.
    fn in_all_lanes<const BYTES: usize>(
        &self,
        wave: &mut Wave,
        storage: &mut Storage,
        piece: &Piece,
        places: &[(Place, usize); 64],
    ) -> Result<(), Stop> {
        for lane in set_bits(wave.exec()) {
            let done = match places[lane] {
                (place, len) if len == BYTES => {
                    self.in_lane(wave, storage, piece, lane, place, [BYTES; 2])
                }
                (place, len) => self.in_clipped_lane(wave, storage, piece, lane, place, len),
            };
            done.map_err(|mut stop| {
                stop.text = format!("lane {lane}: {}", stop.text);
                stop
            })?;
        }
        Ok(())
    }

    #[inline(never)]
    fn in_clipped_lane(
        &self,
        wave: &mut Wave,
        storage: &mut Storage,
        piece: &Piece,
        lane: usize,
        place: Place,
        len: usize,
    ) -> Result<(), Stop> {
        self.in_lane(wave, storage, piece, lane, place, [self.bytes, len])
    }

    /// `len` is less than `bytes` where a buffer's range check cuts it short.
    #[inline(always)]
    fn in_lane(
        &self,
        wave: &mut Wave,
        storage: &mut Storage,
        piece: &Piece,
        lane: usize,
        place: Place,
        [bytes, len]: [usize; 2],
    ) -> Result<(), Stop> {
        let (bits, dwords) = (8 * bytes as u32, bytes.div_ceil(4));
        let extend = |word: Value, signed: bool| {
            if signed && bytes < 4 { word.map(|v| sign_extend(v, bits)) } else { word }
        };
        let loaded = match self.action {
            Action::Load { signed, fill } => {
                let mut words = storage.read(wave, place, len)?;
                words[0] = extend(words[0], signed);
                if let (Fill::Half(first, keeps), Some(result)) = (fill, piece.result) {
                    let other = if keeps { wave.lane(result, lane) } else { Value::UNDEFINED };
                    words[0] = other
                        .map(|v| v & !(0xffff << first))
                        .or(words[0].map(|v| (v & 0xffff) << first));
                }
                words
            }
            Action::LoadTransposed { .. } => storage.read(wave, place, len)?,
            Action::LoadToLds { signed, offset } => {
                let mut words = storage.read(wave, place, len)?;
                words[0] = extend(words[0], signed);
                let base = wave.decisive(Scalar::Register(M0), "the LDS address in m0")? & 0x3_ffff;
                let to = base
                    .wrapping_add(offset)
                    .wrapping_add((4 * dwords.next_power_of_two() * lane) as u64);
                return storage.write(wave, Place::Shared(to), 4 * dwords, &words);
            }
            Action::Store { shift } => {
                let mut words = Data::default();
                if let Some(data) = piece.data[0] {
                    for (n, word) in words.iter_mut().enumerate().take(dwords) {
                        *word = wave.lane(data + n, lane).map(|bits| bits >> shift);
                    }
                }
                return storage.write(wave, place, len, &words);
            }
            Action::Atomic(_) if len < bytes => Data::default(),
            Action::Atomic(atomic) => {
                if !place.offset().is_multiple_of(bytes as u64) {
                    return Err(fault(format!(
                        "misaligned atomic of {len} bytes at {:#x}",
                        place.offset()
                    )));
                }
                let old = storage.read(wave, place, len)?;
                let [data, other] = piece
                    .data
                    .map(|id| id.map_or(Value::default(), |id| wave.field(id, lane, 0, bits)));
                let new =
                    atomic.apply([old[0].or(old[1].map(|v| v << 32)), data, other], wave.mode);
                let words = [new, new.map(|v| v >> 32), Value::default(), Value::default()];
                write_words(storage.span_mut(wave, place, len)?, &words);
                old
            }
        };
        if let Some(result) = piece.result {
            for (n, &word) in loaded.iter().enumerate().take(dwords) {
                wave.set_lane(result + n, lane, word);
            }
        }
        Ok(())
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
