//! How a debugger finds the caller of a kernel, a subroutine or a function.

use dwarf::{Expression, FrameRule};

use super::native::{Effect, FRAME, Target};
use super::registers::{Link, Registers};
use crate::finalizer::listing::Instruction;

pub type Rules = Vec<(u32, FrameRule)>;

pub fn kernel(registers: &Registers) -> Rules {
    vec![
        (0, FrameRule::Frame(registers.scratch())),
        (0, FrameRule::Undefined(registers.return_address())),
    ]
}

/// A subroutine has no frame of its own. It returns through a register, which holds the address
/// throughout unless the finalizer has spilled that.
pub fn subroutine(registers: &Registers, effects: &[Effect]) -> Rules {
    let mut rules = kernel(registers);
    let is_kept = |&at: &u32| effects.iter().all(|effect| !effect.extent().contains(&at));
    if let Some(at) = effects.iter().find_map(|effect| effect.returns_through).filter(is_kept) {
        let address = registers.dword(at / registers.register_bytes, at % registers.register_bytes);
        rules[1].1 = FrameRule::Value(registers.return_address(), address);
    }
    rules
}

/// A function's frame starts at the stack pointer that it finds. It stores the register of links there, and then
/// makes that address its frame pointer.
pub fn function(registers: &Registers, code: &[Instruction<'_>], effects: &[Effect]) -> Rules {
    let links = registers.general(registers.count - 1);
    let unframed = [
        FrameRule::Frame(registers.on_stack(Link::StackPointer)),
        FrameRule::Value(registers.return_address(), registers.link(Link::ReturnAddress)),
        FrameRule::Unchanged(links),
    ];
    let mut rules: Rules = unframed.iter().map(|rule| (0, rule.clone())).collect();
    let after = |instruction: &Instruction<'_>| instruction.offset + instruction.size;
    let pointer = registers.link_byte(Link::FramePointer);
    let changes = code.iter().zip(effects).filter(|(_, effect)| effect.extent().contains(&pointer));
    let mut changes = changes.map(|(instruction, _)| after(instruction));
    if let Some((made, restored)) = changes.next().zip(changes.next_back()) {
        let framed = [
            FrameRule::Frame(registers.frame()),
            FrameRule::Value(registers.return_address(), Expression::new().load(4)),
            FrameRule::Saved(links, Expression::new()),
        ];
        rules.extend(framed.map(|rule| (made, rule)));
        rules.extend(unframed.map(|rule| (restored, rule)));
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
