//! Integer arithmetic on up to 32 bits.

use amd_isa::{Flags, Generation, Modifiers, Opcode, op};
use ir::{Op, Type, Value};

use super::Selector;
use super::value::Val;
use crate::mir::{Kind, Operand};

pub(super) const SHL: [Opcode; 2] = [op::S_LSHL_B32, op::V_LSHLREV_B32];
pub(super) const LSHR: [Opcode; 2] = [op::S_LSHR_B32, op::V_LSHRREV_B32];
pub(super) const ASHR: [Opcode; 2] = [op::S_ASHR_I32, op::V_ASHRREV_I32];
pub(super) const SUB: [Opcode; 2] = [op::S_SUB_I32, op::V_SUB_NC_U32];
pub(super) const MUL: [Opcode; 2] = [op::S_MUL_I32, op::V_MUL_LO_U32];
pub(super) const UMIN: [Opcode; 2] = [op::S_MIN_U32, op::V_MIN_U32];
const NOT: [Opcode; 2] = [op::S_NOT_B32, op::V_NOT_B32];

const fn constant(bits: u32) -> Operand {
    Operand::constant(bits)
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, value: Value) -> Option<Operand> {
        let ir::Inst { op, ty, .. } = self.func[value];
        let args = self.func.args(value);
        let (&a, &b) = (args.first()?, args.last()?);
        let (x, y) = (self.dword(a), self.dword(b));
        if (x.is_vector() || y.is_vector())
            && let Some(fused) = self.fused(value, a, b)
        {
            return Some(fused);
        }
        Some(match op {
            Op::Add | Op::PtrAdd => self.add(x, y),
            Op::Sub => self.alu(SUB, [x, y]),
            Op::Mul => match self.small_factors(ty, a, b) {
                Some(signed) if x.is_vector() || y.is_vector() => {
                    self.valu(if signed { op::V_MUL_I32_I24 } else { op::V_MUL_U32_U24 }, [x, y])
                }
                _ => self.alu(MUL, [x, y]),
            },
            Op::UMulHigh | Op::SMulHigh => self.multiply_high(op == Op::SMulHigh, [x, y]),
            Op::And => self.field(value, a, b).unwrap_or_else(|| self.logic(op, x, y)),
            Op::Or | Op::Xor => self.logic(op, x, y),
            Op::Shl => self.alu(SHL, [x, y]),
            Op::LShr | Op::AShr => self.shift_right(op == Op::AShr, ty, a, y),
            Op::FunnelLeft | Op::FunnelRight if ty.bits() == 32 => {
                let low = self.dword(args[1]);
                self.funnel(op == Op::FunnelLeft, x, low, y)
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
                let dwords = [a, b].map(|v| self.extend(v, matches!(op, Op::SMin | Op::SMax)));
                self.alu(extremum(op).0, dwords)
            }
            Op::Abs => {
                let x = self.extend(a, true);
                if !x.is_vector() {
                    return Some(self.salu(op::S_ABS_I32, [x]));
                }
                let negated = self.alu(SUB, [constant(0), x]);
                self.valu(op::V_MAX_I32, [x, negated])
            }
            Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat if ty.bits() >= 16 => {
                let opcodes = match op {
                    Op::UAddSat => [op::V_ADD_NC_U16, op::V_ADD_NC_U32],
                    Op::USubSat => [op::V_SUB_NC_U16, op::V_SUB_NC_U32],
                    Op::SAddSat => [op::V_ADD_NC_I16, op::V_ADD_NC_I32],
                    _ => [op::V_SUB_NC_I16, op::V_SUB_NC_I32],
                };
                let clamp = Modifiers { flags: Flags::CLAMP, ..Modifiers::default() };
                self.valu_with(opcodes[usize::from(ty.bits() == 32)], [x.into(), y.into()], clamp)
                    .lo
            }
            Op::BitReverse if ty.bits() == 32 => self.alu([op::S_BREV_B32, op::V_BFREV_B32], [x]),
            Op::ByteSwap if ty.bits() == 32 => self.swap_bytes(x),
            _ => return None,
        })
    }

    pub(super) fn add(&mut self, x: Operand, y: Operand) -> Operand {
        match (x.bits(), y.bits()) {
            (Some(x), Some(y)) => constant(x.wrapping_add(y)),
            (Some(0), _) => y,
            (_, Some(0)) => x,
            _ => self.alu([op::S_ADD_I32, op::V_ADD_NC_U32], [x, y]),
        }
    }

    /// `And`, `Or` or `Xor`. Halves of wider values often make it trivial.
    pub(super) fn logic(&mut self, op: Op, x: Operand, y: Operand) -> Operand {
        let (x, y) = if x.kind == Kind::Const { (y, x) } else { (x, y) };
        match (op, y.bits()) {
            (Op::And, Some(u32::MAX)) | (Op::Or | Op::Xor, Some(0)) => x,
            (Op::And, Some(0)) | (Op::Or, Some(u32::MAX)) => y,
            (Op::Xor, Some(u32::MAX)) => self.alu(NOT, [x]),
            (Op::And, _) => self.alu([op::S_AND_B32, op::V_AND_B32], [x, y]),
            (Op::Or, _) => self.alu([op::S_OR_B32, op::V_OR_B32], [x, y]),
            _ => self.alu([op::S_XOR_B32, op::V_XOR_B32], [x, y]),
        }
    }

    pub(super) fn shift(&mut self, opcodes: [Opcode; 2], x: Operand, amount: u32) -> Operand {
        if amount == 0 || x.bits() == Some(0) {
            x
        } else {
            self.alu(opcodes, [x, constant(amount)])
        }
    }

    /// `width` bits from `offset`, extended to a dword.
    pub(super) fn bit_field(
        &mut self,
        x: Operand,
        offset: u32,
        width: u32,
        signed: bool,
    ) -> Operand {
        match (signed, offset, width) {
            _ if offset + width >= 32 => self.shift(if signed { ASHR } else { LSHR }, x, offset),
            (false, 0, _) => self.logic(Op::And, x, constant((1 << width) - 1)),
            _ if x.is_vector() => {
                let opcode = if signed { op::V_BFE_I32 } else { op::V_BFE_U32 };
                self.valu(opcode, [x, constant(offset), constant(width)])
            }
            (true, 0, 8) => self.salu(op::S_SEXT_I32_I8, [x]),
            (true, 0, 16) => self.salu(op::S_SEXT_I32_I16, [x]),
            _ => {
                let opcode = if signed { op::S_BFE_I32 } else { op::S_BFE_U32 };
                self.salu(opcode, [x, constant(width << 16 | offset)])
            }
        }
    }

    /// A mask of low bits over a right shift.
    fn field(&mut self, value: Value, a: Value, mask: Value) -> Option<Operand> {
        let width =
            self.func.constant(mask)?.checked_add(1).filter(|m| m.is_power_of_two())?.ilog2();
        let shift = self.binary(a, Op::LShr).or_else(|| self.binary(a, Op::AShr));
        let [source, offset] = shift.filter(|_| !self.func[a].ty.is_packed())?;
        let end = self.func.known(offset).max().saturating_add(width.into());
        let is_near = self.prepared.block_of(a) == self.prepared.block_of(value);
        if !is_near || width == 0 || end > self.func[a].ty.bits().into() {
            return None;
        }
        let [source, offset] = [source, offset].map(|operand| self.dword(operand));
        match offset.bits() {
            Some(offset) => Some(self.bit_field(source, offset, width, false)),
            None => (source.is_vector() && self.prepared.uses(a) == 1)
                .then(|| self.valu(op::V_BFE_U32, [source, offset, constant(width)])),
        }
    }

    fn shift_right(&mut self, signed: bool, ty: Type, a: Value, amount: Operand) -> Operand {
        let bits = ty.bits();
        if let Some(amount) = amount.bits().filter(|&amount| amount < bits) {
            if let Some([source, left]) = self.binary(a, Op::Shl)
                && self.func[a].ty == ty
                && self.prepared.uses(a) == 1
                && let Some(left) = self.func.constant(left).filter(|&left| left <= amount.into())
            {
                let source = self.dword(source);
                return self.bit_field(source, amount - left as u32, bits - amount, signed);
            }
            let (source, offset) = self.part(a);
            return self.bit_field(source, offset + amount, bits - amount, signed);
        }
        let x = self.extend(a, signed);
        self.alu(if signed { ASHR } else { LSHR }, [x, amount])
    }

    pub(super) fn funnel(
        &mut self,
        left: bool,
        hi: Operand,
        lo: Operand,
        amount: Operand,
    ) -> Operand {
        let is_scalar = ![hi, lo, amount].iter().any(|dword| dword.is_vector());
        match amount.bits().map(|bits| if left { 32 - bits % 32 } else { bits % 32 }) {
            Some(0) => lo,
            Some(32) => hi,
            Some(right) if is_scalar || hi.bits() == Some(0) || lo.bits() == Some(0) => {
                let (high, low) = (self.shift(SHL, hi, 32 - right), self.shift(LSHR, lo, right));
                self.logic(Op::Or, high, low)
            }
            Some(right) => self.valu(op::V_ALIGNBIT_B32, [hi, lo, constant(right)]),
            None if is_scalar => {
                let amount = self.logic(Op::And, amount, constant(31));
                let opcode = if left { op::S_LSHL_B64 } else { op::S_LSHR_B64 };
                let shifted = self.salu_sized(opcode, true, [Val { lo, hi }, amount.into()]);
                if left { shifted.hi } else { shifted.lo }
            }
            None if left => {
                // A left shift by n is a right shift by 1, and then by 31 - n.
                let (high, low) =
                    (self.shift(LSHR, hi, 1), self.funnel(false, hi, lo, constant(1)));
                let rest = self.alu(NOT, [amount]);
                self.valu(op::V_ALIGNBIT_B32, [high, low, rest])
            }
            None => self.valu(op::V_ALIGNBIT_B32, [hi, lo, amount]),
        }
    }

    /// Whether a 24-bit multiplier gives the product, and if so whether it must be the signed one.
    fn small_factors(&self, ty: Type, a: Value, b: Value) -> Option<bool> {
        if ty.bits() <= 16 || [a, b].iter().all(|&v| self.func.known(v).fits(24)) {
            return Some(false);
        }
        [a, b].iter().all(|&v| self.fits_signed(v, 24)).then_some(true)
    }

    /// Whether a value is the sign extension of its low `bits`.
    pub(super) fn fits_signed(&self, value: Value, bits: u32) -> bool {
        let ((least, most), limit) = (self.func.signed_range(value), 1 << (bits - 1));
        least >= -limit && most < limit
    }

    /// A vector instruction that does this operation and one before it.
    fn fused(&mut self, value: Value, a: Value, b: Value) -> Option<Operand> {
        let ir::Inst { op, ty, .. } = self.func[value];
        let (opcode, sources) = match op {
            Op::Shl => {
                let [x, y] = self.absorbed(a, Op::Add, ty)?;
                (op::V_ADD_LSHL_U32, [x, y, b])
            }
            Op::Add | Op::PtrAdd | Op::And | Op::Or | Op::Xor => {
                self.fusion(value, a, b).or_else(|| self.fusion(value, b, a))?
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax if ty.bits() == 32 => {
                self.fusion(value, a, b).or_else(|| self.fusion(value, b, a))?
            }
            _ => return None,
        };
        let sources = sources.map(|source| self.dword(source));
        // A move into a vector register would cost the instruction that fusing saves.
        let is_literal = |dword: &&Operand| dword.bits().is_some_and(|b| b.wrapping_add(16) > 80);
        let literals = sources.iter().filter(is_literal).count();
        let scalars = sources.iter().filter(|dword| dword.kind == Kind::Sgpr).count();
        // Before GFX10 a literal takes a scalar move, which its other users in the block share.
        let most = if self.target.since(Generation::Gfx10) { 2 } else { 1 };
        if literals > 1 || literals + scalars > most || !self.target.has(opcode) {
            return None;
        }
        if opcode == op::V_BFI_B32 && op == Op::And {
            return Some(self.valu(opcode, [sources[0], constant(0), sources[2]]));
        }
        Some(self.valu(opcode, sources))
    }

    /// The instruction for a commutative `value` that takes in its operand `inner`.
    fn fusion(&self, value: Value, inner: Value, other: Value) -> Option<(Opcode, [Value; 3])> {
        let ir::Inst { op, ty, flags, .. } = self.func[value];
        let inner_op = self.func[inner].op;
        let [x, y] = self.absorbed(inner, inner_op, ty)?;
        let is_sum = matches!(op, Op::Add | Op::PtrAdd) || flags.contains(ir::Flags::DISJOINT);
        let opcode = match (op, inner_op) {
            (Op::Or, Op::And) => {
                if let Some(sources) = self.blend_of([x, y], other, ty) {
                    return Some((op::V_BFI_B32, sources));
                }
                op::V_AND_OR_B32
            }
            (Op::Or, Op::Or) => op::V_OR3_B32,
            (Op::Or, Op::Shl) => op::V_LSHL_OR_B32,
            (Op::Xor, Op::Xor) => op::V_XOR3_B32,
            (Op::Xor, Op::And) => {
                // ((set ^ other) & mask) ^ other
                let blend = |difference: Value, mask: Value| {
                    let pair = self.binary(difference, Op::Xor)?;
                    let set = pair[1 - pair.iter().position(|&v| v == other)?];
                    Some((op::V_BFI_B32, [mask, set, other]))
                };
                return blend(x, y).or_else(|| blend(y, x));
            }
            (Op::And, Op::Xor) if self.func.constant(y) == Some(ty.mask()) => {
                return Some((op::V_BFI_B32, [x, other, other]));
            }
            (_, Op::Add | Op::PtrAdd) if is_sum => op::V_ADD3_U32,
            (_, Op::Or) if is_sum && self.func[inner].flags.contains(ir::Flags::DISJOINT) => {
                op::V_ADD3_U32
            }
            (_, Op::Shl) if is_sum => op::V_LSHL_ADD_U32,
            (_, Op::Xor) if is_sum => op::V_XAD_U32,
            (_, Op::Mul) if is_sum => match self.small_factors(ty, x, y)? {
                true => op::V_MAD_I32_I24,
                false => op::V_MAD_U32_U24,
            },
            (Op::SMin | Op::SMax | Op::UMin | Op::UMax, _) if inner_op == op => extremum(op).1,
            (Op::SMin, Op::SMax)
            | (Op::SMax, Op::SMin)
            | (Op::UMin, Op::UMax)
            | (Op::UMax, Op::UMin) => {
                let signed = matches!(op, Op::SMin | Op::SMax);
                let number =
                    |v| self.func.constant(v).map(|c| if signed { ty.signed(c) } else { c as i64 });
                let (first, second) = (number(y)?, number(other)?);
                if (first <= second) != matches!(op, Op::SMin | Op::UMin) {
                    return None;
                }
                if signed { op::V_MED3_I32 } else { op::V_MED3_U32 }
            }
            _ => return None,
        };
        Some((opcode, [x, y, other]))
    }

    /// Matches `(mask & set) | (!mask & clear)`, given the first term's operands and the second.
    fn blend_of(&self, first: [Value; 2], second: Value, ty: Type) -> Option<[Value; 3]> {
        let second = self.binary(second, Op::And).filter(|_| self.func[second].ty == ty)?;
        let is_inverse = |mask: Value, inverse: Value| match self.binary(inverse, Op::Xor) {
            Some([x, ones]) => x == mask && self.func.constant(ones) == Some(ty.mask()),
            None => match (self.func.constant(mask), self.func.constant(inverse)) {
                (Some(mask), Some(inverse)) => mask ^ inverse == ty.mask(),
                _ => false,
            },
        };
        [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(i, j)| {
            if is_inverse(first[i], second[j]) {
                Some([first[i], first[1 - i], second[1 - j]])
            } else {
                is_inverse(second[j], first[i]).then(|| [second[j], second[1 - j], first[1 - i]])
            }
        })
    }

    pub(super) fn count_bits(&mut self, value: Value) -> Val {
        let ir::Inst { op, flags, .. } = self.func[value];
        let source = self.get(self.func.args(value)[0]);
        if op == Op::PopCount && source.is_wide() && !source.is_vector() {
            return self.salu_sized(op::S_BCNT1_I32_B64, false, [source]);
        } else if op == Op::PopCount {
            let mut count = constant(0);
            for dword in source.dwords() {
                count = if dword.is_vector() {
                    self.valu(op::V_BCNT_U32_B32, [dword, count])
                } else {
                    let ones = self.salu(op::S_BCNT1_I32_B32, [dword]);
                    self.add(ones, count)
                };
            }
            return count.into();
        }
        let (opcodes, long) = match op {
            Op::LeadingZeros => ([op::S_CLZ_I32_U32, op::V_CLZ_I32_U32], op::S_CLZ_I32_U64),
            _ => ([op::S_CTZ_I32_B32, op::V_CTZ_I32_B32], op::S_CTZ_I32_B64),
        };
        // Each of these gives all ones for zero.
        let count = if !source.is_wide() {
            self.alu(opcodes, [source.lo])
        } else if !source.is_vector() {
            self.salu_sized(long, false, [source]).lo
        } else {
            let [lo, hi] = [source.lo, source.hi].map(|dword| self.alu(opcodes, [dword]));
            let (near, far) = if op == Op::LeadingZeros { (hi, lo) } else { (lo, hi) };
            let far = self.logic(Op::Or, far, constant(32));
            self.alu(UMIN, [near, far])
        };
        if flags.contains(ir::Flags::NON_ZERO) {
            return count.into();
        }
        self.alu(UMIN, [count, constant(if source.is_wide() { 64 } else { 32 })]).into()
    }

    pub(super) fn packed_integer(&mut self, value: Value) -> Option<Val> {
        let op = self.func[value].op;
        let [mut a, mut b] = self.func.args(value).try_into().ok()?;
        let opcode = match op {
            Op::And | Op::Or | Op::Xor => {
                let (x, y) = (self.dword(a), self.dword(b));
                return Some(self.logic(op, x, y).into());
            }
            Op::Add | Op::UAddSat => op::V_PK_ADD_U16,
            Op::Sub | Op::USubSat => op::V_PK_SUB_U16,
            Op::SAddSat => op::V_PK_ADD_I16,
            Op::SSubSat => op::V_PK_SUB_I16,
            Op::Mul => op::V_PK_MUL_LO_U16,
            Op::Shl => op::V_PK_LSHLREV_B16,
            Op::LShr => op::V_PK_LSHRREV_B16,
            Op::AShr => op::V_PK_ASHRREV_I16,
            Op::SMin => op::V_PK_MIN_I16,
            Op::SMax => op::V_PK_MAX_I16,
            Op::UMin => op::V_PK_MIN_U16,
            Op::UMax => op::V_PK_MAX_U16,
            _ => return None,
        };
        if matches!(op, Op::Shl | Op::LShr | Op::AShr) {
            (a, b) = (b, a);
        }
        let (sources, mut modifiers) = self.packed_sources(Type::V2I16, [a, b]);
        let saturates = matches!(op, Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat);
        modifiers.flags.set(Flags::CLAMP, saturates);
        Some(self.valu_with(opcode, sources, modifiers))
    }
}

/// The instructions for a minimum or maximum of two values, and the one for three.
fn extremum(op: Op) -> ([Opcode; 2], Opcode) {
    match op {
        Op::SMin => ([op::S_MIN_I32, op::V_MIN_I32], op::V_MIN3_I32),
        Op::SMax => ([op::S_MAX_I32, op::V_MAX_I32], op::V_MAX3_I32),
        Op::UMin => (UMIN, op::V_MIN3_U32),
        _ => ([op::S_MAX_U32, op::V_MAX_U32], op::V_MAX3_U32),
    }
}
