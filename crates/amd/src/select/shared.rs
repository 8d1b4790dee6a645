//! Joins two LDS accesses from one address register into one instruction with two offsets.

use amd_isa::{Opcode, op};
use ir::{Access, Space};

use super::Selector;
use super::address::Address;
use super::value::Dwords;
use crate::mir::{self, Bank, Memory, MemoryFlags, Operand};

/// Joining accesses that lie farther apart would hold registers for too long.
const MAX_DISTANCE: usize = 48;
const MAX_CANDIDATES: usize = 16;

/// An access that a later one may join. The list holds only loads, or only stores.
#[derive(Clone, Copy)]
pub(super) struct Unpaired {
    opcode: Opcode,
    is_store: bool,
    address: Operand,
    offset: i32,
    index: usize,
}

/// The bytes of an access that can be paired, and the paired opcodes for strides of 1 and 64.
fn paired_forms(opcode: Opcode) -> Option<(i32, [Opcode; 2])> {
    Some(match opcode {
        op::DS_LOAD_B32 => (4, [op::DS_LOAD_2ADDR_B32, op::DS_LOAD_2ADDR_STRIDE64_B32]),
        op::DS_LOAD_B64 => (8, [op::DS_LOAD_2ADDR_B64, op::DS_LOAD_2ADDR_STRIDE64_B64]),
        op::DS_STORE_B32 => (4, [op::DS_STORE_2ADDR_B32, op::DS_STORE_2ADDR_STRIDE64_B32]),
        op::DS_STORE_B64 => (8, [op::DS_STORE_2ADDR_B64, op::DS_STORE_2ADDR_STRIDE64_B64]),
        _ => return None,
    })
}

/// The opcode and the two 8-bit fields that reach both offsets.
fn encode_pair(opcode: Opcode, offsets: [i32; 2]) -> Option<(Opcode, [u8; 2])> {
    let (size, forms) = paired_forms(opcode).filter(|_| offsets[0] != offsets[1])?;
    [size, 64 * size].into_iter().zip(forms).find_map(|(unit, form)| {
        let field = |offset: i32| u8::try_from(offset / unit).ok().filter(|_| offset % unit == 0);
        Some((form, [field(offsets[0])?, field(offsets[1])?]))
    })
}

fn is_aligned(access: Access, opcode: Opcode) -> bool {
    paired_forms(opcode).is_some_and(|(size, _)| access.align_log2 >= size.ilog2() as u8)
}

impl Selector<'_> {
    /// Brings the pieces of a split access within reach of the paired forms.
    pub(super) fn pairable(
        &mut self,
        access: Access,
        address: Address,
        width: usize,
        count: usize,
    ) -> Address {
        let reach = 1024 * width as i64;
        let is_split = access.space == Space::Shared && width <= 2 && count >= 4 * width;
        if is_split && address.offset >= reach { self.rebase(address, reach) } else { address }
    }

    fn take_partner(
        &mut self,
        (access, memory): (Access, Memory),
        opcode: Opcode,
        address: Operand,
        offset: i32,
    ) -> Option<(usize, Opcode, [u8; 2])> {
        if memory.flags.contains(MemoryFlags::ORDERED) || !is_aligned(access, opcode) {
            return None;
        }
        let oldest = self.out.blocks[self.block].insts.len().saturating_sub(MAX_DISTANCE);
        let (place, (form, fields)) =
            self.unpaired.iter().enumerate().rev().find_map(|(place, it)| {
                let fits = it.opcode == opcode && it.address == address && it.index >= oldest;
                Some((place, encode_pair(opcode, [it.offset, offset]).filter(|_| fits)?))
            })?;
        Some((self.unpaired.remove(place).index, form, fields))
    }

    /// Adds a load to an earlier one.
    pub(super) fn pair_load(
        &mut self,
        access: Access,
        memory: Memory,
        opcode: Opcode,
        address: Operand,
        offset: i32,
    ) -> Option<Dwords> {
        if access.space != Space::Shared {
            return None;
        }
        self.unpaired.retain(|it| !it.is_store);
        let (index, form, [first, second]) =
            self.take_partner((access, memory), opcode, address, offset)?;
        let earlier = self.out.blocks[self.block].insts[index];
        let added = self.temp_group(Bank::Vector, earlier.def_count.into());
        let mut defs: Dwords = self.out.defs(&earlier).into();
        defs.extend(added.iter().map(|&dword| Operand { width: 0, ..dword }));
        defs[0].width *= 2;
        let mut pair = self.out.inst(mir::Op::Machine(form), &defs, &[address], earlier.loc);
        (pair.modifiers.offset, pair.modifiers.offset1) = (first.into(), second);
        pair.memory = either(earlier.memory, memory);
        self.out.blocks[self.block].insts[index] = pair;
        Some(added)
    }

    /// Emits a store together with an earlier one.
    pub(super) fn pair_store(
        &mut self,
        access: Access,
        memory: Memory,
        opcode: Opcode,
        (address, offset): (Operand, i32),
        data: &[Operand],
    ) -> bool {
        if access.space != Space::Shared {
            return false;
        }
        // An earlier store can move down only past those that it surely does not overlap.
        let end = offset + 4 * data.len() as i32;
        self.unpaired.retain(|it| {
            let size = paired_forms(it.opcode).map_or(0, |forms| forms.0);
            let is_apart = it.offset + size <= offset || end <= it.offset;
            it.is_store && it.address == address && is_apart
        });
        let Some((index, form, [first, second])) =
            self.take_partner((access, memory), opcode, address, offset)
        else {
            return false;
        };
        // Its place is kept by dead code, so that indices stay as they are.
        let unused = self.temp(Bank::Scalar);
        let nothing = self.out.inst(
            mir::Op::Machine(op::S_MOV_B32),
            &[unused],
            &[Operand::constant(0)],
            self.loc,
        );
        let earlier = std::mem::replace(&mut self.out.blocks[self.block].insts[index], nothing);
        let earlier_data: Dwords = self.out.uses(&earlier)[1..=data.len()].into();
        let pair = self.emit_groups(form, &[], &[&[address], &earlier_data, data]);
        (pair.modifiers.offset, pair.modifiers.offset1) = (first.into(), second);
        pair.memory = either(earlier.memory, memory);
        true
    }

    /// Offers the instruction just emitted to later accesses.
    pub(super) fn record_unpaired(&mut self, access: Access, opcode: Opcode) {
        let index = self.out.blocks[self.block].insts.len() - 1;
        let inst = self.out.blocks[self.block].insts[index];
        if inst.memory.flags.contains(MemoryFlags::ORDERED) {
            self.unpaired.clear();
        } else if is_aligned(access, opcode) {
            if self.unpaired.len() == MAX_CANDIDATES {
                self.unpaired.remove(0);
            }
            let (address, offset) = (self.out.uses(&inst)[0], inst.modifiers.offset);
            let is_store = inst.def_count == 0;
            self.unpaired.push(Unpaired { opcode, is_store, address, offset, index });
        }
    }
}

fn either(a: Memory, b: Memory) -> Memory {
    Memory { flags: a.flags | b.flags, object: if a.object == b.object { a.object } else { 0 } }
}
