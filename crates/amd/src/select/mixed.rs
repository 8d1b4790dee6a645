//! Float arithmetic that converts from or to half precision in the same instruction.
//!
//! A sum is `a * 1 + b`, a product `a * b + -0`, and a conversion `a * 1 + -0`, all exactly.

use amd_isa::{Feature, Modifiers, op};
use ir::{Op, Type, Value};

use super::Selector;
use super::value::Val;
use crate::mir::{Bank, Operand, OperandFlags};

const HALF_ONE: u32 = 0x3c00;

/// A source of a mixed-precision FMA.
#[derive(Clone, Copy)]
pub(super) enum Term {
    Float(Value),
    Half(Value),
    One,
    MinusZero,
}

impl Selector<'_> {
    fn can_mix(&self) -> bool {
        !self.func.denormals.flush_others && self.target.has(Feature::FmaMixInsts)
    }

    /// The half that a float was extended from.
    fn extended_half(&self, value: Value) -> Option<Value> {
        self.unary(value, Op::FConvert(Type::F16)).filter(|_| self.func[value].ty == Type::F32)
    }

    /// A float FMA, if it makes a conversion needless. `negated` has a bit for each term.
    pub(super) fn mixed_fma(&mut self, ty: Type, terms: [Term; 3], negated: u8) -> Option<Val> {
        let saves = |term: &Term| {
            let Term::Float(value) = *term else { return false };
            let value = self.peel_sign(value, ty).value;
            self.extended_half(value).is_some() && self.can_absorb(value)
        };
        (ty == Type::F32 && terms.iter().any(saves) && self.can_mix()).then(|| {
            let (sources, modifiers) = self.mixed_sources(terms, negated);
            self.valu_with(op::V_FMA_MIX_F32, sources, modifiers)
        })
    }

    /// Extends the high half of a register, where plain instructions cannot name it.
    pub(super) fn extend_high_half(&mut self, half: Value) -> Option<Val> {
        let (dword, offset) = self.part(half);
        let is_out_of_reach =
            offset == 16 && dword.is_vector() && !self.target.has(Feature::RealTrue16Insts);
        (is_out_of_reach && self.can_mix()).then(|| {
            let (sources, modifiers) =
                self.mixed_sources([Term::Half(half), Term::One, Term::MinusZero], 0);
            self.valu_with(op::V_FMA_MIX_F32, sources, modifiers)
        })
    }

    /// Rounds two floats into the halves of one register.
    pub(super) fn pack_rounded(&mut self, low: Value, high: Value) -> Option<Val> {
        let source = |half: Value| {
            self.unary(half, Op::FConvert(Type::F32)).filter(|_| self.can_absorb(half))
        };
        let (ty, second) = (self.func[high].ty, source(high)?);
        let both = if ty == Type::F16 { op::V_CVT_PK_F16_F32 } else { op::V_CVT_PK_BF16_F32 };
        if let Some(first) =
            source(low).filter(|_| self.func[low].ty == ty && self.target.has(both))
        {
            return Some(self.modified(both, Type::F32, [first, second], 0));
        }
        if ty != Type::F16
            || self.target.has(Feature::RealTrue16Insts)
            || !self.can_mix()
            || !self.can_absorb(low)
        {
            return None;
        }
        let (sources, modifiers) =
            self.mixed_sources([Term::Float(second), Term::One, Term::MinusZero], 0);
        let [a, b, c] = self.sources(op::V_FMA_MIXHI_F16, sources);
        let (kept, packed) =
            (self.get(low).with(OperandFlags::TIED), self.temps(Bank::Vector, false));
        self.emit(op::V_FMA_MIXHI_F16, &[packed], &[a, b, c, kept]).modifiers = modifiers;
        Some(packed)
    }

    fn mixed_sources(&mut self, terms: [Term; 3], negated: u8) -> ([Val; 3], Modifiers) {
        let mut modifiers = Modifiers { neg: negated, ..Modifiers::default() };
        let sources = std::array::from_fn(|index| {
            let (dword, half_at) = match terms[index] {
                Term::One => (Operand::constant(HALF_ONE), Some(0)),
                Term::MinusZero => {
                    modifiers.neg ^= 1 << index;
                    (Operand::constant(0), None)
                }
                Term::Half(half) => self.half_source(half),
                Term::Float(value) => {
                    let signed = self.peel_sign(value, Type::F32);
                    modifiers.neg ^= u8::from(signed.negated) << index;
                    modifiers.abs |= u8::from(signed.absolute) << index;
                    match self.extended_half(signed.value) {
                        Some(half) => self.half_source(half),
                        None => (self.in_register(signed.value), None),
                    }
                }
            };
            modifiers.op_sel |= u8::from(half_at == Some(16)) << index;
            modifiers.op_sel_hi |= u8::from(half_at.is_some()) << index;
            dword.into()
        });
        (sources, modifiers)
    }

    fn half_source(&mut self, half: Value) -> (Operand, Option<u32>) {
        let (dword, offset) = self.part(half);
        (dword, Some(offset))
    }

    /// The encoding holds only half-precision constants.
    fn in_register(&mut self, value: Value) -> Operand {
        match self.dword(value) {
            dword if dword.bits().is_some_and(|bits| bits != 0) => {
                self.in_bank(Bank::Scalar, dword).lo
            }
            dword => dword,
        }
    }
}
