//! Drops the work that only feeds bits that nothing reads: masks, extensions, and the high half of
//! 64-bit arithmetic.
//!
//! Cost: one backward walk, and one rewrite if that finds something. Phis read all their bits.

use ir::{Builder, Cfg, EntityRef, Flags, Function, Op, Type, Value};
use smallvec::SmallVec;

use crate::rewrite::{Replacement, walk};

enum Change {
    /// This value agrees in the bits that are read.
    Use(Value),
    ZeroExtend,
    Narrow,
}

/// Says whether it changed something. The function must have no dead code.
pub(crate) fn drop_unread_bits(func: &mut Function, cfg: &Cfg) -> bool {
    let mut read = vec![0; func.insts.len()];
    for &phi in func.blocks.values().flat_map(|data| &data.phis) {
        func.args(phi).iter().for_each(|arg| read[arg.index()] = u64::MAX);
    }
    let mut found = false;
    for &value in func.blocks.values().rev().flat_map(|data| data.insts.iter().rev()) {
        let mask = func[value].ty.mask();
        let own = read[value.index()] & mask;
        found |= own != mask && change(func, value, own).is_some();
        match operand_bits(func, value, own) {
            Some(bits) => {
                func.args(value).iter().zip(bits).for_each(|(arg, bits)| read[arg.index()] |= bits)
            }
            None => func.args(value).iter().for_each(|arg| read[arg.index()] = u64::MAX),
        }
    }
    if !found {
        return false;
    }

    // What reads a value whose other bits changed can no longer keep its promises.
    let mut is_altered = vec![false; read.len()];
    let mut changes = Vec::new();
    for &value in cfg.preorder().iter().flat_map(|&block| &func.blocks[block].insts) {
        let (mask, own) = (func[value].ty.mask(), read[value.index()] & func[value].ty.mask());
        let is_changed = own != mask && change(func, value, own).is_some();
        if is_changed || func.args(value).iter().any(|arg| is_altered[arg.index()]) {
            is_altered[value.index()] = own != mask && operand_bits(func, value, own).is_some();
            changes.push(value);
        }
    }
    func.settle(|value| is_altered[value.index()]);
    for value in changes {
        func[value].flags -= Flags::NO_UNSIGNED_WRAP
            | Flags::NO_SIGNED_WRAP
            | Flags::EXACT
            | Flags::DISJOINT
            | Flags::NON_NEGATIVE;
        if is_altered[value.index()] {
            func.forget(value);
        }
    }
    walk(
        func,
        cfg,
        |_, value| is_altered[value.index()],
        |builder, value| {
            let ty = builder.func[value].ty;
            Replacement::Value(match change(builder.func, value, read[value.index()] & ty.mask()) {
                Some(Change::Use(other)) => other,
                Some(Change::ZeroExtend) => {
                    builder.emit(Op::ZExt, ty, &[builder.func.args(value)[0]])
                }
                Some(Change::Narrow) => narrow(builder, value),
                None => builder.reemit(value),
            })
        },
    );
    true
}

/// The bits of each operand on which the given bits of the result depend, if not all.
#[inline]
fn operand_bits(func: &Function, value: Value, read: u64) -> Option<[u64; 3]> {
    let (op, ty) = (func[value].op, func[value].ty);
    let constant = || func.constant(func.args(value)[1]);
    let amount = || constant().filter(|&by| by < ty.bits().into());
    let and_below = || u64::MAX.checked_shr(read.leading_zeros()).unwrap_or(0);
    let all = u64::MAX;
    Some(match op {
        Op::Extract(offset) => [read << offset; 3],
        Op::Pack => [read, read >> (ty.bits() / 2), 0],
        Op::And => [read & constant().unwrap_or(all), read, 0],
        Op::Or | Op::Xor | Op::ZExt => [read; 3],
        Op::Select => [all, read, read],
        _ if ty.is_packed() => return None,
        Op::Add | Op::Sub | Op::Mul => [and_below(); 3],
        Op::Shl => [amount().map_or(and_below(), |by| read >> by), all, 0],
        Op::LShr => [read << amount()?, all, 0],
        Op::AShr => [read << amount()? | ty.sign_bit(), all, 0],
        Op::SExt => {
            let from = func[func.args(value)[0]].ty;
            [read | if read > from.mask() { from.sign_bit() } else { 0 }; 3]
        }
        _ => return None,
    })
}

fn change(func: &Function, value: Value, read: u64) -> Option<Change> {
    let (op, ty, args) = (func[value].op, func[value].ty, func.args(value));
    let constant = || func.constant(args[1]);
    match op {
        Op::And if constant().is_some_and(|mask| read & !mask == 0) => Some(Change::Use(args[0])),
        Op::Or | Op::Xor if constant().is_some_and(|bits| read & bits == 0) => {
            Some(Change::Use(args[0]))
        }
        Op::ZExt | Op::SExt if read <= func[args[0]].ty.mask() => {
            let whole = (func[args[0]].op == Op::Extract(0)).then(|| func.args(args[0])[0]);
            let whole = whole.filter(|&whole| func[whole].ty.bits() == ty.bits());
            whole.map(Change::Use).or((op == Op::SExt).then_some(Change::ZeroExtend))
        }
        _ if ty != Type::I64 || read > u32::MAX.into() => None,
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => {
            Some(Change::Narrow)
        }
        Op::Shl => constant().filter(|&by| by < 32).map(|_| Change::Narrow),
        _ => None,
    }
}

fn narrow(builder: &mut Builder<'_>, value: Value) -> Value {
    let mut args = SmallVec::<[Value; 3]>::from_slice(builder.func.args(value));
    for arg in &mut args {
        if builder.func[*arg].ty.bits() == 64 {
            *arg = builder.extract(Type::I32, 0, *arg);
        }
    }
    let low = builder.emit(builder.func[value].op, Type::I32, &args);
    builder.emit(Op::ZExt, Type::I64, &[low])
}
