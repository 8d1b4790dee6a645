//! Intel's processors, as rows of features.

#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    /// As `ocloc -device` takes it.
    pub name: &'static str,
    /// As the finalizer's `-platform` takes it.
    pub platform: &'static str,
    pub register_bytes: u32,
    pub simd_widths: &'static [u32],
    /// The narrowest that is chosen unasked. `ocloc validate` takes every register for 32 bytes,
    /// and so refuses the local ids of 16 lanes in larger ones.
    pub least_default_width: u32,
    /// The most shared local memory of a workgroup.
    pub shared_bytes: u32,
    /// The messages of the load and store cache, and the older ones of the data port.
    pub has_lsc: bool,
    pub has_data_port: bool,
    /// `add3` and `bfn`.
    pub has_ternary_integers: bool,
    /// 64-bit moves, sums and shifts. Nothing has 64-bit products or logic.
    pub has_wide_integers: bool,
    pub has_doubles: bool,
    /// `divm` and `sqrtm`, which round correctly.
    pub has_exact_division: bool,
    pub has_sampler: bool,
    /// A thread can jump as a whole. It cannot where two run fused, with one instruction pointer.
    pub has_scalar_jumps: bool,
    /// The runtime allows a buffer of 4 GiB or more, which no binding table entry can describe.
    pub has_large_buffers: bool,
    /// The bits of `%sr0` that together number a thread, from the lowest. Empty if `%hw_id` does.
    pub thread_id_fields: &'static [u32],
}

static TARGETS: [Target; 3] = [
    Target {
        name: "tgllp",
        platform: "TGLLP",
        register_bytes: 32,
        simd_widths: &[8, 16, 32],
        least_default_width: 8,
        shared_bytes: 64 << 10,
        has_lsc: false,
        has_data_port: true,
        has_ternary_integers: false,
        has_wide_integers: false,
        has_doubles: false,
        has_exact_division: false,
        has_sampler: true,
        has_scalar_jumps: false,
        has_large_buffers: false,
        thread_id_fields: &[],
    },
    Target {
        name: "dg2",
        platform: "DG2",
        register_bytes: 32,
        simd_widths: &[8, 16, 32],
        least_default_width: 8,
        shared_bytes: 64 << 10,
        has_lsc: true,
        has_data_port: true,
        has_ternary_integers: true,
        has_wide_integers: false,
        has_doubles: false,
        has_exact_division: false,
        has_sampler: true,
        has_scalar_jumps: false,
        has_large_buffers: false,
        thread_id_fields: &[0x7, 0x30, 0x3f80],
    },
    Target {
        name: "pvc",
        platform: "PVCXT",
        register_bytes: 64,
        simd_widths: &[16, 32],
        least_default_width: 32,
        shared_bytes: 128 << 10,
        has_lsc: true,
        has_data_port: false,
        has_ternary_integers: true,
        has_wide_integers: true,
        has_doubles: true,
        has_exact_division: true,
        has_sampler: false,
        has_scalar_jumps: true,
        has_large_buffers: true,
        thread_id_fields: &[0x7, 0x30, 0x7f00],
    },
];

impl Target {
    pub fn all() -> &'static [Self] {
        &TARGETS
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }

    /// The most lanes of one instruction: a dword in each fills two registers.
    pub fn native_lanes(&self) -> u32 {
        self.register_bytes / 2
    }
}
