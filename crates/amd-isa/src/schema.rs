//! The layout of the generated tables.
//!
//! A [`Row`] is one encoding of one operation on one family of generations. It points to a
//! [`Signature`], which says what operands and modifiers it takes and how they are written, and to
//! a [`Layout`], which says where their bits go. Rows share both.

use bitflags::bitflags;

use crate::modifiers::{PACKED_WORDS, Packed, position};
use crate::tables::layouts::{LAYOUTS, SEGMENTS};
use crate::tables::names::{NAMES, TEXT};
use crate::tables::rows::{FIRST_ROW, IMAGES, ROWS, SECOND_HALVES};
use crate::tables::signatures::{ITEMS, SIGNATURES, SPECS};
use crate::{Flags, Form, Opcode, Slot, Type};

/// A start and a length in another table.
#[derive(Clone, Copy)]
pub(crate) struct Span(pub u16, pub u8);

impl Span {
    #[inline]
    pub const fn of<T>(self, table: &[T]) -> &[T] {
        table.split_at(self.0 as usize).1.split_at(self.1 as usize).0
    }
}

/// A set of clauses that must all hold, each a choice among features.
pub(crate) type Condition = [u64; 4];

/// The first word's fixed bits, opcode, mnemonic, signature, layout, condition, and an index into
/// `IMAGES` or `SECOND_HALVES`.
pub(crate) struct Row(pub u32, pub u16, pub u16, pub u16, pub u16, pub u16, pub u16);

impl Row {
    pub fn first_word(&self) -> u32 {
        self.0
    }

    pub fn op(&self) -> Opcode {
        Opcode(self.1)
    }

    pub fn mnemonic(&self) -> u16 {
        self.2
    }

    #[inline]
    pub fn signature(&self) -> &'static Signature {
        &SIGNATURES[usize::from(self.3)]
    }

    #[inline]
    pub fn layout(&self) -> &'static Layout {
        &LAYOUTS[usize::from(self.4)]
    }

    /// The bits of the packed modifiers that the layout has room for.
    #[inline]
    pub fn room(&self) -> &'static Packed {
        &ROOM[usize::from(self.4)]
    }

    pub fn condition(&self) -> u16 {
        self.5
    }

    pub fn image(&self) -> &'static Image {
        &IMAGES[usize::from(self.6)]
    }

    /// The mnemonic and opcode of a pair's Y half.
    pub fn second_half(&self) -> (u16, Opcode) {
        let (mnemonic, op) = SECOND_HALVES[usize::from(self.6)];
        (mnemonic, Opcode(op))
    }

    #[inline]
    pub fn form(&self) -> Form {
        match self.signature().form {
            Form::Dual(_) => Form::Dual(self.second_half().1),
            form => form,
        }
    }

    /// The row's index in `ROWS`, whose first entry is a placeholder.
    pub fn number(&'static self) -> u16 {
        ROWS.element_offset(self).unwrap_or_default() as u16
    }
}

#[inline]
pub(crate) fn row_numbers(family: usize, op: Opcode) -> std::ops::Range<usize> {
    let first = &FIRST_ROW[family];
    first[op.index()].into()..first[op.index() + 1].into()
}

#[inline]
pub(crate) fn rows_of(family: usize, op: Opcode) -> &'static [Row] {
    &ROWS[row_numbers(family, op)]
}

/// A mnemonic's place in `TEXT`, and its meanings.
pub(crate) struct Name(pub u32, pub u8, pub Span);

/// Under a condition, a written mnemonic stands for the rows of an opcode that have a mnemonic.
pub(crate) struct Meaning(pub u16, pub u16, pub u16);

#[inline]
pub(crate) fn name(index: u16) -> &'static str {
    let Name(start, length, _) = NAMES[usize::from(index)];
    &TEXT[start as usize..start as usize + usize::from(length)]
}

pub(crate) struct Signature {
    pub form: Form,
    /// What the printer appends to the mnemonic.
    pub suffix: Suffix,
    pub shape: u32,
    /// Flags that the fixed bits stand for.
    pub required: u32,
    /// How many sources a list such as `op_sel:[0,1]` covers.
    pub listed: u8,
    pub specs: Span,
    pub items: Span,
}

impl Signature {
    #[inline]
    pub fn is(&self, shape: Shape) -> bool {
        self.shape & shape.bits() != 0
    }

    pub fn required(&self) -> Flags {
        Flags::from_bits_retain(self.required)
    }

