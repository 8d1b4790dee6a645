//! Separates instructions that the hardware does not keep apart by itself.
//!
//! The state holds the recent instructions that can still start a hazard, each with what has passed
//! since. The rows of [`rules`] judge each of those against the next instruction. Hazards on scalar
//! registers that no distance cures are tracked as sets, in [`scalar`].
//!
//! Cost: a forward fixed point; for each instruction, the few that are still recent.

mod gfx908;
mod matrix;
mod rdna1;
mod rules;
mod scalar;
mod soft_clause;

use amd_isa::{Feature, Setting, Target, op};

use self::rules::{Cure, Hazard, Pair, RULES};
use self::scalar::{ScalarRule, Scalars};
use super::dataflow::{Dataflow, State};
use super::program::{Counter, Counts, Kind, Node, Prefix, Program, Remedy};

/// More recent instructions than this meet only where very many paths do. Then we assume the worst.
const MOST_RECENT: usize = 48;

/// Writes of EXEC are counted up to this, so that a loop reaches its fixed point.
const MOST_EXEC_WRITES: u8 = 3;

/// What has passed since an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Distance {
    wait_states: u8,
    valus: u8,
    transcendentals: u8,
    /// Scalar writes of EXEC.
    exec_writes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Recent {
    node: u32,
    /// The rules under which it can still be the first of two, as bits over the target's list.
    rules: u32,
    distance: Distance,
}

#[derive(Default)]
struct History {
    recent: Vec<Recent>,
    /// Any instruction may have come just before.
    is_unknown: bool,
    scalars: Scalars,
}

impl State for History {
    fn reset(&mut self) {
        self.recent.clear();
        (self.is_unknown, self.scalars) = (false, Scalars::default());
    }

    fn merge(&mut self, other: &Self) -> bool {
        let before = (self.recent.len(), self.is_unknown, self.scalars);
        self.scalars.merge(other.scalars);
        if !self.is_unknown {
            for entry in &other.recent {
                if !self.recent.contains(entry) {
                    self.recent.push(*entry);
                }
            }
        }
        self.is_unknown |= other.is_unknown;
        if self.is_unknown || self.recent.len() > MOST_RECENT {
            self.widen();
        }
        before != (self.recent.len(), self.is_unknown, self.scalars)
    }

    fn widen(&mut self) {
        self.is_unknown |= !self.recent.is_empty();
        self.recent.clear();
    }
}

#[derive(Default)]
pub struct Hazards {
    dataflow: Dataflow<History>,
    rdna1: Dataflow<rdna1::Reads>,
    rules: Vec<&'static Hazard>,
}

impl Hazards {
    pub fn run(&mut self, program: &mut Program, target: &Target) {
        let present = program.nodes.iter().fold(Kind::empty(), |all, node| all | node.kind);
        let present = match present.contains(Kind::OPAQUE) {
            true if target.has(Feature::MAIInsts) => Kind::all(),
            true => Kind::all() - Kind::MFMA,
            false => present,
        };
        self.rules.clear();
        self.rules.extend(RULES.iter().filter(|rule| {
            present.contains(rule.first)
                && present.intersects(rule.second)
                && (rule.applies)(target)
        }));
        let scalar_rule = ScalarRule::of(target);
        if !self.rules.is_empty() || scalar_rule.is_some() {
            let first_kinds =
                self.rules.iter().fold(Kind::empty(), |all, rule| all | rule.telling_kind());
            let judge = Judge { target, rules: &self.rules, first_kinds, scalar_rule };
            self.dataflow.solve(program, |program, index, entry, history| {
                history.reset();
                history.merge(entry);
                for at in program.blocks[index].nodes.clone() {
                    judge.step(program, at, history);
                }
            });
        }
        if target.has(Feature::VMEMtoScalarWriteHazard) {
            self.rdna1.solve(program, |program, index, entry, reads| {
                *reads = *entry;
                program.blocks[index].nodes.clone().for_each(|at| reads.step(program, at));
            });
        }
        if target.has(Feature::GloballyAddressableScratch) {
            scalar::settle_before_scratch_base(program);
        }
        if target.has(Feature::SupportsXNACK) && target.xnack() != Setting::Off {
            // With `xcnt`, vector accesses are replayed one by one.
            let units =
                if target.has(Feature::WaitXcnt) { Kind::SMEM } else { Kind::SMEM | Kind::VMEM };
            soft_clause::break_unsafe(program, units);
        }
    }
}

struct Judge<'a> {
    target: &'a Target,
    rules: &'a [&'static Hazard],
    /// A node of none of these kinds starts no hazard.
    first_kinds: Kind,
    scalar_rule: Option<ScalarRule>,
}

