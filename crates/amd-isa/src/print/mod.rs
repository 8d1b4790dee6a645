//! Writes an [`Inst`] in LLVM's assembly syntax.

mod modifiers;
mod values;

use crate::constant::{FLOAT_TEXT, FLOATS, HALVES, inline_code, literal_word};
use crate::inst::msb_shift;
use crate::registers::NAMED;
use crate::schema::{Coding, Item, Row, Spec, Suffix, Takes, Value, name};
use crate::{
    Bank, Form, Inst, Operand, Reg, Target, Traits, Type, decode, encode, image, vgpr_msb,
};

/// LLVM writes a few constants in a way that assembles to other bytes, and differently in its
/// assembler and its disassembler. The styles differ only there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// Text that assembles back to the same bytes.
    #[default]
    Exact,
    /// As `llvm-mc` echoes an instruction that it has assembled.
    LlvmAssembler,
    /// As `llvm-mc -disassemble` and `llvm-objdump` print.
    LlvmDisassembler,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions<'a> {
    /// Text to print in place of a branch's distance, or of the literal.
    pub label: Option<&'a str>,
    /// The operand of the `s_set_vgpr_msb` in force. VGPRs that it extends get their true numbers
    /// in a comment.
    pub vgpr_msb: u8,
    pub style: Style,
}

/// Appends the instruction's text, with no indentation or line end.
///
/// An instruction from [`decode`] or [`parse`](crate::parse()) prints in the encoding that it came
/// with: after changing one, reset [`Inst::encoding`]. Any other prints as it would encode, or as a
/// comment with the error if it would not.
pub fn print(target: &Target, inst: &Inst, options: &PrintOptions, out: &mut String) {
    if let Some(row) = inst.known_row(target) {
        return Printer { target, inst, row, options, out }.instruction();
    }
    match encode(target, inst) {
        Ok(encoded) => {
            let words = encoded.padded().map(u32::to_le_bytes);
            let decoded =
                decode(target, words.as_flattened()).map_or(*inst, |decoded| decoded.inst);
            let row = decoded.known_row(target).unwrap_or(encoded.row());
            let options = &PrintOptions { vgpr_msb: vgpr_msb(inst).0, ..*options };
            Printer { target, inst: &decoded, row, options, out }.instruction();
        }
        Err(error) => *out += &format!("/* {error}: {:?} <- {:?} */", inst.dst, inst.src),
    }
}

#[inline]
fn number(out: &mut String, value: u32) {
    let digit = |value: u32| char::from(b'0' + (value % 10) as u8);
    if value >= 1000 {
        large_number(out, value / 1000);
    }
    if value >= 100 {
        out.push(digit(value / 100));
    }
    if value >= 10 {
        out.push(digit(value / 10));
    }
    out.push(digit(value));
}

#[inline(never)]
fn large_number(out: &mut String, value: u32) {
    number(out, value);
}

#[inline]
pub(crate) fn register(out: &mut String, reg: Reg) {
    let mut first = u32::from(reg.index);
    match reg.bank {
        Bank::Vgpr => out.push('v'),
        Bank::Agpr => out.push('a'),
        Bank::Sgpr if reg.index < Reg::VCC.index => out.push('s'),
        Bank::Sgpr if (108..124).contains(&reg.index) => {
            first -= u32::from(Reg::TTMP0.index);
            out.push_str("ttmp");
        }
        Bank::Sgpr => return named_register(out, reg),
    }
    if reg.count == 1 {
        return number(out, first);
    }
    out.push('[');
    number(out, first);
    out.push(':');
    number(out, (first + u32::from(reg.count)).saturating_sub(1));
    out.push(']');
}

fn named_register(out: &mut String, reg: Reg) {
    let Some(&(name, whole)) = NAMED.iter().find(|entry| entry.1.overlaps(reg.with_count(1)))
    else {
        return;
    };
    out.push_str(name);
    if reg.count < whole.count {
        out.push_str(if reg.index == whole.index { "_lo" } else { "_hi" });
    }
}

struct Printer<'a> {
    target: &'a Target,
    inst: &'a Inst,
    row: &'static Row,
    options: &'a PrintOptions<'a>,
    out: &'a mut String,
}

