//! Merge sets: which temps should share a register, and which should lie side by side.
//!
//! A **column** is temps that are never live together, and want one register and one spill slot.
//! A **row** is columns that want consecutive registers. Both are only wishes: assignment adds
//! copies wherever one cannot be met.
//!
//! Follows the merge sets of Mesa's ir3, but tests interference on spans, and merges in inner loops
//! first. Cost: a sort of the affinities; each merge is bounded by [`MAX_MERGE_WORK`].

use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};

use super::budget::Alignment;
use super::lifetimes::{Affinity, Bond, Lifetimes, NONE, Position, Span};
use super::liveness::refill;
use super::obstacles::Obstacles;
use super::register_set::{NO_REG, Reg};
use crate::mir::{Bank, Function, Operand, Temp, VCC};

/// Merging makes no row wider than this, or than the widest of its parts.
const MAX_ROW_WIDTH: i32 = 32;
/// The most spans that one merge may test or move. A merge that is refused costs a copy.
const MAX_MERGE_WORK: usize = 2048;

pub type ColumnId = u32;
pub type RowId = u32;

#[derive(Debug)]
pub struct Column {
    /// In order, with gaps between them.
    pub spans: SmallVec<[Span; 2]>,
    parent: ColumnId,
    pub row: RowId,
    pub offset: Reg,
    /// The register that its temps should take.
    pub home: Reg,
    pub depth: u16,
    /// Whether it holds more than one temp.
    pub shared: bool,
    /// Whether it holds a phi, or a temp that is live into a block.
    pub global: bool,
    /// Whether the plan keeps `home` free for it.
    pub planned: bool,
    /// Whether it is among those to spill first.
    pub surplus: bool,
    /// Whether the hardware chose `home`.
    pub fixed: bool,
}

impl Column {
    pub fn end(&self) -> Position {
        self.spans.last().map_or(0, |span| span.end)
    }

    fn is_live_at(&self, position: Position) -> bool {
        let after = self.spans.partition_point(|span| span.end <= position);
        self.spans.get(after).is_some_and(|span| span.start <= position)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    first: u32,
    /// 0 once it is merged into another.
    pub width: Reg,
    /// The first register must leave `phase` when divided by `align`.
    pub align: Reg,
    pub phase: Reg,
}

#[derive(Debug, Default)]
pub struct MergeSets {
    column_of: Vec<ColumnId>,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    cells: Vec<ColumnId>,
    order: Vec<u64>,
    members: Vec<ColumnId>,
}

impl MergeSets {
    /// Forgets the other bank.
    pub fn compute(
        &mut self,
        func: &Function,
        lifetimes: &Lifetimes,
        obstacles: &Obstacles,
        bank: Bank,
        alignment: Alignment,
    ) {
        refill(&mut self.column_of, func.temps.len(), NONE);
        self.columns.clear();
        self.rows.clear();
        self.cells.clear();
        // The plan keeps long-lived temps out of the registers that inline assembly clobbers.
        let clobbers = func.asm.clobbers.iter().filter(|def| {
            let is_vcc = bank == Bank::Scalar && def.reg >= VCC;
            !is_vcc && lifetimes.life(Temp::from_u32(def.value)).hull.end > 0
        });
        let stays =
            |def: &&Operand| !obstacles.is_crossed(lifetimes.life(Temp::from_u32(def.value)).hull);
        let given = func.start_values().iter().filter(stays).chain(&obstacles.pinned);
        for &def in given.chain(clobbers).filter(|def| def.kind == bank.kind()) {
            let id = self.column(Temp::from_u32(def.value), lifetimes);
            let column = &mut self.columns[id as usize];
            (column.fixed, column.home) = (true, def.reg);
        }
        let affinities = &lifetimes.banks[bank as usize].affinities;
        let group = |first: u32| {
            &func.operands[first as usize..][..func.operands[first as usize].width.into()]
        };
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        for (index, affinity) in affinities.iter().enumerate().rev() {
            if affinity.bond == Bond::DefGroup {
                self.add_def_group(group(affinity.operand), lifetimes, alignment);
            } else {
                order.push(
                    u64::from(!affinity.depth) << 40
                        | (affinity.bond as u64) << 32
                        | u64::from(!(index as u32)),
                );
            }
        }
        order.sort_unstable();
        for &key in &order {
            let Affinity { bond, position, operand, def, .. } = affinities[!(key as u32) as usize];
            if bond == Bond::UseGroup {
                self.add_use_group(group(operand), position, lifetimes, alignment);
            } else if func.operands[def as usize].kind == bank.kind() {
                self.share(group(def), group(operand), bond, lifetimes);
            }
        }
        self.order = order;
        for id in 0..self.columns.len() as ColumnId {
            self.columns[id as usize].parent = self.find(id);
        }
    }

