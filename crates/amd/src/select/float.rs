//! Floating-point arithmetic, with source and output modifiers.

use amd_isa::{Class, Feature, Generation, Modifiers, Opcode, op};
use ir::{AmdOp, Flags, Op, Type, Value};

use super::Selector;
use super::mixed::Term;
use super::value::Val;
use crate::mir::{self, Operand, OperandFlags};

const ONE: u64 = 0x3f80_0000;

pub(super) fn is_float_op(op: Op) -> bool {
    matches!(
        op,
        Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::Fma
            | Op::FNeg
            | Op::FAbs
            | Op::CopySign
            | Op::FMin
            | Op::FMax
            | Op::Canonicalize
            | Op::Floor
            | Op::Ceil
            | Op::RoundToZero
            | Op::RoundToEven
            | Op::Ldexp
            | Op::FrexpMantissa
            | Op::FrexpExponent(_)
            | Op::FClass(_)
            | Op::FConvert(_)
            | Op::FToSigned(_)
            | Op::FToUnsigned(_)
            | Op::SignedToF
            | Op::UnsignedToF
    )
}

/// Picks among the instructions for half, float and double.
pub(super) fn by_width(opcodes: [Opcode; 3], ty: Type) -> Option<Opcode> {
    [Type::F16, Type::F32, Type::F64].iter().position(|&t| t == ty).map(|index| opcodes[index])
}

/// A value without the operations on its sign that a modifier can do.
#[derive(Clone, Copy)]
pub(super) struct Signed {
    pub value: Value,
    pub negated: bool,
    pub absolute: bool,
}

