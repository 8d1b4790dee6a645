//! Operations, their flags and their effects.

use bitflags::bitflags;

use crate::{
    Access, AmdOp, Asm, AtomicOp, Func, IntelOp, Ordering, Prototype, PtxOp, R600Op, Scope, Slot,
    Space, Symbol, Type,
};

/// What an instruction does. Unless a comment says otherwise, operands are as wide as the result,
/// the meaning is LLVM's, and arithmetic on a packed type works on each half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // These five belong to no block, and are available everywhere.
    /// Zero-extended bits. The type is always an integer type.
    Const(u64),
    /// Undefined or poison.
    Undef,
    /// A parameter of a function. Kernels load theirs from [`Op::KernelArguments`]; in one, this
    /// is the address of an argument in [`Space::Parameter`].
    Param(u32),
    Address(Symbol),
    /// The private address of a stack slot.
    SlotAddress(Slot),

    /// One operand for each predecessor of the block, in their order.
    Phi,
    /// One result of the tuple that is its operand.
    Result(u32),
    /// A copy through which no promise of a flag may be trusted.
    Freeze,
    /// An `I1` condition, then the values for true and false.
    Select,

    Add,
    Sub,
    Mul,
    /// The high half of the product, on `I32` and `I64`.
    UMulHigh,
    SMulHigh,
    UDiv,
    SDiv,
    URem,
    SRem,
    /// With `Or`, `Xor`, `Select` and `Phi`, all the arithmetic that `I1` has.
    And,
    Or,
    Xor,
    /// The amount of a shift is an `I32`, except on `V2I16`. One of the width or more is poison.
    Shl,
    LShr,
    AShr,
    /// High part, low part and an `I32` amount, taken modulo the width. On `I32` and `I64`.
    FunnelLeft,
    FunnelRight,
    SMin,
    SMax,
    UMin,
    UMax,
    Abs,
    UAddSat,
    USubSat,
    SAddSat,
    SSubSat,
    /// The counts take an `I32` or an `I64` and give an `I32`. Zero gives the width.
    LeadingZeros,
    TrailingZeros,
    PopCount,
    /// On `I32`.
    BitReverse,
    /// On `I32`.
    ByteSwap,
    /// Compares scalars of 8 bits or more.
    ICmp(IntCmp),

    ZExt,
    SExt,
    /// The bits of a wider operand from this offset, a multiple of the result's width.
    /// Never gives an `I1`.
    Extract(u8),
    /// Joins a low and a high operand of 8, 16 or 32 bits each.
    Pack,

    /// A pointer plus a byte offset of the same width. The result points into the same object.
    PtrAdd,
    /// Converts between a flat pointer and a shared or private one. Null, which is all ones in
    /// those two spaces, maps to null. Global and constant pointers are flat ones as they stand.
    ///
    /// On NVIDIA every space but the global one needs the cast, and null is nothing special.
    SpaceCast {
        from: Space,
        to: Space,
    },

    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    Fma,
    FNeg,
    FAbs,
    CopySign,
    /// `minnum`: a NaN operand gives the other.
    FMin,
    FMax,
    Canonicalize,
    Sqrt,
    Floor,
    Ceil,
    RoundToZero,
    RoundToEven,
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Sin,
    Cos,
    Pow,
    /// A scalar and an `I32` exponent.
    Ldexp,
    FrexpMantissa,
    /// The `I32` exponent of a scalar of the given type.
    FrexpExponent(Type),
    /// Compares scalars of the given type.
    FCmp(FloatCmp, Type),
    /// Tests a scalar of the given type against an `I32` mask with the bits of `llvm.is.fpclass`.
    FClass(Type),
    /// Conversions are scalar. This one rounds or extends from the given type.
    FConvert(Type),
    /// From the given type to `I32` or `I64`.
    FToSigned(Type),
    FToUnsigned(Type),
    /// From `I32` or `I64`.
    SignedToF,
    UnsignedToF,

    /// Takes an address. The result is a tuple if the access counts more than one. Never an `I1`.
    Load(Access),
    /// Takes an address, then the values.
    Store(Access),
    /// Takes an address, then the operands.
    Atomic(AtomicOp, Access),
    /// Orders accesses to shared memory, to global memory, or to both.
    Fence {
        ordering: Ordering,
        scope: Scope,
        shared: bool,
        global: bool,
    },
    /// Waits for the whole workgroup. It implies no fence, but no access moves across it.
    Barrier,
    Trap,

    /// The lane's index in its workgroup along an axis, 0 to 2.
    WorkItemId(u8),
    WorkGroupId(u8),
    /// The constant pointer to the kernel's arguments.
    KernelArguments,

    /// Calls always give a tuple, or nothing.
    Call(Func),
    /// Takes the callee's address, then the arguments.
    CallIndirect(Prototype),
    /// Takes the parts of each input in order, and gives those of each output, as a tuple.
    Asm(Asm),
    Amd(AmdOp),
    Ptx(PtxOp),
    R600(R600Op),
    Intel(IntelOp),

    // Terminators. Their targets are the block's successors.
    Jump,
    /// Goes to the first successor if its operand is true. The two successors differ.
    Branch,
    Return,
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCmp {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

impl IntCmp {
    /// The comparison that is true where this one is false.
    pub const fn inverse(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Ult => Self::Uge,
            Self::Ule => Self::Ugt,
            Self::Ugt => Self::Ule,
            Self::Uge => Self::Ult,
            Self::Slt => Self::Sge,
            Self::Sle => Self::Sgt,
            Self::Sgt => Self::Sle,
            Self::Sge => Self::Slt,
        }
    }

    /// The same comparison with its operands exchanged.
    pub const fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Ult => Self::Ugt,
            Self::Ule => Self::Uge,
            Self::Ugt => Self::Ult,
            Self::Uge => Self::Ule,
            Self::Slt => Self::Sgt,
            Self::Sle => Self::Sge,
            Self::Sgt => Self::Slt,
            Self::Sge => Self::Sle,
        }
    }

    /// The same order among unsigned numbers.
    pub const fn unsigned(self) -> Self {
        match self {
            Self::Slt => Self::Ult,
            Self::Sle => Self::Ule,
            Self::Sgt => Self::Ugt,
            Self::Sge => Self::Uge,
            other => other,
        }
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }
}

