//! The accesses that take other instructions on GFX6 to GFX8. Global memory is reached by flat
//! instructions, or on GFX6 through a buffer resource, and most misaligned accesses go in pieces.

use amd_isa::{Cache, Feature, Flags, Generation, Opcode, offset_range};
use ir::{Access, Op, Space};

use super::Selector;
use super::address::Address;
use super::atomic::Unit;
use super::integer::{LSHR, SHL};
use super::value::{Dwords, Purpose, Val};
use crate::mir::{Bank, Memory, Operand, OperandFlags};

/// The last dword of a resource for global memory: a 32-bit format, and the process's addresses.
const GLOBAL_FORMAT: u32 = 0x0100_f000;

impl Selector<'_> {
    /// Which instructions reach a space.
    #[inline]
    pub(super) fn unit(&self, space: Space) -> Unit {
        match Unit::from(space) {
            Unit::Global if self.is_older && self.target.has(Feature::FlatAddressSpace) => {
                Unit::Flat
            }
            Unit::Global if self.is_older => Unit::Buffer,
            unit => unit,
        }
    }

    /// Without apertures, a flat pointer can only be a global one.
    #[inline]
    pub(super) fn reachable(&self, access: Access) -> Access {
        let is_global = access.space == Space::Flat && !self.target.has(Feature::FlatAddressSpace);
        if is_global { Access { space: Space::Global, ..access } } else { access }
    }

    /// The most dwords that one instruction moves, where that has more bounds than its encoding.
    pub(super) fn strict_chunk(&self, access: Access, remaining: usize) -> usize {
        let has = |feature| self.target.has(feature);
        let aligned = 1 << access.align_log2.saturating_sub(2).min(2);
        let most = match access.space {
            // Lanes' dwords are interleaved there, and the address does not skip over the others'.
            Space::Private | Space::Flat if self.is_older => 1,
            Space::Shared if !has(Feature::CIInsts) => aligned.min(2),
            Space::Shared | Space::Flat => aligned,
            _ => 4,
        };
        match remaining.min(most) {
            3 if !has(Feature::CIInsts) => 2,
            width => width,
        }
    }

    /// The bits of each piece, if an access to values of `bits` must go in smaller ones.
    #[inline]
    pub(super) fn piece_bits(&self, access: Access, bits: u32) -> Option<u32> {
        let is_lenient = || {
            let ability = match access.space {
                Space::Shared => Feature::UnalignedDSAccess,
                Space::Private | Space::Flat => Feature::UnalignedScratchAccess,
                _ => Feature::UnalignedBufferAccess,
            };
            self.target.has(ability) && self.target.has(Feature::UnalignedAccessMode)
        };
        let piece = 8 << access.align_log2.min(2);
        (piece < bits.min(32) && !is_lenient()).then_some(piece)
    }

    pub(super) fn load_pieces(
        &mut self,
        (space, address): (Space, Address),
        [piece, total]: [u32; 2],
        (cache, memory): (Cache, Memory),
    ) -> Dwords {
        let opcode = self.family(space).load(piece, 1);
        let mut dwords = Dwords::from_elem(Operand::constant(0), total.div_ceil(32) as usize);
        for first in (0..total).step_by(piece as usize) {
            let (vector, scalar, offset) =
                self.address_operands(space, opcode, address.plus(first as usize / 8));
            let part = self.temp(Bank::Vector);
            self.access(opcode, &[part], [vector, scalar], &[], (offset, cache, memory));
            let (part, dword) =
                (self.shift(SHL, part, first % 32), &mut dwords[first as usize / 32]);
            *dword = self.logic(Op::Or, part, *dword);
        }
        self.unpaired.clear();
        dwords
    }

    pub(super) fn store_pieces(
        &mut self,
        (space, address): (Space, Address),
        [piece, total]: [u32; 2],
        dwords: &[Operand],
        (cache, memory): (Cache, Memory),
    ) {
        let opcode = self.family(space).stores[piece as usize / 16];
        for first in (0..total).step_by(piece as usize) {
            let part = self.shift(LSHR, dwords[first as usize / 32], first % 32);
            let part = self.vector(part).lo;
            let (vector, scalar, offset) =
                self.address_operands(space, opcode, address.plus(first as usize / 8));
            self.access(opcode, &[], [vector, scalar], &[part], (offset, cache, memory));
        }
        self.unpaired.clear();
    }

    /// Moves the parts of an address that the instruction for `space` has no operand for.
    pub(super) fn older_address(&mut self, space: Space, address: Address) -> Address {
        let Address { scalar, vector, offset } = address;
        let whole = |vector| Address { scalar: Val::NONE, vector, offset };
        match self.unit(space) {
            Unit::Buffer if vector != Val::NONE && !vector.is_wide() => {
                Address { vector: Val { hi: Operand::constant(0), ..vector }, ..address }
            }
            Unit::Buffer => address,
            _ if scalar == Val::NONE => address,
            // In scratch memory, a scalar offset would count the bytes of all lanes.
            _ if vector == Val::NONE => whole(scalar),
            _ => {
                let sum =
                    self.once(Purpose::LaneAddress, &[scalar.lo, scalar.hi, vector.lo], |this| {
                        let sum =
                            this.add64(scalar, Val { lo: vector.lo, hi: Operand::constant(0) });
                        [sum.lo, sum.hi, Operand::OFF, Operand::OFF]
                    });
                whole(Val::of(&sum))
            }
        }
    }

    /// An access to global memory on GFX6: the resource holds the scalar part of the address.
    pub(super) fn access_through_resource(
        &mut self,
        opcode: Opcode,
        def: &[Operand],
        [vector, scalar]: [Val; 2],
        data: &[Operand],
        (offset, cache, memory): (i32, Cache, Memory),
    ) {
        let base = if scalar == Val::NONE { Val::constant64(0) } else { scalar };
        let resource = self.once(Purpose::Resource, &[base.lo, base.hi], |this| {
            // The stride and the swizzle lie above the address.
            let high = match base.hi.bits() {
                Some(bits) => Operand::constant(bits & 0xffff),
                None => this.logic(Op::And, base.hi, Operand::constant(0xffff)),
            };
            let words =
                [base.lo, high, Operand::constant(u32::MAX), Operand::constant(GLOBAL_FORMAT)];
            words.map(|word| {
                if word == base.lo || word.bits().is_some() {
                    this.copy(Bank::Scalar, word)
                } else {
                    word
                }
            })
        });
        let mut data = Dwords::from_slice(data);
        if !def.is_empty() && !data.is_empty() {
            data[0].flags |= OperandFlags::TIED;
        }
        let address: Dwords = vector.dwords().collect();
        let inst =
            self.emit_groups(opcode, def, &[&address, &data, &resource, &[Operand::constant(0)]]);
        (inst.modifiers.offset, inst.modifiers.cache, inst.memory) = (offset, cache, memory);
        inst.modifiers.flags.set(Flags::ADDR64, vector.is_wide());
    }

    /// The base, the offset register and the immediate of a scalar load, which can have only one of
    /// the last two. Before GFX8 the immediate counts dwords.
    pub(super) fn older_scalar_address(
        &mut self,
        opcode: Opcode,
        mut address: Address,
        index: Operand,
    ) -> (Val, Operand, i32) {
        if address.offset != 0 && index != Operand::OFF {
            address = self.rebase(address, 1);
        } else if u32::try_from(address.offset).is_err() {
            address = self.rebase(address, 1 << 10);
        }
        let units =
            if self.target.since(Generation::Gfx8) { address.offset } else { address.offset / 4 };
        match units <= i64::from(*offset_range(self.target, opcode).end()) {
            true => (address.scalar, index, units as i32),
            false => (address.scalar, self.in_bank(Bank::Scalar, address.offset as u32).lo, 0),
        }
    }

    /// Before GFX9 no register holds the apertures, but the queue does.
    pub(super) fn aperture_from_queue(&mut self, space: Space) -> Operand {
        if self.registers.queue == Val::NONE {
            // A shader has no queue, so none of its flat pointers lies in an aperture.
            return Operand::constant(u32::MAX);
        }
        let offset = if space == Space::Shared { 0x40 } else { 0x44 };
        let loaded = self.once(Purpose::Aperture, &[Operand::constant(offset)], |this| {
            let queue =
                Address { scalar: this.registers.queue, vector: Val::NONE, offset: offset.into() };
            let (base, _, offset) =
                this.older_scalar_address(amd_isa::op::S_LOAD_B32, queue, Operand::OFF);
            let aperture = this.temp(Bank::Scalar);
            let inst = this.emit_groups(
                amd_isa::op::S_LOAD_B32,
                &[aperture],
                &[&[], &[], &[base.lo, base.hi], &[]],
            );
            (inst.modifiers.offset, inst.memory.flags) = (offset, crate::mir::MemoryFlags::READS);
            [aperture; 4]
        });
        loaded[0]
    }
}
