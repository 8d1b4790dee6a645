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
mod forecast;
mod frugal;
mod graph;
mod hoist;
mod list;
mod pipeline;
mod queues;
#[cfg(test)]
mod tests;
mod timing;

use std::cmp::Reverse;

use amd_isa::Target;

use self::frugal::{Frugal, Rule};
use self::graph::{Graph, Pressure};
use self::hoist::Hoister;
use self::list::{Goal, Guide, Lister, Schedule};
use self::pipeline::Pipeliner;
use self::timing::Timings;
use crate::mir::{Bank, BlockId, Function, Inst};
use crate::regalloc::budget::{Budget, SPARE_SGPRS};
use crate::regalloc::liveness::Liveness;

/// By how much more a wave must speed up than the number of waves goes down, to give some up. More
/// waves also hide the latencies that scheduling does not see.
const PRICE_OF_WAVES: f32 = 1.5;

/// Buffers that are reused between functions.
#[derive(Debug, Default)]
pub struct Context {
    graph: Graph,
    frugal: Frugal,
    hoister: Hoister,
    lister: Lister,
    pipeliner: Pipeliner,
    best: Schedule,
    attempt: Schedule,
    blocks: Vec<BlockId>,
    /// The blocks that would have used more registers, and how many they had.
    cramped: Vec<(BlockId, Pressure)>,
    insts: Vec<Inst>,
    /// An order of the block that needs few registers. Empty until the source order has failed.
    lean: Schedule,
    /// The instructions of the function, weighted by frequency.
    total_work: f32,
}

pub fn schedule(func: &mut Function, target: &Target, liveness: &Liveness, cx: &mut Context) {
    cx.graph.reset(func);
    let timings = Timings::new(target);
    let mut budgets = [
        Budget::new(func, target, Bank::Scalar, SPARE_SGPRS, None),
        Budget::new(func, target, Bank::Vector, 0, None).with_accumulators(func, target),
    ];
    // The longest blocks are the likeliest to lower the target for all.
    let mut blocks = std::mem::take(&mut cx.blocks);
    blocks.clear();
    blocks.extend(func.blocks.keys().filter(|&id| func.blocks[id].insts.len() > 2));
    blocks.sort_unstable_by_key(|&id| (Reverse(func.blocks[id].insts.len()), id));
    cx.cramped.clear();
    cx.total_work =
        func.blocks.values().map(|block| block.insts.len() as f32 * block.frequency()).sum();
    for &id in &blocks {
        cx.schedule_block(func, id, liveness, &timings, &mut budgets);
    }
    let limit = limits(&budgets);
    blocks.clear();
    blocks.extend(cx.cramped.iter().filter(|(_, had)| *had != limit).map(|&(id, _)| id));
    for &id in &blocks {
        cx.schedule_block(func, id, liveness, &timings, &mut budgets);
    }
    cx.blocks = blocks;
}

fn limits(budgets: &[Budget; 2]) -> Pressure {
    budgets.each_ref().map(|budget| budget.limit.into())
}

/// Some registers stay unused if they can, so that tuples find room without copies.
fn aim(limit: Pressure) -> Pressure {
    [limit[0] - 12, limit[1] - 2 - limit[1] / 20]
}

