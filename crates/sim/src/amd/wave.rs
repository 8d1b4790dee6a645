//! A wave's registers and private memory.

use super::alu::number::Mode;
use crate::memory::Bytes;
use crate::stop::{Stop, fault};
use crate::value::{GARBAGE, Value, low_bits};

/// Scalar registers are numbered as `amd_isa` does, and vector registers follow them.
pub type RegisterId = usize;
pub const VCC: RegisterId = 106;
pub const TTMP: RegisterId = 108;
pub const M0: RegisterId = 125;
pub const EXEC: RegisterId = 126;
pub const FLAT_SCRATCH: RegisterId = 128;
pub const SCC: RegisterId = 253;
pub const VECTORS: RegisterId = 256;

/// One vector register in 32 lanes. A wave64 has two rows for each.
#[derive(Debug, Clone)]
pub struct Row {
    pub bits: [u32; 32],
    pub undefined: [u32; 32],
    /// The lanes with an undefined bit, so that most reads look no further.
    pub tainted: u32,
}

/// Replaces the `changed` bits in the active lanes.
#[inline(always)]
fn merge(words: &mut [u32; 32], active: u32, changed: u32, new: &[u32; 32]) {
    if active & changed == u32::MAX {
        *words = *new;
        return;
    }
    for ((word, new), bit) in words.iter_mut().zip(new).zip(LANE_BITS) {
        *word ^= (*word ^ new) & if active & bit != 0 { changed } else { 0 };
    }
}

const LANE_BITS: [u32; 32] = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        (bits[lane], lane) = (1 << lane, lane + 1);
    }
    bits
};

/// A bit for each lane whose word is not zero.
#[inline(always)]
pub fn nonzero_lanes(words: &[u32; 32]) -> u32 {
    words.iter().zip(LANE_BITS).fold(0, |mask, (&word, bit)| mask | if word != 0 { bit } else { 0 })
}

impl Row {
    pub const ZERO: Self = Self { bits: [0; 32], undefined: [0; 32], tainted: 0 };

    /// Replaces the `changed` bits in the active lanes. Without `undefined`, the new ones are defined.
    #[inline(always)]
    pub fn write(
        &mut self,
        active: u32,
        changed: u32,
        bits: &[u32; 32],
        undefined: Option<&[u32; 32]>,
    ) {
        merge(&mut self.bits, active, changed, bits);
        if undefined.is_some() || self.tainted & active != 0 {
            merge(&mut self.undefined, active, changed, undefined.unwrap_or(&[0; 32]));
            self.tainted = nonzero_lanes(&self.undefined);
        }
    }
}

/// A scalar operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Constant(Value),
    Register(RegisterId),
    Pair(RegisterId),
}

impl Scalar {
    /// Reads as zero and drops what is written.
    pub const NULL: Self = Self::constant(0);

    pub const fn constant(bits: u64) -> Self {
        Self::Constant(Value::defined(bits))
    }
}

pub struct Wave {
    pub pc: u64,
    pub mode: Mode,
    /// Which operands M0 indexes, as `s_set_gpr_idx_on` left it.
    pub index_mode: u8,
    /// The operand of the last `s_set_vgpr_msb`.
    pub high_vgpr_bits: u8,
    pub lanes: usize,
    scalars: [Value; VECTORS],
    rows: Vec<Row>,
    /// Each lane's stack, as far as it was used.
    pub private: Vec<Bytes>,
}

impl Wave {
    pub fn new(pc: u64, mode: Mode, lanes: usize, vector_registers: usize) -> Self {
        let row = Row { bits: [GARBAGE; 32], undefined: [u32::MAX; 32], tainted: u32::MAX };
        let mut scalars = [Value::UNDEFINED.map(|bits| bits >> 32); VECTORS];
        scalars[SCC] = Value::from_truth(None);
        let (rows, private) =
            (vec![row; vector_registers * lanes / 32], vec![Bytes::default(); lanes]);
        Self { pc, mode, index_mode: 0, high_vgpr_bits: 0, lanes, scalars, rows, private }
    }

