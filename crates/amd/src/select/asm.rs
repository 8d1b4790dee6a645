//! Inline assembly: one instruction, whose operands carry the statement's constraints.

use amd_isa::{Bank as File, Feature, Reg};
use ir::{AsmData, Error, Op, Symbol, Value};

use super::Selector;
use super::mask::MaskOp;
use super::value::{Dwords, Val};
use crate::asm::constraint::{Constraint, Known, Place};
use crate::asm::survey::survey;
use crate::asm::{Binding, Statement};
use crate::mir::{self, Bank, MemoryFlags, Operand, OperandFlags};

/// The bank in which selection leaves an operand. Only allocation puts temps in AGPRs.
fn bank_of(file: File) -> Bank {
    if file == File::Sgpr { Bank::Scalar } else { Bank::Vector }
}

fn is_allocated(reg: Reg) -> bool {
    reg.bank != File::Sgpr || reg.end() <= Reg::VCC.end()
}

/// Appends dwords as one group that lies in `place`, and gives the index of its first.
fn push_group(
    operands: &mut Vec<Operand>,
    dwords: &[Operand],
    place: &Place,
    mut flags: OperandFlags,
) -> usize {
    let first = operands.len();
    operands.extend(dwords.iter().map(|&dword| Operand { width: 0, ..dword }));
    let head = &mut operands[first];
    flags.set(OperandFlags::IN_AGPR, place.file() == Some(File::Agpr));
    if let Place::Named(reg) = *place
        && is_allocated(reg)
    {
        (head.reg, flags) = (reg.index, flags | OperandFlags::FIXED);
    }
    (head.width, head.flags) = (dwords.len() as u8, flags);
    first
}

