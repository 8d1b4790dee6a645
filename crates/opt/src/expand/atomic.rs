//! Atomic operations without an instruction: compare-and-exchange loops, and plain accesses where
//! the memory is one lane's own.

use ir::{Access, AtomicOp, Flags, FloatCmp, IntCmp, Op, Ordering, Scope, Type, Value};

use super::{Expander, Request};
use Type::{I32, I64};

pub fn unshared(x: &mut Expander<'_, '_>, request: Request, op: AtomicOp, access: Access) -> Value {
    let plain = Access::plain(access.space, access.align_log2);
    let (address, flags) = (request.args[0], request.flags & Flags::VOLATILE);
    let old = x.op_with(Op::Load(plain), request.ty, &[address], flags);
    let new = update(x, request, op, old);
    x.op_with(Op::Store(plain), Type::Void, &[address, new], flags);
    old
}

pub fn atomically(
    x: &mut Expander<'_, '_>,
    request: Request,
    op: AtomicOp,
    access: Access,
) -> Value {
    let Request { ty, flags, .. } = request;
    if x.rules.has_atomic(x.builder.func, op, access, ty, flags) {
        return x.builder.emit_with(request.op, ty, &request.args[..request.count], flags);
    }
    let whole = Access { align_log2: access.align_log2.max(2), ..access };
    // The first read is only a guess, so it may come from the nearest cache.
    let guess = Access { ordering: Ordering::Relaxed, scope: Scope::Lane, ..whole };
    let exchange = Op::Atomic(AtomicOp::CompareExchange, whole);
    by_exchanges(x, request, op, access.align_log2, &|x, ty, args| match args {
        [_] => x.op(Op::Load(guess), ty, args),
        _ => x.builder.emit_with(exchange, ty, args, flags),
    })
}

/// Loads from an address. Given an expected and a new value too, it compares and exchanges.
pub type Accessor<'a> = &'a dyn Fn(&mut Expander<'_, '_>, Type, &[Value]) -> Value;

pub fn by_exchanges(
    x: &mut Expander<'_, '_>,
    request: Request,
    op: AtomicOp,
    align_log2: u8,
    access: Accessor<'_>,
) -> Value {
    let Request { ty, args: [address, ..], .. } = request;
    if ty.bits() >= 32 {
        return exchange_loop(x, access, ty.as_int(), address, |x, old| {
            update(x, request, op, old)
        });
    }
    // Work on the dword around the value.
    let (address, shift) = if align_log2 >= 2 {
        (address, x.word(0))
    } else {
        let byte = x.immediate(Op::And, address, 3);
        let back = x.negate(byte);
        let byte = x.resize(Op::ZExt, byte, I32);
        (x.binary(Op::PtrAdd, address, back), x.immediate(Op::Shl, byte, 3))
    };
    let part = |x: &mut Expander<'_, '_>, word| {
        let low = x.binary(Op::LShr, word, shift);
        x.resize(Op::ZExt, low, ty.as_int())
    };
    let word = exchange_loop(x, access, I32, address, |x, word| {
        let old = part(x, word);
        let new = update(x, request, op, old);
        let change = x.binary(Op::Xor, old, new);
        let change = x.resize(Op::ZExt, change, I32);
        let change = x.binary(Op::Shl, change, shift);
        x.binary(Op::Xor, word, change)
    });
    part(x, word)
}

/// Replaces the value at `address` by what `next` makes of it, and gives the old one.
fn exchange_loop(
    x: &mut Expander<'_, '_>,
    access: Accessor<'_>,
    ty: Type,
    address: Value,
    next: impl FnOnce(&mut Expander<'_, '_>, Value) -> Value,
) -> Value {
    debug_assert!(matches!(ty, I32 | I64));
    let first = access(x, ty, &[address]);
    let [old] = x.repeat([first], |x, [expected]| {
        let new = next(x, expected);
        let found = access(x, ty, &[address, expected, new]);
        ([found], x.compare(IntCmp::Ne, found, expected))
    });
    old
}

/// What the operation leaves in memory that held `old`.
fn update(x: &mut Expander<'_, '_>, request: Request, op: AtomicOp, old: Value) -> Value {
    let Request { ty, args: [_, operand, replacement], .. } = request;
    let simple = match op {
        AtomicOp::Exchange => return operand,
        AtomicOp::CompareExchange => {
            let matches = x.compare(IntCmp::Eq, old, operand);
            return x.select(matches, replacement, old);
        }
        AtomicOp::Nand => {
            let both = x.binary(Op::And, old, operand);
            return x.immediate(Op::Xor, both, u64::MAX);
        }
        AtomicOp::IncWrap => {
            let wraps = x.compare(IntCmp::Uge, old, operand);
            let (zero, next) = (x.int(ty, 0), x.immediate(Op::Add, old, 1));
            return x.select(wraps, zero, next);
        }
        AtomicOp::DecWrap => {
            // Zero wraps to the greatest number, which the operand then bounds.
            let previous = x.immediate(Op::Sub, old, 1);
            return x.binary(Op::UMin, previous, operand);
        }
        AtomicOp::USubCond => {
            let difference = x.binary(Op::Sub, old, operand);
            return x.binary(Op::UMin, old, difference);
        }
        AtomicOp::FMinimum => return strict_extreme(x, Op::FMin, ty, old, operand),
        AtomicOp::FMaximum => return strict_extreme(x, Op::FMax, ty, old, operand),
        AtomicOp::Add => Op::Add,
        AtomicOp::Sub => Op::Sub,
        AtomicOp::And => Op::And,
        AtomicOp::Or => Op::Or,
        AtomicOp::Xor => Op::Xor,
        AtomicOp::SMin => Op::SMin,
        AtomicOp::SMax => Op::SMax,
        AtomicOp::UMin => Op::UMin,
        AtomicOp::UMax => Op::UMax,
        AtomicOp::USubSat => Op::USubSat,
        AtomicOp::FAdd => Op::FAdd,
        AtomicOp::FSub => Op::FSub,
        AtomicOp::FMin => Op::FMin,
        AtomicOp::FMax => Op::FMax,
    };
    x.op(simple, ty, &[old, operand])
}

/// A minimum or maximum that a NaN wins. The instructions already put -0 before +0.
fn strict_extreme(x: &mut Expander<'_, '_>, op: Op, ty: Type, a: Value, b: Value) -> Value {
    if ty.is_packed() {
        let halves = [0, 16].map(|offset| {
            let [a, b] = [a, b].map(|pair| x.op(Op::Extract(offset), Type::I16, &[pair]));
            strict_extreme(x, op, ty.element(), a, b)
        });
        return x.op(Op::Pack, ty, &halves);
    }
    let extreme = x.op(op, ty, &[a, b]);
    let unordered = x.float_compare(FloatCmp::UNORDERED, ty, a, b);
    let nan = x.op(Op::FAdd, ty, &[a, b]);
    x.select(unordered, nan, extreme)
}
