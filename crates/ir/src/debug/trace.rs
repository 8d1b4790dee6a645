//! What a debugger should see as a function runs: where statements start, and which value each
//! variable takes.
//!
//! Each block lists its [`Event`]s in source order, beside its instructions and tied to none. So no
//! pass counts them or keeps a value alive for them, and instructions may move freely. A pass has
//! three duties, and one that neglects the first only loses variables:
//!
//! - It tells [`Trace::replace`] which values stand for others.
//! - It moves a block's events with the block, as long as the same lanes run them as often.
//!   Otherwise it passes them through [`Event::skipped`].
//! - Before it changes what a value means, or copies code, it calls [`Function::settle`].

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Context, Instance, Scope};
use crate::{Block, EntityRef, Flags, Function, Loc, Op, SourceLine, Space, Type, Value};

/// How many operations deep a value is recomputed.
const MAX_DEPTH: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Unknown,
    Constant(u64),
    /// As it was last computed.
    Value(Value),
    Computed(Recipe),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Recipe(u32);
entity_impl!(Recipe, "recipe");

/// An operation that a debugger can do itself.
#[derive(Clone, Copy, Debug)]
pub struct RecipeData {
    pub op: Op,
    pub ty: Type,
    /// The width of the first operand.
    pub operand_bits: u8,
    pub args: [Term; 3],
}

/// What bits belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Variable(Instance),
    /// The stack slot with this address, once it is no longer in memory.
    Slot(Value),
}

/// Some bits of a holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u32,
    pub bits: u32,
    /// Its low bits are those of the piece, unless it is an address.
    pub term: Term,
    /// The term is the address of the bits, in this space.
    pub space: Option<Space>,
}

#[derive(Clone, Copy, Debug)]
pub struct Statement {
    pub source: SourceLine,
    pub context: Context,
    /// Those of its first and its last instruction.
    pub locs: [Loc; 2],
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Statement(Statement),
    /// A statement that only some of the block's lanes may reach here, so none can stop at it.
    Missed(SourceLine),
    Bind(Holder, Piece),
    /// A call, a store or an atomic operation.
    Write(Value),
}

