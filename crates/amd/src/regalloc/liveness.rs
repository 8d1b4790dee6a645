//! Which temps are live into each block: scalars on the wave graph, vectors on the lane graph.
//!
//! Only temps that cross a block's edge get a bit. Bits are numbered in the order of the
//! definitions, so a block's own definitions are removed by cutting the set short. A set keeps only
//! its words that are not zero.
//!
//! Cost: one walk over the operands, then one backward walk over the blocks, or two with loops.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::mir::{Bank, BlockId, Function, Operand, Temp};

const LOCAL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Word {
    pub index: u32,
    pub bits: u64,
}

/// A set of bits that is cheap to test, fill and clear.
#[derive(Debug, Default)]
pub struct LiveSet {
    words: Vec<u64>,
    touched: Vec<u32>,
}

impl LiveSet {
    pub fn clear(&mut self) {
        for index in self.touched.drain(..) {
            self.words[index as usize] = 0;
        }
    }

    #[inline]
    fn add(&mut self, Word { index, bits }: Word) {
        if index as usize >= self.words.len() {
            self.words.resize(index as usize + 1, 0);
        }
        let word = &mut self.words[index as usize];
        if *word == 0 {
            self.touched.push(index);
        }
        *word |= bits;
    }

    fn extend(&mut self, words: &[Word]) {
        words.iter().for_each(|&word| self.add(word));
    }

    #[inline]
    fn word(&self, index: u32) -> u64 {
        self.words.get(index as usize).copied().unwrap_or(0)
    }

    fn words(&self) -> impl Iterator<Item = Word> {
        self.touched.iter().map(|&index| Word { index, bits: self.words[index as usize] })
    }

    pub fn len(&self) -> u32 {
        self.words().map(|word| word.bits.count_ones()).sum()
    }
}

#[derive(Debug, Default)]
struct BankSets {
    /// The temp of each bit.
    temps: Vec<Temp>,
    /// For each block, the first bit of its own definitions.
    first_bit: Vec<u32>,
    /// The temps that each block uses and does not define, in one run a block.
    exposed: Vec<Temp>,
    exposed_end: Vec<u32>,
    /// Where each block is in the predecessors of its only successor.
    edge_index: Vec<u32>,
    live_in: Vec<Range<u32>>,
    words: Vec<Word>,
}

#[derive(Debug, Default)]
pub struct Liveness {
    bit: Vec<u32>,
    def_block: Vec<u32>,
    banks: [BankSets; 3],
    work: LiveSet,
    headers: Vec<(BlockId, BlockId)>,
}

impl Liveness {
    pub fn compute(&mut self, func: &Function) {
        refill(&mut self.bit, func.temps.len(), LOCAL);
        for (&bank, sets) in func.banks().iter().zip(&mut self.banks) {
            sets.temps.clear();
            sets.exposed.clear();
            sets.exposed_end.clear();
            sets.words.clear();
            refill(&mut sets.live_in, func.blocks.len(), 0..0);
            refill(&mut sets.edge_index, func.blocks.len(), 0);
            for block in func.blocks.values() {
                for (index, pred) in block.preds(bank).iter().enumerate().skip(1) {
                    sets.edge_index[pred.index()] = index as u32;
                }
            }
        }
        if func.blocks.len() == 1 {
            return;
        }
        self.find_exposed_uses(func);
        for &bank in func.banks() {
            self.number(func, bank);
            self.propagate(func, bank);
            if self.extend_over_loops(func, bank) {
                self.propagate(func, bank);
            }
        }
    }

    fn find_exposed_uses(&mut self, func: &Function) {
        refill(&mut self.def_block, func.temps.len(), u32::MAX);
        for (id, block) in func.blocks.iter() {
            for phi in &block.phis {
                self.def_block[func.defs(phi)[0].value as usize] = id.as_u32();
            }
            for inst in &block.insts {
                for &operand in func.uses(inst) {
                    self.note_use(operand, id);
                }
                for temp in func.defs(inst).iter().filter_map(|def| def.temp()) {
                    self.def_block[temp.index()] = id.as_u32();
                }
            }
            for &bank in func.banks() {
                for index in phi_sources(func, id, bank, self.edge_index(id, bank)) {
                    self.note_use(func.operands[index], id);
                }
            }
            for sets in &mut self.banks[..func.banks().len()] {
                sets.exposed_end.push(sets.exposed.len() as u32);
            }
        }
    }

    #[inline]
    fn note_use(&mut self, operand: Operand, block: BlockId) {
        let Some((temp, bank)) = operand.temp_and_bank() else { return };
        if self.def_block[temp.index()] != block.as_u32() {
            let sets = &mut self.banks[bank as usize];
            sets.exposed.push(temp);
            if std::mem::replace(&mut self.bit[temp.index()], 0) == LOCAL {
                sets.temps.push(temp);
            }
        }
    }

