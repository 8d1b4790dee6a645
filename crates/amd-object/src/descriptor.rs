//! The 64-byte kernel descriptor. One table of its fields serves the compiler, the simulator and assembly text.

use amd_isa::{Feature, Target};

use crate::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor([u8; Descriptor::SIZE]);

/// Some bits of one of the descriptor's 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// What follows `.amdhsa_` in its directive.
    pub name: &'static str,
    word: usize,
    shift: u32,
    width: u32,
    pub on: On,
}

/// Which processors have a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    All,
    /// The major versions from the first up to and including the second.
    Versions(u32, u32),
    ArchitectedScratch(bool),
    UnifiedVgprs,
    KernargPreload,
    WorkgroupProcessors,
    NamedBarriers(bool),
}

const RSRC3: usize = 44;
const RSRC1: usize = 48;
const RSRC2: usize = 52;
const PROPERTIES: usize = 56;
const LATEST: u32 = u32::MAX;

macro_rules! fields {
    ($($(#[$meta:meta])* $constant:ident = $name:literal, $word:expr, $shift:literal, $width:literal, $on:expr;)*) => {
        impl Field {
            $($(#[$meta])*
            pub const $constant: Self = Self { name: $name, word: $word, shift: $shift, width: $width, on: $on };)*

            /// Every field that has a directive, in the order that LLVM prints them.
            pub const ALL: &[Self] = &[$(Self::$constant,)*];
        }
    };
}

fields! {
    LDS_BYTES = "group_segment_fixed_size", 0, 0, 32, On::All;
    SCRATCH_BYTES = "private_segment_fixed_size", 4, 0, 32, On::All;
    KERNARG_BYTES = "kernarg_size", 8, 0, 32, On::All;
    USER_SGPR_COUNT = "user_sgpr_count", RSRC2, 1, 5, On::NamedBarriers(false);
    WIDE_USER_SGPR_COUNT = "user_sgpr_count", RSRC2, 1, 6, On::NamedBarriers(true);
    PRIVATE_SEGMENT_BUFFER = "user_sgpr_private_segment_buffer", PROPERTIES, 0, 1, On::ArchitectedScratch(false);
    DISPATCH_PTR = "user_sgpr_dispatch_ptr", PROPERTIES, 1, 1, On::All;
    QUEUE_PTR = "user_sgpr_queue_ptr", PROPERTIES, 2, 1, On::All;
    KERNARG_SEGMENT_PTR = "user_sgpr_kernarg_segment_ptr", PROPERTIES, 3, 1, On::All;
    DISPATCH_ID = "user_sgpr_dispatch_id", PROPERTIES, 4, 1, On::All;
    FLAT_SCRATCH_INIT = "user_sgpr_flat_scratch_init", PROPERTIES, 5, 1, On::ArchitectedScratch(false);
    /// In dwords.
    KERNARG_PRELOAD_LENGTH = "user_sgpr_kernarg_preload_length", PROPERTIES, 16, 7, On::KernargPreload;
    KERNARG_PRELOAD_OFFSET = "user_sgpr_kernarg_preload_offset", PROPERTIES, 23, 9, On::KernargPreload;
    PRIVATE_SEGMENT_SIZE = "user_sgpr_private_segment_size", PROPERTIES, 6, 1, On::All;
    WAVE32 = "wavefront_size32", PROPERTIES, 10, 1, On::Versions(10, LATEST);
    DYNAMIC_STACK = "uses_dynamic_stack", PROPERTIES, 11, 1, On::All;
    /// The same bit as [`Self::SCRATCH_WAVE_OFFSET`].
    ENABLE_SCRATCH = "enable_private_segment", RSRC2, 0, 1, On::ArchitectedScratch(true);
    SCRATCH_WAVE_OFFSET = "system_sgpr_private_segment_wavefront_offset", RSRC2, 0, 1, On::ArchitectedScratch(false);
    WORKGROUP_ID_X = "system_sgpr_workgroup_id_x", RSRC2, 7, 1, On::All;
    WORKGROUP_ID_Y = "system_sgpr_workgroup_id_y", RSRC2, 8, 1, On::All;
    WORKGROUP_ID_Z = "system_sgpr_workgroup_id_z", RSRC2, 9, 1, On::All;
    WORKGROUP_INFO = "system_sgpr_workgroup_info", RSRC2, 10, 1, On::All;
    /// 0 for X alone, 1 for X and Y, 2 for all three.
    WORKITEM_IDS = "system_vgpr_workitem_id", RSRC2, 11, 2, On::All;
    /// Granules less one; the directive counts registers. See [`Descriptor::vgprs`].
    VGPR_BLOCKS = "next_free_vgpr", RSRC1, 0, 6, On::All;
    SGPR_BLOCKS = "next_free_sgpr", RSRC1, 6, 4, On::All;
    /// The first AGPR's place in the register file, in fours less one; the directive counts registers.
    ACCUM_OFFSET = "accum_offset", RSRC3, 0, 6, On::UnifiedVgprs;
    NAMED_BARRIERS = "named_barrier_count", RSRC3, 14, 3, On::NamedBarriers(true);
    ROUND_32 = "float_round_mode_32", RSRC1, 12, 2, On::All;
    ROUND_16_64 = "float_round_mode_16_64", RSRC1, 14, 2, On::All;
    /// Bit 0 keeps denormal inputs, bit 1 denormal results.
    DENORMALS_32 = "float_denorm_mode_32", RSRC1, 16, 2, On::All;
    DENORMALS_16_64 = "float_denorm_mode_16_64", RSRC1, 18, 2, On::All;
    DX10_CLAMP = "dx10_clamp", RSRC1, 21, 1, On::Versions(6, 11);
    IEEE_MODE = "ieee_mode", RSRC1, 23, 1, On::Versions(6, 11);
    FP16_OVERFLOW = "fp16_overflow", RSRC1, 26, 1, On::Versions(9, LATEST);
    TG_SPLIT = "tg_split", RSRC3, 16, 1, On::UnifiedVgprs;
    WORKGROUP_PROCESSOR_MODE = "workgroup_processor_mode", RSRC1, 29, 1, On::WorkgroupProcessors;
    MEMORY_ORDERED = "memory_ordered", RSRC1, 30, 1, On::Versions(10, LATEST);
    FORWARD_PROGRESS = "forward_progress", RSRC1, 31, 1, On::Versions(10, LATEST);
    SHARED_VGPRS = "shared_vgpr_count", RSRC3, 0, 4, On::Versions(10, 11);
    /// In units of 128 bytes.
    PREFETCH = "inst_pref_size", RSRC3, 4, 6, On::Versions(11, 11);
    WIDE_PREFETCH = "inst_pref_size", RSRC3, 4, 8, On::Versions(12, LATEST);
    ROUND_ROBIN = "round_robin_scheduling", RSRC1, 21, 1, On::Versions(12, LATEST);
    TRAP_INVALID = "exception_fp_ieee_invalid_op", RSRC2, 24, 1, On::All;
    TRAP_DENORMAL = "exception_fp_denorm_src", RSRC2, 25, 1, On::All;
    TRAP_DIVISION_BY_ZERO = "exception_fp_ieee_div_zero", RSRC2, 26, 1, On::All;
    TRAP_OVERFLOW = "exception_fp_ieee_overflow", RSRC2, 27, 1, On::All;
    TRAP_UNDERFLOW = "exception_fp_ieee_underflow", RSRC2, 28, 1, On::All;
    TRAP_INEXACT = "exception_fp_ieee_inexact", RSRC2, 29, 1, On::All;
    TRAP_INTEGER_DIVISION_BY_ZERO = "exception_int_div_zero", RSRC2, 30, 1, On::All;
}

impl Field {
    pub fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    pub fn exists(self, limits: &Limits) -> bool {
        match self.on {
            On::All => true,
            On::Versions(first, last) => (first..=last).contains(&limits.major),
            On::ArchitectedScratch(wanted) => limits.architected_scratch == wanted,
            On::UnifiedVgprs => limits.unified_vgprs,
            On::KernargPreload => limits.kernarg_preload,
            On::WorkgroupProcessors => limits.workgroup_processors,
            On::NamedBarriers(wanted) => limits.named_barriers == wanted,
        }
    }

    /// The field that counts user SGPRs on this processor.
    pub fn user_sgpr_count(limits: &Limits) -> Self {
        if Self::USER_SGPR_COUNT.exists(limits) {
            Self::USER_SGPR_COUNT
        } else {
            Self::WIDE_USER_SGPR_COUNT
        }
    }
}

bitflags::bitflags! {
    /// What a wave finds in its registers at the start, in the order in which they are filled.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Inputs: u16 {
        const PRIVATE_SEGMENT_BUFFER = 1 << 0;
        const DISPATCH_PTR = 1 << 1;
        const QUEUE_PTR = 1 << 2;
        const KERNARG_SEGMENT_PTR = 1 << 3;
        const DISPATCH_ID = 1 << 4;
        const FLAT_SCRATCH_INIT = 1 << 5;
        const PRIVATE_SEGMENT_SIZE = 1 << 6;
        const WORKGROUP_ID_X = 1 << 7;
        const WORKGROUP_ID_Y = 1 << 8;
        const WORKGROUP_ID_Z = 1 << 9;
        const WORKGROUP_INFO = 1 << 10;
        /// The X id is always there.
        const WORKITEM_ID_Y = 1 << 11;
        const WORKITEM_ID_Z = 1 << 12;
    }
}

impl Inputs {
    /// Each input that arrives in SGPRs, with its field and how many registers it takes. The user SGPRs come first.
    const SGPRS: [(Self, Field, u32); 11] = [
        (Self::PRIVATE_SEGMENT_BUFFER, Field::PRIVATE_SEGMENT_BUFFER, 4),
        (Self::DISPATCH_PTR, Field::DISPATCH_PTR, 2),
        (Self::QUEUE_PTR, Field::QUEUE_PTR, 2),
        (Self::KERNARG_SEGMENT_PTR, Field::KERNARG_SEGMENT_PTR, 2),
        (Self::DISPATCH_ID, Field::DISPATCH_ID, 2),
        (Self::FLAT_SCRATCH_INIT, Field::FLAT_SCRATCH_INIT, 2),
        (Self::PRIVATE_SEGMENT_SIZE, Field::PRIVATE_SEGMENT_SIZE, 1),
        (Self::WORKGROUP_ID_X, Field::WORKGROUP_ID_X, 1),
        (Self::WORKGROUP_ID_Y, Field::WORKGROUP_ID_Y, 1),
        (Self::WORKGROUP_ID_Z, Field::WORKGROUP_ID_Z, 1),
        (Self::WORKGROUP_INFO, Field::WORKGROUP_INFO, 1),
    ];
    const USER: Self = Self::from_bits_retain(Self::WORKGROUP_ID_X.bits() - 1);

    fn sgprs(self) -> u32 {
        Self::SGPRS.iter().filter(|row| self.contains(row.0)).map(|row| row.2).sum()
    }

    /// How many user SGPRs these inputs fill.
    pub fn user_sgprs(self) -> u32 {
        (self & Self::USER).sgprs()
    }

    /// The first SGPR of the single `input`. System SGPRs follow `user_sgpr_count` user SGPRs, padding included.
    pub fn sgpr(self, input: Self, user_sgpr_count: u32) -> u32 {
        let before = self & Self::from_bits_retain(input.bits() - 1);
        if Self::USER.contains(input) {
            before.sgprs()
        } else {
            user_sgpr_count + (before - Self::USER).sgprs()
        }
    }
}

impl Descriptor {
    pub const SIZE: usize = 64;
    /// Where the distance from the descriptor to the code lies.
    pub const ENTRY_OFFSET: usize = 16;

    /// What `.amdhsa_kernel` gives when no directive says otherwise.
    pub fn new(limits: &Limits) -> Self {
        let mut descriptor = Self([0; Self::SIZE]);
        for (field, value) in [
            (Field::DENORMALS_16_64, 3),
            (Field::DX10_CLAMP, 1),
            (Field::IEEE_MODE, 1),
            (Field::WORKGROUP_ID_X, 1),
            (Field::WAVE32, u32::from(limits.wave_size == 32)),
            (Field::WORKGROUP_PROCESSOR_MODE, u32::from(!limits.cu_mode)),
            (Field::MEMORY_ORDERED, 1),
            (Field::FORWARD_PROGRESS, 1),
            (Field::TG_SPLIT, u32::from(limits.split_workgroups)),
        ] {
            descriptor.set_if_present(limits, field, value);
        }
        descriptor
    }

    /// The descriptor at the start of `bytes`, if there are enough.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().copied().map(Self)
    }

    pub fn bytes(&self) -> &[u8; Self::SIZE] {
        &self.0
    }

    fn word(&self, offset: usize) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|index| self.0[offset + index]))
    }

    pub fn get(&self, field: Field) -> u32 {
        self.word(field.word) >> field.shift & field.max()
    }

    pub fn is_set(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// Stores the low bits of `value`.
    pub fn set(&mut self, field: Field, value: u32) {
        let word = self.word(field.word) & !(field.max() << field.shift)
            | (value & field.max()) << field.shift;
        self.0[field.word..field.word + 4].copy_from_slice(&word.to_le_bytes());
    }

    pub(crate) fn set_if_present(&mut self, limits: &Limits, field: Field, value: u32) {
        if field.exists(limits) {
            self.set(field, value);
        }
    }

    pub(crate) fn resource_registers(&self) -> [u32; 2] {
        [RSRC1, RSRC2]
            .map(|word| u32::from_le_bytes(std::array::from_fn(|byte| self.0[word + byte])))
    }

    /// The address of the code less that of the descriptor.
    pub fn entry_offset(&self) -> i64 {
        i64::from_le_bytes(std::array::from_fn(|index| self.0[Self::ENTRY_OFFSET + index]))
    }

    pub fn inputs(&self) -> Inputs {
        let mut inputs: Inputs =
            Inputs::SGPRS.iter().filter(|row| self.is_set(row.1)).map(|row| row.0).collect();
        inputs.set(Inputs::WORKITEM_ID_Y, self.get(Field::WORKITEM_IDS) >= 1);
        inputs.set(Inputs::WORKITEM_ID_Z, self.get(Field::WORKITEM_IDS) >= 2);
        inputs
    }

    pub(crate) fn set_inputs(&mut self, inputs: Inputs) {
        for (input, field, _) in Inputs::SGPRS {
            self.set(field, inputs.contains(input).into());
        }
        let ids = if inputs.contains(Inputs::WORKITEM_ID_Z) {
            2
        } else {
            inputs.contains(Inputs::WORKITEM_ID_Y).into()
        };
        self.set(Field::WORKITEM_IDS, ids);
    }

    /// `target` in the wave size and workgroup mode that this kernel runs in.
    pub fn target(&self, target: Target) -> Target {
        let target = target
            .with_wave_size(if self.is_set(Field::WAVE32) { 32 } else { 64 })
            .unwrap_or(target);
        if !Limits::of(&target).workgroup_processors {
            return target;
        }
        target.with_feature(Feature::CuMode, !self.is_set(Field::WORKGROUP_PROCESSOR_MODE))
    }

    pub fn user_sgpr_count(&self, limits: &Limits) -> u32 {
        self.get(Field::user_sgpr_count(limits))
    }

    /// The VGPRs that the kernel asks for, with the AGPRs where both share one file.
    pub fn vgprs(&self, limits: &Limits) -> u32 {
        (self.get(Field::VGPR_BLOCKS) + 1) * limits.vgpr_encoding_granule
    }

    /// The SGPRs that it asks for, with the reserved ones; `None` where every wave gets them all.
    pub fn sgprs(&self, limits: &Limits) -> Option<u32> {
        limits.sgpr_file.map(|_| (self.get(Field::SGPR_BLOCKS) + 1) * SGPR_ENCODING_GRANULE)
    }

    /// The values of [`Field::VGPR_BLOCKS`] and [`Field::SGPR_BLOCKS`] for these totals.
    pub fn register_blocks(limits: &Limits, vgprs: u32, sgprs: u32) -> (u32, u32) {
        let blocks = |count: u32, granule| count.div_ceil(granule).saturating_sub(1);
        (
            blocks(vgprs, limits.vgpr_encoding_granule),
            limits.sgpr_file.map_or(0, |_| blocks(sgprs, SGPR_ENCODING_GRANULE)),
        )
    }
}

const SGPR_ENCODING_GRANULE: u32 = 8;
