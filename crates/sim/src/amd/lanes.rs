//! Moves between lanes: DPP, permutes, swizzles, and reading or writing one lane.

use amd_isa::{Flags, Form, Generation, dpp};

use super::alu::Rate;
use super::decode::Decoder;
use super::instruction::{Counters, Marks, Role, Unit};
use super::wave::{RegisterId, Scalar, Wave};
use crate::stop::{Stop, fault};
use crate::value::{Value, set_bits};

/// The lane that each lane reads.
pub struct Shuffle {
    /// `None` if it is out of range.
    from: [Option<u8>; 64],
    /// The lanes that the row and bank masks let write.
    enabled: u64,
    reads_inactive: bool,
    /// A lane without a source reads zero, where otherwise it would not write.
    reads_zero: bool,
}

fn dpp16_source(control: u32, lane: usize) -> Result<Option<usize>, Stop> {
    let (row, column, n) = (lane & !15, lane & 15, control as usize & 15);
    Ok(match control {
        ..dpp::ROW_SHL => Some(lane & !3 | control as usize >> (2 * (lane & 3)) & 3),
        dpp::ROW_SHL..dpp::ROW_SHR => (column + n < 16).then_some(lane + n),
        dpp::ROW_SHR..dpp::ROW_ROR => (column >= n).then(|| lane - n),
        dpp::ROW_ROR..dpp::WAVE_SHL1 => Some(row | (column + 16 - n) & 15),
        dpp::WAVE_SHL1 => (lane < 63).then_some(lane + 1),
        dpp::WAVE_ROL1 => Some((lane + 1) % 64),
        dpp::WAVE_SHR1 => lane.checked_sub(1),
        dpp::WAVE_ROR1 => Some((lane + 63) % 64),
        dpp::ROW_MIRROR => Some(lane ^ 15),
        dpp::ROW_HALF_MIRROR => Some(lane ^ 7),
        dpp::ROW_BCAST15 => row.checked_sub(1),
        dpp::ROW_BCAST31 => (lane >= 32).then_some(31),
        dpp::ROW_SHARE..dpp::ROW_XMASK => Some(row | n),
        dpp::ROW_XMASK..0x170 => Some(lane ^ n),
        _ => return Err(fault("the DPP control is a reserved one")),
    })
}

fn swizzle_source(pattern: usize, lane: usize) -> usize {
    let (mask, middle, i) = (pattern & 31, pattern >> 5 & 31, lane & 31);
    let from = match pattern {
        0xe000.. => usize::from((i as u8).reverse_bits() >> 3) >> mask.count_ones() | i & mask,
        0xc000.. => {
            i & mask | (if pattern & 0x400 != 0 { i + 32 - middle } else { i + middle }) & !mask
        }
        0x8000.. => i & !3 | pattern >> (2 * (i & 3)) & 3,
        _ => (i & mask | middle) ^ pattern >> 10,
    };
    lane & 32 | from & 31
}

impl Shuffle {
    fn new(reads_inactive: bool, reads_zero: bool, from: impl Fn(usize) -> usize) -> Self {
        let from = std::array::from_fn(|lane| Some(from(lane) as u8));
        Self { from, enabled: u64::MAX, reads_inactive, reads_zero }
    }

    /// The shuffle of a DPP instruction.
    pub fn of_dpp(d: &mut Decoder) -> Result<Option<Self>, Stop> {
        let mods = d.inst.mods;
        let shuffle = match d.inst.form {
            Form::Dpp8 | Form::E64Dpp8 => Self::new(mods.has(Flags::FI), true, |lane| {
                lane & !7 | mods.dpp as usize >> (3 * (lane & 7)) & 7
            }),
            Form::Dpp16 | Form::E64Dpp16 => {
                let mut shuffle =
                    Self::new(mods.has(Flags::FI), mods.has(Flags::BOUND_CTRL), |lane| lane);
                for lane in 0..64 {
                    shuffle.from[lane] = dpp16_source(mods.dpp, lane)?.map(|from| from as u8);
                    let enabled =
                        mods.row_mask >> (lane / 16) & mods.bank_mask >> (lane / 4 % 4) & 1;
                    shuffle.enabled ^= u64::from(enabled ^ 1) << lane;
                }
                shuffle
            }
            _ => return Ok(None),
        };
        d.facts.marks |= Marks::DPP;
        Ok(Some(shuffle))
    }

    #[inline]
    pub fn source(&self, lane: usize, exec: u64) -> Option<usize> {
        self.from[lane].map(usize::from).filter(|from| self.reads_inactive || exec >> from & 1 != 0)
    }

