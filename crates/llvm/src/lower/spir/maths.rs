//! The built-ins on floats. Those that need an approximation stay one operation, which the back end
//! expands.

use std::f64::consts::{FRAC_1_PI, PI};

use ir::{Flags, FloatCmp, IntCmp, IntelOp, Maths, Op, Type, Value};

use super::super::{Int, Lowerer, Row};
use super::Name;
use crate::error::Result;
use crate::{Access, Inst};

/// The operation for which a function stands, and the letters of its type.
fn operation(name: &str) -> Option<(Op, &'static str)> {
    let maths = |function, letters| Some((Op::Intel(IntelOp::Maths(function)), letters));
    let unary = match name {
        "fabs" => Op::FAbs,
        "sqrt" => Op::Sqrt,
        "floor" => Op::Floor,
        "ceil" => Op::Ceil,
        "trunc" => Op::RoundToZero,
        "rint" => Op::RoundToEven,
        "exp" => Op::Exp,
        "exp2" => Op::Exp2,
        "exp10" => Op::Exp10,
        "log" => Op::Log,
        "log2" => Op::Log2,
        "log10" => Op::Log10,
        "sin" => Op::Sin,
        "cos" => Op::Cos,
        "fmin" | "min" => return Some((Op::FMin, "FFF")),
        "fmax" | "max" => return Some((Op::FMax, "FFF")),
        "copysign" => return Some((Op::CopySign, "FFF")),
        "fmod" => return Some((Op::FRem, "FFF")),
        "pow" => return Some((Op::Pow, "FFF")),
        "divide" => return Some((Op::FDiv, "FFF")),
        "fma" | "mad" => return Some((Op::Fma, "FFFF")),
        "ldexp" => return Some((Op::Ldexp, "FFi")),
        "atan2" => return maths(Maths::Atan2, "FFF"),
        "hypot" => return maths(Maths::Hypot, "FFF"),
        "powr" => return maths(Maths::Powr, "FFF"),
        "remainder" => return maths(Maths::Remainder, "FFF"),
        "pown" => return maths(Maths::Pown, "FFi"),
        "rootn" => return maths(Maths::Rootn, "FFi"),
        _ => Op::Intel(IntelOp::Maths(match name {
            "tan" => Maths::Tan,
            "sinpi" => Maths::SinPi,
            "cospi" => Maths::CosPi,
            "tanpi" => Maths::TanPi,
            "asin" => Maths::Asin,
            "acos" => Maths::Acos,
            "atan" => Maths::Atan,
            "sinh" => Maths::Sinh,
            "cosh" => Maths::Cosh,
            "tanh" => Maths::Tanh,
            "asinh" => Maths::Asinh,
            "acosh" => Maths::Acosh,
            "atanh" => Maths::Atanh,
            "expm1" => Maths::Expm1,
            "log1p" => Maths::Log1p,
            "rsqrt" => Maths::Rsqrt,
            "cbrt" => Maths::Cbrt,
            "erf" => Maths::Erf,
            "erfc" => Maths::Erfc,
            "tgamma" => Maths::Tgamma,
            "lgamma" => Maths::Lgamma,
            _ => return None,
        })),
    };
    Some((unary, "FF"))
}

/// What OpenCL allows a quotient or a root of a `float`.
pub const LAX: Flags = Flags::ULP_1.union(Flags::ULP_2).union(Flags::ULP_2_5);