impl Context {
    fn schedule_block(
        &mut self,
        func: &mut Function,
        id: BlockId,
        liveness: &Liveness,
        timings: &Timings,
        budgets: &mut [Budget; 2],
    ) {
        self.graph.build(func, id, liveness, timings);
        self.lean.order.clear();
        if !self.attempt(limits(budgets)) {
            self.find_lean_order(limits(budgets));
            for (budget, peak) in budgets.iter_mut().zip(self.lean.peak) {
                budget.cover(peak as u32);
            }
            self.attempt(limits(budgets));
        }
        std::mem::swap(&mut self.best, &mut self.attempt);
        let block = &func.blocks[id];
        if self.best.is_cramped && block.loop_depth > 0 && self.best.stalls > self.best.time / 32 {
            self.try_lean_order(limits(budgets));
        }
        if self.best.is_cramped {
            self.trade_occupancy(
                budgets,
                self.total_work / block.frequency() - block.insts.len() as f32,
            );
        }
        if self.best.is_cramped {
            self.cramped.push((id, limits(budgets)));
        }
        if self.graph.has_hints {
            self.pipeliner.run(func, &block.insts, &self.graph, &mut self.best.order);
        }
        self.insts.clear();
        self.insts.reserve(block.insts.len());
        for &node in self.best.order.iter().rev() {
            for index in self.graph.insts(node) {
                self.insts.push(block.insts[index]);
            }
        }
        std::mem::swap(&mut func.blocks[id].insts, &mut self.insts);
    }

    /// Schedules for latency within `limit`. It cannot fail once there is a lean order.
    fn attempt(&mut self, limit: Pressure) -> bool {
        let goal = if self.lean.order.is_empty() {
            Goal { aim: aim(limit), guide: Guide::Source { limit } }
        } else {
            // Where there are spills anyway, what passes through the block untouched goes first.
            let spilled = [0, 1].map(|bank| {
                (self.lean.peak[bank] - limit[bank]).clamp(0, self.graph.untouched[bank])
            });
            Goal {
                aim: aim([0, 1].map(|bank| limit[bank] + spilled[bank])),
                guide: Guide::Order(&self.lean.order),
            }
        };
        self.lister.run(&self.graph, goal, &mut self.attempt)
    }

    /// The source order may fit, and yet leave too few registers for the loads to be early.
    fn try_lean_order(&mut self, limit: Pressure) {
        if !self.lean.order.is_empty() {
            return;
        }
        self.find_lean_order(limit);
        if self.lean.peak[1] <= limit[1]
            && self.attempt(limit)
            && self.attempt.time < self.best.time
        {
            std::mem::swap(&mut self.best, &mut self.attempt);
        } else {
            self.lean.order.clear();
        }
    }

    /// Tries one rule after another until an order fits in `limit`.
    fn find_lean_order(&mut self, limit: Pressure) {
        let Self { graph, frugal, hoister, lean, attempt, .. } = self;
        // A scalar spill is far cheaper than a vector one.
        let excess = |schedule: &Schedule| {
            8 * (schedule.peak[1] - limit[1]).max(0) + (schedule.peak[0] - limit[0]).max(0)
        };
        frugal.index_users(graph);
        for (bank, rule) in [
            (Bank::Vector, Rule::Source),
            (Bank::Vector, Rule::Greedy),
            (Bank::Scalar, Rule::Source),
        ] {
            let is_first = lean.order.is_empty();
            if is_first || lean.peak[bank as usize] > limit[bank as usize] {
                frugal.run(graph, bank, rule, attempt);

                if attempt.peak[1] > limit[1] {
                    hoister.run(graph, attempt);
                }
                if is_first || excess(attempt) < excess(lean) {
                    std::mem::swap(lean, attempt);
                }
            }
        }
    }

    /// Gives up waves while that shortens each by clearly more. The other blocks take `rest` of time.
    fn trade_occupancy(&mut self, budgets: &mut [Budget; 2], rest: f32) {
        let mut trial = *budgets;
        while self.best.is_cramped && trial[1].grow() {
            let loss = budgets[1].waves() as f32 / trial[1].waves() as f32;
            let needed =
                (self.best.time as f32 + rest) / (1.0 + PRICE_OF_WAVES * (loss - 1.0)) - rest;
            if (self.best.time - self.best.stalls) as f32 >= needed {
                return;
            }
            if self.attempt(limits(&trial)) && (self.attempt.time as f32) < needed {
                std::mem::swap(&mut self.best, &mut self.attempt);
                *budgets = trial;
            }
        }
    }
}
