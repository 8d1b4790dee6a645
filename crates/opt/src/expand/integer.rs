//! Integer operations at widths that have no instruction for them.

use ir::{IntCmp, Op, Type, Value};

use super::{Expander, Request};

use Type::{I32, I64};

/// Long multiplication in dwords. No partial sum overflows.
pub fn multiply_high(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [a, b, _] = request.args;
    let ([a_low, a_high], [b_low, b_high]) = (x.split(a), x.split(b));
    let lowest = x.binary(Op::UMulHigh, a_low, b_low);
    let mut multiply_add = |a, b, c| {
        let [a, b, c] = [a, b, c].map(|word| x.resize(Op::ZExt, word, I64));
        let product = x.binary(Op::Mul, a, b);
        let sum = x.binary(Op::Add, product, c);
        (sum, x.split(sum))
    };
    let (_, [middle, first_carry]) = multiply_add(a_high, b_low, lowest);
    let (_, [_, second_carry]) = multiply_add(a_low, b_high, middle);
    let (top, _) = multiply_add(a_high, b_high, first_carry);
    let second_carry = x.resize(Op::ZExt, second_carry, I64);
    let mut high = x.binary(Op::Add, top, second_carry);
    if request.op == Op::SMulHigh {
        for (factor, other) in [(a, b), (b, a)] {
            let sign = x.sign_mask(factor);
            let excess = x.binary(Op::And, sign, other);
            high = x.binary(Op::Sub, high, excess);
        }
    }
    high
}

pub fn funnel(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [high, low, amount] = request.args;
    let left = request.op == Op::FunnelLeft;
    if let Some(amount) = x.builder.func.constant(amount) {
        let right = if left { 64 - amount % 64 } else { amount % 64 };
        let words = [x.split(low), x.split(high)];
        let words = &words.as_flattened()[right as usize / 32..];
        let amount = x.int(I32, right % 32);
        let halves = [0, 1].map(|index| match right % 32 {
            0 => words[index],
            _ => x.op(Op::FunnelRight, I32, &[words[index + 1], words[index], amount]),
        });
        return x.op(Op::Pack, I64, &halves);
    }
    let (kept, toward, entering, away) =
        if left { (high, Op::Shl, low, Op::LShr) } else { (low, Op::LShr, high, Op::Shl) };
    let amount = x.immediate(Op::And, amount, 63);
    let kept = x.binary(toward, kept, amount);
    // Two steps, since one shift by 64 would be poison.
    let entering = x.immediate(away, entering, 1);
    let rest = x.immediate(Op::Xor, amount, 63);
    let entering = x.binary(away, entering, rest);
    x.binary(Op::Or, kept, entering)
}

pub fn extreme(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [a, b, _] = request.args;
    let cmp = match request.op {
        Op::SMin => IntCmp::Slt,
        Op::SMax => IntCmp::Sgt,
        Op::UMin => IntCmp::Ult,
        _ => IntCmp::Ugt,
    };
    let first = x.compare(cmp, a, b);
    x.select(first, a, b)
}

pub fn absolute(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, args: [value, ..], .. } = request;
    if ty.is_packed() {
        let zero = x.word(0);
        let negated = x.op(Op::Sub, ty, &[zero, value]);
        return x.op(Op::SMax, ty, &[value, negated]);
    }
    let sign = x.sign_mask(value);
    x.apply_sign(value, sign)
}

/// In the top of a wider value, a byte saturates where that value does.
pub fn saturate_byte(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [a, b] = [request.args[0], request.args[1]].map(|byte| {
        let word = x.resize(Op::ZExt, byte, I32);
        x.immediate(Op::Shl, word, 24)
    });
    let result = x.binary(request.op, a, b);
    x.op(Op::Extract(24), Type::I8, &[result])
}

pub fn saturate_wide(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, args: [a, b, _], .. } = request;
    let adds = matches!(request.op, Op::UAddSat | Op::SAddSat);
    let wrapped = x.binary(if adds { Op::Add } else { Op::Sub }, a, b);
    let (overflows, limit) = match request.op {
        Op::UAddSat => (x.compare(IntCmp::Ult, wrapped, a), x.int(ty, u64::MAX)),
        Op::USubSat => (x.compare(IntCmp::Ult, a, b), x.int(ty, 0)),
        _ => {
            let fell = x.compare(IntCmp::Slt, wrapped, a);
            let should_fall = x.compare_to(if adds { IntCmp::Slt } else { IntCmp::Sgt }, b, 0);
            let sign = x.sign_mask(wrapped);
            (x.binary(Op::Xor, fell, should_fall), x.immediate(Op::Xor, sign, ty.sign_bit()))
        }
    };
    x.select(overflows, limit, wrapped)
}
