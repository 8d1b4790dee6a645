//! Comparisons, selections and tests of a float's class.

use std::cmp::Ordering;

use super::Lanewise;
use super::real::Real;
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::registers::Source;
use crate::ptx::types::{Kind, Type};
use crate::stop::Stop;
use crate::value::{Value, probe};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// The outcomes for which a comparison is true.
fn relation(name: &str) -> Option<u8> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => UNORDERED | relation(name.strip_suffix('u').filter(|rest| rest.len() == 2)?)?,
    })
}

#[derive(Clone, Copy)]
struct Comparison {
    operands: Real,
    relation: u8,
    /// The truth table that joins the outcome (bit 0 of the index) and a predicate (bit 1).
    join: u64,
}

impl Comparison {
    /// Also takes the operands.
    fn new(d: &mut Decoder, ty: Type) -> Result<(Self, [Source; 3]), Stop> {
        let relation = d.take(relation).ok_or_else(|| d.unknown())?;
        let operands = Real { flushes: d.flag("ftz"), ..Real::plain(ty) };
        let [a, b] = d.each_source([ty; 2])?;
        let (join, c) = match d.one_of(&["and", "or", "xor"]) {
            None => (0b1010, d.constant(0)),
            Some(name) => {
                let table = match name {
                    "and" => 0b1000,
                    "or" => 0b1110,
                    _ => 0b0110,
                };
                let c = d.condition()?;
                (if c.negated { table >> 2 | table << 2 } else { table }, c.source)
            }
        };
        Ok((Self { operands, relation, join }, [a, b, c]))
    }

    #[inline]
    fn accepts(self, ordering: Option<Ordering>) -> bool {
        self.relation & ordering.map_or(UNORDERED, |ordering| 1 << (ordering as i8 + 1)) != 0
    }

    /// The outcome for one element, if the defined bits settle it.
    #[inline]
    fn outcome(self, a: Value, b: Value, index: u32) -> Option<bool> {
        let (real, ty) = (self.operands, self.operands.ty);
        let [a, b] = [a, b].map(|value| value.map(|bits| ty.element(bits, index)));
        if ty.is_float() {
            return Some(self.accepts(real.decode(a.bits).partial_cmp(&real.decode(b.bits))))
                .filter(|_| a.or(b).undefined == 0);
        }
        if [EQUAL, LESS | GREATER].contains(&self.relation) {
            return a.differs(b).map(|differs| differs != (self.relation == EQUAL));
        }
        let bias = u64::from(ty.is_signed()) << (ty.width - 1);
        let [a, b] = [a, b].map(|value| Value { bits: value.bits ^ bias, ..value });
        let at = |fill: u64| self.accepts(Some(a.filled(fill).cmp(&b.filled(!fill))));
        Some(at(0)).filter(|&least| least == at(u64::MAX))
    }

    #[inline]
    fn truth(self, [a, b, c]: [Value; 3], index: u32, inverted: bool) -> Value {
        let outcome = Value::from_truth(self.outcome(a, b, index).map(|truth| truth != inverted));
        probe([outcome, c], |[outcome, c]| self.join >> (outcome | (c & 1) << 1) & 1)
    }
}

pub fn decode(d: &mut Decoder) -> Result<Action, Stop> {
    let ty = d.ty()?;
    match d.opcode {
        "setp" => {
            let results = d.result_and_predicate(Type::PRED)?;
            let (comparison, sources) = Comparison::new(d, ty)?;
            // The second result is the upper element's, or else the opposite comparison's.
            let wanted = (0..).zip(results).filter(|&(_, result)| result != d.scopes.sink);
            let compute = |(place, result): (u32, _)| {
                let (index, inverted) = (place % ty.count, place >= ty.count);
                Lanewise::of_values(result, sources, move |all| {
                    comparison.truth(all, index, inverted)
                })
            };
            Ok(Action::Compute(wanted.map(compute).collect()))
        }
        "set" => {
            let (from, result) = (d.ty()?, d.result(ty)?);
            let (comparison, sources) = Comparison::new(d, from)?;
            let yes = if ty.is_float() { Real::plain(ty).encode(1.0) } else { u64::MAX };
            let packed = Type { width: ty.size() / from.count, count: from.count, ..ty };
            let set = move |all| {
                let truth = |index| comparison.truth(all, index, false);
                let bits = packed.pack(|index| truth(index).bits * yes);
                Value { bits, undefined: packed.pack(|index| truth(index).undefined * yes) }
            };
            Ok(Lanewise::of_values(result, sources, set).into())
        }
        "selp" => {
            let (result, [a, b], c) = (d.result(ty)?, d.each_source([ty; 2])?, d.condition()?);
            let sources = if c.negated { [b, a, c.source] } else { [a, b, c.source] };
            Ok(Lanewise::new(result, sources, |[a, b, c]| if c != 0 { a } else { b }).into())
        }
        "slct" => {
            let sign = Real { flushes: d.flag("ftz"), ..Real::plain(d.ty()?) };
            d.compute(ty, [ty, ty, sign.ty], move |[a, b, c]| {
                let takes_a =
                    if sign.ty.is_float() { sign.decode(c) >= 0.0 } else { c as i32 >= 0 };
                if takes_a { a } else { b }
            })
        }
        _ => class_test(d, ty),
    }
}

fn class_test(d: &mut Decoder, ty: Type) -> Result<Action, Stop> {
    let least =
        if let Kind::Float(format) = ty.kind { format.min_normal() } else { f64::MIN_POSITIVE };
    let name =
        d.required(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
    let (result, source) = (d.result(Type::PRED)?, d.source(ty)?);
    let test = move |bits| {
        let number = Real::plain(ty).decode(bits);
        let is_subnormal = number != 0.0 && number.abs() < least;
        match name {
            "finite" => number.is_finite(),
            "infinite" => number.is_infinite(),
            "number" => !number.is_nan(),
            "notanumber" => number.is_nan(),
            // PTX counts zeros as normal.
            "normal" => number.is_finite() && !is_subnormal,
            _ => is_subnormal,
        }
    };
    Ok(Lanewise::of_values(result, [source], move |[a]| Value::from_truth(a.get().map(test)))
        .into())
}
