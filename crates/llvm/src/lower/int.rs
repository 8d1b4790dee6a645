//! Arithmetic on integers of any width. At a width that `ir` has, each operation is one instruction.

use ir::{Flags, IntCmp, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::shape::{Shape, container};
use super::{Lowerer, Row};

/// The bits of one element, float or pointer, in the parts of an integer of that width.
#[derive(Clone, Debug)]
pub struct Int {
    pub bits: u32,
    pub limbs: SmallVec<[Value; 4]>,
}

impl Int {
    pub fn single(value: Value, bits: u32) -> Self {
        Self { bits, limbs: smallvec![value] }
    }

    /// The lowest part.
    pub fn value(&self) -> Value {
        self.limbs[0]
    }

    pub fn ty(&self) -> Type {
        container(self.bits)
    }

    /// Whether `ir` has arithmetic of this width.
    pub fn is_native(&self) -> bool {
        matches!(self.bits, 8 | 16 | 32 | 64)
    }
}

impl Lowerer<'_> {
    /// The element whose parts start at `at`.
    pub(super) fn get_int(&mut self, mut at: Row, mut shape: Shape) -> Int {
        if shape.limbs == 1 {
            return Int::single(self.get(at, shape.part), shape.bits);
        }
        if shape.part != Type::I64 {
            at = self.reshape(at, shape.vector(1), Shape::integer(shape.bits));
            shape = Shape::integer(shape.bits);
        }
        Int {
            bits: shape.bits,
            limbs: (at..at + shape.limbs).map(|at| self.get(at, Type::I64)).collect(),
        }
    }

    /// Stores an element into the parts that start at `at`.
    pub(super) fn set_int(&mut self, at: Row, shape: Shape, int: &Int) {
        let mut row = self.next_row();
        self.parts.extend(int.limbs.iter().map(|&limb| super::Part::whole(limb)));
        let end = row as usize;
        if shape.limbs as usize != int.limbs.len() {
            row = self.reshape(row, Shape::integer(int.bits), shape.vector(1));
        }
        self.overwrite(at, row, shape.limbs);
        self.parts.truncate(end);
    }

    pub(super) fn int_from_words(&mut self, bits: u32, word: impl Fn(u32) -> u64) -> Int {
        let limb = |(index, width): (u32, u32)| {
            self.ir.constant(container(bits), word(index) & u64::MAX >> (64 - width))
        };
        Int { bits, limbs: (0..).zip(Shape::integer(bits).part_widths()).map(limb).collect() }
    }

    /// `value`, sign-extended or cut to `bits`.
    pub(super) fn int_constant(&mut self, bits: u32, value: i64) -> Int {
        self.int_from_words(bits, |index| if index == 0 { value } else { value >> 63 } as u64)
    }

    /// Ones in the bits of `range`.
    pub(super) fn int_mask(&mut self, bits: u32, range: std::ops::Range<u32>) -> Int {
        let below = |end: u32, index: u32| !u64::MAX.unbounded_shl(end.saturating_sub(64 * index));
        self.int_from_words(bits, |index| below(range.end, index) & !below(range.start, index))
    }

    pub(super) fn sign_bit(&mut self, bits: u32) -> Int {
        self.int_mask(bits, bits - 1..bits)
    }

    /// Clears what lies above the integer's width in its last part.
    fn clean(&mut self, mut int: Int) -> Int {
        let (ty, last) = (int.ty(), int.limbs.len() - 1);
        let used = int.bits % ty.bits();
        if used != 0 {
            int.limbs[last] = self.with_constant(Op::And, ty, int.limbs[last], (1 << used) - 1);
        }
        int
    }

    /// Extends or cuts to `bits`.
    pub(super) fn resize(&mut self, int: &Int, bits: u32, signed: bool) -> Int {
        if int.bits == bits {
            return int.clone();
        }
        let (from, to) = (int.ty(), container(bits));
        let mut limbs = int.limbs.clone();
        if bits == 1 {
            let low = self.with_constant(Op::And, from, limbs[0], 1);
            return Int::single(self.test(IntCmp::Ne, low, 0), 1);
        }
        let (signed, last, spare) =
            (signed && bits > int.bits, limbs.len() - 1, int.bits.wrapping_neg() % from.bits());
        if signed && spare != 0 {
            let amount = self.dword(spare);
            let raised = self.emit(Op::Shl, from, &[limbs[last], amount]);
            limbs[last] = self.emit(Op::AShr, from, &[raised, amount]);
        }
        if from.bits() < to.bits() {
            limbs[0] = self.emit(if signed { Op::SExt } else { Op::ZExt }, to, &limbs[..1]);
        } else if from.bits() > to.bits() {
            limbs[0] = self.emit(Op::Extract(0), to, &limbs[..1]);
        }
        let count = bits.div_ceil(64) as usize;
        let filler = match signed && count > limbs.len() {
            true => self.with_constant(Op::AShr, to, limbs[last], 63),
            false if count > limbs.len() => self.ir.constant(to, 0),
            false => limbs[0],
        };
        limbs.resize(count, filler);
        let resized = Int { bits, limbs };
        if signed || bits < int.bits { self.clean(resized) } else { resized }
    }

    pub(super) fn resize_value(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let bits = self.ir.func[value].ty.bits();
        if bits == to.bits() {
            value
        } else {
            self.resize(&Int::single(value, bits), to.bits(), signed).value()
        }
    }

    /// A bitwise operation, a sum, a product, a division, a minimum or a maximum.
    pub(super) fn int_op(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let (bits, ty) = (a.bits, a.ty());
        if a.is_native() || matches!(op, Op::And | Op::Or | Op::Xor) {
            let limbs = a.limbs.iter().zip(&b.limbs).map(|(&a, &b)| self.emit(op, ty, &[a, b]));
            return Int { bits, limbs: limbs.collect() };
        }
        let signed = matches!(op, Op::SDiv | Op::SRem | Op::SMin | Op::SMax);
        if bits < 64 {
            let wider = if bits < 32 { 32 } else { 64 };
            let (a, b) = (self.resize(a, wider, signed), self.resize(b, wider, signed));
            let result = self.int_op(op, &a, &b);
            return self.resize(&result, bits, false);
        }
        match op {
            Op::Add | Op::Sub => self.wide_sum(op, a, b),
            Op::Mul => self.wide_product(a, b),
            Op::UDiv => self.wide_division(a, b).0,
            Op::URem => self.wide_division(a, b).1,
            Op::SDiv | Op::SRem => {
                let (a_negative, b_negative) = (self.is_negative(a), self.is_negative(b));
                let (a, b) = (self.negate_if(a_negative, a), self.negate_if(b_negative, b));
                let (quotient, remainder) = self.wide_division(&a, &b);
                if op == Op::SRem {
                    return self.negate_if(a_negative, &remainder);
                }
                let negative = self.emit(Op::Xor, Type::I1, &[a_negative, b_negative]);
                self.negate_if(negative, &quotient)
            }
            _ => {
                let less = self.compare(if signed { IntCmp::Slt } else { IntCmp::Ult }, a, b);
                if matches!(op, Op::SMin | Op::UMin) {
                    self.choose(less, a, b)
                } else {
                    self.choose(less, b, a)
                }
            }
        }
    }

    pub(super) fn int_op_constant(&mut self, op: Op, a: &Int, b: i64) -> Int {
        let b = self.int_constant(a.bits, b);
        self.int_op(op, a, &b)
    }

    pub(super) fn choose(&mut self, condition: Value, a: &Int, b: &Int) -> Int {
        let limbs =
            a.limbs.iter().zip(&b.limbs).map(|(&yes, &no)| self.select(condition, a.ty(), yes, no));
        Int { bits: a.bits, limbs: limbs.collect() }
    }

    pub(super) fn negate_if(&mut self, condition: Value, int: &Int) -> Int {
        let zero = self.int_constant(int.bits, 0);
        let negated = self.int_op(Op::Sub, &zero, int);
        self.choose(condition, &negated, int)
    }

    pub(super) fn is_negative(&mut self, int: &Int) -> Value {
        let top = Int::single(int.limbs[int.limbs.len() - 1], (int.bits - 1) % 64 + 1);
        let width = top.ty().bits();
        if int.bits > 64 && top.bits < 64 {
            let sign =
                self.with_constant(Op::LShr, Type::I64, top.value(), u64::from(top.bits - 1));
            return self.test(IntCmp::Ne, sign, 0);
        }
        if width == 1 { top.value() } else { self.compare_constant(IntCmp::Slt, &top, 0) }
    }

    pub(super) fn compare(&mut self, cmp: IntCmp, a: &Int, b: &Int) -> Value {
        if a.bits == 1 && matches!(cmp, IntCmp::Eq | IntCmp::Ne) {
            let differ = self.emit(Op::Xor, Type::I1, &[a.value(), b.value()]);
            return if cmp == IntCmp::Ne { differ } else { self.not(differ) };
        }
        let whole = a.bits.next_multiple_of(if a.bits == 1 { 32 } else { a.ty().bits() });
        if whole != a.bits {
            let (a, b) =
                (self.resize(a, whole, cmp.is_signed()), self.resize(b, whole, cmp.is_signed()));
            return self.compare(cmp, &a, &b);
        }
        let mut result = None;
        for (index, (&x, &y)) in a.limbs.iter().zip(&b.limbs).enumerate() {
            let here = self.emit(
                Op::ICmp(if index + 1 == a.limbs.len() { cmp } else { cmp.unsigned() }),
                Type::I1,
                &[x, y],
            );
            result = Some(match (result, cmp) {
                (None, _) => here,
                (Some(below), IntCmp::Eq) => self.both(below, here),
                (Some(below), IntCmp::Ne) => self.either(below, here),
                (Some(below), _) => {
                    let equal = self.emit(Op::ICmp(IntCmp::Eq), Type::I1, &[x, y]);
                    self.select(equal, Type::I1, below, here)
                }
            });
        }
        result.expect("an integer has a part")
    }

    pub(super) fn compare_constant(&mut self, cmp: IntCmp, a: &Int, b: i64) -> Value {
        let b = self.int_constant(a.bits, b);
        self.compare(cmp, a, &b)
    }

    pub(super) fn shift_by(&mut self, op: Op, int: &Int, amount: u32) -> Int {
        if amount == 0 {
            return int.clone();
        }
        let amount = self.dword(amount);
        self.shift(op, int, amount)
    }

    /// `amount` is an `I32`. One of the width or more gives no particular result.
    pub(super) fn shift(&mut self, op: Op, int: &Int, amount: Value) -> Int {
        if int.bits == 1 {
            return int.clone();
        }
        let mut whole =
            self.resize(int, int.bits.next_multiple_of(int.ty().bits()), op == Op::AShr);
        if let [value] = &mut whole.limbs[..] {
            *value = self.emit(op, int.ty(), &[*value, amount]);
        } else {
            self.wide_shift(op, &mut whole.limbs, amount);
        }
        self.resize(&whole, int.bits, false)
    }

    /// Moves whole parts in steps of powers of two, and then the bits between neighbours.
    fn wide_shift(&mut self, op: Op, limbs: &mut [Value], amount: Value) {
        let count = limbs.len();
        let filler = match op {
            Op::AShr => self.with_constant(op, Type::I64, limbs[count - 1], 63),
            _ => self.ir.constant(Type::I64, 0),
        };
        if op == Op::Shl {
            limbs.reverse();
        }
        let at = |limbs: &[Value], index: usize| limbs.get(index).copied().unwrap_or(filler);
        for step in (0..).map(|power| 1 << power).take_while(|&step| step < count) {
            let bit = self.with_constant(Op::And, Type::I32, amount, 64 * step as u64);
            let moves = self.test(IntCmp::Ne, bit, 0);
            for index in 0..count {
                limbs[index] = self.select(moves, Type::I64, at(limbs, index + step), limbs[index]);
            }
        }
        let within = self.with_constant(Op::And, Type::I32, amount, 63);
        for index in 0..count {
            let (own, next) = (limbs[index], at(limbs, index + 1));
            limbs[index] = match op {
                _ if index + 1 == count => self.emit(op, Type::I64, &[own, within]),
                Op::Shl => self.emit(Op::FunnelLeft, Type::I64, &[own, next, within]),
                _ => self.emit(Op::FunnelRight, Type::I64, &[next, own, within]),
            };
        }
        if op == Op::Shl {
            limbs.reverse();
        }
    }

    /// A sum or difference of two `I64`s, and its carry or borrow as an `I64`.
    fn carrying(&mut self, op: Op, a: Value, b: Value) -> (Value, Value) {
        let result = self.emit(op, Type::I64, &[a, b]);
        let carry = self.emit(
            Op::ICmp(IntCmp::Ult),
            Type::I1,
            &if op == Op::Add { [result, a] } else { [a, b] },
        );
        (result, self.emit(Op::ZExt, Type::I64, &[carry]))
    }

    fn wide_sum(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let (mut sum, mut carry) = (a.clone(), self.ir.constant(Type::I64, 0));
        for (limb, &other) in sum.limbs.iter_mut().zip(&b.limbs) {
            let (partial, first) = self.carrying(op, *limb, other);
            let (total, second) = self.carrying(op, partial, carry);
            (*limb, carry) = (total, self.emit(Op::Or, Type::I64, &[first, second]));
        }
        self.clean(sum)
    }

    fn wide_product(&mut self, a: &Int, b: &Int) -> Int {
        let mut product = self.int_constant(a.bits, 0);
        let zero = product.value();
        for (row, &x) in a.limbs.iter().enumerate().filter(|&(_, &x)| x != zero) {
            let mut carry = zero;
            for (limb, &y) in product.limbs[row..].iter_mut().zip(&b.limbs) {
                let low = self.emit(Op::Mul, Type::I64, &[x, y]);
                let high = self.emit(Op::UMulHigh, Type::I64, &[x, y]);
                let (partial, first) = self.carrying(Op::Add, low, *limb);
                let (total, second) = self.carrying(Op::Add, partial, carry);
                let carries = self.emit(Op::Add, Type::I64, &[first, second]);
                (*limb, carry) = (total, self.emit(Op::Add, Type::I64, &[high, carries]));
            }
        }
        self.clean(product)
    }

    /// The unsigned quotient and remainder, by a loop that finds one bit a round.
    pub(super) fn wide_division(&mut self, dividend: &Int, divisor: &Int) -> (Int, Int) {
        let (bits, count) = (dividend.bits, dividend.limbs.len());
        let split = |state: &[Value]| {
            [0, 1].map(|half| Int { bits, limbs: state[half * count..][..count].into() })
        };
        let (zero, rounds) = (self.int_constant(bits, 0), self.dword(bits));
        let state =
            self.repeat(&[&dividend.limbs[..], &zero.limbs, &[rounds]].concat(), |this, state| {
                // The dividend leaves `quotient` at the top as the quotient enters at the bottom.
                let [mut quotient, mut remainder] = split(state);
                let (next_bit, overflows) =
                    (this.is_negative(&quotient), this.is_negative(&remainder));
                remainder = this.shift_in(&remainder, next_bit);
                let fits = this.compare(IntCmp::Uge, &remainder, divisor);
                let fits = this.either(fits, overflows);
                let reduced = this.int_op(Op::Sub, &remainder, divisor);
                remainder = this.choose(fits, &reduced, &remainder);
                quotient = this.shift_in(&quotient, fits);
                let rounds = this.with_constant(Op::Sub, Type::I32, state[2 * count], 1);
                (
                    this.test(IntCmp::Ne, rounds, 0),
                    [&quotient.limbs[..], &remainder.limbs, &[rounds]].concat(),
                )
            });
        split(&state).into()
    }

    fn shift_in(&mut self, int: &Int, bit: Value) -> Int {
        let shifted = self.shift_by(Op::Shl, int, 1);
        let bit = self.resize(&Int::single(bit, 1), int.bits, false);
        self.int_op(Op::Or, &shifted, &bit)
    }

    /// Counts leading zeros, trailing zeros or ones, as an `I32`.
    pub(super) fn count(&mut self, op: Op, int: &Int, flags: Flags) -> Value {
        let whole = int.bits.next_multiple_of(if int.bits <= 32 { 32 } else { 64 });
        let mut wider = self.resize(int, whole, false);
        if op == Op::TrailingZeros && whole != int.bits {
            let stop = self.int_mask(whole, int.bits..int.bits + 1);
            wider = self.int_op(Op::Or, &wider, &stop);
        }
        if op == Op::TrailingZeros {
            wider.limbs.reverse();
        }
        let flags = if wider.limbs.len() == 1 { flags } else { Flags::empty() };
        let mut total = self.ir.emit_with(op, Type::I32, &wider.limbs[..1], flags);
        for &limb in &wider.limbs[1..] {
            let here = self.emit(op, Type::I32, &[limb]);
            total = self.emit(Op::Add, Type::I32, &[total, here]);
            if op != Op::PopCount {
                let is_zero = self.test(IntCmp::Eq, limb, 0);
                total = self.select(is_zero, Type::I32, total, here);
            }
        }
        match op {
            Op::LeadingZeros => {
                self.with_constant(Op::Sub, Type::I32, total, u64::from(whole - int.bits))
            }
            _ => total,
        }
    }

    /// Reverses the order of the bits or of the bytes.
    pub(super) fn reverse(&mut self, op: Op, int: &Int) -> Int {
        let whole = int.bits.next_multiple_of(if int.bits <= 32 { 32 } else { 64 });
        let mut wider = self.resize(int, whole, false);
        wider.limbs.reverse();
        for limb in &mut wider.limbs {
            *limb = if whole == 32 {
                self.emit(op, Type::I32, &[*limb])
            } else {
                let halves =
                    [32, 0].map(|offset| self.emit(Op::Extract(offset), Type::I32, &[*limb]));
                let halves = halves.map(|half| self.emit(op, Type::I32, &[half]));
                self.emit(Op::Pack, Type::I64, &halves)
            };
        }
        let lowered = self.shift_by(Op::LShr, &wider, whole - int.bits);
        self.resize(&lowered, int.bits, false)
    }
}
