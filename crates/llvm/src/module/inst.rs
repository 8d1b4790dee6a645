//! Instructions.

use super::{GlobalId, Intrinsic, List, Type};

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// The type of its result, or void.
    pub ty: Type,
    pub flags: Flags,
    /// In [`Module::operands`](super::Module::operands); [`Op`] gives their order.
    pub operands: List,
    /// Where it lies in the text.
    pub offset: u32,
    /// Its `!dbg`: one more than an index into [`Module::locations`](super::Module::locations), or 0.
    pub location: u32,
}

impl Inst {
    /// An `unreachable`, for a reader to fill in.
    #[inline]
    pub(crate) fn at(offset: u32) -> Self {
        Self {
            op: Op::Unreachable,
            ty: Type::VOID,
            flags: Flags::empty(),
            operands: List::default(),
            offset,
            location: 0,
        }
    }
}

const _: () = assert!(size_of::<Inst>() == 32);

/// What an instruction does. Each comment lists the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// The parameter with this instruction's index. It lies in no block.
    Param,
    /// `a, b`
    Binary(BinaryOp),
    /// `a`
    FNeg,
    /// `a`
    Freeze,
    /// `a`
    Cast(CastOp),
    /// `a, b`
    ICmp(IntPredicate),
    /// `a, b`
    FCmp(FloatPredicate),
    /// `condition, if true, if false`
    Select,
    /// `value, block` for each incoming edge.
    Phi,
    /// `vector, index`
    ExtractElement,
    /// `vector, element, index`
    InsertElement,
    /// `a, b`; the mask is in [`Module::indices`](super::Module::indices).
    ShuffleVector {
        mask: u32,
    },
    /// `aggregate`; the path is in [`Module::indices`](super::Module::indices).
    ExtractValue {
        path: u32,
        depth: u8,
    },
    /// `aggregate, field`
    InsertValue {
        path: u32,
        depth: u8,
    },
    /// `pointer, indices...`; any of them may be a vector. The first index steps over `element`s.
    GetElementPtr {
        element: Type,
    },
    /// `count`. The result is in the address space written, which hand-written IR leaves at 0.
    Alloca {
        element: Type,
        align_log2: u8,
    },
    /// `pointer`
    Load(Access),
    /// `value, pointer`
    Store(Access),
    /// `pointer, value`
    AtomicRmw(AtomicOp, Access),
    /// `pointer, expected, new`; the result is `{old, i1 success}`.
    CmpXchg {
        access: Access,
        failure: Ordering,
    },
    /// None. The alignment means nothing.
    Fence(Access),
    /// `arguments...`, which need not fit the callee's signature. The callee may be an alias.
    Call(GlobalId),
    /// `callee, arguments...`
    CallIndirect,
    /// `arguments...`, checked against the intrinsic's signature. The global gives its full name.
    Intrinsic(Intrinsic, GlobalId),
    /// `arguments...`; an index into [`Module::inline_asm`](super::Module::inline_asm).
    InlineAsm(u32),
    /// `list`
    VaArg,
    /// `block`
    Jump,
    /// `condition, block if true, block if false`
    Branch,
    /// `value, default block`, then `constant, block` for each case.
    Switch,
    /// `value`, or none.
    Return,
    Unreachable,
}

impl Op {
    pub fn is_terminator(self) -> bool {
        matches!(self, Self::Jump | Self::Branch | Self::Switch | Self::Return | Self::Unreachable)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastOp {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    /// Also `ptrtoaddr`.
    PtrToInt,
    IntToPtr,
    Bitcast,
    AddrSpaceCast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntPredicate {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

/// As a number, the set of outcomes for which it holds: 1 equal, 2 greater, 4 less, 8 unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatPredicate {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    FMaximum,
    FMinimum,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ordering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncScope {
    SingleThread,
    Wavefront,
    /// `workgroup`, or NVIDIA's `block`.
    Workgroup,
    Cluster,
    /// `agent`, or NVIDIA's `device`.
    Agent,
    #[default]
    System,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// As written, or else the type's.
    pub align_log2: u8,
    pub ordering: Ordering,
    pub scope: SyncScope,
}

bitflags::bitflags! {
    /// An instruction's keywords, and what its metadata says.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const NUW = 1;
        /// On `getelementptr`: `nusw`, which `inbounds` implies.
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAME_SIGN = 1 << 5;
        const IN_BOUNDS = 1 << 6;
        const NNAN = 1 << 7;
        const NINF = 1 << 8;
        const NSZ = 1 << 9;
        const ARCP = 1 << 10;
        const CONTRACT = 1 << 11;
        const AFN = 1 << 12;
        const REASSOC = 1 << 13;
        const FAST = 0x7f << 7;
        /// `!fpmath` allows an error of 1 ulp or more.
        const ULP_1 = 1 << 14;
        /// `!fpmath` allows an error of 2.5 ulp or more.
        const ULP_2_5 = 1 << 15;
        const VOLATILE = 1 << 16;
        const WEAK = 1 << 17;
        /// The sync scope ends in `one-as`: it orders only the address space accessed.
        const ONE_ADDRESS_SPACE = 1 << 18;
        const NONTEMPORAL = 1 << 19;
        const INVARIANT_LOAD = 1 << 20;
        const NO_CLOBBER = 1 << 21;
        const NO_FINE_GRAINED_MEMORY = 1 << 22;
        const NO_REMOTE_MEMORY = 1 << 23;
        const IGNORE_DENORMAL_MODE = 1 << 24;
        /// `!noalias.addrspace` rules out private memory.
        const NOT_PRIVATE = 1 << 25;
        /// On a fence, `!mmra` names the memory that it orders. If it names none, it orders all.
        const FENCES_SHARED = 1 << 26;
        const FENCES_GLOBAL = 1 << 27;
        /// `!fpmath` allows an error of 2 ulp or more.
        const ULP_2 = 1 << 28;
    }
}
