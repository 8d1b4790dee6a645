//! How each LLVM type dissolves into parts, which are scalars of `ir`.
//!
//! An integer lies zero-extended in the narrowest of `I1`, `I32` and `I64` that holds it, unless it
//! has exactly 8 or 16 bits. Anything wider is a row of `I64`s, lowest first, except that buffer
//! pointers are rows of dwords. Vectors, arrays and structs are their members' parts, in order.

use crate::{Type, TypeKind, Types, limits};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Of the whole value. Saturates.
    pub parts: u32,
    /// The elements of a vector, 1 for a scalar, and 0 for anything else.
    pub lanes: u32,
    /// Of one element.
    pub bits: u32,
    /// The parts of one element.
    pub limbs: u32,
    pub part: ir::Type,
    /// Each element fills its parts, and they are whole bytes.
    pub is_dense: bool,
    /// Each element is exactly one part.
    pub is_native: bool,
    /// Where a struct's entries start in `Shapes::field_starts`.
    first_field: u32,
}

/// The type of the parts of an integer.
pub fn container(bits: u32) -> ir::Type {
    ir::Type::int(bits).unwrap_or(if bits < 32 { ir::Type::I32 } else { ir::Type::I64 })
}

impl Shape {
    pub fn integer(bits: u32) -> Self {
        Self::scalar(bits, container(bits))
    }

    /// A number of bytes, as the widest integers up to dwords that make it up.
    pub fn bytes(count: u32) -> Self {
        let bits = 8 << count.trailing_zeros().min(2);
        Self::integer(bits).vector(count * 8 / bits)
    }

    fn scalar(bits: u32, part: ir::Type) -> Self {
        let limbs = bits.div_ceil(part.bits());
        let (is_dense, is_native) =
            (bits > 1 && bits.is_multiple_of(part.bits()), bits == part.bits());
        Self { parts: limbs, lanes: 1, bits, limbs, part, is_dense, is_native, first_field: 0 }
    }

    fn aggregate(parts: u32, first_field: usize) -> Self {
        let (part, first_field) = (ir::Type::Void, first_field as u32);
        Self {
            parts,
            lanes: 0,
            bits: 0,
            limbs: 0,
            part,
            is_dense: false,
            is_native: false,
            first_field,
        }
    }

    pub fn vector(self, lanes: u32) -> Self {
        Self { parts: self.limbs * lanes, lanes, ..self }
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes
    }

    /// How many bits of each part count.
    pub fn part_widths(self) -> impl Iterator<Item = u32> {
        let width = self.part.bits();
        (0..self.parts).map(move |index| width.min(self.bits - index % self.limbs * width))
    }

    /// The registers that carry a scalar or vector through phis and calls: elements of 8 and 16 bits
    /// go in dwords as far as they fill them. Gives each one's type and how many parts it holds.
    pub fn chunks(self) -> impl Iterator<Item = (ir::Type, u32)> {
        let (packed, group) = match self.part {
            ir::Type::I8 => (ir::Type::I32, 4),
            ir::Type::I16 => (ir::Type::V2I16, 2),
            ir::Type::F16 => (ir::Type::V2F16, 2),
            ir::Type::BF16 => (ir::Type::V2BF16, 2),
            part => (part, 1),
        };
        let (full, rest) = (self.parts >> (group / 2), self.parts & (group - 1));
        (0..full + rest)
            .map(move |index| if index < full { (packed, group) } else { (self.part, 1) })
    }
}

/// A scalar or vector inside a value.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub shape: Shape,
    /// The index of its first part.
    pub first: u32,
    /// In bytes, when the value lies in memory.
    pub offset: u64,
}

#[derive(Default)]
pub struct Shapes {
    by_type: Vec<Shape>,
    /// The first part of each field of each struct.
    field_starts: Vec<u32>,
    /// Some type has too many parts to be a value's.
    pub has_oversized: bool,
}

impl Shapes {
    pub fn compute(&mut self, types: &Types) {
        self.by_type.clear();
        self.field_starts.clear();
        self.has_oversized = false;
        for ty in types.all() {
            let shape = match types.kind(ty) {
                TypeKind::Half => Shape::scalar(16, ir::Type::F16),
                TypeKind::BFloat => Shape::scalar(16, ir::Type::BF16),
                TypeKind::Float => Shape::scalar(32, ir::Type::F32),
                TypeKind::Double => Shape::scalar(64, ir::Type::F64),
                TypeKind::Ptr(_) if types.bits(ty) > 64 => {
                    Shape::scalar(types.bits(ty), ir::Type::I32)
                }
                TypeKind::Int(_) | TypeKind::Ptr(_) | TypeKind::Fp128 => {
                    Shape::integer(types.bits(ty))
                }
                TypeKind::Vector { element, len } => self[element].vector(len),
                TypeKind::Array { element, len } => Shape::aggregate(
                    self[element].parts.saturating_mul(len.try_into().unwrap_or(u32::MAX)),
                    0,
                ),
                _ => {
                    let (first_field, mut parts) = (self.field_starts.len(), 0u32);
                    for &field in types.fields(ty) {
                        self.field_starts.push(parts);
                        parts = parts.saturating_add(self[field].parts);
                    }
                    Shape::aggregate(parts, first_field)
                }
            };
            self.has_oversized |= shape.parts > limits::VALUE_PARTS;
            self.by_type.push(shape);
        }
    }

    /// The index of the first part of the member that `path` reaches.
    pub fn member_start(&self, types: &Types, mut ty: Type, path: &[u32]) -> u32 {
        let mut start = 0;
        for &index in path {
            (start, ty) = match types.kind(ty) {
                TypeKind::Array { element, .. } => (start + index * self[element].parts, element),
                _ => {
                    let field = self.field_starts[(self[ty].first_field + index) as usize];
                    (start + field, types.fields(ty)[index as usize])
                }
            };
        }
        start
    }

    #[inline]
    pub fn for_each_leaf(&self, types: &Types, ty: Type, mut visit: impl FnMut(Leaf)) {
        let whole = Leaf { shape: self[ty], first: 0, offset: 0 };
        if whole.shape.lanes != 0 {
            visit(whole)
        } else {
            self.visit_members(types, ty, whole, &mut visit)
        }
    }

    fn visit_members(&self, types: &Types, ty: Type, mut at: Leaf, visit: &mut dyn FnMut(Leaf)) {
        at.shape = self[ty];
        if at.shape.lanes != 0 {
            return visit(at);
        }
        if at.shape.parts == 0 {
            return;
        }
        if let TypeKind::Array { element, len } = types.kind(ty) {
            for _ in 0..len {
                self.visit_members(types, element, at, visit);
                at.first += self[element].parts;
                at.offset += types.size(element);
            }
        }
        for (&field, &offset) in types.fields(ty).iter().zip(types.field_offsets(ty)) {
            self.visit_members(types, field, Leaf { offset: at.offset + offset, ..at }, visit);
            at.first += self[field].parts;
        }
    }

    /// Appends the types of the registers that carry a value.
    pub fn chunk_types(&self, types: &Types, ty: Type, out: &mut impl Extend<ir::Type>) {
        self.for_each_leaf(types, ty, |leaf| out.extend(leaf.shape.chunks().map(|(ty, _)| ty)));
    }
}

impl std::ops::Index<Type> for Shapes {
    type Output = Shape;

    #[inline]
    fn index(&self, ty: Type) -> &Shape {
        &self.by_type[ty.index()]
    }
}