    /// The temp's column, if it has needed one.
    #[inline]
    pub fn get(&self, temp: Temp) -> Option<ColumnId> {
        Some(self.columns.get(self.column_of[temp.index()] as usize)?.parent)
    }

    #[inline]
    pub fn home(&self, temp: Temp) -> Reg {
        self.get(temp).map_or(NO_REG, |id| self.columns[id as usize].home)
    }

    /// The first column of each row, and each column that is in none.
    pub fn leaders(&self) -> impl Iterator<Item = ColumnId> {
        (0..)
            .zip(&self.columns)
            .filter(|&(id, column)| column.parent == id && column.offset == 0)
            .map(|(id, _)| id)
    }

    /// The row that a leader starts, or else the leader alone.
    #[inline]
    pub fn members<'a>(&'a self, leader: &'a ColumnId) -> &'a [ColumnId] {
        match self.columns[*leader as usize].row {
            NONE => std::slice::from_ref(leader),
            row => self.cells(row),
        }
    }

    #[inline]
    pub fn cells(&self, row: RowId) -> &[ColumnId] {
        let Row { first, width, .. } = self.rows[row as usize];
        &self.cells[first as usize..][..width.into()]
    }

    pub fn set_row_home(&mut self, row: RowId, base: Reg) {
        let Row { first, width, .. } = self.rows[row as usize];
        for offset in 0..width {
            self.columns[self.cells[first as usize + usize::from(offset)] as usize].home =
                base + offset;
        }
    }

    /// The temp's column, made if need be.
    #[inline]
    pub fn column(&mut self, temp: Temp, lifetimes: &Lifetimes) -> ColumnId {
        let known = self.column_of[temp.index()];
        if known != NONE {
            return self.find(known);
        }
        let spans = match lifetimes.only_span(temp) {
            Some(span) => SmallVec::from_buf_and_len([span; 2], 1),
            None => lifetimes.spans(temp).collect(),
        };
        let id = self.new_column(spans, lifetimes.life(temp).depth);
        self.column_of[temp.index()] = id;
        id
    }

    #[inline]
    fn new_column(&mut self, spans: SmallVec<[Span; 2]>, depth: u16) -> ColumnId {
        let id = self.columns.len() as ColumnId;
        self.columns.push(Column {
            spans,
            parent: id,
            row: NONE,
            offset: 0,
            home: NO_REG,
            depth,
            shared: false,
            global: false,
            planned: false,
            surplus: false,
            fixed: false,
        });
        id
    }

    #[inline]
    fn find(&mut self, mut id: ColumnId) -> ColumnId {
        loop {
            let parent = self.columns[id as usize].parent;
            if parent == id {
                return id;
            }
            let grandparent = self.columns[parent as usize].parent;
            self.columns[id as usize].parent = grandparent;
            id = grandparent;
        }
    }

    /// Makes a row of the cells from `first` on.
    fn finish_row(&mut self, first: usize, align: Reg, phase: Reg) -> RowId {
        let row = self.rows.len() as RowId;
        for (offset, &id) in self.cells[first..].iter().enumerate() {
            let column = &mut self.columns[id as usize];
            (column.row, column.offset) = (row, offset as Reg);
        }
        self.rows.push(Row {
            first: first as u32,
            width: (self.cells.len() - first) as Reg,
            align,
            phase,
        });
        row
    }

    fn add_def_group(&mut self, group: &[Operand], lifetimes: &Lifetimes, alignment: Alignment) {
        let first = self.cells.len();
        for def in group {
            let id = self.column(Temp::from_u32(def.value), lifetimes);
            self.cells.push(id);
        }
        self.finish_row(first, alignment.of(group.len() as Reg), 0);
    }

