//! A compiled module as plain data: its vISA text, and what a runtime must know to launch it.

use ir::Image;

use ir::ImageShape;

use crate::Target;
use crate::debug::Body;

/// The first line of every file.
pub const VERSION: &str = ".version 4.1\n";

pub struct Program {
    pub target: &'static Target,
    /// If any function's address is taken, the last is [`Kernel::SYMBOL_TABLE`].
    pub kernels: Vec<Kernel>,
    /// The functions that are reached by stack calls. Subroutines are part of their kernel.
    pub functions: Vec<Function>,
    /// Those in global and constant memory. Code gets their addresses with `faddr`.
    pub variables: Vec<Variable>,
}

#[derive(Default)]
pub struct Kernel {
    pub name: String,
    pub id: Option<ir::Func>,
    /// From `.kernel` on.
    pub text: String,
    pub simd: u32,
    /// The bytes after `r0` that hold the local ids: x, y and z, each in whole registers.
    pub per_thread_bytes: u32,
    /// The data that all threads share, which follows the local ids. By rising offset.
    pub inputs: Vec<Input>,
    pub arguments: Vec<Argument>,
    /// The bits of each `sampler_t` constant, with its index in the table of samplers.
    pub inline_samplers: Vec<(u32, u32)>,
    pub required_group_size: Option<[u32; 3]>,
    /// Without what the launch adds for `local` arguments.
    pub shared_bytes: u32,
    /// Of each lane, at [`InputKind::PrivateBase`].
    pub private_bytes: u32,
    pub has_barrier: bool,
    pub has_global_atomics: bool,
    /// It writes memory through 64-bit addresses.
    pub has_stateless_writes: bool,
    pub has_subroutines: bool,
    pub has_stack_calls: bool,
    /// It was compiled for buffers of 4 GiB or more.
    pub has_large_buffers: bool,
    /// The entries of [`Program::functions`] that it reaches by `fcall`.
    pub functions: Vec<usize>,
    /// With debug information: its own code, and then that of each subroutine.
    pub bodies: Vec<Body>,
}

impl Kernel {
    /// The kernel, never launched, whose code holds the functions that are called by address.
    pub const SYMBOL_TABLE: &str = "Intel_Symbol_Table_Void_Program";

    pub(crate) fn symbol_table(simd: u32, functions: Vec<usize>) -> Self {
        Self {
            name: Self::SYMBOL_TABLE.to_owned(),
            simd,
            functions,
            has_stack_calls: true,
            ..Self::default()
        }
    }
}

pub struct Function {
    /// Its name in vISA, which is not that in the module.
    pub symbol: String,
    pub id: ir::Func,
    /// From `.global_function` on.
    pub text: String,
    /// Some code or variable takes its address.
    pub is_indirect: bool,
    pub simd: u32,
    /// One, with debug information.
    pub bodies: Vec<Body>,
}

/// A value that the runtime puts in the registers of every thread.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub kind: InputKind,
    /// From the end of the local ids.
    pub offset: u32,
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputKind {
    /// A value, a buffer's address, or where a `local` argument starts in shared memory.
    Argument(u32),
    /// How far past the start of its surface a buffer argument points.
    BufferOffset(u32),
    // A dword for each axis.
    GlobalOffset,
    GlobalSize,
    LocalSize,
    EnqueuedLocalSize,
    GroupCount,
    WorkDimensions,
    PrivateBase,
    // Of the image or sampler that is this argument.
    ImageWidth(u32),
    ImageHeight(u32),
    ImageDepth(u32),
    ImageArraySize(u32),
    ImageChannelType(u32),
    ImageChannelOrder(u32),
    SamplerSnap(u32),
}

impl InputKind {
    /// Its `arg_type` in a zebin, if it is passed by value, and the argument that it tells of.
    pub fn described(self) -> (&'static str, Option<u32>) {
        match self {
            Self::Argument(index) => ("arg_byvalue", Some(index)),
            Self::BufferOffset(index) => ("buffer_offset", Some(index)),
            Self::GlobalOffset => ("global_id_offset", None),
            Self::GlobalSize => ("global_size", None),
            Self::LocalSize => ("local_size", None),
            Self::EnqueuedLocalSize => ("enqueued_local_size", None),
            Self::GroupCount => ("group_count", None),
            Self::WorkDimensions => ("work_dimensions", None),
            Self::PrivateBase => ("private_base_stateless", None),
            Self::ImageWidth(index) => ("image_width", Some(index)),
            Self::ImageHeight(index) => ("image_height", Some(index)),
            Self::ImageDepth(index) => ("image_depth", Some(index)),
            Self::ImageArraySize(index) => ("image_array_size", Some(index)),
            Self::ImageChannelType(index) => ("image_channel_data_type", Some(index)),
            Self::ImageChannelOrder(index) => ("image_channel_order", Some(index)),
            Self::SamplerSnap(index) => ("sampler_snap_wa", Some(index)),
        }
    }
}

/// As a zebin names it.
pub fn image_type(shape: ImageShape) -> &'static str {
    match shape {
        ImageShape::Buffer => "image_buffer",
        ImageShape::Line => "image_1d",
        ImageShape::LineArray => "image_1d_array",
        ImageShape::Plane => "image_2d",
        ImageShape::PlaneArray => "image_2d_array",
        ImageShape::Volume => "image_3d",
    }
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub kind: ArgumentKind,
    /// Its name, its size, whether it is only read, and OpenCL's metadata.
    pub source: ir::KernelArgument,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    Value,
    /// A pointer to global or constant memory. With an index in the binding table, code reaches it
    /// through that surface alone.
    Buffer {
        surface: Option<u32>,
    },
    Local {
        align: u32,
    },
    Image {
        image: Image,
        surface: u32,
    },
    Sampler {
        index: u32,
    },
}

pub struct Variable {
    /// Its name in vISA, which is not that in the module.
    pub symbol: String,
    pub id: ir::Global,
    pub is_constant: bool,
    pub size: u64,
    pub align: u64,
    /// Zeros follow, up to `size`.
    pub bytes: Vec<u8>,
    pub addresses: Vec<VariableAddress>,
}

/// A 64-bit address inside a variable, which the loader fills in.
pub struct VariableAddress {
    pub offset: u64,
    pub symbol: String,
    pub addend: i64,
}
