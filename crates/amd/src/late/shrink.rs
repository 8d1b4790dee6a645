//! Rewrites an instruction into one that means the same and has a shorter encoding.

use amd_isa::{
    Bank, Class, Generation, Inst, Modifiers, Opcode, Operand, Target, Traits, Type, is_inline, op,
};

#[inline]
pub fn shrink(inst: &mut Inst, target: &Target) {
    if inst.op.class() == Class::Salu {
        scalar(inst, target);
    } else if inst.mods == Modifiers::default() {
        vector(inst, target);
    }
}

pub fn is_vgpr(operand: Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.bank == Bank::Vgpr)
}

/// The bits of a dword constant that needs a literal.
pub fn literal(operand: Operand, target: &Target) -> Option<u32> {
    match operand {
        Operand::Imm(bits) if !is_inline(target, Type::B32, bits) => Some(bits as u32),
        _ => None,
    }
}

/// Whether `constant` can become a literal beside `other`. Before GFX10 that fills the constant bus.
fn leaves_room(constant: Operand, other: Operand, target: &Target) -> bool {
    match other.reg() {
        Some(_) => is_vgpr(other) || target.since(Generation::Gfx10),
        None => other == constant || literal(other, target).is_none(),
    }
}

/// The short encodings want a VGPR as their second source.
fn vector(inst: &mut Inst, target: &Target) {
    let [a, b, c, ..] = inst.src;
    let accumulating = match inst.op {
        op::V_FMA_F32 => Some(op::V_FMAC_F32),
        op::V_FMA_F64 => Some(op::V_FMAC_F64),
        op::V_MAD_F32 => Some(op::V_MAC_F32),
        _ => None,
    };
    if let Some(accumulating) = accumulating {
        if !is_vgpr(a) && !is_vgpr(b) {
            return;
        }
        let (other, vgpr) = if is_vgpr(b) { (a, b) } else { (b, a) };
        let takes_literal = inst.op == op::V_FMA_F32 && target.has(op::V_FMAAK_F32);
        let (opcode, sources) = if c == inst.dst[0] && target.has(accumulating) {
            (accumulating, [other, vgpr, Operand::None])
        } else if takes_literal && c.constant().is_some() && leaves_room(c, other, target) {
            // No shorter with an inline constant, but it can join a pair.
            (op::V_FMAAK_F32, [other, vgpr, c])
        } else if takes_literal && other.constant().is_some() && is_vgpr(c) {
            (op::V_FMAMK_F32, [vgpr, other, c])
        } else {
            return;
        };
        inst.op = opcode;
        inst.src[..3].copy_from_slice(&sources);
    } else if is_vgpr(a)
        && !is_vgpr(b)
        && inst.op.is(Traits::HAS_E32)
        && let Some(swapped) = inst.op.swapped()
        && target.has(swapped)
    {
        inst.op = swapped;
        inst.src.swap(0, 1);
    }
}

/// Some scalar instructions hold 16 bits of constant in their one dword.
fn scalar(inst: &mut Inst, target: &Target) {
    let [a, b, ..] = inst.src;
    let (bits, other, opcode) = match (literal(a, target), literal(b, target)) {
        (Some(bits), None) if b.is_none() => (bits, b, inst.op),
        (Some(bits), None) => match inst.op.swapped() {
            Some(swapped) => (bits, b, swapped),
            None => return,
        },
        (None, Some(bits)) => (bits, a, inst.op),
        _ => return,
    };
    let (signed, unsigned) = (i16::try_from(bits as i32).is_ok(), bits <= 0xffff);
    let in_place = other == inst.dst[0];
    let short = match opcode {
        op::S_MOV_B32 if signed => Inst::new(op::S_MOVK_I32).dsts([inst.dst[0]]),
        op::S_ADD_I32 if signed && in_place => Inst::new(op::S_ADDK_I32).dsts([other]),
        op::S_MUL_I32 if signed && in_place => Inst::new(op::S_MULK_I32).dsts([other]),
        _ => match short_compare(opcode, signed, unsigned) {
            Some(compare) if other.reg().is_some() => Inst::new(compare).srcs([other]),
            _ => return,
        },
    };
    if target.has(short.op) {
        *inst = short.imm(bits as u16);
    }
}

fn short_compare(opcode: Opcode, signed: bool, unsigned: bool) -> Option<Opcode> {
    Some(match opcode {
        op::S_CMP_EQ_I32 | op::S_CMP_EQ_U32 if signed => op::S_CMPK_EQ_I32,
        op::S_CMP_EQ_I32 | op::S_CMP_EQ_U32 if unsigned => op::S_CMPK_EQ_U32,
        op::S_CMP_LG_I32 | op::S_CMP_LG_U32 if signed => op::S_CMPK_LG_I32,
        op::S_CMP_LG_I32 | op::S_CMP_LG_U32 if unsigned => op::S_CMPK_LG_U32,
        op::S_CMP_LT_I32 if signed => op::S_CMPK_LT_I32,
        op::S_CMP_LE_I32 if signed => op::S_CMPK_LE_I32,
        op::S_CMP_GT_I32 if signed => op::S_CMPK_GT_I32,
        op::S_CMP_GE_I32 if signed => op::S_CMPK_GE_I32,
        op::S_CMP_LT_U32 if unsigned => op::S_CMPK_LT_U32,
        op::S_CMP_LE_U32 if unsigned => op::S_CMPK_LE_U32,
        op::S_CMP_GT_U32 if unsigned => op::S_CMPK_GT_U32,
        op::S_CMP_GE_U32 if unsigned => op::S_CMPK_GE_U32,
        _ => return None,
    })
}
