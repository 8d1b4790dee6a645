//! A wave as a debugger sees it, by AMD's DWARF numbers of registers and address spaces.
//!
//! A wave that stops finishes its accesses first, so a load's result is there once it is issued.

use super::decode::Budget;
use super::wave::{EXEC, RegisterId, Scalar, VCC, VECTORS, Wave};
use crate::debugger::{show, show_register};
use crate::memory::{Bytes, Flat, Memory};

pub struct Stopped<'a> {
    pub wave: &'a Wave,
    pub lane: usize,
    pub budget: &'a Budget,
    pub global: &'a Memory,
    pub shared: &'a Bytes,
    /// Where the code object is loaded, and its size.
    pub image: (u64, u64),
}

impl Stopped<'_> {
    /// A register's first dword, and how many it has. A vector register has one for each lane.
    fn register(&self, number: u64) -> Option<(RegisterId, usize)> {
        let (number, Budget { vgprs, agprs, .. }, lanes) =
            (usize::try_from(number).ok()?, *self.budget, self.wave.lanes);
        let (first, index, count) = match (number, lanes) {
            (1, 32) | (17, 64) => return Some((EXEC, lanes / 32)),
            (32..96, _) => return Some((number - 32, 1)),
            (1088..1130, _) => return Some((number - 1088 + 64, 1)),
            (512, 32) | (768, 64) => return Some((VCC, lanes / 32)),
            (1536..2048, 32) => (VECTORS, number - 1536, vgprs),
            (3584..4096, 32) => (VECTORS, number - 3584 + 512, vgprs),
            (2560..2816, 64) => (VECTORS, number - 2560, vgprs),
            (2048..2304, 32) => (VECTORS + vgprs, number - 2048, agprs),
            (3072..3328, 64) => (VECTORS + vgprs, number - 3072, agprs),
            _ => return None,
        };
        (index < count).then_some((first + index, lanes))
    }
}

impl dwarf::Machine for Stopped<'_> {
    fn lane(&self) -> u64 {
        self.lane as u64
    }

    fn register_size(&self, register: u64) -> Option<u64> {
        self.register(register).map(|(_, dwords)| 4 * dwords as u64)
    }

    fn read_register(&self, register: u64, offset: u64, bytes: &mut [u8]) -> bool {
        self.register(register).is_some_and(|(id, _)| {
            show_register(offset, bytes, 4, |dword| match id {
                VECTORS.. => self.wave.lane(id, dword as usize),
                _ => self.wave.scalar(Scalar::Register(id + dword as usize)),
            })
        })
    }

    fn read_memory(&self, space: u64, address: u64, bytes: &mut [u8]) -> bool {
        let (mut lane, lanes) = (self.lane, self.wave.lanes as u32);
        let place = match (space, u32::try_from(address)) {
            // No buffer lies this low, so it is an address in the code object.
            (0, _) if address < self.image.1 => Flat::Global(self.image.0 + address),
            (0, _) => Flat::Global(address),
            (1, _) => Flat::of(address),
            (3, Ok(address)) => Flat::Shared(address),
            (5, Ok(address)) => Flat::Private(address),
            // The wave's scratch memory, in which the lanes' dwords alternate.
            (6, Ok(address)) if address as usize % 4 + bytes.len() <= 4 => {
                lane = (address / 4 % lanes) as usize;
                Flat::Private(address / 4 / lanes * 4 + address % 4)
            }
            _ => return false,
        };
        let span = match place {
            Flat::Global(address) => self.global.span(address, bytes.len()).ok(),
            Flat::Shared(address) => self.shared.span(address.into(), bytes.len()),
            Flat::Private(address) => self.wave.private[lane].span(address.into(), bytes.len()),
        };
        show(span, bytes)
    }
}
