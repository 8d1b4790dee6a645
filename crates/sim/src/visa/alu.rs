//! What an instruction computes for one lane.
//!
//! Integers are widened by their own types, computed exactly, and then cut or saturated to the
//! destination's.

use std::cmp::Ordering;

use super::program::{Computation, Modifier, Op, Source};
use super::types::Type;
use crate::float::{F16, F32, Rounding, integer_to_odd, narrow_sum, scaled_fma};
use crate::value::{Value, low_bits, probe, sign_extend};

/// The control register, `%cr0`.
#[derive(Clone, Copy)]
pub struct Mode(pub u32);

impl Mode {
    fn rounding(self) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero]
            [self.0 as usize >> 4 & 3]
    }

    fn flushed(self, ty: Type, bits: u64) -> u64 {
        let (keeps, mantissa_bits) = match ty {
            Type::Float(F16) => (10, F16.mantissa_bits()),
            Type::Float(format) => (7, format.mantissa_bits()),
            _ => (6, 52),
        };
        let sign = 1 << (ty.bits() - 1);
        let is_denormal = (bits & (sign - 1)) >> mantissa_bits == 0;
        if is_denormal && self.0 >> keeps & 1 == 0 { bits & sign } else { bits }
    }
}

pub fn decode(ty: Type, bits: u64) -> f64 {
    if let Type::Float(format) = ty { format.decode(bits) } else { f64::from_bits(bits) }
}

pub fn encode(ty: Type, number: f64, rounding: Rounding) -> u64 {
    if let Type::Float(format) = ty { format.encode(number, rounding) } else { number.to_bits() }
}

/// The number and not the NaN, and -0 as less than +0.
pub fn extremum(a: f64, b: f64, wanted: Ordering) -> f64 {
    if a.is_nan() || !b.is_nan() && b.total_cmp(&a) == wanted { b } else { a }
}

impl Computation {
    /// The result, and above bit 32 the second result if there is one. `sel` has its predicate last.
    #[inline]
    pub fn lane(&self, operands: [Value; 4], mode: Mode) -> Value {
        let [a, b, _, choice] = operands;
        let is_integer = !self.sources[0].ty().is_float();
        match self.op {
            Op::Select if choice.undefined == 0 => {
                let at = usize::from(choice.bits == 0);
                probe([operands[at]], |[bits]| self.copy(&self.sources[at], bits, mode))
            }
            Op::Select => Value::UNDEFINED,
            Op::Move => probe([a], |[bits]| self.copy(&self.sources[0], bits, mode)),
            // Trying a few fillings would not find the one that makes the two equal.
            Op::Compare(2 | 13) if a.undefined | b.undefined != 0 => {
                let [a, b] = [0, 1].map(|at| {
                    probe([operands[at]], |[bits]| integer(&self.sources[at], bits) as u64)
                });
                match a.differs(b).filter(|_| is_integer) {
                    Some(_) => Value::defined(if self.op == Op::Compare(2) { 0 } else { u64::MAX }),
                    None => Value::UNDEFINED,
                }
            }
            Op::Divide | Op::Remainder if is_integer && b.is_nonzero() != Some(true) => {
                Value::UNDEFINED
            }
            // The specification does not say whether an unsigned source has a sign here.
            Op::ShiftRightSigned if matches!(self.sources[0].ty(), Type::Unsigned(width) if a.bits >> (width - 1) == 1) => {
                Value::UNDEFINED
            }
            _ if is_integer => probe(operands, |bits| self.integers(bits)),
            _ if operands.iter().any(|operand| operand.undefined != 0) => Value::UNDEFINED,
            _ => Value::defined(self.floats(operands.map(|operand| operand.bits), mode)),
        }
    }

    fn result_type(&self) -> Type {
        self.destination.map_or(self.sources[0].ty(), |region| region.ty)
    }

