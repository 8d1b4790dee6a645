//! Calls of functions, intrinsics and inline assembly.

use super::Parser;
use super::keyword::Keyword;
use super::operation::flag;
use crate::error::{Error, Result};
use crate::upgrade::upgrade;
use crate::{
    Architecture, ConstantKind, Flags, GlobalId, GlobalKind, InlineAsm, Inst, Intrinsic, List, Op,
    Param, ParamFlags, Type, Value, check,
};

/// The last call of an intrinsic whose types were checked. Most calls repeat them.
#[derive(Clone, Copy, Default)]
pub struct CheckedCall {
    /// The result's type and then the arguments', in `Scratch::checked_types`.
    types: List,
    /// A bit for each argument that must be a literal.
    literals: u32,
}

impl Parser<'_> {
    /// Reads what follows `call`.
    pub(super) fn call(&mut self, inst: &mut Inst) -> Result<()> {
        inst.ty = self.call_result(inst)?;
        let first = self.scratch.stack.len();
        inst.op = self.callee()?;
        self.expect(b'(')?;
        self.scratch.call_types.clear();
        self.scratch.call_types.push(inst.ty);
        let mut alignments = [0; 2];
        self.list(b')', |parser| parser.argument(inst, &mut alignments))?;
        if alignments != [0; 2] {
            self.module.argument_alignments.push((inst.offset, alignments));
        }
        inst.operands = self.pop_operands(first);
        if self.peek() != b',' && self.peek() != b'%' {
            self.call_suffix()?;
        }
        if let Op::Intrinsic(Intrinsic::Upgraded, id) = inst.op {
            let name = &self.module[self.module[id].name];
            if upgrade(self.module, &name["llvm.".len()..], inst, &mut self.scratch.call_types)
                .is_none()
            {
                return Err(Error::new(
                    inst.offset,
                    format!("`{name}` is not supported with these operands"),
                ));
            }
        }
        match inst.op {
            Op::Intrinsic(intrinsic, name) => self.check_intrinsic(intrinsic, name, inst),
            _ if self.scratch.call_types.contains(&Type::METADATA) => {
                Err(Error::new(inst.offset, "only intrinsics take metadata"))
            }
            _ => Ok(()),
        }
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
            } else if !self.param_attribute(keyword, len, &mut result)?
                && self.convention(keyword, len)?.is_none()
                && self.address_space()?.is_none()
            {
                break self.rare_type()?;
            }
        };
        self.note_passing(inst, 0, result);
        self.function_type_result = Type::OPAQUE;
        let ty = match self.finish_type(ty)? {
            Type::OPAQUE => {
                let fixed = self.fixed_parameters.map(|count| (inst.offset, count));
                self.module.variadic_calls.extend(fixed);
                self.function_type_result
            }
            ty => ty,
        };
        if ty != Type::VOID && ty != Type::TOKEN {
            self.require_sized(inst, ty)?;
        }
        Ok(ty)
    }

    /// Keeps the attributes that change how an argument or the result is passed.
    #[inline]
    fn note_passing(&mut self, inst: &Inst, number: usize, param: Param) {
        let matters = param.flags.intersects(ParamFlags::BY_VAL | ParamFlags::SIGN_EXT);
        if (matters || param.stack_align != 0) && self.module.architecture == Architecture::Nvptx {
            self.module.call_attributes.push((inst.offset, number as u32, param));
        }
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
    fn argument(&mut self, inst: &Inst, alignments: &mut [u8; 2]) -> Result<()> {
        let ty = self.ty()?;
        let value = if ty == Type::METADATA {
            self.skip_metadata_operand()?;
            Value::METADATA
        } else {
            if self.peek() >= b'a' || self.peek() == b'"' {
                let mut param = Param::default();
                self.param_attributes(&mut param)?;
                self.note_passing(inst, self.scratch.call_types.len(), param);
                if let Some(align_log2) = alignments.get_mut(self.scratch.call_types.len() - 1) {
                    *align_log2 = param.align.max(1).ilog2() as u8;
                }
            }
            if ty != Type::TOKEN {
                self.require_sized(inst, ty)?;
            }
            self.value(ty)?
        };
        self.scratch.call_types.push(ty);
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

    fn check_intrinsic(&mut self, intrinsic: Intrinsic, name: GlobalId, inst: &Inst) -> Result<()> {
        let (scratch, module) = (&mut *self.scratch, &mut *self.module);
        let checked = &mut scratch.symbols[name.0 as usize].checked;
        if !scratch.checked_types[checked.types.range()].iter().eq(&scratch.call_types) {
            let Some(literals) =
                check::signature(&module.types, intrinsic.signature(), &scratch.call_types)
            else {
                let types: Vec<_> =
                    self.scratch.call_types.iter().map(|&ty| self.show(ty)).collect();
                let (name, result, arguments) =
                    (&self.module[self.module[name].name], &types[0], types[1..].join(", "));
                return Err(Error::new(
                    inst.offset,
                    format!("`{name}` cannot have the type `{result} ({arguments})`"),
                ));
            };
            let start = scratch.checked_types.len();
            scratch.checked_types.extend_from_slice(&scratch.call_types);
            *checked =
                CheckedCall { types: List::between(start, scratch.checked_types.len()), literals };
        }
        let mut literals = checked.literals;
        while literals != 0 {
            let index = literals.trailing_zeros() as usize;
            literals &= literals - 1;
            let argument = module.operands(inst.operands)[index];
            if module.literal(argument).is_some() {
                continue;
            }
            match argument.kind() {
                crate::ValueKind::Constant(id) if module[id].kind == ConstantKind::Zero => {
                    module.constants[id.0 as usize].kind = ConstantKind::Bits(0);
                }
                _ => {
                    let message = format!(
                        "argument {} of `{}` must be a constant",
                        index + 1,
                        &module[module[name].name]
                    );
                    return Err(Error::new(inst.offset, message));
                }
            }
        }
        Ok(())
    }
}
