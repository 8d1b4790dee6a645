//! Integers of 64 bits, as pairs of dwords.

use ir::{IntCmp, Op, Value};
use r600_isa::AluOp::{self, *};

use super::compare::Test;
use super::{Parts, Selector};
use crate::mir::Operand;

impl Selector<'_> {
    /// With a high dword that is surely zero as a constant, so that work on it folds away.
    fn known_parts(&self, value: Value) -> Parts {
        let [low, high] = self.parts(value);
        [low, if self.func.known(value).fits(32) { Operand::ZERO } else { high }]
    }

    pub(super) fn wide(&mut self, op: Op, first: Value, second: Value) -> Option<Parts> {
        let (a @ [a_low, _], b @ [b_low, _]) = (self.known_parts(first), self.known_parts(second));
        let mut each = |op: AluOp| [0, 1].map(|half| self.alu(op, [a[half], b[half]]));
        Some(match op {
            Op::And => each(AND_INT),
            Op::Or => each(OR_INT),
            Op::Xor => each(XOR_INT),
            Op::Add | Op::PtrAdd => {
                let ([low, high], carry) = (each(ADD_INT), self.carry(a_low, b_low));
                [low, self.alu(ADD_INT, [high, carry])]
            }
            Op::Sub => {
                let ([low, high], borrow) = (each(SUB_INT), self.borrow(a_low, b_low));
                [low, self.alu(SUB_INT, [high, borrow])]
            }
            Op::Mul => self.wide_product(first, second),
            Op::Shl | Op::LShr | Op::AShr => self.wide_shift(op, a, second),
            _ => return None,
        })
    }

    fn wide_product(&mut self, a: Value, b: Value) -> Parts {
        let ([a_low, a_high], [b_low, b_high]) = (self.known_parts(a), self.known_parts(b));
        let lows = [a_low, b_low];
        if !self.is_early() && [a, b].iter().all(|&factor| self.func.known(factor).fits(24)) {
            return [MUL_UINT24, MULHI_UINT24].map(|op| self.alu(op, lows));
        }
        let is_signed_dword = |factor: Value| match self.func[factor].op {
            Op::SExt => true,
            Op::Const(bits) => i32::try_from(bits as i64).is_ok(),
            _ => self.func.known(factor).fits(31),
        };
        if is_signed_dword(a) && is_signed_dword(b) {
            return [MULLO_INT, MULHI_INT].map(|op| self.alu(op, lows));
        }
        let [low, carried] = [MULLO_INT, MULHI_UINT].map(|op| self.alu(op, lows));
        let crossed =
            [[a_low, b_high], [a_high, b_low]].map(|factors| self.alu(MULLO_INT, factors));
        let partly = self.alu(ADD_INT, [carried, crossed[0]]);
        [low, self.alu(ADD_INT, [partly, crossed[1]])]
    }

    /// Shifts by the amount modulo 32, and then by a whole dword if its next bit is set.
    fn wide_shift(&mut self, op: Op, [low, high]: Parts, amount: Value) -> Parts {
        let (known, amount) = (self.func.known(amount), self.get(amount));
        let within = amount.bits().map_or(amount, |bits| Operand::of(bits % 32));
        let (near, far) = if op == Op::Shl {
            let moved = self.alu(LSHL, [low, within]);
            ([moved, self.funnel_left(high, low, within)], [Operand::ZERO, moved])
        } else {
            let moved = self.alu(if op == Op::AShr { ASHR } else { LSHR }, [high, within]);
            let fill = if op == Op::AShr { self.immediate(ASHR, high, 31) } else { Operand::ZERO };
            ([self.funnel_right(high, low, within), moved], [moved, fill])
        };
        let is_far = match (known.zeros & 32, known.ones & 32) {
            (0, 0) => self.immediate(AND_INT, amount, 32),
            (_, set) => Operand::of(set as u32),
        };
        [0, 1].map(|half| self.alu(CNDE_INT, [is_far, near[half], far[half]]))
    }

    /// A comparison that one pair of dwords decides.
    pub(super) fn direct_wide_test(&mut self, cmp: IntCmp, a: Parts, b: Parts) -> Option<Test> {
        match cmp {
            _ if a[1] == b[1] => Some(Test::integers(cmp.unsigned(), a[0], b[0])),
            IntCmp::Eq | IntCmp::Ne if b == [Operand::ZERO; 2] => {
                Some(Test::integers(cmp, self.alu(OR_INT, a), b[0]))
            }
            IntCmp::Slt | IntCmp::Ult | IntCmp::Sge | IntCmp::Uge if b[0] == Operand::ZERO => {
                Some(Test::integers(cmp, a[1], b[1]))
            }
            IntCmp::Sgt | IntCmp::Ugt | IntCmp::Sle | IntCmp::Ule if b[0] == Operand::ONES => {
                Some(Test::integers(cmp, a[1], b[1]))
            }
            _ => None,
        }
    }

    pub(super) fn wide_comparison(&mut self, cmp: IntCmp, a: Parts, b: Parts) -> Operand {
        let low = self.mask(Test::integers(cmp.unsigned(), a[0], b[0]));
        let high = self.mask(Test::integers(cmp, a[1], b[1]));
        match cmp {
            IntCmp::Eq => self.alu(AND_INT, [low, high]),
            IntCmp::Ne => self.alu(OR_INT, [low, high]),
            _ => self.choose(Test::integers(IntCmp::Eq, a[1], b[1]), low, high),
        }
    }
}
