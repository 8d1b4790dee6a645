//! Moves 8 by 8 matrices of 16-bit elements between registers and shared memory.

use super::require_whole_warp;
use crate::ptx::memory::{Address, Place};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::registers::LANES;
use crate::ptx::types::Type;
use crate::ptx::warp::Step;
use crate::stop::Stop;
use crate::value::Value;

/// The row and the column in one half of a lane's register.
fn position(lane: usize, half: usize, transposes: bool) -> (usize, usize) {
    let (row, column) = (lane / 4, lane % 4 * 2 + half);
    if transposes { (column, row) } else { (row, column) }
}

fn join([low, high]: [Value; 2]) -> Value {
    low.or(high.map(|bits| bits << 16))
}

fn half_of(value: Value, half: usize) -> Value {
    value.map(|bits| Type::B16.element(bits, half as u32))
}

/// Eight lanes in turn give the rows of each matrix.
fn places(
    step: &Step,
    address: Address,
    matrix: usize,
    lane: usize,
    transposes: bool,
) -> Result<[Place; 2], Stop> {
    let [low, high] = [0, 1].map(|half| {
        let (row, column) = position(lane, half, transposes);
        Ok::<_, Stop>(step.locate(address, 8 * matrix + row, 16)?.shared()?.plus(2 * column))
    });
    Ok([low?, high?])
}

pub fn transfer(d: &mut Decoder) -> Result<Action, Stop> {
    d.ignore(&["sync", "aligned"]);
    d.required(&["m8n8"])?;
    d.required(&["b16"])?;
    let (space, transposes) = (d.space(), d.flag("trans"));
    let count =
        d.take(|name| name.strip_prefix('x')?.parse().ok().filter(|n| [1, 2, 4].contains(n)));
    Ok(match (d.opcode, count) {
        ("ldmatrix", Some(count)) => {
            let (results, address) = (d.results(Type::B32, count)?, d.address(space)?);
            Action::aligned(move |step| {
                require_whole_warp(step)?;
                // A result may be the address's register.
                let mut values = Vec::with_capacity(count * LANES);
                for at in 0..count * LANES {
                    let [low, high] = places(step, address, at / LANES, at % LANES, transposes)?;
                    values.push(join([step.load(low, 2)?, step.load(high, 2)?]));
                }
                for (at, value) in values.into_iter().enumerate() {
                    step.registers.set(results[at / LANES], at % LANES, value);
                }
                Ok(())
            })
        }
        ("stmatrix", Some(count)) => {
            let (address, sources) = (d.address(space)?, d.sources(Type::B32, count)?);
            Action::aligned(move |step| {
                require_whole_warp(step)?;
                (0..count * LANES).try_for_each(|at| {
                    let value = step.registers.get(sources[at / LANES], at % LANES);
                    let [low, high] = places(step, address, at / LANES, at % LANES, transposes)?;
                    step.store(low, 2, half_of(value, 0))?;
                    step.store(high, 2, half_of(value, 1))
                })
            })
        }
        ("movmatrix", None) => {
            let (result, source) = (d.result(Type::B32)?, d.source(Type::B32)?);
            Action::aligned(move |step| {
                require_whole_warp(step)?;
                let before = step.registers.row(source).clone();
                for lane in 0..LANES {
                    let halves = [0, 1].map(|half| position(lane, half, true));
                    let element = |(row, column): (usize, usize)| {
                        half_of(before.get(4 * row + column / 2), column % 2)
                    };
                    step.registers.set(result, lane, join(halves.map(element)));
                }
                Ok(())
            })
        }
        _ => return Err(d.unknown()),
    })
}
