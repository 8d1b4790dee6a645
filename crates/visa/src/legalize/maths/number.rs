//! Values with operators, so that a formula reads as one.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use ir::{AmdOp, Flags, FloatCmp, IntCmp, Op, Type, Value};
use opt::expand::{Expander, Request};

use Type::{F32, I1, I32};

/// Hides the expander's lifetimes.
trait Host {
    fn lend(&self, borrower: &mut dyn FnMut(&mut Expander<'_, '_>));
}

impl Host for RefCell<&mut Expander<'_, '_>> {
    fn lend(&self, borrower: &mut dyn FnMut(&mut Expander<'_, '_>)) {
        borrower(&mut self.borrow_mut());
    }
}

/// A float, an integer or a boolean. An `f64` beside one stands for a constant of its type.
#[derive(Clone, Copy)]
pub struct Number<'m> {
    host: &'m dyn Host,
    value: Value,
    pub ty: Type,
}

/// Expands an operation as a formula of its first two operands.
pub fn formula(
    x: &mut Expander<'_, '_>,
    request: Request,
    body: impl for<'m> FnOnce([Number<'m>; 2]) -> Number<'m>,
) -> Value {
    let host = RefCell::new(x);
    body([0, 1].map(|at| Number { host: &host, value: request.args[at], ty: request.ty })).value
}

pub trait Operand<'m>: Copy {
    fn beside(self, other: Number<'m>) -> Number<'m>;
}

impl<'m> Operand<'m> for Number<'m> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'m> Operand<'m> for f64 {
    fn beside(self, other: Number<'m>) -> Number<'m> {
        other.constant(self)
    }
}

impl<'m> Number<'m> {
    fn with<T>(self, mut work: impl FnMut(&mut Expander<'_, '_>) -> T) -> T {
        let mut result = None;
        self.host.lend(&mut |x| result = Some(work(x)));
        result.expect("the host always lends")
    }

    fn make(self, ty: Type, work: impl FnMut(&mut Expander<'_, '_>) -> Value) -> Self {
        Self { host: self.host, value: self.with(work), ty }
    }

    /// An operation on this and further operands, with another type of result.
    pub fn give<const N: usize>(self, op: Op, ty: Type, others: [Self; N]) -> Self {
        let mut args = [self.value; 3];
        args[1..=N].copy_from_slice(&others.map(|other| other.value));
        self.make(ty, |x| x.op(op, ty, &args[..=N]))
    }

    pub fn apply<const N: usize>(self, op: Op, others: [Self; N]) -> Self {
        self.give(op, self.ty, others)
    }

    pub fn constant(self, number: f64) -> Self {
        match self.ty.is_float() {
            true => self.make(self.ty, |x| x.float(self.ty, number)),
            false => self.integer(number as i64 as u64),
        }
    }

    pub fn integer(self, bits: u64) -> Self {
        self.make(self.ty, |x| x.int(self.ty, bits))
    }