    /// The operands in the order of assembly.
    #[inline]
    pub fn specs(&self) -> &'static [Spec] {
        self.specs.of(&SPECS)
    }

    #[inline]
    pub fn items(&self) -> &'static [Item] {
        self.items.of(&ITEMS)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Suffix {
    Bare,
    E32,
    E64,
    Sdwa,
    Dpp,
    E64Dpp,
}

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct Shape: u32 {
        /// Takes no literal before GFX10, and never a 64-bit one.
        const VOP3 = 1 << 0;
        /// An `op_sel` list ends with the result's half.
        const OP_SEL_DST = 1 << 1;
        /// Reads `vcc` or `m0` over the constant bus without naming it.
        const BUS_VCC = 1 << 2;
        const BUS_M0 = 1 << 3;
        /// An atomic whose fixed bits ask for the old value.
        const RETURNS = 1 << 4;
        const INT_CLAMP = 1 << 5;
        const VOPD3 = 1 << 6;
        /// A second encoding of the same text, which only the decoder chooses.
        const DECODE_ONLY = 1 << 7;
        /// The widths of sources 0 and 1 depend on the matrix formats.
        const FORMAT_SIZED = 1 << 8;
        /// Has rules beyond those of its operands, its offset and the constant bus.
        const RARE = 1 << 9;
        /// The suffix that assembly may use to ask for the row.
        const ASKED_E32 = 1 << 10;
        const ASKED_E64 = 1 << 11;
        const ASKED_SDWA = 1 << 12;
        const ASKED_DPP = 1 << 13;
        const ASKED_E64_DPP = 1 << 14;
    }

    /// What an operand may be.
    #[derive(Clone, Copy)]
    pub(crate) struct Takes: u32 {
        const VGPR = 1 << 0;
        const AGPR = 1 << 1;
        /// An AGPR, where memory instructions can reach them.
        const MEMORY_AGPR = 1 << 2;
        /// General scalar registers, trap temporaries, `vcc` and the like.
        const SGPR = 1 << 3;
        const M0 = 1 << 4;
        const EXEC_LO = 1 << 5;
        const EXEC_HI = 1 << 6;
        const NULL = 1 << 7;
        const READ_ONLY = 1 << 8;
        const LDS_DIRECT = 1 << 9;
        const INLINE = 1 << 10;
        const LITERAL = 1 << 11;
        const OFF = 1 << 12;
        const LOW_128 = 1 << 13;
        /// Exempt from, or even as a single register subject to, the alignment of vector tuples.
        const UNALIGNED = 1 << 14;
        const EVEN = 1 << 15;
        const NEG = 1 << 16;
        const ABS = 1 << 17;
        const SEXT = 1 << 18;
        /// Assembly names a half of the VGPR.
        const HALF = 1 << 19;
        /// The field is too narrow to tell a vector register from a scalar one.
        const NARROW = 1 << 20;
        /// Assembly may leave it out.
        const OMITTED = 1 << 21;
        /// An atomic's data, which the result replaces.
        const RETURNED = 1 << 22;
    }
}

/// An operand: its slot, what it takes, its width in registers (0 for lane masks and images, whose
/// width varies), its type and its coding.
#[derive(Clone, Copy)]
pub(crate) struct Spec(pub Slot, pub u32, pub u8, pub Type, pub Coding);

impl Spec {
    #[inline]
    pub fn takes(&self, what: Takes) -> bool {
        self.1 & what.bits() != 0
    }

    /// The bit of `op_sel` that picks this operand's half.
    #[inline]
    pub fn half_bit(&self) -> u8 {
        match self.0 {
            Slot::Src(index) => 1 << index,
            Slot::Dst(_) => 8,
        }
    }
}

/// How an operand's field departs from the source code: scalars and constants below 256, VGPRs
/// from 256, AGPRs from 768.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coding {
    Plain,
    /// Bit 7 picks a VGPR's high half.
    HalfInBit7,
    /// Bit 8 marks a scalar.
    Sdwa,
    /// Zero is `vcc`; bit 7 marks any other register.
    SdwaMask,
    /// The field lacks bit 0, which is the opposite of the X half's.
    SecondResult,
    /// No field: always this register.
    Vcc,
    M0,
    /// No field: always the literal.
    Constant,
}

/// A piece of assembly syntax.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Item {
    /// The next of the signature's operands.
    Operand,
    Off,
    /// The next operand and the further addresses of an image instruction.
    Addresses,
    Value(Value),
    /// `::` and the Y half's mnemonic.
    SecondHalf,
    Optional(Modifier),
    Mandatory(Modifier),
}

/// A field that is written in an operand's place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Value {
    Integer,
    SignedHex,
    UnsignedHex,
    Branch,
    Waitcnt,
    DepCtr,
    DelayAlu,
    Hwreg,
    Message,
    IndexMode,
    Version,
    EndCode,
    Offset,
    Attribute,
    InterpSlot,
    ExportTarget,
}

