//! Modules, globals and what a kernel promises about its launches.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Function, LaunchBounds, Loc, Locations, Needs, Prototype, PrototypeData, Space, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Func(u32);
entity_impl!(Func, "func");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Global(u32);
entity_impl!(Global, "global");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Asm(u32);
entity_impl!(Asm, "asm");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Func(Func),
    Global(Global),
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: PrimaryMap<Func, Function>,
    pub globals: PrimaryMap<Global, GlobalData>,
    pub aliases: Vec<Alias>,
    pub asms: PrimaryMap<Asm, AsmData>,
    pub prototypes: PrimaryMap<Prototype, PrototypeData>,
    /// The lines of `module asm`.
    pub assembly: Vec<(String, Loc)>,
    pub locations: Locations,
    /// How many barriers its workgroups have beside the usual one, on GFX12.5.
    pub named_barriers: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    Internal,
    /// Visible to the linker, but not to the loader.
    Hidden,
    Exported,
    /// Exported, unless the linker prefers another definition, or finds none.
    Weak,
}

#[derive(Clone, Debug)]
pub struct GlobalData {
    pub name: String,
    pub loc: Loc,
    pub linkage: Linkage,
    pub space: Space,
    pub size: u64,
    pub align_log2: u8,
    /// Nothing writes it, and its initializer is what a load sees.
    pub constant: bool,
    pub initializer: Initializer,
    pub role: Role,
}

/// A further name that the output gives to a place in a function or a variable.
#[derive(Clone, Debug)]
pub struct Alias {
    pub name: String,
    pub loc: Loc,
    pub linkage: Linkage,
    pub symbol: Symbol,
    pub offset: i64,
}

/// What NVIDIA's driver does with a global.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// The host reaches it at the same address.
    Managed,
    /// These three are opaque, and their "address" is a handle.
    Texture,
    Surface,
    Sampler,
}

#[derive(Clone, Debug)]
pub enum Initializer {
    /// Defined elsewhere. In shared memory, the start of what the launch adds.
    External,
    Undefined,
    Zero,
    Bytes {
        bytes: Vec<u8>,
        relocations: Vec<Relocation>,
    },
}

/// A 64-bit address inside an initializer.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub symbol: Symbol,
    pub addend: i64,
    /// The address was cast to a flat one.
    pub is_flat: bool,
}

/// Inline assembly.
#[derive(Clone, Debug, Default)]
pub struct AsmData {
    pub template: String,
    pub outputs: Vec<AsmOperand>,
    pub inputs: Vec<AsmOperand>,
    /// Without their braces.
    pub clobbers: Vec<String>,
    pub has_side_effects: bool,
    /// Of the instruction for which an NVVM intrinsic stands.
    pub needs: Needs,
}

#[derive(Clone, Debug)]
pub struct AsmOperand {
    /// As written, without the `=` of an output.
    pub constraint: String,
    /// The values that carry the operand: one scalar, or the dwords of anything wider.
    pub parts: Vec<Type>,
}

/// Whether arithmetic keeps denormal numbers or flushes them to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Denormals {
    pub flush_f32: bool,
    /// Covers half and double.
    pub flush_others: bool,
}

impl Denormals {
    /// Whether arithmetic on a scalar type may flush. Bfloat is computed in either mode.
    pub const fn flushes(self, ty: Type) -> bool {
        match ty {
            Type::F32 => self.flush_f32,
            Type::BF16 => self.flush_f32 || self.flush_others,
            _ => self.flush_others,
        }
    }
}

/// When a kernel runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Launch,
    /// The runtime launches these two itself.
    Load,
    Unload,
}

/// What makes a function an entry point.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// A shader has no arguments in memory.
    pub shader: Option<crate::Shader>,
    pub arguments: Vec<KernelArgument>,
    /// The bytes that the explicit arguments take.
    pub arguments_size: u32,
    /// The most lanes in a workgroup.
    pub max_group_size: u32,
    pub required_group_size: Option<[u32; 3]>,
    /// The grid is a whole number of workgroups.
    pub uniform_groups: bool,
    /// The least and the most waves to keep on one SIMD, where the input asks.
    pub min_waves: Option<u32>,
    pub max_waves: Option<u32>,
    /// The wave size that the function's target features name.
    pub wave_size: Option<u32>,
    /// Signalling NaNs need not be quieted, which lets output modifiers work.
    pub no_ieee_mode: bool,
    /// The attributes that say which hidden arguments go unused, such as `amdgpu-no-heap-ptr`.
    pub no_hostcall: bool,
    pub no_multigrid_sync: bool,
    pub no_heap: bool,
    pub no_default_queue: bool,
    pub no_completion_action: bool,
    pub no_queue_pointer: bool,
    pub bounds: LaunchBounds,
    pub purpose: Purpose,
    /// How many bytes of hidden arguments it has, where an attribute says.
    pub hidden_bytes: Option<u32>,
    pub most_groups: [Option<u32>; 3],
    /// OpenCL's hints.
    pub group_size_hint: Option<[u32; 3]>,
    pub vector_type_hint: String,
    /// The inputs of a pixel shader that take VGPRs even if it does not read them.
    pub placed_pixel_inputs: u32,
    /// Whether the hardware waits for a pixel shader to export these.
    pub exports_color: bool,
    pub exports_depth: bool,
    /// The high dword of the address of PAL's table of resources, unless it is the code's.
    pub table_high_bits: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct KernelArgument {
    pub offset: u32,
    pub size: u32,
    pub align_log2: u8,
    /// Where it points, if it is a pointer.
    pub pointer: Option<Space>,
    /// What it points to is aligned to two to this power.
    pub pointee_align_log2: u8,
    /// `inreg`: the launch is asked to put it in registers.
    pub in_register: bool,
    /// No other argument reaches what this one reaches, where either writes.
    pub no_alias: bool,
    pub read_only: bool,
    pub write_only: bool,
    /// It is `byval` or `byref`, an array, a struct or a vector.
    pub is_aggregate: bool,
    pub role: Role,
    pub name: String,
    pub opencl: Option<Box<ArgumentInfo>>,
}

/// OpenCL's `kernel_arg_*` metadata of one argument.
#[derive(Clone, Debug, Default)]
pub struct ArgumentInfo {
    pub type_name: String,
    pub base_type_name: String,
    pub access: String,
    pub qualifiers: String,
}
