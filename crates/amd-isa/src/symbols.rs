//! The names that assembly gives to values: hardware registers, messages, formats and the like.

use crate::{Cache, Class, Feature, Generation, Opcode, Target, Traits, dpp};

/// The processors that know a name.
#[derive(Clone, Copy)]
enum On {
    /// The first and last generation.
    Gfx(u8, u8),
    With(Feature),
    /// GFX10 before GFX10.3, and GFX10.3 with GFX11.
    Rdna1,
    Rdna2And3,
}

const ALL: On = On::Gfx(6, 12);
const GFX12: On = On::Gfx(12, 12);
const CDNA3: On = On::With(Feature::GFX940Insts);
const GFX1250: On = On::With(Feature::GFX1250Insts);

/// Names with a common prefix. Of several for one value, the first is printed.
pub(crate) struct Symbols {
    pub prefix: &'static str,
    entries: &'static [(u16, &'static str, On)],
}

impl Symbols {
    fn known(&self, target: &Target) -> impl Iterator<Item = (u16, &'static str)> {
        let generation = target.generation() as u8;
        let rdna2 = target.has(Feature::GFX103Insts);
        let known = self.entries.iter().filter(move |entry| match entry.2 {
            On::Gfx(first, last) => (first..=last).contains(&generation),
            On::With(feature) => target.has(feature),
            On::Rdna1 => generation == 10 && !rdna2,
            On::Rdna2And3 => rdna2 && generation < 12,
        });
        known.map(|entry| (entry.0, entry.1))
    }

    /// The name without its prefix.
    pub fn name(&self, target: &Target, value: u16) -> Option<&'static str> {
        self.known(target).find(|entry| entry.0 == value).map(|entry| entry.1)
    }

    pub fn value(&self, target: &Target, name: &str) -> Option<u16> {
        let name = name.strip_prefix(self.prefix)?;
        self.known(target).find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// Whether any processor knows the name.
    pub fn lists(&self, name: &str) -> bool {
        name.strip_prefix(self.prefix)
            .is_some_and(|name| self.entries.iter().any(|entry| entry.1 == name))
    }

    pub fn names(&self, target: &Target) -> impl Iterator<Item = &'static str> {
        self.known(target).map(|entry| entry.1)
    }
}

