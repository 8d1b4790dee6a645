use sim::float::fma_to_odd;

use super::{Float, Operands, Operation, operands};

const FLUSHING: &str = r#""denormal-fp-math"="preserve-sign,preserve-sign""#;

fn call(ty: Float, name: &str, flags: &str, count: usize) -> String {
    let args: Vec<_> =
        ["a", "b", "c"][..count].iter().map(|arg| format!("{} %{arg}", ty.name())).collect();
    format!("%r = call {flags} {} @llvm.{name}.{}({})", ty.name(), ty.suffix(), args.join(", "))
}

/// Compares with the rounded result of a function on doubles.
fn check(
    ty: Float,
    body: &str,
    operands: &[Operands],
    places: u64,
    exact: impl Fn([f64; 3]) -> f64,
) {
    Operation::on(ty.name(), ty.bits(), body).check(operands, |all, got| {
        ty.is_within(places, got, ty.encode(exact(all.map(|bits| ty.decode(bits)))))
    });
}

/// The same in a function that flushes denormals, where no operand or result is one.
fn check_flushing(ty: Float, body: &str, places: u64, exact: impl Fn([f64; 3]) -> f64) {
    let expected = |all: Operands| ty.encode(exact(all.map(|bits| ty.decode(bits))));
    let is_tiny =
        |bits: u64| (1..=1 << ty.mantissa_bits()).contains(&(bits & super::mask(ty.bits() - 1)));
    let mut operands = ty.operands();
    operands.retain(|&all| ![all[0], all[1], expected(all)].into_iter().any(is_tiny));
    Operation { attributes: FLUSHING, ..Operation::on(ty.name(), ty.bits(), body) }
        .check(&operands, |all, got| ty.is_within(places, got, expected(all)));
}

#[test]
fn quotients_remainders_and_roots_are_correctly_rounded() {
    for ty in Float::ALL {
        let (name, operands) = (ty.name(), ty.operands());
        let (divide, root) = (format!("%r = fdiv {name} %a, %b"), call(ty, "sqrt", "", 1));
        check(ty, &divide, &operands, 0, |[a, b, _]| a / b);
        check(ty, &format!("%r = frem {name} %a, %b"), &operands, 0, |[a, b, _]| a % b);
        check(ty, &root, &operands, 0, |[a, ..]| a.sqrt());
        check_flushing(ty, &divide, 0, |[a, b, _]| a / b);
        check_flushing(ty, &root, 0, |[a, ..]| a.sqrt());
    }
}

#[test]
fn looser_forms_keep_to_what_they_are_allowed() {
    let (ty, operands) = (Float::Float, Float::Float.operands());
    let root = call(ty, "sqrt", "", 1) + ", !fpmath !0";
    let cases: [(&str, u64, fn([f64; 3]) -> f64); 4] = [
        ("%r = fdiv float %a, %b, !fpmath !1", 2, |[a, b, _]| a / b),
        ("%r = fdiv float %a, 7.0, !fpmath !1", 2, |[a, ..]| a / 7.0),
        ("%r = fdiv float -1.0, %b, !fpmath !0", 1, |[_, b, _]| -1.0 / b),
        (&root, 1, |[a, ..]| a.sqrt()),
    ];
    for (body, places, exact) in cases {
        check(ty, body, &operands, places, exact);
        check_flushing(ty, body, places, exact);
    }
    for ty in Float::ALL {
        let ordinary = operands_between(ty, 0.25, 50.0);
        check(ty, &format!("%r = fdiv afn {} %a, %b", ty.name()), &ordinary, 2, |[a, b, _]| a / b);
    }
}

fn operands_between(ty: Float, least: f64, most: f64) -> Vec<Operands> {
    operands(&[], |rng| ty.encode(least + (most - least) * rng.f64()))
}

#[test]
fn exponentials_and_logarithms() {
    let functions: [(&str, fn(f64) -> f64); 6] = [
        ("exp", f64::exp),
        ("exp2", f64::exp2),
        ("exp10", |exponent| 10f64.powf(exponent)),
        ("log", f64::ln),
        ("log2", f64::log2),
        ("log10", f64::log10),
    ];
    for ty in [Float::Half, Float::Bfloat, Float::Float] {
        let mut operands = ty.operands();
        operands.extend(operands_between(ty, -155.0, 130.0));
        for (name, function) in functions {
            check(ty, &call(ty, name, "", 1), &operands, 2, |[a, ..]| function(a));
        }
    }
}

#[test]
fn powers_have_their_special_cases_and_signs() {
    let ty = Float::Float;
    let edges =
        [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, f64::INFINITY, -f64::INFINITY, f64::NAN];
    let operands = operands(&edges.map(|edge| ty.encode(edge)), |rng| ty.encode(4.0 * rng.f64()));
    check(ty, &call(ty, "pow", "", 2), &operands, 64, |[a, b, _]| a.powf(b));
}

#[test]
fn sines_and_cosines() {
    let ty = Float::Float;
    for (name, function) in [("sin", f64::sin as fn(f64) -> f64), ("cos", f64::cos)] {
        Operation::on("float", 32, &call(ty, name, "", 1))
            .check(&operands_between(ty, -7.0, 7.0), |[a, ..], got| {
                (ty.decode(got) - function(ty.decode(a))).abs() < 2e-6
            });
    }
}

#[test]
fn bfloat_arithmetic_rounds_once() {
    let ty = Float::Bfloat;
    let mut operands = ty.operands();
    // A product that is a midpoint, and an addend too small for a float to keep.
    operands
        .extend([1e-20, -1e-20].map(|tiny| [1.0625, 1.0625, tiny].map(|number| ty.encode(number))));
    check(ty, "%r = fadd bfloat %a, %b", &operands, 0, |[a, b, _]| fma_to_odd(a, 1.0, b));
    check(ty, "%r = fmul bfloat %a, %b", &operands, 0, |[a, b, _]| a * b);
    check(ty, &call(ty, "fma", "", 3), &operands, 0, |[a, b, c]| fma_to_odd(a, b, c));
    check(ty, &call(ty, "floor", "", 1), &operands, 0, |[a, ..]| a.floor());
    let smaller = "%less = fcmp olt bfloat %a, %b\n%r = select i1 %less, bfloat %a, bfloat %c";
    check(ty, smaller, &operands, 0, |[a, b, c]| if a < b { a } else { c });
}

#[test]
fn a_signalling_nan_loses_to_a_number() {
    for ty in Float::ALL {
        check(ty, &call(ty, "maximumnum", "", 2), &ty.operands(), 0, |[a, b, _]| {
            match a.is_nan() {
                true => b,
                false if b.is_nan() => a,
                false => std::cmp::max_by(a, b, f64::total_cmp),
            }
        });
    }
}
