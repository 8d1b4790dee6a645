//! The opcodes, under the hardware's names. Operations on doubles and those of geometry and
//! tessellation shaders are left out.

use crate::fields::{alu, flow};
use crate::{Generation, Word};
use Units::{Absent, Any, Disputed, Four, Three, Trans, Vector};

/// The slots of a bundle in which an ALU operation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    /// The generation lacks it.
    Absent,
    /// The vector slot of its destination's channel, or the fifth if that is taken.
    Any,
    Vector,
    /// A vector slot. Only one of LLVM and Mesa also puts it in the fifth.
    Disputed,
    Trans,
    /// Written out in X, Y and Z, and in W if that is its destination.
    Three,
    /// Written out in all the vector slots.
    Four,
}

macro_rules! opcodes {
    ($(#[$doc:meta])* $name:ident: $row:ty; $($op:ident = $value:expr,)*) => {
        $(#[$doc])*
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($op,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$op,)*];
            const ROWS: &[$row] = &[$($value,)*];

            pub fn name(self) -> &'static str {
                [$(stringify!($op),)*][self as usize]
            }

            #[inline]
            fn row(self) -> &'static $row {
                &Self::ROWS[self as usize]
            }
        }
    };
}

opcodes! {
    /// Rows hold the sources, the codes before and from Evergreen, and each generation's units.
    AluOp: (u8, [u8; 2], [Units; 4]);
    ADD = (2, [0x00, 0x00], [Any; 4]),
    MUL = (2, [0x01, 0x01], [Any; 4]),
    MUL_IEEE = (2, [0x02, 0x02], [Any; 4]),
    MAX = (2, [0x03, 0x03], [Any; 4]),
    MIN = (2, [0x04, 0x04], [Any; 4]),
    MAX_DX10 = (2, [0x05, 0x05], [Any; 4]),
    MIN_DX10 = (2, [0x06, 0x06], [Any; 4]),
    SETE = (2, [0x08, 0x08], [Any; 4]),
    SETGT = (2, [0x09, 0x09], [Any; 4]),
    SETGE = (2, [0x0a, 0x0a], [Any; 4]),
    SETNE = (2, [0x0b, 0x0b], [Any; 4]),
    SETE_DX10 = (2, [0x0c, 0x0c], [Any; 4]),
    SETGT_DX10 = (2, [0x0d, 0x0d], [Any; 4]),
    SETGE_DX10 = (2, [0x0e, 0x0e], [Any; 4]),
    SETNE_DX10 = (2, [0x0f, 0x0f], [Any; 4]),
    FRACT = (1, [0x10, 0x10], [Any; 4]),
    TRUNC = (1, [0x11, 0x11], [Any; 4]),
    CEIL = (1, [0x12, 0x12], [Any; 4]),
    RNDNE = (1, [0x13, 0x13], [Any; 4]),
    FLOOR = (1, [0x14, 0x14], [Any; 4]),
    ASHR = (2, [0x70, 0x15], [Trans, Any, Any, Any]),
    LSHR = (2, [0x71, 0x16], [Trans, Any, Any, Any]),
    LSHL = (2, [0x72, 0x17], [Trans, Any, Any, Any]),
    MOV = (1, [0x19, 0x19], [Any; 4]),
    NOP = (0, [0x1a, 0x1a], [Any; 4]),
    PRED_SETGT_UINT = (2, [0x1e, 0x1e], [Any; 4]),
    PRED_SETGE_UINT = (2, [0x1f, 0x1f], [Any; 4]),
    PRED_SETE = (2, [0x20, 0x20], [Any; 4]),
    PRED_SETGT = (2, [0x21, 0x21], [Any; 4]),
    PRED_SETGE = (2, [0x22, 0x22], [Any; 4]),
    PRED_SETNE = (2, [0x23, 0x23], [Any; 4]),
    KILLE = (2, [0x2c, 0x2c], [Any; 4]),
    KILLGT = (2, [0x2d, 0x2d], [Any; 4]),
    KILLGE = (2, [0x2e, 0x2e], [Any; 4]),
    KILLNE = (2, [0x2f, 0x2f], [Any; 4]),
    AND_INT = (2, [0x30, 0x30], [Any; 4]),
    OR_INT = (2, [0x31, 0x31], [Any; 4]),
    XOR_INT = (2, [0x32, 0x32], [Any; 4]),
    NOT_INT = (1, [0x33, 0x33], [Any; 4]),
    ADD_INT = (2, [0x34, 0x34], [Any; 4]),
    SUB_INT = (2, [0x35, 0x35], [Any; 4]),
    MAX_INT = (2, [0x36, 0x36], [Any; 4]),
    MIN_INT = (2, [0x37, 0x37], [Any; 4]),
    MAX_UINT = (2, [0x38, 0x38], [Any; 4]),
    MIN_UINT = (2, [0x39, 0x39], [Any; 4]),
    SETE_INT = (2, [0x3a, 0x3a], [Any; 4]),
    SETGT_INT = (2, [0x3b, 0x3b], [Any; 4]),
    SETGE_INT = (2, [0x3c, 0x3c], [Any; 4]),
    SETNE_INT = (2, [0x3d, 0x3d], [Any; 4]),
    SETGT_UINT = (2, [0x3e, 0x3e], [Any; 4]),
    SETGE_UINT = (2, [0x3f, 0x3f], [Any; 4]),
    PRED_SETE_INT = (2, [0x42, 0x42], [Any; 4]),
    PRED_SETGT_INT = (2, [0x43, 0x43], [Any; 4]),
    PRED_SETGE_INT = (2, [0x44, 0x44], [Any; 4]),
    PRED_SETNE_INT = (2, [0x45, 0x45], [Any; 4]),
    FLT_TO_INT = (1, [0x6b, 0x50], [Trans, Trans, Disputed, Vector]),
    BFREV_INT = (1, [0, 0x51], [Absent, Absent, Any, Any]),
    ADDC_UINT = (2, [0, 0x52], [Absent, Absent, Any, Any]),
    SUBB_UINT = (2, [0, 0x53], [Absent, Absent, Any, Any]),
    GROUP_BARRIER = (0, [0, 0x54], [Absent, Absent, Any, Any]),
    MUL_INT24 = (2, [0, 0x5b], [Absent, Absent, Absent, Vector]),
    MULHI_INT24 = (2, [0, 0x5c], [Absent, Absent, Absent, Vector]),
    EXP_IEEE = (1, [0x61, 0x81], [Trans, Trans, Trans, Three]),
    LOG_CLAMPED = (1, [0x62, 0x82], [Trans, Trans, Trans, Three]),
    LOG_IEEE = (1, [0x63, 0x83], [Trans, Trans, Trans, Three]),
    RECIP_CLAMPED = (1, [0x64, 0x84], [Trans, Trans, Trans, Three]),
    RECIP_FF = (1, [0x65, 0x85], [Trans, Trans, Trans, Three]),
    RECIP_IEEE = (1, [0x66, 0x86], [Trans, Trans, Trans, Three]),
    RECIPSQRT_CLAMPED = (1, [0x67, 0x87], [Trans, Trans, Trans, Three]),
    RECIPSQRT_FF = (1, [0x68, 0x88], [Trans, Trans, Trans, Three]),
    RECIPSQRT_IEEE = (1, [0x69, 0x89], [Trans, Trans, Trans, Three]),
    SQRT_IEEE = (1, [0x6a, 0x8a], [Trans, Trans, Trans, Three]),
    SIN = (1, [0x6e, 0x8d], [Trans, Trans, Trans, Three]),
    COS = (1, [0x6f, 0x8e], [Trans, Trans, Trans, Three]),
    MULLO_INT = (2, [0x73, 0x8f], [Trans, Trans, Trans, Four]),
    MULHI_INT = (2, [0x74, 0x90], [Trans, Trans, Trans, Four]),
    MULLO_UINT = (2, [0x75, 0x91], [Trans, Trans, Trans, Four]),
    MULHI_UINT = (2, [0x76, 0x92], [Trans, Trans, Trans, Four]),
    RECIP_INT = (1, [0x77, 0x93], [Trans, Trans, Trans, Absent]),
    RECIP_UINT = (1, [0x78, 0x94], [Trans, Trans, Trans, Absent]),
    FLT_TO_UINT = (1, [0x79, 0x9a], [Trans, Trans, Trans, Vector]),
    INT_TO_FLT = (1, [0x6c, 0x9b], [Trans, Trans, Trans, Vector]),
    UINT_TO_FLT = (1, [0x6d, 0x9c], [Trans, Trans, Trans, Vector]),
    BFM_INT = (2, [0, 0xa0], [Absent, Absent, Vector, Vector]),
    FLT32_TO_FLT16 = (1, [0, 0xa2], [Absent, Absent, Vector, Vector]),
    FLT16_TO_FLT32 = (1, [0, 0xa3], [Absent, Absent, Vector, Vector]),
    BCNT_INT = (1, [0, 0xaa], [Absent, Absent, Vector, Vector]),
    FFBH_UINT = (1, [0, 0xab], [Absent, Absent, Vector, Vector]),
    FFBL_INT = (1, [0, 0xac], [Absent, Absent, Vector, Vector]),
    FFBH_INT = (1, [0, 0xad], [Absent, Absent, Vector, Vector]),
    MULHI_UINT24 = (2, [0, 0xb2], [Absent, Absent, Vector, Vector]),
    MBCNT_32HI_INT = (1, [0, 0xb3], [Absent, Absent, Vector, Vector]),
    MUL_UINT24 = (2, [0, 0xb5], [Absent, Absent, Vector, Vector]),
    MBCNT_32LO_ACCUM_PREV_INT = (1, [0, 0xb7], [Absent, Absent, Vector, Vector]),
    DOT4 = (2, [0x50, 0xbe], [Four; 4]),
    DOT4_IEEE = (2, [0x51, 0xbf], [Four; 4]),
    CUBE = (2, [0x52, 0xc0], [Four; 4]),
    MAX4 = (1, [0x53, 0xc1], [Four; 4]),
    MOVA_INT = (1, [0x18, 0xcc], [Vector; 4]),
    INTERP_XY = (2, [0, 0xd6], [Absent, Absent, Four, Four]),
    INTERP_ZW = (2, [0, 0xd7], [Absent, Absent, Four, Four]),
    INTERP_LOAD_P0 = (1, [0, 0xe0], [Absent, Absent, Vector, Vector]),
    BFE_UINT = (3, [0, 0x04], [Absent, Absent, Vector, Vector]),
    BFE_INT = (3, [0, 0x05], [Absent, Absent, Vector, Vector]),
    BFI_INT = (3, [0, 0x06], [Absent, Absent, Vector, Vector]),
    FMA = (3, [0, 0x07], [Absent, Absent, Vector, Vector]),
    MULADD_INT24 = (3, [0, 0x08], [Absent, Absent, Absent, Vector]),
    BIT_ALIGN_INT = (3, [0, 0x0c], [Absent, Absent, Vector, Vector]),
    BYTE_ALIGN_INT = (3, [0, 0x0d], [Absent, Absent, Vector, Vector]),
    MULADD_UINT24 = (3, [0, 0x10], [Absent, Absent, Vector, Vector]),
    MULADD = (3, [0x10, 0x14], [Any; 4]),
    MULADD_IEEE = (3, [0x14, 0x18], [Any; 4]),
    CNDE = (3, [0x18, 0x19], [Any; 4]),
    CNDGT = (3, [0x19, 0x1a], [Disputed, Disputed, Disputed, Vector]),
    CNDGE = (3, [0x1a, 0x1b], [Disputed, Disputed, Disputed, Vector]),
    CNDE_INT = (3, [0x1c, 0x1c], [Any; 4]),
    CNDGT_INT = (3, [0x1d, 0x1d], [Any; 4]),
    CNDGE_INT = (3, [0x1e, 0x1e], [Any; 4]),
    MUL_LIT = (3, [0x0c, 0x1f], [Trans, Trans, Trans, Vector]),
}

