//! Unrolls innermost loops whose trip count is a constant: wholly, or by a divisor of the count.
//!
//! No iteration is left over, so convergent operations keep their lanes. Nothing is folded here.
//! Cost: that of the copies, which the limits bound for each loop.

use ir::{Block, BlockData, Cfg, EntityRef, Function, LoopData, Op, Space, Value};
use smallvec::SmallVec;

use crate::close_loops::close_loops;
use crate::cost::cost;
use crate::events;
use crate::homes::Homes;
use crate::induction::{counter, trip_count};

/// The size to which a loop may grow: by a part of its count, wholly, wholly if that makes its
/// indices into shared or private memory constant, and on request.
const PARTIAL_LIMIT: u64 = 150;
const FULL_LIMIT: u64 = 300;
const SHARED_LIMIT: u64 = 1000;
const PRIVATE_LIMIT: u64 = 2700;
const REQUESTED_LIMIT: u64 = 16384;

/// Says whether it unrolled a loop. Where an assembler unrolls loops later, `is_sparing` leaves it
/// all but those that keep an array in memory, or that ask to be unrolled.
pub(crate) fn unroll(func: &mut Function, cfg: &Cfg, homes: &mut Homes, is_sparing: bool) -> bool {
    let mut counted = Vec::new();
    let plans: Vec<_> =
        cfg.loops.values().map(|data| plan(func, data, is_sparing, &mut counted)).collect();
    if plans.iter().all(Option::is_none) {
        return false;
    }
    homes.compute(func);
    close_loops(func, cfg, homes, |id| plans[id.index()].is_some());
    events::close_loops(func, cfg, homes, |id| plans[id.index()].is_some());
    let mut copies: Vec<Value> = func.insts.keys().collect();
    for (data, plan) in cfg.loops.values().zip(plans) {
        if let Some(plan) = plan {
            unroll_loop(func, data, plan, &mut copies);
        }
    }
    true
}

#[derive(Clone, Copy)]
struct Plan {
    factor: u64,
    is_full: bool,
}

/// How a value depends on the counters that start at constants.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Counted {
    No,
    Partly,
    /// Its copies differ by constants, which an address holds for free.
    Linearly,
    /// It becomes a constant in each copy.
    Wholly,
}

fn is_linear(func: &Function, value: Value) -> bool {
    matches!(func[value].op, Op::PtrAdd | Op::SExt | Op::ZExt)
        || func.as_sum(value).is_some_and(|(.., flags)| !flags.is_empty())
        || func.as_multiple(value).is_some()
}

fn plan(
    func: &Function,
    data: &LoopData,
    is_sparing: bool,
    counted: &mut Vec<Counted>,
) -> Option<Plan> {
    let request = func[data.header].unroll;
    if !data.is_innermost || request == Some(1) {
        return None;
    }
    let trips = trip_count(func, data, data.latch)?;

    counted.resize(func.insts.len(), Counted::No);
    for &phi in &func[data.header].phis {
        if counter(func, phi).is_some_and(|counter| func.constant(counter.start).is_some()) {
            counted[phi.index()] = Counted::Wholly;
        }
    }
    let (mut size, mut length, mut limit) = (0, 0, FULL_LIMIT);
    for &value in data.blocks().flat_map(|block| &func[block].insts) {
        let of = |&arg: &Value| {
            if func.constant(arg).is_some() { None } else { Some(counted[arg.index()]) }
        };
        let mut operands = func.args(value).iter().filter_map(of);
        let kind = if operands.clone().all(|kind| kind == Counted::No) {
            Counted::No
        } else if operands.all(|kind| kind == Counted::Wholly) && func[value].effects().is_empty() {
            Counted::Wholly
        } else if is_linear(func, value)
            && func.args(value).iter().all(|arg| counted[arg.index()] != Counted::Partly)
        {
            Counted::Linearly
        } else {
            Counted::Partly
        };
        if let Op::Load(access) | Op::Store(access) = func[value].op
            && counted[func.args(value)[0].index()] != Counted::No
        {
            limit = limit.max(match access.space {
                Space::Private => PRIVATE_LIMIT,
                Space::Shared => SHARED_LIMIT,
                _ => 0,
            });
        }
        counted[value.index()] = kind;
        length += 1;
        if matches!(kind, Counted::No | Counted::Partly) && value != func.terminator(data.latch) {
            size += u64::from(cost(func, value));
        }
    }
    // Free instructions take time to copy all the same.
    let size = size.max(length / 8).max(1);
    let most = match request {
        Some(count) => (REQUESTED_LIMIT / size).min(count.into()),
        None if is_sparing && (limit != PRIVATE_LIMIT || trips > limit / size) => 1,
        None if trips <= limit / size => trips,
        None => PARTIAL_LIMIT / size,
    };
    let factor = (1..=most.max(1).min(trips)).rev().find(|&factor| trips.is_multiple_of(factor))?;
    (factor > 1 || trips == 1).then_some(Plan { factor, is_full: factor == trips })
}

