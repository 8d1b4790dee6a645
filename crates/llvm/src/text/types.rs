//! Types. They are most of the text, so a spelling seen before is recognized, not parsed again.

use smallvec::SmallVec;

use super::Parser;
use super::cursor::{EACH_BYTE, byte_mask, is_word};
use super::keyword::Keyword;
use super::names::{Name, NameTable};
use crate::error::{Error, Result};
use crate::{List, Type, build};

const SHORT_SPELLINGS: usize = 64;
const LONG_SPELLINGS: usize = 4;

pub struct TypeTables {
    /// Vector types of up to 16 bytes, by a hash of those bytes. They stay valid within one module.
    short: [(u128, Type); SHORT_SPELLINGS],
    /// The latest of the other bracketed types, most recent first.
    long: [(List, Type); LONG_SPELLINGS],
    names: NameTable<u32>,
    named: Vec<NamedType>,
    found_all_names: bool,
}

#[derive(Clone, Copy)]
struct NamedType {
    /// Where its body starts.
    body: u32,
    ty: Option<Type>,
}

impl Default for TypeTables {
    fn default() -> Self {
        Self {
            short: [(0, Type::VOID); SHORT_SPELLINGS],
            long: Default::default(),
            names: NameTable::default(),
            named: Vec::new(),
            found_all_names: false,
        }
    }
}

impl TypeTables {
    pub fn has_names(&self) -> bool {
        !self.named.is_empty()
    }

    pub fn clear(&mut self) {
        self.short.fill((0, Type::VOID));
        self.long = Default::default();
        self.names.clear();
        self.named.clear();
        self.found_all_names = false;
    }
}