impl AluOp {
    #[inline]
    pub fn sources(self) -> usize {
        self.row().0.into()
    }

    #[inline]
    pub fn units(self, generation: Generation) -> Units {
        self.row().2[generation as usize]
    }

    /// The bits of the opcode.
    #[inline]
    pub fn encode(self, generation: Generation) -> Word {
        let code = self.row().1[usize::from(!flow::is_early(generation))].into();
        if self.sources() == 3 {
            alu::OPCODE_3.of(code)
        } else {
            alu::opcode_2(generation).of(code)
        }
    }

    pub fn opcode_mask(self, generation: Generation) -> Word {
        if self.sources() == 3 { alu::OPCODE_3.mask() } else { alu::opcode_2(generation).mask() }
    }

    pub fn decode(generation: Generation, word: Word) -> Option<Self> {
        let mut present = Self::ALL.iter().copied().filter(|op| op.units(generation) != Absent);
        present.find(|op| word & op.opcode_mask(generation) == op.encode(generation))
    }
}

opcodes! {
    /// Rows hold the code and the sources, the first of which is an address in bytes.
    LdsOp: (u8, u8);
    LDS_ADD = (0x00, 2),
    LDS_SUB = (0x01, 2),
    LDS_RSUB = (0x02, 2),
    LDS_INC = (0x03, 2),
    LDS_DEC = (0x04, 2),
    LDS_MIN_INT = (0x05, 2),
    LDS_MAX_INT = (0x06, 2),
    LDS_MIN_UINT = (0x07, 2),
    LDS_MAX_UINT = (0x08, 2),
    LDS_AND = (0x09, 2),
    LDS_OR = (0x0a, 2),
    LDS_XOR = (0x0b, 2),
    LDS_MSKOR = (0x0c, 3),
    LDS_WRITE = (0x0d, 2),
    LDS_CMPST = (0x10, 3),
    LDS_BYTE_WRITE = (0x12, 2),
    LDS_SHORT_WRITE = (0x13, 2),
    LDS_ADD_RET = (0x20, 2),
    LDS_SUB_RET = (0x21, 2),
    LDS_RSUB_RET = (0x22, 2),
    LDS_INC_RET = (0x23, 2),
    LDS_DEC_RET = (0x24, 2),
    LDS_MIN_INT_RET = (0x25, 2),
    LDS_MAX_INT_RET = (0x26, 2),
    LDS_MIN_UINT_RET = (0x27, 2),
    LDS_MAX_UINT_RET = (0x28, 2),
    LDS_AND_RET = (0x29, 2),
    LDS_OR_RET = (0x2a, 2),
    LDS_XOR_RET = (0x2b, 2),
    LDS_MSKOR_RET = (0x2c, 3),
    LDS_WRXCHG_RET = (0x2d, 2),
    LDS_CMPST_RET = (0x30, 3),
    LDS_READ_RET = (0x32, 1),
    LDS_BYTE_READ_RET = (0x36, 1),
    LDS_UBYTE_READ_RET = (0x37, 1),
    LDS_SHORT_READ_RET = (0x38, 1),
    LDS_USHORT_READ_RET = (0x39, 1),
}

