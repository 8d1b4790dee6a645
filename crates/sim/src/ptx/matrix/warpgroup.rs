//! `wgmma`. Each warp of a warpgroup computes its own 16 rows when it gets there. Until the wait,
//! the results must not be read, nor the factors in shared memory written.

use super::{
    Factor, Product, accumulator_position, holder, register_count, require_whole_warp, shape,
};
use crate::ptx::memory::{FlightId, Place};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::registers::Source;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Space, Type};
use crate::ptx::warp::Step;
use crate::stop::{Stop, fault};

const ROWS_PER_WARP: usize = 16;
/// The bytes that swizzling keeps together.
const CHUNK: u64 = 16;

/// Where a byte lies in a pattern whose rows are `width` bytes long. Within each 128 bytes the
/// chunks change places, in a way that depends on the next bits of the address.
pub fn swizzle(address: u64, width: u64, phase: u64) -> u64 {
    address ^ ((address / 128).wrapping_sub(phase) % (width / CHUNK) * CHUNK)
}

struct Descriptor {
    start: u64,
    leading_step: u64,
    stride_step: u64,
    phase: u64,
    /// Of the swizzling pattern; `CHUNK` if there is none.
    width: u64,
}

impl Descriptor {
    fn of(bits: u64) -> Self {
        let offset = |shift: u32| (bits >> shift & 0x3fff) * CHUNK;
        let (phase, width) = (bits >> 49 & 7, [CHUNK, 128, 64, 32][(bits >> 62) as usize]);
        Self { start: offset(0), leading_step: offset(16), stride_step: offset(32), phase, width }
    }

    /// The address of a byte of a matrix that is stored as lines. They run along K, unless it is
    /// transposed. Eight lines of `width` bytes make a block.
    fn address(&self, line: u64, byte: u64, is_transposed: bool) -> u64 {
        let (down, along) = match is_transposed && self.width == CHUNK {
            true => (self.leading_step, self.stride_step),
            false => (self.stride_step, self.leading_step),
        };
        let block = self.start + line / 8 * down + byte / self.width * along;
        swizzle(block + line % 8 * self.width + byte % self.width, self.width, self.phase)
    }
}

/// A factor in shared memory.
#[derive(Clone, Copy)]
struct Stored {
    descriptor: Source,
    ty: Type,
    is_transposed: bool,
}

impl Stored {
    fn read(
        self,
        step: &mut Step,
        flight: FlightId,
        first: usize,
        lines: usize,
        depth: usize,
    ) -> Result<Factor, Stop> {
        let descriptor = Descriptor::of(step.registers.uniform(
            self.descriptor,
            step.lanes,
            "a matrix descriptor",
        )?);
        let (mut factor, width) = (Factor::new(self.ty, lines, depth), self.ty.width as usize);
        let (outer, inner, starts) = if self.is_transposed {
            (depth, lines, (0, first))
        } else {
            (lines, depth, (first, 0))
        };
        for line in 0..outer {
            for along in (0..inner).step_by(64 / width) {
                let byte = (starts.1 + along) * width / 8;
                let address =
                    descriptor.address((starts.0 + line) as u64, byte as u64, self.is_transposed);
                let word = step.collect(flight, Place::new(Space::Shared, address, 0), 8)?;
                for n in 0..64 / width {
                    let (line, k) =
                        if self.is_transposed { (along + n, line) } else { (line, along + n) };
                    factor.set(line, k, word.map(|bits| bits >> (n * width)));
                }
            }
        }
        Ok(factor)
    }
}

pub fn wgmma(d: &mut Decoder) -> Result<Action, Stop> {
    d.ignore(&["sync", "aligned"]);
    let operation = d.required(&["fence", "commit_group", "wait_group", "mma_async"])?;
    let kept = match operation {
        "mma_async" => return multiply(d),
        "wait_group" => d.immediate()? as usize,
        _ => 0,
    };
    Ok(Action::aligned(move |step| {
        match operation {
            "fence" => step.own.is_fenced = true,
            "commit_group" => step.own.products.commit(),
            _ => step.own.products.wait(kept, &mut step.memories.flights),
        }
        Ok(())
    }))
}

fn multiply(d: &mut Decoder) -> Result<Action, Stop> {
    d.ignore(&["and", "popc"]);
    let ([m, n, k], saturates) = (d.take(shape).ok_or_else(|| d.unknown())?, d.flag("satfinite"));
    let [result, left, right] = [d.ty()?, d.ty()?, d.ty()?];
    let is_deep_enough = [left, right].iter().all(|ty| k * ty.size() as usize == 256);
    if m != 4 * ROWS_PER_WARP || !n.is_multiple_of(8) || !is_deep_enough || d.has_modifiers() {
        return Err(d.unknown());
    }
    let results = d.results(holder(result), register_count(d, result, ROWS_PER_WARP * n)?)?;
    let in_registers = matches!(d.remaining(), [Operand::Vector(_), ..]);
    let a = if in_registers { d.sources(Type::B32, 4)? } else { d.sources(Type::B64, 1)? };
    let (b, adds) = (d.source(Type::B64)?, d.condition()?);
    let sign = if left.is_float() { d.immediate()?.signum() * d.immediate()?.signum() } else { 1 };
    let transposes_a = left.width == 16 && !in_registers && d.immediate()? != 0;
    let transposes_b = left.width == 16 && d.immediate()? != 0;
    let stored_a = Stored { descriptor: a[0], ty: left, is_transposed: transposes_a };
    let stored_b = Stored { descriptor: b, ty: right, is_transposed: transposes_b };

    let addends = results.iter().map(|&register| register.into()).collect();
    let product = Product { results, result, addends, addend: result, saturates, by_xor: false };
    Ok(Action::aligned(move |step| {
        require_whole_warp(step)?;
        if !step.own.is_fenced {
            return Err(fault("there is no `wgmma.fence` before the first `wgmma.mma_async`"));
        }
        let adds =
            (step.registers.uniform(adds.source, step.lanes, "`scale-d`")? != 0) != adds.negated;
        let flight = step.memories.flights.start(step.index);
        let a = match in_registers {
            true => Factor::from_registers(step.registers, &a, left, ROWS_PER_WARP),
            false => {
                stored_a.read(step, flight, step.own.index % 4 * ROWS_PER_WARP, ROWS_PER_WARP, k)?
            }
        };
        let b = stored_b.read(step, flight, 0, n, k)?;
        product.run(step.registers, [&a, &b], sign as f64, adds, &accumulator_position);
        step.own.products.add(flight);
        for result in &product.results {
            step.registers.flights.insert(result.index, flight);
        }
        Ok(())
    }))
}
