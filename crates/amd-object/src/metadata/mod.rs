//! HSA metadata: what the runtime must know of each kernel beyond its descriptor.
//!
//! The compiler writes [`KernelMetadata`] straight to MessagePack. The assembler, the disassembler and the linker
//! work on a [`Value`] tree, which keeps keys that these types do not know.

mod merge;
mod read;
mod write;

use std::borrow::Cow;

use amd_isa::Target;
pub(crate) use merge::merge;
pub use read::{decode, kernels};
pub use rmpv::Value;
pub use write::encode;
pub(crate) use write::write;

use crate::Os;

/// One entry of `amdhsa.kernels`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelMetadata<'a> {
    pub name: Cow<'a, str>,
    /// The descriptor's symbol.
    pub symbol: Cow<'a, str>,
    /// The explicit arguments, then the hidden ones.
    pub arguments: Vec<Argument<'a>>,
    pub kernarg_size: u32,
    pub kernarg_alignment: u32,
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    pub dynamic_stack: bool,
    pub wave_size: u32,
    /// With those reserved for VCC, flat scratch and XNACK.
    pub sgprs: u32,
    /// With the AGPRs, where both share one register file.
    pub vgprs: u32,
    pub agprs: Option<u32>,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    pub workgroup_processor_mode: Option<bool>,
    pub attributes: Attributes<'a>,
}

/// What a kernel's source says about its launches. An empty string is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attributes<'a> {
    pub max_flat_workgroup_size: u32,
    pub required_workgroup_size: Option<[u32; 3]>,
    pub workgroup_size_hint: Option<[u32; 3]>,
    pub max_workgroups: [Option<u32>; 3],
    pub uniform_workgroup_size: bool,
    pub vector_type_hint: Cow<'a, str>,
    /// `init` or `fini`, for a kernel that the runtime launches when it loads or unloads the code.
    pub kind: Cow<'a, str>,
    /// Major and minor, for a kernel in OpenCL C.
    pub opencl_version: Option<[u32; 2]>,
}

impl Default for Attributes<'_> {
    fn default() -> Self {
        Self {
            max_flat_workgroup_size: 1024,
            required_workgroup_size: None,
            workgroup_size_hint: None,
            max_workgroups: [None; 3],
            uniform_workgroup_size: false,
            vector_type_hint: Cow::Borrowed(""),
            kind: Cow::Borrowed(""),
            opencl_version: None,
        }
    }
}

/// A kernel argument. An empty string is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument<'a> {
    pub name: Cow<'a, str>,
    pub type_name: Cow<'a, str>,
    pub offset: u32,
    pub size: u32,
    pub kind: ValueKind,
    pub address_space: Option<AddressSpace>,
    /// For a [`ValueKind::DynamicSharedPointer`].
    pub pointee_alignment: Option<u32>,
    /// As declared.
    pub access: Option<Access>,
    /// As the code really uses it.
    pub actual_access: Option<Access>,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
    pub is_pipe: bool,
}

/// Declares an enum whose variants have a name in the metadata.
macro_rules! named {
    ($(#[$meta:meta])* $type:ident { $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($(#[$variant_meta])* $variant,)* }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }
        }
    };
}

named! {
    AddressSpace {
        Generic = "generic",
        Global = "global",
        Region = "region",
        Local = "local",
        Constant = "constant",
        Private = "private",
    }
}

named! {
    Access {
        ReadOnly = "read_only",
        WriteOnly = "write_only",
        ReadWrite = "read_write",
    }
}

named! {
    /// What the runtime puts in an argument. The hidden kinds are in the order of their offsets.
    #[derive(Default)]
    ValueKind {
        #[default]
        ByValue = "by_value",
        GlobalBuffer = "global_buffer",
        DynamicSharedPointer = "dynamic_shared_pointer",
        Sampler = "sampler",
        Image = "image",
        Pipe = "pipe",
        Queue = "queue",
        HiddenNone = "hidden_none",
        HiddenBlockCountX = "hidden_block_count_x",
        HiddenBlockCountY = "hidden_block_count_y",
        HiddenBlockCountZ = "hidden_block_count_z",
        HiddenGroupSizeX = "hidden_group_size_x",
        HiddenGroupSizeY = "hidden_group_size_y",
        HiddenGroupSizeZ = "hidden_group_size_z",
        HiddenRemainderX = "hidden_remainder_x",
        HiddenRemainderY = "hidden_remainder_y",
        HiddenRemainderZ = "hidden_remainder_z",
        HiddenGlobalOffsetX = "hidden_global_offset_x",
        HiddenGlobalOffsetY = "hidden_global_offset_y",
        HiddenGlobalOffsetZ = "hidden_global_offset_z",
        HiddenGridDims = "hidden_grid_dims",
        HiddenPrintfBuffer = "hidden_printf_buffer",
        HiddenHostcallBuffer = "hidden_hostcall_buffer",
        HiddenMultigridSyncArg = "hidden_multigrid_sync_arg",
        HiddenHeap = "hidden_heap_v1",
        HiddenDefaultQueue = "hidden_default_queue",
        HiddenCompletionAction = "hidden_completion_action",
        HiddenDynamicLdsSize = "hidden_dynamic_lds_size",
        HiddenPrivateBase = "hidden_private_base",
        HiddenSharedBase = "hidden_shared_base",
        HiddenQueuePtr = "hidden_queue_ptr",
    }
}

