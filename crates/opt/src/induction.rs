//! Counters of loops, and how many times a loop runs.

use ir::{Block, Flags, Function, IntCmp, KnownBits, LoopData, Op, Value};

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

/// How many times the header runs, if a counter's test in `block`, its latch or itself, says so.
/// Other exits may end the loop sooner.
pub(crate) fn trip_count(func: &Function, data: &LoopData, block: Block) -> Option<u64> {
    let [yes, no] = func[block].succs[..] else { return None };
    let condition = func.args(func.terminator(block))[0];
    let (Op::ICmp(cmp), &[tested, bound]) = (func[condition].op, func.args(condition)) else {
        return None;
    };
    let stays = match (data.contains(yes), data.contains(no)) {
        (true, false) => cmp,
        (false, true) => cmp.inverse(),
        _ => return None,
    };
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

/// What is known of a header's phi that is a counter.
pub(crate) fn known_bits(func: &Function, data: &LoopData, phi: Value) -> Option<KnownBits> {
    let (ty, Counter { start, step, flags }) = (func[phi].ty, counter(func, phi)?);
    let start = func.known(start);
    let mut known = KnownBits::aligned(ty, start.trailing_zeros().min(step.trailing_zeros()));
    if step > 0 && flags.contains(Flags::NO_SIGNED_WRAP) && start.is_non_negative(ty) {
        known = known.both(KnownBits::at_most(ty.mask() >> 1));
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
    Some(known)
}
