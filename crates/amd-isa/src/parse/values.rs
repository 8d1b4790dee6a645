//! Reads the fields that stand in an operand's place.

use super::operands::{Token, Written};
use super::{Parse, Parser, fail};
use crate::schema::Value;
use crate::symbols::{
    CHANNELS, DELAY_FIELDS, EXPORTS, HARDWARE_REGISTERS, INDEX_MODES, INTERP_SLOTS, MESSAGES,
    Message, Symbols, VERSION_BITS, VERSIONS, has_export,
};
use crate::target::{nearest, suggestion};
use crate::{DepCtr, Waitcnt};

/// The value of a symbol that LLVM's assembler defines for `s_version`.
pub fn version_symbol(target: &crate::Target, name: &str) -> Option<u16> {
    VERSIONS.value(target, name).or(VERSION_BITS.iter().find(|bit| bit.1 == name).map(|bit| bit.0))
}

impl Parser<'_> {
    /// Returns the field's bits as an integer, or an ordinary operand where it has no syntax of its
    /// own.
    pub(super) fn value(&mut self, value: Value) -> Parse<Written> {
        let call = self.cursor.peek().is_ascii_alphabetic() && self.cursor.after_word() == b'(';
        let bits = match value {
            Value::Waitcnt if call => self.waitcnt()?,
            Value::DepCtr if call => self.dependency_counters()?,
            Value::DelayAlu if call => self.delay()?,
            Value::Hwreg if self.cursor.eat_call("hwreg") => self.hardware_register()?,
            Value::Hwreg if self.cursor.eat(b'{') => self.hardware_register_fields()?,
            Value::Message if self.cursor.eat_call("sendmsg") => self.message()?,
            Value::IndexMode if self.cursor.eat_call("gpr_idx") => self.index_mode()?,
            Value::Attribute => self.attribute()?,
            Value::InterpSlot => self.choice("the slot", &INTERP_SLOTS)? as u16,
            Value::ExportTarget => self.export_target()?,
            _ => return self.operand(),
        };
        Ok(Written::new(Token::Integer(bits.into())))
    }

    /// Reads `name(count)` up to the line's end, parted by blanks, `&` or commas. `each` gets the
    /// index in `names` and reads the count.
    fn counters(
        &mut self,
        names: &[&str],
        mut each: impl FnMut(&mut Self, usize) -> Parse<()>,
    ) -> Parse<()> {
        loop {
            let index = self.choice("the counter", names)?;
            self.cursor.expect(b'(')?;
            each(self, index)?;
            self.cursor.expect(b')')?;
            if !self.cursor.eat(b'&') && !self.cursor.eat(b',') && self.cursor.at_end() {
                return Ok(());
            }
        }
    }

    fn waitcnt(&mut self) -> Parse<u16> {
        const NAMES: [&str; 6] =
            ["vmcnt", "expcnt", "lgkmcnt", "vmcnt_sat", "expcnt_sat", "lgkmcnt_sat"];
        let Waitcnt { vm, exp, lgkm } = Waitcnt::none(self.target);
        let mut counts = [vm, exp, lgkm];
        self.counters(&NAMES, |parser, index| {
            let most = i64::from([vm, exp, lgkm][index % 3]);
            let count = parser
                .integer(NAMES[index], if index < 3 { 0..=most } else { i64::MIN..=i64::MAX })?;
            counts[index % 3] = (count as u64).min(most as u64) as u8;
            Ok(())
        })?;
        Ok(Waitcnt { vm: counts[0], exp: counts[1], lgkm: counts[2] }.pack(self.target))
    }

    fn dependency_counters(&mut self) -> Parse<u16> {
        let fields = DepCtr::fields(self.target);
        let names: [&str; 7] =
            std::array::from_fn(|index| fields.get(index).map_or("", |field| field.0));
        let (mut bits, mut seen) = (DepCtr::NONE.pack(self.target), 0);
        self.counters(&names, |parser, index| {
            let (name, shift, most) = fields[index];
            if seen >> index & 1 != 0 {
                return fail(parser.cursor.token(), format!("`{name}` is given twice"));
            }
            seen |= 1 << index;
            bits =
                bits & !(most << shift) | (parser.integer(name, 0..=most.into())? as u16) << shift;
            Ok(())
        })?;
        Ok(bits)
    }

    fn delay(&mut self) -> Parse<u16> {
        let mut bits = 0;
        loop {
            let (name, shift, _, values) =
                DELAY_FIELDS[self.choice("the field", &DELAY_FIELDS.map(|field| field.0))?];
            self.cursor.expect(b'(')?;
            bits |= (self.choice(name, values)? as u16) << shift;
            self.cursor.expect(b')')?;
            if !self.cursor.eat(b'|') {
                return Ok(bits);
            }
        }
    }

    /// Reads a name from `symbols`, or a number up to `most`. Also tells whether it was a name.
    fn symbol(&mut self, symbols: &Symbols, what: &str, most: u16) -> Parse<(u16, bool)> {
        let (before, word) = (self.cursor, self.cursor.word());
        if let Some(value) = symbols.value(self.target, word) {
            self.cursor.advance(word.len());
            return Ok((value, true));
        }
        if symbols.lists(word) {
            return fail(
                before.token(),
                format!("{} has no `{word}`", self.target.processor().name),
            );
        }
        let number = self.integer(what, 0..=most.into());
        match word.strip_prefix(symbols.prefix) {
            Some(name) if number.is_err() => {
                let near = nearest(name, symbols.names(self.target))
                    .map(|near| format!("{}{near}", symbols.prefix));
                fail(
                    before.token(),
                    format!("unknown name `{word}`{}", suggestion(near.as_deref())),
                )
            }
            _ => Ok((number? as u16, false)),
        }
    }

    fn hardware_register(&mut self) -> Parse<u16> {
        let (id, _) = self.symbol(&HARDWARE_REGISTERS, "the hardware register", 63)?;
        let (mut offset, mut width) = (0, 32);
        if self.cursor.eat(b',') {
            offset = self.integer("the bit offset", 0..=31)? as u16;
            self.cursor.expect(b',')?;
            width = self.integer("the width", 1..=32)? as u16;
        }
        self.cursor.expect(b')')?;
        Ok(id | offset << 6 | (width - 1) << 11)
    }

    /// Reads the rest of `{id: 1, offset: 0, size: 32}`.
    fn hardware_register_fields(&mut self) -> Parse<u16> {
        const NAMES: [&str; 3] = ["id", "offset", "size"];
        let mut fields = [None; 3];
        while !self.cursor.eat(b'}') {
            if fields != [None; 3] {
                self.cursor.expect(b',')?;
            }
            let (span, index) = (self.cursor.token(), self.choice("the field", &NAMES)?);
            self.cursor.expect(b':')?;
            let value = self.integer(NAMES[index], [0..=63, 0..=31, 1..=32][index].clone())? as u16;
            if fields[index].replace(value).is_some() {
                return fail(span, "the field is given twice");
            }
        }
        Ok(fields[0].unwrap_or(0)
            | fields[1].unwrap_or(0) << 6
            | (fields[2].unwrap_or(32) - 1) << 11)
    }

    /// A message given by name must have the operation and stream that it calls for.
    fn message(&mut self) -> Parse<u16> {
        let (target, start) = (self.target, self.cursor.at);
        let (id, named) = self.symbol(&MESSAGES, "the message", Message::largest_id(target))?;
        let mut message = Message { id, operation: 0, stream: 0 };
        let has_operation = self.cursor.eat(b',');
        if has_operation {
            message.operation = self.symbol(message.operations(), "the operation", 7)?.0;
        }
        let has_stream = self.cursor.eat(b',');
        if has_stream {
            message.stream = self.integer("the stream", 0..=3)? as u16;
        }
        let rule = match () {
            _ if !named => None,
            _ if has_operation && !message.needs_operation(target) => {
                Some("the message takes no operation")
            }
            _ if !has_operation && message.needs_operation(target) => {
                Some("the message needs an operation")
            }
            _ if !message.has_valid_operation(target) => {
                Some("the message does not have this operation")
            }
            _ if has_stream && !message.has_stream(target) => Some("the operation takes no stream"),
            _ => None,
        };
        if let Some(rule) = rule {
            return fail(self.cursor.since(start), rule);
        }
        self.cursor.expect(b')')?;
        Ok(message.pack())
    }

    fn index_mode(&mut self) -> Parse<u16> {
        let mut modes = 0;
        while !self.cursor.eat(b')') {
            if modes != 0 {
                self.cursor.expect(b',')?;
            }
            let (span, mode) = (self.cursor.token(), 1 << self.choice("the mode", &INDEX_MODES)?);
            if modes & mode != 0 {
                return fail(span, "the mode is given twice");
            }
            modes |= mode;
        }
        Ok(modes)
    }

    /// Returns the attribute's number, with its channel from bit 8.
    fn attribute(&mut self) -> Parse<u16> {
        let (span, word) = (self.cursor.token(), self.cursor.word());
        self.cursor.advance(word.len());
        let found = CHANNELS.iter().zip(0..).find_map(|(channel, index)| {
            let number: u16 = word.strip_prefix("attr")?.strip_suffix(channel)?.parse().ok()?;
            (number <= 32).then_some(number | index << 8)
        });
        found.map_or_else(|| fail(span, "expected an attribute from `attr0.x` to `attr32.w`"), Ok)
    }

    fn export_target(&mut self) -> Parse<u16> {
        let (span, word) = (self.cursor.token(), self.cursor.word());
        self.cursor.advance(word.len());
        let found =
            EXPORTS.iter().find_map(|&(name, first, count)| match word.strip_prefix(name)? {
                "" => (count == 0).then_some(first),
                digits if digits.starts_with('0') && digits != "0" => None,
                digits => digits
                    .parse()
                    .ok()
                    .filter(|&index| index < count)
                    .map(|index: u16| first + index),
            });
        match found {
            Some(value) if has_export(self.target, value) => Ok(value),
            Some(_) => fail(
                span,
                format!("{} has no export target `{word}`", self.target.processor().name),
            ),
            None => fail(span, "expected an export target, such as `mrt0`, `mrtz` or `pos0`"),
        }
    }
}
