//! Gives the two sides of a copy one variable where their lifetimes do not meet, which the
//! finalizer does only within a block. That removes most of the copies that stand for phis.
//!
//! A lifetime is ranges of positions in the order in which a thread goes through the code. That is
//! right for uniform variables too, which lanes on either side of a branch share.
//!
//! Cost: two walks. A lifetime of more than [`MAX_RANGES`] ranges takes no more.

use ir::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::mir::{Class, Inst, Modifier, Op, Origin, Source, Unit, Var};

const MAX_RANGES: usize = 128;

/// Both ends belong to it. An instruction reads at twice its index, and writes one later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Range {
    start: u32,
    end: u32,
    /// The variable whose value it holds. Ranges that hold the same may overlap.
    holds: Var,
}

type Lifetime = SmallVec<[Range; 1]>;

/// The most bytes that are live at once: in each lane, and in the thread.
#[derive(Clone, Copy, Default)]
pub struct Pressure {
    pub lane_bytes: u32,
    pub uniform_bytes: u32,
}

/// `carriers` are the variables that take the operands of phis.
pub fn coalesce(unit: &mut Unit, carriers: &[Var]) -> Pressure {
    let mut lifetimes = lifetimes(unit, carriers);
    let mut leaders: Vec<Var> = unit.vars.keys().collect();
    // Later copies lie on the back edges of loops more often.
    for inst in unit.insts.iter().rev() {
        let Some(sides) = copy(unit, inst) else { continue };
        let [a, b] = sides.map(|var| leader(&mut leaders, var));
        if let Some(both) = disjoint_union(&lifetimes[a], &lifetimes[b]).filter(|_| a != b) {
            (leaders[b.index()], lifetimes[a], lifetimes[b]) = (a, both, Lifetime::new());
        }
    }
    let pressure = pressure(unit, &lifetimes);
    rename(unit, leaders);
    pressure
}

/// Also removes the copies that come to move nothing.
fn rename(unit: &mut Unit, mut leaders: Vec<Var>) {
    let mut insts = std::mem::take(&mut unit.insts);
    let mut before = unit.uncoalesced.take();
    insts.retain_mut(|inst| {
        let unchanged = *inst;
        let sources = inst.sources.iter_mut().filter_map(|source| match source {
            Source::Region(region, _) => Some(region),
            _ => None,
        });
        sources.chain(&mut inst.dst).for_each(|it| it.var = leader(&mut leaders, it.var));
        let stays = copy(unit, inst).is_none_or(|[to, from]| to != from);
        before.iter_mut().for_each(|before| before.insts.push((unchanged, stays)));
        stays
    });
    if let Some(before) = &mut before {
        before.leaders = unit.vars.keys().map(|var| leader(&mut leaders, var)).collect();
    }
    (unit.insts, unit.uncoalesced) = (insts, before);
}

/// The variables of a kernel stay live through its subroutines.
fn pressure(unit: &Unit, lifetimes: &SecondaryMap<Var, Lifetime>) -> Pressure {
    let mut changes = vec![[0i32; 2]; 2 * unit.insts.len() + 1];
    for (var, lifetime) in lifetimes.iter() {
        let data = unit.vars[var];
        let bank = match data.class {
            Class::Predicate | Class::UniformPredicate => continue,
            class => usize::from(class == Class::Uniform),
        };
        let bytes =
            if matches!(data.origin, Origin::Alias(_)) { 0 } else { data.components.into() };
        for &Range { start, end, .. } in lifetime {
            changes[start as usize][bank] += bytes * i32::from(data.bytes);
            changes[end as usize + 1][bank] -= bytes * i32::from(data.bytes);
        }
    }
    let (mut live, mut most, mut in_kernel) = ([0; 2], [0; 2], None);
    for (position, change) in changes.iter().enumerate() {
        if unit.insts.get(position / 2).is_some_and(|inst| matches!(inst.op, Op::Subroutine(_))) {
            in_kernel.get_or_insert_with(|| std::mem::take(&mut most));
        }
        live = [0, 1].map(|bank| live[bank] + change[bank]);
        most = [0, 1].map(|bank| most[bank].max(live[bank]));
    }
    let [lane_bytes, uniform_bytes] =
        [0, 1].map(|bank| (most[bank] + in_kernel.unwrap_or_default()[bank]) as u32);
    Pressure { lane_bytes, uniform_bytes }
}

