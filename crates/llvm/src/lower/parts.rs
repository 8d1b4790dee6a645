//! Values as rows of parts, and the ways to regroup their bits.
//!
//! A part may be a slice of a wider value. No instruction takes it out until something needs it
//! alone, and slices that meet again in their old order are that value once more.

use ir::{Op, Type, Value};
use smallvec::SmallVec;

use super::Lowerer;
use super::shape::Shape;

pub type Values = SmallVec<[Value; 32]>;

/// Where a value's parts start in the pool.
pub type Row = u32;

/// A value, or as many of its bits from some byte on as the part's place calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part(u32);

impl Part {
    pub const UNDEF: Self = Self(u32::MAX);
    const SLICE: u32 = 8;

    #[inline]
    pub fn whole(value: Value) -> Self {
        Self(value.as_u32() << 4)
    }

    #[inline]
    fn value(self) -> Value {
        Value::from_u32(self.0 >> 4)
    }

    #[inline]
    fn byte(self) -> u32 {
        self.0 & 7
    }

    /// The value that holds it, and the byte there if it is a slice.
    pub fn source(self) -> Option<(Value, Option<u8>)> {
        (self != Self::UNDEF)
            .then(|| (self.value(), (self.0 & Self::SLICE != 0).then_some(self.byte() as u8)))
    }

    /// A narrower part, `byte` bytes into this one.
    #[inline]
    fn slice(self, byte: u32) -> Self {
        Self((self.0 | Self::SLICE).saturating_add(byte))
    }
}

