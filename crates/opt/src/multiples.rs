//! Computes `(x + c) * s + y` from an earlier value that differs only in the constant, by adding a
//! multiple of `s`. Unrolled code has many such rows, and a vector product is slow.
//!
//! It drops flags against wrapping, so it follows the splitting of addresses. Cost: one walk.

use ir::{Builder, Cfg, Flags, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

use crate::divergence::Divergence;

/// Values that differ by multiples of a stride: `(x, stride, y)`.
type Family = (Value, Value, Option<Value>);

fn product(func: &Function, divergence: &Divergence, value: Value) -> Option<(Value, Value, u64)> {
    let (Op::Mul, Type::I32, &[a, b]) = (func[value].op, func[value].ty, func.args(value)) else {
        return None;
    };
    let row = |(row, stride): (Value, Value)| {
        let (x, constant, _) = func.as_sum(row)?;
        Some((x, stride, func.constant(constant)?))
    };
    let is_stride =
        |&(_, stride): &(Value, Value)| !divergence.of(stride) && func.constant(stride).is_none();
    let mut choices = [(a, b), (b, a)].into_iter().filter(is_stride);
    choices.clone().find_map(row).or_else(|| choices.next().map(|(x, stride)| (x, stride, 0)))
}

pub(crate) fn step_multiples(func: &mut Function, cfg: &Cfg, divergence: &mut Divergence) {
    // By value: the earlier one of its family, the stride, and how many strides lie between.
    let mut steps: FxHashMap<Value, (Value, Value, u64)> = FxHashMap::default();
    let mut latest: FxHashMap<Family, _> = FxHashMap::default();
    let mut products = FxHashMap::default();
    for (block, data) in &func.blocks {
        for &value in &data.insts {
            let member = match func[value].op {
                Op::Mul => product(func, divergence, value).map(|(x, stride, row)| {
                    products.insert(value, (x, stride, row));
                    ((x, stride, None), row)
                }),
                Op::Add if !products.is_empty() && func[value].ty == Type::I32 => {
                    (0..2).find_map(|index| {
                        let (&(x, stride, row), y) =
                            (products.get(&func.args(value)[index])?, func.args(value)[1 - index]);
                        func.constant(y).is_none().then_some(((x, stride, Some(y)), row))
                    })
                }
                _ => None,
            };
            // Across blocks, the earlier value might hold a register for long.
            if let Some((family, row)) = member
                && let Some((earlier, earlier_row, home)) =
                    latest.insert(family, (value, row, block))
                && home == block
            {
                steps.insert(value, (earlier, family.1, row.wrapping_sub(earlier_row)));
            }
        }
    }
    if steps.is_empty() {
        return;
    }
    let mut builder = Builder::resume(func, cfg);
    let mut insts = Vec::new();
    for &block in cfg.preorder() {
        insts.append(&mut builder.func[block].insts);
        builder.enter(block, block);
        for value in insts.drain(..) {
            if matches!(builder.func[value].op, Op::Mul | Op::Add)
                && let Some(&(earlier, stride, rows)) = steps.get(&value)
            {
                builder.loc = builder.func[value].loc;
                let step = builder.emit_immediate(Op::Mul, Type::I32, stride, rows, Flags::empty());
                (builder.func[value].op, builder.func[value].flags) = (Op::Add, Flags::empty());
                builder.func.set_args(value, &[earlier, step]);
            }
            builder.append(value);
        }
    }
    divergence.extend(func);
}
