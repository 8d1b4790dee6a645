//! Packs each section into bundles and clauses, and gives every variable its channel.
//!
//! A vector slot writes only its own channel, and reads compete for ports by channel, so channels
//! are chosen here; allocation then only picks registers. Bundles are filled from a list, the
//! longest remaining path first. The ALU hands over once all that a fetch waits for is done, and
//! keeps its other work for the thin bundles after that fetch.
//!
//! Cost: for each bundle, a bounded number of tries from a list of bounded length.

mod bundle;
mod graph;
mod parts;
mod ports;

use std::ops::Range;

use cranelift_entity::EntityRef;
use r600_isa::{Indexing, MAX_ALU_CLAUSE, Processor, Units};

use self::bundle::{Bundle, MAX_WORDS, least_crowded};
pub use self::bundle::{Destination, Few, LOCK_DWORDS, Lock, Opcode, Part, TRANS, inline_select};
use self::graph::Graph;
use crate::mir::{Action, Control, Engine, Function, Inst, Operand, Var};

const NO_CHANNEL: u8 = u8::MAX;
/// How many instructions may fail to fit a bundle before it counts as full.
const MAX_MISSES: u32 = 16;

#[derive(Clone)]
pub enum Step {
    /// Starts an ALU clause.
    Clause(Few<Lock, 2>),
    /// Some of [`Schedule::parts`], in the order of their slots.
    /// With the location of the first instruction that it completes.
    Bundle(Range<u32>, Option<ir::Loc>),
    /// A fetch or a control-flow instruction.
    Inst(u32),
    Control(Control),
}

#[derive(Default)]
pub struct Schedule {
    pub steps: Vec<Step>,
    parts: Vec<Part>,
    /// By variable.
    pub channels: Vec<u8>,
}

impl Schedule {
    pub fn parts(&self, range: &Range<u32>) -> &[Part] {
        &self.parts[range.start as usize..range.end as usize]
    }
}

#[derive(Default)]
pub struct Scheduler {
    pub schedule: Schedule,
    graph: Graph,
    bundle: Bundle,
    /// By engine. The ALU's list has the most urgent last.
    ready: [Vec<u32>; 3],
    /// The instructions that the current bundle completes.
    completed: Vec<u32>,
    /// By variable: the bundle and slot that last wrote it, and how many reads are yet to come.
    produced: Vec<(u32, u8)>,
    reads_left: Vec<u32>,
}

struct Run<'a> {
    state: &'a mut Scheduler,
    func: &'a Function,
    processor: &'a Processor,
    window: u32,
    /// Within the section: the first instruction that is not done, and the first out of sight.
    oldest: u32,
    horizon: u32,
    end: u32,
    /// How many of them are not done.
    left: u32,
    /// It skips a number between clauses, which forward nothing.
    bundle_number: u32,
    /// How many live variables each channel has.
    crowding: [u32; 4],
    clause: Clause,
}

#[derive(Default)]
struct Clause {
    /// Its [`Step::Clause`], if one is open.
    step: Option<usize>,
    words: usize,
    /// What the address register holds.
    index: Option<Operand>,
    /// An instruction whose second half the next bundle must hold.
    unfinished: Option<u32>,
    ends_after_bundle: bool,
    /// The bundle before wrote private memory, and this one would not see it.
    has_late_write: bool,
}

impl Scheduler {
    /// `window` is how many instructions are in sight, from the oldest that waits.
    pub fn schedule(&mut self, func: &Function, processor: &Processor, window: u32) {
        let Schedule { steps, parts, channels } = &mut self.schedule;
        steps.clear();
        parts.clear();
        channels.clear();
        channels.extend(func.vars.values().map(|var| var.channel.unwrap_or(NO_CHANNEL)));
        self.produced.clear();
        self.produced.resize(func.vars.len(), (0, 0));
        self.reads_left.clear();
        self.reads_left.resize(func.vars.len(), 0);
        func.insts
            .iter()
            .flat_map(|inst| func.used_by(inst))
            .for_each(|var| self.reads_left[var.index()] += 1);
        self.graph.reset(func);
        let mut crowding = [0; 4];
        for var in
            func.vars.keys().filter(|&var| func.is_input(var) && self.reads_left[var.index()] > 0)
        {
            crowding[usize::from(channels[var.index()])] += 1;
        }
        let clause = Clause::default();
        let mut run = Run {
            state: self,
            func,
            processor,
            window,
            oldest: 0,
            horizon: 0,
            end: 0,
            left: 0,
            bundle_number: 2,
            crowding,
            clause,
        };
        for (section, control) in func.sections() {
            run.section(section);
            run.state.schedule.steps.push(Step::Control(control));
        }
    }
}

