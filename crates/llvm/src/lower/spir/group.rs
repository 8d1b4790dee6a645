//! What the lanes of a sub-group, which is one thread, or of a workgroup do together.

use ir::{Access, AtomicOp, IntCmp, IntelOp, LaunchValue, Op, Scope, Space, Symbol, Type, Value};

use super::super::header::MAX_GROUP_SIZE;
use super::super::{Lowerer, Row};
use super::Name;
use super::work_item::Query;
use crate::Inst;

use Type::{I1, I32};

const EXCHANGE: &str = "lanelift.exchange";
/// Eight bytes for each of the most threads that a workgroup can have.
const EXCHANGE_BYTES: u32 = MAX_GROUP_SIZE;

/// In SPIR-V's order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    All,
    Inclusive,
    Exclusive,
}

/// An operation as a scan names it, and as an instruction does.
fn combination(name: &str, ty: Type, is_signed: bool) -> Option<(AtomicOp, Op)> {
    Some(match (name, ty.is_float()) {
        ("add" | "FAdd", true) => (AtomicOp::FAdd, Op::FAdd),
        ("min" | "FMin", true) => (AtomicOp::FMin, Op::FMin),
        ("max" | "FMax", true) => (AtomicOp::FMax, Op::FMax),
        ("add" | "IAdd", false) => (AtomicOp::Add, Op::Add),
        ("min", false) if is_signed => (AtomicOp::SMin, Op::SMin),
        ("max", false) if is_signed => (AtomicOp::SMax, Op::SMax),
        ("SMin", false) => (AtomicOp::SMin, Op::SMin),
        ("SMax", false) => (AtomicOp::SMax, Op::SMax),
        ("min" | "UMin", false) => (AtomicOp::UMin, Op::UMin),
        ("max" | "UMax", false) => (AtomicOp::UMax, Op::UMax),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn collective(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let operands = self.operands(inst);
        let after = |prefixes: &[&str]| prefixes.iter().find_map(|it| name.base.strip_prefix(it));
        let (base, is_wide, skipped) = if let Some(base) = after(&["GroupNonUniform", "Group"]) {
            let scope = self.module.literal(*operands.first()?).filter(|it| matches!(it, 2 | 3))?;
            (base, scope == 2, 1)
        } else if let Some(base) = after(&["work_group_"]) {
            (base, true, 0)
        } else {
            (
                after(&["sub_group_non_uniform_", "sub_group_", "intel_sub_group_", "Subgroup"])?,
                false,
                0,
            )
        };
        let fits = |this: &Self, letters: &str| {
            this.fits(inst, &[&letters[..1], &"s"[..skipped], &letters[1..]].concat())
        };
        let (operands, shape) = (&operands[skipped..], self.shapes[inst.ty]);
        let lane =
            |this: &mut Self, at: usize| (this.ask(Query::Lane), this.unsigned(operands[at], I32));
        Some(match base {
            "all" | "any" | "All" | "Any" => {
                fits(self, "ss")?;
                let holds = self.truth_of(operands[0]);
                let holds = self.vote(holds, base.ends_with('l'), is_wide);
                self.give(holds, inst)
            }
            "broadcast" | "Broadcast" if is_wide => {
                fits(self, "TTi.").filter(|()| shape.lanes == 1)?;
                let mut ids: Vec<_> =
                    operands[1..].iter().flat_map(|&it| self.elements(it)).collect();
                ids.resize(3, self.dword(0));
                let ids = [0, 1, 2].map(|at| self.ir.resize(Op::ZExt, I32, ids[at]));
                let (id, value) =
                    (self.linear_id(ids, LaunchValue::LocalSize), self.int(operands[0]));
                let value = self.broadcast(value.value(), id);
                self.push(value)
            }
            "broadcast" | "Broadcast" | "shuffle" | "Shuffle" | "ShuffleINTEL" if !is_wide => {
                fits(self, "TTs")?;
                let (_, from) = lane(self, 1);
                self.shuffle_each(operands[0], from, inst)?
            }
            "shuffle_xor" | "ShuffleXor" | "ShuffleXorINTEL" | "shuffle_up" | "ShuffleUp"
            | "shuffle_down" | "ShuffleDown"
                if !is_wide && operands.len() == 2 =>
            {
                fits(self, "TTs")?;
                let op = match base.as_bytes().last() {
                    Some(b'p') => Op::Sub,
                    Some(b'n') => Op::Add,
                    _ => Op::Xor,
                };
                let (own, distance) = lane(self, 1);
                let from = self.integers(op, own, distance);
                self.shuffle_each(operands[0], from, inst)?
            }
            // Intel's own read past the thread's ends, from a second value.
            "shuffle_up" | "ShuffleUpINTEL" | "shuffle_down" | "ShuffleDownINTEL" if !is_wide => {
                fits(self, "TTTs")?;
                let ((own, distance), width) = (lane(self, 2), self.ask(Query::Width));
                let is_up = base.contains("up") || base.contains("Up");
                let from = self.integers(if is_up { Op::Sub } else { Op::Add }, own, distance);
                let bound = if is_up { self.dword(0) } else { width };
                let is_first = self.integers(Op::ICmp(IntCmp::Slt), from, bound);
                let first = self.shuffle_each(operands[0], from, inst)?;
                let second = self.shuffle_each(operands[1], from, inst)?;
                self.map(&[(first, shape), (second, shape)], shape, |this, ints| {
                    this.choose(is_first, &ints[0], &ints[1])
                })
            }
            "broadcast_first" | "BroadcastFirst" if !is_wide => {
                fits(self, "TT")?;
                let first = self.first_lane();
                self.shuffle_each(operands[0], first, inst)?
            }
            "elect" | "Elect" if !is_wide => {
                fits(self, "s")?;
                let (own, first) = (self.ask(Query::Lane), self.first_lane());
                let is_first = self.integers(Op::ICmp(IntCmp::Eq), own, first);
                self.give(is_first, inst)
            }
            "ballot" | "Ballot" if !is_wide => {
                fits(self, "Is").filter(|()| shape.part == I32)?;
                let holds = self.truth_of(operands[0]);
                let mut words = vec![self.emit(Op::Intel(IntelOp::Ballot), I32, &[holds])];
                words.resize(shape.lanes as usize, self.dword(0));
                self.push_all(&words)
            }
            // A scan needs all its lanes.
            _ if name.base.contains("non_uniform") || name.base.contains("NonUniform") => {
                return None;
            }
            _ => {
                fits(self, if skipped == 1 { "TsT" } else { "TT" })
                    .filter(|()| shape.lanes == 1)?;
                let reaches = [Reach::All, Reach::Inclusive, Reach::Exclusive];
                let (reach, op) = match base.rsplit_once('_') {
                    Some(("reduce", op)) => (Reach::All, op),
                    Some(("scan_inclusive", op)) => (Reach::Inclusive, op),
                    Some(("scan_exclusive", op)) => (Reach::Exclusive, op),
                    _ => (*reaches.get(self.module.literal(operands[0])? as usize)?, base),
                };
                let ops = combination(op, shape.part, name.is_signed)?;
                let value = self.int(*operands.last()?).value();
                let result = self.combine(ops, shape.part, value, reach, is_wide);
                self.push(result)
            }
        })
    }

    fn truth_of(&mut self, operand: crate::Value) -> Value {
        let value = self.unsigned(operand, I32);
        self.test(IntCmp::Ne, value, 0)
    }

    fn first_lane(&mut self) -> Value {
        let always = self.ir.constant(I1, 1);
        let enabled = self.emit(Op::Intel(IntelOp::Ballot), I32, &[always]);
        self.ir.emit_with(Op::TrailingZeros, I32, &[enabled], ir::Flags::NON_ZERO)
    }

    fn vote(&mut self, holds: Value, is_unanimous: bool, is_wide: bool) -> Value {
        let counted = if is_unanimous { self.not(holds) } else { holds };
        let mut votes = self.emit(Op::Intel(IntelOp::Ballot), I32, &[counted]);
        if is_wide {
            let (none, threads) =
                (self.dword(0), self.ask(Query::SubGroupCount(LaunchValue::LocalSize)));
            votes = self.across_threads(Op::Or, I32, votes, none, threads);
        }
        self.test(if is_unanimous { IntCmp::Eq } else { IntCmp::Ne }, votes, 0)
    }

    fn shuffle_each(&mut self, operand: crate::Value, lane: Value, inst: &Inst) -> Option<Row> {
        (self.type_of(operand) == inst.ty).then_some(())?;
        let mut elements = self.elements(operand);
        elements.iter_mut().for_each(|element| *element = self.ir.shuffle(*element, lane));
        Some(self.push_all(&elements))
    }

    fn combine(
        &mut self,
        (scan, op): (AtomicOp, Op),
        ty: Type,
        value: Value,
        reach: Reach,
        is_wide: bool,
    ) -> Value {
        let identity = match op {
            Op::FMin => self.ir.real(ty, f64::INFINITY),
            Op::FMax => self.ir.real(ty, f64::NEG_INFINITY),
            Op::SMin => self.ir.constant(ty, ty.sign_bit() - 1),
            Op::SMax => self.ir.constant(ty, ty.sign_bit()),
            Op::UMin => self.ir.constant(ty, u64::MAX),
            _ => self.ir.constant(ty, 0),
        };
        let inclusive = self.emit(Op::Intel(IntelOp::Scan(scan)), ty, &[value]);
        let mut before = |query| {
            let end = self.ask(query);
            let last = self.with_constant(Op::Sub, I32, end, 1);
            (self.ir.shuffle(inclusive, last), self.test(IntCmp::Eq, end, 0))
        };
        let (total, _) = before(Query::SubGroupSize);
        let own = match reach {
            Reach::All => total,
            Reach::Inclusive => inclusive,
            Reach::Exclusive => {
                let (earlier, is_first) = before(Query::Lane);
                self.select(is_first, ty, identity, earlier)
            }
        };
        if !is_wide {
            return own;
        }
        if reach == Reach::All {
            let threads = self.ask(Query::SubGroupCount(LaunchValue::LocalSize));
            return self.across_threads(op, ty, total, identity, threads);
        }
        let threads = self.ask(Query::SubGroupId);
        let earlier = self.across_threads(op, ty, total, identity, threads);
        self.emit(op, ty, &[earlier, own])
    }

    /// The address of a thread's cell in the shared memory through which threads exchange values.
    fn exchange_cell(&mut self, thread: Value) -> Value {
        let globals = &mut self.linker.out.globals;
        let known = globals.iter().find(|(_, data)| data.name == EXCHANGE).map(|(id, _)| id);
        let global = known.unwrap_or_else(|| {
            globals.push(ir::GlobalData {
                name: EXCHANGE.to_owned(),
                loc: self.ir.loc,
                linkage: ir::Linkage::Internal,
                space: Space::Shared,
                size: EXCHANGE_BYTES.into(),
                align_log2: 3,
                constant: false,
                initializer: ir::Initializer::Undefined,
                role: ir::Role::Plain,
            })
        });
        let start = self.emit(Op::Address(Symbol::Global(global)), I32, &[]);
        let offset = self.with_constant(Op::Shl, I32, thread, 3);
        self.emit(Op::PtrAdd, I32, &[start, offset])
    }

    /// One lane writes a cell, and after a barrier all may read any cell, until the next barrier.
    fn exchange(
        &mut self,
        writes: Value,
        cell: Value,
        value: Value,
        read: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let store = Op::Store(Access::plain(Space::Shared, 3));
        self.only_if(writes, |this| _ = this.emit(store, Type::Void, &[cell, value]));
        self.barrier(super::atomic::LOCAL, Scope::Group);
        let result = read(self);
        self.barrier(super::atomic::LOCAL, Scope::Group);
        result
    }

    /// Combines the values of the first `count` threads of the workgroup.
    fn across_threads(
        &mut self,
        op: Op,
        ty: Type,
        value: Value,
        identity: Value,
        count: Value,
    ) -> Value {
        let [thread, lane] = [Query::SubGroupId, Query::Lane].map(|query| self.ask(query));
        let (cell, is_first) = (self.exchange_cell(thread), self.test(IntCmp::Eq, lane, 0));
        let step = |this: &mut Self, state: &[Value]| {
            let cell = this.exchange_cell(state[0]);
            let other = this.emit(Op::Load(Access::plain(Space::Shared, 3)), ty, &[cell]);
            let next = this.with_constant(Op::Add, I32, state[0], 1);
            let again = this.integers(Op::ICmp(IntCmp::Ult), next, count);
            (again, vec![next, this.emit(op, ty, &[state[1], other])])
        };
        self.exchange(is_first, cell, value, |this| {
            let (has_any, zero) = (this.test(IntCmp::Ne, count, 0), this.dword(0));
            this.when(has_any, &[identity], |this| vec![this.repeat(&[zero, identity], step)[1]])[0]
        })
    }

    fn broadcast(&mut self, value: Value, id: Value) -> Value {
        let (own, zero, ty) =
            (self.ask(Query::LocalLinearId), self.dword(0), self.ir.func[value].ty);
        let (cell, is_source) =
            (self.exchange_cell(zero), self.integers(Op::ICmp(IntCmp::Eq), own, id));
        let load = Op::Load(Access::plain(Space::Shared, 3));
        self.exchange(is_source, cell, value, |this| this.emit(load, ty, &[cell]))
    }
}
