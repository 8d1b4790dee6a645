//! The named barriers of a workgroup. They count whole warps.

use super::paths::{Path, Wait};
use super::program::{Action, Barrier, Program, Reduction};
use super::registers::{LANES, each};
use super::warp::Warp;
use crate::stop::{Stop, conflict, fault};
use crate::value::Value;

const NAMED: usize = 16;

#[derive(Default, Clone, Copy)]
struct State {
    arrivals: usize,
    /// The warps that wait, as a mask.
    waiting: u32,
    /// Warps, if not all.
    expected: Option<usize>,
    /// Lanes whose predicate is true, and lanes that gave one.
    votes: (u64, u64),
}

/// The last is the cluster's.
#[derive(Default)]
pub struct Barriers([State; NAMED + 1]);

fn barrier<'p>(program: &'p Program, path: &Path) -> &'p Barrier {
    match &program.instructions[path.next].action {
        Action::Barrier(barrier) => barrier,
        _ => unreachable!("the path waits at a barrier"),
    }
}

impl Barriers {
    /// Counts a warp whose live lanes are all at barriers.
    pub fn arrive(&mut self, warp: &mut Warp, program: &Program) -> Result<(), Stop> {
        let (paths, mut first) = (warp.paths.take_all(|_| true), None);
        for path in &paths {
            let (barrier, registers) = (barrier(program, path), &warp.frames[path.frame].registers);
            let operand =
                |source, what| registers.uniform(source, path.lanes, what).map(|it| it as usize);
            let number =
                barrier.number.map(|it| operand(it, "the barrier's number")).transpose()?;
            let threads =
                barrier.threads.map(|it| operand(it, "the barrier's count")).transpose()?;
            if number >= Some(NAMED)
                || threads.is_some_and(|it| it == 0 || !it.is_multiple_of(LANES))
            {
                return Err(fault(
                    "a barrier has a number below 16, and a count that is a multiple of 32",
                ));
            }
            let identity = (number.unwrap_or(NAMED), threads.map(|threads| threads / LANES));
            if *first.get_or_insert(identity) != identity || barrier.aligned && paths.len() > 1 {
                return Err(conflict(
                    "divergent barrier: the lanes of a warp are at different ones",
                    paths[paths.len() - 1].next,
                ));
            }
            let state = &mut self.0[identity.0];
            if state.arrivals > 0 && state.expected != identity.1 {
                return Err(fault("warps give one barrier different counts"));
            }
            if let Some((.., condition)) = barrier.reduction {
                state.votes.0 += u64::from(
                    registers.holds(condition, path.lanes, "the predicate")?.count_ones(),
                );
                state.votes.1 += u64::from(path.lanes.count_ones());
            }
            state.waiting |= u32::from(barrier.waits) << warp.own.index;
            let path = Path { yielded: 0, ..*path };
            warp.paths.add(if barrier.waits {
                Path { wait: Wait::Group, ..path }
            } else {
                path.advanced(path.lanes)
            });
        }
        if let Some((number, expected)) = first {
            (self.0[number].arrivals, self.0[number].expected) =
                (self.0[number].arrivals + 1, expected);
        }
        Ok(())
    }

    /// Lets the warps of every complete barrier go on.
    pub fn release(&mut self, warps: &mut [Warp], program: &Program) {
        let live = warps.iter().filter(|warp| warp.live != 0).count();
        for state in self
            .0
            .iter_mut()
            .filter(|it| it.arrivals > 0 && it.arrivals >= it.expected.unwrap_or(live))
        {
            let State { waiting, votes: (yes, all), .. } = std::mem::take(state);
            for index in each(waiting) {
                let warp = &mut warps[index];
                for path in warp.paths.take_all(|path| path.wait == Wait::Group) {
                    if let Some((operation, result, _)) = barrier(program, &path).reduction {
                        let value = Value::defined(match operation {
                            Reduction::Count => yes,
                            Reduction::All => (yes == all).into(),
                            Reduction::Any => (yes > 0).into(),
                        });
                        each(path.lanes).for_each(|lane| {
                            warp.frames[path.frame].registers.set(result, lane, value)
                        });
                    }
                    warp.paths.add(path.advanced(path.lanes));
                }
            }
        }
    }
}
