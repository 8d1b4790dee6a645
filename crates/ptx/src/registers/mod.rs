//! Gives values their virtual registers, and finds those that no instruction reads.
//!
//! A phi shares a register with its operands, and an output of inline assembly with the input
//! tied to it, where their lifetimes are disjoint. That is more than tidiness: a copy of an
//! accumulator that `wgmma` is still writing makes NVIDIA's assembler serialize the whole loop.
//!
//! Cost: one backward walk. For each copy, a bounded search for the lifetimes, which are lists of
//! intervals in the block layout, and a bounded comparison of them.

mod class;

use ir::{Block, Cfg, EntityRef, Function, Module, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

pub use self::class::{Class, Register};
use crate::select::{for_each_read, tied_output};
use crate::target::Dialect;

/// The most stretches of lifetimes that share a register.
const MAX_SHARERS: usize = 1024;
/// A lifetime over more blocks is taken as one stretch.
const MAX_EXACT_BLOCKS: usize = 48;

/// How an instruction reads an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Read {
    /// Before it writes any result.
    Early,
    /// Early, and as a float whose NaNs are all alike.
    AsNumber,
    /// Early, to extend it with its sign.
    Signed,
    /// Perhaps after it has written a result.
    Late,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    start: u32,
    /// Past the last read, before any stretching. Zero if there is none.
    end: u32,
    /// One more than an index into `Registers::reads`, or zero.
    last_read: u32,
    /// One more than an index into `Registers::groups`, or zero.
    group: u32,
    number: u32,
    bits_matter: bool,
    wants_sign: bool,
}

/// The start and the end of a stretch of a lifetime, and its value.
type Member = (u32, u32, Value);
type Members = SmallVec<[Member; 4]>;

/// Values with one register.
struct Group {
    /// In order.
    members: Members,
    number: u32,
}

#[derive(Default)]
pub struct Registers {
    entries: Vec<Entry>,
    groups: Vec<Group>,
    /// A list for each value: where a read ends its lifetime, and the link to the next.
    reads: Vec<(u32, u32)>,
    /// Where each block's phis stand, and then where the function ends.
    block_starts: Vec<u32>,
    /// The copies that sharing would save: a result, and what it starts as.
    copies: Vec<(Value, Value)>,
    counts: [u32; 5],
}

impl Registers {
    pub fn compute(&mut self, module: &Module, func: &Function, cfg: &Cfg, dialect: Dialect) {
        self.entries.clear();
        self.entries.resize(func.insts.len(), Entry::default());
        self.groups.clear();
        self.reads.clear();
        self.copies.clear();
        self.counts = [0; 5];
        // Instructions stand at even places. Phis come before them, and the edges' copies after.
        self.block_starts.clear();
        self.block_starts.push(0);
        let mut place = 0;
        for data in func.blocks.values() {
            place += 2 * data.insts.len() as u32 + 4;
            self.block_starts.push(place);
        }
        for (block, data) in &func.blocks {
            for &phi in &data.phis {
                self.entries[phi.index()].start = self.block_starts[block.index()];
                for (&arg, pred) in func.args(phi).iter().zip(&data.preds) {
                    self.read(arg, self.block_starts[pred.index() + 1] - 1, Read::Early);
                }
            }
        }
        func.blocks.keys().rev().for_each(|block| self.walk(module, func, dialect, block));
        // Ties come first, and then the edges within loops, where a copy costs most.
        for is_back in [true, false] {
            for (block, data) in &func.blocks {
                for (index, _) in
                    data.preds.iter().enumerate().filter(|it| (*it.1 >= block) == is_back)
                {
                    self.copies.extend(data.phis.iter().map(|&phi| (phi, func.args(phi)[index])));
                }
            }
        }
        for index in 0..self.copies.len() {
            let (result, source) = self.copies[index];
            if !func[source].op.is_floating()
                && Class::of(func[result].ty) == Class::of(func[source].ty)
            {
                self.share(func, cfg, result, source);
            }
        }
    }

