//! Variables, functions and aliases.

use super::{ConstantId, Intrinsic, List, Str, Type};

/// An index into [`Module::globals`](super::Module::globals).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalId(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Global {
    /// Without the `@`, and with escapes undone.
    pub name: Str,
    /// The pointer type of its address.
    pub ty: Type,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// Where its definition or declaration lies in the text.
    pub offset: u32,
    pub kind: GlobalKind,
}

impl Global {
    /// The initializer of a constant that nothing outside the module can replace.
    pub fn fixed_content(&self) -> Option<ConstantId> {
        let GlobalKind::Variable(variable) = self.kind else { return None };
        let is_fixed = !variable.externally_initialized && self.linkage != Linkage::Weak;
        variable.initializer.filter(|_| variable.is_constant && is_fixed)
    }

    /// Whether it is a variable or a function that is only declared.
    pub fn is_undefined(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Function(function) => !function.is_defined(),
            GlobalKind::Alias(_) | GlobalKind::Intrinsic(_) => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum GlobalKind {
    Variable(Variable),
    Function(Function),
    /// Aliases form no cycles.
    Alias(ConstantId),
    /// A function whose name starts with `llvm.`, declared or not. Its address is never taken.
    Intrinsic(Intrinsic),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    /// `internal` or `private`.
    Internal,
    /// `weak`, `weak_odr`, `common` or `extern_weak`.
    Weak,
    /// `linkonce`, `linkonce_odr` or `available_externally`: dropped if nothing uses it.
    LinkOnce,
    /// Lists for the linker, such as `llvm.used`.
    Appending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The type of its content.
    pub ty: Type,
    /// `None` for a declaration.
    pub initializer: Option<ConstantId>,
    /// In bytes: as written, or else the type's.
    pub align: u32,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub section: Str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallingConvention {
    /// `ccc`, `fastcc`, `coldcc`, `spir_func` or `ptx_device`.
    #[default]
    C,
    /// `amdgpu_kernel`, `ptx_kernel` or `spir_kernel`, or a kernel by `!nvvm.annotations`.
    Kernel,
    AmdGfx,
    AmdCompute,
    AmdPixel,
    AmdVertex,
    AmdGeometry,
    AmdHull,
    AmdExport,
    AmdLocal,
    AmdChain,
    /// A convention of some other machine.
    Other,
}

impl CallingConvention {
    /// The one that LLVM gives this number.
    pub(crate) fn from_number(number: u64) -> Self {
        match number {
            0 | 8 | 9 | 72 | 75 => Self::C,
            71 | 76 | 91 => Self::Kernel,
            87 => Self::AmdVertex,
            88 => Self::AmdGeometry,
            89 => Self::AmdPixel,
            90 => Self::AmdCompute,
            93 => Self::AmdHull,
            95 => Self::AmdLocal,
            96 => Self::AmdExport,
            100 => Self::AmdGfx,
            104 | 105 => Self::AmdChain,
            _ => Self::Other,
        }
    }
}

bitflags::bitflags! {
    /// The keyword attributes of a defined function.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Attributes: u8 {
        const ALWAYS_INLINE = 1;
        const NO_INLINE = 1 << 1;
        const CONVERGENT = 1 << 2;
        const NO_RECURSE = 1 << 3;
        const STRICT_FP = 1 << 4;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Function {
    pub result: Type,
    pub result_flags: ParamFlags,
    /// The result's `alignstack` attribute in bytes, or 0.
    pub result_stack_align: u32,
    /// In [`Module::params`](super::Module::params).
    pub params: List,
    pub variadic: bool,
    pub convention: CallingConvention,
    pub attributes: Attributes,
    pub string_attributes: List,
    /// `!reqd_work_group_size`.
    pub required_group_size: Option<[u32; 3]>,
    /// `!intel_reqd_sub_group_size`.
    pub sub_group_size: Option<u32>,
    /// `!work_group_size_hint`, and `!vec_type_hint` with whether it is signed.
    pub group_size_hint: Option<[u32; 3]>,
    pub vector_type_hint: Option<(Type, bool)>,
    /// In [`Module::opencl_arguments`](super::Module::opencl_arguments): one for each parameter, or none.
    pub opencl_arguments: List,
    /// Its `!DISubprogram`: an index into [`Module::scopes`](super::Module::scopes).
    pub scope: Option<u32>,
    pub(crate) insts: List,
    pub(crate) blocks: List,
    pub(crate) order: List,
}

impl Function {
    pub fn is_defined(&self) -> bool {
        self.blocks.len != 0
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ParamFlags: u16 {
        const NO_ALIAS = 1;
        const READ_ONLY = 1 << 1;
        const WRITE_ONLY = 1 << 2;
        const READ_NONE = 1 << 3;
        const IN_REG = 1 << 4;
        const SIGN_EXT = 1 << 5;
        const ZERO_EXT = 1 << 6;
        const NON_NULL = 1 << 7;
        /// The callee gets its own copy of the pointee.
        const BY_VAL = 1 << 8;
        /// In a kernel, the pointee itself lies among the arguments.
        const BY_REF = 1 << 9;
        /// A kernel's `byval` argument that nothing writes, and whose address all lanes share.
        const GRID_CONSTANT = 1 << 10;
        /// On the result of a call: its convention is `amdgpu_gfx`.
        const GFX_CALL = 1 << 11;
        /// Those that change how a value crosses a call.
        const PASSING = Self::IN_REG.bits() | Self::SIGN_EXT.bits() | Self::ZERO_EXT.bits() | Self::BY_VAL.bits() | Self::GFX_CALL.bits();
    }
}

impl ParamFlags {
    pub(crate) fn of_string_attribute(key: &[u8]) -> Self {
        if key == b"nvvm.grid_constant" { Self::GRID_CONSTANT } else { Self::empty() }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Param {
    pub ty: Type,
    /// Empty if it is numbered.
    pub name: Str,
    pub flags: ParamFlags,
    /// The `align` attribute in bytes, or 0.
    pub align: u32,
    /// The `alignstack` attribute in bytes, or 0.
    pub stack_align: u32,
    /// The type of `byval` or `byref`, or else void.
    pub pointee: Type,
}

/// One column of a kernel's `!kernel_arg_*` metadata. What is missing is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenClArgument {
    pub name: Str,
    pub type_name: Str,
    pub base_type_name: Str,
    /// `read_only`, `write_only`, `read_write` or `none`.
    pub access: Str,
    /// Any of `const`, `restrict`, `volatile` and `pipe`, with spaces between.
    pub qualifiers: Str,
}
