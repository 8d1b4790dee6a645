//! One lane's memory instructions.

use llvm::{Access, AtomicOp, BinaryOp, Flags, Inst, Intrinsic, Op};

use super::memory::{PRIVATE, Reach, flatten, is_short};
use super::pure::Evaluator;
use super::value::{Datum, SCALAR_BITS, Scalar, View, mask};
use super::{Stop, integer, require};
use crate::memory::{Span, lengthen};

pub fn touches_memory(op: Op) -> bool {
    match op {
        Op::Alloca { .. } | Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg { .. } => {
            true
        }
        Op::Intrinsic(intrinsic, _) => matches!(
            intrinsic,
            Intrinsic::MemCpy
                | Intrinsic::MemMove
                | Intrinsic::MemSet
                | Intrinsic::MaskedLoad
                | Intrinsic::MaskedStore
                | Intrinsic::MaskedGather
                | Intrinsic::MaskedScatter
                | Intrinsic::RawBufferLoad
                | Intrinsic::RawBufferStore
        ),
        _ => false,
    }
}

fn part(span: Span, start: usize, len: usize) -> Span {
    Span { data: &span.data[start..][..len], undefined: &span.undefined[start..][..len] }
}

impl Evaluator<'_> {
    /// The flat address in element `index` of a pointer operand.
    pub fn pointer(&self, view: &View, index: u32) -> Result<u64, Stop> {
        if view.shape.width > 64 {
            return Err(Stop::unsupported("an access through a buffer pointer"));
        }
        let space = self.module.types.address_space(view.shape.ty).unwrap_or_default();
        let pointer = require(view.get(index), "the address")?;
        Ok(match is_short(&self.module.types, space) {
            true => lengthen(pointer as u32),
            false => flatten(pointer, space),
        })
    }

    fn aligned(&self, view: &View, access: Access) -> Result<u64, Stop> {
        let (address, align) = (self.pointer(view, 0)?, 1u64 << access.align_log2);
        if address.is_multiple_of(align) {
            Ok(address)
        } else {
            Err(Stop::fault(format!("the address {address:#x} is not aligned to {align}")))
        }
    }

    pub fn access(
        &self,
        inst: &Inst,
        args: &[View],
        memory: &mut Reach,
        out: &mut Datum,
    ) -> Result<(), Stop> {
        match (inst.op, args) {
            (Op::Alloca { element, align_log2 }, [count]) => {
                let size = require(count.scalar(), "the size")?
                    .saturating_mul(self.module.types.size(element).into());
                let address =
                    memory.stack.allocate(size.try_into().unwrap_or(u64::MAX), 1 << align_log2)?;
                // An alloca outside the private space gives a flat pointer.
                let is_flat = self.module.types.address_space(inst.ty) != Some(PRIVATE);
                let flat = flatten(address.into(), PRIVATE);
                out.set(0, Scalar::of(if is_flat { flat } else { address.into() }));
            }
            (Op::Load(access), [pointer]) => {
                out.copy(0, memory.read(self.aligned(pointer, access)?, out.shape.bytes)?)
            }
            (Op::Store(access), [value, pointer]) => {
                memory.write(self.aligned(pointer, access)?, value.span)?
            }
            (Op::AtomicRmw(op, access), [pointer, value]) if value.shape.width <= SCALAR_BITS => {
                let address = self.aligned(pointer, access)?;
                out.copy(0, memory.read(address, out.shape.bytes)?);
                let mut new = out.clone();
                new.set_all(|index| {
                    self.atomic(op, value, out.view().get(index), value.get(index))
                });
                memory.write(address, new.span())?;
            }
            (Op::CmpXchg { access, .. }, [pointer, expected, new])
                if new.shape.width <= SCALAR_BITS =>
            {
                let address = self.aligned(pointer, access)?;
                let old = View { shape: new.shape, span: memory.read(address, new.shape.bytes)? };
                let same = require(old.scalar(), "the value in memory")?
                    == require(expected.scalar(), "the expected value")?;
                out.copy(0, old.span);
                out.data[self.member(inst.ty, 1).1 as usize] = same.into();
                if same {
                    memory.write(address, new.span)?;
                }
            }
            (
                Op::Intrinsic(op @ (Intrinsic::MemCpy | Intrinsic::MemMove | Intrinsic::MemSet), _),
                [to, from, len, ..],
            ) => {
                self.transfer(op, to, from, require(len.scalar(), "the length")? as usize, memory)?;
            }
            (
                Op::Intrinsic(Intrinsic::MaskedLoad | Intrinsic::MaskedGather, _),
                [pointer, .., enabled, others],
            ) => {
                out.copy(0, others.span);
                self.masked(pointer, enabled, others, |address, start, len| {
                    memory.read(address, len).map(|span| out.copy(start, span))
                })?;
            }
            (
                Op::Intrinsic(Intrinsic::MaskedStore | Intrinsic::MaskedScatter, _),
                [value, pointer, .., enabled],
            ) => {
                self.masked(pointer, enabled, value, |address, start, len| {
                    memory.write(address, part(value.span, start, len))
                })?;
            }
            (Op::Intrinsic(Intrinsic::RawBufferLoad, _), _) => {
                buffer_dwords(args, out.shape.bytes, |address, start, len| {
                    memory.read(address, len).map(|span| out.copy(start, span))
                })?;
            }
            (Op::Intrinsic(Intrinsic::RawBufferStore, _), [value, place @ ..]) => {
                buffer_dwords(place, value.shape.bytes, |address, start, len| {
                    memory.write(address, part(value.span, start, len))
                })?;
            }
            _ => return Err(self.unsupported(inst)),
        }
        Ok(())
    }

    pub fn atomic(&self, op: AtomicOp, operand: &View, old: Scalar, value: Scalar) -> Scalar {
        if op == AtomicOp::Xchg {
            return value;
        }
        let real = self.real(operand.shape.element);
        Scalar::strict([old, value], |[old, value]| {
            Some(match op {
                AtomicOp::FAdd => real.binary(BinaryOp::FAdd, Flags::empty(), old, value),
                AtomicOp::FSub => real.binary(BinaryOp::FSub, Flags::empty(), old, value),
                AtomicOp::FMax => real.extremum(Intrinsic::MaxNum, old, value),
                AtomicOp::FMin => real.extremum(Intrinsic::MinNum, old, value),
                AtomicOp::FMaximum => real.extremum(Intrinsic::Maximum, old, value),
                AtomicOp::FMinimum => real.extremum(Intrinsic::Minimum, old, value),
                _ => integer::atomic(op, operand.shape.width, old, value),
            })
        })
    }

    fn transfer(
        &self,
        op: Intrinsic,
        to: &View,
        from: &View,
        len: usize,
        memory: &mut Reach,
    ) -> Result<(), Stop> {
        if len == 0 {
            return Ok(());
        }
        let to = self.pointer(to, 0)?;
        if op == Intrinsic::MemSet {
            let (span, byte) = (memory.writable(to, len)?, from.scalar());
            span.data.fill(byte.bits as u8);
            span.undefined.fill(byte.undefined as u8);
            return Ok(());
        }
        let from = self.pointer(from, 0)?;
        if op == Intrinsic::MemCpy && (1..len as u64).contains(&to.abs_diff(from)) {
            return Err(Stop::fault("the source and the destination of `memcpy` overlap"));
        }
        let source = memory.read(from, len)?;
        let (data, undefined) = (source.data.to_vec(), source.undefined.to_vec());
        memory.write(to, Span { data: &data, undefined: &undefined })
    }

    /// Visits each enabled element of `value` with its address, offset and size.
    fn masked(
        &self,
        pointer: &View,
        enabled: &View,
        value: &View,
        mut visit: impl FnMut(u64, usize, usize) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        if !value.shape.width.is_multiple_of(8) {
            return Err(Stop::unsupported("a masked access to parts of bytes"));
        }
        let len = value.shape.width as usize / 8;
        for index in 0..value.shape.count {
            if require(enabled.get(index), "the mask")? == 1 {
                let start = index as usize * len;
                let step = if pointer.shape.count == 1 { start as u64 } else { 0 };
                visit(self.pointer(pointer, index)?.wrapping_add(step), start, len)?;
            }
        }
        Ok(())
    }
}

/// Visits each dword of a raw buffer access that passes the resource's range check.
fn buffer_dwords(
    place: &[View],
    bytes: usize,
    mut visit: impl FnMut(u64, usize, usize) -> Result<(), Stop>,
) -> Result<(), Stop> {
    const SWIZZLE: u128 = 3 << 62;
    let resource = require(place[0].field(0, 128), "the buffer resource")?;
    if resource & SWIZZLE != 0 {
        return Err(Stop::unsupported("a swizzled buffer"));
    }
    let (base, size) = ((resource & mask(48)) as u64, u64::from((resource >> 64) as u32));
    let offset = require(place[1].scalar(), "the offset")? as u64;
    // The scalar offset takes no part in the range check.
    let scalar_offset = require(place[2].scalar(), "the scalar offset")? as u64;
    for start in (0..bytes).step_by(4) {
        let len = (bytes - start).min(4);
        if offset + (start + len) as u64 <= size {
            visit(base + scalar_offset + offset + start as u64, start, len)?;
        }
    }
    Ok(())
}
