//! The instructions that the input asks for by name: matrix products, conversions, images and so on.
//!
//! `ir::amd` gives each operand's role. Whether the target has the instruction, with these widths
//! and modifiers, the encoder decides on a trial copy.

use amd_isa::{
    Feature, Flags, Form, Generation, Inst, Modifiers, Opcode, Processor, Reg, Target, encode, op,
    sdwa,
};
use ir::amd::{Field, ImageForm, Instruction, Kind, Role};
use ir::{Error, Space, Value};
use smallvec::SmallVec;

use super::Selector;
use super::buffer::cache_policy;
use super::value::{Dwords, Val};
use crate::mir::{self, Bank, MemoryFlags, Operand, OperandFlags};

/// An instruction as one target spells it.
struct Plan<'a> {
    opcode: Opcode,
    modifiers: Modifiers,
    /// In the order of their slots.
    sources: SmallVec<[(Role, &'a [Value]); 5]>,
    kept: SmallVec<[Value; 16]>,
    results: u8,
    m0: Option<Value>,
    /// How many undefined dwords make an image's addresses a tuple that exists.
    padding: u8,
}

impl<'a> Selector<'a> {
    pub(super) fn named_instruction(
        &mut self,
        value: Value,
        instruction: Instruction,
    ) -> Result<Val, Error> {
        let kind = instruction.row.family().kind;
        let plan = self
            .plan(self.target, value, instruction)
            .map_err(|rule| self.refusal(value, instruction, rule))?;
        match kind {
            Kind::Load(space) => return Ok(self.transposing_load(value, &plan, space)),
            Kind::Control => return Ok(self.wave_control(value, &plan)),
            Kind::AttributeLoad | Kind::QuadInterpolation => {
                if let Some(result) = self.with_attributes(value)? {
                    return Ok(result);
                }
            }
            _ => {}
        }
        let mut groups = self.place_sources(&plan)?;
        if kind.is_image() {
            groups[0].extend((0..plan.padding).map(|_| Operand::undef(Bank::Vector)));
        }
        if plan.modifiers.flags.intersects(Flags::TFE | Flags::LWE) {
            // An access that fails writes only the status.
            let mut zeros: Dwords =
                (0..plan.results).map(|_| self.copy(Bank::Vector, Operand::constant(0))).collect();
            zeros[0].flags |= OperandFlags::TIED;
            groups.push(zeros);
        }
        plan.m0.into_iter().for_each(|m0| self.set_m0(m0));
        let mut def = self.temp_group(Bank::Vector, plan.results.into());
        let result = self.result_of(value, &def);
        // One that takes several passes writes its first results before it has read all its sources.
        let is_long = def.len() > 1 || groups.iter().any(|group| group.len() > 1);
        // With 16 banks of LDS, so does the first step of an interpolation.
        if is_long && kind != Kind::Swap && !kind.is_image() || plan.opcode == op::V_INTERP_P1_F32 {
            def[0].flags |= OperandFlags::EARLY;
        }
        let uses: SmallVec<[&[Operand]; 6]> = groups.iter().map(|group| &group[..]).collect();
        let inst = self.emit_groups(plan.opcode, &def, &uses);
        inst.modifiers = plan.modifiers;
        if kind.is_image() {
            let access = match kind {
                Kind::ImageAtomic => {
                    MemoryFlags::READS | MemoryFlags::WRITES | MemoryFlags::ORDERED
                }
                _ if def.is_empty() => MemoryFlags::WRITES,
                _ => MemoryFlags::READS,
            };
            inst.memory.flags = access | MemoryFlags::GLOBAL;
        }
        Ok(result)
    }

    /// Fails with the rule that the instruction would break.
    fn plan(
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
        };
        for (role, values) in instruction.operands(self.func.args(value)) {
            match role {
                Role::Set(Field::Form) => set_form(
                    &mut plan,
                    ImageForm::from_bits_retain(self.immediate(values[0]) as u8),
                    target,
                )?,
                Role::M0 => plan.m0 = values.first().copied(),
                Role::Set(field) => {
                    set(&mut plan.modifiers, field, self.immediate(values[0]), target)?
                }
                Role::Kept => plan.kept.extend_from_slice(values),
                _ => plan.sources.push((role, values)),
            }
        }
        match opcode {
            _ if kind == Kind::ScaledMatrix => self.fit_scaled(&mut plan),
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
        if kind == Kind::ImageAtomic {
            // The bit asks for the old value, and follows from there being a result.
            plan.modifiers.cache.remove(amd_isa::Cache::GLC);
        }
        if kind.is_image() && !target.since(Generation::Gfx10) {
            // The resource knows the dimension. The instruction tells only whether there are layers.
            let has_layers = matches!(std::mem::take(&mut plan.modifiers.dim), 3..=5 | 7);
            plan.modifiers.flags.set(Flags::DA, has_layers);
        }
        if kind.is_image() && plan.sources.get(3).is_none() && !target.since(Generation::Gfx12) {
            plan.modifiers.flags |= Flags::UNORM;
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
        for (source, format) in
            plan.sources.iter_mut().zip([plan.modifiers.cbsz, plan.modifiers.blgp])
        {
            let dwords = [8, 8, 6, 6, 4].get(usize::from(format)).copied().unwrap_or(0);
            source.1 = source.1.get(..dwords).unwrap_or(source.1);
        }
        if plan.sources[3..].iter().all(|(_, scale)| self.func.constant(scale[0]) == Some(0)) {
            plan.sources.truncate(3);
            plan.opcode = match plan.opcode {
                op::V_MFMA_SCALE_F32_16X16X128_F8F6F4 => op::V_MFMA_F32_16X16X128_F8F6F4,
                _ => op::V_MFMA_F32_32X32X64_F8F6F4,
            };
            let Modifiers { cbsz, blgp, .. } = plan.modifiers;
            plan.modifiers = Modifiers { cbsz, blgp, ..Inst::new(plan.opcode).mods };
        }
    }

    /// The instruction, in registers that are far enough apart.
    fn trial(&self, target: &Target, plan: &Plan<'_>, kind: Kind) -> Inst {
        let mut inst = Inst::new(plan.opcode);
        inst.mods = plan.modifiers;
        if plan.results != 0 {
            inst.dst[0] = if kind == Kind::Control {
                Reg::sgprs(0, plan.results)
            } else {
                Reg::vgprs(0, plan.results)
            }
            .into();
        }
        for (slot, &(role, values)) in (0..).zip(&plan.sources) {
            let width = values.len() as u8 + if slot == 0 { plan.padding } else { 0 };
            inst.src[usize::from(slot)] = match role {
                Role::Absent => continue,
                Role::Constant => amd_isa::Operand::imm32(self.immediate(values[0])),
                Role::Scalar => Reg::sgprs(16 * slot, width).into(),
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
        inst
    }

    #[cold]
    fn refusal(&self, value: Value, instruction: Instruction, rule: &str) -> Error {
        let fits = |processor: &'static Processor| {
            let mut targets = [32, 64]
                .into_iter()
                .filter_map(|lanes| Target::new(processor).with_wave_size(lanes).ok());
            targets.any(|target| self.plan(&target, value, instruction).is_ok())
        };
        let name = format!("the intrinsic `llvm.amdgcn.{}`", instruction.row.name());
        if fits(self.target.processor()) {
            let (lanes, other) = (self.target.wave_size(), if self.wave64 { 32 } else { 64 });
            return self.error(format!(
                "with these operands, {name} needs waves of {other} lanes, not {lanes}"
            ));
        }
        self.lacks(&name, fits)
            .unwrap_or_else(|| self.error(format!("{name} cannot take these operands: {rule}")))
    }

    /// An error that names the processors which have `what`, if any does.
    #[cold]
    pub(super) fn lacks(
        &self,
        what: &str,
        has: impl Fn(&'static Processor) -> bool,
    ) -> Option<Error> {
        let others =
            Processor::all().iter().filter(|processor| !processor.is_generic() && has(processor));
        let names = others.map(|processor| processor.name).collect::<Vec<_>>().join(", ");
        let own = self.target.processor().name;
        (!names.is_empty())
            .then(|| self.error(format!("{own} lacks {what} in this form; these have it: {names}")))
    }

    /// The groups of uses, each in registers or constants that its slot can take.
    fn place_sources(&mut self, plan: &Plan<'_>) -> Result<SmallVec<[Dwords; 6]>, Error> {
        let mut groups = SmallVec::<[Dwords; 6]>::new();
        let mut loose = [Val::NONE; 3];
        for (slot, &(role, values)) in plan.sources.iter().enumerate() {
            let mut dwords = self.dwords(values);
            match role {
                Role::Source if dwords.len() == 1 && plan.modifiers.src0_sel == 0 => {
                    loose[slot] = dwords[0].into()
                }
                Role::Sum
                    if dwords.iter().all(|dword| dword.bits() == Some(0))
                        && !self.target.has(Feature::MFMAInlineLiteralBug) =>
                {
                    dwords.truncate(1)
                }
                Role::Scalar => {
                    self.require_uniform(values)?;
                    self.gather(Bank::Scalar, &mut dwords);
                }
                _ => self.gather(Bank::Vector, &mut dwords),
            }
            match role {
                Role::Sum if dwords[0].bank().is_some() => {
                    dwords[0].flags |= OperandFlags::ACCUMULATES
                }
                Role::KeptSum => dwords[0].flags |= OperandFlags::TIED,
                _ => {}
            }
            groups.push(dwords);
        }
        for (group, legal) in groups.iter_mut().zip(self.sources(plan.opcode, loose)) {
            if legal != Val::NONE {
                group[0] = legal.lo;
            }
        }
        if !plan.kept.is_empty() {
            let mut kept = self.dwords(&plan.kept);
            for (dword, &value) in kept.iter_mut().zip(&plan.kept) {
                if self.func[value].op == ir::Op::Undef {
                    *dword = Operand::undef(Bank::Vector);
                }
            }
            self.gather(Bank::Vector, &mut kept);
            kept[0].flags |= OperandFlags::TIED;
            groups.push(kept);
        }
        Ok(groups)
    }

    fn transposing_load(&mut self, value: Value, plan: &Plan<'_>, space: Space) -> Val {
        let address = self.address(space, plan.sources[0].1[0]);
        let (vector, scalar, offset) = self.address_operands(space, plan.opcode, address);
        let [vector, scalar] = [vector, scalar].map(|val| val.dwords().collect::<Dwords>());
        let def = self.temp_group(Bank::Vector, plan.results.into());
        let inst = self.emit_groups(plan.opcode, &def, &[&vector, &[], &scalar]);
        let place = if space == Space::Shared { MemoryFlags::SHARED } else { MemoryFlags::GLOBAL };
        (inst.modifiers.offset, inst.memory.flags) = (offset, MemoryFlags::READS | place);
        self.result_of(value, &def)
    }

    fn wave_control(&mut self, value: Value, plan: &Plan<'_>) -> Val {
        let constant = |&(_, values): &(Role, &[Value])| Val::from(self.immediate(values[0]));
        let constant = plan.sources.first().map(constant);
        plan.m0.into_iter().for_each(|m0| self.set_m0(m0));
        let result =
            self.ordered(plan.opcode, plan.modifiers.imm, plan.results, constant.as_slice());
        self.result_of(value, &result.dwords().collect::<Dwords>())
    }

    /// A scalar instruction that stays in its place among all accesses, and gives up to two dwords.
    pub(super) fn ordered(&mut self, opcode: Opcode, imm: u16, results: u8, uses: &[Val]) -> Val {
        self.unpaired.clear();
        let def = (results != 0).then(|| self.temps(Bank::Scalar, results == 2));
        let inst = self.emit(opcode, def.as_slice(), uses);
        inst.modifiers.imm = imm;
        inst.memory.flags = MemoryFlags::ORDERED | MemoryFlags::ALL_SPACES;
        def.unwrap_or(Val::NONE)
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
        Field::Policy => u32::MAX,
        Field::Immediate => 0xffff,
        Field::TruthTable => 0xff,
        Field::Attribute => 63,
        Field::AttributeChannel => 3,
        Field::Cbsz | Field::Abid | Field::Blgp | Field::Channels | Field::Dimension => 15,
        Field::AddendSign
        | Field::OpSel(0 | 2)
        | Field::SourceByte
        | Field::ResultByte
        | Field::ScaleByte(_) => 3,
        _ => 1,
    };
    if bits > limit {
        return Err("a constant is out of range");
    }
    let (byte, selects_bytes) = (bits as u8, target.since(Generation::Gfx12));
    match field {
        Field::Clamp => modifiers.flags.set(Flags::CLAMP, bits != 0),
        Field::FetchInactive => modifiers.flags.set(Flags::FI, bits != 0),
        Field::BoundControl => modifiers.flags.set(Flags::BOUND_CTRL, bits != 0),
        Field::Unnormalized => modifiers.flags.set(Flags::UNORM, bits != 0),
        Field::Negate(source) => modifiers.neg |= byte << source,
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
        Field::ResultByte if !selects_bytes => modifiers.op_sel = byte << 2,
        Field::SourceByte | Field::ResultByte => modifiers.byte_sel = byte,
        Field::TruthTable => modifiers.bitop3 = byte,
        Field::Cbsz => modifiers.cbsz = byte,
        Field::Abid => modifiers.abid = byte,
        Field::Blgp => modifiers.blgp = byte,
        Field::ScaleByte(factor) => {
            modifiers.op_sel |= (byte & 1) << factor;
            modifiers.op_sel_hi = modifiers.op_sel_hi & !(1 << factor) | (byte >> 1) << factor;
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
