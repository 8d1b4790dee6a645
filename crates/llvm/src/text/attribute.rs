//! Attributes of parameters and functions, calling conventions and attribute groups.

use super::Parser;
use super::keyword::Keyword;
use crate::error::{Error, Result};
use crate::{
    Attributes, CallingConvention, GlobalId, GlobalKind, List, Param, ParamFlags, Str, build,
};

/// An `attributes #N = { ... }`, which is read only if a defined function names it.
#[derive(Clone, Copy, Default)]
pub enum Group {
    #[default]
    Undefined,
    At(u32),
    Read(Attributes, List),
}

impl Parser<'_> {
    pub(super) fn param_attributes(&mut self, param: &mut Param) -> Result<()> {
        loop {
            match self.peek() {
                b'"' => {
                    param.flags |= ParamFlags::of_string_attribute(self.quoted_at(self.at)?);
                    self.skip_string_attribute()?
                }
                b'a'..=b'z' => {
                    let (keyword, len) = self.keyword();
                    if !self.param_attribute(keyword, len, param)? {
                        return Ok(());
                    }
                }
                _ => return Ok(()),
            }
        }
    }

    /// Consumes the next word if it is an attribute of a parameter or a result.
    pub(super) fn param_attribute(
        &mut self,
        keyword: Keyword,
        len: usize,
        param: &mut Param,
    ) -> Result<bool> {
        let flag = match keyword {
            Keyword::NoAlias => ParamFlags::NO_ALIAS,
            Keyword::ReadOnly => ParamFlags::READ_ONLY,
            Keyword::WriteOnly => ParamFlags::WRITE_ONLY,
            Keyword::ReadNone => ParamFlags::READ_NONE,
            Keyword::InReg => ParamFlags::IN_REG,
            Keyword::SignExt => ParamFlags::SIGN_EXT,
            Keyword::ZeroExt => ParamFlags::ZERO_EXT,
            Keyword::NonNull => ParamFlags::NON_NULL,
            Keyword::ByVal => ParamFlags::BY_VAL,
            Keyword::ByRef => ParamFlags::BY_REF,
            Keyword::ParamAttribute | Keyword::NoFree => {
                return self.skip_word_and_arguments(len).map(|()| true);
            }
            Keyword::Align | Keyword::AlignStack => {
                self.advance(len);
                let bracketed = self.eat(b'(');
                let field = if keyword == Keyword::Align {
                    &mut param.align
                } else {
                    &mut param.stack_align
                };
                *field = 1 << self.alignment()?;
                return if bracketed { self.expect(b')').map(|()| true) } else { Ok(true) };
            }
            _ => return Ok(false),
        };
        self.advance(len);
        param.flags |= flag;
        if flag.intersects(ParamFlags::BY_VAL | ParamFlags::BY_REF) {
            self.expect(b'(')?;
            let offset = self.offset();
            param.pointee = self.ty()?;
            build::pointee(&self.module.types, param.pointee)
                .map_err(|message| Error::new(offset, message))?;
            self.expect(b')')?;
        }
        Ok(true)
    }

    /// Consumes the next word if it is a calling convention.
    pub(super) fn convention(
        &mut self,
        keyword: Keyword,
        len: usize,
    ) -> Result<Option<CallingConvention>> {
        let convention = match keyword {
            Keyword::CConvention => CallingConvention::C,
            Keyword::Kernel => CallingConvention::Kernel,
            Keyword::AmdGfx => CallingConvention::AmdGfx,
            Keyword::AmdCompute => CallingConvention::AmdCompute,
            Keyword::AmdPixel => CallingConvention::AmdPixel,
            Keyword::AmdVertex => CallingConvention::AmdVertex,
            Keyword::AmdGeometry => CallingConvention::AmdGeometry,
            Keyword::AmdHull => CallingConvention::AmdHull,
            Keyword::AmdExport => CallingConvention::AmdExport,
            Keyword::AmdLocal => CallingConvention::AmdLocal,
            Keyword::AmdChain => CallingConvention::AmdChain,
            Keyword::OtherConvention => CallingConvention::Other,
            Keyword::Cc => {
                self.advance(len);
                return Ok(Some(CallingConvention::from_number(self.number()?)));
            }
            _ => return Ok(None),
        };
        self.advance(len);
        Ok(Some(convention))
    }

    /// Consumes the next word if it is an attribute of a function.
    pub(super) fn keyword_attribute(&mut self) -> Result<Option<Attributes>> {
        let (keyword, len) = self.keyword();
        let attribute = match keyword {
            Keyword::AlwaysInline => Attributes::ALWAYS_INLINE,
            Keyword::NoInline => Attributes::NO_INLINE,
            Keyword::Convergent => Attributes::CONVERGENT,
            Keyword::NoRecurse => Attributes::NO_RECURSE,
            Keyword::StrictFp => Attributes::STRICT_FP,
            Keyword::FunctionAttribute
            | Keyword::NoFree
            | Keyword::ReadNone
            | Keyword::ReadOnly
            | Keyword::WriteOnly
            | Keyword::AlignStack => Attributes::empty(),
            _ => return Ok(None),
        };
        self.skip_word_and_arguments(len)?;
        Ok(Some(attribute))
    }

    pub(super) fn skip_string_attribute(&mut self) -> Result<()> {
        self.quoted()?;
        if self.eat(b'=') { self.quoted().map(drop) } else { Ok(()) }
    }

    /// Reads `"key"` or `"key"="value"` into the module, taking each string with `string`.
    #[inline]
    pub(super) fn string_attribute(
        &mut self,
        string: impl Fn(&mut Self) -> Result<Str>,
    ) -> Result<()> {
        let key = string(self)?;
        let value = if self.eat(b'=') { string(self)? } else { Str::default() };
        self.module.string_attributes.push((key, value));
        Ok(())
    }

    /// Reads the `#N` of a group, and gives `N`.
    pub(super) fn group_number(&mut self) -> Result<u32> {
        if self.peek() != b'#' {
            return Err(self.expected("an attribute group, such as `#0`"));
        }
        self.node_number()
    }

    /// Notes where the group after `attributes` lies.
    pub(super) fn group_definition(&mut self) -> Result<()> {
        let number = self.group_number()? as usize;
        self.expect(b'=')?;
        if self.peek() != b'{' {
            return Err(self.expected("`{`"));
        }
        if self.scratch.groups.len() <= number {
            self.scratch.groups.resize(number + 1, Group::Undefined);
        }
        self.scratch.groups[number] = Group::At(self.offset());
        self.skip_entity()
    }

    /// Gives a function the attributes of a group. Like LLVM, takes an undefined group as empty.
    pub(super) fn apply_group(&mut self, function: GlobalId, number: u32) -> Result<()> {
        let (attributes, mut strings) = match self.scratch.groups.get(number as usize) {
            None | Some(Group::Undefined) => return Ok(()),
            Some(&Group::At(offset)) => self.visit(offset, Self::group)?,
            Some(&Group::Read(attributes, strings)) => (attributes, strings),
        };
        self.scratch.groups[number as usize] = Group::Read(attributes, strings);
        if let GlobalKind::Function(function) = &mut self.module.globals[function.0 as usize].kind {
            if function.string_attributes.len != 0 {
                let all = &mut self.module.string_attributes;
                let start = all.len();
                all.extend_from_within(function.string_attributes.range());
                all.extend_from_within(strings.range());
                strings = List::between(start, all.len());
            }
            function.attributes |= attributes;
            function.string_attributes = strings;
        }
        Ok(())
    }

    fn group(&mut self) -> Result<(Attributes, List)> {
        // A group holds dozens of short strings. Where none has an escape, one copy of the line serves them all.
        let line = List::between(self.at, self.line_end(self.at));
        let plain = str::from_utf8(self.source(line))
            .ok()
            .filter(|text| memchr::memchr(b'\\', text.as_bytes()).is_none());
        let copy = plain.map(|text| self.module.add_string(text));
        let string = |parser: &mut Self| {
            let start = parser.offset() + 1;
            let written = parser.quoted()?;
            let len = written.len() as u32;
            match copy {
                Some(copy) if start + len < line.start + line.len => {
                    Ok(Str(List { start: copy.0.start + (start - line.start), len }))
                }
                _ => parser.add_string(written, start - 1),
            }
        };
        self.advance(1);
        let (mut attributes, start) = (Attributes::empty(), self.module.string_attributes.len());
        while self.peek() != b'}' {
            if self.peek() == b'"' {
                self.string_attribute(string)?;
                continue;
            }
            match self.keyword_attribute()? {
                Some(attribute) => attributes |= attribute,
                None if self.eat_keyword(Keyword::Align) => {}
                None => return Err(self.expected("an attribute")),
            }
            if self.eat(b'=') {
                self.number()?;
            }
        }
        Ok((attributes, List::between(start, self.module.string_attributes.len())))
    }
}
