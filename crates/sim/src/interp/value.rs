//! Values, kept as they lie in memory, with a second plane that marks undefined bits.
//!
//! Under an undefined bit, the data bit tells `undef` (0) from `poison` (1). So loads, stores and
//! bitcasts are plain copies, and they keep both exactly.

use llvm::{Type, Types};

use crate::memory::Span;

/// The widest element that fits a [`Scalar`].
pub const SCALAR_BITS: u32 = 128;

pub fn mask(width: u32) -> u128 {
    u128::MAX.checked_shr(SCALAR_BITS - width).unwrap_or(0)
}

pub fn signed(bits: u128, width: u32) -> i128 {
    (bits << (SCALAR_BITS - width)) as i128 >> (SCALAR_BITS - width)
}

/// One element. Bits above its width mean nothing when it is written, and are 0 when it is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scalar {
    pub bits: u128,
    pub undefined: u128,
}

impl Scalar {
    pub const POISON: Self = Self { bits: u128::MAX, undefined: u128::MAX };
    pub const UNDEF: Self = Self { bits: 0, undefined: u128::MAX };

    pub fn of(bits: impl Into<u128>) -> Self {
        Self { bits: bits.into(), undefined: 0 }
    }

    pub fn is_poison(self) -> bool {
        self.bits & self.undefined != 0
    }

    pub fn defined(self) -> Option<u128> {
        (self.undefined == 0).then_some(self.bits)
    }

    /// Applies an operation that needs all of its operands' bits. `None` from it is poison.
    #[inline]
    pub fn strict<const N: usize>(
        operands: [Self; N],
        operation: impl FnOnce([u128; N]) -> Option<u128>,
    ) -> Self {
        if operands.iter().all(|operand| operand.undefined == 0) {
            operation(operands.map(|operand| operand.bits)).map_or(Self::POISON, Self::of)
        } else if operands.iter().any(|operand| operand.is_poison()) {
            Self::POISON
        } else {
            Self::UNDEF
        }
    }

    /// Applies an operation that only moves, copies or drops bits.
    pub fn rearranged(self, operation: impl Fn(u128) -> u128) -> Self {
        if self.is_poison() {
            Self::POISON
        } else {
            Self { bits: operation(self.bits), undefined: operation(self.undefined) }
        }
    }
}

/// Copies a value. Most are too short to be worth a call.
#[inline(always)]
pub fn copy_bytes(to: &mut [u8], from: &[u8]) {
    match from.len() {
        0 => {}
        1 => to[..1].copy_from_slice(from),
        2 => to[..2].copy_from_slice(from),
        4 => to[..4].copy_from_slice(from),
        8 => to[..8].copy_from_slice(from),
        length => to[..length].copy_from_slice(from),
    }
}

#[inline(always)]
pub fn read_bits(plane: &[u8], offset: usize, width: u32) -> u128 {
    match (offset % 8, width, &plane[offset / 8..]) {
        (0, 32, &[a, b, c, d, ..]) => u32::from_le_bytes([a, b, c, d]).into(),
        (0, 64, bytes) if let Some(&bytes) = bytes.first_chunk() => {
            u64::from_le_bytes(bytes).into()
        }
        (0, 16, &[a, b, ..]) => u16::from_le_bytes([a, b]).into(),
        (0, 8, &[a, ..]) => a.into(),
        (bit, 1, &[a, ..]) => (a >> bit & 1).into(),
        _ => read_odd_bits(plane, offset, width),
    }
}

fn read_odd_bits(plane: &[u8], offset: usize, width: u32) -> u128 {
    if offset.is_multiple_of(8) {
        let bytes = plane[offset / 8..][..width.div_ceil(8) as usize].iter().rev();
        return bytes.fold(0, |bits, &byte| bits << 8 | u128::from(byte)) & mask(width);
    }
    let positions = (offset..offset + width as usize).rev();
    positions.fold(0, |bits, at| bits << 1 | u128::from(plane[at / 8] >> (at % 8) & 1))
}