    #[inline]
    fn read(&mut self, value: Value, place: u32, read: Read) {
        let entry = &mut self.entries[value.index()];
        let end = place + u32::from(read == Read::Late);
        self.reads.push((end, entry.last_read));
        (entry.end, entry.last_read) = (entry.end.max(end), self.reads.len() as u32);
        entry.bits_matter |= read != Read::AsNumber;
        entry.wants_sign |= read == Read::Signed;
    }

    fn walk(&mut self, module: &Module, func: &Function, dialect: Dialect, block: Block) {
        let (insts, first) = (&func[block].insts, self.block_starts[block.index()]);
        let mut results_end = insts.len();
        for (index, &value) in insts.iter().enumerate().rev() {
            let (inst, place) = (&func[value], first + 2 + 2 * index as u32);
            if matches!(inst.op, Op::Result(_)) {
                continue;
            }
            let results = &insts[index + 1..std::mem::replace(&mut results_end, index)];
            if !self.is_needed(func, value) {
                continue;
            }
            self.entries[value.index()].start = place;
            results.iter().for_each(|result| self.entries[result.index()].start = place);
            for_each_read(module, func, dialect, value, |arg, read| self.read(arg, place, read));
            if let Op::Asm(asm) = inst.op {
                let asm = &module.asms[asm];
                let is_simple =
                    |operands: &[ir::AsmOperand]| operands.iter().all(|it| it.parts.len() == 1);
                if is_simple(&asm.outputs) && is_simple(&asm.inputs) {
                    for (input, &arg) in asm.inputs.iter().zip(func.args(value)) {
                        let result =
                            tied_output(input).and_then(|output| result(func, results, output));
                        self.copies.extend(result.map(|result| (result, arg)));
                    }
                }
            }
        }
    }

    /// The group of a value, which may be a new one of its own.
    fn group_of(&mut self, func: &Function, cfg: &Cfg, value: Value) -> usize {
        if self.entries[value.index()].group == 0 {
            let members = self.exact_lifetime(func, value);
            let members = members.unwrap_or_else(|| smallvec![self.rough_lifetime(cfg, value)]);
            self.groups.push(Group { members, number: 0 });
            self.entries[value.index()].group = self.groups.len() as u32;
        }
        self.entries[value.index()].group as usize - 1
    }

    fn block_at(&self, place: u32) -> Block {
        Block::new(self.block_starts.partition_point(|&first| first <= place) - 1)
    }

    /// Follows the paths back from each read to the definition, unless they cross too many blocks.
    fn exact_lifetime(&self, func: &Function, value: Value) -> Option<Members> {
        let Entry { start, last_read, .. } = self.entries[value.index()];
        let (home, starts) = (self.block_at(start), &self.block_starts);
        let reads = std::iter::successors(self.read_at(last_read), |read| self.read_at(read.1));
        let mut work: SmallVec<[_; 8]> = reads.map(|(end, _)| (self.block_at(end), end)).collect();
        let mut ends: SmallVec<[(Block, u32); 8]> = smallvec![(home, start + 1)];
        while let Some((block, end)) = work.pop() {
            if let Some(known) = ends.iter_mut().find(|known| known.0 == block) {
                known.1 = known.1.max(end);
            } else if ends.len() + func[block].preds.len() > MAX_EXACT_BLOCKS {
                return None;
            } else {
                ends.push((block, end));
                work.extend(func[block].preds.iter().map(|&pred| (pred, starts[pred.index() + 1])));
            }
        }
        ends.sort_unstable();
        let span = |&(block, end): &(Block, u32)| (starts[block.index()].max(start), end, value);
        let mut members: Members = ends.iter().map(span).collect();
        members.dedup_by(|next, earlier| {
            let joins = earlier.1 == next.0;
            earlier.1 = if joins { next.1 } else { earlier.1 };
            joins
        });
        Some(members)
    }

    fn read_at(&self, number: u32) -> Option<(u32, u32)> {
        self.reads.get((number as usize).wrapping_sub(1)).copied()
    }

    /// From the definition to the last read, stretched over the loops that it enters.
    fn rough_lifetime(&self, cfg: &Cfg, value: Value) -> Member {
        let (Entry { start, end, .. }, starts) = (self.entries[value.index()], &self.block_starts);
        let loops = cfg.loops_of(self.block_at(end)).map(|id| cfg.loops[id]);
        let entered = loops.take_while(|it| starts[it.header.index()] > start).last();
        (start, entered.map_or(end, |it| starts[it.latch.index() + 1]), value)
    }

