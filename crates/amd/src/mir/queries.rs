//! Small questions about the graphs and operands.

use std::ops::Range;

use super::{Bank, Block, BlockId, Function, Inst, Kind, Op, Operand, OperandFlags, Temp};

/// The scalar register number of VCC's low half.
pub const VCC: u16 = 106;

/// Consecutive SGPRs as one operand, for code that is added after allocation.
pub fn scalar_group(first: u16, count: u8) -> Vec<Operand> {
    let member = |offset| Operand {
        width: if offset == 0 { count } else { 0 },
        ..Operand::register(Bank::Scalar, first + offset)
    };
    (0..count.into()).map(member).collect()
}

/// Likewise the one or two of a lane mask.
pub fn mask_register(first: u16, target: &amd_isa::Target) -> Vec<Operand> {
    scalar_group(first, target.mask_count())
}

impl Bank {
    /// Those that selection uses, one for each graph.
    pub const ALL: [Bank; 2] = [Bank::Scalar, Bank::Vector];

    /// The kind of its temps.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self {
            Bank::Scalar => Kind::Sgpr,
            Bank::Vector => Kind::Vgpr,
            Bank::Accumulator => Kind::Agpr,
        }
    }
}

impl Operand {
    /// For code that is added after allocation. It names no temp in particular.
    pub const fn register(bank: Bank, reg: u16) -> Self {
        Self { reg, ..Self::new(bank.kind(), 0) }
    }

    #[inline]
    pub fn temp_and_bank(self) -> Option<(Temp, Bank)> {
        let bank = match self.kind {
            Kind::Sgpr => Bank::Scalar,
            Kind::Vgpr => Bank::Vector,
            Kind::Agpr => Bank::Accumulator,
            _ => return None,
        };
        Some((Temp::from_u32(self.value), bank))
    }
}

impl Inst {
    /// The definitions and the uses.
    #[inline]
    pub fn operands(&self) -> Range<usize> {
        self.first_operand as usize..self.uses().end
    }

    /// The first operand of the definition group that the use group at `used` must, or should, share.
    #[inline]
    pub fn partner_of(&self, used: usize, operands: &[Operand]) -> usize {
        let first = self.first_operand as usize;
        if !matches!(self.op, Op::Asm(_)) {
            return first;
        }
        let earlier = operands[self.uses().start..used].iter();
        let tied = earlier.filter(|operand| operand.flags.contains(OperandFlags::TIED));
        first + tied.map(|head| usize::from(head.width)).sum::<usize>()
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
    /// The banks that its temps may be in.
    #[inline]
    pub fn banks(&self) -> &'static [Bank] {
        &[Bank::Scalar, Bank::Vector, Bank::Accumulator][..2 + usize::from(self.has_accumulators)]
    }

    /// The last block of the loop that `header` starts in the bank's graph, if it starts one.
    #[inline]
    pub fn loop_end(&self, header: BlockId, bank: Bank) -> Option<BlockId> {
        self.blocks[header].preds(bank).iter().copied().filter(|&pred| pred >= header).max()
    }

    /// A place to report what concerns the whole function.
    pub fn first_loc(&self) -> ir::Loc {
        self.blocks
            .values()
            .find_map(|block| block.insts.first())
            .map(|inst| inst.loc)
            .unwrap_or_default()
    }

    /// The definitions of [`Op::Start`].
    pub fn start_values(&self) -> &[Operand] {
        let first = self.blocks.values().next().and_then(|block| block.insts.first());
        first.filter(|inst| inst.op == Op::Start).map_or(&[], |start| self.defs(start))
    }
}
