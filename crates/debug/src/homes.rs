//! Turns the value of a variable into a DWARF expression that holds at one instruction.
//!
//! A value that no place holds is computed from those that some do. On the expression's stack,
//! every number has zeros above its width.

use dwarf::{Expression, Home, dw};
use ir::debug::trace::{Piece, RecipeData, Term};
use ir::{Block, Cfg, EntityRef, Function, IntCmp, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::contents::Contents;
use crate::{Code, Graph, Label, Place, Step, Target, Word, Words};

/// How many values one expression may look at.
const BUDGET: u32 = 48;

/// What holds throughout a function.
pub struct Facts<'a> {
    pub func: &'a Function,
    pub cfg: &'a Cfg,
    pub code: &'a Code,
    pub target: &'a dyn Target,
    homes: Vec<Block>,
    /// The phis that pass a value on unchanged, as those at the exits of loops do.
    closers: FxHashMap<Value, SmallVec<[Value; 1]>>,
    /// The place, the block and the step of each [`Step::Define`].
    pub defined: FxHashMap<Label, (Place, Block, usize)>,
}

impl<'a> Facts<'a> {
    pub fn new(func: &'a Function, cfg: &'a Cfg, code: &'a Code, target: &'a dyn Target) -> Self {
        let (mut homes, mut closers) =
            (vec![Block::ENTRY; func.insts.len()], FxHashMap::<_, SmallVec<_>>::default());
        for (block, data) in &func.blocks {
            data.phis.iter().chain(&data.insts).for_each(|value| homes[value.index()] = block);
            for (phi, value) in
                data.phis.iter().filter_map(|&phi| Some((phi, func.passed_on(phi)?)))
            {
                closers.entry(value).or_default().push(phi);
            }
        }
        let mut defined = FxHashMap::default();
        for (source, steps) in
            code.blocks.iter().filter_map(|block| Some((block.source?, block.steps.clone())))
        {
            for index in steps {
                if let Step::Define(place, label) = code.steps[index] {
                    defined.insert(label, (place, source, index));
                }
            }
        }
        Self { func, cfg, code, target, homes, closers, defined }
    }

    /// What stands for a value in a block, past the loops that it has left.
    pub fn closed(&self, mut value: Value, block: Block) -> Value {
        let dominates = |phi: &&Value| self.cfg.dominates(self.homes[phi.index()], block);
        while let Some(&phi) = self.closers.get(&value).and_then(|phis| phis.iter().find(dominates))
        {
            value = phi;
        }
        value
    }
}

/// The places just before one instruction.
pub struct View<'a> {
    facts: &'a Facts<'a>,
    contents: &'a Contents,
    block: Block,
    step: usize,
    /// The places on which the expressions made so far rest.
    pub(crate) used: SmallVec<[Place; 4]>,
    budget: u32,
}

/// A word, where it is.
#[derive(Clone, Copy)]
enum Found {
    Constant(u64),
    Place(Place),
}

fn number(value: u64) -> Expression {
    Expression::new().constant(value)
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits.clamp(1, 64))
}

fn truncated(value: Expression, bits: u32) -> Expression {
    if bits < 64 { value.constant(mask(bits)).op(dw::DW_OP_and) } else { value }
}

fn signed(value: Expression, bits: u32) -> Expression {
    let spare = u64::from(64 - bits);
    if spare == 0 {
        value
    } else {
        value.constant(spare).op(dw::DW_OP_shl).constant(spare).op(dw::DW_OP_shra)
    }
}

/// Pushes a number that orders under DWARF's signed comparisons as the value does.
fn ordered(value: Expression, bits: u32, is_signed: bool) -> Expression {
    match (is_signed, bits) {
        (true, _) => signed(value, bits),
        (false, 64) => value.constant(1 << 63).op(dw::DW_OP_xor),
        (false, _) => value,
    }
}

fn compared(order: IntCmp, [a, b]: [&Expression; 2], bits: u32) -> Expression {
    let op = match order.unsigned() {
        IntCmp::Eq => return a.clone().then(b).op(dw::DW_OP_eq),
        IntCmp::Ne => return a.clone().then(b).op(dw::DW_OP_ne),
        IntCmp::Ult => dw::DW_OP_lt,
        IntCmp::Ule => dw::DW_OP_le,
        IntCmp::Ugt => dw::DW_OP_gt,
        _ => dw::DW_OP_ge,
    };
    let [a, b] = [a, b].map(|side| ordered(side.clone(), bits, order.is_signed()));
    a.then(&b).op(op)
}

