//! The built-ins on integers.

use ir::{Flags, IntCmp, Op, Type, Value};

use super::super::{Int, Lowerer, Row};
use super::Name;
use crate::Inst;

impl Lowerer<'_> {
    pub(super) fn integer(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let (ty, is_signed) = (self.shapes[inst.ty].part, name.is_signed);
        let by_sign = |signed, unsigned| if is_signed { signed } else { unsigned };
        let (min, max) = (by_sign(Op::SMin, Op::UMin), by_sign(Op::SMax, Op::UMax));
        let binary = |this: &mut Self, op: Op| {
            this.fits(inst, "III")?;
            Some(this.each(inst, |this, [a, b]| this.integers(op, a, b)))
        };
        let count = |this: &mut Self, op: Op| {
            this.fits(inst, "II")?;
            Some(this.each(inst, |this, [a]| {
                let count = this.count(op, &Int::single(a, ty.bits()), Flags::empty());
                this.ir.resize(Op::ZExt, ty, count)
            }))
        };
        Some(match name.base {
            "min" => return binary(self, min),
            "max" => return binary(self, max),
            "add_sat" => return binary(self, by_sign(Op::SAddSat, Op::UAddSat)),
            "sub_sat" => return binary(self, by_sign(Op::SSubSat, Op::USubSat)),
            "mul24" => return binary(self, Op::Mul),
            "clz" => return count(self, Op::LeadingZeros),
            "ctz" => return count(self, Op::TrailingZeros),
            "popcount" | "BitCount" => return count(self, Op::PopCount),
            "abs" => {
                self.fits(inst, "II")?;
                self.each(
                    inst,
                    |this, [a]| if is_signed { this.emit(Op::Abs, ty, &[a]) } else { a },
                )
            }
            "bit_reverse" | "BitReverse" => {
                self.fits(inst, "II")?;
                self.map_operands(inst, |this, ints| this.reverse(Op::BitReverse, &ints[0]))
            }
            "abs_diff" => {
                self.fits(inst, "III")?;
                self.each(inst, |this, [a, b]| {
                    let [greater, less] = [max, min].map(|op| this.integers(op, a, b));
                    this.integers(Op::Sub, greater, less)
                })
            }
            "hadd" | "rhadd" => {
                self.fits(inst, "III")?;
                let (common, step) =
                    if name.base == "hadd" { (Op::And, Op::Add) } else { (Op::Or, Op::Sub) };
                self.each(inst, |this, [a, b]| {
                    let [common, differing] = [common, Op::Xor].map(|op| this.integers(op, a, b));
                    let half = this.with_constant(by_sign(Op::AShr, Op::LShr), ty, differing, 1);
                    this.integers(step, common, half)
                })
            }
            "rotate" => {
                self.fits(inst, "III")?;
                self.each(inst, |this, [a, b]| this.rotated(ty, a, b))
            }
            "mul_hi" => {
                self.fits(inst, "III")?;
                self.each(inst, |this, [a, b]| this.high_product(ty, is_signed, a, b))
            }
            "upsample" => {
                self.fits(inst, "iII").filter(|()| self.shape_of(inst, 0).bits * 2 == ty.bits())?;
                self.each(inst, |this, [high, low]| this.emit(Op::Pack, ty, &[low, high]))
            }
            "clamp" | "mad24" | "mad_hi" => {
                self.fits(inst, "IIII")?;
                self.each(inst, |this, [a, b, c]| {
                    let (first, op) = match name.base {
                        "clamp" => (this.integers(max, a, b), min),
                        "mad24" => (this.integers(Op::Mul, a, b), Op::Add),
                        _ => (this.high_product(ty, is_signed, a, b), Op::Add),
                    };
                    this.integers(op, first, c)
                })
            }
            "mad_sat" => {
                self.fits(inst, "IIII")?;
                self.map_operands(inst, |this, ints| {
                    let [a, b, c] =
                        [0, 1, 2].map(|at| this.resize(&ints[at], 2 * ty.bits(), is_signed));
                    let product = this.int_op(Op::Mul, &a, &b);
                    let sum = this.int_op(Op::Add, &product, &c);
                    this.saturated(&sum, is_signed, ty.bits(), is_signed)
                })
            }
            _ => return None,
        })
    }

    fn rotated(&mut self, ty: Type, value: Value, amount: Value) -> Value {
        let amount = self.ir.resize(Op::ZExt, Type::I32, amount);
        if ty.bits() >= 32 {
            return self.emit(Op::FunnelLeft, ty, &[value, value, amount]);
        }
        let twice =
            self.emit(Op::Pack, super::super::shape::container(2 * ty.bits()), &[value, value]);
        let amount = self.with_constant(Op::And, Type::I32, amount, (ty.bits() - 1).into());
        let shifted = self.integers(Op::Shl, twice, amount);
        self.ir.extract(ty, ty.bits(), shifted)
    }

    fn high_product(&mut self, ty: Type, is_signed: bool, a: Value, b: Value) -> Value {
        if ty.bits() >= 32 {
            return self.integers(if is_signed { Op::SMulHigh } else { Op::UMulHigh }, a, b);
        }
        let [a, b] = [a, b].map(|factor| self.resize_value(factor, Type::I32, is_signed));
        let product = self.integers(Op::Mul, a, b);
        self.ir.extract(ty, ty.bits(), product)
    }

    /// The nearest integer of another width and sign.
    pub(super) fn saturated(
        &mut self,
        int: &Int,
        from_signed: bool,
        bits: u32,
        to_signed: bool,
    ) -> Int {
        let (mut int, digits) = (int.clone(), bits - u32::from(to_signed));
        if from_signed && (!to_signed || bits < int.bits) {
            let least = self.int_mask(int.bits, if to_signed { digits..int.bits } else { 0..0 });
            let is_below = self.compare(IntCmp::Slt, &int, &least);
            int = self.choose(is_below, &least, &int);
        }
        if digits < int.bits - u32::from(from_signed) {
            let most = self.int_mask(int.bits, 0..digits);
            let is_above =
                self.compare(if from_signed { IntCmp::Sgt } else { IntCmp::Ugt }, &int, &most);
            int = self.choose(is_above, &most, &int);
        }
        self.resize(&int, bits, from_signed)
    }
}