impl Lowerer<'_> {
    /// `llvm.tan` and the others that only this target has a library for.
    pub(in crate::lower) fn maths_intrinsic(&mut self, inst: &Inst) -> Result<Row> {
        let crate::Op::Intrinsic(_, id) = inst.op else { unreachable!("this is an intrinsic") };
        let module = self.module;
        let name = module[module[id].name].split('.').nth(1).unwrap_or_default();
        self.maths(&Name::parse(name), inst).ok_or_else(|| self.unsupported(inst, "on Intel"))
    }

    pub(super) fn maths(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let (ty, own) = (self.shapes[inst.ty].part, self.float_flags(inst));
        let (base, flags) = match name.base.split_once('_') {
            Some(("native", base)) => (base, own | Flags::APPROXIMATE),
            Some(("half", base)) => (base, own | LAX),
            _ => (name.base, own),
        };
        if let Some((op, letters)) = operation(base) {
            self.fits(inst, letters)?;
            let takes_integer = letters.ends_with('i');
            return Some(self.map_operands(inst, |this, ints| {
                let mut args: super::SmallVec<[Value; 3]> = ints.iter().map(Int::value).collect();
                if takes_integer {
                    args[1] = this.ir.resize(Op::SExt, Type::I32, args[1]);
                }
                Int::single(this.ir.emit_with(op, ty, &args, flags), ty.bits())
            }));
        }
        match base {
            "asinpi" | "acospi" | "atanpi" | "atan2pi" => {
                let angle = self.maths(&Name::parse(base.strip_suffix("pi")?), inst)?;
                Some(self.map(
                    &[(angle, self.shapes[inst.ty])],
                    self.shapes[inst.ty],
                    |this, ints| {
                        Int::single(this.scaled(ty, ints[0].value(), FRAC_1_PI), ty.bits())
                    },
                ))
            }
            "recip" | "round" | "degrees" | "radians" | "sign" | "logb" => {
                self.fits(inst, "FF")?;
                Some(self.each(inst, |this, [x]| this.of_one(base, ty, x, flags)))
            }
            "fdim" | "step" | "maxmag" | "minmag" | "nextafter" => {
                self.fits(inst, "FFF")?;
                Some(self.each(inst, |this, args| this.of_two(base, ty, args)))
            }
            "clamp" | "mix" | "smoothstep" => {
                self.fits(inst, "FFFF")?;
                Some(self.each(inst, |this, args| this.of_three(base, ty, args)))
            }
            "ilogb" => {
                self.fits(inst, "IF").filter(|()| ty == Type::I32)?;
                let from = self.shape_of(inst, 0).part;
                Some(self.each(inst, |this, [x]| this.integer_logarithm(from, x)))
            }
            "nan" => {
                self.fits(inst, "FI")?;
                Some(self.each(inst, |this, []| this.ir.real(ty, f64::NAN)))
            }
            "sincos" | "modf" | "fract" | "frexp" | "lgamma_r" => {
                self.fits(inst, "FFp")?;
                self.with_second_result(base, inst)
            }
            "remquo" => {
                self.fits(inst, "FFFp")?;
                self.with_second_result(base, inst)
            }
            _ => None,
        }
    }

    pub(super) fn scaled(&mut self, ty: Type, x: Value, factor: f64) -> Value {
        let factor = self.ir.real(ty, factor);
        self.emit(Op::FMul, ty, &[x, factor])
    }

    pub(super) fn test_real(&mut self, cmp: FloatCmp, ty: Type, x: Value, bound: f64) -> Value {
        let bound = self.ir.real(ty, bound);
        self.test_floats(cmp, ty, x, bound)
    }

    /// `number` where the condition holds, and otherwise `x`.
    pub(super) fn real_if(&mut self, condition: Value, ty: Type, number: f64, x: Value) -> Value {
        let number = self.ir.real(ty, number);
        self.select(condition, ty, number, x)
    }

    fn of_one(&mut self, name: &str, ty: Type, x: Value, flags: Flags) -> Value {
        let one = self.ir.real(ty, 1.0);
        match name {
            "recip" => self.ir.emit_with(Op::FDiv, ty, &[one, x], flags),
            "round" => self.round(ty, x),
            "degrees" => self.scaled(ty, x, 180.0 / PI),
            "radians" => self.scaled(ty, x, PI / 180.0),
            "sign" => {
                let unit = self.emit(Op::CopySign, ty, &[one, x]);
                let is_zero = self.test_real(FloatCmp::EQUAL, ty, x, 0.0);
                let sign = self.select(is_zero, ty, x, unit);
                let is_nan = self.test_floats(FloatCmp::UNORDERED, ty, x, x);
                self.real_if(is_nan, ty, 0.0, sign)
            }
            _ => {
                let exponent = self.integer_logarithm(ty, x);
                let number = self.emit(Op::SignedToF, ty, &[exponent]);
                let size = self.emit(Op::FAbs, ty, &[x]);
                let is_finite = self.test_real(FloatCmp::LESS, ty, size, f64::INFINITY);
                let result = self.select(is_finite, ty, number, size);
                let is_zero = self.test_real(FloatCmp::EQUAL, ty, x, 0.0);
                self.real_if(is_zero, ty, f64::NEG_INFINITY, result)
            }
        }
    }

    fn integer_logarithm(&mut self, ty: Type, x: Value) -> Value {
        let exponent = self.emit(Op::FrexpExponent(ty), Type::I32, &[x]);
        let exponent = self.with_constant(Op::Sub, Type::I32, exponent, 1);
        let size = self.emit(Op::FAbs, ty, &[x]);
        let is_finite = self.test_real(FloatCmp::LESS, ty, size, f64::INFINITY);
        let is_zero = self.test_real(FloatCmp::EQUAL, ty, x, 0.0);
        let [least, most] = [i32::MIN, i32::MAX].map(|limit| self.dword(limit as u32));
        let result = self.select(is_finite, Type::I32, exponent, most);
        self.select(is_zero, Type::I32, least, result)
    }

    fn of_two(&mut self, name: &str, ty: Type, [x, y]: [Value; 2]) -> Value {
        match name {
            "fdim" => {
                let difference = self.emit(Op::FSub, ty, &[x, y]);
                let is_below = self.test_floats(FloatCmp::LESS | FloatCmp::EQUAL, ty, x, y);
                self.real_if(is_below, ty, 0.0, difference)
            }
            "step" => {
                let (is_below, one) =
                    (self.test_floats(FloatCmp::LESS, ty, y, x), self.ir.real(ty, 1.0));
                self.real_if(is_below, ty, 0.0, one)
            }
            "nextafter" => self.next_after(ty, x, y),
            _ => {
                let (tie, wins) = match name {
                    "maxmag" => (Op::FMax, FloatCmp::GREATER),
                    _ => (Op::FMin, FloatCmp::LESS),
                };
                let [a, b] = [x, y].map(|number| self.emit(Op::FAbs, ty, &[number]));
                let tie = self.emit(tie, ty, &[x, y]);
                let [first, second] =
                    [(a, b), (b, a)].map(|(a, b)| self.test_floats(wins, ty, a, b));
                let other = self.select(second, ty, y, tie);
                self.select(first, ty, x, other)
            }
        }
    }

    fn next_after(&mut self, ty: Type, x: Value, y: Value) -> Value {
        let rises = self.test_floats(FloatCmp::LESS, ty, x, y);
        let is_negative = self.test(IntCmp::Slt, x, 0);
        let grows = self.integers(Op::Xor, rises, is_negative);
        let [up, down] = [Op::Add, Op::Sub].map(|op| self.with_constant(op, ty.as_int(), x, 1));
        let mut result = self.select(grows, ty, up, down);
        let tiny = self.ir.constant(ty, 1);
        let exceptions = [
            (self.test_real(FloatCmp::EQUAL, ty, x, 0.0), self.emit(Op::CopySign, ty, &[tiny, y])),
            (self.test_floats(FloatCmp::EQUAL, ty, x, y), y),
            (self.test_floats(FloatCmp::UNORDERED, ty, x, y), self.ir.real(ty, f64::NAN)),
        ];
        for (condition, value) in exceptions {
            result = self.select(condition, ty, value, result);
        }
        result
    }

    fn of_three(&mut self, name: &str, ty: Type, [a, b, c]: [Value; 3]) -> Value {
        if name == "clamp" {
            let raised = self.emit(Op::FMax, ty, &[a, b]);
            return self.emit(Op::FMin, ty, &[raised, c]);
        }
        let span = self.emit(Op::FSub, ty, &[b, a]);
        if name == "mix" {
            return self.emit(Op::Fma, ty, &[span, c, a]);
        }
        let [zero, one, slope, three] =
            [0.0, 1.0, -2.0, 3.0].map(|number| self.ir.real(ty, number));
        let part = self.emit(Op::FSub, ty, &[c, a]);
        let t = self.ir.emit_with(Op::FDiv, ty, &[part, span], LAX);
        let t = self.of_three("clamp", ty, [t, zero, one]);
        let square = self.emit(Op::FMul, ty, &[t, t]);
        let rest = self.emit(Op::Fma, ty, &[t, slope, three]);
        self.emit(Op::FMul, ty, &[square, rest])
    }

    /// The functions that store a second result through their last operand.
    fn with_second_result(&mut self, name: &str, inst: &Inst) -> Option<Row> {
        let (shape, (&pointer, operands)) =
            (self.shapes[inst.ty], self.operands(inst).split_last()?);
        let is_float = matches!(name, "sincos" | "modf" | "fract");
        let stored = if is_float { shape } else { super::Shape::integer(32).vector(shape.lanes) };
        let access = Access { align_log2: (stored.bits / 8).ilog2() as u8, ..Access::default() };
        let (place, inputs) = (self.place(pointer, access, inst).ok()?, self.inputs(operands));
        let mut seconds = Vec::new();
        let row = self.map(&inputs, shape, |this, ints| {
            let (x, y) = (ints[0].value(), ints[ints.len() - 1].value());
            let [first, second] = this.both_results(name, shape.part, x, y);
            seconds.push(second);
            Int::single(first, shape.bits)
        });
        seconds.resize(shape.lanes as usize, self.undef(stored.part));
        let seconds = self.push_all(&seconds);
        self.store_leaf(place, (seconds, stored));
        Some(row)
    }

    fn both_results(&mut self, name: &str, ty: Type, x: Value, y: Value) -> [Value; 2] {
        let maths = |function| Op::Intel(IntelOp::Maths(function));
        match name {
            "sincos" => [Op::Sin, Op::Cos].map(|op| self.emit(op, ty, &[x])),
            "frexp" => [
                self.emit(Op::FrexpMantissa, ty, &[x]),
                self.emit(Op::FrexpExponent(ty), Type::I32, &[x]),
            ],
            "remquo" => {
                let [rest, quotient] =
                    [Maths::Remainder, Maths::Quotient].map(|it| self.emit(maths(it), ty, &[x, y]));
                [rest, self.emit(Op::FToSigned(ty), Type::I32, &[quotient])]
            }
            "lgamma_r" => {
                // Below zero, the gamma function has the sign of this sine.
                let sine = self.emit(maths(Maths::SinPi), ty, &[x]);
                let tests = [x, sine].map(|number| self.test_real(FloatCmp::LESS, ty, number, 0.0));
                let is_negative = self.both(tests[0], tests[1]);
                let [minus, plus] = [u32::MAX, 1].map(|sign| self.dword(sign));
                let sign = self.select(is_negative, Type::I32, minus, plus);
                [self.emit(maths(Maths::Lgamma), ty, &[x]), sign]
            }
            _ => {
                let whole =
                    self.emit(if name == "modf" { Op::RoundToZero } else { Op::Floor }, ty, &[x]);
                let (rest, size) =
                    (self.emit(Op::FSub, ty, &[x, whole]), self.emit(Op::FAbs, ty, &[x]));
                let is_infinite = self.test_real(FloatCmp::EQUAL, ty, size, f64::INFINITY);
                let zero = self.ir.real(ty, 0.0);
                let signed_zero = self.emit(Op::CopySign, ty, &[zero, x]);
                let (rest, is_trivial) = if name == "modf" {
                    (self.emit(Op::CopySign, ty, &[rest, x]), is_infinite)
                } else {
                    // A tiny negative number would round up to one.
                    let one = self.ir.real(ty, 1.0);
                    let below_one = self.with_constant(Op::Sub, ty.as_int(), one, 1);
                    let is_one = self.test_floats(FloatCmp::EQUAL, ty, rest, one);
                    let is_zero = self.test_floats(FloatCmp::EQUAL, ty, x, zero);
                    (self.select(is_one, ty, below_one, rest), self.either(is_infinite, is_zero))
                };
                [self.select(is_trivial, ty, signed_zero, rest), whole]
            }
        }
    }
}
