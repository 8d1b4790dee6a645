//! Matrix instructions: how a warp's registers hold a matrix, and the product itself.

mod fragments;
mod transfer;
mod warpgroup;

pub use fragments::wmma;
pub use transfer::transfer;
pub use warpgroup::{swizzle, wgmma};

use super::alu::real::Real;
use super::operands::Decoder;
use super::program::Action;
use super::registers::{LANES, Register, Registers, Source};
use super::types::{Kind, Type};
use super::warp::Step;
use crate::stop::{Stop, fault};
use crate::value::{Value, low_bits};

/// The numbers of `m16n8k16`.
fn shape(name: &str) -> Option<[usize; 3]> {
    let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let [m, n, k] = [m, n, k].map(|digits| digits.parse().ok().filter(|n| (1..=256).contains(n)));
    Some([m?, n?, k?])
}

fn require_whole_warp(step: &Step) -> Result<(), Stop> {
    match step.lanes {
        u32::MAX => Ok(()),
        lanes => Err(fault(format!("this needs all 32 lanes, but only {lanes:#x} are there"))),
    }
}

/// The type of the registers that hold elements of `ty`.
fn holder(ty: Type) -> Type {
    if ty.width >= 32 { ty } else { Type::B32 }
}

fn per_register(ty: Type) -> usize {
    (holder(ty).width / ty.width) as usize
}

fn number(ty: Type, bits: u64) -> f64 {
    if ty.is_float() { Real::plain(ty).decode(bits) } else { ty.integer(bits) as f64 }
}

/// The rows of A or the columns of B.
struct Factor {
    ty: Type,
    depth: usize,
    numbers: Vec<f64>,
    /// For each line, whether it has an undefined bit.
    spoiled: Vec<bool>,
}

impl Factor {
    fn new(ty: Type, lines: usize, depth: usize) -> Self {
        Self { ty, depth, numbers: vec![0.0; lines * depth], spoiled: vec![false; lines] }
    }

    /// Sets the element at `k` of a line, from the low bits of `value`.
    fn set(&mut self, line: usize, k: usize, value: Value) {
        self.numbers[line * self.depth + k] = number(self.ty, value.bits);
        self.spoiled[line] |= self.ty.element(value.undefined, 0) != 0;
    }

    /// Each register has 8 lines, four lanes to a line. Registers go down first, then along K.
    fn from_registers(registers: &Registers, sources: &[Source], ty: Type, lines: usize) -> Self {
        let (packed, blocks) = (per_register(ty), lines / 8);
        let mut factor = Self::new(ty, lines, sources.len() / blocks * 4 * packed);
        for (index, &source) in sources.iter().enumerate() {
            for lane in 0..LANES {
                let (line, k) =
                    (index % blocks * 8 + lane / 4, (index / blocks * 4 + lane % 4) * packed);
                let value = registers.get(source, lane);
                for n in 0..packed {
                    factor.set(line, k + n, value.map(|bits| bits >> (n as u32 * ty.width)));
                }
            }
        }
        factor
    }

    fn line(&self, index: usize) -> &[f64] {
        &self.numbers[index * self.depth..][..self.depth]
    }
}

/// The row and the column of a lane's element in `mma` and `wgmma`. A lane has two neighbours in a
/// row, the same 8 rows down, and so on to the right.
fn accumulator_position(lane: usize, index: usize) -> (usize, usize) {
    (lane / 4 + (index & 2) * 4, index / 4 * 8 + lane % 4 * 2 + index % 2)
}

/// `D = A * B + C` for one warp.
struct Product {
    results: Vec<Register>,
    result: Type,
    addends: Vec<Source>,
    addend: Type,
    saturates: bool,
    /// Counts the bits that differ, in place of those set in both.
    by_xor: bool,
}

