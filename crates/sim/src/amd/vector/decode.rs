//! Splits a vector ALU instruction into parts, and applies its encoding's modifiers to them.

use amd_isa::{Bank, Feature, Flags, Form, Generation, Operand, Reg, sdwa};

use super::{Location, Part, Rest, Sink, Source, VectorOperation};
use crate::amd::alu::number::Type;
use crate::amd::alu::{Function, MIXED_FMA, Rate, dot_product, older};
use crate::amd::decode::{Decoder, extend_literal};
use crate::amd::instruction::{Marks, Role, Unit};
use crate::amd::lanes::Shuffle;
use crate::amd::wave::Scalar;
use crate::stop::{Stop, unsupported};
use crate::value::Value;

/// Stands for a register that an index took out of range.
pub const OUT_OF_RANGE: Operand = Operand::Literal64(u64::MAX - 0xbad);

/// The bit of `op_sel` that picks the result's half.
pub(super) const RESULT: usize = 3;

pub(super) fn bit(mask: u8, index: usize) -> bool {
    mask >> index & 1 != 0
}

/// The halves of a register that a field touches, as [`Use`](crate::amd::instruction::Use) has them.
fn halves(shift: u32, width: u32) -> u8 {
    if shift + width > 32 { 3 } else { u8::from(shift < 16) | u8::from(shift + width > 16) << 1 }
}

/// The first bit and the width that an SDWA selector picks.
pub(super) fn selected(selector: u8) -> (u32, u32) {
    match selector {
        sdwa::BYTE_0..sdwa::WORD_0 => (8 * u32::from(selector), 8),
        sdwa::WORD_0 | sdwa::WORD_1 => (16 * u32::from(selector - sdwa::WORD_0), 16),
        _ => (0, 32),
    }
}

pub(super) struct Builder<'a, 'b> {
    pub d: &'a mut Decoder<'b>,
    pub parts: Vec<Part>,
    uniform: bool,
}

impl VectorOperation {
    pub fn decode(d: &mut Decoder) -> Result<Self, Stop> {
        let (whole, scalar_unit) = (d.inst, d.name.starts_with("s_"));
        let uniform = scalar_unit || d.name.starts_with("v_s_");
        let mut builder = Builder { d, parts: Vec::new(), uniform };
        match whole.halves() {
            Some(halves) => {
                for half in halves {
                    builder.d.inst = half;
                    builder.instruction(half.op.name()[2..].trim_start_matches("dual_"))?;
                }
                builder.d.inst = whole;
            }
            None => builder.instruction(builder.d.name[2..].trim_start_matches("s_"))?,
        }
        let parts = builder.parts;
        let rate = parts.first().map_or(Rate::Full, |part| part.function.rate);
        d.facts.unit = if scalar_unit { Unit::ScalarFloat } else { Unit::Valu(rate) };
        let dpp = Shuffle::of_dpp(d)?.map(Box::new);
        Ok(Self { parts, dpp, uniform })
    }
}

