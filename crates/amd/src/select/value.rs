//! Where the input's values are, and copies of them in the other bank.

use amd_isa::op;
use ir::{EntityRef, Op, Symbol, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Selector;
use crate::mir::{self, Bank, BlockId, Kind, Operand};

/// One or two dwords. Each is a constant, or a temp of either bank.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Val {
    pub lo: Operand,
    pub hi: Operand,
}

pub(super) type Dwords = SmallVec<[Operand; 8]>;

impl Val {
    pub const NONE: Self = Self::single(Operand::OFF);
    pub const EXEC: Self = Self::single(Operand::EXEC);

    const fn single(lo: Operand) -> Self {
        Self { lo, hi: Operand::OFF }
    }

    pub fn of(dwords: &[Operand]) -> Self {
        let dword = |index: usize| dwords.get(index).copied().unwrap_or(Operand::OFF);
        Self { lo: dword(0), hi: dword(1) }
    }

    pub fn constant64(bits: u64) -> Self {
        Self { lo: Operand::constant(bits as u32), hi: Operand::constant((bits >> 32) as u32) }
    }

    pub fn is_wide(self) -> bool {
        self.hi.kind != Kind::Off
    }

    pub fn is_vector(self) -> bool {
        self.lo.is_vector() || self.hi.is_vector()
    }

    pub fn dwords(self) -> impl Iterator<Item = Operand> {
        [self.lo, self.hi].into_iter().take(1 + usize::from(self.is_wide()))
    }

    pub fn constant(self) -> Option<u64> {
        let high = if self.is_wide() { self.hi.bits()? } else { 0 };
        Some(u64::from(high) << 32 | u64::from(self.lo.bits()?))
    }

    #[must_use]
    pub fn with(self, flags: mir::OperandFlags) -> Self {
        Self { lo: self.lo.with(flags), hi: self.hi }
    }
}

impl From<Operand> for Val {
    fn from(lo: Operand) -> Self {
        Self::single(lo)
    }
}

impl From<u32> for Val {
    fn from(bits: u32) -> Self {
        Operand::constant(bits).into()
    }
}

/// Why something was computed from a few operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Scalar,
    Vector,
    Sum,
    Address,
    LaneAddress,
    Resource,
    Aperture,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    operands: [u32; 4],
    /// The purpose and the kind of each operand.
    kinds: u32,
    block: BlockId,
}

pub(super) type Cache = FxHashMap<Key, [Operand; 4]>;

