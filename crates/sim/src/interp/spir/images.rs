//! The image functions. An image is the address of its buffer, and a sampler is its bits.

use llvm::Type;

use super::super::value::{Datum, Scalar, View};
use super::super::wave::Machine;
use super::super::{Stop, require};
use super::{Call, Evaluated};
use crate::image::{Addressing, Geometry, Image, Sampler};
use crate::value::Value;

/// SPIR-V's sampled image has its sampler above this many bits.
const ADDRESS_BITS: u32 = 56;

impl Call<'_> {
    pub(super) fn image(&self, machine: &mut Machine, out: &mut Datum) -> Evaluated {
        if self.name == "sampled_image" {
            return self
                .elementwise(out, |[image, sampler, _]| Some(image | sampler << ADDRESS_BITS));
        }
        let (verb, _) = self.name.split_once("_image")?;
        let handle = self.args.first()?.scalar();
        Some(require(handle, "the image").and_then(|handle| {
            let image = self.find(machine, handle as u64 & ((1 << ADDRESS_BITS) - 1))?;
            match (verb, self.args) {
                ("get", _) => self.query(&image, out),
                ("write", [_, place, texel, ..]) => self.write(machine, &image, place, texel),
                ("sample", [_, place, ..]) => {
                    self.read(machine, &image, Some(handle >> ADDRESS_BITS), place, out)
                }
                ("read", [_, sampler, place])
                    if self.builtin.parameters.contains("ocl_sampler") =>
                {
                    self.read(
                        machine,
                        &image,
                        Some(require(sampler.scalar(), "the sampler")?),
                        place,
                        out,
                    )
                }
                ("read", [_, place]) => self.read(machine, &image, None, place, out),
                ("read", [_, place, _]) if self.builtin.is_spirv => {
                    self.read(machine, &image, None, place, out)
                }
                _ => Err(Stop::unsupported(format!("this form of `{}`", self.name))),
            }
        }))
    }

    fn find(&self, machine: &Machine, address: u64) -> Result<Image, Stop> {
        let index = machine.arguments.addresses.iter().position(|&it| it == address && it != 0);
        let index = index.ok_or_else(|| Stop::fault("this image is no argument of the kernel"))?;
        let parameters = self.builtin.parameters;
        // After the type of a texel, SPIR-V has the dimensions less 1, the depth flag and the array flag.
        let geometry = match parameters
            .split_once("Image__")
            .map(|it| it.1.split('_').collect::<Vec<_>>())
            .as_deref()
        {
            Some(&[_, dimensions, _, layers, ..]) => Geometry {
                dimensions: 1 + usize::from(dimensions == "1") + 2 * usize::from(dimensions == "2"),
                is_array: layers == "1" && dimensions != "2",
            },
            _ => Geometry::named(parameters),
        };
        Image::new(machine.launch, index, address, geometry)
            .map_err(|error| Stop::fault(error.to_string()))
    }

    fn query(&self, image: &Image, out: &mut Datum) -> Result<(), Stop> {
        let name = &self.name["get_".len()..];
        let extent = |axis: usize, axes: usize| {
            image.size.get(axis).copied().filter(|_| axis < axes).unwrap_or(0)
        };
        match (name, image.property(name)) {
            ("image_dim", _) => {
                out.set_all(|axis| Scalar::of(extent(axis as usize, image.geometry.dimensions)))
            }
            ("image_size", _) => {
                out.set_all(|axis| Scalar::of(extent(axis as usize, image.geometry.axes())))
            }
            // SPIR-V counts the orders and the types from 0.
            (_, Some(number)) if self.builtin.is_spirv => out.set(0, Scalar::of(number & 15)),
            (_, Some(number)) => out.set(0, Scalar::of(number)),
            (_, None) => return Err(Stop::unsupported(format!("`{}`", self.name))),
        }
        Ok(())
    }

    fn coordinates(image: &Image, place: &View) -> Result<[u32; 3], Stop> {
        let mut bits = [0; 3];
        for (axis, bits) in (0..place.shape.count).zip(&mut bits[..image.geometry.axes()]) {
            *bits = require(place.get(axis), "a coordinate")? as u32;
        }
        Ok(bits)
    }

    fn check_texel(&self, image: &Image, element: Type) -> Result<(), Stop> {
        match self.evaluator.module.types.is_float(element) == image.holds_floats() {
            true => Ok(()),
            false => {
                Err(Stop::fault("an image of floats is used as one of integers, or the reverse"))
            }
        }
    }

    fn read(
        &self,
        machine: &Machine,
        image: &Image,
        sampler: Option<u128>,
        place: &View,
        out: &mut Datum,
    ) -> Result<(), Stop> {
        self.check_texel(image, out.shape.element)?;
        let (bits, sampler) =
            (Self::coordinates(image, place)?, Sampler::from_bits(sampler.unwrap_or(0) as u32));
        let place =
            bits.map(
                |bits| if self.is_float(place) { f32::from_bits(bits) } else { bits as i32 as f32 },
            );
        let texel = image
            .sample(&machine.global, sampler, place)
            .map_err(|it| Stop::fault(it.to_string()))?;
        // With no way of addressing, a place outside the image gives no defined value.
        let is_outside = sampler.addressing == Addressing::None
            && !sampler.is_normalized
            && !image.contains(place.map(|it| it.floor() as i32));
        let (is_half, [half, single]) = (
            out.shape.element == Type::HALF,
            [Type::HALF, Type::FLOAT].map(|ty| self.evaluator.real(ty)),
        );
        out.set_all(|channel| match texel[channel as usize % 4].get().filter(|_| !is_outside) {
            Some(bits) if is_half => Scalar::of(half.convert(single, bits.into())),
            Some(bits) => Scalar::of(bits),
            None => Scalar::UNDEF,
        });
        Ok(())
    }

    fn write(
        &self,
        machine: &mut Machine,
        image: &Image,
        place: &View,
        texel: &View,
    ) -> Result<(), Stop> {
        self.check_texel(image, texel.shape.element)?;
        let place = Self::coordinates(image, place)?.map(|bits| bits as i32);
        if !image.contains(place) {
            return Err(Stop::fault(format!(
                "a write at {place:?}, outside an image of {:?}",
                image.size
            )));
        }
        let [half, single] = [Type::HALF, Type::FLOAT].map(|ty| self.evaluator.real(ty));
        let channels =
            [0, 1, 2, 3].map(|channel| match texel.get(channel % texel.shape.count).defined() {
                Some(bits) if texel.shape.element == Type::HALF => {
                    Value::defined(single.convert(half, bits) as u64)
                }
                Some(bits) => Value::defined(bits as u64),
                None => Value::UNDEFINED,
            });
        image
            .write(&mut machine.global, place, channels)
            .map_err(|error| Stop::fault(error.to_string()))
    }
}
