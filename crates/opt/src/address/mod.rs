//! Gives addresses the forms that memory instructions take.
//!
//! - Global: `PtrAdd(PtrAdd(uniform, ZExt(lane)), constant)`, any part of which may be absent, if
//!   the lane's part provably spans less than 32 bits. Otherwise `PtrAdd(pointer, constant)`.
//! - Shared and private: `PtrAdd(PtrAdd(object, offset), constant)`.
//!
//! Neighbouring accesses come to share all but the constant. Terms are summed in the order in which
//! they vary, so that the invariant part of a sum can be hoisted. The walk also drops reads of one
//! lane of a uniform value.
//!
//! Cost: one walk, and a bounded search for each access.

mod terms;

use ir::{AmdOp, Block, Builder, Cfg, EntityRef, Flags, Function, Op, Space, Type, Value};
use rustc_hash::FxHashMap;

use self::terms::{Extension, Sum, Term, decompose, total_range};
use crate::cost::is_speculable;
use crate::divergence::Divergence;
use crate::homes::Homes;
use crate::rewrite::{Replacement, walk};

/// The constant offsets that a target's instructions hold. A greater one is split, so that
/// accesses can share its high part.
#[derive(Clone, Copy, Debug)]
pub struct OffsetBits {
    /// With a sign.
    pub global: u32,
    pub shared: u32,
}

impl OffsetBits {
    fn holds(self, space: Space, offset: i64) -> bool {
        match space {
            Space::Shared | Space::Cluster | Space::Private => offset >> self.shared == 0,
            _ => matches!(offset >> (self.global - 1), 0 | -1),
        }
    }
}

impl Default for OffsetBits {
    fn default() -> Self {
        Self { global: 13, shared: 16 }
    }
}

/// How a value varies. Uniform values come first, and then those that change seldom.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Variance {
    divergent: bool,
    /// The depth of the innermost loop in which it changes.
    level: u8,
}

struct Variances<'a> {
    divergence: &'a mut Divergence,
    /// Empty if there are no loops.
    levels: Vec<u8>,
}

impl Variances<'_> {
    fn of(&mut self, func: &Function, value: Value) -> Variance {
        self.divergence.extend(func);
        if !self.levels.is_empty() {
            for new in (self.levels.len()..func.insts.len()).map(Value::new) {
                self.levels.push(self.operand_level(func, new));
            }
        }
        let level = self.levels.get(value.index()).copied().unwrap_or(0);
        Variance { divergent: self.divergence.of(value), level }
    }

    fn operand_level(&self, func: &Function, value: Value) -> u8 {
        func.args(value).iter().map(|arg| self.levels[arg.index()]).max().unwrap_or(0)
    }
}

pub(crate) fn split_addresses(
    func: &mut Function,
    cfg: &Cfg,
    homes: &mut Homes,
    divergence: &mut Divergence,
    bits: OffsetBits,
) {
    let mut variances = Variances { divergence, levels: Vec::new() };
    if !cfg.loops.is_empty() {
        variances.levels.resize(func.insts.len(), 0);
        for (block, data) in func.blocks.iter().filter(|&(block, _)| cfg.loop_of(block).is_some()) {
            let depth = cfg.loop_depth(block).min(255) as u8;
            data.phis.iter().for_each(|phi| variances.levels[phi.index()] = depth);
            for &value in &data.insts {
                let moves = is_speculable(func, value);
                variances.levels[value.index()] =
                    if moves { variances.operand_level(func, value).min(depth) } else { depth };
            }
        }
    }
    let mut splits: FxHashMap<Value, (Value, i64, Space)> = FxHashMap::default();
    let is_wanted = |func: &Function, value: Value| match func[value].op {
        Op::Load(_)
        | Op::Store(_)
        | Op::Atomic(..)
        | Op::Amd(AmdOp::ReadFirstLane | AmdOp::ReadLane) => true,
        Op::Add | Op::Shl | Op::Mul | Op::SExt | Op::ZExt => true,
        Op::PtrAdd => func.split_address(value).0 == value,
        _ => false,
    };
    walk(func, cfg, is_wanted, |builder, value| {
        match builder.func[value].op {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
                let address = builder.func.args(value)[0];
                let (base, constant) = builder.func.split_address(address);
                if builder.func.args(base).is_empty() {
                    return Replacement::Keep;
                }
                // The neighbour of an access that was split needs no search.
                if let Some(&(split, split_constant, space)) = splits.get(&base)
                    && let (pointer, low) = builder.func.split_address(split)
                    && let low = low.wrapping_add(constant).wrapping_sub(split_constant)
                    && space == access.space
                    && bits.holds(space, low)
                    && homes.get(pointer).is_some_and(|home| cfg.dominates(home, builder.block()))
                {
                    let ty = builder.func[pointer].ty;
                    builder.func.args_mut(value)[0] =
                        builder.emit_immediate(Op::PtrAdd, ty, pointer, low as u64, Flags::empty());
                    return Replacement::Keep;
                }
                let mut splitter =
                    Splitter { builder, variances: &mut variances, cfg, homes, bits };
                let address = match splitter.builder.func[address].ty.bits() {
                    32 => splitter.narrow(address, access.space),
                    _ => splitter.wide(address, access.space),
                };
                builder.func.args_mut(value)[0] = address;
                splits.insert(base, (address, constant, access.space));
            }
            Op::Amd(AmdOp::ReadFirstLane | AmdOp::ReadLane) => {
                let source = builder.func.args(value)[0];
                if homes.get(source).is_some()
                    && !variances.divergence.as_seen(cfg, homes, source, builder.block())
                {
                    return Replacement::Value(source);
                }
            }
            // Arithmetic is numbered, so that the parts of an address can be found in it.
            _ => return Replacement::Value(builder.share(value)),
        }
        Replacement::Keep
    });
    divergence.extend(func);
}

