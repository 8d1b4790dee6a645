//! Keeps stack slots in values, where only loads and stores see their addresses.
//!
//! A slot is cut into cells: of the size of its accesses if they agree, and otherwise dwords. An
//! access at a computed offset selects among the cells of a small slot. Phis go on the iterated
//! dominance frontiers of the stores (Cytron et al.), for cells that are read across blocks.
//!
//! Cost: three walks, plus the frontiers of each cell.

use std::ops::Range;

use ir::{
    Block, Builder, Cfg, Effects, EntityRef, Flags, Function, IntCmp, Op, Slot, Space, Type, Value,
};
use smallvec::SmallVec;

use crate::events::Promoted;
use crate::rewrite::{Replacement, walk};

const MAX_SIZE: u32 = 16384;
/// With computed offsets: the most cells, and the most selections for all accesses together.
const MAX_INDEXED_CELLS: u32 = 32;
const MAX_SELECTIONS: u32 = 1024;

/// What an address points to.
#[derive(Clone, Copy)]
struct Place {
    slot: Slot,
    /// `None` if it is computed.
    offset: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Layout {
    escapes: bool,
    /// The sizes of the accesses, and the bits of their offsets, each or-ed together.
    sizes: u32,
    offsets: u32,
    indexed: u32,
    /// The greatest cell that the accesses at computed offsets cover whole, as a power of two.
    indexed_log2: Option<u32>,
    cell_size: u32,
    first_cell: u32,
    cell_count: u32,
}

/// The size of each value that a load or store moves, and their number.
fn shape(func: &Function, value: Value) -> Option<(u32, u32)> {
    let (access, ty) = match func[value].op {
        Op::Load(access) => (access, func[value].ty),
        Op::Store(access) => (access, func[func.args(value)[1]].ty),
        _ => return None,
    };
    let is_plain =
        access.space == Space::Private && !func[value].effects().contains(Effects::ORDERED);
    is_plain.then_some((if access.count > 1 { 4 } else { ty.bits() / 8 }, access.count.into()))
}

/// Says whether it promoted a slot. The function must have no dead code.
pub(crate) fn promote(func: &mut Function, cfg: &Cfg, allow_indexed: bool) -> bool {
    let (places, mut layouts) = survey(func);
    let mut cell_types = Vec::new();
    for (layout, data) in layouts.iter_mut().zip(func.slots.values()) {
        let agrees = layout.sizes.is_power_of_two() && layout.offsets.is_multiple_of(layout.sizes);
        layout.cell_size = if agrees { layout.sizes } else { 4 };
        if let Some(log2) = layout.indexed_log2 {
            layout.cell_size = layout.cell_size.min(1 << log2.min(data.align_log2.into()));
        }
        layout.cell_count = data.size.div_ceil(layout.cell_size);
        layout.escapes |= layout.sizes == 0
            || data.size > MAX_SIZE
            || layout.indexed > 0
                && !(allow_indexed
                    && layout.cell_count * layout.cell_size.div_ceil(4) <= MAX_INDEXED_CELLS
                    && layout.cell_count.saturating_mul(layout.indexed) <= MAX_SELECTIONS);
        if !layout.escapes {
            layout.first_cell = cell_types.len() as u32;
            cell_types.extend((0..layout.cell_count).map(|_| integer(layout.cell_size)));
        }
    }
    if cell_types.is_empty() {
        return false;
    }
    let target = |func: &Function, value: Value| {
        let (size, count) = shape(func, value)?;
        let place = (*places.get(func.args(value)[0].index())?)?;
        let layout = layouts[place.slot.index()];
        (!layout.escapes).then_some((place, layout, size, count))
    };

    // The walk replaces operands, so the accesses are noted first, in its order.
    let mut accesses = Vec::new();
    let mut stores: Vec<(u32, Block)> = Vec::new();
    let mut last_store = vec![None; cell_types.len()];
    let mut is_read_across = vec![false; cell_types.len()];
    for &block in cfg.preorder() {
        for &value in &func[block].insts {
            let Some(access @ (place, layout, size, count)) = target(func, value) else { continue };
            accesses.push((value, access));
            let is_store = func[value].ty == Type::Void;
            let is_whole =
                place.offset.is_some_and(|at| (at | size).is_multiple_of(layout.cell_size));
            for cell in layout.cells(place.offset, size * count) {
                let is_local = last_store[cell as usize] == Some(block);
                is_read_across[cell as usize] |= !(is_local || is_store && is_whole);
                if is_store && !is_local {
                    last_store[cell as usize] = Some(block);
                    stores.push((cell, block));
                }
            }
        }
    }
    stores.retain(|&(cell, _)| is_read_across[cell as usize]);
    let phis = place_phis(func, cfg, stores, &cell_types);
    let mut edges = vec![SmallVec::<[(Block, usize); 2]>::new(); func.blocks.len()];
    for (block, data) in func.blocks.iter().filter(|(block, _)| !phis[block.index()].is_empty()) {
        data.preds
            .iter()
            .enumerate()
            .for_each(|(edge, pred)| edges[pred.index()].push((block, edge)));
    }

    let mut cells =
        Cells { cfg, latest: vec![usize::MAX; cell_types.len()], definitions: Vec::new() };
    let mut accesses = accesses.into_iter().peekable();
    let mut entered = None;
    let mut promoted = Promoted::new(func, |slot| {
        let layout = layouts[slot.index()];
        (!layout.escapes).then_some((layout.first_cell, layout.cell_count, layout.cell_size))
    });
    walk(
        func,
        cfg,
        |func, value| !func[value].effects().is_empty(),
        |builder, value| {
            let block = builder.block();
            if entered.replace(block) != Some(block) {
                phis[block.index()].iter().for_each(|&(cell, phi)| cells.set(block, cell, phi));
            }
            if builder.func[value].op.is_terminator() {
                for &(to, edge) in &edges[block.index()] {
                    for &(cell, phi) in &phis[to.index()] {
                        builder.func.args_mut(phi)[edge] =
                            cells.get(builder, cell, cell_types[cell as usize]);
                    }
                }
            }
            match accesses.next_if(|&(next, _)| next == value) {
                Some((_, (place, layout, size, count))) => {
                    let first = cells.definitions.len();
                    let replacement = cells.access(builder, value, place, layout, size, count);
                    if builder.func.trace.is_some() {
                        let written = layout.cells(place.offset, size * count).filter_map(|cell| {
                            let at = Some(cells.latest[cell as usize]).filter(|&at| at >= first)?;
                            Some((cell, cells.definitions.get(at)?.1))
                        });
                        promoted.store(value, written);
                    }
                    replacement
                }
                None => Replacement::Keep,
            }
        },
    );
    if func.trace.is_some() {
        promoted.finish(func, &phis);
    }
    true
}

fn integer(bytes: u32) -> Type {
    Type::int(bytes * 8).expect("accesses are of 1, 2, 4 or 8 bytes")
}

impl Layout {
    fn cells(&self, offset: Option<u32>, bytes: u32) -> Range<u32> {
        let (first, end) = offset.map_or((0, self.cell_count), |offset| {
            (offset / self.cell_size, (offset + bytes).div_ceil(self.cell_size))
        });
        self.first_cell + first..self.first_cell + end
    }
}

fn survey(func: &Function) -> (Vec<Option<Place>>, Vec<Layout>) {
    let mut places = vec![None; func.insts.len()];
    let mut layouts = vec![Layout::default(); func.slots.len()];
    for value in func.floating_values() {
        if let Op::SlotAddress(slot) = func[value].op {
            places[value.index()] = Some(Place { slot, offset: Some(0) });
        }
    }
    let insts = func.blocks.values().flat_map(|data| &data.insts);
    for &value in insts.chain(func.blocks.values().flat_map(|data| &data.phis)) {
        for (index, arg) in func.args(value).iter().enumerate() {
            let Some(Place { slot, offset }) = places[arg.index()] else { continue };
            let layout = &mut layouts[slot.index()];
            match (func[value].op, shape(func, value)) {
                (Op::PtrAdd, _) if index == 0 => {
                    let offset = offset.zip(func.constant(func.args(value)[1]));
                    let offset = offset.map(|(base, more)| base.wrapping_add(more as u32));
                    places[value.index()] = Some(Place { slot, offset });
                }
                (Op::Load(access) | Op::Store(access), Some((size, count))) if index == 0 => {
                    layout.sizes |= size;
                    if let Some(offset) = offset {
                        layout.offsets |= offset;
                        layout.escapes |=
                            offset.saturating_add(size * count) > func.slots[slot].size;
                    } else {
                        let aligned =
                            func.known(*arg).trailing_zeros().max(access.align_log2.into());
                        let log2 = aligned.min(size.ilog2());
                        layout.indexed += count;
                        layout.indexed_log2 =
                            Some(layout.indexed_log2.map_or(log2, |old| old.min(log2)));
                    }
                }
                _ => layout.escapes = true,
            }
        }
    }
    (places, layouts)
}

/// Gives each block's new phis, with their cells.
fn place_phis(
    func: &mut Function,
    cfg: &Cfg,
    mut stores: Vec<(u32, Block)>,
    cell_types: &[Type],
) -> Vec<Vec<(u32, Value)>> {
    let mut frontiers = vec![SmallVec::<[Block; 4]>::new(); func.blocks.len()];
    for (join, data) in func.blocks.iter().filter(|(_, data)| data.preds.len() > 1) {
        for mut runner in data.preds.iter().copied() {
            while runner != cfg.idom(join) && frontiers[runner.index()].last() != Some(&join) {
                frontiers[runner.index()].push(join);
                runner = cfg.idom(runner);
            }
        }
    }
    let mut phis: Vec<Vec<(u32, Value)>> = vec![Vec::new(); func.blocks.len()];
    stores.sort_unstable();
    while let Some((cell, block)) = stores.pop() {
        for &join in &frontiers[block.index()] {
            if phis[join.index()].last().is_none_or(|&(last, _)| last != cell) {
                let ty = cell_types[cell as usize];
                let args = SmallVec::<[Value; 4]>::from_elem(
                    func.floating(Op::Undef, ty),
                    func[join].preds.len(),
                );
                let loc = func[func[join].insts[0]].loc;
                phis[join.index()].push((cell, func.add_phi(join, ty, &args, loc)));
                stores.push((cell, join));
            }
        }
    }
    phis
}

/// The values of the cells, during a pre-order walk of the dominator tree.
struct Cells<'c> {
    cfg: &'c Cfg,
    /// By cell, the head of a chain through `definitions`, each with the one that it hides.
    latest: Vec<usize>,
    definitions: Vec<(Block, Value, usize)>,
}

