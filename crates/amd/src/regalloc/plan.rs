//! Gives homes to the merge sets that a walk in program order would place badly: rows, and columns
//! that outlive a block.
//!
//! Rows are packed from the lowest register up, long-lived and wide ones first, each at a multiple
//! of its width if it can be, so that what one leaves behind fits the next. Single columns are
//! packed from the top down. A set that fits nowhere gets no home, and is placed when it is defined.
//!
//! Cost: a sort of the sets, and a logarithmic query for each span.

use std::cmp::Reverse;

use super::lifetimes::{Lifetimes, NONE, Position, Span};
use super::liveness::refill;
use super::merge::{ColumnId, MergeSets};
use super::obstacles::Obstacles;
use super::register_set::{MAX_REGISTERS, Reg, RegisterSet};

/// The registers taken over time. Two spans overlap if one holds the start of the other, so time
/// counts only the positions at which a span starts, and two segment trees answer the two cases.
#[derive(Debug, Default)]
struct Timetable {
    /// How many starts lie before each position.
    rank: Vec<u32>,
    leaves: usize,
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// Taken throughout the node's time.
    covered: RegisterSet,
    /// Taken by a span that starts in it.
    started: RegisterSet,
}

impl Timetable {
    #[inline]
    fn leaves_of(&self, span: Span) -> (usize, usize) {
        let leaf = |position: Position| self.leaves + self.rank[position as usize] as usize;
        (leaf(span.start), leaf(span.end))
    }

    fn taken(&self, (mut low, mut high): (usize, usize)) -> RegisterSet {
        let mut taken = RegisterSet::EMPTY;
        let mut node = low;
        while node > 0 {
            taken |= self.nodes[node].covered;
            node /= 2;
        }
        // Node 0 is empty. Reading it in place of a branch keeps this loop predictable.
        while low < high {
            taken |=
                self.nodes[low * (low & 1)].started | self.nodes[(high - 1) * (high & 1)].started;
            (low, high) = (low.div_ceil(2), high / 2);
        }
        taken
    }

    fn take(&mut self, (mut low, mut high): (usize, usize), registers: RegisterSet) {
        let mut node = low;
        while node > 0 {
            self.nodes[node].started |= registers;
            node /= 2;
        }
        while low < high {
            self.nodes[low * (low & 1)].covered |= registers;
            self.nodes[(high - 1) * (high & 1)].covered |= registers;
            (low, high) = (low.div_ceil(2), high / 2);
        }
    }
}

/// When the plan next needs each register. Positions must be asked for in order.
#[derive(Debug, Default)]
pub struct Reservations {
    /// For each register, a sorted run of starts that ends with `Position::MAX`.
    starts: Vec<Position>,
    cursor: Vec<u32>,
}

