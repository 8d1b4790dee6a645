//! Appends instructions to a function.

use crate::{Block, BlockData, Flags, Function, Loc, Op, Type, Value};

/// Builds a function block by block. Any method that gives a value may give an earlier or a
/// simpler one instead of making a new instruction.
///
/// Visit blocks in reverse post-order: when a block is entered, all its edges but back edges exist.
pub struct Builder<'f> {
    pub func: &'f mut Function,
    /// Given to each new instruction.
    pub loc: Loc,
    block: Block,
}

impl<'f> Builder<'f> {
    /// Starts the entry block of an empty function.
    pub fn new(func: &'f mut Function) -> Self {
        let block = func.blocks.push(BlockData::default());
        Self { loc: func.loc, func, block }
    }

    pub fn new_block(&mut self) -> Block {
        self.func.blocks.push(BlockData::default())
    }

    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    pub fn block(&self) -> Block {
        self.block
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.emit(Op::Const(bits & ty.mask()), ty.as_int(), &[])
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit_with(op, ty, args, Flags::empty())
    }

    pub fn emit_with(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let value = self.func.create(op, ty, args, flags, self.loc);
        if !op.is_floating() {
            self.func[self.block].insts.push(value);
        }
        value
    }

    /// Adds a phi to the current block. Give it operands with [`Function::set_args`] once all the
    /// block's edges exist.
    pub fn phi(&mut self, ty: Type) -> Value {
        let phi = self.func.create(Op::Phi, ty, &[], Flags::empty(), self.loc);
        self.func[self.block].phis.push(phi);
        phi
    }

    pub fn jump(&mut self, to: Block) {
        self.emit(Op::Jump, Type::Void, &[]);
        self.add_edge(to);
    }

    /// Always makes both edges, unless they are the same one.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        if if_true == if_false {
            return self.jump(if_true);
        }
        self.emit(Op::Branch, Type::Void, &[condition]);
        self.add_edge(if_true);
        self.add_edge(if_false);
    }

    fn add_edge(&mut self, to: Block) {
        self.func[self.block].succs.push(to);
        self.func[to].preds.push(self.block);
    }
}
