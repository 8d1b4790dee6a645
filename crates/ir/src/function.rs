//! Functions: blocks of instructions in flat arrays.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::{Denormals, Effects, Flags, Kernel, Linkage, Loc, Op, Type};

/// An instruction, and its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    /// Where a function starts. It has no predecessors.
    pub const ENTRY: Self = Self(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub loc: Loc,
    first_operand: u32,
    operand_count: u32,
}

impl Inst {
    pub fn effects(&self) -> Effects {
        if self.flags.contains(Flags::VOLATILE) {
            self.op.effects() | Effects::ORDERED
        } else {
            self.op.effects()
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub phis: Vec<Value>,
    /// In order. The last is the terminator.
    pub insts: Vec<Value>,
    /// No block appears twice.
    pub preds: SmallVec<[Block; 4]>,
    pub succs: SmallVec<[Block; 2]>,
    /// The unrolling that the input asks of the loop that this block heads: 1 forbids it, and
    /// `u32::MAX` asks for all of it.
    pub unroll: Option<u32>,
}

/// Private memory of a fixed size.
#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u32,
    pub align_log2: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub loc: Loc,
    pub linkage: Linkage,
    pub kernel: Option<Kernel>,
    pub denormals: Denormals,
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// Every instruction ever made, including those that no block holds any more.
    pub insts: PrimaryMap<Value, Inst>,
    operands: Vec<Value>,
}

impl Function {
    /// Makes an instruction that no block holds yet.
    pub fn create(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags, loc: Loc) -> Value {
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_slice(args);
        let operand_count = args.len() as u32;
        self.insts.push(Inst { op, ty, flags, loc, first_operand, operand_count })
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        &self.operands[inst.first_operand as usize..][..inst.operand_count as usize]
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &self.insts[value];
        &mut self.operands[inst.first_operand as usize..][..inst.operand_count as usize]
    }

    /// Replaces the operands, which may change in number.
    pub fn set_args(&mut self, value: Value, args: &[Value]) {
        let inst = &mut self.insts[value];
        let fits = args.len() <= inst.operand_count as usize;
        inst.operand_count = args.len() as u32;
        if fits {
            self.args_mut(value).copy_from_slice(args);
        } else {
            inst.first_operand = self.operands.len() as u32;
            self.operands.extend_from_slice(args);
        }
    }

    /// The bits of a value that is a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.insts[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
