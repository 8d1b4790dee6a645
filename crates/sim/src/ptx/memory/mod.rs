//! The state spaces, and checked accesses to them.

mod access;
mod atomic;
mod copies;
mod flight;
mod mbarrier;
mod segment;
mod tensor;

use std::ops::Range;

pub use access::{address_arithmetic, load, store};
pub use atomic::atomic;
pub use copies::copy;
pub use flight::{FlightId, Flights, Groups};
pub use mbarrier::mbarrier;
use rustc_hash::FxHashMap;
pub use segment::{Segment, Stack};
pub use tensor::tensor_map;

use super::registers::Source;
use super::types::Space;
use super::warp::Step;
use crate::memory::{Flat, Memory, PRIVATE_APERTURE, SHARED_APERTURE, Span, SpanMut};
use crate::stop::{Stop, fault};
use crate::value::{Value, low_bits};

/// The first generic address of constant memory, which also holds the kernel's parameters.
const CONSTANT_APERTURE: u64 = 0x0003_0000_0000_0000;

pub struct Memories {
    pub global: Memory,
    pub shared: Segment,
    pub constant: Segment,
    /// The constant addresses of the kernel's parameters.
    pub parameters: Vec<Range<u64>>,
    pub flights: Flights,
    /// For each 64 bytes of global memory, those that `ld.global.nc` has read, and those written.
    touched: FxHashMap<u64, [u64; 2]>,
}

/// An address operand.
#[derive(Clone, Copy)]
pub struct Address {
    pub space: Space,
    pub base: Source,
    pub offset: i64,
}

/// An address whose state space is known.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub address: u64,
    /// Whose stack, for local memory.
    pub lane: usize,
}

impl Place {
    #[inline]
    pub fn new(space: Space, address: u64, lane: usize) -> Self {
        let window = address & low_bits(32);
        let (space, address) = match (space, Flat::of(address)) {
            (Space::Global, _) => (space, address),
            (Space::Generic, Flat::Shared(_)) => (Space::Shared, window),
            (Space::Generic, Flat::Private(_)) => (Space::Local, window),
            (Space::Generic, _) if address - window == CONSTANT_APERTURE => (Space::Const, window),
            (Space::Generic, _) => (Space::Global, address),
            _ => (space, window),
        };
        Self { space, address, lane }
    }

    #[inline]
    pub fn plus(self, offset: usize) -> Self {
        Self { address: self.address.wrapping_add(offset as u64), ..self }
    }

    pub fn shared(self) -> Result<Self, Stop> {
        match self.space {
            Space::Shared => Ok(self),
            _ => Err(fault(format!("the address of lane {} is not in shared memory", self.lane))),
        }
    }
}

fn aperture(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED_APERTURE,
        Space::Local => PRIVATE_APERTURE,
        Space::Const | Space::Param => CONSTANT_APERTURE,
        _ => 0,
    }
}

pub fn generic_address(space: Space, address: u64) -> u64 {
    match aperture(space) {
        0 => address,
        start => start | address & low_bits(32),
    }
}

impl Memories {
    pub fn new(global: Memory, shared: Segment, constant: Segment) -> Self {
        let (flights, touched) = Default::default();
        Self { global, shared, constant, parameters: vec![], flights, touched }
    }

    /// Notes a write or a non-coherent read of global memory. No byte may see both in one launch.
    fn touch(&mut self, address: u64, len: usize, writes: bool) -> Result<(), Stop> {
        let (mut start, end) = (address, address + len as u64);
        while start < end {
            let count = (end - start).min(64 - start % 64);
            let masks = self.touched.entry(start / 64).or_default();
            masks[usize::from(writes)] |= low_bits(count as u32) << (start % 64);
            if masks[0] & masks[1] != 0 {
                return Err(fault("the kernel writes memory that it reads with `ld.global.nc`"));
            }
            start += count;
        }
        Ok(())
    }
}

impl Step<'_, '_> {
    /// Where a lane's address points, provided that it is a multiple of `align`.
    #[inline]
    pub fn locate(&self, address: Address, lane: usize, align: usize) -> Result<Place, Stop> {
        let mut base = self.registers.get(address.base, lane);
        if aperture(address.space) != 0 {
            base = base.map(|bits| bits & low_bits(32));
        }
        let Some(base) = base.get() else {
            return Err(fault(format!("the address is undefined in lane {lane}")));
        };
        let place = Place::new(address.space, base.wrapping_add_signed(address.offset), lane);
        if !place.address.is_multiple_of(align as u64) {
            let address = place.address;
            return Err(fault(format!(
                "address {address:#x} of lane {lane} is not aligned to {align}"
            )));
        }
        Ok(place)
    }

    #[inline]
    pub fn read(&self, place: Place, len: usize) -> Result<Span<'_>, Stop> {
        let Place { space, address, lane } = place;
        let memories = &*self.memories;
        match space {
            Space::Shared => {
                let span = memories.shared.span(address, len)?;
                memories.flights.check_read(address, len).map(|()| span)
            }
            Space::Local => self.own.stacks[lane].span(address, len),
            Space::Const | Space::Param => memories.constant.span(address, len),
            _ => Ok(memories.global.span(address, len)?),
        }
    }

    #[inline]
    pub fn write(&mut self, place: Place, len: usize) -> Result<SpanMut<'_>, Stop> {
        let Place { space, address, lane } = place;
        let memories = &mut *self.memories;
        match space {
            Space::Shared => {
                let span = memories.shared.span_mut(address, len)?;
                memories.flights.check_write(address, len).map(|()| span)
            }
            Space::Local => self.own.stacks[lane].span_mut(address, len),
            Space::Const | Space::Param => {
                Err(fault("write to constant memory or a kernel's parameter"))
            }
            _ => {
                memories.global.span(address, len)?;
                memories.touch(address, len, true)?;
                Ok(memories.global.span_mut(address, len)?)
            }
        }
    }

    /// Up to eight bytes.
    #[inline]
    pub fn load(&self, place: Place, len: usize) -> Result<Value, Stop> {
        self.read(place, len).map(Value::load)
    }

    /// Up to eight bytes on which behaviour depends.
    pub fn load_defined(&self, place: Place, len: usize, what: &str) -> Result<u64, Stop> {
        self.load(place, len)?.get().ok_or_else(|| fault(format!("{what} is undefined")))
    }

    #[inline]
    pub fn store(&mut self, place: Place, len: usize, value: Value) -> Result<(), Stop> {
        self.write(place, len).map(|span| value.store(span))
    }
}
