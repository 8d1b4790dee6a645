//! Tells the `debug` crate what the code does to its variables.
//!
//! The code is followed as it was before coalescing. A copy that has gone makes its two sides one label, unless it
//! wrote a phi's carrier: then it names what the phi's block must find there.
//!
//! Cost: a few walks over each function's instructions, and one over the unit's variables.

use std::ops::Range;

use debug::{Block, Code, Graph, Label, Merge, Place, Step, Word};
use ir::{EntityRef, Function, Module, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::homes::Values;
use super::labels::{Labels, Part};
use super::trail::{Printed, Surroundings, Traced, Trail};
use super::{Account, Body, Instruction, Reading, Role};
use crate::mir::{Class, Inst, Op, Origin, Unit, Var};
use crate::select::Home;
use crate::{ArgumentKind, InputKind, Kernel};

/// Of a large argument, only so many bytes are found where the code does not read them.
const MOST_ARGUMENT_BYTES: u32 = 256;

/// A kernel with its subroutines, or a function, once it is printed.
pub struct Finished<'a> {
    pub module: &'a Module,
    pub unit: &'a Unit,
    pub around: &'a Surroundings<'a>,
    pub printed: &'a Printed,
    pub kernel: Option<&'a Kernel>,
    pub register_bytes: u32,
}

struct Entry<'a> {
    inst: &'a Inst,
    /// Empty for a copy that has gone, and for a label to which nothing jumps.
    lines: Range<u32>,
    block: usize,
}

/// How one function uses a variable.
#[derive(Clone, Copy, Default)]
struct Usage {
    is_carrier: bool,
    is_read: bool,
    /// The block that writes it. These two are of the variable that coalescing made.
    written_in: Option<usize>,
    is_coalesced: bool,
}

struct Teller<'a> {
    finished: &'a Finished<'a>,
    func: &'a Function,
    traced: &'a Traced,
    entries: &'a [Entry<'a>],
    usages: SecondaryMap<Var, Usage>,
    labels: Labels<'a>,
    /// By storage.
    places: Vec<Place>,
    code: Code,
    instructions: Vec<Instruction>,
    /// What each block leaves in each place of a carrier.
    sent: FxHashMap<(usize, Place), Label>,
}

