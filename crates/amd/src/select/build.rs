//! Appends instructions, moving operands that the encoding cannot take into registers.

use amd_isa::{Form, Generation, Modifiers, Opcode, Traits, Type, is_inline, op};

use super::Selector;
use super::value::{Dwords, Val};
use crate::mir::{self, Bank, BlockId, Kind, MemoryFlags, Operand, OperandFlags};

impl Selector<'_> {
    pub(super) fn move_to(&mut self, block: BlockId) {
        self.block = block;
        (self.scc, self.moves_across_lanes) = (None, false);
        self.unpaired.clear();
    }

    /// A temp for the next instruction to define.
    #[inline]
    pub(super) fn temp(&mut self, bank: Bank) -> Operand {
        self.definers.push(self.out.blocks[self.block].insts.len() as u32);
        Operand::of(self.out.temps.push(bank), bank)
    }

    pub(super) fn temps(&mut self, bank: Bank, wide: bool) -> Val {
        Val { lo: self.temp(bank), hi: if wide { self.temp(bank) } else { Operand::OFF } }
    }

    pub(super) fn temp_group(&mut self, bank: Bank, count: usize) -> Dwords {
        (0..count).map(|_| self.temp(bank)).collect()
    }

    /// Appends an instruction whose operands are legal, and no wider than two dwords.
    #[inline]
    pub(super) fn pseudo(&mut self, op: mir::Op, defs: &[Val], uses: &[Val]) -> &mut mir::Inst {
        let first = self.out.operands.len();
        let mut push = |vals: &[Val]| {
            for val in vals {
                if val.is_wide() {
                    self.out.operands.push(Operand { width: 2, ..val.lo });
                    self.out.operands.push(Operand { width: 0, ..val.hi });
                } else {
                    self.out.operands.push(val.lo);
                }
            }
            self.out.operands.len()
        };
        let ends = [push(defs), push(uses)];
        self.append(op, first, ends)
    }

    #[inline]
    pub(super) fn emit(&mut self, opcode: Opcode, defs: &[Val], uses: &[Val]) -> &mut mir::Inst {
        self.pseudo(mir::Op::Machine(opcode), defs, uses)
    }

    /// Appends an instruction with groups of any width. An empty group is an absent operand.
    pub(super) fn emit_groups(
        &mut self,
        opcode: Opcode,
        def: &[Operand],
        uses: &[&[Operand]],
    ) -> &mut mir::Inst {
        let first = self.out.operands.len();
        let operands = &mut self.out.operands;
        let mut push = |group: &[Operand]| {
            operands.push(Operand { width: group.len().max(1) as u8, ..Val::of(group).lo });
            operands.extend(group.iter().skip(1).map(|&dword| Operand { width: 0, ..dword }));
        };
        if !def.is_empty() {
            push(def);
        }
        uses.iter().for_each(|group| push(group));
        let ends = [first + def.len(), self.out.operands.len()];
        self.append(mir::Op::Machine(opcode), first, ends)
    }

    #[inline]
    fn append(&mut self, op: mir::Op, first: usize, ends: [usize; 2]) -> &mut mir::Inst {
        if !matches!(op, mir::Op::Machine(opcode) if !opcode.is(Traits::WRITES_SCC)) {
            self.scc = None;
        }
        let mut inst = mir::Inst::new(op, first as u32, self.loc);
        inst.def_count = (ends[0] - first) as u16;
        inst.use_count = (ends[1] - ends[0]) as u32;
        self.out.blocks[self.block].insts.push_mut(inst)
    }

    pub(super) fn last_inst(&mut self) -> &mut mir::Inst {
        let insts = &mut self.out.blocks[self.block].insts;
        let last = insts.len() - 1;
        &mut insts[last]
    }

    /// Repeats a vector instruction of this block with a new result, which `tied` may share.
    pub(super) fn repeat(&mut self, index: usize, tied: Option<Operand>) -> Operand {
        let model = self.out.blocks[self.block].insts[index];
        let def = self.temp(Bank::Vector);
        let first = self.out.operands.len();
        self.out.operands.push(def);
        self.out.operands.extend_from_within(model.uses());
        for operand in self.out.operands[first..].iter_mut().filter(|_| tied.is_some()) {
            operand.flags.remove(OperandFlags::ACCUMULATES);
        }
        self.out.operands.extend(tied.map(|dword| dword.with(OperandFlags::TIED)));
        let ends = [first + 1, self.out.operands.len()];
        self.append(model.op, first, ends).modifiers = model.modifiers;
        def
    }

    /// An instruction with an effect on the whole wave, and its 16-bit field.
    pub(super) fn control(&mut self, opcode: Opcode, imm: u16) -> Val {
        self.unpaired.clear();
        let inst = self.emit(opcode, &[], &[]);
        inst.modifiers.imm = imm;
        inst.memory.flags = MemoryFlags::ORDERED | MemoryFlags::ALL_SPACES;
        Val::NONE
    }

    /// Makes a 64-bit source one constant, or two registers of one bank.
    fn pair(&mut self, val: Val, ty: Type) -> Val {
        if let Some(bits) = val.constant() {
            let is_small = (-16..1 << 31).contains(&(bits as i64));
            let is_inline = is_inline(self.target, ty, bits);
            if is_small && (is_inline || ty != Type::F64) {
                return Operand::new(Kind::Const64, bits as u32).into();
            } else if bits as u32 == 0 && (is_inline || ty == Type::F64) {
                return Operand::new(Kind::Const64High, (bits >> 32) as u32).into();
            }
        }
        self.in_bank(if val.is_vector() { Bank::Vector } else { Bank::Scalar }, val)
    }

    /// The bits of an operand that needs a literal.
    fn literal(&self, operand: &mut Operand, ty: Type) -> Option<u64> {
        let bits = match operand.kind {
            Kind::Const if ty.is_16_bit() => {
                operand.value &= 0xffff;
                operand.value.into()
            }
            Kind::Const => operand.value.into(),
            Kind::Const64 => operand.value as i32 as u64,
            Kind::Const64High => u64::from(operand.value) << 32,
            _ => return None,
        };
        (!is_inline(self.target, ty, bits)).then_some(bits)
    }

    /// A scalar instruction takes one literal.
    pub(super) fn scalar_sources<const N: usize>(&mut self, uses: [Val; N]) -> [Val; N] {
        let mut literal = None;
        uses.map(|val| {
            let ty = if val.is_wide() { Type::B64 } else { Type::B32 };
            let mut legal = if val.is_wide() { self.pair(val, ty) } else { val };
            match self.literal(&mut legal.lo, ty) {
                Some(bits) if *literal.get_or_insert(bits) != bits => {
                    self.in_bank(Bank::Scalar, val)
                }
                _ => legal,
            }
        })
    }

    /// Its sources must be scalar.
    pub(super) fn salu_into<const N: usize>(
        &mut self,
        opcode: Opcode,
        defs: &[Val],
        uses: [Val; N],
    ) {
        let uses = self.scalar_sources(uses);
        self.emit(opcode, defs, &uses);
    }

    pub(super) fn salu_sized<const N: usize>(
        &mut self,
        op: Opcode,
        wide: bool,
        uses: [Val; N],
    ) -> Val {
        let def = self.temps(Bank::Scalar, wide);
        self.salu_into(op, &[def], uses);
        def
    }

    pub(super) fn salu<const N: usize>(&mut self, opcode: Opcode, uses: [Operand; N]) -> Operand {
        self.salu_sized(opcode, false, uses.map(Val::from)).lo
    }

    /// Fits the sources of a vector instruction onto the constant bus.
    pub(super) fn sources<const N: usize>(
        &mut self,
        opcode: Opcode,
        mut uses: [Val; N],
    ) -> [Val; N] {
        if uses.iter().all(|val| val.lo.is_vector() && (val.hi.is_vector() || !val.is_wide())) {
            return uses;
        }
        let is_recent = self.target.since(Generation::Gfx10);
        let is_long_shift =
            matches!(opcode, op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64);
        let slots = if is_recent && !is_long_shift { 2 } else { 1 };
        let mut free = slots - usize::from(opcode.is(Traits::READS_VCC));
        let (mut literal, mut first_scalar) = (None, None);
        // Backward, so that a lane mask, which is last and has to stay scalar, gets its slot.
        for (index, val) in uses.iter_mut().enumerate().rev() {
            let ty = opcode.src(index).map_or(Type::B32, |info| info.ty);
            let mut legal = match ty {
                Type::Mask => self.in_bank(Bank::Scalar, *val),
                _ if val.is_wide() => self.pair(*val, ty),
                _ => *val,
            };
            let fits = match self.literal(&mut legal.lo, ty) {
                Some(_) if literal == Some(legal.lo) => true,
                Some(_) if free == 0 => false,
                Some(_) if literal.is_none() && is_recent => {
                    (literal, free) = (Some(legal.lo), free - 1);
                    true
                }
                Some(_) => {
                    (legal, free) = (self.in_bank(Bank::Scalar, *val), free - 1);
                    true
                }
                None if legal.lo.bank() != Some(Bank::Scalar) || first_scalar == Some(legal) => {
                    true
                }
                None if free == 0 => false,
                None => {
                    (first_scalar, free) = (Some(legal).filter(|_| ty != Type::Mask), free - 1);
                    true
                }
            };
            *val = if fits { legal } else { self.vector(*val) };
        }
        uses
    }

    /// Before GFX10 only the short encodings take a literal: first, beside a vector register.
    fn with_literal_first<const N: usize>(
        &self,
        opcode: Opcode,
        mut uses: [Val; N],
    ) -> Option<(Opcode, [Val; N])> {
        let is_constant = |val: Val| val.lo.kind == Kind::Const && !val.is_wide();
        let opcode = match uses[..] {
            [a] if is_constant(a) => opcode,
            [a, b] if is_constant(a) && b.lo.is_vector() => opcode,
            [a, b] if is_constant(b) && a.lo.is_vector() => {
                uses.reverse();
                opcode.swapped()?
            }
            // It becomes one of the short FMAs that hold a constant.
            [_, _, _] if opcode == op::V_FMA_F32 && self.target.has(op::V_FMAAK_F32) => {
                let vectors = uses.iter().filter(|val| val.lo.is_vector()).count();
                return (vectors == 2 && uses.into_iter().any(is_constant))
                    .then_some((opcode, uses));
            }
            _ => return None,
        };
        (!opcode.is(Traits::COMPARE) && self.target.has_form(opcode, Form::E32))
            .then_some((opcode, uses))
    }

    /// A binary operation that reads one source from other lanes itself, in place of a DPP move.
    fn across_lanes(&mut self, opcode: Opcode, uses: &[Val], modifiers: Modifiers) -> Option<Val> {
        let &[a, b] = uses else { return None };
        if modifiers != Modifiers::default()
            || opcode.is(Traits::COMPARE)
            || a.is_wide()
            || b.is_wide()
        {
            return None;
        }
        let orders = [(Some(opcode), a, b), (opcode.swapped(), b, a)];
        let (opcode, dpp, other) = orders.into_iter().find_map(|(opcode, moved, other)| {
            let dpp = self.out.blocks[self.block].insts[self.vector_definer(moved.lo)?];
            // With a tied operand, some lanes keep an old value. It must leave `other` as it is.
            let fits = dpp.op == mir::Op::Machine(op::V_MOV_B32)
                && dpp.modifiers.row_mask != 0
                && self.out.uses(&dpp).get(1).is_none_or(|&old| self.is_neutral(old, opcode));
            let is_dword = |opcode: &Opcode| {
                opcode.src(0).is_some_and(|it| matches!(it.ty, Type::B32 | Type::F32))
            };
            let opcode = opcode.filter(|_| fits && other.lo.is_vector()).filter(is_dword)?;
            self.target.has_form(opcode, Form::Dpp16).then_some((opcode, dpp, other))
        })?;
        let (source, def) = (self.out.uses(&dpp)[0], self.temps(Bank::Vector, false));
        let uses = [source.into(), other, other.with(OperandFlags::TIED)];
        self.emit(opcode, &[def], &uses[..1 + dpp.use_count as usize]).modifiers = dpp.modifiers;
        Some(def)
    }

    /// Whether a vector temp holds the constant with which the operation gives its other source.
    fn is_neutral(&self, temp: Operand, opcode: Option<Opcode>) -> bool {
        let neutral = match opcode {
            Some(op::V_ADD_NC_U32 | op::V_OR_B32 | op::V_XOR_B32 | op::V_MAX_U32) => 0,
            Some(op::V_AND_B32 | op::V_MIN_U32) => u32::MAX,
            Some(op::V_MAX_I32) => i32::MIN as u32,
            Some(op::V_MIN_I32) => i32::MAX as u32,
            _ => return false,
        };
        let definer =
            self.vector_definer(temp).map(|index| &self.out.blocks[self.block].insts[index]);
        definer
            .and_then(|inst| inst.as_constant(&self.out.operands))
            .is_some_and(|(_, bits)| bits == neutral)
    }

    /// A vector instruction with one result, as wide as the opcode says.
    pub(super) fn valu_with<const N: usize>(
        &mut self,
        opcode: Opcode,
        uses: [Val; N],
        modifiers: Modifiers,
    ) -> Val {
        if self.moves_across_lanes
            && let Some(combined) = self.across_lanes(opcode, &uses, modifiers)
        {
            return combined;
        }
        if self.is_older
            && let Some(older) = self.older_valu(opcode, uses, modifiers)
        {
            return older;
        }
        let is_short = !self.target.since(Generation::Gfx10) && modifiers == Modifiers::default();
        let (opcode, uses) = match is_short.then(|| self.with_literal_first(opcode, uses)) {
            Some(Some(short)) => short,
            _ => (opcode, self.sources(opcode, uses)),
        };
        if opcode.is(Traits::COMPARE) {
            let mask = self.new_mask();
            self.emit(opcode, &[mask.with(OperandFlags::PREFERS_VCC)], &uses).modifiers = modifiers;
            return mask;
        }
        let def = self.temps(Bank::Vector, opcode.dst(0).is_some_and(|info| info.count == 2));
        self.emit(opcode, &[def], &uses).modifiers = modifiers;
        def
    }

    pub(super) fn valu_vals<const N: usize>(&mut self, opcode: Opcode, uses: [Val; N]) -> Val {
        self.valu_with(opcode, uses, Modifiers::default())
    }

    pub(super) fn valu<const N: usize>(&mut self, opcode: Opcode, uses: [Operand; N]) -> Operand {
        self.valu_vals(opcode, uses.map(Val::from)).lo
    }

    /// The scalar instruction if every source is scalar, and otherwise the vector one.
    pub(super) fn alu<const N: usize>(
        &mut self,
        [scalar, vector]: [Opcode; 2],
        mut uses: [Operand; N],
    ) -> Operand {
        if !uses.iter().any(|dword| dword.is_vector()) {
            return self.salu(scalar, uses);
        }
        if matches!(vector, op::V_LSHLREV_B32 | op::V_LSHRREV_B32 | op::V_ASHRREV_I32) {
            uses.reverse();
        }
        self.valu(vector, uses)
    }
}
