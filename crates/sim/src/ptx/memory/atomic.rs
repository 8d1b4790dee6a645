//! `atom` and `red`. Lanes take their turns from the lowest.

use super::access::Shape;
use crate::ptx::alu::real::{Real, extreme};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::types::{Space, Type};
use crate::stop::{Stop, fault};
use crate::value::{Value, probe};

pub const OPERATIONS: [&str; 10] =
    ["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"];

/// What memory holds after any operation but `cas`.
pub fn combine(operation: &str, ty: Type, flushes: bool, old: Value, operand: Value) -> Value {
    let real = Real { flushes, ..Real::plain(ty) };
    probe([old, operand], |[old, operand]| {
        ty.pack(|index| {
            let (old, operand) = (ty.element(old, index), ty.element(operand, index));
            match operation {
                "add" if ty.is_float() => {
                    real.encode(real.sum(real.decode(old), real.decode(operand)))
                }
                "min" | "max" if ty.is_float() => real.encode(extreme(
                    real.decode(old),
                    real.decode(operand),
                    operation == "max",
                    false,
                )),
                "add" => old.wrapping_add(operand),
                "min" => ty.integer(old).min(ty.integer(operand)) as u64,
                "max" => ty.integer(old).max(ty.integer(operand)) as u64,
                "inc" if old >= operand => 0,
                "inc" => old + 1,
                "dec" if old != 0 && old <= operand => old - 1,
                "and" => old & operand,
                "or" => old | operand,
                "xor" => old ^ operand,
                _ => operand,
            }
        })
    })
}

pub fn atomic(d: &mut Decoder) -> Result<Action, Stop> {
    if d.flag("async") {
        return Err(d.unknown());
    }
    let (space, operation) = (d.space(), d.required(&OPERATIONS)?);
    let Shape { ty, count, step: len, size } = Shape::of(d)?;
    let may_flush = !d.flag("noftz") && ty.is_single();
    (d.polls, d.widens) = (true, false);
    let results = if d.opcode == "atom" { d.results(ty, count)? } else { vec![] };
    let (address, operands) = (d.address(space)?, d.sources(ty, count)?);
    let replacements = if operation == "cas" { d.sources(ty, count)? } else { vec![] };
    if operands.len() > 8 {
        return Err(d.unknown());
    }
    let part = Type { width: ty.width.min(64), ..ty };
    Ok(Action::each_lane(move |step, lane| {
        let start = step.locate(address, lane, size)?;
        if start.space == Space::Local {
            return Err(fault(format!("lane {lane} makes an atomic access to local memory")));
        }
        let mut olds = [Value::default(); 8];
        let mut differs = Value::default();
        for (index, &operand) in operands.iter().enumerate() {
            olds[index] = step.load(start.plus(index * len), len)?;
            let difference = olds[index].differs(step.registers.get(operand, lane));
            differs = differs.or(Value::from_truth(difference));
        }
        for (index, &operand) in operands.iter().enumerate() {
            let (old, flushes) = (olds[index], may_flush && start.space == Space::Global);
            let new = match replacements.get(index) {
                None => combine(operation, part, flushes, old, step.registers.get(operand, lane)),
                Some(&new) => {
                    let choices = [differs, old, step.registers.get(new, lane)];
                    probe(choices, |[differs, old, new]| if differs != 0 { old } else { new })
                }
            };
            step.store(start.plus(index * len), len, new)?;
        }
        results.iter().zip(olds).for_each(|(&result, old)| step.registers.set(result, lane, old));
        Ok(())
    }))
}
