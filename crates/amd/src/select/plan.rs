//! How a target spells an instruction that the input asks for by name.
//!
//! `ir::amd` gives each operand's role. Whether the target has the instruction, with these widths
//! and modifiers, the encoder decides on a trial copy.

use amd_isa::{
    Feature, Flags, Form, Generation, Inst, Modifiers, Opcode, Reg, Target, encode, op, sdwa,
};
use ir::Value;
use ir::amd::{Field, ImageForm, Instruction, Kind, Role};
use smallvec::SmallVec;

use super::Selector;
use super::buffer::cache_policy;
use crate::mir;

pub(super) struct Plan<'a> {
    pub opcode: Opcode,
    pub modifiers: Modifiers,
    /// In the order of their slots.
    pub sources: SmallVec<[(Role, &'a [Value]); 5]>,
    pub kept: SmallVec<[Value; 16]>,
    pub results: u8,
    pub m0: Option<Value>,
    /// How many undefined dwords make an image's addresses a tuple that exists.
    pub padding: u8,
    /// How many 16-bit channels an image has, if each takes a dword.
    pub spread: Option<u8>,
    /// Whether a status is asked for that is always zero.
    pub lacks_status: bool,
}

impl<'a> Selector<'a> {
    /// Fails with the rule that the instruction would break.
    pub(super) fn plan(
        &self,
        target: &Target,
        value: Value,
        instruction: Instruction,
    ) -> Result<Plan<'a>, &'static str> {
        let kind = instruction.row.family().kind;
        let opcode = Opcode::from_name(instruction.row.mnemonic()).ok_or("it has no opcode")?;
        let (modifiers, results) = (Inst::new(opcode).mods, instruction.results);
        let mut plan = Plan {
            opcode,
            modifiers,
            sources: SmallVec::new(),
            kept: SmallVec::new(),
            results,
            m0: None,
            padding: 0,
            spread: None,
            lacks_status: false,
        };
        for (role, values) in instruction.operands(self.func.args(value)) {
            match role {
                Role::Set(Field::Form) => set_form(
                    &mut plan,
                    ImageForm::from_bits_retain(self.immediate(values[0]) as u8),
                    target,
                )?,
                Role::M0 => plan.m0 = values.first().copied(),
                Role::NamedM0 => {
                    plan.m0 = values.first().copied();
                    plan.sources.push((role, values));
                }
                Role::Always(field) => set(&mut plan.modifiers, field, 1, target)?,
                Role::Set(field) => {
                    set(&mut plan.modifiers, field, self.immediate(values[0]), target)?
                }
                Role::Kept => plan.kept.extend_from_slice(values),
                _ => plan.sources.push((role, values)),
            }
        }
        match opcode {
            _ if kind == Kind::ScaledMatrix => self.fit_scaled(&mut plan),
            _ if kind.is_image() => fit_image(&mut plan, kind, target),
            // Only with SDWA does it read the right byte.
            op::V_CVT_F32_FP8 | op::V_CVT_F32_BF8 if target.has(Feature::CvtFP8VOP1Bug) => {
                plan.sources[0].0 = Role::Vector
            }
            op::S_SETREG_B32 if self.func.constant(plan.sources[0].1[0]).is_some() => {
                (plan.opcode, plan.sources[0].0) = (op::S_SETREG_IMM32_B32, Role::Constant)
            }
            // Where only the mixed form exists, negating makes both factors signed.
            op::V_DOT4_I32_I8 if !target.has(opcode) => {
                (plan.opcode, plan.modifiers.neg) = (op::V_DOT4_I32_IU8, 3)
            }
            op::V_DOT8_I32_I4 if !target.has(opcode) => {
                (plan.opcode, plan.modifiers.neg) = (op::V_DOT8_I32_IU4, 3)
            }
            _ => {}
        }
        // The tables leave the products of RDNA 4 to GFX12.5, whose manual has none of them.
        let is_rdna4s = || target.with_feature(Feature::GFX1250Insts, false).has(opcode);
        if kind == Kind::Matrix && target.has(Feature::GFX1250Insts) && is_rdna4s() {
            return Err("it is not among the processor's products");
        }
        if !plan.kept.is_empty() && plan.kept.len() != usize::from(results) {
            return Err("the old value must be as wide as the result");
        }
        let exact =
            encode(target, &self.trial(target, &plan, kind)).map(drop).map_err(|error| error.rule);
        let mut fits = exact.is_ok();
        while !fits && kind.is_image() && plan.padding < 7 {
            plan.padding += 1;
            fits = encode(target, &self.trial(target, &plan, kind)).is_ok();
        }
        // From GFX10 on the encoder knows how many addresses there must be, and only 16 are padded to.
        if !fits
            || plan.padding > 0 && target.since(Generation::Gfx10) && plan.sources[0].1.len() < 13
        {
            exact?;
        }
        Ok(plan)
    }

    /// Drops the dwords that narrow formats leave unused. Two scales of constant zero mean no scaling.
    fn fit_scaled(&self, plan: &mut Plan<'a>) {
        let Modifiers { cbsz, blgp, matrix_a_fmt, matrix_b_fmt, .. } = plan.modifiers;
        let is_mfma = plan.opcode.is(amd_isa::Traits::MFMA);
        let (formats, scale) =
            if is_mfma { ([cbsz, blgp], 1) } else { ([matrix_a_fmt, matrix_b_fmt], 2) };
        for (source, format) in plan.sources.iter_mut().zip(formats) {
            let dwords = scale * [8, 8, 6, 6, 4].get(usize::from(format)).copied().unwrap_or(0);
            source.1 = source.1.get(..dwords).unwrap_or(source.1);
        }
        if is_mfma
            && plan.sources[3..].iter().all(|(_, scale)| self.func.constant(scale[0]) == Some(0))
        {
            plan.sources.truncate(3);
            plan.opcode = match plan.opcode {
                op::V_MFMA_SCALE_F32_16X16X128_F8F6F4 => op::V_MFMA_F32_16X16X128_F8F6F4,
                _ => op::V_MFMA_F32_32X32X64_F8F6F4,
            };
            plan.modifiers = Modifiers { cbsz, blgp, ..Inst::new(plan.opcode).mods };
        }
    }

    /// The instruction, in registers that are far enough apart.
    fn trial(&self, target: &Target, plan: &Plan<'_>, kind: Kind) -> Inst {
        let mut inst = Inst::new(plan.opcode);
        inst.mods = plan.modifiers;
        if plan.results != 0 {
            inst.dst[0] = if matches!(kind, Kind::Control | Kind::Scalar) {
                Reg::sgprs(0, plan.results)
            } else {
                Reg::vgprs(0, plan.results)
            }
            .into();
        }
        for (slot, &(role, values)) in (0..).zip(&plan.sources) {
            let width = match slot {
                0 => values.len() as u8 + plan.padding,
                1 => plan.spread.unwrap_or(values.len() as u8),
                _ => values.len() as u8,
            };
            inst.src[usize::from(slot)] = match role {
                Role::Absent => continue,
                Role::Constant => amd_isa::Operand::imm32(self.immediate(values[0])),
                Role::Scalar | Role::First => Reg::sgprs(16 * slot, width).into(),
                Role::NamedM0 => Reg::M0.into(),
                Role::Address => Reg::vgprs(32, self.func[values[0]].ty.bits() as u8 / 32).into(),
                Role::KeptSum => Reg::vgprs(0, width).into(),
                _ => Reg::vgprs(32 * (slot + 1), width).into(),
            };
        }
        if inst.mods.src0_sel != 0 {
            inst.form = Form::Sdwa;
        }
        if plan.opcode.is(amd_isa::Traits::MFMA) && crate::stand_ins::has_separate_agprs(target) {
            inst.dst[0] = Reg::agprs(0, plan.results).into();
            inst.src[2] = inst.dst[0];
        }
        mir::split_groups(target, &mut inst);
        mir::place_shared_address(&mut inst);
        inst
    }
}

fn fit_image(plan: &mut Plan<'_>, kind: Kind, target: &Target) {
    let (samples, modifiers) = (plan.sources.get(3).is_some(), &mut plan.modifiers);
    if kind == Kind::ImageAtomic {
        // The bit asks for the old value, and follows from there being a result.
        modifiers.cache.remove(amd_isa::Cache::GLC);
    }
    if !target.since(Generation::Gfx10) {
        // The resource knows the dimension. The instruction tells only whether there are layers.
        let has_layers = matches!(std::mem::take(&mut modifiers.dim), 3..=5 | 7);
        modifiers.flags.set(Flags::DA, has_layers);
    }
    if !samples && !target.since(Generation::Gfx12) {
        modifiers.flags |= Flags::UNORM;
    } else if !samples && modifiers.has(Flags::LWE) && plan.opcode != op::IMAGE_MSAA_LOAD {
        // Without a sampler there is no level to warn of, and GFX12 has no bit to ask for it.
        modifiers.flags.remove(Flags::LWE);
        plan.lacks_status = !modifiers.has(Flags::TFE);
        plan.results -= u8::from(plan.lacks_status);
    }
    if modifiers.has(Flags::D16) && target.has(Feature::UnpackedD16VMem) {
        let gathers = plan.opcode.name().contains("gather4");
        let channels = if gathers { 4 } else { modifiers.dmask.count_ones() as u8 };
        plan.results += if plan.results == 0 { 0 } else { channels / 2 };
        plan.spread = Some(channels);
    }
}

fn set_form(plan: &mut Plan<'_>, form: ImageForm, target: &Target) -> Result<(), &'static str> {
    for (bit, flag) in [
        (ImageForm::FAILURE, Flags::TFE),
        (ImageForm::LEVEL_WARNING, Flags::LWE),
        (ImageForm::SHORT_DATA, Flags::D16),
        (ImageForm::SHORT_ADDRESSES, Flags::A16),
    ] {
        plan.modifiers.flags.set(flag, form.contains(bit));
    }
    // There the hardware counts a register for each half, and would reach past the operand.
    let miscounts = |bug, word| target.has(bug) && plan.opcode.name().contains(word);
    if form.contains(ImageForm::SHORT_DATA)
        && (miscounts(Feature::ImageStoreD16Bug, "store")
            || miscounts(Feature::ImageGather4D16Bug, "gather4"))
    {
        return Err("the processor miscounts its 16-bit data");
    }
    let is_short = form.contains(ImageForm::SHORT_ADDRESSES);
    if form.contains(ImageForm::SHORT_GRADIENTS) && target.has(Feature::G16) {
        plan.opcode = Opcode::from_name(&format!("{}_g16", plan.opcode.name()))
            .ok_or("it has no 16-bit gradients")?;
    } else if !target.has(Feature::G16)
        && form.contains(if is_short {
            ImageForm::LONG_GRADIENTS
        } else {
            ImageForm::SHORT_GRADIENTS
        })
    {
        return Err("gradients and coordinates must have the same width");
    }
    Ok(())
}

fn set(
    modifiers: &mut Modifiers,
    field: Field,
    bits: u32,
    target: &Target,
) -> Result<(), &'static str> {
    let limit = match field {
        Field::Policy | Field::Offset | Field::OrderedCount => u32::MAX,
        // LLVM's tests fix that only the low bits of these count.
        Field::AddendSign | Field::ScaleRow(_) => u32::MAX,
        Field::Format(_) => 4,
        Field::ScaleFormat(_) => 2,
        Field::ScaleSelect => 15,
        Field::Immediate => 0xffff,
        Field::TruthTable => 0xff,
        Field::Attribute => 63,
        Field::AttributeChannel => 3,
        Field::Cbsz | Field::Abid | Field::Blgp | Field::Channels | Field::Dimension => 15,
        Field::OpSel(0 | 2) | Field::SourceByte | Field::ResultByte | Field::ScaleByte(_) => 3,
        _ => 1,
    };
    if bits > limit {
        return Err("a constant is out of range");
    }
    let (byte, is_gfx12) = (bits as u8, target.since(Generation::Gfx12));
    match field {
        Field::Clamp => modifiers.flags.set(Flags::CLAMP, bits != 0),
        Field::FetchInactive => modifiers.flags.set(Flags::FI, bits != 0),
        Field::BoundControl => modifiers.flags.set(Flags::BOUND_CTRL, bits != 0),
        Field::Unnormalized => modifiers.flags.set(Flags::UNORM, bits != 0),
        Field::Negate(source) => modifiers.neg |= byte << source,
        Field::NegatePairs(source) => {
            modifiers.neg |= byte << source;
            modifiers.neg_hi |= byte << source;
        }
        Field::AddendSign => {
            modifiers.neg |= (byte & 1) << 2;
            modifiers.neg_hi |= (byte & 2) << 1;
        }
        Field::Reuse => {}
        Field::OpSel(first) => modifiers.op_sel |= byte << first,
        Field::SourceByte | Field::SourceWord if bits == 0 => {}
        Field::SourceByte | Field::SourceWord if target.has(Feature::SDWA) => {
            let first = if field == Field::SourceByte { sdwa::BYTE_0 } else { sdwa::WORD_0 };
            modifiers.src0_sel = first + byte;
        }
        Field::SourceWord => modifiers.op_sel = byte,
        Field::ResultByte if !is_gfx12 => modifiers.op_sel = byte << 2,
        Field::SourceByte | Field::ResultByte => modifiers.byte_sel = byte,
        Field::TruthTable => modifiers.bitop3 = byte,
        Field::Cbsz => modifiers.cbsz = byte,
        Field::Abid => modifiers.abid = byte,
        Field::Blgp => modifiers.blgp = byte,
        Field::ScaleByte(factor) => {
            modifiers.op_sel |= (byte & 1) << factor;
            modifiers.op_sel_hi = modifiers.op_sel_hi & !(1 << factor) | (byte >> 1) << factor;
        }
        Field::Format(0) => modifiers.matrix_a_fmt = byte,
        Field::Format(_) => modifiers.matrix_b_fmt = byte,
        Field::ScaleRow(0) => modifiers.flags.set(Flags::MATRIX_A_SCALE, bits & 1 != 0),
        Field::ScaleRow(_) => modifiers.flags.set(Flags::MATRIX_B_SCALE, bits & 1 != 0),
        Field::ScaleFormat(0) => modifiers.matrix_a_scale_fmt = byte,
        Field::ScaleFormat(_) => modifiers.matrix_b_scale_fmt = byte,
        Field::ScaleSelect => modifiers.scale_sel = byte,
        Field::Offset => modifiers.offset = bits as i32,
        Field::Gds => modifiers.flags.set(Flags::GDS, bits != 0),
        Field::High => modifiers.flags.set(Flags::HIGH, bits != 0),
        Field::ExportReady => modifiers.imm = if is_gfx12 { 2 } else { 0 },
        Field::OrderedCount => {
            let more = match (bits >> 24, target.since(Generation::Gfx10)) {
                (0, false) => 0,
                (dwords @ 1..=4, true) => dwords - 1,
                _ => {
                    return Err("it counts from 1 to 4 dwords on GFX10 and later, and none before");
                }
            };
            let stage = if target.since(Generation::Gfx11) { 3 << 10 } else { 0 };
            modifiers.offset = (bits & 0xffff & !stage | more << 14) as i32;
        }
        Field::Immediate => modifiers.imm = bits as u16,
        Field::Channels => modifiers.dmask = byte,
        Field::Dimension => modifiers.dim = byte,
        Field::Attribute => modifiers.attr = bits as u16,
        Field::AttributeChannel => modifiers.attr_chan = bits as u16,
        Field::HighHalves(mask) => modifiers.op_sel |= byte * mask,
        Field::Form => return Err("only images have a form"),
        Field::Policy => modifiers.cache = cache_policy(target, bits),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_row_has_an_opcode() {
        let unknown =
            ir::amd::Row::all().filter(|row| amd_isa::Opcode::from_name(row.mnemonic()).is_none());
        assert_eq!(unknown.collect::<Vec<_>>(), []);
    }
}
