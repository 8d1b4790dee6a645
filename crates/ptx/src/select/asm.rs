//! Inline PTX, and the intrinsics that are pieces of it.

use ir::{Asm, AsmData, AsmOperand, AsmPiece, Op, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::memory::split_address;
use super::operand::Operand;
use crate::registers::{Class, Register, result};
use crate::target::feature;
use crate::text::{Offset, Piece};

/// What a `$` in the text stands for.
#[derive(Clone, Copy)]
enum Argument<'a> {
    Plain(Operand),
    Address(Register, i64),
    Symbol(&'a str, i64),
}

impl Piece for Argument<'_> {
    #[inline]
    fn put(self, out: &mut String) {
        match self {
            Self::Plain(operand) => operand.put(out),
            Self::Address(base, offset) => put!(out, base, Offset(offset)),
            Self::Symbol(name, offset) => put!(out, name, Offset(offset)),
        }
    }
}

/// The output whose register an input must start in.
#[inline]
pub fn tied_output(input: &AsmOperand) -> Option<usize> {
    input.constraint.as_bytes().first().filter(|first| first.is_ascii_digit())?;
    input.constraint.parse().ok()
}

/// The class of the first letter that asks for a register.
#[inline]
fn class_of(operand: &AsmOperand) -> Option<Class> {
    operand.constraint.bytes().find_map(|letter| match letter {
        b'b' => Some(Class::Predicate),
        b'c' | b'h' => Some(Class::B16),
        b'r' | b'f' => Some(Class::B32),
        b'l' | b'd' | b'N' => Some(Class::B64),
        b'q' => Some(Class::B128),
        _ => None,
    })
}

fn takes_constant(operand: &AsmOperand) -> bool {
    operand.constraint.bytes().any(|letter| matches!(letter, b'n' | b'i' | b'X'))
}

impl<'a> Selector<'a> {
    pub(super) fn assembly(&mut self, value: Value, asm: Asm, results: &[Value]) {
        let (func, asm) = (self.func, &self.unit.module.asms[asm]);
        if asm.needs != ir::Needs::default() {
            *self.depends_on_version |= asm.needs.retired != 0;
            if let Err(needs) = self.dialect.require(asm.needs) {
                self.refuse(format!("`{}` {needs}", asm.ptx_name()));
            }
        }
        let is_own_result = !matches!(func[value].ty, Type::Void | Type::Tuple);
        let part =
            |index: usize| if is_own_result { Some(value) } else { result(func, results, index) };

        let mut arguments =
            SmallVec::<[Argument<'_>; 16]>::with_capacity(asm.outputs.len() + asm.inputs.len());
        // The outputs whose values do not fit their registers as they are, with their first parts.
        let (mut converted, mut first) = (Vec::new(), 0);
        for output in &asm.outputs {
            let class = self.register_class(output);
            let register = match (&output.parts[..], part(first)) {
                (&[ty], Some(result)) if Class::of(ty) == class => self.result(result),
                _ => {
                    let register = self.registers.temporary(class);
                    converted.push((output, register, first));
                    register
                }
            };
            arguments.push(Argument::Plain(register.into()));
            first += output.parts.len();
        }
        let (mut args, mut ties) = (func.args(value), SmallVec::<[_; 8]>::new());
        for input in &asm.inputs {
            let parts = args.split_off(..input.parts.len()).expect("each input has its parts");
            let argument = match tied_output(input)
                .map(|output| arguments[..asm.outputs.len()].get(output))
            {
                Some(Some(&tied @ Argument::Plain(Operand::Register(to)))) => {
                    let from = self.fitted(parts, to.class);
                    if from != to.into()
                        && !matches!(*parts, [only] if matches!(func[only].op, Op::Undef))
                    {
                        ties.push((to, from));
                    }
                    tied
                }
                Some(_) => return self.refuse("an input is tied to an output that does not exist"),
                None => self.input(input, parts, matches!(func[value].op, Op::Asm(_))),
            };
            arguments.push(argument);
        }
        self.copy_all(&ties);
        self.fill_in(asm, &arguments);
        for (output, register, first) in converted {
            for (index, &ty) in output.parts.iter().enumerate() {
                if let Some(result) = part(first + index) {
                    self.take_part(result, ty, register, 32 * index as u32);
                }
            }
        }
    }

    #[inline]
    fn register_class(&mut self, operand: &AsmOperand) -> Class {
        let Some(class) = class_of(operand) else {
            self.refuse(format!("PTX has no constraint `{}`", operand.constraint));
            return Class::B32;
        };
        if class == Class::B128 {
            self.require(feature::WIDE_REGISTERS, "a register of 128 bits");
        }
        if operand.parts.len() > 1 && class.bits() as usize != 32 * operand.parts.len()
            || operand.parts.len() == 1 && class == Class::B128
        {
            self.refuse(format!(
                "this operand's size does not fit the constraint `{}`",
                operand.constraint
            ));
            return Class::B32;
        }
        class
    }

    /// In inline assembly, as in llc's, a true `i1` is -1.
    #[inline]
    fn input(&mut self, input: &AsmOperand, parts: &[Value], is_inline: bool) -> Argument<'a> {
        let (func, first) = (self.func, parts[0]);
        if input.constraint == "p" {
            let (base, offset) = split_address(func, first);
            return Argument::Address(self.register(base), offset);
        }
        if parts.len() == 1 && takes_constant(input) {
            let (base, offset) = func.split_address(first);
            match (self.constant(first), func[base].op, class_of(input)) {
                (Some(bits), ..) => {
                    return Argument::Plain(
                        match (input.constraint.as_bytes()[0], func[first].ty) {
                            (b'f', _) => Operand::Float(bits as u32),
                            (b'd', _) => Operand::Double(bits),
                            (_, Type::I1) if !is_inline => Operand::Integer(bits as i64),
                            (_, ty) => Operand::Integer(ty.signed(bits)),
                        },
                    );
                }
                (_, Op::Address(symbol), None) => {
                    return Argument::Symbol(self.unit.name(symbol), offset);
                }
                (_, _, None) if input.constraint == "X" => {
                    return Argument::Plain(self.operand(first));
                }
                (_, _, None) => {
                    self.refuse(format!("the constraint `{}` needs a constant", input.constraint));
                    return Argument::Plain(Operand::Integer(0));
                }
                _ => {}
            }
        }
        let class = self.register_class(input);
        let operand = self.fitted(parts, class);
        Argument::Plain(self.in_register(operand, class).into())
    }