impl Builder<'_, '_> {
    fn instruction(&mut self, name: &str) -> Result<(), Stop> {
        let mut name = name.to_owned();
        for (accumulating, plain) in [
            ("fmac_", "fma_"),
            ("mac_", "mad_"),
            ("dot2acc_", "dot2_"),
            ("2c_", "2_"),
            ("4c_", "4_"),
            ("8c_", "8_"),
        ] {
            if name.contains(accumulating) {
                name = name.replace(accumulating, plain);
                let inst = &mut self.d.inst;
                inst.src[2] = inst.dst[0];
                inst.mods.op_sel |= u8::from(bit(inst.mods.op_sel, RESULT)) << 2;
                inst.mods.op_sel_hi = 7;
            }
        }
        for (spelling, plain) in
            [("fmaak", "fma"), ("fmamk", "fma"), ("madak", "mad"), ("madmk", "mad")]
        {
            name = name.replace(spelling, plain);
        }
        if name.starts_with("movrel") {
            self.d.read_scalar(Reg::M0, Role::Implied)?;
            self.d.facts.marks |= Marks::INDEXED;
        }
        match &*name {
            "nop" | "pipeflush" => Ok(()),
            "bitop2_b32" => self.plain("bitop3_b32"),
            "swap_b32" | "swap_b16" => self.swap(if name == "swap_b16" { 16 } else { 32 }),
            "movrels_b32" | "movreld_b32" | "movrelsd_b32" | "movrelsd_2_b32"
            | "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => self.plain("mov_b32"),
            "fma_mix_f32" | "mad_mix_f32" => self.mixed(Type::F16, Type::F32, 0),
            "fma_mixlo_f16" | "mad_mixlo_f16" => self.mixed(Type::F16, Type::F16, 0),
            "fma_mixhi_f16" | "mad_mixhi_f16" => self.mixed(Type::F16, Type::F16, 16),
            "fma_mix_f32_bf16" => self.mixed(Type::BF16, Type::F32, 0),
            "fma_mixlo_bf16" => self.mixed(Type::BF16, Type::BF16, 0),
            "fma_mixhi_bf16" => self.mixed(Type::BF16, Type::BF16, 16),
            "min_legacy_f32" | "max_legacy_f32" => self.plain(&name),
            "mad_legacy_f32" => Err(self.d.unknown()),
            _ if name.starts_with("pk_") => self.packed(&name[3..]),
            _ if name.starts_with("dot") => self.dot(&name[5..]),
            _ if self.conversion(&name)? => Ok(()),
            _ => self.plain(&name.replace("cmpx_", "cmp_").replace("_legacy", "")),
        }
    }

    pub fn function(&self, name: &str) -> Result<Function, Stop> {
        let name = &name.replace("_num_", "_");
        let function = older(name, self.d.target.generation()).or_else(|| Function::named(name));
        function.ok_or_else(|| self.d.unknown())
    }

    /// `width` bits of an operand, from bit `first` on.
    pub fn field(&mut self, operand: Operand, first: u32, width: u32) -> Result<Source, Stop> {
        let (location, shift) = match operand.reg().filter(|reg| reg.bank != Bank::Sgpr) {
            Some(reg) => {
                let (id, shift) = (self.d.locate(reg)? + first as usize / 32, first % 32);
                let role =
                    if self.d.inst.src[2] == operand { Role::Accumulator } else { Role::Plain };
                self.d.note_read(
                    id,
                    (shift + width).div_ceil(32) as u8,
                    halves(shift, width),
                    role,
                );
                (Location::Vector(id), shift)
            }
            None if operand == OUT_OF_RANGE => {
                (Location::Scalar(Scalar::Constant(Value::UNDEFINED)), 0)
            }
            // A constant stands for every dword of a long operand.
            None => {
                let shift = if first + width > 64 { first % 32 } else { first };
                (Location::Scalar(self.d.read_scalar(operand, Role::Plain)?), shift)
            }
        };
        Ok(Source { location, shift, width, signed: false, clear: 0, flip: 0 })
    }

    /// A field of source `index` with that source's `abs` and `neg`.
    pub fn modified(
        &mut self,
        index: usize,
        ty: Type,
        first: u32,
        width: u32,
    ) -> Result<Source, Stop> {
        let (mods, sign) = (self.d.inst.mods, 1 << (ty.bits() - 1));
        let mut source = self.field(self.d.inst.src[index], first, width)?;
        source.clear = sign * u64::from(bit(mods.abs, index));
        source.flip = sign * u64::from(bit(mods.neg, index));
        if let (Location::Scalar(scalar), Type::I64) = (&mut source.location, ty) {
            *scalar = extend_literal(*scalar);
        }
        Ok(source)
    }