    pub fn as_type(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub fn to_bits(self) -> Self {
        self.as_type(self.ty.as_int())
    }

    /// A whole float as a dword. A NaN gives any.
    pub fn to_dword(self) -> Self {
        self.give(Op::FToSigned(self.ty), I32, []).apply(Op::Freeze, [])
    }

    pub fn to_float(self, ty: Type) -> Self {
        self.give(Op::SignedToF, ty, [])
    }

    /// Between floats, or between unsigned integers.
    pub fn convert(self, ty: Type) -> Self {
        self.make(ty, |x| match ty.is_float() {
            true => x.convert(self.ty, ty, self.value),
            false => x.resize(Op::ZExt, self.value, ty),
        })
    }

    /// The significant bits of this type of float.
    pub fn digits(self) -> i32 {
        if self.ty == F32 { 24 } else { 53 }
    }

    /// One for a float, and one for a double.
    pub fn by_type<T>(self, float: T, double: T) -> T {
        if self.ty == F32 { float } else { double }
    }

    /// The hardware's approximation, of a float.
    pub fn estimate(self, op: AmdOp) -> Self {
        self.apply(Op::Amd(op), [])
    }

    pub fn fma(self, factor: impl Operand<'m>, term: impl Operand<'m>) -> Self {
        self.apply(Op::Fma, [factor.beside(self), term.beside(self)])
    }

    pub fn abs(self) -> Self {
        self.apply(Op::FAbs, [])
    }

    pub fn min(self, other: impl Operand<'m>) -> Self {
        self.apply(Op::FMin, [other.beside(self)])
    }

    pub fn max(self, other: impl Operand<'m>) -> Self {
        self.apply(Op::FMax, [other.beside(self)])
    }

    /// Unlike `min`, keeps a NaN.
    pub fn at_most(self, limit: f64) -> Self {
        self.gt(limit).pick(self.constant(limit), self)
    }

    pub fn nearest(self) -> Self {
        self.apply(Op::RoundToEven, [])
    }

    pub fn floor(self) -> Self {
        self.apply(Op::Floor, [])
    }

    pub fn sqrt(self) -> Self {
        self.apply(Op::Sqrt, [])
    }

    /// Correctly rounded, for any operands.
    pub fn over(self, divisor: Self) -> Self {
        self.apply(Op::FDiv, [divisor])
    }

    /// Within 2.5 units in the last place, for any operands.
    pub fn lax_over(self, divisor: Self) -> Self {
        self.make(self.ty, |x| {
            x.op_with(Op::FDiv, self.ty, &[self.value, divisor.value], Flags::ULP_2_5)
        })
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.apply(Op::CopySign, [other])
    }

    pub fn negated_if(self, condition: Self) -> Self {
        condition.pick(-self, self)
    }

    pub fn ldexp(self, exponent: Self) -> Self {
        self.apply(Op::Ldexp, [exponent])
    }

    pub fn frexp(self) -> (Self, Self) {
        (self.apply(Op::FrexpMantissa, []), self.give(Op::FrexpExponent(self.ty), I32, []))
    }

    fn test(self, cmp: FloatCmp, other: impl Operand<'m>) -> Self {
        self.give(Op::FCmp(cmp, self.ty), I1, [other.beside(self)])
    }

    pub fn lt(self, other: impl Operand<'m>) -> Self {
        self.test(FloatCmp::LESS, other)
    }

    pub fn gt(self, other: impl Operand<'m>) -> Self {
        self.test(FloatCmp::GREATER, other)
    }

    pub fn eq(self, other: impl Operand<'m>) -> Self {
        self.test(FloatCmp::EQUAL, other)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    pub fn is_nan(self) -> Self {
        !self.eq(self)
    }

    pub fn compare(self, cmp: IntCmp, other: impl Operand<'m>) -> Self {
        self.give(Op::ICmp(cmp), I1, [other.beside(self)])
    }

    pub fn has_sign(self) -> Self {
        self.to_bits().compare(IntCmp::Slt, 0.0)
    }

    pub fn has_bits(self, mask: u64) -> Self {
        (self & mask).compare(IntCmp::Ne, 0.0)
    }

    /// Of a boolean.
    pub fn pick(self, yes: Self, no: impl Operand<'m>) -> Self {
        self.give(Op::Select, yes.ty, [yes, no.beside(yes)])
    }

    /// A constant instead of this, where a condition holds.
    pub fn except(self, condition: Self, number: f64) -> Self {
        condition.pick(self.constant(number), self)
    }

    /// Of a boolean: branches around `body`, which is seldom needed.
    pub fn then<const N: usize>(
        self,
        otherwise: [Self; N],
        body: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        let join = self.with(|x| {
            let [taken, join] = [(); 2].map(|()| x.builder.new_block());
            x.builder.branch(self.value, taken, join);
            x.builder.switch_to(taken);
            join
        });
        let results = body();
        self.with(|x| {
            x.builder.jump(join);
            x.builder.switch_to(join);
        });
        std::array::from_fn(|at| {
            self.make(results[at].ty, |x| {
                let phi = x.builder.phi(results[at].ty);
                x.builder.func.set_args(phi, &[otherwise[at].value, results[at].value]);
                phi
            })
        })
    }

    /// By Horner's rule, from the constant term up.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let (&last, rest) = coefficients.split_last().expect("a polynomial has a term");
        rest.iter().rev().fold(self.constant(last), |sum, &coefficient| sum.fma(self, coefficient))
    }

    /// A power series, up to the term that no longer counts beside 1 when this is at most `bound`.
    /// `weight` bounds the factor by which the caller multiplies it.
    pub fn series(self, bound: f64, weight: f64, coefficient: impl Fn(i32) -> f64) -> Self {
        let counts = |&k: &i32| {
            (coefficient(k) * weight * bound.powi(k)).abs() > 2f64.powi(-self.digits() - 2)
        };
        self.polynomial(&(0..).take_while(counts).map(&coefficient).collect::<Vec<_>>())
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $float:ident $integer:ident),*) => {$(
        impl<'m, T: Operand<'m>> $name<T> for Number<'m> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply(if self.ty.is_float() { Op::$float } else { Op::$integer }, [other.beside(self)])
            }
        }
    )*};
}