    #[inline]
    pub fn halves(&self) -> usize {
        self.lanes / 32
    }

    #[inline]
    pub fn scalar(&self, operand: Scalar) -> Value {
        match operand {
            Scalar::Constant(value) => value,
            Scalar::Register(id) => self.scalars[id],
            Scalar::Pair(id) => self.scalars[id].or(self.scalars[id + 1].map(|bits| bits << 32)),
        }
    }

    /// A scalar that decides where or whether something happens, and so must be defined.
    #[inline]
    pub fn decisive(&self, operand: Scalar, what: &str) -> Result<u64, Stop> {
        self.scalar(operand).get().ok_or_else(|| fault(format!("{what} is undefined")))
    }

    #[inline]
    pub fn set_scalar(&mut self, operand: Scalar, value: Value) {
        if let Scalar::Register(id) | Scalar::Pair(id) = operand {
            self.scalars[id] = value.map(|bits| bits & 0xffff_ffff);
        }
        if let Scalar::Pair(id) = operand {
            self.scalars[id + 1] = value.map(|bits| bits >> 32);
        }
    }

    /// The lane mask that starts at `id`.
    #[inline]
    pub fn mask(&self, id: RegisterId) -> Scalar {
        if self.lanes == 32 { Scalar::Register(id) } else { Scalar::Pair(id) }
    }

    /// The active lanes. The step loop refuses an undefined mask as soon as it is written.
    #[inline]
    pub fn exec(&self) -> u64 {
        self.scalar(self.mask(EXEC)).bits
    }

    #[inline]
    pub fn row(&self, id: RegisterId, half: usize) -> &Row {
        &self.rows[(id - VECTORS) * self.halves() + half]
    }

    /// The rows of `count` registers, each one's halves in turn.
    #[inline]
    pub fn rows(&self, id: RegisterId, count: usize) -> &[Row] {
        &self.rows[(id - VECTORS) * self.halves()..][..count * self.halves()]
    }

    #[inline]
    pub fn row_mut(&mut self, id: RegisterId, half: usize) -> &mut Row {
        let index = (id - VECTORS) * self.halves() + half;
        &mut self.rows[index]
    }

    #[inline]
    pub fn lane(&self, id: RegisterId, lane: usize) -> Value {
        let row = self.row(id, lane / 32);
        Value { bits: row.bits[lane % 32].into(), undefined: row.undefined[lane % 32].into() }
    }

    #[inline]
    pub fn set_lane(&mut self, id: RegisterId, lane: usize, value: Value) {
        let (row, lane) = (self.row_mut(id, lane / 32), lane % 32);
        (row.bits[lane], row.undefined[lane]) = (value.bits as u32, value.undefined as u32);
        row.tainted = row.tainted & !(1 << lane) | u32::from(value.undefined as u32 != 0) << lane;
    }

    /// `width` bits from bit `first` on, of the registers from `id` on.
    #[inline]
    pub fn field(&self, id: RegisterId, lane: usize, first: u32, width: u32) -> Value {
        let (id, shift) = (id + first as usize / 32, first % 32);
        let mut value = self.lane(id, lane);
        if shift + width > 32 {
            value = value.or(self.lane(id + 1, lane).map(|bits| bits << 32));
        }
        value.map(|bits| bits >> shift & low_bits(width))
    }

    #[inline]
    pub fn set_field(&mut self, id: RegisterId, lane: usize, first: u32, width: u32, value: Value) {
        let (id, shift) = (id + first as usize / 32, first % 32);
        let mask = low_bits(width) << shift;
        for word in 0..(shift + width).div_ceil(32) {
            let (id, down) = (id + word as usize, 32 * word);
            let kept = self.lane(id, lane).map(|bits| bits & !(mask >> down));
            self.set_lane(id, lane, kept.or(value.map(|bits| (bits << shift & mask) >> down)));
        }
    }
}
