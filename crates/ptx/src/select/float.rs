//! Float arithmetic, comparisons and conversions.
//!
//! A sum or product names its rounding unless it may be contracted, since the assembler fuses only
//! those that do not.

use ir::{Flags, FloatCmp, Op, Type, Value};

use super::Selector;
use super::operand::Operand;
use crate::registers::Register;
use crate::target::feature;

/// By the bits of [`FloatCmp`], from 1 to 14.
const COMPARISONS: [&str; 14] =
    ["eq", "gt", "ge", "lt", "le", "ne", "num", "nan", "equ", "gtu", "geu", "ltu", "leu", "neu"];

pub fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::F16 => ".f16",
        Type::BF16 => ".bf16",
        Type::V2F16 => ".f16x2",
        Type::V2BF16 => ".bf16x2",
        Type::F32 => ".f32",
        _ => ".f64",
    }
}

/// The sign bit of each element.
fn signs(ty: Type) -> u64 {
    if ty.is_packed() { 0x8000_8000 } else { ty.sign_bit() }
}

impl Selector<'_> {
    /// Only halves and floats can be flushed.
    #[inline]
    pub(super) fn flush(&self, ty: Type) -> &'static str {
        let can = matches!(ty.element(), Type::F16 | Type::F32);
        if can && self.func.denormals.flushes(ty.element()) { ".ftz" } else { "" }
    }

    /// Says whether the operation is one of these.
    pub(super) fn float(&mut self, op: Op, value: Value, args: &[Value]) -> bool {
        let (ty, flags, to) = (self.func[value].ty, self.func[value].flags, self.result(value));
        let rounding = if flags.contains(Flags::CONTRACT) { "" } else { ".rn" };
        let is_loose = |least: Flags| ty == Type::F32 && flags.intersects(least);
        let (name, mode) = match op {
            Op::FAdd => ("add", rounding),
            Op::FSub => ("sub", rounding),
            Op::FMul => ("mul", rounding),
            Op::Fma => ("fma", ".rn"),
            Op::FMin => ("min", ""),
            Op::FMax => ("max", ""),
            Op::FDiv if self.is_one(args[0], ty) => {
                let mode =
                    if is_loose(Flags::APPROXIMATE | Flags::ULP_1) { ".approx" } else { ".rn" };
                let flush = self.flush(ty);
                emit!(self, "rcp", mode, flush, type_name(ty); to, self.float_operand(args[1], ty));
                return true;
            }
            Op::FDiv if is_loose(Flags::APPROXIMATE) => ("div", ".approx"),
            Op::FDiv if is_loose(Flags::ULP_2) => ("div", ".full"),
            Op::FDiv => ("div", ".rn"),
            Op::Sqrt if is_loose(Flags::APPROXIMATE | Flags::ULP_2) => ("sqrt", ".approx"),
            Op::Sqrt => ("sqrt", ".rn"),
            Op::Exp2 if ty.element() == Type::F16 => {
                emit!(self, "ex2.approx", type_name(ty); to, self.register(args[0]));
                self.require(feature::HALF_EXP2, "`ex2` on halves");
                return true;
            }
            Op::Exp2 => ("ex2", ".approx"),
            Op::Log2 => ("lg2", ".approx"),
            Op::Sin => ("sin", ".approx"),
            Op::Cos => ("cos", ".approx"),
            _ => return self.other_float(op, value, to, args),
        };
        let (flush, suffix, a) = (self.flush(ty), type_name(ty), self.float_operand(args[0], ty));
        match *args {
            [_, b] => emit!(self, name, mode, flush, suffix; to, a, self.float_operand(b, ty)),
            [_, b, c] => {
                emit!(self, name, mode, flush, suffix; to, a, self.float_operand(b, ty), self.float_operand(c, ty));
            }
            _ => emit!(self, name, mode, flush, suffix; to, a),
        }
        true
    }

    fn is_one(&self, value: Value, ty: Type) -> bool {
        let one = if ty == Type::F32 { 1f32.to_bits().into() } else { 1f64.to_bits() };
        self.func.constant(value) == Some(one)
    }

    fn other_float(&mut self, op: Op, value: Value, to: Register, args: &[Value]) -> bool {
        let ty = self.func[value].ty;
        let (rounding, from) = match op {
            Op::FNeg | Op::FAbs => {
                self.change_sign(op, value, to, args[0]);
                return true;
            }
            Op::CopySign => {
                emit!(self, "copysign", type_name(ty); to, self.float_operand(args[1], ty), self.float_operand(args[0], ty));
                return true;
            }
            Op::FCmp(cmp, from) => {
                self.compare_floats(cmp, from, to, args);
                return true;
            }
            Op::FToSigned(from) | Op::FToUnsigned(from) => {
                let letter = if matches!(op, Op::FToSigned(_)) { ".s" } else { ".u" };
                emit!(self, "cvt.rzi", letter, to.class.width(), type_name(from); to, self.register(args[0]));
                return true;
            }
            Op::SignedToF | Op::UnsignedToF => {
                let (letter, from) =
                    (if op == Op::SignedToF { ".s" } else { ".u" }, self.register(args[0]));
                emit!(self, "cvt.rn", type_name(ty), letter, from.class.width(); to, from);
                return true;
            }
            Op::Floor => (".rmi", ty),
            Op::Ceil => (".rpi", ty),
            Op::RoundToZero => (".rzi", ty),
            Op::RoundToEven => (".rni", ty),
            Op::FConvert(from) => (if ty.bits() > from.bits() { "" } else { ".rn" }, from),
            _ => return false,
        };
        // The suffix is about the float among the two types.
        let is_about_float = [from, ty].contains(&Type::F32) && from.bits().min(ty.bits()) >= 32;
        let flush = if is_about_float { self.flush(Type::F32) } else { "" };
        emit!(self, "cvt", rounding, flush, type_name(ty), type_name(from); to, self.register(args[0]));
        true
    }

    /// `neg` and `abs` cost nothing before arithmetic, but may change a NaN in any way.
    fn change_sign(&mut self, op: Op, value: Value, to: Register, operand: Value) {
        let (ty, from) = (self.func[value].ty, self.register(operand));
        let exists = match ty.element() {
            Type::F16 if op == Op::FNeg => self.dialect.has(feature::HALF_NEGATE),
            Type::F16 => self.dialect.has(feature::HALF_ABSOLUTE),
            Type::BF16 => self.dialect.has(feature::BFLOAT_ARITHMETIC),
            _ => true,
        };
        if exists
            && (!self.registers.bits_matter(value)
                || self.func[value].flags.contains(Flags::NO_NAN))
        {
            return emit!(self, if op == Op::FNeg { "neg" } else { "abs" }, type_name(ty); to, from);
        }
        let (name, mask) = if op == Op::FNeg { ("xor", signs(ty)) } else { ("and", !signs(ty)) };
        emit!(self, name, to.class.name(); to, from, ty.signed(mask));
    }

    fn compare_floats(&mut self, cmp: FloatCmp, ty: Type, to: Register, args: &[Value]) {
        let Some(&name) = COMPARISONS.get(usize::from(cmp.bits()).wrapping_sub(1)) else {
            return self.copy(to, Operand::Integer(cmp.is_all().into()));
        };
        let [a, b] = [args[0], args[1]].map(|arg| self.float_operand(arg, ty));
        let flush = self.flush(ty);
        emit!(self, "setp.", name, flush, type_name(ty); to, a, b);
    }
}