/// The size of the block of hidden arguments, which starts at the next multiple of 8 after the explicit ones.
pub const HIDDEN_BYTES: u32 = 256;

impl ValueKind {
    pub fn is_hidden(self) -> bool {
        self as u8 >= Self::HiddenNone as u8
    }

    /// The offset in the block of hidden arguments and the size, from code object version 5 on.
    pub const fn hidden_layout(self) -> Option<(u32, u32)> {
        let index = self as u32;
        Some(match self {
            Self::HiddenBlockCountX | Self::HiddenBlockCountY | Self::HiddenBlockCountZ => {
                (4 * (index - Self::HiddenBlockCountX as u32), 4)
            }
            Self::HiddenGroupSizeX | Self::HiddenGroupSizeY | Self::HiddenGroupSizeZ => {
                (12 + 2 * (index - Self::HiddenGroupSizeX as u32), 2)
            }
            Self::HiddenRemainderX | Self::HiddenRemainderY | Self::HiddenRemainderZ => {
                (18 + 2 * (index - Self::HiddenRemainderX as u32), 2)
            }
            Self::HiddenGlobalOffsetX | Self::HiddenGlobalOffsetY | Self::HiddenGlobalOffsetZ => {
                (40 + 8 * (index - Self::HiddenGlobalOffsetX as u32), 8)
            }
            Self::HiddenGridDims => (64, 2),
            Self::HiddenPrintfBuffer => (72, 8),
            Self::HiddenHostcallBuffer => (80, 8),
            Self::HiddenMultigridSyncArg => (88, 8),
            Self::HiddenHeap => (96, 8),
            Self::HiddenDefaultQueue => (104, 8),
            Self::HiddenCompletionAction => (112, 8),
            Self::HiddenDynamicLdsSize => (120, 4),
            Self::HiddenPrivateBase => (192, 4),
            Self::HiddenSharedBase => (196, 4),
            Self::HiddenQueuePtr => (200, 8),
            _ => return None,
        })
    }
}

/// The hidden arguments that a kernel may read. The runtime fills only those that the metadata lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HiddenArguments(u32);

impl HiddenArguments {
    pub const NONE: Self = Self(0);
    /// The sizes and offsets of the grid, which cost the runtime nothing. The others make it set up a service.
    pub const GRID: Self =
        Self((2 << ValueKind::HiddenGridDims as u32) - (1 << ValueKind::HiddenBlockCountX as u32));

    #[must_use]
    pub const fn with(self, kind: ValueKind) -> Self {
        Self(self.0 | 1 << kind as u32)
    }

    /// Adds those that overlap `size` bytes at `offset` in the block.
    #[must_use]
    pub fn with_bytes(self, offset: u32, size: u32) -> Self {
        let overlaps =
            |(start, length)| start < offset.saturating_add(size) && offset < start + length;
        let kinds = ValueKind::ALL
            .iter()
            .copied()
            .filter(|kind| kind.hidden_layout().is_some_and(overlaps));
        kinds.fold(self, Self::with)
    }

    /// Version 4 has seven slots of eight bytes, as far as the block's size goes.
    pub(crate) fn in_version_4(
        self,
        base: u32,
        bytes: u32,
    ) -> impl Iterator<Item = Argument<'static>> {
        use ValueKind as Kind;
        let slots: [&[ValueKind]; 7] = [
            &[Kind::HiddenGlobalOffsetX],
            &[Kind::HiddenGlobalOffsetY],
            &[Kind::HiddenGlobalOffsetZ],
            &[Kind::HiddenPrintfBuffer, Kind::HiddenHostcallBuffer],
            &[Kind::HiddenDefaultQueue],
            &[Kind::HiddenCompletionAction],
            &[Kind::HiddenMultigridSyncArg],
        ];
        (0..bytes / 8).zip(slots).map(move |(slot, kinds)| {
            let kind = kinds.iter().copied().find(|&kind| self.0 >> kind as u32 & 1 != 0);
            Argument {
                offset: base + 8 * slot,
                size: 8,
                kind: kind.unwrap_or(Kind::HiddenNone),
                ..Argument::default()
            }
        })
    }

    /// The arguments, for a block that starts at `base`.
    pub(crate) fn arguments(self, base: u32) -> impl Iterator<Item = Argument<'static>> {
        ValueKind::ALL.iter().filter(move |&&kind| self.0 >> kind as u32 & 1 != 0).filter_map(
            move |&kind| {
                let (offset, size) = kind.hidden_layout()?;
                Some(Argument { offset: base + offset, size, kind, ..Argument::default() })
            },
        )
    }
}

/// The triple and target ID, as `amdhsa.target` and `.amdgcn_target` spell them.
pub fn target_name(target: &Target, os: Os) -> String {
    format!("{}--{target}", os.triple())
}

/// The value of `key` in a map.
pub fn get<'a>(map: &'a Value, key: &str) -> Option<&'a Value> {
    map.as_map()?.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
}
