//! Decodes branches, calls, barriers and operations on the stack.

use super::decode::Name;
use super::load::literal;
use super::operands::Decoder;
use super::program::{Action, Barrier, Call, Reduction, Slot};
use super::syntax::Operand;
use super::types::Type;
use crate::stop::{Stop, fault};
use crate::value::Value;

pub fn decode(d: &mut Decoder) -> Result<Action, Stop> {
    let uniform = d.flag("uni");
    Ok(match d.opcode {
        "bra" => {
            let name = name(d)?;
            Action::Branch { index: None, targets: vec![label(d, name)?], uniform }
        }
        "brx" => {
            d.required(&["idx"])?;
            let (index, table) = (Some(d.source(Type::B32)?), name(d)?);
            let Some(Name::Targets(names)) = d.scopes.find(table) else {
                return Err(fault(format!("`{table}` is no list of branch targets")));
            };
            let targets = names.iter().map(|name| label(d, name)).collect::<Result<_, _>>()?;
            Action::Branch { index, targets, uniform }
        }
        "call" => {
            let (results, callee, arguments) = (slots(d)?, d.source(Type::B64)?, slots(d)?);
            d.scopes.products.clear();
            // What is left names a prototype.
            d.next().ok();
            Action::Call(Call { callee, arguments, results })
        }
        "ret" => Action::Return,
        "exit" => Action::Exit,
        "trap" => Action::each_lane(|_, lane| Err(fault(format!("lane {lane} traps")))),
        "bar" | "barrier" => barrier(d)?,
        _ => stack(d)?,
    })
}

fn name<'a>(d: &mut Decoder<'_, '_, 'a>) -> Result<&'a str, Stop> {
    match *d.next()? {
        Operand::Name { name, component: None, offset: 0 } => Ok(name),
        _ => Err(fault("expected a label")),
    }
}

fn label<'a>(d: &mut Decoder<'_, '_, 'a>, name: &'a str) -> Result<usize, Stop> {
    match d.scopes.find(name) {
        Some(Name::Label(index)) => Ok(index),
        _ => Err(fault(format!("there is no label `{name}`"))),
    }
}

/// The list in parentheses, if one comes next.
fn slots<'a>(d: &mut Decoder<'_, '_, 'a>) -> Result<Vec<Slot>, Stop> {
    let [Operand::List(items), ..] = d.remaining() else { return Ok(vec![]) };
    d.next()?;
    let slot = |item: &Operand<'a>| match *item {
        Operand::Name { name, .. } => {
            d.scopes.find(name).ok_or_else(|| fault(format!("`{name}` is not declared")))?.slot()
        }
        Operand::Single(bits) => Ok(Slot::Constant(bits.into())),
        _ => {
            literal(item, Type::B64).map(Slot::Constant).ok_or_else(|| fault("this is no argument"))
        }
    };
    items.iter().map(slot).collect()
}

fn barrier(d: &mut Decoder) -> Result<Action, Stop> {
    if d.flag("warp") {
        return super::lanes::decode(d);
    }
    let aligned = d.flag("aligned") || d.opcode == "bar";
    let mut barrier =
        Barrier { number: None, threads: None, waits: true, aligned, reduction: None };
    if d.flag("cluster") {
        d.ignore(&["release", "relaxed", "acquire"]);
        let waits = d.required(&["arrive", "wait"])? == "wait";
        return Ok(if waits { Action::Barrier(barrier) } else { Action::NOTHING });
    }
    d.ignore(&["cta"]);
    let kind = d.required(&["sync", "arrive", "red"])?;
    let mut reduction = None;
    if kind == "red" {
        let operation = match d.required(&["popc", "and", "or"])? {
            "popc" => Reduction::Count,
            "and" => Reduction::All,
            _ => Reduction::Any,
        };
        let ty = d.ty()?;
        reduction = Some((operation, d.result(ty)?));
    }
    (barrier.number, barrier.waits) = (Some(d.source(Type::B32)?), kind != "arrive");
    if d.remaining().len() > usize::from(reduction.is_some()) {
        barrier.threads = Some(d.source(Type::B32)?);
    }
    if let Some((operation, result)) = reduction {
        barrier.reduction = Some((operation, result, d.condition()?));
    }
    Ok(Action::Barrier(barrier))
}

fn stack(d: &mut Decoder) -> Result<Action, Stop> {
    let ty = d.ty()?;
    if d.opcode == "stackrestore" {
        let top = d.source(ty)?;
        return Ok(Action::each_lane(move |step, lane| {
            let top = step.registers.require(top, lane, "the stack pointer")?;
            step.own.stacks[lane].pop_to(top)
        }));
    }
    let result = d.result(ty)?;
    let (size, align) = match d.opcode {
        "alloca" => (d.source(ty)?, if d.remaining().is_empty() { 8 } else { d.immediate()? }),
        _ => (d.constant(0), 1),
    };
    if !(1..=1 << 23).contains(&align) {
        return Err(fault(format!("{align} is no alignment")));
    }
    Ok(Action::each_lane(move |step, lane| {
        let size = step.registers.require(size, lane, "the size")?;
        let address = step.own.stacks[lane].push(size, align as u64)?;
        step.registers.set(result, lane, Value::defined(address));
        Ok(())
    }))
}