    /// Source `index`, or the part of it that `op_sel` or SDWA picks.
    pub fn source(&mut self, index: usize, ty: Type) -> Result<Source, Stop> {
        let inst = self.d.inst;
        if ty == Type::BIT {
            let operand = if index == 3 { self.d.target.vcc().into() } else { inst.src[index] };
            let mask = self.d.read_scalar(operand, Role::LaneMask)?;
            return Ok(Source {
                location: Location::Mask(mask),
                ..self.field(Operand::None, 0, 32)?
            });
        }
        if inst.form == Form::Sdwa && index < 2 {
            let (first, width) = selected([inst.mods.src0_sel, inst.mods.src1_sel][index]);
            let signed = bit(inst.mods.sext, index) && width < ty.bits();
            return Ok(Source { signed, ..self.modified(index, ty, first, width.min(ty.bits()))? });
        }
        let high = ty.bits() <= 16 && bit(inst.mods.op_sel, index);
        self.modified(index, ty, 16 * u32::from(high), ty.bits())
    }

    /// `width` bits of the result, from bit `first` on.
    pub fn sink(&mut self, first: u32, width: u32, rest: Rest) -> Result<Sink, Stop> {
        self.sink_in(self.d.inst.dst[0], first, width, rest)
    }

    fn sink_in(
        &mut self,
        operand: Operand,
        first: u32,
        width: u32,
        rest: Rest,
    ) -> Result<Sink, Stop> {
        if self.uniform || operand == Operand::Null {
            return Ok(Sink::Scalar { to: self.d.write_scalar(operand)?, shift: first });
        }
        let (id, shift) =
            (self.d.locate(self.d.vector(operand)?)? + first as usize / 32, first % 32);
        let written = if rest == Rest::Kept { halves(shift, width) } else { 3 };
        self.d.note_write(id, (shift + width).div_ceil(32) as u8, written);
        Ok(Sink::Vector { id, shift, width, rest })
    }

    /// Where the result goes, by `op_sel` or SDWA.
    fn result(&mut self, ty: Type) -> Result<Sink, Stop> {
        let inst = self.d.inst;
        let (first, width, rest) = if inst.form == Form::Sdwa {
            let (first, width) = selected(inst.mods.dst_sel);
            let rest = match inst.mods.dst_unused {
                sdwa::UNUSED_PAD => Rest::Zero,
                sdwa::UNUSED_SEXT => Rest::Sign,
                _ => Rest::Kept,
            };
            self.d.facts.marks.set(Marks::SHIFTS_RESULT, width < 32);
            (first, width, rest)
        } else {
            // GFX9 clears the high half, but for the operations that were new in it.
            let stem = self.d.name[2..].rsplit_once('_').map_or("", |(stem, _)| stem);
            let keeps = self.d.since(Generation::Gfx10)
                || self.d.since(Generation::Gfx9)
                    && matches!(
                        stem,
                        "mad"
                            | "mac"
                            | "madak"
                            | "madmk"
                            | "fma"
                            | "div_fixup"
                            | "min3"
                            | "max3"
                            | "med3"
                            | "bitop3"
                    )
                || stem.starts_with("ashr_pk")
                || matches!(self.d.name, "v_add_nc_i16" | "v_sub_nc_i16");
            let high = ty.bits() == 16 && bit(inst.mods.op_sel, RESULT);
            self.d.facts.marks.set(Marks::SHIFTS_RESULT, high);
            (16 * u32::from(high), ty.bits(), if keeps || high { Rest::Kept } else { Rest::Zero })
        };
        self.sink(first, width, rest)
    }

    pub fn push(&mut self, function: Function, sources: &[Source], sink: Sink) -> &mut Part {
        let mods = self.d.inst.mods;
        let clamp = mods.has(Flags::CLAMP) && function.result != Type::BIT;
        let (control, scale) = (mods.bitop3.into(), mods.omod);
        self.parts.push_mut(Part { function, sources: sources.into(), sink, control, clamp, scale })
    }

