//! Carries debug events through the passes that copy code or dissolve memory. Nothing here runs for
//! a function without a trace, and nothing changes the code.

use ir::debug::trace::{Event, Holder, Piece, RecipeData, Rewritten, Term, Trace};
use ir::debug::{Context, Frame, FrameData, Tables};
use ir::{Block, Cfg, EntityRef, Function, Loop, Op, SourceLine, Value};
use rustc_hash::FxHashMap;

use crate::homes::Homes;

/// Before chosen loops are copied, and after they are closed: past such a loop, a variable keeps a
/// value from inside it only through a phi at its exit.
pub(crate) fn close_loops(
    func: &mut Function,
    cfg: &Cfg,
    homes: &Homes,
    chosen: impl Fn(Loop) -> bool,
) {
    if func.trace.is_none() {
        return;
    }
    func.settle(|_| false);
    let mut closers: FxHashMap<Value, Vec<(Block, Value)>> = FxHashMap::default();
    for (block, data) in &func.blocks {
        for &phi in &data.phis {
            if let Some(value) = func.passed_on(phi) {
                closers.entry(value).or_default().push((block, phi));
            }
        }
    }
    for block in func.blocks.keys() {
        func.rewrite_events(block, &mut Rewritten::default(), |mut value| {
            while cfg.loops_left(homes.of(value), block).any(&chosen) {
                let mut phis = closers.get(&value).into_iter().flatten();
                match phis.find(|&&(exit, _)| cfg.dominates(exit, block)) {
                    Some(&(_, phi)) => value = phi,
                    None => return Term::Unknown,
                }
            }
            Term::Value(value)
        });
    }
}

/// Makes a block's events those of a copy of the code.
pub(crate) fn copy(
    func: &mut Function,
    block: Block,
    done: &mut Rewritten,
    copy_of: impl Fn(Value) -> Value,
) {
    for event in &mut func[block].events {
        if let Event::Write(value) = event {
            *value = copy_of(*value);
        }
    }
    func.rewrite_events(block, done, |value| Term::Value(copy_of(value)));
}

/// Divides the events of a block as its calls are inlined.
#[derive(Default)]
pub(crate) struct Caller {
    pub rest: std::vec::IntoIter<Event>,
    /// Where the last statement or call lies.
    context: Option<Context>,
}

impl Caller {
    pub(crate) fn new(events: Vec<Event>) -> Self {
        Self { rest: events.into_iter(), context: None }
    }

    /// Takes the events before a call.
    pub(crate) fn before(&mut self, call: Value, out: &mut Vec<Event>) {
        for event in self.rest.by_ref() {
            match event {
                Event::Write(value) if value == call => return,
                Event::Statement(statement) => self.context = Some(statement.context),
                _ => {}
            }
            out.push(event);
        }
    }

    /// Gives the blocks from `entry` on the events of the callee, of which they are copies.
    pub(crate) fn inline(
        &self,
        func: &mut Function,
        (callee, call): (&Function, SourceLine),
        (entry, copies): (Block, &[Value]),
        tables: &mut Tables,
    ) {
        let (Some(trace), Some(inner)) = (&mut func.trace, &callee.trace) else {
            let events =
                callee.blocks.values().flat_map(|data| &data.events).map(|event| event.skipped());
            return tables.unseen.extend(events.filter_map(|it| {
                if let Event::Missed(source) = it { Some(source) } else { None }
            }));
        };
        let caller = self.context.unwrap_or(Context { frame: None, scope: trace.scope });
        let own = tables.frames.push(FrameData { callee: inner.scope, caller, call });
        let mut frames = Frames { tables, own, copies: FxHashMap::default() };
        let copy_of = |value: Value| copies[value.index()];
        let term = adopt(trace, inner, &copy_of);
        for (block, data) in &callee.blocks {
            let copied = data.events.iter().map(|&event| match event {
                Event::Statement(mut statement) => {
                    statement.context.frame = Some(frames.copy(statement.context.frame));
                    Event::Statement(statement)
                }
                Event::Bind(holder, piece) => {
                    let holder = match holder {
                        Holder::Variable(mut instance) => {
                            instance.frame = Some(frames.copy(instance.frame));
                            Holder::Variable(instance)
                        }
                        Holder::Slot(address) => Holder::Slot(copy_of(address)),
                    };
                    Event::Bind(holder, Piece { term: term(piece.term), ..piece })
                }
                Event::Write(value) => Event::Write(copy_of(value)),
                Event::Missed(_) => event,
            });
            func.blocks[Block::new(entry.index() + block.index())].events = copied.collect();
        }
    }
}

/// Copies a callee's trace, and gives what its terms have become.
fn adopt<'a>(
    trace: &mut Trace,
    inner: &Trace,
    copy_of: &'a dyn Fn(Value) -> Value,
) -> impl Fn(Term) -> Term + use<'a> {
    let first = trace.recipes.len();
    let term = move |term| match term {
        Term::Value(value) => Term::Value(copy_of(value)),
        Term::Computed(recipe) => Term::Computed(EntityRef::new(first + recipe.index())),
        other => other,
    };
    for recipe in inner.recipes.values() {
        trace.recipes.push(RecipeData { args: recipe.args.map(term), ..*recipe });
    }
    trace.replace(inner.replaced.iter().map(|(&old, &new)| (copy_of(old), copy_of(new))));
    trace.slots.extend(inner.slots.iter().map(|&address| copy_of(address)));
    term
}

