//! What instructions and constant expressions share: the codes of operations, and their checks.

use super::stream::Fields;
use super::{Importer, corrupt, unknown_feature};
use crate::build::{self, Need};
use crate::error::{Error, Result};
use crate::{BinaryOp, CastOp, Flags, FloatPredicate, Inst, IntPredicate, Op, Type, Value, check};

pub type Typed = (Value, Type);

/// Takes a record's last operand, if there is one, as the bits of these flags.
fn flags(mut fields: Fields<'_>, meanings: &[Flags]) -> Flags {
    let bits = fields.optional().unwrap_or(0);
    meanings.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).map(|it| *it.1).collect()
}

pub fn float_flags(fields: Fields<'_>) -> Flags {
    use Flags as F;
    flags(fields, &[F::FAST, F::NNAN, F::NINF, F::NSZ, F::ARCP, F::CONTRACT, F::AFN, F::REASSOC])
}

pub fn pointer_flags(bits: u64) -> Flags {
    flags(Fields(&[bits]), &[Flags::IN_BOUNDS | Flags::NSW, Flags::NSW, Flags::NUW])
}

pub fn binary(code: u64, is_float: bool, rest: Fields<'_>, inst: &mut Inst) -> Result<()> {
    use BinaryOp::*;
    let op = match (code, is_float) {
        (0, true) => FAdd,
        (1, true) => FSub,
        (2, true) => FMul,
        (4, true) => FDiv,
        (6, true) => FRem,
        _ => Fields(&[code])
            .one_of(&[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor])?,
    };
    inst.op = Op::Binary(op);
    inst.flags = match op {
        Add | Sub | Mul | Shl => flags(rest, &[Flags::NUW, Flags::NSW]),
        UDiv | SDiv | LShr | AShr => flags(rest, &[Flags::EXACT]),
        Or => flags(rest, &[Flags::DISJOINT]),
        URem | SRem | And | Xor => Flags::empty(),
        FAdd | FSub | FMul | FDiv | FRem => float_flags(rest),
    };
    Ok(())
}

pub fn cast(code: u64, rest: Fields<'_>, inst: &mut Inst) -> Result<()> {
    use CastOp::*;
    #[rustfmt::skip]
    let op = Fields(&[code]).one_of(&[
        Trunc, ZExt, SExt, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr,
        Bitcast, AddrSpaceCast, PtrToInt,
    ])?;
    inst.op = Op::Cast(op);
    inst.flags = match op {
        Trunc => flags(rest, &[Flags::NUW, Flags::NSW]),
        ZExt | UiToFp => flags(rest, &[Flags::NNEG]),
        FpTrunc | FpExt => float_flags(rest),
        _ => Flags::empty(),
    };
    Ok(())
}

pub fn comparison(code: u64, rest: Fields<'_>, inst: &mut Inst) -> Result<()> {
    const FIRST_OF_INTEGERS: u64 = 32;
    (inst.op, inst.flags) = if let Some(code) = code.checked_sub(FIRST_OF_INTEGERS) {
        use IntPredicate::*;
        let predicate =
            Fields(&[code]).one_of(&[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle])?;
        (Op::ICmp(predicate), flags(rest, &[Flags::SAME_SIGN]))
    } else {
        use FloatPredicate::*;
        let all =
            [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True];
        (Op::FCmp(Fields(&[code]).one_of(&all)?), float_flags(rest))
    };
    Ok(())
}

impl Importer<'_> {
    #[inline]
    pub(super) fn expect_type(&self, found: Type, expected: Type) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        Err(Error::new(0, build::mismatch(&self.module.types, "an operand", found, expected)))
    }

    #[inline]
    pub(super) fn require<T>(&self, need: Need<T>, found: Type) -> Result<T> {
        need.map_err(|what| {
            let found = self.module.types.display(found);
            Error::new(0, format!("an instruction needs {what}, not the type `{found}`"))
        })
    }

    /// Checks the operands of `inst.op`, which has no effect, and gives `inst` them and its type.
    /// A cast has its type already. A shuffle's last operand is its mask.
    #[inline]
    pub(super) fn operation(&mut self, mut operands: &[Typed], inst: &mut Inst) -> Result<()> {
        let subject = match (inst.op, operands) {
            (Op::GetElementPtr { element }, _) => element,
            (Op::Select, &[_, (_, ty), _]) | (_, &[(_, ty), ..]) => ty,
            _ => return Err(unknown_feature()),
        };
        self.require(build::subject(&self.module.types, inst.op, subject), subject)?;
        let types = &mut self.module.types;
        inst.ty = match (inst.op, operands) {
            (Op::Binary(_), &[_, (_, ty)]) => self.expect_type(ty, subject).map(|()| ty)?,
            (Op::ICmp(_) | Op::FCmp(_), &[_, (_, ty)]) => {
                let result = types.shaped_like(Type::I1, ty);
                self.expect_type(ty, subject).map(|()| result)?
            }
            (Op::FNeg | Op::Freeze, _) => subject,
            (Op::Cast(op), _) => build::cast(types, op, subject, inst.ty).map_err(plain)?,
            (Op::Select, &[(_, condition), _, (_, ty)]) => {
                let need = build::condition(types, condition, ty);
                self.require(need, condition).and(self.expect_type(ty, subject)).map(|()| ty)?
            }
            (Op::ExtractElement, &[_, (_, index)]) => {
                let (need, element) = (build::integer(types, index), types.scalar(subject));
                self.require(need, index).map(|()| element)?
            }
            (Op::InsertElement, &[_, (_, ty), (_, index)]) => {
                let (need, element) = (build::integer(types, index), types.scalar(subject));
                self.require(need, index).and(self.expect_type(ty, element)).map(|()| subject)?
            }
            (Op::ShuffleVector { .. }, &[_, (_, ty), (mask, mask_type)]) => {
                let len = build::mask_len(types, mask_type);
                let len = self.require(len, mask_type)?;
                self.expect_type(ty, subject)?;
                let mask = build::add_mask(self.module, mask, len, ty).map_err(plain)?;
                (inst.op, operands) = (Op::ShuffleVector { mask }, &operands[..2]);
                self.module.types.vector(self.module.types.scalar(ty), len)
            }
            (Op::GetElementPtr { element }, &[(_, pointer), ref indices @ ..]) => {
                self.element_pointer(element, pointer, indices)?
            }
            _ => return Err(unknown_feature()),
        };
        inst.operands = self.module.add_operands(operands.iter().map(|operand| operand.0));
        Ok(())
    }

    fn element_pointer(
        &mut self,
        mut reached: Type,
        mut ty: Type,
        indices: &[Typed],
    ) -> Result<Type> {
        self.require(build::pointers(&self.module.types, ty), ty)?;
        for (number, &(index, index_type)) in indices.iter().enumerate() {
            let indexed = build::indexed_pointer(&mut self.module.types, ty, index_type);
            ty = self.require(indexed, index_type)?;
            if number > 0 {
                reached = check::indexed_type(self.module, reached, index)
                    .ok_or_else(|| corrupt("an index lies outside its type"))?;
            }
        }
        Ok(ty)
    }
}

#[cold]
pub fn plain(message: impl Into<String>) -> Error {
    Error::new(0, message)
}
