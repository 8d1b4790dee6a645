//! Barriers in shared memory, which count arrivals and bytes.

use super::Place;
use super::flight::FlightId;
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::types::Type;
use crate::ptx::warp::Step;
use crate::stop::{Stop, fault};
use crate::value::{Value, low_bits, sign_extend};

const COUNT_BITS: u32 = 20;
const MAX_COUNT: i64 = low_bits(COUNT_BITS) as i64;
/// The top two bits of a barrier that has been initialized.
const VALID: u64 = 0b10;

/// The 64 bits of a barrier are opaque, so their layout is ours.
#[derive(Clone, Copy)]
pub struct State {
    expected: i64,
    pub pending: i64,
    /// Bytes that the phase still waits for.
    pub bytes: i64,
    parity: bool,
}

impl State {
    fn of(bits: u64) -> Self {
        let count = |index: u32| (bits >> (index * COUNT_BITS)) as i64 & MAX_COUNT;
        let bytes = sign_extend(bits >> (2 * COUNT_BITS), COUNT_BITS + 1) as i64;
        Self { expected: count(0), pending: count(1), bytes, parity: bits >> 61 & 1 != 0 }
    }

    fn value(self) -> Result<Value, Stop> {
        let counts = [self.expected, self.pending, self.bytes.abs()];
        if counts.iter().any(|count| !(0..=MAX_COUNT).contains(count)) {
            return Err(fault("a count of the mbarrier leaves its range"));
        }
        let bytes = self.bytes as u64 & low_bits(COUNT_BITS + 1);
        let counts =
            (bytes << COUNT_BITS | self.pending as u64) << COUNT_BITS | self.expected as u64;
        Ok(Value::defined(VALID << 62 | u64::from(self.parity) << 61 | counts))
    }
}

impl Step<'_, '_> {
    fn mbarrier(&self, place: Place) -> Result<State, Stop> {
        let bits = self.load(place.shared()?, 8)?.get().filter(|bits| bits >> 62 == VALID);
        bits.map(State::of).ok_or_else(|| fault("the mbarrier is not initialized"))
    }

    /// Changes a barrier, which may end its phase, and gives it as it was.
    pub(super) fn update(
        &mut self,
        place: Place,
        change: impl Fn(&mut State),
    ) -> Result<State, Stop> {
        let before = self.mbarrier(place)?;
        let mut state = before;
        change(&mut state);
        if state.pending == 0 && state.bytes == 0 {
            state = State { pending: state.expected, parity: !state.parity, ..state };
        }
        self.store(place, 8, state.value()?).map(|()| before)
    }

    /// Makes a flight end with the barrier's present phase.
    pub(super) fn attach(&mut self, place: Place, flight: FlightId) -> Result<(), Stop> {
        let parity = self.mbarrier(place)?.parity;
        self.memories.flights.awaited.push((place.address, parity, flight));
        Ok(())
    }

    fn has_passed(&mut self, place: Place, parity: bool) -> Result<bool, Stop> {
        if self.mbarrier(place)?.parity == parity {
            self.is_idle = true;
            return Ok(false);
        }
        let flights = &mut self.memories.flights;
        let is_covered = |it: &mut (u64, bool, _)| (it.0, it.1) == (place.address, parity);
        for (.., flight) in flights.awaited.extract_if(.., is_covered).collect::<Vec<_>>() {
            flights.finish(flight);
        }
        Ok(true)
    }
}

pub fn mbarrier(d: &mut Decoder) -> Result<Action, Stop> {
    d.ignore_hints();
    let (space, ty) = (d.space(), d.ty()?);
    let operation = d.required(&[
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
        "pending_count",
    ])?;
    let result = match operation {
        "pending_count" => {
            return d.compute(Type::B32, [ty], |[bits]| State::of(bits).pending as u64);
        }
        "arrive" | "arrive_drop" => d.result(ty)?,
        "test_wait" | "try_wait" => d.result(Type::PRED)?,
        _ => d.scopes.sink,
    };
    let (by_parity, expects_bytes, stays_open) =
        (d.flag("parity"), d.flag("expect_tx"), d.flag("noComplete"));
    let takes_state = operation.ends_with("wait") && !by_parity;
    let address = d.address(space)?;
    let operand = d.optional_source(if takes_state { ty } else { Type::B32 })?;
    let operand = operand.unwrap_or_else(|| d.constant(1));
    // A time limit.
    d.optional_source(Type::B32)?;
    Ok(Action::each_lane(move |step, lane| {
        let place = step.locate(address, lane, 8)?.shared()?;
        let bits = step.registers.require(operand, lane, "the mbarrier's operand")?;
        let count = bits as i64;
        let value = match operation {
            "init" => {
                let state = State { expected: count, pending: count, bytes: 0, parity: false };
                return step.store(place, 8, state.value()?);
            }
            "inval" => return step.store(place, 8, Value::UNDEFINED),
            "expect_tx" => return step.update(place, |state| state.bytes += count).map(drop),
            "complete_tx" => return step.update(place, |state| state.bytes -= count).map(drop),
            "test_wait" | "try_wait" => {
                let parity = if by_parity { bits & 1 != 0 } else { State::of(bits).parity };
                Value::defined(step.has_passed(place, parity)?.into())
            }
            _ => {
                let (arrivals, bytes) = if expects_bytes { (1, count) } else { (count, 0) };
                let before = step.update(place, |state| {
                    state.expected -= if operation == "arrive_drop" { arrivals } else { 0 };
                    (state.pending, state.bytes) = (state.pending - arrivals, state.bytes + bytes);
                })?;
                if stays_open && step.mbarrier(place)?.parity != before.parity {
                    return Err(fault("an arrival marked `.noComplete` completes the phase"));
                }
                before.value()?
            }
        };
        step.registers.set(result, lane, value);
        Ok(())
    }))
}
