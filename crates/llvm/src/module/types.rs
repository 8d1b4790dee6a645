//! Interned types, with their sizes and alignments.

use std::fmt::{self, Display};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::List;

/// Equal types have equal ids. A named struct is the same type as its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Type(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Label,
    Metadata,
    Token,
    /// An opaque struct or a `target(...)` type; also a function type, before a `*` makes a pointer of it.
    Opaque,
    Half,
    BFloat,
    Float,
    Double,
    Fp128,
    Int(u32),
    /// A pointer into this address space. Typed pointers lose their pointee.
    Ptr(u32),
    Vector {
        element: Type,
        len: u32,
    },
    Array {
        element: Type,
        len: u64,
    },
    /// See [`Types::fields`] and [`Types::field_offsets`].
    Struct {
        fields: List,
        packed: bool,
    },
}

const FIXED: [TypeKind; 16] = [
    TypeKind::Void,
    TypeKind::Label,
    TypeKind::Metadata,
    TypeKind::Token,
    TypeKind::Opaque,
    TypeKind::Half,
    TypeKind::BFloat,
    TypeKind::Float,
    TypeKind::Double,
    TypeKind::Fp128,
    TypeKind::Int(1),
    TypeKind::Int(8),
    TypeKind::Int(16),
    TypeKind::Int(32),
    TypeKind::Int(64),
    TypeKind::Int(128),
];

/// Pointers into the address spaces below this have fixed ids, after those of `FIXED`.
const FIXED_SPACES: u32 = 10;

impl Type {
    pub const VOID: Self = Self(0);
    pub const LABEL: Self = Self(1);
    pub const METADATA: Self = Self(2);
    pub const TOKEN: Self = Self(3);
    pub const OPAQUE: Self = Self(4);
    pub const HALF: Self = Self(5);
    pub const BFLOAT: Self = Self(6);
    pub const FLOAT: Self = Self(7);
    pub const DOUBLE: Self = Self(8);
    pub const FP128: Self = Self(9);
    pub const I1: Self = Self(10);
    pub const I8: Self = Self(11);
    pub const I16: Self = Self(12);
    pub const I32: Self = Self(13);
    pub const I64: Self = Self(14);
    pub const I128: Self = Self(15);
    /// `ptr`, in address space 0.
    pub const PTR: Self = Self(16);

    /// Ids count up from 0 to [`Types::count`], and a type's parts have lower ones than it has.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What differs between the data layouts of GPU targets. The default is AMD's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// By address space. Later spaces are as space 0.
    pub pointer_bits: [u16; FIXED_SPACES as usize],
    /// The alignment of the widest integers, in bytes.
    pub max_int_align: u32,
}

impl Default for Layout {
    fn default() -> Self {
        Self { pointer_bits: [64, 64, 32, 32, 64, 32, 32, 160, 128, 192], max_int_align: 8 }
    }
}

impl Layout {
    pub fn pointer_bits(&self, space: u32) -> u32 {
        u32::from(*self.pointer_bits.get(space as usize).unwrap_or(&self.pointer_bits[0]))
    }

    /// The width in which `getelementptr` computes: a buffer pointer's offset is narrower than the pointer.
    pub fn index_bits(&self, space: u32) -> u32 {
        match self.pointer_bits(space) {
            128 => 48,
            160 | 192 => 32,
            bits => bits,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    kind: TypeKind,
    /// A vector's element, or else the type itself.
    scalar: Type,
    /// A vector's length, or else 1.
    lanes: u32,
    /// Of a scalar or vector; else 0.
    bits: u32,
    /// Saturates.
    store_size: u64,
    align_log2: u8,
    depth: u8,
    sized: bool,
}

#[derive(Clone, Debug)]
pub struct Types {
    layout: Layout,
    entries: Vec<Entry>,
    fields: Vec<Type>,
    field_offsets: Vec<u64>,
    interned: HashTable<(u64, Type)>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            layout: Layout::default(),
            entries: Vec::new(),
            fields: Vec::new(),
            field_offsets: Vec::new(),
            interned: HashTable::new(),
        };
        types.reset(Layout::default());
        types
    }
}

/// No module can name it: LLVM's numbers have 24 bits.
const BARRIER_SPACE: u32 = 1 << 24;

