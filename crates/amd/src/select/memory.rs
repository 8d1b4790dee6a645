//! Loads, stores and atomics through pointers.

use amd_isa::{Cache, Class, Feature, Opcode, Setting, op};
use ir::{Access, AtomicOp, Flags, Ordering, Space, Type, Value};
use opt::Object;

use super::Selector;
use super::address::Address;
use super::atomic::Unit;
use super::ordering::Direction;
use super::value::{Dwords, Val};
use crate::mir::{self, Bank, Memory, MemoryFlags, Operand};

/// The opcodes of one kind of memory.
pub(super) struct Family {
    /// For a byte, 16 bits, and then one to four dwords.
    pub loads: [Opcode; 6],
    pub stores: [Opcode; 6],
    /// For a byte and for 16 bits that start at bit 16 of their register.
    pub high_stores: [Opcode; 2],
}

#[rustfmt::skip]
const GLOBAL: Family = Family {
    loads: [op::GLOBAL_LOAD_U8, op::GLOBAL_LOAD_U16, op::GLOBAL_LOAD_B32, op::GLOBAL_LOAD_B64, op::GLOBAL_LOAD_B96, op::GLOBAL_LOAD_B128],
    stores: [op::GLOBAL_STORE_B8, op::GLOBAL_STORE_B16, op::GLOBAL_STORE_B32, op::GLOBAL_STORE_B64, op::GLOBAL_STORE_B96, op::GLOBAL_STORE_B128],
    high_stores: [op::GLOBAL_STORE_D16_HI_B8, op::GLOBAL_STORE_D16_HI_B16],
};

#[rustfmt::skip]
const FLAT: Family = Family {
    loads: [op::FLAT_LOAD_U8, op::FLAT_LOAD_U16, op::FLAT_LOAD_B32, op::FLAT_LOAD_B64, op::FLAT_LOAD_B96, op::FLAT_LOAD_B128],
    stores: [op::FLAT_STORE_B8, op::FLAT_STORE_B16, op::FLAT_STORE_B32, op::FLAT_STORE_B64, op::FLAT_STORE_B96, op::FLAT_STORE_B128],
    high_stores: [op::FLAT_STORE_D16_HI_B8, op::FLAT_STORE_D16_HI_B16],
};

#[rustfmt::skip]
const SCRATCH: Family = Family {
    loads: [op::SCRATCH_LOAD_U8, op::SCRATCH_LOAD_U16, op::SCRATCH_LOAD_B32, op::SCRATCH_LOAD_B64, op::SCRATCH_LOAD_B96, op::SCRATCH_LOAD_B128],
    stores: [op::SCRATCH_STORE_B8, op::SCRATCH_STORE_B16, op::SCRATCH_STORE_B32, op::SCRATCH_STORE_B64, op::SCRATCH_STORE_B96, op::SCRATCH_STORE_B128],
    high_stores: [op::SCRATCH_STORE_D16_HI_B8, op::SCRATCH_STORE_D16_HI_B16],
};

#[rustfmt::skip]
const SHARED: Family = Family {
    loads: [op::DS_LOAD_U8, op::DS_LOAD_U16, op::DS_LOAD_B32, op::DS_LOAD_B64, op::DS_LOAD_B96, op::DS_LOAD_B128],
    stores: [op::DS_STORE_B8, op::DS_STORE_B16, op::DS_STORE_B32, op::DS_STORE_B64, op::DS_STORE_B96, op::DS_STORE_B128],
    high_stores: [op::DS_STORE_B8_D16_HI, op::DS_STORE_B16_D16_HI],
};

impl Family {
    /// The load of `dwords`, or of one value of `bits` if that is less than a dword.
    pub fn load(&self, bits: u32, dwords: usize) -> Opcode {
        self.loads[if matches!(bits, 8 | 16) { bits as usize / 16 } else { dwords + 1 }]
    }
}

/// The data of a store.
pub(super) struct Data {
    pub dwords: Dwords,
    /// The store of a value narrower than a dword.
    narrow: Option<Opcode>,
}

