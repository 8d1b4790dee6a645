//! Operations that only AMD processors have.

use amd_isa::{Feature, Generation, Opcode, Target, op};
use ir::{AmdOp, Error, Space, Type, Value};

use super::Selector;
use super::float::by_width;
use super::value::Val;
use crate::mir::{self, Bank, MemoryFlags, Operand, OperandFlags, WaitFor};

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, value: Value, operation: AmdOp) -> Result<Val, Error> {
        let selected = match operation {
            AmdOp::BufferLoad { indexed, count } => return self.buffer_load(value, indexed, count),
            AmdOp::BufferStore { indexed, .. } => return self.buffer_store(value, indexed),
            AmdOp::BufferAtomic { indexed, op, scope } => {
                return self.buffer_atomic(value, indexed, op, scope);
            }
            AmdOp::BufferLoadToShared { indexed, bytes } => {
                return self.buffer_load_to_shared(value, indexed, bytes);
            }
            AmdOp::LoadToShared { bytes } => return self.load_to_shared(value, bytes),
            AmdOp::FormattedBuffer { .. } => return self.formatted_buffer(value, operation),
            AmdOp::Export { .. }
            | AmdOp::Discard
            | AmdOp::Abandon
            | AmdOp::IsLive { .. }
            | AmdOp::AnyInQuad
            | AmdOp::EnableLanes => {
                return self.shader_operation(value, operation);
            }
            AmdOp::Whole { quads } => return self.in_whole(value, quads),
            AmdOp::SetInactive => return Ok(self.set_inactive(value)),
            AmdOp::WithHelpers => {
                return Ok(self
                    .with_attributes(value)?
                    .unwrap_or_else(|| self.get(self.func.args(value)[0])));
            }
            AmdOp::Instruction(instruction) => return self.named_instruction(value, instruction),
            AmdOp::UpdateDpp if !self.target.has(Feature::DPP) => {
                return Err(self.without("DPP", Feature::DPP));
            }
            AmdOp::MovDpp8 if !self.target.has(Feature::DPP8) => {
                return Err(self.without("DPP8", Feature::DPP8));
            }
            AmdOp::WaveId if !self.target.has(Feature::ArchitectedSGPRs) => {
                return Err(self.without("the wave's index", Feature::ArchitectedSGPRs));
            }
            AmdOp::ClusterPlaces if !self.target.has(Feature::Clusters) => {
                return Err(self.without("clusters", Feature::Clusters));
            }
            AmdOp::SignalFirst if !self.target.has(op::S_BARRIER_SIGNAL_ISFIRST) => {
                return Err(self.missing(op::S_BARRIER_SIGNAL_ISFIRST));
            }
            AmdOp::Clock { steady } => self.clock(steady),
            AmdOp::FrameBase
            | AmdOp::StackPointer
            | AmdOp::SetStackPointer
            | AmdOp::GrowStack { .. } => {
                return Ok(self.stack_operation(value, operation));
            }
            _ if operation.effects() == ir::Effects::CONVERGENT => {
                self.cross_lane(value, operation)
            }
            _ if operation.effects().is_empty() => self.pure_intrinsic(value, operation),
            _ => self.control_intrinsic(value, operation),
        };
        let lacks =
            |inst: &mir::Inst| matches!(inst.op, mir::Op::Machine(it) if !self.target.has(it));
        match self.out.blocks[self.block].insts.last() {
            Some(inst @ mir::Inst { op: mir::Op::Machine(opcode), .. }) if lacks(inst) => {
                Err(self.missing(*opcode))
            }
            _ => selected.ok_or_else(|| self.unsupported(value)),
        }
    }

    #[cold]
    fn without(&self, what: &str, feature: Feature) -> Error {
        self.lacks(what, |processor| processor.has(feature))
            .expect("some processor has each feature")
    }

    #[cold]
    pub(super) fn missing(&self, opcode: Opcode) -> Error {
        let what = format!("the instruction `{opcode}`");
        let error = self.lacks(&what, |processor| Target::new(processor).has(opcode));
        error.unwrap_or_else(|| self.error(format!("no processor has {what}")))
    }

    fn pure_intrinsic(&mut self, value: Value, operation: AmdOp) -> Option<Val> {
        let ty = self.func[value].ty;
        let unary = |this: &mut Self, opcodes: &[Opcode]| {
            let types = [Type::BF16, Type::F16, Type::F32, Type::F64];
            let opcode = opcodes.get(types.iter().position(|&t| t == ty)?)?;
            Some(this.modified(*opcode, ty, this.args::<1>(value), 0))
        };
        Some(match operation {
            AmdOp::ImplicitArguments => self.hidden_arguments(),
            AmdOp::DispatchPointer => self.registers.dispatch,
            AmdOp::QueuePointer => self.registers.queue,
            AmdOp::DispatchId => self.registers.dispatch_id,
            AmdOp::SharedAperture => self.aperture(Space::Shared).into(),
            AmdOp::PrivateAperture if self.target.has(Feature::GloballyAddressableScratch) => {
                let base = Operand::new(
                    mir::Kind::Special,
                    amd_isa::Reg::FLAT_SCRATCH_BASE_LO.index.into(),
                );
                (ty == Type::I64).then(|| self.salu_sized(op::S_MOV_B64, true, [base.into()]))?
            }
            AmdOp::PrivateAperture => self.aperture(Space::Private).into(),
            AmdOp::ClusterId(axis) => self.cluster_id(axis.into()).into(),
            AmdOp::ClusterPlaces => self.trap_temporary(6).into(),
            AmdOp::WaveId => {
                let fields = self.trap_temporary(8);
                self.bit_field(fields, 25, 5, false).into()
            }
            AmdOp::WaveSize => self.target.wave_size().into(),
            AmdOp::StaticLdsSize => self.dynamic_lds().into(),

            AmdOp::Rcp => {
                unary(self, &[op::V_RCP_BF16, op::V_RCP_F16, op::V_RCP_F32, op::V_RCP_F64])?
            }
            AmdOp::Rsq => {
                unary(self, &[op::V_RSQ_BF16, op::V_RSQ_F16, op::V_RSQ_F32, op::V_RSQ_F64])?
            }
            AmdOp::Sqrt => {
                unary(self, &[op::V_SQRT_BF16, op::V_SQRT_F16, op::V_SQRT_F32, op::V_SQRT_F64])?
            }
            AmdOp::Fract => {
                let opcode = by_width([op::V_FRACT_F16, op::V_FRACT_F32, op::V_FRACT_F64], ty)?;
                self.modified(opcode, ty, self.args::<1>(value), 0)
            }
            AmdOp::Exp2 => unary(self, &[op::V_EXP_BF16, op::V_EXP_F16, op::V_EXP_F32])?,
            AmdOp::Log2 => unary(self, &[op::V_LOG_BF16, op::V_LOG_F16, op::V_LOG_F32])?,
            AmdOp::Sin => unary(self, &[op::V_SIN_BF16, op::V_SIN_F16, op::V_SIN_F32])?,
            AmdOp::Cos => unary(self, &[op::V_COS_BF16, op::V_COS_F16, op::V_COS_F32])?,
            AmdOp::FMed3 if ty == Type::F32 => self.median(self.args(value)),
            AmdOp::FMed3 if ty == Type::F16 => {
                self.modified(op::V_MED3_F16, ty, self.args::<3>(value), 0)
            }
            AmdOp::MulLegacy => self.modified(op::V_MUL_DX9_ZERO_F32, ty, self.args::<2>(value), 0),
            AmdOp::FmaLegacy => self.modified(op::V_FMA_DX9_ZERO_F32, ty, self.args::<3>(value), 0),
            AmdOp::DivScale(ty) => self.divide_scale(value, ty),
            AmdOp::DivFmas => self.divide_fmas(value, ty),
            AmdOp::DivFixup => {
                let opcodes = [op::V_DIV_FIXUP_F16, op::V_DIV_FIXUP_F32, op::V_DIV_FIXUP_F64];
                self.modified(by_width(opcodes, ty)?, ty, self.args::<3>(value), 0)
            }
            AmdOp::TrigPreop if ty == Type::F64 => self.plain::<2>(op::V_TRIG_PREOP_F64, value),
            AmdOp::CvtPkRtz => {
                self.modified(op::V_CVT_PK_RTZ_F16_F32, Type::F32, self.args::<2>(value), 0)
            }

            AmdOp::MulU24 => self.plain::<2>(op::V_MUL_U32_U24, value),
            AmdOp::MulI24 => self.plain::<2>(op::V_MUL_I32_I24, value),
            AmdOp::UnsignedField if ty == Type::I32 => self.plain::<3>(op::V_BFE_U32, value),
            AmdOp::SignedField if ty == Type::I32 => self.plain::<3>(op::V_BFE_I32, value),
            AmdOp::LeadingSignBits => {
                let source = self.args::<1>(value).map(|arg| self.dword(arg));
                self.alu([op::S_CLS_I32, op::V_CLS_I32], source).into()
            }
            AmdOp::Perm => self.plain::<3>(op::V_PERM_B32, value),
            AmdOp::AlignByte => {
                // Generations differ on the count's width, and so on which constants are inline.
                let [high, low, count] = self.args(value).map(|arg| self.get(arg));
                let count = count.lo.bits().map_or(count, |bits| (bits & 31).into());
                self.valu_vals(op::V_ALIGNBYTE_B32, [high, low, count])
            }
            AmdOp::MbcntLo => self.plain::<2>(op::V_MBCNT_LO_U32_B32, value),
            AmdOp::MbcntHi if !self.wave64 => self.get(self.func.args(value)[1]),
            AmdOp::MbcntHi => self.plain::<2>(op::V_MBCNT_HI_U32_B32, value),
            _ => return None,
        })
    }

    /// An instruction that takes the operands as they are.
    fn plain<const N: usize>(&mut self, opcode: Opcode, value: Value) -> Val {
        let sources = self.args::<N>(value).map(|arg| self.get(arg));
        self.valu_vals(opcode, sources)
    }

    fn clock(&mut self, steady: bool) -> Option<Val> {
        /// The low 20 bits of the hardware register `SHADER_CYCLES`.
        const SHORT_CYCLES: u16 = 29 | 19 << 11;
        const CYCLES: [u16; 2] = [29 | 31 << 11, 30 | 31 << 11];
        const GET_REAL_TIME: u16 = 131;
        let direct = if steady { op::S_MEMREALTIME } else { op::S_MEMTIME };
        Some(if self.target.has(Feature::ShaderCyclesRegister) && !steady {
            Val {
                lo: self.ordered(op::S_GETREG_B32, SHORT_CYCLES, 1, &[]).lo,
                hi: Operand::constant(0),
            }
        } else if self.target.has(direct) {
            self.ordered(direct, 0, 2, &[])
        } else if steady && !self.target.has(op::S_SENDMSG_RTN_B64) {
            // As LLVM defines it for a processor with no such clock.
            Val::of(&[Operand::constant(0); 2])
        } else if steady {
            self.ordered(op::S_SENDMSG_RTN_B64, GET_REAL_TIME, 2, &[])
        } else if self.target.has(Feature::ShaderCyclesHiLoRegisters) {
            // If the high half changes meanwhile, the count passed through that with a low half of zero.
            let [before, low, hi] =
                [1, 0, 1].map(|half| self.ordered(op::S_GETREG_B32, CYCLES[half], 1, &[]));
            Val { lo: self.choose_if_equal([before, hi], low, 0.into()).lo, hi: hi.lo }
        } else {
            return None;
        })
    }

    /// Only HSA has a handler. Where waves run with privileges that make `s_trap` do nothing, the
    /// wave rings its queue's doorbell with the request to abort, and halts.
    pub(super) fn trap(&mut self) -> Val {
        const GET_DOORBELL: u16 = 128;
        const INTERRUPT: u16 = 1;
        if !self.target.has(Feature::TrapHandler) {
            return self.control(op::S_ENDPGM, 0);
        }
        self.control(op::S_TRAP, 2);
        if self.target.has(Feature::PrivEnabledTrap2NopBug) {
            let doorbell = self.ordered(op::S_SENDMSG_RTN_B32, GET_DOORBELL, 1, &[]).lo;
            let doorbell = self.salu(op::S_AND_B32, [doorbell, Operand::constant(0x3ff)]);
            let abort = self.salu(op::S_OR_B32, [doorbell, Operand::constant(0x400)]);
            self.emit(op::S_MOV_B32, &[Operand::M0.into()], &[abort.into()]);
            self.control(op::S_SENDMSG, INTERRUPT);
            self.control(op::S_SETHALT, 5);
            self.control(op::S_ENDPGM, 0);
        }
        Val::NONE
    }

    fn divide_scale(&mut self, value: Value, ty: Type) -> Val {
        let opcode = if ty == Type::F64 { op::V_DIV_SCALE_F64 } else { op::V_DIV_SCALE_F32 };
        let sources = self.args::<3>(value).map(|arg| self.get(arg));
        // The first source must be the very register of one of the others.
        let mut legal = self.sources(opcode, sources);
        let twin = if sources[0] == sources[1] { 1 } else { 2 };
        if sources[0] == sources[twin] && legal[0] != legal[twin] {
            legal = sources.map(|source| self.vector(source));
        }
        let results = [self.temps(Bank::Vector, ty == Type::F64), self.new_mask()];
        self.emit(opcode, &[results[0], results[1].with(OperandFlags::PREFERS_VCC)], &legal);
        self.tuple(results)
    }

    fn divide_fmas(&mut self, value: Value, ty: Type) -> Val {
        let opcode = if ty == Type::F64 { op::V_DIV_FMAS_F64 } else { op::V_DIV_FMAS_F32 };
        let [a, b, c, scales] = self.args(value);
        let (sources, modifiers) = self.float_sources(ty, [a, b, c]);
        let [a, b, c] = self.sources(opcode, sources);
        let scales = self.get(scales);
        let scales = self.in_bank(Bank::Scalar, scales).with(OperandFlags::IN_VCC);
        let def = self.temps(Bank::Vector, ty == Type::F64);
        self.emit(opcode, &[def], &[a, b, c, scales]).modifiers = modifiers;
        def
    }

    fn control_intrinsic(&mut self, value: Value, operation: AmdOp) -> Option<Val> {
        match operation {
            AmdOp::SignalFirst => {
                // In a workgroup of one wave the signal does nothing, and leaves SCC as it was.
                self.emit(op::S_CMP_EQ_U32, &[], &[0.into(), 0.into()]);
                let barrier = self.immediate(self.func.args(value)[0]);
                if !matches!(barrier as i32, -4..=31) {
                    return None;
                }
                self.ordered(op::S_BARRIER_SIGNAL_ISFIRST, 0, 0, &[barrier.into()]);
                return Some(self.mask_from_scc());
            }
            AmdOp::ExitingWave
                if matches!(self.target.generation(), Generation::Gfx9 | Generation::Gfx10) =>
            {
                const EXITING_WAVE: u32 = 239;
                let source = Operand::new(mir::Kind::Special, EXITING_WAVE);
                return Some(self.ordered(op::S_MOV_B32, 0, 1, &[source.into()]));
            }
            AmdOp::WaveBarrier => self.wait(WaitFor::empty()),
            AmdOp::SchedBarrier => {
                self.unpaired.clear();
                self.pseudo(mir::Op::SchedBarrier, &[], &[]).memory.flags = MemoryFlags::ORDERED;
            }
            // Pipelines with different ids run one after another, which keeps the order of each.
            AmdOp::SchedGroupBarrier | AmdOp::IglpOpt => {
                let args = self.func.args(value).iter().take(2);
                let uses: Vec<Val> = args.map(|&arg| self.immediate(arg).into()).collect();
                self.pseudo(mir::Op::SchedGroup, &[], &uses);
            }
            AmdOp::EndProgram => return Some(self.control(op::S_ENDPGM, 0)),
            _ => return None,
        }
        Some(Val::NONE)
    }
}