impl Lowerer<'_> {
    /// Where the next parts will go.
    #[inline]
    pub(super) fn next_row(&self) -> Row {
        self.parts.len() as Row
    }

    #[inline]
    pub(super) fn push(&mut self, value: Value) -> Row {
        self.parts.push(Part::whole(value));
        self.next_row() - 1
    }

    pub(super) fn fill(&mut self, part: Part, count: u32) -> Row {
        let row = self.next_row();
        self.parts.resize((row + count) as usize, part);
        row
    }

    pub(super) fn copy(&mut self, from: Row, count: u32) -> Row {
        let row = self.next_row();
        self.parts.extend_from_within(from as usize..(from + count) as usize);
        row
    }

    /// Appends a part of `bits` bits as parts of `part_bits`, which is no more.
    #[inline]
    pub(super) fn push_split(&mut self, part: Part, bits: u32, part_bits: u32) {
        if bits == part_bits {
            self.parts.push(part);
        } else {
            self.parts.extend(
                (0..bits >> part_bits.trailing_zeros())
                    .map(|index| part.slice(index * part_bits / 8)),
            );
        }
    }

    /// The part at `at` as a value of its own.
    #[inline]
    pub(super) fn get(&mut self, at: Row, ty: Type) -> Value {
        self.materialize(self.parts[at as usize], ty)
    }

    #[inline]
    fn materialize(&mut self, part: Part, ty: Type) -> Value {
        if part.0 & Part::SLICE == 0 { part.value() } else { self.extract(part, ty) }
    }

    fn extract(&mut self, part: Part, ty: Type) -> Value {
        match part {
            Part::UNDEF => self.undef(ty),
            _ => self.emit(Op::Extract(part.byte() as u8 * 8), ty.as_int(), &[part.value()]),
        }
    }

    /// Joins two parts of `bits` bits each.
    #[inline]
    fn pair(&mut self, low: Part, high: Part, bits: u32) -> Part {
        let bytes = bits / 8;
        let start = match low {
            Part::UNDEF if high == Part::UNDEF => return Part::UNDEF,
            Part::UNDEF if high.byte() & bytes != 0 => Part(high.0 - bytes),
            _ if low.0 & (Part::SLICE | bytes) == Part::SLICE
                && low != Part::UNDEF
                && (high.0 == low.0 + bytes || high == Part::UNDEF) =>
            {
                low
            }
            _ => return self.pack(low, high, bits),
        };
        if self.ir.func[start.value()].ty.bits() == 2 * bits {
            Part::whole(start.value())
        } else {
            start
        }
    }

    fn pack(&mut self, low: Part, high: Part, bits: u32) -> Part {
        let (half, whole) = (super::shape::container(bits), super::shape::container(2 * bits));
        let halves = [self.materialize(low, half), self.materialize(high, half)];
        Part::whole(self.emit(Op::Pack, whole, &halves))
    }

    /// Joins parts of `part_bits` from `at` into one of `bits`. Those from `end` on are undefined.
    #[inline]
    fn join(&mut self, at: Row, end: Row, part_bits: u32, bits: u32) -> Part {
        let part = |at: Row| if at < end { self.parts[at as usize] } else { Part::UNDEF };
        if bits == part_bits {
            part(at)
        } else if bits == 2 * part_bits {
            self.pair(part(at), part(at + 1), part_bits)
        } else {
            self.join_halves(at, end, part_bits, bits / 2)
        }
    }

    fn join_halves(&mut self, at: Row, end: Row, part_bits: u32, half: u32) -> Part {
        let low = self.join(at, end, part_bits, half);
        let high = self.join(at + half / part_bits, end, part_bits, half);
        self.pair(low, high, half)
    }

    /// The `bits` bits from byte `byte` on of a dense value. Past its end they are undefined.
    #[inline]
    fn piece(&mut self, row: Row, shape: Shape, byte: u32, bits: u32) -> Part {
        let part_bits = shape.part.bits();
        let at = row + ((byte * 8) >> part_bits.trailing_zeros());
        if bits < part_bits {
            self.parts[at as usize].slice(byte & (part_bits / 8 - 1))
        } else {
            self.join(at, row + shape.parts, part_bits, bits)
        }
    }

    #[inline]
    pub(super) fn get_piece(&mut self, row: Row, shape: Shape, byte: u32, ty: Type) -> Value {
        let piece = self.piece(row, shape, byte, ty.bits());
        self.materialize(piece, ty)
    }

    /// The same bits in another shape, of the same size or else extended with zeros or cut.
    pub(super) fn reshape(&mut self, row: Row, from: Shape, to: Shape) -> Row {
        if !(from.is_dense && to.is_dense && from.total_bits() >= to.total_bits()) {
            return self.repack(row, from, to);
        }
        let bits = to.part.bits();
        if bits == from.part.bits() {
            return row;
        }
        let start = self.next_row();
        for index in 0..to.parts {
            let piece = self.piece(row, from, index * bits / 8, bits);
            self.parts.push(piece);
        }
        start
    }

    /// Moves each bit field into place with shifts, as odd widths and `i1` vectors need.
    fn repack(&mut self, row: Row, from: Shape, to: Shape) -> Row {
        let start = self.next_row();
        let work = if from.part.bits().max(to.part.bits()) > 32 { 64 } else { 32 };
        let mut sources = (row..).zip(from.part_widths()).peekable();
        let mut used = 0;
        for width in to.part_widths() {
            let (mut field, mut filled) = (self.int_constant(work, 0), 0);
            while let Some(&(at, available)) = sources.peek().filter(|_| filled < width) {
                let taken = (available - used).min(width - filled);
                // An undefined element must not spoil its neighbours.
                if self.parts[at as usize] != super::Part::UNDEF {
                    let source = super::Int::single(self.get(at, from.part), from.part.bits());
                    let mut bits = self.resize(&source, work, false);
                    bits = self.shift_by(Op::LShr, &bits, used);
                    bits = self.shift_by(Op::Shl, &bits, filled);
                    field = self.int_op(Op::Or, &field, &bits);
                }
                (filled, used) = (filled + taken, used + taken);
                if used == available {
                    used = 0;
                    sources.next();
                }
            }
            field = self.resize(&field, width, false);
            let value = self.resize(&field, to.part.bits(), false).value();
            self.push(value);
        }
        start
    }

    /// Appends the registers that carry a value of type `ty`; see [`Shape::chunks`].
    pub(super) fn get_chunks(&mut self, row: Row, ty: crate::Type, out: &mut Values) {
        self.shapes.for_each_leaf(self.types, ty, |leaf| {
            let mut at = row + leaf.first;
            for (ty, count) in leaf.shape.chunks() {
                out.push(self.get_chunk(at, ty, count));
                at += count;
            }
        });
    }

    #[inline]
    pub(super) fn get_chunk(&mut self, at: Row, ty: Type, count: u32) -> Value {
        let part = if count == 1 {
            self.parts[at as usize]
        } else {
            self.join(at, at + count, 32 / count, 32)
        };
        self.materialize(part, ty)
    }

    #[inline]
    pub(super) fn push_chunk(&mut self, value: Value, count: u32) {
        self.push_split(Part::whole(value), 32, 32 / count);
    }

    /// A value of type `ty` from the registers that `next` makes.
    pub(super) fn push_chunks(
        &mut self,
        ty: crate::Type,
        mut next: impl FnMut(&mut Self, Type) -> Value,
    ) -> Row {
        let row = self.next_row();
        self.shapes.for_each_leaf(self.types, ty, |leaf| {
            for (ty, count) in leaf.shape.chunks() {
                let value = next(self, ty);
                self.push_chunk(value, count);
            }
        });
        row
    }

    /// Appends the bits of a scalar or vector as dwords. What fills the last one up is undefined.
    pub(super) fn get_dwords(&mut self, mut row: Row, mut shape: Shape, out: &mut Values) {
        let count = shape.total_bits().div_ceil(32);
        if !shape.is_dense {
            let dwords = Shape::integer(32).vector(count);
            (row, shape) = (self.reshape(row, shape, dwords), dwords);
        }
        for index in 0..count {
            out.push(self.get_piece(row, shape, 4 * index, Type::I32));
        }
    }

    pub(super) fn push_dwords(&mut self, dwords: &[Value], shape: Shape) -> Row {
        let row = self.next_row();
        if shape.is_dense && shape.part.bits() <= 32 {
            for &dword in dwords {
                self.push_split(Part::whole(dword), 32, shape.part.bits());
            }
            self.parts.truncate((row + shape.parts) as usize);
            return row;
        }
        self.parts.extend(dwords.iter().map(|&dword| Part::whole(dword)));
        self.reshape(row, Shape::integer(32).vector(dwords.len() as u32), shape)
    }

    /// Lowers a value leaf by leaf, and joins the rows that `lower` gives.
    pub(super) fn join_leaves(
        &mut self,
        ty: crate::Type,
        mut lower: impl FnMut(&mut Self, super::Leaf) -> Row,
    ) -> Row {
        let shape = self.shapes[ty];
        if shape.lanes != 0 {
            return lower(self, super::Leaf { shape, first: 0, offset: 0 });
        }
        let row = self.fill(Part::UNDEF, shape.parts);
        self.shapes.for_each_leaf(self.types, ty, |leaf| {
            let from = lower(self, leaf);
            self.overwrite(row + leaf.first, from, leaf.shape.parts);
        });
        row
    }

    #[inline]
    pub(super) fn overwrite(&mut self, to: Row, from: Row, count: u32) {
        if count == 1 {
            self.parts[to as usize] = self.parts[from as usize];
        } else {
            self.parts.copy_within(from as usize..(from + count) as usize, to as usize);
        }
    }

    /// Emits an operation that gives `count` dwords: one as it is, and more as a tuple.
    pub(super) fn emit_dwords(&mut self, op: Op, count: u32, args: &[Value], out: &mut Values) {
        if count == 1 {
            return out.push(self.emit(op, Type::I32, args));
        }
        let tuple = self.emit(op, Type::Tuple, args);
        out.extend((0..count).map(|index| self.emit(Op::Result(index), Type::I32, &[tuple])));
    }
}
