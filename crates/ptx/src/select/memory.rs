//! Loads and stores. PTX moves 1, 2, 4, 8 or 16 bytes at their own alignment, and on some targets
//! 32, so other accesses are split.

use ir::{Access, Flags, Function, Module, Op, Space, Symbol, Type, Value};
use smallvec::SmallVec;

use super::operand::Operand;
use super::{Selector, slot_name};
use crate::registers::{Class, Register, result};
use crate::signature::{Numbered, parameter_name, state_space};
use crate::target::feature;
use crate::text::{Offset, Piece, Quoted, Vector};

#[derive(Clone, Copy)]
pub enum Base<'a> {
    Register(Register),
    Symbol(&'a str),
    Numbered(Numbered<'a>),
}

/// Where an access goes, and the words that come between `ld` or `st` and its type.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub base: Base<'a>,
    pub offset: i64,
    pub align_log2: u8,
    pub order: [&'static str; 2],
    pub space: &'static str,
}

impl Piece for Place<'_> {
    #[inline]
    fn put(self, out: &mut String) {
        put!(out, "[");
        match self.base {
            Base::Register(register) => register.put(out),
            Base::Symbol(name) => name.put(out),
            Base::Numbered(name) => name.put(out),
        }
        put!(out, Offset(self.offset), "]");
    }
}

impl<'a> Place<'a> {
    pub fn parameter(name: Numbered<'a>, align_log2: u8) -> Self {
        Self { base: Base::Numbered(name), offset: 0, align_log2, order: [""; 2], space: ".param" }
    }

    pub fn further(self, bytes: u32) -> Self {
        let align_log2 = self.align_log2.min(bytes.trailing_zeros() as u8);
        Self { offset: self.offset + i64::from(bytes), align_log2, ..self }
    }

    fn is_aligned_for(self, bits: u32) -> bool {
        self.align_log2 >= 5 || 8 << self.align_log2 >= bits
    }
}

/// A base, and a constant that an instruction can hold, with room for the bytes that it moves.
#[inline]
pub fn split_address(func: &Function, address: Value) -> (Value, i64) {
    let (base, offset) = func.split_address(address);
    if offset.unsigned_abs() < 1 << 30 { (base, offset) } else { (address, 0) }
}

/// Whether an access names its base, and so needs it in no register.
#[inline]
pub fn is_named(module: &Module, func: &Function, base: Value, space: Space) -> bool {
    match func[base].op {
        Op::Address(Symbol::Global(global)) => module.globals[global].space == space,
        Op::SlotAddress(_) => space == Space::Private,
        Op::Param(_) => space == Space::Parameter && func.kernel.is_some(),
        Op::KernelArguments => true,
        _ => false,
    }
}

fn vector_name(count: usize) -> &'static str {
    match count {
        2 => ".v2.b32",
        4 => ".v4.b32",
        _ => ".v8.b32",
    }
}

