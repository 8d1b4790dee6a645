//! `cvt`, between any two types and in every mode.

use super::Lanewise;
use super::real::{Real, rounding_named};
use crate::float::{Rounding, integer_to_odd};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::types::{Kind, Type};
use crate::stop::Stop;
use crate::value::{Value, low_bits};

pub fn decode(d: &mut Decoder) -> Result<Action, Stop> {
    if d.flag("pack") {
        return pack(d);
    }
    let (to, from) = (d.ty()?, d.ty()?);
    d.widens = true;
    if !to.is_float() && !from.is_float() {
        let saturates = d.flag("sat");
        return d.compute(to, [from], move |[a]| match saturates {
            true => to.saturate(from.integer(a)),
            false => to.extend(from.extend(a)),
        });
    }
    let conversion = Conversion::new(d, to, from);
    let result = d.result(to)?;
    // Two numbers go into a pair, the first into its upper half.
    let (high, zero) = (d.source(from)?, d.constant(0));
    let low = if to.count > from.count { d.source(from)? } else { high };
    let random = if conversion.is_stochastic { d.source(Type::B32)? } else { zero };
    let convert = move |[low, high, random]: [Value; 3]| {
        let inputs = |index: u32| {
            let number =
                [low, high][index as usize].map(|bits| from.element(bits, index % from.count));
            (number, random.map(|bits| Type::B16.element(bits, index)))
        };
        let bits = |index| conversion.apply(inputs(index).0.bits, inputs(index).1.bits);
        let undefined = |index| u64::from(inputs(index).0.or(inputs(index).1).undefined != 0);
        let undefined = to.pack(|index| undefined(index).wrapping_neg());
        let packed = Value { bits: to.pack(bits), undefined };
        if to.is_signed() { packed.map(|bits| to.extend(bits)) } else { packed }
    };
    Ok(Lanewise::of_values(result, [low, high, random], convert).into())
}

/// From one element to another, of which at least one is a float.
#[derive(Clone, Copy)]
struct Conversion {
    from: Real,
    to: Real,
    to_whole_number: Option<Rounding>,
    ties_away: bool,
    is_stochastic: bool,
}

impl Conversion {
    fn new(d: &mut Decoder, to: Type, from: Type) -> Self {
        let to = Real::with_modifiers(d, to);
        Self {
            from: Real { flushes: to.flushes && from.is_single(), ..Real::plain(from) },
            to: Real { flushes: to.flushes && to.ty.is_single(), ..to },
            to_whole_number: d.take(|name| rounding_named(name.strip_suffix('i')?)),
            ties_away: d.flag("rna"),
            is_stochastic: to.ty.width == 16 && d.flag("rs"),
        }
    }

    fn apply(self, bits: u64, random: u64) -> u64 {
        let Self { from, to, .. } = self;
        if !from.ty.is_float() {
            return to.encode(integer_to_float(from.ty.integer(bits), to));
        }
        let number = from.decode(bits);
        let number = match self.to_whole_number {
            None => number,
            Some(Rounding::NearestEven) => number.round_ties_even(),
            Some(Rounding::TowardZero) => number.trunc(),
            Some(Rounding::Down) => number.floor(),
            Some(Rounding::Up) => number.ceil(),
        };
        match to.ty.kind {
            // One more bit beyond the source's own breaks a tie outward, and changes nothing else.
            _ if self.ties_away && number.is_finite() => {
                to.encode(f64::from_bits(number.to_bits() | 1))
            }
            Kind::Float(format) if self.is_stochastic && number.is_finite() => {
                let cut = format.encode(number, Rounding::TowardZero);
                let (inner, outer) = (format.decode(cut), format.decode(cut + 1));
                let step =
                    if outer.is_finite() { outer - inner } else { inner - format.decode(cut - 1) };
                let dropped = low_bits(23 - format.mantissa_bits());
                let chance = (random & dropped) as f64 / (dropped + 1) as f64;
                to.encode(if (number - inner) / step + chance >= 1.0 { outer } else { inner })
            }
            _ if to.ty.is_float() => to.encode(number),
            _ if number.is_nan() && (from.ty.width == 64 || to.ty.width == 64) => {
                1 << (to.ty.width - 1)
            }
            _ => to.ty.saturate(number as i128),
        }
    }
}

/// An `f64` that encodes as the integer itself would.
fn integer_to_float(integer: i128, to: Real) -> f64 {
    if to.ty.kind != Kind::Double {
        return integer_to_odd(integer);
    }
    let low = integer & 0xffff_ffff;
    let sum = to.sum((integer - low) as f64, low as f64);
    if integer == 0 { 0.0 } else { sum }
}

fn pack(d: &mut Decoder) -> Result<Action, Stop> {
    d.required(&["sat"])?;
    let (to, from) = (Type { count: 2, ..d.ty()? }, d.ty()?);
    let pair = move |a, b| to.pack(|index| to.saturate(from.integer([b, a][index as usize])));
    match to.width {
        16 => d.compute(Type::B32, [from; 2], move |[a, b]| pair(a, b)),
        ..16 => {
            let rest = d.ty()?;
            d.compute(Type::B32, [from, from, rest], move |[a, b, c]| c << to.size() | pair(a, b))
        }
        _ => Err(d.unknown()),
    }
}
