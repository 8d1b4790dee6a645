//! Register allocation, with spilling.
//!
//! In: SSA machine code. Out: the same instructions in the same order with a register on every
//! operand, no phis, and the moves, spills and reloads that this takes.
//!
//! After [`liveness`] and [`lifetimes`], each bank goes through [`merge`] (which temps belong
//! together), [`plan`] (homes for those), [`assign`] (a walk that follows the plan, and repairs and
//! spills where it cannot) and [`slots`]. Scalars go first, since they spill into VGPRs. Then
//! [`lower`] writes the moves, and [`check`] can prove the result.

mod assign;
pub(crate) mod budget;
mod check;
mod dead_code;
mod lifetimes;
pub(crate) mod liveness;
mod lower;
mod merge;
mod moves;
mod plan;
mod prefetch;
mod register_set;
mod slots;
mod surplus;
#[cfg(test)]
mod tests;

use amd_isa::Target;
use amd_object::Limits;

use self::assign::{Inputs, Usage};
use self::budget::{Budget, SPARE_SGPRS};
use self::lower::Frame;
use self::moves::{Moves, Place};
use crate::mir::{Bank, Function, Registers};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Spill to stay within this many. An instruction that needs more gets more.
    pub max_sgprs: Option<u32>,
    pub max_vgprs: Option<u32>,
    /// Prove the result right.
    pub check: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_sgprs: None, max_vgprs: None, check: cfg!(debug_assertions) }
    }
}

/// Buffers that are reused between functions.
#[derive(Debug, Default)]
pub struct Context {
    pub options: Options,
    dead_code: dead_code::DeadCode,
    liveness: liveness::Liveness,
    lifetimes: lifetimes::Lifetimes,
    sets: merge::MergeSets,
    surplus: surplus::Surplus,
    plan: plan::Plan,
    assign: assign::Buffers,
    slots: slots::Slots,
    moves: [Moves; 2],
    lower: lower::Buffers,
}

/// Removes what selection left unused. Scheduling and allocation are right without it.
pub fn remove_dead_code(func: &mut Function, target: &Target, cx: &mut Context) {
    cx.dead_code.remove(func, target);
}

pub fn allocate(func: &mut Function, target: &Target, cx: &mut Context) -> Result<(), ir::Error> {
    let added_from = func.operands.len() as u32;
    let frame = allocate_leaving_phis(func, target, cx)?;
    if cx.options.check {
        check::check(func, target, &frame, &cx.moves, added_from)?;
    }
    func.blocks.values_mut().for_each(|block| block.phis.clear());
    Ok(())
}

fn allocate_leaving_phis(
    func: &mut Function,
    target: &Target,
    cx: &mut Context,
) -> Result<Frame, ir::Error> {
    cx.liveness.compute(func);
    cx.lifetimes.compute(func, &cx.liveness);
    let limits = Limits::of(target);
    let loc = func
        .blocks
        .values()
        .find_map(|block| block.insts.first())
        .map(|inst| inst.loc)
        .unwrap_or_default();

    let budget = Budget::new(func, target, Bank::Scalar, SPARE_SGPRS, cx.options.max_sgprs);
    let scalars = allocate_bank(func, Bank::Scalar, budget, cx)?;
    let lane_vgprs =
        cx.moves[Bank::Scalar as usize].slots_with_staging().div_ceil(target.wave_size());
    let most = u32::from(Budget::new(func, target, Bank::Vector, 0, None).ceiling) * 3 / 4;
    if lane_vgprs > most {
        let most = most * target.wave_size();
        return Err(ir::Error::new(
            loc,
            format!("more than {most} uniform values are live at once"),
        ));
    }
    let budget = Budget::new(func, target, Bank::Vector, lane_vgprs, cx.options.max_vgprs);
    let vectors = allocate_bank(func, Bank::Vector, budget, cx)?;

    let mut frame = Frame {
        spare_sgpr: scalars.registers,
        lane_vgpr: vectors.registers,
        scratch_base: func.scratch_bytes.next_multiple_of(4),
        slots: [cx.moves[0].slots, cx.moves[1].slots],
        uses_spare: false,
    };
    lower::lower(func, target, &cx.lifetimes, &mut cx.moves, &mut frame, &mut cx.lower)?;
    let [scalar_slots, vector_slots] = frame.slots;
    if vector_slots > 0 {
        func.scratch_bytes = frame.scratch_base.saturating_add(vector_slots.saturating_mul(4));
        if func.scratch_bytes > limits.scratch_per_lane {
            let (bytes, most) = (func.scratch_bytes, limits.scratch_per_lane);
            let message = format!(
                "with its spills, a lane needs {bytes} bytes of private memory, and {target} has {most}"
            );
            return Err(ir::Error::new(loc, message));
        }
    }
    let stores = |moves: &Moves| {
        moves.moves.iter().filter(|step| matches!(step.to, Place::Slot(_))).count() as u32
    };
    func.registers = Registers {
        sgprs: u32::from(scalars.registers) + SPARE_SGPRS * u32::from(frame.uses_spare),
        vgprs: u32::from(vectors.registers) + scalar_slots.div_ceil(target.wave_size()),
        uses_vcc: scalars.vcc,
        spilled_sgprs: stores(&cx.moves[0]),
        spilled_vgprs: stores(&cx.moves[1]),
    };
    func.is_allocated = true;
    Ok(frame)
}

fn allocate_bank(
    func: &mut Function,
    bank: Bank,
    mut budget: Budget,
    cx: &mut Context,
) -> Result<Usage, ir::Error> {
    let Context { liveness, lifetimes, sets, plan, .. } = cx;
    let moves = &mut cx.moves[bank as usize];
    moves.clear();
    let pressure = lifetimes.banks[bank as usize].pressure;
    budget.cover(pressure);
    sets.compute(func, lifetimes, bank, budget.alignment);
    for &temp in liveness.globals(bank) {
        let id = sets.column(temp, lifetimes);
        sets.columns[id as usize].global = true;
    }
    let limit = u32::from(budget.limit);
    if pressure > limit {
        cx.surplus.mark(func, bank, lifetimes, sets, limit - limit / 32);
    }
    plan.compute(sets, lifetimes, budget.enough(pressure), budget.limit);
    let usage = assign::assign(
        func,
        bank,
        budget,
        Inputs { liveness, lifetimes, sets, plan, moves },
        &mut cx.assign,
    )?;
    if moves.names_slots() {
        cx.slots.lay_out(moves, sets, bank == Bank::Vector);
    }
    Ok(usage)
}