impl Event {
    /// What is left of an event that may or may not happen.
    #[must_use]
    pub fn skipped(self) -> Self {
        match self {
            Self::Statement(statement) => Self::Missed(statement.source),
            Self::Bind(holder, piece) => {
                Self::Bind(holder, Piece { term: Term::Unknown, space: None, ..piece })
            }
            other => other,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trace {
    /// The function of the source that this is.
    pub scope: Scope,
    pub recipes: PrimaryMap<Recipe, RecipeData>,
    /// Since the function was last settled.
    pub replaced: FxHashMap<Value, Value>,
    /// The addresses of the slots that hold variables.
    pub slots: FxHashSet<Value>,
}

/// The recipes that one change of values has rewritten so far.
pub type Rewritten = FxHashMap<Term, Term>;

impl Trace {
    pub fn new(scope: Scope) -> Self {
        let (recipes, replaced, slots) = Default::default();
        Self { scope, recipes, replaced, slots }
    }

    pub fn replace(&mut self, pairs: impl Iterator<Item = (Value, Value)>) {
        self.replaced.extend(pairs.filter(|(old, new)| old != new));
    }

    pub fn compute(&mut self, op: Op, ty: Type, operand_bits: u32, args: &[Term]) -> Term {
        if args.contains(&Term::Unknown) {
            return Term::Unknown;
        }
        let args = std::array::from_fn(|at| args.get(at).copied().unwrap_or(Term::Constant(0)));
        Term::Computed(self.recipes.push(RecipeData {
            op,
            ty,
            operand_bits: operand_bits as u8,
            args,
        }))
    }

    /// Puts another term for each value in some events.
    pub fn rewrite(
        &mut self,
        events: &mut [Event],
        done: &mut Rewritten,
        mut change: impl FnMut(Value) -> Term,
    ) {
        for event in events {
            if let Event::Bind(_, piece) = event {
                piece.term = self.rewritten(piece.term, MAX_DEPTH, done, &mut |_, it| change(it));
            }
        }
    }

    fn rewritten(
        &mut self,
        term: Term,
        depth: u32,
        done: &mut Rewritten,
        change: &mut dyn FnMut(&mut Self, Value) -> Term,
    ) -> Term {
        let recipe = match term {
            Term::Unknown | Term::Constant(_) => return term,
            Term::Value(value) => return change(self, value),
            Term::Computed(recipe) => self.recipes[recipe],
        };
        if let Some(&known) = done.get(&term) {
            return known;
        }
        let Some(depth) = depth.checked_sub(1) else { return Term::Unknown };
        let args = recipe.args.map(|arg| self.rewritten(arg, depth, done, change));
        let new = match args == recipe.args {
            true => term,
            false => self.compute(recipe.op, recipe.ty, recipe.operand_bits.into(), &args),
        };
        *done.entry(term).or_insert(new)
    }
}

/// Expresses values by those that stay.
struct Settler<'a> {
    func: &'a Function,
    is_placed: Vec<bool>,
    is_doomed: &'a dyn Fn(Value) -> bool,
    done: FxHashMap<Value, Term>,
}

impl Settler<'_> {
    fn term(&mut self, trace: &mut Trace, mut value: Value, depth: u32) -> Term {
        while !self.is_placed[value.index()]
            && let Some(&next) = trace.replaced.get(&value)
        {
            value = next;
        }
        match self.func[value].op {
            Op::Const(bits) => return Term::Constant(bits),
            Op::Undef => return Term::Unknown,
            op if op.is_floating() => return Term::Value(value),
            _ if self.is_placed[value.index()] && !(self.is_doomed)(value) => {
                return Term::Value(value);
            }
            _ => {}
        }
        if let Some(&known) = self.done.get(&value) {
            return known;
        }
        let Some((recipe, depth)) = self.func.recipe(value).zip(depth.checked_sub(1)) else {
            return Term::Unknown;
        };
        let args = recipe.args.map(|arg| match arg {
            Term::Value(arg) => self.term(trace, arg, depth),
            other => other,
        });
        let term = trace.compute(recipe.op, recipe.ty, recipe.operand_bits.into(), &args);
        *self.done.entry(value).or_insert(term)
    }
}

impl Function {
    /// How a debugger can compute a value from its operands.
    pub fn recipe(&self, value: Value) -> Option<RecipeData> {
        let (inst, operands) = (&self[value], self.args(value));
        match inst.op {
            Op::Load(_) if inst.ty != Type::Tuple => return self.reread(value, inst.ty, 0),
            Op::Result(index) => return self.reread(operands[0], inst.ty, 4 * u64::from(index)),
            _ => {}
        }
        let is_simple = match inst.op {
            Op::Freeze | Op::Select | Op::Extract(_) | Op::Pack | Op::And | Op::Or | Op::Xor => {
                true
            }
            _ if inst.ty.is_packed() || inst.ty == Type::Tuple => false,
            Op::Add | Op::Sub | Op::Mul | Op::PtrAdd | Op::Shl | Op::LShr | Op::AShr => true,
            Op::ZExt | Op::SExt | Op::ICmp(_) | Op::FNeg | Op::FAbs | Op::Abs => true,
            Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::KernelArguments => true,
            Op::UDiv | Op::URem | Op::SDiv | Op::UMulHigh => inst.ty.bits() <= 32,
            Op::SpaceCast { .. } | Op::Amd(crate::AmdOp::FrameBase) => true,
            _ => false,
        };
        let operand = |at: usize| operands.get(at).map_or(Term::Constant(0), |&it| Term::Value(it));
        is_simple.then(|| RecipeData {
            op: inst.op,
            ty: inst.ty,
            operand_bits: operands.first().map_or(0, |&first| self[first].ty.bits() as u8),
            args: std::array::from_fn(operand),
        })
    }