pub(crate) const HARDWARE_REGISTERS: Symbols = Symbols {
    prefix: "HW_REG_",
    entries: &[
        (1, "WAVE_MODE", GFX12),
        (2, "WAVE_STATUS", GFX12),
        (4, "WAVE_STATE_PRIV", GFX12),
        (5, "WAVE_GPR_ALLOC", GFX12),
        (6, "WAVE_LDS_ALLOC", GFX12),
        (17, "WAVE_EXCP_FLAG_PRIV", GFX12),
        (18, "WAVE_EXCP_FLAG_USER", GFX12),
        (19, "WAVE_TRAP_CTRL", GFX12),
        (20, "WAVE_SCRATCH_BASE_LO", GFX12),
        (21, "WAVE_SCRATCH_BASE_HI", GFX12),
        (23, "WAVE_HW_ID1", GFX12),
        (24, "WAVE_HW_ID2", GFX12),
        (26, "WAVE_SCHED_MODE", GFX12),
        (31, "WAVE_DVGPR_ALLOC_LO", GFX12),
        (32, "WAVE_DVGPR_ALLOC_HI", GFX12),
        (4, "STATE_PRIV", GFX12),
        (10, "PERF_SNAPSHOT_DATA", GFX12),
        (11, "PERF_SNAPSHOT_PC_LO", GFX12),
        (12, "PERF_SNAPSHOT_PC_HI", GFX12),
        (15, "PERF_SNAPSHOT_DATA1", GFX12),
        (16, "PERF_SNAPSHOT_DATA2", GFX12),
        (17, "EXCP_FLAG_PRIV", GFX12),
        (18, "EXCP_FLAG_USER", GFX12),
        (19, "TRAP_CTRL", GFX12),
        (20, "SCRATCH_BASE_LO", GFX12),
        (21, "SCRATCH_BASE_HI", GFX12),
        (29, "SHADER_CYCLES_LO", GFX12),
        (30, "SHADER_CYCLES_HI", GFX12),
        (31, "DVGPR_ALLOC_LO", GFX12),
        (32, "DVGPR_ALLOC_HI", GFX12),
        (28, "IB_STS2", GFX1250),
        (33, "XNACK_STATE_PRIV", GFX1250),
        (34, "XNACK_MASK", GFX1250),
        (1, "MODE", ALL),
        (2, "STATUS", ALL),
        (3, "TRAPSTS", On::Gfx(6, 11)),
        (4, "HW_ID", On::Gfx(6, 9)),
        (5, "GPR_ALLOC", ALL),
        (6, "LDS_ALLOC", ALL),
        (7, "IB_STS", ALL),
        (15, "SH_MEM_BASES", On::Gfx(9, 11)),
        (16, "TBA_LO", On::Gfx(9, 10)),
        (17, "TBA_HI", On::Gfx(9, 10)),
        (18, "TMA_LO", On::Gfx(9, 10)),
        (19, "TMA_HI", On::Gfx(9, 10)),
        (20, "FLAT_SCR_LO", On::Gfx(10, 11)),
        (21, "FLAT_SCR_HI", On::Gfx(10, 11)),
        (22, "XNACK_MASK", On::Rdna1),
        (23, "HW_ID1", On::Gfx(10, 12)),
        (23, "HW_ID", On::Gfx(10, 10)),
        (24, "HW_ID2", On::Gfx(10, 12)),
        (25, "POPS_PACKER", On::Gfx(10, 10)),
        (29, "SHADER_CYCLES", On::Rdna2And3),
        (18, "PERF_SNAPSHOT_PC_LO", On::Gfx(11, 11)),
        (19, "PERF_SNAPSHOT_PC_HI", On::Gfx(11, 11)),
        (27, "PERF_SNAPSHOT_DATA", On::Gfx(11, 11)),
        (20, "XCC_ID", CDNA3),
        (21, "SQ_PERF_SNAPSHOT_DATA", CDNA3),
        (22, "SQ_PERF_SNAPSHOT_DATA1", CDNA3),
        (23, "SQ_PERF_SNAPSHOT_PC_LO", CDNA3),
        (24, "SQ_PERF_SNAPSHOT_PC_HI", CDNA3),
    ],
};

pub(crate) const MESSAGES: Symbols = Symbols {
    prefix: "MSG_",
    entries: &[
        (1, "INTERRUPT", ALL),
        (2, "GS", On::Gfx(6, 10)),
        (3, "GS_DONE", On::Gfx(6, 10)),
        (4, "SAVEWAVE", On::Gfx(8, 10)),
        (5, "STALL_WAVE_GEN", On::Gfx(9, 11)),
        (6, "HALT_WAVES", On::Gfx(9, 11)),
        (7, "ORDERED_PS_DONE", On::Gfx(9, 10)),
        (8, "EARLY_PRIM_DEALLOC", On::Gfx(9, 10)),
        (9, "GS_ALLOC_REQ", On::Gfx(9, 12)),
        (10, "GET_DOORBELL", On::Gfx(9, 10)),
        (11, "GET_DDID", On::Gfx(10, 10)),
        (15, "SYSMSG", ALL),
        (2, "HS_TESSFACTOR", On::Gfx(11, 12)),
        (3, "DEALLOC_VGPRS", On::Gfx(11, 12)),
        (10, "SAVEWAVE_HAS_TDM", GFX1250),
        (128, "RTN_GET_DOORBELL", On::Gfx(11, 12)),
        (129, "RTN_GET_DDID", On::Gfx(11, 12)),
        (130, "RTN_GET_TMA", On::Gfx(11, 12)),
        (131, "RTN_GET_REALTIME", On::Gfx(11, 12)),
        (132, "RTN_SAVE_WAVE", On::Gfx(11, 12)),
        (133, "RTN_GET_TBA", On::Gfx(11, 12)),
        (134, "RTN_GET_TBA_TO_PC", On::Gfx(11, 12)),
        (135, "RTN_GET_SE_AID_ID", GFX12),
        (136, "RTN_GET_CLUSTER_BARRIER_STATE", GFX1250),
    ],
};