/// Added to the code of an operation on memory, it gives the one that returns the old value.
const RETURNING: u8 = 0x20;

impl LdsOp {
    pub const OPCODE_MASK: Word = alu::OPCODE_3.mask() | alu::LDS_OPCODE.mask();

    pub fn sources(self) -> usize {
        self.row().1.into()
    }

    /// Whether it adds a result to the queue.
    pub fn returns(self) -> bool {
        self.row().0 >= RETURNING
    }

    pub fn encode(self) -> Word {
        alu::OPCODE_3.of(alu::LDS) | alu::LDS_OPCODE.of(self.row().0.into())
    }

    pub fn decode(generation: Generation, word: Word) -> Option<Self> {
        let found = Self::ALL.iter().copied().find(|op| word & Self::OPCODE_MASK == op.encode());
        found.filter(|_| !flow::is_early(generation))
    }
}

opcodes! {
    /// What a write to a random access target, such as global memory, does.
    RatOp: u8;
    NOP = 0,
    STORE_TYPED = 1,
    STORE_RAW = 2,
    CMPXCHG_INT = 4,
    ADD = 7,
    SUB = 8,
    RSUB = 9,
    MIN_INT = 10,
    MIN_UINT = 11,
    MAX_INT = 12,
    MAX_UINT = 13,
    AND = 14,
    OR = 15,
    XOR = 16,
    MSKOR = 17,
    INC_UINT = 18,
    DEC_UINT = 19,
    STORE_DWORD = 20,
    NOP_RTN = 32,
    XCHG_RTN = 34,
    CMPXCHG_INT_RTN = 36,
    ADD_RTN = 39,
    SUB_RTN = 40,
    RSUB_RTN = 41,
    MIN_INT_RTN = 42,
    MIN_UINT_RTN = 43,
    MAX_INT_RTN = 44,
    MAX_UINT_RTN = 45,
    AND_RTN = 46,
    OR_RTN = 47,
    XOR_RTN = 48,
    MSKOR_RTN = 49,
    INC_UINT_RTN = 50,
    DEC_UINT_RTN = 51,
}

