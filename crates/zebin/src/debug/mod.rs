//! DWARF for native code.
//!
//! In: the back end's account of each function's vISA, and the finalizer's listing and debug data, which say where
//! each vISA instruction and variable went. Out: the debug sections of the zebin.
//!
//! | Module | Job |
//! |---|---|
//! | `native` | What each instruction writes |
//! | `places`, `registers` | Where variables are, and how DWARF says so |
//! | `steps` | Which word each place holds at each instruction |
//! | `frames` | Call frames |

mod frames;
mod native;
mod places;
mod registers;
mod steps;

use std::ops::Range;

use dwarf::{Expression, FixupTarget};
use ir::Module;
use object::elf;
use rustc_hash::FxHashMap;
use visa::Program;
use visa::debug::{Body, Described, Reading, Storages};

use crate::container::{Relocation, RelocationKind, Section};
use crate::device::Device;
use crate::finalizer::debug_data::{Object, Place};
use crate::finalizer::listing::Instruction;
use crate::finalizer::source::Source;
use crate::layout::Layout;
use native::{Effect, FRAME, SCRATCH};
use places::Places;
use registers::{Link, Registers};

/// A kernel with its subroutines, or a function that is reached by stack calls, as the finalizer left it.
pub struct Finalized<'a> {
    pub source: &'a Source<'a>,
    pub object: &'a Object,
    pub instructions: &'a [Instruction<'a>],
    /// Where a kernel's own code starts, after that which loads its inputs. `None` for a function.
    pub entry: Option<u32>,
    pub simd: u32,
    pub registers: u32,
}

pub struct Describer<'a> {
    module: &'a Module,
    program: &'a Program,
    described: Described<'a>,
    /// The kernel whose code holds each function, and the offset there.
    starts: Vec<(usize, u32)>,
    return_register: u64,
}

struct NativeStorages<'a> {
    places: &'a Places,
    registers: &'a Registers,
}

impl Storages for NativeStorages<'_> {
    fn read(&self, place: debug::Place) -> (Expression, Reading) {
        let spot = &self.places.spots[place as usize];
        (spot.read(self.registers), spot.reading)
    }

    fn surface(&self, index: u8) -> Expression {
        self.registers.surface(index)
    }
}

impl<'a> Describer<'a> {
    pub fn new(module: &'a Module, program: &'a Program) -> Self {
        Self {
            module,
            program,
            described: Described::new(module, program),
            starts: Vec::new(),
            return_register: 0,
        }
    }

    pub fn add(&mut self, kernel: usize, bodies: &'a [Body], unit: &Finalized<'_>) {
        let target = self.program.target;
        let registers = Registers {
            count: unit.registers,
            register_bytes: target.register_bytes,
            stack_unit: Device::of(target).stack_unit,
        };
        self.return_register = registers.return_address();
        let effects = native::effects(unit.instructions, target.register_bytes);
        let line =
            |it: &Instruction<'_>| Some(unit.source.lines.get(it.source? as usize)?.original);
        let prologue = unit.instructions.partition_point(|it| it.offset < unit.entry.unwrap_or(0));
        // What the finalizer adds at the kernel's end has the number of the last subroutine's `ret`.
        let last = bodies.get(1..).and_then(<[Body]>::last).map(|body| body.lines.end - 1);
        let is_true = |index: usize, line| {
            index >= prologue && (Some(line) != last || effects[index].returns_through.is_some())
        };
        let lines = unit.instructions.iter().enumerate();
        let lines: Vec<_> =
            lines.map(|(index, it)| line(it).filter(|&line| is_true(index, line))).collect();
        let runs = runs_of_bodies(bodies, unit.instructions, &lines);
        let addresses = addresses(unit, target.register_bytes);
        let lost_in_calls =
            lost_in_calls(&effects[runs.first().map_or(0, |run| run.1.end)..], &registers);

        for (index, run) in runs {
            let (body, start) = (&bodies[index], unit.instructions[run.start].offset);
            let instructions: Vec<_> = unit.instructions[run.clone()]
                .iter()
                .map(|it| Instruction { offset: it.offset - start, ..*it })
                .collect();
            let size = instructions.last().map_or(0, |it| it.offset + it.size);
            let origins: Vec<_> =
                lines[run.clone()].iter().map(|&line| body.instruction_at(line?)).collect();
            // What has no source of its own is the function's.
            let loc = self.module.functions[body.func].loc;
            let native = steps::Native {
                instructions: &instructions,
                effects: &effects[run.clone()],
                origins: &origins,
                prologue: if index == 0 { prologue } else { 0 },
                frame_pointer: registers.link_byte(Link::FramePointer),
                lost_in_calls: lost_in_calls.each_ref().map(Vec::as_slice),
            };
            let frame = match (index, unit.entry) {
                (0, Some(_)) => frames::kernel(&registers),
                (0, None) => frames::function(&registers, &instructions, native.effects),
                _ => frames::subroutine(&registers, native.effects),
            };
            let told = body.account.as_ref().and_then(|account| {
                let places = Places::new(&account.storage, &addresses);
                Some((steps::retell(account, &native, &places, loc)?, places))
            });
            let function = match &told {
                Some((code, places)) => self.described.add_code(
                    body,
                    code,
                    &NativeStorages { places, registers: &registers },
                ),
                None => {
                    let locs = origins.iter().scan(loc, |loc, origin| {
                        *loc = origin.map_or(*loc, |origin| body.instructions[origin].1);
                        Some(*loc)
                    });
                    self.described.add_lines(
                        body,
                        instructions.iter().map(|it| it.offset).zip(locs),
                        size,
                    )
                }
            };
            (function.frame, function.lanes) = (frame, unit.simd);
            self.starts.push((kernel, start));
        }
    }

