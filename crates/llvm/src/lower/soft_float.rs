//! Floating point in integer code: `fp128`, and conversions of integers wider than 64 bits.
//!
//! Each operation finds its exact result, or enough bits of it and a sticky one, and then rounds
//! once, to nearest even. Denormals are kept, and a NaN result is the default quiet one.

use ir::{Flags, FloatCmp, IntCmp, Op, Type, Value};

use super::{Int, Lowerer, Row, Shape};
use crate::Inst;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Format {
    bits: u32,
    pub fraction_bits: u32,
}

const QUAD: Format = Format { bits: 128, fraction_bits: 112 };

impl Format {
    /// The format of a float whose parts have this type.
    pub fn of(part: Type) -> Self {
        let fraction_bits = match part {
            Type::F16 => 10,
            Type::BF16 => 7,
            Type::F32 => 23,
            Type::F64 => 52,
            _ => return QUAD,
        };
        Self { bits: part.bits(), fraction_bits }
    }

    /// The exponent field of infinities and NaNs.
    pub fn all_ones(self) -> i32 {
        (1 << (self.bits - 1 - self.fraction_bits)) - 1
    }

    pub fn bias(self) -> i32 {
        self.all_ones() / 2
    }
}

/// Unless it is infinite or a NaN, the magnitude is `significand` times two to the `I32` `exponent`.
struct Number {
    negative: Value,
    exponent: Value,
    significand: Int,
    is_infinite: Value,
    is_nan: Value,
}

