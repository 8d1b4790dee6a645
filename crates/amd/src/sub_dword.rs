//! Has an instruction read a byte or a half of a register itself, with SDWA, in place of the
//! instruction that extracts it for that one use.
//!
//! In: machine SSA without dead code. Out: the same, without those extractions.
//!
//! Cost: three walks.

use amd_isa::{Feature, Form, Modifiers, Opcode, Target, Traits, Type, is_inline, op, sdwa};
use ir::EntityRef;

use crate::mir::{Function, Inst, Kind, Op, Operand};

#[derive(Clone, Copy)]
struct Part {
    whole: Operand,
    selector: u8,
    signed: bool,
}

#[derive(Clone, Copy, Default)]
struct Temp {
    uses: u32,
    /// With its block.
    part: Option<(Part, usize)>,
}

#[derive(Default)]
pub struct Context {
    temps: Vec<Temp>,
}

/// From CDNA 2 on, parts are mostly those of packed operands, which need no SDWA.
pub fn pays(target: &Target) -> bool {
    target.has(Feature::SDWA) && !target.has(Feature::GFX90AInsts)
}

pub fn fold(func: &mut Function, target: &Target, Context { temps }: &mut Context) {
    temps.clear();
    temps.resize(func.temps.len(), Temp::default());
    for inst in func.blocks.values().flat_map(|block| block.phis.iter().chain(&block.insts)) {
        func.uses(inst)
            .iter()
            .filter_map(|used| used.temp())
            .for_each(|temp| temps[temp.index()].uses += 1);
    }
    for (index, block) in func.blocks.values_mut().enumerate() {
        let mut has_folded = false;
        for inst in &mut block.insts {
            let Op::Machine(opcode) = inst.op else { continue };
            let operands = &mut func.operands[inst.operands()];
            if inst.def_count != 1 || !operands[0].is_vector() {
                continue;
            }
            let part = |source: Operand| {
                let temp = temps
                    .get(source.value as usize)
                    .filter(|it| source.is_vector() && it.uses == 1)?;
                temp.part.filter(|part| part.1 == index).map(|part| part.0)
            };
            let sources = &operands[1..];
            let parts = [0, 1]
                .map(|slot| part(*sources.get(slot)?).filter(|part| suits(opcode, slot, *part)));
            if parts.iter().any(Option::is_some) && can_select(target, opcode, inst, sources) {
                let Modifiers { src0_sel, src1_sel, dst_sel, sext, .. } = &mut inst.modifiers;
                *dst_sel = sdwa::DWORD;
                for (slot, (source, selector)) in
                    operands[1..].iter_mut().zip([src0_sel, src1_sel]).enumerate()
                {
                    *selector = parts[slot].map_or(sdwa::DWORD, |part| part.selector);
                    if let Some(part) = parts[slot] {
                        temps[source.value as usize].uses = 0;
                        (*source, *sext) = (part.whole, *sext | u8::from(part.signed) << slot);
                    }
                }
                has_folded = true;
            } else if inst.modifiers == Modifiers::default() {
                temps[operands[0].value as usize].part =
                    extracted(opcode, sources).map(|part| (part, index));
            }
        }
        if has_folded {
            block.insts.retain(|inst| {
                let def = func.operands[inst.defs()].first().filter(|def| def.is_vector());
                def.is_none_or(|def| {
                    temps[def.value as usize].uses > 0 || temps[def.value as usize].part.is_none()
                })
            });
        }
    }
}

fn extracted(opcode: Opcode, sources: &[Operand]) -> Option<Part> {
    let (whole, offset, width) = match (opcode, sources) {
        (op::V_LSHRREV_B32 | op::V_ASHRREV_I32, &[by, whole]) => {
            (whole, by.bits()?, 32_u32.checked_sub(by.bits()?)?)
        }
        (op::V_BFE_U32 | op::V_BFE_I32, &[whole, offset, width]) => {
            (whole, offset.bits()?, width.bits()?)
        }
        (op::V_AND_B32, &[mask, whole] | &[whole, mask])
            if let Some(mask @ (0xff | 0xffff)) = mask.bits() =>
        {
            (whole, 0, mask.count_ones())
        }
        _ => return None,
    };
    let selector = match (width, offset) {
        (8, 0 | 8 | 16 | 24) => sdwa::BYTE_0 + offset as u8 / 8,
        (16, 0 | 16) => sdwa::WORD_0 + offset as u8 / 16,
        _ => return None,
    };
    let signed = matches!(opcode, op::V_ASHRREV_I32 | op::V_BFE_I32);
    whole.is_vector().then_some(Part { whole, selector, signed })
}

fn suits(opcode: Opcode, slot: usize, part: Part) -> bool {
    match opcode.src(slot).map(|info| info.ty) {
        Some(Type::B32 | Type::B16) => true,
        Some(Type::F16) => part.selector >= sdwa::WORD_0 && !part.signed,
        _ => false,
    }
}

fn can_select(target: &Target, opcode: Opcode, inst: &Inst, sources: &[Operand]) -> bool {
    let fits = |(slot, source): (usize, &Operand)| match (source.kind, opcode.src(slot)) {
        _ if !source.flags.is_empty() => false,
        (Kind::Vgpr, _) => true,
        (Kind::Sgpr, _) => target.has(Feature::SDWAScalar),
        (Kind::Const, Some(info)) => {
            target.has(Feature::SDWAScalar) && is_inline(target, info.ty, source.value.into())
        }
        _ => false,
    };
    sources.len() <= 2
        && Modifiers { neg: 0, abs: 0, ..inst.modifiers } == Modifiers::default()
        && !opcode.is(Traits::ACCUMULATES)
        && sources.iter().enumerate().all(fits)
        && target.has_form(opcode, Form::Sdwa)
}