fn leader(leaders: &mut [Var], mut var: Var) -> Var {
    while leaders[var.index()] != var {
        leaders[var.index()] = leaders[leaders[var.index()].index()];
        var = leaders[var.index()];
    }
    var
}

/// The two sides of a move of all of a variable to another of the same kind.
fn copy(unit: &Unit, inst: &Inst) -> Option<[Var; 2]> {
    let (Op::Mov, Some(to), Source::Region(from, modifier)) = (inst.op, inst.dst, inst.sources[0])
    else {
        return None;
    };
    let is_plain = to.ty == from.ty && modifier == Modifier::default();
    let are_alike = unit.vars[to.var].class == unit.vars[from.var].class;
    (is_plain && are_alike && unit.is_whole(to) && unit.is_whole(from))
        .then_some([to.var, from.var])
}

fn disjoint_union(a: &[Range], b: &[Range]) -> Option<Lifetime> {
    if a.len() + b.len() > MAX_RANGES {
        return None;
    }
    let mut both: Lifetime = a.iter().chain(b).copied().collect();
    both.sort_unstable();
    both.dedup_by(|later, earlier| {
        let joins = later.start <= earlier.end && later.holds == earlier.holds;
        earlier.end = if joins { earlier.end.max(later.end) } else { earlier.end };
        joins
    });
    both.is_sorted_by(|a, b| a.end < b.start).then_some(both)
}

fn lifetimes(unit: &Unit, carriers: &[Var]) -> SecondaryMap<Var, Lifetime> {
    // For each label, the last jump back to it.
    let (mut is_passed, mut loop_ends) =
        (vec![false; unit.labels as usize], vec![0; unit.labels as usize]);
    for (index, inst) in (0..).zip(&unit.insts) {
        match inst.op {
            Op::Label(label) => is_passed[label as usize] = true,
            Op::Goto(label) if is_passed[label as usize] => {
                loop_ends[label as usize] = 2 * index + 1
            }
            _ => {}
        }
    }
    let mut is_carrier = vec![false; unit.vars.len()];
    carriers.iter().for_each(|var| is_carrier[var.index()] = true);
    let mut lifetimes = SecondaryMap::<Var, Lifetime>::with_capacity(unit.vars.len());
    // The loops around the current place, outermost first, and the carriers written in its block.
    let (mut loops, mut written) = (Vec::<(u32, u32)>::new(), Vec::new());
    let mut block_start = 0;
    for (index, inst) in (0..).zip(&unit.insts) {
        let here = 2 * index;
        while loops.pop_if(|it| it.1 < here).is_some() {}
        if let Op::Label(label) = inst.op {
            for var in written.drain(..) {
                let lifetime: &mut Lifetime = &mut lifetimes[var];
                lifetime.last_mut().expect("it was written").end = here - 1;
            }
            block_start = here;
            loops.extend(Some((here, loop_ends[label as usize])).filter(|it| it.1 > 0));
        }
        for var in inst.reads() {
            let lifetime = &mut lifetimes[var];
            if is_carrier[var.index()] {
                // A lane's value waits in it only from the end of a predecessor to the phi.
                let start = match lifetime.first() {
                    Some(first) if unit.vars[var].class == Class::Uniform => first.start,
                    _ => block_start,
                };
                lifetime.retain(|range| range.start < start);
                lifetime.push(Range { start, end: here, holds: var });
                continue;
            }
            if lifetime.is_empty() {
                lifetime.push(Range { start: 0, end: here, holds: var });
            }
            let Range { start, end, .. } = &mut lifetime[0];
            let entered = loops.get(loops.partition_point(|it| it.0 <= *start));
            *end = entered.map_or(here, |it| it.1).max(*end);
        }
        if let Some(dst) = inst.dst {
            let lifetime = &mut lifetimes[dst.var];
            let mut range = Range { start: here + 1, end: here + 1, holds: dst.var };
            if is_carrier[dst.var.index()] && written.last() != Some(&dst.var) {
                written.push(dst.var);
                range.holds = copy(unit, inst).map_or(dst.var, |[_, from]| from);
                lifetime.push(range);
            }
            match lifetime.last_mut() {
                Some(last) => last.end = last.end.max(range.end),
                None => lifetime.push(range),
            }
        }
    }
    lifetimes
}