impl<'a> View<'a> {
    pub(crate) fn new(
        facts: &'a Facts<'a>,
        contents: &'a Contents,
        block: Block,
        step: usize,
    ) -> Self {
        Self { facts, contents, block, step, used: SmallVec::new(), budget: BUDGET }
    }

    /// A place that holds a label.
    pub fn holder(&mut self, label: Label) -> Option<Place> {
        self.holder_for(label, false)
    }

    fn holder_for(&mut self, label: Label, must_be_own: bool) -> Option<Place> {
        let Facts { cfg, code, defined, .. } = self.facts;
        if let Some(&(place, block, step)) = defined.get(&label) {
            return (step < self.step && cfg.dominates(block, self.block)).then_some(place);
        }
        let mut places = self.contents.holders(label).iter().copied();
        let place =
            places.find(|&place| !must_be_own || code.places[place as usize] == Graph::Lane)?;
        self.used.push(place);
        Some(place)
    }

    /// Each word of a value, if some place holds it.
    fn find(&mut self, value: Value) -> Option<(Words, SmallVec<[Option<Found>; 2]>)> {
        let facts = self.facts;
        let mut best: Option<(Words, SmallVec<[Option<Found>; 2]>)> = None;
        for value in [facts.closed(value, self.block), value] {
            let Some(words) = facts.target.words(value) else { continue };
            // After a lane has left a loop, the wave's registers follow the lanes that stay.
            let mut left = facts.cfg.loops_left(facts.homes[value.index()], self.block);
            let must_be_own = left.any(|id| facts.target.is_divergent(id));
            let found = words.words.iter().map(|&word| match word {
                Word::Constant(bits) => Some(Found::Constant(bits)),
                Word::Label(label) => self.holder_for(label, must_be_own).map(Found::Place),
            });
            let found: SmallVec<_> = found.collect();
            if found.iter().all(Option::is_some) {
                return Some((words, found));
            }
            best = best.or(Some((words, found)));
        }
        best
    }

    /// The homes of a piece, each with the offset and the number of its bits.
    pub(crate) fn homes(&mut self, piece: Piece) -> Option<SmallVec<[(u32, u32, Home); 2]>> {
        let (target, whole) =
            (self.facts.target, |home| Some(smallvec![(piece.offset, piece.bits, home)]));
        if let Some(space) = piece.space {
            if let (Term::Value(base), offset) = self.facts.func.origin(piece.term)
                && let Some(home) = target.named_memory(self.facts.func[base].op, offset)
            {
                return whole(home);
            }
            let address = self.push(piece.term)?;
            return whole(target.memory(space, address, self)?);
        }
        if let Term::Value(value) = piece.term
            && self.facts.func[value].ty.bits() >= piece.bits
            && let Some((words, found)) = self.find(value)
            && !words.is_lane_mask
            && let Some(found) = found.into_iter().collect::<Option<SmallVec<[_; 2]>>>()
        {
            let starts = (0..piece.bits).step_by(words.bits as usize);
            let home = |(start, word)| {
                let home = match word {
                    Found::Constant(bits) => number(bits).stack_value().into(),
                    Found::Place(place) => target.home(place, self)?,
                };
                Some((piece.offset + start, words.bits.min(piece.bits - start), home))
            };
            return starts.zip(found).map(home).collect();
        }
        self.used.clear();
        whole(self.push(piece.term)?.stack_value().into())
    }

    fn push(&mut self, term: Term) -> Option<Expression> {
        let func = self.facts.func;
        let value = match term {
            Term::Unknown => return None,
            Term::Constant(bits) => return Some(number(bits)),
            Term::Computed(recipe) => return self.compute(func.trace.as_ref()?.recipes[recipe]),
            Term::Value(value) if let Some(bits) = func.constant(value) => {
                return Some(number(bits));
            }
            Term::Value(value) => value,
        };
        let (used, inst) = (self.used.len(), &func[value]);
        self.read(value, 0, inst.ty.bits()).or_else(|| {
            self.used.truncate(used);
            match func.recipe(value) {
                Some(recipe) => self.compute(recipe),
                None => self.facts.target.compute(inst.op, self),
            }
        })
    }

