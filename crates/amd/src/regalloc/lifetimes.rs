//! When each temp is live, how many are live at once, and which would like to share registers.
//!
//! Code is numbered in layout order: a block takes one position for its phis, then one for each
//! instruction. A temp is live from the position of its definition up to, and not including, that
//! of its last use, so an instruction's result can take the register of a use that dies.
//!
//! Also sets [`OperandFlags::LAST`]. Cost: one backward walk over the operands.

use cranelift_entity::EntityRef;

use super::liveness::{LiveSet, Liveness, phi_sources, refill};
use crate::mir::{Bank, BlockId, Function, Inst, Operand, OperandFlags, Temp};

pub type Position = u32;
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

#[derive(Clone, Copy, Debug)]
pub struct Life {
    /// From the definition to the last position at which the temp is live.
    pub hull: Span,
    /// The end of the span that the walk is in, or 0 where the temp is dead.
    open: Position,
    /// The spans of a temp that has holes.
    first_piece: u32,
    /// The deepest loop that defines or uses it.
    pub depth: u16,
    /// The width of a group that starts with it and must be in VCC, or 0.
    vcc_width: u8,
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    span: Span,
    next: u32,
}

/// A reason to put temps in the same or neighbouring registers. The order is that of importance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bond {
    DefGroup,
    Tie,
    UseGroup,
    /// A copy would need a block that is otherwise left out.
    EdgePhi,
    Phi,
    Accumulator,
}

#[derive(Clone, Copy, Debug)]
pub struct Affinity {
    pub bond: Bond,
    pub depth: u16,
    pub position: Position,
    /// The index of the group's first operand.
    pub operand: u32,
    /// Likewise for the definition that would share its registers.
    pub def: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub span: Span,
    pub parent: u32,
    pub pressure: u32,
}

#[derive(Debug, Default)]
pub struct BankLifetimes {
    /// Latest first.
    pub affinities: Vec<Affinity>,
    pub loops: Vec<Loop>,
    /// The innermost loop of each block.
    pub loop_of: Vec<u32>,
    block_pressure: Vec<u32>,
    pub pressure: u32,
    live: u32,
    peak: u32,
    /// What is live into the block that the walk has just left, and where that block starts.
    below: LiveSet,
    below_start: Position,
}

#[derive(Debug, Default)]
pub struct Lifetimes {
    lives: Vec<Life>,
    pieces: Vec<Piece>,
    /// The position of each block's phis, then the end of the code.
    starts: Vec<Position>,
    /// For each position, a bit for each bank that the instruction names.
    named: Vec<u8>,
    pub banks: [BankLifetimes; 3],
    live_out: LiveSet,
}

impl Lifetimes {
    pub fn compute(&mut self, func: &mut Function, liveness: &Liveness) {
        let dead =
            Life { hull: Span::default(), open: 0, first_piece: NONE, depth: 0, vcc_width: 0 };
        refill(&mut self.lives, func.temps.len(), dead);
        self.pieces.clear();
        self.starts.clear();
        let mut position = 0;
        for block in func.blocks.values() {
            self.starts.push(position);
            position += 1 + block.insts.len() as u32;
        }
        self.starts.push(position);
        refill(&mut self.named, position as usize, 0);
        for state in &mut self.banks[..func.banks().len()] {
            state.affinities.clear();
            state.below.clear();
            refill(&mut state.block_pressure, func.blocks.len(), 0);
        }
        for id in func.blocks.keys().rev() {
            self.walk_block(func, id, liveness);
        }
        for &bank in func.banks() {
            self.find_loops(func, bank);
        }
    }

    #[inline]
    pub fn life(&self, temp: Temp) -> &Life {
        &self.lives[temp.index()]
    }

    /// The span of a temp that has no holes.
    #[inline]
    pub fn only_span(&self, temp: Temp) -> Option<Span> {
        let life = self.life(temp);
        (life.first_piece == NONE).then_some(life.hull)
    }

