//! The instructions that the input asks for by name: matrix products, conversions, images and so on.

use amd_isa::{Class, Feature, Flags, Opcode, Processor, Target, op};
use ir::amd::{Instruction, Kind, Role};
use ir::{Error, Space, Value};
use smallvec::SmallVec;

use super::Selector;
use super::plan::Plan;
use super::value::{Dwords, Val};
use crate::mir::{Bank, MemoryFlags, Operand, OperandFlags};

/// Bits 2 and 3 of the hardware register `MODE`: the rounding of `half` and `double`.
const SHORT_ROUNDING: u16 = 1 | 2 << 6 | 1 << 11;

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
            Kind::Load(space) | Kind::Access(space) => {
                return self.named_access(value, &plan, space, kind);
            }
            Kind::Control | Kind::Scalar => return Ok(self.wave_control(value, &plan, kind)),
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
        if let Some(channels) = plan.spread.filter(|_| plan.results == 0) {
            groups[1] = self.spread_halves(&groups[1], channels.into());
            self.gather(Bank::Vector, &mut groups[1]);
        }
        if plan.modifiers.flags.intersects(Flags::TFE | Flags::LWE) {
            groups.push(self.results_on_failure(plan.results.into()));
        }
        if kind == Kind::Image && plan.results == 0 {
            self.before_store(plan.modifiers.cache);
        }
        plan.m0.into_iter().for_each(|m0| self.set_m0(m0));
        if matches!(plan.opcode, op::V_INTERP_P1LL_F16 | op::V_INTERP_P2_F16) {
            return Ok(self.interpolate_half(&plan, groups));
        }
        let mut def = self.temp_group(Bank::Vector, plan.results.into());
        let mut results = def.clone();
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
        if let Some(channels) = plan.spread.filter(|_| plan.results != 0) {
            results = self.join_halves(&results, channels.into());
        }
        results.extend(plan.lacks_status.then_some(Operand::constant(0)));
        Ok(self.result_of(value, &results))
    }

    /// These round as they should only toward zero.
    fn interpolate_half(&mut self, plan: &Plan<'_>, mut groups: SmallVec<[Dwords; 6]>) -> Val {
        let mut opcode = plan.opcode;
        if opcode == op::V_INTERP_P1LL_F16 && self.target.has(Feature::LDSBankCount16) {
            // With 16 banks, the first vertex's value takes a read of its own.
            const FIRST_VERTEX: u16 = 2;
            let (first, amd_isa::Modifiers { attr, attr_chan, .. }) =
                (self.temp(Bank::Vector), plan.modifiers);
            let read = &mut self.emit(op::V_INTERP_MOV_F32, &[first.into()], &[]).modifiers;
            (read.imm, read.attr, read.attr_chan) = (FIRST_VERTEX, attr, attr_chan);
            groups.extend([Dwords::new(), Dwords::from_slice(&[first])]);
            opcode = op::V_INTERP_P1LV_F16;
        }
        self.ordered(op::S_SETREG_IMM32_B32, SHORT_ROUNDING, 0, &[3.into()]);
        let def = self.temp(Bank::Vector);
        let uses: SmallVec<[&[Operand]; 6]> = groups.iter().map(|group| &group[..]).collect();
        self.emit_groups(opcode, &[def], &uses).modifiers = plan.modifiers;
        self.ordered(op::S_SETREG_IMM32_B32, SHORT_ROUNDING, 0, &[0.into()]);
        def.into()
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
                Role::Address => {}
                Role::First => self.first_lane(&mut dwords),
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
            if role == Role::Vector && crate::mir::needs_even_register(self.target, plan.opcode) {
                dwords.push(Operand::undef(Bank::Vector));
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

    /// A copy from before a loop would be that of another first lane.
    fn first_lane(&mut self, dwords: &mut [Operand]) {
        for dword in dwords.iter_mut().filter(|dword| dword.is_vector()) {
            *dword = self.copy(Bank::Scalar, *dword);
        }
        self.gather(Bank::Scalar, dwords);
    }

    fn named_access(
        &mut self,
        value: Value,
        plan: &Plan<'_>,
        space: Space,
        kind: Kind,
    ) -> Result<Val, Error> {
        let (mut groups, mut modifiers) = (self.place_sources(plan)?, plan.modifiers);
        if let Some(&(Role::Address, &[pointer])) = plan.sources.first() {
            let mut address = self.address(space, pointer);
            // The offset of a copy moves both its ends.
            if plan.opcode.name().contains("_lds_") && address.offset != 0 {
                address = self.rebase(address, 1);
            }
            let (vector, scalar, offset) = self.address_operands(space, plan.opcode, address);
            groups.resize(3, Dwords::new());
            [groups[0], groups[2]] = [vector, scalar].map(|val| val.dwords().collect());
            modifiers.offset += offset;
        }
        plan.m0.into_iter().for_each(|m0| self.set_m0(m0));
        let flags = match (kind, plan.opcode.class()) {
            (Kind::Load(_), Class::Ds) => MemoryFlags::READS | MemoryFlags::SHARED,
            (Kind::Load(_), _) => MemoryFlags::READS | MemoryFlags::GLOBAL,
            _ => MemoryFlags::all(),
        };
        if flags.contains(MemoryFlags::WRITES) {
            self.unpaired.clear();
        }
        let def = self.temp_group(Bank::Vector, plan.results.into());
        let uses: SmallVec<[&[Operand]; 6]> = groups.iter().map(|group| &group[..]).collect();
        let inst = self.emit_groups(plan.opcode, &def, &uses);
        (inst.modifiers, inst.memory.flags) = (modifiers, flags);
        Ok(self.result_of(value, &def))
    }

    fn wave_control(&mut self, value: Value, plan: &Plan<'_>, kind: Kind) -> Val {
        let source = plan.sources.first().map(|&(role, values)| match role {
            Role::Constant => self.immediate(values[0]).into(),
            Role::NamedM0 => Operand::M0.into(),
            _ => {
                let mut dwords = self.dwords(values);
                self.first_lane(&mut dwords);
                Val::of(&dwords)
            }
        });
        plan.m0.into_iter().for_each(|m0| self.set_m0(m0));
        let result = match source {
            Some(source) if kind == Kind::Scalar => {
                self.salu_sized(plan.opcode, plan.results == 2, [source])
            }
            _ => self.ordered(plan.opcode, plan.modifiers.imm, plan.results, source.as_slice()),
        };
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
