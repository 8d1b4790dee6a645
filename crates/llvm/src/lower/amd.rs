//! The `llvm.amdgcn` intrinsics.

use ir::{AmdOp, FloatCmp, IntCmp, Op, Space, Type};

use super::memory::{Buffer, Place};
use super::pointer::FAT_POINTER;
use super::{Int, Lowerer, Row, Values};
use crate::error::{Error, Result};
use crate::{Inst, Intrinsic, Value};

/// The bit of a buffer access's policy that makes it volatile.
const VOLATILE_POLICY: u64 = 1 << 31;

/// The operation of an intrinsic whose operands and result carry over as they are.
fn direct_op(intrinsic: Intrinsic) -> Option<Op> {
    Some(Op::Amd(match intrinsic {
        Intrinsic::WorkitemIdX => return Some(Op::WorkItemId(0)),
        Intrinsic::WorkitemIdY => return Some(Op::WorkItemId(1)),
        Intrinsic::WorkitemIdZ => return Some(Op::WorkItemId(2)),
        Intrinsic::WorkgroupIdX => return Some(Op::WorkGroupId(0)),
        Intrinsic::WorkgroupIdY => return Some(Op::WorkGroupId(1)),
        Intrinsic::WorkgroupIdZ => return Some(Op::WorkGroupId(2)),
        Intrinsic::Barrier => return Some(Op::Barrier),
        Intrinsic::DispatchId => AmdOp::DispatchId,
        Intrinsic::WavefrontSize => AmdOp::WaveSize,
        Intrinsic::GroupStaticSize => AmdOp::StaticLdsSize,
        Intrinsic::WaveBarrier => AmdOp::WaveBarrier,
        Intrinsic::SchedBarrier => AmdOp::SchedBarrier,
        Intrinsic::SchedGroupBarrier => AmdOp::SchedGroupBarrier,
        Intrinsic::IglpOpt => AmdOp::IglpOpt,
        Intrinsic::SetPrio => AmdOp::SetPriority,
        Intrinsic::Sleep => AmdOp::Sleep,
        Intrinsic::Waitcnt => AmdOp::Waitcnt,
        Intrinsic::EndProgram => AmdOp::EndProgram,
        Intrinsic::Ballot => AmdOp::Ballot,
        Intrinsic::InverseBallot => AmdOp::InverseBallot,
        Intrinsic::MbcntLo => AmdOp::MbcntLo,
        Intrinsic::MbcntHi => AmdOp::MbcntHi,
        Intrinsic::DsBpermute => AmdOp::Bpermute,
        Intrinsic::DsPermute => AmdOp::Permute,
        Intrinsic::DsSwizzle => AmdOp::Swizzle,
        Intrinsic::Perm => AmdOp::Perm,
        Intrinsic::AlignByte => AmdOp::AlignByte,
        Intrinsic::Ubfe => AmdOp::UnsignedField,
        Intrinsic::Sbfe => AmdOp::SignedField,
        Intrinsic::LeadingSignBits => AmdOp::LeadingSignBits,
        Intrinsic::FMed3 => AmdOp::FMed3,
        Intrinsic::Fract => AmdOp::Fract,
        Intrinsic::FrexpMant => return Some(Op::FrexpMantissa),
        Intrinsic::AmdRcp => AmdOp::Rcp,
        Intrinsic::AmdRsq => AmdOp::Rsq,
        Intrinsic::AmdSqrt => AmdOp::Sqrt,
        Intrinsic::AmdExp2 => AmdOp::Exp2,
        Intrinsic::AmdLog2 => AmdOp::Log2,
        Intrinsic::AmdSin => AmdOp::Sin,
        Intrinsic::AmdCos => AmdOp::Cos,
        Intrinsic::MulLegacy => AmdOp::MulLegacy,
        Intrinsic::FmaLegacy => AmdOp::FmaLegacy,
        Intrinsic::DivFmas => AmdOp::DivFmas,
        Intrinsic::DivFixup => AmdOp::DivFixup,
        Intrinsic::TrigPreop => AmdOp::TrigPreop,
        Intrinsic::CvtPkRtz => AmdOp::CvtPkRtz,
        Intrinsic::CvtPkU8F32 => AmdOp::CvtPkU8F32,
        Intrinsic::FDot2 => AmdOp::Dot2F32F16,
        Intrinsic::UDot4 => AmdOp::Dot4U8,
        Intrinsic::UDot8 => AmdOp::Dot8U4,
        Intrinsic::SUDot4 => AmdOp::Dot4I8,
        Intrinsic::SUDot8 => AmdOp::Dot8I4,
        _ => return None,
    }))
}