bitflags! {
    /// The outcomes for which a comparison is true. The bits are LLVM's predicate numbers.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatCmp: u8 {
        const EQUAL = 1;
        const GREATER = 2;
        const LESS = 4;
        const UNORDERED = 8;
    }
}

impl FloatCmp {
    /// The same comparison with its operands exchanged.
    pub const fn swapped(self) -> Self {
        let bits = self.bits();
        Self::from_bits_retain(bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1)
    }
}

bitflags! {
    /// Promises and permissions. Dropping one is always right, except for `VOLATILE`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// Also on `PtrAdd`, and on `Extract(0)`.
        const NO_UNSIGNED_WRAP = 1;
        /// On `PtrAdd`, LLVM's `inbounds` or `nusw`.
        const NO_SIGNED_WRAP = 1 << 1;
        /// A division or right shift drops only zeros.
        const EXACT = 1 << 2;
        /// The operands of an `Or` share no bit, so it is also a sum.
        const DISJOINT = 1 << 3;
        /// The operand of a `ZExt` or `UnsignedToF` is not negative.
        const NON_NEGATIVE = 1 << 4;
        /// The operand of a count is not zero, or that of a `SpaceCast` is not null.
        const NON_ZERO = 1 << 5;

        const NO_NAN = 1 << 6;
        const NO_INFINITY = 1 << 7;
        const NO_SIGNED_ZERO = 1 << 8;
        const RECIPROCAL = 1 << 9;
        const CONTRACT = 1 << 10;
        const APPROXIMATE = 1 << 11;
        const REASSOCIATE = 1 << 12;
        /// `!fpmath` allows at least 1, 2 or 2.5 units in the last place. Each implies those before.
        const ULP_1 = 1 << 13;
        const ULP_2 = 1 << 14;
        const ULP_2_5 = 1 << 15;

        const VOLATILE = 1 << 16;
        const NON_TEMPORAL = 1 << 17;
        /// Nothing writes the loaded bytes while the kernel runs.
        const INVARIANT = 1 << 18;
        /// Nothing in this kernel writes the loaded bytes before the load.
        const NOT_CLOBBERED = 1 << 19;
        /// An atomic operation touches no fine-grained memory.
        const COARSE_GRAINED = 1 << 20;
        /// An atomic operation touches no memory of another device.
        const NOT_REMOTE = 1 << 21;
        /// An atomic operation may flush or keep denormals.
        const ANY_DENORMALS = 1 << 22;
        /// An atomic operation through a flat pointer touches no private memory.
        const NOT_PRIVATE = 1 << 23;

        /// An `Fma` may round its product first.
        const UNFUSED = 1 << 27;

        /// Inline assembly does nothing but compute its results.
        const PURE = 1 << 28;
        /// A `Param`, or a `Result` of inline assembly, is the same in all lanes.
        const UNIFORM = 1 << 29;

        /// Where a `Select` gives a constant NaN, any NaN will do.
        const ANY_NAN = 1 << 28;
        /// The dwords of a load that nothing uses may lie outside the object.
        const SPARSE = 1 << 29;
        /// A `PtrAdd` of a constant is a base for accesses to share: nothing merges its constant
        /// with theirs.
        const BASE = 1 << 30;
    }
}

