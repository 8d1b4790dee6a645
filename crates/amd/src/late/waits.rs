//! Waits for each load just before its result is needed, and for no more than that needs.
//!
//! Accesses stand in *queues*. One in an ordered queue is done once its counter is down to the
//! number that came after it in the same queue, whatever else shares the counter. One in an
//! unordered queue is done only when the counter is zero.
//!
//! A marker waits only for what may be under way. A loop that would wait each time round for a load
//! from before it waits once, before it starts.
//!
//! Cost: a forward fixed point; each visit is linear in the block and in the registers awaited.

use amd_isa::{Class, Generation, Target, Traits, Waitcnt, op};
use amd_object::Limits;

use super::dataflow::{Dataflow, State};
use super::program::{Counter, Counts, Kind, Node, Program, Span};
use crate::mir;

/// How many nodes of a loop are searched for uses of earlier loads.
const LOOP_SEARCH: usize = 2048;
/// A wait for LDS also serves the next so many nodes, if they need at most so many more accesses.
const NEAR_NODES: usize = 8;
const NEAR_ACCESSES: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Queue {
    Load,
    Sample,
    Shared,
    Store,
    // The rest are unordered.
    Scalar,
    FlatLoad,
    FlatStore,
    FlatShared,
}

const QUEUES: [Queue; 8] = {
    use Queue::{FlatLoad, FlatShared, FlatStore, Load, Sample, Scalar, Shared, Store};
    [Load, Sample, Shared, Store, Scalar, FlatLoad, FlatStore, FlatShared]
};

impl Queue {
    const fn bit(self) -> u8 {
        1 << self as u8
    }

    fn is_ordered(self) -> bool {
        (self as u8) < Self::Scalar as u8
    }

    /// The counter that it has where every kind of access has its own.
    fn own_counter(self) -> Counter {
        match self {
            Self::Load | Self::FlatLoad => Counter::Load,
            Self::Sample => Counter::Sample,
            Self::Shared | Self::FlatShared => Counter::Shared,
            Self::Store | Self::FlatStore => Counter::Store,
            Self::Scalar => Counter::Scalar,
        }
    }
}

fn queues(mut set: u8) -> impl Iterator<Item = Queue> {
    std::iter::from_fn(move || {
        let queue = *QUEUES.get(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(queue)
    })
}

/// A register that an access has yet to write, and how many came after that access in its queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Awaited {
    register: u16,
    queue: u8,
    later: u8,
}

#[derive(Default)]
struct UnderWay {
    /// The queues that may not be empty.
    busy: u8,
    /// Sorted, with one entry for a register and a queue.
    awaited: Vec<Awaited>,
}

impl State for UnderWay {
    fn reset(&mut self) {
        self.busy = 0;
        self.awaited.clear();
    }

    fn merge(&mut self, other: &Self) -> bool {
        let mut changed = other.busy & !self.busy != 0;
        self.busy |= other.busy;
        let key = |entry: &Awaited| (entry.register, entry.queue);
        let (known, mut at) = (self.awaited.len(), 0);
        for entry in &other.awaited {
            while at < known && key(&self.awaited[at]) < key(entry) {
                at += 1;
            }
            if at < known && key(&self.awaited[at]) == key(entry) {
                changed |= entry.later < self.awaited[at].later;
                self.awaited[at].later = self.awaited[at].later.min(entry.later);
            } else {
                changed = true;
                self.awaited.push(*entry);
            }
        }
        if known > 0 && self.awaited.len() > known {
            self.awaited.sort_unstable();
        }
        changed
    }

    fn widen(&mut self) {
        self.awaited.iter_mut().for_each(|entry| entry.later = 0);
    }
}

#[derive(Default)]
pub struct Waits {
    dataflow: Dataflow<UnderWay>,
    tracker: Tracker,
    /// For each block, the last node of the loop that it heads.
    loop_ends: Vec<usize>,
}