    /// In order, with gaps between them.
    pub fn spans(&self, temp: Temp) -> impl Iterator<Item = Span> {
        let life = self.life(temp);
        let whole = Piece { span: life.hull, next: NONE };
        let first = self.pieces.get(life.first_piece as usize).copied().unwrap_or(whole);
        std::iter::successors(Some(first), |piece| self.pieces.get(piece.next as usize).copied())
            .map(|piece| piece.span)
    }

    #[inline]
    pub fn block_span(&self, block: BlockId) -> Span {
        Span { start: self.starts[block.index()], end: self.starts[block.index() + 1] }
    }

    #[inline]
    pub fn names(&self, position: Position, bank: Bank) -> bool {
        self.named[position as usize] & 1 << bank as u8 != 0
    }

    pub fn end(&self) -> Position {
        self.starts[self.starts.len() - 1]
    }

    fn walk_block(&mut self, func: &mut Function, id: BlockId, liveness: &Liveness) {
        let span = self.block_span(id);
        let depth = func.blocks[id].loop_depth;
        let banks = if func.blocks[id].in_lane_graph { func.banks() } else { &[Bank::Scalar] };
        for &bank in banks {
            self.enter_from_below(func, id, bank, liveness);
        }
        for (index, inst) in func.blocks[id].insts.iter().enumerate().rev() {
            self.step(&mut func.operands, inst, span.start + 1 + index as u32, depth);
        }
        for phi in &func.blocks[id].phis {
            let def = &mut func.operands[phi.first_operand as usize];
            if let Some((temp, bank)) = def.temp_and_bank() {
                let used = self.define(temp, span.start, depth);
                def.flags.set(OperandFlags::LAST, !used);
                self.banks[bank as usize].peak += u32::from(!used);
            }
        }
        for &bank in banks {
            let state = &mut self.banks[bank as usize];
            state.block_pressure[id.index()] = state.peak;
            state.below_start = span.start;
            liveness.load_live_in(id, bank, &mut state.below);
        }
    }

    /// Turns what is live into the next block in the layout into what is live out of this one.
    fn enter_from_below(&mut self, func: &Function, id: BlockId, bank: Bank, liveness: &Liveness) {
        let end = self.block_span(id).end;
        let block = &func.blocks[id];
        let state = &mut self.banks[bank as usize];
        liveness.load_live_out(func, id, bank, &mut self.live_out);
        for temp in liveness.difference(bank, &state.below, &self.live_out) {
            self.lives[temp.index()].close(state.below_start, &mut self.pieces);
        }
        for temp in liveness.difference(bank, &self.live_out, &state.below) {
            self.lives[temp.index()].open(end);
        }
        state.live = self.live_out.len();
        let edge = liveness.edge_index(id, bank);
        for index in phi_sources(func, id, bank, edge) {
            let Some(temp) = func.operands[index].temp() else { continue };
            let life = &mut self.lives[temp.index()];
            life.depth = life.depth.max(block.loop_depth);
            if life.open == 0 {
                life.open(end);
                state.live += 1;
            }
            state.affinities.push(Affinity {
                bond: if block.insts.is_empty() { Bond::EdgePhi } else { Bond::Phi },
                depth: block.loop_depth,
                position: end,
                operand: index as u32,
                def: (index - edge - 1) as u32,
            });
        }
        state.peak = state.live;
    }

