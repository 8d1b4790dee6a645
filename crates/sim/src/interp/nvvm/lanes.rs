//! Shuffles, votes, matches and reductions. Lanes run in lockstep here, so all the members of one
//! must reach the same instruction.

use crate::interp::frame::{Frame, Lanes};
use crate::interp::value::{Scalar, signed};
use crate::interp::{Stop, require};

/// One lane's results. `live` are the lanes that have not ended.
pub fn results(
    name: &[&str],
    frame: &Frame,
    live: Lanes,
    lane: usize,
) -> Result<[Scalar; 2], Stop> {
    if name == ["activemask"] {
        return Ok([Scalar::of(frame.active.0); 2]);
    }
    if !name.contains(&"sync") {
        return Err(frame.routine.evaluator.unsupported(frame.inst()));
    }
    let (mask_at, value_at) = if name[0] == "redux" { (1, 0) } else { (0, 1) };
    let mask = |lane| require(frame.scalars::<2>(lane)[mask_at], "the member mask");
    let members = Lanes(mask(lane)? as u64 & live.0);
    if !members.contains(lane) {
        return Err(Stop::fault("the lane is not in its member mask"));
    }
    if members.0 & !frame.active.0 != 0 {
        return Err(Stop::unsupported(
            "a warp operation whose members are at different instructions",
        ));
    }
    let leader = members.0.trailing_zeros() as usize;
    if mask(leader)? != mask(lane)? {
        return Err(Stop::fault("the members of a warp operation give different masks"));
    }
    let value = |lane| frame.scalars::<2>(lane)[value_at];
    let fold = |f: &dyn Fn(u128, u128, usize) -> u128, start: Scalar| {
        members.fold(start, |sum, from| {
            Scalar::strict([sum, value(from)], |[a, b]| Some(f(a, b, from)))
        })
    };
    let those = |holds: &dyn Fn(u128) -> bool| {
        fold(&|mask, bits, from| mask | u128::from(holds(bits)) << from, Scalar::default())
    };
    let all = u128::from(members.0);
    let test = |mask: Scalar, holds: &dyn Fn(u128) -> bool| {
        Scalar::strict([mask], |[mask]| Some(holds(mask).into()))
    };
    let votes = || those(&|bits| bits != 0);
    let equals = || those(&|bits| bits == value(lane).bits);
    let result = match *name {
        ["bar", ..] => Scalar::default(),
        ["elect", _] => return Ok([Scalar::of(leader as u64), Scalar::of(lane == leader)]),
        ["shfl", _, mode, _] => {
            let [_, _, step, bounds] = frame.scalars(lane);
            let [step, bounds] = [step, bounds].map(|it| require(it, "the choice of lane"));
            let from = shuffle_source(mode, lane, step? as usize % 32, bounds? as usize);
            let source = from.unwrap_or(lane);
            let received = if members.contains(source) { value(source) } else { Scalar::POISON };
            return Ok([received, Scalar::of(from.is_some())]);
        }
        ["vote", "ballot", _] => votes(),
        ["vote", "all", _] => test(votes(), &|mask| mask == all),
        ["vote", "any", _] => test(votes(), &|mask| mask != 0),
        ["vote", "uni", _] => test(votes(), &|mask| mask == 0 || mask == all),
        ["match", "any", ..] => equals(),
        ["match", "all", ..] => {
            let agree = test(equals(), &|mask| mask == all);
            return Ok([Scalar::strict([agree], |[agree]| Some(agree * all)), agree]);
        }
        ["redux", _, "add"] => fold(&|a, b, _| a + b, Scalar::default()),
        ["redux", _, "xor"] => fold(&|a, b, _| a ^ b, Scalar::default()),
        ["redux", _, "or"] => fold(&|a, b, _| a | b, value(lane)),
        ["redux", _, "and"] => fold(&|a, b, _| a & b, value(lane)),
        ["redux", _, "umin"] => fold(&|a, b, _| a.min(b), value(lane)),
        ["redux", _, "umax"] => fold(&|a, b, _| a.max(b), value(lane)),
        ["redux", _, "min"] => {
            fold(&|a, b, _| if signed(a, 32) < signed(b, 32) { a } else { b }, value(lane))
        }
        ["redux", _, "max"] => {
            fold(&|a, b, _| if signed(a, 32) > signed(b, 32) { a } else { b }, value(lane))
        }
        _ => return Err(frame.routine.evaluator.unsupported(frame.inst())),
    };
    Ok([result; 2])
}

/// The lane to read, if it is in range. `bounds` has the lane bits that name a segment of the warp
/// at bit 8, and the last lane within a segment (for `up`, the first) at bit 0.
fn shuffle_source(mode: &str, lane: usize, step: usize, bounds: usize) -> Option<usize> {
    let within = !(bounds >> 8) & 31;
    let in_segment = |position: usize| lane & !within | position & within;
    let edge = in_segment(bounds);
    match mode {
        "up" => lane.checked_sub(step).filter(|&from| from >= edge),
        "down" => Some(lane + step).filter(|&from| from <= edge),
        "bfly" => Some(lane ^ step).filter(|&from| from <= edge),
        _ => Some(in_segment(step)).filter(|&from| from <= edge),
    }
}