impl Cells<'_> {
    fn set(&mut self, block: Block, cell: u32, value: Value) {
        let hidden = std::mem::replace(&mut self.latest[cell as usize], self.definitions.len());
        self.definitions.push((block, value, hidden));
    }

    fn get(&mut self, builder: &mut Builder<'_>, cell: u32, ty: Type) -> Value {
        while let Some(&(block, value, hidden)) = self.definitions.get(self.latest[cell as usize]) {
            if self.cfg.dominates(block, builder.block()) {
                return value;
            }
            self.latest[cell as usize] = hidden;
        }
        builder.emit(Op::Undef, ty, &[])
    }

    fn access(
        &mut self,
        builder: &mut Builder<'_>,
        value: Value,
        place: Place,
        layout: Layout,
        size: u32,
        count: u32,
    ) -> Replacement {
        let args = SmallVec::<[Value; 5]>::from_slice(builder.func.args(value));
        let index = place.offset.is_none().then(|| offset_of(builder, args[0]));
        let at = |part: u32| At { layout, index, offset: place.offset.unwrap_or(0) + part * size };
        if builder.func[value].ty == Type::Void {
            (0..).zip(&args[1..]).for_each(|(part, &data)| self.write(builder, at(part), data));
            return Replacement::Results(SmallVec::new());
        }
        let parts: SmallVec<_> =
            (0..count).map(|part| self.read(builder, at(part), size)).collect();
        if count == 1 { Replacement::Value(parts[0]) } else { Replacement::Results(parts) }
    }

    fn read(&mut self, builder: &mut Builder<'_>, at: At, size: u32) -> Value {
        let Layout { cell_size, first_cell, cell_count, .. } = at.layout;
        let (ty, cell_type) = (integer(size), integer(cell_size));
        if size > cell_size || !at.offset.is_multiple_of(size) {
            let halves = [at, at.plus(size / 2)].map(|at| self.read(builder, at, size / 2));
            return builder.emit(Op::Pack, ty, &halves);
        }
        let first = at.offset / cell_size;
        let Some(index) = at.index else {
            let cell = self.get(builder, first_cell + first, cell_type);
            return builder.extract(ty, at.offset % cell_size * 8, cell);
        };
        // A tree of selections, one level for each bit of the index.
        let mut level: Vec<Value> =
            (first..cell_count).map(|cell| self.get(builder, first_cell + cell, ty)).collect();
        let mut bit = cell_size;
        while level.len() > 1 {
            let masked =
                builder.emit_immediate(Op::And, Type::I32, index, bit.into(), Flags::empty());
            let is_low =
                builder.emit_immediate(Op::ICmp(IntCmp::Eq), Type::I1, masked, 0, Flags::empty());
            let choose = |pair: &[Value]| {
                builder.emit(Op::Select, ty, &[is_low, pair[0], pair[pair.len() - 1]])
            };
            level = level.chunks(2).map(choose).collect();
            bit *= 2;
        }
        level.pop().unwrap_or_else(|| builder.emit(Op::Undef, ty, &[]))
    }

    fn write(&mut self, builder: &mut Builder<'_>, at: At, data: Value) {
        let Layout { cell_size, first_cell, cell_count, .. } = at.layout;
        let size = builder.func[data].ty.bits() / 8;
        if size > cell_size || !at.offset.is_multiple_of(size) {
            for offset in [0, size / 2] {
                let half = builder.extract(integer(size / 2), offset * 8, data);
                self.write(builder, at.plus(offset), half);
            }
        } else if size < cell_size {
            let other = self.read(builder, At { offset: at.offset ^ size, ..at }, size);
            let halves = if at.offset & size == 0 { [data, other] } else { [other, data] };
            let pair = builder.emit(Op::Pack, integer(size * 2), &halves);
            self.write(builder, At { offset: at.offset & !size, ..at }, pair);
        } else if let Some(index) = at.index {
            for cell in at.offset / size..cell_count {
                let offset = (cell * size - at.offset).into();
                let is_hit = builder.emit_immediate(
                    Op::ICmp(IntCmp::Eq),
                    Type::I1,
                    index,
                    offset,
                    Flags::empty(),
                );
                let old = self.get(builder, first_cell + cell, integer(size));
                let new = builder.emit(Op::Select, integer(size), &[is_hit, data, old]);
                self.set(builder.block(), first_cell + cell, new);
            }
        } else {
            self.set(builder.block(), first_cell + at.offset / size, data);
        }
    }
}

/// A byte of a slot: a constant offset, plus perhaps a computed one.
#[derive(Clone, Copy)]
struct At {
    layout: Layout,
    index: Option<Value>,
    offset: u32,
}

impl At {
    fn plus(self, bytes: u32) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

fn offset_of(builder: &mut Builder<'_>, mut address: Value) -> Value {
    let mut offset = builder.constant(Type::I32, 0);
    while let &[base, more] = builder.func.args(address) {
        offset = builder.emit(Op::Add, Type::I32, &[offset, more]);
        address = base;
    }
    offset
}
