//! Variables, aliases and function headers.

use super::Parser;
use super::keyword::Keyword;
use crate::error::{Error, Result};
use crate::{
    Function, Global, GlobalId, GlobalKind, Inst, Intrinsic, Linkage, List, Op, Param, Str, Type,
    TypeKind, Variable, Visibility, build,
};

/// The keywords that start a global's definition.
#[derive(Default)]
struct Prefix {
    linkage: Linkage,
    visibility: Visibility,
    /// `external` or `extern_weak` is written.
    is_declaration: bool,
}

impl Parser<'_> {
    /// Reads `@name`. At its first mention a global is entered as an undefined function.
    pub(super) fn global(&mut self) -> Result<GlobalId> {
        let offset = self.offset();
        // A run of calls mostly names one function, and intrinsics have long names.
        let (span, id) = self.last_global;
        if span.len != 0
            && self.rest().starts_with(self.source(span))
            && self.byte_at(self.at + span.len as usize) == b'('
        {
            self.at += span.len as usize;
            return Ok(id);
        }
        let name = self.name()?;
        let next = GlobalId(self.module.globals.len() as u32);
        let known = self.scratch.global_names.insert(self.text, name, next);
        if self.peek() == b'(' {
            self.last_global = (List::between(offset as usize, self.at), known.unwrap_or(next));
        }
        if let Some(id) = known {
            return Ok(id);
        }
        let name = self.add_string(self.source(name.span), offset)?;
        let kind = match self.module[name].strip_prefix("llvm.") {
            Some(stem) => GlobalKind::Intrinsic(Intrinsic::from_name(stem)),
            None => GlobalKind::Function(Function::default()),
        };
        let (linkage, visibility) = Default::default();
        self.module.globals.push(Global { name, ty: Type::PTR, linkage, visibility, offset, kind });
        self.scratch.defined.push(false);
        Ok(next)
    }

    /// Reads `@name` as a constant of type `ty`, which is checked once the global is defined.
    pub(super) fn global_address(&mut self, ty: Type) -> Result<GlobalId> {
        let offset = self.offset();
        let id = self.global()?;
        self.scratch.addresses.push((id, ty, offset));
        Ok(id)
    }

    fn define_global(
        &mut self,
        id: GlobalId,
        offset: u32,
        prefix: &Prefix,
        ty: Type,
        kind: GlobalKind,
    ) -> Result<()> {
        let name = self.module[id].name;
        if std::mem::replace(&mut self.scratch.defined[id.0 as usize], true) {
            return Err(Error::new(offset, format!("`@{}` is defined twice", &self.module[name])));
        }
        let Prefix { linkage, visibility, .. } = *prefix;
        self.module.globals[id.0 as usize] = Global { name, ty, linkage, visibility, offset, kind };
        Ok(())
    }

    /// Consumes the next word if it is a linkage, a visibility or a storage class.
    fn prefix_word(&mut self, keyword: Keyword, len: usize, prefix: &mut Prefix) -> Result<bool> {
        match keyword {
            Keyword::External => prefix.is_declaration = true,
            Keyword::ExternWeak => (prefix.linkage, prefix.is_declaration) = (Linkage::Weak, true),
            Keyword::Internal => prefix.linkage = Linkage::Internal,
            Keyword::Weak | Keyword::WeakOdr => prefix.linkage = Linkage::Weak,
            Keyword::LinkOnce => prefix.linkage = Linkage::LinkOnce,
            Keyword::Appending => prefix.linkage = Linkage::Appending,
            Keyword::Hidden => prefix.visibility = Visibility::Hidden,
            Keyword::Protected => prefix.visibility = Visibility::Protected,
            Keyword::Default | Keyword::Storage => {}
            _ => return Ok(false),
        }
        self.skip_word_and_arguments(len).map(|()| true)
    }

    /// Reads `@name = ...`.
    pub(super) fn variable_or_alias(&mut self) -> Result<()> {
        let offset = self.offset();
        let id = self.global()?;
        self.expect(b'=')?;
        let (mut prefix, mut space, mut externally_initialized) = (Prefix::default(), 0, false);
        let keyword = loop {
            let (keyword, len) = self.keyword();
            match keyword {
                Keyword::Global | Keyword::Constant | Keyword::Alias => {
                    self.advance(len);
                    break keyword;
                }
                Keyword::AddrSpace => space = self.address_space()?.unwrap_or(0),
                Keyword::ExternallyInitialized => {
                    externally_initialized = self.eat_keyword(keyword)
                }
                _ if self.prefix_word(keyword, len, &mut prefix)? => {}
                _ => return Err(self.expected("`global`, `constant` or `alias`")),
            }
        };
        let type_offset = self.offset();
        let ty = self.ty()?;
        if keyword == Keyword::Alias {
            self.expect(b',')?;
            let target_offset = self.offset();
            let target = match self.keyword().0 {
                Keyword::Bitcast
                | Keyword::GetElementPtr
                | Keyword::AddrSpaceCast
                | Keyword::IntToPtr => self.untyped_expression()?,
                _ => self.typed_constant()?,
            };
            let pointer = self.module[target].ty;
            if !matches!(self.module.types.kind(pointer), TypeKind::Ptr(_)) {
                return Err(Error::new(target_offset, "an alias must stand for a pointer"));
            }
            return self.define_global(id, offset, &prefix, pointer, GlobalKind::Alias(target));
        }
        build::variable_type(&self.module.types, ty, prefix.is_declaration)
            .map_err(|message| Error::new(type_offset, message))?;
        let mut variable = Variable {
            ty,
            initializer: if prefix.is_declaration { None } else { Some(self.constant(ty)?) },
            align: 1 << self.module.types.align_log2(ty),
            is_constant: keyword == Keyword::Constant,
            externally_initialized,
            section: Str::default(),
        };
        while self.eat(b',') {
            if self.peek() == b'!' {
                if let (b"dbg", node) = self.attachment()?
                    && self.wants_variables
                {
                    self.scratch.records.attached.push((id, node));
                }
            } else if self.eat_keyword(Keyword::Align) {
                variable.align = 1 << self.alignment()?;
            } else if self.eat_keyword(Keyword::Section) {
                variable.section = self.string()?;
            } else if !self.skip_global_option()? && self.keyword_attribute()?.is_none() {
                return Err(self.expected("`align`, `section` or metadata"));
            }
        }
        // LLVM takes this for an attribute of the variable, and ignores it.
        if self.eat_keyword(Keyword::Align) {
            self.alignment()?;
        }
        while matches!(self.peek(), b'#' | b'"') {
            if self.peek() == b'#' {
                self.group_number().map(drop)?
            } else {
                self.skip_string_attribute()?
            }
        }
        let pointer = self.module.types.pointer(space);
        self.define_global(id, offset, &prefix, pointer, GlobalKind::Variable(variable))
    }

    fn skip_global_option(&mut self) -> Result<bool> {
        let (keyword, len) = self.keyword();
        match keyword {
            Keyword::Comdat | Keyword::Storage => self.skip_word_and_arguments(len)?,
            Keyword::AddrSpace => drop(self.address_space()?),
            Keyword::Named | Keyword::Section | Keyword::Align | Keyword::Personality => {
                self.advance(len);
                match keyword {
                    Keyword::Align => drop(self.alignment()?),
                    Keyword::Personality => drop(self.typed_constant()?),
                    _ => drop(self.quoted()?),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads what follows `define` or `declare`.
    pub(super) fn function(&mut self, is_definition: bool) -> Result<()> {
        while self.peek() == b'!' {
            self.attachment()?;
        }
        let (mut function, mut prefix) = (Function::default(), Prefix::default());
        self.function_result(&mut function, &mut prefix)?;
        let offset = self.offset();
        if self.peek() != b'@' {
            return Err(self.expected("the function's name"));
        }
        let id = self.global()?;
        let is_intrinsic = matches!(self.module[id].kind, GlobalKind::Intrinsic(_));
        if is_intrinsic && is_definition {
            return Err(Error::new(offset, "an intrinsic cannot be defined"));
        }
        if is_intrinsic && self.peek() == b'(' {
            // Each call is checked against what the intrinsic takes, so its declaration says nothing new.
            self.skip_brackets()?;
            return self.function_suffix(None, &mut function);
        }
        build::result_type(&self.module.types, function.result)
            .map_err(|message| Error::new(offset, message))?;
        self.begin_locals(function.result);
        self.expect(b'(')?;
        let first_param = self.module.params.len();
        self.list(b')', |parser| {
            if function.variadic {
                return Err(parser.expected("`)`"));
            }
            function.variadic = parser.eat_bytes(b"...");
            if function.variadic { Ok(()) } else { parser.param(is_definition) }
        })?;
        function.params = List::between(first_param, self.module.params.len());
        self.function_suffix(is_definition.then_some(id), &mut function)?;
        if is_definition {
            self.body(&mut function)?;
        }
        self.define_global(id, offset, &prefix, Type::PTR, GlobalKind::Function(function))
    }

    fn function_result(&mut self, function: &mut Function, prefix: &mut Prefix) -> Result<()> {
        let mut result = Param::default();
        let ty = loop {
            if let Some(ty) = self.common_type() {
                break ty;
            }
            let (keyword, len) = self.keyword();
            if let Some(convention) = self.convention(keyword, len)? {
                function.convention = convention;
            } else if self.peek() == b'"' {
                self.skip_string_attribute()?;
            } else if !self.param_attribute(keyword, len, &mut result)?
                && !self.prefix_word(keyword, len, prefix)?
            {
                break self.rare_type()?;
            }
        };
        (function.result, function.result_flags) = (self.finish_type(ty)?, result.flags);
        function.result_stack_align = result.stack_align;
        Ok(())
    }

    fn param(&mut self, is_definition: bool) -> Result<()> {
        let offset = self.offset();
        let mut param = Param { ty: self.ty()?, ..Param::default() };
        self.param_attributes(&mut param)?;
        build::parameter(&self.module.types, &param)
            .map_err(|message| Error::new(offset, message))?;
        let name = if self.peek() == b'%' { Some(self.name()?) } else { None };
        if is_definition {
            if let Some(name) = name.filter(|name| name.number.is_none()) {
                param.name = self.add_string(self.source(name.span), offset)?;
            }
            self.add_inst(name, Inst { op: Op::Param, ty: param.ty, ..Inst::at(offset) })?;
        }
        self.module.params.push(param);
        Ok(())
    }

    /// Reads what follows the parameters. Only a definition's attributes are kept.
    fn function_suffix(
        &mut self,
        definition: Option<GlobalId>,
        function: &mut Function,
    ) -> Result<()> {
        let first_string = self.module.string_attributes.len();
        loop {
            match (self.peek(), definition) {
                (b'#', _) => {
                    let number = self.group_number()?;
                    self.scratch.group_uses.extend(definition.map(|id| (id, number)));
                }
                (b'"', Some(_)) => self.string_attribute(Self::string)?,
                (b'"', None) => self.skip_string_attribute()?,
                (b'!', Some(id)) => self.function_attachment(id)?,
                _ => match self.keyword_attribute()? {
                    Some(attribute) => function.attributes |= attribute,
                    None if self.skip_global_option()? => {}
                    None => break,
                },
            }
        }
        function.string_attributes =
            List::between(first_string, self.module.string_attributes.len());
        Ok(())
    }

    /// Checks, once all is read, that each global is defined and is what its uses take it for.
    pub(super) fn check_globals(&mut self) -> Result<()> {
        let module = &*self.module;
        for (global, defined) in module.globals.iter().zip(&self.scratch.defined) {
            if !defined && !matches!(global.kind, GlobalKind::Intrinsic(_)) {
                let message = format!(
                    "`@{}` is undefined: nothing declares or defines it",
                    &module[global.name]
                );
                return Err(Error::new(global.offset, message));
            }
        }
        for &(id, ty, offset) in &self.scratch.addresses {
            let name = &module[module[id].name];
            if matches!(module[id].kind, GlobalKind::Intrinsic(_)) {
                return Err(Error::new(offset, format!("the intrinsic `{name}` has no address")));
            }
            if module[id].ty != ty {
                return Err(self.mismatch(offset, &format!("`@{name}`"), module[id].ty, ty));
            }
        }
        build::finish(self.module)
    }
}
