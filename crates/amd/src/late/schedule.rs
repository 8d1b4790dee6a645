//! Reorders allocated code a little, to hide ALU latency and to pair instructions for dual issue.
//!
//! A list scheduler over a window that starts at the oldest instruction not yet placed, as in ACO's
//! `schedule_ilp`. It takes the oldest that would not stall. Accesses keep their order, and nothing
//! makes a wait for one come earlier: the scheduler before allocation has placed those.
//!
//! Cost: one walk to find dependencies, as bit masks, and one over the window for each instruction.

use std::ops::Range;

use amd_isa::{Feature, Target};

use super::dual::Half;
use super::latency::{Cost, Model};
use super::program::{Kind, Node, Program, Span};

const WINDOW: usize = 24;

/// Bit `31 - k` stands for the instruction `k + 1` before a given one.
type Before = u32;

/// The bit of `earlier` in a mask of `at`. Both count from 1; 0 is no instruction.
#[inline]
fn bit(at: u32, earlier: u32) -> Before {
    (1u32 << 31).unbounded_shr((at - earlier).wrapping_sub(1))
}

#[derive(Clone, Copy, Default)]
struct Register {
    writer: u32,
    last_reader: u32,
    /// The readers since the last write, as seen from just after the last.
    readers: Before,
    /// The unit whose load wrote it, from 1; otherwise 0.
    loaded_by: u8,
}

#[derive(Clone, Copy)]
struct Entry {
    /// What must come first, and of that, what cannot even be in the same pair.
    after: Before,
    depends_on: Before,
    /// Bit `k` is set if the instruction `k + 1` later reads a result.
    feeds: u32,
    /// When its operands are ready.
    ready: u32,
    cost: Cost,
    half: Option<Half>,
}

#[derive(Default)]
pub struct Scheduler {
    registers: Vec<Register>,
    entries: Vec<Entry>,
    source: Vec<Node>,
}

impl Scheduler {
    pub fn run(&mut self, program: &mut Program, target: &Target) {
        self.find_dependencies(program, target);
        std::mem::swap(&mut self.source, &mut program.nodes);
        program.nodes.clear();
        let mut now = 0;
        for index in 0..program.blocks.len() {
            let start = program.nodes.len();
            now = self.place(program, program.blocks[index].nodes.clone(), now);
            program.blocks[index].nodes = start..program.nodes.len();
        }
    }

    /// Works on the program as one line, which is right for all that the window can reorder.
    fn find_dependencies(&mut self, program: &Program, target: &Target) {
        let model = Model::new(target);
        let pairs = target.wave_size() == 32 && target.has(Feature::VOPD);
        self.registers.clear();
        self.registers.resize(Span::LIMIT, Register::default());
        let registers = &mut self.registers[..Span::LIMIT];
        self.entries.clear();
        // Positions start past the reach of a mask, so that 0 is never in one.
        const FIRST: u32 = 64;
        let (mut fence, mut access) = (0, 0);
        // For each unit: its last load, the last that something has waited for, and what did.
        let mut units = [(0, 0, 0); 4];
        for (at, node) in (FIRST..).zip(&program.nodes) {
            let (mut reads, mut writes, mut after) = (0, 0, bit(at, fence));
            let mut await_load = |register: &Register| {
                let (last, awaited, waiter) = &mut units[usize::from(register.loaded_by % 4)];
                if register.writer > *awaited {
                    // Scalar loads are waited for all at once.
                    (*awaited, *waiter) =
                        (if register.loaded_by == 1 { *last } else { register.writer }, at);
                }
                if *waiter == at { Before::MAX } else { bit(at, *waiter) }
            };
            for number in program.spans.uses(node).iter().flat_map(|span| span.numbers()) {
                let register = &mut registers[number];
                reads |= bit(at, register.writer);
                if register.loaded_by != 0 {
                    after |= await_load(register);
                }
                register.readers =
                    register.readers.unbounded_shr(at - register.last_reader) | 1 << 31;
                register.last_reader = at;
            }
            let loaded_by = match node.kind & Kind::MEMORY {
                Kind::SMEM => 1,
                Kind::LDS => 2,
                Kind::VMEM => 3,
                _ => 0,
            };
            for number in program.spans.defs(node).iter().flat_map(|span| span.numbers()) {
                let register = &mut registers[number];
                writes |= bit(at, register.writer);
                if register.loaded_by != 0 && register.loaded_by != loaded_by {
                    after |= await_load(register);
                }
                after |= match at - register.last_reader {
                    0 => register.readers << 1,
                    distance => register.readers.unbounded_shr(distance - 1),
                };
                *register = Register { writer: at, last_reader: at, readers: 0, loaded_by };
            }
            if loaded_by != 0 {
                after |= bit(at, access);
                (access, units[usize::from(loaded_by)].0) = (at, at);
            }
            if node.is(Kind::FENCE | Kind::WRITES_EXEC) {
                (after, fence) = (Before::MAX, at);
            }
            let count = self.entries.len();
            let mut producers = reads;
            while producers != 0 {
                let back = producers.leading_zeros();
                producers &= !(1 << 31 >> back);
                self.entries[count - 1 - back as usize].feeds |= 1 << back;
            }
            let half = if pairs { Half::of(program, node, target) } else { None };
            let (depends_on, cost) = (reads | writes, model.cost(node));
            self.entries.push(Entry {
                after: after | depends_on,
                depends_on,
                feeds: 0,
                ready: 0,
                cost,
                half,
            });
        }
    }

