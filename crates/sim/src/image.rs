//! Images and samplers, by OpenCL's rules.
//!
//! An image is a buffer argument whose array has the shape `[depth, height, width, channels]`,
//! without the axes that the image lacks. A texel is four words: floats, unless the array holds
//! integers that are not normalized.

use crate::float::{F16, F32, Rounding};
use crate::memory::{AccessError, Memory};
use crate::value::Value;
use crate::{Arg, Element, Error, Launch};

pub type Texel = [Value; 4];

/// Which coordinates an image has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Geometry {
    pub dimensions: usize,
    /// One more coordinate picks a layer.
    pub is_array: bool,
}

impl Geometry {
    /// From a name such as `image2d_array_ro` or `image_3d`.
    pub fn named(name: &str) -> Self {
        let dimensions =
            1 + usize::from(name.contains("2d")) + 2 * usize::from(name.contains("3d"));
        Self { dimensions, is_array: name.contains("array") && dimensions < 3 }
    }

    pub fn axes(self) -> usize {
        self.dimensions + usize::from(self.is_array)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    None,
    Edge,
    Border,
    Repeat,
    Mirror,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sampler {
    pub is_normalized: bool,
    pub addressing: Addressing,
    pub is_linear: bool,
}

impl Sampler {
    /// From OpenCL C's `CLK_` constants.
    pub fn from_bits(bits: u32) -> Self {
        let addressing = match bits >> 1 & 7 {
            1 => Addressing::Edge,
            2 => Addressing::Border,
            3 => Addressing::Repeat,
            4 => Addressing::Mirror,
            _ => Addressing::None,
        };
        Self { is_normalized: bits & 1 == 1, addressing, is_linear: bits & 0x20 != 0 }
    }

    fn wrap(self, index: i64, size: i64) -> i32 {
        (match self.addressing {
            Addressing::None | Addressing::Border => index.clamp(-1, size),
            Addressing::Edge => index.clamp(0, size - 1),
            Addressing::Repeat => index.rem_euclid(size),
            Addressing::Mirror => {
                let index = index.rem_euclid(2 * size);
                index.min(2 * size - 1 - index)
            }
        }) as i32
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Image {
    address: u64,
    element: Element,
    is_normalized: bool,
    channels: usize,
    pub geometry: Geometry,
    /// In the order of the coordinates.
    pub size: [u32; 3],
}

impl Image {
    /// The argument with this index, which lies at `address`.
    pub fn new(
        launch: &Launch,
        index: usize,
        address: u64,
        geometry: Geometry,
    ) -> Result<Self, Error> {
        if let Some(Arg::Buffer(array)) = launch.args.get(index)
            && let [ref axes @ .., channels @ (1 | 2 | 4)] = array.shape[..]
            && axes.len() == geometry.axes()
            && axes.iter().all(|size| (1..1 << 24).contains(size))
            && !matches!(array.element, Element::Bool | Element::Bf16)
            && array.element.size() <= 4
        {
            let mut size = [1; 3];
            size.iter_mut().zip(axes.iter().rev()).for_each(|(to, &from)| *to = from as u32);
            let (element, is_normalized) = (array.element, launch.normalized.contains(&index));
            return Ok(Self {
                address,
                element,
                is_normalized,
                channels: channels as usize,
                geometry,
                size,
            });
        }
        Err(Error::Launch(format!(
            "argument {index} is an image: give an array with {} axes, then one for 1, 2 or 4 \
             channels of up to 32 bits",
            geometry.axes()
        )))
    }

    /// What OpenCL's query of this name, after `get_`, gives.
    pub fn property(&self, name: &str) -> Option<u32> {
        const CHANNEL_ORDERS: u32 = 0x10b0;
        const CHANNEL_TYPES: u32 = 0x10d0;
        let extent = |axis| if axis < self.geometry.dimensions { self.size[axis] } else { 1 };
        let size_log2 = self.element.size().ilog2();
        let is_unsigned = u32::from(self.range().0 == 0);
        Some(match name {
            "image_width" => extent(0),
            "image_height" => extent(1),
            "image_depth" => extent(2),
            "image_array_size" => self.size[self.geometry.axes() - 1],
            "image_channel_order" => CHANNEL_ORDERS + [0, 2, 5][self.channels / 2],
            "image_channel_data_type" => match self.element {
                Element::F16 | Element::F32 => CHANNEL_TYPES + 12 + size_log2,
                _ if self.is_normalized => CHANNEL_TYPES + 2 * is_unsigned + size_log2,
                _ => CHANNEL_TYPES + 7 + 3 * is_unsigned + size_log2,
            },
            _ => return None,
        })
    }

    pub fn holds_floats(&self) -> bool {
        self.is_normalized || self.element.float(0).is_some()
    }

    pub fn contains(&self, place: [i32; 3]) -> bool {
        (0..self.geometry.axes()).all(|axis| (place[axis] as u32) < self.size[axis])
    }

    /// The address of each channel, if the place is inside.
    fn addresses(&self, place: [i32; 3]) -> impl Iterator<Item = u64> + use<> {
        let axes = (0..self.geometry.axes()).rev();
        let step =
            |index: u64, axis: usize| index * u64::from(self.size[axis]) + place[axis] as u64;
        let index = self.contains(place).then(|| axes.fold(0, step));
        let (start, size, channels) =
            (self.address, self.element.size() as u64, self.channels as u64);
        let first = index.map_or(0..0, |index| index * channels..(index + 1) * channels);
        first.map(move |element| start + element * size)
    }

    /// The least and the greatest number of an integer channel.
    fn range(&self) -> (i128, i128) {
        let bits = 8 * self.element.size() as u32;
        let least = self.element.integer(1 << (bits - 1)).min(0);
        (least, least + (1 << bits) - 1)
    }

    /// Outside the image lies the border: zeros, with an alpha of 1 if the image has none.
    pub fn read(&self, memory: &Memory, place: [i32; 3]) -> Result<Texel, AccessError> {
        let mut texel = Texel::default();
        if self.channels < 4 {
            texel[3].bits = if self.holds_floats() { 1f32.to_bits().into() } else { 1 };
        }
        for (channel, address) in texel.iter_mut().zip(self.addresses(place)) {
            let stored = Value::load(memory.span(address, self.element.size())?);
            *channel = convert(stored, |bits| match self.element {
                Element::F32 => bits,
                Element::F16 => single(F16.decode(bits)),
                _ if self.is_normalized => {
                    single((self.element.integer(bits) as f64 / self.range().1 as f64).max(-1.0))
                }
                _ => u64::from(self.element.integer(bits) as u32),
            });
        }
        Ok(texel)
    }

    /// A write outside the image is dropped.
    pub fn write(
        &self,
        memory: &mut Memory,
        place: [i32; 3],
        texel: Texel,
    ) -> Result<(), AccessError> {
        let (least, greatest) = self.range();
        for (channel, address) in texel.into_iter().zip(self.addresses(place)) {
            let stored = convert(channel, |bits| match self.element {
                Element::F32 => bits,
                Element::F16 => F16.encode(F32.decode(bits), Rounding::NearestEven),
                _ if self.is_normalized => {
                    let number = (F32.decode(bits) * greatest as f64).round_ties_even();
                    (number as i128).clamp(least, greatest) as u64
                }
                _ if least < 0 => i128::from(bits as i32).clamp(least, greatest) as u64,
                _ => bits.min(greatest as u64),
            });
            stored.store(memory.span_mut(address, self.element.size())?);
        }
        Ok(())
    }

    pub fn sample(
        &self,
        memory: &Memory,
        sampler: Sampler,
        place: [f32; 3],
    ) -> Result<Texel, AccessError> {
        // For each axis, the two texels around the place and the weight of the second.
        let neighbours: [([i32; 2], f64); 3] = std::array::from_fn(|axis| {
            let size = self.size[axis];
            if axis >= self.geometry.dimensions {
                return (
                    [(place[axis].round_ties_even() as i32).clamp(0, size as i32 - 1); 2],
                    0.0,
                );
            }
            let at = if sampler.is_normalized { place[axis] * size as f32 } else { place[axis] };
            let at = f64::from(at) - if sampler.is_linear { 0.5 } else { 0.0 };
            let first = i64::from(at.floor() as i32);
            let weight = if sampler.is_linear { at - at.floor() } else { 0.0 };
            ([first, first + 1].map(|index| sampler.wrap(index, size.into())), weight)
        });
        if !sampler.is_linear || !self.holds_floats() {
            return self.read(memory, neighbours.map(|([first, _], _)| first));
        }
        let mut sums = [Some(0.0); 4];
        for corner in 0..1 << self.geometry.dimensions {
            let sides = [0, 1, 2].map(|axis| (neighbours[axis], corner >> axis & 1));
            let weight: f64 = sides.iter().map(|&((_, it), side)| [1.0 - it, it][side]).product();
            let texel = self.read(memory, sides.map(|((indices, _), side)| indices[side]))?;
            for (sum, value) in sums.iter_mut().zip(texel) {
                *sum = sum.zip(value.get()).map(|(sum, bits)| sum + weight * F32.decode(bits));
            }
        }
        Ok(sums.map(|sum| sum.map_or(Value::UNDEFINED, |sum| Value::defined(single(sum)))))
    }
}

fn single(number: f64) -> u64 {
    F32.encode(number, Rounding::NearestEven)
}

fn convert(value: Value, conversion: impl Fn(u64) -> u64) -> Value {
    value.get().map_or(Value::UNDEFINED, |bits| Value::defined(conversion(bits)))
}
