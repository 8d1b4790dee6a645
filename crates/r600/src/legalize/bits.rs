//! Counting and moving bits.

use ir::{IntCmp, Op, Type, Value};
use opt::expand::{Expander, Request};

use Type::{I16, I32};

pub fn shift_halves(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let halves = [0, 16].map(|offset| {
        let [value, amount, _] = request.args.map(|pair| x.op(Op::Extract(offset), I16, &[pair]));
        let amount = x.resize(Op::ZExt, amount, I32);
        x.op(request.op, I16, &[value, amount])
    });
    x.op(Op::Pack, request.ty, &halves)
}

pub fn count_wide(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [low, high] = x.split(request.args[0]);
    let [first, second] = if request.op == Op::LeadingZeros { [high, low] } else { [low, high] };
    let [near, far] = [first, second].map(|word| x.op(request.op, I32, &[word]));
    if request.op == Op::PopCount {
        return x.binary(Op::Add, near, far);
    }
    let (is_empty, far) = (x.compare_to(IntCmp::Eq, first, 0), x.immediate(Op::Add, far, 32));
    x.select(is_empty, far, near)
}

/// Both counts of zeros are the population of a mask, which is summed in ever wider fields.
pub fn count(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [value, ..] = request.args;
    let mask = match request.op {
        Op::LeadingZeros => {
            let smeared = [1, 2, 4, 8, 16].into_iter().fold(value, |bits, step| {
                let lower = x.immediate(Op::LShr, bits, step);
                x.binary(Op::Or, bits, lower)
            });
            x.immediate(Op::Xor, smeared, u64::MAX)
        }
        Op::TrailingZeros => {
            let (less, inverse) =
                (x.immediate(Op::Sub, value, 1), x.immediate(Op::Xor, value, u64::MAX));
            x.binary(Op::And, less, inverse)
        }
        _ => value,
    };
    let bytes = FIELDS.into_iter().fold(mask, |sums, (width, even)| {
        let odd = x.immediate(Op::LShr, sums, width);
        let [even, odd] = [sums, odd].map(|fields| x.immediate(Op::And, fields, even));
        x.binary(Op::Add, even, odd)
    });
    let total = x.immediate(Op::Mul, bytes, 0x0101_0101);
    x.immediate(Op::LShr, total, 24)
}

/// Widths within a byte, each with the mask of every other field.
const FIELDS: [(u64, u64); 3] = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)];

pub fn reverse(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let bytes = FIELDS.into_iter().fold(request.args[0], |bits, (width, even)| {
        let down = x.immediate(Op::LShr, bits, width);
        let [up, down] = [bits, down].map(|fields| x.immediate(Op::And, fields, even));
        let up = x.immediate(Op::Shl, up, width);
        x.binary(Op::Or, up, down)
    });
    x.op(Op::ByteSwap, I32, &[bytes])
}

pub fn leading_sign_bits(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let sign = x.sign_mask(request.args[0]);
    let digits = x.binary(Op::Xor, request.args[0], sign);
    let (count, none) = (x.op(Op::LeadingZeros, I32, &[digits]), x.word(-1));
    let is_empty = x.compare_to(IntCmp::Eq, digits, 0);
    x.select(is_empty, none, count)
}
