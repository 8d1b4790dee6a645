//! The functions of floats, element by element. Each is computed in `f64` and rounded once, and
//! the `native_` and `half_` forms are as exact as the rest.

use std::f64::consts::PI;

use llvm::Intrinsic;

use super::super::real::Real;
use super::super::value::{Datum, signed};
use super::{Call, Evaluated};

fn intrinsic(name: &str) -> Option<Intrinsic> {
    Some(match name {
        "fabs" => Intrinsic::FAbs,
        "copysign" => Intrinsic::CopySign,
        "fma" => Intrinsic::Fma,
        "mad" => Intrinsic::FMulAdd,
        "fmin" | "min" => Intrinsic::MinNum,
        "fmax" | "max" => Intrinsic::MaxNum,
        _ => return None,
    })
}

/// `sin(pi * x)`, which is exact at the multiples of a half.
fn sin_pi(x: f64) -> f64 {
    let turn = x.abs() % 2.0;
    let sine = (PI * (turn % 1.0).min(1.0 - turn % 1.0)).sin();
    (if turn > 1.0 { -sine } else { sine }) * 1f64.copysign(x)
}

fn cos_pi(x: f64) -> f64 {
    sin_pi(x.abs() % 2.0 + 0.5)
}

/// `n` is the second operand, as an integer.
fn function(name: &str, [x, y, z]: [f64; 3], n: i32) -> Option<f64> {
    Some(match name {
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "acos" => x.acos(),
        "atan" => x.atan(),
        "atan2" => x.atan2(y),
        "sinpi" => sin_pi(x),
        "cospi" => cos_pi(x),
        "tanpi" => sin_pi(x) / cos_pi(x),
        "asinpi" => x.asin() / PI,
        "acospi" => x.acos() / PI,
        "atanpi" => x.atan() / PI,
        "atan2pi" => x.atan2(y) / PI,
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "asinh" => libm::asinh(x),
        "acosh" => libm::acosh(x),
        "atanh" => libm::atanh(x),
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "exp10" => 10f64.powf(x),
        "expm1" => x.exp_m1(),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "log1p" => x.ln_1p(),
        "logb" if x.is_finite() && x != 0.0 => libm::ilogb(x).into(),
        "logb" => x.abs().ln(),
        "pow" => x.powf(y),
        "pown" => x.powf(n.into()),
        "powr" if (y * x.ln()).is_nan() => f64::NAN,
        "powr" => x.abs().powf(y),
        "rootn" if n == 0 || x < 0.0 && n % 2 == 0 => f64::NAN,
        "rootn" => x.abs().powf(f64::from(n).recip()).copysign(if n % 2 == 0 { 1.0 } else { x }),
        "sqrt" => x.sqrt(),
        "rsqrt" => x.sqrt().recip(),
        "cbrt" => x.cbrt(),
        "hypot" => x.hypot(y),
        "erf" => libm::erf(x),
        "erfc" => libm::erfc(x),
        "tgamma" => libm::tgamma(x),
        "lgamma" => libm::lgamma(x),
        "recip" => x.recip(),
        "divide" => x / y,
        "fmod" => x % y,
        "remainder" => libm::remainder(x, y),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "trunc" => x.trunc(),
        "rint" => x.round_ties_even(),
        "round" => x.round(),
        "fdim" => libm::fdim(x, y),
        "maxmag" | "minmag" if x.is_nan() || y.is_nan() || x.abs() == y.abs() => {
            if name == "maxmag" { x.max(y) } else { x.min(y) }
        }
        "maxmag" | "minmag" => [y, x][usize::from((x.abs() > y.abs()) == (name == "maxmag"))],
        "degrees" => x.to_degrees(),
        "radians" => x.to_radians(),
        "mix" => x + (y - x) * z,
        "step" => u8::from(y >= x || x.is_nan() || y.is_nan()).into(),
        "smoothstep" => {
            let t = ((z - x) / (y - x)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }
        "sign" if x.is_nan() => 0.0,
        "sign" if x == 0.0 => x,
        "sign" => x.signum(),
        _ => return None,
    })
}

/// The classes of `llvm.is.fpclass` that a test accepts.
fn classes(name: &str) -> Option<u32> {
    Some(match name {
        "isnan" => 0x003,
        "isinf" => 0x204,
        "isfinite" => 0x1f8,
        "isnormal" => 0x108,
        _ => return None,
    })
}

/// The outcomes that a comparison accepts, as in `fcmp`.
fn outcomes(name: &str) -> Option<u8> {
    Some(match name {
        "isequal" => 1,
        "isgreater" => 2,
        "isgreaterequal" => 3,
        "isless" => 4,
        "islessequal" => 5,
        "islessgreater" => 6,
        "isordered" => 7,
        "isunordered" => 8,
        "isnotequal" => 14,
        _ => return None,
    })
}

fn next_after(real: Real, a: u128, b: u128) -> u128 {
    match real.compare(a, b) {
        None => real.encode(f64::NAN),
        Some(order) if order.is_eq() => b,
        Some(_) if a & !real.sign() == 0 => b & real.sign() | 1,
        Some(order) if order.is_lt() == (a & real.sign() == 0) => a + 1,
        Some(_) => a - 1,
    }
}

/// The result of a function that has a second one, and that.
pub fn pair(name: &str, real: Real, [a, b]: [u128; 2]) -> Option<[u128; 2]> {
    let x = real.decode(a);
    let part = |whole: f64| if x.is_infinite() || x == 0.0 { 0f64.copysign(x) } else { x - whole };
    Some(match name {
        "sincos" => [x.sin(), x.cos()].map(|it| real.encode(it)),
        "modf" => [part(x.trunc()).copysign(x), x.trunc()].map(|it| real.encode(it)),
        "fract" => {
            let fraction = real.encode(part(x.floor()));
            [fraction - u128::from(fraction == real.encode(1.0)), real.encode(x.floor())]
        }
        "frexp" => {
            let (fraction, exponent) = real.frexp(a);
            [fraction, exponent as u128]
        }
        "remquo" => {
            let (rest, quotient) = libm::remquo(x, real.decode(b));
            [real.encode(rest), (quotient % 128) as u128]
        }
        "lgamma_r" => {
            let (logarithm, sign) = libm::lgamma_r(x);
            [real.encode(logarithm), sign as u128]
        }
        _ => return None,
    })
}

impl Call<'_> {
    pub(super) fn math(&self, out: &mut Datum) -> Evaluated {
        if self.name == "nan" {
            let real = self.evaluator.real(out.shape.element);
            return self.elementwise(out, |_| Some(real.encode(f64::NAN)));
        }
        let first = self.args.first().filter(|first| self.is_float(first))?;
        let real = self.evaluator.real(first.shape.element);
        let name = self.name.trim_start_matches("native_").trim_start_matches("half_");
        // In OpenCL C, true is 1 in a scalar and -1 in a vector.
        let yes = if out.shape.count == 1 || self.builtin.is_spirv { 1 } else { u128::MAX };
        let truth = |holds: bool| if holds { yes } else { 0 };
        self.elementwise(out, |bits @ [a, b, c]| {
            let (x, n) = (real.decode(a), signed(b, 32));
            match name {
                "clamp" => Some(real.extremum(
                    Intrinsic::MinNum,
                    real.extremum(Intrinsic::MaxNum, a, b),
                    c,
                )),
                "ldexp" => Some(real.ldexp(a, n)),
                "ilogb" if x.is_nan() => Some(i32::MAX as u128),
                "ilogb" => Some(libm::ilogb(x) as u128),
                "nextafter" => Some(next_after(real, a, b)),
                "signbit" => Some(truth(a & real.sign() != 0)),
                _ => (intrinsic(name).and_then(|it| real.intrinsic(it, bits)))
                    .or_else(|| Some(truth(classes(name)? >> real.class(a) & 1 == 1)))
                    .or_else(|| Some(truth(real.holds(outcomes(name)?, a, b))))
                    .or_else(|| {
                        Some(real.encode(function(name, bits.map(|it| real.decode(it)), n as i32)?))
                    }),
            }
        })
    }
}
