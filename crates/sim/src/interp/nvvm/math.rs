//! The intrinsics that compute. Approximations are as exact as the host's functions.

use llvm::{Intrinsic, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::interp::pure::Evaluator;
use crate::interp::real::Real;
use crate::interp::value::{mask, signed};

/// The result, if the name is known. `types` are those of the result and of the first operand.
pub fn evaluate(
    name: &[&str],
    evaluator: Evaluator,
    types: [Type; 2],
    operands: [u128; 4],
) -> Option<u128> {
    let module_types = &evaluator.module.types;
    let [to, from] = types.map(|ty| Real {
        ty,
        flushes: name.contains(&"ftz") && ty != Type::DOUBLE,
        contrary: evaluator.contrary,
    });
    if types.iter().any(|&ty| module_types.is_vector(ty))
        || name.iter().any(|&word| word.starts_with("sat") && word != "saturate" || word == "relu")
    {
        return None;
    }
    let widths = types.map(|ty| module_types.bits(ty));
    match types.map(|ty| module_types.is_float(ty)) {
        [false, false] => integer(name, widths[1], operands),
        [true, true] if to.ty == from.ty => real(name, to, operands),
        kinds => convert(name, [to, from], kinds, widths, operands),
    }
}

fn direction(name: &[&str]) -> Option<Round> {
    name.iter().find_map(|&word| match word {
        "rn" => Some(Round::NearestTiesToEven),
        "rz" => Some(Round::TowardZero),
        "rm" => Some(Round::TowardNegative),
        "rp" => Some(Round::TowardPositive),
        _ => None,
    })
}

/// Evaluates `$body` with `$float` as the software float of a type.
macro_rules! in_format {
    ($ty:expr, $float:ident => $body:expr) => {
        in_format!($ty, $float, $body, HALF Half, BFLOAT BFloat, FLOAT Single, DOUBLE Double)
    };
    ($ty:expr, $float:ident, $body:expr, $($name:ident $format:ty),*) => {
        match $ty {
            $(Type::$name => {
                type $float = $format;
                $body
            })*
            _ => return None,
        }
    };
}

fn real(name: &[&str], real: Real, operands: [u128; 4]) -> Option<u128> {
    let [a, b, c, _] = operands.map(|bits| real.flushed(bits));
    let number = real.decode(a);
    let round = direction(name).unwrap_or(Round::NearestTiesToEven);
    let extremum = |ignoring_nan, keeping_nan| {
        let choice = if name.contains(&"nan") { keeping_nan } else { ignoring_nan };
        Some(real.extremum(choice, a, b)).filter(|_| !name.contains(&"xorsign"))
    };
    Some(real.encode(match name[0] {
        operation @ ("add" | "mul" | "div" | "rcp" | "fma") => {
            return Some(real.finished(in_format!(real.ty, F => {
                let [a, b, c] = [a, b, c].map(F::from_bits);
                let result = match operation {
                    "add" => a.add_r(b, round),
                    "mul" => a.mul_r(b, round),
                    "div" => a.div_r(b, round),
                    "rcp" => F::from_u128(1).value.div_r(a, round),
                    _ => a.mul_add_r(b, c, round),
                };
                result.value.to_bits()
            })));
        }
        "fmin" => return extremum(Intrinsic::MinimumNum, Intrinsic::Minimum),
        "fmax" => return extremum(Intrinsic::MaximumNum, Intrinsic::Maximum),
        "fabs" => number.abs(),
        "saturate" if number > 0.0 => number.min(1.0),
        "saturate" => 0.0,
        "floor" => number.floor(),
        "ceil" => number.ceil(),
        "trunc" => number.trunc(),
        "round" => number.round_ties_even(),
        "sqrt" if round == Round::NearestTiesToEven => number.sqrt(),
        "rsqrt" => number.sqrt().recip(),
        "ex2" => number.exp2(),
        "lg2" => number.log2(),
        "sin" => number.sin(),
        "cos" => number.cos(),
        _ => return None,
    }))
}

fn convert(
    name: &[&str],
    [to, from]: [Real; 2],
    are_floats: [bool; 2],
    widths: [u32; 2],
    [a, b, ..]: [u128; 4],
) -> Option<u128> {
    match name {
        ["d2i", "lo"] | ["bitcast", _] => return Some(a),
        ["d2i", "hi"] => return Some(a >> 32),
        ["lohi", "i2d"] => return Some(b << 32 | a),
        _ => {}
    }
    let ((source, target), round) = (name[0].split_once('2')?, direction(name)?);
    if ![source, target].iter().all(|ty| ["f", "d", "i", "ui", "ll", "ull"].contains(ty)) {
        return None;
    }
    let exact: Quad = match are_floats[1] {
        true => Double::from_bits(from.decode(a).to_bits().into()).convert(&mut false).value,
        false if source.starts_with('u') => Quad::from_u128(a).value,
        false => Quad::from_i128(signed(a, widths[1])).value,
    };
    Some(match are_floats[0] {
        true => to.finished(in_format!(to.ty, F => {
            FloatConvert::<F>::convert_r(exact, round, &mut false).value.to_bits()
        })),
        false if exact.is_nan() => u128::from(widths.contains(&64)) << (widths[0] - 1),
        false if target.starts_with('u') => {
            exact.to_u128_r(widths[0] as usize, round, &mut false).value
        }
        false => exact.to_i128_r(widths[0] as usize, round, &mut false).value as u128,
    })
}

fn integer(name: &[&str], width: u32, [a, b, c, d]: [u128; 4]) -> Option<u128> {
    let number = |bits: u128, width: u32, kind: &str| match kind.starts_with('u') {
        true => (bits & mask(width)) as i128,
        false => signed(bits, width),
    };
    let dot = |terms: u32, kinds: [&str; 2], b: u128| {
        let term = |n: u32| {
            number(a >> (32 / terms * n), 32 / terms, kinds[0]) * number(b >> (8 * n), 8, kinds[1])
        };
        (0..terms).map(term).sum::<i128>() as u128
    };
    let bound =
        |count: u128| if name.contains(&"wrap") { count % 32 } else { count.min(32) } as u32;
    Some(match *name {
        ["mulhi", kind] => {
            (number(a, width, kind).wrapping_mul(number(b, width, kind)) >> width) as u128
        }
        ["mul24", kind] => (number(a, 24, kind) * number(b, 24, kind)) as u128,
        ["sad", kind] => number(a, width, kind).abs_diff(number(b, width, kind)) + c,
        ["idp4a", left, right] => dot(4, [left, right], b).wrapping_add(c),
        ["idp2a", left, right] => dot(2, [left, right], b >> (16 * c)).wrapping_add(d),
        ["fshl", "clamp", _] => (a << 32 | b) << bound(c) >> 32,
        ["fshr", "clamp", _] => (a << 32 | b) >> bound(c),
        ["bmsk", _] => mask(bound(b)) << bound(a),
        ["zext", _] => a & mask(bound(b)),
        ["sext", _] if bound(b) == 0 => 0,
        ["sext", _] => signed(a, bound(b)) as u128,
        ["prmt", ref mode @ ..] => permute(mode.first().copied(), [a, b, c])?,
        _ => return None,
    })
}

/// Modes that use one word take their selector second.
fn permute(mode: Option<&str>, [a, b, c]: [u128; 3]) -> Option<u128> {
    let byte = |index: u128| (b << 32 | a) >> (8 * (index % 8)) & 0xff;
    let part = |place: u128| {
        let bits = match mode {
            None if c >> (4 * place) & 8 != 0 => (byte(c >> (4 * place)) >> 7) * 0xff,
            None => byte(c >> (4 * place)),
            Some("f4e") => byte(c % 4 + place),
            Some("b4e") => byte(8 + c % 4 - place),
            Some("rc8") => byte(b % 4),
            Some("ecl") => byte(place.max(b % 4)),
            Some("ecr") => byte(place.min(b % 4)),
            Some("rc16") => byte(b % 2 * 2 + place % 2),
            Some(_) => return None,
        };
        Some(bits << (8 * place))
    };
    (0..4).map(part).sum()
}