impl Data {
    pub fn opcode(&self, family: &Family, dwords: usize) -> Opcode {
        self.narrow.unwrap_or(family.stores[dwords + 1])
    }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn family(&self, space: Space) -> &'static Family {
        match self.unit(space) {
            _ if space == Space::Private => &SCRATCH,
            Unit::Global => &GLOBAL,
            Unit::Flat => &FLAT,
            Unit::Buffer => &super::buffer::BUFFER,
            Unit::Shared => &SHARED,
        }
    }

    pub(super) fn load(&mut self, value: Value, access: Access) -> Val {
        let ir::Inst { ty, flags, .. } = self.func[value];
        let [pointer] = self.args(value);
        let count =
            if ty == Type::Tuple { access.count.into() } else { ty.bits().div_ceil(32) as usize };
        if let Some(loaded) = self.scalar_load(value, access, count) {
            return loaded;
        }
        let cache = self.before_access(access, flags, Direction::Load);
        let memory = self.memory(value, access, MemoryFlags::READS);
        let address = self.address(access.space, pointer);
        let access = self.with_true_alignment(access, pointer);
        let bits = if ty == Type::Tuple { 32 * count as u32 } else { ty.bits() };
        let mut dwords = match self.piece_bits(access, bits) {
            Some(piece) => {
                self.load_pieces((access.space, address), [piece, bits], (cache, memory))
            }
            None => Dwords::new(),
        };
        while dwords.len() < count {
            let width = self.chunk(access, count - dwords.len());
            let opcode = self.family(access.space).load(ty.bits(), width);
            let address = self.pairable(access, address.plus(4 * dwords.len()), width, count);
            let (vector, scalar, offset) = self.address_operands(access.space, opcode, address);
            if let Some(paired) = self.pair_load(access, memory, opcode, vector.lo, offset) {
                dwords.extend(paired);
                continue;
            }
            let def = self.temp_group(Bank::Vector, width);
            self.access(opcode, &def, [vector, scalar], &[], (offset, cache, memory));
            self.record_unpaired(access, opcode);
            dwords.extend(def);
        }
        self.after_access(access, flags, Direction::Load);
        self.result_of(value, &dwords)
    }

    /// Loads on the scalar unit, whose cache sees no store of this kernel.
    fn scalar_load(&mut self, value: Value, access: Access, count: usize) -> Option<Val> {
        let ir::Inst { ty, flags, .. } = self.func[value];
        let [pointer] = self.args(value);
        let is_unchanged = match access.space {
            Space::Constant => true,
            Space::Global => flags.intersects(Flags::INVARIANT | Flags::NOT_CLOBBERED),
            _ => false,
        };
        let is_plain = access.ordering == Ordering::NotAtomic && !flags.contains(Flags::VOLATILE);
        if !is_unchanged || !is_plain || self.prepared.is_divergent(pointer) {
            return None;
        }
        // The low two bits of each part of the address are dropped.
        let (mut base, mut offset) = self.func.split_address(pointer);
        let is_aligned = |this: &Self, v: Value| {
            this.func.known(v).trailing_zeros() >= 2
                || matches!(
                    this.func[v].op,
                    ir::Op::KernelArguments | ir::Op::Amd(ir::AmdOp::ImplicitArguments)
                )
        };
        let mut shift = 0;
        if access.align_log2 < 2 {
            shift = 8 * (offset & 3) as u32;
            if !is_aligned(self, base) || ty == Type::Tuple || shift + ty.bits() > 32 {
                return None;
            }
            offset &= !3;
        } else if offset & 3 != 0 {
            (base, offset) = (pointer, 0);
        }
        let mut dwords = Dwords::new();
        if self.func[base].op == ir::Op::KernelArguments {
            let preloaded = self.registers.preloaded.iter().skip((offset / 4) as usize);
            dwords.extend(preloaded.take(count).copied());
        }
        let parts = self.base_and_dword(base).filter(|&(_, index)| {
            !index.is_vector()
                && index.bits().is_none()
                && is_aligned(self, self.func.args(base)[1])
        });
        let (base, index) = match parts {
            Some(parts) => parts,
            None if self.func[base].op == ir::Op::Amd(ir::AmdOp::ImplicitArguments) => {
                offset += i64::from(self.frame.hidden_offset);
                (self.registers.arguments, Operand::OFF)
            }
            None => (self.get(base), Operand::OFF),
        };
        let base = self.in_bank(Bank::Scalar, base);
        let memory = self.memory(value, access, MemoryFlags::READS);
        while dwords.len() < count {
            let log2 = (count - dwords.len()).min(16).ilog2() as usize;
            let opcode =
                [op::S_LOAD_B32, op::S_LOAD_B64, op::S_LOAD_B128, op::S_LOAD_B256, op::S_LOAD_B512]
                    [log2];
            let address =
                Address { scalar: base, vector: Val::NONE, offset }.plus(4 * dwords.len());
            let (base, index, offset) = if self.is_older {
                self.older_scalar_address(opcode, address, index)
            } else {
                // A negative offset is unreliable beside an offset register.
                let address = match address.offset {
                    ..0 => self.rebase(address, 1 << 12),
                    _ => self.fit_offset(opcode, address),
                };
                (address.scalar, index, address.offset as i32)
            };
            let base = self.in_bank(Bank::Scalar, base);
            let mut def = self.temp_group(Bank::Scalar, 1 << log2);
            dwords.extend_from_slice(&def);
            // After a page fault it runs again, and needs its address as it was.
            let may_replay = matches!(self.target.xnack(), Setting::Any | Setting::On);
            def[0].flags.set(mir::OperandFlags::EARLY, may_replay && log2 > 0);
            let inst = self.emit_groups(opcode, &def, &[&[], &[], &[base.lo, base.hi], &[index]]);
            (inst.modifiers.offset, inst.memory) = (offset, memory);
        }
        dwords[0] = self.shift(super::integer::LSHR, dwords[0], shift);
        Some(self.result_of(value, &dwords))
    }

    pub(super) fn store(&mut self, value: Value, access: Access) -> Val {
        let flags = self.func[value].flags;
        let args = self.func.args(value);
        let family = self.family(access.space);
        let mut data = self.store_data(family, &args[1..]);
        let cache = self.before_access(access, flags, Direction::Store);
        let memory = self.memory(value, access, MemoryFlags::WRITES);
        let address = self.address(access.space, args[0]);
        let access = self.with_true_alignment(access, args[0]);
        let (mut done, count) = (0, data.dwords.len());
        let bits =
            if data.narrow.is_some() { self.func[args[1]].ty.bits() } else { 32 * count as u32 };
        if let Some(piece) = self.piece_bits(access, bits) {
            self.store_pieces(
                (access.space, address),
                [piece, bits],
                &data.dwords,
                (cache, memory),
            );
            done = count;
        }
        while done < count {
            let width = self.chunk(access, count - done);
            let opcode = data.opcode(family, width);
            let chunk = &mut data.dwords[done..done + width];
            self.gather(Bank::Vector, chunk);
            let address = self.pairable(access, address.plus(4 * done), width, count);
            let (vector, scalar, offset) = self.address_operands(access.space, opcode, address);
            if !self.pair_store(access, memory, opcode, (vector.lo, offset), chunk) {
                self.access(opcode, &[], [vector, scalar], chunk, (offset, cache, memory));
                self.record_unpaired(access, opcode);
            }
            done += width;
        }
        self.after_access(access, flags, Direction::Store);
        Val::NONE
    }

    pub(super) fn store_data(&mut self, family: &Family, values: &[Value]) -> Data {
        let bits = self.func[values[0]].ty.bits();
        if bits < 32 {
            let index = bits as usize / 16;
            let (dword, opcode) = match self.part(values[0]) {
                (whole, 16) if !self.is_older => (whole, family.high_stores[index]),
                _ => (self.dword(values[0]), family.stores[index]),
            };
            return Data { dwords: Dwords::from_slice(&[dword]), narrow: Some(opcode) };
        }
        let mut dwords = Dwords::new();
        for &value in values {
            dwords.extend(self.get(value).dwords());
        }
        Data { dwords, narrow: None }
    }

    /// How many of the remaining dwords one instruction moves. LDS is slow unless aligned.
    pub(super) fn chunk(&self, access: Access, remaining: usize) -> usize {
        if self.is_older || self.target.has(Feature::LdsMisalignedBug) {
            return self.strict_chunk(access, remaining);
        }
        match (access.space, access.align_log2) {
            (Space::Shared, 2) => 1,
            (Space::Shared, 3) => remaining.min(2),
            _ => remaining.min(4),
        }
    }

    pub(super) fn atomic(
        &mut self,
        value: Value,
        operation: AtomicOp,
        access: Access,
    ) -> Option<Val> {
        let ir::Inst { ty, flags, .. } = self.func[value];
        let args = self.func.args(value);
        // LDS has no exchange that gives nothing.
        let returns = self.prepared.uses(value) > 0
            || operation == AtomicOp::Exchange && access.space == Space::Shared;
        let opcode = super::atomic::opcode(self.unit(access.space), operation, ty, returns)?;
        let reversed =
            super::atomic::with_reversed_data(opcode).filter(|_| !self.target.has(opcode));
        let opcode = Some(reversed.unwrap_or(opcode)).filter(|&opcode| self.target.has(opcode))?;
        let mut data = self.atomic_data(&args[1..]);
        let direction = Direction::Atomic { returns };
        let cache = self.before_access(access, flags, direction);
        let memory = self.memory(value, access, MemoryFlags::READS | MemoryFlags::WRITES);
        let address = self.address(access.space, args[0]);
        let (vector, scalar, offset) = self.address_operands(access.space, opcode, address);
        let width = ty.bits() as usize / 32;
        self.unpaired.clear();
        if access.space == Space::Shared {
            data.chunks_mut(width).for_each(|operand| self.gather(Bank::Vector, operand));
        } else {
            self.gather(Bank::Vector, &mut data);
        }
        // Through a resource, the old value comes back in the data's registers.
        let results = if opcode.class() == Class::Buffer { data.len() } else { width };
        let def = self.temp_group(Bank::Vector, if returns { results } else { 0 });
        if access.space == Space::Shared {
            data.rotate_left(if reversed.is_some() { width } else { 0 });
            let (first, second) = data.split_at(width);
            let inst = self.emit_groups(opcode, &def, &[&[vector.lo], first, second]);
            (inst.modifiers.offset, inst.memory) = (offset, memory);
        } else {
            self.access(opcode, &def, [vector, scalar], &data, (offset, cache, memory));
        }
        self.after_access(access, flags, direction);
        Some(Val::of(&def[..def.len().min(width)]))
    }

    /// The new value comes first, and then any expected one.
    pub(super) fn atomic_data(&mut self, operands: &[Value]) -> Dwords {
        let mut dwords = Dwords::new();
        for &operand in operands.iter().rev() {
            dwords.extend(self.get(operand).dwords());
        }
        dwords
    }

    pub(super) fn access(
        &mut self,
        opcode: Opcode,
        def: &[Operand],
        address: [Val; 2],
        data: &[Operand],
        (offset, cache, memory): (i32, Cache, Memory),
    ) {
        if self.is_older && opcode.class() == Class::Buffer {
            return self.access_through_resource(
                opcode,
                def,
                address,
                data,
                (offset, cache, memory),
            );
        }
        let [vector, scalar] = address.map(|val| [val.lo, val.hi]);
        let width = |val: Val| 1 + usize::from(val.is_wide());
        let uses = [&vector[..width(address[0])], data, &scalar[..width(address[1])]];
        let inst = self.emit_groups(opcode, def, &uses);
        (inst.modifiers.offset, inst.modifiers.cache, inst.memory) = (offset, cache, memory);
    }

    /// What the scheduler may assume about an access.
    fn memory(&mut self, value: Value, access: Access, mut flags: MemoryFlags) -> mir::Memory {
        let promises = self.func[value].flags;
        if access.ordering != Ordering::NotAtomic || promises.contains(Flags::VOLATILE) {
            flags |= MemoryFlags::ORDERED;
        }
        flags |= match access.space {
            // Its spaces tell it from the flat instructions that stand for global ones.
            Space::Flat if self.is_older => {
                self.unpaired.clear();
                MemoryFlags::ALL_SPACES
            }
            Space::Constant if flags == MemoryFlags::READS => MemoryFlags::empty(),
            _ if promises.contains(Flags::INVARIANT) && flags == MemoryFlags::READS => {
                MemoryFlags::empty()
            }
            Space::Global | Space::Constant | Space::Parameter => MemoryFlags::GLOBAL,
            Space::Shared | Space::Cluster => MemoryFlags::SHARED,
            Space::Private => MemoryFlags::PRIVATE,
            Space::Flat => {
                self.unpaired.clear();
                MemoryFlags::ALL_SPACES
            }
        };
        Memory { flags, object: self.object_number(self.func.args(value)[0], access.space) }
    }

    /// Numbers objects so that different numbers never overlap.
    fn object_number(&mut self, pointer: Value, space: Space) -> u8 {
        const MAY_ALIAS: Object = Object::Argument { index: 0, no_alias: false };
        let object = match self.prepared.object(pointer) {
            Object::Unknown => return 0,
            Object::Argument { no_alias: false, .. } if space != Space::Global => return 0,
            // An argument may point to a variable.
            Object::Global(_) if space == Space::Flat => return 0,
            Object::Argument { no_alias: false, .. } => MAY_ALIAS,
            Object::Global(_) if space != Space::Shared => MAY_ALIAS,
            object => object,
        };
        match self.objects.iter().position(|&known| known == object) {
            Some(index) => index as u8 + 1,
            None if self.objects.len() < 64 => {
                self.objects.push(object);
                self.objects.len() as u8
            }
            None => 0,
        }
    }
}