impl Selector<'_> {
    pub(super) fn float(&mut self, value: Value) -> Option<Val> {
        let ir::Inst { op, ty, .. } = self.func[value];
        let args = self.func.args(value);
        let (a, b) = (args[0], args[args.len() - 1]);
        match op {
            Op::FNeg | Op::FAbs | Op::CopySign => Some(self.change_sign(value)),
            Op::FAdd | Op::FSub => self.float_add(value, a, b),
            Op::Fma => self.fma(ty, [a, args[1], b], 0),
            Op::FMul => self.scaled(value, a, b).or_else(|| {
                if let Some(product) =
                    self.mixed_fma(ty, [Term::Float(a), Term::Float(b), Term::MinusZero], 0)
                {
                    return Some(product);
                }
                let opcodes = [op::V_MUL_F16, op::V_MUL_F32, op::V_MUL_F64];
                self.arithmetic(opcodes, op::V_PK_MUL_F16, ty, [a, b], 0)
            }),
            Op::FMin => self.fused_extremum(value, a, b).or_else(|| {
                let opcodes = [op::V_MIN_F16, op::V_MIN_F32, op::V_MIN_F64];
                self.arithmetic(opcodes, op::V_PK_MIN_F16, ty, [a, b], 0)
            }),
            // A maximum flushes no denormals there.
            Op::Canonicalize if self.is_older => {
                let one = match ty {
                    Type::F16 => 0x3c00.into(),
                    Type::F32 => (ONE as u32).into(),
                    _ => Val::constant64(1_f64.to_bits()),
                };
                let ([a], modifiers) = self.float_sources(ty, [a]);
                Some(self.valu_with(
                    by_width([op::V_MUL_F16, op::V_MUL_F32, op::V_MUL_F64], ty)?,
                    [a, one],
                    modifiers,
                ))
            }
            Op::FMax | Op::Canonicalize => self.fused_extremum(value, a, b).or_else(|| {
                let opcodes = [op::V_MAX_F16, op::V_MAX_F32, op::V_MAX_F64];
                self.arithmetic(opcodes, op::V_PK_MAX_F16, ty, [a, b], 0)
            }),
            Op::Floor => {
                self.float_op([op::V_FLOOR_F16, op::V_FLOOR_F32, op::V_FLOOR_F64], ty, [a])
            }
            Op::Ceil => self.float_op([op::V_CEIL_F16, op::V_CEIL_F32, op::V_CEIL_F64], ty, [a]),
            Op::RoundToZero => {
                self.float_op([op::V_TRUNC_F16, op::V_TRUNC_F32, op::V_TRUNC_F64], ty, [a])
            }
            Op::RoundToEven => {
                self.float_op([op::V_RNDNE_F16, op::V_RNDNE_F32, op::V_RNDNE_F64], ty, [a])
            }
            Op::FrexpMantissa => self.float_op(
                [op::V_FREXP_MANT_F16, op::V_FREXP_MANT_F32, op::V_FREXP_MANT_F64],
                ty,
                [a],
            ),
            Op::FrexpExponent(from) => {
                let opcodes =
                    [op::V_FREXP_EXP_I16_F16, op::V_FREXP_EXP_I32_F32, op::V_FREXP_EXP_I32_F64];
                let exponent = self.float_op(opcodes, from, [a])?;
                Some(if from == Type::F16 {
                    self.bit_field(exponent.lo, 0, 16, true).into()
                } else {
                    exponent
                })
            }
            Op::Ldexp => {
                let mut exponent = self.dword(b);
                if ty == Type::F16 {
                    // The instruction reads 16 bits, and nothing changes beyond these.
                    let [low, high] = [-64_i32 as u32, 64].map(Operand::constant);
                    exponent = self.valu(op::V_MED3_I32, [exponent, low, high]);
                }
                self.with_integer(
                    [op::V_LDEXP_F16, op::V_LDEXP_F32, op::V_LDEXP_F64],
                    ty,
                    a,
                    exponent,
                )
            }
            Op::FClass(from) => {
                let mask = self.dword(b);
                self.with_integer(
                    [op::V_CMP_CLASS_F16, op::V_CMP_CLASS_F32, op::V_CMP_CLASS_F64],
                    from,
                    a,
                    mask,
                )
            }
            _ => self.convert(value, a),
        }
    }

    fn convert(&mut self, value: Value, a: Value) -> Option<Val> {
        let ir::Inst { op, ty, .. } = self.func[value];
        let (opcode, from) = match (op, ty) {
            (Op::FConvert(from @ Type::F16), Type::F32) => match self.extend_high_half(a) {
                Some(extended) => return Some(extended),
                None => (op::V_CVT_F32_F16, from),
            },
            (Op::FConvert(Type::F32), Type::BF16) => {
                return Some(self.modified(op::V_CVT_PK_BF16_F32, Type::F32, [a, a], 0));
            }
            (Op::FConvert(Type::F32), Type::F16)
                if let Some((opcode, x)) = self.small_integer(a) =>
            {
                let source = self.get(x);
                return Some(self.valu_vals(opcode, [source]));
            }
            (Op::FConvert(from @ Type::F32), Type::F16) => (op::V_CVT_F16_F32, from),
            (Op::FConvert(from @ Type::F32), Type::F64) => (op::V_CVT_F64_F32, from),
            (Op::FConvert(from @ Type::F64), Type::F32) => (op::V_CVT_F32_F64, from),
            (Op::FToSigned(from @ Type::F32), Type::I32) => (op::V_CVT_I32_F32, from),
            (Op::FToSigned(from @ Type::F64), Type::I32) => (op::V_CVT_I32_F64, from),
            (Op::FToUnsigned(from @ Type::F32), Type::I32) => (op::V_CVT_U32_F32, from),
            (Op::FToUnsigned(from @ Type::F64), Type::I32) => (op::V_CVT_U32_F64, from),
            _ => return self.integer_to_float(op, ty, a),
        };
        let result = self.modified(opcode, from, [a], 0);
        // A uniform integer is likely to go on into addresses and loop counts.
        let is_scalar = !ty.is_float() && !self.prepared.is_divergent(value);
        Some(if is_scalar { self.scalar(result) } else { result })
    }

    /// The integer of 16 bits that a float was made from, and the instruction that makes it a half.
    fn small_integer(&self, float: Value) -> Option<(Opcode, Value)> {
        let (opcode, x) = match (self.func[float].op, self.func.args(float)) {
            (Op::SignedToF, &[x]) if self.fits_signed(x, 16) => (op::V_CVT_F16_I16, x),
            (Op::UnsignedToF, &[x]) if self.func.known(x).fits(16) => (op::V_CVT_F16_U16, x),
            _ => return None,
        };
        (self.target.has(opcode) && self.can_absorb(float)).then_some((opcode, x))
    }

    fn integer_to_float(&mut self, op: Op, ty: Type, a: Value) -> Option<Val> {
        if self.func[a].ty.bits() != 32 {
            return None;
        }
        if let (Op::SignedToF | Op::UnsignedToF, Type::F32, Some(byte)) =
            (op, ty, self.unary(a, Op::ZExt))
            && self.func[byte].ty == Type::I8
        {
            let opcodes = [
                op::V_CVT_F32_UBYTE0,
                op::V_CVT_F32_UBYTE1,
                op::V_CVT_F32_UBYTE2,
                op::V_CVT_F32_UBYTE3,
            ];
            let (dword, offset) = self.part(byte);
            return Some(self.valu(opcodes[offset as usize / 8], [dword]).into());
        }
        let opcode = match (op, ty) {
            (Op::SignedToF, Type::F32) => op::V_CVT_F32_I32,
            (Op::SignedToF, Type::F64) => op::V_CVT_F64_I32,
            (Op::UnsignedToF, Type::F32) => op::V_CVT_F32_U32,
            (Op::UnsignedToF, Type::F64) => op::V_CVT_F64_U32,
            _ => return None,
        };
        let source = self.get(a);
        Some(self.valu_vals(opcode, [source]))
    }

    pub(super) fn peel_sign(&self, mut value: Value, ty: Type) -> Signed {
        let (mut negated, mut absolute) = (false, false);
        while self.func[value].ty == ty {
            match self.func[value].op {
                Op::FNeg => negated ^= !absolute,
                Op::FAbs if !ty.is_packed() => absolute = true,
                _ => break,
            }
            value = self.func.args(value)[0];
        }
        Signed { value, negated, absolute }
    }

    pub(super) fn float_sources<const N: usize>(
        &mut self,
        ty: Type,
        values: [Value; N],
    ) -> ([Val; N], Modifiers) {
        let mut modifiers = Modifiers::default();
        let sources = std::array::from_fn(|index| {
            let Signed { value, negated, absolute } = self.peel_sign(values[index], ty);
            modifiers.neg |= u8::from(negated) << index;
            modifiers.abs |= u8::from(absolute) << index;
            if ty == Type::F16
                && self.target.has(Feature::RealTrue16Insts)
                && let (dword, 16) = self.part(value)
                && dword.is_vector()
            {
                modifiers.op_sel |= 1 << index;
                return dword.into();
            }
            self.get(value)
        });
        (sources, modifiers)
    }

    /// Sources of a packed instruction, which can take either half of a dword for each of its own.
    pub(super) fn packed_sources<const N: usize>(
        &mut self,
        ty: Type,
        values: [Value; N],
    ) -> ([Val; N], Modifiers) {
        let mut modifiers = Modifiers::default();
        let sources = std::array::from_fn(|index| {
            let Signed { value, negated, .. } = self.peel_sign(values[index], ty);
            let (mut dword, mut halves) = (self.dword(value), [0, 16]);
            if let Some(bits) = dword.bits().filter(|bits| bits >> 16 == bits & 0xffff) {
                (dword, halves) = (Operand::constant(bits & 0xffff), [0, 0]);
            } else if let Some([low, high]) = self.binary(value, Op::Pack)
                && let (low, high) = (self.part(low), self.part(high))
                && low.0 == high.0
                && low.0.bits().is_none()
            {
                (dword, halves) = (low.0, [low.1, high.1]);
            }
            modifiers.op_sel |= u8::from(halves[0] != 0) << index;
            modifiers.op_sel_hi |= u8::from(halves[1] != 0) << index;
            modifiers.neg |= u8::from(negated) << index;
            dword.into()
        });
        modifiers.neg_hi = modifiers.neg;
        (sources, modifiers)
    }

    /// An instruction whose sources all have the type `ty`. `negated` has a bit for each.
    pub(super) fn modified<const N: usize>(
        &mut self,
        opcode: Opcode,
        ty: Type,
        values: [Value; N],
        negated: u8,
    ) -> Val {
        let (sources, mut modifiers) = match ty.is_packed() {
            true => self.packed_sources(ty, values),
            false => self.float_sources(ty, values),
        };
        modifiers.neg ^= negated;
        modifiers.neg_hi ^= if ty.is_packed() { negated } else { 0 };
        self.valu_with(opcode, sources, modifiers)
    }

    pub(super) fn float_op<const N: usize>(
        &mut self,
        opcodes: [Opcode; 3],
        ty: Type,
        values: [Value; N],
    ) -> Option<Val> {
        Some(self.modified(by_width(opcodes, ty)?, ty, values, 0))
    }

    fn arithmetic<const N: usize>(
        &mut self,
        opcodes: [Opcode; 3],
        packed: Opcode,
        ty: Type,
        values: [Value; N],
        negated: u8,
    ) -> Option<Val> {
        let opcode = if ty == Type::V2F16 { packed } else { by_width(opcodes, ty)? };
        Some(self.modified(opcode, ty, values, negated))
    }

    pub(super) fn with_integer(
        &mut self,
        opcodes: [Opcode; 3],
        ty: Type,
        a: Value,
        b: Operand,
    ) -> Option<Val> {
        let ([a], modifiers) = self.float_sources(ty, [a]);
        Some(self.valu_with(by_width(opcodes, ty)?, [a, b.into()], modifiers))
    }

    fn float_add(&mut self, value: Value, a: Value, b: Value) -> Option<Val> {
        let ir::Inst { op, ty, flags, .. } = self.func[value];
        let subtracts = u8::from(op == Op::FSub);
        // Where an FMA is slow, `v_mad_f32` is not, but it knows no denormals.
        let is_slow = ty == Type::F32 && !self.target.has(Feature::FastFMAF32);
        if flags.contains(Flags::CONTRACT) && (!is_slow || self.func.denormals.flush_f32) {
            let first = self
                .contractible(a, value)
                .map(|(uses, [x, y], negated)| (uses, [x, y, b], negated | subtracts << 2));
            let second = self
                .contractible(b, value)
                .map(|(uses, [x, y], negated)| (uses, [x, y, a], negated ^ subtracts));
            if let Some((_, sources, negated)) = first.into_iter().chain(second).min_by_key(|c| c.0)
            {
                if is_slow {
                    let sum = self.modified(op::V_MAD_F32, ty, sources, negated);
                    self.prefer_in_place();
                    return Some(sum);
                }
                return self.fma(ty, sources, negated);
            }
        }
        if let Some(sum) =
            self.mixed_fma(ty, [Term::Float(a), Term::One, Term::Float(b)], subtracts << 2)
        {
            return Some(sum);
        }
        // A negated operand is free only in the long encoding, so subtract it instead.
        let (mut a, mut b, mut subtracts) = (a, b, subtracts == 1);
        let negation = |v: Value| self.unary(v, Op::FNeg).filter(|_| self.func[v].ty == ty);
        if let Some(inner) = negation(b) {
            (b, subtracts) = (inner, !subtracts);
        } else if let (false, Some(inner)) = (subtracts, negation(a)) {
            (a, b, subtracts) = (b, inner, true);
        }
        match (subtracts, ty) {
            (true, Type::F16) => Some(self.modified(op::V_SUB_F16, ty, [a, b], 0)),
            (true, Type::F32) => Some(self.modified(op::V_SUB_F32, ty, [a, b], 0)),
            _ => {
                let opcodes = [op::V_ADD_F16, op::V_ADD_F32, op::V_ADD_F64];
                self.arithmetic(opcodes, op::V_PK_ADD_F16, ty, [a, b], u8::from(subtracts) << 1)
            }
        }
    }

    /// A product that may be fused into `sum`: its number of uses, its factors, and 1 if negated.
    fn contractible(&self, term: Value, sum: Value) -> Option<(u32, [Value; 2], u8)> {
        let ty = self.func[sum].ty;
        let Signed { value, negated, absolute } = self.peel_sign(term, ty);
        let factors = self.binary(value, Op::FMul)?;
        let is_allowed = !absolute
            && self.func[value].ty == ty
            && self.func[value].flags.contains(Flags::CONTRACT)
            && self.prepared.block_of(value) == self.prepared.block_of(sum);
        is_allowed.then(|| (self.prepared.uses(value), factors, negated.into()))
    }

    fn fma(&mut self, ty: Type, values: [Value; 3], negated: u8) -> Option<Val> {
        let result = match self.mixed_fma(ty, values.map(Term::Float), negated) {
            Some(result) => return Some(result),
            None => {
                let opcodes = [op::V_FMA_F16, op::V_FMA_F32, op::V_FMA_F64];
                self.arithmetic(opcodes, op::V_PK_FMA_F16, ty, values, negated)?
            }
        };
        if ty == Type::F32 {
            self.prefer_in_place();
        }
        Some(result)
    }

    /// In place, the last multiply-add has a short encoding, which can be half of a pair.
    fn prefer_in_place(&mut self) {
        if let Some(addend) = self.out.operands.last_mut().filter(|addend| addend.is_vector()) {
            addend.flags |= OperandFlags::ACCUMULATES;
        }
    }

    /// Three-way minimum and maximum, and a value held between two constants.
    fn fused_extremum(&mut self, value: Value, a: Value, b: Value) -> Option<Val> {
        let ir::Inst { op, ty, .. } = self.func[value];
        if ty != Type::F32 || op == Op::Canonicalize {
            return None;
        }
        if op == Op::FMin
            && let Some([x, low]) = self.absorbed(a, Op::FMax, ty)
            && let [Some(floor), Some(ceiling)] = [low, b].map(|bound| self.func.constant(bound))
            && f32::from_bits(floor as u32) < f32::from_bits(ceiling as u32)
        {
            return Some(self.median([x, low, b]));
        }
        let (other, [x, y]) = [(a, b), (b, a)]
            .into_iter()
            .find_map(|(inner, other)| Some((other, self.absorbed(inner, op, ty)?)))?;
        Some(self.modified(
            if op == Op::FMin { op::V_MIN3_F32 } else { op::V_MAX3_F32 },
            ty,
            [x, y, other],
            0,
        ))
    }

    /// The median of three floats. Between 0 and 1, it is the clamp modifier.
    pub(super) fn median(&mut self, [x, low, high]: [Value; 3]) -> Val {
        if [low, high].map(|bound| self.func.constant(bound)) == [Some(0), Some(ONE)]
            && let Some(index) = self.modifiable(x)
        {
            let clamped = self.repeat(index, None);
            self.last_inst().modifiers.flags |= amd_isa::Flags::CLAMP;
            return clamped.into();
        }
        self.modified(op::V_MED3_F32, Type::F32, [x, low, high], 0)
    }

    /// A product with 2, 4 or 0.5 as the output modifier. The hardware ignores that modifier in
    /// IEEE mode or with denormals, and it loses the sign of zero.
    fn scaled(&mut self, value: Value, a: Value, b: Value) -> Option<Val> {
        let ir::Inst { ty, flags, .. } = self.func[value];
        let is_allowed = ty == Type::F32 && self.func.denormals.flush_f32 && !self.frame.ieee_mode;
        if !is_allowed || !flags.contains(Flags::NO_SIGNED_ZERO) {
            return None;
        }
        let factor = f32::from_bits(self.func.constant(b)? as u32);
        let omod = [2.0, 4.0, 0.5].iter().position(|&scale| scale == factor)? as u8 + 1;
        let index = self.modifiable(a)?;
        let modifiers = self.out.blocks[self.block].insts[index].modifiers;
        (modifiers.omod == 0 && !modifiers.has(amd_isa::Flags::CLAMP)).then(|| {
            let scaled = self.repeat(index, None);
            self.last_inst().modifiers.omod = omod;
            scaled.into()
        })
    }

    /// The instruction that makes a float for one user, if it takes output modifiers.
    fn modifiable(&mut self, value: Value) -> Option<usize> {
        let ir::Inst { op, ty, .. } = self.func[value];
        let is_arithmetic = matches!(
            op,
            Op::FAdd
                | Op::FSub
                | Op::FMul
                | Op::Fma
                | Op::Canonicalize
                | Op::SignedToF
                | Op::UnsignedToF
                | Op::FConvert(_)
                | Op::Amd(AmdOp::Rcp | AmdOp::Rsq | AmdOp::Sqrt | AmdOp::Exp2 | AmdOp::Log2)
        );
        let dword = self.dword(value);
        let index = self
            .vector_definer(dword)
            .filter(|_| is_arithmetic && ty == Type::F32 && self.can_absorb(value))?;
        let mir::Op::Machine(opcode) = self.out.blocks[self.block].insts[index].op else {
            return None;
        };
        let inst = &self.out.blocks[self.block].insts[index];
        let has_constant = self.out.uses(inst).iter().any(|operand| operand.bits().is_some());
        let has_long_form =
            inst.modifiers.row_mask == 0 && (self.target.since(Generation::Gfx10) || !has_constant);
        (opcode.class() == Class::Valu && opcode != op::V_FMA_MIX_F32 && has_long_form)
            .then_some(index)
    }

    /// Negation, magnitude and `copysign` only touch sign bits, so the scalar unit can do them too.
    fn change_sign(&mut self, value: Value) -> Val {
        let ir::Inst { op, ty, .. } = self.func[value];
        let signs = match ty.element().bits() {
            16 if ty.is_packed() => 0x8000_8000_u32,
            16 => 0x8000,
            _ => 0x8000_0000,
        };
        let [set, kept] = [signs, !signs].map(Operand::constant);
        let args = self.func.args(value);
        let top = |val: Val| if val.is_wide() { val.hi } else { val.lo };
        let mut result = self.get(args[0]);
        let (x, y) = (top(result), top(self.get(args[args.len() - 1])));
        let changed = match op {
            Op::FNeg => self.logic(Op::Xor, x, set),
            Op::FAbs => self.logic(Op::And, x, kept),
            _ if x.is_vector() || y.is_vector() => self.valu(op::V_BFI_B32, [kept, x, y]),
            _ => {
                let (magnitude, sign) = (self.logic(Op::And, x, kept), self.logic(Op::And, y, set));
                self.logic(Op::Or, magnitude, sign)
            }
        };
        *(if result.is_wide() { &mut result.hi } else { &mut result.lo }) = changed;
        result
    }
}
