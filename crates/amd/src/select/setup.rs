//! What a kernel must set up itself, where the hardware does not: the way to its scratch memory, and
//! on GFX12.5 how accesses are replayed. It goes in after allocation, at the very start, where the
//! inputs are still in their registers.

use amd_isa::{Feature, Generation, Opcode, Reg, Target, op};
use amd_object::{Inputs, Os};
use ir::EntityRef;

use super::Frame;
use crate::calls::convention::has_scratch_resource;
use crate::calls::graph::attributes;
use crate::mir::{self, Bank, Kind, Operand};
use crate::shader::is_merged;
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
        func: &ir::Function,
        target: &Target,
    ) {
        let loc = func.loc;
        let mut setup = Setup { machine, loc, insts: Vec::new() };
        if target.has(Feature::WaitXcnt) {
            setup.emit(op::S_SETREG_IMM32_B32, &[], &[Operand::constant(1)]).modifiers.imm =
                REPLAY_MODE;
        }
        let wave_offset = sgpr(self.moved(self.wave_offset));
        for reg in (0..SCRATCH_RESOURCE).filter(|_| self.moves_inputs) {
            setup.emit(op::S_MOV_B32, &[sgpr(self.moved(reg))], &[sgpr(reg)]);
            setup.cover(self.moved(reg));
        }
        if has_scratch && !target.has(Feature::ArchitectedFlatScratch) {
            // Where accesses go through it, the wave's resource lies above all SGPRs that are in use.
            let (spare, keeps_resource) = (
                self.first_unused + SCRATCH_RESOURCE * u16::from(self.moves_inputs),
                !target.has(Feature::FlatScratchInsts),
            );
            let first = match setup.machine.registers.sgprs as u16 {
                _ if setup.machine.stack.has_pointer && has_scratch_resource(target) => 0,
                used if keeps_resource => used.max(spare).next_multiple_of(SCRATCH_RESOURCE),
                _ => spare,
            };
            setup.machine.registers.scratch_resource = first;
            if self.inputs.contains(Inputs::FLAT_SCRATCH_INIT) {
                let init = self.inputs.sgpr(Inputs::FLAT_SCRATCH_INIT, self.user_sgprs) as u16;
                setup.flat_scratch(target, init, wave_offset);
            }
            if self.inputs.contains(Inputs::PRIVATE_SEGMENT_BUFFER) {
                setup.add([sgpr(first), sgpr(first + 1)], 0, wave_offset);
                (2..SCRATCH_RESOURCE).for_each(|word| {
                    _ = setup.emit(op::S_MOV_B32, &[sgpr(first + word)], &[sgpr(word)])
                });
                setup.cover(first + 3);
            } else if !self.inputs.contains(Inputs::FLAT_SCRATCH_INIT) {
                self.fetch_resource(&mut setup, first, attributes(func), target);
                setup.add([sgpr(first), sgpr(first + 1)], first, wave_offset);
                setup.cover(first.max(spare) + 3);
                if !keeps_resource {
                    setup.emit(op::S_MOV_B32, &[sgpr(spare)], &[sgpr(first)]);
                    setup.emit(
                        op::S_AND_B32,
                        &[sgpr(spare + 1)],
                        &[sgpr(first + 1), Operand::constant(0xffff)],
                    );
                    setup.flat_scratch(target, spare, Operand::constant(0));
                }
            }
        }
        setup.machine.blocks[mir::BlockId::new(0)].insts.splice(..0, setup.insts);
    }

    /// PAL has the resource in a table, Mesa gives a shader the address of its first half, and
    /// otherwise the driver fills that into the code.
    fn fetch_resource(
        &self,
        setup: &mut Setup<'_>,
        first: u16,
        kernel: &ir::Kernel,
        target: &Target,
    ) {
        let (pair, is_compute) =
            (mir::scalar_group(first, 2), kernel.shader == Some(ir::Shader::Compute));
        let load = |setup: &mut Setup<'_>, opcode, count, from: &[Operand], offset| {
            let uses = [&[Operand::OFF; 2], from, &[Operand::OFF]].concat();
            let inst = setup.emit(opcode, &mir::scalar_group(first, count), &uses);
            // Before GFX8 the offset counts dwords.
            inst.modifiers.offset =
                if target.since(Generation::Gfx8) { offset } else { offset / 4 };
        };
        let given = mir::scalar_group(self.moved(0), 2);
        match self.os {
            Os::Pal => {
                match kernel.table_high_bits {
                    Some(bits) => {
                        setup.emit(op::S_MOV_B32, &[sgpr(first + 1)], &[Operand::constant(bits)])
                    }
                    None => setup.emit(op::S_GETPC_B64, &pair, &[]),
                };
                let low = if is_merged(kernel.shader, target) { 8 } else { self.moved(0) };
                setup.emit(op::S_MOV_B32, &[sgpr(first)], &[sgpr(low)]);
                load(setup, op::S_LOAD_B128, 4, &pair, if is_compute { 16 } else { 0 });
                if target.wave_size() == 32 {
                    // The table's is for 64 lanes.
                    setup.emit(
                        op::S_AND_B32,
                        &[sgpr(first + 3)],
                        &[sgpr(first + 3), Operand::constant(!(1 << 21))],
                    );
                }
                return;
            }
            Os::Mesa if is_compute => _ = setup.emit(op::S_MOV_B64, &pair, &given),
            Os::Mesa => load(setup, op::S_LOAD_B64, 2, &given, 0),
            _ => setup.insts.push(setup.machine.inst(mir::Op::ScratchBase, &pair, &[], setup.loc)),
        }
        // No bound, and each lane's dwords interleaved.
        let format = match target.generation() {
            Generation::Gfx6 | Generation::Gfx7 => 0x88_f000,
            Generation::Gfx8 => 0x88_0000,
            Generation::Gfx9 => 0x80_0000,
            _ => 0x3181_6000,
        };
        for (word, bits) in [(2, u32::MAX), (3, format | (target.wave_size().ilog2() - 3) << 21)] {
            setup.emit(op::S_MOV_B32, &[sgpr(first + word)], &[Operand::constant(bits)]);
        }
    }
}

impl Setup<'_> {
    fn emit(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> &mut mir::Inst {
        self.insts.push_mut(self.machine.inst(mir::Op::Machine(opcode), defs, uses, self.loc))
    }

    fn add(&mut self, [low, high]: [Operand; 2], base: u16, offset: Operand) {
        self.emit(op::S_ADD_U32, &[low], &[sgpr(base), offset]);
        self.emit(op::S_ADDC_U32, &[high], &[sgpr(base + 1), Operand::constant(0)]);
    }

    fn flat_scratch(&mut self, target: &Target, init: u16, wave_offset: Operand) {
        let halves =
            [0, 1].map(|half| Operand::new(Kind::Special, (Reg::FLAT_SCRATCH.index + half).into()));
        let given = [sgpr(init), sgpr(init + 1)];
        match target.generation() {
            // The register holds a lane's size, and the wave's offset in units of 256 bytes.
            Generation::Gfx7 | Generation::Gfx8 => {
                self.emit(op::S_MOV_B32, &halves[..1], &given[1..]);
                self.emit(op::S_ADD_I32, &given[..1], &[given[0], wave_offset]);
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

    fn cover(&mut self, reg: u16) {
        self.machine.registers.sgprs = self.machine.registers.sgprs.max(u32::from(reg) + 1);
    }
}
