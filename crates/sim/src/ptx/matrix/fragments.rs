//! `wmma`. The layout of its fragments is opaque, so this one is ours: the lanes take the elements
//! in turn, and start again if registers are left.

use super::{Factor, Product, holder, per_register, require_whole_warp, shape};
use crate::ptx::memory::{Address, Place};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::registers::{LANES, Registers, Source};
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;
use crate::ptx::warp::Step;
use crate::stop::{Stop, fault};
use crate::value::Value;

/// A matrix as lines: the columns of B, and the rows of any other.
#[derive(Clone, Copy)]
struct Fragment {
    ty: Type,
    lines: usize,
    length: usize,
}

impl Fragment {
    /// The line of a lane's element, and its place in the line.
    fn position(self, lane: usize, index: usize) -> (usize, usize) {
        let element = index * LANES + lane;
        (element / self.length % self.lines, element % self.length)
    }

    /// The registers of the next operand, which must hold the whole matrix.
    fn count(self, d: &Decoder) -> Result<usize, Stop> {
        let count =
            if let [Operand::Vector(registers), ..] = d.remaining() { registers.len() } else { 1 };
        let (room, elements) = (count * per_register(self.ty) * LANES, self.lines * self.length);
        match self.ty.count == 1 && room >= elements && (room == elements || self.ty.width == 16) {
            true => Ok(count),
            false => Err(fault("the registers do not fit the fragment")),
        }
    }

    fn sources(self, d: &mut Decoder) -> Result<Vec<Source>, Stop> {
        d.sources(holder(self.ty), self.count(d)?)
    }

    /// Each element that registers hold, in its low bits, with its position.
    fn elements(self, registers: &Registers, sources: &[Source]) -> Vec<((usize, usize), Value)> {
        let packed = per_register(self.ty);
        let element = |at: usize| {
            let (index, lane) = (at / LANES, at % LANES);
            let word = registers.get(sources[index / packed], lane);
            (
                self.position(lane, index),
                word.map(|bits| self.ty.element(bits, (index % packed) as u32)),
            )
        };
        (0..self.lines * self.length).map(element).collect()
    }

    fn factor(self, registers: &Registers, sources: &[Source]) -> Factor {
        let mut factor = Factor::new(self.ty, self.lines, self.length);
        self.elements(registers, sources)
            .into_iter()
            .for_each(|((line, k), value)| factor.set(line, k, value));
        factor
    }
}

/// A fragment's matrix in memory.
#[derive(Clone, Copy)]
struct Stored {
    address: Address,
    /// In elements.
    stride: Source,
    ty: Type,
    /// The fragment's lines lie across memory's.
    is_transposed: bool,
}

impl Stored {
    /// Gives each element's first byte, and its first bit in that.
    fn places(self, step: &Step) -> Result<impl Fn((usize, usize)) -> (Place, u32) + use<>, Stop> {
        require_whole_warp(step)?;
        step.registers.uniform(self.address.base, step.lanes, "the address")?;
        let start = step.locate(self.address, 0, 16)?;
        let stride = step.registers.uniform(self.stride, step.lanes, "the stride")? as usize;
        Ok(move |(line, along): (usize, usize)| {
            let element =
                if self.is_transposed { along * stride + line } else { line * stride + along };
            let bit = element * self.ty.width as usize;
            (start.plus(bit / 8), bit as u32 % 8)
        })
    }
}

pub fn wmma(d: &mut Decoder) -> Result<Action, Stop> {
    d.ignore(&["sync", "aligned"]);
    let (operation, shape) = (d.required(&["load", "store", "mma"])?, d.take(shape));
    let [m, n, k] = shape.ok_or_else(|| d.unknown())?;
    if operation == "mma" {
        return multiply(d, [m, n, k]);
    }
    let (matrix, by_rows) =
        (d.required(&["a", "b", "c", "d"])?, d.required(&["row", "col"])? == "row");
    let (space, ty, is_transposed) = (d.space(), d.ty()?, by_rows == (matrix == "b"));
    let (lines, length) = match matrix {
        "a" => (m, k),
        "b" => (n, k),
        _ => (m, n),
    };
    let fragment = Fragment { ty, lines, length };
    let results =
        if operation == "load" { d.results(holder(ty), fragment.count(d)?)? } else { vec![] };
    let address = d.address(space)?;
    let sources = if operation == "store" { fragment.sources(d)? } else { vec![] };
    let stride = d.optional_source(Type::B32)?;
    let stride =
        stride.unwrap_or_else(|| d.constant(if is_transposed { lines } else { length } as u64));
    let (stored, packed) = (Stored { address, stride, ty, is_transposed }, per_register(ty));
    Ok(Action::aligned(move |step| {
        let place = stored.places(step)?;
        if operation == "store" {
            let mut elements = fragment.elements(step.registers, &sources).into_iter();
            return elements.try_for_each(|(at, value)| step.store(place(at).0, ty.bytes(), value));
        }
        for at in 0..results.len() * LANES {
            let (register, lane, mut word) = (at / LANES, at % LANES, Value::default());
            for part in 0..packed {
                let (place, shift) = place(fragment.position(lane, register * packed + part));
                let placed = |bits: u64| ty.element(bits >> shift, 0) << (part as u32 * ty.width);
                word = word.or(step.load(place, ty.bytes())?.map(placed));
            }
            step.registers.set(results[register], lane, word);
        }
        Ok(())
    }))
}

fn multiply(d: &mut Decoder, [m, n, k]: [usize; 3]) -> Result<Action, Stop> {
    d.ignore(&["row", "col", "popc", "and", "rn"]);
    let (saturates, by_xor) = (d.flag("satfinite"), d.flag("xor"));
    // Factors of half precision go without saying.
    let [result, left, right, addend] = match [d.ty()?, d.ty()?] {
        [result, left] if d.has_modifiers() => [result, left, d.ty()?, d.ty()?],
        [result, addend] => [result, Type::F16, Type::F16, addend],
    };
    let [a, b] = [(left, m), (right, n)].map(|(ty, lines)| Fragment { ty, lines, length: k });
    let [sum, start] = [result, addend].map(|ty| Fragment { ty, lines: m, length: n });
    let results = d.results(holder(result), sum.count(d)?)?;
    let (lefts, rights, addends) = (a.sources(d)?, b.sources(d)?, start.sources(d)?);
    if results.len() * per_register(result) != addends.len() * per_register(addend) {
        return Err(fault("the registers do not fit the fragment"));
    }
    let product = Product { results, result, addends, addend, saturates, by_xor };
    Ok(Action::aligned(move |step| {
        require_whole_warp(step)?;
        let (a, b) = (a.factor(step.registers, &lefts), b.factor(step.registers, &rights));
        product.run(step.registers, [&a, &b], 1.0, true, &|lane, index| sum.position(lane, index));
        Ok(())
    }))
}