impl Reservations {
    /// The first position from `now` on at which a planned span starts in `reg`. One that has
    /// started and left the register free belongs to a temp that is elsewhere.
    #[inline]
    pub fn next(&mut self, reg: Reg, now: Position) -> Position {
        let cursor = &mut self.cursor[usize::from(reg)];
        while self.starts[*cursor as usize] < now {
            *cursor += 1;
        }
        self.starts[*cursor as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    priority: Reverse<u64>,
    /// The column, or the first of the row.
    column: ColumnId,
}

#[derive(Debug, Default)]
pub struct Plan {
    timetable: Timetable,
    candidates: Vec<Candidate>,
    booked: Vec<(Reg, Position)>,
    pub reservations: Reservations,
    pub obstacles: Obstacles,
    /// The lowest home of a row that outlives a block.
    floor: Option<Reg>,
    /// One past the highest home.
    pub top: Reg,
}

impl Plan {
    /// Uses registers from `enough` on only for what fits nowhere else.
    pub fn compute(
        &mut self,
        sets: &mut MergeSets,
        lifetimes: &Lifetimes,
        enough: Reg,
        limit: Reg,
    ) {
        self.collect(sets, lifetimes);
        self.booked.clear();
        (self.floor, self.top) = (None, 0);
        for index in 0..self.candidates.len() {
            self.place(sets, self.candidates[index].column, enough, limit);
        }
        self.list_reservations();
    }

    fn collect(&mut self, sets: &MergeSets, lifetimes: &Lifetimes) {
        let rank = &mut self.timetable.rank;
        refill(rank, lifetimes.end() as usize + 2, 0);
        self.candidates.clear();
        for id in sets.leaders() {
            let leader = &sets.columns[id as usize];
            if leader.row == NONE && !leader.global && !leader.fixed {
                continue;
            }
            let members = sets.members(&id);
            let (mut area, mut start, mut global) = (0, Position::MAX, false);
            for column in members.iter().map(|&member| &sets.columns[member as usize]) {
                global |= column.global;
                for span in &column.spans {
                    rank[span.start as usize] = 1;
                    area += u64::from(span.end - span.start);
                    start = start.min(span.start);
                }
            }
            let priority = u64::from(leader.fixed) << 63
                | u64::from(!leader.surplus) << 62
                | u64::from(global) << 61
                | (members.len().min(127) as u64) << 48
                // Local sets of one width pack best in the order of their starts.
                | if global { area } else { (!start).into() };
            self.candidates.push(Candidate { priority: Reverse(priority), column: id });
        }
        self.candidates.sort_unstable();
        let mut total = 0;
        for mark in rank {
            total += std::mem::replace(mark, total);
        }
        self.timetable.leaves = total as usize;
        refill(&mut self.timetable.nodes, 2 * total as usize + 1, Node::default());
    }

    fn place(&mut self, sets: &mut MergeSets, first: ColumnId, enough: Reg, limit: Reg) {
        let (head, cells) = (&sets.columns[first as usize], sets.members(&first));
        let (row, width) = (head.row, cells.len() as Reg);
        let Some(base) = head.fixed.then_some(head.home).or_else(|| {
            let bases = RegisterSet::below((limit + 1).saturating_sub(width))
                - self.blocked_bases(sets, cells);
            let Some(shape) = sets.rows.get(row as usize) else {
                // An input can keep the rows from the bottom, and leave a gap that suits no other.
                let gap = bases & RegisterSet::below(self.floor.unwrap_or(0));
                return gap
                    .last()
                    .or((bases & RegisterSet::below(enough)).last())
                    .or(bases.first());
            };
            let bases = bases & RegisterSet::aligned(shape.align, shape.phase);
            let tidy = RegisterSet::aligned(width.next_power_of_two().min(32), 0)
                & RegisterSet::below((enough + 1).saturating_sub(width));
            (bases & tidy).first().or(bases.first())
        }) else {
            return;
        };
        // Neighbours often have the same spans, and are booked together.
        let mut pending = ((0, 0), RegisterSet::EMPTY);
        for (reg, &cell) in (base..).zip(cells) {
            for &span in &sets.columns[cell as usize].spans {
                let leaves = self.timetable.leaves_of(span);
                if leaves != pending.0 {
                    self.timetable.take(pending.0, pending.1);
                    pending = (leaves, RegisterSet::EMPTY);
                }
                pending.1.insert(reg);
                self.booked.push((reg, span.start));
            }
        }
        self.timetable.take(pending.0, pending.1);
        for offset in 0..width {
            let cell = if row == NONE { first } else { sets.cells(row)[usize::from(offset)] };
            let column = &mut sets.columns[cell as usize];
            (column.home, column.planned) = (base + offset, true);
        }
        if row != NONE && sets.columns[first as usize].global {
            self.floor = Some(self.floor.map_or(base, |floor| floor.min(base)));
        }
        self.top = self.top.max(base + width);
    }

    fn blocked_bases(&self, sets: &MergeSets, cells: &[ColumnId]) -> RegisterSet {
        let mut blocked = RegisterSet::EMPTY;
        let mut last = ((0, 0), RegisterSet::EMPTY);
        for (offset, &cell) in (0..).zip(cells) {
            for &span in &sets.columns[cell as usize].spans {
                let leaves = self.timetable.leaves_of(span);
                if leaves != last.0 {
                    last = (leaves, self.timetable.taken(leaves));
                }
                blocked |= (last.1 | self.obstacles.barred(span)).shifted_down(offset);
            }
        }
        blocked
    }

    fn list_reservations(&mut self) {
        let Reservations { starts, cursor } = &mut self.reservations;
        refill(cursor, MAX_REGISTERS, 0);
        for &(reg, _) in &self.booked {
            cursor[usize::from(reg)] += 1;
        }
        // Registers without a home share the sentinel at index 0.
        let mut total = 1;
        for count in &mut cursor[..self.top.into()] {
            total += *count + 1;
            *count = total - 1;
        }
        refill(starts, total as usize, Position::MAX);
        for &(reg, start) in self.booked.iter().rev() {
            cursor[usize::from(reg)] -= 1;
            starts[cursor[usize::from(reg)] as usize] = start;
        }
        for run in starts.split_mut(|&start| start == Position::MAX) {
            run.sort_unstable();
        }
    }
}
