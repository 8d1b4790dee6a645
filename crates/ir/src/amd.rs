//! Operations that only AMD processors have.

use crate::{AtomicOp, Effects, Type};

/// An `llvm.amdgcn` intrinsic, or a step in the expansion of a general operation.
///
/// Operands are the intrinsic's, in order, with vectors and resources as dwords and immediates as
/// constants, unless a comment says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AmdOp {
    ImplicitArguments,
    DispatchPointer,
    QueuePointer,
    DispatchId,
    /// The high dword of flat pointers into shared memory.
    SharedAperture,
    PrivateAperture,
    WaveSize,
    StaticLdsSize,

    Rcp,
    Rsq,
    /// The hardware's own square root, exponential and logarithm: 1 ulp, with no denormals.
    Sqrt,
    Exp2,
    Log2,
    /// Of an angle in turns.
    Sin,
    Cos,
    Fract,
    FMed3,
    /// A product in which zero times anything is zero.
    MulLegacy,
    FmaLegacy,
    /// The instruction's three operands, of the given type. Gives the value and an `I1`.
    DivScale(Type),
    DivFmas,
    DivFixup,
    TrigPreop,
    CvtPkRtz,
    CvtPkU8F32,

    MulU24,
    MulI24,
    UnsignedField,
    SignedField,
    /// The count of leading bits that equal the sign, or all ones if every bit does.
    LeadingSignBits,
    Perm,
    AlignByte,
    /// An instruction of the dot-product family: two packed factors, an addend and an `I1` clamp.
    Dot2F32F16,
    Dot4U8,
    Dot8U4,
    /// These have an `I1` before each factor, which makes it signed.
    Dot4I8,
    Dot8I4,

    /// An `I32` or `I64`, whatever the wave size.
    Ballot,
    InverseBallot,
    MbcntLo,
    MbcntHi,
    /// Cross-lane moves work on one dword.
    ReadFirstLane,
    ReadLane,
    WriteLane,
    UpdateDpp,
    MovDpp8,
    PermLane16,
    PermLaneX16,
    PermLane64,
    Swizzle,
    Permute,
    Bpermute,

    /// Buffer operations take four dwords of resource, the index if `indexed`, the lane's offset,
    /// the scalar offset and the cache policy, and then any data. This one gives `count` dwords as
    /// a tuple, or a single value of 8 to 32 bits.
    BufferLoad {
        indexed: bool,
        count: u8,
    },
    BufferStore {
        indexed: bool,
        count: u8,
    },
    BufferAtomic {
        indexed: bool,
        op: AtomicOp,
    },

    /// A 16x16x16 product of `F16`, `BF16` or `I8` factors into `F32`, `F16`, `BF16` or `I32`.
    Wmma {
        factors: Type,
        sum: Type,
    },

    WaveBarrier,
    SchedBarrier,
    SchedGroupBarrier,
    IglpOpt,
    SetPriority,
    Sleep,
    Waitcnt,
    EndProgram,
}

impl AmdOp {
    pub fn effects(self) -> Effects {
        match self {
            Self::Ballot
            | Self::InverseBallot
            | Self::ReadFirstLane
            | Self::ReadLane
            | Self::WriteLane
            | Self::UpdateDpp
            | Self::MovDpp8
            | Self::PermLane16
            | Self::PermLaneX16
            | Self::PermLane64
            | Self::Swizzle
            | Self::Permute
            | Self::Bpermute
            | Self::Wmma { .. } => Effects::CONVERGENT,
            Self::BufferLoad { .. } => Effects::READS,
            Self::BufferStore { .. } => Effects::WRITES,
            Self::BufferAtomic { .. } => Effects::all() - Effects::CONVERGENT,
            Self::WaveBarrier
            | Self::SchedBarrier
            | Self::SchedGroupBarrier
            | Self::IglpOpt
            | Self::SetPriority
            | Self::Sleep
            | Self::Waitcnt
            | Self::EndProgram => Effects::all(),
            _ => Effects::empty(),
        }
    }
}
