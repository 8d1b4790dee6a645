//! The `llvm.amdgcn` intrinsics.

mod buffer;
mod calls;
mod constructors;
mod image;
mod instruction;
mod lanes;
mod modes;
mod shader;
mod synchronize;

pub use calls::describe_function;
use ir::{AmdOp, FloatCmp, IntCmp, Op, Space, Type};
pub use shader::{describe_shader, stage_of};

pub use self::instruction::Named;
use super::memory::Place;
use super::{Int, Lowerer, Part, Row, Values};
use crate::error::Result;
use crate::{Inst, Intrinsic};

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
        Intrinsic::WaveId => AmdOp::WaveId,
        Intrinsic::ExitingWave => AmdOp::ExitingWave,
        Intrinsic::SignalFirst => AmdOp::SignalFirst,
        Intrinsic::WavefrontSize => AmdOp::WaveSize,
        Intrinsic::GroupStaticSize => AmdOp::StaticLdsSize,
        Intrinsic::ReadCycleCounter => AmdOp::Clock { steady: false },
        Intrinsic::ReadSteadyCounter => AmdOp::Clock { steady: true },
        Intrinsic::WaveBarrier => AmdOp::WaveBarrier,
        Intrinsic::SchedBarrier => AmdOp::SchedBarrier,
        Intrinsic::SchedGroupBarrier => AmdOp::SchedGroupBarrier,
        Intrinsic::IglpOpt => AmdOp::IglpOpt,
        Intrinsic::EndProgram => AmdOp::EndProgram,
        Intrinsic::IsLive => AmdOp::IsLive { quad: false },
        Intrinsic::QuadVote => AmdOp::AnyInQuad,
        Intrinsic::InitExec | Intrinsic::InitExecFromInput => AmdOp::EnableLanes,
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
        _ => return None,
    }))
}

fn callee(inst: &Inst) -> crate::GlobalId {
    let crate::Op::Intrinsic(_, id) = inst.op else { unreachable!("this is an intrinsic") };
    id
}

