//! Machine code, from selection to encoding.
//!
//! Every value is a dword-sized SSA [`Temp`]. A register tuple is a *group* of operands that must
//! lie in consecutive registers. Allocation fills in each operand's register and removes the phis.
//!
//! There are two control-flow graphs over one list of blocks, which is in layout order:
//!
//! - The **wave graph** is the path of the program counter. It holds every block. Scalar
//!   registers, waits and hazards follow it.
//! - The **lane graph** is the path of one lane: the input's own graph. Vector registers follow
//!   it. Its blocks run with exactly the lanes that are in them enabled, so a vector copy there
//!   leaves other lanes alone. Blocks outside it hold only scalar code, and only they change EXEC
//!   for longer than one instruction.
//!
//! In both graphs, no edge is critical, a definition dominates its uses, only back edges go
//! backward, and a loop is contiguous. A block with one lane successor has one wave successor.
//!
//! SCC, EXEC and M0 are not allocated. They are fixed operands, or implied by the opcode, and order
//! the instructions that touch them. SCC and M0 are never live between blocks, but may be live
//! where allocation adds code, so copies and spills leave them alone.

mod calls;
mod effects;
mod inst;
pub mod matrix;
mod operand;
mod print;
mod queries;
#[cfg(test)]
pub(crate) mod samples;
mod split;
mod validate;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

pub use calls::{Call, Stack};
pub use effects::Effects;
pub use inst::{Inst, Memory, MemoryFlags, Op, WaitFor};
pub use operand::{Bank, Kind, Operand, OperandFlags, Temp, groups};
pub use queries::{VCC, mask_register, scalar_group};
pub use split::{needs_even_register, place_shared_address, split_groups};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "b");

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Each defines one temp. It has a use for each lane predecessor if the temp is a vector, and
    /// for each wave predecessor if it is a scalar: a temp of its own bank, a constant or undefined.
    pub phis: Vec<Inst>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
    pub in_lane_graph: bool,
    pub loop_depth: u16,
    pub wave_preds: SmallVec<[BlockId; 4]>,
    pub wave_succs: SmallVec<[BlockId; 2]>,
    pub lane_preds: SmallVec<[BlockId; 4]>,
    pub lane_succs: SmallVec<[BlockId; 2]>,
}

impl Block {
    pub fn preds(&self, bank: Bank) -> &[BlockId] {
        if bank == Bank::Scalar { &self.wave_preds } else { &self.lane_preds }
    }

    pub fn succs(&self, bank: Bank) -> &[BlockId] {
        if bank == Bank::Scalar { &self.wave_succs } else { &self.lane_succs }
    }
}

/// How the wave leaves a block. A conditional exit takes the first wave successor if its condition
/// holds, and otherwise the second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// Ends the program.
    #[default]
    End,
    Jump,
    IfScc,
    /// An `optional` branch only saves time: the code on the other path is right with no lane
    /// enabled, if it is straight and holds only ALU, vector memory and LDS instructions.
    IfNoLanes {
        optional: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub blocks: PrimaryMap<BlockId, Block>,
    pub temps: PrimaryMap<Temp, Bank>,
    /// Each instruction's definitions, then its uses.
    pub operands: Vec<Operand>,
    /// The most waves per SIMD worth aiming for: LDS and attributes allow no more.
    pub max_waves: u32,
    /// The waves per SIMD that a workgroup, or an attribute, needs. Spill to reach them.
    pub min_waves: u32,
    /// A guess at the bytes of LDS that it uses, for where the launch decides how many it gets.
    pub shared_reach: u32,
    /// Private memory per lane. Spill slots go after what selection put here.
    pub scratch_bytes: u32,
    pub asm: crate::asm::Statements,
    pub calls: Vec<Call>,
    pub stack: Stack,
    /// Whether it has an [`Op::Widen`].
    pub widens: bool,
    /// A bit for each SGPR that allocation must leave alone.
    pub reserved_sgprs: u64,
    /// Finished code that goes before the first block, and that no pass sees.
    pub prologue: Vec<u8>,
    /// Filled in by allocation.
    pub registers: Registers,
    pub has_accumulators: bool,
    pub is_allocated: bool,
    /// Only with full debug information.
    pub(crate) trail: Option<Box<crate::debug::Trail>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// One past the highest register used, not counting VCC.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    /// Before GFX9, the first SGPR of the resource for scratch memory.
    pub scratch_resource: u16,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
}

impl Function {
    /// Empties the function, and keeps its memory.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.temps.clear();
        self.operands.clear();
        self.asm = Default::default();
        self.calls.clear();
        (self.stack, self.reserved_sgprs, self.widens) = Default::default();
        (self.registers, self.shared_reach) = (Registers::default(), 0);
        self.prologue.clear();
        self.trail = None;
        (self.has_accumulators, self.is_allocated) = (false, false);
    }

    /// Makes an instruction that no block holds yet.
    #[inline]
    pub fn inst(&mut self, op: Op, defs: &[Operand], uses: &[Operand], loc: ir::Loc) -> Inst {
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_slice(defs);
        self.operands.extend_from_slice(uses);
        let (def_count, use_count) = (defs.len() as u16, uses.len() as u32);
        Inst { def_count, use_count, ..Inst::new(op, first_operand, loc) }
    }

    #[inline]
    pub fn defs(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.defs()]
    }

    #[inline]
    pub fn uses(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.uses()]
    }
}
