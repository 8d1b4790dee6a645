//! Operations that only AMD processors have.

mod families;
mod instruction;

pub use self::instruction::{Family, Field, ImageForm, Instruction, Kind, Role, Row};
use crate::{AtomicOp, Effects, Scope, Type};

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
    /// The cluster's index along an axis, which without clusters is the workgroup's.
    ClusterId(u8),
    /// Four bits each for the workgroup's place in its cluster along the three axes, for the last
    /// places, and for the last of them all in one row.
    ClusterPlaces,
    /// The wave's index in its workgroup.
    WaveId,
    /// The private address of a function's frame, at whose start lie the arguments on the stack.
    FrameBase,
    /// The private address at which a callee's frame would start.
    StackPointer,
    SetStackPointer,
    /// Takes a uniform number of bytes from the stack, and gives their address.
    GrowStack {
        align_log2: u8,
    },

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

    MulU24,
    MulI24,
    UnsignedField,
    SignedField,
    /// The count of leading bits that equal the sign, or all ones if every bit does.
    LeadingSignBits,
    Perm,
    AlignByte,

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
        /// That of an `atomicrmw`. An intrinsic has only its policy.
        scope: Option<Scope>,
    },

    /// Loads `bytes` a lane straight into shared memory, where the lanes' data lie side by side.
    /// Takes a global address and the cache policy, and then the shared address of lane 0's data.
    LoadToShared {
        bytes: u8,
    },
    /// The same, with a buffer's operands.
    BufferLoadToShared {
        indexed: bool,
        bytes: u8,
    },

    /// A buffer's operands. It converts by the resource's format, or else by its own. A load gives a
    /// tuple, of dwords that hold two channels each if they are `is_short`.
    FormattedBuffer {
        indexed: bool,
        stores: bool,
        channels: u8,
        is_short: bool,
        format: Option<u8>,
        /// Whether a last dword tells that the load failed.
        has_status: bool,
    },

    Export {
        compressed: bool,
        has_row: bool,
    },
    /// The enabled lanes whose operand is false are no longer live. Tells whether any in the wave is.
    Discard,
    /// Ends a shader that has no live lane.
    Abandon,
    /// Whether the lane is neither a helper nor discarded, or whether one in its quad is.
    IsLive {
        quad: bool,
    },
    AnyInQuad,
    /// Sets EXEC at the start: to a mask, or to as many lanes as a field of a dword says.
    EnableLanes,
    /// A dword that helper lanes compute too.
    WithHelpers,
    /// A dword that is computed with the whole wave enabled, or whole quads.
    Whole {
        quads: bool,
    },
    /// On the way to [`Self::Whole`]: the first dword in the enabled lanes, and the second in the others.
    SetInactive,

    /// Takes its operands' values one after another, with immediates as `I32` constants.
    Instruction(Instruction),

    /// An `I64` count of shader cycles, or of ticks at a steady rate.
    Clock {
        steady: bool,
    },
    /// Signals the barrier that a constant names, and tells whether this wave is the first to.
    SignalFirst,
    /// Which wave of overlapping pixels is the next to leave its ordered section.
    ExitingWave,
    WaveBarrier,
    SchedBarrier,
    SchedGroupBarrier,
    IglpOpt,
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
            | Self::AnyInQuad
            | Self::WithHelpers
            | Self::Whole { .. }
            | Self::SetInactive
            | Self::Bpermute => Effects::CONVERGENT,
            Self::Instruction(instruction) => instruction.effects(),
            Self::BufferLoad { .. } | Self::FormattedBuffer { stores: false, .. } => Effects::READS,
            Self::Export { .. } | Self::IsLive { .. } => Effects::ORDERED | Effects::CONVERGENT,
            Self::BufferStore { .. } | Self::FormattedBuffer { .. } => Effects::WRITES,
            Self::BufferAtomic { .. } => Effects::all() - Effects::CONVERGENT,
            Self::WaveBarrier
            | Self::SignalFirst
            | Self::ExitingWave
            | Self::StackPointer
            | Self::SetStackPointer
            | Self::Discard
            | Self::Abandon
            | Self::EnableLanes
            | Self::GrowStack { .. }
            | Self::SchedBarrier
            | Self::SchedGroupBarrier
            | Self::IglpOpt
            | Self::LoadToShared { .. }
            | Self::BufferLoadToShared { .. }
            | Self::Clock { .. }
            | Self::EndProgram => Effects::all(),
            _ => Effects::empty(),
        }
    }
}
