//! Replaces the instructions that selection and allocation use everywhere, where the processor lacks
//! them.
//!
//! In and out: allocated code.
//!
//! | Where | What | Becomes |
//! |---|---|---|
//! | Before GFX9 | `scratch_*` | `buffer_*` through a resource |
//! | Before GFX9 | `v_swap_b32` | Three exclusive ors |
//! | gfx908 | Copies, constants and spills of AGPRs | The same by way of a spare VGPR |
//! | gfx90a | A 64-bit shift by the last VGPR | The same in other registers, between swaps |
//! | GFX12.5 | AGPRs | The VGPRs from 256 on |
//!
//! Cost: one walk.

use amd_isa::{Class, Feature, Flags, Opcode, Target, Type, is_inline, op};
use smallvec::SmallVec;

use crate::mir::{Bank, Function, Inst, Kind, Op, Operand, groups};

/// The SGPRs of the resource through which a wave reaches its scratch memory.
pub const SCRATCH_RESOURCE: u16 = 4;
/// The first VGPR that an instruction cannot name by itself.
const FIRST_HIGH_VGPR: u16 = 256;

/// Whether only matrix products and the two moves can name an AGPR, and products need them.
pub fn has_separate_agprs(target: &Target) -> bool {
    target.has(Feature::MAIInsts) && !target.has(Feature::GFX90AInsts)
}

/// For each byte of a lane's scratch memory, what a scalar offset counts.
pub fn scratch_scale(target: &Target) -> u32 {
    if target.has(Feature::FlatScratchInsts) { 1 } else { target.wave_size() }
}

/// Whether an access to scratch memory cannot do with its immediate alone.
pub fn scratch_needs_register(target: &Target) -> bool {
    target.has(Feature::FlatScratchInsts)
        && !target.has(Feature::GFX940Insts)
        && !target.has(Feature::GFX103Insts)
}

/// On gfx90a, a 64-bit shift reads a wrong count from the last VGPR that the wave has.
fn has_bad_count_register(func: &Function, target: &Target) -> bool {
    let is_last = func.registers.agprs == 0 && func.registers.vgprs.is_multiple_of(8);
    is_last && target.has(Feature::GFX90AInsts) && !target.has(Feature::GFX940Insts)
}

pub fn are_needed(func: &Function, target: &Target) -> bool {
    has_bad_count_register(func, target)
        || !target.has(Feature::GFX9Insts)
        || func.registers.agprs > 0 && !target.has(Feature::GFX90AInsts)
}

pub fn replace(func: &mut Function, target: &Target) {
    if target.has(Feature::Has1024AddressableVGPRs) {
        return move_to_high_vgprs(func);
    }
    let spare = Operand::register(Bank::Vector, func.registers.vgprs as u16);
    let mut rewriter = Rewriter { func, target, spare, out: Vec::new() };
    for id in rewriter.func.blocks.keys() {
        let mut insts = std::mem::take(&mut rewriter.func.blocks[id].insts);
        insts.drain(..).for_each(|inst| rewriter.inst(inst));
        rewriter.func.blocks[id].insts = std::mem::replace(&mut rewriter.out, insts);
    }
}

fn move_to_high_vgprs(func: &mut Function) {
    for inst in func.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Machine(
            op::V_ACCVGPR_READ_B32 | op::V_ACCVGPR_WRITE_B32 | op::V_ACCVGPR_MOV_B32,
        ) = inst.op
        {
            inst.op = Op::Machine(op::V_MOV_B32);
        }
    }
    for operand in func.operands.iter_mut().filter(|operand| operand.kind == Kind::Agpr) {
        (operand.kind, operand.reg) = (Kind::Vgpr, operand.reg + FIRST_HIGH_VGPR);
    }
    func.registers.vgprs = u32::from(FIRST_HIGH_VGPR) + std::mem::take(&mut func.registers.agprs);
}

struct Rewriter<'a> {
    func: &'a mut Function,
    target: &'a Target,
    /// Allocation leaves room for it wherever temps are in AGPRs.
    spare: Operand,
    out: Vec<Inst>,
}

