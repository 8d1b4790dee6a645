//! The functions that take a pointer: vector loads and stores, atomics, and second results.

use llvm::{AtomicOp, Type};

use super::super::memory::{LDS, Reach, is_in};
use super::super::value::{Datum, Scalar, Shape, View};
use super::super::{Stop, require};
use super::vectors::{rounded, rounding};
use super::{Call, Evaluated, math};
use crate::float::Rounding;
use crate::memory::Span;

fn aligned(address: u64, width: u32) -> Result<(u64, usize), Stop> {
    match u64::from(width / 8) {
        size if address.is_multiple_of(size) => Ok((address, size as usize)),
        size => Err(Stop::fault(format!("the address {address:#x} is not aligned to {size}"))),
    }
}

fn load(memory: &mut Reach, address: u64, width: u32) -> Result<Scalar, Stop> {
    let (address, size) = aligned(address, width)?;
    Ok(View { shape: Shape::default(), span: memory.read(address, size)? }.field(0, width))
}

fn store(memory: &mut Reach, address: u64, width: u32, value: Scalar) -> Result<(), Stop> {
    let (address, size) = aligned(address, width)?;
    let span = memory.writable(address, size)?;
    span.data.copy_from_slice(&value.bits.to_le_bytes()[..size]);
    span.undefined.copy_from_slice(&value.undefined.to_le_bytes()[..size]);
    Ok(())
}

/// Where the elements of a vector lie, counted in elements from a pointer.
struct Layout {
    first: u64,
    stride: u64,
    /// They are halves in memory, rounded this way.
    halves: Option<Rounding>,
}

