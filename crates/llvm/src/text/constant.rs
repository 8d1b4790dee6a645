//! Constants and constant expressions.

use super::Parser;
use super::cursor::{is_word, unescape};
use super::keyword::Keyword;
use crate::error::{Error, Result};
use crate::{ConstantId, ConstantKind, Inst, List, Type, TypeKind, Value};

impl Parser<'_> {
    pub(super) fn constant(&mut self, ty: Type) -> Result<ConstantId> {
        let kind = match (self.peek(), self.module.types.kind(ty)) {
            (b'0'..=b'9' | b'-', TypeKind::Int(bits)) => self.integer(bits)?,
            _ => self.other_constant(ty)?,
        };
        Ok(self.module.add_constant(ty, kind))
    }

    pub(super) fn typed_constant(&mut self) -> Result<ConstantId> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    fn other_constant(&mut self, ty: Type) -> Result<ConstantKind> {
        let kind = self.module.types.kind(ty);
        match (self.peek(), kind) {
            (_, TypeKind::Void | TypeKind::Label | TypeKind::Metadata) => {}
            (b'0'..=b'9' | b'-' | b'+', TypeKind::Half | TypeKind::BFloat | TypeKind::Float)
            | (b'0'..=b'9' | b'-' | b'+', TypeKind::Double | TypeKind::Fp128) => {
                return self.float(ty);
            }
            (b'@', TypeKind::Ptr(_)) => return self.global_address(ty).map(ConstantKind::Global),
            (b'<', TypeKind::Vector { len, .. }) => {
                return self.aggregate(ty, u64::from(len), b'>');
            }
            (b'[', TypeKind::Array { len, .. }) => return self.aggregate(ty, len, b']'),
            (b'{', TypeKind::Struct { fields, packed: false }) => {
                return self.aggregate(ty, fields.len.into(), b'}');
            }
            (b'<', TypeKind::Struct { fields, packed: true })
                if self.byte_at(self.at + 1) == b'{' =>
            {
                self.at += 1;
                let fields = self.aggregate(ty, fields.len.into(), b'}')?;
                return self.expect(b'>').map(|()| fields);
            }
            (b'c', TypeKind::Array { element: Type::I8, len }) if self.looking_at(b"c\"") => {
                return self.bytes(len);
            }
            (b'u' | b's', TypeKind::Int(bits)) if self.rest()[1..].starts_with(b"0x") => {
                return self.hex_integer(bits);
            }
            _ => {
                let (keyword, len) = self.keyword();
                let simple = match (keyword, kind) {
                    (Keyword::Poison, _) => ConstantKind::Poison,
                    (Keyword::Undef, _) => ConstantKind::Undef,
                    (Keyword::True, TypeKind::Int(1)) => ConstantKind::Bits(1),
                    (Keyword::False, TypeKind::Int(1)) => ConstantKind::Bits(0),
                    (Keyword::ZeroInitializer, _)
                    | (Keyword::Null, TypeKind::Ptr(_))
                    | (Keyword::None, TypeKind::Token) => ConstantKind::Zero,
                    (Keyword::Splat, TypeKind::Vector { element, .. }) => {
                        self.advance(len);
                        self.expect(b'(')?;
                        let element = self.nested(|parser| parser.member(element))?;
                        return self.expect(b')').map(|()| ConstantKind::Splat(element));
                    }
                    _ => return self.nested(|parser| parser.expression(ty)),
                };
                self.advance(len);
                return Ok(simple);
            }
        }
        Err(self.expected_value(ty))
    }

    #[cold]
    pub(super) fn expected_value(&self, ty: Type) -> Error {
        self.expected(format_args!("a value of type `{}`", self.show(ty)))
    }

    /// Like LLVM, keeps the low bits of a number that is too large.
    #[inline]
    fn integer(&mut self, bits: u32) -> Result<ConstantKind> {
        let negative = self.peek() == b'-';
        let start = self.at + usize::from(negative);
        let (magnitude, end) = self.digits(start);
        if end == start || is_word(self.byte_at(end)) {
            return Err(self.expected("an integer"));
        }
        self.seek(end);
        if bits > 64 {
            return Ok(self.wide_integer(List::between(start, end), 10, negative, bits));
        }
        let value = if negative { magnitude.wrapping_neg() } else { magnitude };
        Ok(ConstantKind::Bits(value & u64::MAX >> (64 - bits)))
    }

    /// Reads `u0x...` or `s0x...`. LLVM takes the highest set bit of the second form as its sign.
    fn hex_integer(&mut self, bits: u32) -> Result<ConstantKind> {
        let digits = List::between(self.at + 3, self.word_end(self.at));
        if digits.len == 0 || !self.source(digits).iter().all(u8::is_ascii_hexdigit) {
            return Err(self.expected("an integer"));
        }
        let signed = self.peek() == b's';
        self.seek(digits.range().end);
        let first = self.module.words.len();
        let kind = self.wide_integer(digits, 16, false, bits);
        let words = &mut self.module.words[first..];
        if signed && let Some(top) = words.iter().rposition(|&word| word != 0) {
            words[top] |= u64::MAX << words[top].ilog2();
            words[top + 1..].fill(u64::MAX);
            clear_excess(words, bits);
        }
        Ok(if bits > 64 { kind } else { ConstantKind::Bits(words[0]) })
    }

    fn wide_integer(
        &mut self,
        digits: List,
        radix: u32,
        negative: bool,
        bits: u32,
    ) -> ConstantKind {
        let digits = self.source(digits);
        let first = self.module.words.len();
        self.module.words.resize(first + bits.div_ceil(64) as usize, 0);
        let words = &mut self.module.words[first..];
        let multiply_add = |words: &mut [u64], factor: u32, mut carry: u64| {
            for word in words {
                (*word, carry) = word.carrying_mul(u64::from(factor), carry);
            }
        };
        for digit in digits.iter().filter_map(|&digit| char::from(digit).to_digit(radix)) {
            multiply_add(words, radix, u64::from(digit));
        }
        if negative {
            words.iter_mut().for_each(|word| *word = !*word);
            multiply_add(words, 1, 1);
        }
        clear_excess(words, bits);
        ConstantKind::Wide(List::between(first, self.module.words.len()))
    }

    fn float(&mut self, ty: Type) -> Result<ConstantKind> {
        let mut end = self.word_end(self.at + 1);
        if self.byte_at(end) == b'+' {
            end = self.word_end(end + 1);
        }
        let hex = |digits: &[u8], most: usize| {
            let fold = |bits: u64, &digit: &u8| {
                Some(bits << 4 | u64::from(char::from(digit).to_digit(16)?))
            };
            digits.iter().try_fold(0, fold).filter(|_| (1..=most).contains(&digits.len()))
        };
        let double = |bits: Option<u64>| match (bits, ty) {
            (Some(bits), Type::HALF) => Ok(narrow(bits, 5, 10)),
            (Some(bits), Type::BFLOAT) => Ok(narrow(bits, 8, 7)),
            (Some(bits), Type::FLOAT) => Ok(narrow(bits, 8, 23)),
            (Some(bits), Type::DOUBLE) => Ok(Some(bits)),
            _ => Err(self.expected_value(ty)),
        };
        let bits = match (&self.text[self.at..end], ty) {
            (b"0.000000e+00", _) => double(Some(0))?,
            ([b'0', b'x', b'H', digits @ ..], Type::HALF)
            | ([b'0', b'x', b'R', digits @ ..], Type::BFLOAT) => {
                Some(hex(digits, 4).ok_or_else(|| self.expected_value(ty))?)
            }
            ([b'0', b'x', b'L', digits @ ..], Type::FP128) if digits.len() == 32 => {
                let words = hex(&digits[..16], 16).zip(hex(&digits[16..], 16));
                let (low, high) = words.ok_or_else(|| self.expected_value(ty))?;
                let start = self.module.words.len() as u32;
                self.module.words.extend([low, high]);
                self.seek(end);
                return Ok(ConstantKind::Wide(List { start, len: 2 }));
            }
            ([b'0', b'x', digits @ ..], _) => double(hex(digits, 16))?,
            (decimal, _) => {
                let decimal = str::from_utf8(decimal).ok().filter(|text| text.contains('.'));
                double(decimal.and_then(|text| text.parse().ok()).map(f64::to_bits))?
            }
        };
        let bits = bits.ok_or_else(|| {
            self.error(format!("`{}` cannot hold this number exactly", self.show(ty)))
        })?;
        self.seek(end);
        Ok(ConstantKind::Bits(bits))
    }

    fn bytes(&mut self, len: u64) -> Result<ConstantKind> {
        let offset = self.offset();
        self.at += 1;
        let start = self.module.bytes.len();
        unescape(self.quoted()?, &mut self.module.bytes);
        let bytes = List::between(start, self.module.bytes.len());
        if u64::from(bytes.len) != len {
            return Err(Error::new(
                offset,
                format!("this string has {} bytes, but its type has {len}", bytes.len),
            ));
        }
        Ok(ConstantKind::Bytes(bytes))
    }

    fn aggregate(&mut self, ty: Type, len: u64, close: u8) -> Result<ConstantKind> {
        let offset = self.offset();
        let miscount = |parser: &Self| {
            Error::new(
                offset,
                format!("a constant of type `{}` must have {len} members", parser.show(ty)),
            )
        };
        self.advance(1);
        let first = self.scratch.stack.len();
        self.nested(|parser| {
            parser.list(close, |parser| {
                let index = (parser.scratch.stack.len() - first) as u64;
                let member =
                    parser.module.types.member(ty, index).ok_or_else(|| miscount(parser))?;
                let member = parser.member(member)?;
                parser.scratch.stack.push(Value::constant(member));
                Ok(())
            })
        })?;
        let members = self.pop_operands(first);
        if u64::from(members.len) == len {
            Ok(ConstantKind::Aggregate(members))
        } else {
            Err(miscount(self))
        }
    }

    fn member(&mut self, ty: Type) -> Result<ConstantId> {
        self.expect_type(ty)?;
        self.constant(ty)
    }

    fn expression(&mut self, ty: Type) -> Result<ConstantKind> {
        let (offset, keyword) = (self.offset(), self.keyword().0);
        if !(Keyword::Add as u8..=Keyword::GetElementPtr as u8).contains(&(keyword as u8))
            || keyword == Keyword::Phi
        {
            return Err(self.expected_value(ty));
        }
        let (found, kind) = self.constant_operation()?;
        if found == ty {
            Ok(kind)
        } else {
            Err(self.mismatch(offset, "this expression", found, ty))
        }
    }

    /// Reads an expression that no type precedes, as in an alias.
    pub(super) fn untyped_expression(&mut self) -> Result<ConstantId> {
        let (ty, kind) = self.constant_operation()?;
        Ok(self.module.add_constant(ty, kind))
    }

    /// Reads an instruction in its constant form, `op flags (operands)`.
    fn constant_operation(&mut self) -> Result<(Type, ConstantKind)> {
        let (mut inst, (keyword, len)) = (Inst::at(self.offset()), self.keyword());
        let outer = std::mem::replace(&mut self.in_constant, true);
        self.advance(len);
        self.operation(keyword, &mut inst)?;
        self.expect(b')')?;
        self.in_constant = outer;
        self.module.expressions.push(inst);
        Ok((inst.ty, ConstantKind::Expression(self.module.expressions.len() as u32 - 1)))
    }
}

fn clear_excess(words: &mut [u64], bits: u32) {
    if let Some(top) = words.last_mut() {
        *top &= u64::MAX >> (bits.wrapping_neg() % 64);
    }
}

/// The bits of a double in a narrower format, if that holds it exactly.
fn narrow(double: u64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let sign = double >> 63 << (exponent_bits + fraction_bits);
    let (field, fraction) = ((double >> 52 & 0x7ff) as i32, double & ((1 << 52) - 1));
    let all_ones = (1 << exponent_bits) - 1;
    let exponent = field - 1023 + all_ones / 2;
    let dropped = 52 - fraction_bits;
    let (exponent, significand, dropped) = match field {
        0 => return (fraction == 0).then_some(sign),
        0x7ff => (all_ones, fraction, dropped),
        _ if exponent >= all_ones => return None,
        _ if exponent > 0 => (exponent, fraction, dropped),
        _ => (0, fraction | 1 << 52, dropped + (1 - exponent) as u32),
    };
    (significand.trailing_zeros() >= dropped)
        .then(|| sign | (exponent as u64) << fraction_bits | significand >> dropped)
}
