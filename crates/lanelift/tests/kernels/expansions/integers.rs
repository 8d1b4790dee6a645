use super::{Operands, Operation, integers, mask, samples, signed};

fn divide(op: &str, bits: u32, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let overflows = a == 1 << (bits - 1) && signed_b == -1;
    match op {
        "udiv" => a.checked_div(b),
        "urem" => a.checked_rem(b),
        _ if overflows => None,
        "sdiv" => signed_a.checked_div(signed_b).map(|result| result as u64),
        _ => signed_a.checked_rem(signed_b).map(|result| result as u64),
    }
}

const DIVISIONS: [&str; 4] = ["udiv", "urem", "sdiv", "srem"];

/// Adds dividends that are multiples of their divisors or just short of one, where an estimate fails.
fn with_near_multiples(bits: u32, dividend_bits: u32) -> Vec<Operands> {
    let mut all = integers(bits);
    for [a, b, _] in integers(dividend_bits) {
        let multiple = a.max(mask(dividend_bits) - a) / b.max(1) * b;
        all.extend([[multiple, b, 0], [multiple.saturating_sub(1), b, 0]]);
    }
    all
}

#[test]
fn division_is_exact_at_every_width() {
    for bits in [16, 32, 64] {
        let (ty, operands) = (format!("i{bits}"), with_near_multiples(bits, bits));
        for op in DIVISIONS {
            Operation::on(&ty, bits, &format!("%r = {op} {ty} %a, %b"))
                .check_exact(&operands, |[a, b, _]| divide(op, bits, a, b));
        }
    }
}

#[test]
fn division_is_exact_on_either_side_of_each_shortcut() {
    for (bits, known) in [(32, 21), (32, 22), (32, 24), (32, 31), (64, 32), (64, 33)] {
        let (ty, kept) = (format!("i{bits}"), mask(known));
        let body =
            format!("%x = and {ty} %a, {kept}\n%y = and {ty} %b, {kept}\n%r = udiv {ty} %x, %y");
        Operation::on(&ty, bits, &body)
            .check_exact(&with_near_multiples(bits, known), |[a, b, _]| {
                (a & kept).checked_div(b & kept)
            });
    }
    for op in DIVISIONS {
        let body = format!("%x = lshr i64 %a, 32\n%r = {op} i64 %x, %b");
        Operation::on("i64", 64, &body)
            .check_exact(&integers(64), |[a, b, _]| divide(op, 64, a >> 32, b));
        let body =
            format!("%x = sext i32 %a to i64\n%y = sext i32 %b to i64\n%r = {op} i64 %x, %y");
        Operation { to: ("i64", 64), ..Operation::on("i32", 32, &body) }
            .check_exact(&integers(32), |[a, b, _]| {
                divide(op, 64, signed(a, 32) as u64, signed(b, 32) as u64)
            });
    }
}

#[test]
fn a_quotient_and_a_remainder_of_the_same_operands_agree() {
    let body = "%q = sdiv i64 %a, %b\n%m = srem i64 %a, %b\n%r = xor i64 %q, %m";
    Operation::on("i64", 64, body).check_exact(&integers(64), |[a, b, _]| {
        Some(divide("sdiv", 64, a, b)? ^ divide("srem", 64, a, b)?)
    });
}

fn saturate(op: &str, bits: u32, a: u64, b: u64) -> u64 {
    let read =
        |value| if op.starts_with('s') { signed(value, bits).into() } else { i128::from(value) };
    let exact = if op.ends_with("add") { read(a) + read(b) } else { read(a) - read(b) };
    let least = if op.starts_with('s') { -1 << (bits - 1) } else { 0 };
    exact.clamp(least, least + i128::from(mask(bits))) as u64
}

const SATURATING: [&str; 4] = ["uadd", "usub", "sadd", "ssub"];

/// With enough samples asked for, every pair.
#[test]
fn bytes_divide_and_saturate() {
    let step = (65536 / samples().max(1024)) | 1;
    let pairs: Vec<_> = (0..65536)
        .step_by(step)
        .map(|both| [both >> 8, both & 255, 0])
        .chain(integers(8))
        .collect();
    for op in DIVISIONS {
        Operation::on("i8", 8, &format!("%r = {op} i8 %a, %b"))
            .check_exact(&pairs, |[a, b, _]| divide(op, 8, a, b));
    }
    for op in SATURATING {
        Operation::on("i8", 8, &format!("%r = call i8 @llvm.{op}.sat.i8(i8 %a, i8 %b)"))
            .check_exact(&pairs, |[a, b, _]| Some(saturate(op, 8, a, b)));
    }
}

#[test]
fn wide_operations() {
    let operands = integers(64);
    let check = |body: &str, expected: &dyn Fn(Operands) -> u64| {
        Operation::on("i64", 64, body).check_exact(&operands, |all| Some(expected(all)));
    };
    let call = |name: &str, rest: &str| format!("%r = call i64 @llvm.{name}.i64(i64 %a, {rest})");
    for op in SATURATING {
        check(&call(&format!("{op}.sat"), "i64 %b"), &|[a, b, _]| saturate(op, 64, a, b));
    }
    check(&call("umin", "i64 %b"), &|[a, b, _]| a.min(b));
    check(&call("umax", "i64 %b"), &|[a, b, _]| a.max(b));
    check(&call("smin", "i64 %b"), &|[a, b, _]| (a as i64).min(b as i64) as u64);
    check(&call("smax", "i64 %b"), &|[a, b, _]| (a as i64).max(b as i64) as u64);
    check(&call("abs", "i1 false"), &|[a, ..]| (a as i64).unsigned_abs());
    for amount in [None, Some(1), Some(32), Some(45)] {
        let rest =
            format!("i64 %b, i64 {}", amount.map_or("%c".into(), |amount: u64| amount.to_string()));
        let joined =
            |[a, b, c]: Operands| (u128::from(a) << 64 | u128::from(b), amount.unwrap_or(c) % 64);
        check(&call("fshl", &rest), &|all| (joined(all).0 << joined(all).1 >> 64) as u64);
        check(&call("fshr", &rest), &|all| (joined(all).0 >> joined(all).1) as u64);
    }
    // These become high products.
    check("%r = udiv i64 %a, 7", &|[a, ..]| a / 7);
    check("%r = sdiv i64 %a, 1000003", &|[a, ..]| (a as i64 / 1_000_003) as u64);
    check("%r = sdiv i64 %a, 15", &|[a, ..]| (a as i64 / 15) as u64);
}