/// One for each trail.
pub fn bodies(finished: &Finished<'_>, trails: Vec<Trail>) -> Vec<Body> {
    let Finished { unit, printed, .. } = *finished;
    let before = unit.uncoalesced.as_ref().map_or(&[][..], |it| &it.insts);
    let unchanged = unit.insts.iter().filter(|_| before.is_empty()).map(|inst| (inst, true));
    let mut kept = 0;
    let entries =
        before.iter().map(|(inst, stays)| (inst, *stays)).chain(unchanged).map(|(inst, stays)| {
            let first = printed.lines[kept];
            kept += usize::from(stays);
            Entry { inst, lines: first..printed.lines[kept], block: 0 }
        });
    let mut entries: Vec<_> = entries.collect();
    let functions = entries.chunk_by_mut(|_, next| !matches!(next.inst.op, Op::Subroutine(_)));
    let body = |(entries, Trail { func, traced }): (&mut [Entry<'_>], Trail)| {
        let lines = entries[0].lines.start..entries[entries.len() - 1].lines.end;
        let printed = entries.iter().filter(|entry| !entry.lines.is_empty());
        let instructions = printed.map(|entry| (entry.lines.start, entry.inst.loc)).collect();
        let account = traced.map(|traced| account(finished, func, traced, entries));
        Body { func, lines, instructions, account, shared: finished.around.shared.clone() }
    };
    functions.zip(trails).map(body).collect()
}

fn account(
    finished: &Finished<'_>,
    id: ir::Func,
    traced: Traced,
    entries: &mut [Entry<'_>],
) -> Account {
    let (unit, func) =
        (finished.unit, traced.copy.as_ref().unwrap_or(&finished.module.functions[id]));
    let leaders = unit.uncoalesced.as_ref().map_or(&[][..], |it| &it.leaders);
    let leader = |var: Var| leaders.get(var.index()).copied().unwrap_or(var);
    let mut usages = SecondaryMap::<Var, Usage>::new();
    finished.around.carriers.iter().for_each(|&var| usages[var].is_carrier = true);
    let (mut originals, mut block): (Vec<_>, _) = (unit.vars.keys().collect(), 0);
    for entry in entries.iter_mut() {
        block = block_of(entry.inst.op, &traced, func)
            .filter(|_| matches!(entry.inst.op, Op::Label(_)))
            .unwrap_or(block);
        entry.block = block;
        entry.inst.reads().for_each(|var| usages[var].is_read = true);
        let Some(dst) = entry.inst.dst else { continue };
        let is_carrier = usages[dst.var].is_carrier;
        let usage = &mut usages[leader(dst.var)];
        usage.is_coalesced |= leader(dst.var) != dst.var || is_carrier;
        usage.written_in = Some(block);
        if let Some(source) =
            entry.inst.sources[0].var().filter(|_| entry.lines.is_empty() && !is_carrier)
        {
            originals[dst.var.index()] = originals[source.index()];
        }
    }
    let labels = Labels::new(unit, finished.printed, leaders, originals);
    let (places, code, instructions, sent) = Default::default();
    let mut teller = Teller {
        finished,
        func,
        traced: &traced,
        entries,
        usages,
        labels,
        places,
        code,
        instructions,
        sent,
    };
    let (values, payload) = teller.values();
    teller.lay_out_blocks();
    let given = teller.given(payload);
    teller.tell(&given);
    teller.merge();
    let Teller { code, labels, instructions, .. } = teller;
    let storage = labels.storage;
    Account { code, storage, instructions, given, values, copy: traced.copy, cfg: traced.cfg }
}

/// The block that a label or a jump names. The end of the function counts as the one after the last.
fn block_of(op: Op, traced: &Traced, func: &Function) -> Option<usize> {
    let (Op::Label(label) | Op::Goto(label)) = op else { return None };
    Some(label.checked_sub(traced.selection.first_label)? as usize)
        .filter(|&block| block <= func.blocks.len())
}

/// The bytes of each lane's element that an instruction writes.
fn written(inst: &Inst) -> Option<(Var, Range<u32>)> {
    let dst = inst.dst?;
    let fills_components =
        matches!(inst.op, Op::Load(_) | Op::Sample { .. } | Op::Fetch(_) | Op::TypedLoad(_));
    let start = u32::from(dst.offset);
    Some((dst.var, start..if fills_components { u32::MAX } else { start + dst.ty.bytes() }))
}

impl Teller<'_> {
    /// Also gives the storage and the label of each dword of the arguments.
    fn values(&mut self) -> (Values, Vec<(usize, Label)>) {
        let (func, Traced { surfaces, selection, .. }, around) =
            (self.func, self.traced, self.finished.around);
        // The arguments have no address, and an image or a sampler is only its index in a table.
        let is_unreal = |value| {
            let is_bound = |kernel: &Kernel, index: usize| {
                matches!(
                    kernel.arguments[index].kind,
                    ArgumentKind::Image { .. } | ArgumentKind::Sampler { .. }
                )
            };
            func[func.split_address(value).0].op == ir::Op::KernelArguments
                || self
                    .finished
                    .kernel
                    .zip(opt::loaded_argument(func, value))
                    .is_some_and(|(kernel, (index, _))| is_bound(kernel, index))
        };
        let words =
            func.insts.iter().zip(&selection.homes).map(|((value, inst), &home)| match inst.ty {
                ir::Type::Tuple | ir::Type::Void => None,
                _ if home == Home::None || is_unreal(value) => None,
                ty => self.labels.words(home, ty.bits(), surfaces.of(value)),
            });
        let words = words.collect();
        let local_ids =
            around.local_ids.iter().map(|&ids| self.labels.words(Home::One(ids.into()), 16, None));
        let local_ids = local_ids.flatten().map(|it| it.words[0]).collect();
        let (argument_dwords, payload) = self.arguments();
        let values = Values {
            words,
            argument_dwords,
            local_ids,
            private_base: self.labels.pair(around.private_base),
            thread_base: self.labels.pair(around.thread_base),
            private_bytes: self.finished.printed.private_bytes,
            frame_pointer: self
                .labels
                .words(Home::One(around.frame_pointer), 32, None)
                .map(|it| it.words[0]),
            divergent_loops: self.traced.divergent_loops.clone(),
            slots: selection.slots.iter().copied().collect(),
        };
        (values, payload)
    }

    /// The dwords of a kernel's arguments as the runtime gives them, by their offsets in the IR.
    fn arguments(&mut self) -> (FxHashMap<u32, Word>, Vec<(usize, Label)>) {
        let (mut dwords, mut payload) = (FxHashMap::default(), Vec::new());
        let Some(kernel) = self.finished.kernel.filter(|_| self.func.kernel.is_some()) else {
            return (dwords, payload);
        };
        let start = self.finished.register_bytes + kernel.per_thread_bytes;
        let mut given = |offset, reading| {
            Word::Label(payload.push_mut(self.labels.payload(start + offset, reading)).1)
        };
        for input in &kernel.inputs {
            let (InputKind::Argument(index) | InputKind::BufferOffset(index)) = input.kind else {
                continue;
            };
            let argument = &kernel.arguments[index as usize];
            let first = argument.source.offset;
            if let ArgumentKind::Buffer { surface: Some(surface) } = argument.kind {
                let half = |is_high| {
                    (
                        first + 4 * u32::from(is_high),
                        given(input.offset, Reading::Pointer { surface: surface as u8, is_high }),
                    )
                };
                dwords.extend([false, true].map(half));
            } else {
                let offsets = (0..input.size.min(MOST_ARGUMENT_BYTES)).step_by(4);
                dwords.extend(
                    offsets.map(|at| (first + at, given(input.offset + at, Reading::Plain))),
                );
            }
        }
        for argument in &kernel.arguments {
            if let ArgumentKind::Image { surface: index, .. } | ArgumentKind::Sampler { index } =
                argument.kind
            {
                dwords.extend(
                    [(0, index.into()), (4, 0)]
                        .map(|(at, bits)| (argument.source.offset + at, Word::Constant(bits))),
                );
            }
        }
        (dwords, payload)
    }

    /// A thread goes through the blocks in order, but for those that none of its lanes wants.
    fn lay_out_blocks(&mut self) {
        let func = self.func;
        let exits = func
            .blocks
            .iter()
            .filter(|(_, data)| data.succs.is_empty())
            .map(|(block, _)| block.as_u32());
        let preds = func
            .blocks
            .iter()
            .map(|(block, data)| (Some(block), data.preds.iter().map(|it| it.as_u32()).collect()));
        // How many loops start at each block, less those that end before it.
        let mut depths = vec![0; func.blocks.len() + 2];
        for (index, (source, lane)) in
            (0_u32..).zip(preds.chain([(None, exits.collect::<SmallVec<_>>())]))
        {
            for &latch in lane.iter().filter(|&&pred| pred >= index) {
                depths[index as usize] += 1;
                depths[latch as usize + 1] -= 1;
            }
            let mut wave = lane.clone();
            wave.extend(index.checked_sub(1).filter(|previous| !lane.contains(previous)));
            self.code.blocks.push(Block { source, preds: [lane, wave], ..Block::default() });
        }
        (1..depths.len()).for_each(|index| depths[index] += depths[index - 1]);
        let (vars, usages) = (&self.finished.unit.vars, &self.usages);
        (self.places, self.code.places) = self.labels.number_places(|var| {
            let is_shared = matches!(
                vars[var].class,
                Class::Uniform | Class::Predicate | Class::UniformPredicate
            );
            let changes = usages[var].is_coalesced
                || is_shared && usages[var].written_in.is_some_and(|block| depths[block] > 0);
            changes.then_some(if is_shared { Graph::Wave } else { Graph::Lane })
        });
    }

    /// The words that the function finds in place.
    fn given(&mut self, payload: Vec<(usize, Label)>) -> Vec<(Place, Label)> {
        let mut given: Vec<_> =
            payload.into_iter().map(|(storage, label)| (self.places[storage], label)).collect();
        for (var, data) in &self.finished.unit.vars {
            let usage = self.usages[var];
            let is_from_launch =
                matches!(data.origin, Origin::Input(_) | Origin::LocalId(_) | Origin::Alias("%r0"));
            if is_from_launch && self.func.kernel.is_some()
                || data.origin == Origin::Shared && usage.is_read && usage.written_in.is_none()
            {
                for (part, storage) in self.labels.parts_of(var) {
                    given.push((self.places[storage], self.labels.label(var, part, None)));
                }
            }
        }
        given
    }

    /// The parts that an instruction writes some of.
    fn touched(&self, inst: &Inst) -> impl Iterator<Item = (Var, Part, Place)> + use<'_> {
        written(inst).into_iter().flat_map(move |(var, bytes)| {
            let parts = self.labels.parts_of(var).into_iter();
            let parts = parts.filter(move |(part, _)| {
                part.offset < bytes.end && bytes.start < part.offset + part.bytes
            });
            parts.map(move |(part, storage)| (var, part, self.places[storage]))
        })
    }

    fn set(&self, place: Place, label: Label) -> Step {
        if (place as usize) < self.code.places.len() {
            Step::Set(place, label)
        } else {
            Step::Define(place, label)
        }
    }

    fn tell(&mut self, given: &[(Place, Label)]) {
        let (entries, start) = (self.entries, self.entries[0].lines.start);
        // A word that is filled in parts is whole after the last.
        let mut last_writes = FxHashMap::default();
        for (index, entry) in entries.iter().enumerate() {
            last_writes
                .extend(self.touched(entry.inst).map(|(var, _, place)| ((var, place), index)));
        }
        self.code.steps = given.iter().map(|&(place, label)| self.set(place, label)).collect();
        self.code.size = entries[entries.len() - 1].lines.end - start;
        let (mut index, mut first_step) = (0, 0);
        for block in entries.chunk_by(|a, b| a.block == b.block) {
            let target = |entry: &Entry<'_>| block_of(entry.inst.op, self.traced, self.func);
            let is_inner = |entry: &Entry<'_>| {
                matches!(entry.inst.op, Op::Label(_) | Op::Goto(_)) && target(entry).is_none()
            };
            let inner = block.iter().position(is_inner).zip(block.iter().rposition(is_inner));
            let entered = block.iter().position(|entry| matches!(entry.inst.op, Op::Label(_)));
            let left = block
                .iter()
                .position(|entry| matches!(entry.inst.op, Op::Goto(_)) && !is_inner(entry));
            let targets: Vec<_> = block.iter().map(target).collect();
            for (at, entry) in block.iter().enumerate() {
                let is_repeated = inner.is_some_and(|(first, last)| (first..=last).contains(&at));
                let can_stop = !is_repeated
                    && entered <= Some(at)
                    && left.is_none_or(|left| at <= left)
                    && entry.block < self.func.blocks.len();
                let role = match (entry.inst.op, targets[at]) {
                    (Op::Goto(_), Some(target)) => Role::Branch { target },
                    (Op::Call(_), _) => Role::Subroutine,
                    _ => Role::Plain,
                };
                let is_call = matches!(entry.inst.op, Op::Call(_) | Op::StackCall { .. });
                let writes = is_call
                    || matches!(entry.inst.op, Op::Store(_) | Op::Atomic(..) | Op::TypedStore(_));
                let step = debug::Instruction {
                    offset: entry.lines.start - start,
                    loc: entry.inst.loc,
                    can_stop,
                    writes,
                    is_call,
                };
                let defines = self.defines(entry, |key| last_writes[&key] == index);
                if !entry.lines.is_empty() {
                    self.add(
                        entry,
                        Instruction { step, block: entry.block, role, is_repeated, defines },
                    );
                }
                index += 1;
            }
            let end = self.code.steps.len();
            self.code.blocks[block[0].block].steps = std::mem::replace(&mut first_step, end)..end;
        }
    }

    /// The words that are whole after an instruction. Notes those that it leaves for phis.
    fn defines(
        &mut self,
        entry: &Entry<'_>,
        is_last: impl Fn((Var, Place)) -> bool,
    ) -> SmallVec<[(Place, Label); 2]> {
        let mut defines = smallvec![];
        for (var, part, place) in self.touched(entry.inst).collect::<SmallVec<[_; 4]>>() {
            if !self.usages[var].is_carrier {
                defines.extend(
                    is_last((var, place)).then(|| (place, self.labels.label(var, part, None))),
                );
                continue;
            }
            let label = match entry.inst.sources[0].var().filter(|_| entry.lines.is_empty()) {
                Some(source) => self.labels.label(source, part, None),
                None => self.labels.label(var, part, Some(entry.block)),
            };
            self.sent.insert((entry.block, place), label);
            defines.push((place, label));
        }
        defines
    }

    fn add(&mut self, entry: &Entry<'_>, instruction: Instruction) {
        let graphed = self.code.places.len() as Place;
        let clobbered: SmallVec<[_; 4]> =
            self.touched(entry.inst).map(|it| it.2).filter(|&place| place < graphed).collect();
        for line in 0..entry.lines.len() as u32 {
            let offset = instruction.step.offset + line;
            self.code
                .steps
                .push(Step::Instruction(debug::Instruction { offset, ..instruction.step }));
            self.code
                .steps
                .extend(clobbered.iter().filter(|_| line == 0).map(|&place| Step::Clobber(place)));
        }
        for &(place, label) in &instruction.defines {
            self.code.steps.push(self.set(place, label));
        }
        self.instructions.push(instruction);
    }

    /// A phi whose copy has gone is its carrier.
    fn merge(&mut self) {
        for entry in self.entries.iter().filter(|entry| entry.lines.is_empty()) {
            let Some(carrier) =
                entry.inst.sources[0].var().filter(|&var| self.usages[var].is_carrier)
            else {
                continue;
            };
            for (part, storage) in self.labels.parts_of(carrier) {
                let (place, block) = (self.places[storage], &mut self.code.blocks[entry.block]);
                let preds = &block.preds[Graph::Lane as usize];
                let sent = |&pred: &u32| {
                    Some(self.sent.get(&(pred as usize, place)).copied().unwrap_or(Label::MAX - 1))
                };
                block.merges.push(Merge {
                    place,
                    label: self.labels.label(carrier, part, None),
                    inputs: preds.iter().map(sent).collect(),
                });
            }
        }
    }
}
