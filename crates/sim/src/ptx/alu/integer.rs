//! Integer arithmetic.

use super::{Lanewise, bits};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::types::Type;
use crate::stop::Stop;
use crate::value::{Value, low_bits, probe};

pub fn decode(d: &mut Decoder, ty: Type) -> Result<Action, Stop> {
    let (opcode, writes_carry) = (d.opcode, d.flag("cc"));
    if ty.count > 1 && !["add", "min", "max"].contains(&opcode) {
        return Err(d.unknown());
    }
    let (saturates, relu) = (d.flag("sat"), d.flag("relu"));
    let finish = move |number: i128| match (saturates, relu) {
        (true, _) => ty.saturate(number),
        (_, true) => number.max(0) as u64,
        _ => number as u64,
    };
    let at = move |bits: u64, index: u32| ty.integer(bits >> (index * ty.width));
    macro_rules! elementwise {
        ($($name:ident),+ => $body:expr) => {
            d.compute(ty, [$({ let $name = ty; $name }),+], move |[$($name),+]| {
                ty.pack(|index| {
                    $(let $name = at($name, index);)+
                    finish($body)
                })
            })
        };
    }
    match opcode {
        "addc" | "subc" | "madc" => carrying(d, ty, writes_carry),
        "add" | "sub" | "mad" if writes_carry => carrying(d, ty, true),
        "add" if ty.count == 1 && !saturates => d.compute(ty, [ty; 2], |[a, b]| a.wrapping_add(b)),
        "add" => elementwise!(a, b => a + b),
        "sub" => elementwise!(a, b => a - b),
        "neg" => elementwise!(a => -a),
        "abs" => elementwise!(a => a.abs()),
        "min" => elementwise!(a, b => a.min(b)),
        "max" => elementwise!(a, b => a.max(b)),
        "sad" => elementwise!(a, b, c => (a - b).abs() + c),
        "mul" | "mul24" => {
            let (result, product) = product(d, ty)?;
            d.compute(result, [ty; 2], move |[a, b]| product(a, b))
        }
        "mad" | "mad24" => {
            let (result, product) = product(d, ty)?;
            d.compute(result, [ty, ty, result], move |[a, b, c]| {
                finish(result.integer(product(a, b)) + result.integer(c))
            })
        }
        "div" | "rem" => divide(d, ty),
        "dp4a" | "dp2a" => dot_product(d, ty),
        _ => bits::decode(d, ty),
    }
}

/// The part of a product that the modifiers ask for, and its type.
fn product(
    d: &mut Decoder,
    ty: Type,
) -> Result<(Type, impl Fn(u64, u64) -> u64 + Copy + use<>), Stop> {
    let is_short = d.opcode.ends_with("24");
    let factor = if is_short { Type { width: 24, ..ty } } else { ty };
    let (width, shift) = match d.required(&["lo", "hi", "wide"])? {
        "lo" => (ty.width, 0),
        "hi" => (ty.width, if is_short { 16 } else { ty.width }),
        _ if ty.width > 32 => return Err(d.unknown()),
        _ => (2 * ty.width, 0),
    };
    let product = move |a, b| (factor.integer(a).wrapping_mul(factor.integer(b)) >> shift) as u64;
    Ok((Type { width, ..ty }, product))
}

/// A sum or a difference that takes the carry flag, or sets it. A difference's flag is its borrow.
fn carrying(d: &mut Decoder, ty: Type, writes_carry: bool) -> Result<Action, Stop> {
    let product = d.opcode.starts_with("mad").then(|| product(d, ty)).transpose()?;
    let (result, [a, b], zero) = (d.result(ty)?, d.each_source([ty; 2])?, d.constant(0));
    let c = if product.is_some() { d.source(ty)? } else { zero };
    let carry = if d.opcode.ends_with('c') { d.scopes.carry.into() } else { zero };
    let subtracts = d.opcode.starts_with("sub");
    let total = move |[a, b, c, carry]: [u64; 4]| {
        let wide = |bits: u64| i128::from(bits & low_bits(ty.width));
        match product {
            Some((_, product)) => wide(product(a, b)) + wide(c) + wide(carry),
            None if subtracts => wide(a) - wide(b) - wide(carry),
            None => wide(a) + wide(b) + wide(carry),
        }
    };
    let sources = [a, b, c, carry];
    let mut results = vec![Lanewise::new(result, sources, move |all| total(all) as u64)];
    if writes_carry {
        let carried = move |all| u64::from(total(all) >> ty.width != 0);
        results.push(Lanewise::new(d.scopes.carry, sources, carried));
    }
    Ok(Action::Compute(results))
}

/// Dividing by zero does not trap, and gives no particular value.
fn divide(d: &mut Decoder, ty: Type) -> Result<Action, Stop> {
    let operation = if d.opcode == "div" { i128::checked_div } else { i128::checked_rem };
    let (result, sources) = (d.result(ty)?, d.each_source([ty; 2])?);
    Ok(Action::each_lane(move |step, lane| {
        let [a, b] = sources.map(|source| step.registers.get(source, lane));
        let divide = |[a, b]: [u64; 2]| operation(ty.integer(a), ty.integer(b)).unwrap_or(0) as u64;
        let value =
            if b.is_nonzero() == Some(true) { probe([a, b], divide) } else { Value::UNDEFINED };
        step.registers.set(result, lane, value);
        Ok(())
    }))
}

fn dot_product(d: &mut Decoder, first: Type) -> Result<Action, Stop> {
    let terms = if d.opcode == "dp4a" { 4 } else { 2 };
    let skipped = if d.one_of(&["lo", "hi"]) == Some("hi") { 2 } else { 0 };
    let (left, right) = (Type { width: 32 / terms, ..first }, Type { width: 8, ..d.ty()? });
    d.compute(Type::B32, [Type::B32; 3], move |[a, b, c]| {
        let term =
            |n| left.integer(left.element(a, n)) * right.integer(right.element(b, n + skipped));
        c.wrapping_add((0..terms).map(term).sum::<i128>() as u64)
    })
}
