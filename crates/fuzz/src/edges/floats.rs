//! The operations on floats, by `rustc_apfloat`.
//!
//! They are worked out in `fp128` and then rounded. That has over twice the digits of `double`, so a
//! sum, a product or a quotient comes out as if rounded once.

use std::cmp::Ordering;
use std::rc::Rc;

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round, Status, StatusAnd};
use smallvec::smallvec;

use super::integers::WIDTHS;
use super::{Operation, Results, Row, Type};

type Rule = fn([Quad; 3]) -> Quad;

/// What was cut towards zero, with its last bit set if it is inexact: rounding that again is right.
fn to_odd(cut: StatusAnd<Quad>) -> Quad {
    Quad::from_bits(cut.value.to_bits() | u128::from(cut.status.contains(Status::INEXACT)))
}

fn fused([a, b, c]: [Quad; 3]) -> Quad {
    to_odd(a.mul_add_r(b, c, Round::TowardZero))
}

/// For what `rustc_apfloat` lacks or does slowly.
fn on_host([a, b, _]: [Quad; 3], function: fn(f64, f64) -> f64) -> Quad {
    let [a, b] = [a, b].map(|number| f64::from_bits(Type::Double.round(number) as u64));
    Type::Double.widen(function(a, b).to_bits().into())
}

const INSTRUCTIONS: [(&str, Rule); 5] = [
    ("fadd", |[a, b, _]| (a + b).value),
    ("fsub", |[a, b, _]| (a - b).value),
    ("fmul", |[a, b, _]| (a * b).value),
    ("fdiv", |[a, b, _]| (a / b).value),
    ("frem", |all| on_host(all, |a, b| a % b)),
];

const INTRINSICS: [(&str, usize, Rule); 8] = [
    ("fma", 3, fused),
    ("sqrt", 1, |all| on_host(all, |a, _| a.sqrt())),
    ("canonicalize", 1, |[a, ..]| a),
    ("floor", 1, |[a, ..]| a.round_to_integral(Round::TowardNegative).value),
    ("ceil", 1, |[a, ..]| a.round_to_integral(Round::TowardPositive).value),
    ("trunc", 1, |[a, ..]| a.round_to_integral(Round::TowardZero).value),
    ("round", 1, |[a, ..]| a.round_to_integral(Round::NearestTiesToAway).value),
    ("roundeven", 1, |[a, ..]| a.round_to_integral(Round::NearestTiesToEven).value),
];

/// By their bits: equal, greater, less and unordered.
const PREDICATES: [&str; 14] = [
    "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
    "une",
];

fn compare(a: Quad, b: Quad) -> usize {
    a.partial_cmp(&b).map_or(8, |order| [4, 1, 2][(order as isize + 1) as usize])
}

/// The six minima and maxima. They differ in what a NaN does.
fn extreme(name: &str, ty: Type, [a, b, _]: Row) -> Results {
    let (nan, number) = if ty.is_nan(a) { (a, b) } else { (b, a) };
    if !ty.is_nan(nan) {
        let rank = |bits| {
            if bits & ty.sign_bit() == 0 { bits as i128 } else { !(ty.magnitude(bits) as i128) }
        };
        let wanted = if name.starts_with("min") { Ordering::Less } else { Ordering::Greater };
        return smallvec![if rank(a).cmp(&rank(b)) == wanted { a } else { b }];
    }
    match &name[3..] {
        "imum" => smallvec![nan],
        "num" if ty.is_signalling(nan) => smallvec![nan, number],
        _ => smallvec![number],
    }
}

/// The operations that take fast-math flags, which go in the place of `$F`.
fn arithmetic(ty: Type) -> Vec<Operation> {
    let rounded = |count: usize, body: String, rule: Rule| {
        Operation::new(vec![ty; count], ty, body, move |row| {
            smallvec![ty.round(rule(row.map(|bits| ty.widen(bits))))]
        })
    };
    let is_native = ty != Type::Fp128;
    let mut all = vec![];
    for (name, rule) in INSTRUCTIONS.into_iter().filter(|&(name, _)| is_native || name != "frem") {
        all.push(rounded(2, format!("$r = {name} $F $A $a, $b"), rule));
    }
    for (name, count, rule) in INTRINSICS.into_iter().filter(|_| is_native) {
        all.push(rounded(count, Operation::call(name, count, ""), rule));
    }
    let extremes = ["minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"];
    for &name in &extremes[..if is_native { 6 } else { 2 }] {
        let body = Operation::call(name, 2, "");
        all.push(Operation::new(vec![ty; 2], ty, body, move |row| extreme(name, ty, row)));
    }
    for (outcomes, name) in (1..).zip(PREDICATES) {
        let body = format!("$r = fcmp $F {name} $A $a, $b");
        all.push(Operation::new(vec![ty; 2], Type::Int(1), body, move |[a, b, _]| {
            smallvec![(outcomes & compare(ty.widen(a), ty.widen(b)) != 0).into()]
        }));
    }
    all
}

