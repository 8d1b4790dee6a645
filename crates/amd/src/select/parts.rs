//! Narrow values: extending them, and moving them in and out of dwords.

use amd_isa::{Class, Feature, Opcode, op};
use ir::{EntityRef, Op, Type, Value};

use super::Selector;
use super::integer::{ASHR, LSHR, SHL};
use super::value::Val;
use crate::mir::{self, MemoryFlags, Operand, OperandFlags};

/// The selector with which `v_perm_b32` gives a zero byte.
const ZERO_BYTE: u32 = 0x0c;

/// Loads that zero-extend, and their twins that extend the sign.
const SIGNED_LOADS: [(Opcode, Opcode); 10] = [
    (op::GLOBAL_LOAD_U8, op::GLOBAL_LOAD_I8),
    (op::GLOBAL_LOAD_U16, op::GLOBAL_LOAD_I16),
    (op::FLAT_LOAD_U8, op::FLAT_LOAD_I8),
    (op::FLAT_LOAD_U16, op::FLAT_LOAD_I16),
    (op::SCRATCH_LOAD_U8, op::SCRATCH_LOAD_I8),
    (op::SCRATCH_LOAD_U16, op::SCRATCH_LOAD_I16),
    (op::BUFFER_LOAD_U8, op::BUFFER_LOAD_I8),
    (op::BUFFER_LOAD_U16, op::BUFFER_LOAD_I16),
    (op::DS_LOAD_U8, op::DS_LOAD_I8),
    (op::DS_LOAD_U16, op::DS_LOAD_I16),
];

/// The twins of a 16-bit load that fill the low or the high half, and keep the other.
fn half_loads(load: mir::Op) -> Option<[Opcode; 2]> {
    let mir::Op::Machine(opcode) = load else { return None };
    Some(match opcode {
        op::GLOBAL_LOAD_U16 => [op::GLOBAL_LOAD_D16_B16, op::GLOBAL_LOAD_D16_HI_B16],
        op::BUFFER_LOAD_U16 => [op::BUFFER_LOAD_D16_B16, op::BUFFER_LOAD_D16_HI_B16],
        op::SCRATCH_LOAD_U16 => [op::SCRATCH_LOAD_D16_B16, op::SCRATCH_LOAD_D16_HI_B16],
        op::DS_LOAD_U16 => [op::DS_LOAD_U16_D16, op::DS_LOAD_U16_D16_HI],
        _ => return None,
    })
}

