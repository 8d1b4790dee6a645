use sim::float::integer_to_odd;

use super::{Float, Operands, Operation, integers, mask, signed};

#[test]
fn floats_round_once() {
    for from in Float::ALL {
        for to in Float::ALL.into_iter().filter(|to| to.bits() != from.bits()) {
            let op = if to.bits() < from.bits() { "fptrunc" } else { "fpext" };
            let mut operands = from.operands();
            // Each midpoint of the narrower type, and its neighbours in the wider.
            for [bits, ..] in to.operands() {
                let middle = from.encode(to.decode(bits).midpoint(to.decode(bits ^ 1)));
                operands.extend(
                    [middle.saturating_sub(1), middle, middle | 1].map(|bits| [bits, 0, 0]),
                );
            }
            let body = format!("%r = {op} {} %a to {}", from.name(), to.name());
            Operation {
                to: (to.name(), to.bits()),
                ..Operation::on(from.name(), from.bits(), &body)
            }
            .check(&operands, |[a, ..], got| to.is_within(0, got, to.encode(from.decode(a))));
        }
    }
}

#[test]
fn integers_round_once() {
    for (bits, to) in [32, 64].into_iter().flat_map(|bits| Float::ALL.map(|to| (bits, to))) {
        let mut operands: Vec<Operands> = integers(bits);
        for top in to.mantissa_bits() + 1..bits {
            let middle = 1u64 << top | 1 << (top - to.mantissa_bits() - 1);
            let near = [middle - 1, middle, middle + 1, (middle + 1).wrapping_neg()];
            operands.extend(near.map(|value| [value & mask(bits), 0, 0]));
        }
        for op in ["sitofp", "uitofp"] {
            let (ty, body) = (format!("i{bits}"), format!("%r = {op} i{bits} %a to {}", to.name()));
            Operation { to: (to.name(), to.bits()), ..Operation::on(&ty, bits, &body) }
                .check_exact(&operands, |[a, ..]| {
                    let value = if op == "sitofp" { signed(a, bits).into() } else { i128::from(a) };
                    Some(to.encode(if to == Float::Double {
                        value as f64
                    } else {
                        integer_to_odd(value)
                    }))
                });
        }
    }
}

#[test]
fn floats_truncate_to_integers() {
    for (bits, from) in [32, 64].into_iter().flat_map(|bits| Float::ALL.map(|from| (bits, from))) {
        let mut operands = from.operands();
        let near_integers = integers(bits)
            .into_iter()
            .map(|[a, b, _]| signed(a, bits) as f64 + (b % 4) as f64 / 4.0);
        operands.extend(
            near_integers
                .flat_map(|number| [number, -2.0 * number])
                .map(|number| [from.encode(number), 0, 0]),
        );
        for op in ["fptosi", "fptoui"] {
            let (ty, body) =
                (format!("i{bits}"), format!("%r = {op} {} %a to i{bits}", from.name()));
            let least = if op == "fptosi" { -1i128 << (bits - 1) } else { 0 };
            Operation { to: (&ty, bits), ..Operation::on(from.name(), from.bits(), &body) }
                .check_exact(&operands, |[a, ..]| {
                    let number = from.decode(a);
                    let fits = (least..least + (1 << bits)).contains(&(number as i128));
                    (fits && !number.is_nan()).then_some(number as i128 as u64)
                });
        }
    }
}