impl RatOp {
    pub fn code(self) -> u32 {
        (*self.row()).into()
    }

    /// Whether it leaves the old value in the buffer of returned values.
    pub fn returns(self) -> bool {
        *self.row() >= RETURNING
    }

    pub fn from_code(code: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.code() == code)
    }
}

opcodes! {
    TextureOp: u8;
    TEX_LD = 0x03,
    TEX_GET_TEXTURE_RESINFO = 0x04,
    TEX_GET_NUMBER_OF_SAMPLES = 0x05,
    TEX_GET_LOD = 0x06,
    TEX_GET_GRADIENTS_H = 0x07,
    TEX_GET_GRADIENTS_V = 0x08,
    TEX_SET_GRADIENTS_H = 0x0b,
    TEX_SET_GRADIENTS_V = 0x0c,
    TEX_SAMPLE = 0x10,
    TEX_SAMPLE_L = 0x11,
    TEX_SAMPLE_LB = 0x12,
    TEX_SAMPLE_LZ = 0x13,
    TEX_SAMPLE_G = 0x14,
    TEX_SAMPLE_C = 0x18,
    TEX_SAMPLE_C_L = 0x19,
    TEX_SAMPLE_C_LB = 0x1a,
    TEX_SAMPLE_C_LZ = 0x1b,
    TEX_SAMPLE_C_G = 0x1c,
}