    pub fn written_lanes(&self, exec: u64) -> u64 {
        let writes = |&lane: &usize| self.reads_zero || self.source(lane, exec).is_some();
        set_bits(exec & self.enabled).filter(writes).fold(0, |mask, lane| mask | 1 << lane)
    }

    fn apply(&self, wave: &mut Wave, from: RegisterId, to: RegisterId, spoiled: u64) {
        let (exec, before) = (wave.exec(), snapshot(wave, from));
        for lane in set_bits(self.written_lanes(exec)) {
            let value = self.source(lane, exec).map_or(Value::default(), |from| before[from]);
            wave.set_lane(
                to,
                lane,
                if spoiled >> lane & 1 != 0 { Value::UNDEFINED } else { value },
            );
        }
    }
}

fn snapshot(wave: &Wave, id: RegisterId) -> [Value; 64] {
    std::array::from_fn(
        |lane| if lane < wave.lanes { wave.lane(id, lane) } else { Value::default() },
    )
}

/// Where each lane finds the number of the lane to read or write.
#[derive(Clone, Copy)]
pub enum Selector {
    /// Four bits for each lane of a row, in two scalars.
    Nibbles([Scalar; 2]),
    /// The register plus an offset, shifted down.
    Register { id: RegisterId, offset: u64, shift: u32 },
}

impl Selector {
    /// The lane's choice among `span` lanes, unless it is undefined.
    fn choice(self, wave: &Wave, lane: usize, span: usize) -> Option<usize> {
        let value = match self {
            Self::Nibbles(words) => {
                wave.scalar(words[lane / 8 % 2]).map(|bits| bits >> (4 * (lane % 8)))
            }
            Self::Register { id, offset, shift } => {
                let value = wave.lane(id, lane);
                Value { bits: value.bits + offset, ..value }.map(|bits| bits >> shift)
            }
        };
        value.map(|bits| bits & (span as u64 - 1)).get().map(|choice| choice as usize)
    }
}

pub enum LaneOperation {
    /// Of the first active lane if none is named.
    Read {
        from: RegisterId,
        lane: Option<Scalar>,
        to: Scalar,
    },
    Write {
        from: Scalar,
        lane: Scalar,
        to: RegisterId,
    },
    Fixed {
        from: RegisterId,
        to: RegisterId,
        shuffle: Box<Shuffle>,
    },
    /// Each lane reads from its group of `span` lanes, or with `across` from the neighbouring one.
    Gather {
        from: RegisterId,
        to: RegisterId,
        selector: Selector,
        span: usize,
        across: bool,
        flags: [bool; 2],
    },
    Scatter {
        from: RegisterId,
        to: RegisterId,
        selector: Selector,
        span: usize,
    },
    /// Exchanges the even groups of `span` lanes of `even` with the odd ones of `odd`.
    Swap {
        even: RegisterId,
        odd: RegisterId,
        span: usize,
    },
}

