//! Operations that only the VLIW Radeons have. They share `Rcp` and its like with [`AmdOp`].
//!
//! [`AmdOp`]: crate::AmdOp

use crate::Effects;

/// An `llvm.r600` intrinsic, with vectors as their four dwords, or what a shader is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum R600Op {
    /// A dword of a shader's parameters, which have four each.
    Input(u8),
    /// The constant pointer to the start of a constant buffer. A kernel's arguments are buffer 0.
    ConstantBuffer(u8),
    /// Sends a pixel's colour, a position or a parameter, as `kind` is 0, 1 or 2.
    Export { kind: u8, base: u16 },
    /// Writes some channels to a stream-out buffer, from dword `base` of the vertex's record.
    Stream { buffer: u8, base: u16, channels: u8 },
    /// Takes a value, and then its coordinates in an image.
    StoreImage(u8),
    /// Discards the pixel if its operand is negative.
    Kill,
    /// Takes four coordinates, and gives a tuple of four.
    Sample(Sampling),
    /// The sum of four products in which zero times anything is zero.
    Dot4,
    /// Takes a direction, and gives a tuple: the two coordinates on a cube's face, twice the major
    /// axis, and the face.
    Cube,
    /// A reciprocal square root that is never infinite.
    RsqClamped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    /// Compares the texel with the last coordinate.
    pub compares: bool,
    pub resource: u8,
    pub sampler: u8,
    /// A bit for each coordinate that runs from 0 to 1.
    pub normalized: u8,
    /// Five bits each.
    pub offsets: [u8; 3],
}

impl R600Op {
    pub fn effects(self) -> Effects {
        match self {
            Self::Export { .. } | Self::Stream { .. } | Self::Kill => Effects::ORDERED,
            Self::StoreImage(_) => Effects::WRITES | Effects::ORDERED,
            // The level of detail depends on the neighbouring pixels.
            Self::Sample(_) => Effects::CONVERGENT,
            _ => Effects::empty(),
        }
    }
}

/// The part of the graphics pipeline that an entry point is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shader {
    Vertex,
    Pixel,
    // R600 has none of the rest.
    Geometry,
    Hull,
    /// A vertex shader before a geometry shader, and one before a hull shader.
    Export,
    Local,
    Compute,
}
