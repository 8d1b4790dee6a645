//! How each modifier is written. The parser and the printer both read this table.

use crate::Flags;
use crate::modifiers::{Packed, position};
use crate::schema::Modifier;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// The name alone.
    Flag,
    /// `name:5`
    Decimal,
    /// `name:0x5`
    Hex,
    /// `name:WORD`
    Choice(&'static [&'static str]),
    /// `name:[0,1]`
    List,
    /// Has code of its own.
    Special,
}

#[derive(Clone, Copy)]
pub(crate) struct Keyword {
    pub modifier: Modifier,
    pub name: &'static str,
    pub kind: Kind,
    /// The value when assembly gives none, for those that are printed whatever their value.
    pub default: Option<u8>,
    position: u16,
    pub width: u8,
}

impl Keyword {
    #[inline]
    pub fn of(modifier: Modifier) -> &'static Keyword {
        &KEYWORDS[modifier as usize]
    }

    #[inline]
    pub fn get(&self, packed: &Packed) -> u32 {
        packed[usize::from(self.position) / 32] >> (self.position % 32)
            & u32::MAX >> (32 - self.width)
    }

    /// Adds the bits of `value` to the field.
    #[inline]
    pub fn set(&self, packed: &mut Packed, value: u32) {
        packed[usize::from(self.position) / 32] |= value << (self.position % 32);
    }

    const fn or(self, default: u8) -> Keyword {
        Keyword { default: Some(default), ..self }
    }
}

const fn field(
    modifier: Modifier,
    name: &'static str,
    kind: Kind,
    position: u16,
    width: u8,
) -> Keyword {
    Keyword { modifier, name, kind, default: None, position, width }
}

const fn bit(modifier: Modifier, name: &'static str, kind: Kind, flag: Flags) -> Keyword {
    field(modifier, name, kind, position::FLAGS + flag.bits().trailing_zeros() as u16, 1)
}

const PARTS: Kind =
    Kind::Choice(&["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"]);
const UNUSED: Kind = Kind::Choice(&["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"]);
const FORMATS: Kind = Kind::Choice(&[
    "MATRIX_FMT_FP8",
    "MATRIX_FMT_BF8",
    "MATRIX_FMT_FP6",
    "MATRIX_FMT_BF6",
    "MATRIX_FMT_FP4",
]);
const SCALE_ROWS: Kind = Kind::Choice(&["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"]);
const SCALE_FORMATS: Kind =
    Kind::Choice(&["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"]);

