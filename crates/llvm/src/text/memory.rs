//! Instructions that allocate, access and order memory.

use super::Parser;
use super::keyword::Keyword;
use crate::error::{Error, Result};
use crate::{
    Access, AtomicOp, ConstantKind, Flags, Inst, Op, Ordering, SyncScope, Type, Value, build,
    limits,
};

impl Parser<'_> {
    pub(super) fn alloca(&mut self, inst: &mut Inst) -> Result<()> {
        let element = self.ty()?;
        self.require_subject(Op::Alloca { element, align_log2: 0 }, element, inst)?;
        let (mut count, mut space, mut align_log2) =
            (None, 0, self.module.types.align_log2(element));
        while self.eat_operand_comma() {
            if self.eat_keyword(Keyword::Align) {
                align_log2 = self.alignment()?;
            } else if let Some(written) = self.address_space()? {
                space = written;
            } else {
                let (ty, value) = self.typed_value()?;
                self.require(build::integer(&self.module.types, ty), ty, inst)?;
                count = Some(value);
            }
        }
        let count = count.unwrap_or_else(|| {
            Value::constant(self.module.add_constant(Type::I32, ConstantKind::Bits(1)))
        });
        let ty = self.module.types.pointer(space);
        self.set(inst, Op::Alloca { element, align_log2 }, ty, [count]);
        Ok(())
    }

    pub(super) fn load(&mut self, inst: &mut Inst) -> Result<()> {
        let atomic = self.peek() == b'a' && self.eat_keyword(Keyword::Atomic);
        let ty = self.first_type(Flags::VOLATILE, inst)?;
        self.expect(b',')?;
        let pointer = self.pointer(inst)?;
        let access = self.access(ty, atomic, inst)?;
        self.set_access(inst, Op::Load(access), [ty, ty], [pointer])
    }

    pub(super) fn store(&mut self, inst: &mut Inst) -> Result<()> {
        let atomic = self.peek() == b'a' && self.eat_keyword(Keyword::Atomic);
        let ty = self.first_type(Flags::VOLATILE, inst)?;
        let value = self.value(ty)?;
        self.expect(b',')?;
        let pointer = self.pointer(inst)?;
        let access = self.access(ty, atomic, inst)?;
        self.set_access(inst, Op::Store(access), [ty, Type::VOID], [value, pointer])
    }

    pub(super) fn read_modify_write(&mut self, inst: &mut Inst) -> Result<()> {
        self.flags(Flags::VOLATILE, inst);
        let op = self
            .eat_one_of(atomic_op)
            .ok_or_else(|| self.expected("an atomic operation, such as `add`"))?;
        let pointer = self.pointer(inst)?;
        self.expect(b',')?;
        let (ty, value) = self.typed_value()?;
        let access = self.access(ty, true, inst)?;
        self.set_access(inst, Op::AtomicRmw(op, access), [ty, ty], [pointer, value])
    }

    pub(super) fn compare_exchange(&mut self, inst: &mut Inst) -> Result<()> {
        self.flags(Flags::VOLATILE | Flags::WEAK, inst);
        let pointer = self.pointer(inst)?;
        self.expect(b',')?;
        let (ty, expected) = self.typed_value()?;
        let new = self.next_operand(ty)?;
        let mut access = self.atomic_access(ty, inst)?;
        let failure = self.ordering()?;
        self.optional_alignment(&mut access)?;
        let result = self.module.types.structure(&[ty, Type::I1], false);
        self.set_access(
            inst,
            Op::CmpXchg { access, failure },
            [ty, result],
            [pointer, expected, new],
        )
    }

    pub(super) fn fence(&mut self, inst: &mut Inst) -> Result<()> {
        let access = self.atomic_access(Type::I8, inst)?;
        self.set_access(inst, Op::Fence(access), [Type::I8, Type::VOID], [])
    }

    #[inline(always)]
    fn set_access<const N: usize>(
        &mut self,
        inst: &mut Inst,
        op: Op,
        [accessed, result]: [Type; 2],
        operands: [Value; N],
    ) -> Result<()> {
        self.require_subject(op, accessed, inst)?;
        build::ordering(op).map_err(|message| Error::new(inst.offset, message))?;
        self.set(inst, op, result, operands);
        Ok(())
    }

    #[inline]
    pub(super) fn pointer(&mut self, inst: &Inst) -> Result<Value> {
        let ty = self.ty()?;
        self.require(build::pointer(&self.module.types, ty), ty, inst)?;
        self.value(ty)
    }

    /// Reads the scope, ordering and alignment of an access to a `ty`.
    #[inline]
    fn access(&mut self, ty: Type, atomic: bool, inst: &mut Inst) -> Result<Access> {
        let mut access = match atomic {
            true => self.atomic_access(ty, inst)?,
            false => Access { align_log2: self.module.types.align_log2(ty), ..Access::default() },
        };
        self.optional_alignment(&mut access)?;
        Ok(access)
    }

    fn atomic_access(&mut self, ty: Type, inst: &mut Inst) -> Result<Access> {
        let align_log2 = self.require(build::atomic_size(&self.module.types, ty), ty, inst)?;
        let mut scope = SyncScope::System;
        if self.eat_keyword(Keyword::SyncScope) {
            self.expect(b'(')?;
            let offset = self.offset();
            scope = build::sync_scope(self.quoted()?, inst)
                .map_err(|message| Error::new(offset, message))?;
            self.expect(b')')?;
        }
        Ok(Access { align_log2, ordering: self.ordering()?, scope })
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let ordering = self.eat_one_of(|keyword| match keyword {
            Keyword::Unordered => Some(Ordering::Unordered),
            Keyword::Monotonic => Some(Ordering::Monotonic),
            Keyword::Acquire => Some(Ordering::Acquire),
            Keyword::Release => Some(Ordering::Release),
            Keyword::AcqRel => Some(Ordering::AcqRel),
            Keyword::SeqCst => Some(Ordering::SeqCst),
            _ => None,
        });
        ordering.ok_or_else(|| self.expected("an ordering, such as `monotonic`"))
    }

    #[inline]
    fn optional_alignment(&mut self, access: &mut Access) -> Result<()> {
        if !self.eat_bytes(b", align ") {
            if !self.eat_operand_comma() {
                return Ok(());
            }
            self.expect_keyword(Keyword::Align, "align")?;
        }
        access.align_log2 = self.alignment()?;
        Ok(())
    }

    /// Reads the number after `align`, and gives its logarithm.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<u8> {
        let offset = self.offset();
        let bytes = self.number()?;
        if !bytes.is_power_of_two() || bytes > 2 * limits::ALIGNMENT {
            return Err(Error::new(offset, "an alignment is a power of two, and at most 2^32"));
        }
        Ok(bytes.min(limits::ALIGNMENT).ilog2() as u8)
    }
}