/// A field that is written by name, after the operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Modifier {
    Offset,
    Offset0,
    Offset1,
    Cache,
    Format,
    Gds,
    Lds,
    Offen,
    Idxen,
    Addr64,
    Tfe,
    Done,
    RowEn,
    Compr,
    Vm,
    Dmask,
    Dim,
    Unorm,
    R128,
    A16,
    Lwe,
    Da,
    D16,
    Clamp,
    Omod,
    OpSel,
    OpSelHi,
    NegLo,
    NegHi,
    High,
    DstSel,
    DstUnused,
    Src0Sel,
    Src1Sel,
    DppCtrl,
    Dpp8,
    RowMask,
    BankMask,
    BoundCtrl,
    Fi,
    Cbsz,
    Abid,
    Blgp,
    Neg,
    ByteSel,
    Bitop3,
    ScaleSel,
    IndexKey,
    MatrixAFmt,
    MatrixBFmt,
    MatrixAScale,
    MatrixBScale,
    MatrixAScaleFmt,
    MatrixBScaleFmt,
    MatrixAReuse,
    MatrixBReuse,
    WaitExp,
    WaitVdst,
    WaitVaVdst,
    WaitVmVsrc,
}

/// The length in words without a literal, the segments, which bits of the first four words are
/// fixed, and the fixed bits of words 1 to 3.
pub(crate) struct Layout(pub u8, pub Span, pub [u32; 4], pub [u32; 3]);

impl Layout {
    #[inline]
    pub const fn segments(&self) -> &'static [Segment] {
        self.1.of(&SEGMENTS)
    }
}

/// A run of bits: its position in [`Fields`], its width, and its position in the instruction. It
/// crosses no word boundary in either.
#[derive(Clone, Copy)]
pub(crate) struct Segment(pub u16, pub u8, pub u8);

impl Segment {
    #[inline]
    pub const fn mask(self) -> u32 {
        u32::MAX >> (32 - self.1)
    }
}

/// What segments copy from and to: the packed modifiers, then the fields in [`field`].
pub(crate) type Fields = [u32; 32];

/// Bit positions in [`Fields`] beyond the modifiers.
pub(crate) mod field {
    use crate::modifiers::PACKED_WORDS;

    /// One word for each slot's code.
    pub const OPERANDS: u16 = 32 * PACKED_WORDS as u16;
    /// One byte for each further image address.
    pub const ADDRESSES: u16 = OPERANDS + 32 * 8;
    /// One bit for each source that an export has.
    pub const ENABLED: u16 = ADDRESSES + 32 * 3;
    /// The opposite of `Flags::FI`.
    pub const NOT_FI: u16 = ENABLED + 32;
}

static ROOM: [Packed; LAYOUTS.len()] = {
    let mut room = [[0; PACKED_WORDS]; LAYOUTS.len()];
    let mut index = 0;
    while index < room.len() {
        let mut segments = LAYOUTS[index].segments();
        while let [segment, rest @ ..] = segments {
            // An offset's range depends on its sign and the processor, so a rule checks it.
            let whole = segment.0 / 32 == position::OFFSET / 32;
            if segment.0 < field::OPERANDS {
                room[index][segment.0 as usize / 32] |=
                    if whole { u32::MAX } else { segment.mask() << (segment.0 % 32) };
            }
            segments = rest;
        }
        index += 1;
    }
    room
};

/// The operand sizes of an image instruction's row.
pub(crate) struct Image {
    /// Bit `n` is set if the data, or the addresses together, can be `n` registers.
    pub data_counts: u16,
    pub address_counts: u32,
    /// What the decoder assumes where the modifiers give no size that the row has.
    pub usual_data: u8,
    pub usual_address: u8,
    /// How many separate addresses the row has room for.
    pub parts: u8,
    /// The widths of a ray query's addresses, if they are not one register each.
    pub ray_parts: [u8; 5],
    /// Address registers for offset, bias and depth.
    pub extra: u8,
    pub kind: u8,
}

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct ImageKind: u8 {
        const COORDINATES = 1 << 0;
        const LEVEL = 1 << 1;
        const GRADIENTS = 1 << 2;
        const G16 = 1 << 3;
        const GATHER = 1 << 4;
        const MSAA = 1 << 5;
        const RAY = 1 << 6;
        /// A GFX12 sampling encoding, whose last address has no padded size.
        const SAMPLE = 1 << 7;
    }
}

impl Image {
    pub fn is(&self, kind: ImageKind) -> bool {
        self.kind & kind.bits() != 0
    }
}

/// The decoder's first step, chosen by the top nine bits: a shift and a width that cut a key from
/// the first word, and where that key's entries start in `BUCKETS`.
#[derive(Clone, Copy)]
pub(crate) struct Branch(pub u8, pub u8, pub u16);
