//! An address as a pointer, plus multiples of values, plus a constant.

use ir::{Builder, Flags, Op, Type, Value};
use smallvec::SmallVec;

use super::{Variance, Variances};

/// How many instructions of one address are looked at, and how many of them may be `PtrAdd`s.
const FUEL: u32 = 32;
const MAX_POINTER_STEPS: u32 = 4;
const MAX_SCALE: u64 = 1 << 30;

/// How a dword counts in a 64-bit sum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extension {
    /// The value is as wide as the sum.
    None,
    Signed,
    Unsigned,
    /// The value is not negative.
    Either,
}

/// The least and the greatest that a number can be.
pub(super) type Range = (i128, i128);

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub value: Value,
    pub extension: Extension,
    pub scale: i64,
    /// Of the product.
    pub range: Range,
    pub variance: Variance,
}

pub(super) fn total_range(terms: &[Term]) -> Range {
    terms.iter().fold((0, 0), |sum, term| (sum.0 + term.range.0, sum.1 + term.range.1))
}

pub(super) struct Sum {
    pub root: Value,
    pub terms: SmallVec<[Term; 8]>,
    pub constant: i64,
    /// How many `PtrAdd`s of other than constants were taken apart.
    pub steps: u32,
}

/// Takes arithmetic apart only as far as that frees a constant or, if `by_variance`, parts terms
/// that vary in different ways.
pub(super) fn decompose(
    builder: &mut Builder<'_>,
    variances: &mut Variances<'_>,
    address: Value,
    by_variance: bool,
) -> Sum {
    let sum = Sum { root: address, terms: SmallVec::new(), constant: 0, steps: 0 };
    let mut this = Decomposer { builder, variances, sum, by_variance, fuel: FUEL, constants: 0 };
    this.pointer(address, MAX_POINTER_STEPS);
    this.sum
}

struct Decomposer<'a, 'f, 'v> {
    builder: &'a mut Builder<'f>,
    variances: &'a mut Variances<'v>,
    sum: Sum,
    by_variance: bool,
    fuel: u32,
    /// How many have been freed.
    constants: u32,
}

impl Decomposer<'_, '_, '_> {
    fn pointer(&mut self, pointer: Value, steps_left: u32) {
        let func = &*self.builder.func;
        self.sum.root = pointer;
        if func[pointer].op != Op::PtrAdd || steps_left == 0 {
            return;
        }
        let (base, offset) = (func.args(pointer)[0], func.args(pointer)[1]);
        let is_step = u32::from(func.constant(offset).is_none());
        self.pointer(base, steps_left - is_step);
        self.offset(offset, Extension::None, 1);
        self.sum.steps += is_step;
        if self.constants == 0 && !self.variances.of(self.builder.func, pointer).divergent {
            self.sum = Sum { root: pointer, terms: SmallVec::new(), constant: 0, steps: 0 };
        }
    }

    fn constant(&mut self, ty: Type, bits: u64, extension: Extension, scale: i64) {
        let number = if extension == Extension::Unsigned { bits as i64 } else { ty.signed(bits) };
        self.sum.constant = self.sum.constant.wrapping_add(number.wrapping_mul(scale));
        self.constants += 1;
    }

    fn offset(&mut self, value: Value, mut extension: Extension, scale: i64) {
        let func = &*self.builder.func;
        let (ty, known) = (func[value].ty, func.known(value));
        if let Some(bits) = func.constant(value) {
            return self.constant(ty, bits, extension, scale);
        }
        if extension != Extension::None && known.is_non_negative(ty) {
            extension = Extension::Either;
        }
        let (least, most): Range = match extension {
            Extension::Unsigned => (known.min().into(), known.max().into()),
            Extension::Either => (0, (known.max() & !ty.sign_bit()).into()),
            _ => (known.signed_min(ty).into(), known.signed_max(ty).into()),
        };
        let ends = (least * i128::from(scale), most * i128::from(scale));
        let mut range = (ends.0.min(ends.1), ends.0.max(ends.1));

        let (first, constants) = (self.sum.terms.len(), self.constants);
        if self.fuel > 0 && self.descend(value, extension, scale) {
            let parts = &self.sum.terms[first..];
            let is_mixed = || parts.iter().any(|part| part.variance != parts[0].variance);
            if self.constants > constants || self.by_variance && is_mixed() {
                return;
            }
            // Arithmetic as wide as the sum wraps, but its range is then too great to be of use.
            let (least, most) = total_range(parts);
            if i128::from(ty.signed(least as u64)) == least && most <= (ty.mask() >> 1).into() {
                range = (range.0.max(least), range.1.min(most));
            }
            self.sum.terms.truncate(first);
        }
        let variance = self.variances.of(self.builder.func, value);
        self.sum.terms.push(Term { value, extension, scale, range, variance });
    }

    /// Adds the parts of a value, if it has any.
    fn descend(&mut self, value: Value, extension: Extension, scale: i64) -> bool {
        self.fuel -= 1;
        let func = &*self.builder.func;
        let inst = func[value];
        // An extension moves onto the operands of arithmetic that does not wrap in its sense.
        let inner = |flags: Flags| match extension {
            Extension::None => Some(extension),
            Extension::Unsigned | Extension::Either if flags.contains(Flags::NO_UNSIGNED_WRAP) => {
                Some(Extension::Unsigned)
            }
            Extension::Signed | Extension::Either if flags.contains(Flags::NO_SIGNED_WRAP) => {
                Some(Extension::Signed)
            }
            _ => None,
        };
        if let Some((a, b, flags)) = func.as_sum(value) {
            let Some(extension) = inner(flags) else { return false };
            self.offset(a, extension, scale);
            self.offset(b, extension, scale);
            return true;
        }
        if let Some((a, factor, flags)) = func.as_multiple(value) {
            let Some(extension) = inner(flags) else { return false };
            let factor = if extension == Extension::Unsigned {
                factor as i64
            } else {
                inst.ty.signed(factor)
            };
            let scale = scale.checked_mul(factor).filter(|scale| scale.unsigned_abs() <= MAX_SCALE);
            return scale.map(|scale| self.offset(a, extension, scale)).is_some();
        }
        match (inst.op, func.args(value)) {
            (Op::Sub, &[a, b]) if !inst.ty.is_packed() => {
                let Some(extension) = inner(inst.flags) else { return false };
                self.offset(a, extension, scale);
                self.offset(b, extension, -scale);
            }
            (Op::SExt | Op::ZExt, &[a]) if func[a].ty.bits() == 32 => {
                let extension = match inst.op {
                    Op::SExt => Extension::Signed,
                    _ if inst.flags.contains(Flags::NON_NEGATIVE) => Extension::Either,
                    _ => Extension::Unsigned,
                };
                self.offset(a, extension, scale);
            }
            // Flipping a bit that is zero adds it.
            (Op::Xor, &[a, b]) => {
                let Some(bits) = func.constant(b) else { return false };
                let added = bits & func.known(a).zeros & !inst.ty.sign_bit();
                if added == 0 {
                    return false;
                }
                let rest =
                    self.builder.emit_immediate(Op::Xor, inst.ty, a, bits ^ added, Flags::empty());
                self.offset(rest, extension, scale);
                self.constant(inst.ty, added, extension, scale);
            }
            _ => return false,
        }
        true
    }
}
