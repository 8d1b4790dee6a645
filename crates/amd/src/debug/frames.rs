//! Call frames: how to find the caller's registers from any instruction of a function.
//!
//! The frame's address is where the stack pointer pointed at the call, in the wave's scratch
//! memory, where the lanes' dwords alternate. The rules come from following the prologue and the
//! epilogue in their final order.

use amd_isa::op;
use debug::Step;
use dwarf::{Expression, FrameRule, dw};
use ir::EntityRef;

use super::homes::{PC, PRIVATE_WAVE, address_in, exec, number, register};
use super::steps::Account;
use super::{Finished, Spot};
use crate::calls::convention::{FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER, stack_shift};
use crate::mir::{Bank, BlockId, Inst, Kind, Op};

/// A register holds the frame's address plus `offset`, shifted left.
#[derive(Clone, Copy, PartialEq)]
struct Pointer {
    offset: i64,
    shift: u32,
}

#[derive(Clone)]
struct State {
    /// The frame pointer, and the stack pointer.
    pointers: [Option<Pointer>; 2],
    /// The caller's registers that are elsewhere.
    saved: Vec<(Spot, Spot)>,
}

const POINTERS: [u16; 2] = [FRAME_POINTER, STACK_POINTER];

struct Writer<'a> {
    finished: &'a Finished<'a>,
    spots: &'a [Spot],
    state: State,
    rules: Vec<(u32, FrameRule)>,
}

pub fn rules(finished: &Finished<'_>, account: &Account<'_>) -> Vec<(u32, FrameRule)> {
    let Finished { machine, target, .. } = *finished;
    if !machine.stack.is_callee {
        let start = Expression::new().constant(0).amd_in_space(PRIVATE_WAVE);
        return vec![(0, FrameRule::Frame(start)), (0, FrameRule::Undefined(PC))];
    }
    let shift = stack_shift(target);
    let state = State { pointers: [None, Some(Pointer { offset: 0, shift })], saved: Vec::new() };
    let mut writer = Writer { finished, spots: &account.spots, state, rules: Vec::new() };
    writer.frame(0);
    writer.saved(0, Spot::Register(Bank::Scalar, RETURN_ADDRESS));
    let caller = Expression::new().constant((target.wave_size() >> shift).into()).op(dw::DW_OP_div);
    writer.rules.extend(
        number(target, Bank::Scalar, STACK_POINTER).map(|it| (0, FrameRule::Value(it, caller))),
    );

    let entry = &machine.blocks[BlockId::new(0)].insts;
    let prologue = entry[1..][..machine.stack.prologue_length].as_ptr_range();
    let last = machine
        .blocks
        .values()
        .find_map(|it| Some(&it.insts[..it.insts.iter().position(|it| it.op == Op::Return)?]));
    let epilogue = last
        .map_or(&[][..], |insts| &insts[insts.len() - machine.stack.epilogue_length..])
        .as_ptr_range();
    let mut body = writer.state.clone();
    for &(inst, ref steps, end) in &account.added {
        let is_prologue = prologue.contains(&std::ptr::from_ref(inst));
        if !is_prologue && !epilogue.contains(&std::ptr::from_ref(inst)) {
            continue;
        }
        writer.adjust(inst, end);
        for step in &account.code.steps[steps.clone()] {
            let Step::Copy { to, from } = *step else { continue };
            let [to, from] = [to, from].map(|place| account.spots[place as usize]);
            if is_prologue && !matches!(to, Spot::Register(..)) {
                writer.state.saved.push((from, to));
                writer.saved(end, from);
            } else if let Some(at) = writer.state.saved.iter().position(|&it| it == (to, from)) {
                writer.state.saved.swap_remove(at);
                writer.saved(end, to);
            }
        }
        if is_prologue {
            body = writer.state.clone();
        }
    }
    // Blocks that lie past the return belong to the body.
    if let Some(&end) = account.returns.first().filter(|&&end| end < account.code.size) {
        writer.state = body.clone();
        writer.frame(end);
        body.saved.iter().for_each(|&(own, _)| writer.saved(end, own));
    }
    writer.rules
}