bitflags! {
    /// What keeps an instruction from being merged, moved or deleted.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Effects: u8 {
        const READS = 1;
        const WRITES = 2;
        /// Depends on which lanes run it: it stays in its block, and is never duplicated.
        const CONVERGENT = 4;
        /// Must run, in order with every other effect.
        const ORDERED = 8;
    }
}

impl Op {
    /// Whether two operations are the same variant, whatever their fields. Quicker than `==`.
    #[inline]
    pub fn is(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    /// That of a load, a store or an atomic operation.
    #[inline]
    pub const fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    /// True of the operations that belong to no block.
    pub const fn is_floating(self) -> bool {
        matches!(
            self,
            Self::Const(_) | Self::Undef | Self::Param(_) | Self::Address(_) | Self::SlotAddress(_)
        )
    }

    pub const fn is_terminator(self) -> bool {
        matches!(self, Self::Jump | Self::Branch | Self::Return | Self::Unreachable)
    }

    /// The operation that gives the same result from two operands in the other order.
    #[inline]
    pub const fn commuted(self) -> Option<Self> {
        match self {
            Self::Add | Self::Mul | Self::UMulHigh | Self::SMulHigh => Some(self),
            Self::And | Self::Or | Self::Xor | Self::UAddSat | Self::SAddSat => Some(self),
            Self::SMin | Self::SMax | Self::UMin | Self::UMax => Some(self),
            Self::FAdd | Self::FMul | Self::FMin | Self::FMax => Some(self),
            Self::ICmp(cmp) => Some(Self::ICmp(cmp.swapped())),
            Self::FCmp(cmp, ty) => Some(Self::FCmp(cmp.swapped(), ty)),
            _ => None,
        }
    }

    /// The effects of the operation itself; [`Inst::effects`](crate::Inst::effects) adds its flags.
    #[inline]
    pub fn effects(self) -> Effects {
        let atomic = |access: Access| match access.ordering {
            Ordering::NotAtomic => Effects::empty(),
            _ => Effects::ORDERED,
        };
        match self {
            Self::Load(access) => Effects::READS | atomic(access),
            Self::Store(access) => Effects::WRITES | atomic(access),
            Self::Atomic(..) | Self::Fence { .. } => Effects::all() - Effects::CONVERGENT,
            Self::Barrier | Self::Call(_) | Self::CallIndirect(_) | Self::Asm(_) => Effects::all(),
            Self::Amd(op) => op.effects(),
            Self::Ptx(op) => op.effects,
            Self::R600(op) => op.effects(),
            Self::Intel(op) => op.effects(),
            Self::Trap | Self::Jump | Self::Branch | Self::Return | Self::Unreachable => {
                Effects::ORDERED
            }
            _ => Effects::empty(),
        }
    }
}
