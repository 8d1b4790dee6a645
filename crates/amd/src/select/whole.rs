//! Computes values in lanes that are not enabled: in the whole wave, or in whole quads.
//!
//! The operations that lead to such a value are selected once more, between a [`mir::Op::Widen`] and
//! a [`mir::Op::Narrow`]. So no pass needs to keep them in a mode, and the first copies are dead code
//! unless something else reads them.
//!
//! Cost: for each such value, the operations that lead to it, up to [`MOST_OPERATIONS`].

use amd_isa::op;
use ir::amd::Kind;
use ir::{AmdOp, Effects, EntityRef, Error, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::Selector;
use super::value::Val;
use crate::mir::{self, Bank};

const MOST_OPERATIONS: usize = 4096;
/// How far an attribute's load is looked for.
const NEAR: u32 = 3;

/// What is known of a value that leads to the one asked for.
#[derive(Clone, Copy, Default)]
struct Source {
    /// It gives the disabled lanes values, or comes from one that does.
    fills: bool,
    /// It comes from memory or a phi, which give the disabled lanes nothing.
    has_gaps: bool,
    is_repeated: bool,
}

fn kind_of(op: Op) -> Option<Kind> {
    if let Op::Amd(AmdOp::Instruction(it)) = op { Some(it.row.family().kind) } else { None }
}

impl Selector<'_> {
    /// Whether every quad is enabled wholly or not at all.
    fn has_whole_quads(&self, value: Value) -> bool {
        self.whole.is_some()
            || self.frame.shader.has_helpers && self.prepared.block_of(value) == ir::Block::ENTRY
    }

    /// `llvm.amdgcn.strict.wwm` and `strict.wqm`.
    pub(super) fn in_whole(&mut self, value: Value, quads: bool) -> Result<Val, Error> {
        let [root] = self.args(value);
        if self.whole.is_some() {
            return Ok(self.get(root));
        }
        let (repeated, uniforms) = self.leading_to(root, value)?;
        self.repeat_widened(root, &repeated, &uniforms, quads)
    }

    /// For what reads an attribute's three values from the other lanes of a quad. `None` if nothing
    /// has to be done about it.
    pub(super) fn with_attributes(&mut self, root: Value) -> Result<Option<Val>, Error> {
        let mut repeated = Vec::new();
        if self.has_whole_quads(root) || !self.find_attributes(root, 0, &mut repeated) {
            return Ok(None);
        }
        self.repeat_widened(root, &repeated, &[], true).map(Some)
    }

    fn find_attributes(&self, value: Value, depth: u32, repeated: &mut Vec<Value>) -> bool {
        let inst = &self.func[value];
        let mut found = kind_of(inst.op) == Some(Kind::AttributeLoad);
        let passes =
            depth == 0 || kind_of(inst.op) != Some(Kind::QuadInterpolation) && is_repeatable(inst);
        if !found && passes && depth < NEAR {
            self.func
                .args(value)
                .iter()
                .for_each(|&arg| found |= self.find_attributes(arg, depth + 1, repeated));
        }
        if found && !repeated.contains(&value) {
            repeated.push(value);
        }
        found
    }

    /// The operations to repeat, each after its operands, and the uniform values that they read.
    fn leading_to(&self, root: Value, user: Value) -> Result<(Vec<Value>, Vec<Value>), Error> {
        let func = self.func;
        let operands = |value: Value| match func[value].op {
            _ if !is_repeatable(&func[value]) => &[],
            Op::Amd(AmdOp::SetInactive) => &func.args(value)[1..],
            _ => func.args(value),
        };
        let (mut sources, mut order, mut stack) =
            (FxHashMap::<Value, Source>::default(), Vec::new(), vec![(root, 0)]);
        while let Some((value, next)) = stack.pop() {
            if let Some(&operand) = operands(value).get(next) {
                stack.push((value, next + 1));
                stack.extend((!sources.contains_key(&operand)).then_some((operand, 0)));
                continue;
            }
            let (inst, is_divergent) = (&func[value], self.prepared.is_divergent(value));
            let any = |has: fn(&Source) -> bool| operands(value).iter().any(|it| has(&sources[it]));
            let sets = inst.op == Op::Amd(AmdOp::SetInactive);
            let fills = sets || any(|it| it.fills);
            let has_gaps = any(|it| it.has_gaps) || !is_repeatable(inst) && !inst.op.is_floating();
            let reads_others = inst.effects().contains(Effects::CONVERGENT)
                && !sets
                && is_repeatable(inst)
                && !matches!(inst.op, Op::Amd(AmdOp::Whole { .. } | AmdOp::WithHelpers));
            let fault = if sets && self.prepared.block_of(value) != self.prepared.block_of(user) {
                "its `llvm.amdgcn.set.inactive` is in another block"
            } else if has_gaps && reads_others && (is_divergent || fills) {
                "it reads other lanes of a load, a call or a phi that no `llvm.amdgcn.set.inactive` completes"
            } else if order.len() == MOST_OPERATIONS {
                "too many operations lead to it"
            } else {
                sources.insert(
                    value,
                    Source {
                        fills,
                        has_gaps: has_gaps && is_divergent,
                        is_repeated: value == root,
                    },
                );
                order.push(value);
                continue;
            };
            return Err(
                self.error(format!("this value cannot be computed in disabled lanes: {fault}"))
            );
        }
        let (mut repeated, mut uniforms) = (Vec::new(), Vec::new());
        for value in order.into_iter().rev() {
            let (source, inst) = (sources[&value], &func[value]);
            // A uniform mask holds garbage for the lanes that were disabled.
            let is_per_lane =
                self.prepared.is_divergent(value) || source.fills || inst.ty == Type::I1;
            if source.is_repeated && is_per_lane && is_repeatable(inst) {
                repeated.push(value);
                operands(value)
                    .iter()
                    .for_each(|it| _ = sources.entry(*it).and_modify(|it| it.is_repeated = true));
            } else if source.is_repeated && !is_per_lane && inst.ty != Type::Tuple {
                uniforms.push(value);
            }
        }
        repeated.reverse();
        Ok((repeated, uniforms))
    }

    fn repeat_widened(
        &mut self,
        root: Value,
        repeated: &[Value],
        uniforms: &[Value],
        quads: bool,
    ) -> Result<Val, Error> {
        let before: Vec<Val> =
            repeated.iter().chain(uniforms).map(|it| self.values[it.index()]).collect();
        for &value in uniforms {
            let val = self.get(value);
            self.values[value.index()] = self.scalar(val);
        }
        let enabled = self.new_mask();
        self.pseudo(mir::Op::Widen { quads }, &[enabled], &[]);
        self.move_to(self.block);
        self.whole = Some(enabled);
        for &value in repeated {
            self.values[value.index()] = self.instruction(value)?;
        }
        // No pattern may take an instruction out of here.
        let result = self.dword(root);
        let result = if result.is_vector() { self.copy(Bank::Vector, result) } else { result };
        self.whole = None;
        self.pseudo(mir::Op::Narrow, &[], &[enabled]);
        self.move_to(self.block);
        repeated
            .iter()
            .chain(uniforms)
            .zip(before)
            .for_each(|(value, val)| self.values[value.index()] = val);
        self.out.widens = true;
        Ok(result.into())
    }

    pub(super) fn set_inactive(&mut self, value: Value) -> Val {
        let [active, inactive] = self.args(value).map(|arg| self.get(arg));
        self.whole.map_or(active, |enabled| {
            self.valu_vals(op::V_CNDMASK_B32, [inactive, active, enabled])
        })
    }
}

fn is_repeatable(inst: &ir::Inst) -> bool {
    !inst.op.is_floating() && inst.op != Op::Phi && Effects::CONVERGENT.contains(inst.effects())
}
