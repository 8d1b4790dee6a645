//! Floating-point expressions that have one right answer.
//!
//! So there are no fast-math flags and no approximate functions; the bits of a NaN are read only
//! through `settled`; and the sign of a zero that `minnum` or `maxnum` chose is erased.

use super::types::{DOUBLE, FLOAT, HALF, I32, Scalar, Ty, Value};
use super::{Family, Feature, Generator};

impl Generator {
    /// Replaces any NaN by a number, so that the bits may be read.
    pub(super) fn settled(&mut self, value: &Value) -> Value {
        if !value.ty.is_float() {
            return value.clone();
        }
        let is_nan = self.compare("uno", value, value);
        self.select(&is_nan, &value.ty.number(-77.0), value)
    }

    /// Changes an integer's top bit by a float operation, which must keep a NaN's other bits.
    pub(super) fn observe_sign_change(&mut self) -> Option<()> {
        let float = Ty::of(self.float_format());
        let ty = Ty::int(float.width());
        let mut bits = self.value(ty, super::Spread::Divergent);
        if self.rng.bool() {
            bits = self.with_constant("or", &bits, 0x7ff_i64 << (ty.width() - 12));
        }
        let value = self.cast("bitcast", &bits, float);
        let changed = match self.rng.bool() {
            true => self.overloaded("fabs", &[&value]),
            false => self.emit(float, format!("fneg {value}")),
        };
        let bits = self.cast("bitcast", &changed, ty);
        self.observe(&bits);
        Some(())
    }

    /// An operand, often under the negation or absolute value that source modifiers absorb.
    fn modified(&mut self, ty: Ty) -> Value {
        let mut value = self.operand(ty);
        if self.one_in(6) {
            value = self.overloaded("fabs", &[&value]);
        }
        if self.one_in(6) {
            value = self.emit(ty, format!("fneg {value}"));
        }
        value
    }

    fn second_float(&mut self, ty: Ty) -> Value {
        if self.one_in(4) { self.constant(ty) } else { self.modified(ty) }
    }

    fn other_float(&mut self, shape: Ty) -> Value {
        let ty = shape.with(self.float_format());
        self.modified(if ty.bits() > 256 { shape.with(Scalar::Half) } else { ty })
    }

    pub(super) fn float_condition(&mut self, ty: Ty) -> Value {
        let a = self.other_float(ty);
        if self.sometimes(Feature::Intrinsics, 8) {
            // Both kinds of NaN or neither, since arithmetic may leave a NaN signalling.
            let classes = self.rng.u32(..256) << 2 | self.pick(&[0, 3]);
            let name = format!("is.fpclass.{}", a.ty.suffix());
            return self.intrinsic(ty, &name, &[&a, &I32.constant(classes)]);
        }
        let predicate = self.pick(&[
            "oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt",
            "uge", "uno",
        ]);
        let b = self.second_float(a.ty);
        self.compare(predicate, &a, &b)
    }

    pub(super) fn float_to_integer(&mut self, ty: Ty) -> Value {
        let a = self.other_float(ty);
        let opcode = self.pick(&["fptosi", "fptoui"]);
        if self.sometimes(Feature::Intrinsics, 4) {
            let name = format!("{opcode}.sat.{}.{}", ty.suffix(), a.ty.suffix());
            return self.intrinsic(ty, &name, &[&a]);
        }
        let signed = opcode == "fptosi";
        let limit = 2f64.powi((ty.width() - u32::from(signed)) as i32);
        let above = self.compare("ogt", &a, &a.ty.number(if signed { -limit } else { -1.0 }));
        let below = self.compare("olt", &a, &a.ty.number(limit));
        let (fits, converted) = (self.binary("and", &above, &below), self.cast(opcode, &a, ty));
        self.select(&fits, &converted, &ty.constant(1))
    }