    pub fn plain(&mut self, name: &str) -> Result<(), Stop> {
        let (function, inst) = (self.function(name)?, self.d.inst);
        if inst.mods.has(Flags::CLAMP) && matches!(function.result, Type::U64 | Type::I64) {
            return Err(unsupported("clamping a 64-bit integer"));
        }
        let mut sources = Vec::new();
        for (index, &ty) in function.sources.iter().enumerate() {
            let mut source = self.source(index, ty)?;
            if name.starts_with("mbcnt_") && index == 2 {
                source.location = Location::LanesBelow(name.contains("_hi_").into());
            }
            sources.push(source);
        }
        if function.result != Type::BIT {
            let sink = self.result(function.result)?;
            self.push(function.clone(), &sources, sink);
            if let Some(kernel) = function.carry.filter(|_| inst.dst[1].reg().is_some()) {
                let sink = Sink::Mask(self.d.write_scalar(inst.dst[1])?);
                if name == "div_scale_f64" && !self.d.since(Generation::Gfx7) {
                    // The mask that GFX6 writes is of no use.
                    sources[0] = self.field(OUT_OF_RANGE, 0, 64)?;
                }
                self.push(Function { kernel, result: Type::BIT, ..function }, &sources, sink);
            }
        } else if self.uniform {
            let sink = self.sink_in(Reg::SCC.into(), 0, 1, Rest::Zero)?;
            self.push(function, &sources, sink);
        } else {
            let exec = self.d.name.starts_with("v_cmpx").then(|| self.d.target.exec());
            for reg in inst.dst[0].reg().filter(|&reg| Some(reg) != exec).into_iter().chain(exec) {
                let sink = Sink::Mask(self.d.write_scalar(reg)?);
                self.push(function.clone(), &sources, sink);
            }
        }
        Ok(())
    }

    fn swap(&mut self, width: u32) -> Result<(), Stop> {
        let (inst, ty) = (self.d.inst, Type::Unsigned(width));
        let first = |index| 16 * u32::from(bit(inst.mods.op_sel, index));
        let (a, b) = ((inst.src[0], first(0)), (inst.dst[0], first(RESULT)));
        for (from, to) in [(a, b), (b, a)] {
            let source = self.field(from.0, from.1, width)?;
            let sink = self.sink_in(to.0, to.1, width, Rest::Kept)?;
            self.push(Function::copy(ty, ty), &[source], sink);
        }
        Ok(())
    }

    fn packed(&mut self, name: &str) -> Result<(), Stop> {
        let (function, inst) = (self.function(name)?, self.d.inst);
        let (mods, width) = (inst.mods, function.result.bits());
        for (half, picks, negates) in [(0, mods.op_sel, mods.neg), (1, mods.op_sel_hi, mods.neg_hi)]
        {
            let mut sources = Vec::new();
            for (index, ty) in function.sources.iter().enumerate() {
                // `v_pk_mov_b32` takes each half of its result from a source of its own.
                let (index, picks) =
                    if name == "mov_b32" { (half as usize, mods.op_sel) } else { (index, picks) };
                let mut source =
                    self.field(inst.src[index], width * u32::from(bit(picks, index)), ty.bits())?;
                source.flip = u64::from(bit(negates, index) && ty.bits() == width) << (width - 1);
                sources.push(source);
            }
            let sink = self.sink(half * width, width, Rest::Kept)?;
            self.push(function.clone(), &sources, sink);
        }
        Ok(())
    }

    /// `v_fma_mix*` and `v_mad_mix*`, whose sources are each single precision or `narrow`.
    fn mixed(&mut self, narrow: Type, result: Type, first: u32) -> Result<(), Stop> {
        self.d.inst.mods.abs |= self.d.inst.mods.neg_hi;
        let mods = self.d.inst.mods;
        let types =
            [0, 1, 2].map(|index| if bit(mods.op_sel_hi, index) { narrow } else { Type::F32 });
        let mut sources = Vec::new();
        for (index, ty) in types.into_iter().enumerate() {
            let mut source = self.source(index, ty)?;
            // An inline constant takes the precision that the source is read in.
            if let (Some(bits), Type::F32) = (self.d.inst.src[index].constant(), ty) {
                source.location =
                    Location::Scalar(Scalar::constant(self.single_constant(index, narrow, bits)));
            }
            sources.push(source);
        }
        let function = if self.d.name.starts_with("v_mad") {
            Function { result, sources: types[..].into(), ..self.function("mad_f32")? }
        } else {
            let kernel =
                if result == Type::F32 { self.function("fma_f32")?.kernel } else { MIXED_FMA };
            Function::new(result, &types, kernel)
        };
        let sink = self.sink(first, result.bits(), Rest::Kept)?;
        self.push(function, &sources, sink);
        Ok(())
    }

