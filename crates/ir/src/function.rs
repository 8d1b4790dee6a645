//! Functions: blocks of instructions in flat arrays.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::builder::Numbering;
use crate::debug::trace::{Event, Trace};
use crate::{
    Denormals, Effects, Flags, Kernel, KernelArgument, KnownBits, Linkage, Loc, Op, Prototype, Type,
};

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
    /// Whether it writes memory, and is sure to have a machine instruction that does.
    pub fn is_placed_write(&self) -> bool {
        matches!(self.op, Op::Store(_) | Op::Atomic(..) | Op::Call(_) | Op::CallIndirect(_))
    }

    pub fn may_write_private(&self) -> bool {
        match self.op {
            Op::Store(access) | Op::Atomic(_, access) => {
                matches!(access.space, crate::Space::Private | crate::Space::Flat)
            }
            op => matches!(op, Op::Call(_) | Op::CallIndirect(_)),
        }
    }

    #[inline]
    pub fn effects(&self) -> Effects {
        if !self.flags.intersects(Flags::VOLATILE | Flags::PURE) {
            self.op.effects()
        } else if self.flags.contains(Flags::VOLATILE) {
            self.op.effects() | Effects::ORDERED
        } else {
            // Nobody knows that it is no load, or reads no other lane.
            Effects::READS | Effects::CONVERGENT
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
    /// Only in a function that has a trace.
    pub events: Vec<Event>,
}

/// Private memory of a fixed size.
#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u32,
    pub align_log2: u8,
}

/// What the input asks of the calls of a function, on a target that has calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    #[default]
    Free,
    Always,
    Never,
}

/// One without blocks is defined elsewhere.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub loc: Loc,
    pub linkage: Linkage,
    pub kernel: Option<Kernel>,
    /// On AMD, what the attributes of any other function say about the kernels that reach it.
    pub callers: Option<Box<Kernel>>,
    pub denormals: Denormals,
    /// Addresses in every space have 32 bits, as on R600.
    pub has_narrow_pointers: bool,
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    pub prototype: Option<Prototype>,
    pub inlining: Inlining,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// Every instruction ever made, including those that no block holds any more.
    pub insts: PrimaryMap<Value, Inst>,
    /// Set once a back end has begun to expand what its target lacks. From then on, folding makes
    /// only operations that the function has already, and plain arithmetic of 32 and 64 bits.
    pub legalized: bool,
    /// Only with full debug information.
    pub trace: Option<Box<Trace>>,
    operands: Vec<Value>,
    pub(crate) known: PrimaryMap<Value, KnownBits>,
    floating: FxHashMap<(Op, Type), Value>,
    pub(crate) numbering: Numbering,
}

impl Function {
    /// Makes the function as new, and keeps its larger allocations.
    pub fn clear(&mut self) {
        let Self { name, blocks, insts, operands, known, floating, numbering, .. } =
            std::mem::take(self);
        *self =
            Self { name, blocks, insts, operands, known, floating, numbering, ..Self::default() };
        self.name.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.known.clear();
        self.floating.clear();
    }

    /// Makes an instruction that no block holds yet.
    pub fn create(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags, loc: Loc) -> Value {
        self.push(op, ty, args, flags, loc, KnownBits::unknown(ty))
    }

    /// Makes a copy of an instruction, with other operands, that no block holds yet.
    pub fn copy(&mut self, inst: Inst, known: KnownBits, args: &[Value]) -> Value {
        self.push(inst.op, inst.ty, args, inst.flags, inst.loc, known)
    }

    /// The one value of an operation that belongs to no block.
    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        let next = self.insts.next_key();
        let value = *self.floating.entry((op, ty)).or_insert(next);
        if value == next {
            let (known, flags) = KnownBits::infer(self, op, ty, &[], Flags::empty());
            self.push(op, ty, &[], flags, self.loc, known);
        }
        value
    }

    /// The floating values made so far, in no particular order.
    pub fn floating_values(&self) -> impl Iterator<Item = Value> {
        self.floating.values().copied()
    }

    /// The constant that has the low bits of a number.
    pub fn integer(&mut self, ty: Type, bits: u64) -> Value {
        self.floating(Op::Const(bits & ty.mask()), ty.as_int())
    }

    pub fn add_phi(&mut self, block: Block, ty: Type, args: &[Value], loc: Loc) -> Value {
        let phi = self.create(Op::Phi, ty, args, Flags::empty(), loc);
        self[block].phis.push(phi);
        phi
    }

    /// Appends an instruction without folding it.
    pub fn add_inst(&mut self, block: Block, op: Op, ty: Type, args: &[Value], loc: Loc) -> Value {
        let value = self.create(op, ty, args, Flags::empty(), loc);
        self[block].insts.push(value);
        value
    }

    #[inline]
    pub(crate) fn push(
        &mut self,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
        loc: Loc,
        known: KnownBits,
    ) -> Value {
        self.known.push(known);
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

    /// Notes that an instruction leaves its block for one that runs at other times.
    #[inline]
    pub fn mark_moved(&mut self, value: Value) {
        self.insts[value].loc = self.insts[value].loc.moved();
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self[block].insts.last().expect("a block ends in a terminator")
    }

    #[inline]
    pub fn known(&self, value: Value) -> KnownBits {
        self.known[value]
    }

    /// Adds to what is known of a value.
    pub fn assume(&mut self, value: Value, known: KnownBits) {
        self.known[value] = self.known[value].both(known);
    }

    /// For a value whose bits are about to change.
    pub fn forget(&mut self, value: Value) {
        self.known[value] = KnownBits::unknown(self[value].ty);
    }

    #[inline]
    pub fn pointer_type(&self, space: crate::Space) -> Type {
        if self.has_narrow_pointers { Type::I32 } else { space.pointer_type() }
    }

    /// The most lanes that a workgroup can have along an axis.
    pub fn group_extent(&self, axis: u8) -> u32 {
        match &self.kernel {
            Some(Kernel { required_group_size: Some(size), .. }) => size[usize::from(axis)],
            Some(kernel) if kernel.max_group_size > 0 => kernel.max_group_size,
            _ => 1024,
        }
    }

    /// An address as a base and a constant offset, which may be zero.
    #[inline]
    pub fn split_address(&self, address: Value) -> (Value, i64) {
        if self[address].op.is(Op::PtrAdd)
            && !self[address].flags.contains(Flags::BASE)
            && let &[base, offset] = self.args(address)
            && let Some(offset) = self.constant(offset)
        {
            return (base, self[address].ty.signed(offset));
        }
        (address, 0)
    }

    /// The kernel's pointer argument that lies `offset` bytes past an address, with its index.
    pub fn pointer_argument_at(
        &self,
        address: Value,
        offset: u32,
    ) -> Option<(usize, &KernelArgument)> {
        let (base, start) = self.split_address(address);
        if !self[base].op.is(Op::KernelArguments) {
            return None;
        }
        let arguments = &self.kernel.as_ref()?.arguments;
        let offset = start.wrapping_add(offset.into());
        let index = arguments.binary_search_by_key(&offset, |it| it.offset.into()).ok()?;
        arguments[index].pointer.map(|_| (index, &arguments[index]))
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