impl Types {
    /// Forgets all but the fixed types.
    pub(crate) fn reset(&mut self, layout: Layout) {
        self.fields.clear();
        self.field_offsets.clear();
        self.interned.clear();
        self.entries.truncate(FIXED.len() + FIXED_SPACES as usize);
        if layout != self.layout || self.entries.is_empty() {
            self.layout = layout;
            self.entries.clear();
            for kind in FIXED.into_iter().chain((0..FIXED_SPACES).map(TypeKind::Ptr)) {
                self.push(kind);
            }
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Every type, each after its parts.
    pub(crate) fn all(&self) -> impl Iterator<Item = Type> + use<> {
        (0..self.entries.len() as u32).map(Type)
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn kind(&self, ty: Type) -> TypeKind {
        self.entries[ty.index()].kind
    }

    /// A vector's element type; any other type is its own.
    #[inline]
    pub fn scalar(&self, ty: Type) -> Type {
        self.entries[ty.index()].scalar
    }

    /// A vector's length; 1 for any other type.
    #[inline]
    pub fn lanes(&self, ty: Type) -> u32 {
        self.entries[ty.index()].lanes
    }

    /// The width of an integer, float, pointer or vector; 0 for the rest. A vector has no padding.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        self.entries[ty.index()].bits
    }

    /// The bytes that a load or store touches.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        self.entries[ty.index()].store_size
    }

    /// The distance between elements of an array. Sizes saturate at `u64::MAX`.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        round_up(self.store_size(ty), self.align_log2(ty))
    }

    #[inline]
    pub fn align_log2(&self, ty: Type) -> u8 {
        self.entries[ty.index()].align_log2
    }

    /// Whether it can lie in memory.
    #[inline]
    pub fn is_sized(&self, ty: Type) -> bool {
        self.entries[ty.index()].sized
    }

    #[inline]
    pub fn is_vector(&self, ty: Type) -> bool {
        self.scalar(ty) != ty
    }

    /// Whether it is an integer or a vector of them.
    #[inline]
    pub fn is_int(&self, ty: Type) -> bool {
        matches!(self.kind(self.scalar(ty)), TypeKind::Int(_))
    }

    /// Whether it is a float of any format or a vector of them.
    #[inline]
    pub fn is_float(&self, ty: Type) -> bool {
        (Type::HALF.0..=Type::FP128.0).contains(&self.scalar(ty).0)
    }

    /// The address space of a pointer or a vector of them.
    #[inline]
    pub fn address_space(&self, ty: Type) -> Option<u32> {
        match self.kind(self.scalar(ty)) {
            TypeKind::Ptr(space) => Some(space),
            _ => None,
        }
    }