impl<'a> Selector<'a> {
    #[inline]
    pub(super) fn place(&mut self, address: Value, access: Access) -> Place<'a> {
        let (func, (base, mut offset)) = (self.func, split_address(self.func, address));
        let mut space = state_space(access.space);
        self.require_space(access.space);
        let base = match (func[base].op, &func.kernel) {
            _ if !is_named(self.unit.module, func, base, access.space) => {
                Base::Register(self.register(base))
            }
            (Op::Address(symbol), _) => Base::Symbol(self.unit.name(symbol)),
            (Op::SlotAddress(slot), _) => {
                Base::Numbered(slot_name(self.first_slot + slot.as_u32()))
            }
            (Op::Param(index), _) => Base::Numbered(parameter_name(self.name, index as usize)),
            (_, kernel) => {
                let arguments = &kernel.as_ref().expect("only kernels have arguments").arguments;
                let index = arguments
                    .partition_point(|it| i64::from(it.offset) <= offset)
                    .saturating_sub(1);
                offset -= i64::from(arguments[index].offset);
                space = ".param";
                Base::Numbered(parameter_name(self.name, index))
            }
        };
        Place { base, offset, align_log2: access.align_log2, order: [""; 2], space }
    }

    /// The most dwords that one instruction moves at a place.
    fn widest(&self, place: Place<'_>, space: Space) -> usize {
        let is_wide = space == Space::Global && self.dialect.has(feature::WIDE_ACCESSES);
        1 << place.align_log2.min(if is_wide { 5 } else { 4 }).saturating_sub(2)
    }

    pub(super) fn load_instruction(&mut self, value: Value, access: Access, results: &[Value]) {
        let (func, flags) = (self.func, self.func[value].flags);
        let mut place = self.place(func.args(value)[0], access);
        if matches!(access.space, Space::Constant | Space::Parameter) {
            // Nothing writes there, so there is nothing to order.
        } else if func[value].effects() != ir::Effects::READS {
            place.order = self.begin_ordered(access, flags, false);
        } else if access.space == Space::Global && flags.contains(Flags::INVARIANT) {
            place.space = ".global.nc";
        }
        if access.count == 1 {
            let (ty, to) = (func[value].ty, self.result(value));
            if self.registers.wants_sign(value)
                && ty.bits() <= 16
                && place.is_aligned_for(ty.bits())
            {
                emit!(self, "ld", place.order[0], place.order[1], place.space, ".s", ty.bits(); to, place);
            } else {
                self.load(place, ty, to);
            }
        } else {
            let dwords = (0..access.count.into()).map(|index| result(func, results, index));
            let dwords: SmallVec<[_; 16]> = dwords.collect();
            self.load_dwords(place, access.space, flags, &dwords);
        }
        self.end_ordered(access);
    }

    /// `None` stands for a dword that nothing uses.
    fn load_dwords(
        &mut self,
        start: Place<'_>,
        space: Space,
        flags: Flags,
        dwords: &[Option<Value>],
    ) {
        let (is_volatile, is_sparse) =
            (flags.contains(Flags::VOLATILE), flags.contains(Flags::SPARSE));
        let can_mask = !is_volatile && self.dialect.allows(feature::USED_BYTES);
        let mut index = 0;
        while let Some(rest) = dwords.get(index..).filter(|rest| !rest.is_empty()) {
            let place = start.further(4 * index as u32);
            let mut count = self.widest(place, space).min(1 << rest.len().ilog2());
            let is_used =
                |dwords: &[Option<Value>]| is_volatile || dwords.iter().any(Option::is_some);
            let has_gaps = |count: usize| is_sparse && rest[..count].contains(&None);
            while count > 1
                && (rest[..count].chunks(count / 2).any(|half| !is_used(half))
                    || has_gaps(count) && !can_mask)
            {
                count /= 2;
            }
            index += count;
            if !is_used(&rest[..count]) {
                continue;
            }
            if has_gaps(count) && self.dialect.takes(feature::USED_BYTES) {
                let used = rest[..count]
                    .iter()
                    .rev()
                    .fold(0u32, |mask, it| mask << 4 | it.map_or(0, |_| 15));
                let text = format!("used_bytes_mask {used:#x}");
                emit!(self, ".pragma"; Quoted(&text));
            }
            let registers = rest[..count].iter().map(|dword| match *dword {
                Some(value) => self.result(value),
                None => self.registers.temporary(Class::B32),
            });
            match registers.collect::<SmallVec<[_; 8]>>()[..] {
                [to] => self.load(place, Type::I32, to),
                ref all => {
                    let name = vector_name(count);
                    emit!(self, "ld", place.order[0], place.order[1], place.space, name; Vector(all.iter().copied()), place);
                }
            }
        }
    }

    /// A byte is loaded with zeros above it.
    pub(super) fn load(&mut self, place: Place<'_>, ty: Type, to: Register) {
        let bits = ty.bits();
        if place.is_aligned_for(bits) {
            let name = if bits == 8 { ".u8" } else { to.class.name() };
            return emit!(self, "ld", place.order[0], place.order[1], place.space, name; to, place);
        }
        let half = Type::int(bits / 2).expect("a byte is always aligned");
        let halves = [0, bits / 16].map(|offset| {
            let part = self.registers.temporary(Class::of(half));
            self.load(place.further(offset), half, part);
            part.into()
        });
        self.pack(to, halves);
    }

    pub(super) fn store_instruction(&mut self, value: Value, access: Access) {
        let (func, (&address, data)) =
            (self.func, self.func.args(value).split_first().expect("a store has an address"));
        if matches!(access.space, Space::Constant | Space::Parameter) {
            return self.refuse("constant memory and a kernel's arguments cannot be written");
        }
        let mut start = self.place(address, access);
        if func[value].effects() != ir::Effects::WRITES {
            start.order = self.begin_ordered(access, func[value].flags, true);
        }
        let mut index = 0;
        while index < data.len() {
            let (place, rest) = (start.further(4 * index as u32), &data[index..]);
            let count = self.widest(place, access.space).min(1 << rest.len().ilog2());
            index += count;
            if count == 1 {
                let operand = self.operand(rest[0]);
                self.store(place, func[rest[0]].ty, operand);
                continue;
            }
            let mut operands: SmallVec<[_; 8]> =
                rest[..count].iter().map(|&it| self.operand(it)).collect();
            operands[0] = self.in_register(operands[0], Class::B32).into();
            let name = vector_name(count);
            emit!(self, "st", place.order[0], place.order[1], place.space, name; place, Vector(operands));
        }
    }

    pub(super) fn store(&mut self, place: Place<'_>, ty: Type, data: Operand) {
        let bits = ty.bits();
        if place.is_aligned_for(bits) {
            return emit!(self, "st", place.order[0], place.order[1], place.space, ".b", bits; place, data);
        }
        let half = Type::int(bits / 2).expect("a byte is always aligned");
        for offset in [0, bits / 2] {
            let part = match data {
                Operand::Integer(number) => {
                    Operand::Integer(half.signed((number >> offset) as u64))
                }
                _ => {
                    let (whole, part) = (
                        self.in_register(data, Class::of(ty)),
                        self.registers.temporary(Class::of(half)),
                    );
                    self.extract(part, bits / 2, whole, offset);
                    part.into()
                }
            };
            self.store(place.further(offset / 8), half, part);
        }
    }
}