    /// The decoder gives an inline constant of `v_fma_mix*` in half precision.
    fn single_constant(&self, index: usize, narrow: Type, bits: u64) -> u64 {
        match (self.d.inst.src[index], bits) {
            (Operand::Imm(_), 0x3e22) if narrow == Type::BF16 => 0x3e22_f983,
            (Operand::Imm(_), 0x3f00..=0xc080) if narrow == Type::BF16 => bits << 16,
            (Operand::Imm(_), 0x3118) => 0x3e22_f983,
            (
                Operand::Imm(_),
                0x3800 | 0x3c00 | 0x4000 | 0x4400 | 0xb800 | 0xbc00 | 0xc000 | 0xc400,
            ) => Type::F32.encode(f64::from_bits(Type::F16.decode(bits))),
            (Operand::Imm(_), 0xfff0..=0xffff) => bits | 0xffff_0000,
            _ => bits,
        }
    }

    /// `types` is the end of the name, such as `f32_f16`.
    fn dot(&mut self, types: &str) -> Result<(), Stop> {
        let (inst, mods) = (self.d.inst, self.d.inst.mods);
        let names: Vec<_> = types.split('_').collect();
        let factors =
            [names.get(1), names.last()].map(|name| self.element(&name?.replace("iu", "u")));
        let (Some(result), [Some(a), Some(b)]) = (Type::named(names[0]), factors) else {
            return Err(self.d.unknown());
        };
        if result.bits() == 32
            && a.bits() == 16
            && (mods.op_sel & 3 != 0 || !matches!(mods.op_sel_hi & 3, 0 | 3))
        {
            return Err(unsupported("op_sel on a dot product"));
        }
        let control = match a {
            Type::Signed(_) => 3,
            Type::Unsigned(_) => mods.neg & 3,
            _ => u8::from(a == self.bf8()) | u8::from(b == self.bf8()) << 1,
        };
        let mut sources = Vec::new();
        for index in 0..2 {
            let mut source = self.field(inst.src[index], 0, 32)?;
            if a.is_float() && a.bits() == 16 {
                let negates_high = if result.bits() == 32 { mods.neg_hi } else { mods.neg };
                source.flip = u64::from(bit(mods.neg, index)) << 15
                    | u64::from(bit(negates_high, index)) << 31;
                source.clear = 0x8000_8000 * u64::from(bit(mods.abs, index));
            }
            sources.push(source);
        }
        sources.push(self.source(2, result)?);
        let sink = self.result(result)?;
        let part = self.push(dot_product(result, a), &sources, sink);
        part.control = control.into();
        part.clamp &= !result.is_float();
        self.d.facts.marks |= Marks::DOT;
        Ok(())
    }

    fn bf8(&self) -> Type {
        self.element("bf8").unwrap_or(Type::U8)
    }

    pub fn element(&self, name: &str) -> Option<Type> {
        self.d.element(name)
    }
}

impl Decoder<'_> {
    /// The type that a piece of a mnemonic names on this processor.
    pub fn element(&self, name: &str) -> Option<Type> {
        use crate::float::{E2M1, E2M3, E3M2, E4M3, E4M3_FNUZ, E5M2, E5M2_FNUZ};
        let ocp = self.target.has(Feature::GFX950Insts) || self.since(Generation::Gfx12);
        Some(Type::Small(match name {
            "fp8" if ocp => &E4M3,
            "bf8" if ocp => &E5M2,
            "fp8" => &E4M3_FNUZ,
            "bf8" => &E5M2_FNUZ,
            "fp6" => &E2M3,
            "bf6" => &E3M2,
            "fp4" => &E2M1,
            _ => return Type::named(name),
        }))
    }
}
