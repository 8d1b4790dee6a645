//! Counters of loops, how many times a loop runs, and the bits that its phis keep.

use ir::{Block, Flags, Function, IntCmp, KnownBits, LoopData, Op, Value};

/// How far back from a phi's next value its dependence on the phi is followed.
const MAX_DEPTH: u32 = 4;

/// A phi of a loop's header to which each iteration adds a constant.
pub(crate) struct Counter {
    pub start: Value,
    pub step: i64,
    /// Those of the addition.
    pub flags: Flags,
}

/// A value as another plus a constant, which may be zero.
fn offset_from(func: &Function, value: Value) -> (Value, i64, Flags) {
    if let Some((base, addend, flags)) = func.as_sum(value)
        && let Some(addend) = func.constant(addend)
    {
        return (base, func[value].ty.signed(addend), flags);
    }
    let (base, offset) = func.split_address(value);
    (base, offset, Flags::empty())
}

pub(crate) fn counter(func: &Function, phi: Value) -> Option<Counter> {
    let &[start, next] = func.args(phi) else { return None };
    let (base, step, flags) = offset_from(func, next);
    (base == phi && step != 0).then_some(Counter { start, step, flags })
}

/// The comparison at the end of a block under which the loop goes on, and its operands.
fn test_to_stay(func: &Function, data: &LoopData, block: Block) -> Option<(IntCmp, Value, Value)> {
    let [yes, no] = func[block].succs[..] else { return None };
    let condition = func.args(func.terminator(block))[0];
    let (Op::ICmp(cmp), &[a, b]) = (func[condition].op, func.args(condition)) else {
        return None;
    };
    match (data.contains(yes), data.contains(no)) {
        (true, false) => Some((cmp, a, b)),
        (false, true) => Some((cmp.inverse(), a, b)),
        _ => None,
    }
}

/// How many times the header runs, if a counter's test in `block`, its latch or itself, says so.
/// Other exits may end the loop sooner.
pub(crate) fn trip_count(func: &Function, data: &LoopData, block: Block) -> Option<u64> {
    let (stays, tested, bound) = test_to_stay(func, data, block)?;
    let (ty, bound) = (func[tested].ty, func.constant(bound)?);
    let (phi, offset, _) = offset_from(func, tested);
    if func[phi].op != Op::Phi || !func[data.header].phis.contains(&phi) {
        return None;
    }
    let Counter { start, step, .. } = counter(func, phi)?;
    let first = func.constant(start)?.wrapping_add(offset as u64) & ty.mask();

    // Flipping the sign bit gives signed numbers the order of unsigned ones, and flipping all
    // bits makes a falling counter rise.
    let flip =
        if stays.is_signed() { ty.sign_bit() } else { 0 } ^ if step < 0 { ty.mask() } else { 0 };
    let stays = if step < 0 { stays.swapped() } else { stays }.unsigned();
    let (first, bound, step) = (first ^ flip, bound ^ flip, step.unsigned_abs());
    let steps = match stays {
        IntCmp::Ne => {
            let distance = bound.wrapping_sub(first) & ty.mask();
            return distance.is_multiple_of(step).then_some(distance / step)?.checked_add(1);
        }
        IntCmp::Eq => return Some(1 + u64::from(first == bound)),
        IntCmp::Ult => bound.saturating_sub(first).div_ceil(step),
        IntCmp::Ule => bound.checked_add(1)?.saturating_sub(first).div_ceil(step),
        _ => return None,
    };
    let last = steps.checked_mul(step)?.checked_add(first)?;
    (last <= ty.mask()).then_some(steps)?.checked_add(1)
}

/// Adds to what is known of the phis of a loop's header. The others often follow from the counters.
pub(crate) fn describe_phis(func: &mut Function, data: &LoopData) {
    let count = func[data.header].phis.len();
    for index in 0..count {
        describe_counter(func, data, func[data.header].phis[index]);
    }
    for index in 0..count {
        let phi = func[data.header].phis[index];
        kept_bits(func, phi).into_iter().for_each(|known| func.assume(phi, known));
    }
}

