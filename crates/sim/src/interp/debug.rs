//! Breakpoints in the interpreter, which judge those in compiled code.
//!
//! A watched lane runs the debug records as if they were instructions: a value is copied when its
//! record is reached, and memory is read at the breakpoint.

use dwarf::Value;
use ir::debug::{Context, Home, Instance, Tables, Type, TypeKind};
use llvm::{Debug, Mark, Module, Record, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::memory::{Reach, cast_pointer};
use super::value::{mask, signed};
use super::wave::{Machine, Wave};
use crate::debugger::Visits;
use crate::memory::Span;
use crate::{Error, Launch};

/// Of a larger variable, only the start is shown.
const MAX_BITS: u64 = 8 << 16;
const MAX_DEPTH: u32 = 24;

type Bits = Vec<Option<bool>>;

enum Content {
    Bits(Bits),
    /// A flat address.
    At(u64),
}

/// An offset, a size and the content.
type Part = (u32, u32, Content);

/// What each lane's variables were last given in one call.
#[derive(Default)]
pub struct Variables(FxHashMap<(usize, Instance), Vec<Part>>);

pub struct Watch {
    pub visits: Visits,
    /// For a file and a line at which to stop, the first file of that name.
    lines: FxHashMap<(u32, u32), usize>,
}

fn bits_of(span: Span<'_>) -> impl Iterator<Item = Option<bool>> {
    let bit = |(&data, &undefined): (&u8, &u8), at: u8| {
        (undefined >> at & 1 == 0).then_some(data >> at & 1 == 1)
    };
    span.data.iter().zip(span.undefined).flat_map(move |byte| (0..8).map(move |at| bit(byte, at)))
}

fn number_bits(number: u128, count: u32) -> Bits {
    (0..count).map(|at| Some(number.unbounded_shr(at) & 1 == 1)).collect()
}

impl Watch {
    pub fn new(module: &Module, launch: &Launch) -> Result<Option<Self>, Error> {
        if launch.breakpoints.is_none() {
            return Ok(None);
        }
        let sources: Vec<_> = match &module.debug {
            Some(debug) => debug
                .marks
                .iter()
                .filter_map(|it| if let Mark::Statement(at, _) = it.1 { Some(at) } else { None })
                .collect(),
            None => module
                .insts
                .iter()
                .map(|inst| module.source_line(inst.location))
                .filter(|at| at.line != 0)
                .collect(),
        };
        let mut stops = sources.iter().map(|at| (at.file, at.file as usize, at.line)).collect();
        let files = module.files.iter().map(|it| {
            dwarf::File { directory: &module[it.directory], name: &module[it.name] }.path()
        });
        let visits = Visits::new(launch, files.collect(), &mut stops)?;
        let lines = stops.into_iter().map(|(file, first, line)| ((file, line), first)).collect();
        Ok(visits.map(|visits| Self { visits, lines }))
    }

    /// Call it before each step of a wave.
    #[cold]
    pub fn step<'p>(&mut self, wave: &mut Wave<'p>, machine: &mut Machine<'p>) {
        let (module, Some(frame)) = (machine.program.module, wave.frames.last()) else { return };
        let (function, next) = (frame.routine.function, frame.next);
        for (index, lane) in
            self.visits.lanes(machine.group, wave.first, frame.active.0 & !frame.called.0)
        {
            let Some(debug) = &module.debug else {
                let at = module.source_line(wave.frames[wave.frames.len() - 1].inst().location);
                self.lines
                    .get(&(at.file, at.line))
                    .and_then(|&file| self.visits.visit(lane, (file, at.line)));
                continue;
            };
            for mark in debug.marks_before(function, next) {
                match (mark, wave.frames.last_mut()) {
                    (Mark::Record(record), Some(frame)) => run_record(module, record, frame, index),
                    (&Mark::Statement(at, context), _) => {
                        let file = self.lines.get(&(at.file, at.line));
                        if let Some(hit) =
                            file.and_then(|&file| self.visits.visit(lane, (file, at.line)))
                        {
                            hit.frames = backtrace(debug, module, &wave.frames, (at.line, context));
                            hit.variables = variables(debug, context, (wave, index), machine);
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}

fn run_record(module: &Module, record: &Record, frame: &mut Frame<'_>, lane: usize) {
    let Record { instance, offset, bits, .. } = *record;
    let content = match (&record.steps[..], record.space) {
        (&[Step::Value(value)], None)
            if let view = frame.view(value, lane)
                && view.shape.width * view.shape.count != 1 =>
        {
            let width = if view.shape.width == 0 {
                usize::MAX
            } else {
                (view.shape.width * view.shape.count) as usize
            };
            Some(Content::Bits(bits_of(view.span).take(width).collect()))
        }
        (steps, None) => evaluate(steps, frame, lane).map(|(number, width)| {
            Content::Bits(number_bits(number, if width == 1 { bits } else { width }))
        }),
        (steps, Some(space)) => {
            let address = evaluate(steps, frame, lane)
                .and_then(|it| cast_pointer(&module.types, it.0, space, 0));
            address.map(|address| Content::At(address as u64))
        }
    };
    let pieces = frame.variables.0.entry((lane, instance)).or_default();
    pieces.retain(|&(start, size, _)| start < offset || start + size > offset + bits);
    pieces.push((offset, bits, content.unwrap_or(Content::Bits(Bits::new()))));
}

/// The result and its width, unless it is undefined.
fn evaluate(steps: &[Step], frame: &Frame<'_>, lane: usize) -> Option<(u128, u32)> {
    use ir::{IntCmp, Op};
    let mut stack: Vec<(u128, u32)> = Vec::new();
    for &step in steps {
        let entry = match step {
            Step::Constant(bits) => (bits.into(), 64),
            Step::Value(value) => {
                (frame.view(value, lane).scalar().defined()?, frame.view(value, lane).shape.width)
            }
            Step::Apply(op, ty, width) => {
                let (b, width) = (stack.pop()?.0, u32::from(width));
                let a = if Step::operand_count(op) == 2 { stack.pop()?.0 } else { b };
                let (signed_a, signed_b, shift) =
                    (signed(a, width), signed(b, width), (b < width.into()).then_some(b));
                let result = match op {
                    Op::Extract(_) | Op::ZExt => a,
                    Op::SExt => signed_a as u128,
                    Op::Add => a + b,
                    Op::Sub => a.wrapping_sub(b),
                    Op::Mul => a * b,
                    Op::SDiv => signed_a.checked_div(signed_b)? as u128,
                    Op::And => a & b,
                    Op::Or => a | b,
                    Op::Xor => a ^ b,
                    Op::Shl => a << shift?,
                    Op::LShr => a >> shift?,
                    Op::AShr => (signed_a >> shift?) as u128,
                    Op::ICmp(test) => {
                        let order =
                            if test.is_signed() { signed_a.cmp(&signed_b) } else { a.cmp(&b) };
                        u128::from(match test.unsigned() {
                            IntCmp::Eq => order.is_eq(),
                            IntCmp::Ne => order.is_ne(),
                            IntCmp::Ult => order.is_lt(),
                            IntCmp::Ule => order.is_le(),
                            IntCmp::Ugt => order.is_gt(),
                            _ => order.is_ge(),
                        })
                    }
                    _ => return None,
                };
                (result & mask(ty.bits()), ty.bits())
            }
        };
        stack.push(entry);
    }
    stack.pop()
}

fn backtrace(
    debug: &Debug,
    module: &Module,
    frames: &[Frame<'_>],
    innermost: (u32, Context),
) -> Vec<(String, u32)> {
    let (tables, mut out) = (&debug.tables, Vec::new());
    let call = |frame: &Frame<'_>| {
        let marks = (0..=frame.next)
            .rev()
            .flat_map(|index| debug.marks_before(frame.routine.function, index));
        let context = marks
            .filter_map(
                |it| if let Mark::Statement(_, context) = it { Some(*context) } else { None },
            )
            .next()?;
        Some((module.source_line(frame.inst().location).line, context))
    };
    for (mut line, context) in
        [innermost].into_iter().chain(frames.iter().rev().skip(1).filter_map(call))
    {
        for Context { frame, scope } in
            tables.enclosing(context).filter(|it| tables.scopes[it.scope].parent.is_none())
        {
            out.push((tables.scopes[scope].name.clone(), line));
            line = frame.map_or(0, |frame| tables.frames[frame].call.line);
        }
    }
    out
}

/// Those of the innermost function, from the inside out, and the globals.
fn variables<'p>(
    debug: &Debug,
    context: Context,
    (wave, lane): (&mut Wave<'p>, usize),
    machine: &mut Machine<'p>,
) -> Vec<(String, Value)> {
    let (tables, program, Some(frame)) = (&debug.tables, machine.program, wave.frames.last())
    else {
        return Vec::new();
    };
    let mut reach =
        Reach { global: &mut machine.global, lds: &mut machine.lds, stack: &mut wave.stacks[lane] };
    let (mut out, mut names) = (Vec::new(), FxHashSet::default());
    let mut add = |name: &String, ty, pieces: &[(u32, u32, Content)]| {
        let mut bits = vec![None; tables.bits(ty).min(MAX_BITS) as usize];
        for &(offset, size, ref content) in pieces {
            let read = match *content {
                Content::Bits(ref bits) => bits.clone(),
                Content::At(address) => reach
                    .read(address, size.div_ceil(8) as usize)
                    .map_or(Bits::new(), |it| bits_of(it).collect()),
            };
            let read = read.into_iter().chain(std::iter::repeat(None));
            bits.iter_mut()
                .skip(offset as usize)
                .take(size as usize)
                .zip(read)
                .for_each(|(bit, read)| *bit = read);
        }
        if names.insert(name.clone()) {
            out.push((
                name.clone(),
                if bits.iter().any(Option::is_some) {
                    typed(tables, ty, &bits, MAX_DEPTH)
                } else {
                    Value::Unknown
                },
            ));
        }
    };
    let scopes = std::iter::successors(Some(context.scope), |&scope| tables.scopes[scope].parent);
    for scope in scopes.map(Some).chain([None]) {
        for &variable in scope.iter().flat_map(|&scope| &tables.scopes[scope].variables) {
            let pieces =
                frame.variables.0.get(&(lane, Instance { frame: context.frame, variable }));
            add(
                &tables.variables[variable].name,
                tables.variables[variable].ty,
                pieces.map_or(&[], |it| it),
            );
        }
        for (index, global) in tables.globals.iter().enumerate().filter(|it| it.1.scope == scope) {
            let size = tables.bits(global.ty).min(MAX_BITS) as u32;
            let content = match (global.home, debug.homes.iter().find(|home| home.0 == index)) {
                (Home::Constant(bits), _) => Some(Content::Bits(number_bits(bits.into(), size))),
                (_, Some(&(_, id, offset))) => {
                    let (types, address) =
                        (&program.module.types, program.addresses[id.0 as usize]);
                    let space = types.address_space(program.module[id].ty).unwrap_or(0);
                    Some(Content::At(
                        super::memory::flatten(address.into(), space).wrapping_add(offset),
                    ))
                }
                _ => None,
            };
            add(&global.name, global.ty, content.map(|it| (0, size, it)).as_slice());
        }
    }
    out
}

/// `bits` start with the value's, and are no more than those of a bit field.
fn typed(tables: &Tables, ty: Option<Type>, bits: &[Option<bool>], depth: u32) -> Value {
    let Some((data, depth)) = tables.underlying(ty).zip(depth.checked_sub(1)) else {
        return Value::Unknown;
    };
    let from = |start: u64| bits.get(start as usize..).unwrap_or_default();
    let width = if data.bits == 0 { bits.len() } else { bits.len().min(data.bits as usize) };
    let number =
        bits[..width].iter().rev().try_fold(0u128, |sum, &bit| Some(sum << 1 | u128::from(bit?)));
    match (&data.kind, number.filter(|_| (1..=128).contains(&width))) {
        (TypeKind::Array { element, counts, .. }, _) => {
            let stride = tables.bits(*element).max(1);
            let counts = || counts.iter().map(|count| count.unwrap_or(0));
            let starts = (0..counts().fold(1, u64::saturating_mul)).map(|index| index * stride);
            let items = starts
                .take_while(|&start| start < bits.len() as u64)
                .map(|start| typed(tables, *element, from(start), depth));
            let rows = |items: Vec<Value>, count: u64| {
                items.chunks(count.max(1) as usize).map(|row| Value::Array(row.to_vec())).collect()
            };
            Value::Array(counts().skip(1).rev().fold(items.collect(), rows))
        }
        (TypeKind::Record { members, .. }, _) => Value::Struct(
            members
                .iter()
                .map(|member| {
                    let (own, named) =
                        (from(member.offset), member.ty.map(|ty| &tables.types[ty].name));
                    let own =
                        &own[..own.len().min(member.width.map_or(usize::MAX, |it| it as usize))];
                    let name = [Some(&member.name), named]
                        .into_iter()
                        .flatten()
                        .find(|name| !name.is_empty());
                    (
                        name.map_or("<unnamed>".to_owned(), String::clone),
                        typed(tables, member.ty, own, depth),
                    )
                })
                .collect(),
        ),
        (TypeKind::Pointer { .. }, Some(number)) => Value::Pointer(number as u64),
        (TypeKind::Enumeration { .. }, Some(number)) => Value::Unsigned(number),
        (&TypeKind::Base { encoding }, Some(number)) => {
            Value::of_base_type(dwarf::dw::DwAte(encoding), &data.name, number, width as u64)
        }
        _ => Value::Unknown,
    }
}