impl Writer<'_> {
    fn frame(&mut self, offset: u32) {
        let known =
            POINTERS.into_iter().zip(self.state.pointers).find_map(|(reg, it)| Some((reg, it?)));
        let address = known.and_then(|(reg, it)| {
            Some(address_in(self.finished.target, reg, it.shift)?.plus(-it.offset))
        });
        let lanes = self.finished.target.wave_size().into();
        let rule = address.map(|address| {
            FrameRule::Frame(address.constant(lanes).op(dw::DW_OP_mul).amd_in_space(PRIVATE_WAVE))
        });
        let last =
            self.rules.iter().rfind(|it| matches!(it.1, FrameRule::Frame(_))).map(|it| &it.1);
        let rule = rule.filter(|rule| Some(rule) != last);
        self.rules.extend(rule.map(|rule| (offset, rule)));
    }

    /// Follows an instruction that may write the frame pointer or the stack pointer.
    fn adjust(&mut self, inst: &Inst, end: u32) {
        let machine = self.finished.machine;
        let index = |it: &crate::mir::Operand| {
            POINTERS.iter().position(|&reg| it.kind == Kind::Sgpr && it.reg == reg)
        };
        let Some(to) = machine.defs(inst).first().and_then(index) else { return };
        let uses = machine.uses(inst);
        let (from, amount) = (
            index(&uses[0]).and_then(|from| self.state.pointers[from]),
            uses.get(1).map_or(0, |it| it.value),
        );
        self.state.pointers[to] = from.and_then(|Pointer { offset, shift }| match inst.op {
            Op::Machine(op::S_MOV_B32) => from,
            Op::Machine(op::S_ADD_U32) => {
                Some(Pointer { offset: offset + i64::from(amount >> shift), shift })
            }
            Op::Machine(op::S_SUB_U32) => {
                Some(Pointer { offset: offset - i64::from(amount >> shift), shift })
            }
            Op::Machine(op::S_LSHL_B32) => Some(Pointer { offset, shift: shift + amount }),
            Op::Machine(op::S_LSHR_B32) => Some(Pointer { offset, shift: shift - amount }),
            _ => None,
        });
        self.frame(end);
    }

    /// Where the caller's value of a register is now.
    fn place_of(&self, own: Spot) -> Option<Expression> {
        let Finished { machine, target, .. } = *self.finished;
        match self.state.saved.iter().find(|it| it.0 == own).map_or(own, |it| it.1) {
            Spot::Scratch(offset) => {
                let offset = (machine.stack.bias + offset) * target.wave_size();
                Some(Expression::new().amd_offset_by(offset.into()))
            }
            spot => register(target, spot),
        }
    }

    fn saved(&mut self, offset: u32, own: Spot) {
        let (target, Spot::Register(bank, reg)) = (self.finished.target, own) else { return };
        if bank == Bank::Scalar && reg & !1 == RETURN_ADDRESS {
            let halves =
                [0, 1].map(|half| self.place_of(Spot::Register(bank, RETURN_ADDRESS + half)));
            if let [Some(low), Some(high)] = halves {
                self.rules
                    .push((offset, FrameRule::Saved(PC, low.piece(32).then(&high).piece(32))));
            }
            return;
        }
        let Some(number) = number(target, bank, reg) else { return };
        let place = self.place_of(own).filter(|_| self.state.saved.iter().any(|it| it.0 == own));
        let holds_scalars = |it: &Spot| matches!(*it, Spot::Lane { vgpr, .. } if vgpr == reg);
        let is_whole =
            bank == Bank::Scalar || bank == Bank::Vector && self.spots.iter().any(holds_scalars);
        let rule = match place {
            None => FrameRule::Unchanged(number),
            Some(place) if is_whole => FrameRule::Saved(number, place),
            // The lanes that made the call were saved, and those that are active are among them.
            Some(place) => FrameRule::Saved(
                number,
                place.amd_masked_by(exec(target), target.wave_size().into()),
            ),
        };
        self.rules.push((offset, rule));
    }
}
