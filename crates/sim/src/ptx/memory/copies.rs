//! `cp.async` and its bulk forms.

use super::atomic::{OPERATIONS, combine};
use super::flight::FlightId;
use super::{Address, Place, tensor};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::types::{Space, Type};
use crate::ptx::warp::Step;
use crate::stop::{Stop, fault};
use crate::value::Value;

/// Bulk copies move multiples of this, between addresses aligned to it.
const BULK_UNIT: usize = 16;

impl Step<'_, '_> {
    /// Writes up to eight bytes as part of a flight.
    pub(super) fn deliver(
        &mut self,
        flight: FlightId,
        to: Place,
        len: usize,
        value: Value,
    ) -> Result<(), Stop> {
        if to.space != Space::Shared {
            return self.store(to, len, value);
        }
        let span = self.memories.shared.span_mut(to.address, len)?;
        value.store(span);
        self.memories.flights.mark(flight, to.address, len, true);
        self.memories.flights.check_copy(to.address, len)
    }

    /// Reads up to eight bytes as part of a flight.
    pub fn collect(&mut self, flight: FlightId, from: Place, len: usize) -> Result<Value, Stop> {
        let value = self.load(from, len)?;
        if from.space == Space::Shared {
            self.memories.flights.mark(flight, from.address, len, false);
        }
        Ok(value)
    }

    /// Moves one element of a bulk copy, or combines it with what is there.
    pub(super) fn transfer(
        &mut self,
        flight: FlightId,
        [to, from]: [Place; 2],
        ty: Type,
        reduction: Option<&str>,
    ) -> Result<(), Stop> {
        let mut value = self.collect(flight, from, ty.bytes())?;
        if let Some(operation) = reduction {
            value = combine(operation, ty, false, self.load(to, ty.bytes())?, value);
        }
        self.deliver(flight, to, ty.bytes(), value)
    }

    /// Leaves a bulk copy to its barrier, or else to the lane's groups.
    pub(super) fn complete(
        &mut self,
        flight: FlightId,
        barrier: Option<Address>,
        lane: usize,
        bytes: usize,
    ) -> Result<(), Stop> {
        let Some(barrier) = barrier else {
            self.own.bulk_copies[lane].add(flight);
            return Ok(());
        };
        let place = self.locate(barrier, lane, 8)?;
        self.attach(place, flight)?;
        self.update(place, |state| state.bytes -= bytes as i64).map(drop)
    }
}

impl Decoder<'_, '_, '_> {
    /// The barrier of a bulk copy, unless it joins a group.
    pub(super) fn completion(&mut self) -> Result<Option<Address>, Stop> {
        match self.required(&["mbarrier::complete_tx::bytes", "bulk_group"])? {
            "bulk_group" => Ok(None),
            _ => self.address(Space::Shared).map(Some),
        }
    }
}

pub fn copy(d: &mut Decoder) -> Result<Action, Stop> {
    d.required(&["async"])?;
    d.ignore_hints();
    let is_bulk = d.flag("bulk");
    if let Some(operation) = d.one_of(&["commit_group", "wait_group", "wait_all"]) {
        d.ignore(&["read"]);
        let kept = if operation == "wait_group" { d.immediate()? as usize } else { 0 };
        return Ok(Action::each_lane(move |step, lane| {
            let groups = if is_bulk { &mut step.own.bulk_copies } else { &mut step.own.copies };
            if operation != "wait_group" {
                groups[lane].commit();
            }
            if operation != "commit_group" {
                groups[lane].wait(kept, &mut step.memories.flights);
            }
            Ok(())
        }));
    }
    if d.flag("prefetch") {
        return Ok(d.no_effect());
    }
    if d.one_of(&["multicast::cluster", "cp_mask"]).is_some() {
        return Err(d.unknown());
    }
    if d.flag("mbarrier") {
        return arrive(d);
    }
    let reduction = if d.flag("reduce") { Some(d.required(&OPERATIONS)?) } else { None };
    match (is_bulk, d.flag("tensor")) {
        (true, true) => tensor::copy(d, reduction),
        (true, false) => bulk(d, reduction),
        _ => small(d),
    }
}

fn small(d: &mut Decoder) -> Result<Action, Stop> {
    let (to, from) = (d.space(), d.space());
    let (to, from, size) = (d.address(to)?, d.address(from)?, d.immediate()? as usize);
    if ![4, 8, 16].contains(&size) {
        return Err(fault("`cp.async` copies 4, 8 or 16 bytes"));
    }
    // How many bytes to read, or whether to read none. The rest become zeros.
    let is_flag = match d.remaining().first() {
        Some(operand) => d.registers_of(operand)?.is_some_and(|it| it[0].width == 1),
        None => false,
    };
    let limit = d.optional_source(if is_flag { Type::PRED } else { Type::B32 })?;
    Ok(Action::each_lane(move |step, lane| {
        let limit = limit.map(|it| step.registers.require(it, lane, "the source's size"));
        let wanted = match limit.transpose()? {
            Some(skips) if is_flag => size * usize::from(skips == 0),
            Some(count) if count as usize > size => {
                return Err(fault("the source is larger than the copy"));
            }
            count => count.map_or(size, |count| count as usize),
        };
        let (to, flight) = (step.locate(to, lane, size)?, step.memories.flights.start(step.index));
        step.own.copies[lane].add(flight);
        (0..size).step_by(4).try_for_each(|offset| {
            let value = match wanted.saturating_sub(offset).min(4) {
                0 => Value::defined(0),
                len => step.load(step.locate(from, lane, size)?.plus(offset), len)?,
            };
            step.deliver(flight, to.plus(offset), 4, value)
        })
    }))
}

/// The lane's copies so far end with the barrier's phase.
fn arrive(d: &mut Decoder) -> Result<Action, Stop> {
    d.required(&["arrive"])?;
    let (counts, space, _) = (d.flag("noinc"), d.space(), d.ty()?);
    let address = d.address(space)?;
    Ok(Action::each_lane(move |step, lane| {
        let place = step.locate(address, lane, 8)?;
        let flights = step.own.copies[lane].all();
        for flight in
            flights.filter(|&it| step.memories.flights.origin(it).is_some()).collect::<Vec<_>>()
        {
            step.attach(place, flight)?;
        }
        step.update(place, |state| state.pending -= i64::from(counts)).map(drop)
    }))
}

fn bulk(d: &mut Decoder, reduction: Option<&'static str>) -> Result<Action, Stop> {
    d.ignore(&["noftz"]);
    let ty = if reduction.is_some() { d.ty()? } else { Type::B64 };
    let (to, from) = (d.space(), d.space());
    let (to, from, size) = (d.address(to)?, d.address(from)?, d.source(Type::B32)?);
    let barrier = d.completion()?;
    Ok(Action::each_lane(move |step, lane| {
        let size = step.registers.require(size, lane, "the size")? as usize;
        if !size.is_multiple_of(BULK_UNIT) {
            return Err(fault(format!(
                "a bulk copy of {size} bytes: it needs a multiple of {BULK_UNIT}"
            )));
        }
        let places = [step.locate(to, lane, BULK_UNIT)?, step.locate(from, lane, BULK_UNIT)?];
        let flight = step.memories.flights.start(step.index);
        for offset in (0..size).step_by(ty.bytes()) {
            step.transfer(flight, places.map(|place| place.plus(offset)), ty, reduction)?;
        }
        step.complete(flight, barrier, lane, size)
    }))
}
