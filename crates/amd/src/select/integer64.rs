//! Integer arithmetic on 64 bits, as pairs of dwords.

use amd_isa::{Feature, op};
use ir::{Op, Value};

use super::Selector;
use super::integer::{ASHR, LSHR, MUL, SHL};
use super::value::Val;
use crate::mir::{Bank, Operand, OperandFlags};

const ZERO: Operand = Operand::constant(0);

/// Two dwords whose whole product is a 64-bit value.
#[derive(Clone, Copy)]
struct Product {
    factors: [Operand; 2],
    signed: bool,
}

impl Selector<'_> {
    pub(super) fn integer64(&mut self, value: Value) -> Option<Val> {
        let op = self.func[value].op;
        let [a, b] = self.func.args(value).try_into().ok()?;
        let (x, y) = (self.get(a), self.get(b));
        let is_narrow = self.func.known(value).fits(32);
        Some(match op {
            Op::Add if is_narrow => Val { lo: self.add(x.lo, y.lo), hi: ZERO },
            Op::Add | Op::PtrAdd => {
                if let Some([source, amount]) = self.absorbed(b, Op::Shl, ir::Type::I64)
                    && let Some(amount @ 1..=4) = self.func.constant(amount)
                    && self.target.has(op::V_LSHL_ADD_U64)
                {
                    let source = self.get(source);
                    return Some(
                        self.valu_vals(op::V_LSHL_ADD_U64, [source, (amount as u32).into(), x]),
                    );
                }
                let fused = self.absorbed_product(a).map(|product| (product, y));
                match self.absorbed_product(b).map(|product| (product, x)).or(fused) {
                    Some((product, addend)) => self.multiply_add(product, addend),
                    None => self.add64(x, y),
                }
            }
            Op::Sub => self.carry_chain(true, x, y),
            Op::Mul => self.multiply64(value, x, y),
            Op::And | Op::Or | Op::Xor => {
                Val { lo: self.logic(op, x.lo, y.lo), hi: self.logic(op, x.hi, y.hi) }
            }
            Op::Shl | Op::LShr | Op::AShr => match y.lo.bits() {
                Some(amount) if op == Op::Shl && is_narrow && amount < 32 => {
                    Val { lo: self.shift(SHL, x.lo, amount), hi: ZERO }
                }
                Some(amount) if amount % 64 >= 32 || !is_register_pair(x) => {
                    self.shift_dwords(op, x, amount % 64)
                }
                _ => self.shift64(op, x, y.lo),
            },
            _ => return None,
        })
    }

    pub(super) fn add64(&mut self, x: Val, y: Val) -> Val {
        match (x.lo.bits(), y.lo.bits()) {
            (Some(0), _) | (_, Some(0)) => {
                Val { lo: self.add(x.lo, y.lo), hi: self.add(x.hi, y.hi) }
            }
            _ if x.is_vector() || y.is_vector() => match self.adds_pairs(x, y) {
                true => self.valu_vals(op::V_LSHL_ADD_U64, [x, 0.into(), y]),
                false => self.carry_chain(false, x, y),
            },
            _ if is_one_operand(x) && is_one_operand(y) && self.target.has(op::S_ADD_NC_U64) => {
                self.salu_sized(op::S_ADD_NC_U64, true, [x, y])
            }
            _ => self.carry_chain(false, x, y),
        }
    }

    /// A carry takes the constant bus there, so even a move into a pair costs no more than it.
    fn adds_pairs(&self, x: Val, y: Val) -> bool {
        self.target.has(op::V_LSHL_ADD_U64) && (is_one_operand(x) || is_one_operand(y))
    }

    fn carry_chain(&mut self, subtracts: bool, x: Val, y: Val) -> Val {
        if !x.is_vector() && !y.is_vector() {
            let [low, high] = match subtracts {
                false => [op::S_ADD_U32, op::S_ADDC_U32],
                true => [op::S_SUB_U32, op::S_SUBB_U32],
            };
            return Val { lo: self.salu(low, [x.lo, y.lo]), hi: self.salu(high, [x.hi, y.hi]) };
        }
        let [low, high] = match subtracts {
            false => [op::V_ADD_CO_U32, op::V_ADD_CO_CI_U32],
            true => [op::V_SUB_CO_U32, op::V_SUB_CO_CI_U32],
        };
        let sources = self.sources(low, [x.lo.into(), y.lo.into()]);
        let (lo, carry) = (self.temp(Bank::Vector), self.new_mask());
        self.emit(low, &[lo.into(), carry.with(OperandFlags::PREFERS_VCC)], &sources);
        let sources = self.sources(high, [x.hi.into(), y.hi.into(), carry]);
        let (hi, unused) = (self.temp(Bank::Vector), self.new_mask());
        self.emit(high, &[hi.into(), unused.with(OperandFlags::PREFERS_VCC)], &sources);
        Val { lo, hi }
    }

    /// Sees a multiplication, or a shift by a constant, as the product of two dwords.
    fn product(&mut self, value: Value) -> Option<Product> {
        let [a, b] = self.func.args(value).try_into().ok()?;
        let factors = |this: &Self, fits: &dyn Fn(&Self, Value) -> bool| match this.func[value].op {
            Op::Mul => fits(this, a) && fits(this, b),
            Op::Shl => fits(this, a) && this.func.constant(b).is_some_and(|amount| amount < 31),
            _ => false,
        };
        let signed = !factors(self, &|this, v| this.func.known(v).fits(32));
        if signed && !factors(self, &|this, v| this.fits_signed(v, 32)) {
            return None;
        }
        let second = match self.func[value].op {
            Op::Shl => Operand::constant(1 << self.immediate(b)),
            _ => self.dword(b),
        };
        Some(Product { factors: [self.dword(a), second], signed })
    }

    /// A vector product that only a sum needs. A shift that stays in one dword is cheaper alone.
    fn absorbed_product(&mut self, value: Value) -> Option<Product> {
        let val = self.get(value);
        let is_cheap = self.func[value].op == Op::Shl && val.hi == ZERO;
        if is_cheap || !self.can_absorb(value) {
            return None;
        }
        self.product(value)
    }

    fn multiply_add(&mut self, Product { factors: [a, b], signed }: Product, addend: Val) -> Val {
        let opcode = if signed { op::V_MAD_I64_I32 } else { op::V_MAD_U64_U32 };
        if self.is_older && !self.target.has(opcode) {
            let product = Val { lo: self.alu(MUL, [a, b]), hi: self.multiply_high(signed, [a, b]) };
            return self.add64(product, addend);
        }
        let sources = self.sources(opcode, [a.into(), b.into(), addend]);
        let (sum, carry) = (self.temps(Bank::Vector, true), self.new_mask());
        // There the instruction forwards its low result into its own sources.
        let early = self.target.has(Feature::MADIntraFwdBug);
        let def = if early { sum.with(OperandFlags::EARLY) } else { sum };
        self.emit(opcode, &[def, carry], &sources);
        sum
    }

    fn multiply64(&mut self, value: Value, x: Val, y: Val) -> Val {
        let whole = self.product(value);
        let product = whole.unwrap_or(Product { factors: [x.lo, y.lo], signed: false });
        let mut result = if self.func.known(value).fits(32) {
            return Val { lo: self.alu(MUL, product.factors), hi: ZERO };
        } else if x.lo.is_vector() || y.lo.is_vector() {
            self.multiply_add(product, Val::constant64(0))
        } else {
            Val {
                lo: self.salu(op::S_MUL_I32, product.factors),
                hi: self.multiply_high(product.signed, product.factors),
            }
        };
        for factors in [[x.lo, y.hi], [x.hi, y.lo]] {
            if whole.is_none() && !factors.contains(&ZERO) {
                let cross = self.alu(MUL, factors);
                result.hi = self.add(result.hi, cross);
            }
        }
        result
    }

    fn shift64(&mut self, op: Op, x: Val, amount: Operand) -> Val {
        let [scalar, vector] = match op {
            Op::Shl => [op::S_LSHL_B64, op::V_LSHLREV_B64],
            Op::LShr => [op::S_LSHR_B64, op::V_LSHRREV_B64],
            _ => [op::S_ASHR_I64, op::V_ASHRREV_I64],
        };
        if x.is_vector() || amount.is_vector() {
            self.valu_vals(vector, [amount.into(), x])
        } else {
            self.salu_sized(scalar, true, [x, amount.into()])
        }
    }

    fn shift_dwords(&mut self, op: Op, x: Val, amount: u32) -> Val {
        let right = if op == Op::AShr { ASHR } else { LSHR };
        match (op, amount.checked_sub(32)) {
            (Op::Shl, Some(rest)) => Val { lo: ZERO, hi: self.shift(SHL, x.lo, rest) },
            (Op::Shl, None) => {
                let hi = self.funnel(true, x.hi, x.lo, Operand::constant(amount));
                Val { lo: self.shift(SHL, x.lo, amount), hi }
            }
            (Op::LShr, Some(rest)) => Val { lo: self.shift(LSHR, x.hi, rest), hi: ZERO },
            (_, Some(rest)) => {
                Val { lo: self.shift(ASHR, x.hi, rest), hi: self.shift(ASHR, x.hi, 31) }
            }
            (_, None) => {
                let lo = self.funnel(false, x.hi, x.lo, Operand::constant(amount));
                Val { lo, hi: self.shift(right, x.hi, amount) }
            }
        }
    }
}

fn is_one_operand(val: Val) -> bool {
    is_register_pair(val)
        || val.constant().is_some_and(|bits| (-16..1 << 31).contains(&(bits as i64)))
}

fn is_register_pair(val: Val) -> bool {
    val.lo.bank().is_some() && val.lo.bank() == val.hi.bank()
}
