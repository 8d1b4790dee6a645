//! Where GFX6 to GFX8 compute something else under the same name, and what only they have.

use amd_isa::Generation;

use super::number::Type;
use super::real::{cosine, frexp, sine};
use super::{Function, Kernel, kernel};

/// Beyond this many turns, the sine is 0 and the cosine 1.
const MOST_TURNS: f64 = 256.0;

/// The operation `v_<name>`, if it is not that of GFX9.
pub fn older(name: &str, generation: Generation) -> Option<Function> {
    let (stem, suffix) = name.rsplit_once('_').filter(|_| generation < Generation::Gfx9)?;
    let ty = Type::named(suffix)?;
    let changed = |kernel: Kernel| Some(Function { kernel, ..Function::named(name)? });
    let shift = |reversed: &str, kernel: Kernel| {
        let mut function = Function::named(&format!("{reversed}_{suffix}"))?;
        function.sources.reverse();
        Some(Function { kernel, ..function })
    };
    match stem {
        "lshl" => shift("lshlrev", kernel!(|a: u64, n: u32| a.wrapping_shl(n))),
        "lshr" => shift("lshrrev", kernel!(|a: u64, n: u32| a.wrapping_shr(n))),
        "ashr" => shift("ashrrev", kernel!(|a: i64, n: u32| a.wrapping_shr(n))),
        "min_legacy" => {
            Some(Function::new(ty, &[ty; 2], kernel!(|a: f64, b: f64| if a < b { a } else { b })))
        }
        "max_legacy" => {
            Some(Function::new(ty, &[ty; 2], kernel!(|a: f64, b: f64| if a >= b { a } else { b })))
        }
        "min" | "max" | "min3" | "max3" | "med3" if ty.is_float() => {
            Some(Function { flushes: Some(false), ..Function::named(name)? })
        }
        "sin" => changed(kernel!(|a: f64| sine(if is_too_far(a) { 0.0 } else { a }))),
        "cos" => changed(kernel!(|a: f64| cosine(if is_too_far(a) { 0.0 } else { a }))),
        _ if generation > Generation::Gfx6 => None,
        "frexp_mant" => {
            changed(kernel!(|a: f64| if a.is_finite() { frexp(a).0 } else { f64::NAN }))
        }
        "frexp_exp_i32" => changed(kernel!(|a: f64| if a.is_finite() { frexp(a).1 } else { -1 })),
        _ => None,
    }
}

fn is_too_far(turns: f64) -> bool {
    turns.is_finite() && turns.abs() > MOST_TURNS
}
