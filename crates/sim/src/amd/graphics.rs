//! What surrounds a shader, and the instructions that reach it: exports, interpolation and images.
//!
//! Each lane of the grid is a vertex or a pixel, and the launch's arguments are:
//!
//! | Argument | Holds |
//! |---|---|
//! | 0 | For each lane, its VGPRs. For a pixel shader, the 24 dwords of all 16 inputs |
//! | 1 | For each lane, the rows that receive its exports, as [`Pipeline::export`] numbers them |
//! | 2 | For each attribute, the four channels of P0, of P1 - P0 and of P2 - P0; or null |
//! | The rest | The SGPRs. An array of shape `[height, width, 4]` is an image, and takes eight |

use std::collections::VecDeque;

use amd_isa::{Class, Flags, Generation, Target, Waitcnt, image_addresses, op, slot};
use amd_object::{Os, PixelInputs, Stage};

use super::alu::Rate;
use super::decode::Decoder;
use super::instruction::{Counters, Instruction, InstructionId, Marks, Operation, Role, Unit, Use};
use super::wave::{M0, RegisterId, Scalar, VECTORS, Wave};
use crate::float::F16;
use crate::memory::Memory;
use crate::shader::{Pipeline, lane_number, read_dword};
use crate::stop::{Stop, conflict, fault, unsupported};
use crate::value::{Value, set_bits};
use crate::{Arg, Error, Launch};

/// The VGPRs of each of a pixel shader's inputs.
const PIXEL_INPUT_DWORDS: [usize; 16] = [2, 2, 2, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1];
const UNDEFINED: Value = Value { bits: 0, undefined: u32::MAX as u64 };

pub struct Surroundings<'a> {
    launch: &'a Launch,
    pipeline: Pipeline,
    /// For each VGPR, the dword of a lane's inputs that it starts with.
    vgprs: Vec<Option<usize>>,
    sgprs: Vec<Value>,
    attributes: u64,
}

impl<'a> Surroundings<'a> {
    pub fn new(
        launch: &'a Launch,
        addresses: &[u64],
        os: Os,
        stage: Stage,
        inputs: PixelInputs,
    ) -> Result<Self, Error> {
        let pipeline = Pipeline::new(
            &Launch { args: launch.args.iter().take(3).cloned().collect(), ..launch.clone() },
            addresses,
        )?;
        let mut vgprs: Vec<Option<usize>> = (0..136).map(Some).collect();
        if stage == Stage::Pixel {
            if inputs.enabled & 0x7f == 0 || inputs.enabled & !inputs.placed != 0 {
                return Err(Error::Launch(
                    "a pixel shader must enable some weights, and only inputs that have registers"
                        .into(),
                ));
            }
            let bits = (0..)
                .zip(PIXEL_INPUT_DWORDS)
                .flat_map(|(input, count)| std::iter::repeat_n(1 << input, count));
            let placed = bits.enumerate().filter(|(_, bit)| inputs.placed & bit != 0);
            vgprs =
                placed.map(|(dword, bit)| (inputs.enabled & bit != 0).then_some(dword)).collect();
        }
        let mut sgprs = vec![UNDEFINED; if os == Os::Mesa { 2 } else { 0 }];
        for (arg, &address) in launch.args.iter().zip(addresses).skip(3) {
            let pointer = [address & 0xffff_ffff, address >> 32];
            let dwords = match arg {
                Arg::Buffer(array) if let [height, width, 4] = array.shape[..] => {
                    [pointer, [width, height], [0; 2], [0; 2]].concat()
                }
                Arg::Value(bytes) => bytes.chunks(4).map(crate::memory::from_le_bytes).collect(),
                _ => pointer.to_vec(),
            };
            sgprs.extend(dwords.into_iter().map(Value::defined));
        }
        Ok(Self {
            launch,
            pipeline,
            vgprs,
            sgprs,
            attributes: addresses.get(2).copied().unwrap_or(0),
        })
    }

    /// The lanes that fill up the last quad get the inputs of the last lane that is there.
    pub fn start(&self, wave: &mut Wave, registers: usize, group: [u32; 3], index: usize) {
        self.sgprs
            .iter()
            .take(44)
            .enumerate()
            .for_each(|(id, &value)| wave.set_scalar(Scalar::Register(id), value));
        let (first, lanes) = ((index * wave.lanes) as u32, self.launch.group_lanes());
        let Arg::Buffer(array) = &self.launch.args[0] else {
            unreachable!("the pipeline has checked it")
        };
        let row = array.bytes.len()
            / (lane_number(self.launch, self.launch.groups.map(|it| it - 1), lanes) as usize);
        for lane in 0..(lanes - first).next_multiple_of(4).min(wave.lanes as u32) {
            let own = &array.bytes
                [row * lane_number(self.launch, group, (first + lane).min(lanes - 1)) as usize..]
                [..row];
            for id in VECTORS..registers {
                let bytes = self
                    .vgprs
                    .get(id - VECTORS)
                    .copied()
                    .flatten()
                    .and_then(|at| own.get(4 * at..4 * at + 4));
                wave.set_lane(
                    id,
                    lane as usize,
                    bytes.map_or(UNDEFINED, |it| Value::defined(crate::memory::from_le_bytes(it))),
                );
            }
        }
    }
}