impl Lowerer<'_> {
    pub(super) fn quad_operation(&mut self, op: Op, inst: &Inst) -> Result<Row> {
        let operation: fn(&mut Self, &[Int]) -> Int = match op {
            Op::FNeg => |this, ints| this.flip_sign(&ints[0]),
            Op::FAbs => |this, ints| this.magnitude(&ints[0]),
            Op::Freeze => |_, ints| ints[0].clone(),
            Op::CopySign => |this, ints| {
                let (magnitude, negative) = (this.magnitude(&ints[0]), this.is_negative(&ints[1]));
                this.with_sign(&magnitude, negative)
            },
            Op::FAdd => |this, ints| this.quad_sum(&ints[0], &ints[1]),
            Op::FSub => |this, ints| {
                let negated = this.flip_sign(&ints[1]);
                this.quad_sum(&ints[0], &negated)
            },
            Op::FMul => |this, ints| this.quad_product(&ints[0], &ints[1]),
            Op::FDiv => |this, ints| this.quad_quotient(&ints[0], &ints[1]),
            Op::Fma if matches!(inst.op, crate::Op::Intrinsic(crate::Intrinsic::FMulAdd, _)) => {
                |this, ints| {
                    let product = this.quad_product(&ints[0], &ints[1]);
                    this.quad_sum(&product, &ints[2])
                }
            }
            Op::FMin => |this, ints| this.quad_extremum(FloatCmp::LESS, &ints[0], &ints[1]),
            Op::FMax => |this, ints| this.quad_extremum(FloatCmp::GREATER, &ints[0], &ints[1]),
            _ => return Err(self.unsupported(inst, "on `fp128`")),
        };
        Ok(self.map_operands(inst, operation))
    }

    fn flip_sign(&mut self, float: &Int) -> Int {
        let sign = self.sign_bit(float.bits);
        self.int_op(Op::Xor, float, &sign)
    }

    fn magnitude(&mut self, float: &Int) -> Int {
        let mask = self.int_mask(float.bits, 0..float.bits - 1);
        self.int_op(Op::And, float, &mask)
    }

    fn with_sign(&mut self, magnitude: &Int, negative: Value) -> Int {
        let flipped = self.flip_sign(magnitude);
        self.choose(negative, &flipped, magnitude)
    }

    fn infinity(&mut self, format: Format) -> Int {
        self.int_mask(format.bits, format.fraction_bits..format.bits - 1)
    }

    pub(super) fn quiet_nan(&mut self, format: Format) -> Int {
        self.int_mask(format.bits, format.fraction_bits - 1..format.bits - 1)
    }

    fn offset_by(&mut self, exponent: Value, offset: i32) -> Value {
        self.with_constant(Op::Add, Type::I32, exponent, offset as u64)
    }

    fn is_zero(&mut self, int: &Int) -> Value {
        self.compare_constant(IntCmp::Eq, int, 0)
    }

    fn unpack(&mut self, float: &Int, format: Format) -> Number {
        let (magnitude, infinity) = (self.magnitude(float), self.infinity(format));
        let field = self.shift_by(Op::LShr, &magnitude, format.fraction_bits);
        let field = self.resize(&field, 32, false).value();
        // A denormal has the exponent of field 1. Taking away all but 1 of a field leaves the implicit bit.
        let field = self.with_constant(Op::UMax, Type::I32, field, 1);
        let excess = Int::single(self.offset_by(field, -1), 32);
        let excess = self.resize(&excess, format.bits, false);
        let excess = self.shift_by(Op::Shl, &excess, format.fraction_bits);
        Number {
            negative: self.is_negative(float),
            exponent: self.offset_by(field, -format.bias() - format.fraction_bits as i32),
            significand: self.int_op(Op::Sub, &magnitude, &excess),
            is_infinite: self.compare(IntCmp::Eq, &magnitude, &infinity),
            is_nan: self.compare(IntCmp::Ugt, &magnitude, &infinity),
        }
    }

    /// Shifts the significand until its top bit is set, unless it is zero.
    fn normalize(&mut self, number: &mut Number) {
        let zeros = self.count(Op::LeadingZeros, &number.significand, Flags::empty());
        let zeros =
            self.with_constant(Op::UMin, Type::I32, zeros, u64::from(number.significand.bits - 1));
        number.significand = self.shift(Op::Shl, &number.significand, zeros);
        number.exponent = self.emit(Op::Sub, Type::I32, &[number.exponent, zeros]);
    }

    fn set_sticky(&mut self, int: &Int, is_inexact: Value) -> Int {
        let sticky = self.resize(&Int::single(is_inexact, 1), int.bits, false);
        self.int_op(Op::Or, int, &sticky)
    }

    /// Shifts right by any amount, and sets the lowest bit if a one is lost.
    fn shift_sticky(&mut self, int: &Int, amount: Value) -> Int {
        let amount = self.with_constant(Op::UMin, Type::I32, amount, u64::from(int.bits - 1));
        let shifted = self.shift(Op::LShr, int, amount);
        let restored = self.shift(Op::Shl, &shifted, amount);
        let is_inexact = self.compare(IntCmp::Ne, &restored, int);
        self.set_sticky(&shifted, is_inexact)
    }

    fn round_and_pack(&mut self, mut number: Number, format: Format) -> Int {
        let width = number.significand.bits.max(format.bits).next_multiple_of(32);
        number.significand = self.resize(&number.significand, width, false);
        let is_zero = self.is_zero(&number.significand);
        self.normalize(&mut number);
        let field = self.offset_by(number.exponent, width as i32 - 1 + format.bias());
        let normal_field = self.with_constant(Op::SMax, Type::I32, field, 1);
        // Two bits stay below the last place: the half, and the sticky one.
        let denormal_shift = self.emit(Op::Sub, Type::I32, &[normal_field, field]);
        let amount = self.offset_by(denormal_shift, (width - 3 - format.fraction_bits) as i32);
        let kept = self.shift_sticky(&number.significand, amount);
        let kept = self.resize(&kept, format.bits, false);
        let last_place = self.shift_by(Op::LShr, &kept, 2);
        let last_place = self.int_op_constant(Op::And, &last_place, 1);
        let nudge = self.int_op_constant(Op::Add, &last_place, 1);
        let rounded = self.int_op(Op::Add, &kept, &nudge);
        let rounded = self.shift_by(Op::LShr, &rounded, 2);
        // The implicit bit adds one to the field, and a carry out of rounding another.
        let upper = Int::single(self.offset_by(normal_field, -1), 32);
        let upper = self.resize(&upper, format.bits, false);
        let upper = self.shift_by(Op::Shl, &upper, format.fraction_bits);
        let mut magnitude = self.int_op(Op::Add, &upper, &rounded);
        let (zero, infinity, nan) =
            (self.int_constant(format.bits, 0), self.infinity(format), self.quiet_nan(format));
        let overflows = self.test(IntCmp::Sge, field, format.all_ones() as u64);
        for (condition, special) in
            [(overflows, &infinity), (is_zero, &zero), (number.is_infinite, &infinity)]
        {
            magnitude = self.choose(condition, special, &magnitude);
        }
        let signed = self.with_sign(&magnitude, number.negative);
        self.choose(number.is_nan, &nan, &signed)
    }

    pub(super) fn soft_convert(&mut self, float: &Int, from: Shape, to: Shape) -> Int {
        let number = self.unpack(float, Format::of(from.part));
        self.round_and_pack(number, Format::of(to.part))
    }

    pub(super) fn soft_from_int(&mut self, int: &Int, to: Shape, signed: bool) -> Int {
        let no = self.ir.constant(Type::I1, 0);
        let negative = if signed { self.is_negative(int) } else { no };
        let (significand, exponent) = (self.negate_if(negative, int), self.dword(0));
        self.round_and_pack(
            Number { negative, exponent, significand, is_infinite: no, is_nan: no },
            Format::of(to.part),
        )
    }

    /// Rounds towards zero. A number out of range gives no particular result.
    pub(super) fn soft_to_int(&mut self, float: &Int, from: Shape, bits: u32) -> Int {
        let Number { negative, exponent, significand, .. } =
            self.unpack(float, Format::of(from.part));
        let significand = self.resize(&significand, bits.max(from.bits), false);
        let distance = self.emit(Op::Abs, Type::I32, &[exponent]);
        let distance =
            self.with_constant(Op::UMin, Type::I32, distance, u64::from(significand.bits - 1));
        let (raised, lowered) = (
            self.shift(Op::Shl, &significand, distance),
            self.shift(Op::LShr, &significand, distance),
        );
        let has_fraction = self.test(IntCmp::Slt, exponent, 0);
        let whole = self.choose(has_fraction, &lowered, &raised);
        let whole = self.resize(&whole, bits, false);
        self.negate_if(negative, &whole)
    }

    fn quad_sum(&mut self, a: &Int, b: &Int) -> Int {
        const GUARD_BITS: u32 = 3;
        let magnitudes = [self.magnitude(a), self.magnitude(b)];
        let swaps = self.compare(IntCmp::Ult, &magnitudes[0], &magnitudes[1]);
        let (large, small) = (self.choose(swaps, b, a), self.choose(swaps, a, b));
        let (large, small) = (self.unpack(&large, QUAD), self.unpack(&small, QUAD));
        let [major, minor] =
            [&large, &small].map(|number| self.shift_by(Op::Shl, &number.significand, GUARD_BITS));
        let distance = self.emit(Op::Sub, Type::I32, &[large.exponent, small.exponent]);
        let minor = self.shift_sticky(&minor, distance);
        let cancels = self.emit(Op::Xor, Type::I1, &[large.negative, small.negative]);
        let minor = self.negate_if(cancels, &minor);
        let significand = self.int_op(Op::Add, &major, &minor);
        let (is_zero, both_negative) =
            (self.is_zero(&significand), self.both(large.negative, small.negative));
        let is_invalid = self.both(cancels, small.is_infinite);
        let sum = Number {
            negative: self.select(is_zero, Type::I1, both_negative, large.negative),
            exponent: self.offset_by(large.exponent, -(GUARD_BITS as i32)),
            significand,
            is_infinite: large.is_infinite,
            is_nan: self.either(large.is_nan, is_invalid),
        };
        self.round_and_pack(sum, QUAD)
    }

    /// Unpacks both operands with their top bits set, and says which are zero.
    fn factors(&mut self, a: &Int, b: &Int) -> [(Number, Value); 2] {
        [a, b].map(|float| {
            let mut number = self.unpack(float, QUAD);
            let is_zero = self.is_zero(&number.significand);
            self.normalize(&mut number);
            (number, is_zero)
        })
    }

    fn any(&mut self, conditions: [Value; 4]) -> Value {
        conditions[1..].iter().fold(conditions[0], |any, &condition| self.either(any, condition))
    }

    fn quad_product(&mut self, a: &Int, b: &Int) -> Int {
        let [(a, a_is_zero), (b, b_is_zero)] = self.factors(a, b);
        let [x, y] = [&a, &b].map(|number| self.resize(&number.significand, 256, false));
        let exact = self.int_op(Op::Mul, &x, &y);
        let [low, high] =
            [0, 2].map(|limb| Int { bits: 128, limbs: exact.limbs[limb..limb + 2].into() });
        let is_inexact = self.compare_constant(IntCmp::Ne, &low, 0);
        let exponent = self.emit(Op::Add, Type::I32, &[a.exponent, b.exponent]);
        let invalid = [
            a.is_nan,
            b.is_nan,
            self.both(a.is_infinite, b_is_zero),
            self.both(a_is_zero, b.is_infinite),
        ];
        let product = Number {
            negative: self.emit(Op::Xor, Type::I1, &[a.negative, b.negative]),
            exponent: self.offset_by(exponent, 128),
            significand: self.set_sticky(&high, is_inexact),
            is_infinite: self.either(a.is_infinite, b.is_infinite),
            is_nan: self.any(invalid),
        };
        self.round_and_pack(product, QUAD)
    }

    fn quad_quotient(&mut self, a: &Int, b: &Int) -> Int {
        const SCALE: u32 = 120;
        let [(a, a_is_zero), (b, b_is_zero)] = self.factors(a, b);
        let [x, y] = [&a, &b].map(|number| self.resize(&number.significand, 256, false));
        let x = self.shift_by(Op::Shl, &x, SCALE);
        let (quotient, remainder) = self.wide_division(&x, &y);
        let (quotient, is_inexact) =
            (self.resize(&quotient, 128, false), self.compare_constant(IntCmp::Ne, &remainder, 0));
        let (quotient, zero) = (self.set_sticky(&quotient, is_inexact), self.int_constant(128, 0));
        let exponent = self.emit(Op::Sub, Type::I32, &[a.exponent, b.exponent]);
        let invalid = [
            a.is_nan,
            b.is_nan,
            self.both(a.is_infinite, b.is_infinite),
            self.both(a_is_zero, b_is_zero),
        ];
        let result = Number {
            negative: self.emit(Op::Xor, Type::I1, &[a.negative, b.negative]),
            exponent: self.offset_by(exponent, -(SCALE as i32)),
            significand: self.choose(b.is_infinite, &zero, &quotient),
            is_infinite: self.either(a.is_infinite, b_is_zero),
            is_nan: self.any(invalid),
        };
        self.round_and_pack(result, QUAD)
    }

    pub(super) fn quad_compare(&mut self, cmp: FloatCmp, a: &Int, b: &Int) -> Value {
        let infinity = self.infinity(QUAD);
        // As two's complement, the magnitudes with their signs are ordered as the numbers are.
        let [(a, a_is_nan), (b, b_is_nan)] = [a, b].map(|float| {
            let (magnitude, negative) = (self.magnitude(float), self.is_negative(float));
            (self.negate_if(negative, &magnitude), self.compare(IntCmp::Ugt, &magnitude, &infinity))
        });
        let ordered = match (cmp - FloatCmp::UNORDERED).bits() {
            outcomes @ (0 | 7) => self.ir.constant(Type::I1, outcomes.into()),
            outcomes => {
                let cmps =
                    [IntCmp::Eq, IntCmp::Sgt, IntCmp::Sge, IntCmp::Slt, IntCmp::Sle, IntCmp::Ne];
                self.compare(cmps[usize::from(outcomes) - 1], &a, &b)
            }
        };
        let (is_unordered, unordered) = (
            self.either(a_is_nan, b_is_nan),
            self.ir.constant(Type::I1, cmp.contains(FloatCmp::UNORDERED).into()),
        );
        self.select(is_unordered, Type::I1, unordered, ordered)
    }

    fn quad_extremum(&mut self, better: FloatCmp, a: &Int, b: &Int) -> Int {
        // Of two zeros, the negative one is the lesser.
        let (strictly, or_equal) = (better, better | FloatCmp::EQUAL);
        let cmps =
            if better == FloatCmp::LESS { [or_equal, strictly] } else { [strictly, or_equal] };
        let [if_negative, if_positive] = cmps.map(|cmp| self.quad_compare(cmp, a, b));
        let negative = self.is_negative(a);
        let wins = self.select(negative, Type::I1, if_negative, if_positive);
        let other_is_nan = self.quad_compare(FloatCmp::UNORDERED, b, b);
        let first = self.either(wins, other_is_nan);
        self.choose(first, a, b)
    }
}
