//! Turns a row's text into inline assembly.
//!
//! In the text, `$0` is the results and `$1` the first operand, each as PTX takes it: an address in
//! brackets, a list in braces, and two results joined by `|`. `&1` is the operand's bare registers.
//! An operand of no values takes the comma before it away. A text of one word is followed by the
//! results and all the operands.

use std::fmt::Write;

use ir::{AsmData, AsmOperand, Type};

use super::pattern::leading_number;
use super::signature::{Class, Operand, Signature};

/// The registers of one call.
pub struct Registers<'a> {
    pub results: &'a [Type],
    /// By operand.
    pub operands: &'a [Vec<Type>],
}

/// Gives the assembly, and the operands that are its inputs, in order and counted from 0.
pub fn instantiate(
    text: &str,
    signature: &Signature,
    registers: &Registers<'_>,
    constants: &[u64],
) -> (AsmData, Vec<usize>) {
    let mut writer = Writer {
        asm: AsmData {
            template: String::with_capacity(text.len() + 32),
            outputs: registers.results.iter().map(|&ty| register(ty, false)).collect(),
            ..AsmData::default()
        },
        inputs: Vec::new(),
        signature,
        registers,
        constants,
    };
    let mut rest = text;
    while let Some(at) = memchr::memchr2(b'$', b'&', rest.as_bytes()) {
        if rest[at..].starts_with("${") {
            writer.asm.template.push_str(&rest[..=at]);
            rest = &rest[at + 1..];
            continue;
        }
        writer.asm.template.push_str(&rest[..at]);
        let (number, after) = leading_number(&rest[at + 1..]);
        writer.write(number, rest.as_bytes()[at] == b'&');
        rest = after;
    }
    writer.asm.template.push_str(rest);
    if !text.contains(' ') {
        let first = usize::from(signature.results.is_empty());
        for number in first..=signature.operands.len() {
            writer.asm.template.push_str(if number == first { " " } else { ", " });
            writer.write(number, false);
        }
    }
    if !text.starts_with('{') {
        writer.asm.template.push(';');
    }
    (writer.asm, writer.inputs)
}

fn register(ty: Type, takes_constant: bool) -> AsmOperand {
    let constraint = match (ty, takes_constant) {
        (Type::I1, _) => "b",
        (Type::I16, true) => "hn",
        (Type::I32, true) => "rn",
        (Type::I64, true) => "ln",
        (Type::F32, true) => "fn",
        (Type::F64, true) => "dn",
        (Type::F32, _) => "f",
        (Type::F64, _) => "d",
        (Type::I64, _) => "l",
        _ if ty.bits() == 32 => "r",
        _ => "h",
    };
    AsmOperand { constraint: constraint.to_owned(), parts: vec![ty] }
}

struct Writer<'a> {
    asm: AsmData,
    inputs: Vec<usize>,
    signature: &'a Signature,
    registers: &'a Registers<'a>,
    constants: &'a [u64],
}

impl Writer<'_> {
    fn write(&mut self, number: usize, is_bare: bool) {
        let Some(index) = number.checked_sub(1) else {
            let results = &self.signature.results;
            let separator = if results.len() > 1 { "|" } else { ", " };
            let brackets = (results[0].is_list && !is_bare).then_some(['{', '}']);
            return self.list(0..self.asm.outputs.len(), separator, brackets);
        };
        let Operand { class, count, is_list, constant } = self.signature.operands[index];
        if count == 0 {
            let kept = self.asm.template.trim_end_matches([',', ' ']).len();
            return self.asm.template.truncate(kept);
        }
        if constant.is_some() {
            return self.asm.template.push_str(&self.constants[index].to_string());
        }
        let is_address = class.address_type().is_some() && !is_bare;
        let is_number = matches!(class, Class::Value { element, lanes: 1 }
            if element != crate::TypeKind::BFloat);
        let first = self.asm.outputs.len() + self.asm.inputs.len();
        self.inputs.push(index);
        self.asm.inputs.extend(self.registers.operands[index].iter().map(|&ty| match is_address {
            true => AsmOperand { constraint: "p".to_owned(), parts: vec![ty] },
            false => register(ty, is_number && !is_list && !is_bare),
        }));
        let brackets = match is_address {
            true => Some(['[', ']']),
            false => (is_list && !is_bare).then_some(['{', '}']),
        };
        self.list(first..self.asm.outputs.len() + self.asm.inputs.len(), ", ", brackets);
    }

    fn list(&mut self, numbers: std::ops::Range<usize>, between: &str, around: Option<[char; 2]>) {
        let (out, first) = (&mut self.asm.template, numbers.start);
        out.extend(around.map(|[open, _]| open));
        for number in numbers {
            let separator = if number == first { "" } else { between };
            write!(out, "{separator}${number}").expect("a string takes any text");
        }
        out.extend(around.map(|[_, close]| close));
    }
}