    /// Makes a row for the instruction's own sake, and merges into it each member that fits.
    fn add_use_group(
        &mut self,
        group: &[Operand],
        position: Position,
        lifetimes: &Lifetimes,
        alignment: Alignment,
    ) {
        let mut members = std::mem::take(&mut self.members);
        members.clear();
        for operand in group {
            members.push(operand.temp().map_or(NONE, |temp| self.column(temp, lifetimes)));
        }
        let align = alignment.of(group.len() as Reg);
        if !self.is_in_place(&members, align) {
            self.seat(&members, position, align);
        }
        self.members = members;
    }

    fn seat(&mut self, members: &[ColumnId], position: Position, align: Reg) {
        let before = position - 1;
        let first = self.cells.len();
        let mut loose = true;
        for (index, &id) in members.iter().enumerate() {
            let column = self.columns.get(id as usize);
            loose &= column.is_some_and(|column| column.row == NONE && !column.fixed)
                && !members[..index].contains(&id);
        }
        if loose {
            self.cells.extend_from_slice(members);
            self.finish_row(first, align, 0);
            return;
        }
        for _ in members {
            let id = self.new_column(smallvec![], 0);
            self.cells.push(id);
        }
        let seats: SmallVec<[ColumnId; 16]> = self.cells[first..].into();
        self.finish_row(first, align, 0);
        for (index, &member) in members.iter().enumerate().filter(|(_, member)| **member != NONE) {
            let (seat, member) = (self.find(seats[index]), self.find(member));
            if seat != member && self.neighbours_fit(member, index, members, before) {
                self.merge(seat, member, true);
            }
        }
        // The members that did not fit are copied in just before the instruction.
        for (&seat, _) in seats.iter().zip(members).filter(|(_, member)| **member != NONE) {
            let seat = self.find(seat);
            let column = &mut self.columns[seat as usize];
            if !column.is_live_at(before) {
                insert_span(&mut column.spans, Span { start: before, end: position });
            }
        }
    }

    /// Whether the members are neighbours already. If so, their row takes on the alignment.
    fn is_in_place(&mut self, members: &[ColumnId], align: Reg) -> bool {
        let Some(&Column { row, offset, .. }) = self.columns.get(members[0] as usize) else {
            return false;
        };
        if row == NONE || !self.cells(row)[offset.into()..].starts_with(members) {
            return false;
        }
        let row = &mut self.rows[row as usize];
        if align > row.align && (row.phase + offset).is_multiple_of(row.align) {
            (row.align, row.phase) = (align, offset.wrapping_neg() % align);
        }
        true
    }

    /// Whether seating `member` at `index` brings nothing into the other seats that is in their way.
    fn neighbours_fit(
        &mut self,
        member: ColumnId,
        index: usize,
        members: &[ColumnId],
        at: Position,
    ) -> bool {
        let Column { row, offset, .. } = self.columns[member as usize];
        row == NONE
            || members.iter().enumerate().all(|(seat, &wanted)| {
                let cell = (usize::from(offset) + seat)
                    .checked_sub(index)
                    .and_then(|cell| self.cells(row).get(cell));
                cell.copied().is_none_or(|id| {
                    wanted == NONE
                        || self.find(wanted) == id
                        || !self.columns[id as usize].is_live_at(at)
                })
            })
    }

    fn share(&mut self, defs: &[Operand], uses: &[Operand], bond: Bond, lifetimes: &Lifetimes) {
        if defs.len() != uses.len() {
            return;
        }
        for (def, source) in defs.iter().zip(uses) {
            let (Some(def), Some(source)) = (def.temp(), source.temp()) else { continue };
            let (a, b) = (self.column(def, lifetimes), self.column(source, lifetimes));
            if matches!(bond, Bond::Phi | Bond::EdgePhi) {
                self.columns[a as usize].global = true;
            }
            if a != b {
                self.merge(a, b, bond != Bond::Accumulator);
            }
        }
    }