impl Selector<'_> {
    /// The dword that holds a narrow value, and the value's offset in it.
    pub(super) fn part(&mut self, value: Value) -> (Operand, u32) {
        if let Op::Extract(offset) = self.func[value].op {
            let whole = self.get(self.func.args(value)[0]);
            let dword = if offset < 32 { whole.lo } else { whole.hi };
            if dword.bits().is_none() {
                return (dword, u32::from(offset % 32));
            }
        }
        (self.dword(value), 0)
    }

    /// Like [`Self::part`]. A choice between a high half and a constant is made where that half is.
    fn part_or_choice(&mut self, value: Value) -> (Operand, u32) {
        if self.func[value].op == Op::Select
            && self.func[value].ty.bits() == 16
            && self.can_absorb(value)
        {
            let [condition, yes, no] = self.args(value);
            let raised = [yes, no].map(|arm| match self.part(arm) {
                (whole, 16) => Some(whole),
                (dword, _) => dword.bits().map(|bits| Operand::constant(bits << 16)),
            });
            if let [Some(yes), Some(no)] = raised
                && (yes.is_vector() || no.is_vector())
            {
                return (self.choose(condition, yes, no), 16);
            }
        }
        self.part(value)
    }

    /// A value's low dword, with the garbage above a narrow one replaced by zeros or its sign.
    pub(super) fn extend(&mut self, value: Value, signed: bool) -> Operand {
        let ir::Inst { op, ty, .. } = self.func[value];
        let dword = self.dword(value);
        if ty.bits() >= 32 {
            return dword;
        }
        if let Some(bits) = dword.bits() {
            let bits = u64::from(bits) & ty.mask();
            return Operand::constant(if signed { ty.signed(bits) as u32 } else { bits as u32 });
        }
        let is_load = matches!(op, Op::Load(_) | Op::Amd(ir::AmdOp::BufferLoad { .. }));
        let is_extended = match op {
            Op::ZExt => true,
            Op::SExt | Op::AShr | Op::SMin | Op::SMax => signed,
            Op::LShr | Op::UMin | Op::UMax => !signed,
            _ => false,
        };
        if is_extended {
            return dword;
        }
        if is_load && let Some(index) = self.vector_definer(dword) {
            let load = &mut self.out.blocks[self.block].insts[index].op;
            if let Some(twins) = SIGNED_LOADS.iter().find(|l| mir::Op::Machine(l.0) == *load) {
                if !signed {
                    return dword;
                } else if self.prepared.uses(value) == 1 {
                    *load = mir::Op::Machine(twins.1);
                    return dword;
                }
            }
        }
        let (source, offset) = self.part(value);
        self.bit_field(source, offset, ty.bits(), signed)
    }

    pub(super) fn widen(&mut self, value: Value) -> Val {
        let ir::Inst { op, ty, .. } = self.func[value];
        let [source] = self.args(value);
        let (signed, zero) = (op == Op::SExt, Operand::constant(0));
        let is_boolean = self.func[source].ty == Type::I1;
        let lo = match is_boolean {
            true => self.choose(source, Operand::constant(if signed { u32::MAX } else { 1 }), zero),
            false => self.extend(source, signed),
        };
        match ty.bits() {
            64 if !signed => Val { lo, hi: zero },
            64 if is_boolean => Val { lo, hi: lo },
            64 => Val { lo, hi: self.shift(ASHR, lo, 31) },
            _ => lo.into(),
        }
    }

    pub(super) fn extract(&mut self, source: Value, offset: u32) -> Val {
        let whole = self.get(source);
        self.shift(LSHR, if offset < 32 { whole.lo } else { whole.hi }, offset % 32).into()
    }

    pub(super) fn pack(&mut self, ty: Type, low: Value, high: Value) -> Val {
        let half = ty.bits() / 2;
        if half == 32 {
            return Val { lo: self.dword(low), hi: self.dword(high) };
        }
        let (lo, hi) = (self.dword(low), self.dword(high));
        if self.func[high].op == Op::Undef {
            return lo.into();
        } else if hi.bits() == Some(0) {
            return self.extend(low, false).into();
        } else if lo.bits() == Some(0) {
            return match self.part(high) {
                (whole, 16) if half == 16 => {
                    self.logic(Op::And, whole, Operand::constant(0xffff_0000))
                }
                _ => self.shift(SHL, hi, half),
            }
            .into();
        } else if let Some(packed) = self.pack_rounded(low, high) {
            return packed;
        } else if half == 16
            && let Some(packed) = self.pack_in_place(low, high)
        {
            return packed.into();
        }
        let ((lo, low_offset), (hi, high_offset)) =
            (self.part_or_choice(low), self.part_or_choice(high));
        if (lo.is_vector() || hi.is_vector()) && self.target.has(Feature::GFX8Insts) {
            let (first, second) = (low_offset / 8, high_offset / 8 + 4);
            let bytes = match half {
                8 => [first, second, ZERO_BYTE, ZERO_BYTE],
                _ => [first, first + 1, second, second + 1],
            };
            let selector = u32::from_le_bytes(bytes.map(|byte| byte as u8));
            return self.valu(op::V_PERM_B32, [hi, lo, Operand::constant(selector)]).into();
        }
        match (if self.is_older { 0 } else { half }, low_offset, high_offset) {
            (16, 0, 0) => self.salu(op::S_PACK_LL_B32_B16, [lo, hi]),
            (16, 0, _) => self.salu(op::S_PACK_LH_B32_B16, [lo, hi]),
            (16, _, 16) => self.salu(op::S_PACK_HH_B32_B16, [lo, hi]),
            _ => {
                let (lo, hi) = (self.extend(low, false), self.dword(high));
                let hi = self.shift(SHL, hi, half);
                self.logic(Op::Or, lo, hi)
            }
        }
        .into()
    }

    /// Has the instruction that makes one half write it beside the other.
    fn pack_in_place(&mut self, low: Value, high: Value) -> Option<Operand> {
        let is_own = |v: Value| {
            self.prepared.uses(v) == 1 && !matches!(self.func[v].op, Op::Extract(_) | Op::Freeze)
        };
        let (lo, hi) = (self.values[low.index()].lo, self.values[high.index()].lo);
        let first = self.vector_definer(lo).filter(|_| is_own(low))?;
        let second = self.vector_definer(hi).filter(|_| is_own(high))?;
        let insts = &self.out.blocks[self.block].insts;
        let is_load = |v: Value| {
            matches!(self.func[v].op, Op::Load(_) | Op::Amd(ir::AmdOp::BufferLoad { .. }))
        };
        if is_load(high)
            && let Some([_, into_high]) = half_loads(insts[second].op)
        {
            if let Some(trail) = &mut self.out.trail {
                trail.displaced.push(high);
            }
            // With ECC on, a load clears the half that it does not fill.
            if self.is_older || self.target.has(Feature::SupportsSRAMECC) {
                return None;
            } else if first < second {
                self.load_beside(second, into_high, Some(lo));
                return Some(hi);
            }
            let [into_low, _] = half_loads(insts[first].op).filter(|_| is_load(low))?;
            self.load_beside(second, into_high, None);
            self.load_beside(first, into_low, Some(hi));
            return Some(lo);
        }
        let mir::Op::Machine(opcode) = insts[second].op else { return None };
        let writes_half = self.target.has(Feature::RealTrue16Insts)
            && opcode.class() == Class::Valu
            && opcode.dst(0).is_some_and(|info| info.ty == amd_isa::Type::F16)
            && self.func[high].ty == Type::F16
            && insts[second].memory.flags == MemoryFlags::empty()
            && insts[second].modifiers.op_sel & 8 == 0;
        writes_half.then(|| {
            let packed = self.repeat(second, Some(lo));
            self.last_inst().modifiers.op_sel |= 8;
            packed
        })
    }

    fn load_beside(&mut self, index: usize, opcode: Opcode, other_half: Option<Operand>) {
        let load = &mut self.out.blocks[self.block].insts[index];
        let operands = &mut self.out.operands;
        let old = load.defs().start..load.uses().end;
        (load.op, load.first_operand) = (mir::Op::Machine(opcode), operands.len() as u32);
        operands.extend_from_within(old);
        let kept = other_half.unwrap_or(Operand::undef(mir::Bank::Vector));
        operands.push(kept.with(OperandFlags::TIED));
        load.use_count += 1;
    }
}
