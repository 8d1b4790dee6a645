//! What the wave knows along one path: which lanes wait where.

use ir::Block;
use smallvec::SmallVec;

use super::Arrival;
use crate::mir::{self, Bank, Operand};
use crate::select::Selector;
use crate::select::value::Val;

/// A set of lanes, computed as late as can be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lanes {
    Empty,
    /// Those enabled now. Only at the block that the wave is going to.
    Current,
    /// The block's gate knows them without being told.
    Implied,
    Saved(Val),
    Where {
        base: Val,
        condition: Val,
        inverted: bool,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Waiting {
    pub target: Block,
    pub lanes: Lanes,
    /// The dwords that the target's scalar phis have so far. Empty until an edge gives them.
    pub phis: SmallVec<[Operand; 2]>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Path {
    /// The earliest target is last.
    pub waiting: Vec<Waiting>,
    /// A copy of EXEC, if there is one at hand.
    pub exec: Option<Val>,
    /// Some lanes may have ended, so even the last block at which lanes wait may have none.
    pub some_ended: bool,
}

impl Path {
    /// What waits at the block that the wave is going to.
    pub fn next(&self) -> &Waiting {
        &self.waiting[self.waiting.len() - 1]
    }

    pub fn next_mut(&mut self) -> &mut Waiting {
        let last = self.waiting.len() - 1;
        &mut self.waiting[last]
    }

    fn position(&self, target: Block) -> Result<usize, usize> {
        self.waiting.binary_search_by(|waiting| target.cmp(&waiting.target))
    }

    pub fn get(&self, target: Block) -> Option<&Waiting> {
        self.position(target).ok().map(|index| &self.waiting[index])
    }

    pub fn entry(&mut self, target: Block) -> &mut Waiting {
        let index = self.position(target).unwrap_or_else(|index| {
            let waiting = Waiting { target, lanes: Lanes::Empty, phis: SmallVec::new() };
            self.waiting.insert(index, waiting);
            index
        });
        &mut self.waiting[index]
    }
}

impl Selector<'_> {
    /// Opens a block in which the arrivals meet, with phis for all in which their paths differ.
    pub(super) fn join(&mut self, arrivals: &mut [Arrival], in_lane_graph: bool) -> Path {
        let block = self.open_block(in_lane_graph);
        for arrival in &*arrivals {
            self.out.blocks[arrival.from].wave_succs[arrival.successor] = block;
            self.out.blocks[block].wave_preds.push(arrival.from);
        }
        if let [only] = arrivals {
            return std::mem::take(&mut only.path);
        }
        let mut joined =
            Path { exec: arrivals.first().and_then(|a| a.path.exec), ..Path::default() };
        for Arrival { path, .. } in &*arrivals {
            joined.exec = joined.exec.filter(|&exec| path.exec == Some(exec));
            joined.some_ended |= path.some_ended;
            for waiting in &path.waiting {
                let entry = joined.entry(waiting.target);
                entry.lanes = waiting.lanes;
                if !waiting.phis.is_empty() {
                    entry.phis.clone_from(&waiting.phis);
                }
            }
        }
        let mut inputs: SmallVec<[Operand; 8]> = SmallVec::new();
        for waiting in &mut joined.waiting {
            waiting.lanes = self.join_lanes(arrivals, waiting);
            let absent = self.absent_phi_input(waiting.target);
            for (index, dword) in waiting.phis.iter_mut().enumerate() {
                inputs.clear();
                inputs.extend(arrivals.iter().map(|arrival| {
                    let phis = arrival.path.get(waiting.target).map(|w| &w.phis);
                    phis.and_then(|phis| phis.get(index)).copied().unwrap_or(absent)
                }));
                *dword = self.merge(Bank::Scalar, &inputs);
            }
        }
        joined
    }

    fn join_lanes(&mut self, arrivals: &[Arrival], waiting: &Waiting) -> Lanes {
        let lanes = |arrival: &Arrival| {
            arrival.path.get(waiting.target).map_or(Lanes::Empty, |waiting| waiting.lanes)
        };
        if waiting.lanes == Lanes::Implied || arrivals.iter().all(|a| lanes(a) == waiting.lanes) {
            return waiting.lanes;
        }
        let block = self.block;
        let (mut low, mut high) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
        for arrival in arrivals {
            self.move_to(arrival.from);
            let mask = self.mask_of(lanes(arrival));
            low.push(mask.lo);
            high.push(mask.hi);
        }
        self.move_to(block);
        Lanes::Saved(Val {
            lo: self.merge(Bank::Scalar, &low),
            hi: self.merge(Bank::Scalar, &high),
        })
    }

    /// The value that has each input on its edge into the current block.
    pub(super) fn merge(&mut self, bank: Bank, inputs: &[Operand]) -> Operand {
        if inputs.iter().all(|&input| input == inputs[0]) {
            return inputs[0];
        }
        self.phi(bank, inputs)
    }

    pub(super) fn phi(&mut self, bank: Bank, inputs: &[Operand]) -> Operand {
        let def = self.temp(bank);
        let phi = self.out.inst(mir::Op::Phi, &[def], inputs, self.loc);
        self.out.blocks[self.block].phis.push(phi);
        def
    }
}
