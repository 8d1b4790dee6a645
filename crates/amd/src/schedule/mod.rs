//! Orders each block for latency, within the registers that the occupancy target allows.
//!
//! In and out: SSA machine code. Nothing moves between blocks.
//!
//! The target starts at the best occupancy that the function can have, and drops only for a block
//! that no order we can find fits. Allocation derives the same target from the pressure left here.
//!
//! Cost: one [`graph`] and one [`list`] schedule for most blocks, and a bounded number of further
//! schedules for those under pressure.

mod aliasing;
mod graph;
mod list;
mod queues;
#[cfg(test)]
mod tests;
mod timing;

use std::cmp::Reverse;

use amd_isa::Target;

use self::graph::{Graph, Pressure};
use self::list::{Goal, Lister, Schedule};
use self::timing::Timings;
use crate::mir::{Bank, BlockId, Function, Inst};
use crate::regalloc::budget::{Budget, SPARE_SGPRS};
use crate::regalloc::liveness::Liveness;

/// The registers that scheduling leaves unused if it can, so that tuples find room without copies.
const MARGIN: Pressure = [8, 2];
/// How often a schedule that overshoots the limit is tried again with more caution.
const RETRIES: usize = 2;

/// Buffers that are reused between functions.
#[derive(Debug, Default)]
pub struct Context {
    liveness: Liveness,
    graph: Graph,
    lister: Lister,
    best: Schedule,
    attempt: Schedule,
    blocks: Vec<BlockId>,
    /// The blocks that would have used more registers, and how many they had.
    cramped: Vec<(BlockId, Pressure)>,
    insts: Vec<Inst>,
}

pub fn schedule(func: &mut Function, target: &Target, cx: &mut Context) {
    cx.liveness.compute(func);
    cx.graph.reset(func);
    let timings = Timings::new(target);
    let mut budgets = [
        Budget::new(func, target, Bank::Scalar, SPARE_SGPRS, None),
        Budget::new(func, target, Bank::Vector, 0, None),
    ];
    // The longest blocks are the likeliest to lower the target for all.
    let mut blocks = std::mem::take(&mut cx.blocks);
    blocks.clear();
    blocks.extend(func.blocks.keys().filter(|&id| func.blocks[id].insts.len() > 2));
    blocks.sort_unstable_by_key(|&id| (Reverse(func.blocks[id].insts.len()), id));
    cx.cramped.clear();
    for &id in &blocks {
        cx.schedule_block(func, id, &timings, &mut budgets);
    }
    let limit = limits(&budgets);
    blocks.clear();
    blocks.extend(cx.cramped.iter().filter(|(_, had)| *had != limit).map(|&(id, _)| id));
    for &id in &blocks {
        cx.schedule_block(func, id, &timings, &mut budgets);
    }
    cx.blocks = blocks;
}

fn limits(budgets: &[Budget; 2]) -> Pressure {
    budgets.each_ref().map(|budget| budget.limit.into())
}

impl Context {
    fn schedule_block(
        &mut self,
        func: &mut Function,
        id: BlockId,
        timings: &Timings,
        budgets: &mut [Budget; 2],
    ) {
        self.graph.build(func, id, &self.liveness, timings);
        let limit = limits(budgets);
        let goal = Goal::Latency { aim: [0, 1].map(|bank| limit[bank] - MARGIN[bank]), limit };
        if self.lister.run(&self.graph, None, goal, &mut self.best).is_err() {
            self.schedule_under_pressure(budgets);
        }
        if self.best.is_cramped {
            self.cramped.push((id, limits(budgets)));
        }
        let insts = &mut func.blocks[id].insts;
        self.insts.clear();
        for &node in self.best.order.iter().rev() {
            self.insts.extend_from_slice(&insts[self.graph.insts(node)]);
        }
        insts.copy_from_slice(&self.insts);
    }

    /// Finds the order with the fewest registers, then spends those that its occupancy leaves over.
    fn schedule_under_pressure(&mut self, budgets: &mut [Budget; 2]) {
        let Self { graph, lister, best, attempt, .. } = self;
        let limit = limits(budgets);
        let scalars_matter = |best: &Schedule| best.peak[0] > limit[0];
        // Only a limit can make a run fail.
        let _ = lister.run(graph, None, Goal::Pressure { bank: Bank::Vector, deep: false }, best);
        let mut alternatives = [(Bank::Vector, true), (Bank::Scalar, false)].into_iter();
        while let Some((bank, deep)) =
            alternatives.find(|&(bank, _)| best.peak[bank as usize] > limit[bank as usize])
        {
            let _ = lister.run(graph, None, Goal::Pressure { bank, deep }, attempt);
            // A scalar spill is far cheaper than a vector one.
            let cost = |schedule: &Schedule| {
                8 * (schedule.peak[1] - limit[1]).max(0)
                    + i32::from(scalars_matter(schedule)) * (schedule.peak[0] - limit[0])
            };
            if cost(attempt) < cost(best) {
                std::mem::swap(best, attempt);
            }
        }
        for (budget, peak) in budgets.iter_mut().zip(best.peak) {
            budget.cover(peak as u32);
        }
        let registers = limits(budgets);
        let limit = [0, 1].map(|bank| registers[bank].max(best.peak[bank]));
        // What passes through the block untouched is spilled at no cost to it.
        let mut aim = [0, 1]
            .map(|bank| limit[bank].min(registers[bank] + graph.untouched[bank]) - MARGIN[bank]);
        for round in 0..=RETRIES {
            match lister.run(graph, Some(&best.order), Goal::Latency { aim, limit }, attempt) {
                Ok(()) => return std::mem::swap(best, attempt),
                Err(bank) => aim[bank as usize] -= limit[bank as usize] >> (RETRIES + 2 - round),
            }
        }
    }
}