#[inline(always)]
pub fn write_bits(plane: &mut [u8], offset: usize, width: u32, bits: u128) {
    let whole = if offset.is_multiple_of(8) { width as usize / 8 } else { 0 };
    copy_bytes(&mut plane[offset / 8..], &bits.to_le_bytes()[..whole]);
    for index in 8 * whole..width as usize {
        let at = offset + index;
        plane[at / 8] = plane[at / 8] & !(1 << (at % 8)) | ((bits >> index) as u8 & 1) << (at % 8);
    }
}

/// A type with the measures that evaluation needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub ty: Type,
    /// The element type of a vector, or else `ty`.
    pub element: Type,
    /// The bits of one element; 0 for an array or a struct.
    pub width: u32,
    pub count: u32,
    pub bytes: usize,
}

impl Shape {
    pub fn of(types: &Types, ty: Type) -> Self {
        let (element, bytes) = (types.scalar(ty), types.store_size(ty) as usize);
        Self { ty, element, width: types.bits(element), count: types.lanes(ty), bytes }
    }
}

/// One lane's value of an operand.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub shape: Shape,
    pub span: Span<'a>,
}

impl View<'_> {
    #[inline]
    pub fn field(&self, offset: usize, width: u32) -> Scalar {
        Scalar {
            bits: read_bits(self.span.data, offset, width),
            undefined: read_bits(self.span.undefined, offset, width),
        }
    }

    /// An element of at most `SCALAR_BITS`. A scalar stands for every element.
    #[inline]
    pub fn get(&self, index: u32) -> Scalar {
        let index = if self.shape.count == 1 { 0 } else { index as usize };
        self.field(index * self.shape.width as usize, self.shape.width.min(SCALAR_BITS))
    }

    pub fn scalar(&self) -> Scalar {
        self.get(0)
    }
}

/// A value being computed, or a constant.
#[derive(Clone, Default)]
pub struct Datum {
    pub shape: Shape,
    pub data: Vec<u8>,
    pub undefined: Vec<u8>,
}

impl Datum {
    /// Becomes the zero of `shape`.
    #[inline]
    pub fn reset(&mut self, shape: Shape) {
        self.shape = shape;
        for plane in [&mut self.data, &mut self.undefined] {
            plane.resize(shape.bytes, 0);
            match [0; 8].get(..shape.bytes) {
                Some(zeros) => copy_bytes(plane, zeros),
                None => plane.fill(0),
            }
        }
    }

    pub fn span(&self) -> Span<'_> {
        Span { data: &self.data, undefined: &self.undefined }
    }

    pub fn view(&self) -> View<'_> {
        View { shape: self.shape, span: self.span() }
    }

    /// Gives every byte the low byte of `scalar`.
    pub fn fill(&mut self, scalar: Scalar) {
        self.data.fill(scalar.bits as u8);
        self.undefined.fill(scalar.undefined as u8);
    }

    #[inline]
    pub fn copy(&mut self, offset: usize, from: Span) {
        copy_bytes(&mut self.data[offset..], from.data);
        copy_bytes(&mut self.undefined[offset..], from.undefined);
    }

    #[inline]
    pub fn set_field(&mut self, offset: usize, width: u32, scalar: Scalar) {
        write_bits(&mut self.data, offset, width, scalar.bits);
        write_bits(&mut self.undefined, offset, width, scalar.undefined);
    }

    /// Sets an element of any width from its chunks, which `chunk` gives by offset and width.
    #[inline]
    pub fn set_chunks(&mut self, index: u32, chunk: impl Fn(usize, u32) -> Scalar) {
        let (width, mut at) = (self.shape.width, 0);
        while at < width {
            let part = (width - at).min(SCALAR_BITS);
            self.set_field(
                index as usize * width as usize + at as usize,
                part,
                chunk(at as usize, part),
            );
            at += part;
        }
    }

    /// An element wider than `SCALAR_BITS` repeats the scalar, which suits poison and undef.
    #[inline]
    pub fn set(&mut self, index: u32, scalar: Scalar) {
        self.set_chunks(index, |_, _| scalar);
    }

    pub fn set_all(&mut self, mut element: impl FnMut(u32) -> Scalar) {
        (0..self.shape.count).for_each(|index| self.set(index, element(index)));
    }

    pub fn copy_element(&mut self, index: u32, from: &View, from_index: u32) {
        let start = from_index as usize * self.shape.width as usize;
        self.set_chunks(index, |offset, width| from.field(start + offset, width));
    }
}
