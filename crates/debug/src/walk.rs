//! Describes a function block by block: places its stops, and at each one looks up the variables.
//!
//! A variable keeps the value that it had at the last stop until the next, or until a place that
//! its expression reads is written.

use dwarf::{Live, Row};
use ir::debug::trace::{Event, Holder, Piece, Statement, Term};
use ir::debug::{Context, Instance, Tables};
use ir::{Block, Cfg, EntityRef, Function, Loc, Locations, Op, Space};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::bindings::Bindings;
use crate::contents::{Contents, Solution};
use crate::homes::{Facts, View};
use crate::rows::{Missed, Rows};
use crate::stops::{Placer, Stop};
use crate::{Code, Label, Place, Step, Target, Word};

/// Stands for private memory among the places that an expression reads.
const MEMORY: Place = Place::MAX;

#[derive(Debug, Default)]
pub struct Described {
    pub rows: Vec<Row>,
    pub spans: Vec<(u32, Context)>,
    pub variables: Vec<Live>,
}

impl Described {
    /// For the DWARF writer.
    pub fn function<'a>(&'a self, func: &'a Function, size: u32) -> dwarf::Function<'a> {
        let (Self { rows, spans, variables }, scope) =
            (self, func.trace.as_ref().map(|trace| trace.scope));
        dwarf::Function {
            name: &func.name,
            scope,
            size,
            rows,
            spans,
            variables,
            ..Default::default()
        }
    }
}

type Shown = Vec<(Instance, Piece)>;

/// A statement that has its instruction, with the pieces of the variables in scope.
struct Placed {
    statement: Statement,
    stop: Stop,
    shown: Shown,
}

/// A variable, and the first bit of a piece of it.
type Key = (Instance, u32);

/// The locations of a piece that have yet to end.
struct Open {
    piece: Piece,
    lives: std::ops::Range<usize>,
    /// The last stop at which it was in scope.
    stop: usize,
}

struct Walker<'a> {
    facts: &'a Facts<'a>,
    locations: &'a Locations,
    tables: &'a Tables,
    bindings: Bindings<'a>,
    /// For each line, the blocks that stop at it.
    stopped: FxHashMap<(u32, u32), SmallVec<[Block; 2]>>,
    missed: &'a mut Missed,
    /// The function's statements, in the order of their locations.
    statements: Vec<Statement>,
    /// Of the latest stop in inlined code.
    inlined: Option<Context>,
    open: FxHashMap<Key, Open>,
    /// What to close when a place is written, by the key of `open` and its first location.
    watchers: FxHashMap<Place, Vec<(Key, usize)>>,
    rows: Rows,
    out: Described,
}

/// The function must be settled, and `cfg` must be its own.
pub fn describe(
    (func, cfg): (&Function, &Cfg),
    locations: &Locations,
    (code, target): (&Code, &dyn Target),
    missed: &mut Missed,
) -> Described {
    let Some(tables) = locations.debug.as_deref() else { return Described::default() };
    let mut statements: Vec<_> =
        func.blocks.values().flat_map(|data| statements_of(&data.events)).collect();
    statements.sort_by_key(|it| it.locs[0].index());
    let (facts, solution) = (Facts::new(func, cfg, code, target), Solution::of(code));
    let (stopped, open, watchers, rows, out) = Default::default();
    let bindings = Bindings::new(func, cfg);
    let mut walker = Walker {
        inlined: None,
        facts: &facts,
        locations,
        tables,
        bindings,
        stopped,
        missed,
        statements,
        open,
        watchers,
        rows,
        out,
    };
    for (index, block) in code.blocks.iter().enumerate() {
        let contents = if block.source.is_some() {
            solution.at_start(code, index)
        } else {
            Contents::default()
        };
        let stops = block
            .source
            .map(|source| walker.place_stops(source, index, &contents))
            .unwrap_or_default();
        walker.run(index, contents, stops);
    }
    Described { rows: walker.rows.rows, ..walker.out }
}

fn statements_of(events: &[Event]) -> impl Iterator<Item = Statement> {
    events
        .iter()
        .filter_map(|event| if let Event::Statement(it) = event { Some(*it) } else { None })
}

