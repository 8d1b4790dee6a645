//! Comparisons, and the choices and branches that take them over.

use ir::{FloatCmp, IntCmp, Op, Type, Value};
use r600_isa::AluOp::{self, *};

use super::{Parts, Selector, single};
use crate::mir::Operand;

const ONE: u32 = 0x3f80_0000;

/// The comparisons that the hardware has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Equal,
    Greater,
    UnsignedGreater,
    FloatEqual,
    FloatGreater,
    FloatAtLeast,
}

#[derive(Clone, Copy)]
pub(super) struct Test {
    relation: Relation,
    operands: [Operand; 2],
    is_inverted: bool,
}

impl Test {
    fn new(relation: Relation, a: Operand, b: Operand) -> Self {
        Self { relation, operands: [a, b], is_inverted: false }
    }

    pub(super) fn inverse(self) -> Self {
        Self { is_inverted: !self.is_inverted, ..self }
    }

    pub(super) fn integers(cmp: IntCmp, a: Operand, b: Operand) -> Self {
        match cmp {
            IntCmp::Eq => Self::new(Relation::Equal, a, b),
            IntCmp::Sgt => Self::new(Relation::Greater, a, b),
            IntCmp::Ugt => Self::new(Relation::UnsignedGreater, a, b),
            IntCmp::Slt | IntCmp::Ult => Self::integers(cmp.swapped(), b, a),
            _ => Self::integers(cmp.inverse(), a, b).inverse(),
        }
    }

    fn nonzero(mask: Operand) -> Self {
        Self::integers(IntCmp::Ne, mask, Operand::ZERO)
    }

    /// The operation that gives a mask and the one that sets the predicate, if there are such.
    fn instructions(self) -> Option<([AluOp; 2], [Operand; 2])> {
        let [a, b] = self.operands;
        Some(match (self.relation, self.is_inverted) {
            (Relation::Equal, false) => ([SETE_INT, PRED_SETE_INT], [a, b]),
            (Relation::Equal, true) => ([SETNE_INT, PRED_SETNE_INT], [a, b]),
            (Relation::Greater, false) => ([SETGT_INT, PRED_SETGT_INT], [a, b]),
            (Relation::Greater, true) => ([SETGE_INT, PRED_SETGE_INT], [b, a]),
            (Relation::UnsignedGreater, false) => ([SETGT_UINT, PRED_SETGT_UINT], [a, b]),
            (Relation::UnsignedGreater, true) => ([SETGE_UINT, PRED_SETGE_UINT], [b, a]),
            (Relation::FloatEqual, false) => ([SETE_DX10, PRED_SETE], [a, b]),
            (Relation::FloatEqual, true) => ([SETNE_DX10, PRED_SETNE], [a, b]),
            (Relation::FloatGreater, false) => ([SETGT_DX10, PRED_SETGT], [a, b]),
            (Relation::FloatAtLeast, false) => ([SETGE_DX10, PRED_SETGE], [a, b]),
            (Relation::FloatGreater | Relation::FloatAtLeast, true) => return None,
        })
    }
}