impl<'a> Run<'a> {
    fn inst(&self, index: u32) -> &'a Inst {
        &self.func.insts[index as usize]
    }

    fn section(&mut self, section: Range<usize>) {
        (self.oldest, self.horizon, self.end) =
            (section.start as u32, section.start as u32, section.end as u32);
        self.left = section.len() as u32;
        self.state.graph.build(self.func, section);
        loop {
            self.look_ahead();
            if self.left == 0 {
                break;
            }
            if self.clause.unfinished.is_some() || !self.should_leave_alu() {
                self.fill_bundle();
                continue;
            }
            self.end_clause();
            let engine = if self.state.ready[Engine::Fetch as usize].is_empty() {
                Engine::ControlFlow
            } else {
                Engine::Fetch
            };
            while !self.state.ready[engine as usize].is_empty() {
                let mut batch = std::mem::take(&mut self.state.ready[engine as usize]);
                batch.sort_unstable();
                for index in batch {
                    self.state.schedule.steps.push(Step::Inst(index));
                    self.retire(index);
                }
            }
        }
        self.end_clause();
    }

    fn look_ahead(&mut self) {
        loop {
            while self.oldest < self.horizon && self.state.graph.nodes[self.oldest as usize].is_done
            {
                self.oldest += 1;
            }
            if self.horizon == self.end || self.horizon - self.oldest >= self.window {
                return;
            }
            self.horizon += 1;
            self.wake(self.horizon - 1);
        }
    }

    /// Lists an instruction if it is in sight and waits for nothing.
    fn wake(&mut self, index: u32) {
        let Scheduler { graph, ready, .. } = &mut *self.state;
        if index >= self.horizon || graph.nodes[index as usize].waiting > 0 {
            return;
        }
        match self.func.insts[index as usize].action {
            Action::Nothing if graph.first_edge(index).is_none() => {
                graph.nodes[index as usize].is_done = true;
                self.left -= 1;
            }
            // It is placed when nothing else is left.
            Action::Predicate(_) => {}
            // A fence passes with the next bundle, and so is listed with what fills those.
            action if action.engine() == Engine::Alu => {
                let urgency = |&index: &u32| (graph.nodes[index as usize].height, !index);
                let list = &mut ready[Engine::Alu as usize];
                list.insert(list.partition_point(|other| urgency(other) < urgency(&index)), index);
            }
            action => ready[action.engine() as usize].push(index),
        }
    }

    fn release(&mut self, index: u32, weak: bool) {
        let mut next = self.state.graph.first_edge(index);
        while let Some(edge) = next {
            if edge.is_weak == weak {
                self.state.graph.nodes[edge.to as usize].waiting -= 1;
                self.wake(edge.to);
            }
            next = self.state.graph.next_edge(edge);
        }
    }

    /// Counts an instruction as placed. What overwrites its operands can share its bundle.
    fn place(&mut self, index: u32) {
        self.state.graph.nodes[index as usize].is_done = true;
        self.left -= 1;
        for var in self.func.used_by(self.inst(index)) {
            self.state.reads_left[var.index()] -= 1;
            if self.state.reads_left[var.index()] == 0 {
                let crowding =
                    &mut self.crowding[usize::from(self.state.schedule.channels[var.index()])];
                *crowding = crowding.saturating_sub(1);
            }
        }
        self.release(index, true);
    }

    /// Places an instruction that is in no bundle.
    fn retire(&mut self, index: u32) {
        for var in self.inst(index).defined() {
            let channel = self.state.schedule.channels[var.index()];
            self.written(
                var,
                if channel == NO_CHANNEL { least_crowded(self.crowding, 15) } else { channel },
                (0, 0),
            );
        }
        self.place(index);
        self.release(index, false);
    }

    fn written(&mut self, var: Var, channel: u8, by: (u32, u8)) {
        let is_new = std::mem::replace(&mut self.state.produced[var.index()], by).0 == 0;
        self.crowding[usize::from(channel)] += u32::from(is_new);
        self.state.schedule.channels[var.index()] = channel;
        self.clause.index = self.clause.index.filter(|index| index.var() != Some(var));
    }

    fn should_leave_alu(&self) -> bool {
        let [alu, fetches, others] = &self.state.ready;
        if fetches.is_empty() && others.is_empty() {
            return false;
        }
        let leads_to_fetch = |&index: &u32| self.state.graph.nodes[index as usize].leads_to_fetch;
        let is_wanted = !fetches.is_empty() || others.iter().any(leads_to_fetch);
        // What waits may be what holds the window back.
        let is_starved = alu.len() < 4 && self.horizon < self.end;
        alu.is_empty() || is_starved || is_wanted && !alu.iter().rev().any(leads_to_fetch)
    }

    fn end_clause(&mut self) {
        if let Some(step) = std::mem::take(&mut self.clause).step {
            self.state.schedule.steps[step] = Step::Clause(self.state.bundle.locks());
            self.state.bundle.start_clause();
            self.bundle_number += 1;
        }
    }

    fn add(&mut self, parts: &[Part]) -> bool {
        self.state.bundle.add(parts, self.processor, &self.state.schedule.channels)
    }

    fn complete(&mut self, index: u32) {
        self.place(index);
        self.state.completed.push(index);
    }

    /// Whether the clause will have room for one more bundle after this one.
    fn has_room_for_two(&self) -> bool {
        self.clause.words + 2 * MAX_WORDS <= MAX_ALU_CLAUSE
    }

    /// Adds an instruction, or its first half, to the bundle.
    fn try_to_add(&mut self, index: u32) -> bool {
        let inst = self.inst(index);
        let (is_private, wanted_index) = match inst.action {
            Action::Nothing => {
                self.retire(index);
                return true;
            }
            Action::ReadPrivate(cell) | Action::WritePrivate(cell) => {
                (true, self.func.operands_of(inst).last().copied().filter(|_| cell.is_indexed))
            }
            _ => (false, None),
        };
        let sets_index = wanted_index.filter(|_| wanted_index != self.clause.index);
        let takes_two =
            sets_index.is_some() || matches!(inst.action, Action::Lds(op) if op.returns());
        let ends_clause =
            matches!(inst.action, Action::Kill | Action::Barrier | Action::Predicate(_));
        let is_blocked = (takes_two || ends_clause)
            && (self.clause.unfinished.is_some() || self.clause.ends_after_bundle)
            || takes_two && !self.has_room_for_two()
            || is_private && sets_index.is_none() && self.clause.has_late_write
            || inst.action == Action::Barrier && !self.state.bundle.parts.is_empty();
        if is_blocked
            || !self.add(
                &sets_index
                    .map_or_else(|| self.parts_of(inst), |it| [self.set_index(it)][..].into()),
            )
        {
            return false;
        }
        self.clause.index = sets_index.or(self.clause.index);
        self.clause.ends_after_bundle |= ends_clause;
        if takes_two {
            self.clause.unfinished = Some(index);
        } else {
            self.complete(index);
        }
        true
    }

    fn fill_bundle(&mut self) {
        match self.clause.unfinished.take() {
            Some(index) => {
                let inst = self.inst(index);
                let parts = if let Action::Lds(_) = inst.action {
                    [self.pop(inst)][..].into()
                } else {
                    self.parts_of(inst)
                };
                assert!(self.add(&parts), "one move fits an empty bundle");
                self.complete(index);
            }
            None if !self.has_room_for_two() => self.end_clause(),
            None => {}
        }
        let (left, slots) = (self.left, 4 + usize::from(self.processor.has_trans_slot()));
        // The list can grow meanwhile, so those that did not fit wait aside.
        let mut missed: smallvec::SmallVec<[u32; MAX_MISSES as usize]> = smallvec::SmallVec::new();
        while self.state.bundle.parts.len() < slots
            && missed.len() < MAX_MISSES as usize
            && let Some(index) = self.state.ready[Engine::Alu as usize].pop()
        {
            if !self.try_to_add(index) {
                missed.push(index);
            } else if self.inst(index).action == Action::Barrier {
                break;
            }
        }
        missed.into_iter().for_each(|index| self.wake(index));
        let last = self.end - 1;
        if self.left == 1
            && matches!(self.inst(last).action, Action::Predicate(_))
            && self.state.graph.nodes[last as usize].waiting == 0
        {
            self.try_to_add(last);
        }
        if !self.state.bundle.parts.is_empty() {
            self.close_bundle();
        } else if self.left == left {
            // The clause's locks are taken, or its last write is late.
            assert!(self.clause.step.is_some(), "any instruction fits a new clause");
            self.end_clause();
        }
    }

    fn close_bundle(&mut self) {
        let loc = self.state.completed.first().map(|&index| self.inst(index).loc);
        let Scheduler { schedule, bundle, .. } = &mut *self.state;
        if self.clause.step.is_none() {
            self.clause.step = Some(schedule.steps.len());
            schedule.steps.push(Step::Clause(Few::default()));
        }
        bundle.finish(self.crowding);
        self.clause.words += bundle.words();
        self.clause.has_late_write = self.processor.indexing == Indexing::LateWrites
            && bundle.parts.iter().any(Part::writes_indexed);
        let start = schedule.parts.len();
        schedule.parts.extend_from_slice(&bundle.parts);
        schedule.steps.push(Step::Bundle(start as u32..schedule.parts.len() as u32, loc));
        bundle.clear();
        for position in start..self.state.schedule.parts.len() {
            let part = self.state.schedule.parts[position];
            if let (Destination::Var(var), Some(channel), Opcode::Alu(op)) =
                (part.destination, part.channel, part.opcode)
            {
                // One result of four slots is forwarded from the first.
                let is_reduction = op.units(self.processor.generation) == Units::Four
                    && op != r600_isa::AluOp::CUBE;
                self.written(
                    var,
                    channel,
                    (self.bundle_number, if is_reduction { 0 } else { part.slot }),
                );
            }
        }
        self.bundle_number += 1;
        while let Some(index) = self.state.completed.pop() {
            self.release(index, false);
        }
        if self.clause.ends_after_bundle {
            self.end_clause();
        }
    }
}
