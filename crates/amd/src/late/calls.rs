//! The instructions by which a wave enters and leaves a function.
//!
//! Each is opaque, so the passes assume the worst of the hazards on its other side. Only stores that
//! have a counter of their own may be under way across one.

use amd_asm::{Fragment, Reference};
use amd_isa::{Generation, Inst, Operand, Reg, Target, encode, op};
use amd_object::RelocationKind;
use ir::Loc;

use super::program::{Counter, Counts, Kind, Program};
use crate::calls::convention::RETURN_ADDRESS;

fn wait(program: &mut Program, loc: Loc) {
    let mut request = Counts([0; _]);
    request.0[Counter::Store as usize] = Counts::ANY;
    let marker = program.marker(request, Kind::FENCE, loc);
    program.nodes.push(marker);
}

fn opaque(program: &mut Program, inst: Inst, loc: Loc) -> u32 {
    let mut node = program.node(inst, loc);
    node.kind = (node.kind - Kind::BRANCH) | Kind::OPAQUE | Kind::VERBATIM | Kind::FENCE;
    program.nodes.push(node);
    node.detail
}

/// Stands for `code`, and for any that is not here.
fn elsewhere(program: &mut Program, code: Fragment, loc: Loc) -> u32 {
    let stand_in = Inst::new(op::S_NOP).offset(program.opaque.len() as i32);
    program.opaque.push(code);
    opaque(program, stand_in, loc)
}

/// llc's callers leave all waiting to the callee.
pub fn enter(program: &mut Program, target: &Target, loc: Loc) {
    elsewhere(program, Fragment::default(), loc);
    wait(program, loc);
    let others = match target.since(Generation::Gfx12) {
        true => &[op::S_WAIT_EXPCNT, op::S_WAIT_BVHCNT][..],
        false => &[],
    };
    for &opcode in others.iter().filter(|&&opcode| target.has(opcode)) {
        let node = program.node(Inst::new(opcode), loc);
        program.nodes.push(node);
    }
}

pub fn call(program: &mut Program, callee: Reg, loc: Loc) {
    wait(program, loc);
    opaque(
        program,
        Inst::new(op::S_SWAPPC_B64).dsts([Reg::sgprs(RETURN_ADDRESS, 2)]).srcs([callee]),
        loc,
    );
}

/// A shader runs on into the epilog that the driver puts after it.
pub fn leave(program: &mut Program, is_callee: bool, loc: Loc) {
    wait(program, loc);
    let last = match is_callee {
        true => {
            opaque(program, Inst::new(op::S_SETPC_B64).srcs([Reg::sgprs(RETURN_ADDRESS, 2)]), loc)
        }
        false => elsewhere(program, Fragment::default(), loc),
    };
    program.returns.push(last);
}

/// Two moves whose literals the driver fills in by name.
pub fn scratch_base(program: &mut Program, first: u16, target: &Target, loc: Loc) {
    let mut code = Fragment::default();
    for word in 0..2 {
        let inst =
            Inst::new(op::S_MOV_B32).dsts([Reg::sgpr(first + word)]).srcs([Operand::Literal(0)]);
        encode(target, &inst).expect("every processor has it").append_to(&mut code.bytes);
        let (offset, symbol) = (code.bytes.len() as u32 - 4, format!("SCRATCH_RSRC_DWORD{word}"));
        code.references.push(Reference {
            offset,
            kind: RelocationKind::Abs32Lo,
            symbol,
            addend: 0,
        });
    }
    elsewhere(program, code, loc);
}
