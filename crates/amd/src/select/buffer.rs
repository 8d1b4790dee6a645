//! Accesses through buffer resources.

use amd_isa::{Cache, Flags, Modifiers, Opcode, is_inline, offset_range, op};
use ir::{AtomicOp, Error, Op, Type, Value};

use super::Selector;
use super::atomic::{self, Unit};
use super::memory::Family;
use super::value::{Dwords, Val};
use crate::mir::{Bank, MemoryFlags, Operand, OperandFlags, WaitFor};

#[rustfmt::skip]
const BUFFER: Family = Family {
    loads: [op::BUFFER_LOAD_U8, op::BUFFER_LOAD_U16, op::BUFFER_LOAD_B32, op::BUFFER_LOAD_B64, op::BUFFER_LOAD_B96, op::BUFFER_LOAD_B128],
    stores: [op::BUFFER_STORE_B8, op::BUFFER_STORE_B16, op::BUFFER_STORE_B32, op::BUFFER_STORE_B64, op::BUFFER_STORE_B96, op::BUFFER_STORE_B128],
    high_stores: [op::BUFFER_STORE_D16_HI_B8, op::BUFFER_STORE_D16_HI_B16],
};

/// In the cache-policy operand.
const VOLATILE: u32 = 1 << 31;

/// The operands that every buffer operation starts with.
#[derive(Clone, Copy)]
struct Operands<'a> {
    resource: &'a [Value],
    index: Option<Value>,
    offset: Value,
    scalar_offset: Value,
    policy: u32,
    data: &'a [Value],
}

