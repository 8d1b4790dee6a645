//! Tensor maps, and the copies of tiles that they describe (TMA).
//!
//! A map's 128 bytes are opaque. Their layout here is ours, so only a map that the kernel builds
//! with `tensormap.replace` can be used.

use super::Place;
use crate::ptx::matrix::swizzle;
use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Space, Type};
use crate::ptx::warp::Step;
use crate::stop::{Stop, fault, unsupported};
use crate::value::Value;

const MAP_BYTES: usize = 128;
const MAX_RANK: usize = 5;
const MAX_BOX_SIDE: u64 = 256;

/// Each field's name, offset, size, and how many of it there are.
const FIELDS: [(&str, usize, usize, usize); 11] = [
    ("global_address", 0, 8, 1),
    ("global_stride", 8, 8, MAX_RANK - 1),
    ("global_dim", 40, 4, MAX_RANK),
    ("box_dim", 60, 4, MAX_RANK),
    ("element_stride", 80, 4, MAX_RANK),
    ("rank", 100, 4, 1),
    ("elemtype", 104, 4, 1),
    ("interleave_layout", 108, 4, 1),
    ("swizzle_mode", 112, 4, 1),
    ("swizzle_atomicity", 116, 4, 1),
    ("fill_mode", 120, 4, 1),
];
/// By the value of `elemtype`.
const ELEMENTS: [&str; 11] =
    ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32", "f64", "bf16"];

pub fn tensor_map(d: &mut Decoder) -> Result<Action, Stop> {
    d.ignore_hints();
    if d.flag("cp_fenceproxy") {
        d.ignore(&["tensormap::generic", "sync", "aligned"]);
        let (to, from) = (d.space(), d.space());
        let (to, from, _) = (d.address(to)?, d.address(from)?, d.immediate()?);
        return Ok(Action::aligned(move |step| {
            let lane = step.lanes.trailing_zeros() as usize;
            let (to, from) = (step.locate(to, lane, 64)?, step.locate(from, lane, 64)?);
            (0..MAP_BYTES)
                .step_by(8)
                .try_for_each(|at| step.store(to.plus(at), 8, step.load(from.plus(at), 8)?))
        }));
    }
    d.required(&["replace"])?;
    d.ignore(&["tile", "b1024"]);
    let field = d.take(|name| FIELDS.into_iter().find(|field| field.0 == name));
    let (_, start, size, count) = field.ok_or_else(|| d.unknown())?;
    let (space, ty) = (d.space(), d.ty()?);
    let (map, index) = (d.address(space)?, if count > 1 { d.immediate()? as usize } else { 0 });
    if index >= count {
        return Err(fault(format!("a tensor map has {count} of these fields")));
    }
    let value = d.source(ty)?;
    Ok(Action::each_lane(move |step, lane| {
        let place = step.locate(map, lane, 64)?.plus(start + index * size);
        step.store(place, size, step.registers.get(value, lane))
    }))
}

/// One axis of a tile.
struct Axis {
    start: i64,
    count: u64,
    /// The tensor's length, and its step in bytes.
    length: u64,
    stride: u64,
}

struct Tile {
    base: u64,
    element: Type,
    axes: Vec<Axis>,
    /// The width in bytes of the swizzling pattern; 16 for none.
    pattern: u64,
}

impl Tile {
    fn read(step: &Step, map: Place, corner: &[i64]) -> Result<Self, Stop> {
        let field = |name: &str, index: usize| {
            let (_, start, size, _) =
                FIELDS.into_iter().find(|it| it.0 == name).expect("a field's name");
            step.load_defined(map.plus(start + index * size), size, "the tensor map")
        };
        let element =
            ELEMENTS.get(field("elemtype", 0)? as usize).and_then(|name| Type::named(name));
        let swizzle = field("swizzle_mode", 0)?;
        let mut exotic = field("interleave_layout", 0)? | field("fill_mode", 0)? | swizzle >> 2;
        if field("rank", 0)? + 1 != corner.len() as u64 {
            return Err(fault("the tensor map has another rank, or the kernel did not build it"));
        }
        let mut axes = vec![];
        for (index, &start) in corner.iter().enumerate() {
            let (count, length) = (field("box_dim", index)?, field("global_dim", index)?);
            exotic |= u64::from(field("element_stride", index)? != 1 || count > MAX_BOX_SIDE);
            let stride = match index {
                0 => element.map_or(0, |ty| ty.bytes() as u64),
                _ => field("global_stride", index - 1)?,
            };
            axes.push(Axis { start, count, length, stride });
        }
        let element = element
            .filter(|_| exotic == 0)
            .ok_or_else(|| unsupported("this kind of tensor map"))?;
        Ok(Self { base: field("global_address", 0)?, element, axes, pattern: 16 << swizzle })
    }

    /// The global address of an element, unless it lies outside the tensor.
    fn address(&self, mut index: u64) -> Option<u64> {
        self.axes.iter().try_fold(self.base, |address, axis| {
            let coordinate = u64::try_from(axis.start + (index % axis.count) as i64).ok()?;
            index /= axis.count;
            (coordinate < axis.length)
                .then(|| address.wrapping_add(coordinate.wrapping_mul(axis.stride)))
        })
    }
}

pub fn copy(d: &mut Decoder, reduction: Option<&'static str>) -> Result<Action, Stop> {
    let rank =
        d.take(|name| name.strip_suffix('d')?.parse().ok().filter(|n| (1..=MAX_RANK).contains(n)));
    let (rank, is_load, _) =
        (rank.ok_or_else(|| d.unknown())?, d.space() == Space::Shared, d.space());
    d.ignore(&["tile", "cta_group::1"]);
    if d.take(|name| (name.starts_with("im2col") || name.starts_with("tile::")).then_some(()))
        .is_some()
    {
        return Err(d.unknown());
    }
    let destination = if is_load { Some(d.address(Space::Shared)?) } else { None };
    let Operand::Address(parts) = d.next()? else { return Err(fault("expected a tensor map")) };
    let [map, corner] = &parts[..] else { return Err(fault("expected a map and coordinates")) };
    let (map, corner) =
        (d.address_of(map, Space::Generic)?, d.sources_of(corner, Type::B32, rank)?);
    let buffer = destination.map_or_else(|| d.address(Space::Shared), Ok)?;
    let barrier = d.completion()?;
    Ok(Action::each_lane(move |step, lane| {
        let coordinate =
            |&it| Ok((step.registers.require(it, lane, "a coordinate")? as i32).into());
        let corner = corner.iter().map(coordinate).collect::<Result<Vec<i64>, Stop>>()?;
        let tile = Tile::read(step, step.locate(map, lane, 64)?, &corner)?;
        let (buffer, size) = (step.locate(buffer, lane, 128)?, tile.element.bytes());
        let count: u64 = tile.axes.iter().map(|axis| axis.count).product();
        let flight = step.memories.flights.start(step.index);
        for index in 0..count {
            let shared = swizzle(buffer.address + index * size as u64, tile.pattern, 0);
            let shared = Place { address: shared, ..buffer };
            match tile.address(index).map(|address| Place::new(Space::Global, address, lane)) {
                Some(global) => {
                    let places = if is_load { [shared, global] } else { [global, shared] };
                    step.transfer(flight, places, tile.element, reduction)?;
                }
                None if is_load => step.deliver(flight, shared, size, Value::defined(0))?,
                None => {}
            }
        }
        step.complete(flight, barrier, lane, count as usize * size)
    }))
}
