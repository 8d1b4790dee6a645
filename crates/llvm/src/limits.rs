//! The limits on input. Anything past one is refused with a message that names it.

pub const TEXT_BYTES: usize = 1 << 29;
/// Of a global's name in bitcode.
pub const NAME_BYTES: usize = 1 << 16;
/// Of types within types, and of constants within constants.
pub const NESTING: u32 = 64;
pub const INTEGER_BITS: u32 = 4096;
pub const VECTOR_ELEMENTS: u32 = 1 << 16;
/// A greater alignment is lowered to this.
pub const ALIGNMENT: u64 = 1 << 31;
/// The highest number of a metadata node or attribute group, unless the text has more bytes than this.
pub const NODE_NUMBER: usize = 1 << 20;
/// The scalars into which one value dissolves.
pub const VALUE_PARTS: u32 = 1 << 16;
/// Of one function, once its vectors are dissolved.
pub const SCALAR_OPERATIONS: usize = 1 << 22;
/// Of one global's initializer, unless it is zero or undefined as a whole.
pub const INITIALIZER_BYTES: u64 = 1 << 28;
/// Of all such initializers together.
pub const ALL_INITIALIZER_BYTES: u64 = 1 << 31;