impl Lowerer<'_> {
    pub(super) fn amd_intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        match intrinsic {
            Intrinsic::MakeBufferRsrc => self.make_resource(inst),
            Intrinsic::RawBufferLoad | Intrinsic::StructBufferLoad => {
                let place = self.buffer_place(operands);
                Ok(self.load_value(place, inst.ty))
            }
            Intrinsic::RawBufferStore | Intrinsic::StructBufferStore => {
                let place = self.buffer_place(&operands[1..]);
                self.store_value(place, operands[0]);
                Ok(0)
            }
            Intrinsic::BufferAtomic => self.buffer_atomic(inst),
            Intrinsic::Matrix => self.matrix(inst),

            Intrinsic::ReadFirstLane => Ok(self.across_lanes(AmdOp::ReadFirstLane, &[0], inst)),
            Intrinsic::ReadLane => Ok(self.across_lanes(AmdOp::ReadLane, &[0], inst)),
            Intrinsic::WriteLane => Ok(self.across_lanes(AmdOp::WriteLane, &[0, 2], inst)),
            Intrinsic::UpdateDpp => Ok(self.across_lanes(AmdOp::UpdateDpp, &[0, 1], inst)),
            Intrinsic::MovDpp => Ok(self.across_lanes(AmdOp::UpdateDpp, &[0], inst)),
            Intrinsic::MovDpp8 => Ok(self.across_lanes(AmdOp::MovDpp8, &[0], inst)),
            Intrinsic::Permlane16 => Ok(self.across_lanes(AmdOp::PermLane16, &[0, 1], inst)),
            Intrinsic::PermlaneX16 => Ok(self.across_lanes(AmdOp::PermLaneX16, &[0, 1], inst)),
            Intrinsic::Permlane64 => Ok(self.across_lanes(AmdOp::PermLane64, &[0], inst)),

            Intrinsic::KernargSegmentPtr => self.launch_pointer(Op::KernelArguments, inst),
            Intrinsic::ImplicitArgPtr => {
                self.launch_pointer(Op::Amd(AmdOp::ImplicitArguments), inst)
            }
            Intrinsic::DispatchPtr => self.launch_pointer(Op::Amd(AmdOp::DispatchPointer), inst),
            Intrinsic::QueuePtr => self.launch_pointer(Op::Amd(AmdOp::QueuePointer), inst),

            Intrinsic::Unknown => {
                let name = self.intrinsic_name(inst);
                Err(Error::new(
                    inst.offset,
                    format!(
                        "the intrinsic `{name}` is unknown, or is not supported on this target"
                    ),
                ))
            }
            _ => {
                let is_plain = |ty: crate::Type| {
                    ty == crate::Type::VOID
                        || self.shapes[ty].is_native && self.types.bits(ty) <= 64
                };
                let is_scalar = shape.lanes <= 1 || intrinsic == Intrinsic::CvtPkRtz;
                let fits =
                    operands.iter().all(|&operand| is_plain(self.type_of(operand))) && is_scalar;
                match direct_op(intrinsic) {
                    Some(op) if fits && is_plain(inst.ty) => Ok(self.direct(op, inst)),
                    None if fits && (is_plain(inst.ty) || intrinsic == Intrinsic::DivScale) => {
                        self.composed(intrinsic, inst)
                    }
                    _ => Err(self.unsupported(inst, "on this type")),
                }
            }
        }
    }

    /// Emits one operation with the intrinsic's operands, for a result of at most one register.
    pub(super) fn direct(&mut self, op: Op, inst: &Inst) -> Row {
        let args = if op == Op::Trap { Values::new() } else { self.flatten(self.operands(inst)) };
        let (ty, count) = self.shapes[inst.ty].chunks().next().unwrap_or((Type::Void, 1));
        let flags = if ty.is_float() { self.float_flags(inst) } else { ir::Flags::empty() };
        let (row, value) = (self.next_row(), self.ir.emit_with(op, ty, &args, flags));
        self.push_chunk(value, count);
        row
    }

    /// The intrinsics on scalars that take a few operations, or reorder their operands.
    fn composed(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let (operands, ty) = (self.operands(inst), self.shapes[inst.ty].part);
        let args = self.flatten(operands);
        let first =
            operands.first().map_or(Type::Void, |&operand| self.shapes[self.type_of(operand)].part);
        let value = match intrinsic {
            Intrinsic::IsShared | Intrinsic::IsPrivate if first == Type::I64 => {
                let aperture = if intrinsic == Intrinsic::IsShared {
                    AmdOp::SharedAperture
                } else {
                    AmdOp::PrivateAperture
                };
                let halves = [
                    self.emit(Op::Extract(32), Type::I32, &args),
                    self.emit(Op::Amd(aperture), Type::I32, &[]),
                ];
                self.emit(Op::ICmp(IntCmp::Eq), Type::I1, &halves)
            }
            Intrinsic::WaveICmp | Intrinsic::WaveFCmp if ty.bits() >= 32 => {
                const FIRST_INTEGER_PREDICATE: u64 = 32;
                use IntCmp::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
                let predicate = self.module.literal(operands[2]).unwrap_or(u64::MAX);
                let cmps = [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle];
                let holds = match cmps.get(predicate.wrapping_sub(FIRST_INTEGER_PREDICATE) as usize)
                {
                    Some(&cmp) if !first.is_float() => self.compare(
                        cmp,
                        &Int::single(args[0], first.bits()),
                        &Int::single(args[1], first.bits()),
                    ),
                    None if first.is_float() && predicate < 16 => self.test_floats(
                        FloatCmp::from_bits_retain(predicate as u8),
                        first,
                        args[0],
                        args[1],
                    ),
                    _ => self.undef(Type::I1),
                };
                self.emit(Op::Amd(AmdOp::Ballot), ty, &[holds])
            }
            Intrinsic::MulU24 if ty == Type::I32 => self.emit(Op::Amd(AmdOp::MulU24), ty, &args),
            Intrinsic::MulI24 if ty == Type::I32 => self.emit(Op::Amd(AmdOp::MulI24), ty, &args),
            Intrinsic::MulU24 | Intrinsic::MulI24 | Intrinsic::MulHiU24 | Intrinsic::MulHiI24 => {
                let signed = matches!(intrinsic, Intrinsic::MulI24 | Intrinsic::MulHiI24);
                let [a, b] = [args[0], args[1]].map(|factor| {
                    let factor = self.resize(&Int::single(factor, 32), 24, false);
                    self.resize(&factor, 64, signed)
                });
                let product = self.int_op(Op::Mul, &a, &b);
                let is_high = matches!(intrinsic, Intrinsic::MulHiU24 | Intrinsic::MulHiI24);
                let product = self.shift_by(Op::LShr, &product, if is_high { 32 } else { 0 });
                self.resize(&product, ty.bits(), false).value()
            }
            Intrinsic::FrexpExp => {
                let exponent = self.emit(Op::FrexpExponent(first), Type::I32, &args);
                self.resize_value(exponent, ty, true)
            }
            Intrinsic::AmdClass
                if args.len() == 2 && self.types.lanes(self.type_of(operands[0])) == 1 =>
            {
                self.emit(Op::FClass(first), Type::I1, &args)
            }
            Intrinsic::SDot4 | Intrinsic::SDot8 => {
                let (op, signed) = (
                    if intrinsic == Intrinsic::SDot4 { AmdOp::Dot4I8 } else { AmdOp::Dot8I4 },
                    self.ir.constant(Type::I1, 1),
                );
                self.emit(Op::Amd(op), ty, &[signed, args[0], signed, args[1], args[2], args[3]])
            }
            Intrinsic::DivScale if self.types.lanes(self.type_of(operands[0])) == 1 => {
                let scaled =
                    if self.module.literal(operands[2]) == Some(1) { args[0] } else { args[1] };
                let tuple = self.emit(
                    Op::Amd(AmdOp::DivScale(first)),
                    Type::Tuple,
                    &[scaled, args[1], args[0]],
                );
                let results = [
                    self.emit(Op::Result(0), first, &[tuple]),
                    self.emit(Op::Result(1), Type::I1, &[tuple]),
                ];
                return Ok(results.map(|result| self.push(result))[0]);
            }
            _ => return Err(self.unsupported(inst, "")),
        };
        Ok(self.push(value))
    }

    fn launch_pointer(&mut self, op: Op, inst: &Inst) -> Result<Row> {
        let address = self.emit(op, Type::I64, &[]);
        self.push_address(address, Space::Constant, inst.ty, inst.offset)
    }

    /// Moves a value of any type dword by dword. `data` lists the operands that have its type.
    fn across_lanes(&mut self, op: AmdOp, data: &[usize], inst: &Inst) -> Row {
        let operands = self.operands(inst);
        let mut args = Values::new();
        // `mov.dpp` is `update.dpp` with no old value.
        let lead = usize::from(op == AmdOp::UpdateDpp && data.len() == 1);
        args.extend((0..lead).map(|_| self.undef(Type::I32)));
        for (position, &operand) in operands.iter().enumerate() {
            let ty = self.shapes[self.type_of(operand)].part;
            args.push(if data.contains(&position) {
                ir::Value::from_u32(0)
            } else {
                self.scalar(operand, ty)
            });
        }
        let rows: smallvec::SmallVec<[Row; 2]> =
            data.iter().map(|&position| self.row(operands[position])).collect();
        self.join_leaves(inst.ty, |this, leaf| {
            let (mut dwords, mut moved) = (Values::new(), Values::new());
            rows.iter().for_each(|&row| this.get_dwords(row + leaf.first, leaf.shape, &mut dwords));
            let count = dwords.len() / rows.len();
            for index in 0..count {
                for (which, &position) in data.iter().enumerate() {
                    args[lead + position] = dwords[which * count + index];
                }
                moved.push(this.emit(Op::Amd(op), Type::I32, &args));
            }
            this.push_dwords(&moved, leaf.shape)
        })
    }

    /// A resource is a 48-bit address with a 16-bit stride above it, an extent and a dword of flags.
    fn make_resource(&mut self, inst: &Inst) -> Result<Row> {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        let [base, stride, extent, flags] =
            [0, 1, 2, 3].map(|position| self.int(operands[position]));
        if base.bits != 64 || !matches!(shape.bits, 128 | 160) {
            return Err(self.unsupported(inst, "on this type"));
        }
        let [low, high] =
            [0, 32].map(|offset| self.emit(Op::Extract(offset), Type::I32, &base.limbs));
        let (high, stride) =
            (self.with_constant(Op::And, Type::I32, high, 0xffff), self.resize(&stride, 32, false));
        let stride = self.shift_by(Op::Shl, &stride, 16).value();
        let high = self.ir.emit_with(Op::Or, Type::I32, &[high, stride], ir::Flags::DISJOINT);
        let dwords =
            [self.dword(0), low, high, self.resize(&extent, 32, false).value(), flags.value()];
        Ok(self
            .push_dwords(&dwords[usize::from(self.space_number(inst.ty) != FAT_POINTER)..], shape))
    }

    /// `operands` are the resource, any index, the lane's offset, the scalar offset and the policy.
    fn buffer_place(&mut self, operands: &[Value]) -> Place {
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

    fn intrinsic_name(&self, inst: &Inst) -> &str {
        let crate::Op::Intrinsic(_, name) = inst.op else { unreachable!("this is an intrinsic") };
        &self.module[self.module[name].name]
    }

    fn buffer_atomic(&mut self, inst: &Inst) -> Result<Row> {
        use ir::AtomicOp;
        let (operands, name) = (self.operands(inst), self.intrinsic_name(inst));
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

    fn matrix(&mut self, inst: &Inst) -> Result<Row> {
        let mut words = self.intrinsic_name(inst).split('.').skip(2);
        let element = |word: Option<&str>| match word? {
            "f16" => Some(Type::F16),
            "bf16" => Some(Type::BF16),
            "f32" => Some(Type::F32),
            "iu8" => Some(Type::I8),
            "i32" => Some(Type::I32),
            _ => None,
        };
        let shape = (words.next(), element(words.next()), words.next(), element(words.next()));
        let ((Some("wmma"), Some(sum), Some("16x16x16"), Some(factors)), false) =
            (shape, words.next() == Some("tied"))
        else {
            return Err(self.unsupported(inst, ""));
        };
        let signature: &[u8] = match sum {
            Type::F32 => b"A:A10",
            Type::I32 => b"A:#bA#b10#b",
            _ => b"A:A10#b",
        };
        let operands = self.operands(inst);
        let types: smallvec::SmallVec<[_; 8]> = [inst.ty]
            .into_iter()
            .chain(operands.iter().map(|&operand| self.type_of(operand)))
            .collect();
        let is_valid = |(&operand, &ty): (&Value, &crate::Type)| match ty {
            crate::Type::I1 => self.module.literal(operand).is_some(),
            _ => self.shapes[ty].is_dense && matches!(self.types.bits(ty), 32 | 64 | 128 | 256),
        };
        if crate::check::signature(self.types, signature, &types).is_none()
            || !operands.iter().zip(&types[1..]).all(is_valid)
        {
            return Err(self.unsupported(inst, "with these operands"));
        }
        let (args, shape, mut results) =
            (self.flatten(operands), self.shapes[inst.ty], Values::new());
        self.emit_dwords(
            Op::Amd(AmdOp::Wmma { factors, sum }),
            shape.total_bits() / 32,
            &args,
            ir::Flags::empty(),
            &mut results,
        );
        Ok(self.push_dwords(&results, shape))
    }
}