/// `contract` must be on both operations before they may round once.
fn products_and_sums(ty: Type) -> [Operation; 4] {
    [("", ""), ("contract", "nsz"), ("", "contract"), ("contract", "contract")].map(
        |(first, second)| {
            let body = format!("$t = fmul {first} $A $a, $b\n$r = fadd {second} $A $t, $c");
            let operation = Operation::new(vec![ty; 3], ty, body, move |row| {
                let all @ [a, b, c] = row.map(|bits| ty.widen(bits));
                let apart = ty.round((ty.widen(ty.round((a * b).value)) + c).value);
                let may_fuse = first == "contract" && second == "contract";
                smallvec![apart, if may_fuse { ty.round(fused(all)) } else { apart }]
            });
            if second == "nsz" { operation.loosened(any_zero) } else { operation }
        },
    )
}

fn signs_and_exponents(ty: Type) -> Vec<Operation> {
    let exact = |count: usize, body: String, rule: fn(Type, Row) -> u128| Operation {
        keeps_nans: true,
        ..Operation::new(vec![ty; count], ty, body, move |row| smallvec![rule(ty, row)])
    };
    let mut all = vec![
        exact(1, "$r = fneg $A $a".into(), |ty, [a, ..]| a ^ ty.sign_bit()),
        exact(1, Operation::call("fabs", 1, ""), |ty, [a, ..]| ty.magnitude(a)),
        exact(2, Operation::call("copysign", 2, ""), |ty, [a, b, _]| {
            ty.magnitude(a) | b & ty.sign_bit()
        }),
    ];
    if ty != Type::Fp128 {
        let int = Type::Int(32);
        let body = "$r = call $R @llvm.ldexp($A $a, $B $b)".into();
        all.push(Operation::new(vec![ty, int], ty, body, move |[a, b, _]| {
            smallvec![ty.round(ty.widen(a).scalbn(int.signed(b).clamp(-4000, 4000) as i32))]
        }));
    }
    all
}

fn conversions(ty: Type) -> Vec<Operation> {
    let cast = |name: &str| format!("$r = {name} $A $a to $R");
    let mut all = vec![];
    for to in Type::FLOATS.into_iter().filter(|to| to.bits() != ty.bits()) {
        let body = cast(if to.bits() < ty.bits() { "fptrunc" } else { "fpext" });
        all.push(Operation::new(vec![ty], to, body, move |[a, ..]| {
            smallvec![to.round(ty.widen(a))]
        }));
    }
    for (int, is_signed) in
        WIDTHS.into_iter().flat_map(|bits| [(Type::Int(bits), false), (Type::Int(bits), true)])
    {
        let letter = if is_signed { 's' } else { 'u' };
        all.push(Operation::new(vec![int], ty, cast(&format!("{letter}itofp")), move |[a, ..]| {
            let round =
                if ty == Type::Fp128 { Round::NearestTiesToEven } else { Round::TowardZero };
            let wide = if is_signed {
                Quad::from_i128_r(int.signed(a), round)
            } else {
                Quad::from_u128_r(a, round)
            };
            smallvec![ty.round(if ty == Type::Fp128 { wide.value } else { to_odd(wide) })]
        }));
        // The saturated whole part, and whether that is the true one.
        let whole = move |bits: u128| {
            let number = ty.widen(bits).round_to_integral(Round::TowardZero).value;
            let (top, mask) = (int.sign_bit(), int.mask());
            let size = number.abs().to_u128(128);
            let most = match (number.is_negative(), is_signed) {
                _ if number.is_nan() => return (0, false),
                (true, true) => top,
                (true, false) => 0,
                (false, true) => top - 1,
                (false, false) => mask,
            };
            let kept = size.value.min(most);
            let fits = size.value <= most && !size.status.contains(Status::INVALID_OP);
            (if number.is_negative() { kept.wrapping_neg() } else { kept }, fits)
        };
        let name = format!("fpto{letter}i");
        all.push(Operation::new(vec![ty], int, cast(&name), move |[a, ..]| {
            let (value, fits) = whole(a);
            fits.then_some(value).into_iter().collect()
        }));
        if ty != Type::Fp128 {
            let body = Operation::call(&format!("{name}.sat"), 1, "");
            all.push(Operation::new(vec![ty], int, body, move |[a, ..]| smallvec![whole(a).0]));
        }
    }
    all
}