impl TextureOp {
    pub fn code(self) -> u32 {
        (*self.row()).into()
    }
}

opcodes! {
    /// The control-flow instructions that run an ALU clause.
    ClauseOp: u8;
    ALU = 8,
    ALU_PUSH_BEFORE = 9,
    ALU_POP_AFTER = 10,
    ALU_POP2_AFTER = 11,
    ALU_CONTINUE = 13,
    ALU_BREAK = 14,
    ALU_ELSE_AFTER = 15,
}

impl ClauseOp {
    pub fn code(self) -> u32 {
        (*self.row()).into()
    }
}

/// In place of a code that a generation lacks.
const NO: u8 = u8::MAX;

opcodes! {
    /// The other control-flow instructions. Rows hold each generation's code.
    CfOp: [u8; 4];
    CF_NOP = [0; 4],
    TEX = [1; 4],
    VTX = [2, 2, 2, NO],
    VTX_TC = [3, 3, NO, NO],
    LOOP_START = [4; 4],
    LOOP_END = [5; 4],
    LOOP_START_DX10 = [6; 4],
    LOOP_START_NO_AL = [7; 4],
    LOOP_CONTINUE = [8; 4],
    LOOP_BREAK = [9; 4],
    JUMP = [10; 4],
    PUSH = [11; 4],
    PUSH_ELSE = [12, 12, NO, NO],
    ELSE = [13; 4],
    POP = [14; 4],
    CALL = [18; 4],
    CALL_FS = [19; 4],
    RETURN = [20; 4],
    KILL = [24; 4],
    WAIT_ACK = [NO, 26, 26, 26],
    CF_END = [NO, NO, NO, 32],
    MEM_STREAM_BUF0 = [0x20, 0x20, 0x40, 0x40],
    MEM_STREAM_BUF1 = [0x21, 0x21, 0x41, 0x41],
    MEM_STREAM_BUF2 = [0x22, 0x22, 0x42, 0x42],
    MEM_STREAM_BUF3 = [0x23, 0x23, 0x43, 0x43],
    MEM_SCRATCH = [0x24, 0x24, 0x50, 0x50],
    MEM_RING = [0x26, 0x26, 0x52, 0x52],
    EXPORT = [0x27, 0x27, 0x53, 0x53],
    EXPORT_DONE = [0x28, 0x28, 0x54, 0x54],
    MEM_RAT = [NO, NO, 0x56, 0x56],
    MEM_RAT_CACHELESS = [NO, NO, 0x57, 0x57],
}

impl CfOp {
    pub const STREAMS: [Self; 4] = [
        Self::MEM_STREAM_BUF0,
        Self::MEM_STREAM_BUF1,
        Self::MEM_STREAM_BUF2,
        Self::MEM_STREAM_BUF3,
    ];

    pub fn exists_on(self, generation: Generation) -> bool {
        self.row()[generation as usize] != NO
    }

    pub fn runs_fetch_clause(self) -> bool {
        matches!(self, Self::TEX | Self::VTX | Self::VTX_TC)
    }

    /// The bits of an opcode that exists.
    pub fn encode(self, generation: Generation) -> Word {
        flow::opcode(generation).of(self.row()[generation as usize].into())
    }

    pub fn decode(generation: Generation, word: Word) -> Option<Self> {
        let mut present = Self::ALL.iter().copied().filter(|op| op.exists_on(generation));
        present.find(|op| word & flow::opcode(generation).mask() == op.encode(generation))
    }
}
