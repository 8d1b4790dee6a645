//! Inline assembly: one instruction, whose operands carry the statement's constraints.

use amd_isa::Reg;
use ir::{AsmData, Error, Op, Symbol, Value};

use super::Selector;
use super::value::{Dwords, Val};
use crate::asm::constraint::{Constraint, Known, Place};
use crate::asm::survey::{Spelling, Survey, survey};
use crate::asm::{Binding, Statement};
use crate::mir::{self, Bank, MemoryFlags, Operand, OperandFlags};

/// The registers that an operand is allocated, and those that the text sees, where they differ.
#[derive(Clone, Copy)]
enum Home {
    Any { bank: Bank, is_half: bool },
    Fixed(Reg),
    Staged(Reg),
    Accumulator(Reg),
}

impl Home {
    fn bank(self) -> Bank {
        match self {
            Self::Any { bank, .. } => bank,
            Self::Fixed(reg) | Self::Staged(reg) | Self::Accumulator(reg) => carrier(reg.bank),
        }
    }

    fn binding(self, operand: usize) -> Binding {
        match self {
            Self::Any { is_half, .. } => Binding::Allocated { operand, is_half },
            Self::Fixed(_) => Binding::Allocated { operand, is_half: false },
            Self::Staged(reg) => Binding::Staged { operand, reg },
            Self::Accumulator(reg) => Binding::Accumulator { operand, reg },
        }
    }
}

fn carrier(bank: amd_isa::Bank) -> Bank {
    if bank == amd_isa::Bank::Sgpr { Bank::Scalar } else { Bank::Vector }
}

fn is_allocated(reg: Reg) -> bool {
    match reg.bank {
        amd_isa::Bank::Sgpr => reg.end() <= Reg::VCC.end(),
        bank => bank == amd_isa::Bank::Vgpr,
    }
}

/// Makes dwords one group.
fn group(dwords: &mut [Operand], home: Home, mut flags: OperandFlags) {
    let width = dwords.len() as u8;
    dwords.iter_mut().for_each(|dword| dword.width = 0);
    if let Home::Fixed(reg) = home {
        (dwords[0].reg, flags) = (reg.index, flags | OperandFlags::FIXED);
    }
    (dwords[0].width, dwords[0].flags) = (width, flags);
}