/// The frames of one inlined call: its own, and those that the callee had inlined already.
struct Frames<'a> {
    tables: &'a mut Tables,
    own: Frame,
    copies: FxHashMap<Frame, Frame>,
}

impl Frames<'_> {
    fn copy(&mut self, frame: Option<Frame>) -> Frame {
        let (mut next, mut missing) = (frame, Vec::new());
        while let Some(frame) = next.filter(|frame| !self.copies.contains_key(frame)) {
            missing.push(frame);
            next = self.tables.frames[frame].caller.frame;
        }
        let mut copy = next.map_or(self.own, |frame| self.copies[&frame]);
        for frame in missing.into_iter().rev() {
            let mut data = self.tables.frames[frame];
            data.caller.frame = Some(copy);
            copy = self.tables.frames.push(data);
            self.copies.insert(frame, copy);
        }
        copy
    }
}

/// What the slots that hold variables contain, as they are promoted.
#[derive(Default)]
pub(crate) struct Promoted {
    /// By cell: its slot's address and its place there. Empty without a trace.
    cells: Vec<Option<(Value, u32, u32)>>,
    by_store: FxHashMap<Value, Vec<Event>>,
}

impl Promoted {
    /// A larger variable would take time out of all proportion.
    const MAX_SIZE: u32 = 256;

    /// `cells` gives the first cell of a slot, their number and their size, if it is promoted.
    pub(crate) fn new(
        func: &Function,
        cells: impl Fn(ir::Slot) -> Option<(u32, u32, u32)>,
    ) -> Self {
        let mut this = Self::default();
        for &address in func.trace.iter().flat_map(|trace| &trace.slots) {
            if let Op::SlotAddress(slot) = func[address].op
                && let Some((first, count, size)) = cells(slot)
                && count * size <= Self::MAX_SIZE
            {
                this.cells.resize(this.cells.len().max((first + count) as usize), None);
                for index in 0..count {
                    this.cells[(first + index) as usize] =
                        Some((address, index * size * 8, size * 8));
                }
            }
        }
        this
    }

    fn bind(&self, cell: u32, value: Value) -> Option<Event> {
        let (address, offset, bits) = (*self.cells.get(cell as usize)?)?;
        let piece = Piece { offset, bits, term: Term::Value(value), space: None };
        Some(Event::Bind(Holder::Slot(address), piece))
    }

    pub(crate) fn store(&mut self, store: Value, cells: impl Iterator<Item = (u32, Value)>) {
        let events = cells.filter_map(|(cell, value)| self.bind(cell, value)).collect();
        self.by_store.insert(store, events);
    }

    /// `phis` has each block's new ones, with their cells.
    pub(crate) fn finish(mut self, func: &mut Function, phis: &[Vec<(u32, Value)>]) {
        for (data, phis) in func.blocks.values_mut().zip(phis) {
            let mut events: Vec<_> =
                phis.iter().filter_map(|&(cell, phi)| self.bind(cell, phi)).collect();
            for event in data.events.drain(..) {
                match event {
                    Event::Write(store) if let Some(binds) = self.by_store.remove(&store) => {
                        events.extend(binds)
                    }
                    _ => events.push(event),
                }
            }
            data.events = events;
        }
        // A store that no event stands for happens at an unknown time, so its slot is never known.
        let untimely: Vec<Holder> =
            self.by_store.values().flatten().filter_map(holder_of).collect();
        if !untimely.is_empty() {
            for data in func.blocks.values_mut() {
                data.events
                    .retain(|event| holder_of(event).is_none_or(|it| !untimely.contains(&it)));
            }
        }
    }
}

fn holder_of(event: &Event) -> Option<Holder> {
    if let Event::Bind(holder, _) = event { Some(*holder) } else { None }
}

/// For `if c { first } between; if c { second }`, as the arms are fused: gives the events that
/// begin the join, which the lanes that skip the arms reach without those of `between`.
pub(crate) fn rejoined(between: &[Event], second: &[Event]) -> Vec<Event> {
    let is_rebound = |holder| second.iter().any(|event| holder_of(event) == Some(holder));
    let again = |&event: &Event| match holder_of(&event) {
        Some(holder) if !is_rebound(holder) => event,
        _ => event.skipped(),
    };
    between.iter().map(again).collect()
}

/// The rest of a block has moved to `tail` in the middle of an instruction. So do the events after
/// that instruction's statement.
pub(crate) fn split(func: &mut Function, block: Block, tail: Block, loc: ir::Loc) {
    let events = &mut func[block].events;
    let holds = |event: &Event| matches!(event, Event::Statement(it) if (it.locs[0].index()..=it.locs[1].index()).contains(&loc.index()));
    let Some(own) = events.iter().position(holds) else { return };
    let next = events.iter().skip(own + 1).position(|event| matches!(event, Event::Statement(_)));
    let rest = events.split_off(next.map_or(events.len(), |next| own + 1 + next));
    func[tail].events = rest;
}
