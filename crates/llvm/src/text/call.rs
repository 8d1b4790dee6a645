//! Calls of functions, intrinsics and inline assembly.

use super::Parser;
use super::keyword::Keyword;
use super::operation::flag;
use crate::error::Result;
use crate::{Flags, GlobalKind, InlineAsm, Inst, Op, Param, Type, Value, build};

impl Parser<'_> {
    /// Reads what follows `call`.
    pub(super) fn call(&mut self, inst: &mut Inst) -> Result<()> {
        inst.ty = self.call_result(inst)?;
        let first = self.scratch.stack.len();
        inst.op = self.callee()?;
        self.expect(b'(')?;
        self.scratch.calls.begin(inst.ty);
        self.list(b')', |parser| parser.argument(inst))?;
        inst.operands = self.pop_operands(first);
        if self.peek() != b',' && self.peek() != b'%' {
            self.call_suffix()?;
        }
        self.scratch.calls.finish(self.module, inst)
    }

    fn call_result(&mut self, inst: &mut Inst) -> Result<Type> {
        let mut result = Param::default();
        let ty = loop {
            if let Some(ty) = self.common_type() {
                break ty;
            }
            let (keyword, len) = self.keyword();
            if Flags::FAST.intersects(flag(keyword)) {
                inst.flags |= flag(keyword);
                self.advance(len);
            } else if let Some(convention) = self.convention(keyword, len)? {
                result.flags.set(
                    crate::ParamFlags::GFX_CALL,
                    convention == crate::CallingConvention::AmdGfx,
                );
            } else if !self.param_attribute(keyword, len, &mut result)?
                && self.address_space()?.is_none()
            {
                break self.rare_type()?;
            }
        };
        build::note_passing(self.module, inst, 0, result);
        self.function_type_result = Type::OPAQUE;
        Ok(match self.finish_type(ty)? {
            Type::OPAQUE => {
                let fixed = self.fixed_parameters.map(|count| (inst.offset, count));
                self.module.variadic_calls.extend(fixed);
                self.function_type_result
            }
            ty => ty,
        })
    }

    /// Stacks the callee's address if the call is indirect.
    fn callee(&mut self) -> Result<Op> {
        if self.peek() == b'@' {
            let id = self.global()?;
            return Ok(match self.module[id].kind {
                GlobalKind::Intrinsic(intrinsic) => Op::Intrinsic(intrinsic, id),
                _ => Op::Call(id),
            });
        }
        if self.eat_keyword(Keyword::Asm) {
            let side_effects = self.eat_keyword(Keyword::SideEffect);
            while self.eat_keyword(Keyword::AlignStack) || self.eat_keyword(Keyword::AsmOption) {}
            let text = self.string()?;
            self.expect(b',')?;
            let constraints = self.string()?;
            self.module.inline_asm.push(InlineAsm { text, constraints, side_effects });
            return Ok(Op::InlineAsm(self.module.inline_asm.len() as u32 - 1));
        }
        let address = self.value(Type::PTR)?;
        self.scratch.stack.push(address);
        Ok(Op::CallIndirect)
    }

    #[inline]
    fn argument(&mut self, inst: &Inst) -> Result<()> {
        let ty = self.ty()?;
        let value = if ty == Type::METADATA {
            if self.scratch.calls.types.len() == 1 {
                self.see_record();
            }
            self.metadata_operand(inst)?;
            Value::METADATA
        } else {
            if self.peek() >= b'a' || self.peek() == b'"' {
                let mut param = Param::default();
                self.param_attributes(&mut param)?;
                let number = self.scratch.calls.types.len() as u32;
                build::note_passing(self.module, inst, number, param);
            }
            self.value(ty)?
        };
        self.scratch.calls.types.push(ty);
        self.scratch.stack.push(value);
        Ok(())
    }

    /// Skips attributes and operand bundles, which are all hints.
    fn call_suffix(&mut self) -> Result<()> {
        loop {
            match self.peek() {
                b'#' if self.byte_at(self.at + 1).is_ascii_digit() => {
                    self.seek(self.digits(self.at + 1).1)
                }
                b'[' => self.skip_brackets()?,
                b'"' => self.skip_string_attribute()?,
                _ if self.keyword_attribute()?.is_none() => return Ok(()),
                _ => {}
            }
        }
    }
}
