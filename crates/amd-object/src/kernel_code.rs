//! `amd_kernel_code_t`, the 256-byte header before a kernel's code in Mesa's objects.

use amd_isa::Target;

use crate::Limits;

pub const SIZE: usize = 256;

pub struct Field {
    pub name: &'static str,
    /// Another spelling, or nothing.
    pub alias: &'static str,
    byte: usize,
    shift: u32,
    width: u32,
}

const fn whole(name: &'static str, alias: &'static str, byte: usize, width: u32) -> Field {
    Field { name, alias, byte, shift: 0, width }
}

const fn rsrc1(name: &'static str, alias: &'static str, shift: u32, width: u32) -> Field {
    Field { name, alias, byte: 48, shift, width }
}

const fn rsrc2(name: &'static str, alias: &'static str, shift: u32, width: u32) -> Field {
    Field { name, alias, byte: 52, shift, width }
}

const fn property(name: &'static str, shift: u32, width: u32) -> Field {
    Field { name, alias: "", byte: 56, shift, width }
}

pub const FIELDS: &[Field] = &[
    whole("amd_code_version_major", "kernel_code_version_major", 0, 32),
    whole("amd_code_version_minor", "kernel_code_version_minor", 4, 32),
    whole("amd_machine_kind", "machine_kind", 8, 16),
    whole("amd_machine_version_major", "machine_version_major", 10, 16),
    whole("amd_machine_version_minor", "machine_version_minor", 12, 16),
    whole("amd_machine_version_stepping", "machine_version_stepping", 14, 16),
    whole("kernel_code_entry_byte_offset", "", 16, 64),
    whole("kernel_code_prefetch_byte_size", "", 32, 64),
    rsrc1("granulated_workitem_vgpr_count", "compute_pgm_rsrc1_vgprs", 0, 6),
    rsrc1("granulated_wavefront_sgpr_count", "compute_pgm_rsrc1_sgprs", 6, 4),
    rsrc1("priority", "compute_pgm_rsrc1_priority", 10, 2),
    rsrc1("float_mode", "compute_pgm_rsrc1_float_mode", 12, 8),
    rsrc1("priv", "compute_pgm_rsrc1_priv", 20, 1),
    rsrc1("enable_dx10_clamp", "compute_pgm_rsrc1_dx10_clamp", 21, 1),
    rsrc1("debug_mode", "compute_pgm_rsrc1_debug_mode", 22, 1),
    rsrc1("enable_ieee_mode", "compute_pgm_rsrc1_ieee_mode", 23, 1),
    rsrc1("enable_wgp_mode", "compute_pgm_rsrc1_wgp_mode", 29, 1),
    rsrc1("enable_mem_ordered", "compute_pgm_rsrc1_mem_ordered", 30, 1),
    rsrc1("enable_fwd_progress", "compute_pgm_rsrc1_fwd_progress", 31, 1),
    rsrc2("enable_sgpr_private_segment_wave_byte_offset", "compute_pgm_rsrc2_scratch_en", 0, 1),
    rsrc2("user_sgpr_count", "compute_pgm_rsrc2_user_sgpr", 1, 5),
    rsrc2("enable_trap_handler", "compute_pgm_rsrc2_trap_handler", 6, 1),
    rsrc2("enable_sgpr_workgroup_id_x", "compute_pgm_rsrc2_tgid_x_en", 7, 1),
    rsrc2("enable_sgpr_workgroup_id_y", "compute_pgm_rsrc2_tgid_y_en", 8, 1),
    rsrc2("enable_sgpr_workgroup_id_z", "compute_pgm_rsrc2_tgid_z_en", 9, 1),
    rsrc2("enable_sgpr_workgroup_info", "compute_pgm_rsrc2_tg_size_en", 10, 1),
    rsrc2("enable_vgpr_workitem_id", "compute_pgm_rsrc2_tidig_comp_cnt", 11, 2),
    rsrc2("enable_exception_msb", "compute_pgm_rsrc2_excp_en_msb", 13, 2),
    rsrc2("granulated_lds_size", "compute_pgm_rsrc2_lds_size", 15, 9),
    rsrc2("enable_exception", "compute_pgm_rsrc2_excp_en", 24, 7),
    property("enable_sgpr_private_segment_buffer", 0, 1),
    property("enable_sgpr_dispatch_ptr", 1, 1),
    property("enable_sgpr_queue_ptr", 2, 1),
    property("enable_sgpr_kernarg_segment_ptr", 3, 1),
    property("enable_sgpr_dispatch_id", 4, 1),
    property("enable_sgpr_flat_scratch_init", 5, 1),
    property("enable_sgpr_private_segment_size", 6, 1),
    property("enable_sgpr_grid_workgroup_count_x", 7, 1),
    property("enable_sgpr_grid_workgroup_count_y", 8, 1),
    property("enable_sgpr_grid_workgroup_count_z", 9, 1),
    property("enable_wavefront_size32", 10, 1),
    property("enable_ordered_append_gds", 16, 1),
    property("private_element_size", 17, 2),
    property("is_ptr64", 19, 1),
    property("is_dynamic_callstack", 20, 1),
    property("is_debug_enabled", 21, 1),
    property("is_xnack_enabled", 22, 1),
    whole("workitem_private_segment_byte_size", "", 60, 32),
    whole("workgroup_group_segment_byte_size", "", 64, 32),
    whole("gds_segment_byte_size", "", 68, 32),
    whole("kernarg_segment_byte_size", "", 72, 64),
    whole("workgroup_fbarrier_count", "", 80, 32),
    whole("wavefront_sgpr_count", "", 84, 16),
    whole("workitem_vgpr_count", "", 86, 16),
    whole("reserved_vgpr_first", "", 88, 16),
    whole("reserved_vgpr_count", "", 90, 16),
    whole("reserved_sgpr_first", "", 92, 16),
    whole("reserved_sgpr_count", "", 94, 16),
    whole("debug_wavefront_private_segment_offset_sgpr", "", 96, 16),
    whole("debug_private_segment_buffer_sgpr", "", 98, 16),
    whole("kernarg_segment_alignment", "", 100, 8),
    whole("group_segment_alignment", "", 101, 8),
    whole("private_segment_alignment", "", 102, 8),
    whole("wavefront_size", "", 103, 8),
    whole("call_convention", "", 104, 32),
    whole("runtime_loader_kernel_symbol", "", 120, 64),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KernelCode(pub [u8; SIZE]);

impl Field {
    pub fn named(name: &str) -> Option<&'static Self> {
        FIELDS.iter().find(|field| field.name == name || field.alias == name && !name.is_empty())
    }

    fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    /// Why `target` cannot have `value` here.
    pub fn objection(&self, value: u64, target: &Target) -> Option<String> {
        let lanes = match (self.name, value) {
            ("enable_wavefront_size32", 0) | ("wavefront_size", 6) => 64,
            ("enable_wavefront_size32", _) | ("wavefront_size", 5) => 32,
            ("enable_wgp_mode" | "enable_mem_ordered" | "enable_fwd_progress", 1)
                if Limits::of(target).major < 10 =>
            {
                return Some("this needs GFX10 or later".into());
            }
            ("enable_dx10_clamp" | "enable_ieee_mode", 1) if Limits::of(target).major >= 12 => {
                return Some("GFX12 has no such mode".into());
            }
            _ => target.wave_size(),
        };
        (lanes != target.wave_size()).then(|| {
            format!("this asks for wave{lanes}, but the target has wave{}", target.wave_size())
        })
    }
}