    fn copy(&self, source: &Source, bits: u64, mode: Mode) -> u64 {
        let (from, to) = (source.ty(), self.result_type());
        match (from.is_float(), to.is_float()) {
            (false, false) => self.finish_integer(integer(source, bits)),
            (true, true) if from == to && !self.saturates => with_sign(source, bits),
            (true, true) => self.finish_float(decode(from, with_sign(source, bits)), mode),
            (true, false) => to.saturate(decode(from, with_sign(source, bits)) as i128) as u64,
            (false, true) if to == Type::Double => {
                let number = integer(source, bits);
                let parts = [(number >> 32) as f64, 4_294_967_296.0, f64::from(number as u32)];
                let exact = if number == 0 { 0.0 } else { scaled_fma(parts, 0, mode.rounding()) };
                self.finish_float(exact, mode)
            }
            (false, true) => self.finish_float(integer_to_odd(integer(source, bits)), mode),
        }
    }

    fn finish_integer(&self, number: i128) -> u64 {
        (if self.saturates { self.result_type().saturate(number) } else { number }) as u64
    }

    fn finish_float(&self, number: f64, mode: Mode) -> u64 {
        let number = match self.saturates {
            true if number > 0.0 => number.min(1.0),
            true => 0.0,
            false => number,
        };
        let ty = self.result_type();
        mode.flushed(ty, encode(ty, number, mode.rounding()))
    }

    fn integers(&self, bits: [u64; 4]) -> u64 {
        let mut numbers = [0; 4];
        for (at, source) in self.sources.iter().enumerate() {
            numbers[at] = integer(source, bits[at]);
        }
        let ([a, b, c, d], first, result) = (numbers, self.sources[0].ty(), self.result_type());
        let (word, field) = (a as u32, (1i128 << (a & 31)) - 1);
        let distance = b as u32 & if first.bits().max(result.bits()) == 64 { 63 } else { 31 };
        let rotated = |left: i128| {
            let (width, bits) = (first.bits(), a as u128 & u128::from(low_bits(first.bits())));
            let left = left as u32 % width;
            first.integer((bits << left | bits >> (width - left)) as u64)
        };
        let or_none = |count: u32| if count == 32 { u32::MAX.into() } else { count.into() };
        self.finish_integer(match self.op {
            Op::Compare(outcomes) => return holds(outcomes, Some(a.cmp(&b))),
            Op::Add | Op::AddCarry => a + b + c,
            Op::SubtractBorrow => (a - b) & 0x1_ffff_ffff,
            Op::AddAddress => a & !0xffff | (a + b) & 0xffff,
            Op::Average => (a + b + 1) >> 1,
            Op::Multiply | Op::MultiplyAdd | Op::MultiplyAddWide => a * b + c,
            Op::MultiplyHigh => (a * b) >> 32,
            Op::DotProduct => {
                let byte = |at: usize, index: u32| match self.sources[at].ty() {
                    Type::Signed(_) => i128::from((numbers[at] >> (8 * index)) as i8),
                    _ => i128::from((numbers[at] >> (8 * index)) as u8),
                };
                a + (0..4).map(|index| byte(1, index) * byte(2, index)).sum::<i128>()
            }
            Op::Divide => a.checked_div(b).unwrap_or(-1),
            Op::Remainder => a.checked_rem(b).unwrap_or(-1),
            Op::Minimum => a.min(b),
            Op::Maximum => a.max(b),
            Op::Logic(table) => (0..8).filter(|row| table >> row & 1 == 1).fold(0, |all, row| {
                let [a, b, c] = [0, 1, 2].map(|at| numbers[at] ^ ((row >> at & 1) - 1));
                all | a & b & c
            }),
            Op::ShiftLeft => a << distance,
            // A logical shift sees a negated source as its bits.
            Op::ShiftRight if a < 0 => (a & i128::from(low_bits(first.bits().max(32)))) >> distance,
            Op::ShiftRight | Op::ShiftRightSigned => a >> distance,
            Op::RotateLeft => rotated(b),
            Op::RotateRight => rotated(-b),
            Op::ExtractField if field != 0 && matches!(result, Type::Signed(_)) => {
                (sign_extend((c >> (b & 31)) as u64, word & 31) as i64).into()
            }
            Op::ExtractField => c >> (b & 31) & field,
            Op::InsertField => (c & field) << (b & 31) | d & !(field << (b & 31)),
            Op::ReverseBits => word.reverse_bits().into(),
            Op::CountBits => (bits[0] & low_bits(first.bits())).count_ones().into(),
            Op::LeadingZeros => word.leading_zeros().into(),
            Op::FirstBitHigh => or_none(if a < 0 { !word } else { word }.leading_zeros()),
            Op::FirstBitLow => or_none(word.trailing_zeros()),
            // The reader lets no other operation have integers.
            _ => a,
        })
    }