impl<'a> Selector<'a> {
    fn buffer_operands(&self, value: Value, indexed: bool) -> Result<Operands<'a>, Error> {
        let (resource, rest) = self.func.args(value).split_at(4);
        let (index, rest) = rest.split_at(indexed.into());
        if resource.iter().chain(&rest[1..2]).any(|&v| self.prepared.is_divergent(v)) {
            return Err(self.error(
                "a buffer's resource and scalar offset must be the same in every lane; \
                 pass them through llvm.amdgcn.readfirstlane if they are",
            ));
        }
        let (index, policy) = (index.first().copied(), self.immediate(rest[2]));
        Ok(Operands {
            resource,
            index,
            offset: rest[0],
            scalar_offset: rest[1],
            policy,
            data: &rest[3..],
        })
    }

    pub(super) fn buffer_load(
        &mut self,
        value: Value,
        indexed: bool,
        count: u8,
    ) -> Result<Val, Error> {
        let operands = self.buffer_operands(value, indexed)?;
        let (count, bits) = (usize::from(count), self.func[value].ty.bits());
        let mut dwords = Dwords::new();
        while dwords.len() < count {
            let width = (count - dwords.len()).min(4);
            let loaded =
                self.buffer(BUFFER.load(bits, width), operands, dwords.len(), width, &mut []);
            dwords.extend(loaded);
        }
        Ok(self.result_of(value, &dwords))
    }

    pub(super) fn buffer_store(&mut self, value: Value, indexed: bool) -> Result<Val, Error> {
        let operands = self.buffer_operands(value, indexed)?;
        let data = self.store_data(&BUFFER, operands.data);
        for (index, chunk) in data.dwords.clone().chunks_mut(4).enumerate() {
            self.buffer(data.opcode(&BUFFER, chunk.len()), operands, 4 * index, 0, chunk);
        }
        Ok(Val::NONE)
    }

    pub(super) fn buffer_atomic(
        &mut self,
        value: Value,
        indexed: bool,
        operation: AtomicOp,
    ) -> Result<Val, Error> {
        let operands = self.buffer_operands(value, indexed)?;
        let (ty, returns) = (self.func[value].ty, self.prepared.uses(value) > 0);
        let opcode =
            atomic::opcode(Unit::Buffer, operation, ty, returns).filter(|&it| self.target.has(it));
        let opcode = opcode.ok_or_else(|| self.unsupported(value))?;
        let mut data = self.atomic_data(operands.data);
        let results = if returns { data.len() } else { 0 };
        let old = self.buffer(opcode, operands, 0, results, &mut data);
        Ok(Val::of(&old[..results.min(ty.bits() as usize / 32)]))
    }

    /// The lane's offset as a register and a constant. The range check sees their true sum, so
    /// only a sum that cannot wrap may be split.
    fn buffer_offset(&mut self, offset: Value) -> (Operand, u32) {
        let ir::Inst { op, ty, flags, .. } = self.func[offset];
        let is_exact = match op {
            Op::Add | Op::PtrAdd => flags.contains(ir::Flags::NO_UNSIGNED_WRAP),
            Op::Or => flags.contains(ir::Flags::DISJOINT),
            _ => false,
        };
        if let (true, Type::I32, &[base, addend]) = (is_exact, ty, self.func.args(offset))
            && let Some(addend) = self.func.constant(addend)
        {
            return (self.dword(base), addend as u32);
        }
        match self.dword(offset) {
            dword if dword.bits().is_some() => (Operand::constant(0), dword.value),
            dword => (dword, 0),
        }
    }

    fn buffer(
        &mut self,
        opcode: Opcode,
        operands: Operands,
        skipped: usize,
        results: usize,
        data: &mut [Operand],
    ) -> Dwords {
        let mut resource = self.dwords(operands.resource);
        self.gather(Bank::Scalar, &mut resource);
        let (mut lane, constant) = self.buffer_offset(operands.offset);
        let constant = constant.wrapping_add(4 * skipped as u32);
        let offset = constant & *offset_range(self.target, opcode).end() as u32;
        if offset != constant {
            lane = self.shared_sum(lane.into(), (constant - offset).into()).lo;
        }
        let cache = Cache::from_bits_retain(operands.policy as u8 & 7);
        let mut modifiers = Modifiers { offset: offset as i32, cache, ..Modifiers::default() };
        let mut address = Dwords::new();
        if let Some(index) = operands.index {
            address.push(self.dword(index));
            modifiers.flags |= Flags::IDXEN;
        }
        if lane.bits() != Some(0) {
            address.push(lane);
            modifiers.flags |= Flags::OFFEN;
        }
        self.gather(Bank::Vector, &mut address);
        let mut scalar_offset = self.dword(operands.scalar_offset);
        if !scalar_offset
            .bits()
            .is_some_and(|bits| is_inline(self.target, amd_isa::Type::B32, bits.into()))
        {
            scalar_offset = self.in_bank(Bank::Scalar, scalar_offset).lo;
        }
        self.gather(Bank::Vector, data);

        let is_volatile = operands.policy & VOLATILE != 0;
        let is_atomic = opcode.is(amd_isa::Traits::ATOMIC);
        let mut flags = MemoryFlags::GLOBAL;
        flags.set(MemoryFlags::READS, is_atomic || data.is_empty());
        flags.set(MemoryFlags::WRITES, !data.is_empty());
        flags.set(MemoryFlags::ORDERED, is_atomic || is_volatile);
        if is_atomic {
            // The bit asks for the old value, which comes back in the data's registers.
            modifiers.cache.remove(Cache::GLC);
            data[0].flags.set(OperandFlags::TIED, results > 0);
        } else if is_volatile {
            modifiers.cache |= if data.is_empty() { Cache::GLC | Cache::DLC } else { Cache::DLC };
        }
        let def = self.temp_group(Bank::Vector, results);
        let inst = self.emit_groups(opcode, &def, &[&address, data, &resource, &[scalar_offset]]);
        (inst.modifiers, inst.memory.flags) = (modifiers, flags);
        if is_volatile {
            self.wait(if results > 0 { WaitFor::LOADS } else { WaitFor::STORES });
        }
        def
    }
}
