//! Retells what a function's vISA does to its variables as what its native code does to registers.
//!
//! The finalizer's own lifetimes count vISA instructions, which it then reorders, merges and sends to accumulators.
//! So they are not used. A word is taken to be in its register only once native instructions that come from its
//! definition have been seen to fill it, and any other write ends that.
//!
//! Cost: for each native instruction, the places near what it writes; and for each block, those that it waits for.

use std::ops::Range;

use debug::{Block, Code, Graph, Label, Merge, Step};
use rustc_hash::FxHashMap;
use visa::debug::{Account, Role};

use super::native::{Effect, FRAME, Flow, SCRATCH, Target};
use super::places::Places;
use crate::finalizer::listing::Instruction;

/// The native code of one function.
pub struct Native<'a> {
    pub instructions: &'a [Instruction<'a>],
    pub effects: &'a [Effect],
    /// For each instruction, the index of the vISA one that it came from.
    pub origins: &'a [Option<usize>],
    /// How many of them load the kernel's inputs.
    pub prologue: usize,
    /// The byte of the registers at which it starts.
    pub frame_pointer: u32,
    /// What a subroutine may write, and what a stack call may.
    pub lost_in_calls: [&'a [Range<u32>]; 2],
}

/// A word that some instructions are filling.
struct Filling {
    place: u32,
    label: Label,
    lanes: u32,
}

struct Teller<'a> {
    account: &'a Account,
    native: &'a Native<'a>,
    places: &'a Places,
    /// By vISA instruction: its last native one that writes anything.
    last_writes: Vec<usize>,
    /// By vISA instruction: the native block that it first appears in.
    first_blocks: Vec<Option<u32>>,
    fillings: FxHashMap<usize, Vec<Filling>>,
    /// By block: the finalizer has replaced a branch around it by predicates.
    is_converted: Vec<bool>,
    /// By block: the places in which it may overwrite the words of lanes that are elsewhere.
    trampled: Vec<Vec<u32>>,
    steps: Vec<Vec<Step>>,
    near: Vec<u32>,
}

/// `None` if the finalizer has reordered the blocks.
pub fn retell(
    account: &Account,
    native: &Native<'_>,
    places: &Places,
    loc: ir::Loc,
) -> Option<Code> {
    let (blocks, count) = (account.code.blocks.len(), account.instructions.len());
    let mut teller = Teller {
        account,
        native,
        places,
        last_writes: vec![0; count],
        first_blocks: vec![None; count],
        fillings: FxHashMap::default(),
        is_converted: vec![false; blocks],
        trampled: vec![Vec::new(); blocks],
        steps: vec![Vec::new(); blocks],
        near: Vec::new(),
    };
    teller.survey();
    teller.walk(loc)?;
    Some(teller.finish())
}

