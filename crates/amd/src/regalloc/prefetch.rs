//! Moves reloads up their block, as far as their registers are idle, so that they have arrived when
//! they are needed. Spill stores move up too, since they are what keeps those registers busy.
//!
//! Cost: one walk and a stable sort, for a block that has spill code.

use amd_isa::Traits;

use super::liveness::refill;
use super::register_set::MAX_REGISTERS;
use crate::mir::{Bank, Effects, Function, Inst, Kind, MemoryFlags, Op, Operand};

/// In instructions: as far as hides the latency of memory.
const MAX_DISTANCE: u32 = 400;
/// Slots are told apart by their offsets, modulo this many.
const SLOTS: usize = 1024;

#[derive(Clone, Copy, Debug, Default)]
struct Register {
    /// The place after which it is neither read nor written.
    idle: u32,
    /// The place after which reading it would not wait.
    ready: u32,
}

/// An instruction's place is its own index, or that of the one that it has moved up to.
#[derive(Debug, Default)]
pub struct Prefetch {
    registers: Vec<Register>,
    slots: Vec<u32>,
    places: Vec<(u32, u32)>,
}

impl Prefetch {
    /// Instructions whose operands lie from `added_from` on are spill code or copies.
    pub fn reorder(
        &mut self,
        func: &Function,
        insts: &[Inst],
        added_from: u32,
        out: &mut Vec<Inst>,
    ) {
        refill(&mut self.registers, 4 * MAX_REGISTERS, Register::default());
        refill(&mut self.slots, SLOTS, 0);
        self.places.clear();
        let mut floor = 0;
        for (index, inst) in (0u32..).zip(insts) {
            let (defs, uses) = (func.defs(inst), func.uses(inst));
            let mut place = index;
            if inst.first_operand >= added_from && inst.memory.flags.contains(MemoryFlags::PRIVATE)
            {
                let first = inst.modifiers.offset as usize / 4;
                let slots = (first..first + vectors(defs).chain(vectors(uses)).count())
                    .map(|slot| slot % SLOTS);
                // A far slot needs its base, which is set just before.
                if uses.iter().all(|operand| operand.kind != Kind::Sgpr) {
                    let idle = vectors(defs).map(|reg| self.registers[reg].idle);
                    let ready = vectors(uses).map(|reg| self.registers[reg].ready);
                    let earliest = idle
                        .chain(ready)
                        .chain(slots.clone().map(|slot| self.slots[slot]))
                        .fold(floor, u32::max);
                    place = earliest.clamp(index.saturating_sub(MAX_DISTANCE), index);
                }
                slots.for_each(|slot| self.slots[slot] = place);
            } else if func.effects(inst).contains(Effects::CHANGES_STATE)
                || inst.op == Op::SchedBarrier
            {
                floor = index;
            }
            for reg in vectors(uses) {
                self.registers[reg].idle = self.registers[reg].idle.max(place);
            }
            let is_load = matches!(inst.op, Op::Machine(opcode) if opcode.is(Traits::LOAD));
            for reg in vectors(defs) {
                self.registers[reg] =
                    Register { idle: place, ready: place + MAX_DISTANCE * u32::from(is_load) };
            }
            self.places.push((place, index));
        }
        self.places.sort();
        out.clear();
        out.extend(self.places.iter().map(|&(_, index)| insts[index as usize]));
    }
}

fn vectors(operands: &[Operand]) -> impl Iterator<Item = usize> {
    operands.iter().filter_map(|operand| match operand.bank()? {
        Bank::Scalar => None,
        Bank::Vector => Some(operand.reg.into()),
        Bank::Accumulator => Some(MAX_REGISTERS + usize::from(operand.reg)),
    })
}
