//! Turns decoded bytes into an [`Instruction`], noting each register as the operation asks for it.
//!
//! What an instruction does is found by its name, from the manuals. Of `amd_isa` we take the
//! encodings, and none of the facts that the compiler plans with.

use amd_isa::{Bank, Class, Feature, Form, Generation, Inst, Operand, Reg, Target};

use super::control::Control;
use super::hazards::check_operands;
use super::instruction::{Counters, Facts, Instruction, Marks, Operation, Role, Unit, Use};
use super::lanes::LaneOperation;
use super::matrix::Matrix;
use super::memory::{Access, FLAT_SCRATCH_BASE, ScalarLoad};
use super::scalar::ScalarOperation;
use super::vector::VectorOperation;
use super::wave::{EXEC, RegisterId, Scalar, TTMP, VCC, VECTORS};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::stop::{Stop, fault, unsupported};
use crate::value::Value;

/// The registers that a kernel asked for.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub sgprs: usize,
    /// Before GFX10, VCC takes the last two if the kernel uses it.
    pub sgprs_beside_vcc: usize,
    pub vgprs: usize,
    /// They follow the VGPRs.
    pub agprs: usize,
}

impl Budget {
    /// A register as assembly writes it.
    pub fn name(&self, id: RegisterId) -> String {
        match id {
            ..VCC => format!("s{id}"),
            VCC..TTMP => ["vcc_lo", "vcc_hi"][id - VCC].into(),
            TTMP..VECTORS => format!("scalar register {id}"),
            _ if id - VECTORS < self.vgprs => format!("v{}", id - VECTORS),
            _ => format!("a{}", id - VECTORS - self.vgprs),
        }
    }
}

pub struct Decoder<'a> {
    pub target: &'a Target,
    pub budget: &'a Budget,
    pub inst: Inst,
    pub name: &'static str,
    /// The address of the next instruction.
    pub next: u64,
    pub size: u64,
    pub facts: Facts,
}

pub fn prepare(
    target: &Target,
    budget: &Budget,
    inst: Inst,
    (address, size): (u64, u64),
    is_long_pair: bool,
) -> Result<Instruction, Stop> {
    let facts = Facts {
        opcode: inst.op,
        unit: Unit::Control,
        marks: Marks::empty(),
        reads: Default::default(),
        writes: Default::default(),
        counters: Counters::empty(),
        ordered: true,
    };
    let d = &mut Decoder {
        target,
        budget,
        inst,
        name: inst.op.name(),
        next: address + size,
        size,
        facts,
    };
    let operation = match inst.op.class() {
        Class::Salu | Class::Control => match Control::decode(d)? {
            Some(control) => Operation::Control(control),
            None => match ScalarOperation::decode(d)? {
                Some(scalar) => Operation::Scalar(scalar),
                None => Operation::Vector(VectorOperation::decode(d)?),
            },
        },
        Class::Smem => ScalarLoad::decode(d)?,
        Class::Valu if Matrix::is_named(d.name) => Operation::Matrix(Box::new(Matrix::decode(d)?)),
        Class::Valu | Class::Ds => match LaneOperation::decode(d)? {
            Some(lanes) => Operation::Lanes(lanes),
            None if inst.op.class() == Class::Ds => Access::decode(d)?,
            None => Operation::Vector(VectorOperation::decode(d)?),
        },
        Class::Buffer | Class::Flat | Class::Global | Class::Scratch => Access::decode(d)?,
        Class::Export | Class::Interp | Class::LdsDirect | Class::Image => {
            super::graphics::Graphics::decode(d)?
        }
        _ => return Err(d.unknown()),
    };
    if d.facts.writes.iter().any(|write| write.ids().any(|id| id & !1 == EXEC)) {
        d.facts.marks |= Marks::WRITES_EXEC;
    }
    let has_literal = match (inst.form, size) {
        (Form::E32, 8 | 12) | (Form::E64, 12) => true,
        (Form::Dual(_), 12) => !is_long_pair,
        _ => false,
    };
    check_operands(d, has_literal)?;
    Ok(Instruction { operation, facts: d.facts.clone(), address, size, decoded: inst })
}

