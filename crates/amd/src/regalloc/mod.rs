//! Register allocation, with spilling.
//!
//! In: SSA machine code. Out: the same instructions in the same order with a register on every
//! operand, no phis, and the moves, spills and reloads that this takes.
//!
//! After [`liveness`], [`lifetimes`] and the choice of [`accumulators`],
//! each bank goes through [`merge`] (which temps belong
//! together), [`plan`] (homes for those), [`assign`] (a walk that follows the plan, and repairs and
//! spills where it cannot) and [`slots`]. Scalars go first, since they spill into VGPRs. Then
//! [`lower`] writes the moves, and [`check`] can prove the result.

mod accumulators;
mod assign;
pub(crate) mod budget;
mod check;
mod dead_code;
mod frame;
mod lifetimes;
pub(crate) mod liveness;
mod lower;
mod merge;
mod moves;
mod obstacles;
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
use self::budget::{Budget, SAVE_VGPRS, SPARE_AGPRS, SPARE_SGPRS, available_agprs, share_of_agprs};
use self::frame::Frame;
pub(crate) use self::lower::{SCRATCH_LOADS, SCRATCH_STORES};
use self::moves::{Moves, Place};
use crate::mir::{Bank, Function, Registers};
use crate::stand_ins::has_separate_agprs;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Spill to stay within this many. An instruction that needs more gets more.
    pub max_sgprs: Option<u32>,
    /// It holds for the AGPRs too.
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
    pub(crate) liveness: liveness::Liveness,
    lifetimes: lifetimes::Lifetimes,
    accumulators: accumulators::Accumulators,
    sets: merge::MergeSets,
    surplus: surplus::Surplus,
    plan: plan::Plan,
    assign: assign::Buffers,
    slots: slots::Slots,
    moves: [Moves; 3],
    lower: lower::Buffers,
}

/// Removes what selection left unused. Scheduling and allocation are right without it.
pub fn remove_dead_code(func: &mut Function, target: &Target, cx: &mut Context) {
    cx.dead_code.remove(func, target);
}

/// The context must hold the function's liveness.
pub fn allocate(func: &mut Function, target: &Target, cx: &mut Context) -> Result<(), ir::Error> {
    let frame = allocate_leaving_phis(func, target, cx)?;
    if cx.options.check {
        check::check(func, target, &frame, &cx.moves)?;
    }
    if func.trail.is_some() {
        frame.leave_trail(func, target, &cx.moves);
    }
    func.blocks.values_mut().for_each(|block| block.phis.clear());
    Ok(())
}

