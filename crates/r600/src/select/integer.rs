//! Integer arithmetic on up to 32 bits, and changes of width.

use ir::{IntCmp, Op, Type, Value};
use r600_isa::AluOp::*;

use super::compare::Test;
use super::{Parts, Selector, single};
use crate::mir::Operand;

impl Selector<'_> {
    /// A value of up to 32 bits as a dword.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Operand {
        match self.width(value) {
            1 if signed => self.get(value),
            1 => {
                let test = self.test(value);
                self.choose(test, Operand::of(1), Operand::ZERO)
            }
            width => self.field(self.get(value), 0, width, signed),
        }
    }

    fn constant(&self, value: Value) -> Option<u32> {
        self.func.constant(value).map(|bits| bits as u32)
    }

    pub(super) fn integer(&mut self, value: Value) -> Option<Parts> {
        let (inst, args) = (self.func[value], self.func.args(value));
        let width = inst.ty.bits();
        Some(match (inst.op, args) {
            (Op::ZExt, &[a]) => single(self.extended(a, false)),
            (Op::SExt, &[a]) => {
                let low = self.extended(a, true);
                let is_mask = self.width(a) == 1;
                [
                    low,
                    if width < 64 {
                        Operand::ZERO
                    } else if is_mask {
                        low
                    } else {
                        self.immediate(ASHR, low, 31)
                    },
                ]
            }
            (Op::Extract(offset), &[a]) => single(self.immediate(
                LSHR,
                self.parts(a)[usize::from(offset / 32)],
                u32::from(offset % 32),
            )),
            (Op::Pack, &[low, high]) if width == 64 => [self.get(low), self.get(high)],
            (Op::Pack, &[low, high]) => single(self.join(self.get(low), self.get(high), width / 2)),
            (_, &[a, b]) if width == 64 => self.wide(inst.op, a, b)?,
            _ if width == 64 => return None,
            _ => single(self.narrow(value)?),
        })
    }

    /// The low `width` bits of one dword, and above them the other.
    pub(super) fn join(&mut self, low: Operand, high: Operand, width: u32) -> Operand {
        let high = self.immediate(LSHL, high, width);
        if self.leading_zeros(low) >= 32 - width {
            return self.alu(OR_INT, [low, high]);
        }
        self.blend(Operand::of((1 << width) - 1), low, high)
    }

    fn narrow(&mut self, value: Value) -> Option<Operand> {
        let (inst, args) = (self.func[value], self.func.args(value));
        let (width, first) = (inst.ty.bits(), *args.first()?);
        let (a, b) = (self.get(first), args.get(1).map_or(Operand::ZERO, |&b| self.get(b)));
        let both_extended =
            |this: &mut Self, signed| [0, 1].map(|index| this.extended(args[index], signed));
        let (op, operands) = match inst.op {
            Op::Add | Op::PtrAdd => return Some(self.sum(first, args[1])),
            Op::Sub => match self.widened_boolean(args[1]) {
                Some(mask) => (ADD_INT, [a, mask]),
                None => (SUB_INT, [a, b]),
            },
            Op::Mul => match self.short_factors(value) {
                Some(factors) => (MUL_UINT24, factors),
                None => (MULLO_INT, [a, b]),
            },
            Op::UMulHigh if self.short_factors(value).is_some() => (MULHI_UINT24, [a, b]),
            Op::UMulHigh => (MULHI_UINT, [a, b]),
            Op::SMulHigh => (MULHI_INT, [a, b]),
            Op::And => return Some(self.conjunction(first, args[1])),
            Op::Or | Op::Xor => {
                let blended = self
                    .blended(inst.op, first, args[1])
                    .or_else(|| self.blended(inst.op, args[1], first));
                return Some(blended.unwrap_or_else(|| {
                    self.alu(if inst.op == Op::Or { OR_INT } else { XOR_INT }, [a, b])
                }));
            }
            Op::Shl => (LSHL, [a, b]),
            Op::LShr | Op::AShr => {
                return Some(self.shift_right(first, args[1], inst.op == Op::AShr));
            }
            Op::FunnelLeft => return Some(self.funnel_left(a, b, self.get(args[2]))),
            Op::FunnelRight => return Some(self.funnel_right(a, b, self.get(args[2]))),
            Op::SMin => (MIN_INT, both_extended(self, true)),
            Op::SMax => (MAX_INT, both_extended(self, true)),
            Op::UMin => (MIN_UINT, both_extended(self, false)),
            Op::UMax => (MAX_UINT, both_extended(self, false)),
            Op::Abs => {
                let a = self.extended(first, true);
                (MAX_INT, [a, self.alu(SUB_INT, [Operand::ZERO, a])])
            }
            Op::UAddSat => {
                let [a, b] = both_extended(self, false);
                let room = self.immediate(XOR_INT, b, u32::MAX >> (32 - width));
                (ADD_INT, [self.alu(MIN_UINT, [a, room]), b])
            }
            Op::USubSat => {
                let [a, b] = both_extended(self, false);
                (SUB_INT, [self.alu(MAX_UINT, [a, b]), b])
            }
            Op::LeadingZeros | Op::TrailingZeros => {
                // Zero gives all ones.
                let count =
                    self.alu(if inst.op == Op::LeadingZeros { FFBH_UINT } else { FFBL_INT }, [a]);
                if inst.flags.contains(ir::Flags::NON_ZERO) {
                    return Some(count);
                }
                (MIN_UINT, [count, Operand::of(32)])
            }
            Op::PopCount => return Some(self.alu(BCNT_INT, [a])),
            Op::BitReverse => return Some(self.alu(BFREV_INT, [a])),
            Op::ByteSwap => {
                let [even, odd] = [24, 8].map(|by| self.funnel_right(a, a, Operand::of(by)));
                return Some(self.blend(Operand::of(0x00ff_00ff), even, odd));
            }
            _ => return None,
        };
        Some(self.alu(op, operands))
    }

    /// The mask of a boolean that this value extends with zeros. It is the value negated.
    fn widened_boolean(&self, value: Value) -> Option<Operand> {
        let &[boolean] = self.absorbed(value, Op::ZExt)? else { return None };
        (self.func[boolean].ty == Type::I1).then(|| self.get(boolean))
    }

    /// The factors of a product that the quick multiplier can make.
    fn short_factors(&self, product: Value) -> Option<[Operand; 2]> {
        let &[a, b] = self.func.args(product) else { return None };
        let fits = |factor| {
            self.width(factor) <= 24
                || self.func.known(factor).fits(24)
                || self.leading_zeros(self.get(factor)) >= 8
        };
        (!self.is_early() && fits(a) && fits(b)).then(|| [self.get(a), self.get(b)])
    }

    fn sum(&mut self, a: Value, b: Value) -> Operand {
        for (term, other) in [(a, self.get(b)), (b, self.get(a))] {
            if let Some(mask) = self.widened_boolean(term) {
                return self.alu(SUB_INT, [other, mask]);
            }
            if self.absorbed(term, Op::Mul).is_some()
                && let Some([x, y]) = self.short_factors(term)
            {
                return self.alu(MULADD_UINT24, [x, y, other]);
            }
            // A short index times a size, in one step.
            if self.func[term].op == Op::Shl
                && let &[index, by] = self.func.args(term)
                && let Some(by @ ..24) = self.constant(by)
                && !self.is_early()
                && other != Operand::ZERO
                && self.width(index) == 32
                && self.func.known(index).fits(24)
                && self.prepared.block_of(term) == self.block
            {
                return self.alu(MULADD_UINT24, [self.get(index), Operand::of(1 << by), other]);
            }
        }
        self.alu(ADD_INT, [self.get(a), self.get(b)])
    }

    fn conjunction(&mut self, a: Value, b: Value) -> Operand {
        if let Some(mask) = self.constant(b).filter(|&mask| mask.wrapping_add(1).is_power_of_two())
            && self.func[a].op == Op::LShr
            && let &[word, by] = self.func.args(a)
            && let Some(by) = self
                .constant(by)
                .filter(|&by| mask != 0 && by.saturating_add(mask.count_ones()) <= self.width(a))
        {
            return self.field(self.get(word), by, mask.count_ones(), false);
        }
        self.alu(AND_INT, [self.get(a), self.get(b)])
    }

    /// `x & m | y & !m`, or `(x ^ y) & m ^ y`, with `first` as the conjunction.
    fn blended(&mut self, op: Op, first: Value, second: Value) -> Option<Operand> {
        let &[p, q] = self.absorbed(first, Op::And).filter(|_| !self.is_early())? else {
            return None;
        };
        let other_of = |args: &[Value], wanted: &dyn Fn(Value) -> bool| {
            [(args[0], args[1]), (args[1], args[0])]
                .into_iter()
                .find(|&(one, _)| wanted(one))
                .map(|(_, other)| other)
        };
        let ones = self.func[first].ty.mask();
        let is_inverse =
            |of: Value, value: Value| match (self.func[value].op, self.func.args(value)) {
                (Op::Xor, &[inner, all]) => inner == of && self.func.constant(all) == Some(ones),
                (Op::Const(bits), _) => self.func.constant(of) == Some(bits ^ ones),
                _ => false,
            };
        let found = [(p, q), (q, p)].into_iter().find_map(|(set, mask)| match op {
            Op::Or => Some([
                mask,
                set,
                other_of(self.absorbed(second, Op::And)?, &|it| is_inverse(mask, it))?,
            ]),
            _ => Some([mask, other_of(self.absorbed(set, Op::Xor)?, &|it| it == second)?, second]),
        })?;
        let [mask, set, clear] = found.map(|value| self.get(value));
        Some(self.blend(mask, set, clear))
    }

    fn shift_right(&mut self, value: Value, amount: Value, signed: bool) -> Operand {
        let width = self.width(value);
        let Some(by) = self.constant(amount).filter(|&by| by < width) else {
            let whole = self.extended(value, signed);
            return self.alu(if signed { ASHR } else { LSHR }, [whole, self.get(amount)]);
        };
        if let Some(&[word, left]) = self.absorbed(value, Op::Shl)
            && let Some(left) = self.constant(left).filter(|&left| left <= by)
        {
            return self.field(self.get(word), by - left, width - by, signed);
        }
        self.field(self.get(value), by, width - by, signed)
    }

    /// 1 if a sum carries, or else 0.
    pub(super) fn carry(&mut self, a: Operand, b: Operand) -> Operand {
        if !self.is_early() {
            return self.alu(ADDC_UINT, [a, b]);
        }
        let sum = self.alu(ADD_INT, [a, b]);
        self.borrow(sum, a)
    }

    /// 1 if a difference borrows, or else 0.
    pub(super) fn borrow(&mut self, a: Operand, b: Operand) -> Operand {
        if !self.is_early() {
            return self.alu(SUBB_UINT, [a, b]);
        }
        self.choose(Test::integers(IntCmp::Ult, a, b), Operand::of(1), Operand::ZERO)
    }
}
