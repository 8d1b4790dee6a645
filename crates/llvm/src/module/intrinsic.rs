//! The intrinsics that the reader knows: their names, without `llvm.` and type suffixes, and their signatures.
//!
//! A signature is `result:parameters`, one letter a type:
//!
//! | Letter | Type |
//! |---|---|
//! | `v b c s i l h f d` | void, `i1`, `i8`, `i16`, `i32`, `i64`, `half`, `float`, `double` |
//! | `H`, `q`, `R` | `<2 x half>`; `<4 x float>`; a buffer resource |
//! | `_`, `A` | anything; anything that has a size |
//! | `I`, `F`, `Q` | any integer, float or pointer, or a vector of them |
//! | `N`, `P` | any one integer or pointer |
//! | `J`, `G`, `m` | integers, floats or `i1`s, as many as the first capital's type has |
//! | `V` | a vector of the first capital's type |
//! | digit | the type of that capital, counted from 0 |
//! | `{..}` | a struct |
//! | `#x`, `?x`, `*` | a literal; a literal that may be missing; anything more |

macro_rules! intrinsics {
    ($($variant:ident $($name:literal)|+ $signature:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Intrinsic {
            $(#[doc = concat!($("`llvm.", $name, "` ",)+)] $variant,)*
            /// `llvm.amdgcn.mfma.*`, `smfmac.*`, `wmma.*` or `swmmac.*`. Its name gives its shape.
            Matrix,
            /// `llvm.amdgcn.{raw,struct}[.ptr].buffer.atomic.*`. Its name gives its operation.
            BufferAtomic,
            /// Any other name. Lowering checks the operands of those that it knows.
            Unknown,
        }

        impl Intrinsic {
            fn from_stem(stem: &str) -> Option<Self> {
                match stem {
                    $($($name)|+ => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn signature(self) -> &'static [u8] {
                match self {
                    $(Self::$variant => $signature.as_bytes(),)*
                    Self::Matrix | Self::BufferAtomic => b"A:*",
                    Self::Unknown => b"_:*",
                }
            }
        }
    };
}

intrinsics! {
    // Integers
    Abs "abs" "I:0#b",
    SMin "smin" "I:00",
    SMax "smax" "I:00",
    UMin "umin" "I:00",
    UMax "umax" "I:00",
    SCmp "scmp" "I:J1",
    UCmp "ucmp" "I:J1",
    Ctpop "ctpop" "I:0",
    Ctlz "ctlz" "I:0#b",
    Cttz "cttz" "I:0#b",
    BitReverse "bitreverse" "I:0",
    ByteSwap "bswap" "I:0",
    Fshl "fshl" "I:000",
    Fshr "fshr" | "amdgcn.alignbit" "I:000",
    SAddSat "sadd.sat" "I:00",
    UAddSat "uadd.sat" "I:00",
    SSubSat "ssub.sat" "I:00",
    USubSat "usub.sat" "I:00",
    SShlSat "sshl.sat" "I:00",
    UShlSat "ushl.sat" "I:00",
    SAddOverflow "sadd.with.overflow" "{Im}:00",
    UAddOverflow "uadd.with.overflow" "{Im}:00",
    SSubOverflow "ssub.with.overflow" "{Im}:00",
    USubOverflow "usub.with.overflow" "{Im}:00",
    SMulOverflow "smul.with.overflow" "{Im}:00",
    UMulOverflow "umul.with.overflow" "{Im}:00",
    // Floats
    FAbs "fabs" "F:0",
    CopySign "copysign" "F:00",
    Canonicalize "canonicalize" "F:0",
    Sqrt "sqrt" "F:0",
    Fma "fma" "F:000",
    FMulAdd "fmuladd" "F:000",
    MinNum "minnum" "F:00",
    MaxNum "maxnum" "F:00",
    Minimum "minimum" "F:00",
    Maximum "maximum" "F:00",
    MinimumNum "minimumnum" "F:00",
    MaximumNum "maximumnum" "F:00",
    Floor "floor" "F:0",
    Ceil "ceil" "F:0",
    Trunc "trunc" "F:0",
    Rint "rint" | "nearbyint" | "roundeven" "F:0",
    Round "round" "F:0",
    LRint "lrint" | "llrint" "I:G",
    LRound "lround" | "llround" "I:G",
    Exp "exp" "F:0",
    Exp2 "exp2" "F:0",
    Exp10 "exp10" "F:0",
    Log "log" "F:0",
    Log2 "log2" "F:0",
    Log10 "log10" "F:0",
    Sin "sin" "F:0",
    Cos "cos" "F:0",
    Pow "pow" "F:00",
    PowI "powi" "F:0N",
    Ldexp "ldexp" | "amdgcn.ldexp" "F:0J",
    Frexp "frexp" "{FJ}:0",
    IsFpClass "is.fpclass" "I:G#i",
    FpToSiSat "fptosi.sat" "I:G",
    FpToUiSat "fptoui.sat" "I:G",
    FpTruncRound "fptrunc.round" "F:G_",
    ConvertToFp16 "convert.to.fp16" "s:F",
    ConvertFromFp16 "convert.from.fp16" "F:s",
    ArithmeticFence "arithmetic.fence" "F:0",
    // Reductions
    ReduceAdd "vector.reduce.add" "N:V",
    ReduceMul "vector.reduce.mul" "N:V",
    ReduceAnd "vector.reduce.and" "N:V",
    ReduceOr "vector.reduce.or" "N:V",
    ReduceXor "vector.reduce.xor" "N:V",
    ReduceSMin "vector.reduce.smin" "N:V",
    ReduceSMax "vector.reduce.smax" "N:V",
    ReduceUMin "vector.reduce.umin" "N:V",
    ReduceUMax "vector.reduce.umax" "N:V",
    ReduceFAdd "vector.reduce.fadd" "F:0V",
    ReduceFMul "vector.reduce.fmul" "F:0V",
    ReduceFMin "vector.reduce.fmin" "F:V",
    ReduceFMax "vector.reduce.fmax" "F:V",
    ReduceFMinimum "vector.reduce.fminimum" "F:V",
    ReduceFMaximum "vector.reduce.fmaximum" "F:V",
    // Vectors
    VectorInsert "vector.insert" "A:0A#l",
    VectorExtract "vector.extract" "A:A#l",
    StepVector "stepvector" | "experimental.stepvector" "I:",
    // Memory. The masked accesses may have an alignment after the pointer, as before LLVM 22.
    MemCpy "memcpy" | "memcpy.inline" "v:PPN?i#b",
    MemMove "memmove" "v:PPN?i#b",
    MemSet "memset" | "memset.inline" "v:PcN?i#b",
    MaskedLoad "masked.load" "A:P?im0",
    MaskedStore "masked.store" "v:AP?im",
    MaskedGather "masked.gather" "A:Q?im0",
    MaskedScatter "masked.scatter" "v:AQ?im",
    PtrMask "ptrmask" "Q:0J",
    // Hints
    Assume "assume" "v:b",
    Expect "expect" | "expect.with.probability" "I:00*",
    Identity "launder.invariant.group" | "strip.invariant.group" | "ssa.copy"
        | "threadlocal.address" | "annotation" | "ptr.annotation" "A:0*",
    AllowCheck "allow.runtime.check" | "allow.ubsan.check" "b:*",
    ReturnAddress "returnaddress" "P:#i",
    IsConstant "is.constant" "b:A",
    ObjectSize "objectsize" "N:P#b#b#b",
    Nothing "donothing" | "sideeffect" | "lifetime.start"
        | "lifetime.end" | "invariant.end" | "experimental.noalias.scope.decl"
        | "dbg.value" | "dbg.declare" | "dbg.label"
        | "dbg.assign" | "prefetch" | "var.annotation"
        | "pseudoprobe" | "fake.use"
        | "va_end" | "amdgcn.unreachable" "v:*",
    StackSave "stacksave" "P:",
    StackRestore "stackrestore" "v:P",
    VaStart "va_start" "v:P",
    VaCopy "va_copy" "v:PP",
    Reflect "nvvm.reflect" "i:P",
    Token "invariant.start"
        | "experimental.convergence.entry" | "experimental.convergence.anchor"
        | "experimental.convergence.loop" "_:*",
    Trap "trap" | "ubsantrap" "v:*",
    DebugTrap "debugtrap" "v:",
    ReadCycleCounter "readcyclecounter" "l:",
    ReadSteadyCounter "readsteadycounter" "l:",
    // A reader makes instructions of these, so no module has a call of one.
    Upgraded "amdgcn.atomic.inc" | "amdgcn.atomic.dec" | "amdgcn.global.atomic.csub"
        | "amdgcn.ds.fadd" | "amdgcn.ds.fmin" | "amdgcn.ds.fmax"
        | "amdgcn.global.atomic.fadd" | "amdgcn.global.atomic.fmin" | "amdgcn.global.atomic.fmax"
        | "amdgcn.flat.atomic.fadd" | "amdgcn.flat.atomic.fmin" | "amdgcn.flat.atomic.fmax"
        | "amdgcn.global.atomic.fmin.num" | "amdgcn.global.atomic.fmax.num"
        | "amdgcn.flat.atomic.fmin.num" | "amdgcn.flat.atomic.fmax.num"
        | "amdgcn.addrspacecast.nonnull" | "amdgcn.fdiv.fast" "_:*",
    // AMD: the launch
    WorkitemIdX "amdgcn.workitem.id.x" | "r600.read.tidig.x" "i:",
    WorkitemIdY "amdgcn.workitem.id.y" | "r600.read.tidig.y" "i:",
    WorkitemIdZ "amdgcn.workitem.id.z" | "r600.read.tidig.z" "i:",
    WorkgroupIdX "amdgcn.workgroup.id.x" | "r600.read.tgid.x" "i:",
    WorkgroupIdY "amdgcn.workgroup.id.y" | "r600.read.tgid.y" "i:",
    WorkgroupIdZ "amdgcn.workgroup.id.z" | "r600.read.tgid.z" "i:",
    DispatchPtr "amdgcn.dispatch.ptr" "P:",
    DispatchId "amdgcn.dispatch.id" "l:",
    QueuePtr "amdgcn.queue.ptr" "P:",
    KernargSegmentPtr "amdgcn.kernarg.segment.ptr" "P:",
    ImplicitArgPtr "amdgcn.implicitarg.ptr" "P:",
    WavefrontSize "amdgcn.wavefrontsize" "i:",
    GroupStaticSize "amdgcn.groupstaticsize" "i:",
    IsShared "amdgcn.is.shared" "b:P",
    IsPrivate "amdgcn.is.private" "b:P",
    Cluster "amdgcn.cluster.id.x" | "amdgcn.cluster.id.y" | "amdgcn.cluster.id.z"
        | "amdgcn.cluster.workgroup.id.x" | "amdgcn.cluster.workgroup.id.y"
        | "amdgcn.cluster.workgroup.id.z" | "amdgcn.cluster.workgroup.flat.id"
        | "amdgcn.cluster.workgroup.max.id.x" | "amdgcn.cluster.workgroup.max.id.y"
        | "amdgcn.cluster.workgroup.max.id.z" | "amdgcn.cluster.workgroup.max.flat.id" "i:",
    WaveId "amdgcn.wave.id" "i:",
    ExitingWave "amdgcn.pops.exiting.wave.id" "i:",
    // AMD: the wave's modes
    ReadRegister "read_register" | "read_volatile_register" "N:_",
    RelocatedConstant "amdgcn.reloc.constant" "i:_",
    SetRegister "amdgcn.s.setreg" "v:#ii",
    GetRounding "get.rounding" "i:",
    SetRounding "set.rounding" "v:i",
    GetFpMode "get.fpmode" "i:",
    GetFpEnv "get.fpenv" "l:",
    SetFpEnv "set.fpenv" "v:l",
    // AMD: synchronization and scheduling
    SignalFirst "amdgcn.s.barrier.signal.isfirst" "b:#i",
    ClusterBarrier "amdgcn.s.cluster.barrier" "v:",
    CountedBarrier "amdgcn.s.barrier.init" | "amdgcn.s.barrier.signal.var" "v:Pi",
    NamedBarrier "amdgcn.s.barrier.join" | "amdgcn.s.wakeup.barrier" "v:P",
    NamedBarrierState "amdgcn.s.get.named.barrier.state" "i:P",
    LeaveBarrier "amdgcn.s.barrier.leave" "v:#s",
    Counter "amdgcn.ds.append" | "amdgcn.ds.consume" "i:P#b",
    OrderedCount "amdgcn.ds.ordered.add" | "amdgcn.ds.ordered.swap" "i:Pi#i#i#b#i#b#b",
    CountedWaveSync "amdgcn.ds.gws.init" | "amdgcn.ds.gws.barrier" | "amdgcn.ds.gws.sema.br" "v:ii",
    WaveSync "amdgcn.ds.gws.sema.v" | "amdgcn.ds.gws.sema.p" | "amdgcn.ds.gws.sema.release.all" "v:i",
    CooperativeLoad "amdgcn.cooperative.atomic.load.32x4B" | "amdgcn.cooperative.atomic.load.16x8B"
        | "amdgcn.cooperative.atomic.load.8x16B" "I:P#i_",
    CooperativeStore "amdgcn.cooperative.atomic.store.32x4B" | "amdgcn.cooperative.atomic.store.16x8B"
        | "amdgcn.cooperative.atomic.store.8x16B" "v:PI#i_",
    Barrier "amdgcn.s.barrier" | "r600.group.barrier" "v:",
    WaveBarrier "amdgcn.wave.barrier" "v:",
    SchedBarrier "amdgcn.sched.barrier" "v:#i",
    SchedGroupBarrier "amdgcn.sched.group.barrier" "v:#i#i#i",
    IglpOpt "amdgcn.iglp.opt" "v:#i",
    SetPrio "amdgcn.s.setprio" "v:#s",
    Sleep "amdgcn.s.sleep" "v:#i",
    Waitcnt "amdgcn.s.waitcnt" "v:#i",
    EndProgram "amdgcn.endpgm" "v:",
    // AMD: across lanes
    ReadFirstLane "amdgcn.readfirstlane" "A:0",
    ReadLane "amdgcn.readlane" "A:0i",
    WriteLane "amdgcn.writelane" "A:0i0",
    Ballot "amdgcn.ballot" "N:b",
    InverseBallot "amdgcn.inverse.ballot" "b:N",
    WaveICmp "amdgcn.icmp" "N:J1#i",
    WaveFCmp "amdgcn.fcmp" "N:G1#i",
    MbcntLo "amdgcn.mbcnt.lo" "i:ii",
    MbcntHi "amdgcn.mbcnt.hi" "i:ii",
    WaveShuffle "amdgcn.wave.shuffle" "A:0i",
    DsBpermute "amdgcn.ds.bpermute" "i:ii",
    DsPermute "amdgcn.ds.permute" "i:ii",
    DsSwizzle "amdgcn.ds.swizzle" "i:i#i",
    UpdateDpp "amdgcn.update.dpp" "A:00#i#i#i#b",
    MovDpp "amdgcn.mov.dpp" "A:0#i#i#i#b",
    MovDpp8 "amdgcn.mov.dpp8" "A:0#i",
    Permlane16 "amdgcn.permlane16" "A:00ii#b#b",
    PermlaneX16 "amdgcn.permlanex16" "A:00ii#b#b",
    Permlane64 "amdgcn.permlane64" "A:0",
    WaveReduceAdd "amdgcn.wave.reduce.add" "N:0#i",
    WaveReduceAnd "amdgcn.wave.reduce.and" "N:0#i",
    WaveReduceOr "amdgcn.wave.reduce.or" "N:0#i",
    WaveReduceXor "amdgcn.wave.reduce.xor" "N:0#i",
    WaveReduceSMin "amdgcn.wave.reduce.min" "N:0#i",
    WaveReduceSMax "amdgcn.wave.reduce.max" "N:0#i",
    WaveReduceUMin "amdgcn.wave.reduce.umin" "N:0#i",
    WaveReduceUMax "amdgcn.wave.reduce.umax" "N:0#i",
    WaveReduceSub "amdgcn.wave.reduce.sub" "N:0#i",
    WaveReduceFloat "amdgcn.wave.reduce.fadd" | "amdgcn.wave.reduce.fsub"
        | "amdgcn.wave.reduce.fmin" | "amdgcn.wave.reduce.fmax" "F:0#i",
    // AMD: arithmetic
    Dead "amdgcn.dead" "A:",
    RsqClamp "amdgcn.rsq.clamp" "F:0",
    Perm "amdgcn.perm" "i:iii",
    AlignByte "amdgcn.alignbyte" "i:iii",
    Ubfe "amdgcn.ubfe" "N:0ii",
    Sbfe "amdgcn.sbfe" "N:0ii",
    MulU24 "amdgcn.mul.u24" "N:ii",
    MulI24 "amdgcn.mul.i24" "N:ii",
    MulHiU24 "amdgcn.mulhi.u24" "i:ii",
    MulHiI24 "amdgcn.mulhi.i24" "i:ii",
    FMed3 "amdgcn.fmed3" "F:000",
    Fract "amdgcn.fract" "F:0",
    FrexpMant "amdgcn.frexp.mant" "F:0",
    FrexpExp "amdgcn.frexp.exp" "N:G",
    AmdClass "amdgcn.class" "b:Fi",
    AmdRcp "amdgcn.rcp" "F:0",
    AmdRsq "amdgcn.rsq" | "r600.recipsqrt.ieee" "F:0",
    AmdSqrt "amdgcn.sqrt" "F:0",
    AmdExp2 "amdgcn.exp2" "F:0",
    AmdLog2 "amdgcn.log" "F:0",
    AmdSin "amdgcn.sin" "F:0",
    AmdCos "amdgcn.cos" "F:0",
    CvtPkRtz "amdgcn.cvt.pkrtz" "H:ff",
    LeadingSignBits "amdgcn.sffbh" "i:i",
    MulLegacy "amdgcn.fmul.legacy" "f:ff",
    FmaLegacy "amdgcn.fma.legacy" "f:fff",
    DivScale "amdgcn.div.scale" "{Fb}:00#b",
    DivFmas "amdgcn.div.fmas" "F:000b",
    DivFixup "amdgcn.div.fixup" "F:000",
    TrigPreop "amdgcn.trig.preop" "d:di",
    // R600
    R600GroupsX "r600.read.ngroups.x" "i:",
    R600GroupsY "r600.read.ngroups.y" "i:",
    R600GroupsZ "r600.read.ngroups.z" "i:",
    R600GlobalSizeX "r600.read.global.size.x" "i:",
    R600GlobalSizeY "r600.read.global.size.y" "i:",
    R600GlobalSizeZ "r600.read.global.size.z" "i:",
    R600LocalSizeX "r600.read.local.size.x" "i:",
    R600LocalSizeY "r600.read.local.size.y" "i:",
    R600LocalSizeZ "r600.read.local.size.z" "i:",
    R600ImplicitArgPtr "r600.implicitarg.ptr" "P:",
    R600RsqClamped "r600.recipsqrt.clamped" "f:f",
    R600Dot4 "r600.dot4" "f:qq",
    R600Cube "r600.cube" "q:q",
    R600Kill "r600.kill" "v:f",
    R600Export "r600.store.swizzle" "v:q#i#i",
    R600Stream "r600.store.stream.output" "v:q#i#i#i",
    R600StoreTyped "r600.rat.store.typed" "v:RR#i",
    R600Tex "r600.tex" "q:q#i#i#i#i#i#i#i#i#i",
    R600TexCompare "r600.texc" "q:q#i#i#i#i#i#i#i#i#i",

    // AMD: shaders.
    InterpolateHalf "amdgcn.interp.p2.f16" "h:ff#i#i#bi",
    Export "amdgcn.exp" "v:#i#iA000#b#b",
    ExportCompressed "amdgcn.exp.compr" "v:#i#iA0#b#b",
    ExportRow "amdgcn.exp.row" "v:#i#iA000#bi",
    Kill "amdgcn.kill" "v:b",
    Demote "amdgcn.wqm.demote" "v:b",
    IsLive "amdgcn.ps.live" | "amdgcn.live.mask" "b:",
    QuadVote "amdgcn.wqm.vote" "b:b",
    WholeQuads "amdgcn.wqm" "A:0",
    SoftQuads "amdgcn.softwqm" "A:0",
    StrictQuads "amdgcn.strict.wqm" "A:0",
    StrictWave "amdgcn.strict.wwm" | "amdgcn.wwm" "A:0",
    SetInactive "amdgcn.set.inactive" "A:00",
    InitExec "amdgcn.init.exec" "v:#l",
    InitExecFromInput "amdgcn.init.exec.from.input" "v:i#i",

    // AMD: buffers. The resource is a `ptr addrspace(8)` or a `<4 x i32>`.
    MakeBufferRsrc "amdgcn.make.buffer.rsrc" "P:PsNi",
    RawBufferLoad "amdgcn.raw.ptr.buffer.load" | "amdgcn.raw.buffer.load" "A:Rii#i",
    RawAtomicLoad "amdgcn.raw.ptr.atomic.buffer.load" | "amdgcn.raw.atomic.buffer.load" "A:Rii#i",
    StructAtomicLoad "amdgcn.struct.ptr.atomic.buffer.load" | "amdgcn.struct.atomic.buffer.load" "A:Riii#i",
    RawBufferStore "amdgcn.raw.ptr.buffer.store" | "amdgcn.raw.buffer.store" "v:ARii#i",
    ScalarBufferLoad "amdgcn.s.buffer.load" "A:Ri#i",
    RawFormatLoad "amdgcn.raw.ptr.buffer.load.format" | "amdgcn.raw.buffer.load.format" "A:Rii#i",
    RawFormatStore "amdgcn.raw.ptr.buffer.store.format" | "amdgcn.raw.buffer.store.format" "v:ARii#i",
    StructFormatLoad "amdgcn.struct.ptr.buffer.load.format" | "amdgcn.struct.buffer.load.format" "A:Riii#i",
    StructFormatStore "amdgcn.struct.ptr.buffer.store.format" | "amdgcn.struct.buffer.store.format" "v:ARiii#i",
    RawTypedLoad "amdgcn.raw.ptr.tbuffer.load" | "amdgcn.raw.tbuffer.load" "A:Rii#i#i",
    RawTypedStore "amdgcn.raw.ptr.tbuffer.store" | "amdgcn.raw.tbuffer.store" "v:ARii#i#i",
    StructTypedLoad "amdgcn.struct.ptr.tbuffer.load" | "amdgcn.struct.tbuffer.load" "A:Riii#i#i",
    StructTypedStore "amdgcn.struct.ptr.tbuffer.store" | "amdgcn.struct.tbuffer.store" "v:ARiii#i#i",
    RawBufferLoadLds "amdgcn.raw.ptr.buffer.load.lds" | "amdgcn.raw.buffer.load.lds" "v:RP#iii#i#i",
    StructBufferLoadLds "amdgcn.struct.ptr.buffer.load.lds" | "amdgcn.struct.buffer.load.lds" "v:RP#iiii#i#i",
    LoadToLds "amdgcn.load.to.lds" | "amdgcn.global.load.lds" "v:PP#i#i#i",
    StructBufferLoad "amdgcn.struct.ptr.buffer.load" | "amdgcn.struct.buffer.load" "A:Riii#i",
    StructBufferStore "amdgcn.struct.ptr.buffer.store" | "amdgcn.struct.buffer.store" "v:ARiii#i",
}

impl Intrinsic {
    /// Which of the nine dwords about the grid it reads, that come before R600's arguments.
    pub fn r600_size(self) -> Option<u8> {
        let index = (self as u16).wrapping_sub(Self::R600GroupsX as u16);
        (index < 9).then_some(index as u8)
    }

    /// The intrinsic called `llvm.` and then `name`. Type suffixes are ignored, since operands say the same.
    pub(crate) fn from_name(name: &str) -> Self {
        if name.starts_with("experimental.constrained.") {
            return Self::Upgraded;
        }
        if let Some(intrinsic) = stems(name).find_map(Self::from_stem) {
            return intrinsic;
        }
        let family = name.strip_prefix("amdgcn.").and_then(|rest| rest.split_once('.'));
        match family {
            Some(("mfma" | "smfmac" | "wmma" | "swmmac", _)) => Self::Matrix,
            Some(("raw" | "struct", rest))
                if rest.trim_start_matches("ptr.").starts_with("buffer.atomic.") =>
            {
                Self::BufferAtomic
            }
            _ => Self::Unknown,
        }
    }
}

/// The name, and then the name with one more of its type suffixes gone each time.
pub(crate) fn stems(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |stem| {
        stem.rsplit_once('.')
            .filter(|(_, suffix)| is_type_suffix(suffix))
            .map(|(shorter, _)| shorter)
    })
}

fn is_type_suffix(suffix: &str) -> bool {
    // A scalar's width ends its name, unlike the mode `f4e`.
    if let [b'i' | b'f' | b's' | b'u', width @ ..] = suffix.as_bytes()
        && !width.is_empty()
        && width.iter().all(u8::is_ascii_digit)
    {
        return true;
    }
    matches!(
        suffix.as_bytes(),
        [b'v' | b'p' | b'a', b'0'..=b'9', ..]
            | [b's', b'_', ..]
            | [b's', b'l', b'_', ..]
            | b"bf16"
            | b"ptr"
            | b"f32i32"
            | b"f16i32"
            | b"f16x2"
            | b"bf16x2"
            | b"half"
            | b"bfloat"
            | b"float"
            | b"double"
    )
}
