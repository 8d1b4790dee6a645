//! Accesses through buffer resources.

use amd_isa::{
    Cache, Feature, Flags, Generation, Inst, Modifiers, Opcode, OperandInfo, Reg, Target, encode,
    is_inline, offset_range, op, slot,
};
use ir::{AtomicOp, Error, Op, Scope, Space, Type, Value};

use super::Selector;
use super::atomic::{self, Unit};
use super::memory::Family;
use super::value::{Dwords, Val};
use crate::mir::{Bank, MemoryFlags, Operand, OperandFlags, WaitFor};

#[rustfmt::skip]
pub(super) const BUFFER: Family = Family {
    loads: [op::BUFFER_LOAD_U8, op::BUFFER_LOAD_U16, op::BUFFER_LOAD_B32, op::BUFFER_LOAD_B64, op::BUFFER_LOAD_B96, op::BUFFER_LOAD_B128],
    stores: [op::BUFFER_STORE_B8, op::BUFFER_STORE_B16, op::BUFFER_STORE_B32, op::BUFFER_STORE_B64, op::BUFFER_STORE_B96, op::BUFFER_STORE_B128],
    high_stores: [op::BUFFER_STORE_D16_HI_B8, op::BUFFER_STORE_D16_HI_B16],
};

/// The bits of an intrinsic's cache policy that go into the instruction.
pub(super) fn cache_policy(target: &Target, policy: u32) -> Cache {
    let known = if target.since(Generation::Gfx12) {
        Cache::TH | Cache::SCOPE_SYS
    } else if target.since(Generation::Gfx10) {
        Cache::GLC | Cache::SLC | Cache::DLC
    } else if target.has(Feature::GFX90AInsts) {
        Cache::SC0 | Cache::NT | Cache::SC1
    } else {
        Cache::GLC | Cache::SLC
    };
    Cache::from_bits_retain(policy as u8) & known
}

/// Picks among the loads into shared memory of 1, 2, 4, 12 and 16 bytes.
fn by_size(opcodes: [Opcode; 5], bytes: u8) -> Opcode {
    opcodes[[1, 2, 4, 12].iter().filter(|&&size| size < bytes).count()]
}

/// The operands that every buffer operation starts with.
#[derive(Clone, Copy)]
struct Operands<'a> {
    resource: &'a [Value],
    index: Option<Value>,
    offset: Value,
    scalar_offset: Value,
    policy: u32,
    is_volatile: bool,
    /// Of a typed access.
    format: u8,
    has_status: bool,
    data: &'a [Value],
}

impl<'a> Selector<'a> {
    /// Legalization has put a loop around any access whose scalar operands differ among lanes.
    pub(super) fn require_uniform(&self, values: &[Value]) -> Result<(), Error> {
        match values.iter().any(|&value| self.prepared.is_divergent(value)) {
            true => Err(self.error("internal error: a resource differs among lanes")),
            false => Ok(()),
        }
    }

    fn buffer_operands(&self, value: Value, indexed: bool) -> Result<Operands<'a>, Error> {
        let (resource, rest) = self.func.args(value).split_at(4);
        let (index, rest) = rest.split_at(indexed.into());
        self.require_uniform(resource)?;
        self.require_uniform(&rest[1..2])?;
        let (index, policy) = (index.first().copied(), self.immediate(rest[2]));
        Ok(Operands {
            resource,
            index,
            offset: rest[0],
            scalar_offset: rest[1],
            policy,
            is_volatile: self.func[value].flags.contains(ir::Flags::VOLATILE),
            format: 0,
            has_status: false,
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
            let width = self.buffer_chunk(count - dwords.len());
            let loaded =
                self.buffer(BUFFER.load(bits, width), operands, dwords.len(), width, &mut [])?;
            dwords.extend(loaded);
        }
        Ok(self.result_of(value, &dwords))
    }

    fn buffer_chunk(&self, remaining: usize) -> usize {
        self.chunk(ir::Access::plain(Space::Global, 2), remaining)
    }

    pub(super) fn buffer_store(&mut self, value: Value, indexed: bool) -> Result<Val, Error> {
        let operands = self.buffer_operands(value, indexed)?;
        let mut data = self.store_data(&BUFFER, operands.data);
        let mut done = 0;
        while done < data.dwords.len() {
            let width = self.buffer_chunk(data.dwords.len() - done);
            self.buffer(
                data.opcode(&BUFFER, width),
                operands,
                done,
                0,
                &mut data.dwords[done..done + width],
            )?;
            done += width;
        }
        Ok(Val::NONE)
    }

