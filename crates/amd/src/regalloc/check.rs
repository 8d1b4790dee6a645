//! Proves an allocation right, from the instructions alone.
//!
//! In: the allocated code with its phis still there, and every original operand still naming its
//! temp. Runs each bank's graph symbolically: a register or slot holds a temp, a constant, or
//! nothing known. Added instructions move these about, and an original one must find its temps in
//! its registers. A join keeps what all its predecessors agree on.
//!
//! Follows the checker of regalloc2. It uses none of the allocator's analyses.
//! Cost: blocks times locations, for each round that a loop needs to settle.

use amd_isa::{Class, Target, op};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::budget::Alignment;
use super::frame::Frame;
use super::lower::{SCRATCH_LOADS, SCRATCH_STORES};
use super::moves::Moves;
use super::register_set::{MAX_REGISTERS, NO_REG};
use crate::mir::{
    Bank, BlockId, Function, Inst, Kind, Op, Operand, OperandFlags, Temp, VCC, groups,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value {
    Unknown,
    Temp(Temp),
    Constant(u32),
}

struct Checker<'a> {
    func: &'a Function,
    target: &'a Target,
    frame: &'a Frame,
    bank: Bank,
    /// The registers that the function asks for.
    registers: usize,
    /// What each temp is known as.
    values: Vec<Value>,
    phi_slots: FxHashMap<Temp, u32>,
    /// The registers, VCC, then the slots.
    state: Vec<Value>,
    /// What the spare SGPR is known to hold, for the vector bank's far slots.
    far_base: Option<u32>,
}

type Broken = &'static str;

pub fn check(
    func: &Function,
    target: &Target,
    frame: &Frame,
    moves: &[Moves; 3],
) -> Result<(), ir::Error> {
    let mut values: Vec<Value> = func.temps.keys().map(Value::Temp).collect();
    let original = func
        .blocks
        .values()
        .flat_map(|block| &block.insts)
        .filter(|inst| inst.first_operand < frame.added_from);
    for (temp, bits) in original.filter_map(|inst| inst.as_constant(&func.operands)) {
        values[temp.index()] = Value::Constant(bits);
    }
    for &bank in func.banks() {
        let registers = frame.registers(bank) as usize;
        let phi_slots = moves[bank as usize].spilled_phis.iter().copied().collect();
        let (values, state) = (values.clone(), Vec::new());
        Checker { func, target, frame, bank, registers, values, phi_slots, state, far_base: None }
            .run()?;
    }
    Ok(())
}