impl<'a> Lowerer<'a> {
    pub(super) fn amd_intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        match intrinsic {
            Intrinsic::MakeBufferRsrc => self.make_resource(inst),
            Intrinsic::RawBufferLoad | Intrinsic::StructBufferLoad => {
                let place = self.buffer_place(operands);
                Ok(self.load_value(place, inst.ty))
            }
            Intrinsic::RawAtomicLoad | Intrinsic::StructAtomicLoad => {
                let mut place = self.buffer_place(operands);
                place.flags |= ir::Flags::VOLATILE;
                Ok(self.load_value(place, inst.ty))
            }
            Intrinsic::RawBufferStore | Intrinsic::StructBufferStore => {
                let place = self.buffer_place(&operands[1..]);
                self.store_value(place, operands[0]);
                Ok(0)
            }
            Intrinsic::ScalarBufferLoad => {
                let mut place =
                    self.buffer_place(&[operands[0], operands[1], operands[1], operands[2]]);
                place.buffer.iter_mut().for_each(|buffer| buffer.scalar_offset = self.dword(0));
                Ok(self.load_value(place, inst.ty))
            }
            Intrinsic::RawFormatLoad
            | Intrinsic::RawFormatStore
            | Intrinsic::StructFormatLoad
            | Intrinsic::StructFormatStore
            | Intrinsic::RawTypedLoad
            | Intrinsic::RawTypedStore
            | Intrinsic::StructTypedLoad
            | Intrinsic::StructTypedStore => self.formatted_buffer(inst),
            Intrinsic::Export | Intrinsic::ExportCompressed | Intrinsic::ExportRow => {
                let (compressed, has_row) =
                    (intrinsic == Intrinsic::ExportCompressed, intrinsic == Intrinsic::ExportRow);
                self.export(AmdOp::Export { compressed, has_row }, inst)
            }
            Intrinsic::Kill | Intrinsic::Demote => {
                self.discard(intrinsic == Intrinsic::Demote, inst)
            }
            Intrinsic::SoftQuads => Ok(self.row(operands[0])),
            Intrinsic::WholeQuads => Ok(self.across_lanes(AmdOp::WithHelpers, &[0], inst)),
            Intrinsic::StrictQuads => {
                Ok(self.across_lanes(AmdOp::Whole { quads: true }, &[0], inst))
            }
            Intrinsic::StrictWave => {
                Ok(self.across_lanes(AmdOp::Whole { quads: false }, &[0], inst))
            }
            Intrinsic::SetInactive => Ok(self.across_lanes(AmdOp::SetInactive, &[0, 1], inst)),
            Intrinsic::BufferAtomic => self.buffer_atomic(inst),
            Intrinsic::RawBufferLoadLds | Intrinsic::StructBufferLoadLds | Intrinsic::LoadToLds => {
                self.load_to_shared(inst).map(|()| 0)
            }

            Intrinsic::WaveReduceAdd => Ok(self.reduce_wave(Op::Add, inst)),
            Intrinsic::WaveReduceAnd => Ok(self.reduce_wave(Op::And, inst)),
            Intrinsic::WaveReduceOr => Ok(self.reduce_wave(Op::Or, inst)),
            Intrinsic::WaveReduceXor => Ok(self.reduce_wave(Op::Xor, inst)),
            Intrinsic::WaveReduceSMin => Ok(self.reduce_wave(Op::SMin, inst)),
            Intrinsic::WaveReduceSMax => Ok(self.reduce_wave(Op::SMax, inst)),
            Intrinsic::WaveReduceUMin => Ok(self.reduce_wave(Op::UMin, inst)),
            Intrinsic::WaveReduceUMax => Ok(self.reduce_wave(Op::UMax, inst)),
            Intrinsic::WaveReduceSub => {
                let total = self.reduce_wave(Op::Add, inst);
                Ok(self.map(&[(total, shape)], shape, |this, ints| {
                    let zero = this.int_constant(shape.bits, 0);
                    this.int_op(Op::Sub, &zero, &ints[0])
                }))
            }
            Intrinsic::WaveShuffle if shape.lanes == 1 && shape.bits == 32 => {
                Ok(self.shuffle_wave(inst))
            }
            Intrinsic::WaveReduceFloat => self.reduce_wave_floats(inst),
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

            Intrinsic::Cluster => Ok(self.cluster_id(inst)),
            _ if let Some(index) = intrinsic.r600_size()
                && !self.module.names_runtime() =>
            {
                let start = self.emit(Op::KernelArguments, Type::I64, &[]);
                let place = Place::plain(start, Space::Constant, 2);
                let place = self.further(place, 4 * u64::from(index));
                Ok(self.load_value(place, inst.ty))
            }
            Intrinsic::ReadRegister | Intrinsic::RelocatedConstant => {
                self.read_by_name(intrinsic, inst)
            }
            Intrinsic::Dead => Ok(self.fill(Part::UNDEF, shape.parts)),

            Intrinsic::SetRegister
            | Intrinsic::GetRounding
            | Intrinsic::SetRounding
            | Intrinsic::GetFpMode
            | Intrinsic::GetFpEnv
            | Intrinsic::SetFpEnv => self.wave_mode(intrinsic, inst),
            Intrinsic::ClusterBarrier
            | Intrinsic::CountedBarrier
            | Intrinsic::NamedBarrier
            | Intrinsic::NamedBarrierState
            | Intrinsic::LeaveBarrier
            | Intrinsic::Counter
            | Intrinsic::OrderedCount
            | Intrinsic::CountedWaveSync
            | Intrinsic::WaveSync => self.synchronize(intrinsic, inst),
            Intrinsic::CooperativeLoad | Intrinsic::CooperativeStore => self.cooperative(inst),
            Intrinsic::InterpolateHalf => {
                let mut args = self.flatten(operands);
                args.swap(0, 1);
                let dword = self.machine("interp.p2.f16", &args, 1);
                Ok(self.push_dwords(&[dword], shape))
            }

            Intrinsic::Matrix
            | Intrinsic::SetPrio
            | Intrinsic::Sleep
            | Intrinsic::Waitcnt
            | Intrinsic::Unknown => self.named_instruction(inst),
            _ => {
                let is_plain = |ty: crate::Type| {
                    ty == crate::Type::VOID
                        || self.shapes[ty].is_native && self.types.bits(ty) <= 64
                };
                let is_scalar = shape.lanes <= 1 || intrinsic == Intrinsic::CvtPkRtz;
                let fits =
                    operands.iter().all(|&operand| is_plain(self.type_of(operand))) && is_scalar;
                let is_wide_field =
                    matches!(intrinsic, Intrinsic::Ubfe | Intrinsic::Sbfe) && shape.bits == 64;
                match direct_op(intrinsic).filter(|_| !is_wide_field) {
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
            Intrinsic::Ubfe | Intrinsic::Sbfe => {
                let right = if intrinsic == Intrinsic::Sbfe { Op::AShr } else { Op::LShr };
                let [offset, width] =
                    [1, 2].map(|at| self.with_constant(Op::And, Type::I32, args[at], 63));
                let [bits, zero] = [self.dword(64), self.ir.constant(ty, 0)];
                let spare = self.emit(Op::Sub, Type::I32, &[bits, width]);
                let steps = [(right, offset), (Op::Shl, spare), (right, spare)];
                let field = steps
                    .into_iter()
                    .fold(args[0], |value, (op, by)| self.emit(op, ty, &[value, by]));
                let is_empty = self.test(IntCmp::Eq, width, 0);
                self.select(is_empty, ty, zero, field)
            }
            Intrinsic::RsqClamp if matches!(ty, Type::F32 | Type::F64) => {
                let most =
                    if ty == Type::F32 { f32::MAX.to_bits().into() } else { f64::MAX.to_bits() };
                let [most, least] =
                    [most, most | ty.sign_bit()].map(|bits| self.ir.constant(ty.as_int(), bits));
                let root = self.emit(Op::Amd(AmdOp::Rsq), ty, &args);
                let bounded = self.emit(Op::FMin, ty, &[root, most]);
                self.emit(Op::FMax, ty, &[bounded, least])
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

    /// The name of the intrinsic that is called, after `llvm.amdgcn.`.
    fn short_name(&self, inst: &Inst) -> &'a str {
        let name = &self.module[self.module[callee(inst)].name];
        name.strip_prefix("llvm.amdgcn.").unwrap_or(name)
    }

    fn cluster_id(&mut self, inst: &Inst) -> Row {
        /// Bits 21 to 24 of the hardware register `IB_STS2`.
        const FLAT_PLACE: u32 = 28 | 21 << 6 | 3 << 11;
        let name = self.short_name(inst);
        let axis = [".x", ".y", ".z"].iter().position(|axis| name.ends_with(axis));
        let value = match (axis, name.contains(".max.")) {
            (Some(axis), _) if !name.contains("workgroup") => {
                self.emit(Op::Amd(AmdOp::ClusterId(axis as u8)), Type::I32, &[])
            }
            (None, false) if self.linker.is_gfx12_5() => self.get_register(FLAT_PLACE),
            (axis, is_last) => {
                let places = self.emit(Op::Amd(AmdOp::ClusterPlaces), Type::I32, &[]);
                let field = axis.unwrap_or(3) as u64 + 3 * u64::from(is_last);
                let shifted = self.with_constant(Op::LShr, Type::I32, places, 4 * field);
                self.with_constant(Op::And, Type::I32, shifted, 15)
            }
        };
        self.push(value)
    }

    fn launch_pointer(&mut self, op: Op, inst: &Inst) -> Result<Row> {
        let address = self.emit(op, Type::I64, &[]);
        self.push_address(address, Space::Constant, inst.ty, inst.offset)
    }
}