    pub(super) fn formatted_buffer(
        &mut self,
        value: Value,
        operation: ir::AmdOp,
    ) -> Result<Val, Error> {
        let ir::AmdOp::FormattedBuffer { indexed, stores, channels, is_short, format, has_status } =
            operation
        else {
            unreachable!("the caller has matched it")
        };
        let name = [
            if format.is_some() { "tbuffer_" } else { "buffer_" },
            if stores { "store_" } else { "load_" },
            if is_short { "d16_format_" } else { "format_" },
            &"xyzw"[..channels.into()],
        ];
        let opcode = Opcode::from_name(&name.concat()).ok_or_else(|| self.unsupported(value))?;
        if !self.target.has(opcode) {
            return Err(self.missing(opcode));
        }
        let operands = Operands {
            format: format.unwrap_or(0),
            has_status,
            ..self.buffer_operands(value, indexed)?
        };
        let mut data = self.dwords(operands.data);
        // The first processors with 16-bit formats give each channel a dword.
        let is_spread = is_short && self.target.has(Feature::UnpackedD16VMem);
        let count =
            usize::from(if is_short && !is_spread { channels.div_ceil(2) } else { channels });
        if is_spread && stores {
            data = self.spread_halves(&data, count);
        }
        let results = if stores { 0 } else { count + usize::from(has_status) };
        let mut loaded = self.buffer(opcode, operands, 0, results, &mut data)?;
        if is_spread && !stores {
            loaded = self.join_halves(&loaded, count);
        }
        Ok(self.result_of(value, &loaded))
    }

    /// Gives each of so many 16-bit channels a dword.
    pub(super) fn spread_halves(&mut self, pairs: &[Operand], count: usize) -> Dwords {
        (0..count)
            .map(|at| self.shift(super::integer::LSHR, pairs[at / 2], 16 * (at as u32 % 2)))
            .collect()
    }

    /// The reverse. Any status after the channels stays as it is.
    pub(super) fn join_halves(&mut self, dwords: &[Operand], count: usize) -> Dwords {
        let join = |pair: &[Operand]| {
            self.valu(
                op::V_PERM_B32,
                [pair[pair.len() - 1], pair[0], Operand::constant(0x0504_0100)],
            )
        };
        dwords[..count].chunks(2).map(join).chain(dwords[count..].iter().copied()).collect()
    }

    /// An access that fails writes only its status, and one that succeeds may not write that.
    pub(super) fn results_on_failure(&mut self, count: usize) -> Dwords {
        let mut zeros: Dwords =
            (0..count).map(|_| self.copy(Bank::Vector, Operand::constant(0))).collect();
        zeros[0].flags |= OperandFlags::TIED;
        zeros
    }

    pub(super) fn buffer_atomic(
        &mut self,
        value: Value,
        indexed: bool,
        operation: AtomicOp,
        scope: Option<Scope>,
    ) -> Result<Val, Error> {
        let mut operands = self.buffer_operands(value, indexed)?;
        operands.policy |= scope.map_or(0, |scope| self.atomic_cache_bits(scope).bits().into());
        let (ty, returns) = (self.func[value].ty, self.prepared.uses(value) > 0);
        let opcode =
            atomic::opcode(Unit::Buffer, operation, ty, returns).filter(|&it| self.target.has(it));
        // On gfx908, a float sum cannot give the old value.
        let is_mute = operation == AtomicOp::FAdd && !self.target.has(Feature::AtomicFaddRtnInsts);
        let opcode =
            opcode.filter(|_| !(returns && is_mute)).ok_or_else(|| self.unsupported(value))?;
        let mut data = self.atomic_data(operands.data);
        let results = if returns { data.len() } else { 0 };
        let old = self.buffer(opcode, operands, 0, results, &mut data)?;
        Ok(Val::of(&old[..results.min(ty.bits() as usize / 32)]))
    }

    pub(super) fn buffer_load_to_shared(
        &mut self,
        value: Value,
        indexed: bool,
        bytes: u8,
    ) -> Result<Val, Error> {
        #[rustfmt::skip]
        let opcode = by_size([op::BUFFER_LOAD_LDS_UBYTE, op::BUFFER_LOAD_LDS_USHORT, op::BUFFER_LOAD_LDS_DWORD, op::BUFFER_LOAD_LDS_DWORDX3, op::BUFFER_LOAD_LDS_DWORDX4], bytes);
        let operands = self.buffer_operands(value, indexed)?;
        // An immediate offset would move the target too.
        let lane = self.dword(operands.offset);
        let (uses, modifiers) = self.buffer_address(operands, lane, 0);
        self.emit_load_to_shared(
            opcode,
            operands.data[0],
            &[&uses[0], &[], &uses[1], &uses[2]],
            modifiers,
        )
    }

    pub(super) fn load_to_shared(&mut self, value: Value, bytes: u8) -> Result<Val, Error> {
        #[rustfmt::skip]
        let opcode = by_size([op::GLOBAL_LOAD_LDS_UBYTE, op::GLOBAL_LOAD_LDS_USHORT, op::GLOBAL_LOAD_LDS_DWORD, op::GLOBAL_LOAD_LDS_DWORDX3, op::GLOBAL_LOAD_LDS_DWORDX4], bytes);
        if !self.target.has(opcode) {
            return Err(self.missing(opcode));
        }
        let [source, policy, target] = self.args(value);
        let address = self.address(Space::Global, source);
        let address = if address.offset == 0 { address } else { self.rebase(address, 1) };
        let (vector, scalar, _) =
            self.address_operands(Space::Global, op::GLOBAL_LOAD_B32, address);
        let [vector, scalar] = [vector, scalar].map(|val| val.dwords().collect::<Dwords>());
        let modifiers = Modifiers {
            cache: cache_policy(self.target, self.immediate(policy)),
            ..Modifiers::default()
        };
        self.emit_load_to_shared(opcode, target, &[&vector, &[], &scalar], modifiers)
    }

