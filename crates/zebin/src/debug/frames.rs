//! How a debugger finds the caller of a kernel, a subroutine or a function.

use dwarf::{Expression, FrameRule};

use super::native::{Effect, FRAME, Target};
use super::registers::{Link, Registers};
use crate::finalizer::debug_data::{Object, Place, Subroutine};
use crate::finalizer::listing::Instruction;

pub type Rules = Vec<(u32, FrameRule)>;

pub fn kernel(registers: &Registers) -> Rules {
    vec![
        (0, FrameRule::Frame(registers.scratch())),
        (0, FrameRule::Undefined(registers.return_address())),
    ]
}

/// A subroutine has no frame of its own, and the address to return to is a variable like any other.
pub fn subroutine(registers: &Registers, subroutine: Option<&Subroutine>) -> Rules {
    let mut rules = kernel(registers);
    let place = subroutine.and_then(|it| it.return_address.first()).map(|interval| interval.place);
    let address = match place {
        Some(Place::Register { register, byte }) => registers.dword(register, byte),
        Some(Place::Scratch { offset, is_in_frame }) => {
            if is_in_frame { registers.frame() } else { registers.scratch() }
                .plus(offset.into())
                .load(4)
        }
        _ => return rules,
    };
    rules[1].1 = FrameRule::Value(registers.return_address(), address);
    rules
}

/// A function's frame starts at the stack pointer that it finds. It stores the register of links there, and then
/// makes that address its frame pointer.
pub fn function(
    registers: &Registers,
    object: &Object,
    code: &[Instruction<'_>],
    effects: &[Effect],
) -> Rules {
    let links = registers.general(registers.count - 1);
    let unframed = [
        FrameRule::Frame(registers.on_stack(Link::StackPointer)),
        FrameRule::Value(registers.return_address(), registers.link(Link::ReturnAddress)),
        FrameRule::Unchanged(links),
    ];
    let mut rules: Rules = unframed.iter().map(|rule| (0, rule.clone())).collect();
    let after =
        |instruction: &Instruction<'_>| instruction.offset + instruction.size - object.start;
    if let Some(framed) = object.frame_pointer.first().map(|interval| &interval.range) {
        let saved = [
            FrameRule::Frame(registers.frame()),
            FrameRule::Value(registers.return_address(), Expression::new().load(4)),
            FrameRule::Saved(links, Expression::new()),
        ];
        rules.extend(saved.map(|rule| (*framed.start(), rule)));
        let restored = code.iter().map(after).find(|end| end > framed.end());
        rules.extend(
            restored.into_iter().flat_map(|offset| unframed.clone().map(|rule| (offset, rule))),
        );
    }

    // A register that is stored before it is first written is being saved.
    let mut is_settled = vec![false; registers.count as usize];
    let size = registers.register_bytes;
    for (instruction, effect) in code.iter().zip(effects) {
        let extent = effect.extent();
        let (first, count) = match (effect.spilled, &effect.target) {
            (Some(first), Target::Block(_)) if extent.start >= FRAME => {
                (first, extent.len() as u32 / size)
            }
            _ => (extent.start / size, extent.end.div_ceil(size) - extent.start / size),
        };
        for register in (first..first + count)
            .take(is_settled.len())
            .filter(|it| registers.callee_saved().contains(it))
        {
            if !std::mem::replace(&mut is_settled[register as usize], true) {
                let number = registers.general(register);
                let slot = |_| {
                    Expression::new()
                        .plus((extent.start - FRAME + (register - first) * size).into())
                };
                let rule = effect
                    .spilled
                    .map(slot)
                    .map_or(FrameRule::Undefined(number), |at| FrameRule::Saved(number, at));
                rules.push((after(instruction), rule));
            }
        }
    }
    rules.sort_by_key(|rule| rule.0);
    rules
}
