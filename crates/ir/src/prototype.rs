//! How arguments and results cross a call that is not inlined.

use cranelift_entity::entity_impl;

use crate::Type;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Prototype(u32);
entity_impl!(Prototype, "prototype");

/// The values of a call are the pieces of its parameters, in order. Only NVIDIA's calling
/// convention is described; for other targets this is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PrototypeData {
    pub parameters: Vec<Parameter>,
    pub result: Option<Parameter>,
}

/// An argument or a result, as bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub size: u32,
    pub align_log2: u8,
    /// It is declared as an array of bytes, not as one number.
    pub is_array: bool,
    /// The offset and type of each value that carries some of it, by rising offset.
    pub pieces: Vec<(u32, Type)>,
}
