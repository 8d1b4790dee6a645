//! Buffer resources, accesses through them, and loads straight into shared memory.

use ir::{AmdOp, Op, Space, Type};

use super::callee;
use crate::error::Result;
use crate::lower::int::Int;
use crate::lower::memory::{Buffer, Place};
use crate::lower::pointer::FAT_POINTER;
use crate::lower::{Lowerer, Row};
use crate::{Access, Inst, Value};

/// The bit of a buffer access's policy that makes it volatile.
const VOLATILE_POLICY: u64 = 1 << 31;

impl Lowerer<'_> {
    /// A resource is a 48-bit address with a 16-bit stride above it, an extent and a dword of flags.
    pub(super) fn make_resource(&mut self, inst: &Inst) -> Result<Row> {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        let [base, stride, extent, flags] =
            [0, 1, 2, 3].map(|position| self.int(operands[position]));
        if base.bits != 64 || !matches!(shape.bits, 128 | 160) {
            return Err(self.unsupported(inst, "on this type"));
        }
        let [low, high] =
            [0, 32].map(|offset| self.emit(Op::Extract(offset), Type::I32, &base.limbs));
        let stride = self.resize(&stride, 32, false);
        let [high, third, last] = if self.linker.is_gfx12_5() {
            self.wide_resource(high, &stride, &extent, &flags)
        } else {
            let high = self.with_constant(Op::And, Type::I32, high, 0xffff);
            let stride = self.shift_by(Op::Shl, &stride, 16).value();
            let high = self.ir.emit_with(Op::Or, Type::I32, &[high, stride], ir::Flags::DISJOINT);
            [high, self.resize(&extent, 32, false).value(), flags.value()]
        };
        let dwords = [self.dword(0), low, high, third, last];
        Ok(self
            .push_dwords(&dwords[usize::from(self.space_number(inst.ty) != FAT_POINTER)..], shape))
    }

    /// Dwords 1 to 3 on GFX12.5: the extent starts at bit 57, the stride at 108 and the flags at 124.
    fn wide_resource(
        &mut self,
        high: ir::Value,
        stride: &Int,
        extent: &Int,
        flags: &Int,
    ) -> [ir::Value; 3] {
        let extent = self.resize(extent, 64, false);
        let [first, middle, top] =
            [(Op::Shl, 25), (Op::LShr, 7), (Op::LShr, 39)].map(|(op, by)| {
                let shifted = self.shift_by(op, &extent, by);
                self.resize(&shifted, 32, false).value()
            });
        let [stride, flags] = [(stride, 12), (flags, 28)]
            .map(|(field, by)| self.shift_by(Op::Shl, field, by).value());
        let high = self.with_constant(Op::And, Type::I32, high, (1 << 25) - 1);
        let fields = self.emit(Op::Or, Type::I32, &[stride, flags]);
        [
            self.emit(Op::Or, Type::I32, &[high, first]),
            middle,
            self.emit(Op::Or, Type::I32, &[top, fields]),
        ]
    }

    /// `operands` are the resource, any index, the lane's offset, the scalar offset and the policy.
    pub(super) fn buffer_place(&mut self, operands: &[Value]) -> Place {
        let (row, last) = (self.row(operands[0]), operands.len() - 1);
        let policy = self.module.literal(operands[last]).unwrap_or(0);
        let buffer = Buffer {
            resource: [0, 1, 2, 3].map(|limb| self.get(row + limb, Type::I32)),
            index: (operands.len() == 5).then(|| self.scalar(operands[1], Type::I32)),
            scalar_offset: self.scalar(operands[last - 1], Type::I32),
            policy: self.dword((policy & !VOLATILE_POLICY) as u32),
        };
        let flags =
            if policy & VOLATILE_POLICY != 0 { ir::Flags::VOLATILE } else { ir::Flags::empty() };
        Place {
            flags,
            buffer: Some(buffer),
            ..Place::plain(self.scalar(operands[last - 2], Type::I32), Space::Global, 0)
        }
    }

    pub(super) fn buffer_atomic(&mut self, inst: &Inst) -> Result<Row> {
        use ir::AtomicOp;
        let (operands, name) = (self.operands(inst), &self.module[self.module[callee(inst)].name]);
        let is_indexed = name.contains(".struct.");
        let op = match name
            .split(".atomic.")
            .nth(1)
            .and_then(|rest| rest.split('.').next())
            .unwrap_or_default()
        {
            "swap" => AtomicOp::Exchange,
            "cmpswap" => AtomicOp::CompareExchange,
            "add" => AtomicOp::Add,
            "sub" if name.contains(".sub.clamp.") => AtomicOp::USubSat,
            "sub" => AtomicOp::Sub,
            "cond" => AtomicOp::USubCond,
            "smin" => AtomicOp::SMin,
            "smax" => AtomicOp::SMax,
            "umin" => AtomicOp::UMin,
            "umax" => AtomicOp::UMax,
            "and" => AtomicOp::And,
            "or" => AtomicOp::Or,
            "xor" => AtomicOp::Xor,
            "inc" => AtomicOp::IncWrap,
            "dec" => AtomicOp::DecWrap,
            "fadd" => AtomicOp::FAdd,
            "fmin" => AtomicOp::FMin,
            "fmax" => AtomicOp::FMax,
            _ => return Err(self.unsupported(inst, "")),
        };
        let (data, rest) = operands
            .split_at(operands.len().min(if op == AtomicOp::CompareExchange { 2 } else { 1 }));
        let signature: &[u8] = if is_indexed { b"v:Riiii" } else { b"v:Riii" };
        let types: Vec<_> = [crate::Type::VOID]
            .into_iter()
            .chain(rest.iter().map(|&operand| self.type_of(operand)))
            .collect();
        let is_float = matches!(op, AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax);
        if crate::check::signature(self.types, signature, &types).is_none()
            || data.iter().any(|&operand| self.type_of(operand) != inst.ty)
            || self.module.literal(rest[rest.len() - 1]).is_none()
            || is_float && !self.types.is_float(inst.ty)
        {
            return Err(self.unsupported(inst, "with these operands"));
        }
        // The intrinsic takes the new value before the expected one.
        let data: Vec<_> = data.iter().rev().copied().collect();
        let place = self.buffer_place(rest);
        self.update(place, op, &data, inst)
    }

    /// The intrinsics take the source, the target, the size, a buffer's index and offsets, then an
    /// offset that moves both source and target, and the policy.
    pub(super) fn load_to_shared(&mut self, inst: &Inst) -> Result<()> {
        const SHARED: u32 = 3;
        let &[source, target, size, ref offsets @ .., offset, policy] = self.operands(inst) else {
            unreachable!("the reader checked the signature")
        };
        let [size, offset] = [size, offset].map(|value| self.module.literal(value).unwrap_or(0));
        let mut place = match offsets {
            [] => self.place(source, Access::default(), inst)?,
            _ => self.buffer_place(&[&[source], offsets, &[policy]].concat()),
        };
        if self.space_number(self.type_of(target)) != SHARED
            || !matches!(size, 1 | 2 | 4 | 12 | 16)
            || !matches!(place.access.space, Space::Global | Space::Constant | Space::Flat)
        {
            return Err(self.unsupported(inst, "with these operands"));
        }
        let policy =
            self.dword((self.module.literal(policy).unwrap_or(0) & !VOLATILE_POLICY) as u32);
        let (offset, ty) = (offset as i32 as u64, self.ir.func[place.address].ty.as_int());
        place.address = self.offset_pointer(place.address, ty, offset, ir::Flags::empty());
        let op = match &mut place.buffer {
            Some(buffer) => {
                buffer.policy = policy;
                AmdOp::BufferLoadToShared { indexed: buffer.index.is_some(), bytes: size as u8 }
            }
            None => AmdOp::LoadToShared { bytes: size as u8 },
        };
        let (mut args, target) = (Self::place_operands(&place), self.scalar(target, Type::I32));
        args.extend(place.buffer.is_none().then_some(policy));
        args.push(self.offset_pointer(target, Type::I32, offset, ir::Flags::empty()));
        self.emit(Op::Amd(op), Type::Void, &args);
        Ok(())
    }
}