impl Teller<'_> {
    fn survey(&mut self) {
        let Native { instructions, effects, origins, .. } = *self.native;
        let mut branches = vec![false; self.last_writes.len()];
        for (index, origin) in
            origins.iter().enumerate().filter_map(|(index, origin)| Some((index, (*origin)?)))
        {
            let effect = &effects[index];
            self.first_blocks[origin].get_or_insert(instructions[index].block);
            branches[origin] |= effect.flow == Flow::Branch;
            self.is_converted[self.account.instructions[origin].block] |=
                effect.is_predicated && effect.flow != Flow::Branch;
            if effect.target != Target::Nothing {
                self.last_writes[origin] = index;
            }
        }
        // Predicates have other uses too, so only those count that a vanished branch passed over.
        let mut reach = vec![0; self.is_converted.len()];
        for (it, _) in
            self.account.instructions.iter().zip(branches).filter(|(_, branches)| !branches)
        {
            if let Role::Branch { target } = it.role {
                reach[it.block] = reach[it.block].max(target);
            }
        }
        let mut passed = 0;
        for (block, is_converted) in self.is_converted.iter_mut().enumerate() {
            *is_converted &= block < passed;
            passed = passed.max(reach[block]);
        }
    }

    fn walk(&mut self, mut loc: ir::Loc) -> Option<()> {
        let (account, native) = (self.account, self.native);
        for instruction in &native.instructions[..native.prologue] {
            let step = debug::Instruction {
                offset: instruction.offset,
                loc,
                can_stop: false,
                writes: false,
                is_call: false,
            };
            self.steps[0].push(Step::Instruction(step));
        }
        let given = account
            .given
            .iter()
            .filter_map(|&(place, label)| Some(Step::Set(self.place(place)?, label)));
        let given: Vec<_> = given.collect();
        self.steps[0].extend(given);

        let (mut current, mut start) = (0, native.prologue);
        // What blocks without a vISA instruction write, which may belong to the next as well.
        let mut unowned = Vec::new();
        for run in native.instructions[native.prologue..].chunk_by(|a, b| a.block == b.block) {
            let indices = start..start + run.len();
            start = indices.end;
            let origin =
                |index: usize| native.origins[index].map(|origin| &account.instructions[origin]);
            let counts = |&index: &usize| native.effects[index].flow != Flow::Join;
            let latest = indices.clone().filter(counts).filter_map(origin).map(|it| it.block).max();
            let last = origin(indices.end - 1)
                .filter(|_| native.effects[indices.end - 1].flow == Flow::Branch);
            if last.is_some_and(|branch| {
                branch.role != Role::Plain && branch.block < latest.max(Some(current)).unwrap_or(0)
            }) {
                return None;
            }
            let (earliest, is_owned) = (current, latest.is_some_and(|latest| latest >= current));
            current = current.max(latest.unwrap_or(0));
            if current != earliest {
                self.steps[current].extend(unowned.drain(..).map(Step::Clobber));
            }
            let (mut can_stop, trampled) = (false, self.trampled[current].len());
            for index in indices {
                let (effect, it) = (&native.effects[index], origin(index));
                let is_here = it.is_none_or(|it| it.block == current)
                    && is_owned
                    && !self.is_converted[current];
                let is_first_run = native.origins[index]
                    .is_none_or(|it| self.first_blocks[it] == Some(run[0].block));
                can_stop = it
                    .map_or(can_stop, |it| it.step.can_stop || it.block < current && can_stop)
                    && effect.flow != Flow::Join;
                loc = it.map_or(loc, |it| it.step.loc);
                self.steps[current].push(Step::Instruction(debug::Instruction {
                    offset: native.instructions[index].offset,
                    loc,
                    can_stop: can_stop && is_first_run && is_owned && !self.is_converted[current],
                    writes: it.is_some_and(|it| it.step.writes)
                        && matches!(effect.flow, Flow::Send | Flow::Call)
                        && effect.spilled.is_none()
                        && !effect.is_fill,
                    is_call: effect.flow == Flow::Call,
                }));
                let defines = it.is_some_and(|it| {
                    it.block >= earliest && !self.is_converted[it.block] && !it.is_repeated
                });
                self.write(index, current, is_here, defines);
            }
            if is_owned {
                unowned.clear();
            } else {
                unowned.extend(&self.trampled[current][trampled..]);
            }
        }
        Some(())
    }

    fn place(&self, place: u32) -> Option<u32> {
        self.places.of_storage[place as usize]
    }

    /// Adds the steps for what one instruction writes. Unless it `is_here`, other lanes than the block's may run it.
    fn write(&mut self, index: usize, block: usize, is_here: bool, defines: bool) {
        let (effect, origin) = (&self.native.effects[index], self.native.origins[index]);
        let defining = origin.filter(|_| defines && !effect.is_fill);
        if let Some(origin) = defining.filter(|&origin| index <= self.last_writes[origin]) {
            let words = self.account.instructions[origin].defines.iter();
            let filling = |&(place, label)| {
                Some(Filling { place: self.places.of_storage[place as usize]?, label, lanes: 0 })
            };
            let fillings =
                self.fillings.entry(origin).or_insert_with(|| words.filter_map(filling).collect());
            fillings
                .iter_mut()
                .for_each(|it| it.lanes &= !self.places.spots[it.place as usize].bypassed(effect));
        }
        self.near.clear();
        self.places.near(effect.extent(), &mut self.near);
        for &place in &self.near {
            let meeting = self.places.spots[place as usize].meet(effect);
            if meeting.touched == 0 {
                continue;
            }
            let mut is_own = meeting.touched & !meeting.own == 0;
            for (&owner, fillings) in &mut self.fillings {
                for filling in fillings.iter_mut().filter(|it| it.place == place) {
                    filling.lanes &= !meeting.touched;
                    if Some(owner) == defining && !effect.is_predicated {
                        filling.lanes |= meeting.filled;
                        // A message puts each lane's result where its variable has that lane.
                        is_own |= effect.flow == Flow::Send && !effect.ignores_mask;
                    }
                }
            }
            self.steps[block].push(Step::Clobber(place));
            self.trampled[block].extend((!is_own || !is_here).then_some(place));
        }
        if effect.extent().contains(&self.native.frame_pointer) {
            self.near.clear();
            self.places.near(FRAME..FRAME + SCRATCH, &mut self.near);
            self.steps[block].extend(self.near.iter().map(|&place| Step::Clobber(place)));
        }
        if effect.flow == Flow::Call {
            let is_subroutine =
                origin.is_some_and(|it| self.account.instructions[it].role == Role::Subroutine);
            self.near.clear();
            for lost in self.native.lost_in_calls[usize::from(!is_subroutine)] {
                self.places.near(lost.clone(), &mut self.near);
            }
            self.steps[block].extend(self.near.iter().map(|&place| Step::Clobber(place)));
            self.trampled[block].extend(&self.near);
        }
        if let Some(fillings) = origin
            .filter(|&it| self.last_writes[it] == index)
            .and_then(|it| self.fillings.remove(&it))
        {
            let filled = fillings
                .iter()
                .filter(|it| it.lanes == self.places.spots[it.place as usize].all_lanes());
            self.steps[block].extend(filled.map(|it| Step::Set(it.place, it.label)));
        }
    }

    /// The blocks that other lanes may run while some wait to enter one. `headers` has each block's earliest successor.
    fn awaited(&self, block: usize, headers: &[usize]) -> Range<usize> {
        let preds = self.account.code.blocks[block].preds[Graph::Lane as usize]
            .iter()
            .map(|&pred| pred as usize);
        let Some(first) = preds.filter(|&pred| pred < block).min() else { return 0..0 };
        let (mut start, mut at) = (first + 1, block);
        while at > start.min(first) {
            at -= 1;
            start = if headers[at] <= at { start.min(headers[at]) } else { start };
        }
        start..block
    }

    fn finish(mut self) -> Code {
        let (blocks, spots) = (&self.account.code.blocks, &self.places.spots);
        let graph = |stride| if stride == 0 { Graph::Wave } else { Graph::Lane };
        let last = self.native.instructions.last();
        let mut code = Code {
            places: spots.iter().map(|spot| graph(spot.stride)).collect(),
            size: last.map_or(0, |it| it.offset + it.size),
            ..Code::default()
        };
        let mut headers = vec![usize::MAX; blocks.len()];
        for (index, block) in blocks.iter().enumerate().rev() {
            block.preds[Graph::Lane as usize]
                .iter()
                .for_each(|&pred| headers[pred as usize] = index);
        }
        for places in &mut self.trampled {
            places.retain(|&place| spots[place as usize].stride != 0);
            places.sort_unstable();
            places.dedup();
        }
        let mut lost_at = vec![usize::MAX; spots.len()];
        for (index, block) in blocks.iter().enumerate() {
            let start = code.steps.len();
            let trampled = self.trampled[self.awaited(index, &headers)].iter().flatten();
            let lost = trampled
                .filter(|&&place| std::mem::replace(&mut lost_at[place as usize], index) != index);
            code.steps.extend(lost.map(|&place| Step::Clobber(place)));
            code.steps.append(&mut self.steps[index]);
            let merge = |merge: &Merge| {
                Some(Merge {
                    place: self.place(merge.place)?,
                    label: merge.label,
                    inputs: merge.inputs.clone(),
                })
            };
            let merges = block.merges.iter().filter_map(merge).collect();
            code.blocks.push(Block {
                source: block.source,
                preds: block.preds.clone(),
                merges,
                steps: start..code.steps.len(),
            });
        }
        code
    }
}