impl Decoder<'_> {
    pub fn unknown(&self) -> Stop {
        unsupported(self.name)
    }

    pub fn since(&self, generation: Generation) -> bool {
        self.target.generation() >= generation
    }

    pub fn lanes(&self) -> usize {
        self.target.wave_size() as usize
    }

    /// Makes the instruction raise `counters`, as this generation merges them.
    pub fn count(&mut self, counters: Counters, ordered: bool) {
        (self.facts.counters, self.facts.ordered) = (self.merged(counters), ordered);
    }

    pub fn merged(&self, counters: Counters) -> Counters {
        let merge = |counter| match counter {
            Counters::STORE if !self.since(Generation::Gfx10) => Counters::LOAD,
            Counters::SCALAR if !self.since(Generation::Gfx12) => Counters::LDS,
            _ => counter,
        };
        counters.iter().map(merge).collect()
    }

    /// Where a register lies, if the kernel asked for it and it is aligned.
    pub fn locate(&self, reg: Reg) -> Result<RegisterId, Stop> {
        let (index, end, budget) = (usize::from(reg.index), usize::from(reg.end()), self.budget);
        let (letter, kind, base, limit) = match reg.bank {
            Bank::Sgpr if index >= VCC => return Ok(index),
            Bank::Sgpr => ('s', "SGPRs", 0, budget.sgprs),
            Bank::Vgpr => ('v', "VGPRs", VECTORS, budget.vgprs),
            Bank::Agpr => ('a', "AGPRs", VECTORS + budget.vgprs, budget.agprs),
        };
        let alignment = match reg.bank {
            Bank::Sgpr => usize::from(reg.count).next_power_of_two().min(4),
            _ if self.name.contains("b96_tr_b6") || reg.count == 1 => 1,
            _ => 1 + usize::from(self.target.has(Feature::RequiresAlignedVGPRs)),
        };
        if end > limit {
            Err(fault(format!(
                "{letter}{} is beyond the {limit} {kind} that the kernel declares",
                end - 1
            )))
        } else if index % alignment != 0 {
            Err(fault(format!(
                "the tuple at {letter}{index} must start at a multiple of {alignment}"
            )))
        } else {
            Ok(base + index)
        }
    }

    pub fn note_read(&mut self, first: RegisterId, count: u8, halves: u8, role: Role) {
        let read = Use { first: first as u16, count, halves, role };
        if !self.facts.reads.contains(&read) {
            self.facts.reads.push(read);
        }
    }

    pub fn note_write(&mut self, first: RegisterId, count: u8, halves: u8) {
        let write = Use { first: first as u16, count, halves, role: Role::Plain };
        let same = |other: &&mut Use| (other.first, other.count) == (write.first, count);
        match self.facts.writes.iter_mut().find(same) {
            Some(other) => other.halves |= halves,
            None => self.facts.writes.push(write),
        }
    }

    /// A scalar operand, not yet noted as read or written.
    pub fn scalar(&self, operand: Operand) -> Result<Scalar, Stop> {
        let Some(reg) = operand.reg() else {
            return Ok(Scalar::constant(operand.constant().unwrap_or(0)));
        };
        Ok(match reg.with_count(1) {
            Reg::SHARED_BASE => Scalar::constant(SHARED_APERTURE),
            Reg::PRIVATE_BASE => Scalar::constant(PRIVATE_APERTURE),
            Reg::SHARED_LIMIT => Scalar::constant(SHARED_APERTURE | 0xffff_ffff),
            Reg::PRIVATE_LIMIT => Scalar::constant(PRIVATE_APERTURE | 0xffff_ffff),
            Reg::FLAT_SCRATCH_BASE_HI if reg.count == 1 => {
                Scalar::constant(FLAT_SCRATCH_BASE >> 32)
            }
            Reg::FLAT_SCRATCH_BASE_LO | Reg::FLAT_SCRATCH_BASE_HI => {
                Scalar::constant(FLAT_SCRATCH_BASE)
            }
            Reg::SCC => Scalar::Register(self.locate(reg)?),
            _ if reg.is_read_only() || reg.bank != Bank::Sgpr => {
                return Err(unsupported(format!("this operand of {}", self.name)));
            }
            _ if reg.count == 1 => Scalar::Register(self.locate(reg)?),
            _ => Scalar::Pair(self.locate(reg)?),
        })
    }

    pub fn read_scalar(&mut self, operand: impl Into<Operand>, role: Role) -> Result<Scalar, Stop> {
        let scalar = self.scalar(operand.into())?;
        match scalar {
            Scalar::Register(id) => self.note_read(id, 1, 3, role),
            Scalar::Pair(id) => self.note_read(id, 2, 3, role),
            Scalar::Constant(_) => {}
        }
        Ok(scalar)
    }

    pub fn write_scalar(&mut self, operand: impl Into<Operand>) -> Result<Scalar, Stop> {
        let scalar = self.scalar(operand.into())?;
        match scalar {
            Scalar::Register(id) => self.note_write(id, 1, 3),
            Scalar::Pair(id) => self.note_write(id, 2, 3),
            Scalar::Constant(_) => {}
        }
        Ok(scalar)
    }

    /// Whole registers that the instruction reads, if the operand names any.
    pub fn read(&mut self, operand: Operand, role: Role) -> Result<Option<RegisterId>, Stop> {
        let Some(reg) = operand.reg() else { return Ok(None) };
        let id = self.locate(reg)?;
        self.note_read(id, reg.count, 3, role);
        Ok(Some(id))
    }

    /// Registers that the instruction writes these `halves` of, if the operand names any.
    pub fn write(&mut self, operand: Operand, halves: u8) -> Result<Option<RegisterId>, Stop> {
        let Some(reg) = operand.reg() else { return Ok(None) };
        let id = self.locate(reg)?;
        self.note_write(id, reg.count, halves);
        Ok(Some(id))
    }

    /// The operand as one vector register or a tuple of them.
    pub fn vector(&self, operand: Operand) -> Result<Reg, Stop> {
        let reg = operand.reg().filter(|reg| reg.bank != Bank::Sgpr);
        reg.ok_or_else(|| fault("an operand must be a vector register"))
    }

    pub fn read_vector(&mut self, operand: Operand, role: Role) -> Result<RegisterId, Stop> {
        self.read(operand, role)?;
        self.locate(self.vector(operand)?)
    }

    pub fn write_vector(&mut self, operand: Operand) -> Result<RegisterId, Stop> {
        self.write(operand, 3)?;
        self.locate(self.vector(operand)?)
    }
}

/// A 32-bit literal grows by its sign in a signed 64-bit operation.
pub fn extend_literal(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Constant(Value { bits: bits @ ..=0xffff_ffff, undefined: 0 }) => {
            Scalar::constant(bits as i32 as u64)
        }
        _ => scalar,
    }
}
