//! Booleans, and integers of up to 32 bits.

use ir::{AmdOp, Error, IntCmp, Type, Value};

use super::Selector;
use super::operand::Home;
use crate::mir::{ASR, Condition, Modifier, Op, Region, SHL, SHR, Source, Ty};

pub fn comparison(cmp: IntCmp) -> Op {
    Op::Alu(match cmp.unsigned() {
        IntCmp::Eq => "cmp.eq",
        IntCmp::Ne => "cmp.ne",
        IntCmp::Ult => "cmp.lt",
        IntCmp::Ule => "cmp.le",
        IntCmp::Ugt => "cmp.gt",
        _ => "cmp.ge",
    })
}

fn bits_of(condition: Condition) -> Source {
    Region { var: condition.var, offset: 0, ty: Ty::Ud }.into()
}

impl Selector<'_> {
    /// An operation on two dwords. The halves of 64-bit values are often constants that make it trivial.
    pub(super) fn on_dwords(&mut self, op: Op, a: Source, b: Source) -> Source {
        const ONES: u64 = u32::MAX as u64;
        let is_shift = [SHL, SHR, ASR].contains(&op);
        let (a, b) = if !is_shift && a.constant().is_some() { (b, a) } else { (a, b) };
        let ty = if matches!(op, Op::Add | Op::Mul) || op == ASR { Ty::D } else { Ty::Ud };
        match (op, a.constant(), b.constant()) {
            (Op::Add, Some(a), Some(b)) => Source::dword(a.wrapping_add(b) as u32),
            (Op::And | Op::Mul, _, Some(0)) | (Op::Or, _, Some(ONES)) => b,
            (_, _, Some(0)) | (Op::And, _, Some(ONES)) | (Op::Mul, _, Some(1)) if is_plain(a) => a,
            (_, Some(0), _) if is_shift => a,
            (Op::Xor, _, Some(ONES)) => self.compute(Op::Not, ty, [a.cast(ty)]),
            (Op::Mul, ..) => {
                let b = if b.ty().bytes() == 4 { b.shortened().unwrap_or(b.cast(ty)) } else { b };
                self.compute(op, ty, [a.cast(ty), b])
            }
            _ => self.compute(op, ty, [a.cast(ty), b.cast(ty)]),
        }
    }

    pub(super) fn integer(&mut self, value: Value) -> Result<Source, Error> {
        use ir::Op::*;
        let (inst, args) = (&self.func[value], self.func.args(value));
        let bytes = inst.ty.bits() / 8;
        if let Some(field) = self.field(value) {
            return Ok(self.compute(Op::Mov, Ty::Ud, [field]));
        }
        let (op, is_signed) = match inst.op {
            Add | PtrAdd | Sub => (Op::Add, true),
            Mul => (Op::Mul, true),
            And => (Op::And, false),
            Or if inst.flags.contains(ir::Flags::DISJOINT) && self.feeds_on_sum(args) => {
                (Op::Add, true)
            }
            Or => (Op::Or, false),
            Xor => (Op::Xor, false),
            Shl => (SHL, false),
            LShr => (SHR, false),
            AShr => (ASR, true),
            UMulHigh | SMulHigh => (Op::Alu("mulh"), inst.op == SMulHigh),
            UMin | SMin => (Op::Alu("min"), inst.op == SMin),
            UMax | SMax => (Op::Alu("max"), inst.op == SMax),
            UAddSat | SAddSat => (Op::Alu("add.sat"), inst.op == SAddSat),
            ZExt | SExt => return Ok(self.extended(args[0], bytes, inst.op == SExt)),
            FunnelLeft | FunnelRight => {
                let [high, low, amount] = [0, 1, 2].map(|at| self.bits(args[at]));
                return Ok(self.funnel(inst.op == FunnelLeft, high, low, amount));
            }
            _ => return self.unary(value),
        };
        let (mut a, mut b) = (self.number(args[0], is_signed), self.number(args[1], is_signed));
        if bytes < 4 {
            // Words hold every byte, and a shift's amount.
            let ty = Ty::integer(2, is_signed);
            [a, b] = [a, b].map(|it| if it.ty().bytes() == 4 { it.cast(ty) } else { it });
            let b = if inst.op == Sub { b.negated() } else { b };
            return Ok(self.compute(op, ty, [a, b]).cast(Ty::integer(bytes, false)));
        }
        let is_word =
            |arg: Value| self.func.known(arg).fits(16) && self.func.constant(arg).is_none();
        Ok(match inst.op {
            Sub => self.on_dwords(op, a, b.negated()),
            // A dword times a word is one instruction.
            Mul if b.shortened().is_none() && is_word(args[1]) => {
                self.compute(op, Ty::D, [a, b.cast(Ty::Uw)])
            }
            Mul if b.shortened().is_none() && is_word(args[0]) => {
                self.compute(op, Ty::D, [b, a.cast(Ty::Uw)])
            }
            Add | PtrAdd | Mul | And | Or | Xor | Shl | LShr | AShr => self.on_dwords(op, a, b),
            _ => self.compute(op, a.ty(), [a, b]),
        })
    }

    /// The region that a shift and a mask take out of a dword, if it is one of its middle bytes.
    fn field(&mut self, value: Value) -> Option<Source> {
        let operands = |value: Value, op| match *self.func.args(value) {
            [a, b] if self.func[value].op == op && self.func[value].ty == Type::I32 => {
                Some((a, self.func.constant(b)?))
            }
            _ => None,
        };
        let (shifted, _) = operands(value, ir::Op::And).filter(|it| it.1 == 0xff)?;
        let (dword, bits) = operands(shifted, ir::Op::LShr).filter(|it| matches!(it.1, 8 | 16))?;
        Some(self.bits(dword).part(bits as u32 / 8, Ty::Ub))
    }

    /// Whether a sum of these may merge with one of them.
    fn feeds_on_sum(&self, args: &[Value]) -> bool {
        args.iter().any(|&arg| matches!(self.func[arg].op, ir::Op::Add | ir::Op::Mul))
    }

    fn unary(&mut self, value: Value) -> Result<Source, Error> {
        let (inst, &[arg]) = (&self.func[value], self.func.args(value)) else {
            return self.unsupported(value);
        };
        let a = self.bits(arg);
        Ok(match inst.op {
            ir::Op::Abs => {
                let Source::Region(region, _) = self.number(arg, true) else {
                    return self.unsupported(value);
                };
                let size = Source::Region(region, Modifier { negates: false, is_absolute: true });
                self.compute(Op::Mov, Ty::integer(a.ty().bytes().max(2), false), [size])
                    .cast(a.ty())
            }
            ir::Op::LeadingZeros => self.compute(Op::Alu("lzd"), Ty::Ud, [a]),
            ir::Op::PopCount => self.compute(Op::Alu("cbit"), Ty::Ud, [a]),
            ir::Op::BitReverse => self.compute(Op::Alu("bfrev"), Ty::Ud, [a]),
            ir::Op::Amd(AmdOp::LeadingSignBits) => {
                self.compute(Op::Alu("fbh"), Ty::Ud, [a.cast(Ty::D)])
            }
            ir::Op::TrailingZeros => {
                // The instruction gives all ones for zero.
                let count = self.compute(Op::Alu("fbl"), Ty::Ud, [a]);
                if inst.flags.contains(ir::Flags::NON_ZERO) {
                    return Ok(count);
                }
                self.compute(Op::Alu("min"), Ty::Ud, [count, Source::dword(32)])
            }
            ir::Op::ByteSwap => {
                let [even, odd] =
                    [(true, 0x00ff_00ff), (false, 0xff00_ff00)].map(|(is_left, mask)| {
                        let rotated = self.funnel(is_left, a, a, Source::dword(8));
                        self.on_dwords(Op::And, rotated, Source::dword(mask))
                    });
                self.on_dwords(Op::Or, even, odd)
            }
            _ => return self.unsupported(value),
        })
    }

    /// To at most a dword.
    pub(super) fn extended(&mut self, value: Value, bytes: u32, is_signed: bool) -> Source {
        let ty = Ty::integer(bytes, false);
        if self.func[value].ty == Type::I1 {
            return self.as_number(
                value,
                Source::Immediate(if is_signed { u64::MAX } else { 1 }, ty).cast(ty),
            );
        }
        let source = self.number(value, is_signed);
        if source.ty().bytes() == bytes {
            return source;
        }
        self.compute(Op::Mov, Ty::integer(bytes, is_signed), [source])
    }

    /// The hardware takes the amount of a shift modulo 32.
    pub(super) fn funnel(
        &mut self,
        is_left: bool,
        high: Source,
        low: Source,
        amount: Source,
    ) -> Source {
        if high == low {
            return self.compute(
                Op::Alu(if is_left { "rol" } else { "ror" }),
                Ty::Ud,
                [high, amount],
            );
        }
        let (kept, toward, entering, away) =
            if is_left { (high, SHL, low, SHR) } else { (low, SHR, high, SHL) };
        let (amount, entering) = match amount.constant().map(|amount| amount as u32 % 32) {
            Some(0) => return kept,
            Some(amount) => {
                (Source::dword(amount), self.on_dwords(away, entering, Source::dword(32 - amount)))
            }
            None => {
                let rest = self.compute(Op::Not, Ty::Ud, [amount]);
                let entering = self.on_dwords(away, entering, Source::dword(1));
                (amount, self.on_dwords(away, entering, rest))
            }
        };
        let kept = self.on_dwords(toward, kept, amount);
        self.on_dwords(Op::Or, kept, entering)
    }

    pub(super) fn compare_integers(&mut self, cmp: IntCmp, a: Value, b: Value) -> Condition {
        if self.func[a].ty.bits() == 64 {
            return self.compare_wide(cmp, self.halves(a), self.halves(b));
        }
        let sources = [a, b].map(|value| self.number(value, cmp.is_signed()));
        self.predicate(comparison(cmp), sources)
    }

    pub(super) fn logic(&mut self, op: ir::Op, a: Value, b: Value) -> Home {
        if op == ir::Op::Xor && self.home(b) == Home::Truth(true) {
            return Home::Condition(!self.condition(a));
        }
        let (a, b) = (self.condition(a), self.condition(b));
        Home::Condition(match op {
            ir::Op::And => self.both(a, b),
            ir::Op::Or => self.either(a, b),
            _ => Condition {
                is_negated: a.is_negated != b.is_negated,
                ..self.predicate(Op::Xor, [a, b].map(bits_of))
            },
        })
    }

    pub(super) fn both(&mut self, a: Condition, b: Condition) -> Condition {
        if a.is_negated && b.is_negated {
            return !self.predicate(Op::Or, [a, b].map(bits_of));
        }
        let sources = [a, b].map(|it| match it.is_negated {
            true => bits_of(self.predicate(Op::Not, [bits_of(it)])),
            false => bits_of(it),
        });
        self.predicate(Op::And, sources)
    }

    pub(super) fn either(&mut self, a: Condition, b: Condition) -> Condition {
        !self.both(!a, !b)
    }

    pub(super) fn choice(&mut self, value: Value) -> Home {
        let &[condition, yes, no] = self.func.args(value) else {
            unreachable!("a selection has three operands")
        };
        let (condition, ty) = (self.condition(condition), self.func[value].ty);
        match ty {
            Type::I1 => {
                let (yes, no) = (self.condition(yes), self.condition(no));
                let (yes, no) = (self.both(condition, yes), self.both(!condition, no));
                Home::Condition(self.either(yes, no))
            }
            Type::F64 if self.target.has_doubles => {
                let [yes, no] = [yes, no].map(|it| self.bits(it).cast(Ty::Df));
                Home::One(self.choose(condition, yes, no))
            }
            _ if ty.bits() == 64 => {
                let (yes, no) = (self.halves(yes), self.halves(no));
                let halves = [0, 1].map(|half| self.choose(condition, yes[half], no[half]));
                self.gathered(value, halves)
            }
            _ => {
                let [yes, no] = [yes, no].map(|it| self.bits(it));
                Home::One(self.choose(condition, yes, no))
            }
        }
    }
}

fn is_plain(source: Source) -> bool {
    !matches!(source, Source::Region(_, Modifier { negates: true, .. }) | Source::Late(_))
}
