//! The intrinsics on floats.

use ir::{Flags, FloatCmp, IntCmp, Op, Type, Value};

use super::soft_float::Format;
use super::{Int, Lowerer, Row, Shape};
use crate::error::Result;
use crate::{Inst, Intrinsic};

impl Lowerer<'_> {
    pub(super) fn float_intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let unary = match intrinsic {
            // Few of these processors can fuse, and those do it in fewer slots.
            Intrinsic::FMulAdd if self.is_r600() && self.shapes[inst.ty].is_native => {
                let flags = self.float_flags(inst) | ir::Flags::UNFUSED;
                return Ok(self.elementwise::<3>(Op::Fma, inst, flags));
            }
            Intrinsic::Fma | Intrinsic::FMulAdd => return self.float_operation::<3>(Op::Fma, inst),
            Intrinsic::CopySign => return self.float_operation::<2>(Op::CopySign, inst),
            Intrinsic::MinNum => return self.float_operation::<2>(Op::FMin, inst),
            Intrinsic::MaxNum => return self.float_operation::<2>(Op::FMax, inst),
            Intrinsic::Pow => return self.float_operation::<2>(Op::Pow, inst),
            Intrinsic::FAbs => Op::FAbs,
            Intrinsic::Canonicalize => Op::Canonicalize,
            Intrinsic::ArithmeticFence => Op::Freeze,
            Intrinsic::Sqrt => Op::Sqrt,
            Intrinsic::Floor => Op::Floor,
            Intrinsic::Ceil => Op::Ceil,
            Intrinsic::Trunc => Op::RoundToZero,
            Intrinsic::Rint => Op::RoundToEven,
            Intrinsic::Exp => Op::Exp,
            Intrinsic::Exp2 => Op::Exp2,
            Intrinsic::Exp10 => Op::Exp10,
            Intrinsic::Log => Op::Log,
            Intrinsic::Log2 => Op::Log2,
            Intrinsic::Log10 => Op::Log10,
            Intrinsic::Sin => Op::Sin,
            Intrinsic::Cos => Op::Cos,
            Intrinsic::Minimum
            | Intrinsic::Maximum
            | Intrinsic::MinimumNum
            | Intrinsic::MaximumNum
            | Intrinsic::Round
            | Intrinsic::LRint
            | Intrinsic::LRound
            | Intrinsic::PowI
            | Intrinsic::Ldexp
            | Intrinsic::Frexp
            | Intrinsic::IsFpClass
            | Intrinsic::FpToSiSat
            | Intrinsic::FpToUiSat
            | Intrinsic::ConvertToFp16
            | Intrinsic::ConvertFromFp16
            | Intrinsic::ReduceFAdd
            | Intrinsic::ReduceFMul
            | Intrinsic::ReduceFMin
            | Intrinsic::ReduceFMax
            | Intrinsic::ReduceFMinimum
            | Intrinsic::ReduceFMaximum => return self.expand_float(intrinsic, inst),
            Intrinsic::FpTruncRound => return self.directed_conversion(inst),
            _ if self.is_nvptx() && self.is_amd_intrinsic(inst) => {
                return Err(self.unsupported(inst, "on NVIDIA's processors"));
            }
            _ if self.is_spir() => return self.maths_intrinsic(inst),
            _ if self.is_r600() => return self.r600_intrinsic(intrinsic, inst),
            _ => return self.amd_intrinsic(intrinsic, inst),
        };
        self.float_operation::<1>(unary, inst)
    }

    fn expand_float(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let (operands, result, flags) =
            (self.operands(inst), self.shapes[inst.ty], self.float_flags(inst));
        let shape = if intrinsic == Intrinsic::ConvertFromFp16 {
            result
        } else {
            self.shapes[self.type_of(operands[0])]
        };
        if !shape.is_native {
            return Err(self.unsupported(inst, "on `fp128`"));
        }
        let (ty, float) = (shape.part, |value| Int::single(value, shape.bits));
        let reduced = |op: Op| {
            move |this: &mut Self, a: &Int, b: &Int| {
                float(this.ir.emit_with(op, ty, &[a.value(), b.value()], flags))
            }
        };
        let in_order = !flags.contains(Flags::REASSOCIATE);
        Ok(match intrinsic {
            Intrinsic::Frexp => self.frexp(inst),
            Intrinsic::ReduceFAdd => self.reduce(inst, in_order, reduced(Op::FAdd)),
            Intrinsic::ReduceFMul => self.reduce(inst, in_order, reduced(Op::FMul)),
            Intrinsic::ReduceFMin => self.reduce(inst, false, reduced(Op::FMin)),
            Intrinsic::ReduceFMax => self.reduce(inst, false, reduced(Op::FMax)),
            Intrinsic::ReduceFMinimum | Intrinsic::ReduceFMaximum => {
                let op = if intrinsic == Intrinsic::ReduceFMinimum { Op::FMin } else { Op::FMax };
                self.reduce(inst, false, |this, a, b| {
                    float(this.extremum(op, true, ty, [a.value(), b.value()], flags))
                })
            }
            _ => self.map_operands(inst, |this, ints| {
                let (x, y) = (ints[0].value(), ints[ints.len() - 1].value());
                match intrinsic {
                    Intrinsic::Minimum => float(this.extremum(Op::FMin, true, ty, [x, y], flags)),
                    Intrinsic::Maximum => float(this.extremum(Op::FMax, true, ty, [x, y], flags)),
                    Intrinsic::MinimumNum => {
                        float(this.extremum(Op::FMin, false, ty, [x, y], flags))
                    }
                    Intrinsic::MaximumNum => {
                        float(this.extremum(Op::FMax, false, ty, [x, y], flags))
                    }
                    Intrinsic::Round => float(this.round(ty, x)),
                    Intrinsic::LRint | Intrinsic::LRound => {
                        let rounded = if intrinsic == Intrinsic::LRint {
                            this.emit(Op::RoundToEven, ty, &[x])
                        } else {
                            this.round(ty, x)
                        };
                        this.float_to_int(&float(rounded), shape, result.bits, true)
                    }
                    Intrinsic::PowI => float(this.integer_power(ty, x, &ints[1], flags)),
                    Intrinsic::Ldexp => {
                        let exponent = this.clamp_to_dword(&ints[1]);
                        float(this.ir.emit_with(Op::Ldexp, ty, &[x, exponent], flags))
                    }
                    Intrinsic::IsFpClass => {
                        Int::single(this.emit(Op::FClass(ty), Type::I1, &[x, y]), 1)
                    }
                    Intrinsic::FpToSiSat => this.saturating_conversion(shape, x, result.bits, true),
                    Intrinsic::FpToUiSat => {
                        this.saturating_conversion(shape, x, result.bits, false)
                    }
                    _ if ty == Type::F16 => float(x),
                    Intrinsic::ConvertToFp16 => {
                        Int::single(this.emit(Op::FConvert(ty), Type::F16, &[x]), 16)
                    }
                    _ => float(this.emit(Op::FConvert(Type::F16), ty, &[x])),
                }
            }),
        })
    }

    /// Rounds to the nearest, and steps to the neighbour where that went the wrong way.
    fn directed_conversion(&mut self, inst: &Inst) -> Result<Row> {
        let (input, to) = (self.input(self.operands(inst)[0]), self.shapes[inst.ty]);
        let from = input.1;
        if !from.is_native || from.bits <= to.bits {
            return Err(self.unsupported(inst, "on these types"));
        }
        // Whether a positive number goes toward zero, and whether a negative one does.
        let shrinks = match self.named_argument(inst) {
            "round.tonearest" => None,
            "round.towardzero" => Some([true, true]),
            "round.upward" => Some([false, true]),
            "round.downward" => Some([true, false]),
            name => return Err(self.unsupported(inst, &format!("with the mode `{name}`"))),
        };
        Ok(self.map(&[input], to, |this, ints| {
            let nearest = this.emit(Op::FConvert(from.part), to.part, &[ints[0].value()]);
            let result = Int::single(nearest, to.bits);
            let Some(shrinks) = shrinks else { return result };
            let back = this.emit(Op::FConvert(to.part), from.part, &[nearest]);
            let [got, exact] =
                [back, ints[0].value()].map(|value| this.emit(Op::FAbs, from.part, &[value]));
            let [positive, negative] = shrinks.map(|shrinks| {
                let (cmp, step) =
                    if shrinks { (FloatCmp::GREATER, -1) } else { (FloatCmp::LESS, 1) };
                let is_wrong = this.test_floats(cmp, from.part, got, exact);
                let neighbour = this.int_op_constant(Op::Add, &result, step);
                this.choose(is_wrong, &neighbour, &result)
            });
            let is_negative = this.is_negative(&result);
            this.choose(is_negative, &negative, &positive)
        }))
    }

    /// Two to this power. Past the format's range it is infinity.
    pub(super) fn power_of_two(&mut self, ty: Type, exponent: i32) -> Value {
        let format = Format::of(ty);
        let field = (exponent + format.bias()).min(format.all_ones());
        self.ir.constant(ty, (field as u64) << format.fraction_bits)
    }

    /// A minimum or maximum for which -0 is less than +0. A NaN either wins or is passed over.
    fn extremum(
        &mut self,
        op: Op,
        nan_wins: bool,
        ty: Type,
        operands: [Value; 2],
        flags: Flags,
    ) -> Value {
        let may_be_nan = !flags.contains(Flags::NO_NAN);
        // NVIDIA's instructions order zeros, and pass over signalling NaNs too.
        let is_lax = !self.is_nvptx();
        // On R600 a denormal equals zero, and its bits must not reach the merged result.
        let flushes = self.is_r600() && ty == Type::F32;
        let is_canonical = flushes || is_lax && may_be_nan && !nan_wins;
        let [a, b] = if is_canonical {
            operands.map(|x| self.emit(Op::Canonicalize, ty, &[x]))
        } else {
            operands
        };
        let mut result = self.ir.emit_with(op, ty, &[a, b], flags);
        if is_lax && !flags.contains(Flags::NO_SIGNED_ZERO) {
            let equal = self.test_floats(FloatCmp::EQUAL, ty, a, b);
            let merged =
                self.emit(if op == Op::FMin { Op::Or } else { Op::And }, ty.as_int(), &[a, b]);
            // Where denormals are flushed, they equal each other, so only the merged sign is right.
            let merged =
                if is_canonical { merged } else { self.emit(Op::CopySign, ty, &[result, merged]) };
            result = self.select(equal, ty, merged, result);
        }
        if may_be_nan && nan_wins {
            let (unordered, nan) =
                (self.test_floats(FloatCmp::UNORDERED, ty, a, b), self.quiet_nan(Format::of(ty)));
            result = self.ir.emit_with(
                Op::Select,
                ty,
                &[unordered, nan.value(), result],
                Flags::ANY_NAN,
            );
        }
        result
    }

    /// Rounds halves away from zero.
    pub(super) fn round(&mut self, ty: Type, x: Value) -> Value {
        let whole = self.emit(Op::RoundToZero, ty, &[x]);
        let fraction = self.emit(Op::FSub, ty, &[x, whole]);
        let fraction = self.emit(Op::FAbs, ty, &[fraction]);
        let (zero, half, one) =
            (self.ir.constant(ty, 0), self.power_of_two(ty, -1), self.power_of_two(ty, 0));
        let goes_up = self.test_floats(FloatCmp::GREATER | FloatCmp::EQUAL, ty, fraction, half);
        let step = self.select(goes_up, ty, one, zero);
        let step = self.emit(Op::CopySign, ty, &[step, x]);
        self.emit(Op::FAdd, ty, &[whole, step])
    }

    fn clamp_to_dword(&mut self, int: &Int) -> Value {
        if int.bits <= 32 {
            return self.resize(int, 32, true).value();
        }
        let clamped = self.int_op_constant(Op::SMin, int, i32::MAX.into());
        let clamped = self.int_op_constant(Op::SMax, &clamped, i32::MIN.into());
        self.resize(&clamped, 32, true).value()
    }

    /// Squares and multiplies: with no loop if the exponent is a constant.
    fn integer_power(&mut self, ty: Type, base: Value, exponent: &Int, flags: Flags) -> Value {
        let exponent = self.clamp_to_dword(exponent);
        let (one, magnitude) =
            (self.power_of_two(ty, 0), self.emit(Op::Abs, Type::I32, &[exponent]));
        let step = |this: &mut Self, state: &[Value]| {
            let (power, square, bits) = (state[0], state[1], state[2]);
            let low = this.with_constant(Op::And, Type::I32, bits, 1);
            let (is_odd, product) = (
                this.test(IntCmp::Ne, low, 0),
                this.ir.emit_with(Op::FMul, ty, &[power, square], flags),
            );
            let power = this.select(is_odd, ty, product, power);
            let (square, bits) = (
                this.emit(Op::FMul, ty, &[square, square]),
                this.with_constant(Op::LShr, Type::I32, bits, 1),
            );
            (this.test(IntCmp::Ne, bits, 0), vec![power, square, bits])
        };
        let mut state = vec![one, base, magnitude];
        match self.ir.func.constant(magnitude) {
            Some(bits) => {
                (0..u64::BITS - bits.leading_zeros()).for_each(|_| state = step(self, &state).1)
            }
            None => state = self.repeat(&state, step),
        }
        let (is_negative, inverse) = (
            self.test(IntCmp::Slt, exponent, 0),
            self.ir.emit_with(Op::FDiv, ty, &[one, state[0]], flags),
        );
        self.select(is_negative, ty, inverse, state[0])
    }

    fn frexp(&mut self, inst: &Inst) -> Row {
        let input = self.input(self.operands(inst)[0]);
        let (ty, exponents) = (input.1.part, self.shapes[self.types.fields(inst.ty)[1]]);
        self.join_leaves(inst.ty, |this, leaf| {
            this.map(&[input], leaf.shape, |this, ints| {
                if leaf.first == 0 {
                    return Int::single(
                        this.emit(Op::FrexpMantissa, ty, &ints[0].limbs),
                        ty.bits(),
                    );
                }
                let exponent =
                    Int::single(this.emit(Op::FrexpExponent(ty), Type::I32, &ints[0].limbs), 32);
                this.resize(&exponent, exponents.bits, true)
            })
        })
    }

    pub(super) fn saturating_conversion(
        &mut self,
        from: Shape,
        x: Value,
        bits: u32,
        signed: bool,
    ) -> Int {
        let (ty, magnitude_bits) = (from.part, bits - u32::from(signed));
        let (zero, most, least) = (
            self.int_constant(bits, 0),
            self.int_mask(bits, 0..magnitude_bits),
            self.sign_bit(bits),
        );
        let mut result = self.float_to_int(&Int::single(x, from.bits), from, bits, signed);
        let bound = self.power_of_two(ty, magnitude_bits as i32);
        let too_high = self.test_floats(FloatCmp::GREATER | FloatCmp::EQUAL, ty, x, bound);
        result = self.choose(too_high, &most, &result);
        if !signed {
            let zero_float = self.ir.constant(ty, 0);
            let too_low = self.test_floats(FloatCmp::LESS | FloatCmp::UNORDERED, ty, x, zero_float);
            return self.choose(too_low, &zero, &result);
        }
        let lower_bound = self.emit(Op::FNeg, ty, &[bound]);
        let too_low = self.test_floats(FloatCmp::LESS | FloatCmp::EQUAL, ty, x, lower_bound);
        result = self.choose(too_low, &least, &result);
        let is_nan = self.test_floats(FloatCmp::UNORDERED, ty, x, x);
        self.choose(is_nan, &zero, &result)
    }
}
