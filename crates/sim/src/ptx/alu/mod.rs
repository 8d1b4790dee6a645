//! Instructions whose results are functions of their operands.

mod bits;
mod compare;
mod convert;
mod integer;
pub mod real;

use super::operands::Decoder;
use super::program::Action;
use super::registers::{Lanes, Register, Registers, Row, Source, each};
use super::syntax::Operand;
use super::types::Type;
use crate::stop::{Stop, fault};
use crate::value::{Value, fillings};

const MAX_SOURCES: usize = 4;

type Kernel = Box<dyn Fn([&Lanes; MAX_SOURCES], u32, &mut Lanes)>;
/// Gives the undefined bits of a result.
type Rule = Box<dyn Fn([Value; MAX_SOURCES]) -> u64>;

/// One result of an instruction, computed for a row of lanes at a time.
pub struct Lanewise {
    pub result: Register,
    sources: [Source; MAX_SOURCES],
    count: usize,
    kernel: Kernel,
    /// Without one, the kernel is tried on several fillings of the undefined bits.
    rule: Option<Rule>,
}

impl Lanewise {
    fn new<const N: usize>(
        result: Register,
        sources: [Source; N],
        f: impl Fn([u64; N]) -> u64 + 'static,
    ) -> Self {
        let kernel: Kernel = Box::new(move |rows, lanes, out| {
            for lane in each(lanes) {
                let mut operands = [0; N];
                for n in 0..N {
                    operands[n] = rows[n][lane];
                }
                out[lane] = f(operands);
            }
        });
        let sources = std::array::from_fn(|n| sources[n.min(N - 1)]);
        Self { result, sources, count: N, kernel, rule: None }
    }

    /// For a function that follows undefined bits itself, and makes none out of defined ones.
    fn of_values<const N: usize>(
        result: Register,
        sources: [Source; N],
        f: impl Fn([Value; N]) -> Value + Copy + 'static,
    ) -> Self {
        let rule: Rule = Box::new(move |values| f(std::array::from_fn(|n| values[n])).undefined);
        let plain = Self::new(result, sources, move |bits| f(bits.map(Value::defined)).bits);
        Self { rule: Some(rule), ..plain }
    }

    pub fn evaluate(&self, registers: &Registers, lanes: u32, out: &mut Row) {
        let rows = self.sources.map(|source| registers.row(source));
        (self.kernel)(rows.map(|row| &row.bits), lanes, &mut out.bits);
        out.doubtful = 0;
        let doubtful = lanes & rows.iter().fold(0, |any, row| any | row.doubtful);
        if doubtful != 0 {
            self.mark_undefined(rows, doubtful, out);
        }
    }

    fn mark_undefined(&self, rows: [&Row; MAX_SOURCES], lanes: u32, out: &mut Row) {
        let mut undefined = Lanes::default();
        if let Some(rule) = &self.rule {
            each(lanes).for_each(|lane| undefined[lane] = rule(rows.map(|row| row.get(lane))));
        } else {
            let (mut filled, mut attempt) = ([Lanes::default(); MAX_SOURCES], Lanes::default());
            for filling in fillings(self.count) {
                for n in 0..self.count {
                    each(lanes)
                        .for_each(|lane| filled[n][lane] = rows[n].get(lane).filled(filling[n]));
                }
                (self.kernel)(filled.each_ref(), lanes, &mut attempt);
                each(lanes).for_each(|lane| undefined[lane] |= attempt[lane] ^ out.bits[lane]);
            }
        }
        for lane in each(lanes) {
            out.set(lane, Value { bits: out.bits[lane], undefined: undefined[lane] });
        }
    }
}

impl From<Lanewise> for Action {
    fn from(lanewise: Lanewise) -> Self {
        Self::Compute(vec![lanewise])
    }
}

impl Decoder<'_, '_, '_> {
    fn each_source<const N: usize>(&mut self, types: [Type; N]) -> Result<[Source; N], Stop> {
        let mut sources = [Source::Constant(0); N];
        for (source, ty) in sources.iter_mut().zip(types) {
            *source = self.source(ty)?;
        }
        Ok(sources)
    }

    /// An instruction of one result, with these types.
    pub fn compute<const N: usize>(
        &mut self,
        result: Type,
        sources: [Type; N],
        f: impl Fn([u64; N]) -> u64 + 'static,
    ) -> Result<Action, Stop> {
        Ok(Lanewise::new(self.result(result)?, self.each_source(sources)?, f).into())
    }
}

pub fn decode(d: &mut Decoder) -> Result<Action, Stop> {
    match d.opcode {
        "mov" => return mov(d),
        "cvt" => return convert::decode(d),
        "set" | "setp" | "selp" | "slct" | "testp" => return compare::decode(d),
        _ => {}
    }
    let ty = d.ty()?;
    if ty.is_float() { real::decode(d, ty) } else { integer::decode(d, ty) }
}

fn copy(result: Register, source: Source) -> Lanewise {
    Lanewise::of_values(result, [source], |[value]| value)
}

fn mov(d: &mut Decoder) -> Result<Action, Stop> {
    let vector = d.vector();
    let ty = d.any_type()?;
    let part = |count: usize| match count {
        1 | 2 | 4 if ty.size() >= 8 * count as u32 => Ok(Type::bits(ty.size() / count as u32)),
        _ => Err(fault(format!("this type does not have {count} parts"))),
    };
    let pieces = match (vector, d.remaining()) {
        (None, [Operand::Vector(parts), _]) => {
            let part = part(parts.len())?;
            let (results, whole) = (d.results(part, parts.len())?, d.sources(ty, 1)?);
            let unpack = |(index, result): (usize, Register)| {
                let start = index * part.size().min(64) as usize;
                Lanewise::of_values(result, [whole[start / 64]], move |[whole]| {
                    whole.map(|bits| bits >> (start % 64))
                })
            };
            results.into_iter().enumerate().map(unpack).collect()
        }
        (None, [_, Operand::Vector(parts)]) => {
            let part = part(parts.len())?;
            let (results, parts) = (d.results(ty, 1)?, d.sources(part, parts.len())?);
            let (zero, width) = (d.constant(0), part.size());
            let pack = |(&result, parts): (&Register, &[Source])| {
                let parts = [0, 1, 2, 3].map(|n| parts.get(n).copied().unwrap_or(zero));
                Lanewise::of_values(result, parts, move |parts| {
                    let placed =
                        |n: u32| parts[n as usize].map(|bits| bits.unbounded_shl(n * width));
                    placed(0).or(placed(1)).or(placed(2)).or(placed(3))
                })
            };
            results.iter().zip(parts.chunks(parts.len() / results.len())).map(pack).collect()
        }
        _ => {
            let count = vector.unwrap_or(1);
            let (results, sources) = (d.results(ty, count)?, d.sources(ty, count)?);
            results.into_iter().zip(sources).map(|(to, from)| copy(to, from)).collect()
        }
    };
    Ok(Action::Compute(pieces))
}
