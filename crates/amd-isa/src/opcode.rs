//! Operations and the facts that hold for them on every processor.

use std::fmt;

use bitflags::bitflags;

use crate::schema::name;
use crate::tables::operations::OPERATIONS;

/// An operation. The constants are in [`op`](crate::op).
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Opcode(pub(crate) u16);

/// The unit that executes an operation, and with it the meaning of its operand slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// SOP1, SOP2, SOPC, SOPK.
    Salu,
    /// SOPP: branches, waits, messages.
    Control,
    Smem,
    /// Includes compares, packed and matrix operations: see [`Traits`].
    Valu,
    /// Parameter interpolation.
    Interp,
    /// Parameter and direct loads of GFX11 and later.
    LdsDirect,
    Ds,
    /// MUBUF and MTBUF.
    Buffer,
    Flat,
    Global,
    Scratch,
    Image,
    Tensor,
    Export,
}

impl Class {
    pub const fn is_vector_memory(self) -> bool {
        matches!(self, Class::Buffer | Class::Flat | Class::Global | Class::Scratch | Class::Image)
    }
}

/// Groups of operations that a processor issues at one rate and latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timing {
    Salu,
    ScalarFloat,
    Branch,
    Barrier,
    Smem,
    Vmem,
    Lds,
    Export,
    Valu32,
    /// 64-bit shifts and integer compares.
    Valu64,
    Fma32,
    Convert,
    IntMul,
    QuarterRate,
    Trans32,
    Trans64,
    /// Transcendentals on the vector unit with scalar operands.
    ScalarTrans,
    Double,
    DoubleAdd,
    DoubleConvert,
    Matrix,
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Traits: u32 {
        const READS_SCC = 1 << 0;
        const WRITES_SCC = 1 << 1;
        /// Reads `vcc` without naming it, like `v_div_fmas` and `s_cbranch_vccz`.
        const READS_VCC = 1 << 2;
        /// A scalar operation that reads `exec` without naming it.
        const READS_EXEC = 1 << 3;
        const WRITES_EXEC = 1 << 4;
        /// Reads `m0` without naming it. LDS accesses before GFX9 do too, and are not marked.
        const READS_M0 = 1 << 5;
        const LOAD = 1 << 6;
        const STORE = 1 << 7;
        /// Also a load and a store.
        const ATOMIC = 1 << 8;
        /// Sources 0 and 1 can be exchanged.
        const COMMUTATIVE = 1 << 9;
        /// Reads `dst[0]`, or keeps part of it.
        const ACCUMULATES = 1 << 10;
        const COMPARE = 1 << 11;
        /// Has `op_sel_hi` set by default.
        const PACKED = 1 << 12;
        const TRANSCENDENTAL = 1 << 13;
        /// Has a double-precision operand or result.
        const DOUBLE = 1 << 14;
        const DOT = 1 << 15;
        const MFMA = 1 << 16;
        const WMMA = 1 << 17;
        /// Holds a distance in [`Modifiers::imm`](crate::Modifiers::imm): signed, in dwords from the
        /// next instruction.
        const BRANCH = 1 << 18;
        /// Never goes on to the next instruction.
        const ENDS_FLOW = 1 << 19;
        const CALL = 1 << 20;
        /// Has a VOP1, VOP2 or VOPC encoding on some processor.
        const HAS_E32 = 1 << 21;
        /// Can be a half of a VOPD pair on some processor.
        const DUAL = 1 << 22;
        /// A scalar load through a buffer resource.
        const SCALAR_BUFFER = 1 << 23;
        /// Takes its sources in reverse order, like `v_subrev_f32`.
        const REVERSED = 1 << 24;
        /// An LDS access with `offset0` and `offset1`, which count elements.
        const TWO_OFFSETS = 1 << 25;
    }
}

/// How an operand's bits are read. It decides which constants can be inline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    B16,
    F16,
    Bf16,
    B32,
    F32,
    B64,
    F64,
    V2B16,
    V2F16,
    V2Bf16,
    /// Two halves that an inline constant fills both of, from GFX11 on.
    V2F16Splat,
    V2B32,
    V2F32,
    /// One bit a lane.
    Mask,
}

impl Type {
    pub const fn is_16_bit(self) -> bool {
        matches!(self, Type::B16 | Type::F16 | Type::Bf16)
    }

    pub const fn is_64_bit(self) -> bool {
        matches!(self, Type::B64 | Type::F64)
    }
}

/// The type of an operand's elements and its width in registers.
///
/// The width is that of the usual case. It differs for lane masks and WMMA in wave64, and for
/// addresses, images and matrix formats it depends on the other operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandInfo {
    pub ty: Type,
    pub count: u8,
}

/// Name, class, timing, traits, the operation with sources exchanged, destinations and sources.
pub(crate) struct Operation(
    pub u16,
    pub Class,
    pub Timing,
    pub u32,
    pub Option<u16>,
    pub [(Type, u8); 2],
    pub [(Type, u8); 5],
);

impl Opcode {
    /// Opcodes are numbered from zero up to this, in the order of their names.
    pub const COUNT: usize = OPERATIONS.len();

    pub fn all() -> impl Iterator<Item = Opcode> {
        (0..Opcode::COUNT as u16).map(Opcode)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The constant's name in lower case.
    pub fn name(self) -> &'static str {
        name(self.operation().0)
    }

    /// The inverse of [`name`](Opcode::name).
    pub fn from_name(text: &str) -> Option<Opcode> {
        let found = OPERATIONS.binary_search_by(|operation| name(operation.0).cmp(text));
        found.ok().map(|index| Opcode(index as u16))
    }

    #[inline]
    pub fn class(self) -> Class {
        self.operation().1
    }

    #[inline]
    pub fn timing(self) -> Timing {
        self.operation().2
    }

    #[inline]
    pub fn traits(self) -> Traits {
        Traits::from_bits_retain(self.operation().3)
    }

    /// Whether the operation has any of `traits`.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        self.traits().intersects(traits)
    }

    /// The operation that gives the same result with sources 0 and 1 exchanged: `v_subrev_f32` for
    /// `v_sub_f32`, `v_cmp_gt_f32` for `v_cmp_lt_f32`. Not every processor need have it.
    #[inline]
    pub fn swapped(self) -> Option<Opcode> {
        self.operation().4.map(Opcode)
    }

    /// What `dst[index]` holds, if the operation has it.
    #[inline]
    pub fn dst(self, index: usize) -> Option<OperandInfo> {
        operand_info(self.operation().5.get(index))
    }

    /// What `src[index]` holds, if the operation has it.
    #[inline]
    pub fn src(self, index: usize) -> Option<OperandInfo> {
        operand_info(self.operation().6.get(index))
    }

    #[inline]
    pub(crate) fn default_op_sel_hi(self) -> u8 {
        match self.is(Traits::PACKED) {
            true if self.src(2).is_some() => 0b111,
            true => 0b11,
            false => 0,
        }
    }

    #[inline]
    fn operation(self) -> &'static Operation {
        &OPERATIONS[self.index()]
    }
}

fn operand_info(entry: Option<&(Type, u8)>) -> Option<OperandInfo> {
    entry.filter(|entry| entry.1 != 0).map(|&(ty, count)| OperandInfo { ty, count })
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
