//! Function bodies: local names, blocks, phis and terminators.

use super::Parser;
use super::cursor::is_word;
use super::keyword::Keyword;
use super::names::{Name, NameTable};
use crate::check::FlowError;
use crate::error::{Error, Result};
use crate::{Block, Flags, Function, Inst, List, Op, Type, Value, ValueKind};

/// A use of a name that is not defined yet is the local with this index plus its place in `Locals::forward`.
const FORWARD: u32 = 1 << 29;

/// The most numbers that a definition may skip and still go into the direct table.
const NUMBER_GAP: usize = 64;

const UNDEFINED: (Value, Type) = (Value::METADATA, Type::VOID);

#[derive(Default)]
pub struct Locals {
    numbered: Vec<(Value, Type)>,
    named: NameTable<(Value, Type)>,
    next_number: u32,
    forward: Vec<Forward>,
    /// The instructions that have such a use.
    waiting: Vec<u32>,
    /// What the function returns.
    result: Type,
    /// Where the function's instructions start in the module.
    first_inst: usize,
}

#[derive(Clone, Copy)]
struct Forward {
    name: Name,
    ty: Type,
    offset: u32,
}

impl Parser<'_> {
    /// Starts a function's scope. Its parameters come next.
    pub(super) fn begin_locals(&mut self, result: Type) {
        let locals = &mut self.scratch.locals;
        locals.numbered.clear();
        locals.named.clear();
        locals.forward.clear();
        locals.waiting.clear();
        (locals.next_number, locals.result, locals.first_inst) =
            (0, result, self.module.insts.len());
    }

    /// Appends an instruction, and gives its result `name` or else the next number.
    #[inline]
    pub(super) fn add_inst(&mut self, name: Option<Name>, inst: Inst) -> Result<()> {
        let index = self.module.insts.len() - self.scratch.locals.first_inst;
        self.module.insts.push(inst);
        match name {
            _ if inst.ty != Type::VOID => self.define(name, Value::local(index as u32), inst.ty),
            Some(name) => Err(self.name_error(name, "names an instruction that has no result")),
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn define(&mut self, name: Option<Name>, value: Value, ty: Type) -> Result<()> {
        let locals = &mut self.scratch.locals;
        match name {
            Some(Name { number: Some(number), .. })
                if number == locals.next_number && number as usize == locals.numbered.len() =>
            {
                locals.numbered.push((value, ty));
                locals.next_number += 1;
                Ok(())
            }
            _ => self.define_other(name, value, ty),
        }
    }

    #[inline(never)]
    fn define_other(&mut self, name: Option<Name>, value: Value, ty: Type) -> Result<()> {
        let locals = &mut self.scratch.locals;
        if let Some(number) = name.map_or(Some(locals.next_number), |name| name.number) {
            if let Some(name) = name.filter(|_| number < locals.next_number) {
                let message = format!(
                    "is out of order or defined twice: the next number is {}",
                    locals.next_number
                );
                return Err(self.name_error(name, &message));
            }
            locals.next_number = number + 1;
            if number as usize <= locals.numbered.len() + NUMBER_GAP {
                locals.numbered.resize(number as usize, UNDEFINED);
                locals.numbered.push((value, ty));
                return Ok(());
            }
        }
        match name {
            Some(name) if locals.named.insert(self.text, name, (value, ty)).is_some() => {
                Err(self.name_error(name, "is defined twice"))
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn name_error(&self, name: Name, fault: &str) -> Error {
        let before = &self.text[..name.span.start as usize];
        let before = before.strip_suffix(b"\"").unwrap_or(before);
        let start = before.strip_suffix(b"%").unwrap_or(before).len();
        Error::new(start as u32, format!("`%{}` {fault}", self.spell(name)))
    }

    #[inline(always)]
    fn find_local(&self, name: Name) -> Option<(Value, Type)> {
        let locals = &self.scratch.locals;
        match name.number.and_then(|number| locals.numbered.get(number as usize)) {
            Some(&entry) if entry.1 != Type::VOID => Some(entry),
            _ => locals.named.get(self.text, name),
        }
    }

    #[inline]
    pub(super) fn typed_value(&mut self) -> Result<(Type, Value)> {
        let ty = self.ty()?;
        Ok((ty, self.value(ty)?))
    }

    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        if self.peek() != b'%' || self.in_constant {
            return self.constant(ty).map(Value::constant);
        }
        if !self.byte_at(self.at + 1).is_ascii_digit() {
            return self.other_local(ty);
        }
        let (number, end) = self.digits(self.at + 1);
        if let Some(&(value, found)) = self.scratch.locals.numbered.get(number as usize)
            && found == ty
            && end - self.at < 11
            && ty != Type::VOID
            && !is_word(self.byte_at(end))
        {
            self.seek(end);
            return Ok(value);
        }
        self.other_local(ty)
    }

    #[inline(never)]
    fn other_local(&mut self, ty: Type) -> Result<Value> {
        let offset = self.offset();
        let name = self.name()?;
        match self.find_local(name) {
            Some((value, found)) if found == ty => Ok(value),
            Some((_, found)) => {
                Err(self.mismatch(offset, &format!("`%{}`", self.spell(name)), found, ty))
            }
            None => {
                let locals = &mut self.scratch.locals;
                let inst = self.module.insts.len() as u32;
                if locals.waiting.last() != Some(&inst) {
                    locals.waiting.push(inst);
                }
                locals.forward.push(Forward { name, ty, offset });
                Ok(Value::local(FORWARD + locals.forward.len() as u32 - 1))
            }
        }
    }

    /// Notes that a debug record, or the first argument of a call that may be one, comes next.
    pub(super) fn see_record(&mut self) {
        if self.wants_variables {
            self.scratch.records.seen.push((self.module.insts.len() as u32, self.at as u32));
        }
    }

    /// Reads a type and a value, after the end of the function.
    pub(super) fn defined_value(&mut self) -> Result<Value> {
        let (offset, (_, value)) = (self.offset(), self.typed_value()?);
        match value.kind() {
            ValueKind::Local(FORWARD..) => Err(Error::new(offset, "this value is undefined")),
            _ => Ok(value),
        }
    }

    /// Reads `{ blocks }`.
    pub(super) fn body(&mut self, function: &mut Function) -> Result<()> {
        self.expect(b'{')?;
        let (first_inst, first_block) = (self.scratch.locals.first_inst, self.module.blocks.len());
        loop {
            let name = self.label()?;
            self.define(
                name,
                Value::block((self.module.blocks.len() - first_block) as u32),
                Type::LABEL,
            )?;
            let start = self.module.insts.len();
            self.instructions()?;
            let insts = List::between(start - first_inst, self.module.insts.len() - first_inst);
            self.module.blocks.push(Block { insts });
            while self.looking_at(b"uselistorder ") {
                self.seek(self.line_end(self.at));
            }
            if self.eat(b'}') {
                break;
            }
        }
        self.resolve_forward_uses()?;
        function.insts = List::between(first_inst, self.module.insts.len());
        function.blocks = List::between(first_block, self.module.blocks.len());
        let has_forward_uses = !self.scratch.locals.forward.is_empty();
        self.read_records()?;
        self.scratch
            .flow
            .check(self.module, function, has_forward_uses)
            .map_err(|error| self.flow_error(error))
    }

    #[cold]
    fn flow_error(&self, FlowError { user, definition, message }: FlowError) -> Error {
        // The definition's name is what precedes the `=` before its opcode.
        let name = definition.and_then(|offset| {
            let before =
                self.text[..offset as usize].trim_ascii_end().strip_suffix(b"=")?.trim_ascii_end();
            Some(String::from_utf8_lossy(&before[memchr::memrchr(b'%', before)?..]))
        });
        Error::new(
            user,
            name.map_or_else(|| message.to_owned(), |name| format!("`{name}`: {message}")),
        )
    }

    fn label(&mut self) -> Result<Option<Name>> {
        if self.peek() != b'"' && self.byte_at(self.word_end(self.at)) != b':' {
            return Ok(None);
        }
        let name = self.name_at(self.at)?;
        self.expect(b':').map(|()| Some(name))
    }

    /// Reads instructions up to and including a terminator.
    fn instructions(&mut self) -> Result<()> {
        let mut phis_allowed = true;
        loop {
            let mut name = None;
            if self.peek() == b'%' {
                name = Some(self.name()?);
                self.expect(b'=')?;
            } else if self.looking_at(b"#dbg_") {
                self.see_record();
                self.skip_word_and_arguments(self.word_end(self.at + 1) - self.at)?;
                continue;
            }
            let mut inst = Inst::at(self.offset());
            self.instruction(&mut inst)?;
            if self.peek() == b',' {
                self.attachments(&mut inst)?;
            }
            let is_phi = matches!(inst.op, Op::Phi);
            if is_phi && !phis_allowed {
                return Err(Error::new(
                    inst.offset,
                    "a phi must come before the other instructions of its block",
                ));
            }
            phis_allowed = is_phi;
            self.add_inst(name, inst)?;
            if inst.op.is_terminator() {
                return Ok(());
            }
        }
    }

    #[inline]
    fn instruction(&mut self, inst: &mut Inst) -> Result<()> {
        let (keyword, len) = self.keyword();
        if self.byte_at(self.at + len) == b':' || len == 0 && self.peek() == b'}' {
            return Err(
                self.error("the block before this has no terminator, such as `br` or `ret`")
            );
        }
        self.advance(len);
        match keyword {
            Keyword::Load => self.load(inst),
            Keyword::Store => self.store(inst),
            Keyword::Alloca => self.alloca(inst),
            Keyword::AtomicRmw => self.read_modify_write(inst),
            Keyword::CmpXchg => self.compare_exchange(inst),
            Keyword::Fence => self.fence(inst),
            Keyword::Call => self.call(inst),
            Keyword::Tail => {
                if !self.eat_bytes(b"call ") {
                    self.expect_keyword(Keyword::Call, "call")?;
                }
                self.call(inst)
            }
            Keyword::VaArg => self.variadic_argument(inst),
            Keyword::Phi => self.phi(inst),
            Keyword::Br => self.branch(inst),
            Keyword::Switch => self.switch(inst),
            Keyword::Ret => self.ret(inst),
            Keyword::Unreachable => Ok(()),
            _ => self.operation(keyword, inst),
        }
    }

    fn variadic_argument(&mut self, inst: &mut Inst) -> Result<()> {
        let list = self.pointer(inst)?;
        self.expect(b',')?;
        let ty = self.ty()?;
        self.set(inst, Op::VaArg, ty, [list]);
        self.require_subject(Op::VaArg, ty, inst)
    }

    fn phi(&mut self, inst: &mut Inst) -> Result<()> {
        let ty = self.first_type(Flags::FAST, inst)?;
        self.require_subject(Op::Phi, ty, inst)?;
        let first = self.scratch.stack.len();
        let mut more = self.peek() == b'[';
        while more {
            self.expect(b'[')?;
            let value = self.value(ty)?;
            self.expect(b',')?;
            let block = self.value(Type::LABEL)?;
            self.expect(b']')?;
            self.scratch.stack.extend([value, block]);
            more = self.eat_operand_comma();
        }
        (inst.op, inst.ty, inst.operands) = (Op::Phi, ty, self.pop_operands(first));
        Ok(())
    }

    fn target(&mut self) -> Result<Value> {
        if !self.eat_bytes(b"label ") {
            self.expect_keyword(Keyword::Label, "label")?;
        }
        self.value(Type::LABEL)
    }

    fn next_target(&mut self) -> Result<Value> {
        self.expect(b',')?;
        self.target()
    }

    fn branch(&mut self, inst: &mut Inst) -> Result<()> {
        if self.peek() == b'l' {
            let target = self.target()?;
            self.set(inst, Op::Jump, Type::VOID, [target]);
        } else {
            self.expect_type(Type::I1)?;
            let operands = [self.value(Type::I1)?, self.next_target()?, self.next_target()?];
            self.set(inst, Op::Branch, Type::VOID, operands);
        }
        Ok(())
    }

    fn switch(&mut self, inst: &mut Inst) -> Result<()> {
        let (ty, value) = self.typed_value()?;
        self.require_subject(Op::Switch, ty, inst)?;
        let (first, default) = (self.scratch.stack.len(), self.next_target()?);
        self.scratch.stack.extend([value, default]);
        self.expect(b'[')?;
        while !self.eat(b']') {
            self.expect_type(ty)?;
            let case = [Value::constant(self.constant(ty)?), self.next_target()?];
            self.scratch.stack.extend(case);
        }
        (inst.op, inst.operands) = (Op::Switch, self.pop_operands(first));
        crate::check::switch_cases(self.module, inst)
    }

    fn ret(&mut self, inst: &mut Inst) -> Result<()> {
        let (offset, expected) = (self.offset(), self.scratch.locals.result);
        let ty = self.ty()?;
        if ty != expected {
            return Err(self.mismatch(offset, "the returned value", ty, expected));
        }
        inst.op = Op::Return;
        if ty != Type::VOID {
            let value = self.value(ty)?;
            self.set(inst, Op::Return, Type::VOID, [value]);
        }
        Ok(())
    }

    fn resolve_forward_uses(&mut self) -> Result<()> {
        for &inst in &self.scratch.locals.waiting {
            for at in self.module.insts[inst as usize].operands.range() {
                let ValueKind::Local(index @ FORWARD..) = self.module.operands[at].kind() else {
                    continue;
                };
                let Forward { name, ty, offset } =
                    self.scratch.locals.forward[(index - FORWARD) as usize];
                self.module.operands[at] = match self.find_local(name) {
                    Some((value, found)) if found == ty => value,
                    Some((_, found)) => {
                        return Err(self.mismatch(
                            offset,
                            &format!("`%{}`", self.spell(name)),
                            found,
                            ty,
                        ));
                    }
                    None if ty == Type::LABEL => {
                        return Err(self.name_error(name, "is an undefined label"));
                    }
                    None => return Err(self.name_error(name, "is an undefined value")),
                };
            }
        }
        Ok(())
    }
}