impl Waits {
    pub fn run(&mut self, program: &mut Program, target: &Target) {
        let Self { dataflow, tracker, loop_ends } = self;
        tracker.configure(target);
        loop_ends.clear();
        loop_ends.resize(program.blocks.len() + 1, 0);
        for (index, block) in program.blocks.iter().enumerate() {
            if let Some(header) = block.target.filter(|&header| header <= index) {
                loop_ends[header] = block.nodes.end;
            }
        }
        dataflow.solve(program, |program, index, entry, exit| {
            tracker.enter(entry);
            for at in program.blocks[index].nodes.clone() {
                let node = program.nodes[at];
                let wait = if node.is(Kind::PREHEADER) {
                    let end = loop_ends[index + 1].clamp(at, at + LOOP_SEARCH);
                    tracker.before_loop(program, &program.nodes[at..end])
                } else {
                    let wait = tracker.before(program, &node);
                    let end = program.blocks[index].nodes.end;
                    tracker.anticipate(wait, program, &program.nodes[at + 1..end])
                };
                program.nodes[at].prefix.wait = wait;
                if wait != Counts::NO_WAIT {
                    tracker.wait(wait);
                }
                if node.is(Kind::MEMORY) {
                    tracker.issue(program, &node);
                } else if node.op == op::S_ENDPGM {
                    program.nodes[at].kind.set(Kind::STORE, tracker.has_only_stores());
                } else if node.is(Kind::OPAQUE) && node.op == op::S_SWAPPC_B64 {
                    // A callee waits for all but the stores that have a counter of their own.
                    tracker.busy |=
                        if tracker.counts_stores_apart { Queue::Store.bit() } else { 0 };
                } else if node.is(Kind::OPAQUE) {
                    tracker.busy = u8::MAX;
                } else if node.is(Kind::VERBATIM) && !node.is(Kind::MARKER) {
                    tracker.wait(super::asm::awaited(program.inst(&node), target));
                }
            }
            tracker.leave(exit);
        });
    }
}

/// The state inside a block. Accesses are numbered in each queue, from 257 on.
struct Tracker {
    split_counters: bool,
    counts_stores_apart: bool,
    /// The greatest count that each queue's counter can wait for.
    most: [u8; 8],
    issued: [u32; 8],
    done: [u32; 8],
    busy: u8,
    /// For each register, the queues in which it may be awaited, and its place in each.
    awaited_in: Box<[u8; Span::LIMIT]>,
    places: Box<[[u32; 8]; Span::LIMIT]>,
    /// A bit for each register whose `awaited_in` may not be zero.
    touched: [u64; Span::LIMIT / 64],
}

impl Default for Tracker {
    fn default() -> Self {
        Self {
            split_counters: false,
            counts_stores_apart: false,
            most: [0; 8],
            issued: [0; 8],
            done: [0; 8],
            busy: 0,
            awaited_in: Box::new([0; _]),
            places: Box::new([[0; 8]; _]),
            touched: [0; _],
        }
    }
}

impl Tracker {
    fn configure(&mut self, target: &Target) {
        self.split_counters = target.since(Generation::Gfx12);
        self.counts_stores_apart = target.since(Generation::Gfx10);
        let none = Waitcnt::none(target);
        self.most = QUEUES.map(|queue| match queue.own_counter() {
            Counter::Shared | Counter::Scalar => none.lgkm - 1,
            _ => none.vm - 1,
        });
    }

    fn counter(&self, queue: Queue) -> Counter {
        match queue.own_counter() {
            Counter::Sample if !self.split_counters => Counter::Load,
            Counter::Scalar if !self.split_counters => Counter::Shared,
            Counter::Store if !self.counts_stores_apart => Counter::Load,
            own => own,
        }
    }

    fn enter(&mut self, state: &UnderWay) {
        (self.issued, self.done, self.busy) = ([256; 8], [0; 8], state.busy);
        for &Awaited { register, queue, later } in &state.awaited {
            self.expect(register.into(), QUEUES[usize::from(queue)], 256 - u32::from(later));
        }
    }

    fn leave(&mut self, state: &mut UnderWay) {
        state.reset();
        state.busy = self.busy;
        for word in 0..self.touched.len() {
            let mut bits = std::mem::take(&mut self.touched[word]);
            while bits != 0 {
                let register = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                for queue in queues(std::mem::take(&mut self.awaited_in[register])) {
                    let entry =
                        |later| Awaited { register: register as u16, queue: queue as u8, later };
                    state.awaited.extend(self.count_for(register, queue).map(entry));
                }
            }
        }
    }