impl Parser<'_> {
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let ty = match self.common_type() {
            Some(ty) => ty,
            None => self.rare_type()?,
        };
        self.finish_type(ty)
    }

    /// Reads what may follow the start of a type: the stars of typed pointers, and parameter lists.
    #[inline]
    pub(super) fn finish_type(&mut self, ty: Type) -> Result<Type> {
        if matches!(self.peek(), b'*' | b'a' | b'(') { self.type_suffixes(ty) } else { Ok(ty) }
    }

    /// Reads the start of a type if it is spelt in one of the most common ways.
    pub(super) fn common_type(&mut self) -> Option<Type> {
        const ADDRESS_SPACE: u128 = u128::from_le_bytes(*b"ptr addrspace(0)");
        const fn head(bytes: &[u8; 4]) -> u32 {
            u32::from_le_bytes(*bytes)
        }
        let window = self.window();
        let (ty, len) = if window as u32 == head(b"i32 ") {
            (Type::I32, 3)
        } else if window as u8 == b'<' {
            let spelling = short_spelling(window);
            let (known, ty) = self.scratch.types.short[short_slot(spelling)];
            if known != spelling {
                return None;
            }
            (ty, 16 - spelling.leading_zeros() as usize / 8)
        } else if (window ^ ADDRESS_SPACE) & !(7 << 112) == 0 {
            (self.module.types.pointer((window >> 112) as u32 & 7), 16)
        } else {
            let (ty, len) = match window.to_le_bytes() {
                [b'f', b'l', b'o', b'a', b't', ..] => (Type::FLOAT, 5),
                [b'i', b'6', b'4', ..] => (Type::I64, 3),
                [b'i', b'3', b'2', ..] => (Type::I32, 3),
                [b'i', b'1', b'6', ..] => (Type::I16, 3),
                [b'i', b'1', ..] => (Type::I1, 2),
                [b'i', b'8', ..] => (Type::I8, 2),
                [b'h', b'a', b'l', b'f', ..] => (Type::HALF, 4),
                [b'v', b'o', b'i', b'd', ..] => (Type::VOID, 4),
                _ => return None,
            };
            if is_word(self.byte_at(self.at + len)) {
                return None;
            }
            (ty, len)
        };
        self.advance(len);
        Some(ty)
    }

    /// Reads the start of any type.
    pub(super) fn rare_type(&mut self) -> Result<Type> {
        match self.peek() {
            b'<' | b'[' | b'{' => return self.bracketed_type(),
            b'%' => return self.named_type(),
            b'i' if self.byte_at(self.at + 1).is_ascii_digit() => return self.integer_type(),
            _ => {}
        }
        let (keyword, len) = self.keyword();
        let ty = match keyword {
            Keyword::Void => Type::VOID,
            Keyword::Label => Type::LABEL,
            Keyword::Metadata => Type::METADATA,
            Keyword::Token => Type::TOKEN,
            Keyword::Half => Type::HALF,
            Keyword::BFloat => Type::BFLOAT,
            Keyword::Float => Type::FLOAT,
            Keyword::Double => Type::DOUBLE,
            Keyword::Fp128 => Type::FP128,
            Keyword::Ptr => {
                self.advance(len);
                let space = self.address_space()?.unwrap_or(0);
                return Ok(self.module.types.pointer(space));
            }
            Keyword::Target if self.rest().starts_with(b"target(\"amdgcn.named.barrier\"") => {
                return self
                    .skip_word_and_arguments(len)
                    .map(|()| self.module.types.named_barrier());
            }
            // Images and samplers are handles, which every target passes as pointers.
            Keyword::Target => return self.skip_word_and_arguments(len).map(|()| Type::PTR),
            _ => return Err(self.expected("a type")),
        };
        self.advance(len);
        Ok(ty)
    }

    fn integer_type(&mut self) -> Result<Type> {
        let (bits, end) = self.digits(self.at + 1);
        // LLVM needs no space after the digits.
        if is_word(self.byte_at(end)) && !self.text[end..].starts_with(b"addrspace") {
            return Err(self.expected("a type"));
        }
        let bits = if end - self.at > 10 { u64::MAX } else { bits };
        let ty = build::integer_type(&mut self.module.types, bits).map_err(|it| self.error(it))?;
        self.seek(end);
        Ok(ty)
    }

    /// Reads `addrspace(N)` if it comes next.
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.looking_at(b"addrspace") || !self.eat_keyword(Keyword::AddrSpace) {
            return Ok(None);
        }
        self.expect(b'(')?;
        let is_amd = *self.module.types.layout() == crate::Layout::default();
        let space = if self.eat_bytes(b"\"A\"") {
            if is_amd { 5 } else { 0 }
        } else if self.eat_bytes(b"\"G\"") {
            u32::from(is_amd)
        } else if self.eat_bytes(b"\"P\"") {
            0
        } else {
            self.small_number()?
        };
        self.expect(b')')?;
        Ok(Some(space))
    }

    fn type_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            if self.eat(b'*') {
                ty = Type::PTR;
            } else if let Some(space) = self.address_space()? {
                self.expect(b'*')?;
                ty = self.module.types.pointer(space);
            } else if self.eat(b'(') {
                let (mut count, mut is_variadic) = (0, false);
                self.nested(|parser| {
                    parser.list(b')', |parser| {
                        is_variadic = parser.eat_bytes(b"...");
                        if is_variadic { Ok(()) } else { parser.ty().map(|_| count += 1) }
                    })
                })?;
                self.fixed_parameters = is_variadic.then_some(count);
                self.function_type_result = ty;
                ty = Type::OPAQUE;
            } else {
                return Ok(ty);
            }
        }
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        let (start, window) = (self.at, self.window());
        let rest = self.rest();
        let is_next =
            |&(span, _): &(List, Type)| span.len != 0 && rest.starts_with(&self.text[span.range()]);
        if let Some(index) = self.scratch.types.long.iter().position(is_next) {
            let (span, ty) = self.scratch.types.long[index];
            self.scratch.types.long.swap(0, index);
            self.advance(span.len as usize);
            return Ok(ty);
        }
        let (ty, close) = self.nested(Self::bracket_content)?;
        if self.peek() != close {
            return Err(self.expected(format_args!("`{}`", char::from(close))));
        }
        let span = List::between(start, self.at + 1);
        self.advance(1);
        let tables = &mut self.scratch.types;
        let spelling = short_spelling(window);
        if window as u8 == b'<'
            && span.len <= 16
            && spelling == window & byte_mask(span.len as usize)
        {
            tables.short[short_slot(spelling)] = (spelling, ty);
        } else {
            tables.long.rotate_right(1);
            tables.long[0] = (span, ty);
        }
        Ok(ty)
    }

    /// Reads a vector, array or struct type up to its last bracket, and gives that too.
    fn bracket_content(&mut self) -> Result<(Type, u8)> {
        let open = self.peek();
        self.advance(1);
        if open == b'{' || open == b'<' && self.eat(b'{') {
            let mut fields = SmallVec::<[Type; 16]>::new();
            while self.peek() != b'}' {
                if !fields.is_empty() {
                    self.expect(b',')?;
                }
                fields.push(self.member_type()?);
            }
            let packed = open == b'<' && self.eat(b'}');
            return Ok((
                self.module.types.structure(&fields, packed),
                if packed { b'>' } else { b'}' },
            ));
        }
        let len_offset = self.offset();
        let len = self.number()?;
        self.expect(b'x')?;
        let element = self.member_type()?;
        let types = &mut self.module.types;
        if open == b'[' {
            return Ok((types.array(element, len), b']'));
        }
        let vector = build::vector_type(types, element, len);
        Ok((vector.map_err(|message| Error::new(len_offset, message))?, b'>'))
    }

    fn member_type(&mut self) -> Result<Type> {
        let offset = self.offset();
        let ty = self.ty()?;
        build::member_type(&self.module.types, ty).map_err(|message| Error::new(offset, message))
    }

    fn named_type(&mut self) -> Result<Type> {
        let offset = self.offset();
        let name = self.name()?;
        if self.scratch.types.names.get(self.text, name).is_none() {
            self.find_type_names()?;
        }
        let Some(index) = self.scratch.types.names.get(self.text, name) else {
            return Err(Error::new(
                offset,
                format!("expected a type, but no type is named `%{}`", self.spell(name)),
            ));
        };
        // A typed pointer does not need its pointee, which may well contain the pointer.
        if self.peek() == b'*' || self.looking_at(b"addrspace(") {
            return Ok(Type::OPAQUE);
        }
        match self.scratch.types.named[index as usize] {
            NamedType { ty: Some(ty), .. } => Ok(ty),
            NamedType { body, ty: None } => {
                self.visit(body, |parser| parser.nested(|parser| parser.type_body(index)))
            }
        }
    }

    /// Reads `%name = type ...`.
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let offset = self.offset();
        let name = self.name()?;
        self.expect(b'=')?;
        self.expect_keyword(Keyword::Type, "type")?;
        let index = self.declare_type(name);
        if self.scratch.types.named[index as usize].body != self.offset() {
            return Err(Error::new(
                offset,
                format!("the type `%{}` is defined twice", self.spell(name)),
            ));
        }
        self.type_body(index).map(drop)
    }

    fn declare_type(&mut self, name: Name) -> u32 {
        let tables = &mut self.scratch.types;
        let next = tables.named.len() as u32;
        tables.names.insert(self.text, name, next).unwrap_or_else(|| {
            tables.named.push(NamedType { body: self.at as u32, ty: None });
            next
        })
    }

    fn type_body(&mut self, index: u32) -> Result<Type> {
        // A type that contains itself finds this, and so has no size.
        self.scratch.types.named[index as usize].ty = Some(Type::OPAQUE);
        let ty = if self.eat_keyword(Keyword::Opaque) { Type::OPAQUE } else { self.ty()? };
        self.scratch.types.named[index as usize].ty = Some(ty);
        Ok(ty)
    }

    /// Notes where every type is defined, for a use that comes before its definition.
    fn find_type_names(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.scratch.types.found_all_names, true) {
            return Ok(());
        }
        let finder = memchr::memmem::Finder::new(b"type");
        self.visit(self.offset(), |parser| {
            let mut from = parser.at;
            while let Some(found) = finder.find(&parser.text[from..]).map(|len| from + len) {
                parser.seek(memchr::memrchr(b'\n', &parser.text[..found]).unwrap_or(0));
                if parser.peek() == b'%'
                    && let Ok(name) = parser.name()
                    && parser.eat(b'=')
                    && parser.eat_keyword(Keyword::Type)
                {
                    parser.declare_type(name);
                }
                from = parser
                    .line_end(parser.at.clamp(found, parser.text.len()) - 1)
                    .max(parser.line_end(found));
            }
            Ok(())
        })
    }

    pub(super) fn show(&self, ty: Type) -> String {
        self.module.types.display(ty).to_string()
    }
}

/// The bytes up to and including the first `>`, or all 16.
#[inline]
fn short_spelling(window: u128) -> u128 {
    let zeros = window ^ (EACH_BYTE * u128::from(b'>'));
    let found = zeros.wrapping_sub(EACH_BYTE) & !zeros & (EACH_BYTE * 0x80);
    window & (found ^ found.wrapping_sub(1))
}

#[inline]
fn short_slot(spelling: u128) -> usize {
    let folded = spelling as u64 ^ (spelling >> 64) as u64;
    (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SHORT_SPELLINGS.ilog2())) as usize
}