impl Call<'_> {
    /// `lane` counts through the workgroup, and a sub-group has `width` lanes.
    pub(super) fn access(
        &self,
        memory: &mut Reach,
        lane: usize,
        width: usize,
        out: &mut Datum,
    ) -> Evaluated {
        let name = self.name;
        if let Some(name) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) {
            return self.atomic(
                name.trim_start_matches("fetch_").trim_end_matches("_explicit"),
                memory,
                out,
            );
        }
        if name.contains("async") && name.ends_with("copy") && self.args.len() >= 4 {
            let size = self.builtin.pointee_size()?;
            return Some(if lane == 0 { self.copy(memory, size) } else { Ok(()) });
        }
        let block =
            || Ok(Layout { first: (lane % width) as u64, stride: width as u64, halves: None });
        let (pointer, value, layout) = match self.args {
            [offset, pointer, ..] if name.starts_with("vload") => {
                (pointer, None, self.layout(offset, out.shape))
            }
            [value, offset, pointer, ..] if name.starts_with("vstore") => {
                (pointer, Some(value), self.layout(offset, value.shape))
            }
            [pointer] if name.starts_with("intel_sub_group_block_read") => (pointer, None, block()),
            [pointer, value] if name.starts_with("intel_sub_group_block_write") => {
                (pointer, Some(value), block())
            }
            _ => return self.two_results(memory, out),
        };
        Some(layout.and_then(|layout| self.transfer(memory, pointer, &layout, value, out)))
    }

    /// The workgroup's copy of elements of this size, whose stride is that in global memory.
    fn copy(&self, memory: &mut Reach, size: u64) -> Result<(), Stop> {
        let [to, from] = [0, 1].map(|at| self.evaluator.pointer(&self.args[at], 0));
        let [count, stride] = [2, 3].map(|at| require(self.args[at].scalar(), "the size"));
        let (to, from, stride) = (to?, from?, if self.args.len() > 4 { stride? as u64 } else { 1 });
        let strides = if is_in(to.into(), LDS) { [1, stride] } else { [stride, 1] };
        (0..count? as u64).try_for_each(|index| {
            let [there, here] = strides.map(|stride| index.wrapping_mul(stride).wrapping_mul(size));
            let source = memory.read(from.wrapping_add(here), size as usize)?;
            let (data, undefined) = (source.data.to_vec(), source.undefined.to_vec());
            memory.write(to.wrapping_add(there), Span { data: &data, undefined: &undefined })
        })
    }

    fn layout(&self, offset: &View, shape: Shape) -> Result<Layout, Stop> {
        let is_padded = self.name.contains("a_half");
        let count = if is_padded { shape.count.next_power_of_two() } else { shape.count };
        let first = (require(offset.scalar(), "the offset")? as u64).wrapping_mul(count.into());
        let given = self.args.get(3).map(|mode| {
            [Rounding::NearestEven, Rounding::TowardZero, Rounding::Up, Rounding::Down]
                [mode.scalar().bits as usize % 4]
        });
        let rounding = given.or(rounding(self.name)).unwrap_or(Rounding::NearestEven);
        Ok(Layout { first, stride: 1, halves: self.name.contains("_half").then_some(rounding) })
    }

    /// Stores `value`, or else loads `out`.
    fn transfer(
        &self,
        memory: &mut Reach,
        pointer: &View,
        layout: &Layout,
        value: Option<&View>,
        out: &mut Datum,
    ) -> Result<(), Stop> {
        let (start, shape) =
            (self.evaluator.pointer(pointer, 0)?, value.map_or(out.shape, |it| it.shape));
        let [half, real] = [Type::HALF, shape.element].map(|ty| self.evaluator.real(ty));
        let width = if layout.halves.is_some() { 16 } else { shape.width };
        for index in 0..shape.count {
            let element = layout.first.wrapping_add(u64::from(index) * layout.stride);
            let address = start.wrapping_add(element.wrapping_mul(u64::from(width / 8)));
            match (value, layout.halves) {
                (Some(value), None) => store(memory, address, width, value.get(index))?,
                (Some(value), Some(rounding)) => {
                    let narrow =
                        |[bits]: [u128; 1]| Some(rounded(half, real.decode(bits), rounding));
                    store(memory, address, width, Scalar::strict([value.get(index)], narrow))?;
                }
                (None, None) => out.set(index, load(memory, address, width)?),
                (None, Some(_)) => {
                    let stored = load(memory, address, width)?;
                    out.set(
                        index,
                        Scalar::strict([stored], |[bits]| Some(real.convert(half, bits))),
                    );
                }
            }
        }
        Ok(())
    }

    fn two_results(&self, memory: &mut Reach, out: &mut Datum) -> Evaluated {
        let [operands @ .., pointer] = self.args else { return None };
        let first = operands.first().filter(|first| self.is_float(first))?;
        let real = self.evaluator.real(first.shape.element);
        math::pair(self.name, real, [0; 2])?;
        let width = if matches!(self.name, "frexp" | "remquo" | "lgamma_r") {
            32
        } else {
            first.shape.width
        };
        Some((0..out.shape.count).try_for_each(|index| {
            let operands = [first, &operands[operands.len() - 1]].map(|view| view.get(index));
            let [result, second] = [0, 1].map(|at| {
                Scalar::strict(operands, |bits| Some(math::pair(self.name, real, bits)?[at]))
            });
            out.set(index, result);
            store(
                memory,
                self.evaluator.pointer(pointer, 0)? + u64::from(index * width / 8),
                width,
                second,
            )
        }))
    }

    fn atomic(&self, name: &str, memory: &mut Reach, out: &mut Datum) -> Evaluated {
        let pointer = self.args.first()?;
        // SPIR-V has a scope and one or two orderings before the values, and OpenCL C after them.
        let skipped = if self.builtin.is_spirv { 2 + usize::from(name == "cmpxchg") } else { 0 };
        let values = self.args.get(1 + skipped..)?;
        let is_float = values.first().is_some_and(|value| self.is_float(value));
        let op = match (name, values) {
            ("compare_exchange_strong" | "compare_exchange_weak", [expected, new, ..]) => {
                return Some(self.compare_exchange(memory, [pointer, expected, new], out));
            }
            ("load" | "inc" | "dec" | "flag_clear" | "flag_test_and_set", _)
            | ("cmpxchg", [_, _]) => None,
            (_, []) => return None,
            ("xchg" | "exchange" | "store" | "init", _) => Some(AtomicOp::Xchg),
            ("add", _) if is_float => Some(AtomicOp::FAdd),
            ("sub", _) if is_float => Some(AtomicOp::FSub),
            ("min", _) if is_float => Some(AtomicOp::FMin),
            ("max", _) if is_float => Some(AtomicOp::FMax),
            ("add", _) => Some(AtomicOp::Add),
            ("sub", _) => Some(AtomicOp::Sub),
            ("min", _) => Some(if self.builtin.is_signed { AtomicOp::Min } else { AtomicOp::UMin }),
            ("max", _) => Some(if self.builtin.is_signed { AtomicOp::Max } else { AtomicOp::UMax }),
            ("and", _) => Some(AtomicOp::And),
            ("or", _) => Some(AtomicOp::Or),
            ("xor", _) => Some(AtomicOp::Xor),
            _ => return None,
        };
        let width = match op {
            Some(_) => values[0].shape.width,
            None if name.starts_with("flag") => 32,
            None => out.shape.width,
        };
        let update = || {
            let address = self.evaluator.pointer(pointer, 0)?;
            let old = load(memory, address, width)?;
            out.set(0, old);
            let new = match (op, name) {
                (Some(op), _) => self.evaluator.atomic(op, &values[0], old, values[0].scalar()),
                (None, "flag_clear") => Scalar::of(false),
                (None, "flag_test_and_set") => {
                    out.set(0, Scalar::strict([old], |[old]| Some((old != 0).into())));
                    Scalar::of(true)
                }
                (None, "inc") => Scalar::strict([old], |[old]| Some(old.wrapping_add(1))),
                (None, "dec") => Scalar::strict([old], |[old]| Some(old.wrapping_sub(1))),
                (None, "cmpxchg") => {
                    let at = usize::from(self.builtin.is_spirv);
                    let expected = require(values[at].scalar(), "the expected value")?;
                    if require(old, "the value in memory")? == expected {
                        values[1 - at].scalar()
                    } else {
                        old
                    }
                }
                _ => return Ok(()),
            };
            store(memory, address, width, new)
        };
        matches!(width, 16 | 32 | 64).then(update)
    }

    /// C11's form, which keeps what it expects in memory.
    fn compare_exchange(
        &self,
        memory: &mut Reach,
        operands: [&View; 3],
        out: &mut Datum,
    ) -> Result<(), Stop> {
        let [address, expected] = [0, 1].map(|at| self.evaluator.pointer(operands[at], 0));
        let (address, expected, new) = (address?, expected?, operands[2]);
        let width = new.shape.width.min(64);
        let old = load(memory, address, width)?;
        let is_same = require(old, "the value in memory")?
            == require(load(memory, expected, width)?, "the expected value")?;
        out.set(0, Scalar::of(is_same));
        match is_same {
            true => store(memory, address, width, new.scalar()),
            false => store(memory, expected, width, old),
        }
    }
}
