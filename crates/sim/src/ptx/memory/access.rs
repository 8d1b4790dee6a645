//! Loads, stores, and conversions between generic addresses and the others.

use super::{Place, aperture, generic_address};
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::types::{Space, Type};
use crate::ptx::warp::Step;
use crate::stop::Stop;
use crate::value::{Value, low_bits};

const ORDERS: [&str; 6] = ["volatile", "relaxed", "acquire", "release", "acq_rel", "mmio"];
const SCOPES: [&str; 5] = ["weak", "cta", "cluster", "gpu", "sys"];
const CACHE_OPERATORS: [&str; 7] = ["ca", "cg", "cs", "lu", "cv", "wb", "wt"];

impl Decoder<'_, '_, '_> {
    /// Drops the modifiers for ordering and caching, since memory is coherent here, and with
    /// `.L2::cache_hint` the last operand.
    pub(super) fn ignore_hints(&mut self) {
        self.polls |= self.ignore(&ORDERS);
        self.ignore(&SCOPES);
        self.ignore(&CACHE_OPERATORS);
        if self.flag("L2::cache_hint") {
            self.drop_last_operand();
        }
        let hint =
            |name: &str| (name.starts_with("L1::") || name.starts_with("L2::")).then_some(());
        while self.take(hint).is_some() {}
    }
}

/// What one lane moves: `count` values of a type, in registers that each take `step` bytes.
pub(super) struct Shape {
    pub ty: Type,
    pub count: usize,
    pub step: usize,
    pub size: usize,
}

impl Shape {
    pub fn of(d: &mut Decoder) -> Result<Self, Stop> {
        d.ignore_hints();
        d.widens = true;
        let (count, ty) = (d.vector().unwrap_or(1), d.any_type()?);
        Ok(Self { ty, count, step: ty.bytes().min(8), size: count * ty.bytes() })
    }
}

impl Step<'_, '_> {
    /// Loads those of `len` bytes that the mask `used` has. The others may lie out of bounds.
    #[inline]
    fn load_used(
        &mut self,
        place: Place,
        len: usize,
        used: u64,
        is_coherent: bool,
    ) -> Result<Value, Stop> {
        if !used & low_bits(len as u32) != 0 {
            return (0..len).try_fold(Value::default(), |word, byte| {
                let part = match used >> byte & 1 {
                    0 => Value::UNDEFINED,
                    _ => self.load_used(place.plus(byte), 1, 1, is_coherent)?,
                };
                Ok(word.or(part.map(|bits| (bits & 0xff) << (8 * byte))))
            });
        }
        let value = self.load(place, len)?;
        if !is_coherent && place.space == Space::Global {
            self.memories.touch(place.address, len, false)?;
        }
        Ok(value)
    }
}

pub fn load(d: &mut Decoder) -> Result<Action, Stop> {
    let (space, is_coherent) = (d.space(), !d.flag("nc") && d.opcode == "ld");
    let Shape { ty, count, step: len, size } = Shape::of(d)?;
    let (results, address) = (d.results(ty, count)?, d.address(space)?);
    let used_bytes = d.scopes.used_bytes.take().unwrap_or(u32::MAX);
    Ok(Action::each_lane(move |step, lane| {
        let start = step.locate(address, lane, size)?;
        for (index, &result) in results.iter().enumerate() {
            let used = used_bytes.unbounded_shr((index * len) as u32).into();
            let value = step.load_used(start.plus(index * len), len, used, is_coherent)?;
            let value = if ty.is_signed() { value.map(|bits| ty.extend(bits)) } else { value };
            step.registers.set(result, lane, value);
        }
        Ok(())
    }))
}

pub fn store(d: &mut Decoder) -> Result<Action, Stop> {
    if d.one_of(&["async", "bulk"]).is_some() {
        return Err(d.unknown());
    }
    let (space, Shape { ty, count, step: len, size }) = (d.space(), Shape::of(d)?);
    let (address, sources) = (d.address(space)?, d.sources(ty, count)?);
    let is_stored = |&(_, source): &(usize, _)| source != d.scopes.sink.into();
    let sources: Vec<_> = sources.into_iter().enumerate().filter(is_stored).collect();
    Ok(Action::each_lane(move |step, lane| {
        let start = step.locate(address, lane, size)?;
        sources.iter().try_for_each(|&(index, source)| {
            step.store(start.plus(index * len), len, step.registers.get(source, lane))
        })
    }))
}

pub fn address_arithmetic(d: &mut Decoder) -> Result<Action, Stop> {
    let (space, is_from_generic) = (d.space(), d.flag("to"));
    if d.opcode == "isspacep" {
        let (result, address) = (d.result(Type::PRED)?, d.source(Type::B64)?);
        return Ok(Action::each_lane(move |step, lane| {
            let is_in_space = |address| match Place::new(Space::Generic, address, lane) {
                Place { space: Space::Const, address, .. }
                    if step.memories.parameters.iter().any(|it| it.contains(&address)) =>
                {
                    space == Space::Param
                }
                place => place.space == space,
            };
            let truth = step.registers.get(address, lane).get().map(is_in_space);
            step.registers.set(result, lane, Value::from_truth(truth));
            Ok(())
        }));
    }
    let ty = d.ty()?;
    match d.opcode {
        "mapa" => d.compute(ty, [ty, Type::B32], |[address, _]| address),
        "getctarank" => d.compute(Type::B32, [ty], |_| 0),
        _ if is_from_generic => d.compute(ty, [ty], move |[a]| a.wrapping_sub(aperture(space))),
        // A function's parameters are on the stack.
        _ if space == Space::Param && !d.scopes.is_launched => Err(d.unknown()),
        _ => d.compute(ty, [ty], move |[a]| generic_address(space, a)),
    }
}