fn atomic_op(keyword: Keyword) -> Option<AtomicOp> {
    Some(match keyword {
        Keyword::Xchg => AtomicOp::Xchg,
        Keyword::Add => AtomicOp::Add,
        Keyword::Sub => AtomicOp::Sub,
        Keyword::And => AtomicOp::And,
        Keyword::Nand => AtomicOp::Nand,
        Keyword::Or => AtomicOp::Or,
        Keyword::Xor => AtomicOp::Xor,
        Keyword::Max => AtomicOp::Max,
        Keyword::Min => AtomicOp::Min,
        Keyword::UMax => AtomicOp::UMax,
        Keyword::UMin => AtomicOp::UMin,
        Keyword::FAdd => AtomicOp::FAdd,
        Keyword::FSub => AtomicOp::FSub,
        Keyword::FMax => AtomicOp::FMax,
        Keyword::FMin => AtomicOp::FMin,
        Keyword::FMaximum => AtomicOp::FMaximum,
        Keyword::FMinimum => AtomicOp::FMinimum,
        Keyword::UIncWrap => AtomicOp::UIncWrap,
        Keyword::UDecWrap => AtomicOp::UDecWrap,
        Keyword::USubCond => AtomicOp::USubCond,
        Keyword::USubSat => AtomicOp::USubSat,
        _ => return None,
    })
}