impl LaneOperation {
    /// `None` if the instruction is of another kind.
    pub fn decode(d: &mut Decoder) -> Result<Option<Self>, Stop> {
        let (inst, name) = (d.inst, d.name);
        let ([a, b, c, ..], [result, _]) = (inst.src, inst.dst);
        let offset = inst.mods.offset as u16;
        let operation = match name {
            "v_readfirstlane_b32" | "v_readlane_b32" => Self::Read {
                from: d.read_vector(a, Role::Plain)?,
                lane: (!b.is_none()).then_some(d.read_scalar(b, Role::LaneSelect)?),
                to: d.write_scalar(result)?,
            },
            "v_writelane_b32" => Self::Write {
                from: d.read_scalar(a, Role::Plain)?,
                lane: d.read_scalar(b, Role::LaneSelect)?,
                to: d.write_vector(result)?,
            },
            "v_permlane16_b32"
            | "v_permlanex16_b32"
            | "v_permlane16_var_b32"
            | "v_permlanex16_var_b32" => {
                let selector = match name.contains("var") {
                    true => Selector::Register {
                        id: d.read_vector(b, Role::Plain)?,
                        offset: 0,
                        shift: 0,
                    },
                    false => Selector::Nibbles([
                        d.read_scalar(b, Role::Plain)?,
                        d.read_scalar(c, Role::Plain)?,
                    ]),
                };
                let (from, to) = (d.read_vector(a, Role::Plain)?, d.write_vector(result)?);
                let flags = [1, 2].map(|flag| inst.mods.op_sel & flag != 0);
                Self::Gather { from, to, selector, span: 16, across: name.contains('x'), flags }
            }
            "v_permlane64_b32" => {
                let (from, to) = (d.read_vector(a, Role::Plain)?, d.write_vector(result)?);
                let enabled = if d.lanes() == 64 { u64::MAX } else { 0 };
                Self::Fixed {
                    from,
                    to,
                    shuffle: Box::new(Shuffle { enabled, ..Shuffle::new(true, true, |n| n ^ 32) }),
                }
            }
            "v_permlane16_swap_b32" | "v_permlane32_swap_b32" => {
                let [even, odd] =
                    [d.read_vector(a, Role::Plain)?, d.read_vector(result, Role::Plain)?];
                d.write_vector(a)?;
                d.write_vector(result)?;
                Self::Swap { even, odd, span: if name.contains("16") { 16 } else { 32 } }
            }
            "ds_swizzle_b32" => {
                let from = d.read_vector(if a.is_none() { b } else { a }, Role::Plain)?;
                let shuffle =
                    Box::new(Shuffle::new(false, true, |lane| swizzle_source(offset.into(), lane)));
                Self::Fixed { from, to: d.write_vector(result)?, shuffle }
            }
            "ds_bpermute_b32" | "ds_bpermute_fi_b32" | "ds_permute_b32" => {
                let id = d.read_vector(a, Role::Plain)?;
                let selector = Selector::Register { id, offset: offset.into(), shift: 2 };
                let (from, to) = (d.read_vector(b, Role::Plain)?, d.write_vector(result)?);
                // These two generations run a wave64 as two halves that cannot see each other.
                let split = matches!(d.target.generation(), Generation::Gfx10 | Generation::Gfx11);
                let span = if split { 32 } else { d.lanes() };
                match name {
                    "ds_permute_b32" => Self::Scatter { from, to, selector, span },
                    _ => Self::Gather {
                        from,
                        to,
                        selector,
                        span,
                        across: false,
                        flags: [name.contains("fi"), true],
                    },
                }
            }
            _ => return Ok(None),
        };
        if name.starts_with("ds_") {
            d.facts.unit = Unit::Lds;
            d.count(Counters::LDS, true);
        } else {
            d.facts.unit = Unit::Valu(Rate::Full);
            d.facts.marks |=
                if name.starts_with("v_permlane") { Marks::PERMLANE } else { Marks::ONE_LANE };
        }
        Ok(Some(operation))
    }

    pub fn execute(&self, wave: &mut Wave) {
        let exec = wave.exec();
        let named =
            |wave: &Wave, lane| wave.scalar(lane).map(|bits| bits & (wave.lanes as u64 - 1)).get();
        match *self {
            Self::Read { from, lane, to } => {
                let lane = lane
                    .map_or(Some(u64::from(exec.trailing_zeros() % 64)), |lane| named(wave, lane));
                wave.set_scalar(
                    to,
                    lane.map_or(Value::UNDEFINED, |lane| wave.lane(from, lane as usize)),
                );
            }
            Self::Write { from, lane, to } => match named(wave, lane) {
                Some(lane) => wave.set_lane(to, lane as usize, wave.scalar(from)),
                None => (0..wave.lanes).for_each(|lane| wave.set_lane(to, lane, Value::UNDEFINED)),
            },
            Self::Fixed { from, to, ref shuffle } => shuffle.apply(wave, from, to, 0),
            Self::Gather {
                from,
                to,
                selector,
                span,
                across,
                flags: [reads_inactive, reads_zero],
            } => {
                let (mut shuffle, mut spoiled) =
                    (Shuffle::new(reads_inactive, reads_zero, |lane| lane), 0);
                for lane in set_bits(exec) {
                    let group = lane & !(span - 1) ^ if across { span } else { 0 };
                    match selector.choice(wave, lane, span) {
                        Some(choice) => shuffle.from[lane] = Some((group | choice) as u8),
                        None => spoiled |= 1 << lane,
                    }
                }
                shuffle.apply(wave, from, to, spoiled);
            }
            Self::Scatter { from, to, selector, span } => {
                let mut received = [Value::default(); 64];
                for lane in set_bits(exec) {
                    let group = &mut received[lane & !(span - 1)..][..span];
                    match selector.choice(wave, lane, span) {
                        Some(choice) => group[choice] = wave.lane(from, lane),
                        None => group.fill(Value::UNDEFINED),
                    }
                }
                set_bits(exec).for_each(|lane| wave.set_lane(to, lane, received[lane]));
            }
            Self::Swap { even, odd, span } => {
                let before = [snapshot(wave, even), snapshot(wave, odd)];
                for lane in set_bits(exec) {
                    let (to, from) = if lane & span == 0 { (even, 1) } else { (odd, 0) };
                    wave.set_lane(to, lane, before[from][lane ^ span]);
                }
            }
        }
    }
}