impl Selector<'_> {
    #[inline]
    pub(super) fn get(&mut self, value: Value) -> Val {
        let known = self.values[value.index()];
        if known.lo.kind == Kind::Off { self.floating(value) } else { known }
    }

    #[inline]
    pub(super) fn dword(&mut self, value: Value) -> Operand {
        self.get(value).lo
    }

    /// The low dword of each value.
    pub(super) fn dwords(&mut self, values: &[Value]) -> Dwords {
        values.iter().map(|&value| self.dword(value)).collect()
    }

    /// An operand that the input must give as a constant.
    pub(super) fn immediate(&self, value: Value) -> u32 {
        self.func.constant(value).unwrap_or(0) as u32
    }

    fn floating(&mut self, value: Value) -> Val {
        let inst = &self.func[value];
        let bits = match inst.op {
            Op::Const(bits) => bits,
            Op::SlotAddress(slot) => self.frame.slot_offset(slot).into(),
            Op::Address(Symbol::Global(global)) => match self.frame.shared_offset(global) {
                Some(offset) => offset.into(),
                None if self.module.globals[global].space != ir::Space::Shared => {
                    return self.symbol_address(Symbol::Global(global));
                }
                // No kernel reaches a function whose other variables have no place.
                None => return self.dynamic_lds().into(),
            },
            Op::Address(symbol) => return self.symbol_address(symbol),
            _ => 0,
        };
        let val = match inst.ty {
            Type::I1 => self.mask_constant(bits != 0),
            // Small negative numbers stay inline constants.
            ty if ty.bits() < 32 => (ty.signed(bits) as u32).into(),
            ty if ty.bits() == 32 => (bits as u32).into(),
            _ => Val::constant64(bits),
        };
        self.values[value.index()] = val;
        val
    }

    pub(super) fn symbol_address(&mut self, symbol: Symbol) -> Val {
        let (op, key) = match symbol {
            Symbol::Global(global) => (mir::Op::Address(global), [global.as_u32(), 0]),
            Symbol::Func(func) => (mir::Op::FunctionAddress(func), [func.as_u32(), 1]),
        };
        let made = self.once(Purpose::Address, &key.map(Operand::constant), |this| {
            let (mut address, is_foreign) =
                (this.temps(Bank::Scalar, true), this.frame.is_foreign(symbol));
            this.pseudo(op, &[address], &[]).modifiers.imm = is_foreign.into();
            if is_foreign {
                let (entry, loaded) = ([address.lo, address.hi], this.temps(Bank::Scalar, true));
                let def = [loaded.lo.with(mir::OperandFlags::EARLY), loaded.hi];
                this.emit_groups(op::S_LOAD_B64, &def, &[&[], &[], &entry, &[]]).memory.flags =
                    mir::MemoryFlags::READS;
                address = loaded;
            }
            [address.lo, address.hi, Operand::OFF, Operand::OFF]
        });
        Val::of(&made)
    }

    /// The block before the innermost loop, if the operands do not change in that loop.
    fn preheader_for(&self, operands: &[Operand]) -> Option<mir::BlockId> {
        let open = self.flow.loops.last()?;
        let is_older =
            |operand: &Operand| operand.temp().is_none() || operand.value < open.first_temp;
        operands.iter().all(is_older).then_some(open.preheader)
    }

    /// Computes something from up to four operands, unless it is at hand already. What does not
    /// change in the innermost loop is computed before it.
    pub(super) fn once(
        &mut self,
        purpose: Purpose,
        from: &[Operand],
        make: impl FnOnce(&mut Self) -> [Operand; 4],
    ) -> [Operand; 4] {
        if self.whole.is_some() {
            return make(self);
        }
        let here = self.block;
        let block = self.preheader_for(from).unwrap_or(here);
        let mut key = Key { operands: [0; 4], kinds: purpose as u32 + 1, block };
        for (slot, operand) in key.operands.iter_mut().zip(from) {
            *slot = operand.value;
            key.kinds = key.kinds << 4 | operand.kind as u32;
        }
        if let Some(&made) = self.cache.get(&key) {
            return made;
        }
        let (scc, loc) = (self.scc, self.loc);
        (self.block, self.loc) = (block, if block == here { loc } else { loc.moved() });
        let made = make(self);
        self.loc = loc;
        if block != here {
            (self.block, self.scc) = (here, scc);
        }
        self.cache.insert(key, made);
        made
    }

    /// A new temp with the value of a dword, which must be uniform if it goes to the scalar bank.
    pub(super) fn copy(&mut self, bank: Bank, dword: Operand) -> Operand {
        let opcode = match bank {
            Bank::Vector | Bank::Accumulator => op::V_MOV_B32,
            Bank::Scalar if dword.is_vector() => op::V_READFIRSTLANE_B32,
            Bank::Scalar => op::S_MOV_B32,
        };
        let def = self.temp(bank);
        self.emit(opcode, &[def.into()], &[dword.into()]);
        def
    }

    /// Puts dwords that are used together in registers of one bank.
    pub(super) fn gather(&mut self, bank: Bank, dwords: &mut [Operand]) {
        if dwords.iter().all(|dword| dword.bank() == Some(bank)) {
            return;
        }
        let purpose = if bank == Bank::Scalar { Purpose::Scalar } else { Purpose::Vector };
        // A resource's base often lies among the results of a wide load. Left there, it would be
        // copied beside the rest in every iteration.
        let is_fresh =
            bank == Bank::Scalar && dwords.len() == 4 && self.preheader_for(dwords).is_some();
        let move_in = |this: &mut Self, dword: Operand| {
            if dword.bank() == Some(bank) && !is_fresh { dword } else { this.copy(bank, dword) }
        };
        if dwords.len() > 4 {
            return dwords.iter_mut().for_each(|dword| *dword = move_in(self, *dword));
        }
        let made = self.once(purpose, dwords, |this| {
            std::array::from_fn(|i| dwords.get(i).map_or(Operand::OFF, |&d| move_in(this, d)))
        });
        dwords.copy_from_slice(&made[..dwords.len()]);
    }

    pub(super) fn in_bank(&mut self, bank: Bank, val: impl Into<Val>) -> Val {
        let val = val.into();
        let mut dwords = [val.lo, val.hi];
        self.gather(bank, &mut dwords[..1 + usize::from(val.is_wide())]);
        Val::of(&dwords)
    }

    pub(super) fn vector(&mut self, val: impl Into<Val>) -> Val {
        self.in_bank(Bank::Vector, val)
    }

    /// A uniform value in scalar registers or constants.
    pub(super) fn scalar(&mut self, val: impl Into<Val>) -> Val {
        let val = val.into();
        let mut read = |dword: Operand| match dword.is_vector() {
            true => self.in_bank(Bank::Scalar, dword).lo,
            false => dword,
        };
        Val { lo: read(val.lo), hi: read(val.hi) }
    }

    /// The index of the instruction in this block that defines a vector temp, and nothing before it.
    pub(super) fn vector_definer(&self, dword: Operand) -> Option<usize> {
        let index =
            *self.definers.get(dword.value as usize).filter(|_| dword.is_vector())? as usize;
        let inst = self.out.blocks[self.block].insts.get(index)?;
        (self.out.defs(inst).first()?.temp() == dword.temp()).then_some(index)
    }
}