impl Walker<'_> {
    /// The pieces of the variables in scope, with what promoted slots hold in place of those slots.
    fn shown(&self, context: Context) -> Shown {
        let (func, mut shown) = (self.facts.func, Shown::new());
        for Context { frame, scope } in self.tables.enclosing(context) {
            for instance in self.tables.scopes[scope]
                .variables
                .iter()
                .map(|&variable| Instance { frame, variable })
            {
                for &piece in self.bindings.of(Holder::Variable(instance)) {
                    match piece.space.map(|_| func.origin(piece.term)) {
                        Some((Term::Value(base), offset)) if matches!(func[base].op, Op::SlotAddress(slot) if func.slots[slot].size == 0) =>
                        {
                            let cells = self.bindings.of(Holder::Slot(base)).iter();
                            shown.extend(cells.filter_map(|&cell| {
                                Some((instance, within(cell, piece, offset)?))
                            }));
                        }
                        _ => shown.push((instance, piece)),
                    }
                }
            }
        }
        shown
    }

    /// The labels that would show the variables as they stand.
    fn labels(&self, shown: &Shown, block: Block) -> Vec<Label> {
        let Facts { func, target, .. } = *self.facts;
        let mut terms: Vec<_> = shown.iter().map(|(_, piece)| (piece.term, 2)).collect();
        let mut labels = Vec::new();
        while let Some((term, depth)) = terms.pop() {
            match (term, &func.trace) {
                (Term::Value(value), _) => {
                    let words = target
                        .words(self.facts.closed(value, block))
                        .into_iter()
                        .flat_map(|it| it.words);
                    labels.extend(words.filter_map(|word| {
                        if let Word::Label(label) = word { Some(label) } else { None }
                    }));
                }
                (Term::Computed(recipe), Some(trace)) if depth > 0 => {
                    terms.extend(trace.recipes[recipe].args.map(|arg| (arg, depth - 1)));
                }
                _ => {}
            }
        }
        labels
    }

    /// Follows a block's events, and gives its stops in the order of the code.
    fn place_stops(&mut self, source: Block, index: usize, start: &Contents) -> Vec<Placed> {
        let (events, steps) =
            (&self.facts.func[source].events, self.facts.code.blocks[index].steps.clone());
        self.bindings.enter(source);
        let mut waiting = Vec::new();
        for event in events {
            match *event {
                Event::Bind(holder, piece) => self.bindings.bind(holder, piece),
                Event::Statement(statement) => {
                    waiting.push((statement, self.shown(statement.context)))
                }
                Event::Missed(_) | Event::Write(_) => {}
            }
        }
        let mut placer = Placer::new(self.facts, steps, start, events);

        // Each statement's line, whether it is the first there, and its share of the instructions,
        // which the copies of an unrolled one have in common.
        let (mut firsts, mut copies) =
            (FxHashMap::default(), FxHashMap::<Loc, (usize, usize, Vec<usize>)>::default());
        for (statement, _) in &waiting {
            copies.entry(statement.locs[0]).or_insert_with(|| (0, 0, placer.own(statement))).1 += 1;
        }
        let mut order = Vec::new();
        for (at, (statement, _)) in waiting.iter().enumerate() {
            let first = *firsts.entry((statement.source.file, statement.source.line)).or_insert(at);
            if let Some((done, count, own)) = copies.get_mut(&statement.locs[0]) {
                let share = own[(*done * own.len()).div_ceil(*count)
                    ..((*done + 1) * own.len()).div_ceil(*count)]
                    .to_vec();
                *done += 1;
                order.push((first != at, share.is_empty(), at, first, share));
            }
        }
        // Where instructions are few, first visits get them, and among those the ones that have code.
        order.sort_unstable();
        let mut stops: Vec<Option<Stop>> = waiting.iter().map(|_| None).collect();
        for (is_repeated, _, at, first, own) in order {
            let after = |stop: &Stop| stop.step + 1;
            let Some(least) =
                (if is_repeated { stops[first].as_ref().map(after) } else { Some(0) })
            else {
                continue;
            };
            let near = stops[..at].iter().rev().take(8).flatten().next().map_or(0, after);
            stops[at] = placer.place(at, &own, [least, near], &self.labels(&waiting[at].1, source));
        }
        self.note_misses(source, &stops);
        let placed = waiting.into_iter().zip(stops).filter_map(|((statement, shown), stop)| {
            Some(Placed { statement, stop: stop?, shown })
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_unstable_by_key(|it| it.stop.step);
        placed
    }

    /// A visit without a stop does no harm if every lane has stopped at that line before.
    fn note_misses(&mut self, block: Block, stops: &[Option<Stop>]) {
        let mut stops = stops.iter();
        for event in &self.facts.func[block].events {
            let (source, has_stop) = match event {
                Event::Statement(statement) => {
                    (statement.source, stops.next().is_some_and(Option::is_some))
                }
                Event::Missed(source) => (*source, false),
                _ => continue,
            };
            let blocks = self.stopped.entry((source.file, source.line)).or_default();
            if blocks.iter().rev().take(8).any(|&earlier| self.facts.cfg.dominates(earlier, block))
            {
                continue;
            }
            if has_stop {
                blocks.push(block);
            } else {
                self.missed.0.insert((source.file, source.line));
            }
        }
    }

    /// The scope of the statement that an instruction comes from. Of its inlined copies, the one
    /// that had the latest stop is the likeliest.
    fn context_of(&self, loc: Loc) -> Option<Context> {
        let earlier = &self.statements
            [..self.statements.partition_point(|it| it.locs[0].index() <= loc.index())];
        let last = earlier.last().filter(|it| loc.index() <= it.locs[1].index())?;
        let frame = self.inlined.and_then(|it| it.frame);
        let copies = earlier.iter().rev().take(16).take_while(|it| it.locs == last.locs);
        Some(copies.map(|it| it.context).find(|it| it.frame == frame).unwrap_or(last.context))
    }

    fn run(&mut self, index: usize, mut contents: Contents, stops: Vec<Placed>) {
        let code = self.facts.code;
        let block = &code.blocks[index];
        let offset_after = |step: usize| {
            let next = code.steps[step..]
                .iter()
                .find_map(|it| if let Step::Instruction(it) = it { Some(it.offset) } else { None });
            next.unwrap_or(code.size)
        };
        // Where the effects of the last instruction show.
        let (mut stops, mut effects) = (stops.into_iter().peekable(), 0);
        for step in block.steps.clone() {
            let Step::Instruction(instruction) = code.steps[step] else {
                if stops.peek().is_some() || !self.open.is_empty() {
                    contents
                        .apply(code.steps[step], |place, _, _| self.close_watchers(place, effects));
                }
                continue;
            };
            let mut context = None;
            if let Some((placed, source)) =
                stops.next_if(|it| it.stop.step == step).zip(block.source)
            {
                self.rows.add(instruction.offset, placed.statement.source, true);
                context = Some(placed.statement.context);
                self.inlined = context.filter(|it| it.frame.is_some()).or(self.inlined);
                self.stop(&placed, (&contents, source), instruction.offset);
            } else if !instruction.can_stop {
                self.close_all(instruction.offset, usize::MAX);
            }
            let source = self.locations.table[instruction.loc].source;
            if context.is_none()
                || self
                    .rows
                    .rows
                    .last()
                    .is_some_and(|row| (row.file, row.line) != (source.file, source.line))
            {
                self.rows.add(instruction.offset, source, false);
            }
            let context = context.or_else(|| self.context_of(instruction.loc));
            if let Some(context) =
                context.filter(|&it| self.out.spans.last().is_none_or(|last| last.1 != it))
            {
                self.out.spans.push((instruction.offset, context));
            }
            effects =
                if instruction.is_call { instruction.offset + 1 } else { offset_after(step + 1) };
            if instruction.writes {
                self.close_watchers(MEMORY, effects);
            }
        }
        if !self.open.is_empty() {
            self.close_all(offset_after(block.steps.end), usize::MAX);
        }
        self.watchers.clear();
    }

    fn stop(&mut self, placed: &Placed, (contents, block): (&Contents, Block), offset: u32) {
        let stop = placed.stop.step;
        for &(instance, piece) in &placed.shown {
            let is_private = matches!(piece.space, Some(Space::Private | Space::Flat));
            let key = (instance, piece.offset);
            match self.open.get_mut(&key) {
                _ if is_private && !placed.stop.shows_private_memory => continue,
                Some(open) if open.piece == piece => {
                    open.stop = stop;
                    continue;
                }
                _ => self.close(key, offset),
            }
            let mut view = View::new(self.facts, contents, block, stop);
            let Some(homes) = view.homes(piece) else { continue };
            let first = self.out.variables.len();
            let live = |(start, bits, home)| Live {
                instance,
                bits: Some(start..start + bits),
                code: offset..offset,
                home,
            };
            self.out.variables.extend(homes.into_iter().map(live));
            self.open.insert(key, Open { piece, lives: first..self.out.variables.len(), stop });
            for place in view.used.into_iter().chain(is_private.then_some(MEMORY)) {
                self.watchers.entry(place).or_default().push((key, first));
            }
        }
        self.close_all(offset, stop);
    }

    fn close(&mut self, key: Key, offset: u32) {
        if let Some(open) = self.open.remove(&key) {
            self.out.variables[open.lives].iter_mut().for_each(|live| live.code.end = offset);
        }
    }

    fn close_watchers(&mut self, place: Place, offset: u32) {
        for (key, first) in self.watchers.remove(&place).unwrap_or_default() {
            if self.open.get(&key).is_some_and(|open| open.lives.start == first) {
                self.close(key, offset);
            }
        }
    }

    /// Spares what was in scope at the stop `kept`.
    fn close_all(&mut self, offset: u32, kept: usize) {
        for (_, open) in self.open.extract_if(|_, open| open.stop != kept) {
            self.out.variables[open.lives].iter_mut().for_each(|live| live.code.end = offset);
        }
    }
}

/// A cell of a slot as a piece of the variable that lies `bytes` into the slot, if it starts there.
fn within(cell: Piece, variable: Piece, bytes: i64) -> Option<Piece> {
    let offset = cell.offset.checked_sub(u32::try_from(bytes).ok()?.checked_mul(8)?)?;
    let bits = cell.bits.min(variable.bits.checked_sub(offset).filter(|&rest| rest > 0)?);
    Some(Piece { offset: variable.offset + offset, bits, ..cell })
}
