//! How arguments and results cross a call that is not inlined.

use cranelift_entity::entity_impl;

use crate::Type;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Prototype(u32);
entity_impl!(Prototype, "prototype");

/// The values of a call are the pieces of its parameters, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PrototypeData {
    pub parameters: Vec<Parameter>,
    pub result: Option<Parameter>,
    pub convention: Convention,
}

/// Which registers carry the values, and which survive a call. Only AMD has more than one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    #[default]
    C,
    /// `amdgpu_gfx`, for the functions that shaders call.
    Gfx,
    /// A shader's own: the hardware or a prolog gives the arguments, and an epilog takes the results.
    Shader,
}

impl Convention {
    /// How many VGPRs can hold a result.
    pub const fn result_vgprs(self) -> u32 {
        if matches!(self, Self::C) { 32 } else { 136 }
    }
}

/// What an attribute asks of an argument, on AMD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Passing {
    #[default]
    Plain,
    /// `inreg`: it is the same in all lanes.
    Uniform,
    /// `byval`: the one piece points to the bytes, which go on the stack.
    Copied,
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
    pub passing: Passing,
}

impl Parameter {
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.pieces.iter().map(|piece| piece.1)
    }
}
