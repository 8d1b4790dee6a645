//! What memory operations say about their access.

use crate::Type;

/// An address space, whatever number the input gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// May point into any of the others.
    Flat,
    Global,
    /// Global memory that nothing writes while the kernel runs.
    Constant,
    /// Shared by a workgroup: AMD's LDS.
    Shared,
    /// One lane's stack: AMD's scratch.
    Private,
    /// NVIDIA: the shared memory of every workgroup of a cluster, this one's included.
    Cluster,
    /// NVIDIA: a kernel's `byval` arguments, where they lie. Nothing writes them.
    Parameter,
}

impl Space {
    pub const fn pointer_type(self) -> Type {
        match self {
            Self::Flat | Self::Global | Self::Constant | Self::Parameter => Type::I64,
            Self::Shared | Self::Private | Self::Cluster => Type::I32,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ordering {
    #[default]
    NotAtomic,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

impl Ordering {
    pub const fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease | Self::Sequential)
    }

    pub const fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease | Self::Sequential)
    }
}

/// The lanes with which an atomic operation or a fence synchronizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Lane,
    Wave,
    Group,
    /// Only on NVIDIA.
    Cluster,
    Device,
    #[default]
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// The address is a multiple of two to this power.
    pub align_log2: u8,
    /// How many consecutive values move. More than one are dwords; back ends split what is
    /// wider than their instructions.
    pub count: u8,
    pub ordering: Ordering,
    pub scope: Scope,
}

impl Access {
    /// A plain access to one value.
    pub const fn plain(space: Space, align_log2: u8) -> Self {
        Self { space, align_log2, count: 1, ordering: Ordering::NotAtomic, scope: Scope::System }
    }
}

/// A read-modify-write operation. Its result is the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    /// Takes the expected value, then the new one.
    CompareExchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    /// `old >= x ? 0 : old + 1`
    IncWrap,
    /// `old == 0 || old > x ? x : old - 1`
    DecWrap,
    /// `old >= x ? old - x : old`
    USubCond,
    USubSat,
    FAdd,
    FSub,
    FMin,
    FMax,
    FMinimum,
    FMaximum,
}
