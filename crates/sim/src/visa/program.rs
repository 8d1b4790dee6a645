//! Decoded vISA. Every variable of a kernel or function has a place in one array of bytes, its
//! frame, and operands hold offsets into that.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::types::Type;

pub const MAX_LANES: usize = 32;

/// Where the predefined variables lie in every frame.
pub mod predefined {
    pub const R0: u32 = 0;
    pub const SP: u32 = 64;
    pub const FP: u32 = 72;
    pub const CR0: u32 = 80;
    pub const CE0: u32 = 84;
    pub const HW_ID: u32 = 88;
    pub const SR0: u32 = 96;
    /// The finalizer gives `%arg` and `%retval` the same registers.
    pub const ARGUMENTS: u32 = 128;
    pub const ARGUMENT_REGISTERS: u32 = 32;
    pub const RESULT_REGISTERS: u32 = 12;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    General,
    Predicate,
    Address,
    Surface,
    Sampler,
}

#[derive(Debug, Clone, Copy)]
pub struct Variable {
    pub class: Class,
    pub ty: Type,
    pub start: u32,
    pub size: u32,
    /// The index in [`Unit::storage`] of the variable that it is, or is an alias of.
    pub root: u32,
}

/// A kernel with its subroutines, or a function that is called through the stack.
#[derive(Default)]
pub struct Unit<'a> {
    pub name: &'a str,
    pub variables: FxHashMap<&'a str, Variable>,
    /// In the order of the text.
    pub declared: Vec<Variable>,
    /// The bytes of each variable that is no alias.
    pub storage: Vec<Range<u32>>,
    /// Variables that start as the bytes at an offset in the thread's payload.
    pub inputs: Vec<(Variable, u32)>,
    pub attributes: FxHashMap<&'a str, u32>,
    pub instructions: Vec<Instruction<'a>>,
}

impl Unit<'_> {
    pub fn frame_bytes(&self) -> u32 {
        self.storage.last().map_or(0, |last| last.end)
    }
}

pub struct Instruction<'a> {
    pub origin: Origin<'a>,
    pub lanes: Lanes,
    pub predicate: Option<Predicate>,
    pub action: Action<'a>,
}

#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub line: usize,
    pub text: &'a str,
    /// What the last `FILE` and `LOC` say.
    pub file: &'a str,
    pub source_line: u32,
}

/// `(M5_NM, 16)`
#[derive(Debug, Clone, Copy)]
pub struct Lanes {
    pub count: u32,
    /// The lane of the thread that the instruction's first lane is.
    pub first: u32,
    pub ignores_mask: bool,
}

impl Lanes {
    pub const SCALAR: Self = Self { count: 1, first: 0, ignores_mask: true };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    Each,
    Any,
    All,
}

