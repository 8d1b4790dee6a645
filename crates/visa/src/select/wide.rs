//! Integers of 64 bits. Some processors have sums and shifts of them; the rest is done in halves.

use ir::{EntityRef, Error, IntCmp, Type, Value};

use super::Selector;
use super::integer::comparison;
use super::operand::Home;
use crate::calls::instructions;
use crate::mir::{ASR, Condition, Op, SHL, SHR, Source, Ty};

const ZERO: Source = Source::Immediate(0, Ty::Ud);

impl Selector<'_> {
    pub(super) fn find_whole_reads(&mut self) {
        use ir::Op::{And, Extract, Freeze, ICmp, Mul, Or, Pack, Result, Select, Xor};
        let func = self.func;
        self.is_read_whole.resize(func.insts.len(), false);
        for value in instructions(func) {
            match (func[value].op, func.args(value)) {
                (Pack, &[low, _])
                    if matches!(func[low].op, Result(_)) && func[value].ty.bits() == 64 =>
                {
                    self.is_read_whole[func.args(low)[0].index()] = true;
                }
                (And | Or | Xor | Mul | ICmp(_) | Extract(_) | Freeze | Result(_), _) => {}
                (Select, _) if func[value].ty != Type::F64 => {}
                (_, args) => args.iter().for_each(|arg| self.is_read_whole[arg.index()] = true),
            }
        }
    }

    pub(super) fn is_read_whole(&self, value: Value) -> bool {
        self.is_read_whole.get(value.index()) == Some(&true)
    }

    /// Joins the halves of a value once, if its users would each have to.
    pub(super) fn gathered(&mut self, value: Value, halves: [Source; 2]) -> Home {
        let home = self.pair(halves);
        if self.is_read_whole(value) { Home::One(self.joined(home)) } else { home }
    }

    pub(super) fn wide(&mut self, value: Value) -> Result<Home, Error> {
        use ir::Op::*;
        let (inst, args) = (&self.func[value], self.func.args(value));
        if let Some(home) = self.natively(value) {
            return Ok(home);
        }
        let halves = match inst.op {
            ZExt => [self.extended(args[0], 4, false), ZERO],
            SExt => {
                let low = self.extended(args[0], 4, true);
                [low, self.on_dwords(ASR, low, Source::dword(31))]
            }
            PtrAdd if self.surfaces.of(value).is_some() => {
                [self.on_dwords(Op::Add, self.halves(args[0])[0], self.halves(args[1])[0]), ZERO]
            }
            Add | PtrAdd => self.sum_of_halves(self.halves(args[0]), self.halves(args[1])),
            Sub => {
                let ([a_low, a_high], [b_low, b_high]) =
                    (self.halves(args[0]), self.halves(args[1]));
                let borrow = self.compute(comparison(IntCmp::Ult), Ty::Ud, [a_low, b_low]);
                let [low, high] = [(a_low, b_low), (a_high, b_high)]
                    .map(|(a, b)| self.on_dwords(Op::Add, a, b.cast(Ty::D).negated()));
                [low, self.on_dwords(Op::Add, high, borrow)]
            }
            Mul => self.product(args[0], args[1]),
            And | Or | Xor => {
                let op = if inst.op == And {
                    Op::And
                } else if inst.op == Or {
                    Op::Or
                } else {
                    Op::Xor
                };
                let (a, b) = (self.halves(args[0]), self.halves(args[1]));
                [0, 1].map(|half| self.on_dwords(op, a[half], b[half]))
            }
            Shl | LShr | AShr => self.shift_halves(inst.op, args[0], args[1]),
            _ => return self.unsupported(value),
        };
        Ok(self.gathered(value, halves))
    }

    fn natively(&mut self, value: Value) -> Option<Home> {
        use ir::Op::*;
        let (op, args) = (self.func[value].op, self.func.args(value));
        if !self.target.has_wide_integers {
            return None;
        }
        let (op, is_signed) = match op {
            ZExt | SExt if self.is_read_whole(value) => {
                let low = self.extended(args[0], 4, op == SExt).cast(Ty::integer(4, op == SExt));
                return Some(Home::One(self.compute(Op::Mov, Ty::integer(8, op == SExt), [low])));
            }
            Add | PtrAdd | Sub => {
                let [a, b] = [args[0], args[1]].map(|arg| self.number(arg, true));
                return Some(Home::One(self.compute(
                    Op::Add,
                    Ty::Q,
                    [a, if op == Sub { b.negated() } else { b }],
                )));
            }
            Shl => (SHL, false),
            LShr => (SHR, false),
            AShr => (ASR, true),
            FunnelLeft => (Op::Alu("rol"), false),
            FunnelRight => (Op::Alu("ror"), false),
            _ => return None,
        };
        let (a, mut amount) = (self.number(args[0], is_signed), self.bits(*args.last()?));
        if args.len() == 3 {
            amount = amount.cast(Ty::Uq);
        }
        Some(Home::One(self.compute(op, a.ty(), [a, amount])))
    }

    /// Adds a dword to an address.
    pub(super) fn displaced(&mut self, address: Home, offset: Source) -> Home {
        if offset.constant() == Some(0) {
            address
        } else if self.target.has_wide_integers {
            let address = self.joined(address).cast(Ty::Uq);
            Home::One(self.compute(Op::Add, Ty::Uq, [address, offset.cast(Ty::Ud)]))
        } else {
            Home::Two(self.sum_of_halves(Self::halves_of(address), [offset.cast(Ty::Ud), ZERO]))
        }
    }

    /// A comparison gives the carry, as all ones. `addc` would take two instructions for every
    /// eight lanes.
    pub(super) fn sum_of_halves(&mut self, a: [Source; 2], b: [Source; 2]) -> [Source; 2] {
        let [low, high] = [0, 1].map(|half| self.on_dwords(Op::Add, a[half], b[half]));
        if a[0].constant() == Some(0) || b[0].constant() == Some(0) {
            return [low, high];
        }
        let carry =
            self.compute(comparison(IntCmp::Ult), Ty::Ud, [low.cast(Ty::Ud), b[0].cast(Ty::Ud)]);
        [low, self.on_dwords(Op::Add, high, carry.cast(Ty::D).negated())]
    }

    fn product(&mut self, a: Value, b: Value) -> [Source; 2] {
        let is_signed_dword = |value: Value| match self.func[value].op {
            ir::Op::Const(bits) => i32::try_from(bits as i64).is_ok(),
            op => op == ir::Op::SExt || self.func.known(value).fits(31),
        };
        let ty = Ty::integer(4, is_signed_dword(a) && is_signed_dword(b));
        let [[a_low, a_high], [b_low, b_high]] = [a, b].map(|value| {
            let [low, high] = self.halves(value);
            [low, if ty == Ty::D || self.func.known(value).fits(32) { ZERO } else { high }]
        });
        let low = self.on_dwords(Op::Mul, a_low, b_low);
        let mut high = self.compute(Op::Alu("mulh"), ty, [a_low.cast(ty), b_low.cast(ty)]);
        for (a, b) in [(a_low, b_high), (a_high, b_low)] {
            let part = self.on_dwords(Op::Mul, a, b);
            high = self.on_dwords(Op::Add, high, part);
        }
        [low, high]
    }

    fn shift_halves(&mut self, op: ir::Op, value: Value, amount: Value) -> [Source; 2] {
        let ([low, high], known) = (self.halves(value), self.func.known(amount));
        let amount = match self.bits(amount) {
            Source::Immediate(bits, _) => Source::dword(bits as u32 % 32),
            amount => amount,
        };
        let is_left = op == ir::Op::Shl;
        let mixed = self.funnel(is_left, high, low, amount);
        let (near, far) = match op {
            ir::Op::Shl => {
                let moved = self.on_dwords(SHL, low, amount);
                ([moved, mixed], [ZERO, moved])
            }
            ir::Op::LShr => {
                let moved = self.on_dwords(SHR, high, amount);
                ([mixed, moved], [moved, ZERO])
            }
            _ => {
                let [moved, sign] =
                    [amount, Source::dword(31)].map(|by| self.on_dwords(ASR, high, by));
                ([mixed, moved], [moved, sign])
            }
        };
        if known.max() < 32 || known.min() >= 32 {
            return if known.max() < 32 { near } else { far };
        }
        let is_far = self.predicate(comparison(IntCmp::Ugt), [amount, Source::dword(31)]);
        [0, 1].map(|half| self.choose(is_far, far[half].cast(Ty::Ud), near[half].cast(Ty::Ud)))
    }

    pub(super) fn compare_wide(
        &mut self,
        cmp: IntCmp,
        a: [Source; 2],
        b: [Source; 2],
    ) -> Condition {
        let low = self.predicate(comparison(cmp), [a[0], b[0]]);
        if a[1] == b[1] {
            return low;
        }
        let highs = [a[1], b[1]].map(|high| high.cast(Ty::integer(4, cmp.is_signed())));
        let strict = match cmp.unsigned() {
            IntCmp::Ult | IntCmp::Uge if b[0].constant() == Some(0) => {
                return self.predicate(comparison(cmp), highs);
            }
            IntCmp::Ult | IntCmp::Ule => IntCmp::Ult,
            IntCmp::Ugt | IntCmp::Uge => IntCmp::Ugt,
            equality => equality,
        };
        let decides = self.predicate(comparison(strict), highs);
        match cmp {
            IntCmp::Eq => self.both(low, decides),
            IntCmp::Ne => self.either(low, decides),
            _ => {
                let ties = self.predicate(comparison(IntCmp::Eq), highs);
                let by_low = self.both(ties, low);
                self.either(decides, by_low)
            }
        }
    }
}