impl Judge<'_> {
    #[inline]
    fn step(&self, program: &mut Program, at: usize, history: &mut History) {
        let node = program.nodes[at];
        if node.is(Kind::MARKER) {
            return;
        }
        let mut prefix =
            Prefix { remedy: Remedy::empty(), wait_states: 0, idle_valus: 0, ..node.prefix };
        if let Some(rule) = self.scalar_rule {
            prefix.remedy = history.scalars.step(rule, program, &node);
        }
        let is_opaque = node.is(Kind::OPAQUE);
        if is_opaque {
            history.widen();
        }
        if std::mem::replace(&mut history.is_unknown, is_opaque) {
            self.rules.iter().for_each(|rule| rule.cure.apply_in_full(&mut prefix));
        }
        if !history.recent.is_empty() {
            if prefix.wait != Counts::NO_WAIT {
                self.advance(history, Kind::empty(), 1);
            }
            self.judge(program, &node, &history.recent, &mut prefix);
            if prefix.remedy.intersects(Remedy::V_NOP | Remedy::V_MOV) {
                self.retire(history, |cure| matches!(cure, Cure::Valu(remedy) if prefix.remedy.intersects(remedy | Remedy::V_MOV)));
            }
            (0..prefix.idle_valus).for_each(|_| self.advance(history, Kind::VALU, 1));
            // Vector memory and LDS instructions wait for all vector results.
            if prefix.remedy.contains(Remedy::VA_VDST) || node.is(Kind::VMEM | Kind::LDS) {
                self.retire(history, |cure| matches!(cure, Cure::Drain { .. }));
            }
            let kind = if node.op == op::V_NOP { Kind::empty() } else { node.kind };
            let idles =
                if node.op == op::S_NOP { program.inst(&node).mods.imm as u8 & 15 } else { 0 };
            self.advance(history, kind, prefix.wait_states + 1 + idles);
        }
        if prefix.remedy.contains(Remedy::V_MOV) {
            // It moves v0, which a load may be filling.
            for counter in [Counter::Load, Counter::Sample, Counter::Shared] {
                prefix.wait.limit(counter, 0);
            }
        }
        program.nodes[at].prefix = prefix;
        if node.is(self.first_kinds) {
            let starts = |rule: &Hazard| node.kind.contains(rule.first);
            let rules =
                self.rules.iter().rev().fold(0, |bits, rule| bits << 1 | u32::from(starts(rule)));
            if rules != 0 {
                history.recent.push(Recent {
                    node: at as u32,
                    rules,
                    distance: Distance::default(),
                });
            }
        }
    }

    fn rules_in(&self, mut bits: u32) -> impl Iterator<Item = (u32, &Hazard)> {
        std::iter::from_fn(move || {
            let index = bits.trailing_zeros();
            let rule = *self.rules.get(index as usize)?;
            bits &= bits - 1;
            Some((1 << index, rule))
        })
    }

    fn judge(&self, program: &Program, second: &Node, recent: &[Recent], prefix: &mut Prefix) {
        for entry in recent {
            let (first, distance) = (&program.nodes[entry.node as usize], entry.distance);
            let pair = Pair { program, target: self.target, first, second, distance, recent };
            for (_, rule) in self.rules_in(entry.rules).filter(|(_, rule)| second.is(rule.second)) {
                match rule.cure {
                    Cure::Table { needs, .. } => {
                        let missing = needs(&pair).saturating_sub(distance.wait_states);
                        prefix.wait_states = prefix.wait_states.max(missing);
                    }
                    Cure::Valus { needs, .. } => {
                        prefix.idle_valus =
                            prefix.idle_valus.max(needs(&pair).saturating_sub(distance.valus));
                    }
                    _ if !(rule.when)(&pair) => {}
                    Cure::WaitStates(count) => {
                        prefix.wait_states = prefix.wait_states.max(count - distance.wait_states);
                    }
                    cure => cure.apply_in_full(prefix),
                }
            }
        }
    }

    fn retire(&self, history: &mut History, is_cured: impl Fn(Cure) -> bool) {
        let cured = self
            .rules
            .iter()
            .rev()
            .fold(0, |bits, rule| bits << 1 | u32::from(is_cured(rule.cure)));
        history.recent.iter_mut().for_each(|entry| entry.rules &= !cured);
    }

    /// Lets an instruction of `kind` pass, which with its padding makes `wait_states`.
    fn advance(&self, history: &mut History, kind: Kind, wait_states: u8) {
        let is = |wanted| u8::from(kind.contains(wanted));
        history.recent.retain_mut(|Recent { rules, distance, .. }| {
            distance.wait_states = distance.wait_states.saturating_add(wait_states);
            distance.valus += is(Kind::VALU);
            distance.transcendentals += is(Kind::TRANS);
            distance.exec_writes =
                (distance.exec_writes + is(Kind::SALU | Kind::WRITES_EXEC)).min(MOST_EXEC_WRITES);
            let mut counts_wait_states = false;
            for (bit, rule) in self.rules_in(*rules) {
                if rule.cure.is_past(*distance) {
                    *rules &= !bit;
                }
                counts_wait_states |= matches!(rule.cure, Cure::WaitStates(_) | Cure::Table { .. });
            }
            // Forgetting what no rule asks lets a loop of scalar code reach its fixed point.
            if !counts_wait_states {
                distance.wait_states = 0;
            }
            *rules != 0
        });
    }
}