arithmetic!(Add add FAdd Add, Sub sub FSub Sub, Mul mul FMul Mul);

/// Nearly correctly rounded, for a finite quotient by a divisor that is neither huge nor tiny.
impl Div for Number<'_> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        if self.ty != F32 {
            return self.over(divisor);
        }
        let inverse = divisor.estimate(AmdOp::Rcp);
        let rough = self.apply(Op::FMul, [inverse]);
        (-rough).fma(divisor, self).fma(inverse, rough)
    }
}

macro_rules! logic {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl $name for Number<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.apply(Op::$op, [other])
            }
        }

        impl $name<u64> for Number<'_> {
            type Output = Self;

            fn $method(self, bits: u64) -> Self {
                self.make(self.ty, |x| x.immediate(Op::$op, self.value, bits))
            }
        }
    )*};
}

logic!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr LShr);

impl Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Op::FNeg, [])
    }
}

impl Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}

/// A sum of two floats, with twice the digits of one. See Dekker, "A floating-point technique for
/// extending the available precision".
#[derive(Clone, Copy)]
pub struct Long<'m> {
    pub high: Number<'m>,
    pub low: Number<'m>,
}

impl<'m> Long<'m> {
    pub fn exact(high: Number<'m>) -> Self {
        Self { high, low: high.constant(0.0) }
    }

    /// A constant of the type of `like`, from the two parts that it has as doubles.
    pub fn constant(like: Number<'m>, [high, low]: [f64; 2]) -> Self {
        let head = like.by_type((high as f32).into(), high);
        Self { high: like.constant(head), low: like.constant(high - head + low) }
    }

    pub fn sum(a: Number<'m>, b: Number<'m>) -> Self {
        let high = a + b;
        let b_part = high - a;
        Self { high, low: (a - (high - b_part)) + (b - b_part) }
    }

    pub fn product(a: Number<'m>, b: Number<'m>) -> Self {
        let high = a * b;
        Self { high, low: a.fma(b, -high) }
    }

    /// Adds a number that is far smaller.
    pub fn plus(self, small: Number<'m>) -> Self {
        let rest = self.low + small;
        let high = self.high + rest;
        Self { high, low: rest - (high - self.high) }
    }

    pub fn map(self, change: impl Fn(Number<'m>) -> Number<'m>) -> Self {
        Self { high: change(self.high), low: change(self.low) }
    }
}

impl Add for Long<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::sum(self.high, other.high).plus(self.low + other.low)
    }
}

/// The high part is the plain product, even where that is not finite.
impl Mul for Long<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.low.fma(other.high, self.high.fma(other.low, low)) }
    }
}