fn allocate_leaving_phis(
    func: &mut Function,
    target: &Target,
    cx: &mut Context,
) -> Result<Frame, ir::Error> {
    let Options { max_sgprs, max_vgprs, .. } = cx.options;
    let agprs = available_agprs(func, target).min(max_vgprs.unwrap_or(u32::MAX));
    let vgprs = u32::from(Budget::new(func, target, Bank::Vector, 0, max_vgprs).ceiling);
    cx.lifetimes.compute(func, &cx.liveness);
    let is_crowded = cx.lifetimes.banks[Bank::Vector as usize].pressure > vgprs;
    if accumulators::are_required(func, target) || (agprs > SPARE_AGPRS && is_crowded) {
        let for_temps = agprs.min(register_set::MAX_REGISTERS as u32);
        let room = [vgprs - vgprs / 16, for_temps.saturating_sub(SPARE_AGPRS)];
        if cx.accumulators.split(func, target, &cx.lifetimes, room) {
            cx.liveness.compute(func);
            cx.lifetimes.compute(func, &cx.liveness);
        }
    }
    let loc = func.first_loc();

    let budget = Budget::new(func, target, Bank::Scalar, SPARE_SGPRS, max_sgprs);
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
    let accumulators = allocate_accumulators(func, target, lane_vgprs, cx)?;
    let spare_vgprs = u32::from(func.has_accumulators && has_separate_agprs(target));
    // Between the VGPRs that calls preserve lie as many that they do not.
    let set_aside =
        if func.calls.is_empty() || lane_vgprs == 0 { lane_vgprs } else { 2 * lane_vgprs + 8 };
    let set_aside = set_aside + if func.stack.is_callee { SAVE_VGPRS } else { 0 };
    let budget = Budget::new(func, target, Bank::Vector, set_aside + spare_vgprs, max_vgprs);
    let vectors = allocate_bank(func, Bank::Vector, budget, cx)?;
    let holders = (vectors.registers..).filter(|&reg| func.survives_calls(reg));
    func.stack.lane_vgprs = holders.take(lane_vgprs as usize).collect();
    if func
        .stack
        .lane_vgprs
        .last()
        .is_some_and(|&reg| usize::from(reg) >= register_set::MAX_REGISTERS)
    {
        return Err(ir::Error::new(loc, "inline assembly leaves no VGPR to spill SGPRs into"));
    }
    // The spare SGPR follows the others.
    let is_free = |&reg: &u16| func.reserved_sgprs.unbounded_shr(reg.into()) & 1 == 0;
    let spare = (scalars.registers..).find(is_free).unwrap_or_default();
    let tops = [spare, vectors.registers, accumulators];

    let base = func.scratch_bytes.next_multiple_of(4);
    let accumulator_bytes = 4 * cx.moves[Bank::Accumulator as usize].slots_with_staging();
    // An instruction without operands must not seem to be an added one.
    func.operands.push(crate::mir::Operand::OFF);
    let mut frame = Frame {
        added_from: func.operands.len() as u32,
        tops,
        uses_spare: [false; 3],
        slots: cx.moves.each_ref().map(|moves| moves.slots),
        agpr_slots: 0,
        scratch_bases: [0, base + accumulator_bytes, base],
    };
    frame.agpr_slots = agprs.saturating_sub(frame.first_slot_agpr().into());
    lower::lower(func, target, &cx.lifetimes, &mut cx.moves, &mut frame, &mut cx.lower)?;
    func.scratch_bytes = frame.scratch_end().unwrap_or(func.scratch_bytes);
    let (bytes, most) = (func.scratch_bytes, Limits::of(target).scratch_per_lane);
    if bytes > most {
        let message = format!(
            "with its spills, a lane needs {bytes} bytes of private memory, and {target} has {most}"
        );
        return Err(ir::Error::new(loc, message));
    }
    let [scalar_stores, vector_stores, accumulator_stores] = cx.moves.each_ref().map(|moves| {
        moves.moves.iter().filter(|step| matches!(step.to, Place::Slot(_))).count() as u32
    });
    let lane_vgprs = frame.slots[Bank::Scalar as usize].div_ceil(target.wave_size());
    func.stack.lane_vgprs.truncate(lane_vgprs as usize);
    func.registers = Registers {
        sgprs: frame.registers(Bank::Scalar),
        vgprs: func
            .stack
            .lane_vgprs
            .last()
            .map_or(frame.registers(Bank::Vector), |&reg| u32::from(reg) + 1),
        agprs: frame.agprs(),
        uses_vcc: scalars.vcc,
        scratch_resource: 0,
        spilled_sgprs: scalar_stores,
        spilled_vgprs: vector_stores + accumulator_stores,
    };
    func.is_allocated = true;
    Ok(frame)
}

/// Gives one past the highest AGPR that holds a temp.
fn allocate_accumulators(
    func: &mut Function,
    target: &Target,
    lane_vgprs: u32,
    cx: &mut Context,
) -> Result<u16, ir::Error> {
    cx.moves[Bank::Accumulator as usize].clear();
    if !func.has_accumulators {
        return Ok(0);
    }
    let [_, vgprs, agprs] = cx.lifetimes.banks.each_ref().map(|bank| bank.pressure);
    let is_unified = Limits::of(target).unified_vgprs;
    let share = (func.asm.uses_agprs || !is_unified)
        .then(|| share_of_agprs(func, target, [vgprs + lane_vgprs, agprs]));
    let cap = cx.options.max_vgprs.into_iter().chain(share).min();
    let budget = Budget::new(func, target, Bank::Accumulator, SPARE_AGPRS, cap);
    let top = allocate_bank(func, Bank::Accumulator, budget, cx)?.registers;
    if share.is_some() && is_unified {
        // The VGPRs get what is left of the file.
        func.registers.agprs =
            (u32::from(top) + SPARE_AGPRS).min(register_set::MAX_REGISTERS as u32);
    }
    Ok(top)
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
    plan.obstacles.compute(func, lifetimes, bank);
    sets.compute(func, lifetimes, &plan.obstacles, bank, budget.alignment);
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
        cx.slots.lay_out(moves, sets, bank != Bank::Scalar);
    }
    Ok(usage)
}
