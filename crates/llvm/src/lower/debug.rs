//! Turns debug records into events. It makes no value, not even a constant: the age of values
//! decides the order of operands.

use ir::debug::trace::{Event, Holder, Piece, Statement, Term, Trace};
use ir::debug::{Home, Tables};
use ir::{EntityRef, Op, Space};

use super::shape::container;
use super::{Lowerer, pointer};
use crate::{ConstantKind, Debug, GlobalId, Mark, Record, Step, Type, TypeKind, Value, ValueKind};

/// A larger value is shown as optimized out.
const MAX_PARTS: u32 = 256;

/// How far the events have followed the code.
#[derive(Default)]
pub struct Cursor {
    /// The block that was current, its length then, and how many blocks there were.
    block: usize,
    length: usize,
    blocks: usize,
    /// The last statement's block, and its index among the events there.
    statement: Option<(ir::Block, usize)>,
    is_lowered: Vec<bool>,
}

/// The module's tables, with the homes of the globals that the output holds.
pub fn tables(
    debug: &Debug,
    out: &ir::Module,
    symbol_of: impl Fn(GlobalId) -> Option<ir::Symbol>,
) -> Tables {
    let mut tables = debug.tables.clone();
    for &(index, id, offset) in &debug.homes {
        if let Some(ir::Symbol::Global(global)) = symbol_of(id) {
            tables.globals[index].home =
                Home::Memory { global, offset, space: out.globals[global].space };
        }
    }
    tables
}

