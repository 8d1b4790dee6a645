//! What surrounds an R600 shader, for the interpreter and the simulator alike. AMD's later processors
//! share its inputs and exports. Each lane of the
//! grid is a vertex or a pixel, and the launch's arguments are all buffers:
//!
//! | Argument | Holds |
//! |---|---|
//! | 0 | For each lane, its parameters, of four dwords each |
//! | 1 | For each lane, rows of four dwords that receive its exports; see [`Pipeline::export`] |
//! | Further ones of shape `[height, width, 4]` | Textures of floats, from resource 0 on |
//! | The other further ones | Constant buffers, from 0 on |

use crate::memory::Memory;
use crate::stop::{Stop, fault};
use crate::value::Value;
use crate::{Arg, Error, Launch};

const VECTOR_BYTES: u64 = 16;

/// A buffer with the same number of vectors for each lane.
struct Rows {
    address: u64,
    per_lane: u64,
}

struct Texture {
    address: u64,
    /// Width and height.
    size: [u64; 2],
}

pub struct Pipeline {
    inputs: Rows,
    exports: Rows,
    constant_buffers: Vec<u64>,
    textures: Vec<Texture>,
}

/// How a texture is addressed.
pub struct Lookup {
    pub resource: u32,
    /// A bit for each coordinate that runs from 0 to 1.
    pub normalized: u32,
    /// Five signed bits each, in half texels.
    pub offsets: [u32; 2],
    /// Gives 1 where the last coordinate is at most the texel's first channel, and 0 elsewhere.
    pub compares: bool,
}

pub fn read_dword(memory: &Memory, address: u64) -> Result<Value, Stop> {
    Ok(Value::load(memory.span(address, 4)?))
}

/// The index of a lane in the whole grid.
pub fn lane_number(launch: &Launch, [x, y, z]: [u32; 3], index: u32) -> u64 {
    let [width, height, _] = launch.groups.map(u64::from);
    let group = u64::from(x) + width * (u64::from(y) + height * u64::from(z));
    group * u64::from(launch.group_lanes()) + u64::from(index)
}

impl Pipeline {
    /// `addresses` are those of the launch's buffers.
    pub fn new(launch: &Launch, addresses: &[u64]) -> Result<Self, Error> {
        let lanes = launch.groups.iter().fold(u64::from(launch.group_lanes()), |lanes, &groups| {
            lanes.saturating_mul(groups.into())
        });
        let rows = |index: usize| match launch.args.get(index) {
            Some(Arg::Buffer(array))
                if (array.bytes.len() as u64)
                    .is_multiple_of(lanes.saturating_mul(VECTOR_BYTES)) =>
            {
                Ok(Rows {
                    address: addresses[index],
                    per_lane: array.bytes.len() as u64 / lanes / VECTOR_BYTES,
                })
            }
            _ => Err(Error::Launch(format!(
                "a shader's first two arguments are its inputs and its exports: buffers with as many \
                 vectors of four dwords for each of the {lanes} lanes"
            ))),
        };
        let mut pipeline = Self {
            inputs: rows(0)?,
            exports: rows(1)?,
            constant_buffers: vec![],
            textures: vec![],
        };
        for (index, (arg, &address)) in launch.args.iter().zip(addresses).enumerate().skip(2) {
            match arg {
                Arg::Buffer(array)
                    if let [height, width, 4] = array.shape[..]
                        && height.min(width) > 0 =>
                {
                    pipeline.textures.push(Texture { address, size: [width, height] })
                }
                Arg::Buffer(_) | Arg::Null => pipeline.constant_buffers.push(address),
                _ => {
                    return Err(Error::Launch(format!(
                        "argument {index} of a shader must be a buffer, or null"
                    )));
                }
            }
        }
        Ok(pipeline)
    }

    /// A dword of a lane's parameters. It is undefined if the launch gives too few.
    pub fn input(&self, memory: &Memory, lane: u64, dword: u64) -> Value {
        let address = self.inputs.address + lane * self.inputs.per_lane * VECTOR_BYTES + 4 * dword;
        let value = (dword < 4 * self.inputs.per_lane).then(|| read_dword(memory, address).ok());
        value.flatten().unwrap_or(Value::UNDEFINED.map(|bits| bits & u64::from(u32::MAX)))
    }

