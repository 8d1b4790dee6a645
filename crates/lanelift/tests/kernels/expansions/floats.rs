use sim::float::fma_to_odd;

use super::{Float, Operands, Operation, operands};

type Exact<T> = fn(T) -> f64;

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
    let (ty, operands) = (Float::Single, Float::Single.operands());
    let root = call(ty, "sqrt", "", 1) + ", !fpmath !0";
    let cases: [(&str, u64, Exact<[f64; 3]>); 4] = [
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
    let functions: [(&str, Exact<f64>); 6] = [
        ("exp", f64::exp),
        ("exp2", f64::exp2),
        ("exp10", |exponent| 10f64.powf(exponent)),
        ("log", f64::ln),
        ("log2", f64::log2),
        ("log10", f64::log10),
    ];
    for ty in [Float::Half, Float::Bfloat, Float::Single, Float::Double] {
        let mut operands = ty.operands();
        operands.extend(operands_between(ty, -155.0, 130.0));
        if ty.bits() == 64 {
            operands.extend(operands_between(ty, -1100.0, 1100.0));
            operands.extend(operands_between(ty, 0.4, 2.5));
        }
        for (name, function) in functions {
            check(ty, &call(ty, name, "", 1), &operands, 2, |[a, ..]| function(a));
        }
    }
}

#[test]
fn powers_have_their_special_cases_and_signs() {
    let ty = Float::Single;
    let edges =
        [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, f64::INFINITY, -f64::INFINITY, f64::NAN];
    let operands = operands(&edges.map(|edge| ty.encode(edge)), |rng| ty.encode(4.0 * rng.f64()));
    check(ty, &call(ty, "pow", "", 2), &operands, 64, |[a, b, _]| a.powf(b));
}

#[test]
fn sines_and_cosines() {
    let ty = Float::Single;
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
    // `contract` lets operations fuse, not come apart.
    for flags in ["", "contract"] {
        check(ty, &call(ty, "fma", flags, 3), &operands, 0, |[a, b, c]| fma_to_odd(a, b, c));
    }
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

#[test]
fn a_nan_wins_a_strict_extreme() {
    for ty in Float::ALL {
        let zero = call(ty, "maximum", "", 2).replace("%b", "0.0");
        let strict = |a: f64, b: f64| match a.is_nan() || b.is_nan() {
            true => f64::NAN,
            false => std::cmp::max_by(a, b, f64::total_cmp),
        };
        check(ty, &zero, &ty.operands(), 0, |[a, ..]| strict(a, 0.0));
        check(ty, &call(ty, "minimum", "", 2), &ty.operands(), 0, |[a, b, _]| -strict(-a, -b));
    }
}

#[test]
fn exponents_come_apart_and_go_back() {
    for ty in Float::ALL {
        let (name, suffix, operands) = (ty.name(), ty.suffix(), ty.operands());
        let split = format!(
            "%both = call {{{name}, i32}} @llvm.frexp.{suffix}.i32({name} %a)
             %m = extractvalue {{{name}, i32}} %both, 0
             %e = extractvalue {{{name}, i32}} %both, 1\n"
        );
        let mantissa = |mut a: f64| {
            while a.is_finite() && a != 0.0 && !(0.5..1.0).contains(&a.abs()) {
                a *= if a.abs() < 0.5 { 2.0 } else { 0.5 };
            }
            a
        };
        check(ty, &format!("{split}%r = freeze {name} %m"), &operands, 0, |[a, ..]| mantissa(a));
        for (step, factor) in [(0, 1.0), (-9, 1.0 / 512.0), (100, 2f64.powi(100))] {
            let body = format!(
                "{split}%n = add i32 %e, {step}
                 %r = call {name} @llvm.ldexp.{suffix}.i32({name} %m, i32 %n)"
            );
            check(ty, &body, &operands, 0, |[a, ..]| a * factor);
        }
    }
}

#[test]
fn classes_are_told_apart() {
    for ty in Float::ALL {
        let (infinity, normal) = (ty.encode(f64::INFINITY), 1 << ty.mantissa_bits());
        let class = |bits: u64| match (bits & super::mask(ty.bits() - 1), bits >> (ty.bits() - 1)) {
            (size, _) if size > infinity => usize::from(size & normal >> 1 != 0),
            (size, sign) => {
                let rank = [1, normal, infinity].iter().filter(|&&first| size >= first).count();
                if sign == 0 { 6 + rank } else { 5 - rank }
            }
        };
        for mask in [0x001, 0x207, 0x0f0, 0x2aa, 0x155] {
            let body = format!(
                "%is = call i1 @llvm.is.fpclass.{}({} %a, i32 {mask})\n%r = zext i1 %is to i8",
                ty.suffix(),
                ty.name()
            );
            Operation { to: ("i8", 8), ..Operation::on(ty.name(), ty.bits(), &body) }
                .check_exact(&ty.operands(), |[a, ..]| Some(mask >> class(a) & 1));
        }
    }
}