impl Selector<'_> {
    pub(super) fn inline_asm(&mut self, value: Value, id: ir::Asm) -> Result<Val, Error> {
        let (source, mut args) = (&self.module.asms[id], self.func.args(value));
        source.pieces().map_err(|message| self.error(message))?;
        let inputs = source.inputs.iter().map(|input| args.split_off(..input.parts.len()));
        let inputs: Vec<&[Value]> = inputs.flatten().collect();
        let constraints = self.constraints(source, &inputs)?;
        let Survey { spelling, mut named, is_arithmetic } =
            survey(source, &constraints, &mut self.asm_scope, self.target);
        let is_free = source.is_pure() && is_arithmetic;
        let clobbers = source.clobbers.iter();
        named.extend(clobbers.filter_map(|name| Reg::from_name(&name.to_ascii_lowercase())));
        let homes = self.homes(&constraints, spelling)?;
        let outputs = source.outputs.len();

        // The n-th tied use goes with the n-th definition, so tied outputs come first.
        let mut order = Vec::new();
        let mut uses = Vec::new();
        let mut firsts = vec![0; constraints.len()];
        for (index, values) in (outputs..).zip(inputs) {
            let Some(home) = homes[index] else { continue };
            let mut dwords = self.asm_input(values, home.bank(), constraints[index].dwords);
            let mut flags = OperandFlags::empty();
            if let (Place::Tied(output), Home::Any { .. }) = (&constraints[index].place, home) {
                order.push(*output);
                flags = OperandFlags::TIED;
            }
            group(&mut dwords, home, flags);
            firsts[index] = uses.len();
            uses.extend(dwords);
        }
        let untied: Vec<usize> = (0..outputs).filter(|output| !order.contains(output)).collect();
        let (mut defs, mut results) = (Vec::new(), vec![Dwords::new(); outputs]);
        for index in order.into_iter().chain(untied) {
            let (Some(home), Constraint { dwords, is_early, .. }) =
                (homes[index], &constraints[index])
            else {
                continue;
            };
            results[index] = self.temp_group(home.bank(), (*dwords).into());
            let mut dwords = results[index].clone();
            // A matrix product writes its first results before it has read all its sources.
            let is_early = *is_early || (dwords.len() > 2 && matches!(home, Home::Any { .. }));
            group(
                &mut dwords,
                home,
                if is_early { OperandFlags::EARLY } else { OperandFlags::empty() },
            );
            firsts[index] = defs.len();
            defs.extend(dwords);
        }
        let has_staging = homes
            .iter()
            .flatten()
            .any(|home| matches!(home, Home::Staged(_) | Home::Accumulator(_)));
        let is_free = is_free && !has_staging && named.iter().all(|reg| reg.overlaps(Reg::VCC));
        self.clobber(&named, &homes[..outputs], &mut defs);

        let binding = |(index, constraint): (usize, Constraint)| match constraint.place {
            Place::Number(value) => Some(Binding::Number(value)),
            Place::Symbol(name) => Some(Binding::Symbol(name)),
            _ => Some(
                homes[index]?.binding(firsts[index] + if index < outputs { 0 } else { defs.len() }),
            ),
        };
        let bindings = constraints.into_iter().enumerate().filter_map(binding).collect();
        let op = mir::Op::Asm(self.out.asm.list.len() as u32);
        self.out.asm.list.push(Statement {
            source: id,
            bindings,
            is_free,
            code: Default::default(),
        });
        let mut inst = self.out.inst(op, &defs, &uses, self.loc);
        if !is_free {
            inst.memory.flags = MemoryFlags::all();
            self.moves_across_lanes = false;
            self.unpaired.clear();
        }
        self.scc = None;
        self.out.blocks[self.block].insts.push(inst);

        let parts = source.outputs.iter().zip(&results).flat_map(|(output, dwords)| {
            dwords.chunks(dwords.len() / output.parts.len()).map(Val::of)
        });
        Ok(self.tuple(parts))
    }

    /// Those of the outputs, then those of the inputs.
    fn constraints(
        &mut self,
        source: &AsmData,
        inputs: &[&[Value]],
    ) -> Result<Vec<Constraint>, Error> {
        let outputs = source.outputs.len();
        let mut all = Vec::<Constraint>::new();
        for (index, operand) in source.outputs.iter().chain(&source.inputs).enumerate() {
            let known =
                index.checked_sub(outputs).map_or(Known::Nothing, |at| self.known(inputs[at]));
            let peers = &all[if index < outputs { 0 } else { outputs }..];
            let checked = Constraint::parse(operand, known, self.target).and_then(|own| {
                let clashes =
                    |other: &Constraint| match (named_by(&all, other), named_by(&all, &own)) {
                        (Some(one), Some(other)) => one.overlaps(other),
                        _ => matches!(own.place, Place::Tied(_)) && own.place == other.place,
                    };
                match own.place {
                    Place::Tied(output) if index < outputs || output >= outputs => Err(format!(
                        "only an input can be tied, and only to one of the {outputs} outputs"
                    )),
                    Place::Tied(output) if all[output].dwords != own.dwords => {
                        Err(format!("it is tied to output {output}, whose size differs"))
                    }
                    _ if peers.iter().any(clashes) => {
                        Err("another operand has its registers".into())
                    }
                    _ => Ok(own),
                }
            });
            all.push(checked.map_err(|rule| {
                self.error(format!(
                    "operand {index} of the assembly, `{}`: {rule}",
                    operand.constraint
                ))
            })?);
        }
        Ok(all)
    }

    fn known(&mut self, values: &[Value]) -> Known {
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
                        Known::Address(if offset == 0 {
                            name.into()
                        } else {
                            format!("{name}{offset:+}")
                        })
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

    /// Where each operand lives, if in registers.
    fn homes(
        &mut self,
        constraints: &[Constraint],
        spelling: Spelling,
    ) -> Result<Vec<Option<Home>>, Error> {
        let (mut homes, mut agprs) = (Vec::<Option<Home>>::new(), 0);
        for &Constraint { ref place, dwords, is_narrow, .. } in constraints {
            homes.push(match *place {
                Place::Any(amd_isa::Bank::Agpr) if spelling.uses_agprs => {
                    let reg =
                        Reg::agprs(u16::next_multiple_of(agprs, dwords.min(2).into()), dwords);
                    agprs = reg.end();
                    if agprs > 256 {
                        return Err(self.error("the operands need more than the 256 AGPRs"));
                    }
                    Some(Home::Accumulator(reg))
                }
                Place::Any(bank) => {
                    let is_half = spelling.uses_halves && is_narrow && bank == amd_isa::Bank::Vgpr;
                    Some(Home::Any { bank: carrier(bank), is_half })
                }
                Place::Named(reg) => {
                    self.note_named(reg);
                    Some(if is_allocated(reg) { Home::Fixed(reg) } else { Home::Staged(reg) })
                }
                Place::Tied(output) => homes[output],
                Place::Number(_) | Place::Symbol(_) => None,
            });
        }
        self.out.asm.staged_agprs = self.out.asm.staged_agprs.max(agprs);
        Ok(homes)
    }

    fn note_named(&mut self, reg: Reg) {
        let asm = &mut self.out.asm;
        asm.names_flat_scratch |= reg.overlaps(Reg::FLAT_SCRATCH);
        if reg.bank != amd_isa::Bank::Sgpr || reg.index < Reg::VCC.index {
            asm.named[reg.bank as usize] = asm.named[reg.bank as usize].max(reg.end());
        }
    }

    fn asm_input(&mut self, values: &[Value], bank: Bank, count: u8) -> Dwords {
        if values.iter().all(|&value| self.func[value].op == Op::Undef) {
            return (0..count).map(|_| Operand::undef(bank)).collect();
        }
        let mut dwords = Dwords::new();
        for &value in values {
            let mut val = self.get(value);
            if self.func[value].ty == ir::Type::I1 {
                val = self.mask_op(super::mask::MaskOp::And, val, Val::EXEC);
            }
            // The first lane is that of this place, so the copy cannot be shared or hoisted.
            let reads_lane = bank == Bank::Scalar && self.prepared.is_divergent(value);
            for dword in val.dwords() {
                dwords.push(if reads_lane && dword.is_vector() {
                    self.copy(bank, dword)
                } else {
                    dword
                });
            }
        }
        self.gather(bank, &mut dwords);
        dwords
    }

    /// Adds a definition that nothing uses for each allocated register of `named` that is no output.
    fn clobber(&mut self, named: &[Reg], outputs: &[Option<Home>], defs: &mut Vec<Operand>) {
        let exists = |reg: &&Reg| match reg.bank {
            amd_isa::Bank::Agpr => self.target.has(amd_isa::Feature::MAIInsts),
            amd_isa::Bank::Sgpr => {
                reg.index >= Reg::VCC.index || reg.end() <= self.target.named_sgprs()
            }
            amd_isa::Bank::Vgpr => reg.end() <= 256,
        };
        let mut singles: Vec<_> = named
            .iter()
            .filter(exists)
            .flat_map(|reg| (reg.index..reg.end()).map(|index| (reg.bank, index)))
            .collect();
        singles.sort_unstable();
        singles.dedup();
        for reg in singles.into_iter().map(|(bank, index)| Reg::new(bank, index, 1)) {
            self.note_named(reg);
            let is_output = |home: &Home| matches!(home, Home::Fixed(own) if own.overlaps(reg));
            if is_allocated(reg) && !outputs.iter().flatten().any(is_output) {
                let mut def = [self.temp(carrier(reg.bank))];
                group(&mut def, Home::Fixed(reg), OperandFlags::EARLY);
                defs.extend(def);
                self.out.asm.clobbers.extend(def);
            }
        }
    }
}

/// The register that a constraint names, itself or through its tie.
fn named_by(earlier: &[Constraint], constraint: &Constraint) -> Option<Reg> {
    match constraint.place {
        Place::Named(reg) => Some(reg),
        Place::Tied(output) => match earlier.get(output)?.place {
            Place::Named(reg) => Some(reg),
            _ => None,
        },
        _ => None,
    }
}