/// `copies` maps each value to itself, before and after.
fn unroll_loop(func: &mut Function, data: &LoopData, plan: Plan, copies: &mut [Value]) {
    let (header, latch) = (data.header, data.latch);
    let phis = func[header].phis.clone();
    // A copy of another loop may have put newer values into phis here.
    let copy_of =
        |copies: &[Value], value: Value| copies.get(value.index()).copied().unwrap_or(value);
    let mut exits = Vec::new();
    for block in data.blocks() {
        for &to in func[block].succs.iter().filter(|&&to| !data.contains(to)) {
            exits.extend(
                func[to].preds.iter().position(|&pred| pred == block).map(|edge| (block, to, edge)),
            );
        }
    }
    let latch_exit = func[latch].succs.iter().copied().find(|&to| to != header).unwrap_or(header);

    // The header and latch of each copy.
    let mut ends = vec![(header, latch)];
    let mut carried: Vec<Value> = Vec::new();
    let mut carry = |func: &Function, copies: &mut [Value]| {
        carried.clear();
        carried.extend(phis.iter().map(|&phi| copy_of(copies, func.args(phi)[1])));
        phis.iter().zip(&carried).for_each(|(phi, &next)| copies[phi.index()] = next);
    };
    for round in 1..plan.factor {
        carry(func, copies);
        let shift = func.blocks.len() - header.index();
        let moved = |&block: &Block| match block {
            _ if block == header || !data.contains(block) => block,
            _ => Block::new(block.index() + shift),
        };
        let moved_source = |block: &Block| Block::new(block.index() + shift);
        for block in data.blocks() {
            let mut new = func[block].clone();
            new.unroll = None;
            new.succs = new.succs.iter().map(moved).collect();
            if block == header {
                let BlockData { insts, succs, events, .. } = new;
                new = BlockData { insts, succs, events, ..BlockData::default() };
            }
            new.preds = new.preds.iter().map(moved_source).collect();
            for value in new.phis.iter_mut().chain(&mut new.insts) {
                let args: SmallVec<[Value; 8]> =
                    func.args(*value).iter().map(|&arg| copy_of(copies, arg)).collect();
                copies[value.index()] = func.copy(func[*value], func.known(*value), &args);
                *value = copies[value.index()];
            }
            func.blocks.push(new);
        }
        if func.trace.is_some() {
            let mut done = Default::default();
            for block in data.blocks() {
                events::copy(func, moved_source(&block), &mut done, |it| copy_of(copies, it));
            }
        }
        for &(from, to, edge) in
            exits.iter().filter(|exit| exit.0 != latch || round + 1 == plan.factor)
        {
            func[to].preds.push(moved_source(&from));
            for index in 0..func[to].phis.len() {
                let phi = func[to].phis[index];
                let mut args = func.args(phi).to_vec();
                args.push(copy_of(copies, args[edge]));
                func.set_args(phi, &args);
            }
        }
        ends.push((moved_source(&header), moved_source(&latch)));
    }

    for pair in ends.windows(2) {
        let ((_, from), (to, _)) = (pair[0], pair[1]);
        func.make_jump(from, to);
        func[to].preds.push(from);
    }
    let (_, last) = ends[ends.len() - 1];
    carry(func, copies);
    phis.iter().for_each(|&phi| func.args_mut(phi)[1] = copies[phi.index()]);
    func[header].preds[1] = last;
    func[header].unroll = Some(1);
    if plan.is_full {
        func.make_jump(last, latch_exit);
    }
    func.prune_preds(header, |_| true);
    func.prune_preds(latch_exit, |_| true);
    for block in data.blocks() {
        func[block]
            .phis
            .iter()
            .chain(&func[block].insts)
            .for_each(|&value| copies[value.index()] = value);
    }
}
