//! The records of instructions.

use smallvec::SmallVec;

use super::attribute::FUNCTION;
use super::operation::{self, Typed, float_flags, plain};
use super::stream::{Fields, signed};
use super::{Importer, corrupt, unknown_feature};
use crate::error::Result;
use crate::{
    Access, AtomicOp, ConstantKind, Flags, GlobalKind, Inst, Op, Ordering, Type, Value, ValueKind,
    build, check,
};

type Values = SmallVec<[Value; 16]>;

impl Importer<'_> {
    #[inline]
    pub(super) fn instruction(
        &mut self,
        code: u64,
        mut fields: Fields<'_>,
        inst: &mut Inst,
    ) -> Result<()> {
        let fields = &mut fields;
        match code {
            2 | 28 => {
                let a = self.typed(fields)?;
                let b = self.operand(a.1, fields)?;
                match code {
                    2 => operation::binary(
                        fields.take()?,
                        self.module.types.is_float(a.1),
                        *fields,
                        inst,
                    )?,
                    _ => operation::comparison(fields.take()?, *fields, inst)?,
                }
                self.operation(&[a, b], inst)
            }
            3 => {
                let a = self.typed(fields)?;
                inst.ty = self.ty(fields.take()?)?;
                operation::cast(fields.take()?, *fields, inst)?;
                self.operation(&[a], inst)
            }
            6 => {
                inst.op = Op::ExtractElement;
                let operands = [self.typed(fields)?, self.typed(fields)?];
                self.operation(&operands, inst)
            }
            7 | 8 | 29 => {
                let a = self.typed(fields)?;
                let b = self
                    .operand(if code == 7 { self.module.types.scalar(a.1) } else { a.1 }, fields)?;
                let c = self.typed(fields)?;
                let operands;
                (inst.op, operands) = match code {
                    7 => (Op::InsertElement, [a, b, c]),
                    8 => (Op::ShuffleVector { mask: 0 }, [a, b, c]),
                    _ => (Op::Select, [c, a, b]),
                };
                inst.flags = float_flags(*fields);
                self.operation(&operands, inst)
            }
            43 => {
                inst.flags = operation::pointer_flags(fields.take()?);
                inst.op = Op::GetElementPtr { element: self.ty(fields.take()?)? };
                let mut operands = SmallVec::<[Typed; 4]>::new();
                while !fields.0.is_empty() {
                    operands.push(self.typed(fields)?);
                }
                self.operation(&operands, inst)
            }
            56 | 58 => {
                let a = self.typed(fields)?;
                inst.op = if code == 56 { fields.one_of(&[Op::FNeg])? } else { Op::Freeze };
                inst.flags = float_flags(*fields);
                self.operation(&[a], inst)
            }
            26 | 27 => self.member(code == 27, fields, inst),
            19 => self.alloca(fields, inst),
            20 | 41 => {
                let (pointer, ty) = (self.pointer(fields)?, self.ty(fields.take()?)?);
                let access = self.access(ty, code == 41, fields, inst)?;
                self.set(inst, Op::Load(access), ty, ty, [pointer])
            }
            44 | 45 => {
                let (pointer, (value, ty)) = (self.pointer(fields)?, self.typed(fields)?);
                let access = self.access(ty, code == 45, fields, inst)?;
                self.set(inst, Op::Store(access), ty, Type::VOID, [value, pointer])
            }
            59 => self.read_modify_write(fields, inst),
            46 => self.compare_exchange(fields, inst),
            36 => {
                let access = self.atomic_access(Type::I8, fields, inst)?;
                self.set(inst, Op::Fence(access), Type::I8, Type::VOID, [])
            }
            34 => self.call(fields, inst),
            23 => {
                let list_type = self.ty(fields.take()?)?;
                self.require(build::pointer(&self.module.types, list_type), list_type)?;
                let (list, ty) = (self.operand(list_type, fields)?.0, self.ty(fields.take()?)?);
                self.set(inst, Op::VaArg, ty, ty, [list])
            }
            16 => self.phi(fields, inst),
            10 => {
                let value = if fields.0.is_empty() { None } else { Some(self.typed(fields)?) };
                self.expect_type(value.map_or(Type::VOID, |it| it.1), self.local.result)?;
                self.set(inst, Op::Return, Type::VOID, Type::VOID, value.map(|it| it.0))
            }
            11 if fields.0.len() == 1 => {
                self.set(inst, Op::Jump, Type::VOID, Type::VOID, [self.target(fields)?])
            }
            11 => {
                let (yes, no) = (self.target(fields)?, self.target(fields)?);
                let condition = self.operand(Type::I1, fields)?.0;
                self.set(inst, Op::Branch, Type::I1, Type::VOID, [condition, yes, no])
            }
            12 => self.switch(fields, inst),
            15 => Ok(()),
            13 | 31 | 39 | 40 | 47..=52 | 57 => {
                Err(plain("exception handling and computed branches are not supported on GPUs"))
            }
            _ => Err(unknown_feature()),
        }
    }

    /// Completes an instruction that works on a `subject`.
    #[inline]
    fn set(
        &mut self,
        inst: &mut Inst,
        op: Op,
        subject: Type,
        result: Type,
        operands: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        self.require(build::subject(&self.module.types, op, subject), subject)?;
        build::ordering(op).map_err(plain)?;
        (inst.op, inst.ty, inst.operands) = (op, result, self.module.add_operands(operands));
        Ok(())
    }

    fn member(&mut self, inserts: bool, fields: &mut Fields<'_>, inst: &mut Inst) -> Result<()> {
        let (aggregate, outer) = self.typed(fields)?;
        let value = if inserts { Some(self.typed(fields)?) } else { None };
        let types = &self.module.types;
        let reached = fields.0.iter().try_fold(outer, |ty, &index| build::field(types, ty, index));
        let (Some(field), Ok(depth @ 1..)) = (reached, u8::try_from(fields.0.len())) else {
            return Err(corrupt("an index lies outside its type"));
        };
        let path = self.module.indices.len() as u32;
        self.module.indices.extend(fields.0.iter().map(|&index| index as u32));
        let Some((value, ty)) = value else {
            return self.set(inst, Op::ExtractValue { path, depth }, outer, field, [aggregate]);
        };
        self.expect_type(ty, field)?;
        self.set(inst, Op::InsertValue { path, depth }, outer, outer, [aggregate, value])
    }

    fn alloca(&mut self, fields: &mut Fields<'_>, inst: &mut Inst) -> Result<()> {
        const NAMES_ELEMENT: u64 = 1 << 6;
        let (element, count_type) = (self.ty(fields.take()?)?, self.ty(fields.take()?)?);
        self.require(build::integer(&self.module.types, count_type), count_type)?;
        let (count, packed) = (self.value(count_type, fields.take()? as u32)?, fields.take()?);
        if packed & NAMES_ELEMENT == 0 {
            return Err(unknown_feature());
        }
        let align_log2 = self.alignment(packed & 31 | (packed >> 8 & 7) << 5, element);
        let space = fields.optional().map_or(self.map.alloca_space, |space| space as u32);
        let ty = self.module.types.pointer(space);
        self.set(inst, Op::Alloca { element, align_log2 }, element, ty, [count])
    }

    #[inline]
    fn pointer(&mut self, fields: &mut Fields<'_>) -> Result<Value> {
        let (pointer, ty) = self.typed(fields)?;
        self.require(build::pointer(&self.module.types, ty), ty).map(|()| pointer)
    }

    fn access(
        &mut self,
        ty: Type,
        atomic: bool,
        fields: &mut Fields<'_>,
        inst: &mut Inst,
    ) -> Result<Access> {
        let align_log2 = self.alignment(fields.take()?, ty);
        inst.flags.set(Flags::VOLATILE, fields.take()? != 0);
        let access = if atomic { self.atomic_access(ty, fields, inst)? } else { Access::default() };
        Ok(Access { align_log2, ..access })
    }

    /// Takes an ordering and a scope.
    fn atomic_access(
        &mut self,
        ty: Type,
        fields: &mut Fields<'_>,
        inst: &mut Inst,
    ) -> Result<Access> {
        let align_log2 = self.require(build::atomic_size(&self.module.types, ty), ty)?;
        let ordering = ordering(fields)?;
        let name =
            self.index.sync_scopes.get(fields.take()? as usize).ok_or_else(unknown_feature)?;
        let scope = build::sync_scope(name.as_bytes(), inst).map_err(plain)?;
        Ok(Access { align_log2, ordering, scope })
    }

    fn read_modify_write(&mut self, fields: &mut Fields<'_>, inst: &mut Inst) -> Result<()> {
        use AtomicOp::*;
        let (pointer, (value, ty)) = (self.pointer(fields)?, self.typed(fields)?);
        #[rustfmt::skip]
        let op = fields.one_of(&[
            Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub, FMax, FMin,
            UIncWrap, UDecWrap, USubCond, USubSat, FMaximum, FMinimum,
        ])?;
        inst.flags.set(Flags::VOLATILE, fields.take()? != 0);
        let mut access = self.atomic_access(ty, fields, inst)?;
        access.align_log2 = self.alignment(fields.take()?, ty);
        self.set(inst, Op::AtomicRmw(op, access), ty, ty, [pointer, value])
    }

    fn compare_exchange(&mut self, fields: &mut Fields<'_>, inst: &mut Inst) -> Result<()> {
        let (pointer, (expected, ty)) = (self.pointer(fields)?, self.typed(fields)?);
        let new = self.operand(ty, fields)?.0;
        inst.flags.set(Flags::VOLATILE, fields.take()? != 0);
        let (mut access, failure) = (self.atomic_access(ty, fields, inst)?, ordering(fields)?);
        inst.flags.set(Flags::WEAK, fields.take()? != 0);
        access.align_log2 = self.alignment(fields.optional().unwrap_or(0), ty);
        let result = self.module.types.structure(&[ty, Type::I1], false);
        self.set(inst, Op::CmpXchg { access, failure }, ty, result, [pointer, expected, new])
    }

    fn target(&self, fields: &mut Fields<'_>) -> Result<Value> {
        let block = Some(fields.take()?).filter(|&block| block < self.local.block_count);
        block.map(|it| Value::block(it as u32)).ok_or_else(|| corrupt("a block is undefined"))
    }

    fn phi(&mut self, fields: &mut Fields<'_>, inst: &mut Inst) -> Result<()> {
        let (ty, mut operands) = (self.ty(fields.take()?)?, Values::new());
        while fields.0.len() > 1 {
            let id = self.relative(signed(fields.take()?));
            operands.extend([self.value(ty, id)?, self.target(fields)?]);
        }
        inst.flags = float_flags(*fields);
        self.set(inst, Op::Phi, ty, ty, operands)
    }

    fn switch(&mut self, fields: &mut Fields<'_>, inst: &mut Inst) -> Result<()> {
        let ty = self.ty(fields.take()?)?;
        let mut operands = Values::from_slice(&[self.operand(ty, fields)?.0, self.target(fields)?]);
        while let Some(case) = fields.optional() {
            operands.extend([Value::constant(self.constant_of(ty, case)?), self.target(fields)?]);
        }
        self.set(inst, Op::Switch, ty, Type::VOID, operands)?;
        check::switch_cases(self.module, inst)
    }

    fn call(&mut self, fields: &mut Fields<'_>, inst: &mut Inst) -> Result<()> {
        const HAS_TYPE: u64 = 1 << 15;
        const HAS_FLAGS: u64 = 1 << 17;
        let (attributes, form) = (fields.take()?, fields.take()?);
        if form & HAS_FLAGS != 0 {
            inst.flags = float_flags(Fields(fields.several(1)?));
        }
        if form & HAS_TYPE == 0 {
            return Err(unknown_feature());
        }
        let (signature, mut operands) = (self.signature(fields.take()?)?, Values::new());
        (inst.op, inst.ty) = (self.callee(fields, &mut operands)?, signature.result);
        self.calls.begin(inst.ty);
        for &param in signature.params {
            let ty = self.ty(param)?;
            operands.push(match ty {
                Type::METADATA => {
                    let distance = fields.take()?;
                    if let Some(purpose) = build::Use::as_argument(inst) {
                        build::apply(self, purpose, self.relative(distance).into())?;
                    }
                    if self.map.debug.is_some() {
                        self.see_argument(distance);
                    }
                    Value::METADATA
                }
                _ => self.operand(ty, fields)?.0,
            });
            self.calls.types.push(ty);
        }
        if signature.is_variadic {
            self.module.variadic_calls.push((inst.offset, signature.params.len() as u32));
            while !fields.0.is_empty() {
                let (value, ty) = self.typed(fields)?;
                operands.push(value);
                self.calls.types.push(ty);
            }
        }
        let mut result = crate::Param::default();
        if let Some(group) = self.index.attributes.list(attributes).find(|group| group.slot == 0) {
            result = self.param(group)?;
        }
        let convention = crate::CallingConvention::from_number(form >> 1 & 0x3ff);
        result
            .flags
            .set(crate::ParamFlags::GFX_CALL, convention == crate::CallingConvention::AmdGfx);
        build::note_passing(self.module, inst, 0, result);
        for group in self
            .index
            .attributes
            .list(attributes)
            .filter(|group| !matches!(group.slot, 0 | FUNCTION))
        {
            let param = self.param(group)?;
            build::note_passing(self.module, inst, group.slot, param);
        }
        inst.operands = self.module.add_operands(operands);
        self.calls.finish(self.module, inst)
    }

    /// Adds the callee's address to `operands` if the call is indirect.
    fn callee(&mut self, fields: &mut Fields<'_>, operands: &mut Values) -> Result<Op> {
        let id = self.relative(Fields(fields.0).take()?);
        if let Some(asm) = self.inline_asm(id.into())? {
            return fields.take().map(|_| Op::InlineAsm(asm));
        }
        if (id as usize) < self.index.symbols.len()
            && let global = self.global(id as usize)?
            && let GlobalKind::Intrinsic(intrinsic) = self.module[global].kind
        {
            return fields.take().map(|_| Op::Intrinsic(intrinsic, global));
        }
        let (address, ty) = self.typed(fields)?;
        if let ValueKind::Constant(constant) = address.kind()
            && let ConstantKind::Global(global) = self.module[constant].kind
        {
            return Ok(Op::Call(global));
        }
        operands.push(address);
        self.expect_type(ty, Type::PTR).map(|()| Op::CallIndirect)
    }
}

fn ordering(fields: &mut Fields<'_>) -> Result<Ordering> {
    use Ordering::*;
    Fields(&[fields.take()?.wrapping_sub(1)])
        .one_of(&[Unordered, Monotonic, Acquire, Release, AcqRel, SeqCst])
}
