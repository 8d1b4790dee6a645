//! Finds out before allocation what a statement's text does, by assembling it with made-up registers.
//!
//! It is assembled twice, with different ones. A register that is the same both times is one that
//! the text names itself, and counts as clobbered whether or not the author said so.

use amd_asm::{Fragment, Scope};
use amd_isa::{Bank, Class, Inst, Reg, Target, Traits, image_addresses, op};
use ir::AsmData;

use super::constraint::{Constraint, Place};
use super::{Shown, expand};

/// How far the second set of registers is from the first. It keeps their alignment and banks.
const SHIFT: u16 = 4;

#[derive(Default)]
pub struct Survey {
    /// Whether 16-bit operands are written as `v0.l`.
    pub uses_halves: bool,
    pub named: Vec<Reg>,
    /// Whether it holds only ALU instructions, which change nothing but the registers that they name.
    pub is_arithmetic: bool,
    pub has_product: bool,
}

/// If the text does not assemble, it finds nothing, and the real registers will show why.
pub fn survey(
    source: &AsmData,
    operands: &[Constraint],
    scope: &mut Scope,
    target: &Target,
) -> Survey {
    let trial = |uses_halves, first| {
        let text = expand(source, &made_up(operands, uses_halves, first, target), 0).ok()?;
        scope.assemble_fragment(&text, target).ok()
    };
    let found = [false, true].into_iter().find_map(|halves| Some((halves, trial(halves, 0)?)));
    let Some((uses_halves, (code, after))) = found else { return Survey::default() };
    let named = if operands.iter().any(|operand| matches!(operand.place, Place::Any(_))) {
        let (shifted, _) = trial(uses_halves, SHIFT).unwrap_or_default();
        let pairs = registers(&code, target).zip(registers(&shifted, target));
        pairs.filter(|(one, other)| one == other).map(|(reg, _)| reg).collect()
    } else {
        registers(&code, target).collect()
    };
    *scope = after;
    let size: u32 = code.instructions.iter().map(|placed| placed.size).sum();
    let mut insts = code.instructions.iter().map(|placed| &placed.inst);
    Survey {
        uses_halves,
        named,
        is_arithmetic: size as usize == code.bytes.len() && insts.clone().all(is_arithmetic),
        has_product: insts.any(|inst| inst.op.is(Traits::MFMA | Traits::WMMA)),
    }
}

fn made_up<'a>(
    operands: &'a [Constraint],
    uses_halves: bool,
    first: u16,
    target: &Target,
) -> Vec<Shown<'a>> {
    let (mut next, mut shown) = ([0u16; 3], Vec::with_capacity(operands.len()));
    for operand in operands {
        let is_half = uses_halves && operand.may_be_half();
        shown.push(match (operand.tie, &operand.place) {
            (Some(output), _) => shown[output],
            (_, &Place::Any(bank)) => {
                let (next, count) = (&mut next[bank as usize], u16::from(operand.dwords));
                let end = if bank == Bank::Sgpr { target.named_sgprs() } else { 256 };
                let index = next.next_multiple_of(count.next_power_of_two().min(4));
                let index = if index + count + SHIFT > end { 0 } else { index };
                *next = index + count;
                Shown::Register { reg: Reg::new(bank, first + index, operand.dwords), is_half }
            }
            (_, &Place::Named(reg)) => Shown::Register { reg, is_half },
            (_, &Place::Number(value)) => Shown::Number(value),
            (_, Place::Symbol(name)) => Shown::Symbol(name),
        });
    }
    shown
}

fn registers<'a>(code: &'a Fragment, target: &'a Target) -> impl Iterator<Item = Reg> + 'a {
    code.instructions.iter().flat_map(|placed| {
        let operands = placed.inst.dst.iter().chain(&placed.inst.src);
        operands.filter_map(|operand| operand.reg()).chain(image_addresses(target, &placed.inst))
    })
}

fn is_arithmetic(inst: &Inst) -> bool {
    let reaches_out = Traits::WRITES_EXEC | Traits::READS_M0 | Traits::BRANCH | Traits::CALL;
    let has_result = !inst.dst[0].is_none() || inst.op.is(Traits::WRITES_SCC);
    let is_alu = match inst.op.class() {
        Class::Valu => true,
        Class::Salu => {
            let answers_late = matches!(inst.op, op::S_SENDMSG_RTN_B32 | op::S_SENDMSG_RTN_B64);
            has_result && !answers_late && inst.op != op::S_GETREG_B32
        }
        _ => inst.op == op::S_NOP,
    };
    is_alu && !inst.op.is(reaches_out) && !is_beyond_tracking(inst)
}

/// Whether an instruction depends on where it lies, picks its registers at run time, or is counted
/// by something that the compiler never waits on.
pub fn is_beyond_tracking(inst: &Inst) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| inst.op.name().contains(part));
    match inst.op.class() {
        Class::Export | Class::LdsDirect | Class::Interp | Class::Tensor => true,
        Class::Salu => has(&["pc_", "s_call", "s_rfe", "movrel", "gpr_idx", "barrier", "cbranch"]),
        Class::Valu => has(&["movrel", "swaprel"]),
        Class::Ds => inst.mods.flags.contains(amd_isa::Flags::GDS) || has(&["bvh"]),
        Class::Image => has(&["bvh", "msaa"]),
        _ => false,
    }
}
