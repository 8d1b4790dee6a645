//! What differs between Intel's processors, as far as vISA can tell.

#[derive(Debug, Clone, Copy)]
pub struct Platform {
    pub name: &'static str,
    pub register_bytes: u32,
    /// The most that a workgroup may have.
    pub shared_bytes: u64,
    /// Arithmetic on 64-bit integers, and doubles.
    pub has_64_bits: bool,
    /// The `lsc_*` messages, `add3`, `bfn` and `bf`, and no more division of integers.
    pub is_high_performance: bool,
    /// The bits of `%sr0` that together number a thread. Without any, `%hw_id` does.
    pub thread_bits: u32,
}

const PLATFORMS: [Platform; 3] = [
    Platform {
        name: "tgllp",
        register_bytes: 32,
        shared_bytes: 64 << 10,
        has_64_bits: false,
        is_high_performance: false,
        thread_bits: 0,
    },
    Platform {
        name: "dg2",
        register_bytes: 32,
        shared_bytes: 64 << 10,
        has_64_bits: false,
        is_high_performance: true,
        thread_bits: 0b11_1111_1011_0111,
    },
    Platform {
        name: "pvc",
        register_bytes: 64,
        shared_bytes: 128 << 10,
        has_64_bits: true,
        is_high_performance: true,
        thread_bits: 0b111_1111_0011_0111,
    },
];

impl Platform {
    pub fn named(name: &str) -> Option<Self> {
        PLATFORMS.into_iter().find(|platform| platform.name == name)
    }

    /// The lanes whose dwords fill a register: the narrowest dispatch, and the narrowest message.
    pub fn least_lanes(self) -> u32 {
        self.register_bytes / 4
    }
}