/// The values that may stand for an operand or a result, or none if it makes the result poison.
type Freedom = fn(Type, u128) -> Results;

fn any_zero(ty: Type, bits: u128) -> Results {
    if ty.magnitude(bits) == 0 { smallvec![0, ty.sign_bit()] } else { smallvec![bits] }
}

/// A target need not flush, and may do it before it rounds.
fn may_flush(ty: Type, bits: u128) -> Results {
    match ty.magnitude(bits) <= ty.least_normal() {
        true => smallvec![bits, bits & ty.sign_bit()],
        false => smallvec![bits],
    }
}

/// Each flag but `afn`, with what it allows a single operation.
const FLAGS: [(&str, Freedom); 5] = [
    ("nnan", |ty, bits| (!ty.is_nan(bits)).then_some(bits).into_iter().collect()),
    ("ninf", |ty, bits| (!ty.is_infinite(bits)).then_some(bits).into_iter().collect()),
    ("nsz", any_zero),
    ("contract reassoc", |_, bits| smallvec![bits]),
    ("arcp", |_, bits| smallvec![bits]),
];

impl Operation {
    fn loosened(self, freedom: Freedom) -> Self {
        let (operands, result, strict) = (self.operands.clone(), self.result, self.rule.clone());
        let free =
            move |ty: Type, bits| if ty.is_float() { freedom(ty, bits) } else { smallvec![bits] };
        let rule = move |row: Row| {
            let [a, b, c] =
                [0, 1, 2].map(|at| free(*operands.get(at).unwrap_or(&Type::Int(1)), row[at]));
            let mut results = Results::new();
            for (&a, &b) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
                for strict in c.iter().map(|&c| strict([a, b, c])) {
                    // What may be poison may be anything.
                    if strict.is_empty() || strict.iter().any(|&bits| free(result, bits).is_empty())
                    {
                        return Results::new();
                    }
                    results.extend(strict.into_iter().flat_map(|bits| free(result, bits)));
                }
            }
            results
        };
        Self { rule: Rc::new(rule), ..self }
    }
}

/// `always_flushes` is for a target whose `float` has no denormals.
pub fn operations(always_flushes: bool) -> Vec<Operation> {
    let mut all = vec![];
    for ty in Type::FLOATS {
        let mut plain = [arithmetic(ty), conversions(ty)].concat();
        if ty != Type::Fp128 {
            for operation in &plain {
                let attributes = r#""denormal-fp-math"="preserve-sign,preserve-sign""#;
                all.push(Operation { attributes, ..operation.clone().loosened(may_flush) });
            }
            for (operation, (flag, freedom)) in
                arithmetic(ty).iter().flat_map(|it| FLAGS.map(|flag| (it, flag)))
            {
                if flag != "arcp" || !operation.body.contains("fdiv") {
                    let body = operation.body.replace("$F", flag);
                    all.push(Operation {
                        body,
                        has_flags: true,
                        ..operation.clone().loosened(freedom)
                    });
                }
            }
            // A flushed product is no operand or result, so these cannot allow for it.
            plain.extend(products_and_sums(ty).into_iter().filter(|_| !always_flushes));
        }
        all.extend(plain.into_iter().chain(signs_and_exponents(ty)));
    }
    if always_flushes {
        let flushed: Freedom =
            |ty, bits| if ty == Type::Float { may_flush(ty, bits) } else { smallvec![bits] };
        all = all
            .into_iter()
            .map(|it| if it.keeps_nans { it } else { it.loosened(flushed) })
            .collect();
    }
    all
}