    /// M0 holds the target, which is that of the first enabled lane.
    fn emit_load_to_shared(
        &mut self,
        opcode: Opcode,
        target: Value,
        uses: &[&[Operand]],
        modifiers: Modifiers,
    ) -> Result<Val, Error> {
        if !self.target.has(opcode) {
            return Err(self.missing(opcode));
        }
        let target = self.get(target);
        let target = self.scalar(target);
        self.unpaired.clear();
        self.emit(op::S_MOV_B32, &[Operand::M0.into()], &[target]);
        let inst = self.emit_groups(opcode, &[], uses);
        inst.modifiers = modifiers;
        inst.memory.flags =
            MemoryFlags::READS | MemoryFlags::WRITES | MemoryFlags::GLOBAL | MemoryFlags::SHARED;
        Ok(Val::NONE)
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

    /// The address, resource and scalar offset in their registers.
    fn buffer_address(
        &mut self,
        operands: Operands,
        lane: Operand,
        offset: u32,
    ) -> ([Dwords; 3], Modifiers) {
        let mut resource = self.dwords(operands.resource);
        self.gather(Bank::Scalar, &mut resource);
        let cache = cache_policy(self.target, operands.policy);
        let mut modifiers = Modifiers {
            offset: offset as i32,
            cache,
            format: operands.format,
            ..Modifiers::default()
        };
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
        let scalar_offset = self.dword(operands.scalar_offset);
        let takes_constants = !self.target.since(Generation::Gfx12);
        let scalar_offset = match scalar_offset.bits() {
            Some(bits)
                if takes_constants && is_inline(self.target, amd_isa::Type::B32, bits.into()) =>
            {
                scalar_offset
            }
            Some(0) => Operand::OFF,
            _ => self.in_bank(Bank::Scalar, scalar_offset).lo,
        };
        ([address, resource, Dwords::from_slice(&[scalar_offset])], modifiers)
    }

    fn buffer(
        &mut self,
        opcode: Opcode,
        operands: Operands,
        skipped: usize,
        results: usize,
        data: &mut [Operand],
    ) -> Result<Dwords, Error> {
        let (mut lane, constant) = self.buffer_offset(operands.offset);
        let constant = constant.wrapping_add(4 * skipped as u32);
        let offset = constant & *offset_range(self.target, opcode).end() as u32;
        if offset != constant {
            lane = self.shared_sum(lane.into(), (constant - offset).into()).lo;
        }
        let ([address, resource, scalar_offset], mut modifiers) =
            self.buffer_address(operands, lane, offset);
        self.gather(Bank::Vector, data);

        let is_volatile = operands.is_volatile;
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
            modifiers.cache |= self.caches().volatile[usize::from(!data.is_empty())];
        }
        if operands.policy != 0 {
            self.check_policy(opcode, modifiers.cache)?;
        }
        if !is_atomic && !data.is_empty() {
            self.before_store(modifiers.cache);
        }
        modifiers.flags.set(Flags::TFE, operands.has_status);
        let zeros = operands.has_status.then(|| self.results_on_failure(results));
        let def = self.temp_group(Bank::Vector, results);
        let uses =
            [&address[..], data, &resource, &scalar_offset, zeros.as_deref().unwrap_or_default()];
        let inst = self.emit_groups(opcode, &def, &uses[..4 + usize::from(operands.has_status)]);
        (inst.modifiers, inst.memory.flags) = (modifiers, flags);
        if is_volatile {
            self.wait(if results > 0 { WaitFor::LOADS } else { WaitFor::STORES });
        }
        Ok(def)
    }

    /// Whether the instruction takes these cache bits, the encoder decides on a trial copy.
    fn check_policy(&self, opcode: Opcode, cache: Cache) -> Result<(), Error> {
        let vgprs = |info: Option<OperandInfo>| info.map(|it| Reg::vgprs(0, it.count).into());
        let mut plain = Inst::new(opcode);
        plain.src[slot::SBASE] = Reg::sgprs(0, 4).into();
        match vgprs(opcode.src(slot::VDATA)) {
            Some(data) => plain.src[slot::VDATA] = data,
            None => plain.dst[0] = vgprs(opcode.dst(0)).unwrap_or(amd_isa::Operand::None),
        }
        let trial = Inst { mods: Modifiers { cache, ..plain.mods }, ..plain };
        match encode(self.target, &trial) {
            Err(error) if encode(self.target, &plain).is_ok() => {
                Err(self.error(format!("`{opcode}` cannot have this policy: {}", error.rule)))
            }
            _ => Ok(()),
        }
    }
}

pub fn has_buffer_atomic(target: &Target, operation: AtomicOp, ty: Type) -> bool {
    atomic::opcode(Unit::Buffer, operation, ty, true).is_some_and(|it| target.has(it))
}
