//! Images and samplers.

use ir::{Image, ImageProperty, IntelOp, Op, Type, Value};
use smallvec::SmallVec;

use super::super::{Lowerer, Row};
use super::Name;
use crate::{Inst, ValueKind};

use Type::{F16, F32, I32, I64};

/// OpenCL's numbers of the first channel order and data type, which SPIR-V counts from zero.
const FIRST_ORDER: u64 = 0x10b0;
const FIRST_TYPE: u64 = 0x10d0;

impl Lowerer<'_> {
    pub(super) fn image_function(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let operands = self.operands(inst);
        match name.base {
            // A constant sampler is its bits.
            "__translate_sampler_initializer" => {
                self.fits(inst, "ps")?;
                let bits = self.unsigned(operands[0], I32);
                return Some(self.give(bits, inst));
            }
            // Its user looks for the two operands.
            "SampledImage" => return self.fits(inst, "ppp").map(|()| self.row(operands[0])),
            _ => {}
        }
        let image = name.image()?;
        match name.base {
            "read_imagef" | "read_imageh" | "read_imagei" | "read_imageui" | "ImageRead" => {
                if self.fits(inst, "Tpi.").is_some()
                    && (operands.len() == 2 || name.base != name.source)
                {
                    return self.read_image(image, operands[0], None, operands[1], inst);
                }
                self.fits(inst, "Tps*")?;
                self.read_image(image, operands[0], Some(operands[1]), operands[2], inst)
            }
            "ImageSampleExplicitLod" => {
                self.fits(inst, "Tp*sf")?;
                let ValueKind::Local(pair) = operands[0].kind() else { return None };
                let pair = &self.body.insts[pair as usize];
                self.fits(pair, "ppp").filter(|()| matches!(pair.op, crate::Op::Call(_)))?;
                let pair = self.operands(pair);
                self.read_image(image, pair[0], Some(pair[1]), operands[1], inst)
            }
            "write_imagef" | "write_imageh" | "write_imagei" | "write_imageui" | "ImageWrite" => {
                self.fits(inst, "vpiT.")?;
                let texel = self.shape_of(inst, 2);
                if texel.lanes != 4 || !matches!(texel.part, F16 | F32 | I32) {
                    return None;
                }
                let mut args = vec![self.unsigned(operands[0], I64)];
                for channel in self.elements(operands[2]) {
                    args.push(if texel.part == F16 {
                        self.convert_float(F16, F32, channel)
                    } else {
                        channel
                    });
                }
                args.extend(self.coordinates(image, operands[1])?);
                self.emit(Op::Intel(IntelOp::WriteImage(image)), Type::Void, &args);
                Some(0)
            }
            _ => self.query_image(name.base, image, inst),
        }
    }

    fn coordinates(&mut self, image: Image, operand: crate::Value) -> Option<SmallVec<[Value; 4]>> {
        let (shape, count) = (self.shapes[self.type_of(operand)], image.shape.extents().len());
        if !shape.is_native || shape.bits != 32 || !(count..=4).contains(&(shape.lanes as usize)) {
            return None;
        }
        Some(self.elements(operand)[..count].into())
    }

    fn read_image(
        &mut self,
        image: Image,
        handle: crate::Value,
        sampler: Option<crate::Value>,
        coordinates: crate::Value,
        inst: &Inst,
    ) -> Option<Row> {
        let texel = self.shapes[inst.ty];
        if texel.lanes > 4 || !matches!(texel.part, F16 | F32 | I32) {
            return None;
        }
        let mut args: Vec<_> =
            [handle].into_iter().chain(sampler).map(|it| self.unsigned(it, I64)).collect();
        args.extend(self.coordinates(image, coordinates)?);
        let is_integer = self.shapes[self.type_of(coordinates)].part == I32;
        let op = match sampler {
            Some(_) => IntelOp::SampleImage { image, is_integer },
            None => IntelOp::ReadImage(image),
        };
        let (tuple, ty) = (
            self.emit(Op::Intel(op), Type::Tuple, &args),
            if texel.part == I32 { I32 } else { F32 },
        );
        let channels = [0, 1, 2, 3].map(|index| self.emit(Op::Result(index), ty, &[tuple]));
        let channels = channels.map(|channel| self.convert_float(ty, texel.part, channel));
        Some(self.push_all(&channels[..texel.lanes as usize]))
    }

    fn query_image(&mut self, name: &str, image: Image, inst: &Inst) -> Option<Row> {
        let extents = image.shape.extents();
        let (properties, bias): (&[_], _) = match name {
            "get_image_width" => (&[ImageProperty::Width], 0),
            "get_image_height" => (&[ImageProperty::Height], 0),
            "get_image_depth" => (&[ImageProperty::Depth], 0),
            "get_image_array_size" => (&[ImageProperty::ArraySize], 0),
            "get_image_channel_data_type" => (&[ImageProperty::ChannelType], 0),
            "get_image_channel_order" => (&[ImageProperty::ChannelOrder], 0),
            "ImageQueryFormat" => (&[ImageProperty::ChannelType], FIRST_TYPE),
            "ImageQueryOrder" => (&[ImageProperty::ChannelOrder], FIRST_ORDER),
            "get_image_dim" | "ImageQuerySize" | "ImageQuerySizeLod" => (extents, 0),
            _ => return None,
        };
        self.fits(inst, "Ip.")?;
        let (handle, row) = (self.unsigned(self.operands(inst)[0], I64), self.next_row());
        for lane in 0..self.shapes[inst.ty].lanes as usize {
            let value = match properties.get(lane) {
                Some(&it) => self.emit(Op::Intel(IntelOp::QueryImage(image, it)), I32, &[handle]),
                None => self.dword(0),
            };
            let value = self.with_constant(Op::Sub, I32, value, bias);
            self.give(value, inst);
        }
        Some(row)
    }
}