    fn floats(&self, bits: [u64; 4], mode: Mode) -> u64 {
        let mut numbers = [0.0; 3];
        for ((number, source), bits) in numbers.iter_mut().zip(&self.sources).zip(bits) {
            *number = decode(source.ty(), mode.flushed(source.ty(), with_sign(source, bits)));
        }
        let ([a, b, c], ty, rounding) = (numbers, self.sources[0].ty(), mode.rounding());
        let fused = |a: f64, b: f64, c: f64| match ty {
            Type::Double if rounding == Rounding::NearestEven => a.mul_add(b, c),
            Type::Double => scaled_fma([a, b, c], 0, rounding),
            _ => narrow_sum(a * b, c, rounding),
        };
        // The hardware's approximations are not rounded correctly, and nothing may count on it.
        let rough = |number: f64| match ty {
            Type::Float(F32) if number.abs() <= F32.max() => {
                F32.decode(F32.encode(number, Rounding::TowardZero))
            }
            _ => number,
        };
        let result = match self.op {
            Op::Compare(outcomes) => return holds(outcomes, a.partial_cmp(&b)),
            Op::Add => fused(a, 1.0, b),
            Op::Multiply => fused(a, b, if rounding == Rounding::Down { 0.0 } else { -0.0 }),
            Op::MultiplyAdd => fused(a, b, c),
            Op::Minimum => extremum(a, b, Ordering::Less),
            Op::Maximum => extremum(a, b, Ordering::Greater),
            Op::Divide if ty != Type::Double => {
                a * decode(ty, encode(ty, b.recip(), Rounding::NearestEven))
            }
            Op::Divide | Op::ExactDivide => a / b,
            Op::ExactRoot => a.sqrt(),
            Op::Root => rough(a.sqrt()),
            Op::Inverse => rough(a.recip()),
            Op::InverseRoot => rough(a.sqrt().recip()),
            Op::Exp2 => a.exp2(),
            Op::Log2 => a.log2(),
            Op::Power => (b * a.log2()).exp2(),
            Op::Sine => a.sin(),
            Op::Cosine => a.cos(),
            Op::Fraction => rough(narrow_sum(a, -a.floor(), Rounding::NearestEven)),
            Op::Floor => a.floor(),
            Op::Ceiling => a.ceil(),
            Op::Nearest => a.round_ties_even(),
            Op::Truncate => a.trunc(),
            // The reader lets no other operation have floats.
            _ => a,
        };
        self.finish_float(result, mode)
    }
}

fn holds(outcomes: u8, order: Option<Ordering>) -> u64 {
    let outcome = order.map_or(3, |order| order as i8 + 1);
    u64::from(outcomes >> outcome & 1).wrapping_neg()
}

#[inline]
fn integer(source: &Source, bits: u64) -> i128 {
    let Modifier { is_absolute, is_negated, is_inverted } = source.modifier();
    let number = source.ty().integer(bits);
    let number = if is_absolute { number.abs() } else { number };
    match () {
        () if is_negated => -number,
        () if is_inverted => !number,
        () => number,
    }
}

/// A float's bits under its modifier.
#[inline]
fn with_sign(source: &Source, bits: u64) -> u64 {
    let (modifier, sign) = (source.modifier(), 1 << (source.ty().bits() - 1));
    let bits = if modifier.is_absolute { bits & !sign } else { bits };
    if modifier.is_negated { bits ^ sign } else { bits }
}
