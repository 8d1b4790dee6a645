//! The conversions that pack several results into a register, or take several out of one.

use amd_isa::Form;

use super::Rest;
use super::decode::{Builder, RESULT, bit, selected};
use crate::amd::alu::number::Type;
use crate::amd::alu::{Function, conversion, scaled_conversion, stochastic_conversion};
use crate::amd::instruction::Marks;
use crate::float::Rounding;
use crate::stop::Stop;

impl Builder<'_, '_> {
    /// Tells whether `name` is such a conversion.
    pub(super) fn conversion(&mut self, name: &str) -> Result<bool, Stop> {
        if name == "pack_b32_f16" {
            self.pack(Function::copy(Type::F16, Type::F16), 0)?;
            return Ok(true);
        }
        let Some(name) = name.strip_prefix("cvt_") else { return Ok(false) };
        if let Some(byte) = name.strip_prefix("f32_ubyte").and_then(|byte| byte.parse::<u32>().ok())
        {
            let first = if self.d.inst.form == Form::Sdwa { self.picked(8) } else { 0 };
            self.unpack(Type::F32, Type::U8, first + 8 * byte, 1)?;
            return Ok(true);
        }
        let mut pieces = name.rsplitn(3, '_');
        let mut ty = || self.element(pieces.next()?);
        let (Some(source), Some(result)) = (ty(), ty()) else { return Ok(false) };
        let nearest =
            Function { rounding: Some(Rounding::NearestEven), ..conversion(result, source) };
        let mods = self.d.inst.mods;
        match pieces.next().unwrap_or_default() {
            "" if source.bits() == 8 => self.unpack(result, source, self.picked(8), 1)?,
            "hi" => self.unpack(result, source, 16, 1)?,
            "pk" if result == Type::U8 => return Ok(false),
            "pk" if source.bits() == 8 => self.unpack(result, source, self.picked(16), 2)?,
            "pk" if result.bits() == 8 => {
                self.pack(nearest, 16 * u32::from(bit(mods.op_sel, RESULT)))?
            }
            "pk" => self.pack(nearest, 0)?,
            "pk_rtz" | "pk_norm" => self.pack(self.function(&format!("cvt_{}", &name[3..]))?, 0)?,
            "sr" if result.bits() == 8 => {
                let sources =
                    [self.modified(0, source, 0, 32)?, self.field(self.d.inst.src[1], 0, 32)?];
                let first = 8 * u32::from(mods.byte_sel | mods.op_sel >> 2);
                let sink = self.sink(first, 8, Rest::Kept)?;
                self.d.facts.marks.set(Marks::SHIFTS_RESULT, first != 0);
                self.push(stochastic_conversion(result), &sources, sink);
            }
            "scalef32" => self.scaled(result, source, 1)?,
            "scalef32_pk" => self.scaled(result, source, 2)?,
            "scalef32_pk32" | "scalef32_2xpk16" => self.scaled(result, source, 32)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The first bit of the `width` bits of source 0 that the instruction picks.
    fn picked(&self, width: u32) -> u32 {
        let inst = self.d.inst;
        match inst.form {
            Form::Sdwa => selected(inst.mods.src0_sel).0,
            _ => width * u32::from(inst.mods.byte_sel | inst.mods.op_sel & 3),
        }
    }

    /// Converts each of two sources, into neighbouring fields from bit `first` on.
    fn pack(&mut self, function: Function, first: u32) -> Result<(), Stop> {
        let width = function.result.bits();
        for index in 0..2 {
            let source = self.source(index, function.sources[0])?;
            let sink = self.sink(first + index as u32 * width, width, Rest::Kept)?;
            self.push(function.clone(), &[source], sink);
        }
        self.d.facts.marks.set(Marks::SHIFTS_RESULT, first != 0);
        Ok(())
    }

    /// Converts `count` neighbouring fields of source 0, from bit `first` on.
    fn unpack(&mut self, result: Type, source: Type, first: u32, count: u32) -> Result<(), Stop> {
        for n in 0..count {
            let field = self.field(self.d.inst.src[0], first + n * source.bits(), source.bits())?;
            let sink = self.sink(n * result.bits(), result.bits(), Rest::Kept)?;
            self.push(conversion(result, source), &[field], sink);
        }
        Ok(())
    }

    /// Converts `count` elements to or from a small format, scaled by the last source's exponent.
    fn scaled(&mut self, result: Type, source: Type, count: u32) -> Result<(), Stop> {
        let (inst, (from, to)) = (self.d.inst, (source.bits(), result.bits()));
        // Single-precision elements come in turn from two sources.
        let operands = 1 + u32::from(source == Type::F32);
        let scale = self.field(inst.src[operands as usize], 23, 8)?;
        let place = |total: u32, picks: u8| match total {
            8 => 8 * u32::from(picks & 3),
            16 => 16 * u32::from(picks & 1),
            _ => 0,
        };
        let read = place(count * from, inst.mods.op_sel);
        let written = place(count * to, inst.mods.op_sel >> if count * to == 8 { 2 } else { 3 });
        for n in 0..count {
            let field =
                self.modified((n % operands) as usize, source, read + n / operands * from, from)?;
            let sink = self.sink(written + n * to, to, Rest::Kept)?;
            self.push(scaled_conversion(result, source), &[field, scale], sink);
        }
        self.d.facts.marks.set(Marks::SHIFTS_RESULT, written != 0);
        Ok(())
    }
}