    /// One value, or the dwords of a wider one, as an operand of a class.
    #[inline]
    fn fitted(&mut self, parts: &[Value], class: Class) -> Operand {
        match *parts {
            [only] if Class::of(self.func[only].ty) == class => self.operand(only),
            [only] => {
                let register = self.register(only);
                self.resized(register, class).into()
            }
            _ => {
                let (low, high) = parts.split_at(parts.len() / 2);
                let half = Class::with_bits(class.bits() / 2);
                let halves = [low, high].map(|parts| self.fitted(parts, half));
                let whole = self.registers.temporary(class);
                self.pack(whole, halves);
                whole.into()
            }
        }
    }

    fn take_part(&mut self, result: Value, ty: Type, mut whole: Register, mut offset: u32) {
        if whole.class == Class::B128 {
            (whole, offset) = (self.unpack(whole)[usize::from(offset >= 64)], offset % 64);
        }
        let to = self.result(result);
        self.extract(to, ty.bits(), whole, offset);
    }

    fn fill_in(&mut self, asm: &AsmData, arguments: &[Argument<'_>]) {
        let pieces = match asm.pieces() {
            Ok(pieces) => pieces,
            Err(message) => return self.refuse(message),
        };
        self.labels += 1;
        put!(self.out, "\t");
        for piece in pieces {
            match piece {
                AsmPiece::Text(text) => put!(self.out, text),
                AsmPiece::Operand { index, modifier: "" | "r" | "c" } => {
                    put!(self.out, arguments[index])
                }
                AsmPiece::Operand { index, modifier } => match (modifier, arguments[index]) {
                    ("n", Argument::Plain(Operand::Integer(number))) => {
                        put!(self.out, number.wrapping_neg())
                    }
                    _ => self
                        .refuse(format!("the modifier `{modifier}` does not apply to `${index}`")),
                },
                AsmPiece::Special("aligned") if self.dialect.has(feature::ALIGNED_SUFFIX) => {
                    put!(self.out, ".aligned")
                }
                AsmPiece::Special("aligned") => *self.depends_on_version = true,
                AsmPiece::Special("uid") => put!(self.out, self.labels),
                AsmPiece::Special("comment") => put!(self.out, "//"),
                AsmPiece::Special("private") => put!(self.out, crate::names::LOCAL),
                AsmPiece::Special(name) => {
                    self.refuse(format!("`${{:{name}}}` has no meaning in assembly"))
                }
            }
        }
        put!(self.out, "\n");
    }
}
