//! What a kernel must set up itself, where the hardware does not: the way to its scratch memory, and
//! on GFX12.5 how accesses are replayed. It goes in after allocation, at the very start, where the
//! inputs are still in their registers.

use amd_isa::{Feature, Generation, Opcode, Reg, Target, op};
use amd_object::Inputs;
use ir::EntityRef;

use super::Frame;
use crate::mir::{self, Bank, Kind, Operand};
use crate::stand_ins::SCRATCH_RESOURCE;

/// Operands of `s_setreg`: GFX10's `flat_scratch`, and the bit of the mode that `xcnt` relies on.
const FLAT_SCRATCH: [u16; 2] = [20 | 31 << 11, 21 | 31 << 11];
const REPLAY_MODE: u16 = 1 | 25 << 6;

struct Setup<'a> {
    machine: &'a mut mir::Function,
    loc: ir::Loc,
    insts: Vec<mir::Inst>,
}

fn sgpr(number: u16) -> Operand {
    Operand::register(Bank::Scalar, number)
}

impl Frame {
    pub fn set_up_wave(
        &self,
        machine: &mut mir::Function,
        has_scratch: bool,
        target: &Target,
        loc: ir::Loc,
    ) {
        let mut setup = Setup { machine, loc, insts: Vec::new() };
        if target.has(Feature::WaitXcnt) {
            setup.emit(op::S_SETREG_IMM32_B32, &[], &[Operand::constant(1)]).modifiers.imm =
                REPLAY_MODE;
        }
        let input = |input| self.inputs.sgpr(input, self.user_sgprs) as u16;
        let wave_offset = input(Inputs::WORKITEM_ID_Y);
        if has_scratch && self.inputs.contains(Inputs::FLAT_SCRATCH_INIT) {
            setup.flat_scratch(target, input(Inputs::FLAT_SCRATCH_INIT), wave_offset);
        }
        if has_scratch
            && setup.machine.stack.has_pointer
            && self.inputs.contains(Inputs::PRIVATE_SEGMENT_BUFFER)
        {
            setup.add([sgpr(0), sgpr(1)], 0, wave_offset);
        } else if has_scratch && !target.has(Feature::FlatScratchInsts) {
            setup.resource(wave_offset);
        }
        setup.machine.blocks[mir::BlockId::new(0)].insts.splice(..0, setup.insts);
    }
}

impl Setup<'_> {
    fn emit(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> &mut mir::Inst {
        self.insts.push_mut(self.machine.inst(mir::Op::Machine(opcode), defs, uses, self.loc))
    }

    fn add(&mut self, [low, high]: [Operand; 2], base: u16, offset: u16) {
        self.emit(op::S_ADD_U32, &[low], &[sgpr(base), sgpr(offset)]);
        self.emit(op::S_ADDC_U32, &[high], &[sgpr(base + 1), Operand::constant(0)]);
    }

    fn flat_scratch(&mut self, target: &Target, init: u16, wave_offset: u16) {
        let halves =
            [0, 1].map(|half| Operand::new(Kind::Special, (Reg::FLAT_SCRATCH.index + half).into()));
        let given = [sgpr(init), sgpr(init + 1)];
        match target.generation() {
            // The register holds a lane's size, and the wave's offset in units of 256 bytes.
            Generation::Gfx7 | Generation::Gfx8 => {
                self.emit(op::S_MOV_B32, &halves[..1], &given[1..]);
                self.emit(op::S_ADD_I32, &given[..1], &[given[0], sgpr(wave_offset)]);
                self.emit(op::S_LSHR_B32, &halves[1..], &[given[0], Operand::constant(8)]);
            }
            Generation::Gfx9 => self.add(halves, init, wave_offset),
            _ => {
                self.add(given, init, wave_offset);
                for (half, register) in given.into_iter().zip(FLAT_SCRATCH) {
                    self.emit(op::S_SETREG_B32, &[], &[half]).modifiers.imm = register;
                }
            }
        }
    }

    /// The queue's resource arrives in the first SGPRs. The wave's goes above all that are in use.
    fn resource(&mut self, wave_offset: u16) {
        let registers = &mut self.machine.registers;
        let first =
            (registers.sgprs as u16).max(wave_offset + 1).next_multiple_of(SCRATCH_RESOURCE);
        (registers.scratch_resource, registers.sgprs) = (first, (first + SCRATCH_RESOURCE).into());
        self.add([sgpr(first), sgpr(first + 1)], 0, wave_offset);
        for word in 2..SCRATCH_RESOURCE {
            self.emit(op::S_MOV_B32, &[sgpr(first + word)], &[sgpr(word)]);
        }
    }
}