impl Product {
    fn element(&self, a: &[f64], b: &[f64], sign: f64, c: f64) -> u64 {
        let pairs = a.iter().zip(b);
        let sum = match self.result.kind {
            Kind::Double => pairs.fold(c, |sum, (a, b)| a.mul_add(*b, sum)),
            _ if self.by_xor => c + pairs.filter(|(a, b)| a != b).count() as f64,
            _ => c + sign * pairs.map(|(a, b)| a * b).sum::<f64>(),
        };
        match self.result.is_float() {
            true => Real::plain(self.result).encode(sum),
            false if self.saturates => self.result.saturate(sum as i128),
            false => sum as i64 as u64,
        }
    }

    /// Adds C only if `adds`. Narrow floats are summed in double precision, and rounded once.
    fn run(
        &self,
        registers: &mut Registers,
        [a, b]: [&Factor; 2],
        sign: f64,
        adds: bool,
        position: &dyn Fn(usize, usize) -> (usize, usize),
    ) {
        let (packed, packed_addends) = (per_register(self.result), per_register(self.addend));
        let mut values = vec![Value::default(); self.results.len()];
        for lane in 0..LANES {
            values.fill(Value::default());
            for index in 0..values.len() * packed {
                let (row, column) = position(lane, index);
                let c = match adds {
                    true => registers.get(self.addends[index / packed_addends], lane),
                    false => Value::default(),
                };
                let c = c.map(|bits| self.addend.element(bits, (index % packed_addends) as u32));
                let bits =
                    self.element(a.line(row), b.line(column), sign, number(self.addend, c.bits));
                let is_spoiled = a.spoiled[row] || b.spoiled[column] || c.undefined != 0;
                let element = Value { bits, undefined: u64::from(is_spoiled).wrapping_neg() };
                let (width, slot) = (self.result.width, &mut values[index / packed]);
                *slot = slot.or(element
                    .map(|bits| (bits & low_bits(width)) << ((index % packed) as u32 * width)));
            }
            for (&result, &value) in self.results.iter().zip(&values) {
                registers.set(result, lane, value);
            }
        }
    }
}

/// How many registers hold a warp's `elements`, if they fill a whole number.
fn register_count(d: &Decoder, ty: Type, elements: usize) -> Result<usize, Stop> {
    let per_row = LANES * per_register(ty);
    if ty.count == 1 && elements.is_multiple_of(per_row) {
        Ok(elements / per_row)
    } else {
        Err(d.unknown())
    }
}

pub fn mma(d: &mut Decoder) -> Result<Action, Stop> {
    d.ignore(&["sync", "aligned", "popc", "and", "rn"]);
    let (saturates, by_xor) = (d.flag("satfinite"), d.flag("xor"));
    let [m, n, k] = d.take(shape).ok_or_else(|| d.unknown())?;
    let [result, left, right, addend] = [d.ty()?, d.ty()?, d.ty()?, d.ty()?];
    let layouts = [d.one_of(&["row", "col"]), d.one_of(&["row", "col"])];
    // On halves, `m8n8k4` is four products at once.
    let is_split = k == 4 && left.width == 16;
    if is_split
        || layouts != [Some("row"), Some("col")]
        || ![8, 16].contains(&m)
        || n != 8
        || d.has_modifiers()
    {
        return Err(d.unknown());
    }
    let counts = [(result, m * n), (left, m * k), (right, k * n), (addend, m * n)];
    let [results, a, b, c] = counts.map(|(ty, elements)| register_count(d, ty, elements));
    let (results, b) = (d.results(holder(result), results?)?, b?);
    let (a, b) = (d.sources(holder(left), a?)?, d.sources(holder(right), b)?);
    let addends = d.sources(holder(addend), c?)?;
    if !a.len().is_multiple_of(m / 8) {
        return Err(d.unknown());
    }
    let product = Product { results, result, addends, addend, saturates, by_xor };
    Ok(Action::aligned(move |step| {
        require_whole_warp(step)?;
        let a = Factor::from_registers(step.registers, &a, left, m);
        let b = Factor::from_registers(step.registers, &b, right, n);
        product.run(step.registers, [&a, &b], 1.0, true, &accumulator_position);
        Ok(())
    }))
}