impl Selector<'_> {
    pub(super) fn inline_asm(&mut self, value: Value, id: ir::Asm) -> Result<Val, Error> {
        let (source, mut args) = (&self.module.asms[id], self.func.args(value));
        let inputs = source.inputs.iter().filter_map(|input| args.split_off(..input.parts.len()));
        let inputs: Vec<&[Value]> = inputs.collect();
        let constraints = self.constraints(source, &inputs)?;
        let mut survey = survey(source, &constraints, &mut self.asm_scope, self.target);
        let outputs = source.outputs.len();

        // The n-th tied use goes with the n-th definition, so tied outputs come first.
        let (mut defs, mut uses, mut tied) = (Vec::new(), Vec::new(), Vec::new());
        let mut firsts = vec![0; constraints.len()];
        for (index, values) in (outputs..).zip(inputs) {
            let Constraint { ref place, dwords, tie, .. } = constraints[index];
            let Some(file) = place.file() else { continue };
            let mut flags = OperandFlags::empty();
            if let (Some(output), Place::Any(_)) = (tie, place) {
                tied.push(output);
                flags = OperandFlags::TIED;
            }
            let dwords = self.asm_input(values, file, dwords);
            firsts[index] = push_group(&mut uses, &dwords, place, flags);
        }
        let mut results = vec![Dwords::new(); outputs];
        for index in tied.iter().copied().chain((0..outputs).filter(|it| !tied.contains(it))) {
            let Constraint { ref place, dwords, is_early, .. } = constraints[index];
            let Some(file) = place.file() else { continue };
            results[index] = self.temp_group(bank_of(file), dwords.into());
            let mut flags = OperandFlags::empty();
            // A matrix product writes its first results before it has read all its sources.
            flags.set(OperandFlags::EARLY, is_early || survey.has_product);
            firsts[index] = push_group(&mut defs, &results[index], place, flags);
        }

        survey.named.extend(source.clobbers.iter().filter_map(|name| Reg::from_name(name)));
        let fixed = constraints.iter().filter_map(|constraint| constraint.place.register());
        let is_free = source.is_pure()
            && survey.is_arithmetic
            && fixed.clone().chain(survey.named.iter().copied()).all(is_allocated);
        fixed.for_each(|reg| self.note_named(reg));
        self.clobber(&survey.named, &constraints[..outputs], &mut defs);
        self.out.asm.uses_agprs |=
            defs.iter().chain(&uses).any(|operand| operand.flags.contains(OperandFlags::IN_AGPR));

        let binding = |(index, constraint): (usize, Constraint)| {
            let operand = firsts[index] + if index < outputs { 0 } else { defs.len() };
            let is_half = survey.uses_halves && constraint.may_be_half();
            match constraint.place {
                Place::Number(value) => Binding::Number(value),
                Place::Symbol(name) => Binding::Symbol(name),
                Place::Named(reg) if !is_allocated(reg) => Binding::Staged { operand, reg },
                _ => Binding::Allocated { operand, is_half },
            }
        };
        let bindings = constraints.into_iter().enumerate().map(binding).collect();
        let statement = Statement { source: id, bindings, is_free, code: Default::default() };
        self.append_asm(statement, &defs, &uses);
        let parts = source.outputs.iter().zip(&results).flat_map(|(output, dwords)| {
            dwords.chunks(dwords.len() / output.parts.len()).map(Val::of)
        });
        Ok(self.tuple(parts))
    }

    fn append_asm(&mut self, statement: Statement, defs: &[Operand], uses: &[Operand]) {
        let op = mir::Op::Asm(self.out.asm.list.len() as u32);
        let mut inst = self.out.inst(op, defs, uses, self.loc);
        if !statement.is_free {
            inst.memory.flags = MemoryFlags::all();
            self.moves_across_lanes = false;
            self.unpaired.clear();
        }
        self.scc = None;
        self.out.asm.list.push(statement);
        self.out.blocks[self.block].insts.push(inst);
    }

    /// Those of the outputs, then those of the inputs.
    fn constraints(&self, source: &AsmData, inputs: &[&[Value]]) -> Result<Vec<Constraint>, Error> {
        let outputs = source.outputs.len();
        let mut all = Vec::new();
        for (index, operand) in source.outputs.iter().chain(&source.inputs).enumerate() {
            let input = index.checked_sub(outputs);
            let known = input.map_or(Known::Nothing, |input| self.known(inputs[input]));
            let (outputs, peers) = all.split_at(input.map_or(0, |_| outputs));
            let constraint = Constraint::parse(operand, &known, outputs, self.target)
                .and_then(|constraint| constraint.check(input.is_some(), peers));
            let text = &operand.constraint;
            let explain =
                |rule| self.error(format!("operand {index} of the assembly, `{text}`: {rule}"));
            all.push(constraint.map_err(explain)?);
        }
        Ok(all)
    }

    fn known(&self, values: &[Value]) -> Known {
        let constant = |value: Value| match self.func[value].op {
            Op::Address(Symbol::Global(global)) => self.frame.shared_offset(global).map(u64::from),
            _ => self.func.constant(value),
        };
        match *values {
            [value] => {
                let (base, offset) = self.func.split_address(value);
                match (constant(base), self.func[base].op) {
                    (Some(bits), _) => Known::Bits(bits.wrapping_add_signed(offset)),
                    (_, Op::Address(Symbol::Global(global))) => {
                        let name = amd_asm::symbol_operand(&self.module.globals[global].name);
                        let offset =
                            if offset == 0 { String::new() } else { format!("{offset:+}") };
                        Known::Address(name.into_owned() + &offset)
                    }
                    _ => Known::Nothing,
                }
            }
            [low, high] => match constant(low).zip(constant(high)) {
                Some((low, high)) => Known::Bits(high << 32 | low),
                None => Known::Nothing,
            },
            _ => Known::Nothing,
        }
    }

    fn note_named(&mut self, reg: Reg) {
        let asm = &mut self.out.asm;
        asm.names_flat_scratch |= reg.overlaps(Reg::FLAT_SCRATCH);
        if reg.bank != File::Sgpr || reg.index < Reg::VCC.index {
            asm.named[reg.bank as usize] = asm.named[reg.bank as usize].max(reg.end());
        }
    }

    fn asm_input(&mut self, values: &[Value], file: File, count: u8) -> Dwords {
        let bank = bank_of(file);
        if file != File::Agpr && values.iter().all(|&value| self.func[value].op == Op::Undef) {
            return (0..count).map(|_| Operand::undef(bank)).collect();
        }
        let mut dwords = Dwords::new();
        for &value in values {
            let mut val = self.get(value);
            if self.func[value].ty == ir::Type::I1 {
                val = self.mask_op(MaskOp::And, val, Val::EXEC);
            }
            // The first lane is that of this place, so the copy cannot be shared or hoisted.
            let reads_lane = bank == Bank::Scalar && self.prepared.is_divergent(value);
            for dword in val.dwords() {
                let is_read = reads_lane && dword.is_vector();
                dwords.push(if is_read { self.copy(bank, dword) } else { dword });
            }
        }
        self.gather(bank, &mut dwords);
        dwords
    }

    /// Adds a definition that nothing uses for each allocated register of `named` that is no output.
    fn clobber(&mut self, named: &[Reg], outputs: &[Constraint], defs: &mut Vec<Operand>) {
        let exists = |&(file, index): &(File, u16)| match file {
            File::Agpr => self.target.has(Feature::MAIInsts),
            File::Sgpr => index >= Reg::VCC.index || index < self.target.named_sgprs(),
            File::Vgpr => index < 256,
        };
        let singles = named.iter().flat_map(|reg| (reg.index..reg.end()).map(|at| (reg.bank, at)));
        let mut singles: Vec<_> = singles.filter(exists).collect();
        singles.sort_unstable();
        singles.dedup();
        for reg in singles.into_iter().map(|(file, index)| Reg::new(file, index, 1)) {
            self.note_named(reg);
            let mut results = outputs.iter().filter_map(|output| output.place.register());
            if is_allocated(reg) && !results.any(|result| result.overlaps(reg)) {
                let temp = self.temp(bank_of(reg.bank));
                let at = push_group(defs, &[temp], &Place::Named(reg), OperandFlags::EARLY);
                let kind = if reg.bank == File::Agpr { mir::Kind::Agpr } else { temp.kind };
                self.out.asm.clobbers.push(Operand { kind, ..defs[at] });
            }
        }
    }
}
