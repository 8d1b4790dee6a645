//! Runs an ALU clause. A bundle reads all its sources before it writes any result.

use std::collections::VecDeque;

use r600_isa::fields::alu;
use r600_isa::{AluOp, Kind, Word};

use super::arithmetic::{evaluate, number};
use super::control::{Row, State, Wave};
use super::decode::{Bundle, Instruction, Opcode, Place, Source};
use super::{Machine, UNDEFINED};
use crate::shader::{cube, flushed, legacy_product, read_dword, sum_of_four};
use crate::stop::{Stop, fault, unsupported};
use crate::value::{Value, probe, set_bits};

/// What lasts only as long as a clause.
#[derive(Default)]
struct Clause {
    previous: [Row; 5],
    index: Option<Row>,
    lds_queue: VecDeque<Row>,
    /// The lanes whose predicate is set, once some instruction has set it.
    predicate: Option<u64>,
    /// The lanes that stay active.
    survivors: Option<u64>,
}

/// One instruction's lanes and the values of its sources.
struct Issued {
    lanes: u64,
    sources: [Row; 3],
}

impl Issued {
    fn operands(&self, lane: usize) -> [Value; 3] {
        self.sources.each_ref().map(|row| row.get(lane).copied().unwrap_or_default())
    }
}

/// A float that is undefined if any of the values that it comes from is.
fn combined(inputs: &[Value], result: f32) -> Value {
    if inputs.iter().all(|input| input.undefined == 0) {
        Value::defined(result.to_bits().into())
    } else {
        UNDEFINED
    }
}

impl Wave {
    pub(super) fn run_alu_clause(
        &mut self,
        machine: &mut Machine<'_>,
        header: Word,
    ) -> Result<(), Stop> {
        let mut clause = Clause::default();
        let place = self.place;
        for bundle in machine.clause(header, &mut self.place)?.iter() {
            machine.steps += 1;
            self.run_bundle(machine, bundle, &mut clause)?;
        }
        if !clause.lds_queue.is_empty() {
            return Err(fault("the clause ends with a result left in the LDS queue"));
        }
        self.active = clause.survivors.unwrap_or(self.active);
        self.place = place;
        Ok(())
    }

    fn run_bundle(
        &mut self,
        machine: &mut Machine<'_>,
        bundle: &Bundle,
        clause: &mut Clause,
    ) -> Result<(), Stop> {
        let mut issued = Vec::with_capacity(bundle.len());
        for instruction in bundle {
            self.place = (instruction.address, Kind::Alu);
            let lanes = match (alu::PREDICATE.get(instruction.word), clause.predicate) {
                (0, _) => self.active,
                (2, Some(set)) => self.active & !set,
                (3, Some(set)) => self.active & set,
                _ => return Err(fault("nothing in this clause has set the predicate")),
            };
            let mut sources = <[Row; 3]>::default();
            for (row, source) in sources.iter_mut().zip(&instruction.sources) {
                *row = self.read(machine, *source, lanes, clause)?;
            }
            issued.push(Issued { lanes, sources });
        }
        let mut results = <[Row; 5]>::default();
        for (instruction, own) in bundle.iter().zip(&issued) {
            self.place = (instruction.address, Kind::Alu);
            let result = match instruction.opcode {
                Opcode::Lds(op) => {
                    let old = machine.access_lds(op, own.lanes, |lane| own.operands(lane))?;
                    clause.lds_queue.extend(op.returns().then(|| old.clone()));
                    old
                }
                Opcode::Alu(op) => self.compute(machine, op, instruction, &issued, own)?,
            };
            machine.report(self, &result);
            self.commit(machine, instruction, own.lanes, &result, clause)?;
            results[instruction.slot] = result;
        }
        clause.previous = results;
        Ok(())
    }

    /// The register that a lane reaches.
    fn resolve(
        &self,
        register: u32,
        is_indexed: bool,
        lane: usize,
        clause: &Clause,
    ) -> Result<u32, Stop> {
        if !is_indexed {
            return Ok(register);
        }
        let index = clause
            .index
            .as_ref()
            .ok_or_else(|| fault("nothing in this clause has set the address register"))?;
        Ok(register
            .wrapping_add(index[lane].get().ok_or_else(|| fault("the index is undefined"))? as u32))
    }

    fn read(
        &self,
        machine: &Machine<'_>,
        source: Source,
        lanes: u64,
        clause: &mut Clause,
    ) -> Result<Row, Stop> {
        let uniform = |value| vec![value; self.size];
        let mut row = match source.place {
            Place::Register { register, channel, is_indexed: false } => {
                self.row(register, channel)?.clone()
            }
            Place::Register { register, channel, is_indexed } => {
                let mut row = uniform(UNDEFINED);
                for lane in set_bits(lanes) {
                    row[lane] =
                        self.row(self.resolve(register, is_indexed, lane, clause)?, channel)?[lane];
                }
                row
            }
            Place::Constant { buffer, dword } => uniform(read_dword(
                &machine.memory,
                machine.constant_buffer(buffer)? + 4 * u64::from(dword),
            )?),
            Place::Number(bits) => uniform(Value::defined(bits.into())),
            Place::Previous(slot) => clause.previous[slot].clone(),
            Place::PopLds => {
                clause.lds_queue.pop_front().ok_or_else(|| fault("the LDS queue is empty"))?
            }
            Place::WaveId => uniform(Value::defined(self.index as u64)),
            Place::EngineId => uniform(Value::defined(1)),
        };
        if source.absolute {
            row.iter_mut().for_each(|value| *value = value.map(|bits| bits & 0x7fff_ffff));
        }
        if source.negate {
            row.iter_mut().for_each(|value| value.bits ^= 1 << 31);
        }
        Ok(row)
    }