/// The bits of the first value that no iteration changes, as in the index of a ring of one buffer.
fn kept_bits(func: &Function, phi: Value) -> Option<KnownBits> {
    let &[start, next] = func.args(phi) else { return None };
    let mut known = func.known(start);
    let ty = func[phi].ty;
    if ty.is_float() || known == KnownBits::unknown(ty) || counter(func, phi).is_some() {
        return None;
    }
    for _ in 0..2 {
        let kept = known.either(supposing(func, (phi, known), next, MAX_DEPTH));
        if std::mem::replace(&mut known, kept) == kept {
            return Some(known);
        }
    }
    Some(known.either(func.known(next)))
}

/// What would be known of a value, given what is supposed of a phi.
fn supposing(func: &Function, given: (Value, KnownBits), value: Value, depth: u32) -> KnownBits {
    let (inst, args) = (&func[value], func.args(value));
    let operand = |index: usize| supposing(func, given, args[index], depth - 1);
    match inst.op {
        _ if value == given.0 => given.1,
        _ if depth == 0 => func.known(value),
        Op::ICmp(cmp) => operand(0)
            .compare(cmp, operand(1), func[args[0]].ty.as_int())
            .map_or(func.known(value), |outcome| KnownBits::exactly(outcome.into())),
        Op::Select => match operand(0).constant() {
            Some(bit) => operand(2 - bit as usize),
            None => operand(1).either(operand(2)),
        },
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr => {
            let known = [operand(0), operand(1)];
            let (inferred, _) =
                KnownBits::infer_from(func, inst.op, inst.ty, args, inst.flags, |it| known[it]);
            inferred.both(func.known(value))
        }
        _ => func.known(value),
    }
}

/// The greatest that a rising counter can be, where a signed test stops it before it can wrap.
fn ceiling(func: &Function, data: &LoopData, phi: Value, first: i64, step: i64) -> Option<u64> {
    let below = |block: Block| {
        let (tested, bound) = match test_to_stay(func, data, block)? {
            (IntCmp::Slt, tested, bound) | (IntCmp::Sgt, bound, tested) => (tested, bound),
            _ => return None,
        };
        let most = func.signed_range(bound).1.checked_sub(1)?;
        match tested {
            _ if tested == func.args(phi)[1] => Some(most),
            _ if tested == phi => most.checked_add(step),
            _ => None,
        }
    };
    let greatest = below(data.latch).or_else(|| below(data.header))?.max(first);
    (greatest.checked_add(step)? as u64 <= func[phi].ty.mask() >> 1).then_some(greatest as u64)
}

fn describe_counter(func: &mut Function, data: &LoopData, phi: Value) -> Option<()> {
    let (ty, Counter { start, step, flags }) = (func[phi].ty, counter(func, phi)?);
    let start = func.known(start);
    let mut known = KnownBits::aligned(ty, start.trailing_zeros().min(step.trailing_zeros()));
    if step > 0 && start.is_non_negative(ty) {
        if let Some(greatest) = ceiling(func, data, phi, start.signed_max(ty), step) {
            known = known.both(KnownBits::at_most(greatest));
            func.assume(func.args(phi)[1], KnownBits::at_most(greatest + step.unsigned_abs()));
        } else if flags.contains(Flags::NO_SIGNED_WRAP) {
            known = known.both(KnownBits::at_most(ty.mask() >> 1));
        }
    }
    if let Some(trips) =
        trip_count(func, data, data.latch).or_else(|| trip_count(func, data, data.header))
        && let Some(distance) = (trips - 1).checked_mul(step.unsigned_abs())
    {
        let greatest = if step > 0 {
            start.max().checked_add(distance)
        } else {
            (start.min() >= distance).then_some(start.max())
        };
        known = greatest.map_or(known, |max| known.both(KnownBits::at_most(max)));
    }
    func.assume(phi, known);
    Some(())
}
