//! Appends instructions to a function, folding them and sharing equal ones on the way.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::cfg::Subtree;
use crate::{
    Block, BlockData, Cfg, EntityRef, Flags, Function, KnownBits, Loc, Op, Ordering, Space, Type,
    Value,
};

/// The instructions that later equal ones may stand for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Numbering(HashTable<Numbered>);

#[derive(Clone, Copy, Debug)]
struct Numbered {
    value: Value,
    hash: u32,
    scope: u32,
}

fn hash_of(op: Op, ty: Type, args: &[Value]) -> u32 {
    let detail = match op {
        Op::Extract(offset) => offset.into(),
        Op::Ptx(op) => op.asm.as_u32(),
        Op::R600(crate::R600Op::Input(index)) => index.into(),
        _ => 0,
    };
    args.iter().fold(
        FxBuildHasher.hash_one((std::mem::discriminant(&op), ty, detail)) as u32,
        |hash, arg| (hash ^ arg.as_u32()).wrapping_mul(0x9e37_79b1).rotate_left(15),
    )
}

/// The table takes its tag from the top of a hash and its bucket from the bottom.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// Builds a function block by block. Any method that gives a value may give an earlier or a
/// simpler one instead of making a new instruction.
pub struct Builder<'f> {
    pub func: &'f mut Function,
    /// Given to each new instruction.
    pub loc: Loc,
    block: Block,
    /// The blocks whose dominance is known. Each is the scope of its own index; a block that is
    /// made later gets a scope past these, which only it can see.
    subtrees: &'f [Subtree],
    /// The last known block entered. It dominates the current one.
    home: Block,
    scope: u32,
    next_scope: u32,
    /// How many rules of the folder are in progress.
    pub(crate) depth: u32,
}

impl<'f> Builder<'f> {
    /// Starts the entry block of an empty function.
    pub fn new(func: &'f mut Function) -> Self {
        func.blocks.push(BlockData::default());
        Self::with_dominance(func, &[Subtree::ALONE])
    }

    /// Starts to refill the blocks of a finished function; see [`Self::enter`].
    pub fn resume(func: &'f mut Function, cfg: &'f Cfg) -> Self {
        Self::with_dominance(func, cfg.subtrees())
    }

    fn with_dominance(func: &'f mut Function, subtrees: &'f [Subtree]) -> Self {
        func.numbering.0.clear();
        let (block, next_scope) = (Block::ENTRY, subtrees.len() as u32);
        Self { loc: func.loc, func, block, subtrees, home: block, scope: 0, next_scope, depth: 0 }
    }

    pub fn new_block(&mut self) -> Block {
        self.func.blocks.push(BlockData::default())
    }

    pub fn switch_to(&mut self, block: Block) {
        if block != self.block {
            self.block = block;
            self.scope = self.next_scope;
            self.next_scope += 1;
        }
    }

    /// Appends to `block`, which stands where `home` stood when the builder resumed: it is that
    /// block, or the last of those into which it was split.
    pub fn enter(&mut self, home: Block, block: Block) {
        (self.home, self.block, self.scope) = (home, block, home.as_u32());
    }

    pub fn block(&self) -> Block {
        self.block
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.func.integer(ty, bits)
    }

    /// The nearest `F16`, `F32` or `F64`.
    pub fn real(&mut self, ty: Type, number: f64) -> Value {
        let bits = match ty {
            Type::F16 => half::f16::from_f64(number).to_bits().into(),
            Type::F32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        };
        self.constant(ty, bits)
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit_with(op, ty, args, Flags::empty())
    }

    pub fn emit_with(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        if op.is_floating() {
            return self.func.floating(op, ty);
        }
        self.place(op, ty, args, flags, None)
    }

    /// Appends an existing instruction as it is.
    #[inline]
    pub fn append(&mut self, value: Value) {
        self.func.blocks[self.block].insts.push(value);
    }

    /// Appends an existing instruction, unless the result is another value that stands for it.
    pub fn reemit(&mut self, value: Value) -> Value {
        let inst = self.func[value];
        let mut args = [value; 3];
        let Some(args) = args.get_mut(..self.func.args(value).len()) else {
            self.append(value);
            return value;
        };
        for (copy, &arg) in args.iter_mut().zip(self.func.args(value)) {
            *copy = arg;
        }
        self.loc = inst.loc;
        self.place(inst.op, inst.ty, args, inst.flags, Some(value))
    }