    /// A part of what a load gave, if its memory never changes. The second operand is the offset.
    fn reread(&self, load: Value, ty: Type, offset: u64) -> Option<RecipeData> {
        let inst = &self[load];
        let Op::Load(access) = inst.op else { return None };
        let is_unchanging = matches!(access.space, Space::Constant | Space::Parameter)
            || access.space == Space::Global && inst.flags.contains(Flags::INVARIANT);
        let address = self.args(load)[0];
        (is_unchanging && !inst.flags.intersects(Flags::SPARSE | Flags::VOLATILE)).then(|| {
            RecipeData {
                op: inst.op,
                ty,
                operand_bits: self[address].ty.bits() as u8,
                args: [Term::Value(address), Term::Constant(offset), Term::Constant(0)],
            }
        })
    }

    /// Afterwards events name only floating values and those in blocks, and none that is doomed.
    /// The others have become what stands for them, or recipes.
    #[inline]
    pub fn settle(&mut self, is_doomed: impl Fn(Value) -> bool) {
        if self.trace.is_some() {
            self.settle_trace(&is_doomed);
        }
    }

    #[cold]
    fn settle_trace(&mut self, is_doomed: &dyn Fn(Value) -> bool) {
        let Some(mut trace) = self.trace.take() else { return };
        let mut is_placed = vec![false; self.insts.len()];
        for value in self.blocks.values().flat_map(|data| data.phis.iter().chain(&data.insts)) {
            is_placed[value.index()] = true;
        }
        let mut lists: Vec<_> =
            self.blocks.values_mut().map(|data| std::mem::take(&mut data.events)).collect();
        let mut settler = Settler { func: self, is_placed, is_doomed, done: FxHashMap::default() };
        let mut done = Rewritten::default();
        for event in lists.iter_mut().flatten() {
            match event {
                Event::Bind(_, piece) => {
                    let change =
                        &mut |trace: &mut Trace, value| settler.term(trace, value, MAX_DEPTH);
                    piece.term = trace.rewritten(piece.term, MAX_DEPTH, &mut done, change);
                }
                Event::Statement(_) | Event::Missed(_) | Event::Write(_) => {}
            }
        }
        self.blocks.values_mut().zip(lists).for_each(|(data, events)| data.events = events);
        trace.replaced.clear();
        self.trace = Some(trace);
    }

    /// The value that a phi has on every edge, as one at the exit of a loop does.
    pub fn passed_on(&self, phi: Value) -> Option<Value> {
        let (first, rest) = self.args(phi).split_first()?;
        (*first != phi && rest.iter().all(|arg| arg == first)).then_some(*first)
    }

    /// Rewrites the events of a block; see [`Trace::rewrite`].
    pub fn rewrite_events(
        &mut self,
        block: Block,
        done: &mut Rewritten,
        change: impl FnMut(Value) -> Term,
    ) {
        if let Some(trace) = &mut self.trace {
            trace.rewrite(&mut self.blocks[block].events, done, change);
        }
    }

    /// An address as the slot, or whatever else it is based on, and a constant offset.
    pub fn origin(&self, mut address: Term) -> (Term, i64) {
        let mut total = 0i64;
        for _ in 0..MAX_DEPTH {
            let recipe = match (address, &self.trace) {
                (Term::Value(value), _) => self.recipe(value),
                (Term::Computed(recipe), Some(trace)) => Some(trace.recipes[recipe]),
                _ => None,
            };
            let Some(RecipeData { op, ty, args: [base, offset, _], .. }) = recipe else { break };
            let offset = match (op, offset) {
                (Op::SpaceCast { .. } | Op::ZExt, _) => Some(0),
                (Op::PtrAdd | Op::Add, Term::Constant(bits)) => Some(bits),
                (Op::PtrAdd | Op::Add, Term::Value(value)) => self.constant(value),
                _ => None,
            };
            let Some(offset) = offset else { break };
            (address, total) = (base, total.wrapping_add(ty.signed(offset)));
        }
        (address, total)
    }
}