impl Checker<'_> {
    fn run(&mut self) -> Result<(), ir::Error> {
        let func = self.func;
        let locations = self.registers + 2 + self.frame.slots[self.bank as usize] as usize;
        let mut entry: Vec<Option<Vec<Value>>> = vec![None; func.blocks.len()];
        let mut stale = vec![false; func.blocks.len()];
        (entry[0], stale[0]) = (Some(vec![Value::Unknown; locations]), true);
        let mut edges = vec![0; func.blocks.len()];
        for block in func.blocks.values() {
            block
                .preds(self.bank)
                .iter()
                .enumerate()
                .skip(1)
                .for_each(|(edge, pred)| edges[pred.index()] = edge);
        }
        let mut next = 0;
        while next < func.blocks.len() {
            let id = BlockId::new(next);
            next += 1;
            let block = &func.blocks[id];
            let fail = |inst: &Inst, rule: Broken| {
                ir::Error::new(
                    inst.loc,
                    format!(
                        "internal error in register allocation: {rule}, in {id}: {}",
                        func.display(inst)
                    ),
                )
            };
            if !block.is_in_graph(self.bank) {
                let is_scalar = |inst: &&Inst| {
                    [op::V_WRITELANE_B32, op::V_READLANE_B32].map(Op::Machine).contains(&inst.op)
                };
                let mut others = block.insts.iter().filter(|inst| !is_scalar(inst));
                match others.find(|inst| {
                    func.operands[inst.operands()]
                        .iter()
                        .any(|operand| operand.bank() == Some(self.bank))
                }) {
                    Some(inst) => return Err(fail(inst, "vector code is outside the lane graph")),
                    None => continue,
                }
            }
            let Some(start) =
                entry[id.index()].as_ref().filter(|_| std::mem::take(&mut stale[id.index()]))
            else {
                continue;
            };
            self.state.clone_from(start);
            self.far_base = None;
            for phi in self.phis(id) {
                let def = func.defs(phi)[0];
                let location = self.phi_location(def).map_err(|rule| fail(phi, rule))?;
                self.state[location] = Value::Temp(Temp::from_u32(def.value));
            }
            for inst in &block.insts {
                let step =
                    if inst.first_operand < self.frame.added_from || inst.operands().is_empty() {
                        self.original(inst)
                    } else {
                        self.added(inst)
                    };
                step.map_err(|rule| fail(inst, rule))?;
            }
            for &succ in block.succs(self.bank) {
                for phi in self.phis(succ) {
                    self.phi_source(phi, edges[id.index()]).map_err(|rule| fail(phi, rule))?;
                }
                if meet(&mut entry[succ.index()], &self.state) {
                    stale[succ.index()] = true;
                    next = next.min(succ.index());
                }
            }
        }
        Ok(())
    }

    fn location(&self, reg: u16) -> Result<usize, Broken> {
        match usize::from(reg) {
            ..64 if self.bank == Bank::Scalar && self.func.reserved_sgprs >> reg & 1 != 0 => {
                Err("a reserved register is used")
            }
            reg if reg < self.registers.min(MAX_REGISTERS) => Ok(reg),
            _ if self.bank == Bank::Scalar && self.func.registers.uses_vcc && reg & !1 == VCC => {
                Ok(self.registers + usize::from(reg - VCC))
            }
            _ => Err("a register is beyond those that the function asks for"),
        }
    }

    fn slot(&self, slot: u32) -> Result<usize, Broken> {
        let location = self.registers + 2 + slot as usize;
        if location < self.state.len() {
            Ok(location)
        } else {
            Err("a slot is outside the spill area")
        }
    }

    fn phi_location(&self, def: Operand) -> Result<usize, Broken> {
        match self.phi_slots.get(&Temp::from_u32(def.value)) {
            Some(&slot) if def.reg == NO_REG => self.slot(slot),
            _ => self.location(def.reg),
        }
    }

    fn phi_source(&self, phi: &Inst, edge: usize) -> Result<(), Broken> {
        let source = self.func.uses(phi)[edge];
        let expected = match source.temp() {
            Some(temp) => self.values[temp.index()],
            None if source.kind == Kind::Const => Value::Constant(source.value),
            None => return Ok(()),
        };
        let found = self.state[self.phi_location(self.func.defs(phi)[0])?];
        require(found == expected, "a phi's source is not in its place")
    }

    fn original(&mut self, inst: &Inst) -> Result<(), Broken> {
        let (defs, uses) = (self.func.defs(inst), self.func.uses(inst));
        self.shapes(inst)?;
        self.overlaps(defs, uses)?;
        self.constant_bus(inst)?;
        for operand in uses.iter().filter(|operand| operand.kind == self.bank.kind()) {
            require(
                self.state[self.location(operand.reg)?] == self.values[operand.value as usize],
                "a use finds another value",
            )?;
        }
        if let Op::Call(index) = inst.op {
            let call = &self.func.calls[index as usize];
            for reg in (0..MAX_REGISTERS as u16).filter(|&reg| call.clobbers(self.bank, reg)) {
                self.location(reg).into_iter().for_each(|at| self.state[at] = Value::Unknown);
            }
        }
        for def in defs.iter().filter(|def| def.kind == self.bank.kind()) {
            let location = self.location(def.reg)?;
            self.state[location] = self.values[def.value as usize];
        }
        self.far_base = None;
        Ok(())
    }

    fn constant_bus(&self, inst: &Inst) -> Result<(), Broken> {
        let scalars = || {
            groups(self.func.uses(inst))
                .filter(|group| group.iter().all(|operand| operand.kind == Kind::Sgpr))
        };
        let is_split = |a: &[Operand], b: &[Operand]| {
            a[0].reg != b[0].reg
                && a.iter().map(|operand| operand.value).eq(b.iter().map(|operand| operand.value))
        };
        let is_valu = matches!(inst.op, Op::Machine(opcode) if opcode.class() == Class::Valu);
        require(
            !is_valu || !scalars().any(|a| scalars().any(|b| is_split(a, b))),
            "one scalar is read from two registers",
        )
    }

    fn shapes(&self, inst: &Inst) -> Result<(), Broken> {
        let alignment = Alignment::new(self.target, self.bank);
        for group in groups(&self.func.operands[inst.operands()])
            .filter(|group| group[0].bank() == Some(self.bank))
        {
            let base = group[0].reg;
            for (reg, operand) in (base..).zip(group) {
                require(operand.reg == reg, "a group is not consecutive")?;
                self.location(reg)?;
            }
            require(
                base % alignment.of(group.len() as u16) == 0 || inst.op == Op::Start,
                "a group is not aligned",
            )?;
            require(
                base == VCC || !group[0].flags.contains(OperandFlags::IN_VCC),
                "a use is not in VCC",
            )?;
        }
        Ok(())
    }

    fn overlaps(&self, defs: &[Operand], uses: &[Operand]) -> Result<(), Broken> {
        let in_bank = |group: &&[Operand]| group[0].bank() == Some(self.bank);
        let registers = |group: &[Operand]| group[0].reg..group[0].reg + group.len() as u16;
        let overlap = |a: &[Operand], b: &[Operand]| {
            registers(a).start < registers(b).end && registers(b).start < registers(a).end
        };
        for (index, def) in groups(defs).enumerate().filter(|(_, def)| in_bank(def)) {
            require(
                !groups(defs).take(index).filter(in_bank).any(|other| overlap(def, other)),
                "two definitions overlap",
            )?;
            let mut partners = 0;
            for used in groups(uses) {
                let flags = used[0].flags;
                let shares = flags.intersects(OperandFlags::TIED | OperandFlags::ACCUMULATES);
                let is_partner = shares && partners == index;
                partners += usize::from(shares);
                if !in_bank(&used) {
                    continue;
                }
                let same = is_partner && registers(def) == registers(used);
                require(
                    !is_partner || same || !flags.contains(OperandFlags::TIED),
                    "a tied use is not on its definition",
                )?;
                let may_share = same || (flags & def[0].flags).contains(OperandFlags::FIXED);
                let is_early = def[0].flags.contains(OperandFlags::EARLY);
                require(
                    !is_early || may_share || !overlap(def, used),
                    "an early definition overlaps a use",
                )?;
            }
        }
        Ok(())
    }

    fn added(&mut self, inst: &Inst) -> Result<(), Broken> {
        let (defs, uses) = (self.func.defs(inst), self.func.uses(inst));
        let Op::Machine(opcode) = inst.op else {
            return Err("allocation has added a pseudo-instruction");
        };
        let names = |kind| defs.iter().chain(uses).any(|operand| operand.kind == kind);
        let bank = match opcode {
            op::S_MOV_B32 | op::S_MOV_B64 | op::V_WRITELANE_B32 | op::V_READLANE_B32 => {
                Bank::Scalar
            }
            _ if names(Kind::Vgpr) => Bank::Vector,
            _ => Bank::Accumulator,
        };
        if bank != self.bank {
            let spare = Operand::register(Bank::Scalar, self.frame.top(Bank::Scalar));
            if defs.first() == Some(&spare) {
                self.far_base = (uses[0].kind == Kind::Const).then_some(uses[0].value);
            }
            return Ok(());
        }
        self.shapes(inst)?;
        let (to, from): (Vec<usize>, Vec<Value>) = match opcode {
            op::V_WRITELANE_B32 => (vec![self.lane(defs[0], uses[1])?], self.read(&uses[..1])?),
            op::V_READLANE_B32 => {
                (self.locations(defs)?, vec![self.state[self.lane(uses[0], uses[1])?]])
            }
            op::V_ACCVGPR_WRITE_B32 if bank == Bank::Vector => {
                (vec![self.agpr(defs[0])?], self.read(uses)?)
            }
            op::V_ACCVGPR_READ_B32 => {
                (self.locations(defs)?, vec![self.state[self.agpr(uses[0])?]])
            }
            op::S_MOV_B32
            | op::S_MOV_B64
            | op::V_MOV_B32
            | op::V_MOV_B64
            | op::V_SWAP_B32
            | op::V_ACCVGPR_WRITE_B32
            | op::V_ACCVGPR_MOV_B32 => (self.locations(defs)?, self.read(uses)?),
            _ if SCRATCH_STORES.get(uses.len() - 3) == Some(&opcode) => {
                (self.scratch(inst, uses.len() - 2)?, self.read(&uses[1..uses.len() - 1])?)
            }
            _ if SCRATCH_LOADS.get(defs.len().wrapping_sub(1)) == Some(&opcode) => (
                self.locations(defs)?,
                self.scratch(inst, defs.len())?.iter().map(|&slot| self.state[slot]).collect(),
            ),
            _ => return Err("allocation has added an instruction that is no move"),
        };
        require(to.len() == from.len(), "a move's widths differ")?;
        to.into_iter().zip(from).for_each(|(location, value)| self.state[location] = value);
        Ok(())
    }

    fn locations(&self, operands: &[Operand]) -> Result<Vec<usize>, Broken> {
        operands.iter().map(|operand| self.location(operand.reg)).collect()
    }

    fn read(&self, operands: &[Operand]) -> Result<Vec<Value>, Broken> {
        Ok(match operands[0] {
            Operand { kind: Kind::Const, value, .. } => vec![Value::Constant(value)],
            Operand { kind: Kind::Const64, value, .. } => {
                [value, (value as i32 >> 31) as u32].map(Value::Constant).into()
            }
            _ => self.locations(operands)?.iter().map(|&location| self.state[location]).collect(),
        })
    }

    fn lane(&self, vgpr: Operand, lane: Operand) -> Result<usize, Broken> {
        let lanes = self.target.wave_size();
        let holder = self.func.stack.lane_vgprs.iter().position(|&reg| reg == vgpr.reg);
        let is_safe = (self.frame.top(Bank::Vector).into()..self.func.registers.vgprs)
            .contains(&vgpr.reg.into())
            && self.func.survives_calls(vgpr.reg);
        let holder = holder.filter(|_| is_safe && lane.value < lanes);
        self.slot(
            holder.ok_or("a scalar is spilled outside the reserved lanes")? as u32 * lanes
                + lane.value,
        )
    }

    fn agpr(&self, agpr: Operand) -> Result<usize, Broken> {
        let first = u32::from(self.frame.first_slot_agpr());
        let taken = self.frame.registers(Bank::Accumulator).max(first);
        require(
            (taken..self.func.registers.agprs).contains(&agpr.reg.into()),
            "a vector is spilled outside the reserved AGPRs",
        )?;
        self.slot(u32::from(agpr.reg) - first)
    }

    fn scratch(&self, inst: &Inst, width: usize) -> Result<Vec<usize>, Broken> {
        let base = match self.func.uses(inst).last() {
            Some(base) if self.func.stack.base() == Some(base.reg) => 0,
            Some(base) if base.kind == Kind::Off && !self.func.stack.is_callee => 0,
            _ => {
                self.far_base.ok_or("a far slot's base is not set")?
                    / crate::stand_ins::scratch_scale(self.target)
            }
        };
        let address = base.wrapping_add_signed(inst.modifiers.offset);
        require(
            address % 4 == 0 && address + 4 * width as u32 <= self.func.scratch_bytes,
            "a slot is outside scratch",
        )?;
        let bases = self.frame.scratch_bases;
        let offset =
            address.checked_sub(bases[self.bank as usize]).ok_or("a slot lies below its area")?;
        require(
            self.bank == Bank::Vector || address + 4 * width as u32 <= bases[Bank::Vector as usize],
            "a slot lies above its area",
        )?;
        let first = self.frame.first_scratch_slot(self.bank) + offset / 4;
        (first..first + width as u32).map(|slot| self.slot(slot)).collect()
    }
}

impl<'a> Checker<'a> {
    fn phis(&self, block: BlockId) -> impl Iterator<Item = &'a Inst> + use<'a> {
        let (func, kind) = (self.func, self.bank.kind());
        func.blocks[block].phis.iter().filter(move |phi| func.defs(phi)[0].kind == kind)
    }
}

/// Returns whether `known` has changed.
fn meet(known: &mut Option<Vec<Value>>, arriving: &[Value]) -> bool {
    let Some(known) = known else {
        *known = Some(arriving.to_vec());
        return true;
    };
    let mut changed = false;
    for (value, other) in known.iter_mut().zip(arriving) {
        if value != other && *value != Value::Unknown {
            (*value, changed) = (Value::Unknown, true);
        }
    }
    changed
}

fn require(holds: bool, rule: Broken) -> Result<(), Broken> {
    if holds { Ok(()) } else { Err(rule) }
}
