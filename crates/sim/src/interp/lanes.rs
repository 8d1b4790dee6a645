//! Intrinsics through which the lanes of a wave see each other's operands.
//!
//! An inactive lane has no value in the IR, so what hardware would read from one is poison.

use llvm::{Flags, IntPredicate, Intrinsic, Op};

use super::frame::Frame;
use super::value::{Datum, Scalar, View, mask};
use super::{Stop, integer, require};

/// The mask that the next instruction gathers from all lanes, if it does.
pub fn ballot(frame: &Frame, wave_size: usize) -> Result<Option<Scalar>, Stop> {
    const PREDICATES: [IntPredicate; 10] = {
        use IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
    };
    let Op::Intrinsic(
        intrinsic @ (Intrinsic::Ballot | Intrinsic::WaveICmp | Intrinsic::WaveFCmp),
        _,
    ) = frame.inst().op
    else {
        return Ok(None);
    };
    if (frame.result_shape().width as usize) < wave_size {
        return Err(Stop::fault(format!(
            "the result is too narrow for a wave of {wave_size} lanes"
        )));
    }
    let mut votes = Scalar::default();
    for lane in frame.active {
        let vote = match &frame.args(lane)[..] {
            [a, b, predicate] if intrinsic == Intrinsic::WaveFCmp => {
                let real = frame.routine.evaluator.real(a.shape.element);
                Scalar::strict([a.scalar(), b.scalar()], |[a, b]| {
                    Some(real.holds(predicate.scalar().bits as u8, a, b).into())
                })
            }
            // LLVM numbers the integer predicates from 32.
            [a, b, predicate] => {
                match PREDICATES.get((predicate.scalar().bits as usize).wrapping_sub(32)) {
                    Some(&predicate) => integer::compare(
                        predicate,
                        Flags::empty(),
                        a.shape.width,
                        a.scalar(),
                        b.scalar(),
                    ),
                    None => Scalar::POISON,
                }
            }
            args => args[0].scalar(),
        };
        votes.bits |= (vote.bits & 1) << lane;
        votes.undefined |= (vote.undefined & 1) << lane;
    }
    Ok(Some(votes))
}

/// Where a lane's result comes from.
enum Source {
    /// This operand, in this lane.
    Operand(usize, usize),
    Zero,
}

