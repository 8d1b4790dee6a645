//! Private memory, which is a run of registers that the address register indexes.

use r600_isa::AluOp::{AND_INT, CNDE_INT, LSHL, LSHR, XOR_INT};

use super::Selector;
use super::memory::Place;
use crate::frame::COLUMN_CHANNEL;
use crate::mir::{Action, Cell, Operand, Order, state};

impl Selector<'_> {
    /// The register of a piece, and what to add to it if that is no constant.
    fn register_of(&mut self, place: Place) -> (u8, Option<Operand>) {
        let shift = if self.frame.is_interleaved { 4 } else { 2 };
        let first = self.frame.input_registers;
        let address = self.address(place);
        match address.bits() {
            // Code that no run reaches may have any address.
            Some(address) => (
                first + (address >> shift).min(u32::from(self.frame.private_registers) - 1) as u8,
                None,
            ),
            None => {
                // The pieces of an access share an index, and so one setting of the address register.
                let is_aligned = self
                    .known_low_bits(Place { offset: 0, align_log2: 0, ..place }, shift)
                    == Some(0)
                    || place.align_log2 >= shift;
                let rows = place.offset >> shift;
                let (address, rows) = match is_aligned && rows < self.frame.private_registers.into()
                {
                    true => (self.get(place.address), rows as u8),
                    false => (address, 0),
                };
                (first + rows, Some(self.immediate(LSHR, address, shift)))
            }
        }
    }

    fn read_cell(&mut self, place: Place, channel: u8) -> Operand {
        let (register, index) = self.register_of(place);
        let action = Action::ReadPrivate(Cell { register, channel, is_indexed: index.is_some() });
        self.define(action, Order::reading(state::PRIVATE), index.as_slice()).into()
    }

    fn write_cell(&mut self, place: Place, channel: u8, data: Operand) {
        let (register, index) = self.register_of(place);
        let action = Action::WritePrivate(Cell { register, channel, is_indexed: index.is_some() });
        // A constant would need a lock, which the clause may not have room for once the index is set.
        let data = if data.bits().is_some() { data } else { self.in_register(data) };
        let operands = [data, index.unwrap_or(data)];
        self.push(
            action,
            Order::writing(state::PRIVATE),
            [None; 4],
            &operands[..1 + usize::from(index.is_some())],
        );
    }

    /// The dword in which a piece lies.
    pub(super) fn private_dword(&mut self, place: Place) -> Operand {
        if !self.frame.is_interleaved {
            return self.read_cell(place, COLUMN_CHANNEL);
        }
        self.pick_dword(place, |this, channel| this.read_cell(place, channel as u8))
    }

    pub(super) fn store_private(&mut self, place: Place, data: Operand) {
        let channel = match self.frame.is_interleaved {
            true => self.known_low_bits(place, 4).map(|byte| byte as u8 / 4),
            false => Some(COLUMN_CHANNEL),
        };
        let shift = if place.bytes < 4 { self.bit_offset(place) } else { Operand::ZERO };
        let [data, mask] = [data, Operand::of(u32::MAX >> (32 - 8 * place.bytes))]
            .map(|bits| self.alu(LSHL, [bits, shift]));
        let updated =
            |this: &mut Self, old| if place.bytes < 4 { this.blend(mask, data, old) } else { data };
        if let Some(channel) = channel {
            let old = if place.bytes < 4 { self.read_cell(place, channel) } else { data };
            let new = updated(self, old);
            return self.write_cell(place, channel, new);
        }
        // Only registers can be indexed, so every channel is written, and all but one as they were.
        let address = self.address(place);
        let wanted = self.immediate(AND_INT, address, 12);
        let olds = [0, 1, 2, 3].map(|channel| self.read_cell(place, channel));
        for (channel, old) in (0..).zip(olds) {
            let (differs, new) =
                (self.immediate(XOR_INT, wanted, 4 * u32::from(channel)), updated(self, old));
            let new = self.alu(CNDE_INT, [differs, new, old]);
            self.write_cell(place, channel, new);
        }
    }
}