/// In the order of [`Modifier`].
pub(crate) static KEYWORDS: [Keyword; 60] = {
    use Kind::{Decimal, Flag, Hex, List, Special};
    use Modifier as M;
    let keywords = [
        field(M::Offset, "offset", Special, position::OFFSET, 32),
        field(M::Offset0, "offset0", Decimal, position::OFFSET, 8),
        field(M::Offset1, "offset1", Decimal, position::OFFSET1, 8),
        field(M::Cache, "cache policy", Special, position::CACHE, 8),
        field(M::Format, "format", Special, position::FORMAT, 7).or(1),
        bit(M::Gds, "gds", Flag, Flags::GDS),
        // Loads to LDS have opcodes of their own, so this one has no field.
        field(M::Lds, "lds", Special, 0, 1),
        bit(M::Offen, "offen", Flag, Flags::OFFEN),
        bit(M::Idxen, "idxen", Flag, Flags::IDXEN),
        bit(M::Addr64, "addr64", Flag, Flags::ADDR64),
        bit(M::Tfe, "tfe", Flag, Flags::TFE),
        bit(M::Done, "done", Flag, Flags::DONE),
        bit(M::RowEn, "row_en", Flag, Flags::ROW_EN),
        bit(M::Compr, "compr", Flag, Flags::COMPR),
        bit(M::Vm, "vm", Flag, Flags::VM),
        field(M::Dmask, "dmask", Hex, position::DMASK, 4),
        field(M::Dim, "dim", Special, position::DIM, 3),
        bit(M::Unorm, "unorm", Flag, Flags::UNORM),
        bit(M::R128, "r128", Flag, Flags::R128),
        bit(M::A16, "a16", Flag, Flags::A16),
        bit(M::Lwe, "lwe", Flag, Flags::LWE),
        bit(M::Da, "da", Flag, Flags::DA),
        bit(M::D16, "d16", Flag, Flags::D16),
        bit(M::Clamp, "clamp", Flag, Flags::CLAMP),
        field(M::Omod, "mul", Special, position::OMOD, 2),
        field(M::OpSel, "op_sel", List, position::OP_SEL, 4),
        field(M::OpSelHi, "op_sel_hi", List, position::OP_SEL_HI, 4),
        field(M::NegLo, "neg_lo", List, position::NEG, 4),
        field(M::NegHi, "neg_hi", List, position::NEG_HI, 4),
        bit(M::High, "high", Flag, Flags::HIGH),
        field(M::DstSel, "dst_sel", PARTS, position::DST_SEL, 3).or(6),
        field(M::DstUnused, "dst_unused", UNUSED, position::DST_UNUSED, 2).or(2),
        field(M::Src0Sel, "src0_sel", PARTS, position::SRC0_SEL, 3).or(6),
        field(M::Src1Sel, "src1_sel", PARTS, position::SRC1_SEL, 3).or(6),
        field(M::DppCtrl, "quad_perm", Special, position::DPP, 9),
        field(M::Dpp8, "dpp8", Special, position::DPP, 24),
        field(M::RowMask, "row_mask", Hex, position::ROW_MASK, 4).or(15),
        field(M::BankMask, "bank_mask", Hex, position::BANK_MASK, 4).or(15),
        bit(M::BoundCtrl, "bound_ctrl", Decimal, Flags::BOUND_CTRL),
        bit(M::Fi, "fi", Decimal, Flags::FI),
        field(M::Cbsz, "cbsz", Decimal, position::CBSZ, 3),
        field(M::Abid, "abid", Decimal, position::ABID, 4),
        field(M::Blgp, "blgp", Decimal, position::BLGP, 3),
        field(M::Neg, "neg", List, position::BLGP, 3),
        field(M::ByteSel, "byte_sel", Decimal, position::BYTE_SEL, 2),
        field(M::Bitop3, "bitop3", Decimal, position::BITOP3, 8),
        field(M::ScaleSel, "scale_sel", Decimal, position::SCALE_SEL, 4),
        field(M::IndexKey, "index_key", Decimal, position::INDEX_KEY, 2),
        field(M::MatrixAFmt, "matrix_a_fmt", FORMATS, position::MATRIX_A_FMT, 3),
        field(M::MatrixBFmt, "matrix_b_fmt", FORMATS, position::MATRIX_B_FMT, 3),
        bit(M::MatrixAScale, "matrix_a_scale", SCALE_ROWS, Flags::MATRIX_A_SCALE),
        bit(M::MatrixBScale, "matrix_b_scale", SCALE_ROWS, Flags::MATRIX_B_SCALE),
        field(
            M::MatrixAScaleFmt,
            "matrix_a_scale_fmt",
            SCALE_FORMATS,
            position::MATRIX_A_SCALE_FMT,
            2,
        ),
        field(
            M::MatrixBScaleFmt,
            "matrix_b_scale_fmt",
            SCALE_FORMATS,
            position::MATRIX_B_SCALE_FMT,
            2,
        ),
        bit(M::MatrixAReuse, "matrix_a_reuse", Flag, Flags::MATRIX_A_REUSE),
        bit(M::MatrixBReuse, "matrix_b_reuse", Flag, Flags::MATRIX_B_REUSE),
        field(M::WaitExp, "wait_exp", Decimal, position::WAIT, 3).or(0),
        field(M::WaitVdst, "wait_vdst", Decimal, position::WAIT, 4).or(0),
        field(M::WaitVaVdst, "wait_va_vdst", Decimal, position::WAIT, 4).or(0),
        bit(M::WaitVmVsrc, "wait_vm_vsrc", Decimal, Flags::WAIT_VM_VSRC).or(0),
    ];
    let mut index = 0;
    while index < keywords.len() {
        assert!(keywords[index].modifier as usize == index);
        index += 1;
    }
    keywords
};