    fn share(&mut self, func: &Function, cfg: &Cfg, a: Value, b: Value) {
        let mut both = [a, b].map(|value| self.group_of(func, cfg, value));
        both.sort_by_key(|&group| self.groups[group].members.len());
        let Ok([joined, kept]) = self.groups.get_disjoint_mut(both) else { return };
        let next = |members: &[Member], start| members.partition_point(|it| it.1 <= start);
        let is_clear = |&(start, end, _): &Member| {
            kept.members.get(next(&kept.members, start)).is_none_or(|member| end <= member.0)
        };
        if kept.members.len() + joined.members.len() <= MAX_SHARERS
            && joined.members.iter().all(is_clear)
        {
            for member in joined.members.drain(..) {
                self.entries[member.2.index()].group = both[1] as u32 + 1;
                kept.members.insert(next(&kept.members, member.0), member);
            }
        }
    }

    #[inline]
    pub fn is_read(&self, value: Value) -> bool {
        self.entries[value.index()].end != 0
    }

    /// False of what its users have absorbed.
    #[inline]
    pub fn is_needed(&self, func: &Function, value: Value) -> bool {
        self.is_read(value) || func[value].ty == Type::Tuple || !func[value].effects().is_empty()
    }

    /// Whether the register of a phi holds nothing of use at the end of a block.
    pub fn is_free_after(&self, phi: Value, block: Block) -> bool {
        let place = self.block_starts[block.index() + 1] - 3;
        let Entry { start, group, .. } = self.entries[phi.index()];
        let Some(group) = self.groups.get((group as usize).wrapping_sub(1)) else {
            return start > place;
        };
        let next = group.members.partition_point(|member| member.1 < place - 1);
        group.members.get(next).is_none_or(|member| member.0 > place)
    }

    pub fn wants_sign(&self, value: Value) -> bool {
        self.entries[value.index()].wants_sign
    }

    /// Whether some user could tell one NaN from another.
    pub fn bits_matter(&self, value: Value) -> bool {
        self.entries[value.index()].bits_matter
    }

    #[inline]
    pub fn of(&mut self, value: Value, class: Class) -> Register {
        let entry = &mut self.entries[value.index()];
        if entry.number == 0 {
            let count = &mut self.counts[class as usize];
            let shared = self.groups.get_mut((entry.group as usize).wrapping_sub(1));
            let number = shared.map_or(&mut entry.number, |group| &mut group.number);
            if *number == 0 {
                *count += 1;
                *number = *count;
            }
            entry.number = *number;
        }
        Register { class, number: entry.number }
    }

    /// The register that the text has for a value, if any.
    pub fn given(&self, func: &Function, value: Value) -> Option<Register> {
        let number = self.entries[value.index()].number;
        (number != 0).then(|| Register { class: Class::of(func[value].ty), number })
    }

    /// Whether another value may have the same register.
    pub fn is_shared(&self, value: Value) -> bool {
        self.entries[value.index()].group != 0
    }

    pub fn temporary(&mut self, class: Class) -> Register {
        self.counts[class as usize] += 1;
        Register { class, number: self.counts[class as usize] }
    }

    pub fn declare(&self, out: &mut String) {
        for (class, count) in Class::ALL.into_iter().zip(self.counts).filter(|it| it.1 > 0) {
            put!(out, "\t.reg ", class.name(), " ", class.prefix(), "<", count + 1, ">;\n");
        }
    }
}

/// One of the results that follow a tuple, in rising order, unless it is dead.
pub fn result(func: &Function, results: &[Value], index: usize) -> Option<Value> {
    let number = |result: &Value| match func[*result].op {
        Op::Result(number) => number as usize,
        _ => unreachable!("only results are given"),
    };
    let guess = results.get(index).filter(|result| number(result) == index).copied();
    guess.or_else(|| results.binary_search_by_key(&index, number).ok().map(|found| results[found]))
}