const GEOMETRY_OPERATIONS: Symbols = Symbols {
    prefix: "GS_OP_",
    entries: &[(0, "NOP", ALL), (1, "CUT", ALL), (2, "EMIT", ALL), (3, "EMIT_CUT", ALL)],
};

const SYSTEM_OPERATIONS: Symbols = Symbols {
    prefix: "SYSMSG_OP_",
    entries: &[
        (1, "ECC_ERR_INTERRUPT", ALL),
        (2, "REG_RD", ALL),
        (3, "HOST_TRAP_ACK", On::Gfx(6, 8)),
        (4, "TTRACE_PC", ALL),
    ],
};

/// The parts of `sendmsg(...)`.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub id: u16,
    pub operation: u16,
    pub stream: u16,
}

impl Message {
    pub fn largest_id(target: &Target) -> u16 {
        if target.since(Generation::Gfx11) { 0xff } else { 0xf }
    }

    pub fn unpack(target: &Target, imm: u16) -> Message {
        let rest = if target.since(Generation::Gfx11) { 0 } else { imm >> 4 };
        Message {
            id: imm & Message::largest_id(target),
            operation: rest & 7,
            stream: rest >> 4 & 3,
        }
    }

    pub fn pack(self) -> u16 {
        self.id | self.operation << 4 | self.stream << 8
    }

    pub fn operations(self) -> &'static Symbols {
        if self.id == 15 { &SYSTEM_OPERATIONS } else { &GEOMETRY_OPERATIONS }
    }

    fn is_geometry(self, target: &Target) -> bool {
        matches!(self.id, 2 | 3) && !target.since(Generation::Gfx11)
    }

    pub fn needs_operation(self, target: &Target) -> bool {
        self.id == 15 || self.is_geometry(target)
    }

    pub fn has_stream(self, target: &Target) -> bool {
        self.is_geometry(target) && self.operation != 0
    }

    pub fn has_valid_operation(self, target: &Target) -> bool {
        if !self.needs_operation(target) {
            return self.operation == 0;
        }
        (self.id, self.operation) != (2, 0)
            && self.operations().name(target, self.operation).is_some()
    }
}

pub(crate) const VERSIONS: Symbols = Symbols {
    prefix: "UC_VERSION_",
    entries: &[(0, "GFX7", ALL), (4, "GFX10", ALL), (6, "GFX11", ALL), (9, "GFX12", ALL)],
};

pub(crate) const VERSION_BITS: [(u16, &str); 3] = [
    (0x2000, "UC_VERSION_W64_BIT"),
    (0x4000, "UC_VERSION_W32_BIT"),
    (0x8000, "UC_VERSION_MDP_BIT"),
];

/// Export targets: the name, the first value, and how many are numbered after the name.
pub(crate) const EXPORTS: [(&str, u16, u16); 7] = [
    ("mrtz", 8, 0),
    ("mrt", 0, 8),
    ("null", 9, 0),
    ("pos", 12, 5),
    ("prim", 20, 0),
    ("dual_src_blend", 21, 2),
    ("param", 32, 32),
];

pub(crate) fn has_export(target: &Target, value: u16) -> bool {
    match value {
        0..=8 | 12..=15 => true,
        16 | 20 => target.since(Generation::Gfx10),
        21 | 22 => target.since(Generation::Gfx11),
        9 | 32..=63 => !target.since(Generation::Gfx11),
        _ => false,
    }
}

pub(crate) const INTERP_SLOTS: [&str; 3] = ["p10", "p20", "p0"];
pub(crate) const CHANNELS: [&str; 4] = [".x", ".y", ".z", ".w"];
pub(crate) const INDEX_MODES: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];
pub(crate) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
pub(crate) const OUTPUT_SCALES: [&str; 4] = ["", "mul:2", "mul:4", "div:2"];

const DELAYS: &[&str] = &[
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];

/// The fields of `s_delay_alu`: name, shift, mask and values.
pub(crate) const DELAY_FIELDS: [(&str, u16, u16, &[&str]); 3] = [
    ("instid0", 0, 15, DELAYS),
    ("instskip", 4, 7, &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]),
    ("instid1", 7, 15, DELAYS),
];