    fn expect(&mut self, register: usize, queue: Queue, place: u32) {
        self.awaited_in[register] |= queue.bit();
        self.places[register][queue as usize] = place;
        self.touched[register / 64] |= 1 << (register % 64);
    }

    /// The count at which a register's access in a queue is done, unless it is already.
    fn count_for(&self, register: usize, queue: Queue) -> Option<u8> {
        let index = queue as usize;
        let place = self.places[register][index];
        let later = if queue.is_ordered() { self.issued[index] - place } else { 0 };
        (place > self.done[index]).then(|| later.min(self.most[index].into()) as u8)
    }

    /// Adds to `wait` what the registers need, leaving the queues in `except` aside.
    #[inline]
    fn need(&mut self, spans: &[Span], except: u8, wait: &mut Counts) {
        for register in spans.iter().flat_map(|span| span.numbers()) {
            for queue in queues(self.awaited_in[register] & !except) {
                match self.count_for(register, queue) {
                    Some(count) => wait.limit(self.counter(queue), count),
                    None => self.awaited_in[register] &= !queue.bit(),
                }
            }
        }
    }

    #[inline]
    fn before(&mut self, program: &Program, node: &Node) -> Counts {
        let mut wait = Counts::NO_WAIT;
        if self.busy == 0 {
            return wait;
        }
        if node.is(Kind::MEMORY) {
            // An ordered queue writes its results in order too, except that GFX12's loads do not.
            let own =
                if node.op.class() == Class::Flat { 0 } else { self.queues_of(program, node) };
            let in_order =
                Queue::Shared.bit() | if self.split_counters { 0 } else { Queue::Load.bit() };
            self.need(program.spans.uses(node), 0, &mut wait);
            let defs = program.spans.defs(node);
            let defs = defs.strip_suffix(&[Span::SCALAR_MEMORY]).unwrap_or(defs);
            self.need(defs, own & in_order, &mut wait);
            // A load that is still under way could bring an old line back into the cache.
            let invalidates = matches!(node.op, op::BUFFER_GL0_INV | op::BUFFER_GL1_INV);
            if invalidates && self.busy & (Queue::Load.bit() | Queue::FlatLoad.bit()) != 0 {
                wait.limit(Counter::Load, 0);
            }
        } else if node.is(Kind::MARKER) {
            let request = program.requests[node.detail as usize];
            for queue in queues(self.busy) {
                let counter = self.counter(queue);
                wait.limit(counter, request.get(queue.own_counter()));
                // Where stores stand among the loads, waiting for them is waiting for that queue.
                if queue == Queue::Load && !self.counts_stores_apart {
                    wait.limit(counter, request.get(Counter::Store));
                }
            }
            if request.get(Counter::Shared) == 0 {
                self.need(&[Span::SHARED_MEMORY], 0, &mut wait);
            }
            if request.get(Counter::Load) == 0 {
                self.need(&[Span::SCALAR_MEMORY], 0, &mut wait);
            }
        } else {
            self.need(program.spans.all(node), 0, &mut wait);
        }
        wait
    }

    /// LDS results come back close together, so one wait for several beats a wait for each.
    #[inline]
    fn anticipate(&mut self, mut wait: Counts, program: &Program, following: &[Node]) -> Counts {
        let needed = wait.get(Counter::Shared);
        if needed == Counts::ANY || needed == 0 {
            return wait;
        }
        for node in following.iter().take(NEAR_NODES).take_while(|node| !node.is(Kind::FENCE)) {
            let mut later = Counts::NO_WAIT;
            self.need(program.spans.uses(node), !Queue::Shared.bit(), &mut later);
            if later.get(Counter::Shared) >= needed.saturating_sub(NEAR_ACCESSES) {
                wait.limit(Counter::Shared, later.get(Counter::Shared));
            }
        }
        wait
    }