/// Computes one lane's result of the next instruction, if it depends on the lane's position.
pub fn exchange(
    frame: &Frame,
    wave_size: usize,
    lane: usize,
    args: &[View],
    out: &mut Datum,
) -> Result<bool, Stop> {
    let Op::Intrinsic(intrinsic, _) = frame.inst().op else { return Ok(false) };
    let (active, operands) = (frame.active, frame.operands());
    let first = active.0.trailing_zeros() as usize;
    let number = |at: usize, lane| {
        require(frame.view(operands[at], lane).scalar(), "the choice of lane")
            .map(|bits| bits as usize)
    };
    let uniform = |at: usize| match (number(at, lane)?, number(at, first)?) {
        (own, others) if own == others => Ok(own),
        _ => Err(Stop::fault(format!("operand {at} differs between lanes"))),
    };
    let or_zero =
        |from: usize| if active.contains(from) { Source::Operand(0, from) } else { Source::Zero };
    let source = match intrinsic {
        Intrinsic::MbcntLo | Intrinsic::MbcntHi => {
            let below = mask(lane as u32) >> if intrinsic == Intrinsic::MbcntHi { 32 } else { 0 };
            let count =
                |[bits, start]: [u128; 2]| Some(start + u128::from((bits & below).count_ones()));
            out.set(0, Scalar::strict([args[0].scalar(), args[1].scalar()], count));
            return Ok(true);
        }
        Intrinsic::InverseBallot => {
            out.set(0, args[0].scalar().rearranged(|bits| bits >> lane));
            return Ok(true);
        }
        Intrinsic::ReadFirstLane => Source::Operand(0, first),
        Intrinsic::ReadLane => Source::Operand(0, uniform(1)? % wave_size),
        Intrinsic::WriteLane => {
            Source::Operand(if uniform(1)? % wave_size == lane { 0 } else { 2 }, lane)
        }
        Intrinsic::DsBpermute => match number(0, lane)? / 4 % wave_size {
            from if active.contains(from) => Source::Operand(1, from),
            _ => Source::Zero,
        },
        // Of several lanes that push to one, the highest wins.
        Intrinsic::DsPermute => active.into_iter().try_fold(Source::Zero, |source, from| {
            Ok(if number(0, from)? / 4 % wave_size == lane {
                Source::Operand(1, from)
            } else {
                source
            })
        })?,
        Intrinsic::DsSwizzle => or_zero(swizzle(uniform(1)?, lane)?),
        Intrinsic::MovDpp8 => or_zero(lane & !7 | uniform(1)? >> (3 * (lane % 8)) & 7),
        Intrinsic::Permlane64 => Source::Operand(0, (lane ^ 32) % wave_size),
        Intrinsic::Permlane16 | Intrinsic::PermlaneX16 => {
            let row = if intrinsic == Intrinsic::PermlaneX16 { lane ^ 16 } else { lane } & !15;
            let from = row | uniform(2 + lane / 8 % 2)? >> (4 * (lane % 8)) & 15;
            match (active.contains(from) || uniform(4)? == 1, uniform(5)? == 1) {
                (true, _) => Source::Operand(1, from),
                (false, true) => Source::Zero,
                (false, false) => Source::Operand(0, lane),
            }
        }
        Intrinsic::UpdateDpp | Intrinsic::MovDpp => {
            // Operand 0 is the old value in both; `mov.dpp` also takes it as the source.
            let value = usize::from(intrinsic == Intrinsic::UpdateDpp);
            let enabled =
                uniform(value + 2)? >> (lane / 16) & uniform(value + 3)? >> (lane / 4 % 4) & 1 == 1;
            match dpp(uniform(value + 1)?, lane, wave_size)?.filter(|&from| active.contains(from)) {
                Some(from) if enabled => Source::Operand(value, from),
                None if enabled && uniform(value + 4)? == 1 => Source::Zero,
                _ => Source::Operand(0, lane),
            }
        }
        _ => return Ok(false),
    };
    match source {
        Source::Operand(at, from) if active.contains(from) => {
            out.copy(0, frame.view(operands[at], from).span)
        }
        Source::Operand(..) => out.fill(Scalar::POISON),
        Source::Zero => {}
    }
    Ok(true)
}

fn swizzle(pattern: usize, lane: usize) -> Result<usize, Stop> {
    let within = match pattern & 0xffff {
        ..0x8000 => (lane & pattern | pattern >> 5) ^ pattern >> 10,
        0x8000..0xc000 => lane & !3 | pattern >> (2 * (lane % 4)) & 3,
        0xc000..0xe000 => {
            let (fixed, distance) = (pattern & 31, pattern >> 5 & 31);
            let turned = if pattern & 0x400 == 0 { lane + distance } else { lane + 32 - distance };
            lane & fixed | turned & !fixed
        }
        _ => return Err(Stop::unsupported("the FFT mode of `ds.swizzle`")),
    };
    Ok(lane & 32 | within & 31)
}

/// Whether a DPP control exists only on processors whose waves all have 64 lanes.
pub fn spans_the_wave(control: usize) -> bool {
    matches!(control, 0x130..=0x13f | 0x142 | 0x143)
}

/// The lane that `lane` reads under a DPP control, if that is in range.
fn dpp(control: usize, lane: usize, wave_size: usize) -> Result<Option<usize>, Stop> {
    if spans_the_wave(control) && wave_size != 64 {
        return Err(Stop::fault("this DPP control needs a wave of 64 lanes"));
    }
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    Ok(match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane % 4)) & 3),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => (column >= amount).then(|| lane - amount),
        0x121..=0x12f => Some(row | (column + 16 - amount) & 15),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => return Err(Stop::fault(format!("{control:#x} is no DPP control"))),
    })
}