impl Lowerer<'_> {
    #[cold]
    pub(super) fn begin_events(&mut self, id: GlobalId, debug: &Debug) {
        self.ir.func.trace = debug.functions.get(&id).map(|&scope| Box::new(Trace::new(scope)));
        let mut is_lowered = vec![false; self.body.insts.len()];
        is_lowered[..self.function.params.len as usize].fill(true);
        self.scratch.cursor =
            Cursor { blocks: self.body.order.len(), is_lowered, ..Cursor::default() };
    }

    /// Adds the events that precede an instruction, which is about to be lowered.
    #[cold]
    pub(super) fn note_events(&mut self, index: usize) {
        let (module, block) = (self.module, self.ir.block());
        self.note_writes();
        let next = self.linker.out.locations.table.next_key();
        for mark in module.debug.iter().flat_map(|debug| debug.marks_before(self.function, index)) {
            match *mark {
                Mark::Record(ref record) => self.bind(record),
                Mark::Statement(source, context) => {
                    let events = &mut self.ir.func[block].events;
                    self.scratch.cursor.statement = Some((block, events.len()));
                    events.push(Event::Statement(Statement { source, context, locs: [next; 2] }));
                }
            }
        }
        let cursor = &mut self.scratch.cursor;
        if let Some((block, at)) = cursor.statement
            && let Event::Statement(statement) = &mut self.ir.func[block].events[at]
        {
            statement.locs[1] = next;
        }
        cursor.statement = cursor.statement.filter(|_| !self.body.insts[index].op.is_terminator());
        cursor.is_lowered[index] = true;
    }

    /// Notes the writes and calls that have been emitted since the last time.
    fn note_writes(&mut self) {
        let (current, func, cursor) =
            (self.ir.block(), &mut *self.ir.func, &mut self.scratch.cursor);
        let fresh = (cursor.blocks..func.blocks.len()).map(|block| (block, 0));
        for (block, first) in [(cursor.block, cursor.length)].into_iter().chain(fresh) {
            let data = &mut func.blocks[ir::Block::new(block)];
            let writes =
                data.insts[first..].iter().filter(|&&value| func.insts[value].is_placed_write());
            data.events.extend(writes.map(|&value| Event::Write(value)));
        }
        (cursor.block, cursor.length, cursor.blocks) =
            (current.index(), func[current].insts.len(), func.blocks.len());
    }

    fn bind(&mut self, record: &Record) {
        let Record { instance, offset, bits, .. } = *record;
        let whole = Piece { offset, bits, term: Term::Unknown, space: None };
        let mut pieces = vec![whole];
        match (&record.steps[..], record.space) {
            (&[Step::Value(value)], None) => {
                let mut parts = Vec::new();
                self.split(value, 0, &mut parts);
                if let [(0, width @ 1, _)] = &mut parts[..] {
                    // A `bool` is wider than its `i1`.
                    *width = bits.min(64);
                }
                let within = parts.into_iter().filter(|part| part.0 < bits);
                pieces.extend(within.map(|(at, width, term)| Piece {
                    offset: offset + at,
                    bits: width.min(bits - at),
                    term,
                    space: None,
                }));
            }
            (steps, None) if let Some((term, width)) = self.evaluate(steps) => {
                pieces.push(Piece {
                    term,
                    bits: bits.min(if width == 1 { 64 } else { width }),
                    ..whole
                });
            }
            (steps, Some(number)) if let Some((term, _)) = self.evaluate(steps) => {
                pieces.extend(self.in_memory(term, number).map(|(term, space)| Piece {
                    term,
                    space: Some(space),
                    ..whole
                }));
            }
            _ => {}
        }
        let is_covered = matches!(pieces[..], [_, only] if only.bits == bits);
        let binds = pieces[usize::from(is_covered)..]
            .iter()
            .map(|&it| Event::Bind(Holder::Variable(instance), it));
        let block = self.ir.block();
        self.ir.func[block].events.extend(binds);
    }

    /// An address in the space with this number. One in a slot becomes that slot's plus an offset.
    fn in_memory(&mut self, address: Term, number: u32) -> Option<(Term, Space)> {
        let func = &mut *self.ir.func;
        if let (base @ Term::Value(value), offset) = func.origin(address)
            && let Op::SlotAddress(_) = func[value].op
        {
            let trace = func.trace.as_mut()?;
            trace.slots.insert(value);
            let args = [base, Term::Constant(u64::from(offset as u32))];
            let term = if offset == 0 {
                base
            } else {
                trace.compute(Op::PtrAdd, ir::Type::I32, 32, &args)
            };
            return Some((term, Space::Private));
        }
        Some((address, pointer::space(self.module, number, 0).ok()?))
    }

    /// The result of a record's steps, and its width.
    fn evaluate(&mut self, steps: &[Step]) -> Option<(Term, u32)> {
        let (mut stack, mut parts) = (Vec::new(), Vec::new());
        for &step in steps {
            let entry = match step {
                Step::Constant(bits) => (Term::Constant(bits), 64),
                Step::Value(value) => {
                    parts.clear();
                    self.split(value, 0, &mut parts);
                    let [(0, width, term)] = parts[..] else { return None };
                    (term, width)
                }
                Step::Apply(op, ty, operand_bits) => {
                    let args: Vec<Term> = stack
                        .drain(stack.len() - Step::operand_count(op)..)
                        .map(|(term, _)| term)
                        .collect();
                    (
                        self.ir.func.trace.as_mut()?.compute(op, ty, operand_bits.into(), &args),
                        ty.bits(),
                    )
                }
            };
            stack.push(entry);
        }
        stack.pop()
    }

    /// Appends the offset, the width and the term of each part of a value that lies at `start`.
    fn split(&mut self, value: Value, start: u32, out: &mut Vec<(u32, u32, Term)>) {
        let (ty, types, shapes) = (self.type_of(value), self.types, self.shapes);
        if shapes[ty].parts > MAX_PARTS {
            return;
        }
        let kind = match value.kind() {
            ValueKind::Constant(id) => Some(self.module[id].kind),
            ValueKind::Local(index) if self.scratch.cursor.is_lowered[index as usize] => None,
            _ => return,
        };
        match kind {
            Some(ConstantKind::Aggregate(members)) => {
                for (index, &member) in self.module.operands(members).iter().enumerate() {
                    self.split(member, start + member_offset(types, ty, index), out);
                }
            }
            Some(ConstantKind::Splat(member)) => {
                for index in 0..types.lanes(ty) as usize {
                    self.split(
                        Value::constant(member),
                        start + member_offset(types, ty, index),
                        out,
                    );
                }
            }
            _ => shapes.for_each_leaf(types, ty, |leaf| {
                let mut at = start + 8 * leaf.offset as u32;
                for (index, width) in (leaf.first as usize..).zip(leaf.shape.part_widths()) {
                    let term = match kind {
                        None => self.term_of(self.rows[value.index()] as usize + index, width),
                        Some(ConstantKind::Bits(bits)) => Term::Constant(bits),
                        Some(ConstantKind::Zero) => Term::Constant(0),
                        Some(ConstantKind::Wide(words)) => {
                            Term::Constant(self.module.words[words.range()][index])
                        }
                        Some(ConstantKind::Bytes(bytes)) => {
                            Term::Constant(self.module.bytes[bytes.range()][index].into())
                        }
                        Some(_) => Term::Unknown,
                    };
                    out.push((at, width, term));
                    at += width;
                }
            }),
        }
    }

    fn term_of(&mut self, part: usize, width: u32) -> Term {
        let (Some((value, byte)), Some(trace)) =
            (self.parts[part].source(), &mut self.ir.func.trace)
        else {
            return Term::Unknown;
        };
        let Some(byte) = byte else { return Term::Value(value) };
        let from = self.ir.func.insts[value].ty.bits();
        trace.compute(Op::Extract(8 * byte), container(width), from, &[Term::Value(value)])
    }
}

/// In bits.
fn member_offset(types: &crate::Types, ty: Type, index: usize) -> u32 {
    match types.kind(ty) {
        TypeKind::Vector { element, .. } => index as u32 * types.bits(element),
        TypeKind::Array { element, .. } => 8 * index as u32 * types.size(element) as u32,
        _ => 8 * types.field_offsets(ty)[index] as u32,
    }
}
