//! Operations without effects, each checked as it is read. They are instructions or constant expressions.

use super::Parser;
use super::keyword::Keyword;
use crate::build::{self, Need};
use crate::error::{Error, Result};
use crate::{
    BinaryOp, CastOp, Flags, FloatPredicate, Inst, IntPredicate, List, Module, Op, Type, Value,
    check, limits,
};

const WRAP: Flags = Flags::NUW.union(Flags::NSW);

pub fn flag(keyword: Keyword) -> Flags {
    match keyword {
        Keyword::Nuw => Flags::NUW,
        Keyword::Nsw => Flags::NSW,
        Keyword::Exact => Flags::EXACT,
        Keyword::Disjoint => Flags::DISJOINT,
        Keyword::Nneg => Flags::NNEG,
        Keyword::Nnan => Flags::NNAN,
        Keyword::Ninf => Flags::NINF,
        Keyword::Nsz => Flags::NSZ,
        Keyword::Arcp => Flags::ARCP,
        Keyword::Contract => Flags::CONTRACT,
        Keyword::Afn => Flags::AFN,
        Keyword::Reassoc => Flags::REASSOC,
        Keyword::Fast => Flags::FAST,
        Keyword::SameSign => Flags::SAME_SIGN,
        Keyword::Volatile => Flags::VOLATILE,
        Keyword::Weak => Flags::WEAK,
        _ => Flags::empty(),
    }
}

