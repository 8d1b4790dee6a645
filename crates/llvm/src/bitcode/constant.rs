//! Constants, each entered into the module when something first uses it, in the form that the text
//! reader gives for what LLVM prints.

use smallvec::SmallVec;

use super::operation::{self, Typed};
use super::stream::{Fields, signed, text};
use super::{Importer, corrupt};
use crate::error::{Error, Result};
use crate::{
    CastOp, ConstantId, ConstantKind, GlobalKind, InlineAsm, Inst, List, Op, Type, TypeKind, Value,
    limits,
};

const NULL: u64 = 2;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const STRING: u64 = 8;
const C_STRING: u64 = 9;
const DATA: u64 = 22;
const INLINE_ASM: u64 = 30;

impl Importer<'_> {
    /// The record of a value that is a constant but no global. Its first operand is its type.
    fn constant_record(&self, id: u64) -> Option<(u64, Fields<'_>)> {
        match (id as usize).checked_sub(self.local.first_constant) {
            Some(index) => self.local.constants.get(index),
            None => self.index.constants.get((id as usize).wrapping_sub(self.index.symbols.len())),
        }
    }

    #[inline]
    pub(super) fn constant(&mut self, id: u64) -> Result<ConstantId> {
        if let Some(&Some(known)) = self.map.constants.get(id as usize) {
            return Ok(known);
        }
        let made = self.nested(|this| this.new_constant(id))?;
        // Later walks follow an expression as a tree, so it is counted as one against the limit.
        if !matches!(self.module[made].kind, ConstantKind::Expression(_)) {
            self.map.constants[id as usize] = Some(made);
        }
        Ok(made)
    }

    pub(super) fn typed_constant(&mut self, id: u64) -> Result<Typed> {
        let constant = self.constant(id)?;
        Ok((Value::constant(constant), self.module[constant].ty))
    }

    pub(super) fn constant_of(&mut self, ty: Type, id: u64) -> Result<ConstantId> {
        let constant = self.constant(id)?;
        self.expect_type(self.module[constant].ty, ty).map(|()| constant)
    }

    fn new_constant(&mut self, id: u64) -> Result<ConstantId> {
        if (id as usize) < self.index.symbols.len() {
            let global = self.global(id as usize)?;
            if matches!(self.module[global].kind, GlobalKind::Intrinsic(_)) {
                return Err(corrupt("an intrinsic has no address"));
            }
            return Ok(self
                .module
                .add_constant(self.module[global].ty, ConstantKind::Global(global)));
        }
        let (code, fields) =
            self.constant_record(id).ok_or_else(|| corrupt("a value is undefined"))?;
        let fields = SmallVec::<[u64; 8]>::from_slice(fields.0);
        let (ty, fields) = (self.ty(fields[0])?, &fields[1..]);
        let (types, shape) = (&self.module.types, self.module.types.kind(ty));
        let (scalar, is_number) = (types.scalar(ty), types.is_int(ty) || types.is_float(ty));
        let kind = match (code, shape) {
            (_, TypeKind::Void | TypeKind::Label | TypeKind::Metadata) => return Err(misfit()),
            (NULL, _) if is_number && ty == scalar => self.number(ty, [], 0),
            (NULL, _) => ConstantKind::Zero,
            (3, _) => ConstantKind::Undef,
            (26, _) => ConstantKind::Poison,
            (INTEGER | WIDE_INTEGER | FLOAT, _) if is_number && !fields.is_empty() => {
                let words = fields.iter().map(|&it| if code == FLOAT { it } else { signed(it) });
                let sign = if code == INTEGER { (fields[0] & 1).wrapping_neg() } else { 0 };
                match self.number(scalar, words, sign) {
                    number if ty == scalar => number,
                    number => ConstantKind::Splat(self.module.add_constant(scalar, number)),
                }
            }
            (STRING | C_STRING, TypeKind::Array { element: Type::I8, len })
                if len == fields.len() as u64 + code - STRING =>
            {
                let start = self.module.bytes.len();
                self.module.bytes.extend(fields.iter().map(|&byte| byte as u8));
                self.module.bytes.resize(start + len as usize, 0);
                ConstantKind::Bytes(List::between(start, self.module.bytes.len()))
            }
            (AGGREGATE | DATA, _) => self.aggregate(ty, code, fields)?,
            (..=C_STRING, _) => return Err(misfit()),
            _ => return self.expression(ty, code, Fields(fields)),
        };
        Ok(self.module.add_constant(ty, kind))
    }

    /// An integer or a float of these words, lowest first, and then of `fill`.
    fn number(
        &mut self,
        ty: Type,
        words: impl IntoIterator<Item = u64>,
        fill: u64,
    ) -> ConstantKind {
        let bits = self.module.types.bits(ty);
        let top = u64::MAX >> (bits.wrapping_neg() % 64);
        let mut words = words.into_iter().chain(std::iter::repeat(fill));
        let start = self.module.words.len();
        self.module.words.extend(words.by_ref().take((bits as usize - 1) / 64));
        let last = words.next().unwrap_or(fill) & top;
        if bits <= 64 {
            return ConstantKind::Bits(last);
        }
        self.module.words.push(last);
        ConstantKind::Wide(List::between(start, self.module.words.len()))
    }

    fn aggregate(&mut self, ty: Type, code: u64, fields: &[u64]) -> Result<ConstantKind> {
        let types = &self.module.types;
        let last = (fields.len() as u64).wrapping_sub(1);
        if types.member(ty, last).is_none() || types.member(ty, last + 1).is_some() {
            return Err(misfit());
        }
        let is_splat = types.is_vector(ty) && fields.iter().all(|&field| field == fields[0]);
        let mut members = SmallVec::<[Value; 16]>::new();
        for (index, &field) in (0..).zip(fields) {
            let types = &self.module.types;
            let member = types.member(ty, index).ok_or_else(misfit)?;
            let is_number =
                !types.is_vector(member) && (types.is_int(member) || types.is_float(member));
            let constant = match code {
                AGGREGATE => self.constant_of(member, field)?,
                _ if is_number => {
                    let number = self.number(member, [field], 0);
                    self.module.add_constant(member, number)
                }
                _ => return Err(misfit()),
            };
            if is_splat && is_number {
                return Ok(ConstantKind::Splat(constant));
            }
            members.push(Value::constant(constant));
        }
        Ok(ConstantKind::Aggregate(self.module.add_operands(members)))
    }

    fn expression(&mut self, ty: Type, code: u64, mut fields: Fields<'_>) -> Result<ConstantId> {
        if self.module.expressions.len() > limits::SCALAR_OPERATIONS {
            let limit = limits::SCALAR_OPERATIONS;
            return Err(Error::new(0, format!("the constants hold more than {limit} operations")));
        }
        let mut inst = Inst::at(self.module.end);
        let mut ids = SmallVec::<[u64; 4]>::new();
        match (code, fields.0) {
            (10, &[op, a, b, ref flags @ ..]) => {
                let is_float = self.module.types.is_float(ty);
                operation::binary(op, is_float, Fields(flags), &mut inst)?;
                ids.extend([a, b]);
            }
            (11, &[op, _, a]) => {
                operation::cast(op, Fields(&[]), &mut inst)?;
                inst.ty = ty;
                ids.push(a);
            }
            (12 | 20 | 24 | 31 | 32, _) => {
                inst.op = Op::GetElementPtr { element: self.ty(fields.take()?)? };
                inst.flags = operation::pointer_flags(match code {
                    12 | 20 => u64::from(code == 20),
                    24 => fields.take()? & 1,
                    _ => fields.take()?,
                });
                if code == 31 {
                    let bits = fields.take()?;
                    super::attribute::skip_range(&mut fields, bits)?;
                }
                ids.extend(fields.0.iter().skip(1).step_by(2).copied());
            }
            (13, &[condition, a, b]) => (inst.op, ids) = (Op::Select, [condition, a, b][..].into()),
            (14, &[_, a, _, lane]) => (inst.op, ids) = (Op::ExtractElement, [a, lane][..].into()),
            (15, &[a, b, _, lane]) => (inst.op, ids) = (Op::InsertElement, [a, b, lane][..].into()),
            (16, &[a, b, mask]) | (19, &[_, a, b, mask]) => {
                (inst.op, ids) = (Op::ShuffleVector { mask: 0 }, [a, b, mask][..].into());
            }
            (17, &[_, a, b, predicate]) => {
                operation::comparison(predicate, Fields(&[]), &mut inst)?;
                ids.extend([a, b]);
            }
            (25, &[0, a]) => (inst.op, ids) = (Op::FNeg, [a][..].into()),
            _ => return Err(super::unknown_feature()),
        }
        let operands = ids.iter().map(|&id| self.typed_constant(id));
        let operands: SmallVec<[Typed; 4]> = operands.collect::<Result<_>>()?;
        // Typed pointers leave casts that change nothing.
        if inst.op == Op::Cast(CastOp::Bitcast) && operands[0].1 == ty {
            return Ok(ConstantId(operands[0].0.index() as u32));
        }
        self.operation(&operands, &mut inst)?;
        self.expect_type(inst.ty, ty)?;
        self.module.expressions.push(inst);
        let kind = ConstantKind::Expression(self.module.expressions.len() as u32 - 1);
        Ok(self.module.add_constant(ty, kind))
    }

    /// Enters the inline assembly that a callee is, if it is one.
    pub(super) fn inline_asm(&mut self, id: u64) -> Result<Option<u32>> {
        let Some((code @ (23 | 28 | INLINE_ASM), mut fields)) = self.constant_record(id) else {
            return Ok(None);
        };
        fields.several(1 + u64::from(code == INLINE_ASM))?;
        let side_effects = fields.take()? & 1 == 1;
        let mut string = || fields.take().and_then(|len| text(fields.several(len)?));
        let [text, constraints] = [string()?, string()?].map(|it| self.module.add_string(&it));
        self.module.inline_asm.push(InlineAsm { text, constraints, side_effects });
        Ok(Some(self.module.inline_asm.len() as u32 - 1))
    }
}

#[cold]
fn misfit() -> Error {
    corrupt("a constant does not fit its type")
}