    #[inline]
    fn step(&mut self, operands: &mut [Operand], inst: &Inst, position: Position, depth: u16) {
        let affinity = |bond, operand: usize| Affinity {
            bond,
            depth,
            position,
            operand: operand as u32,
            def: inst.first_operand,
        };
        // What the definitions add to the registers in use after the instruction, and before it.
        let (mut unused, mut early) = ([0; 3], [0; 3]);
        let after = self.banks.each_ref().map(|state| state.live);
        let mut named = 0;
        for (index, def) in inst.defs().zip(&mut operands[inst.defs()]) {
            let Some((temp, bank)) = def.temp_and_bank() else { continue };
            named |= 1 << bank as u8;
            let used = self.define(temp, position, depth);
            def.flags.set(OperandFlags::LAST, !used);
            if def.width > 0 && self.lives[temp.index()].vcc_width == def.width {
                def.flags |= OperandFlags::PREFERS_VCC;
            }
            let state = &mut self.banks[bank as usize];
            state.live -= u32::from(used);
            unused[bank as usize] += u32::from(!used);
            if def.flags.contains(OperandFlags::EARLY) {
                early[bank as usize] += u32::from(def.width);
            }
            if def.width > 1 {
                state.affinities.push(affinity(Bond::DefGroup, index));
            }
        }
        let mut shared = false;
        for index in inst.uses() {
            let operand = operands[index];
            let Some(bank) = operand.bank() else { continue };
            named |= 1 << bank as u8;
            let state = &mut self.banks[bank as usize];
            if operand.width > 0 {
                shared = operand.flags.intersects(OperandFlags::TIED | OperandFlags::ACCUMULATES);
                if operand.width > 1 {
                    state.affinities.push(affinity(Bond::UseGroup, index));
                }
                if shared {
                    // A copy of a whole tuple costs as much as one that a tie forces.
                    let binding = operand.flags.contains(OperandFlags::TIED) || operand.width > 1;
                    let bond = if binding { Bond::Tie } else { Bond::Accumulator };
                    let def = inst.partner_of(index, operands) as u32;
                    state.affinities.push(Affinity { def, ..affinity(bond, index) });
                }
            }
            let Some(temp) = operand.temp() else { continue };
            let life = &mut self.lives[temp.index()];
            life.depth = life.depth.max(depth);
            if operand.flags.contains(OperandFlags::IN_VCC) {
                life.vcc_width = operand.width;
            }
            let last = life.open == 0;
            operands[index].flags.set(OperandFlags::LAST, last);
            if last {
                let early = &mut early[bank as usize];
                life.open(position + u32::from(*early > 0 && !shared));
                *early = early.saturating_sub(u32::from(shared));
                state.live += 1;
            }
        }
        self.named[position as usize] = named;
        for (bank, state) in self.banks.iter_mut().enumerate() {
            state.peak = state.peak.max(after[bank] + unused[bank]).max(state.live + early[bank]);
        }
    }

    /// Returns whether anything uses the temp.
    #[inline]
    fn define(&mut self, temp: Temp, position: Position, depth: u16) -> bool {
        let life = &mut self.lives[temp.index()];
        let used = life.open != 0;
        if !used {
            life.open(position + 1);
        }
        if life.first_piece != NONE {
            life.close(position, &mut self.pieces);
        }
        life.open = 0;
        life.hull.start = position;
        life.depth = life.depth.max(depth);
        used
    }

    fn find_loops(&mut self, func: &Function, bank: Bank) {
        let state = &mut self.banks[bank as usize];
        state.loops.clear();
        state.loop_of.clear();
        let mut current = NONE;
        for id in func.blocks.keys() {
            let start = self.starts[id.index()];
            while let Some(ended) =
                state.loops.get(current as usize).filter(|inner| inner.span.end <= start)
            {
                current = ended.parent;
            }
            if let Some(last) = func.loop_end(id, bank) {
                let span = Span { start, end: self.starts[last.index() + 1] };
                state.loops.push(Loop { header: id, span, parent: current, pressure: 0 });
                current = state.loops.len() as u32 - 1;
            }
            state.loop_of.push(current);
            if let Some(inner) = state.loops.get_mut(current as usize) {
                inner.pressure = inner.pressure.max(state.block_pressure[id.index()]);
            }
        }
        for index in (0..state.loops.len()).rev() {
            let Loop { parent, pressure, .. } = state.loops[index];
            if let Some(outer) = state.loops.get_mut(parent as usize) {
                outer.pressure = outer.pressure.max(pressure);
            }
        }
        state.pressure = state.block_pressure.iter().copied().max().unwrap_or(0);
    }
}

impl Life {
    #[inline]
    fn open(&mut self, end: Position) {
        self.open = end;
        self.hull.end = self.hull.end.max(end);
    }

    fn close(&mut self, start: Position, pieces: &mut Vec<Piece>) {
        pieces.push(Piece { span: Span { start, end: self.open }, next: self.first_piece });
        self.first_piece = pieces.len() as u32 - 1;
        self.open = 0;
    }
}