    /// Pushes some bits of a value from the places that hold them.
    fn read(&mut self, value: Value, first: u32, bits: u32) -> Option<Expression> {
        let (target, (words, found)) = (self.facts.target, self.find(value)?);
        let wanted = match words.is_lane_mask {
            true => &found[..],
            false => found
                .get((first / words.bits) as usize..(first + bits).div_ceil(words.bits) as usize)?,
        };
        let mut out = Expression::new();
        for (index, word) in (0..).zip(wanted) {
            out = out.then(&match (*word)? {
                Found::Constant(bits) => number(bits),
                Found::Place(place) => target.read(place, self)?,
            });
            if index > 0 {
                out = out.constant((index * words.bits).into()).op(dw::DW_OP_shl).op(dw::DW_OP_or);
            }
        }
        out = match first % words.bits {
            _ if words.is_lane_mask => out.then(&target.lane()?).op(dw::DW_OP_shr),
            0 if bits.is_multiple_of(words.bits) => return Some(out),
            0 => out,
            shift => out.constant(shift.into()).op(dw::DW_OP_shr),
        };
        Some(truncated(out, bits))
    }

    fn compute(&mut self, recipe: RecipeData) -> Option<Expression> {
        self.budget = self.budget.checked_sub(1)?;
        let (RecipeData { op, ty, args, .. }, from) = (recipe, u32::from(recipe.operand_bits));
        let (target, bits) = (self.facts.target, ty.bits());
        match (op, args[0]) {
            _ if from == 0 => return target.compute(op, self),
            (Op::Extract(first), Term::Value(value))
                if let Some(part) = self.read(value, first.into(), bits) =>
            {
                return Some(part);
            }
            (Op::Load(_), address)
                if let (Term::Value(base), offset) = self.facts.func.origin(address)
                    && let Term::Constant(further) = args[1]
                    && self.facts.func[base].op == Op::KernelArguments
                    && let Some(given) =
                        target.argument(offset as u32 + further as u32, bits, self) =>
            {
                return Some(truncated(given, bits));
            }
            _ => {}
        }
        let (a, b) = (self.push(args[0])?, self.push(args[1])?);
        let binary = |op| a.clone().then(&b).op(op);
        let extreme = |order| compared(order, [&a, &b], bits).select(&a, &b);
        let wide = match op {
            Op::Freeze | Op::ZExt => return Some(a),
            Op::And => return Some(binary(dw::DW_OP_and)),
            Op::Or => return Some(binary(dw::DW_OP_or)),
            Op::Xor => return Some(binary(dw::DW_OP_xor)),
            Op::LShr => return Some(binary(dw::DW_OP_shr)),
            Op::UDiv => return Some(binary(dw::DW_OP_div)),
            Op::URem => return Some(binary(dw::DW_OP_mod)),
            Op::ICmp(order) => return Some(compared(order, [&a, &b], from)),
            Op::SMin => return Some(extreme(IntCmp::Slt)),
            Op::SMax => return Some(extreme(IntCmp::Sgt)),
            Op::UMin => return Some(extreme(IntCmp::Ult)),
            Op::UMax => return Some(extreme(IntCmp::Ugt)),
            Op::Select => return Some(a.select(&b, &self.push(args[2])?)),
            Op::FNeg => return Some(a.constant(ty.sign_bit()).op(dw::DW_OP_xor)),
            Op::FAbs => return Some(truncated(a, bits - 1)),
            Op::Pack => {
                return Some(a.then(&b).constant(from.into()).op(dw::DW_OP_shl).op(dw::DW_OP_or));
            }
            Op::Load(access) => {
                let address = if args[1] == Term::Constant(0) { a } else { binary(dw::DW_OP_plus) };
                let home = target.memory(access.space, address, self);
                let home = home.filter(|home| home.address_class == 0)?;
                return Some(home.expression.load(bits as u8 / 8));
            }
            Op::Add | Op::PtrAdd => binary(dw::DW_OP_plus),
            Op::Sub => binary(dw::DW_OP_minus),
            Op::Mul => binary(dw::DW_OP_mul),
            Op::Shl => binary(dw::DW_OP_shl),
            Op::UMulHigh => binary(dw::DW_OP_mul).constant(bits.into()).op(dw::DW_OP_shr),
            Op::SDiv => signed(a, bits).then(&signed(b, bits)).op(dw::DW_OP_div),
            Op::AShr => signed(a, bits).then(&b).op(dw::DW_OP_shra),
            Op::Abs => signed(a, bits).op(dw::DW_OP_abs),
            Op::SExt => signed(a, from),
            Op::Extract(0) => a,
            Op::Extract(first) => a.constant(first.into()).op(dw::DW_OP_shr),
            _ => return None,
        };
        Some(truncated(wide, bits))
    }
}