struct Splitter<'a, 'f, 'v> {
    builder: &'a mut Builder<'f>,
    variances: &'a mut Variances<'v>,
    cfg: &'a Cfg,
    homes: &'a mut Homes,
    bits: OffsetBits,
}

fn spans_dword(terms: &[Term]) -> bool {
    let (least, most) = total_range(terms);
    most - least.min(0) <= u32::MAX.into()
}

impl Splitter<'_, '_, '_> {
    fn variance(&mut self, value: Value) -> Variance {
        self.variances.of(self.builder.func, value)
    }

    fn displaced(&mut self, pointer: Value, offset: i64) -> Value {
        let ty = self.builder.func[pointer].ty;
        self.builder.emit_immediate(Op::PtrAdd, ty, pointer, offset as u64, Flags::empty())
    }

    /// Adds the part of a constant that no instruction holds.
    fn with_high_part(&mut self, pointer: Value, high: i64) -> Value {
        let high = self.builder.constant(Type::I64, high as u64);
        self.early(&[pointer], |builder| {
            builder.emit_with(Op::PtrAdd, Type::I64, &[pointer, high], Flags::BASE)
        })
    }

    fn narrow(&mut self, address: Value, space: Space) -> Value {
        let varies = self.variance(address).level > 0;
        let Sum { root, mut terms, constant, .. } =
            decompose(self.builder, self.variances, address, varies);
        let constant = i64::from(constant as i32);
        // A private base must not be negative on its own.
        if terms.is_empty()
            || space == Space::Private && (constant < 0 || total_range(&terms).0 < 0)
        {
            return address;
        }
        if let [term] = terms[..]
            && let (base, offset) = self.builder.func.split_address(address)
            && self.builder.func.args(base) == [root, term.value]
            && offset == constant
            && self.bits.holds(space, offset)
        {
            return address;
        }
        // The invariant terms come first here, whether they are uniform or not.
        terms.sort_by_key(|term| (term.variance.level, term.variance.divergent));
        let high = if constant < 0 {
            constant & !0xff
        } else {
            constant >> self.bits.shared << self.bits.shared
        };
        let offset = self.sum(Type::I32, &terms, high);
        let pointer = self.emit(Op::PtrAdd, Type::I32, &[root, offset]);
        self.displaced(pointer, constant - high)
    }

    fn wide(&mut self, address: Value, space: Space) -> Value {
        let variance = self.variance(address);
        let sum = decompose(self.builder, self.variances, address, false);
        if variance.divergent && space != Space::Flat && !self.variance(sum.root).divergent {
            let varies = sum.terms.iter().any(|term| term.variance.level > 0);
            if !varies && spans_dword(&sum.terms) {
                return self.with_lane_offset(sum, 0);
            }
            let mut parted = decompose(self.builder, self.variances, address, true);
            parted.terms.sort_by_key(|term| term.variance);
            let uniform = parted.terms.partition_point(|term| !term.variance.divergent);
            if spans_dword(&parted.terms[uniform..]) {
                return self.with_lane_offset(parted, uniform);
            }
        }
        // Each further term would cost several instructions.
        let (base, constant) = self.builder.func.split_address(address);
        let (pointer, constant) =
            if sum.constant != constant && sum.terms.len() as u32 <= sum.steps + 1 {
                (self.advanced(sum.root, &sum.terms), sum.constant)
            } else {
                (base, constant)
            };
        let high = if variance.divergent { self.high_part(constant) } else { 0 };
        let pointer = self.with_high_part(pointer, high);
        self.displaced(pointer, constant.wrapping_sub(high))
    }

    fn high_part(&self, constant: i64) -> i64 {
        constant.wrapping_add(1 << (self.bits.global - 1)) >> self.bits.global << self.bits.global
    }

    /// The first `uniform` terms go into the base.
    fn with_lane_offset(&mut self, mut sum: Sum, uniform: usize) -> Value {
        let (base_terms, lane_terms) = sum.terms.split_at_mut(uniform);
        lane_terms.sort_by_key(|term| term.variance);
        let (least, most) = total_range(lane_terms);
        let mut bias = -least.min(0) as i64;
        let constant = sum.constant.wrapping_sub(bias);
        let mut high = self.high_part(constant);
        let low = constant.wrapping_sub(high);
        // One vector addition beats two scalar ones, unless it holds a register through a loop.
        let in_loop = base_terms.iter().any(|term| term.variance.level > 0);
        if !in_loop && high > 0 && most + i128::from(bias) + i128::from(high) <= u32::MAX.into() {
            bias += std::mem::take(&mut high);
        }
        let base = self.advanced(sum.root, base_terms);
        let base = self.with_high_part(base, high);
        let lane = self.sum(Type::I32, lane_terms, bias);
        let lane = self.emit(Op::ZExt, Type::I64, &[lane]);
        let pointer = self.emit(Op::PtrAdd, Type::I64, &[base, lane]);
        self.displaced(pointer, low)
    }

    /// A pointer plus terms, with one addition for each run of them that is best summed first.
    fn advanced(&mut self, mut pointer: Value, terms: &[Term]) -> Value {
        let is_dword = |terms: &[Term]| total_range(terms).0 >= 0 && spans_dword(terms);
        for alike in terms.chunk_by(|a, b| a.variance == b.variance) {
            let offset = if is_dword(alike) {
                let offset = self.sum(Type::I32, alike, 0);
                self.emit(Op::ZExt, Type::I64, &[offset])
            } else {
                self.sum(Type::I64, alike, 0)
            };
            pointer = self.emit(Op::PtrAdd, Type::I64, &[pointer, offset]);
        }
        pointer
    }

    fn sum(&mut self, ty: Type, terms: &[Term], constant: i64) -> Value {
        let mut total = None;
        let add = |this: &mut Self, sum: Option<Value>, value: Value| {
            Some(sum.map_or(value, |sum| this.emit(Op::Add, ty, &[sum, value])))
        };
        for alike in
            terms.chunk_by(|a, b| (a.scale, a.variance.level) == (b.scale, b.variance.level))
        {
            let mut part = None;
            for term in alike {
                let extend = if term.extension == Extension::Signed { Op::SExt } else { Op::ZExt };
                let value =
                    self.early(&[term.value], |builder| builder.resize(extend, ty, term.value));
                part = add(self, part, value);
            }
            if let Some(mut part) = part {
                if alike[0].scale != 1 {
                    let scale = self.builder.constant(ty, alike[0].scale as u64);
                    part = self.emit(Op::Mul, ty, &[part, scale]);
                }
                total = add(self, total, part);
            }
        }
        match total {
            Some(total) if constant == 0 => total,
            _ => {
                let constant = self.builder.constant(ty, constant as u64);
                add(self, total, constant).unwrap_or(constant)
            }
        }
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.early(args, |builder| builder.emit(op, ty, args))
    }

    /// Emits as early as the operands allow, where other iterations and accesses on other branches
    /// can share the result. Sinking brings back what only one needs.
    fn early(&mut self, args: &[Value], emit: impl FnOnce(&mut Builder<'_>) -> Value) -> Value {
        let (here, builder) = (self.builder.block(), &mut *self.builder);
        let mut block = Block::ENTRY;
        for &arg in args.iter().filter(|&&arg| !builder.func[arg].op.is_floating()) {
            block = block.max(self.homes.get(arg).unwrap_or(here));
        }
        if self.cfg.loops_left(block, here).next().is_some() {
            block = here;
        }
        let terminator = if block == here { None } else { builder.func[block].insts.pop() };
        let first = builder.func[block].insts.len();
        builder.enter(block, block);
        let value = emit(builder);
        builder.enter(here, here);
        builder.func[block].insts[first..].iter().for_each(|&new| self.homes.set(new, block));
        builder.func[block].insts.extend(terminator);
        value
    }
}