impl Rewriter<'_> {
    fn inst(&mut self, inst: Inst) {
        let Op::Machine(opcode) = inst.op else { return self.out.push(inst) };
        let operands = &self.func.operands[inst.operands()];
        match (opcode, operands) {
            (op::V_SWAP_B32, &[a, b, ..]) if !self.target.has(opcode) => {
                for to in [a, b, a] {
                    self.emit(op::V_XOR_B32, &[to], &[a, b], &inst);
                }
            }
            (op::V_ACCVGPR_MOV_B32, &[to, from]) => {
                self.through_spare(op::V_ACCVGPR_READ_B32, to, from, &inst)
            }
            (op::V_ACCVGPR_WRITE_B32, &[to, from])
                if from
                    .bits()
                    .is_some_and(|bits| !is_inline(self.target, Type::B32, bits.into())) =>
            {
                self.through_spare(op::V_MOV_B32, to, from, &inst)
            }
            (op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64, &[_, _, count, ..])
                if count.is_vector()
                    && count.reg + 1 == self.spare.reg
                    && has_bad_count_register(self.func, self.target) =>
            {
                self.shift_elsewhere(inst, count.reg - 1)
            }
            _ if opcode.class() != Class::Scratch => self.out.push(inst),
            _ if operands.iter().any(|operand| operand.kind == Kind::Agpr) => {
                self.spill_agprs(&inst)
            }
            _ if self.target.has(opcode) => self.out.push(inst),
            _ => self.through_resource(opcode, &inst),
        }
    }

    /// The new instruction has the modifiers and the memory of `model`.
    fn emit(
        &mut self,
        opcode: Opcode,
        defs: &[Operand],
        uses: &[Operand],
        model: &Inst,
    ) -> &mut Inst {
        let mut inst = self.func.inst(Op::Machine(opcode), defs, uses, model.loc);
        if opcode.class() != Class::Valu {
            (inst.modifiers, inst.memory) = (model.modifiers, model.memory);
        }
        self.out.push_mut(inst)
    }

    /// Runs an instruction with the pair at `last` exchanged for one that it does not name.
    fn shift_elsewhere(&mut self, inst: Inst, last: u16) {
        let operands = &mut self.func.operands[inst.operands()];
        let is_named = |pair: u16| operands.iter().any(|it| it.is_vector() && it.reg & !1 == pair);
        let other = [0, 2].into_iter().find(|&pair| !is_named(pair)).unwrap_or(4);
        for operand in operands.iter_mut().filter(|it| it.is_vector() && it.reg & !1 == last) {
            operand.reg = other + operand.reg % 2;
        }
        let swap = |this: &mut Self| {
            for half in 0..2 {
                let [a, b] = [last, other].map(|pair| Operand::register(Bank::Vector, pair + half));
                this.emit(op::V_SWAP_B32, &[a, b], &[b, a], &inst);
            }
        };
        swap(self);
        self.out.push(inst);
        swap(self);
    }

    fn take_spare(&mut self) -> Operand {
        self.func.registers.vgprs = u32::from(self.spare.reg) + 1;
        self.spare
    }

    fn through_spare(&mut self, first: Opcode, to: Operand, from: Operand, model: &Inst) {
        let spare = self.take_spare();
        self.emit(first, &[spare], &[from], model);
        self.emit(op::V_ACCVGPR_WRITE_B32, &[to], &[spare], model);
    }

    fn spill_agprs(&mut self, inst: &Inst) {
        let (spare, base) = (self.take_spare(), self.func.operands[inst.uses().end - 1]);
        let agprs = self.func.operands[inst.operands()].iter().filter(|it| it.kind == Kind::Agpr);
        let agprs: SmallVec<[Operand; 4]> =
            agprs.map(|&agpr| Operand { width: 1, ..agpr }).collect();
        for (offset, agpr) in (0..).step_by(4).zip(agprs) {
            if inst.def_count == 0 {
                self.emit(op::V_ACCVGPR_READ_B32, &[spare], &[agpr], inst);
                self.emit(op::SCRATCH_STORE_B32, &[], &[Operand::OFF, spare, base], inst)
                    .modifiers
                    .offset += offset;
            } else {
                self.emit(
                    op::SCRATCH_LOAD_B32,
                    &[spare],
                    &[Operand::OFF, Operand::OFF, base],
                    inst,
                )
                .modifiers
                .offset += offset;
                self.emit(op::V_ACCVGPR_WRITE_B32, &[agpr], &[spare], inst);
            }
        }
    }

    fn through_resource(&mut self, opcode: Opcode, inst: &Inst) {
        let opcode = match opcode {
            op::SCRATCH_LOAD_U8 => op::BUFFER_LOAD_U8,
            op::SCRATCH_LOAD_I8 => op::BUFFER_LOAD_I8,
            op::SCRATCH_LOAD_U16 => op::BUFFER_LOAD_U16,
            op::SCRATCH_LOAD_I16 => op::BUFFER_LOAD_I16,
            op::SCRATCH_LOAD_B32 => op::BUFFER_LOAD_B32,
            op::SCRATCH_STORE_B8 => op::BUFFER_STORE_B8,
            op::SCRATCH_STORE_B16 => op::BUFFER_STORE_B16,
            op::SCRATCH_STORE_B32 => op::BUFFER_STORE_B32,
            // No wider access has a twin, and the encoder says so.
            _ => return self.out.push(*inst),
        };
        let mut parts = groups(self.func.uses(inst)).map(|group| group[0]);
        let [address, data, base] = [(); 3].map(|()| parts.next().unwrap_or(Operand::OFF));
        drop(parts);
        let resource = (0..SCRATCH_RESOURCE).map(|reg| Operand {
            width: if reg == 0 { SCRATCH_RESOURCE as u8 } else { 0 },
            ..Operand::register(Bank::Scalar, self.func.registers.scratch_resource + reg)
        });
        let base = if base.kind == Kind::Off { Operand::constant(0) } else { base };
        let uses: SmallVec<[Operand; 7]> =
            [address, data].into_iter().chain(resource).chain([base]).collect();
        let defs: SmallVec<[Operand; 1]> = self.func.defs(inst).into();
        self.emit(opcode, &defs, &uses, inst)
            .modifiers
            .flags
            .set(Flags::OFFEN, address.kind != Kind::Off);
    }
}