impl Selector<'_> {
    pub(super) fn mask(&mut self, test: Test) -> Operand {
        match test.instructions() {
            Some(([op, _], operands)) => self.alu(op, operands),
            None => {
                let opposite = self.mask(test.inverse());
                self.alu(NOT_INT, [opposite])
            }
        }
    }

    pub(super) fn predicate(&mut self, test: Test) -> (AluOp, [Operand; 2]) {
        match test.instructions() {
            Some(([_, op], operands)) => (op, operands),
            None => (PRED_SETE_INT, [self.mask(test.inverse()), Operand::ZERO]),
        }
    }

    /// What a boolean tests, as near to its source as this block sees.
    pub(super) fn test(&mut self, condition: Value) -> Test {
        let direct = match (self.func[condition].op, self.func.args(condition)) {
            _ if self.prepared.block_of(condition) != self.block => None,
            (Op::Xor, &[opposite, one])
                if self.func.constant(one) == Some(1) && self.func[opposite].op != Op::Xor =>
            {
                Some(self.test(opposite).inverse())
            }
            _ => self.direct_test(condition),
        };
        direct.unwrap_or_else(|| Test::nonzero(self.get(condition)))
    }

    /// A comparison that one instruction makes.
    fn direct_test(&mut self, value: Value) -> Option<Test> {
        match (self.func[value].op, self.func.args(value)) {
            (Op::ICmp(cmp), &[a, b]) if self.width(a) <= 32 => {
                let [a, b] = [a, b].map(|operand| self.extended(operand, cmp.is_signed()));
                Some(Test::integers(cmp, a, b))
            }
            (Op::ICmp(cmp), &[a, b]) => self.direct_wide_test(cmp, self.parts(a), self.parts(b)),
            (Op::FCmp(cmp, _), &[a, b]) => {
                let is_inverted = cmp.contains(FloatCmp::UNORDERED);
                let [x, y] = [a, b].map(|operand| self.modified(operand));
                let (relation, operands) = match if is_inverted { !cmp } else { cmp }.bits() {
                    1 => (Relation::FloatEqual, [x, y]),
                    2 => (Relation::FloatGreater, [x, y]),
                    3 => (Relation::FloatAtLeast, [x, y]),
                    4 => (Relation::FloatGreater, [y, x]),
                    5 => (Relation::FloatAtLeast, [y, x]),
                    7 if a == b || y.bits().is_some_and(|bits| !f32::from_bits(bits).is_nan()) => {
                        (Relation::FloatEqual, [x, x])
                    }
                    _ => return None,
                };
                Some(Test { relation, operands, is_inverted })
            }
            _ => None,
        }
    }

    pub(super) fn comparison(&mut self, value: Value) -> Operand {
        if let Some(test) = self.direct_test(value) {
            return self.mask(test);
        }
        let &[a, b] = self.func.args(value) else { unreachable!("a comparison has two operands") };
        let cmp = match self.func[value].op {
            Op::ICmp(cmp) => return self.wide_comparison(cmp, self.parts(a), self.parts(b)),
            Op::FCmp(cmp, _) => cmp,
            _ => unreachable!("this is a comparison"),
        };
        let is_inverted = cmp.contains(FloatCmp::UNORDERED);
        let (ordered, [a, b]) =
            (if is_inverted { !cmp } else { cmp }, [a, b].map(|operand| self.modified(operand)));
        let holds = if ordered.is_empty() {
            Operand::ZERO
        } else {
            let less = self.alu(SETGT_DX10, [b, a]);
            let rest = self.alu(
                if ordered.contains(FloatCmp::EQUAL) { SETGE_DX10 } else { SETGT_DX10 },
                [a, b],
            );
            self.alu(OR_INT, [less, rest])
        };
        if is_inverted { self.alu(NOT_INT, [holds]) } else { holds }
    }

    pub(super) fn choice(&mut self, condition: Value, yes: Value, no: Value) -> Parts {
        let (test, is_boolean) = (self.test(condition), self.func[yes].ty == Type::I1);
        let ([yes, yes_high], [no, no_high]) = (self.parts(yes), self.parts(no));
        if is_boolean && (no == Operand::ZERO || yes == Operand::ONES) {
            let condition = self.get(condition);
            return single(if no == Operand::ZERO {
                self.alu(AND_INT, [condition, yes])
            } else {
                self.alu(OR_INT, [condition, no])
            });
        }
        [self.choose(test, yes, no), self.choose(test, yes_high, no_high)]
    }

    pub(super) fn choose(&mut self, test: Test, yes: Operand, no: Operand) -> Operand {
        if yes == no {
            return yes;
        }
        for (test, yes, no) in [(test, yes, no), (test.inverse(), no, yes)] {
            let Some(([op, _], operands)) = test.instructions().filter(|_| no == Operand::ZERO)
            else {
                continue;
            };
            let op = match (yes.bits(), op) {
                (Some(u32::MAX), _) => op,
                (Some(ONE), SETE_DX10) => SETE,
                (Some(ONE), SETNE_DX10) => SETNE,
                (Some(ONE), SETGT_DX10) => SETGT,
                (Some(ONE), SETGE_DX10) => SETGE,
                _ => continue,
            };
            return self.alu(op, operands);
        }
        let (yes, no) = if test.is_inverted { (no, yes) } else { (yes, no) };
        let [a, b] = test.operands;
        let negated = Operand { negate: !b.negate, ..b };
        // An instruction of three sources compares the first with zero, and takes no absolute value.
        let (op, operands) = match (test.relation, a.bits(), b.bits()) {
            _ if a.absolute || b.absolute => (NOP, [a; 3]),
            (Relation::Equal, _, Some(0)) => (CNDE_INT, [a, yes, no]),
            (Relation::Greater, _, Some(0)) => (CNDGT_INT, [a, yes, no]),
            (Relation::Greater, _, Some(u32::MAX)) => (CNDGE_INT, [a, yes, no]),
            (Relation::Greater, Some(0), _) => (CNDGE_INT, [b, no, yes]),
            (Relation::Greater, Some(1), _) => (CNDGT_INT, [b, no, yes]),
            (Relation::FloatEqual, _, Some(0)) => (CNDE, [a, yes, no]),
            (Relation::FloatGreater, _, Some(0)) => (CNDGT, [a, yes, no]),
            (Relation::FloatAtLeast, _, Some(0)) => (CNDGE, [a, yes, no]),
            (Relation::FloatGreater, Some(0), _) => (CNDGT, [negated, yes, no]),
            (Relation::FloatAtLeast, Some(0), _) => (CNDGE, [negated, yes, no]),
            _ => (NOP, [a; 3]),
        };
        if op != NOP {
            return self.alu(op, operands);
        }
        let mask = self.mask(Test { is_inverted: false, ..test });
        self.alu(CNDE_INT, [mask, no, yes])
    }
}
