//! Which two instructions can issue as one VOPD pair.

use amd_isa::{Form, Inst, Modifiers, Operand, Reg, Target, Traits, op};

use super::program::{Node, Program};
use super::shrink::{is_vgpr, literal};

/// What an instruction asks of the pair that it joins.
#[derive(Clone, Copy)]
pub struct Half {
    /// The ports that it takes, which the other half cannot: four banks for each of the first two
    /// sources, and two each for the third source and the result.
    ports: u16,
    /// The same with its sources exchanged, where they can be.
    swapped_ports: Option<u16>,
    can_be_x: bool,
    /// How many scalar registers it reads.
    scalars: u8,
    literal: Option<u32>,
}

fn port(operand: Operand, first: u16, banks: u16) -> u16 {
    match operand.reg() {
        Some(reg) if is_vgpr(operand) => 1 << (first + reg.index % banks),
        _ => 0,
    }
}

impl Half {
    #[inline]
    pub fn of(program: &Program, node: &Node, target: &Target) -> Option<Self> {
        let can_be_x = match node.op {
            op::V_FMAC_F32 | op::V_FMAAK_F32 | op::V_FMAMK_F32 | op::V_MUL_F32 | op::V_ADD_F32 => {
                true
            }
            op::V_SUB_F32 | op::V_SUBREV_F32 | op::V_MUL_DX9_ZERO_F32 | op::V_MOV_B32 => true,
            op::V_CNDMASK_B32 | op::V_MAX_F32 | op::V_MIN_F32 => true,
            op::V_ADD_NC_U32 | op::V_LSHLREV_B32 => false,
            op::V_AND_B32 if !target.has(amd_isa::Feature::GFX1250Insts) => false,
            _ => return None,
        };
        let inst = program.inst(node);
        let [a, b, c, ..] = inst.src;
        let fits = match node.op {
            op::V_MOV_B32 | op::V_FMAMK_F32 => true,
            op::V_CNDMASK_B32 => is_vgpr(b) && c == Reg::VCC_LO.into(),
            _ => is_vgpr(b),
        };
        // A pair has one set of high bits for both halves.
        if !fits
            || program.has_high_vgprs && amd_isa::vgpr_msb(inst).0 != 0
            || inst.form != Form::Auto
            || inst.mods != Modifiers::default()
        {
            return None;
        }
        let third = if node.op == op::V_FMAC_F32 { inst.dst[0] } else { c };
        let rest = port(third, 8, 2) | port(inst.dst[0], 10, 2);
        // A shift's twin is long gone.
        let can_swap =
            is_vgpr(a) && is_vgpr(b) && node.op.swapped().is_some_and(|twin| twin.is(Traits::DUAL));
        let is_scalar = |operand: Operand| operand.reg().is_some() && !is_vgpr(operand);
        Some(Self {
            ports: port(a, 0, 4) | port(b, 4, 4) | rest,
            swapped_ports: can_swap.then(|| port(b, 0, 4) | port(a, 4, 4) | rest),
            can_be_x,
            scalars: u8::from(is_scalar(a)) + u8::from(is_scalar(c)),
            literal: b
                .constant()
                .or(c.constant())
                .map(|bits| bits as u32)
                .or_else(|| literal(a, target)),
        })
    }

    /// Joins two instructions, of which the second neither reads nor writes the first's result.
    #[inline]
    pub fn pair(first: (Self, &Inst), second: (Self, &Inst)) -> Option<Inst> {
        let ((a, first), (b, second)) = (first, second);
        let apart =
            |ports: Option<u16>, other: Self| ports.is_some_and(|ports| ports & other.ports == 0);
        let swaps = if a.ports & b.ports == 0 {
            [false, false]
        } else if apart(b.swapped_ports, a) {
            [false, true]
        } else if apart(a.swapped_ports, b) {
            [true, false]
        } else {
            return None;
        };
        let literals = match (a.literal, b.literal) {
            (Some(one), Some(other)) if one != other => return None,
            (one, other) => u8::from(one.or(other).is_some()),
        };
        // Y must not read what X writes.
        let may_exchange = || b.can_be_x && !first.src.contains(&second.dst[0]);
        if a.scalars + b.scalars + literals > 2 || !(a.can_be_x || may_exchange()) {
            return None;
        }
        let mut halves = [*first, *second];
        for (half, _) in halves.iter_mut().zip(swaps).filter(|&(_, swaps)| swaps) {
            half.op = half.op.swapped()?;
            half.src.swap(0, 1);
        }
        let x = usize::from(!a.can_be_x);
        Inst::pair(&halves[x], &halves[1 - x])
    }
}