#[derive(Debug, Clone, Copy)]
pub struct Predicate {
    /// Of the instruction's first lane.
    pub start: u32,
    pub combine: Combine,
    pub is_inverted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Direct(u32),
    /// `offset` bytes after the address that lies at `address`. With `is_by_row`, each row has an
    /// address of its own.
    Indirect {
        address: u32,
        offset: i32,
        is_by_row: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region {
    pub start: Start,
    pub ty: Type,
    /// In elements: between rows, in a row, and between neighbours in a row.
    pub vertical: u32,
    pub width: u32,
    pub horizontal: u32,
}

impl Region {
    pub fn strided(start: u32, ty: Type, stride: u32) -> Self {
        Self { start: Start::Direct(start), ty, vertical: stride, width: 1, horizontal: 0 }
    }

    /// The bytes from the first lane's element to this lane's.
    #[inline]
    pub fn step(&self, lane: u32) -> u32 {
        (lane / self.width * self.vertical + lane % self.width * self.horizontal) * self.ty.size()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifier {
    pub is_absolute: bool,
    pub is_negated: bool,
    pub is_inverted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Region(Region, Modifier),
    Immediate(Type, u64),
    /// Eight numbers of four bits, which become words.
    Packed(Type, u32),
}

impl Source {
    pub fn ty(&self) -> Type {
        match *self {
            Self::Region(Region { ty, .. }, _) | Self::Immediate(ty, _) | Self::Packed(ty, _) => ty,
        }
    }

    pub fn modifier(&self) -> Modifier {
        if let Self::Region(_, modifier) = *self { modifier } else { Modifier::default() }
    }
}

pub enum Action<'a> {
    /// A label, a fence, or a note for the finalizer.
    Nothing,
    Compute(Computation),
    /// `setp` from a scalar: each lane takes its bit.
    Unpack(Region, Source),
    /// `mov` from a predicate.
    Pack(Region, Variable),
    AddressOf(&'a str, Region),
    Access(Box<Access>),
    Image(Box<ImageAccess>),
    Barrier,
    Goto(usize),
    Jump(usize),
    Switch(Source, Vec<usize>),
    Call(usize),
    StackCall {
        callee: Callee<'a>,
        arguments: u32,
        results: u32,
    },
    Return,
    /// Stands after the last instruction of a kernel, subroutine or function.
    End,
}

pub enum Callee<'a> {
    Named(&'a str),
    At(Source),
}

pub struct Computation {
    pub op: Op,
    pub saturates: bool,
    pub destination: Option<Region>,
    /// The carry, the borrow or the upper half.
    pub second: Option<Region>,
    pub sources: SmallVec<[Source; 3]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Move,
    Select,
    /// The outcomes that give true: 1 for less, 2 for equal, 4 for greater, 8 for unordered.
    Compare(u8),
    Add,
    AddCarry,
    SubtractBorrow,
    AddAddress,
    Average,
    Multiply,
    MultiplyHigh,
    MultiplyAdd,
    MultiplyAddWide,
    DotProduct,
    Divide,
    Remainder,
    Minimum,
    Maximum,
    /// Any function of three bits, by its truth table.
    Logic(u8),
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateLeft,
    RotateRight,
    ExtractField,
    InsertField,
    ReverseBits,
    CountBits,
    LeadingZeros,
    FirstBitHigh,
    FirstBitLow,
    ExactDivide,
    ExactRoot,
    Root,
    Inverse,
    InverseRoot,
    Exp2,
    Log2,
    Power,
    Sine,
    Cosine,
    Fraction,
    Floor,
    Ceiling,
    Nearest,
    Truncate,
}

#[derive(Debug, Clone, Copy)]
pub enum Space {
    Flat,
    Shared,
    Scratch,
    /// The buffer at this index of the binding table.
    Bound(Source),
}

/// Any untyped message. A lane's address is `base * unit + addresses[lane] * scale + offset`.
pub struct Access {
    pub space: Space,
    pub base: Option<Source>,
    pub unit: u64,
    pub addresses: Option<Region>,
    pub scale: u64,
    pub offset: i64,
    pub alignment: u32,
    /// The bytes of one element in memory.
    pub size: u32,
    /// Each element's offset from the address, and its place in each lane.
    pub elements: Vec<(u32, Region)>,
    pub kind: AccessKind,
}

pub enum AccessKind {
    /// `pads` says that what an element leaves of its place becomes zero, and not undefined.
    Load {
        pads: bool,
    },
    Store,
    /// For a swap, the operands are what is expected and what replaces it.
    Atomic(Atomic, [Option<Region>; 2]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Atomic {
    Load,
    Increment,
    Decrement,
    Exchange,
    Add,
    Subtract,
    SignedMinimum,
    SignedMaximum,
    Minimum,
    Maximum,
    And,
    Or,
    Xor,
    FloatAdd,
    FloatSubtract,
    FloatMinimum,
    FloatMaximum,
    Swap,
    FloatSwap,
}

impl Atomic {
    pub fn operand_count(self) -> usize {
        match self {
            Self::Load | Self::Increment | Self::Decrement => 0,
            Self::Swap | Self::FloatSwap => 2,
            _ => 1,
        }
    }
}

pub struct ImageAccess {
    pub surface: Source,
    pub kind: ImageKind,
    pub coordinates: [Option<Region>; 3],
    pub level: Option<Region>,
    /// Each channel's number, and its place in each lane.
    pub channels: Vec<(usize, Region)>,
}

pub enum ImageKind {
    Read,
    Write,
    Sample(Source),
}