    pub fn constant_buffer(&self, index: u32) -> Result<u64, Stop> {
        let address = self.constant_buffers.get(index as usize).copied();
        address.ok_or_else(|| fault(format!("the launch gives no constant buffer {index}")))
    }

    /// Colours go to rows 0 to 7 and the depth to row 8. Positions go to rows 0 to 3, and parameters
    /// to those from 4 on. Channels that are `None` stay as they were.
    pub fn export(
        &self,
        memory: &mut Memory,
        lane: u64,
        [kind, base]: [u32; 2],
        data: [Option<Value>; 4],
    ) -> Result<(), Stop> {
        let row = match (kind, base) {
            (0, 0..8) => base,
            (0, 61) => 8,
            (1, 60..64) => base - 60,
            (2, 0..32) => base + 4,
            _ => return Err(fault(format!("there is no export {base} of kind {kind}"))),
        };
        for (channel, value) in
            (0..).zip(data).filter_map(|(channel, value)| Some((channel, value?)))
        {
            if u64::from(row) >= self.exports.per_lane {
                return Err(fault(format!(
                    "this export goes to row {row}, which argument 1 lacks"
                )));
            }
            let address = self.exports.address
                + (lane * self.exports.per_lane + u64::from(row)) * VECTOR_BYTES;
            value.store(memory.span_mut(address + 4 * channel, 4)?);
        }
        Ok(())
    }

    /// The nearest texel, with coordinates clamped to the edge.
    pub fn sample(
        &self,
        memory: &Memory,
        lookup: &Lookup,
        coordinates: [Value; 4],
    ) -> Result<[Value; 4], Stop> {
        let texture = self.textures.get(lookup.resource as usize);
        let texture = texture
            .ok_or_else(|| fault(format!("the launch gives no texture {}", lookup.resource)))?;
        let number = |axis: usize| {
            let bits = coordinates[axis].get().ok_or_else(|| fault("a coordinate is undefined"))?;
            Ok::<_, Stop>(f32::from_bits(bits as u32))
        };
        let mut texel = [0; 2];
        for (axis, texel) in texel.iter_mut().enumerate() {
            let scale =
                if lookup.normalized >> axis & 1 != 0 { texture.size[axis] as f32 } else { 1.0 };
            let offset = ((lookup.offsets[axis] << 27) as i32 >> 27) as f32 / 2.0;
            *texel = ((number(axis)? * scale + offset) as u64).min(texture.size[axis] - 1);
        }
        let address = texture.address + (texel[1] * texture.size[0] + texel[0]) * VECTOR_BYTES;
        let mut channels = [Value::default(); 4];
        for (index, channel) in (0..).zip(&mut channels) {
            *channel = read_dword(memory, address + 4 * index)?;
        }
        if lookup.compares {
            let passes = number(3)? <= f32::from_bits(channels[0].bits as u32);
            channels = [Value::defined(f32::from(u8::from(passes)).to_bits().into()); 4];
        }
        Ok(channels)
    }
}

pub fn flushed(number: f32) -> f32 {
    if number.is_subnormal() { 0f32.copysign(number) } else { number }
}

/// A product in which zero wins, even over an infinity or a NaN.
pub fn legacy_product(a: f32, b: f32) -> f32 {
    if flushed(a) == 0.0 || flushed(b) == 0.0 { 0.0 } else { flushed(a * b) }
}

/// The sum of four products, in pairs.
pub fn sum_of_four([x, y, z, w]: [f32; 4]) -> f32 {
    flushed(flushed(x + y) + flushed(z + w))
}

/// For a direction: the T and S coordinates on its face of a cube, twice the major axis, and the face.
pub fn cube([x, y, z]: [f32; 3]) -> [f32; 4] {
    let side = |axis: f32, value: f32| if axis < 0.0 { -value } else { value };
    let (t, s, major, face) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (-y, side(z, x), z, 4)
    } else if y.abs() >= x.abs() {
        (side(y, z), x, y, 2)
    } else {
        (-y, side(x, -z), x, 0)
    };
    [t, s, 2.0 * major, f32::from(face + u8::from(major < 0.0))].map(flushed)
}
