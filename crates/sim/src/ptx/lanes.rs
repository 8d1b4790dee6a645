//! Operations through which the lanes of a warp see each other: shuffles, votes and reductions.

use super::alu::real::{Real, extreme};
use super::operands::Decoder;
use super::program::Action;
use super::registers::{Register, Row, Source, each, those};
use super::types::Type;
use crate::stop::Stop;
use crate::value::{Value, probe};

/// What the member lanes bring, and which they are.
pub struct Meeting<'a> {
    pub operands: &'a [Row; 3],
    pub members: u32,
}

type Outcome = Box<dyn Fn(&Meeting, usize) -> [Value; 2]>;

pub struct Collective {
    /// The mask of lanes to wait for. Without one, those that are there take part.
    pub members: Option<Source>,
    pub operands: Vec<Source>,
    pub results: [Register; 2],
    /// One lane's results.
    pub outcome: Outcome,
}

impl Meeting<'_> {
    /// `bits`, undefined if any member's first operand is.
    fn of_all(&self, bits: u64) -> Value {
        let is_spoiled = self.operands[0].doubtful & self.members != 0;
        Value { bits, undefined: u64::from(is_spoiled).wrapping_neg() }
    }

    fn firsts(&self) -> impl Iterator<Item = u64> {
        each(self.members).map(|lane| self.operands[0].bits[lane])
    }
}

fn truth(truth: bool) -> Value {
    Value::defined(truth.into())
}

pub fn decode(d: &mut Decoder) -> Result<Action, Stop> {
    let (has_mask, sink) = (d.flag("sync"), d.scopes.sink);
    let (results, operands, outcome): (_, _, Outcome) = match d.opcode {
        "bar" => ([sink; 2], vec![], Box::new(|_, _| [Value::UNDEFINED; 2])),
        "activemask" => {
            let ty = d.ty()?;
            let mask = |meeting: &Meeting, _| [Value::defined(meeting.members.into()); 2];
            ([d.result(ty)?, sink], vec![], Box::new(mask))
        }
        "elect" => {
            let elect = |meeting: &Meeting, lane| {
                let leader = meeting.members.trailing_zeros();
                [Value::defined(leader.into()), truth(lane == leader as usize)]
            };
            (d.result_and_predicate(Type::B32)?, vec![], Box::new(elect))
        }
        "shfl" => {
            let (mode, ty) = (d.required(&["up", "down", "bfly", "idx"])?, d.ty()?);
            let results = d.result_and_predicate(ty)?;
            let operands = vec![d.source(ty)?, d.source(ty)?, d.source(ty)?];
            (results, operands, Box::new(move |meeting, lane| shuffle(mode, meeting, lane)))
        }
        "vote" => {
            let (mode, ty) = (d.required(&["all", "any", "uni", "ballot"])?, d.ty()?);
            let (result, condition) = (d.result(ty)?, d.condition()?);
            let vote = move |meeting: &Meeting, _| [vote(mode, condition.negated, meeting); 2];
            ([result, sink], vec![condition.source], Box::new(vote))
        }
        "match" => {
            let (needs_all, ty) = (d.required(&["any", "all"])? == "all", d.ty()?);
            let matching = move |meeting: &Meeting, lane: usize| {
                let bits = &meeting.operands[0].bits;
                let same = those(meeting.members, |other| bits[other] == bits[lane]);
                let is_all = same == meeting.members;
                [if needs_all && !is_all { 0 } else { same }, is_all.into()]
                    .map(|result| meeting.of_all(result.into()))
            };
            (d.result_and_predicate(Type::B32)?, vec![d.source(ty)?], Box::new(matching))
        }
        _ => {
            let (ty, outcome) = reduction(d)?;
            ([d.result(ty)?, sink], vec![d.source(ty)?], outcome)
        }
    };
    let members = if has_mask { Some(d.source(Type::B32)?) } else { None };
    Ok(Action::Collective(Collective { members, operands, results, outcome }))
}

fn shuffle(mode: &str, meeting: &Meeting, lane: usize) -> [Value; 2] {
    let [data, step, bounds] = meeting.operands;
    let (step, bounds) =
        (step.get(lane).map(|bits| bits & 31), bounds.get(lane).map(|bits| bits & 0x1f1f));
    let (Some(step), Some(bounds)) = (step.get(), bounds.get()) else {
        return [Value::UNDEFINED; 2];
    };
    let (own, step, segment, clamp) =
        (lane as i64, step as i64, bounds as i64 >> 8, bounds as i64 & 31);
    let limit = own & segment | clamp & !segment;
    let source = match mode {
        "up" => own - step,
        "down" => own + step,
        "bfly" => own ^ step,
        _ => own & segment | step & !segment,
    };
    let in_range = if mode == "up" { source >= limit } else { source <= limit };
    let source = if in_range { source as usize } else { lane };
    let is_member = meeting.members >> source & 1 != 0;
    [if is_member { data.get(source) } else { Value::UNDEFINED }, truth(in_range)]
}

fn vote(mode: &str, negated: bool, meeting: &Meeting) -> Value {
    let (votes, members) = (&meeting.operands[0], u64::from(meeting.members));
    let ballot = Value {
        bits: those(meeting.members, |lane| (votes.bits[lane] != 0) != negated).into(),
        undefined: u64::from(votes.doubtful) & members,
    };
    probe([ballot], |[ballot]| match mode {
        "all" => (ballot == members).into(),
        "any" => (ballot != 0).into(),
        "uni" => (ballot == members || ballot == 0).into(),
        _ => ballot,
    })
}

fn reduction(d: &mut Decoder) -> Result<(Type, Outcome), Stop> {
    let (name, ty) = (d.required(&["add", "min", "max", "and", "or", "xor"])?, d.ty()?);
    let (by_magnitude, nan_wins, real) = (d.flag("abs"), d.flag("NaN"), Real::plain(ty));
    let combine = move |a: u64, b: u64| match name {
        _ if ty.is_float() => {
            real.encode(extreme(real.decode(a), real.decode(b), name == "max", nan_wins))
        }
        "add" => a.wrapping_add(b),
        "min" => ty.integer(a).min(ty.integer(b)) as u64,
        "max" => ty.integer(a).max(ty.integer(b)) as u64,
        "and" => a & b,
        "or" => a | b,
        _ => a ^ b,
    };
    let outcome = move |meeting: &Meeting, _| {
        let operands = meeting.firsts().map(|bits| bits & !(u64::from(by_magnitude) << 31));
        [meeting.of_all(operands.reduce(combine).unwrap_or(0)); 2]
    };
    Ok((ty, Box::new(outcome)))
}