    pub(super) fn float(&mut self, ty: Ty) -> Value {
        match self.rng.u32(..20) {
            0 | 1 => {
                let (opcode, mut a) = (self.pick(&["sitofp", "uitofp"]), self.other_integer(ty));
                if a.ty.width() > 64 {
                    a = self.resize("zext", &a, 64);
                }
                self.cast(opcode, &a, ty)
            }
            2..=4 => {
                let mut a = self.other_float(ty);
                if a.ty.width() == ty.width() && a.ty != ty {
                    a = self.cast("fpext", &a, ty.with(Scalar::Float));
                }
                self.cast(if a.ty.width() < ty.width() { "fpext" } else { "fptrunc" }, &a, ty)
            }
            5 if self.has(Feature::Division) => {
                let (a, b) = (self.second_float(ty), self.second_float(ty));
                let opcode = if self.sometimes(Feature::Frem, 4) { "frem" } else { "fdiv" };
                self.binary(opcode, &a, &b)
            }
            6..=9 if self.has(Feature::Intrinsics) => self.float_intrinsic(ty),
            10 => {
                let (a, scale) = (self.modified(ty), self.pick(&[0.5, 2.0, 4.0, -1.0, 1.0]));
                self.binary("fmul", &a, &ty.number(scale))
            }
            11 => {
                let (a, b) = (self.modified(ty), self.second_float(ty));
                let predicate = self.pick(&["olt", "ogt", "ule", "uge"]);
                let condition = self.compare(predicate, &a, &b);
                self.select(&condition, &a, &b)
            }
            12 => self.exact_multiply_add(ty),
            13 if self.family == Family::Nvidia => {
                match self.has(Feature::TargetIntrinsics) && [FLOAT, DOUBLE].contains(&ty) {
                    true => self.nvvm_float(ty),
                    false => self.modified(ty),
                }
            }
            13 if self.family == Family::Intel => self.modified(ty),
            13 if ty == HALF.vector(2) && self.has(Feature::TargetIntrinsics) => {
                let (a, b) = (self.modified(FLOAT), self.second_float(FLOAT));
                self.intrinsic(ty, "amdgcn.cvt.pkrtz", &[&a, &b])
            }
            13 if ty == FLOAT && self.has(Feature::TargetIntrinsics) => {
                let [a, b, c] = [(); 3].map(|()| {
                    let value = self.second_float(ty);
                    self.settled(&value)
                });
                let median = self.overloaded("amdgcn.fmed3", &[&a, &b, &c]);
                self.binary("fadd", &median, &ty.number(0.0))
            }
            _ => {
                let opcode = self.pick(&["fadd", "fsub", "fmul"]);
                let (a, b) = (self.modified(ty), self.second_float(ty));
                if self.one_in(4) {
                    self.binary(opcode, &b, &a)
                } else {
                    self.binary(opcode, &a, &b)
                }
            }
        }
    }

    /// The product is exact, so fusing it or not gives the same sum.
    fn exact_multiply_add(&mut self, ty: Ty) -> Value {
        let [a, b] = [(); 2].map(|()| {
            let value = self.operand(ty.with(I32.scalar));
            let small = self.with_constant("ashr", &value, 28);
            self.cast("sitofp", &small, ty)
        });
        let c = self.second_float(ty);
        if self.one_in(2) {
            return self.overloaded("fmuladd", &[&a, &b, &c]);
        }
        let (product, opcode) =
            (self.binary("fmul contract", &a, &b), self.pick(&["fadd contract", "fsub contract"]));
        if self.one_in(2) {
            self.binary(opcode, &product, &c)
        } else {
            self.binary(opcode, &c, &product)
        }
    }

    fn float_intrinsic(&mut self, ty: Ty) -> Value {
        let a = self.modified(ty);
        match self.rng.u32(..12) {
            0..=2 if self.has_fma => {
                let (b, c) = (self.second_float(ty), self.second_float(ty));
                self.overloaded("fma", &[&a, &b, &c])
            }
            3 | 4 => {
                let chosen = (0..self.rng.u32(1..=2)).fold(a, |a, _| {
                    let (name, b) = (self.pick(&["minnum", "maxnum"]), self.second_float(ty));
                    self.overloaded(name, &[&a, &b])
                });
                self.binary("fadd", &chosen, &ty.number(0.0))
            }
            5 => {
                let mut bounds = [("maxnum", 0.0), ("minnum", 1.0)];
                self.rng.shuffle(&mut bounds);
                let clamped = bounds
                    .iter()
                    .fold(a, |a, &(name, bound)| self.overloaded(name, &[&a, &ty.number(bound)]));
                self.binary("fadd", &clamped, &ty.number(0.0))
            }
            6 => {
                let name = self.pick(&["minimum", "maximum", "minimumnum", "maximumnum"]);
                let b = self.second_float(ty);
                self.overloaded(name, &[&a, &b])
            }
            7 => {
                let sign = self.second_float(ty);
                let sign = self.settled(&sign);
                self.overloaded("copysign", &[&a, &sign])
            }
            8 if self.has(Feature::Division) => self.overloaded("sqrt", &[&a]),
            9 => {
                let exponent = self.operand(ty.with(I32.scalar));
                let dropped = self.pick(&[0, 20, 24, 28]);
                let exponent = self.with_constant("ashr", &exponent, dropped);
                let name = format!("ldexp.{}.{}", ty.suffix(), exponent.ty.suffix());
                self.intrinsic(ty, &name, &[&a, &exponent])
            }
            10 if self.one_in(2) => {
                let int = ty.with(I32.scalar);
                let name = format!("frexp.{}.{}", ty.suffix(), int.suffix());
                let call = self.call_text(&format!("{{ {ty}, {int} }}"), &name, &[&a]);
                let [fraction, exponent] = self.pair(ty, int, &call);
                // The exponent of an infinity or a NaN is unspecified.
                let magnitude = self.overloaded("fabs", &[&a]);
                let finite = self.compare("olt", &magnitude, &ty.number(f64::INFINITY));
                let exponent = self.select(&finite, &exponent, &int.constant(0));
                let exponent = self.cast("sitofp", &exponent, ty);
                self.binary("fadd", &fraction, &exponent)
            }
            _ => {
                let name = self.pick(&["floor", "ceil", "trunc", "rint", "roundeven", "round"]);
                self.overloaded(name, &[&a])
            }
        }
    }
}