pub enum Graphics {
    Export {
        target: u16,
        sources: [Option<RegisterId>; 4],
        compressed: bool,
    },
    /// One of an attribute's three values, times a weight, plus the first of them or the old result.
    Interpolate {
        to: RegisterId,
        attribute: u64,
        value: u64,
        weight: Option<RegisterId>,
    },
    /// Puts the three in the first lanes of each quad.
    LoadAttribute {
        to: RegisterId,
        attribute: u64,
    },
    InterpolateInQuad {
        to: RegisterId,
        sources: [RegisterId; 3],
        is_first: bool,
    },
    Image {
        data: RegisterId,
        addresses: Vec<RegisterId>,
        resource: RegisterId,
        channels: u8,
        access: ImageAccess,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImageAccess {
    Load,
    Store,
    Sample { needs_quad: bool },
}

impl Graphics {
    pub fn decode(d: &mut Decoder) -> Result<Operation, Stop> {
        let inst = d.inst;
        let attribute = 48 * u64::from(inst.mods.attr) + 4 * u64::from(inst.mods.attr_chan);
        if matches!(inst.op.class(), Class::Interp | Class::LdsDirect) {
            d.facts.unit = if inst.op.class() == Class::Interp {
                Unit::Valu(Rate::Full)
            } else {
                Unit::Control
            };
            if !matches!(inst.op, op::V_INTERP_P10_F32 | op::V_INTERP_P2_F32)
                || !d.since(Generation::Gfx11)
            {
                d.note_read(M0, 1, 3, Role::Implied);
            }
        }
        let graphics = match inst.op {
            op::EXP => {
                let mut sources = [None; 4];
                for (source, &operand) in sources.iter_mut().zip(&inst.src) {
                    *source = d.read(operand, Role::StoreData)?;
                }
                Self::Export {
                    target: inst.mods.imm,
                    sources,
                    compressed: inst.mods.has(Flags::COMPR),
                }
            }
            op::LDS_PARAM_LOAD => {
                Self::LoadAttribute { to: d.write_vector(inst.dst[0])?, attribute }
            }
            op::V_INTERP_P10_F32 | op::V_INTERP_P2_F32
                if d.since(Generation::Gfx11)
                    && inst.mods.neg == 0
                    && !inst.mods.has(Flags::CLAMP) =>
            {
                let mut read = |slot: usize| d.read_vector(inst.src[slot], Role::Plain);
                let sources = [read(0)?, read(1)?, read(2)?];
                Self::InterpolateInQuad {
                    to: d.write_vector(inst.dst[0])?,
                    sources,
                    is_first: inst.op == op::V_INTERP_P10_F32,
                }
            }
            op::V_INTERP_P1_F32 | op::V_INTERP_P2_F32 | op::V_INTERP_MOV_F32
                if inst.mods.neg | inst.mods.abs == 0 =>
            {
                let value = match inst.op {
                    op::V_INTERP_MOV_F32 => (u64::from(inst.mods.imm) + 1) % 3,
                    op::V_INTERP_P1_F32 => 1,
                    _ => d.read_vector(inst.dst[0], Role::Plain).map(|_| 2)?,
                };
                Self::Interpolate {
                    weight: d.read(inst.src[0], Role::Plain)?,
                    to: d.write_vector(inst.dst[0])?,
                    attribute,
                    value,
                }
            }
            _ => Self::decode_image(d)?,
        };
        Ok(Operation::Graphics(Box::new(graphics)))
    }

    fn decode_image(d: &mut Decoder) -> Result<Self, Stop> {
        let inst = d.inst;
        let access = match inst.op {
            op::IMAGE_LOAD => ImageAccess::Load,
            op::IMAGE_STORE => ImageAccess::Store,
            op::IMAGE_SAMPLE | op::IMAGE_SAMPLE_LZ => {
                ImageAccess::Sample { needs_quad: inst.op == op::IMAGE_SAMPLE }
            }
            _ => return Err(d.unknown()),
        };
        let is_plain = !inst
            .mods
            .flags
            .intersects(Flags::A16 | Flags::D16 | Flags::TFE | Flags::LWE | Flags::DA);
        if !is_plain || d.since(Generation::Gfx10) && inst.mods.dim != 1 {
            return Err(unsupported("an image access that is not of two dimensions and 32 bits"));
        }
        // Before GFX10 the encoding does not say how many there are.
        let mut given: Vec<_> = image_addresses(d.target, &inst).collect();
        given
            .iter_mut()
            .take(usize::from(!d.since(Generation::Gfx10)))
            .for_each(|first| first.count = 2);
        let mut addresses = Vec::new();
        for reg in given {
            let first = d.read_vector(reg.into(), Role::Plain)?;
            addresses.extend(first..first + usize::from(reg.count));
        }
        d.read(inst.src[slot::SAMPLER], Role::Plain)?;
        let resource = d.read(inst.src[slot::SBASE], Role::Plain)?.ok_or_else(|| d.unknown())?;
        d.facts.unit = Unit::VectorMemory;
        let (data, mark, counter) = match access {
            ImageAccess::Store => (
                d.read_vector(inst.src[slot::VDATA], Role::StoreData)?,
                Marks::STORE,
                Counters::STORE,
            ),
            _ => (d.write_vector(inst.dst[0])?, Marks::LOAD, Counters::LOAD),
        };
        d.facts.marks |= mark;
        // On GFX12 samples have a counter of their own, which `Late` follows.
        if !(d.since(Generation::Gfx12) && matches!(access, ImageAccess::Sample { .. })) {
            d.count(counter, true);
        }
        Ok(Self::Image { data, addresses, resource, channels: inst.mods.dmask, access })
    }

    /// `place` is the workgroup and the wave's index in it.
    pub fn execute(
        &self,
        wave: &mut Wave,
        around: Option<&Surroundings>,
        memory: &mut Memory,
        (group, index): ([u32; 3], usize),
    ) -> Result<(), Stop> {
        let around = around.ok_or_else(|| unsupported("outside a shader, this instruction"))?;
        let (lanes, first) = (set_bits(wave.exec()), (index * wave.lanes) as u32);
        let attribute = |wave: &Wave, offset: u64, value: u64| {
            wave.decisive(Scalar::Register(M0), "the primitive in m0")?;
            read_dword(memory, around.attributes + offset + 16 * value)
        };
        let mut results = Vec::new();
        match *self {
            Self::Export { target, sources, compressed } => {
                let place = match target {
                    0..8 => [0, target.into()],
                    8 => [0, 61],
                    9 | 20 => return Ok(()),
                    12..16 => [1, u32::from(target) + 48],
                    _ => [2, u32::from(target).wrapping_sub(32)],
                };
                for lane in lanes {
                    if first + lane as u32 >= around.launch.group_lanes() {
                        return Err(fault(format!("lane {lane} exports, but is only a helper")));
                    }
                    let data = [0, 1, 2, 3].map(|channel| {
                        let value = wave.lane(sources[channel]?, lane);
                        let half = |bits: u64| {
                            (F16.decode(bits >> (16 * (channel % 2)) & 0xffff) as f32)
                                .to_bits()
                                .into()
                        };
                        Some(if compressed {
                            value.get().map(half).map_or(UNDEFINED, Value::defined)
                        } else {
                            value
                        })
                    });
                    around.pipeline.export(
                        memory,
                        lane_number(around.launch, group, first + lane as u32),
                        place,
                        data,
                    )?;
                }
            }
            Self::Interpolate { to, attribute: offset, value, weight } => {
                for lane in lanes {
                    let (own, start) = (
                        attribute(wave, offset, value)?,
                        if value == 1 { attribute(wave, offset, 0)? } else { wave.lane(to, lane) },
                    );
                    results.push((
                        to,
                        lane,
                        weight.map_or(own, |weight| fused([own, wave.lane(weight, lane), start])),
                    ));
                }
            }
            Self::LoadAttribute { to, attribute: offset } => {
                for lane in (0..wave.lanes).filter(|lane| wave.exec() >> (lane & !3) & 15 != 0) {
                    results.push((
                        to,
                        lane,
                        if lane % 4 < 3 {
                            attribute(wave, offset, lane as u64 % 4)?
                        } else {
                            UNDEFINED
                        },
                    ));
                }
            }
            Self::InterpolateInQuad { to, sources: [values, weight, start], is_first } => results
                .extend(lanes.map(|lane| {
                    let (slope, origin) =
                        if is_first { (lane & !3 | 1, lane & !3) } else { (lane & !3 | 2, lane) };
                    (
                        to,
                        lane,
                        fused([
                            wave.lane(values, slope),
                            wave.lane(weight, lane),
                            wave.lane(start, origin),
                        ]),
                    )
                })),
            Self::Image { data, ref addresses, resource, channels, access } => {
                for lane in lanes {
                    let texel = texel(wave, lane, addresses, resource, access)?;
                    for (id, channel) in (data..).zip(set_bits(channels.into())) {
                        match (texel.map(|address| address + 4 * channel as u64), access) {
                            (Some(address), ImageAccess::Store) => {
                                wave.lane(id, lane).store(memory.span_mut(address, 4)?)
                            }
                            (None, ImageAccess::Store) => {}
                            (Some(address), _) => {
                                results.push((id, lane, read_dword(memory, address)?))
                            }
                            (None, ImageAccess::Load) => {
                                results.push((id, lane, Value::defined(0)))
                            }
                            (None, _) => results.push((id, lane, UNDEFINED)),
                        }
                    }
                }
            }
        }
        results.into_iter().for_each(|(id, lane, value)| wave.set_lane(id, lane, value));
        Ok(())
    }
}

fn fused(operands: [Value; 3]) -> Value {
    match operands.map(|value| value.get().map(|bits| f32::from_bits(bits as u32))) {
        [Some(a), Some(b), Some(c)] => Value::defined(a.mul_add(b, c).to_bits().into()),
        _ => UNDEFINED,
    }
}

/// The address of a lane's texel. A sample takes the nearest, clamped to the edge, and finds none
/// if a coordinate is undefined in a lane from which it would take derivatives.
fn texel(
    wave: &Wave,
    lane: usize,
    addresses: &[RegisterId],
    resource: RegisterId,
    access: ImageAccess,
) -> Result<Option<u64>, Stop> {
    let start = wave.decisive(Scalar::Pair(resource), "the image's resource")?;
    let mut place = [0; 2];
    let size =
        |axis: usize| wave.decisive(Scalar::Register(resource + 2 + axis), "the image's resource");
    for (axis, &id) in addresses.iter().take(2).enumerate() {
        let (coordinate, size) = (wave.lane(id, lane).get(), size(axis)?);
        let lacks_neighbour = (0..4).any(|other| wave.lane(id, lane & !3 | other).get().is_none());
        place[axis] = match (coordinate, access) {
            (None, ImageAccess::Sample { .. }) => return Ok(None),
            (_, ImageAccess::Sample { needs_quad: true }) if lacks_neighbour => return Ok(None),
            (Some(bits), ImageAccess::Sample { .. }) => {
                ((f32::from_bits(bits as u32) * size as f32) as u64).min(size.saturating_sub(1))
            }
            (Some(bits), _) if bits < size => bits,
            (Some(_), _) => return Ok(None),
            (None, _) => return Err(fault(format!("lane {lane}: a coordinate is undefined"))),
        };
    }
    Ok(Some(start + 16 * (place[1] * size(0)? + place[0])))
}

/// The instructions that reach their registers after they have issued, under counters that only
/// shaders use: exports and attribute loads, and on GFX12 samples. The oldest comes first.
#[derive(Default)]
pub struct Late([VecDeque<InstructionId>; 2]);

impl Late {
    pub fn step(
        &mut self,
        id: InstructionId,
        all: &[Instruction],
        target: &Target,
    ) -> Result<(), Stop> {
        let Instruction { operation, facts, decoded, .. } = &all[id];
        let (imm, is_split) = (usize::from(decoded.mods.imm), target.since(Generation::Gfx12));
        let (counter, count) = match (decoded.op, operation) {
            (op::S_WAITCNT, _) if !is_split => (0, Waitcnt::unpack(target, imm as u16).exp.into()),
            (op::S_WAITCNT_EXPCNT | op::S_WAIT_EXPCNT, _) => (0, imm),
            (op::S_WAIT_SAMPLECNT, _) => (1, imm),
            (_, Operation::Graphics(it)) if matches!(**it, Graphics::InterpolateInQuad { .. }) => {
                (0, decoded.mods.wait.into())
            }
            // The counter is full at seven.
            _ => (0, 7),
        };
        let list = &mut self.0[counter];
        list.drain(..list.len().saturating_sub(count));
        let meet = |these: &[Use], those: &[Use]| {
            these.iter().any(|it| it.is_vector() && those.iter().any(|other| it.overlaps(*other)))
        };
        for &earlier in self.0.iter().flatten() {
            let other = &all[earlier].facts;
            let is_export = other.opcode == op::EXP;
            if meet(&other.writes, &facts.reads)
                || meet(if is_export { &other.reads } else { &other.writes }, &facts.writes)
            {
                return Err(conflict(
                    "missing wait: an export, an attribute load or a sample has yet to reach this register",
                    earlier,
                ));
            }
        }
        if let Operation::Graphics(graphics) = operation {
            match **graphics {
                Graphics::Export { .. } | Graphics::LoadAttribute { .. } => self.0[0].push_back(id),
                Graphics::Image { access: ImageAccess::Sample { .. }, .. } if is_split => {
                    self.0[1].push_back(id)
                }
                _ => {}
            }
        }
        Ok(())
    }
}
