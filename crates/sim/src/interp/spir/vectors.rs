//! Conversions, choices, shuffles and geometry.

use llvm::Type;
use rustc_apfloat::Round;

use super::super::memory::{LDS, PRIVATE, is_in};
use super::super::real::Real;
use super::super::value::{Datum, Scalar, View};
use super::integer::saturate;
use super::{Call, Evaluated};
use crate::float::{F16, F32, Rounding, integer_to_odd, scaled_fma};

/// What a suffix such as `_rtz` asks for.
pub fn rounding(name: &str) -> Option<Rounding> {
    let modes = [
        ("_rte", Rounding::NearestEven),
        ("_rtz", Rounding::TowardZero),
        ("_rtp", Rounding::Up),
        ("_rtn", Rounding::Down),
    ];
    modes.into_iter().find(|mode| name.contains(mode.0)).map(|mode| mode.1)
}

pub fn rounded(real: Real, number: f64, rounding: Rounding) -> u128 {
    real.finished(match real.ty {
        Type::HALF => F16.encode(number, rounding).into(),
        Type::FLOAT => F32.encode(number, rounding).into(),
        _ => real.encode(number),
    })
}

impl Call<'_> {
    pub(super) fn vector(&self, out: &mut Datum) -> Evaluated {
        let (first, last) = (self.args.first()?, self.args.last()?);
        let top =
            |view: &View, index| view.get(index).rearranged(|bits| bits >> (view.shape.width - 1));
        match (self.name, self.args) {
            (name, _) if name.starts_with("convert_") => self.convert(first, out),
            ("select", [no, yes, condition]) => out.set_all(|index| {
                let choice = if condition.shape.count == 1 {
                    condition.scalar()
                } else {
                    top(condition, index)
                };
                match choice.defined() {
                    Some(0) => no.get(index),
                    Some(_) => yes.get(index),
                    None => Scalar::strict([choice], |_| None),
                }
            }),
            ("bitselect", _) => return self.elementwise(out, |[a, b, c]| Some(a & !c | b & c)),
            ("any" | "all", _) => {
                let bit = |index| {
                    if self.builtin.is_spirv { first.get(index) } else { top(first, index) }
                };
                let start = Scalar::of(self.name == "all");
                out.set(
                    0,
                    (0..first.shape.count).map(bit).fold(start, |all, next| {
                        Scalar::strict([all, next], |[a, b]| {
                            Some(if self.name == "all" { a & b } else { a | b & 1 })
                        })
                    }),
                );
            }
            ("shuffle" | "shuffle2", [sources @ .., _]) if !sources.is_empty() => {
                out.set_all(|index| {
                    let count = first.shape.count;
                    last.get(index).defined().map_or(Scalar::POISON, |choice| {
                        sources[(choice as u32 / count) as usize % sources.len()]
                            .get(choice as u32 % count)
                    })
                })
            }
            ("to_global" | "to_local" | "to_private", _) => {
                return self.elementwise(out, |[pointer, ..]| {
                    let (is_local, is_private) = (is_in(pointer, LDS), is_in(pointer, PRIVATE));
                    let fits = (is_local, is_private)
                        == (self.name == "to_local", self.name == "to_private");
                    Some(if !fits {
                        0
                    } else if is_local {
                        pointer & u128::from(u32::MAX)
                    } else {
                        pointer
                    })
                });
            }
            _ => return self.geometry(first, last, out),
        }
        Some(Ok(()))
    }

    fn convert(&self, from: &View, out: &mut Datum) {
        let (to, asked) = (out.shape, rounding(self.name));
        let [source, target] = [from.shape, to].map(|shape| self.evaluator.real(shape.element));
        let (is_signed, saturates) =
            (!self.name.starts_with("convert_u"), self.name.contains("_sat"));
        let floats = (self.is_float(from), self.evaluator.module.types.is_float(to.ty));
        let nearest = asked.unwrap_or(Rounding::NearestEven);
        let element = |[bits]: [u128; 1]| {
            let number = self.number(bits, from.shape.width);
            Some(match floats {
                (true, true) => rounded(target, source.decode(bits), nearest),
                (true, false) => {
                    let whole = source.round(bits, asked.map_or(Round::TowardZero, Round::from));
                    let (bits, fits) = source.to_integer(whole, to.width, is_signed);
                    return (fits || saturates).then_some(bits);
                }
                (false, true) if to.element == Type::DOUBLE && number != 0 => {
                    let parts = [(number >> 32) as f64, 4_294_967_296.0, f64::from(number as u32)];
                    target.encode(scaled_fma(parts, 0, nearest))
                }
                (false, true) => rounded(target, integer_to_odd(number), nearest),
                (false, false) if saturates => saturate(number, to.width, is_signed) as u128,
                (false, false) => number as u128,
            })
        };
        out.set_all(|index| Scalar::strict([from.get(index)], element));
    }

    fn geometry(&self, first: &View, last: &View, out: &mut Datum) -> Evaluated {
        let name = self.name.trim_start_matches("fast_");
        if !matches!(name, "dot" | "length" | "distance" | "normalize" | "cross")
            || !self.is_float(first)
        {
            return None;
        }
        let (real, count) = (self.evaluator.real(first.shape.element), first.shape.count);
        let at = |view: &View, index: u32| real.decode(view.get(index % view.shape.count).bits);
        let norm = |element: &dyn Fn(u32) -> f64| (0..count).map(element).fold(0.0, f64::hypot);
        let length = norm(&|index| at(first, index));
        let operands = [first, last].map(|view| (0..view.shape.count).map(|index| view.get(index)));
        let join = |all, next| Scalar::strict([all, next], |_| Some(0));
        let all = operands.into_iter().flatten().fold(Scalar::default(), join);
        out.set_all(|index| {
            let number = match name {
                "dot" => (0..count).map(|index| at(first, index) * at(last, index)).sum(),
                "length" => length,
                "distance" => norm(&|index| at(first, index) - at(last, index)),
                "normalize" if length == 0.0 => at(first, index),
                "normalize" => at(first, index) / length,
                _ if index == 3 => 0.0,
                _ => {
                    let (next, after) = ((index + 1) % 3, (index + 2) % 3);
                    at(first, next) * at(last, after) - at(first, after) * at(last, next)
                }
            };
            Scalar::strict([all], |_| Some(real.encode(number)))
        });
        Some(Ok(()))
    }
}