impl KernelCode {
    pub fn new(target: &Target) -> Self {
        let limits = Limits::of(target);
        let [major, minor, stepping] = target.processor().version.map(u64::from);
        let mut header = Self([0; SIZE]);
        for (name, value) in [
            ("amd_code_version_major", 1),
            ("amd_code_version_minor", 2),
            ("amd_machine_kind", 1),
            ("amd_machine_version_major", major),
            ("amd_machine_version_minor", minor),
            ("amd_machine_version_stepping", stepping),
            ("kernel_code_entry_byte_offset", SIZE as u64),
            ("enable_wgp_mode", (!limits.cu_mode).into()),
            ("enable_mem_ordered", (major >= 10).into()),
            ("enable_fwd_progress", (major >= 10).into()),
            ("enable_wavefront_size32", (limits.wave_size == 32).into()),
            ("wavefront_size", limits.wave_size.ilog2().into()),
            ("kernarg_segment_alignment", 4),
            ("group_segment_alignment", 4),
            ("private_segment_alignment", 4),
            ("call_convention", u64::MAX),
        ] {
            header.set(Field::named(name).expect("the name is in the table"), value);
        }
        header
    }

    fn word(&self, field: &Field) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.0[field.byte + index]))
    }

    pub fn get(&self, field: &Field) -> u64 {
        self.word(field) >> field.shift & field.mask()
    }

    /// Stores the low bits of `value`.
    pub fn set(&mut self, field: &Field, value: u64) {
        let word = self.word(field) & !(field.mask() << field.shift)
            | (value & field.mask()) << field.shift;
        self.0[field.byte..field.byte + 8].copy_from_slice(&word.to_le_bytes());
    }
}
