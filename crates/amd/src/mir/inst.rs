//! Machine instructions.

use std::ops::Range;

use amd_isa::{Modifiers, Opcode};
use bitflags::bitflags;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// The definition groups fill the destination slots of [`amd_isa::Inst`] in order, and the use
    /// groups its source slots. A tied use that has no slot comes last. Encodings are chosen after
    /// allocation: selection leaves each instruction legal in its longest one, and says `v_fma_f32`
    /// rather than `v_fmac_f32`.
    Machine(Opcode),
    Phi,
    /// The first instruction. Defines the values that the hardware sets up, with registers given.
    Start,
    /// Defines a scalar pair: the address of a global in the code object, or if the `imm` of its
    /// modifiers is set, that of its entry in the global offset table. Changes SCC.
    Address(ir::Global),
    FunctionAddress(ir::Func),
    /// Waits for those earlier accesses that may still be under way. The memory model needs it.
    Wait(WaitFor),
    /// Saves EXEC in its definition, and keeps the lanes in its use, or if `inverted` those not in
    /// it. It leads to an empty lane block in which allocation may put copies, and then to
    /// `LeaveEdge`. If no copy comes, neither is emitted. Changes SCC.
    EnterEdge {
        inverted: bool,
    },
    /// Restores EXEC from its use, which nothing else reads.
    LeaveEdge,
    /// Nothing is scheduled across it.
    SchedBarrier,
    /// Asks for an interleaving. Its uses are constants: the mask and the size of
    /// `llvm.amdgcn.sched.group.barrier`, or the strategy of `llvm.amdgcn.iglp.opt`.
    SchedGroup,
    /// A statement of inline assembly, by its index in [`Function::asm`](super::Function::asm).
    Asm(u32),
    /// By its index in [`Function::calls`](super::Function::calls). Arguments and results are fixed.
    Call(u32),
    /// The last instruction of a function, or of a shader that has results. Its uses are fixed.
    Return,
    /// Saves EXEC in its definition, and enables all lanes, or all of each quad that has one.
    Widen {
        quads: bool,
    },
    /// Restores EXEC from its use, in the block of the `Widen` before it.
    Narrow,
    /// Defines a scalar pair after allocation: the words of the scratch resource that a driver
    /// without a runtime fills in.
    ScratchBase,
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct WaitFor: u8 {
        /// Global and flat loads, and atomics that return a value.
        const LOADS = 1;
        const STORES = 1 << 1;
        const SHARED = 1 << 2;
        const SCALARS = 1 << 3;
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MemoryFlags: u8 {
        const READS = 1;
        const WRITES = 1 << 1;
        /// Keeps its order with every access to the spaces below, and every other ordered
        /// instruction. It is never deleted.
        const ORDERED = 1 << 2;
        /// The spaces that it may touch. A load that nothing can disturb names none.
        const GLOBAL = 1 << 3;
        const SHARED = 1 << 4;
        const PRIVATE = 1 << 5;
        const ALL_SPACES = Self::GLOBAL.bits() | Self::SHARED.bits() | Self::PRIVATE.bits();
    }
}

/// What scheduling may assume about an instruction's accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub flags: MemoryFlags,
    /// Accesses with different objects never overlap. 0 may overlap anything.
    pub object: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// An index into [`Function::operands`](super::Function::operands).
    pub first_operand: u32,
    pub def_count: u16,
    pub use_count: u32,
    pub modifiers: Modifiers,
    pub memory: Memory,
    pub loc: ir::Loc,
}

impl Inst {
    /// An instruction with no operands yet.
    #[inline]
    pub fn new(op: Op, first_operand: u32, loc: ir::Loc) -> Self {
        let (modifiers, memory) = (Modifiers::default(), Memory::default());
        Self { op, first_operand, def_count: 0, use_count: 0, modifiers, memory, loc }
    }

    #[inline]
    pub fn defs(&self) -> Range<usize> {
        let first = self.first_operand as usize;
        first..first + usize::from(self.def_count)
    }

    #[inline]
    pub fn uses(&self) -> Range<usize> {
        let first = self.defs().end;
        first..first + self.use_count as usize
    }
}