    pub fn finish(self, layout: &mut Layout<'_>) {
        for dwarf::Section { name, mut bytes, fixups } in self.described.write(self.return_register)
        {
            let mut relocations = Vec::new();
            for dwarf::Fixup { offset: at, target } in fixups {
                let (symbol, addend) = match target {
                    FixupTarget::Code { function, offset } => {
                        let (kernel, start) = self.starts[function];
                        (layout.kernels[kernel], start + offset)
                    }
                    FixupTarget::Symbol(index) => {
                        (layout.globals[&self.program.variables[index as usize].symbol[..]], 0)
                    }
                    // Nothing is linked into a zebin, so these are final.
                    FixupTarget::Section { offset, .. } => {
                        bytes[at..at + 4].copy_from_slice(&offset.to_le_bytes());
                        continue;
                    }
                };
                relocations.push(Relocation {
                    offset: at as u64,
                    kind: RelocationKind::Address,
                    symbol,
                    addend: addend.into(),
                });
            }
            let section = Section {
                name: name.into(),
                kind: elf::SHT_PROGBITS,
                bytes,
                relocations,
                ..Section::default()
            };
            layout.container.sections.push(section);
        }
    }
}

/// The index of each body, and those of its native instructions. The first is the kernel's or the function's own.
fn runs_of_bodies(
    bodies: &[Body],
    instructions: &[Instruction<'_>],
    lines: &[Option<u32>],
) -> Vec<(usize, Range<usize>)> {
    let mut runs: Vec<(usize, Range<usize>)> = Vec::new();
    let mut start = 0;
    for block in instructions.chunk_by(|a, b| a.block == b.block).filter(|_| !bodies.is_empty()) {
        let end = start + block.len();
        let line = lines[start..end].iter().flatten().max().filter(|_| start > 0);
        let body = line
            .map(|&line| bodies.partition_point(|body| body.lines.start <= line).saturating_sub(1));
        match runs.last_mut() {
            Some(last) if body.is_none_or(|body| body == last.0) => last.1.end = end,
            _ => runs.push((body.unwrap_or(0), start..end)),
        }
        start = end;
    }
    runs
}

/// Where each variable starts, by its number.
fn addresses(unit: &Finalized<'_>, register_bytes: u32) -> Vec<Option<u32>> {
    let address = |place| match place {
        Place::Register { register, byte } => Some(register * register_bytes + byte),
        // A function that calls no other still spills to its frame, whatever the debug data says.
        Place::Scratch { offset, is_in_frame } => {
            let base = if is_in_frame || unit.entry.is_none() { FRAME } else { SCRATCH };
            u32::try_from(offset)
                .ok()
                .filter(|&offset| offset < SCRATCH)
                .map(|offset| base + offset)
        }
        Place::Other => None,
    };
    let placed = unit
        .object
        .variables
        .iter()
        .filter_map(|(name, places)| Some((&name[..], address(*places.first()?)?)));
    // An input is where the runtime puts it, even if nothing reads it.
    let by_name: FxHashMap<_, _> = placed.chain(unit.source.inputs.iter().copied()).collect();
    unit.source.variables.iter().map(|name| by_name.get(name).copied()).collect()
}

/// What a subroutine may write, given the effects of them all, and what a stack call may.
fn lost_in_calls(subroutines: &[Effect], registers: &Registers) -> [Vec<Range<u32>>; 2] {
    let (kept, size) = (registers.callee_saved(), registers.register_bytes);
    let in_stack_calls = vec![0..kept.start * size, kept.end * size..SCRATCH];
    let mut written: Vec<_> =
        subroutines.iter().map(Effect::extent).filter(|it| !it.is_empty()).collect();
    if subroutines.iter().any(|effect| effect.flow == native::Flow::Call) {
        written.extend(in_stack_calls.clone());
    }
    written.sort_unstable_by_key(|it| it.start);
    written.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    [written, in_stack_calls]
}