impl Printer<'_> {
    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    #[inline]
    fn number(&mut self, value: impl Into<u32>) -> &mut Self {
        number(self.out, value.into());
        self
    }

    fn signed(&mut self, value: i32) -> &mut Self {
        self.text(if value < 0 { "-" } else { "" }).number(value.unsigned_abs())
    }

    fn hex(&mut self, value: impl Into<u64>) -> &mut Self {
        let value = value.into();
        self.text("0x");
        for digit in (0..=(value | 1).ilog2() / 4).rev() {
            self.out.push(char::from(
                b"0123456789abcdef"[(value >> (4 * digit)) as usize & 0xf] & 0x7f,
            ));
        }
        self
    }

    fn instruction(&mut self) {
        let signature = self.row.signature();
        self.text(name(self.row.mnemonic()));
        match signature.suffix {
            // LLVM leaves a few suffixes out, and its text then reads as the 32-bit encoding.
            Suffix::Bare
                if self.options.style == Style::Exact && self.inst.op.is(Traits::HAS_E32) =>
            {
                match signature.form {
                    Form::E64 if self.target.has_form(self.inst.op, Form::E32) => self.text("_e64"),
                    Form::Sdwa => self.text("_sdwa"),
                    _ => &mut *self,
                }
            }
            Suffix::Bare => &mut *self,
            Suffix::E32 => self.text("_e32"),
            Suffix::E64 => self.text("_e64"),
            Suffix::Sdwa => self.text("_sdwa"),
            Suffix::Dpp => self.text("_dpp"),
            Suffix::E64Dpp => self.text("_e64_dpp"),
        };
        let packed = self.inst.mods.pack();
        let mut specs = signature.specs().iter();
        let mut first = true;
        for &item in signature.items() {
            match item {
                Item::Optional(modifier) | Item::Mandatory(modifier) => {
                    self.modifier(modifier, &packed);
                    continue;
                }
                Item::SecondHalf => {
                    let second = name(self.row.second_half().0);
                    self.text(" :: ").text(second);
                    first = true;
                    continue;
                }
                Item::Value(Value::EndCode) if self.inst.mods.imm == 0 => continue,
                _ if first => self.text(" "),
                _ => self.text(", "),
            };
            first = item == Item::Value(Value::ExportTarget);
            match item {
                Item::Value(value) => self.value(value),
                Item::Off => self.out.push_str("off"),
                Item::Addresses => specs.next().into_iter().for_each(|spec| self.addresses(spec)),
                _ => specs.next().into_iter().for_each(|spec| self.operand(spec)),
            }
        }
    }

    fn addresses(&mut self, spec: &Spec) {
        if self.inst.more_addresses.vgprs().is_empty() {
            return self.operand(spec);
        }
        let mut separator = "[";
        for reg in image::addresses(self.target, self.row.image(), self.inst) {
            self.text(std::mem::replace(&mut separator, ", ")).register(reg);
        }
        self.text("]");
    }

    #[inline]
    fn operand(&mut self, spec: &Spec) {
        let (operand, mods) = (self.inst.operand(spec.0), &self.inst.mods);
        let has = |bits: u8, kind| bits >> spec.0.number() & 1 != 0 && spec.takes(kind);
        let (neg, abs) = (has(mods.neg, Takes::NEG), has(mods.abs, Takes::ABS));
        // A minus before a constant would be read as part of it.
        let (before, after) = match (neg, abs) {
            _ if has(mods.sext, Takes::SEXT) => ("sext(", ")"),
            (false, false) => return self.bare_operand(spec, operand),
            (true, false) if operand.constant().is_some() => ("neg(", ")"),
            (true, false) => ("-", ""),
            (false, true) if matches!(operand, Operand::Literal(_)) => ("abs(", ")"),
            (true, true) if matches!(operand, Operand::Literal(_)) => ("-abs(", ")"),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
        };
        self.text(before).bare_operand(spec, operand);
        self.text(after);
    }

    #[inline]
    fn bare_operand(&mut self, spec: &Spec, operand: Operand) {
        match operand {
            _ if spec.4 == Coding::Vcc => self.register(self.target.vcc()),
            Operand::None => self.out.push_str("off"),
            Operand::Null => self.out.push_str("null"),
            Operand::Reg(reg) if reg.bank == Bank::Vgpr => self.vgpr(spec, reg),
            Operand::Reg(reg) => self.register(reg),
            Operand::Imm(bits) | Operand::Literal(bits) | Operand::Literal64(bits) => {
                self.constant(spec, operand, bits)
            }
        }
    }

    #[inline]
    fn vgpr(&mut self, spec: &Spec, reg: Reg) {
        let high = self.inst.mods.op_sel & spec.half_bit() != 0;
        let half = if high { ".h" } else { ".l" };
        self.register(reg);
        if spec.takes(Takes::HALF) {
            self.text(half);
        }
        if reg.index >= 128 && spec.takes(Takes::LOW_128) && !spec.takes(Takes::HALF) {
            let class = if spec.takes(Takes::SGPR) { "VS" } else { "VGPR" };
            self.text("/*Invalid register, operand has '")
                .text(class)
                .text("_32_Lo128' register class*/");
        }
        if self.options.vgpr_msb != 0
            && let Some(shift) = msb_shift(self.inst.op, spec.0)
            && let group @ 1.. = u16::from(self.options.vgpr_msb) >> shift & 3
        {
            self.text(" /*").register(Reg { index: group << 8 | reg.index, ..reg });
            self.text(if spec.takes(Takes::HALF) { half } else { "" }).text("*/");
        }
    }

    #[inline]
    fn register(&mut self, reg: Reg) {
        register(self.out, reg);
    }

    fn constant(&mut self, spec: &Spec, operand: Operand, bits: u64) {
        let (ty, style) = (spec.3, self.options.style);
        let inline = inline_code(self.target, ty, bits).filter(|_| spec.takes(Takes::INLINE));
        let word = literal_word(ty, bits).map_or(bits, u64::from);
        match (operand, inline, self.options.label) {
            (Operand::Imm(_), Some(code), _) => self.inline(ty, code),
            _ if !spec.takes(Takes::INLINE | Takes::LITERAL) => {
                self.integer(bits as u32);
                self.text("/*Invalid immediate*/");
            }
            (_, _, Some(label)) => self.out.push_str(label),
            // LLVM makes a literal of these even without `lit`.
            (Operand::Literal(0xfff0..=0xffff), ..) if ty == Type::B16 => _ = self.hex(bits),
            _ if style == Style::LlvmDisassembler => match (operand, inline) {
                (Operand::Literal64(..=0xffff_ffff), _) => {
                    _ = self.text("lit64(").hex(bits).text(")")
                }
                (Operand::Literal(_), Some(code)) if ty == Type::F64 => self.inline(ty, code),
                (Operand::Literal(_), Some(_)) => _ = self.text("lit(").hex(word).text(")"),
                _ if ty == Type::F64 && word <= 64 => _ = self.hex(word),
                _ => self.literal(spec, bits, word),
            },
            (Operand::Literal64(_), ..) => _ = self.text("lit64(").hex(bits).text(")"),
            (Operand::Literal(_), ..) => {
                _ = self.text("lit(").hex(if ty.is_16_bit() { bits } else { word }).text(")")
            }
            // As a bare number, it would be an inline integer.
            _ if ty == Type::F64 && word <= 64 && spec.4 != Coding::Constant => {
                _ = self.text("lit(").hex(word).text(")")
            }
            _ if ty == Type::B16 && bits > 0xffff && style == Style::Exact => {
                _ = self.signed(bits as i32)
            }
            _ => self.literal(spec, bits, word),
        }
    }

    fn literal(&mut self, spec: &Spec, bits: u64, word: u64) {
        match (spec.3, spec.4) {
            // The source of `s_setreg_imm32_b32` is always a literal, yet prints like any constant.
            (Type::B32, Coding::Constant) => self.integer(bits as u32),
            (Type::V2F16, _) if (-16..=64).contains(&(bits as i32)) => self.integer(bits as u32),
            (Type::B16, _) => _ = self.hex(bits & 0xffff),
            _ => _ = self.hex(word),
        }
    }

    fn inline(&mut self, ty: Type, code: u32) {
        match (code.checked_sub(FLOATS), ty) {
            (None, _) if code <= 192 => self.number(code - 128),
            (None, _) => self.text("-").number(code - 192),
            (Some(float), Type::B16) if self.options.style == Style::LlvmDisassembler => {
                self.hex(HALVES[float as usize])
            }
            (Some(float), Type::V2F16Splat) if self.options.style == Style::Exact => {
                let bits = crate::constant::inline_value(self.target, ty, code).unwrap_or_default();
                if bits > 0xffff { self.hex(bits) } else { self.text(FLOAT_TEXT[float as usize]) }
            }
            (Some(8), Type::B64 | Type::F64) => self.text("0.15915494309189532"),
            (Some(float), _) => self.text(FLOAT_TEXT[float as usize]),
        };
    }

    /// Small numbers in decimal, others in hexadecimal.
    fn integer(&mut self, bits: u32) {
        match inline_code(self.target, Type::B32, bits.into()) {
            Some(code) => self.inline(Type::B32, code),
            None => _ = self.hex(bits),
        }
    }
}