    /// A struct's fields; none for any other type.
    pub fn fields(&self, ty: Type) -> &[Type] {
        &self.fields[self.field_list(ty).range()]
    }

    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        &self.field_offsets[self.field_list(ty).range()]
    }

    /// The type of a vector's, array's or struct's member, if it has one at `index`.
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        match self.kind(ty) {
            TypeKind::Vector { element, len } => (index < u64::from(len)).then_some(element),
            TypeKind::Array { element, len } => (index < len).then_some(element),
            _ => self.fields(ty).get(usize::try_from(index).ok()?).copied(),
        }
    }

    /// The type as LLVM prints it, shortened if it is long.
    pub fn display(&self, ty: Type) -> impl Display + '_ {
        fmt::from_fn(move |f| self.write(f, ty, 3))
    }

    pub(crate) fn depth(&self, ty: Type) -> u8 {
        self.entries[ty.index()].depth
    }

    #[inline]
    pub(crate) fn pointer(&mut self, space: u32) -> Type {
        if space < FIXED_SPACES {
            Type(Type::PTR.0 + space)
        } else {
            self.intern(TypeKind::Ptr(space))
        }
    }

    /// Stands for `target("amdgcn.named.barrier")`, which takes 16 bytes.
    pub(crate) fn named_barrier(&mut self) -> Type {
        let half = self.pointer(BARRIER_SPACE);
        self.vector(half, 2)
    }

    pub(crate) fn holds_named_barriers(&self, ty: Type) -> bool {
        match self.member(ty, 0) {
            _ if self.is_vector(ty) => self.address_space(ty) == Some(BARRIER_SPACE),
            first => first.is_some_and(|first| self.holds_named_barriers(first)),
        }
    }

    pub(crate) fn int(&mut self, bits: u32) -> Type {
        match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            128 => Type::I128,
            _ => self.intern(TypeKind::Int(bits)),
        }
    }

    pub(crate) fn vector(&mut self, element: Type, len: u32) -> Type {
        self.intern(TypeKind::Vector { element, len })
    }

    pub(crate) fn array(&mut self, element: Type, len: u64) -> Type {
        self.intern(TypeKind::Array { element, len })
    }

    /// `element`, or a vector of it if `shape` is a vector.
    #[inline]
    pub(crate) fn shaped_like(&mut self, element: Type, shape: Type) -> Type {
        if self.is_vector(shape) { self.vector(element, self.lanes(shape)) } else { element }
    }

    pub(crate) fn structure(&mut self, fields: &[Type], packed: bool) -> Type {
        let hash = FxBuildHasher.hash_one((fields, packed));
        let same = |&(_, ty): &(u64, Type)| {
            matches!(self.kind(ty), TypeKind::Struct { packed: other, .. } if other == packed)
                && self.fields(ty) == fields
        };
        if let Some(&(_, ty)) = self.interned.find(hash, same) {
            return ty;
        }
        let start = self.fields.len();
        self.fields.extend_from_slice(fields);
        self.insert(
            hash,
            TypeKind::Struct { fields: List::between(start, self.fields.len()), packed },
        )
    }

    fn field_list(&self, ty: Type) -> List {
        match self.kind(ty) {
            TypeKind::Struct { fields, .. } => fields,
            _ => List::default(),
        }
    }

    #[inline]
    fn intern(&mut self, kind: TypeKind) -> Type {
        let hash = FxBuildHasher.hash_one(kind);
        match self.interned.find(hash, |&(_, ty)| self.kind(ty) == kind) {
            Some(&(_, ty)) => ty,
            None => self.insert(hash, kind),
        }
    }

    fn insert(&mut self, hash: u64, kind: TypeKind) -> Type {
        let ty = self.push(kind);
        self.interned.insert_unique(hash, (hash, ty), |&(hash, _)| hash);
        ty
    }

    fn push(&mut self, kind: TypeKind) -> Type {
        let ty = Type(self.entries.len() as u32);
        let bits = match kind {
            TypeKind::Half | TypeKind::BFloat => 16,
            TypeKind::Float => 32,
            TypeKind::Double => 64,
            TypeKind::Fp128 => 128,
            TypeKind::Int(bits) => bits,
            TypeKind::Ptr(space) => self.layout.pointer_bits(space),
            TypeKind::Vector { element, len } => self.bits(element) * len,
            _ => 0,
        };
        let store_size = u64::from(bits.div_ceil(8));
        let align_log2 = store_size.next_power_of_two().ilog2() as u8;
        let mut entry = Entry {
            kind,
            scalar: ty,
            lanes: 1,
            bits,
            store_size,
            align_log2,
            depth: 0,
            sized: bits != 0,
        };
        match kind {
            TypeKind::Int(_) => {
                entry.align_log2 = align_log2.min(self.layout.max_int_align.ilog2() as u8)
            }
            TypeKind::Vector { element, len } => (entry.scalar, entry.lanes) = (element, len),
            TypeKind::Array { element, len } => {
                entry.store_size = self.size(element).saturating_mul(len);
                entry.align_log2 = self.align_log2(element);
                entry.depth = self.depth(element).saturating_add(1);
                entry.sized = self.is_sized(element);
            }
            TypeKind::Struct { fields, packed } => {
                entry.sized = true;
                for index in fields.range() {
                    let field = self.fields[index];
                    let align_log2 = if packed { 0 } else { self.align_log2(field) };
                    let offset = round_up(entry.store_size, align_log2);
                    self.field_offsets.push(offset);
                    entry.store_size = offset.saturating_add(self.size(field));
                    entry.align_log2 = entry.align_log2.max(align_log2);
                    entry.depth = entry.depth.max(self.depth(field).saturating_add(1));
                    entry.sized &= self.is_sized(field);
                }
                entry.store_size = round_up(entry.store_size, entry.align_log2);
            }
            _ => {}
        }
        self.entries.push(entry);
        ty
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, ty: Type, levels: u32) -> fmt::Result {
        const FIELDS_SHOWN: usize = 8;
        match self.kind(ty) {
            TypeKind::Void => f.write_str("void"),
            TypeKind::Label => f.write_str("label"),
            TypeKind::Metadata => f.write_str("metadata"),
            TypeKind::Token => f.write_str("token"),
            TypeKind::Opaque => f.write_str("opaque"),
            TypeKind::Half => f.write_str("half"),
            TypeKind::BFloat => f.write_str("bfloat"),
            TypeKind::Float => f.write_str("float"),
            TypeKind::Double => f.write_str("double"),
            TypeKind::Fp128 => f.write_str("fp128"),
            TypeKind::Int(bits) => write!(f, "i{bits}"),
            TypeKind::Ptr(0) => f.write_str("ptr"),
            TypeKind::Ptr(space) => write!(f, "ptr addrspace({space})"),
            TypeKind::Vector { element, len } => write!(f, "<{len} x {}>", self.display(element)),
            _ if levels == 0 => f.write_str("..."),
            TypeKind::Array { element, len } => {
                write!(f, "[{len} x ")?;
                self.write(f, element, levels - 1)?;
                f.write_str("]")
            }
            TypeKind::Struct { fields, packed } => {
                f.write_str(if packed { "<{" } else { "{" })?;
                for (index, &field) in self.fields(ty).iter().take(FIELDS_SHOWN).enumerate() {
                    f.write_str(if index == 0 { " " } else { ", " })?;
                    self.write(f, field, levels - 1)?;
                }
                if fields.len as usize > FIELDS_SHOWN {
                    write!(f, ", ... ({} fields)", fields.len)?;
                }
                f.write_str(if packed { " }>" } else { " }" })
            }
        }
    }
}

#[inline]
fn round_up(size: u64, align_log2: u8) -> u64 {
    let mask = (1 << align_log2) - 1;
    size.checked_add(mask).map_or(u64::MAX, |end| end & !mask)
}