    /// `all` are the bundle's instructions, which begin with the slots of any that takes several.
    fn compute(
        &self,
        machine: &Machine<'_>,
        op: AluOp,
        instruction: &Instruction,
        all: &[Issued],
        own: &Issued,
    ) -> Result<Row, Stop> {
        let generation = machine.processor.generation;
        if op == AluOp::FMA && !machine.processor.has_fma {
            return Err(fault("this processor has no fused multiply-add"));
        }
        let scale = if instruction.is_short() {
            alu::output_scale(generation).get(instruction.word)
        } else {
            0
        };
        let is_simple = evaluate(op, generation, [0; 3]).is_some();
        let mut row = vec![UNDEFINED; self.size];
        for lane in set_bits(own.lanes) {
            let source = |slot: usize, index: usize| all[slot].sources[index][lane];
            let float = |value: Value| number(value.bits as u32);
            let below = |mask: Value, half: u32| {
                (mask.bits & ((1 << lane) - 1) >> half & 0xffff_ffff).count_ones()
            };
            let mut value = match op {
                _ if is_simple => probe(own.operands(lane), |bits| {
                    evaluate(op, generation, bits.map(|it| it as u32)).unwrap_or(0).into()
                }),
                AluOp::DOT4 | AluOp::DOT4_IEEE => {
                    let factors = [0, 1, 2, 3].map(|slot| [source(slot, 0), source(slot, 1)]);
                    let product = |[a, b]: [f32; 2]| {
                        if op == AluOp::DOT4 { legacy_product(a, b) } else { flushed(a * b) }
                    };
                    combined(
                        factors.as_flattened(),
                        sum_of_four(factors.map(|pair| product(pair.map(float)))),
                    )
                }
                AluOp::CUBE => {
                    let direction = [source(2, 0), source(3, 0), source(0, 0)];
                    if [source(1, 1), source(0, 1), source(1, 0), source(2, 1), source(3, 1)]
                        != [0, 1, 2, 2, 2].map(|axis| direction[axis])
                    {
                        return Err(fault(
                            "the sources of `CUBE` must be Z and Y, Z and X, X and Z, and Y and Z",
                        ));
                    }
                    combined(&direction, cube(direction.map(float))[instruction.slot])
                }
                AluOp::MBCNT_32HI_INT => Value::defined(below(own.sources[0][lane], 32).into()),
                AluOp::MBCNT_32LO_ACCUM_PREV_INT if instruction.slot == 0 && all.len() > 1 => {
                    Value::defined((below(source(0, 0), 0) + below(source(1, 0), 32)).into())
                }
                _ => return Err(unsupported("this operation")),
            };
            if scale != 0 {
                value = combined(
                    &[value],
                    flushed(float(value) * [1.0, 2.0, 4.0, 0.5][scale as usize]),
                );
            }
            if alu::CLAMP.is_set(instruction.word) {
                value = combined(
                    &[value],
                    if float(value) > 0.0 { float(value).min(1.0) } else { 0.0 },
                );
            }
            row[lane] = value;
        }
        Ok(row)
    }

    fn commit(
        &mut self,
        machine: &Machine<'_>,
        instruction: &Instruction,
        lanes: u64,
        result: &Row,
        clause: &mut Clause,
    ) -> Result<(), Stop> {
        if let Some(Place::Register { register, channel, is_indexed }) = instruction.destination() {
            for lane in set_bits(lanes) {
                let register = self.resolve(register, is_indexed, lane, clause)?;
                self.row_mut(register, channel)?[lane] = result[lane];
            }
        }
        let Opcode::Alu(op) = instruction.opcode else { return Ok(()) };
        let holding = || {
            let bit = |lane: usize| Some(u64::from(result[lane].is_nonzero()?) << lane);
            set_bits(lanes)
                .map(bit)
                .sum::<Option<u64>>()
                .ok_or_else(|| fault("the condition is undefined"))
        };
        match op {
            AluOp::MOVA_INT => clause.index = Some(result.clone()),
            AluOp::GROUP_BARRIER => self.state = State::AtBarrier,
            _ if op.name().starts_with("KILL") => {
                if !machine.config.kills_pixels {
                    return Err(fault("`DB_SHADER_CONTROL` does not enable kills"));
                }
                self.killed |= holding()?;
            }
            _ if op.name().starts_with("PRED_") => {
                if alu::UPDATE_ACTIVE.is_set(instruction.word) {
                    clause.survivors = Some(holding()?);
                }
                if alu::UPDATE_PREDICATE.is_set(instruction.word) {
                    clause.predicate = Some(holding()?);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