/// DPP controls besides `quad_perm`: the name, and the first and last argument with the first's
/// value. A control with no argument has the range `1, 0`.
pub(crate) const LANE_CONTROLS: [(&str, u32, u32, u32); 14] = [
    ("row_shl", 1, 15, dpp::ROW_SHL + 1),
    ("row_shr", 1, 15, dpp::ROW_SHR + 1),
    ("row_ror", 1, 15, dpp::ROW_ROR + 1),
    ("wave_shl", 1, 1, dpp::WAVE_SHL1),
    ("wave_rol", 1, 1, dpp::WAVE_ROL1),
    ("wave_shr", 1, 1, dpp::WAVE_SHR1),
    ("wave_ror", 1, 1, dpp::WAVE_ROR1),
    ("row_mirror", 1, 0, dpp::ROW_MIRROR),
    ("row_half_mirror", 1, 0, dpp::ROW_HALF_MIRROR),
    ("row_bcast", 15, 15, dpp::ROW_BCAST15),
    ("row_bcast", 31, 31, dpp::ROW_BCAST31),
    ("row_share", 0, 15, dpp::ROW_SHARE),
    ("row_newbcast", 0, 15, dpp::ROW_SHARE),
    ("row_xmask", 0, 15, dpp::ROW_XMASK),
];

/// The one of `row_share` and `row_newbcast` that the target does not use.
pub(crate) fn foreign_lane_control(target: &Target) -> &'static str {
    if target.since(Generation::Gfx10) { "row_newbcast" } else { "row_share" }
}

/// The prefix and the names of an operation's temporal hints on GFX12. An empty name has no use.
pub(crate) fn temporal_hints(op: Opcode) -> (&'static str, [&'static str; 8]) {
    let stores = op.is(Traits::STORE) && (!op.is(Traits::LOAD) || op.name().contains("_store_"));
    if op.is(Traits::ATOMIC) {
        ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
    } else if stores {
        ("TH_STORE_", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"])
    } else {
        ("TH_LOAD_", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""])
    }
}

pub(crate) const DATA_FORMATS: [&str; 16] = [
    "INVALID",
    "8",
    "16",
    "8_8",
    "32",
    "16_16",
    "10_11_11",
    "11_11_10",
    "10_10_10_2",
    "2_10_10_10",
    "8_8_8_8",
    "32_32",
    "16_16_16_16",
    "32_32_32",
    "32_32_32_32",
    "RESERVED_15",
];

pub(crate) fn number_formats(target: &Target) -> [&'static str; 8] {
    let sixth = if target.since(Generation::Gfx8) { "RESERVED_6" } else { "SNORM_OGL" };
    ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", sixth, "FLOAT"]
}

/// The data and number format of each unified format, in order.
pub(crate) fn unified_formats(target: &Target) -> impl Iterator<Item = (usize, usize)> {
    // For each data format, the number formats that go with it, as bits.
    let (small, half, word) = (0x3fu8, 0xbf, 0xb0);
    let (float, packed) =
        if target.since(Generation::Gfx11) { (0x80, 0x33) } else { (half, small) };
    let numbers = [
        1, small, half, small, word, half, float, float, packed, small, small, word, half, word,
        word,
    ];
    numbers.into_iter().enumerate().flat_map(|(data, set)| {
        (0..8).filter(move |number| set >> number & 1 != 0).map(move |number| (data, number))
    })
}

/// The names of the cache policy bits before GFX12, in printing order. An empty name is a bit that
/// the target lacks.
pub(crate) fn cache_bits(target: &Target, op: Opcode) -> [(&'static str, Cache); 4] {
    let names = match () {
        _ if target.has(Feature::GFX940Insts) && op.class() != Class::Smem => {
            ["sc0", "nt", "", "sc1"]
        }
        _ if target.has(Feature::GFX90AInsts) => ["glc", "slc", "", "scc"],
        _ if target.since(Generation::Gfx10) => ["glc", "slc", "dlc", ""],
        _ => ["glc", "slc", "", ""],
    };
    std::array::from_fn(|index| {
        (names[index], [Cache::GLC, Cache::SLC, Cache::DLC, Cache::SCC][index])
    })
}