    fn number(&mut self, func: &Function, bank: Bank) {
        let sets = &mut self.banks[bank as usize];
        refill(&mut sets.first_bit, func.blocks.len() + 1, 0);
        for temp in &sets.temps {
            sets.first_bit[self.def_block[temp.index()] as usize] += 1;
        }
        let mut total = 0;
        for count in &mut sets.first_bit {
            total += *count;
            *count = total;
        }
        for temp in sets.temps.iter().rev() {
            let first = &mut sets.first_bit[self.def_block[temp.index()] as usize];
            *first -= 1;
            self.bit[temp.index()] = *first;
        }
        for temp in &sets.exposed {
            sets.temps[self.bit[temp.index()] as usize] = *temp;
        }
    }

    fn propagate(&mut self, func: &Function, bank: Bank) {
        let sets = &mut self.banks[bank as usize];
        for (id, block) in func.blocks.iter().rev() {
            self.work.clear();
            for &succ in block.succs(bank) {
                self.work.extend(sets.live_in(succ));
            }
            let first = id.index().checked_sub(1).map_or(0, |before| sets.exposed_end[before]);
            for temp in &sets.exposed[first as usize..sets.exposed_end[id.index()] as usize] {
                let bit = self.bit[temp.index()];
                self.work.add(Word { index: bit / 64, bits: 1 << (bit % 64) });
            }
            sets.store(id, &self.work);
        }
    }

    /// What is live into a loop is live into the loops that it holds. Returns whether there is any.
    fn extend_over_loops(&mut self, func: &Function, bank: Bank) -> bool {
        let sets = &mut self.banks[bank as usize];
        let mut any = false;
        self.headers.clear();
        for id in func.blocks.keys() {
            let Some(last) = func.loop_end(id, bank) else { continue };
            while self.headers.pop_if(|&mut (_, end)| end < id).is_some() {}
            if let Some(&(outer, _)) = self.headers.last() {
                self.work.clear();
                self.work.extend(sets.live_in(outer));
                self.work.extend(sets.live_in(id));
                sets.store(id, &self.work);
            }
            self.headers.push((id, last));
            any = true;
        }
        any
    }

    /// Which use of its successor's phis comes from `block`.
    #[inline]
    pub fn edge_index(&self, block: BlockId, bank: Bank) -> usize {
        self.banks[bank as usize].edge_index[block.index()] as usize
    }

    pub fn globals(&self, bank: Bank) -> &[Temp] {
        &self.banks[bank as usize].temps
    }

    /// Without the block's phis.
    pub fn load_live_in(&self, block: BlockId, bank: Bank, set: &mut LiveSet) {
        set.clear();
        set.extend(self.banks[bank as usize].live_in(block));
    }

    /// Without what only the successors' phis use.
    pub fn load_live_out(&self, func: &Function, block: BlockId, bank: Bank, set: &mut LiveSet) {
        set.clear();
        for &succ in func.blocks[block].succs(bank) {
            set.extend(self.banks[bank as usize].live_in(succ));
        }
    }

    #[inline]
    pub fn contains(&self, set: &LiveSet, temp: Temp) -> bool {
        let bit = self.bit[temp.index()];
        set.word(bit / 64) >> (bit % 64) & 1 != 0
    }

    /// The temps in `set` that `other` lacks.
    pub fn difference(
        &self,
        bank: Bank,
        set: &LiveSet,
        other: &LiveSet,
    ) -> impl Iterator<Item = Temp> {
        let temps = &self.banks[bank as usize].temps;
        set.words().flat_map(move |Word { index, bits }| {
            let mut rest = bits & !other.word(index);
            std::iter::from_fn(move || {
                let bit = (rest != 0).then(|| 64 * index + rest.trailing_zeros())?;
                rest &= rest - 1;
                Some(temps[bit as usize])
            })
        })
    }
}

impl BankSets {
    fn live_in(&self, block: BlockId) -> &[Word] {
        let run = &self.live_in[block.index()];
        &self.words[run.start as usize..run.end as usize]
    }

    fn store(&mut self, block: BlockId, live: &LiveSet) {
        let own = self.first_bit[block.index()];
        let start = self.words.len() as u32;
        for Word { index, bits } in live.words() {
            let bits = bits & !u64::MAX.unbounded_shl(own.saturating_sub(64 * index));
            if bits != 0 {
                self.words.push(Word { index, bits });
            }
        }
        self.live_in[block.index()] = start..self.words.len() as u32;
    }
}

/// The operands through which the phis of `bank` read at the end of `block`.
pub fn phi_sources(
    func: &Function,
    block: BlockId,
    bank: Bank,
    edge: usize,
) -> impl Iterator<Item = usize> {
    let phis = func.blocks[block].succs(bank).iter().flat_map(|&succ| &func.blocks[succ].phis);
    phis.filter(move |phi| func.defs(phi)[0].kind == bank.kind())
        .map(move |phi| phi.uses().start + edge)
}

/// Makes `buffer` hold `len` copies of `value`, in the memory that it has.
#[inline]
pub fn refill<T: Clone>(buffer: &mut Vec<T>, len: usize, value: T) {
    buffer.clear();
    buffer.resize(len, value);
}