    /// Makes `a` and `b` one column, and so also the neighbours that their rows lay on each other.
    fn merge(&mut self, a: ColumnId, b: ColumnId, may_widen: bool) {
        let (left, right) = (&self.columns[a as usize], &self.columns[b as usize]);
        if left.fixed || right.fixed {
            return;
        }
        if left.row == NONE || right.row == NONE {
            let (keep, other) = if right.row == NONE { (a, b) } else { (b, a) };
            if self.are_disjoint(keep, other) {
                self.unite(keep, other);
            }
        } else if left.row != right.row {
            self.merge_rows(
                left.row,
                right.row,
                i32::from(left.offset) - i32::from(right.offset),
                may_widen,
            );
        }
    }

    /// Lays row `b` on row `a`, starting `shift` cells into it.
    fn merge_rows(&mut self, a: RowId, b: RowId, shift: i32, may_widen: bool) {
        if shift < 0 {
            return self.merge_rows(b, a, -shift, may_widen);
        }
        let (left, right) = (self.rows[a as usize], self.rows[b as usize]);
        let width = i32::from(left.width).max(shift + i32::from(right.width));
        let widest = i32::from(left.width.max(right.width));
        let right_phase = (i32::from(right.phase) - shift).rem_euclid(right.align.into()) as Reg;
        let common = left.align.min(right.align);
        if width > if may_widen { widest.max(MAX_ROW_WIDTH) } else { widest }
            || left.phase % common != right_phase % common
        {
            return;
        }
        let (under, over) = (left.first as usize + shift as usize, right.first as usize);
        let overlap = usize::from((left.width - shift as Reg).min(right.width));
        if !(0..overlap)
            .all(|cell| self.are_disjoint(self.cells[under + cell], self.cells[over + cell]))
        {
            return;
        }
        for cell in 0..overlap {
            self.unite(self.cells[under + cell], self.cells[over + cell]);
        }
        let (align, phase) = if left.align >= right.align {
            (left.align, left.phase)
        } else {
            (right.align, right_phase)
        };
        self.rows[b as usize].width = 0;
        if width == left.width.into() {
            self.rows[a as usize] = Row { align, phase, ..left };
        } else {
            self.rows[a as usize].width = 0;
            let first = self.cells.len();
            self.cells.extend_from_within(
                left.first as usize..left.first as usize + usize::from(left.width),
            );
            self.cells.extend_from_within(over + overlap..over + usize::from(right.width));
            self.finish_row(first, align, phase);
        }
    }

    /// False also where uniting them would take too long.
    fn are_disjoint(&self, a: ColumnId, b: ColumnId) -> bool {
        let (a, b) = (&self.columns[a as usize].spans[..], &self.columns[b as usize].spans[..]);
        let (short, mut long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        let mut work = 0;
        short.iter().all(|span| {
            long = &long[long.partition_point(|other| other.end <= span.start)..];
            // Moving a span in memory is far cheaper than searching for one.
            work += 1 + long.len() / 32;
            work <= MAX_MERGE_WORK && long.first().is_none_or(|other| other.start >= span.end)
        })
    }

    fn unite(&mut self, keep: ColumnId, other: ColumnId) {
        let gone = &mut self.columns[other as usize];
        gone.parent = keep;
        let (mut spans, depth, global, shared) =
            (std::mem::take(&mut gone.spans), gone.depth, gone.global, gone.shared);
        let column = &mut self.columns[keep as usize];
        column.depth = column.depth.max(depth);
        column.global |= global;
        column.shared |= shared || !(spans.is_empty() || column.spans.is_empty());
        if spans.len() > column.spans.len() {
            std::mem::swap(&mut spans, &mut column.spans);
        }
        for &span in &spans {
            insert_span(&mut column.spans, span);
        }
    }
}

/// Adds a span that overlaps no other, and joins it with those that it touches.
fn insert_span(spans: &mut SmallVec<[Span; 2]>, span: Span) {
    let index = spans.partition_point(|other| other.start < span.start);
    let joins_left = index > 0 && spans[index - 1].end == span.start;
    let joins_right = spans.get(index).is_some_and(|next| next.start == span.end);
    match (joins_left, joins_right) {
        (true, true) => spans[index - 1].end = spans.remove(index).end,
        (true, false) => spans[index - 1].end = span.end,
        (false, true) => spans[index].start = span.start,
        (false, false) => spans.insert(index, span),
    }
}