    /// Appends an existing pure instruction without folding it, unless an equal one stands for it.
    pub fn share(&mut self, value: Value) -> Value {
        let (inst, args) =
            (self.func[value], SmallVec::<[Value; 3]>::from_slice(self.func.args(value)));
        let hash = hash_of(inst.op, inst.ty, &args);
        if let Some(earlier) = self.find(hash, inst.op, inst.ty, &args) {
            return self.reuse(earlier, inst.flags, self.func.known(value));
        }
        self.remember(value, hash);
        self.append(value);
        value
    }

    /// An instruction gets users that made fewer promises.
    fn reuse(&mut self, earlier: Value, flags: Flags, known: KnownBits) -> Value {
        let old = self.func[earlier].flags;
        self.func[earlier].flags = old & flags | (old | flags) & Flags::BASE;
        // Without operands, no flag went into what is known.
        if !self.func.args(earlier).is_empty() {
            self.func.known[earlier] = self.func.known[earlier].either(known);
        }
        earlier
    }

    fn place(
        &mut self,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
        existing: Option<Value>,
    ) -> Value {
        let shared = is_shareable(op, ty, flags);
        if !shared && !matches!(op, Op::Load(_) | Op::Amd(_) | Op::Ptx(_)) {
            let value = existing.unwrap_or_else(|| self.func.create(op, ty, args, flags, self.loc));
            self.append(value);
            return value;
        }
        let swapped;
        let (op, args) = match (args, op.commuted()) {
            (&[a, b], Some(commuted)) if self.rank(a) > self.rank(b) => {
                swapped = [b, a];
                (commuted, &swapped[..])
            }
            _ => (op, args),
        };
        let (known, flags) = KnownBits::infer(self.func, op, ty, args, flags);
        let mut hash = 0;
        if shared {
            if let Some(bits) = known.constant() {
                return self.constant(ty, bits);
            }
            if let Some(simpler) = self.fold(op, ty, args, flags) {
                return simpler;
            }
            hash = hash_of(op, ty, args);
            if let Some(earlier) = self.find(hash, op, ty, args) {
                return self.reuse(earlier, flags, known);
            }
        }
        let value = match existing {
            Some(value) => {
                (self.func[value].op, self.func[value].flags) = (op, flags);
                self.func.args_mut(value).copy_from_slice(args);
                self.func.assume(value, known);
                value
            }
            None => self.func.push(op, ty, args, flags, self.loc, known),
        };
        if shared {
            self.remember(value, hash);
        }
        self.append(value);
        value
    }

    fn remember(&mut self, value: Value, hash: u32) {
        let entry = Numbered { value, hash, scope: self.scope };
        self.func.numbering.0.insert_unique(spread(hash), entry, |entry| spread(entry.hash));
    }

    /// Orders the operands of a commutative operation: constants last, otherwise by age.
    fn rank(&self, value: Value) -> u32 {
        if matches!(self.func[value].op, Op::Const(_)) { u32::MAX } else { value.as_u32() }
    }

    /// An equal instruction that dominates the current place. One that does not is forgotten, so
    /// that the table never holds two.
    fn find(&mut self, hash: u32, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let func = &*self.func;
        let found = *func.numbering.0.find(spread(hash), |entry| {
            let inst = &func[entry.value];
            entry.hash == hash && inst.op == op && inst.ty == ty && func.args(entry.value) == args
        })?;
        let here = self.subtrees[self.home.index()];
        if found.scope == self.scope
            || self.subtrees.get(found.scope as usize).is_some_and(|tree| tree.contains(here))
        {
            return Some(found.value);
        }
        let table = &mut self.func.numbering.0;
        table.find_entry(spread(hash), |entry| entry.value == found.value).ok()?.remove();
        None
    }

    /// Adds a phi to the current block. Give it operands with [`Function::set_args`] once all the
    /// block's edges exist.
    pub fn phi(&mut self, ty: Type) -> Value {
        self.func.add_phi(self.block, ty, &[], self.loc)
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

/// Whether two such instructions with the same operands always give the same result.
fn is_shareable(op: Op, ty: Type, flags: Flags) -> bool {
    match op {
        // Results must follow their tuple directly.
        _ if ty == Type::Tuple => false,
        Op::Result(_) | Op::Phi => false,
        Op::Load(access) => {
            (access.space == Space::Constant || flags.contains(Flags::INVARIANT))
                && access.ordering == Ordering::NotAtomic
                && !flags.contains(Flags::VOLATILE)
        }
        _ => op.effects().is_empty(),
    }
}
