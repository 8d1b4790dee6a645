//! Operations that only Intel's processors have, and what OpenCL's built-ins need beyond the rest.

use crate::{AtomicOp, Builder, Effects, Op, Space, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntelOp {
    /// An `I32` that the runtime gives, along an axis.
    Launch(LaunchValue, u8),
    /// The lane's index in its thread, and how many lanes a thread has.
    Lane,
    Width,
    /// Takes a dword and a lane, modulo the width, and gives that lane's dword.
    Shuffle,
    /// A bit for each enabled lane in which the operand is true.
    Ballot,
    /// Combines the operand of this lane with those of all before it, which must be enabled.
    Scan(AtomicOp),
    /// The flat address of the lane's private memory, and its size.
    PrivateBase,
    PrivateBytes,
    /// Whether a flat pointer points into shared or into private memory.
    IsIn(Space),
    Maths(Maths),
    /// Takes an image and its integer coordinates, and gives a tuple of four channels.
    ReadImage(Image),
    /// Takes an image, a sampler and coordinates, which are floats unless `is_integer`.
    SampleImage {
        image: Image,
        is_integer: bool,
    },
    /// Takes an image, four channels and the coordinates.
    WriteImage(Image),
    /// Takes an image.
    QueryImage(Image, ImageProperty),
    /// Whether the sampler that is its operand needs negative coordinates rounded down by the code.
    SamplerSnaps,
    /// Makes the lane's writes to images visible to its workgroup.
    ImageFence,
}

impl IntelOp {
    pub fn effects(self) -> Effects {
        match self {
            Self::Shuffle | Self::Ballot | Self::Scan(_) => Effects::CONVERGENT,
            Self::ReadImage(_) | Self::SampleImage { .. } => Effects::READS,
            Self::WriteImage(_) => Effects::WRITES | Effects::ORDERED,
            Self::ImageFence => Effects::all() - Effects::CONVERGENT,
            _ => Effects::empty(),
        }
    }

    /// Whether the result differs between lanes, if the operands have no say.
    pub fn is_divergent(self) -> Option<bool> {
        match self {
            Self::Lane | Self::Scan(_) | Self::PrivateBase | Self::IsIn(_) => Some(true),
            Self::ReadImage(_) | Self::SampleImage { .. } => Some(true),
            Self::Ballot => Some(false),
            _ => None,
        }
    }

    /// The image that is the first operand.
    pub fn image(self) -> Option<Image> {
        match self {
            Self::ReadImage(image)
            | Self::SampleImage { image, .. }
            | Self::WriteImage(image)
            | Self::QueryImage(image, _) => Some(image),
            _ => None,
        }
    }
}

impl Builder<'_> {
    /// [`IntelOp::Shuffle`] for a value of any width.
    pub fn shuffle(&mut self, value: Value, lane: Value) -> Value {
        let ty = self.func[value].ty.as_int();
        if ty == Type::I64 {
            let halves = [0, 32].map(|offset| {
                let half = self.extract(Type::I32, offset, value);
                self.shuffle(half, lane)
            });
            return self.emit(Op::Pack, ty, &halves);
        }
        let dword = self.resize(Op::ZExt, Type::I32, value);
        let dword = self.emit(Op::Intel(IntelOp::Shuffle), Type::I32, &[dword, lane]);
        self.resize(Op::ZExt, ty, dword)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchValue {
    GlobalOffset,
    GlobalSize,
    LocalSize,
    /// The size of every workgroup but the last along an axis.
    EnqueuedLocalSize,
    GroupCount,
    /// Only along axis 0.
    WorkDimensions,
}

/// OpenCL's functions of these names, to its accuracy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Maths {
    Tan,
    SinPi,
    CosPi,
    TanPi,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Expm1,
    Log1p,
    Rsqrt,
    Cbrt,
    Hypot,
    Powr,
    /// The second operand of these two is an `I32`.
    Pown,
    Rootn,
    Erf,
    Erfc,
    Tgamma,
    Lgamma,
    Remainder,
    /// What `remquo` stores, as a float.
    Quotient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub shape: ImageShape,
    pub is_read: bool,
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageShape {
    Buffer,
    Line,
    LineArray,
    Plane,
    PlaneArray,
    Volume,
}

impl ImageShape {
    /// From the name of OpenCL's type, without `_t`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "image1d_buffer" => Self::Buffer,
            "image1d" => Self::Line,
            "image1d_array" => Self::LineArray,
            "image2d" => Self::Plane,
            "image2d_array" => Self::PlaneArray,
            "image3d" => Self::Volume,
            _ => return None,
        })
    }

    /// The image's size along each coordinate.
    pub fn extents(self) -> &'static [ImageProperty] {
        use ImageProperty::{ArraySize, Depth, Height, Width};
        match self {
            Self::Buffer | Self::Line => &[Width],
            Self::LineArray => &[Width, ArraySize],
            Self::Plane => &[Width, Height],
            Self::PlaneArray => &[Width, Height, ArraySize],
            Self::Volume => &[Width, Height, Depth],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageProperty {
    Width,
    Height,
    Depth,
    ArraySize,
    ChannelType,
    ChannelOrder,
}