impl Parser<'_> {
    /// Reads what follows `keyword`, which the caller has consumed.
    #[inline]
    pub(super) fn operation(&mut self, keyword: Keyword, inst: &mut Inst) -> Result<()> {
        let none = Flags::empty();
        match keyword {
            Keyword::Add => self.binary(BinaryOp::Add, WRAP, inst),
            Keyword::Sub => self.binary(BinaryOp::Sub, WRAP, inst),
            Keyword::Mul => self.binary(BinaryOp::Mul, WRAP, inst),
            Keyword::Shl => self.binary(BinaryOp::Shl, WRAP, inst),
            Keyword::UDiv => self.binary(BinaryOp::UDiv, Flags::EXACT, inst),
            Keyword::SDiv => self.binary(BinaryOp::SDiv, Flags::EXACT, inst),
            Keyword::LShr => self.binary(BinaryOp::LShr, Flags::EXACT, inst),
            Keyword::AShr => self.binary(BinaryOp::AShr, Flags::EXACT, inst),
            Keyword::URem => self.binary(BinaryOp::URem, none, inst),
            Keyword::SRem => self.binary(BinaryOp::SRem, none, inst),
            Keyword::And => self.binary(BinaryOp::And, none, inst),
            Keyword::Or => self.binary(BinaryOp::Or, Flags::DISJOINT, inst),
            Keyword::Xor => self.binary(BinaryOp::Xor, none, inst),
            Keyword::FAdd => self.binary(BinaryOp::FAdd, Flags::FAST, inst),
            Keyword::FSub => self.binary(BinaryOp::FSub, Flags::FAST, inst),
            Keyword::FMul => self.binary(BinaryOp::FMul, Flags::FAST, inst),
            Keyword::FDiv => self.binary(BinaryOp::FDiv, Flags::FAST, inst),
            Keyword::FRem => self.binary(BinaryOp::FRem, Flags::FAST, inst),
            Keyword::Trunc => self.cast(CastOp::Trunc, WRAP, inst),
            Keyword::ZExt => self.cast(CastOp::ZExt, Flags::NNEG, inst),
            Keyword::SExt => self.cast(CastOp::SExt, none, inst),
            Keyword::FpTrunc => self.cast(CastOp::FpTrunc, Flags::FAST, inst),
            Keyword::FpExt => self.cast(CastOp::FpExt, Flags::FAST, inst),
            Keyword::FpToUi => self.cast(CastOp::FpToUi, none, inst),
            Keyword::FpToSi => self.cast(CastOp::FpToSi, none, inst),
            Keyword::UiToFp => self.cast(CastOp::UiToFp, Flags::NNEG, inst),
            Keyword::SiToFp => self.cast(CastOp::SiToFp, none, inst),
            Keyword::PtrToInt => self.cast(CastOp::PtrToInt, none, inst),
            Keyword::IntToPtr => self.cast(CastOp::IntToPtr, none, inst),
            Keyword::Bitcast => self.cast(CastOp::Bitcast, none, inst),
            Keyword::AddrSpaceCast => self.cast(CastOp::AddrSpaceCast, none, inst),
            Keyword::FNeg => self.unary(Op::FNeg, Flags::FAST, inst),
            Keyword::Freeze => self.unary(Op::Freeze, none, inst),
            Keyword::ICmp => self.compare_integers(inst),
            Keyword::FCmp => self.compare_floats(inst),
            Keyword::Select => self.select(inst),
            Keyword::ExtractElement => self.extract_element(inst),
            Keyword::InsertElement => self.insert_element(inst),
            Keyword::ShuffleVector => self.shuffle(inst),
            Keyword::ExtractValue => self.extract_value(inst),
            Keyword::InsertValue => self.insert_value(inst),
            Keyword::GetElementPtr => self.element_pointer(inst),
            _ => {
                self.at = inst.offset as usize;
                Err(self.expected("an instruction"))
            }
        }
    }

    /// Reads any of the `allowed` flags.
    pub(super) fn flags(&mut self, allowed: Flags, inst: &mut Inst) {
        while let Some(found) =
            self.eat_one_of(|word| Some(flag(word) & allowed).filter(|flags| !flags.is_empty()))
        {
            inst.flags |= found;
        }
    }

    /// Reads any of the `allowed` flags, and then the first operand's type.
    #[inline(always)]
    pub(super) fn first_type(&mut self, allowed: Flags, inst: &mut Inst) -> Result<Type> {
        if !self.in_constant
            && let Some(ty) = self.common_type()
        {
            return self.finish_type(ty);
        }
        self.flags_and_type(allowed, inst)
    }

    #[inline(never)]
    fn flags_and_type(&mut self, allowed: Flags, inst: &mut Inst) -> Result<Type> {
        while !matches!(self.peek(), b'i' | b'<' | b'{')
            && let Some(found) =
                self.eat_one_of(|word| Some(flag(word) & allowed).filter(|flags| !flags.is_empty()))
        {
            inst.flags |= found;
        }
        if self.in_constant {
            self.expect(b'(')?;
        }
        self.ty()
    }

    /// Reads `, value`. Only a constant expression repeats the type.
    #[inline]
    fn second_operand(&mut self, ty: Type) -> Result<Value> {
        self.expect(b',')?;
        if self.in_constant {
            self.expect_type(ty)?;
        }
        self.value(ty)
    }

    /// Reads `, type value`, where only `ty` will do.
    #[inline]
    pub(super) fn next_operand(&mut self, ty: Type) -> Result<Value> {
        self.expect(b',')?;
        self.expect_type(ty)?;
        self.value(ty)
    }

    #[inline]
    pub(super) fn expect_type(&mut self, ty: Type) -> Result<()> {
        let offset = self.offset();
        let found = self.ty()?;
        if found == ty { Ok(()) } else { Err(self.mismatch(offset, "this operand", found, ty)) }
    }

    #[cold]
    pub(super) fn mismatch(&self, offset: u32, what: &str, found: Type, expected: Type) -> Error {
        Error::new(offset, build::mismatch(&self.module.types, what, found, expected))
    }

    /// The error for an instruction that needs `what` and was given a `found`.
    #[cold]
    pub(super) fn needs(&self, inst: &Inst, what: &str, found: Type) -> Error {
        let opcode =
            self.text[inst.offset as usize..self.word_end(inst.offset as usize)].escape_ascii();
        Error::new(
            inst.offset,
            format!("`{opcode}` needs {what}, not the type `{}`", self.show(found)),
        )
    }

    #[inline(always)]
    pub(super) fn set<const N: usize>(
        &mut self,
        inst: &mut Inst,
        op: Op,
        ty: Type,
        operands: [Value; N],
    ) {
        (inst.op, inst.ty) = (op, ty);
        inst.operands = List { start: self.module.operands.len() as u32, len: N as u32 };
        self.module.operands.extend_from_slice(&operands);
    }

    /// Moves the operands that were stacked since `first` into the module.
    #[inline]
    pub(super) fn pop_operands(&mut self, first: usize) -> List {
        self.module.add_operands(self.scratch.stack.drain(first..))
    }

    /// Consumes a comma, unless metadata follows it.
    #[inline]
    pub(super) fn eat_operand_comma(&mut self) -> bool {
        let comma = self.at;
        if self.looking_at(b", !") || !self.eat(b',') {
            return false;
        }
        if self.peek() == b'!' {
            self.at = comma;
        }
        self.at != comma
    }

    fn binary(&mut self, op: BinaryOp, allowed: Flags, inst: &mut Inst) -> Result<()> {
        let ty = self.first_type(allowed, inst)?;
        self.require_subject(Op::Binary(op), ty, inst)?;
        let operands = [self.value(ty)?, self.second_operand(ty)?];
        self.set(inst, Op::Binary(op), ty, operands);
        Ok(())
    }

    fn unary(&mut self, op: Op, allowed: Flags, inst: &mut Inst) -> Result<()> {
        let ty = self.first_type(allowed, inst)?;
        self.require_subject(op, ty, inst)?;
        let operand = self.value(ty)?;
        self.set(inst, op, ty, [operand]);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn require<T>(&self, need: Need<T>, found: Type, inst: &Inst) -> Result<T> {
        need.map_err(|what| self.needs(inst, what, found))
    }

    #[inline(always)]
    pub(super) fn require_subject(&self, op: Op, ty: Type, inst: &Inst) -> Result<()> {
        self.require(build::subject(&self.module.types, op, ty), ty, inst)
    }

    fn cast(&mut self, op: CastOp, allowed: Flags, inst: &mut Inst) -> Result<()> {
        let from = self.first_type(allowed, inst)?;
        let operand = self.value(from)?;
        if !self.eat_bytes(b"to ") {
            self.expect_keyword(Keyword::To, "to")?;
        }
        let to = self.ty()?;
        build::cast(&self.module.types, op, from, to)
            .map_err(|message| Error::new(inst.offset, message))?;
        self.set(inst, Op::Cast(op), to, [operand]);
        Ok(())
    }

    fn compare_integers(&mut self, inst: &mut Inst) -> Result<()> {
        if self.looking_at(b"same") {
            self.flags(Flags::SAME_SIGN, inst);
        }
        let predicate = self.eat_one_of(|keyword| {
            Some(match keyword {
                Keyword::Eq => IntPredicate::Eq,
                Keyword::Ne => IntPredicate::Ne,
                Keyword::Ugt => IntPredicate::Ugt,
                Keyword::Uge => IntPredicate::Uge,
                Keyword::Ult => IntPredicate::Ult,
                Keyword::Ule => IntPredicate::Ule,
                Keyword::Sgt => IntPredicate::Sgt,
                Keyword::Sge => IntPredicate::Sge,
                Keyword::Slt => IntPredicate::Slt,
                Keyword::Sle => IntPredicate::Sle,
                _ => return None,
            })
        });
        let predicate = predicate
            .ok_or_else(|| self.expected("an integer comparison, such as `eq` or `slt`"))?;
        let ty = self.first_type(Flags::empty(), inst)?;
        self.comparison(Op::ICmp(predicate), ty, inst)
    }

    fn compare_floats(&mut self, inst: &mut Inst) -> Result<()> {
        self.flags(Flags::FAST, inst);
        let predicate = self.eat_one_of(|keyword| {
            Some(match keyword {
                Keyword::False => FloatPredicate::False,
                Keyword::Oeq => FloatPredicate::Oeq,
                Keyword::Ogt => FloatPredicate::Ogt,
                Keyword::Oge => FloatPredicate::Oge,
                Keyword::Olt => FloatPredicate::Olt,
                Keyword::Ole => FloatPredicate::Ole,
                Keyword::One => FloatPredicate::One,
                Keyword::Ord => FloatPredicate::Ord,
                Keyword::Uno => FloatPredicate::Uno,
                Keyword::Ueq => FloatPredicate::Ueq,
                Keyword::Ugt => FloatPredicate::Ugt,
                Keyword::Uge => FloatPredicate::Uge,
                Keyword::Ult => FloatPredicate::Ult,
                Keyword::Ule => FloatPredicate::Ule,
                Keyword::Une => FloatPredicate::Une,
                Keyword::True => FloatPredicate::True,
                _ => return None,
            })
        });
        let predicate = predicate
            .ok_or_else(|| self.expected("a floating-point comparison, such as `oeq` or `ult`"))?;
        let ty = self.first_type(Flags::empty(), inst)?;
        self.comparison(Op::FCmp(predicate), ty, inst)
    }

    fn comparison(&mut self, op: Op, ty: Type, inst: &mut Inst) -> Result<()> {
        self.require_subject(op, ty, inst)?;
        let operands = [self.value(ty)?, self.second_operand(ty)?];
        let result = self.module.types.shaped_like(Type::I1, ty);
        self.set(inst, op, result, operands);
        Ok(())
    }

    fn select(&mut self, inst: &mut Inst) -> Result<()> {
        let condition_type = self.first_type(Flags::FAST, inst)?;
        let condition = self.value(condition_type)?;
        self.expect(b',')?;
        let (ty, if_true) = self.typed_value()?;
        let if_false = self.next_operand(ty)?;
        self.require_subject(Op::Select, ty, inst)?;
        let need = build::condition(&mut self.module.types, condition_type, ty);
        self.require(need, condition_type, inst)?;
        self.set(inst, Op::Select, ty, [condition, if_true, if_false]);
        Ok(())
    }

    #[inline]
    fn vector_operand(&mut self, inst: &mut Inst) -> Result<(Type, Value)> {
        let ty = self.first_type(Flags::empty(), inst)?;
        self.require_subject(Op::ExtractElement, ty, inst)?;
        Ok((ty, self.value(ty)?))
    }

    #[inline]
    fn element_index(&mut self, inst: &Inst) -> Result<Value> {
        self.expect(b',')?;
        let (ty, index) = self.typed_value()?;
        self.require(build::integer(&self.module.types, ty), ty, inst).map(|()| index)
    }

    fn extract_element(&mut self, inst: &mut Inst) -> Result<()> {
        let (ty, vector) = self.vector_operand(inst)?;
        let index = self.element_index(inst)?;
        self.set(inst, Op::ExtractElement, self.module.types.scalar(ty), [vector, index]);
        Ok(())
    }

    fn insert_element(&mut self, inst: &mut Inst) -> Result<()> {
        let (ty, vector) = self.vector_operand(inst)?;
        let element = self.next_operand(self.module.types.scalar(ty))?;
        let index = self.element_index(inst)?;
        self.set(inst, Op::InsertElement, ty, [vector, element, index]);
        Ok(())
    }

    fn shuffle(&mut self, inst: &mut Inst) -> Result<()> {
        let (ty, first) = self.vector_operand(inst)?;
        let second = self.next_operand(ty)?;
        self.expect(b',')?;
        let mask_type = self.ty()?;
        let len = self.require(build::mask_len(&self.module.types, mask_type), mask_type, inst)?;
        let (offset, limit) = (self.offset(), 2 * self.module.types.lanes(ty));
        let mask = match self.printed_mask(len, limit) {
            Some(mask) => mask,
            None => {
                let mask = Value::constant(self.constant(mask_type)?);
                build::add_mask(self.module, mask, len, ty)
                    .map_err(|message| Error::new(offset, message))?
            }
        };
        let types = &mut self.module.types;
        let result = if len == types.lanes(ty) { ty } else { types.vector(types.scalar(ty), len) };
        self.set(inst, Op::ShuffleVector { mask }, result, [first, second]);
        Ok(())
    }

    /// Reads a valid mask that is spaced as LLVM prints it, without making constants of its elements.
    fn printed_mask(&mut self, len: u32, limit: u32) -> Option<u32> {
        let indices = &mut self.module.indices;
        let start = indices.len();
        let mut rest = self.text.get(self.at..)?.strip_prefix(b"<")?;
        indices.resize(start + len as usize, Module::NO_ELEMENT);
        let mut elements = indices[start..].iter_mut();
        while let Some(element) = elements.next() {
            if elements.len() != 0
                && let Some(after) = rest.strip_prefix(b"i32 poison, ")
            {
                rest = after;
                continue;
            }
            (*element, rest) = match rest.strip_prefix(b"i32 ") {
                Some([tens @ b'0'..=b'9', ones @ b'0'..=b'9', after @ ..]) => {
                    (u32::from((tens - b'0') * 10 + (ones - b'0')), after)
                }
                Some([ones @ b'0'..=b'9', after @ ..]) => (u32::from(ones - b'0'), after),
                Some([b'p', b'o', b'i', b's', b'o', b'n', after @ ..]) => {
                    (Module::NO_ELEMENT, after)
                }
                _ => break,
            };
            match rest {
                _ if *element >= limit && *element != Module::NO_ELEMENT => break,
                [b',', b' ', after @ ..] => rest = after,
                [b'>', after @ ..] if elements.len() == 0 => {
                    self.seek(self.text.len() - after.len());
                    return Some(start as u32);
                }
                _ => break,
            }
        }
        indices.truncate(start);
        None
    }

    /// Reads the indices into an aggregate. Gives their start, their count and the type that they reach.
    fn path(&mut self, mut ty: Type) -> Result<(u32, u8, Type)> {
        let start = self.module.indices.len();
        self.expect(b',')?;
        loop {
            let offset = self.offset();
            let index = self.small_number()?;
            ty = build::field(&self.module.types, ty, index.into()).ok_or_else(|| {
                Error::new(offset, format!("`{}` has no field {index}", self.show(ty)))
            })?;
            self.module.indices.push(index);
            if !self.eat_operand_comma() {
                const { assert!(limits::NESTING < 256) };
                return Ok((start as u32, (self.module.indices.len() - start) as u8, ty));
            }
        }
    }

    fn extract_value(&mut self, inst: &mut Inst) -> Result<()> {
        let ty = self.first_type(Flags::empty(), inst)?;
        let aggregate = self.value(ty)?;
        let (path, depth, field) = self.path(ty)?;
        self.set(inst, Op::ExtractValue { path, depth }, field, [aggregate]);
        Ok(())
    }

    fn insert_value(&mut self, inst: &mut Inst) -> Result<()> {
        let ty = self.first_type(Flags::empty(), inst)?;
        let aggregate = self.value(ty)?;
        self.expect(b',')?;
        let offset = self.offset();
        let (given, value) = self.typed_value()?;
        let (path, depth, field) = self.path(ty)?;
        if given != field {
            return Err(self.mismatch(offset, "this operand", given, field));
        }
        self.set(inst, Op::InsertValue { path, depth }, ty, [aggregate, value]);
        Ok(())
    }

    fn element_pointer(&mut self, inst: &mut Inst) -> Result<()> {
        if self.eat_bytes(b"inbounds ") {
            inst.flags = Flags::IN_BOUNDS | Flags::NSW;
        }
        if self.eat_bytes(b"nuw ") {
            inst.flags |= Flags::NUW;
        }
        while self.peek() == b'n' || self.looking_at(b"in") {
            let (keyword, len) = self.keyword();
            inst.flags |= match keyword {
                Keyword::InBounds => Flags::IN_BOUNDS | Flags::NSW,
                Keyword::Nusw => Flags::NSW,
                Keyword::Nuw => Flags::NUW,
                Keyword::InRange => Flags::empty(),
                _ => break,
            };
            if keyword == Keyword::InRange {
                self.skip_word_and_arguments(len)?
            } else {
                self.advance(len)
            }
        }
        let element = self.first_type(Flags::empty(), inst)?;
        self.require_subject(Op::GetElementPtr { element }, element, inst)?;
        self.expect(b',')?;
        let (mut ty, base) = self.typed_value()?;
        self.require(build::pointers(&self.module.types, ty), ty, inst)?;
        let first = self.scratch.stack.len();
        self.scratch.stack.push(base);
        let mut reached = None;
        while self.eat_operand_comma() {
            let offset = self.offset();
            let (index_type, index) = self.typed_value()?;
            let indexed = build::indexed_pointer(&mut self.module.types, ty, index_type);
            ty = self.require(indexed, index_type, inst)?;
            reached = Some(match reached {
                None => element,
                Some(outer) => check::indexed_type(self.module, outer, index).ok_or_else(|| {
                    Error::new(
                        offset,
                        format!("this is no valid index into the type `{}`", self.show(outer)),
                    )
                })?,
            });
            self.scratch.stack.push(index);
        }
        (inst.op, inst.ty, inst.operands) =
            (Op::GetElementPtr { element }, ty, self.pop_operands(first));
        Ok(())
    }
}
