//! Values as operands, and moves between registers.

use std::fmt::Write;

use ir::{Op, Type, Value};
use rustc_hash::FxHashMap;

use super::Selector;
use crate::registers::{Class, Register};
use crate::text::Piece;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Integer(i64),
    Float(u32),
    Double(u64),
}

impl Piece for Operand {
    #[inline]
    fn put(self, out: &mut String) {
        // Writing to a string cannot fail.
        match self {
            Self::Register(register) => register.put(out),
            Self::Integer(number) => number.put(out),
            Self::Float(bits) => _ = write!(out, "0f{bits:08X}"),
            Self::Double(bits) => _ = write!(out, "0d{bits:016X}"),
        }
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl Selector<'_> {
    /// The register of a value that is not a constant.
    #[inline]
    pub(super) fn result(&mut self, value: Value) -> Register {
        self.registers.of(value, Class::of(self.func[value].ty))
    }

    /// What is undefined is zero.
    #[inline]
    pub(super) fn constant(&self, value: Value) -> Option<u64> {
        match self.func[value].op {
            Op::Const(bits) => Some(bits),
            Op::Undef => Some(0),
            _ => None,
        }
    }

    /// For an instruction on integers or bits.
    #[inline]
    pub(super) fn operand(&mut self, value: Value) -> Operand {
        match self.constant(value) {
            Some(bits) => Operand::Integer(self.func[value].ty.signed(bits)),
            None => {
                debug_assert!(self.registers.is_read(value), "`for_each_read` left out {value}");
                self.result(value).into()
            }
        }
    }

    /// For an instruction on floats. Those of 16 bits take no constants.
    #[inline]
    pub(super) fn float_operand(&mut self, value: Value, ty: Type) -> Operand {
        match (self.constant(value), ty) {
            (Some(bits), Type::F32) => Operand::Float(bits as u32),
            (Some(bits), Type::F64) => Operand::Double(bits),
            _ => self.register(value).into(),
        }
    }

    #[inline]
    pub(super) fn register(&mut self, value: Value) -> Register {
        let operand = self.operand(value);
        self.in_register(operand, Class::of(self.func[value].ty))
    }

    #[inline]
    pub(super) fn in_register(&mut self, operand: Operand, class: Class) -> Register {
        if let Operand::Register(register) = operand {
            return register;
        }
        let register = self.registers.temporary(class);
        self.copy(register, operand);
        register
    }

    pub(super) fn copy(&mut self, to: Register, from: Operand) {
        if from != to.into() {
            emit!(self, "mov", to.class.name(); to, from);
            if let Some(written) = &mut self.written {
                written.push(crate::debug::Written::Copy(to));
            }
        }
    }

    /// Copies with zeros added, or with high bits dropped.
    pub(super) fn resize(&mut self, to: Register, from: Register) {
        match (to.class, from.class) {
            _ if to.class == from.class => self.copy(to, from.into()),
            (_, Class::Predicate) => emit!(self, "selp", to.class.name(); to, "1, 0", from),
            (Class::Predicate, _) => {
                let bit = self.registers.temporary(from.class);
                emit!(self, "and", from.class.name(); bit, from, "1");
                emit!(self, "setp.ne", from.class.name(); to, bit, "0");
            }
            _ => emit!(self, "cvt.u", to.class.width(), ".u", from.class.width(); to, from),
        }
    }

    pub(super) fn resized(&mut self, from: Register, class: Class) -> Register {
        if from.class == class {
            return from;
        }
        let to = self.registers.temporary(class);
        self.resize(to, from);
        to
    }

    /// Makes copies as if all at once.
    pub(super) fn copy_all(&mut self, copies: &[(Register, Operand)]) {
        let places: FxHashMap<Register, usize> = match copies {
            [] | [_] => FxHashMap::default(),
            _ => copies.iter().enumerate().map(|(index, copy)| (copy.0, index)).collect(),
        };
        // A source that an earlier copy overwrites is saved first.
        let mut saved = FxHashMap::default();
        for (index, &(_, from)) in copies.iter().enumerate() {
            if let Operand::Register(from) = from
                && places.get(&from).is_some_and(|&place| place < index)
            {
                let temporary = self.registers.temporary(from.class);
                self.copy(temporary, from.into());
                saved.insert(index, temporary);
            }
        }
        for (index, &(to, from)) in copies.iter().enumerate() {
            self.copy(to, saved.get(&index).map_or(from, |&temporary| temporary.into()));
        }
    }
}
