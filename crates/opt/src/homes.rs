//! The block of each value.

use ir::{Block, EntityRef, Function, Value};

#[derive(Default)]
pub(crate) struct Homes(Vec<Block>);

/// For a value that was made since, and has not been given a block.
const UNKNOWN: u32 = u32::MAX - 1;

impl Homes {
    pub(crate) fn compute(&mut self, func: &Function) {
        self.0.clear();
        self.0.resize(func.insts.len(), Block::ENTRY);
        for (block, data) in func.blocks.iter().skip(1) {
            data.phis.iter().chain(&data.insts).for_each(|value| self.0[value.index()] = block);
        }
    }

    #[inline]
    pub(crate) fn get(&self, value: Value) -> Option<Block> {
        self.0.get(value.index()).copied().filter(|block| block.as_u32() != UNKNOWN)
    }

    /// The entry for a floating value.
    #[inline]
    pub(crate) fn of(&self, value: Value) -> Block {
        self.get(value).unwrap_or(Block::ENTRY)
    }

    pub(crate) fn set(&mut self, value: Value, block: Block) {
        if self.0.len() <= value.index() {
            self.0.resize(value.index() + 1, Block::from_u32(UNKNOWN));
        }
        self.0[value.index()] = block;
    }
}