    /// What the loop would wait for each time, though only the first time needs it.
    fn before_loop(&mut self, program: &Program, body: &[Node]) -> Counts {
        let mut wait = Counts::NO_WAIT;
        if self.busy & !Queue::Store.bit() == 0 {
            return wait;
        }
        let mut reloaded = [false; Span::LIMIT];
        for node in body.iter().filter(|node| node.is(Kind::MEMORY)) {
            let defs = program.spans.defs(node).iter().flat_map(|span| span.numbers());
            defs.for_each(|register| reloaded[register] = true);
        }
        for span in body.iter().flat_map(|node| program.spans.all(node)) {
            if !span.numbers().any(|register| reloaded[register]) {
                self.need(&[*span], 0, &mut wait);
            }
        }
        wait
    }

    fn wait(&mut self, wait: Counts) {
        for queue in queues(self.busy) {
            let (index, count) = (queue as usize, wait.get(self.counter(queue)));
            if count == 0 {
                self.busy &= !queue.bit();
            }
            if count == 0 || (count != Counts::ANY && queue.is_ordered()) {
                self.done[index] = self.done[index].max(self.issued[index] - u32::from(count));
            }
        }
    }

    fn queues_of(&self, program: &Program, node: &Node) -> u8 {
        let returns = !node.is(Kind::STORE) || !program.spans.defs(node).is_empty();
        let is_access = node.op.is(Traits::LOAD | Traits::STORE);
        match node.op.class() {
            _ if node.is(Kind::SMEM) => Queue::Scalar.bit(),
            Class::Ds => Queue::Shared.bit(),
            Class::Flat if node.is(Kind::ONLY_GLOBAL) => Queue::Load.bit(),
            Class::Flat if returns => Queue::FlatLoad.bit() | Queue::FlatShared.bit(),
            Class::Flat => Queue::FlatStore.bit() | Queue::FlatShared.bit(),
            Class::Image
                if program.inst(node).src[amd_isa::slot::SAMPLER].reg().is_some()
                    || node.op == op::IMAGE_MSAA_LOAD =>
            {
                Queue::Sample.bit()
            }
            // Cache control is not counted on to keep a place in line.
            _ if !is_access || (returns && program.spans.defs(node).is_empty()) => match node.op {
                op::BUFFER_GL0_INV | op::BUFFER_GL1_INV => 0,
                op::GLOBAL_WB | op::GLOBAL_WBINV | op::BUFFER_WBL2 => Queue::FlatStore.bit(),
                _ => Queue::FlatLoad.bit(),
            },
            _ if returns || !self.counts_stores_apart => Queue::Load.bit(),
            _ => Queue::Store.bit(),
        }
    }

    fn issue(&mut self, program: &Program, node: &Node) {
        for queue in queues(self.queues_of(program, node)) {
            self.busy |= queue.bit();
            self.issued[queue as usize] += 1;
            for register in program.spans.defs(node).iter().flat_map(|span| span.numbers()) {
                self.expect(register, queue, self.issued[queue as usize]);
            }
        }
    }

    /// Whether stores are under way, and nothing that could still write a VGPR.
    fn has_only_stores(&self) -> bool {
        self.busy & Queue::Store.bit() != 0
            && (Span::FIRST_VGPR.into()..Span::LIMIT).all(|register| {
                queues(self.awaited_in[register])
                    .all(|queue| self.count_for(register, queue).is_none())
            })
    }
}

/// The simplest waits that are right, to tell a fault in the others from one elsewhere.
pub fn wait_after_every_access(program: &mut Program) {
    for at in 1..program.nodes.len() {
        if program.nodes[at - 1].is(Kind::MEMORY) {
            program.nodes[at].prefix.wait = Counts([0; _]);
        }
    }
}

/// A wave ends only when its stores have. If VGPRs limit how many waves run, it pays to give them
/// back first. Scratch goes with them, so no store to it may be under way.
pub fn release_vgprs(func: &mir::Function, program: &mut Program, target: &Target) {
    let limits = Limits::of(target);
    program.releases_vgprs = target.since(Generation::Gfx11)
        && func.scratch_bytes == 0
        && !func.stack.is_used()
        && !program.has_exports
        && limits.waves_with_vgprs(func.registers.vgprs) < limits.max_waves;
}
