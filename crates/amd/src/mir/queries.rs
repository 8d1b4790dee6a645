//! Small questions about the graphs and operands.

use std::ops::Range;

use super::{Bank, Block, BlockId, Function, Inst, Kind, Op, Operand, Temp};

/// The scalar register number of VCC's low half.
pub const VCC: u16 = 106;

impl Bank {
    pub const ALL: [Bank; 2] = [Bank::Scalar, Bank::Vector];

    /// The kind of its temps.
    #[inline]
    pub const fn kind(self) -> Kind {
        if matches!(self, Bank::Scalar) { Kind::Sgpr } else { Kind::Vgpr }
    }
}

impl Operand {
    /// For code that is added after allocation. It names no temp in particular.
    pub const fn register(bank: Bank, reg: u16) -> Self {
        Self { reg, ..Self::new(bank.kind(), 0) }
    }

    #[inline]
    pub fn temp_and_bank(self) -> Option<(Temp, Bank)> {
        Some((self.temp()?, if self.kind == Kind::Sgpr { Bank::Scalar } else { Bank::Vector }))
    }
}

impl Inst {
    /// The definitions and the uses.
    #[inline]
    pub fn operands(&self) -> Range<usize> {
        self.first_operand as usize..self.uses().end
    }
}

impl Block {
    /// A guess at how often it runs.
    pub fn frequency(&self) -> f32 {
        8f32.powi(self.loop_depth.min(8).into())
    }

    /// Whether it is in the graph that the bank's registers follow.
    #[inline]
    pub fn is_in_graph(&self, bank: Bank) -> bool {
        bank == Bank::Scalar || self.in_lane_graph
    }
}

impl Function {
    /// The last block of the loop that `header` starts in the bank's graph, if it starts one.
    #[inline]
    pub fn loop_end(&self, header: BlockId, bank: Bank) -> Option<BlockId> {
        self.blocks[header].preds(bank).iter().copied().filter(|&pred| pred >= header).max()
    }

    /// The definitions of [`Op::Start`].
    pub fn start_values(&self) -> &[Operand] {
        let first = self.blocks.values().next().and_then(|block| block.insts.first());
        first.filter(|inst| inst.op == Op::Start).map_or(&[], |start| self.defs(start))
    }
}