    /// Appends one block to the program, starting at cycle `now`, and gives the cycle after it.
    fn place(&mut self, program: &mut Program, nodes: Range<usize>, mut now: u32) -> u32 {
        let mut window = Window { head: nodes.start, end: nodes.end, placed: 0 };
        let mut last = Kind::empty();
        while window.head < window.end {
            let chosen = self.choose(window, now, last);
            let mut node = self.source[chosen];
            now = now.max(self.entries[chosen].ready);
            self.issue(chosen, now);
            window.placed |= 1 << (chosen - window.head);
            if let Some((partner, pair)) = self.partner(program, window, chosen, now) {
                node = program.join(pair, &node, &self.source[partner]);
                self.issue(partner, now);
                window.placed |= 1 << (partner - window.head);
            }
            program.nodes.push(node);
            last = node.kind;
            now += u32::from(self.entries[chosen].cost.issue);
            let done = window.placed.trailing_ones();
            window.head += done as usize;
            window.placed >>= done;
        }
        now
    }

    fn choose(&self, window: Window, now: u32, last: Kind) -> usize {
        let mut best = window.head;
        // An access stays with the one before it, and is not put off.
        if self.entries[best].ready <= now
            || (last & self.source[best].kind).intersects(Kind::MEMORY)
        {
            return best;
        }
        for candidate in window.unplaced().skip(1) {
            let entry = &self.entries[candidate];
            if entry.ready < self.entries[best].ready
                && !window.is_blocked(candidate, entry.after)
                && self.source[candidate].is(Kind::ALU)
            {
                best = candidate;
                if entry.ready <= now {
                    break;
                }
            }
        }
        best
    }

    fn partner(
        &self,
        program: &Program,
        window: Window,
        first: usize,
        now: u32,
    ) -> Option<(usize, amd_isa::Inst)> {
        let half = self.entries[first].half?;
        window.unplaced().find_map(|second| {
            let entry = &self.entries[second];
            let other = entry.half?;
            let depends =
                second > first && entry.depends_on & bit(second as u32, first as u32) != 0;
            if depends || entry.ready > now + 1 || window.is_blocked(second, entry.after) {
                return None;
            }
            let [x, y] = [first, second].map(|index| program.inst(&self.source[index]));
            Some((second, Half::pair((half, x), (other, y))?))
        })
    }

    fn issue(&mut self, index: usize, now: u32) {
        let Entry { mut feeds, cost, .. } = self.entries[index];
        while feeds != 0 {
            let ready = &mut self.entries[index + 1 + feeds.trailing_zeros() as usize].ready;
            *ready = (*ready).max(now + u32::from(cost.latency));
            feeds &= feeds - 1;
        }
    }
}

#[derive(Clone, Copy)]
struct Window {
    head: usize,
    end: usize,
    /// Bit `k` is set if the instruction `k` after the head has been placed.
    placed: u32,
}

impl Window {
    #[inline]
    fn unplaced(self) -> impl Iterator<Item = usize> {
        let mut rest = !self.placed & ((1 << WINDOW.min(self.end - self.head)) - 1);
        std::iter::from_fn(move || {
            let offset = (rest != 0).then(|| rest.trailing_zeros())?;
            rest &= rest - 1;
            Some(self.head + offset as usize)
        })
    }

    #[inline]
    fn is_blocked(self, index: usize, after: Before) -> bool {
        after.unbounded_shr(32 - (index - self.head) as u32) & !self.placed != 0
    }
}
