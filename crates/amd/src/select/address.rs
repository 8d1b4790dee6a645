//! Splits addresses into the base, lane offset and immediate that each kind of access takes.

use amd_isa::{Class, Feature, Opcode, offset_range};
use ir::{Access, Flags, Op, Space, Type, Value};

use super::Selector;
use super::value::{Purpose, Val};
use crate::mir::{Bank, Operand};

/// An address before it is fitted to an instruction. Either register part may be absent.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub scalar: Val,
    pub vector: Val,
    pub offset: i64,
}

impl Address {
    fn of(base: Val, offset: i64) -> Self {
        match base.is_vector() {
            true => Self { scalar: Val::NONE, vector: base, offset },
            false => Self { scalar: base, vector: Val::NONE, offset },
        }
    }

    #[must_use]
    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset.wrapping_add(bytes as i64), ..self }
    }
}

impl Selector<'_> {
    pub(super) fn address(&mut self, space: Space, address: Value) -> Address {
        let (base, offset) = self.func.split_address(address);
        let flags = self.func[address].flags;
        match space {
            Space::Global | Space::Constant | Space::Parameter => match self.base_and_dword(base) {
                Some((scalar, lane)) if lane.is_vector() && self.can_offset_by(base) => {
                    Address { scalar, vector: lane.into(), offset }
                }
                _ => Address::of(self.get(base), offset),
            },
            Space::Shared | Space::Cluster => {
                let (base, start) = self.without_start(base).unwrap_or((base, 0));
                self.note_shared_reach(base, offset + start);
                match self.get(base) {
                    val if val.constant().is_some() => {
                        Address::of(0.into(), offset + start + i64::from(val.lo.value))
                    }
                    // GFX6 checks the register against the bounds before it adds the offset.
                    _ if !self.target.has(Feature::CIInsts)
                        && !self.func.known(base).is_non_negative(Type::I32) =>
                    {
                        Address::of(self.get(address), 0)
                    }
                    val => Address::of(val, offset + start),
                }
            }
            // The register alone picks the aperture, so it must point into the same object.
            Space::Flat if offset > 0 && flags.contains(Flags::NO_SIGNED_WRAP) => {
                Address::of(self.get(base), offset)
            }
            Space::Flat => Address::of(self.get(address), 0),
            Space::Private => self.private_address(address),
        }
    }

    /// Tiles are indexed by bits of the lane's number, so an index is taken to reach its known bound.
    fn note_shared_reach(&mut self, index: Value, offset: i64) {
        const LARGEST_TILE: u64 = 1 << 16;
        let highest = Some(self.func.known(index).max()).filter(|&max| max < LARGEST_TILE);
        let reach = offset + highest.unwrap_or(0) as i64 + 1;
        self.out.shared_reach = self.out.shared_reach.max(reach.try_into().unwrap_or(0));
    }

    /// Shared variables have their places by now, which are often better aligned than declared.
    pub(super) fn with_true_alignment(&mut self, mut access: Access, address: Value) -> Access {
        if access.space == Space::Shared {
            let (base, offset) = self.func.split_address(address);
            let (base, start) = self.without_start(base).unwrap_or((base, 0));
            let of_base = self
                .dword(base)
                .bits()
                .map_or(self.func.known(base).trailing_zeros(), u32::trailing_zeros);
            let known = of_base.min((start + offset).trailing_zeros()).min(4);
            access.align_log2 = access.align_log2.max(known as u8);
        }
        access
    }

    /// The hardware reads a scratch register as unsigned, and adds the offset without wrapping.
    fn private_address(&mut self, address: Value) -> Address {
        let (base, offset) = self.func.split_address(address);
        let is_non_negative = |v: Value| self.func.known(v).is_non_negative(Type::I32);
        let never_wraps = self.func[address].flags.contains(Flags::NO_UNSIGNED_WRAP);
        let (base, offset) = match self.without_start(base) {
            Some((index, start)) if is_non_negative(index) && start + offset >= 0 => {
                (index, start + offset)
            }
            _ if offset >= 0
                && (never_wraps || is_non_negative(base) || self.func[base].op.is_floating()) =>
            {
                (base, offset)
            }
            _ => (address, 0),
        };
        match self.get(base) {
            val if val.constant().is_some() => {
                Address::of(Val::NONE, offset + i64::from(val.lo.value))
            }
            val => Address::of(val, offset),
        }
    }

    /// A pointer into a slot or a shared global, as the distance from its start, and that start.
    fn without_start(&mut self, pointer: Value) -> Option<(Value, i64)> {
        let [start, index] = self.binary(pointer, Op::PtrAdd)?;
        Some((index, i64::from(self.dword(start).bits()?)))
    }

    /// A pointer as a scalar base plus an unsigned dword.
    pub(super) fn base_and_dword(&mut self, pointer: Value) -> Option<(Val, Operand)> {
        let [base, offset] = self.binary(pointer, Op::PtrAdd)?;
        let is_dword = self.func.known(offset).fits(32);
        let (base, offset) = (self.get(base), self.get(offset));
        (!base.is_vector() && (is_dword || offset.hi.bits() == Some(0)))
            .then_some((base, offset.lo))
    }

    /// On GFX12.5 the lane's offset beside a scalar base has a sign.
    fn can_offset_by(&self, pointer: Value) -> bool {
        !self.target.has(Feature::GFX1250Insts)
            || self.func.known(self.func.args(pointer)[1]).fits(31)
    }

    /// Moves what the instruction's immediate cannot hold into a register. Neighbouring accesses
    /// come to the same sum, and share it.
    pub(super) fn fit_offset(&mut self, opcode: Opcode, address: Address) -> Address {
        // RDNA 1 drops a flat offset where the address is a global one.
        let is_dropped =
            self.target.has(Feature::FlatSegmentOffsetBug) && opcode.class() == Class::Flat;
        let range = if is_dropped { 0..=0 } else { offset_range(self.target, opcode) };
        if (i64::from(*range.start())..=i64::from(*range.end())).contains(&address.offset) {
            return address;
        }
        self.rebase(address, i64::from(*range.end()) + 1)
    }

    /// Leaves an offset below `limit`, a power of two.
    pub(super) fn rebase(&mut self, mut address: Address, limit: i64) -> Address {
        let excess = address.offset & -limit;
        address.offset -= excess;
        let base = if address.vector != Val::NONE && address.scalar == Val::NONE {
            &mut address.vector
        } else {
            &mut address.scalar
        };
        *base = match *base {
            Val::NONE => (excess as u32).into(),
            base => self.shared_sum(base, excess),
        };
        address
    }

    pub(super) fn shared_sum(&mut self, base: Val, addend: i64) -> Val {
        let addend = Val::constant64(addend as u64);
        Val::of(&self.once(Purpose::Sum, &[base.lo, base.hi, addend.lo, addend.hi], |this| {
            let sum = match base.is_wide() {
                true => this.add64(base, addend),
                false => this.add(base.lo, addend.lo).into(),
            };
            [sum.lo, sum.hi, Operand::OFF, Operand::OFF]
        }))
    }

    /// The vector and scalar address operands of a flat, global or scratch access, and its offset.
    pub(super) fn address_operands(
        &mut self,
        space: Space,
        opcode: Opcode,
        address: Address,
    ) -> (Val, Val, i32) {
        let mut address = self.fit_offset(opcode, address);
        if self.is_older {
            address = self.older_address(space, address);
        }
        let Address { scalar, vector, offset } = address;
        let (vector, scalar) = match (space, vector, scalar) {
            (_, _, Val::NONE) => (vector, scalar),
            (Space::Flat | Space::Shared, ..) => (scalar, Val::NONE),
            (Space::Global | Space::Constant, Val::NONE, _) if !self.is_older => (0.into(), scalar),
            _ => (vector, scalar),
        };
        let needs_register =
            space == Space::Private && crate::stand_ins::scratch_needs_register(self.target);
        let scalar = if needs_register && vector == scalar { 0.into() } else { scalar };
        let mut place = |bank, val| if val == Val::NONE { val } else { self.in_bank(bank, val) };
        (place(Bank::Vector, vector), place(Bank::Scalar, scalar), offset as i32)
    }

    pub(super) fn space_cast(&mut self, value: Value, from: Space, to: Space) -> Val {
        let [source] = self.args(value);
        let pointer = self.get(source);
        let (null32, null64) = (u32::MAX.into(), Val::constant64(0));
        let (cast, null, new_null) = match (pointer.is_wide(), to.pointer_type()) {
            (true, Type::I32) => (pointer.lo.into(), null64, null32),
            (false, Type::I64) => (Val { lo: pointer.lo, hi: self.aperture(from) }, null32, null64),
            _ => return pointer,
        };
        if self.func[value].flags.contains(Flags::NON_ZERO) || self.func[source].op == Op::Undef {
            return cast;
        }
        match pointer.constant() {
            Some(_) if pointer == null => new_null,
            Some(_) => cast,
            None => self.choose_if_equal([pointer, null], new_null, cast),
        }
    }

    /// The high dword of flat pointers into shared or private memory.
    pub(super) fn aperture(&mut self, space: Space) -> Operand {
        if !self.target.has(Feature::ApertureRegs) {
            return self.aperture_from_queue(space);
        }
        let base = if space == Space::Shared {
            amd_isa::Reg::SHARED_BASE
        } else {
            amd_isa::Reg::PRIVATE_BASE
        };
        let source = Operand::new(crate::mir::Kind::Special, base.index.into());
        // Read as 32 bits, the register gives its low half, which is zero.
        self.salu_sized(amd_isa::op::S_MOV_B64, true, [source.into()]).hi
    }
}
